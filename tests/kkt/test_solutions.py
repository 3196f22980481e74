"""Closed forms, checked by their meaning on random instances."""

import cvxpy as cp
import numpy as np
import pytest
import sympy as sp
from kkt.oracle import solved, texts, verify

from convexsym.expr.kernels import evaluate
from convexsym.model.domains import natural_domain

PRICES = "variable x, y; parameter p > 0, q > 0, w > 0; "
BUDGET = "; p*x + q*y <= w"
NEAREST = "variable x[n]; parameter v[n]; "

NUMERIC = [
    "maximize 2*x + y; x**2 + y**2 <= 3",
    "maximize log(x + 1) + y; 2*x + y <= 3; x >= 0; y >= 0",
    "minimize exp(x) + exp(y); x + 2*y >= 1",
    "minimize x*log(x) + y*log(y) + z*log(z); x + y + z == 1; x + 2*y + 3*z == 2.5",
    "minimize (x - 2)**2 + (y - 1)**2; x**2 <= y; x + y <= 2",
    "minimize abs(x - 1) + abs(y - 2) + x**2 + y**2; x + y >= 2",
    "minimize max(x + y, x - y, -x) + y**2",
    "minimize sqrt(x**2 + y**2) + x/2",
    "minimize sqrt(x**2 + 1) + sqrt((3 - x)**2 + 4)",
    "minimize x**2 + exp(x)",
    "minimize x**4 + x**2 + x",
    "variable x >= 1; minimize x**2",
    "variable x[3]; minimize norm(x - [1, 2, -1])**2; sum(x) == 1; x >= 0",
    "minimize x + y; x >= 0; y >= 0; x + y >= 1",
]
NOT_CONVEX = [
    "minimize x*y; x**2 + y**2 <= 2; x + y >= 0",
    "minimize x**2 + y**2; x*y == 1",
    "minimize x**3 - 3*x; -3 <= x <= 3",
    "minimize sin(x); 0 <= x <= 6",
    "x**4 + y**4 - 4*x*y",
    "100*(y - x**2)**2 + (1 - x)**2",
    "minimize sqrt(x) + sqrt(y); x + y == 1",
    "maximize x*y*z; x*y + y*z + x*z == 12; x >= 0; y >= 0; z >= 0",
    "maximize log(x)/x",
    "maximize sin(x) + cos(x); 0 <= x <= pi",
    "minimize -x**2 - y**2; x + y <= 2; x - y <= 1; y - 2*x <= 3; -x - 3*y <= 3",
]
PARAMETRIC = [
    "variable x; parameter t >= 0; minimize (x - v)**2/2 + t*abs(x)",
    "variable x; parameter M > 0; minimize (x - v)**2 + huber(x, M)",
    "variable x; minimize x**4 - a*x**2",
    "variable x, y; minimize (x - a)**2 + (y - b)**2; abs(x) <= y",
    "variable x, y; minimize x**2 + (y - a)**2; y == x**2",
    "variable x, y; assume a**2 + b**2 > 0; maximize a*x + b*y; x**2 + y**2 == 1",
    "variable r > 0, h > 0; parameter V > 0; minimize 2*pi*r**2 + 2*pi*r*h; pi*r**2*h == V",
    "variable x; parameter c > 0, k > 0; maximize (x - c)*exp(-k*x)",
    PRICES + "parameter a > 0, b > 0; maximize x**a*y**b" + BUDGET,
    PRICES + "parameter a > 0, b > 0; maximize a*x + b*y; x >= 0; y >= 0" + BUDGET,
    PRICES + "parameter a > 0, b > 0; maximize min(x/a, y/b)" + BUDGET,
    PRICES + "assume 0 < rho < 1; maximize (x**rho + y**rho)**(1/rho)" + BUDGET,
    PRICES + "assume 0 < rho < 1; minimize p*x + q*y; x**rho + y**rho >= w",
    PRICES + "maximize x*(y + 1); x >= 0; y >= 0" + BUDGET,
    PRICES + "maximize x**2 + y**2; x >= 0; y >= 0" + BUDGET,
    "variable x; variable s > 0; parameter v > 0; minimize log(s) + (v + (x - a)**2)/(2*s**2)",
    "variable x[6]; parameter a > 0; minimize x @ x; a <= x <= 2*a",
]
ARRAYS = [
    "variable x[n]; parameter A[m,n], b[m], g > 0; minimize norm(A @ x - b)**2 + g*norm(x)**2",
    "variable x[n]; parameter A[k,n], b[k], P[n,n] pd, q[n]; minimize x @ P @ x/2 + q @ x; A @ x == b",
    "variable X[n,k]; parameter A[m,n], B[m,k], g > 0; minimize norm(A @ X - B)**2 + g*norm(X)**2",
    "variable x[n]; parameter c[n], t > 0; maximize c @ x - t*sum(x*log(x)); sum(x) == 1; x >= 0",
    "variable x[n]; parameter c[n], P[n,n] pd; minimize c @ x; x @ P @ x <= 1",
    "variable x[n]; parameter c[n]; minimize c @ x; x @ x == 1",
    "variable x[n]; parameter mu[n], S[n,n] pd, g > 0; maximize mu @ x - g*x @ S @ x/2; sum(x) == 1",
    "variable x[n]; parameter a[n] > 0, p[n] > 0, w > 0; maximize prod(x**a); p @ x <= w",
    "variable x[n]; parameter c[n]; minimize sum(exp(x)) - c @ x; x >= 0",
    NEAREST + "parameter a[n]; minimize norm(x - v)**2/2; a @ x <= b",
    NEAREST + "parameter c[n], r > 0; minimize norm(x - v)**2/2; norm(x - c) <= r",
    NEAREST + "parameter r > 0; minimize norm(x - v)**2/2; norm(x, inf) <= r",
    NEAREST + "parameter t > 0; minimize norm(x - v)**2/2 + t*norm(x, 1)",
    NEAREST + "parameter t > 0; minimize norm(x - v)**2/2 + t*norm(x)",
    NEAREST + "assume norm(v) > 0; minimize norm(x - v)**2; norm(x) == 1",
    NEAREST + "variable t; minimize norm(x - v)**2 + (t - s)**2; norm(x) <= t",
]


