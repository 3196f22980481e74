"""Checks a KKT result by its meaning, on random instances, against SciPy and finite differences."""

import numpy as np
from scipy import optimize

from convexsym.duality.kkt import kkt
from convexsym.expr.conditions import Relation
from convexsym.expr.kernels import Kernel, size_value
from convexsym.expr.printing import text
from convexsym.expr.shapes import shape_of
from convexsym.model.reading import read
from convexsym.report.plain import plain

PATIENCE = 120
SIZES = {"n": 3, "m": 4, "k": 2, "p": 2}


def solved(source, **options):
    result = kkt(read(source), timeout=PATIENCE, **options)
    plain(result)
    return result


def texts(formulas):
    return [text(formula) for formula in formulas]


def instances(problem, count, seed=0):
    """Admissible data. Half of the draws are small whole numbers, which land on the edges of regimes."""
    random, found = np.random.default_rng(seed), 0
    sizes = {size.name: SIZES[size.name] for size in problem.sizes}
    admissible = Kernel(problem.parameter_facts.conditions, sizes)
    for _ in range(20000):
        whole, data = random.random() < 0.5, {}
        for parameter in problem.parameters:
            shape = tuple(size_value(size, sizes) for size in shape_of(parameter))
            value = random.integers(1, 4, shape) * 1.0 if whole and len(shape) < 2 else random.uniform(0.2, 3, shape)
            value = value * random.choice([1, 1, -1], shape)
            symmetric = getattr(parameter, "symmetric", False)
            data[parameter.name] = value @ value.T / 4 + np.eye(len(value)) if symmetric else value
        if all(np.all(holds) for holds in admissible(data)):
            yield Instance(problem, data, sizes)
            found += 1
            if found == count or not problem.parameters:
                return
    raise AssertionError("no admissible data was drawn")


class Instance:
    def __init__(self, problem, data, sizes):
        self.problem, self.data, self.sizes = problem.as_problem(), data, sizes
        self.shapes = [tuple(size_value(size, sizes) for size in shape_of(x)) for x in problem.variables]
        self.stated = [c.condition for c in problem.constraints]
        self.relations = self.stated + [c for c in problem.whole_domain if isinstance(c, Relation) and c.op != "!="]
        self.kernel = Kernel([problem.minimand, *(c.gap for c in self.relations)], sizes)

    def value(self, formula):
        return Kernel([formula], self.sizes)(self.data)[0]

    def at(self, flat):
        """The minimand, and the g or h of each relation."""
        parts = np.split(flat, np.cumsum([int(np.prod(shape)) for shape in self.shapes])[:-1])
        point = {x.name: v.reshape(s)[()] for x, v, s in zip(self.problem.variables, parts, self.shapes, strict=True)}
        return self.kernel({**self.data, **point})

    def violation(self, flat):
        gaps = zip(self.relations, self.at(flat)[1:], strict=True)
        return np.max([0, *(np.max(np.abs(gap) if c.op == "==" else gap) for c, gap in gaps)])

    def best_found(self, starts):
        def safe(flat, position):
            return np.nan_to_num(self.at(flat)[position], nan=1e6, posinf=1e6)

        constraints = [
            {"type": "eq" if c.op == "==" else "ineq", "fun": lambda flat, i=i: -np.ravel(safe(flat, i))}
            for i, c in enumerate(self.relations, 1)
        ]
        ends = [optimize.minimize(safe, start, (0,), "SLSQP", constraints=constraints).x for start in starts]
        # Within the tolerance, a point can slip past a pole.
        inside = [end for end in ends if self.violation(end) < 1e-10 and safe(end, 0) > -1e5]
        return min((float(safe(end, 0)) for end in inside), default=np.inf)

    def applies(self, solution):
        return solution.when is None or bool(np.all(self.value(solution.when)))

    def verify(self, solution, random):
        point = zip(self.problem.variables, self.shapes, strict=True)
        flat = np.concatenate([np.broadcast_to(self.value(solution.point[x]), shape).ravel() for x, shape in point])
        value, *gaps = self.at(flat)
        scale = 1 + abs(value)
        assert self.violation(flat) < 1e-8 * scale
        assert abs(self.value(solution.value) * (-1 if self.problem.sense == "maximize" else 1) - value) < 1e-8 * scale
        starts = [flat + 0.05 * random.normal(size=flat.size), *random.uniform(-1, 3, (3, flat.size))]
        assert self.best_found(starts) > value - 1e-4 * scale
        weights = [self.value(multiplier) for multiplier in solution.multipliers]
        for condition, weight, gap in zip(self.stated, weights, gaps, strict=False):
            assert condition.op == "==" or (np.min(weight) > -1e-9 and np.max(np.abs(weight * gap)) < 1e-7 * scale)
        if len(weights) == len(self.stated):
            self.verify_stationary(flat, weights, random)

    def verify_stationary(self, flat, weights, random):
        """No direction within the domain lowers the Lagrangian at first order, which also holds at a convex kink."""

        def lagrangian(place):
            value, *gaps = self.at(place)
            if any(np.max(gap) > 0 for gap in gaps[len(weights) :]):
                return np.inf
            return value + sum(np.sum(weight * gap) for weight, gap in zip(weights, gaps, strict=False))

        step, level = 1e-7, lagrangian(flat)
        for direction in random.normal(size=(12, flat.size)) * np.where(flat == 0, 1, np.minimum(1, np.abs(flat))):
            assert not lagrangian(flat + step * direction) < level - 1e-4 * step * (1 + abs(level))


def verify(source, count=4, everywhere=True, seed=0):
    """Every solution is right wherever it applies, and with `everywhere`, one always applies."""
    result, random = solved(source), np.random.default_rng(seed)
    for instance in instances(read(source), count, seed):
        applicable = [solution for solution in result.solutions if instance.applies(solution)]
        assert applicable or not everywhere, f"{result.reason}, at {instance.data}"
        for solution in applicable:
            instance.verify(solution, random)
    return result
