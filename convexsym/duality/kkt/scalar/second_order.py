"""The nature of a KKT point, from the Hessian of the Lagrangian along the active constraints."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from convexsym.duality.kkt.equations.forms import UNDEFINED, is_nonzero, shortest, sign_of
from convexsym.duality.kkt.result import Nature
from convexsym.duality.kkt.scalar.cases import Stationary, tight_rows
from convexsym.duality.kkt.scalar.program import Program, Row
from convexsym.expr.algebra import substitute
from convexsym.expr.calculus import gradient, kinks
from convexsym.expr.entrywise import Abs
from convexsym.expr.sentences import Sentence, say
from convexsym.prove import Facts

Rows = list[list[sp.Expr]]
_HIGHEST_DERIVATIVE = 12


def nature(point: Stationary, program: Program) -> tuple[Nature, Sentence]:
    """Of the objective as written, so the sense matters."""
    facts = program.facts.given(*point.conditions)
    held = (*point.support, *program.equalities)
    lagrangian = sp.Add(program.minimand, *(row.multiplier * row.gap for row in held))
    if point.regular or not all(isinstance(kink, Abs) for kink in kinks(lagrangian, program.variable_set)):
        return Nature.UNDETERMINED, say("the second-order test does not apply at a kink")

    def slopes(expr: sp.Expr) -> list[sp.Expr]:
        return [shortest(substitute(gradient(expr, x), point.values), facts) for x in program.variables]

    weak = [row for row in tight_rows(replace(program, facts=facts), point.values) if row not in held]
    hessian = [slopes(gradient(lagrangian, x)) for x in program.variables]
    basis = find_null_space([slopes(row.gap) for row in held], len(program.variables), facts)
    if basis is None or any(entry.has(*UNDEFINED) for row in hessian for entry in row):
        return Nature.UNDETERMINED, say("the second-order test could not be carried out")
    signs = _inertia((sp.Matrix(basis) * sp.Matrix(hessian) * sp.Matrix(basis).T).tolist() if basis else [], facts)
    sense = -1 if program.problem.sense == "maximize" else 1
    matrix = "the Hessian of the Lagrangian along the active constraints" if held else "the Hessian"
    if not basis:
        return _extreme(sense), say("every feasible direction from it worsens the objective at first order")
    if signs in ({1}, {-1}) and (signs == {1} or not point.support):
        side = sense * min(signs)
        return _extreme(side), say("{} is {} definite", matrix, "positive" if side == 1 else "negative")
    if (
        -1 in signs
        and len(weak) <= 1
        and _qualified([*held, *weak], [slopes(r.gap) for r in (*held, *weak)], program, facts)
    ):
        if 1 in signs and not point.support and not weak:
            return Nature.SADDLE, say("{} is indefinite", matrix)
        return Nature.NOT_OPTIMAL, say("{} has a {} eigenvalue", matrix, "negative" if sense == 1 else "positive")
    if len(program.variables) == 1 and not held and not weak:
        return _by_higher_derivatives(point, program, facts, sense)
    return Nature.UNDETERMINED, say("the second-order test is inconclusive")


def _extreme(side: int) -> Nature:
    return Nature.LOCAL_MINIMUM if side == 1 else Nature.LOCAL_MAXIMUM


def _qualified(active: list[Row], slopes: Rows, program: Program, facts: Facts) -> bool:
    """Affine constraints or independent gradients, without which the second-order condition is not necessary."""
    if all(map(program.is_affine, active)):
        return True
    basis = find_null_space(slopes, len(program.variables), facts)
    return basis is not None and len(basis) == len(program.variables) - len(active)


def _by_higher_derivatives(point: Stationary, program: Program, facts: Facts, sense: int) -> tuple[Nature, Sentence]:
    derivative = program.minimand
    for order in range(1, _HIGHEST_DERIVATIVE + 1):
        derivative = gradient(derivative, program.variables[0])
        value = shortest(substitute(derivative, point.values), facts)
        sign = None if value.has(*UNDEFINED) else sign_of(value, facts, quick=False)
        if sign is None:
            break
        if sign:
            found = Nature.SADDLE if order % 2 else _extreme(sense * sign)
            return found, say(
                "the first derivative that is not 0 there has order {} and value {}",
                order,
                program.shown(sense * value),
            )
    return Nature.UNDETERMINED, say("the derivative tests are inconclusive")


def find_null_space(rows: Rows, length: int, facts: Facts) -> Rows | None:
    """A basis; None if the rank depends on the parameters."""
    basis = sp.eye(length).tolist()
    for row in rows:
        products = [shortest(sp.Add(*(a * b for a, b in zip(row, vector, strict=True))), facts) for vector in basis]
        if any(product.has(*UNDEFINED) for product in products):
            return None
        pivot = next((i for i, product in enumerate(products) if is_nonzero(product, facts, quick=False)), None)
        if pivot is None and any(sign_of(product, facts) != 0 for product in products):
            return None
        if pivot is not None:
            basis = [
                [a - product / products[pivot] * b for a, b in zip(vector, basis[pivot], strict=True)]
                for i, (vector, product) in enumerate(zip(basis, products, strict=True))
                if i != pivot
            ]
    return basis


def _inertia(matrix: Rows, facts: Facts) -> set[int]:
    """The signs of a symmetric matrix's eigenvalues, by Sylvester's law; 0 also stands for any that is not known."""
    matrix = [[shortest(entry, facts) for entry in row] for row in matrix]
    size = range(len(matrix))
    for i in size:
        if sign := sign_of(matrix[i][i], facts, quick=False):
            others = [j for j in size if j != i]
            complement = [[matrix[j][k] - matrix[j][i] * matrix[i][k] / matrix[i][i] for k in others] for j in others]
            return {sign} | _inertia(complement, facts)
    if any(sign_of(matrix[i][i], facts) == 0 and is_nonzero(matrix[i][j], facts) for i in size for j in size):
        return {1, -1}
    return {0} if matrix else set()
