"""Known changes that turn a problem into a convex one. To add one, add a function to `_CHANGES`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import sympy as sp

from convexsym.convexity import standard_form
from convexsym.duality.transforms.monotone import monotone
from convexsym.duality.transforms.options import Change, Given
from convexsym.duality.transforms.results import Transformed, transformed
from convexsym.duality.transforms.substitution import substituted
from convexsym.errors import UsageError
from convexsym.expr.array_functions import Prod
from convexsym.expr.calculus import degree
from convexsym.expr.conditions import relation
from convexsym.expr.matrix_functions import Det
from convexsym.expr.shapes import depends_on
from convexsym.model.problem import Problem
from convexsym.prove import positive
from convexsym.timeout import DEFAULT_TIMEOUT, run_with_timeout


def convexifying_change(problem: Problem, *, timeout: float = DEFAULT_TIMEOUT) -> Transformed | None:
    """An equivalent problem that is proved convex and in standard form, if a known change gives one."""

    def search() -> Transformed | None:
        changed = (change(problem.as_problem()) for change in _CHANGES)
        return next((found for found in changed if found.steps and standard_form(found.problem).holds), None)

    return run_with_timeout(timeout, search, None)


def _under_log(start: Transformed, wanted: Callable[[sp.Expr], bool]) -> Transformed:
    """The logarithm of the objective and of each constraint that has a wanted side, wherever that is allowed."""
    problem = start.problem
    t = problem.new_names().fresh("t")
    sides = {None: (problem.minimand if problem.objective is None else problem.objective,)}
    for position, parts in (sides | {i: c.condition.args[:2] for i, c in enumerate(problem.constraints)}).items():
        if any(map(wanted, parts)):
            with contextlib.suppress(UsageError):
                start = start.then(monotone(start.problem, Given(sp.log(t), (relation(t, ">"),)), t, position))
    return start


def _products_under_log(problem: Problem) -> Transformed:
    def is_product(expr: sp.Expr) -> bool:
        factors = [factor for factor in sp.Mul.make_args(expr) if depends_on(factor, problem.variable_set)]
        return len(factors) > 1 or any(isinstance(factor, Prod | Det | sp.exp) or factor.is_Pow for factor in factors)

    return _under_log(transformed(problem, problem, ()), is_product)


def _geometric_program(problem: Problem) -> Transformed:
    """Under x = exp(u), the logarithm of a monomial is affine and that of a posynomial is convex."""
    names, formulas, new = problem.new_names(), {}, []
    for old in problem.variables:
        if positive(old, problem.feasible_facts):
            new.append(names.like("u" if len(problem.variables) == 1 else f"u_{old.name}", old))
            formulas[old] = sp.exp(new[-1])
    if not new:
        return transformed(problem, problem, ())
    changed = substituted(problem, Change(formulas, tuple(new)))
    return _under_log(changed, lambda expr: degree(expr, changed.problem.variable_set) is None)


_CHANGES: tuple[Callable[[Problem], Transformed], ...] = (_products_under_log, _geometric_program)
