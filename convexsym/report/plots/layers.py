"""What several plots share: a curve, contours, and the feasible set."""

from __future__ import annotations

from typing import Any

import numpy as np

from convexsym.report.plots.canvas import BLUE, GREEN, GREY, finish, label
from convexsym.report.plots.surface import Surface, Window, grid

_CURVE_POINTS, _GRID_SIDE, _LEVELS = 801, 141, 14


def curve(surface: Surface, window: Window, feasible: bool = False) -> tuple[Any, Any]:
    """The graph of a function of one variable, with a gap at each pole and jump."""
    points = grid(window, _CURVE_POINTS)
    heights = surface.heights(points, feasible)
    rises = np.pad(np.diff(heights), 1, constant_values=np.nan)
    with np.errstate(invalid="ignore"):
        here, before, after = rises[1:-1], rises[:-2], rises[2:]
        beside = np.fmax(np.abs(before), np.abs(after))
        leaps = (np.abs(here) > 20 * beside + 1e-9) | (
            (here * before < 0) & (here * after < 0) & (np.abs(here) > beside)
        )
    heights[1:][leaps] = np.nan
    return points[:, 0], heights


def _planes(window: Window) -> tuple[Any, Any, Any]:
    points = grid(window, _GRID_SIDE)
    return points, *(points[:, axis].reshape(_GRID_SIDE, _GRID_SIDE) for axis in (0, 1))


def contours(axis: Any, surface: Surface, window: Window) -> None:
    """Levels at quantiles, closer together towards the best values."""
    points, xs, ys = _planes(window)
    heights = surface.heights(points)
    shares = np.linspace(0.08, 0.97, _LEVELS) ** 2
    if np.isfinite(heights).any():
        levels = np.unique(np.nanquantile(heights, 1 - shares if surface.problem.sense == "maximize" else shares))
        axis.contour(xs, ys, heights.reshape(xs.shape), levels, colors=GREY, linewidths=0.7, linestyles="solid")


def feasible_set(axis: Any, surface: Surface, window: Window, name: str) -> None:
    if surface.dimension == 1:
        points = grid(window, _CURVE_POINTS)
        if surface.limits:
            inside, band = surface.violation(points) <= 0, axis.get_xaxis_transform()
            axis.fill_between(points[:, 0], 0, 1, inside, transform=band, color=GREEN, alpha=0.15, lw=0, label=name)
        return
    points, xs, ys = _planes(window)
    violation = surface.violation(points).reshape(xs.shape)
    if surface.limits and (violation <= 0).any():
        axis.contourf(xs, ys, violation, [-2e9, 0], colors=GREEN, alpha=0.18)
        axis.fill([], [], color=GREEN, alpha=0.18, label="inequalities" if surface.equalities else name)
    for gap in surface.sample([equality.gap for equality in surface.equalities], points):
        axis.contour(xs, ys, gap.reshape(xs.shape), [0], colors=GREEN, linewidths=2)
    if surface.equalities:
        axis.plot([], [], color=GREEN, lw=2, label="equality")


def landscape(axis: Any, surface: Surface, window: Window) -> None:
    """The objective, as a curve or as contours, over the feasible set."""
    problem = surface.problem
    feasible_set(axis, surface, window, {"set": "the set", "function": "domain", "problem": "feasible"}[problem.kind])
    if problem.objective is not None and surface.dimension == 2:
        contours(axis, surface, window)
    elif problem.objective is not None:
        axis.plot(*curve(surface, window), color=BLUE)
    axis.set_xlim(*window[0])
    if surface.dimension == 2:
        axis.set(ylim=window[1], aspect="equal")


def titled(axis: Any, surface: Surface, title: str) -> None:
    finish(axis, title, *map(label, surface.coordinates))
