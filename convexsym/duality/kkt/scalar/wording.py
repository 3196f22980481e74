"""Cases and points in the user's names."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp

from convexsym.duality.kkt.equations.algebraic import Algebraic
from convexsym.duality.kkt.equations.elimination import Values
from convexsym.duality.kkt.equations.forms import UNDEFINED, polished
from convexsym.duality.kkt.equations.regimes import when
from convexsym.duality.kkt.result import Case, KKTPoint, Nature, Solution
from convexsym.duality.kkt.scalar.cases import Attempt, Stationary
from convexsym.duality.kkt.scalar.program import Program
from convexsym.expr.conditions import Condition, Relation, relation
from convexsym.expr.names import is_temporary
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import symbols_of

_DIGITS = 12


def is_exact(point: Stationary) -> bool:
    """Whether the language has a formula for each of its numbers."""
    formulas = (*point.values.values(), *point.conditions, point.value)
    return all(root.formula() is not None for formula in formulas for root in formula.atoms(Algebraic))


def _spelled(expr: sp.Expr, rounded: bool = False) -> sp.Expr:
    formulas = {root: root.formula() for root in expr.atoms(Algebraic)}
    if not formulas or not (rounded or None in formulas.values()):
        return expr.xreplace(formulas)
    if isinstance(expr, Relation):
        return relation(_spelled(expr.lhs, True), expr.op, _spelled(expr.rhs, True))
    numeric = expr.xreplace({root: root.evalf(4 * _DIGITS) for root in formulas})
    return numeric.evalf(_DIGITS) if numeric.is_number else numeric


def is_internal(expr: sp.Expr, program: Program) -> bool:
    return any(is_temporary(s) and s.name not in program.problem.names for s in symbols_of(program.shown(expr)))


def select_shown_conditions(conditions: tuple[Condition, ...], program: Program) -> list[Condition]:
    spelled = (_spelled(c, rounded=True) for c in conditions if not is_internal(c, program))
    return [program.shown(condition) for condition in spelled if not condition.has(*UNDEFINED)]


def place(values: Values, program: Program, multipliers: bool = False) -> list[Relation]:
    """`x == 1, y == 2`, for the values that are known."""
    names = (*program.variables, *(row.multiplier for row in program.rows if multipliers))
    return select_shown_conditions(tuple(relation(u, "==", values[u]) for u in names if u in values), program)


def solution(point: Stationary, program: Program) -> Solution:
    problem, facts = program.problem, program.facts.given(*point.conditions)

    def final(expr: sp.Expr) -> sp.Expr:
        return _spelled(expr, not is_exact(point)) if expr.has(Algebraic) else polished(expr, facts)

    values = {u: final(value) for u, value in point.values.items()}
    multipliers = (program.gathered(m, values) for m in problem.multipliers if m is not None and point.flaw is None)
    return Solution(
        when(program.shown(_spelled(c)) for c in point.conditions if not is_internal(c, program)),
        {x: program.gathered(x, values) for x in problem.variables},
        tuple(multipliers),
        program.shown(final(-point.value if problem.sense == "maximize" else point.value)),
    )


def kkt_point(point: Stationary, program: Program, nature: Nature, reason: Sentence) -> KKTPoint:
    shown = solution(point, program)
    return KKTPoint(shown.when, shown.point, shown.multipliers, shown.value, nature, reason, is_exact(point))


def case(attempt: Attempt, program: Program, explain_rejection: Callable[[], Sentence]) -> Case:
    assumed = []
    for row in program.inequalities:
        active = relation(row.relation.lhs, "==", row.relation.rhs)
        assumed += (
            [relation(row.multiplier, ">"), active] if row in attempt.support else [relation(row.multiplier, "==")]
        )
    conditions = tuple(select_shown_conditions((*assumed, *attempt.piece.assumed), program))
    if attempt.points:
        found = [_format_point(point, attempt, program) for point in attempt.points]
        return Case(conditions, True, say("; ".join(["{}"] * len(found)), *found))
    if not attempt.outcome.complete:
        return Case(conditions, False, say("no closed-form solution of its equations was found"), solved=False)
    return Case(conditions, False, explain_rejection())


def format_values(values: Values, attempt: Attempt, program: Program) -> Sentence | None:
    """The known values of the variables and of the case's multipliers; None if there are none."""
    inactive = {row.multiplier for row in program.inequalities if row not in attempt.support}
    equations = place({u: value for u, value in values.items() if u not in inactive}, program, multipliers=True)
    is_rounded = any(equation.has(sp.Float) for equation in equations)
    return say("{}{}", equations, " (rounded)" * is_rounded) if equations else None


def _format_point(point: Stationary, attempt: Attempt, program: Program) -> Sentence:
    conditions = select_shown_conditions(point.conditions, program)
    values = format_values(point.values, attempt, program) or "every point"
    return say("{}{}{}", values, " when " * bool(conditions), conditions)
