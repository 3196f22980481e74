"""The pages of `dual` and of comparing a dual."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from convexsym.duality.duals.results import Comparison, Dual, StrongDuality
from convexsym.duality.lagrangian import Lagrangian
from convexsym.expr.conditions import FALSE
from convexsym.expr.printing import chained
from convexsym.expr.sentences import say
from convexsym.report.document import Row, Section, row, section
from convexsym.report.numbers import approximately, rounded
from convexsym.report.pages.common import (
    Part,
    applied,
    assignments,
    conditions_row,
    convention,
    declaration_rows,
    equation,
    labelled,
    letter,
    problem_rows,
    stated,
    steps_parts,
    verdict,
)

_STRONG = {
    "yes": "Strong duality holds.",
    "no": "Strong duality fails.",
    "depends": "Strong duality holds under a further condition.",
    "unknown": "It is not known whether strong duality holds.",
}
AGREEMENT_VERDICTS = {
    "yes": "Your dual is right, by proof.",
    "likely": "Your dual agrees on random instances; that is no proof.",
    "no": "Your dual differs from the Lagrangian dual.",
    "unknown": "It is not known whether your dual is right.",
}


def lagrangian_row(lagrangian: Lagrangian) -> Row:
    name = letter(lagrangian.problem, "L", "Lambda")
    arguments = (*lagrangian.problem.variables, *lagrangian.multipliers)
    return row("Lagrangian", equation(applied(name, arguments), lagrangian.tree))


def dual_sections(result: Dual, steps: bool, brief: bool = False) -> list[Section]:
    """The answer comes first, unless it stands among others and reads better in the order of its derivation."""
    answer = [*_dual_problem(result), *describe_strong_duality(result.strong_duality)]
    working = list(_working(result, steps))
    if brief and not steps:
        return [
            section(
                "Dual", [*working, say("The dual problem:") if result.problem else None, *answer, *_recovery(result)]
            )
        ]
    return [section("Dual problem", [*answer, *_recovery(result)]), section("Derivation", working)]


def _is_nowhere_finite(result: Dual) -> bool:
    return result.function is not None and FALSE in result.function.domain


def _dual_problem(result: Dual) -> Iterator[Part]:
    if result.problem is None:
        yield verdict("unknown", "No closed form of the dual was found.")
        yield stated(result.reason)
    elif _is_nowhere_finite(result):
        yield say("No multipliers are dual feasible.")
    else:
        yield from problem_rows(result.problem)
        yield from declaration_rows(result.problem, with_parameters=False)
        yield convention(result.problem)


def describe_strong_duality(strong: StrongDuality) -> Iterator[Part]:
    if strong.hypothesis is None:
        yield verdict(strong.holds, _STRONG[strong.holds])
    else:
        yield verdict(strong.holds, "Strong duality holds if {}.", strong.hypothesis)
    yield stated(strong.reason)


def _recovery(result: Dual) -> Iterator[Part]:
    if result.recovery:
        domain = say(", provided that {}", chained(result.recovery_domain)) if result.recovery_domain else ""
        yield say("With no gap, a dual solution gives the primal one by {}{}.", result.recovery, domain)


def _working(result: Dual, steps: bool) -> Iterator[Part]:
    primal = result.lagrangian.problem
    yield from map(stated, result.notes)
    yield lagrangian_row(result.lagrangian)
    if steps:
        yield from steps_parts(result.steps)
    name = applied(letter(primal, "g", "q", "psi"), result.lagrangian.multipliers)
    if _is_nowhere_finite(result):
        yield row("dual function", equation(name, sp.oo if primal.sense == "maximize" else -sp.oo))
    elif result.function is not None:
        yield row("dual function", equation(name, result.function.objective))
        yield conditions_row("for", result.function.domain)
    elif left := result.remainder:
        extreme = "supremum" if primal.sense == "maximize" else "infimum"
        within = say(" with {}", chained(left.domain)) if left.domain else ""
        known = say("{} plus ", left.known) if left.known != 0 else ""
        yield say("{} is {}the {} over {}{} of", name, known, extreme, left.variables, within)
        yield row("", left.expr)
        yield conditions_row("for", left.conditions)


def comparison_sections(result: Comparison, steps: bool) -> list[Section]:
    parts: list[Part] = [*problem_rows(result.candidate), verdict(result.agrees, AGREEMENT_VERDICTS[result.agrees])]
    parts.append(stated(result.reason))
    parts += labelled("matching", assignments(result.matching))
    parts += labelled("data", (approximately(name, value) for name, value in (result.data or {}).items()))
    values = (("our optimum", result.dual_value), ("your optimum", result.candidate_value))
    parts += (row(label, rounded(value)) for label, value in values if value is not None)
    return [section("Your dual", parts), *dual_sections(result.dual, steps)]
