"""Conditions on parameters, decided where that is possible and otherwise put in their simplest form."""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp
from sympy.core.cache import cacheit

from convexsym.duality.kkt.equations.forms import UNDEFINED, expanded, is_nonzero, normal, sign_of, split
from convexsym.duality.kkt.equations.roots import slope_and_offset
from convexsym.duality.kkt.equations.screening import is_promising, may_hold
from convexsym.expr.algebra import size_of
from convexsym.expr.conditions import (
    FALSE,
    MIRRORED,
    ORDERS,
    TRUE,
    AllOf,
    AnyOf,
    Condition,
    Relation,
    closure,
    conjuncts,
    is_equality,
    is_weak,
    negated,
    relation,
)
from convexsym.expr.matrix_functions import LambdaMin
from convexsym.expr.names import create_temporary
from convexsym.expr.shapes import shape_of, split_signs, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.prove import Facts, contradictory, implied, nonnegative

_MOST_ESCAPES = 40


@cacheit
def truth(condition: Condition, facts: Facts, quick: bool = True) -> bool | None:
    """False also where the condition is undefined."""
    if not isinstance(condition, Relation):
        decisive = not isinstance(condition, AllOf)
        parts = [truth(part, facts, quick) for part in condition.args]
        return decisive if decisive in parts else None if None in parts else not decisive
    gap = condition.lhs - condition.rhs
    if any(power.base == 0 for power in gap.atoms(sp.Pow)):
        gap = normal(gap, facts)
        condition = relation(gap, condition.op)
    if gap.has(*UNDEFINED):
        return False
    if not symbols_of(gap) and not shape_of(gap):
        if any(p.base.is_number and not p.exp.is_Integer and sign_of(p.base, facts) == -1 for p in gap.atoms(sp.Pow)):
            return False
        sign = sign_of(gap, facts)
        return None if sign is None else bool(ORDERS[{">>": ">=", "<<": "<="}.get(condition.op, condition.op)](sign, 0))
    claims = ((True, condition), (False, negated(condition)))
    for deep in (False,) if quick else (False, True):
        for verdict, claim in claims:
            if (not deep or _is_worth_proving(claim, facts)) and implied(claim, facts, quick=not deep):
                return verdict
    return None


def _is_worth_proving(claim: Relation, facts: Facts) -> bool:
    """A gap that takes both signs is most likely 0 somewhere, though no random point will show it."""
    ops = ("<", ">") if claim.op == "!=" else (claim.op,)
    return any(is_promising(relation(claim.lhs, op, claim.rhs), facts) for op in ops)


def simplified(conditions: Iterable[Condition], facts: Facts, quick: bool = False) -> tuple[Condition, ...] | None:
    """Conditions that hold at the same points, given the facts; None if they are proved never to hold."""
    pending = list(conjuncts(*conditions))
    # On a thin set no random point screens the claims, and failed proofs are dear.
    is_thin = any(is_equality(c) and symbols_of(c) for c in pending)
    for alone in (True, False):
        pending.sort(key=size_of, reverse=True)
        done: list[Condition] = []
        while pending:
            condition = pending.pop(0)
            known = facts if alone else facts.given(*(c for c in (*done, *pending) if _is_defined(c, facts)))
            simpler = _simplest(condition, known, quick=quick or (is_thin and not alone))
            if simpler == FALSE:
                return None
            done += conjuncts(simpler)
        pending = list(dict.fromkeys(done))
        if not pending:
            break
    return _with_equations(pending[::-1])


def _with_equations(conditions: list[Condition]) -> tuple[Condition, ...]:
    """`a <= b` and `a >= b` as `a == b`."""
    weak = [c for c in conditions if is_weak(c)]
    tied = [c for c in weak if relation(c.lhs, MIRRORED[c.op], c.rhs) in weak]
    return tuple(dict.fromkeys(relation(c.lhs, "==", c.rhs) if c in tied else c for c in conditions))


@cacheit
def _is_defined(condition: Condition, facts: Facts) -> bool:
    """A condition with a domain of its own must not serve to drop the condition that states that domain."""
    return all(truth(part, facts) for part in natural_domain(condition, facts))


def covers(regimes: Iterable[Condition | None], facts: Facts) -> bool:
    """Whether it is proved that one of the regimes always holds. A way out of them all breaks a part of each."""
    options = [regime or TRUE for regime in regimes]
    if TRUE in options or not options or not may_hold(AnyOf(*options), facts):
        return TRUE in options
    escapes: list[tuple[Condition, ...]] = [()]
    for parts in map(conjuncts, options):
        if not any(map(shape_of, parts)) and len(escapes) * len(parts) <= _MOST_ESCAPES:
            wider = [(*escape, *parts[:i], negated(part)) for escape in escapes for i, part in enumerate(parts)]
            escapes = [escape for escape in wider if not _is_empty(escape, facts)]
    return not escapes


