"""Quadratic functions, by completing the square."""

from __future__ import annotations

import sympy as sp

from convexsym.duality.conjugates.blocks import Block, Outcome, Search, Stuck, pairing, sign_of, unbounded
from convexsym.duality.tidy import tidy
from convexsym.duality.tidy.factors import expanded, factors, product, signs
from convexsym.expr.algebra import at_origin, expand_linear
from convexsym.expr.calculus import degree, gradient, hessian, is_affine, matrix_hessians
from convexsym.expr.conditions import Condition, Relation, relation
from convexsym.expr.entries import entries
from convexsym.expr.linear import Trace, is_symmetric, literal, matmul, quadratic_form, transpose
from convexsym.expr.matrix_functions import PseudoInverse, inverse
from convexsym.expr.sentences import Step, say
from convexsym.expr.shapes import NoDerivative, fit, shape_of, symbols_of, unbroadcast
from convexsym.prove import Facts, semidefinite

_LARGEST_WRITTEN_OUT = 12
_MOST_SCALARS = 25


def _is_quadratic(block: Block) -> bool:
    return not block.domain and degree(block.function, block.variable_set) == 2


def _net_slope(block: Block, x: sp.Symbol) -> sp.Expr:
    """The slope less the function's own gradient at the origin."""
    return tidy(block.slope(x) - at_origin(gradient(block.function, x), block.variables), block.facts)


def _stationary(x: sp.Symbol, place: sp.Expr, facts: Facts) -> Step:
    return Step(say("The quadratic is stationary at"), (relation(x, "==", fit(tidy(place, facts), shape_of(x))),))


def parabola(block: Block, search: Search) -> Outcome | None:
    x = block.variables[0]
    if len(block.variables) > 1 or shape_of(x) or not _is_quadratic(block):
        return None
    curvature, slope = hessian(block.function, [x]), _net_slope(block, x)
    constant = at_origin(block.function, [x])
    sign = sign_of(curvature, block.facts)
    if sign <= 0:
        return unbounded("The parabola opens the wrong way.") if sign else Outcome(-constant, (relation(slope, "=="),))
    place = slope / curvature
    return Outcome(slope * place / 2 - constant, (), {x: place}, True, (_stationary(x, place, block.facts),))


def as_numbers(matrix: sp.Expr) -> sp.Expr:
    """The inverse or pseudo-inverse, written out if the matrix is one of numbers."""
    if symbols_of(matrix) or not all(side.is_Integer and side <= _LARGEST_WRITTEN_OUT for side in shape_of(matrix)):
        return matrix
    return literal(entries(matrix))


def _second_derivative(block: Block) -> tuple[sp.Expr, sp.Expr] | None:
    """The Hessian as (a scalar, a matrix)."""
    x = block.variables[0]
    try:
        whole = expand_linear(hessian(block.function, [x]))
    except NoDerivative:
        return None
    powers = factors(whole)
    scale = product(power for power in powers if not shape_of(power[0]))
    matrix = product(power for power in powers if shape_of(power[0]))
    side = -1 if scale.could_extract_minus_sign() else 1
    return side * scale, fit(side * matrix, x.dims * 2)


def quadratic(block: Block, search: Search) -> Outcome | None:
    """The supremum of s @ x - x @ H @ x/2 is s @ pinv(H) @ s/2, if H is semidefinite and s is in its range."""
    x, facts = block.variables[0], block.facts
    if len(block.variables) > 1 or len(shape_of(x)) != 1 or not _is_quadratic(block):
        return None
    if (found := _second_derivative(block)) is None:
        return None
    slope, constant = fit(_net_slope(block, x), x.dims), at_origin(block.function, [x])
    sign = sign_of(found[0], facts)
    if sign == 0:
        return Outcome(-constant, (relation(slope, "=="),))
    scale, matrix = sign * found[0], sign * found[1]
    conditions: list[Condition] = []
    definite = bool(semidefinite(matrix, facts, strict=True))
    solver = as_numbers(inverse(matrix) if definite else PseudoInverse.of(matrix))
    if not definite:
        if semidefinite(-matrix, facts, strict=True, quick=True):
            return unbounded("The quadratic is unbounded, since {} is negative definite.", matrix)
        conditions += [] if semidefinite(matrix, facts) else [relation(matrix, ">>")]
        conditions += [relation(matmul(matrix, solver, slope), "==", slope)] if unbroadcast(slope) != 0 else []
    place = matmul(solver, slope) / scale
    value = quadratic_form(slope, solver) / (2 * scale) - constant
    return Outcome(value, tuple(conditions), {x: place}, definite, (_stationary(x, place, facts),))


