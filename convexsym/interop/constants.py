"""Formulas in the parameters as NumPy code, and the linear operations in either library."""

from __future__ import annotations

import ast
import functools
import keyword
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction

import sympy as sp

from convexsym.expr import array_functions as arrays
from convexsym.expr import linear
from convexsym.expr import matrix_functions as matrices
from convexsym.expr.conditions import AllOf, AnyOf, Relation
from convexsym.expr.functions import function_of
from convexsym.expr.linear import Key
from convexsym.expr.names import Names
from convexsym.expr.shapes import Broadcast, Node, Shape
from convexsym.interop.code import Code, added, attribute, binary, call, dotted, lifted, negative, subscript
from convexsym.syntax import tree as t

_RESERVED = ("cp", "np", "scipy", "sum", "min", "build", "problem", "objective", "constraints")
_SPECIAL = {"erf": "erf", "erfc": "erfc", "gamma": "gamma", "loggamma": "gammaln", "polygamma": "polygamma"}
_SPECIAL |= {"sigmoid": "expit", "normcdf": "ndtr", "xlogy": "xlogy"}
_CONSTANTS = {sp.pi: "np.pi", sp.E: "np.e", sp.oo: "np.inf"}
_REDUCTIONS = {arrays.Largest: "np.max", arrays.Smallest: "np.min", arrays.Prod: "np.prod"}
_REDUCTIONS |= {arrays.LogSumExp: "scipy.special.logsumexp"}
_OF_MATRICES = {matrices.Inverse: "np.linalg.inv", matrices.PseudoInverse: "np.linalg.pinv"}
_OF_MATRICES |= {matrices.Det: "np.linalg.det"}


class NoForm(Exception):
    """This rule, or every rule, has no DCP form for the expression."""


