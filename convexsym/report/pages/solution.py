"""The page of `solve`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, repeat

from convexsym.expr.sentences import say
from convexsym.model.problem import Problem
from convexsym.numeric.solution import Accuracy, Solution
from convexsym.report.document import Outline, Section, row, section
from convexsym.report.numbers import approximately, round_to_error, rounded
from convexsym.report.pages.common import Part, conditions_row, labelled, stated, verdict

_STATUS = {
    "optimal": ("yes", "Optimal."),
    "local": ("depends", "A local optimum; it is not proved global."),
    "infeasible": ("no", "Infeasible."),
    "unbounded": ("no", "Unbounded."),
    "unattained": ("depends", "The optimal value is finite, but no point attains it."),
    "stopped": ("unknown", "Stopped before reaching an optimum."),
}


def numeric_section(result: Solution, problem: Problem, steps: bool) -> Section:
    return section("Numeric solution", _parts(result, problem, steps))


def _parts(result: Solution, problem: Problem, steps: bool) -> Iterator[Part]:
    yield verdict(*_STATUS[result.status])
    yield stated(result.reason)
    if result.violation:
        yield say("The point is not feasible: it violates a constraint by {}.", rounded(result.violation, 2))
    yield conditions_row("in conflict", result.conflict)
    accuracy = result.accuracy or Accuracy(0.0)
    if result.value is not None and problem.objective is not None:
        yield row("value", round_to_error(result.value, accuracy.value, 10))
    errors, units = accuracy.point or {}, accuracy.units or {}
    entries = (result.point or {}).items()
    yield from labelled(
        "point", (approximately(n, x, steps, errors.get(n, 0.0), units.get(n, 0.0)) for n, x in entries)
    )
    yield from labelled("direction", (approximately(*entry, whole=steps) for entry in (result.direction or {}).items()))
    triples = zip(problem.multipliers, result.multipliers or (), chain(accuracy.multipliers, repeat(0.0)), strict=False)
    named = [(name.name, value, error) for name, value, error in triples if name is not None and value is not None]
    yield from labelled("multipliers", (approximately(name, value, steps, error) for name, value, error in named))
    if result.method:
        yield say("Method: {}, {} iteration{}.", result.method, result.iterations, "s" * (result.iterations != 1))
    if residuals := result.residuals:
        sizes = (rounded(size, 2) for size in (residuals.primal, residuals.stationarity, residuals.slackness))
        # At a local optimum the Lagrangian bounds nothing.
        gap = (
            "" if result.gap is None or result.status != "optimal" else say("; duality gap {}", rounded(result.gap, 2))
        )
        yield say("Residuals: feasibility {}, stationarity {}, slackness {}{}.", *sizes, gap)
    if steps and result.history:
        lines = (
            say("{}: value {}, error {}", iterate.iteration, rounded(iterate.value, 10), rounded(iterate.error, 2))
            for iterate in result.history
        )
        yield Outline(tuple((0, line, "") for line in lines))
