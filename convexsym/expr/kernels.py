"""Expressions as NumPy functions. A kernel is a list of calls, so no text is ever compiled or run."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from convexsym.errors import UsageError
from convexsym.expr.array_functions import Unspecified
from convexsym.expr.conditions import ORDERS, AllOf, AnyOf, Relation
from convexsym.expr.functions import function_of
from convexsym.expr.linear import MatMul, Transpose
from convexsym.expr.matrix_functions import eigenvalues
from convexsym.expr.shapes import Node, map_sizes, shape_of, symbols_of

Values = Mapping[str, Any]


class Kernel:
    """Evaluates expressions and conditions on floats, by name, sharing common sub-expressions.

    Scalars broadcast, so an entrywise expression takes a whole batch of points at once. Matrices may be sparse.
    It knows nothing of the domain as written: outside it a value is NaN, infinite, or meaningless.
    """

    def __init__(self, exprs: Sequence[sp.Expr], sizes: Mapping[str, int] | None = None) -> None:
        self._sizes = sizes or {}
        self._slots: dict[Any, int] = {}
        self._memory: list[Any] = []
        self._inputs: list[tuple[int, str]] = []
        self._steps: list[tuple[int, Callable[..., Any], tuple[int, ...]]] = []
        self._outputs = [self._dense_slot(sp.S(expr)) for expr in exprs]

    def __call__(self, values: Values) -> list[Any]:
        memory = self._memory.copy()
        for slot, name in self._inputs:
            value = values[name]
            memory[slot] = np.float64(value) if isinstance(value, int | float) else value
        with np.errstate(all="ignore"):
            for slot, function, operands in self._steps:
                memory[slot] = function(*[memory[operand] for operand in operands])
        return [memory[slot] for slot in self._outputs]

    def _store(self, value: Any = None) -> int:
        self._memory.append(value)
        return len(self._memory) - 1

    def _call(self, function: Callable[..., Any], operands: Iterable[int]) -> int:
        arguments = tuple(operands)
        self._steps.append((self._store(), function, arguments))
        return self._steps[-1][0]

    def _dense_slot(self, expr: sp.Expr) -> int:
        if not (expr.is_Symbol or isinstance(expr, MatMul | Transpose)) or len(shape_of(expr)) < 2:
            return self._slot(expr)
        if (expr, "dense") not in self._slots:
            self._slots[expr, "dense"] = self._call(dense, [self._slot(expr)])
        return self._slots[expr, "dense"]

    def _slot(self, expr: sp.Expr) -> int:
        if expr not in self._slots:
            self._slots[expr] = self._compile(expr)
        return self._slots[expr]

    def _compile(self, expr: sp.Expr) -> int:
        if expr.is_Symbol:
            slot = self._store(np.float64(self._sizes.get(expr.name, np.nan)))
            if expr.name not in self._sizes:
                self._inputs.append((slot, expr.name))
            return slot
        if expr.is_Atom or isinstance(expr, sp.zeta):
            return self._store(np.float64(float(expr) if expr.is_extended_real else np.nan))
        if isinstance(expr, Unspecified):
            raise UsageError(f"the function {expr.function_name} is unspecified, so it has no numeric value")
        if isinstance(expr, Node):
            operands = map(self._slot if isinstance(expr, MatMul | Transpose) else self._dense_slot, expr.operands)
            options = map_sizes(expr.options, lambda size: size_value(size, self._sizes))
            return self._call(expr.compute, [*operands, *map(self._store, options)])
        if isinstance(expr, Relation):
            if expr.is_semidefinite:
                return self._call(_is_semidefinite, [self._dense_slot(-expr.gap)])
            return self._call(ORDERS[expr.op], map(self._dense_slot, expr.args[:2]))
        if expr.is_Pow and expr.exp in _POWERS:
            return self._call(_POWERS[expr.exp], [self._dense_slot(expr.base)])
        described = function_of(expr)
        function = described.kernel if described else _COMBINATIONS.get(type(expr))
        if function is None:
            raise UsageError(f"{type(expr).__name__} is not a function of the problem language")
        return self._call(function, map(self._dense_slot, expr.args))


def dense(array: Any) -> Any:
    return array.toarray() if hasattr(array, "toarray") else array


def _is_semidefinite(matrix: Any) -> Any:
    spectrum = eigenvalues(matrix)
    return spectrum[0] >= -1e-13 * np.abs(spectrum).max()


def _junction(combine: Any) -> Callable[..., Any]:
    def kernel(*parts: Any) -> Any:
        mixed = len({np.shape(part) for part in parts} - {()}) > 1
        return functools.reduce(combine, map(np.all, parts) if mixed else parts, np.bool_(combine.identity))

    return kernel


JUNCTION_KERNELS: dict[type, Callable[..., Any]] = {AllOf: _junction(np.logical_and), AnyOf: _junction(np.logical_or)}
_POWERS: dict[sp.Expr, Callable[..., Any]] = {
    sp.S(2): np.square,
    sp.S.Half: np.sqrt,
    sp.S.NegativeOne: lambda x: 1.0 / x,
}
_COMBINATIONS: dict[type, Callable[..., Any]] = {
    sp.Add: lambda *terms: functools.reduce(operator.add, terms),
    sp.Mul: lambda *factors: functools.reduce(operator.mul, factors),
    sp.Pow: np.power,
    **JUNCTION_KERNELS,
}


def size_value(size: sp.Expr, sizes: Mapping[str, int]) -> int:
    return int(size.xreplace({name: sp.S(sizes[name.name]) for name in symbols_of(size)}))


def sizes_from(symbols: Iterable[sp.Symbol], values: Values) -> dict[str, int]:
    """The named sizes that the arrays in `values` fix. The first array to fix a size wins."""
    axes = [
        pair for s in symbols if s.name in values for pair in zip(shape_of(s), np.shape(values[s.name]), strict=False)
    ]
    sizes: dict[str, int] = {}
    for size, length in sorted(axes, key=lambda axis: len(symbols_of(axis[0]))):
        unknown = [name for name in symbols_of(size) if name.name not in sizes]
        if len(unknown) == 1:
            at_zero, at_one = (size_value(size, {**sizes, unknown[0].name: k}) for k in (0, 1))
            sizes[unknown[0].name] = (length - at_zero) // (at_one - at_zero)
    return sizes


def evaluate(expr: sp.Expr, values: Values) -> Any:
    """The value at one point. Sizes come from the arrays, or from whole numbers in `values`."""
    arrays = {name: np.asarray(value, float) if isinstance(value, list) else value for name, value in values.items()}
    whole = {name: value for name, value in values.items() if isinstance(value, int)}
    return Kernel([expr], sizes_from(symbols_of(expr), arrays) | whole)(arrays)[0]
