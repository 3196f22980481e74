"""Factorizations of a symmetric matrix that also count its negative eigenvalues."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

# Rounding perturbs a diagonal entry by about this share of it, so a semidefinite matrix needs as much to factor.
_ROUNDING = 2e-14
# Single precision is too coarse once elimination has cancelled all but this share of a diagonal entry.
_LEAST_SINGLE_PIVOT = 2e-5


class Factor(NamedTuple):
    solve: Callable[[np.ndarray], np.ndarray]
    negatives: int


def pivoted(matrix: np.ndarray) -> Factor | None:
    """Bunch and Kaufman's LDL. It overwrites the matrix; None if that is singular."""
    np.einsum("ii->i", matrix)[:] *= 1 + _ROUNDING
    factors, pivots, failed = lapack.dsytrf(matrix.T, lower=1, overwrite_a=1, lwork=64 * len(matrix))
    if failed:
        return None
    alone = pivots > 0
    # Each 2 by 2 pivot has one eigenvalue of each sign.
    negatives = np.count_nonzero(factors.diagonal()[alone] < 0) + (len(matrix) - np.count_nonzero(alone)) // 2
    return Factor(lambda rhs: lapack.dsytrs(factors, pivots, rhs, lower=1)[0], int(negatives))


class _Cholesky(NamedTuple):
    """`lower @ lower.T` is the matrix."""

    lower: np.ndarray

    def forward(self, rhs: np.ndarray) -> np.ndarray:
        if rhs.ndim == 2:
            return blas.get_blas_funcs("trsm", [self.lower])(1.0, self.lower, rhs, lower=1)
        return blas.get_blas_funcs("trsv", [self.lower])(self.lower, rhs, lower=1)

    def backward(self, rhs: np.ndarray) -> np.ndarray:
        return blas.get_blas_funcs("trsv", [self.lower])(self.lower, rhs, lower=1, trans=1)


def quasidefinite(first: np.ndarray, border: Any = None, second: Any = None) -> Factor | None:
    """Of `[[first, border.T], [border, second]]`, by Cholesky's method on `first` and on the negated Schur complement.

    It works in the precision of `first`, which it overwrites. None if either matrix is not definite.
    """
    head = _cholesky(first) if len(first) else None
    if second is None or not len(second):
        return head and Factor(lambda rhs: head.backward(head.forward(rhs)), 0)
    if not len(first):
        whole = _cholesky(-second)
        return whole and Factor(lambda rhs: -whole.backward(whole.forward(rhs)), len(second))
    if head is None:
        return None
    coupling = head.forward(border.T)
    tail = _cholesky(coupling.T @ coupling - second)
    if tail is None:
        return None

    def solve(rhs: np.ndarray) -> np.ndarray:
        half = head.forward(rhs[: len(first)])
        lower = tail.backward(tail.forward(half @ coupling - rhs[len(first) :]))
        return np.concatenate([head.backward(half - coupling @ lower), lower])

    return Factor(solve, len(second))


def _cholesky(matrix: np.ndarray) -> _Cholesky | None:
    diagonal = matrix.diagonal() * (1 + _ROUNDING)
    np.einsum("ii->i", matrix)[:] = diagonal
    potrf = lapack.get_lapack_funcs("potrf", [matrix])
    lower, failed = potrf(matrix if matrix.flags.f_contiguous else matrix.T, lower=1, clean=0, overwrite_a=1)
    least = _LEAST_SINGLE_PIVOT if matrix.dtype == np.float32 else 0
    return _Cholesky(lower) if not failed and np.min(lower.diagonal() ** 2 / diagonal) > least else None


class SparseFactors:
    """Factors `matrix + diag(d)` for one `d` after another, with no pivoting, as a quasidefinite matrix allows.

    Rows that touch one other unknown, as bounds do, are eliminated first. The first ordering is kept.
    """

    def __init__(self, matrix: Any, eliminable: np.ndarray) -> None:
        self.given = matrix
        self.bounds = np.flatnonzero(eliminable & (np.diff(matrix.indptr) == 1))
        self.bounded, self.slopes = (part[matrix.indptr[self.bounds]] for part in (matrix.indices, matrix.data))
        self.base = matrix.diagonal()
        self.matrix = matrix + sparse.diags_array(1 + np.abs(self.base))
        self._arrange(np.delete(np.arange(matrix.shape[0]), self.bounds))
        self.ordered = False

    def _arrange(self, kept: np.ndarray) -> None:
        self.kept = kept
        self.reduced = self.matrix[kept][:, kept].tocsc()
        self.reduced.sort_indices()
        columns = np.repeat(np.arange(len(kept)), np.diff(self.reduced.indptr))
        self.diagonal_places = np.flatnonzero(self.reduced.indices == columns)

    def factor(self, diagonal: np.ndarray, negatives: int | None, pivoting: bool) -> Factor | None:
        """Counting negative pivots copies the factors, so pass a known count. `pivoting` needs one."""
        from scipy.sparse.linalg import splu

        kept, pivots = self.kept, diagonal[self.bounds]
        ratios = self.slopes / pivots
        whole = self.base + diagonal - np.bincount(self.bounded, self.slopes * ratios, len(diagonal))
        self.reduced.data[self.diagonal_places] = whole[kept] * (1 + _ROUNDING)
        order = "NATURAL" if self.ordered else "MMD_AT_PLUS_A"
        try:
            lu = splu(self.reduced, order, 1e-3 * pivoting, relax=1, panel_size=4, options={"SymmetricMode": True})
        except RuntimeError:
            return None
        self.stored = lu.nnz
        if not self.ordered:
            self.ordered = True
            self._arrange(kept[np.argsort(lu.perm_c)])

        def solve(rhs: np.ndarray) -> np.ndarray:
            result = rhs - np.bincount(self.bounded, ratios * rhs[self.bounds], len(rhs))
            result[kept] = lu.solve(result[kept])
            result[self.bounds] = rhs[self.bounds] / pivots - ratios * result[self.bounded]
            return result

        if negatives is None:
            negatives = int(np.count_nonzero(lu.U.diagonal() < 0) + np.count_nonzero(pivots < 0))
        return Factor(solve, negatives)
