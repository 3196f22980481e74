"""Relations and their combinations. Unlike SymPy's, they never evaluate themselves away.

A condition on arrays is entrywise, and holds if it holds at every entry.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import sympy as sp

from convexsym.expr.shapes import Formula, Tag, shape_of

ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt, "==": operator.eq, "!=": operator.ne,
}  # fmt: skip
# The comparison with 0 that allows just these signs.
OP_OF_SIGNS = {frozenset(k for k in (-1, 0, 1) if order(k, 0)): op for op, order in ORDERS.items()}
MIRRORED = {"<=": ">=", ">=": "<=", "<": ">", ">": "<", "==": "==", "!=": "!=", ">>": "<<", "<<": ">>"}
NEGATED = {"<=": ">", ">=": "<", "<": ">=", ">": "<=", "==": "!=", "!=": "=="}


class Condition(Formula):
    """A `Relation`, an `AllOf` or an `AnyOf`."""


class Relation(Condition):
    """`lhs op rhs`. Build one with `relation`."""

    @property
    def lhs(self) -> sp.Expr:
        return self.args[0]

    @property
    def rhs(self) -> sp.Expr:
        return self.args[1]

    @property
    def op(self) -> str:
        return self.args[2].value

    @property
    def is_semidefinite(self) -> bool:
        return self.op in (">>", "<<")

    @property
    def is_strict(self) -> bool:
        return self.op in ("<", ">")

    @cached_property
    def gap(self) -> sp.Expr:
        """The g of `g <= 0`, `g < 0` or `g << 0`, or the h of `h == 0` or `h != 0`."""
        return self.rhs - self.lhs if self.op in (">=", ">", ">>") else self.lhs - self.rhs


def relation(lhs: sp.Expr | int, op: str, rhs: sp.Expr | int = 0) -> Relation:
    return Relation(sp.S(lhs), sp.S(rhs), Tag(op))


class _Junction(Condition):
    word: ClassVar[str]
    is_junction = True

    def __new__(cls, *parts: Condition) -> Condition:
        flat = dict.fromkeys(p for part in parts for p in (part.args if isinstance(part, cls) else (part,)))
        for part in flat:
            if isinstance(part, _Junction) and not part.args:
                return part
        return next(iter(flat)) if len(flat) == 1 else sp.Expr.__new__(cls, *flat)


class AllOf(_Junction):
    word = "and"


class AnyOf(_Junction):
    word = "or"


TRUE, FALSE = AllOf(), AnyOf()


def _compares_by(condition: Condition, *ops: str) -> bool:
    return isinstance(condition, Relation) and condition.op in ops


def is_equality(condition: Condition) -> bool:
    return _compares_by(condition, "==")


def is_inequality(condition: Condition) -> bool:
    """Entrywise, strict or not."""
    return _compares_by(condition, "<", "<=", ">", ">=")


def is_weak(condition: Condition) -> bool:
    return _compares_by(condition, "<=", ">=")


def is_open(condition: Condition) -> bool:
    """Between continuous sides, it still holds after a small move."""
    return _compares_by(condition, "<", ">", "!=")


def conjuncts(*conditions: Condition) -> tuple[Condition, ...]:
    """The conditions with every `and` split, each once."""
    whole = AllOf(*conditions)
    return whole.args if isinstance(whole, AllOf) else (whole,)


def negated(condition: Condition) -> Condition:
    """The entrywise negation."""
    if isinstance(condition, Relation):
        if condition.is_semidefinite:
            from convexsym.expr.matrix_functions import LambdaMin

            # A gap whose shape has cancelled stands for a multiple of the matrix of ones.
            return relation(LambdaMin.of(-condition.gap) if shape_of(condition.gap) else -condition.gap, "<")
        return relation(condition.lhs, NEGATED[condition.op], condition.rhs)
    return (AnyOf if isinstance(condition, AllOf) else AllOf)(*map(negated, condition.args))


def closure(condition: Condition) -> Condition:
    """The condition with each strict inequality relaxed."""
    if isinstance(condition, Relation):
        return relation(condition.lhs, condition.op + "=", condition.rhs) if condition.is_strict else condition
    return condition.func(*map(closure, condition.args))


def interior(condition: Condition) -> Condition:
    """The condition with each weak inequality made strict."""
    if isinstance(condition, Relation):
        return relation(condition.lhs, condition.op[0], condition.rhs) if is_weak(condition) else condition
    return condition.func(*map(interior, condition.args))


def settled(condition: Condition) -> Condition:
    """The condition with each comparison of rational numbers replaced by `TRUE` or `FALSE`."""
    if not isinstance(condition, Relation):
        return condition.func(*map(settled, condition.args))
    difference = condition.lhs - condition.rhs
    if not difference.is_Number or difference is sp.nan:
        return condition
    order = ORDERS[{">>": ">=", "<<": "<="}.get(condition.op, condition.op)]
    return TRUE if order(difference, 0) else FALSE
