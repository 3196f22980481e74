"""Checks what the methods propose: an optimum, a ray to minus infinity, or an infimum that is not attained."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from convexsym.model.data import Data
from convexsym.numeric.evidence.limits import Limit
from convexsym.numeric.evidence.rays import Ray
from convexsym.numeric.formulation import Formulation
from convexsym.numeric.graph.program import Evaluation, Program
from convexsym.numeric.linear.blocks import compute_term_norms
from convexsym.numeric.runs import Ending, Outcome, Relaxation, is_moderate, largest
from convexsym.numeric.scaling.coordinates import ScaledProgram
from convexsym.numeric.scaling.frames import Frames
from convexsym.numeric.scaling.units import EPSILON
from convexsym.numeric.settings import FIRST_ORDER
from convexsym.numeric.verification.kkt import (
    EXACT,
    Candidate,
    Measurement,
    Precision,
    Scales,
    estimate_gain,
    generate_cleaned_candidates,
    measure_optimality,
    probe_residuals,
)
from convexsym.numeric.verification.refinement import generate_refinements, solve_active_rows
from convexsym.numeric.verification.written import WrittenPoint

# A first pass over a large program reads this many terms of each sum, which only makes its tests stricter.
_SAMPLED_TERM_COUNT = 24
# No claim is made of an objective whose rounding error is above this share of its size.
_MAX_NOISE = 1e-5
# Multipliers of curved rows that outweigh the objective by more are those of a sequence that has no limit.
_MAX_AMPLIFICATION, _MAX_EXACT_AMPLIFICATION = 300, 3e4
# A slope along a ray that is this small beside the terms that it sums is rounding.
_RAY_ROUNDING = 1e-12


@dataclass(frozen=True)
class Optimum:
    """A verified KKT point, in the coordinates of the program as lowered.

    `value_error` includes the rounding of all but the constant term, and `gap` none. `distance` is the point's error
    as a share of each unit, and `point_errors` that of each unknown.
    Without `has_multipliers`, those of `candidate` certify the value but are not near any true ones.
    """

    written: WrittenPoint
    candidate: Candidate
    scales: Scales
    gap: float
    value_error: float
    distance: float
    point_errors: np.ndarray
    stationarity: float
    has_multipliers: bool
    is_relaxation_tight: bool


class Verifier:
    def __init__(self, formulation: Formulation, data: Data, frames: Frames, tolerance: float) -> None:
        self.formulation, self.data, self.frames = formulation, data, frames
        self.precision = Precision.from_tolerance(tolerance)
        # Whether a KKT point was refused because rounding leaves its value undetermined.
        self.met_noise = False
        self._accepted: tuple[np.ndarray, Optimum] | None = None

    def restore_point(self, outcome: Outcome) -> WrittenPoint:
        program = outcome.run.program
        is_direct = not program.model.lifted and outcome.bound is None
        return WrittenPoint(self.formulation, self.data, _restore_evaluation(program, outcome.x, outcome.at), is_direct)

    def build_scales(self, at: Evaluation, term_limit: int | None = None) -> Scales:
        return Scales(at, self.frames.get_units(at.program), term_limit)

    def is_feasible(self, written: WrittenPoint, is_rough: bool = False) -> bool:
        """With `is_rough`, affine rows get the tolerance of curved ones, as the point of a conic solver needs."""
        precision = (
            self.precision._replace(affine_feasibility=self.precision.feasibility) if is_rough else self.precision
        )
        return written.is_feasible(self.build_scales(written.at), precision)

    def verify_optimum(self, outcome: Outcome, is_convex: bool) -> Optimum | None:
        """The outcome's point, refined where that is possible or needed, if it meets the KKT conditions."""
        program = outcome.run.program
        if self._accepted and self._accepted[0] is outcome.x:
            return self._accepted[1]
        by_relaxation = None if outcome.relaxation is None else self._verify_relaxation(outcome, outcome.relaxation)
        if by_relaxation and not program.is_small:
            return by_relaxation
        if outcome.relaxation is not None and (outcome.matrix_multipliers or not (is_convex or by_relaxation)):
            return by_relaxation
        for measurement in self._generate_measurements(outcome, is_convex):
            if optimum := self._verify_measurement(measurement):
                if not by_relaxation:
                    return optimum
                if optimum.written.value <= by_relaxation.written.value + by_relaxation.value_error:
                    return replace(optimum, is_relaxation_tight=True)
        return by_relaxation

    def accepts_unrefined(self, outcome: Outcome) -> bool:
        """Whether an iterate of a large program passes as it is, with a margin."""
        measurements = self._generate_measurements(outcome, True, may_refine=False)
        optimum = next(filter(None, map(self._verify_measurement, measurements)), None)
        if optimum is None:
            return False
        self._accepted = outcome.x, optimum
        return optimum.scales.allows_gap(10 * optimum.gap, optimum.candidate.multipliers, self.precision)

    def refine_outcome(self, outcome: Outcome) -> Outcome:
        """Of a problem that is not proved convex, so that the second-order test sees the KKT point itself."""
        program = outcome.run.program
        is_candidate = outcome.ending is Ending.CONVERGED and program.is_small
        if not is_candidate or (optimum := self.verify_optimum(outcome, False)) is None:
            return outcome
        x, multipliers = program.convert_unknowns(optimum.candidate.at.x), optimum.candidate.multipliers
        refined = replace(outcome, x=x, at=program.at(x), multipliers=program.convert_multipliers(multipliers))
        return replace(
            refined, gap=optimum.gap / program.value_scale, step=None if is_moderate(outcome) else outcome.step
        )

    def _convert_candidate(self, outcome: Outcome) -> Candidate:
        """In the coordinates of the KKT test: those of the user, unless their columns are nearly collinear."""
        program, frame = outcome.run.program, self.frames.get_orthogonal_program(outcome.run.program.original)
        multipliers = np.zeros(program.height) if outcome.multipliers is None else outcome.multipliers
        multipliers, matrices = program.restore_multipliers(outcome.x, multipliers, outcome.matrix_multipliers)
        at = _restore_evaluation(program, outcome.x, outcome.at)
        if frame is program.original:
            return Candidate(at, multipliers, matrices, outcome.l1_weights)
        x = outcome.x if frame is program else frame.convert_unknowns(at.x)
        return Candidate(frame.at(x), frame.convert_multipliers(multipliers))

    def _generate_measurements(
        self, outcome: Outcome, is_convex: bool, may_refine: bool = True
    ) -> Iterator[Measurement]:
        """A small program is refined first, and a large one only if it fails as it is."""
        raw = self._convert_candidate(outcome)
        program = raw.at.program
        if not raw.at.is_defined:
            return
        if not program.is_small and self.frames.is_well_scaled(program) and is_moderate(outcome):
            sampled = self.build_scales(raw.at, _SAMPLED_TERM_COUNT)
            yield from filter(None, [measure_optimality(raw, sampled, self.precision)])
        scales = self.build_scales(raw.at)
        is_refinable = may_refine and outcome.run.method not in FIRST_ORDER and raw.l1_weights is None
        if not program.is_small or not is_refinable:
            yield from filter(None, [measure_optimality(raw, scales, self.precision)])
        elif not raw.multipliers[program.equalities :].any():
            yield from filter(None, [measure_optimality(raw, scales, EXACT)])
        if not is_refinable:
            return
        # Newton's steps meet affine rows up to rounding.
        strict = self.precision._replace(affine_feasibility=100 * EXACT.affine_feasibility)
        latest: list[Candidate] = []
        for refined in generate_refinements(raw, _guess_active_rows(outcome, raw, scales), scales, is_convex):
            # Without convexity, a long step may lead to a stationary point that no second-order test has seen.
            distance = largest((refined.at.x - raw.at.x) / (scales.of_unknowns + np.abs(raw.at.x)))
            if distance > (100 if is_convex else 1e-2):
                break
            latest = [refined, *latest[:2]]
            precision = EXACT if program.is_small else strict
            yield from filter(None, [measure_optimality(refined, self.build_scales(refined.at), precision)])
        # The KKT conditions of a linear or quadratic program are linear, so nothing excuses more than rounding.
        for candidate in (*latest, raw) if program.is_small and not program.is_quadratic else ():
            scales = self.build_scales(candidate.at)
            precision = self.precision if scales.is_on_domain_boundary else strict
            yield from filter(None, [measure_optimality(candidate, scales, precision)])

    def _verify_measurement(self, measurement: Measurement) -> Optimum | None:
        """Checks the point against the problem as written."""
        candidate, scales, program = measurement.candidate, measurement.scales, measurement.candidate.at.program
        gap, stationarity = measurement.gap * program.value_scale, measurement.stationarity
        distance = max(measurement.distance, _estimate_newton_distance(measurement))
        if program.original is not program:
            multipliers, _ = program.restore_multipliers(candidate.at.x, candidate.multipliers, {})
            candidate = Candidate(_restore_evaluation(program, candidate.at.x), multipliers)
            scales, stationarity = self.build_scales(candidate.at), largest(candidate.compute_residual())
        is_direct = not program.model.lifted and candidate.l1_weights is None
        written = WrittenPoint(self.formulation, self.data, candidate.at, is_direct)
        if not written.is_feasible(scales, self.precision):
            return None
        if program.model.lifted:
            gap += max(written.value - candidate.at.value - EPSILON * abs(written.value), 0.0)
            if not scales.allows_gap(gap, candidate.multipliers, self.precision):
                return None
        limit = _MAX_EXACT_AMPLIFICATION if measurement.precision is EXACT else _MAX_AMPLIFICATION
        optimum = self._build_optimum(written, candidate, scales, gap, distance, stationarity, limit)
        if optimum and isinstance(program, ScaledProgram) and program.basis is not None:
            indices, errors = program.basis.indices, optimum.distance * measurement.scales.of_unknowns
            optimum.point_errors[indices] += np.abs(program.basis.matrix) @ errors[indices]
        return optimum

    def _verify_relaxation(self, outcome: Outcome, relaxation: Relaxation) -> Optimum | None:
        """By weak duality for the conic relaxation, whose multipliers are inside their cones by construction."""
        program, written = outcome.run.program, self.restore_point(outcome)
        bound = self._compute_conic_bound(program, relaxation)
        if not program.costs.any():
            # Every feasible point minimizes a constant, with multipliers of 0.
            bound, outcome = (
                (written.value, 0.0),
                replace(outcome, multipliers=np.zeros(program.height), matrix_multipliers={}),
            )
        if bound is None or outcome.multipliers is None or not np.isfinite(written.value):
            return None
        if not self.is_feasible(written, is_rough=True):
            return None
        candidate = Candidate(
            written.at, *program.restore_multipliers(outcome.x, outcome.multipliers, outcome.matrix_multipliers)
        )
        scales = self.build_scales(written.at)
        gap = max(abs(written.value - bound[0]) - EPSILON * abs(written.value), 0.0) + bound[1]
        # The rounding of the objective is that of the program's, whose derivatives may be undefined at a cone's apex.
        if not scales.allows_gap(gap, candidate.multipliers, self.precision._replace(gap=2 * self.precision.gap)):
            return None
        distance = min((gap / (scales.of_objective + scales.of_vanishing_objective or 1.0)) ** 0.5, 1e-3)
        stationarity = largest(relaxation.compute_residual()) * program.value_scale
        optimum = self._build_optimum(
            written, candidate, scales, gap, max(distance, 1e-8), stationarity, _MAX_AMPLIFICATION
        )
        return optimum and replace(optimum, is_relaxation_tight=True)

    def _compute_conic_bound(self, program: Program, relaxation: Relaxation) -> tuple[float, float] | None:
        """The Lagrangian at the relaxation's point, and how far its residuals could move it."""
        if not self.frames.is_usable_unscaled(program):
            return None
        x, residual = relaxation.x, np.abs(relaxation.compute_residual())
        terms = np.abs(relaxation.slope) + compute_term_norms(relaxation.matrix.T, relaxation.duals)
        terms += compute_term_norms(relaxation.hessian, x)
        if not (residual <= self.precision.activity * terms)[relaxation.slope != 0].all():
            return None
        slackness = float(relaxation.duals @ (relaxation.matrix @ x + relaxation.levels))
        lagrangian = float(x @ (relaxation.hessian @ x / 2 + relaxation.slope)) + relaxation.offset - slackness
        violations = np.abs(relaxation.matrix @ x + relaxation.levels - relaxation.slacks)
        error = float(residual @ np.maximum(np.abs(x), 0.1) + np.abs(relaxation.duals) @ violations)
        return program.restore_value(lagrangian), program.value_scale * error

    def _build_optimum(
        self,
        written: WrittenPoint,
        candidate: Candidate,
        scales: Scales,
        gap: float,
        distance: float,
        stationarity: float,
        max_amplification: float,
    ) -> Optimum | None:
        program, at = candidate.at.program, candidate.at
        noise = scales.compute_noise(candidate.multipliers)
        if noise > _MAX_NOISE * abs(written.value):
            curved_part = abs(float((program.costs * np.nan_to_num(at.z))[program.size :].sum()))
            if noise > _MAX_NOISE * max(curved_part, largest(scales.of_terms)):
                self.met_noise = True
                return None
        has_multipliers = True
        if program.curved.any() or candidate.matrix_multipliers:
            # The atoms of a lifted row have no size at a cone's apex, so its epigraph variable gives its unit.
            linear_units = np.pad(scales.of_unknowns, (0, program.length - program.size))
            lifted_units = compute_term_norms(program.constraints.matrix, linear_units)
            row_units = np.where(program.is_required, scales.units.of_rows, lifted_units)
            force = float(np.abs(candidate.multipliers * program.curved) @ row_units)
            for rows, matrix in candidate.matrix_multipliers.items():
                force += float(np.abs(matrix.ravel()) @ scales.units.compute_form_units(program.matrices[rows]))
            slopes = float(np.nan_to_num(np.abs(at.gradient)) @ scales.of_unknowns)
            has_multipliers = force <= max_amplification * (slopes + scales.of_objective + scales.units.of_costs.sum())
        # The unit of the smallest term takes a pass over the data, and matters only beside a small objective.
        is_large = scales.term_limit and scales.of_objective > 1e6 * (gap + noise)
        size = scales.of_objective + (0.0 if is_large else scales.of_vanishing_objective)
        share = noise / size if size else 0.0
        distance = max(distance, share if share < _MAX_NOISE else min(share, 1.0) ** 0.5)
        error = gap + noise + (0.0 if abs(written.value) > 1e-6 * size else distance**2 * size)
        if not has_multipliers:
            # With no finite multiplier, the optimum moves as a root of the violation that is allowed.
            error += 10 * gap + float(np.abs(candidate.multipliers) @ scales.compute_row_allowances(EXACT))
            if not error <= 100 * _MAX_NOISE * size:
                return None
            distance = max(distance, min(10 * error / size, 1e-2))
        point_errors = distance * scales.of_unknowns + 8 * EPSILON * np.abs(at.x)
        return Optimum(
            written, candidate, scales, gap, error, distance, point_errors, stationarity, has_multipliers, False
        )

    def verify_ray(self, program: Program, limit: Limit, is_convex: bool) -> bool:
        """Whether the ray starts at a feasible point, stays feasible, and has the limit's kind of value."""
        if limit.direction is None:
            return True
        at = _restore_evaluation(program, limit.base)
        written = WrittenPoint(self.formulation, self.data, at, not program.model.lifted)
        if not self.is_feasible(written, is_rough=bool(program.matrices) or math.isfinite(limit.value)):
            return False
        # A finite limit needs only the accuracy of its value; see `verify_infimum`.
        if np.isfinite(limit.value):
            return Ray(at, program.restore_direction(limit.direction)).stays_feasible(is_convex)
        ray = Ray(at, program.restore_direction(limit.direction), _RAY_ROUNDING)
        return ray.value == -np.inf and ray.stays_feasible(is_convex)

    def verify_infimum(self, outcome: Outcome, value: float, direction: np.ndarray) -> float | None:
        """The error of the limit `value` along a ray as the infimum. None unless the KKT conditions hold there."""
        program = outcome.run.program
        if outcome.relaxation is not None:
            scales = self.build_scales(self.restore_point(outcome).at)
            bound = self._compute_conic_bound(program, outcome.relaxation)
            error = np.inf if bound is None else abs(value - bound[0]) + bound[1]
            return error if error <= _MAX_NOISE * (scales.of_objective + scales.of_vanishing_objective) else None
        last = self._convert_candidate(outcome)
        frame, errors = last.at.program, []
        far = program.restore_unknowns(outcome.x + largest(outcome.x) * direction)
        direction = frame.convert_unknowns(far) - last.at.x
        unit = self.frames.get_objective_unit(frame)
        for multiple in (0.0, 10.0, 1e4):
            candidate = replace(last, at=frame.at(last.at.x + multiple * direction))
            scales = self.build_scales(candidate.at)
            for cleaned in generate_cleaned_candidates(candidate, scales, self.precision):
                residual, terms = cleaned.compute_residual(), cleaned.compute_gradient_terms()
                distances = probe_residuals(cleaned, residual, terms, scales, self.precision)
                if not np.isfinite(distances[direction == 0]).all():
                    continue
                slackness = float(np.abs(cleaned.multipliers) @ np.abs(cleaned.at.constraints))
                error = slackness + estimate_gain(residual, terms, distances, scales)
                if error <= _MAX_NOISE * (scales.of_objective + unit):
                    errors.append(error * frame.value_scale + 8 * EPSILON * (abs(value) + unit * frame.value_scale))
        return min(errors, default=None)


