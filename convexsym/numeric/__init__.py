"""Numeric solving. The solver, and SciPy with it, is imported on first use."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from convexsym.model.problem import Problem
from convexsym.numeric.settings import METHODS
from convexsym.numeric.solution import Iterate, Residuals, Solution
from convexsym.timeout import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from convexsym.numeric.compiled import Compiled

__all__ = ["METHODS", "Iterate", "Residuals", "Solution", "compile_problem", "solve"]


def compile_problem(problem: Problem, *, timeout: float = DEFAULT_TIMEOUT) -> Compiled:
    from convexsym.numeric.compiled import Compiled

    return Compiled(problem, timeout)


def solve(
    problem: Problem, data: Mapping[str, Any] | None = None, *, timeout: float = DEFAULT_TIMEOUT, **options: Any
) -> Solution:
    """`timeout` bounds each symbolic question, not the numeric run. The options are `start` and those of `Settings`."""
    return compile_problem(problem, timeout=timeout).solve(data, **options)
