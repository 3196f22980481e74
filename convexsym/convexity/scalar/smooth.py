"""The tests for a function given by one formula."""

from __future__ import annotations

import sympy as sp

from convexsym.convexity.scalar.claims import Claim
from convexsym.convexity.scalar.regions import edges, is_continuous_at_edges, regions, without_thin_edges
from convexsym.expr.algebra import bottom_up, size_of, substitute
from convexsym.expr.calculus import partial
from convexsym.expr.conditions import relation
from convexsym.expr.entrywise import XLogY
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import depends_on, symbols_of
from convexsym.prove import Facts, positive
from convexsym.prove.factors import factored
from convexsym.prove.minors import of_entries, restated
from convexsym.prove.pieces import is_piecewise

_MOST_VARIABLES = 60


def _one_formula(claim: Claim) -> sp.Expr | None:
    """The expression inside its domain, unless it is piecewise there or may jump at the edge."""

    def rewrite(part: sp.Expr) -> sp.Expr:
        if isinstance(part, XLogY):
            x, y = part.args
            if (x / y).is_Rational or positive(y, claim.facts, quick=True):
                return x * sp.log(y)
        return part

    expr = bottom_up(claim.expr, rewrite) if claim.expr.has(XLogY) else claim.expr
    rough = any(is_piecewise(part) and depends_on(part, claim.variables) for part in expr.atoms(sp.Function))
    return None if rough or not is_continuous_at_edges(claim) else expr


def is_smooth_on(claim: Claim, expr: sp.Expr, region: Facts) -> bool:
    return all(claim.shows(margin, ">", region) for _, margin in edges(expr, claim.variables))


def hessian_proof(claim: Claim, expr: sp.Expr, region: Facts) -> Proof | None:
    variables = [name for name in claim.variables if name in symbols_of(expr)] or claim.variables[:1]
    slopes = [partial(expr, name) for name in variables]
    if len(variables) == 1:
        bend = partial(slopes[0], variables[0])
        if size_of(bend) > 12 and not region.enclosures.of(bend).is_nonnegative:
            bend = factored(bend, region).value
        proof = claim.shows(bend, ">=", region)
        return proof and restated(proof, "the second derivative", bend)
    upper = [[partial(slope, name) for name in variables[i:]] for i, slope in enumerate(slopes)]
    rows = [[upper[min(i, j)][abs(i - j)] for j in range(len(variables))] for i in range(len(variables))]
    proof = of_entries([[_shortest(entry, region) for entry in row] for row in rows], region, False, claim.effort)
    return proof and Proof(proof.rule, say("the Hessian in {} is {}", variables, proof.statement), proof.premises)


def _shortest(expr: sp.Expr, region: Facts) -> sp.Expr:
    return min(expr, factored(expr, region).value, key=size_of) if expr.is_Add else expr


def by_second_derivatives(claim: Claim) -> Proof | None:
    expr = _one_formula(claim)
    if expr is None or len(claim.variables) > _MOST_VARIABLES:
        return None
    if not claim.variables:
        return claim.by("constant", ())
    if all(positive(margin, claim.facts, quick=True) for _, margin in edges(claim.expr, claim.variables)):
        proof = hessian_proof(claim, expr, claim.facts)
        return proof and claim.by("second-order test", [proof])
    for region in regions(claim):
        region = without_thin_edges(claim, claim.expr, region)
        if is_smooth_on(claim, claim.expr, region):
            proof = hessian_proof(claim, expr, region)
            inside = [
                relation(margin, ">") for margin in dict.fromkeys(m for _, m in edges(claim.expr, claim.variables))
            ]
            edge = Proof("continuity", say("it is smooth where {}, and continuous up to the edge", inside))
            return proof and claim.by("second-order test", [proof, edge])
    return None


def by_tangents(claim: Claim) -> Proof | None:
    """The graph lies above each tangent; in one variable, it is enough that the slope never falls."""
    expr = _one_formula(claim)
    if expr is None or not claim.variables or not is_smooth_on(claim, claim.expr, claim.facts):
        return None
    names = claim.facts.find_free_names(expr, *claim.variables)
    base = {name: names.fresh(f"{name.name}_0") for name in claim.variables}
    tangent = substitute(expr, base) + sp.Add(*(substitute(partial(expr, x), base) * (x - base[x]) for x in base))
    facts = claim.facts.given(*(substitute(condition, base) for condition in claim.facts.conditions))
    with claim.effort.share(0.4):
        proof = claim.shows(expr - tangent, ">=", facts)
    if proof:
        above = say(
            "it lies above its tangent at each point {}: {}", list(base.values()), relation(expr, ">=", tangent)
        )
        return claim.by("first-order test", [Proof("tangent", above, (proof,))])
    proof = hessian_proof(claim, expr, claim.facts) if len(base) == 1 else None
    rising = say("its derivative {} never falls", partial(expr, claim.variables[0]))
    return proof and claim.by("first-order test", [Proof("monotone slope", rising, (proof,))])
