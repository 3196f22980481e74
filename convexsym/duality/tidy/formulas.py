"""The shortest of several equal forms of a formula."""

from __future__ import annotations

import sympy as sp
from sympy.core.cache import cacheit

from convexsym.duality.tidy.factors import expanded, factors, is_linear, is_small, length, product, shortest, signs
from convexsym.duality.tidy.normal import normal, without_kinks
from convexsym.expr.algebra import collect_products, expand_linear, leaves, merge_totals
from convexsym.expr.array_functions import Largest, LogSumExp, Norm, Smallest, norm
from convexsym.expr.conditions import Condition
from convexsym.expr.entries import entries
from convexsym.expr.entrywise import Max, Min, Where, XLogY
from convexsym.expr.linear import Eye, Literal, MatMul, Total, Trace, eye, literal, matmul, total
from convexsym.expr.matrix_functions import Inverse, LambdaMax, LambdaMin, NuclearNorm, PseudoInverse, SpectralNorm
from convexsym.expr.shapes import Node, fit, is_entrywise, rebuilt, shape_of, split_scalar, symbols_of, unbroadcast
from convexsym.model.domains import natural_domain
from convexsym.prove import Facts, implied

_OPPOSITES = {Largest: Smallest, Smallest: Largest, LambdaMax: LambdaMin, LambdaMin: LambdaMax}


