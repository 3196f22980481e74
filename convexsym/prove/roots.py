"""Locating zeros: those of a polynomial, and the one zero between two signs."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from fractions import Fraction

import sympy as sp

from convexsym.expr.algebra import size_of
from convexsym.prove.balls import DEFAULT_BITS, at_precision, ball, ball_sign, flint
from convexsym.prove.effort import Effort, Undecided
from convexsym.prove.factors import constant_sign
from convexsym.prove.intervals import End, around, exact
from convexsym.prove.places import Place, Window, inside, place, sign_of, value_at
from convexsym.prove.tower import field_number

_X = sp.Dummy("x", real=True)
_RELATIVE_WIDTH = Fraction(1, 2**44)


def closed_form_roots(coefficients: tuple[sp.Expr, ...]) -> list[sp.Expr] | None:
    """The real roots, if the polynomial is linear or quadratic in a power. The constant coefficient comes first."""
    stride = math.gcd(*(k for k, c in enumerate(coefficients) if c != 0))
    short = coefficients[::stride]
    if len(short) > 3 or not sign_of(short[-1]):
        return None
    if len(short) == 2:
        powers = [-short[0] / short[1]]
    else:
        c, b, a = short
        square = sp.expand_mul(b**2 - 4 * a * c)
        sides = {-1: (), 0: (0,), 1: (-1, 1)}[sign_of(square)]
        powers = [(side * sp.sqrt(square) - b) / (2 * a) for side in sides]
    if stride == 1:
        return powers
    roots = []
    for power in powers:
        sign = sign_of(power)
        size = (sign * power) ** sp.Rational(1, stride)
        roots += [sign * size] if stride % 2 else [-size, size] if sign >= 0 else []
    return roots


@functools.lru_cache(maxsize=256)
def polynomial_roots(coefficients: tuple[sp.Expr, ...]) -> tuple[Place, ...]:
    """The real roots of a polynomial with rational coefficients."""
    polynomial = flint().fmpq_poly([field_number(c) for c in coefficients])
    origin = sp.Add(*(c * _X**k for k, c in enumerate(coefficients)))

    def isolated() -> tuple[Place, ...]:
        spans = [around(root.real) for root, _ in polynomial.complex_roots() if root.imag.is_zero()]
        return tuple(Place(span.low, span.high, None, origin) for span in spans)

    return at_precision(DEFAULT_BITS, isolated)


def sign_at(expr: sp.Expr, x: sp.Symbol, at: Place) -> int | None:
    """None if the point is infinite, the expression is undefined there, or its sign is too close to call."""
    if not at.is_finite:
        return None
    if at.value is None:
        value = ball(expr, {x: at.ball()})
        return 1 if value > 0 else -1 if value < 0 else None
    sign = ball_sign(expr, {x: at.value}, most_bits=DEFAULT_BITS)
    if sign is not None:
        return sign
    exactly = value_at(expr, x, at.value)
    return None if exactly is None else constant_sign(exactly)


def rational_sign(expr: sp.Expr, x: sp.Symbol, at: End) -> int:
    sign = ball_sign(expr, {x: at}, most_bits=16 * DEFAULT_BITS)
    if sign is None and (sign := sign_at(expr, x, place(exact(at)))) is None:
        raise Undecided
    return sign


def only_zero(expr: sp.Expr, x: sp.Symbol, window: Window, first_sign: int, effort: Effort) -> Place:
    """The zero of an expression that is known to change its sign exactly once in the window."""
    low, high = window.low.high, window.high.low
    moved: set[int] = set()
    for count in range(400):
        effort.spend(1 + size_of(expr) // 15 + count // 30)
        if len(moved) == 2 and high - low <= _RELATIVE_WIDTH * min(abs(low), abs(high)):
            return _recognized(expr, x, low, high) or Place(low, high, None, expr)
        middle = inside(low, high) if count < 6 or len(moved) < 2 or high > 16 * low > 0 else Fraction(low + high) / 2
        if count > 8 and 0 in (low, high) and abs(middle) < 1:
            middle *= abs(middle)
        if max(middle.numerator.bit_length(), middle.denominator.bit_length()) > 2000:
            break
        sign = rational_sign(expr, x, middle)
        if sign == 0:
            return place(exact(middle))
        moved.add(sign)
        low, high = (middle, high) if sign == first_sign else (low, middle)
    raise Undecided


def _recognized(expr: sp.Expr, x: sp.Symbol, low: End, high: End) -> Place | None:
    """A closed form of the zero: guessed from its digits, then checked exactly."""
    if not 1e-9 < abs(low) < 1e9:
        return None
    for guess in map(place, _guesses(float(low))):
        if low <= guess.low and guess.high <= high and sign_at(expr, x, guess) == 0:
            return guess
    return None


def _guesses(value: float) -> Iterator[sp.Expr]:
    side = 1 if value > 0 else -1
    forms = (
        (value, lambda q: q),
        (value**2, lambda q: side * sp.sqrt(q)),
        (value / math.pi, lambda q: q * sp.pi),
        (math.log(abs(value)), lambda q: side * sp.exp(q)),
        (math.exp(min(value, 20)), sp.log),
        (value * math.exp(min(value, 20)), sp.LambertW),
    )
    for number, undo in forms:
        near = Fraction(number).limit_denominator(1000)
        if (
            near
            and abs(near - number) < 1e-11 * abs(number)
            and abs(near) < 10**6
            and (near > 0 or undo != sp.LambertW)
        ):
            yield undo(exact(near))
