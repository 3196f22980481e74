"""Rewriting array formulas: scalars out of sums and norms, linear equations, and a short final form."""

from __future__ import annotations

from collections.abc import Collection

import sympy as sp

from convexsym.duality.kkt.equations.forms import expanded, normal, polished, shortest, sign_of, split
from convexsym.expr.algebra import bottom_up, collect_products, expand_linear, leaves, size_of
from convexsym.expr.array_functions import GeoMean, LogSumExp, Norm, Prod, norm
from convexsym.expr.calculus import degree, slope_and_rest
from convexsym.expr.conditions import Condition, relation
from convexsym.expr.entrywise import Abs
from convexsym.expr.linear import Diag, MatMul, Total, eye, is_symmetric, matmul
from convexsym.expr.matrix_functions import Det, inverse, positive_definite
from convexsym.expr.names import create_temporary
from convexsym.expr.shapes import (
    Node,
    count,
    depends_on,
    fit,
    is_symmetric_symbol,
    shape_of,
    split_scalar,
    symbols_of,
    unbroadcast,
)
from convexsym.prove import Facts, semidefinite


def pulled_out(expr: sp.Expr, scalars: Collection[sp.Symbol], facts: Facts) -> sp.Expr:
    """With the scalars moved outside every array operation that lets them through."""

    def rewrite(part: sp.Expr) -> sp.Expr:
        if not isinstance(part, Node) or not depends_on(part, scalars):
            return part
        if isinstance(part, Total):
            scalar, rest = _scalar_part(part.args[0], facts)
            if not depends_on(rest, scalars):
                return scalar * part.with_operand(0, rest)
        if part.linear or part.multilinear:
            return expand_linear(part.func(*(_separated(arg, facts) for arg in part.args[:-1]), part.args[-1]))
        return _homogeneous(part, facts)

    return bottom_up(expr, rewrite)


