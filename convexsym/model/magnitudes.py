"""Refusing a number past the limit on digits, before SymPy sets out to compute it."""

from __future__ import annotations

import math
from collections.abc import Iterable

import sympy as sp

from convexsym.errors import LimitError, Span
from convexsym.expr.big_integers import estimate_power_bits
from convexsym.expr.shapes import symbols_of
from convexsym.syntax.limits import MAX_DIGITS, check_digits

_LARGEST_SIZE = 10**18
# SymPy tries to factor the number under a root.
_ROOT_DIGITS = 500


def _digits(number: sp.Rational) -> float:
    return math.log10(max(abs(number.p), number.q))


def _magnitude(constant: sp.Expr) -> float:
    """The absolute value of a constant, roughly; 0 for anything else."""
    value = sp.S.Zero if symbols_of(constant) else constant if constant.is_Rational else constant.evalf(3)
    return float(abs(value)) if value.is_Number and value is not sp.nan else 0.0


def settle_sign(number: sp.Rational) -> None:
    """Asked first whether a number is negative, SymPy may test it for primality, which for a long one takes minutes."""
    if number.p.bit_length() > 200:
        _ = number.is_positive, number.is_zero


def check_size(size: int, span: Span | None) -> None:
    if size > _LARGEST_SIZE:
        raise LimitError("the size is past the limit of 10**18", span)


def check_sum(terms: Iterable[sp.Expr]) -> None:
    """Like terms add up over their common denominator."""
    denominators: dict[sp.Expr, int] = {}
    for term in terms:
        coefficient, rest = term.as_coeff_Mul()
        if coefficient.is_Rational and coefficient.q > 1:
            denominators[rest] = math.lcm(denominators.get(rest, 1), coefficient.q)
            check_digits(math.log10(denominators[rest]))


def check_product(factors: Iterable[tuple[str, sp.Expr]]) -> None:
    above = below = 0.0
    for operator, factor in factors:
        coefficient = factor.as_coeff_Mul()[0]
        if coefficient.is_Rational and coefficient.p:
            p, q = math.log10(abs(coefficient.p)), math.log10(coefficient.q)
            above, below = (above + q, below + p) if operator == "/" else (above + p, below + q)
    check_digits(max(above, below))


def check_power(base: sp.Expr, exponent: sp.Expr) -> None:
    """SymPy raises each factor by itself, and turns `exp(k*log(2))` into `2**k`."""
    for factor in () if base.is_Symbol or (base.is_Add and symbols_of(base)) else sp.Mul.make_args(base):
        root, inner = factor.as_base_exp()
        if symbols_of(root) or root in (0, 1, -1):
            continue
        digits = _digits(root) if root.is_Rational else abs(math.log10(min(_magnitude(root) or 1, 1e300)))
        if root.is_Rational and digits > _ROOT_DIGITS and (inner * exponent).is_Rational and (inner * exponent).q > 1:
            raise LimitError(f"a root of an exact number is past the limit of {_ROOT_DIGITS} digits")
        if root.is_Rational and (inner * exponent).is_Rational:
            check_digits(estimate_power_bits(root, inner * exponent) * math.log10(2))
        for term in sp.Add.make_args(inner * exponent):
            if not symbols_of(term):
                logs = [_digits(n) for log in term.atoms(sp.log) for n in log.atoms(sp.Rational)]
                check_digits(max(digits * _magnitude(term), sum(logs) * _magnitude(term.as_coeff_Mul()[0])))


def check_call(name: str, arguments: list[sp.Expr]) -> None:
    if name in ("exp", "sinh", "cosh") and (arguments[0].is_Add or not symbols_of(arguments[0])):
        check_power(sp.E, arguments[0])
    elif name in ("gamma", "loggamma", "polygamma"):
        # Stirling's formula. SymPy writes all three out through a factorial.
        size = min(max(map(_magnitude, arguments)), MAX_DIGITS)
        check_digits(size * math.log10(max(size, 1) / math.e))
