"""`solve` and `compile`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from convexsym import numeric
from convexsym.api.budget import TimeBudget, guard_resources
from convexsym.api.inputs import Data, Statements, with_data
from convexsym.api.results import Result
from convexsym.model.problem import Problem
from convexsym.records import record
from convexsym.timeout import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from convexsym.expr.sentences import Sentence
    from convexsym.report.document import Section


class Settings(TypedDict, total=False):
    """How to solve. Those from `step` on belong to the descent methods."""

    method: str
    start: Mapping[str, Any] | None
    tolerance: float
    max_iterations: int | None
    time_limit: float | None
    progress: Callable[[numeric.Iterate], None] | None
    step: float | str
    schedule: str
    momentum: float
    precondition: bool
    batch_size: int
    seed: int


class _SolveOptions(Statements, Settings, total=False):
    pass


@record
class SolveResult(numeric.Solution, Result):
    _heading = "Numeric solution"

    @classmethod
    def _get_unknown_fields(cls, reason: Sentence, problem: Problem | None) -> dict[str, Any]:
        return {"status": "stopped", "reason": reason}

    def _build_verdict_sections(self) -> list[Section]:
        return self._sections(steps=False)

    def _sections(self, steps: bool) -> list[Section]:
        from convexsym.report.pages.solution import numeric_section

        return [numeric_section(self, self.input, steps)]

    def _draw(self) -> Figure:
        from convexsym.report.plots.optima import solution_figure

        return solution_figure(self, self.input)


class CompiledProblem:
    """A problem whose symbolic work is done, ready to be solved for any data."""

    def __init__(self, problem: Problem, timeout: float) -> None:
        self.problem = problem.as_problem()
        self._compiled = numeric.compile_problem(self.problem, timeout=timeout)

    @guard_resources()
    def solve(self, data: Data = None, **settings: Unpack[Settings]) -> SolveResult:
        problem = with_data(self.problem, data, {})
        return SolveResult.of(self._compiled.solve(problem.data, **settings), problem)

    @guard_resources()
    def functions(self, data: Data = None) -> Any:
        """`value`, `gradient` and `hessian` as NumPy functions of one flat vector, with `start`, `pack`, `unpack`."""
        return self._compiled.functions(with_data(self.problem, data, {}).data)


@guard_resources()
def compile(
    source: Any, *, data: Data = None, timeout: float = DEFAULT_TIMEOUT, **statements: Unpack[Statements]
) -> CompiledProblem:
    """Does the symbolic work once. Any `data` given here is the default for each later call."""
    return CompiledProblem(TimeBudget(timeout).read_input(lambda: with_data(source, data, statements)), timeout)


@guard_resources(SolveResult)
def solve(
    source: Any, data: Data = None, *, timeout: float = DEFAULT_TIMEOUT, **options: Unpack[_SolveOptions]
) -> SolveResult:
    """Solves numerically. `timeout` bounds reading and each symbolic question, and `time_limit` the run."""
    settings: Any = dict(options)
    statements: Any = {key: settings.pop(key) for key in Statements.__annotations__ if key in settings}
    return compile(source, data=data, timeout=timeout, **statements).solve(**settings)
