"""Differentials, gradients and Hessians in matrix notation.

They hold where the expression is smooth; at a kink they follow one piece. They raise `NoDerivative` where the
language has no formula, as for `max(x)` or `lambda_max(X)`. A result may lose its shape: `fit` it if that matters.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import sympy as sp
from sympy.core.cache import cacheit

from convexsym.expr.algebra import expand_linear, leaves, size_of, substitute
from convexsym.expr.array_functions import ArrayFunction, Unspecified
from convexsym.expr.entrywise import Where
from convexsym.expr.functions import function_of
from convexsym.expr.linear import (
    Diag,
    Index,
    MatMul,
    Outer,
    chain_of,
    eye,
    index,
    literal,
    matmul,
    summed_to,
    symmetric_part,
)
from convexsym.expr.shapes import (
    ArraySymbol,
    Node,
    NoDerivative,
    Shape,
    depends_on,
    fit,
    shape_of,
    split_scalar,
    symbols_of,
    unbroadcast,
)

_SHORT = 60


def differential(expr: sp.Expr, directions: Mapping[sp.Expr, sp.Expr], into_nodes: bool = True) -> sp.Expr:
    """The derivative of `expr` as each key of `directions` moves along its value."""
    moving = frozenset().union(*map(symbols_of, directions))
    done = dict(directions)

    def change(part: sp.Expr) -> sp.Expr:
        if part not in done:
            done[part] = chain_rule(part) if part.args and depends_on(part, moving) else sp.S.Zero
        return done[part]

    def chain_rule(part: sp.Expr) -> sp.Expr:
        if isinstance(part, Node):
            return unbroadcast(part.pushforward(tuple(map(change, part.args[:-1])))) if into_nodes else sp.S.Zero
        if isinstance(part, Where):
            return Where(part.args[0], change(part.args[1]), change(part.args[2]))
        changes = [change(arg) for arg in part.args]
        return sp.Add(*(_partial(part, i) * d for i, d in enumerate(changes) if d != 0))

    return change(expr)


def _partial(expr: sp.Expr, position: int) -> sp.Expr:
    if expr.is_Add:
        return sp.S.One
    if expr.is_Mul:
        return sp.Mul(*expr.args[:position], *expr.args[position + 1 :])
    if expr.is_Pow:
        return expr * sp.log(expr.base) if position else expr.exp * expr.base ** (expr.exp - 1)
    function = function_of(expr)
    if function is None:
        raise NoDerivative(expr)
    return function.partial(position, *expr.args)


@cacheit
def partial(expr: sp.Expr, leaf: sp.Expr) -> sp.Expr:
    """The entrywise derivative in one of `leaves(expr)`, the others held fixed. Faster than SymPy's `diff`."""
    return differential(expr, {leaf: sp.S.One}, into_nodes=False)


def _cancelled(slope: sp.Expr) -> sp.Expr:
    """A short sum multiplied out, if that shortens it: y*(1 - s) - (1 - y)*s is y - s."""
    if not slope.is_Add or not shape_of(slope) or size_of(slope) > _SHORT:
        return slope
    return min(slope, expand_linear(slope), key=size_of)


