"""Whether a problem confines a closed library function to the boundary on which its formula is undefined.

CVXPY's `quad_over_lin(x, y)` is 0 at x = 0, y = 0, where `norm(x)**2/y` has no value. Optima use limits at the boundary
of the domain, so the formula gives the same optimum as long as some feasible point has y > 0. If the
constraints provably leave none, the problem is read again with the function's value on that boundary.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import sympy as sp

from convexsym.expr.algebra import substitute
from convexsym.expr.array_functions import Smallest
from convexsym.expr.conditions import conjuncts, is_equality, relation
from convexsym.expr.entries import entries
from convexsym.expr.shapes import fit, is_square, shape_of, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Problem
from convexsym.prove import Facts, implied

_MAX_EXACT_ORDER = 12


class Closures:
    """Answers from `facts`, which hold at every feasible point, and records each query that they leave open."""

    def __init__(self, facts: Facts | None = None) -> None:
        self.facts = facts or Facts()
        self.open_queries: dict[tuple[Callable[[sp.Expr, Facts], Any], sp.Expr], None] = {}

    def has_zero_entry(self, array: sp.Expr) -> bool:
        """Whether an array that must be >= 0 has an entry <= 0 at every feasible point."""
        return self._run_query(_has_nonpositive_entry, array) is not None

    def find_singular_value(self, matrix: sp.Expr) -> sp.Expr | None:
        """The value of the matrix, if that is the same singular matrix at every feasible point."""
        return self._run_query(_find_singular_value, matrix)

    def _run_query(self, query: Callable[[sp.Expr, Facts], Any], operand: sp.Expr) -> Any:
        answer = query(operand, self.facts)
        if answer is None and symbols_of(operand):
            self.open_queries[query, operand] = None
        return answer

    def refine(self, problem: Problem) -> Closures | None:
        """The closures under the conditions of `problem`, if those change an answer."""
        if not self.open_queries or self.facts.conditions:
            return None
        # A condition with a domain of its own may contain the formula, which would exclude the boundary.
        stated = (c for c in (*problem.assumptions, *problem.domain) if not natural_domain(c))
        constraints = (c.condition for c in problem.constraints if not c.domain)
        facts = Facts(conjuncts(*stated, *constraints), frozenset(problem.sizes))
        is_changed = any(query(operand, facts) is not None for query, operand in self.open_queries)
        return Closures(facts) if is_changed else None


def _substitute_fixed_symbols(expr: sp.Expr, facts: Facts) -> sp.Expr:
    values = {
        symbol: fit(value, shape_of(symbol))
        for condition in facts.about(expr).conditions
        if is_equality(condition)
        for symbol, value in ((condition.lhs, condition.rhs), (condition.rhs, condition.lhs))
        if symbol.is_Symbol and not symbols_of(value) and shape_of(value) in ((), shape_of(symbol))
    }
    return substitute(expr, values) if values else expr


def _has_nonpositive_entry(array: sp.Expr, facts: Facts) -> Any:
    if symbols_of(array) and not facts.conditions:
        return None
    least = Smallest.of(array) if shape_of(array) else array
    return implied(relation(_substitute_fixed_symbols(least, facts), "<="), facts)


def _find_singular_value(matrix: sp.Expr, facts: Facts) -> sp.Expr | None:
    value = _substitute_fixed_symbols(matrix, facts)
    shape = shape_of(value)
    if symbols_of(value) or not (is_square(shape) and shape[0].is_Integer and shape[0] <= _MAX_EXACT_ORDER):
        return None
    return value if sp.Matrix(entries(value).tolist()).det() == 0 else None
