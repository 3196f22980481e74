"""The functions over all entries of an array. Each is declared once, as a subclass of `ArrayFunction`."""

# mypy: disable-error-code="override"
from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from convexsym.errors import ShapeError
from convexsym.expr.conditions import Condition, relation
from convexsym.expr.entrywise import Abs, Max, Min, Sign, XLogY
from convexsym.expr.functions import (
    CONCAVE,
    CONVEX,
    INCREASING,
    NONNEGATIVE,
    WITH_MAGNITUDE,
    Curvature,
    Monotonicity,
    Range,
    Restricted,
    between,
    own_heads,
)
from convexsym.expr.linear import Options, Shapes, literal, reduced_shape, spread, total
from convexsym.expr.shapes import Node, NoDerivative, Shape, count, shape_of


class ArrayFunction(Node):
    """A nonlinear function of one array; any further operand is a constant of it, like the p of a norm.

    `monotonicity` is entrywise. The one option is the axis, or None.
    """

    curvature: ClassVar[Curvature | None] = None
    monotonicity: ClassVar[Monotonicity | None] = None
    range: ClassVar[Range] = Range()
    smooth: ClassVar[bool] = True
    takes_axis: ClassVar[bool] = False
    latex: ClassVar[str | None] = None

    @classmethod
    def of(cls, *operands: sp.Expr, options: Options = (None,)) -> sp.Expr:
        return super().of(*operands, options=options)

    @classmethod
    def result_shape(cls, shapes: Shapes, options: Options) -> Shape:
        if any(shapes[1:]):
            raise ShapeError(f"the second argument of {cls.name} must be a scalar")
        return reduced_shape(cls.name, shapes[0], options[0])

    @property
    def axis(self) -> int | None:
        return self.options[0]

    def spread(self) -> sp.Expr:
        """The value, made to broadcast against the operand."""
        return spread(self, self.shapes[0], self.axis)

    def slope(self) -> sp.Expr:
        """The gradient in the operand, where there is one."""
        raise NoDerivative(self)

    def fenchel(self, s: sp.Expr) -> Restricted | None:
        """With no axis: the conjugate at `s` of the function if it is convex, and of its negative if concave."""
        return None

    def of_entries(self, entries: list[sp.Expr]) -> sp.Expr:
        """The value on a list of scalars."""
        return self.func.of(literal(entries), *self.operands[1:])

    def written_out(self, array: Any, *constants_and_axis: Any) -> Any:
        if self.axis is None:
            return self.of_entries(list(np.ravel(array)))
        lines = [list(line) for line in np.atleast_2d(array.T if self.axis == 0 else array)]
        return np.array([self.of_entries(line) for line in lines], dtype=object).reshape(self.dims)

    def pushforward(self, changes: tuple[sp.Expr, ...]) -> sp.Expr:
        if any(changes[1:]):
            raise NoDerivative(self)
        return total(self.slope() * changes[0], self.shapes[0], self.axis)

    def pullback(self, position: int, weight: sp.Expr) -> sp.Expr:
        if position:
            raise NoDerivative(self)
        return spread(weight, self.shapes[0], self.axis) * self.slope()


def simplex(s: sp.Expr, shape: Shape) -> tuple[Condition, ...]:
    return relation(s, ">="), relation(total(s, shape), "==", 1)


class LogSumExp(ArrayFunction):
    name, curvature, monotonicity, takes_axis = "logsumexp", CONVEX, INCREASING, True

    def reduced(self) -> sp.Expr | None:
        entry, shape = self.args[0], self.shapes[0]
        return None if shape_of(entry) else entry + sp.log(count(shape) / count(self.dims))

    @staticmethod
    def compute(x: Any, axis: int | None) -> Any:
        peak = np.max(x, axis=axis, keepdims=True)
        return np.log(np.sum(np.exp(x - peak), axis=axis)) + np.squeeze(peak, axis)

    def of_entries(self, entries: list[sp.Expr]) -> sp.Expr:
        return sp.log(sp.Add(*map(sp.exp, entries)))

    def slope(self) -> sp.Expr:
        return sp.exp(self.args[0] - self.spread())

    def fenchel(self, s: sp.Expr) -> Restricted:
        return total(XLogY(s, s), self.shapes[0]), simplex(s, self.shapes[0])


class _Extreme(ArrayFunction):
    monotonicity, smooth, takes_axis = INCREASING, False, True
    pairwise: ClassVar[Callable[..., sp.Expr]]

    def reduced(self) -> sp.Expr | None:
        return None if shape_of(self.args[0]) else self.args[0]

    def of_entries(self, entries: list[sp.Expr]) -> sp.Expr:
        return type(self).pairwise(*entries)


class Largest(_Extreme):
    name, curvature, pairwise, latex = "max", CONVEX, Max, r"\max"
    compute = staticmethod(np.max)

    def fenchel(self, s: sp.Expr) -> Restricted:
        return sp.S.Zero, simplex(s, self.shapes[0])


class Smallest(_Extreme):
    name, curvature, pairwise, latex = "min", CONCAVE, Min, r"\min"
    compute = staticmethod(np.min)

    def fenchel(self, s: sp.Expr) -> Restricted:
        return sp.S.Zero, simplex(-s, self.shapes[0])


