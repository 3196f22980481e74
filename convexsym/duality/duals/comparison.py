"""Is my dual right? First by proof, then on random instances."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from convexsym.convexity.witnesses import floats, instances
from convexsym.duality.duals.derivation import dual
from convexsym.duality.duals.matching import Match, best_match
from convexsym.duality.duals.results import Comparison, Dual
from convexsym.errors import DataError, UsageError
from convexsym.expr.algebra import substitute
from convexsym.expr.conditions import relation
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import shape_of, shape_text
from convexsym.model.problem import Problem, Sense
from convexsym.numeric.solution import format_verified_digits
from convexsym.timeout import DEFAULT_TIMEOUT, run_with_timeout

_ENOUGH_INSTANCES, _FEWEST_INSTANCES, _MOST_DRAWS = 20, 5, 60
# Two verified values differ only if they do so by far more than their estimated errors.
_ERROR_MARGIN = 1000


class _OptimalValue(NamedTuple):
    """It is infinite for an infeasible or unbounded problem."""

    value: float
    error: float = 0.0

    def is_close_to(self, other: _OptimalValue) -> bool:
        return math.isclose(self.value, other.value, rel_tol=1e-6, abs_tol=_ERROR_MARGIN * (self.error + other.error))


def compare(primal: Problem, candidate: Problem, *, timeout: float = DEFAULT_TIMEOUT) -> Comparison:
    """Whether `candidate` is the dual of `primal`. It may have the primal's sense, with its objective negated."""
    deadline = time.monotonic() + timeout
    _check_names(primal, candidate)
    derived = dual(primal, timeout=timeout / 2)
    negated = candidate.sense == derived.lagrangian.problem.sense
    theirs = _in_primal_terms(candidate, primal, negated)
    result = Comparison("unknown", say("the time limit ran out"), derived, candidate)
    match = run_with_timeout((deadline - time.monotonic()) / 2, lambda: _match(derived, theirs), None)
    if match is not None and not match.unmatched:
        renamed = [relation(old, "==", new) for old, new in match.renaming.items() if old != new]
        reason = say("proved: it is the dual{}", say(", with {}", renamed) if renamed else "")
        result = replace(result, agrees="yes", reason=reason, matching=match.renaming)
    elif not primal.functions:
        result = _on_instances(result, primal, theirs, deadline)
    else:
        result = replace(result, reason=say("no proof was found, and an unspecified function has no instances"))
    remarks: list[Sentence] = [say("its objective is read negated, since it has the primal's sense")] * negated
    if match is not None and match.unmatched:
        remarks.append(say("the objectives are equal, but {} was found in only one of the two", match.unmatched))
    return replace(result, reason=say("; ".join(["{}"] * (1 + len(remarks))), result.reason, *remarks))


def _check_names(primal: Problem, candidate: Problem) -> None:
    if candidate.kind != "problem":
        raise UsageError("the dual to compare needs an objective, with minimize or maximize")
    known = {given.name: given for given in (*primal.parameters, *primal.sizes)}
    if clash := [variable.name for variable in candidate.variables if variable.name in known]:
        raise UsageError(f"{clash[0]} is given in the primal, so it cannot be a variable of the dual")
    for given in (*candidate.parameters, *candidate.sizes):
        if given.name not in known:
            raise UsageError(f"the primal has no parameter or size {given.name}; is it a variable of the dual?")
        if shape_of(given) != (shape := shape_of(known[given.name])):
            raise UsageError(f"{given.name} has the shape {shape_text(shape)} in the primal; declare it so in the dual")


def _in_primal_terms(candidate: Problem, primal: Problem, negated: bool) -> Problem:
    """The candidate with the primal's declarations of the parameters, and the opposite sense to the primal."""
    known = {given.name: given for given in primal.parameters}
    same = {given: known[given.name] for given in candidate.parameters if given.name in known}
    objective = substitute((-1 if negated else 1) * sp.S(candidate.objective), same)
    sense: Sense = "minimize" if primal.sense == "maximize" else "maximize"
    constraints = (substitute(c.condition, same) for c in candidate.constraints)
    domain = (substitute(c, same) for c in candidate.whole_domain)
    return Problem.of(primal, candidate.variables, objective, sense, constraints, domain)


