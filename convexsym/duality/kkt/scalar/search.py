"""The search for the optima of a program. It writes down what it finds as it goes, since time may run out."""

from __future__ import annotations

import itertools
import time
from dataclasses import replace
from functools import partial

from convexsym.duality.kkt.equations.forms import shortest, sign_of
from convexsym.duality.kkt.equations.regimes import covers, truth, when
from convexsym.duality.kkt.notebook import CONVEX_REASON, Notebook
from convexsym.duality.kkt.result import Nature, Verdict
from convexsym.duality.kkt.scalar import wording
from convexsym.duality.kkt.scalar.cases import (
    Attempt,
    Stationary,
    attempts,
    attempts_at,
    case_count,
    is_redundant,
    largest_support,
    member,
    supports,
    with_multipliers,
)
from convexsym.duality.kkt.scalar.comparison import best, best_on_line, better_point, closed
from convexsym.duality.kkt.scalar.existence import attainment
from convexsym.duality.kkt.scalar.hidden_convexity import global_reason
from convexsym.duality.kkt.scalar.program import Program
from convexsym.duality.kkt.scalar.rejection import GENERAL_REASON, explain_rejection
from convexsym.duality.kkt.scalar.rivals import Rivals, is_tame, rivals
from convexsym.duality.kkt.scalar.second_order import nature
from convexsym.duality.kkt.scalar.shortcut import confirmed, proposal, sample_data
from convexsym.expr.algebra import substitute
from convexsym.expr.conditions import AllOf, relation
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import NoDerivative
from convexsym.prove import contradictory, is_excluded
from convexsym.timeout import run_with_timeout

# Up to this many cases are all shown, even where one of them settles the problem.
FEW_CASES = 32
MOST_CASES = 2048
# The reasons for all rejected cases together may take this share of the timeout.
_EXPLANATION_TIMEOUT_SHARE = 0.1


