"""The exact optimal value of a small problem with numbers, attained or not, for measuring a duality gap.

A gap arises where the feasible set is thinner than it looks, so the equalities that it hides are brought out first.
"""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from convexsym.duality.conjugates import infimum
from convexsym.duality.kkt import kkt
from convexsym.duality.kkt.scalar.program import written_out
from convexsym.duality.lagrangian import lagrangian
from convexsym.duality.slater.points import exhibit
from convexsym.expr.algebra import substitute
from convexsym.expr.conditions import FALSE, Condition, Relation, is_equality, relation, settled
from convexsym.expr.entries import entries
from convexsym.expr.linear import literal
from convexsym.expr.shapes import depends_on
from convexsym.model.domains import open_conditions
from convexsym.model.problem import Problem
from convexsym.prove import Facts, contradictory, nonnegative, nonzero, solved_for

Conditions = tuple[Condition, ...]


def optimal_value(problem: Problem) -> sp.Expr | None:
    """It is infinite for a problem that is infeasible or unbounded, and None if it could not be found."""
    program = written_out(lagrangian(problem))
    lowest = _lowest(program.minimand, program.variables, (*program.others, *(row.relation for row in program.rows)))
    if lowest is not None:
        return -lowest if problem.sense == "maximize" else lowest
    solutions = kkt(problem).solutions if problem.variables else ()
    return solutions[0].value if solutions and solutions[0].when is None else None


def _lowest(minimand: sp.Expr, variables: tuple[sp.Symbol, ...], stated: Conditions) -> sp.Expr | None:
    facts = Facts(tuple(c for c in stated if isinstance(c, Relation) and c.is_strict))
    conditions = open_conditions(part for condition in stated for part in _forced(condition, facts))
    if FALSE in map(settled, conditions):
        return sp.oo
    for equality in (c for c in conditions if is_equality(c)):
        for variable in variables:
            if (value := solved_for(equality, variable, Facts())) is not None:
                others = tuple(substitute(c, {variable: value}) for c in conditions if c != equality)
                return _lowest(
                    substitute(minimand, {variable: value}), tuple(v for v in variables if v != variable), others
                )
    if any(formula.has(sp.nan, sp.zoo) for formula in (minimand, *conditions)):
        return None
    if exhibit(conditions, Problem(variables)) is None:
        return sp.oo if contradictory(Facts(conditions)) else None
    if not depends_on(minimand, variables):
        return minimand
    found = infimum(minimand, variables, conditions)
    if not found.closed:
        return None
    return -sp.oo if found.conditions == (FALSE,) else None if found.conditions else found.value


def _forced(condition: Condition, facts: Facts) -> Iterator[Condition]:
    """Equivalent conditions: `x**2/y <= 0` on y > 0 says `x == 0`."""
    if isinstance(condition, Relation) and condition.is_semidefinite and condition.gap != 0:
        matrix = sp.Matrix(entries(-condition.gap).tolist())
        yield from _on_its_face((matrix + matrix.T) / 2)
    elif (
        isinstance(condition, Relation)
        and condition.op in ("<=", ">=")
        and nonnegative(condition.gap, facts, quick=True)
    ):
        vanishing = [factor for factor in sp.Mul.make_args(condition.gap) if not nonzero(factor, facts, quick=True)]
        yield relation(sp.Mul(*(f.base if f.is_Pow and f.exp.is_positive else f for f in vanishing)), "==")
    else:
        yield condition


def _on_its_face(matrix: sp.Matrix) -> Iterator[Condition]:
    """In a semidefinite matrix, a 0 on the diagonal has only zeros in its row."""
    kept = [i for i in range(matrix.rows) if matrix[i, i] != 0]
    yield from (relation(entry, "==") for i in range(matrix.rows) if i not in kept for entry in matrix.row(i))
    face = matrix.extract(kept, kept)
    if all(face[i, j] == 0 for i in range(len(kept)) for j in range(i)):
        yield from (relation(matrix[i, i], ">=") for i in kept)
    else:
        yield relation(literal(face.tolist()), ">>")
