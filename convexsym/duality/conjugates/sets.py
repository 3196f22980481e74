"""The support functions of the standard sets."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import sympy as sp

from convexsym.duality.conjugates.blocks import Block, Outcome, Search, Stuck, sign_of
from convexsym.duality.conjugates.separable import is_local
from convexsym.duality.tidy.factors import signs
from convexsym.expr.algebra import at_origin, leaves
from convexsym.expr.array_functions import Largest, SumLargest
from convexsym.expr.calculus import gradient, is_affine, jacobian, partial
from convexsym.expr.conditions import Condition, Relation, relation
from convexsym.expr.entrywise import Max
from convexsym.expr.linear import Eye, is_symmetric, matmul, total, transpose
from convexsym.expr.matrix_functions import LambdaMax, PseudoInverse, positive_definite
from convexsym.expr.sentences import Step, say
from convexsym.expr.shapes import NoDerivative, count, fit, shape_of, split_scalar, unbroadcast
from convexsym.prove import Facts, implied, semidefinite


class Budget(NamedTuple):
    """The condition `sum(prices * x) <= amount`, or `==` if `exact`."""

    prices: sp.Expr
    amount: sp.Expr
    exact: bool


def whole_space(block: Block, search: Search) -> Outcome | None:
    """A linear function is bounded only if it is 0."""
    if block.function != 0 or block.domain:
        return None
    return Outcome(sp.S.Zero, (relation(block.slopes[0], "=="),))


def _budget(conditions: Iterable[Condition], x: sp.Symbol) -> Budget | None:
    """The conditions as one affine scalar condition."""
    condition, *others = (*conditions, None)
    if len(others) != 1 or not isinstance(condition, Relation) or condition.op not in ("==", "<=", ">=", "<", ">"):
        return None
    if shape_of(condition) or not is_affine(condition.gap, frozenset([x])):
        return None
    prices, amount = unbroadcast(gradient(condition.gap, x)), -at_origin(condition.gap, [x])
    exact = condition.op == "=="
    return (
        Budget(-prices, -amount, True) if exact and prices.could_extract_minus_sign() else Budget(prices, amount, exact)
    )


def _bounds(conditions: list[Condition], x: sp.Symbol, facts: Facts) -> tuple[sp.Expr, sp.Expr] | None:
    """The entrywise conditions as one lower and at most one upper bound."""
    found: dict[int, list[sp.Expr]] = {-1: [], 1: []}
    for condition in conditions:
        if not isinstance(condition, Relation) or condition.op in ("==", "!="):
            return None
        side = signs(rate := partial(condition.gap, x), facts)
        if x in leaves(rate) or not is_affine(condition.gap, frozenset([x])) or side not in ({1}, {-1}):
            return None
        found[min(side)].append(-at_origin(condition.gap, [x]) / rate)
    return (Max(*found[-1]), -Max(*(-bound for bound in found[1])) if found[1] else sp.oo) if found[-1] else None


def simplex(block: Block, search: Search) -> Outcome | None:
    """A linear function spends a budget on the entries that return the most."""
    x, facts = block.variables[0], block.facts
    if len(block.variables) > 1 or block.function != 0 or not shape_of(x):
        return None
    entrywise = [c for c in block.domain if shape_of(c) == x.dims and is_local(c, block.variable_set)]
    budget = _budget((c for c in block.domain if c not in entrywise), x)
    bounds = _bounds(entrywise, x, facts)
    if budget is None or bounds is None or signs(budget.prices, facts) != {1}:
        return None
    if len(x.dims) == 2 and is_symmetric(x) and any(map(shape_of, (*bounds, budget.prices))):
        return None
    low, width = bounds[0], bounds[1] - bounds[0]
    left = budget.amount - total(budget.prices * low, x.dims)
    if any(c.is_strict for c in block.domain) and signs(left, facts) != {1} or -1 in signs(left, facts):
        raise Stuck("the domain may be empty")
    capped = width != sp.oo and -1 in signs(width * budget.prices - left, facts)
    returns = fit(block.slopes[0] / budget.prices, x.dims)
    step = Step(say("A linear function is largest at a vertex of the domain."))
    start = total(block.slopes[0] * low, x.dims)
    if not capped:
        best = Largest.of(returns) if budget.exact else Max(Largest.of(returns), 0)
        return Outcome(start + left * best, steps=(step,))
    cost = width * budget.prices
    if shape_of(cost) or signs(cost, facts) != {1} or not (filled := left / cost).is_Integer or filled < 1:
        return None
    if budget.exact and not implied(relation(count(x.dims), ">=", filled), facts):
        raise Stuck("the domain is empty unless {}", relation(count(x.dims), ">=", filled))
    return Outcome(start + cost * SumLargest.of(returns if budget.exact else Max(returns, 0), filled), steps=(step,))


def spectraplex(block: Block, search: Search) -> Outcome | None:
    """The semidefinite cone is its own dual, and its slice of unit trace supports the largest eigenvalue."""
    x = block.variables[0]
    if len(block.variables) > 1 or block.function != 0 or len(shape_of(x)) != 2 or x.dims[0] != x.dims[1]:
        return None
    cone = [c for c in block.domain if isinstance(c, Relation) and c.is_semidefinite and c.gap == -x]
    cone += [c for c in block.domain if c == positive_definite(x)]
    if not cone:
        return None
    slope, rest = block.slope(x), [c for c in block.domain if c not in cone]
    symmetry = () if is_symmetric(x) else (relation(slope, "==", transpose(slope)),)
    if not rest:
        step = Step(say("The semidefinite cone is its own dual."))
        return Outcome(sp.S.Zero, (*symmetry, relation(slope, "<<")), {x: sp.S.Zero}, steps=(step,))
    budget = _budget(rest, x)
    if budget is None:
        return None
    price, identity = split_scalar(budget.prices)
    if not isinstance(identity, Eye) or sign_of(price, block.facts) <= 0 or sign_of(budget.amount, block.facts) <= 0:
        return None
    best = LambdaMax.of(slope) if budget.exact else Max(LambdaMax.of(slope), 0)
    step = Step(say("The best choice is a multiple of the projection on a leading eigenvector."))
    return Outcome(budget.amount / price * best, symmetry, steps=(step,))


def affine_set(block: Block, search: Search) -> Outcome | None:
    """A linear function is bounded on the solutions of A @ x == b only if its slope is in the row space of A."""
    x, equation = block.variables[0], block.domain[0] if len(block.domain) == 1 else None
    if len(block.variables) > 1 or block.function != 0 or len(shape_of(x)) != 1 or not isinstance(equation, Relation):
        return None
    if equation.op != "==" or len(shape_of(equation)) != 1 or not is_affine(equation.gap, block.variable_set):
        return None
    rows = shape_of(equation)[0]
    try:
        matrix = fit(jacobian(equation.gap, rows, x), (rows, x.dims[0]))
    except NoDerivative:
        return None
    target, slope = fit(-at_origin(equation.gap, [x]), (rows,)), block.slope(x)
    solver = PseudoInverse.of(matrix)
    solvable = relation(matmul(matrix, solver, target), "==", target)
    independent = semidefinite(matmul(matrix, transpose(matrix)), block.facts, strict=True, quick=True)
    if not (unbroadcast(target) == 0 or independent or implied(solvable, block.facts, quick=True)):
        raise Stuck("the domain is empty unless {}", solvable)
    place = matmul(solver, target)
    step = Step(say("The slope must be orthogonal to the null space of {}.", matrix))
    conditions = (relation(matmul(solver, matrix, slope), "==", slope),)
    return Outcome(total(slope * place, x.dims), conditions, {x: place}, steps=(step,))
