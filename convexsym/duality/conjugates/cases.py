"""A supremum by cases on the sign of a constant. Cases that one formula covers are joined."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from convexsym.duality.conjugates.blocks import Block, Outcome, Stuck
from convexsym.duality.tidy import tidy, tidy_conditions
from convexsym.duality.tidy.factors import signs
from convexsym.expr.algebra import leaves, substitute
from convexsym.expr.array_functions import norm
from convexsym.expr.calculus import partial
from convexsym.expr.conditions import FALSE, OP_OF_SIGNS, AllOf, AnyOf, Relation, negated, relation
from convexsym.expr.entrywise import Where
from convexsym.expr.linear import Total
from convexsym.expr.sentences import Step, say
from convexsym.expr.shapes import depends_on, fit, shape_of, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.prove import Facts

Substitution = dict[sp.Expr, sp.Expr]


def _vanishing(quantity: sp.Expr, facts: Facts) -> Substitution:
    """A replacement for one of its symbols that is the same as `quantity == 0`."""
    for leaf in sorted(leaves(quantity), key=lambda leaf: (leaf in facts.integers, sp.default_sort_key(leaf))):
        rate = partial(quantity, leaf)
        if leaf not in leaves(rate) and 0 not in signs(rate, facts) and not shape_of(leaf):
            rest = substitute(quantity, {leaf: 0})
            if not rest.has(sp.nan, sp.zoo) and tidy(rest + rate * leaf - quantity, facts) == 0:
                is_squared_norm = (
                    isinstance(leaf, Total) and leaf.args[0].is_Pow and leaf.args[0].exp == 2 and rest == 0
                )
                length = {norm(fit(leaf.args[0].base, leaf.shapes[0])): rest} if is_squared_norm else {}
                return {leaf: -rest / rate} | length
    raise Stuck("the answer turns on the sign of {}", quantity)


def _specialized(block: Block, values: Substitution) -> Block:
    facts = Facts(tuple(substitute(c, values) for c in block.facts.conditions), block.facts.integers)
    slopes, domain = (tuple(substitute(part, values) for part in parts) for parts in (block.slopes, block.domain))
    special = Block(block.variables, slopes, substitute(block.function, values), domain, facts)
    if any(part.has(sp.nan, sp.zoo) for part in (special.function, *slopes, *domain, *facts.conditions)):
        raise Stuck("the function is undefined where {}", [relation(k, "==", v) for k, v in values.items()])
    return special


def _covers(general: Outcome, special: Outcome, values: Substitution, facts: Facts) -> bool:
    """Whether the general answer is also right in the special case."""
    conditions = [substitute(condition, values) for condition in general.conditions]
    if any(condition.has(sp.nan, sp.zoo) for condition in conditions):
        return False
    if set(tidy_conditions(conditions, facts)) != set(tidy_conditions(special.conditions, facts)):
        return False
    if special.never_finite:
        return True
    known = facts.given(*special.conditions)
    defined = [substitute(condition, values) for condition in natural_domain(general.value)]
    value = substitute(general.value, values)
    if any(part.has(sp.nan, sp.zoo) for part in (value, *defined)) or tidy_conditions(defined, known):
        return False
    return signs(tidy(value - special.value, known), known) == {0}


def _joined(cases: list[tuple[Relation, Outcome]], facts: Facts) -> Outcome:
    if len(cases) == 1:
        return cases[0][1]
    finite = [(case, outcome) for case, outcome in cases if not outcome.never_finite]
    if not finite:
        return cases[0][1]
    shared = [c for c in finite[0][1].conditions if all(c in outcome.conditions for _, outcome in finite)]
    conditions = [negated(case) for case, outcome in cases if outcome.never_finite] + shared
    for case, outcome in finite:
        own = [condition for condition in outcome.conditions if condition not in shared]
        together = [AllOf(*own)] if len(set(map(shape_of, own))) == 1 else own
        conditions += [AnyOf(negated(case), condition) for condition in together]
    value, point = finite[-1][1].value, dict(finite[-1][1].point)
    for case, outcome in reversed(finite[:-1]):
        if isinstance(value, Where) and value.args[1] == outcome.value and value.args[0] == finite[1][0]:
            value = Where(relation(case.lhs, "!="), *value.args[1:])
        else:
            value = Where(case, outcome.value, value)
        point = {x: Where(case, outcome.point[x], place) for x, place in point.items() if x in outcome.point}
    steps = [step for case, outcome in cases for step in (Step(say("Take the case {}.", case)), *outcome.steps)]
    unique = all(outcome.unique for _, outcome in finite)
    return Outcome(value, tidy_conditions(conditions, facts), point, unique, tuple(steps))


def _in_case(case: Relation, block: Block, solve: Callable[[Block], Outcome]) -> Outcome:
    try:
        return solve(block)
    except Stuck as obstacle:
        raise Stuck("if {}, {}", tidy_conditions([case], Facts()), obstacle.reason) from None


def by_cases(block: Block, quantity: sp.Expr, solve: Callable[[Block], Outcome]) -> Outcome:
    if depends_on(quantity, block.variable_set) or shape_of(quantity) or not symbols_of(quantity):
        raise Stuck("the sign of {} is not known", quantity)
    quantity = -quantity if quantity.could_extract_minus_sign() else quantity
    possible = signs(quantity, block.facts, quick=False)
    values = _vanishing(quantity, block.facts) if 0 in possible else {}
    groups: list[tuple[set[int], Outcome]] = []
    for side, op in ((1, ">"), (-1, "<")):
        if side in possible:
            case = relation(quantity, op)
            outcome = _in_case(case, replace(block, facts=block.facts.given(case)), solve)
            if groups and (groups[0][1].value, groups[0][1].conditions) == (outcome.value, outcome.conditions):
                same = groups[0][1].point == outcome.point
                groups[0] = {1, -1}, outcome if same else replace(outcome, point={}, unique=False)
            else:
                groups.append(({side}, outcome))
    if values and FALSE not in tidy_conditions((special := _specialized(block, values)).facts.conditions, Facts()):
        edge = _in_case(relation(quantity, "=="), special, solve)
        for position, (sides, outcome) in enumerate(groups):
            if _covers(outcome, edge, values, special.facts):
                point = {
                    x: place for x, place in outcome.point.items() if substitute(place, values) == edge.point.get(x)
                }
                keeps = edge.never_finite
                groups[position] = sides | {0}, outcome if keeps else replace(outcome, point=point, unique=edge.unique)
                break
        else:
            groups.append(({0}, edge))
    if not groups:
        raise Stuck("the known facts contradict each other")
    if len(groups) == 1:
        return groups[0][1]
    return _joined([(relation(quantity, OP_OF_SIGNS[frozenset(k)]), outcome) for k, outcome in groups], block.facts)
