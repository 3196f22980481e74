"""The entrywise functions that SymPy lacks, or evaluates too slowly or too eagerly. `functions` describes them."""

from __future__ import annotations

from typing import Any

import sympy as sp

from convexsym.expr.conditions import FALSE, TRUE, Condition, settled
from convexsym.expr.shapes import Formula


class Entrywise(sp.Function):
    is_real = True
    is_commutative = True
    _sympystr = Formula._sympystr

    def _entry(self) -> Any:
        from convexsym.expr.functions import function_of

        return function_of(self)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self._entry().partial(argindex - 1, *self.args)

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        numbers = [arg._eval_evalf(prec) for arg in self.args]
        if not all(number is not None and number.is_Number for number in numbers):
            return None
        definition = self._entry().definition
        return sp.S(definition(*numbers) if definition else self.func(*numbers))._eval_evalf(prec)


class Abs(Entrywise):
    is_nonnegative = True

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        if x.is_Number:
            return abs(x)
        coefficient, rest = x.as_coeff_Mul()
        if coefficient != 1:
            return abs(coefficient) * cls(rest)
        if x.is_Add and x.could_extract_minus_sign():
            return cls(-x)
        return x if isinstance(x, Abs | sp.exp | sp.NumberSymbol) else None

    def _eval_power(self, exponent: sp.Expr) -> sp.Expr | None:
        return self.args[0] ** exponent if exponent.is_Integer and exponent.p % 2 == 0 else None


class Sign(Entrywise):
    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return sp.sign(x) if x.is_Number else -cls(-x) if x.could_extract_minus_sign() else None


def _extreme(cls: Any, pick: Any, args: tuple[sp.Expr, ...]) -> sp.Expr | None:
    flat = dict.fromkeys(a for arg in args for a in (arg.args if type(arg) is cls else (arg,)))
    numbers = [a for a in flat if a.is_Number]
    if sp.nan in numbers:
        return sp.nan
    kept = sorted((a for a in flat if not a.is_Number), key=sp.default_sort_key) + ([pick(numbers)] if numbers else [])
    return kept[0] if len(kept) == 1 else None if tuple(kept) == args else cls(*kept, evaluate=False)


class Max(Entrywise):
    @classmethod
    def eval(cls, *args: sp.Expr) -> sp.Expr | None:
        return _extreme(cls, max, args)


class Min(Entrywise):
    @classmethod
    def eval(cls, *args: sp.Expr) -> sp.Expr | None:
        return _extreme(cls, min, args)


class XLogY(Entrywise):
    @classmethod
    def eval(cls, x: sp.Expr, y: sp.Expr) -> sp.Expr | None:
        return sp.S.Zero if x == 0 else x * sp.log(y) if y.is_Number and y.is_positive else None


class Huber(Entrywise):
    @classmethod
    def eval(cls, x: sp.Expr, limit: sp.Expr) -> sp.Expr | None:
        if sp.nan in (x, limit):
            return sp.nan
        if x.is_Number and limit.is_Number:
            return x**2 if abs(x) <= limit else 2 * limit * abs(x) - limit**2
        return None


class Sigmoid(Entrywise):
    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return sp.S.Half if x == 0 else None


class Softplus(Entrywise):
    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return sp.log(2) if x == 0 else None


class NormCdf(Entrywise):
    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return sp.S.Half if x == 0 else None


class Where(Entrywise):
    """`where(condition, a, b)`."""

    @classmethod
    def eval(cls, condition: Condition, a: sp.Expr, b: sp.Expr) -> sp.Expr | None:
        truth = settled(condition)
        return a if truth == TRUE or a == b else b if truth == FALSE else None

    def _eval_derivative(self, variable: sp.Symbol) -> sp.Expr:
        return Where(self.args[0], *(branch.diff(variable) for branch in self.args[1:]))

    def _eval_evalf(self, prec: int) -> None:
        return None
