"""Limits along a ray, by the continuity of each atom. They show unboundedness, or an unattained infimum."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from convexsym.expr.matrix_functions import eigenvalues
from convexsym.model.definiteness import is_semidefinite
from convexsym.numeric.graph.atoms import EXP, SOFTPLUS, LogSumExp, Trend, limit_of, square_matrix
from convexsym.numeric.graph.model import Kind
from convexsym.numeric.graph.program import Affine, Evaluation, Program
from convexsym.numeric.linear.blocks import as_sparse, row_squares
from convexsym.numeric.runs import Ending, Outcome, Run, largest
from convexsym.numeric.scaling.homogeneity import has_dimensionless_input

# A slope this small beside the terms that it sums may be the error of a direction that a method suggests.
_CANCELLED = 3e-8


def directions(outcome: Outcome, with_projections: bool = True) -> Iterator[np.ndarray]:
    """Where the iterates were heading, each rounded to simple numbers first."""
    trail = outcome.run.trail
    seen: list[np.ndarray] = []
    steps = [outcome.step, *(outcome.x - trail[i] for i in (-min(4, len(trail)), 0) if trail)]
    for step in (step / largest(step) for step in steps if step is not None and 0 < largest(step) < np.inf):
        rounded = np.round(step * 60) / 60
        simple = (rounded, np.where(np.abs(step) < 1e-6, 0.0, step), step)
        for direction in itertools.chain(simple, _levelled(outcome.run.program, step) if with_projections else ()):
            if not any(largest(direction - other) < 1e-13 for other in seen):
                seen.append(direction)
                yield direction


def has_escaped(run: Run, at: Evaluation, step: np.ndarray) -> bool:
    """Checks a far-off run now and then for a ray to minus infinity, which spares it the rest of its iterations."""
    if len(run.history) % 15 or largest(at.x) < 1e3 * (1 + largest(run.trail[0])) or at.infeasibility > 1e-7:
        return False
    return -np.inf in limits_ahead(run, at, step)


def limits_ahead(run: Run, at: Evaluation, step: np.ndarray) -> Iterator[float]:
    """The objective's limits on the feasible rays that a run seems to follow."""
    outcome = Outcome(Ending.DIVERGED, run, at.x, step=step)
    rays = (Ray(at, direction) for direction in directions(outcome, with_projections=run.program.is_small))
    return (ray.value for ray in rays if ray.value < np.inf and ray.stays_feasible(False))


def _levelled(program: Program, step: np.ndarray) -> Iterator[np.ndarray]:
    """The step, projected so that the affine rows that it nearly leaves constant are exactly so.

    At the last it also runs along the constraints that it would otherwise cross, however far off.
    """
    inputs = [form.matrix for stage in program.stages if stage.depth == 1 for form in stage.inputs]
    stack: Any = np.concatenate if program.is_small else functools.partial(sparse.vstack, format="csr")
    walls, *inputs = (m if program.is_small else as_sparse(m) for m in (program.constraints.matrix, *inputs))
    walls = walls[np.flatnonzero(~program.curved)][:, : program.size]
    rows = stack([walls, *inputs])
    norms = np.sqrt(row_squares(rows, np.ones(program.size)))
    exact, rough = (rows[np.flatnonzero(np.abs(rows @ step) <= share * norms)] for share in (1e-5, 1e-2))
    for level in (exact, rough, stack([rough, walls[np.flatnonzero(walls @ step > 0)]])):
        projected = _project_on_null_space(level, step)
        if largest(projected) > 0.5:
            yield np.where(np.abs(projected) < 1e-14, 0.0, projected / largest(projected))


def find_tail_direction(at: Evaluation, multipliers: np.ndarray) -> np.ndarray | None:
    """For a small program: one that moves only inputs whose slope is below rounding, and each of them downhill.

    The objective then falls strictly along it, though by less than floating point can show.
    """
    program, adjoints = at.program, at.adjoints(multipliers)
    is_held = (multipliers > -at.constraints) | (np.arange(program.height) < program.equalities)
    level, downhill = [at.jacobian[is_held]], [np.zeros((0, program.size))]
    for stage, inputs, partials, jacobians in zip(
        program.stages, at.inputs, at.partials, at.input_jacobians, strict=True
    ):
        weights = adjoints[slice(*stage.span)]
        for values, partial, jacobian in zip(inputs, partials, jacobians, strict=True):
            slopes, sizes = (
                (weights * partial, np.abs(weights)) if partial.ndim == 1 else (weights @ partial, largest(weights))
            )
            if stage.atom in (EXP, SOFTPLUS) or isinstance(stage.atom, LogSumExp):
                # These increase, also where their slope has underflowed.
                slopes = np.where(
                    slopes == 0, 1e-300 * np.sign(weights[getattr(stage.atom, "groups", slice(None))]), slopes
                )
            is_far = (np.abs(values) > 15) | (partial.ndim > 1)
            is_tail = has_dimensionless_input(stage.atom) & is_far & (slopes != 0) & (np.abs(slopes) < 1e-7 * sizes)
            level.append(jacobian[~is_tail & (sizes != 0)])
            downhill.append(-np.sign(slopes[is_tail])[:, None] * jacobian[is_tail])
    tails, rows = np.concatenate(downhill), np.concatenate(level)
    if not tails.any() or not np.isfinite(rows).all():
        return None
    descent = tails.sum(axis=0)
    direction = _project_on_null_space(rows, descent)
    is_found = (
        largest(direction) > 1e-9 * largest(descent) and (tails @ direction >= -1e-9 * largest(tails @ direction)).all()
    )
    return direction * (np.abs(direction) > 1e-14 * largest(direction)) / largest(direction) if is_found else None


