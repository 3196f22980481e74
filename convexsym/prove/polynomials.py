"""Methods that read a goal as a polynomial in its generators, each of which is known only by its bounds."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import sympy as sp

from convexsym.expr.algebra import size_of
from convexsym.expr.conditions import relation
from convexsym.expr.sentences import Proof, Sentence, say
from convexsym.expr.shapes import symbols_of
from convexsym.prove.combinations import combination
from convexsym.prove.facts import Facts
from convexsym.prove.goals import Goal
from convexsym.prove.gram import Squares, sum_of_squares
from convexsym.prove.intervals import REALS, Interval, exact
from convexsym.prove.orthant import parts_needed
from convexsym.prove.samples import seen_signs
from convexsym.prove.tower import Polynomial, coefficients, field_number, present, rational

_MOST_PRODUCTS, _MOST_SHOWN_TERMS = 400, 40


class _Margin(NamedTuple):
    """A polynomial that is at least 0, as the product of the `factors`."""

    polynomial: Polynomial
    strict: bool
    factors: tuple[Polynomial, ...]

    def times(self, other: _Margin) -> _Margin:
        return _Margin(self.polynomial * other.polynomial, self.strict and other.strict, self.factors + other.factors)


def _spans(goal: Goal) -> list[Interval]:
    return [goal.facts.enclosures.of(generator) for generator in goal.tower.generators] or [REALS]


def _by_box(goal: Goal, cut: bool) -> Proof | None:
    if goal.polynomial is None:
        return None
    spans = _spans(goal)
    parts = parts_needed(goal.polynomial, spans, goal.strict, cut, goal.effort)
    if not parts:
        return None
    box = [c for i in present(goal.polynomial) for c in _shown(spans[i]).conditions(goal.tower.generators[i])]
    region = say("the region {}", box) if box else say("the whole space")
    where = region if parts == 1 else say("each of {} parts of {}", parts, region)
    return goal.by("Bernstein coefficients", reason=say("as no coefficient is negative on {}", where))


def _shown(span: Interval) -> Interval:
    """Without the ends that are rounded values."""
    return span if all(isinstance(end, float) or end.denominator < 10**9 for end in span[:2]) else REALS


def by_coefficient_signs(goal: Goal) -> Proof | None:
    return _by_box(goal, cut=False)


def by_subdivision(goal: Goal) -> Proof | None:
    return _by_box(goal, cut=True)


def _stated(goal: Goal) -> list[_Margin]:
    """The facts as polynomials; an equality gives two."""
    found = []
    for fact in (fact for fact in goal.facts.relations if fact.op != "!="):
        top, bottom = goal.tower.quotient(fact.gap)
        side = 1 if bottom.is_one() else goal.facts.enclosures.of(goal.tower.expression(bottom)).side
        for sign in (1, -1) if fact.op == "==" else (-side,) if side else ():
            found.append(_Margin(sign * top, fact.is_strict, (sign * top,)))
    return [margin for margin in found if not margin.polynomial.is_constant()]


def _bounding(goal: Goal) -> list[_Margin]:
    found = []
    for generator, span in zip(goal.tower.ring.gens(), _spans(goal), strict=True):
        for end, is_open, side in ((span.low, span.low_open, 1), (span.high, span.high_open, -1)):
            if not isinstance(end, float):
                margin = side * (generator - field_number(end))
                found.append(_Margin(margin, is_open, (margin,)))
    return found


def _distinct(found: list[_Margin]) -> list[_Margin]:
    by_text: dict[str, _Margin] = {}
    for margin in sorted(found, key=lambda margin: not margin.strict):
        by_text.setdefault(str(margin.polynomial / abs(margin.polynomial.leading_coefficient())), margin)
    return list(by_text.values())


def by_combination(goal: Goal) -> Proof | None:
    """Farkas's lemma; then Handelman's, with products of the facts and of squares."""
    target, stated = goal.polynomial, _stated(goal)
    if target is None or not stated:
        return None
    one = _Margin(target.context().constant(1), True, ())
    basic = _distinct(stated + _bounding(goal))
    squares = [_Margin(g**2, False, (g, g)) for g in goal.tower.ring.gens()]
    parts = [one, *basic, *squares]
    if proof := _combined(goal, target, parts):
        return proof
    degree = max(margin.polynomial.total_degree() for margin in stated)
    degree = max(degree, target.total_degree())
    for count in (2, 3) if degree > 1 else ():
        choices = itertools.islice(itertools.combinations_with_replacement(basic + squares, count), 4 * _MOST_PRODUCTS)
        fitting = [choice for choice in choices if sum(m.polynomial.total_degree() for m in choice) <= degree]
        if not fitting or len(fitting) > _MOST_PRODUCTS:
            return None
        parts += [first.times(second if count == 2 else second.times(*rest)) for first, second, *rest in fitting]
        if proof := _combined(goal, target, parts):
            return proof
    return None


def _combined(goal: Goal, target: Polynomial, parts: list[_Margin]) -> Proof | None:
    goal.effort.spend(1 + len(parts) // 4)
    columns = [part.polynomial for part in parts]
    weights = combination(target, columns, goal.effort)
    if weights is None:
        return None
    if goal.strict and not any(parts[i].strict for i in weights):
        # Scaled so that the strict parts have weight 1 in all: an extra generator counts that weight.
        ring = target.context().append_gens("weight")
        lifted = [p.polynomial.project_to_context(ring) + int(p.strict) * ring.gens()[-1] for p in parts]
        weights = combination(ring.gens()[-1], [*lifted, -target.project_to_context(ring)], goal.effort)
        if weights is None:
            return None
        if len(parts) not in weights:
            return goal.by("contradiction", reason=say("as the facts cannot hold together"))
        scale = weights.pop(len(parts))
        weights = {i: weight / scale for i, weight in weights.items()}
    terms = [_term(rational(weight), *map(goal.tower.expression, parts[i].factors)) for i, weight in weights.items()]
    return goal.by("combination of the facts", reason=say("as it is the sum of {}", terms or [sp.S.Zero]))


def _term(weight: sp.Expr, *factors: sp.Expr) -> sp.Expr:
    product = sp.Mul(*factors)
    return sp.Mul(weight, product, evaluate=False) if product.is_Add and weight != 1 else weight * product


def by_plain_squares(goal: Goal) -> Proof | None:
    return _by_squares(goal, [], solver=False)


def by_squares(goal: Goal) -> Proof | None:
    return _by_squares(goal, [])


def by_squares_and_facts(goal: Goal) -> Proof | None:
    """Putinar's certificate, of which the S-lemma is the quadratic case."""
    if goal.polynomial is None or any(map(symbols_of, goal.expr.atoms(sp.Function))):
        return None
    used = set(present(goal.polynomial))
    basic = [m for m in _distinct(_stated(goal) + _bounding(goal)) if used & set(present(m.polynomial))]
    linear = [margin for margin in basic if margin.polynomial.total_degree() == 1]
    pairs = [a.times(b) for a, b in itertools.combinations(linear, 2)] if len(linear) <= 4 else []
    return _by_squares(goal, basic + pairs) if 0 < len(basic) <= 10 else None


