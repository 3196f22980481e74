"""A problem with the same change made to each of its formulas."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from convexsym.model.problem import Problem


def rewritten(problem: Problem, change: Callable[[sp.Expr], sp.Expr]) -> Problem:
    """A variable or a parameter that the change replaces is no longer listed."""

    def each(formulas: tuple[sp.Expr, ...]) -> tuple[sp.Expr, ...]:
        return tuple(map(change, formulas))

    def kept(symbols: tuple[sp.Symbol, ...]) -> tuple[sp.Symbol, ...]:
        return tuple(new for old in symbols if (new := change(old)).is_Symbol and new.name == old.name)

    constraints = (
        replace(c, condition=change(c.condition), domain=each(c.domain), shape=each(c.shape), written=None)
        for c in problem.constraints
    )
    return Problem(
        kept(problem.variables),
        kept(problem.parameters),
        None if problem.objective is None else change(problem.objective),
        problem.sense,
        tuple(constraints),
        each(problem.domain),
        each(problem.assumptions),
        each(problem.objective_domain),
        problem.functions,
        data=problem.data,
    )
