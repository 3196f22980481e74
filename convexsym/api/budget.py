"""The time and memory of one public call: reading its input, answering its questions, and printing."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from typing import SupportsFloat

from convexsym.api.results import Result
from convexsym.errors import LimitError, UsageError
from convexsym.expr.sentences import say
from convexsym.memory import OUT_OF_MEMORY
from convexsym.model.problem import Problem
from convexsym.timeout import run_with_timeout

# In multiples of `timeout`.
_TOTAL_SHARE, _READING_SHARE, _MIN_PRINTING_SHARE, _MIN_QUESTION_SHARE = 3, 2, 0.4, 0.05
# However small `timeout` is, an ordinary input is read, set up and printed.
_MIN_PHASE_SECONDS = 2.0
# Printing a long text takes about half as long as reading it.
_PRINTING_PER_READING = 0.5


class ReadingTimeoutError(LimitError):
    """The input was not read within its share of `timeout`."""


class TimeBudget:
    """Each question has `timeout` seconds, and the whole call three times that."""

    def __init__(self, timeout: float) -> None:
        if not (isinstance(timeout, SupportsFloat) and float(timeout) >= 0):
            raise UsageError(f"timeout must be a nonnegative number of seconds, not {timeout!r}")
        self.timeout = float(timeout)
        self._question_deadline = time.monotonic() + _TOTAL_SHARE * self.timeout
        self._hard_deadline = self._question_deadline + _MIN_PHASE_SECONDS

    def read_input[T](self, read: Callable[[], T]) -> T:
        """The value of `read()`. Its duration also sets aside time for printing."""
        start, seconds = time.monotonic(), max(_READING_SHARE * self.timeout, _MIN_PHASE_SECONDS)
        value = run_with_timeout(seconds, read, None)
        if value is None:
            raise ReadingTimeoutError(f"reading the input takes more than {seconds:g} s; raise the timeout")
        end = time.monotonic()
        self._question_deadline -= _PRINTING_PER_READING * (end - start)
        self._hard_deadline = max(self._question_deadline, end) + _MIN_PHASE_SECONDS
        return value

    def get_remaining_seconds(self) -> float:
        return self._question_deadline - time.monotonic()

    def get_question_timeout(self, share: float = 1) -> float:
        return min(share * self.timeout, max(self.get_remaining_seconds(), _MIN_QUESTION_SHARE * self.timeout))

    def get_printing_timeout(self) -> float:
        return max(self.get_remaining_seconds(), _MIN_PRINTING_SHARE * self.timeout, _MIN_PHASE_SECONDS)

    def run_question[T](self, compute: Callable[[float], T], default: T) -> T:
        """`compute(timeout)`, or `default` if the work that it does outside that timeout overruns the whole budget."""
        seconds = self._hard_deadline - time.monotonic()
        return run_with_timeout(seconds, lambda: compute(self.get_question_timeout()), default)

    def compute_result[R: Result](
        self, result_type: type[R], problem: Problem, compute: Callable[[float], object]
    ) -> R:
        """`compute(timeout)` as a `result_type`, which is unknown if `compute` overruns the whole budget."""
        finding = self.run_question(compute, None)
        if finding is None:
            return result_type._build_unknown(say("the time ran out; raise the timeout"), problem)
        return result_type.of(finding, problem)


def guard_resources[**P, T](result_type: type[Result] | None = None) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Exhausted memory or stack gives a `LimitError`; a timeout in reading gives an unknown `result_type`, if any."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(function)
        def call_guarded(*args: P.args, **keywords: P.kwargs) -> T:
            try:
                return function(*args, **keywords)
            except ReadingTimeoutError as error:
                if result_type is None:
                    raise
                return result_type._build_unknown(say("{}", str(error)), None)  # type: ignore[return-value]
            except RecursionError:
                raise LimitError("a formula is nested too deeply, or a constant is too large to evaluate") from None
            except MemoryError:
                pass
            # Outside the handler, the traceback has been released, and with it the memory that its frames held.
            raise LimitError(OUT_OF_MEMORY)

        return call_guarded

    return decorate
