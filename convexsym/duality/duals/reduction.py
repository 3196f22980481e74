"""Taking out of a dual the multipliers that add nothing. Each rule of `_RULES` is tried on each multiplier.

To add a rule, write a function from a draft and a multiplier to a draft with the same optimal value, or None.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import sympy as sp

from convexsym.duality.conjugates import infimum, supremum
from convexsym.duality.duals.layout import objective_layout, tidied
from convexsym.duality.lagrangian import Lagrangian, Pairing
from convexsym.duality.tidy import tidy_conditions
from convexsym.duality.tidy.factors import signs
from convexsym.expr.algebra import leaves, size_of, substitute
from convexsym.expr.calculus import degree, gradient, is_affine, kinks
from convexsym.expr.conditions import TRUE, Condition, Relation, conjuncts, is_equality, relation, settled
from convexsym.expr.entrywise import Max, Where
from convexsym.expr.linear import MatMul
from convexsym.expr.sentences import Sentence, Step, say
from convexsym.expr.shapes import NoDerivative, depends_on, shape_of, symbols_of
from convexsym.prove import Facts, bound_on, implied, solved_for
from convexsym.records import record

# Past this many multipliers only slacks are taken out, since each other rule reads the whole dual.
_MOST_MULTIPLIERS = 12


@record
class Draft:
    """A dual in the making. `point` has the optimizers of the Lagrangian, in the multipliers that are left."""

    lagrangian: Lagrangian
    variables: tuple[sp.Symbol, ...]
    objective: sp.Expr
    conditions: tuple[Condition, ...]
    point: Mapping[sp.Symbol, sp.Expr]
    steps: tuple[Step, ...] = ()

    @property
    def facts(self) -> Facts:
        return self.lagrangian.problem.parameter_facts

    @property
    def gain(self) -> sp.Expr:
        """What the dual maximizes."""
        return -self.objective if self.lagrangian.problem.sense == "maximize" else self.objective

    @property
    def size(self) -> int:
        return sum(map(size_of, (self.objective, *self.conditions)))

    @property
    def is_linear(self) -> bool:
        formulas = (self.objective, *(c.gap if isinstance(c, Relation) else c for c in self.conditions))
        return all(is_affine(formula, frozenset(self.variables)) for formula in formulas)

    def pairing(self, multiplier: sp.Symbol) -> Pairing:
        return self.lagrangian.pairings[self.lagrangian.multipliers.index(multiplier)]

    def split(self, multiplier: sp.Symbol) -> tuple[list[Condition], list[Condition]]:
        """The conditions with the multiplier in them, and the others."""
        own = [c for c in self.conditions if multiplier in symbols_of(c)]
        return own, [c for c in self.conditions if multiplier not in symbols_of(c)]

    def without(
        self,
        multiplier: sp.Symbol,
        value: sp.Expr | None,
        objective: sp.Expr,
        conditions: Iterable[Condition],
        why: Sentence,
    ) -> Draft:
        """The draft once the multiplier is fixed at its best `value`, which may have no formula."""
        kept = tidy_conditions(tuple(conditions), self.facts)
        facts = self.facts.given(*kept)
        point = {v: x for v, x in self.point.items() if value is not None or multiplier not in symbols_of(x)}
        point = {v: substitute(x, {multiplier: value}) if multiplier in symbols_of(x) else x for v, x in point.items()}
        variables = tuple(v for v in self.variables if v != multiplier)
        objective = objective_layout(objective, variables, facts)
        return Draft(self.lagrangian, variables, objective, kept, point, (*self.steps, Step(why, (objective,))))


def reduced(draft: Draft) -> Draft:
    """The draft itself if no rule shortens it."""
    if len(draft.variables) > _MOST_MULTIPLIERS:
        return draft
    for rule in (_unpriced_array,) if draft.is_linear else _RULES:
        for multiplier in reversed(draft.variables):
            shorter = rule(draft, multiplier) if len(draft.variables) > 1 else None
            draft = shorter if shorter is not None and shorter.size < draft.size else draft
    return draft


def _is_of_a_bound(draft: Draft, multiplier: sp.Symbol) -> bool:
    """Whether its constraint is on one variable, entry by entry."""
    variables = draft.lagrangian.problem.variable_set
    moving = [leaf for leaf in leaves(draft.pairing(multiplier).gap) if depends_on(leaf, variables)]
    return len(moving) == 1 and moving[0].is_Symbol


def without_slacks(draft: Draft) -> Draft:
    """A multiplier that is only in its sign condition and one equality turns that equality into an inequality."""
    places: dict[sp.Symbol, list[Condition]] = {}
    for condition in draft.conditions:
        for name in symbols_of(condition):
            places.setdefault(name, []).append(condition)
    changed: dict[Condition, Condition] = {}
    values: dict[sp.Symbol, sp.Expr] = {}
    steps = []
    for pairing in reversed(draft.lagrangian.pairings):
        slack, sign = pairing.multiplier, pairing.sign or TRUE
        others = [c for c in places.get(slack, ()) if c != sign]
        if slack in symbols_of(draft.objective) or len(others) != 1 or not is_equality(others[0]):
            continue
        equality, is_last = others[0], len(values) == len(draft.variables) - 1
        if is_last or equality in changed or (value := solved_for(equality, slack, draft.facts)) is None:
            continue
        values[slack], changed[sign], changed[equality] = value, TRUE, substitute(sign, {slack: value})
        why = say("The multiplier {} is only a slack in {}, which becomes", slack, equality)
        steps.append(Step(why, (changed[equality],)))
    if not values:
        return draft
    return replace(
        draft,
        variables=tuple(v for v in draft.variables if v not in values),
        conditions=tidied(conjuncts(*(changed.get(c, c) for c in draft.conditions)), draft.facts),
        point={variable: substitute(formula, values) for variable, formula in draft.point.items()},
        steps=(*draft.steps, *reversed(steps)),
    )


def _given_by_equality(draft: Draft, multiplier: sp.Symbol) -> Draft | None:
    for equality in filter(is_equality, draft.split(multiplier)[0]):
        if (value := solved_for(equality, multiplier, draft.facts)) is not None:
            fixed = {multiplier: value}
            conditions = [substitute(c, fixed) for c in draft.conditions if c != equality]
            why = say("An equality gives {}, which leaves", relation(multiplier, "==", value))
            return draft.without(multiplier, value, substitute(draft.objective, fixed), conditions, why)
    return None


def _unpriced_array(draft: Draft, multiplier: sp.Symbol) -> Draft | None:
    """The one rule for a linear program, which must stay one, with a multiplier for each term of its objective."""
    is_unpriced = shape_of(multiplier) and multiplier not in symbols_of(draft.objective)
    return _given_by_equality(draft, multiplier) if is_unpriced else None


def _at_its_lower_bound(draft: Draft, multiplier: sp.Symbol) -> Draft | None:
    """A multiplier that is only bounded below, and that never raises the gain."""
    own, others = draft.split(multiplier)
    bounds = filter(None, (bound_on(condition, multiplier, draft.facts) for condition in own))
    lows = [edge for side, edge in bounds if side == 1 and shape_of(edge) in ((), shape_of(multiplier))]
    if not lows or len(lows) < len(own) or any(condition.is_strict for condition in own):
        return None
    is_linear = is_affine(draft.objective, frozenset([multiplier]))
    if not is_linear and (not _is_of_a_bound(draft, multiplier) or kinks(draft.objective, [multiplier])):
        return None
    if not _never_rises(draft, multiplier):
        return None
    value = Max(*lows)
    why = say("The best {} is the least allowed, {}, which leaves", multiplier, value)
    return draft.without(multiplier, value, substitute(draft.objective, {multiplier: value}), others, why)


def _never_rises(draft: Draft, multiplier: sp.Symbol) -> bool:
    try:
        slope = gradient(draft.gain, multiplier)
    except NoDerivative:
        return False
    return 1 not in signs(slope, draft.facts.given(*draft.conditions))


def _optimized_out(draft: Draft, multiplier: sp.Symbol) -> Draft | None:
    own, others = draft.split(multiplier)
    facts = draft.facts.given(*others)
    if not _is_incidental(draft, multiplier) or not _has_room(multiplier, own, facts):
        return None
    optimize = infimum if draft.lagrangian.problem.sense == "maximize" else supremum
    best = optimize(draft.objective, (multiplier,), tuple(own), facts)
    if not best.closed or best.conditions or (best.value.has(Where) and not draft.objective.has(Where)):
        return None
    why = say("The best {} has a closed form, which leaves", multiplier)
    return draft.without(multiplier, best.point.get(multiplier), best.value, others, why)


def _is_incidental(draft: Draft, multiplier: sp.Symbol) -> bool:
    """That of an entrywise equality such as `x**2 == 1`, beside one that couples; or a scalar beside an array."""
    if not shape_of(multiplier):
        is_polynomial = degree(draft.objective, frozenset([multiplier])) is not None
        return not is_polynomial and not _is_of_a_bound(draft, multiplier) and any(map(shape_of, draft.variables))
    is_mixed = any(multiplier in symbols_of(product) for product in draft.objective.atoms(MatMul))
    if is_mixed or draft.pairing(multiplier).sign is not None or not _is_of_a_bound(draft, multiplier):
        return False
    return not all(_is_of_a_bound(draft, other) for other in draft.variables)


def _has_room(multiplier: sp.Symbol, conditions: list[Condition], facts: Facts) -> bool:
    """Whether some value meets the multiplier's conditions, whatever the other multipliers are."""
    trials = ([substitute(c, {multiplier: value}) for c in conditions] for value in (0, 1, -1))
    return any(all(settled(c) == TRUE or implied(c, facts, quick=True) for c in trial) for trial in trials)


_RULES: tuple[Callable[[Draft, sp.Symbol], Draft | None], ...] = (
    _given_by_equality,
    _at_its_lower_bound,
    _optimized_out,
)
