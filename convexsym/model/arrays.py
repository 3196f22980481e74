"""Python, NumPy, SciPy and pandas objects as float64 arrays. A conversion that would lose meaning is refused."""

from __future__ import annotations

import itertools
import re
import reprlib
import tempfile
from collections.abc import Mapping
from fractions import Fraction
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from convexsym.errors import DataError
from convexsym.expr.shapes import Shape

NUMERAL = re.compile(r"[-+]?(?:\d{1,300}/\d{1,300}|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|inf)")
# The name that pandas gives to a saved index when it reads the file back.
SAVED_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)*")
_MAX_EXACT_INTEGER = 2**53
_CHUNK_ENTRY_COUNT = 1 << 20
_MAX_ENTRIES_CONVERTED_IN_MEMORY = 1 << 25
_REFUSED_KINDS = {
    "c": "has complex entries",
    "M": "holds dates; convert them to numbers in a unit of your choice, such as days since the first",
    "m": "holds durations; convert them to numbers in a unit of your choice, such as seconds",
    "V": "is a structured array; select its numeric fields",
}


def to_floats(name: str, value: Any) -> Any:
    """A float64 array, dense or sparse as `value` is. One that is float64 already is not copied."""
    if isinstance(value, DataError):
        # An entry of a file that holds no numbers is an error only once a problem uses it.
        raise value
    if hasattr(value, "tocsr"):
        to_floats(f"the stored entries of {name}", value.tocoo().data)
        return value.astype(float, copy=False)
    _check_unmasked(name, value)
    for column in getattr(value, "columns", ()):
        if isinstance(column, str) and SAVED_INDEX_NAME.fullmatch(column):
            raise DataError(f"{name} has the column {column!r}, which is a saved index; read it with index_col=0")
    try:
        array = value if isinstance(value, np.memmap) else np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise DataError(f"{name} must be a number, or a rectangular array of numbers") from error
    kind = array.dtype.kind
    if kind in _REFUSED_KINDS:
        raise DataError(f"{name} {_REFUSED_KINDS[kind]}")
    # NumPy has already rounded the integers of a list or a DataFrame that also has floats.
    may_hold_integers = kind in "iu" or (kind == "f" and getattr(value, "dtype", None) is None)
    if kind not in "biuf" or array.itemsize > 8 or (may_hold_integers and _has_large_entry(array)):
        return _convert_entries(name, np.asarray(value.astype(object) if hasattr(value, "iloc") else value, object))
    if array.dtype != float and isinstance(array, np.memmap) and array.size > _MAX_ENTRIES_CONVERTED_IN_MEMORY:
        return _convert_on_disk(name, array)
    return array if array.dtype == float else np.asarray(array, dtype=float)


def find_narrow_dtype(value: Any) -> Any:
    """The least precise dtype of an array or of a DataFrame's columns, if that is float32 or float16."""
    dtypes = value.dtypes if hasattr(value, "columns") else [getattr(value, "dtype", None)]
    dtypes = [getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes]
    narrow = [dtype for dtype in dtypes if isinstance(dtype, np.dtype) and dtype.kind == "f" and dtype.itemsize < 8]
    return min(narrow, key=lambda dtype: dtype.itemsize, default=None)


def check_finite(name: str, array: Any) -> None:
    if hasattr(array, "tocsr"):
        if not np.isfinite(array.data).all():
            raise DataError(f"an entry of {name} is {'NaN' if np.isnan(array.data).any() else 'infinite'}")
        return
    rows = np.atleast_1d(array)
    # One BLAS pass clears most arrays, since a NaN or an infinity survives a sum of squares.
    if rows.dtype == float and rows.flags.forc and np.isfinite(np.vdot(flat := rows.ravel("K"), flat)):
        return
    for chunk in _split_rows(rows):
        finite = np.isfinite(rows[chunk])
        if not finite.all():
            index = np.argwhere(~finite)[0]
            index[0] += chunk.start
            cause = "NaN" if np.isnan(rows[tuple(index)]) else "infinite"
            raise DataError(f"{_format_entry(name, index if array.ndim else ())} is {cause}")


