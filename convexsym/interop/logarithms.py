"""Logarithms, log-convex functions, relative entropy and other perspectives."""

from __future__ import annotations

import functools

import sympy as sp

from convexsym.expr.algebra import on_kernel
from convexsym.expr.array_functions import GeoMean, Largest, LogSumExp, Norm, Prod, Smallest
from convexsym.expr.entrywise import Abs, Max, Min, Softplus
from convexsym.expr.linear import Literal, Total, is_symmetric, literal, total
from convexsym.expr.matrix_functions import Det, LogDet
from convexsym.expr.shapes import Node, count, shape_of
from convexsym.interop.code import Code, added, binary, call, negative
from convexsym.interop.former import AFFINE, CONCAVE, CONVEX, Former, across, first_form, needs
from convexsym.interop.powers import factors
from convexsym.prove import semidefinite


def plain_log(f: Former, expr: sp.log, want: int) -> Code:
    needs(want == CONCAVE)
    return call("cp.log", f.form(expr.args[0], CONCAVE))


def log_of_product(f: Former, expr: sp.log, want: int) -> Code:
    """The factors are >= 0 and their product is > 0, so each has a logarithm."""
    inner = expr.args[0]
    if isinstance(inner, Prod | GeoMean) and f.nonnegative(inner.args[0]):
        entries = count(inner.shapes[0]) if isinstance(inner, GeoMean) else 1
        return f.form(total(sp.log(inner.args[0]), inner.shapes[0]) / entries, want)
    if isinstance(inner, Det):
        needs(is_symmetric(inner.operand) and semidefinite(inner.operand, f.facts))
        return f.form(LogDet.of(inner.operand), want)
    if inner.is_Pow and not f.is_constant(inner.exp):
        needs(f.nonnegative(inner.base))
        return f.form(inner.exp * sp.log(inner.base), want, shape_of(expr))
    parts = factors(f, inner, ">")
    return f.form(sp.Add(*(part.exponent * sp.log(part.base) for part in parts)), want, shape_of(expr))


def log_of_sum(f: Former, expr: sp.log, want: int) -> Code:
    """Sums and maxima of log-convex functions are log-convex."""
    inner, shape = expr.args[0], shape_of(expr)
    needs(want == CONVEX and isinstance(inner, sp.Add | Total | Max | Largest))
    terms = inner.args[:1] if isinstance(inner, Node) else inner.args
    needs(all(map(f.positive, terms)))
    if isinstance(inner, Node):
        logs = f.form(sp.log(terms[0]), CONVEX, inner.shapes[0])
        return call("cp.log_sum_exp" if isinstance(inner, Total) else "cp.max", logs, axis=inner.options[0])
    if (
        inner.is_Add
        and len(terms) == 2
        and f.is_constant(first := min(terms, key=lambda term: not f.is_constant(term)))
    ):
        return f.form(sp.log(first) + Softplus(sp.log(inner - first) - sp.log(first)), CONVEX, shape)
    codes = [f.form(sp.log(term), CONVEX, shape) for term in terms]
    return across("cp.log_sum_exp", codes, shape) if inner.is_Add else call("cp.maximum", *codes)


def log_convex(f: Former, expr: sp.Expr, want: int) -> Code:
    needs(want == CONVEX and f.split(expr)[0] == 1 and f.positive(expr))
    return call("cp.exp", f.form(sp.log(expr), CONVEX, shape_of(expr)))


def times(scale: sp.Expr, expr: sp.Expr) -> sp.Expr:
    """The product, multiplied into sums so that it can cancel."""
    if isinstance(expr, Literal):
        return literal([times(scale, operand) for operand in expr.operands])
    constant, rest = expr.as_coeff_Mul()
    return sp.Add(*(constant * scale * term for term in sp.Add.make_args(rest)))


def perspective(f: Former, expr: sp.Mul, want: int) -> Code | None:
    """`s*g(u)` for s >= 0, which has the curvature of g in s and `s*u`."""
    needs(want and f.split(expr)[0] == 1)
    return first_form(functools.partial(_scaled, f, expr / g, g, want) for g in expr.args if not g.is_Symbol)


def _scaled(f: Former, s: sp.Expr, g: sp.Expr, want: int) -> Code | None:
    shape = shape_of(s * g)
    needs(f.nonnegative(s))
    if isinstance(s, sp.log) and want == CONVEX and (power := g.as_base_exp())[0] == s.args[0]:
        needs(f.is_constant(power[1]) and f.positive(power[1]))
        return binary(call("cp.xexp", f.seen_nonnegative(power[1] * s)), "/", f.constant(power[1]))
    if isinstance(g, sp.log):
        return _scaled_log(f, s, g.args[0], want)
    if isinstance(g, sp.exp) and want == CONVEX:
        rate = on_kernel(sp.cancel, g.args[0] / s)
        if f.is_constant(rate) and f.positive(rate):
            return binary(call("cp.xexp", f.seen_nonnegative(g.args[0])), "/", f.constant(rate))
        scale, t = f.form(s, AFFINE, shape), f.variable(shape)
        exponent = f.form(times(s, g.args[0]), CONVEX, shape)
        return f.require(t, binary(binary(call("cp.rel_entr", scale, t), "+", exponent), "<=", 0))
    if isinstance(g, Softplus | LogSumExp) and want == CONVEX and not shape_of(g):
        return _scaled_log_sum_exp(f, s, g.operand if isinstance(g, LogSumExp) else literal([0, g.args[0]]))
    if isinstance(g, Abs | Max | Min):
        return f.form(g.func(*(times(s, argument) for argument in g.args)), want, shape)
    if isinstance(g, Norm | Total | Largest | Smallest | GeoMean) and not shape_of(s):
        return f.form(g.with_operand(0, times(s, g.args[0])), want, shape)
    if g.is_Pow and g.base.is_Add and g.exp.is_Rational and g.exp > 0:
        return f.form(times(s ** (1 / g.exp), g.base) ** g.exp, want, shape)
    return None


def _scaled_log(f: Former, s: sp.Expr, u: sp.Expr, want: int) -> Code:
    """`s*log(u)` is `rel_entr(s, s/u)`, and `-rel_entr(s, s*u)`."""
    shape = shape_of(s * u)
    first, second = f.form(s, AFFINE, shape), s / u if want == CONVEX else times(s, u)
    if f.is_constant(second) and second == 1:
        code = negative(call("cp.entr", first))
    else:
        code = call(
            "cp.rel_entr",
            first,
            f.attempt(second, CONCAVE, shape) or f.form(on_kernel(sp.cancel, second), CONCAVE, shape),
        )
    return code if want == CONVEX else negative(code)


def _scaled_log_sum_exp(f: Former, s: sp.Expr, u: sp.Expr) -> Code:
    """The least t with `sum(s*exp(u - t/s)) <= s`."""
    needs(not shape_of(s))
    shape, scale = shape_of(u), f.form(s, AFFINE)
    t, shares = f.variable(()), f.variable(shape)
    excess = added([call("cp.rel_entr", f.form(s, AFFINE, shape), shares), f.form(times(s, u), CONVEX, shape)])
    return f.require(t, binary(excess, "<=", t), binary(call("cp.sum", shares), "<=", scale))
