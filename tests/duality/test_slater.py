import itertools

import numpy as np
import pytest

from convexsym.convexity.witnesses import floats, instances
from convexsym.duality.lagrangian import lagrangian
from convexsym.duality.slater import slater
from convexsym.expr.kernels import evaluate
from convexsym.expr.shapes import shape_of
from convexsym.model.reading import read
from convexsym.report.plain import plain


@pytest.mark.parametrize(
    "text",
    [
        "minimize x; (x - 7)**2 + (y + 3)**2 <= 1/4",
        "minimize x; x + y + z == 3; x - y >= 1; exp(z) <= 1/10",
        "minimize -log(x) - log(y); x + 2*y <= 1/100",
        "minimize x; x + y <= 1; x + y >= 1; x**2 <= 1",
        "minimize x; (x - 1001/7)**2 + (y - 3*x)**2 <= 1/10000",
        "variable x[3]; minimize x @ x; norm(x - [5, -2, 1]) <= 1; sum(x) == 4",
        "minimize x0; " + "; ".join(f"x{i + 1} >= x{i} + 1" for i in range(70)) + "; x0 >= 0; x70 <= 99",
        "variable x[n]; minimize sum(xlogy(x, x)); sum(x) == 1",
        "variable x[n]; parameter a[n], r > 0; minimize sum(x); norm(x - a) <= r",
        "variable c[n], r; parameter A[m,n]; minimize r; norm(A - c, axis=1) <= r",
        "variable X[n,n] symmetric; minimize trace(X); diag(X) == 1; X >> 0",
        "variable t; parameter A[n,n] symmetric; minimize t; A << t*eye(n)",
        "variable x, y; parameter p > 0, q > 0, m > 0; maximize sqrt(x) + sqrt(y); p*x + q*y <= m",
    ],
)
def test_the_exhibited_point_meets_the_condition_on_every_instance(text):
    problem = read(text)
    found = slater(problem)
    assert found.holds == "yes"
    for instance in itertools.islice(instances(problem, feasible=False, points=0), 6):
        data = floats(instance.data)
        values = data | {variable.name: evaluate(formula, data) for variable, formula in found.point.items()}
        for need in found.needs:
            met = np.isclose(evaluate(need.gap, values), 0) if need.op == "==" else evaluate(need, values)
            assert np.all(met)


@pytest.mark.parametrize(
    "text",
    [
        "minimize x; x**2 <= 0",
        "variable x >= 0, y >= 0; minimize exp(-sqrt(x*y)); x == 0",
        "minimize x; x >= 1; x <= 0",
        "minimize x; x**2 == 1",
        "minimize x; x != 1",
        "variable x; parameter r >= 0; minimize x; x**2 <= r",
        "variable x; parameter a; minimize -sqrt(x); x <= a",
        "variable x[n]; minimize sum(x); x @ x <= n - 1",
        "variable x; function f convex; minimize f(x); x <= 0",
    ],
)
def test_it_is_not_claimed_where_some_instance_has_no_such_point(text):
    assert slater(read(text)).holds != "yes"


def test_affine_constraints_need_no_strict_point():
    found = slater(read("variable x[n]; parameter A[m,n], b[m], r; minimize x @ x; A @ x <= b; norm(x, 1) <= r"))
    assert (found.holds, found.refined) == ("yes", True)


@pytest.mark.parametrize("sense", ["minimize", "maximize"])
def test_the_lagrangian_as_written_is_the_lagrangian(sense):
    head = "variable x[2], X[2,2]"
    problem = read(f"{head}; {sense} x @ x - 1; 0 <= x <= 2 - x[0]; sum(x) == 1; X >= 1; X >> eye(2); not x[0] < 0")
    found, random = lagrangian(problem), np.random.default_rng(0)
    symbols = (*problem.variables, *found.multipliers)
    values = {s.name: random.normal(size=tuple(map(int, shape_of(s)))) for s in symbols}
    x, X, Z = values["x"], values["X"], values["Z"] + values["Z"].T
    values["Z"] = Z
    penalty = -values["lambda_1"] @ x + values["lambda_2"] @ (x - 2 + x[0]) + values["nu"] * (x.sum() - 1)
    penalty += np.sum(values["lambda_3"] * (1 - X)) + np.trace(Z @ (np.eye(2) - X)) - values["lambda_4"] * x[0]
    expected = x @ x - 1 + (penalty if sense == "minimize" else -penalty)
    written = read(f"{head}, lambda_1[2], lambda_2[2], nu, lambda_3[2,2], Z[2,2], lambda_4; {plain(found)}")
    assert evaluate(found.expr, values) == pytest.approx(expected)
    assert evaluate(written.objective, values) == pytest.approx(expected)
