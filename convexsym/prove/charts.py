"""Expressions in one variable on their whole domain: smooth pieces, signs and extreme values."""

from __future__ import annotations

from typing import NamedTuple

import sympy as sp

from convexsym.expr.calculus import partial
from convexsym.expr.conditions import ORDERS, AllOf, Condition, Relation, conjuncts, interior, relation
from convexsym.expr.entrywise import Abs, Sign, Where
from convexsym.expr.functions import Range, own_heads
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import Node, rebuilt, symbols_of
from convexsym.prove.effort import Effort, Undecided, attempt
from convexsym.prove.facts import Facts
from convexsym.prove.intervals import exact
from convexsym.prove.limits import limit
from convexsym.prove.pieces import as_choice, is_continuous, own_domain
from convexsym.prove.places import LINE, Place, Window, compare, ordered, place, sign_of, truth_at, value_at
from convexsym.prove.roots import sign_at
from convexsym.prove.zeros import Zeros


class Piece(NamedTuple):
    """On the window the expression equals `formula`, which is analytic there."""

    window: Window
    formula: sp.Expr


class Stretch(NamedTuple):
    """An open interval on which the sign is 1, 0 or -1. An end with no closed form is a `Float` close to it."""

    low: sp.Expr
    high: sp.Expr
    sign: int


