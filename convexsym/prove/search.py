"""The deep methods, cheapest first. To add one, write a function from a `Goal` to a proof or None and list it here."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp

from convexsym.expr.algebra import substitute
from convexsym.expr.conditions import Relation, relation
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import is_undefined, sorted_symbols
from convexsym.prove import changes, polynomials, reductions, slopes, special
from convexsym.prove.charts import is_univariate, signs_within
from convexsym.prove.effort import Effort, attempt
from convexsym.prove.factors import constant_sign, factored, vanishes
from convexsym.prove.facts import Facts
from convexsym.prove.goals import Goal, changed
from convexsym.prove.intervals import Interval
from convexsym.prove.pieces import evaluated_parts, own_domain
from convexsym.prove.places import inside
from convexsym.prove.samples import seen_signs

_MOST_BOXES = 120


def _by_value(goal: Goal) -> Proof | None:
    sign = constant_sign(goal.expr)
    return goal.by("ball arithmetic" if sign else "identity") if sign is not None and sign >= goal.strict else None


def _by_chart(goal: Goal) -> Proof | None:
    return None if goal.is_restated else _charted(goal.expr, goal.facts, goal.claim.op, goal.effort)


def _charted(expr: sp.Expr, facts: Facts, op: str, effort: Effort) -> Proof | None:
    names = sorted_symbols(expr)
    if len(names) != 1 or not is_univariate(expr, names[0]):
        return None
    with effort.share(0.3 if expr.has(sp.polygamma) else 0.7):
        return signs_within(expr, names[0], facts, op, effort)


def _by_boxes(goal: Goal) -> Proof | None:
    """Branch and bound on a bounded box, for what is no polynomial."""
    names = sorted_symbols(goal.expr)
    pending = [tuple(map(goal.facts.enclosures.of, names))]
    if not 1 < len(names) < 4 or not goal.expr.has(sp.Function) or not all(span.is_bounded for span in pending[0]):
        return None
    for count in range(_MOST_BOXES):
        if not pending:
            return goal.by("interval arithmetic", reason=say("on each of {} boxes", (count + 1) // 2))
        box = pending.pop()
        goal.effort.spend(6)
        known = goal.facts.given(*(c for name, span in zip(names, box, strict=True) for c in span.conditions(name)))
        if not known.enclosures.holds(goal.claim) and not known.enclosures.contradiction:
            widest = max(range(len(box)), key=lambda i: box[i].high - box[i].low)
            middle = inside(box[widest].low, box[widest].high)
            halves = Interval(high=middle, high_open=False), Interval(low=middle)
            pending += [(*box[:widest], box[widest].meet(half), *box[widest + 1 :]) for half in halves]
    return None


_METHODS: tuple[Callable[[Goal], Proof | None], ...] = (
    _by_value,
    reductions.by_equality,
    reductions.by_factors,
    special.by_lambert_value,
    special.by_recurrence,
    _by_chart,
    special.by_polygamma_bounds,
    reductions.by_pieces,
    polynomials.by_coefficient_signs,
    polynomials.by_combination,
    reductions.by_terms,
    changes.by_slack,
    polynomials.by_plain_squares,
    changes.by_inner_expression,
    changes.by_homogeneity,
    polynomials.by_squaring,
    slopes.by_monotone_function,
    polynomials.by_subdivision,
    polynomials.by_one_generator,
    polynomials.by_squares,
    reductions.by_definitions,
    reductions.by_pieces_of_facts,
    polynomials.by_squares_and_facts,
    slopes.by_monotone_variable,
    _by_boxes,
)


def where_defined(expr: sp.Expr, facts: Facts) -> Facts:
    """The facts, with what the expression needs in order to be defined."""
    needed = (c for part in evaluated_parts(expr) for c in own_domain(part) if isinstance(c, Relation))
    return facts.given(*(c for c in needed if not facts.enclosures.holds(c)))


def goal_of(expr: sp.Expr, facts: Facts, strict: bool, effort: Effort) -> Goal:
    return Goal(expr, where_defined(expr, facts), strict, effort, _METHODS)


def sign_proof(expr: sp.Expr, facts: Facts, op: str, effort: Effort) -> Proof | None:
    """That `expr op 0`, for ">=", ">", "!=" or "==", where everything is scalar."""
    return attempt({"!=": _nonzero, "==": _zero}.get(op, Goal.prove), goal_of(expr, facts, op == ">", effort))


def _nonzero(goal: Goal) -> Proof | None:
    product, premises = factored(goal.expr, goal.facts), []
    for factor, power in product.powers:
        if power > 0 and not goal.facts.enclosures.is_nonzero(factor):
            found = goal.side(factor, True)
            premises.append(
                found[1] if found else _charted(factor, goal.facts, "!=", goal.effort) or _stated(goal, factor)
            )
    if product.number == 0 or None in premises:
        return None
    return Proof("factors", say("{}", relation(goal.expr, "!=")), tuple(filter(None, premises)))


def _stated(goal: Goal, factor: sp.Expr) -> Proof | None:
    """A factor of something that is not 0."""
    for fact in goal.facts.relations:
        if fact.op in ("!=", "<", ">") and dict(factored(fact.gap, goal.facts).powers).get(factor, 0) > 0:
            return Proof("given", say("{}", fact))
    return None


def _zero(goal: Goal) -> Proof | None:
    expr, facts = goal.expr, goal.facts
    statement = say("{}", relation(expr, "=="))
    goal.effort.spend(10)
    if is_undefined(expr) or seen_signs(expr, facts) - {0}:
        return None
    if facts.enclosures.contradiction or facts.enclosures.of(expr)[:2] == (0, 0) or vanishes(expr, facts):
        return Proof("identity", statement)

    def is_zero(simpler: sp.Expr, known: Facts) -> Proof | None:
        return _zero(Goal(simpler, known, False, goal.effort, _METHODS, goal.depth + 1)) if goal.depth < 12 else None

    for fact, simpler, known in reductions.eliminations(expr, facts):
        if is_zero(simpler, known):
            return Proof("substitution", say("{}, since {}", statement, fact))
        break
    cases = reductions.cases_of(expr)
    if cases and all(is_zero(substitute(expr, new), changed(facts.given(case), new)) for case, new in cases):
        return Proof("cases", statement)
    if proof := attempt(_charted, expr, facts, "==", goal.effort):
        return proof
    with goal.effort.share(0.25):
        below = attempt(goal.ask, -expr)
    above = below and goal.ask(expr)
    return Proof("both bounds", statement, (below, above)) if below and above else None
