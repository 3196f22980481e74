"""Convexity in the semidefinite (Loewner) order, and the scalar functions of matrices that follow from it.

A matrix expression is matrix convex if `v @ M @ v` is convex for every constant v, so only its symmetric part counts.
"""

from __future__ import annotations

import sympy as sp

from convexsym.convexity.analysis import (
    CONCAVE,
    CONVEX,
    OBVIOUS,
    WORDS,
    Analysis,
    Premises,
    Reasons,
    curved,
    derived,
    first,
)
from convexsym.expr.array_functions import Norm
from convexsym.expr.linear import (
    Diag,
    Diagonal,
    Index,
    MatMul,
    Outer,
    Total,
    Trace,
    Transpose,
    chain_of,
    is_symmetric,
    matmul,
    transpose,
)
from convexsym.expr.matrix_functions import (
    Inverse,
    LambdaMax,
    LogDet,
    MatrixFunction,
    NuclearNorm,
    SpectralNorm,
)
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import fit, is_square, shape_of, split_scalar

Chain = tuple[sp.Expr, ...]


def symmetric_psd(at: Analysis, matrix: sp.Expr) -> Proof | None:
    return at.semidefinite(matrix) if is_symmetric(matrix) else None


def loewner(at: Analysis, matrix: sp.Expr, side: int) -> Proof | None:
    """That a square matrix is matrix convex or matrix concave."""
    if at.is_affine(matrix):
        return at.affine(matrix)
    if not is_square(shape_of(matrix)):
        return None
    statement = say("{} is matrix " + WORDS[side], matrix)
    search = (derived(rule, statement, premises) for rule, premises in _reasons(at, matrix, side))
    return at.remembered((matrix, "matrix", side), lambda: first(search))


