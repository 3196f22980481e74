"""The KKT conditions as a componentwise backward error.

Each row's violation is measured against that row's unit, and each entry of the Lagrangian's gradient against the
terms that it sums. So no large variable, row or multiplier can hide the error of another.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from convexsym.numeric.graph import atoms
from convexsym.numeric.graph.model import Rows
from convexsym.numeric.graph.program import Evaluation
from convexsym.numeric.linear.blocks import compute_term_norms
from convexsym.numeric.methods.working_set import compute_least_subgradient
from convexsym.numeric.runs import largest
from convexsym.numeric.scaling.homogeneity import has_dimensionless_input
from convexsym.numeric.scaling.units import EPSILON, Rounding, Units, compute_local_units, drop_undefined

# The multiple of an estimated rounding error that a residual may reach.
ROUNDING_FACTOR = 8
# The share of its unit over which a residual slope is charged to the gap, by whether the program is small.
_CHARGED_DISTANCES = {False: 1e-3, True: 3e-2}
# Coefficients that suggest a larger unit may only reflect a remote origin.
_MAX_TRUSTED_UNIT = 100
_FAR_DISTANCE = 3e3
# An unknown whose rows all vanish at the point keeps this share of its unit.
_MIN_UNIT_SHARE = 1e-4


class Precision(NamedTuple):
    """Relative bounds. A row with more slack than `activity` has no multiplier.

    A variable whose residual exceeds `stationarity` still passes if a move by one of `probe_distances` cancels it.
    """

    affine_feasibility: float
    feasibility: float
    activity: float
    stationarity: float
    probe_distances: tuple[float, ...]
    gap: float

    @classmethod
    def from_tolerance(cls, tolerance: float) -> Precision:
        root = tolerance**0.5
        return cls(
            tolerance / 30, 10 * tolerance, 10 * root, 300 * tolerance, (tolerance, root / 100, root), 50 * tolerance
        )


EXACT = Precision(1e-14, 1e-14, 1e-13, 1e-12, (1e-12,), 1e-11)


@dataclass(frozen=True)
class Candidate:
    """A point with multipliers for the program's rows and matrix inequalities. `l1_weights` add to the objective."""

    at: Evaluation
    multipliers: np.ndarray
    matrix_multipliers: Mapping[Rows, np.ndarray] = field(default_factory=dict)
    l1_weights: np.ndarray | None = None

    def compute_residual(self, at: Evaluation | None = None) -> np.ndarray:
        """The gradient of the Lagrangian, at the candidate's point or at another."""
        at = at or self.at
        gradient = at.compute_lagrangian_gradient(self.multipliers, self.matrix_multipliers)
        return gradient if self.l1_weights is None else compute_least_subgradient(at.x, gradient, self.l1_weights)

    def compute_gradient_terms(self, term_limit: int | None = None) -> np.ndarray:
        """For each unknown, the size of the terms that its entry of the residual sums."""
        program = self.at.program
        terms = np.abs(program.costs)
        for form, weights in (
            (program.constraints, self.multipliers),
            *((program.matrices[rows], matrix.ravel()) for rows, matrix in self.matrix_multipliers.items()),
        ):
            if weights.any():
                terms[: form.matrix.shape[1]] += compute_term_norms(form.matrix.T, weights, term_limit)
        for stage, partials in zip(reversed(program.stages), reversed(self.at.partials), strict=True):
            own = terms[slice(*stage.span)]
            for (matrix, _), partial in zip(stage.inputs, partials, strict=True):
                weights = own * partial if partial.ndim == 1 else compute_term_norms(partial.T, own)
                terms[: matrix.shape[1]] += compute_term_norms(matrix.T, weights, term_limit)
        return terms[: program.size] + (0.0 if self.l1_weights is None else self.l1_weights)


