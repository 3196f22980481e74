"""A normal form at the entrywise level: logarithms and roots are split over factors of known sign, like terms are
collected, and what is shorter together is joined again."""

from __future__ import annotations

import sympy as sp
from sympy.core.cache import cacheit

from convexsym.duality.tidy.factors import (
    Generators,
    Powers,
    expanded,
    factors,
    is_linear,
    is_small,
    merged,
    plain_signs,
    product,
    shortest,
    signs,
)
from convexsym.expr.algebra import size_of
from convexsym.expr.calculus import partial
from convexsym.expr.conditions import AllOf, Relation, negated
from convexsym.expr.entrywise import Abs, Max, Min, Sign, Where, XLogY
from convexsym.expr.functions import between, function_of, own_heads
from convexsym.expr.shapes import is_entrywise, rebuilt, shape_of, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.prove import Facts, implied

_MOST_COMPARED = 6
# The function that each inverse undoes, and the interval on which it does.
INVERSE_OF = {
    sp.asinh: (sp.sinh, -sp.oo, sp.oo),
    sp.atanh: (sp.tanh, -sp.oo, sp.oo),
    sp.acosh: (sp.cosh, sp.S.Zero, sp.oo),
    sp.asin: (sp.sin, -sp.pi / 2, sp.pi / 2),
    sp.acos: (sp.cos, sp.S.Zero, sp.pi),
    sp.atan: (sp.tan, -sp.pi / 2, sp.pi / 2),
}
# Pythagoras: 1 + sign*f(u)**2 is the square of this.
_SQUARES = {
    (1, sp.sinh): sp.cosh,
    (1, sp.tan): lambda u: 1 / sp.cos(u),
    (-1, sp.tanh): lambda u: 1 / sp.cosh(u),
    (-1, sp.sin): sp.cos,
    (-1, sp.cos): sp.sin,
}


def _as_extreme(choice: Where, facts: Facts) -> sp.Expr:
    """A `where` that picks the larger or smaller branch, or undoes a sign, as a `max`, `min` or `abs`."""
    condition, first, second = choice.args
    if not isinstance(condition, Relation) or condition.op in ("==", "!=") or not is_small(choice):
        return choice
    margin = -condition.gap
    name = margin.as_coeff_Mul()[1]
    if name.is_Symbol and margin in (name, -name) and not shape_of(name) and second == first.xreplace({name: -name}):
        return first.xreplace({name: Abs(name) * (margin / name)})
    ratio = product(factors((first - second) / margin))
    if natural_domain(first) or natural_domain(second) or natural_domain(ratio):
        return choice
    found = plain_signs(ratio, facts)
    extreme = Max if -1 not in found else Min if 1 not in found else None
    return without_kinks(extreme(first, second), facts) if extreme else choice


