"""The values of `--data`. To read another format, add its reader to `_READERS`."""

from __future__ import annotations

import csv
import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from convexsym.errors import DataError
from convexsym.expr.kernels import dense
from convexsym.model.arrays import NUMERAL, to_float, to_floats
from convexsym.syntax.alphabet import ascii_name

_NOT_UNPICKLED = "it is damaged, or holds Python objects, which are never unpickled"
_UNSUPPORTED_SUFFIXES = {
    ".xlsx": "a workbook", ".xlsm": "a workbook", ".xls": "a workbook", ".ods": "a workbook",
    ".parquet": "a Parquet file", ".pkl": "a pickle", ".gz": "compressed", ".zip": "compressed",
}  # fmt: skip


def load_data(specs: Iterable[str]) -> dict[str, Any]:
    """Values by name, from `NAME=VALUE`, `NAME=[1,2]`, `NAME=FILE`, `NAME=FILE:column,column` or a file of names.

    An entry of a file of names that holds no numbers has a `DataError` as its value, which is raised if it is used.
    """
    data: dict[str, Any] = {}
    for spec in specs:
        name, equals, text = (part.strip() for part in spec.partition("="))
        entries = {name: _load_value(name, text)} if equals and name.isidentifier() else _load_bundle(spec)
        for name, value in entries.items():
            if ascii_name(name) in data:
                raise DataError(f"{name} is given data twice")
            data[ascii_name(name)] = value
    return data


def _load_value(name: str, text: str) -> Any:
    if not text or text.startswith("[") or NUMERAL.fullmatch(text):
        try:
            return _to_array(json.loads(NUMERAL.sub(lambda number: f'"{number[0]}"', text)), name)
        except json.JSONDecodeError, RecursionError:
            raise DataError(f"cannot read {name}={text[:40]}: write a number, [1,2] or [[1,0],[0,1]]") from None
    path, keys = _split_selection(text)
    content = _load_file(Path(path), keys)
    if not isinstance(content, dict):
        return content
    numeric_keys = [key for key, value in content.items() if not isinstance(value, DataError)]
    keys = keys or ([name] if name in content or len(numeric_keys) != 1 else numeric_keys)
    if missing := [key for key in keys if key not in content]:
        available = f", only {', '.join(content)}; choose with {name}={path}:NAME" if content else ""
        raise DataError(f"{path} has no {missing[0]}{available}")
    for key in keys:
        if isinstance(content[key], DataError):
            raise content[key]
    if len(keys) == 1:
        return content[keys[0]]
    # MATLAB stores a vector as a matrix of one row or one column.
    blocks = [np.squeeze(dense(to_floats(f"{key} in {path}", content[key]))) for key in keys]
    if len({np.shape(block)[:1] for block in blocks}) > 1:
        raise DataError(f"{', '.join(keys)} in {path} differ in length")
    return np.column_stack(blocks)


def _split_selection(text: str) -> tuple[str, list[str]]:
    """The path, which ends at the last colon that follows a file's name, and the items after it."""
    ends = [len(text), *reversed([colon.start() for colon in re.finditer(":", text)])]
    end = next((end for end in ends if os.path.exists(text[:end])), len(text))
    items = next(csv.reader([text[end + 1 :].replace("\n", " ")], skipinitialspace=True), [])
    return text[:end], [item.strip() for item in items]


def _load_bundle(path: str) -> dict[str, Any]:
    content = _load_file(Path(path), []) if Path(path).suffix.lower() in _READERS else None
    if not isinstance(content, dict):
        raise DataError(f"{path} is not a file of named arrays, so give it a name: --data NAME={path}")
    return content


def _load_file(path: Path, selection: list[str]) -> Any:
    """An array, or a dictionary of arrays and of the errors of its other entries."""
    suffix = path.suffix.lower()
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise DataError(f"{path} is {_UNSUPPORTED_SUFFIXES[suffix]}: save the table as CSV")
    try:
        if suffix not in _READERS:
            from convexsym.model.tables import read_table

            return read_table(path, selection)
        content = _READERS[suffix](path)
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, OverflowError, EOFError, RecursionError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"cannot read {path}: {error}") from None
    if isinstance(content, dict):
        return {name: _to_array_or_error(value, f"{name} in {path}") for name, value in content.items()}
    if selection:
        raise DataError(f"{path} has no names to choose from")
    return _to_array(content, str(path))


