"""Which methods to try on a problem, and in what order.

To add a method, give it a branch in `Search._outcomes` and a place in `Search._plan`.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from convexsym.errors import UsageError
from convexsym.expr.kernels import Kernel
from convexsym.expr.sentences import say
from convexsym.expr.shapes import shape_of
from convexsym.model.data import Data
from convexsym.model.problem import Problem
from convexsym.numeric.descent.gradient import gradient_descent, lbfgs
from convexsym.numeric.evidence.saddles import past_saddles
from convexsym.numeric.formulation import Formulation
from convexsym.numeric.graph.model import Kind, Unsupported
from convexsym.numeric.graph.program import Program
from convexsym.numeric.linear.systems import TooLarge
from convexsym.numeric.methods.barrier import barrier
from convexsym.numeric.methods.mehrotra import mehrotra
from convexsym.numeric.methods.newton import newton
from convexsym.numeric.methods.working_set import working_set
from convexsym.numeric.runs import Ending, Outcome, Run, largest
from convexsym.numeric.settings import FIRST_ORDER, Settings
from convexsym.numeric.solution import Point, Solution
from convexsym.numeric.tasks import Task
from convexsym.numeric.verdicts import Judge

_FEWEST_FOR_WORKING_SET = 60
_RECENTRING_COUNT = 2


class Search:
    def __init__(
        self, formulation: Formulation, data: Data, settings: Settings, start: Point, goal: float | None = None
    ) -> None:
        self.problem, self.settings = formulation.problem, settings
        self.task = Task(formulation, data, settings, start, functools.partial(_auxiliary, settings), goal)
        self.judge = Judge(self.task)
        # Why there is no point, should no run give one.
        self.obstacle = say("no point of the domain was found")
        self._failure_count = 0

    def solve(self) -> Solution:
        try:
            return self._sparse_fit() or self._solve_in_changing_coordinates()
        except Unsupported as error:
            return Solution("stopped", say("no method here applies to {} as it is used", error.args[0]))
        except KeyboardInterrupt:
            run = next((run for run in reversed(self.task.runs) if run.best is not None), None)
            if self.task.goal is not None or run is None or run.best is None:
                raise
            return self.judge.stopped(Outcome(Ending.INTERRUPTED, run, run.best))

    def _solve_in_changing_coordinates(self) -> Solution:
        """First in equilibrated coordinates, then in ones centred on the best point so far, then in the user's."""
        task, judge = self.task, self.judge
        may_retry = task.depth is not None and self.settings.max_iterations is None
        if refutation := judge.judge_infinite_bounds(task.lower(lifts=self.settings.method not in FIRST_ORDER)):
            return refutation
        is_original = False
        while True:
            plan, may_recentre = self._plan(), may_retry and task.depth is not None and task.depth < _RECENTRING_COUNT
            is_original |= task.depth is None or task.program() is task.lower()
            if solution := self._in_turn(plan, stops_early=may_recentre):
                return solution
            centre = self._choose_centre() if may_recentre else None
            if may_retry and task.depth == 0 and task.switch_equilibration():
                continue
            if not may_retry or (centre is None and is_original):
                break
            task.change_coordinates(centre)
        return judge.undecided or (
            judge.stopped(min(judge.failures, key=judge.rank)) if judge.failures else Solution("stopped", self.obstacle)
        )

    def _choose_centre(self) -> Point | None:
        """The best point of the runs that ended near a solution, or at least did not diverge."""
        endings = (Ending.UNVERIFIED, Ending.STALLED, Ending.LIMIT)
        outcomes = [
            outcome
            if outcome.ending is Ending.UNVERIFIED or outcome.run.best is None
            else replace(outcome, x=outcome.run.best, at=None)
            for outcome in self.judge.failures[self._failure_count :]
            if outcome.ending in endings
        ]
        self._failure_count = len(self.judge.failures)
        outcomes = [outcome for outcome in outcomes if np.isfinite(outcome.x).all()]
        if not outcomes:
            return None
        best = min(outcomes, key=lambda outcome: (outcome.ending is not Ending.UNVERIFIED, self.judge.rank(outcome)))
        return best.run.program.point(best.x)

    def _plan(self) -> list[str]:
        """A method that comes again starts from the feasible point that has been found since."""
        task, chosen = self.task, self.settings.method
        program = task.program(lifts=chosen not in FIRST_ORDER)
        if chosen == "conic" or chosen in FIRST_ORDER:
            return [chosen]
        model, conic = program.model, ["conic"] * (chosen == "auto")
        if any(rows.kind in (Kind.SEMIDEFINITE, Kind.DEFINITE) and not model.is_barred(rows) for rows in model.rows):
            return [*conic, "factored", "factored"]
        if not program.height:
            return ["newton", *conic]
        # Mehrotra's method picks its own start, so a small problem that is given one goes to the barrier method.
        if program.is_quadratic and task.proof and not (program.is_small and task.given):
            return ["mehrotra", *conic, "barrier"]
        is_free = not self.problem.constraints and not program.equalities and not model.lifted
        if is_free and (chosen == "newton" or (chosen == "auto" and not self.problem.domain)):
            return ["newton", "barrier", *conic]
        return ["barrier", *conic, "barrier", *["unlifted"] * model.lifted]

    def _in_turn(self, plan: list[str], stops_early: bool) -> Solution | None:
        """With `stops_early`, the attempt ends if its first method converges to a point that fails verification."""
        while plan:
            method = plan.pop(0)
            try:
                outcomes = list(self._outcomes(method))
            except Unsupported:
                if self.settings.method == "conic":
                    raise UsageError("the problem has no conic form; use the method auto") from None
                continue
            except TooLarge:
                self.obstacle = say("the Newton system is too large for memory")
                plan = ["lbfgs"] if method == "newton" else [other for other in plan if other == "conic"]
                continue
            if reached := next((outcome for outcome in outcomes if outcome.ending is Ending.GOAL), None):
                return self.judge.stopped(reached)
            if solution := self.judge.verdict(outcomes):
                return solution
            if self.settings.max_iterations is not None and any(o.ending is Ending.LIMIT for o in outcomes):
                break
            if stops_early and any(o.ending is Ending.UNVERIFIED for o in self.judge.failures[self._failure_count :]):
                break
            stops_early = False
            if refutation := self.task.refutation():
                return refutation
        return None

    def _outcomes(self, method: str) -> Iterator[Outcome]:
        task = self.task
        program = task.program(lifts=method not in ("unlifted", *FIRST_ORDER), factored=method == "factored")
        name = "interior-point" if program.height > program.equalities else "newton"
        if method == "mehrotra":
            run = task.run(program, name)
            run.is_verified = self.judge.verifier.accepts_unrefined
            yield mehrotra(run)
            return
        if method == "conic":
            from convexsym.numeric.methods.conic import conic

            yield conic(task.run(program, method))
            return
        convex = bool(task.proof) and method != "factored"

        def descend(x: np.ndarray, boldness: float = 1.0) -> Outcome:
            if method in FIRST_ORDER:
                return _confirmed(
                    (lbfgs if method == "lbfgs" else gradient_descent)(task.run(program, method), x), convex
                )
            if method == "newton" or not program.height:
                return newton(task.run(program, "newton"), x, convex)
            return barrier(task.run(program, name), x, convex, boldness)

        def resume(x: np.ndarray) -> Outcome:
            return verifier.refine_outcome(descend(x, 1e-4))

        verifier = self.judge.verifier
        for x in task.points(program, explores=not (task.proof or task.given or method in FIRST_ORDER)):
            outcome = descend(x)
            if task.goal is not None and not convex and self.judge.rank(outcome) <= (0, task.goal):
                yield replace(outcome, ending=Ending.GOAL)
                return
            yield outcome if convex else past_saddles(verifier.refine_outcome(outcome), resume)

    def _sparse_fit(self) -> Solution | None:
        """A large convex problem with an l1 penalty, by the working-set method."""
        task = self.task
        data, formulation = task.data, task.formulation
        count = data.entries(self.problem.variables)
        if self.settings.method != "auto" or count < _FEWEST_FOR_WORKING_SET or not formulation.penalized:
            return None
        smooth, penalties = formulation.penalized
        program = Program(smooth.model(data))
        if program.height or program.model.lifted or not (proof := formulation.proof(data, 0.0)):
            return None
        if self.task.frames.get_orthogonal_program(program) is not program:
            return None
        weights, start = np.zeros(program.size), task.starts(program).find(0, task.given)
        for variable, weight in penalties:
            source = program.model.source_of(variable.name)
            entries = np.broadcast_to(Kernel([weight], data.sizes)(data.values)[0], data.shape(shape_of(variable)))
            weights[program.starts[source] :][: source.size] += entries.ravel()
        if start is None or weights.min() < 0:
            return None
        outcome = working_set(task.run(program, "working-set"), start, weights)
        return self.judge.judge_penalized_fit(outcome, proof)


def _auxiliary(settings: Settings, problem: Problem, data: Data, goal: float) -> Solution:
    plain = Settings(timeout=settings.timeout, seed=settings.seed)
    return Search(Formulation(problem, plain.timeout), data, plain, {}, goal).solve()


def _confirmed(outcome: Outcome, convex: bool) -> Outcome:
    """A small gradient need not mean a small error, so Newton's method has a look where its system is cheap."""
    run = outcome.run
    if outcome.ending is not Ending.CONVERGED or outcome.at is None or len(outcome.x) > 2000:
        return outcome
    check = newton(Run(run.program, Settings(max_iterations=30), "newton"), outcome.x, convex)
    if check.step is not None and largest(check.x - outcome.x) > 1e-3 * (1 + largest(outcome.x)):
        return replace(check, run=run)
    gain = outcome.at.value - (check.at or outcome.at).value
    is_near = gain <= 100 * run.settings.tolerance * (1 + abs(outcome.at.value))
    return replace(outcome, gap=abs(gain)) if is_near else replace(outcome, ending=Ending.STALLED)
