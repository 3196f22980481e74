"""Conditions with known factors divided out, terms moved across, and the implied ones dropped."""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp

from convexsym.duality.tidy.factors import expanded, factors, power_signs, product, shortest, signs
from convexsym.duality.tidy.formulas import tidy
from convexsym.expr.algebra import bottom_up, size_of
from convexsym.expr.array_functions import norm
from convexsym.expr.conditions import (
    FALSE,
    MIRRORED,
    OP_OF_SIGNS,
    ORDERS,
    TRUE,
    AnyOf,
    Condition,
    Relation,
    conjuncts,
    is_equality,
    is_inequality,
    is_weak,
    relation,
)
from convexsym.expr.entrywise import Where
from convexsym.expr.shapes import depends_on, fit, shape_of, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.prove import Facts, implied, positive, semidefinite

_MOST_COMPARED = 12


def _divided(difference: sp.Expr, op: str, facts: Facts, scalars_only: bool) -> tuple[sp.Expr, str]:
    """`difference op 0` without the factors that have one sign."""
    kept = []
    for base, exponent in factors(difference):
        found = power_signs(base, exponent, facts)
        if (scalars_only and shape_of(base)) or 0 in found or (len(found) > 1 and op not in ("==", "!=")):
            kept.append((base, exponent))
        elif found == {-1}:
            op = MIRRORED[op]
    rest = product(kept)
    return shortest(expanded(rest), rest), op


def _arranged(difference: sp.Expr, op: str, subjects: frozenset[sp.Symbol]) -> Relation:
    """The subjects on the left if only some terms have them; otherwise no term with a minus."""
    terms = sp.Add.make_args(difference)
    left = [term for term in terms if depends_on(term, subjects)]
    if len(terms) == 2 and not symbols_of(terms[0]):
        left = [terms[1]]
    elif not left or len(left) == len(terms):
        left = [term for term in terms if not term.could_extract_minus_sign()]
        right = [term for term in terms if term not in left]
        if max(map(size_of, right), default=0) > max(map(size_of, left), default=0) + 2 or not any(
            map(symbols_of, left)
        ):
            left = right
    lhs = sp.Add(*left)
    scale = lhs.as_coeff_Mul()[0] if len(left) == 1 and lhs.as_coeff_Mul()[1] in subjects else sp.S.One
    if scale == 1 and all(term.could_extract_minus_sign() for term in left):
        scale = sp.S.NegativeOne
    return relation(lhs / scale, MIRRORED[op] if scale < 0 else op, (lhs - difference) / scale)


def _semidefinite(condition: Relation, facts: Facts, subjects: frozenset[sp.Symbol]) -> Condition:
    shape = shape_of(condition.lhs) or shape_of(condition.rhs)
    margin = tidy(-condition.gap, facts)
    if margin == 0 or semidefinite(fit(margin, shape), facts, quick=True):
        return TRUE
    if any(shape_of(term) != shape for term in sp.Add.make_args(margin)):
        return relation(fit(margin, shape), ">>")
    return _arranged(*_divided(margin, ">>", facts, scalars_only=True), subjects)


def _squared(difference: sp.Expr, facts: Facts) -> sp.Expr:
    """`sqrt(a) - c` has the sign of `a - c**2` for a number c >= 0."""
    number, rest = difference.as_coeff_Add()
    weight, root = rest.as_coeff_Mul()
    if root.is_Pow and root.exp is sp.S.Half and number * weight <= 0 and -1 not in signs(root.base, facts):
        return sp.sign(weight) * (root.base - (number / weight) ** 2)
    return difference


def _relation(condition: Relation, facts: Facts, subjects: frozenset[sp.Symbol]) -> Condition:
    if condition.is_semidefinite:
        return _semidefinite(condition, facts, subjects)
    difference = tidy(condition.lhs - condition.rhs, facts)
    difference = _squared(difference, facts)
    possible = signs(difference, facts)
    allowed = frozenset(sign for sign in possible if ORDERS[condition.op](sign, 0))
    if not allowed:
        return FALSE
    if allowed == possible and all(implied(c, facts, quick=True) for c in natural_domain(difference, facts)):
        return TRUE
    op = OP_OF_SIGNS[allowed] if len(allowed) == 1 else condition.op
    options = [_arranged(*_divided(difference, op, facts, scalars_only=False), subjects)]
    options.append(_arranged(difference, op, subjects))
    if natural_domain(difference, facts) and not all(implied(c, facts, quick=True) for c in natural_domain(difference)):
        return options[-1]
    return shortest(*options) if not difference.is_Mul and not natural_domain(difference) else options[0]


