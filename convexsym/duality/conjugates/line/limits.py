"""The values of a smooth formula at the ends of an interval."""

from __future__ import annotations

import sympy as sp

from convexsym import prove
from convexsym.duality.conjugates.blocks import Stuck, sign_of
from convexsym.duality.tidy import tidy_conditions
from convexsym.duality.tidy.normal import normal
from convexsym.expr.functions import own_heads
from convexsym.expr.shapes import is_undefined, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.prove import Facts


def is_defined(expr: sp.Expr, x: sp.Symbol, place: sp.Expr, facts: Facts) -> bool:
    """Whether it is proved that `expr` has a value at this x."""
    conditions = [c.xreplace({x: place}) for c in natural_domain(expr, facts) if x in symbols_of(c)]
    return not any(is_undefined(c) for c in conditions) and not tidy_conditions(conditions, facts)


def limit(expr: sp.Expr, x: sp.Symbol, end: sp.Expr, side: int, facts: Facts) -> sp.Expr:
    """As x tends to `end` from the right (`side` 1) or the left (-1). It may be infinite."""
    if x not in symbols_of(expr) or (not end.is_infinite and is_defined(expr, x, end, facts)):
        return normal(own_heads(expr.xreplace({x: end})), facts)
    found = prove.limit(expr, x, end, side, facts)
    if found is not None:
        return normal(own_heads(found), facts)
    # The limit may turn on the sign of a coefficient or an exponent, and asking for it brings on the cases.
    for part in sp.preorder_traversal(expr):
        if x in symbols_of(part) and (part.is_Mul or part.is_Pow):
            sign_of((part if part.is_Mul else part.exp).as_independent(x)[0], facts)
    raise Stuck("the limit of {} as {} tends to {} was not found", expr, x, end)
