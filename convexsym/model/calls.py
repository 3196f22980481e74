"""The calls of the functions on whole arrays: their arguments checked, and their nodes built."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sympy as sp

from convexsym.errors import ParseError, ShapeError
from convexsym.expr import linear
from convexsym.expr.array_functions import ArrayFunction, Norm, SumLargest
from convexsym.expr.conditions import Condition
from convexsym.expr.matrix_functions import NuclearNorm, SpectralNorm
from convexsym.expr.shapes import Tag, count, fit, named_nodes, shape_of, shape_text

type Argument = sp.Expr | str
Called = tuple[sp.Expr, tuple[Condition, ...]]


_NODES = named_nodes()
ARRAY_CALLS = frozenset({*_NODES, "mean", "ones", "zeros"})
_VALUES_ON_EMPTY = {"sum": 0, "norm": 0, "trace": 0, "sum_largest": 0, "prod": 1}
_ARITIES = {"outer": (2,), "sum_largest": (2,), "norm": (1, 2), "ones": (1, 2), "zeros": (1, 2)}


def array_call(name: str, arguments: list[Argument], keywords: Mapping[str, sp.Expr]) -> Called:
    """The value, which shows its shape, and the conditions under which the function is defined."""
    arities = _ARITIES.get(name, (1,))
    if name != "concat" and len(arguments) not in arities:
        raise ParseError(f"{name} takes {' or '.join(map(str, arities))} argument{'s' * (arities != (1,))}")
    if any(isinstance(a, str) for a in (arguments[:1] if name == "norm" else arguments)):
        raise ParseError(f"{name} takes no text here")
    operands: list[Any] = arguments
    if name in ("eye", "ones", "zeros"):
        _axis(name, keywords, allowed=False)
        if any(size.is_Integer and size < 1 for size in operands):
            raise ShapeError(f"{name} needs a size from 1 up")
        return linear.eye(operands[0]) if name == "eye" else fit(sp.S(int(name == "ones")), tuple(operands)), ()
    cls = _NODES["sum" if name == "mean" else name]
    axis = _axis(name, keywords, cls is linear.Total or name == "norm" or getattr(cls, "takes_axis", False))
    shape = shape_of(operands[0])
    if name == "norm":
        cls, operands = _norm(operands[0], operands[1:], axis)
    elif name == "diag":
        cls = linear.Diagonal if len(shape) == 2 else linear.Diag
    elif cls is SumLargest and operands[1].is_Number and not (operands[1].is_Integer and operands[1] >= 1):
        raise ParseError("the k of sum_largest is a whole number from 1 up")
    shapes = tuple(map(shape_of, operands))
    options = (axis,) if cls is linear.Total or issubclass(cls, ArrayFunction) else ()
    result = cls.result_shape(shapes, options)
    if cls is linear.Concat and 0 not in result:
        operands = [operand for operand in operands if 0 not in shape_of(operand)]
        shapes = tuple(map(shape_of, operands))
    elif 0 in shape or 0 in result:
        if 0 not in result and name not in _VALUES_ON_EMPTY:
            raise ShapeError(f"{name} is undefined on an array with no entries, of the shape {shape_text(shape)}")
        return fit(sp.S(_VALUES_ON_EMPTY.get(name, 1)), result), ()
    value = cls.of(*operands, options=options)
    # The node may simplify away, as inv(inv(X)) does, but its domain stays.
    conditions = sp.Expr.__new__(cls, *operands, Tag((shapes, options))).conditions()
    return fit(value * count(result) / count(shape) if name == "mean" else value, result), conditions


def _axis(name: str, keywords: Mapping[str, sp.Expr], allowed: bool) -> int | None:
    for keyword, value in keywords.items():
        if keyword != "axis" or not allowed:
            raise ParseError(f"{name} takes no keyword {keyword}")
        if value not in (0, 1):
            raise ParseError("the axis is 0 or 1")
    return int(keywords["axis"]) if keywords else None


def _norm(array: sp.Expr, orders: list[Argument], axis: int | None) -> tuple[Any, list[sp.Expr]]:
    if not orders or orders[0] == "fro":
        return Norm, [array, sp.S(2)]
    order = orders[0]
    if len(shape_of(array)) == 2 and axis is None:
        if order not in ("nuc", 2):
            raise ShapeError(
                'conventions differ on this norm of a matrix: write norm(X) (Frobenius), norm(X, 2), norm(X, "nuc"), '
                "or the entrywise sum(abs(X)) or max(abs(X))"
            )
        return (NuclearNorm if order == "nuc" else SpectralNorm), [array]
    if isinstance(order, str) or (order.is_Number and order < 1):
        raise ParseError("the p of a vector's norm is a number from 1 up, or inf")
    return Norm, [array, order]
