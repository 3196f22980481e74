"""Polynomials on boxes, orthants and the whole space, by the signs of their Bernstein coefficients.

Each variable is mapped onto [0, inf]. If no coefficient is then negative, neither is the polynomial; otherwise the
range of one variable is cut at 1, and both parts are mapped onto [0, inf] again.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from convexsym.prove.effort import Effort, Undecided
from convexsym.prove.intervals import INF, NONNEGATIVE, POSITIVE, Interval, closed
from convexsym.prove.tower import Polynomial, field_number, present

_MOST_PARTS, _MOST_TERMS = 600, 20_000


class _Part(NamedTuple):
    """For each variable, `ends` tells whether it can be 0 and whether it can be infinite."""

    polynomial: Polynomial
    ends: dict[int, tuple[bool, bool]]
    cuts: int = 0


class _Orthant:
    def __init__(self, polynomial: Polynomial, effort: Effort) -> None:
        self.ring, self.effort = polynomial.context(), effort
        self.degrees = [int(degree) for degree in polynomial.degrees()]

    def moved(self, polynomial: Polynomial, position: int, start: object, scale: object = 1) -> Polynomial:
        if len(polynomial) * (self.degrees[position] + 1) > 10 * _MOST_TERMS:
            raise Undecided
        generators = list(self.ring.gens())
        generators[position] = field_number(scale) * generators[position] + field_number(start)
        return polynomial.compose(*generators)

    def inverted(self, polynomial: Polynomial, position: int) -> Polynomial:
        self.effort.spend(len(polynomial) // 40)
        degree = self.degrees[position]
        return self.ring.from_dict(
            {(*k[:position], degree - k[position], *k[position + 1 :]): c for k, c in polynomial.terms()}
        )

    def below_one(self, polynomial: Polynomial, position: int, scale: int = 1) -> Polynomial:
        """The values from 1 down to 0, as those from 0 up."""
        return self.moved(self.inverted(polynomial, position), position, 1, scale)

    def placed(self, part: _Part, position: int, span: Interval) -> Iterator[_Part]:
        if span.low == -span.high != 0:
            yield from self.placed(part, position, span.meet(NONNEGATIVE))
            yield from self.placed(part, position, span.meet(-POSITIVE))
            return
        if span.is_bounded:
            moved = self.below_one(self.moved(part.polynomial, position, span.low, span.high - span.low), position)
            ends = not span.high_open, not span.low_open
        elif span.high == INF:
            moved, ends = self.moved(part.polynomial, position, span.low), (not span.low_open, False)
        else:
            moved, ends = self.moved(part.polynomial, position, span.high, -1), (not span.high_open, False)
        yield _Part(moved, {**part.ends, position: ends})

    def halves(self, part: _Part, position: int) -> list[_Part]:
        at_zero, at_infinity = part.ends[position]
        upper, lower = self.moved(part.polynomial, position, 1, 2), self.below_one(part.polynomial, position, 2)
        return [
            _Part(upper, {**part.ends, position: (True, at_infinity)}, part.cuts + 1),
            _Part(lower, {**part.ends, position: (False, at_zero)}, part.cuts + 1),
        ]

    def is_positive(self, part: _Part) -> bool:
        """Given no negative coefficient: on each face that belongs to the set, some term must survive."""
        faces = [
            [(position, power) for power, reached in zip((0, self.degrees[position]), ends, strict=True) if reached]
            for position, ends in part.ends.items()
        ]
        monomials = part.polynomial.monoms()
        for face in itertools.product(*filter(None, faces)):
            self.effort.spend(len(monomials) // 50)
            if not any(all(powers[position] == power for position, power in face) for powers in monomials):
                return False
        return True

    def fails_at_a_corner(self, part: _Part) -> bool:
        return any(
            number < 0 and all(powers[i] in (0, self.degrees[i]) for i in part.ends)
            for powers, number in part.polynomial.terms()
        )


def _without_signs(polynomial: Polynomial, spans: Sequence[Interval]) -> tuple[Polynomial, list[Interval]]:
    """A variable that occurs only in even powers is replaced by its square."""
    columns = list(zip(*polynomial.monoms(), strict=True)) or [(0,)] * len(spans)
    strides = [2 if any(column) and all(k % 2 == 0 for k in column) else 1 for column in columns]
    squared = {tuple(k // s for k, s in zip(powers, strides, strict=True)): c for powers, c in polynomial.terms()}
    return polynomial.context().from_dict(squared), [span.power(s) for span, s in zip(spans, strides, strict=True)]


def _without_scale(polynomial: Polynomial, spans: list[Interval], strict: bool) -> Polynomial:
    """On a cone, a homogeneous polynomial has its sign where one variable is 1, and by continuity where it is 0."""
    used = present(polynomial)
    is_cone = all(end in (0, INF, -INF) for i in used for end in spans[i][:2])
    units = [i for i in used if spans[i].high == INF and (spans[i].is_positive or (spans[i].low == 0 and not strict))]
    if not is_cone or not units or len({sum(powers) for powers in polynomial.monoms()}) > 1:
        return polynomial
    return polynomial.subs({units[-1]: 1})


def _faces(polynomial: Polynomial, spans: list[Interval]) -> Iterator[tuple[Polynomial, list[Interval]]]:
    """Made homogeneous in the unbounded variables, the polynomial has its sign where the largest of them is 1 or -1."""
    far = [i for i in present(polynomial) if not spans[i].is_bounded]
    degree = max(sum(powers[i] for i in far) for powers in polynomial.monoms())
    ring = polynomial.context().append_gens("unit")
    whole = ring.from_dict({(*k, degree - sum(k[i] for i in far)): c for k, c in polynomial.terms()})
    box = [closed(-1 * (span.low < 0), int(span.high > 0)) if i in far else span for i, span in enumerate(spans)]
    box.append(closed(0, 1))
    for position in [*far, len(spans)] if whole.degrees()[-1] else far:
        yield from ((whole.subs({position: end}), box) for end in box[position][:2] if end)


def parts_needed(polynomial: Polynomial, spans: Sequence[Interval], strict: bool, cut: bool, effort: Effort) -> int:
    """Into how many parts the box was cut to show the sign, or 0 if that failed."""
    polynomial, spans = _without_signs(polynomial, spans)
    far = [spans[i] for i in present(polynomial) if not spans[i].is_bounded]
    if cut and not strict and len(far) > 1 and all(end in (0, INF, -INF) for span in far for end in span[:2]):
        counts = list(
            itertools.takewhile(bool, (_parts(*face, False, True, effort) for face in _faces(polynomial, spans)))
        )
        if len(counts) == len(list(_faces(polynomial, spans))):
            return sum(counts)
    return _parts(_without_scale(polynomial, spans, strict), spans, strict, cut, effort)


def _parts(polynomial: Polynomial, spans: Sequence[Interval], strict: bool, cut: bool, effort: Effort) -> int:
    orthant, used = _Orthant(polynomial, effort), present(polynomial)
    pending, done = [_Part(polynomial, {})], 0
    for position in used:
        pending = [new for part in pending for new in orthant.placed(part, position, spans[position])]
        if len(pending) > (32 if cut else 8):
            return 0
    may_cut = cut and 0 < len(used) <= 5
    while pending:
        part = pending.pop()
        effort.spend(1 + len(part.polynomial) // 100)
        if not part.polynomial.is_zero() and min(part.polynomial.coeffs()) > 0:
            if strict and not orthant.is_positive(part):
                return 0
            done += 1
        elif not may_cut or done > _MOST_PARTS or part.cuts > 14 * len(used) or orthant.fails_at_a_corner(part):
            return 0
        else:
            pending += orthant.halves(part, used[part.cuts % len(used)])
    return done
