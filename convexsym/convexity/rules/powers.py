"""The curvature of abs(g)**p: powers, monomials, norms and means of any order, and roots of quadratic forms.

`power` never builds the power, which SymPy would rewrite. For p < 0 it takes g to be nonzero.
To add a rule, list a function of (analysis, g, p, side) in `_RULES`.
"""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp

from convexsym import prove
from convexsym.convexity.analysis import CONCAVE, CONVEX, OBVIOUS, WORDS, Analysis, Premises, derived, first
from convexsym.convexity.quadratics import signed_squares
from convexsym.convexity.rules.composition import magnitude
from convexsym.convexity.rules.homogeneous import homogeneity, nonnegative_form, root_of_homogeneous
from convexsym.convexity.rules.loewner import loewner, symmetric_psd
from convexsym.expr.array_functions import Largest, Prod, Smallest
from convexsym.expr.entrywise import Abs, Max, Min
from convexsym.expr.functions import own_heads
from convexsym.expr.linear import Total, total
from convexsym.expr.matrix_functions import Det
from convexsym.expr.sentences import Proof, Sentence, say
from convexsym.expr.shapes import Node, count, shape_of


def by_power(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """A power, or a product of powers, of known sign."""
    if expr.is_Pow and not at.varies(expr.exp):
        base, exponent = expr.args
        sign, signed = at.signed(base) if exponent.is_Integer and exponent.p % 2 else (1, OBVIOUS)
    elif isinstance(expr, Prod | Det) or (expr.is_Mul and all(map(at.varies, expr.args))):
        base, exponent = expr, sp.S.One
        sign, signed = at.signed(expr)
    else:
        return None
    proof = signed and power(at, base, exponent, side * sign)
    if not proof:
        return None
    shown = () if signed in proof.premises or base is expr else (signed,)
    return derived(proof.rule, say("{} is " + WORDS[side], expr), (*shown, *proof.premises))


def power(at: Analysis, base: sp.Expr, exponent: sp.Expr, side: int) -> Proof | None:
    """That `abs(base)**exponent` is convex or concave."""
    _, base = at.split(base)
    if base == 1:
        return OBVIOUS
    if isinstance(base, Abs):
        return power(at, base.args[0], exponent, side)
    if base.is_Pow and not at.varies(base.exp):
        return power(at, base.base, base.exp * exponent, side)
    # An array of exponents goes with the entries of the result, so it cannot move inside a sum over entries.
    rules = (_power_function,) if shape_of(exponent) and isinstance(base, Node) else _RULES
    search = (rule(at, base, exponent, side) for rule in rules)
    return at.remembered((base, exponent, side), lambda: first(search))


def _statement(at: Analysis, base: sp.Expr, exponent: sp.Expr, side: int) -> Sentence:
    plain = exponent.is_even or prove.nonnegative(base, at.facts, quick=True)
    shown = base if plain else Abs(base)
    return say("{} is " + WORDS[side], shown if exponent == 1 else sp.Pow(shown, exponent, evaluate=False))


def _concluded(
    at: Analysis, rule: str, base: sp.Expr, p: sp.Expr, side: int, premises: Iterable[Proof | None]
) -> Proof | None:
    found = derived(rule, OBVIOUS.statement, premises)
    return found and Proof(rule, _statement(at, base, p, side), found.premises)


def _power_function(at: Analysis, base: sp.Expr, p: sp.Expr, side: int) -> Proof | None:
    """On t >= 0, t**p is convex and increasing for p >= 1, concave and increasing up to there, and convex and
    decreasing for p <= 0."""
    if p == 1:
        return magnitude(at, base, side)
    if side == CONVEX and (steep := at.nonnegative(p - 1)):
        rule, premises = "convex power", (steep, magnitude(at, base, CONVEX))
    elif side == CONVEX and (falling := at.nonnegative(-p)):
        rule, premises = "negative power", (falling, magnitude(at, base, CONCAVE))
    elif side == CONCAVE and (rising := at.nonnegative(p)) and (flat := at.nonnegative(1 - p)):
        return _concluded(at, "concave power", base, p, side, (rising, flat, magnitude(at, base, CONCAVE)))
    else:
        return None
    return _concluded(at, rule, base, p, side, premises)


def _monomial(at: Analysis, base: sp.Expr, p: sp.Expr, side: int) -> Proof | None:
    """A product of powers is concave if the exponents are >= 0 with a sum <= 1. It is convex if all are <= 0,
    or if one is positive and the sum is >= 1."""
    if not base.is_Mul:
        return None
    powers = [(f.base, f.exp * p) if f.is_Pow and not at.varies(f.exp) else (f, p) for f in base.args]

    def concave() -> Premises:
        yield from (at.nonnegative(exponent) for _, exponent in powers)
        roots = [_concave_root(at, factor, exponent) for factor, exponent in powers]
        yield from (proof for _, proof in roots)
        yield at.nonnegative(1 - sp.Add(*(exponent for exponent, _ in roots)))

    def convex() -> Premises:
        below = [(factor, exponent) for factor, exponent in powers if at.nonnegative(-exponent)]
        above = [pair for pair in powers if pair not in below]
        yield OBVIOUS if len(above) < 2 else None
        yield from (at.nonnegative(-exponent) for _, exponent in below)
        roots = [_concave_root(at, factor, exponent) for factor, exponent in below]
        yield from (proof for _, proof in roots)
        order = 1 - sp.Add(*(exponent for exponent, _ in roots))
        yield from (power(at, factor, exponent / order, CONVEX) for factor, exponent in above)

    if side == CONCAVE:
        return _concluded(at, "weighted geometric mean", base, p, side, concave())
    exponents = {exponent for _, exponent in powers}
    rule = "quadratic over linear" if exponents in ({2, -1}, {1, -1}) else "power over powers"
    return _concluded(at, rule, base, p, side, convex())


def _concave_root(at: Analysis, factor: sp.Expr, exponent: sp.Expr) -> tuple[sp.Expr, Proof | None]:
    """The power as one of a concave function, with its new exponent: sum(sqrt(x)) is the root of a concave one."""
    degree = homogeneity(at, factor)
    if degree is not None and degree.is_Rational and degree > 0 and (proof := power(at, factor, 1 / degree, CONCAVE)):
        return exponent * degree, proof
    return exponent, magnitude(at, factor, CONCAVE)


def _terms(base: sp.Expr) -> tuple[sp.Expr, ...]:
    return base.args if base.is_Add else base.args[:1] if isinstance(base, Total) else ()


def _minkowski(at: Analysis, base: sp.Expr, p: sp.Expr, side: int) -> Proof | None:
    """Minkowski's inequality: for terms T >= 0, sum(T)**p is convex if 0 < p <= 1 and each T**p is; and it is
    concave if p >= 1 or p < 0 and each T**p is."""
    terms = _terms(base)
    if not terms or p == 1:
        return None
    inverted = side == CONCAVE and at.positive(-p)

    def premises() -> Premises:
        if side == CONVEX:
            yield from (at.positive(p), at.nonnegative(1 - p))
        else:
            yield inverted or at.nonnegative(p - 1)
        for term in terms:
            weight, rest = at.split(term)
            yield at.nonnegative(weight) and (at.positive if inverted else at.nonnegative)(rest) and OBVIOUS
        yield from (power(at, term, p, side) for term in terms)

    rule = "Minkowski's inequality" if side == CONVEX else "reverse Minkowski inequality"
    return _concluded(at, rule, base, p, side, premises())


def _bellman(at: Analysis, base: sp.Expr, p: sp.Expr, side: int) -> Proof | None:
    """Bellman's inequality: where T >= sum(S) for S >= 0, (T - sum(S))**p is concave if 0 < p <= 1, T**p is concave
    and each S**p is convex."""
    if side == CONVEX or not base.is_Add or p == 1 or not (at.positive(p) and at.nonnegative(1 - p)):
        return None
    small = [-term for term in base.args if at.nonnegative(-term)]

    def premises() -> Premises:
        yield OBVIOUS if small else None
        yield at.nonnegative(base)
        yield from (power(at, term, p, CONVEX) for term in small)
        yield power(at, sp.Add(base, *small), p, CONCAVE)

    return _concluded(at, "Bellman's inequality", base, p, side, premises())


def _root_of_quadratic(at: Analysis, base: sp.Expr, p: sp.Expr, side: int) -> Proof | None:
    """The square root of a quadratic that is nowhere negative is the norm of an affine map."""
    if side == CONCAVE or at.degree(base) != 2 or not (order := at.nonnegative(2 * p - 1)):
        return None
    everywhere = at.unconstrained.nonnegative(base) or nonnegative_form(at, base)
    form = everywhere and Proof(everywhere.rule, say("the quadratic {} is nowhere negative", base), everywhere.premises)
    return _concluded(at, "norm of an affine map", base, p, side, (order, form))


def _lorentz_form(at: Analysis, base: sp.Expr, p: sp.Expr, side: int) -> Proof | None:
    """The square root of t**2 - sum(u**2), for affine t and u, is concave on each half of its cone."""
    if side == CONVEX or at.degree(base) != 2 or not (at.nonnegative(p) and at.nonnegative(1 - 2 * p)):
        return None
    squares = signed_squares(base, at.variables)
    if squares is None or len(squares.positive) != 1:
        return None
    one_half = at.positive(base) or (at.nonnegative(base) and at.signed(squares.positive[0][1])[1])
    form = Proof("completing squares", say("{} equals {}", base, squares.expr))
    return _concluded(at, "Lorentz cone", base, p, side, (form, one_half))


def _product_of_entries(at: Analysis, base: sp.Expr, p: sp.Expr, side: int) -> Proof | None:
    """The rule for monomials, for prod(g**a) and for exp(sum(a*log(g)))."""
    weighted = _weighted_entries(at, base)
    if weighted is None or shape_of(p) or shape_of(base):
        return None
    entry, weights, shape = weighted

    def premises() -> Premises:
        yield at.nonnegative(-side * weights * p)
        if side == CONCAVE:
            yield at.nonnegative(1 - total(weights * p, shape))
        yield magnitude(at, entry, CONCAVE)

    rule = "weighted geometric mean" if side == CONCAVE else "product of negative powers"
    return _concluded(at, rule, base, p, side, premises())


def _weighted_entries(at: Analysis, base: sp.Expr) -> tuple[sp.Expr, sp.Expr, tuple[sp.Expr, ...]] | None:
    """The g, the a and the shape of prod(g**a)."""
    if isinstance(base, Prod):
        entry = at.split(base.args[0])[1]
        entry, weights = entry.args if entry.is_Pow and not at.varies(entry.exp) else (entry, sp.S.One)
        return entry, weights, base.shapes[0]
    if isinstance(base, sp.exp):
        scale, summed = at.split(base.args[0])
        if isinstance(summed, Total) and summed.axis is None:
            weights, logarithm = at.split(summed.args[0])
            if isinstance(logarithm, sp.log):
                return logarithm.args[0], scale * weights, summed.shapes[0]
    return None


def by_exponential_mean(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """exp(sum(a*log(g))) is a product of powers."""
    return _product_of_entries(at, expr, sp.S.One, side) if isinstance(expr, sp.exp) else None


def _determinant(at: Analysis, base: sp.Expr, p: sp.Expr, side: int) -> Proof | None:
    """Minkowski's determinant inequality: det(X)**(1/n) is concave and increasing on X >> 0."""
    if not isinstance(base, Det):
        return None

    def premises() -> Premises:
        yield at.nonnegative(-side * p)
        if side == CONCAVE:
            yield at.nonnegative(1 - p * count(base.shapes[0][:1]))
        yield symmetric_psd(at, base.operand)
        yield loewner(at, base.operand, CONCAVE)

    return _concluded(at, "Minkowski's determinant inequality", base, p, side, premises())


def _extreme(at: Analysis, base: sp.Expr, p: sp.Expr, side: int) -> Proof | None:
    """A positive power of a maximum of non-negative terms is the maximum of their powers."""
    if not isinstance(base, (Max | Largest) if side == CONVEX else (Min | Smallest)) or not at.positive(p):
        return None
    terms = base.args if isinstance(base, Max | Min) else base.args[:1]
    premises = (at.nonnegative(term) and power(at, term, p, side) for term in terms)
    return _concluded(at, "pointwise maximum" if side == CONVEX else "pointwise minimum", base, p, side, premises)


def _exponential(at: Analysis, base: sp.Expr, p: sp.Expr, side: int) -> Proof | None:
    if not isinstance(base, sp.exp) or p == 1:
        return None
    return at.prove(own_heads(sp.exp(p * base.args[0])), side)


def _homogeneous(at: Analysis, base: sp.Expr, p: sp.Expr, side: int) -> Proof | None:
    """A power of the root that is homogeneous of degree 1."""
    found = None if at.quick or p == 1 else root_of_homogeneous(at, base)
    if found is None:
        return None
    degree, bend, proof = found
    exponent = p * degree
    if side == CONCAVE:
        fits = bend == CONCAVE and at.nonnegative(exponent) and at.nonnegative(1 - exponent)
    else:
        fits = at.nonnegative(exponent - 1 if bend == CONVEX else -exponent)
    return _concluded(at, "root of a homogeneous function", base, p, side, (fits or None, proof))


def _as_it_stands(at: Analysis, base: sp.Expr, p: sp.Expr, side: int) -> Proof | None:
    """The root itself, for the thorough rules."""
    return (
        at.prove(own_heads(base**p), side)
        if not at.quick and p.is_Rational and 0 < p < 1 and at.nonnegative(base)
        else None
    )


_RULES = (
    _monomial,
    _power_function,
    _root_of_quadratic,
    _minkowski,
    _bellman,
    _lorentz_form,
    _product_of_entries,
    _determinant,
    _extreme,
    _exponential,
    _homogeneous,
    _as_it_stands,
)
