import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from convexsym.errors import DataError
from convexsym.model.data import check_data
from convexsym.model.reading import read

PROBLEM = read("variable x[n]; parameter P[n,n] psd, A[m,n], b[m], a > 0; minimize x @ P @ x + a*norm(A @ x - b)")
GOOD = {"P": [[2, 1], [1, 2]], "A": [[1, 2], [3, 4], [5, 6]], "b": [1, 2, 3], "a": 1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"b": [1, np.nan, 3]}, r"b\[1\] is NaN"),
        ({"A": sparse.csr_array([[np.inf, 0], [0, 1], [1, 1]])}, "an entry of A is infinite"),
        ({"b": [1, 2]}, r"b is declared \[m\].*m is 3 from A"),
        ({"b": 1.5, "A": [[1, 2], [3, 4]]}, "b is declared"),
        ({"a": [1, 2]}, "a is declared scalar"),
        ({"A": [[1, 2], [3]]}, "A must be a number"),
        ({"b": np.array([1j, 0, 0])}, "b has complex"),
        ({"b": [1j, 0, 0]}, "b has complex"),
        ({"a": 0}, "breaks a > 0"),
        ({"P": [[2, 1], [0, 2]]}, "P must be symmetric"),
        ({"P": [[1, 2], [2, 1]]}, "P must be positive semidefinite.*-1"),
        ({"P": [[1e6, 0], [0, -1e-4]]}, "P must be positive semidefinite"),
        ({"bb": 1}, "no parameter bb; did you mean b"),
        ({"x": [0, 0]}, "x is a variable"),
        ({"n": 3}, r"P is declared \[n,n\]"),
        ({"n": 1.5}, "size n must be a whole number"),
    ],
)
def test_bad_data_is_refused_by_name(change, message):
    with pytest.raises(DataError, match=message):
        check_data(PROBLEM, GOOD | change)


def test_missing_data_is_named_unless_partial():
    given = {"A": GOOD["A"]}
    with pytest.raises(DataError, match="no data for P, b, a"):
        check_data(PROBLEM, given)
    assert check_data(PROBLEM, given, partial=True).sizes == {"m": 3, "n": 2}


@pytest.mark.parametrize("b", [[[1, 2, 3]], [[1], [2], [3]], pd.Series([1, 2, 3]), sparse.csr_array([[1, 2, 3]])])
def test_a_row_or_column_serves_as_a_vector(b):
    assert check_data(PROBLEM, GOOD | {"b": b}).values["b"].tolist() == [1, 2, 3]


def test_arrays_and_mapped_files_are_not_copied(tmp_path):
    array = np.ones((3, 2))
    np.save(tmp_path / "A.npy", array)
    for given in (array, np.load(tmp_path / "A.npy", mmap_mode="r")):
        assert np.shares_memory(check_data(PROBLEM, GOOD | {"A": given}).values["A"], given)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_singular_gram_matrix_is_semidefinite_but_not_definite(store):
    root = sparse.random_array((100, 300), density=0.02, rng=0).toarray()
    gram = root.T @ root
    psd, pd_ = (read(f"variable x[n]; parameter P[n,n] {word}; minimize x @ P @ x") for word in ("psd", "pd"))
    assert check_data(psd, {"P": store(gram)}).sizes == {"n": 300}
    for problem, matrix in ((pd_, gram), (psd, gram - 1e-6 * np.eye(300))):
        with pytest.raises(DataError, match="P must be positive"):
            check_data(problem, {"P": store(matrix)})
