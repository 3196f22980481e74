"""One-sided limits and leading terms, from asymptotic series. The expression must be defined on that side.

A function of the table is expanded by its derivatives where it is analytic. Elsewhere it needs an entry in `_FAR`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import sympy as sp

from convexsym.expr.calculus import partial
from convexsym.expr.conditions import ORDERS, AllOf, Condition, Relation
from convexsym.expr.entrywise import Where
from convexsym.expr.functions import Function, function_of
from convexsym.expr.shapes import Node, symbols_of
from convexsym.prove.effort import Undecided, attempt
from convexsym.prove.factors import EXPONENTIAL, constant_sign, factored, vanishes
from convexsym.prove.facts import Facts
from convexsym.prove.pieces import as_choice
from convexsym.prove.series import UNIT, Arithmetic, Series, T, TooShort, formula, number

_U = sp.Dummy("u", real=True)
_LENGTHS = (2, 4, 8, 13)


class Leading(NamedTuple):
    """The expression is `term` times something that tends to 1."""

    sign: int
    term: sp.Expr


def _sign(value: sp.Expr, facts: Facts) -> int:
    if not symbols_of(value):
        sign = constant_sign(value)
    else:
        spans = (facts.enclosures.of(form(value)) for form in (sp.S, lambda v: factored(v, facts).value))
        sign = next((span.side for span in spans if span.is_nonzero), None)
        if sign is None and (facts.enclosures.of(value)[:2] == (0, 0) or vanishes(value, facts)):
            sign = 0
    if sign is None:
        raise Undecided
    return sign


class _Expansion:
    def __init__(self, x: sp.Symbol, at: sp.Expr, side: int, facts: Facts, length: int) -> None:
        self.x, self.facts = x, facts
        self.arithmetic = Arithmetic(length, functools.cache(lambda value: _sign(value, facts)))
        if at in (sp.oo, -sp.oo):
            start = Series(((T, sp.sign(at)),))
        else:
            start = self.arithmetic.add(number(at), Series(((((1, -sp.S.One),), sp.S(side)),)))
        self.known = {x: start}

    def of(self, expr: sp.Expr) -> Series:
        if expr not in self.known:
            self.known[expr] = self._expanded(expr) if self.x in symbols_of(expr) else number(expr)
        return self.known[expr]

    def sign(self, expr: sp.Expr) -> int:
        return self.arithmetic.sign(self.arithmetic.leading(self.of(expr))[1])

    def limit(self, expr: sp.Expr) -> sp.Expr:
        series, arithmetic = self.of(expr), self.arithmetic
        for monomial, coefficient in series.terms:
            if arithmetic.compare(monomial, UNIT) > 0 and (sign := arithmetic.sign(coefficient)):
                return sign * sp.oo
        return arithmetic.split(series)[1]

    def _holds(self, condition: Condition) -> bool:
        if isinstance(condition, Relation):
            return ORDERS[condition.op](self.sign(condition.lhs - condition.rhs), 0)
        return (all if isinstance(condition, AllOf) else any)(map(self._holds, condition.args))

    def _expanded(self, expr: sp.Expr) -> Series:
        arithmetic = self.arithmetic
        if expr.is_Add:
            return arithmetic.add(*map(self.of, expr.args))
        if expr.is_Mul:
            return functools.reduce(arithmetic.times, map(self.of, expr.args))
        if expr.is_Pow and self.x not in symbols_of(expr.exp):
            return arithmetic.power(self.of(expr.base), expr.exp)
        if expr.is_Pow:
            return arithmetic.exp(arithmetic.times(self.of(expr.exp), arithmetic.log(self.of(expr.base))))
        if isinstance(expr, sp.exp | sp.log):
            return (arithmetic.exp if isinstance(expr, sp.exp) else arithmetic.log)(self.of(expr.args[0]))
        if isinstance(choice := as_choice(expr), Where):
            return self.of(choice.args[1 if self._holds(choice.args[0]) else 2])
        function = function_of(expr)
        if function is None or choice is not None:
            return self.of(choice) if choice is not None else _undecided()
        if function.name in EXPONENTIAL and function.definition:
            return self.of(function.definition(*expr.args))
        return self._function(function, expr)

    def _function(self, function: Function, expr: sp.Expr) -> Series:
        *orders, u = expr.args
        if not all(order.is_Integer for order in orders):
            raise Undecided
        if function.name == "tan":
            return self.arithmetic.times(self.of(sp.sin(u)), self.of(1 / sp.cos(u)))
        centre = self.limit(u)
        if centre.is_infinite or not self._is_analytic(function, orders, centre):
            return _FAR.get(function.name, _undecided)(self, *orders, u, centre)
        derivatives = [function.head(*orders, _U)]

        def coefficient(k: int) -> sp.Expr:
            if k:
                derivatives.append(partial(derivatives[-1], _U) / k)
            return derivatives[-1].xreplace({_U: centre})

        return self.arithmetic.composed(coefficient, self.arithmetic.split(self.of(u))[2])

    def _is_analytic(self, function: Function, orders: list[sp.Expr], centre: sp.Expr) -> bool:
        def inside(condition: Condition) -> bool:
            if not isinstance(condition, Relation):
                return any(map(inside, condition.args))
            sign = self.arithmetic.sign(condition.gap)
            return sign != 0 if condition.op == "!=" else sign < 0

        return all(map(inside, function.domain(*orders, centre)))

    def asymptotic(self, u: sp.Expr, coefficient: Callable[[int], sp.Expr]) -> Series:
        """An asymptotic power series in 1/u."""
        return self.arithmetic.composed(coefficient, self.arithmetic.power(self.of(u), -sp.S.One))


def _undecided(*args: object) -> Series:
    raise Undecided


def _bounded(*args: object) -> Series:
    return Series((), UNIT)


def _atan(e: _Expansion, u: sp.Expr, centre: sp.Expr) -> Series:
    tail = e.asymptotic(u, lambda k: sp.Rational((-1) ** (k // 2 + 1), k) if k % 2 else sp.S.Zero)
    return e.arithmetic.add(number(sp.sign(centre) * sp.pi / 2), tail)


def _erfc(
    e: _Expansion, u: sp.Expr, centre: sp.Expr, offset: sp.Expr = sp.S.Zero, weight: sp.Expr = sp.S.One
) -> Series:
    """Of offset + weight*erfc(u)."""
    tail = e.asymptotic(2 * u**2, lambda k: (-1) ** k * sp.factorial2(2 * k - 1))
    tail = e.arithmetic.times(e.of(weight * sp.exp(-(u**2)) / (u * sp.sqrt(sp.pi))), tail)
    return e.arithmetic.add(number(offset + (0 if centre > 0 else 2 * weight)), tail)


def _loggamma(e: _Expansion, u: sp.Expr, centre: sp.Expr) -> Series:
    """Stirling's series."""
    if centre != sp.oo:
        return e.of(sp.loggamma(u + 1) - sp.log(u))
    tail = e.asymptotic(u, lambda k: sp.bernoulli(k + 1) / (k * (k + 1)) if k % 2 else sp.S.Zero)
    return e.arithmetic.add(e.of((u - sp.S.Half) * sp.log(u) - u + sp.log(2 * sp.pi) / 2), tail)


