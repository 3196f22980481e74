"""The order in which sizes, data and methods are tried. Every limit counts steps, so the outcome is repeatable.

To add a method, write a function from a `Target` and a cloud of its points to a witness or None, and list it in
`_METHODS`.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy as sp

from convexsym.convexity.witnesses import chords
from convexsym.convexity.witnesses.chords import Target
from convexsym.convexity.witnesses.confirming import confirm
from convexsym.convexity.witnesses.exact import written_out
from convexsym.convexity.witnesses.examples import with_examples
from convexsym.convexity.witnesses.points import Cloud, cloud
from convexsym.convexity.witnesses.precise import up_close
from convexsym.convexity.witnesses.regions import Region
from convexsym.convexity.witnesses.sampling import admissible_data, admissible_sizes, conditions_of
from convexsym.convexity.witnesses.witness import Witness
from convexsym.expr.algebra import substitute
from convexsym.expr.calculus import degree, is_affine, partial
from convexsym.expr.conditions import Relation
from convexsym.expr.shapes import shape_of, symbols_of
from convexsym.model.problem import Problem

_METHODS = (chords.between_points, chords.along_axes, chords.along_a_bend, chords.across_the_edge)
_SIZES = (1, 2, 3, 4, 6, 12, 30)
_EFFORT, _MOST_ON_A_GRAPH, _LARGEST = 150_000, 4, 1e40


def refute(problem: Problem, concave: bool, quick: bool) -> Witness | None:
    with np.errstate(all="ignore"):
        if not problem.functions:
            return _quick(problem, concave) or (None if quick else _thorough(problem, concave))
        for example, functions in itertools.islice(with_examples(problem), 4 if quick else 60):
            if witness := _quick(example, concave):
                return replace(witness, functions=functions)
    return None


def _targets(problem: Problem, concave: bool, sizes: int, datasets: int) -> Iterator[Target]:
    f = sp.S.Zero if problem.objective is None else problem.objective
    sign, conditions = -1 if concave != (problem.sense == "maximize") else 1, conditions_of(problem)
    for chosen in itertools.islice(admissible_sizes(problem, _SIZES), sizes):
        is_large = min(chosen.values(), default=0) > 3
        for data in admissible_data(problem, chosen, 2 if is_large else datasets):
            region = Region(problem.variables, conditions, chosen, data, problem.parameters)
            if region.dimension:
                yield Target(region, f, sign)


def _quick(problem: Problem, concave: bool) -> Witness | None:
    for target in _targets(problem, concave, 2, 2 if problem.sizes else 3):
        if witness := chords.between_points(target, cloud(target.region)):
            return witness
    return None


def _thorough(problem: Problem, concave: bool) -> Witness | None:
    tried: list[tuple[Target, Cloud]] = []
    sizes = len(_SIZES) + 2 * (len(problem.sizes) > 1) * len(problem.sizes)
    for target in _targets(problem, concave, min(sizes, 11), 8 if problem.sizes else 40):
        tried.append((target, cloud(target.region, thorough=len(tried) % 4 == 0)))
        if witness := _METHODS[0](*tried[-1]):
            return witness
    for method in _METHODS[1:]:
        for target, points in tried[:: 1 + len(tried) // 12]:
            if points.size and (witness := method(target, points)):
                return witness
    small = [pair for pair in tried if pair[0].region.dimension <= 4] or tried
    chosen = small[:: 1 + len(small) // 4]
    close = (up_close(*pair, _EFFORT // len(chosen)) for pair in chosen)
    return next(filter(None, itertools.chain(close, _on_a_graph(problem))), None)


def _on_a_graph(problem: Problem) -> Iterator[Witness | None]:
    """A dent in the set `y >= g(x)`, however shallow, is a failure of Jensen's inequality for g."""
    conditions, names = conditions_of(problem), problem.variables
    if (
        not problem.constraints
        or not 1 < len(names) <= _MOST_ON_A_GRAPH
        or problem.sizes
        or any(map(shape_of, (*names, *problem.parameters)))
    ):
        return
    curved = (c for c in conditions if isinstance(c, Relation) and not is_affine(c.gap, problem.variable_set))
    for condition, y in itertools.product(itertools.islice(curved, 2), names):
        slope = partial(condition.gap, y) if degree(condition.gap, frozenset([y])) == 1 else sp.S.Zero
        if condition.op in ("<=", ">=") and slope.is_Rational and slope != 0:
            g, others = substitute(condition.gap, {y: 0}), tuple(name for name in names if name != y)
            domain = tuple(c for c in conditions if y not in symbols_of(c))
            found = _thorough(Problem.of(problem, others, g, domain=domain), False)
            if found and found.values and all(abs(v) < _LARGEST for v in map(float, found.values)):
                ends = [
                    {**end, y.name: -written_out(g, {**found.data, **end}, {}).item() / slope}
                    for end in (found.a, found.b)
                ]
                region = Region(names, conditions, {}, found.data, problem.parameters)
                a, b = ([end[names[j].name] for j in region.free] for end in ends)
                yield confirm(region, sp.S.Zero, 1, a, b, found.theta)
