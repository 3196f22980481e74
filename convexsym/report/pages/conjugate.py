"""The page of `conjugate`."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from convexsym.duality.conjugates import Conjugate
from convexsym.expr.conditions import FALSE
from convexsym.expr.sentences import say
from convexsym.model.problem import Problem
from convexsym.prove import Facts, implied
from convexsym.report.document import Section, row, section
from convexsym.report.pages.common import (
    Part,
    applied,
    assignments,
    conditions_row,
    convention,
    equation,
    labelled,
    letter,
    stated,
    steps_parts,
    verdict,
)


def conjugate_sections(result: Conjugate, problem: Problem, steps: bool) -> list[Section]:
    name = letter(problem, "f", "h", "phi")
    return [
        section("Conjugate", _conjugate(result, name)),
        section("Derivation", steps_parts(result.steps if steps or result.function is None else ())),
        section("Biconjugate", _biconjugate(result, name)),
    ]


def _function_rows(label: str, name: str, function: Problem) -> Iterator[Part]:
    nowhere_finite = FALSE in function.domain
    yield row(label, equation(applied(name, function.variables), sp.oo if nowhere_finite else function.objective))
    assumed = Facts(function.assumptions, frozenset(function.sizes))
    domain = [condition for condition in function.domain if not implied(condition, assumed, quick=True)]
    yield None if nowhere_finite else conditions_row("finite where", domain)


def _conjugate(result: Conjugate, name: str) -> Iterator[Part]:
    if result.function is None:
        yield verdict("unknown", "No closed form was found.")
        yield stated(result.reason)
        return
    yield from _function_rows("conjugate", f"{name}.conjugate", result.function)
    yield from labelled("maximizer" if result.is_attained else "maximizer, or a limit", assignments(result.maximizer))
    yield conditions_row("valid where", result.maximizer_domain)
    if result.inequality is not None:
        yield row("Fenchel", result.inequality, note=say("on the two domains"))
    yield convention(result.function)


def _biconjugate(result: Conjugate, name: str) -> Iterator[Part]:
    if found := result.biconjugate:
        if found.function is not None:
            yield from _function_rows("biconjugate", f"{name}.biconjugate", found.function)
            yield None if found.when is None else row("if", found.when)
        yield stated(found.reason)
