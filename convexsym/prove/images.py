"""The image of intervals under an entrywise function, from its entry in the table."""

from __future__ import annotations

import functools
from collections.abc import Callable

import sympy as sp

from convexsym.expr.conditions import Relation
from convexsym.expr.functions import DECREASING, FUNCTIONS, INCREASING, WITH_MAGNITUDE, Function, Range
from convexsym.prove.balls import Ball, ball, ball_of
from convexsym.prove.intervals import (
    INF,
    NONNEGATIVE,
    POSITIVE,
    REALS,
    ZERO,
    End,
    Interval,
    closed,
    computed,
    exact,
    fraction,
    point,
)

_X = sp.Symbol("x", real=True)
# The gamma function has its least value on the positive axis, about 0.8856, between these.
_GAMMA_TURN = closed(fraction(sp.Rational(14616, 10000)), fraction(sp.Rational(14617, 10000)))


@functools.lru_cache(maxsize=1024)
def constant(number: sp.Expr) -> Interval:
    if number.is_Rational:
        return point(fraction(number))
    if number in (sp.oo, -sp.oo):
        return Interval(2**4096, INF) if number is sp.oo else -constant(sp.oo)
    return computed(lambda: ball(number))


@functools.lru_cache(maxsize=256)
def of_range(bounds: Range) -> Interval:
    low, high = constant(bounds.low).low, constant(bounds.high).high
    return Interval(low, high, bounds.low_open or low == -INF, bounds.high_open or high == INF)


def allowed(op: str) -> Interval:
    """The values of v for which `v op 0` may hold."""
    return {">=": NONNEGATIVE, ">": POSITIVE, "<=": -NONNEGATIVE, "<": -POSITIVE, "==": ZERO, "!=": REALS}[op]


@functools.cache
def _domain(name: str) -> Interval:
    """An interval around the domain of a function of one argument."""
    whole = REALS
    for bound in FUNCTIONS[name].domain(_X):
        if isinstance(bound, Relation) and bound.lhs == _X:
            whole = whole.meet(allowed(bound.op).plus(constant(bound.rhs)))
        elif isinstance(bound, Relation) and bound.rhs == _X:
            whole = whole.meet((-allowed(bound.op)).plus(constant(bound.lhs)))
    return whole


@functools.lru_cache(maxsize=4096)
def _value(name: str, at: End) -> Interval:
    function = FUNCTIONS[name]
    if isinstance(at, float):
        return REALS
    if at in (0, 1, -1):
        value = function.head(exact(at))
        if value.is_Rational or value.is_infinite:
            return constant(value) if value.is_Rational else REALS
    return computed(lambda: function.on_balls(ball_of(at)))


def _monotone(function: Function, x: Interval) -> Interval:
    at = functools.partial(_value, function.name)
    if function.monotonicity is DECREASING:
        return (-x).rising(lambda end: at(-end))
    x = x.magnitude() if function.monotonicity is WITH_MAGNITUDE else x
    return x.rising(at, strictly=function.smooth)


def _spanning(x: Interval) -> Ball:
    return ball_of(x.low).union(ball_of(x.high))


def _by_ball(function: Function, *args: Interval) -> Interval:
    bounded = all(arg.is_bounded for arg in args)
    return computed(lambda: function.on_balls(*map(_spanning, args))) if bounded else REALS


def _wave(name: str, slope: str, x: Interval) -> Interval:
    """A sine or cosine: the values at the ends, and an extreme value if the slope may vanish in between."""
    if not x.is_bounded or x.high - x.low > 3:
        return REALS
    at = functools.partial(_value, name)
    first, last = (_value(slope, end).scaled(1 if name == "sin" else -1) for end in (x.low, x.high))
    if first.side == last.side == 1:
        return x.rising(at)
    if first.side == last.side == -1:
        return (-x).rising(lambda end: at(-end))
    ends = at(x.low).hull(at(x.high))
    peak, trough = first.high > 0 > last.low, first.low < 0 < last.high
    return closed(-1 if trough else ends.low, 1 if peak else ends.high)


