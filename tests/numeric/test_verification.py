"""No status, value or printed digit depends on the units of a problem."""

from math import e, exp, sqrt

import numpy as np
import pytest

from convexsym import solve
from convexsym.numeric.solution import format_verified_digits

OPTIMAL = {
    "maximize cpu + mem/1e9; 0 <= cpu <= 4; mem >= 0; cpu + mem/2e9 <= 8": 16,
    "minimize (v - 1)**2 + (f/1e6 - 2.4)**2; v >= 2; f >= 0": 1,
    "minimize x; [[x, 1], [1, y]] >> 0; y <= 1e-6": 1e6,
    "minimize t; [[t, 1e5], [1e5, 1]] >> 0": 1e10,
    "variable c1 > 0, c2 > 0; maximize -1/c1**4 - 1/c2**4; c1 + c2 <= 10000": -2 / 5000**4,
    "minimize t; t >= 1/x**8; 1 <= x <= 100": 1e-16,
    "minimize y; x >= 30; y >= exp(x)": exp(30),
    "minimize exp(x - 50) + exp(-x - 60)": 2 * exp(-55),
    "minimize (x - 1e9 - 2)**2 + (y - 1e9)**2; x + y <= 2e9": 2,
    "minimize (x - 1)**2 + (y - 2)**2/10; x >= 2; y >= 0; -1e12 <= x <= 1e12; -1e12 <= y <= 1e12": 1,
    "minimize 1e12*abs(x - 1) + (y - 2)**2 + 1; y >= 0": 1,
    "minimize (x - 7e-6)**2; x <= 0 or x >= 1e-5": 9e-12,
    "minimize x + y; x*y >= 1e20; x >= 0": 2e10,
    "minimize exp(x); x <= 4; x + y/1e12 >= 8; x >= 1; 0 <= y <= 16e12": e,
    "variable x[2]; minimize x @ x - sum(x); x <= [inf, 0.2]; x >= [-inf, 0]": -0.41,
    "minimize where(x > 1e-9, 1e-9, 0) + 1e9*(x - 2e-9)**2": 1e-9,
}
STATUSES = {
    "minimize x + y; y >= 1e12; x >= 0.02; x <= 0.01": "infeasible",
    "minimize exp(x); x <= 1; x >= 1 + 1e-10": "infeasible",
    "variable x[2]; minimize x @ x; x >= [inf, 0]": "infeasible",
    "minimize x; x >= 1e-30; x <= 0": "infeasible",
    "minimize y**2; sigmoid(x - 1) <= 0": "infeasible",
    "minimize y**2; tanh(x) >= 1": "infeasible",
    "minimize x; x - y >= 1; (1 + 1e-9)*y >= x": "optimal",
    "variable X[3,3] psd; trace(X) == 1; X[0,1] == 0.2": "optimal",
    "minimize (1e6*x)**2 - (y/1000)**2": "unbounded",
    "minimize (x - y)**2 + 1e-9*(x + y)": "unbounded",
    "minimize x - 1e-14*y; x >= 1; y >= 0": "unbounded",
    "minimize 1e-9*(x + y) + norm([x - y, z])": "unbounded",
    "variable x[3]; minimize sum(x**2) - sum((x - [3, -1, 3])**2); [-2, 3, -2] @ x <= -3": "unbounded",
    "variable x[2]; minimize sum(x**3); sum(x) < 3; x[0] < 1": "unbounded",
    "variable x, y, z; domain y > 0; minimize (y + 2*z + 2*x)**(-1/2) + norm([x - 3*y + 2, z - 1])": "unattained",
    "maximize x; ((x - 1e5)*10)**2 <= 5; (x - 1e5)*20 < 4": "unattained",
    "minimize norm([x/100 + y/1e8, 6]) + logsumexp([x/100, 2]); y >= 1e8; x <= 200": "unattained",
    "minimize x + 0*log(x)": "unattained",
}


@pytest.mark.parametrize(("problem", "value"), OPTIMAL.items())
def test_optimum_in_mixed_units(problem, value):
    solution = solve(problem)
    assert (solution.status, solution.value) == ("optimal", pytest.approx(value, rel=1e-7, abs=0))


@pytest.mark.parametrize(("problem", "status"), STATUSES.items())
def test_status_in_mixed_units(problem, status):
    assert solve(problem).status == status


@pytest.mark.parametrize("constraint", ["sqrt(1 + x**2) <= x", "x/(1 + x) >= 1; x >= 0", "logsumexp([x, z]) <= x"])
def test_a_constraint_that_holds_only_at_infinity_is_not_met(constraint):
    assert solve(f"minimize y**2; {constraint}").status in ("infeasible", "stopped")


