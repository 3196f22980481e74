"""The one table of entrywise functions. To add a function, add an entry: every layer reads it from here."""

from __future__ import annotations

import functools
from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from convexsym.expr.conditions import AllOf, AnyOf, Condition, relation
from convexsym.expr.entrywise import Abs, Huber, Max, Min, NormCdf, Sigmoid, Sign, Softplus, Where, XLogY
from convexsym.records import record


class Curvature(Enum):
    CONVEX = "convex"
    CONCAVE = "concave"


class Monotonicity(Enum):
    INCREASING = "increasing"
    DECREASING = "decreasing"
    WITH_MAGNITUDE = "increasing in the magnitude"


class Range(NamedTuple):
    """Bounds on every value; an open end is never reached."""

    low: sp.Expr = -sp.oo
    high: sp.Expr = sp.oo
    low_open: bool = False
    high_open: bool = False

    def conditions(self, value: sp.Expr) -> tuple[Condition, ...]:
        """That the value lies within."""
        ends = (self.low, ">" if self.low_open else ">="), (self.high, "<" if self.high_open else "<=")
        return tuple(relation(value, op, end) for end, op in ends if end.is_finite)


# A formula with the conditions under which it holds.
Restricted = tuple[sp.Expr, tuple[Condition, ...]]
CONVEX, CONCAVE = Curvature
INCREASING, DECREASING, WITH_MAGNITUDE = Monotonicity
NONNEGATIVE, POSITIVE = Range(sp.S.Zero), Range(sp.S.Zero, low_open=True)
_UNIT, _PROBABILITY = Range(-sp.S.One, sp.S.One), Range(sp.S.Zero, sp.S.One, True, True)
_OPEN_UNIT = Range(-sp.S.One, sp.S.One, True, True)


@record
class Function:
    """`curvature` and `monotonicity` speak of the first argument (of all, for `max` and `min`), on the whole domain.

    `derivative` gives one partial derivative for each argument; at a kink it is one of the subgradients.
    `conjugate(s, *other arguments)` is that of the function if it is convex, and of its negative if concave.
    `definition` writes it in more basic functions. `inverse` undoes a strictly monotone function, on its range.
    `ball` evaluates it on balls of Arb; by default that is their method of the same name.
    """

    name: str
    head: Any
    kernel: Callable[..., Any]
    derivative: Callable[..., Any]
    domain: Callable[..., tuple[Condition, ...]] = lambda *args: ()
    range: Range = Range()
    curvature: Curvature | None = None
    monotonicity: Monotonicity | None = None
    conjugate: Callable[..., Restricted] | None = None
    definition: Callable[..., sp.Expr] | None = None
    smooth: bool = True
    arity: int | None = 1
    latex: str | None = None
    inverse: Callable[[sp.Expr], sp.Expr] | None = None
    ball: Callable[..., Any] | None = None

    def on_balls(self, *args: Any) -> Any:
        """A ball that holds every value, or one that is not finite."""
        return self.ball(*args) if self.ball else getattr(args[0], self.name)()

    def partial(self, position: int, *args: sp.Expr) -> sp.Expr:
        partials = self.derivative(*args)
        return sp.S(partials[position] if isinstance(partials, tuple) else partials)


def special(name: str) -> Callable[..., Any]:
    """A kernel of `scipy.special`, which is imported on first use."""

    def kernel(*args: Any, **options: Any) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(*args, **options)

    return kernel


def between(low: Any, x: sp.Expr, high: Any, op: str = "<=") -> tuple[Condition, ...]:
    return relation(low, op, x), relation(x, op, high)


def _first_to_attain(op: str, *args: sp.Expr) -> tuple[sp.Expr, ...]:
    """The partial derivatives of max (">") or min ("<"): 1 for the first argument that attains it."""
    return tuple(
        Where(AllOf(*(relation(a, op if j < i else op + "=", b) for j, b in enumerate(args) if j != i)), 1, 0)
        for i, a in enumerate(args)
    )


