"""A problem as canonical text."""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp

from convexsym.expr.conditions import Condition, Relation, is_inequality, relation
from convexsym.expr.matrix_functions import positive_definite
from convexsym.expr.printing import chained, text, to_tree
from convexsym.expr.shapes import ArraySymbol, shape_of
from convexsym.model.problem import Constraint, Problem
from convexsym.syntax.canonical import canonical, quoted
from convexsym.syntax.tree import Tree


def objective_tree(problem: Problem) -> Tree:
    return problem.written or to_tree(problem.objective)


def constraint_tree(constraint: Constraint) -> Tree:
    return constraint.written or to_tree(constraint.condition)


def constraint_trees(problem: Problem) -> list[tuple[str | None, Tree]]:
    """The constraints with their names. Derived bounds on one quantity are joined in a chain."""
    if any(c.name or c.written for c in problem.constraints):
        return [(c.name, constraint_tree(c)) for c in problem.constraints]
    return [(None, tree) for tree in chained(c.condition for c in problem.constraints)]


def attributes(
    symbols: Iterable[sp.Symbol], conditions: Iterable[Condition], with_bounds: bool
) -> tuple[dict[sp.Symbol, str | Relation], list[Condition]]:
    """What each symbol's declaration can say (a word, or its only bound), and the conditions that are left."""
    left = dict.fromkeys(conditions)
    bounds: dict[sp.Expr, list[Relation]] = {}
    for c in left:
        if is_inequality(c):
            for side, other in ((c.lhs, c.rhs), (c.rhs, c.lhs)):
                if other.is_Rational:
                    bounds.setdefault(side, []).append(c)
    found: dict[sp.Symbol, str | Relation] = {}
    for symbol in symbols:
        if isinstance(symbol, ArraySymbol) and symbol.symmetric:
            found[symbol] = "symmetric"
            for word, condition in (("pd", positive_definite(symbol)), ("psd", relation(symbol, ">>"))):
                if condition in left and found[symbol] == "symmetric":
                    found[symbol] = word
                    del left[condition]
        elif with_bounds and len(own := bounds.get(symbol, [])) == 1 and own[0].lhs == symbol:
            found[symbol] = own[0]
            del left[own[0]]
    return found, list(left)


def _declarations(role: str, symbols: tuple[sp.Symbol, ...], said: dict[sp.Symbol, str | Relation]) -> list[str]:
    lines: list[list[str]] = []
    bare_shape = None
    for symbol in symbols:
        shape, attribute = shape_of(symbol), said.get(symbol)
        item = quoted(symbol.name) + (f"[{','.join(map(text, shape))}]" if shape else "")
        if attribute is not None:
            item += f" {attribute}" if isinstance(attribute, str) else f" {attribute.op} {text(attribute.rhs)}"
        # `x, y > 0` has two readings, so such an item starts a new line.
        if not lines or (isinstance(attribute, Relation) and shape == bare_shape):
            lines.append([])
        lines[-1].append(item)
        bare_shape = shape if attribute is None else None
    return [f"{role} {', '.join(items)}" for items in lines]


def problem_text(problem: Problem) -> str:
    of_variables, domain = attributes(problem.variables, problem.domain, with_bounds=False)
    of_parameters, assumptions = attributes(problem.parameters, problem.assumptions, with_bounds=True)
    lines = _declarations("variable", problem.variables, of_variables)
    lines += _declarations("parameter", problem.parameters, of_parameters)
    lines += [" ".join(("function", quoted(name), *properties)) for name, properties in problem.functions]
    lines += [f"assume {canonical(tree)}" for tree in chained(assumptions)]
    lines += [f"domain {canonical(tree)}" for tree in chained(domain)]
    if problem.objective is not None:
        lines.append(f"{problem.sense or ''} {canonical(objective_tree(problem))}".lstrip())
        lines += ["subject to"] * bool(problem.constraints)
    indent = "" if problem.objective is None else "  "
    lines += [
        indent + (f"{quoted(name)}: " if name else "") + canonical(tree) for name, tree in constraint_trees(problem)
    ]
    return "\n".join(lines)
