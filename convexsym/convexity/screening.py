"""A quick search for a counterexample, which spares the thorough rules most of their false sub-goals."""

from __future__ import annotations

import sympy as sp

from convexsym.convexity.analysis import CONCAVE, Analysis
from convexsym.convexity.witnesses import refute
from convexsym.expr.algebra import sizes_in
from convexsym.expr.array_functions import Unspecified
from convexsym.expr.linear import total
from convexsym.expr.shapes import shape_of, sorted_symbols, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Problem

_MOST_SYMBOLS = 12


def is_refuted(at: Analysis, expr: sp.Expr, side: int) -> bool:
    """Whether Jensen's inequality fails between two simple points that meet the facts."""
    conditions = at.facts.about(expr).conditions
    parts = (expr, *conditions)
    sizes = sizes_in(*parts)
    names = [name for name in dict.fromkeys(n for part in parts for n in sorted_symbols(part)) if name not in sizes]
    if len(names) > _MOST_SYMBOLS or any(part.has(Unspecified) for part in parts):
        return False
    about_sizes = (c for c in at.facts.about(*sizes).conditions if symbols_of(c) <= set(sizes))
    function = Problem(
        variables=tuple(name for name in names if name in at.variables),
        parameters=tuple(name for name in names if name not in at.variables),
        objective=total(expr, shape_of(expr)),
        domain=tuple(filter(at.varies, conditions)),
        assumptions=(*(c for c in conditions if not at.varies(c)), *about_sizes),
        objective_domain=natural_domain(expr, at.facts),
    )
    witness = refute(function, concave=side == CONCAVE, quick=True)
    return witness is not None and witness.broken is None
