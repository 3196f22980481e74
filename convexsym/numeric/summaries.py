"""A point and its run as a `Solution`, in the terms of the problem as it was written."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from convexsym.expr.sentences import Proof, Sentence
from convexsym.numeric.graph.model import Kind
from convexsym.numeric.runs import Run, largest
from convexsym.numeric.scaling.homogeneity import compute_congruent_units
from convexsym.numeric.scaling.units import EPSILON
from convexsym.numeric.solution import Accuracy, Iterate, Residuals, Solution, Status
from convexsym.numeric.verification.kkt import Candidate
from convexsym.numeric.verification.verifier import Optimum
from convexsym.numeric.verification.written import WrittenPoint


def summarize_point(
    status: Status, reason: Sentence, run: Run, written: WrittenPoint, proof: Proof | None = None
) -> Solution:
    value = run.sign * written.value + 0.0 if np.isfinite(written.value) else None
    iteration_count = max(len(run.history) - 1, 0)
    return Solution(
        status, reason, value, written.point, None, iteration_count, run.method, history=tuple(run.history), proof=proof
    )


def summarize_optimum(status: Status, reason: Sentence, run: Run, optimum: Optimum, proof: Proof | None) -> Solution:
    written, at, scales = optimum.written, optimum.candidate.at, optimum.scales
    units, errors = at.program.point(scales.of_unknowns), at.program.point(optimum.point_errors)
    is_split = optimum.candidate.l1_weights is None and np.isfinite(at.z).all()
    parts = (at.program.offset, float(at.program.costs @ at.z), optimum.value_error) if is_split else None
    error = optimum.value_error + EPSILON * abs(written.value)
    accuracy = Accuracy(error, errors, units, _list_multiplier_errors(optimum), parts)
    solution = replace(summarize_point(status, reason, run, written, proof), accuracy=accuracy)
    if scales.is_on_domain_boundary and not (-at.constraints < 1e-9 * scales.units.of_rows)[at.program.strict].any():
        # The iterates stay inside a closed domain, but the optimum is on its boundary, where a formula may jump.
        solution = replace(solution, point=at.program.point(at.x * (np.abs(at.x) > 1e-12 * scales.of_unknowns)))
    if status == "unattained" and abs(written.value) <= 10 * optimum.value_error:
        return replace(solution, value=0.0)
    if status not in ("optimal", "local"):
        return solution
    # The history ends at the answer, which the refinement may have moved.
    *earlier, last = run.history or [Iterate(0, 0.0, 0.0, 0.0)]
    last = replace(last, value=run.sign * written.value, infeasibility=written.infeasibility)
    solution = replace(
        solution, gap=optimum.gap, history=(*earlier, replace(last, point=last.point and solution.point))
    )
    if not optimum.has_multipliers:
        return solution
    slackness = largest(np.nan_to_num(optimum.candidate.multipliers * at.constraints)[at.program.equalities :])
    residuals = Residuals(written.infeasibility, optimum.stationarity, slackness)
    return replace(solution, multipliers=_split_by_constraint(optimum, optimum.candidate), residuals=residuals)


def _list_multiplier_errors(optimum: Optimum) -> tuple[Any, ...]:
    """Unless the point is exact up to rounding, each shares the error of the largest force that a row exerts."""
    candidate, units, program = optimum.candidate, optimum.scales.units, optimum.candidate.at.program
    if optimum.distance <= 1e-9:
        return _split_by_constraint(optimum, replace(candidate, multipliers=1e-9 * np.abs(candidate.multipliers)))
    entry_units = {}
    for rows in candidate.matrix_multipliers:
        form = program.matrices[rows]
        entry_units[rows] = compute_congruent_units(units.compute_form_units(form) + np.abs(form(candidate.at.z)))
    forces = [matrix.ravel() * entry_units[rows] for rows, matrix in candidate.matrix_multipliers.items()]
    error = optimum.distance * largest(np.concatenate([candidate.multipliers * units.of_rows, *forces]))
    errors = Candidate(candidate.at, error / units.of_rows, {rows: error / unit for rows, unit in entry_units.items()})
    return _split_by_constraint(optimum, errors)


def _split_by_constraint(optimum: Optimum, candidate: Candidate) -> tuple[Any, ...]:
    """The candidate's multiplier for each of the user's constraints, in its shape."""
    written, program = optimum.written, candidate.at.program
    multipliers = []
    for requirement, rows in zip(written.formulation.constraints, program.model.required, strict=False):
        shape = written.data.shape(requirement.shape)
        flat = candidate.multipliers[program.places[rows]] if rows in program.places else np.zeros(shape)
        value = candidate.matrix_multipliers.get(rows, flat).reshape(shape) + 0.0
        is_matrix = requirement.kind is Kind.SEMIDEFINITE
        multipliers.append((value + value.T) / 2 if is_matrix else value if shape else float(value))
    return tuple(multipliers)
