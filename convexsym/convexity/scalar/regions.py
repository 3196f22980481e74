"""Open regions on which a formula is smooth, and from which convexity extends to the whole set by continuity.

Every segment of the set must be a limit of segments in the region. Then Jensen's inequality passes to the limit.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import sympy as sp

from convexsym.convexity.scalar.claims import Claim
from convexsym.expr.algebra import substitute
from convexsym.expr.calculus import degree, differential, is_affine, partial
from convexsym.expr.conditions import Relation, interior, is_weak, relation
from convexsym.expr.entrywise import Abs, Sign, Where, XLogY
from convexsym.expr.shapes import depends_on, symbols_of
from convexsym.prove import Facts, bound_on, nonnegative, positive
from convexsym.prove.minors import of_numbers
from convexsym.prove.pieces import evaluated_parts, own_domain
from convexsym.prove.samples import can_hold

Variables = Sequence[sp.Symbol]


def edges(expr: sp.Expr, variables: Variables) -> list[tuple[sp.Expr, sp.Expr]]:
    """The parts that may not be smooth where a margin, which is at least 0 on the domain, is 0; with that margin."""
    parts = (part for part in evaluated_parts(expr) if depends_on(part, variables))
    return [(part, -c.gap) for part in parts for c in own_domain(part) if is_weak(c)]


def is_continuous_at_edges(claim: Claim) -> bool:
    """A power 0**u jumps where u reaches 0, unless u is the base itself."""
    return all(
        not depends_on(part.exp, claim.variables)
        or part.base == part.exp
        or any(claim.shows(operand, ">", claim.facts) for operand in part.args)
        for part, _ in edges(claim.expr, claim.variables)
        if part.is_Pow
    )


def regions(claim: Claim) -> Iterator[Facts]:
    """Regions that are open in the variables."""
    variables = claim.variables
    fixed = [c for c in claim.facts.conditions if not depends_on(c, variables)]
    moving = [c for c in claim.facts.relations if depends_on(c, variables) and not c.has(Where, Sign, XLogY)]
    moving += [c for name in variables for c in claim.facts.enclosures.of(name).conditions(name) if c not in moving]
    parameters = Facts(tuple(fixed), claim.facts.integers)
    # A strict inequality between continuous functions survives a small move of the segment.
    base = parameters.given(*(c for c in moving if c.op in ("<", ">", "!=") and _is_continuous(c, claim, parameters)))
    weak = list(filter(is_weak, moving))
    concave = [c for c in weak if _is_convex(c.gap, variables)]
    if len(variables) == 1:
        # A set with more than one point has an interior, and a slanted line is 0 only at one of its ends.
        slanted = [c for c in concave if parameters.enclosures.is_nonzero(partial(c.gap, variables[0]))]
        yield base.given(*map(interior, slanted))
    plain = [c for c in concave if symbols_of(c) <= set(variables)]
    for chosen in dict.fromkeys(map(tuple, (concave, plain))):
        if _has_inner_point(chosen, variables, parameters):
            yield base.given(*map(interior, chosen))
            break
    polynomial = [c for c in weak if degree(c.gap, frozenset(variables)) is not None]
    steps = [dict.fromkeys(variables, sp.S.One), *({name: sp.S(side)} for name in variables[:4] for side in (1, -1))]
    for step in steps if len(polynomial) > len(plain) else ():
        # A small step in this direction makes these inequalities strict.
        entered = [c for c in polynomial if positive(-differential(c.gap, step), claim.facts, quick=True)]
        if any(c not in plain for c in entered):
            yield base.given(*map(interior, entered))


def _is_continuous(condition: Relation, claim: Claim, parameters: Facts) -> bool:
    """Near each point of the set."""
    margins = (margin for _, margin in edges(condition.gap, claim.variables))
    return all(
        positive(m, claim.facts, quick=True) or (m.is_polynomial() and nonnegative(m, parameters)) for m in margins
    )


def _curvatures(expr: sp.Expr, variables: Variables) -> list[list[sp.Expr]] | None:
    """The Hessian of a quadratic, if it holds only numbers."""
    if degree(expr, frozenset(variables)) != 2:
        return None
    rows = [[partial(partial(expr, a), b) for b in variables] for a in variables]
    return rows if all(entry.is_Rational for row in rows for entry in row) else None


def _is_convex(expr: sp.Expr, variables: Variables) -> bool:
    """By its form, on the whole space: affine terms, convex quadratics, even powers and Euclidean norms."""
    names = frozenset(variables)
    if is_affine(expr, names):
        return True
    if (rows := _curvatures(expr, variables)) is not None:
        return bool(of_numbers(rows, False))
    if expr.is_Add:
        return all(_is_convex(term, variables) for term in expr.args)
    weight, term = expr.as_coeff_Mul()
    if weight > 0 and term.is_Pow and term.exp is sp.S.Half:
        return _curvatures(term.base, variables) is not None and bool(nonnegative(term.base, Facts()))
    is_even = isinstance(term, Abs) or (term.is_Pow and term.exp.is_Integer and term.exp > 0 and term.exp % 2 == 0)
    return bool(weight > 0 and is_even and degree(term.args[0], names) == 1)


def _has_inner_point(conditions: Sequence[Relation], variables: Variables, parameters: Facts) -> bool:
    """For every value of the parameters, some point meets each condition strictly."""
    strict = Facts(tuple(map(interior, conditions)))
    if not conditions or all(symbols_of(c) <= set(variables) for c in conditions):
        if all(c.lhs.is_Symbol and c.rhs.is_Rational for c in conditions):
            return not strict.enclosures.contradiction
        return can_hold(strict)
    point = {name: _between_bounds(name, conditions, variables, parameters) for name in variables}
    return all(positive(-substitute(c.gap, point), parameters) for c in conditions)


def _between_bounds(name: sp.Symbol, conditions: Sequence[Relation], variables: Variables, known: Facts) -> sp.Expr:
    bounds = filter(None, (bound_on(condition, name, known) for condition in conditions))
    ends = {side: end for side, end in bounds if not depends_on(end, variables)}
    return sp.Add(*ends.values()) / len(ends) + sum(ends) if ends else sp.S.Zero


def without_thin_edges(claim: Claim, expr: sp.Expr, region: Facts) -> Facts:
    """Almost every segment misses a set of codimension 2, such as the tip of a cone."""
    thin = (margin for _, margin in edges(expr, claim.variables) if _has_thin_zeros(margin, claim, region))
    return region.given(*(relation(margin, ">") for margin in thin))


def _has_thin_zeros(margin: sp.Expr, claim: Claim, region: Facts) -> bool:
    variables = claim.variables
    if len(variables) < 2 or positive(margin, region, quick=True):
        return False
    parameters = functools.reduce(Facts.without, variables, region)
    if (rows := _curvatures(margin, variables)) is not None:
        return sp.Matrix(rows).rank() >= 2 and bool(nonnegative(margin, parameters))
    normals = []
    for term in sp.Add.make_args(margin):
        weight, power = term.as_independent(*variables, as_Add=False)
        if not nonnegative(term, region, quick=True):
            return False
        if power.is_Pow and power.exp.is_Rational and power.exp > 0 and positive(weight, parameters, quick=True):
            base = power.base.args[0] if isinstance(power.base, Abs) else power.base
            normals.append([partial(base, name) for name in variables])
    numeric = [normal for normal in normals if all(entry.is_Rational for entry in normal)]
    return len(numeric) >= 2 and sp.Matrix(numeric).rank() >= 2
