"""The units of the unknowns that the coefficients of a program suggest.

This is Curtis and Reid's scaling, extended through homogeneous atoms: the logarithms of the units are fitted so that
the terms of each row have one size. The fit is in the l1 norm, so a big-M constant is an outlier.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from convexsym.numeric.graph import atoms
from convexsym.numeric.graph.program import Affine, Program
from convexsym.numeric.linear.blocks import list_sampled_entries
from convexsym.numeric.scaling.homogeneity import get_degrees, has_dimensionless_input

# A program whose coefficients are within this factor of 1 is taken to be in its natural units.
_COEFFICIENT_RANGE = 1e3
_SAMPLED_ROW_COUNT = 8
_MAX_DENSE_SIZE = 300
_REWEIGHTING_COUNT = 12
# Weights in the fit. A term is evidence for its row's unit; a constant that is negligible, or slack, is less so.
_IDENTITY_WEIGHT, _COST_WEIGHT, _SMALL_CONSTANT_WEIGHT, _SLACK_CONSTANT_WEIGHT, _PRIOR_WEIGHT = 30, 0.3, 0.2, 0.03, 1e-4


class _Entries(NamedTuple):
    """The nonzeros of some rows of an affine map, with the constants of all its rows."""

    rows: np.ndarray
    columns: np.ndarray
    sizes: np.ndarray
    constants: np.ndarray


def _sample_entries(form: Affine) -> _Entries:
    rows, columns, values = list_sampled_entries(form.matrix, _SAMPLED_ROW_COUNT)
    return _Entries(rows, columns, np.abs(values), form.constant)


def estimate_units(program: Program) -> np.ndarray | None:
    """The unit of each unknown, or None if all are about 1."""
    return None if _is_well_scaled(program) else _Fit(program).solve()


def _is_well_scaled(program: Program) -> bool:
    exponents = [abs(stage.atom.exponent) for stage in program.stages if isinstance(stage.atom, atoms.Power)]
    limit = _COEFFICIENT_RANGE ** (2 / max([2, *exponents]))
    return all(len(sizes) == 0 or 1 / limit <= sizes.min() <= sizes.max() <= limit for sizes in _list_sizes(program))


def _list_sizes(program: Program) -> Iterator[np.ndarray]:
    """Every coefficient of a small program. Of a large one, only the largest of each row and of each column."""
    forms = [program.constraints, *program.matrices.values(), *(f for stage in program.stages for f in stage.inputs)]
    diagonals = [stage.atom.matrix.diagonal() for stage in program.stages if isinstance(stage.atom, atoms.Quadratic)]
    if program.is_small:
        arrays = [program.costs, *diagonals, *(np.ravel(part) for form in forms for part in form)]
        sizes = np.abs(np.concatenate(arrays))
        yield sizes[sizes > 0]
        return
    # A cost may be a sum over the rows of data.
    for sizes, row_count in ((program.costs, program.length), *((diagonal, program.size) for diagonal in diagonals)):
        if largest := np.abs(sizes).max():
            yield np.array([np.clip(1.0, largest / row_count, largest)])
    for entries in map(_sample_entries, forms):
        for indices in (entries.rows, entries.columns):
            maxima = np.zeros(indices.max(initial=0) + 1)
            np.maximum.at(maxima, indices, entries.sizes)
            yield maxima[maxima > 0]
        if entries.constants.any():
            yield np.array([np.abs(entries.constants).max()])


class _Fit:
    """Linear equations in the base-2 logarithms of the units: first those of `z`, then one for each row."""

    def __init__(self, program: Program) -> None:
        self.program, self.unknown_count, self.equation_count = program, program.length, 0
        self.terms: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self.equations: list[np.ndarray] = []
        self.is_sampled = np.arange(program.length) < program.size
        for stage in program.stages:
            self._add_stage(stage.atom, stage.inputs, np.arange(*stage.span))
        is_inequality = np.arange(program.height) >= program.equalities
        self._add_rows(_sample_entries(program.constraints), may_be_slack=is_inequality)
        for form in program.matrices.values():
            nodes = atoms.square_matrix(self._add_rows(_sample_entries(form)))
            i, j = np.triu_indices(len(nodes), 1)
            self._add_equations([(nodes[i, j], 2), (nodes[i, i], -1), (nodes[j, j], -1)], 0.0, _IDENTITY_WEIGHT)
        columns = np.flatnonzero(program.costs)
        self._add_rows(_Entries(0 * columns, columns, np.abs(program.costs[columns]), np.zeros(1)), _COST_WEIGHT)
        self._add_equations([(np.arange(program.size), 1)], 0.0, _PRIOR_WEIGHT)

    def _add_equations(
        self, terms: list[tuple[np.ndarray, float]], target: Any, weight: Any, below: Any = None
    ) -> None:
        """`sum(coefficient*logs[nodes]) == target`. Where the sum is below `target`, the weight is `below`."""
        count = len(terms[0][0])
        indices = self.equation_count + np.arange(count)
        self.terms += [(indices, nodes, np.full(count, float(coefficient))) for nodes, coefficient in terms]
        self.equations.append(np.zeros((3, count)))
        for row, values in zip(self.equations[-1], (target, weight, weight if below is None else below), strict=True):
            row[:] = values
        self.equation_count += count

    def _add_rows(self, entries: _Entries, weight: float = 1.0, may_be_slack: Any = False) -> np.ndarray:
        """Returns the index of each row's unit among the unknowns of the fit."""
        nodes = self.unknown_count + np.arange(len(entries.constants))
        self.unknown_count += len(nodes)
        is_kept = self.is_sampled[entries.columns]
        rows, columns, sizes = (part[is_kept] for part in entries[:3])
        self._add_equations([(nodes[rows], 1), (columns, -1)], np.log2(sizes), weight)
        has_terms = np.bincount(rows, minlength=len(nodes)) > 0
        chosen = (entries.constants != 0) & np.isfinite(entries.constants) & (has_terms | self.program.is_small)
        weights = np.where(may_be_slack & (entries.constants < 0), _SLACK_CONSTANT_WEIGHT, 1.0)[chosen]
        self._add_equations(
            [(nodes[chosen], 1)], np.log2(np.abs(entries.constants[chosen])), _SMALL_CONSTANT_WEIGHT, weights
        )
        return nodes

    def _add_stage(self, atom: atoms.Atom, forms: list[Affine], outputs: np.ndarray) -> None:
        samples = [_sample_entries(form) for form in forms]
        is_dimensionless = has_dimensionless_input(atom)
        inputs = [self._add_rows(e._replace(constants=e.constants * (not is_dimensionless))) for e in samples]
        rows = np.unique(np.concatenate([entries.rows for entries in samples]))
        outputs = outputs[rows] if atom.entrywise else outputs
        self.is_sampled[outputs] = True
        if is_dimensionless:
            self._add_equations([(inputs[0][rows], 1)], 0.0, _IDENTITY_WEIGHT)
        if degrees := get_degrees(atom):
            terms = [(nodes[rows], -degree) for nodes, degree in zip(inputs, degrees, strict=True)]
            self._add_equations([(outputs, 1), *terms], 0.0, _IDENTITY_WEIGHT)
        elif isinstance(atom, atoms.Quadratic):
            diagonal = np.abs(atom.matrix.diagonal())
            rows = rows[diagonal[rows] > 0]
            self._add_equations([(outputs[0 * rows], 1), (inputs[0][rows], -2)], np.log2(diagonal[rows]), 1.0)
        elif isinstance(atom, atoms.Inverse):
            self._add_equations([(outputs[rows], 1), (inputs[0][rows], 1)], 0.0, 1.0)
        elif not isinstance(atom, atoms.Det | atoms.SumOfLargest):
            self._add_equations([(outputs, 1)], 0.0, _IDENTITY_WEIGHT)

    def solve(self) -> np.ndarray:
        """By iteratively reweighted least squares."""
        indices, nodes, coefficients = map(np.concatenate, zip(*self.terms, strict=True))
        used, nodes = np.unique(nodes, return_inverse=True)
        targets, weights_above, weights_below = np.concatenate(self.equations, axis=1)
        matrix: Any = sparse.csr_array((coefficients, (indices, nodes)), shape=(self.equation_count, len(used)))
        matrix = matrix.toarray() if len(used) <= _MAX_DENSE_SIZE and matrix.shape[0] < 3000 else matrix
        logs, weights = np.zeros(len(used)), np.minimum(weights_above, weights_below)
        for _ in range(_REWEIGHTING_COUNT):
            previous, logs = logs, _solve_least_squares(matrix, targets, weights, logs)
            residuals = matrix @ logs - targets
            weights = np.where(residuals < 0, weights_below, weights_above) / np.maximum(np.abs(residuals), 2)
            if np.abs(logs - previous).max() < 0.25:
                break
        return np.exp2(np.clip(np.round(logs[: self.program.size]), -200, 200))


def _solve_least_squares(matrix: Any, targets: np.ndarray, weights: np.ndarray, start: np.ndarray) -> np.ndarray:
    weighted = matrix.T * weights
    normal = weighted @ matrix
    if isinstance(matrix, np.ndarray):
        return np.linalg.solve(normal + 1e-10 * np.eye(len(normal)), weighted @ targets)
    from scipy.sparse.linalg import cg

    return cg(normal, weighted @ targets, start, rtol=1e-5, maxiter=60, M=sparse.diags_array(1 / normal.diagonal()))[0]
