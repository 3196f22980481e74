"""Each formula means the same as NumPy's, through every rewriting, printing and differentiation."""

import pickle

import numpy as np
import pytest
import sympy as sp

from convexsym.expr.algebra import bind_sizes, collect_products, expand_linear, merge_totals, substitute
from convexsym.expr.array_functions import ArrayFunction
from convexsym.expr.calculus import differential, gradient, hessian
from convexsym.expr.entries import entries
from convexsym.expr.functions import CONCAVE
from convexsym.expr.kernels import evaluate, size_value
from convexsym.expr.printing import text
from convexsym.expr.shapes import NoDerivative, shape_of, symbol
from convexsym.model.reading import read

DECLARATIONS = "variable x[n], t, X[n,n] symmetric, W[m,n]\nparameter A[m,n], b[m], c[n], P[n,n]\n"
SIZES = {"m": 4, "n": 3}
norm, inv = np.linalg.norm, np.linalg.inv
SMOOTH = {
    "x @ P @ x + c @ x": lambda x, P, c, **_: x @ P @ x + c @ x,
    "norm(A @ x - b)**2": lambda A, x, b, **_: norm(A @ x - b) ** 2,
    "(A @ x) @ (b*(A @ x))": lambda A, x, b, **_: (A @ x) @ (b * (A @ x)),
    "sum(x*log(x/sum(x)))": lambda x, **_: np.sum(x * np.log(x / x.sum())),
    "logsumexp(A @ x + t)": lambda A, x, t, **_: np.log(np.exp(A @ x + t).sum()),
    "sum(x - x + t) + mean(W*[x])": lambda x, t, W, **_: 3 * t + np.mean(W * x),
    "sum(A @ (x/x))": lambda A, **_: A.sum(),
    "b @ logsumexp(W + x, axis=1)": lambda b, W, x, **_: b @ np.log(np.exp(W + x).sum(axis=1)),
    "c @ norm(W, axis=0) + b @ sum(W**2, axis=1)": lambda c, b, W, **_: c @ norm(W, axis=0) + b @ (W**2).sum(axis=1),
    "norm(x[1:] - 2*x[:-1], 3) + x[0]*x[-1]": lambda x, **_: norm(x[1:] - 2 * x[:-1], 3) + x[0] * x[-1],
    "W[0] @ x + W[1, 2]**2 + b @ exp(W[:, 0])": lambda W, x, b, **_: W[0] @ x + W[1, 2] ** 2 + b @ np.exp(W[:, 0]),
    "x @ inv(X) @ x - logdet(X)": lambda x, X, **_: x @ inv(X) @ x - np.log(np.linalg.det(X)),
    "trace(W @ X @ A.T) + det(X + P)": lambda W, X, A, P, **_: np.trace(W @ X @ A.T) + np.linalg.det(X + P),
    "trace(outer(x, c) @ diag(x) @ P.T)": lambda x, c, P, **_: np.trace(np.outer(x, c) @ np.diag(x) @ P.T),
    "diag(X @ P) @ x + sum(exp(W + x).T @ b)": lambda X, P, x, W, b, **_: (
        np.diag(X @ P) @ x + np.sum(np.exp(W + x).T @ b)
    ),
    "norm(concat(x, t, b)) + [t, 1] @ [[1, t], [0, 2]] @ [3, t]": lambda x, t, b, **_: (
        norm(np.r_[x, t, b]) + np.array([t, 1]) @ np.array([[1, t], [0, 2]]) @ np.array([3, t])
    ),
    "geo_mean(x) + prod(x + t)": lambda x, t, **_: np.prod(x) ** (1 / 3) + np.prod(x + t),
}
KINKED = {
    "max(A @ x) - min(x) + sum(max(x, t))": lambda A, x, t, **_: (A @ x).max() - x.min() + np.maximum(x, t).sum(),
    "sum(where(x > t, x**2, -x)) + norm(x, inf)": lambda x, t, **_: np.where(x > t, x**2, -x).sum() + abs(x).max(),
    "sum(where(X > x, 0, P).T @ c) + sum(where(X > P, t, P).T @ c)": lambda X, x, P, c, t, **_: np.sum(
        (np.where(x < X, 0, P) + np.where(X > P, t, P)).T @ c
    ),
    "sum_largest(x, 2)": lambda x, **_: np.sort(x)[-2:].sum(),
    'norm(W, 2) - norm(W, "nuc") + norm(W)': lambda W, **_: norm(W, 2) - norm(W, "nuc") + norm(W),
    "lambda_max(P) - lambda_min(X)": lambda P, X, **_: np.linalg.eigvalsh(P + P.T)[-1] / 2 - np.linalg.eigvalsh(X)[0],
    "x @ pinv(W) @ b": lambda x, W, b, **_: x @ np.linalg.pinv(W) @ b,
}


def draw(name, random):
    value = random.uniform(0.2, 0.9, [size_value(size, SIZES) for size in shape_of(name)])[()]
    return value @ value.T + np.eye(len(value)) if getattr(name, "symmetric", False) else value


def instance(source):
    problem, random = read(DECLARATIONS + source), np.random.default_rng(0)
    return problem, {s.name: draw(s, random) for s in problem.variables + problem.parameters} | SIZES


