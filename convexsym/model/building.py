"""SymPy's own results, built without the questions that it asks on the way.

Each shortcut is a case in which SymPy leaves the expression as it is. Its questions cost more than the rest of
reading, and grow with the depth of the operands.
"""

from __future__ import annotations

from typing import Any

import sympy as sp

from convexsym.expr.functions import own_heads
from convexsym.expr.shapes import symbols_of


def added(terms: list[sp.Expr]) -> sp.Expr:
    if len(terms) == 2:
        number, other = terms if terms[0].is_Rational else terms[::-1]
        if number.is_Rational and number.p and (other.is_Symbol or other.is_Pow):
            return sp.Add(number, other, evaluate=False)
    return sp.Add(*terms)


def multiplied(factors: list[sp.Expr]) -> sp.Expr:
    if len(factors) == 2:
        number, other = factors if factors[0].is_Rational else factors[::-1]
        if number.is_Rational and other.is_Symbol and number not in (0, 1):
            return sp.Mul(number, other, evaluate=False)
    return sp.Mul(*factors)


def negated(term: sp.Expr) -> sp.Expr:
    if term.is_Mul and len(term.args) == 2 and term.args[0].is_Rational and term.args[1].is_Symbol:
        return multiplied([-term.args[0], term.args[1]])
    return -term


def raised(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    is_plain = (base.is_Add or base.is_Symbol) and exponent.is_Rational and exponent not in (0, 1)
    return sp.Pow(base, exponent, evaluate=False) if is_plain and symbols_of(base) else base**exponent


def applied(head: Any, arguments: list[sp.Expr]) -> sp.Expr:
    argument = arguments[0]
    is_plain = (argument.is_Symbol or argument.is_Add or argument.is_Mul) and symbols_of(argument)
    if is_plain and (head is sp.log or (head is sp.exp and not argument.has(sp.log))):
        return head(argument, evaluate=False)
    return own_heads(head(*arguments)) if head is sp.tan else head(*arguments)
