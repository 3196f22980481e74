"""Python objects as data."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy import sparse

import convexsym
from convexsym.errors import DataError
from convexsym.model import arrays
from convexsym.model.data import as_numbers

DATES = pd.date_range("2024-01-01", periods=2)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([True, False], [1, 0]),
        ([Decimal("0.1"), Fraction(1, 4)], [0.1, 0.25]),
        ([sp.Rational(1, 2), sp.Float(0), sp.Integer(0)], [0.5, 0, 0]),
        ([Decimal(0), Fraction(0), "0.0e5", " 1.5"], [0, 0, 0, 1.5]),
        ([10**30, 2**70], [1e30, 2.0**70]),
        (np.array([2**62, -(2**63)]), [2.0**62, -(2.0**63)]),
        (np.array([0.5, 0], np.longdouble), [0.5, 0]),
        (range(2), [0, 1]),
        (np.ma.masked_values([1, 3], -9999), [1, 3]),
        (pd.Series([1, 2], dtype="Int64"), [1, 2]),
        (pd.Series([True, False], dtype="boolean"), [1, 0]),
        (pd.Series([5, 7], dtype="category"), [5, 7]),
        (pd.DataFrame({"a": pd.array([1], dtype="UInt8"), "b": [0.5], "c": [True]}), [1, 0.5, 1]),
        (sparse.coo_array((np.array([200, 200], np.uint8), ([0, 0], [0, 0])), shape=(1, 2)), [400, 0]),
    ],
)
def test_real_numbers_of_any_type_are_read(value, expected):
    array = as_numbers("b", value, (len(expected),))
    assert (array.dtype, array.tolist()) == (float, expected)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.ma.masked_values([1, 3, -9999], -9999), r"b\[2\] is masked"),
        ([np.ma.masked_values([1, -9999], -9999)], r"b\[0, 1\] is masked"),
        ([1, np.ma.masked], r"b\[1\] is masked"),
        (pd.Series([1, None], dtype="Int64"), r"b\[1\]"),
        (pd.Series([True, None], dtype="boolean"), r"b\[1\]: <NA>"),
        ([1, None], r"b\[1\]: None"),
        (["1_000"], "'1_000' is not a real number"),
        (pd.DataFrame({"a": [1], "b": [1j]}), "complex"),
        (np.array([1, np.complex128(1j)], object), r"b\[1\]"),
        (sparse.csr_array([[1j, 0]]), "complex"),
        (DATES.to_numpy(), "holds dates"),
        (pd.Series(DATES.tz_localize("UTC")), "is not a real number"),
        (pd.DataFrame({"t": DATES, "y": [1, 2]}), "is not a real number"),
        (DATES - DATES[0], "holds durations"),
        ([1.5, np.timedelta64(1, "D")], "is not a real number|holds durations"),
        (np.zeros(2, [("a", float)]), "structured"),
        (np.array([0, 2**53 + 1]), r"b\[1\].*more digits"),
        ([0.5, 2**53 + 1], r"b\[1\].*more digits"),
        (pd.DataFrame({"t": [2**60 + 1], "y": [0.5]}), r"b\[0, 0\].*more digits"),
        ([10**5000], "too large"),
        ([Decimal("1e-400")], "too small"),
        ([Decimal("1e400")], "infinite"),
        ({"a": 1}, "is not a real number"),
        ([], "b is empty"),
        ({1, 2}, "is not a real number"),
        (pd.DataFrame({"Unnamed: 0": [0], "a": [1]}), "saved index"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*masked element")
def test_a_conversion_that_loses_meaning_is_refused(value, message):
    for call in (convexsym.solve, convexsym.check):
        with pytest.raises(DataError, match=message):
            call("variable x[n]; parameter b[n]; minimize sum((x - b)**2)", data={"b": value})


def test_a_large_mapped_file_is_converted_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "_MAX_ENTRIES_CONVERTED_IN_MEMORY", 4)
    monkeypatch.setattr(arrays, "_CHUNK_ENTRY_COUNT", 4)
    matrix = np.asfortranarray(np.arange(10, dtype=np.uint8).reshape(5, 2))
    np.save(tmp_path / "a.npy", matrix)
    array = as_numbers("A", np.load(tmp_path / "a.npy", mmap_mode="r"), (5, 2))
    assert isinstance(array, np.memmap) and array.dtype == float and array.tolist() == matrix.tolist()


FIT = "variable x[n]; parameter A[m,n], b[m]; minimize sum((A @ x - b)**2)"
FRAME = pd.DataFrame([[1, 0], [0, 2], [1, 2]], index=["p", "q", "r"], columns=["u", "v"])
TARGET = pd.Series([3, 4, 7], index=["p", "q", "r"])


@pytest.mark.parametrize("source", [FIT, "variable x[n]; minimize sum((A @ x - b)**2)"])
@pytest.mark.parametrize(
    ("matrix", "target"),
    [
        (FRAME, TARGET[::-1]),
        (FRAME, TARGET[::-1].to_frame()),
        (FRAME, TARGET.set_axis(["q", "r", "s"])),
        (FRAME.reset_index(drop=True), TARGET.reset_index(drop=True).sort_values(ascending=False)),
    ],
)
def test_labels_in_different_orders_are_refused(source, matrix, target):
    data = {"A": matrix, "b": target}
    for call in (
        lambda: convexsym.solve(source, data),
        lambda: convexsym.dual(source, data=data),
        lambda: convexsym.compile(FIT, data={"A": matrix}).solve({"b": target}),
    ):
        with pytest.raises(DataError, match="A.index and b.index have their labels in different orders"):
            call()


@pytest.mark.parametrize(
    "target", [TARGET, TARGET.to_numpy(), TARGET.reset_index(drop=True), TARGET[::-1].reindex(FRAME.index)]
)
def test_labels_that_do_not_conflict_are_paired_by_position(target):
    assert convexsym.solve(FIT, {"A": FRAME, "b": target}).point["x"] == pytest.approx([3, 2])


def test_the_rows_and_columns_of_a_covariance_must_be_in_one_order():
    covariance = FRAME.cov()
    source = "variable x[n]; minimize x @ P @ x - c @ x"
    with pytest.raises(DataError, match="P.index and P.columns"):
        convexsym.solve(source, {"P": covariance[["v", "u"]], "c": [1, 2]})
    with pytest.raises(DataError, match="labels in different orders"):
        convexsym.solve(source, {"P": covariance, "c": FRAME.mean()[::-1]})


def test_rows_given_as_series_must_be_in_one_order():
    with pytest.raises(DataError, match=r"A\[0\].index and A\[1\].index"):
        convexsym.solve(FIT, {"A": [FRAME.iloc[0], FRAME.iloc[1][::-1]], "b": [1, 2]})
