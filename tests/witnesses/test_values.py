from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

from convexsym.convexity.witnesses import floats, holds_at, instances, value_at
from convexsym.convexity.witnesses.batch import Batch
from convexsym.expr.kernels import evaluate
from convexsym.model.reading import read

VALUES = {"x": [1, -2, Fraction(1, 2)], "X": [[4, 1, 0], [2, 3, 1], [0, -1, 2]], "A": [[1, 2, 0], [2, 4, 0]]}


@pytest.mark.parametrize(
    "formula",
    [
        "logsumexp(A @ x) + norm(x, 3) + norm(x, inf) + sum_largest(x, 2)",
        "prod(x) + geo_mean(abs(x)) + max(x) - min(x) + sum(huber(x, 1))",
        "det(X) + logdet(X) + trace(inv(X)) + sum(pinv(A))",
        "lambda_max(X) - 2*lambda_min(X) + lambda_max(exp(X))",
        'norm(X, 2) + norm(A, "nuc") + sum(norm(X, axis=1)*x) + sum(max(X, axis=0)*x)',
        "sum(outer(x, x**2)*X.T) + diag(X) @ diag(x) @ x + trace(eye(n)*X) + X[0, 1] + sum(X[:, 0]*x)",
        "sum(concat(x, 2)**2) + sum(where(x > 0, log(x), sigmoid(x))) + [1, x[0], 2] @ [x[1], 3, 1]",
    ],
)
def test_the_exact_and_the_batched_values_agree_with_the_kernels(formula):
    f = read(f"variable x[n], X[n,n], A[m,n]; {formula}").objective
    numeric = floats(VALUES)
    with np.errstate(all="ignore"):
        batch = Batch({name: np.stack([v, v], axis=-1) for name, v in numeric.items()}, {"n": 3, "m": 2})(f)
    assert [float(value_at(f, VALUES)), *batch] == pytest.approx([evaluate(f, numeric)] * 3)


@pytest.mark.parametrize(
    ("condition", "value", "truth"),
    [
        ("3*x == 1", Fraction(1, 3), True),
        ("x**2 == 2", sp.sqrt(2), True),
        ("x**2 < 2", sp.sqrt(2), False),
        ("sqrt(x) == 1/3", Fraction(1, 9), True),
        ("exp(x) > 1 + x", Fraction(1, 10**30), True),
        ("log(x) <= 0", -1, None),
        ("[[1, x], [x, 1]] >> 0", 1, True),
        ("[[1, x], [x, 1]] >> 0", 1 + Fraction(1, 10**40), False),
    ],
)
def test_truth_at_a_point_is_exact(condition, value, truth):
    assert holds_at(read(condition).constraints[0].condition, {"x": value}) is truth


def test_instances_meet_the_declarations_and_the_constraints():
    problem = read("variable x[n]; parameter P[n,n] pd, a[n] > 0; minimize x @ P @ x; a @ x == 1; x > 0")
    found = list(instances(problem))
    assert found == list(instances(problem)) != list(instances(problem, seed=1))
    assert sum(len(instance.points) for instance in found) > 20
    for instance in found:
        matrix, a = sp.Matrix(instance.data["P"]), sp.Matrix(instance.data["a"])
        assert matrix == matrix.T and matrix.is_positive_definite and min(a) > 0
        assert all(a.dot(point["x"]) == 1 and min(point["x"]) > 0 for point in instance.points)
