"""Whether p* = d*, and why. `_THEOREMS` are tried in order; the first that settles it is reported.

To add one, write a function of the derived dual and the original problem. It gives None where it does not apply.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import sympy as sp

from convexsym.convexity import standard_form
from convexsym.duality.conjugates import supremum
from convexsym.duality.duals.optimal_values import optimal_value
from convexsym.duality.duals.results import Dual, StrongDuality
from convexsym.duality.lagrangian import Lagrangian
from convexsym.duality.slater import Slater, slater
from convexsym.duality.slater.condition import piecewise_affine, strictly
from convexsym.duality.slater.points import exhibit
from convexsym.duality.tidy import tidy
from convexsym.expr.algebra import substitute
from convexsym.expr.calculus import degree, second_differential
from convexsym.expr.conditions import Relation, relation
from convexsym.expr.entrywise import Sign, Where
from convexsym.expr.linear import total
from convexsym.expr.names import create_temporary
from convexsym.expr.sentences import say
from convexsym.expr.shapes import count, depends_on, is_symmetric_symbol, shape_of, symbols_of
from convexsym.model.problem import Constraint, Problem
from convexsym.prove import bounds, implied, is_zero, nonzero, positive
from convexsym.timeout import run_with_timeout

_MOST_ENTRIES, _MOST_TRIED = 12, 4
_FEASIBILITY_TIMEOUT = 1.0


def strong_duality(result: Dual, original: Problem) -> StrongDuality:
    verdict = None
    for theorem in _THEOREMS:
        found = theorem(result, original)
        if found is not None and found.holds in ("yes", "no"):
            return _add_hypothesis(found, result, original)
        verdict = verdict or found
    if verdict is not None and not (original.parameters or original.sizes or original.functions):
        return replace(verdict, holds="unknown", reason=say("{}, and none was found", verdict.reason))
    unproved = "the problem is not proved convex in standard form, so only weak duality is assured"
    return verdict or StrongDuality("unknown", say(unproved))


def _add_hypothesis(verdict: StrongDuality, result: Dual, original: Problem) -> StrongDuality:
    """The theorems need a feasible problem: if the primal and the dual are both infeasible, the gap is infinite."""
    if verdict.holds != "yes" or verdict.gap is not None:
        return verdict
    # Without parameters, each theorem has exhibited a feasible point.
    is_feasible = verdict.point is not None or not original.parameters
    if not is_feasible:
        find_point = partial(
            exhibit, [c for c in original.region if c not in original.parameter_facts.conditions], original
        )
        is_feasible = run_with_timeout(_FEASIBILITY_TIMEOUT, find_point, None) is not None
    required = ["the problem"] * (not is_feasible) + ["this dual"] * bool(result.restriction)
    hypothesis = " and ".join(f"{subject} is feasible" for subject in required)
    return replace(verdict, hypothesis=say(hypothesis)) if hypothesis else verdict


def _by_slater(result: Dual, original: Problem) -> StrongDuality | None:
    problem = result.lagrangian.problem
    if result.lagrangian.unpaired or not standard_form(problem).holds:
        return None
    return _from_slater(slater(problem), "the problem is convex, and {}")


def _from_slater(found: Slater, lead: str) -> StrongDuality | None:
    if found.holds == "no":
        return None
    return StrongDuality(found.holds, say(lead, found.reason), found.point, () if found.holds == "yes" else found.needs)


def _with_polyhedral_domain(result: Dual, original: Problem) -> StrongDuality | None:
    """Dualizing affine domain lines too can only lower d*, so it is enough that Slater's condition holds then."""
    problem = result.lagrangian.problem
    lines = [c for c in problem.domain if isinstance(c, Relation) and c.op in ("<=", ">=", "==")]
    lines = [c for c in lines if piecewise_affine(c.gap, problem.variable_set)]
    if not lines or result.lagrangian.unpaired:
        return None
    constraints = (*problem.constraints, *map(Constraint.of, lines))
    wider = replace(problem, constraints=constraints, domain=tuple(c for c in problem.domain if c not in lines))
    if (found := slater(wider)).holds != "yes" or not standard_form(wider).holds:
        return None
    reason = say("the problem is convex; with {} counted among the constraints, {}", lines, found.reason)
    return StrongDuality("yes", reason, found.point)


def _by_bounded_levels(result: Dual, original: Problem) -> StrongDuality | None:
    """A closed convex problem whose solutions are bounded has no gap (Rockafellar, Convex Analysis, theorem 30.4)."""
    problem = result.lagrangian.problem
    conditions = problem.region
    moving = [c for c in conditions if depends_on(c, problem.variable_set)]
    if not all(isinstance(c, Relation) and c.op not in ("<", ">", "!=") for c in moving) or problem.functions:
        return None
    if any(formula.has(Where, Sign) for formula in (problem.minimand, *moving)) or not standard_form(problem).holds:
        return None
    if not _has_bounded_levels(result.lagrangian) or (not problem.parameters and exhibit(moving, problem) is None):
        return None
    reason = "the problem is convex and closed, and its solutions are bounded; the dual need not attain its optimum"
    return StrongDuality("yes", say(reason))


