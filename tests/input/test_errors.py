"""Refusals: two readings, slips with their likely fix, and missing declarations."""

import re

import pytest

from convexsym.errors import TextError
from convexsym.model.reading import read
from convexsym.model.sources import to_problem

ARRAYS = "variable x[n], X[n,n]; parameter A[m,n], c[n]; "


def refusal(text):
    with pytest.raises(TextError) as caught:
        read(text)
    return caught.value


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1/2x", ["1/(2*x)", "(1/2)*x"]),
        ("a/b c", ["a/(b*c)", "(a/b)*c"]),
        ("1/xy + x + y", ["1/(x*y)"]),
        ("e^2x", ["e^(2*x)", "e^2*x"]),
        ("e^-xy + x + y", ["e^(-x*y)"]),
        ("ax^2 + bx + c", ["a*x", "declare ax"]),
        ("logx + x", ["log(x)"]),
        ("log x y", ["bracket"]),
        ("√2x", ["bracket"]),
        ("|2|x| - 1|", ["abs"]),
        ("σ(x)", ["sigma*(", "sigmoid("]),
        ("logistic(x)", ["sigmoid", "softplus"]),
        ("variable x, y > 0; x + y", ["x > 0, y > 0", "variable x; variable y > 0"]),
        ("variable x[n], y[n] >= 0; x @ y", ["x[n] >= 0, y[n] >= 0"]),
        ("0 <= x, y <= 1", ["0 <= x <= 1, 0 <= y <= 1", "0 <= x; y <= 1"]),
        ("x >= 0 y >= 0", ["comma"]),
        ("x <= 1,000", ["commas"]),
        ("x + y <= 1 (2)", ["equation number"]),
        (ARRAYS + "sum(A*x)", ["A @ x", "multiply(A, x)"]),
        (ARRAYS + "trace(A'*A)", ["A.T @ A"]),
        (ARRAYS + "trace(X^2)", ["X @ X", "X**2"]),
        (ARRAYS + "x_1 + x_2", ["x[0] or x[1]"]),
        (ARRAYS + "cx <= 1", ["c @ x", "c*x"]),
        (ARRAYS + "log|X|", ["det", "abs"]),
        (ARRAYS + "||X||", ["Frobenius"]),
        (ARRAYS + "x c x'", ["c @ x|x @ c"]),
        (ARRAYS + r"\sum_{i=1}^m x_i", ["1 to m", "1 to n"]),
        (ARRAYS + "sum(x[i+1] for i in range(n))", ["1 to n", "0 to n - 1"]),
        (ARRAYS + r"\sum_i x_i F_i \succeq 0", ["symbolic number of matrices"]),
        ("variable X[k,n,n]; 1", ["symbolic number of matrices"]),
        ("sqtr(x)", ["did you mean sqrt?"]),
        ("minimze x^2", ["did you mean minimize?"]),
        ("f(x) + 1", ["f*(", "function f"]),
        ("variable X[n,n] symetric; trace(X)", ["did you mean symmetric?"]),
        ("a: x >= 0; a: x <= 1", ["already names"]),
        ("minimize x; x >= 0; y", ["second objective"]),
        ("x + inf", ["inf"]),
        (r"x + \alhpa", [r"\alhpa"]),
        ("exp()", ["argument"]),
        ("2 3", ["operator"]),
    ],
)
def test_names_the_cause_and_the_fix(text, words):
    cause = refusal(text).cause
    assert all(any(option in cause for option in word.split("|")) for word in words), cause


def test_shows_the_line_and_a_caret():
    assert str(refusal("variable x\nminimize 1 + sqtr(x)")).splitlines() == [
        "line 2, column 14: unknown function sqtr: did you mean sqrt?",
        "  minimize 1 + sqtr(x)",
        "               ^^^^",
    ]


@pytest.mark.parametrize(
    ("pasted", "variables", "parameters"),
    [
        (r"\|Ax-b\|_2^2", "x[n]", "A[m,n], b[m]"),
        (r"\frac12\|Xw - y\|^2 + \lambda\|w\|_1", "w[n]", "X[m,n], y[m]"),
        ("min c^T x s.t. Ax <= b, Gx = h, x >= 0", "x[n]", "c[n], A[m,n], b[m], G[p,n], h[p]"),
        ("x'Px + q'x + r", "x[n]", "P[n,n], q[n]"),
        (r"\sum_{i=1}^n x_i \log x_i", "x[n]", None),
        (r"-\sum_{i=1}^m \log(b_i - a_i^T x)", "x[n]", "b[m], A[m,n]"),
        (r"\min_\theta \sum_i (y_i - \theta^T x_i)^2", "theta[n]", "y[m], X[m,n]"),
        (r"\operatorname{tr}(SX) - \log\det X", "X[n,n]", "S[n,n]"),
        ("norm(A @ x - b)", "x[n]", "A[m,n], b[m]"),
        ("variable x[k]; norm(Ax - b)", None, "A[n,k], b[n]"),
    ],
)
def test_offers_the_options_for_pasted_matrix_notation(pasted, variables, parameters):
    options = dict(re.findall(r'--(var|param) "(.*?)"', str(refusal(pasted))))
    assert (options.get("var"), options.get("param")) == (variables, parameters)
    assert to_problem(pasted, variables=variables, parameters=parameters).objective is not None
