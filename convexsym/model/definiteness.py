"""Symmetry and definiteness of float matrices, dense or sparse.

Every test is made on D⁻¹AD⁻¹ with D = diag(A)^½, so a change of the units of a row and its column changes no result.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np

from convexsym.expr.kernels import dense
from convexsym.syntax.tree import shortest_fraction

FLOAT64_EPSILON = float(np.finfo(float).eps)
_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
_MAX_EXACT_ORDER = 12
_MIN_SINGLE_PRECISION_ORDER = 300
_MAX_DENSIFIED_ORDER = 200
# The error of an entry that is an inner product, in machine epsilons.
_ACCUMULATION_FACTOR = 16


def get_epsilon(dtype: Any) -> float:
    """The machine epsilon of data of this dtype after its conversion to float64."""
    return max(float(np.finfo(dtype).eps), FLOAT64_EPSILON) if np.dtype(dtype).kind == "f" else FLOAT64_EPSILON


def estimate_error(epsilon: float, storage_factor: float, accumulation_factor: float) -> float:
    """The error from storing values with this machine epsilon, and from sums, which use float32 or better."""
    return epsilon * storage_factor + min(epsilon, _FLOAT32_EPSILON) * accumulation_factor


def is_symmetric(matrix: Any) -> bool:
    """Whether the matrix equals its transpose exactly."""
    if hasattr(matrix, "tocsr"):
        return (matrix != matrix.T).nnz == 0
    # Strips keep the transposed reads in the cache.
    strips = range(0, len(matrix), 128)
    return all(np.array_equal(matrix[i : i + 128, i:], matrix[i:, i : i + 128].T) for i in strips)


def find_asymmetric_entry(matrix: Any, tolerance: float) -> tuple[int, int] | None:
    """An index at which |aᵢⱼ − aⱼᵢ| exceeds `tolerance` times both |aᵢⱼ| and √|aᵢᵢ aⱼⱼ|."""
    rows, columns = (matrix != matrix.T).nonzero()
    entries, mirrored = matrix[rows, columns], matrix[columns, rows]
    scale = np.sqrt(np.abs(matrix.diagonal()))
    limits = tolerance * np.maximum(np.abs(entries), scale[rows] * scale[columns])
    violations = np.flatnonzero(np.abs(entries - mirrored) > limits)
    return (int(rows[violations[0]]), int(columns[violations[0]])) if len(violations) else None


def is_semidefinite(matrix: Any, strict: bool = False, rounding: float = 0.0) -> bool:
    """Whether a symmetric matrix is psd within the rounding of its dtype, or, if `strict`, pd beyond that of float64.

    `rounding` is a further error that is allowed in each diagonal entry, relative to that entry, unless `strict`.
    """
    diagonal = matrix.diagonal().astype(float)
    if not (np.isfinite(diagonal) & (diagonal > 0 if strict else diagonal >= 0)).all():
        return False
    if not diagonal.all() and (abs(matrix) @ (diagonal == 0).astype(float)).any():
        return False
    if _is_definite_in_single_precision(matrix, diagonal):
        return True
    scaled = _equilibrate(matrix)
    norm, row_length = _bound_norm(scaled)
    # No entry of a psd matrix with a unit diagonal exceeds 1.
    if not norm <= 2 * row_length:
        return False
    # Storing the entries moves an eigenvalue by at most epsilon times the norm of their magnitudes (Weyl). The
    # independent errors of computing them add up like the square root of a row's length.
    error_factors = norm, _ACCUMULATION_FACTOR * math.sqrt(row_length)
    margin = estimate_error(FLOAT64_EPSILON, *error_factors)
    if strict:
        return _has_cholesky_factor(scaled, -margin)
    if not _has_cholesky_factor(scaled, rounding + estimate_error(get_epsilon(matrix.dtype), *error_factors)):
        return False
    if rounding or len(diagonal) > _MAX_EXACT_ORDER or _has_cholesky_factor(_equilibrate(matrix), -margin):
        return True
    # Short decimals were never rounded, so [[1e8, 1e8 + 1], [1e8 + 1, 1e8 + 2]] is decided exactly.
    return not _has_short_decimals(matrix) or _is_exactly_semidefinite(to_fractions(matrix))


def to_fractions(array: Any) -> Any:
    """An object array in which each float is the simplest fraction that rounds to it."""
    return np.vectorize(shortest_fraction, otypes=[object])(np.asarray(dense(array), dtype=float))


def to_semidefinite_fractions(matrix: Any) -> Any:
    """Exactly psd fractions for a small matrix that `is_semidefinite` accepts.

    If rounding has made it indefinite, pivoted Cholesky stops at the numerical rank, and the remainder is subtracted.
    """
    exact = to_fractions(matrix)
    if _is_exactly_semidefinite(exact):
        return exact
    least_eigenvalue = np.linalg.eigvalsh(_equilibrate(matrix))[0]
    threshold = _ACCUMULATION_FACTOR * max(-least_eigenvalue, get_epsilon(matrix.dtype))
    remainder = exact
    while True:
        ratios = [remainder[i, i] / exact[i, i] if exact[i, i] else Fraction(0) for i in range(len(exact))]
        pivot = ratios.index(max(ratios))
        if ratios[pivot] <= min(threshold, 0.5):
            return exact - remainder
        remainder = remainder - np.outer(remainder[pivot], remainder[pivot]) / remainder[pivot, pivot]


def _is_exactly_semidefinite(fractions: Any) -> bool:
    from convexsym.prove.gram import ldl

    return ldl(fractions.tolist()) is not None


def _has_short_decimals(matrix: Any) -> bool:
    """Whether every entry is a decimal of no more digits than the dtype always preserves."""
    if matrix.dtype.kind != "f":
        return True
    digit_count = np.finfo(matrix.dtype).precision
    return all(float(f"{entry:.{digit_count}g}") == entry for entry in dense(matrix).astype(float).flat)


def _equilibrate(matrix: Any) -> Any:
    """A float64 copy with a unit diagonal. A zero row becomes a row of the identity."""
    diagonal = matrix.diagonal().astype(float)
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    if hasattr(matrix, "tocsr") and len(diagonal) > _MAX_DENSIFIED_ORDER:
        from scipy import sparse

        scaling = sparse.diags_array(scale)
        return sparse.csc_array(scaling @ matrix @ scaling + sparse.diags_array((diagonal == 0).astype(float)))
    with np.errstate(over="ignore"):
        scaled = np.multiply(np.asarray(dense(matrix)), scale[:, None], dtype=float, order="C")
        scaled *= scale
    np.fill_diagonal(scaled, 1)
    return scaled


def _is_definite_in_single_precision(matrix: Any, diagonal: np.ndarray) -> bool:
    """A quick test for a large dense matrix whose least eigenvalue is far above the rounding of float32."""
    is_large_and_dense = len(diagonal) >= _MIN_SINGLE_PRECISION_ORDER and not hasattr(matrix, "tocsr")
    if not is_large_and_dense or not 1e-15 < diagonal.min() <= diagonal.max() < 1e15:
        return False
    from scipy.linalg import lapack

    # Cholesky's method is invariant under diagonal scaling, so a relative shift needs no equilibration.
    with np.errstate(over="ignore"):
        shifted = np.array(matrix, dtype=np.float32, order="C")
    np.fill_diagonal(shifted, diagonal * (1 - 8 * len(diagonal) * _FLOAT32_EPSILON))
    factor, failure = lapack.spotrf(shifted.T, lower=True, clean=False, overwrite_a=True)
    return failure == 0 and bool(np.isfinite(factor.diagonal()).all())


def _bound_norm(matrix: Any) -> tuple[float, int]:
    """An upper bound on the spectral norm of |matrix|, and the largest number of entries in a row."""
    if hasattr(matrix, "tocsr"):
        return float(abs(matrix).sum(axis=0).max()), int(np.diff(matrix.indptr).max())
    return math.sqrt(np.vdot(matrix, matrix)), len(matrix)


def _has_cholesky_factor(scaled: Any, shift: float) -> bool:
    """Whether `scaled + shift*I` is positive definite. A dense `scaled` is overwritten."""
    if not hasattr(scaled, "tocsr"):
        from scipy.linalg import lapack

        np.fill_diagonal(scaled, 1 + shift)
        return lapack.dpotrf(scaled.T, lower=True, clean=False, overwrite_a=True)[1] == 0
    from scipy import sparse
    from scipy.sparse.linalg import splu

    shifted = sparse.csc_array(scaled + shift * sparse.eye_array(scaled.shape[0]))
    try:
        factors = splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:
        return False
    return bool((factors.perm_r == factors.perm_c).all() and factors.U.diagonal().min() > 0)
