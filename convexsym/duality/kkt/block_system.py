"""The KKT conditions of a quadratic program with equalities, as one linear system."""

from __future__ import annotations

import sympy as sp

from convexsym.duality.kkt.result import BlockSystem
from convexsym.duality.lagrangian import Lagrangian
from convexsym.expr.algebra import at_origin, expand_linear
from convexsym.expr.calculus import degree, gradient, is_affine, jacobian
from convexsym.expr.shapes import (
    NoDerivative,
    fit,
    shape_of,
)

_MOST_BLOCKS = 10


def block_system(lagrangian: Lagrangian) -> BlockSystem | None:
    """[[P, Aᵀ], [A, 0]] for a quadratic objective under affine equalities."""
    problem, pairings = lagrangian.problem, lagrangian.pairings
    unknowns = (*problem.variables, *lagrangian.multipliers)
    if not pairings or lagrangian.signs or lagrangian.unpaired or len(unknowns) > _MOST_BLOCKS:
        return None
    if degree(problem.minimand, problem.variable_set) != 2 or any(len(shape_of(u)) > 1 for u in unknowns):
        return None
    if any(not is_affine(pairing.gap, problem.variable_set) for pairing in pairings):
        return None
    try:
        rows = [gradient(lagrangian.minimand, x) for x in problem.variables] + [pairing.gap for pairing in pairings]
        matrix = [tuple(_block(row, a, b) for b in unknowns) for row, a in zip(rows, unknowns, strict=True)]
    except NoDerivative:
        return None
    right = (fit(-expand_linear(at_origin(row, unknowns)), shape_of(u)) for row, u in zip(rows, unknowns, strict=True))
    return BlockSystem(tuple(matrix), unknowns, tuple(right))


def _block(row: sp.Expr, owner: sp.Symbol, unknown: sp.Symbol) -> sp.Expr:
    """The derivative in `unknown` of `row`, which has the shape of `owner`."""
    shape = shape_of(owner) + shape_of(unknown)
    block = jacobian(row, shape[0], unknown) if len(shape) == 2 else gradient(row, unknown)
    return fit(block, shape)
