"""The supremum of s @ x - f(x) by differential evolution on small instances, to judge a derived conjugate."""

import itertools

import numpy as np
import sympy as sp

from convexsym.convexity.witnesses import instances
from convexsym.duality.conjugates.blocks import pairing
from convexsym.expr.algebra import bind_sizes
from convexsym.expr.conditions import AllOf, Relation, relation
from convexsym.expr.entries import entries
from convexsym.expr.entrywise import Abs
from convexsym.expr.kernels import Kernel
from convexsym.expr.matrix_functions import LambdaMin
from convexsym.expr.shapes import shape_of, symbol
from convexsym.model.problem import Problem

POPULATION, GENERATIONS = 40, 250


def scalars(variables, sizes):
    """Each variable's entries as scalar symbols, and the place of each of those."""
    arrays, places = {}, {}
    for variable in (bind_sizes(v, sizes) for v in variables):
        arrays[variable] = np.empty(tuple(map(int, shape_of(variable))), dtype=object)
        for place in np.ndindex(arrays[variable].shape):
            key = tuple(sorted(place)) if getattr(variable, "symmetric", False) else place
            arrays[variable][place] = symbol(name := f"{variable.name}{key}")
            places[name] = variable.name, key
    return arrays, places


def loosened(condition):
    if not isinstance(condition, Relation):
        return condition.func(*map(loosened, condition.args))
    if condition.is_semidefinite:
        return relation(LambdaMin.of(-condition.gap), ">=", -1e-11)
    return relation(Abs(condition.gap), "<=", 1e-11) if condition.op == "==" else condition


def extended(expr, domain, sizes, values):
    """A kernel's worth of expression: the value and whether the point is in the domain."""
    written = [entries(bind_sizes(part, sizes), values) for part in (expr, *map(loosened, domain))]
    return Kernel([written[0].item(), AllOf(*(c for part in written[1:] for c in part.flat))])


def columns(points, places):
    return np.array([[float(np.array(p[name], dtype=object)[key]) for name, key in places.values()] for p in points])


def search(gain, starts, radius, random):
    """The best value for each slope. Steps are differences of points, so they keep to any affine equations."""
    count = len(gain(starts[None, :1]))
    first, second = (starts[random.integers(len(starts), size=(count, POPULATION))] for _ in range(2))
    crowd = first + (first - second) * random.choice([0, -0.3, -0.5, -0.9, 3, 30], (count, POPULATION, 1))
    crowd[:, : len(starts[:8])] = starts[:8]
    scores = np.full((count, POPULATION), -np.inf)
    rows, trial = np.arange(count)[:, None], crowd
    for _ in range(GENERATIONS):
        new = np.where(np.abs(trial).max(axis=2) <= radius, gain(trial), -np.inf)
        better = new > scores
        crowd, scores = np.where(better[..., None], trial, crowd), np.where(better, new, scores)
        a, b, c = (crowd[rows, random.integers(POPULATION, size=(count, POPULATION))] for _ in range(3))
        best = crowd[rows, scores.argmax(axis=1)[:, None]]
        base = np.where(random.random((count, POPULATION, 1)) < 0.2, best, a)
        trial = base + (b - c) * random.choice([0.1, 0.5, 0.5, 0.7, 1, 4], (count, POPULATION, 1))
    return scores.max(axis=1)


def disagreements(problem, result, most_instances=2):
    """The slopes, inside and outside the claimed domain, at which the search contradicts the conjugate."""
    conjugate, random = result.function, np.random.default_rng(0)
    domain = (*problem.whole_domain, *(constraint.condition for constraint in problem.constraints))
    both = Problem.of(problem, (*problem.variables, *conjugate.variables), None, domain=(*domain, *conjugate.domain))
    alone = Problem.of(problem, both.variables, None, domain=domain)
    gain = sp.Add(*map(pairing, conjugate.variables, problem.variables, strict=False)) - (problem.objective or 0)
    found = [itertools.islice(instances(p, points=16), most_instances) for p in (both, alone)]
    tried = [instance for instance in itertools.chain(*found) if instance.points]
    assert tried
    for instance in tried:
        sizes = {size: instance.data[size.name] for size in both.sizes}
        (xs, x_places), (ss, s_places) = scalars(problem.variables, sizes), scalars(conjugate.variables, sizes)
        values = {bind_sizes(p, sizes): instance.data[p.name] for p in problem.parameters} | xs | ss
        primal = extended(gain, domain, sizes, values)
        slopes = columns(instance.points, s_places)[:10]
        slopes = np.vstack([slopes, random.integers(-4, 5, (6, len(s_places))) / 2])
        claimed, inside = extended(conjugate.objective, conjugate.domain, sizes, values)(
            dict(zip(s_places, slopes.T, strict=True))
        )
        claimed = np.broadcast_to(np.where(inside, claimed, np.inf), len(slopes))

        def scores(points, primal=primal, slopes=slopes, x_places=x_places, s_places=s_places):
            at = dict(zip(x_places, np.moveaxis(points, 2, 0), strict=True))
            value, feasible = primal(at | dict(zip(s_places, slopes.T[..., None], strict=True)))
            return np.where(feasible & np.isfinite(value), value, -np.inf) + np.zeros((len(slopes), 1))

        starts = columns(instance.points, x_places)
        near, far = (search(scores, starts, radius, random) for radius in (300, 1e6))
        for slope, value, low, high in zip(slopes, claimed, near, far, strict=True):
            best = max(low, high)
            grows = high > low + 0.5 or best > 25
            if not (
                grows
                if value == np.inf
                else min(abs(low - value), abs(high - value)) < 5e-3 * (1 + abs(value)) or value > best > 200
            ):
                yield instance.data, slope, value, best
