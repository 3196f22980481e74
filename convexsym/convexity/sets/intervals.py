"""An inequality in one variable, or in one inner expression, that leaves an interval."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from convexsym import prove
from convexsym.convexity.abstraction import Abstraction, abstractions, is_plain, projected
from convexsym.convexity.analysis import OBVIOUS, Analysis, Premises, Reasons, derived
from convexsym.expr.algebra import substitute
from convexsym.expr.conditions import relation
from convexsym.expr.entrywise import Sign, Where
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import is_entrywise, symbols_of
from convexsym.model.domains import natural_domain


def interval_reasons(at: Analysis, gap: sp.Expr, strict: bool) -> Reasons:
    """The rules that may show `gap <= 0` (or `< 0`) to be convex, with their premises."""
    for view in _views(at, gap):
        ((name, inner),) = view.inners.items()
        yield "monotone function", _monotone(at, view, name, inner)
        if at.is_affine(inner) and not view.kernel.has(Where, Sign):
            yield "sign chart", (_by_chart(view, name, strict),)


def _views(at: Analysis, gap: sp.Expr) -> Iterator[Abstraction]:
    names = list(symbols_of(gap) & at.variables)
    if len(names) == 1 and is_plain(gap):
        yield Abstraction(gap, {names[0]: names[0]}, projected(at, gap))
    elif is_entrywise(gap):
        yield from (view for view in abstractions(at, gap) if len(view.inners) == 1)


def _monotone(at: Analysis, view: Abstraction, name: sp.Symbol, inner: sp.Expr) -> Premises:
    """The set is then a sublevel or a superlevel set of the inner expression."""
    outer = at.moved([name], view.facts)
    if not at.is_affine(inner):
        yield OBVIOUS if all(outer.is_flat(c) or outer.implied(c) for c in natural_domain(view.kernel)) else None
    direction, trend = prove.monotonicity(view.kernel, name, view.facts) or (0, None)
    yield trend if inner == name else derived("monotone function", say("it is {}", view.legend), (trend,))
    yield at.prove(inner, direction)


def _by_chart(view: Abstraction, name: sp.Symbol, strict: bool) -> Proof | None:
    """For a continuous function. An isolated zero counts unless the inequality is strict."""
    chart = prove.sign_chart(view.kernel, name, view.facts)
    if not chart:
        return None
    signs = [stretch.sign for stretch in chart]
    if strict:
        fits = signs.count(-1) <= 1
    else:
        edges = [end for end, sign in ((chart[0].low, signs[0]), (chart[-1].high, signs[-1])) if sign > 0]
        fits = 1 not in signs[1:-1] and all(_is_outside(view, name, end) for end in edges)
    words = [{1: "positive", 0: "zero", -1: "negative"}[sign] for sign in signs]
    return Proof("signs", say("from left to right, {} is {}", view.kernel, words)) if fits else None


def _is_outside(view: Abstraction, name: sp.Symbol, end: sp.Expr) -> bool:
    if end.is_infinite or end.is_Float:
        return bool(end.is_infinite)
    if prove.contradictory(view.facts.given(relation(name, "==", end)), quick=True):
        return True
    value = substitute(view.kernel, {name: end})
    return bool(value.is_finite) and prove.constant_sign(value) == 1
