"""The KKT points of a program, one case at a time.

A case names the inequalities whose multipliers are positive. By Carathéodory's theorem those can be taken to have
independent gradients, so there are no more of them than there are variables.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

import sympy as sp

from convexsym.duality.kkt.equations.elimination import Outcome, Values, solve
from convexsym.duality.kkt.equations.forms import shortest, sign_of
from convexsym.duality.kkt.equations.regimes import simplified
from convexsym.duality.kkt.equations.roots import roots
from convexsym.duality.kkt.scalar.pieces import Near, Piece, pieces
from convexsym.duality.kkt.scalar.program import Program, Row
from convexsym.duality.kkt.subgradients import gradients
from convexsym.expr.algebra import substitute
from convexsym.expr.calculus import gradient, kinks
from convexsym.expr.conditions import Condition, Relation, relation
from convexsym.expr.sentences import Sentence
from convexsym.expr.shapes import depends_on, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.prove import Facts
from convexsym.records import record

Support = tuple[Row, ...]
_MOST_TRIES = 40


@record
class Stationary:
    """Values of the variables and of every multiplier, for the parameters and `free` unknowns that meet `conditions`.

    `value` is that of the minimand. At a kink, `regular` says that the subgradients used are true ones of the
    Lagrangian: each convex kink has a weight >= 0 in it. With a `flaw`, it is no KKT point, but may be optimal.
    """

    values: Values
    free: tuple[sp.Symbol, ...]
    conditions: tuple[Condition, ...]
    value: sp.Expr
    support: Support
    regular: tuple[Condition, ...] = ()
    flaw: Sentence | None = None

    def place(self, program: Program) -> tuple[sp.Expr, ...]:
        return tuple(self.values.get(x, x) for x in program.variables)

    def assigned(self, values: Values, facts: Facts) -> Stationary | None:
        """The member with these values of the free unknowns, unless it is proved not to exist."""
        conditions = simplified((substitute(c, values) for c in self.conditions), facts)
        if conditions is None:
            return None
        known = facts.given(*conditions)
        return Stationary(
            {**{u: shortest(substitute(value, values), known) for u, value in self.values.items()}, **values},
            tuple(u for u in self.free if u not in values),
            conditions,
            shortest(substitute(self.value, values), known),
            self.support,
            tuple(substitute(c, values) for c in self.regular),
            self.flaw,
        )


@dataclass
class Attempt:
    """One case, with what came of it.

    The `equations` vanish; they are in the `unknowns`, given the `fixed` values. A solution must meet `required`.
    """

    support: Support
    piece: Piece
    outcome: Outcome
    points: list[Stationary] = field(default_factory=list)
    required: tuple[Condition, ...] = ()
    equations: Sequence[sp.Expr] = ()
    unknowns: Sequence[sp.Symbol] = ()
    fixed: Values = field(default_factory=dict)


def largest_support(program: Program) -> int:
    slopes = [gradients(row.gap, program.variables) for row in program.equalities]
    constant = [row for row in slopes if all(entry.is_Rational for entry in row)]
    rank = sp.Matrix(constant).to_DM().rank() if constant else 0
    return min(len(program.variables) - rank, len(program.inequalities))


def case_count(program: Program) -> int:
    """About; each kink counts as three sides."""
    sides = 3 ** sum(len(kinks(formula, program.variable_set)) for formula in program.formulas)
    return sides * sum(math.comb(len(program.inequalities), size) for size in range(largest_support(program) + 1))


def supports(rows: Sequence[Row], largest: int) -> Iterator[Support]:
    return (chosen for size in range(largest + 1) for chosen in itertools.combinations(rows, size))


def attempts(
    program: Program,
    support: Support,
    fixed: Values | None = None,
    *,
    weight: int = 1,
    signed: bool = True,
    near: Near | None = None,
) -> Iterator[Attempt]:
    """The case on each piece. `fixed` gives some unknowns; `weight` is that of the objective in the Lagrangian.

    Unless `signed`, the multipliers may be negative.
    """
    rows = (*support, *program.equalities)
    given = {**{row.multiplier: sp.S.Zero for row in program.inequalities if row not in support}, **(fixed or {})}
    pinned = (relation(x, "==", given[x]) for x in program.variables if x in given)
    formulas = (weight * program.minimand, *(row.gap for row in rows))
    for piece in pieces(formulas, program.variable_set, program.facts.given(*program.others, *pinned), near):
        objective, *gaps = piece.formulas
        terms = (given.get(row.multiplier, row.multiplier) * gap for row, gap in zip(rows, gaps, strict=True))
        lagrangian = sp.Add(objective, *terms)
        slopes = list(map(piece.settled, gradients(lagrangian, program.variables)))
        ties = [tie.gap for side in piece.sides for tie in side.ties]
        smoothness = tuple(c for slope in slopes for c in natural_domain(slope, program.facts))
        conditions = (
            *(relation(row.multiplier, ">") for row in support if signed),
            *program.others,
            *(row.relation for row in program.inequalities if row not in support),
            *(piece.settled(c) for side in piece.sides for c in (*side.conditions, *side.bounds)),
            *smoothness,
        )
        weights = (w for side in piece.sides for w in side.weights)
        unknowns = [
            u for u in (*(row.multiplier for row in rows), *weights, *program.variables[::-1]) if u not in given
        ]
        equations = [piece.settled(e) for e in (*gaps, *ties)] + slopes
        outcome = solve(equations, unknowns, tuple(dict.fromkeys(conditions)), program.facts, given)
        attempt = Attempt(support, piece, outcome, [], conditions, equations, unknowns, given)
        regular = tuple(relation(bend * piece.settled(gradient(lagrangian, at)), ">=") for at, bend in piece.bends)
        for branch in outcome.branches:
            value = substitute(piece.settled(objective) if weight else program.minimand, branch.values)
            bends = tuple(substitute(c, branch.values) for c in regular)
            point = Stationary(branch.values, branch.free, branch.conditions, value, support, bends)
            if (tidied := point.assigned({}, program.facts)) is not None:
                attempt.points.append(tidied)
        yield attempt


def tight_rows(program: Program, values: Values) -> Support:
    """The inequalities that are not proved to be slack at a point."""
    gaps = (shortest(substitute(row.gap, values), program.facts) for row in program.inequalities)
    signs = (sign_of(gap, program.facts, quick=False) for gap in gaps)
    return tuple(row for row, sign in zip(program.inequalities, signs, strict=True) if sign != -1)


def attempts_at(program: Program, place: Values) -> Iterator[Attempt]:
    """Every case that could give multipliers to a point."""
    tight = tight_rows(program, place)
    for support in supports(tight, min(len(tight), largest_support(program))):
        yield from attempts(program, support, place)


def is_redundant(point: Stationary, program: Program) -> bool:
    """Whether the multipliers can move until one is 0, so that a smaller case has the same point."""
    loose = [u for u in point.free if not any(u in symbols_of(x) for x in point.place(program))]
    multipliers = {row.multiplier for row in program.rows}
    moving = [u for u in loose if u in multipliers]
    return any(depends_on(point.values.get(row.multiplier, row.multiplier), moving) for row in point.support)


def member(
    family: Stationary,
    facts: Facts,
    among: Sequence[sp.Symbol] | None = None,
    hint: Near | None = None,
) -> Stationary | None:
    """A member with values for the free unknowns (those `among`, if given), under as few conditions as can be found."""
    budget = iter(range(_MOST_TRIES + len(family.free)))
    fixed = {c for c in family.conditions if not depends_on(c, family.free)}

    def members(point: Stationary) -> Iterator[Stationary]:
        unknown = next((u for u in point.free if among is None or u in among), None)
        if unknown is None:
            yield point
            return
        for value, _ in zip(_trial_values(point, unknown, facts, hint or {}), budget, strict=False):
            if (following := point.assigned({unknown: value}, facts)) is not None:
                yield from members(following)

    found = []
    for point in members(family):
        found.append(point)
        if len(point.conditions) <= len(fixed):
            break
    return min(found, key=lambda point: len(point.conditions), default=None)


def _trial_values(point: Stationary, unknown: sp.Symbol, facts: Facts, hint: Near) -> Iterator[sp.Expr]:
    """Roundings of the hint, 0, the ends of the unknown's range, and points between and beside them."""
    if unknown in hint:
        yield from dict.fromkeys(rounded(hint[unknown], 10**digits) for digits in (0, 1, 3, 6))
    yield sp.S.Zero
    edges = (c.gap for c in point.conditions if isinstance(c, Relation) and unknown in symbols_of(c))
    ends = [root.value for edge in edges for root in roots(edge, unknown, facts) or () if not root.conditions]
    yield from ends
    yield from ((a + b) / 2 for a, b in itertools.combinations(ends, 2))
    yield from (end + step for end in ends or [sp.S.Zero] for step in (1, -1))


def rounded(number: float, largest_denominator: int) -> sp.Rational:
    return sp.Rational(Fraction(number).limit_denominator(largest_denominator))


def with_multipliers(point: Stationary, program: Program) -> Stationary:
    """With values for whatever is free and does not move the point."""
    loose = [u for u in point.free if not any(u in symbols_of(x) for x in point.place(program))]
    return (member(point, program.facts, loose) if loose else None) or point
