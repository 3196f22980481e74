"""Wall-clock timeouts for Python code, in any thread.

Until a deadline passes, nothing is instrumented. A watchdog thread then enables `sys.monitoring` events, and their
callback raises `OutOfTime` in the overdue thread: only at the start of a function or of a loop iteration, and only in
code that tolerates an exception there. Compiled code is not stopped: cap its input, or pass it
`get_remaining_seconds()`.
"""

from __future__ import annotations

import _thread
import contextlib
import math
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FrameType

DEFAULT_TIMEOUT = 5.0
_POLL_SECONDS = 0.01
# Most library calls return to our code within this time, and so are never interrupted.
_LIBRARY_GRACE_SECONDS = 0.05
# Others, the standard library among them, hold locks or are called by compiled code that cannot take an exception.
_INTERRUPTIBLE_LIBRARIES = ("sympy", "mpmath")
# No exception is raised in or below these. They update shared state in several steps, or would swallow it.
_ATOMIC_MODULES = frozenset(
    {"importlib._bootstrap", "_frozen_importlib", "sympy.core.facts", "sympy.core.parameters", "sympy.core.singleton"}
)
_ATOMIC_FUNCTIONS = frozenset({"__enter__", "__exit__", "__del__", "_set_prec", "_set_dps", "npconvert"})
# The IDs that `sys.monitoring` does not reserve come first; those of profilers, coverage and debuggers last.
_TOOL_IDS = (4, 3, 5, 2, 1, 0)


class OutOfTime(BaseException):
    """Not an `Exception`, so that handlers inside libraries let it through. Only `run_with_timeout` catches it."""


@dataclass(eq=False)
class _Deadline:
    """`frame` is that of `run_with_timeout`, and `caller_module` the module that called it."""

    thread_id: int
    expires_at: float
    frame: FrameType
    caller_module: str | None
    has_raised: bool = False


# There is no blocking lock, which Ctrl-C or a fork could leave held. Each operation on the dict is atomic, and only
# the watchdog thread configures `sys.monitoring`.
_deadlines: dict[_Deadline, None] = {}


