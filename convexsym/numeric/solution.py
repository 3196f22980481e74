"""What a numeric run returns."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import field
from typing import Any, Literal

from convexsym.expr.conditions import Condition
from convexsym.expr.sentences import Proof, Sentence
from convexsym.records import record

Status = Literal["optimal", "local", "infeasible", "unbounded", "unattained", "stopped"]
# A float or an array for each variable, by name.
Point = Mapping[str, Any]


@record
class Residuals:
    """The largest violation of each KKT condition, in the problem's own units."""

    primal: float
    stationarity: float
    slackness: float


@record
class Accuracy:
    """Estimates of the absolute error in a verified solution: in its value, each variable and each multiplier.

    `units` has the distance over which each variable matters, which may be far less than its size. `parts` has the
    minimand's constant term, the rest, and the error of that, since their sum may round a difference away.
    """

    value: float
    point: Point | None = None
    units: Point | None = None
    multipliers: tuple[Any, ...] = ()
    parts: tuple[float, float, float] | None = None


def count_verified_digits(value: float, error: float, limit: int) -> int:
    """The number of significant digits of `value`, up to `limit`, that an absolute `error` leaves right."""
    if not value or not 0 < error < math.inf:
        return limit
    return min(limit, math.floor(math.log10(abs(value))) - math.ceil(math.log10(2 * error)) + 1)


def format_verified_digits(value: float, error: float, limit: int = 10) -> str:
    """`value` rounded to the digits that are right; "0" if none is."""
    digit_count = count_verified_digits(value, error, limit)
    return f"{float(f'{value:.{digit_count}g}'):.{limit}g}" if digit_count > 0 else "0"


@record
class Iterate:
    """`error` is the method's own measure of the distance from optimality. Large problems keep no `point`."""

    iteration: int
    value: float
    infeasibility: float
    error: float
    point: Point | None = None


@record
class Solution:
    """`reason` gives the evidence for the status, or the cause of a stop.

    `multipliers` follow the constraints, with None for one that has none. `gap` is the duality gap. `conflict` holds
    conditions that no point meets together. Along `point + t*direction` the objective tends to its infimum.
    `violation` is the largest one at the point of a stopped run, if that is not feasible. `proof` is that of convexity.
    """

    status: Status
    reason: Sentence
    value: float | None = None
    point: Point | None = None
    multipliers: tuple[Any, ...] | None = None
    iterations: int = 0
    method: str = ""
    residuals: Residuals | None = None
    gap: float | None = None
    conflict: tuple[Condition, ...] = ()
    direction: Point | None = None
    violation: float | None = None
    history: tuple[Iterate, ...] = field(default=(), repr=False)
    proof: Proof | None = field(default=None, repr=False, metadata={"json": False})
    accuracy: Accuracy | None = field(default=None, repr=False, metadata={"json": False})
