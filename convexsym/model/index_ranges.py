"""Indices and slices on named sizes, checked once data fixes the sizes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import sympy as sp

from convexsym.errors import DataError
from convexsym.expr.array_functions import ArrayFunction, Norm, Prod, SumLargest
from convexsym.expr.kernels import size_value
from convexsym.expr.linear import Index, Key, get_slice_length
from convexsym.expr.printing import text
from convexsym.expr.shapes import Node, map_sizes


def find_range_sensitive_nodes(formulas: Iterable[sp.Expr]) -> tuple[Node, ...]:
    """The subscripts in `formulas`, and the functions that are undefined on an array with no entries."""
    nodes = (node for formula in formulas for node in formula.atoms(Index, ArrayFunction))
    return tuple(node for node in dict.fromkeys(nodes) if not isinstance(node, Norm | Prod | SumLargest))


def check_index_ranges(nodes: Iterable[Node], sizes: Mapping[str, int]) -> None:
    """Raise a `DataError` if `sizes` puts an index out of range, or gives a slice another length than its formula."""
    violations = []
    for node in nodes:
        shape = tuple(size_value(size, sizes) for size in node.shapes[0])
        if isinstance(node, Index):
            if not all(_is_in_range(*axis, sizes) for axis in zip(node.options, node.shapes[0], strict=True)):
                violations.append(f"{text(node)} is out of range for an array of the shape {list(shape)}")
        elif 0 in shape and (node.axis is None or shape[node.axis] == 0):
            violations.append(f"{text(node)} is undefined, since its argument has no entries")
    if violations:
        raise DataError(f"with this data, {min(violations)}")


def _is_in_range(key: Key, size: sp.Expr, sizes: Mapping[str, int]) -> bool:
    entry_count, numeric_key = size_value(size, sizes), map_sizes(key, lambda part: size_value(part, sizes))
    if isinstance(key, tuple):
        return len(range(entry_count)[slice(*numeric_key)]) == size_value(get_slice_length(key, size), sizes)
    return -entry_count <= numeric_key < entry_count
