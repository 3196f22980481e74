"""The time limit and the memory check of a numeric run."""

import subprocess
import sys
import time

import numpy as np
import pytest

import convexsym
from convexsym import LimitError, UsageError, memory, solve

SDP = "minimize x + y; [[x, 2], [2, y]] >> 0"
FIT = "variable w[n]; parameter X[m,n], y[m]; minimize mean(softplus(-y*(X @ w))) + 0.01*(w @ w)"
TIME_LIMIT = 1.0


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    features = random.normal(size=(200, 3)) * [1, 2, 0.5]
    return {"X": features, "y": np.sign(features.sum(axis=1) + 2 * random.normal(size=200))}


def solve_until_limit(text, data=None, *, stop_when=lambda iterates: len(iterates) == 3, **options):
    """Spends the whole time limit in the progress callback once `stop_when(iterates)` holds."""
    compiled, iterates = convexsym.compile(text, data=data), []
    compiled.solve(**options)

    def progress(iterate):
        iterates.append(iterate)
        if stop_when(iterates):
            time.sleep(TIME_LIMIT + 0.1)

    solution = compiled.solve(progress=progress, time_limit=TIME_LIMIT, **options)
    assert (solution.status, str(solution.reason)) == ("stopped", "the time limit was reached")
    return solution, iterates


@pytest.mark.parametrize("method", ["newton", "lbfgs", "gradient", "sgd"])
def test_time_limit_returns_the_best_iterate(method, data):
    solution, iterates = solve_until_limit(FIT, data, method=method)
    weights = solution.point["w"]
    assert solution.value == pytest.approx(min(iterate.value for iterate in iterates))
    assert solution.value == pytest.approx(
        np.logaddexp(0, -data["y"] * (data["X"] @ weights)).mean() + 0.01 * weights @ weights
    )


def test_time_limit_stops_clarabel_without_a_traceback(capfd):
    solution, _ = solve_until_limit(SDP)
    assert solution.value == pytest.approx(solution.point["x"] + solution.point["y"])
    assert not capfd.readouterr().err


def test_time_limit_keeps_the_best_point_of_an_earlier_case():
    solution, _ = solve_until_limit(
        "minimize cosh(x - 1); x <= 2 or x >= 5", stop_when=lambda iterates: iterates[-1].value > 20
    )
    assert solution.value == pytest.approx(np.cosh(solution.point["x"] - 1))
    assert solution.point["x"] == pytest.approx(1, abs=1e-4)


def test_time_limit_leaves_a_compiled_problem_usable(data):
    compiled = convexsym.compile(FIT, data=data)
    assert compiled.solve(time_limit=1e-9).status == "stopped"
    assert compiled.solve(time_limit=600).status == "optimal"


@pytest.mark.parametrize("time_limit", [0, -1, float("nan"), "3"])
def test_invalid_time_limit_is_refused(time_limit):
    with pytest.raises(UsageError, match="time_limit must be a positive number"):
        solve(SDP, time_limit=time_limit)


@pytest.mark.parametrize("method", ["auto", "conic", "newton", "lbfgs"])
def test_max_iterations_does_not_overflow(method):
    text = SDP if method in ("auto", "conic") else "minimize (x - 1)**2 + 4"
    assert solve(text, method=method, max_iterations=10**30).value == pytest.approx(4)


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_large_sdp_under_an_address_space_limit_is_an_error():
    code = "import resource; resource.setrlimit(resource.RLIMIT_AS, (1500 << 20,) * 2); import convexsym.__main__"
    text = "variable X[100,100] symmetric; minimize sum(X) + X[0,1]; X >> 0; diag(X) == 1"
    process = subprocess.run(
        [sys.executable, "-c", f"import os; os.environ['OPENBLAS_NUM_THREADS'] = '1'; {code}", "solve", text],
        capture_output=True,
        text=True,
    )
    assert process.returncode == 2
    assert process.stderr.startswith("error: out of memory")


def test_memory_estimate_counts_the_sparsity_of_a_cone(monkeypatch):
    monkeypatch.setattr(memory, "_read_available_bytes", lambda: 20e6)
    text = "variable t; parameter A[n,n] symmetric; minimize t; t*I - A >> 0"
    tridiagonal = np.eye(60, k=1) + np.eye(60, k=-1)
    assert solve(text, {"A": tridiagonal}).value == pytest.approx(2 * np.cos(np.pi / 61))
    with pytest.raises(LimitError, match="out of memory"):
        solve(text, {"A": np.ones((60, 60))})


def test_available_memory_is_the_least_of_machine_and_cgroups(tmp_path):
    files = {
        "proc/meminfo": "MemTotal:  9000 kB\nMemAvailable:  4000 kB\nSwapFree:  1000 kB\n",
        "proc/self/cgroup": "0::/parent/child\n",
        "sys/fs/cgroup/parent/child/memory.max": "max\n",
        "sys/fs/cgroup/parent/memory.max": "3000\n",
        "sys/fs/cgroup/parent/memory.stat": "anon 1000\nfile 1500\n",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert memory._read_available_bytes(tmp_path) == 2000
    (tmp_path / "sys/fs/cgroup/parent/memory.max").write_text("max\n")
    assert memory._read_available_bytes(tmp_path) == 5000 * 1024
