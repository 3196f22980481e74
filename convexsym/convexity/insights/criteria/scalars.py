"""Problems in several scalars that come down to fewer."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from convexsym.convexity.insights.criteria.criterion import Criterion, Method, criterion, curved_part, substituted
from convexsym.expr.algebra import size_of, substitute
from convexsym.expr.calculus import degree
from convexsym.expr.conditions import TRUE, AllOf, conjuncts, is_equality, relation, settled
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import Node, fresh_name, shape_of, symbol, symbols_of
from convexsym.model.problem import Problem
from convexsym.prove import Facts, solved_for

_MOST_NODES = 120


def _is_plain(problem: Problem) -> bool:
    formulas = (problem.minimand, *problem.region)
    return not any(map(shape_of, problem.variables)) and not any(formula.has(Node) for formula in formulas)


def by_substitution(problem: Problem, side: int, method: Method) -> Criterion | None:
    """A linear equality that can be solved for one variable leaves a problem in the others."""
    if len(problem.variables) < 2 or not _is_plain(problem):
        return None
    for equality in problem.region:
        if is_equality(equality) and degree(equality.gap, problem.variable_set) == 1:
            for name in reversed(problem.variables):
                if (value := solved_for(equality, name, Facts())) is not None:
                    return _without(problem, side, method, name, sp.expand(value))
    return None


def _without(problem: Problem, side: int, method: Method, name: sp.Symbol, value: sp.Expr) -> Criterion | None:
    smaller = substituted(problem, name, value)
    if smaller is None:
        return None
    constraints = tuple(c for c in smaller.constraints if settled(c.condition) != TRUE)
    smaller = replace(smaller, constraints=constraints, domain=tuple(c for c in smaller.domain if settled(c) != TRUE))
    found = by_substitution(smaller, side, method) or method(smaller, side)
    if found is None:
        return None
    step = Proof(
        "substitution", say("with {}, the objective is {}", relation(name, "==", value), smaller.objective or 0)
    )
    return criterion(problem, side, found.when, found.exact, "equality", [step, found.proof])


def by_rotation(problem: Problem, side: int, method: Method) -> Criterion | None:
    """A function of the distance from the origin is convex exactly when it is so along one axis."""
    f, (first, *others) = sp.Add(*curved_part(problem)), problem.variables or (None,)
    if not others or not _is_plain(problem) or size_of(f) > _MOST_NODES:
        return None
    formulas, square = (f, *problem.region), symbol(fresh_name("s", problem.names))
    # With the first square written as s less the others, no variable may be left.
    rest = square - sp.Add(*(name**2 for name in others))
    for formula in formulas:
        even = {p: rest ** (p.exp / 2) for p in formula.atoms(sp.Pow) if p.base == first and p.exp.is_even}
        if symbols_of(sp.expand(formula.xreplace(even))) & problem.variable_set:
            return None
    along, *domain = (substitute(formula, dict.fromkeys(others, 0)) for formula in formulas)
    known = problem.parameter_facts.conditions
    found = method(Problem((first,), problem.parameters, along, None, (), conjuncts(AllOf(*domain)), known), side)
    return found and criterion(problem, side, found.when, found.exact, "function of a norm", [found.proof])