class Line:
    """The values of one variable that the facts allow. `cuts` gathers the points that the windows leave out."""

    def __init__(self, x: sp.Symbol, facts: Facts, effort: Effort) -> None:
        self.x, self.zeros = x, Zeros(x, effort)
        self.cuts: list[Place] = []
        self.conditions: list[Condition] = []
        self.windows = [LINE]
        stated = [c for c in conjuncts(*facts.conditions) if x in symbols_of(c)]
        own = [c for c in stated if symbols_of(c) == {x} and not c.has(Node)]
        for condition in sorted(own, key=lambda c: x not in c.args):
            self._restrict(condition)
        # Whether every point of the windows meets the facts.
        self.is_exact = len(self.conditions) == len(stated) and x not in facts.integers
        for bound in () if self.is_exact else facts.enclosures.of(x).conditions(x):
            self._restrict(bound)

    def _restrict(self, condition: Condition) -> None:
        """A fact that cannot be charted is left out, which only widens the set."""
        parts = attempt(lambda: [part for window in self.windows for part in self._truths(condition, window)])
        if parts is not None:
            self.windows = [window for window, truth in parts if truth]
            self.conditions.append(condition)

    def pieces(self, expr: sp.Expr) -> list[Piece]:
        return [piece for window in self.windows for piece in self._pieces(expr, window)]

    def value(self, expr: sp.Expr, at: Place) -> sp.Expr | None:
        """None if the facts rule the point out, or the expression is undefined there."""
        allowed = all(truth_at(condition, self.x, at.exactly) for condition in self.conditions)
        return value_at(expr, self.x, at.exactly) if allowed else None

    def _pieces(self, expr: sp.Expr, window: Window) -> list[Piece]:
        if not expr.args:
            return [Piece(window, expr)]
        self.zeros.effort.spend(1 + len(expr.args) // 4)
        if isinstance(expr, Where):
            choices = self._truths(expr.args[0], window)
            return [piece for part, truth in choices for piece in self._pieces(expr.args[1 if truth else 2], part)]
        parts: list[tuple[Window, tuple[sp.Expr, ...]]] = [(window, ())]
        for arg in expr.args:
            parts = [(p.window, (*done, p.formula)) for part, done in parts for p in self._pieces(arg, part)]
        return [piece for part, args in parts for piece in self._applied(expr, args, part)]

    def _applied(self, expr: sp.Expr, args: tuple[sp.Expr, ...], window: Window) -> list[Piece]:
        if expr.is_Add or expr.is_Mul:
            return [Piece(window, rebuilt(expr, args))]
        held = expr if args == expr.args else expr.func(*args, evaluate=False)
        conditions, windows = own_domain(held), [window]
        choice = as_choice(held)
        for condition in conditions:
            windows = [part for whole in windows for part, truth in self._truths(condition, whole) if truth]
        if choice is not None:
            return [piece for part in windows for piece in self._pieces(choice, part)]
        edges = [c.gap for c in conditions if isinstance(c, Relation) and interior(c) != c and symbols_of(held)]
        if any(not any(self.zeros.chart(edge, part).signs) for edge in edges for part in windows):
            raise Undecided
        # SymPy may bring in an absolute value, as in sqrt(x**2).
        formula = own_heads(rebuilt(expr, args))
        if formula.has(Abs, Sign):
            return [piece for part in windows for piece in self._pieces(formula, part)]
        return [Piece(part, formula) for part in windows]

    def _truths(self, condition: Condition, window: Window) -> list[tuple[Window, bool]]:
        """The parts on which the condition is defined, with its truth on each."""
        if isinstance(condition, Relation):
            if condition.is_semidefinite:
                raise Undecided
            found: list[tuple[Window, bool]] = []
            for left in self._pieces(condition.lhs, window):
                for part, right in self._pieces(condition.rhs, left.window):
                    chart = self.zeros.chart(left.formula - right, part)
                    self.cuts += chart.zeros
                    found += zip(part.cut(chart.zeros), (ORDERS[condition.op](s, 0) for s in chart.signs), strict=True)
            return found
        neutral = isinstance(condition, AllOf)
        settled, pending = [], [window]
        for option in condition.args:
            parts = [part for whole in pending for part in self._truths(option, whole)]
            if not all(_is_covered(whole, [part for part, _ in parts]) for whole in pending):
                raise Undecided
            settled += [(part, truth) for part, truth in parts if truth != neutral]
            pending = [part for part, truth in parts if truth == neutral]
        return sorted(settled + [(part, neutral) for part in pending], key=lambda part: part[0].sample())


def _is_covered(whole: Window, parts: list[Window]) -> bool:
    """Whether the parts leave out no more than points."""
    starts = {part.low for part in parts}
    return whole.low in starts and all(p.high == whole.high or p.high in starts for p in parts if whole.covers(p))


def is_univariate(expr: sp.Expr, x: sp.Symbol) -> bool:
    return (
        symbols_of(expr) <= {x} and type(x) is sp.Symbol and not expr.has(Node, sp.Float, sp.oo, -sp.oo, sp.zoo, sp.nan)
    )


def signs_within(expr: sp.Expr, x: sp.Symbol, facts: Facts, op: str, effort: Effort) -> Proof | None:
    """That `expr op 0` wherever the expression is defined."""
    line, holds = Line(x, facts, effort), ORDERS[op]
    pieces, proofs = line.pieces(expr), []
    for window, formula in pieces:
        chart = line.zeros.chart(formula, window)
        if not all(holds(sign, 0) for sign in chart.signs) or (chart.zeros and not holds(0, 0)):
            return None
        proofs.append(chart.proof or Proof("signs", line.zeros.described(formula, window, (), chart.signs)))
    by_continuity = holds(0, 0) and is_continuous(expr)
    ends = {end for piece in pieces for end in piece.window}
    for cut in dict.fromkeys(line.cuts):
        if by_continuity and cut in ends:
            continue
        sign = sign_at(expr, x, cut)
        if sign is None or not holds(sign, 0):
            value = line.value(expr, cut)
            if value is not None and not holds(sign_of(value), 0):
                return None
    if len(proofs) == 1 and getattr(proofs[0].statement.values[0], "lhs", None) == expr:
        return Proof(proofs[0].rule, say("{}", relation(expr, op)), proofs[0].premises)
    return Proof("piece by piece" if len(proofs) > 1 else "sign chart", say("{}", relation(expr, op)), tuple(proofs))


def sign_chart(expr: sp.Expr, x: sp.Symbol, facts: Facts) -> tuple[Stretch, ...] | None:
    """The signs of an expression in x alone, from left to right, wherever it is defined and the facts on x may hold.

    It says nothing of the ends of the stretches: each is a zero, a kink, a jump, a pole or an edge of the domain.
    """

    def stretches() -> tuple[Stretch, ...]:
        line = Line(x, facts, Effort())
        found = []
        for window, formula in line.pieces(expr):
            chart = line.zeros.chart(formula, window)
            gaps = zip(window.cut(chart.zeros), chart.signs, strict=True)
            found += [Stretch(gap.low.shown, gap.high.shown, sign) for gap, sign in gaps]
        return tuple(found)

    return attempt(stretches) if is_univariate(expr, x) else None


def extent(expr: sp.Expr, x: sp.Symbol, facts: Facts) -> Range | None:
    """The exact infimum and supremum of an expression in x alone; an open end is not attained."""
    return attempt(_extent, expr, x, facts, Effort()) if is_univariate(expr, x) else None


def _extent(expr: sp.Expr, x: sp.Symbol, facts: Facts, effort: Effort) -> Range | None:
    line = Line(x, facts, effort)
    attained: list[sp.Expr | None] = []
    approached = []
    for window, formula in line.pieces(expr):
        chart = line.zeros.chart(partial(formula, x), window)
        inner = chart.zeros if any(chart.signs) else (place(exact(window.sample())),)
        attained += [value_at(formula, x, point.exactly) for point in inner]
        approached += [limit(formula, x, end.exactly, side) for end, side in zip(window, (1, -1), strict=True)]
    attained += [line.value(expr, cut) for cut in dict.fromkeys(line.cuts)]
    if not line.is_exact or None in approached:
        return None
    reached = [place(value) for value in attained if value is not None]
    values = ordered(reached + [place(value) for value in approached])
    if not values:
        return None
    low_open, high_open = (all(compare(end, value) for value in reached) for end in (values[0], values[-1]))
    return Range(values[0].value, values[-1].value, low_open, high_open)
