"""Inequalities that say the same as a given one, where the facts hold.

To add a rewrite, write a generator of (analysis, inequality) and list it in `_REWRITES`.
"""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from convexsym.convexity.abstraction import is_plain
from convexsym.convexity.analysis import Analysis, derived
from convexsym.convexity.atoms import with_atoms
from convexsym.convexity.rules.sums import pieces
from convexsym.convexity.sets.inequalities import Inequality
from convexsym.expr.algebra import expand_linear, on_kernel, scalar_kernel, substitute
from convexsym.expr.array_functions import Largest, Norm, Smallest
from convexsym.expr.calculus import degree, partial
from convexsym.expr.conditions import Condition, relation
from convexsym.expr.entrywise import Abs, Max, Min, Sign
from convexsym.expr.functions import DECREASING, INCREASING, function_of, own_heads
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import shape_of, sorted_symbols
from convexsym.model.domains import natural_domain
from convexsym.records import record

_MOST_TO_SOLVE_FOR = 4
_FOR_SOME = "{} is empty, or whole, or the same as {} for some {}"


@record
class Rewrite:
    """The new gaps, why they are the same as the old, and what else is `known` when judging them.

    `wording` has a field for the old inequality, one for the new ones, and one for each of `mentions`.
    """

    rule: str
    gaps: tuple[sp.Expr, ...]
    premises: tuple[Proof | None, ...] = ()
    known: tuple[Condition, ...] = ()
    wording: str = "{} is the same as {}"
    mentions: tuple[object, ...] = ()


Rewrites = Iterator[Rewrite]


def rewrites(at: Analysis, inequality: Inequality) -> Rewrites:
    return (rewrite for find in _REWRITES for rewrite in find(at, inequality))


def _extreme(at: Analysis, inequality: Inequality) -> Rewrites:
    """A maximum is below a level if each of its terms is."""
    for term in sp.Add.make_args(inequality.gap):
        weight, head = at.split(term)
        if not isinstance(head, Max | Min | Abs | Largest | Smallest) or shape_of(inequality.gap) != shape_of(head):
            continue
        over_entries = isinstance(head, Largest | Smallest)
        parts = head.args[:1] if over_entries else pieces(head)
        if not (over_entries and head.dims) and (
            signed := at.nonnegative(-weight if isinstance(head, Min | Smallest) else weight)
        ):
            gaps = tuple(inequality.gap - term + weight * part for part in parts)
            yield Rewrite("each term of a maximum", gaps, (signed,))
            return


def _outer_function(at: Analysis, expr: sp.Expr) -> tuple[sp.Expr, int] | None:
    """The inner expression of a continuous, strictly monotone function of it, and the function's direction."""
    if expr.is_Pow and not at.varies(expr.base):
        sign = at.signed(expr.base - 1, strict=True)[0]
        return (expr.exp, sign) if sign and at.positive(expr.base) else None
    if expr.is_Pow and not at.varies(expr.exp):
        sign = at.signed(expr.exp, strict=True)[0]
        odd = expr.exp.is_Integer and expr.exp > 0 and expr.exp.p % 2
        return (expr.base, sign) if sign and (odd or at.nonnegative(expr.base)) else None
    function = function_of(expr)
    if function is None or function.arity != 1 or isinstance(expr, Sign):
        return None
    return {INCREASING: (expr.args[0], 1), DECREASING: (expr.args[0], -1)}.get(function.monotonicity)  # type: ignore[arg-type]


def _fresh_level(at: Analysis, gap: sp.Expr) -> sp.Symbol:
    return at.facts.find_free_names(gap, *at.variables).fresh("t", shape_of(gap))


