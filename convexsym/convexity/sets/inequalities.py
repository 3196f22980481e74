"""An inequality as its gap, and as a reader would write it."""

from __future__ import annotations

import sympy as sp

from convexsym.convexity.analysis import Analysis
from convexsym.expr.conditions import Condition, relation
from convexsym.expr.sentences import Proof, Sentence, say
from convexsym.expr.shapes import split_signs
from convexsym.records import record


@record
class Inequality:
    gap: sp.Expr
    strict: bool
    rewrites: int = 0

    @property
    def sides(self) -> tuple[sp.Expr, sp.Expr]:
        """The smaller and the larger side, each with the terms that have a plus sign there."""
        return split_signs(self.gap)

    @property
    def condition(self) -> Condition:
        smaller, larger = self.sides
        if smaller.is_number:
            return relation(larger, ">" if self.strict else ">=", smaller)
        return relation(smaller, "<" if self.strict else "<=", larger)


def is_convex_set(condition: Condition) -> Sentence:
    return say("{} gives a convex set", condition)


def always_true(at: Analysis, condition: Condition, implied: Proof) -> Proof:
    words = "{} always holds" if at.unconstrained is at else "{} follows from the other conditions"
    return Proof("always true", say(words, condition), implied.premises)
