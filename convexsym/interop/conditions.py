"""Conditions as DCP constraints. Where one is not in that form, an equivalent one may be."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import sympy as sp

from convexsym.expr.algebra import expand_linear, on_kernel
from convexsym.expr.conditions import Relation
from convexsym.expr.entrywise import Max
from convexsym.expr.functions import INCREASING, function_of
from convexsym.expr.matrix_functions import LambdaMin
from convexsym.expr.shapes import Shape, shape_of, split_signs
from convexsym.interop.code import Code, binary
from convexsym.interop.constants import NoForm
from convexsym.interop.former import AFFINE, CONCAVE, CONVEX, Former, first_form, needs
from convexsym.interop.powers import factors, lorentz_factors
from convexsym.interop.spectral import matrix_bound

_STEPS = 3
Sides = tuple[sp.Expr, sp.Expr]


def constraint(f: Former, condition: Relation) -> Code | None:
    """The closure of the condition, among the points where the facts hold."""
    if condition.op == "!=":
        return None
    small, large = (condition.rhs, condition.lhs) if condition.op[0] == ">" else (condition.lhs, condition.rhs)
    if condition.is_semidefinite or (small == 0 and isinstance(large, LambdaMin) and condition.op != "=="):
        matrix = -condition.gap if condition.is_semidefinite else large.operand
        return first_form([lambda: binary(matrix_bound(f, matrix, CONCAVE), ">>", 0)])
    if condition.op == "==":
        return first_form([lambda: _equality(f, small, large), lambda: _equality(f, large, small)])
    return first_form([lambda: _inequality(f, small, large, _STEPS, condition.op[0] == ">")])


def _compared(f: Former, left: sp.Expr, operator: str, right: sp.Expr) -> Code:
    want = {"<=": CONVEX, "==": AFFINE, ">=": CONCAVE}[operator]
    shape: Shape = shape_of(left - right) or shape_of(left) or shape_of(right)
    sides = (
        f.form(side, curvature, shape if shape_of(side) else ()) for side, curvature in ((left, want), (right, -want))
    )
    needs(not (f.is_constant(left) and f.is_constant(right)))
    return binary(next(sides), operator, next(sides))


def _equality(f: Former, left: sp.Expr, right: sp.Expr) -> Code | None:
    def at_an_extreme() -> Code | None:
        needs(f.nonnegative(left - right))
        return _inequality(f, left, right, _STEPS)

    return first_form(
        [
            lambda: _compared(f, left, "==", right),
            lambda: _compared(f, expand_linear(left - right), "==", sp.S.Zero),
            *(functools.partial(_equality, f, a, b) for a, b in _inverted(f, left, right)),
            at_an_extreme,
        ]
    )


def _inequality(f: Former, small: sp.Expr, large: sp.Expr, steps: int, is_mirrored: bool = False) -> Code | None:
    direct = first_form(
        [
            lambda: _compared(f, large, ">=", small) if is_mirrored else _compared(f, small, "<=", large),
            lambda: _compared(f, small - large, "<=", sp.S.Zero),
        ]
    )
    for equivalents in _EQUIVALENTS if steps and not direct else ():
        try:
            others = (
                _inequality(f, *sides, steps - 1, is_mirrored)
                for sides in equivalents(f, *split_signs(large - small)[::-1])
            )
            if code := next(filter(None, others), None):
                return code
        except NoForm:
            continue
    return direct


def _inverted(f: Former, left: sp.Expr, right: sp.Expr) -> Iterator[Sides]:
    """`g(u)` against a constant is u against its preimage, for an increasing g. Its domain is a condition itself."""
    for side, other, order in ((left, right, 1), (right, left, -1)):
        constant = sp.Add(*(term for term in sp.Add.make_args(side) if f.is_constant(term)))
        scale, applied = f.split(side - constant)
        function = function_of(applied)
        if (
            f.is_constant(other)
            and function
            and function.monotonicity == INCREASING
            and function.inverse
            and f.positive(scale)
        ):
            level = (other - constant) / scale
            low, high, _, _ = function.range
            if (low == -sp.oo or f.positive(level - low)) and (high == sp.oo or f.positive(high - level)):
                first, second = (applied.args[0], function.inverse(level))[::order]
                yield first, second


def _roots(f: Former, small: sp.Expr, large: sp.Expr) -> Iterator[Sides]:
    """`x*y >= 1` as `sqrt(x*y) >= 1`: a product of degree d has a concave d-th root."""
    found = factors(f, large, ">" if f.positive(small) else "")
    parts = [part for part in found if not f.is_constant(part.base)]
    order = sp.Add(*(part.exponent for part in parts))
    needs(parts and f.positive(order - 1) and not shape_of(order))
    scale = sp.Mul(*(part.base**part.exponent for part in found if part not in parts))
    needs(f.positive(scale))
    mean = sp.Mul(*(part.base ** (part.exponent / order) for part in parts))
    yield (small / scale if f.nonnegative(small) else Max(small / scale, 0)) ** (1 / order), mean


def _lorentz(f: Former, small: sp.Expr, large: sp.Expr) -> Iterator[Sides]:
    parts = lorentz_factors(f, large - small) if (large - small).is_Add else None
    yield from [(sp.S.Zero, parts[1].base)] if parts else []


def _without_denominators(f: Former, small: sp.Expr, large: sp.Expr) -> Iterator[Sides]:
    above, below = sp.fraction(on_kernel(sp.together, large - small))
    if not f.is_constant(below):
        yield sp.S.Zero, f.sign(below) * above


def _logarithms(f: Former, small: sp.Expr, large: sp.Expr) -> Iterator[Sides]:
    """Where the small side is > 0 and the large one >= 0, the large one is > 0 too."""
    if f.positive(small) and f.nonnegative(large) and not any(isinstance(side, sp.log) for side in (small, large)):
        yield sp.log(small), sp.log(large)


def _exponentials(f: Former, small: sp.Expr, large: sp.Expr) -> Iterator[Sides]:
    terms = [f.split(term)[1] for term in sp.Add.make_args(large - small)]
    if all(term == 1 or isinstance(term, sp.log) for term in terms):
        yield sp.exp(small), sp.exp(large)


def _squares(f: Former, small: sp.Expr, large: sp.Expr) -> Iterator[Sides]:
    if f.nonnegative(small) and f.nonnegative(large):
        yield expand_linear(small**2 - large**2), sp.S.Zero


def _without_positive_factors(f: Former, small: sp.Expr, large: sp.Expr) -> Iterator[Sides]:
    product = on_kernel(sp.factor, large - small) if (large - small).count_ops() < 30 else large - small
    kept = [factor for factor in sp.Mul.make_args(product) if not f.positive(factor)]
    if sp.Mul(*kept) != product:
        yield sp.S.Zero, sp.Mul(*kept)


# To add an equivalence, write a function from the two sides of `small <= large` to other such pairs.
_EQUIVALENTS = (
    _inverted,
    _roots,
    _without_denominators,
    _exponentials,
    _lorentz,
    _logarithms,
    _squares,
    _without_positive_factors,
)
