"""A few points that meet the facts. They prove nothing, but they stop the search for a proof of something false."""

from __future__ import annotations

import itertools
import random
from collections.abc import Sequence
from fractions import Fraction

import sympy as sp

from convexsym.expr.conditions import AllOf
from convexsym.expr.shapes import sorted_symbols
from convexsym.prove.balls import DEFAULT_BITS, Ball, Evaluation, at_precision
from convexsym.prove.facts import Facts
from convexsym.prove.intervals import INF, End, Interval

_TRIES, _KEPT = 48, 12
_SIZES = tuple(Fraction(k, 64) for k in (67, 29, 131, 11, 211, 47, 347, 3, 89, 1291, 61, 73))
_SHARES = tuple(Fraction(k, 256) for k in (131, 61, 199, 5, 251, 101, 163, 23, 229))


def _drawn(span: Interval, whole: bool, chance: random.Random) -> End:
    if span.is_bounded:
        value = span.low + (span.high - span.low) * chance.choice(_SHARES)
    elif span.low == -INF and span.high == INF:
        value = chance.choice(_SIZES) * chance.choice((1, -1))
    else:
        value = span.high - chance.choice(_SIZES) if span.low == -INF else span.low + chance.choice(_SIZES)
    return value // 1 if whole else value


def points(expr: sp.Expr, facts: Facts) -> list[Evaluation]:
    """They give a value to each symbol of the expression and of the facts, which must be scalar."""
    everything = AllOf(*facts.conditions)
    names = tuple(sorted_symbols(sp.Tuple(expr, everything)))

    def draw() -> list[Evaluation]:
        chance = random.Random(0)
        spans = [(name, facts.enclosures.of(name), name in facts.integers) for name in names]
        tried = (Evaluation({name: _drawn(span, whole, chance) for name, span, whole in spans}) for _ in range(_TRIES))
        # Strict claims tend to fail at the origin, or at a corner.
        corner = Evaluation({name: min(max(0, span.low), span.high) for name, span, _ in spans if not span.is_empty})
        found = list(itertools.islice((point for point in tried if point.truth(everything)), _KEPT))
        return found + [corner] * bool(not facts.integers and corner.truth(everything))

    if ("points", names) not in facts.memory:
        facts.memory["points", names] = at_precision(DEFAULT_BITS, draw)
    return facts.memory["points", names]


def can_hold(facts: Facts) -> bool:
    """True only if a point was found that meets the facts."""
    return bool(points(sp.S.Zero, facts))


def sampled(expr: sp.Expr, facts: Facts) -> list[Ball]:
    return at_precision(DEFAULT_BITS, lambda: [point.value(expr) for point in points(expr, facts)])


def shows_indefinite(rows: Sequence[Sequence[sp.Expr]], facts: Facts) -> bool:
    """Whether elimination meets a negative pivot at some point."""

    def fails(point: Evaluation) -> bool:
        matrix = [[point.value(entry) for entry in row] for row in rows]
        while matrix and not any(row[i] < 0 for i, row in enumerate(matrix)):
            k = next((i for i, row in enumerate(matrix) if row[i] > 0), None)
            if k is None:
                return all(row[i] == 0 for i, row in enumerate(matrix)) and any(e != 0 for row in matrix for e in row)
            top = matrix.pop(k)
            matrix = [[row[j] - row[k] * top[j] / top[k] for j in range(len(top)) if j != k] for row in matrix]
        return bool(matrix)

    entries = sp.Tuple(*{entry for row in rows for entry in row})
    return len(rows) <= 30 and at_precision(DEFAULT_BITS, lambda: any(map(fails, points(entries, facts))))


def seen_signs(expr: sp.Expr, facts: Facts) -> set[int]:
    """Signs that the expression certainly takes."""
    return {1 if value > 0 else -1 if value < 0 else 0 for value in sampled(expr, facts) if value != 0 or value == 0}
