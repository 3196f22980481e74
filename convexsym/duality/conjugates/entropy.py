"""Entropy together with the total mass: on a simplex, under a budget, or made homogeneous."""

from __future__ import annotations

import sympy as sp

from convexsym.duality.conjugates.blocks import Block, Outcome, Search, sign_of
from convexsym.duality.conjugates.levels import without_level
from convexsym.duality.conjugates.separable import summand
from convexsym.duality.tidy import tidy
from convexsym.duality.tidy.factors import expanded
from convexsym.duality.tidy.normal import normal
from convexsym.expr.algebra import substitute
from convexsym.expr.array_functions import LogSumExp
from convexsym.expr.calculus import partial
from convexsym.expr.conditions import relation
from convexsym.expr.entrywise import Sign, Where, XLogY
from convexsym.expr.linear import total
from convexsym.expr.sentences import Step, say
from convexsym.expr.shapes import depends_on, fit, shape_of
from convexsym.prove import Facts, implied


def _as_entropy(entry: sp.Expr, x: sp.Symbol, mass: sp.Symbol, inside: Facts) -> tuple[sp.Expr, ...] | None:
    """The (c, b, d) that make `entry` equal to `x*(c*log(x) + b + d)`: c and d scalars, and only d with the mass."""
    ratio = normal(normal(entry.replace(XLogY, lambda a, b: a * sp.log(b)), inside) / x, inside)
    weight = normal(partial(ratio, x) * x, inside)
    if shape_of(weight) or depends_on(weight, [x, mass]):
        return None
    logs = substitute(ratio, {x: 1}).replace(sp.log, lambda a: sp.log(a) if not a.has(mass) else _split(a, mass))
    terms = sp.Add.make_args(expanded(logs))
    shared = sp.Add(*(term for term in terms if depends_on(term, [mass])))
    return None if shape_of(shared) else (weight, sp.Add(*terms) - shared, shared)


def _split(argument: sp.Expr, mass: sp.Symbol) -> sp.Expr:
    """The logarithm, with a power of the mass taken out."""
    rest, power = argument.as_coeff_exponent(mass)
    return sp.log(rest) + power * sp.log(mass)


def gibbs(block: Block, search: Search) -> Outcome | None:
    """Gibbs' variational principle: among the x of a given sum, the best is proportional to an exponential."""
    x, mass = block.variables[0], block.fresh("m")
    if len(block.variables) > 1 or not shape_of(x) or not block.function.has(sp.log, XLogY):
        return None
    function, *domain = (part.xreplace({total(x, x.dims): mass}) for part in (block.function, *block.domain))
    inside = block.facts.given(relation(x, ">"), relation(mass, ">"))
    on_mass = [condition for condition in domain if not depends_on(condition, [x])]
    if function.has(Where, Sign) or not implied(relation(x, ">="), block.facts.given(*block.domain), quick=True):
        return None
    if not all(condition in on_mass or implied(condition, inside, quick=True) for condition in domain):
        return None
    summed = sp.Add(*(term for term in sp.Add.make_args(function) if depends_on(term, [x])))
    entry = summand(summed, block.variable_set, x.dims)
    found = None if entry is None else _as_entropy(entry, x, mass, inside)
    if found is None or sign_of(found[0], block.facts) <= 0 or (len(x.dims) == 2 and x.symmetric):
        return None
    weight, offset, shared = found
    scores, level = fit(tidy((block.slopes[0] - offset) / weight, block.facts), x.dims), block.fresh("sigma")
    gain = mass * (weight * (level - sp.log(mass)) - shared) - (function - summed)
    outcome = search(gain, [mass], [relation(mass, ">"), *on_mass], block.facts)
    place = mass * sp.exp(scores) / total(sp.exp(scores), x.dims)
    given = relation(total(x, x.dims), "==", mass)
    step = Step(say("By Gibbs' inequality, the best point with {} is", given), (relation(x, "==", place),))
    return without_level(outcome, mass, {x: place}, step).renamed({level: LogSumExp.of(scores)})
