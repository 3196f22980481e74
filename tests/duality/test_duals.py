"""Duals are tested by their meaning, with CVXPY as the oracle for p*."""

import functools
import itertools
from dataclasses import replace
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
import sympy as sp

from convexsym.convexity.witnesses import floats, instances
from convexsym.duality.duals import compare, dual
from convexsym.errors import UsageError
from convexsym.expr.kernels import evaluate
from convexsym.expr.linear import total
from convexsym.expr.printing import text
from convexsym.expr.shapes import shape_of
from convexsym.model.reading import read
from convexsym.numeric import solve
from convexsym.report.plain import plain

M, N = 4, 3
DECLARATIONS = {
    "x": "variable x[n]", "t": "variable t", "xi": "variable xi[m]", "X": "variable X[n,n] symmetric",
    "A": "parameter A[m,n]", "b": "parameter b[m]", "c": "parameter c[n]", "y": "parameter y[m]",
    "q": "parameter q[n] > 0", "P": "parameter P[n,n] pd", "S": "parameter S[n,n] symmetric", "k": "parameter k > 0",
    "F": "parameter F[p,n]", "g": "parameter g[p]",
}  # fmt: skip
# Each problem twice: in the language, and as CVXPY's objective followed by its constraints.
TEXTBOOK = {
    "standard LP": ("minimize q @ x; F @ x == g; x >= 0", lambda d: [d.q @ d.x, d.F @ d.x == d.g, d.x >= 0]),
    "packing LP": (
        "maximize c @ x; A @ x <= b; 0 <= x <= 1",
        lambda d: [d.c @ d.x, d.A @ d.x <= d.b, d.x >= 0, d.x <= 1],
    ),
    "kept box": (
        "domain 0 <= x <= 1; minimize c @ x; A @ x <= b",
        lambda d: [d.c @ d.x, d.A @ d.x <= d.b, d.x >= 0, d.x <= 1],
    ),
    "QP": ("minimize x @ P @ x + c @ x; A @ x <= b", lambda d: [cp.quad_form(d.x, d.P) + d.c @ d.x, d.A @ d.x <= d.b]),
    "ellipsoid": ("minimize c @ x; x @ P @ x <= k", lambda d: [d.c @ d.x, cp.quad_form(d.x, d.P) <= d.k]),
    "least norm": ("minimize norm(x, inf); F @ x == g", lambda d: [cp.norm(d.x, "inf"), d.F @ d.x == d.g]),
    "lasso": (
        "minimize norm(A @ x - y)**2/2 + k*norm(x, 1)",
        lambda d: [cp.sum_squares(d.A @ d.x - d.y) / 2 + d.k * cp.norm1(d.x)],
    ),
    "elastic net": (
        "minimize norm(A @ x - y)**2 + k*norm(x, 1) + x @ x",
        lambda d: [cp.sum_squares(d.A @ d.x - d.y) + d.k * cp.norm1(d.x) + cp.sum_squares(d.x)],
    ),
    "ball-constrained fit": (
        "minimize norm(A @ x - y)**2; x @ x <= k",
        lambda d: [cp.sum_squares(d.A @ d.x - d.y), cp.sum_squares(d.x) <= d.k],
    ),
    "SVM with slacks": (
        "minimize x @ x/2 + k*sum(xi); y*(A @ x + t) >= 1 - xi; xi >= 0",
        lambda d: [
            cp.sum_squares(d.x) / 2 + d.k * cp.sum(d.xi),
            cp.multiply(d.y, d.A @ d.x + d.t) >= 1 - d.xi,
            d.xi >= 0,
        ],
    ),
    "logistic": (
        "minimize sum(log(1 + exp(-y*(A @ x)))) + k*(x @ x)",
        lambda d: [cp.sum(cp.logistic(-cp.multiply(d.y, d.A @ d.x))) + d.k * cp.sum_squares(d.x)],
    ),
    "entropy": (
        "maximize -sum(x*log(x)); A @ x <= b; sum(x) == 1",
        lambda d: [cp.sum(cp.entr(d.x)), d.A @ d.x <= d.b, cp.sum(d.x) == 1],
    ),
    "water-filling": (
        "maximize sum(log(q + x)); x >= 0; sum(x) == 1",
        lambda d: [cp.sum(cp.log(d.q + d.x)), d.x >= 0, cp.sum(d.x) == 1],
    ),
    "geometric program": (
        "minimize logsumexp(-x); logsumexp(x - c) <= k",
        lambda d: [cp.log_sum_exp(-d.x), cp.log_sum_exp(d.x - d.c) <= d.k],
    ),
    "SOCP": (
        "minimize c @ x + 9*t; norm(A @ x - y) <= t + k",
        lambda d: [d.c @ d.x + 9 * d.t, cp.norm(d.A @ d.x - d.y) <= d.t + d.k],
    ),
    "max cut": (
        "maximize trace(S @ X); diag(X) == 1; X >> 0",
        lambda d: [cp.trace(d.S @ d.X), cp.diag(d.X) == 1, d.X >> 0],
    ),
    "log-det": (
        "minimize -logdet(X); trace(P @ X) <= k",
        lambda d: [-cp.log_det(d.X), cp.trace(d.P @ d.X) <= d.k],
    ),
    "graphical lasso": (
        "domain lambda_min(X) > 0; minimize trace(P @ X) - logdet(X) + k*sum(abs(X))",
        lambda d: [cp.trace(d.P @ d.X) - cp.log_det(d.X) + d.k * cp.sum(cp.abs(d.X))],
    ),
    "nearest correlation matrix": (
        "domain X >> 0; minimize norm(X - S)**2; diag(X) == 1",
        lambda d: [cp.sum_squares(d.X - d.S), cp.diag(d.X) == 1, d.X >> 0],
    ),
    "sparse principal component": (
        "domain X >> 0; maximize trace(S @ X) - k*sum(abs(X)); trace(X) == 1",
        lambda d: [cp.trace(d.S @ d.X) - d.k * cp.sum(cp.abs(d.X)), cp.trace(d.X) == 1, d.X >> 0],
    ),
    "QP on a kept orthant": (
        "domain x >= 0; minimize x @ P @ x; F @ x == g",
        lambda d: [cp.quad_form(d.x, d.P), d.F @ d.x == d.g, d.x >= 0],
    ),
    "shared variable": (
        "minimize norm(x - c) + k*norm(x, inf)",
        lambda d: [cp.norm(d.x - d.c) + d.k * cp.norm(d.x, "inf")],
    ),
    "enclosing ball": (
        "minimize t; sum((A - x)**2, axis=1) <= t",
        lambda d: [d.t, *(cp.sum_squares(row - d.x) <= d.t for row in d.A)],
    ),
    "maximum of two": (
        "minimize max(norm(x - c)**2, norm(x - q)**2)",
        lambda d: [cp.maximum(cp.sum_squares(d.x - d.c), cp.sum_squares(d.x - d.q))],
    ),
}


