"""Where a function that is neither convex nor concave is one or the other."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import sympy as sp

from convexsym import prove
from convexsym.convexity.insights.criteria.tidying import compared
from convexsym.convexity.insights.results import Bend, Part
from convexsym.convexity.proving import prove_claim
from convexsym.convexity.witnesses import holds_at, refute
from convexsym.expr.calculus import degree, is_affine, kinks, partial
from convexsym.expr.conditions import FALSE, TRUE, AllOf, Condition, Relation, conjuncts, interior, relation
from convexsym.expr.shapes import Node, shape_of, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Problem
from convexsym.prove.charts import Line, is_univariate
from convexsym.prove.effort import Effort, Undecided, attempt
from convexsym.prove.factors import factored
from convexsym.prove.places import Place, Window

_BENDS: dict[int, Bend] = {1: "convex", 0: "affine", -1: "concave"}
_DIGITS, _MOST_BREAKS = 6, 2


def regions(problem: Problem) -> tuple[Part, ...]:
    if problem.kind != "function":
        return ()
    parts = attempt(_intervals, problem)
    if parts is None:
        parts = tuple(_of_a_broken_domain(problem)) or tuple(_by_formula(problem))
    return tuple(part for part in parts if not prove.is_excluded(AllOf(*part.where), problem.domain_facts))


def _on(problem: Problem, conditions: tuple[Condition, ...]) -> Problem:
    return replace(problem, domain=conjuncts(*conditions, *problem.domain))


def _inwards(end: Place, side: int) -> sp.Expr:
    """The end, or a decimal just inside it."""
    if end.value is not None:
        return end.value
    near = Fraction(end.high if side > 0 else end.low)
    unit = Fraction(10) ** (math.floor(math.log10(abs(near) or 1)) + 1 - _DIGITS)
    return sp.S(side * math.ceil(side * near / unit) * unit)


def _bounds(window: Window, x: sp.Symbol) -> tuple[Condition, ...]:
    ends = ((window.low, ">", 1), (window.high, "<", -1))
    return tuple(relation(x, op, _inwards(end, side)) for end, op, side in ends if end.is_finite)


def _intervals(problem: Problem) -> tuple[Part, ...]:
    """By the sign of the second derivative on each smooth piece; neighbours are joined where that can be proved."""
    f, x = problem.minimand, problem.variables[0] if problem.variables else None
    f = sp.Add(*(term for term in sp.Add.make_args(f) if not is_affine(term, problem.variable_set)))
    if len(problem.variables) != 1 or not is_univariate(f, x):
        raise Undecided
    line, found = Line(x, problem.domain_facts, Effort()), list[tuple[Window, int]]()
    if not line.is_exact:
        raise Undecided
    for window, formula in line.pieces(f):
        chart = line.zeros.chart(partial(partial(formula, x), x), window)
        for position, (part, sign) in enumerate(zip(window.cut(chart.zeros), chart.signs, strict=True)):
            if found and found[-1][0].high == part.low and found[-1][1] * sign >= 0:
                whole, bend = Window(found[-1][0].low, part.high), found[-1][1] or sign
                if position or _holds_across(problem, whole, part.low, bend):
                    found[-1] = whole, bend
                    continue
            found.append((part, sign))
    if len(found) < 2:
        return ()
    return tuple(Part(_bounds(w, x), _BENDS[sign], any(end.value is None for end in w)) for w, sign in found)


def _holds_across(problem: Problem, window: Window, joint: Place, sign: int) -> bool:
    x = problem.variables[0]
    domain = AllOf(*(c for c in problem.whole_domain if symbols_of(c) == {x}))
    if joint.value is not None and not holds_at(domain, {x.name: joint.value}):
        return False
    part = _on(problem, _bounds(window, x))
    return all(prove_claim(part, concave=side < 0) for side in ((sign,) if sign else (1, -1)))


def _breaks(problem: Problem) -> dict[sp.Expr, str]:
    """The affine expressions whose signs split the domain, each with the relation of its positive side."""
    found: dict[sp.Expr, str] = {}
    for condition in problem.whole_domain:
        if not isinstance(condition, Relation) or condition.is_semidefinite or condition.op == "==":
            continue
        factors = [factor.as_base_exp()[0] for factor in sp.Mul.make_args(factored(condition.gap, prove.Facts()).expr)]
        factors = [factor for factor in factors if symbols_of(factor) & problem.variable_set]
        is_flat = all(degree(factor, problem.variable_set) == 1 for factor in factors)
        if factors and is_flat and (condition.op == "!=" or len(factors) > 1):
            op = ">=" if condition.op in ("<=", ">=") else ">"
            found |= {factor: op for factor in factors if not _has_a_sign(factor, problem)}
    return found


def _has_a_sign(factor: sp.Expr, problem: Problem) -> bool:
    return bool(prove.known_sign(factor, problem.domain_facts, strict=False))


def _of_a_broken_domain(problem: Problem) -> Iterator[Part]:
    splits = _breaks(problem)
    if not 0 < len(splits) <= _MOST_BREAKS:
        return
    for signs in itertools.product((1, -1), repeat=len(splits)):
        sides = zip(signs, splits.items(), strict=True)
        where = tuple(compared(sign * factor, op, prove.Facts()) for sign, (factor, op) in sides)
        part = _on(problem, where)
        if not prove.contradictory(part.domain_facts.given(*map(interior, where)), quick=True):
            yield Part(where, _verdict(part))


def _verdict(part: Problem) -> Bend:
    refuted = [bool(refute(part, concave=concave, quick=True)) for concave in (False, True)]
    holds = [
        not no and bool(prove_claim(part, concave=concave)) for no, concave in zip(refuted, (False, True), strict=True)
    ]
    if any(holds):
        return _BENDS[holds[0] - holds[1]]
    return "neither" if all(refuted) else "unknown"


def _by_formula(problem: Problem) -> Iterator[Part]:
    """With parameters or infinitely many intervals, the sign of the second derivative is itself the answer."""
    f, facts = problem.minimand, problem.domain_facts
    if len(problem.variables) != 1 or f.has(Node) or kinks(f, problem.variables) or shape_of(x := problem.variables[0]):
        return
    if not all(prove.implied(interior(c), facts, quick=True) for c in natural_domain(f, facts)):
        return
    conditions = [compared(partial(partial(f, x), x), op, facts) for op in (">=", "<=")]
    if all(c not in (TRUE, FALSE) and x in symbols_of(c) for c in conditions):
        yield from (Part((c,), _BENDS[sign]) for c, sign in zip(conditions, (1, -1), strict=True))
