"""All real roots of one equation in one unknown. To add a kind of equation, add a rule to `_RULES`."""

from __future__ import annotations

import sympy as sp

from convexsym.duality.kkt.equations.algebraic import real_roots
from convexsym.duality.kkt.equations.forms import expanded, is_nonzero, merged, normal, numerator, sign_of
from convexsym.expr.conditions import Condition, relation
from convexsym.expr.entrywise import Abs, Sign
from convexsym.expr.functions import between, function_of
from convexsym.expr.names import create_temporary
from convexsym.expr.shapes import symbols_of
from convexsym.prove import Facts, bounds
from convexsym.records import record

MOST_DEGREE = 40
_WIDEST_ANGLE = 100


@record
class Root:
    """`value` is a root where the `conditions` hold."""

    value: sp.Expr
    conditions: tuple[Condition, ...] = ()


# Every root, or None if the rule does not apply.
Roots = list[Root] | None


def groups(expr: sp.Expr, x: sp.Symbol) -> dict[sp.Expr, sp.Expr]:
    """A sum as {part that depends on x: its coefficient}."""
    found: dict[sp.Expr, list[sp.Expr]] = {}
    for term in sp.Add.make_args(expr):
        factors = sp.Mul.make_args(term)
        part = sp.Mul(*(factor for factor in factors if x in symbols_of(factor)))
        found.setdefault(part, []).append(sp.Mul(*(factor for factor in factors if x not in symbols_of(factor))))
    return {part: sp.Add(*coefficients) for part, coefficients in found.items()}


def coefficients(expr: sp.Expr, x: sp.Symbol) -> dict[int, sp.Expr] | None:
    """By degree, if `expr` is a polynomial in x."""
    found = {}
    for part, coefficient in groups(expanded(expr), x).items():
        base, power = (x, sp.S.Zero) if part == 1 else part.as_base_exp()
        if base != x or not power.is_Integer or not 0 <= power <= MOST_DEGREE:
            return None
        found[int(power)] = coefficient
    return found


