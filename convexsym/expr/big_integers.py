"""Keeps SymPy's exact powers and primality tests within a timeout.

SymPy computes `3**1000000000` or `189**0.123456789` in one big-integer operation, which nothing can interrupt, and any
substitution may ask for one. Taking a root tests the radicand for primality in the same way. So those functions are
wrapped to estimate their duration first. Outside `run_with_timeout` they behave as before.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import sympy as sp
from sympy.external import ntheory

from convexsym.timeout import require_seconds

type PowerMethod = Callable[[sp.Rational, sp.Expr], sp.Expr | None]

# Arithmetic on a fraction of this many bits takes about a second, and grows quadratically.
_BITS_IN_ONE_SECOND = 2**20
# A primality test of this many bits takes about a second, and grows cubically.
_TESTED_BITS_IN_ONE_SECOND = 8000
_NEGLIGIBLE_BITS = 2**14
# The bound on trial division in `Integer._eval_power`.
_FACTOR_LIMIT = 2**15
_MAX_EXPONENT = 10**100


def estimate_power_bits(base: sp.Rational, exponent: sp.Rational) -> float:
    """The size of the largest integer that SymPy builds for `base**exponent`; 0 if it is negligible."""
    largest, numerator = max(abs(base.p), base.q), abs(exponent.p)
    if largest == 1 or largest.bit_length() * max(numerator, exponent.q) < _NEGLIGIBLE_BITS:
        return 0.0
    bits = math.log2(largest) * min(numerator // exponent.q, _MAX_EXPONENT)
    if exponent.q == 1:
        return bits
    # A root of the denominator is moved to the numerator, with the complementary exponent.
    return max(
        bits,
        _estimate_radicand_bits(abs(base.p), exponent.p % exponent.q, exponent.q),
        _estimate_radicand_bits(base.q, -exponent.p % exponent.q, exponent.q),
    )


def _estimate_radicand_bits(base: int, numerator: int, denominator: int) -> float:
    """SymPy reduces each prime's exponent modulo `denominator`, and multiplies the results under one root."""
    if 1 in (base, numerator) or base.bit_length() * numerator < _NEGLIGIBLE_BITS or sp.perfect_power(base):
        return 0.0
    factors = sp.Integer(base).factors(limit=_FACTOR_LIMIT)
    remainders = {int(prime): int(count) * numerator % denominator for prime, count in factors.items()}
    merged = {prime: remainder for prime, remainder in remainders.items() if math.gcd(remainder, denominator) == 1}
    divisor = math.gcd(*merged.values())
    return sum(math.log2(prime) * min(remainder // divisor, _MAX_EXPONENT) for prime, remainder in merged.items())


def _guard_power_method(evaluate_power: PowerMethod) -> PowerMethod:
    @functools.wraps(evaluate_power)
    def evaluate_within_timeout(base: sp.Rational, exponent: sp.Expr) -> sp.Expr | None:
        if isinstance(exponent, sp.Rational) and (bits := estimate_power_bits(base, exponent)) > _NEGLIGIBLE_BITS:
            require_seconds((bits / _BITS_IN_ONE_SECOND) ** 2)
        return evaluate_power(base, exponent)

    return evaluate_within_timeout


def _guard_primality_test(is_probable_prime: Callable[[int, int], bool]) -> Callable[[int, int], bool]:
    @functools.wraps(is_probable_prime)
    def test_within_timeout(number: int, base: int) -> bool:
        require_seconds((number.bit_length() / _TESTED_BITS_IN_ONE_SECOND) ** 3)
        return is_probable_prime(number, base)

    return test_within_timeout


def guard_big_integer_operations() -> None:
    # It is private, and a release of SymPy that renames it must still import.
    if hasattr(ntheory, "_is_strong_prp"):
        ntheory._is_strong_prp = _guard_primality_test(ntheory._is_strong_prp)
    for number_type in (sp.Rational, sp.Integer):
        number_type._eval_power = _guard_power_method(number_type._eval_power)
