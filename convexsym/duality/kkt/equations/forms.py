"""Signs and normal forms of scalar expressions, at points where they are defined and the facts hold."""

from __future__ import annotations

import sympy as sp
from sympy.core.cache import cacheit

from convexsym.duality.kkt.equations.algebraic import Algebraic, algebraic_sign, reduced
from convexsym.duality.kkt.equations.screening import is_promising
from convexsym.duality.tidy import tidy
from convexsym.duality.tidy.factors import factors, signs
from convexsym.expr.algebra import bottom_up, on_kernel, size_of
from convexsym.expr.conditions import relation
from convexsym.expr.entrywise import Abs, Max, Min, Sign
from convexsym.expr.functions import own_heads
from convexsym.expr.shapes import Node, symbols_of
from convexsym.prove import Facts, constant_sign, known_sign, nonnegative, positive

UNDEFINED = (sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I)
_MOST_TERMS = 2000
_MOST_ROOTS = 6


@cacheit
def sign_of(expr: sp.Expr, facts: Facts, quick: bool = True) -> int | None:
    """1, -1 or 0, if one of them is proved."""
    if expr.is_Rational:
        return (expr.p > 0) - (expr.p < 0)
    if not symbols_of(expr):
        return _constant_sign(expr)
    if quick:
        return known_sign(expr, facts)
    plausible = (side for side in (1, -1) if is_promising(relation(side * expr, ">"), facts))
    return sign_of(expr, facts) or next((side for side in plausible if positive(side * expr, facts)), None)


def _constant_sign(number: sp.Expr) -> int | None:
    if expanded(number) == 0:
        return 0
    if number.has(Algebraic):
        return algebraic_sign(number)
    sign = constant_sign(number)
    if sign is None and expanded(normal(number.as_numer_denom()[0], Facts())) == 0:
        return 0
    return algebraic_sign(number) if sign is None else sign


def is_nonzero(expr: sp.Expr, facts: Facts, quick: bool = True) -> bool:
    sign = sign_of(expr, facts)
    if sign is not None or not symbols_of(expr):
        return bool(sign)
    return 0 not in signs(expr, facts) or (not quick and bool(sign_of(expr, facts, quick=False)))


