"""The page of `transform`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from convexsym.expr.sentences import say
from convexsym.expr.shapes import symbol
from convexsym.report.document import Section, section
from convexsym.report.pages.common import Part, assignments, declaration_rows, letter, problem_rows, steps_parts

if TYPE_CHECKING:
    from convexsym.duality.transforms import Transformed


def transformed_section(result: Transformed, heading: str = "Equivalent problem") -> Section:
    parts: list[Part] = [*problem_rows(result.problem), *declaration_rows(result.problem, with_parameters=False)]
    parts += steps_parts(result.steps)
    changed = {old: new for old, new in result.back.items() if old != new}
    parts.append(say("A solution carries back by {}.", assignments(changed)) if changed else None)
    if result.value == result.optimum:
        parts.append(say("The optimal value is the same."))
    elif result.value is not None:
        optimum = symbol(letter(result.problem, "q", "f") + "*")
        original = result.value.xreplace({result.optimum: optimum})
        parts.append(say("If its optimal value is {}, the original one is {}.", optimum, original))
    return section(heading, parts)
