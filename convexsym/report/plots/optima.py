"""The optimum over the feasible set, the paths of several methods towards it, and their convergence."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from convexsym import numeric
from convexsym.errors import UsageError
from convexsym.expr.kernels import evaluate
from convexsym.model.problem import Problem
from convexsym.report.plots.canvas import BLUE, GREEN, ORANGE, PURPLE, RED, finish, fit_height, panels
from convexsym.report.plots.layers import curve, landscape, titled
from convexsym.report.plots.surface import Surface

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from convexsym.duality.kkt import KKT

_COMPARED = ("gradient", "momentum", "newton")
_COLOURS = (ORANGE, PURPLE, BLUE, GREEN)
_MOST_ITERATIONS = 200


def kkt_figure(result: KKT, problem: Problem) -> Figure:
    surface = Surface(problem)
    surface.require(1, 2)

    def located(found: Any) -> list[Any]:
        fixed = (p.point for p in found if not any(value.free_symbols for value in p.point.values()))
        return [surface.flat({name: evaluate(value, {}) for name, value in point.items()}) for point in fixed]

    optima, others = located(result.solutions), located(result.points)
    figure, (axis,) = panels(1)
    _draw_problem(axis, surface, optima + others)
    _mark(axis, surface, others, "o", BLUE, "KKT point")
    _mark(axis, surface, optima, "*", RED, "optimum")
    titled(axis, surface, "The KKT points")
    return figure


def solution_figure(result: numeric.Solution, problem: Problem) -> Figure:
    surface, runs = Surface(problem), _runs(result, problem)
    if surface.dimension > 2 and not runs:
        raise UsageError("there is nothing to plot: the problem has more than two variables, and the run no iterates")
    figure, axes = panels((surface.dimension <= 2) + bool(runs))
    if surface.dimension <= 2:
        _draw_paths(axes[0], surface, result, runs)
    if runs:
        _draw_convergence(axes[-1], result, runs)
    return figure


def _runs(result: numeric.Solution, problem: Problem) -> dict[str, numeric.Solution]:
    """The run itself, and the classic methods from its starting point where they apply."""
    if not result.history and result.point:
        result = numeric.solve(problem, problem.data)
    runs = {result.method: result} if len(result.history) > 1 else {}
    if result.history and not problem.constraints and result.status in ("optimal", "local", "stopped"):
        start = result.history[0].point
        for method in (method for method in _COMPARED if method not in runs):
            try:
                run = numeric.solve(problem, problem.data, method=method, start=start, max_iterations=_MOST_ITERATIONS)
            except UsageError:
                continue
            runs |= {method: run} if run.history else {}
    return dict(sorted(runs.items()))


def _draw_problem(axis: Any, surface: Surface, marked: list[Any]) -> None:
    window = surface.window(marked)
    landscape(axis, surface, window)
    if surface.dimension == 1:
        fit_height(axis, curve(surface, window)[1])


def _places(surface: Surface, points: list[Any]) -> Any:
    rows = np.array(points)
    return rows.T if surface.dimension == 2 else (rows[:, 0], surface.heights(rows))


def _mark(axis: Any, surface: Surface, points: list[Any], marker: str, colour: str, name: str) -> None:
    if points:
        axis.plot(*_places(surface, points), marker, color=colour, ms=15 if marker == "*" else 7, label=name, zorder=5)


def _draw_paths(axis: Any, surface: Surface, result: numeric.Solution, runs: dict[str, numeric.Solution]) -> None:
    paths = {name: [surface.flat(step.point) for step in run.history if step.point] for name, run in runs.items()}
    best = [surface.flat(result.point)] if result.point else []
    _draw_problem(axis, surface, best + [point for path in paths.values() for point in path[:1]])
    for (name, path), colour in zip(paths.items(), _COLOURS, strict=False):
        if path:
            axis.plot(*_places(surface, path), ".-", color=colour, lw=1.1, ms=5, label=name)
    _mark(axis, surface, best, "*", RED, "optimum" if result.status in ("optimal", "local") else "last point")
    titled(axis, surface, f"Status: {result.status}")


def _draw_convergence(axis: Any, result: numeric.Solution, runs: dict[str, numeric.Solution]) -> None:
    known = result.status in ("optimal", "local") and result.value is not None
    for (name, run), colour in zip(runs.items(), _COLOURS, strict=False):
        errors = [abs(step.value - (result.value or 0)) if known else step.error for step in run.history]
        floor = np.finfo(float).eps * (1 + abs(result.value or 0))
        axis.semilogy([step.iteration for step in run.history], np.fmax(errors, floor), ".-", color=colour, label=name)
    axis.xaxis.get_major_locator().set_params(integer=True)
    finish(axis, "Convergence", "iteration", "|f − p*|" if known else "optimality error")
