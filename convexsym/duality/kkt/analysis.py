"""The entry point: state the conditions, solve them, and say what they are worth."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from convexsym.convexity import check
from convexsym.duality.kkt.block_system import block_system
from convexsym.duality.kkt.equations.regimes import covers, simplified, when
from convexsym.duality.kkt.meaning import is_convex, necessity, sufficiency
from convexsym.duality.kkt.merging import merged_regimes
from convexsym.duality.kkt.notebook import CONVEX_REASON, Notebook
from convexsym.duality.kkt.result import KKT, Candidate, Conditions, PriceKind, Verdict
from convexsym.duality.kkt.scalar.program import MOST_ENTRIES, entry_count, written_out
from convexsym.duality.kkt.scalar.search import Search
from convexsym.duality.kkt.sensitivity import build_prices, find_price_kind
from convexsym.duality.kkt.system import conditions
from convexsym.duality.lagrangian import Lagrangian, lagrangian
from convexsym.errors import UsageError
from convexsym.expr.array_functions import Unspecified
from convexsym.expr.conditions import TRUE, conjuncts
from convexsym.expr.sentences import say
from convexsym.expr.shapes import shape_of
from convexsym.model.infinite_bounds import refuse_infinite_bounds
from convexsym.model.problem import Problem
from convexsym.prove import implied, is_excluded
from convexsym.timeout import DEFAULT_TIMEOUT, run_with_timeout

_OUT_OF_TIME = say("the time limit was reached")
_UNSOLVED = say("no closed form was found")
_PRICE_TIMEOUT_SHARE = 0.2


def kkt(problem: Problem, *, timeout: float = DEFAULT_TIMEOUT, at: str | Mapping[Any, Any] | None = None) -> KKT:
    """`at` is a candidate point to check, as in "x=1, y=2". Past the time limit, what was found so far stands."""
    if problem.kind == "set":
        raise UsageError("a set has no KKT conditions: add an objective")
    if not problem.variables:
        raise UsageError("there is no variable to optimize over")
    refuse_infinite_bounds(problem)
    whole, unknown = lagrangian(problem.as_problem()), Verdict("unknown", _OUT_OF_TIME)
    notebook = Notebook(KKT(Conditions(), (), _OUT_OF_TIME, whole, unknown, unknown), timeout)
    if at is not None:
        from convexsym.duality.kkt.given_point import read_point

        notebook.write(candidate=Candidate(read_point(at, whole.problem), "unknown", _OUT_OF_TIME))
    deadline = time.monotonic() + timeout
    finished = run_with_timeout(timeout, lambda: _work(whole, notebook), False)
    if not finished:
        so_far = say("{}; then {}", notebook.result.reason, _OUT_OF_TIME)
        notebook.write(reason=so_far if notebook.result.solutions else _OUT_OF_TIME)
    solutions = notebook.result.solutions
    kind: PriceKind = "conditional"
    if finished and whole.pairings and notebook.result.sufficient.holds == "yes":
        remaining = min(deadline - time.monotonic(), _PRICE_TIMEOUT_SHARE * timeout)
        kind = run_with_timeout(remaining, lambda: find_price_kind(whole, solutions), kind)
    notebook.write(prices=build_prices(whole, solutions, kind))
    return notebook.result


def _work(whole: Lagrangian, notebook: Notebook) -> bool:
    stated = conditions(whole)
    notebook.write(conditions=stated, block_system=block_system(whole))
    convex = is_convex(whole.problem)
    notebook.write(sufficient=sufficiency(whole, stated, convex))
    if notebook.result.candidate is not None:
        from convexsym.duality.kkt.candidate import checked

        notebook.write(candidate=checked(notebook.result.candidate.point, whole.problem, convex))
    notebook.write(necessary=necessity(whole, stated, convex), reason=_UNSOLVED)
    _solve(whole, convex, notebook)
    if not convex and whole.problem.parameters and not _is_covered(notebook):
        _solve_where_convex(whole, notebook)
    facts = whole.problem.parameter_facts
    admissible = [s for s in notebook.result.solutions if not is_excluded(s.when or TRUE, facts)]
    if notebook.result.solutions and not admissible:
        notebook.write(reason=_UNSOLVED, steps=(), cases=())
    notebook.write(solutions=merged_regimes(admissible, facts))
    if notebook.result.solutions and not _is_covered(notebook):
        notebook.write(
            reason=say("{}; no optimum is claimed for any values outside these conditions", notebook.result.reason)
        )
    return True


def _is_covered(notebook: Notebook) -> bool:
    result = notebook.result
    return covers((solution.when for solution in result.solutions), result.lagrangian.problem.parameter_facts)


def _solve_where_convex(whole: Lagrangian, notebook: Notebook) -> None:
    """A problem such as `a*x**2 + b*x` is convex for some of its parameters."""
    claim = check(whole.problem, timeout=notebook.timeout).convex
    if claim.holds != "depends" or claim.when is None:
        return
    narrowed = replace(whole.problem, assumptions=conjuncts(*whole.problem.assumptions, claim.when))
    scratch = Notebook(replace(notebook.result, solutions=()), notebook.timeout)
    _solve(lagrangian(narrowed), True, scratch)
    facts, found = whole.problem.parameter_facts, []
    for solution in scratch.result.solutions:
        if (regime := simplified([claim.when, solution.when or TRUE], facts)) is not None:
            found.append(replace(solution, when=when(regime)))
    if found:
        kept = [old for old in notebook.result.solutions if not implied(claim.when, facts.given(old.when or TRUE))]
        reason = say("where {}, {}", claim.when, CONVEX_REASON)
        reason = say("{}; elsewhere, {}", reason, notebook.result.reason) if kept else reason
        notebook.write(solutions=(*found, *kept), reason=reason, steps=scratch.result.steps)


def _solve(whole: Lagrangian, convex: bool, notebook: Notebook) -> None:
    """Arrays of parameters keep their matrix notation if they can; arrays of numbers are written out."""
    problem = whole.problem
    formulas = (problem.minimand, *(constraint.condition for constraint in problem.constraints))
    if any(formula.has(Unspecified) for formula in formulas):
        notebook.write(reason=say("a closed form needs every function to be specified"))
        return
    is_small = entry_count(whole) <= MOST_ENTRIES or not any(map(shape_of, (*problem.variables, *problem.parameters)))
    if not is_small or any(map(shape_of, problem.parameters)):
        from convexsym.duality.kkt.arrays import solve_arrays

        solve_arrays(whole, convex, notebook)
    if is_small and not notebook.result.solutions:
        Search(written_out(whole), convex, notebook).run()