@cacheit
def term_count(expr: sp.Expr) -> int:
    """A bound on the work of multiplying `expr` out."""
    counts = [term_count(arg) for arg in expr.args]
    if expr.is_Pow and expr.exp.is_Rational:
        power = min(abs(expr.exp.p) // expr.exp.q + (expr.exp.q > 1), _MOST_TERMS)
        return min(max(power // 50, int(sp.binomial(counts[0] + power - 1, power))), _MOST_TERMS)
    return min(
        sum(counts) if expr.is_Add else int(sp.prod(counts)) if expr.is_Mul else max(counts, default=1), _MOST_TERMS
    )


def is_small(expr: sp.Expr) -> bool:
    return term_count(expr) < _MOST_TERMS


@cacheit
def expanded(expr: sp.Expr) -> sp.Expr:
    """Products and whole powers of sums multiplied out; the arguments of functions and roots stay as they are."""
    if expr.is_Add:
        return sp.Add(*map(expanded, expr.args))
    whole_power = expr.is_Pow and expr.exp.is_Integer and expr.exp > 1 and expr.base.is_Add
    if not (expr.is_Mul or whole_power) or not is_small(expr):
        return expr
    parts = [expanded(factor) for factor in (expr.args if expr.is_Mul else (expr.base,) * int(expr.exp))]
    if not any(factor.is_Add for factor in parts):
        return sp.Mul(*parts)
    terms = sp.S.One
    for factor in parts:
        terms = sp.Add(*(a * b for a in sp.Add.make_args(terms) for b in sp.Add.make_args(factor)))
    # Roots that meet may release a sum, as in sqrt(a + b)**2.
    return expanded(terms) if terms != expr else terms


def split(expr: sp.Expr) -> list[sp.Expr]:
    """The factors, each with its exponent. In a product, SymPy would multiply a number into a lone sum."""
    found = []
    for base, exponent in factors(expr):
        flipped = base.is_Add and exponent.is_Integer and base.could_extract_minus_sign()
        found += [(-base) ** exponent, sp.S.NegativeOne**exponent] if flipped else [base**exponent]
    return found


def factored(expr: sp.Expr) -> sp.Expr:
    """Over one denominator and factored, with each function and root as an opaque unknown."""
    return own_heads(sp.Mul(*split(expr)))


@cacheit
def normal(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """`expr` with powers and logarithms split over positive factors, and kinks of known side resolved."""
    if not expr.args or not _is_transcendental(expr):
        return expr
    return bottom_up(expr, lambda part: _normal_top(part, facts))


@cacheit
def _is_transcendental(expr: sp.Expr) -> bool:
    if expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
        return any(map(_is_transcendental, expr.args))
    return bool(expr.args)


def _normal_top(expr: sp.Expr, facts: Facts) -> sp.Expr:
    if expr.is_Mul:
        return merged(expr)
    if expr.is_Pow and expr.base.is_Add and (scale := _symbolic_denominator(expr.base, facts)) != 1:
        cleared = sp.Add(*(merged(term * scale) for term in expr.base.args))
        return merged(_power(cleared, expr.exp, facts) * _power(scale, -expr.exp, facts))
    if expr.is_Pow and not expr.exp.is_Integer:
        return _power(expr.base, expr.exp, facts)
    if isinstance(expr, sp.log):
        parts, rest = _positive_factors(expr.args[0], facts)
        return sp.Add(*(k if base is sp.E else k * _log(base) for base, k in parts), sp.log(rest))
    if isinstance(expr, sp.exp):
        return _exponential(expr.args[0])
    if isinstance(expr, Abs | sp.Abs | Sign):
        side = sign_of(expr.args[0], facts)
        if isinstance(expr, Sign):
            return expr if side is None else sp.S(side)
        side = known_sign(expr.args[0], facts, strict=False) if side is None else side
        return Abs(expr.args[0]) if side is None else side * expr.args[0]
    if isinstance(expr, Max | Min):
        side = 1 if isinstance(expr, Max) else -1
        for arg in expr.args:
            if all(_at_least(side * arg, side * other, facts) for other in expr.args):
                return arg
    return expr


def _symbolic_denominator(total: sp.Expr, facts: Facts) -> sp.Expr:
    """Clearing it gives a sum of symbolic powers one spelling, such as p**k + q**k."""
    powers = (factor for term in total.args for factor in sp.Mul.make_args(term) if factor.is_Pow)
    below = {p.base: p.exp for p in powers if symbols_of(p.exp) and p.exp.as_coeff_Mul()[0] < 0}
    return sp.Mul(*(base**-k for base, k in below.items() if sign_of(base, facts) == 1))


def _at_least(a: sp.Expr, b: sp.Expr, facts: Facts) -> bool:
    return sign_of(a - b, facts) in (0, 1) or bool(nonnegative(a - b, facts, quick=True))


def _log(base: sp.Expr) -> sp.Expr:
    if base.is_Rational and max(base.p, base.q) < 10**6:
        return sp.Add(*(k * sp.log(prime) for prime, k in sp.factorrat(base).items()))
    return sp.log(base)


def _exponential(argument: sp.Expr) -> sp.Expr:
    """exp(k*log(u) + rest) as u**k*exp(rest)."""
    if not argument.has(sp.log):
        return sp.exp(argument)
    powers, rest = [], []
    for term in sp.Add.make_args(expanded(argument)):
        logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
        if len(logs) == 1:
            powers.append(logs[0].args[0] ** (term / logs[0]))
        else:
            rest.append(term)
    return merged(sp.Mul(*powers, sp.exp(sp.Add(*rest))))


def merged(term: sp.Expr) -> sp.Expr:
    """A product with the powers of each base joined: SymPy leaves `x**a/x` apart."""
    exponents: dict[sp.Expr, list[sp.Expr]] = {}
    for factor in sp.Mul.make_args(term):
        base, exponent = (factor, sp.S.One) if factor.is_Rational else factor.as_base_exp()
        exponents.setdefault(base, []).append(exponent)
    if all(len(found) == 1 for found in exponents.values()):
        return term
    return sp.Mul(*(base ** _exponent(sp.Add(*found)) for base, found in exponents.items()))


@cacheit
def _exponent(expr: sp.Expr) -> sp.Expr:
    if expr.is_Rational:
        return expr
    joined = sp.factor(expr) if expr.is_rational_function() and not expr.has(Node) and is_small(expr) else expr
    return joined if joined.as_numer_denom()[1].free_symbols else expanded(joined)


def _positive_factors(expr: sp.Expr, facts: Facts) -> tuple[list[tuple[sp.Expr, sp.Expr]], sp.Expr]:
    """The factors of known sign as (positive base, exponent), and the rest."""
    parts, rest = [], []
    for factor in split(expr):
        base, k = (factor, sp.S.One) if factor.is_Rational else factor.as_base_exp()
        sign = sign_of(base, facts)
        if sign == 1 or (sign == -1 and k.is_Integer):
            parts.append((sign * base, k))
            rest.append(sp.S(sign) ** k)
        else:
            rest.append(factor)
    return parts, sp.Mul(*rest)


def _power(base: sp.Expr, exponent: sp.Expr, facts: Facts) -> sp.Expr:
    if base == 0:
        return {1: sp.S.Zero, -1: sp.nan}.get(sign_of(exponent, facts) or 0, base**exponent)
    if not symbols_of(base) and exponent.is_Rational:
        return base**exponent
    parts, rest = _positive_factors(base, facts)
    if rest.is_Pow and rest.exp.is_even:
        parts.append((_normal_top(Abs(rest.base), facts), rest.exp))
        rest = sp.S.One
    powers = [part ** _exponent(k * exponent) for part, k in parts]
    return merged(sp.Mul(*powers, rest ** _exponent(exponent)))


@cacheit
def numerator(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """A sum of merged products that is zero exactly where `expr` is."""
    top = expanded(normal(expr, facts))
    terms = [merged(term) for term in sp.Add.make_args(top)]
    lowest: dict[sp.Expr, sp.Expr] = {}
    for factor in (f for term in terms for f in sp.Mul.make_args(term) if f.is_Pow and symbols_of(f.base)):
        if factor.exp.is_Rational:
            lowest[factor.base] = min(lowest.get(factor.base, sp.S.Zero), factor.exp)
    clearing = sp.Mul(*(base**-k for base, k in lowest.items()))
    if clearing == 1:
        return sp.Add(*terms)
    cleared = expanded(sp.Add(*(merged(term * clearing) for term in terms)))
    return numerator(cleared, facts) if is_small(cleared) and not _has_symbolic_power(cleared) else cleared


def _has_symbolic_power(expr: sp.Expr) -> bool:
    return any(not power.exp.is_Rational for power in expr.atoms(sp.Pow))


@cacheit
def vanishing_factors(expr: sp.Expr, facts: Facts) -> tuple[sp.Expr, ...]:
    """`expr` is zero exactly where one of these is. The one factor 0 means everywhere."""
    top = numerator(expr, facts)
    if top.is_Add:
        top = _without_common_power(top, facts)
    found = []
    for factor in split(top):
        if factor.is_Pow and sign_of(factor.exp, facts) == -1:
            continue
        base = factor.base if factor.is_Pow and sign_of(factor.exp, facts) == 1 else factor
        if sign_of(base, facts) == 0:
            return (sp.S.Zero,)
        if not is_nonzero(base, facts):
            found.append(base)
    return tuple(dict.fromkeys(found))


def _without_common_power(total: sp.Expr, facts: Facts) -> sp.Expr:
    """Divided by the first term's symbolic powers, if that shortens it."""
    powers = [f for f in sp.Mul.make_args(total.args[0]) if not f.as_base_exp()[1].is_Rational and is_nonzero(f, facts)]
    for power in powers:
        divided = sp.Add(*(merged(term / power) for term in total.args))
        total = min(total, divided, key=size_of)
    return numerator(total, facts) if powers else total


def shortest(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """The shortest of a few equal forms."""
    if not expr.args:
        return expr
    plain = normal(expr, facts)
    if not symbols_of(plain):
        return _shortest_number(plain)
    flat = sp.Add(*map(merged, sp.Add.make_args(expanded(plain))))
    forms = [normal(factored(flat), facts), normal(factored(plain), facts), flat, plain]
    if plain.is_Add:
        forms.append(sp.Add(*(normal(factored(term), facts) for term in plain.args)))
    return min(forms, key=size_of)


def polished(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """For display: tidy, with the powers of a base joined, and no minus sign that a factor could take in."""
    return (
        bottom_up(tidy(expr, facts), lambda part: _upright(merged(part), facts) if part.is_Mul else part)
        if expr.args
        else expr
    )


def _upright(term: sp.Expr, facts: Facts) -> sp.Expr:
    sums = [f for f in sp.Mul.make_args(term) if f.as_base_exp()[0].is_Add and f.as_base_exp()[1].is_odd]
    flipped = [f for f in sums if sign_of(f, facts) == -1]
    if bool(term.as_coeff_Mul()[0] < 0) != (len(flipped) % 2 == 1):
        mixed = (f for f in sums if f.is_Add and any(t.could_extract_minus_sign() for t in f.args))
        flipped += [f for f in mixed if sign_of(f, facts) is None][:1]
    if not flipped or len(term.args) < 2:
        return term
    kept = (factor for factor in term.args if factor not in flipped)
    return sp.Mul((-1) ** len(flipped), *kept, *((-f.as_base_exp()[0]) ** f.as_base_exp()[1] for f in flipped))


def _shortest_number(number: sp.Expr) -> sp.Expr:
    if number.has(Algebraic):
        return reduced(number)
    flat = expanded(number)
    powers = flat.atoms(sp.Pow)
    # Clearing a denominator of nested or higher roots can take without end.
    is_plain = all(power.exp.is_Integer or (power.base.is_Rational and power.exp is sp.S.Half) for power in powers)
    if is_plain and len(powers) <= _MOST_ROOTS and any(power.base.is_Add and power.exp.is_negative for power in powers):
        return min(expanded(on_kernel(sp.radsimp, flat)), factored(flat), key=size_of)
    return flat
