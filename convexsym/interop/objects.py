"""A CVXPY model as CVXPY's objects, by walking its syntax trees."""

from __future__ import annotations

import ast
import operator
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from convexsym.errors import DataError, UsageError
from convexsym.expr.conditions import relation
from convexsym.expr.kernels import dense
from convexsym.expr.shapes import is_symmetric_symbol, shape_of
from convexsym.interop.code import Code, callee
from convexsym.interop.model import model_of
from convexsym.model.binding import bind
from convexsym.model.data import Data, check_data
from convexsym.model.problem import Problem
from convexsym.prove import implied

_OPERATORS = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.MatMult: operator.matmul, ast.Pow: operator.pow, ast.RShift: operator.rshift,
    ast.LtE: operator.le, ast.GtE: operator.ge, ast.Eq: operator.eq, ast.Lt: operator.lt, ast.Gt: operator.gt,
    ast.NotEq: operator.ne,
}  # fmt: skip
# NumPy's functions that have a twin in CVXPY, for a formula in a `cp.Parameter`.
_TWINS = ("exp", "log", "sqrt", "abs", "maximum", "minimum", "sum", "max", "min", "trace", "diag", "outer", "hstack")


def to_cvxpy(problem: Problem, data: Mapping[str, Any] | None = None) -> Any:
    """An equivalent `cvxpy.Problem` that passes the DCP check. A parameter with no data becomes a `cp.Parameter`."""
    try:
        import cvxpy
    except ImportError:
        raise UsageError("this needs CVXPY: pip install 'convexsym[cvxpy]'") from None
    import scipy.special

    given = {**problem.data, **(data or {})}
    try:
        model = model_of(problem)
    except UsageError:
        if not given:
            raise
        # The numbers may settle a sign that the declarations leave open.
        bound = bind(problem, given)
        problem, given = replace(bound, data={}), {name: given[name] for name in given if name in bound.names}
        model = model_of(problem)
    checked = check_data(problem, given, partial=True)
    if missing := [size.name for size in problem.sizes if size.name not in checked.sizes]:
        raise DataError(f"CVXPY needs the size {', '.join(missing)}: give it as data")
    values = {**checked.values, **checked.sizes}
    open_names = [p.name for p in problem.parameters if p.name not in values]
    values |= {p.name: _parameter(cvxpy, problem, p, checked) for p in problem.parameters if p.name in open_names}
    scope = {model.names.identifiers[name]: value for name, value in values.items()}
    builder = _Builder(cvxpy, scope | {"cp": cvxpy, "np": np, "scipy": scipy, "sum": sum, "min": min})
    try:
        for name, value in model.definitions:
            builder.scope[name] = builder.value(value)
        result = cvxpy.Problem(builder.value(model.objective), list(map(builder.value, model.constraints)))
    except _NeedsData:
        result = None
    if result is None or not result.is_dcp():
        raise DataError(
            f"the DCP form needs numbers for {', '.join(open_names) or 'its parameters that keep their signs'}"
        )
    return result


def _parameter(cvxpy: Any, problem: Problem, parameter: sp.Symbol, data: Data) -> Any:
    kinds = {"PSD": ">>", "symmetric": ""} if is_symmetric_symbol(parameter) else {"nonneg": ">=", "nonpos": "<="}
    known = [kind for kind, op in kinds.items() if not op or implied(relation(parameter, op), problem.parameter_facts)]
    return cvxpy.Parameter(data.shape(shape_of(parameter)), name=parameter.name, **dict.fromkeys(known[:1], True))


class _NeedsData(Exception):
    """CVXPY cannot do this with a `cp.Parameter`."""


class _Builder:
    def __init__(self, cvxpy: Any, scope: dict[str, Any]) -> None:
        self.cvxpy, self.scope = cvxpy, scope

    def value(self, code: Code | None) -> Any:
        match code:
            case ast.Name(name):
                return self.scope[name]
            case ast.Constant(value):
                return value
            case ast.List(items) | ast.Tuple(items):
                return (list if isinstance(code, ast.List) else tuple)(map(self.value, items))
            case ast.Attribute(owner, name):
                return getattr(self.value(owner), name)
            case ast.Subscript(array, key):
                return dense(self.value(array))[self.value(key)]
            case ast.Slice(start, stop, step):
                return slice(*map(self.value, (start, stop, step)))
            case ast.UnaryOp(_, operand):
                return -self.value(operand)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return self.operation(type(op), self.value(left), self.value(right))
            case ast.Call():
                return self.call(code)
        return None

    def is_symbolic(self, value: Any) -> bool:
        return (
            any(map(self.is_symbolic, value)) if isinstance(value, list) else isinstance(value, self.cvxpy.Expression)
        )

    def operation(self, op: Any, left: Any, right: Any) -> Any:
        if op is ast.MatMult:
            return left @ right
        if op is ast.Mult and self.is_symbolic([left, right]):
            return self.cvxpy.multiply(left, right)
        if (op is ast.Pow and self.is_symbolic(right)) or (
            op in (ast.Lt, ast.Gt, ast.NotEq) and self.is_symbolic([left, right])
        ):
            raise _NeedsData
        return _OPERATORS[op](dense(left), dense(right))

    def call(self, code: ast.Call) -> Any:
        name, arguments = callee(code), list(map(self.value, code.args))
        keywords = {keyword.arg: self.value(keyword.value) for keyword in code.keywords if keyword.arg}
        library, _, function = name.rpartition(".")
        if name in ("cp.power", "cp.pnorm", "cp.geo_mean", "cp.sum_largest") and self.is_symbolic(arguments[1:]):
            raise _NeedsData
        if library in ("cp", ""):
            return self.value(code.func)(*arguments, **keywords)
        if not self.is_symbolic(arguments):
            return self.value(code.func)(*map(dense, arguments), **keywords)
        if function not in _TWINS:
            raise _NeedsData
        return getattr(self.cvxpy, function)(*arguments, **keywords)
