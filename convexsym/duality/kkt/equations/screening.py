"""Random points that meet the facts. They prove nothing: they only spare the prover claims that are plainly false."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp
from sympy.core.cache import cacheit

from convexsym.duality.kkt.equations.algebraic import Algebraic
from convexsym.expr.algebra import size_of
from convexsym.expr.conditions import AllOf, Condition, is_equality
from convexsym.expr.kernels import Kernel
from convexsym.expr.shapes import Node, shape_of, symbols_of
from convexsym.prove import Facts, bounds

_DRAWS = 2000
_LONGEST = 60


@cacheit
def _column(name: str, low: float, high: float) -> Any:
    random = np.random.default_rng(list(name.encode()))
    size = np.exp(random.normal(0, 1.5, _DRAWS))
    if np.isfinite(low):
        return low + (size if np.isinf(high) else (high - low) * size / (1 + size))
    return high - size if np.isfinite(high) else size * random.choice([-1, 1], _DRAWS)


def is_promising(claim: Condition, facts: Facts) -> bool:
    """Whether a deep proof is worth its cost, which is highest when it fails on a long question or on a thin set."""
    relevant = facts.about(claim).conditions
    is_thin = any(is_equality(fact) for fact in relevant)
    length = size_of(claim) + sum(size_of(fact) for fact in relevant if size_of(fact) > 3)
    return length <= _LONGEST // (2 if is_thin else 1) and may_hold(claim, facts)


def may_hold(condition: Condition, facts: Facts) -> bool:
    """False if a point was seen that meets the facts and not the condition."""
    relevant = facts.about(condition)
    whole = AllOf(*relevant.conditions)
    names = symbols_of(whole) | symbols_of(condition)
    if (
        whole.has(Node, Algebraic, sp.LambertW)
        or condition.has(Node, Algebraic, sp.LambertW)
        or any(map(shape_of, names))
        or names & facts.integers
    ):
        return True
    if any(is_equality(fact) for fact in relevant.conditions):
        return True
    values = {name.name: _column(name.name, *map(float, bounds(name, facts)[:2])) for name in names}
    admitted, holds = Kernel([whole, condition])(values)
    # One stray point may be an effect of rounding.
    return bool(np.count_nonzero(admitted & ~holds) < 2)
