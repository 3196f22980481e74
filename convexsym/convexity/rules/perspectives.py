"""The perspective t*g(u/t) of a convex function g, for t > 0."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from convexsym.convexity.analysis import WORDS, Analysis, derived, first
from convexsym.expr.conditions import relation
from convexsym.expr.functions import own_heads
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import broadcast_shapes, is_entrywise, rebuilt, shape_of
from convexsym.model.domains import natural_domain


def by_perspective(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """t*g(u/t) has the curvature of g where t > 0, for affine t and u."""
    scales = [factor for factor in expr.args if at.varies(factor) and at.is_affine(factor)] if expr.is_Mul else []
    return first(_perspective(at, expr, side, scale) for scale in scales)


def _perspective(at: Analysis, expr: sp.Expr, side: int, scale: sp.Expr) -> Proof | None:
    sign, signed = at.signed(scale, strict=True)
    if not sign:
        return None
    ratios = _Ratios(at, scale, expr)
    outer = ratios.renamed(expr / scale)
    if at.varies(outer):
        return None
    facts = at.unconstrained.facts.given(*ratios.signs(sign))
    inside = at.moved(ratios.names.values(), facts.given(*natural_domain(outer, facts)))
    named = [relation(name, "==", top / scale) for top, name in ratios.names.items()]
    statement = say("{} is " + WORDS[side] + ": it is {} with {}", expr, scale * outer, named)
    return derived("perspective", statement, (signed, inside.prove(outer, side * sign)))


class _Ratios:
    """Names for the ratios u/t in an expression."""

    def __init__(self, at: Analysis, scale: sp.Expr, expr: sp.Expr) -> None:
        self.at, self.scale = at, scale
        self.free = at.facts.find_free_names(expr, *at.variables)
        self.names: dict[sp.Expr, sp.Symbol] = {}

    def name(self, top: sp.Expr) -> sp.Symbol:
        if top not in self.names:
            shape = broadcast_shapes(shape_of(top), shape_of(self.scale))
            self.names[top] = self.free.fresh("z", shape)
        return self.names[top]

    def renamed(self, expr: sp.Expr) -> sp.Expr:
        """Each product of powers of affine factors, t among them, in terms of the ratios of those factors to t."""
        if not self.at.varies(expr):
            return expr
        constant, product = self.at.split(expr)
        powers = dict(factor.as_base_exp() for factor in sp.Mul.make_args(product))
        if self.scale in powers and not self.at.varies(powers[self.scale]):
            tops = {
                base: exponent for base, exponent in powers.items() if self.at.varies(base) and self.at.is_affine(base)
            }
            if all(exponent.is_Integer for exponent in tops.values()) and sum(tops.values()) <= 0:
                # What is left of t's exponent goes with the constant 1, which is affine too.
                spare = self.name(sp.S.One) ** -sum(tops.values()) if sum(tops.values()) else 1
                others = (self.renamed(base**exponent) for base, exponent in powers.items() if base not in tops)
                named = (self.name(base) ** exponent for base, exponent in tops.items() if base != self.scale)
                return sp.Mul(constant, spare, *named, *others)
        if shape_of(self.scale) and not is_entrywise(expr):
            return expr
        return own_heads(rebuilt(expr, map(self.renamed, expr.args)))

    def signs(self, sign: int) -> Iterator[sp.Expr]:
        for top, name in self.names.items():
            if found := self.at.signed(top)[0]:
                yield relation(name, (">" if found == sign else "<") + ("" if self.at.positive(found * top) else "="))
