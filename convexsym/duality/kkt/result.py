"""What `kkt` finds."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from typing import Literal

import sympy as sp

from convexsym.duality.lagrangian import Lagrangian
from convexsym.expr.conditions import Condition
from convexsym.expr.sentences import Sentence, Step
from convexsym.records import record

Point = Mapping[sp.Symbol, sp.Expr]
PriceKind = Literal["rate", "bound", "conditional"]


@record
class Conditions:
    """The four groups. `subgradients` says what each name in `stationarity` that is not a multiplier stands for."""

    primal: tuple[Condition, ...] = ()
    dual: tuple[Condition, ...] = ()
    slackness: tuple[Condition, ...] = ()
    stationarity: tuple[Condition, ...] = ()
    subgradients: tuple[Sentence, ...] = ()


@record
class BlockSystem:
    """`matrix @ unknowns == right`, block by block. Every block shows its shape."""

    matrix: tuple[tuple[sp.Expr, ...], ...]
    unknowns: tuple[sp.Symbol, ...]
    right: tuple[sp.Expr, ...]


@record
class Solution:
    """A global optimum, for the parameters that meet `when`. `multipliers` is empty if there are none."""

    when: Condition | None
    point: Point
    multipliers: tuple[sp.Expr, ...]
    value: sp.Expr


@record
class Case:
    """One choice of active constraints, and of a side of each kink. It is rejected only if it was `solved`."""

    assumed: tuple[Condition, ...]
    kept: bool
    reason: Sentence
    solved: bool = True


class Nature(Enum):
    GLOBAL_MINIMUM = "global minimum"
    GLOBAL_MAXIMUM = "global maximum"
    LOCAL_MINIMUM = "local minimum"
    LOCAL_MAXIMUM = "local maximum"
    SADDLE = "saddle point"
    NOT_OPTIMAL = "not a local optimum"
    UNDETERMINED = "undetermined"


@record
class KKTPoint:
    """A solution of the conditions. If `point` has variables in it, it is a family, over those that meet `when`.

    If not `exact`, the language has no formula for its numbers, and they are rounded.
    """

    when: Condition | None
    point: Point
    multipliers: tuple[sp.Expr, ...]
    value: sp.Expr
    nature: Nature
    reason: Sentence
    exact: bool = True


@record
class Verdict:
    holds: Literal["yes", "no", "depends", "unknown"]
    reason: Sentence


@record
class Price:
    """By its `kind`, the multiplier is the proved rate of the optimal value, a proved bound on its improvement, or
    the rate under the hypotheses that `reading` states.
    """

    multiplier: sp.Symbol
    constraint: Condition
    reading: Sentence
    kind: PriceKind


@record
class Candidate:
    """Whether a given point meets the conditions. `failed` is the first condition that it breaks."""

    point: Point
    holds: Literal["yes", "no", "depends", "unknown"]
    reason: Sentence
    multipliers: tuple[sp.Expr, ...] = ()
    group: Literal["domain", "primal", "dual", "stationarity"] | None = None
    failed: Condition | None = None
    when: Condition | None = None


@record
class KKT:
    """`reason` says why the `solutions` are global optima, or why there are none.

    `necessary`: every optimum meets the conditions. `sufficient`: every point that meets them is a global optimum.
    `points` lists the KKT points of a problem that is not proved convex; with `complete`, there are no others.
    `qualification` is set when an optimum has no multipliers. `steps` is the working for arrays of any size.
    """

    conditions: Conditions
    solutions: tuple[Solution, ...]
    reason: Sentence
    lagrangian: Lagrangian
    necessary: Verdict
    sufficient: Verdict
    block_system: BlockSystem | None = None
    cases: tuple[Case, ...] = ()
    steps: tuple[Step, ...] = ()
    points: tuple[KKTPoint, ...] = ()
    complete: bool = False
    qualification: Sentence | None = None
    prices: tuple[Price, ...] = ()
    candidate: Candidate | None = None
