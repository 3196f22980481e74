"""Small instances of a problem: sizes and parameters that meet its assumptions, and points in it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import sympy as sp

from convexsym.convexity.witnesses.points import cloud, exact_point
from convexsym.convexity.witnesses.regions import Region, public
from convexsym.convexity.witnesses.witness import Instance, Point
from convexsym.expr.conditions import Condition, conjuncts
from convexsym.expr.kernels import dense, size_value
from convexsym.expr.linear import Index
from convexsym.expr.shapes import Node, count, shape_of, symbols_of
from convexsym.model.problem import Problem
from convexsym.syntax.tree import shortest_fraction

Sizes = Mapping[str, int]
MAX_ENTRIES = 2500
# Past the first instance, large ones are not worth their cost.
_MAX_OPTIONAL_ENTRIES = 150
_MAX_SIZE_TRIALS = 400


def conditions_of(problem: Problem, feasible: bool = True) -> tuple[Condition, ...]:
    constraints = [constraint.condition for constraint in problem.constraints] if feasible else []
    return conjuncts(*problem.whole_domain, *constraints) if problem.whole_domain or constraints else ()


def _least_sizes(problem: Problem) -> list[sp.Expr]:
    """Expressions in the sizes that must be at least 1: no array is empty, and no index is out of range."""
    formulas = (problem.minimand, *problem.assumptions, *conditions_of(problem))
    nodes = [node for formula in formulas for node in formula.atoms(Node)]
    found = [size for array in (*problem.variables, *problem.parameters, *nodes) for size in shape_of(array)]
    for node in nodes:
        for key, size in zip(node.options, node.shapes[0], strict=True) if isinstance(node, Index) else ():
            if isinstance(key, tuple):
                ends = [end for end in key[:2] if end is not None and not size.is_Integer]
                found += [size - (-end if end.could_extract_minus_sign() else end) + 1 for end in ends]
                found += [1 + (-end if end.could_extract_minus_sign() else end) for end in ends]
            else:
                found += [size - key, size + key + 1]
    return list(dict.fromkeys(found))


def _size_trials(problem: Problem, ladder: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """Equal sizes and near-equal ones up the ladder, then around the numbers that the problem mentions."""
    many = len(problem.sizes)
    for rung in ladder:
        yield (rung,) * many
        if many > 1 and rung in (2, 3):
            yield from (tuple(rung - (i == j) for j in range(many)) for i in range(many))
    mentioned = [*problem.assumptions, *_least_sizes(problem)]
    numbers = {abs(int(atom)) + step for part in mentioned for atom in part.atoms(sp.Integer) for step in (0, 1, 2)}
    yield from itertools.product(sorted({2, 3, 4, 6, *numbers} - {0}), repeat=many)


def admissible_sizes(problem: Problem, ladder: tuple[int, ...]) -> Iterator[Sizes]:
    arrays = [count(shape_of(s)) for s in (*problem.variables, *problem.parameters) if shape_of(s)]
    if not problem.sizes:
        yield from [{}] if sum(arrays) <= MAX_ENTRIES else []
        return
    least, seen, most = _least_sizes(problem), set(), MAX_ENTRIES
    own = [c for c in problem.parameter_facts.conditions if symbols_of(c) <= set(problem.sizes)]
    for trial in itertools.islice(_size_trials(problem, ladder), _MAX_SIZE_TRIALS):
        if trial not in seen:
            seen.add(trial)
            sizes = {size.name: value for size, value in zip(problem.sizes, trial, strict=True)}
            if (
                all(size_value(size, sizes) >= 1 for size in least)
                and sum(size_value(entries, sizes) for entries in arrays) <= most
                and Region((), own, sizes, {}).contains(())
            ):
                most = _MAX_OPTIONAL_ENTRIES
                yield sizes


def _as_typed(array: Any) -> Any:
    return np.frompyfunc(shortest_fraction, 1, 1)(np.asarray(dense(array), dtype=float))


def admissible_data(problem: Problem, sizes: Sizes, most: int, seed: int = 0, insist: bool = True) -> Iterator[Point]:
    """Exact values of the parameters. Bound data is kept; the rest is simple and without zeros first, then varied."""
    if not problem.parameters and not problem.assumptions:
        yield {}
        return
    given = {p.name: _as_typed(problem.data[p.name]) for p in problem.parameters if p.name in problem.data}
    free = [p for p in problem.parameters if p.name not in given]
    region = Region(free, problem.parameter_facts.conditions, sizes, given)
    points = cloud(region, False, seed)
    if insist and not points.shape[1]:
        points = cloud(region, True, seed)
    total, full = points.shape[1], np.flatnonzero(points.all(axis=0)).tolist()
    spread = np.random.default_rng([seed, sum(sizes.values())]).permutation(total).tolist()
    simple = full if region.dimension <= 3 else [j for j in spread if j < total / 2]
    mixed = [j for pair in itertools.zip_longest(simple, spread) for j in pair if j is not None]
    order = dict.fromkeys(mixed if seed else [*full[: 1 + 2 * (region.dimension == 1)], *mixed])
    trials = (exact_point(points[:, j]) for j in itertools.islice(order, 2 * most + 2))
    for point in itertools.islice(filter(region.contains, trials), most):
        yield given | region.values(point)


def instances(problem: Problem, seed: int, sizes: Sizes | None, feasible: bool, points: int) -> Iterator[Instance]:
    conditions = conditions_of(problem, feasible)
    for chosen in [sizes] if sizes else itertools.islice(admissible_sizes(problem, (2, 3, 1)), 5):
        with np.errstate(all="ignore"):
            datasets = list(admissible_data(problem, chosen, 4 if problem.sizes and not sizes else 12, seed))
        for data in datasets:
            region = Region(problem.variables, conditions, chosen, data)
            with np.errstate(all="ignore"):
                found = cloud(region, False, seed)
                found = found if found.shape[1] >= points else cloud(region, True, seed)
            stride = max(1, found.shape[1] // (3 * points or 1))
            trials = map(exact_point, found.T[::stride][: 3 * points])
            inside = itertools.islice(filter(region.contains, trials), points)
            yield Instance({**public(data), **chosen}, tuple(public(region.values(point)) for point in inside))
