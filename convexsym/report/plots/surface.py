"""A function, set or problem in one or two coordinates, sampled for drawing."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from convexsym.errors import UsageError
from convexsym.expr.algebra import bind_sizes
from convexsym.expr.array_functions import Largest
from convexsym.expr.conditions import AnyOf, Condition, Relation
from convexsym.expr.entries import indexed
from convexsym.expr.entrywise import Abs, Max, Min
from convexsym.expr.kernels import Kernel
from convexsym.expr.matrix_functions import LambdaMax
from convexsym.model.data import check_data
from convexsym.model.problem import Problem

Window = list[tuple[float, float]]
_DEFAULT_REACH = 3.0
_SEARCHED_REACHES = (3.0, 10.0, 100.0, 1e4)


class Surface:
    """`coordinates` are the entries of the variables, in order."""

    def __init__(self, problem: Problem, data: Mapping[str, Any] | None = None) -> None:
        given = {name: value for name, value in {**problem.data, **(data or {})}.items() if name in problem.names}
        if missing := [p.name for p in problem.parameters if p.name not in given]:
            raise UsageError(f"a plot needs numbers: give data for {', '.join(missing)}")
        checked = check_data(problem, given)
        self.problem, self.values = problem, dict(checked.values)
        sized = [bind_sizes(v, {n: checked.sizes[n.name] for n in problem.sizes}) for v in problem.variables]
        self.shapes = {v.name: tuple(map(int, getattr(v, "dims", ()))) for v in sized}
        self.dimension = sum(map(math.prod, self.shapes.values()))
        self.coordinates = [e for v in sized for e in np.ravel(indexed(v))] if self.dimension <= 2 else []
        conditions = [*problem.whole_domain, *(c.condition for c in problem.constraints)]
        self.equalities = [c for c in conditions if isinstance(c, Relation) and c.op == "=="]
        self.limits = [c for c in conditions if c not in self.equalities]
        self._kernel = functools.partial(Kernel, sizes=checked.sizes)

    def require(self, *dimensions: int) -> None:
        if self.dimension not in dimensions:
            wanted = " or ".join(map(str, dimensions))
            raise UsageError(
                f"this plot needs {wanted} scalar variable{'s' * (max(dimensions) > 1)}, not {self.dimension}"
            )

    def flat(self, point: Mapping[Any, Any]) -> Any:
        """A point, by names or symbols, as its coordinates."""
        named = {str(name): value for name, value in point.items()}
        return np.concatenate([np.broadcast_to(np.asarray(named[n], float), s).ravel() for n, s in self.shapes.items()])

    def sample(self, exprs: Sequence[sp.Expr], points: Any, reduce: Any = np.max) -> Any:
        """One row of values for each expression, at the rows of `points`. An array counts by `reduce`."""
        kernel, ends = self._kernel(exprs), np.cumsum([math.prod(shape) for shape in self.shapes.values()])
        places = [
            (name, end - math.prod(shape), end, shape)
            for (name, shape), end in zip(self.shapes.items(), ends, strict=True)
        ]
        if not self.values and not any(self.shapes.values()) and not any(map(_has_arrays, exprs)):
            columns = kernel({name: points[:, start] for name, start, _, _ in places})
            return np.array([np.broadcast_to(column, len(points)) for column in columns], float).reshape(
                len(exprs), len(points)
            )
        rows = (kernel(self.values | {n: p[a:b].reshape(shape) for n, a, b, shape in places}) for p in points)
        return np.array([[reduce(value) for value in values] for values in rows], float).reshape(len(points), -1).T

    def heights(self, points: Any, feasible: bool = False) -> Any:
        """The objective; NaN outside its domain or, if `feasible`, outside the inequalities."""
        conditions = self.limits if feasible else [c for c in self.problem.whole_domain if c in self.limits]
        value, *holds = self.sample([self.problem.objective or sp.S.Zero, *conditions], points, np.min)
        return np.where(np.all(holds, axis=0) & np.isfinite(value), value, np.nan)

    def violation(self, points: Any) -> Any:
        """At most 0 within the inequalities, and continuous across their edge, which lets it be drawn smoothly."""
        excesses = self.sample([_excess(c) for c in self.limits if _excess(c) is not None], points)
        return np.nan_to_num(np.max(excesses, axis=0, initial=-1e9), nan=1.0, posinf=1e9)

    def window(self, marked: Sequence[Any] = ()) -> Window:
        """A box around the marked points and, if it is bounded, around the feasible set."""
        points = [np.asarray(point, float) for point in marked]
        centre = np.mean(points, axis=0) if points else np.zeros(self.dimension)
        points += self._landmarks(centre) if self.limits else []
        low, high = np.min(points or [centre], axis=0), np.max(points or [centre], axis=0)
        extent = float((high - low).max())
        margin = _DEFAULT_REACH if extent < 1e-6 * (1 + np.abs(centre).max()) else 0.2 * extent
        half = extent / 2 + margin
        return [(float(c - half), float(c + half)) for c in (low + high) / 2]

    def _landmarks(self, centre: Any) -> list[Any]:
        """Two corners of a box around the feasible set or, if it seems unbounded, its point nearest the centre."""
        nearest: list[Any] = []
        for reach in _SEARCHED_REACHES:
            probes = grid([(c - reach, c + reach) for c in centre], 61 if self.dimension == 2 else 601)
            inside = probes[self.violation(probes) <= 0]
            if len(inside) > 1 and np.abs(inside - centre).max() < 0.99 * reach:
                return [inside.min(axis=0), inside.max(axis=0)]
            nearest = nearest or list(inside[np.argsort(np.abs(inside - centre).sum(axis=1))[:1]])
        return nearest


def _has_arrays(expr: sp.Expr) -> bool:
    return any(hasattr(part, "dims") for part in sp.preorder_traversal(expr))


def _excess(condition: Condition) -> sp.Expr | None:
    """How far the condition is broken. A hole made by `!=` has no area, and gives None."""
    if isinstance(condition, Relation):
        if condition.is_semidefinite:
            return LambdaMax.of(condition.gap)
        return (
            None if condition.op == "!=" else Largest.of(Abs(condition.gap) if condition.op == "==" else condition.gap)
        )
    parts = [excess if excess is not None else -sp.S.One for excess in map(_excess, condition.args)]
    return (Min if isinstance(condition, AnyOf) else Max)(*parts) if parts else None


def grid(window: Window, count: int) -> Any:
    """The points of a regular grid as rows; the first coordinate varies fastest."""
    axes = np.meshgrid(*(np.linspace(low, high, count) for low, high in window))
    return np.column_stack([axis.ravel() for axis in axes])
