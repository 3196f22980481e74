"""An active-set Newton method that takes a nearly optimal point to the KKT point, up to rounding."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from convexsym.numeric.graph.program import Evaluation
from convexsym.numeric.linear.blocks import compute_term_norms, diagonal_of, row_squares, scale_rows
from convexsym.numeric.linear.systems import NewtonSystem, TooLarge
from convexsym.numeric.runs import largest
from convexsym.numeric.scaling.units import EPSILON
from convexsym.numeric.verification.kkt import EXACT, Candidate, Scales, compute_violations
from convexsym.timeout import check_deadline

_SMALL_ITERATION_LIMIT, _LARGE_ITERATION_LIMIT = 50, 8
_MAX_AMPLIFICATION = 1e3
# A step goes this share of the way to a row that must stay strict, and only so many times.
_BOUNDARY_SHARE, _MAX_BOUNDARY_STEPS = 1 - 1e-5, 4


def generate_refinements(
    candidate: Candidate, is_active: np.ndarray, scales: Scales, is_convex: bool
) -> Iterator[Candidate]:
    """Ever better candidates, from a guess `is_active` at the rows that hold with equality.

    Where multipliers are not unique, the steps keep them near their start. A method's own have the right signs, but
    grow without bound if no point is interior, and then 0 is the better start for those of affine rows.
    """
    at, multipliers = candidate.at, candidate.multipliers
    starts = [multipliers, multipliers * at.program.curved]
    if largest(multipliers * scales.units.of_rows) > _MAX_AMPLIFICATION * float(
        np.abs(at.gradient) @ scales.of_unknowns
    ):
        starts.reverse()
    for start in starts if at.program.is_small and (starts[0] != starts[1]).any() else starts[:1]:
        yield from _iterate(Candidate(at, start), is_active, scales, is_convex)


def _iterate(candidate: Candidate, is_active: np.ndarray, scales: Scales, is_convex: bool) -> Iterator[Candidate]:
    at, program = candidate.at, candidate.at.program
    is_inequality = np.arange(program.height) >= program.equalities
    is_active = is_active | ~is_inequality
    stays_strict = program.inside | program.strict & ~is_active
    multipliers, previous, boundary_steps = candidate.multipliers * is_active, 0 * at.x, 0
    allowances = scales.compute_row_allowances(EXACT)
    for iteration in range(_SMALL_ITERATION_LIMIT if program.is_small else _LARGE_ITERATION_LIMIT):
        check_deadline()
        dampings = (1e-14, 1e-10, 1e-6)[iteration < 4 :]
        solutions = (solve_active_rows(at, multipliers, is_active, scales, d, is_convex) for d in dampings)
        if (solved := next(filter(None, solutions), None)) is None:
            return
        step, new_multipliers = solved
        forces = np.where(is_inequality, new_multipliers * scales.units.of_rows, 0.0)
        is_negative = forces < -EPSILON * largest(new_multipliers * scales.units.of_rows)
        if is_negative.any():
            is_active = is_active & (forces > forces.min() if program.is_small else ~is_negative)
            multipliers = multipliers * is_active
            continue
        if not (is_active & program.curved).any():
            step, previous = step * _compute_extrapolation(step, previous, scales), step
        rises, slacks = at.jacobian @ step, np.maximum(-at.constraints, 0.0)
        is_blocking = (~is_active & (rises > slacks + allowances)) | (
            stays_strict & (rises >= _BOUNDARY_SHARE * slacks)
        )
        lengths = np.where(is_blocking, np.where(stays_strict, _BOUNDARY_SHARE, 1.0) * slacks / rises, 1.0)
        # A large program crosses all the rows in its way at once, and takes them into the active set.
        length = float(np.nan_to_num(lengths)[stays_strict | program.is_small].min(initial=1.0))
        is_reached = is_blocking & (lengths <= (length if program.is_small else 1.0))
        boundary_steps += bool((is_reached & stays_strict).any())
        trial = _move_within_domain(at, length * step)
        if trial is None or boundary_steps > _MAX_BOUNDARY_STEPS:
            return
        at, multipliers = trial, new_multipliers
        is_active = is_active | (is_reached | (compute_violations(at) > allowances)) & ~program.strict
        yield Candidate(at, multipliers)
        if not step.any() and iteration:
            return


def solve_active_rows(
    at: Evaluation,
    multipliers: np.ndarray,
    is_active: np.ndarray,
    scales: Scales,
    damping: float,
    is_convex: bool,
    slacks: Any = 0.0,
) -> tuple[np.ndarray, np.ndarray] | None:
    """The proximal Newton step that gives the active rows these `slacks`, and the multipliers after it.

    `damping` is relative to each unknown's own curvature. None where the reduced Hessian is indefinite.
    """
    candidate, units = Candidate(at, multipliers), scales.of_unknowns
    residual, terms = candidate.compute_residual(), candidate.compute_gradient_terms()
    hessian, jacobian = at.hessian(multipliers), scale_rows(1.0 * is_active, at.jacobian)
    energies = np.maximum(np.abs(diagonal_of(hessian)) * units**2, terms * units)
    if not np.isfinite(energies).all():
        return None
    typical = float(np.median(energies[energies > 0])) if energies.any() else 1.0
    curvatures = np.where(energies > 0, energies, typical) / units**2
    compliances = row_squares(jacobian, 1 / curvatures)
    regularization = np.concatenate([damping * curvatures, np.where(compliances > 0, -damping * compliances, -1.0)])
    # A residual within rounding would be amplified along the directions in which the solution is not unique.
    residual = np.where(np.abs(residual) > 2 * EPSILON * terms, residual, 0.0)
    violations = at.constraints + slacks
    violations = np.where(is_active & (np.abs(violations) > scales.rounding.of_rows), violations, 0.0)
    try:
        system = NewtonSystem(hessian, jacobian, convex=is_convex)
        if not system.factor(regularization, 0 * regularization, pivots=is_convex):
            return None
    except TooLarge:
        return None
    solution = system.solve(-np.concatenate([residual, violations]))
    if not np.isfinite(solution).all():
        return None
    return solution[: len(at.x)], (multipliers + solution[len(at.x) :]) * is_active


def is_pressed_to_boundary(candidate: Candidate, is_tested: np.ndarray, scales: Scales) -> bool:
    """Whether every optimum of a convex program has one of the active rows `is_tested` at 0.

    It has if one has a multiplier, either at the KKT point `candidate` or once they must hold with a little slack.
    """
    at, row_units = candidate.at, scales.units.of_rows
    forces = np.abs(candidate.multipliers) * row_units
    is_active = (forces > 1e-6 * largest(forces)) | (np.arange(at.program.height) < at.program.equalities)
    if (is_tested & is_active).any() and _has_significant_multiplier(candidate, is_tested):
        return True
    multipliers, slacks = (
        candidate.multipliers * is_active,
        is_tested * (1e-5 * row_units + 1e3 * scales.rounding.of_rows),
    )
    for _ in range(4):
        if (solved := solve_active_rows(at, multipliers, is_active | is_tested, scales, 1e-12, True, slacks)) is None:
            return False
        at, multipliers = at.program.at(at.x + solved[0]), solved[1]
    return _has_significant_multiplier(Candidate(at, multipliers), is_tested)


def _has_significant_multiplier(candidate: Candidate, is_tested: np.ndarray) -> bool:
    """Whether a positive one of those rows balances a fair share of the terms of some unknown's slope."""
    weights = np.maximum(candidate.multipliers, 0.0) * is_tested
    shares = compute_term_norms(candidate.at.jacobian.T, weights)
    others = Candidate(candidate.at, candidate.multipliers - weights)
    return bool(
        ((shares > 1e-7 * others.compute_gradient_terms()) & (np.abs(others.compute_residual()) > shares / 2)).any()
    )


