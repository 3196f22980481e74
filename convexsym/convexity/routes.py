"""A proof by the test that the reader asks for, where that test can give one."""

from __future__ import annotations

import sympy as sp

from convexsym.convexity import insights
from convexsym.convexity.abstraction import is_plain
from convexsym.convexity.analysis import CONVEX, OBVIOUS, Analysis, curved, first
from convexsym.convexity.proving import joined
from convexsym.convexity.rules import analysis
from convexsym.convexity.rules.hessians import by_cauchy_schwarz, by_constant_hessian, by_hessian
from convexsym.convexity.rules.outer import scalar_test
from convexsym.expr.algebra import bottom_up, substitute
from convexsym.expr.array_functions import LogSumExp
from convexsym.expr.calculus import differential, second_differential
from convexsym.expr.conditions import relation
from convexsym.expr.linear import total
from convexsym.expr.sentences import Proof, say
from convexsym.model.problem import Problem

TESTS = ("definition", "line", "first-order", "second-order", "rules")


def by_test(problem: Problem, test: str, side: int, region: Proof) -> Proof | None:
    """The whole claim about a function or a problem, given the proof that its region is convex."""
    at, objective = analysis(problem.variables, problem.feasible_facts, quick=False), problem.objective
    if objective is None or not at.varies(objective):
        return None
    if test == "rules":
        proof = at.cheaply.prove(objective, side)
    elif test in ("definition", "line"):
        proof = insights.by_route(problem, test, side)
    elif is_plain(objective):
        proof = scalar_test(at, objective, side, test)
    elif test == "second-order":
        smooth = bottom_up(objective, _without_logsumexp)
        proof = first(rule(at, smooth, side) for rule in (by_hessian, by_constant_hessian, by_cauchy_schwarz))
    else:
        proof = _above_its_tangents(at, problem, side)
    return None if proof is OBVIOUS else joined(problem, side, region, proof)


def _without_logsumexp(expr: sp.Expr) -> sp.Expr:
    return sp.log(total(sp.exp(expr.args[0]), expr.shapes[0], expr.axis)) if isinstance(expr, LogSumExp) else expr


def _above_its_tangents(at: Analysis, problem: Problem, side: int) -> Proof | None:
    """A quadratic differs from its tangent by half its second derivative along the step."""
    f = problem.objective
    if at.degree(f) not in (1, 2):
        return None
    names = problem.new_names()
    steps = {name: names.like("d" + name.name, name) for name in problem.variables}
    moved = substitute(f, {name: name + step for name, step in steps.items()})
    tangent, gap = f + differential(f, steps), second_differential(f, steps) / 2
    words = "{} lies " + ("above" if side == CONVEX else "below") + " the tangent {}: the difference is {}"
    tangency = Proof("expanding", say(words, moved, tangent, gap))
    signed = at.nonnegative(side * gap) or (at.prove(f, side) and Proof("signs", say("{}", relation(side * gap, ">="))))
    return curved("first-order test", f, side, (tangency, signed))
