"""`check`: proofs and counterexamples in turn, the cheap ones first."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from convexsym.convexity import insights
from convexsym.convexity.analysis import CONCAVE, CONVEX
from convexsym.convexity.claims import Claim
from convexsym.convexity.classes import problem_class
from convexsym.convexity.forms import mending_domain, standard_form
from convexsym.convexity.obstacles import Fault, bent_term, broken_condition, open_condition, open_term
from convexsym.convexity.proving import prove_objective, prove_region, side_of
from convexsym.convexity.results import Convexity
from convexsym.convexity.routes import TESTS, by_test
from convexsym.convexity.witnesses import Witness, refute
from convexsym.errors import UsageError
from convexsym.expr.sentences import Proof, Sentence, say
from convexsym.model.problem import Problem
from convexsym.timeout import DEFAULT_TIMEOUT, run_with_timeout

_SECONDS_TO_EXPLAIN = 0.1
_LATE: Any = object()


def check(problem: Problem, *, timeout: float = DEFAULT_TIMEOUT, test: str | None = None) -> Convexity:
    """Whether a function, a set or a problem is convex. With `test`, a proof goes by that route where it can."""
    if test is not None and test not in TESTS:
        raise UsageError(f"unknown test {test}: choose one of {', '.join(TESTS)}")
    inquiry = _Inquiry(problem, timeout)
    inquiry.settle()
    honoured = test if test and inquiry.reprove(test) else None
    convex, *concave = map(inquiry.claim, inquiry.sides)
    result = Convexity(
        problem.kind, convex, next(iter(concave), None), problem.whole_domain, problem, timeout, test=honoured
    )
    if problem.kind != "function" and convex.holds == "no":
        result = replace(result, fault=inquiry.timed(0.5, inquiry.fault))
    return inquiry.with_form(result) if problem.kind == "problem" else result


class _Inquiry:
    """The claims about one text, which share a deadline and the proof for the domain."""

    def __init__(self, problem: Problem, timeout: float) -> None:
        self.problem, self.deadline = problem, time.monotonic() + timeout
        self.sides = (CONVEX, CONCAVE) if problem.kind == "function" else (side_of(problem, False),)
        self.proofs: dict[int, Proof] = {}
        self.witnesses: dict[int, Witness] = {}
        self.late = False

    def timed[T](self, share: float, compute: Callable[[], T]) -> T | None:
        """The value, unless it takes more than this share of the time that is left."""
        left = self.deadline - time.monotonic()
        value = run_with_timeout(share * left, compute, _LATE) if left > 0 else _LATE
        self.late |= value is _LATE
        return None if value is _LATE else value

    def open_sides(self) -> list[int]:
        return [side for side in self.sides if side not in self.proofs and side not in self.witnesses]

    @cached_property
    def quick_region(self) -> Proof | None:
        return prove_region(self.problem, quick=True)

    @cached_property
    def region(self) -> Proof | None:
        return self.quick_region or prove_region(self.problem, quick=False)

    def prove(self, side: int, quick: bool) -> None:
        region = self.quick_region if quick else self.region
        if proof := region and prove_objective(self.problem, side, region, quick):
            self.proofs[side] = proof

    def is_concavity(self, side: int) -> bool:
        return side == CONCAVE and self.problem.kind == "function"

    def refute(self, side: int, quick: bool) -> None:
        if witness := refute(self.problem, concave=self.is_concavity(side), quick=quick):
            # A hole in the domain refutes both claims.
            self.witnesses |= dict.fromkeys(self.open_sides() if witness.broken is not None else [side], witness)

    def cheap_steps(self) -> None:
        for step in (self.prove, self.refute):
            for side in self.sides:
                if side in self.open_sides():
                    step(side, True)

    def settle(self) -> None:
        self.timed(0.9, self.cheap_steps)
        for step in (self.prove, self.refute):
            for side in self.sides:
                if side in self.open_sides():
                    self.timed(0.5, partial(step, side, False))

    def reprove(self, test: str) -> bool:
        """Replace each proof by one that goes by the test, where there is one."""
        found = {side: self.timed(0.5, partial(self.by_test, test, side)) for side in self.proofs}
        self.proofs |= {side: proof for side, proof in found.items() if proof}
        return any(found.values())

    def by_test(self, test: str, side: int) -> Proof | None:
        return self.region and by_test(self.problem, test, side, self.region)

    def claim(self, side: int) -> Claim:
        if side in self.proofs:
            return Claim("yes", self.proofs[side])
        witness = self.witnesses.get(side)
        # A witness on the user's own data leaves no condition to look for.
        unbound = [s for s in (*self.problem.parameters, *self.problem.sizes) if s.name not in self.problem.data]
        if unbound or (self.problem.parameters and not witness):
            search = partial(insights.conditional, self.problem, concave=self.is_concavity(side), witness=witness)
            if conditional := self.timed(0.5, search):
                return conditional
        return Claim("no", witness=witness) if witness else Claim("unknown", reason=self.reason(side))

    def reason(self, side: int) -> Sentence:
        stop = run_with_timeout(_SECONDS_TO_EXPLAIN, partial(self.obstacle, side), None) or say("no proof was found")
        return say("{}; " + ("the time ran out" if self.late else "the search for a counterexample found none"), stop)

    def obstacle(self, side: int) -> Sentence:
        # A thorough proof for the region is used only if it has been found already.
        if self.problem.objective is not None and (vars(self).get("region") or self.quick_region):
            return open_term(self.problem, side)
        return open_condition(self.problem, self.problem.region)

    def fault(self) -> Fault:
        side = self.sides[0]
        broken = self.witnesses[side].broken
        return bent_term(self.problem, side) if broken is None else broken_condition(self.problem, broken)

    def with_form(self, result: Convexity) -> Convexity:
        form = self.timed(0.5, lambda: standard_form(self.problem, quick=result.convex.holds != "yes"))
        if form and form.holds:
            return replace(result, standard_form=form, problem_class=self.timed(1, lambda: problem_class(self.problem)))
        bounds = self.timed(1, lambda: mending_domain(self.problem)) if result.convex.holds == "yes" else ()
        return replace(result, standard_form=form, keep_as_domain=bounds or ())
