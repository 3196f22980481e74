"""Small problems whose answers are known in closed form."""

from math import e, log, pi, sqrt

import numpy as np
import pytest

from convexsym import solve
from convexsym.expr.kernels import evaluate
from convexsym.expr.printing import text

OPTIMAL = {
    "minimize x - log(x - 100) - log(100.5 - x)": None,
    "minimize exp(x - 800) + exp(802 - x)": 2 * e,
    "minimize log(1 + exp(900 - x)) + log(1 + exp(x - 900))": 2 * log(2),
    "minimize 1000000*(x*log(x) + 20*x)": -1e6 / e**21,
    "minimize x**1.5 + x": 0,
    "minimize -sqrt(1 - x**2) + x": -sqrt(2),
    "minimize sqrt(x**2 + y**2) + x/2": 0,
    "minimize max(exp(x), 1)": 1,
    "variable x[3]; minimize logsumexp(x) - mean(x)": log(3),
    "minimize x + 100000000/x; x >= 1": 20000,
    "minimize x; x**2 <= 0": 0,
    "variable x; variable y > 0; minimize exp(-x); x**2/y <= 0": 1,
    "minimize (x - 1)**2; x > 0; x <= inf": 0,
    "minimize -log(1 - abs(x - 3))": 0,
    "minimize where(x > 0, 2*x, -x) + (y - 1)**2": 0,
    "minimize (x - 0.2)**2; x <= -1 or x >= 1": 0.64,
    "maximize -where(-3*x > 0, 2*x, 1)/2; 2*x + 3 == 3; x + 4 > -1": -0.5,
    "variable x, y; domain (x == 0 and y == 0) or (x == 1 and y == 2); minimize y - 2*x; x + y == 3": 0,
    "variable p[3]; maximize -sum(p*log(p)); sum(p) == 1; [1, 2, 3] @ p == 3": 0,
    "variable x[3]; minimize sum(1/x); sum(x) == 1; x >= 0": 9,
    'variable X[2,2]; minimize norm(X, "nuc"); X[0,0] == 1; X[0,1] == 2; X[1,0] == 2': 4,
    "variable X[2,2] pd; minimize trace(inv(X)) + trace(X)": 4,
    "variable X[2,2] symmetric; maximize logdet(X); X << 2*eye(2)": log(4),
    "variable X[2,2] psd; minimize cosh(X[0,1]) + cosh(X[0,0] + 1) + X[1,1]": 1 + np.cosh(1),
    "maximize 3": 3,
    "minimize x + y; x*y >= 4; x >= 0": 4,
    "minimize x + 2*y; x*y >= 9; y >= 0": 2 * 18**0.5,
    "minimize 0.1*x + 2*y + z; x*y*z >= 0.1; x >= 0; y >= 0": 3 * 0.02 ** (1 / 3),
    "minimize x - 1e-7*log(x); x > 0": 1e-7 * (1 + 7 * log(10)),
    "minimize (y - 0.001)**6 + x; y > 0; x >= 1": 1,
    "variable x[500]; minimize sum((x - 1e-6)**2); x > 0": 0,
}
LOCAL = {
    "minimize 100*(y - x**2)**2 + (1 - x)**2": 0,
    "minimize (x - 1)*(x - 2)*(x - 3)": -2 / sqrt(27),
    "maximize exp(-(x - 100)**2)": 1,
    "minimize sqrt(x) + sqrt(y); x + y >= 1": 1,
    "variable x[2]; maximize x[0]; norm(x) == 1": 1,
    "maximize x*y*z; x**2 + y**2 + z**2 <= 3": 1,
}
UNATTAINED = {
    "minimize exp(x) + (y - 1)**2 + 3": 3,
    "minimize x**2; x > 0": 0,
    "minimize (z + y + 3)**(3/2)/2 + softplus(-3*y - 2); -log(y + x) <= 2; z + 2*x >= 3": 0,
    "minimize y**6 + x; y > 0; x >= 1": 1,
    "minimize (x - 1)**6 + y**2; x**2 + y**2 < 1": 0,
    "minimize x**2/y + y**2; y > 0": 0,
    "minimize exp(-1/x); x > 0; x <= 0.3": 0,
    "minimize y**2 + norm([2*y, 1]); y > 0; x + y >= 5/6; x >= 1": 1,
    "minimize lambda_max([[x, 1], [1, -x]]); x > 0": 1,
    "variable x[500]; minimize x @ x; x > 0": 0,
    "variable x[500]; minimize sum(x**6); x > 0": 0,
    "minimize (x - 1)**2; x != 1": 0,
    "minimize 1/sqrt(x)": 0,
    "minimize sqrt(1 + x**2) - x": 0,
    "minimize t; exp(x) <= t": 0,
    "minimize x; x*y >= 1; y >= 0": 0,
    "minimize x; [[x, 1], [1, y]] >> 0": 0,
    "maximize atan(x)": pi / 2,
}
UNBOUNDED = [
    "minimize -log(log(x))",
    "variable x, y, z; domain z > 0; minimize -3*x + 18*z**2/(2 - x); 2 - y >= -1",
    "minimize x**3",
    "minimize log(x)",
    "minimize x; x**2 <= y",
    "minimize -x; y >= exp(x)",
    "minimize -x - y; x - y <= 1; x >= 0",
    "minimize x + y - log(1 - x + y) - log(1 - x - y)",
    "variable X[2,2] symmetric; minimize X[0,1]; X >> 0",
]
INFEASIBLE = {
    "minimize -z; x >= 1; y >= 0; x + y <= 0.9999; y <= 7": {"x >= 1", "y >= 0", "x + y <= 9999/10000"},
    "minimize x; x > 0; x < 0": {"x > 0", "x < 0"},
    "minimize x**2; exp(y) <= 0": {"exp(y) <= 0"},
    "minimize x - log(x); x <= -1": {"x <= -1", "x > 0"},
    "minimize x; x**2 + y**2 == 1; x >= 2": {"x**2 + y**2 == 1", "x >= 2"},
    "minimize x; sin(x) >= 2": {"sin(x) >= 2"},
}


