"""Floating-point values at many points at once: the last axis of every array runs over the points.

These only propose. Whatever is reported has been confirmed by `exact`.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import sympy as sp

from convexsym.convexity.witnesses.evaluation import Evaluator
from convexsym.expr import array_functions as arrays
from convexsym.expr import linear
from convexsym.expr import matrix_functions as matrices
from convexsym.expr.conditions import AllOf, Condition, Relation
from convexsym.expr.functions import function_of
from convexsym.expr.shapes import Broadcast, Node

_ROUNDING = 1e-13


def _stacked(function: Callable[[Any], Any]) -> Callable[..., Any]:
    """A routine of `numpy.linalg`, which wants the points first and no NaN."""

    def kernel(array: Any, *_: Any) -> Any:
        sound = np.isfinite(array).all(axis=(0, 1))
        result = function(np.moveaxis(np.where(sound, array, 0.0), -1, 0))
        return np.where(sound, np.moveaxis(result, 0, -1), np.nan)

    return kernel


def _inverses(stack: Any) -> Any:
    regular = (np.linalg.det(stack) != 0)[:, None, None]
    return np.where(regular, np.linalg.inv(np.where(regular, stack, np.eye(stack.shape[1]))), np.nan)


def _spectra(stack: Any) -> Any:
    spectra = np.linalg.eigvalsh(stack / 2 + stack.swapaxes(1, 2) / 2)
    return np.where(np.abs(spectra) < _ROUNDING * np.abs(spectra).max(axis=1, keepdims=True), 0.0, spectra)


def _product(left: Any, right: Any) -> Any:
    return (left[:, :, None] * right).sum(axis=1) if right.ndim == 3 else (left * right).sum(axis=1)


def _axes(array: Any, axis: int | None) -> Any:
    return tuple(range(array.ndim - 1)) if axis is None else axis


def _norm(array: Any, order: Any, axis: int | None) -> Any:
    if np.isinf(order).all():
        return np.abs(array).max(axis=_axes(array, axis))
    return (np.abs(array) ** order).sum(axis=_axes(array, axis)) ** (1 / order)


def _sum_largest(array: Any, how_many: Any, axis: None) -> Any:
    ordered = -np.sort(-array.reshape(-1, array.shape[-1]), axis=0)
    return (ordered * (np.arange(len(ordered))[:, None] < how_many)).sum(axis=0)


def _widened(parts: Iterable[Any]) -> list[Any]:
    found = list(parts)
    width = max(part.shape[-1] for part in found)
    return [np.broadcast_to(part, (*part.shape[:-1], width)) for part in found]


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda array, axis: function(array, _axes(array, axis))


_eigenvalues, _singular_values = _stacked(_spectra), _stacked(np.linalg.svdvals)
_NODES: dict[type, Callable[..., Any]] = {
    Broadcast: lambda array, shape: np.broadcast_to(array, (*shape, array.shape[-1])),
    linear.Total: _reduction(np.sum),
    linear.MatMul: lambda *chain: functools.reduce(lambda right, left: _product(left, right), reversed(chain)),
    linear.Transpose: lambda array: array.swapaxes(0, 1),
    linear.Eye: lambda side: np.eye(side)[..., None],
    linear.Diag: lambda vector: np.eye(len(vector))[..., None] * vector,
    linear.Diagonal: lambda array: np.diagonal(array).T,
    linear.Trace: np.trace,
    linear.Outer: lambda left, right: left[:, None] * right,
    linear.Index: linear.Index.compute,
    linear.Literal: lambda *items: np.stack(_widened(items)),
    linear.Concat: lambda *parts: np.concatenate(_widened(map(np.atleast_2d, parts)), axis=-2),
    arrays.LogSumExp: _reduction(arrays.LogSumExp.compute),
    arrays.Largest: _reduction(np.max),
    arrays.Smallest: _reduction(np.min),
    arrays.Prod: _reduction(np.prod),
    arrays.GeoMean: _reduction(lambda array, axes: np.exp(np.log(array).mean(axis=axes))),
    arrays.SumLargest: _sum_largest,
    arrays.Norm: _norm,
    matrices.Det: _stacked(np.linalg.det),
    matrices.LogDet: lambda array, _: np.log(_eigenvalues(array)).sum(axis=0),
    matrices.LambdaMax: lambda array, _: _eigenvalues(array)[-1],
    matrices.LambdaMin: lambda array, _: _eigenvalues(array)[0],
    matrices.SpectralNorm: lambda array, _: _singular_values(array)[0],
    matrices.NuclearNorm: lambda array, _: _singular_values(array).sum(axis=0),
    matrices.Inverse: _stacked(_inverses),
    matrices.PseudoInverse: _stacked(lambda stack: np.linalg.pinv(stack, rcond=1e-11)),
}


class Batch(Evaluator):
    """Use it under `np.errstate(all="ignore")`. What is the same at every point has a last axis of length 1."""

    def symbol(self, value: Any) -> Any:
        return np.array([float(value)]) if isinstance(value, int) else value

    def constant(self, number: sp.Expr) -> Any:
        if number.is_Rational and number.p.bit_length() < 1000:
            return np.array([number.p / number.q])
        return np.array([float(number) if number.is_extended_real else np.nan])

    def spread(self, value: Any, shape: tuple[int, ...]) -> Any:
        return value if value.shape[:-1] == shape else np.broadcast_to(value, (*shape, value.shape[-1]))

    def entrywise(self, expr: sp.Expr, args: list[Any]) -> Any:
        if expr.is_Add or expr.is_Mul:
            return functools.reduce(operator.add if expr.is_Add else operator.mul, args)
        if expr.is_Pow:
            return args[0] ** (args[1].item() if expr.exp.is_Rational else args[1])
        if isinstance(expr, sp.polygamma):
            # SciPy takes one step for each unit below 0, and cannot be interrupted.
            args = [args[0], np.where(args[1] > -1000, args[1], np.nan)]
        function = function_of(expr)
        return function.kernel(*args) if function else np.array([np.nan])

    def node(self, node: Node, operands: list[Any], options: tuple[Any, ...]) -> Any:
        if type(node) in _NODES:
            return _NODES[type(node)](*operands, *options)
        return np.full((*map(self._size, node.dims), 1), np.nan)

    def gap(self, relation: Relation) -> Any:
        """The g of `g <= 0` and the like, with 0 for what is within rounding of it."""
        lhs, rhs = self(relation.lhs), self(relation.rhs)
        gap = rhs - lhs if relation.op[0] == ">" else lhs - rhs
        if relation.is_semidefinite:
            return _eigenvalues(gap)[-1] if gap.ndim == 3 else gap
        return gap if relation.rhs.is_zero else np.where(np.abs(gap) < _ROUNDING * np.abs(lhs), 0.0, gap)

    def relation(self, relation: Relation) -> Any:
        gap, op = self.gap(relation), relation.op
        if op in ("==", "!="):
            return np.abs(gap) < _ROUNDING if op == "==" else np.abs(gap) > 0
        return gap < 0 if relation.is_strict else gap <= 0

    def junction(self, needs_all: bool, parts: list[Any]) -> Any:
        if len({part.shape[:-1] for part in parts} - {()}) > 1:
            parts = [part.all(axis=_axes(part, None)) for part in parts]
        return functools.reduce(np.logical_and if needs_all else np.logical_or, parts, np.array([needs_all]))

    def holds(self, conditions: Iterable[Condition]) -> Any:
        """For each point, whether every entry of every condition holds."""
        result = np.array([True])
        for truth in map(self, conditions):
            result = result & (truth.all(axis=_axes(truth, None)) if truth.ndim > 1 else truth)
        return result

    def shortfall(self, condition: Condition) -> Any:
        """For each point, how far the condition is from holding."""
        if not isinstance(condition, Relation):
            parts = map(self.shortfall, condition.args)
            if isinstance(condition, AllOf):
                return sum(parts, np.zeros(1))
            return functools.reduce(np.minimum, parts, np.array([np.inf]))
        gap = self.gap(condition)
        excess = 0.0 * gap if condition.op == "!=" else np.abs(gap) if condition.op == "==" else np.maximum(gap, 0)
        # A relation that is undefined costs more than any that fails.
        costs = np.where(np.isnan(excess), 1e3, np.log1p(np.minimum(excess, 1e300))) + 1e-30 * ~self(condition)
        return costs.sum(axis=_axes(costs, None))
