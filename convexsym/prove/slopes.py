"""Methods that use monotonicity: of a known function, or of the goal in one of its variables."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from convexsym.expr.algebra import size_of, substitute
from convexsym.expr.calculus import partial
from convexsym.expr.conditions import interior, relation
from convexsym.expr.functions import DECREASING, INCREASING, function_of
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import sorted_symbols, symbols_of
from convexsym.prove.facts import Facts
from convexsym.prove.goals import Goal
from convexsym.prove.pieces import evaluated_parts, is_piecewise, own_domain
from convexsym.prove.samples import seen_signs


def by_monotone_function(goal: Goal) -> Proof | None:
    """Compares the arguments of a strictly monotone function rather than its values."""
    for term in sorted(sp.Add.make_args(goal.expr), key=size_of, reverse=True)[:4]:
        weight, value = term.as_coeff_Mul()
        function = function_of(value)
        if not function or function.monotonicity not in (INCREASING, DECREASING) or not function.smooth:
            continue
        level = (term - goal.expr) / weight
        if type(level) is type(value):
            target = level.args[0]
        elif level == 0 and function.head(0) == 0:
            target = level
        elif function.inverse and _within_range(goal, level, *function.range[:2]):
            target = function.inverse(level)
        else:
            continue
        if target.has(function.head) or (size_of(target) > 8 and target.has(sp.exp, sp.log)):
            continue
        side = sp.sign(weight) * (1 if function.monotonicity is INCREASING else -1)
        if proof := goal.ask(side * (value.args[0] - target)):
            return goal.by("monotonicity", proof, reason=say("as {} is monotone", function.name))
    return None


def _within_range(goal: Goal, level: sp.Expr, low: sp.Expr, high: sp.Expr) -> bool:
    gaps = [level - low] * low.is_finite + [high - level] * high.is_finite
    return all(goal.facts.enclosures.of(gap).is_positive for gap in gaps)


def by_monotone_variable(goal: Goal) -> Proof | None:
    """Slides one variable down to a bound, or to a point where the derivative changes its sign."""
    applies = len(symbols_of(goal.expr)) > 1 and goal.depth < 5 and not goal.expr.is_polynomial()
    for name in sorted_symbols(goal.expr)[:3] if applies else ():
        goal.effort.spend(10 + size_of(goal.expr))
        span = goal.facts.enclosures.of(name)
        line = goal.facts.without(name).given(*span.conditions(name))
        slope = partial(goal.expr, name)
        for anchor, sides in _anchors(goal, name, slope):
            path = line.given(relation(name, "!=", anchor))
            at = substitute(goal.expr, {name: anchor})
            if at.has(sp.zoo, sp.nan) or not _is_smooth_along(goal, name, anchor, line):
                continue
            slopes = (
                goal.ask(side * slope, False, path.given(relation(side * (name - anchor), ">"))) for side in sides
            )
            if (start := goal.ask(at)) and (proof := goal.by_all("", slopes)):
                reason = say("as it is least at {}", relation(name, "==", anchor))
                return goal.by("monotonicity", start, *proof.premises, reason=reason)
    return None


def _anchors(goal: Goal, name: sp.Symbol, slope: sp.Expr) -> Iterator[tuple[sp.Expr, tuple[int, ...]]]:
    """Candidates for the place of the minimum, with the sides of it on which the variable may lie."""
    bounds, seen = goal.facts.enclosures, seen_signs(slope, goal.facts)
    span = bounds.of(name).as_range()
    others = [other for other in sorted_symbols(goal.expr) if other != name]
    for anchor in dict.fromkeys([span.low, span.high, sp.S.Zero, sp.S.One, *others[:2]]):
        if anchor.is_finite:
            side = bounds.of(name - anchor).side
            if side is not None and -side not in seen:
                yield anchor, (side,)
            elif side is None and seen_signs(substitute(slope, {name: anchor}), goal.facts) <= {0}:
                yield anchor, (1, -1)


def _is_smooth_along(goal: Goal, name: sp.Symbol, anchor: sp.Expr, line: Facts) -> bool:
    """Whether the anchor lies within the bounds, and the expression is smooth up to it and continuous at it."""
    reach = [relation(anchor, fact.op.rstrip("=") + "=", fact.rhs) for fact in line.relations if fact.lhs == name]
    at_anchor = goal.facts.enclosures
    for part in evaluated_parts(goal.expr):
        if name in symbols_of(part):
            needed = own_domain(part)
            if is_piecewise(part) or not all(line.enclosures.holds(interior(c)) for c in needed):
                return False
            strictly = part.is_Pow and not part.exp.is_Rational
            reach += [substitute(interior(c) if strictly else c, {name: anchor}) for c in needed]
    return all(not c.has(sp.zoo, sp.nan) and at_anchor.holds(c) for c in reach)
