"""Proofs of convexity, with no search for counterexamples. None means "not proved", never "not convex".

Each tries the cheap rules first, and with `quick` stops there.
"""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp

from convexsym.convexity.analysis import CONCAVE, CONVEX, OBVIOUS, WORDS, derived
from convexsym.convexity.equalities import curvature_of
from convexsym.convexity.rules import analysis
from convexsym.convexity.sets import convex_set
from convexsym.expr.conditions import Condition
from convexsym.expr.sentences import Proof, say
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Problem
from convexsym.prove import Facts


def curvature(expr: sp.Expr, side: int, variables: Iterable[sp.Symbol], facts: Facts, quick: bool) -> Proof | None:
    """That `expr` is convex or concave on every convex set where the facts hold and it is defined."""
    proof = curvature_of(analysis(variables, facts, quick), expr, side)
    return Proof("affine", say("{} is affine", expr)) if proof is OBVIOUS else proof


def _on_domain(bent: Proof | None, expr: sp.Expr, side: int, domain: Proof) -> Proof | None:
    if bent is None or domain.rule == "whole space":
        return bent
    return derived("convex domain", say("{} is " + WORDS[side] + " on its domain", expr), (domain, bent))


def prove_convex(expr: sp.Expr, variables: Iterable[sp.Symbol], facts: Facts, *, quick: bool = False) -> Proof | None:
    """That within every convex set where the facts hold, `expr` has a convex domain and each entry is convex."""
    names, stated = frozenset(variables), frozenset(facts.conditions)
    needed = [c for c in natural_domain(expr, facts) if c not in stated]
    bent = curvature(expr, CONVEX, names, facts.given(*needed) if needed else facts, quick)
    domain = bent and convex_set(needed, names, facts, quick)
    return domain and _on_domain(bent, expr, CONVEX, domain)


def prove_convex_set(
    conditions: Iterable[Condition], variables: Iterable[sp.Symbol], facts: Facts, *, quick: bool = False
) -> Proof | None:
    """That the conditions cut a convex set out of every convex set where the facts hold."""
    return convex_set(conditions, variables, facts, quick)


def prove_region(problem: Problem, quick: bool) -> Proof | None:
    return convex_set(problem.region, problem.variables, problem.parameter_facts, quick)


def side_of(problem: Problem, concave: bool) -> int:
    return CONCAVE if concave or problem.sense == "maximize" else CONVEX


def prove_objective(problem: Problem, side: int, region: Proof, quick: bool) -> Proof | None:
    """The whole claim, given the proof that the region is convex."""
    if problem.objective is None or region.rule == "empty set":
        return region
    return joined(
        problem, side, region, curvature(problem.objective, side, problem.variables, problem.feasible_facts, quick)
    )


def joined(problem: Problem, side: int, region: Proof, bent: Proof | None) -> Proof | None:
    if problem.kind == "function":
        return _on_domain(bent, problem.objective, side, region)
    premises = (bent,) if region.rule == "whole space" else (region, bent)
    return derived(f"{WORDS[side]} objective on a convex set", say("the problem is convex"), premises)


def prove_claim(problem: Problem, *, concave: bool = False, quick: bool = False) -> Proof | None:
    """That a function (with its domain), a set or a problem is convex; or that a function is concave."""
    region = prove_region(problem, quick)
    return region and prove_objective(problem, side_of(problem, concave), region, quick)


def prove_convex_problem(problem: Problem, *, quick: bool = False) -> Proof | None:
    """That the feasible set is convex, and the objective convex on it (concave, for `maximize`)."""
    return prove_claim(problem.as_problem(), quick=quick)
