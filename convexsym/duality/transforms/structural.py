"""The forms that only rearrange a problem, and scaling."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from convexsym.duality.lagrangian import gap_tree
from convexsym.duality.transforms.options import Given
from convexsym.duality.transforms.results import Transformed, keeping_domain, step, transformed
from convexsym.errors import UsageError
from convexsym.expr.calculus import is_affine
from convexsym.expr.conditions import Condition, Relation, relation
from convexsym.expr.linear import symmetric_part
from convexsym.expr.names import Names
from convexsym.expr.printing import text, to_tree
from convexsym.expr.sentences import say
from convexsym.expr.shapes import depends_on, fit, shape_of, shape_text
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Constraint, Problem
from convexsym.model.writing import constraint_tree, objective_tree
from convexsym.prove import implied
from convexsym.syntax import tree as t

_BELOW_ZERO = {"<=": "<=", ">=": "<=", "<": "<", ">": "<", "==": "==", "<<": "<<", ">>": "<<"}


def relation_of(constraint: Constraint) -> Relation:
    condition = constraint.condition
    if not isinstance(condition, Relation) or condition.op == "!=":
        raise UsageError(f"{text(condition)} is neither an equality nor an inequality")
    return condition


def objective_of(problem: Problem) -> sp.Expr:
    if problem.objective is None:
        raise UsageError("a set has no objective; choose a constraint")
    return problem.objective


def with_objective(problem: Problem, objective: sp.Expr) -> Problem:
    domain = natural_domain(objective, problem.parameter_facts)
    return replace(problem, objective=objective, objective_domain=domain, written=None)


def restated(problem: Problem, constraint: Constraint, condition: Condition) -> Constraint:
    """Another condition in the constraint's place, with its name."""
    return replace(Constraint.of(condition, constraint.name), domain=natural_domain(condition, problem.parameter_facts))


def with_constraint(problem: Problem, position: int, condition: Condition) -> Problem:
    constraints = list(problem.constraints)
    constraints[position] = restated(problem, constraints[position], condition)
    return replace(problem, constraints=tuple(constraints))


def _negative(tree: t.Tree) -> t.Tree:
    if isinstance(tree, t.Sum) and len(tree.terms) == 1 and tree.terms[0][0] == "-":
        return tree.terms[0][1]
    return t.Sum((("-", tree),), rank=tree.rank)


def standard(problem: Problem) -> Transformed:
    constraints = tuple(map(_below_zero, problem.constraints))
    new = replace(problem, constraints=constraints)
    steps = step(say("move everything in each constraint to the left"), *(c.condition for c in constraints))
    steps = steps if constraints else []
    if problem.sense != "maximize":
        return transformed(problem, new, steps)
    new = replace(new, sense="minimize", objective=problem.minimand, written=_negative(objective_tree(problem)))
    steps += step(say("maximizing a function is minimizing its negative"), problem.minimand)
    return transformed(problem, new, steps, value=lambda optimum: -optimum)


def _below_zero(constraint: Constraint) -> Constraint:
    condition = relation_of(constraint)
    op, (sign, tree) = _BELOW_ZERO[condition.op], gap_tree(constraint)
    written = t.Comparison((tree if sign == "+" else _negative(tree), to_tree(0)), (op,), rank=tree.rank)
    gap = fit(condition.gap, constraint.shape) if condition.is_semidefinite else condition.gap
    return replace(constraint, condition=relation(gap, op), written=written)


def epigraph(problem: Problem) -> Transformed:
    objective, level = objective_of(problem), problem.new_names().fresh("t")
    op = ">=" if problem.sense == "maximize" else "<="
    written = t.Comparison((objective_tree(problem), to_tree(level)), (op,))
    bound = Constraint(relation(objective, op, level), (), problem.objective_domain, written=written)
    variables, constraints = (*problem.variables, level), (bound, *problem.constraints)
    new = replace(with_objective(problem, level), variables=variables, constraints=constraints)
    reason = say("a new variable {} bounds the objective, and equals it at an optimum", level)
    return transformed(problem, new, step(reason, bound.condition))


def _chosen(problem: Problem, position: int | None, fits: Callable[[Relation], bool], kind: str) -> list[int]:
    """The given position, or those of all the constraints that fit."""
    conditions = [c.condition for c in problem.constraints]
    found = [i for i, c in enumerate(conditions) if isinstance(c, Relation) and fits(c) and position in (None, i)]
    if not found:
        raise UsageError(
            f"the problem has no {kind}" if position is None else f"{text(conditions[position])} is no {kind}"
        )
    return found


