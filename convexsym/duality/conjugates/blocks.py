"""What the rules work on and give back, and the splitting of an expression into independent blocks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import field, replace
from functools import cached_property
from typing import Protocol

import sympy as sp

from convexsym.duality.tidy.factors import factors, power_signs, signs
from convexsym.expr.algebra import at_origin, linked
from convexsym.expr.calculus import gradient, is_affine
from convexsym.expr.conditions import FALSE, Condition, conjuncts, relation
from convexsym.expr.entrywise import Max, Where
from convexsym.expr.linear import Total, total
from convexsym.expr.sentences import Step, renamed, say
from convexsym.expr.shapes import (
    Shape,
    depends_on,
    fit,
    shape_of,
    split_constant,
    symbols_of,
    unbroadcast,
)
from convexsym.prove import Facts
from convexsym.records import record


class Stuck(Exception):
    """A rule applies but cannot finish."""

    def __init__(self, template: str, *values: object) -> None:
        super().__init__()
        self.reason = say(template, *values)


class OpenSign(Exception):
    """The answer turns on the sign of a constant, so the engine takes its cases one by one."""

    def __init__(self, quantity: sp.Expr) -> None:
        super().__init__()
        self.quantity = quantity


def sign_of(constant: sp.Expr, facts: Facts) -> int:
    """-1, 0 or 1. Raises `OpenSign` on a factor whose sign is open."""
    if constant.is_infinite:
        return 1 if constant == sp.oo else -1
    found = signs(constant, facts, quick=False)
    if len(found) == 1:
        return min(found)
    open_factors = (base for base, power in factors(constant) if len(power_signs(base, power, facts, False)) > 1)
    raise OpenSign(next(open_factors, constant))


def compare(a: sp.Expr, b: sp.Expr, facts: Facts) -> int:
    """The sign of `a - b`; either may be infinite."""
    if a == b:
        return 0
    return sign_of(a if a.is_infinite else -b if b.is_infinite else a - b, facts)


def at_most(a: sp.Expr, b: sp.Expr, facts: Facts) -> bool:
    """Whether `a <= b`, which needs no cases where they may be equal."""
    finite = not (a.is_infinite or b.is_infinite)
    return (finite and 1 not in signs(a - b, facts)) or compare(a, b, facts) <= 0


@record
class Block:
    """The supremum over `variables`, within `domain`, of the sum of `slope * variable` minus `function`."""

    variables: tuple[sp.Symbol, ...]
    slopes: tuple[sp.Expr, ...]
    function: sp.Expr
    domain: tuple[Condition, ...]
    facts: Facts

    @cached_property
    def variable_set(self) -> frozenset[sp.Symbol]:
        return frozenset(self.variables)

    @cached_property
    def expr(self) -> sp.Expr:
        return sp.Add(*map(pairing, self.slopes, self.variables, strict=False)) - self.function

    def slope(self, variable: sp.Symbol) -> sp.Expr:
        """At the variable's full shape."""
        return fit(self.slopes[self.variables.index(variable)], shape_of(variable))

    def fresh(self, stem: str, shape: Shape = (), symmetric: bool = False) -> sp.Symbol:
        formulas = (self.function, *self.variables, *self.slopes, *self.domain)
        return self.facts.find_free_names(*formulas).fresh(stem, shape, symmetric)


@record
class Outcome:
    """A supremum is `value` where the conditions hold, and infinite elsewhere.

    `point` has a maximizer, or a limit of near-maximizers, for some of the variables. With `unique` it is the only one.
    """

    value: sp.Expr
    conditions: tuple[Condition, ...] = ()
    point: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)
    unique: bool = False
    steps: tuple[Step, ...] = ()

    @property
    def never_finite(self) -> bool:
        return FALSE in self.conditions

    def after(self, *steps: Step) -> Outcome:
        return replace(self, steps=(*steps, *self.steps))

    def renamed(self, names: Mapping[sp.Expr, sp.Expr]) -> Outcome:
        """With symbols replaced everywhere, in the steps too."""
        value, conditions, point, steps = renamed(
            (self.value, self.conditions, (*self.point.items(),), self.steps), names
        )
        return Outcome(value, conditions, dict(point), self.unique, steps)


