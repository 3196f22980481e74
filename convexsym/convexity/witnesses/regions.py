"""The points that meet some conditions, at fixed sizes and data, in free coordinates.

Symmetry and linear equalities are solved once, so every list of coordinates meets them.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from convexsym.convexity.witnesses import numbers
from convexsym.convexity.witnesses.batch import Batch
from convexsym.convexity.witnesses.exact import YES, Exact
from convexsym.expr.calculus import degree
from convexsym.expr.conditions import Condition, is_equality
from convexsym.expr.kernels import size_value, sizes_from
from convexsym.expr.shapes import shape_of

# Fractions, or SymPy numbers where no rational will do.
Coordinates = Sequence[Any]
_MAX_SOLVED_ENTRIES = 150


def public(values: Mapping[str, Any]) -> dict[str, Any]:
    """Exact values as SymPy numbers, in nested lists."""

    def number(value: Any) -> sp.Expr:
        return value if isinstance(value, sp.Expr) else sp.Rational(value.numerator, value.denominator)

    return {
        name: np.frompyfunc(number, 1, 1)(value).tolist() if isinstance(value, np.ndarray | list) else number(value)
        for name, value in values.items()
    }


def simple_fraction(value: float) -> Fraction:
    """The simplest fraction that rounds to about this float."""
    if value * 64 % 1 == 0 and abs(value) < 1e15:
        return Fraction(int(value * 64), 64)
    decimal = Fraction(f"{value:.14g}")
    short = decimal.limit_denominator(1000)
    return short if abs(short - decimal) < 1e-13 * abs(value) else decimal


def solve_linear(rows: list[list[Any]], count: int) -> tuple[list[int], Any, Any] | None:
    """The solutions of `row[:-1] @ x + row[-1] == 0` as (free entries, offset, basis), or None if there is none."""
    echelon, rank = numbers.fmpq_mat([[*reversed(row[:-1]), row[-1]] for row in rows]).rref()
    solved = {}
    for row in echelon.tolist()[:rank]:
        pivot = next(j for j, entry in enumerate(row) if entry != 0)
        if pivot == count:
            return None
        solved[count - 1 - pivot] = [-numbers.fraction(entry) for entry in (*reversed(row[:-1]), row[-1])]
    free = [j for j in range(count) if j not in solved]
    table = np.array(
        [[solved[i][j] if i in solved else Fraction(i == j) for j in (*free, count)] for i in range(count)], object
    )
    return free, table[:, -1], table[:, :-1]


class Region:
    """`data` holds the exact values of the symbols that are not `unknowns`."""

    def __init__(
        self,
        unknowns: Sequence[sp.Symbol],
        conditions: Sequence[Condition],
        sizes: Mapping[str, int],
        data: Mapping[str, Any],
        parameters: Sequence[sp.Symbol] = (),
    ) -> None:
        self.unknowns, self.conditions, self.sizes, self.data = unknowns, conditions, sizes, data
        self._parameters = parameters
        self.places: dict[str, Any] = {}
        self.entries = 0
        for unknown in unknowns:
            self.places[unknown.name] = self._numbered(unknown)
        self.free: Sequence[int] = range(self.entries)
        self._offset = self._basis = None
        self.solved: list[Condition] = []
        self._solve_equalities()
        self.dimension = len(self.free)
        self.unsolved = [condition for condition in conditions if condition not in self.solved]
        self._floats = {name: np.asarray(value, dtype=float)[..., None] for name, value in data.items()}

    def _numbered(self, unknown: sp.Symbol) -> Any:
        """For each entry, its place in the list of all entries."""
        shape = [size_value(size, self.sizes) for size in shape_of(unknown)]
        start = self.entries
        if not shape:
            self.entries += 1
            return start
        places = np.arange(math.prod(shape)).reshape(shape)
        if unknown.symmetric:
            places = np.unique(np.minimum(places, places.T), return_inverse=True)[1].reshape(shape)
        self.entries += int(places.max()) + 1
        return start + places

    @numbers.precisely
    def _solve_equalities(self) -> None:
        equalities = [c for c in self.conditions if is_equality(c)]
        linear = [c for c in equalities if degree(c.gap, frozenset(self.unknowns)) == 1]
        if not linear or self.entries > _MAX_SOLVED_ENTRIES:
            return
        corners = np.eye(self.entries + 1, self.entries, dtype=object)
        at = [Exact({**self.data, **self.values(list(corner))}, self.sizes) for corner in corners]
        tables = {c: np.array([np.ravel(evaluate(c.gap)) for evaluate in at], dtype=object) for c in linear}
        rational = {c: table for c, table in tables.items() if all(map(numbers.is_rational, table.flat))}
        rows = [[*(row[:-1] - row[-1]), row[-1]] for table in rational.values() for row in table.T]
        solution = solve_linear(rows, self.entries) if rows else None
        if solution:
            (self.free, self._offset, self._basis), self.solved = solution, list(rational)

    @cached_property
    def _float_map(self) -> tuple[Any, Any]:
        return np.asarray(self._offset, dtype=float)[:, None], np.asarray(self._basis, dtype=float)

    @cached_property
    def free_sizes(self) -> dict[str, int]:
        """The sizes that a reader cannot see from the arrays at a glance."""
        symbols = (*self.unknowns, *self._parameters)
        plain = [s for s in symbols if shape_of(s) and all(size.is_Atom for size in shape_of(s))]
        fixed = sizes_from(plain, {**self.places, **self.data})
        return {name: size for name, size in self.sizes.items() if name not in fixed}

    def values(self, point: Coordinates) -> dict[str, Any]:
        """The exact values of the unknowns."""
        flat = np.array(point, dtype=object)
        if self._basis is not None:
            flat = self._offset + self._basis @ flat if len(point) else self._offset
        return {name: flat[places] for name, places in self.places.items()}

    def exact(self, point: Coordinates, symbolic: bool = True) -> Exact:
        return Exact({**self.data, **self.values(point)}, self.sizes, symbolic)

    @numbers.precisely
    def contains(self, point: Coordinates) -> bool:
        at = self.exact(point)
        return all(at.truth(condition) == YES for condition in self.conditions)

    def batch(self, points: Any) -> Batch:
        """The evaluator at the columns of a float array."""
        if self._basis is not None:
            offset, basis = self._float_map
            points = offset + basis @ points
        return Batch(self._floats | {name: points[places] for name, places in self.places.items()}, self.sizes)

    def inside(self, points: Any) -> Any:
        """Which columns seem to lie in the region."""
        return self.batch(points).holds(self.unsolved) & np.isfinite(points).all(axis=0)
