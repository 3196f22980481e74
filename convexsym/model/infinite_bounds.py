"""Bounds such as `x <= inf` and `x <= [1, inf]`, reduced to their finite entries: exact algebra has no infinity."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import sympy as sp

from convexsym.errors import UsageError
from convexsym.expr.array_functions import Norm
from convexsym.expr.conditions import TRUE, Condition, conjuncts, is_inequality, relation
from convexsym.expr.entries import entries
from convexsym.expr.linear import index, literal
from convexsym.expr.printing import text
from convexsym.expr.shapes import fit, shape_of, symbols_of, unbroadcast
from convexsym.model.problem import Constraint, Problem


def remove_infinite_bounds(problem: Problem) -> Problem:
    """Return `problem` without the entries of its inequalities that hold because their bound is infinite."""
    conditions = (*problem.domain, *problem.assumptions, *(constraint.condition for constraint in problem.constraints))
    if not any(condition.has(sp.oo, -sp.oo) for condition in conditions):
        return problem
    constraints, domain, assumptions = [], list(problem.domain), list(problem.assumptions)
    for constraint in problem.constraints:
        finite = _select_finite_entries(constraint.condition)
        if finite == constraint.condition:
            constraints.append(constraint)
            continue
        if finite != TRUE:
            constraints.append(Constraint(finite, shape_of(finite), (), constraint.name))
        # The entries that are left out must still be defined.
        for condition in constraint.domain:
            (assumptions if symbols_of(condition).isdisjoint(problem.variable_set) else domain).append(condition)
    return replace(
        problem,
        constraints=tuple(constraints),
        domain=conjuncts(*map(_select_finite_entries, domain)),
        assumptions=conjuncts(*map(_select_finite_entries, assumptions)),
    )


def refuse_infinite_bounds(problem: Problem) -> None:
    """Raise a `UsageError` if a constraint still holds an infinity, which no Lagrangian can."""
    for condition in (constraint.condition for constraint in problem.constraints):
        parts = sp.preorder_traversal(condition) if condition.has(sp.oo, -sp.oo) else ()
        if any(arg in (sp.oo, -sp.oo) for part in parts if not isinstance(part, Norm) for arg in part.args):
            raise UsageError(f"an infinite bound has no multiplier: leave it out of {text(condition)}")


def _select_finite_entries(condition: Condition) -> Condition:
    if not is_inequality(condition) or not condition.has(sp.oo, -sp.oo):
        return condition
    is_bound_left = not symbols_of(condition.lhs) and condition.lhs.has(sp.oo, -sp.oo)
    bound, value = condition.args[:2] if is_bound_left else condition.args[1::-1]
    infinity = -sp.oo if (condition.op[0] == "<") == is_bound_left else sp.oo
    shape = shape_of(condition)
    if unbroadcast(bound) == infinity:
        return TRUE
    if not all(size.is_Integer for size in shape):
        return condition
    bounds = entries(fit(bound, shape))
    kept = [position for position in np.ndindex(bounds.shape) if bounds[position] != infinity]
    if len(kept) in (0, bounds.size):
        return condition if kept else TRUE
    values = literal([index(fit(value, shape), *position) for position in kept])
    sides = literal([bounds[position] for position in kept]), values
    return relation(sides[not is_bound_left], condition.op, sides[is_bound_left])
