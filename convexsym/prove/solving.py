"""A relation that is affine in one symbol, solved for it."""

from __future__ import annotations

import sympy as sp

from convexsym.expr.calculus import slope_and_rest
from convexsym.expr.conditions import Condition, Relation, is_inequality
from convexsym.expr.linear import is_symmetric
from convexsym.expr.shapes import is_symmetric_symbol, shape_of
from convexsym.prove.facts import Facts
from convexsym.prove.signs import known_sign, nonzero


def solved_for(equality: Relation, unknown: sp.Symbol, facts: Facts) -> sp.Expr | None:
    """The one value of the unknown at which the equality holds, if it can be read off."""
    parts = slope_and_rest(equality.gap, unknown) if shape_of(equality.gap) == shape_of(unknown) else None
    if parts is None or not nonzero(parts[0], facts, quick=True):
        return None
    value = -parts[1] / parts[0]
    return None if is_symmetric_symbol(unknown) and not is_symmetric(value) else value


def bound_on(condition: Condition, variable: sp.Symbol, facts: Facts) -> tuple[int, sp.Expr] | None:
    """(1, b) if the condition says `variable >= b`, and (-1, b) if it says `variable <= b`, strictly or not."""
    if not is_inequality(condition):
        return None
    if (parts := slope_and_rest(condition.gap, variable)) is None:
        return None
    slope, rest = parts
    side = known_sign(-slope, facts)
    return (side, -rest / slope) if side else None
