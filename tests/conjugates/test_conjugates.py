"""Each derived conjugate against a numeric search for the supremum, at slopes inside and outside its domain."""

import numpy as np
import pytest
import sympy as sp
from brute_force import disagreements

from convexsym.duality.conjugates import conjugate
from convexsym.duality.conjugates.spot_check import meets_fenchel_young
from convexsym.expr.conditions import FALSE, AllOf
from convexsym.expr.kernels import evaluate
from convexsym.model.reading import read
from convexsym.report.plain import plain

X, XY, VECTOR = "variable x; ", "variable x, y; ", "variable x[n]; "
SMOOTH = [
    "exp(2*x + 1)", "x*log(x) - x", "-sqrt(x)", "x**4", "sqrt(x**2 + 2*x + 5)", "-log(x*(1 - x))", "log(cosh(x))",
    "exp(x) + x**2/2", "x*log(x) + (1 - x)*log(1 - x)", "(x - 1)**2/x; domain x > 0", "x**4/4 + x**2/2",
    "-log(cos(x)); domain -pi/2 < x < pi/2", "(1 + abs(x)**3)**(1/3)", "exp(x**2/2)", "-log(sigmoid(x))",
]  # fmt: skip
PIECEWISE = [
    "abs(x) + x**2/2", "max(-x, x/2, 2*x - 3)", "max(x, x**2)", "exp(x); domain 0 <= x <= 1", "huber(x - 1, 2)",
    "where(abs(x) <= 1, abs(x), (x**2 + 1)/2)", "where(x < 0, -x, inf)", "abs(x) - log(1 + abs(x))",
    "where(x == 0, 1, 0); domain x >= 0",
]  # fmt: skip
NOT_CONVEX = [
    "-x**2; domain -1 <= x <= 2", "x**3; domain x >= -1", "min(x**2, (x - 2)**2)", "abs(x**2 - 1)", "cos(x) + 2*x",
    "where(x == 0, 0, 1) + x**2/2", "-exp(-x**2)", "x**2; domain abs(x) >= 1", "sqrt(x); domain x <= 4",
]  # fmt: skip
PARAMETRIC = [
    "parameter a; a*x**2", "parameter a >= 0; a*exp(x)", "parameter p > 1; abs(x)**p/p",
    "parameter a, b; max(a*x, b*x)",
    "parameter y >= 0; x - xlogy(y, x)", "parameter l, u; assume l <= u; domain l <= x <= u; 0",
    "parameter y; (x - y)**2/2 + abs(x)", "parameter a; domain 0 <= x <= 1; a*x**2",
]  # fmt: skip
SEVERAL = [
    "x**2 + x*y + y**2", "(x + y)**2", "x**2/y; domain y > 0", "log(1 + exp(x) + exp(y))", "sqrt(1 + x**2 + 4*y**2)",
    "max(x + y, x - y, -x, 1)", "x >= 0; y >= 0; x + 2*y <= 4; 3*x + y <= 6", "y >= x**2", "exp(x - y) + y**2",
    "-log(y**2 - x**2); domain y > 0", "x**2 + y**2; domain x + y == 1", "1/(x*y); domain x > 0; domain y > 0",
]  # fmt: skip
VECTORS = [
    "parameter w[n] >= 0; sum(w*x**2)", "parameter P[n,n] psd, q[n]; x @ P @ x/2 + q @ x", "norm(x, 3)",
    "norm(x) + norm(x)**2/2", "parameter P[n,n] pd; sqrt(x @ P @ x)", "log(1 + sum(exp(x)))", "max(x) - mean(x)",
    "domain sum(x) == 1; sum(x*log(x))", "domain sum(x) == 1; x @ x", "x >= 0; norm(x) <= 1", "exp(sum(x))",
    "parameter p[n] > 0; x >= 0; p @ x <= 2", "domain x > 0; 1/prod(x)", "norm(max(x, 0))", "max(x) - min(x)",
    "domain sum(x) <= 1; sum(x*log(x))", "domain norm(x, inf) <= 1; x @ x/2", "-log(1 - sum(exp(x)))",
    "parameter A[m,n]; norm(A @ x)",
]  # fmt: skip
TEXTS = [X + text for text in SMOOTH + PIECEWISE + NOT_CONVEX + PARAMETRIC]
TEXTS += [XY + text for text in SEVERAL] + [VECTOR + text for text in VECTORS]