class Scope:
    """A Python identifier for each name. A name itself only ever appears in the code as a string."""

    def __init__(self, names: Iterable[str]) -> None:
        self.identifiers: dict[str, str] = {}
        self.free = Names(_RESERVED)
        for name in sorted(names, key=lambda name: not name.isidentifier()):
            self.identifiers[name] = self.fresh(name)

    def fresh(self, name: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9_]", "_", name).lstrip("_")
        stem = (stem if stem[:1].isalpha() else f"v{stem}") + "_" * (keyword.iskeyword(stem) or stem in _RESERVED)
        return self.free.name(stem)

    def shape(self, shape: Shape) -> Code:
        sizes = tuple(map(self.constant, shape))
        return lifted(sizes[0] if len(sizes) == 1 else sizes)

    def constant(self, expr: sp.Expr) -> Code:
        """NumPy code for the expression; a symbol of any kind is its identifier."""
        if expr.is_Symbol:
            return ast.Name(self.identifiers[expr.name])
        if expr.is_Rational:
            return _number(Fraction(expr.p, expr.q))
        if expr in _CONSTANTS:
            return dotted(_CONSTANTS[expr])
        if expr.is_Add:
            return added(map(self.constant, expr.args))
        if expr.could_extract_minus_sign():
            return negative(self.constant(-expr))
        if expr.is_Mul or (expr.is_Pow and expr.exp.is_Rational and expr.exp < 0):
            return self.quotient(expr)
        if expr.is_Pow:
            base = self.constant(expr.base)
            return call("np.sqrt", base) if expr.exp is sp.S.Half else binary(base, "**", self.constant(expr.exp))
        if isinstance(expr, Relation) and not expr.is_semidefinite:
            return binary(self.constant(expr.lhs), expr.op, self.constant(expr.rhs))
        return self.node(expr) if isinstance(expr, Node) else self.function(expr)

    def quotient(self, expr: sp.Expr) -> Code:
        above, below = sp.fraction(expr, exact=True)
        if below != 1:
            return binary(self.constant(above), "/", self.constant(below))
        return functools.reduce(lambda a, b: binary(a, "*", b), map(self.constant, expr.args))

    def function(self, expr: sp.Expr) -> Code:
        function, arguments = function_of(expr), list(map(self.constant, expr.args))
        name = function.name if function else ""
        pairwise = {"max": "maximum", "min": "minimum"}.get(name)
        if pairwise or isinstance(expr, AllOf | AnyOf):
            return functools.reduce(functools.partial(call, f"np.{pairwise or 'logical_' + expr.word}"), arguments)
        if name in _SPECIAL:
            return call(f"scipy.special.{_SPECIAL[name]}", *arguments)
        if name == "lambertw":
            return attribute(call("scipy.special.lambertw", *arguments), "real")
        if function and name in ("softplus", "huber") and function.definition:
            return self.constant(function.definition(*expr.args))
        if not function:
            raise NoForm
        return call(f"np.{name}", *arguments)

    def node(self, node: Node) -> Code:
        operands = list(map(self.constant, node.operands))
        if node.linear or node.multilinear or isinstance(node, Broadcast | linear.Eye):
            return self.linear(node, operands, "np")
        if type(node) in _REDUCTIONS:
            return call(_REDUCTIONS[type(node)], *operands, axis=node.options[0])
        if type(node) in _OF_MATRICES:
            return call(_OF_MATRICES[type(node)], *operands)
        if isinstance(node, arrays.Norm):
            # On a matrix, an order would select an operator norm.
            is_of_matrix = len(node.shapes[0]) == 2 and node.axis is None
            entries = call("np.ravel", operands[0]) if is_of_matrix else operands[0]
            return call("np.linalg.norm", entries, None if node.order == 2 else operands[1], axis=node.axis)
        if isinstance(node, matrices.SpectralNorm | matrices.NuclearNorm):
            return call("np.linalg.norm", *operands, 2 if isinstance(node, matrices.SpectralNorm) else "nuc")
        if isinstance(node, arrays.GeoMean):
            return call("np.exp", call("np.mean", call("np.log", *operands)))
        if isinstance(node, arrays.SumLargest):
            ascending = call("np.sort", call("np.ravel", operands[0]))
            return call("np.sum", subscript(ascending, ast.Slice(negative(call("np.int64", operands[1])))))
        if not isinstance(node, matrices.LogDet | matrices.LambdaMax | matrices.LambdaMin):
            raise NoForm
        spectrum = call("np.linalg.eigvalsh", self.constant(linear.symmetric_part(node.operand)))
        if isinstance(node, matrices.LogDet):
            return call("np.sum", call("np.log", spectrum))
        return subscript(spectrum, -1 if isinstance(node, matrices.LambdaMax) else 0)

    def linear(self, node: Node, operands: Sequence[Code], library: str) -> Code:
        """A structural operation on code for its operands. `library` is "np" or "cp"."""
        if isinstance(node, linear.Eye):
            return call("np.eye", self.constant(node.options[0]))
        if isinstance(node, Broadcast):
            if node.args[0] in (0, 1):
                return call("np.ones" if node.args[0] == 1 else "np.zeros", self.shape(node.dims))
            return binary(operands[0], "+", call("np.zeros", self.shape(node.dims)))
        if isinstance(node, linear.MatMul):
            return functools.reduce(lambda a, b: binary(a, "@", b), operands)
        if isinstance(node, linear.Transpose):
            return attribute(operands[0], "T")
        if isinstance(node, linear.Index):
            return subscript(operands[0], *map(self.key, node.options))
        if isinstance(node, linear.Literal):
            if library == "np":
                return call("np.array", [_listed(operand) for operand in operands])
            return call("cp.vstack" if node.shapes[0] else "cp.hstack", list(operands))
        if isinstance(node, linear.Concat):
            return call(f"{library}.hstack", list(operands))
        return call(f"{library}.{node.name}", *operands, axis=node.axis if isinstance(node, linear.Total) else None)

    def key(self, key: Key) -> Code:
        if not isinstance(key, tuple):
            return self.constant(key)
        return ast.Slice(*(None if end is None else self.constant(end) for end in key))


def _listed(code: Code) -> Code:
    is_literal = isinstance(code, ast.Call) and ast.unparse(code.func) == "np.array"
    return code.args[0] if is_literal and isinstance(code, ast.Call) else code


def _number(value: Fraction) -> Code:
    if max(abs(value.numerator), value.denominator) > 10**300:
        raise NoForm
    if value.denominator == 1:
        return lifted(value.numerator if abs(value) < 2**53 else float(value))
    is_decimal = isinstance(t.number(abs(value)), t.Number)
    return lifted(float(value)) if is_decimal else binary(value.numerator, "/", value.denominator)
