"""A global optimum as the best of a complete list of candidates."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from convexsym.duality.kkt.equations.algebraic import Algebraic
from convexsym.duality.kkt.equations.elimination import Values
from convexsym.duality.kkt.equations.regimes import simplified, truth
from convexsym.duality.kkt.meaning import is_convex
from convexsym.duality.kkt.result import Nature
from convexsym.duality.kkt.scalar.cases import Stationary, member
from convexsym.duality.kkt.scalar.existence import on_affine_set
from convexsym.duality.kkt.scalar.program import Program, Row
from convexsym.duality.kkt.scalar.second_order import nature
from convexsym.expr.algebra import substitute
from convexsym.expr.conditions import AllOf, AnyOf, Condition, Relation, closure, negated, relation
from convexsym.expr.names import create_temporary
from convexsym.expr.shapes import depends_on
from convexsym.prove import Facts, nonnegative

_PROBES = (0, 1, -1, 10**3, -(10**3))


def closed(program: Program) -> Program:
    """With the strict inequalities that no formula needs made weak, so that a minimum may exist."""
    stated = {row.relation for row in program.inequalities}
    strict = [c for c in program.others if isinstance(c, Relation) and c.is_strict and c not in program.needed]
    added = [Row(closure(c), create_temporary(f"closed{i}")) for i, c in enumerate(strict) if closure(c) not in stated]
    others = tuple(c for c in program.others if c not in strict)
    return replace(program, inequalities=(*program.inequalities, *added), others=others)


def best(candidates: Sequence[Stationary], program: Program) -> list[Stationary]:
    """Each candidate under the condition that none beats it. Each must have one value."""
    if any(depends_on(candidate.value, candidate.free) for candidate in candidates):
        return []
    winners = []
    for candidate in candidates:
        known = program.facts.given(*(c for c in candidate.conditions if not depends_on(c, candidate.free)))
        unbeaten = [_unbeaten(candidate, rival, known) for rival in candidates if rival is not candidate]
        if (extra := simplified(unbeaten, known)) is None:
            continue
        winner = member(replace(candidate, conditions=(*candidate.conditions, *extra)), program.facts)
        winner = winner and winner.assigned({}, program.facts)
        if winner is not None:
            winners.append(winner)
    return winners


def _unbeaten(candidate: Stationary, rival: Stationary, known: Facts) -> Condition:
    """The rival does not exist, or is no better. A family is taken to exist wherever its parameters allow."""
    absent = [negated(c) for c in rival.conditions if not depends_on(c, rival.free)]
    no_better = simplified([relation(candidate.value, "<=", rival.value)], known.given(*map(negated, absent)))
    options = [c for c in absent if truth(c, known) is not False]
    return AnyOf(*options, *([] if no_better is None else [AllOf(*no_better)]))


def best_on_line(candidates: Sequence[Stationary], program: Program) -> list[Stationary]:
    """In one variable on an interval, the objective is monotone beyond the outermost candidates.

    So a lone strict local minimum is global. Otherwise the best candidate is, if the prover finds that it bounds the
    objective, which here is a question about two limits.
    """
    line = on_affine_set(program)
    if len(line.variables) != 1 or not candidates or any(point.free for point in candidates):
        return []
    wanted = Nature.LOCAL_MAXIMUM if program.problem.sense == "maximize" else Nature.LOCAL_MINIMUM
    is_lone = len(candidates) == 1 and candidates[0].flaw is None and nature(candidates[0], program)[0] is wanted
    if is_lone and is_convex(replace(program, minimand=sp.S.Zero).as_problem()):
        return list(candidates)
    winners = [winner for winner in best(candidates, program) if not winner.value.has(Algebraic)]
    return [w for w in winners if nonnegative(line.minimand - w.value, line.feasible_facts.given(*w.conditions))]


def better_point(candidates: Sequence[Stationary], program: Program) -> Values | None:
    """A feasible point, from a coarse grid, that beats every candidate."""
    feasible = AllOf(*program.others, *(row.relation for row in program.rows))
    for place in itertools.islice(
        itertools.product(map(sp.S, _PROBES), repeat=len(program.variables)), len(_PROBES) ** 3
    ):
        values = dict(zip(program.variables, place, strict=True))
        if truth(substitute(feasible, values), program.facts):
            value = substitute(program.minimand, values)
            if all(truth(relation(value, "<", candidate.value), program.facts) for candidate in candidates):
                return values
    return None
