"""Conditions gathered from the parts: each term of a sum, and each constraint of a set or a problem."""

from __future__ import annotations

import sympy as sp

from convexsym.convexity.analysis import CONCAVE, CONVEX
from convexsym.convexity.insights.criteria.criterion import Criterion, Method, assuming, criterion, curved_part, varying
from convexsym.convexity.insights.criteria.tidying import compared, tidied
from convexsym.convexity.proving import curvature, prove_region
from convexsym.expr.calculus import degree
from convexsym.expr.conditions import FALSE, TRUE, AllOf, Condition, Relation
from convexsym.expr.shapes import shape_of, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Problem

_MOST_TERMS = 12


def _function(problem: Problem, f: sp.Expr, domain: tuple[Condition, ...]) -> Problem:
    """`f` where the conditions hold, in the variables that these mention."""
    names = symbols_of(f).union(*map(symbols_of, domain))
    variables = tuple(v for v in problem.variables if v in names)
    own = natural_domain(f, problem.parameter_facts.given(*domain))
    return Problem(
        variables,
        problem.parameters,
        f,
        None,
        (),
        domain,
        problem.parameter_facts.conditions,
        own,
        problem.functions,
        data=problem.data,
    )


def _of_a_term(problem: Problem, side: int, term: sp.Expr, method: Method) -> Criterion | None:
    """For the term on the problem's region, which may yet have to be proved convex."""
    facts = problem.feasible_facts
    part = _function(problem, term, ())
    weight, core = term.as_independent(*problem.variables, as_Add=False)
    for bend in (CONVEX, CONCAVE) if not term.is_Add else ():
        if proof := curvature(core, bend, problem.variables, facts, quick=True):
            when = compared(side * bend * weight, ">=", problem.parameter_facts)
            return criterion(part, side, when, False, "sign of a weight", [proof])
    names = symbols_of(term) & problem.variable_set
    is_simple = (c for c in problem.region if isinstance(c, Relation) and c.op != "==")
    bounds = tuple(c for c in is_simple if symbols_of(c) & problem.variable_set <= names and degree(c.gap, names) == 1)
    return method(_function(problem, term, bounds), side)


def term_by_term(problem: Problem, side: int, method: Method) -> Criterion | None:
    """A sum of convex functions is convex. The quadratic terms count as one."""
    terms = curved_part(problem)
    quadratic = [term for term in terms if degree(term, problem.variable_set) == 2]
    others = [term for term in terms if term not in quadratic]
    if not 0 < len(terms) <= _MOST_TERMS:
        return None
    for grouping in ([*others, sp.Add(*quadratic)], terms) if len(quadratic) > 1 else (terms,):
        found = [_of_a_term(problem, side, term, method) for term in grouping]
        parts = [part for part in found if part and part.when != FALSE]
        if len(parts) == len(found):
            when = tidied(AllOf(*(part.when for part in parts)), problem.parameter_facts)
            if when != FALSE and (region := prove_region(assuming(problem, when), quick=False)):
                return criterion(problem, side, when, False, "sum", [region, *(part.proof for part in parts)])
    return None


def by_constraints(problem: Problem, side: int, method: Method) -> Criterion | None:
    """Sublevel sets of convex functions are convex, and so is their intersection."""
    if not problem.constraints or len(problem.constraints) > _MOST_TERMS or prove_region(problem, quick=True):
        return None
    parts = []
    for condition in varying(problem, (c.condition for c in problem.constraints)):
        if not isinstance(condition, Relation) or condition.op == "!=" or condition.is_semidefinite:
            return None
        if degree(condition.gap, problem.variable_set) != 1:
            flat = [c for c in problem.region if isinstance(c, Relation) and c.op != "!=" and c.op != "=="]
            bounds = tuple(c for c in flat if degree(c.gap, problem.variable_set) == 1)
            function = _function(problem, condition.gap, (*problem.whole_domain, *bounds))
            if shape_of(condition.gap):
                return None
            parts += [method(function, bend) for bend in ((CONVEX, CONCAVE) if condition.op == "==" else (CONVEX,))]
    if not parts or not all(parts):
        return None
    found = [part for part in parts if part]
    when = tidied(AllOf(*(part.when for part in found)), problem.parameter_facts)
    if problem.objective is not None and when != FALSE and curved_part(problem):
        narrowed = assuming(problem, when)
        terms = [_of_a_term(narrowed, side, sp.Add(*curved_part(problem)), method)]
        found += filter(None, terms)
        when = tidied(AllOf(when, *(term.when if term else FALSE for term in terms)), problem.parameter_facts)
    if when in (FALSE, TRUE):
        return None
    return criterion(problem, side, when, False, "sublevel sets", [part.proof for part in found])
