"""A point that the user proposes, checked against each group of conditions in turn."""

from __future__ import annotations

import sympy as sp

from convexsym.duality.kkt.equations.elimination import Values
from convexsym.duality.kkt.equations.forms import shortest
from convexsym.duality.kkt.equations.regimes import truth, when
from convexsym.duality.kkt.merging import merged_regimes
from convexsym.duality.kkt.result import Candidate, Point
from convexsym.duality.kkt.scalar import wording
from convexsym.duality.kkt.scalar.cases import Stationary, attempts, attempts_at, tight_rows, with_multipliers
from convexsym.duality.kkt.scalar.hidden_convexity import global_reason
from convexsym.duality.kkt.scalar.program import MOST_ENTRIES, Program, entry_count, written_out
from convexsym.duality.kkt.scalar.second_order import nature
from convexsym.duality.lagrangian import lagrangian
from convexsym.errors import UsageError
from convexsym.expr.algebra import substitute
from convexsym.expr.calculus import gradient, kinks
from convexsym.expr.conditions import TRUE, AllOf, AnyOf, Relation, relation
from convexsym.expr.entries import entries
from convexsym.expr.entrywise import Sign, Where
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import NoDerivative, fit, shape_of, shape_text
from convexsym.model.binding import bind
from convexsym.model.problem import Problem
from convexsym.prove import is_excluded


def checked(point: Point, problem: Problem, convex: bool) -> Candidate:
    axes = (pair for x, value in point.items() for pair in zip(shape_of(x), shape_of(value), strict=False))
    sizes = {size.name: int(length) for size, length in axes if size.is_Symbol and length.is_Integer}
    whole = lagrangian(bind(problem, sizes))
    if entry_count(whole) > MOST_ENTRIES:
        return Candidate(point, "unknown", say("a point is checked entry by entry, so the sizes must be small numbers"))
    program = written_out(whole)
    by_name = {s.name: names for s, names in program.arrays.items()}
    given = {s: by_name[s.name] for s in problem.parameters}
    place: dict[sp.Symbol, sp.Expr] = {}
    for x, value in zip(whole.problem.variables, point.values(), strict=True):
        if shape_of(value) not in ((), shape_of(x)):
            raise UsageError(f"the value of {x.name} must be of shape {shape_text(shape_of(x))}")
        for name, entry in zip(program.arrays[x].flat, entries(fit(value, shape_of(x)), given).flat, strict=True):
            if place.setdefault(name, entry) != entry:
                raise UsageError(f"the value of {x.name} must be symmetric")
    try:
        return _infeasible(point, place, program) or _with_multipliers(point, place, program, convex)
    except NoDerivative as error:
        return Candidate(point, "unknown", say("{} has no formula for its slope", program.shown(error.args[0])))


def _infeasible(point: Point, place: Values, program: Program) -> Candidate | None:
    for condition in (*program.needed, *(row.relation for row in program.rows), *program.others):
        if truth(substitute(condition, place), program.facts, quick=False) is False:
            failed = program.shown(condition)
            if condition in program.needed:
                return Candidate(
                    point, "no", say("it is outside the domain, which needs {}", failed), (), "domain", failed
                )
            return Candidate(point, "no", say("it is not feasible: it breaks {}", failed), (), "primal", failed)
    return None


def _with_multipliers(point: Point, place: Values, program: Program, convex: bool) -> Candidate:
    tried = list(attempts_at(program, place))
    found = [with_multipliers(family, program) for attempt in tried for family in attempt.points]
    found = [stationary for stationary in found if not is_excluded(AllOf(*stationary.conditions), program.facts)]
    if settled := sorted((s for s in found if not s.free), key=lambda s: len(s.conditions)):
        shown, *others = merged_regimes([wording.solution(s, program) for s in settled[::-1]], program.facts)[::-1]
        regime = when([AnyOf(*(solution.when or TRUE for solution in (shown, *others)))])
        reason = say("it is a KKT point{}", _consequence(settled[0], program, convex))
        if regime is not None and others:
            reason = say("{}; the multipliers shown are those for {}", reason, shown.when)
        return Candidate(point, "yes" if regime is None else "depends", reason, shown.multipliers, when=regime)
    seams = any(isinstance(kink, Where | Sign) for f in program.formulas for kink in kinks(f, program.variable_set))
    unweighed = any(isinstance(c, Relation) and c.is_semidefinite for c in program.others)
    if found or seams or unweighed or not all(attempt.outcome.complete for attempt in tried):
        return Candidate(point, "unknown", say("no multipliers were found for it, nor ruled out"))
    return _failure(point, place, program)


def _consequence(point: Stationary, program: Program, convex: bool) -> Sentence:
    if truth(AllOf(*point.regular), program.facts.given(*point.conditions), quick=False):
        reason = say("the problem is convex") if convex else global_reason(point, program)
        if reason:
            return say(", and a global optimum: {}", reason)
    found, reason = nature(point, program)
    return say(" ({}: {})", found.value, reason)


def _failure(point: Point, place: Values, program: Program) -> Candidate:
    """The point is feasible, and has no multipliers."""
    tight = tight_rows(program, place)
    for attempt in attempts(program, tight, place, signed=False):
        for stationary in (with_multipliers(family, program) for family in attempt.points):
            for row in tight:
                value = stationary.values.get(row.multiplier, row.multiplier)
                if not stationary.free and truth(relation(value, "<"), program.facts, quick=False):
                    forced, failed = (
                        program.shown(relation(row.multiplier, *rest)) for rest in (("==", value), (">=",))
                    )
                    reason = say("stationarity holds only with a negative multiplier, as with {}", forced)
                    return Candidate(
                        point, "no", reason, wording.solution(stationary, program).multipliers, "dual", failed
                    )
    held = (*tight, *program.equalities)
    whole = sp.Add(program.minimand, *(row.multiplier * row.gap for row in held))
    sense = -1 if program.problem.sense == "maximize" else 1
    slopes = [sense * gradient(whole, x) for x in program.variables]
    there = [shortest(substitute(slope, place), program.facts) for slope in slopes]
    if any(truth(relation(value, "==", value), program.facts) is False for value in there):
        return Candidate(point, "no", say("the Lagrangian has no gradient there"), (), "stationarity")
    if kinks(whole, program.variable_set):
        return Candidate(point, "no", say("no subgradient of the Lagrangian is 0 there"), (), "stationarity")
    needs = [program.shown(relation(value, "==")) for value in there if value != 0]
    reason = say("stationarity fails{}: it would need {}", " for all multipliers" * bool(held), needs)
    constant = (s for s, value in zip(slopes, there, strict=True) if value != 0 and value.is_number)
    failed = AllOf(*(relation(slope, "==") for slope in list(constant)[:1] or slopes))
    return Candidate(point, "no", reason, (), "stationarity", program.shown(failed))
