"""What a run that keeps moving is heading for: minus infinity, or an infimum that no point attains."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from convexsym.expr.sentences import Sentence, say
from convexsym.numeric.evidence.rays import Ray, directions
from convexsym.numeric.graph.program import Evaluation
from convexsym.numeric.runs import Ending, Outcome, largest
from convexsym.records import record


@record
class Limit:
    """The minimand tends to `value` along a feasible path from `base`. `direction` is given if the path is a ray.

    `value` is in the user's units, and the vectors in the coordinates of the run's program.
    """

    value: float
    base: np.ndarray
    direction: np.ndarray | None
    path: Sentence


def is_feasible(at: Evaluation) -> bool:
    return at.is_defined and at.infeasibility <= 1e-7


def first_feasible(outcome: Outcome) -> Evaluation | None:
    """An early iterate is of moderate size, so rounding has not yet blurred its constraints."""
    points = (outcome.run.program.at(x) for x in outcome.run.trail)
    return next((at for at in points if at.is_defined and at.infeasibility <= 1e-9), None)


def limit_on_ray(outcome: Outcome, convex: bool, feasible: Callable[[], Evaluation | None]) -> Iterator[Limit]:
    """The rays that a run suggests, for the verifier. `feasible` finds a feasible point, where the run met none."""
    # A conic solver's certificate is a direction with no point.
    last = outcome.at or (outcome.run.program.at(outcome.x) if outcome.run.trail else feasible())
    if last is None:
        return
    path = say("along the ray from the point in the given direction")
    for direction in directions(outcome):
        ray = Ray(last, direction)
        if ray.value == np.inf or not ray.stays_feasible(convex):
            continue
        if np.isfinite(ray.value):
            if _is_infimum(ray, outcome, last):
                yield Limit(outcome.run.program.restore_value(ray.value), last.x, direction, path)
            continue
        early = None if outcome.bound is not None or not outcome.run.trail else first_feasible(outcome)
        for base in _generate_bases(early, feasible, last if is_feasible(last) and outcome.at else None):
            if base and (ray := Ray(base, direction)).value == -np.inf and ray.stays_feasible(convex):
                yield Limit(-np.inf, base.x, direction, path)


def _generate_bases(
    early: Evaluation | None, feasible: Callable[[], Evaluation | None], last: Evaluation | None
) -> Iterator[Evaluation | None]:
    """Lazily, since `feasible` solves a problem."""
    yield early
    yield feasible()
    yield last


def has_arrived(outcome: Outcome, last: Evaluation, value: float) -> bool:
    """Whether the run has come so near `value` that nothing is left to gain in the other directions."""
    near = 1e-5 if outcome.ending is Ending.CONVERGED or outcome.run.program.height else 1e-3
    is_near = last.value - value <= near * (1 + abs(value)) or len(last.x) == 1
    return is_near and value <= last.value + 1e-7 * (1 + abs(value)) and last.infeasibility <= 1e-7


def _is_infimum(ray: Ray, outcome: Outcome, last: Evaluation) -> bool:
    program = outcome.run.program
    if program.is_quadratic or not outcome.run.trail or not has_arrived(outcome, last, ray.value):
        return False
    if outcome.ending is not Ending.CONVERGED and min(i.error for i in outcome.run.history[-5:]) > 1e-4:
        # The relative error of a run towards 0 never shrinks, so its last gains must be small in themselves.
        values = [iterate.value for iterate in outcome.run.history[-3:]]
        if outcome.ending is Ending.STALLED or (np.ptp(values) > 1e-3 and len(last.x) > 1):
            return False
    multipliers = np.zeros(program.height) if outcome.multipliers is None else outcome.multipliers
    is_receding = outcome.step is not None and largest(outcome.step) > 0.05 * largest(last.x)
    return ray.keeps_falling(multipliers) or (is_receding and ray.needs_distance(outcome.run.trail[0]))
