"""Quadratics in scalars as sums and differences of squares."""

from __future__ import annotations

from itertools import combinations

import sympy as sp

from convexsym.convexity.abstraction import is_plain
from convexsym.expr.shapes import shape_of, sorted_symbols
from convexsym.records import record

Square = tuple[sp.Expr, sp.Expr]
_MOST_VARIABLES = 12


@record
class SignedSquares:
    """sum(c*u**2) over `positive`, less the same over `negative`, for numbers c > 0 and affine u."""

    positive: tuple[Square, ...]
    negative: tuple[Square, ...]

    @property
    def expr(self) -> sp.Expr:
        return sp.Add(*(c * u**2 for c, u in self.positive), *(-c * u**2 for c, u in self.negative))


def signed_squares(quadratic: sp.Expr, variables: frozenset[sp.Symbol]) -> SignedSquares | None:
    """Lagrange's reduction, for rational coefficients. The constant 1 counts as a last variable."""
    names = sorted_symbols(quadratic)
    if len(names) > _MOST_VARIABLES or any(shape_of(name) or name not in variables for name in names):
        return None
    polynomial = quadratic.as_poly(*names) if names and is_plain(quadratic) else None
    if polynomial is None or not (polynomial.domain.is_ZZ or polynomial.domain.is_QQ):
        return None
    gram = sp.zeros(len(names) + 1)
    for exponents, coefficient in polynomial.terms():
        i, j = [*(k for k, exponent in enumerate(exponents) for _ in range(exponent)), -1, -1][:2]
        gram[i, j] += coefficient / 2
        gram[j, i] += coefficient / 2
    point, squares = sp.Matrix([*names, 1]), []
    while (direction := _pivot(gram)) is not None:
        row = gram * direction
        weight = 1 / row.dot(direction)
        content, form = row.dot(point).primitive()
        squares.append((weight * content**2, -form if form.could_extract_minus_sign() else form))
        gram -= weight * row * row.T
    return SignedSquares(tuple((c, u) for c, u in squares if c > 0), tuple((-c, u) for c, u in squares if c < 0))


def _pivot(gram: sp.Matrix) -> sp.Matrix | None:
    """A direction in which the form is not zero: a positive one first, and among the variables if possible."""
    unit = sp.eye(gram.rows)
    for size in (gram.rows - 1, gram.rows):
        diagonal = sorted((i for i in range(size) if gram[i, i]), key=lambda i: bool(gram[i, i] < 0))
        if diagonal:
            return unit[:, diagonal[0]]
        for i, j in combinations(range(size), 2):
            if gram[i, j]:
                return unit[:, i] + sp.sign(gram[i, j]) * unit[:, j]
    return None
