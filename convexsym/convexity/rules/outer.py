"""The first- and second-order tests, on a scalar function or on the scalar kernel of an expression."""

from __future__ import annotations

import sympy as sp

from convexsym import prove
from convexsym.convexity.abstraction import Abstraction, abstractions, is_plain, projected
from convexsym.convexity.analysis import (
    CONCAVE,
    CONVEX,
    OBVIOUS,
    WORDS,
    Analysis,
    Premises,
    curved,
    derived,
    first,
)
from convexsym.convexity.rules.logarithms import logarithmically
from convexsym.convexity.rules.powers import power
from convexsym.convexity.scalar import scalar_convexity
from convexsym.expr.algebra import leaves, substitute
from convexsym.expr.calculus import partial
from convexsym.expr.conditions import Relation, is_inequality, relation
from convexsym.expr.entrywise import Abs, Sign, Where
from convexsym.expr.functions import Range
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import is_entrywise, sorted_symbols, symbols_of
from convexsym.model.domains import natural_domain

_SHORT_SUM = 8
_COST_OF_A_FAILED_TEST = 8


def scalar_test(at: Analysis, expr: sp.Expr, side: int, test: str | None = None) -> Proof | None:
    variables = tuple(sorted_symbols(expr, at.variables))
    known = projected(at, expr)
    question, tested = (side * expr, variables, frozenset(known.conditions), test), at.search.tested
    if question not in tested:
        tested[question] = scalar_convexity(side * expr, variables, known, test=test)
        at.search.failures_left -= _COST_OF_A_FAILED_TEST * (tested[question] is None)
    proof = tested[question]
    return proof if side == CONVEX else curved("negation", expr, side, (proof,))


def by_one_variable(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """In one variable the tests decide nearly everything, so a short formula goes straight to them."""
    if len(symbols_of(expr) & at.variables) > 1 or len(sp.Add.make_args(expr)) > _SHORT_SUM:
        return None
    return by_scalar_tests(at, expr, side)


def by_scalar_tests(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    return scalar_test(at, expr, side) if is_plain(expr) else None


def by_outer_function(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """The composition rule, for an outer function whose curvature and monotonicity are proved on the spot."""
    if not is_entrywise(expr) or (expr.is_Mul and at.split(expr)[0].is_Number and at.split(expr)[0] != 1):
        return None
    return first(proof for view in abstractions(at, expr) for proof in _compositions(at, expr, side, view))


def _compositions(at: Analysis, expr: sp.Expr, side: int, view: Abstraction) -> Premises:
    statement = say("{} is " + WORDS[side] + ": it is {}", expr, view.legend)
    if all(map(at.is_affine, view.inners.values())):
        outer = at.moved(view.inners, view.facts.given(*natural_domain(view.kernel, view.facts)))
        proof = outer.prove(view.kernel, side)
        is_renaming = all(leaf.is_Symbol for leaf in (*leaves(expr), *view.inners.values()))
        premises = (proof, *map(at.affine, view.inners.values()))
        yield proof if is_renaming and proof is not OBVIOUS else derived("affine composition", statement, premises)
        return
    bends = {name: _bend(at, inner) for name, inner in view.inners.items()}
    if all(proof for _, proof in bends.values()) and _is_continuous(view.kernel, view):
        yield derived("composition", statement, _monotone_outer(at, view.kernel, view.facts, bends, side))
    if len(view.inners) == 1:
        yield from (derived("composition", statement, (p,)) for p in _after_change_of_variable(at, view, side))


def _bend(at: Analysis, inner: sp.Expr) -> tuple[int, Proof | None]:
    """The side of an inner expression, or 0 if it is affine."""
    if at.is_affine(inner):
        return 0, at.affine(inner)
    found = ((side, search.prove(inner, side)) for search in (at.cheaply, at) for side in (CONVEX, CONCAVE))
    return next((pair for pair in found if pair[1]), (0, None))


def _monotone_outer(
    at: Analysis, kernel: sp.Expr, facts: prove.Facts, bends: dict[sp.Symbol, tuple[int, Proof | None]], side: int
) -> Premises:
    """That the kernel has a convex domain and the curvature there, and moves with each inner as it must."""
    outer = at.moved(bends, facts)
    for condition in natural_domain(kernel, facts):
        if not outer.is_flat(condition) and not outer.implied(condition):
            yield OBVIOUS if is_inequality(condition) and outer.prove(condition.gap, CONVEX) else None
        outer = outer.given(condition)
    slopes = []
    for name, (bend, _) in bends.items():
        if bend:
            trend = say("{} " + ("increases" if bend == side else "decreases") + " with {}", kernel, name)
            slopes.append(
                derived("sign of the derivative", trend, (outer.nonnegative(bend * side * partial(kernel, name)),))
            )
            yield slopes[-1] and OBVIOUS
    yield outer.cheaply.prove(kernel, side) or scalar_test(outer, kernel, side)
    yield from slopes
    yield from (proof for _, proof in bends.values())


def _after_change_of_variable(at: Analysis, view: Abstraction, side: int) -> Premises:
    """h(u) is h(exp(v)) for v = log(u), and h(v**2) for v = sqrt(u); v may be convex where h alone is not."""
    ((name, inner),) = view.inners.items()
    low, high, low_open, high_open = prove.bounds(name, view.facts)
    constants = [c for c in view.facts.conditions if name not in symbols_of(c)]
    changes = (
        (sp.exp(name), sp.log, low > 0 or low_open, lambda bend: logarithmically(at.cheaply, inner, bend)),
        (name**2, sp.sqrt, True, lambda bend: power(at.cheaply, inner, sp.S.Half, bend)),
    )
    for forward, back, fits, curvature in changes if low >= 0 and not isinstance(inner, sp.exp | sp.Pow) else ():
        bend = next((bend for bend in (CONVEX, CONCAVE) if fits and curvature(bend)), 0)
        if bend:
            kernel = substitute(substitute(view.kernel, {name: forward}), {Abs(name): name})
            ends = Range(back(low), back(high), low_open, high_open).conditions(name)
            facts = prove.Facts(tuple(constants), view.facts.integers).given(*ends)
            if not (_is_continuous(view.kernel, view) or _is_continuous(kernel, view)):
                continue
            statement = say("it is {} of {}", kernel, relation(name, "==", back(inner)))
            yield derived(
                "change of variable",
                statement,
                _monotone_outer(at, kernel, facts, {name: (bend, curvature(bend))}, side),
            )


def _is_continuous(kernel: sp.Expr, view: Abstraction) -> bool:
    """A jump at the edge of the range would spoil monotonicity unseen by the derivative."""
    if kernel.has(Sign):
        return False
    for choice in kernel.atoms(Where):
        signs = {Abs(name): name for name in view.inners if prove.nonnegative(name, view.facts, quick=True)}
        condition, a, b = (substitute(arg, signs) for arg in choice.args)
        names = symbols_of(condition) & view.inners.keys()
        if names:
            name = min(names, key=str)
            slope = partial(condition.gap, name) if isinstance(condition, Relation) else sp.S.Zero
            if not slope.is_Rational or slope == 0:
                return False
            if sp.expand(substitute(a - b, {name: name - condition.gap / slope})) != 0:
                return False
    return True
