"""Convexity in scalar variables, by the first- and second-order tests."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from convexsym.convexity.scalar.cells import by_cells
from convexsym.convexity.scalar.claims import Claim
from convexsym.convexity.scalar.line import by_slopes
from convexsym.convexity.scalar.smooth import by_second_derivatives, by_tangents
from convexsym.expr.algebra import substitute
from convexsym.expr.conditions import negated
from convexsym.expr.entrywise import Where
from convexsym.expr.sentences import Proof
from convexsym.expr.shapes import Node, depends_on
from convexsym.prove import Facts
from convexsym.prove.effort import attempt
from convexsym.prove.pieces import evaluated_parts

_MOST_CHOICES = 3
_ROUTES = {
    None: (by_second_derivatives, by_slopes, by_cells),
    "second-order": (by_second_derivatives,),
    "first-order": (by_tangents, by_slopes, by_cells),
}


def scalar_convexity(
    expr: sp.Expr, variables: Sequence[sp.Symbol], facts: Facts, *, test: str | None = None
) -> Proof | None:
    """That `expr` is convex on every convex set on which it is defined and the facts hold.

    Other symbols are parameters. `test` is "first-order" or "second-order", to allow only that route.
    """
    claim = None if expr.has(Node) else Claim.of(expr, variables, facts)
    if claim is None:
        return None
    cases = _parameter_cases(claim)
    if cases:
        proofs = [scalar_convexity(case, claim.variables, known, test=test) for case, known in cases]
        proof = claim.by("cases", filter(None, proofs)) if all(proofs) else None
    else:
        proof = next(filter(None, (attempt(route, claim) for route in _ROUTES.get(test, _ROUTES[None]))), None)
    return proof and claim.restored(proof)


def _parameter_cases(claim: Claim) -> list[tuple[sp.Expr, Facts]]:
    """The two formulas of a `where` whose condition speaks only of parameters."""
    choices = [part for part in evaluated_parts(claim.expr) if isinstance(part, Where)]
    for choice in choices if len(choices) <= _MOST_CHOICES else ():
        condition, a, b = choice.args
        if depends_on(choice, claim.variables) and not depends_on(condition, claim.variables):
            sides = (condition, a), (negated(condition), b)
            return [(substitute(claim.expr, {choice: branch}), claim.facts.given(side)) for side, branch in sides]
    return []
