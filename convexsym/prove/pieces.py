"""Where an expression changes its formula, and where a formula stops being defined or smooth."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from convexsym.expr.conditions import AnyOf, Condition, relation
from convexsym.expr.entrywise import Max, Min, Sign, Where, XLogY
from convexsym.expr.functions import function_of
from convexsym.expr.shapes import Node


def is_piecewise(expr: sp.Expr) -> bool:
    function = function_of(expr)
    return function is not None and (not function.smooth or function.name == "xlogy")


def is_continuous(expr: sp.Expr) -> bool:
    """By its form, on its whole domain."""
    return not expr.has(Where, Sign, XLogY) and all(p.exp.is_number or p.base.is_number for p in expr.atoms(sp.Pow))


def as_choice(expr: sp.Expr) -> sp.Expr | None:
    """A piecewise function written with `where`, unless the choice is plain. None for any other expression."""
    function = function_of(expr)
    if function is None or not is_piecewise(expr):
        return None
    if isinstance(expr, Max | Min):
        first, rest = expr.args[0], expr.func(*expr.args[1:])
        return Where(relation(first, ">=" if isinstance(expr, Max) else "<=", rest), first, rest)
    return function.definition(*expr.args) if function.definition else expr


def evaluated_parts(expr: sp.Expr) -> Iterator[sp.Expr]:
    """The compound parts that are defined wherever `expr` is, innermost first: not those in a branch of `where`."""
    seen: set[sp.Expr] = set()

    def visit(part: sp.Expr) -> Iterator[sp.Expr]:
        if part.args and part not in seen and not isinstance(part, Node | AnyOf):
            seen.add(part)
            for arg in part.args[:1] if isinstance(part, Where) else part.args:
                yield from visit(arg)
            yield part

    return visit(expr)


def own_domain(expr: sp.Expr) -> tuple[Condition, ...]:
    """What the operation at the top needs of its operands. Under a symbolic power it lets the base be 0."""
    if not expr.is_Pow:
        function = function_of(expr)
        return function.domain(*expr.args) if function else ()
    if expr.exp.is_Integer:
        return (relation(expr.base, "!="),) if expr.exp.p < 0 else ()
    return (relation(expr.base, ">" if expr.exp.is_Rational and expr.exp.p < 0 else ">="),)
