"""The conjugate of a function as a result: with its maximizer, Fenchel's inequality and the biconjugate."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import field, replace

import sympy as sp

from convexsym.convexity import prove_claim
from convexsym.duality.conjugates.blocks import pairing, terms
from convexsym.duality.conjugates.engine import Supremum, supremum
from convexsym.duality.conjugates.spot_check import meets_fenchel_young
from convexsym.duality.tidy import find_unproved_domain, tidy, tidy_choices, tidy_conditions
from convexsym.duality.tidy.factors import length, signs
from convexsym.expr.algebra import substitute
from convexsym.expr.conditions import FALSE, AllOf, Condition, Relation, conjuncts, relation
from convexsym.expr.entrywise import Sign, Where
from convexsym.expr.linear import Total
from convexsym.expr.matrix_functions import LogDet, positive_definite
from convexsym.expr.names import Names
from convexsym.expr.sentences import Sentence, Step, say
from convexsym.expr.shapes import depends_on, fit, is_undefined, shape_of, split_constant
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Problem
from convexsym.prove import Facts, implied
from convexsym.records import record
from convexsym.timeout import DEFAULT_TIMEOUT, run_with_timeout


@record
class Biconjugate:
    """The closed convex envelope, if it has a formula. `is_original` if it is proved to be the function itself.

    If `when` is set, `function` is the envelope for the parameters that meet it. For the others the envelope is -inf.
    """

    function: Problem | None
    is_original: bool
    reason: Sentence
    when: Condition | None = None


@record
class Conjugate:
    """`function` is +inf outside its domain. It is None if no closed form was found, and `reason` then says why.

    For the slopes of the domain that meet `maximizer_domain`, `maximizer` is a point that attains the supremum. Unless
    `is_attained`, it may be only a limit of points that approach it.
    `inequality` is Fenchel's: it holds on the two domains.
    """

    function: Problem | None
    slopes: Mapping[sp.Symbol, sp.Symbol]
    reason: Sentence | None = None
    steps: tuple[Step, ...] = ()
    maximizer: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)
    inequality: Relation | None = None
    biconjugate: Biconjugate | None = None
    maximizer_domain: tuple[Condition, ...] = ()
    is_attained: bool = False


def _slopes(problem: Problem) -> dict[sp.Symbol, sp.Symbol]:
    names, slopes = Names(problem.names), {}
    for x in problem.variables:
        is_matrix = len(shape_of(x)) == 2
        stem = ("S" if is_matrix else "s") + (f"_{x.name}" if len(problem.variables) > 1 else "")
        slopes[x] = names.like(stem, x)
    return slopes


def _as_function(problem: Problem) -> Problem:
    """The objective, or 0, on the feasible set."""
    domain = conjuncts(*problem.region)
    objective = sp.S.Zero if problem.objective is None else problem.objective
    return replace(problem, objective=objective, sense=None, constraints=(), domain=domain)


def _transform(function: Problem, slopes: tuple[sp.Symbol, ...]) -> tuple[Problem | None, Supremum]:
    """The conjugate as a function of the given slopes, and how it was found."""
    gain = sp.Add(*map(pairing, slopes, function.variables, strict=False)) - function.minimand
    facts = function.parameter_facts
    found = supremum(gain, function.variables, function.whole_domain, facts)
    domain = tidy_conditions(found.conditions, facts, slopes)
    if not found.closed:
        return None, found
    if FALSE in domain:
        return Problem.of(function, slopes, sp.S.Zero, domain=domain), found
    value = tidy_choices(tidy(found.value, facts.given(*domain)), facts, slopes)
    derived = Problem.of(function, slopes, value, domain=domain)
    return replace(derived, assumptions=facts.conditions), found


def _barrier(term: sp.Expr, function: Problem) -> Condition | None:
    """The strict inequality at whose edge the term tends to infinity, if it is a barrier."""
    weight, rest = split_constant(term, function.variable_set)
    if isinstance(rest, Total):
        return _barrier(weight * rest.args[0], function)
    side = signs(weight, function.parameter_facts)
    if isinstance(rest, sp.log | LogDet) and side == {-1}:
        return relation(rest.args[0], ">") if isinstance(rest, sp.log) else positive_definite(rest.operand)
    return None


def _is_closed(function: Problem) -> bool:
    """A continuous function is closed on a closed set, and also where barriers stand at the open edges."""
    parts = {term: _barrier(term, function) for term in terms(function.minimand, function.variable_set)}
    barriers = [barrier for barrier in parts.values() if barrier is not None]
    others = [c for term, barrier in parts.items() if barrier is None and barriers for c in natural_domain(term)]
    domain = (c for c in function.whole_domain if depends_on(c, function.variables) and c not in barriers)
    conditions = [*others, *tidy_conditions(domain, function.parameter_facts)]
    edges = (edge for condition in conditions for edge in condition.atoms(Relation))
    jumps = any(part.has(Where, Sign) for part in (function.minimand, *conditions))
    return not jumps and not any(edge.is_strict or edge.op == "!=" for edge in edges)


def _is_same(function: Problem, other: Problem) -> bool:
    for inner, outer in ((function, other), (other, function)):
        if tidy_conditions(inner.whole_domain, outer.domain_facts):
            return False
    return tidy(function.minimand - other.minimand, function.domain_facts) == 0


def _biconjugate(function: Problem, conjugate: Problem) -> Biconjugate:
    if FALSE in conjugate.domain:
        return Biconjugate(None, False, say("No affine function lies below it, so its biconjugate is {}.", -sp.oo))
    convex = prove_claim(function, quick=True)
    itself = Biconjugate(function, True, say("It is closed and convex, so it is its own biconjugate."))
    if convex and _is_closed(function):
        return itself
    envelope, found = _transform(conjugate, function.variables)
    if envelope and _is_same(function, envelope):
        return itself
    if (convex := convex or prove_claim(function)) and _is_closed(function):
        return itself
    roundabout = convex and envelope and length(envelope.minimand) > 2 * length(function.minimand) + 4
    if (
        envelope
        and not roundabout
        and FALSE not in envelope.domain
        and meets_fenchel_young(conjugate, envelope, found.optimizer)
    ):
        name = "closure" if convex else "convex envelope: the largest closed convex function below it"
        return Biconjugate(envelope, False, say("Its biconjugate is its {}.", name))
    if convex:
        return Biconjugate(None, False, say("It is convex, so its biconjugate differs from it at most on its edge."))
    return Biconjugate(None, False, say("Its biconjugate is its convex envelope, for which no closed form was found."))


def _find_biconjugate(function: Problem, conjugate: Problem) -> Biconjugate:
    """By cases, if the conjugate is finite somewhere for only some of the parameters."""
    fixed = (c for c in conjugate.domain if not depends_on(c, conjugate.variables))
    required = tidy_conditions(fixed, function.parameter_facts)
    if not required or FALSE in required:
        return _biconjugate(function, conjugate)
    found = _biconjugate(replace(function, assumptions=conjuncts(*function.assumptions, *required)), conjugate)
    when = AllOf(*required)
    reason = say("Suppose {}. {} For other parameters the biconjugate is {}.", when, found.reason, -sp.oo)
    return Biconjugate(found.function, False, reason, when)


def _derived(function: Problem, slopes: Mapping[sp.Symbol, sp.Symbol]) -> Conjugate:
    result, found = _transform(function, tuple(slopes.values()))
    if result is None:
        return Conjugate(None, slopes, say("No closed form: {}.", found.remainders[0].reason), found.steps)
    if FALSE in result.domain:
        return Conjugate(result, slopes, say("The conjugate is infinite everywhere: its domain is empty."), found.steps)
    maximizer = {x: fit(found.optimizer[x], shape_of(x)) for x in function.variables if x in found.optimizer}
    if not meets_fenchel_young(function, result, maximizer):
        return Conjugate(
            None, slopes, say("The formula that was found failed a numeric check of Fenchel's inequality.")
        )
    product = sp.Add(*map(pairing, slopes.values(), slopes, strict=False))
    inequality = relation(function.minimand + result.minimand, ">=", product)
    domain = find_unproved_domain(maximizer.values(), result.domain_facts)
    maximizer, domain = ({}, ()) if FALSE in domain else (maximizer, domain)
    is_attained = bool(maximizer) and _is_attained(function, maximizer, result.domain_facts.given(*domain))
    return Conjugate(result, slopes, None, found.steps, maximizer, inequality, None, domain, is_attained)


def _is_attained(function: Problem, maximizer: Mapping[sp.Symbol, sp.Expr], facts: Facts) -> bool:
    """A limit of points that approach the supremum attains it if the function is closed, or continuous there."""
    if _is_closed(function):
        return True
    conditions = [substitute(condition, maximizer) for condition in function.variable_domain]
    if function.minimand.has(Where, Sign) or any(map(is_undefined, conditions)):
        return False
    return all(implied(condition, facts, quick=True) for condition in conditions)


def conjugate(problem: Problem, *, timeout: float = DEFAULT_TIMEOUT) -> Conjugate:
    """A text with constraints stands for its objective restricted to them; a set gives its support function."""
    deadline = time.monotonic() + timeout
    function, slopes = _as_function(problem), _slopes(problem)
    late = say("No closed form was found within the time limit.")
    result = run_with_timeout(timeout, lambda: _derived(function, slopes), Conjugate(None, slopes, late))
    if (found := result.function) is None:
        return result
    second = run_with_timeout(
        deadline - time.monotonic(), lambda: _find_biconjugate(function, found), Biconjugate(None, False, late)
    )
    return replace(result, biconjugate=second)
