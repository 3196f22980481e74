"""Arithmetic that certifies: rationals as long as possible, then balls. What is undefined is a NaN ball."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq, fmpq_mat, fmpq_poly

from convexsym.expr.functions import FUNCTIONS, Function
from convexsym.prove.balls import at_precision

# An `fmpq` or an `arb`.
Number = Any
BITS = 240
NAN, ZERO, ONE = arb("nan"), fmpq(0), fmpq(1)
_MAX_RATIONAL_BITS = 20_000


def precisely[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Runs the function at the working precision. Without it, balls are still true but wide."""

    @functools.wraps(function)
    def wrapped(*args: P.args, **options: P.kwargs) -> T:
        return at_precision(BITS, lambda: function(*args, **options))

    return wrapped


def sign(x: Number) -> int | None:
    """None if the ball leaves it open."""
    return 1 if x > 0 else -1 if x < 0 else 0 if x == 0 else None


def is_rational(x: Number) -> bool:
    return type(x) is fmpq


def is_finite(x: Number) -> bool:
    return type(x) is fmpq or x.is_finite()


def fraction(x: Number) -> Fraction:
    """The number, or the middle of its ball."""
    exact = x if is_rational(x) else x.mid().fmpq()
    return Fraction(int(exact.p), int(exact.q))


def _tidy(ball: arb) -> Number:
    """A small whole number that Arb knows exactly, as exp(0) is, goes on as a rational."""
    return fmpq(ball.unique_fmpz()) if ball.is_integer() and abs(ball) < 2**60 else ball


def power(base: Number, exponent: Number) -> Number:
    if not is_rational(exponent):
        return ZERO if base == 0 and exponent > 0 else _tidy(arb(base) ** exponent) if base > 0 else NAN
    p, q = int(exponent.p), int(exponent.q)
    if base == 0:
        return NAN if p < 0 else ZERO if p else ONE
    if q > 1 and not base > 0:
        return NAN
    if is_rational(base) and base.height_bits() * max(abs(p), q) < _MAX_RATIONAL_BITS:
        root = base if q == 1 else fmpq(base.p.root(q), base.q.root(q))
        if q == 1 or root**q == base:
            return root**p
    if q == 1 and p > 0 and sign(base) is None:
        return arb(0, 1) * base.abs_upper() ** p
    return _tidy(arb(base) ** (p if q == 1 else arb(exponent)))


def _extreme(pick: Callable[..., Number], method: str) -> Callable[..., Number]:
    def of_two(a: Number, b: Number) -> Number:
        if not (is_finite(a) and is_finite(b)):
            return NAN
        return pick(a, b) if a <= b or b <= a else getattr(arb(a), method)(arb(b))

    return lambda *args: functools.reduce(of_two, args)


largest, smallest = _extreme(max, "max"), _extreme(min, "min")


def _huber(x: Number, limit: Number) -> Number:
    inside = smallest(abs(x), limit)
    return inside * (2 * abs(x) - inside)


def _on_balls(function: Function) -> Callable[..., Number]:
    return lambda *args: _tidy(function.on_balls(*map(arb, args))) if all(map(is_finite, args)) else NAN


# The functions that can keep rationals rational do so.
ENTRYWISE: dict[str, Callable[..., Number]] = {name: _on_balls(function) for name, function in FUNCTIONS.items()} | {
    "abs": abs,
    "sign": lambda x: NAN if sign(x) is None else fmpq(sign(x)),
    "max": largest,
    "min": smallest,
    "huber": _huber,
    "xlogy": lambda x, y: ZERO if x == 0 and y >= 0 else x * _tidy(arb(y).log()),
}


def _matrix(array: Any) -> Any:
    return (fmpq_mat if all(map(is_rational, array.flat)) else arb_mat)(array.tolist())


def determinant(array: Any) -> Number:
    return _matrix(array).det()


def inverse(array: Any) -> Any:
    matrix = _matrix(array)
    return np.array(matrix.inv().tolist(), dtype=object) if sign(matrix.det()) else np.full(array.shape, NAN)


def real_roots(polynomial: fmpq_poly) -> list[Number]:
    """Ascending, each as often as it occurs."""
    found: list[Number] = []
    for factor, times in polynomial.factor()[1]:
        if factor.degree() == 1:
            found += [-factor[0] / factor[1]] * times
        else:
            found += [root.real for root, _ in factor.complex_roots() if root.imag == 0] * times
    return sorted(found, key=fraction)


def eigenvalues(array: Any) -> list[Number]:
    """Of the symmetric part, ascending."""
    array = (array + array.T) / 2
    if not all(is_finite(entry) and abs(entry) < 2**BITS for entry in array.flat):
        return [NAN] * len(array)
    if all(map(is_rational, array.flat)):
        return real_roots(_matrix(array).charpoly())
    # Weyl's inequality: an eigenvalue moves by no more than the norm of the change.
    middle = np.frompyfunc(lambda x: fmpq((x * 2 ** (BITS // 2) + arb(0)).mid().floor().unique_fmpz()), 1, 1)(array)
    middle = middle / 2 ** (BITS // 2)
    error = arb(0, 1) * sum(abs(arb(entry)) for entry in (array - middle).flat)
    return [value + error for value in eigenvalues(middle)]


def singular_values(array: Any) -> list[Number]:
    gram = array @ array.T if len(array) < array.shape[1] else array.T @ array
    return [power(value, fmpq(1, 2)) for value in eigenvalues(gram)]


def pseudo_inverse(array: Any) -> Any:
    """By a rank factorization, which needs rational entries."""
    if not all(map(is_rational, array.flat)):
        return np.full(array.T.shape, NAN)
    echelon, rank = _matrix(array).rref()
    if not rank:
        return array.T
    rows = np.array(echelon.tolist()[:rank], dtype=object)
    columns = array[:, [next(j for j, entry in enumerate(row) if entry != 0) for row in rows]]
    return rows.T @ inverse(columns.T @ array @ rows.T) @ columns.T


def norm(entries: Iterable[Number], order: Number) -> Number:
    if not is_finite(order):
        return largest(*map(abs, entries)) if order > 0 else NAN
    return power(sum(power(abs(entry), order) for entry in entries), power(order, -ONE))


def sum_largest(entries: Iterable[Number], how_many: Number) -> Number:
    """The least of k t + sum(max(x - t, 0)) over the entries t, which needs no sorting of balls."""
    if not is_rational(how_many) or how_many.q != 1:
        return NAN
    values = list(entries)
    taken = min(int(how_many), len(values))
    return smallest(*(taken * t + sum(largest(x - t, ZERO) for x in values) for t in values))