def _lambertw(x: Any) -> Any:
    w = special("lambertw")(x)
    return np.where(x == -np.exp(-1), -1.0, np.where(w.imag == 0, w.real, np.nan))


def _softplus(x: Any) -> Any:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _huber(x: Any, limit: Any) -> Any:
    inside = np.minimum(np.abs(x), limit)
    return inside * (2 * np.abs(x) - inside)


def _huber_ball(x: Any, limit: Any) -> Any:
    inside = abs(x).min(limit)
    return inside * (2 * abs(x) - inside) if limit >= 0 else x.nan()


def _polygamma(order: Any, x: Any) -> Any:
    """NaN far to the left, from where SciPy steps one unit at a time, in C code that no time limit can stop."""
    return special("polygamma")(order, np.where((order != 0) & (x < -1e4), np.nan, x))


def _polygamma_ball(order: Any, x: Any) -> Any:
    if not order.is_integer():
        return x.nan()
    if order != 0 and -100 < x < 0:
        return _polygamma_ball(order, x + 1) + order.fac() * (-1 / x) ** (order + 1)
    return x.digamma() if order == 0 else (-1) ** int(order.unique_fmpz() + 1) * order.fac() * (order + 1).zeta(x)


def _not_a_pole(x: sp.Expr) -> tuple[Condition, ...]:
    return (AnyOf(relation(x, ">"), relation(sp.sin(sp.pi * x), "!=")),)


def _gaussian(x: sp.Expr) -> sp.Expr:
    return 2 * sp.exp(-(x**2)) / sp.sqrt(sp.pi)


