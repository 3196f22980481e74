"""Checks of data give the same result in any units, and allow for the rounding of the data's own dtype."""

import numpy as np
import pytest
from scipy import sparse

import convexsym
from convexsym.errors import DataError
from convexsym.expr.printing import text
from convexsym.model.data import check_data, shown_by
from convexsym.model.definiteness import is_semidefinite, to_semidefinite_fractions
from convexsym.model.reading import read

STORAGES = [np.asarray, sparse.csr_array]
QUADRATIC = "variable x[n]; parameter P[n,n] {}; minimize x @ P @ x"


def rescale(matrix, decades, seed=0):
    scale = 10 ** np.random.default_rng(seed).uniform(-decades, decades, len(matrix))
    return matrix * np.outer(scale, scale)


@pytest.mark.parametrize("store", STORAGES)
@pytest.mark.parametrize("padding", [0, 300])
@pytest.mark.parametrize(
    "block",
    [
        [[1e12, 0], [0, -1e-6]],
        [[1, 0], [0, -1e-300]],
        [[0, 1e-30], [1e-30, 1]],
        [[1e12, 1001], [1001, 1e-6]],
        [[1, 1 + 1e-11], [1 + 1e-11, 1]],
        [[1e-200, 1e200], [1e200, 1e-200]],
        [[1, np.nan], [np.nan, 1]],
    ],
)
def test_an_indefinite_block_is_found_beside_larger_entries(block, padding, store):
    matrix = 1e15 * np.eye(2 + padding)
    matrix[:2, :2] = block
    assert not is_semidefinite(store(matrix))


