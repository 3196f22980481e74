"""Regimes that the elimination split, though one formula serves them all."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from convexsym.duality.kkt.equations.forms import shortest
from convexsym.duality.kkt.equations.regimes import covers, simplified, truth, when
from convexsym.duality.kkt.equations.roots import roots
from convexsym.duality.kkt.result import Solution
from convexsym.expr.algebra import substitute
from convexsym.expr.conditions import TRUE, Condition, Relation, closure, conjuncts, is_equality
from convexsym.expr.shapes import Node, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.prove import Facts


def merged_regimes(solutions: Sequence[Solution], facts: Facts) -> tuple[Solution, ...]:
    """Each solution takes in those whose formulas are special cases of its own, if their regimes join simply."""
    pending = list(solutions)
    if any(formula.has(Node) for solution in pending for formula in _formulas(solution)):
        return tuple(pending)
    for general in solutions:
        group = (
            [s for s in pending if s is general or _is_special_case(s, general, facts)] if general in pending else []
        )
        if len(group) > 1 and not _equations(general):
            options = (form for c in _parts(general) for form in (c, closure(c)))
            shared = [c for c in options if all(truth(c, facts.given(*_parts(s)), quick=False) for s in group)]
            if covers((s.when for s in group), facts.given(*shared)):
                joined = replace(general, when=when(simplified(shared, facts) or ()))
                pending = [joined if s is general else s for s in pending if s is general or s not in group]
    return tuple(pending)


def _parts(solution: Solution) -> tuple[Condition, ...]:
    return conjuncts(solution.when or TRUE)


def _equations(solution: Solution) -> list[Relation]:
    return [c for c in _parts(solution) if is_equality(c)]


def _formulas(solution: Solution) -> tuple[sp.Expr, ...]:
    return (*solution.point.values(), *solution.multipliers, solution.value)


def _is_special_case(special: Solution, general: Solution, facts: Facts) -> bool:
    if len(special.multipliers) != len(general.multipliers):
        return False
    conditions = [*facts.conditions, *_parts(special)]
    pairs = list(zip(_formulas(general), _formulas(special), strict=True))
    for equation in _equations(special):
        name = max(symbols_of(equation), key=str)
        found = roots(equation.gap, name, facts) or []
        if len(found) == 1 and not found[0].conditions:
            value = {name: found[0].value}
            pairs = [(substitute(a, value), substitute(b, value)) for a, b in pairs]
            conditions = [substitute(condition, value) for condition in conditions]
    known = (
        Facts(simplified(conditions, Facts()) or (), facts.integers)
        if _equations(special)
        else facts.given(*conditions)
    )
    if any(shortest(a - b, known) != 0 for a, b in pairs):
        return False
    stated = facts.given(*_parts(special))
    return all(truth(c, stated, quick=False) for formula in _formulas(general) for c in natural_domain(formula, stated))
