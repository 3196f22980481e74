"""`kkt`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

from convexsym.api.budget import TimeBudget, guard_resources
from convexsym.api.inputs import Data, Statements, exact, with_data
from convexsym.api.results import Result
from convexsym.duality import kkt as conditions
from convexsym.records import record
from convexsym.timeout import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from convexsym.expr.sentences import Sentence
    from convexsym.model.problem import Problem
    from convexsym.report.document import Section


@record
class KKTResult(conditions.KKT, Result):
    _heading = "Global optima by the KKT conditions"

    @classmethod
    def _get_unknown_fields(cls, reason: Sentence, problem: Problem | None) -> dict[str, Any]:
        verdicts = dict.fromkeys(("necessary", "sufficient"), conditions.Verdict("unknown", reason))
        return {
            "conditions": conditions.Conditions(),
            "solutions": (),
            "reason": reason,
            "lagrangian": None,
            **verdicts,
        }

    def _build_verdict_sections(self) -> list[Section]:
        from convexsym.report.pages.verdicts import build_kkt_verdict_section

        return [build_kkt_verdict_section(self._heading, self)]

    def _sections(self, steps: bool) -> list[Section]:
        from convexsym.report.pages.kkt import kkt_sections

        return kkt_sections(self, steps)

    def _draw(self) -> Figure:
        from convexsym.report.plots.optima import kkt_figure

        return kkt_figure(self, self.input)


@guard_resources(KKTResult)
def kkt(
    source: Any,
    *,
    at: str | Mapping[Any, Any] | None = None,
    data: Data = None,
    timeout: float = DEFAULT_TIMEOUT,
    **statements: Unpack[Statements],
) -> KKTResult:
    """The KKT conditions and their solutions in closed form. `at="x=1, y=2"` checks a candidate point."""
    budget = TimeBudget(timeout)
    return compute_kkt(budget.read_input(lambda: exact(with_data(source, data, statements)).as_problem()), budget, at)


def compute_kkt(problem: Problem, budget: TimeBudget, at: str | Mapping[Any, Any] | None = None) -> KKTResult:
    return budget.compute_result(KKTResult, problem, lambda seconds: conditions.kkt(problem, timeout=seconds, at=at))
