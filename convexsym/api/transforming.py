"""`transform`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

from convexsym.api.budget import TimeBudget, guard_resources
from convexsym.api.inputs import Data, Statements, exact, with_data
from convexsym.api.results import Result
from convexsym.duality import transforms
from convexsym.records import record
from convexsym.timeout import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from convexsym.report.document import Section


@record
class TransformResult(transforms.Transformed, Result):
    def _build_verdict_sections(self) -> list[Section]:
        from convexsym.report.pages.verdicts import build_closed_form_section

        return [build_closed_form_section("An equivalent problem", True)]

    def _sections(self, steps: bool) -> list[Section]:
        from convexsym.report.pages.transformed import transformed_section

        return [transformed_section(self)]


@guard_resources()
def transform(
    source: Any,
    to: str,
    *,
    using: str | None = None,
    constraint: int | str | None = None,
    data: Data = None,
    timeout: float = DEFAULT_TIMEOUT,
    **statements: Unpack[Statements],
) -> TransformResult:
    """An equivalent problem, with the map that carries a solution back.

    `to` is "standard", "epigraph", "slack", "inequalities", "scaled", "substituted" or "monotone". The last three take
    `using`, such as "2", "x = exp(u)" or "log(t)". `constraint` picks one by its name, or its position from 1.
    """
    budget = TimeBudget(timeout)
    problem = budget.read_input(lambda: exact(with_data(source, data, statements)).as_problem())
    found = transforms.transform(problem, to, using=using, constraint=constraint, timeout=budget.get_question_timeout())
    return TransformResult.of(found, problem)
