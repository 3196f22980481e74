"""A change of variables. It must be one-to-one and reach every feasible point."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from convexsym.duality.transforms.inverses import invert
from convexsym.duality.transforms.logarithms import with_logs_opened
from convexsym.duality.transforms.options import Change
from convexsym.duality.transforms.results import Transformed, keeping_domain, real, step, transformed
from convexsym.duality.transforms.structural import restated, with_objective
from convexsym.errors import UsageError
from convexsym.expr.algebra import substitute
from convexsym.expr.calculus import degree, gradient
from convexsym.expr.conditions import TRUE, Condition, conjuncts, relation, settled
from convexsym.expr.functions import Restricted
from convexsym.expr.linear import is_symmetric
from convexsym.expr.printing import text
from convexsym.expr.sentences import say
from convexsym.expr.shapes import depends_on, is_symmetric_symbol, shape_of, shape_text, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Problem
from convexsym.prove import Facts, implied
from convexsym.syntax import tree as t

_Inverse = tuple[dict[sp.Symbol, sp.Expr], tuple[Condition, ...]]


def substituted(problem: Problem, change: Change) -> Transformed:
    forward = _checked_inverse(problem, change)
    facts = problem.parameter_facts.given(*change.domain)

    def rewritten(expr: sp.Expr) -> sp.Expr:
        return real(with_logs_opened(substitute(expr, change.formulas), facts))

    def is_touched(written: t.Tree | None, *formulas: sp.Expr) -> bool:
        """A variable may have cancelled from a formula and still stand in its text."""
        typed = {node.name for node in t.walk(written) if isinstance(node, t.Name)} if written else set()
        return any(old.name in typed for old in change.formulas) or depends_on(sp.Tuple(*formulas), change.formulas)

    def is_open(condition: Condition) -> bool:
        return settled(condition) != TRUE and not implied(condition, facts, quick=True)

    constraints = []
    for old in problem.constraints:
        if not is_touched(old.written, old.condition, *old.domain):
            constraints.append(old)
        elif is_open(condition := rewritten(old.condition)):
            constraints.append(restated(problem, old, condition))
    variables = (*change.new, *(v for v in problem.variables if v not in change.formulas))
    domain = conjuncts(*filter(is_open, map(rewritten, problem.domain)))
    new = replace(problem, variables=variables, constraints=tuple(constraints), domain=domain)
    if problem.objective is not None and is_touched(problem.written, problem.objective, *problem.objective_domain):
        new = with_objective(new, rewritten(problem.objective))
    new = keeping_domain(new, (*change.domain, *map(rewritten, problem.whole_domain)))
    reason = say(
        "the change {} is one-to-one and reaches every feasible point",
        [relation(old, "==", formula) for old, formula in change.formulas.items()],
    )
    steps = step(reason, *(relation(variable, "==", formula) for variable, formula in forward.items()))
    return transformed(problem, new, steps, change.formulas)


def _checked_inverse(problem: Problem, change: Change) -> dict[sp.Symbol, sp.Expr]:
    """The new variables in the old ones."""
    spelled = ", ".join(f"{old.name} = {text(formula)}" for old, formula in change.formulas.items())
    for old, formula in change.formulas.items():
        if shape_of(formula) != shape_of(old):
            raise UsageError(f"{old.name} has the shape {shape_text(shape_of(old))}, and {text(formula)} has not")
        if is_symmetric_symbol(old) and not is_symmetric(formula):
            raise UsageError(f"{old.name} is symmetric, and {text(formula)} need not be")
    facts = problem.parameter_facts.given(*change.domain)
    found = len(change.new) == len(change.formulas) and (_one_at_a_time(change, facts) or _affine(change))
    if not found:
        raise UsageError(
            f"{spelled} could not be shown one-to-one; a bound on the new variable, such as u >= 0, may help"
        )
    inverse, conditions = found
    bounds = (substitute(c, inverse) for c in change.domain if not _holds_once_undone(c, change, problem))
    for condition in (*conditions, *bounds):
        if settled(condition) != TRUE and not implied(condition, problem.feasible_facts):
            raise UsageError(
                f"{spelled} is one-to-one and onto only where {text(condition)}, which the problem does not ensure"
            )
    return inverse


def _holds_once_undone(condition: Condition, change: Change, problem: Problem) -> bool:
    """Undoing a function of one new variable lands in that function's domain. A pole may have been cancelled."""
    if not depends_on(condition, change.new) or getattr(condition, "op", "") == "!=":
        return False
    single = (formula for formula in change.formulas.values() if len(symbols_of(formula) & set(change.new)) == 1)
    return any(condition in natural_domain(formula, problem.parameter_facts) for formula in single)


def _one_at_a_time(change: Change, facts: Facts) -> _Inverse | None:
    """Each equation brings in one more new variable, as in `x = u`, `y = u*v`."""
    inverse: dict[sp.Symbol, sp.Expr] = {}
    conditions: list[Condition] = []
    new = frozenset(change.new)
    for old, formula in sorted(change.formulas.items(), key=lambda item: len(symbols_of(item[1]) & new)):
        unknowns = [variable for variable in symbols_of(formula) & new if variable not in inverse]
        found: Restricted | None = invert(formula, unknowns[0], old, facts) if len(unknowns) == 1 else None
        if found is None:
            return None
        conditions += [substitute(condition, inverse) for condition in found[1]]
        inverse[unknowns[0]] = substitute(found[0], inverse)
    return inverse, tuple(conditions)


def _affine(change: Change) -> _Inverse | None:
    """Scalars mixed by a matrix, as in `x = u + v`, `y = u - v`."""
    formulas = change.formulas.values()
    if any(map(shape_of, (*change.new, *formulas))) or any(degree(f, frozenset(change.new)) != 1 for f in formulas):
        return None
    matrix = sp.Matrix([[gradient(formula, variable) for variable in change.new] for formula in formulas])
    if (determinant := matrix.det(method="berkowitz").expand()) == 0:
        return None
    origin = dict.fromkeys(change.new, 0)
    shifted = sp.Matrix([old - substitute(formula, origin) for old, formula in change.formulas.items()])
    return dict(zip(change.new, matrix.adjugate() * shifted / determinant, strict=True)), (relation(determinant, "!="),)