@pytest.mark.parametrize(("source", "twin"), (SMOOTH | KINKED).items(), ids=list(SMOOTH | KINKED))
def test_every_form_has_numpys_value(source, twin):
    problem, values = instance(source)
    expanded = expand_linear(problem.objective)
    forms = [problem.objective, expanded, merge_totals(expanded), pickle.loads(pickle.dumps(problem.objective))]
    forms += [read(DECLARATIONS + text(form)).objective for form in forms]
    forms.append(entries(bind_sizes(problem.objective, {s: SIZES[s.name] for s in problem.sizes})).item())
    assert [evaluate(form, values) for form in forms] == pytest.approx([twin(**values)] * len(forms))


@pytest.mark.parametrize("source", SMOOTH)
def test_derivatives_match_finite_differences(source):
    problem, values = instance(source)
    f = problem.objective
    for variable in problem.variables:
        step = draw(variable, np.random.default_rng(1))

        def change(expr, variable=variable, step=step):
            ends = (evaluate(expr, values | {variable.name: values[variable.name] + h * step}) for h in (1e-6, -1e-6))
            return pytest.approx(np.subtract(*ends) / 2e-6, rel=1e-5, abs=1e-6)

        direction = symbol("d", shape_of(variable), getattr(variable, "symmetric", False))
        assert np.sum(evaluate(gradient(f, variable), values) * step) == change(f)
        assert evaluate(differential(f, {variable: direction}), values | {"d": step}) == change(f)
        if variable.name == "x" and not any(word in source for word in ("axis", "concat", "W", "trace")):
            slope = gradient(f, variable)
            assert evaluate(hessian(f, [variable]), values) @ step == change(slope + 0 * variable)


def test_a_missing_derivative_is_reported_not_guessed():
    problem, _ = instance("lambda_max(X)")
    with pytest.raises(NoDerivative):
        gradient(problem.objective, problem.variables[2])
    with pytest.raises(TypeError):
        read(DECLARATIONS + "sum(exp(x))").objective.diff(problem.variables[0])


def test_a_shape_is_part_of_a_symbols_identity():
    m, n = symbol("m"), symbol("n")
    assert len({symbol("x"), symbol("x", [n]), symbol("x", [m]), symbol("x", [m, m]), symbol("x", [m, m], True)}) == 5


def test_a_sum_keeps_its_length_when_its_operand_cancels():
    problem, _ = instance("sum(exp(A @ x))")
    assert substitute(problem.objective, {problem.variables[0]: 0}) == symbol("m")


@pytest.mark.parametrize(
    "zero",
    [
        "b @ (A @ x) - x @ (A.T @ b)",
        "norm(A @ x - b)**2 - x @ A.T @ A @ x + 2*b @ A @ x - b @ b",
        "trace(P @ X @ P.T) - trace(X @ P.T @ P)",
        "c @ inv(X) @ X @ x - x @ c",
        "x @ diag(c) @ x - c @ x**2",
    ],
)
def test_equal_terms_cancel_in_the_linear_normal_form(zero):
    assert expand_linear(read(DECLARATIONS + zero).objective) == 0


def test_products_with_one_matrix_are_collected():
    problem, values = instance("sum(exp(A @ x - 2*(A @ c) + b))")
    (inner,) = problem.objective.args[0].args
    collected = collect_products(inner)
    assert text(collected).count("A") == 1
    assert evaluate(collected, values) == pytest.approx(evaluate(inner, values))


@pytest.mark.parametrize(
    "call",
    ["logsumexp(x)", "max(x)", "min(x)", "sum_largest(x, 2)", "geo_mean(x)", "norm(x)", "norm(x, 1)", "norm(x, 3)"]
    + ["norm(x, inf)", "logdet(X)", "lambda_max(X)", "lambda_min(X)", "norm(W, 2)", 'norm(W, "nuc")'],
)
def test_array_functions_meet_jensen_and_fenchel_young(call):
    problem, values = instance(call)
    atom, random = problem.objective, np.random.default_rng(2)
    assert isinstance(atom, ArrayFunction)
    x = atom.operand

    def f(point):
        return (-1 if atom.curvature is CONCAVE else 1) * evaluate(atom, values | {x.name: point})

    for _ in range(10):
        a, b = draw(x, random), draw(x, random)
        assert f((a + b) / 2) <= (f(a) + f(b)) / 2 + 1e-12
        steps = np.eye(a.size).reshape(a.size, *a.shape) * 1e-6
        slope = np.reshape([(f(a + step) - f(a - step)) / 2e-6 for step in steps], a.shape)
        value, conditions = atom.fenchel(symbol("s", shape_of(x), x.symmetric))
        at_slope = values | {"s": slope}
        assert f(a) + evaluate(sp.S(value), at_slope) == pytest.approx(np.sum(slope * a), abs=1e-6)
        for condition in conditions:
            gap = evaluate(condition.gap, at_slope)
            gap = np.linalg.eigvalsh(gap) if condition.is_semidefinite else abs(gap) if condition.op == "==" else gap
            assert np.max(gap) < 1e-6


def test_a_determinant_keeps_the_sign_that_a_symbolic_power_would_lose():
    problem, values = instance("det(t*eye(n))")
    printed = read(DECLARATIONS + text(problem.objective))
    assert printed.objective_domain == ()
    assert evaluate(printed.objective, values | {"t": -2.0}) == pytest.approx(-8)
