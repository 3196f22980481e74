"""Solving `g(x) == target` where g is strictly monotone, on the right branch. SymPy's `solve` loses and invents roots.

To add a kind of equation, write a function like `_rational` and put it in `_METHODS`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from convexsym.duality.conjugates.blocks import Stuck
from convexsym.duality.tidy.factors import expanded, factors, is_small, product, signs
from convexsym.duality.tidy.normal import INVERSE_OF, normal
from convexsym.expr.algebra import unfold
from convexsym.expr.calculus import partial
from convexsym.expr.functions import function_of
from convexsym.expr.names import create_temporary
from convexsym.expr.shapes import split_constant, symbols_of
from convexsym.prove import Facts
from convexsym.records import record

_EXPONENTIAL = ("sinh", "cosh", "atanh")
_DEEPEST = 3


@record
class Unknown:
    """`sign` gives the one sign that an expression of `x` has on the interval, or 0 if it has not just one."""

    x: sp.Symbol
    facts: Facts
    sign: Callable[[sp.Expr], int]
    depth: int = 0
    raised: bool = False

    def occurs_in(self, expr: sp.Expr) -> bool:
        return self.x in symbols_of(expr)

    def coefficients(self, expr: sp.Expr, *atoms: sp.Expr) -> list[sp.Expr] | None:
        """The constants that make `expr` a combination of the atoms and 1."""
        found = dict.fromkeys((*atoms, sp.S.One), sp.S.Zero)
        for term in sp.Add.make_args(expanded(expr)):
            weight, rest = split_constant(term, frozenset([self.x]))
            if rest not in found:
                return None
            found[rest] += weight
        return list(found.values())


def _peeled(g: sp.Expr, target: sp.Expr, unknown: Unknown) -> sp.Expr | None:
    """The outermost operation undone, if the unknown is in only one of its operands."""
    moving = [arg for arg in g.args if unknown.occurs_in(arg)]
    if g.is_Add or g.is_Mul:
        if len(moving) == len(g.args):
            return None
        inner = g.func(*moving)
        fixed = g.func(*(arg for arg in g.args if arg not in moving))
        return _solved(inner, target - fixed if g.is_Add else target / fixed, unknown)
    if len(moving) > 1:
        return None
    inner = moving[0]
    if g.is_Pow and inner == g.exp:
        return _solved(inner, sp.log(target) / sp.log(g.base), unknown)
    if g.is_Pow:
        side = unknown.sign(inner) if g.exp.is_Integer and g.exp != -1 else 1
        return _solved(inner, side * (side**g.exp * target) ** (1 / g.exp), unknown) if side else None
    if (described := function_of(g)) and described.inverse:
        return _solved(inner, unfold(described.inverse(target), ["atanh"]), unknown)
    for inverse, (function, low, high) in INVERSE_OF.items():
        for side in ((1, -1) if low == 0 else (1,)) if isinstance(g, function) else ():
            if all(gap == sp.oo or unknown.sign(gap) == 1 for gap in (side * inner - low, high - side * inner)):
                return _solved(inner, side * inverse(target), unknown)
    return None


def _logarithms(g: sp.Expr, target: sp.Expr, unknown: Unknown) -> sp.Expr | None:
    """A sum of logarithms is the logarithm of a product."""
    logs = sorted(filter(unknown.occurs_in, g.atoms(sp.log)), key=sp.default_sort_key)
    weights = unknown.coefficients(g, *logs) if len(logs) > 1 else None
    if weights is None:
        return None
    ratios = [normal(weight / weights[0], unknown.facts) for weight in weights[:-1]]
    if not all(ratio.is_Rational for ratio in ratios):
        return None
    unit = sp.gcd(ratios)
    inner = sp.Mul(*(log.args[0] ** (ratio / unit) for log, ratio in zip(logs, ratios, strict=True)))
    return _solved(inner, sp.exp((target - weights[-1]) / (weights[0] * unit)), unknown)


def _rational(g: sp.Expr, target: sp.Expr, unknown: Unknown) -> sp.Expr | None:
    """For g = N/D, at a root of N - target*D the derivative of that quadratic is D*g', which picks the branch."""
    x, powers = unknown.x, factors(g)
    above = product(power for power in powers if not power[1].is_negative)
    below = product((base, -exponent) for base, exponent in powers if exponent.is_negative)
    tops, bottoms = (unknown.coefficients(part, x**2, x) for part in (above, below))
    if tops is None or bottoms is None:
        return None
    a, b, c = (top - target * bottom for top, bottom in zip(tops, bottoms, strict=True))
    if a == 0:
        return -c / b
    side = unknown.sign(below * partial(g, x))
    if not side:
        return None
    root = side * sp.sqrt(expanded(b**2 - 4 * a * c))
    if 0 not in signs(a, unknown.facts) or unknown.sign(tops[0] - g * bottoms[0]):
        return (root - b) / (2 * a)
    # The leading coefficient may vanish, so use the other form of the root. Its denominator is 2*(a*x + b).
    divisor = (tops[0] - g * bottoms[0]) * x + tops[1] - g * bottoms[1]
    return -2 * c / (b + root) if unknown.sign(divisor) else None