def _separated(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """As a sum of terms, each a scalar times an array."""

    def apart(factor: sp.Expr) -> sp.Expr:
        if not isinstance(factor, sp.exp):
            return factor
        terms = sp.Add.make_args(expanded(factor.args[0]))
        return sp.Mul(*(sp.exp(sp.Add(*(t for t in terms if bool(shape_of(t)) == kind))) for kind in (False, True)))

    terms = sp.Add.make_args(expanded(normal(expr, facts)))
    return sp.Add(*(sp.Mul(*map(apart, sp.Mul.make_args(term))) for term in terms))


def _scalar_part(array: sp.Expr, facts: Facts) -> tuple[sp.Expr, sp.Expr]:
    parts = split(normal(array, facts))
    return sp.Mul(*(part for part in parts if not shape_of(part))), sp.Mul(*filter(shape_of, parts))


def _homogeneous(node: Node, facts: Facts) -> sp.Expr:
    if isinstance(node, LogSumExp):
        terms = sp.Add.make_args(expanded(normal(node.args[0], facts)))
        shift = sp.Add(*(term for term in terms if not shape_of(term)))
        return shift + node.with_operand(0, sp.Add(*terms) - shift)
    scalar, rest = _scalar_part(node.args[0], facts)
    if isinstance(node, Norm):
        return normal(Abs(scalar), facts) * node.with_operand(0, rest)
    if isinstance(node, Prod):
        return scalar ** count(node.shapes[0]) * (rest if rest == 1 else node.with_operand(0, rest))
    return scalar * node.with_operand(0, rest) if isinstance(node, GeoMean) and sign_of(scalar, facts) == 1 else node


def linear_solution(
    equation: sp.Expr, unknown: sp.Symbol, facts: Facts
) -> tuple[sp.Expr, tuple[Condition, ...]] | None:
    """The solution of `M @ unknown + r == 0`, with the condition that M is invertible if that is not known."""
    shape, blocks, rest = shape_of(unknown), [], []
    if degree(equation, frozenset([unknown])) != 1:
        return None
    for term in sp.Add.make_args(expand_linear(equation)):
        if unknown not in symbols_of(term):
            rest.append(term)
        elif (block := _acting_matrix(term, unknown)) is not None:
            blocks.append(block)
        else:
            return None
    scale, matrix = _without_content(sp.Add(*blocks), facts)
    right = fit(collect_products(sp.Add(*(-term / scale for term in rest))), shape)
    value = unbroadcast(matmul(inverse(matrix), right))
    if semidefinite(matrix, facts, strict=True) or semidefinite(-matrix, facts, strict=True):
        return value, ()
    is_gram = is_symmetric(matrix) and semidefinite(matrix, facts)
    return value, (positive_definite(matrix) if is_gram else relation(Det.of(matrix), "!="),)


def inverse_solution(
    equation: sp.Expr, unknown: sp.Symbol, facts: Facts
) -> tuple[sp.Expr, tuple[Condition, ...]] | None:
    """The solution of `c*inv(unknown) + R == 0`, which comes from a `logdet`."""
    name = create_temporary("inverse", shape_of(unknown))
    named = equation.xreplace({inverse(unknown): name}) if is_symmetric_symbol(unknown) else equation
    parts = None if unknown in symbols_of(named) else slope_and_rest(named, name)
    if parts is None or not sign_of(parts[0], facts) or shape_of(parts[1]) != shape_of(unknown):
        return None
    matrix = expand_linear(-parts[1] / parts[0])
    return (inverse(matrix), (positive_definite(matrix),)) if is_symmetric(matrix) else None


def _acting_matrix(term: sp.Expr, unknown: sp.Symbol) -> sp.Expr | None:
    """The M of a term that is `M @ unknown`."""
    if term == unknown:
        return eye(shape_of(unknown)[0])
    if isinstance(term, MatMul) and not any(unknown in symbols_of(factor) for factor in term.args[:-2]):
        inner = _acting_matrix(term.args[-2], unknown)
        return inner and matmul(*term.operands[:-1], inner)
    if isinstance(term, Total) and term.args[0] == unknown and term.axis == 0 and len(shape_of(unknown)) == 1:
        return term.shapes[0][0] * eye(term.shapes[0][1])
    if not term.is_Mul:
        return None
    moving = next(factor for factor in term.args if unknown in symbols_of(factor))
    scalar, weights = split_scalar(term / moving)
    inner = _acting_matrix(moving, unknown)
    if inner is None or len(shape_of(weights)) > 1 or (shape_of(weights) and len(shape_of(unknown)) > 1):
        return None
    return scalar * (matmul(Diag.of(weights), inner) if shape_of(weights) else inner)


def _without_content(matrix: sp.Expr, facts: Facts) -> tuple[sp.Expr, sp.Expr]:
    """A sum of matrices as (a common scalar factor that is not 0, the rest)."""
    scale = sp.Mul(*(factor for factor in split(matrix) if not shape_of(factor) and sign_of(factor, facts)))
    terms = [term / scale for term in sp.Add.make_args(matrix)]
    side = -1 if all(term.could_extract_minus_sign() for term in terms) else 1
    return side * scale, sp.Add(*(side * term for term in terms))


def flattened(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """Multiplied out, with every scalar outside the sums and norms, so that equal terms cancel."""
    return expand_linear(_separated(pulled_out(expand_linear(expr), symbols_of(expr), facts), facts))


def tidied(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """The shortest of a few equal forms."""
    inner = bottom_up(unbroadcast(expr), lambda part: _tidy_operands(part, facts))
    flat = flattened(inner, facts)
    forms = [shortest(form, facts) for form in dict.fromkeys([flat, collect_products(flat), inner])]
    forms.append(_by_arrays(flat, facts))
    return polished(min((_in_norms(bottom_up(form, _as_norm), facts) for form in (*forms, inner)), key=size_of), facts)


def _by_arrays(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """A sum with one term for each array in it."""
    scalars: dict[sp.Expr, list[sp.Expr]] = {}
    for scalar, array in map(split_scalar, sp.Add.make_args(expr)):
        scalars.setdefault(array, []).append(scalar)
    return sp.Add(*(shortest(sp.Add(*parts), facts) * array for array, parts in scalars.items()))


def _tidy_operands(part: sp.Expr, facts: Facts) -> sp.Expr:
    if not isinstance(part, Node):
        return part
    return part.func(
        *(shortest(arg, facts) if len(shape_of(arg)) < 2 else arg for arg in part.args[:-1]), part.args[-1]
    )


def _in_norms(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """With `x @ x` cancelled against `norm(x)`."""
    for length in (leaf for leaf in leaves(expr) if isinstance(leaf, Norm) and leaf.order == 2):
        if length**2 in leaves(expr):
            name = create_temporary("length")
            expr = shortest(expr.xreplace({length**2: name**2, length: name}), facts).xreplace({name: length})
    return expr


def _as_norm(part: sp.Expr) -> sp.Expr:
    if part.is_Pow and part.exp.is_Rational and part.exp.q == 2 and isinstance(part.base, Total):
        summand = part.base.args[0]
        if summand.is_Pow and summand.exp == 2 and part.base.axis is None:
            return norm(fit(summand.base, part.base.shapes[0])) ** part.exp.p
    return part
