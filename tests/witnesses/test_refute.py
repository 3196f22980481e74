"""Each witness is checked again by SymPy, on the formulas written out at its points."""

import json
from dataclasses import replace

import numpy as np
import pytest
import sympy as sp

from convexsym.convexity.witnesses import refute
from convexsym.convexity.witnesses.exact import written_out
from convexsym.expr.conditions import ORDERS, AllOf, Relation
from convexsym.expr.kernels import sizes_from
from convexsym.model.reading import read
from convexsym.report.plain import plain


def at(formula, problem, witness, point):
    values = {**witness.data, **point}
    sizes = sizes_from((*problem.variables, *problem.parameters), values)
    return written_out(formula, values, sizes | {n: v for n, v in values.items() if isinstance(v, int)})


def is_true(condition):
    if isinstance(condition, Relation):
        return ORDERS[condition.op](sp.expand(condition.lhs - condition.rhs).evalf(60), 0)
    return (all if isinstance(condition, AllOf) else any)(map(is_true, condition.args))


def assert_refutes(problem, witness, side=1):
    def inside(point):
        conditions = (*problem.assumptions, *problem.whole_domain, *(c.condition for c in problem.constraints))
        return all(is_true(entry) for c in conditions for entry in at(c, problem, witness, point).flat)

    assert inside(witness.a) and inside(witness.b) and 0 < witness.theta < 1
    for name in witness.a:
        for p, q, m in zip(*(sp.flatten([end[name]]) for end in (witness.a, witness.b, witness.mixture)), strict=True):
            assert sp.expand(witness.theta * p + (1 - witness.theta) * q - m) == 0
    assert inside(witness.mixture) == (witness.broken is None)
    if witness.broken is None:
        fa, fb, fm = (at(problem.minimand, problem, witness, p).item() for p in (witness.a, witness.b, witness.mixture))
        assert side * (fm - witness.theta * fa - (1 - witness.theta) * fb).evalf(60) > 0


NOT_CONVEX = [
    "x**3",
    "x*y",
    "1/x",
    "x**2 + exp(-10**10*(x - 0.412)**2)/10**7",
    "x**2 + sin(10**6*x)/10**11",
    "x**2 - exp(x - 900)",
    "x**2 - x**4/10**20",
    "x**2 + y**2 - abs(x + y - 5.13)/10**9",
    "x**2 + y**2 + exp(-10**10*((x + y - 3.3)**2 + (x - y - 1.7)**2))/10**6",
    "x**2 + 6.000000001*x*y + 9*y**2",
    "x**2 + (x - 1/3)/(x - 1/3)",
    "(x**2 - 2)/(x**2 - 2)",
    "domain x >= 0; where(x == 0, -1/10**9, x**2)",
    "domain x > 1000; domain y > 2000; x*y + x**2/10 + y**2",
    "x**2 + y**2 == 3",
    "y == exp(x)",
    "y >= x**2 - abs(x - 0.5)/10**6",
    "x**2 + y**2 <= 1 or (x - 0.001)**2 + y**2 <= 1",
    "variable x[n]; sum(x) - max(x) - min(x)",
    "variable x[n]; sum(x**2) - sum(x)**2/10",
    "variable x[n]; assume n >= 3; x[0]*x[2] + x[1]**2",
    "variable x[60]; sum(x**2) - x[41]**4",
    "variable X[n,n]; trace(X @ X)",
    "variable X[n,n]; det(X) == 0",
    "variable x[n]; parameter A[m,n], b[m]; minimize -x @ x; A @ x == b; x >= 0",
    "variable x[n]; maximize prod(x); sum(x) == 1; x >= 0",
    "variable x; parameter a; assume a > 10**6; x**2 + sin(a*x)",
]


@pytest.mark.parametrize("text", NOT_CONVEX)
def test_finds_a_witness_that_holds_up(text):
    problem = read(text)
    witness = refute(problem)
    assert_refutes(problem, witness)
    assert json.loads(json.dumps(plain(witness))).keys() >= {"a", "b", "theta", "data"}


@pytest.mark.parametrize(
    "text",
    [
        "log(exp(x))",
        "(0.3 - 0.1 - 0.2)*x**2 + x",
        "0.01*x**2 + 0.14*x*y + 0.49*y**2",
        "domain x > 0; gamma(x)",
        "domain x >= 0; where(x == 0, 1, x**2)",
        "x**2 + y**2 == 0",
        "x**2 + y**2 + softplus(x - y)",
        "variable x[n]; parameter p >= 1; norm(x, p)",
        "variable x[n]; parameter P[n,n] psd; x @ P @ x",
        "variable X[n,n] pd; -logdet(X)",
        "function f convex; variable x; f(x) + f(2*x)",
    ],
)
def test_finds_nothing_against_a_convex_one(text):
    assert refute(read(text)) is None


def test_concavity_and_the_values_shown():
    problem = read("x**2")
    witness = refute(problem, concave=True, quick=True)
    assert_refutes(problem, witness, -1)
    assert witness.values.mixture == witness.mixture["x"] ** 2 < witness.values.chord
    assert "below the chord" in str(witness.reason)


def test_rounded_values_keep_enough_digits_to_differ():
    values = refute(read("exp(x) - abs(x - 1)/10**9")).values
    assert values.mixture > values.chord


def test_a_symmetric_variable_gets_symmetric_points_of_the_first_size_that_fails():
    witness = refute(read("variable X[n,n] symmetric; lambda_max(X) + lambda_min(X)"))
    a, b, mixture = (sp.Matrix(point["X"]) for point in (witness.a, witness.b, witness.mixture))
    assert a.shape == (3, 3) and a == a.T and b == b.T
    fa, fb, fm = (min(e := m.charpoly().real_roots()) + max(e) for m in (a, b, mixture))
    assert (fm - (fa + fb) / 2).evalf() > 0


def test_an_unspecified_function_gets_an_example_with_its_properties():
    example = refute(read("function f convex increasing; variable x; f(-x**2)")).functions["f"]
    (u,) = example.free_symbols
    assert example.diff(u).is_nonnegative and example.diff(u, 2).is_nonnegative


def test_bound_data_is_used_as_it_is():
    problem = read("variable x[5]; parameter A[10,5], c; c*sum(x) + sum(log(1 + (A @ x)**2))")
    assert refute(replace(problem, data={"A": np.zeros((10, 5))})) is None
    witness = refute(replace(problem, data={"A": np.full((10, 5), 0.1)}))
    assert set(sp.flatten(witness.data["A"])) == {sp.Rational(1, 10)}
    assert_refutes(problem, witness)
