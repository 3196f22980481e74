"""The evidence that a function, set or problem is not convex."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from decimal import Decimal
from typing import Any, NamedTuple

import sympy as sp

from convexsym.expr.conditions import Condition
from convexsym.expr.sentences import Sentence, say
from convexsym.records import record

# By name: SymPy numbers, in nested lists for an array. A size is an `int`.
Point = Mapping[str, Any]


class Values(NamedTuple):
    """The function at the three points, and the chord theta*f(a) + (1 - theta)*f(b) at the mixture.

    A value that is not a short rational is a `Decimal`, with enough correct digits to show the failure.
    """

    a: sp.Rational | Decimal
    b: sp.Rational | Decimal
    mixture: sp.Rational | Decimal
    chord: sp.Rational | Decimal


@record
class Witness:
    """Two points of the domain or set whose `mixture`, theta*a + (1 - theta)*b, fails.

    Either the mixture breaks the condition `broken`, or `values` break Jensen's inequality. `data` gives the
    parameters and the sizes that no array fixes; `functions` an example of each unspecified function, in `u`.
    """

    a: Point
    b: Point
    theta: sp.Rational
    data: Point
    mixture: Point
    values: Values | None = None
    broken: Condition | None = None
    functions: Mapping[str, sp.Expr] = field(default_factory=dict)

    @property
    def reason(self) -> Sentence:
        if self.values is None:
            return say("both points satisfy {}, but their mixture does not", self.broken)
        mixture, chord = self.values.mixture, self.values.chord
        side = "above" if sp.Rational(str(mixture)) > sp.Rational(str(chord)) else "below"
        value, height = (say("about {}", v) if isinstance(v, Decimal) else v for v in (mixture, chord))
        return say("the value at the mixture is {}, " + side + " the chord, which is at {}", value, height)

    def to_json(self) -> dict[str, Any]:
        shown = {name: _plain(getattr(self, name)) for name in ("a", "b", "theta", "data", "mixture")}
        values = self.values and _plain(self.values._asdict())
        return shown | {"values": values, "broken": self.broken, "functions": self.functions, "reason": self.reason}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return int(value) if isinstance(value, sp.Integer) else str(value) if isinstance(value, Decimal) else value


@record
class Instance:
    """`data` gives every parameter and size. Each of the `points` gives every variable."""

    data: Point
    points: tuple[Point, ...]
