"""Weierstrass's theorem: a continuous function attains its minimum if a sublevel set is closed and bounded.

The proof works out which sub-expressions are bounded, above or below, on the feasible points no worse than a given one.
"""

from __future__ import annotations

import sympy as sp

from convexsym.duality.kkt.equations.forms import expanded, is_small, sign_of
from convexsym.duality.kkt.equations.roots import linear_root
from convexsym.duality.kkt.scalar.program import Program
from convexsym.expr.calculus import degree, gradient, hessian
from convexsym.expr.conditions import is_open
from convexsym.expr.entrywise import Max, Min
from convexsym.expr.functions import INCREASING, WITH_MAGNITUDE, function_of
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import depends_on, sorted_symbols, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.prove import bounds, implied, nonnegative, semidefinite

ABOVE, BELOW = 1, -1
_MARGIN = sp.Rational(1, 1000)


def attainment(program: Program) -> Sentence | None:
    """Why a minimum exists wherever the problem is feasible. The formulas must be continuous on their domains."""
    for form in dict.fromkeys([program, on_affine_set(program)]):
        known = _Bounded(form)
        limits = [row.gap for row in form.rows] + [-row.gap for row in form.equalities]
        if known.is_compact(limits):
            return say("the feasible set is compact")
        if known.is_compact([*limits, form.minimand]):
            return say("the feasible points that beat a given one form a compact set")
    return None


def on_affine_set(program: Program) -> Program:
    """With one variable eliminated by each affine equality."""
    for position in range(len(program.equalities)):
        row = program.equalities[position]
        for x in program.variables if program.is_affine(row) else ():
            if (value := linear_root(row.gap, x, program.facts)) is not None:
                program = program.restricted({x: value})
                break
    return program


