"""`run_with_timeout`: what it stops, and what it leaves intact."""

import contextlib
import importlib
import itertools
import math
import os
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import mpmath
import pytest
import sympy as sp

import convexsym
from convexsym import timeout
from convexsym.timeout import check_deadline, get_remaining_seconds, run_with_timeout


def spin():
    while True:
        pass


def call_for(seconds):
    """Keeps calling a function, so that a timeout has every chance to fire."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        (lambda: None)()


def get_timeout_tool_ids():
    return [tool_id for tool_id in range(6) if sys.monitoring.get_tool(tool_id) == "convexsym timeout"]


def wait_until(predicate):
    for _ in range(3000):
        if predicate():
            return
        time.sleep(0.01)
    pytest.fail("the condition never held")


@pytest.mark.parametrize("seconds", [60, math.inf])
def test_quick_computation_returns_its_value(seconds):
    assert run_with_timeout(seconds, lambda: 7, None) == 7


def test_error_propagates():
    with pytest.raises(ZeroDivisionError):
        run_with_timeout(60, lambda: 1 / 0, None)


def test_endless_loop_is_stopped_in_any_thread():
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: run_with_timeout(0.05, spin, "late"), range(2))) == ["late", "late"]
    assert run_with_timeout(60, lambda: 7, None) == 7


def test_other_threads_are_not_interrupted():
    with ThreadPoolExecutor(1) as pool:
        bystander = pool.submit(run_with_timeout, 60, lambda: call_for(0.3) or "finished", "late")
        assert run_with_timeout(0.02, spin, "late") == "late"
        assert bystander.result() == "finished"


def test_swallowed_interrupt_fires_again():
    def swallow_and_spin():
        with contextlib.suppress(BaseException):
            spin()
        spin()

    assert run_with_timeout(0.05, swallow_and_spin, "late") == "late"


def test_value_computed_after_a_swallowed_interrupt_is_discarded():
    def return_fallback():
        with contextlib.suppress(BaseException):
            spin()
        return "fallback"

    assert run_with_timeout(0.01, return_fallback, "late") == "late"


def test_interrupt_converted_to_another_error_is_a_timeout():
    def convert_error():
        try:
            spin()
        except BaseException:
            raise TypeError from None

    assert run_with_timeout(0.01, convert_error, "late") == "late"


def test_timeouts_nest():
    assert run_with_timeout(60, lambda: (run_with_timeout(0.05, spin, "inner"), "outer"), None) == ("inner", "outer")
    assert run_with_timeout(0.05, lambda: run_with_timeout(60, spin, "inner"), "outer") == "outer"


def test_remaining_seconds_follow_the_earliest_deadline():
    assert get_remaining_seconds() == math.inf
    assert 0 < run_with_timeout(60, lambda: run_with_timeout(600, get_remaining_seconds, None), None) <= 60
    assert run_with_timeout(0, check_deadline, "late") == "late"


def test_nothing_is_instrumented_before_or_after_a_deadline():
    assert run_with_timeout(0.01, spin, "late") == "late"
    wait_until(lambda: not get_timeout_tool_ids())
    assert run_with_timeout(60, lambda: call_for(0.05) or get_timeout_tool_ids(), None) == []
    assert not any(sys.monitoring.get_events(tool_id) for tool_id in (3, 4))


def test_locks_are_released():
    lock = threading.Lock()

    def lock_repeatedly():
        while True:
            with lock:
                call_for(0)
                for _ in range(3):
                    with contextlib.suppress(KeyError):
                        call_for(0)

    for _ in range(30):
        assert run_with_timeout(0, lock_repeatedly, "late") == "late"
        assert not lock.locked()


def test_cleanup_runs_to_its_end():
    events = []

    class Resource:
        def __enter__(self):
            events.append("acquired")

        def __exit__(self, *exception):
            call_for(0.2)
            events.append("released")

    def use_resource():
        with Resource():
            pass
        try:
            spin()
        finally:
            call_for(0.1)
            events.append("finalized")

    assert run_with_timeout(0.1, use_resource, "late") == "late"
    assert events == ["acquired", "released", "finalized"]


def test_import_in_progress_is_completed(tmp_path, monkeypatch):
    source = (
        "import time, sympy\n"
        "end = time.monotonic() + 0.3\n"
        "while time.monotonic() < end:\n"
        "    sympy.Dummy() + 1\n"
        "is_complete = True\n"
    )
    (tmp_path / "slow_module.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert run_with_timeout(0.1, lambda: importlib.import_module("slow_module") and spin(), "late") == "late"
    assert sys.modules.pop("slow_module").is_complete


def test_long_library_calls_are_stopped_with_their_settings_restored():
    precision, symbols = mpmath.mp.prec, sp.symbols("a:h")

    def change_settings_repeatedly():
        for bits in itertools.cycle((100, 200)):
            with mpmath.workprec(bits), sp.evaluate(False):
                mpmath.sqrt(2)

    assert run_with_timeout(0.01, lambda: sp.expand(sp.Add(*symbols) ** 12), "late") == "late"
    assert run_with_timeout(0.01, lambda: sp.zeta(sp.Rational(7, 2)).evalf(20_000), "late") == "late"
    for _ in range(10):
        assert run_with_timeout(0, change_settings_repeatedly, "late") == "late"
        assert (mpmath.mp.prec, symbols[0] + symbols[0]) == (precision, 2 * symbols[0])


@pytest.mark.parametrize(
    ("base", "exponent"),
    [
        ("3", "1000000000"),
        ("2/3", "-1000000000"),
        ("297", "0.876543211"),
        ("1/297", "0.123456789"),
        ("7**20000 + 4", "1/2"),
        ("3", "10**400"),
    ],
)
def test_uninterruptible_exact_power_is_not_started(base, exponent):
    importlib.import_module("convexsym.expr")
    base, exponent = sp.sympify(base, rational=True), sp.sympify(exponent, rational=True)
    assert run_with_timeout(60, lambda: (run_with_timeout(60, lambda: base**exponent, "late"), 1), None) == ("late", 1)


@pytest.mark.parametrize(("base", "exponent"), [(3, "20000"), (-1, "10**30"), (3, "1/10**9"), (10**9, "0.123456789")])
def test_cheap_exact_power_is_computed(base, exponent):
    importlib.import_module("convexsym.expr")
    exponent = sp.sympify(exponent, rational=True)
    power = run_with_timeout(60, lambda: base**exponent, None)
    assert float(sp.log(power).evalf()) == pytest.approx(math.log(abs(base)) * float(exponent))


@pytest.mark.parametrize("function", [convexsym.check, convexsym.kkt, convexsym.dual])
@pytest.mark.parametrize("text", ["minimize x**1000000000; x >= 3", "minimize x**1.000000001 - 3*x"])
def test_huge_exact_powers_do_not_hang(function, text):
    assert function(text, timeout=0.3).input is not None


def test_root_with_a_huge_radicand_is_refused_in_the_input():
    with pytest.raises(convexsym.LimitError, match="digits"):
        convexsym.parse("297**0.876543211*x")


def test_interrupted_computation_is_freed_at_once():
    class Payload:
        def run(self):
            spin()

    payload = Payload()
    reference = weakref.ref(payload)
    assert run_with_timeout(0.01, payload.run, "late") == "late"
    del payload
    wait_until(lambda: reference() is None)


def test_timeout_coexists_with_a_tracer_and_other_monitoring_tools():
    wait_until(lambda: not get_timeout_tool_ids())
    monitoring, started, traced = sys.monitoring, [], []
    previous_tracer = sys.gettrace()
    for tool_id in (3, 4):
        monitoring.use_tool_id(tool_id, "test")
    monitoring.register_callback(4, monitoring.events.PY_START, lambda code, _: started.append(code.co_name))
    monitoring.set_events(4, monitoring.events.PY_START)
    sys.settrace(lambda frame, event, argument: traced.append(frame.f_code.co_name))
    try:
        assert run_with_timeout(0.05, spin, "late") == "late"
        wait_until(lambda: not get_timeout_tool_ids())
        call_for(0)
    finally:
        sys.settrace(previous_tracer)
        for tool_id in (3, 4):
            monitoring.free_tool_id(tool_id)
    assert "call_for" in started
    assert "call_for" in traced


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_timeouts_fire_in_a_forked_child():
    parent, children = os.getpid(), []

    def fork_and_spin():
        if child := os.fork():
            children.append(child)
        spin()

    inherited = run_with_timeout(0.2, fork_and_spin, "late")
    if os.getpid() != parent:
        os._exit(int((inherited, run_with_timeout(0.01, spin, "late")) != ("late", "late")))
    assert os.waitstatus_to_exitcode(os.waitpid(children[0], 0)[1]) == 0


def test_answers_are_unchanged_after_many_timeouts(monkeypatch):
    monkeypatch.setattr(timeout, "_POLL_SECONDS", 0.001)
    monkeypatch.setattr(timeout, "_LIBRARY_GRACE_SECONDS", 0.0)
    problem = convexsym.parse("minimize exp(x) + y**2 + x*log(x); x + 3*y >= 2")
    expected = convexsym.analyze(problem, timeout=60).to_dict()
    problem = convexsym.parse(str(problem))
    sp.core.cache.clear_cache()
    for milliseconds in range(1, 25):
        assert convexsym.analyze(problem, timeout=milliseconds / 1000).convexity.convex.holds in ("yes", "unknown")
    assert convexsym.analyze(problem, timeout=60).to_dict() == expected