def _correct_for_shift(at: Evaluation, units: np.ndarray) -> np.ndarray:
    """A remote origin inflates the `units` that the coefficients suggest, so the point's own are used if it has any."""
    local = compute_local_units(at, 0 * units, np.abs(at.x))
    if (np.abs(at.x) > _MAX_TRUSTED_UNIT * local).any():
        return np.maximum(local, np.minimum(units * _MIN_UNIT_SHARE, 1.0))
    floor = np.minimum(units, 1.0)
    # An unknown at 0 shows no scale of its own.
    return np.where(np.abs(at.x) < 1e-6 * floor, units, np.maximum(local, floor))


class Scales:
    """What errors at the point `at` are measured against. `units` are those that the coefficients suggest."""

    def __init__(self, at: Evaluation, units: np.ndarray, term_limit: int | None = None) -> None:
        self._coefficient_units = units
        if (units != 1).any() or largest(at.x) > _MAX_TRUSTED_UNIT:
            units = _correct_for_shift(at, units)
        self.at, self.term_limit, self.of_unknowns = at, term_limit, units
        self.units, self.rounding = Units(at.program, units, at, term_limit), Rounding(at, term_limit)

    @cached_property
    def is_far_out(self) -> bool:
        """Whether the point is far beyond what the coefficients suggest, as on a slope that flattens for ever."""
        return largest(self.at.x / self._coefficient_units) > _FAR_DISTANCE

    def widen(self) -> Scales:
        """With no unit below the one that the coefficients suggest."""
        widened = Scales(self.at, self._coefficient_units, self.term_limit)
        widened.of_unknowns = np.maximum(self.of_unknowns, self._coefficient_units)
        widened.units = Units(self.at.program, widened.of_unknowns, self.at, self.term_limit)
        return widened

    def compute_row_allowances(self, precision: Precision) -> np.ndarray:
        shares = np.where(self.at.program.curved, precision.feasibility, precision.affine_feasibility)
        return shares * self.units.of_rows + ROUNDING_FACTOR * self.rounding.of_rows

    @cached_property
    def of_objective(self) -> float:
        """Its size without its constant. A linear term in a remote variable counts only over one unit."""
        program, z = self.at.program, drop_undefined(self.at.z)
        total, sizes = abs(float(program.costs @ z)), np.abs(z)
        is_remote = sizes[: program.size] > _MAX_TRUSTED_UNIT * self.of_unknowns
        sizes[: program.size][is_remote] = self.of_unknowns[is_remote]
        return min(total, float(np.abs(program.costs) @ sizes))

    @cached_property
    def is_on_domain_boundary(self) -> bool:
        """Iterates stay inside the domain, so rows that force its boundary cannot hold exactly."""
        is_domain = self.at.program.inside & self.at.program.is_required
        return bool(is_domain.any() and (-self.at.constraints < 1e-9 * self.units.of_rows)[is_domain].any())

    @cached_property
    def of_terms(self) -> np.ndarray:
        """The units of the objective's terms. A point that has run off does not inflate them."""
        local, fixed = self.units.of_z, Units(self.at.program, self._coefficient_units, None, self.term_limit).of_z
        # On the boundary of the domain a reciprocal has no size of its own.
        units = fixed if self.is_on_domain_boundary else np.minimum(local, fixed)
        terms = np.abs(self.at.program.costs) * np.where(fixed > 0, units, local)
        return terms[terms > 0]

    @cached_property
    def of_vanishing_objective(self) -> float:
        """Where its terms vanish or cancel, the objective has no scale but the smallest of their units."""
        return float(self.of_terms.min()) if len(self.of_terms) else 0.0

    def compute_noise(self, multipliers: np.ndarray) -> float:
        """The rounding error of the Lagrangian."""
        of_rows = float(np.abs(multipliers) @ self.rounding.of_rows) if multipliers.any() else 0.0
        return self.rounding.of_objective + of_rows

    def allows_gap(self, gap: float, multipliers: np.ndarray, precision: Precision) -> bool:
        allowed = precision.gap * self.of_objective
        if gap <= allowed:
            return True
        floor = precision.gap / 50 * self.of_vanishing_objective
        return gap <= allowed + floor + ROUNDING_FACTOR * self.compute_noise(multipliers)


