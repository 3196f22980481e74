"""What `dual` and `compare` return."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from typing import Any, Literal

import sympy as sp

from convexsym.duality.lagrangian import Lagrangian
from convexsym.expr.conditions import Condition
from convexsym.expr.sentences import Sentence, Step
from convexsym.model.problem import Problem
from convexsym.records import record


@record
class StrongDuality:
    """Whether p* = d*. "yes" speaks of every admissible instance that meets `hypothesis`, if there is one.

    `point` is Slater's point. With "depends", p* = d* if some point meets all of `needs`. The two values and the
    `gap` between them are given where they were computed exactly.
    """

    holds: Literal["yes", "no", "depends", "unknown"]
    reason: Sentence
    point: Mapping[sp.Symbol, sp.Expr] | None = None
    needs: tuple[Condition, ...] = ()
    primal_value: sp.Expr | None = None
    dual_value: sp.Expr | None = None
    gap: sp.Expr | None = None
    hypothesis: Sentence | None = None


@record
class Remainder:
    """The dual function is `known` plus the infimum of `expr` over `variables` (the supremum, for `maximize`)."""

    known: sp.Expr
    expr: sp.Expr
    variables: tuple[sp.Symbol, ...]
    domain: tuple[Condition, ...]
    conditions: tuple[Condition, ...]


@record
class Dual:
    """`lagrangian.problem` is the primal as it was dualized, with the new variables that `definitions` name.

    `function` is the dual function g of every multiplier, with its `domain`; `problem` is the dual once multipliers
    that add nothing are gone. Without a closed form both are None, `reason` says why, and `remainder` is what is
    left to do. `steps` has each infimum and each elimination. `recovery` holds at every primal solution, given a dual
    solution that meets `recovery_domain` and no gap. `restriction` has the strict bounds on multipliers that `problem`
    imposes, and that keep its optimal value if it is feasible with them.
    """

    lagrangian: Lagrangian
    problem: Problem | None
    strong_duality: StrongDuality
    function: Problem | None = None
    definitions: tuple[Condition, ...] = ()
    recovery: tuple[Condition, ...] = ()
    steps: tuple[Step, ...] = ()
    notes: tuple[Sentence, ...] = ()
    remainder: Remainder | None = None
    reason: Sentence | None = None
    recovery_domain: tuple[Condition, ...] = ()
    restriction: tuple[Condition, ...] = ()


@record
class Comparison:
    """Whether a candidate is the dual: "yes" by proof, "likely" on random instances only, "no" with `data`.

    `matching` writes each of the candidate's variables in those of `dual`. The values are the optima on `data`.
    """

    agrees: Literal["yes", "likely", "no", "unknown"]
    reason: Sentence
    dual: Dual
    candidate: Problem
    matching: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)
    instances: int = 0
    data: Mapping[str, Any] | None = None
    dual_value: float | None = None
    candidate_value: float | None = None
