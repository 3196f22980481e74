"""Conditions that are guessed, sifted by the search for counterexamples, and then proved."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np
import sympy as sp

from convexsym.convexity.insights.criteria.criterion import Criterion, assuming, criterion, varying
from convexsym.convexity.insights.criteria.minors import necessary
from convexsym.convexity.insights.criteria.regimes import proved, regimes, survives
from convexsym.convexity.insights.criteria.tidying import own_facts, tidied
from convexsym.convexity.witnesses import Witness, holds_at
from convexsym.convexity.witnesses.rewriting import rewritten
from convexsym.convexity.witnesses.sampling import admissible_data, admissible_sizes
from convexsym.expr.algebra import bind_sizes
from convexsym.expr.calculus import degree
from convexsym.expr.conditions import FALSE, TRUE, AllOf, AnyOf, Condition, negated, relation
from convexsym.expr.linear import total
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import shape_of, symbols_of
from convexsym.model.problem import Problem
from convexsym.prove import contradictory, implied

_MOST_PARAMETERS, _MOST_SIZE = 4, 4


def is_useful(problem: Problem, when: Condition) -> bool:
    """Whether some instance meets the condition, beyond those of size 1 and those with an array of zeros."""
    arrays = [p.name for p in problem.parameters if shape_of(p) and p in symbols_of(when)]
    narrowed = assuming(problem, when)
    with np.errstate(all="ignore"):
        for sizes in itertools.islice(admissible_sizes(narrowed, (2, 3)), 3):
            if not sizes or max(sizes.values()) > 1:
                datasets = admissible_data(narrowed, sizes, 4, insist=not arrays)
                if any(all(np.any(data[name]) for name in arrays) for data in datasets):
                    return True
    return False


def _array_guesses(problem: Problem, array: sp.Symbol) -> list[Condition]:
    shape, formulas = shape_of(array), (problem.minimand, *problem.region)
    guesses: list[Condition] = [relation(array, op) for op in (">>", "<<") if shape == shape[:1] * 2]
    if any(array in symbols_of(power.exp) for formula in formulas for power in formula.atoms(sp.Pow)):
        guesses += [relation(array, ">=", 1), relation(array, "<=", 1), relation(total(array, shape), "<=", 1)]
        guesses.append(AllOf(relation(array, ">="), relation(total(array, shape), "<=", 1)))
    return [*guesses, relation(array, ">="), relation(array, "<=")]


def _relevant(problem: Problem) -> list[sp.Symbol]:
    """The parameters that occur outside the affine terms, or else the scalars that may move an edge."""
    formulas = (*sp.Add.make_args(problem.minimand), *(getattr(c, "gap", c) for c in problem.region))
    curved = [f for f in varying(problem, formulas) if degree(f, problem.variable_set) != 1]
    found = [p for p in problem.parameters if any(p in symbols_of(f) for f in curved)]
    return found or [p for p in problem.parameters if not shape_of(p) and any(p in symbols_of(f) for f in formulas)]


def _is_news(problem: Problem, guess: Condition, witness: Witness | None) -> bool:
    """Whether the guess rules out the witness, and neither follows from the assumptions nor contradicts them."""
    if witness and holds_at(guess, witness.data):
        return False
    facts = problem.parameter_facts
    return not implied(guess, facts, quick=True) and not contradictory(facts.given(guess), quick=True)


def _signs(problem: Problem, side: int, guesses: list[Condition]) -> Iterator[tuple[Condition, Proof]]:
    """The first of the guesses that is proved."""
    hopeful = (g for g in guesses if is_useful(problem, g) and survives(assuming(problem, g), side))
    for guess in itertools.islice(hopeful, 3):
        if proof := proved(assuming(problem, guess), side):
            yield guess, proof
            return


def _small_sizes(problem: Problem, side: int) -> Iterator[tuple[Condition, Proof]]:
    """A claim that fails only from some size on."""
    (size,), proofs = problem.sizes, []
    holding = itertools.takewhile(
        lambda k: survives(assuming(problem, relation(size, "==", k)), side), range(1, _MOST_SIZE + 2)
    )
    largest = max(holding, default=0)
    for k in range(1, largest + 1 if 2 <= largest <= _MOST_SIZE else 0):
        if holds_at(own_facts(size, problem.parameter_facts), {size.name: k}):
            proofs.append(proved(rewritten(problem, partial(bind_sizes, sizes={size: k})), side))
    if proofs and all(proofs):
        when = relation(size, "<=", largest)
        yield when, Proof("each size", say("the claim holds for {}", when), tuple(filter(None, proofs)))


def by_guessing(problem: Problem, side: int, start: Criterion | None, witness: Witness | None) -> Criterion | None:
    """What can be added to `start`."""
    known, relevant = start.when if start else AnyOf(), _relevant(problem)
    scalars = [p for p in relevant if not shape_of(p)][:_MOST_PARAMETERS]
    needed = necessary(problem, side) if len(problem.parameters) == 1 == len(scalars) else TRUE
    if needed == FALSE:
        return None
    names = scalars if not start or len(relevant) == 1 else []
    found = [pair for name in names for pair in regimes(problem, side, name, known, needed)]
    if not found and not start:
        guesses = [g for p in relevant[:_MOST_PARAMETERS] if shape_of(p) for g in _array_guesses(problem, p)]
        guesses += [AllOf(*(relation(p, op) for p in scalars)) for op in (">=", "<=") if len(scalars) > 1]
        guesses += [relation(a, op, b) for a, b in itertools.combinations(scalars[:3], 2) for op in (">=", "<=")]
        found = list(_signs(problem, side, [guess for guess in guesses if _is_news(problem, guess, witness)]))
    if not found and not start and len(problem.sizes) == 1:
        found = list(_small_sizes(problem, side))
    if not found and not start:
        return None
    when = tidied(AnyOf(known, *(condition for condition, _ in found)), problem.parameter_facts)
    exact = needed != TRUE and tidied(AllOf(needed, negated(when)), problem.parameter_facts) == FALSE
    necessity = [Proof("second-order test", say("at a few points, the Hessian's minors demand {}", needed))] * exact
    if start and not found:
        return criterion(problem, side, start.when, exact, start.proof.rule, [*start.proof.premises, *necessity])
    cases = [Proof("case", say("suppose {}", condition), (proof,)) for condition, proof in found]
    return criterion(problem, side, when, exact, "cases", [*([start.proof] if start else []), *cases, *necessity])
