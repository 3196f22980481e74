"""From a problem to its dual: the Lagrangian, its infimum, the eliminations, and the verdict on strong duality."""

from __future__ import annotations

import functools
import itertools
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

import sympy as sp

from convexsym.convexity import mending_domain, standard_form
from convexsym.duality.conjugates import Supremum
from convexsym.duality.duals.function import DualFunction, dual_function
from convexsym.duality.duals.layout import constraint_layout, objective_layout, tidied
from convexsym.duality.duals.naming import Formulation, formulations
from convexsym.duality.duals.reduction import Draft, reduced, without_slacks
from convexsym.duality.duals.results import Dual, Remainder, StrongDuality
from convexsym.duality.duals.strong import strong_duality
from convexsym.duality.lagrangian import lagrangian
from convexsym.duality.tidy import find_unproved_domain, tidy
from convexsym.expr.conditions import FALSE, Condition, conjuncts, is_equality, relation
from convexsym.expr.entrywise import Where
from convexsym.expr.linear import Total
from convexsym.expr.sentences import Step, say
from convexsym.expr.shapes import fit, shape_of, symbols_of
from convexsym.model.infinite_bounds import refuse_infinite_bounds
from convexsym.model.problem import Problem, Sense
from convexsym.prove import Facts, implied
from convexsym.timeout import DEFAULT_TIMEOUT, run_with_timeout

_OUT_OF_TIME = say("the time limit ran out")


def dual(problem: Problem, *, timeout: float = DEFAULT_TIMEOUT) -> Dual:
    """The Lagrange dual. A function is minimized, and a set is the problem of minimizing 0 over it."""
    deadline = time.monotonic() + timeout
    problem = replace(problem, objective=sp.S.Zero, sense="minimize") if problem.kind == "set" else problem.as_problem()
    refuse_infinite_bounds(problem)
    results = [Dual(lagrangian(problem), None, StrongDuality("unknown", _OUT_OF_TIME), reason=_OUT_OF_TIME)]
    # If time runs out, the last result so far stands, and some time is left for the verdict on it.
    run_with_timeout(0.8 * timeout, lambda: results.extend(_improving(results[0], timeout / 3)), None)
    return run_with_timeout(deadline - time.monotonic(), lambda: _judged(results[-1], problem), results[-1])


def _improving(start: Dual, patience: float) -> Iterator[Dual]:
    """Ever better results, from each formulation in turn until one has a good dual.

    A new variable may weaken the bound unless the problem is convex with it. So without convexity the problem as
    written has the first turn, only y = Ax may follow, and any closed form will do.
    """
    problem = start.lagrangian.problem
    candidates = formulations(problem)
    first = next(candidates)
    convex = functools.cache(lambda: standard_form(problem).holds)
    weakens = bool(first.definitions) and not standard_form(first.lagrangian.problem).holds
    later = (f for f in candidates if convex() and standard_form(f.lagrangian.problem).holds)
    least = None
    queue = itertools.chain([Formulation(start.lagrangian)] * weakens, [first], later)
    for formulation, function in _with_functions(queue, patience):
        is_weaker = weakens and formulation is first
        found = function.found
        if is_weaker and (least is None or found.conditions == (FALSE,) or not found.closed):
            continue
        # No closed form; a bare number, which says less than a Fenchel dual; a formula with cases.
        flaws = (not found.closed, found.closed and not formulation.lagrangian.pairings, found.value.has(Where))
        if least is None or flaws < least:
            least, result = flaws, _introduced(start, formulation, function, is_weaker)
            yield from _solved(result, function) if found.closed else [_unsolved(result, found)]
        if found.closed and not (any(flaws) and convex()):
            return


def _with_functions(queue: Iterable[Formulation], patience: float) -> Iterator[tuple[Formulation, DualFunction]]:
    """A formulation that takes longer than `patience` seconds goes to the back, so that it does not starve the rest."""
    postponed = []
    for formulation in queue:
        function = run_with_timeout(patience, functools.partial(dual_function, formulation.lagrangian), None)
        if function is None:
            postponed.append(formulation)
        else:
            yield formulation, function
    yield from ((formulation, dual_function(formulation.lagrangian)) for formulation in postponed)


def _introduced(start: Dual, formulation: Formulation, function: DualFunction, is_weaker: bool) -> Dual:
    """The result up to the infima, with notes on which dual it is."""
    definitions, notes = formulation.definitions, []
    if definitions:
        if start.lagrangian.problem.constraints:
            notes.append(say("this is the dual of the problem written with {}", definitions))
        else:
            notes.append(say("the problem has no constraints; this is its Fenchel dual, from {}", definitions))
        if is_weaker:
            notes.append(say("without convexity, another choice of new variables may give another bound"))
    elif function.found.closed and not start.lagrangian.pairings:
        notes.append(say("with no constraint to relax, the dual is the optimal value itself"))
    if function.found.conditions == (FALSE,):
        notes.append(say("the Lagrangian is unbounded for all multipliers, so the dual is infeasible"))
    notes += function.notes
    return Dual(
        formulation.lagrangian,
        None,
        start.strong_duality,
        definitions=definitions,
        steps=function.found.steps,
        notes=tuple(notes),
        restriction=function.restriction,
    )


