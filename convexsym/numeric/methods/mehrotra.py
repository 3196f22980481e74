"""Mehrotra's predictor-corrector method, for a convex quadratic objective under affine constraints."""

from __future__ import annotations

import numpy as np

from convexsym.numeric.graph.program import Program
from convexsym.numeric.linear.blocks import diagonal_of
from convexsym.numeric.linear.systems import NewtonSystem
from convexsym.numeric.methods.primal_dual import Triple, mark_active_rows, row_norms
from convexsym.numeric.runs import Ending, Outcome, Run, largest, value_scale

_ITERATIONS = 120
_CORRECTORS = 2
_REGULARIZATION = 1e-10
# When rounding ends the progress, an error within this multiple of the tolerance still counts.
_GRACE = 30
# A stalled run with a smaller error is near enough for the refinement to finish it.
_NEAR_ERROR = 1e-3


class _Quadratic:
    """The program's coefficients, and the scales that equilibrate them. The data itself is never scaled."""

    def __init__(self, program: Program) -> None:
        origin = program.at(np.zeros(program.size))
        self.program, self.offset, self.slope = program, origin.value, origin.gradient
        self.hessian, self.jacobian, self.levels = origin.hessian(), origin.jacobian, origin.constraints
        self.columns = np.ones(program.size)
        self.norms = self.rows = row_norms(self.jacobian, self.columns)
        if len(self.rows) > program.equalities:
            self.columns = 1 / np.sqrt(np.clip(row_norms(self.jacobian.T, 1 / self.rows), 1e-4, 1e4))
            self.rows = row_norms(self.jacobian, self.columns)
        curvature = float(np.mean(diagonal_of(self.hessian) * self.columns**2))
        self.is_linear = curvature == 0
        length = float(np.mean(np.abs(self.levels / self.rows))) if len(self.rows) else 0.0
        self.force = float(np.mean(np.abs(self.slope * self.columns))) + curvature * (length or 1.0) or 1.0
        self.length = length or 1.0
        self.unit = self.force / self.length
        self.regularization = np.concatenate([self.unit / self.columns**2, -(self.rows**2) / self.unit])
        self.sizes = np.concatenate([self.force / self.columns, self.length * self.rows])
        self.system = NewtonSystem(self.hessian, self.jacobian, convex=True, single=True)

    def factor(self, diagonal: np.ndarray) -> bool:
        # Sparse factors are not pivoted, so they need more.
        strengths = (_REGULARIZATION * 100**k for k in range(self.system.is_sparse, 4))
        return any(self.system.factor(diagonal, strength * self.regularization) for strength in strengths)

    def start(self) -> Triple | None:
        """The least-squares point, reflected into the positive orthant and balanced as Mehrotra does."""
        size, first = self.program.size, self.program.equalities
        diagonal = np.concatenate([np.zeros(size + first), self.regularization[size + first :]])
        if not self.factor(diagonal):
            return None
        allowed = 1e-12 * self.sizes if first == len(self.rows) else None
        solution = self.system.solve(-np.concatenate([self.slope, self.levels]), allowed)
        x, y, rows = solution[:size], solution[size:], self.rows[first:]
        if not len(rows):
            return Triple(x, y, rows)
        z = y[first:] * rows
        s = -z / self.unit
        s, z = np.abs(s) + 1e-3 * self.length, np.abs(z) + 1e-3 * self.force
        s, z = s + s @ z / (2 * z.sum()), z + s @ z / (2 * s.sum())
        y[first:] = z / rows
        return Triple(x, y, s * rows)


