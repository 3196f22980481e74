"""Whether an expression rises or falls with one of its symbols."""

from __future__ import annotations

import sympy as sp

from convexsym.expr.calculus import partial
from convexsym.expr.conditions import Relation, interior
from convexsym.expr.entrywise import Sign, Where, XLogY
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import Node, symbols_of
from convexsym.prove.facts import Facts
from convexsym.prove.pieces import evaluated_parts, own_domain
from convexsym.prove.search import where_defined
from convexsym.prove.signs import nonnegative, nonzero, positive


def monotonicity(expr: sp.Expr, x: sp.Symbol, facts: Facts, *, strict: bool = False) -> tuple[int, Proof] | None:
    """1 if it never falls, or -1 if it never rises, along any interval of x on which it is defined and the facts hold.

    The other symbols stay fixed. For an array x it speaks of each entry, so no node may hold x.
    """
    jumps = (*expr.atoms(Node, Where, Sign), *(f for f in expr.atoms(XLogY) if f.args[0] != f.args[1]))
    if any(x in symbols_of(part) for part in jumps):
        return None
    known = where_defined(expr, facts)
    if not all(_is_smooth_but_for_points(part, x, known) for part in evaluated_parts(expr)):
        return None
    slope = partial(expr, x)
    for quick in (True, False):
        for side, word in ((1, "increasing"), (-1, "decreasing")):
            if proof := (positive if strict else nonnegative)(side * slope, known, quick=quick):
                return side, Proof("derivative", say("{} is {} in {}", expr, word, x), (proof,))
    return None


def _is_smooth_but_for_points(part: sp.Expr, x: sp.Symbol, facts: Facts) -> bool:
    """At the edge of its domain a derivative may be undefined, and then proves nothing."""
    edges = [c.gap for c in own_domain(part) if isinstance(c, Relation) and interior(c) != c and x in symbols_of(part)]
    is_power = part.is_Pow and not part.exp.is_Rational
    if is_power and edges and not (nonzero(part.base, facts) or positive(part.exp, facts) or part.base == part.exp):
        return False
    return all(nonzero(edge, facts) or nonzero(partial(edge, x), facts) for edge in edges)
