"""Syntax trees for operations on arrays of known shape that the language has no function for."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from fractions import Fraction

from convexsym.syntax import tree as t

type Shape = tuple[int, ...]
ZERO, _WHOLE = t.number(0), t.Slice(None, None)


def build_filled_array(value: t.Tree, shape: Shape) -> t.Tree:
    ones = t.call("ones", *map(t.number, shape))
    return value if not shape else ones if value == t.number(1) else t.product("⊙", value, ones)


def build_entry(array: t.Tree, *index: int) -> t.Tree:
    return t.Subscript(array, tuple(map(t.number, index)))


def split_matrix(matrix: t.Tree, shape: Shape, by_rows: bool) -> list[t.Tree]:
    """The rows, or else the columns."""
    return [
        t.Subscript(matrix, (t.number(i),) if by_rows else (_WHOLE, t.number(i))) for i in range(shape[not by_rows])
    ]


def reshape_tree(tree: t.Tree, old: Shape, new: Shape, order: str = "F") -> t.Tree:
    """Through the vector of the entries, column by column or, with the order "C", row by row."""
    if old == new:
        return tree
    if math.prod(old) == 1:
        tree = t.Subscript(tree, (ZERO,) * len(old)) if old else tree
        return t.Bracketed((reshape_tree(tree, (), new[1:], order),)) if new else tree
    if len(old) == 2:
        lines = split_matrix(tree, old, by_rows=old[0] == 1 or (order == "C" and old[1] > 1))
        return reshape_tree(t.call("concat", *lines) if len(lines) > 1 else lines[0], (math.prod(old),), new, order)
    by_rows = new[0] == 1 or (order == "C" and new[1] > 1)
    count, length = new if by_rows else new[::-1]
    slices = (t.Slice(t.number(i * length), t.number((i + 1) * length)) for i in range(count))
    stacked = t.Bracketed(tuple(t.Subscript(tree, (key,)) for key in slices) if count > 1 else (tree,))
    return stacked if by_rows else t.Transposed(stacked)


def interpolate_count(count: Fraction, build_sum: Callable[[int], t.Tree]) -> t.Tree:
    """The sum of the `count` largest values, from `build_sum` for integers: the last value counts in part."""
    whole, fraction = divmod(count, 1)
    if not fraction:
        return build_sum(whole)
    weighted = [(weight, k) for weight, k in ((1 - fraction, whole), (fraction, whole + 1)) if k]
    return t.Sum(tuple(("+", t.product("*", t.number(weight), build_sum(k))) for weight, k in weighted))


def build_additive_compound(matrix: t.Tree, order: int, k: int) -> t.Tree:
    """The k-th additive compound matrix, whose eigenvalues are the sums of k eigenvalues of `matrix` (Fiedler)."""

    def build_compound_entry(rows: tuple[int, ...], columns: tuple[int, ...]) -> t.Tree:
        if rows == columns:
            return t.Sum(tuple(("+", build_entry(matrix, i, i)) for i in rows))
        if len(set(rows) - set(columns)) > 1:
            return ZERO
        (i,), (j,) = set(rows) - set(columns), set(columns) - set(rows)
        entry = build_entry(matrix, i, j)
        return t.Sum((("-", entry),)) if (rows.index(i) + columns.index(j)) % 2 else entry

    subsets = list(itertools.combinations(range(order), k))
    return t.Bracketed(tuple(t.Bracketed(tuple(build_compound_entry(r, c) for c in subsets)) for r in subsets))
