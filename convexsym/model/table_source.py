"""The text of a table, the user's options for it, and the positions of its header and first row of data."""

from __future__ import annotations

import csv
import itertools
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from convexsym.errors import DataError

DELIMITERS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
_OPTION_VALUES = {
    "header": (r"[1-9]\d{0,8}|none", "a row number or none"),
    "footer": (r"\d{1,9}", "a number of rows"),
    "index": ("yes|no", "yes or no"),
    "delimiter": ("|".join(DELIMITERS), f"one of {', '.join(DELIMITERS)}"),
    "decimal": ("point|comma", "point or comma"),
}
NUMBER = r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*|,[0-9]+)?|[.,][0-9]+)(?:[eEdD][-+]?[0-9]+)?|(?i:inf|infinity))"
# A number, a malformed one, or a marker for a missing one. A row that has one is never left out as a title.
_VALUE = re.compile(
    rf"{NUMBER}|[\W_]*\d[\W\d_]*|[-+]?nan|na|n/a|<na>|null|none|missing|true|false|[-–—?.]+|#(n/a|[a-z/0]+[!?])"
    r"|\W*[\d.]+(e[-+]?\d+)?[-+][\d.]+(e[-+]?\d+)?[ij]\W*|\W*[\d.]+[deq][-+]\d+\W*",
    re.IGNORECASE,
)
# `12kg` or `USD 100`, but not `x1` or `Sales 2024`.
_NUMBER_WITH_UNIT = re.compile(r"^[A-Z]{3} ?\d\d|\d[.,]\d|^\W*\d|(?<!\w)(?!(19|20)\d\d\b)\d")
_CURRENCY_AMOUNT = re.compile(r"[A-Z]{3} -?[\d.,]+|-?[\d.,]+ [A-Z]{3}")
_SAMPLE_ROW_COUNT = 200


