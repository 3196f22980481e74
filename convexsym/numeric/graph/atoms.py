"""The nonlinear steps of a graph, each with its first and second derivatives.

Any function of the table in `expr.functions` works through `Formula`. An atom of its own is for speed, for accuracy
in the tails, or for a conic form: add it here, to `lowering`, and if it has one to `methods.conic`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from convexsym.expr.calculus import partial
from convexsym.expr.functions import FUNCTIONS, special
from convexsym.expr.kernels import Kernel
from convexsym.expr.matrix_functions import Inverse as InverseNode
from convexsym.expr.matrix_functions import eigenvalues
from convexsym.expr.names import create_temporary
from convexsym.numeric.graph.forms import group_of, selection
from convexsym.numeric.linear.blocks import gram, scale_rows
from convexsym.records import record

Arrays = Sequence[np.ndarray]
# Entries that move as `offset + slope*t + o(1)` for large t. An infinite offset grows at an unknown rate.
Trend = tuple[np.ndarray, np.ndarray]


def limit_of(trend: Trend) -> np.ndarray:
    offset, slope = trend
    return offset + np.where(slope == 0, 0.0, slope * np.inf)


class Atom:
    """Inputs and output are flat. `entrywise` atoms that are equal can be evaluated as one."""

    entrywise = False
    is_quadratic = False
    # Whether it is analytic and not constant, so that it keeps changing for as long as an input does.
    is_analytic = True

    def value(self, *inputs: np.ndarray) -> Any:
        raise NotImplementedError

    def partials(self, value: np.ndarray, *inputs: np.ndarray) -> Sequence[Any]:
        """The Jacobian in each input: a matrix, or a vector for a diagonal one."""
        raise NotImplementedError

    def hessian(self, weights: np.ndarray, value: np.ndarray, inputs: Arrays, partials: Any, jacobians: Any) -> Any:
        """The atom's own share of the Hessian of `weights @ output`, from the Jacobians of its inputs."""
        raise NotImplementedError

    def trend(self, *trends: Trend) -> Trend:
        """By continuity; NaN where the limit has an indeterminate form."""
        limits = [limit_of(trend) for trend in trends]
        value = np.atleast_1d(self.value(*limits))
        if not self.entrywise and not all(np.isfinite(limit).all() for limit in limits):
            value = np.nan * value
        return value, np.zeros(len(value))


class _Unary(Atom):
    entrywise = True

    def second(self, u: np.ndarray, value: np.ndarray, slope: np.ndarray) -> Any:
        raise NotImplementedError

    def hessian(self, weights: np.ndarray, value: np.ndarray, inputs: Arrays, partials: Any, jacobians: Any) -> Any:
        return gram(jacobians[0], weights * self.second(inputs[0], value, partials[0]))


@record
class Power(_Unary):
    """With `nonnegative`, the base is known to be so wherever the problem is feasible."""

    exponent: float
    nonnegative: bool = False

    @property
    def is_quadratic(self) -> bool:  # type: ignore[override]
        return self.exponent == 2

    def value(self, *inputs: np.ndarray) -> Any:
        return inputs[0] ** self.exponent

    def partials(self, value: np.ndarray, *inputs: np.ndarray) -> Sequence[Any]:
        return [self.exponent * inputs[0] ** (self.exponent - 1)]

    def second(self, u: np.ndarray, value: np.ndarray, slope: np.ndarray) -> Any:
        return 2.0 if self.exponent == 2 else self.exponent * (self.exponent - 1) * u ** (self.exponent - 2)

    def trend(self, *trends: Trend) -> Trend:
        value, slope = super().trend(*trends)
        return np.where((self.exponent < 0) & (limit_of(trends[0]) == 0), np.nan, value), slope


@record
class Smooth(_Unary):
    """A function of one argument. Each derivative is given what came before it."""

    function: Callable[..., Any]
    first: Callable[..., Any]
    curvature: Callable[..., Any]

    def value(self, *inputs: np.ndarray) -> Any:
        return self.function(inputs[0])

    def partials(self, value: np.ndarray, *inputs: np.ndarray) -> Sequence[Any]:
        return [self.first(inputs[0], value)]

    def second(self, u: np.ndarray, value: np.ndarray, slope: np.ndarray) -> Any:
        return self.curvature(u, value, slope)


class _Softplus(Smooth):
    def trend(self, *trends: Trend) -> Trend:
        """Far to the right it is the identity."""
        (offset, slope), rising = trends[0], limit_of(trends[0]) == np.inf
        return np.where(rising, offset, super().trend(*trends)[0]), np.where(rising, slope, 0.0)


EXP = Smooth(np.exp, lambda u, value: value, lambda u, value, slope: value)
LOG = Smooth(np.log, lambda u, value: 1 / u, lambda u, value, slope: -(slope**2))
SOFTPLUS = _Softplus(
    FUNCTIONS["softplus"].kernel, lambda u, value: np.exp(u - value), lambda u, value, slope: slope * np.exp(-value)
)
LOG_NORMCDF = Smooth(
    special("log_ndtr"),
    lambda u, value: np.sqrt(2 / np.pi) / special("erfcx")(-u / np.sqrt(2)),
    lambda u, value, slope: -slope * (u + slope),
)