def _monotone_function(at: Analysis, inequality: Inequality) -> Rewrites:
    """For an increasing h, h(u) <= c is empty, or whole, or u <= t for the t with h(t) = c."""
    constant, rest = at.split(inequality.gap, sp.Add)
    weight, head = at.split(rest)
    outer = _outer_function(at, head)
    sign, signed = at.signed(weight, strict=True)
    if outer is None or not sign:
        return
    (inner, direction), value = outer, -constant / weight
    if isinstance(head, sp.log) or (value.is_Rational and value > 0 and (head.is_Pow or isinstance(head, sp.exp))):
        yield Rewrite("monotone function", (sign * direction * (inner - _inverse(at, head, value)),), (signed,))
        return
    level, known = _fresh_level(at, inequality.gap), []
    for anchor in (sp.S.Zero, sp.S.One):
        height = head.func(*(anchor if arg == inner else arg for arg in head.args))
        if height.is_finite is not False and all(map(at.implied, natural_domain(height))) and not height.has(sp.I):
            above = at.signed(value - height)[0] * direction
            known += [relation(level, ">=" if above > 0 else "<=", anchor)] * abs(above)
    gaps = (sign * direction * (inner - level),)
    yield Rewrite("monotone function", gaps, (signed,), tuple(known), _FOR_SOME, (known or [level],))


def _inverse(at: Analysis, head: sp.Expr, value: sp.Expr) -> sp.Expr:
    if isinstance(head, sp.log):
        return sp.exp(value)
    if isinstance(head, sp.exp):
        return sp.log(value)
    return value ** (1 / head.exp) if at.varies(head.base) else sp.log(value) / sp.log(head.base)


def _same_function(at: Analysis, inequality: Inequality) -> Rewrites:
    """For an increasing h, h(u) <= h(v) is the same as u <= v."""
    (a, left), (b, right) = (side.as_coeff_Mul() for side in inequality.sides)
    if a != b or left.func != right.func or not (at.varies(left) and at.varies(right)):
        return
    smaller, larger = _outer_function(at, left), _outer_function(at, right)
    if smaller and larger and left.func(*(larger[0] if arg == smaller[0] else arg for arg in left.args)) == right:
        yield Rewrite("monotone function", (smaller[1] * (smaller[0] - larger[0]),))


def _logarithms(at: Analysis, inequality: Inequality) -> Rewrites:
    """A sum of logarithms is the logarithm of a product."""
    constant, rest = at.split(inequality.gap, sp.Add)
    terms = [term.as_coeff_Mul() for term in sp.Add.make_args(rest)]
    if len(terms) > 1 and all(isinstance(head, sp.log) for _, head in terms):
        smaller, larger = (sp.Mul(*(h.args[0] ** (sign * c) for c, h in terms if sign * c > 0)) for sign in (1, -1))
        yield Rewrite("taking exponentials", (own_heads(sp.exp(constant) * smaller - larger),))


def _exponents(at: Analysis, inequality: Inequality) -> Rewrites:
    """Taking logarithms brings a varying exponent down."""
    powers = [side.as_base_exp() for side in inequality.sides]
    if not any(at.varies(base) and at.varies(exponent) for base, exponent in powers):
        return
    if all(signs := tuple(at.positive(base) for base, _ in powers)):
        smaller, larger = (exponent * sp.log(base) for base, exponent in powers)
        yield Rewrite("taking logarithms", (smaller - larger,), signs)


def _sign_of_level(at: Analysis, inequality: Inequality) -> Rewrites:
    """A function >= 0 need only be compared with levels >= 0: the other sets are empty or whole."""
    constant, rest = at.split(inequality.gap, sp.Add)
    sign, signed = (0, None) if at.signed(constant)[0] else at.signed(rest)
    if sign:
        level = _fresh_level(at, inequality.gap)
        known = (relation(level, ">="),)
        yield Rewrite("sign of the level", (rest - sign * level,), (signed,), known, _FOR_SOME, (known,))


def _denominator(at: Analysis, inequality: Inequality) -> Rewrites:
    """Multiplying by a denominator of known sign."""
    kernel, back = scalar_kernel(inequality.gap)
    above, below = (own_heads(part.xreplace(back)) for part in kernel.as_numer_denom())
    sign, signed = at.signed(below) if at.varies(below) else (0, None)
    if sign:
        yield Rewrite("clearing a denominator", (sign * above,), (signed,))