def _reasons(at: Analysis, matrix: sp.Expr, side: int) -> Reasons:
    scalar, rest = split_scalar(matrix)
    if matrix.is_Add:
        yield "sum", (loewner(at, term, side) for term in matrix.args if not at.is_affine(term))
    elif scalar != 1 and not at.varies(scalar):
        sign, signed = at.signed(scalar)
        yield "multiple", (signed, signed and loewner(at, rest, side * sign))
    elif scalar != 1 and not at.varies(rest):
        yield "multiple of a semidefinite matrix", (at.semidefinite(rest), at.prove(scalar, side))
    elif isinstance(matrix, Diag):
        yield "diagonal matrix", (at.prove(matrix.args[0], side),)
    elif isinstance(matrix, Transpose):
        yield "transpose", (loewner(at, matrix.operand, side),)
    elif isinstance(matrix, Outer) and matrix.args[0] == matrix.args[1] and side == CONVEX:
        yield "outer product", (at.affine(matrix.args[0]),)
    elif isinstance(matrix, Inverse) and side == CONVEX:
        yield "the inverse is matrix convex and decreasing", _invertible(at, matrix)
    elif isinstance(matrix, Inverse):
        yield "parallel sum", _sum_of_inverses(at, matrix.operand)
    elif isinstance(matrix, MatMul):
        chain = matrix.operands
        for depth in range(len(chain) // 2, 0, -1):
            if all(chain[i] == transpose(chain[-1 - i]) for i in range(depth)):
                yield from _sandwiches(at, chain[depth:-depth], chain[-depth:], side)
    elif matrix.is_Mul:
        weights, inner = at.split(matrix)
        if weights != 1 and is_square(shape_of(weights)) and is_symmetric(weights):
            yield "Schur's product theorem", (at.semidefinite(weights), loewner(at, inner, side))


def _invertible(at: Analysis, inverse: Inverse) -> Premises:
    """An invertible psd matrix is definite, and there the inverse is matrix convex and decreasing."""
    yield symmetric_psd(at, inverse.operand)
    yield loewner(at, inverse.operand, CONCAVE)


def _sum_of_inverses(at: Analysis, matrix: sp.Expr) -> Premises:
    """That `matrix` is C + sum(B.T @ inv(Y) @ B) for constant B and C >> 0, and matrix concave Y >> 0."""
    for term in sp.Add.make_args(matrix):
        if not at.varies(term):
            yield symmetric_psd(at, fit(term, shape_of(matrix)))
            continue
        scalar, rest = split_scalar(term)
        chain = chain_of(rest)
        middle = chain[len(chain) // 2]
        fits = isinstance(middle, Inverse) and sum(map(at.varies, (scalar, *chain))) == at.varies(middle) == 1
        yield at.nonnegative(scalar) if fits and len(chain) % 2 and is_symmetric(rest) else None
        yield from _invertible(at, middle)


def _sandwiches(at: Analysis, middle: Chain, outer: Chain, side: int) -> Reasons:
    """The rules for U.T @ M @ U, where M and U are the products of these chains, and U may be a vector."""
    factor = matmul(*outer)
    if not at.is_affine(factor):
        return
    if not middle:
        yield "sum of squares", (at.affine(factor) if side == CONVEX else None,)
    elif not at.varies(factor):
        yield "congruence", (loewner(at, matmul(*middle), side),)
    elif not any(map(at.varies, middle)):
        yield "quadratic form", (at.semidefinite(side * matmul(*middle)), at.affine(factor))
    elif len(middle) == 1 and isinstance(middle[0], Inverse) and side == CONVEX:
        yield "matrix fractional function", (*_invertible(at, middle[0]), at.affine(factor))
    elif len(middle) > 2 and middle[0] == transpose(middle[-1]):
        yield from _sandwiches(at, middle[1:-1], (middle[-1], *outer), side)


def by_quadratic_form(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """`u @ M @ u`, and `sum(U * (M @ U))` for a matrix U. With no M it is a sum of squares."""
    if isinstance(expr, Total) and expr.args[0].is_Pow and expr.args[0].exp == 2 and side == CONVEX:
        return curved("sum of squares", expr, side, (at.affine(expr.args[0].base),))
    if not isinstance(expr, Total) or expr.axis is not None or not expr.args[0].is_Mul or len(expr.args[0].args) != 2:
        return None
    for short, long in (expr.args[0].args, expr.args[0].args[::-1]):
        outer, whole = chain_of(fit(short, expr.shapes[0])), chain_of(fit(long, expr.shapes[0]))
        if whole[-len(outer) :] == outer:
            reasons = _sandwiches(at, whole[: -len(outer)], outer, side)
            return first(curved(rule, expr, side, premises) for rule, premises in reasons)
    return None


def by_trace(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """trace(C @ M) grows with M for C >> 0, and a trace is the same for every rotation of a product."""
    if isinstance(expr, Total) and expr.axis is None and is_square(shape_of(expr.operand)):
        weights, matrix = at.split(expr.args[0])
        if weights == 1:
            return curved("sum of all entries", expr, side, (loewner(at, expr.operand, side),))
        chain: Chain = (fit(weights, expr.shapes[0]), fit(matrix, expr.shapes[0]))
        return curved("trace", expr, side, _weighted_trace(at, chain, side))
    if not isinstance(expr, Trace):
        return None
    chain = chain_of(expr.operand)
    rotations = [chain[i:] + chain[:i] for i in range(len(chain))]
    return (
        first(curved("trace", expr, side, (loewner(at, matmul(*turned), side),)) for turned in rotations)
        or first(curved("trace", expr, side, _weighted_trace(at, turned, side)) for turned in rotations)
        or curved("trace of a convex function of a matrix", expr, side, _trace_of_power(at, chain, side))
    )


def _weighted_trace(at: Analysis, chain: Chain, side: int) -> Premises:
    length = next(i for i, factor in enumerate(chain) if at.varies(factor))
    yield symmetric_psd(at, matmul(*chain[:length])) if length else None
    yield loewner(at, matmul(*chain[length:]), side)


def _trace_of_power(at: Analysis, chain: Chain, side: int) -> Premises:
    """trace(h(X)) is convex in a symmetric X wherever h is convex on its eigenvalues, and increasing where h is."""
    period = next(k for k in range(1, len(chain) + 1) if chain == chain[:k] * (len(chain) // k))
    matrix, exponent = matmul(*chain[:period]), len(chain) // period
    yield OBVIOUS if exponent > 1 and is_symmetric(matrix) else None
    if at.is_affine(matrix):
        yield at.semidefinite(side * matrix) if exponent % 2 else OBVIOUS if side == CONVEX else None
    else:
        yield at.semidefinite(matrix) if side == CONVEX else None
    yield loewner(at, matrix, CONVEX)


def by_frobenius_norm(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """On semidefinite matrices, the Frobenius norm and its square grow in the semidefinite order."""
    if isinstance(expr, Norm) and expr.order == 2:
        matrix = expr.operand
    elif isinstance(expr, Total) and expr.args[0].is_Pow and expr.args[0].exp == 2:
        matrix = fit(expr.args[0].base, expr.shapes[0])
    else:
        return None
    psd = side == CONVEX and expr.axis is None and is_square(shape_of(matrix)) and symmetric_psd(at, matrix)
    return curved("norm of a semidefinite matrix", expr, side, (psd, loewner(at, matrix, CONVEX))) if psd else None


def by_matrix_monotonicity(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """A convex function that grows in the semidefinite order, of a matrix convex argument."""
    if isinstance(expr, Diagonal) or (isinstance(expr, Index) and not expr.dims and len(set(expr.options)) == 1):
        return curved("diagonal entry", expr, side, (loewner(at, expr.operand, side),))
    if isinstance(expr, SpectralNorm | NuclearNorm) and is_square(shape_of(expr.operand)):
        equal = (LambdaMax if isinstance(expr, SpectralNorm) else Trace).of(expr.operand)
        psd = symmetric_psd(at, expr.operand)
        return psd and curved("norm of a semidefinite matrix", expr, side, (psd, at.prove(equal, side)))
    if isinstance(expr, MatrixFunction) and expr.loewner_increasing and expr.curvature.value == WORDS[side]:  # type: ignore[union-attr]
        rule = f"composition: {expr.name} is {WORDS[side]} and increasing in the semidefinite order"
        return curved(rule, expr, side, (loewner(at, expr.operand, side),))
    return None


def by_logdet_of_inverses(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """logdet(C + B.T @ inv(Y) @ B) is convex: it is minus the logdet of a parallel sum."""
    if not isinstance(expr, LogDet) or side == CONCAVE:
        return None
    return curved("logdet of a parallel sum", expr, side, _sum_of_inverses(at, expr.operand))


def by_logdet_difference(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """logdet(Y + C) - logdet(Y) is logdet(I + R @ inv(Y) @ R) for C = R @ R >> 0, so it is convex."""
    if not expr.is_Add:
        return None
    weighted = [(weight, rest) for weight, rest in map(at.split, expr.args) if isinstance(rest, LogDet)]
    pairs = ((a, big, small) for a, big in weighted for b, small in weighted if a + b == 0)
    for weight, big, small in pairs:
        if big.shapes == small.shapes and not at.varies(shift := fit(big.args[0] - small.args[0], big.shapes[0])):
            rest = expr - weight * big + weight * small
            signs = at.nonnegative(side * weight) and at.semidefinite(shift)
            premises = (signs, signs and loewner(at, small.operand, CONCAVE), signs and at.prove(rest, side))
            if proof := curved("logdet of a parallel sum", expr, side, premises):
                return proof
    return None
