"""SymPy objects, added statements and bound data."""

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy import sparse

from convexsym.errors import DataError, ParseError, UsageError
from convexsym.model.binding import bind
from convexsym.model.reading import read
from convexsym.model.sources import to_problem

x, y = sp.symbols("x y")
n = sp.Symbol("n", integer=True, positive=True)
A, v, w = sp.MatrixSymbol("A", n, n), sp.MatrixSymbol("v", n, 1), sp.MatrixSymbol("w", n, 1)


@pytest.mark.parametrize(
    ("expr", "text"),
    [
        (0.1 * x**2 - sp.Abs(y) / 3, "x**2/10 - abs(y)/3"),
        (sp.Max(x, y, 0) + sp.E**x + sp.sec(y), "(max(x, y, 0)) + exp(x) + 1/cos(y)"),
        (sp.Piecewise((-sp.log(x), x > 1), (x**2, True)), "where(x > 1, -log(x), x**2)"),
        (1 / sp.Symbol("x", positive=True) + sp.Symbol("y", nonpositive=True), "domain x > 0; domain y <= 0; 1/x + y"),
        (sp.Mul(x**2, 1 / x, evaluate=False), "x**2/x"),
        (sp.Eq(x + y, 1), "x + y == 1"),
        ([x + y, x >= 1], "minimize x + y; x >= 1"),
        (sp.Trace(v.T * A * v) + v[0, 0], "variable A[n,n], v[n]; v @ A @ v + v[0]"),
        (sp.Trace(A.I * v * w.T), "variable A[n,n], v[n], w[n]; trace(outer(inv(A) @ v, w))"),
        (sp.Matrix([x, y]).T * sp.Matrix([x, 2]), "x**2 + 2*y"),
    ],
)
def test_sympy_objects_mean_their_text(expr, text):
    assert to_problem(expr) == read(text)


def test_odd_names_stay_text():
    names = ["__import__('os').system('false')", "a b", "and", "xy", r"\alpha", "e"]
    problem = to_problem(sp.Add(*(sp.Symbol(name) ** 2 for name in names), sp.E))
    assert {variable.name for variable in problem.variables} == set(names)
    assert read(str(problem)) == problem


@pytest.mark.parametrize("expr", [sp.floor(x), x + sp.I, sp.Symbol("k", integer=True) ** 2, x == 1, 3.5j])
def test_refuses_what_the_language_lacks(expr):
    with pytest.raises(UsageError):
        to_problem(expr)


def test_keywords_add_statements_in_their_order():
    problem = to_problem(
        x * y, variables=x, constraints=["x <= 3", x >= y, "x != 2"], assumptions=y > 0, domain="x > 0"
    )
    assert problem == read("variable x; assume y > 0; domain x > 0; x*y; x <= 3; x >= y; x != 2")


def test_an_added_constraint_must_be_a_relation():
    with pytest.raises(ParseError, match="relation"):
        to_problem("x >= 0", constraints="x + 1")


def test_reads_a_file(tmp_path):
    path = tmp_path / "problem.opt"
    path.write_bytes("\ufeffmin x²\r\nx ≥ 1\r\n".encode())
    assert to_problem(path) == read("minimize x**2; x >= 1")
    path.write_bytes(bytes(range(256)))
    with pytest.raises(ParseError, match="binary"):
        to_problem(path)


def test_data_declares_parameters_and_fixes_named_sizes():
    data = {"A": sparse.eye_array(5, 3), "b": pd.DataFrame(np.ones((5, 1))), "unused": 1}
    problem = to_problem("variable x[n]; ||Ax - b||", data=data)
    assert problem == read("variable x[3]; parameter A[5,3], b[5]; norm(A @ x - b)")


def test_small_data_goes_in_exactly_and_large_data_fixes_sizes():
    problem = read("variable x[n]; parameter A[m,n], c[n], g > 0, h; g*norm(A @ x) + c @ x + h")
    bound = bind(problem, {"A": np.ones((30, 2)), "c": [0.1, 1 / 3], "g": 2.5})
    assert bound == read("variable x[2]; parameter A[30,2], h; 5/2*norm(A @ x) + [1/10, 1/3] @ x + h")


@pytest.mark.parametrize(
    ("text", "data", "domain"), [("variable x; x**p", {"p": 2}, "x > 0"), ("variable x; a*log(x)", {"a": 0}, "x > 0")]
)
def test_binding_keeps_the_domain_as_written(text, data, domain):
    bound = bind(read(text), data)
    assert list(map(str, read(str(bound)).whole_domain)) == [domain]


@pytest.mark.parametrize(
    ("data", "cause"),
    [({"a": -1}, "a > 0"), ({"P": [[1, 2], [2, 1]]}, "P must be"), ({"d": 0}, "zero"), ({"x": 1}, "variable")],
)
def test_refuses_data_that_breaks_a_declaration(data, cause):
    with pytest.raises(DataError, match=cause):
        bind(read("variable x[n]; parameter P[n,n] psd, a > 0, d; a*(x @ P @ x)/d"), data)


@pytest.mark.parametrize("branch", ["s**2/(4*a)", "s*log(a)"])
def test_data_may_leave_the_branch_that_is_not_chosen_undefined(branch):
    problem = bind(to_problem(f"variable s; parameter a >= 0; where(a > 0, {branch}, s)"), {"a": 0})
    assert problem.objective == problem.variables[0]
    assert not problem.whole_domain


def test_a_problem_file_may_have_non_breaking_spaces(tmp_path):
    (tmp_path / "p.opt").write_text("minimize x**2\nsubject to x >= 1".replace(" ", "\u00a0"), "utf-8")
    assert to_problem(tmp_path / "p.opt") == to_problem("minimize x**2; x >= 1")
