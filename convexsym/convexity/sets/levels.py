"""When one inequality `gap <= 0` (or `< 0`) cuts a convex set out of a convex set on which it is defined.

Either the gap is convex, or a rule of `_RULES` proves it another way. To add one, list a function of (analysis,
inequality) there; one that only finds an equivalent inequality belongs in `rewrites`.
"""

from __future__ import annotations

from itertools import chain, product

import sympy as sp

from convexsym.convexity.abstraction import is_plain
from convexsym.convexity.analysis import CONCAVE, CONVEX, Analysis, derived, first
from convexsym.convexity.equalities import curvature_of
from convexsym.convexity.quadratics import signed_squares
from convexsym.convexity.rules.hessians import is_smooth
from convexsym.convexity.rules.homogeneous import nonnegative_form
from convexsym.convexity.rules.logarithms import logarithmically
from convexsym.convexity.rules.powers import power
from convexsym.convexity.sets.inequalities import Inequality, always_true, is_convex_set
from convexsym.convexity.sets.intervals import interval_reasons
from convexsym.convexity.sets.rewrites import Rewrite, rewrites
from convexsym.expr.algebra import size_of, substitute
from convexsym.expr.array_functions import Unspecified
from convexsym.expr.calculus import partial, second_differential
from convexsym.expr.conditions import relation
from convexsym.expr.linear import MatMul, Total, matmul, transpose
from convexsym.expr.matrix_functions import LambdaMin
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import shape_of, sorted_symbols

_MOST_REWRITES = 4
_LONGEST_GAP = 120


def sublevel(at: Analysis, inequality: Inequality) -> Proof | None:
    def search() -> Proof | None:
        condition = inequality.condition
        if at.is_affine(inequality.gap):
            return Proof("half-space", is_convex_set(condition))
        if always := at.implied(condition):
            return always_true(at, condition, always)
        if bent := curvature_of(at, inequality.gap, CONVEX, substituting=not inequality.rewrites):
            return derived("sublevel set", is_convex_set(condition), (bent,))
        if inequality.rewrites >= _MOST_REWRITES or size_of(inequality.gap) > _LONGEST_GAP:
            return None
        return first(rule(at, inequality) for rule in _RULES)

    return at.remembered((inequality.gap, "level", inequality.strict), search)


def _never(at: Analysis, inequality: Inequality) -> Proof | None:
    excess = (at.nonnegative if inequality.strict else at.positive)(inequality.gap)
    return derived("empty set", say("{} never holds", inequality.condition), (excess,))


def _always(at: Analysis, inequality: Inequality) -> Proof | None:
    signed = None if inequality.strict else nonnegative_form(at, -inequality.gap)
    return derived("always true", say("{} always holds", inequality.condition), (signed,))


def _by_weights(at: Analysis, inequality: Inequality) -> Proof | None:
    """Whatever the variables, a sum of positive functions with weights >= 0 is positive just if a weight is, and
    `a @ M @ a` for a definite M just if a is not 0."""
    summed = -inequality.gap
    statement = say("{} does not depend on the variables", inequality.condition)
    chain = summed.operand.operands if isinstance(summed, LambdaMin) and isinstance(summed.operand, MatMul) else ()
    if inequality.strict and len(chain) > 2 and chain[0] == transpose(chain[-1]) and not at.varies(chain[0]):
        return derived("definite form", statement, (at.semidefinite(matmul(*chain[1:-1]), strict=True),))
    if not inequality.strict or not isinstance(summed, Total | MatMul):
        return None
    parts = summed.args[:-1] if isinstance(summed, MatMul) else at.split(summed.args[0])
    signs = ((at.positive if at.varies(part) else at.nonnegative)(part) for part in parts)
    chain = parts[-1].operands if isinstance(summed, Total) and isinstance(parts[-1], MatMul) else ()
    if chain and chain[-1] == parts[0] and len(shape_of(parts[0])) == 1:
        return derived("definite form", statement, (at.semidefinite(matmul(*chain[:-1]), strict=True),))
    return derived("positive terms", statement, signs)


def _by_declaration(at: Analysis, inequality: Inequality) -> Proof | None:
    """A monotone function of one affine scalar has half-lines for its sublevel and superlevel sets."""
    head = at.split(at.split(inequality.gap, sp.Add)[1])[1]
    if not isinstance(head, Unspecified) or head.shapes != ((),) or head.part != "value":
        return None
    monotone = {"increasing", "decreasing"} & set(head.properties)
    return (
        derived("monotone function", is_convex_set(inequality.condition), (at.affine(head.operand),))
        if monotone
        else None
    )


