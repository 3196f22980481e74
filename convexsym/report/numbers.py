"""Floats and arrays of them as syntax trees, rounded for reading."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np

from convexsym.numeric.solution import format_verified_digits
from convexsym.syntax import tree as t

_MOST_ENTRIES = 12
_MOST_COLUMNS = 6


def rounded(value: float, digits: int = 6) -> t.Tree:
    if math.isnan(value):
        return t.String("undefined")
    size = t.Name("inf") if math.isinf(value) else t.Number(Fraction(abs(value)), f"{abs(value):.{digits}g}")
    return t.Sum((("-", size),)) if value < 0 else size


def round_to_error(value: float, error: float, digit_limit: int = 6) -> t.Tree:
    """With only the digits that an absolute `error` leaves right."""
    if not math.isfinite(value):
        return rounded(value)
    return rounded(float(format_verified_digits(value, error, digit_limit)), digit_limit)


def _format_entry(value: float, error: float, unit: float) -> t.Tree:
    """Six digits, and more of a value so far from 0 that six would not resolve its `unit`."""
    extra = math.floor(math.log10(abs(value) / unit)) - 1 if 0 < unit < abs(value) < math.inf else 0
    return round_to_error(value, error, min(6 + max(extra, 0), 15))


def _array(array: Any, most: int | None) -> t.Tree:
    """The last axis of `array` holds a value, its error and its unit."""
    if array.ndim == 1:
        return _format_entry(*array.tolist())
    rank = array.ndim - 1
    if most is None or len(array) <= most:
        return t.Bracketed(tuple(_array(item, most) for item in array), rank=rank)
    head, last = [_array(item, most) for item in array[: most - 2]], _array(array[-1], most)
    gap = t.String("...") if rank == 1 else t.Bracketed((t.String("..."),) * len(t.children(last)))
    return t.Bracketed((*head, gap, last), rank=rank)


def approximately(name: str, value: Any, whole: bool = False, error: Any = 0.0, unit: Any = 0.0) -> t.Tree:
    """`name ~ value`, to the digits that `error` allows. Unless `whole`, the middle of a long array is left out."""
    array = np.stack(np.broadcast_arrays(np.asarray(value, dtype=float), error, unit), axis=-1)
    most = None if whole else _MOST_COLUMNS if array.ndim == 3 else _MOST_ENTRIES
    return t.Comparison((t.Name(name), _array(array, most)), ("~",))
