"""The first-order test for a piecewise function: convex on each cell, with a slope that rises across each wall."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp

from convexsym.convexity.scalar.claims import Claim
from convexsym.convexity.scalar.regions import edges, regions, without_thin_edges
from convexsym.convexity.scalar.smooth import hessian_proof, is_smooth_on
from convexsym.expr.algebra import bottom_up, size_of, substitute
from convexsym.expr.calculus import partial
from convexsym.expr.conditions import FALSE, ORDERS, TRUE, AnyOf, Condition, Relation, relation
from convexsym.expr.entrywise import Sign, Where, XLogY
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import depends_on
from convexsym.prove import Facts, implied
from convexsym.prove.effort import Undecided, all_of
from convexsym.prove.pieces import as_choice, evaluated_parts, is_piecewise, own_domain

_MOST_CELLS, _MOST_KINKS = 24, 8


class _Wall(NamedTuple):
    """The side on which `side*switch >= 0`. A regular switch has a gradient that is not 0 on the wall."""

    switch: sp.Expr
    side: int
    is_regular: bool

    def condition(self, strict: bool = False) -> Relation:
        op = (">" if self.side > 0 else "<") + ("" if strict and self.is_regular else "=")
        return relation(self.switch, op)


class _Cell(NamedTuple):
    walls: tuple[_Wall, ...]
    formula: sp.Expr

    def conditions(self, strict: bool = False) -> list[Condition]:
        return [wall.condition(strict) for wall in self.walls]


def by_cells(claim: Claim) -> Proof | None:
    kinks = [f for f in claim.expr.atoms(sp.Function) if is_piecewise(f) and depends_on(f, claim.variables)]
    if not kinks or sum(len(kink.args) for kink in kinks) > 2 * _MOST_KINKS:
        return None
    region = next(regions(claim), None)
    if region is None:
        return None
    cells = list(itertools.islice(_cells(claim, _with_choices(claim.expr, claim), ()), _MOST_CELLS + 1))
    if len(cells) > _MOST_CELLS:
        return None
    for cell in cells:
        region = without_thin_edges(claim, _formulas(cell), region)
    joints = (_across(claim, a, b, region) for a, b in itertools.combinations(cells, 2))
    checks = all_of(itertools.chain(joints, (_within(claim, cell, region) for cell in cells)))
    return None if checks is None else claim.by("first-order test", itertools.chain(*reversed(checks)))


def _formulas(cell: _Cell) -> sp.Expr:
    return sp.Tuple(cell.formula, *(wall.switch for wall in cell.walls))


def _with_choices(expr: sp.Expr, claim: Claim) -> sp.Expr:
    def rewrite(part: sp.Expr) -> sp.Expr:
        choice = as_choice(part) if depends_on(part, claim.variables) and not isinstance(part, Where) else None
        return part if choice is None else _with_choices(choice, claim)

    return bottom_up(expr, rewrite)


def _cells(claim: Claim, expr: sp.Expr, walls: tuple[_Wall, ...]) -> Iterator[_Cell]:
    """Raises `Undecided` if the function may jump."""
    choice = next((p for p in evaluated_parts(expr) if isinstance(p, Where) and depends_on(p, claim.variables)), None)
    if choice is None:
        yield _Cell(walls, expr)
        return
    test = choice.args[0]
    while not isinstance(test, Relation):
        test = test.args[0]
    claim.effort.spend(10 + size_of(expr) // 4)
    switch = test.lhs - test.rhs
    facts = claim.facts.given(*(wall.condition() for wall in walls))
    on_wall = facts.given(relation(switch, "=="))
    outcomes = {truth: substitute(expr, {test: TRUE if truth else FALSE}) for truth in (True, False)}
    if claim.expr.has(Where, Sign, XLogY) and not claim.shows(outcomes[True] - outcomes[False], "==", on_wall):
        raise Undecided
    known = facts.enclosures.of(switch).side
    steepness = sp.Add(*(partial(switch, name) ** 2 for name in claim.variables))
    is_regular = not known and bool(claim.shows(steepness, ">", on_wall))
    for side in (known,) if known else (1, -1):
        further = walls if known else (*walls, _Wall(switch, side, is_regular))
        yield from _cells(claim, outcomes[ORDERS[test.op](side, 0)], further)


def _within(claim: Claim, cell: _Cell, region: Facts) -> list[Proof] | None:
    """The formula must be continuous on the closed cell, and convex inside it."""
    closed, whole = claim.facts.given(*cell.conditions()), _formulas(cell)
    needed = [condition for part in evaluated_parts(whole) for condition in own_domain(part)]
    powers = [part for part, _ in edges(whole, claim.variables) if part.is_Pow and not part.exp.is_Rational]
    needed += [AnyOf(*(relation(operand, ">") for operand in power.args)) for power in powers]
    if not all(implied(condition, closed) for condition in needed):
        return None
    inside = region.given(*cell.conditions(strict=True))
    if inside.enclosures.contradiction:
        return []
    proof = hessian_proof(claim, cell.formula, inside) if is_smooth_on(claim, whole, inside) else None
    where = cell.conditions(strict=True) or "it is defined"
    statement = say("where {} it equals {}, which is convex", where, cell.formula)
    return [Proof("second-order test", statement, (proof,))] if proof else None


def _is_hyperplane(switch: sp.Expr, claim: Claim) -> bool:
    """With rational coefficients, so that intervals tell when two are the same."""
    return all(term.as_coeff_Mul()[1] in (1, *claim.variables) for term in sp.Add.make_args(switch))


def _across(claim: Claim, a: _Cell, b: _Cell, region: Facts) -> list[Proof] | None:
    """On the first wall that parts two cells, the gradient must jump towards the side that is entered."""
    wall = next(mine for mine, theirs in zip(a.walls, b.walls, strict=False) if mine != theirs)
    others = [w for w in dict.fromkeys(a.walls + b.walls) if w.switch != wall.switch]
    # Almost every segment misses the places where two different hyperplanes meet.
    is_generic = all(_is_hyperplane(w.switch, claim) for w in (wall, *others))
    claim.effort.spend(10)
    face = region.given(relation(wall.switch, "=="), *(w.condition(is_generic) for w in others))
    if face.enclosures.contradiction:
        return []
    for part, margin in edges(sp.Tuple(a.formula, b.formula, wall.switch), claim.variables):
        is_power = part.is_Pow and not depends_on(part.exp, claim.variables)
        is_differentiable = is_power and claim.shows(part.exp - 1, ">", claim.facts)
        if not is_differentiable and not claim.shows(margin, ">", face):
            return None
    jumps = [wall.side * partial(a.formula - b.formula, name) for name in claim.variables]
    if wall.is_regular:
        rise = sp.Add(*(jump * partial(wall.switch, name) for jump, name in zip(jumps, claim.variables, strict=True)))
        proof = claim.shows(rise, ">=", face)
    else:
        proof = claim.shows(sp.Add(*(jump**2 for jump in jumps)), "==", face)
    statement = say("across {} it is continuous, and the slope does not fall", relation(wall.switch, "=="))
    return [Proof("joint", statement)] if proof else None