def mehrotra(run: Run) -> Outcome:
    program, tolerance = run.program, run.settings.tolerance
    qp = _Quadratic(program)
    point = earlier = qp.start()
    if point is None or earlier is None:
        return Outcome(Ending.STALLED, run, np.zeros(program.size))
    floor = 1e-2 * min(1.0, qp.force * qp.length)
    target = tolerance
    best, least, idle, ending = (point, earlier, 0.0), np.inf, 0, Ending.STALLED
    while idle < (3 if least <= _GRACE * tolerance else 20):
        pulled, constraints = qp.hessian @ point.x, qp.jacobian @ point.x + qp.levels
        pushed = point.y @ qp.jacobian
        dual, primal = pulled + qp.slope + pushed, point.residual(constraints)
        curved, flat = point.x @ pulled / 2, point.x @ qp.slope
        value = float(curved + flat + qp.offset)
        gap = float(point.s @ point.z + abs(point.y @ primal) + abs(point.x @ dual))
        noise = 1e-15 * (abs(curved) + abs(flat)) / tolerance
        allowed = np.abs(qp.levels) + qp.norms * (1e-14 / tolerance * largest(point.x)) + np.minimum(qp.norms, 1)
        forces = max(1e-3 * qp.force, *(largest(qp.columns * part) for part in (pulled, qp.slope, pushed)))
        scale = value_scale(value, program.offset, floor) + noise
        error = max(
            largest(primal / allowed),
            largest(qp.columns * dual) / forces,
            gap / scale,
        )
        idle = 0 if error < 0.9 * least else idle + 1
        if error < least:
            best, least = (point, earlier, gap), error
        violation = max(largest(constraints[: program.equalities]), constraints[program.equalities :].max(initial=0))
        if not run.record(point.x, value, float(violation), error, _ITERATIONS):
            ending = Ending.LIMIT
        if error <= target and len(point.s) and run.is_verified and not program.is_small:
            # The verifier's test is componentwise, and a few more iterations cost far less than another attempt.
            is_accepted = run.is_verified(Outcome(Ending.CONVERGED, run, point.x, None, point.y))
            target = target if is_accepted else error / 5
        if error <= target or ending is Ending.LIMIT or not np.isfinite(error):
            break
        if largest(point.x / qp.columns) > 1e13 * qp.length or largest(point.y * qp.rows) > 1e17 * qp.force:
            ending = Ending.DIVERGED
            break
        if len(point.s) and not qp.factor(point.diagonal()):
            break
        accuracy = min(1e-3, max(1e-4 * error, 1e-2 * target)) if len(point.s) else 1e-2 * tolerance
        sizes = np.concatenate([min(forces, scale / (np.abs(point.x / qp.columns).sum() or 1.0)) / qp.columns, allowed])
        earlier, point = point, _advance(qp, point, dual, primal, accuracy * sizes)
    if least > _GRACE * tolerance:
        if least < _NEAR_ERROR and ending is Ending.STALLED:
            return Outcome(ending, run, best[0].x, None, best[0].y, point.x - earlier.x)
        return Outcome(ending, run, point.x, step=point.x - earlier.x)
    point, earlier, gap = best
    at, closing = program.at(point.x), program.strict
    if closing.any() and qp.factor(point.diagonal()):
        dual, primal = at.gradient + point.y @ qp.jacobian, point.residual(at.constraints)
        closing = closing & point.closing(point.step(qp.system, dual, primal, point.s * point.z))
    return mark_active_rows(
        Outcome(Ending.CONVERGED, run, point.x, at, point.y, gap=gap), point.active(earlier), closing
    )


def _advance(qp: _Quadratic, point: Triple, dual: np.ndarray, primal: np.ndarray, allowed: np.ndarray) -> Triple:
    products = point.s * point.z
    if not len(products):
        return point.moved(point.step(qp.system, dual, primal, products, allowed), 1.0, 1.0)
    predictor = point.step(qp.system, dual, primal, products)
    centring = min(1.0, point.gap_after(predictor) / products.sum()) ** 3
    lengths, target = point.lengths(predictor), centring * products.mean()
    # The second-order term misleads when the predictor could hardly be followed.
    excess = products + predictor.s * predictor.z * (1.0 if min(lengths) > 0.1 else min(lengths)) - target
    excess, rough = _recentred(qp, point, dual, primal, excess, target)
    step = point.step(qp.system, dual, primal, excess, allowed, rough)
    forward, backward = point.lengths(step, max(0.99, 1 - max(centring, 1e-4)))
    if not qp.is_linear:
        forward = backward = min(forward, backward)
    return point.moved(step, forward, backward)


def _recentred(
    qp: _Quadratic, point: Triple, dual: np.ndarray, primal: np.ndarray, excess: np.ndarray, target: float
) -> tuple[np.ndarray, Triple]:
    """Gondzio's correctors: each aims at a longer step, and evens out the products that would block it."""
    step = point.step(qp.system, dual, primal, excess)
    for _ in range(_CORRECTORS * qp.system.is_dear):
        lengths = point.lengths(step)
        if min(lengths) > 0.9:
            break
        trial = point.moved(step, *(min(1.0, 1.3 * length + 0.2) for length in lengths))
        products = trial.s * trial.z
        better = excess + np.minimum(products - np.clip(products, 0.1 * target, 10 * target), 10 * target)
        corrected = point.step(qp.system, dual, primal, better)
        if sum(point.lengths(corrected)) < sum(lengths) + 0.02:
            break
        excess, step = better, corrected
    return excess, step
