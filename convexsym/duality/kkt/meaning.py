"""What the conditions are worth: whether they are necessary and sufficient."""

from __future__ import annotations

from convexsym.convexity import prove_convex_problem, standard_form
from convexsym.convexity.witnesses import refute
from convexsym.duality.kkt.result import Conditions, Verdict
from convexsym.duality.kkt.subgradients import slopes
from convexsym.duality.kkt.system import domain_pairings
from convexsym.duality.lagrangian import Lagrangian, Pairing
from convexsym.duality.slater import slater
from convexsym.expr.array_functions import Unspecified
from convexsym.expr.calculus import is_affine, kinks
from convexsym.expr.conditions import Condition, Relation
from convexsym.expr.entrywise import Huber, Sign, Where
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import depends_on
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Problem
from convexsym.prove import implied, nonnegative


def is_convex(problem: Problem, quick: bool = False) -> bool:
    """Whether that is proved. A counterexample is sought first, since a deep proof that fails is dear."""
    if prove_convex_problem(problem, quick=True):
        return True
    return not quick and refute(problem, quick=True) is None and bool(prove_convex_problem(problem))


def _obstacle(lagrangian: Lagrangian, conditions: Conditions) -> Sentence | None:
    """Why the stated conditions may not describe the problem."""
    problem = lagrangian.problem
    if not conditions.stationarity:
        return say("stationarity could not be stated")
    for kink in kinks(lagrangian.minimand, problem.variable_set):
        if isinstance(kink, Where | Sign):
            return say("the conditions say nothing of the seams of {}", kink)
    return None


def sufficiency(lagrangian: Lagrangian, conditions: Conditions, convex: bool) -> Verdict:
    problem = lagrangian.problem
    if obstacle := _obstacle(lagrangian, conditions):
        return Verdict("unknown", obstacle)
    if not convex:
        return Verdict("unknown", say("the problem is not proved convex, so a KKT point need not be optimal"))
    if any(not isinstance(kink, Huber) for kink in kinks(lagrangian.minimand, problem.variable_set)):
        facts = problem.feasible_facts.given(*lagrangian.signs)
        if not all(
            nonnegative(bend, facts) for bend in slopes(lagrangian.minimand, problem, problem.new_names()).bends
        ):
            return Verdict("unknown", say("as the kinks are written, the chain rule may give too many subgradients"))
    return Verdict("yes", say("the problem is convex"))


def necessity(lagrangian: Lagrangian, conditions: Conditions, convex: bool) -> Verdict:
    problem = lagrangian.problem
    if obstacle := _obstacle(lagrangian, conditions):
        return Verdict("unknown", obstacle)
    rough = [c for c in (*problem.whole_domain, *(c.condition for c in lagrangian.unpaired)) if not _is_plain(c)]
    if rough := [c for c in rough if depends_on(c, problem.variable_set)]:
        return Verdict("depends", say("at each optimum in the interior of {}, which gets no multiplier", rough))
    verdict = _qualification(lagrangian, convex)
    defined = (c for formula in conditions.stationarity for c in natural_domain(formula, problem.parameter_facts))
    facts = problem.feasible_facts
    missing = [
        c for c in dict.fromkeys(defined) if depends_on(c, problem.variable_set) and not implied(c, facts, quick=True)
    ]
    if missing and verdict.holds == "yes":
        return Verdict("depends", say("{}; but the gradient needs {}", verdict.reason, missing))
    return verdict


def _is_plain(condition: Condition) -> bool:
    return isinstance(condition, Relation)


def _qualification(lagrangian: Lagrangian, convex: bool) -> Verdict:
    problem = lagrangian.problem
    pairings = (*lagrangian.pairings, *domain_pairings(problem, problem.new_names()))
    unspecified = any(isinstance(kink, Unspecified) for kink in kinks(lagrangian.minimand, problem.variable_set))
    if not unspecified and not pairings:
        return Verdict("yes", say("with no constraint, every local optimum is stationary (Fermat's rule)"))
    if not unspecified and all(_is_polyhedral(pairing, lagrangian) for pairing in pairings):
        return Verdict("yes", say("the constraints are affine, which is a constraint qualification"))
    if convex and standard_form(problem).holds and (found := slater(problem)).holds != "no":
        return Verdict(found.holds, found.reason)
    return Verdict("depends", say("at each optimum that meets a constraint qualification, such as the LICQ"))


def _is_polyhedral(pairing: Pairing, lagrangian: Lagrangian) -> bool:
    return not pairing.relation.is_semidefinite and is_affine(pairing.gap, lagrangian.problem.variable_set)