class Search:
    """`points` are the KKT points met so far, and `optima` the points that are proved to be global optima."""

    def __init__(self, program: Program, convex: bool, notebook: Notebook) -> None:
        self.program, self.convex, self.notebook = program, convex, notebook
        self.points: list[Stationary] = []
        self.optima: list[Stationary] = []
        self.may_have_optimum = True
        self.explanation_timeout = _EXPLANATION_TIMEOUT_SHARE * notebook.timeout

    def run(self) -> None:
        try:
            self.search()
        except NoDerivative as error:
            self.explain(
                say("no closed form was found: {} has no formula for its slope", self.program.shown(error.args[0]))
            )

    def search(self) -> None:
        program, many = self.program, case_count(self.program) > FEW_CASES
        may_ask = self.convex and (many or program.is_numeric)
        curved = len(program.variables) > 2 and sum(not program.is_affine(row) for row in program.rows) > 1
        if may_ask and (many or curved) and self.take_proposals():
            return
        complete = self.enumerate(stop_early=self.convex and many)
        if may_ask and not (self.optima or complete or many or curved) and self.take_proposals():
            return
        if self.convex and self.optima:
            return
        self.notebook.write(complete=complete and is_tame(program) and not (self.convex and self.points))
        self.explain(say("the KKT system was not solved in closed form"))
        if complete and not self.is_settled():
            self.compare()
        for point in self.points if self.may_have_optimum and not self.convex and not self.optima else ():
            self.certify(point, quick=False)
        self.add_ties()
        if not self.convex:
            self.classify()
        if complete and self.notebook.result.necessary.holds == "depends" and self.is_settled():
            self.qualify(rivals(program))

    def is_settled(self) -> bool:
        return any(not optimum.conditions for optimum in self.optima)

    def is_covered(self) -> bool:
        return covers((when(optimum.conditions) for optimum in self.optima), self.program.facts)

    def take_proposals(self) -> bool:
        """Whether they leave nothing to look for."""
        program, how = self.program, "a numeric solution picked the case, which was then solved exactly"
        for data in sample_data(program):
            if any(truth(substitute(AllOf(*optimum.conditions), data), program.facts) for optimum in self.optima):
                continue
            proposed = proposal(program, data, self.notebook.timeout)
            if program.is_numeric and proposed.status in ("infeasible", "unbounded"):
                is_proved = proposed.status == "infeasible" and contradictory(program.feasible_facts)
                doubt = "" if is_proved else "no KKT point was sought, since a numeric solver finds that "
                self.explain(say("{}the problem is {}", doubt, proposed.status))
                return True
            if (attempt := confirmed(proposed, program)) is not None:
                self.record_case(attempt)
                self.certify(attempt.points[0], quick=True)
        if self.notebook.result.solutions:
            self.notebook.write(reason=say("{}; {}", self.notebook.result.reason, how))
        return self.is_covered()

    def enumerate(self, stop_early: bool) -> bool:
        """Whether every case was solved."""
        program, complete = self.program, True
        for position, support in enumerate(supports(program.inequalities, largest_support(program))):
            if position == MOST_CASES:
                return False
            for attempt in attempts(program, support):
                complete &= attempt.outcome.complete
                attempt.points = [p for p in attempt.points if not is_excluded(AllOf(*p.conditions), program.facts)]
                fresh = [not is_redundant(point, program) for point in attempt.points]
                attempt.points = [with_multipliers(point, program) for point in attempt.points]
                for point in itertools.compress(attempt.points, fresh):
                    self.consider(point)
                if attempt.points or len(self.notebook.result.cases) < 2 * FEW_CASES:
                    self.record_case(attempt)
                if stop_early and attempt.points and self.is_covered():
                    return False
        return complete

    def record_case(self, attempt: Attempt) -> None:
        def explain() -> Sentence:
            start = time.monotonic()
            compute = partial(explain_rejection, attempt, self.program)
            reason = run_with_timeout(self.explanation_timeout / 2, compute, GENERAL_REASON)
            self.explanation_timeout -= time.monotonic() - start
            return reason

        self.notebook.write(cases=(*self.notebook.result.cases, wording.case(attempt, self.program, explain)))

    def consider(self, family: Stationary) -> None:
        if not self.twin(family, self.points):
            self.points.append(family)
            self.certify(family, quick=True)

    def certify(self, family: Stationary, quick: bool) -> None:
        """Accepts a KKT point, or a member of a family of them, if a theorem makes it optimal."""
        if self.is_settled() or self.twin(family, self.optima) or self.is_beaten(family):
            return
        point = member(family, self.program.facts) if family.free else family
        if point is not None and point.regular:
            point = replace(point, conditions=point.conditions + point.regular).assigned({}, self.program.facts)
        if point is not None and self.convex:
            self.accept([point], say("{}{}", CONVEX_REASON, "; there may be other optima" * bool(family.free)))
        elif point is not None and (reason := global_reason(point, self.program, quick)):
            self.accept([point], say("the KKT point is a global optimum: {}", reason))

    def twin(self, point: Stationary, others: list[Stationary]) -> Stationary | None:
        """One of the others at the same place, under no further condition."""
        facts = self.program.facts
        for other in others:
            pairs = zip(point.place(self.program), other.place(self.program), strict=True)
            if set(other.conditions) <= set(point.conditions) and all(
                a == b or sign_of(shortest(a - b, facts), facts) == 0 for a, b in pairs
            ):
                return other
        return None

    def accept(self, optima: list[Stationary], reason: Sentence) -> None:
        solutions = list(self.notebook.result.solutions)
        for optimum in optima:
            if self.twin(optimum, self.optima):
                continue
            self.optima.append(optimum)
            if wording.is_exact(optimum):
                solutions.append(wording.solution(optimum, self.program))
            elif not solutions:
                near = wording.place(optimum.values, self.program)
                reason = say("the optimum, near {}, is a root of a polynomial for which there is no formula", near)
        self.notebook.write(solutions=tuple(solutions), reason=reason)

    def compare(self) -> None:
        """Weierstrass and Fritz John: an optimum exists, and it is a KKT point or one of their rivals."""
        program = closed(self.program)
        existence = attainment(program)
        search = self
        if existence is not None and program != self.program:
            search = Search(program, False, Notebook(self.notebook.result, self.notebook.timeout))
        others = rivals(search.program)
        if not others.complete or (search is not self and not search.enumerate(stop_early=False)):
            self.explain(say("no optimum is proved: not every point that may be one was found"))
            return
        self.qualify(others)
        candidates = [*search.points, *(point for point in others.points if not self.twin(point, search.points))]
        if existence is None and self.compare_on_line(candidates):
            return
        if existence is None or not candidates:
            self.explain_absence(candidates, existence)
            return
        winners = [kept for winner in best(candidates, program) for kept in self.within_strict_bounds(winner)]
        if not winners and not self.points and not others.points:
            self.explain_absence([], None)
            return
        if not winners:
            self.explain(say("no optimum is proved: the best of the candidates is not shown to be feasible"))
            return
        self.optima = []
        self.notebook.write(solutions=())
        reason = say("an optimum exists, since {}, and it is the best of the points that may be one", existence)
        if program != self.program:
            reason = say("with the strict inequalities relaxed, {}; this point meets them", reason)
        self.accept([self.with_true_multipliers(winner) for winner in winners], reason)

    def qualify(self, others: Rivals) -> None:
        if others.complete and not others.points:
            reason = say("a constraint qualification holds at every point that could be optimal")
            self.notebook.settle("necessary", Verdict("yes", reason))

    def compare_on_line(self, candidates: list[Stationary]) -> bool:
        winners = best_on_line(candidates, self.program)
        if winners:
            reason = say(
                "it is the best of the points that may be optimal, and nothing is gained towards the open ends"
            )
            self.accept([self.with_true_multipliers(winner) for winner in winners], reason)
        return bool(winners)

    def within_strict_bounds(self, point: Stationary) -> list[Stationary]:
        strict = tuple(substitute(condition, point.values) for condition in self.program.others)
        kept = replace(point, conditions=point.conditions + strict).assigned({}, self.program.facts)
        return [] if kept is None else [kept]

    def with_true_multipliers(self, optimum: Stationary) -> Stationary:
        """A rival may lie in a family of KKT points. If it does not, the conditions are not necessary."""
        if optimum.flaw is None:
            return optimum
        program = replace(self.program, facts=self.program.facts.given(*optimum.conditions))
        place = dict(zip(program.variables, optimum.place(program), strict=True))
        tried = list(attempts_at(program, place))
        points = [with_multipliers(point, program) for attempt in tried for point in attempt.points]
        for point in points:
            if not point.conditions and not point.free:
                return replace(point, conditions=optimum.conditions)
        if not points and all(attempt.outcome.complete for attempt in tried):
            failure = say("the optimum {} has no multipliers: {}", wording.place(place, program), optimum.flaw)
            self.notebook.write(qualification=failure)
            self.notebook.settle("necessary", Verdict("depends" if optimum.conditions else "no", failure))
        return optimum

    def add_ties(self) -> None:
        """A KKT point with the optimal value is optimal."""
        facts = self.program.facts
        for value in [optimum.value for optimum in self.optima if not optimum.conditions][:1]:
            tied = (p for p in self.points if not p.free and sign_of(shortest(p.value - value, facts), facts) == 0)
            self.accept(list(tied), self.notebook.result.reason)

    def explain(self, reason: Sentence) -> None:
        if not self.optima:
            self.notebook.write(reason=reason)

    def explain_absence(self, candidates: list[Stationary], existence: Sentence | None) -> None:
        program, place = self.program, better_point(candidates, self.program) if candidates else None
        none = "there is no optimum" + " inside the domain" * bool(program.needed)
        self.may_have_optimum = bool(candidates) and place is None
        if existence is not None:
            self.explain(say("the problem is infeasible: if not, an optimum would exist, since {}", existence))
        elif not candidates:
            self.explain(say("{}: no point meets the necessary conditions", none))
        elif place is not None:
            self.explain(
                say("{}: {} is feasible and beats every point that could be one", none, wording.place(place, program))
            )
        else:
            among = "; if there is one, it is among the KKT points" * all(point.flaw is None for point in candidates)
            self.explain(say("no optimum is proved to exist{}", among))

    def classify(self) -> None:
        maximizing = self.program.problem.sense == "maximize"
        local = Nature.LOCAL_MAXIMUM if maximizing else Nature.LOCAL_MINIMUM
        for point in self.points:
            if self.twin(point, self.optima):
                found = Nature.GLOBAL_MAXIMUM if maximizing else Nature.GLOBAL_MINIMUM
                reason = say("no feasible point is better")
            else:
                found, reason = nature(point, self.program)
                if not point.conditions and (found not in (local, Nature.UNDETERMINED) or self.is_beaten(point)):
                    place = wording.place(point.values, self.program)
                    self.notebook.settle("sufficient", Verdict("no", say("the KKT point {} is not optimal", place)))
            shown = wording.kkt_point(point, self.program, found, reason)
            self.notebook.write(points=(*self.notebook.result.points, shown))
        if self.notebook.result.complete and self.points and all(self.twin(p, self.optima) for p in self.points):
            self.notebook.settle("sufficient", Verdict("yes", say("each of the KKT points is a global optimum")))

    def is_beaten(self, point: Stationary) -> bool:
        known = (other for other in (*self.optima, *self.points) if not other.conditions and not other.free)
        return any(truth(relation(other.value, "<", point.value), self.program.facts) for other in known)