def value(function, **values):
    inside = np.all(evaluate(AllOf(*function.domain), values))
    return evaluate(function.objective, values) if inside else np.inf


@pytest.mark.parametrize("text", TEXTS)
def test_the_conjugate_is_the_supremum(text):
    problem = read(text)
    result = conjugate(problem, timeout=60)
    assert result.function, result.reason
    assert not list(disagreements(problem, result, most_instances=2 if problem.parameters else 1))
    assert read(plain(result)["function"]).variables == tuple(result.slopes.values())


@pytest.mark.parametrize(
    "text, expected",
    [
        ("exp(x)", "domain s >= 0\nxlogy(s, s) - s"),
        ("abs(x) + x**2/2", "max(abs(s) - 1, 0)**2/2"),
        ("variable x[n]; norm(x, 1)", "domain norm(s, inf) <= 1\n0"),
        ("variable y[n]; parameter K[n,n] pd, lam > 0; lam/2*y @ inv(K) @ y", "s @ K @ s/(2*lam)"),
        ("variable X[n,n] symmetric; -logdet(X)", "domain lambda_max(S) < 0\n-logdet(-S) - n"),
        ("variable x[n]; function f convex; f(2*x)", "f.conjugate(s/2)"),
    ],
)
def test_it_reads_as_in_a_textbook(text, expected):
    assert str(conjugate(read(text), timeout=60).function).endswith("\n" + expected)


@pytest.mark.parametrize(
    "text, expected",
    [
        ('variable X[m,n]; norm(X, "nuc")**2/2', lambda s: np.linalg.norm(s, 2) ** 2 / 2),
        ("variable X[m,n]; sum(abs(X)) <= 1", lambda s: np.abs(s).max()),
        ("variable X[m,n]; norm(X, axis=1) <= 1", lambda s: np.linalg.norm(s, axis=1).sum()),
        ("variable X[n,n] psd; trace(X) == 1", lambda s: np.linalg.eigvalsh(s)[-1]),
    ],
)
def test_functions_of_matrices(text, expected):
    slope = np.array([[1.0, 2.0], [2.0, -3.0]])
    assert value(conjugate(read(text), timeout=60).function, S=slope) == pytest.approx(expected(slope))


@pytest.mark.parametrize("text", ["x**3", "-abs(x)", "log(x)", "x*y"])
def test_with_no_line_below_it_is_never_finite(text):
    assert conjugate(read(text), timeout=60).function.domain == (FALSE,)


def test_the_maximizer_inverts_the_gradient():
    result = conjugate(read("x**2/2 - log(x)"), timeout=60)
    (place,) = result.maximizer.values()
    x = evaluate(place, {"s": 0.7})
    assert x - 1 / x == pytest.approx(0.7)
    assert evaluate(result.inequality.gap, {"s": 0.7, "x": x}) == pytest.approx(0)
    assert evaluate(result.inequality, {"s": 0.7, "x": 2.0})


def test_the_biconjugate_is_the_closed_convex_envelope():
    assert conjugate(read("-log(x)"), timeout=60).biconjugate.is_original
    chord = conjugate(read("domain -1 <= x <= 2; -x**2"), timeout=60).biconjugate
    assert not chord.is_original
    assert [value(chord.function, x=x) for x in (-1.0, 0.0, 2.0, 3.0)] == [-1, -2, -4, np.inf]
    closure = conjugate(read("x*log(x)"), timeout=60).biconjugate
    assert not closure.is_original and value(closure.function, x=0.0) == 0


@pytest.mark.parametrize(
    "text, words",
    [("x**2 + sin(x)", "cos(x)"), ("variable x; parameter a, b; a <= x <= b", "the domain is empty")],
)
def test_a_failure_names_the_obstacle(text, words):
    result = conjugate(read(text), timeout=60)
    assert result.function is None and words in str(result.reason)


def test_the_spot_check_sees_a_wrong_formula():
    function, low, high = read("x**2"), read("variable s; s**2/8"), read("variable s; s**2")
    maximizer = {function.variables[0]: low.variables[0] / sp.S(2)}
    assert not meets_fenchel_young(function, low, {})
    assert not meets_fenchel_young(function, high, maximizer)
    assert meets_fenchel_young(function, read("variable s; s**2/4"), maximizer)
