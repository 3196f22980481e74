"""`logdet`, `lambda_max`, `lambda_min` and `⪰` never take the symmetric part of a matrix."""

import numpy as np
import pytest

import convexsym
from convexsym.errors import DataError, ParseError
from convexsym.expr.kernels import evaluate
from convexsym.expr.matrix_functions import LambdaMax
from convexsym.expr.printing import text
from convexsym.expr.shapes import symbol
from convexsym.model.reading import read

PENCIL = "variable x, y; parameter A[n,n], B[n,n], C[n,n]; minimize lambda_max(A + x*B - 2*y*C)"


@pytest.mark.parametrize(
    ("source", "domain", "assumptions"),
    [
        ("variable X[n,n]; lambda_max(X)", ["X == X.T"], []),
        ("variable X[n,n]; -log det X", ["X == X.T"], []),
        ("variable X[n,n]; X ⪰ 0", ["X == X.T"], []),
        ("variable X[n,n] symmetric; parameter A[n,n]; lambda_min(A @ X)", ["A @ X == X @ A.T"], []),
        ("lambda_max([[1, t], [s, 1]])", ["t == s"], []),
        ("variable x[n]; parameter A[n,n]; logdet(A + diag(x))", [], ["A == A.T"]),
        (PENCIL, [], ["A == A.T", "B == B.T", "C == C.T"]),
        (
            "variable X[n,n] symmetric, B[n,m], C[m,n]; logdet(vstack([hstack([X, B]), hstack([C, eye(m)])]))",
            ["B == C.T"],
            [],
        ),
        ("variable X[n,n]; X >> 0", [], []),
        ("variable X[n,n]; lambda_max((X + X.T)/2)", [], []),
        ("variable X[n,n] symmetric; lambda_max(X[1:, 1:])", [], []),
        ("variable X[n,n] symmetric; parameter A[n,n]; lambda_max(A @ X + X @ A.T)", [], []),
        ("variable X[n,n]; domain X == X.T; lambda_max(inv(X))", ["X == X.T"], []),
        ("lambda_max([[t, 1], [1.0000000000000002, 1]])", [], []),
    ],
)
def test_symmetry_of_an_affine_argument_is_stated(source, domain, assumptions):
    for problem in (read(source), read(str(read(source)))):
        assert sorted(map(text, problem.domain)) == domain
        assert sorted(map(text, problem.assumptions)) == assumptions


@pytest.mark.parametrize(
    "source",
    [
        "variable Z[n,n] pd; parameter K[n,n] psd; logdet(I + Z^-1 K)",
        "variable x; parameter A[n,n] symmetric, B[n,n] pd; x*lambda_max(inv(B) @ A)",
        "variable x[n], y[n]; lambda_min(outer(x, y))",
        "variable X[n,n] symmetric, Y[n,n] symmetric; X Y ⪰ 0",
        "lambda_max([[t, 1], [2, 1]])",
        "variable X[n,n], t; where(t > 0, lambda_max(X), 0)",
    ],
)
def test_other_arguments_are_refused(source):
    with pytest.raises(ParseError, match=r"needs a symmetric matrix.*\(M \+ M.T\)/2"):
        read(source)


@pytest.mark.parametrize(
    "source",
    [
        "variable Z[n,n] pd; parameter K[n,n] psd; log det(I + Z^-1 K)",
        r"variable Z[n,n] pd; parameter K[n,n] psd; \log_2\det(I + K Z^{-1})",
    ],
)
def test_log_det_of_a_product_is_convex(source):
    problem = read(source)
    point = {"Z": np.array([[2.0, 1], [1, 1]]), "K": np.diag([9.0, 0])}
    assert evaluate(problem.objective, point) == pytest.approx(np.log2(10) if "_2" in source else np.log(10))
    assert convexsym.check(source).convex.holds == "yes"


def test_solve_keeps_the_symmetry():
    solution = convexsym.solve("minimize lambda_max([[1, t], [s, 1]]); t >= 1")
    assert solution.status == "optimal"
    assert solution.value == pytest.approx(2)


def test_asymmetric_data_is_refused():
    data = {"A": [[0, 1], [0, 0]], "B": np.eye(2), "C": np.eye(2)}
    with pytest.raises(DataError, match="A"):
        convexsym.solve(PENCIL, data=data)


def test_a_symmetric_part_is_printed():
    printed = text(LambdaMax.of(symbol("X", (2, 2))))
    problem = read(f"variable X[2,2]; {printed}")
    assert not problem.domain
    assert evaluate(problem.objective, {"X": np.array([[0.0, 4], [0, 0]])}) == pytest.approx(2)
    assert "(X + X.T)/2 >> 0" in str(read("variable X[n,n]; X >> 0"))


def test_conjugate_on_the_symmetric_subspace():
    result = convexsym.conjugate("variable X[n,n]; -logdet(X)")
    value = evaluate(result.function.objective, {"S": np.array([[-2.0, 3], [-1, -2]])})
    assert value == pytest.approx(-np.log(3) - 2)
