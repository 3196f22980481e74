"""Reading the point that a user proposes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from convexsym.duality.kkt.result import Point
from convexsym.errors import TextError, UsageError
from convexsym.expr.printing import to_tree
from convexsym.expr.shapes import shape_of, shape_text
from convexsym.model.binding import exact_tree
from convexsym.model.problem import Problem
from convexsym.model.terms import CONSTANTS, TermReader
from convexsym.syntax import tree as t
from convexsym.syntax.parser import parse_statements


def read_point(at: str | Mapping[Any, Any], problem: Problem) -> Point:
    """From "x=1, y=[2, 3]" or a mapping. A value may be a formula in the parameters; a scalar fills an array."""
    if not isinstance(at, str | Mapping):
        raise UsageError('a point is a mapping, or a text such as "x=1, y=2"')
    trees = _assignments(at) if isinstance(at, str) else {str(name): _tree(name, value) for name, value in at.items()}
    variables = {x.name: x for x in problem.variables}
    if strangers := [name for name in trees if name not in variables]:
        raise UsageError(f"the point gives {strangers[0]}, which is not a variable")
    if missing := [name for name in variables if name not in trees]:
        raise UsageError(f"the point gives no value for {', '.join(missing)}")
    known = {s.name: s for s in (*problem.parameters, *problem.sizes)}
    point = {}
    for name, x in variables.items():
        used = (node.name for node in t.walk(trees[name]) if isinstance(node, t.Name))
        if strangers := [other for other in used if other not in known and other not in CONSTANTS]:
            raise UsageError(f"the value of {name} uses {strangers[0]}, which is not a parameter")
        value = TermReader(known, {}, problem.parameter_facts).number(trees[name]).shaped
        given, declared = shape_of(value), shape_of(x)
        fits = len(given) == len(declared) and all(
            a == b or not b.is_Integer for a, b in zip(given, declared, strict=True)
        )
        if (given and not fits) or value.has(sp.oo, -sp.oo):
            raise UsageError(f"the value of {name} must be finite and of shape {shape_text(declared)}")
        point[x] = value
    return point


def _clauses(source: str) -> list[t.Tree]:
    try:
        return [statement.body for statement in parse_statements(source) if isinstance(statement, t.Clause)]
    except TextError as error:
        error.source = source
        raise


def _assignments(source: str) -> dict[str, t.Tree]:
    found: dict[str, t.Tree] = {}
    for clause in _clauses(source):
        match clause:
            case t.Comparison((t.Name(name), value), ("==",)) if name not in found:
                found[name] = value
            case _:
                raise UsageError('a point gives each variable once, as in "x=1, y=[2, 3]"')
    return found


def _tree(name: Any, value: Any) -> t.Tree:
    if isinstance(value, sp.MatrixBase):
        value = list(value) if 1 in value.shape else value.tolist()
    if isinstance(value, list | tuple | np.ndarray) and np.ndim(np.array(value, dtype=object)):
        return t.Bracketed(tuple(_tree(name, item) for item in value))
    if isinstance(value, str) and len(clauses := _clauses(value)) == 1:
        return clauses[0]
    if hasattr(value, "denominator") or (isinstance(value, sp.Expr) and not value.is_Float):
        return to_tree(sp.sympify(value, strict=True))
    if isinstance(value, float | np.floating | np.ndarray | sp.Float) and np.isfinite(float(value)):
        return exact_tree(value)
    raise UsageError(f"the value of {name} is not a finite number, an array of them or a formula")
