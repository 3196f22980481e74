"""The objective and constraints as the user wrote them, evaluated apart from the program that a method solved."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from convexsym.expr.conditions import Relation
from convexsym.expr.kernels import Kernel
from convexsym.model.data import Data
from convexsym.numeric.formulation import Formulation
from convexsym.numeric.graph.atoms import square_matrix
from convexsym.numeric.graph.model import Kind
from convexsym.numeric.graph.program import Evaluation
from convexsym.numeric.linear.blocks import compute_term_norms
from convexsym.numeric.scaling.homogeneity import compute_congruent_units
from convexsym.numeric.solution import Point
from convexsym.numeric.verification.kkt import ROUNDING_FACTOR, Precision, Scales, compute_violations

_RESPONSE_DISTANCE = 1e-2
_FLOORS = (sp.S.Zero, sp.Rational(1, 10**12))


class WrittenPoint:
    """The problem at the point `at` of its program as lowered. Without `is_direct`, that program is a relaxation."""

    def __init__(self, formulation: Formulation, data: Data, at: Evaluation, is_direct: bool) -> None:
        self.formulation, self.data, self.at, self.is_direct = formulation, data, at, is_direct

    @cached_property
    def point(self) -> Point:
        return self.at.program.point(self.at.x)

    def _evaluate(self, floor: sp.Expr | None) -> list[Any]:
        return self.formulation.kernel(tuple(self.data.sizes.items()), floor)({**self.data.values, **self.point})

    @cached_property
    def _values(self) -> list[Any]:
        """Rounding may put the point just outside a closed domain. It is then read on the boundary, or just inside."""
        values = self._evaluate(None)
        for floor in _FLOORS:
            if any(np.isnan(value).any() for value in values) or np.isinf(values[0]):
                values = self._evaluate(floor)
        return values

    @cached_property
    def value(self) -> float:
        """Of the minimand."""
        return self.at.value if self.is_direct else float(self._values[0])

    @cached_property
    def _violations(self) -> np.ndarray:
        """Of the program's rows; -inf for those that lifting brought in."""
        program = self.at.program
        violations = np.where(program.is_required, compute_violations(self.at), -np.inf)
        if not self.is_direct:
            for rows, value, (_, kind, shape) in zip(
                program.model.required, self._values[1:], self.formulation.constraints, strict=False
            ):
                if rows in program.places and not rows.is_factored:
                    entries = np.broadcast_to(value, self.data.shape(shape)).ravel()
                    violations[program.places[rows]] = np.abs(entries) if kind is Kind.EQUALITY else entries
        return violations

    @cached_property
    def infeasibility(self) -> float:
        """The largest violation, in the problem's own units."""
        matrices = [square_matrix(form(self.at.z)) for form in self.at.program.matrices.values()]
        least = (np.linalg.eigvalsh(matrix)[0] if np.isfinite(matrix).all() else np.nan for matrix in matrices)
        worst = np.max([self._violations.max(initial=0.0), *(-eigenvalue for eigenvalue in least)])
        return float(np.nan_to_num(worst, nan=np.finfo(float).max))

    def is_feasible(self, scales: Scales, precision: Precision) -> bool:
        """Up to that precision in the unit of each row. A domain row of a lifted kink is checked by its value."""
        program = self.at.program
        is_unknown = np.isnan(self._violations) & program.inside
        if not ((self._violations <= scales.compute_row_allowances(precision)) | is_unknown).all():
            return False
        if not self._has_responsive_rows(scales):
            return False
        return all(
            compute_least_eigenvalue(rows, scales) >= -precision.feasibility
            for rows in program.model.required
            if rows in program.matrices
        )

    def _has_responsive_rows(self, scales: Scales) -> bool:
        """Whether each curved row that may be violated changes by more than that over a small share of a unit.

        One that does not may hold only at infinity, as `sqrt(1 + x**2) <= x` does, which rounding makes true.
        """
        at, program, lengths = self.at, self.at.program, _RESPONSE_DISTANCE * scales.of_unknowns
        if not program.curved.any():
            return True
        doubts = self._violations + scales.rounding.of_rows
        is_open = program.curved & (doubts > 0)
        if is_open.any():
            is_open &= ~(compute_term_norms(at.jacobian, lengths) > 4 * doubts)
        # The program sees a norm through its epigraph variable, so the slope of such a row is that of the formula.
        is_root = compute_term_norms(program.constraints.matrix.T, 1.0 * (program.inside & ~program.is_required)) > 0
        if is_root.any():
            is_open |= (compute_term_norms(program.constraints.matrix, 1.0 * is_root) > 0) & (doubts > 0)
        for phase in range(2):
            if is_open.any():
                moved = Evaluation(program, at.x + lengths * np.cos(phase * 2 + np.arange(program.size) * 2.4))
                probe = WrittenPoint(self.formulation, self.data, moved, self.is_direct)
                is_open &= np.abs(probe._violations - self._violations) <= 4 * doubts
        return not is_open.any()

    def is_on_open_boundary(self) -> bool:
        """Whether the point is only a limit of the domain, if that has any points."""
        strict = [c for c in self.formulation.problem.whole_domain if isinstance(c, Relation) and c.is_strict]
        return not all(map(np.all, Kernel(strict, self.data.sizes)({**self.data.values, **self.point})))

    def is_at_pole(self) -> bool:
        """Whether the terms of a denominator cancel, up to the accuracy of the point."""
        values = {**self.data.values, **self.point}
        for condition in self.formulation.problem.whole_domain:
            if isinstance(condition, Relation) and condition.op == "!=" and condition.gap.is_Add:
                terms = Kernel(condition.gap.args, self.data.sizes)(values)
                if np.any(np.abs(sum(terms)) < 1e-8 * sum(map(np.abs, terms)) + 1e-30):
                    return True
        return False


def compute_least_eigenvalue(rows: Any, scales: Scales) -> float:
    """Of a matrix inequality at the point of `scales`, with each diagonal entry in its own unit, plus its rounding."""
    form = scales.at.program.matrices[rows]
    entries = form(scales.at.z)
    units = compute_congruent_units(scales.units.compute_form_units(form) + np.abs(entries))
    if not np.isfinite(entries).all():
        return np.nan
    rounding = ROUNDING_FACTOR * np.linalg.norm(scales.rounding.compute_form_errors(form) / units)
    return float(np.linalg.eigvalsh(square_matrix(entries / units))[0] + rounding)