def _estimate_newton_distance(measurement: Measurement) -> float:
    """A small residual leaves a large error where the problem is ill-conditioned, and one more step shows it."""
    candidate, scales, program = measurement.candidate, measurement.scales, measurement.candidate.at.program
    if not program.is_small or not program.stages or not measurement.stationarity:
        return 0.0
    is_active = (candidate.multipliers != 0) | (np.arange(program.height) < program.equalities)
    solved = solve_active_rows(candidate.at, candidate.multipliers, is_active, scales, 1e-10, False)
    return min(10 * largest(solved[0] / scales.of_unknowns), 1e-3) if solved else 0.0


def _restore_evaluation(program: Program, x: np.ndarray, at: Evaluation | None = None) -> Evaluation:
    """`at`, if given, is `program` at `x`."""
    return at if at is not None and program.original is program else program.original.at(program.restore_unknowns(x))


def _guess_active_rows(outcome: Outcome, candidate: Candidate, scales: Scales) -> np.ndarray:
    """The rows whose multiplier is larger than their slack, and the near ones that the method takes to be active."""
    slacks = -candidate.at.constraints / scales.units.of_rows
    forces = np.abs(candidate.multipliers) * scales.units.of_rows
    is_active = forces > slacks * (largest(forces) + scales.of_objective)
    if outcome.active is None:
        return is_active
    return outcome.active & (slacks < 1e-2) | is_active & (~candidate.at.program.strict | (slacks < 1e-8))
