"""Exact limits along a path that the iterates suggest, for small problems whose limit has an indeterminate form.

The paths are rays, curves on which the coordinates grow as different powers, and approaches to a point of the edge.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import sympy as sp

from convexsym.expr.algebra import bind_sizes
from convexsym.expr.conditions import AllOf, Condition, Relation, relation
from convexsym.expr.entries import entries
from convexsym.expr.kernels import dense
from convexsym.expr.linear import literal
from convexsym.expr.sentences import say
from convexsym.expr.shapes import fresh_name, shape_of, symbol
from convexsym.model.data import Data
from convexsym.model.problem import Problem
from convexsym.numeric.evidence.limits import Limit, first_feasible, has_arrived
from convexsym.numeric.evidence.rays import directions
from convexsym.numeric.runs import Outcome, largest
from convexsym.prove import Facts, contradictory, implied, limit

_MOST_UNKNOWNS, _MOST_DATA = 12, 200
_MOST_PATHS = 16


def _exact(value: object, denominator: int | None = None) -> np.ndarray:
    """The decimals as they were typed, or the nearest simple fractions."""
    rational = (
        (lambda v: sp.Rational(v).limit_denominator(denominator)) if denominator else (lambda v: sp.Rational(repr(v)))
    )
    array = np.asarray(dense(value), dtype=float)
    return np.array([rational(entry) for entry in array.ravel().tolist()], dtype=object).reshape(array.shape)


class _Paths:
    def __init__(self, problem: Problem, data: Data, outcome: Outcome) -> None:
        self.problem, self.outcome, self.program = problem, outcome, outcome.run.program
        self.t = symbol(fresh_name("t", problem.names))
        self.sizes = {size: data.sizes[size.name] for size in problem.sizes}
        self.data = {bind_sizes(p, self.sizes): _exact(data.values[p.name]) for p in problem.parameters}

    def _flat(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([np.ravel(value) for value in self.program.point(x).values()])

    def _flat_direction(self, direction: np.ndarray) -> np.ndarray:
        point = self.program.original.point(self.program.restore_direction(direction))
        flat = np.concatenate([np.ravel(value) for value in point.values()])
        return flat / (largest(flat) or 1.0)

    def has_feasible_end(self, path: tuple[sp.Expr, ...], region: tuple[Condition, ...]) -> bool:
        """Whether the path may converge to a point of the region, where its limit would be attained."""
        ends = [limit(entry, self.t, sp.oo) if entry.has(self.t) else entry for entry in map(sp.S, path)]
        if any(end is not None and end.is_infinite for end in ends):
            return False
        if any(end is None for end in ends):
            return True
        values = self.values(np.array(ends, dtype=object))
        entries = [entry for condition in region for entry in self.along(condition, values)]
        return not any(entry.has(sp.nan, sp.zoo) or contradictory(Facts((entry,))) for entry in entries)

    def candidates(self) -> Iterator[np.ndarray]:
        t, last = self.t, self._flat(self.outcome.x)
        early = first_feasible(self.outcome)
        first = self._flat(early.x if early else self.outcome.run.trail[0])
        far = np.abs(last) > 30 * (1 + np.abs(first))
        bases = [_exact(np.where(far, 0, last), 1000), _exact(first, 1000)]
        signs, near = _exact(np.sign(last)), (np.abs(last) < 1e-2 * np.abs(first)) & ~far
        if not far.any():
            yield bases[0] + (bases[1] - bases[0]) / t
            yield from (np.where(np.abs(last) < share * np.abs(first), signs / t, bases[0]) for share in (1e-2, 0.5))
            return
        for direction in list(directions(self.outcome))[:2]:
            yield from (base + _exact(self._flat_direction(direction), 60) * t for base in bases)
        least = np.abs(last[far]).min()
        powers = np.where(far, np.minimum(np.round(np.log(np.abs(last)) / np.log(least)), 6), 0).astype(int)
        for weights, chosen in (
            (signs, powers**2),
            (signs, 2 * powers - 1),
            (_exact(last / least**powers, 12), powers),
        ):
            yield np.where(far, weights * np.array([t ** int(power) for power in chosen]), bases[0])
        for growth, decay in ((t, 1 / t), (t**2, 1 / t)) if near.any() else ():
            yield np.where(far, signs * growth, np.where(near, signs * decay, bases[0]))
        slow = (np.abs(last) > 3 * (1 + np.abs(first))) & (np.abs(last) < np.sqrt(np.abs(last).max()))
        if slow.any():
            yield np.where(slow, signs * sp.log(sp.log(t)), np.where(far, signs * t, bases[0]))

    def values(self, path: np.ndarray) -> dict[sp.Symbol, np.ndarray]:
        values, start = dict(self.data), 0
        for variable in (bind_sizes(variable, self.sizes) for variable in self.problem.variables):
            shape = tuple(map(int, shape_of(variable)))
            values[variable] = path[start : start + math.prod(shape)].reshape(shape)
            start += math.prod(shape)
        return values

    def along(self, expr: sp.Expr, values: dict[sp.Symbol, np.ndarray]) -> list[sp.Expr]:
        return list(entries(bind_sizes(expr, self.sizes), values).flat)

    def holds_eventually(self, condition: Condition) -> bool:
        if not isinstance(condition, Relation):
            return (all if isinstance(condition, AllOf) else any)(map(self.holds_eventually, condition.args))
        if not condition.is_semidefinite and condition.op != "==":
            end = limit(condition.gap, self.t, sp.oo)
            if end is not None and end.is_comparable and end != 0:
                return condition.op == "!=" or bool(end < 0)
        expanded = (
            condition
            if condition.is_semidefinite
            else relation(sp.expand(condition.gap), condition.op.replace(">", "<"))
        )
        return bool(implied(expanded, Facts((relation(self.t, ">=", 10**6),))))


def limit_on_curve(problem: Problem, data: Data, outcome: Outcome) -> Limit | None:
    program = outcome.run.program
    if program.size > 3 * _MOST_UNKNOWNS or not outcome.run.trail or not np.isfinite(outcome.x).all():
        return None
    if sum(math.prod(np.shape(value)) for value in data.values.values()) > _MOST_DATA:
        return None
    paths, last = _Paths(problem, data, outcome), outcome.at or program.at(outcome.x)
    region = (*(constraint.condition for constraint in problem.constraints), *problem.whole_domain)
    for path in list(dict.fromkeys(map(tuple, paths.candidates())))[:_MOST_PATHS]:
        values = paths.values(np.array(path, dtype=object))
        (objective,) = paths.along(problem.minimand, values)
        end = limit(objective, paths.t, sp.oo) if objective.has(paths.t) and not objective.has(sp.nan, sp.zoo) else None
        if end is None or not end.is_comparable or end == sp.oo:
            continue
        if end != -sp.oo and not (
            has_arrived(outcome, last, (float(end) - program.restore_value(0.0)) / program.value_scale)
            and paths.holds_eventually(relation(objective, ">", end))
            and not paths.has_feasible_end(path, region)
        ):
            continue
        if all(paths.holds_eventually(entry) for condition in region for entry in paths.along(condition, values)):
            sized = (bind_sizes(variable, paths.sizes) for variable in problem.variables)
            curve = [relation(variable, "==", literal(values[variable].tolist())) for variable in sized]
            base = last if end != -sp.oo else first_feasible(outcome) or last
            return Limit(float(end), base.x, None, say("along {} as {} grows", curve, paths.t))
    return None
