"""Damped Newton's method, for problems whose only constraint is their domain.

Where a Hessian is dear it is formed in single precision, and near the optimum one factorization serves several
steps as the starting matrix of BFGS updates. Where the factors might fill in, conjugate gradients are tried first.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from convexsym.numeric.evidence.rays import has_escaped, limits_ahead
from convexsym.numeric.graph.program import Evaluation
from convexsym.numeric.linear.blocks import Blocks, diagonal_of, thinned
from convexsym.numeric.linear.systems import NewtonSystem
from convexsym.numeric.methods.searches import backtrack, extend
from convexsym.numeric.runs import Ending, Outcome, Run, largest, value_scale

_ITERATIONS = 300
_FAR = 1e40
# After this many steps in a row are cut short, the optimum is likely to be on the edge of the domain.
_CRAMPED = 20


class _Curvature:
    """A factored Hessian, with the steps and changes of gradient seen since."""

    def __init__(self, convex: bool) -> None:
        self.convex, self.single, self.shift = convex, True, 0.0
        self.iterates, self.is_dear = convex, False
        self.pairs: list[tuple[np.ndarray, np.ndarray]] = []

    def newton_step(self, at: Evaluation, is_rough: bool) -> np.ndarray | None:
        """With a new Hessian. While `is_rough`, a sample of the rows of data may stand for them all."""
        hessian, self.is_dear = at.hessian(), False
        self.iterates = self.iterates and _may_fill(hessian)
        if self.iterates and (step := _conjugate_gradients(hessian, at.gradient)) is not None:
            return step
        self.iterates = False
        self.pairs = []
        if is_rough and (sample := thinned(hessian)) is not None:
            self.system = NewtonSystem(sample, single=True)
            if self.system.factor(0 * at.x, 0 * at.x) and self.system.single:
                return self.step(at.gradient)
        self.system = NewtonSystem(hessian, convex=self.convex, single=self.single)
        unit = largest(at.gradient) / (1 + largest(at.x)) or 1e-200
        sizes = 1 + np.abs(at.x)
        floor = 1e-12 * (largest(at.gradient * sizes) or unit) / sizes**2
        shift = self.system.factor_shifted(0 * at.x, floor, 1e-6 * unit, self.shift)
        self.single, self.shift = self.system.single, shift or 0.0
        self.is_dear = self.system.is_dear
        return None if shift is None else self.step(at.gradient)

    def update(self, before: Evaluation, after: Evaluation) -> bool:
        step, change = after.x - before.x, after.gradient - before.gradient
        self.pairs.append((step, change))
        return bool(step @ change > 0)

    def step(self, gradient: np.ndarray) -> np.ndarray:
        """Nocedal's two-loop recursion."""
        shares = []
        for step, change in reversed(self.pairs):
            shares.append(step @ gradient / (step @ change))
            gradient = gradient - shares[-1] * change
        result = self.system.solve(gradient)
        for (step, change), share in zip(self.pairs, reversed(shares), strict=True):
            result += (share - change @ result / (step @ change)) * step
        return -result


def _may_fill(hessian: Any) -> bool:
    """Whether factors could cost far more than products with the Hessian do."""
    if not isinstance(hessian, Blocks) or hessian.shape[0] < 1000:
        return False
    cores = [core for _, _, block in hessian for core in block.cores]
    return hessian.shape[0] > 5000 or any(not isinstance(core, np.ndarray) for core in cores)


def _conjugate_gradients(hessian: Blocks, gradient: np.ndarray) -> np.ndarray | None:
    from scipy.sparse.linalg import LinearOperator, cg

    diagonal = diagonal_of(hessian)
    if not diagonal.min() > 0:
        return None
    roots = 1 / np.sqrt(diagonal)
    scaled = LinearOperator(hessian.shape, lambda vector: roots * (hessian @ (roots * vector)), dtype=float)
    solution, failed = cg(scaled, -roots * gradient, rtol=1e-5, maxiter=200)
    return None if failed else roots * solution


def newton(run: Run, x: np.ndarray, convex: bool) -> Outcome:
    return _Newton(run, run.program.at(x), convex).solve()