@functools.cache
def derived(name):
    body = TEXTBOOK[name][0]
    used = read("\n".join([*DECLARATIONS.values(), body]))
    formulas = (used.objective, *(c.condition for c in used.constraints))
    names = {s.name for formula in formulas for s in formula.free_symbols}
    primal = read("\n".join([*(line for key, line in DECLARATIONS.items() if key in names), body]))
    return primal, dual(primal, timeout=60)


def random_data(primal, seed):
    """Data at which the uniform distribution is strictly feasible."""
    random = np.random.default_rng(seed)
    A, F, root = (random.normal(size=(rows, N)) for rows in (M, 2, N))
    data = {
        "A": A,
        "F": F,
        "b": A.mean(axis=1) + random.uniform(0.1, 1, M),
        "g": F.mean(axis=1),
        "c": random.normal(size=N),
    }
    data |= {"y": np.array([1.0, -1, 1, -1]), "q": random.uniform(0.1, 2, N), "k": random.uniform(0.3, 0.9)}
    data |= {"P": root @ root.T + np.eye(N), "S": root + root.T, "m": M, "n": N, "p": 2}
    return {name: value for name, value in data.items() if name in primal.names}


def oracle(name, primal, data):
    """p* and a solution."""
    unknowns = {"x": cp.Variable(N), "t": cp.Variable(), "xi": cp.Variable(M), "X": cp.Variable((N, N), symmetric=True)}
    objective, *constraints = TEXTBOOK[name][1](SimpleNamespace(**data, **unknowns))
    sense = cp.Maximize if primal.sense == "maximize" else cp.Minimize
    value = cp.Problem(sense(objective), constraints).solve(solver=cp.CLARABEL)
    return value, {v.name: unknowns[v.name].value for v in primal.variables}


def solved(problem, data):
    return solve(problem, {name: value for name, value in data.items() if name in problem.names}, timeout=60)


