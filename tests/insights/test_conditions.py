"""A condition is compared with the textbook's by its truth at sampled values, not by its spelling."""

import itertools

import pytest
import sympy as sp

from convexsym.convexity.insights import conditional
from convexsym.convexity.witnesses import holds_at, instances
from convexsym.expr.conditions import AllOf
from convexsym.model.reading import read

GRID = [sp.Rational(k) for k in ("-5", "-2", "-1", "-1/2", "0", "1/4", "1/2", "1", "3/2", "2", "3", "7")]
# The declarations, the text, whether concavity is meant, the truth, and whether it must be proved exact.
CASES = [
    ("x; parameter a", "a*exp(x)", False, "a >= 0", True),
    ("x > 0; parameter p", "x**p", False, "p <= 0 or p >= 1", True),
    ("x > 0; parameter p", "x**p", True, "0 <= p <= 1", True),
    ("x; parameter p > 0", "abs(x)**p", False, "p >= 1", True),
    ("x; parameter p", "(1 + x**2)**p", False, "p == 0 or p >= 1/2", True),
    ("x; parameter a, b", "x**4 + a*x**3 + b*x**2", False, "3*a**2 <= 8*b", True),
    ("x; parameter a", "x**2 + a*log(1 + x**2)", False, "-1 <= a <= 8", True),
    ("x; parameter a, w", "x**2 + a*cos(w*x)", False, "abs(a)*w**2 <= 2", True),
    ("x; parameter s > 0, a", "x**2 + a*exp(-x**2/(2*s**2))", False, "-exp(3/2)*s**2 <= a <= 2*s**2", True),
    ("x; parameter a", "x**6 + a*x**3 + a**2*x**2", False, "a == 0 or abs(a) >= 27*sqrt(5)/80", True),
    ("x; parameter a", "domain x >= a; x*exp(-x)", False, "a >= 2", True),
    ("x; parameter a", "where(x < 0, a*(exp(x) - 1), x)", False, "0 <= a <= 1", True),
    ("x; parameter a > 0, b, c", "sqrt(a*x**2 + b*x + c)", False, "b**2 <= 4*a*c", True),
    ("x, y; parameter c", "domain x >= c; domain y >= c; x**3 + y**3 - 3*x*y", False, "c >= 1/2", False),
    ("x; parameter a", "abs(x**2 - a)", False, "a <= 0", True),
    ("x; parameter a", "0 <= x <= 1 or a <= x <= 3", False, "a <= 1 or a > 3", True),
    ("x, y; parameter a, b, c", "a*x**2 + b*x*y + c*y**2", False, "a >= 0 and c >= 0 and b**2 <= 4*a*c", True),
    ("x > 0, y > 0; parameter a > 0, b > 0", "x**a*y**b", True, "a + b <= 1", True),
    ("x, y; parameter a", "x**2 + y**2 + a*log(1 + x**2 + y**2)", False, "-1 <= a <= 8", True),
    ("x, y; parameter a", "minimize 3*x**2 + a*y**2; x + y == 1", False, "a >= -3", True),
    ("x, y; parameter a", "y >= a*x**2", False, "a >= 0", False),
    ("x, y; parameter a", "max(x, y) + a*min(x, y)", False, "a <= 1", False),
    ("x[n]; parameter w[n]", "sum(w*exp(x))", False, "w >= 0", True),
    ("x[n]; parameter p > 0", "norm(x, 1)**p", False, "p >= 1", True),
    ("x[n]; parameter a", "sum(x**2) - a*sum(x)**2", False, "a*n <= 1", True),
    ("x[n]", "sum(x**2) - sum(x)**2/2", False, "n <= 2", True),
    ("x[n]; parameter P[n,n] symmetric", "x @ P @ x", True, "P << 0", True),
    ("x[n], y[m]; parameter B[n,m]", "x @ x + 2*x @ B @ y + y @ y", False, "norm(B, 2) <= 1", True),
    ("x[n]; parameter A[m,n], lam", "norm(A @ x)**2 + lam*norm(x, 1)", False, "lam >= 0", False),
    ("x[n]; parameter P[n,n] symmetric", "x @ P @ x <= 1", False, "P >> 0", False),
]


def datasets(problem):
    if problem.sizes:
        return [instance.data for instance in instances(problem, points=0)]
    names = [parameter.name for parameter in problem.parameters]
    trials = (dict(zip(names, values, strict=True)) for values in itertools.product(GRID, repeat=len(names)))
    return [data for data in trials if holds_at(AllOf(*problem.assumptions), data)]


@pytest.mark.parametrize(("declared", "text", "concave", "truth", "exact"), CASES)
def test_the_condition_is_the_textbook_one(declared, text, concave, truth, exact):
    problem = read(f"variable {declared}; {text}")
    expected = AllOf(*(c.condition for c in read(f"variable {declared}; {truth}").constraints))
    claim = conditional(problem, concave=concave)
    assert claim.holds == "depends" and claim.proof and (claim.exact or not exact)
    for data in datasets(problem):
        assert holds_at(claim.when, data) == holds_at(expected, data), data
    assert claim.witness is None or not holds_at(
        claim.when, {"n": len(sp.flatten([claim.witness.a["x"]])), **claim.witness.data}
    )


def test_a_sufficient_condition_is_not_called_exact():
    # With A = 0 the function is affine, whatever the weights.
    assert not conditional(read("variable x[n]; parameter A[m,n], w[m]; sum(w*exp(A @ x))")).exact


@pytest.mark.parametrize(
    "text",
    [
        "variable x; parameter a; x**3 + a*x",
        "variable x, y; parameter a; atan(x)**4 + a*y",
        "variable x[n]; parameter A[m,n], b[m]; -norm(A @ x - b)**2",
    ],
)
def test_no_condition_is_offered_where_none_is_of_use(text):
    assert conditional(read(text)) is None
