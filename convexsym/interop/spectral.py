"""Functions of matrices, and the semidefinite order by Schur complements."""

from __future__ import annotations

import sympy as sp

from convexsym.expr import linear
from convexsym.expr import matrix_functions as matrices
from convexsym.expr.shapes import shape_of, split_scalar
from convexsym.interop.code import Code, added, attribute, binary, call
from convexsym.interop.former import AFFINE, CONCAVE, CONVEX, Former, needs
from convexsym.prove import semidefinite

_INCREASING = {matrices.LogDet: ("log_det", CONCAVE), matrices.LambdaMin: ("lambda_min", CONCAVE)}
_INCREASING |= {matrices.LambdaMax: ("lambda_max", CONVEX)}


def matrix_bound(f: Former, matrix: sp.Expr, want: int) -> Code:
    """An affine matrix above (convex) or below (concave) this one in the semidefinite order, and able to equal it."""
    if code := f.attempt(matrix, AFFINE):
        return code
    needs(all(shape_of(term) == shape_of(matrix) for term in sp.Add.make_args(matrix)))
    if matrix.is_Add:
        return added([matrix_bound(f, term, want) for term in matrix.args])
    scalar, rest = split_scalar(matrix)
    if isinstance(rest, linear.Eye):
        return binary(f.bound(f.form(scalar, want), want, ()), "*", f.constant(rest))
    if scalar != 1:
        return binary(f.constant(scalar), "*", matrix_bound(f, rest, want * f.sign(scalar)))
    needs(want == CONVEX)
    return _above_fraction(f, *_as_fraction(f, matrix))


def _as_fraction(f: Former, matrix: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The B and Y of a matrix that is `B.T @ inv(Y) @ B`."""
    if isinstance(matrix, matrices.Inverse):
        return linear.eye(matrix.dims[0]), matrix.operand
    if isinstance(matrix, linear.Outer) and matrix.args[0] == matrix.args[1]:
        return linear.literal([matrix.operands[0]]), linear.eye(1)
    needs(isinstance(matrix, linear.MatMul))
    chain, half = matrix.operands, len(matrix.operands) // 2
    right = linear.matmul(*chain[-half:])
    needs(linear.matmul(*chain[:half]) == linear.transpose(right))
    if len(chain) % 2 == 0:
        return right, linear.eye(shape_of(right)[0])
    middle = chain[half]
    needs(isinstance(middle, matrices.Inverse) or semidefinite(middle, f.facts, strict=True))
    return right, matrices.inverse(middle)


def _above_fraction(f: Former, numerator: sp.Expr, denominator: sp.Expr) -> Code:
    needs(linear.is_symmetric(denominator) and semidefinite(denominator, f.facts))
    b, y = f.form(numerator, AFFINE), matrix_bound(f, denominator, CONCAVE)
    bound = f.variable(shape_of(numerator)[1:] * 2, symmetric=True)
    return f.require(bound, binary(call("cp.bmat", [[y, b], [attribute(b, "T"), bound]]), ">>", 0))


def increasing_in_order(f: Former, node: matrices.MatrixFunction, want: int) -> Code:
    name, curvature = _INCREASING.get(type(node), ("", None))
    needs(curvature == want)
    code = matrix_bound(f, node.operand, want)
    is_symmetric = linear.is_symmetric(node.operand)
    return call(f"cp.{name}", code if is_symmetric else binary(binary(code, "+", attribute(code, "T")), "/", 2))


def singular_values(f: Former, node: matrices.MatrixFunction, want: int) -> Code:
    needs(want == CONVEX)
    return call(
        "cp.sigma_max" if isinstance(node, matrices.SpectralNorm) else "cp.normNuc", f.form(node.operand, AFFINE)
    )


def trace(f: Former, node: linear.Trace, want: int) -> Code:
    matrix = node.operand
    needs(want)
    if isinstance(matrix, matrices.Inverse) and want == CONVEX and (code := f.attempt(matrix.operand, AFFINE)):
        needs(linear.is_symmetric(matrix) and semidefinite(matrix.operand, f.facts))
        return call("cp.tr_inv", code)
    if isinstance(matrix, linear.MatMul) and len(matrix.operands) == 2 and any(map(f.is_constant, matrix.operands)):
        other, weight = sorted(matrix.operands, key=f.is_constant)
        needs(linear.is_symmetric(weight) and semidefinite(weight, f.facts))
        return call("cp.trace", binary(f.constant(weight), "@", matrix_bound(f, other, want)))
    return call("cp.trace", matrix_bound(f, matrix, want))


def determinant_ratio(f: Former, expr: sp.Expr, want: int) -> Code:
    """`logdet(X + C) - logdet(X)` and `logdet(I + inv(X))`: with C = I, both are `-logdet(I - inv(X + I))`."""
    needs(want == CONVEX)
    if isinstance(expr, matrices.LogDet):
        identity = linear.eye(expr.shapes[0][0])
        needs(isinstance(expr.operand - identity, matrices.Inverse))
        matrix, shift, rest = (expr.operand - identity).operand, identity, sp.S.Zero
    else:
        upper = [term for term in expr.args if isinstance(term, matrices.LogDet)]
        lower = [-term for term in expr.args if isinstance(-term, matrices.LogDet)]
        needs(upper and lower and upper[0].shapes == lower[0].shapes)
        matrix, shift, rest = lower[0].operand, upper[0].operand - lower[0].operand, expr - upper[0] + lower[0]
    needs(
        f.is_constant(shift)
        and shape_of(shift)
        and linear.is_symmetric(shift)
        and semidefinite(shift, f.facts, strict=True)
    )
    needs(semidefinite(matrix, f.facts))
    difference = matrices.inverse(shift) - matrices.inverse(matrix + shift)
    return f.form(rest - matrices.LogDet.of(difference) - matrices.LogDet.of(shift), CONVEX)
