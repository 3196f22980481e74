"""Functions of one quantity: monotone ones of a repeated inner formula, and those defined in pieces."""

from __future__ import annotations

import functools

import sympy as sp

from convexsym.expr.algebra import leaves, size_of, substitute
from convexsym.expr.array_functions import Norm
from convexsym.expr.calculus import kinks, partial
from convexsym.expr.conditions import MIRRORED, Condition, Relation, is_inequality, negated, relation
from convexsym.expr.entrywise import Abs, Max, Min, Where
from convexsym.expr.linear import Literal
from convexsym.expr.names import create_temporary
from convexsym.expr.shapes import Tag, shape_of
from convexsym.interop.code import Code, binary, call
from convexsym.interop.former import AFFINE, CONVEX, Former, first_form, needs
from convexsym.model.domains import natural_domain
from convexsym.prove import bounds, implied, is_zero, monotonicity, nonzero

_LARGEST_OUTER = 60
_T = create_temporary("inner")


def outer_function(f: Former, expr: sp.Expr, want: int) -> Code | None:
    """`g(u)`, where g has a form by itself and is monotone on the range of u."""
    needs(want and size_of(expr) <= _LARGEST_OUTER)
    parts = dict.fromkeys(
        p for p in sp.preorder_traversal(expr) if p.args and p != expr and not isinstance(p, Condition | Tag)
    )
    inners = [part for part in parts if not f.is_constant(part) and shape_of(part) == shape_of(expr)]
    return first_form(functools.partial(_composed, f, expr, inner, want) for inner in inners)


def _composed(f: Former, expr: sp.Expr, inner: sp.Expr, want: int) -> Code:
    outer = _in_terms_of(expr, inner)
    needs(f.is_constant(outer) and not shape_of(outer) and _occurrences(outer) > 1 and not f.attempt(inner, AFFINE))
    t, name = f.new_symbol(shape_of(expr))
    on_range = f.given(_range_of(f, inner, _T), _T)
    needs(all(implied(condition, on_range.facts) for condition in natural_domain(outer, on_range.facts)))
    slope = monotonicity(outer, _T, on_range.facts)
    # Pieces need only each be monotone, since a function with a DCP form is continuous.
    side = want * (slope[0] if slope else on_range.sign(partial(outer, _T)) if isinstance(outer, Where) else 0)
    needs(side)
    operator, limits = "<=" if side == CONVEX else ">=", _range_of(f, inner, t)
    f.require(name, binary(f.form(inner, side), operator, name))
    f.require(name, *(binary(name, operator, f.constant(limit.rhs)) for limit in limits if limit.op[0] == operator[0]))
    return f.given(limits, t).form(substitute(outer, {_T: t}), want)


def _occurrences(outer: sp.Expr) -> int:
    return sum(part == _T for part in sp.preorder_traversal(outer))


def _in_terms_of(expr: sp.Expr, inner: sp.Expr) -> sp.Expr:
    """The square of an absolute value or of a Euclidean norm is written without it, and is replaced too."""
    replacements = {inner: _T}
    if isinstance(inner, Abs):
        replacements |= {p: _T**p.exp for p in expr.atoms(sp.Pow) if p.base == inner.args[0] and p.exp.is_even}
    elif isinstance(inner, Norm) and inner.order == 2:
        is_listed = isinstance(inner.args[0], Literal) and len(inner.shapes[0]) == 1
        replacements[sp.Add(*(u**2 for u in inner.args[0].operands)) if is_listed else inner**2] = _T**2
    return substitute(expr, replacements)


def extreme_of_branches(f: Former, expr: Where, want: int) -> Code:
    """`where(c, a, b)` is the larger of a and b, if the one chosen always is."""
    condition, a, b = expr.args
    needs(want and all(implied(c, f.facts) for c in natural_domain(a, f.facts) + natural_domain(b, f.facts)))
    needs(
        f.given([condition]).nonnegative(want * (a - b)) and f.given([negated(condition)]).nonnegative(want * (b - a))
    )
    return f.form((Max if want == CONVEX else Min)(a, b), want, shape_of(expr))


def two_pieces(f: Former, expr: Where, want: int) -> Code:
    """Pieces that meet at c with a slope that does not fall: the infimal convolution of their restrictions."""
    condition, left, right = expr.args
    needs(want and is_inequality(condition))
    x, op, c = (condition.lhs, condition.op, condition.rhs)
    x, op, c = (c, MIRRORED[op], x) if f.is_constant(x) else (x, op, c)
    left, right = (left, right) if op[0] == "<" else (right, left)
    pieces = [substitute(piece, {x: _T}) for piece in (left, right)]
    needs(f.is_constant(c) and all(f.is_constant(p) and _is_smooth_at(f, p, c) for p in pieces))
    needs(all(leaf == _T or _T not in leaf.free_symbols for piece in pieces for leaf in leaves(piece)))
    values, slopes = ([substitute(p, {_T: c}) for p in parts] for parts in (pieces, [partial(p, _T) for p in pieces]))
    needs(not any(v.has(sp.zoo, sp.nan, sp.oo, sp.I) for v in (*values, *slopes)))
    needs(is_zero(values[0] - values[1], f.facts) and f.nonnegative(want * (slopes[1] - slopes[0])))
    needs(all(f.positive(-limit.gap) for limit in _range_of(f, x, c)))
    shape = shape_of(expr)
    (u, below), (v, above) = f.new_symbol(shape), f.new_symbol(shape)
    sides = [relation(u, "<=", c), relation(v, ">=", c), *_range_of(f, x, u), *_range_of(f, x, v)]
    inner = f.given(sides, u, v)
    total = substitute(pieces[0], {_T: u}) + substitute(pieces[1], {_T: v}) - values[0]
    needs(all(implied(condition, inner.facts) for condition in natural_domain(total, inner.facts)))
    limits = (binary(inner.form(side.lhs, AFFINE), side.op[0] + "=", f.constant(side.rhs)) for side in sides)
    f.require(below, binary(f.form(x + c, AFFINE), "==", binary(below, "+", above)), *limits)
    # Both variables count as used, even where a piece is constant.
    f.require(above, binary(below, "<=", above))
    return inner.form(total, want, shape)


def _is_smooth_at(f: Former, piece: sp.Expr, c: sp.Expr) -> bool:
    conditions = [kink.args[0] if isinstance(kink, Where) else None for kink in kinks(piece, [_T])]
    return all(isinstance(k, Relation) and nonzero(substitute(k.gap, {_T: c}), f.facts) for k in conditions)


def _range_of(f: Former, expr: sp.Expr, stand_in: sp.Expr) -> tuple[Condition, ...]:
    return bounds(expr, f.facts).conditions(stand_in)


def positive_part_of_power(f: Former, expr: Max, want: int) -> Code:
    """`max(u**3, 0)` is `max(u, 0)**3`."""
    power = expr.args[0]
    needs(want == CONVEX and expr.args[1:] == (0,) and power.is_Pow and power.exp.is_odd and power.exp > 0)
    return call("cp.power", f.form(Max(power.base, 0), CONVEX), int(power.exp))
