"""The supremum of an expression over some of its symbols. Every conjugate, and every infimum of a Lagrangian, is one.

To add a rule, write a function of a `Block` and a `Search`, and put it in `RULES`. It returns None if the block is not
of its kind, and raises `Stuck` if it is but there is no closed form. It asks for the sign of a constant with `sign_of`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import sympy as sp

from convexsym.duality.conjugates import (
    changes,
    entropy,
    iterated,
    levels,
    polyhedra,
    quadratic,
    radial,
    separable,
    sets,
    table,
)
from convexsym.duality.conjugates.blocks import Block, OpenSign, Outcome, Search, Stuck, split
from convexsym.duality.conjugates.cases import by_cases
from convexsym.duality.conjugates.line import on_the_line
from convexsym.duality.conjugates.patterns import solved_alike
from convexsym.duality.conjugates.spellings import respelled
from convexsym.duality.tidy import tidy, tidy_choices, tidy_conditions
from convexsym.expr.algebra import substitute
from convexsym.expr.calculus import is_affine
from convexsym.expr.conditions import FALSE, AnyOf, Condition, Relation, conjuncts, is_equality
from convexsym.expr.matrix_functions import LambdaMin
from convexsym.expr.names import Names
from convexsym.expr.sentences import Sentence, Step, renamed, say
from convexsym.expr.shapes import Node, NoDerivative, depends_on, is_undefined, symbols_of, unbroadcast
from convexsym.model.domains import natural_domain
from convexsym.prove import Facts, drop_excluded_options, implied
from convexsym.records import record

RULES: tuple[Callable[[Block, Search], Outcome | None], ...] = (
    sets.whole_space,
    changes.restrict_to_symmetric,
    table.tabled,
    quadratic.parabola,
    separable.separable,
    changes.indexed,
    levels.along_one_direction,
    quadratic.quadratic,
    quadratic.quadratic_in_a_matrix,
    quadratic.quadratic_in_scalars,
    changes.eliminated,
    changes.largest_of_options,
    changes.affine_change,
    quadratic.expanded_square,
    polyhedra.many_pieces,
    on_the_line,
    sets.simplex,
    entropy.gibbs,
    sets.spectraplex,
    sets.affine_set,
    table.largest_magnitudes,
    table.spread_of_entries,
    table.weighted_mean,
    table.affine_pieces,
    radial.radial,
    levels.monotone,
    levels.lorentz,
    polyhedra.polyhedral,
    quadratic.with_equation,
    iterated.iterated,
    changes.entry_by_entry,
)
_MOST_BLOCKS = 60
_MOST_NESTED_CASES = 3


@record
class Remainder:
    """A block that has no closed form: the supremum (or infimum) of `expr` over `variables`, within `domain`."""

    expr: sp.Expr
    variables: tuple[sp.Symbol, ...]
    domain: tuple[Condition, ...]
    reason: Sentence


@record
class Supremum:
    """`value` plus the `remainders` where the `conditions` hold, and infinite elsewhere.

    `optimizer` has an optimal point, or a limit of nearly optimal ones, for the variables that have a formula; it may
    be undefined on the edge of the conditions. `point` is the part of it that is proved to be the only one.
    """

    value: sp.Expr
    conditions: tuple[Condition, ...]
    point: Mapping[sp.Symbol, sp.Expr]
    optimizer: Mapping[sp.Symbol, sp.Expr]
    steps: tuple[Step, ...]
    remainders: tuple[Remainder, ...]

    @property
    def closed(self) -> bool:
        return not self.remainders


def _blocks(
    expr: sp.Expr, variables: Iterable[sp.Symbol], domain: Iterable[Condition], facts: Facts
) -> tuple[sp.Expr, list[Block]]:
    ordered = tuple(variables)
    chosen = frozenset(ordered)
    conditions = conjuncts(*domain)
    facts = facts.given(*(condition for condition in conditions if not depends_on(condition, chosen)))
    simple = facts.given(*(c for c in conditions if _is_simple(c, chosen)))
    parts = conjuncts(*(respelled(c, chosen, simple) for c in conditions if depends_on(c, chosen)))
    needed = [c for c in parts if depends_on(c, chosen) and not _follows(c, facts if _is_simple(c, chosen) else simple)]
    return split(respelled(unbroadcast(expr), chosen, simple), ordered, needed, facts)


def _is_simple(condition: Condition, variables: frozenset[sp.Symbol]) -> bool:
    """Whether it is a linear inequality or equation, of entries or of matrices."""
    if not isinstance(condition, Relation) or condition.op == "!=":
        return False
    return is_affine(condition.lhs.args[0] if isinstance(condition.lhs, LambdaMin) else condition.gap, variables)


def _follows(condition: Condition, facts: Facts) -> bool:
    return all(implied(c, facts, quick=True) for c in (*natural_domain(condition, facts), condition))


class _Search:
    """One block's search, which gives up after a fixed number of steps."""

    def __init__(self) -> None:
        self.blocks_left, self.cases_left = _MOST_BLOCKS, _MOST_NESTED_CASES

    def __call__(
        self, expr: sp.Expr, variables: Iterable[sp.Symbol], domain: Iterable[Condition], facts: Facts
    ) -> Outcome:
        domain = conjuncts(*domain)
        chosen = frozenset(variables := tuple(variables))
        if fixed := tidy_conditions((c for c in domain if not depends_on(c, chosen)), facts):
            raise Stuck("the domain is empty" + (" unless {}" if FALSE not in fixed else ""), fixed)
        constant, blocks = _blocks(expr, variables, domain, facts)
        outcomes = [self.solve(block) for block in blocks]
        return Outcome(
            sp.Add(constant, *(outcome.value for outcome in outcomes)),
            conjuncts(*(condition for outcome in outcomes for condition in outcome.conditions)),
            {variable: place for outcome in outcomes for variable, place in outcome.point.items()},
            all(outcome.unique for outcome in outcomes),
            tuple(step for outcome in outcomes for step in outcome.steps),
        )

    def solve(self, block: Block) -> Outcome:
        self.blocks_left -= 1
        if self.blocks_left < 0:
            raise Stuck("the search for a closed form grew too long")
        block = replace(block, slopes=tuple(tidy(slope, block.facts) for slope in block.slopes))
        obstacles = []
        for rule in RULES:
            try:
                if outcome := self._apply(rule, block):
                    return _tidied(outcome, block.facts)
            except Stuck as obstacle:
                obstacles.append(obstacle)
        if obstacles:
            raise obstacles[0]
        if block.function == 0:
            raise Stuck("no rule gives the support function of the set {}", block.domain)
        raise Stuck("no rule gives the conjugate of {}" + " on {}" * bool(block.domain), block.function, block.domain)

    def _apply(self, rule: Callable[[Block, Search], Outcome | None], block: Block) -> Outcome | None:
        try:
            return rule(block, self)
        except NoDerivative:
            return None
        except OpenSign as question:
            if not self.cases_left:
                raise Stuck("there are too many cases, such as the sign of {}", question.quantity) from None
            self.cases_left -= 1
            try:
                return by_cases(block, question.quantity, self._solve_afresh)
            finally:
                self.cases_left += 1

    def _solve_afresh(self, block: Block) -> Outcome:
        """A special case may have lost a term, and so fall apart."""
        return self(block.expr, block.variables, block.domain, block.facts)


