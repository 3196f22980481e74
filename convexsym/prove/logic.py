"""What the facts imply, and whether they can hold at all."""

from __future__ import annotations

import sympy as sp

from convexsym.expr.algebra import size_of
from convexsym.expr.conditions import FALSE, AllOf, AnyOf, Condition, Relation, negated
from convexsym.expr.matrix_functions import LambdaMin
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import shape_of, sorted_symbols, symbols_of
from convexsym.prove.effort import Effort, all_of
from convexsym.prove.enclosures import Enclosures
from convexsym.prove.facts import Facts
from convexsym.prove.flattening import Flat
from convexsym.prove.matrices import semidefinite
from convexsym.prove.samples import can_hold
from convexsym.prove.signs import compared, is_zero, nonnegative, nonzero, positive

_MOST_FACTS = 40


def implied(condition: Condition, facts: Facts, *, quick: bool = False) -> Proof | None:
    """Whether the facts imply the condition, wherever it is defined."""
    if isinstance(condition, Relation):
        return _relation(condition, facts, quick)
    statement = say("{}", condition)
    if isinstance(condition, AllOf):
        proofs = all_of(implied(part, facts, quick=quick) for part in condition.args)
        return None if proofs is None else Proof("each part", statement, tuple(proofs))
    for part in condition.args:
        if proof := implied(part, facts, quick=quick):
            return Proof("one alternative", statement, (proof,))
    if condition in facts.conditions:
        return Proof("given", statement)
    denial = negated(condition)
    if shape_of(condition) or quick:
        impossible = Enclosures(Facts((denial,)), facts.enclosures).contradiction
        return Proof("no case is left", statement) if impossible else None
    proof = contradictory(facts.about(condition).given(denial))
    return proof and Proof("no case is left", statement, (proof,))


def _relation(condition: Relation, facts: Facts, quick: bool) -> Proof | None:
    margin = -condition.gap
    if condition.is_semidefinite:
        return semidefinite(margin, facts, quick=quick)
    if condition.op in ("==", "!="):
        return (is_zero if condition.op == "==" else nonzero)(condition.gap, facts, quick=quick)
    if isinstance(margin, LambdaMin):
        proof = semidefinite(margin.operand, facts, strict=condition.is_strict, quick=quick)
        if proof:
            return proof
    return (positive if condition.is_strict else nonnegative)(margin, facts, quick=quick)


def contradictory(facts: Facts, *, quick: bool = False) -> Proof | None:
    """Whether no point meets all the facts."""
    statement = say("{} cannot hold together", facts.conditions)
    if facts.enclosures.contradiction:
        return Proof("bounds", statement)
    if quick or len(facts.conditions) > _MOST_FACTS:
        return None
    flat, effort = Flat([sp.Tuple(*sorted_symbols(sp.Tuple(*facts.conditions)))], facts), Effort()
    proof = flat.restored(_impossible(flat.facts, effort))
    return proof and Proof("contradiction", statement, proof.premises)


def is_excluded(condition: Condition, facts: Facts) -> bool:
    """Whether it is proved that the assumptions in `facts` leave no value at which `condition` holds."""
    if not condition.args:
        return condition == FALSE
    related = facts.about(condition)
    if not related.conditions and facts.integers.isdisjoint(symbols_of(condition)):
        return False
    return contradictory(related.given(condition)) is not None


def drop_excluded_options(condition: Condition, facts: Facts) -> Condition:
    """An equivalent condition under `facts`, without the alternatives that they exclude."""
    if any(map(shape_of, condition.atoms(Relation))):
        # An alternative that cannot hold at every entry may still hold at some.
        return condition
    if isinstance(condition, AnyOf):
        return AnyOf(*(drop_excluded_options(option, facts) for option in condition.args))
    if is_excluded(condition, facts):
        return FALSE
    if isinstance(condition, Relation):
        return condition
    return AllOf(*(drop_excluded_options(part, facts) for part in condition.args))


def _impossible(facts: Facts, effort: Effort) -> Proof | None:
    """By showing that the other facts deny one of them."""
    statement = say("{} cannot hold together", facts.conditions)
    if facts.enclosures.contradiction:
        return Proof("bounds", statement)
    if effort.left <= 0 or can_hold(facts):
        return None
    for fact in sorted(facts.conditions, key=lambda c: (isinstance(c, Relation), -size_of(c)))[:4]:
        others = facts.excluding(fact)
        effort.left -= 20
        if isinstance(fact, Relation):
            denial = negated(fact)
            gap = denial.gap if denial.op in ("==", "!=") else -denial.gap
            with effort.share(0.5):
                proofs = [compared(gap, denial.op.replace("<", ">"), others, effort)]
        else:
            proofs = [_impossible(others.given(option), effort) for option in fact.args]
        if all(proofs):
            return Proof("contradiction", statement, tuple(filter(None, proofs)))
    return None
