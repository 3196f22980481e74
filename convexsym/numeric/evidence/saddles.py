"""Whether a stationary point of a problem that is not proved convex is a local minimum, and the way on if not."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from convexsym.expr.kernels import dense
from convexsym.numeric.graph import atoms
from convexsym.numeric.graph.program import Evaluation
from convexsym.numeric.linear.systems import NewtonSystem
from convexsym.numeric.runs import Ending, Outcome, largest

_LARGEST_DENSE = 1500
_ESCAPES = 8


def past_saddles(outcome: Outcome, resume: Callable[[np.ndarray], Outcome]) -> Outcome:
    """The second-order sufficient condition settles most points. From any other, runs start nearby to look lower."""
    for _ in range(_ESCAPES):
        at, multipliers = outcome.at, outcome.multipliers
        if outcome.ending is not Ending.CONVERGED or at is None or multipliers is None or outcome.step is not None:
            return outcome
        if at.program.size > _LARGEST_DENSE:
            return outcome if _has_minimal_inertia(at, multipliers) else replace(outcome, ending=Ending.SADDLE)
        curvatures, axes, scale, is_strict = _reduced_hessian(outcome, at, multipliers)
        if not len(curvatures) or curvatures[0] > 1e-4 * max(scale, 1.0):
            return outcome
        goal = at.value - 1e-10 * abs(at.value) - 10 * at.noise - 10 * (outcome.gap or 0.0) - 1e-14
        runs = (resume(x) for x in _nearby(at, axes[:, curvatures <= 1e-4 * max(scale, 1.0)]))
        lower = next((run for run in runs if run.at and run.at.value < goal and run.at.infeasibility < 1e-7), None)
        if lower is None:
            is_saddle = is_strict and curvatures[0] < -1e-5 * max(scale, 1.0)
            return replace(outcome, ending=Ending.SADDLE) if is_saddle or _is_underflow(at, scale) else outcome
        outcome = lower
    return replace(outcome, ending=Ending.SADDLE)


def _binding(at: Evaluation, multipliers: np.ndarray, jacobian: np.ndarray) -> np.ndarray:
    forces = np.abs(multipliers) * np.linalg.norm(jacobian, axis=1)
    binding = forces > 1e-6 * max(largest(forces), largest(at.gradient), 1e-3)
    binding[: at.program.equalities] = True
    return binding


def _reduced_hessian(outcome: Outcome, at: Evaluation, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, bool]:
    """Its eigenvalues and axes on the tangent space, the Hessian's size, and whether complementarity is strict."""
    hessian, jacobian = np.nan_to_num(dense(at.hessian(y))), np.nan_to_num(dense(at.jacobian))
    binding = _binding(at, y, jacobian)
    normals, basis = jacobian[binding], np.eye(len(at.x))
    if len(normals):
        _, singular, axes = np.linalg.svd(normals / np.maximum(np.linalg.norm(normals, axis=1), 1e-4)[:, None])
        basis = axes[np.count_nonzero(singular > 1e-3) :].T
    curvatures, axes = np.linalg.eigh(basis.T @ hessian @ basis)
    is_strict = not (at.constraints[~binding] > -1e-4).any() and basis.shape[1] == len(at.x) - len(normals)
    return curvatures, basis @ axes, largest(curvatures), is_strict


def _nearby(at: Evaluation, axes: np.ndarray) -> Iterator[np.ndarray]:
    mixtures = axes @ np.random.default_rng(0).standard_normal((axes.shape[1], 2 if axes.shape[1] > 1 else 0))
    for axis in (*axes.T[:2], *mixtures.T):
        for sign in (1, -1):
            steps = (sign * radius * (1 + largest(at.x)) * axis / largest(axis) for radius in (0.05, 1e-3, 1e-5))
            trials = (at.program.at(at.x + step) for step in steps)
            if trial := next((trial for trial in trials if trial.follows(at)), None):
                yield trial.x


def _is_underflow(at: Evaluation, scale: float) -> bool:
    """A plateau that only floating point has."""
    stages = (stage for stage in at.program.stages if isinstance(stage.atom, atoms.Smooth | atoms.Formula))
    return scale < 1e-30 and any(stage.atom.is_analytic for stage in stages) and not len(at.constraints)


def _has_minimal_inertia(at: Evaluation, multipliers: np.ndarray) -> bool:
    """Each inequality bends the Hessian as its barrier does."""
    size, first = at.program.size, at.program.equalities
    yielding = np.minimum(at.constraints, -1e-14) / np.maximum(multipliers, 1e-30)
    yielding[:first] = -1e-12
    diagonal = np.concatenate([np.zeros(size), yielding])
    regularization = np.concatenate([np.full(size, 1e-7), 0 * yielding])
    return NewtonSystem(at.hessian(multipliers), at.jacobian).factor(diagonal, regularization)