def slope_and_offset(expr: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """The a and b of `a*x + b`, once `expr` is multiplied out."""
    by_degree = coefficients(expr, x)
    return (by_degree[1], by_degree.get(0, sp.S.Zero)) if by_degree and max(by_degree) == 1 else None


def linear_root(expr: sp.Expr, x: sp.Symbol, facts: Facts, quick: bool = True) -> sp.Expr | None:
    parts = slope_and_offset(expr, x)
    return -parts[1] / parts[0] if parts and is_nonzero(parts[0], facts, quick) else None


def roots(expr: sp.Expr, x: sp.Symbol, facts: Facts) -> Roots:
    for rule in _RULES:
        found = rule(expr, x, facts)
        if found is not None:
            return found
    return None


def _then(inner: sp.Expr, targets: Roots, x: sp.Symbol, facts: Facts) -> Roots:
    """The roots in x of `inner == target`, for each target."""
    if targets is None or inner == x:
        return targets
    found = []
    for target in targets:
        deeper = roots(inner - target.value, x, facts.given(*target.conditions))
        if deeper is None:
            return None
        found += [Root(root.value, target.conditions + root.conditions) for root in deeper]
    return found


def _linear(expr: sp.Expr, x: sp.Symbol, facts: Facts) -> Roots:
    value = linear_root(expr, x, facts, quick=False)
    return None if value is None else [Root(value)]


def _two_terms(expr: sp.Expr, x: sp.Symbol, facts: Facts) -> Roots:
    """a*u(x) + b*v(x) == 0, where u/v is one function that can be inverted."""
    for form in dict.fromkeys([expr, expanded(expr)]):
        parts = sorted(groups(form, x).items(), key=lambda item: item[0] != 1, reverse=True)
        if len(parts) == 1:
            parts.append((sp.S.One, sp.S.Zero))
        for (u, a), (v, b) in (parts, parts[::-1]) if len(parts) == 2 else ():
            # If b*v is not 0, there is no root where a is.
            if u != 1 and is_nonzero(v, facts) and (is_nonzero(b, facts) or is_nonzero(a, facts, quick=False)):
                found = _inverted(merged(u / v), -b / a, x, facts.given(relation(a, "!=")))
                if found is not None:
                    return [Root(root.value, (relation(a, "!="), *root.conditions)) for root in found]
    return None


def _inverted(side: sp.Expr, target: sp.Expr, x: sp.Symbol, facts: Facts) -> Roots:
    if side == x:
        return [Root(target)]
    if side.is_Pow and x not in symbols_of(side.exp):
        return _then(side.base, _power_roots(side.exp, target, facts), x, facts)
    if side.is_Pow and x not in symbols_of(side.base) and sign_of(side.base, facts) == 1:
        if not is_nonzero(side.base - 1, facts):
            return None
        return _then(side.exp, [Root(sp.log(target) / sp.log(side.base), (relation(target, ">"),))], x, facts)
    if side.is_Mul:
        return _common_root(side, target, x, facts)
    if isinstance(side, sp.sin | sp.cos):
        return _then(side.args[0], _angles(side, target, facts), x, facts)
    function = function_of(side)
    if function is None or function.inverse is None:
        return None
    return _then(side.args[0], [Root(function.inverse(target), function.range.conditions(target))], x, facts)


def _angles(wave: sp.Expr, target: sp.Expr, facts: Facts) -> Roots:
    """The angles within known bounds at which a sine or cosine has a value."""
    low, high, *_ = bounds(wave.args[0], facts)
    if not (low.is_finite and high.is_finite and high - low < _WIDEST_ANGLE):
        return None
    crest = sp.pi / 2 if isinstance(wave, sp.sin) else sp.S.Zero
    turns = range(int(low / (2 * sp.pi)) - 2, int(high / (2 * sp.pi)) + 3)
    return [
        Root(crest + side * sp.acos(target) + 2 * sp.pi * turn, between(-1, target, 1, op))
        for turn in turns
        for side, op in ((1, "<="), (-1, "<"))
    ]


def _power_roots(k: sp.Expr, target: sp.Expr, facts: Facts) -> Roots:
    """The u with u**k == target. A power that is not whole has a base >= 0."""
    side = sign_of(k, facts, quick=False)
    if side is None and not (is_nonzero(k, facts, quick=False) and sign_of(target, facts) == 1):
        return None
    if k.is_odd:
        known = sign_of(target, facts)
        sign, size = (Sign(target), Abs(target)) if known is None else (known, known * target)
        value = target**k if abs(k) == 1 else sign * size ** (1 / k)
        return [Root(value, () if side == 1 else (relation(target, "!="),))]
    principal = Root(target ** (1 / k), (relation(target, ">=" if side == 1 else ">"),))
    return [principal, Root(-principal.value, (relation(target, ">"),))] if k.is_even else [principal]


def _common_root(side: sp.Expr, target: sp.Expr, x: sp.Symbol, facts: Facts) -> Roots:
    """u**k * v**(r*k) == target, for positive u and v and rational r, is u * v**r == target**(1/k)."""
    powers = [factor.as_base_exp() for factor in side.args]
    k = powers[0][1]
    ratios = [sp.cancel(exponent / k) for _, exponent in powers]
    if abs(k) == 1 or x in symbols_of(k) or not is_nonzero(k, facts, quick=False):
        return None
    if not all(ratio.is_Integer for ratio in ratios) or any(sign_of(base, facts) != 1 for base, _ in powers):
        return None
    inner = sp.Mul(*(base**ratio for (base, _), ratio in zip(powers, ratios, strict=True)))
    found = roots(numerator(inner - target ** (1 / k), facts), x, facts.given(relation(target, ">")))
    return None if found is None else [Root(r.value, (relation(target, ">"), *r.conditions)) for r in found]


def _quadratic(expr: sp.Expr, x: sp.Symbol, facts: Facts) -> Roots:
    by_degree = coefficients(expr, x)
    if by_degree is None or max(by_degree) != 2 or not is_nonzero(by_degree[2], facts, quick=False):
        return None
    c, b, a = (by_degree.get(power, sp.S.Zero) for power in range(3))
    discriminant = expanded(b**2 - 4 * a * c)
    return [
        Root((-b + side * sp.sqrt(discriminant)) / (2 * a), (relation(discriminant, op),))
        for side, op in ((1, ">="), (-1, ">"))
    ]


def _in_one_power(expr: sp.Expr, x: sp.Symbol, facts: Facts) -> Roots:
    """A polynomial in x**k or in exp(k*x)."""
    by_part = groups(expanded(_split_exponentials(expr, x)), x)
    powers = [part.as_base_exp() for part in by_part if part != 1]
    if len({base for base, _ in powers}) != 1:
        return None
    base, first = powers[0]
    ratios = [sp.cancel(exponent / first) for _, exponent in powers]
    if not all(ratio.is_Rational for ratio in ratios):
        return None
    step = sp.gcd_list(ratios)
    generator = base ** (first * step)
    if generator in (x, 1 / x) or (len(powers) == 1 and not base.is_Symbol and base is not sp.E):
        return None
    t = create_temporary(f"power_{x.name}")
    terms = [by_part[base**exponent] * t ** (ratio / step) for (_, exponent), ratio in zip(powers, ratios, strict=True)]
    known = facts.given(relation(t, ">")) if sign_of(generator, facts) == 1 else facts
    targets = (
        None if len(powers) == 1 and base == x else roots(numerator(sp.Add(by_part.get(1, 0), *terms), known), t, known)
    )
    return None if targets is None else _each_inverted(generator, targets, x, facts)


def _each_inverted(side: sp.Expr, targets: list[Root], x: sp.Symbol, facts: Facts) -> Roots:
    found = []
    for target in targets:
        inner = _inverted(side, target.value, x, facts.given(*target.conditions))
        if inner is None:
            return None
        found += [Root(root.value, target.conditions + root.conditions) for root in inner]
    return found


def _split_exponentials(expr: sp.Expr, x: sp.Symbol) -> sp.Expr:
    def split(power: sp.Expr) -> sp.Expr:
        constant, moving = expanded(power.args[0]).as_independent(x, as_Add=True)
        return sp.exp(constant) * sp.exp(moving)

    return expr.xreplace({power: split(power) for power in expr.atoms(sp.exp) if x in symbols_of(power)})


def _rational_polynomial(expr: sp.Expr, x: sp.Symbol, facts: Facts) -> Roots:
    by_degree = coefficients(expr, x)
    if by_degree is None or not all(coefficient.is_Rational for coefficient in by_degree.values()):
        return None
    irreducible = [factor for factor, _ in sp.Poly(expr, x).factor_list()[1]]
    if len(irreducible) == 1 and irreducible[0].degree() == max(by_degree):
        return [Root(root) for root in real_roots(irreducible[0])]
    return [root for factor in irreducible for root in roots(factor.as_expr(), x, facts) or ()]


def _logarithms(expr: sp.Expr, x: sp.Symbol, facts: Facts) -> Roots:
    """A sum of logarithms is the logarithm of a product."""
    by_part = groups(expanded(expr), x)
    constant = by_part.pop(sp.S.One, sp.S.Zero)
    if len(by_part) < 2 or not all(isinstance(part, sp.log) for part in by_part):
        return None
    scale = next(iter(by_part.values()))
    ratios = [sp.cancel(coefficient / scale) for coefficient in by_part.values()]
    if not is_nonzero(scale, facts) or not all(ratio.is_Rational for ratio in ratios):
        return None
    step = sp.gcd_list(ratios)
    product = sp.Mul(*(part.args[0] ** (ratio / step) for part, ratio in zip(by_part, ratios, strict=True)))
    return roots(numerator(product - sp.exp(-constant / (scale * step)), facts), x, facts)


def _sinusoid(expr: sp.Expr, x: sp.Symbol, facts: Facts) -> Roots:
    """For a != 0, a*sin(u) + b*cos(u) is a*sqrt(1 + (b/a)**2)*sin(u + atan(b/a))."""
    by_part = groups(expanded(expr), x)
    constant = by_part.pop(sp.S.One, sp.S.Zero)
    angle = next((part.args[0] for part in by_part if isinstance(part, sp.sin)), None)
    if angle is None or set(by_part) != {sp.sin(angle), sp.cos(angle)}:
        return None
    a, b = by_part[sp.sin(angle)], by_part[sp.cos(angle)]
    if not is_nonzero(a, facts):
        return None
    wave = sp.sin(angle + sp.atan(b / a), evaluate=False)
    return _inverted(wave, -constant / (a * sp.sqrt(1 + (b / a) ** 2)), x, facts)


def _lambert(expr: sp.Expr, x: sp.Symbol, facts: Facts) -> Roots:
    """x + b*log(x) == c for b > 0, x + b*exp(k*x) == c for b*k > 0, and x*exp(k*x) == c for k*c > 0: one root each."""
    by_part = groups(expanded(_split_exponentials(expr, x)), x)
    constant = by_part.pop(sp.S.One, sp.S.Zero)
    if len(by_part) == 1:
        (part, a), *_ = by_part.items()
        k = _rate(part / x, x)
        if k is None or not is_nonzero(a, facts) or sign_of(-k * constant / a, facts) != 1:
            return None
        return [Root(sp.LambertW(-k * constant / a) / k)]
    a = by_part.pop(x, sp.S.Zero)
    if len(by_part) != 1 or not is_nonzero(a, facts):
        return None
    (part, b), c = next(iter(by_part.items())), -constant / a
    if part == sp.log(x) and sign_of(b / a, facts) == 1:
        return [Root(b / a * sp.LambertW(a / b * sp.exp(c * a / b)))]
    k = _rate(part, x)
    if k is None or sign_of(k * b / a, facts) != 1:
        return None
    return [Root(c - sp.LambertW(k * b / a * sp.exp(k * c)) / k)]


def _rate(part: sp.Expr, x: sp.Symbol) -> sp.Expr | None:
    """The k of exp(k*x)."""
    rate = part.args[0] / x if isinstance(part, sp.exp) else x
    return None if x in symbols_of(rate) else rate


def _one_square_root(expr: sp.Expr, x: sp.Symbol, facts: Facts) -> Roots:
    """u + v*sqrt(w) == 0 exactly where u**2 == v**2*w and u*v <= 0."""
    radicals = [p for p in sp.ordered(expr.atoms(sp.Pow)) if p.exp.is_Rational and p.exp.q == 2 and p.has(x)]
    if len({radical.base for radical in radicals}) not in (1, 2) or any(r.base.has(*radicals) for r in radicals):
        return None
    w, t = radicals[0].base, create_temporary("radical")
    named = expr.xreplace({r: w ** (r.exp - sp.S.Half) * t for r in radicals if r.base == w})
    if (parts := slope_and_offset(named, t)) is None:
        return None
    v, u = parts
    squared = numerator(u**2 - v**2 * w, facts)
    found = roots(squared, x, facts) if x in symbols_of(squared) else None
    if found is None:
        return None
    return [
        Root(r.value, (*r.conditions, relation(normal((u * v).xreplace({x: r.value}), facts), "<="))) for r in found
    ]


_RULES = (
    _linear,
    _two_terms,
    _quadratic,
    _in_one_power,
    _rational_polynomial,
    _logarithms,
    _sinusoid,
    _lambert,
    _one_square_root,
)
