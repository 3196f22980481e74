"""A comparison of imported SymPy and CVXPY expressions with their own values, at a few points of their domains.

It guards against a library whose meaning of a class has changed. It can refuse an import; it proves nothing.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from convexsym.errors import UsageError
from convexsym.expr.conditions import is_equality
from convexsym.expr.kernels import Kernel, dense, size_value
from convexsym.expr.shapes import is_square, shape_of, symbols_of
from convexsym.model.notation import NotationReader
from convexsym.model.problem import Problem
from convexsym.model.terms import CONSTANTS
from convexsym.syntax import tree as t
from convexsym.syntax.canonical import canonical

# The interval of the entries of each point, and whether its square matrices are positive definite.
_POINT_KINDS = ((0.1, 0.9, True), (1.1, 2.5, True), (0.1, 0.9, False), (-1.5, 1.5, False))
_MAX_ENTRY_COUNT, _MAX_NODE_COUNT = 100_000, 5000
_RELATIVE_TOLERANCE = 1e-7


class ImportedExpression(NamedTuple):
    """`evaluate(values, is_perturbed)` is the library's own value.

    With `is_perturbed` it rounds far more coarsely than float64, so that the change bounds the effect of rounding.
    """

    tree: t.Tree
    library: str
    evaluate: Callable[[Mapping[str, Any], bool], Any]


def check_imported_values(problem: Problem, data: Mapping[str, Any], expressions: Iterable[ImportedExpression]) -> None:
    """Raises a `UsageError` if an expression, as read, differs from its library's value at two points."""
    symbols = {s.name: s for s in (*problem.variables, *problem.parameters, *problem.sizes)}
    sizes = {size.name: 2 + index % 2 for index, size in enumerate(problem.sizes)}
    for expression in expressions:
        names = dict.fromkeys(name for name in t.names_in(expression.tree) if name not in CONSTANTS or name in symbols)
        if len(t.walk(expression.tree)) > _MAX_NODE_COUNT or not names.keys() <= symbols.keys():
            continue
        reader = NotationReader(dict(symbols), dict(problem.functions), problem.domain_facts)
        reader.variables = set(problem.variables)
        term = reader.extended(expression.tree)
        used = [symbols[name] for name in names]
        shapes = {s: tuple(size_value(size, sizes) for size in shape_of(s)) for s in used if s.name not in data}
        if sum(map(math.prod, shapes.values())) > _MAX_ENTRY_COUNT:
            continue
        # Outside a stated equality, such as the symmetry of a matrix, the two sides may differ.
        equalities = [c for c in problem.domain_facts.conditions if is_equality(c) and symbols_of(c) <= set(used)]
        conditions = [*term.domain, *(implied.expr for implied in reader.implied), *equalities]
        intermediates = term.expr.atoms(sp.exp, sp.gamma, sp.erfc, sp.Pow, sp.Rational) - {sp.S.Zero}
        kernel = Kernel([term.shaped, *conditions, *intermediates], sizes)
        random, mismatch_count = np.random.default_rng(0), 0
        for kind in _POINT_KINDS:
            values = {s.name: _draw_value(s, shape, random, *kind) for s, shape in shapes.items()}
            values |= {**data, **sizes}
            actual, *rest = kernel(values)
            if all(map(np.all, rest[: len(conditions)])):
                mismatch_count += _is_mismatch(expression, values, actual, rest[len(conditions) :])
        if mismatch_count > 1:
            raise UsageError(
                f"this {expression.library} expression cannot be read: its value differs from that of "
                f"{canonical(term.tree)[:200]}, which is its translation"
            )


def _draw_value(
    symbol: sp.Symbol, shape: tuple[int, ...], random: np.random.Generator, low: float, high: float, is_definite: bool
) -> Any:
    value = random.uniform(low, high, shape)[()]
    if is_square(shape_of(symbol)) and is_definite:
        return (value + value.T) / (2 * shape[0]) + high * np.eye(shape[0])
    return (value + value.T) / 2 if getattr(symbol, "symmetric", False) else value


def _is_mismatch(expression: ImportedExpression, values: Mapping[str, Any], actual: Any, intermediates: Any) -> bool:
    """False also where overflow, underflow or rounding leaves the comparison inconclusive."""
    magnitudes = np.abs(np.concatenate([np.ravel(value) for value in (1.0, *intermediates)]))
    if not np.isfinite(actual).all() or (magnitudes > 1e300).any() or (magnitudes < 1e-300).any():
        return False
    expected = _evaluate_reference(expression, values, False)
    if expected is None:
        return False
    if expected.size != np.size(actual):
        return True
    difference = np.abs(expected - np.ravel(actual)) - _RELATIVE_TOLERANCE * np.abs(expected)
    if (difference <= 1e-12 * np.nanmax(magnitudes)).all():
        return False
    perturbed = _evaluate_reference(expression, values, True)
    return perturbed is not None and bool((difference > np.abs(perturbed - expected).max()).any())


def _evaluate_reference(expression: ImportedExpression, values: Mapping[str, Any], is_perturbed: bool) -> Any:
    """The entries, row by row, or None where the library has no finite real value."""
    try:
        with warnings.catch_warnings(action="ignore"):
            entries = np.asarray(dense(expression.evaluate(values, is_perturbed)), dtype=float).ravel()
    except TypeError, ValueError, ArithmeticError:
        return None
    return entries if np.isfinite(entries).all() else None
