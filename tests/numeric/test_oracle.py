"""Problems with data against CVXPY, at sizes that take the plain, the block and the sparse paths."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import convexsym

DECLARATIONS = "variable x[n]; parameter A[m,n], b[m], c[n]"
PROBLEMS = {
    "c @ x; A @ x <= 1; -5 <= x <= 5": lambda x, A, b, c: (c @ x, [A @ x <= 1, cp.abs(x) <= 5]),
    "sum((A @ x - b)**2); sum(x) == 1; x >= 0": lambda x, A, b, c: (cp.sum_squares(A @ x - b), [sum(x) == 1, x >= 0]),
    "sum((A @ x - b)**2) + 3*norm(x, 1)": lambda x, A, b, c: (cp.sum_squares(A @ x - b) + 3 * cp.norm1(x), []),
    "sum(softplus(b*(A @ x))) + norm(x, 1)": lambda x, A, b, c: (
        cp.sum(cp.logistic(cp.multiply(b, A @ x))) + cp.norm1(x),
        [],
    ),
    "x @ x + sum(max(0, b - A @ x))": lambda x, A, b, c: (cp.sum_squares(x) + cp.sum(cp.pos(b - A @ x)), []),
    "norm(A @ x - b, inf) + sum(abs(x[1:] - x[:-1]))": lambda x, A, b, c: (cp.norm_inf(A @ x - b) + cp.tv(x), []),
    "sum(huber(A @ x - b, 1)) + sum_largest(x, 2)": lambda x, A, b, c: (
        cp.sum(cp.huber(A @ x - b)) + cp.sum_largest(x, 2),
        [],
    ),
    "c @ x; A @ x + norm(x) <= 2; norm(x, 3) <= 1": lambda x, A, b, c: (
        c @ x,
        [A @ x + cp.norm(x) <= 2, cp.norm(x, 3) <= 1],
    ),
    "sum(x*log(x)) + c @ x; sum(x) == 1": lambda x, A, b, c: (c @ x - cp.sum(cp.entr(x)), [cp.sum(x) == 1]),
    "logsumexp(A @ x + b); x @ x <= 1": lambda x, A, b, c: (cp.log_sum_exp(A @ x + b), [cp.norm(x) <= 1]),
    "x @ x - sum(log(A @ (x - c) + 1))": lambda x, A, b, c: (cp.sum_squares(x) - cp.sum(cp.log(A @ (x - c) + 1)), []),
}


def instance(m, n, density=None):
    random = np.random.default_rng(m)
    matrix = random.normal(size=(m, n))
    if density:
        matrix = sparse.csr_array(matrix * (random.random((m, n)) < density))
    return {"A": matrix, "b": random.normal(size=m), "c": random.normal(size=n)}


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize(
    ("size", "method"), [((9, 4), "auto"), ((9, 4), "conic"), ((130, 60), "auto"), ((250, 160, 0.02), "auto")]
)
def test_agrees_with_cvxpy(problem, size, method):
    data = instance(*size)
    objective, constraints = PROBLEMS[problem](cp.Variable(size[1]), **data)
    expected = cp.Problem(cp.Minimize(objective), constraints).solve(solver="CLARABEL")
    solution = convexsym.solve(f"{DECLARATIONS}; minimize {problem}", data, method=method)
    assert (solution.status, solution.value) == ("optimal", pytest.approx(expected, rel=1e-6, abs=1e-6))
    assert (solution.method == "conic") == (method == "conic")
    assert solution.residuals.primal < 1e-7


def test_single_precision_factors_reach_the_full_tolerance():
    data = instance(900, 300)
    solution = convexsym.solve(f"{DECLARATIONS}; minimize x @ x + c @ x; A @ x <= b + 3", data)
    x, (multipliers,) = solution.point["x"], solution.multipliers
    slack = data["b"] + 3 - data["A"] @ x
    assert 2 * x + data["c"] + multipliers @ data["A"] == pytest.approx(0, abs=1e-7)
    assert min(slack.min(), multipliers.min()) > -1e-8
    assert slack @ multipliers < 1e-6


def test_a_large_sparse_fit_is_stationary():
    matrix = sparse.random_array((4000, 3000), density=0.002, rng=0)
    solution = convexsym.solve("variable x[n]; parameter A[m,n]; minimize sum(exp(A @ x)) + x @ x", {"A": matrix})
    x = solution.point["x"]
    assert np.exp(matrix @ x) @ matrix + 2 * x == pytest.approx(0, abs=1e-6)


def test_a_tall_fit_does_not_copy_its_data():
    data, problem = instance(40_000, 100), f"{DECLARATIONS}; minimize sum(softplus(b*(A @ x)))"
    convexsym.solve(problem, instance(2000, 100))
    tracemalloc.start()
    solution = convexsym.solve(problem, data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert solution.status == "optimal"
    assert peak < data["A"].nbytes / 2


def test_a_compiled_problem_solves_for_new_data():
    compiled = convexsym.compile(f"{DECLARATIONS}; minimize norm(A @ x - b)")
    for data in (instance(7, 3), instance(12, 5)):
        assert compiled.solve(data).point["x"] == pytest.approx(np.linalg.lstsq(data["A"], data["b"])[0], abs=1e-6)


@pytest.mark.parametrize(("m", "n"), [(12, 3), (3000, 50), (12000, 100)])
@pytest.mark.parametrize("separated", ["all rows", "some rows", "by one column"])
def test_a_separable_logistic_fit_is_never_optimal(m, n, separated):
    data = instance(m, n)
    matrix, normal, some = data["A"], data["c"], np.arange(m) < m // 4
    if separated == "by one column":
        normal = np.eye(n)[0]
    if separated != "all rows":
        matrix[~some] -= np.outer(matrix[~some] @ normal, normal) / (normal @ normal)
    data["b"] = np.sign(np.where(some | (separated == "all rows"), matrix @ normal, data["b"]))
    assert convexsym.solve(f"{DECLARATIONS}; minimize sum(softplus(-b*(A @ x)))", data).status == "unattained"
