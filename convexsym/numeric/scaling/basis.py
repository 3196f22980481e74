"""A basis of the variables in which nearly collinear columns, such as a date beside an intercept, are orthogonal."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from convexsym.numeric.graph.program import Program
from convexsym.numeric.linear.blocks import sample_rows

# A singular value between these shares of the largest marks collinearity. Below both, it is a rounded 0.
_COLLINEAR, _SINGULAR = 1e-5, 1e-15
# Up to the first count of variables a decomposition is cheap, and up to the second it is done on suspicion.
_CHEAP_COUNT, _MAX_COUNT = 40, 2000
_SCREENING_ROW_COUNT = 12


class Basis(NamedTuple):
    """The unknowns at `indices` are `matrix` times new ones, and the new ones are `inverse` times them."""

    indices: np.ndarray
    matrix: np.ndarray
    inverse: np.ndarray


def find_basis(program: Program, units: np.ndarray) -> Basis | None:
    """None if the columns are far from collinear. `units` are those of the unknowns."""
    indices = program.variable_indices
    if not 1 < len(indices) <= _MAX_COUNT:
        return None
    if len(indices) > _CHEAP_COUNT and not _has_parallel_columns(_stack_rows(program, units, _SCREENING_ROW_COUNT)):
        return None
    rows = _stack_rows(program, units, 4 * len(indices) + 100)
    norms = np.linalg.norm(rows, axis=0)
    if np.count_nonzero(norms > 0) < 2:
        return None
    rows, indices, norms = rows[:, norms > 0] / norms[norms > 0], indices[norms > 0], norms[norms > 0]
    values = np.linalg.svdvals(rows)
    cutoff = _SINGULAR * values[0] * len(indices) ** 0.5
    if not ((cutoff < values) & (values < _COLLINEAR * values[0])).any():
        return None
    _, values, axes = np.linalg.svd(np.linalg.qr(rows, mode="r"))
    stretches = np.ones(len(indices))
    stretches[: len(values)] = np.where(values > cutoff, values[0] / values, 1.0)
    scales = units[indices] * np.sqrt(len(rows) / len(indices)) / norms
    return Basis(indices, scales[:, None] * axes.T * stretches, axes / stretches[:, None] / scales)


def _stack_rows(program: Program, units: np.ndarray, row_count: int) -> np.ndarray:
    """A sample of the rows of the constraints and inputs that couple variables, each of norm 1."""
    forms = [program.constraints, *(form for stage in program.stages for form in stage.inputs)]
    indices = program.variable_indices
    rows = np.concatenate([sample_rows(form.matrix, row_count, program.size)[:, indices] for form in forms])
    rows = rows[(np.count_nonzero(rows, axis=1) > 1) & np.isfinite(rows).all(axis=1)] * units[indices]
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _has_parallel_columns(rows: np.ndarray) -> bool:
    """Whether two dense columns are nearly parallel. Sorting by a random projection makes such a pair adjacent."""
    columns = rows.T[np.count_nonzero(rows, axis=0) > 3]
    columns = columns / np.linalg.norm(columns, axis=1, keepdims=True)
    projections = columns @ np.cos(np.arange(len(rows)) * 2.4)
    ordered = (columns * np.sign(projections)[:, None])[np.argsort(np.abs(projections))]
    distances = np.linalg.norm(np.diff(ordered, axis=0), axis=1)
    return bool(((distances > 10 * _SINGULAR) & (distances < 10 * _COLLINEAR)).any())