def _by_common_root(at: Analysis, inequality: Inequality) -> Proof | None:
    """Between sides >= 0, an inequality is the same as that of their logarithms, or of their k-th roots."""
    constant, rest = at.split(inequality.gap, sp.Add)
    smaller, larger = Inequality(rest, False).sides
    if smaller == 0 or larger == 0:
        # Against a constant of the wrong sign the set is empty or whole.
        side = CONVEX if larger == 0 else CONCAVE
        proof = logarithmically(at, smaller + larger, side)
        if proof or constant == 0:
            return derived("taking logarithms", is_convex_set(inequality.condition), (proof,))
    smaller, larger = inequality.sides
    statement = is_convex_set(inequality.condition)
    if not at.nonnegative(smaller):
        return None
    if not at.nonnegative(larger):
        # The inequality itself keeps the larger side >= 0, which may be a convex condition too.
        region = None if at.quick or smaller == 0 else sublevel(at, Inequality(-larger, False, inequality.rewrites))
        inside = at.given(relation(larger, ">="))
        rest = region and inside.nonnegative(larger) and _by_common_root(inside, inequality)
        return derived("intersection", statement, (region, rest))
    pairs = ((smaller, CONVEX), (larger, CONCAVE))
    return first(
        derived("taking roots", statement, (power(at, part, 1 / order, side) for part, side in pairs))
        for order in dict.fromkeys([*_orders(at, larger), *_orders(at, smaller)])
    ) or derived("taking logarithms", statement, (logarithmically(at, part, side) for part, side in pairs))


def _orders(at: Analysis, expr: sp.Expr) -> list[sp.Expr]:
    """The degrees in which `expr` may be homogeneous."""
    factors = [factor for factor in sp.Mul.make_args(sp.Add.make_args(expr)[-1]) if at.varies(factor)]
    summed = sp.Add(*(f.exp if f.is_Pow and not at.varies(f.exp) else 1 for f in factors))
    orders = dict.fromkeys((summed, sp.S(at.degree(expr) or 2)))
    return [order for order in orders if order != 1 and at.positive(order)]


def _by_lorentz_cone(at: Analysis, inequality: Inequality) -> Proof | None:
    """sum(u**2) <= t**2 is a second-order cone wherever t keeps one sign."""
    gap = inequality.gap
    squares = signed_squares(gap, at.variables) if at.degree(gap) == 2 else None
    if squares is None or len(squares.negative) != 1:
        return None
    inside, statement = at.given(inequality.condition), is_convex_set(inequality.condition)
    if signed := inside.signed(squares.negative[0][1])[1]:
        form = Proof("completing squares", say("{} equals {}", gap, squares.expr))
        return derived("second-order cone", statement, (form, signed))
    axes = (-c.gap for c in at.facts.about(gap).relations if c.op[0] in "<>" and at.degree(c.gap) == 1)
    for axis, weight in product(axes, (1, 16, 4096)):
        squares = signed_squares(sp.expand(gap + weight * axis**2), at.variables) if is_plain(axis) else None
        if squares is not None and not squares.negative:
            form = Proof("completing squares", say("{} equals {}", gap, squares.expr - weight * axis**2))
            return derived("second-order cone", statement, (form, at.nonnegative(axis)))
    return None


def _by_rewriting(at: Analysis, inequality: Inequality) -> Proof | None:
    return first(_after(rewrite, at, inequality) for rewrite in rewrites(at, inequality))


def _after(rewrite: Rewrite, at: Analysis, old: Inequality) -> Proof | None:
    inside = at.given(*rewrite.known) if rewrite.known else at
    new = [Inequality(gap, old.strict, old.rewrites + 1) for gap in rewrite.gaps]
    statement = say(rewrite.wording, old.condition, [part.condition for part in new], *rewrite.mentions)
    return derived(rewrite.rule, statement, chain(rewrite.premises, (sublevel(inside, part) for part in new)))


def _by_one_variable(at: Analysis, inequality: Inequality) -> Proof | None:
    reasons = () if at.quick or inequality.rewrites else interval_reasons(at, inequality.gap, inequality.strict)
    return first(derived(rule, is_convex_set(inequality.condition), premises) for rule, premises in reasons)


def _by_bordered_hessian(at: Analysis, inequality: Inequality) -> Proof | None:
    """A segment could leave the set only through a peak of the gap. There is none if, outside the set, the Hessian
    is positive along the level curves."""
    gap = inequality.gap
    names = sorted_symbols(gap, at.variables)
    if at.quick or inequality.rewrites or len(names) != 2 or not is_plain(gap) or not is_smooth(at, gap):
        return None
    x, y = names
    bend = second_differential(gap, {x: (u := sp.Dummy()), y: (v := sp.Dummy())})
    along = substitute(bend, {u: -partial(gap, y), v: partial(gap, x)})
    outside = at.given(relation(gap, ">=" if inequality.strict else ">"))
    return derived("bordered Hessian", is_convex_set(inequality.condition), (outside.positive(along),))


_RULES = (
    _never,
    _always,
    _by_weights,
    _by_declaration,
    _by_common_root,
    _by_lorentz_cone,
    _by_rewriting,
    _by_one_variable,
    _by_bordered_hessian,
)
