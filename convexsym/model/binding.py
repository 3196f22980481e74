"""Data put into a problem exactly, for the symbolic commands."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from convexsym.errors import DataError, ShapeError, TextError
from convexsym.expr.algebra import bind_sizes, substitute
from convexsym.expr.conditions import Condition, relation
from convexsym.expr.kernels import dense
from convexsym.expr.shapes import shape_of, symbol, symbols_of
from convexsym.model.data import ASSUMED_ROUNDING, check_data
from convexsym.model.declarations import with_values
from convexsym.model.definiteness import is_semidefinite, is_symmetric, to_fractions, to_semidefinite_fractions
from convexsym.model.domains import open_conditions
from convexsym.model.problem import Problem
from convexsym.model.reading import read
from convexsym.model.terms import TermReader
from convexsym.prove import Facts
from convexsym.syntax import tree as t
from convexsym.syntax.parser import parse_statements

MAX_EXACT_ENTRIES = 36


def bind(problem: Problem, data: Mapping[str, Any] | None) -> Problem:
    """The problem with some parameters and sizes replaced by their values. A large array fixes only its sizes."""
    if not data:
        return problem
    checked = check_data(problem, data, partial=True)
    values = {name: t.number(size) for name, size in checked.sizes.items()}
    assumed_semidefinite = {p.name for p in problem.parameters if relation(p, ">>") in problem.assumptions}
    values |= {
        name: exact_tree(checked.get_in_given_dtype(name), ASSUMED_ROUNDING if name in assumed_semidefinite else 0.0)
        for name, value in checked.values.items()
        if is_small(value)
    }
    statements = [with_values(statement, values) for statement in parse_statements(str(problem))]
    try:
        bound = read(*statements)
    except TextError as error:
        raise DataError(f"with this data, {error.cause}") from None
    assumptions = tuple(c for c in bound.assumptions if symbols_of(c))
    return replace(bound, assumptions=assumptions, domain=bound.domain + _lost_domain(problem, bound, values))


def is_small(value: Any) -> bool:
    return math.prod(np.shape(value)) <= MAX_EXACT_ENTRIES


def exact_tree(value: Any, rounding: float = 0.0) -> t.Tree:
    """A number or an array of finite floats as a literal, each entry the simplest number that rounds to it.

    A matrix that is semidefinite within the rounding of its dtype, and `rounding`, stays semidefinite.
    """
    array = np.asarray(dense(value))
    if array.ndim == 2 and array.dtype.kind in "iuf" and len(array) == array.shape[1] > 1 and is_small(array):
        sign = -1 if array.diagonal().max() <= 0 else 1
        oriented = array * float(sign)
        if is_symmetric(array) and is_semidefinite(oriented, rounding=rounding):
            return _build_literal(sign * to_semidefinite_fractions(oriented))
    return _build_literal(to_fractions(array)[()])


def _build_literal(fractions: Any) -> t.Tree:
    return t.Bracketed(tuple(map(_build_literal, fractions))) if np.ndim(fractions) else t.number(fractions)


def _lost_domain(problem: Problem, bound: Problem, values: Mapping[str, t.Tree]) -> tuple[Condition, ...]:
    """What the numbers no longer show: `x**p` needs x > 0, and `x**2` does not."""
    reader = TermReader({}, {}, Facts())
    sizes = {size: reader.number(values[size.name]).expr for size in problem.sizes if size.name in values}
    exact: dict[sp.Expr, sp.Expr] = {
        symbol(p.name, (size.xreplace(sizes) for size in shape_of(p)), getattr(p, "symmetric", False)): reader.number(
            values[p.name]
        ).expr
        for p in problem.parameters
        if p.name in values
    }
    resized = []
    for condition in problem.whole_domain:
        # A slice that these sizes clip or leave empty has no node, and `bound` holds what remains of its domain.
        with contextlib.suppress(ShapeError):
            resized.append(substitute(bind_sizes(condition, sizes), exact))
    written = open_conditions(resized)
    shown = set(bound.whole_domain)
    return tuple(c for c in written if c not in shown and not symbols_of(c).isdisjoint(bound.variable_set))
