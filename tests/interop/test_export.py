"""An exported model is DCP, has the problem's value where that is feasible, and is infeasible elsewhere."""

import ast
import runpy

import cvxpy as cp
import numpy as np
import pytest
import sympy as sp

from convexsym.errors import DataError, UsageError
from convexsym.expr.kernels import Kernel, size_value
from convexsym.expr.shapes import shape_of
from convexsym.interop import cvxpy_source, to_cvxpy
from convexsym.model.reading import read
from convexsym.model.sources import to_problem

SIZES = {"m": 4, "n": 3}
TEXTS = """
sqrt(x**2 + 1) + x**2 + x*y + y**2
domain x > 0; x*log(1 + y/x)
x*y >= 1; x >= 0
x**2 <= y*z; y >= 0; z >= 0
log(1 + x/(y + 1)) >= 1/2; x >= 0; y >= 0
1 + log(x + 2*y) <= log(3*x + y)
x*(x - 1) <= 0
domain x < 0; domain y < 0; 1/(x*y) - log(-2*x)
2*x*y + 2*x*z >= 1; x >= 0; y >= 0; z >= 0
minimize 1/x; x >= 1
domain x > 0; x**x + exp(x)/x + x*sqrt(1 + x**2) + x*exp(x) + 1/(exp(x) - 1)
domain x > 0; x/(2 + x) + log(sinh(x))
domain -1 < x < 1; 1/sqrt(1 - x**2) + log(cosh(x)) + abs(x)**1.5 + x**6
domain y > 0; x**4/y**3 + y*exp(x/y) + y*log(1 + exp(x/y))
domain x > 0; domain y > 0; x**0.3*y**0.7 + log(x*y/(x + y)) + (sqrt(x) + sqrt(y))**2
domain x > 0; domain y > 0; (x - y)*log(x/y) + log(1 + 1/(x*y)) + (x**3 + y**3)**(1/3)
x**4 + x**3*y + 2*x**2*y**2 + y**4
domain x >= 1; x**3 - 3*x**2
where(abs(x) <= 1, x**2/2, abs(x) - 1/2) + max(x**3, 0) + x**2/(1 + abs(x))
where(x <= 0, 0, where(x <= 1, x**2/2, x - 1/2))
variable x > 0; variable y > 0; parameter a; assume 0 < a < 1; x**a*y**(1 - a)
variable x[n]; parameter A[m,n], b[m], g > 0; norm(A @ x - b)**2/2 + g*norm(x, 1) + sum_largest(x, 2)
variable x[n]; parameter P[n,n] psd; sqrt(x @ P @ x) + mean(x**2) - mean(x)**2
variable x[n], t; domain norm(x) < t; -log(t**2 - x @ x)
variable w[n]; parameter X[m,n], y[m]; sum(y*log(sigmoid(X @ w)) + (1 - y)*log(1 - sigmoid(X @ w)))
variable p[n] > 0, q[n] > 0; sum(p*(log(p) - log(q)) + (p - q)**2/q)
variable x[n] > 0; parameter w[n] > 0; exp(w @ log(x))**(1/sum(w)) + 1/sum(1/x)
variable x[n]; sum(exp(x))*log(1 + sum(exp(x))) + sum(sqrt(1 + x**2))
variable x[n], X[n,n] pd; x @ inv(X) @ x + trace(inv(X)) + 1/det(X) + logdet(eye(n) + inv(X))
variable X[m,n]; parameter c[n]; norm(X*[c], 2) + trace(X.T @ X) + sum(logsumexp(X + c, axis=1))
variable X[m,n]; max(abs(X)) + 2*sum(abs(X)) + 3*norm(X) + sum(abs(X)**3)**(1/3)
variable x; parameter A[m,n]; x**2*(max(abs(A)) + 2*sum(abs(A)) + sum(abs(A)**3)**(1/3))
variable x[n], X[n,n] symmetric; X >> outer(x, x)
""".strip().splitlines()


def drawn(symbols, random):
    values = {}
    for symbol in symbols:
        value = random.uniform(random.choice([-2, 0.1]), 2, [size_value(size, SIZES) for size in shape_of(symbol)])
        values[symbol.name] = value @ value.T + np.eye(3) / 4 if getattr(symbol, "symmetric", False) else value[()]
    return values


