"""A strictly increasing function applied to the objective, or to both sides of a constraint."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import sympy as sp

from convexsym.duality.slater.points import exhibit
from convexsym.duality.transforms.inverses import invert
from convexsym.duality.transforms.logarithms import with_logs_opened
from convexsym.duality.transforms.options import Given
from convexsym.duality.transforms.results import Transformed, keeping_domain, real, step, transformed
from convexsym.duality.transforms.structural import objective_of, relation_of, with_constraint, with_objective
from convexsym.errors import UsageError
from convexsym.expr.algebra import substitute
from convexsym.expr.calculus import degree, gradient
from convexsym.expr.conditions import TRUE, Condition, conjuncts, is_inequality, relation, settled
from convexsym.expr.entrywise import Sign, Where
from convexsym.expr.printing import text
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import Node, depends_on, symbols_of
from convexsym.model.problem import Problem
from convexsym.prove import Facts, contradictory, implied, nonnegative, positive
from convexsym.records import record

Interval = tuple[Condition, ...]


@record
class _Map:
    function: Given
    argument: sp.Symbol
    facts: Facts

    def at(self, value: sp.Expr, facts: Facts) -> sp.Expr:
        return real(with_logs_opened(substitute(self.function.expr, {self.argument: value}), facts))

    def intervals(self) -> Iterator[Interval]:
        """The intervals, among its domain and the halves of that, on which the function increases strictly."""
        for half in ((), *((relation(self.argument, op),) for op in (">=", ">", "<=", "<"))):
            lines = [c for c in (*self.function.domain, *half) if self._is_half_line(c)]
            facts = self.facts.given(*lines)
            if contradictory(facts, quick=True):
                continue
            if all(c in lines or implied(c, facts) for c in self.function.domain) and self._increases(facts):
                yield conjuncts(*lines)

    def _is_half_line(self, c: Condition) -> bool:
        return is_inequality(c) and degree(c.gap, frozenset([self.argument])) == 1

    def _increases(self, facts: Facts) -> bool:
        """A continuous function does if its slope is positive, or is never negative and it is one-to-one."""
        formula = self.function.expr
        if formula.has(Where, Sign) or any(self.argument in symbols_of(node) for node in formula.atoms(Node)):
            return False
        slope = gradient(formula, self.argument)
        return bool(
            positive(slope, facts) or (nonnegative(slope, facts) and self.inverse(self.argument, facts) is not None)
        )

    def inverse(self, value: sp.Expr, facts: Facts) -> sp.Expr | None:
        found = invert(self.function.expr, self.argument, value, facts)
        constant = [c for c in found[1] if not depends_on(c, symbols_of(value))] if found else []
        return found[0] if found and all(implied(c, facts) for c in constant) else None

    def missed(self, interval: Interval, values: Sequence[sp.Expr], facts: Facts) -> list[Condition]:
        """The conditions for the values to lie in the interval, that the facts do not give."""
        conditions = (substitute(c, {self.argument: value}) for value in values for c in interval)
        return [c for c in conditions if settled(c) != TRUE and not implied(c, facts)]

    def refusal(self, values: Sequence[sp.Expr], facts: Facts) -> UsageError:
        formula, widest = text(self.function.expr), next(self.intervals(), None)
        if widest is None:
            return UsageError(f"{formula} could not be shown to increase strictly in {self.argument.name}")
        where, needed = (" and ".join(map(text, part)) for part in (widest, self.missed(widest, values, facts)))
        return UsageError(f"{formula} is known to increase only for {where}, and the problem does not ensure {needed}")

    def increasing(self, interval: Interval) -> Sentence:
        return say("{} increases strictly{}", self.function.expr, say(" for {}", interval) if interval else "")


def monotone(problem: Problem, function: Given, argument: sp.Symbol, position: int | None) -> Transformed:
    if depends_on(function.expr, problem.variable_set - {argument}):
        raise UsageError(f"{text(function.expr)} must depend on no variable but its argument {argument.name}")
    increasing = _Map(function, argument, problem.parameter_facts)
    return _of_objective(problem, increasing) if position is None else _of_constraint(problem, increasing, position)


def _of_objective(problem: Problem, increasing: _Map) -> Transformed:
    objective, facts = objective_of(problem), problem.feasible_facts
    for interval in increasing.intervals():
        missed = increasing.missed(interval, [objective], facts)
        if not missed:
            reason = say(", where the objective lies") if interval else say("")
        elif interval == increasing.function.domain and _loses_only_worse_points(problem, increasing, interval, missed):
            reason = say("; some feasible point has {}, and the points that do not are worse", missed)
        else:
            continue
        new = keeping_domain(with_objective(problem, increasing.at(objective, facts)), (*problem.whole_domain, *missed))
        steps = step(say("{}{}, so the objective becomes", increasing.increasing(interval), reason), new.objective)
        inverse = functools.partial(increasing.inverse, facts=increasing.facts.given(*interval))
        return transformed(problem, new, steps, value=inverse)
    raise increasing.refusal([objective], facts)


def _loses_only_worse_points(problem: Problem, increasing: _Map, interval: Interval, missed: list[Condition]) -> bool:
    """As when the logarithm of a product is maximized: the points where it is 0 do not matter, if there are others."""
    side = -1 if problem.sense == "maximize" else 1
    if not all(positive(side * gradient(end.gap, increasing.argument), increasing.facts) for end in interval):
        return False
    return exhibit((*problem.region, *missed), problem) is not None


def _of_constraint(problem: Problem, increasing: _Map, position: int) -> Transformed:
    condition = relation_of(problem.constraints[position])
    if condition.is_semidefinite:
        raise UsageError("an increasing function of the entries does not keep the semidefinite order")
    others = (c.condition for i, c in enumerate(problem.constraints) if i != position)
    facts, sides = problem.domain_facts.given(*others), condition.args[:2]
    for interval in increasing.intervals():
        # Outside its domain the function is undefined and the new constraint fails, so there the old one may be used.
        known = facts.given(condition) if interval == increasing.function.domain else facts
        if not increasing.missed(interval, sides, known):
            mapped = relation(increasing.at(sides[0], facts), condition.op, increasing.at(sides[1], facts))
            domain = (*problem.whole_domain, *increasing.missed(interval, sides, facts))
            new = keeping_domain(with_constraint(problem, position, mapped), domain)
            reason = say(
                "{}{}, so the constraint becomes",
                increasing.increasing(interval),
                ", where both sides lie" * bool(interval),
            )
            return transformed(problem, new, step(reason, mapped))
    raise increasing.refusal(sides, facts)
