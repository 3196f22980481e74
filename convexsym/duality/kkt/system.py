"""The KKT conditions in the problem's own notation."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from convexsym.duality.kkt.result import Conditions
from convexsym.duality.kkt.subgradients import Slopes, Subgradient, slopes
from convexsym.duality.lagrangian import Lagrangian, Pairing
from convexsym.duality.tidy import tidy
from convexsym.expr.conditions import Relation, conjuncts, relation
from convexsym.expr.entrywise import Max, Min
from convexsym.expr.linear import MatMul, Total, matmul
from convexsym.expr.names import Names
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import (
    NoDerivative,
    depends_on,
    fit,
)
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Constraint, Problem
from convexsym.prove import Facts, implied


def domain_pairings(problem: Problem, names: Names) -> tuple[Pairing, ...]:
    """The closed bounds of the domain, each with the weight of its term in the normal cone."""
    stated = {c.condition.gap for c in problem.constraints if isinstance(c.condition, Relation)}
    relations = [c for c in problem.whole_domain if isinstance(c, Relation) and depends_on(c, problem.variable_set)]
    inside = problem.parameter_facts.given(*(c for c in relations if c.is_strict and not natural_domain(c)))
    closed = (c for c in relations if not c.is_strict and c.op != "!=" and c.gap not in stated)
    edges = [Constraint.of(bound) for bound in closed if not implied(bound, inside, quick=True)]
    stems = ["mu"] if len(edges) == 1 else [f"mu_{position + 1}" for position in range(len(edges))]
    return tuple(
        Pairing(edge, names.fresh(stem, edge.shape, edge.condition.is_semidefinite))
        for edge, stem in zip(edges, stems, strict=True)
    )


def slackness(pairing: Pairing) -> Relation:
    if pairing.relation.is_semidefinite and pairing.gap != 0:
        return relation(matmul(pairing.multiplier, fit(-pairing.gap, pairing.constraint.shape)), "==")
    gap = pairing.gap
    return relation(pairing.multiplier * (gap if gap.is_Add or not gap.could_extract_minus_sign() else -gap), "==")


def conditions(lagrangian: Lagrangian) -> Conditions:
    """Stationarity is that of L as written, so for `maximize` it has the objective's own gradient."""
    problem, names = lagrangian.problem, lagrangian.problem.new_names()
    bounds = domain_pairings(problem, names)
    whole = replace(lagrangian, pairings=lagrangian.pairings + bounds)
    narrowed = (c for c in problem.domain if depends_on(c, problem.variable_set))
    primal = conjuncts(*(c.condition for c in problem.constraints), *narrowed, *(b.relation for b in bounds))
    notes = [say("{} weighs the normal to the edge {} of the domain", b.multiplier, b.relation) for b in bounds]
    try:
        found = slopes(whole.expr, problem, names)
    except NoDerivative as error:
        found = Slopes((), (), ())
        notes.append(say("stationarity is left out: the language has no formula for the slope of {}", error.args[0]))
    return Conditions(
        primal,
        whole.signs,
        tuple(slackness(pairing) for pairing in whole.pairings if pairing.sign is not None),
        (
            *(relation(_tidy_array(slope), "==") for slope in found.gradients),
            *(c for s in found.subgradients for c in s.conditions),
        ),
        (*map(_meaning, found.subgradients), *notes),
    )


def _tidy_array(slope: sp.Expr) -> sp.Expr:
    """Term by term, so that each still shows where it comes from."""
    return sp.Add(*(tidy(term, Facts()) if term.has(MatMul, Total) else term for term in sp.Add.make_args(slope)))


def _meaning(subgradient: Subgradient) -> Sentence:
    if isinstance(subgradient.kink, Max | Min):
        return say("{}: the shares of the pieces of {} in its subgradient", subgradient.names, subgradient.kink)
    return say("{} is a subgradient of {} in its argument", subgradient.names, subgradient.kink)