def _cubic(g: sp.Expr, target: sp.Expr, unknown: Unknown) -> sp.Expr | None:
    """The real root of x**3 + p*x for p > 0, from the formula for sinh(3*t)."""
    found = unknown.coefficients(g, unknown.x**3, unknown.x)
    if found is None or found[0] == 0 or signs(p := found[1] / found[0], unknown.facts) != {1}:
        return None
    radius = 2 * sp.sqrt(p / 3)
    return radius * sp.sinh(sp.asinh(3 * (target - found[2]) / (found[0] * p * radius)) / 3)


def _radical(g: sp.Expr, target: sp.Expr, unknown: Unknown) -> sp.Expr | None:
    """y/sqrt(a*y**2 + c) = t has the root y = t*sqrt(c/(1 - a*t**2))."""
    powers = factors(g)
    roots = [(base, power) for base, power in powers if unknown.occurs_in(base) and not power.is_Integer]
    if not roots or not all((2 * power).is_Integer for _, power in roots):
        return None
    y = product(power for power in powers if power not in roots)
    line = unknown.coefficients(y, unknown.x)
    if line and line[0] != 0:
        square = product((base, -2 * power) for base, power in roots)
        shifted = unknown.coefficients(square.xreplace({unknown.x: (unknown.x - line[1]) / line[0]}), unknown.x**2)
        if shifted:
            return _solved(y, target * sp.sqrt(shifted[1] / (1 - shifted[0] * target**2)), unknown)
    return None


def _raised(g: sp.Expr, target: sp.Expr, unknown: Unknown) -> sp.Expr | None:
    """A product of one sign may be simpler at some power: the square of x*exp(x**2) is a function of x**2."""
    powers = factors(g, True)
    if unknown.raised or len(powers) < 2 or not any(isinstance(b, sp.exp) or not e.is_Integer for b, e in powers):
        return None
    side = unknown.sign(g)
    exponents = dict.fromkeys((*(1 / e for _, e in powers if e != 1), sp.S(2))) if side else ()
    for k in exponents:
        plain = expanded(normal((side * g) ** k, unknown.facts))
        if (found := _solved(plain, (side * target) ** k, replace(unknown, raised=True))) is not None:
            return found
    return None


def _lambert(g: sp.Expr, target: sp.Expr, unknown: Unknown) -> sp.Expr | None:
    """a*x + b*log(x), and x*(a*log(x) + b), on the principal branch of Lambert's W."""
    x = unknown.x
    if (found := unknown.coefficients(g, x, sp.log(x))) and 0 not in found[:2]:
        a, b, constant = found
        if unknown.sign(1 + a * x / b) > 0 and all(0 not in signs(k, unknown.facts) for k in (a, b)):
            return b / a * sp.LambertW(a / b * sp.exp((target - constant) / b))
    if (found := unknown.coefficients(g, x * sp.log(x), x)) and 0 not in signs(found[0], unknown.facts):
        a, b, constant = found
        if unknown.sign(sp.log(x) + b / a + 1) > 0:
            return sp.exp(sp.LambertW((target - constant) * sp.exp(b / a) / a) - b / a)
    return None


