"""Intervals that hold every entry of an expression, for every size, wherever it is defined and the facts hold.

Facts bound sub-expressions and linear combinations of them. Each is then pushed down to the parts of its own sides.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable
from fractions import Fraction

import sympy as sp

from convexsym.expr.array_functions import Largest, LogSumExp, Norm, Smallest
from convexsym.expr.conditions import FALSE, AnyOf, Condition, Relation, conjuncts, negated
from convexsym.expr.entrywise import Abs, Where, XLogY
from convexsym.expr.functions import FUNCTIONS, function_of
from convexsym.expr.linear import Total
from convexsym.expr.shapes import Broadcast, Node, depends_on, operands_of, symbols_of, unbroadcast
from convexsym.prove.facts import Facts
from convexsym.prove.images import allowed, constant, image, preimage
from convexsym.prove.intervals import (
    EMPTY,
    FROM_ONE,
    INF,
    NONNEGATIVE,
    ONE,
    POSITIVE,
    REALS,
    ZERO,
    End,
    Interval,
    closed,
    fraction,
    point,
)
from convexsym.prove.node_bounds import node_interval

# A linear combination of sub-expressions; the key 1 holds its rational constant.
Form = dict[sp.Expr, End]
Key = frozenset[tuple[sp.Expr, End]]
_ROUNDS, _MANY_FACTS, _MOST_NESTING = 3, 100, 2
# A short sum is also compared with this many facts for each of its terms.
_SHORT_SUM, _FACTS_PER_TERM = 8, 4


def linear_form(*signed: tuple[int, sp.Expr]) -> Form:
    form: Form = {}
    for sign, expr in signed:
        for term in sp.Add.make_args(expr):
            number, rest = term.as_coeff_Mul(rational=True)
            form[rest] = form.get(rest, 0) + sign * fraction(number)
    return {term: weight for term, weight in form.items() if weight}


def _keyed(form: Form) -> tuple[Key, End]:
    """What the form has in common with its multiples, and which multiple it is."""
    scale = form[min(form, key=hash)]
    return frozenset(form.items() if scale == 1 else ((t, Fraction(w) / scale) for t, w in form.items())), scale


class Enclosures:
    """With an `outer`, the facts hold only at the entry in question, as a branch's condition does in `where`."""

    def __init__(self, facts: Facts, outer: Enclosures | None = None) -> None:
        self.facts, self.outer = facts, outer
        self.contradiction = False
        self._consulting = 0
        self._terms: dict[sp.Expr, Interval] = dict.fromkeys(facts.integers, FROM_ONE)
        self._sums: dict[Key, Interval] = {}
        self._sums_with: dict[sp.Expr, list[tuple[Form, Interval]]] = {}
        self._nonzero: set[Key] = set()
        self._known: dict[sp.Expr, Interval] = {}
        self._learn(conjuncts(*facts.conditions))

    def of(self, expr: sp.Expr) -> Interval:
        found = self._known.get(expr)
        if found is None:
            found = self._by_form(expr)
            if expr in self._terms:
                found = found.meet(self._terms[expr])
            if self._nonzero and 0 in (found.low, found.high) and self._stated_nonzero(expr):
                found = found.without_zero()
            self._known[expr] = found
        return found

    def is_nonzero(self, expr: sp.Expr) -> bool:
        if self.of(expr).is_nonzero or self._stated_nonzero(expr) or (self.outer and self.outer.is_nonzero(expr)):
            return True
        if expr.is_Pow:
            return self.of(expr.exp).is_negative or self.is_nonzero(expr.base)
        return (expr.is_Mul or isinstance(expr, Abs | Broadcast)) and all(map(self.is_nonzero, operands_of(expr)))

    def holds(self, condition: Condition) -> bool:
        if not isinstance(condition, Relation):
            return (any if isinstance(condition, AnyOf) else all)(map(self.holds, condition.args))
        if condition.is_semidefinite:
            return False
        difference = unbroadcast(condition.lhs - condition.rhs)
        if condition.op == "!=":
            return self.is_nonzero(difference)
        found = self.of(difference)
        return found.meet(allowed(condition.op)) == found

    def stated(self, expr: sp.Expr) -> Interval:
        """What the facts say of this very expression."""
        return self._terms.get(expr, REALS)

    def as_facts(self) -> Facts:
        """The facts, answering from this object even while it is still reading them."""
        if vars(self.facts).get("enclosures") is self:
            return self.facts
        facts = Facts(self.facts.conditions, self.facts.integers)
        vars(facts).update(enclosures=self, semidefinite=self.facts.semidefinite)
        return facts

    def consulting(self, compute: Callable[[], Interval], otherwise: Interval) -> Interval:
        """A fact may hold the expression that it bounds, as in `abs(x - y) <= x`, so this nests only so deep."""
        if self._consulting >= _MOST_NESTING:
            return otherwise
        self._consulting += 1
        try:
            return compute()
        finally:
            self._consulting -= 1

    def _stated_nonzero(self, expr: sp.Expr) -> bool:
        return bool(self._nonzero) and expr != 0 and _keyed(linear_form((1, expr)))[0] in self._nonzero

    def _by_form(self, expr: sp.Expr) -> Interval:
        if expr.is_Symbol or isinstance(expr, Node):
            if self.outer:
                return self.outer.of(expr)
            return REALS if expr.is_Symbol else node_interval(expr, self)
        found = self._entrywise(expr)
        return found.meet(self.outer.of(expr)) if self.outer else found

    def _entrywise(self, expr: sp.Expr) -> Interval:
        if not expr.args:
            return constant(expr)
        if expr.is_Add:
            return self._of_sum(expr)
        if expr.is_Mul:
            number, rest = expr.as_coeff_Mul(rational=True)
            if number is not sp.S.One:
                return self.of(rest).scaled(fraction(number))
            return functools.reduce(Interval.times, map(self.of, expr.args))
        if expr.is_Pow:
            return self._power(expr.base, expr.exp)
        if isinstance(expr, Where):
            return self._branches(*expr.args)
        function = function_of(expr)
        if function is None:
            return REALS if symbols_of(expr) else constant(expr)
        found = image(function, *map(self.of, expr.args))
        if isinstance(expr, Abs | sp.Abs) and self.is_nonzero(expr.args[0]):
            return found.without_zero()
        if isinstance(expr, XLogY) and expr.args[0] == expr.args[1]:
            return found.meet(closed(Fraction(-37, 100), INF))
        return found.meet(self._half_wave(expr)) if isinstance(expr, sp.sin | sp.cos) else found

    def _half_wave(self, wave: sp.Expr) -> Interval:
        """The sign of a sine or cosine between two zeros, which rational ends cannot tell."""
        angle = wave.args[0] + (sp.pi / 2 if isinstance(wave, sp.cos) else 0)
        span = self.of(angle)
        if not span.is_bounded or span.high - span.low > 4:
            return REALS
        turns = (span.low + span.high) // Fraction(710, 113)
        margins = self.of(angle - turns * sp.pi), self.of((turns + 1) * sp.pi - angle)
        if not all(margin.is_nonnegative for margin in margins):
            return REALS
        return (POSITIVE if all(m.is_positive for m in margins) else NONNEGATIVE).scaled(-1 if turns % 2 else 1)

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> Interval:
        values = self.of(base)
        if exponent.is_Rational:
            found = values.power(fraction(exponent))
            return found.without_zero() if found.low == 0 and self.is_nonzero(base) else found
        if values.low < 0 and depends_on(exponent, self.facts.integers):
            return REALS
        found = image(FUNCTIONS["exp"], self.of(exponent).times(image(FUNCTIONS["log"], values)))
        if values.is_positive or self.of(exponent).is_negative:
            return found
        return found.hull(ZERO if self.of(exponent).is_positive else closed(0, 1))

    def _branches(self, condition: Condition, a: sp.Expr, b: sp.Expr) -> Interval:
        found = []
        for chosen, branch in ((condition, a), (negated(condition), b)):
            inner = Enclosures(Facts((chosen,)), self)
            if not inner.contradiction:
                found.append(inner.of(branch))
        return functools.reduce(Interval.hull, found) if found else REALS

    def _sum(self, form: Form) -> Interval:
        return functools.reduce(Interval.plus, (self.of(term).scaled(weight) for term, weight in form.items()), ZERO)

    def _of_sum(self, expr: sp.Expr) -> Interval:
        form = linear_form((1, expr))
        plain = self._of_form(form, 0)
        return self.consulting(lambda: self._of_form(form, 2), plain) if self._sums_with else plain

    def _of_form(self, form: Form, eliminations: int) -> Interval:
        found = self._sum(form)
        if not self._sums and not self._sums_with:
            return found
        varying, offset = self._split(form)
        if len(varying) > 1:
            key, scale = _keyed(varying)
            found = found.meet(self._sums.get(key, REALS).scaled(scale).plus(offset))
        if eliminations and len(form) <= _SHORT_SUM:
            for term, weight in form.items():
                for fact, values in self._sums_with.get(term, ())[:_FACTS_PER_TERM]:
                    if found.is_nonzero:
                        return found
                    share = Fraction(weight) / fact[term]
                    rest = {t: w for t in {**form, **fact} if (w := form.get(t, 0) - share * fact.get(t, 0))}
                    found = found.meet(values.scaled(share).plus(self._of_form(rest, eliminations - 1)))
        return found

    def _split(self, form: Form) -> tuple[Form, Interval]:
        """The terms with symbols, and the sum of the others."""
        varying = {term: weight for term, weight in form.items() if symbols_of(term) or isinstance(term, Node)}
        return varying, self._sum({term: weight for term, weight in form.items() if term not in varying})

    def _learn(self, conditions: Iterable[Condition]) -> None:
        compound: list[tuple[Form, Interval]] = []
        choices = []
        for fact in conditions:
            if isinstance(fact, Relation):
                compound += self._record(fact)
            else:
                self.contradiction |= fact == FALSE
                choices.append(fact)
        for _ in range(1 if len(compound) > _MANY_FACTS else _ROUNDS if compound or choices else 0):
            before = dict(self._terms)
            self._known.clear()
            for form, values in compound:
                self._narrow_sum(form, values)
            for choice in choices:
                self._narrow_to_options(choice)
            if self._terms == before:
                break
        self._known.clear()

    def _record(self, fact: Relation) -> list[tuple[Form, Interval]]:
        """Notes the bound, and returns it if it may say more about its parts."""
        if fact.is_semidefinite:
            return []
        whole = linear_form((1, unbroadcast(fact.lhs)), (-1, unbroadcast(fact.rhs)))
        if fact.op == "!=":
            self.contradiction |= not whole
            self._nonzero.update([_keyed(whole)[0]] if whole else [])
            return [(whole, REALS)] if whole else []
        form, offset = self._split(whole)
        values = allowed(fact.op).plus(-offset)
        if not form:
            self.contradiction |= values.meet(ZERO).is_empty
            return []
        # With a constant such as pi kept as a term, it cancels exactly.
        exactly = {term: weight for term, weight in whole.items() if term is not sp.S.One}
        for term in form if 1 < len(exactly) <= _SHORT_SUM else ():
            remainder = allowed(fact.op).plus(point(-whole.get(sp.S.One, 0)))
            self._sums_with.setdefault(term, []).append((exactly, remainder))
        if len(form) == 1:
            ((term, weight),) = form.items()
            self._tighten(term, values.divided(weight))
            return [] if term.is_Symbol and not self.outer else [(form, values)]
        self._tighten_sum(form, values)
        return [(form, values)]

    def _tighten_sum(self, form: Form, values: Interval) -> None:
        key, scale = _keyed(form)
        self._sums[key] = self._sums.get(key, REALS).meet(values.divided(scale))
        self.contradiction |= self._sums[key].is_empty

    def _tighten(self, term: sp.Expr, values: Interval) -> None:
        values = values.meet(self._terms.get(term, REALS))
        if term in self.facts.integers and not values.is_empty:
            values = _whole_numbers(values)
        self.contradiction |= values.is_empty
        self._terms[term] = values
        if term in self._known:
            self._known[term] = self._known[term].meet(values)

    def _narrow_to_options(self, choice: Condition) -> None:
        options = [Enclosures(Facts((option,)), self) for option in choice.args]
        possible = [option for option in options if not option.contradiction]
        self.contradiction |= not possible
        for term in list(possible[0]._terms) if possible else ():
            self._tighten(term, functools.reduce(Interval.hull, (option.of(term) for option in possible)))

    def _narrow_sum(self, form: Form, values: Interval) -> None:
        if values == REALS:
            self.contradiction |= self._sum(form)[:2] == (0, 0)
            return
        parts = [self.of(term).scaled(weight) for term, weight in form.items()]
        before = list(itertools.accumulate(parts, Interval.plus, initial=ZERO))
        self.contradiction |= before[-1].meet(values).is_empty
        after = ZERO
        for position, (term, weight) in reversed(list(enumerate(form.items()))):
            share = values.plus(-before[position].plus(after))
            if share != REALS and not self.contradiction:
                self._narrow(term, share.divided(weight))
            after = after.plus(parts[position])

    def _narrow(self, expr: sp.Expr, values: Interval) -> None:
        if values == REALS or not symbols_of(expr):
            return
        if expr.is_Add or (expr.is_Mul and expr.args[0].is_Rational):
            form = linear_form((1, expr))
            varying, offset = self._split(form)
            if len(varying) > 1:
                self._tighten_sum(varying, values.plus(-offset))
            self._narrow_sum(form, values)
            return
        values = values.meet(self.of(expr))
        self._tighten(expr, values)
        if not values.is_empty and not (self.outer and isinstance(expr, Node)):
            for part, bound in self._parts_within(expr, values):
                self._narrow(part, bound)

    def _parts_within(self, expr: sp.Expr, values: Interval) -> list[tuple[sp.Expr, Interval]]:
        """What the value of an expression says of its operands."""
        function = function_of(expr)
        if function and function.arity == 1:
            return [(expr.args[0], preimage(function, values))]
        if expr.is_Mul and len(expr.args) <= _SHORT_SUM:
            return [(factor, self._factor_within(expr, factor, values)) for factor in expr.args]
        if expr.is_Pow and expr.exp.is_Rational:
            return [(expr.base, _root(values, fraction(expr.exp), self.of(expr.base)))]
        ceiling, floor = values.hull(Interval(-INF, values.high)), values.hull(Interval(values.low, INF))
        name = function.name if function else None
        if name == "max" or isinstance(expr, Largest | LogSumExp):
            return [(operand, ceiling) for operand in operands_of(expr)]
        if name == "min" or isinstance(expr, Smallest):
            return [(operand, floor) for operand in operands_of(expr)]
        if isinstance(expr, Norm):
            return [(expr.args[0], values.hull(-values))]
        if isinstance(expr, Total) and self.of(expr.args[0]).is_nonnegative:
            return [(expr.args[0], ceiling)]
        return []

    def _factor_within(self, product: sp.Expr, factor: sp.Expr, values: Interval) -> Interval:
        others = functools.reduce(Interval.times, (self.of(f) for f in product.args if f is not factor), ONE)
        return values.times(others.reciprocal()) if values.is_nonzero or others.is_nonzero else REALS


def _root(values: Interval, exponent: End, base: Interval) -> Interval:
    """The bases whose power is one of the values."""
    if exponent < 0:
        values, exponent = values.reciprocal(), -exponent
    sides = []
    for side in (1, -1) if exponent.denominator == 1 else (1,):
        powers = values.scaled(side if exponent % 2 else 1).meet(NONNEGATIVE)
        roots = EMPTY if powers.is_empty else powers.power(1 / Fraction(exponent)).scaled(side).meet(base)
        sides += [] if roots.is_empty else [roots]
    return functools.reduce(Interval.hull, sides) if sides else EMPTY


def _whole_numbers(values: Interval) -> Interval:
    low = values.low // 1 + 1 if values.low_open else -(-values.low // 1)
    high = INF if values.high == INF else -(-values.high // 1) - 1 if values.high_open else values.high // 1
    return closed(low, high)
