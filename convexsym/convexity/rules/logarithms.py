"""Log-convexity and log-concavity, of functions that are >= 0 and may be 0.

f is log-convex if f(t*a + (1 - t)*b) <= f(a)**t * f(b)**(1 - t), and log-concave with the reverse inequality.
"""

from __future__ import annotations

from itertools import chain

import sympy as sp

from convexsym.convexity.analysis import CONCAVE, CONVEX, OBVIOUS, WORDS, Analysis, Reasons, curved, derived, first
from convexsym.convexity.rules.composition import inner_fits
from convexsym.convexity.rules.homogeneous import homogeneity, root_of_homogeneous
from convexsym.convexity.rules.powers import power
from convexsym.expr.array_functions import GeoMean, Largest, Norm, Prod, Smallest, SumLargest
from convexsym.expr.entrywise import Max, Min, NormCdf, Sigmoid, Softplus
from convexsym.expr.functions import function_of
from convexsym.expr.linear import Concat, Diag, Index, Literal, MatMul, Total, chain_of, transpose
from convexsym.expr.matrix_functions import Det, LogDet
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import fit, operands_of, shape_of

# Functions whose logarithm has this curvature wherever their argument is real.
_KNOWN = {NormCdf: CONCAVE, Sigmoid: CONCAVE, Softplus: CONCAVE, sp.erfc: CONCAVE, sp.cosh: CONVEX}
# Operations that keep log-convexity (by Hoelder's inequality), and those that keep log-concavity.
_KEEPING = {
    CONVEX: (sp.Add, sp.Mul, Max, Total, Largest, SumLargest, Norm, Prod, GeoMean, MatMul, Index, Literal, Concat),
    CONCAVE: (sp.Mul, Min, Smallest, Prod, GeoMean, Index, Literal, Concat),
}


def logarithmically(at: Analysis, expr: sp.Expr, side: int, by_form: bool = False) -> Proof | None:
    """That `expr` is >= 0, and log-convex or log-concave; with `by_form`, only from what is known of its parts."""
    if not at.varies(expr):
        return at.nonnegative(expr)
    statement = say("{} is log-" + WORDS[side], expr)
    reasons = chain(_from_parts(at, expr, side), () if by_form else _as_a_whole(at, expr, side))
    search = (derived(rule, statement, premises) for rule, premises in reasons)
    return at.remembered((expr, "log", side, by_form), lambda: first(search))


def _from_parts(at: Analysis, expr: sp.Expr, side: int) -> Reasons:
    if isinstance(expr, sp.exp):
        yield "exponential", (at.prove(expr.args[0], side),)
    elif expr.is_Pow and not at.varies(expr.base):
        yield "exponential", (at.positive(expr.base), at.prove(expr.exp * sp.log(expr.base), side))
    elif expr.is_Pow and not at.varies(expr.exp):
        sign, signed = at.signed(expr.exp)
        yield "power", (signed, signed and logarithmically(at, expr.base, side * sign))
    elif _KNOWN.get(type(expr)) == side and (function := function_of(expr)):
        yield f"{function.name} is log-{WORDS[side]}", (inner_fits(at, expr.args[0], side, function.monotonicity),)
    elif isinstance(expr, sp.gamma) and side == CONVEX:
        yield "gamma is log-convex", (at.positive(expr.args[0]), at.affine(expr.args[0]))
    elif isinstance(expr, _KEEPING[side]) and not (isinstance(expr, Norm | SumLargest) and at.varies(expr.args[1])):
        parts = operands_of(expr)
        rule = "product" if isinstance(expr, sp.Mul | Prod) else "Hoelder's inequality" if side > 0 else "entrywise"
        yield rule, (logarithmically(at, part, side) for part in parts)


def _as_a_whole(at: Analysis, expr: sp.Expr, side: int) -> Reasons:
    if side == CONCAVE and (signed := at.nonnegative(expr)):
        yield "concave and non-negative", (signed, at.prove(expr, CONCAVE))
        for root in _roots(at, expr):
            yield "a concave root", (signed, power(at, expr, root, CONCAVE))
    if side == CONCAVE and (window := _window(expr)):
        yield "Prekopa's theorem", (at.nonnegative(expr), *map(at.affine, window))
    degree = None if at.quick else homogeneity(at, expr)
    if (
        degree is not None
        and (degree * side).is_negative
        and (degree - 1).is_negative
        and (root := root_of_homogeneous(at, expr))
    ):
        yield "a power of a concave function", (root[2],)
    if not at.quick and (signed := at.positive(expr)):
        yield "logarithm", (signed, at.prove(sp.log(expr), side))


def _window(expr: sp.Expr) -> tuple[sp.Expr, ...]:
    """The a and b of F(a) - F(b), for the integral F of a log-concave density."""
    terms = [term.as_coeff_Mul() for term in sp.Add.make_args(expr)]
    if len(terms) != 2 or terms[0][0] + terms[1][0] != 0 or terms[0][1].func != terms[1][1].func:
        return ()
    return tuple(head.args[0] for _, head in terms if isinstance(head, NormCdf | Sigmoid | sp.erf | sp.erfc | sp.tanh))


def _roots(at: Analysis, expr: sp.Expr) -> list[sp.Expr]:
    """The exponents that may make `expr` concave."""
    if isinstance(expr, Det):
        return [1 / expr.shapes[0][0]]
    orders = (p.exp for term in sp.Add.make_args(expr) for p in sp.Mul.make_args(term) if p.is_Pow)
    degrees = dict.fromkeys([sp.S(at.degree(expr) or 1), *(p for p in orders if not at.varies(p))])
    return [1 / order for order in degrees if expr.is_Add and at.positive(order - 1)]


def by_logarithm(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """The logarithm of a log-convex function is convex."""
    if not isinstance(expr, sp.log):
        return None
    return curved("logarithm", expr, side, (logarithmically(at, expr.args[0], side),))


def by_cauchy_binet(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """det(C + B.T @ diag(g) @ B) for C >> 0 is a polynomial in g with coefficients >= 0, so log-convex if g is."""
    if not isinstance(expr, LogDet) or side == CONCAVE:
        return None
    shift, rest = at.split(expr.args[0], sp.Add)
    factors = chain_of(rest)
    middle = factors[len(factors) // 2]
    if (
        not isinstance(middle, Diag)
        or sum(map(at.varies, factors)) > at.varies(middle)
        or shape_of(rest) != expr.shapes[0]
    ):
        return None
    mirrored = all(left == transpose(right) for left, right in zip(factors, reversed(factors), strict=True))
    psd = OBVIOUS if shift == 0 else at.semidefinite(fit(shift, expr.shapes[0]))
    premises = (psd, logarithmically(at, middle.args[0], CONVEX))
    return curved("Cauchy-Binet formula", expr, side, premises) if mirrored and len(factors) % 2 else None


def by_log_convexity(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """A log-convex function is convex."""
    if side == CONCAVE or not isinstance(expr, sp.Mul | sp.Pow | sp.gamma | Prod | GeoMean):
        return None
    return curved("log-convex, so convex", expr, side, (logarithmically(at, expr, CONVEX, by_form=not expr.is_Mul),))