@pytest.mark.parametrize(
    ("problem", "true_status"),
    [
        ("maximize t; log(2*x) >= t; x >= 0; 2*x - y == 4", "unbounded"),
        ("variable X[2,2] pd; minimize trace(X @ [[9, 6], [6, 4]] @ X) + trace(inv(X))", "unattained"),
        ("variable x[2]; minimize abs(sum(x) - 1); [[1, 1], [0, 0]] @ x > [0, 0]", "infeasible"),
        ("variable x > 0, y; minimize 100*(y**1.5 + exp(y - 3*x)); -sqrt(x) <= 0; 3*x == 0", "infeasible"),
        ("variable x > 0, y > 0; minimize y/1e7; x/1e-6 + y/1e7 == 1; 1e-6 <= x <= 1e-6", "infeasible"),
        ("variable y > 0; minimize (y + 3)**2; (1 - y)**2 == 1", "optimal"),
    ],
)
def test_a_hard_problem_gets_no_false_status(problem, true_status):
    assert solve(problem).status in (true_status, "stopped")


def test_a_curve_that_misses_the_infimum_does_not_make_it_unattained():
    objective = "norm(X @ [1, -2, -2])**2 + X[0,0]"
    problem = f"variable X[3,3] psd; minimize {objective}; sum(X, axis=1) <= 5; X[1,1] + X[2,2] >= 40"
    assert solve(problem).status in ("optimal", "stopped")


def test_a_variable_that_its_bounds_fix_gets_moderate_multipliers():
    matrix, target = np.array([[5, 3, 4, 0, 5, 2], [1, 3, 2, 4, 2, 1], [3, 5, 1, 3, 0, 0]]), np.array([5, 1, 6])
    solution = solve("variable x[6]; minimize norm(A @ x - b); x >= 0; x[0] == 0", {"A": matrix, "b": target})
    residual, (bounds, equality) = matrix @ solution.point["x"] - target, solution.multipliers
    assert (solution.status, solution.value) == ("optimal", pytest.approx(2.782656317))
    assert residual @ matrix / solution.value - bounds + equality * np.eye(6)[0] == pytest.approx(0, abs=1e-8)
    assert max(abs(equality), bounds.max()) < 100


@pytest.mark.parametrize(
    ("problem", "value"),
    [("min x^2 + 2y^2 s.t. (x-1)^2 + y^2 <= 1, y = 1", 3), ("minimize (x - 1)**2 + y; norm([x, y]) <= x", 0)],
)
def test_multipliers_that_do_not_exist_are_not_claimed(problem, value):
    solution = solve(problem)
    assert (solution.status, solution.multipliers) == ("optimal", None)
    assert abs(solution.value - value) <= solution.accuracy.value < 1e-4
    assert "KKT" not in str(solution.reason)


def test_an_optimum_at_the_apex_of_a_norm_has_multipliers():
    solution = solve("minimize 2*norm([x, y]) + x + 3*z; z >= 1")
    assert (solution.status, solution.multipliers) == ("optimal", pytest.approx([3]))


LOSSES = ["sum((X @ w - y)**2)", "norm(X @ w - y, 1)", "sum(softplus(-y*(X @ w)))", "norm(X @ w - y); w[2:] >= 0"]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("shape", [(12, 3), (600, 3), (300, 45)])
def test_a_timestamp_column_gives_the_fit_of_a_centred_one(loss, shape):
    random = np.random.default_rng(1)
    centred = np.round(random.normal(size=shape), 2)
    centred[:, 0] = 1
    raw = centred * 10.0 ** random.integers(-6, 7, shape[1])
    raw[:, 0], raw[:, 1] = 1, 1.7e9 + np.round(100 * centred[:, 1])
    problem, labels = f"variable w[n]; parameter X[m,n], y[m]; minimize {loss}", random.choice([-1.0, 1.0], shape[0])
    expected, solution = (solve(problem, {"X": features, "y": labels}) for features in (centred, raw))
    assert (solution.status, solution.value) == ("optimal", pytest.approx(expected.value, rel=1e-6))


