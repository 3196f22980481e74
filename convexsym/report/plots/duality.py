"""The dual function under p*, and a function beside its conjugate."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from convexsym import numeric
from convexsym.errors import UsageError
from convexsym.model.problem import Problem
from convexsym.report.plots.canvas import BLUE, GREEN, GREY, ORANGE, RED, finish, fit_height, label, panels
from convexsym.report.plots.layers import curve, landscape, titled
from convexsym.report.plots.surface import Surface, grid

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from convexsym.duality.conjugates import Conjugate
    from convexsym.duality.duals import Dual


def _derived(problem: Problem | None, primal: Problem, what: str) -> Surface:
    if problem is None:
        raise UsageError(f"there is no closed form of the {what} to plot")
    return Surface(replace(problem, data=primal.data))


def dual_figure(result: Dual, primal: Problem) -> Figure:
    """With several multipliers, the dual function is cut along the ray from 0 through the best ones."""
    surface = _derived(result.problem, primal, "dual")
    best = numeric.solve(surface.problem, surface.values | _sizes(surface.problem))
    if best.point is None or best.value is None:
        raise UsageError(f"there is nothing to plot: the dual is {best.status}")
    optimum, primal_value = surface.flat(best.point), _primal_value(result, primal)
    if surface.dimension == 1:
        reach = 1.2 * abs(optimum[0]) or 1
        xs, heights = curve(surface, [(optimum[0] - reach, optimum[0] + reach)], feasible=True)
        peak, x_label = optimum[0], label(surface.coordinates[0])
    elif surface.equalities:
        raise UsageError("this plot needs a dual with one variable, or with no equality constraints")
    else:
        xs = np.linspace(0, 2, 401)
        heights, peak, x_label = (
            surface.heights(np.outer(xs, optimum), feasible=True),
            1,
            "multiple of the best multipliers",
        )
    figure, (axis,) = panels(1)
    axis.plot(xs, heights, color=BLUE, lw=2, label="dual function")
    axis.plot(peak, best.value, "*", color=RED, ms=15, label=f"d* = {best.value:.4g}", zorder=5)
    if primal_value is not None:
        axis.axhline(primal_value, color=GREEN, ls="--", label=f"p* = {primal_value:.4g}")
        if (gap := abs(primal_value - best.value)) > 1e-6 * (1 + abs(best.value)):
            axis.vlines(peak, best.value, primal_value, color=ORANGE, lw=3, label=f"gap = {gap:.4g}")
    fit_height(axis, heights, [best.value, *([] if primal_value is None else [primal_value])])
    finish(axis, "The dual function bounds the optimal value", x_label)
    return figure


def _sizes(problem: Problem) -> dict[str, Any]:
    return {size.name: problem.data[size.name] for size in problem.sizes if size.name in problem.data}


def _primal_value(result: Dual, primal: Problem) -> float | None:
    exact = result.strong_duality.primal_value
    if exact is not None and exact.is_finite and not exact.free_symbols:
        return float(exact)
    solution = numeric.solve(primal, primal.data)
    return solution.value if solution.status in ("optimal", "unattained") else None


def conjugate_figure(result: Conjugate, problem: Problem) -> Figure:
    function, conjugate = Surface(problem), _derived(result.function, problem, "conjugate")
    function.require(1, 2)
    figure, axes = panels(2)
    if function.dimension == 2:
        for axis, surface in zip(axes, (function, conjugate), strict=True):
            landscape(axis, surface, surface.window())
    else:
        _draw_curves(axes, function, conjugate)
        envelope = result.biconjugate and result.biconjugate.function
        if envelope and envelope.objective != problem.objective:
            xs, heights = curve(_derived(envelope, problem, "envelope"), [axes[0].get_xlim()])
            axes[0].plot(xs, heights, ":", color=GREEN, lw=2.5, label="convex envelope f**")
    titled(axes[0], function, "The function f")
    titled(axes[1], conjugate, "Its conjugate f*")
    return figure


def _draw_curves(axes: list[Any], function: Surface, conjugate: Surface) -> None:
    """The line of slope s that supports f meets the vertical axis at -f*(s)."""
    xs, heights = curve(function, function.window(), feasible=True)
    window = conjugate.window()
    slopes = np.unique(np.append(grid(window, 801), 0.0))
    values = conjugate.heights(slopes[:, None])
    axes[0].plot(xs, heights, color=BLUE, lw=2, label="f")
    axes[1].plot(slopes, values, color=BLUE, lw=2, label="f*")
    finite = np.flatnonzero(np.isfinite(values))
    chosen = finite[int(0.62 * len(finite))] if finite.size else None
    if chosen is not None:
        slope, value = slopes[chosen], values[chosen]
        axes[0].plot(xs, slope * xs - value, color=ORANGE, label=f"supporting line of slope s = {slope:.3g}")
        axes[0].axvline(0, color=GREY, lw=0.6)
        axes[0].plot(0, -value, "o", color=RED, label=f"−f*(s) = {-value + 0:.3g}")
        axes[1].plot(slope, value, "o", color=RED, label=f"f*(s) = {value + 0:.3g}")
    fit_height(axes[0], heights, [] if chosen is None else [-values[chosen]])
    fit_height(axes[1], values)
