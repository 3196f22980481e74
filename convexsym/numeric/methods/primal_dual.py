"""What the interior-point methods share: the Newton step on the perturbed KKT conditions, and the active rows.

The constraints `c(x)` are equalities, then inequalities with slacks `c + s == 0`. `y` has a multiplier for each.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from convexsym.numeric.linear.blocks import diagonal_of, row_squares
from convexsym.numeric.linear.systems import NewtonSystem
from convexsym.numeric.runs import Outcome
from convexsym.numeric.verification.kkt import Scales
from convexsym.numeric.verification.refinement import solve_active_rows


class Triple(NamedTuple):
    """A point or a step."""

    x: np.ndarray
    y: np.ndarray
    s: np.ndarray

    @property
    def z(self) -> np.ndarray:
        """The multipliers of the inequalities."""
        return self.y[len(self.y) - len(self.s) :]

    def residual(self, constraints: np.ndarray) -> np.ndarray:
        result = constraints.copy()
        result[len(self.y) - len(self.s) :] += self.s
        return result

    def diagonal(self) -> np.ndarray:
        return np.concatenate([np.zeros(len(self.x) + len(self.y) - len(self.s)), -self.s / self.z])

    def step(
        self,
        system: NewtonSystem,
        dual: np.ndarray,
        primal: np.ndarray,
        excess: np.ndarray,
        allowed: np.ndarray | None = None,
        rough: Triple | None = None,
    ) -> Triple:
        """The step that removes the two residuals and the `excess` of each product `s*z`; `rough` is it unrefined."""
        rhs = -np.concatenate([dual, primal])
        rhs[len(rhs) - len(self.s) :] += excess / self.z
        solution = system.solve(rhs, allowed, None if rough is None else np.concatenate([rough.x, rough.y]))
        changes = solution[len(rhs) - len(self.s) :]
        return Triple(solution[: len(self.x)], solution[len(self.x) :], -(excess + self.s * changes) / self.z)

    def lengths(self, step: Triple, share: float = 1.0) -> tuple[float, float]:
        """The primal and dual lengths, up to 1, that go that share of the way to the boundary."""
        if not len(self.s):
            return 1.0, 1.0
        primal, dual = -float((step.s / self.s).min()), -float((step.z / self.z).min())
        return share / max(primal, share), share / max(dual, share)

    def moved(self, step: Triple, primal: float, dual: float) -> Triple:
        return Triple(self.x + primal * step.x, self.y + dual * step.y, self.s + primal * step.s)

    def gap_after(self, step: Triple) -> float:
        primal, dual = self.lengths(step)
        return float((self.s + primal * step.s) @ (self.z + dual * step.z))

    def active(self, earlier: Triple) -> np.ndarray:
        """By Tapia's indicator, which needs no scale: the slack falls faster than the multiplier."""
        return np.concatenate([np.ones(len(self.y) - len(self.s), bool), self.s / earlier.s < self.z / earlier.z])

    def closing(self, predictor: Triple) -> np.ndarray:
        """The rows whose slack Newton's step still cuts. Where the objective is flat as s**k, it takes off 1/k."""
        return np.concatenate([np.zeros(len(self.y) - len(self.s), bool), predictor.s < -0.02 * self.s])


def row_norms(jacobian: Any, columns: np.ndarray) -> np.ndarray:
    """Those of the scaled matrix; 1 for an empty row."""
    squares = row_squares(jacobian, columns**2)
    return np.sqrt(np.where(squares > 0, squares, 1.0))


def typical_curvature(hessian: Any) -> float:
    """The median of its diagonal."""
    return float(np.sort(np.abs(diagonal_of(hessian)))[hessian.shape[0] // 2])


def mark_active_rows(outcome: Outcome, active: np.ndarray, closing: np.ndarray) -> Outcome:
    """A value within the tolerance does not say whether a strict inequality is met, so its boundary is tried too."""
    program, at, y = outcome.run.program, outcome.at, outcome.multipliers
    if not closing.any() or not program.is_small or at is None or y is None:
        return replace(outcome, active=active, closing=closing)
    edge, multipliers, scales = at, y * (active | closing), Scales(at, np.ones(program.size))
    for _ in range(2 if program.is_quadratic else 3):
        if solved := solve_active_rows(edge, multipliers, active | closing, scales, 1e-12, False):
            edge, multipliers = program.at(edge.x + solved[0]), solved[1]
    is_worse = edge.value > at.value + 10 * (outcome.gap or 0) + 10 * at.noise
    inside = closing & ((multipliers < -1e-10 * np.abs(y)) & np.isfinite(edge.value) | is_worse)
    return replace(outcome, active=(active | closing) & ~inside, closing=closing & ~inside)
