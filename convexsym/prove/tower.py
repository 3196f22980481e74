"""Scalar expressions as quotients of polynomials in generators: symbols, exponentials, radicals and other functions.

The quotient equals the expression wherever that is defined, and its denominator is not 0 there.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import sympy as sp

from convexsym.expr.algebra import expand_linear, size_of
from convexsym.expr.functions import own_heads
from convexsym.prove.balls import flint
from convexsym.prove.effort import Undecided
from convexsym.prove.facts import Facts
from convexsym.prove.intervals import fraction

Polynomial = Any
# base ** (unit * weight), with a rational weight.
_Power = tuple[sp.Expr, sp.Expr, Fraction]
_MOST_GENERATORS, _MOST_TERMS, _MOST_DEGREE, _MOST_ROOT = 64, 20_000, 400, 12
_PARTNERS = {sp.cos: (sp.sin, -1), sp.cosh: (sp.sinh, 1)}


class Quotient(NamedTuple):
    top: Polynomial
    bottom: Polynomial

    def plus(self, other: Quotient) -> Quotient:
        if self.bottom == other.bottom:
            return Quotient(self.top + other.top, self.bottom)
        shared = self.bottom.gcd(other.bottom)
        mine, theirs = self.bottom / shared, other.bottom / shared
        return Quotient(product(self.top, theirs) + product(other.top, mine), product(self.bottom, theirs))

    def times(self, other: Quotient) -> Quotient:
        return Quotient(product(self.top, other.top), product(self.bottom, other.bottom))

    def power(self, exponent: int) -> Quotient:
        top, bottom = self if exponent >= 0 else self[::-1]
        if bottom.is_zero():
            raise Undecided
        return Quotient(_raised(top, abs(exponent)), _raised(bottom, abs(exponent)))

    def cancelled(self) -> Quotient:
        shared = self.top.gcd(self.bottom)
        shared *= (self.bottom / shared).leading_coefficient()
        return Quotient(self.top / shared, self.bottom / shared)


def product(a: Polynomial, b: Polynomial) -> Polynomial:
    if len(a) * len(b) > 50 * _MOST_TERMS or len(result := a * b) > _MOST_TERMS:
        raise Undecided
    return result


def _raised(base: Polynomial, exponent: int) -> Polynomial:
    if exponent > 1 and exponent * max(base.total_degree(), 1) > _MOST_DEGREE:
        raise Undecided
    return base**exponent if len(base) < 2 or not exponent else functools.reduce(product, [base] * exponent)


def coefficients(polynomial: Polynomial, position: int) -> list[Polynomial]:
    """Those of the powers of one generator, from the power 0 up."""
    parts: list[dict[tuple[int, ...], Any]] = [{} for _ in range(max(polynomial.degrees()[position], 0) + 1)]
    for powers, number in polynomial.terms():
        parts[powers[position]][(*powers[:position], 0, *powers[position + 1 :])] = number
    return [polynomial.context().from_dict(part) for part in parts]


def present(polynomial: Polynomial) -> list[int]:
    """The positions of the generators that occur."""
    return [position for position, degree in enumerate(polynomial.degrees()) if degree > 0]


def rational(number: Any) -> sp.Rational:
    return sp.Rational(int(number.numerator), int(number.denominator))


def field_number(number: Any) -> Any:
    return flint().fmpq(number.numerator, number.denominator)


class Tower:
    """The generators of some expressions. `roots` has, for each algebraic one g, the k and the value of g**k."""

    def __init__(self, exprs: Iterable[sp.Expr], facts: Facts) -> None:
        self._bounds = facts.enclosures
        self._split: dict[sp.Expr, list[_Power] | None] = {}
        self._weights: dict[tuple[sp.Expr, sp.Expr], list[Fraction]] = {}
        for expr in exprs:
            self._collect(expr)
        self._places: dict[tuple[sp.Expr, sp.Expr, Fraction], int] = {}
        self._steps = {key: _common_step(key[1], weights) for key, weights in self._weights.items()}
        for (base, unit), weights in self._weights.items():
            step = self._steps[base, unit]
            for own in [step] if step else [w % 1 or Fraction(1) if unit == 1 else abs(w) for w in weights]:
                self._places.setdefault((base, unit, own), len(self._places))
        if len(self._places) > _MOST_GENERATORS:
            raise Undecided
        self.generators = [own_heads(base ** (unit * rational(step))) for base, unit, step in self._places]
        self.ring = flint().fmpq_mpoly_ctx.get(("g", max(len(self.generators), 1)), "lex")
        self._one = self.ring.constant(1)
        self._known: dict[sp.Expr, Quotient] = {}
        self.roots = dict(self._relations())

    def quotient(self, expr: sp.Expr) -> Quotient:
        """In lowest terms, with the powers of algebraic generators in the numerator reduced."""
        return self.reduced(self._value(expr))

    def reduced(self, value: Quotient) -> Quotient:
        value = value.cancelled()
        for position, (order, radicand) in reversed(self.roots.items()):
            if value.top.degrees()[position] >= order:
                generator = self.ring.gen(position)
                terms = (
                    Quotient(part * generator ** (k % order), self._one).times(radicand.power(k // order))
                    for k, part in enumerate(coefficients(value.top, position))
                )
                value = functools.reduce(Quotient.plus, terms).times(Quotient(self._one, value.bottom)).cancelled()
        return value

    def expression(self, polynomial: Polynomial) -> sp.Expr:
        terms = (
            sp.Mul(rational(number), *(g ** int(k) for g, k in zip(self.generators, powers, strict=False) if k))
            for powers, number in polynomial.terms()
        )
        return own_heads(sp.Add(*terms))

    def _collect(self, expr: sp.Expr) -> None:
        if expr.is_Rational or expr in self._split:
            return
        if expr.is_Number or expr in (sp.zoo, sp.I):
            raise Undecided
        powers = self._split[expr] = None if _is_arithmetic(expr) else self._powers(expr)
        for part in expr.args if powers is None else ():
            self._collect(part)
        for base, unit, weight in powers or ():
            if unit == 1 and base != expr:
                self._collect(base)
            if unit != 1 or weight.denominator > 1 or base == expr or base is sp.E:
                self._weights.setdefault((base, unit), []).append(weight)

    def _powers(self, expr: sp.Expr) -> list[_Power]:
        base, exponent = expr.as_base_exp() if isinstance(expr, sp.Pow | sp.exp) else (expr, sp.S.One)
        if expr.is_Pow and not exponent.is_Rational and not self._bounds.of(base).is_positive:
            base, exponent = expr, sp.S.One
        bases = [base]
        if base.is_Mul and all(self._bounds.of(factor).is_nonnegative for factor in base.args):
            bases = list(base.args)
        found = []
        for term in sp.Add.make_args(expand_linear(exponent) if size_of(exponent) < 40 else exponent):
            number, unit = term.as_coeff_Mul(rational=True)
            weight = Fraction(fraction(number))
            if base is sp.E and isinstance(unit, sp.log):
                found.append((unit.args[0], sp.S.One, weight))
            elif base is sp.E and unit == 1 and abs(weight) > _MOST_ROOT:
                found.append((base, abs(number), weight / abs(weight)))
            else:
                found += [self._denested(factor, unit, weight, expr) for factor in bases]
        return found

    def _denested(self, base: sp.Expr, unit: sp.Expr, weight: Fraction, whole: sp.Expr) -> _Power:
        if base != whole and base.is_Pow and base.exp.is_Rational and self._bounds.of(base.base).is_positive:
            return base.base, unit, weight * fraction(base.exp)
        return base, unit, weight

    def _is_leaf(self, base: sp.Expr) -> bool:
        """Whether the base is a power of its own generator, rather than a quotient in others."""
        return self._split.get(base) == [(base, sp.S.One, 1)]

    def _relations(self) -> Iterable[tuple[int, tuple[int, Quotient]]]:
        for (base, unit, step), position in self._places.items():
            if unit == 1 and not self._is_leaf(base) and step.numerator == 1:
                yield position, (step.denominator, self._value(base))
            elif unit == step == 1 and type(base) in _PARTNERS:
                head, sign = _PARTNERS[type(base)]
                if head(*base.args) in self._split:
                    square = self._value(head(*base.args)).power(2)
                    yield position, (2, Quotient(square.bottom + sign * square.top, square.bottom))

    def _value(self, expr: sp.Expr) -> Quotient:
        if expr.is_Rational:
            return Quotient(self.ring.constant(field_number(expr)), self._one)
        if expr not in self._known:
            powers = self._split[expr]
            if powers is not None:
                value = functools.reduce(Quotient.times, (self._power_value(*power) for power in powers))
            elif expr.is_Pow:
                value = self._value(expr.base).cancelled().power(expr.exp.p)
            else:
                value = functools.reduce(Quotient.plus if expr.is_Add else Quotient.times, map(self._value, expr.args))
            self._known[expr] = value
        return self._known[expr]

    def _power_value(self, base: sp.Expr, unit: sp.Expr, weight: Fraction) -> Quotient:
        def generator(step: Fraction, power: Fraction) -> Quotient:
            return Quotient(self.ring.gen(self._places[base, unit, step]), self._one).power(int(power / step))

        step = self._steps.get((base, unit))
        if unit != 1:
            return generator(step or abs(weight), weight)
        if step and self._is_leaf(base):
            return generator(step, weight)
        whole, part = divmod(weight, 1)
        value = generator(Fraction(1), Fraction(whole)) if self._is_leaf(base) else self._value(base).power(whole)
        return value.times(generator(step or part, part)) if part else value


def _is_arithmetic(expr: sp.Expr) -> bool:
    return expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer)


def _common_step(unit: sp.Expr, weights: list[Fraction]) -> Fraction | None:
    """A weight of which all are small whole multiples. Without one, each gets a generator of its own."""
    denominator = math.lcm(*(weight.denominator for weight in weights))
    if unit == 1:
        return Fraction(1, denominator) if denominator <= _MOST_ROOT else None
    step = Fraction(math.gcd(*(int(weight * denominator) for weight in weights)), denominator)
    return step if max(map(abs, weights)) <= 5 * _MOST_ROOT * step else None
