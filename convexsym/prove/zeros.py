"""The zeros and signs of an expression in one variable, on a window where it is analytic.

Each method returns places among which are all the zeros, or None if it does not apply; a value in each gap then
gives the signs. To add a method, list it in `Zeros._found`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import sympy as sp

from convexsym.expr.algebra import size_of
from convexsym.expr.calculus import partial
from convexsym.expr.conditions import relation
from convexsym.expr.entrywise import Sigmoid, Softplus
from convexsym.expr.functions import function_of
from convexsym.expr.sentences import Proof, Sentence, say
from convexsym.expr.shapes import symbols_of
from convexsym.prove.bisection import end_sign, monotone_cuts
from convexsym.prove.effort import Effort, Undecided, attempt
from convexsym.prove.factors import elementary, factored
from convexsym.prove.intervals import exact
from convexsym.prove.limits import leading
from convexsym.prove.places import Place, Window, facts_on, ordered, place, sign_of
from convexsym.prove.roots import closed_form_roots, only_zero, polynomial_roots, rational_sign, sign_at
from convexsym.prove.tower import Polynomial, Tower, coefficients, present

_MOST_DERIVATIVES, _MOST_SIZE = 9, 700
_WORDS = {1: "positive", -1: "negative", 0: "zero"}


class Chart(NamedTuple):
    """`signs` are those of the gaps between the `zeros`. The proof is None where intervals make it plain."""

    zeros: tuple[Place, ...]
    signs: tuple[int, ...]
    proof: Proof | None = None


class _Found(NamedTuple):
    places: Iterable[Place]
    rule: str
    premises: Iterable[Proof | None] = ()


class _Shape(NamedTuple):
    """An irreducible expression as a polynomial; `moving` are the generators that depend on the variable."""

    expr: sp.Expr
    tower: Tower
    polynomial: Polynomial
    moving: list[int]

    def coefficients(self, position: int) -> tuple[sp.Expr, ...]:
        return tuple(map(self.tower.expression, coefficients(self.polynomial, position)))


class Zeros:
    def __init__(self, x: sp.Symbol, effort: Effort) -> None:
        self.x, self.effort = x, effort
        self._charts: dict[sp.Expr, list[tuple[Window, Chart]]] = {}
        self._failed: set[tuple[sp.Expr, Window]] = set()
        self._depth = 0

    def chart(self, expr: sp.Expr, window: Window) -> Chart:
        if self.x not in symbols_of(expr):
            return Chart((), (sign_of(expr),))
        values = facts_on(window, self.x).enclosures.of(expr)
        if values.is_nonzero and values.side:
            return Chart((), (values.side,))
        for wider, known in self._charts.get(expr, ()):
            if wider == window:
                return known
            if any(known.signs) and attempt(wider.covers, window):
                return self._signed(expr, window, _Found(known.zeros, "restriction", [known.proof]))
        if (expr, window) in self._failed:
            raise Undecided
        self._failed.add((expr, window))
        self.effort.spend(8 + size_of(expr) // 3)
        known = self._by_factors(expr, window)
        self._charts.setdefault(expr, []).append((window, known))
        return known

    def _by_factors(self, expr: sp.Expr, window: Window) -> Chart:
        product = factored(expr, facts_on(window, self.x))
        if product.number == 0 or any(not symbols_of(f) and not sign_of(f) for f, _ in product.powers):
            return Chart((), (0,), Proof("identity", say("{}", relation(expr, "=="))))
        (first, power), *others = product.powers or ((sp.S.One, 1),)
        if not others and power == 1 and self.x in symbols_of(first):
            return self._signed(expr, window, self._found(sp.sign(product.number) * first, window))
        charts = [self.chart(factor, window) for factor, power in product.powers if power > 0]
        if not all(any(chart.signs) for chart in charts):
            return Chart((), (0,), Proof("identity", say("{}", relation(expr, "=="))))
        found = _Found([zero for chart in charts for zero in chart.zeros], "factors", [c.proof for c in charts])
        return self._signed(product.expr, window, found)

    def _signed(self, expr: sp.Expr, window: Window, found: _Found) -> Chart:
        zeros = tuple(p for p in ordered(filter(window.holds, found.places)) if not sign_at(expr, self.x, p))
        gaps = window.cut(zeros)
        signs = tuple(rational_sign(expr, self.x, gap.sample()) for gap in gaps)
        if not all(signs):
            raise Undecided
        if partial(expr, self.x).is_Rational:
            return Chart(zeros, signs)
        statement = self.described(expr, window, zeros, signs)
        return Chart(zeros, signs, Proof(found.rule, statement, tuple(dict.fromkeys(filter(None, found.premises)))))

    def described(self, expr: sp.Expr, window: Window, zeros: tuple[Place, ...], signs: tuple[int, ...]) -> Sentence:
        if len(set(signs)) == 1:
            op = (">" if signs[0] > 0 else "<") + "=" * bool(zeros) if signs[0] else "=="
            return say("{} {}", relation(expr, op), window.words(self.x))
        gaps = zip(signs, window.cut(zeros), strict=True)
        return say("{} is {}", expr, [say("{} {}", _WORDS[sign], gap.words(self.x)) for sign, gap in gaps])

    def _found(self, expr: sp.Expr, window: Window) -> _Found:
        tower = Tower([expr], facts_on(window, self.x))
        polynomial = tower.quotient(expr).top
        moving = [i for i in present(polynomial) if self.x in symbols_of(tower.generators[i])]
        shape = _Shape(expr, tower, polynomial, moving)
        methods = [self._one_generator, self._conjugates]
        if expr.has(sp.sin, sp.cos, sp.tan):
            methods += [self._tails, self._bisection, self._derivative]
        else:
            methods += [self._derivative, self._elementary, *[self._bisection] * (self._depth < 3)]
        for method in methods if moving else ():
            if (found := attempt(method, shape, window)) is not None:
                return found
        raise Undecided

    def _one_generator(self, shape: _Shape, window: Window) -> _Found | None:
        """A polynomial in one generator: its roots, then where the generator takes them."""
        if len(shape.moving) > 1:
            return None
        generator, numbers = shape.tower.generators[shape.moving[0]], shape.coefficients(shape.moving[0])
        roots = closed_form_roots(numbers)
        if roots is not None:
            return _Found([p for root in roots for p in self._reaching(generator, root, window)], "roots")
        if not all(number.is_Rational for number in numbers):
            return None
        places = polynomial_roots(numbers)
        if generator == self.x:
            return _Found(places, "root count")
        values = facts_on(window, self.x).enclosures.of(generator)
        return None if any(values.low <= p.high and p.low <= values.high for p in places) else _Found((), "root count")

    def _reaching(self, generator: sp.Expr, value: sp.Expr, window: Window) -> list[Place]:
        if generator == self.x:
            return [place(value)]
        if facts_on(window, self.x).enclosures.of(generator - value).is_nonzero:
            return []
        inner, targets = self._undone(generator, value, window)
        charts = [self.chart(inner - target, window) for target in targets]
        if not all(any(chart.signs) for chart in charts):
            raise Undecided
        return [zero for chart in charts for zero in chart.zeros]

    def _undone(self, generator: sp.Expr, value: sp.Expr, window: Window) -> tuple[sp.Expr, list[sp.Expr]]:
        """An operand of the generator, and the values that it must take."""
        if generator.is_Pow:
            if sign_of(value) <= 0:
                return generator.base, []
            if self.x in symbols_of(generator.exp):
                return generator.exp * sp.log(generator.base), [sp.log(value)]
            return generator.base, [value ** (1 / generator.exp)]
        function, inner = function_of(generator), generator.args[-1]
        if function and function.inverse:
            reached = all(sign_of(gap) > 0 for gap in (value - function.range.low, function.range.high - value))
            return inner, [function.inverse(value)] if reached else []
        angles = facts_on(window, self.x).enclosures.of(inner)
        if (
            not isinstance(generator, sp.sin | sp.cos | sp.tan)
            or not angles.is_bounded
            or angles.high > angles.low + 60
        ):
            raise Undecided
        if isinstance(generator, sp.tan):
            firsts = [sp.atan(value), sp.atan(value) + sp.pi]
        elif sign_of(1 - value**2) < 0:
            return inner, []
        elif isinstance(generator, sp.sin):
            firsts = [sp.asin(value), sp.pi - sp.asin(value)]
        else:
            firsts = [sp.acos(value), -sp.acos(value)]
        turns = range(*(int(sp.floor(exact(end) / (2 * sp.pi))) + k for end, k in zip(angles, (-1, 2), strict=False)))
        return inner, [first + 2 * turn * sp.pi for turn in turns for first in firsts]

    def _conjugates(self, shape: _Shape, window: Window) -> _Found | None:
        """A zero is also one of the product with the conjugates, in which the outermost radical is gone."""
        tower = shape.tower
        radicals = [i for i in shape.moving if i in tower.roots]
        if not radicals or any(tower.generators[i].has(sp.Function) for i in shape.moving if len(shape.moving) > 2):
            return None
        order, radicand = tower.roots[radicals[-1]]
        if order * len(shape.polynomial) > 200:
            return None
        equation = tower.ring.gen(radicals[-1]) ** order * radicand.bottom - radicand.top
        norm = self._deeper(tower.expression(shape.polynomial.resultant(equation, radicals[-1])), window)
        return _Found(norm.zeros, "clearing the radical", [norm.proof]) if any(norm.signs) else None

    def _deeper(self, expr: sp.Expr, window: Window) -> Chart:
        most = 4 if expr.has(sp.polygamma) else _MOST_DERIVATIVES
        if self._depth >= most or size_of(expr) > _MOST_SIZE:
            raise Undecided
        self._depth += 1
        try:
            return self.chart(expr, window)
        finally:
            self._depth -= 1

    def _tails(self, shape: _Shape, window: Window) -> _Found | None:
        """Cuts off the unbounded ends, where intervals rule out a zero although the derivative may oscillate."""
        ends = list(window)
        for position, side in enumerate((-1, 1)):
            if not ends[position].is_finite:
                cuts = filter(Window(*ends).holds, (place(sp.S(side * 2**k)) for k in (1, 2, 4, 5)))
                tails = (Window(*(cut, ends[position])[::side]) for cut in cuts)
                tail = next((tail for tail in tails if end_sign(shape.expr, self.x, tail, window)), None)
                if tail is None:
                    return None
                ends[position] = tail[1 - position]
        middle = Window(*ends)
        chart = None if middle == window else self.chart(shape.expr, middle)
        return chart and _Found(chart.zeros, "bounds far out", [chart.proof])

    def _elementary(self, shape: _Shape, window: Window) -> _Found | None:
        plain = elementary(shape.expr, facts_on(window, self.x))
        if plain == shape.expr:
            return None
        chart = self._deeper(plain, window)
        return _Found(chart.zeros, "definitions", [chart.proof]) if any(chart.signs) else None

    def _derivative(self, shape: _Shape, window: Window) -> _Found | None:
        """Rolle's theorem. The divisor is such that differentiating the quotient removes a term."""
        expr, x = shape.expr, self.x
        if expr.has(sp.tanh, Sigmoid, Softplus) or (self._depth > 2 and expr.has(sp.sinh, sp.cosh)):
            return None
        divisor = self._divisor(shape)
        poles = self._deeper(divisor, window)
        slope = self._deeper(partial(expr, x) * divisor - expr * partial(divisor, x), window)
        if not any(slope.signs) or not any(poles.signs):
            return None
        cuts = ordered(poles.zeros + slope.zeros)
        places, premises = (
            list(cuts),
            [self._slope_proof(expr / divisor, window, slope, bool(poles.zeros)), poles.proof],
        )
        rates = dict(zip(window.cut(slope.zeros), slope.signs, strict=True))
        for gap in window.cut(cuts):
            rate = next(sign for span, sign in rates.items() if span.covers(gap))
            rising = rate * rational_sign(divisor, x, gap.sample())
            places += self._zero_between(expr, divisor, gap, rising, premises)
        return _Found(places, "monotonicity", premises)

    def _slope_proof(self, quotient: sp.Expr, window: Window, slope: Chart, has_poles: bool) -> Proof:
        rate = factored(partial(quotient, self.x), facts_on(window, self.x)).expr
        signs = self.described(rate, window, slope.zeros, slope.signs) if len(set(slope.signs)) == 1 else rate
        statement = say("the derivative of {} is {}" + ", between its poles" * has_poles, quotient, signs)
        proofs = tuple(filter(None, [slope.proof]))
        return Proof("derivative", statement, proofs[0].premises if proofs and proofs[0].rule == "factors" else proofs)

    def _divisor(self, shape: _Shape) -> sp.Expr:
        generators = shape.tower.generators

        def priority(position: int) -> tuple[object, ...]:
            generator = generators[position]
            nested = any(i != position and generators[i].has(generator) for i in shape.moving)
            algebraic = generator == self.x or position in shape.tower.roots
            order = generator.args[0] if isinstance(generator, sp.polygamma) else -1
            return not algebraic, not nested, not isinstance(generator, sp.exp | sp.Pow), -order, size_of(generator)

        chosen = max(shape.moving, key=priority)
        generator = generators[chosen]
        if generator == self.x or isinstance(generator, sp.sin | sp.cos | sp.sinh | sp.cosh):
            return sp.S.One
        parts = shape.coefficients(chosen)
        if not isinstance(generator, sp.exp | sp.Pow | sp.gamma):
            divisor = parts[-1]
        elif self.x not in symbols_of(parts[-1]) and parts[0].is_polynomial(self.x):
            divisor = sp.S.One
        else:
            divisor = min(parts[0], parts[-1] * generator ** (len(parts) - 1), key=lambda end: (end == 0, size_of(end)))
        return divisor.as_independent(self.x, as_Add=False)[1]

    def _zero_between(
        self, expr: sp.Expr, divisor: sp.Expr, gap: Window, rising: int, premises: list[Proof | None]
    ) -> list[Place]:
        """The zero in a gap where there is at most one, and `expr` can only cross 0 towards the sign `rising`."""
        ends = [(gap.low, 1), (gap.high, -1)]
        values = [sign_at(expr, self.x, end) for end, _ in ends]
        for (end, side), sign in zip(ends, values, strict=True):
            if sign == side * rising or (sign == 0 and sign_at(divisor, self.x, end)):
                premises.append(self._value_proof(expr, end, sign))
                return []
        # The value at any point shows on which side of it a zero could lie.
        middle = rational_sign(expr, self.x, gap.sample())
        if middle == 0:
            return [place(exact(gap.sample()))]
        (end, side), sign = (ends[0], values[0]) if middle == rising else (ends[1], values[1])
        if sign:
            premises.append(self._value_proof(expr, end, sign))
        else:
            self.effort.spend(size_of(expr))
            sign, term = leading(expr, self.x, end.exactly, side)
            statement = say("{} behaves like {} as {} tends to {}", expr, term, self.x, end.exactly)
            premises.append(Proof("leading term", statement))
        return [] if sign == middle else [only_zero(expr, self.x, gap, -rising, self.effort)]

    def _value_proof(self, expr: sp.Expr, at: Place, sign: int) -> Proof:
        return Proof("value", say("{} is {} where {} is {}", expr, _WORDS[sign], self.x, at.words()))

    def _bisection(self, shape: _Shape, window: Window) -> _Found | None:
        places: list[Place] = []
        for gap, rising in monotone_cuts(shape.expr, self.x, window, self.effort):
            places += filter(window.holds, gap)
            places += self._zero_between(shape.expr, sp.S.One, gap, rising, [])
        return _Found(places, "interval arithmetic")
