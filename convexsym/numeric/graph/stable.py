"""Identities that turn an expression into one that neither overflows nor cancels, or that shows its structure.

They go beyond the spellings of `convexity.with_atoms`.
To add one, write a function that returns the equal expression or None, and list it under the head it matches.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import sympy as sp

from convexsym.convexity import with_atoms
from convexsym.expr.algebra import bottom_up
from convexsym.expr.calculus import degree
from convexsym.expr.entrywise import NormCdf, Softplus, XLogY
from convexsym.expr.linear import MatMul, Trace, matmul, total, transpose
from convexsym.expr.shapes import shape_of, symbols_of
from convexsym.prove import Facts


def _log_of_exponentials(log: sp.Expr) -> sp.Expr | None:
    """Entrywise, where `logsumexp` does not apply."""
    exponents = [logarithm(term) for term in sp.Add.make_args(log.args[0])] if log.args[0].is_Add else [None]
    if any(exponent is None for exponent in exponents) or not log.has(sp.exp):
        return None
    return functools.reduce(lambda a, b: a + Softplus(b - a), exponents)


def _log_of_tail(log: sp.Expr) -> sp.Expr | None:
    other = 1 - log.args[0]
    return sp.log(NormCdf(-other.args[0])) if isinstance(other, NormCdf) else None


def _log_of_cosh(log: sp.Expr) -> sp.Expr | None:
    inner = log.args[0]
    return inner.args[0] + Softplus(-2 * inner.args[0]) - sp.log(2) if isinstance(inner, sp.cosh) else None


def _log_of_product(log: sp.Expr) -> sp.Expr | None:
    if not (log.args[0].is_Mul or log.args[0].is_Pow):
        return None
    factors = (factor.args if factor.is_Pow else (factor, 1) for factor in sp.Mul.make_args(log.args[0]))
    terms: list[tuple[Any, Any]] = [(logarithm(base), power) for base, power in factors]
    return None if any(term is None for term, _ in terms) else sp.Add(*(term * power for term, power in terms))


def _trace_of_product(trace: sp.Expr) -> sp.Expr | None:
    if not isinstance(trace.operand, MatMul):
        return None
    first, *rest = trace.operand.operands
    return total(transpose(first) * matmul(*rest), shape_of(first)[::-1])


_RULES: dict[type, list[Callable[[sp.Expr], sp.Expr | None]]] = {
    sp.log: [_log_of_exponentials, _log_of_tail, _log_of_cosh, _log_of_product],
    Trace: [_trace_of_product],
}


def _rewritten(expr: sp.Expr) -> sp.Expr:
    found = (rule(expr) for rule in _RULES.get(type(expr), ()))
    return next((better for better in found if better is not None), expr)


def stable(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """Equal to `expr` wherever that is defined and the facts hold."""
    result = expr if degree(expr, symbols_of(expr)) is not None else with_atoms(expr, facts)
    if result.has(*_RULES):
        result = bottom_up(result, _rewritten)
    # One of softplus(u) and softplus(-u) is enough: they differ by u.
    present = result.atoms(Softplus)
    twins = [s for s in present if s.args[0].could_extract_minus_sign() and Softplus(-s.args[0]) in present]
    return result.xreplace({twin: Softplus(-twin.args[0]) + twin.args[0] for twin in twins})


def logarithm(expr: sp.Expr) -> sp.Expr | None:
    """The stable logarithm of an expression that is positive by its form, else None."""
    if expr.is_Rational:
        return sp.log(expr) if expr > 0 else None
    result = stable(sp.log(expr), Facts())
    return (
        None
        if any(symbols_of(log) and not isinstance(log.args[0], NormCdf) for log in result.atoms(sp.log))
        else result
    )


def as_product(xlogy: XLogY) -> sp.Expr:
    """Equal to it inside the domain, where the iterates are."""
    return xlogy.args[0] * sp.log(xlogy.args[1])
