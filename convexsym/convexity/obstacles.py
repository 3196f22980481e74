"""Where a proof stops, and which part of a problem is at fault."""

from __future__ import annotations

import sympy as sp

from convexsym.convexity.abstraction import is_plain
from convexsym.convexity.analysis import CONCAVE, CONVEX, WORDS, Analysis
from convexsym.convexity.rules import analysis
from convexsym.convexity.sets import Cutting
from convexsym.expr.conditions import Condition
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import operands_of
from convexsym.model.problem import Problem
from convexsym.records import record


@record
class Fault:
    """A term or a condition, and what is wrong with it. `constraint` is the position of its constraint, from 0."""

    reason: Sentence
    term: sp.Expr
    constraint: int | None = None


def failing_term(at: Analysis, expr: sp.Expr, side: int) -> sp.Expr:
    """The first term of a sum that is not proved to have the curvature."""
    return next((term for term in sp.Add.make_args(expr) if not at.prove(term, side)), expr)


def _innermost(at: Analysis, expr: sp.Expr) -> sp.Expr:
    """The innermost part whose curvature the rules do not give."""
    args = (arg for arg in operands_of(expr) if not isinstance(arg, Condition))
    unknown = next((arg for arg in args if not (at.prove(arg, CONVEX) or at.prove(arg, CONCAVE))), None)
    return expr if unknown is None else _innermost(at, unknown)


def stuck_condition(problem: Problem, conditions: tuple[Condition, ...]) -> Condition:
    """The first of the conditions that the cheap rules do not prove convex."""
    cutting = Cutting.of(conditions, problem.variables, problem.parameter_facts)
    cutting.run(quick=True)
    return next(iter(cutting.pending), conditions[0])


def _position(problem: Problem, condition: Condition) -> int | None:
    return next((i for i, c in enumerate(problem.constraints) if c.condition == condition), None)


def broken_condition(problem: Problem, condition: Condition) -> Fault:
    """For a witness whose mixture breaks the condition."""
    position = _position(problem, condition)
    role = "the domain's condition" if position is None else "the constraint"
    return Fault(say(role + " {} fails between two feasible points", condition), condition, position)


def bent_term(problem: Problem, side: int) -> Fault:
    """For a witness against the objective. If one term alone lacks a proof, then it is that term that fails."""
    at = analysis(problem.variables, problem.feasible_facts, quick=True)
    suspects = sp.Add(*(term for term in sp.Add.make_args(problem.objective) if not at.prove(term, side)))
    part = "the objective" if suspects == problem.objective else "the objective's part"
    return Fault(say(part + " {} is not " + WORDS[side] + " on the feasible set", suspects), suspects)


def open_condition(problem: Problem, conditions: tuple[Condition, ...]) -> Sentence:
    return say(
        "{} was not proved to give a convex set, as it stands or rewritten", stuck_condition(problem, conditions)
    )


def open_term(problem: Problem, side: int) -> Sentence:
    at = analysis(problem.variables, problem.feasible_facts, quick=True)
    term = failing_term(at, problem.minimand * (-1 if problem.sense == "maximize" else 1), side)
    tests = "the first- and second-order tests" if is_plain(term) else "the tests on its Hessian and its entries"
    return say("the composition rules stop at {}, and " + tests + " gave no proof", _innermost(at, term))
