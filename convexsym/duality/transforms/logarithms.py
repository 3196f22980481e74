"""The rules of exp and log that make a geometric program, or the logarithm of a product, show its convexity."""

from __future__ import annotations

import sympy as sp

from convexsym.expr.algebra import bottom_up
from convexsym.expr.array_functions import GeoMean, LogSumExp, Prod
from convexsym.expr.linear import Total, is_symmetric, total
from convexsym.expr.matrix_functions import Det, LogDet
from convexsym.expr.shapes import count, shape_of
from convexsym.prove import Facts, nonnegative, nonzero, positive, semidefinite


def with_logs_opened(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """`expr` with products of exponentials joined and logarithms of products split; equal where the facts hold."""

    def rewrite(part: sp.Expr) -> sp.Expr:
        if isinstance(part, sp.log):
            return _logarithm(part.args[0], facts)
        if isinstance(part, Prod | GeoMean) and isinstance(part.args[0], sp.exp):
            return sp.exp(_logarithm(part, facts))
        if part.is_Pow and isinstance(part.base, sp.exp):
            return sp.exp(part.base.args[0] * part.exp)
        if part.is_Mul and len(powers := [f.args[0] for f in part.args if isinstance(f, sp.exp)]) > 1:
            return sp.Mul(*(f for f in part.args if not isinstance(f, sp.exp)), sp.exp(sp.Add(*powers)))
        return part

    return bottom_up(expr, rewrite)


def _logarithm(x: sp.Expr, facts: Facts) -> sp.Expr:
    """A product of factors that are not negative is positive just where each is, so no rule changes the domain."""
    if isinstance(x, sp.exp):
        return x.args[0]
    if x.is_Mul and all(nonnegative(factor, facts) for factor in x.args):
        return sp.Add(*(_logarithm(factor, facts) for factor in x.args))
    if x.is_Pow and (positive(x.base, facts) or (nonnegative(x.base, facts) and nonzero(x.exp, facts))):
        return x.exp * _logarithm(x.base, facts)
    if isinstance(x, Prod | GeoMean) and nonnegative(x.args[0], facts):
        entries = count(x.shapes[0]) if isinstance(x, GeoMean) else 1
        return total(_logarithm(x.args[0], facts), x.shapes[0]) / entries
    if isinstance(x, Det) and is_symmetric(x.operand) and semidefinite(x.operand, facts):
        return LogDet.of(x.operand)
    if isinstance(x, Total) and x.axis is None and _is_weighted_exponential(x, facts):
        return LogSumExp.of(_logarithm(x.args[0], facts))
    return sp.log(x)


def _is_weighted_exponential(x: Total, facts: Facts) -> bool:
    factors = sp.Mul.make_args(x.args[0])
    shown = shape_of(x.args[0]) == x.shapes[0] and any(isinstance(factor, sp.exp) for factor in factors)
    return shown and all(positive(factor, facts) for factor in factors)
