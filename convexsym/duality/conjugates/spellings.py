"""One spelling for the functions and conditions that people write in several ways."""

from __future__ import annotations

import sympy as sp

from convexsym.convexity.atoms import with_atoms
from convexsym.duality.tidy.factors import expanded, signs
from convexsym.expr.algebra import bottom_up
from convexsym.expr.array_functions import Largest, Norm, Smallest, norm
from convexsym.expr.conditions import AllOf, Condition, Relation, relation
from convexsym.expr.entrywise import Abs, Max, Min, Softplus
from convexsym.expr.linear import Literal, Total, Trace, eye, is_symmetric, matmul, total
from convexsym.expr.matrix_functions import Det, LambdaMax, LambdaMin, LogDet, positive_definite
from convexsym.expr.shapes import depends_on, fit, shape_of
from convexsym.prove import Facts, semidefinite


def _factor(expr: sp.Expr, head: type[sp.Expr]) -> tuple[sp.Expr, sp.Expr | None]:
    """(The other factors, the argument of the one factor with this head)."""
    found = [factor for factor in sp.Mul.make_args(expr) if isinstance(factor, head)]
    others = sp.Mul(*(factor for factor in sp.Mul.make_args(expr) if factor not in found))
    return (others, found[0].args[0]) if len(found) == 1 else (expr, None)


def _named(part: sp.Expr, known: Facts) -> sp.Expr:
    """The rules take scalars as they are, so they are not to be gathered into a vector."""
    atom = with_atoms(part, known)
    return atom if atom.atoms(Literal) <= part.atoms(Literal) else part


def _with_scalars_outside(summed: Total, variables: frozenset[sp.Symbol]) -> sp.Expr:
    """`sum(exp(a + t))` as `exp(t)*sum(exp(a))`, for scalar variables."""
    weights, exponent = _factor(summed.args[0], sp.exp)
    if exponent is None or depends_on(weights, variables):
        return summed
    shared = sp.Add(*(term for term in sp.Add.make_args(expanded(exponent)) if not shape_of(term)))
    rest = expanded(exponent) - shared
    return summed if depends_on(rest, variables) else sp.exp(shared) * summed.with_operand(0, weights * sp.exp(rest))


def _distances_to_rows(summed: Total, variables: frozenset[sp.Symbol]) -> sp.Expr | None:
    """`sum((A + v)**2, axis=1)` multiplied out, for a constant matrix and a vector that is added to each row."""
    square, shape = summed.args[0], summed.shapes[0]
    if len(shape) != 2 or summed.axis == 0 or not (square.is_Pow and square.exp == 2):
        return None
    vector = sp.Add(*(term for term in sp.Add.make_args(square.base) if depends_on(term, variables)))
    if shape_of(vector) != shape[1:]:
        return None
    rows = fit(square.base - vector, shape)
    each = total(rows**2, shape, 1) + 2 * matmul(rows, vector) + total(vector**2, shape[1:])
    return each if summed.axis else total(each, shape[:1])


def _function(part: sp.Expr, variables: frozenset[sp.Symbol], known: Facts) -> sp.Expr:
    if not part.args or not depends_on(part, variables):
        return part
    inner = part.args[0]
    if isinstance(part, sp.log | LogDet | Trace):
        return _named(part, known)
    if isinstance(part, Total):
        return _distances_to_rows(part, variables) or _with_scalars_outside(part, variables)
    if isinstance(part, Largest):
        weights, entry = _factor(inner, Abs)
        if entry is not None and not depends_on(weights, variables) and -1 not in signs(weights, known):
            return norm(fit(weights * entry, part.shapes[0]), sp.oo, part.axis)
    if isinstance(part, Norm) and part.order == 1 and part.axis is None:
        return total(Abs(inner), part.shapes[0])
    return part


def _is_definite(determinant: Det, known: Facts) -> bool:
    """Given that the determinant is positive."""
    return is_symmetric(determinant.operand) and bool(semidefinite(determinant.operand, known, quick=True))


def _condition(condition: Relation, variables: frozenset[sp.Symbol], known: Facts) -> Condition:
    """A bound on a maximum bounds each of its options."""
    if condition.op not in ("<", "<=", ">", ">="):
        return condition
    if isinstance(condition.lhs, Det) and condition == relation(condition.lhs, ">"):
        return positive_definite(condition.lhs.operand) if _is_definite(condition.lhs, known) else condition
    op = "<" if condition.is_strict else "<="
    for term in sp.Add.make_args(condition.gap):
        weight, top = term.as_coeff_Mul()
        rest = condition.gap - term
        if not depends_on(top, variables):
            continue
        if isinstance(top, Max if weight > 0 else Min):
            return AllOf(*(relation(weight * option + rest, op) for option in top.args))
        if isinstance(top, Abs) and weight > 0 and depends_on(rest, variables) and not rest.has(Abs):
            return AllOf(*(relation(side * weight * top.args[0] + rest, op) for side in (1, -1)))
        if isinstance(top, Largest if weight > 0 else Smallest) and top.axis is None and not shape_of(rest):
            return relation(weight * top.args[0] + rest, op)
        if isinstance(top, LambdaMax if weight > 0 else LambdaMin) and not shape_of(rest):
            margin = -weight * top.operand - rest * eye(top.shapes[0][0])
            return positive_definite(margin) if condition.is_strict else relation(margin, ">>")
    return condition


def respelled(expr: sp.Expr, variables: frozenset[sp.Symbol], known: Facts) -> sp.Expr:
    """Equal to `expr` wherever the `known` conditions hold."""
    plain = bottom_up(expr, lambda part: _function(part, variables, known))
    softpluses = plain.atoms(Softplus)
    mirrored = (part for part in softpluses if part.args[0].could_extract_minus_sign())
    plain = plain.xreplace(
        {p: Softplus(-p.args[0]) + p.args[0] for p in mirrored if Softplus(-p.args[0]) in softpluses}
    )
    return _condition(plain, variables, known) if isinstance(plain, Relation) else plain
