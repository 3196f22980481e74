"""Intervals with rational or infinite ends, each open or closed. Every operation rounds outwards."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import sympy as sp

from convexsym.expr.conditions import Condition
from convexsym.expr.functions import Range
from convexsym.prove.balls import DEFAULT_BITS, Ball, at_precision, ball_of

# A whole number, a fraction, or one of the two infinite floats.
End = Any
INF = math.inf
# Ends are kept within 2**-_REACH and 2**_REACH, so that towers of powers stay cheap.
_REACH = 4096


class Interval(NamedTuple):
    """An infinite end is open."""

    low: End = -INF
    high: End = INF
    low_open: bool = True
    high_open: bool = True

    @property
    def is_empty(self) -> bool:
        return self.low >= self.high and (self.low > self.high or self.low_open or self.high_open)

    @property
    def is_nonnegative(self) -> bool:
        return self.low >= 0

    @property
    def is_positive(self) -> bool:
        return self.low > 0 or (self.low == 0 and self.low_open)

    @property
    def is_negative(self) -> bool:
        return self.high < 0 or (self.high == 0 and self.high_open)

    @property
    def is_nonzero(self) -> bool:
        return self.is_positive or self.is_negative

    @property
    def is_bounded(self) -> bool:
        return self.low != -INF and self.high != INF

    @property
    def side(self) -> int | None:
        """1 if no value is negative, else -1 if none is positive."""
        return 1 if self.low >= 0 else -1 if self.high <= 0 else None

    def __neg__(self) -> Interval:
        return Interval(-self.high, -self.low, self.high_open, self.low_open)

    def plus(self, other: Interval) -> Interval:
        return Interval(
            -INF if float in (type(self.low), type(other.low)) else self.low + other.low,
            INF if float in (type(self.high), type(other.high)) else self.high + other.high,
            self.low_open or other.low_open,
            self.high_open or other.high_open,
        )

    def scaled(self, factor: End) -> Interval:
        if factor == 1 or factor == 0:
            return self if factor else ZERO
        if factor < 0:
            return (-self).scaled(-factor)
        return Interval(_product(self.low, factor), _product(self.high, factor), self.low_open, self.high_open)

    def divided(self, number: End) -> Interval:
        return self.scaled(number if number in (1, -1) else 1 / Fraction(number))

    def times(self, other: Interval) -> Interval:
        if self.low == self.high:
            return other.scaled(self.low)
        corners = [
            (_product(a, b), (a_open or b_open) and (a != 0 or a_open) and (b != 0 or b_open))
            for a, a_open in ((self.low, self.low_open), (self.high, self.high_open))
            for b, b_open in ((other.low, other.low_open), (other.high, other.high_open))
        ]
        low, low_open = min(corners)
        high, high_open = max(corners, key=lambda corner: (corner[0], not corner[1]))
        if (low == 0 or high == 0) and not (self.is_nonzero and other.is_nonzero):
            low_open, high_open = low_open and low != 0, high_open and high != 0
        return Interval(low, high, low_open, high_open)

    def meet(self, other: Interval) -> Interval:
        low, low_open = max((self.low, self.low_open), (other.low, other.low_open))
        high, closed = min((self.high, not self.high_open), (other.high, not other.high_open))
        return Interval(low, high, low_open, not closed)

    def hull(self, other: Interval) -> Interval:
        low, low_open = min((self.low, self.low_open), (other.low, other.low_open))
        high, closed = max((self.high, not self.high_open), (other.high, not other.high_open))
        return Interval(low, high, low_open, not closed)

    def larger(self, other: Interval) -> Interval:
        """The maximum of a value from each."""
        low, low_open = max((self.low, self.low_open), (other.low, other.low_open))
        return self.hull(other)._replace(low=low, low_open=low_open)

    def without_zero(self) -> Interval:
        return Interval(self.low, self.high, self.low_open or self.low == 0, self.high_open or self.high == 0)

    def magnitude(self) -> Interval:
        if self.side is not None:
            return self.scaled(self.side)
        return self.hull(-self).meet(NONNEGATIVE)

    def reciprocal(self) -> Interval:
        """Of the values other than 0."""
        if self.side is None or self.low == self.high == 0 or self.is_empty:
            return REALS
        if self.side < 0:
            return -(-self).reciprocal()
        low = 0 if self.high == INF else 1 / Fraction(self.high)
        return Interval(low, 1 / Fraction(self.low) if self.low else INF, self.high_open, self.low_open or not self.low)

    def power(self, exponent: End) -> Interval:
        """A fractional power is that of the values from 0 up."""
        if exponent < 0:
            return self.power(-exponent).reciprocal()
        base = self if exponent % 2 else self.magnitude()
        if exponent.denominator > 1:
            base = self.meet(NONNEGATIVE)
        return NONNEGATIVE if base.is_empty else base.rising(lambda end: _power(end, exponent))

    def rising(self, at: Callable[[End], Interval], strictly: bool = True) -> Interval:
        """The image under an increasing function. `at` encloses its value, or its limit at an infinite end."""
        low, high = at(self.low), at(self.high)
        low_open, high_open = strictly and self.low_open, strictly and self.high_open
        return Interval(low.low, high.high, low.low_open or low_open, high.high_open or high_open)

    def conditions(self, expr: sp.Expr) -> tuple[Condition, ...]:
        return self.as_range().conditions(expr)

    def as_range(self) -> Range:
        return Range(exact(self.low), exact(self.high), self.low_open, self.high_open)


def point(value: End) -> Interval:
    return Interval(value, value, False, False)


def closed(low: End, high: End) -> Interval:
    return Interval(low, high, low == -INF, high == INF)


REALS, ZERO, ONE, EMPTY = Interval(), point(0), point(1), Interval(0, 0)
NONNEGATIVE, POSITIVE, FROM_ONE = closed(0, INF), Interval(0, INF), closed(1, INF)


def fraction(number: sp.Rational) -> End:
    return number.p if number.q == 1 else Fraction(number.p, number.q)


def exact(end: End) -> sp.Expr:
    return (sp.oo if end > 0 else -sp.oo) if isinstance(end, float) else sp.Rational(end.numerator, end.denominator)


def _product(a: End, b: End) -> End:
    if a == 0 or b == 0:
        return 0
    if float in (type(a), type(b)):
        return INF if (a > 0) == (b > 0) else -INF
    return a * b


def _power(end: End, exponent: End) -> Interval:
    if isinstance(end, float):
        return REALS
    if end < 0:
        return -_power(-end, exponent)
    if end in (0, 1):
        return point(end)
    if (end.numerator.bit_length() + end.denominator.bit_length()) * exponent.numerator <= _REACH:
        roots = [sp.integer_nthroot(part, exponent.denominator) for part in (end.numerator, end.denominator)]
        if roots[0][1] and roots[1][1]:
            return point(Fraction(roots[0][0], roots[1][0]) ** exponent.numerator)
    return computed(lambda: ball_of(end) ** ball_of(exponent)).meet(POSITIVE)


def computed(compute: Callable[[], Ball]) -> Interval:
    """The interval around the ball that `compute` returns."""
    return at_precision(DEFAULT_BITS, lambda: around(compute()))


def around(ball: Ball) -> Interval:
    """Use it inside `at_precision`."""
    return closed(_below(ball.lower()), -_below(-ball.upper())) if ball.is_finite() else REALS


def _below(end: Ball) -> End:
    mantissa, exponent = map(int, end.man_exp())
    size = mantissa.bit_length() + exponent
    if size > _REACH:
        return 2**_REACH if mantissa > 0 else -INF
    if size < -_REACH:
        return 0 if mantissa > 0 else Fraction(-1, 2**_REACH)
    return mantissa << exponent if exponent >= 0 else Fraction(mantissa, 1 << -exponent)
