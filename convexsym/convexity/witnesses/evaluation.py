"""The walk over an expression that the exact and the floating-point evaluators share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sympy as sp

from convexsym.expr.conditions import AllOf, AnyOf, Relation
from convexsym.expr.kernels import size_value
from convexsym.expr.shapes import Node, map_sizes


class Evaluator:
    """The values of expressions at one assignment of names, each computed once."""

    def __init__(self, values: Mapping[str, Any], sizes: Mapping[str, int]) -> None:
        self.values, self.sizes = values, sizes
        self.known: dict[sp.Expr, Any] = {}

    def __call__(self, expr: sp.Expr) -> Any:
        value = self.known.get(expr)
        if value is None:
            value = self.known[expr] = self._dispatch(expr)
        return value

    def _dispatch(self, expr: sp.Expr) -> Any:
        if expr.is_Symbol:
            return self.symbol(self.sizes[expr.name] if expr.name in self.sizes else self.values[expr.name])
        if expr.is_Atom:
            return self.constant(expr)
        if isinstance(expr, Node):
            shapes, options = map_sizes(expr.args[-1].value, self._size)
            operands = [self.spread(self(arg), shape) for arg, shape in zip(expr.args[:-1], shapes, strict=True)]
            return self.node(expr, operands, options)
        if isinstance(expr, Relation):
            return self.relation(expr)
        if isinstance(expr, AllOf | AnyOf):
            return self.junction(isinstance(expr, AllOf), [self(part) for part in expr.args])
        return self.entrywise(expr, [self(arg) for arg in expr.args])

    def _size(self, size: sp.Expr) -> int:
        return self.sizes[size.name] if size.is_Symbol else size.p if size.is_Integer else size_value(size, self.sizes)

    def symbol(self, value: Any) -> Any:
        raise NotImplementedError

    def constant(self, number: sp.Expr) -> Any:
        raise NotImplementedError

    def spread(self, value: Any, shape: tuple[int, ...]) -> Any:
        raise NotImplementedError

    def node(self, node: Node, operands: list[Any], options: tuple[Any, ...]) -> Any:
        raise NotImplementedError

    def relation(self, relation: Relation) -> Any:
        raise NotImplementedError

    def junction(self, needs_all: bool, parts: list[Any]) -> Any:
        raise NotImplementedError

    def entrywise(self, expr: sp.Expr, args: list[Any]) -> Any:
        raise NotImplementedError