def _generators(g: sp.Expr, u: sp.Symbol, unknown: Unknown) -> list[tuple[sp.Expr, sp.Expr]]:
    """Pairs of an expression of the unknown, and g in terms of it."""
    x, found = unknown.x, []
    exponentials = {e: unknown.coefficients(e.args[0], x) for e in g.atoms(sp.exp) if unknown.occurs_in(e)}
    lines = sorted(((e, line) for e, line in exponentials.items() if line), key=lambda p: sp.default_sort_key(p[0]))
    if lines and all((line[0] / lines[0][1][0]).is_Rational for _, line in lines):
        rate = lines[0][1][0] * sp.gcd([line[0] / lines[0][1][0] for _, line in lines])
        rate = -rate if rate.could_extract_minus_sign() else rate
        powers = {e: sp.exp(line[1]) * u ** (line[0] / rate) for e, line in lines}
        found.append((sp.exp(rate * x), g.xreplace(powers | {x: sp.log(u) / rate})))
    exponents = [p.exp for p in g.atoms(sp.Pow) if p.base == x and p.exp.is_Rational]
    rest = g.xreplace({sp.log(x): u} | {x**exponent: u for exponent in exponents})
    exponents += [sp.S.One] * unknown.occurs_in(rest)
    if exponents and (step := abs(sp.gcd(exponents)) * (-1 if max(exponents) < 0 else 1)) != 1:
        powers = {x**exponent: u ** (exponent / step) for exponent in exponents}
        found.append((x**step, g.xreplace(powers | {sp.log(x): sp.log(u) / step})))
    inner = [part for part in sp.postorder_traversal(g) if part.args and part != g and unknown.occurs_in(part)]
    return found + [(part, g.xreplace({part: u})) for part in dict.fromkeys(inner)]


def _substituted(g: sp.Expr, target: sp.Expr, unknown: Unknown) -> sp.Expr | None:
    u = create_temporary(f"w{unknown.depth}")
    for inner, outer in _generators(g, u, unknown) if unknown.depth < _DEEPEST else ():
        if unknown.occurs_in(outer) or not unknown.sign(partial(inner, unknown.x)):
            continue

        def sign(expr: sp.Expr, inner: sp.Expr = inner) -> int:
            return unknown.sign(normal(expr.xreplace({u: inner}), unknown.facts))

        value = _solved(outer, target, Unknown(u, unknown.facts, sign, unknown.depth + 1, unknown.raised))
        if value is not None:
            return _solved(inner, value, replace(unknown, depth=unknown.depth + 1))
    return None


def _rewritten(g: sp.Expr, target: sp.Expr, unknown: Unknown) -> sp.Expr | None:
    quotients = {sp.sin(a.args[0]): sp.tan(a.args[0]) * a for a in g.atoms(sp.cos) if g.has(sp.sin)} | {
        sp.sinh(a.args[0]): sp.tanh(a.args[0]) * a for a in g.atoms(sp.cosh) if g.has(sp.sinh)
    }
    deeper = replace(unknown, depth=unknown.depth + 1)
    for form in (g.xreplace(quotients), unfold(g, _EXPONENTIAL)) if unknown.depth < _DEEPEST else ():
        if form != g and (found := _solved(normal(form, unknown.facts), target, deeper)) is not None:
            return found
    return None


_METHODS = (_peeled, _logarithms, _rational, _cubic, _radical, _lambert, _substituted, _rewritten, _raised)


def _solved(g: sp.Expr, target: sp.Expr, unknown: Unknown) -> sp.Expr | None:
    if g == unknown.x:
        return target
    if not unknown.occurs_in(g) or not is_small(g):
        return None
    return next((found for method in _METHODS if (found := method(g, target, unknown)) is not None), None)


def solution(g: sp.Expr, target: sp.Expr, unknown: Unknown) -> sp.Expr:
    """For a target among the values of g."""
    plain = normal(g, unknown.facts)
    for form in dict.fromkeys(sorted((plain, g, expanded(plain)), key=lambda form: form.count(unknown.x))):
        if (found := _solved(form, target, unknown)) is not None:
            return found
    raise Stuck("no closed form was found for the inverse of {}", plain)