@pytest.mark.parametrize("name", TEXTBOOK)
def test_the_printed_dual_reaches_the_primal_optimum_and_gives_the_solution_back(name):
    primal, result = derived(name)
    printed, data = read(str(result.problem)), random_data(primal, 1)
    assert result.strong_duality.holds == ("depends" if name == "geometric program" else "yes")
    assert not {v.name for v in printed.variables} & primal.names
    (value, point), solution = oracle(name, primal, data), solved(printed, data)
    assert solution.value == pytest.approx(value, rel=1e-5, abs=1e-5)
    for equation in result.recovery:
        assert evaluate(equation.gap, {**data, **point, **solution.point}) == pytest.approx(0, abs=5e-3)


@pytest.mark.parametrize("name", TEXTBOOK)
def test_the_dual_function_bounds_the_lagrangian_wherever_it_claims_to(name):
    """A dropped constraint shows at far points, where the Lagrangian runs off."""
    _, result = derived(name)
    g, inner, random, checked = read(str(result.function)), result.lagrangian.problem, np.random.default_rng(0), 0
    side = -1 if inner.sense == "maximize" else 1
    for instance in itertools.islice(instances(g, sizes={size.name: 2 for size in inner.sizes}, points=3), 3):
        for multipliers, scale in itertools.product(instance.points, [0.3, 1, 30, 1000] * 3):
            values = floats({**instance.data, **multipliers})
            for variable in inner.variables:
                entry = random.uniform(-scale * random.integers(2), scale, (2,) * len(getattr(variable, "dims", ())))
                values[variable.name] = entry @ entry.T if getattr(variable, "symmetric", False) else entry[()]
            if all(np.all(evaluate(condition, values)) for condition in inner.whole_domain):
                assert not side * (evaluate(g.objective, values) - evaluate(result.lagrangian.expr, values)) > 1e-7
                checked += 1
    assert checked


@pytest.mark.parametrize("name", TEXTBOOK)
def test_weak_duality_at_feasible_points_of_the_reduced_dual(name):
    primal, result = derived(name)
    data, random = random_data(primal, 2), np.random.default_rng(2)
    value, side = oracle(name, primal, data)[0], -1 if primal.sense == "maximize" else 1
    for _ in range(3):
        # The feasible point nearest to a random one.
        distance = sum(_squared_distance(v, 2 * random.normal()) for v in result.problem.variables)
        nearest = replace(result.problem, objective=distance, sense="minimize", objective_domain=())
        bound = evaluate(result.problem.objective, {**data, **solved(nearest, data).point})
        assert not side * (bound - value) > 1e-5


def _squared_distance(variable, level):
    return total((variable - sp.Rational(round(100 * level), 100)) ** 2, shape_of(variable))


@pytest.mark.parametrize("name", ["standard LP", "packing LP", "least norm", "lasso", "SVM with slacks", "max cut"])
def test_the_dual_of_the_dual_has_the_primal_optimum(name):
    primal, result = derived(name)
    data = random_data(primal, 3)
    again = dual(read(str(result.problem)), timeout=60).problem
    assert again.sense == primal.sense
    assert solved(again, data).value == pytest.approx(oracle(name, primal, data)[0], rel=1e-5, abs=1e-5)


def test_the_first_example_of_the_notes():
    result = plain(dual(read("minimize x**2; x >= 1")))
    assert result["lagrangian"] == "x**2 + lambda*(1 - x)"
    assert result["problem"] == "variable lambda\nmaximize lambda - lambda**2/4\nsubject to\n  lambda >= 0"
    assert result["strong_duality"]["point"] == {"x": "2"}


@pytest.mark.parametrize(("name", "count"), [("standard LP", 1), ("SVM with slacks", 1), ("ball-constrained fit", 1)])
def test_multipliers_that_add_nothing_are_taken_out(name, count):
    result = derived(name)[1]
    assert len(result.problem.variables) == count < len(result.function.variables)


def test_unspecified_functions_give_the_fenchel_dual():
    head = "parameter A[m,n]; function f convex, g convex; "
    primal = read(head + "variable x[n]; minimize f(A @ x) + g(x)")
    textbook = read(head + "variable s[m]; maximize -f.conjugate(s) - g.conjugate(-A.T @ s)")
    assert compare(primal, textbook).agrees == "yes"
    assert dual(primal).strong_duality.holds == "depends"


