"""The real line cut into open intervals and points, on each of which a formula is smooth or a sign is constant."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import sympy as sp

from convexsym.duality.conjugates.blocks import Stuck, compare, sign_of
from convexsym.duality.conjugates.line.inverses import Unknown, solution
from convexsym.duality.conjugates.line.limits import limit
from convexsym.duality.tidy.factors import factors, is_small, plain_signs
from convexsym.duality.tidy.normal import normal
from convexsym.expr.algebra import at_origin
from convexsym.expr.calculus import is_affine, partial
from convexsym.expr.conditions import ORDERS, AllOf, Condition, Relation, relation
from convexsym.expr.entrywise import Where
from convexsym.expr.shapes import symbols_of
from convexsym.model.domains import natural_domain
from convexsym.prove import Facts
from convexsym.prove.pieces import as_choice, is_piecewise
from convexsym.records import record

_MOST_DERIVATIVES = 3
_MOST_PERIODS = 8


@record
class Span:
    """The open interval of x from `low` to `high`, or one point if they are the same. `given` is of the constants."""

    x: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    given: Facts

    @property
    def is_point(self) -> bool:
        return self.low == self.high

    @cached_property
    def bounds(self) -> tuple[Condition, ...]:
        ends = (relation(self.low, "<", self.x), relation(self.x, "<", self.high))
        return tuple(end for end in ends if not end.has(sp.oo, -sp.oo))

    @cached_property
    def facts(self) -> Facts:
        return self.given.given(*self.bounds)

    def has(self, expr: sp.Expr) -> bool:
        return self.x in symbols_of(expr)

    def at(self, expr: sp.Expr, place: sp.Expr) -> sp.Expr:
        return normal(expr.xreplace({self.x: place}), self.given)

    def limits(self, expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        if self.is_point:
            return (self.at(expr, self.low),) * 2
        return limit(expr, self.x, self.low, 1, self.given), limit(expr, self.x, self.high, -1, self.given)

    def inner_point(self) -> sp.Expr:
        if self.low.is_infinite:
            return sp.S.Zero if self.high.is_infinite else self.high - 1
        return self.low + 1 if self.high.is_infinite else (self.low + self.high) / 2

    def contains(self, place: sp.Expr) -> bool:
        return compare(self.low, place, self.given) < 0 and compare(place, self.high, self.given) < 0

    def cut(self, place: sp.Expr) -> list[Span]:
        if self.is_point or not self.contains(place):
            return [self]
        return [replace(self, high=place), replace(self, low=place, high=place), replace(self, low=place)]

    def solve(self, g: sp.Expr, target: sp.Expr) -> sp.Expr:
        """The x at which a strictly monotone g takes one of its values."""

        def sign(expr: sp.Expr) -> int:
            try:
                found = {sign for _, sign in signed_parts(expr, self)}
            except Stuck:
                return 0
            return found.pop() if len(found) == 1 else 0

        return solution(g, target, Unknown(self.x, self.facts, sign))


def _periodic_zeros(wave: sp.Expr, span: Span) -> list[sp.Expr]:
    turns = [(end - (sp.pi / 2 if isinstance(wave, sp.cos) else 0)) / sp.pi for end in span.limits(wave.args[0])]
    if not all(turn.is_comparable and turn.is_finite for turn in turns) or abs(turns[0] - turns[1]) > _MOST_PERIODS:
        raise Stuck("{} changes sign too often", wave)
    shift = sp.pi / 2 if isinstance(wave, sp.cos) else 0
    whole = range(int(min(turns)) - 1, int(max(turns)) + 2)
    return [(k * sp.pi + shift - at_origin(wave.args[0], [span.x])) / partial(wave.args[0], span.x) for k in whole]


def _zeros(expr: sp.Expr, span: Span, depth: int) -> list[sp.Expr]:
    """Points that include every isolated zero in the span. Between the zeros of its derivative a function has one."""
    moving = frozenset([span.x])
    if 0 not in plain_signs(expr, span.facts):
        return []
    if is_affine(expr, moving):
        rate = partial(expr, span.x)
        return [normal(-at_origin(expr, moving) / rate, span.given)] if sign_of(rate, span.given) else []
    if isinstance(expr, sp.sin | sp.cos) and is_affine(expr.args[0], moving):
        return _periodic_zeros(expr, span)
    if depth == _MOST_DERIVATIVES or not is_small(expr):
        raise Stuck("the sign of {} was not found", expr)
    found = []
    try:
        for part, slope in signed_parts(partial(expr, span.x), span, depth + 1):
            ends = [sign_of(end, span.given) for end in part.limits(expr)]
            if part.is_point and not ends[0]:
                found.append(part.low)
            elif slope and ends[0] * ends[1] < 0:
                found.append(normal(part.solve(expr, sp.S.Zero), span.given))
    except Stuck:
        if depth or 0 in plain_signs(expr, span.facts, False):
            raise Stuck("the sign of {} was not found", expr) from None
        return []
    return found


def _sign_without_zeros(expr: sp.Expr, span: Span) -> int:
    found = plain_signs(expr, span.facts) if span.has(expr) else frozenset()
    return min(found) if len(found) == 1 else sign_of(span.at(expr, span.inner_point()), span.given)


def signed_parts(expr: sp.Expr, span: Span, depth: int = 0) -> list[tuple[Span, int]]:
    """The span cut at the zeros of an expression that is smooth on it, with the sign on each part."""
    if span.is_point or not span.has(expr):
        return [(span, sign_of(span.at(expr, span.low), span.given))]
    if len(found := plain_signs(expr, span.facts)) == 1:
        return [(span, min(found))]
    powers = factors(normal(expr, span.facts) if expr.has(sp.log) else expr)
    parts = [span]
    for base, exponent in powers:
        if not span.has(base) and not sign_of(base**exponent, span.given):
            return [(span, 0)]
        if span.has(base) and not exponent.is_negative:
            for zero in _zeros(base, span, depth):
                parts = [piece for part in parts for piece in part.cut(zero)]
    odd = [base for base, exponent in powers if exponent.is_odd]
    return [(part, 0 if part.is_point else sp.prod(_sign_without_zeros(b, part) for b in odd)) for part in parts]


def truth_parts(condition: Condition, span: Span) -> Iterator[tuple[Span, bool]]:
    """The span cut where the condition changes. Where it is undefined it is false."""
    if isinstance(condition, Relation):
        if condition.is_semidefinite:
            raise Stuck("the ends of the interval {} have no formula", condition)
        for part, difference in smooth_parts(condition.lhs - condition.rhs, span):
            if difference is None:
                yield part, False
            else:
                yield from ((piece, ORDERS[condition.op](sign, 0)) for piece, sign in signed_parts(difference, part))
    elif not condition.args:
        yield span, isinstance(condition, AllOf)
    else:
        for part, truth in truth_parts(condition.args[0], span):
            if truth == isinstance(condition, AllOf):
                yield from truth_parts(condition.func(*condition.args[1:]), part)
            else:
                yield part, truth


def smooth_parts(expr: sp.Expr, span: Span) -> Iterator[tuple[Span, sp.Expr | None]]:
    """The span cut at the kinks and jumps of `expr`, with its formula on each part, or None where it has none."""
    kink = next((part for part in sp.preorder_traversal(expr) if is_piecewise(part) and span.has(part)), None)
    if kink is None and expr.has(sp.oo, -sp.oo):
        yield span, None
        return
    if kink is None:
        defined = AllOf(*filter(span.has, natural_domain(expr, span.given)))
        yield from ((part, expr if truth else None) for part, truth in truth_parts(defined, span))
        return
    choice = as_choice(kink)
    if not isinstance(choice, Where):
        yield from smooth_parts(expr.xreplace({kink: choice}), span)
        return
    for part, truth in truth_parts(choice.args[0], span):
        yield from smooth_parts(expr.xreplace({kink: choice.args[1 if truth else 2]}), part)