def holds(conditions, values):
    return all(map(np.all, Kernel(conditions, SIZES)(values)))


def value_at(model, point):
    pinned = [variable == point[variable.name()] for variable in model.variables() if variable.name() in point]
    return cp.Problem(model.objective, model.constraints + pinned).solve(solver="CLARABEL")


def from_source(problem, data, folder):
    path = folder / "model.py"
    path.write_text(cvxpy_source(problem))
    script = runpy.run_path(str(path))
    return script["build"](**data) if "build" in script else script["problem"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("text", TEXTS)
def test_the_model_is_equivalent(text, tmp_path):
    problem, random = read(text), np.random.default_rng(5)
    data = next(d for d in (drawn(problem.parameters, random) for _ in range(500)) if holds(problem.assumptions, d))
    given = {size for parameter in problem.parameters for size in shape_of(parameter)}
    data |= {size.name: SIZES[size.name] for size in problem.sizes if size not in given}
    models = [to_cvxpy(problem, data), from_source(problem, data, tmp_path)]
    conditions = [*problem.whole_domain, *(constraint.condition for constraint in problem.constraints)]
    points = [drawn(problem.variables, random) for _ in range(100)]
    is_inside = [holds(conditions, data | point) for point in points]
    inside = [point for point, chosen in zip(points, is_inside, strict=True) if chosen]
    assert len(inside) > 1
    for model, point in zip(models, inside, strict=False):
        expected = Kernel([problem.minimand], SIZES)(data | point)[0]
        assert value_at(model, point) == pytest.approx(expected, rel=1e-4, abs=1e-5)
    if False in is_inside:
        assert np.isinf(value_at(models[0], points[is_inside.index(False)]))


def test_a_parameter_with_no_data_stays_open():
    model = to_cvxpy(read("variable x[n]; parameter c[n], g > 0; norm(x - c)**2/g + g*norm(x, 1)"), {"c": [3, 0.25]})
    model.param_dict["g"].value = 1
    with pytest.warns(UserWarning, match="DPP"):
        assert model.solve() == pytest.approx(0.25 + 2.5 + 0.0625, abs=1e-5)
    with pytest.raises(DataError, match="size n"):
        to_cvxpy(read("variable x[n]; sum(x)"))


def test_a_count_from_data_is_an_integer():
    problem = read("variable x[3]; parameter c[3], k >= 1; minimize sum_largest(x, k) + sum_largest(c, k); x >= c")
    assert to_cvxpy(problem, {"c": [1, 2, 3], "k": 2}).solve() == pytest.approx(10)
    with pytest.raises(DataError, match="integer, but k is 1.5"):
        to_cvxpy(problem, {"c": [1, 2, 3], "k": 1.5})


def test_data_settles_a_sign():
    problem = read("variable x; a*exp(x) - x")
    with pytest.raises(UsageError, match="convex when a >= 0"):
        to_cvxpy(problem)
    assert to_cvxpy(problem, {"a": 1}).solve() == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x*atan(x) + x**2", "is convex, but we know no DCP form"),
        ("x**3", "neither convex nor concave"),
        ("1/x", "neither convex nor concave"),
        ("x*y >= 1", "not convex"),
        ("x*y >= x*z; x >= 0; y >= 0", "not convex"),
        ("x != 0", "not convex"),
        ("variable x; function f convex; f(x)", "unspecified"),
    ],
)
def test_says_why_there_is_no_form(text, cause):
    with pytest.raises(UsageError, match=cause):
        cvxpy_source(read(text))


def test_names_stay_harmless_text(tmp_path):
    names = ["'); raise SystemExit('", "lambda", "cp", "x y", "x_y", "t", "print"]
    problem = to_problem(sp.Add(*((sp.Symbol(name) - k) ** 2 for k, name in enumerate(names))))
    assert not any(isinstance(node, ast.Raise) for node in ast.walk(ast.parse(cvxpy_source(problem))))
    model = from_source(problem, {}, tmp_path)
    model.solve()
    assert {v.name(): round(float(v.value)) for v in model.variables()} == {name: k for k, name in enumerate(names)}