@record
class Product(Atom):
    entrywise = is_quadratic = True

    def value(self, *inputs: np.ndarray) -> Any:
        return inputs[0] * inputs[1]

    def partials(self, value: np.ndarray, *inputs: np.ndarray) -> Sequence[Any]:
        return inputs[::-1]

    def hessian(self, weights: np.ndarray, value: np.ndarray, inputs: Arrays, partials: Any, jacobians: Any) -> Any:
        return gram(jacobians[0], weights, jacobians[1])


@record
class RelativeEntropy(Atom):
    """`u*log(u/v)`."""

    entrywise = True

    def value(self, *inputs: np.ndarray) -> Any:
        return inputs[0] * np.log(inputs[0] / inputs[1])

    def partials(self, value: np.ndarray, *inputs: np.ndarray) -> Sequence[Any]:
        ratio = inputs[0] / inputs[1]
        return [np.log(ratio) + 1, -ratio]

    def hessian(self, weights: np.ndarray, value: np.ndarray, inputs: Arrays, partials: Any, jacobians: Any) -> Any:
        return gram(jacobians[0] + scale_rows(partials[1], jacobians[1]), weights / inputs[0])


class Formula(Atom):
    """An entrywise expression in `argument(0)`, `argument(1)`, ..., differentiated symbolically. See `formula`."""

    entrywise = True

    def __init__(self, expr: sp.Expr, moving: tuple[bool, ...], is_analytic: bool) -> None:
        self.is_analytic = is_analytic
        self.names = [argument(i).name for i in range(len(moving))]
        firsts = [partial(expr, argument(i)) if moves else sp.S.Zero for i, moves in enumerate(moving)]
        pairs = [(i, j) for i in range(len(moving)) for j in range(i + 1) if moving[j]]
        seconds = {(i, j): second for i, j in pairs if (second := partial(firsts[i], argument(j))) != 0}
        self.pairs = list(seconds)
        self.kernels = Kernel([expr]), Kernel(firsts), Kernel(list(seconds.values()))

    def _derivatives(self, order: int, inputs: Arrays) -> list[np.ndarray]:
        zeros = np.zeros(len(inputs[0]))
        return [zeros + part for part in self.kernels[order](dict(zip(self.names, inputs, strict=True)))]

    def value(self, *inputs: np.ndarray) -> Any:
        return self._derivatives(0, inputs)[0]

    def partials(self, value: np.ndarray, *inputs: np.ndarray) -> Sequence[Any]:
        return self._derivatives(1, inputs)

    def hessian(self, weights: np.ndarray, value: np.ndarray, inputs: Arrays, partials: Any, jacobians: Any) -> Any:
        terms = [
            gram(jacobians[i], weights * second, None if i == j else jacobians[j])
            for (i, j), second in zip(self.pairs, self._derivatives(2, inputs), strict=True)
        ]
        return sum(terms[1:], terms[0]) if terms else None


def argument(position: int) -> sp.Symbol:
    return create_temporary(f"a{position}")


formula = functools.lru_cache(maxsize=512)(Formula)


@dataclass(eq=False)
class Quadratic(Atom):
    """`u @ matrix @ u` for a symmetric matrix."""

    matrix: Any
    is_quadratic = True

    def value(self, *inputs: np.ndarray) -> Any:
        return inputs[0] @ (self.matrix @ inputs[0])

    def partials(self, value: np.ndarray, *inputs: np.ndarray) -> Sequence[Any]:
        return [2 * (self.matrix @ inputs[0])[None]]

    def hessian(self, weights: np.ndarray, value: np.ndarray, inputs: Arrays, partials: Any, jacobians: Any) -> Any:
        return jacobians[0].T @ scale_rows(2 * float(weights[0]), self.matrix @ jacobians[0])

    def trend(self, *trends: Trend) -> Trend:
        offset, slope = trends[0]
        pulled = self.matrix @ slope
        pulled[np.abs(pulled) <= 1e-8 * (abs(self.matrix) @ np.abs(slope))] = 0
        if pulled.any() and np.isfinite(offset).all():
            leading = slope @ pulled
            return np.array(
                [leading * np.inf if abs(leading) > 1e-8 * np.abs(slope * pulled).sum() else np.nan]
            ), np.zeros(1)
        return super().trend((offset, 0 * slope))


class _Reduction(Atom):
    """A function of all entries, or of each line along an axis."""

    def __init__(self, shape: tuple[int, ...], axis: int | None) -> None:
        self.shape, self.axis = shape, axis if len(shape) == 2 else None
        self.groups = group_of(shape, self.axis)

    def _by_group(self, slopes: np.ndarray) -> Any:
        if self.axis is None:
            return slopes[None]
        return scale_rows(slopes, selection(self.groups, self.shape[1 - self.axis])).T


