"""The DCP composition rules: sums, constant multiples, linear operations, and the atoms that CVXPY has by name."""

from __future__ import annotations

import sympy as sp

from convexsym.expr import array_functions as arrays
from convexsym.expr import linear
from convexsym.expr.entrywise import Abs, Huber, Max, Min, Softplus
from convexsym.expr.shapes import Broadcast, Node, count, shape_of
from convexsym.interop.code import Code, added, binary, call, negative
from convexsym.interop.former import AFFINE, CONCAVE, CONVEX, Former, needs

# The atoms that increase in every argument, with their curvature.
_INCREASING = {sp.exp: ("exp", CONVEX), Softplus: ("logistic", CONVEX), Max: ("maximum", CONVEX)}
_INCREASING |= {Min: ("minimum", CONCAVE)}
_INCREASING_IN_ENTRIES = {arrays.Largest: ("max", CONVEX), arrays.Smallest: ("min", CONCAVE)}
_INCREASING_IN_ENTRIES |= {arrays.LogSumExp: ("log_sum_exp", CONVEX), arrays.GeoMean: ("geo_mean", CONCAVE)}


def beside(f: Former, part: sp.Expr, want: int, whole: sp.Expr) -> Code:
    """The form of an operand of an entrywise operation, as a scalar or at the full shape."""
    return f.form(part, want, shape_of(whole) if shape_of(part) else ())


def termwise(f: Former, expr: sp.Add, want: int) -> Code:
    terms = sorted(expr.args, key=f.is_constant)
    return added([beside(f, term, want, expr) for term in terms])


def multiple(f: Former, expr: sp.Mul, want: int) -> Code:
    constant, rest = f.split(expr)
    needs(constant != 1)
    if constant.could_extract_minus_sign():
        return negative(f.form(-expr, -want) if constant != -1 else f.form(rest, -want))
    if code := f.attempt(rest, AFFINE, shape_of(expr) if shape_of(rest) else ()):
        factor = beside(f, constant, AFFINE, expr)
    else:
        sign = f.sign(constant)
        code, factor = beside(f, rest, want * sign, expr), beside(f, constant, AFFINE, expr)
        # It tells a `cp.Parameter` its sign, and guards numbers against rounding.
        factor = (
            factor
            if constant.is_number or constant.is_Symbol
            else call("np.maximum" if sign > 0 else "np.minimum", factor, 0)
        )
    return call("cp.multiply", factor, code) if shape_of(constant) else binary(factor, "*", code)


def structural(f: Former, node: Node, want: int) -> Code:
    """A linear operation with no negative coefficient keeps curvature."""
    needs(node.linear or isinstance(node, Broadcast))
    operands = [f.form(operand, want if node.keeps_order else AFFINE) for operand in node.operands]
    return f.names.linear(node, operands, "cp")


def inner_product(f: Former, node: linear.Total, want: int) -> Code:
    constant, rest = f.split(node.args[0])
    needs(len(node.shapes[0]) == 1 and shape_of(constant) == shape_of(rest) == node.shapes[0])
    return binary(f.constant(constant), "@", f.form(rest, AFFINE))


def matrix_product(f: Former, node: Node, want: int) -> Code:
    constants = [operand for operand in node.operands if f.is_constant(operand)]
    needs(node.multilinear and len(constants) == len(node.operands) - 1)
    keeps_order = any(not f.attempt(part, AFFINE) for part in node.operands) and all(map(f.nonnegative, constants))
    return f.names.linear(node, [f.form(operand, want * keeps_order) for operand in node.operands], "cp")


def increasing(f: Former, expr: sp.Expr, want: int) -> Code:
    name, curvature = _INCREASING.get(type(expr), ("", None))
    needs(curvature == want)
    if isinstance(expr, Max) and len(expr.args) == 2 and expr.args[1] == 0:
        return call("cp.pos", f.form(expr.args[0], want))
    return call(f"cp.{name}", *(beside(f, argument, want, expr) for argument in expr.args))


def increasing_in_entries(f: Former, node: arrays.ArrayFunction, want: int) -> Code:
    name, curvature = _INCREASING_IN_ENTRIES.get(type(node), ("", None))
    needs(curvature == want)
    return call(f"cp.{name}", f.form(node.operand, want), axis=node.axis)


def sum_largest(f: Former, node: arrays.SumLargest, want: int) -> Code:
    needs(want == CONVEX)
    k, entries = node.args[1], count(node.shapes[0])
    taken = f.constant(k) if f.nonnegative(entries - k) else call("min", f.constant(k), f.constant(entries))
    return call("cp.sum_largest", f.form(node.operand, CONVEX), taken)


def absolute(f: Former, expr: Abs, want: int) -> Code:
    needs(want == CONVEX)
    return call("cp.abs", f.magnitude(expr.args[0]))


def huber(f: Former, expr: Huber, want: int) -> Code:
    needs(want == CONVEX and not shape_of(expr.args[1]))
    return call("cp.huber", f.magnitude(expr.args[0]), f.constant(expr.args[1]))


def norm(f: Former, node: arrays.Norm, want: int) -> Code:
    needs(want == CONVEX)
    entries = f.magnitude(node.operand)
    if node.order in (1, 2, sp.oo):
        is_of_matrix = len(node.shapes[0]) == 2 and node.axis is None
        if is_of_matrix and node.order != 2:
            # On a matrix, `cp.norm` with these orders is an operator norm.
            return call("cp.norm1" if node.order == 1 else "cp.norm_inf", entries)
        order = "fro" if is_of_matrix else "inf" if node.order == sp.oo else int(node.order)
        return call("cp.norm", entries, order, axis=node.axis)
    needs(node.axis is None)
    return call("cp.pnorm", entries, f.constant(node.order), approx=exactly(node.order))


def exactly(*exponents: sp.Expr) -> bool | None:
    """The `approx` of a power atom: by default CVXPY rounds an exponent to a fraction with terms up to 1024."""
    return None if all(p.is_Rational and abs(p.p) + p.q <= 1024 for p in exponents) else False
