"""Searches in floating point for a chord that fails: between simple points, across the edge, or along a bend."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import sympy as sp

from convexsym.convexity.witnesses.confirming import confirm
from convexsym.convexity.witnesses.points import Cloud, coarsened, complexity, exact_point, mutated
from convexsym.convexity.witnesses.regions import Region
from convexsym.convexity.witnesses.witness import Witness
from convexsym.records import record

_TOLERANCE = 1e-11
_MAX_CELLS = 200_000
_MAX_HESSIAN_SIDE, _MAX_POLISHED = 10, 40


@record
class Target:
    """The claim under attack: `sign * f` is convex on the region."""

    region: Region
    f: sp.Expr
    sign: int

    def heights(self, points: Cloud) -> Any:
        """The value at each point: infinite outside the region, and NaN where floats cannot tell."""
        at = self.region.batch(points)
        values = self.sign * at(self.f) + np.zeros(points.shape[1])
        values[np.isinf(values)] = np.nan
        return np.where(at.holds(self.region.unsolved), values, np.inf) if self.region.unsolved else values

    def fails(self, chords: Cloud) -> Any:
        """For each chord (its two ends, stacked), whether it seems to fail at its midpoint."""
        a, b = np.split(chords, 2)
        return _fails(*np.split(self.heights(np.hstack([a, b, (a + b) / 2])), 3))


def _fails(fa: Any, fb: Any, between: Any) -> Any:
    return between - (fa + fb) / 2 > _TOLERANCE * (np.abs(fa) + np.abs(fb)) + 1e-290


def _in_one_entry(target: Target, chord: Any) -> Any:
    """A long chord with all but one coordinate made 0 or 1, if such a one fails."""
    alone = np.tile(np.eye(len(chord) // 2, min(len(chord) // 2, 400), dtype=bool), (2, 1))
    trials = np.hstack([np.where(alone, chord[:, None], rest) for rest in (0.0, 1.0)])
    return next(iter(trials.T[target.fails(trials)]), chord)


def _polished(target: Target, chord: Any) -> Any:
    """The chord with one entry after another made simpler, as long as it fails."""
    size = len(chord)
    chord = coarsened(chord[:, None], target.fails)[:, 0]
    if size > _MAX_POLISHED:
        return _in_one_entry(target, chord)
    for _ in range(2 * size):
        ones, other_end = np.ones(size), np.roll(chord, size // 2)
        choices = np.array([0 * ones, ones, 2 * ones, np.rint(chord), np.rint(chord / 2), np.abs(chord), other_end])
        alone = np.eye(size, dtype=bool)
        masks = np.vstack([alone, alone | np.roll(alone, size // 2, axis=1)])
        trials = np.where(masks[:, None], choices, chord).reshape(-1, size).T
        trials = trials[:, target.fails(trials)]
        costs = complexity(np.hstack([chord[:, None], trials]))
        if costs.argmin() == 0:
            break
        chord = trials[:, costs.argmin() - 1]
    return chord


def _first_confirmed(target: Target, chords: Cloud, polish: bool = True) -> Witness | None:
    """Rounding makes some chords seem to fail, so a few are tried from all over the list."""

    def confirmed(chord: Any) -> Witness | None:
        ends = exact_point(chord)
        return confirm(target.region, target.f, target.sign, ends[: len(ends) // 2], ends[len(ends) // 2 :])

    total = chords.shape[1]
    if polish and total and not np.isin(chords[:, 0], (-1, 0, 1, 2)).all():
        sample = coarsened(chords[:, :: 1 + total * len(chords) // 400], target.fails)
        chords = sample[:, np.argsort(complexity(sample), kind="stable")]
        total = chords.shape[1]
    for j in dict.fromkeys([0, 1, total // 8, total // 2, total - 1] if total > 1 else range(total)):
        if witness := confirmed(chords[:, j]):
            is_plain = not polish or np.isin(chords[:, j], (-1, 0, 1, 2)).all()
            return witness if is_plain else confirmed(_polished(target, chords[:, j])) or witness
    return None


@functools.lru_cache(256)
def _pairs(total: int, most: int) -> tuple[Any, Any]:
    """All pairs among the first points, then each later point with a few others."""
    dense = min(total, int(most**0.5))
    later, earlier = np.tril_indices(dense, -1)
    rest = np.tile(np.arange(dense, total), 3)[: most // 2]
    partners = np.random.default_rng(0).integers(np.maximum(rest, 1))
    return np.concatenate([earlier, partners]), np.concatenate([later, rest])


def between_points(target: Target, points: Cloud, most: int = 1600) -> Witness | None:
    if points.shape[1] < 2:
        return None
    first, second = _pairs(points.shape[1], min(most, _MAX_CELLS // target.region.entries))
    heights = target.heights(np.hstack([points, (points[:, first] + points[:, second]) / 2]))
    failing = np.flatnonzero(_fails(heights[first], heights[second], heights[points.shape[1] :]))
    if not failing.size:
        return None
    chords = np.vstack([points[:, first[failing]], points[:, second[failing]]])
    return _first_confirmed(target, chords, polish=len(points) > 1 or int(failing[0]) > 100)


def along_axes(target: Target, points: Cloud) -> Witness | None:
    """In many variables, random chords miss a fault in one of them."""
    if len(points) <= _MAX_HESSIAN_SIDE:
        return None
    for point in points.T[:: max(1, points.shape[1] // 4)]:
        for step in (1, -0.5):
            ends = point[:, None] + 2 * step * np.eye(len(point))
            heights = target.heights(np.hstack([point[:, None], (ends + point[:, None]) / 2, ends]))
            between, far = np.split(heights[1:], 2)
            ends = ends[:, _fails(heights[0], far, between)]
            if witness := _first_confirmed(target, np.vstack([np.broadcast_to(point[:, None], ends.shape), ends])):
                return witness
    return None


def _rim(region: Region, points: Cloud, random: np.random.Generator, count: int) -> Cloud:
    """Points just inside the edge, by bisection towards points outside."""
    outer = mutated(points, 4 * count, random)
    outer = outer[:, ~region.inside(outer)][:, :count]
    inner = points[:, random.integers(points.shape[1], size=outer.shape[1])]
    for _ in range(24 if outer.size else 0):
        middle = (inner + outer) / 2
        inside = region.inside(middle)
        inner, outer = np.where(inside, middle, inner), np.where(inside, outer, middle)
    return inner


def across_the_edge(target: Target, points: Cloud) -> Witness | None:
    """A shallow dent in a set shows only between points on its edge."""
    if not target.region.unsolved or len(points) > _MAX_HESSIAN_SIDE:
        return None
    return between_points(target, _rim(target.region, points, np.random.default_rng(0), 120), 15_000)


def stencil(side: int) -> Any:
    """The steps from which `second_differences` makes a Hessian: none, then e_i + e_j and its negative for i <= j."""
    rows, columns = np.triu_indices(side)
    steps = np.eye(side, dtype=int)[:, rows] + np.eye(side, dtype=int)[:, columns]
    return np.hstack([np.zeros((side, 1), dtype=int), steps, -steps])


def second_differences(heights: Any, side: int) -> Any:
    """The Hessians, in units of the steps, from one row of heights for each point."""
    rows, columns = np.triu_indices(side)
    forward, backward = np.split(heights[:, 1:], 2, axis=1)
    sums = np.empty((len(heights), side, side), dtype=heights.dtype)
    sums[:, rows, columns] = sums[:, columns, rows] = forward + backward - 2 * heights[:, :1]
    diagonal = np.diagonal(sums, axis1=1, axis2=2) / 4
    return (sums - diagonal[:, :, None] - diagonal[:, None, :]) / 2


def _least_bends(target: Target, points: Cloud) -> tuple[Any, Cloud]:
    """At each point, the least eigenvalue of the Hessian scaled to a unit diagonal, and its direction."""
    side = len(points)
    steps = 1e-4 * np.where(points == 0, 1, np.abs(points))
    around = points[:, :, None] + steps[:, :, None] * stencil(side)[:, None, :]
    heights = target.heights(around.reshape(side, -1)).reshape(points.shape[1], -1)
    hessians = second_differences(heights, side)
    noise = 1e-13 * np.abs(heights[:, :1]) + 1e-200
    scales = (np.abs(np.diagonal(hessians, axis1=1, axis2=2)) + 100 * noise) ** -0.5
    scaled = (hessians + noise[:, None] * np.eye(side)) * scales[:, :, None] * scales[:, None, :]
    sound = np.isfinite(scaled).all(axis=(1, 2))
    values, vectors = np.linalg.eigh(np.where(sound[:, None, None], scaled, 0.0))
    directions = (vectors[:, :, 0] * scales).T * steps
    return np.where(sound, values[:, 0], np.inf), directions / np.abs(directions).max(axis=0)


def along_a_bend(target: Target, points: Cloud) -> Witness | None:
    """Evolves points towards a negative eigenvalue of the Hessian, and tries chords along its eigenvector."""
    side, random = len(points), np.random.default_rng(0)
    if not 1 < side <= _MAX_HESSIAN_SIDE or not target.f.args:
        return None
    width = min(150, 4000 // side**2)
    points = np.hstack([mutated(points, width // 2, random), points[:, :: 1 + points.shape[1] // width]])
    for _ in range(8):
        bends, directions = _least_bends(target, points)
        best = np.argsort(bends, kind="stable")[:10]
        if bends[best[0]] < -1e-6:
            lengths = np.outer(10.0 ** np.arange(6, -7, -1), [5, 2, 1]).ravel()
            centres, steps = points[:, best, None], directions[:, best, None] * lengths
            chords = np.vstack([centres - steps, centres + steps]).reshape(2 * side, -1)
            if witness := _first_confirmed(target, chords[:, target.fails(chords)]):
                return witness
        points = np.hstack([points[:, best], mutated(points[:, best], width, random)])
    return None