def _tangent(x: Interval) -> Interval:
    if x.is_bounded and _wave("cos", "sin", x).is_nonzero:
        return x.rising(functools.partial(_value, "tan"))
    return REALS


def _gamma(name: str, x: Interval) -> Interval:
    """Gamma or its logarithm: they fall, then rise, on the positive axis."""
    if x.low < 0:
        return _by_ball(FUNCTIONS[name], x)
    at = functools.partial(_value, name)
    if x.low >= _GAMMA_TURN.high:
        return x.rising(at)
    if x.high <= _GAMMA_TURN.low:
        return (-x).rising(lambda end: at(-end))
    return closed(_by_ball(FUNCTIONS[name], _GAMMA_TURN).low, max(at(x.low).high, at(x.high).high))


def _polygamma(order: Interval, x: Interval) -> Interval:
    """On the positive axis the digamma function rises, and its derivatives are completely monotone."""
    function, k = FUNCTIONS["polygamma"], order.low
    if order.high != k or x.low < 0:
        return _by_ball(function, order, x)
    sign = -1 if k % 2 else 1
    rising = x.rising(lambda end: _by_ball(function, order, point(end)).scaled(sign) if 0 < end < INF else REALS)
    return rising.meet(-POSITIVE).scaled(sign) if k else rising


def _sign(x: Interval) -> Interval:
    return closed(1 if x.is_positive else -int(x.low < 0), -1 if x.is_negative else int(x.high > 0))


def _huber(x: Interval, limit: Interval) -> Interval:
    return POSITIVE if x.is_nonzero and limit.is_positive else closed(0, x.power(2).high)


def _xlogy(x: Interval, y: Interval) -> Interval:
    product = x.times(image(FUNCTIONS["log"], y))
    return product if x.is_nonzero else product.hull(ZERO)


_SPECIAL: dict[str, Callable[..., Interval]] = {
    "abs": Interval.magnitude,
    "sign": _sign,
    "sin": functools.partial(_wave, "sin", "cos"),
    "cos": functools.partial(_wave, "cos", "sin"),
    "tan": _tangent,
    "gamma": functools.partial(_gamma, "gamma"),
    "loggamma": functools.partial(_gamma, "loggamma"),
    "polygamma": _polygamma,
    "max": lambda *args: functools.reduce(Interval.larger, args),
    "min": lambda *args: -functools.reduce(Interval.larger, (-arg for arg in args)),
    "huber": _huber,
    "xlogy": _xlogy,
}


def image(function: Function, *args: Interval) -> Interval:
    """Encloses the values wherever the function is defined."""
    whole = of_range(function.range)
    if function.arity == 1:
        args = (args[0].meet(_domain(function.name)),)
    if any(arg.is_empty for arg in args):
        return whole
    if function.name in _SPECIAL:
        return _SPECIAL[function.name](*args).meet(whole)
    return (_monotone(function, *args) if function.monotonicity else _by_ball(function, *args)).meet(whole)


def preimage(function: Function, values: Interval) -> Interval:
    """Encloses the arguments at which a function of one argument takes one of the values."""
    if function.name == "abs":
        return values.hull(-values)
    whole = of_range(function.range)
    inverse = function.inverse
    if inverse is None:
        return _domain(function.name)

    def at(end: End) -> Interval:
        if not whole.low < end < whole.high:
            return REALS
        if end in (0, 1):
            return constant(inverse(exact(end)))
        inside = constant(function.range.low).high < end < constant(function.range.high).low
        return computed(lambda: ball(inverse(_X), {_X: end})) if inside else REALS

    found = values.rising(at) if function.monotonicity is INCREASING else (-values).rising(lambda end: at(-end))
    return found.meet(_domain(function.name))
