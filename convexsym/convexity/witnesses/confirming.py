"""The only way to a `Witness`: a check of the proposed points in exact and ball arithmetic."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from convexsym.convexity.witnesses import numbers
from convexsym.convexity.witnesses.exact import NO, YES, Exact
from convexsym.convexity.witnesses.numbers import Number
from convexsym.convexity.witnesses.regions import Coordinates, Region, public
from convexsym.convexity.witnesses.witness import Values, Witness
from convexsym.expr.conditions import Condition
from convexsym.expr.kernels import sizes_from
from convexsym.expr.shapes import symbols_of

HALF = Fraction(1, 2)
_SHORT_BITS = 64
_HUGE = 2**4000


@numbers.precisely
def confirm(region: Region, f: sp.Expr, sign: int, a: Coordinates, b: Coordinates, theta: Any = HALF) -> Witness | None:
    """The witness that `sign * f` is not convex on the region, or the region not convex, if these points are one."""
    first, second = region.values(a), region.values(b)
    mixture = region.values([theta * p + (1 - theta) * q for p, q in zip(a, b, strict=True)])
    at = [Exact({**region.data, **point}, region.sizes) for point in (first, second, mixture)]
    if any(end.truth(condition) != YES for end in at[:2] for condition in region.conditions):
        return None
    truths = [at[2].truth(condition) for condition in region.conditions]
    broken, values = region.conditions[truths.index(NO)] if NO in truths else None, None
    if broken is None:
        if any(truth != YES for truth in truths):
            return None
        values = _failure(sign, at[0].symbol(theta), *(evaluate(f) for evaluate in at))
        if values is None:
            return None
    elif not all(numbers.is_finite(end(f)) for end in at[:2]):
        return None
    data = {**public(region.data), **region.free_sizes}
    return Witness(public(first), public(second), sp.S(theta), data, public(mixture), values, broken)


def _failure(sign: int, theta: Number, fa: Number, fb: Number, between: Number) -> Values | None:
    chord = theta * fa + (1 - theta) * fb
    gap = sign * (between - chord)
    if not (gap > 0 and gap * _HUGE > 1 and all(abs(value) < _HUGE for value in (fa, fb, between))):
        return None
    ratio = numbers.fraction(abs(chord) + abs(between)) / numbers.fraction(gap)
    digits = max(6, 3 + int(ratio).bit_length() * 3 // 10)
    return Values(*(shown(value, digits) for value in (fa, fb, between, chord)))


def shown(value: Number, digits: int) -> sp.Rational | Decimal:
    """A short rational as it is, and anything else rounded."""
    if numbers.is_rational(value) and value.height_bits() <= _SHORT_BITS:
        return sp.Rational(int(value.p), int(value.q))
    if not abs(value) * _HUGE > 1:
        return Decimal(0)
    middle = numbers.fraction(value)
    return Context(prec=digits).divide(Decimal(middle.numerator), Decimal(middle.denominator))


def _evaluator(expr: sp.Expr, values: Mapping[str, Any]) -> Exact:
    whole = {name: int(value) for name, value in values.items() if isinstance(value, int | sp.Integer)}
    return Exact(values, sizes_from(symbols_of(expr), values) | whole)


@numbers.precisely
def holds_at(condition: Condition, values: Mapping[str, Any]) -> bool | None:
    return {YES: True, NO: False}.get(_evaluator(condition, values).truth(condition))


@numbers.precisely
def value_at(expr: sp.Expr, values: Mapping[str, Any]) -> Any:
    def reading(value: Number) -> sp.Rational | Decimal | None:
        if numbers.is_rational(value):
            return sp.Rational(int(value.p), int(value.q))
        return shown(value, 30) if abs(value) < _HUGE and value.rad() < (1 + abs(value)) / 10**32 else None

    value = _evaluator(expr, values)(expr)
    return np.frompyfunc(reading, 1, 1)(value).tolist() if isinstance(value, np.ndarray) else reading(value)
