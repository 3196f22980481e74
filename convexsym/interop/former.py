"""The search for a DCP form of an expression: its rules in order, then rewritings into equal expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp

from convexsym.expr.conditions import Condition
from convexsym.expr.entrywise import Abs
from convexsym.expr.linear import Literal
from convexsym.expr.names import create_temporary
from convexsym.expr.shapes import Shape, fit, shape_of, split_constant, symbols_of
from convexsym.interop.code import Code, binary, call, callee
from convexsym.interop.constants import NoForm, Scope
from convexsym.prove import Facts, nonnegative, positive

CONVEX, AFFINE, CONCAVE = 1, 0, -1
# The code with this curvature, or None or `NoForm` if the rule does not apply.
type Rule = Callable[["Former", Any, int], Code | None]
type Rewriting = Callable[["Former", sp.Expr], sp.Expr | None]
_NESTED_REWRITINGS = 3
_NONNEGATIVE_ATOMS = ("abs", "exp", "norm", "pnorm", "pos", "square", "power", "sum_squares", "sigma_max", "inv_pos")


@dataclass
class Auxiliary:
    """A name that the model defines before its objective, with the constraints that give it its meaning."""

    value: Code
    constraints: list[Code] = field(default_factory=list)


@dataclass
class Former:
    """Each form equals its expression wherever that is defined and the facts hold.

    One with an auxiliary variable does so at the best value of that variable, which the DCP rules make an optimum take.
    """

    names: Scope
    variables: frozenset[sp.Symbol]
    facts: Facts
    rules: Sequence[tuple[Any, Rule]]
    rewritings: Sequence[Rewriting]
    auxiliaries: dict[str, Auxiliary] = field(default_factory=dict)
    depth: int = 0
    found: dict[tuple[sp.Expr, int], Code | None] = field(default_factory=dict)

    def given(self, conditions: Iterable[Condition], *variables: sp.Symbol) -> Former:
        facts, names = self.facts.given(*conditions), self.variables.union(variables)
        return replace(self, variables=names, facts=facts, found={})

    def is_constant(self, expr: sp.Expr) -> bool:
        return symbols_of(expr).isdisjoint(self.variables)

    def nonnegative(self, expr: sp.Expr) -> bool:
        return bool(expr >= 0 if expr.is_Rational else nonnegative(expr, self.facts))

    def positive(self, expr: sp.Expr) -> bool:
        return bool(expr > 0 if expr.is_Rational else positive(expr, self.facts))

    def sign(self, expr: sp.Expr) -> int:
        """1 or -1, where 0 may count as either."""
        if self.nonnegative(expr):
            return 1
        if self.nonnegative(-expr):
            return -1
        raise NoForm

    def split(self, expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        return split_constant(expr, self.variables)

    def constant(self, expr: sp.Expr) -> Code:
        if not self.is_constant(expr):
            raise NoForm
        return self.names.constant(expr)

    def form(self, expr: sp.Expr, want: int, shape: Shape | None = None) -> Code:
        """Code that CVXPY sees as convex, affine or concave, of the expression's shape unless another is given."""
        expr = expr if shape is None else fit(expr, shape)
        if self.is_constant(expr) or expr.is_Symbol:
            return self.names.constant(expr)
        if (expr, want) not in self.found:
            self.found[expr, want] = None
            self.found[expr, want] = self._by_rule(expr, want) or self._by_rewriting(expr, want)
        code = self.found[expr, want]
        if code is None:
            raise NoForm
        return code

    def attempt(self, expr: sp.Expr, want: int, shape: Shape | None = None) -> Code | None:
        return first_form([lambda: self.form(expr, want, shape)])

    def _by_rule(self, expr: sp.Expr, want: int) -> Code | None:
        for head, rule in self.rules:
            try:
                if isinstance(expr, head) and (code := rule(self, expr, want)):
                    return code
            except NoForm:
                continue
        return None

    def _by_rewriting(self, expr: sp.Expr, want: int) -> Code | None:
        if self.depth >= _NESTED_REWRITINGS or want == AFFINE:
            return None
        self.depth += 1
        others = (rewriting(self, expr) for rewriting in self.rewritings)
        forms = (self.attempt(other, want, shape_of(expr)) for other in others if other is not None and other != expr)
        code = next(filter(None, forms), None)
        self.depth -= 1
        return code

    def magnitude(self, expr: sp.Expr) -> Code:
        """An argument for an atom that grows with its magnitude: affine, or convex and seen to be >= 0."""
        if code := self.attempt(expr, AFFINE):
            return code
        if isinstance(expr, Literal):
            return self.names.linear(expr, alike(list(map(self.magnitude, expr.operands))), "cp")
        if isinstance(expr, Abs):
            return self.magnitude(expr.args[0])
        return self.seen_nonnegative(self.sign(expr) * expr)

    def seen_nonnegative(self, expr: sp.Expr) -> Code:
        """Convex code for an expression that is >= 0, which CVXPY may not know."""
        code = self.form(expr, CONVEX)
        return code if _is_seen_nonnegative(code) else call("cp.pos", code)

    def define(self, stem: str, value: Code) -> ast.Name:
        identifier = self.names.fresh(stem)
        self.auxiliaries[identifier] = Auxiliary(value)
        return ast.Name(identifier)

    def variable(self, shape: Shape, symmetric: bool = False) -> ast.Name:
        sizes = [self.names.shape(shape)] if shape else []
        return self.define("T" if len(shape) == 2 else "t", call("cp.Variable", *sizes, symmetric=symmetric or None))

    def new_symbol(self, shape: Shape, symmetric: bool = False) -> tuple[sp.Symbol, ast.Name]:
        """An auxiliary variable that formulas can hold."""
        name = self.variable(shape, symmetric)
        auxiliary = create_temporary(f"auxiliary_{name.id}", shape, symmetric)
        self.names.identifiers[auxiliary.name] = name.id
        return auxiliary, name

    def require(self, variable: ast.Name, *constraints: Code) -> ast.Name:
        self.auxiliaries[variable.id].constraints += constraints
        return variable

    def bound(self, code: Code, want: int, shape: Shape) -> Code:
        """A variable above convex code, or below concave code, for a place that must be affine."""
        variable = self.variable(shape)
        return self.require(variable, binary(code, "<=" if want == CONVEX else ">=", variable))


def _is_seen_nonnegative(code: Code) -> bool:
    name = callee(code).removeprefix("cp.")
    if name in ("hstack", "vstack", "vec") and isinstance(code, ast.Call):
        return all(map(_is_seen_nonnegative, getattr(code.args[0], "elts", code.args)))
    return name in _NONNEGATIVE_ATOMS


def alike(magnitudes: list[Code]) -> list[Code]:
    """Magnitudes fit to be stacked: beside a convex one, an affine one needs its sign too."""
    if not any(map(_is_seen_nonnegative, magnitudes)):
        return magnitudes
    return [code if _is_seen_nonnegative(code) else call("cp.abs", code) for code in magnitudes]


def first_form(attempts: Iterable[Callable[[], Code | None]]) -> Code | None:
    for attempt in attempts:
        try:
            if code := attempt():
                return code
        except NoForm:
            continue
    return None


def needs(condition: object) -> None:
    if not condition:
        raise NoForm


def across(function: str, parts: Sequence[Code], shape: Shape, *arguments: Any, **keywords: Any) -> Code:
    """A function of a vector, applied entry by entry to parts of one shape."""
    needs(len(shape) < 2)
    return call(
        function,
        call("cp.vstack" if shape else "cp.hstack", list(parts)),
        *arguments,
        axis=0 if shape else None,
        **keywords,
    )
