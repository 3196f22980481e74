"""Asymptotic series in a variable t that tends to infinity, with a rigorous remainder.

A monomial is exp(c1*s1 + c2*s2 + ...), kept as pairs (s, c) from the fastest scale s down. A scale is a whole
number k, for the k-th iterated logarithm of t, or a monomial that tends to infinity. So t**p is ((1, p),).
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import sympy as sp

from convexsym.prove.effort import Undecided

Scale = Any
Monomial = tuple[tuple[Scale, sp.Expr], ...]
Term = tuple[Monomial, sp.Expr]
UNIT: Monomial = ()
T: Monomial = ((1, sp.S.One),)


class TooShort(Undecided):
    """The known terms cancelled; more of them may settle it."""


class Series(NamedTuple):
    """The terms, largest first, plus at most a constant times `remainder`."""

    terms: tuple[Term, ...]
    remainder: Monomial | None = None

    @property
    def order(self) -> Monomial | None:
        return self.terms[0][0] if self.terms else self.remainder


def number(value: Any) -> Series:
    return Series(((UNIT, sp.S(value)),) if value != 0 else ())


def _as_monomial(scale: Scale) -> Monomial:
    return ((scale + 1, sp.S.One),) if isinstance(scale, int) else scale


def _as_scale(monomial: Monomial) -> Scale:
    (scale, weight), *others = monomial
    return scale - 1 if isinstance(scale, int) and scale > 0 and weight == 1 and not others else monomial


def _tidy(value: sp.Expr) -> sp.Expr:
    return value if value.is_Atom else sp.expand_mul(value)


def formula(monomial: Monomial, t: sp.Expr) -> sp.Expr:
    def logarithm(depth: int) -> sp.Expr:
        return sp.log(logarithm(depth - 1)) if depth else t

    return sp.Mul(
        *(
            logarithm(s - 1) ** c if isinstance(s, int) and s else sp.exp(c * (formula(s, t) if s else t))
            for s, c in monomial
        )
    )


class Arithmetic:
    """Operations that keep `length` terms. `sign` decides that of a coefficient, or raises `Undecided`."""

    def __init__(self, length: int, sign: Callable[[sp.Expr], int]) -> None:
        self.length, self.sign = length, sign
        self.compare = functools.cache(self._compare)
        self.multiplied = functools.cache(self._multiplied)

    def _compare_scales(self, a: Scale, b: Scale) -> int:
        if isinstance(a, int) and isinstance(b, int):
            return (a < b) - (a > b)
        order = self.compare(_as_monomial(a), _as_monomial(b))
        if order == 0 and a != b:
            raise Undecided
        return order

    def _compare(self, a: Monomial, b: Monomial) -> int:
        """1 if a/b tends to infinity, -1 if it tends to 0."""
        for _, weight in self.multiplied(a, b, -1) if a != b else ():
            if sign := self.sign(weight):
                return sign
        return 0

    def _multiplied(self, a: Monomial, b: Monomial, power: Any = 1) -> Monomial:
        weights = dict(a)
        for scale, weight in b:
            weights[scale] = _tidy(weights.get(scale, 0) + power * weight)
        scales = sorted(weights, key=functools.cmp_to_key(self._compare_scales), reverse=True)
        return tuple((scale, weights[scale]) for scale in scales if weights[scale] != 0)

    def collected(self, terms: Iterable[Term], remainders: Iterable[Monomial | None]) -> Series:
        by_size = functools.cmp_to_key(self.compare)
        remainder = max((r for r in remainders if r is not None), key=by_size, default=None)
        parts: dict[Monomial, list[sp.Expr]] = {}
        for monomial, coefficient in terms:
            parts.setdefault(monomial, []).append(coefficient)
        kept: list[Term] = []
        for monomial in sorted(parts, key=by_size, reverse=True):
            if remainder is not None and self.compare(monomial, remainder) <= 0:
                break
            if kept and self.compare(kept[-1][0], monomial) == 0:
                raise Undecided
            coefficient = _tidy(sp.Add(*parts[monomial]))
            if coefficient != 0 and len(kept) == self.length:
                return Series(tuple(kept), monomial)
            kept += [(monomial, coefficient)] if coefficient != 0 else []
        return Series(tuple(kept), remainder)

    def add(self, *parts: Series) -> Series:
        return self.collected((term for part in parts for term in part.terms), (part.remainder for part in parts))

    def times(self, a: Series, b: Series) -> Series:
        if a.order is None or b.order is None:
            return number(0)
        pairs = ((a.remainder, b.order), (b.remainder, a.order))
        terms = ((self.multiplied(m, n), c * d) for m, c in a.terms for n, d in b.terms)
        return self.collected(terms, (self.multiplied(r, m) for r, m in pairs if r is not None))

    def leading(self, series: Series) -> tuple[Monomial, sp.Expr, Series]:
        """The first term that is not 0, and what follows it. For the series 0, its coefficient is 0."""
        for position, (monomial, coefficient) in enumerate(series.terms):
            if self.sign(coefficient):
                return monomial, coefficient, Series(series.terms[position + 1 :], series.remainder)
        if series.remainder is not None:
            raise TooShort
        return UNIT, sp.S.Zero, number(0)

    def split(self, series: Series) -> tuple[tuple[Term, ...], sp.Expr, Series]:
        """The terms that grow, the constant, and what tends to 0."""
        if series.remainder is not None and self.compare(series.remainder, UNIT) >= 0:
            raise TooShort
        growing = tuple(term for term in series.terms if self.compare(term[0], UNIT) > 0)
        constant = sp.Add(*(c for m, c in series.terms if self.compare(m, UNIT) == 0))
        small = tuple(term for term in series.terms if self.compare(term[0], UNIT) < 0)
        return growing, constant, Series(small, series.remainder)

    def composed(self, coefficient: Callable[[int], Any], small: Series) -> Series:
        """A power series at a series that tends to 0."""
        parts, power = [number(coefficient(0))], small
        for k in range(1, self.length + 1):
            if power.order is None:
                break
            parts.append(self.times(number(coefficient(k)), power))
            power = self.times(power, small)
        return self.add(*parts, Series((), power.order))

    def _relative(self, series: Series) -> tuple[Monomial, sp.Expr, Series]:
        """The series as c*m*(1 + small)."""
        monomial, coefficient, rest = self.leading(series)
        if coefficient == 0:
            raise Undecided
        return (
            monomial,
            coefficient,
            self.times(rest, Series(((self.multiplied(UNIT, monomial, -1), 1 / coefficient),))),
        )

    def power(self, series: Series, exponent: sp.Expr) -> Series:
        if exponent.is_Integer and 0 < exponent <= 8:
            return functools.reduce(self.times, [series] * exponent.p)
        if series.order is None and self.sign(exponent) > 0:
            return series
        monomial, coefficient, small = self._relative(series)
        if not exponent.is_Integer and self.sign(coefficient) < 0:
            raise Undecided
        head = Series(((self.multiplied(UNIT, monomial, exponent), coefficient**exponent),))
        binomials = self.composed(lambda k: sp.Mul(*((exponent - j) / (j + 1) for j in range(k))), small)
        return self.times(head, binomials)

    def exp(self, series: Series) -> Series:
        try:
            growing, constant, small = self.split(series)
        except TooShort:
            monomial, coefficient, _ = self.leading(series)
            if self.sign(coefficient) > 0 or self.compare(monomial, UNIT) <= 0:
                raise
            return Series((), ((_as_scale(monomial), coefficient / 2),))
        head = Series(((tuple((_as_scale(m), c) for m, c in growing), sp.exp(constant)),))
        return self.times(head, self.composed(lambda k: 1 / sp.factorial(k), small))

    def log(self, series: Series) -> Series:
        monomial, coefficient, small = self._relative(series)
        if self.sign(coefficient) < 0:
            raise Undecided
        scales = Series(tuple((_as_monomial(scale), weight) for scale, weight in monomial))
        rest = self.composed(lambda k: sp.Rational((-1) ** (k + 1), k) if k else sp.log(coefficient), small)
        return self.add(scales, rest)
