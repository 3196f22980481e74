"""Real roots of rational polynomials that have no short formula, with exact arithmetic and signs."""

from __future__ import annotations

from typing import Any

import sympy as sp
from sympy.core.cache import cacheit
from sympy.core.expr import AtomicExpr

from convexsym.expr.names import create_temporary
from convexsym.prove import ball_sign
from convexsym.prove.balls import at_precision, flint

_BITS = 512
_T = create_temporary("root")


class Algebraic(AtomicExpr):
    """The real root number `position`, from the left, of an irreducible polynomial with whole coefficients.

    SymPy's `CRootOf` has a symbol among its arguments, which a substitution would replace.
    """

    __slots__ = ("coefficients", "position")
    is_commutative = is_real = is_number = True

    def __new__(cls, coefficients: tuple[int, ...], position: int) -> Algebraic:
        self = AtomicExpr.__new__(cls)
        self.coefficients, self.position = coefficients, position
        return self

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.coefficients, self.position

    def _sympystr(self, printer: Any) -> str:
        return f"root{self.position}{self.coefficients}"

    @property
    def polynomial(self) -> sp.Poly:
        return sp.Poly(self.coefficients, _T, domain=sp.QQ)

    def _eval_evalf(self, prec: int) -> sp.Float:
        return sp.Float(_ball(self).mid().str(_BITS // 4, radius=False), precision=prec)

    def formula(self) -> sp.Expr | None:
        """For a cubic: Cardano's formula, or Viète's where there are three real roots."""
        if self.polynomial.degree() != 3:
            return None
        _, b, c, d = self.polynomial.monic().all_coeffs()
        p, q = c - b**2 / 3, 2 * b**3 / 27 - b * c / 3 + d
        discriminant = q**2 / 4 + p**3 / 27
        if discriminant < 0:
            angle = sp.acos(3 * q / (2 * p) * sp.sqrt(-3 / p)) / 3 - 2 * sp.pi * (2 - self.position) / 3
            return 2 * sp.sqrt(-p / 3) * sp.cos(angle, evaluate=False) - b / 3
        cube = (-1 if q > 0 else 1) * (abs(q) / 2 + sp.sqrt(discriminant)) ** sp.Rational(1, 3)
        return cube - p / (3 * cube) - b / 3


def _real_balls(coefficients: tuple[int, ...]) -> list[Any]:
    """Arb isolates the roots, and lists the real ones first, from the left, with an imaginary part of exactly 0."""
    found = at_precision(_BITS, flint().fmpz_poly(list(coefficients[::-1])).complex_roots)
    return [root.real for root, _ in found if root.imag.is_zero()]


@cacheit
def _ball(root: Algebraic) -> Any:
    return _real_balls(root.coefficients)[root.position]


def real_roots(irreducible: sp.Poly) -> list[Algebraic]:
    coefficients = tuple(map(int, irreducible.monic().clear_denoms()[1].all_coeffs()))
    return [Algebraic(coefficients, position) for position in range(len(_real_balls(coefficients)))]


@cacheit
def reduced(number: sp.Expr) -> sp.Expr:
    """A rational function of one root as a polynomial in it of least degree."""
    roots = list(number.atoms(Algebraic))
    named = number.xreplace({roots[0]: _T}) if len(roots) == 1 else number
    if len(roots) != 1 or named.free_symbols != {_T} or not named.is_rational_function(_T):
        return number
    above, below = (sp.Poly(part, _T) for part in named.as_numer_denom())
    modulus = roots[0].polynomial
    if not all(part.domain.is_ZZ or part.domain.is_QQ for part in (above, below)):
        return number
    if below.rem(modulus).is_zero:
        return sp.nan
    return (above * below.to_field().invert(modulus)).rem(modulus).as_expr(roots[0])


def algebraic_sign(number: sp.Expr) -> int | None:
    """Balls cannot confirm a zero; the minimal polynomial does that."""
    number = reduced(number)
    roots = number.atoms(Algebraic)
    sign = ball_sign(number, {root: _ball(root) for root in roots}, _BITS)
    if sign is not None or number is sp.nan:
        return sign
    standard = number.xreplace({root: sp.CRootOf(root.polynomial, root.position) for root in roots})
    return 0 if standard.is_algebraic and sp.minimal_polynomial(standard).is_Symbol else None
