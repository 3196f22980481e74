"""A point that meets some conditions for every admissible value of the parameters.

Guesses come from the ordered list `_SEARCHES`; each is checked exactly before it is returned.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import sympy as sp

from convexsym.convexity.witnesses import instances
from convexsym.expr.algebra import on_kernel, substitute
from convexsym.expr.array_functions import Largest
from convexsym.expr.calculus import slope_and_rest
from convexsym.expr.conditions import FALSE, TRUE, Condition, Relation, conjuncts, is_equality, relation, settled
from convexsym.expr.entries import entries
from convexsym.expr.entrywise import Max
from convexsym.expr.linear import Eye, Literal, eye, literal
from convexsym.expr.matrix_functions import LambdaMin
from convexsym.expr.names import create_temporary
from convexsym.expr.shapes import (
    ArraySymbol,
    count,
    depends_on,
    fit,
    is_square,
    is_symmetric_symbol,
    is_undefined,
    shape_of,
    split_scalar,
    symbols_of,
)
from convexsym.model.problem import Constraint, Problem
from convexsym.prove import Facts, bound_on, implied, nonzero, solved_for
from convexsym.records import record

Point = dict[sp.Symbol, sp.Expr]
_LEVELS = tuple(map(sp.S, (0, 1, -1, 2, -2, sp.S.Half)))
_FEW_ENTRIES, _MOST_ENTRIES, _MOST_ROUNDED = 3, 60, 5000


@record
class _Task:
    conditions: tuple[Condition, ...]
    variables: tuple[sp.Symbol, ...]
    problem: Problem

    @property
    def facts(self) -> Facts:
        return self.problem.parameter_facts

    def met_by(self, point: Point) -> bool:
        # The domain's conditions come first, so no later one is evaluated where it is undefined.
        return all(self._holds(substitute(condition, point)) for condition in self.conditions)

    def _holds(self, condition: Condition) -> bool:
        if (truth := settled(condition)) in (TRUE, FALSE):
            return truth == TRUE
        if is_undefined(condition):
            return False
        if symbols_of(condition) or self.problem.sizes:
            return bool(implied(condition, self.facts, quick=True)) or self._holds_factored(condition)
        parts = entries(condition).flat if condition.has(Literal) else (condition,)
        return all(settled(part) == TRUE or implied(part, self.facts) for part in parts)

    def _holds_factored(self, condition: Condition) -> bool:
        """A point such as `m/(p + q)` leaves fractions that cancel only over a common denominator."""
        if not isinstance(condition, Relation) or condition.is_semidefinite:
            return False
        if not any(power.exp == -1 and power.base.is_Add for power in condition.atoms(sp.Pow)):
            return False
        factored = relation(on_kernel(sp.factor, condition.lhs - condition.rhs), condition.op)
        return bool(implied(factored, self.facts, quick=True))


def exhibit(conditions: Sequence[Condition], problem: Problem) -> Point | None:
    point = _search(_Task(conjuncts(*conditions), problem.variables, problem))
    return None if point is None else {v: fit(point[v], shape_of(v)) for v in problem.variables}


def _search(task: _Task) -> Point | None:
    if FALSE in task.conditions:
        return None
    if not task.variables:
        return {} if task.met_by({}) else None
    return next((point for search in _SEARCHES if (point := search(task)) is not None), None)


def _uniform(task: _Task) -> Point | None:
    """Every entry the same; a multiple of the identity for a matrix that must be positive definite."""
    level = create_temporary("margin")
    cones = (c for c in task.conditions if c.has(LambdaMin) or getattr(c, "is_semidefinite", False))
    definite = frozenset().union(*map(symbols_of, cones))
    ray = {v: level * eye(v.dims[0]) if v in definite and is_square(shape_of(v)) else level for v in task.variables}
    points = ({v: along.xreplace({level: at}) for v, along in ray.items()} for at in _levels(task, ray, level))
    return next(filter(task.met_by, points), None)


def _levels(task: _Task, ray: Point, level: sp.Symbol) -> Iterator[sp.Expr]:
    """Simple numbers, then the places on the ray where an affine condition is tight, and some near them."""
    yield from _LEVELS
    found = []
    for condition in task.conditions:
        parts = slope_and_rest(substitute(condition.gap, ray), level) if isinstance(condition, Relation) else None
        if parts and not shape_of(edge := -parts[1] / parts[0]) and nonzero(parts[0], task.facts, quick=True):
            found.append((edge, parts[0]))
    # Of the edges that are numbers, only the highest lower bound and the lowest upper bound matter.
    lows, highs = (
        [e for e, slope in found if e.is_Rational and slope.is_Rational and side * slope < 0] for side in (1, -1)
    )
    numbers = set(lows + highs)
    edges = [*sorted(lows)[-1:], *sorted(highs)[:1], *(edge for edge, _ in found if edge not in numbers)]
    edges = list(dict.fromkeys(edges))[:4]
    middles = [(a + b) / 2 for a, b in itertools.combinations(edges, 2)]
    nearby = [*edges, *middles, *(edge + step for edge in edges for step in (1, -1))]
    yield from (place for place in dict.fromkeys(nearby) if place not in _LEVELS)


def _at_a_parameter(task: _Task) -> Point | None:
    """The centre of a ball or the middle of a box that the data gives."""
    if len(task.variables) > 1:
        return None
    (variable,) = task.variables
    used = frozenset().union(*map(symbols_of, task.conditions))
    alike = [p for p in task.problem.parameters if p in used and shape_of(p) == shape_of(variable)][:4]
    alike = [p for p in alike if is_symmetric_symbol(p) or not is_symmetric_symbol(variable)]
    places = [*alike, *((a + b) / 2 for a, b in itertools.combinations(alike, 2))]
    return next(filter(task.met_by, ({variable: place} for place in places)), None)


def _by_elimination(task: _Task) -> Point | None:
    """A variable that an equality gives, or that only has to be large enough, is chosen after the others."""
    if len(task.variables) > _MOST_ENTRIES:
        return None
    for choose, variable in itertools.product((_from_equality, _large_enough), reversed(task.variables)):
        if chosen := choose(task, variable):
            value, left = chosen
            point = _search(_Task(left, tuple(v for v in task.variables if v != variable), task.problem))
            return None if point is None else {**point, variable: substitute(value, point)}
    return None


def _from_equality(task: _Task, variable: sp.Symbol) -> tuple[sp.Expr, tuple[Condition, ...]] | None:
    for condition in task.conditions:
        if is_equality(condition) and (value := solved_for(condition, variable, task.facts)) is not None:
            return value, tuple(substitute(c, {variable: value}) for c in task.conditions if c != condition)
    return None


def _large_enough(task: _Task, variable: sp.Symbol) -> tuple[sp.Expr, tuple[Condition, ...]] | None:
    bounds = [
        bound_on(_shift_outside(c, variable), variable, task.facts)
        for c in task.conditions
        if variable in symbols_of(c)
    ]
    sides = {bound[0] if bound else 0 for bound in bounds}
    if sides not in ({1}, {-1}) or (isinstance(variable, ArraySymbol) and variable.symmetric):
        return None
    (side,) = sides
    edges = (side * bound[1] for bound in bounds if bound)
    value = side * (Max(*(e if shape_of(e) == shape_of(variable) else Largest.of(e) for e in edges)) + 1)
    return value, tuple(c for c in task.conditions if variable not in symbols_of(c))


def _shift_outside(condition: Condition, variable: sp.Symbol) -> Condition:
    """`lambda_min(t*eye(n) - A)` as `t + lambda_min(-A)`."""
    for eigenvalue in condition.atoms(LambdaMin):
        if not shape_of(variable) and (parts := slope_and_rest(eigenvalue.args[0], variable)):
            rate, identity = split_scalar(parts[0])
            if isinstance(identity, Eye):
                condition = condition.xreplace({eigenvalue: rate * variable + eigenvalue.with_operand(0, parts[1])})
    return condition


def _region(task: _Task) -> Problem | None:
    """The conditions as a set, if they hold numbers only."""
    if (
        task.problem.sizes
        or task.problem.functions
        or any(depends_on(c, task.problem.parameters) for c in task.conditions)
    ):
        return None
    return Problem(task.variables, constraints=tuple(map(Constraint.of, task.conditions)))


def _by_sampling(task: _Task) -> Point | None:
    """For a small problem. The sampler checks its points exactly."""
    if (region := _region(task)) is None or _entries_in(task) > _MOST_ENTRIES:
        return None
    points = (point for instance in instances(region, points=1) for point in instance.points)
    return next(({v: literal(point[v.name]) for v in task.variables} for point in points), None)


def _by_rounding(task: _Task) -> Point | None:
    """For a problem that is too large to sample: a numeric feasible point, in ever finer fractions."""
    if (region := _region(task)) is None or not _FEW_ENTRIES < _entries_in(task) <= _MOST_ROUNDED:
        return None
    from convexsym.numeric import solve

    if (found := solve(region).point) is None or not all(np.isfinite(value).all() for value in found.values()):
        return None
    points = ({v: _rounded(found[v.name], limit) for v in task.variables} for limit in (12, 1000, 10**6))
    return next(filter(task.met_by, points), None)


def _rounded(array: Any, denominator: int) -> sp.Expr:
    return literal(
        np.vectorize(lambda entry: sp.Rational(entry).limit_denominator(denominator), [object])(array).tolist()
    )


def _entries_in(task: _Task) -> int:
    return sum(count(shape_of(variable)) for variable in task.variables)


_SEARCHES: tuple[Callable[[_Task], Point | None], ...] = (
    _uniform,
    _at_a_parameter,
    _by_elimination,
    _by_sampling,
    _by_rounding,
)
