"""The condition on the parameters and sizes under which a claim holds.

A method takes a problem and a side and returns a `Criterion` or None. To add one, list it in `_DIRECT`, or in
`_REDUCTIONS` if it hands smaller problems on to the other methods.
"""

from __future__ import annotations

from collections.abc import Iterable

from convexsym.convexity.claims import Claim
from convexsym.convexity.insights.criteria.arrays import by_entries, by_quadratic_form, by_radius
from convexsym.convexity.insights.criteria.criterion import Criterion, assuming
from convexsym.convexity.insights.criteria.guessing import by_guessing, is_useful
from convexsym.convexity.insights.criteria.minors import by_minors
from convexsym.convexity.insights.criteria.one_variable import in_one_variable
from convexsym.convexity.insights.criteria.scalars import by_rotation, by_substitution
from convexsym.convexity.insights.criteria.terms import by_constraints, term_by_term
from convexsym.convexity.proving import prove_claim, side_of
from convexsym.convexity.witnesses import Witness, refute
from convexsym.expr.conditions import FALSE, TRUE, negated
from convexsym.expr.shapes import shape_of, symbols_of
from convexsym.model.problem import Problem
from convexsym.prove import is_excluded

_DIRECT = (in_one_variable, by_minors, by_quadratic_form)
_REDUCTIONS = (by_substitution, by_rotation, by_entries, by_radius)


def _best(found: Iterable[Criterion | None]) -> Criterion | None:
    """The first that is exact, or else the first that can be met."""
    best = None
    for candidate in filter(None, found):
        if candidate.exact or candidate.when == TRUE:
            return candidate
        best = best or (candidate if candidate.when != FALSE else None)
    return best


def _directly(problem: Problem, side: int) -> Criterion | None:
    return _best(method(problem, side) for method in _DIRECT)


def _as_a_whole(problem: Problem, side: int) -> Criterion | None:
    reduced = (reduction(problem, side, _directly) for reduction in _REDUCTIONS)
    return _best(found for group in ((m(problem, side) for m in _DIRECT), reduced) for found in group)


def _of_a_function(problem: Problem, side: int) -> Criterion | None:
    return _as_a_whole(problem, side) or term_by_term(problem, side, _as_a_whole)


def conditional(problem: Problem, concave: bool, witness: Witness | None) -> Claim | None:
    has_arrays = any(map(shape_of, (*problem.variables, *problem.parameters)))
    if has_arrays and problem.kind == "function" and prove_claim(problem, concave=not concave, quick=True):
        # Then the claim holds only where the function is affine, which tells the reader nothing.
        return None
    side = side_of(problem, concave)
    found = _of_a_function(problem, side) or by_constraints(problem, side, _of_a_function)
    if found and found.when != TRUE and not found.exact and not is_useful(problem, found.when):
        found = None
    if not found or not (found.exact or found.when == TRUE):
        found = by_guessing(problem, side, found, witness)
    if not found or is_excluded(found.when, problem.parameter_facts):
        return None
    if found.when == TRUE:
        return None if witness else Claim("yes", found.proof)
    is_scalar = not any(map(shape_of, symbols_of(found.when)))
    if (not is_scalar or symbols_of(found.when) & set(problem.sizes)) and not is_useful(problem, found.when):
        return None
    if witness is None and is_scalar:
        witness = refute(assuming(problem, negated(found.when)), concave=concave)
    return Claim("depends", found.proof, witness, found.when, found.exact)
