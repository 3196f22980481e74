"""The intermediate form: Python's own syntax trees. They are printed or interpreted, and never compiled."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterable
from typing import Any

type Code = ast.expr
_OPERATORS = {"+": ast.Add, "-": ast.Sub, "*": ast.Mult, "/": ast.Div, "@": ast.MatMult, "**": ast.Pow}
_OPERATORS |= {">>": ast.RShift}
_COMPARISONS = {"<=": ast.LtE, ">=": ast.GtE, "==": ast.Eq, "<": ast.Lt, ">": ast.Gt, "!=": ast.NotEq}
_LONGEST_CHAIN = 40


def lifted(value: Any) -> Code:
    """Code as it is; numbers, texts, lists and tuples as their literals."""
    if isinstance(value, ast.expr):
        return value
    if isinstance(value, list | tuple):
        return (ast.List if isinstance(value, list) else ast.Tuple)([lifted(item) for item in value])
    is_negative = isinstance(value, int | float) and value < 0
    return negative(ast.Constant(-value)) if is_negative else ast.Constant(value)


def dotted(path: str) -> Code:
    owner, _, name = path.rpartition(".")
    return attribute(dotted(owner), name) if owner else ast.Name(name)


def attribute(owner: Code, name: str) -> Code:
    return ast.Attribute(owner, name)


def call(function: str, *arguments: Any, **keywords: Any) -> Code:
    """A keyword that is None is left out."""
    if function in ("cp.log", "cp.xexp") or keywords.get("approx") is False:
        arguments = (_Unpadded().visit(copy.deepcopy(arguments[0])), *arguments[1:])
    given = [ast.keyword(key, lifted(value)) for key, value in keywords.items() if value is not None]
    return ast.Call(dotted(function), list(map(lifted, arguments)), given)


class _Unpadded(ast.NodeTransformer):
    """CVXPY 1.10 gives a sum of squares the shape (1,) inside, which its exponential and power cones then reject."""

    def visit_Call(self, node: ast.Call) -> Code:
        if callee(node) in ("cp.sum_squares", "cp.quad_over_lin", "cp.quad_form") and not node.keywords:
            return call("cp.sum", node)
        if callee(node) != "cp.sum" or node.keywords:
            self.generic_visit(node)
        return node


def callee(code: Code) -> str:
    return ast.unparse(code.func) if isinstance(code, ast.Call) else ""


def binary(left: Any, operator: str, right: Any) -> Code:
    if operator in _COMPARISONS:
        return ast.Compare(lifted(left), [_COMPARISONS[operator]()], [lifted(right)])
    return ast.BinOp(lifted(left), _OPERATORS[operator](), lifted(right))


def subscript(array: Code, *keys: Any) -> Code:
    return ast.Subscript(array, lifted(keys if len(keys) > 1 else keys[0]))


def negative(code: Code) -> Code:
    """The sign goes on the first factor, so that no bracket is needed."""
    if isinstance(code, ast.UnaryOp):
        return code.operand
    if isinstance(code, ast.BinOp) and isinstance(code.op, ast.Mult | ast.Div):
        return ast.BinOp(negative(code.left), code.op, code.right)
    return ast.UnaryOp(ast.USub(), code)


def _has_sign(code: Code) -> bool:
    is_product = isinstance(code, ast.BinOp) and isinstance(code.op, ast.Mult | ast.Div)
    return _has_sign(code.left) if is_product and isinstance(code, ast.BinOp) else isinstance(code, ast.UnaryOp)


def added(terms: Iterable[Code]) -> Code:
    first, *rest = sorted(terms, key=_has_sign)
    if len(rest) > _LONGEST_CHAIN:
        return call("sum", [first, *rest])
    for term in rest:
        first = binary(first, "-", negative(term)) if _has_sign(term) else binary(first, "+", term)
    return first


def names_in(code: Code) -> list[str]:
    return [node.id for node in ast.walk(code) if isinstance(node, ast.Name)]