def _tidied(outcome: Outcome, facts: Facts) -> Outcome:
    conditions = tidy_conditions(outcome.conditions, facts)
    if FALSE in conditions:
        return Outcome(sp.S.Zero, (FALSE,), steps=outcome.steps)
    equations = (c for c in conditions if is_equality(c))
    value = substitute(
        outcome.value,
        {c.lhs: c.rhs for c in equations if c.lhs.is_Symbol | isinstance(c.lhs, Node) and c.rhs.is_Rational},
    )
    value = outcome.value if value.has(sp.nan, sp.zoo) else value
    value = tidy(tidy_choices(value, facts), facts.given(*conditions))
    return replace(outcome, value=value, conditions=conditions)


def _is_proper(*parts: object) -> bool:
    """A formula for the inside of the domain may have no value at a slope that is a number on its edge."""
    return not any(isinstance(part, sp.Basic) and is_undefined(part) for part in parts)


def _solved(block: Block) -> Outcome:
    outcome, facts = _Search().solve(block), block.facts
    conditions = conjuncts(
        *(drop_excluded_options(c, facts) if isinstance(c, AnyOf) else c for c in outcome.conditions)
    )
    if conditions != outcome.conditions:
        outcome = _tidied(replace(outcome, conditions=conditions), facts)
    return replace(outcome, point={x: tidy(tidy_choices(place, facts), facts) for x, place in outcome.point.items()})


