"""Sign questions under known facts. Every answer is a proof or None; None never means "no".

The questions are in `signs`, `matrices`, `logic`, `charts`, `limits`, `monotone` and `solving`.
Behind them, by cost:

- intervals drawn from the facts: `enclosures`, on `intervals`, `images`, `node_bounds` and `balls`;
- factoring in generators: `factors`, on `tower`;
- one variable: `zeros`, on `places`, `roots`, `bisection` and the asymptotic `series`;
- several variables: `search` lists the methods of `reductions`, `changes`, `slopes`, `polynomials` and `special`,
  which work on a `Goal` after `flattening` has turned arrays into scalars.

A new method for signs goes in the list of `search`, one for matrices in that of `matrices`, and an inequality between
reductions of an array in that of `lemmas`.
"""

from convexsym.prove.balls import ball, ball_sign
from convexsym.prove.charts import Stretch, extent, sign_chart
from convexsym.prove.factors import constant_sign
from convexsym.prove.facts import Facts
from convexsym.prove.limits import limit
from convexsym.prove.logic import contradictory, drop_excluded_options, implied, is_excluded
from convexsym.prove.matrices import semidefinite
from convexsym.prove.monotone import monotonicity
from convexsym.prove.signs import bounds, is_zero, known_sign, nonnegative, nonzero, positive
from convexsym.prove.solving import bound_on, solved_for

__all__ = [
    "Facts",
    "Stretch",
    "ball",
    "ball_sign",
    "bound_on",
    "bounds",
    "constant_sign",
    "contradictory",
    "drop_excluded_options",
    "extent",
    "implied",
    "is_excluded",
    "is_zero",
    "known_sign",
    "limit",
    "monotonicity",
    "nonnegative",
    "nonzero",
    "positive",
    "semidefinite",
    "sign_chart",
    "solved_for",
]