class Measurement(NamedTuple):
    """A candidate that passed, with the multipliers of inactive rows set to 0.

    `gap` bounds the excess of its value, and `distance` estimates its distance from an optimum as a share of each unit.
    """

    candidate: Candidate
    scales: Scales
    precision: Precision
    gap: float
    distance: float
    stationarity: float


def compute_violations(at: Evaluation) -> np.ndarray:
    return np.where(np.arange(at.program.height) < at.program.equalities, np.abs(at.constraints), at.constraints)


def measure_optimality(candidate: Candidate, scales: Scales, precision: Precision) -> Measurement | None:
    """None unless the candidate meets the KKT conditions to that precision."""
    at, program = candidate.at, candidate.at.program
    allowances = scales.compute_row_allowances(precision)
    # Lifted rows need not hold: the verifier evaluates the objective and constraints that they stand for.
    is_checked = program.is_required | (precision is EXACT)
    if not at.is_defined or not (compute_violations(at) <= allowances)[is_checked].all():
        return None
    if not all(_is_dual_feasible(candidate, rows, precision) for rows in program.places if rows.is_factored):
        return None
    slackness = float(np.abs(candidate.multipliers) @ np.abs(at.constraints))
    if not scales.allows_gap(slackness, candidate.multipliers, precision):
        return None
    for cleaned in generate_cleaned_candidates(candidate, scales, precision):
        residual, terms = cleaned.compute_residual(), cleaned.compute_gradient_terms(scales.term_limit)
        distances = probe_residuals(cleaned, residual, terms, scales, precision)
        if not np.isfinite(distances).all() or _has_underflow(at, terms):
            continue
        gap = slackness + estimate_gain(residual, terms, distances, scales)
        # Far out, the last gains of a nonlinear objective may lie below the tolerance or the rounding.
        is_tail = program.is_small and not program.is_quadratic and scales.is_far_out
        if is_tail:
            hidden_gain = float((np.abs(residual) + EPSILON * terms) @ scales.of_unknowns)
            is_tail = hidden_gain > 100 * EXACT.gap * (scales.of_objective + scales.of_vanishing_objective)
        if not is_tail and scales.allows_gap(gap, cleaned.multipliers, precision):
            distance = max(100 * largest(distances), 3 * _compute_degeneracy(cleaned, scales), 1e-13)
            return Measurement(cleaned, scales, precision, gap, min(distance, 1e-3), largest(residual))
    return None


def generate_cleaned_candidates(candidate: Candidate, scales: Scales, precision: Precision) -> Iterator[Candidate]:
    """Without multipliers on slack rows, then also without ever larger ones that are negligible. Any may certify."""
    at, program, row_units = candidate.at, candidate.at.program, scales.units.of_rows
    is_active = -at.constraints <= precision.activity * row_units + 4 * ROUNDING_FACTOR * scales.rounding.of_rows
    is_active = is_active & (candidate.multipliers > 0) | (np.arange(program.height) < program.equalities)
    multipliers = np.where(is_active & program.costs.any(), candidate.multipliers, 0.0)
    yield replace(candidate, multipliers=multipliers)
    forces = np.abs(multipliers) * row_units
    for share in (1e-4, 1e-2, 1.0):
        is_negligible = forces <= share * precision.gap * max(largest(forces), largest(scales.units.of_costs))
        if multipliers[is_negligible].any():
            multipliers = np.where(is_negligible, 0.0, multipliers)
            yield replace(candidate, multipliers=multipliers)
    # Among many rows some are nearly active, and weak duality holds with their multipliers too.
    if (
        not program.is_small
        and float(np.abs(candidate.multipliers) @ np.abs(at.constraints)) <= precision.gap * scales.of_objective
    ):
        is_signed = (candidate.multipliers > 0) | (np.arange(program.height) < program.equalities)
        yield replace(candidate, multipliers=candidate.multipliers * is_signed)


