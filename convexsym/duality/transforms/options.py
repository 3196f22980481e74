"""The options of a transformation: short texts in the problem language, and the choice of a constraint."""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp

from convexsym.errors import UsageError
from convexsym.expr.conditions import Condition, is_equality
from convexsym.expr.functions import FUNCTIONS
from convexsym.expr.shapes import fresh_name, is_symmetric_symbol, shape_of, symbol
from convexsym.model.problem import Problem
from convexsym.model.reading import read
from convexsym.model.terms import CONSTANTS
from convexsym.records import record
from convexsym.syntax import tree as t
from convexsym.syntax.parser import parse_statements


@record
class Given:
    """A formula, and where it is defined as written."""

    expr: sp.Expr
    domain: tuple[Condition, ...] = ()


@record
class Change:
    """Old variables as formulas in the `new` ones, which range over `domain`."""

    formulas: dict[sp.Symbol, sp.Expr]
    new: tuple[sp.Symbol, ...]
    domain: tuple[Condition, ...] = ()


def position_of(problem: Problem, constraint: int | str) -> int:
    """The index of the constraint with this name, or this position from 1."""
    names = [c.name for c in problem.constraints]
    if constraint in names:
        return names.index(str(constraint))
    if str(constraint).isdecimal() and 1 <= int(constraint) <= len(names):
        return int(constraint) - 1
    raise UsageError(f"there is no constraint {constraint}; the problem has {len(names)}, counted from 1")


def _read_beside(problem: Problem, source: str, new: Iterable[sp.Symbol]) -> Problem:
    """`source` with the problem's names declared after it, so that an error shows the right place."""
    declarations = Problem(
        (*problem.variables, *new), problem.parameters, assumptions=problem.assumptions, functions=problem.functions
    )
    return read(f"{source}\n{declarations}")


def _unknown_names(problem: Problem, tree: t.Tree) -> list[str]:
    names = (node.name for node in t.walk(tree) if isinstance(node, t.Name))
    return [name for name in dict.fromkeys(names) if name not in problem.names and name not in CONSTANTS]


def _expression(source: str) -> t.Tree:
    match parse_statements(source):
        case [t.Clause("function", body)] if t.Name("inf") not in t.walk(body):
            return body
    raise UsageError(f"expected one finite formula, not {source!r}")


def read_factor(problem: Problem, source: str) -> Given:
    if unknown := _unknown_names(problem, _expression(source)):
        raise UsageError(f"the problem has no {unknown[0]}; declare it there as a parameter")
    (constraint,) = _read_beside(problem, f"{source.partition('#')[0].rstrip()} >= 0", ()).constraints
    return Given(constraint.condition.lhs, constraint.domain)


def read_function(problem: Problem, source: str) -> tuple[Given, sp.Symbol]:
    """A function of one scalar, and its argument: the one name that is new to the problem, or else `t`."""
    if source.strip() in (*FUNCTIONS, "sqrt"):
        source = f"{source.strip()}({fresh_name('t', problem.names)})"
    names = _unknown_names(problem, _expression(source))
    if not names and "t" in {v.name for v in problem.variables}:
        return read_function(Problem((), problem.parameters, assumptions=problem.assumptions), source)
    if len(names) != 1:
        raise UsageError(f"expected a function of one new name, such as log(t), not {source!r}")
    argument = symbol(names[0])
    function = _read_beside(problem, source, [argument])
    return Given(function.minimand, function.objective_domain), argument


def read_change(problem: Problem, source: str) -> Change:
    """Equations such as `x = exp(u)`. A new variable has the shape of the one it replaces, unless it is declared."""
    statements = parse_statements(source)
    declared = {item.name.name for s in statements if isinstance(s, t.Declaration) for item in s.items}
    old = {variable.name: variable for variable in problem.variables}
    new: dict[str, sp.Symbol] = {}
    for body in (s.body for s in statements if isinstance(s, t.Clause)):
        match body:
            case t.Comparison((t.Name(name), formula), ("==",)) if name in old:
                shape, symmetric = shape_of(old[name]), is_symmetric_symbol(old[name])
                for fresh in _unknown_names(problem, formula):
                    new.setdefault(fresh, symbol(fresh, shape, symmetric))
    text = _read_beside(problem, source, (variable for name, variable in new.items() if name not in declared))
    variables = tuple(v for v in text.variables if v.name not in old)
    formulas: dict[sp.Symbol, sp.Expr] = {}
    bounds = []
    for condition in (c.condition for c in text.constraints):
        defines = is_equality(condition) and condition.lhs in problem.variable_set
        if defines and condition.lhs not in formulas:
            formulas[condition.lhs] = condition.rhs
        else:
            bounds.append(condition)
    change = Change(formulas, variables, (*text.whole_domain, *bounds))
    if not formulas or text.objective is not None or text.parameters != problem.parameters:
        raise UsageError(f"expected equations that give old variables in new ones, such as x = exp(u), not {source!r}")
    if any(part.has(*formulas) for part in (*formulas.values(), *change.domain)):
        raise UsageError("a variable that is replaced may only stand alone on the left of its one equation")
    return change
