"""`check`."""

from __future__ import annotations

from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, Unpack

from convexsym import convexity
from convexsym.api.budget import TimeBudget, guard_resources
from convexsym.api.inputs import Data, Statements, exact, with_data
from convexsym.api.results import Result
from convexsym.expr.conditions import conjuncts
from convexsym.model.data import check_data, shown_by
from convexsym.model.problem import Problem
from convexsym.records import record
from convexsym.timeout import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from convexsym.expr.sentences import Sentence
    from convexsym.report.document import Section


@record
class CheckResult(convexity.Convexity, Result):
    asked_test: str | None = field(default=None, kw_only=True, repr=False, metadata={"json": False})
    _heading = "Convexity"

    @classmethod
    def _get_unknown_fields(cls, reason: Sentence, problem: Problem | None) -> dict[str, Any]:
        claim = convexity.Claim("unknown", reason=reason)
        return {"kind": None, "convex": claim, "concave": claim, "domain": (), "problem": Problem(()), "timeout": 0}

    def _build_verdict_sections(self) -> list[Section]:
        from convexsym.report.pages.verdicts import build_convexity_verdict_section

        return [build_convexity_verdict_section(self._heading, self)]

    def _sections(self, steps: bool) -> list[Section]:
        from convexsym.report.pages.convexity import convexity_section

        return [convexity_section(self, steps, asked=self.asked_test)]

    def _draw(self) -> Figure:
        from convexsym.report.plots.convexity import convexity_figure

        return convexity_figure(self)


@guard_resources(CheckResult)
def check(
    source: Any,
    *,
    test: str | None = None,
    data: Data = None,
    timeout: float = DEFAULT_TIMEOUT,
    **statements: Unpack[Statements],
) -> CheckResult:
    """Proves or refutes that a function, set or problem is convex.

    `test` asks for a route: "definition", "line", "first-order", "second-order" or "rules".
    """
    budget = TimeBudget(timeout)
    return compute_convexity(budget.read_input(lambda: exact(with_data(source, data, statements))), budget, test)


def compute_convexity(problem: Problem, budget: TimeBudget, test: str | None = None) -> CheckResult:
    def prove_from_data(timeout: float) -> convexity.Convexity | None:
        # Large arrays stay symbolic, but their signs and definiteness may settle it. The report lists them as assumed.
        shown = shown_by(problem, check_data(problem, problem.data, partial=True))
        informed = replace(problem, assumptions=conjuncts(*problem.assumptions, *shown))
        if informed != problem and _is_proved(again := convexity.check(informed, timeout=timeout, test=test)):
            return again
        return None

    found = convexity.check(problem, timeout=budget.get_question_timeout(), test=test)
    if problem.data and not _is_proved(found):
        found = budget.run_question(prove_from_data, None) or found
    return CheckResult.of(found, found.problem, asked_test=test)


def _is_proved(found: convexity.Convexity) -> bool:
    return any(claim is not None and claim.holds == "yes" for claim in (found.convex, found.concave))