def unbounded(template: str, *values: object) -> Outcome:
    return Outcome(sp.S.Zero, (FALSE,), steps=(Step(say(template, *values)),))


def largest(options: list[Outcome], conditions: Iterable[Condition] = ()) -> Outcome:
    """The supremum over a union, from those over its parts."""
    value, point = options[0].value, options[0].point
    for option in options[1:]:
        wins = relation(option.value, ">", value)
        point = {x: Where(wins, option.point[x], place) for x, place in point.items() if x in option.point}
        value = Max(value, option.value)
    bounds = conjuncts(*conditions, *(condition for option in options for condition in option.conditions))
    steps = [step for option in options for step in option.steps]
    steps += [Step(say("Take the largest of these candidates."))] * (len(options) > 1)
    return Outcome(value, bounds, point, len(options) == 1 and options[0].unique, tuple(steps))


class Search(Protocol):
    """How a rule hands a simpler supremum back to the engine. Raises `Stuck`."""

    def __call__(
        self, expr: sp.Expr, variables: Iterable[sp.Symbol], domain: Iterable[Condition], facts: Facts
    ) -> Outcome: ...


def pairing(slope: sp.Expr, point: sp.Expr, shape: Shape | None = None) -> sp.Expr:
    return total(unbroadcast(slope * point), shape_of(point) if shape is None else shape)


def terms(expr: sp.Expr, variables: frozenset[sp.Symbol]) -> Iterator[sp.Expr]:
    """The terms of a sum, with constant factors and `sum` taken over the terms of inner sums."""
    for term in sp.Add.make_args(expr):
        moving = [factor for factor in sp.Mul.make_args(term) if depends_on(factor, variables)]
        inner = moving[0] if len(moving) == 1 else None
        if inner is not None and inner.is_Add:
            yield from (term / inner * part for part in terms(inner, variables))
        elif isinstance(inner, Total) and inner.axis is None:
            yield from (term / inner * total(part, inner.shapes[0]) for part in terms(inner.args[0], variables))
        else:
            yield term


def split(
    expr: sp.Expr, variables: tuple[sp.Symbol, ...], domain: Iterable[Condition], facts: Facts
) -> tuple[sp.Expr, list[Block]]:
    """The constant part of `expr`, and the blocks of variables that no term or condition ties together."""
    chosen = frozenset(variables)
    constants = []
    weights: dict[sp.Expr, list[sp.Expr]] = {}
    slopes: dict[sp.Symbol, list[sp.Expr]] = {variable: [] for variable in variables}
    for term in terms(expr, chosen):
        if is_affine(term, chosen):
            constants.append(at_origin(term, symbols_of(term) & chosen))
            for variable in symbols_of(term) & chosen:
                slopes[variable].append(unbroadcast(gradient(term, variable)))
        else:
            weight, rest = split_constant(-term, chosen)
            weights.setdefault(rest, []).append(weight)
    curved = [weight * rest for rest, parts in weights.items() if (weight := sp.Add(*parts)) != 0]
    ties = (*curved, *domain)
    leader = linked(ties, chosen)
    members: dict[sp.Symbol, tuple[list[sp.Symbol], list[sp.Expr]]] = {}
    for variable in variables:
        members.setdefault(leader(variable), ([], []))[0].append(variable)
    for tie in ties:
        members[leader(tie)][1].append(tie)
    blocks = [
        Block(
            tuple(names),
            tuple(sp.Add(*slopes[name]) for name in names),
            sp.Add(*(tie for tie in own if not isinstance(tie, Condition))),
            tuple(tie for tie in own if isinstance(tie, Condition)),
            facts.about(*own, *(slope for name in names for slope in slopes[name])) if len(members) > 1 else facts,
        )
        for names, own in members.values()
    ]
    return sp.Add(*constants), blocks
