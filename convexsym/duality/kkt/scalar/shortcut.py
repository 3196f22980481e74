"""For a convex problem with many cases, a numeric solution proposes the case, which is then solved exactly."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy as sp

from convexsym.convexity.witnesses import instances
from convexsym.duality.kkt.equations.elimination import Values
from convexsym.duality.kkt.equations.regimes import truth
from convexsym.duality.kkt.scalar.cases import Attempt, Support, attempts, member, rounded
from convexsym.duality.kkt.scalar.pieces import NEARLY_ZERO
from convexsym.duality.kkt.scalar.program import Program
from convexsym.expr.algebra import substitute
from convexsym.expr.conditions import AllOf
from convexsym.expr.kernels import Kernel
from convexsym.prove import Facts
from convexsym.records import record

_MOST_INSTANCES = 12


@record
class Proposal:
    """`supports` are guesses, the likeliest first. `near` has the variables and multipliers."""

    status: str
    supports: tuple[Support, ...]
    near: dict[sp.Symbol, float]


def proposal(program: Program, data: Values, timeout: float) -> Proposal:
    from convexsym.numeric import solve

    instance = replace(program.rewritten(lambda formula: substitute(formula, data)), facts=Facts())
    found = solve(instance.as_problem(), timeout=timeout, tolerance=1e-10)
    if found.status not in ("optimal", "local") or found.point is None or found.multipliers is None:
        return Proposal(found.status, (), {})
    near = {name: float(value) for name, value in data.items()} | {
        x: float(found.point[x.name]) for x in program.variables
    }
    near |= {row.multiplier: float(np.squeeze(v)) for row, v in zip(program.rows, found.multipliers, strict=True)}
    gaps = Kernel([row.gap for row in instance.inequalities])(found.point)
    pairs = list(zip(program.inequalities, gaps, strict=True))
    supports = (
        tuple(row for row, gap in pairs if near[row.multiplier] > max(floor, abs(gap)))
        for floor in (NEARLY_ZERO, 1e-3, 0)
    )
    return Proposal(found.status, tuple(dict.fromkeys(supports)), near)


def confirmed(proposed: Proposal, program: Program) -> Attempt | None:
    """The case with one KKT point, if the proposal holds up. A point that looks rational is tried as it is."""
    near = proposed.near
    simple = {x: rounded(near[x], 1000) for x in program.variables if x in near}
    is_rational = program.is_numeric and all(abs(float(simple[x]) - near[x]) < NEARLY_ZERO for x in simple)
    for support, fixed in itertools.product(proposed.supports, (simple, {}) if is_rational else ({},)):
        for attempt in attempts(program, support, fixed, near=near):
            for family in attempt.points:
                point = member(family, program.facts, hint=near)
                if point and (not program.is_numeric or truth(AllOf(*point.conditions, *point.regular), program.facts)):
                    return replace(attempt, points=[point])
    return None


def sample_data(program: Program) -> Iterator[Values]:
    """Some admissible values of the parameters."""
    problem = program.as_problem()
    drawn = instances(problem, feasible=False, points=0) if problem.parameters else ()
    for instance in itertools.islice(drawn, _MOST_INSTANCES):
        yield {parameter: sp.S(instance.data[parameter.name]) for parameter in problem.parameters}
    if not problem.parameters:
        yield {}
