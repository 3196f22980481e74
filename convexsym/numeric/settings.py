"""What the user may ask of a run."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

from convexsym.errors import UsageError
from convexsym.numeric.solution import Iterate
from convexsym.records import record
from convexsym.timeout import DEFAULT_TIMEOUT

DESCENTS = ("gradient", "momentum", "nesterov", "sgd")
FIRST_ORDER = ("lbfgs", *DESCENTS)
METHODS = ("auto", "newton", "interior-point", "conic", *FIRST_ORDER)
_STEP_RULES = ("backtracking", "adaptive")
_SCHEDULES = ("constant", "sqrt", "inverse")


@record
class Settings:
    """With the method auto, an option of descent chooses gradient descent."""

    method: str = "auto"
    tolerance: float = 1e-8
    max_iterations: int | None = None
    progress: Callable[[Iterate], Any] | None = None
    timeout: float = DEFAULT_TIMEOUT
    step: float | str | None = None
    schedule: str | None = None
    momentum: float | None = None
    precondition: bool = False
    batch_size: int | None = None
    seed: int = 0
    time_limit: float | None = None

    def __post_init__(self) -> None:
        _require(self.method in METHODS, f"unknown method {self.method}; choose from {', '.join(METHODS)}")
        _require(_is_between(0, self.tolerance, 1), "the tolerance must be a number between 0 and 1")
        for name, least in (("max_iterations", 0), ("batch_size", 1), ("seed", 0)):
            value = getattr(self, name)
            is_whole = isinstance(value, Integral) and int(value) >= least
            _require(is_whole or (value is None and name != "seed"), f"{name} must be a whole number from {least} up")
        is_limit = self.time_limit in (None, math.inf) or _is_between(0, self.time_limit, math.inf)
        _require(is_limit, f"time_limit must be a positive number of seconds, not {self.time_limit!r}")
        is_step = self.step is None or self.step in _STEP_RULES or _is_between(0, self.step, math.inf)
        _require(is_step, f"the step must be a positive number, {' or '.join(_STEP_RULES)}")
        _require(self.schedule in (None, *_SCHEDULES), f"the schedule must be one of {', '.join(_SCHEDULES)}")
        _require(not self.momentum or _is_between(0, self.momentum, 1), "the momentum must be from 0 up to below 1")
        _require(not (self.schedule and self.step in _STEP_RULES), f"a schedule needs a fixed step, not {self.step}")
        given = [name for name in ("step", "schedule", "momentum", "precondition", "batch_size") if getattr(self, name)]
        if given and self.method == "auto":
            object.__setattr__(
                self, "method", "sgd" if self.batch_size else "momentum" if self.momentum else "gradient"
            )
        if given and self.method not in DESCENTS:
            raise UsageError(f"{given[0]} is an option of the descent methods, not of {self.method}")

    @property
    def is_stochastic(self) -> bool:
        return self.method == "sgd" or self.batch_size is not None


def _is_between(low: float, value: Any, high: float) -> bool:
    return isinstance(value, Real) and low < float(value) < high


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise UsageError(message)