class SumLargest(ArrayFunction):
    """`sum_largest(x, k)` for a whole number k >= 1; past the number of entries it is their sum."""

    name, curvature, monotonicity, smooth = "sum_largest", CONVEX, INCREASING, False

    @staticmethod
    def compute(x: Any, k: Any, axis: None) -> Any:
        return np.sort(np.ravel(x))[::-1][: int(k)].sum()

    def conditions(self) -> tuple[Condition, ...]:
        return (relation(self.args[1], ">=", 1),)

    def of_entries(self, entries: list[sp.Expr]) -> sp.Expr:
        if self.args[1].is_Integer and all(entry.is_Rational for entry in entries):
            return sp.Add(*sorted(entries, reverse=True)[: self.args[1]])
        return super().of_entries(entries)

    def fenchel(self, s: sp.Expr) -> Restricted:
        taken = Min(self.args[1], count(self.shapes[0]))
        return sp.S.Zero, (*between(0, s, 1), relation(total(s, self.shapes[0]), "==", taken))


class Prod(ArrayFunction):
    name = "prod"
    compute = staticmethod(np.prod)

    def of_entries(self, entries: list[sp.Expr]) -> sp.Expr:
        return sp.Mul(*entries)

    def slope(self) -> sp.Expr:
        """Only where no entry is 0."""
        return self / self.args[0]


class GeoMean(ArrayFunction):
    name, curvature, monotonicity, range = "geo_mean", CONCAVE, INCREASING, NONNEGATIVE
    compute = staticmethod(lambda x, axis: np.exp(np.mean(np.log(x))))

    def conditions(self) -> tuple[Condition, ...]:
        return (relation(self.args[0], ">="),)

    def of_entries(self, entries: list[sp.Expr]) -> sp.Expr:
        return own_heads(sp.Mul(*entries) ** sp.Rational(1, len(entries)))

    def slope(self) -> sp.Expr:
        return self / (count(self.shapes[0]) * self.args[0])

    def fenchel(self, s: sp.Expr) -> Restricted:
        return sp.S.Zero, (relation(s, "<="), relation(GeoMean.of(-s), ">=", 1 / count(self.shapes[0])))


class Norm(ArrayFunction):
    """The p-norm of the entries (Frobenius for a matrix), with p as second operand. Build one with `norm`.

    The square of the Euclidean norm becomes `sum(x**2)`.
    """

    name, curvature, monotonicity, range = "norm", CONVEX, WITH_MAGNITUDE, NONNEGATIVE
    smooth, takes_axis = False, True

    @property
    def order(self) -> sp.Expr:
        return self.args[1]

    def reduced(self) -> sp.Expr | None:
        entry = self.args[0]
        if not shape_of(entry):
            return Abs(entry) * (count(self.shapes[0]) / count(self.dims)) ** (1 / self.order)
        coefficient, rest = entry.as_coeff_Mul()
        return None if coefficient == 1 else abs(coefficient) * self.with_operand(0, rest)

    def _eval_power(self, exponent: sp.Expr) -> sp.Expr | None:
        return total(self.args[0] ** 2, self.shapes[0], self.axis) if self.order == exponent == 2 else None

    @staticmethod
    def compute(x: Any, p: Any, axis: int | None) -> Any:
        return np.linalg.norm(np.ravel(x) if axis is None else x, float(p), axis)

    def conditions(self) -> tuple[Condition, ...]:
        return () if self.order.is_Number else (relation(self.order, ">=", 1),)

    def of_entries(self, entries: list[sp.Expr]) -> sp.Expr:
        if self.order == sp.oo:
            return Max(*map(Abs, entries))
        return own_heads(sp.Add(*(Abs(entry) ** self.order for entry in entries)) ** (1 / self.order))

    def slope(self) -> sp.Expr:
        x, p = self.args[0], self.order
        if p == sp.oo:
            raise NoDerivative(self)
        return x / self.spread() if p == 2 else Sign(x) * (Abs(x) / self.spread()) ** (p - 1)

    def fenchel(self, s: sp.Expr) -> Restricted:
        """For a symbolic p, only where p > 1."""
        p = self.order
        dual_order = sp.S.One if p == sp.oo else sp.oo if p == 1 else p / (p - 1)
        return sp.S.Zero, (relation(norm(s, dual_order), "<=", 1),)


def norm(array: sp.Expr, order: sp.Expr | int = 2, axis: int | None = None) -> sp.Expr:
    return Norm.of(array, sp.S(order), options=(axis,))


class Unspecified(Node):
    """`f(x)`, `f.conjugate(s)` or `f.gradient(x)` for a function known only by its properties.

    Its options are the name, the properties (a sorted tuple of words) and "value", "conjugate" or "gradient".
    """

    @classmethod
    def result_shape(cls, shapes: Shapes, options: Options) -> Shape:
        if options[2] != "value" and len(shapes) > 1:
            raise ShapeError(f"{options[0]}.{options[2]} takes one argument")
        return shapes[0] if options[2] == "gradient" else ()

    function_name = property(lambda self: self.options[0])
    properties = property(lambda self: self.options[1])
    part = property(lambda self: self.options[2])

    def companion(self, part: str, argument: sp.Expr) -> sp.Expr:
        """The same function's value, conjugate or gradient at `argument`, which has the operand's shape."""
        return Unspecified.of(argument, options=(*self.options[:2], part))

    @functools.cached_property
    def _gradient(self) -> sp.Expr:
        if self.part != "value" or "differentiable" not in self.properties or len(self.shapes) > 1:
            raise NoDerivative(self)
        return self.companion("gradient", self.operand)

    def written_out(self, *operands_and_options: Any) -> Any:
        arrays = operands_and_options[: len(self.shapes)]
        value = Unspecified.of(*(literal(np.asarray(a).tolist()) for a in arrays), options=self.options)
        if not self.dims:
            return value
        from convexsym.expr.entries import indexed

        return indexed(value)

    def pushforward(self, changes: tuple[sp.Expr, ...]) -> sp.Expr:
        return total(self._gradient * changes[0], self.shapes[0])

    def pullback(self, position: int, weight: sp.Expr) -> sp.Expr:
        return weight * self._gradient
