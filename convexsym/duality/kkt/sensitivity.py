"""Each multiplier as a price: what it says about the optimal value p(u) with `g <= u` or `h == u` as the constraint.

For a convex problem in standard form, the multipliers are the subgradients of -p at 0. So each one bounds the gain, and
is its rate if they are unique (Rockafellar, Convex Analysis, theorems 25.1 and 29.1). They are unique if the active
constraints have linearly independent gradients. For any other problem the rate is stated with its hypotheses.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from convexsym.convexity import standard_form
from convexsym.duality.kkt.equations.forms import shortest, sign_of
from convexsym.duality.kkt.equations.regimes import truth
from convexsym.duality.kkt.result import Price, PriceKind, Solution
from convexsym.duality.kkt.scalar.cases import tight_rows
from convexsym.duality.kkt.scalar.program import MOST_ENTRIES, entry_count, written_out
from convexsym.duality.kkt.scalar.second_order import find_null_space
from convexsym.duality.kkt.system import domain_pairings
from convexsym.duality.lagrangian import Lagrangian, Pairing
from convexsym.expr.algebra import substitute
from convexsym.expr.array_functions import Norm, Unspecified
from convexsym.expr.calculus import gradient, kinks
from convexsym.expr.conditions import TRUE, Relation, conjuncts, is_open, relation
from convexsym.expr.entries import entries
from convexsym.expr.entrywise import Abs, Huber, Max, Min
from convexsym.expr.linear import Trace, total
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import NoDerivative, fit, shape_of, unbroadcast
from convexsym.model.domains import natural_domain
from convexsym.prove import Facts, nonzero


def find_price_kind(lagrangian: Lagrangian, solutions: Sequence[Solution]) -> PriceKind:
    """The strongest kind of statement that is proved at every solution of a convex problem."""
    if not solutions or not all(solution.multipliers for solution in solutions):
        return "conditional"
    if lagrangian.unpaired or not standard_form(lagrangian.problem).holds:
        return "conditional"
    is_small = entry_count(lagrangian) <= MOST_ENTRIES
    has_unique_multipliers = _is_regular_in_scalars if is_small else _is_regular_in_arrays
    try:
        return "rate" if all(has_unique_multipliers(lagrangian, solution) for solution in solutions) else "bound"
    except NoDerivative:
        return "bound"


def _is_differentiable(formula: sp.Expr, point: dict[sp.Symbol, sp.Expr], facts: Facts) -> bool:
    """Whether it is proved that `point` is at no kink of `formula`, and in the domain of its gradient."""
    conditions = [c for x in point for c in natural_domain(gradient(formula, x), facts)]
    for kink in kinks(formula, frozenset(point)):
        if isinstance(kink, Abs):
            conditions.append(relation(kink.args[0], "!="))
        elif isinstance(kink, Norm) and kink.order == 2:
            conditions.append(relation(kink, ">"))
        elif isinstance(kink, Max | Min):
            conditions += (relation(a, "!=", b) for index, a in enumerate(kink.args) for b in kink.args[:index])
        elif not isinstance(kink, Huber):
            return False
    return all(truth(substitute(condition, point), facts, quick=False) for condition in conditions)


def _is_regular_in_scalars(lagrangian: Lagrangian, solution: Solution) -> bool:
    program = written_out(lagrangian)
    arrays = {array: names for array, names in program.arrays.items() if shape_of(array)}
    regime = (entry for part in conjuncts(solution.when or TRUE) for entry in entries(part, arrays).flat)
    facts = program.facts.given(*regime)
    point = {
        name: entry
        for x, value in solution.point.items()
        for name, entry in zip(program.arrays[x].flat, entries(fit(value, shape_of(x)), arrays).flat, strict=True)
    }
    active = (*program.equalities, *tight_rows(replace(program, facts=facts), point))
    formulas = (program.minimand, *(row.gap for row in active))
    if not all(map(is_open, program.others)) or not all(_is_differentiable(f, point, facts) for f in formulas):
        return False
    jacobian = [[shortest(substitute(gradient(row.gap, x), point), facts) for x in program.variables] for row in active]
    basis = find_null_space(jacobian, len(program.variables), facts)
    return basis is not None and len(basis) == len(program.variables) - len(active)


def _is_regular_in_arrays(lagrangian: Lagrangian, solution: Solution) -> bool:
    """At most one constraint may be active, a scalar one whose gradient is not 0."""
    problem, point = lagrangian.problem, dict(solution.point)
    facts = problem.parameter_facts.given(solution.when or TRUE)
    pairings = (*lagrangian.pairings, *domain_pairings(problem, problem.new_names()))
    if problem.minimand.has(Unspecified) or any(pairing.relation.is_semidefinite for pairing in pairings):
        return False
    if not all(isinstance(condition, Relation) for condition in problem.variable_domain):
        return False
    active = [pairing for pairing in pairings if sign_of(substitute(pairing.gap, point), facts) != -1]
    if len(active) > 1 or any(pairing.constraint.shape for pairing in active):
        return False
    if not all(_is_differentiable(f, point, facts) for f in (problem.minimand, *(p.gap for p in active))):
        return False
    squared_norms = (sp.Add(*(total(gradient(p.gap, x) ** 2, shape_of(x)) for x in point)) for p in active)
    return all(nonzero(substitute(squared_norm, point), facts) for squared_norm in squared_norms)


def build_prices(lagrangian: Lagrangian, solutions: Sequence[Solution], kind: PriceKind) -> tuple[Price, ...]:
    if solutions and not any(solution.multipliers for solution in solutions):
        return ()
    values = solutions[0].multipliers if len(solutions) == 1 and solutions[0].when is None else ()
    has_regimes = kind != "conditional" and any(solution.when is not None for solution in solutions)
    prices = []
    for index, pairing in enumerate(lagrangian.pairings):
        reading = _format_reading(pairing, values[index] if values else None, kind, lagrangian.problem.sense)
        reading = say("in each regime of the solution, {}", reading) if has_regimes else reading
        prices.append(Price(pairing.multiplier, pairing.relation, reading, kind))
    return tuple(prices)


def _format_reading(pairing: Pairing, value: sp.Expr | None, kind: PriceKind, sense: str | None) -> Sentence:
    condition, multiplier = pairing.relation, pairing.multiplier
    if kind != "conditional" and value is not None and unbroadcast(value) == 0:
        return say("no change of the right side improves the optimal value, since {}", relation(multiplier, "=="))
    direction = "lowered" if condition.op[0] == ">" else "raised"
    change, amount = f"the right side is {direction}", say("{}", multiplier)
    if condition.is_semidefinite:
        change, amount = f"{change} by a multiple of the identity", say("{}", Trace.of(multiplier))
    elif pairing.constraint.shape:
        change, amount = f"an entry of {change}", say("given by that entry of {}", multiplier)
    elif value is not None:
        amount = say("{}", relation(multiplier, "==", value))
    movement = "rises" if sense == "maximize" else "falls"
    if kind == "bound" and value is not None and not shape_of(multiplier) and value.is_Rational and value < 0:
        template = (
            "as {}, the optimal value {} by at least {} per unit, since {} (the multipliers are not proved unique)"
        )
        return say(template, change, "falls" if sense == "maximize" else "rises", -value, amount)
    if kind == "bound":
        limit = (
            say("that entry of {}", multiplier) if shape_of(multiplier) and not condition.is_semidefinite else amount
        )
        template = "as {}, the optimal value {} by at most {} per unit (the multipliers are not proved unique)"
        return say(template, change, movement, limit)
    rate = say("as {}, the optimal value {} at the rate {}", change, movement, amount)
    if kind == "rate":
        return rate
    return say("if an optimum has unique multipliers and the optimal value is differentiable, then {}", rate)
