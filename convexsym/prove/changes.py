"""Methods that change the variables of a goal: to a slack, to an inner expression, or by scaling."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import sympy as sp

from convexsym.expr.algebra import bottom_up, size_of, substitute
from convexsym.expr.conditions import Condition, Relation, relation
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import sorted_symbols, symbols_of
from convexsym.prove.balls import DEFAULT_BITS, Ball, Evaluation, at_precision
from convexsym.prove.factors import elementary, factored, vanishes
from convexsym.prove.facts import Facts
from convexsym.prove.goals import Goal, changed, linear_in, margins
from convexsym.prove.pieces import evaluated_parts
from convexsym.prove.reductions import powers_of
from convexsym.prove.samples import points


def by_slack(goal: Goal) -> Proof | None:
    """Makes the margin of a fact a variable, in place of one in which it is linear."""
    for margin, fact in margins(goal.facts):
        names = sorted_symbols(margin)
        if len(names) < 2 and not margin.has(sp.NumberSymbol, sp.Function):
            continue
        # A variable that the fact bounds from below loses no bound of its own.
        solved = [
            (name, parts) for name in names if name in symbols_of(goal.expr) and (parts := linear_in(margin, name))
        ]
        for name, (slope, rest) in sorted(
            solved, key=lambda item: not goal.facts.enclosures.of(item[1][0]).is_positive
        ):
            if goal.facts.enclosures.of(slope).is_nonzero and name not in goal.facts.integers:
                slack = goal.fresh("s")
                changes = {name: (slack - rest) / slope}
                others = goal.facts.excluding(fact)
                facts = _without_known_factors(
                    changed(others, changes).given(relation(slack, ">" if fact.is_strict else ">="))
                )
                if len(facts.conditions) > len(goal.facts.conditions) or _tangles(facts) >= _tangles(goal.facts):
                    continue
                proof = goal.ask(substitute(goal.expr, changes), facts=facts)
                return goal.by("change of variable", proof, reason=say("with {}", relation(slack, "==", margin)))
    return None


def _tangles(facts: Facts) -> int:
    """How many facts are not rational bounds on one symbol."""
    return sum(len(symbols_of(c)) > 1 or c.has(sp.NumberSymbol, sp.Function) for c in facts.conditions)


def _without_known_factors(facts: Facts) -> Facts:
    """Equivalent or weaker facts: without factors of known sign, and without what bounds on single symbols imply."""
    conditions: list[Condition] = []
    for fact in facts.conditions:
        if isinstance(fact, Relation) and len(symbols_of(fact)) > 1:
            number, powers = factored(fact.lhs - fact.rhs, facts)
            plain = Facts(tuple(c for c in (*facts.conditions, *conditions) if len(symbols_of(c)) == 1)).enclosures
            spans = [(factor**power, plain.of(factor**power)) for factor, power in powers]
            gap = sp.Mul(sp.sign(number), *(span.side if span.is_nonzero else part for part, span in spans))
            fact = relation(gap, fact.op)
            if plain.holds(fact):
                continue
        conditions.append(fact)
    return Facts((), facts.integers).given(*conditions)


def by_homogeneity(goal: Goal) -> Proof | None:
    """If scaling every variable only scales the value, one positive variable may be taken as the unit."""
    names = sorted_symbols(goal.expr)
    units = [name for name in names if goal.facts.enclosures.of(name).is_nonzero]
    if len(names) < 2 or not units or not _looks_homogeneous(goal, names):
        return None
    unit = min(reversed(units), key=lambda name: goal.facts.enclosures.of(name).magnitude().low != 0)
    side = goal.facts.enclosures.of(unit).side
    scaled = {name: side * name * unit for name in names if name != unit}
    known = Facts(goal.facts.conditions).given(relation(side * unit, ">"))
    facts = _without_known_factors(changed(known, scaled))
    number, powers = factored(elementary(_inner_factored(substitute(goal.expr, scaled), facts), facts), facts)
    if any(unit in symbols_of(factor) and len(symbols_of(factor)) > 1 for factor, _ in powers):
        return None
    spans = [(factor**power, facts.enclosures.of(factor**power)) for factor, power in powers]
    rest = sp.Mul(sp.sign(number), *(s.side if unit in symbols_of(f) and s.is_nonzero else f for f, s in spans))
    if unit in symbols_of(rest):
        return None
    proof = goal.ask(rest, facts=facts.about(rest))
    return goal.by("homogeneity", proof, reason=say("by scaling to {}", relation(unit, "==", side)))


def _inner_factored(expr: sp.Expr, facts: Facts) -> sp.Expr:
    def rewrite(part: sp.Expr) -> sp.Expr:
        if part.is_Pow and not part.exp.is_Integer:
            return factored(part.base, facts).value ** part.exp
        if isinstance(part, sp.Function) and len(part.args) == 1:
            return part.func(factored(part.args[0], facts).value)
        return part

    return bottom_up(expr, rewrite)


def _looks_homogeneous(goal: Goal, names: list[sp.Symbol]) -> bool:
    def ratios() -> list[Ball]:
        return [
            Evaluation({name: 2 * point.value(name) for name in names}).value(goal.expr) / point.value(goal.expr)
            for point in points(goal.expr, goal.facts)[:2]
        ]

    found = at_precision(DEFAULT_BITS, ratios)
    return len(found) < 2 or found[0].overlaps(found[1])


def by_inner_expression(goal: Goal) -> Proof | None:
    """Where several symbols occur only through one sub-expression, that is the variable."""
    names, new = symbols_of(goal.expr), goal.fresh("u")
    inner = [arg for part in evaluated_parts(goal.expr) if part.is_Pow or len(part.args) == 1 for arg in part.args]
    parts = (arg.as_coeff_Add()[1].as_content_primitive()[1] for arg in inner if len(symbols_of(arg)) > 1)
    for part in list(dict.fromkeys(parts))[:4]:
        for expr in _in_terms_of(goal, part, new):
            goal.effort.spend(size_of(goal.expr) // 2)
            fewer = all(len(symbols_of(factor)) < len(names) for factor, _ in factored(expr, goal.facts).powers)
            if fewer or (len(symbols_of(expr)) == len(names) and _couplings(expr) < _couplings(goal.expr)):
                facts = goal.facts.given(*goal.facts.enclosures.of(part).conditions(new))
                proof = goal.ask(expr, facts=facts.about(expr))
                return goal.by("change of variable", proof, reason=say("with {}", relation(new, "==", part)))
    return None


def _couplings(expr: sp.Expr) -> int:
    """How many functions are applied to several symbols at once."""
    return sum(len(symbols_of(function)) > 1 for function in expr.atoms(sp.Function))


def _in_terms_of(goal: Goal, part: sp.Expr, new: sp.Symbol) -> Iterator[sp.Expr]:
    """The expression with `new` for the part: by its spelling, or by solving for one of its terms."""
    spelled = goal.expr.subs(part, new)
    if spelled == goal.expr or not vanishes(substitute(spelled, {new: part}) - goal.expr, goal.facts):
        return
    yield spelled
    terms = (factor for term in sp.Add.make_args(part) for factor in sp.Mul.make_args(term) if symbols_of(factor))
    for term in itertools.islice(terms, 3):
        found = linear_in(part, term)
        if found and goal.facts.enclosures.is_nonzero(found[0]):
            yield substitute(spelled, powers_of(term, (new - found[1]) / found[0], spelled))