def probe_residuals(
    candidate: Candidate, residual: np.ndarray, terms: np.ndarray, scales: Scales, precision: Precision
) -> np.ndarray:
    """For each unknown, its relative residual, or else the share of its unit within which that changes sign.

    It is infinite if there is none: the terms of an exponential tail vanish too, but never change sign.
    """
    at = candidate.at
    distances = np.where(residual == 0, 0.0, np.abs(residual) / terms)
    distances[~(distances <= precision.stationarity)] = np.inf
    if at.program.is_quadratic and not at.program.is_small:
        # One factorization mixes all rows, so an unknown whose terms all vanish keeps the rounding of the others.
        lengths = np.maximum(scales.of_unknowns, np.abs(at.x))
        distances[np.isinf(distances) & (np.abs(residual) * lengths <= 1e-13 * scales.of_objective)] = 0.0
    if not at.program.stages or not np.isfinite(residual).all():
        return distances
    for distance in precision.probe_distances:
        for _ in range(3):
            is_open = np.isinf(distances)
            if not is_open.any():
                return distances
            lengths = distance * scales.of_unknowns + 4 * ROUNDING_FACTOR * EPSILON * np.abs(at.x)
            probe = Evaluation(at.program, at.x - np.sign(residual) * lengths * is_open)
            is_cancelled = is_open & (np.abs(candidate.compute_residual(probe) - residual) > 1.01 * np.abs(residual))
            if not is_cancelled.any():
                break
            distances[is_cancelled] = distance / 100
    return distances


def estimate_gain(residual: np.ndarray, terms: np.ndarray, distances: np.ndarray, scales: Scales) -> float:
    """What the residual slopes could still take off the objective."""
    excess = np.maximum(np.abs(residual) - ROUNDING_FACTOR * EPSILON * terms, 0.0)
    program = scales.at.program
    charged = _CHARGED_DISTANCES[program.is_small]
    # Where curvature is unbounded, as at a cone's apex, a probe cancels any slope.
    is_probed = (distances < np.abs(residual) / terms) & all(_has_bounded_curvature(s.atom) for s in program.stages)
    return float(excess @ (np.where(is_probed, 100 * distances, charged) * scales.of_unknowns))


def _has_bounded_curvature(atom: atoms.Atom) -> bool:
    if isinstance(atom, atoms.Power):
        return atom.exponent >= 2
    return atom.is_quadratic or has_dimensionless_input(atom)


def _compute_degeneracy(candidate: Candidate, scales: Scales) -> float:
    """The largest relative slack of a row whose multiplier is no smaller: the point may be that far off."""
    if not candidate.multipliers.any():
        return 0.0
    slacks = drop_undefined(np.abs(candidate.at.constraints) / scales.units.of_rows)
    forces = np.abs(candidate.multipliers) * scales.units.of_rows
    return largest(np.minimum(slacks, forces / (largest(forces) or 1.0)))


def _has_underflow(at: Evaluation, terms: np.ndarray) -> bool:
    """Whether an unknown has no slope only because an exponential has underflowed."""
    if terms.all():
        return False
    for stage, partials in zip(at.program.stages, at.partials, strict=True):
        if stage.atom in (atoms.EXP, atoms.SOFTPLUS) and at.adjoints()[slice(*stage.span)].any():
            is_read = compute_term_norms(stage.inputs[0].matrix.T, 1.0 * (partials[0] < 1e-150))[: len(terms)] > 0
            if (is_read & (terms == 0)).any():
                return True
    return False


def _is_dual_feasible(candidate: Candidate, rows: Rows, precision: Precision) -> bool:
    """Whether the multiplier of `M == L @ L.T` is semidefinite, and so is one of `M >> 0`."""
    matrix = atoms.square_matrix(candidate.multipliers[candidate.at.program.places[rows]])
    spectrum = np.linalg.eigvalsh(matrix + matrix.T)
    return bool(spectrum[0] >= -precision.activity * max(spectrum[-1], largest(candidate.at.gradient)))