def slack(problem: Problem, position: int | None) -> Transformed:
    def needs_one(c: Relation) -> bool:
        is_a_sign = c.gap.as_coeff_Mul() in ((-1, c.lhs), (-1, c.rhs)) and -c.gap in problem.variable_set
        return c.op not in ("==", "!=") and (position is not None or not is_a_sign)

    chosen = _chosen(problem, position, needs_one, "inequality that needs a slack variable")
    constraints, names, slacks, signs, steps = list(problem.constraints), problem.new_names(), [], [], []
    for number, i in enumerate(chosen, 1):
        old, condition = constraints[i], relation_of(constraints[i])
        stem = ("S" if condition.is_semidefinite else "s") + (f"_{number}" if len(chosen) > 1 else "")
        variable = names.fresh(stem, old.shape, condition.is_semidefinite)
        left, right = (symmetric_part(side) if condition.is_semidefinite else side for side in condition.args[:2])
        equality = relation(left + variable if condition.op[0] == "<" else left - variable, "==", right)
        sign = relation(variable, ">>" if condition.is_semidefinite else ">" if condition.is_strict else ">=")
        constraints[i] = restated(problem, old, equality)
        slacks.append(variable)
        signs.append(Constraint.of(sign))
        affine = is_affine(condition.gap, problem.variable_set)
        warning = "" if affine else "; the equality is not affine, so the new problem is not in convex standard form"
        steps += step(say("{} takes up the room in {}{}", variable, constraint_tree(old), warning), equality, sign)
    new = replace(problem, variables=(*problem.variables, *slacks), constraints=(*constraints, *signs))
    return transformed(problem, keeping_domain(new, problem.whole_domain), steps)


def inequalities(problem: Problem, position: int | None) -> Transformed:
    chosen = set(_chosen(problem, position, lambda c: c.op == "==", "equality"))
    constraints, names, steps = [], problem.new_names(), []
    for i, old in enumerate(problem.constraints):
        pair = [_one_side(old, op, names) for op in ("<=", ">=")] if i in chosen else []
        constraints += pair or [old]
        if pair:
            reason = say("{} is two inequalities, which no point meets strictly", constraint_tree(old))
            steps += step(reason, *(side.condition for side in pair))
    return transformed(problem, replace(problem, constraints=tuple(constraints)), steps)


def _one_side(equality: Constraint, op: str, names: Names) -> Constraint:
    name = equality.name and names.name(equality.name)
    written = replace(equality.written, operators=(op,)) if isinstance(equality.written, t.Comparison) else None
    condition = relation(equality.condition.lhs, op, equality.condition.rhs)
    return replace(equality, condition=condition, name=name, written=written)


def scaled(problem: Problem, factor: Given, position: int | None) -> Transformed:
    if position is not None:
        return _scaled_constraint(problem, factor, position)
    objective, scale = objective_of(problem), factor.expr
    if shape_of(scale) or depends_on(scale, problem.variable_set):
        raise UsageError(f"the objective's scale must be a constant scalar, and {text(scale)} is not")
    _require(problem, factor, relation(scale, ">"))
    new = keeping_domain(with_objective(problem, scale * objective), problem.whole_domain)
    steps = step(say("{}, so scaling the objective keeps its solutions", relation(scale, ">")), scale * objective)
    return transformed(problem, new, steps, value=lambda optimum: optimum / scale)


def _scaled_constraint(problem: Problem, factor: Given, position: int) -> Transformed:
    old, scale = problem.constraints[position], factor.expr
    condition = relation_of(old)
    if shape_of(scale) not in ((), () if condition.is_semidefinite else old.shape):
        raise UsageError(f"a scale of shape {shape_text(shape_of(scale))} does not fit {text(condition)}")
    hypothesis = relation(scale, "!=" if condition.op == "==" else ">")
    _require(problem, factor, hypothesis)
    scaled_condition = relation(scale * condition.lhs, condition.op, scale * condition.rhs)
    new = keeping_domain(with_constraint(problem, position, scaled_condition), problem.whole_domain)
    return transformed(problem, new, step(say("{}, so the same points are feasible", hypothesis), scaled_condition))


def _require(problem: Problem, factor: Given, hypothesis: Condition) -> None:
    for condition in (*factor.domain, hypothesis):
        if not implied(condition, problem.domain_facts):
            raise UsageError(f"scaling by {text(factor.expr)} needs {text(condition)}, which the problem does not give")
