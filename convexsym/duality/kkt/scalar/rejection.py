"""Why a case has no KKT point.

The search solves a case under all of its conditions, and drops a root that breaks one without a record. So the reason
comes from solving the equations again, under only the conditions that define them.
"""

from __future__ import annotations

from convexsym.duality.kkt.equations.elimination import Branch, Refusal, solve
from convexsym.duality.kkt.equations.forms import shortest
from convexsym.duality.kkt.equations.regimes import simplified, truth
from convexsym.duality.kkt.scalar.cases import Attempt
from convexsym.duality.kkt.scalar.program import Program
from convexsym.duality.kkt.scalar.wording import format_values, is_internal, select_shown_conditions
from convexsym.expr.algebra import substitute
from convexsym.expr.calculus import is_affine
from convexsym.expr.conditions import conjuncts
from convexsym.expr.sentences import Sentence, say
from convexsym.model.domains import natural_domain

# True of every rejected case. It stands where a more specific reason is not found.
GENERAL_REASON = say("no solution of its equations meets the constraints and the conditions of the case")
_MAX_LISTED_SOLUTIONS = 6


def explain_rejection(attempt: Attempt, program: Program) -> Sentence:
    """For an attempt whose equations were solved completely, and gave no point."""
    refusals = attempt.outcome.refusals
    is_linear = all(is_affine(equation, frozenset(attempt.unknowns)) for equation in attempt.equations)
    if program.is_numeric and is_linear and len(refusals) == 1 and refusals[0].broken in attempt.required:
        return _explain_refusal(refusals[0], attempt, program)
    domain = (c for equation in attempt.equations for c in natural_domain(equation, program.facts))
    outcome = solve(attempt.equations, attempt.unknowns, conjuncts(*domain), program.facts, attempt.fixed)
    if not outcome.complete or len(outcome.branches) > _MAX_LISTED_SOLUTIONS:
        return GENERAL_REASON
    explained = (_explain_branch(branch, attempt, program) for branch in outcome.branches)
    reasons = list(dict.fromkeys(reason for reason in explained if reason))
    if GENERAL_REASON in reasons:
        return GENERAL_REASON
    if not reasons:
        has_domain = any(natural_domain(equation, program.facts) for equation in attempt.equations)
        return say("its equations have no solution" + " at which the gradients exist" * has_domain)
    return say("; ".join(["{}"] * len(reasons)), *reasons)


def _explain_refusal(refusal: Refusal, attempt: Attempt, program: Program) -> Sentence:
    values = format_values(refusal.values, attempt, program)
    if values is None:
        return GENERAL_REASON
    if is_internal(refusal.broken, program):
        return say("at {}, no subgradient makes the Lagrangian stationary", values)
    return say("it gives {}, against {}", values, program.shown(refusal.broken))


def _explain_branch(branch: Branch, attempt: Attempt, program: Program) -> Sentence | None:
    """None if the branch itself is proved to be empty."""
    conditions = simplified(branch.conditions, program.facts)
    if conditions is None:
        return None
    facts = program.facts.given(*conditions)
    values = {unknown: shortest(value, facts) for unknown, value in branch.values.items()}
    regime = select_shown_conditions(conditions, program)
    prefix = say("where {}, ", regime) if regime else ""
    undecided = []
    for condition in dict.fromkeys(attempt.required):
        holds = truth(substitute(condition, values), facts)
        if holds is False:
            reason = _explain_refusal(Refusal(values, condition), attempt, program)
            return reason if reason == GENERAL_REASON else say("{}{}", prefix, reason)
        undecided += [] if holds else [condition]
    shown = format_values(values, attempt, program)
    if shown is None or not undecided or any(is_internal(condition, program) for condition in undecided):
        return GENERAL_REASON
    together = " together" * (len(undecided) > 1)
    return say("{}it gives {}, and then {} cannot hold{}", prefix, shown, map(program.shown, undecided), together)
