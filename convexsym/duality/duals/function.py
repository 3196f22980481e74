"""The dual function: the Lagrangian's infimum over the primal variables, and where that is finite."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import replace

import sympy as sp

from convexsym.duality.conjugates import Supremum, infimum, supremum
from convexsym.duality.lagrangian import Lagrangian, Pairing
from convexsym.duality.slater.points import exhibit
from convexsym.expr.algebra import substitute
from convexsym.expr.array_functions import Unspecified
from convexsym.expr.calculus import is_affine
from convexsym.expr.conditions import FALSE, TRUE, AnyOf, Condition, Relation, conjuncts, is_equality, relation, settled
from convexsym.expr.entrywise import Where
from convexsym.expr.sentences import Sentence, Step, say
from convexsym.expr.shapes import depends_on, shape_of
from convexsym.model.problem import Problem
from convexsym.prove import Facts, contradictory, implied
from convexsym.records import record


@record
class DualFunction:
    """`found.conditions` include the multipliers' signs. Where `found` leaves out an edge, `whole` has it."""

    found: Supremum
    whole: Supremum
    notes: tuple[Sentence, ...] = ()
    restriction: tuple[Condition, ...] = ()


def dual_function(lagrangian: Lagrangian) -> DualFunction:
    kept = tuple(constraint.condition for constraint in lagrangian.unpaired)
    function = _with_edges(lagrangian, kept)
    if not kept:
        return function
    if function.found.closed:
        note = say("{} gets no multiplier, and stays a condition on the variables", kept)
    else:
        function = _with_edges(lagrangian, ())
        note = say("{} gets no multiplier and is left out, so the dual only gives a bound", kept)
    return replace(function, notes=(note, *function.notes))


def _optimum(lagrangian: Lagrangian, expr: sp.Expr, kept: Iterable[Condition], signs: Iterable[Condition]) -> Supremum:
    problem, given = lagrangian.problem, tuple(signs)
    optimize = supremum if problem.sense == "maximize" else infimum
    found = optimize(expr, problem.variables, (*problem.whole_domain, *kept), problem.parameter_facts.given(*given))
    conditions = conjuncts(*found.conditions, *given)
    # One part that is never finite settles the whole.
    return replace(found, conditions=conditions, remainders=() if FALSE in conditions else found.remainders)


def _with_edges(lagrangian: Lagrangian, kept: tuple[Condition, ...]) -> DualFunction:
    """A multiplier that scales a function often has one formula for λ > 0 and another at λ = 0."""
    whole = _optimum(lagrangian, lagrangian.expr, kept, lagrangian.signs)
    scaling = [pairing for pairing in lagrangian.pairings if _scales_a_function(pairing, lagrangian)]
    multipliers = [pairing.multiplier for pairing in scaling]
    if scaling and not _is_plain(whole, multipliers):
        whole = _under_own_equalities(lagrangian, whole, kept)
    if not scaling or _is_plain(whole, multipliers):
        return DualFunction(whole, whole)
    inside = _inside(lagrangian, whole, multipliers)
    found = _optimum(lagrangian, lagrangian.expr, kept, (*lagrangian.signs, *inside))
    if not found.closed or found.conditions == (FALSE,):
        return DualFunction(whole, whole)
    edge = _edge(lagrangian, scaling[0], kept) if len(scaling) == 1 and not shape_of(multipliers[0]) else None
    at_zero = AnyOf(*(relation(condition.lhs, "==", condition.rhs) for condition in inside))
    if edge is not None and edge.conditions == (FALSE,):
        found = _followed_by(found, say("At {} the Lagrangian is unbounded.", at_zero))
        return DualFunction(found, found)
    # By concavity, g at the edge is at most its limit from any feasible point inside.
    if _edge_leads_inside(lagrangian, scaling, found, edge):
        found = _followed_by(found, say("Requiring {} does not change the optimal value.", inside))
        return DualFunction(found, whole if whole.closed else found)
    # At the edge, what is left of an unspecified function is its domain, which is not known.
    if whole.closed and not whole.value.has(Unspecified):
        return DualFunction(whole, whole)
    note = say("the dual is restricted to {}, which keeps the optimal value if it is then still feasible", inside)
    return DualFunction(found, found, (note,), tuple(inside))


