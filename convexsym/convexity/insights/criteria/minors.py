"""Smooth functions of a few scalars: convex exactly when every principal minor of the Hessian is nonnegative."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from convexsym import prove
from convexsym.convexity.insights.criteria.cases import Case, by_cases
from convexsym.convexity.insights.criteria.criterion import Criterion, alternatives, assuming, curved_part, varying
from convexsym.convexity.insights.criteria.elimination import Span, scaled, throughout
from convexsym.convexity.insights.criteria.one_variable import Demand, joined
from convexsym.convexity.insights.criteria.tidying import compared, strict_sign, tidied
from convexsym.convexity.proving import prove_region
from convexsym.convexity.witnesses import instances
from convexsym.expr.algebra import substitute
from convexsym.expr.calculus import degree, kinks, partial
from convexsym.expr.conditions import FALSE, TRUE, AllOf, Condition, Relation, interior
from convexsym.expr.entrywise import XLogY
from convexsym.expr.sentences import say
from convexsym.expr.shapes import Node, is_undefined, shape_of, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Problem
from convexsym.prove import Facts
from convexsym.prove.effort import Undecided
from convexsym.prove.factors import factored

_MOST_VARIABLES = 4


def inside_of(problem: Problem) -> tuple[Condition, ...] | None:
    """The strict form of a region that no parameter moves, if it has a point and is dense in the region."""
    region = [c for c in problem.region if c not in problem.parameter_facts.conditions]
    kept: list[Condition] = []
    for condition in region:
        if not isinstance(condition, Relation) or condition.op == "==" or condition.is_semidefinite:
            return None
        if prove.implied(interior(condition), Facts(tuple(map(interior, kept))), quick=True):
            continue
        is_flat = degree(condition.gap, problem.variable_set) == 1
        is_open = interior(condition) == condition and not kinks(condition, problem.variable_set)
        if not symbols_of(condition) <= problem.variable_set or not (is_flat or is_open):
            return None
        kept.append(condition)
    strict = tuple(map(interior, kept))
    has_a_point = not strict or any(i.points for i in instances(Problem(problem.variables, domain=strict), points=1))
    return strict if has_a_point else None


class _Minors:
    """The function is smooth where `inside` holds. `exact` stays true while nothing is given away."""

    def __init__(self, problem: Problem, side: int, inside: tuple[Condition, ...], is_whole: bool) -> None:
        self.problem, self.side, self.inside, self.exact = problem, side, inside, is_whole
        self.f = sp.Add(*curved_part(problem))
        self.variables = [v for v in problem.variables if v in symbols_of(self.f)]

    def hessian(self, f: sp.Expr, facts: Facts) -> tuple[sp.Matrix, list[Condition]]:
        """With the conditions under which the formulas are smooth."""
        slopes = [partial(f, v) for v in self.variables]
        hessian = sp.Matrix([[partial(slope, v) for v in self.variables] for slope in slopes])
        needs = dict.fromkeys(c for part in (f, *slopes, *hessian) for c in natural_domain(part, facts))
        return hessian, [interior(c) if varying(self.problem, [c]) else c for c in needs]

    def demands(self, case: Case) -> list[Demand]:
        facts = case.facts.given(*map(case.fixed, self.inside))
        hessian, needs = self.hessian(case.fixed(self.f), facts)
        if not all(prove.implied(condition, facts) for condition in needs):
            raise Undecided
        found: list[Demand] = []
        for name, minor in self.minors(hessian):
            minor = factored(minor, facts).expr
            if minor != 0:
                words = "the " + ("second derivative" if len(name) == 1 else "Hessian's minor") + " in {}, {}, "
                sign = self.side ** len(name)
                reason = say(words + ("is never negative" if sign > 0 else "is never positive"), name, minor)
                found.append((tidied(self.eliminated(sign * minor, case, facts), case.facts), reason))
                if tidied(AllOf(*(condition for condition, _ in found)), case.facts) == FALSE:
                    break
        return found

    def minors(self, hessian: sp.Matrix) -> Iterator[tuple[list[sp.Symbol], sp.Expr]]:
        for size in range(1, len(self.variables) + 1):
            for rows in itertools.combinations(range(len(self.variables)), size):
                yield [self.variables[i] for i in rows], _determinant(hessian, rows, rows)

    def eliminated(self, g: sp.Expr, case: Case, facts: Facts) -> Condition:
        number, powers = factored(g, facts)
        outside, left = [number], []
        for factor, power in powers:
            if not varying(self.problem, [factor]):
                outside.append(factor**power)
            elif (sign := strict_sign(factor, facts)) is not None:
                outside.append(sign ** abs(power))
            elif power % 2:
                left.append(factor)
            else:
                self.exact &= power < 0 or (
                    symbols_of(factor) <= self.problem.variable_set and bool(factor.is_polynomial())
                )
        return scaled(sp.Mul(*outside), lambda side: self.everywhere(side * sp.Mul(*left), case, facts), case.facts)

    def everywhere(self, h: sp.Expr, case: Case, facts: Facts) -> Condition:
        names = [v for v in self.variables if v in symbols_of(h)]
        if not names:
            return TRUE if h > 0 else FALSE
        if len(names) == 1:
            return throughout(h, self.span(names[0], facts), case)
        if prove.nonnegative(h, facts):
            return TRUE
        spans = [self.span(name, facts) for name in names]
        if len(names) == 2 and (degree(h, frozenset(names)) or 99) <= 12:
            is_cone = all(end in (0, sp.oo, -sp.oo) for span in spans for end in span[1:])
            if is_cone and sp.Poly(h, *names).is_homogeneous:
                rays = [sp.sign(end) for end in spans[1][1:] if end != 0]
                return AllOf(*(throughout(h.xreplace({names[1]: ray}), spans[0], case) for ray in rays))
        return self.in_one_quantity(h, names, case, facts)

    def in_one_quantity(self, h: sp.Expr, names: list[sp.Symbol], case: Case, facts: Facts) -> Condition:
        """For `c + b*u`, where u holds the variables and no parameter, bounds on u suffice."""
        constant, rest = sp.expand(h).as_independent(*names, as_Add=True)
        weight, u = sp.factor_terms(rest).as_independent(*names, as_Add=False)
        if not symbols_of(u) <= set(names):
            raise Undecided
        self.exact, values = False, prove.bounds(u, facts)
        return throughout(constant + weight * names[0], Span(names[0], values.low, values.high), case)

    def span(self, name: sp.Symbol, facts: Facts) -> Span:
        """An interval that holds the variable: all that is known of it, if the region is a box."""
        own = [c for c in self.inside if name in symbols_of(c)]
        values = prove.extent(name, name, Facts(tuple(own))) if all(symbols_of(c) == {name} for c in own) else None
        self.exact &= values is not None
        low, high, *_ = values or prove.bounds(name, facts)
        return Span(name, low, high)


def _determinant(matrix: sp.Matrix, rows: tuple[int, ...], columns: tuple[int, ...]) -> sp.Expr:
    """By cofactors, with no simplification."""
    if not rows:
        return sp.S.One
    return sp.Add(
        *(
            (-1) ** k * matrix[rows[0], j] * _determinant(matrix, rows[1:], columns[:k] + columns[k + 1 :])
            for k, j in enumerate(columns)
        )
    )


def _is_smooth_in_scalars(problem: Problem) -> bool:
    f = sp.Add(*curved_part(problem))
    names = symbols_of(f) & problem.variable_set
    is_plain = not f.has(Node, XLogY) and not any(map(shape_of, symbols_of(f)))
    return 0 < len(names) <= _MOST_VARIABLES and is_plain and not kinks(f, names)


def necessary(problem: Problem, side: int) -> Condition:
    """What the minors demand at a few simple points inside the region."""
    inside = (
        inside_of(problem) if _is_smooth_in_scalars(problem) and not any(map(shape_of, problem.variables)) else None
    )
    if inside is None:
        return TRUE
    minors, facts = _Minors(problem, side, inside, True), problem.parameter_facts
    hessian, needs = minors.hessian(minors.f, facts.given(*inside))
    points = itertools.product((0, 1, -1, sp.S.Half, 2), repeat=len(problem.variables))
    demands: list[Condition] = []
    for point in sorted(itertools.islice(points, 200), key=lambda point: sum(abs(x - sp.S.Half) for x in point))[:12]:
        at = dict(zip(problem.variables, point, strict=True))
        conditions = [substitute(c, at) for c in (*inside, *needs)]
        if all(not is_undefined(c) and prove.implied(c, facts, quick=True) for c in conditions):
            values = minors.minors(hessian.applyfunc(lambda entry, at=at: substitute(entry, at)))
            demands += [compared(side ** len(names) * value, ">=", facts) for names, value in values]
    polynomial = (c for c in demands if not isinstance(c, Relation) or (degree(c.gap, symbols_of(c)) or 9) <= 4)
    tidy = [tidied(c, facts) for c in dict.fromkeys(polynomial)]
    return tidied(
        AllOf(*(c for c in tidy if all(r.lhs.is_Symbol and not symbols_of(r.rhs) for r in c.atoms(Relation)))), facts
    )


def by_minors(problem: Problem, side: int) -> Criterion | None:
    if not _is_smooth_in_scalars(problem):
        return None
    f = sp.Add(*curved_part(problem))
    # With a variable exponent, 0**0 could break the continuity up to the edge.
    closed = [c for c in natural_domain(f, problem.feasible_facts) if interior(c) != c]
    if closed and varying(problem, (power.exp for power in f.atoms(sp.Pow))):
        return None
    inside = None if any(map(shape_of, problem.variables)) else inside_of(problem)
    minors = _Minors(problem, side, problem.region if inside is None else inside, inside is not None)
    outcomes = list(by_cases(minors.demands, problem.parameter_facts))
    found = joined(problem, side, outcomes, "second-order test", minors.exact)
    if found is None or found.when == FALSE:
        return found
    regions = [prove_region(assuming(problem, option), quick=False) for option in alternatives(found.when)]
    if not all(regions):
        return None
    shown = tuple(proof for proof in regions if proof and proof.rule != "whole space")
    return replace(found, proof=replace(found.proof, premises=(*shown[:1], *found.proof.premises)))
