"""Small arrays, written out entry by entry."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from convexsym import prove
from convexsym.convexity.abstraction import is_plain
from convexsym.convexity.analysis import WORDS, Analysis, curved, derived
from convexsym.errors import ShapeError
from convexsym.expr.algebra import bind_sizes, sizes_in
from convexsym.expr.conditions import Condition, relation
from convexsym.expr.entries import entries, indexed
from convexsym.expr.names import Names
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import ArraySymbol, Node, count, shape_of, symbols_of

_MOST_ENTRIES = 36
_LARGEST_SIZE = 3


def _is_small(expr: sp.Expr) -> bool:
    counts = (count(shape_of(part)) for part in expr.atoms(ArraySymbol, Node))
    return not sizes_in(expr) and all(entries <= _MOST_ENTRIES for entries in counts)


def written_out(at: Analysis, exprs: Iterable[sp.Expr]) -> tuple[Analysis, list[sp.Expr]] | None:
    """The entries of the expressions, with a scalar such as `x_0` for each entry of a symbol, and their analysis."""
    exprs = list(exprs)
    if all(map(is_plain, exprs)) or not all(map(_is_small, exprs)):
        return None
    known = [condition for condition in at.facts.about(*exprs).conditions if _is_small(condition)]
    names = sorted({name for part in (*exprs, *known) for name in symbols_of(part)}, key=str)
    free = at.facts.find_free_names(*names)
    values = {name: _scalars(name, free) for name in names if isinstance(name, ArraySymbol)}
    variables = [entry for name in names if name in at.variables for entry in np.ravel(values.get(name, name))]
    conditions: list[Condition] = [entry for condition in known for entry in entries(condition, values).flat]
    inside = at.moved(variables, prove.Facts((), at.facts.integers).given(*conditions))
    flat = [entry for expr in exprs for entry in entries(expr, values).flat]
    return (inside, flat) if all(map(is_plain, flat)) else None


def _scalars(array: ArraySymbol, free: Names) -> Any:
    @functools.cache
    def named(entry: sp.Expr) -> sp.Symbol:
        """Cached, since the two halves of a symmetric matrix share their entries."""
        return free.fresh("_".join([array.name, *map(str, entry.options)]))

    return np.vectorize(named, otypes=[object])(indexed(array))


def by_entries(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """An expression in small arrays is one in a few scalars."""
    found = written_out(at, [expr])
    if found is None:
        return None
    inside, flat = found
    return curved("entry by entry", expr, side, (inside.prove(entry, side) for entry in flat))


def by_each_size(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """Where the facts allow only a few sizes, each can be taken in turn."""
    sizes = sizes_in(expr)
    ranges = [prove.bounds(size, at.facts) for size in sizes]
    if not sizes or len(sizes) > 2 or any(found.high > _LARGEST_SIZE for found in ranges):
        return None
    choices = product(*(range(max(1, int(sp.ceiling(found.low))), int(found.high) + 1) for found in ranges))
    cases = (_at_sizes(at, expr, side, dict(zip(sizes, choice, strict=True))) for choice in choices)
    return curved("each size", expr, side, cases)


def _at_sizes(at: Analysis, expr: sp.Expr, side: int, sizes: dict[sp.Symbol, int]) -> Proof | None:
    try:
        bound, *conditions = (bind_sizes(part, sizes) for part in (expr, *at.facts.conditions))
    except ShapeError:
        return None
    inside = at.moved(
        (bind_sizes(name, sizes) for name in at.variables), prove.Facts(tuple(conditions), at.facts.integers)
    )
    statement = say("it is " + WORDS[side] + " for {}", [relation(name, "==", size) for name, size in sizes.items()])
    return derived("one size", statement, (inside.prove(bound, side),))
