"""Where an expression is defined: the conditions that each operation puts on its operands."""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp

from convexsym.expr.array_functions import Smallest
from convexsym.expr.conditions import TRUE, AllOf, AnyOf, Condition, Relation, conjuncts, negated, relation, settled
from convexsym.expr.entrywise import Where
from convexsym.expr.functions import function_of
from convexsym.expr.shapes import Node, is_entrywise, shape_of
from convexsym.prove import Facts, nonnegative


def power_conditions(base: sp.Expr, exponent: sp.Expr, facts: Facts) -> tuple[Condition, ...]:
    """A fractional or symbolic power needs a base >= 0, and > 0 if the exponent can be negative."""
    if exponent.is_Integer:
        return (relation(base, "!="),) if exponent < 0 else ()
    closed = relation(base, ">=")
    at_zero = exponent > 0 if exponent.is_Rational else nonnegative(exponent, facts.given(closed), quick=True)
    return (closed if at_zero else relation(base, ">"),)


def everywhere(condition: Condition) -> Condition:
    """The scalar condition that `condition` holds at every entry."""
    if not shape_of(condition):
        return condition
    if isinstance(condition, Relation) and condition.op[0] in "<>":
        return relation(Smallest.of(-condition.gap), ">" if condition.is_strict else ">=")
    return relation(Smallest.of(Where(condition, 1, 0)), "==", 1)


def guarded(guard: Condition, conditions: Iterable[Condition]) -> list[Condition]:
    """The conditions of a branch of `where`, which count only where it is chosen."""
    return [AnyOf(negated(guard), condition) for condition in conditions]


def open_conditions(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """The conditions, each once, without those that hold by arithmetic."""
    return tuple(c for c in conjuncts(*conditions) if settled(c) != TRUE)


def natural_domain(expr: sp.Expr, facts: Facts | None = None) -> tuple[Condition, ...]:
    """Where a derived expression is defined. For a user's, the domain comes from the text: SymPy cancels `x/x`."""
    known = facts or Facts()
    done: dict[tuple[sp.Expr, bool], list[Condition]] = {}

    def visit(part: sp.Expr, in_branch: bool) -> list[Condition]:
        if (part, in_branch) not in done:
            done[part, in_branch] = list(dict.fromkeys(conditions(part, in_branch))) if part.args else []
        return done[part, in_branch]

    def conditions(part: sp.Expr, in_branch: bool) -> list[Condition]:
        if isinstance(part, Where):
            choice, a, b = part.args
            branches = guarded(choice, visit(a, True)) + guarded(negated(choice), visit(b, True))
            return visit(choice, in_branch) + branches
        if isinstance(part, AnyOf):
            return [AnyOf(*(AllOf(*visit(option, True)) for option in part.args))]
        found = [condition for arg in part.args for condition in visit(arg, in_branch)]
        if part.is_Pow:
            found += power_conditions(part.base, part.exp, known)
        elif isinstance(part, Node):
            found += part.conditions()
        elif function := function_of(part):
            found += function.domain(*part.args)
        return list(map(everywhere, found)) if in_branch and not is_entrywise(part) else found

    return open_conditions(visit(expr, False))
