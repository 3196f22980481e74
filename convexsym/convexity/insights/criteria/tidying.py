"""Conditions on parameters in their shortest form. Each result is equivalent to its input, given the facts."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import sympy as sp

from convexsym import prove
from convexsym.expr.conditions import (
    FALSE,
    MIRRORED,
    ORDERS,
    TRUE,
    AllOf,
    AnyOf,
    Condition,
    Relation,
    conjuncts,
    negated,
    relation,
)
from convexsym.expr.shapes import Node, shape_of, split_signs, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.prove import Facts
from convexsym.prove.effort import Undecided, attempt
from convexsym.prove.factors import factored
from convexsym.prove.intervals import exact
from convexsym.prove.places import LINE, ordered, place, truth_at

_UNIONS = {(">", "=="): ">=", ("<", "=="): "<=", ("<", ">"): "!="}


def strict_sign(expr: sp.Expr, facts: Facts, quick: bool = True) -> int | None:
    """1 or -1, if the expression is proved never to be 0."""
    if not symbols_of(expr):
        return prove.constant_sign(expr)
    return prove.known_sign(expr, facts, quick=quick)


def compared(expr: sp.Expr | int, op: str, facts: Facts) -> Condition:
    """`expr op 0`, without denominators and the factors whose sign is known."""
    expr = sp.S(expr)
    if expr in (sp.oo, -sp.oo):
        return TRUE if ORDERS[op](expr, 0) else FALSE
    number, powers = factored(expr, facts)
    sign, kept = int(sp.sign(number)), []
    for factor, power in powers:
        known = strict_sign(factor, facts)
        if known is not None:
            sign *= known ** abs(power)
        elif power > 0 or (power % 2 and op not in ("==", "!=")):
            kept.append(factor ** (1 if op in ("==", "!=") else 2 - power % 2))
    if not kept or not sign:
        return TRUE if ORDERS[op](sign, 0) else FALSE
    found = _balanced(sp.Mul(*kept), op if sign > 0 else MIRRORED[op])
    holds, fails = (prove.implied(c, facts, quick=True) for c in (found, negated(found)))
    return TRUE if holds else FALSE if fails else found


def _balanced(expr: sp.Expr, op: str) -> Relation:
    """`expr op 0` with the negative terms moved to the right, and any number last."""
    left, right = split_signs(expr)
    return relation(left, op, right) if symbols_of(left) else relation(right, MIRRORED[op], left)


def restated(condition: Condition, facts: Facts) -> Condition:
    """The condition with each relation simplified under the facts."""
    if isinstance(condition, Relation):
        return compared(condition.lhs - condition.rhs, condition.op, facts)
    return condition.func(*(restated(part, facts) for part in condition.args))


def tidied(condition: Condition, facts: Facts) -> Condition:
    names = symbols_of(condition)
    if len(names) == 1 and not any(map(shape_of, names)) and not condition.has(Node):
        return attempt(_as_intervals, condition, next(iter(names)), facts) or condition
    if isinstance(condition, Relation):
        return condition
    groups: dict[object, list[Condition]] = {}
    for part in condition.args:
        groups.setdefault(symbols_of(part) if len(symbols_of(part)) == 1 else part, []).append(part)
    if len(groups) == 1 and len(condition.args) > 1:
        return condition
    joined = condition.func(*(tidied(condition.func(*parts), facts) for parts in groups.values()))
    if type(joined) is not type(condition):
        return joined
    return _pruned(joined if isinstance(joined, AllOf) else _merged(joined), facts)


def _merged(union: Condition) -> Condition:
    """Two options that differ only in how they compare the same two sides become one."""
    options = [conjuncts(option) for option in union.args]
    for first, second in itertools.permutations(options, 2):
        own, other = ([part for part in a if part not in b] for a, b in ((first, second), (second, first)))
        if len(own) == len(other) == 1 and all(isinstance(part, Relation) for part in own + other):
            op = _UNIONS.get((own[0].op, other[0].op)) if own[0].args[:2] == other[0].args[:2] else None
            if op:
                wider = (relation(part.lhs, op, part.rhs) if part in own else part for part in first)
                rest = (AllOf(*option) for option in options if option not in (first, second))
                whole = AnyOf(AllOf(*wider), *rest)
                return _merged(whole) if isinstance(whole, AnyOf) else whole
    return union


def _pruned(junction: Condition, facts: Facts) -> Condition:
    """Each part is simplified on the supposition that the others hold (for `and`) or fail (for `or`)."""
    if isinstance(junction, Relation):
        return junction
    parts = sorted(junction.args, key=lambda part: isinstance(part, Relation))
    is_defined = all(
        prove.implied(c, facts, quick=True) for part in parts for r in part.atoms(Relation) for c in natural_domain(r)
    )
    if any(map(shape_of, symbols_of(junction))) or not is_defined:
        return junction
    for position in range(len(parts)):
        others = [*parts[:position], *parts[position + 1 :]]
        supposed = others if isinstance(junction, AllOf) else map(negated, others)
        parts[position] = _in_context(parts[position], facts.given(*(c for c in supposed if c != TRUE)))
        if parts[position] == (FALSE if isinstance(junction, AllOf) else TRUE):
            return parts[position]
    return junction.func(*sorted(parts, key=lambda part: (len(symbols_of(part)), not isinstance(part, Relation))))


def _in_context(condition: Condition, facts: Facts) -> Condition:
    if not isinstance(condition, Relation):
        return condition.func(*(_in_context(part, facts) for part in condition.args))
    if prove.implied(condition, facts):
        return TRUE
    if prove.implied(negated(condition), facts, quick=True):
        return FALSE
    is_product = condition.rhs == 0 and condition.lhs.is_Mul
    return compared(condition.lhs, condition.op, facts) if is_product else condition


class Cell(NamedTuple):
    """An open interval with a number in it, or a point three times over."""

    low: sp.Expr
    sample: sp.Expr
    high: sp.Expr

    @property
    def is_point(self) -> bool:
        return self.low == self.high


def cells(cuts: list[sp.Expr]) -> list[Cell]:
    """The line as open intervals and the points between them."""
    places = [p for p in ordered(map(place, cuts)) if p.is_finite]
    found = []
    for window in LINE.cut(places):
        low, high = window.low.value, window.high.value
        found += [Cell(low, low, low), Cell(low, exact(window.sample()), high)]
    return found[1:]


def interval(name: sp.Symbol, first: Cell | None, last: Cell | None) -> Condition:
    """From one cell to another; None leaves that end free."""
    if first and first == last and first.is_point:
        return relation(name, "==", first.sample)
    ends = [(cell[side], op + "=" * cell.is_point) for cell, side, op in ((first, 0, ">"), (last, 2, "<")) if cell]
    return AllOf(*(relation(name, op, end) for end, op in ends if end not in (sp.oo, -sp.oo)))


def own_facts(name: sp.Symbol, facts: Facts) -> Condition:
    own = [c for c in facts.conditions if symbols_of(c) == {name} and not c.has(Node)]
    return AllOf(*own, *[relation(name, ">=", 1)] * (name in facts.integers))


def _as_intervals(condition: Condition, name: sp.Symbol, facts: Facts) -> Condition:
    allowed, cuts = own_facts(name, facts), []
    for atom in sorted(AllOf(condition, allowed).atoms(Relation), key=sp.default_sort_key):
        chart = prove.sign_chart(atom.gap, name, Facts())
        if chart is None or any(end.is_Float for stretch in chart for end in stretch[:2]):
            raise Undecided
        cuts += [end for stretch in chart for end in stretch[:2]]
    # A run of cells reaches across the values that the facts rule out.
    possible = [cell for cell in cells(cuts) if truth_at(allowed, name, cell.sample)]
    runs = [
        list(run)
        for good, run in itertools.groupby(possible, lambda c: bool(truth_at(condition, name, c.sample)))
        if good
    ]
    options = []
    for run in runs:
        is_point = len(run) == 1 and run[0].is_point and len(possible) > 1
        first, last = (None if run[end] == possible[end] and not is_point else run[end] for end in (0, -1))
        options.append(interval(name, first, last))
    return AnyOf(*options)
