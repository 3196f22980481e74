"""Rules for the length of a step. To add one, give it a `take` method and a branch in `step_rule`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from convexsym.numeric.graph import atoms
from convexsym.numeric.graph.program import Evaluation
from convexsym.numeric.linear.blocks import gram
from convexsym.numeric.methods.searches import backtrack
from convexsym.numeric.settings import Settings

# Bounds on the second derivative of the atoms that have one; that of log-sum-exp is Boehning's.
_CURVATURES = {atoms.SOFTPLUS: 0.25, atoms.LOG_NORMCDF: 1.0, atoms.LogSumExp: 0.5}


class StepRule(Protocol):
    def take(self, at: Evaluation, direction: np.ndarray, count: int) -> float | None:
        """The length of step number `count`, or None if no length lowers the value."""


@dataclass
class Scheduled:
    length: float
    schedule: str = "constant"

    def take(self, at: Any, direction: Any, count: int) -> float:
        return self.length / {"constant": 1.0, "sqrt": (1 + count) ** 0.5, "inverse": 1.0 + count}[self.schedule]


@dataclass
class Backtracking:
    """Armijo's rule, from twice the last length."""

    length: float = 0.5

    def take(self, at: Evaluation, direction: np.ndarray, count: int) -> float | None:
        found = backtrack(at, direction, 2 * self.length, 0.5)
        self.length = found[1] if found else self.length
        return found and found[1]


@dataclass
class Adaptive:
    """Grows after a step that lowers the value, and is halved until it does."""

    length: float = 1.0

    def take(self, at: Evaluation, direction: np.ndarray, count: int) -> float | None:
        self.length *= 1.2
        for _ in range(200):
            trial = at.program.at(at.x + self.length * direction)
            if trial.follows(at) and trial.value < at.value:
                return self.length
            self.length /= 2
        return None


def step_rule(settings: Settings, at: Evaluation, scales: np.ndarray) -> StepRule:
    """By default 1/L where the gradient has a known Lipschitz constant L, and backtracking elsewhere."""
    if isinstance(settings.step, str):
        return Adaptive() if settings.step == "adaptive" else Backtracking()
    if settings.step is not None:
        return Scheduled(settings.step, settings.schedule or "constant")
    if lipschitz := lipschitz_constant(at, scales):
        return Scheduled(1 / lipschitz, settings.schedule or "constant")
    if settings.schedule:
        return Scheduled(Backtracking().take(at, -scales * at.gradient, 0) or 1.0, settings.schedule)
    return Backtracking()


def lipschitz_constant(at: Evaluation, scales: np.ndarray) -> float | None:
    """That of the preconditioned gradient, if each atom has bounded curvature and an affine input."""
    program = at.program
    bound = at.hessian() if program.is_quadratic else program.no_curvature()
    for stage in () if program.is_quadratic else program.stages:
        atom, matrix, weights = stage.atom, stage.inputs[0].matrix, np.abs(program.costs[slice(*stage.span)])
        curvature = 2.0 if atom == atoms.Power(2.0) else _CURVATURES.get(atom, _CURVATURES.get(type(atom)))
        if curvature is None or matrix.shape[1] > program.size:
            return None
        bound = bound + gram(
            matrix, curvature * (weights[atom.groups] if isinstance(atom, atoms.LogSumExp) else weights)
        )
    roots = np.sqrt(scales)
    return spectral_radius(lambda vector: roots * (bound @ (roots * vector)), program.size)


def spectral_radius(multiply: Callable[[np.ndarray], np.ndarray], size: int) -> float:
    """Of a symmetric map, by the power method."""
    vector, radius = np.random.default_rng(0).standard_normal(size), 0.0
    for _ in range(100):
        vector = multiply(vector / np.linalg.norm(vector))
        previous, radius = radius, float(np.linalg.norm(vector))
        if not radius - previous > 1e-6 * radius:
            break
    return radius


def preconditioner(diagonal: np.ndarray) -> np.ndarray:
    """Jacobi's: the reciprocals of the Hessian's diagonal."""
    sizes = np.abs(diagonal)
    return 1 / np.where(sizes > 1e-14 * sizes.max(), sizes, sizes.max() or 1.0)


def momentum_weight(settings: Settings, count: int) -> float:
    if settings.momentum is not None:
        return settings.momentum
    return {"momentum": 0.9, "nesterov": count / (count + 3)}.get(settings.method, 0.0)