class _Newton:
    def __init__(self, run: Run, at: Evaluation, convex: bool) -> None:
        self.run, self.program, self.at, self.convex = run, run.program, at, convex
        self.curvature = _Curvature(convex)
        self.takes_shortcuts = convex and run.settings.method == "auto"
        self.is_stale, self.is_rough = False, self.takes_shortcuts and not self.program.is_quadratic
        self.first_reach, self.first_slope = 1 + largest(at.x), largest(at.gradient)
        self.moved, self.cramped = 0 * at.x, 0
        # The first decrement, up to 1: the unit of a value that tends to 0.
        self.unit, self.previous = 0.0, np.inf
        # A step that gained next to nothing and was no shorter than the one before: the mark of a limit at infinity.
        self.drift: np.ndarray | None = None

    def solve(self) -> Outcome:
        tolerance = self.run.settings.tolerance
        while True:
            at = self.at
            step = self.curvature.step(at.gradient) if self.is_stale else self.curvature.newton_step(at, self.is_rough)
            if step is None or not np.isfinite(step).all():
                return self._end(Ending.STALLED)
            decrement, reach, stride = float(-at.gradient @ step), 1 + largest(at.x), largest(step)
            self.unit = self.unit or min(1.0, decrement) or 1.0
            error = decrement / value_scale(at.value, self.program.offset, 1e-16 * self.unit)
            if not self.run.record(at.x, at.value, 0.0, error, _ITERATIONS):
                return self._end(Ending.LIMIT)
            is_small = error <= (tolerance / 100 if stride <= 1e-4 * reach else tolerance**2)
            if (
                self.drift is None
                and decrement < 1e-10 * self._scale()
                and stride > max(1e-4 * reach, 0.9 * largest(self.moved))
            ):
                self.drift = step
                is_small = any(limit <= at.value + at.noise for limit in limits_ahead(self.run, at, step))
            if (is_small or decrement <= 8 * at.noise) and (done := self._finish(step)):
                return done
            found = backtrack(at, step, min(1.0, (100 if self.convex else 4) * reach / (stride or 1.0)))
            if found is not None and found[0].value < at.value:
                if ending := self._move(*found, decrement, error):
                    return self._end(ending)
            elif self.is_stale:
                self.is_stale = False
            else:
                is_small = error <= tolerance or stride <= 1e-10 * reach
                return (self._finish(step) if is_small else None) or self._end(Ending.STALLED)

    def _scale(self) -> float:
        return value_scale(self.at.value, self.program.offset, self.unit)

    def _end(self, ending: Ending) -> Outcome:
        return Outcome(ending, self.run, self.at.x, self.at, step=self.moved)

    def _move(self, reached: Evaluation, length: float, decrement: float, error: float) -> Ending | None:
        at, is_plain = self.at, length == 1
        if is_plain and self.takes_shortcuts and at.value - reached.value > 0.56 * decrement:
            # A leap past the last gains would hide a drift under rounding.
            further = extend(at, reached, 1e-4 * value_scale(reached.value, self.program.offset, self.unit))
            reached, is_plain = further, further is reached
        self.at, self.moved = reached, reached.x - at.x
        self.cramped = self.cramped + 1 if self.program.height and length < 1 else 0
        is_far = largest(reached.x) > (_FAR if self.convex else _FAR**0.4) * self.first_reach
        if is_far or reached.value < -(_FAR**3) or has_escaped(self.run, reached, self.moved):
            return Ending.DIVERGED
        is_quick = is_plain and decrement < self.previous / 8 and error < 0.1
        self.is_stale = self.curvature.is_dear and is_quick and self.curvature.update(at, reached)
        self.is_rough = self.is_rough and error > 0.05 and len(self.run.history) < 5
        self.previous = decrement
        return Ending.STALLED if self.cramped > _CRAMPED else None

    def _finish(self, step: np.ndarray) -> Outcome | None:
        """Takes the last step, unless the decrement is small for a wrong reason."""
        at, reach = self.at, 1 + largest(self.at.x)
        # Far from the start, rounding can hide a decrease that the gradient still shows.
        if reach > 1e4 * self.first_reach and largest(at.gradient) > 1e-3 * self.first_slope:
            return None
        last = self.program.at(at.x + step)
        # So can the curvature next to the edge of the domain.
        if (np.abs(last.constraints - at.constraints) > -0.1 * at.constraints).any():
            return None
        decrement = abs(float(at.gradient @ step))
        if not (last.follows(at) and last.value <= at.value + at.noise):
            last = at
        elif decrement > at.noise:
            self.run.record(last.x, last.value, 0.0, self.run.history[-1].error, _ITERATIONS)
        pending = step if at.gradient.any() else self.moved
        drift = pending if self.drift is None and largest(pending) > 1e-4 * reach else self.drift
        return Outcome(Ending.CONVERGED, self.run, last.x, last, np.zeros(self.program.height), drift, decrement / 2)
