"""Inverting a formula by undoing its operations one at a time, which also shows that it is one-to-one."""

from __future__ import annotations

import sympy as sp

from convexsym.expr.algebra import leaves
from convexsym.expr.conditions import Condition, relation
from convexsym.expr.entrywise import Abs, Sign
from convexsym.expr.functions import Restricted, function_of
from convexsym.expr.linear import MatMul, matmul
from convexsym.expr.matrix_functions import Det, inverse
from convexsym.expr.shapes import fit, shape_of, symbols_of
from convexsym.prove import Facts, nonnegative, positive, semidefinite

# One operation undone: the operand that holds the unknown, its value, and the conditions for that.
_Undone = tuple[sp.Expr, sp.Expr, tuple[Condition, ...]]


def invert(formula: sp.Expr, unknown: sp.Symbol, value: sp.Expr, facts: Facts) -> Restricted | None:
    """The unknown at which `formula` equals `value`, and conditions under which there is exactly one.

    `facts` may bound the unknown, as `u >= 0` does for `u**2`. That the result meets them is not checked.
    """
    conditions: tuple[Condition, ...] = ()
    while formula != unknown:
        undone = _undo(formula, unknown, value, facts) or _undo(_in_one_place(formula, unknown), unknown, value, facts)
        if undone is None:
            return None
        formula, value, conditions = undone[0], undone[1], conditions + undone[2]
    return value, conditions


def _in_one_place(formula: sp.Expr, unknown: sp.Symbol) -> sp.Expr:
    """`u/(1 + u)` as `1 - 1/(1 + u)`, and `a*u + b*u` as `(a + b)*u`."""
    if shape_of(formula) and leaves(formula) != (unknown,):
        return formula
    stand_in = sp.Dummy(real=True)
    scalar = formula.xreplace({unknown: stand_in})
    if not scalar.is_rational_function(stand_in) or any(leaf.args for leaf in leaves(formula)):
        return formula
    return sp.collect(sp.apart(scalar, stand_in), stand_in).xreplace({stand_in: unknown})


def _undo(formula: sp.Expr, unknown: sp.Symbol, value: sp.Expr, facts: Facts) -> _Undone | None:
    holders = [arg for arg in formula.args if unknown in symbols_of(arg)]
    if len(holders) != 1 or shape_of(holders[0]) != shape_of(formula):
        return None
    (inner,) = holders
    others = [arg for arg in formula.args if arg != inner]
    if formula.is_Add:
        return inner, value - sp.Add(*others), ()
    if formula.is_Mul:
        return inner, value / sp.Mul(*others), (relation(sp.Mul(*others), "!="),)
    if formula.is_Pow and inner == formula.exp:
        base = formula.base
        return inner, sp.log(value) / sp.log(base), (relation(base, ">"), relation(base, "!=", 1), relation(value, ">"))
    if formula.is_Pow:
        return _undo_power(inner, formula.exp, value, facts)
    if isinstance(formula, MatMul) and inner == formula.args[-2]:
        matrix = matmul(*formula.operands[:-1])
        needed = () if semidefinite(matrix, facts, strict=True) else (relation(Det.of(matrix), "!="),)
        return inner, matmul(inverse(matrix), fit(value, formula.dims)), needed
    function = function_of(formula)
    if function is None or function.inverse is None:
        return None
    return inner, function.inverse(value), function.range.conditions(value)


def _undo_power(base: sp.Expr, exponent: sp.Expr, value: sp.Expr, facts: Facts) -> _Undone | None:
    if exponent == -1:
        return base, 1 / value, (relation(value, "!="),)
    if exponent.is_Integer and exponent % 2 and not nonnegative(base, facts):
        root = Sign(value) * Abs(value) ** (1 / exponent)
        return base, root, () if exponent > 0 else (relation(value, "!="),)
    if exponent.is_Integer and not nonnegative(base, facts):
        return None
    reaches_zero = positive(exponent, facts)
    conditions = (relation(value, ">="),) if reaches_zero else (relation(exponent, "!="), relation(value, ">"))
    return base, value ** (1 / exponent), conditions
