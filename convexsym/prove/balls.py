"""Ball arithmetic: rigorous values of scalar expressions at a point."""

from __future__ import annotations

import functools
import operator
import threading
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import sympy as sp

from convexsym.expr.conditions import ORDERS, AllOf, Condition, Relation
from convexsym.expr.entrywise import Where
from convexsym.expr.functions import function_of

Ball = Any
DEFAULT_BITS = 96
_PRECISION_LOCK = threading.RLock()
_CONSTANTS = {sp.pi: "pi", sp.E: "const_e", sp.EulerGamma: "const_euler"}


@functools.cache
def flint() -> Any:
    """The library, imported on first need."""
    import flint

    return flint


def at_precision[T](bits: int, compute: Callable[[], T]) -> T:
    """Arb has one precision for all threads, so they take turns. Keep `compute` short."""
    context = flint().ctx
    with _PRECISION_LOCK:
        before = context.prec
        try:
            context.prec = bits
            return compute()
        finally:
            context.prec = before


def ball_of(number: Any) -> Ball:
    """A whole number, a fraction or a ball as a ball, at the current precision."""
    arb = flint().arb
    if isinstance(number, Fraction | sp.Rational):
        return arb(flint().fmpq(number.numerator, number.denominator))
    return Evaluation({}).value(number) if isinstance(number, sp.Expr) else arb(number)


class Evaluation:
    """Values at one point, with shared sub-expressions computed once. Use it inside `at_precision`."""

    def __init__(self, point: Mapping[sp.Expr, Any]) -> None:
        self.known = {name: ball_of(value) for name, value in point.items()}

    def value(self, expr: sp.Expr) -> Ball:
        known = self.known.get(expr)
        if known is None:
            known = self.known[expr] = self._computed(expr)
        return known

    def truth(self, condition: Condition) -> bool | None:
        """None if the balls cannot tell, or a side is undefined."""
        if not isinstance(condition, Relation):
            truths = [self.truth(part) for part in condition.args]
            decisive = not isinstance(condition, AllOf)
            return decisive if decisive in truths else None if None in truths else not decisive
        difference = self.value(condition.lhs) - self.value(condition.rhs)
        if condition.is_semidefinite or not difference.is_finite():
            return None
        signs = [sign for sign, out in ((-1, difference >= 0), (0, difference != 0), (1, difference <= 0)) if not out]
        truths = [ORDERS[condition.op](sign, 0) for sign in signs]
        return all(truths) if all(truths) == any(truths) else None

    def _computed(self, expr: sp.Expr) -> Ball:
        arb = flint().arb
        if expr.is_Rational:
            return ball_of(expr)
        if expr in _CONSTANTS:
            return getattr(arb, _CONSTANTS[expr])()
        if isinstance(expr, Where):
            chosen = self.truth(expr.args[0])
            return arb.nan() if chosen is None else self.value(expr.args[1 if chosen else 2])
        args = [self.value(arg) for arg in expr.args]
        if not args or not all(arg.is_finite() for arg in args):
            return arb.nan()
        if expr.is_Add or expr.is_Mul:
            return functools.reduce(operator.add if expr.is_Add else operator.mul, args)
        if expr.is_Pow:
            return _power(args[0], expr.exp, args[1])
        if isinstance(expr, sp.zeta):
            return args[0].zeta(*args[1:])
        function = function_of(expr)
        return function.on_balls(*args) if function and len(args) == (function.arity or len(args)) else arb.nan()


def _power(base: Ball, exponent: sp.Expr, power: Ball) -> Ball:
    if exponent.is_Integer:
        if exponent.p > 0 and base.contains(0):
            # Arb's own power of a ball around 0 is NaN.
            reach = base.abs_upper() ** power if base != 0 or not base.is_exact() else base
            return reach.union(-reach if exponent.p % 2 else 0)
        return base**power
    if base.is_zero():
        return base if power > 0 else base + 1 if power.is_zero() else base.nan()
    if exponent is sp.S.Half:
        return base.sqrt()
    return base**power if base > 0 else base.nan()


def ball(expr: sp.Expr, point: Mapping[sp.Expr, Any] | None = None, bits: int = DEFAULT_BITS) -> Ball:
    """A ball of Arb that holds the value. If it `is_finite()`, the expression is defined there.

    The point gives symbols (or any sub-expressions) whole numbers, fractions, constant expressions or balls.
    """
    return at_precision(bits, lambda: Evaluation(point or {}).value(expr))


def ball_sign(expr: sp.Expr, point: Mapping[sp.Expr, Any] | None = None, most_bits: int = 6144) -> int | None:
    """The sign at a point, at rising precision. It is 0 only if the arithmetic happens to be exact."""
    bits = DEFAULT_BITS
    while bits <= most_bits:
        value = ball(expr, point, bits)
        if value.is_finite() and (value.is_zero() or not value.contains(0)):
            return 1 if value > 0 else -1 if value < 0 else 0
        bits *= 4
    return None
