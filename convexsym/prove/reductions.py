"""Methods that turn a goal into simpler ones: cases, equalities, factors and terms."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from convexsym.expr.algebra import size_of, substitute
from convexsym.expr.conditions import AnyOf, Condition, Relation, negated, relation
from convexsym.expr.entrywise import Where
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import sorted_symbols, symbols_of
from convexsym.prove.factors import elementary, factored
from convexsym.prove.facts import Facts
from convexsym.prove.goals import Goal, changed, linear_in
from convexsym.prove.pieces import as_choice, evaluated_parts, is_piecewise
from convexsym.prove.samples import seen_signs


def cases_of(expr: sp.Expr) -> list[tuple[Condition, dict[sp.Expr, sp.Expr]]]:
    """Conditions that cover every point, each with the formula that it gives to one piecewise part."""
    part = next(filter(is_piecewise, evaluated_parts(expr)), None)
    choice = None if part is None else as_choice(part)
    if not isinstance(choice, Where):
        return [] if choice is None else [(relation(0, "=="), {part: choice})]
    condition, a, b = choice.args
    return [(condition, {part: a}), (negated(condition), {part: b})]


def by_pieces(goal: Goal) -> Proof | None:
    cases = cases_of(goal.expr)
    return goal.by_all("cases", (goal.case(*case) for case in cases)) if cases else None


def by_pieces_of_facts(goal: Goal) -> Proof | None:
    cases = next(filter(None, map(cases_of, goal.facts.relations)), None)
    if cases:
        return goal.by_all("cases", (goal.case(*case) for case in cases))
    for choice in goal.facts.conditions:
        if isinstance(choice, AnyOf):
            rest = goal.facts.excluding(choice)
            proofs = (goal.ask(goal.expr, facts=rest.given(option)) for option in choice.args)
            return goal.by_all("cases", proofs, say("in each case of {}", choice))
    return None


def eliminations(expr: sp.Expr, facts: Facts) -> Iterator[tuple[Relation, sp.Expr, Facts]]:
    """An equality, with the expression and the facts after it has been solved for one of its terms."""
    for fact in facts.relations:
        terms = [term.as_coeff_Mul()[1] for term in sp.Add.make_args(fact.gap)] if fact.op == "==" else []
        for term in sorted([*sorted_symbols(fact.gap), *terms], key=size_of) if terms else ():
            parts = linear_in(fact.gap, term) if symbols_of(term) else None
            if parts and facts.enclosures.is_nonzero(parts[0]):
                changes = powers_of(term, -parts[1] / parts[0], expr)
                if (simpler := substitute(expr, changes)) != expr:
                    yield fact, simpler, changed(facts, changes) if term.is_Symbol else facts
                    break


def powers_of(term: sp.Expr, value: sp.Expr, expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """Replaces the term, also within whole powers of its base."""
    changes = {term: value}
    for power in expr.atoms(sp.exp) if isinstance(term, sp.exp) else ():
        if (times := power.args[0] / term.args[0]).is_Integer:
            changes[power] = value**times
    for power in expr.atoms(sp.Pow) if term.is_Pow and term.exp.is_Integer and term.exp > 0 else ():
        if power.base == term.base and power.exp.is_Integer and power.exp > term.exp:
            changes[power] = value ** (power.exp // term.exp) * term.base ** (power.exp % term.exp)
    return changes


def by_equality(goal: Goal) -> Proof | None:
    for fact, expr, facts in eliminations(goal.expr, goal.facts):
        return goal.by("substitution", goal.ask(expr, facts=facts), reason=say("since {}", fact))
    return None


def by_factors(goal: Goal) -> Proof | None:
    product = factored(goal.expr, goal.facts)
    if product.number == 0:
        return None if goal.strict else goal.by("identity")
    if len(product.powers) == 1 and product.powers[0] in ((goal.expr, 1), (-goal.expr, 1)):
        return None
    premises: list[Proof | None] = []
    sign, changing = sp.sign(product.number), []
    for factor, power in sorted(product.powers, key=lambda item: size_of(item[0])):
        needs_nonzero = goal.strict and power > 0 and not goal.facts.enclosures.is_nonzero(factor)
        if power % 2 == 0 and not needs_nonzero:
            continue
        if {-1, 1} <= seen_signs(factor, goal.facts) and not needs_nonzero:
            changing.append(factor)
        elif found := goal.side(factor, needs_nonzero):
            sign *= found[0] ** abs(power)
            premises.append(found[1])
        elif needs_nonzero:
            return None
        else:
            changing.append(factor)
    if len(changing) == 1 and not premises and len(product.powers) == 1:
        return None
    if len(changing) > 1:
        premises.append(_by_common_sign(goal, changing[0], sign * sp.Mul(*changing[1:])))
    elif changing or sign < 0:
        return None
    if abs(product.number) == 1 and goal.is_restated and premises:
        # It was only expanded.
        return premises[0]
    reason = say("as it equals {}", product.expr) if product.expr != goal.expr else None
    return goal.by("factors", *premises, reason=reason)


def _by_common_sign(goal: Goal, first: sp.Expr, rest: sp.Expr) -> Proof | None:
    proofs = []
    for side in (1, -1):
        condition = relation(side * first, ">")
        if not (proof := goal.ask(side * rest, False, goal.facts.given(condition))):
            return None
        proofs.append(Proof("case", say("if {}, then {}", condition, proof.statement), proof.premises))
    return Proof("cases", say("{}", relation(first * rest, ">=")), tuple(proofs))


def by_definitions(goal: Goal) -> Proof | None:
    plain = elementary(goal.expr, goal.facts)
    return goal.by("definitions", goal.ask(plain)) if plain != goal.expr else None


def by_terms(goal: Goal) -> Proof | None:
    terms = goal.expr.args if goal.expr.is_Add else ()
    if not terms or any(-1 in seen_signs(term, goal.facts) for term in terms):
        return None
    proof = goal.by_all("sum", (goal.ask(term, False) for term in terms))
    if proof and goal.strict:
        return goal.by("sum", *proof.premises, next(filter(None, map(goal.ask, terms)), None))
    return proof