@pytest.mark.parametrize("store", STORAGES)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("order", [2, 3, 7, 40, 250])
def test_singular_gram_matrices_are_semidefinite_in_any_units(order, dtype, store):
    for seed in range(6):
        generator = np.random.default_rng(seed)
        vector = generator.normal(size=order).astype(dtype)
        rank = max(1, order // 2)
        samples = (generator.normal(size=(500, rank)) @ generator.normal(size=(rank, order))).astype(dtype)
        samples *= (10 ** generator.uniform(-6, 6, order)).astype(dtype)
        for matrix in (np.outer(vector, vector), samples.T @ samples):
            assert is_semidefinite(store(matrix))
            assert dtype is np.float32 or not is_semidefinite(store(matrix), strict=True)


@pytest.mark.parametrize("store", STORAGES)
@pytest.mark.parametrize("order", [2, 5, 220])
def test_the_sign_of_a_small_eigenvalue_is_found_in_any_units(order, store):
    basis = np.linalg.qr(np.random.default_rng(order).normal(size=(order, order)))[0]
    for least in (1e-11, -1e-11):
        matrix = basis * [least, *np.ones(order - 1)] @ basis.T
        for decades in (0, 50):
            scaled = store(rescale(matrix + matrix.T, decades))
            assert is_semidefinite(scaled) == is_semidefinite(scaled, strict=True) == (least > 0)


def test_unrounded_entries_are_decided_exactly():
    assert not is_semidefinite(np.array([[10**8, 10**8 + 1], [10**8 + 1, 10**8 + 2]]))
    assert not is_semidefinite(np.array([[1, 1], [1, 0.999999999999999]]))
    assert is_semidefinite(np.array([[0.09, 0.21], [0.21, 0.49]]))
    assert is_semidefinite(np.zeros((3, 3))) and not is_semidefinite(np.zeros((3, 3)), strict=True)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_exact_values_of_a_rounded_gram_matrix_are_semidefinite_and_close(dtype):
    for seed in range(20):
        factor = np.random.default_rng(seed).normal(size=(1 + seed % 4, 6)).astype(dtype)
        matrix = factor.T @ factor
        exact = to_semidefinite_fractions(matrix).astype(float)
        assert is_semidefinite(exact)
        np.testing.assert_allclose(exact, matrix, atol=200 * np.finfo(dtype).eps * matrix.max(), rtol=0)


@pytest.mark.parametrize("declaration", ["", "psd"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("vector", [[0.3, 0.7], [0.1, 0.7, 1.3, np.pi], np.linspace(0.1, 3, 9)])
def test_an_outer_product_gives_a_convex_quadratic(vector, dtype, declaration):
    data = {"P": np.outer(np.array(vector, dtype), np.array(vector, dtype))}
    assert convexsym.check(QUADRATIC.format(declaration), data=data).convex.holds == "yes"


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ([[1e12, 0], [0, -1e-6]], []),
        ([[1, -1 - 1e-10], [-1 - 1e-10, 1]], []),
        ([[0.1, -0.3], [-0.3, 0.9]], ["P >> 0"]),
        ([[1e12, -1e-3], [-1e-3, 1e-12]], ["lambda_min(P) > 0"]),
        ([[-1, 1], [1, -1]], ["-P >> 0"]),
    ],
)
def test_data_shows_only_what_is_true(matrix, expected):
    problem = read(QUADRATIC.format("symmetric"))
    assert list(map(text, shown_by(problem, check_data(problem, {"P": matrix})))) == expected


@pytest.mark.parametrize("store", STORAGES)
def test_symmetry_is_checked_in_the_units_of_each_entry(store):
    problem = read(QUADRATIC.format("symmetric"))
    with pytest.raises(DataError, match=r"P\[1, 2\] = 1e-06 differs from P\[2, 1\] = 2e-06"):
        check_data(problem, {"P": store(np.array([[1e12, 0, 0], [0, 1e-5, 1e-6], [0, 2e-6, 1e-5]]))})
    factor = np.random.default_rng(0).normal(size=(5, 5)).astype(np.float32)
    matrix = factor * np.arange(1, 6, dtype=np.float32) @ factor.T
    assert (matrix != matrix.T).any()
    symmetrized = check_data(problem, {"P": store(matrix)}).values["P"]
    assert abs(symmetrized - symmetrized.T).max() == 0


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
@pytest.mark.parametrize(
    ("assumption", "a", "b", "holds"),
    [
        ("a == b", [1e12, 1], [1e12, 500], False),
        ("a == b", [0.1 + 0.2, 1], [0.3, 1], True),
        ("a >= 0", [1e12, -1e-20], [0, 0], False),
        ("a <= b", [1700000000001, 0], [1700000000000, 0], False),
        ("a - b <= 0", [0.1 + 0.2, 1], [0.3, 1], True),
        ("a < b", [0.3, 0], [0.3, 1], False),
        ("sum(a) + sum(b) == 0", [0.1, 0.2], [-0.3, 0], True),
        ("sum(a) + sum(b) == 0", [0.1, 0.2], [-0.3, 1e-7], False),
        ("a @ b == 0", [0.1, 0.3], [0.9, -0.3], True),
        ("diag(a) >> diag(b)", [0.3, 1], [0.1 + 0.2, 0], True),
        ("diag(a) >> diag(b)", [1e12, 1e-6], [0, 2e-6], False),
    ],
)
def test_assumptions_are_checked_in_any_units(assumption, a, b, holds, unit):
    problem = read(f"variable x[n]; parameter a[n], b[n]; assume {assumption}; minimize (a + b) @ x")
    data = {"a": unit * np.array(a), "b": unit * np.array(b)}
    if holds:
        assert check_data(problem, data).sizes == {"n": 2}
    else:
        with pytest.raises(DataError, match="the data breaks|must be positive semidefinite"):
            check_data(problem, data)


@pytest.mark.parametrize("weights", [np.full(10, 0.1, np.float32), [0.3333333333] * 3, [0.1 + 0.2, 0.7]])
def test_rounded_weights_sum_to_one(weights):
    source = "variable x[n]; parameter w[n] >= 0; assume sum(w) == 1; minimize w @ x**2"
    assert convexsym.check(source, data={"w": weights}).convex.holds == "yes"


def test_half_precision_earns_only_its_storage_error():
    assert is_semidefinite(np.outer(*[np.linspace(0.1, 3, 50, dtype=np.float16)] * 2))
    assert not is_semidefinite(np.array([[1, 1.02], [1.02, 1]], np.float16))


def test_an_alternative_is_checked_in_any_units():
    problem = read("variable x[n]; parameter P[n,n] symmetric, a; assume P >> 0 or a > 0; minimize a*(x @ P @ x)")
    assert check_data(problem, {"P": np.diag([1e12, -1e-6]), "a": 1}).sizes == {"n": 2}
    with pytest.raises(DataError, match="the data breaks"):
        check_data(problem, {"P": np.diag([1e12, -1e-6]), "a": -1})


@pytest.mark.parametrize("order", [3, 8])
def test_an_implied_symmetry_allows_for_rounding(order):
    source = "variable t; parameter P[n,n]; maximize logdet(P + t*eye(n)) - t"
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(order, order)))[0]
    matrix = 3 * basis @ basis.T / 3
    assert (matrix != matrix.T).any()
    assert convexsym.solve(source, {"P": matrix}).point["t"] == pytest.approx(order - 1, rel=1e-5)
    assert convexsym.check(source, data={"P": matrix}).convex.holds == "yes"
    with pytest.raises(DataError, match="P must be symmetric"):
        convexsym.solve(source, {"P": matrix + 1e-6 * np.eye(order, k=1)})


def test_an_asymmetric_matrix_may_have_a_definite_symmetric_part():
    source = "variable x[n]; parameter P[n,n]; minimize x @ P @ x + sqrt(1 + x[0]**2); sum(x) == 1"
    for order in (2, 7):
        assert convexsym.solve(source, {"P": np.eye(order) + np.eye(order, k=1)}).status == "optimal"