class _Watchdog:
    """Its thread runs while any deadline is registered, and holds a tool ID only while one is overdue."""

    def __init__(self) -> None:
        self._running = _thread.allocate_lock()
        self._tool_id: int | None = None

    def ensure_running(self) -> None:
        if self._running.acquire(blocking=False):
            try:
                _thread.start_new_thread(self._poll_deadlines, ())
            except RuntimeError as error:
                self._running.release()
                raise MemoryError("cannot start the thread that enforces timeouts") from error

    def reset_after_fork(self) -> None:
        for deadline in _deadlines.keys() - _get_thread_deadlines():
            del _deadlines[deadline]
        self._running = _thread.allocate_lock()
        self._disable_events()
        if _deadlines:
            self.ensure_running()

    def _poll_deadlines(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            # If this thread died, no later timeout would fire.
            with contextlib.suppress(MemoryError):
                now = time.monotonic()
                if any(deadline.expires_at <= now for deadline in _deadlines.copy()):
                    self._enable_events()
                else:
                    self._disable_events()
            if not _deadlines and self._tool_id is None:
                self._running.release()
                # A deadline that was added before the release has not started a thread.
                if not _deadlines or not self._running.acquire(blocking=False):
                    return

    def _enable_events(self) -> None:
        monitoring, events = sys.monitoring, sys.monitoring.events
        for tool_id in _TOOL_IDS if self._tool_id is None else ():
            try:
                monitoring.use_tool_id(tool_id, "convexsym timeout")
            except ValueError:
                continue
            self._tool_id = tool_id
            monitoring.register_callback(tool_id, events.PY_START, _handle_function_start)
            monitoring.register_callback(tool_id, events.JUMP, _handle_jump)
            monitoring.set_events(tool_id, events.PY_START | events.JUMP)
            return

    def _disable_events(self) -> None:
        if self._tool_id is not None:
            sys.monitoring.free_tool_id(self._tool_id)
            self._tool_id = None


def _handle_function_start(code: CodeType, offset: int) -> None:
    _raise_if_overdue(sys._getframe(1), is_jump=False)


def _handle_jump(code: CodeType, offset: int, target_offset: int) -> None:
    # The exception table may not cover a loop's first instruction, so an exception there could skip a `finally`.
    if target_offset <= offset and not code.co_exceptiontable:
        _raise_if_overdue(sys._getframe(1), is_jump=True)


def _raise_if_overdue(frame: FrameType, is_jump: bool) -> None:
    module = str(frame.f_globals.get("__name__"))
    # While `OutOfTime` propagates, `finally` blocks and context managers run to their end.
    if module == __name__ or isinstance(sys.exception(), OutOfTime):
        return
    package, now = module.partition(".")[0], time.monotonic()
    for deadline in _get_thread_deadlines():
        is_own_code = package == "convexsym" or module == deadline.caller_module
        grace_seconds = _LIBRARY_GRACE_SECONDS if is_jump or not is_own_code else 0.0
        if (is_own_code or package in _INTERRUPTIBLE_LIBRARIES) and now >= deadline.expires_at + grace_seconds:
            modules = _find_modules_to_unwind(frame, deadline.frame)
            if modules is not None:
                if "sympy.polys.rootoftools" in modules:
                    # It caches isolating intervals before it has sorted them, and a root is an index into that order.
                    sys.modules["sympy.polys.rootoftools"].ComplexRootOf.clear_cache()
                deadline.has_raised = True
                raise OutOfTime


def _find_modules_to_unwind(innermost: FrameType, outermost: FrameType) -> set[str | None] | None:
    """The modules of the frames from `innermost` up to `outermost`; None if one of them must not be interrupted."""
    modules: set[str | None] = set()
    frame: FrameType | None = innermost
    while frame is not outermost:
        if frame is None or frame.f_code.co_name in _ATOMIC_FUNCTIONS:
            return None
        if (module := frame.f_globals.get("__name__")) in _ATOMIC_MODULES:
            return None
        modules.add(module)
        frame = frame.f_back
    return modules


def _get_thread_deadlines() -> list[_Deadline]:
    """From the outermost to the innermost."""
    thread_id = _thread.get_ident()
    return [deadline for deadline in _deadlines.copy() if deadline.thread_id == thread_id]


_watchdog = _Watchdog()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_watchdog.reset_after_fork)


def get_remaining_seconds() -> float:
    """The time until the earliest deadline of this thread; infinite if it has none."""
    expires_at = min((deadline.expires_at for deadline in _get_thread_deadlines()), default=math.inf)
    return max(expires_at - time.monotonic(), 0.0)


def check_deadline() -> None:
    """Raises `OutOfTime` if a deadline of this thread has passed."""
    if not get_remaining_seconds():
        raise OutOfTime


def require_seconds(seconds: float) -> None:
    """Call it before an uninterruptible step of that duration. With less time left, the innermost timeout fires now."""
    if seconds > _LIBRARY_GRACE_SECONDS and seconds > get_remaining_seconds():
        _get_thread_deadlines()[-1].expires_at = time.monotonic()
        raise OutOfTime


def run_with_timeout[T, U](seconds: float, compute: Callable[[], T], default: U) -> T | U:
    """The value of `compute()`, or `default` if it takes longer than `seconds`. Timeouts nest."""
    if seconds == math.inf:
        return compute()
    caller_module = sys._getframe(1).f_globals.get("__name__")
    deadline = _Deadline(_thread.get_ident(), time.monotonic() + seconds, sys._getframe(), caller_module)
    try:
        _deadlines[deadline] = None
        _watchdog.ensure_running()
        value = compute()
    except OutOfTime:
        if time.monotonic() < deadline.expires_at:
            raise
        return default
    except Exception:
        # Compiled code, such as NumPy's array conversion, may replace `OutOfTime` with an error of its own.
        if not deadline.has_raised:
            raise
        return default
    else:
        # If a bare `except:` swallowed `OutOfTime`, the value comes from a handler meant for something else.
        return default if deadline.has_raised else value
    finally:
        _deadlines.pop(deadline, None)
        # The frame refers to `deadline`, and the cycle would keep all that `compute` holds until a collection.
        del deadline
