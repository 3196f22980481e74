"""When one condition of any kind keeps a set convex."""

from __future__ import annotations

from itertools import product

import sympy as sp

from convexsym import prove
from convexsym.convexity.analysis import CONCAVE, CONVEX, OBVIOUS, Analysis, Premises, derived
from convexsym.convexity.rules.loewner import loewner, symmetric_psd
from convexsym.convexity.sets.inequalities import Inequality, always_true, is_convex_set
from convexsym.convexity.sets.levels import sublevel
from convexsym.expr.conditions import AllOf, AnyOf, Condition, Relation, conjuncts, negated, relation
from convexsym.expr.linear import is_symmetric
from convexsym.expr.matrix_functions import Det, Inverse, LambdaMin, positive_definite
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import shape_of
from convexsym.model.domains import natural_domain

_MOST_CORNERS = 64


def cuts_convexly(at: Analysis, condition: Condition) -> Proof | None:
    """That the condition cuts a convex set out of every convex set where the facts hold and it is defined."""
    statement = is_convex_set(condition)
    if not at.varies(condition):
        return Proof("no variable", statement)
    if isinstance(condition, Relation) and at.is_flat(condition):
        rule = "linear matrix inequality" if condition.is_semidefinite else "half-space"
        return Proof("affine set" if condition.op == "==" else rule, statement)
    if always := at.implied(condition):
        return always_true(at, condition, always)
    if not isinstance(condition, Relation):
        return _union(at, condition)
    gap = condition.gap
    if isinstance(-gap, LambdaMin) and condition.op[0] in "<>" and at.is_affine((-gap).args[0]):
        return Proof("linear matrix inequality", statement)
    if condition.is_semidefinite:
        convex = loewner(at, gap, CONVEX)
        return derived("sublevel set in the semidefinite order", statement, (convex,)) or _by_inverting(at, condition)
    if condition.op == "==":
        return derived("two inequalities", statement, (sublevel(at, Inequality(g, False)) for g in (gap, -gap)))
    determinant = gap if condition.op == "!=" and isinstance(gap, Det) else -gap
    if condition.op != "<=" and condition.op != ">=" and isinstance(determinant, Det):
        matrix = determinant.operand
        if (psd := symmetric_psd(at, matrix)) and (bent := loewner(at, matrix, CONCAVE)):
            return derived(
                "definiteness", say("{} is the same as {}", condition, positive_definite(matrix)), (psd, bent)
            )
    if condition.op == "!=":
        sign, signed = at.signed(gap)
        return signed and derived("one sign", statement, (signed, sublevel(at, Inequality(-sign * gap, True))))
    return sublevel(at, Inequality(gap, condition.is_strict))


def _by_inverting(at: Analysis, condition: Relation) -> Proof | None:
    """Between definite matrices, inv(X) >> C is the same as X << inv(C)."""
    bound, rest = at.split(condition.gap, sp.Add)
    weight, inverse = at.split(-rest)
    if (
        not isinstance(inverse, Inverse)
        or shape_of(weight)
        or shape_of(bound) != inverse.dims
        or not is_symmetric(bound)
    ):
        return None
    matrix = inverse.operand
    premises = (
        at.positive(weight),
        at.semidefinite(bound, True),
        symmetric_psd(at, matrix),
        loewner(at, matrix, CONVEX),
    )
    statement = say("{} is the same as {}", condition, relation(matrix, "<<", weight * Inverse.of(bound)))
    return derived("inverting", statement, premises)


def _union(at: Analysis, union: AnyOf) -> Proof | None:
    statement = is_convex_set(union)
    options = [option for option in union.args if not _is_void(at, option)]
    if len(options) == 2:
        for inside, edge in (options, options[::-1]):
            if proof := derived("an open set and part of its edge", statement, _open_and_edge(at, inside, edge)):
                return proof
    if shape_of(union) or sp.prod(len(conjuncts(option)) for option in options) > _MOST_CORNERS:
        return None
    if not options:
        return Proof("empty set", say("{} never holds", union))
    return _by_envelope(at, union, options)


def _is_void(at: Analysis, option: Condition) -> bool:
    return not shape_of(option) and bool(prove.contradictory(at.facts.given(option), quick=at.quick))


def _open_and_edge(at: Analysis, inside: Condition, edge: Condition) -> Premises:
    """For a convex g, the union of g < 0 with a convex part of g <= 0 is convex."""
    if not isinstance(inside, Relation) or not inside.is_strict or not all(map(at.is_flat, conjuncts(edge))):
        yield None
        return
    yield OBVIOUS if all(_holds(at, need) for need in natural_domain(AllOf(inside, edge))) else None
    yield (at if shape_of(edge) else at.given(edge)).nonnegative(-inside.gap)
    yield at.prove(inside.gap, CONVEX)


def _by_envelope(at: Analysis, union: AnyOf, options: list[Condition]) -> Proof | None:
    """A union lies within the conditions that all its parts meet. If they leave no point out, it is their set."""
    parts = [at.given(option) for option in options]
    shared = [c for c in conjuncts(*options) if all(_holds(part, c) for part in parts)]
    own = [[c for c in conjuncts(option) if c not in shared] for option in options]
    within = at.given(*shared)
    if not all(_holds(within, need) for conditions in own for c in conditions for need in natural_domain(c)):
        return None
    corners = (prove.contradictory(within.facts.given(*map(negated, c)), quick=at.quick) for c in product(*own))
    if not all(corners):
        return None
    defined = all(_holds(at.given(*shared[:i]), need) for i, c in enumerate(shared) for need in natural_domain(c))
    statement = say("{} is the same as {}", union, AllOf(*shared))
    premises = (cuts_convexly(at.given(*shared[:i]), condition) for i, condition in enumerate(shared))
    return derived("envelope of a union", statement, premises) if defined else None


def _holds(at: Analysis, condition: Condition) -> bool:
    """Whether the condition is defined and true."""
    return all(c in at.facts.conditions or at.implied(c) for c in (*natural_domain(condition), condition))