class Row(NamedTuple):
    """`number` and `end` are the row's first and last line in the file, from 1."""

    number: int
    end: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The number of cells up to the last that is not empty."""
        width = len(self.cells)
        while width and not self.cells[width - 1].strip():
            width -= 1
        return width

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]

    @property
    def has_value(self) -> bool:
        return any(map(is_value, self.filled))


def is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell.strip()))


def normalize_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("−", "-").lstrip("# ").split())


class TableSource:
    """`selection` is what follows the colon in `FILE:age,weight,header=2`."""

    def __init__(self, path: Path, selection: list[str]) -> None:
        self.path = path
        self.options: dict[str, str] = {}
        self.columns: list[str] = []
        for item in selection:
            key, equals, value = item.partition("=")
            if not equals or key not in _OPTION_VALUES:
                self.columns.append(item)
            elif re.fullmatch(_OPTION_VALUES[key][0], value):
                self.options[key] = value
            else:
                raise DataError(f"{path}: the option {key} takes {_OPTION_VALUES[key][1]}, not {value!r}")
        text = path.read_text(encoding="utf-8-sig", errors="replace").replace("−", "-")
        if "\0" in text:
            raise DataError(f"{path} is not text in UTF-8: save it as CSV UTF-8")
        self.lines = text.removesuffix("\n").split("\n")
        if declared := re.fullmatch(r'"?sep=([\t;|, ])"?', self.lines[0]):
            self.options.setdefault("delimiter", next(k for k, v in DELIMITERS.items() if v == declared[1]))
            self.lines[0] = ""
        self.comments = {i + 1: line.lstrip()[2:] for i, line in enumerate(self.lines) if _is_comment(line)}
        for number in self.comments:
            self.lines[number - 1] = ""
        self._remove_footer(int(self.options.get("footer", 0)))
        self.delimiter = DELIMITERS.get(self.options.get("delimiter", "")) or self._find_delimiter()
        if self.delimiter == " ":
            self.lines = [line.strip().replace("\t", " ") or line for line in self.lines]
        # The first rows that are not empty.
        self.sample = list(itertools.islice((row for row in self.read_rows() if row.width), _SAMPLE_ROW_COUNT))

    def _remove_footer(self, row_count: int) -> None:
        while self.lines and row_count:
            row_count -= bool(self.lines.pop().strip("\t;|, "))

    def _find_delimiter(self) -> str:
        """The first delimiter that separates a value from another cell in the last row, or in most of the last rows."""
        lines = list(itertools.islice((line for line in reversed(self.lines) if re.search(r"\d", line)), 9))
        for delimiter in DELIMITERS.values():
            rows = [Row(0, 0, split_line(line, delimiter)) for line in lines]
            is_split = [len(row.filled) > 1 and row.has_value for row in rows]
            if any(is_split[:1]) or 2 * sum(is_split) > len(is_split):
                return delimiter
        return next((delimiter for delimiter in ";|,\t" if any(delimiter in line for line in lines[:1])), ",")

    def read_rows(self, first_line: int = 1) -> Iterator[Row]:
        lines = (f"{line}\n" for line in itertools.islice(self.lines, first_line - 1, None))
        reader, number = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True), first_line
        for cells in reader:
            yield Row(number, first_line + reader.line_num - 1, cells)
            number = first_line + reader.line_num

    def build_error(self, row_number: int, column_index: int | None, cause: str) -> DataError:
        column = "" if column_index is None else f", column {column_index + 1}"
        return DataError(f"{self.path}, row {row_number}{column}: {cause}")

    def format_option(self, key: str, value: object) -> str:
        """The file as the user would name it with one more option."""
        columns = [f'"{name}"' if "," in name else name for name in self.columns]
        options = [f"{k}={v}" for k, v in (self.options | {key: str(value)}).items()]
        return f"{self.path}:{','.join(columns + options)}"

    def find_header(self) -> tuple[Row | None, Row]:
        """The header, if there is one, and the first row of data."""
        choice = self.options.get("header")
        header = self._get_row(int(choice)) if choice and choice != "none" else None
        header = header or (None if choice else self._find_row_of_names())
        if header:
            first = next((row for row in self.read_rows(header.end + 1) if row.width), None)
        else:
            first = self._find_first_data_row()
        if first is None:
            raise DataError(f"{self.path} holds no numbers")
        if header or choice:
            return header, first
        header = self._find_text_header(first) or self._find_comment_header(first)
        if header is None and (following := [row for row in self.sample if row.number > first.number]):
            is_corner_empty = not first.cells[0].strip() and all(row.cells[0].strip() for row in following)
            if is_corner_empty and (self.options.get("index") or is_counting(first.filled, 0)):
                return first, following[0]
            self._check_not_numeric_header(first, following)
        return header, first

    def _get_row(self, number: int) -> Row:
        if number in self.comments:
            # `numpy.savetxt` writes its header as given, whatever delimiter the data has.
            comment = self.comments[number]
            delimiter = next((mark for mark in f"{self.delimiter.strip(' ')}," if mark in comment), " ")
            return Row(number, number, split_line(comment, delimiter))
        row = next(self.read_rows(number), None)
        if row is None or not row.width:
            raise DataError(f"{self.path}: header={number} names an empty row")
        return row

    def _find_row_of_names(self) -> Row | None:
        """The first row that has every selected name, with no row of data above it."""
        names = {normalize_name(name) for name in self.columns if not re.fullmatch(r"#\d+", name)}
        first = self._find_first_data_row()
        candidates = [row for row in self.sample if names and (first is None or row.number <= first.number)]
        matches = [row for row in candidates if names <= set(map(normalize_name, row.cells))]
        # A title may repeat a column's name.
        return max(matches, key=lambda row: (not row.has_value, len(row.filled)), default=None)

    def _find_first_data_row(self) -> Row | None:
        """The first row with a value, unless it is a title such as `Year,2024` above a header."""
        rows = self.sample
        start = next((i for i, row in enumerate(rows) if row.has_value), None)
        if start is None:
            return None
        for above, row, below in zip(rows[start:], rows[start + 1 :], rows[start + 2 :], strict=False):
            if all(map(is_value, above.filled)) and len(above.filled) >= len(below.filled):
                break
            is_set_apart = row.number > above.end + 1 or len(above.filled) != len(row.filled)
            if not row.has_value and below.has_value and row.width == below.width:
                is_first_header = all(len(title.filled) != len(row.filled) for title in rows[:start])
                return below if is_set_apart and is_first_header else rows[start]
        return rows[start]

    def _find_text_header(self, first: Row) -> Row | None:
        """The last row of text above the data, unless it is a title."""
        above = [row for row in self.sample if row.number < first.number]
        if not above:
            return None
        header, column_count = above[-1], len(first.filled)
        is_title = header.width != first.width and (
            first.number > header.end + 1
            or len(header.filled) == 1
            or (self.delimiter == " " and header.width != first.width - 1)
        )
        for row in above[:-1]:
            is_adjacent = row.end + 1 == header.number
            if len(row.filled) == column_count and (is_adjacent or len(header.filled) < column_count):
                cause = f"{header.filled[0][:40]!r} is not a number, and row {row.number} may be the header"
                fix = f"if row {header.number} is the header, use {self.format_option('header', header.number)}"
                raise self.build_error(header.number, 0, f"{cause}; {fix}")
        may_be_data = all(
            map(_NUMBER_WITH_UNIT.search if column_count == 1 else _CURRENCY_AMOUNT.fullmatch, header.filled)
        )
        if may_be_data and not is_title:
            fix = f"correct it, or if it is the header use {self.format_option('header', header.number)}"
            raise self.build_error(header.number, 0, f"{header.filled[0][:40]!r} is not a plain number; {fix}")
        # R writes no header cell above its row names, which are quoted or count from 1.
        labels = [row.cells[0] for row in self.sample[len(above) :]]
        has_row_names = self.starts_with_quote(first) and self.starts_with_quote(header)
        has_row_names |= self.delimiter in " \t" and len(labels) > 1 and is_counting(labels, 1)
        return None if is_title and not (has_row_names and header.width == first.width - 1) else header

    def _find_comment_header(self, first: Row) -> Row | None:
        """The last comment above the data that has its width, as `numpy.savetxt` writes a header."""
        rows = (self._get_row(number) for number in reversed(self.comments) if number < first.number)
        candidates = [row for row in rows if len(row.filled) == row.width == first.width]
        return next((row for row in candidates if not row.has_value), candidates[0] if candidates else None)

    def _check_not_numeric_header(self, first: Row, following: list[Row]) -> None:
        # A label may stand above a column of labels.
        cells = first.filled if is_value(first.filled[0]) else first.filled[1:]
        labels = [int(cell) for cell in cells] if all(re.fullmatch(r"[0-9]{1,9}", cell) for cell in cells) else []
        is_increasing = len(labels) > 1 and labels == sorted(set(labels))
        values = [cell for row in following for cell in row.filled[-len(cells) :]]
        if labels and is_counting(cells, 0):
            cause = "may be the column labels that pandas writes by default"
        elif is_increasing and labels[0] >= 1900 and labels[-1] <= 2100 and not set(cells) & set(values):
            cause = "may be a header of years"
        elif is_increasing and len(following) > 1 and not any(map(is_integer, values)):
            cause = "may be a header, since no other row has an integer"
        elif self.lines[first.number - 1].endswith('"') and '"' not in self.lines[following[0].number - 1]:
            cause = "may be a header, since only that row is quoted"
        else:
            return
        as_header, as_data = self.format_option("header", first.number), self.format_option("header", "none")
        shown = self.lines[first.number - 1][:40]
        raise self.build_error(first.number, None, f"{shown!r} {cause}; if so use {as_header}, and if not {as_data}")

    def starts_with_quote(self, row: Row) -> bool:
        return self.lines[row.number - 1].startswith('"')


def split_line(line: str, delimiter: str) -> list[str]:
    line = line.strip().replace("\t", " ") if delimiter == " " else line
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def is_integer(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[0-9]+", cell.strip()))


def is_counting(cells: list[str], start: int) -> bool:
    return all(cell.strip() == str(number) for number, cell in enumerate(cells, start))


def _is_comment(line: str) -> bool:
    return "#" in line and (line.lstrip().startswith("# ") or line.strip() == "#")