def _compute_extrapolation(step: np.ndarray, previous: np.ndarray, scales: Scales) -> float:
    """At a flat minimum Newton's steps shrink geometrically, and this factor sums the series."""
    step, previous = step / scales.of_unknowns, previous / scales.of_unknowns
    ratio = float(step @ previous / (previous @ previous)) if previous.any() else 0.0
    is_geometric = 0.4 < ratio < 0.95 and largest(step - ratio * previous) < 1e-3 * largest(step)
    return 1 / (1 - ratio) if is_geometric else 1.0


def _snap_to_decimals(x: np.ndarray) -> np.ndarray:
    """An entry within rounding of a short decimal becomes that, which a steep kink there would tell apart."""
    scales = 10.0 ** np.clip(9 - np.floor(np.log10(np.abs(x))), 0, 22)
    rounded = np.round(x * scales) / scales
    return np.where(np.abs(rounded - x) <= 3 * EPSILON * np.abs(x), rounded, x)


def _move_within_domain(at: Evaluation, step: np.ndarray) -> Evaluation | None:
    """An entry that the step all but cancels becomes 0."""
    for share in (1.0, 0.5, 0.1, 0.01):
        x = at.x + share * step
        for trial in (np.where(np.abs(x) < 1e-8 * np.abs(step), 0.0, _snap_to_decimals(x)), x):
            if at.program.at(trial).follows(at):
                return at.program.at(trial)
    return None
