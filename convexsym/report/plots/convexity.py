"""A function with its convex and concave stretches, or a set, and the witness's chord."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from convexsym.convexity import Convexity
from convexsym.expr.conditions import AllOf
from convexsym.report.plots.canvas import BLUE, ORANGE, RED, fit_height, panels
from convexsym.report.plots.layers import curve, landscape, titled
from convexsym.report.plots.surface import Surface, Window

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TITLES = {"yes": "convex", "no": "not convex", "depends": "convex for some parameters", "unknown": "convexity unknown"}


def convexity_figure(result: Convexity) -> Figure:
    problem, claims = result.problem, [claim for claim in (result.convex, result.concave) if claim]
    witness = None if any(claim.holds == "yes" for claim in claims) else result.convex.witness
    data = {name: np.asarray(value, float) for name, value in witness.data.items()} if witness else {}
    surface = Surface(problem, {str(name): value for name, value in data.items()})
    surface.require(1, 2)
    ends = [surface.flat(point) for point in (witness.a, witness.b, witness.mixture)] if witness else []
    is_curve = surface.dimension == 1 and problem.objective is not None
    turns = _turning_points(result) if is_curve else []
    window = surface.window([*ends, *turns, *([[-1.0], [1.0]] if is_curve and _is_near_zero([*ends, *turns]) else [])])
    figure, (axis,) = panels(1)
    if is_curve:
        _draw_stretches(axis, surface, window, result, np.array(ends).reshape(-1, 1))
    else:
        landscape(axis, surface, window)
    if witness:
        _draw_chord(axis, surface, np.array(ends), is_curve, witness.broken is not None)
    concave = result.concave is not None and result.concave.holds == "yes" and result.convex.holds != "yes"
    titled(axis, surface, f"The {result.kind}: {'concave' if concave else _TITLES[result.convex.holds]}")
    return figure


def _is_near_zero(points: list[Any]) -> bool:
    """Whether the usual window around the origin still shows these points well."""
    return bool(points) and (np.abs(points).max() <= 4 and (len(points) == 1 or np.ptp(points) > 0.2))


def _turning_points(result: Convexity) -> list[list[float]]:
    sides = (side for part in result.regions for condition in part.where for side in condition.args[:2])
    return [[float(side)] for side in sides if side.is_number and side.is_finite]


def _draw_stretches(axis: Any, surface: Surface, window: Window, result: Convexity, marked: Any) -> None:
    xs, heights = curve(surface, window, feasible=True)
    axis.plot(xs, heights, color="black" if result.regions else BLUE, lw=1 if result.regions else 2)
    for word, colour in (("convex", BLUE), ("concave", ORANGE)):
        parts = [AllOf(*part.where) for part in result.regions if part.curvature == word]
        inside = surface.sample(parts, xs[:, None]).any(axis=0) if parts else False
        if np.any(inside):
            axis.plot(xs, np.where(inside, heights, np.nan), color=colour, lw=3, label=word)
    at_marks = surface.heights(marked) if len(marked) else np.array([])
    fit_height(axis, heights, at_marks[np.isfinite(at_marks)])


def _draw_chord(axis: Any, surface: Surface, points: Any, is_curve: bool, leaves: bool) -> None:
    """`points` are the two ends, then their mixture."""
    xs = points[:, 0]
    ys = surface.heights(points) if is_curve else points[:, 1] if surface.dimension == 2 else np.zeros(3)
    if leaves and is_curve:
        ys[2] = ys[0] + (ys[1] - ys[0]) * (xs[2] - xs[0]) / (xs[1] - xs[0])
    axis.plot(xs[:2], ys[:2], "o--", color=RED, label="segment" if leaves else "chord")
    axis.plot(xs[2], ys[2], "X", color=RED, ms=10, label="mixture, outside" if leaves else "mixture, above the chord")
    if not is_curve and surface.dimension == 1:
        axis.set_yticks([])
