"""One run of one method: its settings, the record of its iterates, and how it ended."""

from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from convexsym.numeric.graph.program import Evaluation, Program
from convexsym.numeric.settings import Settings
from convexsym.numeric.solution import Iterate, Point
from convexsym.records import record
from convexsym.timeout import check_deadline

# Beyond this many unknowns the history keeps no points, and the trail only its ends.
_MOST_KEPT = 200


class Ending(enum.Enum):
    """Each value is the cause, as the reason of a stop words it."""

    CONVERGED = "converged"
    LIMIT = "the limit on iterations was reached"
    STALLED = "no step makes further progress"
    DIVERGED = "the iterates diverge"
    OVERSHOT = "the step is too long: the iterates diverge or leave the domain"
    INFEASIBLE = "no feasible point was found"
    INTERRUPTED = "interrupted"
    TIME_LIMIT = "the time limit was reached"
    SADDLE = "the point is stationary, but was not shown to be a local optimum"
    EDGE = "the best points found lie on a boundary that a strict inequality excludes"
    GOAL = "the point is good enough for an auxiliary problem"
    UNVERIFIED = "the method ended at a point that fails the test of optimality"
    NOISE = "terms that cancel leave too few digits of the objective; centre the data or the variables"


@dataclass(eq=False)
class Run:
    """`trail` has the unknowns at the iterates. `best` is the least infeasible iterate, then the lowest."""

    program: Program
    settings: Settings
    method: str
    history: list[Iterate] = field(default_factory=list)
    trail: list[np.ndarray] = field(default_factory=list)
    best: np.ndarray | None = None
    best_rank: tuple[float, float] = (np.inf, np.inf)
    # -1 where the user maximizes.
    sign: float = 1.0
    # The verifier, for a method that can go on should its own stopping rule prove too weak.
    is_verified: Callable[[Outcome], bool] | None = None

    def record(self, x: np.ndarray, value: float, infeasibility: float, error: float, limit: int) -> bool:
        """Whether the run may go on. `limit` is the method's own limit on iterations."""
        is_small = len(x) <= _MOST_KEPT
        self.trail.append(x)
        if not is_small:
            del self.trail[1:-4]
        if (rank := (max(infeasibility, 1e-7), value)) < self.best_rank or self.best is None:
            self.best, self.best_rank = x, rank
        if self.program.original is not self.program and infeasibility:
            infeasibility = self.program.original.at(self.program.restore_unknowns(x)).infeasibility
        self.note(value, infeasibility, error, self.program.point(x) if is_small else None)
        return len(self.history) <= (limit if self.settings.max_iterations is None else self.settings.max_iterations)

    def note(self, value: float, infeasibility: float, error: float, point: Point | None = None) -> None:
        value = self.sign * self.program.restore_value(value)
        self.history.append(Iterate(len(self.history), value, infeasibility, float(error), point))
        if self.settings.progress:
            self.settings.progress(self.history[-1])
        check_deadline()


class Relaxation(NamedTuple):
    """A conic program with a point `x`, and `slacks` and `duals` inside the cones.

    It minimizes `x @ hessian @ x/2 + slope @ x + offset` with `matrix @ x + levels` in the cones.
    """

    hessian: Any
    slope: np.ndarray
    offset: float
    matrix: Any
    levels: np.ndarray
    x: np.ndarray
    slacks: np.ndarray
    duals: np.ndarray

    def compute_residual(self) -> np.ndarray:
        return self.hessian @ self.x + self.slope - self.duals @ self.matrix


@record
class Outcome:
    """A candidate, in the coordinates of the run's program. `multipliers` follow its rows.

    `step` is where the method would have gone next, given only if it was still on the move. `bound` is a lower
    bound on the optimal value, from a convex relaxation. `active` marks the rows that hold with equality, and
    `closing` the strict ones whose boundary the method was still heading for. `l1_weights` give a penalty that the
    program leaves out.
    """

    ending: Ending
    run: Run
    x: np.ndarray
    at: Evaluation | None = None
    multipliers: np.ndarray | None = None
    step: np.ndarray | None = None
    gap: float | None = None
    bound: float | None = None
    active: np.ndarray | None = None
    closing: np.ndarray | None = None
    l1_weights: np.ndarray | None = None
    relaxation: Relaxation | None = None
    matrix_multipliers: dict[Any, np.ndarray] = field(default_factory=dict)


def largest(array: np.ndarray) -> float:
    """The infinity norm, 0 for no entries."""
    return float(np.maximum.reduce(np.abs(array), None, initial=0.0))


def value_scale(value: float, offset: float, floor: float) -> float:
    """What an error in the objective is measured against. A constant term does not excuse one."""
    return max(min(abs(value), abs(value - offset)), floor)


def is_moderate(outcome: Outcome) -> bool:
    """Whether the point is of moderate size beside what the start and the constants of the problem suggest."""
    program = outcome.run.program
    constants = [program.constraints.constant, *(form.constant for stage in program.stages for form in stage.inputs)]
    scale = 1 + max(map(largest, [*outcome.run.trail[:1], *constants]))
    return largest(outcome.x) <= (1e4 if outcome.bound is None else 300) * scale
