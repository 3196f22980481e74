"""Known functions recognized as people spell them: `log(sum(exp(x)))` is `logsumexp(x)`.

To add a spelling, write a function that returns the equal expression or None, and list it in `_SPELLINGS`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import sympy as sp

from convexsym.expr.algebra import bottom_up
from convexsym.expr.array_functions import GeoMean, Largest, LogSumExp, Norm, Prod
from convexsym.expr.entrywise import Abs, NormCdf, Sigmoid, Sign, Softplus
from convexsym.expr.linear import MatMul, Total, Trace, eye, is_symmetric, literal, matmul, total, transpose
from convexsym.expr.matrix_functions import Det, Inverse, LambdaMax, LogDet, PseudoInverse, SpectralNorm
from convexsym.expr.shapes import Tag, count, shape_of, split_scalar
from convexsym.prove import Facts, nonnegative, positive, semidefinite


def with_atoms(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """An expression equal to `expr` wherever that is defined and the facts hold. Its own domain may be larger."""

    def respelled(part: sp.Expr) -> sp.Expr:
        found = (spelling(part, facts) for head, spelling in _SPELLINGS if isinstance(part, head))
        return next((atom for atom in found if atom is not None), part)

    return bottom_up(expr, respelled)


def _exponent(term: sp.Expr, facts: Facts) -> sp.Expr | None:
    """The u of a term that is exp(u)."""
    factors = sp.Mul.make_args(term)
    weight = sp.Mul(*(factor for factor in factors if not isinstance(factor, sp.exp)))
    if (weight == term and not term.is_number) or not (weight == 1 or positive(weight, facts, quick=True)):
        return None
    return sp.Add(sp.log(weight), *(factor.args[0] for factor in factors if isinstance(factor, sp.exp)))


def _log_of_exponentials(expr: sp.Expr, facts: Facts) -> sp.Expr | None:
    inner = expr.args[0]
    sums = [factor for factor in sp.Mul.make_args(inner) if isinstance(factor, Total)]
    if len(sums) == 1:
        exponent, scale = _exponent(sums[0].args[0], facts), inner / sums[0]
        if exponent is None or not positive(scale, facts, quick=True):
            return None
        return LogSumExp(exponent, sums[0].args[-1]) + sp.log(scale)
    if not inner.has(sp.exp):
        return None
    exponents = [_exponent(term, facts) for term in sp.Add.make_args(inner)]
    if any(exponent is None for exponent in exponents):
        return None
    if len(exponents) == 1:
        return exponents[0]
    if len(exponents) == 2 and 0 in exponents:
        return Softplus(sp.Add(*exponents))
    return None if shape_of(inner) else LogSumExp.of(literal(exponents))


def _log_of_sigmoid(expr: sp.Expr, facts: Facts) -> sp.Expr | None:
    inner = expr.args[0]
    return -Softplus(-inner.args[0]) if isinstance(inner, Sigmoid) else None


def _log_of_determinant(expr: sp.Expr, facts: Facts) -> sp.Expr | None:
    inner = expr.args[0]
    if isinstance(inner, Det) and is_symmetric(inner.operand) and semidefinite(inner.operand, facts, quick=True):
        return LogDet.of(inner.operand)
    return None


def _determinant_of_inverse(expr: Det | LogDet, facts: Facts) -> sp.Expr | None:
    matrix = expr.operand
    if not isinstance(matrix, Inverse) or not is_symmetric(matrix):
        return None
    return 1 / Det.of(matrix.operand) if isinstance(expr, Det) else -LogDet.of(matrix.operand)


def _sigmoid(expr: sp.Expr, facts: Facts) -> sp.Expr | None:
    if expr.exp != -1 or not expr.base.is_Add or not isinstance(expr.base - 1, sp.exp):
        return None
    return Sigmoid(-(expr.base - 1).args[0])


def _product(expr: sp.Expr, facts: Facts) -> sp.Expr | None:
    """u*sign(u) is abs(u), and exp(u)*sigmoid(-u) is sigmoid(u)."""
    for factor in expr.args:
        if isinstance(factor, Sign) and factor.args[0] in expr.args:
            return expr / factor / factor.args[0] * Abs(factor.args[0])
        if isinstance(factor, Sigmoid) and sp.exp(-factor.args[0]) in expr.args:
            return expr / factor * sp.exp(factor.args[0]) * Sigmoid(-factor.args[0])
    return None


def _root(term: sp.Expr, order: sp.Expr, facts: Facts) -> sp.Expr | None:
    """The u of a term that is abs(u)**order."""
    roots = []
    for factor in sp.Mul.make_args(term):
        base, exponent = factor.as_base_exp()
        if exponent == order and (order.is_even or isinstance(base, Abs) or nonnegative(base, facts, quick=True)):
            roots.append(base.args[0] if isinstance(base, Abs) else base)
        elif (factor.is_number or (factor.is_Symbol and factor != term)) and nonnegative(factor, facts, quick=True):
            roots.append(factor ** (1 / order))
        else:
            return None
    return sp.Mul(*roots)


def _norm(expr: sp.Expr, facts: Facts) -> sp.Expr | None:
    inner, order = expr.base, 1 / expr.exp
    if shape_of(order) or not isinstance(inner, Total | sp.Add) or not nonnegative(order - 1, facts, quick=True):
        return None
    if isinstance(inner, Total):
        root = _root(inner.args[0], order, facts)
        return None if root is None else Norm(root, order, Tag(((inner.shapes[0], ()), inner.options)))
    roots = [_root(term, order, facts) for term in inner.args]
    return None if shape_of(inner) or any(root is None for root in roots) else Norm.of(literal(roots), order)


def _geometric_mean(expr: sp.Expr, facts: Facts) -> sp.Expr | None:
    inner = expr.base
    if isinstance(inner, Prod) and expr.exp * count(inner.shapes[0]) == 1:
        return GeoMean.of(inner.operand) if nonnegative(inner.args[0], facts, quick=True) else None
    return None


def _gram_factor(matrix: sp.Expr) -> sp.Expr | None:
    """The B of a matrix that is B.T @ B."""
    chain = matrix.operands if isinstance(matrix, MatMul) else ()
    return chain[1] if len(chain) == 2 and chain[0] == transpose(chain[1]) else None


def _spectral_norm(expr: sp.Expr, facts: Facts) -> sp.Expr | None:
    factor = _gram_factor(expr.base.operand) if isinstance(expr.base, LambdaMax) else None
    return None if factor is None else SpectralNorm.of(factor) ** (2 * expr.exp)


def _frobenius_norm(expr: Trace, facts: Facts) -> sp.Expr | None:
    factor = _gram_factor(expr.operand)
    return None if factor is None else total(factor**2, shape_of(factor))


def _largest_magnitude(expr: Largest, facts: Facts) -> sp.Expr | None:
    inner = expr.args[0]
    return Norm(inner.args[0], sp.oo, Tag(((expr.shapes[0], ()), expr.options))) if isinstance(inner, Abs) else None


def _complement(expr: sp.Expr, facts: Facts) -> sp.Expr | None:
    """1 - F(u) is F(-u) for a symmetric distribution F."""
    rest = 1 - expr if len(expr.args) == 2 and expr.args[0] == 1 else None
    return rest.func(-rest.args[0]) if isinstance(rest, Sigmoid | NormCdf) else None


def _known_sign(expr: sp.Expr, facts: Facts) -> sp.Expr | None:
    """abs(u) and norm(u, 1) where u keeps one sign."""
    if isinstance(expr, Norm) and expr.order != 1:
        return None
    inner = next((u for u in (expr.args[0], -expr.args[0]) if nonnegative(u, facts, quick=True)), None)
    return total(inner, expr.shapes[0], expr.axis) if isinstance(expr, Norm) and inner is not None else inner


def _log_of_product(expr: sp.Expr, facts: Facts) -> sp.Expr | None:
    inner = expr.args[0]
    if isinstance(inner, Prod) and positive(inner.args[0], facts, quick=True):
        return total(sp.log(inner.args[0]), inner.shapes[0])
    if isinstance(inner, sp.gamma) and positive(inner.args[0], facts, quick=True):
        return sp.loggamma(inner.args[0])
    return None


def _inverse_of_power(expr: Inverse, facts: Facts) -> sp.Expr | None:
    chain = expr.operand.operands if isinstance(expr.operand, MatMul) else ()
    return matmul(*map(Inverse.of, chain)) if len(set(chain)) == 1 else None


def _whitened_determinant(expr: Det, facts: Facts) -> sp.Expr | None:
    """det(I + C @ M) is det(C)*det(inv(C) + M), which is symmetric if C and M are."""
    scale, product = split_scalar(expr.args[0] - eye(expr.shapes[0][0]))
    if not isinstance(product, MatMul) or product.dims != expr.shapes[0] or is_symmetric(product):
        return None
    chain = product.operands
    for outer, rest in ((chain[0], chain[1:]), (chain[-1], chain[:-1])):
        if is_symmetric(outer) and is_symmetric(matmul(*rest)) and semidefinite(outer, facts, strict=True, quick=True):
            return Det.of(outer) * Det.of(Inverse.of(outer) + scale * matmul(*rest))
    return None


def _pseudo_inverse(expr: PseudoInverse, facts: Facts) -> sp.Expr | None:
    matrix = expr.operand
    return Inverse.of(matrix) if is_symmetric(matrix) and semidefinite(matrix, facts, strict=True, quick=True) else None


_SPELLINGS: tuple[tuple[Any, Callable[[sp.Expr, Facts], sp.Expr | None]], ...] = (
    (sp.log, _log_of_exponentials),
    (sp.log, _log_of_sigmoid),
    (sp.log, _log_of_determinant),
    (sp.log, _log_of_product),
    (Det | LogDet, _determinant_of_inverse),
    (Det, _whitened_determinant),
    (Inverse, _inverse_of_power),
    (PseudoInverse, _pseudo_inverse),
    (sp.Add, _complement),
    (Abs | Norm, _known_sign),
    (sp.Pow, _sigmoid),
    (sp.Pow, _norm),
    (sp.Pow, _geometric_mean),
    (sp.Pow, _spectral_norm),
    (sp.Mul, _product),
    (Trace, _frobenius_norm),
    (Largest, _largest_magnitude),
)
