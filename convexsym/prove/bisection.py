"""Subdividing a window until, on each part, intervals show that an expression or its derivative is not 0."""

from __future__ import annotations

from fractions import Fraction

import sympy as sp

from convexsym.expr.algebra import size_of
from convexsym.expr.calculus import partial
from convexsym.expr.conditions import closure
from convexsym.prove.balls import DEFAULT_BITS, Evaluation, at_precision, ball_of
from convexsym.prove.effort import Effort, Undecided
from convexsym.prove.facts import Facts
from convexsym.prove.intervals import End, exact
from convexsym.prove.places import Window, place

_MOST_PARTS, _MOST_DEPTH, _MOST_DEPTH_AT_AN_END = 300, 22, 7


def monotone_cuts(expr: sp.Expr, x: sp.Symbol, window: Window, effort: Effort) -> list[tuple[Window, int]]:
    """Parts on which the expression is strictly monotone, with the direction. It has no zero outside their closures."""
    effort.spend(size_of(expr))
    slope = partial(expr, x)
    derivatives = expr, slope, partial(slope, x)
    found: list[tuple[Window, int]] = []
    pending = [(window, 0)]
    for _ in range(_MOST_PARTS):
        if not pending:
            return found
        part, depth = pending.pop()
        effort.spend(1 + size_of(expr) // 20)
        value, rate = _taylor_signs(derivatives, x, part) if part.low.is_finite and part.high.is_finite else (0, 0)
        at_an_end = part.low == window.low or part.high == window.high
        if not value and not rate and at_an_end:
            effort.spend(5 + size_of(expr) // 2)
            value, rate = (end_sign(derivative, x, part, window) for derivative in derivatives[:2])
        if rate and not value:
            found.append((part, rate))
        elif not value:
            if depth >= (_MOST_DEPTH_AT_AN_END if at_an_end else _MOST_DEPTH):
                break
            pending += [(half, depth + 1) for half in part.cut([place(exact(part.sample()))])]
            # The ends are the likeliest to fail, so they go first.
            pending.sort(key=lambda item: item[0].low == window.low or item[0].high == window.high)
    raise Undecided


def _taylor_signs(derivatives: tuple[sp.Expr, ...], x: sp.Symbol, part: Window) -> tuple[int, int]:
    """The signs of the expression and of its derivative on the closed part, or 0."""
    low: End = part.low.low
    high: End = part.high.high

    def compute() -> tuple[int, int]:
        whole = ball_of(low).union(ball_of(high))
        middle = ball_of(Fraction(low + high) / 2)
        over, at, offset = Evaluation({x: whole}), Evaluation({x: middle}), whole - middle
        value, slope, bend = map(over.value, derivatives)
        rates, values = [slope], [value]
        if all(ball.is_finite() for ball in (value, slope, bend)):
            rates.append(at.value(derivatives[1]) + bend * offset)
            values.append(at.value(derivatives[0]) + (at.value(derivatives[1]) + bend * offset / 2) * offset)
        first, second = (any(b > 0 for b in balls) - any(b < 0 for b in balls) for balls in (values, rates))
        return first, second

    return at_precision(DEFAULT_BITS, compute)


def end_sign(expr: sp.Expr, x: sp.Symbol, part: Window, window: Window) -> int:
    """By intervals, which reach an open or infinite end. Dividing a sum by one of its terms may bound the others."""
    sides = zip(part, window, strict=True)
    inner = {mine.value for mine, theirs in sides if mine != theirs}
    conditions = (closure(c) if c.rhs in inner else c for c in part.conditions(x))
    known = Facts(tuple(conditions)).enclosures
    terms = sp.Add.make_args(expr)
    for divisor in (sp.S.One, *(terms if 1 < len(terms) <= 8 else ())):
        if known.of(divisor).is_nonzero:
            values = known.of(sp.Add(*(term / divisor for term in terms))).times(known.of(divisor))
            if values.is_nonzero:
                return values.side or 0
    return 0
