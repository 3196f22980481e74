"""A problem with its data, and what has been learnt of it so far: programs, convexity, points to start from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from convexsym.expr.conditions import Relation
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import depends_on
from convexsym.model.data import Data, is_semidefinite
from convexsym.numeric.evidence.feasibility import Finding, Phases, Solver
from convexsym.numeric.formulation import Formulation
from convexsym.numeric.graph.atoms import square_matrix
from convexsym.numeric.graph.forms import best_stored
from convexsym.numeric.graph.model import Kind
from convexsym.numeric.graph.program import Evaluation, Program
from convexsym.numeric.linear.blocks import as_sparse
from convexsym.numeric.runs import Run
from convexsym.numeric.scaling.coordinates import ScaledProgram
from convexsym.numeric.scaling.frames import Frames
from convexsym.numeric.scaling.units import Rounding
from convexsym.numeric.settings import FIRST_ORDER, Settings
from convexsym.numeric.solution import Point, Solution
from convexsym.numeric.starts import Starts

# A small problem that is not proved convex gets this many starts, and more while its runs are short.
_STARTS, _MOST_STARTS, _ITERATIONS_FOR_STARTS = 9, 16, 200
_MOST_EXPLORED = 50
# The share of the symbolic timeout that a search for a proof of convexity may take before the first run.
_EARLY_PROOF_SHARE = 0.1


class Task:
    """An auxiliary task has a `goal`: any feasible point that low will do, and it has no phase for feasibility."""

    def __init__(
        self,
        formulation: Formulation,
        data: Data,
        settings: Settings,
        given: Point,
        solver: Solver,
        goal: float | None = None,
    ) -> None:
        self.formulation, self.problem, self.data = formulation, formulation.problem, data
        self.settings, self.given, self.goal = settings, given, goal
        self.phases = Phases(self.problem, data, solver, self._get_condition_units, settings.timeout)
        self.frames = Frames()
        # How many times the coordinates have been recentred, and on what. None keeps the user's own.
        self.depth: int | None = None if settings.method in FIRST_ORDER else 0
        self._centre: Point | None = None
        self._equilibrates: bool | None = None
        self._next_start: Point | None = None
        self._lowered: dict[tuple[bool, bool], Program] = {}
        self.runs: list[Run] = []
        self._programs: dict[tuple[bool, bool], Program] = {}
        self._starts: dict[Program, Starts] = {}
        self._inside: Finding | None = None
        self._feasible: Finding | None = None

    def lower(self, lifts: bool = True, factored: bool = False) -> Program:
        """The program in the user's coordinates."""
        if (lifts, factored) not in self._lowered:
            self._lowered[lifts, factored] = Program(self.formulation.model(self.data, lifts=lifts, factored=factored))
        return self._lowered[lifts, factored]

    def program(self, lifts: bool = True, factored: bool = False) -> Program:
        """The program in the coordinates of the current attempt."""
        if (lifts, factored) not in self._programs:
            program = self.lower(lifts, factored)
            if self._centre is not None and self.depth:
                x = program.pack(self.starts(program).values(self._centre), 1e-9)
                program = self.frames.build_recentred_program(program, x, self.depth)
            elif self.depth is not None and self._equilibrates is not False:
                program = self.frames.build_equilibrated_program(program, bool(self._equilibrates))
            self._programs[lifts, factored] = program
        return self._programs[lifts, factored]

    def switch_equilibration(self) -> bool:
        """Once, for a large quadratic program: equilibrates it if it was not, and the reverse. Whether it did.

        The coefficients of sparse data are weak evidence of its units, so either choice may be the better one.
        """
        program = self.lower()
        if (
            self._equilibrates is not None
            or program.is_small
            or not program.is_quadratic
            or self.frames.is_well_scaled(program)
        ):
            return False
        self._equilibrates, self._programs = self.program() is program, {}
        return True

    def change_coordinates(self, centre: Point | None) -> None:
        """Later programs are centred on `centre`, or with None are in the user's coordinates."""
        self.depth = None if centre is None else (self.depth or 0) + 1
        self._centre, self._next_start, self._programs = centre, centre, {}
        self._feasible = self._feasible if self._feasible and self._feasible.point else None

    def _get_condition_units(self, condition: Relation) -> Any:
        """Those of its entries, or of its matrix's diagonal, in the current coordinates. None if they are 1."""
        program, index = self.program(), self.formulation.indices.get((condition.lhs, condition.rhs))
        if index is None or not isinstance(program, ScaledProgram):
            return None
        rows = program.original.model.required[index]
        if rows in program.matrix_scales:
            return square_matrix(program.matrix_scales[rows]).diagonal()
        return program.row_scales[program.original.places[rows]]

    def starts(self, program: Program) -> Starts:
        if program not in self._starts:
            self._starts[program] = Starts(program, self.settings.seed)
        return self._starts[program]

    def run(self, program: Program, method: str) -> Run:
        """An attempt after one that failed verification gets a tighter tolerance."""
        settings = replace(self.settings, tolerance=self.settings.tolerance / 30) if self.depth else self.settings
        self.runs.append(Run(program, settings, method, sign=-1.0 if self.problem.sense == "maximize" else 1.0))
        return self.runs[-1]

    @property
    def has_kinks(self) -> bool:
        """Whether some could not be lifted."""
        return any(not stage.atom.is_analytic for program in self._lowered.values() for stage in program.stages)

    @cached_property
    def proof(self) -> Proof | None:
        """That the problem is convex, for this data."""
        program = next(iter(self._lowered.values()), None) or self.lower()
        if not program.is_small and (proof := self.formulation.quick_proof()):
            return proof
        if _is_convex_by_hessians(program):
            return Proof("quadratic forms", say("the equalities are affine and every Hessian is semidefinite"))
        # A curved equality all but rules convexity out, and a search for a proof that fails is slow.
        seconds = 0.0 if program.curved[: program.equalities].any() else self.settings.timeout * _EARLY_PROOF_SHARE
        return self.formulation.proof(self.data, seconds)

    def search_late_proof(self, at: Evaluation) -> Proof | None:
        """With the whole timeout, where the early search ran out and a local optimum `at` is at stake."""
        if not self.formulation.has_open_proof or at.program.curved[: at.program.equalities].any():
            return None
        return self.formulation.proof(self.data, self.settings.timeout)

    @property
    def known_proof(self) -> Proof | None:
        """The proof, if it has been looked for."""
        return vars(self).get("proof")

    def points(self, program: Program, explores: bool) -> Iterator[np.ndarray]:
        """One start, or with `explores` several."""
        starts, known = self.starts(program), (self._feasible or Finding()).point
        points: tuple[Point | None, ...] = (self._next_start, known, self._centre, self.given or None, {})
        self._next_start = None
        guesses = (starts.find(int(explores), point) for point in points if point is not None)
        first = next((x for x in guesses if x is not None), None)
        inside: Point | None = None if first is None else program.point(first)
        if first is None and self.formulation.inside:
            self._inside = self._inside or self.phases.inside(self.formulation.inside)
            if self._inside.refutation:
                return
            inside = self._inside.point
            first = starts.packed(starts.values(inside)) if inside else None
        if first is None or (not self.given and not known and not self._centre and starts.is_extreme(first, explores)):
            calm = self._calm_point(explores)
            if calm and (x := starts.near(calm, inside or calm)) is not None:
                yield x
                first = first if explores else None
        if first is not None:
            yield first
        for index in range(2, _MOST_STARTS + 1) if explores and program.size <= _MOST_EXPLORED and not known else ():
            if index > _STARTS and sum(min(len(run.history), 20) for run in self.runs) > _ITERATIONS_FOR_STARTS:
                return
            if (x := starts.find(index, {})) is not None:
                yield x

    def _calm_point(self, either_way: bool) -> Point | None:
        """One where no exponential overflows, or with `either_way` underflows."""
        exprs = (self.formulation.objective, *(requirement.expr for requirement in self.formulation.constraints))
        growing = {f for expr in exprs for f in expr.atoms(sp.exp, sp.cosh, sp.sinh)}
        exponents = [
            side * function.args[0]
            for function in sorted(growing, key=sp.default_sort_key)
            if depends_on(function, self.problem.variables)
            for side in ((1, -1) if either_way or not isinstance(function, sp.exp) else (1,))
        ]
        return self.phases.moderate(exponents) if exponents and self.goal != Phases.MODERATE else None

    @property
    def _is_constrained(self) -> bool:
        return bool(self.problem.constraints or self.problem.domain)

    def _feasibility(self) -> Finding:
        self._feasible = self._feasible or (self.phases.feasible() if self.goal is None else Finding())
        return self._feasible

    def refutation(self) -> Solution | None:
        """The evidence that the problem is infeasible, if it is."""
        if self._inside and self._inside.refutation:
            return self._inside.refutation
        if not self._is_constrained or any(_met_interior(run) for run in self.runs):
            return None
        return self._feasibility().refutation

    def feasible_evaluation(self, program: Program) -> Evaluation | None:
        starts = self.starts(program)
        if not self._is_constrained:
            x = starts.find(0, {})
            return None if x is None else program.at(x)
        point = self._feasibility().point
        return program.at(program.pack(starts.values(point), 1e-9)) if point else None


def _met_interior(run: Run) -> bool:
    if run.best is None or run.program.equalities or run.program.model.has(Kind.SEMIDEFINITE):
        return False
    at = run.program.original.at(run.program.restore_unknowns(run.best))
    return at.is_defined and bool((at.constraints < -1e3 * Rounding(at).of_rows).all())


def _is_convex_by_hessians(program: Program) -> bool:
    """For a program of degree 2 at most, whose Hessians are constant."""
    rows = np.flatnonzero(program.curved).tolist()
    is_quadratic = all(stage.atom.is_quadratic and stage.depth == 1 for stage in program.stages)
    if not is_quadratic or program.model.has(Kind.POLE, Kind.SEMIDEFINITE, Kind.DEFINITE):
        return False
    if len(rows) and (len(rows) > 50 or rows[0] < program.equalities):
        return False
    origin = program.at(np.zeros(program.size))
    hessians = (origin.hessian(np.eye(1, program.height, row)[0], with_objective=False) for row in rows)
    return all(
        is_semidefinite(hessian if program.is_small else best_stored(as_sparse(hessian)), rounding=1e-13)
        for hessian in (origin.hessian(), *hessians)
    )
