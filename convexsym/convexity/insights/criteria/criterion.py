"""A condition on the parameters, with the proof that it suffices."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import sympy as sp

from convexsym.convexity.analysis import WORDS
from convexsym.convexity.witnesses.rewriting import rewritten
from convexsym.expr.algebra import substitute
from convexsym.expr.calculus import is_affine
from convexsym.expr.conditions import TRUE, AnyOf, Condition, conjuncts
from convexsym.expr.sentences import Proof, Sentence, say
from convexsym.expr.shapes import is_undefined, symbols_of
from convexsym.model.problem import Problem
from convexsym.prove import drop_excluded_options
from convexsym.records import record


@record
class Criterion:
    """With `exact`, the claim also fails for every admissible value outside `when`."""

    when: Condition
    exact: bool
    proof: Proof


Method = Callable[[Problem, int], Criterion | None]


def claimed(problem: Problem, side: int, when: Condition, exact: bool) -> Sentence:
    subject = problem.objective if problem.kind == "function" else f"the {problem.kind}"
    word = WORDS[side] if problem.kind == "function" else "convex"
    if when == TRUE:
        return say("{} is " + word, subject)
    return say("{} is " + word + (" exactly when {}" if exact else " when {}"), subject, when)


def criterion(
    problem: Problem, side: int, when: Condition, exact: bool, rule: str, premises: Iterable[Proof]
) -> Criterion:
    when = drop_excluded_options(when, problem.parameter_facts)
    shown = tuple(premise for premise in premises if premise.rule != "whole space")
    return Criterion(when, exact, Proof(rule, claimed(problem, side, when, exact), shown))


def assuming(problem: Problem, *conditions: Condition) -> Problem:
    return replace(problem, assumptions=conjuncts(*problem.assumptions, *conditions))


def substituted(problem: Problem, name: sp.Symbol, value: sp.Expr) -> Problem | None:
    """None if a formula becomes undefined."""
    fixed = rewritten(problem, lambda formula: substitute(formula, {name: value}))
    formulas = (fixed.minimand, *fixed.region, *fixed.assumptions)
    return None if any(is_undefined(formula) for formula in formulas) else fixed


def alternatives(condition: Condition) -> Sequence[Condition]:
    return condition.args if isinstance(condition, AnyOf) else [condition]


def varying(problem: Problem, formulas: Iterable[sp.Expr]) -> list[sp.Expr]:
    return [formula for formula in formulas if not symbols_of(formula).isdisjoint(problem.variable_set)]


def curved_part(problem: Problem) -> list[sp.Expr]:
    """The terms of the objective that are not affine."""
    terms = sp.Add.make_args(sp.S.Zero if problem.objective is None else problem.objective)
    return [term for term in terms if not is_affine(term, problem.variable_set)]
