"""Variables that their bounds fix, and rows that the methods are better off without."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from convexsym.numeric.graph.program import Program
from convexsym.numeric.linear.blocks import as_sparse


class FixedVariables(NamedTuple):
    """The unknowns at `indices` have `values`. Each of `rows` is `slope*x[column] + constant`, and is 0 there."""

    indices: np.ndarray
    values: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    slopes: np.ndarray

    def assign_multipliers(self, multipliers: np.ndarray, gradient: np.ndarray, equality_count: int) -> None:
        """In place: for each variable, one row whose sign allows it balances the Lagrangian's `gradient`."""
        needed = np.nan_to_num(-gradient[self.columns] / self.slopes)
        usable = np.flatnonzero((self.rows < equality_count) | (needed > 0))
        chosen = usable[np.unique(self.columns[usable], return_index=True)[1]]
        multipliers[self.rows[chosen]] = needed[chosen]


def find_fixed_variables(program: Program) -> FixedVariables | None:
    """Those whose bounds meet, which leaves a barrier no interior, unless a bound is strict or of the domain."""
    if program.height - program.equalities < 1 or program.height < 2:
        return None
    matrix = program.constraints.matrix
    if program.is_small:
        counts, columns = np.count_nonzero(matrix, axis=1), np.abs(matrix).argmax(axis=1)
        rows = np.flatnonzero(counts == 1)
        columns, slopes = columns[rows], matrix[rows, columns[rows]]
    else:
        matrix = as_sparse(matrix)
        matrix.eliminate_zeros()
        rows = np.flatnonzero(np.diff(matrix.indptr) == 1)
        columns, slopes = matrix.indices[matrix.indptr[rows]], matrix.data[matrix.indptr[rows]]
    bounds, is_equality = -program.constraints.constant[rows] / slopes, rows < program.equalities
    lower, upper = np.full(program.length, -np.inf), np.full(program.length, np.inf)
    np.maximum.at(lower, columns[is_equality | (slopes < 0)], bounds[is_equality | (slopes < 0)])
    np.minimum.at(upper, columns[is_equality | (slopes > 0)], bounds[is_equality | (slopes > 0)])
    is_fixed = (lower == upper) & np.isin(np.arange(program.length), program.variable_indices)
    is_tight = bounds == lower[columns]
    is_fixed[columns[is_tight & (program.inside | program.strict)[rows]]] = False
    is_tight &= is_fixed[columns]
    if (is_tight <= is_equality).all():
        return None
    return FixedVariables(
        np.flatnonzero(is_fixed), lower[is_fixed], rows[is_tight], columns[is_tight], slopes[is_tight]
    )
