"""A short run of benchmarks/cross_examination.py."""

import collections
import importlib
from pathlib import Path

import pytest


@pytest.fixture
def examination(monkeypatch):
    pytest.importorskip("cvxpy")
    mpmath = pytest.importorskip("mpmath")
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    # The scorer's reading of the language raises the precision when it is imported.
    with mpmath.workdps(mpmath.mp.dps):
        yield importlib.import_module("cross_examination")


@pytest.mark.parametrize("seed", range(30))
def test_the_parts_agree(examination, seed):
    tally = collections.Counter()
    assert [fault for fault in examination.examine(seed, tally, timeout=2) if "\n    gap: " not in fault] == []
    assert tally


def test_a_wrong_optimum_is_caught(examination):
    hearings = (examination.Hearing(seed, collections.Counter(), 5) for seed in range(100))
    hearing = next(
        h for h in hearings if h.solution.status == "optimal" and h.optimum is not None and h.instance.constraints
    )
    point, value, multipliers = hearing.solution.point, hearing.solution.value, hearing.solution.multipliers
    assert not list(examination.optimum_faults(hearing, point, value, multipliers))
    assert list(examination.optimum_faults(hearing, point, value + 1, multipliers))
    assert list(examination.optimum_faults(hearing, point, value, [m + 5 for m in multipliers]))


@pytest.mark.parametrize(
    ("seed", "check_name"),
    [
        (10033, "closed_form"),
        (20201, "closed_form"),
        (21593, "dual"),
        (21614, "verdict"),
        (32051, "units"),
        (40225, "dual"),
        (40046, "units"),
        (40301, "units"),
    ],
)
def test_problems_that_once_crashed_or_hung(examination, seed, check_name):
    checks = [getattr(examination, f"check_{check_name}")]
    faults = examination.examine(seed, collections.Counter(), timeout=1, checks=checks)
    assert [fault for fault in faults if "\n    gap: " not in fault] == []
