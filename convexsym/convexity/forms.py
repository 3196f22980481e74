"""Standard form: a convex objective and convex inequalities on the problem's whole domain, and affine equalities."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from convexsym.convexity.analysis import CONVEX, WORDS, Analysis, derived
from convexsym.convexity.obstacles import Fault, failing_term, stuck_condition
from convexsym.convexity.proving import side_of
from convexsym.convexity.rules import analysis
from convexsym.convexity.rules.loewner import loewner
from convexsym.convexity.sets import convex_set
from convexsym.expr.conditions import Condition, Relation, conjuncts, relation
from convexsym.expr.sentences import Proof, Sentence, say
from convexsym.model.problem import Problem
from convexsym.records import record

_MOST_BOUNDS = 16


@record
class StandardForm:
    """`holds` is True with a `proof`. Otherwise it was not proved, and `fault` says where."""

    holds: bool
    proof: Proof | None = None
    fault: Fault | None = None


def standard_form(problem: Problem, *, quick: bool = False) -> StandardForm:
    """Whether the problem is in standard form as written. A strict inequality counts as its closure does."""
    parts = []
    for part in _parts(problem, quick):
        if isinstance(part, Fault):
            return StandardForm(False, fault=part)
        parts.append(part)
    return StandardForm(True, derived("standard form", say("the problem is in standard form"), parts))


def _parts(problem: Problem, quick: bool) -> Iterator[Proof | Fault]:
    if problem.whole_domain:
        yield convex_set(problem.whole_domain, problem.variables, problem.parameter_facts, quick) or _domain(problem)
    at = analysis(problem.variables, problem.domain_facts, quick)
    if problem.objective is not None:
        yield _curved(at, problem.objective, side_of(problem, False), say("the objective"), None)
    for position, constraint in enumerate(problem.constraints):
        yield _constraint(at, constraint.condition, position)


def _domain(problem: Problem) -> Fault:
    condition = stuck_condition(problem, problem.whole_domain)
    return Fault(say("the domain needs {}, which is not proved to be a convex set", condition), condition)


def _curved(at: Analysis, expr: sp.Expr, side: int, place: Sentence, position: int | None) -> Proof | Fault:
    if proof := at.prove(expr, side):
        return proof
    term = failing_term(at, expr, side)
    return Fault(
        say("the term {} of {} is not proved " + WORDS[side] + " on the whole domain", term, place), term, position
    )


def _constraint(at: Analysis, condition: Condition, position: int) -> Proof | Fault:
    if not isinstance(condition, Relation) or condition.op == "!=":
        return Fault(say("{} is neither an inequality nor an equality", condition), condition, position)
    gap = condition.gap
    if condition.op == "==":
        term = next((term for term in sp.Add.make_args(gap) if not at.is_affine(term)), None)
        if term is None:
            return Proof("affine", say("{} is affine", condition))
        return Fault(say("the equality {} is not affine", condition), term, position)
    if condition.is_semidefinite:
        proof = loewner(at, gap, CONVEX)
        return proof or Fault(say("{} is not proved matrix convex, as {} needs", gap, condition), gap, position)
    return _curved(at, gap, CONVEX, say("{}", condition), position)


def mending_domain(problem: Problem) -> tuple[Condition, ...]:
    """Bounds that hold on the feasible set and, kept as `domain`, put the problem in standard form; or none."""

    def mends(bounds: list[Condition]) -> bool:
        return standard_form(replace(problem, domain=conjuncts(*problem.domain, *bounds))).holds

    bounds = list(dict.fromkeys(_feasible_bounds(problem)))
    if not bounds or len(bounds) > _MOST_BOUNDS or not mends(bounds):
        return ()
    for bound in bounds[::-1]:
        if mends(fewer := [other for other in bounds if other != bound]):
            bounds = fewer
    return tuple(bounds)


def _feasible_bounds(problem: Problem) -> Iterator[Condition]:
    """The weakest first: signs of denominators, signs of variables, and the affine inequalities themselves."""
    at = analysis(problem.variables, problem.feasible_facts, quick=True)
    poles = [c.gap for c in problem.whole_domain if isinstance(c, Relation) and c.op == "!=" and at.varies(c)]
    for candidates, strictness in ((poles, ""), (problem.variables[:_MOST_BOUNDS], "=")):
        for candidate in candidates:
            if sign := at.signed(candidate)[0]:
                yield relation(candidate, (">" if sign > 0 else "<") + strictness)
    for condition in (constraint.condition for constraint in problem.constraints):
        if isinstance(condition, Relation) and condition.op[0] in "<>" and at.is_affine(condition.gap):
            yield condition
