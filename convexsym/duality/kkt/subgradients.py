"""Gradients through kinks, with a named subgradient for each."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from convexsym.expr.algebra import substitute
from convexsym.expr.array_functions import ArrayFunction, Norm, Unspecified
from convexsym.expr.calculus import gradient, kinks
from convexsym.expr.conditions import AllOf, Condition, relation
from convexsym.expr.entrywise import Abs, Max, Min
from convexsym.expr.functions import CONCAVE, between
from convexsym.expr.linear import total
from convexsym.expr.matrix_functions import LambdaMax, LambdaMin
from convexsym.expr.names import Names, create_temporary
from convexsym.expr.shapes import (
    NoDerivative,
    depends_on,
    rebuilt,
    shape_of,
    symbols_of,
)
from convexsym.model.problem import Problem
from convexsym.prove import positive
from convexsym.records import record


@record
class Subgradient:
    """Near a point, `kink` moves like `linear`, in which the `names` meet the `conditions`."""

    kink: sp.Expr
    names: tuple[sp.Symbol, ...]
    linear: sp.Expr
    conditions: tuple[Condition, ...]


def _subgradient(kink: sp.Expr, names: Names) -> Subgradient | None:
    """s is a subgradient of a convex f at u exactly when f(u) + f*(s) = s·u (Fenchel and Young)."""
    if isinstance(kink, Abs):
        s, u = names.fresh("s", shape_of(kink)), kink.args[0]
        return Subgradient(kink, (s,), s * u, (AllOf(*between(-1, s, 1)), relation(s * u, "==", kink)))
    if isinstance(kink, Max | Min):
        weights = [names.fresh("theta", shape_of(kink)) for _ in kink.args[1:]]
        last = 1 - sp.Add(*weights)
        mixture = sp.Add(*(w * arg for w, arg in zip([*weights, last], kink.args, strict=True)))
        bounds = AllOf(*(relation(0, "<=", w) for w in weights), relation(1 - last, "<=", 1))
        return Subgradient(kink, tuple(weights), mixture, (bounds, relation(mixture, "==", kink)))
    if isinstance(kink, Unspecified) and kink.part == "value" and len(kink.shapes) == 1 and "convex" in kink.properties:
        s = names.fresh("s", kink.shapes[0])
        linear = total(s * kink.args[0], kink.shapes[0])
        return Subgradient(kink, (s,), linear, (relation(kink + kink.companion("conjugate", s), "==", linear),))
    return _support_subgradient(kink, names) if isinstance(kink, ArrayFunction) else None


def _support_subgradient(kink: ArrayFunction, names: Names) -> Subgradient | None:
    """Every array function with a kink is the support function of a set, or the negative of one."""
    shape, sign = kink.shapes[0], _bend(kink)
    s = names.fresh("s", shape, isinstance(kink, LambdaMax | LambdaMin))
    conjugate = kink.fenchel(sign * s)
    if conjugate is None or kink.axis is not None:
        return None
    linear = total(s * kink.args[0], shape)
    return Subgradient(kink, (s,), linear, (*conjugate[1], relation(linear, "==", kink)))


def gradients(expr: sp.Expr, variables: Sequence[sp.Symbol]) -> list[sp.Expr]:
    """Each variable sees only its own terms, so that the work grows with the length of a sum and not its square."""
    terms: dict[sp.Symbol, list[sp.Expr]] = {x: [] for x in variables}
    for term in sp.Add.make_args(expr):
        for x in symbols_of(term):
            terms.get(x, []).append(term)
    return [gradient(sp.Add(*terms[x]), x) for x in variables]


@record
class Slopes:
    """The gradient in each variable, by the chain rule through a subgradient of each kink.

    That gives true subgradients if each of the `bends` is >= 0: a convex kink has a weight >= 0, a concave one <= 0.
    """

    gradients: tuple[sp.Expr, ...]
    subgradients: tuple[Subgradient, ...]
    bends: tuple[sp.Expr, ...]


def slopes(minimand: sp.Expr, problem: Problem, names: Names) -> Slopes:
    rough = set(kinks(minimand, problem.variable_set))
    found: dict[sp.Expr, tuple[sp.Symbol, Subgradient]] = {}

    def linearized(part: sp.Expr) -> sp.Expr:
        # A subgradient in the array says nothing of the p of a norm.
        options = part.args[1:] if isinstance(part, ArrayFunction) else ()
        has_variable_option = any(depends_on(option, problem.variable_set) for option in options)
        if part in rough and part not in found and not has_variable_option and not _away_from_kink(part, problem):
            subgradient = _subgradient(part, names)
            if subgradient is not None:
                found[part] = create_temporary(f"kink{len(found)}", shape_of(part)), subgradient
        if part in found:
            level, subgradient = found[part]
            return level + linearized(subgradient.linear)
        return rebuilt(part, map(linearized, part.args))

    smooth = linearized(minimand) if rough else minimand
    levels = {level: s.kink - s.linear for level, s in found.values()}
    try:
        smooth_gradients = gradients(smooth, problem.variables)
        weights = [gradient(smooth, level) for level in levels]
    except NoDerivative as error:
        raise NoDerivative(substitute(error.args[0], levels)) from None
    return Slopes(
        tuple(substitute(slope, levels) if levels else slope for slope in smooth_gradients),
        tuple(subgradient for _, subgradient in found.values()),
        tuple(
            _bend(s.kink) * substitute(weight, levels) for (_, s), weight in zip(found.values(), weights, strict=True)
        ),
    )


def _bend(kink: sp.Expr) -> int:
    return -1 if isinstance(kink, Min) or getattr(kink, "curvature", None) is CONCAVE else 1


def _away_from_kink(kink: sp.Expr, problem: Problem) -> bool:
    return isinstance(kink, Norm) and kink.order == 2 and bool(positive(kink, problem.feasible_facts, quick=True))
