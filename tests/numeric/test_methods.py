import numpy as np
import pytest

import convexsym
from convexsym import solve
from convexsym.errors import DataError, LimitError, UsageError
from convexsym.model.data import check_data
from convexsym.numeric.descent.stochastic import RowSum
from convexsym.numeric.formulation import Formulation
from convexsym.numeric.graph.program import Program

LOGISTIC = "variable w[n], c; parameter X[m,n], y[m]; minimize mean(softplus(-y*(X @ w + c))) + 0.01*(w @ w)"
BOWL = "minimize x**2 + 10*y**2"
CORNER = {"x": 1, "y": 1}


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    features = random.normal(size=(200, 3)) * [1, 2, 0.5]
    return {"X": features, "y": np.sign(features.sum(axis=1) + 2 * random.normal(size=200))}


@pytest.mark.parametrize(
    "options",
    [
        *({"method": method} for method in ("newton", "interior-point", "lbfgs", "gradient", "momentum", "nesterov")),
        *({"method": m, "step": s} for m in ("gradient", "momentum", "nesterov") for s in ("backtracking", "adaptive")),
        {"step": 0.5},
        {"step": 3.0, "schedule": "sqrt"},
        {"precondition": True, "momentum": 0.5},
    ],
    ids=str,
)
def test_every_method_reaches_the_optimum(data, options):
    solution = solve(LOGISTIC, data, **options)
    assert (solution.status, solution.value) == ("optimal", pytest.approx(solve(LOGISTIC, data).value, abs=1e-9))
    assert solution.history[-1].value == solution.value


def test_momentum_follows_its_formula():
    history = solve(BOWL, start=CORNER, method="momentum", step=0.01, momentum=0.5, max_iterations=5).history
    path = np.array([[iterate.point["x"], iterate.point["y"]] for iterate in history])
    assert len(path) == 6
    assert path[2:] == pytest.approx(path[1:-1] - 0.01 * path[1:-1] * [2, 20] + 0.5 * (path[1:-1] - path[:-2]))


def test_the_default_step_is_the_reciprocal_of_the_lipschitz_constant():
    assert solve(BOWL, start=CORNER, method="gradient").history[1].point == pytest.approx({"x": 0.9, "y": 0}, abs=1e-5)


def test_preconditioning_mends_a_diagonal_hessian():
    assert solve(BOWL, start=CORNER, precondition=True).iterations == 1


def test_newton_converges_quadratically():
    errors = [abs(i.point["x"] - 1) for i in solve("minimize x - log(x)", start={"x": 0.5}, method="newton").history]
    assert errors[:4] == pytest.approx([1 / 2, 1 / 4, 1 / 16, 1 / 256])


@pytest.mark.parametrize(
    ("problem", "options", "status"),
    [
        (BOWL, {"start": CORNER, "step": 1.0}, "stopped"),
        ("minimize exp(x)", {"method": "lbfgs"}, "unattained"),
        ("minimize exp(x)", {"step": "backtracking"}, "unattained"),
        (
            "minimize x**2 + 0.000000000001*(y - 100000)**2",
            {"method": "gradient", "start": CORNER, "max_iterations": 500},
            "stopped",
        ),
        ("minimize exp(x) + y**4; x + y >= 9", {"max_iterations": 2}, "stopped"),
    ],
)
def test_a_run_that_has_not_arrived_is_not_optimal(problem, options, status):
    assert solve(problem, **options).status == status


@pytest.mark.parametrize(
    "options", [{}, {"batch_size": 1}, {"batch_size": 50, "method": "nesterov", "precondition": True}]
)
def test_stochastic_descent_comes_close_and_repeats_with_its_seed(data, options):
    runs = [solve(LOGISTIC, data, **{"method": "sgd", "max_iterations": 8, "seed": s} | options) for s in (1, 1, 2)]
    assert runs[0].value == runs[1].value != runs[2].value
    assert runs[0].value == pytest.approx(solve(LOGISTIC, data).value, rel=0.02)


def test_a_batch_reads_only_its_rows(data):
    problem = convexsym.parse(LOGISTIC)
    checked = check_data(problem, {name: value.copy() for name, value in data.items()})
    formulation = Formulation(problem, 5)
    layout = Program(formulation.model(checked))
    rows, x = RowSum(formulation.objective, problem.variables, checked, layout), np.ones(4)
    estimates = [rows.on_rows(x, [batch]) for batch in rows.batches(np.arange(200), 50)]
    assert np.mean(estimates, axis=0) == pytest.approx([layout.at(x).value, *layout.at(x).gradient])
    checked.values["X"][50:] = np.nan
    assert rows.on_rows(x, [np.arange(50)]) == pytest.approx(estimates[0])


def test_an_interrupt_returns_the_best_point_so_far(data):
    seen = []

    def progress(iterate):
        seen.append(iterate.value)
        if len(seen) == 3:
            raise KeyboardInterrupt

    solution = solve(LOGISTIC, data, method="gradient", progress=progress)
    assert (solution.status, str(solution.reason), solution.value) == ("stopped", "interrupted", min(seen))


def test_a_conic_run_reports_progress_and_can_be_interrupted():
    text, seen = "minimize x + y; [[x, 2], [2, y]] >> 0", []
    whole = solve(text, progress=seen.append)
    assert [iterate.iteration for iterate in seen] == list(range(whole.iterations + 1))

    def progress(iterate):
        if iterate.iteration == 1:
            raise KeyboardInterrupt

    cut = solve(text, progress=progress)
    assert (cut.status, str(cut.reason)) == ("stopped", "interrupted")
    assert cut.iterations < whole.iterations
    assert cut.value == pytest.approx(cut.point["x"] + cut.point["y"])


@pytest.mark.parametrize(
    ("problem", "options", "error", "message"),
    [
        (BOWL, {"method": "simplex"}, UsageError, "unknown method"),
        (BOWL, {"step": -1}, UsageError, "step"),
        (BOWL, {"momentum": 1}, UsageError, "momentum"),
        (BOWL, {"method": "newton", "step": 1}, UsageError, "descent"),
        (BOWL, {"method": "sgd"}, UsageError, "rows of data"),
        (BOWL + "; x >= 1", {"method": "gradient"}, UsageError, "no constraints"),
        ("minimize cosh(x)", {"method": "conic"}, UsageError, "no conic form"),
        ("function f convex; minimize f(x)", {}, UsageError, "unspecified"),
        ("variable x[1000000000000]; minimize norm(x)", {}, LimitError, "number of unknowns"),
        ("variable X[200,200] symmetric; maximize logdet(X)", {}, LimitError, "order of the matrix in logdet"),
        ("variable x[100000]; minimize sum(exp(outer(x, x)))", {}, LimitError, "entries in an expression"),
        (BOWL, {"start": {"z": 1}}, DataError, "not a variable"),
        ("variable x[3]; minimize x @ x", {"start": {"x": [1, 2]}}, DataError, "shape"),
        ("variable x; minimize x**2 + log(a)", {"data": {"a": -1}}, DataError, "a > 0"),
    ],
)
def test_bad_requests_are_refused(problem, options, error, message):
    with pytest.raises(error, match=message):
        solve(problem, **options)
