"""Functions that see their variables through one number: an inner product, a maximum, a mean, a Lorentz form.

Each rule maximizes over a level set first, which leaves a supremum over that number. To add a function whose level sets
have a known support function, add a `_Level`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import sympy as sp

from convexsym.duality.conjugates.blocks import Block, Outcome, Search, pairing
from convexsym.duality.conjugates.table import dual_norm
from convexsym.duality.tidy import tidy, tidy_conditions
from convexsym.duality.tidy.factors import expanded, signs
from convexsym.expr.algebra import at_origin, substitute
from convexsym.expr.array_functions import GeoMean, Largest, LogSumExp, Norm, Prod, Smallest, norm
from convexsym.expr.calculus import gradient, is_affine
from convexsym.expr.conditions import AllOf, Condition, Relation, closure, is_inequality, relation
from convexsym.expr.entrywise import Abs, Max, Sign, Where, XLogY
from convexsym.expr.linear import Total, Trace, is_symmetric, total
from convexsym.expr.matrix_functions import Det, LambdaMax, LambdaMin, positive_definite
from convexsym.expr.sentences import Step, say
from convexsym.expr.shapes import (
    Node,
    NoDerivative,
    count,
    depends_on,
    fit,
    rebuilt,
    shape_of,
    split_constant,
    unbroadcast,
)
from convexsym.prove import Facts, implied
from convexsym.records import record


def _forms(expr: sp.Expr, variables: frozenset[sp.Symbol]) -> Iterator[sp.Expr]:
    if depends_on(expr, variables) and expr.args:
        if isinstance(expr, Relation):
            expr = expr.gap
        yield from (form for arg in expr.args for form in _forms(arg, variables))
        if isinstance(expr, Node) or not (shape_of(expr) or isinstance(expr, Condition)):
            curved = sp.Add(*(term for term in sp.Add.make_args(expr) if not is_affine(term, variables)))
            yield from (curved, -curved) if curved.is_Add else (curved,) if curved != 0 else ()


def forms(block: Block) -> list[sp.Expr]:
    """The nonlinear sub-expressions that might be all that matters of some variables, innermost first."""
    parts = (block.function, *block.domain)
    return list(dict.fromkeys(form for part in parts for form in _forms(part, block.variable_set)))


def _replaced(expr: sp.Expr, form: sp.Expr, value: sp.Expr, variables: frozenset[sp.Symbol]) -> sp.Expr:
    """`expr` with `value` for `form`, also where a multiple of the form is part of a longer sum."""
    if expr == form or not depends_on(expr, variables):
        return value if expr == form else expr
    if isinstance(expr, Relation):
        return relation(_replaced(expr.lhs - expr.rhs, form, value, variables), expr.op)
    if expr.is_Add and form.is_Add:
        weight, first = split_constant(form.args[0], variables)
        for multiple in (w / weight for w, rest in (split_constant(t, variables) for t in expr.args) if rest == first):
            expr += multiple * value - sp.Add(*(multiple * term for term in form.args))
    return rebuilt(expr, (_replaced(arg, form, value, variables) for arg in expr.args))


def through(
    block: Block, values: Mapping[sp.Expr, sp.Expr], inner: tuple[sp.Symbol, ...]
) -> tuple[sp.Expr, list[Condition]] | None:
    """What is left to maximize, and its domain, if the `inner` variables occur only within the keys of `values`."""
    parts = [block.function, *block.domain]
    for form, value in values.items():
        parts = [_replaced(part, form, value, frozenset(inner)) for part in parts]
    if any(depends_on(part, inner) for part in parts):
        return None
    linear = (pairing(block.slope(x), x) for x in others(block, inner))
    return sp.Add(*linear) - parts[0], parts[1:]


def others(block: Block, inner: tuple[sp.Symbol, ...]) -> list[sp.Symbol]:
    return [x for x in block.variables if x not in inner]


def without_level(outcome: Outcome, level: sp.Symbol, places: dict[sp.Symbol, sp.Expr], step: Step) -> Outcome:
    """The outcome with the maximizers that `places` gives in terms of the level."""
    point = {x: place for x, place in outcome.point.items() if x != level}
    if level in outcome.point:
        point |= {x: substitute(place, {level: outcome.point[level]}) for x, place in places.items()}
    return replace(outcome, point=point, unique=outcome.unique and bool(places)).after(step)


def _inner_products(expr: sp.Expr, x: sp.Symbol) -> Iterator[sp.Expr]:
    if isinstance(expr, Total) and not shape_of(expr) and depends_on(expr, [x]) and is_affine(expr, frozenset([x])):
        yield expr
    else:
        yield from (found for arg in expr.args for found in _inner_products(arg, x))


def along_one_direction(block: Block, search: Search) -> Outcome | None:
    """A function of `a @ x` alone has only multiples of `a` as slopes."""
    level = block.fresh("u")
    for x in filter(shape_of, block.variables):
        form = next((form for part in (block.function, *block.domain) for form in _inner_products(part, x)), None)
        if form is None or depends_on(form, others(block, (x,))) or not (found := through(block, {form: level}, (x,))):
            continue
        normal = unbroadcast(gradient(form, x))
        length = total(normal**2, x.dims)
        if {1} not in (signs(length, block.facts), signs(norm(fit(normal, x.dims)), block.facts)):
            continue
        multiple, moved = pairing(block.slope(x), normal, x.dims) / length, level - at_origin(form, [x])
        outcome = search(multiple * moved + found[0], [level, *others(block, (x,))], found[1], block.facts)
        step = Step(say("Only {} matters, so the slope must be a multiple of {}.", form, fit(normal, x.dims)))
        outcome = without_level(outcome, level, {x: moved * normal / length}, step)
        parallel = relation(block.slope(x), "==", multiple * normal)
        return replace(outcome, conditions=(parallel, *outcome.conditions), unique=False)
    return None


def is_monotone(gain: sp.Expr, domain: list[Condition], level: sp.Symbol, direction: int, facts: Facts) -> bool:
    """Whether the function, and each bound of its domain, grows as the level moves in the direction."""
    bounds = tidy_conditions(domain, facts)
    if not all(is_inequality(c) and not shape_of(c) for c in bounds):
        return False
    parts = [tidy(part, facts) for part in (-gain, *(c.gap for c in bounds))]
    try:
        rates = [direction * gradient(part, level) for part in parts]
    except NoDerivative:
        return False
    # Monotone bounds leave an interval, and the function need grow only there.
    known = [facts.given(*bounds), *[facts] * len(bounds)]
    falls = any(-1 in signs(rate, where) for rate, where in zip(rates, known, strict=True))
    return not falls and not any(part.has(Sign, Where) for part in parts)


@record
class _Level:
    """Where `form` is at most (`direction` 1) or at least (-1) the level u, and x meets `within`, the supremum of
    s @ x is `direction*weight*u` if the `conditions` hold, and infinite otherwise."""

    form: sp.Expr
    direction: int
    weight: sp.Expr
    conditions: tuple[Condition, ...] = ()
    within: Condition | None = None
    # Further spellings of the level, and whether it takes only values >= 0.
    aliases: tuple[tuple[sp.Expr, sp.Expr], ...] = ()
    nonnegative: bool = False


_U = sp.Dummy("u")


def _levels(block: Block, x: sp.Symbol) -> Iterator[_Level]:
    s, shape, size = block.slope(x), x.dims, count(x.dims)
    above, below, orthant = (relation(s, ">="),), (relation(s, "<="),), relation(x, ">")
    if len(shape) == 2 and is_symmetric(x):
        side = shape[0]
        yield _Level(LambdaMax.of(x), 1, Trace.of(s), (relation(s, ">>"),))
        yield _Level(LambdaMin.of(x), -1, -Trace.of(s), (relation(s, "<<"),))
        root, aliases = Det.of(x) ** (1 / side), ((Det.of(x), _U**side),)
        yield _Level(
            root, -1, side * Det.of(-s) ** (1 / side), (relation(s, "<<"),), positive_definite(x), aliases, True
        )
        return
    for axis in (None, 0, 1) if len(shape) == 2 else (None,):
        mass, aliases = total(s, shape, axis), ((total(sp.exp(x), shape, axis), sp.exp(_U)),)
        yield _Level(Largest.of(x, options=(axis,)), 1, mass, above)
        yield _Level(Smallest.of(x, options=(axis,)), -1, -mass, below)
        yield _Level(LogSumExp.of(x, options=(axis,)), 1, mass, above, None, aliases)
    yield _Level(GeoMean.of(x), -1, size * GeoMean.of(-s), below, orthant, ((Prod.of(x), _U**size),), True)
    harmonic = total(1 / x, shape)
    yield _Level(1 / harmonic, -1, total(sp.sqrt(-s), shape) ** 2, below, orthant, ((harmonic, 1 / _U),), True)
    for form in (form for form in forms(block) if isinstance(form, Norm) and form.axis is None):
        if form.order.is_Number and form.args[0] == Max(x, 0):
            yield _Level(form, 1, dual_norm(s, form.order), above, nonnegative=True)
        if form.order.is_Number and form.args[0] == x:
            aliases = ((total(Abs(x) ** form.order, shape), _U**form.order),) * (form.order != sp.oo)
            yield _Level(form, 1, dual_norm(fit(Max(s, 0), shape), form.order), (), orthant, aliases, True)
    yield _Level(norm(x), 1, norm(fit(Max(s, 0), shape)), (), orthant, ((total(x**2, shape), _U**2),), True)


def _outside_of(block: Block, within: Condition | None) -> Block | None:
    """The block without the conditions that only say `within`, up to its edge."""
    if within is None:
        return block
    closed = relation(within.lhs.operand, ">>") if isinstance(within.lhs, LambdaMin) else closure(within)
    if not implied(closed, block.facts.given(*block.domain), quick=True):
        return None
    inside = block.facts.given(within)
    return replace(block, domain=tuple(c for c in block.domain if not implied(c, inside, quick=True)))


def monotone(block: Block, search: Search) -> Outcome | None:
    """A function that grows with a level is best on the edge of a sublevel set, whose support function is known."""
    x = block.variables[0]
    for entry in _levels(block, x) if len(block.variables) == 1 and shape_of(x) else ():
        shape = shape_of(entry.form)
        level, weight = block.fresh("u", shape), block.fresh("sigma", shape)
        values = {form: value.xreplace({_U: level}) for form, value in (*entry.aliases, (entry.form, _U))}
        if not any(part.has(*values) for part in (block.function, *block.domain)):
            continue
        if (rest := _outside_of(block, entry.within)) is None or (found := through(rest, values, (x,))) is None:
            continue
        bounds = [relation(level, ">")] * entry.nonnegative
        if not is_monotone(*found, level, entry.direction, block.facts.given(*bounds)):
            continue
        gain = entry.direction * pairing(weight, level) + tidy(found[0], block.facts.given(*bounds))
        if isinstance(entry.form, LogSumExp):
            gain += total(XLogY(block.slope(x), block.slope(x)), x.dims) - total(XLogY(weight, weight), shape)
        outcome = search(gain, [level], [*bounds, *found[1]], block.facts.given(relation(weight, ">=")))
        step = Step(say("Maximize first over the points where {}.", relation(entry.form, "==", level)))
        outcome = without_level(outcome, level, {}, step).renamed({weight: entry.weight})
        return replace(outcome, conditions=(*entry.conditions, *outcome.conditions))
    return None


def lorentz(block: Block, search: Search) -> Outcome | None:
    """The reversed Cauchy-Schwarz inequality, for a function of t**2 - x**2 on the cone abs(x) <= t."""
    if len(block.variables) != 2 or any(map(shape_of, block.variables)) or block.function.has(Where, Sign):
        return None
    level, weight = block.fresh("u"), block.fresh("sigma")
    for t, x in (block.variables, block.variables[::-1]):
        form, known = t**2 - x**2, block.facts.given(*block.domain)
        sides = [relation(t - x, ">"), relation(t + x, ">")]
        half = implied(relation(t, ">="), known, quick=True) and implied(relation(form, ">="), known, quick=True)
        if not half and not implied(closure(AllOf(*sides)), known, quick=True):
            continue
        inside = block.facts.given(*sides, relation(t, ">"))
        rest = replace(block, domain=tuple(c for c in block.domain if not implied(c, inside, quick=True)))
        if (found := through(rest, {form: level**2}, (t, x))) is None:
            continue
        facts = block.facts.given(relation(weight, ">="))
        outcome = search(found[0] - weight * level, [level], [relation(level, ">"), *found[1]], facts)
        places = {t: -level * block.slope(t) / weight, x: level * block.slope(x) / weight}
        step = Step(say("Where {}, the linear term is at most", relation(form, "==", level**2)), (-level * weight,))
        outcome = without_level(outcome, level, places, step).renamed({weight: sp.sqrt(weight)})
        conditions = tidy_conditions(outcome.conditions, facts)
        strict = bool(implied(relation(weight, ">"), facts.given(*conditions), quick=True))
        facts = facts.given(relation(weight, ">")) if strict else facts
        cone = relation(Abs(block.slope(x)) + block.slope(t), "<" if strict else "<=")
        conditions = (cone, *tidy_conditions(conditions, facts))
        outcome = replace(outcome, value=tidy(outcome.value, facts), conditions=conditions)
        return outcome.renamed({weight: expanded(block.slope(t) ** 2 - block.slope(x) ** 2)})
    return None
