"""Counterexamples, small instances, and values at exact points. FLINT is loaded by the first call that needs it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import sympy as sp

from convexsym.convexity.witnesses.witness import Instance, Point, Values, Witness
from convexsym.expr.conditions import Condition
from convexsym.model.problem import Problem

__all__ = ["Instance", "Values", "Witness", "floats", "holds_at", "instances", "refute", "value_at"]


def refute(problem: Problem, *, concave: bool = False, quick: bool = False) -> Witness | None:
    """A confirmed witness that the function, set or problem is not convex (the function not concave), if one is found.

    With `quick`, only chords between simple points are tried.
    """
    from convexsym.convexity.witnesses import search

    return search.refute(problem, concave, quick)


def instances(
    problem: Problem, *, seed: int = 0, sizes: Mapping[str, int] | None = None, feasible: bool = True, points: int = 8
) -> Iterator[Instance]:
    """Some small instances that meet the assumptions, each with points of the feasible set, or just of the domain."""
    from convexsym.convexity.witnesses import sampling

    return sampling.instances(problem, seed, sizes, feasible, points)


def holds_at(condition: Condition, values: Point) -> bool | None:
    """Whether every entry holds, in exact or ball arithmetic; None if that stays open. The domain is not implied."""
    from convexsym.convexity.witnesses import confirming

    return confirming.holds_at(condition, values)


def value_at(expr: sp.Expr, values: Point) -> Any:
    """A rational where it is one, else a `Decimal` of 30 digits; None where undefined. Nested lists for an array."""
    from convexsym.convexity.witnesses import confirming

    return confirming.value_at(expr, values)


def floats(values: Point) -> dict[str, Any]:
    """Exact values as `expr.kernels` takes them. Sizes stay whole numbers."""
    return {name: v if isinstance(v, int) else np.array(v, dtype=float)[()] for name, v in values.items()}