def _has_bounded_levels(lagrangian: Lagrangian) -> bool:
    """Whether the constraints, the objective or their sum keep bounded the feasible points below any value."""
    problem = lagrangian.problem
    inequalities = (pairing for pairing in lagrangian.pairings if pairing.relation.op in ("<=", ">="))
    gaps = [total(pairing.gap, pairing.constraint.shape) for pairing in inequalities]
    sums = dict.fromkeys([*gaps[:_MOST_TRIED], problem.minimand, sp.Add(problem.minimand, *gaps)])
    return any(_grows_in_every_direction(f, problem) for f in sums if problem.variable_set <= symbols_of(f))


def _grows_in_every_direction(function: sp.Expr, problem: Problem) -> bool:
    """A convex function does if its conjugate is finite around 0."""
    if bounds(function, problem.domain_facts).high != sp.oo:
        return False
    slopes = {v: create_temporary(f"dual_{v.name}", shape_of(v), is_symmetric_symbol(v)) for v in problem.variables}
    tilt = sp.Add(*(total(slope * variable, shape_of(variable)) for variable, slope in slopes.items()))
    found = supremum(tilt - function, problem.variables, problem.whole_domain, problem.parameter_facts)
    if not found.closed or not all(isinstance(c, Relation) and c.op[0] in "<>" for c in found.conditions):
        return False
    flat = dict.fromkeys(slopes.values(), 0)
    return all(implied(substitute(strictly(c), flat), problem.parameter_facts, quick=True) for c in found.conditions)


def _by_s_lemma(result: Dual, original: Problem) -> StrongDuality | None:
    """A quadratic objective under one quadratic constraint, convex or not."""
    problem, variables = result.lagrangian.problem, result.lagrangian.problem.variable_set
    if len(problem.constraints) != 1 or any(depends_on(c, variables) for c in problem.whole_domain):
        return None
    (constraint,) = problem.constraints
    condition = constraint.condition
    if constraint.shape or not isinstance(condition, Relation) or condition.op not in ("<=", ">=", "=="):
        return None
    if degree(condition.gap, variables) != 2 or degree(problem.minimand, variables) not in (0, 1, 2):
        return None
    if condition.op == "==":
        return _with_quadratic_equality(condition.gap, problem)
    lead = "the S-lemma covers a quadratic objective with one quadratic inequality, and {}"
    return _from_slater(slater(problem), lead)


def _with_quadratic_equality(gap: sp.Expr, problem: Problem) -> StrongDuality | None:
    """The S-lemma with equality (Xia, Wang and Sheu, 2016) needs a function that is curved and takes both signs."""
    curvature = second_differential(gap, dict.fromkeys(problem.variables, sp.S.One))
    if not nonzero(curvature, problem.parameter_facts, quick=True):
        return None
    if any(exhibit([relation(gap, op)], problem) is None for op in "<>"):
        return None
    reason = "the S-lemma covers a quadratic objective with one quadratic equality, since {} takes both signs"
    return StrongDuality("yes", say(reason, gap))


def _by_values(result: Dual, original: Problem) -> StrongDuality | None:
    if result.problem is None or original.parameters or original.sizes or original.functions:
        return None
    if sum(count(shape_of(variable)) for variable in original.variables) > _MOST_ENTRIES:
        return None
    if (dual_value := optimal_value(result.problem)) is None or (primal_value := optimal_value(original)) is None:
        return None
    facts, values = original.parameter_facts, {"primal_value": primal_value, "dual_value": dual_value}
    gap = (primal_value - dual_value) * (-1 if original.sense == "maximize" else 1)
    if primal_value == dual_value or (gap.is_finite and is_zero(gap, facts)):
        reason = say("the primal and the dual both have the optimal value {}", primal_value)
        return StrongDuality("yes", reason, **values, gap=sp.S.Zero)
    if gap != sp.oo and not positive(gap, facts):
        return None
    gap = gap if gap == sp.oo else tidy(gap, facts)
    reason = say("the primal's optimal value is {} and the dual's is {}: a gap of {}", primal_value, dual_value, gap)
    return StrongDuality("no", reason, **values, gap=gap)


_THEOREMS: tuple[Callable[[Dual, Problem], StrongDuality | None], ...] = (
    _by_slater,
    _with_polyhedral_domain,
    _by_s_lemma,
    _by_bounded_levels,
    _by_values,
)
