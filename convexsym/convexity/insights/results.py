"""What can be said beyond yes and no."""

from __future__ import annotations

from typing import Literal

import sympy as sp

from convexsym.expr.conditions import Condition
from convexsym.expr.sentences import Proof
from convexsym.records import record

Bend = Literal["convex", "concave", "affine", "neither", "unknown"]


@record
class Part:
    """The function has this curvature on every convex part of its domain on which `where` holds.

    With `approximate`, an end has no closed form and is rounded inwards, so the statement stays true.
    """

    where: tuple[Condition, ...]
    curvature: Bend
    approximate: bool = False


@record
class Moduli:
    """For a convex f (or for -f, if f is concave), in the Euclidean norm. None means "not proved".

    f - strong/2*norm(x)**2 is convex, and the gradient is Lipschitz with the constant `lipschitz`. Both are the
    best constants if `sharp`, and otherwise bounds. A `strong` that depends on the data may be 0 for some.
    """

    strict: Proof | None = None
    strong: sp.Expr | None = None
    lipschitz: sp.Expr | None = None
    condition_number: sp.Expr | None = None
    sharp: bool = False
    proofs: tuple[Proof, ...] = ()
