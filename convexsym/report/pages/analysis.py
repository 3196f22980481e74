"""The page of `analyze`: each result in brief, so that a small problem fits on one screen."""

from __future__ import annotations

from typing import TYPE_CHECKING

from convexsym.report.document import Section
from convexsym.report.pages.convexity import convexity_section
from convexsym.report.pages.duality import dual_sections
from convexsym.report.pages.kkt import conditions_section, kkt_sections, solution_section
from convexsym.report.pages.solution import numeric_section
from convexsym.report.pages.transformed import transformed_section

if TYPE_CHECKING:
    from convexsym.convexity import Convexity
    from convexsym.duality.duals import Dual
    from convexsym.duality.kkt import KKT
    from convexsym.duality.transforms import Transformed
    from convexsym.numeric import Solution


def analysis_sections(
    convexity: Convexity,
    convex_form: Transformed | None,
    dual: Dual | None,
    kkt: KKT | None,
    solution: Solution | None,
    steps: bool,
) -> list[Section]:
    sections = [convexity_section(convexity, steps, brief=True)]
    if convex_form:
        sections.append(transformed_section(convex_form, "An equivalent convex problem"))
    if dual is None or kkt is None:
        return sections
    # With nothing to relax, the dual only repeats the optimal value.
    sections += dual_sections(dual, steps, brief=True) if dual.lagrangian.multipliers else []
    no_gap = dual.strong_duality.holds == "yes" and bool(dual.lagrangian.multipliers) and not dual.restriction
    if steps:
        sections += kkt_sections(kkt, steps, no_gap)
    else:
        sections.append(conditions_section(kkt, brief=True))
        sections += [solution_section(kkt, no_gap)] if kkt.solutions or kkt.points or not solution else []
    return sections + ([numeric_section(solution, convexity.problem, steps)] if solution else [])
