"""What Slater's point must satisfy, and the verdict."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Literal

import sympy as sp

from convexsym.duality.slater.points import exhibit
from convexsym.expr.array_functions import Largest, Norm, Smallest, SumLargest, Unspecified
from convexsym.expr.calculus import degree, is_affine
from convexsym.expr.conditions import FALSE, AllOf, Condition, Relation, conjuncts, interior, relation
from convexsym.expr.entrywise import Abs, Max, Min, Sign, Where
from convexsym.expr.matrix_functions import positive_definite
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import Node, depends_on
from convexsym.model.problem import Problem
from convexsym.prove import implied
from convexsym.records import record

Variables = frozenset[sp.Symbol]


@record
class Slater:
    """With "yes", every feasible instance has a point that meets all of `needs`; `point` is one, if it has a formula.

    With "depends", no such point was found, and it must be assumed. With "no", a constraint is of a kind that the
    condition does not cover. `refined` says that the verdict rests on the refinement: affine and piecewise affine
    constraints need not hold strictly.
    """

    holds: Literal["yes", "no", "depends"]
    reason: Sentence
    needs: tuple[Condition, ...]
    point: Mapping[sp.Symbol, sp.Expr] | None = None
    refined: bool = False


def slater(problem: Problem) -> Slater:
    """Slater's condition. It gives strong duality and multipliers only in standard form, which the caller checks."""
    for constraint, multiplier in zip(problem.constraints, problem.multipliers, strict=True):
        condition = constraint.condition
        if multiplier is None or (condition.op == "==" and not piecewise_affine(condition.gap, problem.variable_set)):
            return Slater("no", say("Slater's condition does not cover the constraint {}", condition), ())
    domain = _narrowing(problem)
    inner = tuple(_relative_interior(condition, problem.variable_set) for condition in domain)
    conditions = [c.condition for c in problem.constraints]
    needs = conjuncts(*inner, *(_strict_enough(c, problem.variable_set) for c in conditions))
    if unspecified := _unspecified(problem):
        inside = "each of {} has its argument in the relative interior of its domain"
        rest = say(", and {}", needs) if needs else ""
        return Slater("depends", say("it needs a point at which " + inside + "{}", unspecified, rest), needs)
    strict = conjuncts(*inner, *map(strictly, conditions))
    automatic = needs == conjuncts(*domain, *conditions)
    symbolic = bool(problem.parameters or problem.sizes)
    if not (automatic and symbolic):
        for wanted in dict.fromkeys((strict, needs)):
            if (point := exhibit(wanted, problem)) is not None:
                return Slater("yes", _exhibited(point, problem, wanted != strict), needs, point, wanted != strict)
    elif problem.parameters or exhibit(needs, problem) is not None:
        return Slater("yes", _automatic(problem, bool(domain)), needs, refined=True)
    if automatic:
        return Slater("depends", say("Slater's condition needs a feasible point"), needs)
    return Slater("depends", say("Slater's condition needs a point with {}", needs), needs)


def _exhibited(point: Mapping[sp.Symbol, sp.Expr], problem: Problem, refined: bool) -> Sentence:
    place = [relation(variable, "==", value) for variable, value in point.items()]
    inside = " and lies in the relative interior of the domain" * bool(_narrowing(problem))
    if refined:
        return say("Slater's condition holds, as refined for affine constraints: {} is feasible{}", place, inside)
    adverb = "strictly " * any(strictly(c.condition) != c.condition for c in problem.constraints)
    return say("Slater's condition holds: {} is {}feasible{}", place, adverb, inside)


def _automatic(problem: Problem, has_domain: bool) -> Sentence:
    if not problem.constraints:
        return say("there is no constraint to relax")
    affine = all(is_affine(c.condition.gap, problem.variable_set) for c in problem.constraints)
    return say(
        "the constraints are {}{}, so every feasible point meets the refined Slater condition",
        "affine" if affine else "piecewise affine",
        " and the domain is relatively open" * has_domain,
    )


def _unspecified(problem: Problem) -> list[sp.Expr]:
    """Closed functions known only by their properties, whose domains are unknown."""
    formulas = (problem.minimand, *problem.domain, *(c.condition for c in problem.constraints))
    found = (part for formula in formulas for part in sp.preorder_traversal(formula) if isinstance(part, Unspecified))
    return [part for part in dict.fromkeys(found) if depends_on(part, problem.variable_set)]


def _narrowing(problem: Problem) -> list[Condition]:
    """The conditions of the domain, without those that its open conditions imply."""
    conditions = problem.variable_domain
    opened = dict.fromkeys(c for c in conditions if _relative_interior(c, problem.variable_set) == c)
    facts = problem.parameter_facts.given(*opened)
    return [c for c in conditions if c in opened or not implied(c, facts, quick=True)]


def _relative_interior(condition: Condition, variables: Variables) -> Condition:
    """A condition that puts a point in the relative interior of a convex domain."""
    if not isinstance(condition, Relation):
        # An equality may cut the domain down to an affine set, but as one of several options it is an edge.
        options = condition.args if isinstance(condition, AllOf) else _without_equalities(condition.args, variables)
        return condition.func(*(_relative_interior(part, variables) for part in options))
    if not depends_on(condition, variables):
        return condition
    if condition.has(Where, Sign) or (condition.op == "==" and degree(condition.gap, variables) != 1):
        return FALSE
    return strictly(condition)


def _without_equalities(options: Iterable[Condition], variables: Variables) -> list[Condition]:
    return [c for c in options if not any(r.op == "==" and depends_on(r, variables) for r in c.atoms(Relation))]


def strictly(condition: Condition) -> Condition:
    if not isinstance(condition, Relation):
        return condition
    if condition.is_semidefinite and condition.gap != 0:
        return positive_definite(-condition.gap)
    return interior(condition)


def _strict_enough(condition: Condition, variables: Variables) -> Condition:
    """A convex piecewise affine constraint is a finite family of affine ones, so it need not hold strictly."""
    if isinstance(condition, Relation) and not condition.is_semidefinite and piecewise_affine(condition.gap, variables):
        return condition
    return strictly(condition)


def piecewise_affine(expr: sp.Expr, variables: Variables) -> bool:
    """Whether `expr` is, by its form, continuous and made of finitely many affine pieces."""
    moving = [arg for arg in expr.args if depends_on(arg, variables)]
    if not moving:
        return True
    if expr.is_Mul or (isinstance(expr, Node) and expr.multilinear):
        keeps = len(moving) == 1
    elif isinstance(expr, Norm):
        keeps = expr.order in (1, sp.oo)
    else:
        kinked = isinstance(expr, Abs | Max | Min | Largest | Smallest | SumLargest)
        keeps = expr.is_Add or kinked or (isinstance(expr, Node) and expr.linear)
    return keeps and all(piecewise_affine(arg, variables) for arg in moving)
