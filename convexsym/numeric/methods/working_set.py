"""The proximal Newton method for a smooth convex function plus a weighted l1 norm of the unknowns.

Only a working set moves: the unknowns that are not 0, and those that most want to leave it. So the Hessian is formed
for a few columns of the data, and the zeros of the answer are exact.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from convexsym.numeric.graph.program import Evaluation
from convexsym.numeric.linear.blocks import principal
from convexsym.numeric.linear.factors import quasidefinite
from convexsym.numeric.runs import Ending, Outcome, Run, largest, value_scale

_ITERATIONS = 60
_FIRST_SET = 150
_LARGEST_SET = 5000


def working_set(run: Run, x: np.ndarray, weights: np.ndarray) -> Outcome:
    program, tolerance = run.program, run.settings.tolerance
    at, chosen, hessian = program.at(x), np.zeros(0, int), np.zeros((0, 0))
    while True:
        value, slopes = _total(at, weights), compute_least_subgradient(at.x, at.gradient, weights)
        wishes = np.abs(slopes) / np.maximum(weights, 1e-300)
        wishes[chosen] = 0
        is_complete = not (wishes > 1e-9).any()
        if not is_complete or not program.is_quadratic:
            chosen = _choose(at, weights, slopes)
            if len(chosen) > _LARGEST_SET:
                return Outcome(Ending.STALLED, run, at.x, at)
            hessian, is_complete = principal(at.hessian(), chosen), not np.delete(slopes, chosen).any()
        step = np.zeros(len(x))
        step[chosen] = _minimize_model(hessian, at.gradient[chosen], at.x[chosen], weights[chosen]) - at.x[chosen]
        decrease = float(weights @ (np.abs(at.x) - np.abs(at.x + step)) - at.gradient @ step)
        error = abs(decrease) / value_scale(value, program.offset, 1e-12)
        if not run.record(at.x, value, 0.0, error, _ITERATIONS):
            return Outcome(Ending.LIMIT, run, at.x, at)
        is_settled = error <= tolerance / 100 and largest(step) <= 1e-4 * (1 + largest(at.x))
        if is_complete and is_settled and largest(slopes) <= 1e-6 * (largest(at.gradient) + largest(weights)):
            return Outcome(Ending.CONVERGED, run, at.x, at, gap=abs(decrease), bound=value, l1_weights=weights)
        trials = ((program.at(at.x + step / 2**k), decrease / 2**k) for k in range(30))
        goal = value + 10 * at.noise
        reached = next((t for t, gain in trials if t.follows(at) and _total(t, weights) <= goal - 1e-4 * gain), None)
        if reached is None:
            return Outcome(Ending.STALLED, run, at.x, at)
        at = reached


def _total(at: Evaluation, weights: np.ndarray) -> float:
    return at.value + float(weights @ np.abs(at.x))


def compute_least_subgradient(x: np.ndarray, gradient: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.where(x != 0, gradient + weights * np.sign(x), gradient - np.clip(gradient, -weights, weights))


def _choose(at: Evaluation, weights: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The unknowns in use and as many again, by how near their slopes come to their weights."""
    urgency = np.where((at.x != 0) | (weights == 0), np.inf, np.abs(at.gradient) / weights)
    used, wanting = int(np.sum(urgency == np.inf)), int(np.sum((slopes != 0) & (urgency < np.inf)))
    return np.sort(np.argsort(-urgency)[: used + min(max(used, _FIRST_SET), wanting + used // 4 + 10)])


def _minimize_model(hessian: np.ndarray, gradient: np.ndarray, start: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Newton steps on one orthant after another. An unknown that would cross 0 stops there."""

    def model(u: np.ndarray) -> float:
        return float((gradient + hessian @ (u - start) / 2) @ (u - start) + weights @ (np.abs(u) - np.abs(start)))

    u, height = start, 0.0
    for _ in range(40):
        slopes = compute_least_subgradient(u, gradient + hessian @ (u - start), weights)
        signs = np.where(u != 0, np.sign(u), -np.sign(slopes))
        step, is_plain = _orthant_step(hessian, slopes, u, signs, weights > 0)
        trials = (u + step / 2**k for k in range(25))
        clipped = (np.where((trial * signs < 0) & (weights > 0), 0.0, trial) for trial in trials)
        lower = next(((trial, new) for trial in clipped if (new := model(trial)) < height), None)
        if lower is None:
            break
        gain, (u, height) = height - lower[1], lower
        if gain <= (1e-2 if is_plain else 1e-3) * -height:
            break
    return u


def _orthant_step(
    hessian: np.ndarray, slopes: np.ndarray, u: np.ndarray, signs: np.ndarray, kinked: Any
) -> tuple[np.ndarray, bool]:
    """Newton's step with the signs fixed, and whether it keeps them. Those that would leave 0 the wrong way stay."""
    free, step = np.flatnonzero(signs), np.zeros(len(u))
    while len(free):
        block = hessian[free][:, free]
        # The damping covers single precision, and a set with more unknowns than the data has rows.
        block.flat[:: len(free) + 1] *= 1 + 3e-6
        factor = quasidefinite(block)
        step[:] = 0
        step[free] = -factor.solve(slopes[free]) if factor else -slopes[free]
        wrong = ((u == 0) & kinked & (step * signs < 0))[free]
        if not wrong.any():
            break
        free = free[~wrong]
    return step, not (((u + step) * signs < 0) & kinked).any()
