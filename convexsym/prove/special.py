"""Methods for the gamma function's family and for Lambert's W, which differentiating does not remove."""

from __future__ import annotations

import itertools

import sympy as sp

from convexsym.expr.algebra import substitute
from convexsym.expr.conditions import relation
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import sorted_symbols, symbols_of
from convexsym.prove.factors import factored
from convexsym.prove.facts import Facts
from convexsym.prove.goals import Goal, changed, linear_in
from convexsym.prove.intervals import INF
from convexsym.prove.limits import limit
from convexsym.prove.pieces import evaluated_parts, is_piecewise, own_domain
from convexsym.prove.tower import coefficients, present


def _gamma_parts(goal: Goal) -> list[sp.Expr]:
    """Only where all their arguments are positive."""
    parts = [part for part in evaluated_parts(goal.expr) if isinstance(part, sp.polygamma | sp.loggamma)]
    known = all(
        goal.facts.enclosures.of(p.args[-1]).is_positive and all(k.is_Integer for k in p.args[:-1]) for p in parts
    )
    return [part for part in parts if symbols_of(part)] if known else []


def by_recurrence(goal: Goal) -> Proof | None:
    """A function that falls with each whole step, towards a limit from 0 up, is at least 0."""
    parts, names, target = _gamma_parts(goal), sorted_symbols(goal.expr), goal.polynomial
    if not parts or len(names) != 1 or target is None:
        return None
    (x,) = names
    positions = [i for i in present(target) if goal.tower.generators[i] in parts]
    divisor = goal.tower.expression(coefficients(target, positions[0])[-1]) if positions else sp.S.One
    line = goal.facts.without(x).given(*goal.facts.enclosures.of(x)._replace(high=INF).conditions(x))
    side = line.enclosures.of(divisor).side
    steps = [_stepped(part, x) for part in parts]
    if any(not line.enclosures.of(part.args[-1]).is_positive for part in parts):
        return None
    if not side or not line.enclosures.of(divisor).is_nonzero or None in steps or not _is_defined(goal, line):
        return None
    quotient = sp.Add(*(term / (side * divisor) for term in sp.Add.make_args(goal.expr)))
    later = substitute(quotient, {**dict(zip(parts, steps, strict=True)), x: x + 1})
    fall = factored(quotient - later, line).value
    if sum(map(fall.has, parts)) >= len(parts) and fall.count(sp.polygamma) >= goal.expr.count(sp.polygamma):
        return None
    goal.effort.spend(50)
    far = limit(quotient, x, sp.oo)
    if far is None or not (far == sp.oo or goal.ask(far, False)):
        return None
    reason = say("as {} tends to {} and falls when {} grows by 1", quotient, far, x)
    return goal.by("recurrence", goal.ask(fall, facts=line), reason=reason)


def _is_defined(goal: Goal, line: Facts) -> bool:
    return all(
        not is_piecewise(part) and all(map(line.enclosures.holds, own_domain(part)))
        for part in evaluated_parts(goal.expr)
    )


def _stepped(part: sp.Expr, x: sp.Symbol) -> sp.Expr | None:
    """The part at x + 1, written with itself."""
    u = part.args[-1]
    stride = (linear_in(u, x) or (sp.S.Zero,))[0]
    if not stride.is_Integer or not 0 < stride <= 4:
        return None
    if isinstance(part, sp.loggamma):
        return part + sp.Add(*(sp.log(u + j) for j in range(stride)))
    k = part.args[0]
    return part + (-1) ** k * sp.factorial(k) * sp.Add(*((u + j) ** (-k - 1) for j in range(stride)))


def by_polygamma_bounds(goal: Goal) -> Proof | None:
    """For k >= 1, the size of polygamma(k, u)*u**k/(k - 1)! falls as u grows, and lies from 1 + k/(2u) to 1 + k/u."""
    parts = [part for part in _gamma_parts(goal) if isinstance(part, sp.polygamma) and part.args[0] >= 1]
    if not 0 < len(parts) <= 4:
        return None
    sizes = {part: goal.fresh(f"g{i + 1}") for i, part in enumerate(parts)}
    changes = {
        p: (-1) ** (p.args[0] + 1) * sp.factorial(p.args[0] - 1) * g / p.args[1] ** p.args[0] for p, g in sizes.items()
    }
    ordered = [
        relation(sizes[a], ">=", sizes[b])
        for a, b in itertools.permutations(parts, 2)
        if a.args[0] == b.args[0] and goal.facts.enclosures.of(b.args[1] - a.args[1]).is_nonnegative
    ]
    coarse = [*ordered, *(relation(size, ">", 1) for size in sizes.values())]
    fine = [
        relation(size, op, 1 + share * part.args[0] / part.args[1])
        for part, size in sizes.items()
        for op, share in ((">", sp.S.Half), ("<", 1))
    ]
    for known in (coarse, fine):
        with goal.effort.share(0.5):
            proof = goal.ask(substitute(goal.expr, changes), facts=changed(goal.facts, changes).given(*known))
        if proof:
            written = [relation(part, "==", value) for part, value in changes.items()]
            return goal.by("bounds on the polygamma functions", proof, reason=say("since {} with {}", written, known))
    return None


def by_lambert_value(goal: Goal) -> Proof | None:
    """Takes w = lambertw(u) as the variable, where u = w*exp(w) can be solved for the old one."""
    part = next((p for p in evaluated_parts(goal.expr) if isinstance(p, sp.LambertW) and symbols_of(p)), None)
    if part is None:
        return None
    w = goal.fresh("w")
    inner, value = part.args[0], w * sp.exp(w)
    if isinstance(inner, sp.exp):
        inner, value = inner.args[0], w + sp.log(w)
    for x in sorted_symbols(inner):
        slope, rest = linear_in(inner, x) or (sp.S.Zero, None)
        if goal.facts.enclosures.is_nonzero(slope):
            changes = {part: w, x: (value - rest) / slope}
            facts = changed(goal.facts, changes).given(*goal.facts.enclosures.of(part).conditions(w))
            proof = goal.ask(substitute(goal.expr, changes), facts=facts)
            return goal.by("change of variable", proof, reason=say("with {}", relation(w, "==", part)))
    return None
