"""Factoring, and the identities that factoring needs to see that an expression is 0."""

from __future__ import annotations

from typing import NamedTuple

import sympy as sp

from convexsym.expr.algebra import bottom_up, unfold
from convexsym.expr.functions import own_heads
from convexsym.expr.shapes import symbols_of
from convexsym.prove.balls import ball, ball_sign
from convexsym.prove.effort import Undecided, attempt
from convexsym.prove.facts import Facts
from convexsym.prove.tower import Polynomial, Quotient, Tower, rational

EXPONENTIAL = ("sinh", "cosh", "tanh", "sigmoid", "softplus", "asinh", "acosh", "atanh")
_MOST_FACTORED_TERMS, _MOST_FACTORED_DEGREE = 2000, 120


class Factored(NamedTuple):
    """A rational number times whole powers of the factors."""

    number: sp.Rational
    powers: tuple[tuple[sp.Expr, int], ...]

    @property
    def value(self) -> sp.Expr:
        return sp.Mul(self.number, *(factor**power for factor, power in self.powers))

    @property
    def expr(self) -> sp.Expr:
        """For showing: a number stays in front of a single sum."""
        factors = [factor**power for factor, power in self.powers]
        if len(factors) == 1 and factors[0].is_Add and abs(self.number) != 1:
            return sp.Mul(self.number, factors[0], evaluate=False)
        return sp.Mul(self.number, *factors)


def factored(expr: sp.Expr, facts: Facts) -> Factored:
    """It equals `expr` wherever that is defined. A factor too large to expand stays as it is."""
    key = "factored", expr
    if key not in facts.memory:
        number, powers = sp.S.One, dict[sp.Expr, int]()
        for part in sp.Mul.make_args(expr):
            base, power = (part.base, part.exp.p) if part.is_Pow and part.exp.is_Integer else (part, 1)
            found = attempt(_expanded_and_factored, base, facts) if base.is_Add and abs(power) < 1000 else None
            if base.is_Rational:
                found = Factored(base, ())
            if found is None or (found.number == 0 and power < 0):
                found = Factored(sp.S.One, ((base, 1),))
            number *= found.number**power
            for factor, times in found.powers:
                powers[factor] = powers.get(factor, 0) + times * power
        facts.memory[key] = Factored(number, tuple((f, k) for f, k in powers.items() if k and number))
    return facts.memory[key]


def _expanded_and_factored(expr: sp.Expr, facts: Facts) -> Factored:
    tower = Tower([expr], facts)
    return factored_quotient(tower.quotient(expr), tower)


def factored_quotient(value: Quotient, tower: Tower) -> Factored:
    if value.top.is_zero():
        return Factored(sp.S.Zero, ())
    number, powers = sp.S.One, []
    for polynomial, side in zip(value, (1, -1), strict=True):
        content, factors = _irreducible(polynomial)
        number *= rational(content) ** side
        for factor, power in factors:
            # Which sign an irreducible factor gets must not depend on the order of the generators.
            written = tower.expression(factor)
            if written.could_extract_minus_sign():
                written, number = -written, number * (-1) ** int(power)
            powers.append((written, side * int(power)))
    return Factored(number, tuple(powers))


def _irreducible(polynomial: Polynomial) -> tuple[object, list[tuple[Polynomial, int]]]:
    if len(polynomial) > _MOST_FACTORED_TERMS:
        raise Undecided
    if (polynomial / polynomial.term_content()).total_degree() > _MOST_FACTORED_DEGREE:
        return polynomial.factor_squarefree()
    return polynomial.factor()


def elementary(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """`expr` in fewer kinds of function, with logarithms of products split and multiple angles expanded."""

    def rewrite(part: sp.Expr) -> sp.Expr:
        if isinstance(part, sp.log):
            return _split_logarithm(part, facts)
        if isinstance(part, sp.exp):
            times, w = part.args[0].as_coeff_Mul()
            is_product_logarithm = isinstance(w, sp.LambertW) and facts.enclosures.is_nonzero(w)
            return (w.args[0] / w) ** times if is_product_logarithm else part
        if isinstance(part, sp.tan):
            return rewrite(sp.sin(*part.args)) / rewrite(sp.cos(*part.args))
        if isinstance(part, sp.sin | sp.cos):
            multiples = [term.as_coeff_Mul()[0] for term in sp.Add.make_args(part.args[0])]
            return sp.expand_trig(part, deep=False) if sum(abs(m.p) for m in multiples) <= 6 else part
        return part

    return bottom_up(unfold(expr, EXPONENTIAL), rewrite)


def _split_logarithm(logarithm: sp.Expr, facts: Facts) -> sp.Expr:
    number, powers = factored(logarithm.args[0], facts)
    terms = []
    for factor, power in powers:
        values = facts.enclosures.of(factor)
        if not values.is_nonzero:
            return logarithm
        base, exponent = factor.as_base_exp()
        if factor.is_Pow and not facts.enclosures.of(base).is_positive:
            base, exponent = factor, 1
        side = 1 if values.is_positive else -1
        number *= side ** abs(power)
        terms.append(power * exponent * sp.log(side * base))
    if number <= 0 or max(number.p, number.q) > 10**12:
        return logarithm
    return sp.Add(*terms, *(power * sp.log(prime) for prime, power in sp.factorrat(number).items()))


def vanishes(expr: sp.Expr, facts: Facts) -> bool:
    """True only if `expr` is 0 wherever it is defined, by an identity."""
    if expr.is_Number or factored(expr, facts).number == 0:
        return expr == 0 or not expr.is_Number
    if not expr.has(sp.Function) and all(power.exp.is_Integer for power in expr.atoms(sp.Pow)):
        return False

    def canonical(part: sp.Expr) -> sp.Expr:
        if isinstance(part, sp.Function | sp.Pow) and not (part.is_Pow and part.exp.is_Integer):
            return own_heads(part.func(*(_lowest_terms(arg, facts) for arg in part.args)))
        return part

    plain = elementary(unfold(unfold(expr, ["normcdf"]), ["erfc"]), facts)
    return factored(bottom_up(plain, canonical), facts).number == 0


def _lowest_terms(expr: sp.Expr, facts: Facts) -> sp.Expr:
    return factored(expr, facts).value if expr.is_Add or expr.is_Mul else expr


def constant_sign(expr: sp.Expr) -> int | None:
    """1, 0 or -1 for a scalar with no symbols; None if it is undefined or too close to call."""
    if expr.is_Rational or expr in (sp.oo, -sp.oo):
        return int(sp.sign(expr))
    if symbols_of(expr):
        return None
    sign = ball_sign(expr, most_bits=400)
    if sign is not None:
        return sign
    return 0 if ball(expr).is_finite() and vanishes(expr, Facts()) else ball_sign(expr)