def pullback(expr: sp.Expr, shape: Shape, weight: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """The gradient in `variable` of `sum(weight * expr)` over `shape`, with `weight` held fixed."""
    terms = []
    for leaf in leaves(expr):
        if variable in symbols_of(leaf):
            share = summed_to(weight * _cancelled(partial(expr, leaf)), shape, shape_of(leaf))
            if leaf == variable:
                terms.append(share)
            elif share != 0:
                terms += [
                    pullback(operand, dims, unbroadcast(leaf.pullback(i, fit(share, leaf.dims))), variable)
                    for i, (operand, dims) in enumerate(zip(leaf.args[:-1], leaf.shapes, strict=True))
                    if variable in symbols_of(operand)
                ]
    return sp.Add(*terms)


def gradient(expr: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """The gradient of a scalar. That in a symmetric matrix is symmetric."""
    if not isinstance(variable, ArraySymbol):
        return differential(expr, {variable: sp.S.One})
    result = pullback(expr, (), sp.S.One, variable)
    return unbroadcast(symmetric_part(fit(result, variable.dims))) if variable.symmetric else result


def jacobian(vector: sp.Expr, length: sp.Expr, variable: ArraySymbol) -> sp.Expr:
    """The matrix of the derivatives of `length` entries in a vector variable."""
    terms = []
    for leaf in leaves(vector):
        if variable in symbols_of(leaf):
            slope = fit(partial(vector, leaf), (length,))
            if not shape_of(leaf):
                terms.append(Outer.of(slope, fit(gradient(leaf, variable), variable.dims)))
            elif shape_of(leaf) == (length,):
                terms.append(matmul(Diag.of(slope), _leaf_jacobian(leaf, variable)))
            else:
                raise NoDerivative(leaf)
    return sp.Add(*terms)


def _leaf_jacobian(leaf: sp.Expr, variable: ArraySymbol) -> sp.Expr:
    if leaf == variable:
        return eye(variable.dims[0])
    if not isinstance(leaf, MatMul | Index) or len(leaf.shapes[-1]) != 1:
        raise NoDerivative(leaf)
    *matrices, vector = leaf.operands
    if any(variable in symbols_of(matrix) for matrix in matrices):
        raise NoDerivative(leaf)
    length = leaf.shapes[-1][0]
    inner = fit(jacobian(vector, length, variable), (length, variable.dims[0]))
    return matmul(*matrices, inner) if matrices else index(inner, *leaf.options)


def hessian(expr: sp.Expr, variables: Sequence[sp.Symbol]) -> sp.Expr:
    """The Hessian in one vector, or in scalars (a scalar for one of them). Otherwise use `second_differential`."""
    if not any(map(shape_of, variables)):
        rows = [[gradient(slope, b) for b in variables] for slope in (gradient(expr, a) for a in variables)]
        return rows[0][0] if len(variables) == 1 else literal(rows)
    variable, *others = variables
    if others or len(variable.dims) != 1:
        raise NoDerivative(expr)
    return fit(jacobian(gradient(expr, variable), variable.dims[0], variable), variable.dims * 2)


def hessian_blocks(expr: sp.Expr, x: ArraySymbol, y: ArraySymbol) -> list[sp.Expr]:
    """The A, B and C of the Hessian [[A, B], [B.T, C]] in two vectors."""
    pairs = ((x, x), (x, y), (y, y))
    return [fit(expand_linear(jacobian(gradient(expr, a), a.dims[0], b)), a.dims + b.dims) for a, b in pairs]


def matrix_hessians(quadratic: sp.Expr, x: ArraySymbol) -> Iterator[tuple[sp.Expr, bool]]:
    """Each H for which the gradient in a matrix X is a constant plus `H @ X` (then with True) or `X @ H`."""
    terms = sp.Add.make_args(expand_linear(gradient(quadratic, x)))
    chains = [(scalar, chain_of(rest)) for scalar, rest in (split_scalar(t) for t in terms if x in symbols_of(t))]
    for size, end, others in ((x.dims[0], -1, slice(-1)), (x.dims[1], 0, slice(1, None))):
        if all(chain[end] == x for _, chain in chains):
            matrix = sp.Add(*(scalar * matmul(eye(size), *chain[others]) for scalar, chain in chains))
            if x not in symbols_of(matrix):
                yield fit(matrix, (size, size)), end == -1


def second_differential(expr: sp.Expr, directions: Mapping[sp.Expr, sp.Expr]) -> sp.Expr:
    """The second derivative of `expr` along a line: the Hessian's quadratic form in the directions."""
    return differential(differential(expr, directions), directions)


def kinks(expr: sp.Expr, variables: Sequence[sp.Symbol] | frozenset[sp.Symbol]) -> list[sp.Expr]:
    """The sub-expressions that may have a kink or a jump in the variables, outermost first."""
    if not expr.args or not depends_on(expr, variables):
        return []
    described = expr if isinstance(expr, ArrayFunction) else function_of(expr)
    rough = "differentiable" not in expr.properties if isinstance(expr, Unspecified) else False
    inner = (kink for arg in expr.args for kink in kinks(arg, variables))
    return list(dict.fromkeys([*[expr] * (rough or (described is not None and not described.smooth)), *inner]))


def degree(expr: sp.Expr, variables: frozenset[sp.Symbol]) -> int | None:
    """An upper bound on the degree in the variables, or None if `expr` is not a polynomial by its form."""
    if not depends_on(expr, variables):
        return 0
    if expr.is_Symbol:
        return 1
    if expr.is_Pow:
        base = degree(expr.base, variables) if expr.exp.is_Integer and expr.exp > 0 else None
        return None if base is None else base * int(expr.exp)
    adds = expr.is_Add or (isinstance(expr, Node) and expr.linear)
    if not adds and not (expr.is_Mul or (isinstance(expr, Node) and expr.multilinear)):
        return None
    degrees = [degree(arg, variables) for arg in expr.args]
    known = [d for d in degrees if d is not None]
    return None if len(known) < len(degrees) else max(known) if adds else sum(known)


def is_affine(expr: sp.Expr, variables: frozenset[sp.Symbol]) -> bool:
    return degree(expr, variables) in (0, 1)


def slope_and_rest(expr: sp.Expr, unknown: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """(a, b) if `expr` is `a*unknown + b` entry by entry, with the unknown in neither."""
    if any(leaf != unknown and unknown in symbols_of(leaf) for leaf in leaves(expr)):
        return None
    if degree(expr, frozenset([unknown])) != 1:
        return None
    return partial(expr, unknown), substitute(expr, {unknown: 0})
