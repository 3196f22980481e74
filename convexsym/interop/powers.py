"""Powers, power means, and products of powers (Boyd and Vandenberghe, exercises 3.16 and 3.17)."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import sympy as sp

from convexsym.expr.algebra import on_kernel, size_of
from convexsym.expr.array_functions import GeoMean, Prod
from convexsym.expr.conditions import relation
from convexsym.expr.entrywise import Abs
from convexsym.expr.linear import Total, literal
from convexsym.expr.shapes import Shape, count, shape_of
from convexsym.interop.code import Code, binary, call
from convexsym.interop.composition import exactly
from convexsym.interop.constants import NoForm
from convexsym.interop.former import AFFINE, CONCAVE, CONVEX, Former, across, alike, first_form, needs
from convexsym.interop.squares import completed, entry_roots, root
from convexsym.prove import is_zero

_LARGEST_FACTORED = 40


class Factor(NamedTuple):
    """A power of a base that is >= 0."""

    base: sp.Expr
    exponent: sp.Expr


def raised(f: Former, code: Code, exponent: sp.Expr) -> Code:
    names = {sp.S(2): "square", sp.S.Half: "sqrt", sp.S.NegativeOne: "inv_pos"}
    if exponent == 1 or exponent in names:
        return code if exponent == 1 else call(f"cp.{names[exponent]}", code)
    return call("cp.power", code, f.constant(exponent), approx=exactly(exponent))


def _has_curvature(f: Former, exponent: sp.Expr, inner: int, want: int) -> bool:
    """Whether this power of a convex or concave function that is >= 0 has the wanted curvature."""
    if inner == CONVEX:
        return want == CONVEX and f.nonnegative(exponent - 1)
    return f.nonnegative(-exponent) if want == CONVEX else f.nonnegative(exponent) and f.nonnegative(1 - exponent)


def power(f: Former, expr: sp.Pow, want: int) -> Code:
    base, p = expr.args
    needs(want and f.is_constant(p) and not shape_of(p))
    if want == CONVEX and p.is_even and p > 0:
        code = f.magnitude(base)
        # CVXPY takes any other power on x >= 0 only.
        return raised(f, code if int(p).bit_count() == 1 else call("cp.abs", code), p)
    if p.is_Integer and f.sign(base) < 0:
        sign = -1 if p % 2 else 1
        code = power(f, sp.Pow(-base, p, evaluate=False), want * sign)
        return code if sign > 0 else binary(-1, "*", code)
    if _has_curvature(f, p, CONVEX, want):
        return raised(f, f.attempt(base, AFFINE) or f.seen_nonnegative(base), p)
    needs(_has_curvature(f, p, CONCAVE, want))
    return raised(f, f.form(base, CONCAVE), p)


def root_of_squares(f: Former, expr: sp.Pow, want: int) -> Code:
    base, p = expr.args
    needs(f.is_constant(p) and not shape_of(p) and _has_curvature(f, 2 * p, CONVEX, want))
    if not shape_of(base):
        return raised(f, call("cp.pnorm", root(f, base), 2), 2 * p)
    roots = [
        f.magnitude(sp.S.One * u) if shape_of(u) else f.form(u, AFFINE, shape_of(base))
        for u in entry_roots(f, base, sp.S(2))
    ]
    return raised(f, across("cp.norm", alike(roots), shape_of(base), 2), 2 * p)


def power_mean(f: Former, expr: sp.Pow, want: int) -> Code | None:
    """`sum(u**p)**(1/p)` is convex for p >= 1, and concave on u >= 0 for p <= 1."""
    base, outer = expr.args
    needs(want and not shape_of(expr) and f.is_constant(outer) and isinstance(base, sp.Add | Total))
    summand = base.args[0] if isinstance(base, Total) else base
    own = (f.split(term)[1].as_base_exp()[1] for term in sp.Add.make_args(summand))

    def of_order(p: sp.Expr) -> Code:
        needs(f.is_constant(p) and not shape_of(p) and p != 1)
        inner = CONVEX if f.nonnegative(p - 1) else CONCAVE
        needs(_has_curvature(f, outer * p, inner, want) and (inner == CONVEX or f.positive(1 - p)))
        roots = entry_roots(f, summand, p)
        needs(len(roots) == 1 and shape_of(roots[0]) == base.shapes[0] if isinstance(base, Total) else True)
        entries = roots[0] if isinstance(base, Total) else literal(roots)
        needs(inner == CONVEX or all(map(f.nonnegative, roots)))
        code = f.magnitude(entries) if inner == CONVEX else f.form(entries, CONCAVE)
        return raised(f, call("cp.pnorm", code, f.constant(p), approx=exactly(p)), outer * p)

    return first_form(functools.partial(of_order, p) for p in dict.fromkeys([1 / outer, *own]))


def factors(f: Former, expr: sp.Expr, known: str = "") -> list[Factor]:
    """The expression as a product of powers of bases that are >= 0, taken apart as far as that holds.

    `known` is ">=" or ">" if the expression itself is known to compare so with 0.
    """
    if expr.is_Mul:
        unsigned = [factor for factor in expr.args if not f.nonnegative(factor)]
        others = (factor for factor in expr.args if factor not in unsigned)
        if not unsigned or (len(unsigned) == 1 and (known == ">" or (known and all(map(f.positive, others))))):
            return [part for factor in expr.args for part in factors(f, factor, known or ">=")]
        if len(unsigned) % 2 == 0 and all(f.nonnegative(-factor) for factor in unsigned):
            kept = [part for factor in expr.args if factor not in unsigned for part in factors(f, factor)]
            return kept + list(map(_negated, unsigned))
    elif expr.is_Pow and f.is_constant(expr.exp) and not f.is_constant(expr):
        base = Abs(expr.base) if expr.exp.is_even and not f.nonnegative(expr.base) else expr.base
        inner = factors(f, base, known or ("" if expr.exp.is_Integer else ">="))
        return [Factor(part.base, part.exponent * expr.exp) for part in inner]
    elif isinstance(expr, Prod) and f.nonnegative(expr.args[0]):
        return [Factor(GeoMean.of(expr.operand), count(expr.shapes[0]))]
    needs(known or f.nonnegative(expr))
    if expr.is_Add and not f.is_constant(expr) and not f.attempt(expr, CONCAVE):
        return (
            lorentz_factors(f, expr)
            or _exponential_factors(f, expr)
            or _polynomial_factors(f, expr)
            or [Factor(expr, sp.S.One)]
        )
    return [Factor(expr, sp.S.One)]


def _negated(factor: sp.Expr) -> Factor:
    return Factor(-factor.base, factor.exp) if factor.is_Pow and factor.exp.is_odd else Factor(-factor, sp.S.One)


def _exponential_factors(f: Former, expr: sp.Add) -> list[Factor] | None:
    """`exp(u) - v` as `exp(u)*(1 - v*exp(-u))`."""
    plus = [f.split(term)[1] for term in expr.args if not term.could_extract_minus_sign()]
    if len(plus) != 1 or not isinstance(plus[0], sp.exp):
        return None
    return [Factor(plus[0], sp.S.One), Factor(sp.Add(*(term / plus[0] for term in expr.args)), sp.S.One)]


def _polynomial_factors(f: Former, expr: sp.Expr) -> list[Factor] | None:
    factored = on_kernel(sp.factor, expr) if size_of(expr) <= _LARGEST_FACTORED else expr
    if f.split(factored)[1].is_Add:
        return None
    return factors(f.given([relation(factored, ">=")]), factored, ">=")


def lorentz_factors(f: Former, expr: sp.Add) -> list[Factor] | None:
    """`a*b - q` as `a*(b - q/a)`: for a sum of squares q, the second factor is concave where a is."""
    squares = completed(f, expr)
    spellings = [expr, *([squares.expr] if squares and len(squares.positive) == 1 else [])]
    for terms in map(sp.Add.make_args, spellings):
        plus = [term for term in terms if not term.could_extract_minus_sign()]
        constant, product = f.split(plus[0]) if len(plus) == 1 else (0, sp.S.One)
        a = product.base if product.is_Pow and product.exp == 2 else product.args[0] if product.is_Mul else None
        if a is None or not (f.nonnegative(a) or f.nonnegative(a := -a)):
            continue
        b = constant * product / a
        q = plus[0] - sp.Add(*terms)
        rest = b - q / a
        # Where a is 0, both forms must ask for q = 0 and allow any b that the facts do.
        is_same_at_edge = f.positive(a) or (f.nonnegative(b) and first_form([functools.partial(root, f, q)]))
        if is_same_at_edge and f.attempt(rest, CONCAVE):
            return [Factor(a, sp.S.One), Factor(rest, sp.S.One)]
    return None


def geometric_mean(f: Former, parts: list[Factor], shape: Shape) -> tuple[Code, sp.Expr]:
    """Concave code, and the power of it that is the product."""
    total = sp.Add(*(part.exponent for part in parts))
    needs(all(f.nonnegative(part.exponent) and not shape_of(part.exponent) for part in parts))
    codes = [f.form(part.base, CONCAVE, shape) for part in parts]
    if len(codes) == 1:
        return codes[0], total
    weights = [part.exponent / total for part in parts]
    common = math.lcm(*(weight.q for weight in weights)) if all(w.is_Rational for w in weights) else 1
    given = [] if len(set(weights)) == 1 else [[f.constant(weight * common) for weight in weights]]
    return across("cp.geo_mean", codes, shape, *given, approx=exactly(*weights, sp.S(common))), total


def monomial(f: Former, expr: sp.Expr, want: int) -> Code:
    """Concave with exponents >= 0 of sum <= 1. Convex with all < 0, or with one that exceeds the others' sum by 1."""
    needs(want and f.split(expr)[0] == 1)
    parts = factors(f, expr)
    constant = sp.Mul(*(part.base**part.exponent for part in parts if f.is_constant(part.base)))
    exponents: dict[sp.Expr, sp.Expr] = {}
    for base, exponent in (part for part in parts if not f.is_constant(part.base)):
        exponents[base] = exponents.get(base, 0) + exponent
    above = [Factor(base, p) for base, p in exponents.items() if not f.nonnegative(-p)]
    below = [Factor(base, -p) for base, p in exponents.items() if f.nonnegative(-p) and p != 0]
    shape = shape_of(expr)
    if len(above) + len(below) < 2:
        return f.form(constant * sp.Mul(*(base**p for base, p in exponents.items())), want, shape)
    if above and below:
        needs(want == CONVEX and len(above) == 1)
        code = _quotient(f, above[0], below, shape)
    else:
        mean, total = geometric_mean(f, above or below, shape)
        needs(_has_curvature(f, total if above else -total, CONCAVE, want))
        code = raised(f, mean, total if above else -total)
    return code if constant == 1 else call("cp.multiply", f.constant(constant), code)