def _read_numpy(path: Path) -> Any:
    try:
        content = np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError:
        raise ValueError(_NOT_UNPICKLED) from None
    if isinstance(content, np.ndarray):
        return content
    with content:
        if not {"format", "shape", "data"} <= set(content):
            return {name: _read_archive_entry(content, name, path) for name in content}
    import scipy.sparse

    return scipy.sparse.load_npz(path)


def _read_archive_entry(archive: Any, name: str, path: Path) -> Any:
    try:
        return archive[name]
    except ValueError:
        return DataError(f"cannot read {name} in {path}: {_NOT_UNPICKLED}")


def _read_matlab(path: Path) -> Any:
    import scipy.io

    try:
        with path.open("rb") as file:
            content = scipy.io.loadmat(file, spmatrix=False)
    except NotImplementedError, scipy.io.matlab.MatReadError, IndexError, TypeError, ValueError:
        raise ValueError("it is not a MATLAB file of version 7 or earlier; save it with -v7") from None
    return {name: value for name, value in content.items() if not name.startswith("__")}


def _read_matrix_market(path: Path) -> Any:
    """SciPy reads a number up to its first unexpected character, so every line is validated first."""
    import scipy.io

    lines = [line.strip() for line in path.read_text(encoding="utf-8-sig", errors="replace").split("\n")]
    line_numbers = [number for number, line in enumerate(lines, 1) if line and not line.startswith("%")]
    body = "".join(f"{lines[number - 1]}\n" for number in line_numbers)
    content = f"{lines[0]}\n{re.sub('[dD]', 'e', body).replace('+', '')}".encode()
    order, _, entry_count, layout, field, symmetry = scipy.io.mminfo(io.BytesIO(content))
    if layout == "array" and symmetry != "general":
        entry_count = order * (order - 1 if symmetry == "skew-symmetric" else order + 1) // 2
    if entry_count != len(line_numbers) - 1:
        raise ValueError(f"its header requires {entry_count} entries, but it lists {len(line_numbers) - 1}")
    if field == "complex":
        raise ValueError("it has complex entries")
    real = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?"
    indices = [r"\d+"] * (2 if layout == "coordinate" else 0)
    values = [] if field == "pattern" else [r"[-+]?\d+" if "integer" in field else real]
    entry_pattern = re.compile(r"\s+".join(indices + values), re.ASCII)
    for number in line_numbers[1:]:
        if not entry_pattern.fullmatch(lines[number - 1]):
            raise ValueError(f"line {number}, {lines[number - 1][:60]!r}, is not an entry of a {field} {layout} matrix")
    matrix = scipy.io.mmread(io.BytesIO(content), spmatrix=False)
    if layout == "coordinate" and symmetry != "general" and matrix.tocsr().nnz < len(matrix.data):
        raise ValueError(f"it is {symmetry} but lists an entry twice; list one triangle, or declare it general")
    return matrix


def _read_json(path: Path) -> Any:
    content = json.loads(path.read_bytes(), object_pairs_hook=_build_unique_object)
    if content and isinstance(content, list) and all(isinstance(record, dict) for record in content):
        return {key: [record.get(key) for record in content] for key in dict.fromkeys(k for r in content for k in r)}
    return content


def _build_unique_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"it has {key} twice")
        members[key] = value
    return members


_READERS: dict[str, Callable[[Path], Any]] = {
    ".npy": _read_numpy, ".npz": _read_numpy, ".mat": _read_matlab, ".json": _read_json,
    ".mtx": _read_matrix_market, ".mm": _read_matrix_market,
}  # fmt: skip


def _to_array_or_error(value: Any, origin: str) -> Any:
    try:
        return value if isinstance(value, DataError) else _to_array(value, origin)
    except DataError as error:
        return error


def _to_array(value: Any, origin: str) -> Any:
    """A NumPy or sparse array in its own dtype; JSON values as floats."""
    if hasattr(value, "dtype"):
        if value.dtype.kind not in "biuf":
            raise DataError(f"{origin} does not hold real numbers")
        return value
    if isinstance(value, dict):
        raise DataError(f'{origin} is an object, not an array; in pandas, save it with orient="records"')
    cells = np.array(value, dtype=object)
    floats = np.empty(cells.shape)
    for index, cell in np.ndenumerate(cells):
        if isinstance(cell, list):
            raise DataError(f"the rows of {origin} differ in length")
        try:
            floats[index] = to_float(cell)
        except ValueError as error:
            location = "".join(f", {axis} {i + 1}" for axis, i in zip(("row", "column"), index, strict=False))
            raise DataError(f"{origin}{location}: {'the value is null' if cell is None else error}") from None
    return floats if floats.ndim else float(floats)