def _by_squares(goal: Goal, factors: list[_Margin], solver: bool = True) -> Proof | None:
    target = goal.polynomial
    if target is None or target.is_constant() or (not factors and target.total_degree() % 2):
        return None
    if not factors and -1 in seen_signs(goal.expr, Facts()):
        return None
    multipliers = [margin.polynomial for margin in factors]
    sums = sum_of_squares(target, multipliers, solver, goal.effort)
    if sums is None:
        return None
    if goal.strict and not _has_positive_square(goal, sums, factors):
        least = min(map(abs, target.coeffs())) / 1000
        sums = sum_of_squares(target - least, multipliers, solver, goal.effort)
        if sums is None:
            return None
        sums[0].append((least, target.context().constant(1)))
    return goal.by("sum of squares", reason=_squares_in_words(goal, sums, factors))


def _has_positive_square(goal: Goal, sums: list[Squares], factors: list[_Margin]) -> bool:
    usable = [squares for squares, strict in zip(sums, [True, *(m.strict for m in factors)], strict=True) if strict]
    roots = (root for squares in usable for _, root in squares if len(root) <= 2)
    return any(goal.facts.enclosures.is_nonzero(goal.tower.expression(root)) for root in roots)


def _squares_in_words(goal: Goal, sums: list[Squares], factors: list[_Margin]) -> Sentence:
    written = goal.tower.expression
    roots = [root for squares in sums for _, root in squares]
    if sum(map(len, roots)) > _MOST_SHOWN_TERMS or any(c.denominator > 10**4 for r in roots for c in r.coeffs()):
        kind = "squares, some multiplied by facts," if factors else "squares"
        return say("as it is a sum of {} {} with exact rational weights", len(roots), kind)
    terms = [
        _term(rational(weight), written(root) ** 2, *map(written, multiplier))
        for squares, multiplier in zip(sums, [(), *(m.factors for m in factors)], strict=True)
        for weight, root in squares
    ]
    return say("as it is the sum of {}", terms)


