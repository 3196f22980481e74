"""The first-order test in one variable: convex pieces, joined without a jump and with a slope that does not fall."""

from __future__ import annotations

import sympy as sp

from convexsym.convexity.scalar.claims import Claim
from convexsym.convexity.scalar.smooth import hessian_proof
from convexsym.expr.calculus import partial
from convexsym.expr.sentences import Proof, say
from convexsym.prove import limit
from convexsym.prove.balls import ball
from convexsym.prove.charts import Line, Piece, is_univariate
from convexsym.prove.effort import Undecided
from convexsym.prove.pieces import is_continuous
from convexsym.prove.places import Place, compare, facts_on, place
from convexsym.prove.roots import sign_at


def by_slopes(claim: Claim) -> Proof | None:
    if len(claim.variables) != 1 or not is_univariate(claim.expr, x := claim.variables[0]):
        return None
    line = Line(x, claim.facts, claim.effort)
    pieces = line.pieces(claim.expr)
    joints: list[Proof] = []
    for left, right in zip([None, *pieces], [*pieces, None], strict=True):
        if left and right and compare(left.window.high, right.window.low) == 0:
            holds = _joins(claim.expr, line, left, right, joints)
        else:
            holds = all(
                _closes(claim.expr, line, piece, side, joints) for piece, side in ((left, -1), (right, 1)) if piece
            )
        if not holds:
            return None
    proofs = []
    for window, formula in pieces:
        if not (proof := hessian_proof(claim, formula, facts_on(window, x))):
            return None
        proofs.append(
            Proof("second-order test", say("{} it equals {}, which is convex", window.words(x), formula), (proof,))
        )
    return claim.by("first-order test", proofs + joints) if pieces else None


def _approached(expr: sp.Expr, x: sp.Symbol, at: Place, side: int) -> Place:
    value = limit(expr, x, at.exactly, side)
    if value is None:
        raise Undecided
    return place(value)


def _closes(expr: sp.Expr, line: Line, piece: Piece, side: int, proofs: list[Proof]) -> bool:
    """At an end of the set, a convex function may jump upwards."""
    end = piece.window.low if side > 0 else piece.window.high
    if not end.is_finite or is_continuous(expr) or (value := line.value(expr, end)) is None:
        return True
    near = _approached(piece.formula, line.x, end, side)
    proofs.append(Proof("edge", say("at {} the value {} is not below the limit {}", end.words(), value, near.words())))
    return compare(place(value), near) >= 0


def _joins(expr: sp.Expr, line: Line, left: Piece, right: Piece, proofs: list[Proof]) -> bool:
    x, at = line.x, left.window.high
    before, after = partial(left.formula, x), partial(right.formula, x)
    if at.value is None:
        rises = sign_at(after - before, x, at) == 1 or before == after
        proofs.append(Proof("kink", say("at {} it is continuous, and the slope does not fall", at.words())))
        return rises and is_continuous(expr) and all(ball(s, {x: at.ball()}).is_finite() for s in (before, after))
    value = line.value(expr, at)
    if value is None:
        return True
    for piece, side in () if is_continuous(expr) else ((left, -1), (right, 1)):
        if compare(_approached(piece.formula, x, at, side), place(value)):
            return False
    slopes = _approached(before, x, at, -1), _approached(after, x, at, 1)
    words = [slope.words() for slope in slopes]
    change = say("goes from {} up to {}", *words) if compare(*slopes) else say("is {} on both sides", words[0])
    proofs.append(Proof("joint", say("at {} it is continuous, and the slope {}", at.words(), change)))
    return compare(*slopes) <= 0