@pytest.mark.parametrize("size", [3, 50])
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("loss", ["sum(R**2)", "norm(R)", "logsumexp(R) + logsumexp(-R)", "norm(R, 1)"])
def test_a_change_of_units_changes_neither_point_nor_multipliers(loss, seed, size):
    random = np.random.default_rng(seed)
    fit, target = random.normal(size=(2 * size, size)), 3 * random.normal(size=2 * size)
    rows, bounds = random.normal(size=(size, size)), random.random(size) / 10
    problem = (
        "variable x[n]; parameter F[k,n], h[k], G[m,n], g[m], w > 0, d; "
        f"minimize w*({loss.replace('R', '(F @ x - h)')}) + d; G @ x <= g"
    )
    expected = solve(problem, {"F": fit, "h": target, "G": rows, "g": bounds, "w": 1, "d": 0})
    units, row_units, (weight,) = (10.0 ** random.integers(-9, 10, count) for count in (size, size, 1))
    shift = 1e4 * (seed % 2) * np.ones(size)
    data = {"F": fit / units, "h": target + fit @ shift, "w": weight, "d": 1e6 * weight}
    data |= {"G": row_units[:, None] * rows / units, "g": row_units * (bounds + rows @ shift)}
    solution = solve(problem, data)
    assert (expected.status, solution.status) == ("optimal", "optimal")
    assert solution.value / weight - 1e6 == pytest.approx(expected.value, rel=1e-6)
    assert solution.point["x"] / units - shift == pytest.approx(expected.point["x"], abs=2e-3)
    assert solution.multipliers[0] * row_units / weight == pytest.approx(expected.multipliers[0], rel=1e-2, abs=1e-2)


def test_a_point_on_the_boundary_of_the_domain_is_on_the_right_side_of_a_jump():
    solution = solve("variable x, y; domain y >= 0; minimize x**2 + where(y > 0, y, 1); y == 0")
    assert (solution.value, solution.point["y"]) == (pytest.approx(1), 0)
    assert solve("minimize x + sqrt(x) + where(x > 0, x + 3, 1)").value != pytest.approx(3)


def test_a_piece_on_which_the_objective_is_undefined_has_no_points():
    assert solve("minimize log(max(x, 0)); x + y >= 0; 2*x - y > 1").value == pytest.approx(np.log(1 / 3))


def test_a_constant_does_not_decide_between_cases():
    assert solve("minimize (x - 7e-6)**2 + 1e9; x <= 0 or x >= 1e-5").point["x"] == pytest.approx(1e-5)


def test_an_objective_that_rounding_swamps_is_not_called_optimal():
    data = {"t": 1e14 + np.array([0.0, 1, 3, 4]), "y": [1, 2, 2.5, 5]}
    solution = solve("variable a, b; minimize sum((a*t + b - y)**2)", data)
    assert (solution.status, "centre the data" in str(solution.reason)) == ("stopped", True)


@pytest.mark.parametrize(
    ("problem", "value"),
    [
        ("minimize x; [[x, 1], [1, y]] >> 0", 0),
        ("minimize x + y; [[x, 2], [2, y]] >> 0", 4),
        ("minimize x + 2*y; [[x, 2], [2, y]] >> 0", 4 * sqrt(2)),
        ("minimize (x - sqrt(2))**6 + (x + y)**4", 0),
        ("minimize x; x**2 <= 0", 0),
        ("minimize sum((a*[20240101, 20240102, 20240104] + b - [1, 2, 3])**2)", 1 / 14),
    ],
)
def test_every_printed_digit_of_the_value_is_right(problem, value):
    (line,) = (line for line in solve(problem).to_text().splitlines() if line.split()[:1] == ["value"])
    printed = line.split()[1]
    assert float(printed) == round(value, len(printed.partition(".")[2]))


@pytest.mark.parametrize(
    ("value", "error", "expected"), [(3.999999992, 1e-8, "4"), (5.85e-8, 1e-7, "0"), (1234.5678, 0.004, "1234.57")]
)
def test_digits_follow_the_error(value, error, expected):
    assert format_verified_digits(value, error) == expected


def test_a_stopped_run_says_that_its_point_is_infeasible():
    solution = solve("minimize exp(x) + y**4; x**2 + (y - 90)**2 <= 1", max_iterations=1)
    assert (solution.status, solution.violation > 1) == ("stopped", True)
    assert "not feasible" in solution.to_text()


def test_coefficients_that_cancel_to_rounding_constrain_nothing():
    points = np.random.default_rng(0).normal(size=(6, 3))
    problem = "variable w[6]; parameter W[3,6], V[6,3]; maximize logdet(W @ diag(w) @ V); sum(w) == 1; w >= 0"
    expected, solution = (solve(problem, {"W": left, "V": points}) for left in (points.T, (points * 3.3).T / 3.3))
    assert (solution.status, solution.value) == ("optimal", pytest.approx(expected.value))


@pytest.mark.parametrize("term", ["sum(abs(x[1:] - x[:-1]))", "norm(x[1:], inf)", "sum(exp(x[1:])); x[1:] == 1"])
def test_empty_slices_add_nothing(term):
    solution = solve(f"variable x[n]; parameter c[n]; minimize norm(x - c)**2 + {term}", {"c": [3]})
    assert (solution.status, solution.point["x"]) == ("optimal", pytest.approx([3]))
