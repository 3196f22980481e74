"""A primal-dual interior-point method for smooth problems, convex or not.

The barrier parameter follows Mehrotra's rule, but never runs ahead of the error in the other KKT conditions. Steps
pass Waechter and Biegler's filter, with a second-order correction. A wrong inertia is mended by shifting the Hessian.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from convexsym.numeric.evidence.rays import has_escaped
from convexsym.numeric.graph.program import Evaluation
from convexsym.numeric.linear.blocks import row_squares
from convexsym.numeric.linear.systems import NewtonSystem
from convexsym.numeric.methods.primal_dual import Triple, mark_active_rows, row_norms, typical_curvature
from convexsym.numeric.runs import Ending, Outcome, Run, largest, value_scale

_ITERATIONS = 250
_FAR = 1e14
_GRACE = 30


def barrier(run: Run, x: np.ndarray, convex: bool, boldness: float = 1.0) -> Outcome:
    """A small `boldness` keeps the first steps near the start."""
    return _Barrier(run, run.program.at(x), convex, boldness).solve()


class _Barrier:
    def __init__(self, run: Run, at: Evaluation, convex: bool, boldness: float) -> None:
        self.run, self.program, self.at, self.convex = run, run.program, at, convex
        self.first = first = self.program.equalities
        self.ones = np.ones(self.program.size)
        self.norms = row_norms(at.jacobian, self.ones)
        self.norms = np.where(
            self.program.curved, np.maximum(self.norms, np.minimum(np.abs(at.constraints), 1)), self.norms
        )
        margins, norms = -at.constraints[first:], self.norms[first:]
        is_kept = self.program.inside[first:] | (margins > 1e-6 * norms * boldness) & ~self.program.curved[first:]
        slacks = np.where(is_kept, margins, np.maximum(np.abs(margins), 0.3 * boldness * norms))
        # A slope at the level of rounding, as at a stationary start, says nothing of the problem's scale.
        slopes = at.gradient * (np.abs(at.gradient) * (1 + np.abs(at.x)) > 100 * at.noise)
        self.force = largest(slopes) or 1.0
        typical = float(np.exp(np.mean(np.log(slacks / norms)))) if len(slacks) else 1.0
        self.mu = boldness * float(np.sqrt(np.mean(slopes**2)) or 1.0) * max(typical, 0.1 * boldness)
        self.mu *= min(1.0, (self.program.size / max(len(slacks), 1)) ** 0.5)
        self.floor = 1e-2 * min(1.0, self.force * (1 + largest(at.x)))
        self.point = self.earlier = Triple(at.x, np.concatenate([np.zeros(first), self.mu / slacks]), slacks)
        # The barrier alone would push a slack to infinity where nothing opposes it.
        self.damping = np.concatenate([np.zeros(first), 0.1 / np.maximum(slacks, norms)])
        self.filter: list[tuple[float, float]] = []
        self.most_violation = (5 if convex else 100) * max(1 + largest(at.x), self._violation(at, self.point))
        self.shift, self.single, self.raises = 0.0, True, 0
        if self.program.curved[:first].any():
            self._estimate_multipliers()

    def _estimate_multipliers(self) -> None:
        """By least squares: with none, the Hessian would miss the curvature of the equalities."""
        at, size = self.at, self.program.size
        system = NewtonSystem(at.program.no_curvature(), at.jacobian)
        diagonal = np.concatenate([self.ones, -1e-6 * self.norms**2])
        diagonal[size + self.first :] *= 1e12
        if system.factor(diagonal, 0 * diagonal):
            estimate = system.solve(np.concatenate([-at.gradient - self.point.y @ at.jacobian, 0 * self.norms]))
            self.point.y[: self.first] = estimate[size : size + self.first]

    def solve(self) -> Outcome:
        tolerance = self.run.settings.tolerance
        best, least, failures, ending = None, np.inf, 0, Ending.STALLED
        while failures < 3:
            at, point = self.at, self.point
            dual, primal = at.gradient + point.y @ at.jacobian, point.residual(at.constraints)
            if not (np.isfinite(dual).all() and self._factor(failures)):
                break
            predictor = point.step(self.system, dual, primal, point.s * point.z)
            curvature = abs(float(predictor.x @ (self.system.hessian @ predictor.x)))
            unrest = curvature + self.shift * float(predictor.x @ predictor.x) + float(np.abs(point.y) @ np.abs(primal))
            gap = float(point.s @ point.z) + unrest
            error = self._error(dual, primal, gap, predictor)
            if error < least:
                best, least = (at, point, self.earlier, gap, predictor), error
            elif least <= _GRACE * tolerance:
                failures += 1
            if not self.run.record(at.x, at.value, at.infeasibility, error, _ITERATIONS):
                ending = Ending.LIMIT
            is_far = largest(at.x) > _FAR * (1 + largest(self.run.trail[0])) or at.value < -1e100
            if is_far or has_escaped(self.run, at, at.x - self.earlier.x):
                ending = Ending.DIVERGED
            if error <= tolerance or ending is not Ending.STALLED or largest(point.y * self.norms) > 1e25 * self.force:
                break
            self._choose_mu(predictor, unrest)
            self._ease_damping()
            if not self._advance(dual, primal, predictor):
                failures += 1
            elif least > _GRACE * tolerance:
                failures = 0
        if best is None or least > _GRACE * tolerance:
            return Outcome(ending, self.run, self.at.x, self.at, self._significant(), self.point.x - self.earlier.x)
        self.at, self.point, self.earlier, gap, predictor = best
        outcome = Outcome(Ending.CONVERGED, self.run, self.at.x, self.at, self.point.y, gap=gap)
        moved, closing = self.point.x - self.earlier.x, self.program.strict & self.point.closing(predictor)
        is_moving = min(largest(moved), largest(predictor.x)) > 1e-3 * (1 + largest(self.at.x)) ** 0.75
        if not is_moving or closing.any():
            outcome = mark_active_rows(outcome, self.point.active(self.earlier), closing)
        if is_moving and not (outcome.closing is not None and outcome.closing.any()):
            return replace(outcome, multipliers=self._significant(), step=moved)
        return outcome

    def _significant(self) -> np.ndarray:
        is_active = self.point.active(self.earlier) | (np.abs(self.point.y) * self.norms > 1e-4 * self.force)
        return self.point.y * is_active

    def _factor(self, failures: int) -> bool:
        at, point = self.at, self.point
        hessian, reach = at.hessian(point.y), 1 + largest(at.x)
        if self.program.curved.any():
            self.slopes = row_norms(at.jacobian, self.ones)
        else:
            self.slopes = self.norms
        self.pull = max(largest(at.gradient), largest(point.y * self.slopes))
        unit = (self.pull or 1e-100) / reach
        bent = typical_curvature(hessian) if self.first and self.program.is_small else 0.0
        regularization = np.zeros(len(at.x) + len(point.y))
        worth = max(largest(at.gradient * (1 + np.abs(at.x))), self.mu * bool(len(point.s))) or unit
        regularization[: len(at.x)] = 1e-11 * worth / (1 + np.abs(at.x)) ** 2
        regularization[len(at.x) :][: self.first] = (
            -1e-12 * self.slopes[: self.first] ** 2 / max(unit, bent, 1e-8 * self.force / reach)
        )
        diagonal = point.diagonal()
        diagonal[: len(at.x)] = unit * 1e3 ** (failures - 1) if failures else 0.0
        self.system = NewtonSystem(hessian, at.jacobian, convex=self.convex, single=self.single)
        shift = self.system.factor_shifted(diagonal, regularization, 1e-4 * unit, self.shift)
        self.shift = shift or 0.0
        return shift is not None

    def _error(self, dual: np.ndarray, primal: np.ndarray, gap: float, predictor: Triple) -> float:
        at, tolerance = self.at, self.run.settings.tolerance
        allowed = np.minimum(self.norms, 1) + self.slopes * (1e-14 / tolerance * largest(at.x))
        stationarity = largest(dual) / max(self.pull, 1e-2 * min(1.0, self.force)) / 100
        if largest(predictor.x) <= 1e-11 * largest(at.x):
            stationarity /= 1e3
        scale = value_scale(at.value, self.program.offset, self.floor) + 4 * at.noise / tolerance
        self.least_mu = 0.05 * tolerance * scale / max(len(self.point.s), 1)
        # Multipliers so large that rounding moves the value belong to an objective that is infinite on the edge.
        blur = 1e-19 * largest(at.x) * largest(self.point.y * self.slopes)
        if blur > tolerance * scale / 10:
            blur = 1e-19 * largest(self.point.y * np.sqrt(row_squares(at.jacobian, at.x**2)))
        return max(largest(primal / allowed), stationarity, (gap + blur) / scale)

    def _choose_mu(self, predictor: Triple, unrest: float) -> None:
        point, count = self.point, len(self.point.s)
        if not count:
            return
        gap = float(point.s @ point.z)
        centring = min(1.0, point.gap_after(predictor) / gap) ** 3
        wanted = max(max(centring, 1e-3) * gap / count, 0.01 * unrest / count, self.least_mu)
        if wanted < 0.7 * self.mu or (wanted > 10 * self.mu and self.raises < 5):
            self.raises += wanted > self.mu
            self.mu, self.filter = min(wanted, 100 * self.mu), []

    def _ease_damping(self) -> None:
        """A slack that has grown well past its resting place is pushed by the objective, and is let go."""
        damping, slacks = self.damping[self.first :], self.point.s
        if (is_pushed := damping * slacks > 1.5).any():
            damping[is_pushed] = 0.3 / slacks[is_pushed]
            self.filter = []

    def _violation(self, at: Evaluation, point: Triple) -> float:
        return float(np.abs(point.residual(at.constraints) / self.norms).sum())

    def _merit(self, at: Evaluation, point: Triple) -> float:
        return at.value + self.mu * float(self.damping[self.first :] @ point.s - np.log(point.s).sum())

    def _advance(self, dual: np.ndarray, primal: np.ndarray, predictor: Triple) -> bool:
        at, point = self.at, self.point
        excess = point.s * point.z - self.mu
        if len(excess):
            dual = dual - self.mu * (self.damping @ at.jacobian)
        self.violation, self.merit = self._violation(at, point), self._merit(at, point)

        # A step need only leave a small share of the residuals that it starts from.
        distance = max(largest(primal / self.slopes), 1e-3 * largest(predictor.x), 1e-14 * largest(at.x))
        sizes = np.concatenate([self.ones * max(largest(dual), 1e-10 * self.pull), self.slopes * distance])
        allowed = (1e-2 if self.system.single else 1e-5) * sizes + 1e-300

        def step_for(residual: np.ndarray, surplus: np.ndarray) -> Triple:
            step = point.step(self.system, dual, residual, surplus, allowed)
            self.single = self.system.single
            return step._replace(s=-(residual + at.jacobian @ step.x)[self.first :])

        if len(excess) and min(point.lengths(predictor)) > 0.3 and not self.shift:
            step = step_for(primal, excess + predictor.s * predictor.z)
            if self._longest(step) > 0.5 and self._accept(step, self._longest(step), self._slope(step)):
                return True
        step = step_for(primal, excess)
        length, slope = self._longest(step), self._slope(step)
        if self._accept(step, length, slope):
            return True
        if self.program.curved.any() and np.isfinite(self.missed).all():
            corrected = step_for(primal + (self.missed - (1 - length) * primal) / length, excess)
            if self._accept(corrected, min(length, self._longest(corrected)), slope):
                return True
        return any(self._accept(step, length / 2**k, slope) for k in range(1, 30))

    def _longest(self, step: Triple) -> float:
        reach = (100 if self.convex else 10) * (1 + largest(self.at.x))
        return min(self.point.lengths(step, self._share())[0], reach / (largest(step.x) or 1.0))

    def _share(self) -> float:
        return 0.99 if self.mu > 1e5 * self.least_mu else 0.999

    def _slope(self, step: Triple) -> float:
        return float(self.at.gradient @ step.x + self.mu * (self.damping[self.first :] - 1 / self.point.s) @ step.s)

    def _accept(self, step: Triple, length: float, slope: float) -> bool:
        """Moves to the trial point if the filter takes it. Otherwise `missed` is its primal residual."""
        point = self.point.moved(step, length, self.point.lengths(step, self._share())[1])
        point.y[: self.first] = self.point.y[: self.first] + length * step.y[: self.first]
        at = self.program.at(point.x)
        self.missed = point.residual(at.constraints)
        if not at.follows(self.at):
            return False
        margins, inside = -at.constraints[self.first :], self.program.inside[self.first :]
        point.s[:] = np.where(inside | (margins > 0.5 * point.s) & self.program.curved[self.first :], margins, point.s)
        violation, merit = self._violation(at, point), self._merit(at, point) - 10 * at.noise
        if not violation <= self.most_violation or any(violation >= v and merit >= m for v, m in self.filter):
            return False
        cost = self.force * self.violation
        # A gain in feasibility does not excuse a rise far beyond what the model foresaw.
        foreseen = abs(length * slope) + abs(float(step.x @ (self.system.hessian @ step.x))) * length**2
        if merit > self.merit + 10 * (foreseen + cost + self.mu * len(point.s)):
            return False
        if self.violation <= 1e-6 * self.most_violation and -length * slope > cost:
            if merit > self.merit + 1e-4 * length * slope:
                return False
        # Strictly less: between two feasible points there is no gain in feasibility to excuse a rise.
        elif violation < (1 - 1e-5) * self.violation or merit <= self.merit - 1e-5 * cost:
            if self.violation > 1e-11:
                self.filter.append(((1 - 1e-5) * self.violation, self.merit - 1e-5 * cost))
        else:
            return False
        point.z[:] = np.clip(point.z, 1e-10 * self.mu / point.s, 1e10 * self.mu / point.s)
        self.earlier, self.point, self.at = self.point, point, at
        return True
