"""What the benchmarks share: one BLAS thread, and the least of a few cold runs."""

import os
import time

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"


def seconds(function, repeats=3):
    """The least time of `function()`, with SymPy's cache (which holds ours too) cleared before each run."""
    from sympy.core.cache import clear_cache

    times = []
    while len(times) < repeats and sum(times) < 5:
        clear_cache()
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)
