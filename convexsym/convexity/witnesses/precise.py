"""Searches in high precision around the landmarks and far from the origin, where floats see nothing."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, fmpq

from convexsym.convexity.witnesses import numbers
from convexsym.convexity.witnesses.chords import Target, second_differences, stencil
from convexsym.convexity.witnesses.confirming import confirm
from convexsym.convexity.witnesses.exact import NO, YES, Exact, written_out
from convexsym.convexity.witnesses.landmarks import common_zeros, switches
from convexsym.convexity.witnesses.points import Cloud, exact_point
from convexsym.convexity.witnesses.witness import Witness
from convexsym.expr.algebra import size_of
from convexsym.expr.calculus import partial
from convexsym.expr.conditions import conjuncts, is_equality
from convexsym.expr.names import create_temporary
from convexsym.expr.shapes import Node, symbols_of

# An object array of `fmpq`.
Vector = Any
_MAX_DIMENSION, _MAX_FORMULA_SIZE, _MAX_LANDMARKS = 6, 1500, 24
_TEN, _VAST = fmpq(10), fmpq(10**1000)
_MAGNITUDES = sorted(
    [m * _TEN**k for k in range(-12, 5) for m in (1, 2, 3, 5)]
    + [_TEN**k for k in (*range(-24, -12), *range(5, 21), 25, 30, 40, 60, 100, 200, -30, -40, -60)]
)
_LADDER = np.array([*(-m for m in reversed(_MAGNITUDES)), fmpq(0), *_MAGNITUDES], dtype=object)
# A radius such as exp(-10**12) would take for ever to write as a fraction.
_LEAST_NOISE = fmpq(1, 2**4000)
_OUTSIDE = arb.pos_inf()


class Microscope:
    """The target written out in its coordinates, so that it can be evaluated exactly at many points at once.

    `effort` counts down the nodes evaluated.
    """

    def __init__(self, target: Target, points: Cloud, effort: int) -> None:
        region = target.region
        self.target, self.effort = target, effort
        self.symbols = [create_temporary(f"coordinate{i}") for i in range(region.dimension)]
        values = {**region.data, **region.values(self.symbols)}
        self.f = target.sign * written_out(target.f, values, region.sizes).item()
        self.conditions = conjuncts(*(e for c in region.unsolved for e in written_out(c, values, region.sizes).flat))
        self.cost = size_of(self.f) + sum(map(size_of, self.conditions))
        columns = points.T[:: 1 + points.shape[1] // 12]
        self.bases = [self.rational(exact_point(column)) for column in columns]
        self.random = random.Random(0)

    @numbers.precisely
    def rational(self, point: Iterable[Any]) -> Vector:
        """Irrational coordinates are rounded."""
        values = map(Exact({}, {}, symbolic=False).symbol, point)
        return np.array([v if numbers.is_rational(v) else _rounded(v, _TEN**-30) for v in values], dtype=object)

    def heights(self, points: Any) -> Any:
        """The value at each row: infinite outside the region, and NaN where that is not known."""
        self.effort -= self.cost * len(points)
        at = Exact({}, {}, symbolic=False)
        at.known.update(zip(self.symbols, points.T, strict=True))
        truths = np.full(len(points), YES)
        for condition in self.conditions:
            truths = np.minimum(truths, at(condition))
        heights = np.where(truths == NO, _OUTSIDE, numbers.NAN)
        at = Exact({}, {}, symbolic=False)
        at.known.update(zip(self.symbols, points[truths == YES].T, strict=True))
        heights[truths == YES] = at(self.f)
        return heights

    def confirmed(self, a: Iterable[Any], b: Iterable[Any], theta: Any = numbers.ONE / 2) -> Witness | None:
        first, second = ([numbers.fraction(x) if numbers.is_rational(x) else x for x in end] for end in (a, b))
        return confirm(self.target.region, self.target.f, self.target.sign, first, second, numbers.fraction(theta))

    @numbers.precisely
    def scan(self, point: Vector, direction: Vector) -> Witness | None:
        """Tests each three neighbours among the points at every distance along a line."""
        line = point + _LADDER[:, None] * direction
        heights = self.heights(line)
        known = [j for j, height in enumerate(heights) if numbers.is_finite(height)]
        failures = []
        for left, middle in itertools.pairwise(known):
            holes = [(left, j, middle) for j in range(left + 1, middle) if heights[j] is _OUTSIDE]
            failures += sorted(holes, key=lambda hole: abs(2 * _weight(*hole) - 1))[:1]
        for left, middle, right in zip(known, known[1:], known[2:], strict=False):
            theta = _weight(left, middle, right)
            if heights[middle] > theta * heights[left] + (1 - theta) * heights[right]:
                failures.append((left, middle, right))
        failures.sort(key=lambda triple: (_LADDER[triple[2]] - _LADDER[triple[0]]).height_bits())
        for left, middle, right in failures[:3]:
            if witness := self.confirmed(line[left], line[right], _weight(left, middle, right)):
                return self.simpler(point, line[middle], direction) or witness
        return None

    def simpler(self, point: Vector, fault: Vector, direction: Vector) -> Witness | None:
        """The shortest to write among midpoint chords near a fault, or from the point at which the scan began."""
        chords = []
        for unit in (_TEN**k for k in range(-26, 21)):
            rounded = np.array([_rounded(x, unit) for x in fault], dtype=object)
            for centre, step in itertools.product((rounded, point), (unit * direction, 3 * unit * direction)):
                chords += [(centre - step, centre + step), (centre, centre + 2 * step), (centre - 2 * step, centre)]
        chords.sort(key=lambda chord: sum(x.height_bits() + 1 for end in chord for x in end))
        for start in range(0, len(chords), 60):
            a, b = np.array(chords[start : start + 60], dtype=object).swapaxes(0, 1)
            for j, (fa, fb, between) in enumerate(zip(*map(self.heights, (a, b, (a + b) / 2)), strict=True)):
                if numbers.is_finite(fa + fb) and 2 * between > fa + fb and (witness := self.confirmed(a[j], b[j])):
                    return witness
        return None

    @numbers.precisely
    def falling_direction(self, point: Vector) -> Vector | None:
        """A simple direction in which the second derivative is negative."""
        side = len(point)
        steps = np.array([(abs(x) or numbers.ONE) / 2**50 for x in point], dtype=object)
        heights = self.heights(point + stencil(side).T.astype(object) * steps)
        if not all(abs(height) < _VAST and (height == 0 or abs(height) * _VAST > 1) for height in heights):
            return None
        middles = np.array([h if numbers.is_rational(h) else h.mid().fmpq() for h in heights], dtype=object)
        hessian = second_differences(middles[None], side)[0]
        noise = 64 * max((arb(h).rad() + _LEAST_NOISE).mid().fmpq() for h in heights)
        hessian += np.diag([abs(hessian[i, i]) / 2**80 + noise for i in range(side)])
        direction = _negative_direction(hessian)
        if direction is None:
            return None
        direction = direction * steps / max(abs(direction * steps))
        for unit in (numbers.ONE, numbers.ONE / 2, *(_TEN**-k for k in range(1, 30))):
            simple = np.array([_rounded(x, unit) for x in direction], dtype=object)
            if (simple / steps) @ hessian @ (simple / steps) < 0:
                return simple
        return None

    @cached_property
    def landmarks(self) -> list[list[sp.Expr]]:
        """Exact points on the equalities at which one switch vanishes, or several do."""
        found = switches([*self.conditions, self.f])
        if len(self.symbols) == 1:
            bend = partial(partial(self.f, self.symbols[0]), self.symbols[0])
            found += [bend, partial(bend, self.symbols[0])] if size_of(bend) < _MAX_FORMULA_SIZE else []
        groups = [[switch] for switch in found[:_MAX_LANDMARKS]]
        if len(self.symbols) > 1 and len(found) > 1:
            joint = [self.random.sample(found, min(len(found), len(self.symbols) + 1)) for _ in range(_MAX_LANDMARKS)]
            groups = [group for pair in itertools.zip_longest(groups, joint) for group in pair if group]
        points = (point for group in groups for point in self.zeros_of([*self.equalities, *group]))
        return [list(point) for point in itertools.islice(_distinct(points), _MAX_LANDMARKS)]

    @cached_property
    def equalities(self) -> list[sp.Expr]:
        return [c.gap for c in self.conditions if is_equality(c) and symbols_of(c.gap)]

    def zeros_of(self, exprs: Sequence[sp.Expr], base: Vector | None = None) -> Iterator[tuple[sp.Expr, ...]]:
        if base is None:
            base = self.random.choice(self.bases[:4]) if self.bases else [numbers.ONE] * len(self.symbols)
        start = {s: sp.S(numbers.fraction(x)) for s, x in zip(self.symbols, base, strict=True)}
        order = self.random.sample(self.symbols, len(self.symbols))
        for point in itertools.islice(common_zeros(exprs, start, order), 6):
            yield tuple(point[s] for s in self.symbols)

    @cached_property
    def directions(self) -> list[Vector]:
        side = len(self.symbols)
        diagonals = [[1] * side, [(-1) ** i * (1 + i // 2) for i in range(side)]] if side > 1 else []
        return [np.array(list(map(fmpq, row)), dtype=object) for row in [*np.eye(side, dtype=int).tolist(), *diagonals]]

    def bend_sites(self) -> Iterator[Vector]:
        """The landmarks, points just beside them, and points at every magnitude."""
        yield from self.bases[:4]
        for landmark in map(self.rational, self.landmarks):
            yield landmark
            for base, nearness in zip(self.random.choices(self.bases, k=4), (1, 3, 6, 12), strict=True):
                yield landmark + (base - landmark) / _TEN**nearness
        for exponent in (3, 6, -3, -6, 9, 12, -12, 16, 24, 40):
            for base in self.random.choices(self.bases, k=4):
                scales = [self.random.choice([_TEN**exponent] * 2 + [numbers.ONE]) for _ in base]
                yield np.array([(x or numbers.ONE) * scale for x, scale in zip(base, scales, strict=True)], object)

    def along_bends(self) -> Iterator[Witness | None]:
        if len(self.symbols) > 1 and self.bases and symbols_of(self.f):
            for site in self.bend_sites():
                direction = self.falling_direction(site)
                yield None if direction is None else self.scan(site, direction)

    def through_landmarks(self) -> Iterator[Witness | None]:
        sites = [*self.bases[:1], *map(self.rational, self.landmarks)]
        turns = len(self.directions)
        for turn, (j, site) in itertools.product(range(turns), enumerate(sites)):
            yield self.scan(site, self.directions[(turn + j) % turns])

    def at_exact_points(self) -> Iterator[Witness | None]:
        """What a rational scan cannot hit: curved equalities, isolated points, and holes at irrational places."""
        palette = [fmpq(p, q) for p, q in ((0, 1), (1, 1), (-1, 1), (2, 1), (1, 2), (1, 4), (3, 1), (10, 1))]
        starts = [self.random.choices(palette[: 2 + j], k=len(self.symbols)) for j in range(16 * bool(self.equalities))]
        solved = _distinct(point for start in starts for point in self.zeros_of(self.equalities, start))
        region = self.target.region
        bases = [[sp.S(numbers.fraction(x)) for x in base] for base in self.bases[:3]]
        inside = [point for point in (*itertools.islice(solved, 16), *self.landmarks) if region.contains(point)]
        inside.sort(key=lambda point: sum(map(size_of, point)))
        for a, b in itertools.islice(itertools.combinations(inside[:8] + bases, 2), 40):
            yield self.confirmed(a, b)
        for landmark in self.landmarks:
            if not all(x.is_Rational for x in landmark):
                for direction, length in itertools.product(self.directions[-2:], (Fraction(1), Fraction(1, 100))):
                    step: Any = np.array([length * numbers.fraction(x) for x in direction], dtype=object)
                    yield self.confirmed(landmark - step, landmark + step)
                    yield self.confirmed(landmark, landmark + step) or self.confirmed(landmark - step, landmark)


def _distinct(items: Iterable[Any]) -> Iterator[Any]:
    seen = set()
    for item in items:
        if item not in seen:
            seen.add(item)
            yield item


def _rounded(value: numbers.Number, unit: fmpq) -> fmpq:
    if not numbers.is_rational(value):
        value = value.mid().fmpq() if abs(value) < _TEN**300 and abs(value) > _TEN**-300 else numbers.ZERO
    return (value / unit).round() * unit


def _weight(left: int, middle: int, right: int) -> fmpq:
    return (_LADDER[right] - _LADDER[middle]) / (_LADDER[right] - _LADDER[left])


def _negative_direction(matrix: Any) -> Vector | None:
    """A v with `v @ matrix @ v < 0`, by completing squares."""
    basis = np.eye(len(matrix), dtype=object) * numbers.ONE
    for i in range(len(matrix)):
        form = basis @ matrix @ basis.T
        worst = min(range(i, len(matrix)), key=lambda j: form[j, j])
        if form[worst, worst] < 0:
            return basis[worst]
        for j in range(i + 1, len(matrix)):
            if form[i, i] != 0:
                basis[j] = basis[j] - basis[i] * (form[i, j] / form[i, i])
            elif form[i, j] != 0:
                return basis[j] - basis[i] * ((form[j, j] + abs(form[i, j])) / form[i, j])
    return None


def up_close(target: Target, points: Cloud, effort: int) -> Witness | None:
    region = target.region
    formulas = (target.f, *region.unsolved)
    if not 0 < region.dimension <= _MAX_DIMENSION or sum(map(size_of, formulas)) > _MAX_FORMULA_SIZE:
        return None
    microscope = Microscope(target, points, effort)
    if microscope.cost > _MAX_FORMULA_SIZE or any(e.has(Node) for e in (microscope.f, *microscope.conditions)):
        return None
    searches = [microscope.along_bends, microscope.through_landmarks]
    for search in [*searches * (not microscope.equalities), microscope.at_exact_points]:
        microscope.effort = effort
        for witness in search():
            if witness:
                return witness
            if microscope.effort < 0:
                break
    return None