def _instance(outcome: Outcome, block: Block) -> Outcome:
    """The outcome of a pattern, with the cases that the block's own numbers settle."""
    facts = block.facts
    if not _is_proper(outcome.value, *outcome.conditions):
        return _solved(block)
    if FALSE in (conditions := tidy_conditions(outcome.conditions, facts)):
        return Outcome(sp.S.Zero, (FALSE,))
    point = {x: tidy_choices(place, facts) for x, place in outcome.point.items()}
    return Outcome(tidy_choices(outcome.value, facts), conditions, point, outcome.unique)


def _extremum(
    sign: int, expr: sp.Expr, variables: Iterable[sp.Symbol], domain: Iterable[Condition], facts: Facts
) -> Supremum:
    constant, blocks = _blocks(sign * expr, variables, domain, facts)
    values, steps, remainders = [constant], [], []
    conditions: list[Condition] = []
    point: dict[sp.Symbol, sp.Expr] = {}
    optimizer: dict[sp.Symbol, sp.Expr] = {}
    alike = solved_alike(blocks, _solved)
    outer_names = {name.name for name in symbols_of(expr).union(*(block.variables for block in blocks))}
    for position, block in enumerate(blocks):
        try:
            outcome = _instance(alike[position], block) if position in alike else _solved(block)
        except Stuck as obstacle:
            remainders.append(Remainder(sign * block.expr, block.variables, block.domain, obstacle.reason))
            continue
        values.append(outcome.value)
        conditions += outcome.conditions
        places = {x: place for x, place in outcome.point.items() if _is_proper(place)}
        optimizer |= places
        point |= places if outcome.unique else {}
        proper_steps = tuple(step for step in outcome.steps if _is_proper(*step.formulas, *step.reason.parts()))
        steps += [
            *_rename_auxiliaries(proper_steps, block, outer_names),
            _conclusion(sign, block, outcome),
        ]
    value = sign * sp.Add(*values)
    return Supremum(value, conjuncts(*conditions), point, optimizer, tuple(steps), tuple(remainders))


def _rename_auxiliaries(steps: tuple[Step, ...], block: Block, outer_names: set[str]) -> tuple[Step, ...]:
    """A rule names its substitutions apart from its own block only, so they may clash with `outer_names`."""
    parts = (part for step in steps for part in (*step.formulas, *step.reason.parts()) if isinstance(part, sp.Basic))
    used = frozenset().union(*map(symbols_of, parts))
    suspects = used.difference(block.variables, block.facts.integers, *map(symbols_of, (*block.slopes, block.function)))
    if not (clashing := [name for name in sorted(suspects, key=str) if name.name in outer_names]):
        return steps
    known = frozenset().union(*map(symbols_of, (*block.domain, *block.facts.conditions)))
    names = Names({*outer_names, *(name.name for name in used | known)})
    return renamed(steps, {name: names.like(name.name, name) for name in clashing if name not in known})


def _conclusion(sign: int, block: Block, outcome: Outcome) -> Step:
    subject = say("The {} over {} of {}", "supremum" if sign > 0 else "infimum", block.variables, sign * block.expr)
    if outcome.never_finite:
        return Step(say("{} is never finite.", subject))
    if outcome.conditions:
        return Step(
            say("{} is finite exactly when {}, and is then", subject, outcome.conditions), (sign * outcome.value,)
        )
    return Step(say("{} is", subject), (sign * outcome.value,))


def supremum(
    expr: sp.Expr, variables: Iterable[sp.Symbol], domain: Iterable[Condition] = (), facts: Facts | None = None
) -> Supremum:
    """`domain` must include where `expr` is defined. Conditions without a variable are taken as facts."""
    return _extremum(1, expr, variables, domain, facts or Facts())


def infimum(
    expr: sp.Expr, variables: Iterable[sp.Symbol], domain: Iterable[Condition] = (), facts: Facts | None = None
) -> Supremum:
    return _extremum(-1, expr, variables, domain, facts or Facts())
