"""A dual as a textbook writes it: linear terms apart from curved ones, and bounds as `0 <= u <= C`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import sympy as sp

from convexsym.duality.conjugates.blocks import terms
from convexsym.duality.tidy import tidy, tidy_conditions
from convexsym.expr.algebra import at_origin, expand_linear, merge_totals
from convexsym.expr.calculus import degree, gradient, is_affine
from convexsym.expr.conditions import MIRRORED, Condition, Relation, relation
from convexsym.expr.linear import Total, is_quadratic_form, total
from convexsym.expr.shapes import Node, depends_on, rebuilt, shape_of, symbols_of, unbroadcast
from convexsym.prove import Facts, bound_on

Multipliers = frozenset[sp.Symbol]
_MOST_TIDIED = 30


def objective_layout(objective: sp.Expr, multipliers: Iterable[sp.Symbol], facts: Facts) -> sp.Expr:
    chosen = frozenset(multipliers)
    linear: dict[sp.Symbol, list[sp.Expr]] = {}
    constants: list[sp.Expr] = []
    quadratics: list[sp.Expr] = []
    others: list[sp.Expr] = []
    objective = tidy(objective, facts) if len(chosen) <= _MOST_TIDIED else objective
    for term in (part for whole in terms(objective, chosen) for part in _graded(whole, chosen)):
        order = degree(term, chosen)
        if order == 1:
            constants.append(at_origin(term, symbols_of(term) & chosen))
            for part in sp.Add.make_args(expand_linear(_linear_part(term, chosen))):
                linear.setdefault(min(symbols_of(part) & chosen, key=str), []).append(part)
        else:
            (constants if order == 0 else quadratics if order == 2 else others).append(term)
    joined = (_joined(parts, multiplier, facts) for multiplier, parts in linear.items())
    curved = (
        *(term if term.as_coeff_Mul()[1].is_Pow else tidy(term, facts) for term in quadratics),
        *_in_one_sum(others, facts),
    )
    return sp.Add(*joined, *curved, tidy(sp.Add(*constants), facts))


def _linear_part(affine: sp.Expr, multipliers: Multipliers) -> sp.Expr:
    """The expression without its constant term, and otherwise as it is written."""
    if not affine.args or not depends_on(affine, multipliers):
        return affine if affine in multipliers else sp.S.Zero
    if affine.is_Add:
        return rebuilt(affine, (_linear_part(term, multipliers) for term in affine.args))
    if isinstance(affine, Node) and affine.linear:
        return affine.func(*(_linear_part(operand, multipliers) for operand in affine.args[:-1]), affine.args[-1])
    return rebuilt(affine, (_linear_part(a, multipliers) if depends_on(a, multipliers) else a for a in affine.args))


def _graded(term: sp.Expr, multipliers: Multipliers) -> Iterator[sp.Expr]:
    """`u @ (u + b)` as `u @ u` and `u @ b`. A completed square stays whole."""
    factors = sp.Mul.make_args(term)
    sums = [f for f in factors if isinstance(f, Total) and f.axis is None and not is_affine(f, multipliers)]
    if len(sums) == 1:
        yield from (term / sums[0] * total(p, sums[0].shapes[0]) for p in _graded(sums[0].args[0], multipliers))
        return
    affine = [factor for factor in factors if degree(factor, multipliers) == 1]
    if len(affine) == 2 and not (is_quadratic_form(*affine) or is_quadratic_form(*affine[::-1])):
        shared = symbols_of(affine[0]) & symbols_of(affine[1]) & multipliers
        rest = term / (affine[0] * affine[1])
        if shared and not depends_on(rest, shared):
            left, right = ((_linear_part(factor, shared), at_origin(factor, shared)) for factor in affine)
            yield from (rest * _squared_if_parallel(a, b) for a in left for b in right if a != 0 and b != 0)
            return
    yield term


def _squared_if_parallel(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    """The product. `tidy` would find the square too, but leaves long sums alone."""
    if not (a.is_Add and b.is_Add):
        return a * b
    signed = []
    for scale, rest in (a.primitive(), b.primitive()):
        signed.append((-scale, -rest) if rest.could_extract_minus_sign() else (scale, rest))
    (first, base), (second, other) = signed
    return first * second * base**2 if base == other else a * b


def _joined(parts: list[sp.Expr], multiplier: sp.Symbol, facts: Facts) -> sp.Expr:
    """The linear terms in one multiplier, as one product."""
    whole = sp.Add(*parts)
    if not whole.is_Add or len(shape_of(multiplier)) == 2:
        return whole
    slope = tidy(unbroadcast(gradient(whole, multiplier)), facts)
    sign = -1 if all(term.could_extract_minus_sign() for term in sp.Add.make_args(slope)) else 1
    return sign * total(multiplier * (sign * slope), shape_of(multiplier))


def _in_one_sum(curved: list[sp.Expr], facts: Facts) -> Iterator[sp.Expr]:
    """`-sum(f) - sum(g)` as `-sum(f + g)`."""
    by_factor: dict[sp.Expr, list[sp.Expr]] = {}
    for term in curved:
        sums = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, Total)]
        if len(sums) == 1 and not sums[0].args[0].is_Mul and not sums[0].args[0].is_Pow:
            by_factor.setdefault(term / sums[0], []).append(sums[0])
        else:
            yield tidy(term, facts)
    yield from (factor * merge_totals(sp.Add(*sums)) for factor, sums in by_factor.items())


def _is_scalar_and_affine(condition: Condition, multipliers: Multipliers) -> bool:
    of_scalars = (
        isinstance(condition, Relation)
        and not condition.is_semidefinite
        and not any(map(shape_of, symbols_of(condition)))
    )
    return of_scalars and degree(condition.gap, multipliers) == 1


def _constant_on_the_right(condition: Relation, multipliers: Multipliers) -> Relation:
    difference = condition.lhs - condition.rhs
    left, right = _linear_part(difference, multipliers), -at_origin(difference, multipliers)
    if all(term.could_extract_minus_sign() for term in sp.Add.make_args(left)):
        return relation(-left, MIRRORED[condition.op], -right)
    return relation(left, condition.op, right)


def tidied(conditions: tuple[Condition, ...], facts: Facts) -> tuple[Condition, ...]:
    """The conditions of a large problem stay as they are: each was tidied alone, and they are too many to compare."""
    return tidy_conditions(conditions, facts) if len(conditions) <= _MOST_TIDIED else conditions


def constraint_layout(
    conditions: Iterable[Condition], multipliers: Sequence[sp.Symbol], facts: Facts
) -> list[Condition]:
    """The constraints that couple come first; then each multiplier's lower and upper bound, which print as a chain."""
    places = {multiplier: place for place, multiplier in enumerate(multipliers)}
    coupling: list[Condition] = []
    bounds = []
    for condition in conditions:
        own = [name for name in symbols_of(condition) if name in places]
        bound = bound_on(condition, own[0], facts) if len(own) == 1 else None
        if bound is not None and shape_of(bound[1]) in ((), shape_of(own[0])):
            op = (">" if bound[0] > 0 else "<") + "=" * (not condition.is_strict)
            bounds.append((places[own[0]], -bound[0], relation(own[0], op, tidy(bound[1], facts))))
        elif _is_scalar_and_affine(condition, frozenset(own)):
            coupling.append(_constant_on_the_right(condition, frozenset(own)))
        else:
            coupling.append(condition)
    return [*coupling, *(bound[2] for bound in sorted(bounds, key=lambda bound: bound[:2]))]
