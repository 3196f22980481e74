"""Delimited text as a matrix. pandas reads the cells; the checks here let nothing be dropped or shifted in silence.

pandas pads a short row and takes the extra cell of a long one as an index, so the widths are checked before it runs.
"""

from __future__ import annotations

import io
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from convexsym.errors import DataError
from convexsym.model.arrays import SAVED_INDEX_NAME, to_float
from convexsym.model.table_source import (
    DELIMITERS,
    NUMBER,
    Row,
    TableSource,
    is_counting,
    is_integer,
    is_value,
    normalize_name,
)

_MAY_BE_THOUSANDS = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_SUMMARY_LABEL = (
    r"(?i)\W*((.* |sub-?)?(totals?|sum|average|avg|mean)( .*)?|all|overall|median|min|m(in|ax)imum|std|st\.? ?dev"
    r"|summe|gesamt|mittelwert|somme|moyenne|suma|promedio|totale|totaal)\W*"
)


def read_table(path: Path, selection: list[str]) -> Any:
    """A matrix of floats: the selected columns, or all."""
    return _TableReader(TableSource(path, selection)).read()


class _TableReader:
    def __init__(self, source: TableSource) -> None:
        self.source = source
        self.header, self.first = source.find_header()
        self.sample = [row for row in source.sample if row.number >= self.first.number] or [self.first]
        self._check_not_one_column()
        self.names = [cell.strip() for cell in self.header.cells[: self.header.width]] if self.header else []
        if self._has_row_names():
            self.names.insert(0, "")
        self.width = len(self.names) or max(row.width for row in self.sample)
        self.row_numbers: list[int] = []
        self.empty_rows: list[Row] = []

    def read(self) -> Any:
        try:
            frame = self._read_frame(self._collect_data_lines())
        except pd.errors.ParserError:
            raise self.source.build_error(self.row_numbers[-1], None, "a quote is never closed") from None
        columns = [self._find_column(name) for name in self.source.columns] or self._find_data_columns(frame)
        self._check_empty_rows(frame, columns)
        if "footer" not in self.source.options:
            self._check_summary_labels(frame, columns)
        matrix = self._convert_cells(frame, columns)
        if "footer" not in self.source.options:
            self._check_last_row_not_sum(frame, columns, matrix)
        return matrix

    def _check_not_one_column(self) -> None:
        """`1 200` and `1,5` are each two cells, or one number."""
        source = self.source
        lines = [source.lines[row.number - 1].strip() for row in self.sample]
        if "delimiter" in source.options or not any(source.delimiter in line for line in lines):
            return
        is_named = self.header is not None and len(self.header.filled) > 1
        if source.delimiter == " " and not (self.header and self.header.number in source.comments):
            pattern = r"[-+]?[1-9]\d{0,2}( \d{3})*([.,]\d+)?"
        elif source.delimiter == "," and not is_named:
            has_text_above = source.sample[0].number < self.first.number
            has_leading_zero = any(re.search(r",0\d", line) for line in lines)
            pattern = r"[-+]?[1-9]\d{0,2}((,\d{3})*(\.\d+)?|(\.\d{3})+(,\d+)?)"
            if has_text_above or has_leading_zero or any(len(row.cells) == 1 for row in self.sample):
                pattern += r"|[-+]?\d+(,\d+)?"
        else:
            return
        if all(re.fullmatch(pattern, line) for line in lines):
            row = next(row for row in self.sample if len(row.cells) > 1)
            name = next(name for name, delimiter in DELIMITERS.items() if delimiter == source.delimiter)
            cause = f"{source.lines[row.number - 1][:40]!r} may be one number with thousands separators"
            cause += " or decimal commas" if name == "comma" else ""
            as_one = f"{source.format_option('delimiter', 'tab')},decimal=point (or decimal=comma)"
            fix = f"if so use {as_one}, and for several columns {source.format_option('delimiter', name)}"
            raise source.build_error(row.number, None, f"{cause}; {fix}")

    def _has_row_names(self) -> bool:
        """Whether the header is one cell short because it has none for the row names, as R writes it."""
        if not self.header or max(row.width for row in self.sample) != self.header.width + 1:
            return False
        if any(len(row.cells) <= self.header.width for row in self.sample):
            return False
        source, labels = self.source, [row.cells[0] for row in self.sample]
        if source.options.get("index") == "yes" or source.starts_with_quote(self.first):
            return len(self.header.cells) == self.header.width
        are_names = len(set(labels)) == len(labels) and not any(map(is_value, labels))
        # Between spaces, the extra cell could also be the second word of any other text.
        are_names &= source.delimiter == "\t" or (source.delimiter == " " and all(map(is_value, self.first.cells[1:])))
        if self.header.width > 1 and (
            are_names or (len(labels) > 1 and (is_counting(labels, 1) or is_counting(labels, 0)))
        ):
            return len(self.header.cells) == self.header.width
        cause = f"the header has {self.header.width} of the {self.header.width + 1} cells of the rows below"
        fix = f"if they start with row names use {source.format_option('index', 'yes')}"
        fix += f", and if it is a title {source.format_option('header', 'none')}"
        raise source.build_error(self.header.number, None, f"{cause}; {fix}")

    def _collect_data_lines(self) -> list[str]:
        """The lines of the rows that are not empty, each checked to have the table's width."""
        source, lines = self.source, []
        above = [self.header] if self.header else [row for row in source.sample if row.number < self.first.number]
        usual_cell_count = max(Counter(len(row.cells) for row in self.sample).most_common(1)[0][0], self.width)
        for row in source.read_rows(above[-1].end + 1 if above else 1):
            width = row.width
            if not width:
                self.empty_rows += [] if row.number in source.comments else [row]
                continue
            # An extra or a missing delimiter would shift the selected cells, even in a row that ends in empty ones.
            is_irregular = len(row.cells) != usual_cell_count and (source.columns or width < self.width)
            if width > self.width or is_irregular:
                raise self._build_width_error(row, usual_cell_count)
            self.row_numbers.append(row.number)
            lines += source.lines[row.number - 1 : row.end]
        return lines

    def _build_width_error(self, row: Row, usual_cell_count: int) -> DataError:
        is_long = row.width > self.width
        count, expected = (row.width, self.width) if is_long else (len(row.cells), usual_cell_count)
        reference = "header" if self.header and expected == self.width else "table"
        cause = f"the row has {count} cell{'' if count == 1 else 's'}, but the {reference} has {expected}"
        if row.number != self.first.number and not row.has_value:
            cause += f"; {self._describe_footer_option(row.number)}"
        elif self.header and row.number == self.first.number and not self.source.columns:
            cause += f"; if row {self.header.number} is a title, use {self.source.format_option('header', 'none')}"
        return self.source.build_error(row.number, min(count, expected), cause)

    def _describe_footer_option(self, row_number: int) -> str:
        row_count = sum(bool(line.strip("\t;|, ")) for line in self.source.lines[row_number - 1 :])
        row_count += int(self.source.options.get("footer", 0))
        return f"to end the table above this row, use {self.source.format_option('footer', row_count)}"

    def _read_frame(self, lines: list[str]) -> Any:
        """Columns of plain numbers come back as numbers, and all others as text."""
        text, options = "\n".join(lines), self.source.options
        # Beside semicolons, a point may be a thousands separator, so only `_convert_cells` may interpret it.
        expects_commas = options.get("decimal", "comma" if self.source.delimiter == ";" else "point") == "comma"
        frame = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=self.source.delimiter,
            decimal="," if expects_commas and self.source.delimiter != "," else ".",
            dtype=str if expects_commas and "." in text else None,
            header=None,
            names=range(self.width),
            usecols=range(self.width),
            index_col=False,
            skipinitialspace=True,
            na_filter=False,
            low_memory=False,
        )
        if len(frame) != len(self.row_numbers):
            raise DataError(f"{self.source.path} has unbalanced quotes")
        return frame

    def _find_column(self, name: str) -> int:
        path = self.source.path
        matches = [i for i, cell in enumerate(self.names) if cell == name]
        if not matches and re.fullmatch(r"#\d{1,9}", name):
            if not 1 <= int(name[1:]) <= self.width:
                raise DataError(f"{path} has no column {name}; its columns are #1 to #{self.width}")
            return int(name[1:]) - 1
        matches = matches or [i for i, cell in enumerate(self.names) if normalize_name(cell) == normalize_name(name)]
        if len(matches) > 1:
            positions = " or ".join(f"#{i + 1}" for i in matches)
            raise DataError(f"{path} has more than one column {name}; select it by position, as {positions}")
        if not matches:
            available = f"its columns are {', '.join(filter(None, self.names))}"
            fix = f"it has no header, so select by position, as {path}:#1"
            raise DataError(f"{path} has no column {name}; {available if self.names else fix}")
        return matches[0]

    def _find_data_columns(self, frame: Any) -> list[int]:
        """All but the empty margins, and the index if the user says that there is one."""
        source, names = self.source, self.names or [""] * self.width
        is_used = [bool(names[i]) or _is_numeric(frame[i]) or _get_text(frame[i]).ne("").any() for i in frame]
        columns = list(range(is_used.index(True), self.width))
        if source.options.get("index") == "yes":
            if len(columns) == 1:
                raise DataError(f"{source.path} has no column besides its index")
            columns = columns[1:]
        elif "index" not in source.options and len(columns) > 1 and self._may_be_index(frame, columns[0]):
            fix = f"to leave it out use {source.format_option('index', 'yes')}"
            fix += f", and to read it as data {source.format_option('index', 'no')}"
            raise source.build_error(
                (self.header or self.first).number, columns[0], f"this column looks like an index; {fix}"
            )
        if saved := [
            i for i in columns if SAVED_INDEX_NAME.fullmatch(names[i]) and source.options.get("index") != "no"
        ]:
            cause = f"{names[saved[0]]!r} is a saved index; select the other columns: {source.path}:NAME,NAME"
            raise source.build_error((self.header or self.first).number, saved[0], cause)
        return columns

    def _may_be_index(self, frame: Any, column: int) -> bool:
        values = frame[column]
        counts_from_zero = values.dtype.kind == "i" and np.array_equal(values, np.arange(len(values)))
        if not self.names:
            has_integers = any(is_integer(cell) for row in self.sample for cell in row.filled[1:])
            return counts_from_zero and len(values) > (2 if has_integers else 1)
        name = self.names[column]
        is_unnamed = name in ("", "...1") or bool(SAVED_INDEX_NAME.fullmatch(name))
        return is_unnamed or (name in ("index", "level_0") and counts_from_zero)

    def _check_empty_rows(self, frame: Any, columns: list[int]) -> None:
        """An empty row is left out unless it may be a row of missing values."""
        if not self.empty_rows:
            return
        if max(len(row.filled) for row in [*self.sample, self.header or self.first]) == 1:
            # pandas writes a missing value as "", and a spreadsheet as an empty line.
            for row in self.empty_rows:
                is_inside = (self.header or self.first).number < row.number < self.row_numbers[-1]
                if is_inside or self.source.starts_with_quote(row):
                    raise self.source.build_error(row.number, columns[0], "the cell is empty")
            return
        # Only a program writes 2.0 or 17 digits, and its rows of delimiters are missing values, not spacing.
        cells = [row.cells[i].strip() for row in self.sample for i in columns if i < len(row.cells)]
        is_from_program = not any(map(is_integer, cells)) and any(re.search(r"[.,]0$|\d{16}", cell) for cell in cells)
        for row in self.empty_rows if is_from_program else ():
            if self.source.lines[row.number - 1].count(self.source.delimiter) == self.width - 1:
                raise self.source.build_error(row.number, None, "every cell is empty; fill in or remove the row")

    def _check_summary_labels(self, frame: Any, columns: list[int]) -> None:
        """Labels are the text to the left of the numbers."""
        for column in (i for i in range(min(columns) + 1) if not _is_numeric(frame[i])):
            labels = _get_text(frame[column])
            distinct = labels.unique()
            if summary_labels := [label for label in distinct if re.fullmatch(_SUMMARY_LABEL, label)]:
                index = int(labels.isin(summary_labels).argmax())
                raise self._build_summary_error(index, column, f"{labels[index][:40]!r} looks like a row of totals")
            if column == 0 and column not in columns and len(labels) > 2:
                *others, last = labels
                if (all(others) and not last) or (not is_value(last) and all(map(is_value, others))):
                    cause = "the last row is not labelled like the others, so it may be a row of totals"
                    raise self._build_summary_error(len(others), column, cause)

    def _check_last_row_not_sum(self, frame: Any, columns: list[int], matrix: Any) -> None:
        """Finds a row of totals whatever its label is."""
        has_labels = any(not _is_numeric(frame[i]) for i in range(min(columns)) if self.names[i : i + 1] != [""])
        if not has_labels or np.count_nonzero(matrix[:-1], axis=0).min() < 3 or not np.isfinite(matrix).all():
            return
        if np.allclose(matrix[:-1].sum(axis=0), matrix[-1], rtol=1e-9, atol=0):
            raise self._build_summary_error(len(matrix) - 1, None, "the last row is the sum of the others")

    def _build_summary_error(self, index: int, column: int | None, cause: str) -> DataError:
        number = self.row_numbers[index]
        fix = f"{self._describe_footer_option(number)}, and to read it as data {self.source.format_option('footer', 0)}"
        return self.source.build_error(number, column, f"{cause}; {fix}")

    def _convert_cells(self, frame: Any, columns: list[int]) -> Any:
        text_columns = [i for i in dict.fromkeys(columns) if not _is_numeric(frame[i]) or _has_long_integer(frame[i])]
        if text_columns:
            # The cells in reading order, indexed by row and column.
            cells = _get_text(frame[text_columns].astype(str).stack())
            frame[text_columns] = self._parse_numbers(cells, frame, columns).reshape(len(frame), -1)
        return np.ascontiguousarray(frame[columns].to_numpy(dtype=float))

    def _parse_numbers(self, cells: Any, frame: Any, columns: list[int]) -> Any:
        decimal = self.source.options.get("decimal")
        numerals = cells
        if decimal:
            mark, separator = (".", ",") if decimal == "point" else (",", ".")
            separators = f"[{separator} '’\u00a0\u202f]"
            is_grouped = cells.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(?:{separators}\d{{3}})+(?:[{mark}]\d+)?")
            numerals = cells.mask(is_grouped, cells.str.replace(separators, "", regex=True))
            self._refuse_first(cells, numerals.str.contains(separator, regex=False), f"has no decimal {decimal}")
        self._refuse_first(cells, ~numerals.str.fullmatch(NUMBER), "is not a plain number")
        if not decimal:
            self._check_decimal_marks(cells, any(frame[i].dtype.kind == "f" for i in columns))
        numerals = numerals.str.replace(",", ".").str.replace("[dD]", "e", regex=True)
        for (index, column), numeral in numerals[numerals.str.fullmatch(r"[-+]?\d{16,}")].items():
            try:
                to_float(numeral)
            except ValueError as error:
                raise self.source.build_error(self.row_numbers[index], column, str(error)) from None
        return numerals.to_numpy(dtype=object).astype(float)

    def _check_decimal_marks(self, cells: Any, has_float_column: bool) -> None:
        has_comma, has_point = (cells.str.contains(mark, regex=False) for mark in ",.")
        expects_commas = self.source.delimiter == ";"
        unexpected, expected = (has_point, has_comma) if expects_commas else (has_comma, has_point)
        fix = f"use {self.source.format_option('decimal', 'point')} or {self.source.format_option('decimal', 'comma')}"
        if expected.any() or has_float_column:
            self._refuse_first(cells, unexpected, f"mixes decimal commas and points; if one separates thousands, {fix}")
        elif cells[unexpected].str.fullmatch(_MAY_BE_THOUSANDS).all():
            self._refuse_first(cells, unexpected, f"may have a thousands separator or a decimal mark; {fix}")

    def _refuse_first(self, cells: Any, is_invalid: Any, cause: str) -> None:
        if not is_invalid.any():
            return
        index, column = is_invalid.idxmax()
        cell, source = cells[index, column], self.source
        message = f"{cell[:40]!r} {cause}" if cell else "the cell is empty"
        if cause == "is not a plain number" and cell:
            if re.fullmatch(r"[-+]?\d{1,3}([.,'’\s]\d{3})+([.,]\d+)?", cell):
                message += f"; for thousands separators, use {source.format_option('decimal', 'point')} (or comma)"
            elif is_invalid.xs(column, level=1).all() and self.width > 1:
                message += f"; to leave a column out, name the others: {source.path}:NAME,NAME"
            elif index == 0 and not self.header and not is_value(cell):
                message += f"; if the row is a header, use {source.format_option('header', self.first.number)}"
            elif index == len(self.row_numbers) - 1 and not is_value(cell):
                message += f"; {self._describe_footer_option(self.row_numbers[index])}"
        raise source.build_error(self.row_numbers[index], column, message)


def _is_numeric(column: Any) -> bool:
    return column.dtype.kind in "biuf"


def _has_long_integer(column: Any) -> bool:
    return column.dtype.kind in "iu" and max(int(column.max()), -int(column.min())) > 2**53


def _get_text(column: Any) -> Any:
    return column.astype(str).fillna("").str.strip()
