"""Seeded clouds of simple points in a region. A cloud is a float array with one column a point."""

from __future__ import annotations

import functools
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from convexsym.convexity.witnesses.regions import Region, simple_fraction
from convexsym.expr.conditions import AllOf

Cloud = Any
_DENOMINATORS = np.array([1, 2, 4, 5, 10, 20, 100, *(10.0**k for k in range(3, 15))])
_WIDE = (1, 2, 3, 4, 5, 6, 8, 10, 20, 100, 0.5, 0.25, 0.75, 1.5, 2.5, 0.1, 0.2, 0.9, 0.01)
_SIGNED = (0, *_WIDE, *(-value for value in _WIDE))
_PALETTES = (
    (0, 1), (-1, 0, 1), (1, 2), (1, 2, 3, 4), (-2, -1, 0, 1, 2), (0, 0.25, 0.5), (0.1, 0.25, 0.5, 0.75),
    (-3, -2, -1, -0.5), (-1, -0.5, -0.25, 0, 0.25, 0.5, 1), (0.01, 0.1), _WIDE, _SIGNED,
)  # fmt: skip
_MAX_CELLS = 60_000


def complexity(points: Cloud) -> Any:
    """For each point, about the number of bits that it takes to write."""
    scaled = points[..., None] * _DENOMINATORS
    whole = np.abs(scaled - np.rint(scaled)) <= 1e-14 * np.abs(scaled)
    denominator = np.where(whole.any(axis=-1), _DENOMINATORS[whole.argmax(axis=-1)], 1e15)
    return (np.log2((1 + np.abs(points) * denominator) * denominator) + 0.3 * (points < 0)).sum(axis=0)


def simplest_first(points: Cloud) -> Cloud:
    """Each point once."""
    firsts = list({column.tobytes(): j for j, column in enumerate(points.T + 0.0)}.values())
    distinct = points[:, firsts]
    return distinct[:, np.argsort(complexity(distinct), kind="stable")]


def exact_point(column: Any) -> list[Fraction]:
    return [simple_fraction(value) for value in column.tolist()]


@functools.lru_cache(64)
def _stock(entries: int, each: int, seed: int) -> Cloud:
    """Points drawn from each palette: freely, and as a constant with one or two entries changed."""
    if entries == 1:
        return simplest_first(np.array([_SIGNED], dtype=float))
    random, clouds = np.random.default_rng(seed), []
    each = max(2, min(each, _MAX_CELLS // (2 * len(_PALETTES) * max(entries, 1))))
    for palette in _PALETTES:
        drawn = random.choice(np.array(palette, dtype=float), (entries, each))
        changed = random.random(drawn.shape) * entries < np.arange(each) % 3
        clouds += [drawn, np.where(changed, drawn, np.resize(palette, each))]
    return simplest_first(np.hstack(clouds))


def _candidates(region: Region, each: int, seed: int) -> Cloud:
    """The stock, and a copy in which square matrices are semidefinite."""
    stock = _stock(region.entries, each, seed)
    squares = [at for at in region.places.values() if np.ndim(at) == 2 and len(at) == len(at.T) > 1]
    if squares:
        definite = stock.copy()
        for places in squares:
            factors = stock[places]
            gram = (factors[:, None] * factors).sum(axis=2)
            dominant = factors + np.eye(len(places))[..., None] * (np.abs(factors).sum(axis=1) + 1)
            definite[places] = np.where(np.arange(stock.shape[1]) % 2, gram, dominant)
        stock = np.stack([stock, definite], axis=-1).reshape(region.entries, -1)
    return stock[region.free] if region.solved else stock


def mutated(points: Cloud, count: int, random: np.random.Generator, palette: Any = _SIGNED) -> Cloud:
    """Neighbours of the points, at every scale."""
    shape = (len(points), count)
    parents, uncles, aunts = (points[:, random.integers(points.shape[1], size=count)] for _ in range(3))
    chosen = random.random(shape) < random.choice([1 / shape[0], 0.5, 1], count)
    steps = random.integers(-3, 4, shape) * 10.0 ** np.rint(random.laplace(-0.7, 1.5, count).clip(-9, 9))
    moves = [
        np.where(chosen, random.choice(palette, shape), parents),
        parents + chosen * steps,
        parents + chosen * steps * 10.0 ** np.rint(np.log10(np.abs(parents) + (parents == 0))),
        parents * np.where(chosen, random.choice([-1, 0.1, 0.5, 2, 10], count), 1),
        parents + (uncles - aunts) * random.choice([0.5, 1], count),
        np.where(chosen, uncles, parents),
    ]
    return np.choose(random.integers(len(moves), size=count), moves)


def coarsened(points: Cloud, accept: Callable[[Cloud], Any]) -> Cloud:
    """Each point rounded to the coarsest grid on which it is still accepted."""
    grids = np.array([0.001, 0.01, 0.1, *_DENOMINATORS])[:, None]
    trials = np.concatenate([np.rint(points[:, None] * grids) / grids, points[:, None]], axis=1)
    accepted = accept(trials.reshape(len(points), -1)).reshape(len(grids) + 1, -1)
    accepted[-1] = True
    return trials[:, accepted.argmax(axis=0), np.arange(points.shape[1])]


def _own_palette(region: Region) -> Any:
    """The usual values, and those near the numbers in the conditions."""
    atoms = {atom for condition in region.unsolved for atom in condition.atoms(sp.Rational)}
    own = np.array(sorted(float(atom) for atom in atoms if abs(atom) < 1e100))
    return np.concatenate([_SIGNED, own, -own, own + 1, own - 1, 2 * own, own / 2])


def _descend(region: Region, points: Cloud, random: np.random.Generator, palette: Any, rounds: int) -> Cloud:
    """Points of the region, by evolving those that come nearest to it."""
    whole, width = AllOf(*region.unsolved), _width(region)
    for _ in range(rounds):
        inside = region.inside(points)
        if inside.any():
            return points[:, inside]
        shortfall = np.broadcast_to(region.batch(points).shortfall(whole), points.shape[1:])
        best = points[:, np.argsort(shortfall, kind="stable")[:12]]
        points = np.hstack([best, mutated(best, width, random, palette)])
    return points[:, :0]


def _width(region: Region) -> int:
    return max(16, min(200, _MAX_CELLS // (4 * region.entries)))


def cloud(region: Region, thorough: bool = False, seed: int = 0) -> Cloud:
    """Points that seem to lie in the region, simplest first."""
    if not region.dimension:
        return np.zeros((0, 1))
    candidates = _candidates(region, 16 if thorough else 6, seed)
    points = candidates[:, region.inside(candidates)] if region.unsolved else candidates
    if points.shape[1] >= 4 and not thorough:
        return points
    random, palette = np.random.default_rng(seed), _own_palette(region)
    if not points.shape[1]:
        points = _descend(region, candidates, random, palette, 50 if thorough else 6)
        points = coarsened(points[:, :8], region.inside) if points.size else points
    for _ in range(4 if thorough else 1):
        if points.size and (points.shape[1] < 100 or not _):
            children = mutated(points, _width(region), random, palette)
            points = np.hstack([points, children[:, region.inside(children)]])
    return simplest_first(points)