def _followed_by(found: Supremum, remark: Sentence) -> Supremum:
    return replace(found, steps=(*found.steps, Step(remark)))


def _under_own_equalities(lagrangian: Lagrangian, whole: Supremum, kept: tuple[Condition, ...]) -> Supremum:
    """What one part demands, such as `sum(λ) == 1`, may settle the cases of another."""
    demanded = tuple(c for c in whole.conditions if is_equality(c))
    if not demanded or contradictory(Facts((*demanded, *lagrangian.signs)), quick=True):
        return whole
    found = _optimum(lagrangian, lagrangian.expr, kept, (*demanded, *lagrangian.signs))
    return replace(found, steps=(Step(say("The Lagrangian is unbounded unless"), demanded), *found.steps))


def _scales_a_function(pairing: Pairing, lagrangian: Lagrangian) -> bool:
    is_entrywise = pairing.sign is not None and not pairing.sign.is_semidefinite
    return is_entrywise and not is_affine(pairing.gap, lagrangian.problem.variable_set)


def _cases(found: Supremum, multipliers: list[sp.Symbol]) -> list[Condition]:
    """The conditions on these multipliers that choose a branch of the value, or an option of a condition."""
    parts = (part for formula in (found.value, *found.conditions) for part in sp.preorder_traversal(formula))
    choices = (
        part.args[:1] if isinstance(part, Where) else part.args for part in parts if isinstance(part, Where | AnyOf)
    )
    return [c for c in dict.fromkeys(itertools.chain(*choices)) if depends_on(c, multipliers)]


def _is_plain(found: Supremum, multipliers: list[sp.Symbol]) -> bool:
    return found.closed and not _cases(found, multipliers)


def _inside(lagrangian: Lagrangian, whole: Supremum, multipliers: list[sp.Symbol]) -> list[Relation]:
    """Strict conditions that leave one case: the multipliers are positive, or just a sum of them if that is enough."""
    positive = [relation(multiplier, ">") for multiplier in multipliers]
    if len(multipliers) == 1 or not whole.closed:
        return positive
    facts = lagrangian.problem.parameter_facts.given(*positive)
    strict = (c for c in _cases(whole, multipliers) if isinstance(c, Relation) and c.is_strict)
    return [c for c in strict if implied(c, facts, quick=True)] or positive


def _edge(lagrangian: Lagrangian, pairing: Pairing, kept: tuple[Condition, ...]) -> Supremum | None:
    others = (sign for sign in lagrangian.signs if sign != pairing.sign)
    edge = _optimum(lagrangian, substitute(lagrangian.expr, {pairing.multiplier: 0}), kept, others)
    return edge if edge.closed else None


def _edge_leads_inside(lagrangian: Lagrangian, scaling: list[Pairing], found: Supremum, edge: Supremum | None) -> bool:
    """Whether the dual is feasible with these multipliers positive whenever it is feasible at all."""
    problem = lagrangian.problem
    if found.value.has(Unspecified):
        return False
    at_one = {pairing.multiplier: 1 for pairing in scaling}
    facts = problem.parameter_facts.given(*(lagrangian.signs if edge is None else edge.conditions))
    needed = [substitute(condition, at_one) for condition in found.conditions]
    if all(settled(condition) == TRUE or implied(condition, facts, quick=True) for condition in needed):
        return True
    if exhibit(found.conditions, Problem.of(problem, lagrangian.multipliers, None)) is not None:
        return True
    # Adding a function that is bounded below keeps the Lagrangian bounded below.
    added = substitute(sp.Add(*(pairing.term for pairing in scaling)), at_one)
    lowest = infimum(added, problem.variables, problem.whole_domain, problem.parameter_facts)
    return lowest.closed and not lowest.conditions