@pytest.mark.parametrize("source", NUMERIC + NOT_CONVEX + PARAMETRIC + ARRAYS)
def test_solutions_are_optimal_and_cover_every_instance(source):
    verify(source)


@pytest.mark.parametrize(
    ("source", "formula"),
    [
        (PARAMETRIC[8], "a*w/(p*(a + b))"),
        (PARAMETRIC[5], "a/sqrt(a**2 + b**2)"),
        (ARRAYS[3], "exp(c/t)/sum(exp(c/t))"),
        (NEAREST + "minimize norm(x - v)**2; x >= 0", "max(v, 0)"),
        ("variable X[n,n] symmetric; parameter S[n,n] pd; maximize logdet(X) - trace(S @ X)", "inv(S)"),
    ],
)
def test_one_textbook_formula(source, formula):
    (solution,) = solved(source).solutions
    assert solution.when is None
    assert texts(solution.point.values())[0] == formula


def test_a_problem_is_solved_where_it_is_convex():
    result = verify("variable x; minimize a*x**2 + b*x", count=8, everywhere=False)
    assert "a > 0" in texts(solution.when for solution in result.solutions)


def test_zeros_stay_zeros_beside_an_inactive_semidefinite_constraint():
    (solution,) = solved("variable X[2,2] psd; minimize norm(X - [[1, 0], [0, 2]])**2").solutions
    assert solution.value == 0
    assert [evaluate(entry, {}).tolist() for entry in solution.point.values()] == [[[1, 0], [0, 2]]]


def test_a_definite_matrix_of_equal_entries_gets_no_solution():
    assert not solved("variable X[n,n] pd; minimize trace(X); X == 0.5; trace(X) >= 7").solutions


def test_every_global_optimum_is_listed():
    assert len(solved("minimize x*y*z; x**2 + y**2 + z**2 == 3").solutions) == 4


def test_water_filling_gives_the_equation_of_its_level():
    source = "variable x[n]; parameter a[n] > 0, P > 0; maximize sum(log(a + x)); sum(x) == P; x >= 0"
    level = verify(source, everywhere=False).steps[-1].formulas[0]
    assert evaluate(level, {"a": [1, 2, 9], "P": 5.0, "nu": 0.25})


@pytest.mark.parametrize("curvature", [0, 1])
def test_thirty_constraints_take_one_case(curvature):
    random = np.random.default_rng(curvature)
    rows, right, target = random.integers(-5, 6, (30, 6)), random.integers(1, 9, 30), random.integers(-9, 10, 6)
    objective = f"{curvature}*x @ x - {target.tolist()} @ x"
    result = solved(f"variable x[6]; minimize {objective}; {rows.tolist()} @ x <= {right.tolist()}")
    x = cp.Variable(6)
    best = cp.Problem(cp.Minimize(curvature * cp.sum_squares(x) - target @ x), [rows @ x <= right]).solve()
    assert len(result.cases) == 1
    assert isinstance(result.solutions[0].value, sp.Rational)
    assert float(result.solutions[0].value) == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("exp(x)", "there is no optimum"),
        ("minimize x; x > 0", "there is no optimum"),
        ("(x - 1)*(x - 2)*(x - 3)", "there is no optimum"),
        ("minimize y; log(y) + x**2 <= 0; x == 1", "there is no optimum"),
        ("minimize x**2*(1 + y)**3 + y**2", "no optimum"),
        ("minimize x**2; x >= 1; x <= 0", "infeasible"),
        ("minimize x**6 + x**2 + x", "no formula"),
        ("variable x[n]; function f convex; minimize f(x)", "specified"),
    ],
)
def test_no_solution_comes_with_its_reason(source, words):
    result = solved(source)
    assert not result.solutions
    assert words in str(result.reason)


@pytest.mark.parametrize("kink", [0, 1])
def test_a_formula_by_cases_is_defined_at_every_entry(kink):
    source = f"variable x[n]; parameter b[n]; minimize b @ x + sum(exp(x) + {kink}*abs(x)); -3 <= x <= 2"
    (solution,) = solved(source).solutions
    b = np.linspace(-10, 3, 53)
    x = cp.Variable(b.size)
    objective = cp.Minimize(b @ x + cp.sum(cp.exp(x) + kink * cp.abs(x)))
    best = cp.Problem(objective, [x >= -3, x <= 2]).solve(solver=cp.CLARABEL)
    assert evaluate(solution.value, {"b": b}) == pytest.approx(best)
    assert evaluate(*solution.point.values(), {"b": b}) == pytest.approx(x.value, abs=1e-2)
    for formula in (solution.value, *solution.point.values()):
        assert all(np.all(evaluate(condition, {"b": b})) for condition in natural_domain(formula))