def _solved(result: Dual, function: DualFunction) -> Iterator[Dual]:
    """The dual without its slacks, and then in as few multipliers as it needs."""
    draft = _draft(result, function.found)
    whole = draft if function.whole is function.found else _draft(result, function.whole)
    domain = constraint_layout(whole.conditions, whole.variables, whole.facts)
    g = _derived(result.lagrangian.problem, whole.variables, whole.objective, None, (), domain)
    step = Step(say("Adding the parts gives the dual function" + ", where it is finite" * bool(domain)), (g.objective,))
    result = replace(result, function=g, steps=result.steps if FALSE in domain else (*result.steps, step))
    draft = without_slacks(draft)
    yield _finished(result, draft)
    if (shorter := reduced(draft)) is not draft:
        yield _finished(result, shorter)


def _draft(result: Dual, found: Supremum) -> Draft:
    facts = result.lagrangian.problem.parameter_facts
    conditions = tidied(found.conditions, facts)
    # With sum(λ) == 1 among the conditions, no formula needs to divide by that sum.
    equalities = (c for c in conditions if is_equality(c))
    sums = {c.lhs: c.rhs for c in equalities if isinstance(c.lhs, Total) and c.rhs == 1}
    value = sp.S.Zero if FALSE in conditions else found.value.xreplace(sums)
    point = {variable: formula.xreplace(sums) for variable, formula in found.point.items()}
    objective = objective_layout(value, result.lagrangian.multipliers, facts.given(*conditions))
    return Draft(result.lagrangian, result.lagrangian.multipliers, objective, conditions, point)


def _unsolved(result: Dual, found: Supremum) -> Dual:
    parts = found.remainders
    variables = tuple(variable for part in parts for variable in part.variables)
    domain = conjuncts(*(condition for part in parts for condition in part.domain))
    remainder = Remainder(found.value, sp.Add(*(part.expr for part in parts)), variables, domain, found.conditions)
    return replace(result, remainder=remainder, reason=parts[0].reason)


def _finished(result: Dual, draft: Draft) -> Dual:
    primal = result.lagrangian.problem
    sense: Sense = "minimize" if primal.sense == "maximize" else "maximize"
    constraints = constraint_layout(draft.conditions, draft.variables, draft.facts)
    problem = _derived(primal, draft.variables, draft.objective, sense, constraints, ())
    recovery, facts = _recovery(result, draft), draft.facts.given(*draft.conditions)
    domain = find_unproved_domain((equation.rhs for equation in recovery), facts)
    is_undefined = FALSE in (*domain, *draft.conditions) or any(c.has(sp.zoo, sp.nan) for c in (*recovery, *domain))
    recovery, domain = ((), ()) if is_undefined else (recovery, domain)
    return replace(result, problem=problem, recovery=recovery, recovery_domain=domain, steps=result.steps + draft.steps)


def _derived(
    primal: Problem,
    variables: Iterable[sp.Symbol],
    objective: sp.Expr,
    sense: Sense | None,
    constraints: Iterable[Condition],
    domain: Iterable[Condition],
) -> Problem:
    """A problem in the multipliers that still states all that the primal knows of the parameters and sizes."""
    problem = Problem.of(primal, variables, objective, sense, constraints, domain)
    stated = Facts(primal.assumptions, primal.parameter_facts.integers)
    implicit = [
        c
        for c in primal.parameter_facts.conditions
        if c not in stated.conditions and not implied(c, stated, quick=True)
    ]
    formulas = (objective, *problem.domain, *primal.assumptions, *(c.condition for c in problem.constraints))
    loose = [n for n in primal.sizes if n not in problem.sizes and any(n in symbols_of(f) for f in formulas)]
    assumptions = (*primal.assumptions, *implicit, *(relation(size, ">=", 1) for size in loose))
    return replace(problem, parameters=(*primal.parameters, *loose), assumptions=assumptions)


def _recovery(result: Dual, draft: Draft) -> tuple[Condition, ...]:
    """Without a gap, a primal solution optimizes the Lagrangian at a dual solution, and these optimizers are unique."""
    meanings = {definition.lhs: definition.rhs for definition in result.definitions}
    facts = draft.facts.given(*draft.conditions)
    return tuple(
        relation(meanings.get(variable, variable), "==", fit(tidy(formula, facts), shape_of(variable)))
        for variable in result.lagrangian.problem.variables
        if (formula := draft.point.get(variable)) is not None and not formula.has(sp.nan, sp.zoo)
    )


def _judged(result: Dual, problem: Problem) -> Dual:
    verdict = strong_duality(result, problem)
    notes = result.notes
    if verdict.holds != "yes" and (lines := mending_domain(problem)):
        notes += (say("every feasible point has {}; with that as the domain, the problem is in standard form", lines),)
    if verdict.holds == "no":
        result = replace(result, recovery=(), recovery_domain=())
    return replace(result, strong_duality=verdict, notes=notes)