def quadratic_in_a_matrix(block: Block, search: Search) -> Outcome | None:
    """If the gradient is H @ X or X @ H plus a constant, each column or row of X has the Hessian H."""
    x, facts = block.variables[0], block.facts
    if len(block.variables) > 1 or len(shape_of(x)) != 2 or is_symmetric(x) or not _is_quadratic(block):
        return None
    for whole, on_the_left in matrix_hessians(block.function, x):
        matrix = fit(tidy(whole, facts), shape_of(whole))
        if not semidefinite(matrix, facts):
            return None
        definite = bool(semidefinite(matrix, facts, strict=True))
        solver = as_numbers(inverse(matrix) if definite else PseudoInverse.of(matrix))
        slope = fit(_net_slope(block, x), x.dims)
        place = matmul(solver, slope) if on_the_left else matmul(slope, solver)
        reached = relation(matmul(matrix, place) if on_the_left else matmul(place, matrix), "==", slope)
        paired = matmul(transpose(slope), place) if on_the_left else matmul(place, transpose(slope))
        value = Trace.of(paired) / 2 - at_origin(block.function, [x])
        return Outcome(value, () if definite else (reached,), {x: place}, definite, (_stationary(x, place, facts),))
    return None


def quadratic_in_scalars(block: Block, search: Search) -> Outcome | None:
    """The same formula, with the matrix written out. Symbolic entries must make it definite."""
    variables, facts = block.variables, block.facts
    if not 1 < len(variables) <= _MOST_SCALARS or any(map(shape_of, variables)) or not _is_quadratic(block):
        return None
    gradients = [gradient(block.function, x) for x in variables]
    matrix = sp.Matrix([[expanded(gradient(slope, x)) for x in variables] for slope in gradients])
    slopes = sp.Matrix([_net_slope(block, x) for x in variables])
    if all(entry.is_Rational for entry in matrix):
        if not matrix.is_positive_semidefinite:
            return unbounded("The Hessian is not positive semidefinite.")
        columns = list(matrix.rref()[1])
    elif len(variables) <= 3 and all(signs(matrix[:k, :k].det(), facts) == {1} for k in range(1, len(variables) + 1)):
        columns = list(range(len(variables)))
    else:
        return None
    # On the slopes that the null space allows, the variables outside a basis of columns may as well be 0.
    basis, chosen = matrix.extract(columns, columns), slopes.extract(columns, [0])
    places = basis.inv() * chosen
    point = dict.fromkeys(variables, sp.S.Zero) | {
        variables[i]: place for i, place in zip(columns, places, strict=True)
    }
    nulls = matrix.nullspace() if len(columns) < len(variables) else []
    value = places.dot(chosen) / 2 - at_origin(block.function, variables)
    step = Step(
        say("The quadratic is stationary at"), tuple(relation(x, "==", tidy(p, facts)) for x, p in point.items())
    )
    return Outcome(value, tuple(relation(null.dot(slopes), "==") for null in nulls), point, not nulls, (step,))


def expanded_square(block: Block, search: Search) -> Outcome | None:
    """The linear part of a square belongs to the slope, which may leave an even function."""
    x = block.variables[0]
    terms = sp.Add.make_args(block.function)
    squares = sp.Add(*(term for term in terms if degree(term, block.variable_set) == 2))
    if len(block.variables) > 1 or shape_of(x) or (squares == block.function and not block.domain):
        return None
    if (rate := at_origin(gradient(squares, x), [x])) == 0:
        return None
    polynomial = hessian(squares, [x]) * x**2 / 2 + rate * x + at_origin(squares, [x])
    return search(block.slopes[0] * x - (block.function - squares) - polynomial, [x], block.domain, block.facts)


def with_equation(block: Block, search: Search) -> Outcome | None:
    """A strictly convex quadratic on an affine set: Lagrange's multiplier is the root of a linear equation."""
    x = block.variables[0]
    if len(block.variables) > 1 or len(block.domain) != 1 or degree(block.function, block.variable_set) != 2:
        return None
    equation = block.domain[0]
    if not isinstance(equation, Relation) or equation.op != "==" or len(shape_of(equation)) > 1:
        return None
    if not is_affine(equation.gap, block.variable_set):
        return None
    multiplier = block.fresh("nu", shape_of(equation))
    free = search(block.expr - pairing(equation.gap, multiplier), [x], (), block.facts)
    if free.conditions or not free.unique:
        raise Stuck("{} is not proved strictly convex", block.function)
    best = search(-free.value, [multiplier], (), block.facts)
    if best.conditions or not best.unique:
        raise Stuck("the equation {} may have no solution", equation)
    step = Step(say("Give {} the multiplier {}.", equation, multiplier))
    point = {x: free.point[x].xreplace(best.point)}
    return Outcome(-best.value, (), point, True, (step, *free.steps, *best.steps))
