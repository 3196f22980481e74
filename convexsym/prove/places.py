"""Points of the extended real line, known exactly or within a narrow interval, and the open windows between them."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

import sympy as sp

from convexsym.expr.conditions import ORDERS, AllOf, Condition, Relation, relation
from convexsym.expr.entrywise import Where
from convexsym.expr.functions import own_heads
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import rebuilt
from convexsym.prove.balls import DEFAULT_BITS, Ball, at_precision, ball_of
from convexsym.prove.effort import Undecided
from convexsym.prove.factors import constant_sign
from convexsym.prove.facts import Facts
from convexsym.prove.images import constant
from convexsym.prove.intervals import INF, End, exact
from convexsym.prove.pieces import as_choice, own_domain


class Place(NamedTuple):
    """With no exact `value`, it is the only zero of `origin` from `low` to `high`."""

    low: End
    high: End
    value: sp.Expr | None = None
    origin: sp.Expr | None = None

    @property
    def is_finite(self) -> bool:
        return not isinstance(self.low, float)

    @property
    def shown(self) -> sp.Expr:
        """The value, or a decimal close to it."""
        return sp.Float(exact(self.low), 6) if self.value is None else self.value

    @property
    def exactly(self) -> sp.Expr:
        if self.value is None:
            raise Undecided
        return self.value

    def ball(self) -> Ball:
        return at_precision(DEFAULT_BITS, lambda: ball_of(self.low).union(ball_of(self.high)))

    def words(self) -> Sentence:
        return say("about {}", f"{float(self.shown):.6g}") if self.value is None else say("{}", self.value)


def place(value: sp.Expr) -> Place:
    if value in (sp.oo, -sp.oo):
        end = INF if value is sp.oo else -INF
        return Place(end, end, value)
    around = constant(value)
    if not around.is_bounded:
        raise Undecided
    return Place(around.low, around.high, value)


def sign_of(value: sp.Expr) -> int:
    sign = constant_sign(value)
    if sign is None:
        raise Undecided
    return sign


def compare(a: Place, b: Place) -> int:
    if a.high < b.low or b.high < a.low:
        return -1 if a.high < b.low else 1
    return 0 if a == b else sign_of(a.exactly - b.exactly)


def ordered(places: Iterable[Place]) -> tuple[Place, ...]:
    """From left to right, each once."""
    found = sorted(dict.fromkeys(places), key=functools.cmp_to_key(compare))
    return tuple(p for i, p in enumerate(found) if not i or compare(found[i - 1], p))


class Window(NamedTuple):
    """An open interval."""

    low: Place
    high: Place

    def holds(self, point: Place) -> bool:
        return compare(self.low, point) < 0 and compare(point, self.high) < 0

    def covers(self, other: Window) -> bool:
        return compare(self.low, other.low) <= 0 and compare(other.high, self.high) <= 0

    def cut(self, places: Iterable[Place]) -> list[Window]:
        ends = [self.low, *places, self.high]
        return list(map(Window, ends, ends[1:], strict=False))

    def sample(self) -> End:
        """A simple rational number inside."""
        return inside(self.low.high, self.high.low)

    def conditions(self, x: sp.Symbol) -> tuple[Condition, ...]:
        """They hold on the window, and just beyond an end that is not exact."""
        sides = ((self.low, ">", self.low.low), (self.high, "<", self.high.high))
        return tuple(relation(x, op, exact(end) if p.value is None else p.value) for p, op, end in sides if p.is_finite)

    def words(self, x: sp.Symbol) -> Sentence:
        if self.low.is_finite and self.high.is_finite:
            return say("for {} between {} and {}", x, self.low.words(), self.high.words())
        if not self.low.is_finite and not self.high.is_finite:
            return say("for all {}", x)
        end, side = (self.low, "above") if self.low.is_finite else (self.high, "below")
        return (
            say("for {}", *self.conditions(x)) if end.value is not None else say("for {} {} {}", x, side, end.words())
        )


LINE = Window(place(-sp.oo), place(sp.oo))


@functools.lru_cache(maxsize=128)
def facts_on(window: Window, x: sp.Symbol) -> Facts:
    return Facts(window.conditions(x))


def inside(low: End, high: End) -> End:
    """A simple number well inside: near the middle, or far out on a half-line."""
    if low >= high:
        raise Undecided
    if low < 0 < high:
        return 0
    if high <= 0:
        return -inside(-high, -low)
    if high == INF or high > 16 * max(low, 1):
        whole = math.floor(low)
        return 4 * whole + (not whole) if high == INF and whole < 2**16 else _geometric(whole + 1, high)
    third = Fraction(high - low) / 3
    return simplest(low + third, high - third)


def _geometric(low: int, high: End) -> int:
    return low**2 if high == INF else math.isqrt(low * math.floor(high))


def simplest(low: End, high: End) -> End:
    """The fraction with the least denominator in a closed interval."""
    wholes = []
    while math.ceil(low) > high:
        wholes.append(math.floor(low))
        low, high = 1 / Fraction(high - wholes[-1]), 1 / Fraction(low - wholes[-1])
    return functools.reduce(lambda rest, whole: whole + 1 / Fraction(rest), reversed(wholes), math.ceil(low))


def value_at(expr: sp.Expr, x: sp.Symbol, at: sp.Expr) -> sp.Expr | None:
    """The exact value of an expression in x alone, or None if it is undefined there."""
    if not expr.args:
        return at if expr == x else expr
    if isinstance(expr, Where):
        chosen = truth_at(expr.args[0], x, at)
        return None if chosen is None else value_at(expr.args[1 if chosen else 2], x, at)
    args = [value_at(arg, x, at) for arg in expr.args]
    if None in args:
        return None
    if not expr.is_Add and not expr.is_Mul:
        if not all(truth_at(condition, x, at) for condition in own_domain(expr)):
            return None
        if (choice := as_choice(expr)) is not None:
            return value_at(choice, x, at)
        args = [sp.S.Zero if constant_sign(arg) == 0 else arg for arg in args]
        if expr.is_Pow and args[0] == 0 and sign_of(args[1]) < 0:
            return None
    return own_heads(rebuilt(expr, args))


def truth_at(condition: Condition, x: sp.Symbol, at: sp.Expr) -> bool | None:
    """None if it is undefined there."""
    if isinstance(condition, Relation):
        sides = [value_at(side, x, at) for side in (condition.lhs, condition.rhs)]
        return None if None in sides else ORDERS[condition.op](sign_of(sp.Add(sides[0], sp.Mul(-1, sides[1]))), 0)
    truths = [truth_at(part, x, at) for part in condition.args]
    if isinstance(condition, AllOf):
        return False if False in truths else None if None in truths else True
    return True if True in truths else None if None in truths else False
