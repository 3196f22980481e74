"""Arrays of known size written out as scalar expressions, for exact work on small instances."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from convexsym.expr.conditions import AllOf, AnyOf, Relation, relation
from convexsym.expr.functions import own_heads
from convexsym.expr.linear import index, literal
from convexsym.expr.shapes import ArraySymbol, Node, map_sizes, shape_of


def indexed(array: sp.Expr) -> Any:
    """The object array of `array[0]`, `array[1]`, ...; a symmetric symbol uses its upper triangle."""
    result = np.empty(tuple(map(int, shape_of(array))), dtype=object)
    mirrored = isinstance(array, ArraySymbol) and array.symmetric
    for place in np.ndindex(result.shape):
        result[place] = index(array, *(sorted(place) if mirrored else place))
    return result


def entries(expr: sp.Expr, values: Mapping[sp.Symbol, Any] | None = None) -> Any:
    """An object array of the entries of an expression or condition whose sizes are numbers (see `bind_sizes`).

    `values` gives symbols' entries as nested lists or object arrays; other arrays become `x[0]`, `x[1]`, ...
    A function with no formula in the entries (`lambda_max` of a 3 by 3 matrix) stays, on a literal.
    """
    done = {name: _objects(value) for name, value in (values or {}).items()}

    def visit(part: sp.Expr) -> Any:
        if part not in done:
            done[part] = _objects(written_out(part))
        return done[part]

    def written_out(part: sp.Expr) -> Any:
        if not part.args:
            return indexed(part) if isinstance(part, ArraySymbol) else part
        if isinstance(part, Node):
            return part.written_out(*map(visit, part.operands), *map_sizes(part.options, int))
        if isinstance(part, Relation) and part.is_semidefinite:
            return relation(literal(visit(-part.gap).tolist()), ">>")
        args = [visit(arg) for arg in part.args]
        if isinstance(part, AllOf | AnyOf) and len({arg.shape for arg in args} - {()}) > 1:
            return part.func(*(AllOf(*arg.flat) for arg in args))
        spread = np.broadcast_arrays(*args) if any(arg.ndim for arg in args) else args
        result = np.empty(spread[0].shape, dtype=object)
        for place in np.ndindex(result.shape):
            entry = part.func(*(arg[place] for arg in spread))
            result[place] = own_heads(entry) if part.is_Pow else entry
        return result

    return visit(expr)


def _objects(value: Any) -> Any:
    result = np.array(value, dtype=object)
    for place in np.ndindex(result.shape):
        entry = result[place]
        result[place] = sp.sympify(entry.item() if isinstance(entry, np.ndarray) else entry, strict=True)
    return result