# fmt: off
_TABLE = (
    Function("exp", sp.exp, np.exp, sp.exp, range=POSITIVE, curvature=CONVEX, monotonicity=INCREASING,
             conjugate=lambda s: (XLogY(s, s) - s, (relation(s, ">="),)), latex=r"\exp", inverse=sp.log),
    Function("log", sp.log, np.log, lambda x: 1 / x, lambda x: (relation(x, ">"),), curvature=CONCAVE,
             monotonicity=INCREASING, conjugate=lambda s: (-1 - sp.log(-s), (relation(s, "<"),)), latex=r"\log",
             inverse=sp.exp),
    Function("abs", Abs, np.abs, Sign, range=NONNEGATIVE, curvature=CONVEX, monotonicity=WITH_MAGNITUDE,
             conjugate=lambda s: (sp.S.Zero, between(-1, s, 1)), smooth=False,
             definition=lambda x: Where(relation(x, ">="), x, -x), ball=abs),
    Function("sign", Sign, np.sign, lambda x: 0, range=_UNIT, monotonicity=INCREASING, smooth=False,
             definition=lambda x: Where(relation(x, ">"), 1, Where(relation(x, "<"), -1, 0)), ball=lambda x: x.sgn()),
    Function("sin", sp.sin, np.sin, sp.cos, range=_UNIT, latex=r"\sin"),
    Function("cos", sp.cos, np.cos, lambda x: -sp.sin(x), range=_UNIT, latex=r"\cos"),
    Function("tan", sp.tan, np.tan, lambda x: 1 + sp.tan(x) ** 2, lambda x: (relation(sp.cos(x), "!="),),
             latex=r"\tan"),
    Function("asin", sp.asin, np.arcsin, lambda x: 1 / sp.sqrt(1 - x**2), lambda x: between(-1, x, 1),
             Range(-sp.pi / 2, sp.pi / 2), monotonicity=INCREASING, latex=r"\arcsin", inverse=sp.sin),
    Function("acos", sp.acos, np.arccos, lambda x: -1 / sp.sqrt(1 - x**2), lambda x: between(-1, x, 1),
             Range(sp.S.Zero, sp.pi), monotonicity=DECREASING, latex=r"\arccos", inverse=sp.cos),
    Function("atan", sp.atan, np.arctan, lambda x: 1 / (1 + x**2), range=Range(-sp.pi / 2, sp.pi / 2, True, True),
             monotonicity=INCREASING, latex=r"\arctan", inverse=sp.tan),
    Function("sinh", sp.sinh, np.sinh, sp.cosh, monotonicity=INCREASING, latex=r"\sinh",
             definition=lambda x: (sp.exp(x) - sp.exp(-x)) / 2, inverse=sp.asinh),
    Function("cosh", sp.cosh, np.cosh, sp.sinh, range=Range(sp.S.One), curvature=CONVEX, monotonicity=WITH_MAGNITUDE,
             conjugate=lambda s: (s * sp.asinh(s) - sp.sqrt(1 + s**2), ()), latex=r"\cosh",
             definition=lambda x: (sp.exp(x) + sp.exp(-x)) / 2),
    Function("tanh", sp.tanh, np.tanh, lambda x: 1 - sp.tanh(x) ** 2, range=_OPEN_UNIT, monotonicity=INCREASING,
             latex=r"\tanh", definition=lambda x: (sp.exp(2 * x) - 1) / (sp.exp(2 * x) + 1), inverse=sp.atanh),
    Function("asinh", sp.asinh, np.arcsinh, lambda x: 1 / sp.sqrt(x**2 + 1), monotonicity=INCREASING,
             definition=lambda x: sp.log(x + sp.sqrt(x**2 + 1)), inverse=sp.sinh),
    Function("acosh", sp.acosh, np.arccosh, lambda x: 1 / sp.sqrt(x**2 - 1), lambda x: (relation(x, ">=", 1),),
             NONNEGATIVE, CONCAVE, INCREASING, definition=lambda x: sp.log(x + sp.sqrt(x**2 - 1)), inverse=sp.cosh),
    Function("atanh", sp.atanh, np.arctanh, lambda x: 1 / (1 - x**2), lambda x: between(-1, x, 1, "<"),
             monotonicity=INCREASING, definition=lambda x: (sp.log(1 + x) - sp.log(1 - x)) / 2, inverse=sp.tanh),
    Function("erf", sp.erf, special("erf"), _gaussian, range=_OPEN_UNIT, monotonicity=INCREASING),
    Function("erfc", sp.erfc, special("erfc"), lambda x: -_gaussian(x), range=Range(sp.S.Zero, sp.S(2), True, True),
             monotonicity=DECREASING, definition=lambda x: 1 - sp.erf(x)),
    Function("gamma", sp.gamma, special("gamma"), lambda x: sp.gamma(x) * sp.polygamma(0, x), _not_a_pole,
             latex=r"\Gamma"),
    Function("loggamma", sp.loggamma, lambda x: np.where(x > 0, special("gammaln")(x), np.nan),
             lambda x: sp.polygamma(0, x), lambda x: (relation(x, ">"),), curvature=CONVEX, latex=r"\log\Gamma",
             ball=lambda x: x.lgamma() if x > 0 else x.nan()),
    Function("polygamma", sp.polygamma, _polygamma, lambda k, x: (0, sp.polygamma(k + 1, x)),
             lambda k, x: _not_a_pole(x), arity=2, ball=_polygamma_ball),
    Function("lambertw", sp.LambertW, _lambertw, lambda x: sp.exp(-sp.LambertW(x)) / (1 + sp.LambertW(x)),
             lambda x: (relation(x, ">=", -1 / sp.E),), Range(-sp.S.One), CONCAVE, INCREASING, latex="W",
             inverse=lambda y: y * sp.exp(y)),
    Function("sigmoid", Sigmoid, lambda x: 1 / (1 + np.exp(-x)), lambda x: Sigmoid(x) * (1 - Sigmoid(x)),
             range=_PROBABILITY, monotonicity=INCREASING, definition=lambda x: 1 / (1 + sp.exp(-x)), latex=r"\sigma",
             inverse=lambda y: sp.log(y / (1 - y)), ball=lambda x: 1 / (1 + (-x).exp())),
    Function("softplus", Softplus, _softplus, Sigmoid, range=POSITIVE, curvature=CONVEX, monotonicity=INCREASING,
             conjugate=lambda s: (XLogY(s, s) + XLogY(1 - s, 1 - s), between(0, s, 1)),
             definition=lambda x: sp.log(1 + sp.exp(x)), inverse=lambda y: sp.log(sp.exp(y) - 1),
             ball=lambda x: x + (-x).exp().log1p() if x > 0 else x.exp().log1p()),
    Function("normcdf", NormCdf, special("ndtr"), lambda x: sp.exp(-(x**2) / 2) / sp.sqrt(2 * sp.pi),
             range=_PROBABILITY, monotonicity=INCREASING, definition=lambda x: sp.erfc(-x / sp.sqrt(2)) / 2,
             latex=r"\Phi", ball=lambda x: (-x / type(x)(2).sqrt()).erfc() / 2),
    Function("max", Max, lambda *a: functools.reduce(np.maximum, a), functools.partial(_first_to_attain, ">"),
             curvature=CONVEX, monotonicity=INCREASING, smooth=False, arity=None, latex=r"\max",
             ball=lambda *a: functools.reduce(type(a[0]).max, a)),
    Function("min", Min, lambda *a: functools.reduce(np.minimum, a), functools.partial(_first_to_attain, "<"),
             curvature=CONCAVE, monotonicity=INCREASING, smooth=False, arity=None, latex=r"\min",
             ball=lambda *a: functools.reduce(type(a[0]).min, a)),
    Function("xlogy", XLogY, lambda x, y: np.where((x == 0) & (y >= 0), 0.0, x * np.log(y)),
             lambda x, y: (sp.log(y), x / y),
             lambda x, y: (relation(y, ">="), *([] if x == y else [AnyOf(relation(y, ">"), relation(x, "=="))])),
             definition=lambda x, y: Where(relation(x, "=="), 0, x * sp.log(y)), arity=2,
             ball=lambda x, y: x if x == 0 and y >= 0 else x * y.log()),
    Function("huber", Huber, _huber, lambda x, m: (2 * Max(-m, Min(x, m)), 2 * Max(Abs(x) - m, 0)),
             lambda x, m: (relation(m, ">="),), NONNEGATIVE, CONVEX, WITH_MAGNITUDE,
             conjugate=lambda s, m: (s**2 / 4, between(-2 * m, s, 2 * m)), smooth=False, arity=2,
             definition=lambda x, m: Where(relation(Abs(x), "<=", m), x**2, 2 * m * Abs(x) - m**2), ball=_huber_ball),
    Function("where", Where, np.where, lambda c, a, b: (0, Where(c, 1, 0), Where(c, 0, 1)), smooth=False, arity=3),
)
# fmt: on
FUNCTIONS = {function.name: function for function in _TABLE}
# SymPy brings in its own Abs and sign, as in sqrt(x**2).
_BY_HEAD = {function.head: function for function in _TABLE} | {sp.Abs: FUNCTIONS["abs"], sp.sign: FUNCTIONS["sign"]}


def function_of(expr: sp.Basic) -> Function | None:
    """The entry of the function at the top of `expr`."""
    return _BY_HEAD.get(type(expr))


def own_heads(expr: sp.Expr) -> sp.Expr:
    """`expr` with SymPy's `Abs` and `sign` replaced by ours, and without the `cot` that it makes of a shifted `tan`."""
    if not expr.has(sp.Abs, sp.sign, sp.cot):
        return expr
    return expr.replace(sp.Abs, Abs).replace(sp.sign, Sign).replace(sp.cot, lambda u: sp.cos(u) / sp.sin(u))