class LogSumExp(_Reduction):
    def value(self, *inputs: np.ndarray) -> Any:
        peak = np.atleast_1d(inputs[0].reshape(self.shape).max(self.axis))
        return peak + np.log(np.exp(inputs[0] - peak[self.groups]).reshape(self.shape).sum(self.axis))

    def partials(self, value: np.ndarray, *inputs: np.ndarray) -> Sequence[Any]:
        return [self._by_group(np.exp(inputs[0] - value[self.groups]))]

    def hessian(self, weights: np.ndarray, value: np.ndarray, inputs: Arrays, partials: Any, jacobians: Any) -> Any:
        return gram(jacobians[0], weights @ partials[0]) + gram(partials[0] @ jacobians[0], -weights)

    def trend(self, *trends: Trend) -> Trend:
        """The entries with the greatest slope decide."""
        offset, slope = trends[0]
        steepest = np.atleast_1d(slope.reshape(self.shape).max(self.axis))
        leads = slope >= (steepest - 1e-8 * np.abs(steepest))[self.groups]
        return self.value(np.where(leads | ~np.isfinite(offset), offset, -np.inf)), steepest


class SumOfLargest(_Reduction):
    """The sum of the `count` largest entries, where it cannot be lifted. It is linear between its kinks."""

    is_analytic = False

    def __init__(self, shape: tuple[int, ...], axis: int | None, count: int) -> None:
        super().__init__(shape, axis)
        self.count = count

    def _chosen(self, u: np.ndarray) -> np.ndarray:
        ranks = (-u).reshape(self.shape).argsort(self.axis).argsort(self.axis)
        return ranks.ravel() < self.count

    def value(self, *inputs: np.ndarray) -> Any:
        return (inputs[0] * self._chosen(inputs[0])).reshape(self.shape).sum(self.axis)

    def partials(self, value: np.ndarray, *inputs: np.ndarray) -> Sequence[Any]:
        return [self._by_group(1.0 * self._chosen(inputs[0]))]

    def hessian(self, weights: np.ndarray, value: np.ndarray, inputs: Arrays, partials: Any, jacobians: Any) -> Any:
        return None


def square_matrix(entries: np.ndarray) -> np.ndarray:
    return entries.reshape((round(len(entries) ** 0.5),) * 2)


def _paired(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The matrix of the bilinear form `trace(first @ U @ second @ V)` in flat U and V."""
    return np.einsum("li,jk->ijkl", first, second).reshape(first.size, first.size)


class LogDet(Atom):
    """Of a symmetric input; NaN unless that is positive definite."""

    def value(self, *inputs: np.ndarray) -> Any:
        try:
            return 2 * np.log(np.linalg.cholesky(square_matrix(inputs[0])).diagonal()).sum()
        except np.linalg.LinAlgError:
            return np.nan

    def partials(self, value: np.ndarray, *inputs: np.ndarray) -> Sequence[Any]:
        return [InverseNode.compute(square_matrix(inputs[0])).reshape(1, -1)]

    def hessian(self, weights: np.ndarray, value: np.ndarray, inputs: Arrays, partials: Any, jacobians: Any) -> Any:
        inverse = square_matrix(partials[0][0])
        return jacobians[0].T @ (_paired(-weights[0] * inverse, inverse) @ jacobians[0])

    def trend(self, *trends: Trend) -> Trend:
        offset, slope = trends[0]
        spectrum = eigenvalues(square_matrix(slope))
        if slope.any() and spectrum[0] >= -1e-8 * spectrum[-1]:
            return np.array([self.value(offset) + np.inf]), np.zeros(1)
        return super().trend(*trends)


class Det(Atom):
    """Its derivatives are those at invertible matrices."""

    def value(self, *inputs: np.ndarray) -> Any:
        return np.linalg.det(square_matrix(inputs[0]))

    def partials(self, value: np.ndarray, *inputs: np.ndarray) -> Sequence[Any]:
        return [value * InverseNode.compute(square_matrix(inputs[0])).T.reshape(1, -1)]

    def hessian(self, weights: np.ndarray, value: np.ndarray, inputs: Arrays, partials: Any, jacobians: Any) -> Any:
        adjugate = square_matrix(partials[0][0]).T
        local = weights[0] / value[0] * (partials[0].T @ partials[0] - _paired(adjugate, adjugate))
        return jacobians[0].T @ (local @ jacobians[0])


@dataclass(eq=False)
class Inverse(Atom):
    """With `definite`, the input is known to be symmetric and semidefinite wherever the problem is feasible."""

    definite: bool

    def value(self, *inputs: np.ndarray) -> Any:
        return InverseNode.compute(square_matrix(inputs[0])).ravel()

    def partials(self, value: np.ndarray, *inputs: np.ndarray) -> Sequence[Any]:
        inverse = square_matrix(value)
        return [-np.kron(inverse, inverse.T)]

    def hessian(self, weights: np.ndarray, value: np.ndarray, inputs: Arrays, partials: Any, jacobians: Any) -> Any:
        inverse = square_matrix(value)
        half = _paired(inverse @ square_matrix(weights).T @ inverse, inverse)
        return jacobians[0].T @ ((half + half.T) @ jacobians[0])
