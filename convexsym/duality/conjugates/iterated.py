"""A supremum over several variables, taken over one of them first."""

from __future__ import annotations

import sympy as sp

from convexsym.duality.conjugates.blocks import Block, Outcome, Search, Stuck
from convexsym.duality.tidy import tidy_conditions
from convexsym.duality.tidy.factors import signs
from convexsym.expr.algebra import at_origin, substitute
from convexsym.expr.array_functions import Unspecified
from convexsym.expr.calculus import is_affine, partial
from convexsym.expr.conditions import FALSE, Condition, Relation, is_inequality, relation
from convexsym.expr.entrywise import Sign, Where
from convexsym.expr.shapes import depends_on, shape_of, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.prove import Facts

_MOST_VARIABLES = 8


def _shadow(conditions: list[Condition], x: sp.Symbol, facts: Facts) -> list[Condition]:
    """By Fourier and Motzkin: what the other variables must meet for the affine conditions to leave room for x."""
    bounds: dict[int, list[tuple[sp.Expr, bool]]] = {-1: [], 1: []}
    for condition in conditions:
        if not shape_of(x) and not shape_of(condition) and is_inequality(condition):
            side = signs(rate := partial(condition.gap, x), facts)
            if is_affine(condition.gap, frozenset([x])) and side in ({1}, {-1}) and x in condition.gap.atoms():
                bounds[min(side)].append((-at_origin(condition.gap, [x]) / rate, condition.is_strict))
    return [relation(low, "<" if a or b else "<=", high) for low, a in bounds[-1] for high, b in bounds[1]]


def _opened(block: Block, x: sp.Symbol) -> list[Condition]:
    """The domain, with strict bounds on the other variables if that cannot change the supremum.

    A continuous function has the same supremum on a box as on its interior, where there are fewer cases.
    """
    bounds = [c for c in block.domain if is_inequality(c) and len(symbols_of(c)) == 1 and c.gap.is_Atom | c.gap.is_Mul]
    bounds = [c for c in bounds if is_affine(c.gap, block.variable_set)]
    orthant = block.facts.given(*bounds)
    if block.function.has(Where, Sign) or tidy_conditions((c for c in block.domain if c not in bounds), orthant):
        return list(block.domain)
    if len({symbols_of(c) for c in bounds}) < len(bounds):
        return list(block.domain)
    return [c if depends_on(c, [x]) else relation(c.gap, "<") for c in bounds]


def _narrowed(bound: Condition, own: list[Condition], facts: Facts) -> Condition:
    """A bound `y >= 0` made strict, if y = 0 leaves no room for the inner variable."""
    y = bound.gap.as_coeff_Mul()[1] if is_inequality(bound) else sp.S.One
    if not y.is_Symbol or shape_of(y) or any(map(natural_domain, own)):
        return bound
    return relation(bound.gap, "<") if FALSE in tidy_conditions((substitute(c, {y: 0}) for c in own), facts) else bound


def _for_all(
    condition: Condition, variables: list[sp.Symbol], domain: list[Condition], facts: Facts, search: Search
) -> list[Condition]:
    """Conditions without the variables that say that `condition` holds throughout their domain."""
    if not depends_on(condition, variables):
        return [condition]
    if not isinstance(condition, Relation) or condition.op not in ("<=", ">=", "==") or shape_of(condition):
        raise Stuck("the condition {} must hold for every {}", condition, variables)
    found: list[Condition] = []
    for gap in (condition.gap, -condition.gap) if condition.op == "==" else (condition.gap,):
        worst = search(gap, variables, domain, facts)
        found += [*worst.conditions, relation(worst.value, "<=")]
    return found


def _starting_with(x: sp.Symbol, block: Block, search: Search) -> Outcome:
    others = [variable for variable in block.variables if variable != x]
    domain = _opened(block, x)
    own = [condition for condition in domain if depends_on(condition, [x])]
    outer = [condition for condition in domain if condition not in own]
    outer = [_narrowed(condition, own, block.facts) for condition in outer]
    outer += _shadow(own, x, block.facts.given(*outer))
    inner = search(block.expr, [x], own, block.facts.given(*outer))
    conditions = [c for condition in inner.conditions for c in _for_all(condition, others, outer, block.facts, search)]
    finite = tidy_conditions(conditions, block.facts)
    if FALSE in finite:
        return Outcome(sp.S.Zero, finite, steps=inner.steps)
    rest = search(inner.value, others, outer, block.facts.given(*finite))
    point = dict(rest.point)
    if x in inner.point and not depends_on(place := substitute(inner.point[x], point), others):
        point |= {} if place.has(sp.nan, sp.zoo) else {x: place}
    steps = (*inner.steps, *rest.steps)
    return Outcome(rest.value, (*conditions, *rest.conditions), point, inner.unique and rest.unique, steps)


def iterated(block: Block, search: Search) -> Outcome | None:
    if not 1 < len(block.variables) <= _MOST_VARIABLES or block.function.has(Unspecified):
        return None
    obstacles = []
    terms = sp.Add.make_args(block.function)
    for x in sorted(block.variables, key=lambda x: sum(depends_on(term, [x]) for term in terms))[:3]:
        try:
            return _starting_with(x, block, search)
        except Stuck as obstacle:
            obstacles.append(Stuck("taking {} first, {}", x, obstacle.reason))
    raise obstacles[0]
