"""`dual` and `compare`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

from convexsym.api.budget import TimeBudget, guard_resources
from convexsym.api.inputs import Data, Statements, exact, with_data
from convexsym.api.results import Result
from convexsym.duality import duals
from convexsym.records import record
from convexsym.timeout import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from convexsym.expr.sentences import Sentence
    from convexsym.model.problem import Problem
    from convexsym.report.document import Section


@record
class DualResult(duals.Dual, Result):
    _heading = "Dual problem"

    @classmethod
    def _get_unknown_fields(cls, reason: Sentence, problem: Problem | None) -> dict[str, Any]:
        strong_duality = duals.StrongDuality("unknown", reason)
        return {"lagrangian": None, "problem": None, "strong_duality": strong_duality, "reason": reason}

    def _build_verdict_sections(self) -> list[Section]:
        from convexsym.report.pages.verdicts import build_dual_verdict_section

        return [build_dual_verdict_section(self._heading, self)]

    def _sections(self, steps: bool) -> list[Section]:
        from convexsym.report.pages.duality import dual_sections

        return dual_sections(self, steps)

    def _draw(self) -> Figure:
        from convexsym.report.plots.duality import dual_figure

        return dual_figure(self, self.input)


@record
class CompareResult(duals.Comparison, Result):
    _heading = "Comparison"

    @classmethod
    def _get_unknown_fields(cls, reason: Sentence, problem: Problem | None) -> dict[str, Any]:
        return {"agrees": "unknown", "reason": reason, "dual": None, "candidate": None}

    def _build_verdict_sections(self) -> list[Section]:
        from convexsym.report.pages.verdicts import build_comparison_verdict_section

        return [build_comparison_verdict_section(self._heading, self)]

    def _sections(self, steps: bool) -> list[Section]:
        from convexsym.report.pages.duality import comparison_sections

        return comparison_sections(self, steps)


@guard_resources(DualResult)
def dual(
    source: Any, *, data: Data = None, timeout: float = DEFAULT_TIMEOUT, **statements: Unpack[Statements]
) -> DualResult:
    """The Lagrangian, the dual function, the dual problem, and whether strong duality holds."""
    budget = TimeBudget(timeout)
    return compute_dual(budget.read_input(lambda: exact(with_data(source, data, statements)).as_problem()), budget)


def compute_dual(problem: Problem, budget: TimeBudget) -> DualResult:
    return budget.compute_result(DualResult, problem, lambda seconds: duals.dual(problem, timeout=seconds))


@guard_resources(CompareResult)
def compare(
    source: Any,
    candidate: Any,
    *,
    data: Data = None,
    timeout: float = DEFAULT_TIMEOUT,
    **statements: Unpack[Statements],
) -> CompareResult:
    """Whether `candidate` is the dual of `source`: by proof, on random instances, or not, with data that shows it."""

    def read_problems() -> tuple[Problem, Problem]:
        primal = with_data(source, data, statements)
        other = with_data(candidate, None, {})
        other = with_data(other, {name: value for name, value in primal.data.items() if name in other.names}, {})
        return exact(primal).as_problem(), exact(other)

    budget = TimeBudget(timeout)
    problem, other = budget.read_input(read_problems)
    return budget.compute_result(CompareResult, problem, lambda seconds: duals.compare(problem, other, timeout=seconds))
