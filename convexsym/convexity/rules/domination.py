"""A function of one array x whose multiple of sum(x**2) outweighs its other terms."""

from __future__ import annotations

import sympy as sp

from convexsym import prove
from convexsym.convexity.abstraction import abstractions
from convexsym.convexity.analysis import CONVEX, Analysis, curved, derived
from convexsym.convexity.rules.hessians import is_smooth
from convexsym.expr.algebra import expand_linear
from convexsym.expr.array_functions import LogSumExp
from convexsym.expr.calculus import partial
from convexsym.expr.conditions import relation
from convexsym.expr.linear import Diagonal, Index, MatMul, Total, Trace, Transpose, matmul, total
from convexsym.expr.matrix_functions import LambdaMax, LambdaMin, SpectralNorm
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import Shape, is_entrywise, shape_of, symbols_of


def by_domination(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """If each term less its own c*norm(x)**2 is convex, the sum is convex when the c add up to >= 0."""
    names = list(symbols_of(expr) & at.variables)
    if not expr.is_Add or shape_of(expr) or len(names) != 1 or not shape_of(names[0]):
        return None
    if not any(at.degree(term) == 2 for term in expr.args):
        return None
    for form in dict.fromkeys((expr, expand_linear(expr) if at.degree(expr) == 2 else expr)):
        terms = [side * term for term in sp.Add.make_args(form) if not at.is_affine(term)]
        least = [c for term in terms if (c := _least_curvature(at, term, names[0])) is not None]
        if len(least) == len(terms) and (enough := at.nonnegative(sp.Add(*least))):
            bounds = (
                Proof("operator norms", say("the Hessian of {} is at least {} times the identity", term, 2 * c))
                for term, c in zip(terms, least, strict=True)
            )
            premises = (
                *bounds,
                derived("signs", say("these bounds add up to {}", relation(2 * sp.Add(*least), ">=")), enough.premises),
            )
            return curved("a dominant square", expr, side, premises)
    return None


def _least_curvature(at: Analysis, term: sp.Expr, x: sp.Symbol) -> sp.Expr | None:
    weight, form = at.split(term)
    if at.degree(form) != 2:
        return sp.S.Zero if at.cheaply.prove(term, CONVEX) else _least_of_smooth(at, weight, form)
    pair, shape = _factors(form)
    sign = at.signed(weight)[0]
    if pair == (x, x) and shape == shape_of(x):
        return weight
    product = next((part for part in pair if isinstance(part, MatMul) and part.operands[-1] == x), None)
    if at.cheaply.prove(term, CONVEX):
        return sp.S.Zero
    if sign and product is not None and set(pair) == {x, product} and shape == shape_of(x) == product.dims:
        return weight * (LambdaMin if sign > 0 else LambdaMax).of(matmul(*product.operands[:-1]))
    gains = [_gain(at, part) if shape_of(part) == shape else None for part in pair]
    if not sign or len(pair) != 2 or None in gains:
        return None
    return -sign * weight * (gains[0] if pair[0] == pair[1] else sp.sqrt(sp.Mul(*gains)))


def _least_of_smooth(at: Analysis, weight: sp.Expr, form: sp.Expr) -> sp.Expr | None:
    """For h(u), sum(h(u)) and logsumexp(u) with an affine u. The Hessian of logsumexp is at most I/2."""
    sign = at.signed(weight)[0]
    summand, shape = (form.args[0], form.shapes[0]) if isinstance(form, Total | LogSumExp) else (form, ())
    if isinstance(form, LogSumExp):
        inner, low = summand, -sp.S.Half
    else:
        views = abstractions(at, summand) if is_entrywise(summand) and is_smooth(at, summand) else ()
        view = next((v for v in views if len(v.inners) == 1 and all(map(at.is_affine, v.inners.values()))), None)
        if view is None:
            return None
        ((name, inner),) = view.inners.items()
        low = min(prove.bounds(sign * partial(partial(view.kernel, name), name), view.facts).low, 0)
    gain = _gain(at, inner) if sign and low != -sp.oo and shape_of(inner) == shape else None
    return None if gain is None else sign * weight * low * gain / 2


def _factors(form: sp.Expr) -> tuple[tuple[sp.Expr, ...], Shape]:
    """The u and v of the inner product sum(u*v), and their shape."""
    if isinstance(form, Trace) and isinstance(form.operand, MatMul) and len(form.operand.operands) == 2:
        left, right = form.operand.operands
        return (Transpose.of(left), right), shape_of(right)
    summand, shape = (form.args[0], form.shapes[0]) if isinstance(form, Total) else (form, ())
    return (summand.base,) * 2 if summand.is_Pow else sp.Mul.make_args(summand), shape


def _gain(at: Analysis, linear: sp.Expr) -> sp.Expr | None:
    """A bound on norm(linear)**2/norm(x)**2, a constant term aside."""
    linear, shape = at.split(linear, sp.Add)[1], shape_of(linear)
    if shape_of(linear) != shape or not at.is_affine(linear):
        return None
    if linear.is_Symbol:
        return sp.S.One
    if isinstance(linear, Index | Transpose | Diagonal | Trace):
        own, inner = linear.shapes[0][0] if isinstance(linear, Trace) else 1, linear.operand
    elif isinstance(linear, Total) and linear.axis is None:
        weights, inner = at.split(linear.args[0])
        own = total(weights**2, linear.shapes[0]) if shape_of(inner) == linear.shapes[0] else None
    elif isinstance(linear, MatMul) and at.varies(linear.operands[-1]):
        own, inner = SpectralNorm.of(matmul(*linear.operands[:-1])) ** 2, linear.operands[-1]
    else:
        return None
    gain = _gain(at, inner) if own is not None and not inner.is_Add else None
    return None if gain is None else own * gain
