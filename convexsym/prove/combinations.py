"""A polynomial as a combination of others with weights from 0 up, by the simplex method in exact arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from convexsym.prove.effort import Effort
from convexsym.prove.tower import Polynomial

_RIGHT = -1


def combination(target: Polynomial, parts: Sequence[Polynomial], effort: Effort) -> dict[int, Any] | None:
    """The positive weights, by position."""
    equations: dict[Any, dict[int, Any]] = {}
    for column, polynomial in [*enumerate(parts), (_RIGHT, target)]:
        for powers, number in polynomial.terms():
            equations.setdefault(powers, {})[column] = number
    rows = [row if row.get(_RIGHT, 0) >= 0 else {c: -v for c, v in row.items()} for row in equations.values()]
    basic = list(range(len(parts), len(parts) + len(rows)))
    # The sum of the artificial variables, to be brought down to 0. Bland's rule prevents cycling.
    shortfall: dict[int, Any] = {}
    for row in rows:
        _subtract(shortfall, row, -1)
    while shortfall.get(_RIGHT):
        entering = min((column for column, rate in shortfall.items() if rate > 0 and column != _RIGHT), default=None)
        if entering is None:
            return None
        limiting = [i for i, row in enumerate(rows) if row.get(entering, 0) > 0]
        leaving = min(limiting, key=lambda i: (rows[i].get(_RIGHT, 0) / rows[i][entering], basic[i]))
        pivot = rows[leaving] = {column: v / rows[leaving][entering] for column, v in rows[leaving].items()}
        basic[leaving] = entering
        touched = [row for row in (*rows, shortfall) if row is not pivot and entering in row]
        effort.spend(1 + len(touched) * len(pivot) // 60 + len(rows) // 30)
        for row in touched:
            _subtract(row, pivot, row[entering])
    return {column: row[_RIGHT] for column, row in zip(basic, rows, strict=True) if row.get(_RIGHT)}


def _subtract(row: dict[int, Any], other: dict[int, Any], times: Any) -> None:
    for column, value in other.items():
        row[column] = row.get(column, 0) - times * value
        if not row[column]:
            del row[column]
