"""Equal expressions that may have a DCP form where the given one has none."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np
import sympy as sp

from convexsym.expr.algebra import bottom_up, expand_linear, merge_totals, on_kernel, scalar_kernel, size_of, unfold
from convexsym.expr.array_functions import LogSumExp
from convexsym.expr.calculus import degree
from convexsym.expr.entrywise import Softplus
from convexsym.expr.linear import Total
from convexsym.expr.matrix_functions import Inverse, LambdaMax, LambdaMin
from convexsym.expr.shapes import sorted_symbols, symbols_of
from convexsym.interop.former import Former
from convexsym.interop.squares import completed
from convexsym.prove import bounds, semidefinite

_LARGEST_EXPANDED = 150
_HIGHEST_DEGREE = 10


def defined(f: Former, expr: sp.Expr) -> sp.Expr:
    """Hyperbolic functions and variable exponents through `exp`."""

    def through_exp(part: sp.Expr) -> sp.Expr:
        if part.is_Pow and not f.is_constant(part.exp) and f.positive(part.base):
            return sp.exp(part.exp * sp.log(part.base))
        if (
            isinstance(part, LambdaMax)
            and isinstance(part.operand, Inverse)
            and part.operand.transposed() == part.operand
        ):
            return 1 / LambdaMin.of(part.operand.operand) if semidefinite(part.operand.operand, f.facts) else part
        return part

    return bottom_up(unfold(expr, ("cosh", "sinh", "tanh", "sigmoid", "acosh", "atanh")), through_exp)


def _is_small(expr: sp.Expr) -> bool:
    exponents = (abs(p.exp) for p in expr.atoms(sp.Pow) if p.exp.is_Rational and p.base.is_Add)
    return size_of(expr) <= _LARGEST_EXPANDED and sum(exponents) <= _HIGHEST_DEGREE


def collected(f: Former, expr: sp.Expr) -> sp.Expr | None:
    """Products multiplied out and like terms joined, with `a*log(u) - a*log(v)` as `a*log(u/v)`."""
    if not _is_small(expr):
        return None
    mirrored = {
        s: Softplus(-s.args[0]) + s.args[0] for s in expr.atoms(Softplus) if s.args[0].could_extract_minus_sign()
    }
    expanded = merge_totals(expand_linear(expr.xreplace(mirrored)))
    coefficients: dict[sp.Expr, sp.Expr] = {}
    for constant, rest in map(f.split, sp.Add.make_args(expanded)):
        coefficients[rest] = coefficients.get(rest, 0) + constant
    logs: dict[sp.Expr, sp.Expr] = {}
    terms = []
    for rest, constant in coefficients.items():
        log = next((factor for factor in sp.Mul.make_args(rest) if isinstance(factor, sp.log)), None)
        if log is None or rest == log:
            terms.append(constant * rest)
        else:
            sign = -1 if constant.could_extract_minus_sign() else 1
            logs[sign * constant * rest / log] = logs.get(sign * constant * rest / log, 1) * log.args[0] ** sign
    return sp.Add(*terms, *(scale * sp.log(ratio) for scale, ratio in logs.items()))


def _unknowns(f: Former, kernel: sp.Expr, back: dict[sp.Symbol, sp.Expr]) -> list[sp.Symbol]:
    return sorted((s for s in symbols_of(kernel) if not f.is_constant(back.get(s, s))), key=str)


def squares_completed(f: Former, expr: sp.Expr) -> sp.Expr | None:
    quadratic = sp.Add(*(term for term in sp.Add.make_args(expr) if degree(term, f.variables) == 2))
    squares = completed(f, quadratic)
    return None if squares is None or (squares.positive and squares.negative) else expr - quadratic + squares.expr


def _division(f: Former, fraction: sp.Expr) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
    """The quotient, remainder and divisor of a ratio of polynomials."""
    kernel, back = scalar_kernel(fraction)
    unknowns = _unknowns(f, kernel, back)
    above, below = sp.fraction(sp.together(kernel))
    divisors = [s for s in unknowns if s in symbols_of(below)]
    if not divisors or not (above.is_polynomial(*unknowns) and below.is_polynomial(*unknowns)):
        return None
    quotient, remainder = sp.div(above, below, divisors[0])
    if quotient == 0 or not quotient.is_polynomial(*unknowns) or not _has_no_new_poles(f, quotient.xreplace(back)):
        return None
    return quotient.xreplace(back), sp.expand(remainder).xreplace(back), below.xreplace(back)


def divided(f: Former, expr: sp.Expr) -> sp.Expr | None:
    """A fraction as a polynomial plus a remainder: `x/(1 + x)` is `1 - 1/(1 + x)`."""
    division = _division(f, expr) if _is_small(expr) else None
    if division is None:
        return None
    quotient, remainder, divisor = division
    constant, rest = remainder.as_content_primitive()
    constant, rest = (-constant, -rest) if rest.is_Add and rest.could_extract_minus_sign() else (constant, rest)
    return quotient + sp.Mul(constant, rest, 1 / divisor)


def entropy_split(f: Former, expr: sp.Expr) -> sp.Expr | None:
    """`s*log(u)` as `q*u*log(u) + r*log(u)`, where s = q*u + r for constants q and r."""
    log = next((factor for factor in expr.args if isinstance(factor, sp.log)), None) if expr.is_Mul else None
    division = _division(f, expr / log / log.args[0]) if log is not None and _is_small(expr) else None
    if log is None or division is None or not f.is_constant(division[0]):
        return None
    return sp.Mul(division[0], log.args[0], log) + on_kernel(sp.expand, expr / log - division[0] * log.args[0]) * log


def _has_no_new_poles(f: Former, expr: sp.Expr) -> bool:
    return all(f.positive(p.base) or f.positive(-p.base) for p in expr.atoms(sp.Pow) if p.exp.is_negative)


def factored(f: Former, expr: sp.Expr) -> sp.Expr | None:
    return on_kernel(sp.factor, expr) if expr.is_Add and _is_small(expr) and degree(expr, f.variables) else None


def through_logsumexp(f: Former, expr: sp.Expr) -> sp.Expr | None:
    """A product of `logsumexp(u)` and `sum(exp(u))`, with the second as the exponential of the first."""
    pairs = ((Total(sp.exp(node.args[0]), node.args[-1]), sp.exp(node)) for node in expr.atoms(LogSumExp))
    return expr.xreplace(dict(pairs)) if expr.is_Mul else None


def powers_of_linear_forms(f: Former, expr: sp.Expr) -> sp.Expr | None:
    """A polynomial as an affine part plus convex powers of linear forms, with weights of one sign.

    A linear program picks the forms; their weights are then found and checked exactly.
    """
    polynomial = sp.Add(*(term for term in sp.Add.make_args(expr) if (degree(term, f.variables) or 0) > 1))
    kernel, back = scalar_kernel(polynomial)
    unknowns = sorted_symbols(kernel)
    if (
        not expr.is_Add
        or not 2 < (degree(kernel, frozenset(unknowns)) or 0) <= _HIGHEST_DEGREE
        or not 0 < len(unknowns) <= 3
    ):
        return None
    target = sp.Poly(kernel, *unknowns)
    if not (target.domain.is_ZZ or target.domain.is_QQ) or target.total_degree() < 2:
        return None
    ranges = [bounds(back.get(name, name), f.facts) for name in unknowns]
    candidates = list(_convex_powers(target, ranges))
    for sign in (1, -1):
        weights = _nonnegative_weights([base**k for base, k in candidates], sign * target)
        if weights is not None:
            powers = sp.Add(*(sign * w * candidates[i][0].as_expr() ** candidates[i][1] for i, w in weights.items()))
            return expr - polynomial + (powers + sp.expand(kernel - powers)).xreplace(back)
    return None


def _convex_powers(target: sp.Poly, ranges: list) -> Iterator[tuple[sp.Poly, int]]:
    names, top = target.gens, target.total_degree()
    is_even = all(sum(monomial) % 2 == 0 or sum(monomial) == 1 for monomial in target.monoms())
    reach = (6, 3, 1)[len(names) - 1]
    coefficients = [range(-reach, reach + 1)] * len(names) + [range(1) if is_even else range(-reach, reach + 1)]
    for row in itertools.product(*coefficients):
        if math.gcd(*row) == 1 and next(filter(None, row[:-1]), 0) > 0:
            form = sp.Poly(sp.Add(row[-1], *(c * name for c, name in zip(row, names, strict=False))), *names)
            yield from ((form, k) for k in range(2, top + 1, 2))
    for name, (low, high, _, _) in zip(names, ranges, strict=True):
        margins = [sp.Poly(margin, *names) for margin in (name - low, high - name) if not margin.has(sp.oo)]
        yield from itertools.product(margins, range(3, top + 1))


def _nonnegative_weights(columns: list[sp.Poly], target: sp.Poly) -> dict[int, sp.Expr] | None:
    from scipy.optimize import linprog

    tables = [polynomial.as_dict() for polynomial in (*columns, target)]
    monomials = sorted({monomial for table in tables for monomial in table if sum(monomial) > 1})
    rows = [[table.get(monomial, 0) for table in tables] for monomial in monomials]
    numbers = np.array(rows, dtype=float)
    scaled = numbers / np.abs(numbers).max(axis=0)
    found = linprog(np.abs(scaled[:, :-1]).sum(axis=0), A_eq=scaled[:, :-1], b_eq=scaled[:, -1], method="highs-ds")
    if not found.success:
        return None
    support = np.flatnonzero(found.x > 1e-12).tolist()
    reduced, pivots = sp.Matrix([[row[i] for i in (*support, -1)] for row in rows]).rref()
    weights = {support[column]: reduced[row, -1] for row, column in enumerate(pivots) if column < len(support)}
    return weights if len(weights) == len(pivots) and all(weight >= 0 for weight in weights.values()) else None