def _root_order(generator: sp.Expr) -> int:
    is_root = generator.is_Pow and generator.exp.is_Rational and generator.exp.p == 1 and generator.exp.q <= 6
    return generator.exp.q if is_root else 1


def by_squaring(goal: Goal) -> Proof | None:
    """The sign of a + b*r, for a root r, is that of the term with the larger power."""
    tower, target = goal.tower, goal.polynomial
    radicals = [i for i in present(target) if _root_order(tower.generators[i]) > 1] if target is not None else []
    if not radicals:
        return None
    position = max(radicals, key=lambda i: size_of(tower.generators[i]))
    order = _root_order(tower.generators[position])
    root = tower.generators[position]
    parts = [(k, tower.expression(c)) for k, c in enumerate(coefficients(target, position))]
    a, b = (sp.Add(*(c * root ** (k - rest) for k, c in parts if k % order == rest)) for rest in (0, 1))
    others = [k for k, c in parts if k % order > 1 and c != 0]
    if others or a == 0 or b == 0:
        return None
    for larger, sign, smaller in ((b * root, b, a), (a, a, b * root)):
        if weak := goal.ask(sign, False):
            excess = goal.ask(larger**order - (-smaller) ** order)
            if not excess and order % 2 == 0 and len(seen_signs(smaller, goal.facts)) > 1:
                excess = goal.ask(larger**order - smaller**order, facts=goal.facts.given(relation(smaller, "<=")))
            if excess:
                return goal.by("squaring" if order == 2 else "raising to a power", weak, excess)
    return None


def by_one_generator(goal: Goal) -> Proof | None:
    """As a polynomial in one generator: by its coefficients, its ends if it is linear, or its discriminant."""
    target = goal.polynomial
    if target is None or len(present(target)) < 2 or goal.depth > 8:
        return None
    spans = _spans(goal)
    moving = [i for i in present(target) if symbols_of(goal.tower.generators[i])]
    for position in sorted(moving, key=lambda i: target.degrees()[i])[:5]:
        if proof := _in_generator(goal, target, position, spans[position]):
            return proof
    return None


def _in_generator(goal: Goal, target: Polynomial, position: int, span: Interval) -> Proof | None:
    generator, written = goal.tower.generators[position], goal.tower.expression
    goal.effort.spend(2 + len(target) // 2)
    parts = [written(part) for part in coefficients(target, position)]
    if len(parts) == 2 and span.is_bounded:
        ends = (goal.ask(parts[0] + exact(end) * parts[1]) for end in span[:2])
        if proof := goal.by_all("ends", ends, say("as it is linear in {}", generator)):
            return proof
    for end, is_open, side in ((span.low, span.low_open, 1), (span.high, span.high_open, -1)):
        if not isinstance(end, float) and (proof := _by_shift(goal, target, position, end, is_open, side)):
            return proof
    if len(parts) == 3 and -1 not in seen_signs(margin := 4 * parts[0] * parts[2] - parts[1] ** 2, goal.facts):
        claims = [parts[2], margin, parts[0]][: 2 if goal.strict else 3]
        return goal.by_all("discriminant", map(goal.ask, claims), say("as a quadratic in {}", generator))
    return None


def _by_shift(goal: Goal, target: Polynomial, position: int, end: object, is_open: bool, side: int) -> Proof | None:
    moved = list(goal.tower.ring.gens())
    moved[position] = side * moved[position] + field_number(end)
    parts = [goal.tower.expression(part) for part in coefficients(target.compose(*moved), position)]
    if any(-1 in seen_signs(part, goal.facts) for part in parts):
        return None
    reason = say("by its coefficients in {}", side * (goal.tower.generators[position] - exact(end)))
    proof = goal.by_all("coefficients", (goal.ask(part, False) for part in parts), reason)
    if proof and goal.strict and not any(map(goal.ask, parts if is_open else parts[:1])):
        return None
    return proof