def _gamma(e: _Expansion, u: sp.Expr, centre: sp.Expr) -> Series:
    if centre == sp.oo:
        return e.arithmetic.exp(_loggamma(e, u, centre))
    return e.of(sp.gamma(u + 1) / u) if centre == 0 else _undecided()


def _polygamma(e: _Expansion, order: sp.Expr, u: sp.Expr, centre: sp.Expr) -> Series:
    sign = (-1) ** (order + 1)
    if centre != sp.oo:
        pole = sign * sp.factorial(order) / u ** (order + 1)
        return e.of(sp.polygamma(order, u + 1) + pole) if centre == 0 else _undecided()

    def coefficient(k: int) -> sp.Expr:
        bernoulli = sp.S.Half if k == 1 else sp.bernoulli(k)
        return sign * bernoulli * sp.factorial(k + order - 1) / sp.factorial(k) if k + order else sp.S.Zero

    tail = e.asymptotic(u, coefficient)
    return e.arithmetic.times(e.of(u**-order), tail) if order else e.arithmetic.add(e.of(sp.log(u)), tail)


def _lambertw(e: _Expansion, u: sp.Expr, centre: sp.Expr) -> Series:
    if centre == sp.oo:
        first, second = sp.log(u), sp.log(sp.log(u))
        return e.arithmetic.add(e.of(first - second + second / first), Series((), e.of((second / first) ** 2).order))
    root = sp.sqrt(2 * (sp.E * u + 1))
    return e.arithmetic.add(e.of(root - 1 - root**2 / 3), Series((), e.of(root**3).order))


_FAR: dict[str, Callable[..., Series]] = {
    "sin": _bounded,
    "cos": _bounded,
    "atan": _atan,
    "asin": lambda e, u, centre: e.of(sp.atan(u / sp.sqrt(1 - u**2))),
    "acos": lambda e, u, centre: e.of(sp.pi / 2 - sp.asin(u)),
    "erfc": _erfc,
    "erf": lambda e, u, centre: _erfc(e, u, centre, sp.S.One, -sp.S.One),
    "normcdf": lambda e, u, centre: _erfc(e, -u / sp.sqrt(2), -centre, weight=sp.S.Half),
    "gamma": _gamma,
    "loggamma": _loggamma,
    "polygamma": _polygamma,
    "lambertw": _lambertw,
}


def _lengthening[R](read: Callable[[_Expansion], R], x: sp.Symbol, at: sp.Expr, side: int, facts: Facts) -> R:
    for length in _LENGTHS:
        try:
            return read(_Expansion(x, at, side, facts, length))
        except TooShort:
            continue
    raise Undecided


def limit(expr: sp.Expr, x: sp.Symbol, at: sp.Expr | int, side: int = 1, facts: Facts | None = None) -> sp.Expr | None:
    """As x tends to `at` from above (`side` 1) or below (-1). It may be infinite; None if it is not found.

    Other symbols are held fixed, and the result is right for all their values that the facts allow.
    """
    if any(x in symbols_of(node) for node in expr.atoms(Node)):
        return None
    others = Facts() if facts is None else facts.without(x)
    return attempt(_lengthening, lambda e: e.limit(expr), x, sp.S(at), side, others)


def leading(expr: sp.Expr, x: sp.Symbol, at: sp.Expr, side: int) -> Leading:
    def read(expansion: _Expansion) -> Leading:
        monomial, coefficient, _ = expansion.arithmetic.leading(expansion.of(expr))
        t = sp.sign(at) * x if at.is_infinite else 1 / (side * (x - at))
        return Leading(expansion.arithmetic.sign(coefficient), coefficient * formula(monomial, t))

    return _lengthening(read, x, at, side, Facts())
