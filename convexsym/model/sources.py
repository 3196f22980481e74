"""Whatever the public functions accept, as a `Problem`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from convexsym.errors import DataError, LimitError, UsageError
from convexsym.model.cvxpy_leaves import is_cvxpy
from convexsym.model.from_cvxpy import CvxpyReader
from convexsym.model.from_sympy import SympyReader
from convexsym.model.import_checks import check_imported_values
from convexsym.model.problem import Problem
from convexsym.model.reading import read
from convexsym.syntax import tree as t
from convexsym.syntax.alphabet import ascii_name
from convexsym.syntax.limits import MAX_TEXT_BYTES

_ROLES = ("variable", "parameter", "assume", "domain", "constraint")
_OPENINGS = {"constraint": "subject to"}


def to_problem(
    source: Any,
    *,
    constraints: Any = (),
    variables: Any = (),
    parameters: Any = (),
    assumptions: Any = (),
    domain: Any = (),
    data: Mapping[str, Any] | None = None,
) -> Problem:
    """`source` is a text, the path of one, a `Problem`, or SymPy or CVXPY objects.

    Each keyword adds statements: texts or objects, singly or in a list. A name that `data` binds and nothing declares
    is a parameter of the data's shape; the values themselves go in with `binding.bind`.
    """
    options = zip(_ROLES, (variables, parameters, assumptions, domain, constraints), strict=True)
    added = [(role, part) for role, given in options for part in _listed(given)]
    if isinstance(source, Problem) and not added:
        return source
    symbolic, convex = SympyReader(), CvxpyReader()
    parts: list[str | t.Statement] = []
    try:
        for role, part in [*((None, part) for part in _listed(source)), *added]:
            part = read_file(part) if isinstance(part, os.PathLike) else part
            if isinstance(part, str | Problem):
                parts.append(f"{_OPENINGS.get(role, role)} {part}" if role else str(part))
            else:
                parts += convex.read_statements(role, part) if is_cvxpy(part) else [symbolic.statement(role, part)]
    except RecursionError:
        raise LimitError("the expression is nested too deeply") from None
    problem = read(*convex.declarations, *parts, *symbolic.declarations(), *_shapes(data or {}))
    symbolic.check_names(problem)
    _check_greek_names(problem, {*symbolic.symbols, *(name.name for name in convex.names.values())})
    if imported := [*convex.get_imported_expressions(), *symbolic.imported_expressions]:
        check_imported_values(problem, convex.data, imported)
    carried = source.data if isinstance(source, Problem) else convex.data
    return replace(problem, data=carried) if carried else problem


def _check_greek_names(problem: Problem, object_names: set[str]) -> None:
    """A text reads `α` as `alpha`, which is not the object named `α`."""
    for name in sorted(object_names):
        if ascii_name(name) in problem.names - object_names:
            raise UsageError(
                f"an object is named {name}, and a text has the separate name {ascii_name(name)}: "
                f"to mean the object, write `{name}` between backticks"
            )


def read_file(path: str | os.PathLike[str]) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {os.fspath(path)}: {error.strerror}") from None


def _listed(given: Any) -> list[Any]:
    if isinstance(given, set | frozenset):
        return sorted(given, key=str)
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def _shapes(data: Mapping[str, Any]) -> list[t.Statement]:
    """One row or one column serves as a vector."""
    items = []
    for name, value in data.items():
        try:
            shape = np.shape(value)
        except ValueError:
            raise DataError(f"the rows of {name} differ in length") from None
        if 0 in shape:
            raise DataError(f"the data for {name} is empty")
        items.append(t.Item(t.Name(str(name)), tuple(t.number(size) for size in shape if size != 1)))
    return [t.Declaration("data", tuple(items))]
