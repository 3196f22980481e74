"""The status that the verified candidates of a task support. No other module gives one to the outcome of a run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from convexsym.expr.conditions import Relation, relation
from convexsym.expr.sentences import Proof, Sentence, say
from convexsym.numeric.evidence.curves import limit_on_curve
from convexsym.numeric.evidence.limits import Limit, limit_on_ray
from convexsym.numeric.evidence.rays import Ray, find_tail_direction
from convexsym.numeric.graph.atoms import RelativeEntropy
from convexsym.numeric.graph.model import Rows
from convexsym.numeric.graph.program import Evaluation, Program
from convexsym.numeric.runs import Ending, Outcome, is_moderate, largest
from convexsym.numeric.scaling.units import EPSILON
from convexsym.numeric.solution import Accuracy, Solution, Status, format_verified_digits
from convexsym.numeric.summaries import summarize_optimum, summarize_point
from convexsym.numeric.tasks import Task
from convexsym.numeric.verification.kkt import EXACT, ROUNDING_FACTOR, Scales
from convexsym.numeric.verification.refinement import is_pressed_to_boundary
from convexsym.numeric.verification.verifier import Optimum, Verifier
from convexsym.numeric.verification.written import WrittenPoint, compute_least_eigenvalue
from convexsym.prove import bounds, contradictory, positive
from convexsym.timeout import run_with_timeout

_TAIL_DISTANCE = 3.0


class Judge:
    """`failures` collects the outcomes that allowed no verdict. `undecided` has the best value, if only it is known."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.verifier = Verifier(task.formulation, task.data, task.frames, task.settings.tolerance)
        self.failures: list[Outcome] = []
        self.undecided: Solution | None = None

    def rank(self, outcome: Outcome) -> tuple[float, float]:
        """Orders feasible points first, then by ascending objective value."""
        written = self.verifier.restore_point(outcome)
        is_feasible = written.infeasibility == 0 or self.verifier.is_feasible(written, is_rough=True)
        return 0.0 if is_feasible else written.infeasibility, written.value if np.isfinite(written.value) else np.inf

    def verdict(self, outcomes: Sequence[Outcome]) -> Solution | None:
        """The best minimum that a run found, else what a run shows about the infimum."""
        minima, moving = [], []
        for outcome in outcomes:
            if outcome.ending is not Ending.CONVERGED or outcome.step is not None:
                moving.append(outcome)
            elif solution := self._judge_tail(outcome):
                return solution
            else:
                minima.append(outcome)
        for outcome in self._sort_minima(minima):
            if (tail := _find_tail(outcome)) is not None:
                moving.append(replace(outcome, ending=Ending.UNVERIFIED, step=tail))
            elif optimum := self.verifier.verify_optimum(outcome, bool(self.task.proof)):
                if solution := self._judge_optimum(outcome, optimum):
                    return self._add_divergence(solution, moving)
            else:
                step = outcome.x - outcome.run.trail[0] if outcome.run.trail else None
                moving.append(replace(outcome, ending=Ending.UNVERIFIED, step=step))
        moving = sorted(moving, key=self.rank)[:3] if len(moving) > 1 else moving
        return next(filter(None, map(self._judge_moving_run, moving)), None)

    def judge_infinite_bounds(self, program: Program) -> Solution | None:
        pairs = zip(self.task.problem.constraints, program.model.required, strict=False)
        conflict = tuple(constraint.condition for constraint, rows in pairs if rows.is_impossible)[:1]
        return (
            Solution("infeasible", say("no real number meets an infinite bound"), conflict=conflict)
            if conflict
            else None
        )

    def judge_penalized_fit(self, outcome: Outcome, proof: Proof) -> Solution | None:
        """For a run on the smooth part of a convex objective with an l1 penalty."""
        optimum = self.verifier.verify_optimum(outcome, True) if outcome.ending is Ending.CONVERGED else None
        reason = say("the problem is convex and 0 is a subgradient")
        return summarize_optimum("optimal", reason, outcome.run, optimum, proof) if optimum else None

    def _sort_minima(self, minima: list[Outcome]) -> list[Outcome]:
        """By value, and among equal ones the earliest first."""
        if len(minima) < 2:
            return minima
        values = np.array([self.verifier.restore_point(outcome).value for outcome in minima])
        unit = self.task.frames.get_objective_unit(minima[0].run.program.original)
        is_least = values <= np.nanmin(values) + 1e-9 * min(unit, np.ptp(values) + abs(np.nanmin(values)))
        return [minima[index] for index in np.argsort(np.where(is_least, -np.inf, values), kind="stable")]

    def _judge_tail(self, outcome: Outcome) -> Solution | None:
        """An exponential tail meets the tolerance at a moderate distance, though it falls for ever."""
        program, trail = outcome.run.program, outcome.run.trail
        if program.is_quadratic or not program.is_small or not trail or outcome.bound is not None:
            return None
        travelled = replace(outcome, step=outcome.x - trail[0])
        is_far = largest(outcome.x - trail[0]) > _TAIL_DISTANCE
        limit = self._find_ray(travelled) if is_far and self.task.proof else None
        return self._judge_limit(travelled, limit) if limit else None

    def _add_divergence(self, solution: Solution, moving: Sequence[Outcome]) -> Solution:
        limits = (self._find_ray(outcome) for outcome in moving if outcome.ending is Ending.DIVERGED)
        if solution.status == "local" and any(limit and limit.value == -np.inf for limit in limits):
            return replace(solution, reason=say("{}, and it is unbounded elsewhere", solution.reason))
        return solution

    def _find_ray(self, outcome: Outcome) -> Limit | None:
        task, program, is_convex = self.task, outcome.run.program, bool(self.task.proof)
        limits = limit_on_ray(outcome, is_convex, lambda: task.feasible_evaluation(program))
        return next((limit for limit in limits if self.verifier.verify_ray(program, limit, is_convex)), None)

    def _judge_moving_run(self, outcome: Outcome) -> Solution | None:
        task, limit = self.task, None
        if outcome.step is not None:
            limit = self._find_ray(outcome)
            if not limit:
                limit = run_with_timeout(
                    task.settings.timeout, lambda: limit_on_curve(task.problem, task.data, outcome), None
                )
        if limit and (solution := self._judge_limit(outcome, limit)):
            return solution
        # With no limit to head for, a point of moderate size only drifts within the optimal set, or is all but there.
        if (
            outcome.ending in (Ending.CONVERGED, Ending.STALLED)
            and (task.proof or outcome.relaxation)
            and not limit
            and is_moderate(outcome)
        ):
            optimum = self.verifier.verify_optimum(outcome, bool(task.proof)) if _find_tail(outcome) is None else None
            # A curved constraint that fails, however slightly, may hold only in the limit.
            if optimum and optimum.has_multipliers and _meets_curved_rows(optimum):
                return self._judge_optimum(outcome, optimum)
        if outcome.ending is Ending.CONVERGED:
            outcome = replace(outcome, ending=Ending.UNVERIFIED if is_moderate(outcome) else Ending.DIVERGED)
        self.failures.append(outcome)
        return None

    def _judge_optimum(self, outcome: Outcome, optimum: Optimum) -> Solution | None:
        task, problem, written = self.task, self.task.problem, optimum.written
        is_conic = outcome.relaxation is not None
        proof = task.proof or (None if optimum.is_relaxation_tight else task.search_late_proof(optimum.candidate.at))

        def summarize(status: Status, reason: Sentence) -> Solution:
            return summarize_optimum(status, reason, outcome.run, optimum, proof)

        is_global = optimum.is_relaxation_tight or proof
        if written.is_on_open_boundary() and contradictory(problem.domain_facts, quick=True):
            return Solution("infeasible", say("the domain is empty"), conflict=problem.whole_domain)
        strict, doubtful = self._find_excluded_boundaries(outcome, optimum)
        # A method that can tell may follow the conic one.
        if (doubtful and is_conic) or (not is_global and (strict or doubtful or written.is_at_pole())):
            self.failures.append(replace(outcome, ending=Ending.EDGE))
            return None
        if doubtful and not self._is_strict_lower_bound(
            written.value, optimum.value_error + 1e-9 * optimum.scales.of_vanishing_objective
        ):
            reason = say("the value is the best, but may be reached only on the boundary that {} excludes", doubtful)
            if self._find_strictly_feasible_point(written.at.program):
                self.undecided = self.undecided or summarize("stopped", reason)
            self.failures.append(replace(outcome, ending=Ending.UNVERIFIED))
            return None
        if strict or doubtful:
            reason = say("the value is reached only on the boundary that {} excludes", strict or doubtful)
            if (refutation := task.refutation()) or self._is_approachable(optimum):
                return refutation or summarize("unattained", reason)
            self.failures.append(replace(outcome, ending=Ending.EDGE))
            return None
        if self._is_barely_strict(optimum) and self._find_strictly_feasible_point(written.at.program) is None:
            self.failures.append(replace(outcome, ending=Ending.EDGE))
            return task.refutation()
        if problem.objective is None:
            return summarize("optimal", say("the point is feasible"))
        if proof and not optimum.has_multipliers:
            return summarize(
                "optimal", say("the problem is convex and a dual bound meets the value; no multipliers were found")
            )
        if proof:
            return summarize("optimal", say("the problem is convex and the KKT conditions hold"))
        if is_global:
            return summarize("optimal", say("the point is optimal for a convex relaxation, and feasible"))
        return summarize("local", say("no nearby point is better; the problem is not proved convex"))

    def _find_strictly_feasible_point(self, program: Program) -> Evaluation | None:
        """One that meets the strict inequalities by more than the errors in the other constraints could explain."""
        if (inside := self.task.feasible_evaluation(program)) is None:
            return None
        written = WrittenPoint(self.task.formulation, self.task.data, inside, False)
        if not self.verifier.is_feasible(written, is_rough=bool(program.matrices)):
            return None
        slacks = _compute_slacks(self.verifier.build_scales(inside).widen())
        listed = (rows for rows, _, _ in self._list_strict_rows(program) if rows in program.places)
        return inside if all((slacks[program.places[rows]] > 1e-7).all() for rows in listed) else None

    def _is_approachable(self, optimum: Optimum) -> bool:
        """Whether feasible points tend to one on an excluded boundary. With a curved constraint it may be isolated."""
        at, program = optimum.candidate.at, optimum.candidate.at.program
        if (inside := self._find_strictly_feasible_point(program)) is None:
            return False
        if not (program.curved & program.is_required).any() or any(rows.is_factored for rows in program.places):
            return True
        points = (program.values(at.x + share * (inside.x - at.x)) for share in (0.5, 0.01))
        evaluations = (program.at(program.pack(values, 1e-9)) for values in points)
        written = (WrittenPoint(self.task.formulation, self.task.data, point, False) for point in evaluations)
        return all(self.verifier.is_feasible(point, is_rough=True) for point in written)

    def _list_strict_rows(self, program: Program) -> list[tuple[Rows, Relation, bool]]:
        """The rows of each strict inequality, its condition, and whether the user stated it."""
        formulation, problem = self.task.formulation, self.task.problem
        has_entropy = any(isinstance(stage.atom, RelativeEntropy) for stage in program.stages)
        listed = []
        for index, condition in formulation.strict:
            is_stated = index < len(problem.constraints) or condition in problem.domain
            # The slope of u*log(u) is infinite at 0, so its minimizer is inside, however close.
            if not has_entropy or (is_stated and condition not in problem.objective_domain):
                listed.append((program.model.required[index], condition, is_stated))
        return listed

    def _find_excluded_boundaries(self, outcome: Outcome, optimum: Optimum) -> tuple[list[Relation], list[Relation]]:
        """The strict inequalities that hold only with equality; failing those, the ones that may."""
        scales, program, is_conic = optimum.scales, optimum.candidate.at.program, outcome.relaxation is not None
        # Interior-point iterates tend to the relative interior of the optimal set, which settles a matrix inequality's.
        is_factored = any(rows.is_factored for rows in program.places)
        # A conic solver's error is relative to the units that it worked in, which may exceed those at the point.
        coarse = scales.widen() if is_conic else scales
        strict: list[Relation] = []
        doubtful: list[Relation] = []
        for rows, condition, is_stated in self._list_strict_rows(program):
            if rows in program.matrices:
                if is_conic and not program.model.is_barred(rows) and compute_least_eigenvalue(rows, coarse) < 1e-5:
                    (strict if compute_least_eigenvalue(rows, scales) < 1e-7 else doubtful).append(condition)
                continue
            own = program.places[rows]
            slacks = _compute_slacks(optimum.scales)[own]
            is_closing = (
                np.full(len(slacks), is_conic and is_stated) if outcome.closing is None else outcome.closing[own]
            )
            has_multiplier = optimum.candidate.multipliers[own] > 0
            limits = np.where(
                is_closing & (has_multiplier | (not is_conic)), 1e-8 if is_conic else 1e-4, 1e-12 * is_stated
            )
            is_active = np.zeros(program.height, bool)
            is_active[own] = slacks <= limits
            if is_active.any():
                is_certain = is_conic or is_factored or is_pressed_to_boundary(optimum.candidate, is_active, scales)
                (strict if is_certain else doubtful).append(condition)
            elif (
                slacks * (scales.units.of_rows / coarse.units.of_rows)[own]
                < np.where(is_closing, 1e-4 if is_conic else np.inf, optimum.distance * is_stated)
            ).any():
                doubtful.append(condition)
        return strict, [] if strict else doubtful

    def _is_barely_strict(self, optimum: Optimum) -> bool:
        """Whether a strict inequality holds by so little that the errors in the other constraints may explain it."""
        program = optimum.candidate.at.program
        listed = (rows for rows, _, _ in self._list_strict_rows(program) if rows in program.places)
        return any((_compute_slacks(optimum.scales)[program.places[rows]] < 1e-6).any() for rows in listed)

    def _judge_limit(self, outcome: Outcome, limit: Limit) -> Solution | None:
        task, run = self.task, outcome.run
        base = self.verifier.restore_point(replace(outcome, x=limit.base, at=None))
        direction = None
        if limit.direction is not None:
            restored = run.program.restore_direction(limit.direction)
            direction = run.program.original.point(restored / (largest(restored[run.program.variable_indices]) or 1.0))
        if limit.value == -np.inf:
            reason = say("the objective tends to {} {}", int(run.sign) * -sp.oo, limit.path)
            return task.refutation() or replace(
                summarize_point("unbounded", reason, run, base), value=None, direction=direction
            )
        # One curve that never reaches its limit says nothing of the other points, so there only the prover decides.
        error = None if limit.direction is None else self.verifier.verify_infimum(outcome, limit.value, limit.direction)
        needs_proof = error is None or (not task.proof and outcome.bound is None)
        if error is None:
            error = 1e-10 * task.frames.get_objective_unit(run.program.original) * (limit.direction is not None)
        least = 0.0 if abs(limit.value) <= 10 * error else limit.value
        if needs_proof and not self._is_strict_lower_bound(least, error):
            return None
        value = run.sign * least + 0.0
        digits = format_verified_digits(value, error)
        reason = say("the objective tends to {} {}, and no point reaches that", digits, limit.path)
        solution = summarize_point("unattained", reason, run, base, task.proof)
        return task.refutation() or replace(solution, value=value, direction=direction, accuracy=Accuracy(error))

    def _is_strict_lower_bound(self, value: float, error: float) -> bool:
        """Whether the prover puts the objective above a number within 10 times `error` of `value`."""
        error += EPSILON * abs(value)
        minimand, facts = self.task.problem.minimand, self.task.problem.feasible_facts

        def prove_bound() -> bool:
            known, simple = bounds(minimand, facts), sp.Rational(value).limit_denominator(1000)
            if known.low_open and abs(float(known.low) - value) <= 10 * error:
                return True
            if abs(simple - value) > 10 * error:
                return False
            return bool(
                positive(minimand - simple, facts) or contradictory(facts.given(relation(minimand, "<=", simple)))
            )

        return run_with_timeout(self.task.settings.timeout, prove_bound, False)

    def stopped(self, outcome: Outcome) -> Solution:
        if outcome.run.best is not None and outcome.ending in (Ending.LIMIT, Ending.STALLED, Ending.OVERSHOT):
            outcome = replace(outcome, x=outcome.run.best, at=None)
        ending, violation = outcome.ending, self.rank(outcome)[0]
        if ending is Ending.STALLED and violation:
            ending = Ending.INFEASIBLE
        elif ending in (Ending.UNVERIFIED, Ending.STALLED) and self.verifier.met_noise:
            ending = Ending.NOISE
        written = self.verifier.restore_point(outcome)
        solution = summarize_point("stopped", say(ending.value), outcome.run, written, self.task.known_proof)
        return replace(solution, violation=violation or None)


def _find_tail(outcome: Outcome) -> np.ndarray | None:
    """A feasible direction along which the objective falls for ever, by less than its rounding."""
    program = outcome.run.program
    if not program.is_small or program.is_quadratic or program.matrices and outcome.relaxation:
        return None
    at = outcome.at or program.at(outcome.x)
    multipliers = np.zeros(program.height) if outcome.multipliers is None else outcome.multipliers
    direction = find_tail_direction(at, multipliers) if at.is_defined else None
    return direction if direction is not None and Ray(at, direction).stays_feasible(True) else None


def _meets_curved_rows(optimum: Optimum) -> bool:
    at = optimum.candidate.at
    return bool((at.constraints <= optimum.scales.compute_row_allowances(EXACT))[at.program.curved].all())


def _compute_slacks(scales: Scales) -> np.ndarray:
    """Of each row at the point, beyond its rounding and as a share of its unit. A constant row of 0 has none."""
    slacks = (-scales.at.constraints - ROUNDING_FACTOR * scales.rounding.of_rows) / scales.units.of_rows
    return np.where(np.isnan(slacks), 0.0, slacks)