def without_kinks(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """The top of `expr` as one of its branches, if the facts choose one."""
    if isinstance(expr, Abs | Sign):
        found = signs(expr.args[0], facts)
        if isinstance(expr, Sign):
            return sp.S(min(found)) if len(found) == 1 else expr
        return expr.args[0] if -1 not in found else -expr.args[0] if 1 not in found else expr
    if isinstance(expr, Max | Min) and len(expr.args) <= _MOST_COMPARED:
        kept, worse = list(expr.args), -1 if isinstance(expr, Max) else 1
        for option in expr.args:
            if any(other != option and worse not in signs(other - option, facts) for other in kept):
                kept.remove(option)
        return Abs(kept[0]) * -worse if len(kept) == 2 and kept[0] == -kept[1] else expr.func(*kept)
    if isinstance(expr, Where) and not any(c.is_semidefinite for c in expr.args[0].atoms(Relation)):
        for choice, branch in ((expr.args[0], 1), (negated(expr.args[0]), 2)):
            if implied(choice, facts, quick=True):
                return expr.args[branch]
        return _as_extreme(expr, facts)
    if isinstance(expr, XLogY) and signs(expr.args[1], facts) == {1}:
        return expr.args[0] * sp.log(expr.args[1])
    return expr


def _nonnegative_factors(expr: sp.Expr, facts: Facts) -> Powers:
    """Factors >= 0 of an expression that is >= 0. Those of unknown sign stay together."""
    known, unknown, sign, strict = [], [], 1, True
    for base, exponent in factors(expr):
        found = plain_signs(base, facts) if exponent.is_Integer else frozenset({0, 1})
        if {-1, 1} <= found and exponent.is_even:
            base, found = Abs(base), frozenset(map(abs, found))
        if {-1, 1} <= found:
            unknown.append((base, exponent))
        else:
            side = -1 if -1 in found else 1
            known.append((side * base, exponent))
            sign *= side**exponent if side < 0 else 1
            strict &= 0 not in found or plain_signs(base, facts) == {1}
    if (unknown and not strict) or (not unknown and sign < 0):
        return ((expr, sp.S.One),)
    rest = sign * product(unknown)
    return merged([*known, (shortest(rest, expanded(rest)), sp.S.One)])


def _log(argument: sp.Expr, facts: Facts) -> sp.Expr:
    terms = []
    for base, exponent in _nonnegative_factors(argument, facts):
        if isinstance(base, sp.exp):
            terms.append(exponent * base.args[0])
        elif isinstance(base, sp.LambertW) and signs(base.args[0], facts) == {1}:
            terms.append(exponent * (_log(base.args[0], facts) - base))
        elif base.is_Rational and max(abs(base.p), base.q) < 10**9:
            terms += [exponent * power * sp.log(prime) for prime, power in sp.factorrat(base).items()]
        else:
            terms.append(exponent * sp.log(base))
    return sp.Add(*terms)


def _exp(argument: sp.Expr, facts: Facts) -> sp.Expr:
    if not argument.has(sp.log, sp.LambertW):
        return sp.exp(shortest(expanded(argument), argument))
    powers, rest = [], []
    for term in sp.Add.make_args(expanded(argument)):
        logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
        multiple, last = term.as_coeff_Mul()
        if len(logs) == 1:
            powers.append((logs[0].args[0], term / logs[0]))
        elif isinstance(last, sp.LambertW) and multiple.is_Integer and 0 not in signs(last.args[0], facts):
            powers += [(last.args[0], multiple), (last, -multiple)]
        else:
            rest.append(term)
    return product(merged(powers)) * sp.exp(sp.Add(*rest))


def _power(base: sp.Expr, exponent: sp.Expr, facts: Facts) -> sp.Expr:
    if base == 0 and signs(exponent, facts) == {1}:
        return base
    powers = []
    for part, times in _nonnegative_factors(base, facts):
        combined = times * exponent if (times * exponent).is_Rational else sp.factor(times * exponent)
        powers.append(sp.exp(part.args[0] * combined) if isinstance(part, sp.exp) else sp.Pow(part, combined))
    return own_heads(sp.Mul(*powers))


def _by_identity(expr: sp.Expr, facts: Facts) -> sp.Expr:
    if type(expr) in INVERSE_OF and isinstance(expr.args[0], INVERSE_OF[type(expr)][0]):
        (_, low, high), angle = INVERSE_OF[type(expr)], expr.args[0].args[0]
        bounds = (bound for bound in between(low, angle, high) if not bound.has(sp.oo, -sp.oo))
        return angle if implied(AllOf(*bounds), facts, quick=True) else expr
    if expr.is_Add and expr.args[0] == 1:
        sign, square = (expr - 1).as_coeff_Mul()
        if square.is_Pow and square.exp == 2 and (sign, type(square.base)) in _SQUARES:
            return _SQUARES[sign, type(square.base)](*square.base.args) ** 2
    return expr


@cacheit
def _split(expr: sp.Expr, facts: Facts) -> sp.Expr:
    if not is_entrywise(expr) or isinstance(expr, Where):
        return without_kinks(expr, facts)
    parts = [_split(arg, facts) for arg in expr.args]
    if isinstance(expr, sp.log):
        return _log(parts[0], facts)
    if isinstance(expr, sp.exp):
        return _exp(parts[0], facts)
    if expr.is_Pow and not expr.exp.is_Integer:
        return _power(parts[0], parts[1], facts)
    if function_of(expr):
        parts = [shortest(normal(arg, facts), arg) for arg in expr.args]
    return without_kinks(_by_identity(rebuilt(expr, parts), facts), facts)


def _monomial(powers: Powers, facts: Facts) -> sp.Expr:
    """The product, with each base turned to match a root of it, and bases of like exponent joined."""
    rooted = {base for base, exponent in powers if not exponent.is_Integer}
    sign, turned = sp.S.One, []
    for base, exponent in powers:
        negative = base.is_Add and -1 in (found := plain_signs(base, facts)) and 1 not in found
        if exponent.is_Integer and base not in rooted and (-base in rooted or negative):
            sign, base = sign * sp.S.NegativeOne**exponent, -base
        turned.append((base, exponent))
    groups: dict[sp.Expr, list[tuple[sp.Expr, sp.Expr]]] = {}
    exponents = {exponent for _, exponent in merged(turned)}
    for base, exponent in merged(turned):
        # A base that may vanish must not move below the line, so opposite exponents join as the positive one.
        opposed = not exponent.is_Integer and -exponent in exponents and plain_signs(exponent, facts) == {-1}
        key = -exponent if opposed else exponent
        groups.setdefault(key if not base.is_Rational else sp.S.Zero, []).append((base, exponent))
    parts = []
    for exponent, group in groups.items():
        if len(group) > 1 and exponent != 0:
            inner = product((base, sp.S.One if power == exponent else sp.S.NegativeOne) for base, power in group)
            joined = (own_heads(sp.Pow(form, exponent)) for form in (inner, expanded(inner)))
            parts.append(shortest(product(group), *joined))
        else:
            parts.append(product(group))
    return _signed(sp.Mul(sign, *parts))


def _signed(term: sp.Expr) -> sp.Expr:
    """A product with a leading minus moved into one of its sums, if that is shorter."""
    parts = sp.Mul.make_args(term)
    options = [term]
    for i, part in enumerate(parts):
        base, exponent = part.args if part.is_Pow else (part, sp.S.One)
        if base.is_Add and exponent.is_Integer:
            options.append(sp.Mul((-1) ** exponent, *parts[:i], (-base) ** exponent, *parts[i + 1 :]))
    return shortest(*options)


def factored(expr: sp.Expr, facts: Facts) -> sp.Expr:
    return _monomial(factors(expr, True), facts)


def _rationalized(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """`expr` with no square root in a sum below the line, if what takes its place cannot vanish."""
    for base, exponent in factors(expr):
        roots = [atom for atom in base.atoms(sp.Pow) if atom.exp is sp.S.Half] if base.is_Add else []
        if len(roots) == 1 and exponent in (-1, -2):
            mirror = base.xreplace({roots[0]: -roots[0]})
            above = expanded(product(p for p in factors(expr) if p[0] != base) * mirror**-exponent)
            below = expanded(base * mirror)
            candidate = product(factors(above * below**exponent)) if below != 0 else expr
            if all(0 not in plain_signs(part, facts) for part, power in factors(candidate) if power.is_negative):
                return candidate
    return expr


def _collected(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """The shortest of a few arrangements of a sum."""
    if (rational := _rationalized(expr, facts)) != expr:
        expr = shortest(expr, expanded(rational))
    terms = sp.Add.make_args(expanded(expr))
    number, rest = sp.Add(*terms).as_coeff_Add()
    apart = sp.Add(*(factored(term, facts) for term in terms))
    options = [apart, factored(expr, facts), expr]
    if number != 0 and rest.is_Add:
        options.append(number + factored(rest, facts))
    return shortest(*options)


def _joined_logs(weights: dict[sp.Expr, sp.Expr]) -> dict[sp.Expr, sp.Expr]:
    """`c*log(a) - c*log(b)` as `c*log(a/b)`."""
    joined: dict[sp.Expr, sp.Expr] = {}
    for atom, weight in sorted(weights.items(), key=lambda item: -size_of(item[0]) + 99 * item[0].args[0].is_Rational):
        for other, other_weight in joined.items():
            ratio = product(factors(weight / other_weight))
            if ratio in (1, -1) or (ratio.is_Integer and abs(ratio) < 9 and atom.args[0].is_Rational):
                argument = other.args[0] * atom.args[0] ** ratio
                whole = sp.log(shortest(argument, expanded(argument)))
                if isinstance(whole, sp.log) and whole not in joined and whole not in weights:
                    joined[whole] = joined.pop(other)
                    break
        else:
            joined[atom] = weight
    return joined


@cacheit
def normal(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """Equal to `expr` wherever the facts hold and `expr` is defined."""
    if not is_entrywise(expr) or is_linear(expr) or not is_small(expr):
        return expr
    split = _split(own_heads(expr), facts)
    if not is_small(split):
        return expr
    generators = Generators()
    rest = generators.rational(split)
    weights = {}
    for atom, name in sorted(generators.symbols.items(), key=lambda item: not symbols_of(item[0])):
        if isinstance(atom, sp.log) and name not in symbols_of(weight := partial(rest, name)):
            rest, weight = rest.xreplace({name: sp.S.Zero}), _collected(generators.restored(weight), facts)
            if weight != 0:
                weights[atom] = weight
    logs = (_signed(weight * atom) for atom, weight in _joined_logs(weights).items())
    return sp.Add(_collected(generators.restored(rest), facts), *logs)