@pytest.mark.parametrize(
    ("problem", "status", "value"),
    [
        (problem, status, value)
        for status, cases in (("optimal", OPTIMAL), ("local", LOCAL), ("unattained", UNATTAINED))
        for problem, value in cases.items()
    ],
)
def test_status_and_value(problem, status, value):
    solution = solve(problem)
    assert solution.status == status
    if value is None:
        assert solution.residuals.stationarity < 1e-6
    else:
        assert solution.value == pytest.approx(value, rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("problem", UNBOUNDED)
def test_unbounded_comes_with_a_path(problem):
    solution = solve(problem)
    assert (solution.status, solution.value) == ("unbounded", None)
    if solution.direction:
        far = {name: value + 1e9 * solution.direction[name] for name, value in solution.point.items()}
        assert evaluate(solution.input.minimand, far) < evaluate(solution.input.minimand, solution.point)
    else:
        assert "along" in str(solution.reason)


@pytest.mark.parametrize(("problem", "conflict"), INFEASIBLE.items())
def test_infeasible_names_the_conflict(problem, conflict):
    solution = solve(problem)
    assert solution.status == "infeasible"
    assert set(map(text, solution.conflict)) == conflict


@pytest.mark.parametrize(
    ("problem", "value"),
    [
        ("minimize x**2 + y**4 - y**2", -0.25),
        ("minimize x**2 + y**3 + y**4", -27 / 256),
        ("minimize x*y; x**2 + y**2 <= 2", -1),
    ],
)
def test_a_start_at_a_saddle_moves_on(problem, value):
    solution = solve(problem, start={"x": 0, "y": 0})
    assert (solution.status, solution.value) == ("local", pytest.approx(value))


@pytest.mark.parametrize(
    ("problem", "multipliers"),
    [
        ("minimize x**2; x >= 1; x <= 5", [2, 0]),
        ("maximize -x**2; x == 1", [-2]),
        ("minimize x**1.5 + x; x >= 0", [1]),
        ("minimize (x - 3)**2; x <= 1 or x >= 9; x <= 0", [None, 6]),
    ],
)
def test_multipliers_follow_the_constraints(problem, multipliers):
    assert list(solve(problem).multipliers) == pytest.approx(multipliers, abs=1e-4)


def test_the_multiplier_of_a_matrix_inequality():
    solution = solve("variable X[2,2] symmetric; minimize trace([[2, 1], [1, 2]] @ X); trace(X) == 1; X >> 0")
    nu, matrix = solution.multipliers
    assert matrix == pytest.approx(np.array([[2, 1], [1, 2]]) + nu * np.eye(2), abs=1e-6)
    assert nu == pytest.approx(-1)


@pytest.mark.parametrize(("weights", "status"), [([1, 2], "optimal"), ([1, -2], "local")])
def test_the_data_can_prove_convexity(weights, status):
    problem = "variable x[n]; parameter w[n]; minimize w @ exp(x) + sum(x**2); x <= 1"
    assert solve(problem, {"w": weights}).status == status


@pytest.mark.parametrize("objective", ["-sum(log(1 - x**2))", "-sum(log(x))"])
def test_no_optimum_is_claimed_where_the_objective_is_infinite(objective):
    problem = f"variable x[2]; minimize {objective}; [[1/10, 1/4], [1/2, 3/4]] @ x == [1/10, 1/2]"
    assert solve(problem).status in ("infeasible", "stopped")


def test_a_range_condition_that_always_holds_constrains_nothing():
    problem = "variable x[2]; parameter P[2,2]; minimize norm(x - 1)**2; P @ pinv(P) @ (x + 3) == x + 3"
    assert solve(problem, {"P": [[10, 3], [3, 10]]}).value == pytest.approx(0)


@pytest.mark.parametrize(("last", "value"), [(0, 0), (1, 1)])
def test_the_data_decides_an_alternative_with_no_variable(last, value):
    problem = "variable t; parameter P[n,n], b[n]; minimize t**2; t >= 1 or P @ pinv(P) @ b == b"
    data = {"P": np.diag([0.3] * 11 + [0]), "b": [0.7] * 11 + [last]}
    assert solve(problem, data).value == pytest.approx(value)


def test_a_curve_prints_for_a_named_size():
    solution = solve("variable x[n]; minimize x[0]; x[0]**2 <= x[1]", {"n": 2})
    assert solution.status == "unbounded"
    assert "x == [" in solution.to_dict()["reason"]


def test_a_strict_inequality_is_not_met_by_the_errors_in_equations():
    constraints = "2*y - a == 3; x**2 + b == 0; c + 2*y + 1 == 7; d + 2*y == 3; a > 0; b >= 0; c >= 0; d >= 0"
    objective = "maximize -(xlogy(y, y) - sqrt(2*y) + (2*x)**4)"
    assert solve(f"variable x, y, a, b, c, d; domain -1 <= y <= 2; {objective}; {constraints}").status == "infeasible"


def test_an_empty_domain_has_no_edge_to_be_optimal_on():
    assert solve("variable x, y; domain y >= 0; minimize (x + y + 2)**2 + 0/sqrt(-y); x <= 3").status == "infeasible"


@pytest.mark.parametrize(
    "text",
    ["minimize exp(2*x); y > 0.5; y + 2*x >= 3", "minimize softplus(z) + 2*softplus(x + 4); sqrt(z) >= 0; y**2 <= 4"],
)
def test_an_exponential_tail_is_not_taken_for_an_optimum(text):
    assert solve(text).status == "unattained"


@pytest.mark.parametrize("text", ["minimize x; geo_mean([x, -x]) >= 1", "minimize 2*abs(2*y*y) + x**2/(x - 3*y)"])
def test_a_point_where_a_formula_has_no_value_is_not_taken_for_an_optimum(text):
    assert solve(text).status not in ("optimal", "local")
