"""`conjugate`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

from convexsym.api.budget import TimeBudget, guard_resources
from convexsym.api.inputs import Data, Statements, exact, with_data
from convexsym.api.results import Result
from convexsym.duality import conjugates
from convexsym.records import record
from convexsym.timeout import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from convexsym.expr.sentences import Sentence
    from convexsym.model.problem import Problem
    from convexsym.report.document import Section


@record
class ConjugateResult(conjugates.Conjugate, Result):
    _heading = "Conjugate"

    @classmethod
    def _get_unknown_fields(cls, reason: Sentence, problem: Problem | None) -> dict[str, Any]:
        return {"function": None, "slopes": {}, "reason": reason}

    def _build_verdict_sections(self) -> list[Section]:
        from convexsym.report.pages.verdicts import build_closed_form_section

        return [build_closed_form_section(self._heading, self.function is not None)]

    def _sections(self, steps: bool) -> list[Section]:
        from convexsym.report.pages.conjugate import conjugate_sections

        return conjugate_sections(self, self.input, steps)

    def _draw(self) -> Figure:
        from convexsym.report.plots.duality import conjugate_figure

        return conjugate_figure(self, self.input)


@guard_resources(ConjugateResult)
def conjugate(
    source: Any, *, data: Data = None, timeout: float = DEFAULT_TIMEOUT, **statements: Unpack[Statements]
) -> ConjugateResult:
    """The convex conjugate with its domain, the maximizer, and the biconjugate."""
    budget = TimeBudget(timeout)
    problem = budget.read_input(lambda: exact(with_data(source, data, statements)))
    return budget.compute_result(
        ConjugateResult, problem, lambda seconds: conjugates.conjugate(problem, timeout=seconds)
    )
