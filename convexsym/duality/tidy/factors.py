"""Factoring at the entrywise level, with every function and node left whole, and the signs that follow from it."""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp
from sympy.core.cache import cacheit

from convexsym.expr.algebra import size_of
from convexsym.expr.functions import own_heads
from convexsym.expr.names import create_temporary
from convexsym.expr.shapes import Tag, is_entrywise, symbols_of
from convexsym.prove import Facts, nonnegative, nonzero, positive
from convexsym.prove.factors import factored

Powers = tuple[tuple[sp.Expr, sp.Expr], ...]
ANY_SIGN = frozenset({-1, 0, 1})
LARGEST_SIZE = 250
_HIGHEST_POWER = 8
_MOST_TERMS = 400
_IMPROPER = (sp.zoo, sp.nan, sp.oo, -sp.oo, sp.I)


@cacheit
def length(expr: sp.Expr) -> int:
    """About the number of symbols on the page: a minus between terms, or a fraction bar, is only an operator."""
    if expr.is_Add:
        unsigned = [-term if term.could_extract_minus_sign() else term for term in expr.args]
        return sum(map(length, unsigned)) + len(unsigned) + (1 if set(unsigned).isdisjoint(expr.args) else -1)
    if expr.is_Mul:
        number, rest = expr.as_coeff_mul()
        parts = [part.base if part.is_Pow and part.exp == -1 else part for part in rest]
        digits = 2 * (abs(number.p) != 1) + 2 * (number.q != 1) + (number.p < 0) if number.is_Rational else 2
        bare_fraction = abs(number) == 1 and set(parts).isdisjoint(rest)
        return sum(map(length, parts)) + len(parts) - 1 + digits + 2 * bare_fraction
    return 0 if isinstance(expr, Tag) else 1 + sum(map(length, expr.args))


def shortest(*candidates: sp.Expr) -> sp.Expr:
    """The first of the shortest."""
    return min(candidates, key=length)


def _whole_part(exponent: sp.Expr) -> sp.Expr:
    """The whole number k that leaves the same `exponent - k` for all exponents a whole number apart."""
    if not exponent.is_Rational:
        above, below = sp.fraction(sp.cancel(exponent)) if exponent.is_rational_function() else (exponent, 1)
        exponent = (above / below if sp.S(below).is_Number else sp.div(above, below)[0]).as_coeff_Add()[0]
    return sp.floor(exponent)


class Generators:
    """Writes expressions as rational functions of new symbols, one for each function, node and root in them."""

    def __init__(self, symbolic_powers: bool = False) -> None:
        self.symbols: dict[sp.Expr, sp.Symbol] = {}
        self._symbolic_powers = symbolic_powers

    def _symbol(self, atom: sp.Expr) -> sp.Symbol:
        return self.symbols.setdefault(atom, create_temporary(f"g{len(self.symbols)}"))

    def rational(self, expr: sp.Expr) -> sp.Expr:
        if expr.is_Rational:
            return expr
        if expr.is_Add or expr.is_Mul:
            return expr.func(*map(self.rational, expr.args))
        if isinstance(expr, sp.exp):
            multiple, rest = expr.args[0].as_coeff_Mul()
            if multiple.is_Rational and abs(multiple.p) <= _HIGHEST_POWER:
                return self._symbol(sp.exp(rest / multiple.q)) ** multiple.p
        if expr.is_Pow and (expr.exp.is_Rational or self._symbolic_powers):
            whole = _whole_part(expr.exp)
            if abs(whole) <= _HIGHEST_POWER:
                rest = expr.exp - whole if expr.exp.is_Rational else sp.cancel(expr.exp - whole)
                root = self._symbol(sp.Pow(expr.base, rest)) if rest != 0 else sp.S.One
                return self.rational(expr.base) ** whole * root if whole else root
        return self._symbol(expr)

    def restored(self, expr: sp.Expr) -> sp.Expr:
        return own_heads(expr.xreplace({symbol: atom for atom, symbol in self.symbols.items()}))

    @property
    def has_roots(self) -> bool:
        return any(atom.is_Pow and atom.exp.is_Rational for atom in self.symbols)


def term_count(expr: sp.Expr) -> int:
    """A bound on the number of terms after multiplying out."""
    if expr.is_Add:
        return sum(map(term_count, expr.args))
    if expr.is_Mul:
        return int(sp.prod(map(term_count, expr.args)))
    if expr.is_Pow and expr.exp.is_Rational and abs(expr.exp) <= _HIGHEST_POWER:
        power = abs(int(expr.exp))
        return int(sp.binomial(term_count(expr.base) + power - 1, power))
    return 1


def _is_proper(expr: sp.Expr) -> bool:
    return expr not in _IMPROPER and (not is_entrywise(expr) or all(map(_is_proper, expr.args)))