def _quotient(f: Former, above: Factor, below: list[Factor], shape: Shape) -> Code:
    mean, q = geometric_mean(f, below, shape)

    def over_mean(entries: Code, p: sp.Expr, is_scalar: bool) -> Code:
        needs(f.nonnegative(p - q - 1))
        if not shape and (p == 2 * q or (p == 2 and f.nonnegative(1 - q))):
            squared = call("cp.quad_over_lin", entries, mean if p == 2 * q else raised(f, mean, q))
            return raised(f, squared, p / 2)
        size = call("cp.abs", entries) if is_scalar else call("cp.pnorm", entries, 2)
        return raised(f, power_cone(f, size, mean, (p - q) / p, shape), p - q)

    code = first_form(
        [
            lambda: over_mean(
                f.magnitude(above.base) if shape_of(above.base) == shape else f.form(above.base, AFFINE, shape),
                above.exponent,
                True,
            ),
            lambda: over_mean(root(f, above.base), 2 * above.exponent, False),
        ]
    )
    if code is None:
        raise NoForm
    return code


def power_cone(f: Former, size: Code, denominator: Code, weight: sp.Expr, shape: Shape) -> Code:
    """The least t with `t**weight * denominator**(1 - weight) >= size`."""
    t = f.variable(shape)
    if weight.is_Rational:
        mean = across("cp.geo_mean", [t, denominator], shape, [weight.p, weight.q - weight.p], approx=exactly(weight))
    else:
        mean = across(
            "cp.geo_mean", [t, denominator], shape, [f.constant(weight), f.constant(1 - weight)], approx=False
        )
    return f.require(t, binary(size, "<=", mean))


def weighted_mean(f: Former, expr: sp.exp, want: int) -> Code:
    """`exp(w @ log(u))` with weights that sum to 1."""
    scale, inner = f.split(expr.args[0])
    needs(want == CONCAVE and isinstance(inner, Total) and len(inner.shapes[0]) == 1 and not shape_of(scale))
    weights, logarithm = f.split(inner.args[0])
    needs(isinstance(logarithm, sp.log) and f.nonnegative(weights) and f.nonnegative(scale))
    needs(is_zero(scale * inner.with_operand(0, weights) - 1, f.facts))
    given = [f.constant(weights)] if shape_of(weights) else []
    return call(
        "cp.geo_mean", f.form(logarithm.args[0], CONCAVE, inner.shapes[0]), *given, approx=False if given else None
    )