def _squaring(at: Analysis, inequality: Inequality) -> Rewrites:
    """Squaring two sides >= 0."""
    smaller, larger = inequality.sides
    factors = (factor for side in (smaller, larger) for factor in sp.Mul.make_args(side))
    if any(isinstance(f, Abs | Norm) or (f.is_Pow and f.exp == sp.S.Half) for f in factors):
        signs = at.nonnegative(smaller), at.nonnegative(larger)
        if all(signs):
            yield Rewrite("squaring", (expand_linear(smaller**2 - larger**2),), signs)


def _division(at: Analysis, inequality: Inequality) -> Rewrites:
    """Dividing by what is never 0: a factor of the gap, a term or its factor, or the reciprocal of a denominator."""
    gap = inequality.gap
    if inequality.rewrites > 1:
        return
    is_polynomial = not at.quick and (at.degree(gap) or 0) in range(2, 9)
    for form in dict.fromkeys((on_kernel(sp.factor, gap) if is_polynomial else gap, gap)):
        terms = sp.Add.make_args(form)
        for divisor in dict.fromkeys(_divisors(at, form)):
            quotient = sp.Add(*(term / divisor for term in terms))
            sign, signed = at.signed(divisor, strict=True)
            if sign:
                yield Rewrite("dividing", (sign * quotient,), (signed,))
            elif form.is_Mul and not inequality.strict and not natural_domain(quotient):
                yield from _without_factor(at, divisor, quotient)


def _divisors(at: Analysis, gap: sp.Expr) -> Iterator[sp.Expr]:
    for term in sp.Add.make_args(gap):
        product = at.split(term)[1]
        if product.is_Mul:
            yield from (*product.args, *[product] * gap.is_Add)
    reciprocals = (part for part in sp.preorder_traversal(gap) if part.is_Pow and part.exp == -1)
    for part in reciprocals:
        if at.degree(part.base) == 1 and shape_of(part) in ((), shape_of(gap)) and at.signed(part.base, True)[0]:
            yield part


def _without_factor(at: Analysis, factor: sp.Expr, rest: sp.Expr) -> Rewrites:
    """A factor >= 0 adds only its zeros to the set, and the rest may hold those already."""
    if not shape_of(factor) and (signed := at.nonnegative(factor)):
        at_zeros = at.given(relation(factor, "<=")).nonnegative(-rest)
        yield Rewrite("dividing", (rest,), (signed, derived("signs", say("that holds at its zeros too"), (at_zeros,))))


def _atoms(at: Analysis, inequality: Inequality) -> Rewrites:
    gap = inequality.gap if inequality.rewrites else with_atoms(inequality.gap, at.facts)
    if gap != inequality.gap:
        yield Rewrite("rewriting", (gap,))


def _solving(at: Analysis, inequality: Inequality) -> Rewrites:
    """Solving for a variable y in a*y + b <= 0, where the inequality keeps an affine a away from 0."""
    gap = inequality.gap
    names = sorted_symbols(gap, at.variables)
    if at.quick or inequality.rewrites or not is_plain(gap) or len(names) > _MOST_TO_SOLVE_FOR:
        return
    met = at.given(inequality.condition)
    for name in names:
        slope = partial(gap, name)
        if degree(gap, frozenset([name])) == at.degree(slope) == 1 and (sign := met.signed(slope)[0]):
            rest, flat = substitute(gap, {name: 0}), at.given(relation(slope, "=="))
            if met.positive(sign * slope) or (flat.nonnegative if inequality.strict else flat.positive)(rest):
                known = relation(sign * slope, ">")
                signed = Proof("signs", say("it implies {}", known))
                yield Rewrite("solving for a variable", (sign * (name + rest / slope),), (signed,), (known,))


_REWRITES = (
    _extreme,
    _monotone_function,
    _same_function,
    _logarithms,
    _exponents,
    _sign_of_level,
    _denominator,
    _squaring,
    _division,
    _atoms,
    _solving,
)