class _Bounded:
    def __init__(self, program: Program) -> None:
        self.program, self.variables, self.facts = program, program.variable_set, program.feasible_facts
        self.known: set[tuple[sp.Expr, int]] = set()

    def is_compact(self, limits: list[sp.Expr]) -> bool:
        """Whether the points at which every limit is bounded above, and the rows hold, form a compact set."""
        count = -1
        while count < len(self.known):
            count = len(self.known)
            for limit in limits:
                self.learn(limit, ABOVE)
                self.learn_polynomial(limit)
            if count == len(self.known) and not all(map(self.both, self.program.variables)):
                self.learn_polytope(limits)
        return all(map(self.both, self.program.variables)) and all(map(self.stays_clear, self.program.others))

    def stays_clear(self, condition: sp.Expr) -> bool:
        """Whether an open condition also holds at every limit of such points."""
        if not is_open(condition):
            return False
        # The prover would read y > 0 out of a row that has log(y), though limits of its points may have y == 0.
        rows = (row.relation for row in self.program.rows if not natural_domain(row.gap))
        closed = self.program.facts.given(*rows)
        return self.both(1 / -condition.gap) or self.both(1 / condition.gap) or bool(implied(condition, closed))

    def both(self, expr: sp.Expr) -> bool:
        return self.holds(expr, ABOVE) and self.holds(expr, BELOW)

    def holds(self, expr: sp.Expr, side: int) -> bool:
        if not depends_on(expr, self.variables) or (expr, side) in self.known:
            return True
        if (bounds(expr, self.facts).high if side == ABOVE else bounds(expr, self.facts).low).is_finite:
            return True
        if expr.is_Add or isinstance(expr, Max | Min):
            return all(self.holds(term, side) for term in expr.args)
        if expr.is_Mul:
            constant, rest = expr.as_independent(*self.variables, as_Add=False)
            sign = sign_of(constant, self.facts) if constant != 1 else None
            return self.holds(rest, side * sign) if sign else all(map(self.both, expr.args))
        if expr.is_Pow and not depends_on(expr.exp, self.variables):
            if sign_of(expr.exp, self.facts) == 1:
                return self.holds(expr.base, side) if expr.exp.is_odd else self.both(expr.base)
            return expr.exp != -1 and self.both(1 / expr.base) and (expr.exp.is_Rational or self.both(expr.base))
        if isinstance(expr, sp.log):
            return self.holds(expr.args[0] if side == ABOVE else 1 / expr.args[0], ABOVE)
        function = function_of(expr)
        if function is None or function.domain(*expr.args):
            return False
        return self.holds(expr.args[0], side) if function.monotonicity is INCREASING else all(map(self.both, expr.args))

    def learn(self, expr: sp.Expr, side: int) -> None:
        if not depends_on(expr, self.variables):
            return
        self.known.add((expr, side))
        if expr.is_Add:
            loose = [term for term in expr.args if not self.holds(term, -side)]
            for term in expr.args if not loose else loose if len(loose) == 1 else ():
                self.learn(term, side)
            self.learn_reciprocal(expr, side)
        elif expr.is_Mul:
            self.learn_product(expr, side)
        elif expr.is_Pow and not depends_on(expr.exp, self.variables):
            self.learn_power(expr.base, expr.exp, side)
        elif isinstance(expr, sp.log):
            self.learn(expr.args[0] if side == ABOVE else 1 / expr.args[0], ABOVE)
        elif isinstance(expr, Max if side == ABOVE else Min) or (isinstance(expr, sp.exp) and side == ABOVE):
            for arg in expr.args:
                self.learn(arg, side)
        elif side == ABOVE and self.grows_with_magnitude(expr):
            self.learn(expr.args[0], ABOVE)
            self.learn(expr.args[0], BELOW)

    def grows_with_magnitude(self, expr: sp.Expr) -> bool:
        function = function_of(expr)
        has_limit = any(sign_of(arg, self.facts) != 1 for arg in expr.args[1:])
        return function is not None and function.monotonicity is WITH_MAGNITUDE and not has_limit

    def learn_reciprocal(self, expr: sp.Expr, side: int) -> None:
        """From a row `c - u <= 0` with a constant c > 0, 1/u is bounded."""
        constant, rest = (side * expr).as_independent(*self.variables, as_Add=True)
        stated = any(side * expr == row.gap for row in self.program.rows) or any(
            side * expr == -row.gap for row in self.program.equalities
        )
        if stated and not rest.is_Add and sign_of(constant, self.facts) == 1:
            self.learn(-1 / rest, ABOVE)
            self.learn(-1 / rest, BELOW)

    def learn_product(self, expr: sp.Expr, side: int) -> None:
        constant, rest = expr.as_independent(*self.variables, as_Add=False)
        sign = sign_of(constant, self.facts)
        if sign and constant != 1:
            self.learn(rest, side * sign)
        elif sign and side == ABOVE and nonnegative(expr, self.facts, quick=True):
            for factor in expr.args:
                if all(self.both(1 / other) for other in expr.args if other != factor):
                    self.learn(factor, ABOVE)
                    self.learn(factor, BELOW)

    def learn_power(self, base: sp.Expr, exponent: sp.Expr, side: int) -> None:
        direction = sign_of(exponent, self.facts)
        if not direction or exponent == -1:
            return
        for bounded in (side,) if exponent.is_odd else (ABOVE, BELOW) if side == ABOVE else ():
            self.learn(base**direction, bounded)

    def learn_polynomial(self, limit: sp.Expr) -> None:
        """A polynomial that tends to infinity in every direction bounds its variables."""
        loose = frozenset(x for x in symbols_of(limit) & self.variables if not self.both(x))
        terms = sp.Add.make_args(expanded(limit))
        kept = [term for term in terms if degree(term, loose) or not self.holds(term, BELOW)]
        polynomial = sp.Add(*kept)
        moving = sorted_symbols(polynomial, loose)
        if not moving or degree(polynomial, loose) is None or not is_small(polynomial):
            return
        monomials = sp.Poly(polynomial, *moving).terms()
        if all(self.both(c) for _, c in monomials) and self.is_coercive(monomials, moving):
            self.known |= {(x, side) for x in moving for side in (ABOVE, BELOW)}

    def is_coercive(self, monomials: list[tuple[tuple[int, ...], sp.Expr]], moving: list[sp.Symbol]) -> bool:
        """Pure powers outgrow the other terms (by the weighted AM-GM inequality), or the top form is definite."""
        tops = []
        for i, x in enumerate(moving):
            power, c = max(((m[i], c) for m, c in monomials if m[i] == sum(m)), key=lambda t: t[0], default=(0, 0))
            sign = sign_of(c, self.facts) if power and not depends_on(c, self.variables) else None
            if not sign or not (sign == 1 if power % 2 == 0 else self.holds(x, -sign)):
                return False
            tops.append(power)
        heavy = []
        for m, c in monomials:
            term = c * sp.Mul(*(x**k for x, k in zip(moving, m, strict=True)))
            if sum(sp.Rational(k, top) for k, top in zip(m, tops, strict=True)) >= 1 and max(m) < sum(m):
                heavy += [] if self.holds(term, BELOW) else [(m, term)]
        if not heavy:
            return True
        top = tops[0]
        if set(tops) != {top} or top % 2 or any(sum(m) > top for m, _ in monomials):
            return False
        form = sp.Add(*(c * sp.Mul(*map(pow, moving, m, strict=False)) for m, c in monomials if sum(m) == top))
        if depends_on(form, self.variables - set(moving)):
            return False
        if top == 2:
            return bool(semidefinite(hessian(form, moving), self.program.facts, strict=True))
        return bool(nonnegative(form - _MARGIN * sp.Add(*(x**top for x in moving)), self.program.facts))

    def learn_polytope(self, limits: list[sp.Expr]) -> None:
        """Ax <= b is bounded if A has full column rank and Aᵀy = 0 for some y > 0 (Stiemke)."""
        from sympy.solvers.simplex import InfeasibleLPError, linprog

        linear = [limit for limit in limits if degree(limit, self.variables) == 1]
        moving = [x for x in self.program.variables if any(x in symbols_of(limit) for limit in linear)]
        rows = [[gradient(limit, x) for x in moving] for limit in linear]
        rows += [[sp.S(side * (x == y)) for y in moving] for x in moving for side in (1, -1) if self.holds(x, side)]
        matrix = sp.Matrix([row for row in rows if all(entry.is_Rational for entry in row)]).T
        if not matrix or matrix.rank() < len(moving):
            return
        ones = sp.ones(matrix.cols, 1)
        try:
            _, excess = linprog(ones.T, matrix.col_join(-matrix), (-matrix * ones).col_join(matrix * ones))
        except InfeasibleLPError:
            return
        if min(excess) >= 0 and (matrix * (ones + sp.Matrix(excess))).is_zero_matrix:
            self.known |= {(x, side) for x in moving for side in (ABOVE, BELOW)}
