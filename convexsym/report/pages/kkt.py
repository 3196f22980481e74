"""The page of `kkt`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sympy as sp

from convexsym.duality.kkt.result import KKT, BlockSystem, Candidate, Solution, Verdict
from convexsym.expr.printing import to_tree
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import shape_of, unbroadcast
from convexsym.report.document import Outline, Section, row, section
from convexsym.report.pages.common import (
    Part,
    assignments,
    conditions_row,
    equation,
    labelled,
    letter,
    starred,
    stated,
    steps_parts,
    verdict,
)
from convexsym.report.pages.duality import lagrangian_row
from convexsym.syntax import tree as t

_MOST_CASES = 8
CANDIDATE_VERDICTS = {
    "yes": "The point meets the KKT conditions.",
    "no": "The point does not meet the KKT conditions.",
    "depends": "The point meets the KKT conditions for some values of the parameters.",
    "unknown": "It is not known whether the point meets the KKT conditions.",
}
_QUALITY = {
    "yes": "They are {}: {}.",
    "no": "They are not {}: {}.",
    "depends": "They are {} under a condition: {}.",
    "unknown": "They are not known to be {}: {}.",
}


def kkt_sections(result: KKT, steps: bool, no_gap: bool = False) -> list[Section]:
    found = [section("Candidate point", _candidate(result.candidate, result))] if result.candidate else []
    found += [solution_section(result, no_gap), conditions_section(result), section("Working", _working(result, steps))]
    if result.prices:
        found.append(section("The multipliers as prices", _prices(result, steps)))
    return found


def conditions_section(result: KKT, brief: bool = False) -> Section:
    groups = result.conditions
    parts: list[Part] = [] if brief else [lagrangian_row(result.lagrangian)]
    parts += [conditions_row("primal feasibility", groups.primal), conditions_row("dual feasibility", groups.dual)]
    parts += [conditions_row("compl. slackness", groups.slackness), *labelled("stationarity", groups.stationarity)]
    parts += map(stated, groups.subgradients)
    parts += [row("block system", _block_system(result.block_system))] if result.block_system else []
    if brief and result.necessary.holds == result.sufficient.holds == "yes":
        parts.append(say("They are necessary and sufficient for a global optimum."))
    else:
        parts += [_quality("necessary", result.necessary), _quality("sufficient", result.sufficient)]
    return section("KKT conditions", parts)


def _quality(word: str, found: Verdict) -> Sentence:
    return say(_QUALITY[found.holds], word, found.reason)


def _block_system(system: BlockSystem) -> t.Tree:
    def format_block(block: sp.Expr, unknown: sp.Symbol) -> t.Tree:
        """A vector in the row of a scalar unknown is a row vector."""
        tree = to_tree(block)
        is_row = tree.rank == 1 and not shape_of(unknown) and unbroadcast(block) != 0
        return t.Transposed(tree, rank=2) if is_row else tree

    def matrix(rows: Sequence[Sequence[sp.Expr]]) -> t.Tree:
        pairs = zip(rows, system.unknowns, strict=True)
        return t.Bracketed(tuple(t.Bracketed(tuple(format_block(b, u) for b in blocks)) for blocks, u in pairs), rank=2)

    product = t.Product((("*", matrix(system.matrix)), ("@", matrix([[u] for u in system.unknowns]))), rank=2)
    return equation(product, matrix([[side] for side in system.right]))


def _multipliers(result: KKT, values: Sequence[sp.Expr], star: bool = False) -> list[t.Tree]:
    return assignments(dict(zip(result.lagrangian.multipliers, values, strict=False)), star)


def solution_section(result: KKT, no_gap: bool = False) -> Section:
    """With `no_gap`, the optimal value is that of the dual too."""
    parts: list[Part] = [part for solution in result.solutions for part in _solution(solution, result, no_gap)]
    parts += [stated(result.reason), stated(result.qualification)]
    if result.points:
        kind = "KKT" if result.lagrangian.multipliers else "stationary"
        parts.append(
            say(f"All {kind} points:" if result.complete else f"The {kind} points found; there may be others:")
        )
        parts.append(Outline(tuple(_points(result))))
    return section("Solution", parts)


def _solution(solution: Solution, result: KKT, no_gap: bool) -> Iterator[Part]:
    yield None if solution.when is None else verdict("yes", "If {}:", solution.when)
    yield row("optimum", *assignments(solution.point, star=True))
    if solution.multipliers:
        yield row(
            "multiplier" + "s" * (len(solution.multipliers) > 1), *_multipliers(result, solution.multipliers, True)
        )
    problem = result.lagrangian.problem
    taken = {symbol.name for symbol in (*problem.variables, *result.lagrangian.multipliers)}
    names = [name if name not in taken else letter(problem, "f", "v") for name in "pd"[: 1 + no_gap]]
    yield row("value", equation(*map(starred, dict.fromkeys(names)), solution.value))


def _points(result: KKT) -> Iterator[tuple[int, Sentence, str]]:
    for point in result.points:
        where = [*assignments(point.point), *_multipliers(result, point.multipliers)]
        when = "" if point.when is None else say(" if {}", point.when)
        rounding = "" if point.exact else " (rounded)"
        yield 0, say("{}{}{}, with value {}: {}", where, when, rounding, point.value, point.nature.value), ""
        yield 1, point.reason, ""


def _working(result: KKT, steps: bool) -> Iterator[Part]:
    yield from steps_parts(result.steps)
    shown = result.cases if steps else sorted(result.cases, key=lambda case: not case.kept)[:_MOST_CASES]
    items = []
    for number, case in enumerate(result.cases, 1):
        if case in shown:
            status = "kept" if case.kept else "rejected" if case.solved else "unresolved"
            items.append((0, say("Case {}: {}", number, case.assumed or "no constraints"), ""))
            items.append((1, say("{}: {}", status, case.reason), ""))
    yield Outline(tuple(items)) if any(case.assumed for case in shown) else None
    if len(shown) < len(result.cases):
        yield say("The option --steps shows {} cases.", len(result.cases))


def _prices(result: KKT, steps: bool) -> Iterator[Part]:
    yield from (
        say("{}: {}", price.constraint, stated(price.reading))
        for price in (result.prices if steps else result.prices[: _MOST_CASES // 2])
    )
    if not steps and len(result.prices) > _MOST_CASES // 2:
        yield say("The option --steps shows all {} prices.", len(result.prices))


def _candidate(candidate: Candidate, result: KKT) -> Iterator[Part]:
    yield verdict(candidate.holds, CANDIDATE_VERDICTS[candidate.holds])
    yield row("point", *assignments(candidate.point))
    yield row("multipliers", *_multipliers(result, candidate.multipliers)) if candidate.multipliers else None
    yield None if candidate.when is None else row("if", candidate.when)
    yield None if candidate.failed is None else row("fails", candidate.failed)
    yield stated(candidate.reason)