@cacheit
def is_small(expr: sp.Expr) -> bool:
    """Whether polynomial algebra on `expr` is sure to be quick."""
    return size_of(expr) <= LARGEST_SIZE and term_count(expr) <= _MOST_TERMS and _is_proper(expr)


def expanded(expr: sp.Expr) -> sp.Expr:
    """`expr` multiplied out, with the arguments of functions left alone."""
    if not is_small(expr):
        return expr
    generators = Generators()
    return generators.restored(sp.expand(generators.rational(expr)))


def _factors_of_sum(expr: sp.Expr, symbolic_powers: bool, again: bool = True) -> list[tuple[sp.Expr, int]]:
    generators = Generators(symbolic_powers)
    number, powers = factored(generators.rational(expr), Facts())
    above = [(number, 1), *((generators.restored(part), power) for part, power in powers if power > 0)]
    below = [(generators.restored(part), power) for part, power in powers if power < 0]
    # Squares of roots show only once the roots are put back.
    if again and generators.has_roots:
        top = generators.restored(sp.expand(number * sp.Mul(*(part**power for part, power in powers if power > 0))))
        above = _factors_of_sum(top, symbolic_powers, again=False) if symbols_of(top) else above
    return above + below


def merged(powers: Iterable[tuple[sp.Expr, sp.Expr]]) -> Powers:
    """The (base, exponent) pairs with each base once."""
    exponents: dict[sp.Expr, sp.Expr] = {}
    for base, exponent in powers:
        if base in exponents:
            exponent += exponents[base]
            exponent = exponent if exponent.is_Rational else sp.factor(exponent)
        exponents[base] = sp.S(exponent)
    return tuple((base, exponent) for base, exponent in exponents.items() if exponent != 0 and base != 1)


def is_linear(expr: sp.Expr) -> bool:
    """Whether it is a rational combination of symbols and 1, which no rewriting shortens."""
    return all(term.is_Rational or term.as_coeff_Mul(rational=True)[1].is_Symbol for term in sp.Add.make_args(expr))


@cacheit
def factors(expr: sp.Expr, symbolic_powers: bool = False) -> Powers:
    """(base, exponent) pairs whose product is `expr`, wherever it is defined."""
    found: list[tuple[sp.Expr, sp.Expr]] = []
    for factor in sp.Mul.make_args(expr):
        base, exponent = factor.args if factor.is_Pow else (factor, sp.S.One)
        if base.is_Add and exponent.is_Integer and is_linear(base):
            found += [(part, exponent) for part in base.primitive()]
        elif base.is_Add and exponent.is_Integer and is_small(base):
            for part, power in _factors_of_sum(base, symbolic_powers):
                for piece in sp.Mul.make_args(part):
                    inner, times = piece.args if piece.is_Pow else (piece, 1)
                    found.append((inner, times * power * exponent))
        else:
            found.append((base, exponent))
    return merged(found)


def product(powers: Iterable[tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
    return own_heads(sp.Mul(*(sp.Pow(base, exponent) for base, exponent in powers)))


@cacheit
def plain_signs(expr: sp.Expr, facts: Facts, quick: bool = True) -> frozenset[int]:
    """The signs that the prover cannot rule out."""
    if expr.is_Rational:
        return frozenset({int(sp.sign(expr))})
    for side in (1, -1):
        if nonnegative(side * expr, facts, quick=quick):
            if positive(side * expr, facts, quick=quick):
                return frozenset({side})
            return frozenset({0} if side == 1 and nonnegative(-expr, facts, quick=True) else {0, side})
    return ANY_SIGN - {0} if nonzero(expr, facts, quick=True) else ANY_SIGN


def power_signs(base: sp.Expr, exponent: sp.Expr, facts: Facts, quick: bool = True) -> frozenset[int]:
    found = plain_signs(base, facts)
    if len(found) > 1 and not quick:
        found &= plain_signs(base, facts, False)
    if exponent.is_Rational and exponent < 0:
        found -= {0}
    if not exponent.is_Rational:
        return frozenset({1}) | (found & {0})
    return found if exponent.is_odd else frozenset(map(abs, found))


def signs(expr: sp.Expr, facts: Facts, *, quick: bool = True) -> frozenset[int]:
    """The signs that an entry of `expr` may have, where it is defined."""
    found = plain_signs(expr, facts)
    if len(found) > 1:
        by_factors = frozenset({1})
        for base, exponent in factors(expr):
            by_factors = frozenset(a * b for a in by_factors for b in power_signs(base, exponent, facts, quick))
        found &= by_factors
    if len(found) > 1 and not quick:
        found &= plain_signs(expr, facts, False)
    return found
