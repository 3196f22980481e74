"""`analyze`: every question about one problem."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from convexsym.api.budget import TimeBudget, guard_resources
from convexsym.api.checking import CheckResult, compute_convexity
from convexsym.api.dualizing import DualResult, compute_dual
from convexsym.api.inputs import Data, Statements, exact, with_data
from convexsym.api.optimality import KKTResult, compute_kkt
from convexsym.api.results import Result
from convexsym.api.solving import CompiledProblem, SolveResult
from convexsym.errors import LimitError
from convexsym.expr.kernels import evaluate
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import count, fit, shape_of
from convexsym.model.problem import Problem
from convexsym.records import record
from convexsym.timeout import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from convexsym.duality.transforms import Transformed
    from convexsym.report.document import Section

EXACT = "closed form"
_MOST_ENTRIES = 5_000_000
_MIN_TIME_LIMIT = 0.01


@record
class AnalysisResult(Result):
    """A part is None where it does not apply: a set has only `convexity`, and `solution` needs all the data.

    `convex_form` is an equivalent convex problem, where one that is not convex has a known one.
    """

    convexity: CheckResult
    dual: DualResult | None = None
    kkt: KKTResult | None = None
    solution: SolveResult | None = None
    convex_form: Transformed | None = None
    _heading = "Analysis"

    @classmethod
    def _get_unknown_fields(cls, reason: Sentence, problem: Problem | None) -> dict[str, Any]:
        return {
            "convexity": CheckResult._build_unknown(reason, problem),
            "dual": DualResult._build_unknown(reason, problem),
            "kkt": KKTResult._build_unknown(reason, problem),
        }

    def _get_later_parts(self) -> list[Result]:
        return [part for part in (self.dual, self.kkt, self.solution) if part is not None]

    def _build_verdict_sections(self) -> list[Section]:
        parts = (self.convexity, *self._get_later_parts())
        return [section for part in parts for section in part._build_short_sections()]

    def _sections(self, steps: bool) -> list[Section]:
        from convexsym.report.pages.analysis import analysis_sections

        parts = self._get_later_parts()
        if any(part.timeout_reason for part in parts):
            sections = analysis_sections(self.convexity, self.convex_form, None, None, None, steps)
            for part in parts:
                sections += part._build_short_sections() if part.timeout_reason else part._sections(steps)
            return sections
        numeric = self.solution if self.solution and self.solution.method != EXACT else None
        return analysis_sections(self.convexity, self.convex_form, self.dual, self.kkt, numeric, steps)

    def _draw(self) -> Figure:
        drawn = self.solution if self.solution and self.input.kind == "problem" else self.convexity
        return drawn._draw()


@guard_resources(AnalysisResult)
def analyze(
    source: Any, data: Data = None, *, timeout: float = DEFAULT_TIMEOUT, **statements: Unpack[Statements]
) -> AnalysisResult:
    """Convexity, the dual, the KKT conditions and the solution.

    Each symbolic question has `timeout` seconds, and the whole call, with its numeric run, three times that.
    """

    def read_problem() -> tuple[Problem, Problem]:
        given = with_data(source, data, statements)
        return given, exact(given)

    budget = TimeBudget(timeout)
    given, problem = budget.read_input(read_problem)
    convexity = compute_convexity(problem, budget)
    if problem.kind == "set":
        return AnalysisResult(convexity, input=problem)
    conditions = compute_kkt(problem.as_problem(), budget)
    solution = budget.run_question(lambda _: _in_closed_form(conditions), None)
    if solution is None and _has_all_data(problem):
        solution = _solve_numerically(given, budget)
    derived = compute_dual(problem.as_problem(), budget)
    convex_form = None
    # With no feasible point, any change of variables would pass as convexifying.
    is_infeasible = solution is not None and solution.status == "infeasible"
    if convexity.convex.holds != "yes" and problem.kind == "problem" and not is_infeasible:
        from convexsym.duality.transforms import convexifying_change

        convex_form = convexifying_change(problem, timeout=budget.get_question_timeout(1 / 5))
    return AnalysisResult(convexity, derived, conditions, solution, convex_form, input=problem)


def _solve_numerically(problem: Problem, budget: TimeBudget) -> SolveResult:
    """A run on data may take all the time that the dual does not need. Without data, a slow run is stuck."""
    timeout = budget.get_question_timeout()
    time_limit = max(timeout, budget.get_remaining_seconds() - timeout) if problem.data else timeout
    try:
        compiled = CompiledProblem(problem, min(timeout, time_limit / 2))
        return compiled.solve(time_limit=max(time_limit, _MIN_TIME_LIMIT))
    except LimitError as error:
        return SolveResult("stopped", say("{}", error), input=problem)


def _has_all_data(problem: Problem) -> bool:
    return not problem.functions and all(s.name in problem.data for s in (*problem.parameters, *problem.sizes))


def _in_closed_form(conditions: KKTResult) -> SolveResult | None:
    """The exact optimum of a problem with no symbolic data, in floats. It spares a numeric run."""
    problem = conditions.input
    if problem.parameters or problem.sizes or problem.functions or not conditions.solutions:
        return None
    if sum(count(shape_of(variable)) for variable in problem.variables) > _MOST_ENTRIES:
        return None
    best = conditions.solutions[0]

    def floats(name: Any, value: Any) -> Any:
        return np.array(evaluate(fit(value, shape_of(name)), {}))[()]

    values = dict(zip(conditions.lagrangian.multipliers, best.multipliers, strict=False))
    multipliers = tuple(floats(name, values[name]) if name in values else None for name in problem.multipliers)
    return SolveResult(
        "optimal",
        conditions.reason,
        float(evaluate(best.value, {})),
        {name.name: floats(name, value) for name, value in best.point.items()},
        multipliers if values or not multipliers else None,
        method=EXACT,
        input=problem,
    )
