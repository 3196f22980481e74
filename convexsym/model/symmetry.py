"""The symmetry that `logdet`, `lambda_max`, `lambda_min` and `⪰` require of a matrix.

Every front end builds its problem through the text reader, so this is the one check. An argument is provably
symmetric, or it is affine and its symmetry becomes a stated condition, or it is refused.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

import sympy as sp

from convexsym.expr.algebra import expand_linear, sizes_in
from convexsym.expr.calculus import is_affine
from convexsym.expr.conditions import FALSE, Condition, is_equality, relation
from convexsym.expr.entries import entries
from convexsym.expr.linear import Concat, Index, Literal, Transpose, transpose
from convexsym.expr.shapes import (
    ArraySymbol,
    depends_on,
    shape_of,
    split_scalar,
    split_signs,
    symbol,
    symbols_of,
)

# Floats that were computed as symmetric, such as Q @ D @ Q.T, differ by this much relative to their magnitude.
_ROUNDING = sp.Rational(1, 10**12)
_MAX_SCALARIZED_ORDER = 40


def is_affine_argument(matrix: sp.Expr, variables: frozenset[sp.Symbol]) -> bool:
    """Whether `matrix` is affine in the variables or, if it has none, in its array parameters."""
    if depends_on(matrix, variables):
        return is_affine(matrix, variables)
    return is_affine(matrix, frozenset(filter(shape_of, symbols_of(matrix))))


def find_symmetry_conditions(
    matrix: sp.Expr, variables: frozenset[sp.Symbol], stated: Iterable[Condition]
) -> tuple[Condition, ...]:
    """Return equations that make `matrix` symmetric, given the `stated` conditions.

    The result is empty if it is provably symmetric, and holds `FALSE` if it never is.
    """
    if shape_of(matrix)[0] == 1 or transpose(matrix) == matrix:
        return ()
    gaps = {expand_linear(sign * c.gap) for c in stated if is_equality(c) for sign in (1, -1)}
    symmetric = {
        array: symbol(array.name, array.dims, True)
        for array in matrix.atoms(ArraySymbol)
        if len(array.dims) == 2 and array.dims[0] == array.dims[1] and array - transpose(array) in gaps
    }
    conditions: list[Condition] = []
    for block, mirror in _pair_blocks(matrix):
        difference = expand_linear(block - transpose(mirror))
        if difference in gaps or expand_linear(difference.xreplace(symmetric)) == 0:
            continue
        if block == mirror and _has_explicit_entries(block):
            conditions += _equate_entries(block)
        else:
            conditions += (relation(a, "==", b) for a, b in _split_equation(difference, variables))
    return tuple(c for c in dict.fromkeys(conditions) if c == FALSE or expand_linear(c.gap) not in gaps)


def _pair_blocks(matrix: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
    """Pair block (i, j) with block (j, i), if `matrix` is a stack of block rows with square diagonal blocks."""
    stacked = matrix.operand if isinstance(matrix, Transpose) else matrix
    if isinstance(stacked, Concat) and not _has_explicit_entries(matrix):
        rows = [transpose(part) for part in stacked.operands]
        grid: Sequence[Sequence[sp.Expr]] = [row.operands if isinstance(row, Concat) else (row,) for row in rows]
        orders = [shape_of(row)[0] for row in rows]
        if all([shape_of(block)[1] for block in row] == orders for row in grid):
            return [(grid[i][j], grid[j][i]) for i, j in itertools.combinations_with_replacement(range(len(grid)), 2)]
    return [(matrix, matrix)]


def _has_explicit_entries(matrix: sp.Expr) -> bool:
    is_assembled = matrix.has(Literal, Concat, Index) and not sizes_in(matrix)
    return is_assembled and shape_of(matrix)[0] <= _MAX_SCALARIZED_ORDER


def _equate_entries(matrix: sp.Expr) -> list[Condition]:
    """One equation for each pair of mirrored entries that differ, or one for the matrix if those are many."""
    coefficients = [[sp.expand_mul(entry).as_coefficients_dict() for entry in row] for row in entries(matrix)]
    magnitudes: dict[sp.Expr, sp.Expr] = {}
    for entry in itertools.chain.from_iterable(coefficients):
        for term, coefficient in entry.items():
            magnitudes[term] = max(magnitudes.get(term, 0), abs(coefficient))
    equations: list[Condition] = []
    for i, j in itertools.combinations(range(len(coefficients)), 2):
        upper, lower = coefficients[i][j], coefficients[j][i]
        differences = {term: upper.get(term, 0) - lower.get(term, 0) for term in (*upper, *lower)}
        gap = sp.Add(*(c * term for term, c in differences.items() if abs(c) > _ROUNDING * magnitudes[term]))
        if gap != 0:
            left, right = split_signs(gap)
            equations.append(relation(left, "==", right) if symbols_of(gap) else FALSE)
    is_long = len(equations) > len(coefficients) and FALSE not in equations
    return [relation(matrix, "==", transpose(matrix))] if is_long else equations


def _split_equation(difference: sp.Expr, variables: frozenset[sp.Symbol]) -> list[tuple[sp.Expr, sp.Expr]]:
    """The sides of `difference == 0`. For `A + x*B` with parameter matrices, one equation for A and one for B.

    Data is then checked up to rounding, whereas `x*(B - B.T) == 0` would turn rounding errors into `x == 0`.
    """
    coefficients: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(difference):
        scalar, array = split_scalar(term)
        constant, varying = scalar.as_independent(*variables, as_Add=False)
        coefficients[varying] = coefficients.get(varying, sp.S.Zero) + constant * array
    is_pencil = all(symbols_of(c) and not depends_on(c, variables) for c in coefficients.values())
    equations = []
    for gap in coefficients.values() if is_pencil else [difference]:
        left, right = split_signs(gap.as_content_primitive()[1])
        equations.append((right, left) if isinstance(left, Transpose) else (left, right))
    return equations