def _match(derived: Dual, theirs: Problem) -> Match | None:
    """With the dual as it is shown, or as it stands before any multiplier is taken out."""
    if derived.problem is None or derived.function is None:
        return None
    forms = dict.fromkeys([derived.problem, replace(derived.function, sense=derived.problem.sense)])
    matches = [match for form in forms if (match := best_match(form, theirs)) is not None]
    return min(matches, key=lambda match: len(match.unmatched), default=None)


def _on_instances(result: Comparison, primal: Problem, theirs: Problem, deadline: float) -> Comparison:
    """Only instances with a finite d* count. Under strong duality that is p*, which is the easier to compute."""
    derived = result.dual
    reference = (
        primal.as_problem() if derived.strong_duality.holds == "yes" and primal.kind != "set" else derived.problem
    )
    if reference is None:
        return replace(result, reason=say("the dual has no closed form to compare with, and p* may differ from d*"))
    agreeing = 0
    for data in _draws(primal):
        if agreeing == _ENOUGH_INSTANCES or time.monotonic() >= deadline:
            break
        ours = _optimum(reference, data, deadline)
        if ours is None or math.isinf(ours.value) or (other := _optimum(theirs, data, deadline)) is None:
            continue
        if ours.is_close_to(other):
            agreeing += 1
        elif _is_confirmed(ours, derived, data, deadline):
            reason = _difference(ours, other, theirs, bool(data))
            return replace(
                result, agrees="no", reason=reason, data=data, dual_value=ours.value, candidate_value=other.value
            )
    if not (primal.parameters or primal.sizes) and agreeing:
        return replace(result, agrees="likely", reason=say("not proved, but the optimal values agree"), instances=1)
    if agreeing >= _FEWEST_INSTANCES:
        reason = say("not proved, but the optimal values agree on {} random instances", agreeing)
        return replace(result, agrees="likely", reason=reason, instances=agreeing)
    reason = say("no proof was found, and only {} random instances could be solved", agreeing)
    return replace(result, reason=reason, instances=agreeing)


def _is_confirmed(value: _OptimalValue, derived: Dual, data: Mapping[str, Any], deadline: float) -> bool:
    """Data on which the solver gives the derived dual another value is too degenerate to count against anyone."""
    own = None if derived.problem is None else _optimum(derived.problem, data, deadline)
    return time.monotonic() < deadline if own is None else own.is_close_to(value)


def _difference(ours: _OptimalValue, other: _OptimalValue, theirs: Problem, on_data: bool) -> Sentence:
    value = other.value
    unbounded = (value > 0) == (theirs.sense == "maximize")
    state = (
        f"has the optimal value {format_verified_digits(*other, 7)}"
        if math.isfinite(value)
        else "is unbounded"
        if unbounded
        else "is infeasible"
    )
    return say(
        "{}it {}, but the dual's optimal value is {}",
        "on this data " * on_data,
        state,
        format_verified_digits(*ours, 7),
    )


def _draws(primal: Problem) -> Iterator[Mapping[str, Any]]:
    """Exact data that meets the assumptions, over sizes that make matrices tall, wide and square."""
    if not (primal.parameters or primal.sizes):
        yield {}
        return
    random, seen = np.random.default_rng(0), set()
    for seed in range(_MOST_DRAWS):
        sizes = {size.name: int(random.integers(2, 5)) for size in primal.sizes} if seed else None
        for instance in itertools.islice(instances(primal, seed=seed, sizes=sizes, feasible=False, points=0), 1, 4):
            if (key := str(instance.data)) not in seen:
                seen.add(key)
                yield instance.data


def _optimum(problem: Problem, data: Mapping[str, Any], deadline: float) -> _OptimalValue | None:
    """None if the solver does not settle it."""
    from convexsym.numeric import solve

    given = {name: value for name, value in floats(data).items() if name in problem.names}
    if (seconds := deadline - time.monotonic()) <= 0:
        return None
    try:
        solution = solve(problem, given, timeout=seconds, time_limit=seconds)
    except DataError:
        return None
    worst = -math.inf if problem.sense == "maximize" else math.inf
    if solution.status in ("optimal", "unattained") and solution.value is not None:
        return _OptimalValue(solution.value, solution.accuracy.value if solution.accuracy else 0.0)
    return {"infeasible": _OptimalValue(worst), "unbounded": _OptimalValue(-worst)}.get(solution.status)
