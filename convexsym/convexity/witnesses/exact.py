"""Values and truths at an exact point. A truth is `NO`, `OPEN` or `YES`, so `and` is `min` and `or` is `max`."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, fmpq

from convexsym.convexity.witnesses import numbers
from convexsym.convexity.witnesses.evaluation import Evaluator
from convexsym.convexity.witnesses.numbers import NAN, ONE, Number
from convexsym.expr import array_functions as arrays
from convexsym.expr import matrix_functions as matrices
from convexsym.expr.algebra import bind_sizes, substitute
from convexsym.expr.conditions import ORDERS, Condition, Relation
from convexsym.expr.entries import entries
from convexsym.expr.entrywise import Where
from convexsym.expr.functions import function_of
from convexsym.expr.linear import Eye
from convexsym.expr.shapes import Node, shape_of, symbol, symbols_of

NO, OPEN, YES = 0, 1, 2
_exp, _log = numbers.ENTRYWISE["exp"], numbers.ENTRYWISE["log"]
_OF_ENTRIES: dict[type, Callable[..., Number]] = {
    arrays.LogSumExp: lambda xs: _log(sum(map(_exp, xs))),
    arrays.Largest: lambda xs: numbers.largest(*xs),
    arrays.Smallest: lambda xs: numbers.smallest(*xs),
    arrays.SumLargest: numbers.sum_largest,
    arrays.Prod: math.prod,
    arrays.GeoMean: lambda xs: numbers.power(math.prod(xs), fmpq(1, len(xs))),
    arrays.Norm: numbers.norm,
}
_OF_MATRIX: dict[type, Callable[[Any], Any]] = {
    matrices.Det: numbers.determinant,
    matrices.LogDet: lambda a: _log(numbers.determinant((a + a.T) / 2)),
    matrices.LambdaMax: lambda a: numbers.eigenvalues(a)[-1],
    matrices.LambdaMin: lambda a: numbers.eigenvalues(a)[0],
    matrices.SpectralNorm: lambda a: numbers.singular_values(a)[-1],
    matrices.NuclearNorm: lambda a: sum(numbers.singular_values(a)),
    matrices.Inverse: numbers.inverse,
    matrices.PseudoInverse: numbers.pseudo_inverse,
}
_CONSTANTS: dict[sp.Expr, Callable[[], Number]] = {
    sp.pi: arb.pi,
    sp.E: arb.const_e,
    sp.EulerGamma: arb.const_euler,
    sp.oo: arb.pos_inf,
    -sp.oo: arb.neg_inf,
}


def written_out(expr: sp.Expr, values: Mapping[str, Any], sizes: Mapping[str, int]) -> Any:
    """The entries of `expr` as formulas in the values."""
    bound = bind_sizes(expr, {symbol(name): size for name, size in sizes.items()})
    # Scalars go in first, since one may be the p of a norm.
    bound = substitute(bound, {s: values[s.name] for s in symbols_of(bound) if not shape_of(s)})
    return entries(bound, {s: values[s.name] for s in symbols_of(bound) if shape_of(s)})


def _lifted(function: Callable[..., Any], args: list[Any]) -> Any:
    if np.ndarray in map(type, args):
        return np.frompyfunc(function, len(args), 1)(*args)
    return function(*args)


def _truth(op: str, sign: int | None) -> int:
    return OPEN if sign is None else YES if ORDERS[op](sign, 0) else NO


class Exact(Evaluator):
    """Values are whole numbers, fractions, SymPy numbers, or arrays of them.

    With `symbolic`, a tie that balls cannot decide is settled on the formula, as `sqrt(2)**2 == 2` is.
    """

    def __init__(self, values: Mapping[str, Any], sizes: Mapping[str, int], symbolic: bool = True) -> None:
        super().__init__(values, sizes)
        self.symbolic = symbolic

    def truth(self, condition: Condition) -> int:
        """The least truth over the entries."""
        truth = self(condition)
        return truth.min(initial=YES) if isinstance(truth, np.ndarray) else truth

    def symbol(self, value: Any) -> Any:
        if isinstance(value, Fraction | int):
            return fmpq(value.numerator, value.denominator)
        if isinstance(value, sp.Expr):
            return self(value)
        return np.frompyfunc(self.symbol, 1, 1)(np.array(value, dtype=object))

    def constant(self, number: sp.Expr) -> Number:
        return fmpq(number.p, number.q) if number.is_Rational else _CONSTANTS.get(number, lambda: NAN)()

    def spread(self, value: Any, shape: tuple[int, ...]) -> Any:
        return np.broadcast_to(np.asarray(value, dtype=object), shape) if shape else value

    def entrywise(self, expr: sp.Expr, args: list[Any]) -> Any:
        if expr.is_Add or expr.is_Mul:
            combine = operator.add if expr.is_Add else operator.mul
            return functools.reduce(lambda a, b: combine(b, a) if type(b) is np.ndarray else combine(a, b), args)
        if isinstance(expr, Where):
            return _lifted(lambda truth, a, b: a if truth == YES else b if truth == NO else NAN, args)
        if expr.is_Pow:
            if self.symbolic and expr.exp.is_Rational and expr.exp.q > 1:
                args = [self._snapped(expr.base, args[0]), args[1]]
            return _lifted(numbers.power, args)
        function = function_of(expr)
        return _lifted(numbers.ENTRYWISE.get(function.name if function else "", lambda *_: NAN), args)

    def node(self, node: Node, operands: list[Any], options: tuple[Any, ...]) -> Any:
        kind = type(node)
        if kind in _OF_MATRIX:
            return _OF_MATRIX[kind](operands[0])
        if kind in _OF_ENTRIES:
            array, *constants = operands
            if options[0] is None or np.ndim(array) < 2:
                return _OF_ENTRIES[kind](list(np.ravel(array)), *constants)
            lines = array.T if options[0] == 0 else array
            return np.array([_OF_ENTRIES[kind](list(line), *constants) for line in lines], dtype=object)
        if kind is Eye:
            return np.eye(options[0], dtype=object) * ONE
        if node.keeps_order or node.linear or node.multilinear:
            # Adding 0 turns the whole numbers that NumPy fills in into rationals.
            return node.compute(*operands, *options) + numbers.ZERO
        return self.spread(NAN, tuple(map(self._size, node.dims)))

    def relation(self, relation: Relation) -> Any:
        lhs, rhs, op = self(relation.lhs), self(relation.rhs), relation.op
        difference = _lifted(operator.sub, [lhs, rhs])
        if relation.is_semidefinite:
            margin = np.atleast_2d(difference if op == ">>" else -difference)
            return _truth(">=", numbers.sign(numbers.eigenvalues(margin)[0]))
        if self.symbolic and type(difference) is not fmpq:
            difference = self._snapped(relation.lhs - relation.rhs, difference)
        return _lifted(lambda value: _truth(op, numbers.sign(value)), [difference])

    def junction(self, needs_all: bool, parts: list[Any]) -> Any:
        if len({np.shape(part) for part in parts} - {()}) > 1:
            parts = [part.min() if isinstance(part, np.ndarray) else part for part in parts]
        return _lifted(lambda *truths: (min if needs_all else max)(truths), [YES if needs_all else NO, *parts])

    def _snapped(self, expr: sp.Expr, value: Any) -> Any:
        """The value, with 0 for each ball around 0 whose formula expands to 0."""
        balls: Any = np.array(value, dtype=object)
        ties = [at for at in np.ndindex(balls.shape) if numbers.sign(balls[at]) is None and balls[at].is_finite()]
        if not ties or not self._is_moderate():
            return value
        formulas = written_out(expr, self.values, self.sizes)
        for place in ties:
            if sp.expand(np.broadcast_to(formulas, balls.shape)[place]) == 0:
                balls[place] = numbers.ZERO
        return balls[()]

    def _is_moderate(self) -> bool:
        """Whether SymPy can be trusted to return: it would write out 2**(10**30)."""
        scalars = (x for value in self.known.values() for x in np.ravel(value) if not isinstance(x, int | np.integer))
        return all(abs(x) < 10**40 for x in scalars if numbers.is_finite(x))