def _project_on_null_space(rows: Any, vector: np.ndarray) -> np.ndarray:
    if isinstance(rows, np.ndarray):
        return vector - np.linalg.lstsq(rows, rows @ vector)[0]
    from scipy.sparse.linalg import lsmr

    return vector - lsmr(rows, rows @ vector, atol=1e-12, btol=1e-12, maxiter=500)[0] if rows.shape[0] else vector


class Ray:
    """The program along `at.x + t*direction` as t grows without bound.

    A slope below `rounding` times the terms that it sums counts as 0.
    """

    def __init__(self, at: Evaluation, direction: np.ndarray, rounding: float = _CANCELLED) -> None:
        self.at, self.program, self.direction, self.rounding = at, at.program, direction, rounding
        self.offset, self.slope = at.z.copy(), np.zeros(len(at.z))
        self.slope[: len(direction)] = direction
        # Which outputs of atoms may change along the ray.
        self.drifts = np.zeros(len(at.z))
        self.is_analytic = True
        for stage in self.program.stages:
            span, trends = slice(*stage.span), [self._trend(form) for form in stage.inputs]
            changes = [(t[1] != 0) | self._reads_drift(form) for t, form in zip(trends, stage.inputs, strict=True)]
            if np.any(changes):
                self.offset[span], self.slope[span] = stage.atom.trend(*trends)
                self.drifts[span] = np.any(changes, axis=0) if stage.atom.entrywise else True
                self.is_analytic &= stage.atom.is_analytic
        costs = self.program.costs[None]
        self.objective = self._trend(Affine(costs, self.program.offset))
        self.value = float(limit_of(self.objective)[0])

    def _trend(self, form: Affine) -> Trend:
        matrix, width = form.matrix, form.matrix.shape[1]
        slope = matrix @ self.slope[:width]
        slope[slope**2 <= self.rounding**2 * row_squares(matrix, self.slope[:width] ** 2)] = 0
        if not np.isfinite(self.offset[:width]).all():
            # A coefficient that is 0 must not meet an infinity.
            matrix = as_sparse(matrix)
            matrix.eliminate_zeros()
        return matrix @ self.offset[:width] + form.constant, slope

    def _reads_drift(self, form: Affine) -> np.ndarray:
        return row_squares(form.matrix, self.drifts[: form.matrix.shape[1]]) > 0

    def stays_feasible(self, convex: bool) -> bool:
        """From some t on. On a convex program, a constraint that holds and stays bounded never grows."""
        program, now = self.program, self.at.constraints
        trend = self._trend(program.constraints)
        limits, is_fixed = limit_of(trend), (trend[1] == 0) & ~self._reads_drift(program.constraints)
        holds = (limits < 0) | ((limits <= 1e-9 * np.abs(program.constraints.constant)) & (now <= 0) & convex)
        holds[: program.equalities] = False
        if not (holds | is_fixed).all() or (limit_of(self._trend(program.poles)) * self.at.sides < 0).any():
            return False
        return all(map(self._stays_semidefinite, program.matrices.values()))

    def _stays_semidefinite(self, form: Affine) -> bool:
        slope = square_matrix(self._trend(form)[1])
        return not self._reads_drift(form).any() and is_semidefinite(slope, rounding=max(self.rounding, 1e-9))

    def keeps_falling(self, multipliers: Any) -> bool:
        """Whether the Lagrangian falls strictly for ever: it is analytic on the line, and higher further back."""
        if not self.is_analytic:
            return False
        limits = limit_of(self._trend(self.program.constraints))
        # A constraint that the ray leaves far behind is not active, whatever trace of a multiplier it has.
        active = np.flatnonzero((multipliers != 0) & np.isfinite(limits))
        limit = self.value + multipliers[active] @ limits[active]
        reach = max(1.0, largest(self.at.x * (self.direction != 0)))
        for share in (0.5, 0.9, 1 - 1 / reach, 1.0, 1.1):
            earlier = self.program.at(self.at.x - share * reach * self.direction)
            height = earlier.value + multipliers[active] @ earlier.constraints[active] - limit
            if np.isfinite(height) and height > 1e-7 * (abs(limit) + min(1.0, largest(self.program.costs))):
                return True
        return False

    def needs_distance(self, start: np.ndarray) -> bool:
        """Whether the point is far out, and stops being feasible long before it is pulled back to the start's size."""
        reach, size = largest(self.at.x * (self.direction != 0)), 1 + largest(start)
        if reach < 1e3 * size:
            return False
        nearer = self.program.at(self.at.x - (reach - np.sqrt(reach * size)) * self.direction)
        matrices = [rows.form for rows in self.program.model.rows if rows.kind is Kind.SEMIDEFINITE]
        least = (eigenvalues(square_matrix(self.program.affine([[form]])(nearer.z)))[0] for form in matrices)
        return bool(nearer.infeasibility > 1e-6 + 10 * self.at.infeasibility or min(least, default=0) < -1e-6)
