"""Matrix notation that has a reading in the language, but most likely means something else."""

from __future__ import annotations

import itertools
import re
from collections.abc import Container, Sequence

from convexsym.errors import ParseError, ShapeError
from convexsym.expr.shapes import is_square
from convexsym.model.products import kind_of
from convexsym.model.terms import Term
from convexsym.syntax import tree as t

_MATRIX_NAME = re.compile(r"(?:[A-Z]|Sigma|Lambda|Omega|Phi|Psi|Theta|Gamma)(?:_\w+)?")
_SPECTRAL_NAME = re.compile(r"(?:lambda|sigma|rho|kappa)(?:_\w+)?")


def check_juxtaposed(factors: Sequence[Term], undeclared: Container[str]) -> None:
    """An undeclared name before an array is a scalar, unlike the Q of `x^T Q x` or the rho of `rho(A + B)`."""
    for left, right in itertools.pairwise(factors):
        if not isinstance(left.tree, t.Name) or left.tree.name not in undeclared:
            continue
        name = left.tree.name
        if _MATRIX_NAME.fullmatch(name) and kind_of(right) in ("column", "matrix"):
            raise ShapeError(f"{name} may be a matrix: declare it, or write {name}*... for a scalar", left.tree.span)
        if _SPECTRAL_NAME.fullmatch(name) and is_square(right.shape) and isinstance(right.tree, t.Sum):
            raise ParseError(
                f"{name} may be a function of the matrix: write {name}*(...) for a product", left.tree.span
            )


def check_matrix_sum(matrix: Term, undeclared: Container[str]) -> None:
    """A scalar is added to every entry, unlike the C of `X + C` or the `I_2` of `A - t I_2`."""
    for name in t.names_in(*_find_scalar_terms(matrix)):
        if name in undeclared and _MATRIX_NAME.fullmatch(name):
            raise ShapeError(f"{name} may be a matrix: declare it, or write eye(n) for the identity")


def check_semidefinite_side(side: Term) -> None:
    if _find_scalar_terms(side):
        raise ParseError("a scalar added to a matrix has two readings here: multiply it by eye(n), or by ones(n, n)")


def _find_scalar_terms(matrix: Term) -> list[t.Tree]:
    is_sum = is_square(matrix.shape) and isinstance(matrix.tree, t.Sum)
    return [term for term in t.children(matrix.tree) if not term.rank] if is_sum else []


def is_dot_product(tree: t.Tree) -> bool:
    return isinstance(tree, t.Product) and [operator for operator, _ in tree.factors[1:]] == ["·"]


def check_dot_products(sides: Sequence[t.Tree], terms: Sequence[Term]) -> None:
    """Compared with a scalar, `C · X` is more likely the inner product than an array. `terms` are the `sides` read."""
    for side, term in zip(sides, terms, strict=True):
        ranks = {factor.rank for factor in t.children(term.tree)}
        if is_dot_product(side) and term.shape and ranks == {len(term.shape)} and not all(x.shape for x in terms):
            raise ParseError(
                "this dot has two readings: write sum(a*b) for the inner product, or a*b, or a @ b", side.span
            )