def _split_rows(array: Any) -> list[slice]:
    step = max(1, _CHUNK_ENTRY_COUNT * len(array) // max(array.size, 1))
    return [slice(start, start + step) for start in range(0, len(array), step)]


def _format_entry(name: str, index: Any) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if len(index) else name


def _check_unmasked(name: str, value: Any, index: tuple[int, ...] = ()) -> None:
    if isinstance(value, list | tuple) and len(index) < 2:
        for position, item in enumerate(value):
            if not isinstance(item, float | int):
                _check_unmasked(name, item, (*index, position))
    elif type(value) is not np.ndarray and isinstance(value, np.ndarray) and np.ma.is_masked(value):
        entry = _format_entry(name, (*index, *np.argwhere(np.ma.getmaskarray(value))[0]))
        raise DataError(f"{entry} is masked; remove the masked entries, or replace them with .filled(value)")


def _has_large_entry(array: Any) -> bool:
    return bool(array.size) and (float(array.max()) >= _MAX_EXACT_INTEGER or float(array.min()) <= -_MAX_EXACT_INTEGER)


def _convert_entries(name: str, entries: Any) -> Any:
    floats = np.empty(entries.shape)
    for index, entry in np.ndenumerate(entries):
        try:
            floats[index] = to_float(entry)
        except ValueError as error:
            raise DataError(f"{_format_entry(name, index)}: {error}") from None
    return floats


def to_float(entry: Any) -> float:
    """The nearest float to a real number or a numeral, or a `ValueError` that names the cause."""
    if isinstance(entry, float):
        return entry
    shown = "the integer" if isinstance(entry, int) and entry.bit_length() > 1024 else reprlib.repr(entry)
    is_numeral = isinstance(entry, str) and NUMERAL.fullmatch(entry := entry.strip())
    if isinstance(entry, str | bytes | np.complexfloating | np.datetime64 | np.timedelta64) and not is_numeral:
        raise ValueError(f"{shown} is not a real number")
    try:
        if is_numeral and not set(entry) & set(".eEi"):
            entry = Fraction(entry) if "/" in entry else int(entry)
        number = float(entry)
    except OverflowError:
        raise ValueError(f"{shown} is too large for a float") from None
    except TypeError, ValueError, ZeroDivisionError:
        raise ValueError(f"{shown} is not a real number") from None
    if number == 0 and (float(entry.lower().partition("e")[0]) if isinstance(entry, str) else abs(entry) > 0):
        raise ValueError(f"{shown} is too small for a float")
    if isinstance(entry, Integral) and int(entry) not in (int(number), Fraction(repr(number))):
        raise ValueError(f"{shown} has more digits than a float holds; subtract an offset, or write it as a float")
    return number


def _convert_on_disk(name: str, array: Any) -> Any:
    """A float64 copy in a mapped temporary file, since the array may be larger than memory."""
    try:
        with tempfile.TemporaryFile() as file:
            for chunk in _split_rows(array):
                file.write(np.ascontiguousarray(array[chunk], dtype=float).data)
            file.flush()
            return np.memmap(file, dtype=float, mode="r", shape=array.shape)
    except OSError as error:
        raise DataError(f"cannot write a temporary float64 copy of {name}: {error.strerror}") from None


class _LabelledAxis(NamedTuple):
    description: str
    size: Any
    labels: Any


def check_label_order(values: Mapping[str, Any], shapes: Mapping[str, Shape]) -> None:
    """Entries are paired by position, so pandas axes of one size must have each common label at one position.

    They are not reordered, because the result and the unlabelled arrays would then have no evident order.
    """
    axes = [axis for name, shape in shapes.items() for axis in _list_labelled_axes(name, values[name], shape)]
    for first, second in itertools.combinations(axes, 2):
        have_distinct_sizes = first.size != second.size and first.size.is_Symbol and second.size.is_Symbol
        if have_distinct_sizes or len(first.labels) != len(second.labels) or first.labels.equals(second.labels):
            continue
        first_labels, second_labels = first.labels.tolist(), second.labels.tolist()
        common = set(first_labels) & set(second_labels)
        # 0, 1, 2, ... is what pandas gives to unlabelled data, so only a permutation of it is a conflict.
        if (_is_default(first.labels) or _is_default(second.labels)) and len(common) < len(first_labels):
            continue
        for position, (left, right) in enumerate(zip(first_labels, second_labels, strict=True)):
            if left != right and (left in common or right in common):
                raise DataError(
                    f"{first.description} and {second.description} have their labels in different orders: position "
                    f"{position} is {left!r} in the first and {right!r} in the second; align them with .reindex(), "
                    "or pass .to_numpy() to pair the entries by position"
                )


def _list_labelled_axes(name: str, value: Any, shape: Shape) -> list[_LabelledAxis]:
    if isinstance(value, list | tuple) and len(shape) == 2:
        rows = {tuple(row.index): (i, row.index) for i, row in enumerate(value) if hasattr(row, "iloc")}
        return [_LabelledAxis(f"{name}[{i}].index", shape[1], labels) for i, labels in rows.values()]
    if not hasattr(value, "iloc"):
        return []
    axes = list(zip(("index", "columns"), value.axes, strict=False))
    if len(axes) != len(shape):
        axes, shape = [axis for axis in axes if len(axis[1]) > 1], tuple(size for size in shape if size != 1)
    labelled = [
        _LabelledAxis(f"{name}.{attribute}", size, labels)
        for (attribute, labels), size in zip(axes, shape, strict=False)
    ]
    # A table with shuffled rows and unnamed columns may be square by chance.
    if len(labelled) == 2 and len(value) == len(value.columns) and shape[0].is_Integer and _is_default(value.columns):
        return labelled[:1]
    return labelled


def _is_default(labels: Any) -> bool:
    return labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(len(labels)))
