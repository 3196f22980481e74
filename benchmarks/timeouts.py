"""Interrupts `analyze` at random moments, then checks that its answers equal those of a fresh process.

Usage: timeouts.py [CALLS_PER_PROBLEM [THREAD_COUNT]]
"""

import faulthandler
import multiprocessing
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import convexsym

PROBLEMS = (
    "minimize x**2; x >= 1",
    "maximize log(x) + log(y); x + 2*y <= 4",
    "minimize x**4 - 3*x**2 + x",
    "minimize exp(x) + y**2 + x*log(x); x + 3*y >= 2",
    "minimize x*y; x**2 + y**2 <= 1",
    "domain x > 0; loggamma(x) + 1/x",
    "parameter a; a*x**2 + x*y + y**2",
    "minimize x + y; [[x, 2], [2, y]] >> 0",
    "minimize abs(x - 1) + max(y, 2*x) + y**2; x <= 0 or x >= 3",
    "variable x[n]; parameter A[m,n], b[m]; minimize norm(A @ x - b)**2 + sum(abs(x))",
    "variable x[n]; parameter a[n] > 0; maximize sum(log(a + x)); x >= 0; sum(x) == 1",
    "variable X[n,n] pd; parameter S[n,n] pd; minimize trace(S @ X) - logdet(X)",
)


def compute_report(problem):
    return convexsym.analyze(problem, timeout=120).to_text(steps=True)


def measure_overrun(problem, timeout):
    """The seconds by which `analyze` exceeds its total of three timeouts."""
    start = time.monotonic()
    result = convexsym.analyze(problem, timeout=timeout)
    elapsed = time.monotonic() - start
    result.to_text()
    return elapsed - 3 * timeout


def main(call_count=50, thread_count=1):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        expected = list(pool.map(compute_report, PROBLEMS))
    generator, overruns, changed = random.Random(0), [], []
    for text, report in zip(PROBLEMS, expected, strict=True):
        faulthandler.dump_traceback_later(300, exit=True)
        # One parsed problem serves all calls, so that its caches are shared too.
        problem = convexsym.parse(text)
        timeouts = [10 ** generator.uniform(-3, -1.3) for _ in range(call_count)]
        with ThreadPoolExecutor(thread_count) as pool:
            overruns += pool.map(measure_overrun, [problem] * call_count, timeouts)
        if compute_report(problem) != report:
            changed.append(text)
    overruns.sort()
    print(f"{len(overruns)} calls; overrun: median {overruns[len(overruns) // 2]:.3f} s, maximum {overruns[-1]:.3f} s")
    print("changed answers:", changed or "none")
    return bool(changed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
