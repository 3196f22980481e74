"""Named sizes that the data of undeclared parameters fixes: `x[1:] - x[:-1] >= b` makes n one more than b's length."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import sympy as sp

from convexsym.errors import ShapeError, SizeMismatchError, TextError
from convexsym.model.declarations import Declarations
from convexsym.syntax import tree as t

_MAX_SUBEXPRESSIONS = 200


def infer_size(statements: list[t.Statement], error: ShapeError) -> dict[str, t.Tree] | None:
    """Return a size and its value, solved from two lengths that must be equal. `error` is from reading `statements`."""
    items = [(s.role, item) for s in statements if isinstance(s, t.Declaration) for item in s.items]
    declared = {item.name.name for role, item in items if role in ("variable", "parameter")}
    lengths = {size for role, item in items if role == "data" and item.name.name not in declared for size in item.sizes}
    if not lengths:
        return None
    mismatches = [
        mismatch for mismatch in (error, *_find_mismatches(statements)) if isinstance(mismatch, SizeMismatchError)
    ]
    pairs = [pair for mismatch in mismatches for pair in mismatch.lengths]
    solutions = [solution for pair in pairs if (solution := _solve_for_size(*pair))]
    if not solutions:
        return None
    # A sum over an index may leave the last entries of an array out, which suggests a size that is too large.
    size = solutions[0][0]
    value = min(value for name, value in solutions if name == size)
    for length, number in (*pairs, *(pair[::-1] for pair in pairs)):
        # An axis that gets the length 1 would broadcast, and so hide the conflict.
        if length != 1 and length.xreplace({size: value}) == 1 and number.is_Integer and number != 1:
            raise ShapeError(f"the data needs both {size} == {value} and {length} == {number}", error.span)
    return {size.name: t.number(int(value))}


def _solve_for_size(left: sp.Expr, right: sp.Expr) -> tuple[sp.Symbol, sp.Integer] | None:
    """Solve `left == right` if one of them is a number and the other is affine in one size."""
    offset, multiple = (left - right).as_coeff_Add()
    coefficient, size = multiple.as_coeff_Mul()
    if not size.is_Symbol or not (left.is_Integer or right.is_Integer):
        return None
    value = -offset / coefficient
    return (size, value) if value.is_Integer and value >= 1 else None


def _find_mismatches(statements: list[t.Statement]) -> Iterator[SizeMismatchError]:
    """Those of the sub-expressions, since the first error may fix no size, as that of `x[::2]` does not."""
    reader = Declarations(statements).reader
    nodes = (node for s in statements if isinstance(s, t.Clause) for node in t.walk(s.body) if t.children(node))
    for node in itertools.islice(nodes, _MAX_SUBEXPRESSIONS):
        try:
            reader.read(node)
        except TextError as error:
            if isinstance(error, SizeMismatchError):
                yield error
