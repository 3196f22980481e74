"""A problem made ready for solving, and the entry points."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from convexsym.errors import LimitError, UsageError
from convexsym.expr.conditions import Relation
from convexsym.expr.kernels import Kernel
from convexsym.expr.printing import text
from convexsym.expr.sentences import say
from convexsym.model.data import Data, check_data, where_met
from convexsym.model.problem import Problem
from convexsym.numeric import cases
from convexsym.numeric.descent.stochastic import RowSum, stochastic_descent
from convexsym.numeric.formulation import Formulation
from convexsym.numeric.functions import Functions
from convexsym.numeric.graph.model import MOST_UNKNOWNS, Unsupported, check_size
from convexsym.numeric.graph.program import Program
from convexsym.numeric.runs import Ending, Outcome, Run
from convexsym.numeric.settings import FIRST_ORDER, Settings
from convexsym.numeric.solution import Point, Solution
from convexsym.numeric.starts import Starts, checked_start
from convexsym.numeric.strategy import Search
from convexsym.timeout import DEFAULT_TIMEOUT, run_with_timeout


class Compiled:
    """Does the symbolic work once, and solves again for each new set of data."""

    def __init__(self, problem: Problem, timeout: float = DEFAULT_TIMEOUT) -> None:
        if problem.functions:
            raise UsageError(f"the function {problem.functions[0][0]} is unspecified, so it has no numeric value")
        self.problem, self.timeout = problem.as_problem(), timeout
        self._formulations: dict[Problem, Formulation] = {}

    def _formulation(self, problem: Problem) -> Formulation:
        if problem not in self._formulations:
            self._formulations[problem] = Formulation(problem, self.timeout)
        return self._formulations[problem]

    def _checked(self, data: Mapping[str, Any] | None) -> Data:
        checked = check_data(self.problem, {**self.problem.data, **{str(k): v for k, v in (data or {}).items()}})
        check_size("the number of unknowns", checked.entries(self.problem.variables), MOST_UNKNOWNS)
        return checked

    @np.errstate(all="ignore")
    def solve(self, data: Mapping[str, Any] | None = None, *, start: Any = None, **options: Any) -> Solution:
        """The options are the fields of `Settings`."""
        settings, checked = Settings(timeout=self.timeout, **options), self._checked(data)
        point = checked_start(self.problem, checked, start)
        is_open = all(isinstance(c, Relation) and c.op in ("<", "<=", ">", ">=") for c in self.problem.domain)
        if settings.method in FIRST_ORDER and (self.problem.constraints or not is_open):
            raise UsageError(f"the method {settings.method} takes no constraints; use auto or interior-point")
        if not self.problem.variables:
            return _evaluated(self.problem, checked)
        try:
            if settings.is_stochastic:
                return self._stochastic(checked, settings, point)
            searches: list[Search] = []
            solution = run_with_timeout(
                settings.time_limit or math.inf,
                lambda: self._solve(self.problem, checked, settings, point, searches),
                None,
            )
            return solution or _build_time_limit_solution(self.problem, searches)
        except MemoryError:
            raise LimitError("the problem needs more memory than there is") from None

    def _solve(
        self, problem: Problem, data: Data, settings: Settings, start: Point, searches: list[Search]
    ) -> Solution:
        """Appends each search that it starts to `searches`, so that their iterates survive a time limit."""
        is_plain = [cases.is_plain(constraint.condition) for constraint in problem.constraints]
        if not all(is_plain) or not all(map(cases.is_plain, problem.domain)):
            best = self._best_of(problem, cases.by_alternatives(problem, data), data, settings, start, searches)
            return cases.spread_multipliers(best, is_plain)
        formulation = self._formulation(problem)
        formulation.check_defined(data)
        search = Search(formulation, data, settings, start)
        searches.append(search)
        solution = search.solve()
        if settings.method != "auto" or settings.max_iterations is not None or _was_interrupted(solution):
            return solution
        if solution.status == "stopped" and (reduced := cases.without_vanishing_squares(problem)):
            return replace(self._solve(reduced, data, settings, start, searches), multipliers=None)
        is_misplaced = solution.status in ("optimal", "local") and cases.is_beside_a_jump(problem, data, solution)
        if is_misplaced and (pieces := cases.by_pieces(problem)):
            by_piece = self._best_of(problem, pieces, data, settings, start, searches)
            return replace(by_piece, multipliers=by_piece.multipliers and by_piece.multipliers[: len(is_plain)])
        is_in_doubt = solution.status == "stopped" or (solution.status == "local" and not start)
        if is_in_doubt and search.task.has_kinks and (pieces := cases.by_pieces(problem)):
            return cases.settled(problem, solution, self._best_of(problem, pieces, data, settings, start, searches))
        return solution

    def _best_of(
        self,
        problem: Problem,
        parts: list[Problem],
        data: Data,
        settings: Settings,
        start: Point,
        searches: list[Search],
    ) -> Solution:
        solutions = []
        for part in parts:
            solutions.append(self._solve(part, data, settings, start, searches))
            if _was_interrupted(solutions[-1]):
                return solutions[-1]
        return cases.best_of(problem, solutions)

    def _stochastic(self, data: Data, settings: Settings, start: Point) -> Solution:
        problem = self.problem
        if problem.domain:
            raise UsageError("stochastic descent takes no bounds on the variables; use the method auto")
        layout = Program(self._formulation(replace(problem, objective=sp.S.Zero, objective_domain=())).model(data))
        rows = RowSum(self._formulation(problem).objective, problem.variables, data, layout)
        x = Starts(layout, settings.seed).find(0, start)
        run = Run(layout, settings, "sgd", sign=-1.0 if problem.sense == "maximize" else 1.0)
        deadline = time.monotonic() + (settings.time_limit or math.inf)
        try:
            ending = run_with_timeout(
                deadline - time.monotonic(),
                lambda: Ending.OVERSHOT if x is None else stochastic_descent(run, rows, x),
                Ending.TIME_LIMIT,
            )
        except KeyboardInterrupt:
            ending = Ending.INTERRUPTED
        if run.best is None and ending is not Ending.OVERSHOT:
            return Solution("stopped", say(ending.value))
        if run.best is None:
            return Solution("stopped", say("the objective is not defined at the start; give a start in its domain"))
        point, value = layout.point(run.best), run.sign * run.best_rank[1]
        solution = Solution("stopped", say(ending.value), value, point)
        if ending is Ending.CONVERGED:
            newton = Settings("newton", settings.tolerance, timeout=self.timeout)
            solution = run_with_timeout(
                deadline - time.monotonic(),
                lambda: self._solve(problem, data, newton, point, []),
                replace(solution, reason=say(Ending.TIME_LIMIT.value)),
            )
        return replace(solution, method=run.method, iterations=max(len(run.history) - 1, 0), history=tuple(run.history))

    @np.errstate(all="ignore")
    def functions(self, data: Mapping[str, Any] | None = None) -> Functions:
        """The objective on its domain; the constraints are left out."""
        domain = tuple(filter(cases.is_plain, self.problem.domain))
        formulation, checked = (
            self._formulation(replace(self.problem, constraints=(), domain=domain)),
            self._checked(data),
        )
        formulation.check_defined(checked)
        task = Search(formulation, checked, Settings(timeout=self.timeout), {}).task
        try:
            program = task.lower(lifts=False)
        except Unsupported as error:
            raise UsageError(f"{text(error.args[0])} has no derivatives here; solve the problem instead") from None
        return Functions(program, program.point(next(task.points(program, explores=False), np.zeros(program.size))))


def _build_time_limit_solution(problem: Problem, searches: list[Search]) -> Solution:
    """The best iterate of all runs and cases. Auxiliary problems have other variables, and are not in `searches`."""
    candidates = []
    for search in searches:
        for run in search.task.runs:
            if run.best is not None:
                outcome = Outcome(Ending.TIME_LIMIT, run, run.best)
                rank = search.judge.rank(outcome)
                # The objective of one piece equals the problem's only at the feasible points of that piece.
                if not rank[0] or search.problem.objective == problem.objective:
                    candidates.append((rank, search, outcome))
    if not candidates:
        return Solution("stopped", say(f"{Ending.TIME_LIMIT.value} before the first iterate"))
    _, search, outcome = min(candidates, key=lambda candidate: candidate[0])
    solution = search.judge.stopped(outcome)
    return solution if search.problem == problem else replace(solution, proof=None, multipliers=None)


def _was_interrupted(solution: Solution) -> bool:
    return solution.reason == say(Ending.INTERRUPTED.value)


def _evaluated(problem: Problem, data: Data) -> Solution:
    """The answer to a problem with no variables."""
    conditions = (*problem.whole_domain, *(constraint.condition for constraint in problem.constraints))
    (value,) = Kernel([problem.objective or sp.S.Zero], data.sizes)(data.values)
    if failed := tuple(condition for condition in conditions if not np.all(where_met(condition, data))):
        return Solution("infeasible", say("there is no variable, and a condition fails"), conflict=failed[:1])
    zeros = (np.zeros(data.shape(constraint.shape))[()] for constraint in problem.constraints)
    return Solution("optimal", say("there is no variable to choose"), float(value), {}, tuple(zeros))
