"""Functions, sets and problems in one variable, whose kinks and edges may move with the parameters.

The claim holds exactly when the domain is an interval, f'' has the right sign on each smooth piece, f is continuous
with a monotone slope where two pieces meet, and f jumps only outwards at an end of the domain.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import sympy as sp

from convexsym.convexity.insights.criteria.cases import Case, by_cases
from convexsym.convexity.insights.criteria.criterion import Criterion, criterion, varying
from convexsym.convexity.insights.criteria.elimination import Span, approached, chart, throughout
from convexsym.convexity.insights.criteria.tidying import compared, restated, strict_sign, tidied
from convexsym.expr.algebra import size_of, substitute
from convexsym.expr.calculus import degree, partial
from convexsym.expr.conditions import FALSE, ORDERS, TRUE, AllOf, AnyOf, Condition, Relation, conjuncts
from convexsym.expr.entrywise import Where
from convexsym.expr.functions import own_heads
from convexsym.expr.sentences import Proof, Sentence, say
from convexsym.expr.shapes import Node, rebuilt, shape_of, symbols_of
from convexsym.model.problem import Problem
from convexsym.prove.effort import Undecided, attempt
from convexsym.prove.factors import factored
from convexsym.prove.pieces import as_choice

_INFINITE = (sp.oo, -sp.oo)
_MOST_PIECES = 16
Signs = Callable[[sp.Expr], int]
# A condition, and the sentence that explains it.
Demand = tuple[Condition, Sentence]


class _Cut(Exception):
    """Something changes at its one argument, a point inside the span."""


class Piece(NamedTuple):
    """`formula` is None outside the domain."""

    span: Span
    formula: sp.Expr | None


def _chosen(expr: sp.Expr, x: sp.Symbol, sign: Signs) -> sp.Expr:
    """`expr` with each choice that depends on x made."""
    if not expr.args or x not in symbols_of(expr):
        return expr
    if isinstance(expr, Where):
        return _chosen(expr.args[1 if _holds(expr.args[0], x, sign) else 2], x, sign)
    if (choice := as_choice(expr)) is not None:
        return _chosen(choice, x, sign)
    plain = rebuilt(expr, (_chosen(arg, x, sign) for arg in expr.args))
    return _chosen(own_heads(plain), x, sign) if plain.has(sp.Abs, sp.sign) else plain


def _holds(condition: Condition, x: sp.Symbol, sign: Signs) -> bool:
    if isinstance(condition, Relation):
        return ORDERS[condition.op](sign(_chosen(condition.lhs - condition.rhs, x, sign)), 0)
    return (all if isinstance(condition, AllOf) else any)(_holds(part, x, sign) for part in condition.args)


def _sign_on(span: Span, case: Case, expr: sp.Expr) -> int:
    x, facts = span.x, case.facts.given(*span.conditions)
    number, powers = factored(expr, facts)
    sign = int(sp.sign(number))
    for factor, power in powers:
        known = strict_sign(factor, facts) if x in symbols_of(factor) else case.sign(factor)
        sign *= (_sign_of_factor(span, case, factor) if known is None else known) ** abs(power)
    return sign


def _sign_of_factor(span: Span, case: Case, factor: sp.Expr) -> int:
    x = span.x
    if symbols_of(factor) == {x} and degree(factor, frozenset([x])) != 1:
        parts = chart(factor, span, case)
        if not parts:
            raise Undecided
        for end in (parts[0][0].low, parts[0][0].high):
            if end not in span[1:]:
                raise _Cut(end)
        return parts[0][1]
    sign, roots = _roots(factor, x, case)
    for root in roots:
        if case.order(root, span.low) > 0:
            if case.order(root, span.high) < 0:
                raise _Cut(root)
            sign = -sign
    return sign


def _roots(factor: sp.Expr, x: sp.Symbol, case: Case) -> tuple[int, list[sp.Expr]]:
    """The sign far to the right, and the zeros, each as often as it occurs."""
    if degree(factor, frozenset([x])) not in (1, 2):
        return _roots_through_exp(factor, x, case)
    a, b, c = ([sp.S.Zero] * 2 + sp.Poly(factor, x).all_coeffs())[-3:]
    if not case.sign(a):
        return (case.sign(b), [-c / b]) if case.sign(b) else (case.sign(c), [])
    spread = case.sign(b**2 - 4 * a * c)
    reach = own_heads(sp.sqrt(sp.factor(b**2 - 4 * a * c))) if spread > 0 else 0
    return case.sign(a), [(side * reach - b) / (2 * a) for side in (1, -1) if spread >= 0]


def _roots_through_exp(factor: sp.Expr, x: sp.Symbol, case: Case) -> tuple[int, list[sp.Expr]]:
    constant, rest = factor.as_independent(x, as_Add=True)
    weight, core = rest.as_independent(x, as_Add=False)
    if core != sp.exp(x):
        raise Undecided
    crosses = case.sign(weight) * case.sign(constant) < 0
    return case.sign(weight) or case.sign(constant), [sp.log(-constant / weight)] if crosses else []


class _Line:
    """The objective and the region in one case of the parameters."""

    def __init__(self, problem: Problem, side: int, case: Case) -> None:
        self.case, self.side, self.x = case, side, problem.variables[0]
        self.f = case.fixed(sp.S.Zero if problem.objective is None else problem.objective)
        self.region = case.fixed(AllOf(*problem.region))

    def formula(self, sign: Signs) -> sp.Expr | None:
        return _chosen(self.f, self.x, sign) if _holds(self.region, self.x, sign) else None

    def pieces(self) -> list[Piece]:
        pending, found = [Span(self.x, -sp.oo, sp.oo)], []
        while pending:
            span = pending.pop(0)
            try:
                found.append(Piece(span, self.formula(lambda expr, span=span: _sign_on(span, self.case, expr))))  # type: ignore[misc]
            except _Cut as cut:
                pending[:0] = [span._replace(high=cut.args[0]), span._replace(low=cut.args[0])]
            if len(found) + len(pending) > _MOST_PIECES:
                raise Undecided
        return found

    def at(self, expr: sp.Expr, point: sp.Expr) -> sp.Expr:
        return self.case.fixed(substitute(expr, {self.x: point}))

    def value(self, point: sp.Expr) -> sp.Expr | None:
        formula = self.formula(lambda expr: self.case.sign(self.at(expr, point)))
        return None if formula is None else self.at(formula, point)

    def bend(self, formula: sp.Expr, span: Span) -> sp.Expr:
        bend = partial(partial(formula, self.x), self.x)
        return min(bend, factored(bend, self.case.facts.given(*span.conditions)).expr, key=size_of)

    def demands(self) -> Iterator[Demand]:
        pieces = self.pieces()
        values = [self.value(piece.span.high) for piece in pieces[:-1]]
        parts = [part for piece, value in zip(pieces, [*values, None], strict=True) for part in (piece.formula, value)]
        if sum(inside for inside, _ in itertools.groupby(part is not None for part in parts)) > 1:
            yield FALSE, say("the domain is an interval")
            return
        for span, formula in pieces:
            if formula is not None and (bend := self.bend(formula, span)) != 0:
                where = say(" for {}", AllOf(*span.conditions)) if span.conditions else ""
                words = say(
                    "the second derivative, {}, is never {}{}", bend, "negative" if self.side > 0 else "positive", where
                )
                yield throughout(self.side * bend, span, self.case), words
        for (left, right), value in zip(itertools.pairwise(pieces), values, strict=True):
            if value is not None:
                yield from self.at_a_joint(left, right, value)

    def at_a_joint(self, left: Piece, right: Piece, value: sp.Expr) -> Iterator[Demand]:
        point, facts = left.span.high, self.case.facts
        sides = [(piece.formula, side) for piece, side in ((left, -1), (right, 1)) if piece.formula is not None]
        for formula, side in sides:
            jump = self.side * (value - approached(formula, self.x, point, side, self.case))
            words = "there is no jump at {}" if len(sides) == 2 else "any jump at the end {} is outwards"
            yield compared(jump, "==" if len(sides) == 2 else ">=", facts), say(words, point)
        if len(sides) == 2:
            before, after = (approached(partial(f, self.x), self.x, point, side, self.case) for f, side in sides)
            is_steep = before in _INFINITE or after in _INFINITE
            words = "at {} the slope does not " + ("fall" if self.side > 0 else "rise") + ", going from {} to {}"
            # A convex function has finite slopes inside its domain.
            yield (
                FALSE if is_steep else compared(self.side * (after - before), ">=", facts),
                say(words, point, before, after),
            )


def _demands(problem: Problem, side: int, case: Case) -> list[Demand]:
    """Up to the first that cannot be met."""
    found = []
    for condition, reason in _Line(problem, side, case).demands():
        found.append((tidied(condition, case.facts), reason))
        if tidied(AllOf(*(condition for condition, _ in found)), case.facts) == FALSE:
            break
    return found


def in_one_variable(problem: Problem, side: int) -> Criterion | None:
    formulas = (problem.minimand, *problem.region)
    if len(problem.variables) != 1 or any(f.has(Node) or any(map(shape_of, symbols_of(f))) for f in formulas):
        return None
    if not varying(problem, formulas):
        return None
    facts = problem.parameter_facts
    outcomes = list(by_cases(lambda case: _demands(problem, side, case), facts))
    return joined(problem, side, outcomes, "test piece by piece")


def _step(needed: Condition, reason: Sentence) -> Proof:
    if needed in (TRUE, FALSE):
        return Proof("elimination", reason if needed == TRUE else say("it is false that {}", reason))
    return Proof("elimination", say("{} exactly when {}", reason, needed))


def joined(
    problem: Problem, side: int, outcomes: list[tuple[Case, list[Demand] | None]], rule: str, exact: bool = True
) -> Criterion | None:
    """The criterion that meets every demand in one of the cases."""
    exact = exact and all(demands is not None for _, demands in outcomes)
    options, premises = [], list[Proof]()
    for case, demands in outcomes:
        if demands is None:
            continue
        option = AllOf(*case.conditions, *(condition for condition, _ in demands))
        options += [option] * (option != FALSE)
        steps = tuple(_step(*demand) for demand in demands if (option != FALSE or (exact and demand[0] == FALSE)))
        if not case.conditions:
            premises += steps
        elif option != FALSE or exact:
            supposed = tidied(AllOf(*case.conditions), problem.parameter_facts)
            premises.append(Proof("case", say("suppose {}", supposed), steps))
    if not options and not exact:
        return None
    when = _common_to(outcomes) if exact and len(symbols_of(AnyOf(*options))) > 1 else None
    return criterion(problem, side, tidied(when or AnyOf(*options), problem.parameter_facts), exact, rule, premises)


def _common_to(outcomes: list[tuple[Case, list[Demand] | None]]) -> Condition | None:
    """One case's demands, if in every other case they come to the same as its own."""
    wholes = [(case, AllOf(*(condition for condition, _ in demands or []))) for case, demands in outcomes]

    def parts(condition: Condition, case: Case) -> set[Condition]:
        return set(conjuncts(tidied(restated(case.fixed(condition), case.facts), case.facts)))

    for candidate in dict.fromkeys(whole for _, whole in wholes[:4] if len(wholes) > 1):
        if attempt(all, (parts(candidate, case) == parts(whole, case) for case, whole in wholes)):
            return candidate
    return None
