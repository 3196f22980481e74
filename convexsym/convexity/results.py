"""What `check` finds. The parts that few callers want are computed when first asked for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import field, fields
from functools import cached_property
from typing import Any, Literal

import sympy as sp

from convexsym.convexity import insights
from convexsym.convexity.claims import Claim
from convexsym.convexity.classes import ProblemClass
from convexsym.convexity.forms import StandardForm
from convexsym.convexity.obstacles import Fault
from convexsym.expr import calculus
from convexsym.expr.conditions import Condition
from convexsym.expr.linear import literal
from convexsym.expr.shapes import NoDerivative, fit, shape_of
from convexsym.model.problem import Problem
from convexsym.records import record
from convexsym.timeout import get_remaining_seconds, run_with_timeout

_SHARE_FOR_EXTRAS = 0.2


@record
class Convexity:
    """`concave` is None unless the text is a function, and `standard_form` unless it is a problem.

    `fault` is the term or constraint that keeps a problem or a set from being convex. `keep_as_domain` holds bounds
    that, made `domain` lines, put a convex problem in standard form. `test` is the test that was asked for, if
    the proof goes by it.
    """

    kind: Literal["function", "set", "problem"]
    convex: Claim
    concave: Claim | None
    domain: tuple[Condition, ...]
    problem: Problem = field(repr=False, metadata={"json": False})
    timeout: float = field(repr=False, metadata={"json": False})
    standard_form: StandardForm | None = None
    problem_class: ProblemClass | None = None
    fault: Fault | None = None
    keep_as_domain: tuple[Condition, ...] = ()
    test: str | None = None

    def _get_timeout(self, share: float) -> float:
        """These properties are computed while a report is printed, and must leave time for the rest of it."""
        return min(share * self.timeout, get_remaining_seconds() / 4)

    @cached_property
    def regions(self) -> tuple[insights.Part, ...]:
        """For a function that is neither convex nor concave: the parts of its domain on which it is."""
        if self.concave is None or {self.convex.holds, self.concave.holds} & {"yes", "depends"}:
            return ()
        if self.problem.objective is None:
            return ()
        return run_with_timeout(self._get_timeout(_SHARE_FOR_EXTRAS), lambda: insights.regions(self.problem), ())

    @cached_property
    def moduli(self) -> insights.Moduli | None:
        """Strict and strong convexity (or concavity), and the Lipschitz constant of the gradient, where proved."""
        concave = self.convex.holds != "yes"
        if self.kind == "set" or (concave and (self.concave is None or self.concave.holds != "yes")):
            return None
        return run_with_timeout(
            self._get_timeout(_SHARE_FOR_EXTRAS), lambda: insights.moduli(self.problem, concave=concave), None
        )

    def to_json(self) -> dict[str, Any]:
        names = [entry.name for entry in fields(self) if entry.metadata.get("json", True)]
        return {name: getattr(self, name) for name in (*names, "regions", "moduli")}

    def _derivative[T](self, compute: Callable[[sp.Expr], T]) -> T | None:
        objective = self.problem.objective
        if objective is None or calculus.kinks(objective, self.problem.variable_set):
            return None
        try:
            return run_with_timeout(self._get_timeout(1), lambda: compute(objective), None)
        except NoDerivative:
            return None

    @cached_property
    def gradients(self) -> dict[sp.Symbol, sp.Expr] | None:
        """The gradient of a smooth objective in each variable."""
        return self._derivative(
            lambda f: {v: fit(calculus.gradient(f, v), shape_of(v)) for v in self.problem.variables}
        )

    @cached_property
    def gradient(self) -> sp.Expr | None:
        """As one formula: in the one variable, or as the vector over several scalars."""
        parts = list((self.gradients or {}).values())
        if len(parts) == 1:
            return parts[0]
        return literal(parts) if parts and not any(map(shape_of, parts)) else None

    @cached_property
    def hessian(self) -> sp.Expr | None:
        """Of a smooth objective, in scalars or in one vector."""
        return (
            self._derivative(lambda f: calculus.hessian(f, self.problem.variables)) if self.problem.variables else None
        )
