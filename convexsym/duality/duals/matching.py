"""A proof that two problems are the same, up to the names and signs of their variables."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

import sympy as sp

from convexsym.duality.tidy import tidy, tidy_conditions
from convexsym.expr.algebra import expand_linear, substitute
from convexsym.expr.array_functions import ArrayFunction
from convexsym.expr.conditions import Condition, Relation, conjuncts
from convexsym.expr.shapes import depends_on, is_symmetric_symbol, shape_of
from convexsym.model.problem import Problem
from convexsym.prove import Facts, implied, is_zero
from convexsym.records import record

_MOST_RENAMINGS = 400
Renaming = dict[sp.Symbol, sp.Expr]


@record
class Match:
    """Under `renaming` the objectives are equal. `unmatched` has the conditions of each that the other may lack."""

    renaming: Renaming
    unmatched: tuple[Condition, ...]


def best_match(ours: Problem, theirs: Problem) -> Match | None:
    """`theirs` is in the parameters of `ours`, and has its sense."""
    best = None
    facts = ours.feasible_facts
    for renaming in itertools.islice(_renamings(ours.variables, theirs.variables), _MOST_RENAMINGS):
        if not _vanishes(ours.minimand - substitute(theirs.minimand, renaming), facts):
            continue
        own, other = _conditions(ours), [substitute(c, renaming) for c in _conditions(theirs)]
        unmatched = (*_not_given(own, other, ours.parameter_facts), *_not_given(other, own, ours.parameter_facts))
        if best is None or len(unmatched) < len(best.unmatched):
            best = Match(renaming, unmatched)
        if not unmatched:
            break
    return best


def _kind(variable: sp.Symbol) -> tuple[object, ...]:
    return shape_of(variable), is_symmetric_symbol(variable)


def _renamings(ours: Sequence[sp.Symbol], theirs: Sequence[sp.Symbol]) -> Iterator[Renaming]:
    """Those that keep the order of the variables come first, and among them those with the fewest changes of sign."""
    if len(ours) != len(theirs):
        return
    for order in _pairings(tuple(ours), tuple(theirs)):
        for count in range(len(order) + 1):
            for flipped in itertools.combinations(range(len(order)), count):
                yield {
                    old: -new if i in flipped else new for i, (old, new) in enumerate(zip(theirs, order, strict=True))
                }


def _pairings(ours: tuple[sp.Symbol, ...], theirs: tuple[sp.Symbol, ...]) -> Iterator[tuple[sp.Symbol, ...]]:
    if not theirs:
        yield ()
    elif Counter(map(_kind, ours)) == Counter(map(_kind, theirs)):
        for i, variable in enumerate(ours):
            if _kind(variable) == _kind(theirs[0]):
                yield from ((variable, *rest) for rest in _pairings(ours[:i] + ours[i + 1 :], theirs[1:]))


def _vanishes(expr: sp.Expr, facts: Facts) -> bool:
    difference = expand_linear(expr)
    if difference == 0 or not _is_curved(difference):
        return difference == 0
    return bool(is_zero(difference, facts, quick=True)) or expand_linear(tidy(difference, facts)) == 0


def _is_curved(expr: sp.Expr) -> bool:
    """Whether it has a part that the linear normal form leaves in more than one spelling."""
    return any(
        not (power.exp.is_Integer and power.base.is_Symbol) and power.exp != 2 for power in expr.atoms(sp.Pow)
    ) or expr.has(sp.Function, ArrayFunction)


def _conditions(problem: Problem) -> list[Condition]:
    stated = conjuncts(*problem.region)
    return [c for c in stated if depends_on(c, problem.variable_set) or c not in problem.whole_domain]


def _normal(condition: Condition) -> object:
    """A key that two relations share if one is the other with terms moved across, or times a number."""
    if not isinstance(condition, Relation):
        return condition
    gap = expand_linear(condition.gap).primitive()[1]
    if condition.op in ("==", "!="):
        return condition.op, frozenset([gap, -gap])
    return condition.is_semidefinite, condition.is_strict, gap


def _not_given(wanted: list[Condition], given: list[Condition], facts: Facts) -> list[Condition]:
    known = facts.given(*given, *tidy_conditions(tuple(given), facts))
    keys = set(map(_normal, known.conditions))

    def follows(condition: Condition) -> bool:
        spellings = tidy_conditions((condition,), facts)
        return _normal(condition) in keys or all(_normal(c) in keys or implied(c, known) for c in spellings)

    return [condition for condition in wanted if not follows(condition)]
