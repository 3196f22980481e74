"""The condition on the parameters for `g(x) >= 0` throughout an interval, on which g is analytic.

Every result is necessary and sufficient. A form that none of `_FORMS` knows raises `Undecided`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import sympy as sp

from convexsym import prove
from convexsym.convexity.insights.criteria.cases import Case
from convexsym.convexity.insights.criteria.tidying import cells, compared, interval, strict_sign
from convexsym.expr.algebra import size_of, substitute
from convexsym.expr.calculus import degree, partial
from convexsym.expr.conditions import FALSE, TRUE, AllOf, AnyOf, Condition, relation
from convexsym.expr.shapes import is_undefined, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.prove import Facts, Stretch
from convexsym.prove.effort import Undecided, attempt
from convexsym.prove.factors import factored

_INFINITE = (sp.oo, -sp.oo)
_MOST_NODES, _MOST_DEGREE = 400, 12


class Span(NamedTuple):
    """An open interval of x that is not empty. Its ends may hold parameters."""

    x: sp.Symbol
    low: sp.Expr
    high: sp.Expr

    @property
    def conditions(self) -> list[Condition]:
        ends = ((self.low, ">"), (self.high, "<"))
        return [relation(self.x, op, end) for end, op in ends if end not in _INFINITE]

    @property
    def is_numeric(self) -> bool:
        return not symbols_of(self.low) and not symbols_of(self.high)


def chart(expr: sp.Expr, span: Span, case: Case) -> list[tuple[Span, int]]:
    """The span, cut at each zero of an expression in x alone, with the sign on each part."""
    stretches = prove.sign_chart(expr, span.x, Facts(tuple(span.conditions) if span.is_numeric else ()))
    if not stretches or any(end.is_Float for stretch in stretches for end in stretch[:2]):
        raise Undecided
    return [(part, stretch.sign) for stretch in stretches if (part := _overlap(span, stretch, case))]


def _overlap(span: Span, stretch: Stretch, case: Case) -> Span | None:
    if case.order(stretch.low, span.high) >= 0 or case.order(stretch.high, span.low) <= 0:
        return None
    low = stretch.low if case.order(stretch.low, span.low) > 0 else span.low
    return Span(span.x, low, stretch.high if case.order(stretch.high, span.high) < 0 else span.high)


def approached(expr: sp.Expr, x: sp.Symbol, end: sp.Expr, side: int, case: Case) -> sp.Expr:
    """The one-sided limit of a formula with no kink."""
    if end not in _INFINITE:
        needs = [substitute(c, {x: end}) for c in natural_domain(expr, case.facts) if x in symbols_of(c)]
        is_sound = not any(is_undefined(c) for c in needs)
        is_open = all(x not in symbols_of(power.base) or power.exp.is_Number for power in expr.atoms(sp.Pow))
        if is_sound and is_open and all(prove.implied(c, case.facts, quick=True) for c in needs):
            return substitute(expr, {x: end})
    value = prove.limit(expr, x, end, side, case.facts)
    if value is None:
        # The limit may turn on a sign: asking for it splits the case.
        for part in sp.postorder_traversal(expr):
            if part.is_Pow and x not in symbols_of(part.exp):
                case.sign(part.exp)
            elif part.is_Mul and x in symbols_of(part):
                case.sign(part.as_independent(x)[0])
        raise Undecided
    return value


def scaled(factor: sp.Expr, rest: Callable[[int], Condition], facts: Facts) -> Condition:
    """That `factor * h >= 0`, where `rest(side)` is the condition for `side * h >= 0`."""
    parts = []
    for side, op in ((1, "<="), (-1, ">=")):
        harmless = compared(factor, op, facts)
        parts.append(harmless if harmless == TRUE else AnyOf(harmless, rest(side)))
    return AllOf(*parts)


def throughout(g: sp.Expr, span: Span, case: Case) -> Condition:
    x, facts = span.x, case.facts.given(*span.conditions)
    if size_of(g) > _MOST_NODES:
        raise Undecided
    number, powers = factored(g, facts)
    outside, own, mixed = [number], list[sp.Expr](), list[sp.Expr]()
    for factor, power in powers:
        if x not in symbols_of(factor):
            outside.append(factor**power)
        elif (sign := strict_sign(factor, facts)) is not None:
            outside.append(sign ** abs(power))
        elif power % 2:
            (own if symbols_of(factor) == {x} else mixed).append(factor)
        elif power > 0 and symbols_of(factor) != {x} and not _has_a_fixed_term(factor, x):
            mixed.append(factor**2)
    charted = attempt(chart, sp.Mul(*own), span, case) if own else None
    parts, h = (charted, sp.Mul(*mixed)) if charted else ([(span, 1)], sp.Mul(*mixed, *own))

    def everywhere(side: int) -> Condition:
        return AllOf(*(_unfactored(side * sign * h, part, case) for part, sign in parts))

    return scaled(sp.Mul(*outside), everywhere, case.facts)


def _has_a_fixed_term(polynomial: sp.Expr, x: sp.Symbol) -> bool:
    """Then no value of the parameters makes it vanish for all x."""
    is_polynomial = (degree(polynomial, frozenset([x])) or math.inf) <= _MOST_DEGREE
    return is_polynomial and any(c.is_Rational for c in sp.Poly(polynomial, x).coeffs())


def _unfactored(h: sp.Expr, span: Span, case: Case) -> Condition:
    if h.is_Number:
        return TRUE if h >= 0 else FALSE
    for form in _FORMS:
        try:
            return form(h, span, case)
        except Undecided:
            continue
    raise Undecided


def quadratic_on(coefficients: list[sp.Expr], low: sp.Expr, high: sp.Expr, facts: Facts) -> Condition:
    """That a*u**2 + b*u + c >= 0 from `low` to `high`: at both ends, and at a vertex between them."""
    a, b, c = [sp.S.Zero] * (3 - len(coefficients)) + coefficients
    no_roots = compared(4 * a * c - b**2, ">=", facts)
    if low in _INFINITE and high in _INFINITE:
        return AllOf(compared(a, ">=", facts), compared(c, ">=", facts), no_roots)
    at_ends, no_vertex = [], [compared(a, "<=", facts)]
    for end, side in ((low, -1), (high, 1)):
        if end in _INFINITE:
            at_ends += [compared(a, ">=", facts), AnyOf(compared(a, ">", facts), compared(side * b, ">=", facts))]
        else:
            at_ends.append(compared(a * end**2 + b * end + c, ">=", facts))
            no_vertex.append(compared(side * (2 * a * end + b), "<=", facts))
    return AllOf(*at_ends, AnyOf(*no_vertex, no_roots))


def _range(u: sp.Expr, span: Span, case: Case) -> tuple[sp.Expr, sp.Expr]:
    x = span.x
    if u == x:
        return span.low, span.high
    wave, power = u.as_base_exp()
    is_long = span.low in _INFINITE or span.high in _INFINITE
    if is_long and isinstance(wave, sp.sin | sp.cos) and degree(wave.args[0], frozenset([x])) == 1 and power.is_Integer:
        if power < 0 or not case.sign(partial(wave.args[0], x)):
            raise Undecided
        return sp.S.NegativeOne if power % 2 else sp.S.Zero, sp.S.One
    if span.is_numeric and symbols_of(u) == {x}:
        values = prove.extent(u, x, Facts(tuple(span.conditions)))
        if values is None or values.low.is_Float or values.high.is_Float:
            raise Undecided
        return values.low, values.high
    constant, slope = factored(partial(u, x), case.facts).expr.as_independent(x, as_Add=False)
    rises = strict_sign(slope, case.facts.given(*span.conditions))
    if rises is None and u.is_Pow and u.base == x and u.exp.is_Integer and u.exp > 0 and u.exp % 2 == 0:
        ends = sorted_pair(span.low**u.exp, span.high**u.exp, case)
        return (sp.S.Zero if case.sign(span.low) * case.sign(span.high) < 0 else ends[0]), ends[1]
    if rises is None:
        raise Undecided
    rises *= case.sign(constant)
    low, high = approached(u, x, span.low, 1, case), approached(u, x, span.high, -1, case)
    return (low, high) if rises > 0 else (high, low)


def sorted_pair(a: sp.Expr, b: sp.Expr, case: Case) -> tuple[sp.Expr, sp.Expr]:
    return (a, b) if case.order(a, b) <= 0 else (b, a)


def _in_one_quantity(h: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, list[sp.Expr]]:
    """A quantity u(x), and the coefficients of `h` as a polynomial in it."""
    whole = h.as_poly()
    quantities = [u for u in whole.gens if x in symbols_of(u)] if whole is not None else []
    if len(quantities) != 1 or whole.degree(quantities[0]) > _MOST_DEGREE:
        raise Undecided
    position, terms = whole.gens.index(quantities[0]), dict[int, sp.Expr]()
    for exponents, number in whole.terms():
        others = (u**k for j, (u, k) in enumerate(zip(whole.gens, exponents, strict=True)) if j != position)
        terms[exponents[position]] = terms.get(exponents[position], 0) + sp.Mul(number, *others)
    step = math.gcd(*terms) or 1
    return quantities[0] ** step, [sp.S(terms.get(k, 0)) for k in range(max(terms), -1, -step)]


def _by_quadratic(h: sp.Expr, span: Span, case: Case) -> Condition:
    """A polynomial of degree 1 or 2 in one quantity, such as x**p or log(x), whose range is known."""
    u, coefficients = _in_one_quantity(h, span.x)
    if len(coefficients) > 3:
        raise Undecided
    return quadratic_on(coefficients, *_range(u, span, case), case.facts)


def _by_ratio(h: sp.Expr, span: Span, case: Case) -> Condition:
    """For a*p(x) + b*q(x), with parameters only in a and b, it comes down to the range of p/q."""
    pairs = [term.as_independent(span.x, as_Add=False) for term in sp.Add.make_args(sp.expand(h))]
    if not span.is_numeric or any(symbols_of(shape) - {span.x} for _, shape in pairs):
        raise Undecided
    shapes: dict[sp.Expr, sp.Expr] = {}
    for weight, shape in pairs:
        number, monomial = (
            weight.as_independent(*symbols_of(weight), as_Add=False) if symbols_of(weight) else (weight, 1)
        )
        shapes[monomial] = shapes.get(monomial, 0) + number * shape
    (a, p), (b, q) = _of_rank_two(shapes)
    for weights, top, bottom in (([a, b], p, q), ([b, a], q, p))[:: 1 if size_of(q) <= size_of(p) else -1]:
        try:
            parts = [(sign, _range(top / bottom, part, case)) for part, sign in chart(bottom, span, case)]
        except Undecided:
            continue
        if all(sign for sign, _ in parts):
            return AllOf(*(quadratic_on([sign * w for w in weights], *ends, case.facts) for sign, ends in parts))
    raise Undecided


def _of_rank_two(shapes: dict[sp.Expr, sp.Expr]) -> list[tuple[sp.Expr, sp.Expr]]:
    """The sum of weight*shape as two such products."""
    if len(shapes) == 2:
        return [(sp.S(weight), shape) for weight, shape in shapes.items()]
    rows = [shape.as_coefficients_dict() for shape in shapes.values()]
    terms = list(dict.fromkeys(term for row in rows for term in row))
    table = sp.Matrix([[row.get(term, 0) for term in terms] for row in rows])
    echelon, pivots = table.rref()
    if len(pivots) != 2:
        raise Undecided
    return [(table[:, j].dot(list(shapes)), echelon[i, :].dot(terms)) for i, j in enumerate(pivots)]


def _by_rescaling(h: sp.Expr, span: Span, case: Case) -> Condition:
    """A change of scale and origin may clear the parameters from the arguments of the functions."""
    x = span.x
    for part in sp.postorder_traversal(h):
        if part.is_Function and x in symbols_of(part) and symbols_of(part) != {x}:
            u, coefficients = _in_one_quantity(part.args[0], x)
            if len(coefficients) != 2 or u not in (x, x**2) or not (direction := case.sign(coefficients[0])):
                break
            scale = (direction * coefficients[0]) ** (1 if u == x else sp.S.Half)
            shift = direction * coefficients[1] if u == x else 0
            moved = sp.expand(substitute(h, {x: (x - shift) / scale}))
            ends = (end if end in _INFINITE else scale * end + shift for end in span[1:])
            return _by_ratio(moved, Span(x, *ends), case)
    raise Undecided


def _by_discriminant(h: sp.Expr, span: Span, case: Case) -> Condition:
    """With one parameter, the roots of a polynomial meet each other or an end only at a few critical values."""
    u, coefficients = _in_one_quantity(h, span.x)
    names = symbols_of(h) - {span.x}
    if len(names) != 1 or symbols_of(u) != {span.x} or not span.is_numeric:
        raise Undecided
    (name,), t, ends = names, span.x, _range(u, span, case)
    polynomial = sp.Poly(coefficients, t)
    if not all(c.is_polynomial(name) for c in coefficients):
        raise Undecided
    core = polynomial.sqf_part()
    critical = [polynomial.LC(), core.discriminant(), *(core.eval(end) for end in ends if end not in _INFINITE)]
    if 0 in critical:
        raise Undecided
    line, window = Span(name, -sp.oo, sp.oo), Facts(tuple(Span(t, *ends).conditions))
    cuts = [part.low for value in critical for part, _ in chart(value, line, case)]
    good = []
    for cell in cells(cuts):
        stretches = prove.sign_chart(sp.expand(polynomial.as_expr().xreplace({name: cell[1]})), t, window)
        if stretches is None:
            raise Undecided
        good += [interval(name, cell, cell)] * all(stretch.sign >= 0 for stretch in stretches)
    return AnyOf(*good)


_FORMS = (_by_quadratic, _by_ratio, _by_rescaling, _by_discriminant)
