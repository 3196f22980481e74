"""Intervals for the operations on whole arrays. A new node with no rule here gets the range that it declares."""

from __future__ import annotations

import functools
from fractions import Fraction
from typing import TYPE_CHECKING

import sympy as sp

from convexsym.expr import array_functions as arrays
from convexsym.expr import linear
from convexsym.expr import matrix_functions as matrices
from convexsym.expr.functions import FUNCTIONS
from convexsym.expr.shapes import Broadcast, Node, Shape, fit, shape_of
from convexsym.prove.images import image, of_range
from convexsym.prove.intervals import (
    FROM_ONE,
    NONNEGATIVE,
    POSITIVE,
    REALS,
    ZERO,
    Interval,
    closed,
    fraction,
)

if TYPE_CHECKING:
    from convexsym.prove.enclosures import Enclosures

_SELECTIONS = (
    *(Broadcast, linear.Transpose, linear.Index, linear.Diagonal, linear.Literal, linear.Concat),
    *(arrays.Largest, arrays.Smallest),
)


def node_interval(node: Node, known: Enclosures) -> Interval:
    found = _from_entries(node, known).meet(_from_length(node, known))
    found = found.meet(known.consulting(lambda: _from_definiteness(node, known), REALS))
    return found.meet(of_range(node.range)) if isinstance(node, arrays.ArrayFunction) else found


def _count(shape: Shape, known: Enclosures) -> Interval:
    return functools.reduce(Interval.times, (known.of(size).meet(FROM_ONE) for size in shape), closed(1, 1))


def _from_entries(node: Node, known: Enclosures) -> Interval:
    if isinstance(node, linear.Eye):
        return closed(0, 1)
    parts = [known.of(operand) for operand in node.args[:-1]]
    if isinstance(node, _SELECTIONS):
        return functools.reduce(Interval.hull, parts)
    if isinstance(node, linear.Diag):
        return parts[0].hull(ZERO)
    if isinstance(node, linear.Trace):
        return parts[0].times(_count(node.shapes[0][:1], known))
    if isinstance(node, linear.MatMul | linear.Outer):
        inner = tuple(shape[1] for shape in node.shapes[:-1] if len(shape) == 2)
        return functools.reduce(Interval.times, parts, _count(inner, known))
    if isinstance(node, linear.Total | arrays.ArrayFunction) and not isinstance(node, matrices.MatrixFunction):
        shape = node.shapes[0]
        return _reduction(node, parts[0], _count(shape if node.axis is None else (shape[node.axis],), known), known)
    return REALS


def _reduction(node: Node, entry: Interval, count: Interval, known: Enclosures) -> Interval:
    if isinstance(node, linear.Total):
        return entry.times(count).meet(_weighted_sum(node, known))
    if isinstance(node, arrays.SumLargest):
        return entry.times(count.hull(closed(1, 1)))
    if isinstance(node, arrays.LogSumExp):
        return entry.plus(image(FUNCTIONS["log"], count))
    if isinstance(node, arrays.GeoMean):
        return entry if entry.high >= 0 else REALS
    if isinstance(node, arrays.Norm):
        order = node.order
        spread = count.power(fraction(1 / order)) if order.is_Rational or order is sp.oo else count.hull(closed(1, 1))
        found = entry.magnitude().times(spread)
        return found.without_zero() if known.is_nonzero(node.args[0]) else found
    if isinstance(node, arrays.Prod) and entry.is_nonnegative:
        found = image(FUNCTIONS["exp"], image(FUNCTIONS["log"], entry).times(count))
        return found if entry.is_positive else found.hull(ZERO)
    return REALS


def _from_length(node: Node, known: Enclosures) -> Interval:
    """A Euclidean norm and its square are different nodes."""
    if isinstance(node, arrays.Norm) and node.order == 2:
        return known.stated(node**2).power(Fraction(1, 2))
    if isinstance(node, linear.Total) and node.args[0].is_Pow and node.args[0].exp == 2:
        return known.stated(arrays.norm(fit(node.args[0].base, node.shapes[0]), 2, node.axis)).power(2)
    return REALS


def _weighted_sum(node: linear.Total, known: Enclosures) -> Interval:
    """Weights from 0 up with a known total, as on a simplex, scale the bounds of what they weigh."""
    summand = node.args[0]
    for weight in summand.args if summand.is_Mul and node.axis is None else ():
        if weight.is_Symbol and known.of(weight).is_nonnegative:
            mass = known.of(linear.total(weight, node.shapes[0]))
            if mass.is_positive or mass.is_bounded:
                return mass.times(known.of(summand / weight))
    return REALS


def _from_definiteness(node: Node, known: Enclosures) -> Interval:
    if isinstance(node, linear.Total):
        return _inner_product(node, known)
    on_diagonal = isinstance(node, linear.Index) and not node.dims and node.options[:1] * 2 == node.options
    if on_diagonal or isinstance(node, linear.Diagonal | matrices.Det):
        found = _definiteness(node.operand, known)
        return REALS if isinstance(node, matrices.Det) and not found.is_nonnegative else found
    if isinstance(node, linear.Trace | matrices.LambdaMin | matrices.LambdaMax):
        found = _definiteness(node.operand, known)
        if found == REALS and isinstance(node, linear.Trace) and isinstance(node.operand, linear.MatMul):
            first, *rest = node.operand.operands
            return _pairing(linear.transpose(first), linear.matmul(*rest), known)
        return found
    return REALS


def _definiteness(matrix: sp.Expr, known: Enclosures) -> Interval:
    """Where the eigenvalues of the symmetric part lie, by the form of the matrix."""
    from convexsym.prove.matrices import by_form

    facts = known.as_facts()
    for side in (1, -1):
        if by_form(side * matrix, facts, False, True):
            return (POSITIVE if by_form(side * matrix, facts, True, True) else NONNEGATIVE).scaled(side)
    return REALS


def _pairing(left: sp.Expr, right: sp.Expr, known: Enclosures) -> Interval:
    """The semidefinite cone is self-dual."""
    shape = shape_of(left)
    if shape != shape_of(right) or shape != shape[::-1] or not any(map(linear.is_symmetric, (left, right))):
        return REALS
    return _definiteness(left, known).times(_definiteness(right, known))


def _has_length(vector: sp.Expr, known: Enclosures) -> bool:
    return known.is_nonzero(arrays.norm(vector)) or known.is_nonzero(linear.total(vector, shape_of(vector)))


def _inner_product(node: linear.Total, known: Enclosures) -> Interval:
    summand, shape = node.args[0], node.shapes[0]
    if not (summand.is_Mul or isinstance(summand, linear.MatMul)) or node.axis is not None:
        return REALS
    if len(shape) == 2:
        return (
            _pairing(summand.args[0], summand.args[1], known)
            if summand.is_Mul and len(summand.args) == 2 and shape_of(summand) == shape
            else REALS
        )
    for product in sp.Mul.make_args(summand):
        if isinstance(product, linear.MatMul) and product.dims == shape:
            *chain, vector = product.operands
            left = summand / product
            outer = left.operands if isinstance(left, linear.MatMul) and left.dims == shape else (fit(left, shape),)
            if outer[-1] == vector:
                found = _definiteness(linear.matmul(*map(linear.transpose, outer[-2::-1]), *chain), known)
                is_nonzero = found == REALS or known.is_nonzero(vector) or _has_length(vector, known)
                return found if is_nonzero else found.hull(ZERO)
    return REALS
