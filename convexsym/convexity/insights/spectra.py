"""The least and the greatest eigenvalue of a symmetric matrix, as short formulas."""

from __future__ import annotations

import sympy as sp

from convexsym import prove
from convexsym.expr.array_functions import Largest, Smallest
from convexsym.expr.entries import entries
from convexsym.expr.entrywise import Max, Min
from convexsym.expr.linear import Diag, Eye, Literal, MatMul, diag, matmul, transpose
from convexsym.expr.matrix_functions import LambdaMax, LambdaMin, SpectralNorm
from convexsym.expr.shapes import fit, shape_of, split_scalar, unbroadcast
from convexsym.prove import Facts

_LARGEST_SOLVED = 6


def extreme_eigenvalue(matrix: sp.Expr, side: int, facts: Facts) -> sp.Expr:
    """The greatest for the side 1, the least for -1."""
    shape, bare = shape_of(matrix), unbroadcast(matrix)
    if isinstance(bare, Literal):
        return _of_a_literal(bare, side)
    terms = [split_scalar(term) for term in sp.Add.make_args(bare)]
    shift = sp.Add(*(scalar for scalar, rest in terms if isinstance(rest, Eye)))
    others = [(scalar, rest) for scalar, rest in terms if not isinstance(rest, Eye) and scalar != 0]
    if not others:
        return shift
    if len(others) == 1:
        scalar, rest = others[0]
        if sign := prove.known_sign(scalar, facts, strict=False):
            return shift + scalar * _of_one_term(fit(rest, shape), sign * side)
    return shift + _of_one_term(fit(sp.Add(*(scalar * rest for scalar, rest in others)), shape), side)


def _of_one_term(matrix: sp.Expr, side: int) -> sp.Expr:
    if isinstance(matrix, Diag):
        return (Largest if side > 0 else Smallest).of(diag(matrix))
    if side > 0 and isinstance(matrix, MatMul) and len(chain := matrix.operands) % 2 == 0:
        root = matmul(*chain[len(chain) // 2 :])
        if matmul(transpose(root), root) == matrix:
            return SpectralNorm.of(root) ** 2
    return (LambdaMax if side > 0 else LambdaMin).of(matrix)


def _of_a_literal(matrix: Literal, side: int) -> sp.Expr:
    extreme = (LambdaMax if side > 0 else LambdaMin).of(matrix)
    table = sp.Matrix(entries(matrix).tolist())
    pick = Max if side > 0 else Min
    if table.is_diagonal():
        values = list(table.diagonal())
        return (max if side > 0 else min)(values) if all(value.is_number for value in values) else pick(*values)
    if table.rows == 2:
        return entries(extreme).item()
    if table.rows <= _LARGEST_SOLVED and all(entry.is_Rational for entry in table):
        root = table.charpoly().real_roots(radicals=True)[-1 if side > 0 else 0]
        return extreme if root.has(sp.CRootOf) else root
    return extreme