def _is_empty(conditions: tuple[Condition, ...], facts: Facts) -> bool:
    if not may_hold(negated(AllOf(*conditions)), facts):
        return False
    return bool(contradictory(facts.given(*conditions))) or simplified(conditions, facts) is None


def when(conditions: Iterable[Condition]) -> Condition | None:
    whole = AllOf(*conditions)
    return None if whole == TRUE else whole


@cacheit
def _simplest(condition: Condition, facts: Facts, quick: bool) -> Condition:
    known = truth(condition, facts)
    if known is None and isinstance(condition, Relation) and not _is_about_a_matrix(condition):
        condition = _compared(condition.lhs - condition.rhs, condition.op, facts, quick)
    elif known is None and isinstance(condition, AnyOf):
        condition = _joined(AnyOf(*(_simplest(part, facts, True) for part in condition.args)))
    if known is None:
        known = truth(condition, facts, quick)
    return condition if known is None else TRUE if known else FALSE


def _joined(options: Condition) -> Condition:
    """`a < b or a == b` as `a <= b`."""
    parts = options.args if isinstance(options, AnyOf) else ()
    for part in parts:
        if isinstance(part, Relation) and part.is_strict and (tie := relation(part.lhs, "==", part.rhs)) in parts:
            return AnyOf(closure(part), *(other for other in parts if other not in (part, tie)))
    return options


def _is_about_a_matrix(condition: Relation) -> bool:
    return condition.is_semidefinite or isinstance(condition.lhs, LambdaMin)


def _compared(expr: sp.Expr, op: str, facts: Facts, quick: bool) -> Condition:
    """`expr op 0` without denominators and factors of known sign, and with each term on the side where it adds."""
    kept, guards = [], []
    for factor in split(normal(expr, facts)):
        base, k = factor.as_base_exp() if factor.is_Pow else (factor, sp.S.One)
        sign = sign_of(factor, facts) or (sign_of(base, facts, quick) if k.is_odd else None)
        direction = sign_of(k, facts)
        if sign is None and direction == -1:
            # A denominator is not zero, and only an odd power of it has a sign.
            guards.append(relation(base, "!=" if k.is_Integer else ">"))
            kept += [base] if k.is_odd and op[0] in "<>" else []
        elif sign is None and not (op in ("==", "!=") and is_nonzero(factor, facts)):
            kept.append(base if k.is_odd or (direction == 1 and op in ("==", "!=") and k.is_Integer) else factor)
        elif sign == 0:
            return relation(0, op)
        elif sign == -1:
            op = MIRRORED[op]
    rest = sp.Mul(*kept)
    if op in ("<=", ">=") and symbols_of(rest) and is_nonzero(rest, facts):
        op = op[0]
    is_root = rest.is_Pow and rest.exp.is_Rational and rest.exp > 0 and not rest.exp.is_Integer
    if is_root and op in (">", "!="):
        return AllOf(*guards, _compared(rest.base, ">", facts, quick))
    stripped = _stripped(rest, facts)
    if stripped is not None:
        return AllOf(*guards, _compared(stripped, op, facts, quick))
    return AllOf(*guards, balanced(rest, op))


def _stripped(expr: sp.Expr, facts: Facts) -> sp.Expr | None:
    """An expression of the same sign, without one logarithm, exponential or square root."""
    terms = sp.Add.make_args(expr)
    if len(terms) <= 2 and all(isinstance(term.as_coeff_Mul()[1], sp.log) for term in terms):
        (a, u), (b, v) = (term.as_coeff_Mul() for term in (*terms, sp.S.Zero)[:2])
        if a + b == 0 or b == 0:
            return sp.sign(a) * (u.args[0] - (v.args[0] if b else 1))
    radicals = [p for p in sp.ordered(expr.atoms(sp.Pow)) if p.exp == sp.S.Half and symbols_of(p)]
    if not radicals or not nonnegative(radicals[0].base, facts, quick=True):
        return None
    name = create_temporary("squared")
    if (parts := slope_and_offset(expr.xreplace({radicals[0]: name}), name)) is None:
        return None
    v, u = parts
    excess = expanded(v**2 * radicals[0].base - u**2)
    larger = sign_of(excess, facts)
    if larger and (larger == 1 or is_nonzero(u, facts)):
        return v if larger == 1 else u
    side = sign_of(v, facts)
    return side * excess if side and nonnegative(-side * u, facts, quick=True) else None


def balanced(expr: sp.Expr, op: str) -> Relation:
    """`expr op 0` with no minus sign on a term."""
    left, right = split_signs(expr.primitive()[1])
    if _first_name(right) < _first_name(left):
        left, right, op = right, left, MIRRORED[op]
    if right.is_Rational and symbols_of(left):
        scale, left = left.as_coeff_Mul()
        right /= scale
    return relation(left, op, right)


def _first_name(expr: sp.Expr) -> tuple[bool, str]:
    names = [s.name.lower() for s in symbols_of(expr)]
    return not names, min(names, default="")
