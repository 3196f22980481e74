"""The places where something happens: kinks, edges, poles, and the zeros and turning points of inner expressions."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import sympy as sp

from convexsym.convexity.witnesses import numbers
from convexsym.convexity.witnesses.batch import Batch
from convexsym.convexity.witnesses.regions import simple_fraction
from convexsym.expr.calculus import degree, partial
from convexsym.expr.conditions import Condition, Relation
from convexsym.expr.entrywise import Abs, Huber, Max, Min, Sign, Where
from convexsym.expr.functions import function_of
from convexsym.expr.shapes import sorted_symbols, symbols_of

_MAX_DEGREE = 40
_MAX_ZEROS = 6
_MAGNITUDES = np.concatenate([np.logspace(-12, -2, 60), np.arange(0.0137, 12, 0.04), np.logspace(1.1, 15, 160)])
_GRID = np.concatenate([-_MAGNITUDES[::-1], _MAGNITUDES])[None]
# Some u with g(u) = c, for each function g.
_INVERSES: dict[type, Callable[[sp.Expr], list[sp.Expr]]] = {
    sp.sin: lambda c: [sp.asin(c), sp.pi - sp.asin(c)],
    sp.cos: lambda c: [sp.acos(c), -sp.acos(c)],
    sp.tan: lambda c: [sp.atan(c)],
    sp.cosh: lambda c: [sp.acosh(c), -sp.acosh(c)],
    Abs: lambda c: [c, -c],
}


def _preimages(call: sp.Expr, value: sp.Expr) -> list[sp.Expr]:
    function = function_of(call)
    if function and function.inverse:
        return [function.inverse(value)]
    return _INVERSES[type(call)](value) if type(call) in _INVERSES else []


def switches(formulas: Sequence[sp.Expr]) -> list[sp.Expr]:
    """The scalar expressions whose zeros are landmarks: edges and kinks first, then inner expressions."""
    sharp, smooth = [], []
    for part in dict.fromkeys(part for formula in formulas for part in sp.preorder_traversal(formula)):
        if isinstance(part, Relation):
            sharp.append(part.gap)
        elif isinstance(part, Max | Min):
            sharp += [a - b for a, b in itertools.combinations(part.args[:6], 2)]
        elif isinstance(part, Abs | Sign):
            sharp.append(part.args[0])
        elif isinstance(part, Huber):
            sharp.append(Abs(part.args[0]) - part.args[1])
        elif part.is_Pow or (part.is_Function and not isinstance(part, Where | Condition)):
            smooth += part.args
    found = [e for e in (*sharp, *smooth) if symbols_of(e)]
    quadratics = [e for e in found if degree(e, symbols_of(e)) == 2]
    found += [partial(e, s) for e in quadratics for s in sorted_symbols(e)]
    return list(dict.fromkeys(e.as_coeff_Mul()[1] for e in found if symbols_of(e)))


def zeros(expr: sp.Expr, t: sp.Symbol) -> list[sp.Expr]:
    """Some real zeros of an expression in `t` alone: exact where there is a short formula, else close."""
    found = [root for root in _zeros(expr, t) if symbols_of(root) == frozenset() and _is_real(root)]
    return list(dict.fromkeys(found))[:_MAX_ZEROS]


def _is_real(number: sp.Expr) -> bool:
    return number.is_Rational or bool(np.isfinite(Batch({}, {})(number)).all())


def _zeros(expr: sp.Expr, t: sp.Symbol) -> list[sp.Expr]:
    if t not in symbols_of(expr):
        return []
    if expr.is_Mul or expr.is_Pow:
        return [root for part in (expr.args if expr.is_Mul else [expr.base]) for root in _zeros(part, t)]
    constant, rest = expr.as_independent(t, as_Add=True)
    factor, core = rest.as_independent(t, as_Add=False)
    value = -constant / factor
    if core == t:
        return [value]
    if (degree(expr, frozenset([t])) or np.inf) <= _MAX_DEGREE:
        coefficients = sp.Poly(expr, t).all_coeffs()
        if all(c.is_Rational for c in coefficients):
            return _polynomial_zeros(coefficients)
    if _is_real(value) and abs(Batch({}, {})(value)) < 1e30:
        if arguments := _preimages(core, value):
            return [root for u in arguments if _is_real(u) for root in _zeros(core.args[0] - u, t)]
        if core.is_Pow and core.exp.is_Rational and 0.01 < abs(core.exp) < 100 and value != 0:
            size = abs(value) ** (1 / core.exp)
            return _zeros(core.base - size, t) + (_zeros(core.base + size, t) if core.exp.is_Integer else [])
    return _crossings(expr, t)


def _polynomial_zeros(coefficients: list[sp.Rational]) -> list[sp.Expr]:
    polynomial = numbers.fmpq_poly([numbers.fmpq(c.p, c.q) for c in reversed(coefficients)])
    found: list[sp.Expr] = []
    for factor, _ in polynomial.factor()[1]:
        if factor.degree() == 2 and all(c.height_bits() < 50 for c in factor.coeffs()):
            c, b, a = (sp.S(numbers.fraction(c)) for c in factor.coeffs())
            found += [(side * sp.sqrt(b**2 - 4 * a * c) - b) / (2 * a) for side in (1, -1) if b**2 > 4 * a * c]
        else:
            roots = map(numbers.fraction, numbers.real_roots(factor))
            found += [sp.S(root if factor.degree() == 1 else root.limit_denominator(10**20)) for root in roots]
    return found


def _crossings(expr: sp.Expr, t: sp.Symbol) -> list[sp.Expr]:
    """The changes of sign that show on a grid, nearest to the origin first."""

    def changes(grid: np.ndarray) -> np.ndarray:
        signs = np.sign(Batch({t.name: grid.ravel()}, {})(expr) + 0 * grid.ravel()).reshape(grid.shape)
        return (signs[:, :-1] * signs[:, 1:] <= 0) & (signs[:, :-1] != 0)

    cells = sorted(np.flatnonzero(changes(_GRID)), key=lambda j: abs(np.log(abs(_GRID[0, j]))))[:_MAX_ZEROS]
    low, high, rows = _GRID[0, cells], _GRID[0, 1:][cells], np.arange(len(cells))
    for _ in range(8 if cells else 0):
        grid = np.linspace(low, high, 65, axis=1)
        first = changes(grid).argmax(axis=1)
        low, high = grid[rows, first], grid[rows, first + 1]
    return [sp.S(simple_fraction(root) if abs(root) > 1e-20 else 0) for root in high.tolist()]


def common_zeros(
    exprs: Sequence[sp.Expr], base: Mapping[sp.Symbol, sp.Expr], order: Sequence[sp.Symbol]
) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    """Points at which the expressions vanish, as far as elimination gets; what stays free is as in `base`."""
    if not exprs:
        yield dict(base)
        return
    first, *rest = exprs
    present = [s for s in order if s in symbols_of(first)]
    if not present:
        yield from common_zeros(rest, base, order)
        return
    plain = [s for s in present if degree(first, frozenset([s])) == 1 and partial(first, s).is_Rational]
    t = (plain or present)[0]
    if plain and partial(first, t) != 0:
        choices = [{t: -first.xreplace({t: sp.S.Zero}) / partial(first, t)}]
    else:
        fixed = {s: base[s] for s in present if s != t}
        choices = [{**fixed, t: root} for root in zeros(first.xreplace(fixed), t)]
    for choice in choices:
        for point in common_zeros([e.xreplace(choice) for e in rest], base, order):
            point.update({s: value.xreplace(point) for s, value in choice.items()})
            if all(map(_is_real, point.values())):
                yield point
