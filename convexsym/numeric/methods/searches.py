"""Step lengths along a direction of descent, for problems whose only constraint is their domain."""

from __future__ import annotations

import numpy as np

from convexsym.numeric.graph.program import Evaluation


def backtrack(
    at: Evaluation, step: np.ndarray, length: float = 1.0, share: float = 1e-4
) -> tuple[Evaluation, float] | None:
    """The first length that gains that share of what the slope promises (Armijo), by quadratic interpolation."""
    slope = float(at.gradient @ step)
    for _ in range(80):
        trial = at.program.at(at.x + length * step)
        if not trial.follows(at):
            length *= _inside_share(at, trial)
            continue
        rise = trial.value - at.value
        if rise <= share * length * slope + at.noise:
            return trial, length
        if -length * slope <= at.noise:
            return None
        length *= np.clip(-length * slope / (2 * (rise - length * slope)), 0.1, 0.5)
    return None


def _inside_share(at: Evaluation, outside: Evaluation) -> float:
    """Most of the way to the edge of the domain, were that flat."""
    crossed = outside.constraints >= 0
    if not crossed.any():
        return 0.3
    before = at.constraints[crossed]
    return max(1e-6, 0.8 * float(np.min(before / (before - outside.constraints[crossed]))))


def extend(at: Evaluation, reached: Evaluation, least_gain: float) -> Evaluation:
    """Doubles a step for as long as that gains enough. Newton's steps are short on exponentials and powers."""
    for _ in range(5):
        trial = at.program.at(2 * reached.x - at.x)
        if not (trial.follows(at) and trial.value < reached.value - least_gain):
            break
        reached = trial
    return reached
