"""A computation that needs the sign of a formula in the parameters is run again for each sign."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import field

import sympy as sp

from convexsym import prove
from convexsym.convexity.insights.criteria.tidying import compared, strict_sign
from convexsym.expr.algebra import substitute
from convexsym.expr.calculus import degree, partial
from convexsym.expr.conditions import FALSE, TRUE, Condition, relation, settled
from convexsym.expr.shapes import is_undefined, sorted_symbols, symbols_of
from convexsym.prove import Facts
from convexsym.prove.effort import Undecided
from convexsym.prove.factors import factored
from convexsym.records import record

_MOST_RUNS = 120
_OPS = {1: ">", 0: "==", -1: "<"}


class _Fork(Exception):
    """The sign of its one argument is not known."""


@record
class Case:
    """The parameters meet `conditions`. Those that an equality fixes have their `values`, and are gone from `facts`."""

    facts: Facts
    conditions: tuple[Condition, ...] = ()
    values: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)
    signs: Mapping[sp.Expr, int] = field(default_factory=dict)

    def fixed(self, expr: sp.Expr) -> sp.Expr:
        for name, value in self.values.items():
            expr = substitute(expr, {name: value})
        if is_undefined(expr):
            raise Undecided
        return expr

    def sign(self, expr: sp.Expr) -> int:
        if expr in (sp.oo, -sp.oo) or expr.is_Rational:
            return int(sp.sign(expr))
        number, powers = factored(expr, self.facts)
        sign = int(sp.sign(number))
        for factor, power in powers:
            known = self.signs.get(factor, strict_sign(factor, self.facts))
            if known is None:
                raise _Fork(factor) if symbols_of(factor) else Undecided
            sign *= known ** abs(power)
        return sign

    def order(self, a: sp.Expr, b: sp.Expr) -> int:
        """The sign of a - b, either of which may be infinite."""
        if a in (sp.oo, -sp.oo) or b in (sp.oo, -sp.oo):
            return 0 if a == b else 1 if a is sp.oo or b is -sp.oo else -1
        return self.sign(a - b)

    def branch(self, expr: sp.Expr, sign: int) -> Case | None:
        """None if the facts rule the sign out."""
        condition = compared(expr, _OPS[sign], self.facts)
        if condition == FALSE:
            return None
        conditions = (*self.conditions, condition)
        linear = (s for s in sorted_symbols(expr) if degree(expr, frozenset([s])) == 1 and not sign)
        plain = [s for s in linear if strict_sign(partial(expr, s), self.facts)]
        plain.sort(key=lambda s: not partial(expr, s).is_Rational)
        if not plain:
            facts = self.facts.given(relation(expr, _OPS[sign]), condition)
            case = Case(facts, conditions, self.values, {**self.signs, expr: sign})
        else:
            value = {plain[0]: sp.expand(plain[0] - expr / partial(expr, plain[0]))}
            known = [substitute(c, value) for c in self.facts.conditions]
            known = [settled(c) for c in known if not is_undefined(c)]
            if FALSE in known:
                return None
            facts = Facts(tuple(c for c in known if c != TRUE), self.facts.integers)
            case = Case(facts, conditions, {**self.values, **value})
        return None if prove.contradictory(case.facts, quick=True) else case


def by_cases[T](compute: Callable[[Case], T], facts: Facts) -> Iterator[tuple[Case, T | None]]:
    """Cases that cover all admissible parameters, each with its result, or None if it stays undecided."""
    pending, runs = [Case(facts)], 0
    while pending:
        case, runs = pending.pop(0), runs + 1
        try:
            result = compute(case) if runs <= _MOST_RUNS else None
        except _Fork as fork:
            pending += filter(None, (case.branch(fork.args[0], sign) for sign in _OPS))
            continue
        except Undecided:
            result = None
        yield case, result