def test_a_non_convex_problem_is_dualized_as_written():
    """Naming Ax - b first would give a weaker bound than the semidefinite relaxation."""
    result = dual(read("variable x[n]; parameter A[m,n], b[m]; minimize norm(A @ x - b)**2; x**2 == 1"))
    assert not result.definitions
    assert result.strong_duality.holds == "unknown"


@pytest.mark.parametrize(
    ("problem", "primal_value", "dual_value"),
    [
        ("variable x; variable y > 0; minimize exp(-x); x**2/y <= 0", 1, 0),
        ("variable x >= 0, y >= 0; minimize exp(-sqrt(x*y)); x == 0", 1, 0),
        ("domain 0 <= x <= 2; maximize x**2; x <= 1", 1, 2),
        ("minimize y; [[y + 1, 0, 0], [0, x, y], [0, y, 0]] >> 0", 0, -1),
        ("minimize 1/x; x >= 1", 0, -sp.oo),
        ("minimize x; [0, 1]*x <= [-1, 1]", sp.oo, -sp.oo),
    ],
)
def test_a_gap_is_measured(problem, primal_value, dual_value):
    verdict = dual(read(problem), timeout=60).strong_duality
    assert (verdict.holds, verdict.primal_value, verdict.dual_value) == ("no", primal_value, dual_value)
    assert verdict.gap == abs(primal_value - dual_value)


@pytest.mark.parametrize(
    ("problem", "holds", "word"),
    [
        ("minimize x; x**2 <= 0", "yes", "attain"),
        ("variable x[n]; parameter S[n,n] symmetric, c[n]; minimize x @ S @ x + c @ x; x @ x <= 1", "yes", "S-lemma"),
        ("variable x[n]; parameter S[n,n] symmetric; minimize x @ S @ x; x @ x == 1", "yes", "S-lemma"),
        ("variable x[n] >= 0; parameter c[n], a[n]; minimize c @ x; a @ x == 0", "yes", "affine"),
        ("variable x[n]; parameter A[m,n], c[n], a[n]; minimize c @ x; norm(A @ x) <= a @ x", "depends", "Slater"),
        ("variable x >= 0, y >= 0; parameter a; minimize exp(-sqrt(x*y)); x == a", "depends", "Slater"),
    ],
)
def test_strong_duality_comes_with_its_reason(problem, holds, word):
    verdict = dual(read(problem), timeout=60).strong_duality
    assert verdict.holds == holds
    assert word in str(verdict.reason)


def test_the_edge_stays_where_it_matters():
    """With c = 0 and d = 0 the only dual-feasible point is λ = 0."""
    problem = dual(read("variable x, y; parameter c, d; minimize c*x + d*y; x**2 <= y")).problem
    at_edge = {"c": 0.0, "d": 0.0, "lambda": 0.0}
    assert all(evaluate(constraint.condition, at_edge) for constraint in problem.constraints)
    assert evaluate(problem.objective, at_edge) == 0


def test_a_better_domain_is_offered():
    assert any("x > 0" in str(note) for note in dual(read("minimize 1/x; x >= 1")).notes)


def test_a_constraint_without_a_multiplier_is_mentioned():
    result = dual(read("minimize (x - 3)**2; x == 1 or x == 2; x <= 5"))
    assert any("no multiplier" in str(note) for note in result.notes)
    assert len(result.function.variables) == 1


def test_without_a_closed_form_the_rest_of_the_infimum_is_given():
    result = dual(read("minimize x**6 + x**3 + exp(x) + y**2; x + y >= 1"), timeout=60)
    assert result.problem is None and result.reason is not None
    assert list(map(text, result.remainder.variables)) == ["x"]
    assert evaluate(result.remainder.known, {"lambda": 2.0}) == 1


def test_an_infinite_bound_is_refused():
    with pytest.raises(UsageError, match="infinite"):
        dual(read("minimize x**2; x <= inf"))


def test_running_out_of_time_is_an_answer():
    rows = "; ".join(f"x{i} + 2*x{i + 1} >= {i}" for i in range(300))
    result = dual(read(f"minimize {' + '.join(f'exp(x{i})' for i in range(301))}; {rows}"), timeout=0)
    assert result.problem is None and "time" in str(result.reason)


def test_a_dual_with_no_variable_has_a_verdict():
    text = "variable x[3]; minimize x @ [[9,12,1],[12,17,1],[1,1,3]] @ x - sum((x - [2,-1,-1])**2)"
    assert dual(read(text)).strong_duality.holds != "no"