def _scale_and_rest(array: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """`array` as (a scalar, the rest), the scalar taking what all terms share and the sign that most have."""
    if not array.is_Add:
        return split_scalar(array)
    powers = factors(array)
    scale = product(power for power in powers if not shape_of(power[0]))
    rest = product(power for power in powers if shape_of(power[0]))
    options = [(sp.S.One, array), (sp.S.NegativeOne, -array), (scale, rest), (-scale, -rest)]
    return min(options, key=lambda option: length(option[1]))


def _scalars_outside(node: Node, facts: Facts) -> sp.Expr:
    """The node with a scalar factor of its operand moved out, by homogeneity."""
    if isinstance(node, MatMul):
        scale, rest = _scale_and_rest(node.args[-2])
        return scale * node.with_operand(len(node.args) - 2, rest)
    if isinstance(node, Total):
        identity = next((factor for factor in sp.Mul.make_args(node.args[0]) if isinstance(factor, Eye)), None)
        if identity is not None and node.axis is None and identity.dims == node.shapes[0]:
            return Trace.of(fit(node.args[0] / identity, identity.dims))
        parts = []
        for factor in sp.Mul.make_args(node.args[0]):
            base, exponent = factor.args if factor.is_Pow and factor.exp.is_Integer else (factor, 1)
            parts += [part**exponent for part in _scale_and_rest(base)]
        scale = sp.Mul(*(part for part in parts if not shape_of(part)))
        return scale * node.with_operand(0, sp.Mul(*filter(shape_of, parts)))
    if not isinstance(node, (Norm, SpectralNorm, NuclearNorm, Inverse, PseudoInverse, *_OPPOSITES)):
        return node
    scale, rest = _scale_and_rest(node.args[0])
    found = signs(scale, facts)
    if isinstance(node, Inverse | PseudoInverse):
        return node if 0 in found else node.with_operand(0, rest) / scale
    if -1 not in found:
        return scale * node.with_operand(0, rest)
    if 1 in found:
        return node
    opposite = _OPPOSITES.get(type(node))
    return scale * opposite(rest, node.args[-1]) if opposite else -scale * node.with_operand(0, rest)


def _without_constant_summands(expr: sp.Expr) -> sp.Expr:
    """`sum(f - 1)` as `sum(f) - n`."""
    if not (isinstance(expr, Total) and expr.axis is None and expr.args[0].is_Add):
        return expr
    scalars = sp.Add(*(term for term in expr.args[0].args if not shape_of(term)))
    return total(scalars, expr.shapes[0]) + total(expr.args[0] - scalars, expr.shapes[0])


def _is_square(expr: sp.Expr) -> bool:
    return bool(expr.is_Pow and expr.exp == 2)


def _is_identity(matrix: sp.Expr) -> bool:
    return isinstance(matrix, Literal) and matrix == literal(entries(eye(matrix.dims[0])))


def _absorbed(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """`expr` with a part moved into the `xlogy`, `max` or `where` beside it, or named as a `norm` or `logsumexp`."""
    if isinstance(expr, sp.log) and isinstance(inner := expr.args[0], Total) and isinstance(inner.args[0], sp.exp):
        return LogSumExp.of(fit(inner.args[0].args[0], inner.shapes[0]), options=inner.options)
    if expr.is_Pow and expr.exp.is_Rational and expr.exp.q == 2:
        squares = [f for f in sp.Mul.make_args(expr.base) if isinstance(f, Total) and _is_square(f.args[0])]
        lengths = (norm(fit(f.args[0].base, f.shapes[0]), 2, f.axis) ** (2 * expr.exp) for f in squares)
        if len(squares) == 1 and -1 not in signs(rest := expr.base / squares[0], facts):
            return rest**expr.exp * next(lengths)
    for part in expr.args if is_small(expr) else ():
        if expr.is_Mul and isinstance(part, XLogY):
            side = -1 if expr.could_extract_minus_sign() else 1
            return shortest(expr, side * XLogY(tidy(side * expr / part * part.args[0], facts), part.args[1]))
        weight, top = part.as_coeff_Mul()
        if expr.is_Add and isinstance(top, Max | Min) and weight > 0 and len(top.args) <= len(expr.args) + 2:
            inside = top.func(*(expanded(weight * option + expr - part) for option in top.args))
            if length(inside) <= length(expr):
                return inside
        if expr.is_Add and isinstance(part, Where) and not (expr - part).has(Where):
            return shortest(expr, Where(part.args[0], *(tidy(expr - part + arg, facts) for arg in part.args[1:])))
    return expr


@cacheit
def _inside(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """`expr` with its nodes tidied, and the branches that the facts choose."""
    if isinstance(expr, Node):
        node = rebuilt(expr, (*(tidy(operand, facts) for operand in expr.args[:-1]), expr.args[-1]))
        if isinstance(node, MatMul) and all(isinstance(m, Literal) and not symbols_of(m) for m in node.args[:2]):
            return _inside(matmul(literal(entries(matmul(*node.operands[:2]))), *node.operands[2:]), facts)
        if isinstance(node, MatMul) and _is_identity(node.args[0]):
            return matmul(*node.operands[1:])
        scale, node = node.as_coeff_Mul()
        return scale * (_scalars_outside(_without_constant_summands(node), facts) if isinstance(node, Node) else node)
    if not is_entrywise(expr) or isinstance(expr, Condition):
        return expr
    if isinstance(expr, Where):
        choice, first, second = expr.args
        return without_kinks(Where(choice, tidy(first, facts), tidy(second, facts)), facts)
    return _absorbed(without_kinks(rebuilt(expr, (_inside(arg, facts) for arg in expr.args)), facts), facts)


def _defined_as_widely(candidate: sp.Expr, original: sp.Expr, facts: Facts) -> bool:
    """Splitting `log(a/b)` or cancelling may bring in a new denominator or logarithm."""
    known = natural_domain(original, facts)
    new = [condition for condition in natural_domain(candidate, facts) if condition not in known]
    return all(implied(condition, facts.given(*known), quick=True) for condition in new)


@cacheit
def tidy(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """Equal to `expr` wherever the facts hold and `expr` is defined. The result may lose its shape."""
    if is_linear(expr):
        return expr
    expr = unbroadcast(_inside(unbroadcast(expr), facts))
    if not is_entrywise(expr):
        return expr
    if not is_small(expr):
        return expr
    options = [expr]
    if any(isinstance(leaf, Node) for leaf in leaves(expr)):
        spread = expand_linear(expr)
        options += [_inside(form, facts) for form in (spread, collect_products(spread), merge_totals(expr))]
    best = shortest(*options)
    candidate = normal(best, facts)
    return candidate if length(candidate) < length(best) and _defined_as_widely(candidate, best, facts) else best