def _fails_somewhere(condition: Condition, facts: Facts) -> bool:
    """An array that is known not to be 0 may still have entries that are."""
    is_equation = is_equality(condition) and bool(shape_of(condition))
    return is_equation and bool(positive(tidy(norm(condition.gap), facts), facts, quick=True))


def _condition(condition: Condition, facts: Facts, subjects: frozenset[sp.Symbol]) -> Condition:
    if isinstance(condition, Relation):
        return _relation(condition, facts, subjects)
    return condition.func(*(_condition(part, facts, subjects) for part in condition.args))


def _whole(condition: Condition, facts: Facts, subjects: frozenset[sp.Symbol]) -> Condition:
    """A condition that must hold at every entry."""
    condition = _condition(condition, facts, subjects)
    options = condition.args if isinstance(condition, AnyOf) else (condition,)
    if sum(bool(shape_of(option)) for option in options) == 1:
        return AnyOf(*(option for option in options if not _fails_somewhere(option, facts)))
    return condition


def _with_equations(conditions: list[Condition], subjects: frozenset[sp.Symbol]) -> list[Condition]:
    """`a <= b` and `a >= b` as `a == b`."""
    places: dict[sp.Expr, int] = {}
    joined: list[Condition] = []
    for condition in conditions:
        if is_weak(condition) and -condition.gap in places:
            joined[places[-condition.gap]] = _arranged(condition.gap, "==", subjects)
            continue
        if is_weak(condition):
            places[condition.gap] = len(joined)
        joined.append(condition)
    return joined


def _in_chains(conditions: list[Condition]) -> tuple[Condition, ...]:
    """The conditions with a lower bound just before the upper bound on the same quantity, to print as a chain."""
    groups: dict[sp.Expr, list[Condition]] = {}
    for condition in conditions:
        is_bound = is_inequality(condition)
        groups.setdefault(condition.lhs if is_bound else condition, []).append(condition)
    ordered = (sorted(group, key=lambda c: c.op[0] == "<") if len(group) > 1 else group for group in groups.values())
    return conjuncts(*(condition for group in ordered for condition in group))


def _premises(conditions: Iterable[Condition]) -> list[Condition]:
    """A condition that has a domain of its own must not be used to drop that domain."""
    return [condition for condition in conditions if isinstance(condition, Relation) and not natural_domain(condition)]


def tidy_choices(expr: sp.Expr, facts: Facts, subjects: Iterable[sp.Symbol] = ()) -> sp.Expr:
    """`expr` with the comparison in each `where` tidied."""
    chosen = frozenset(subjects)

    def rewritten(part: sp.Expr) -> sp.Expr:
        return Where(_condition(part.args[0], facts, chosen), *part.args[1:]) if isinstance(part, Where) else part

    return bottom_up(expr, rewritten) if expr.has(Where) else expr


def tidy_conditions(
    conditions: Iterable[Condition], facts: Facts, subjects: Iterable[sp.Symbol] = ()
) -> tuple[Condition, ...]:
    """Conditions equivalent to the given ones under the facts; `(FALSE,)` if they are seen to conflict.

    The `subjects` are the symbols to put on the left.
    """
    given, chosen = conjuncts(*conditions), frozenset(subjects)
    compared = len(given) <= _MOST_COMPARED
    kept: list[Condition] = []
    for condition in given:
        known = facts.given(*_premises(kept)) if compared and natural_domain(condition) else facts
        kept += conjuncts(_whole(condition, known, chosen))
    kept = _with_equations(list(conjuncts(*kept)), chosen)
    for condition in list(kept) if compared else ():
        others = _premises(c for c in kept if c != condition and depends_on(c, symbols_of(condition)))
        verdict = _condition(condition, facts.given(*others), chosen) if others else condition
        if verdict == FALSE:
            return (FALSE,)
        if verdict == TRUE:
            kept.remove(condition)
    return _in_chains(kept)


def find_unproved_domain(formulas: Iterable[sp.Expr], facts: Facts) -> tuple[Condition, ...]:
    """The conditions under which the formulas are defined, without those that `facts` imply."""
    conditions = conjuncts(*(condition for formula in formulas for condition in natural_domain(formula, facts)))
    return tidy_conditions((condition for condition in conditions if not implied(condition, facts)), facts)
