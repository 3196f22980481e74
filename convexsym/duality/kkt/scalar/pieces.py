"""The ways in which a point can lie beside or on the kinks of an expression."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import field, replace

import sympy as sp

from convexsym.duality.kkt.equations.elimination import Values
from convexsym.duality.kkt.equations.regimes import truth
from convexsym.expr.algebra import substitute
from convexsym.expr.calculus import kinks
from convexsym.expr.conditions import AllOf, Condition, Relation, interior, negated, relation
from convexsym.expr.entrywise import Abs, Huber, Max, Min, Sign, Where
from convexsym.expr.functions import between
from convexsym.expr.kernels import Kernel
from convexsym.expr.names import create_temporary
from convexsym.expr.shapes import NoDerivative, depends_on
from convexsym.prove import Facts, contradictory
from convexsym.records import record

NEARLY_ZERO = 1e-6
Near = dict[sp.Symbol, float]


@record
class Side:
    """Where the `ties` and the `conditions` hold, the kink equals `value` and moves like `linear`.

    On the kink, `linear` mixes the pieces by `weights` that meet the `bounds`, and `bend` is 1 if it is convex.
    """

    value: sp.Expr
    conditions: tuple[Condition, ...] = ()
    ties: tuple[Relation, ...] = ()
    linear: sp.Expr | None = None
    weights: tuple[sp.Symbol, ...] = ()
    bounds: tuple[Condition, ...] = ()
    bend: int = 0


@record
class Piece:
    """Smooth formulas that have the values and a subgradient of the given ones, once the `levels` are put in.

    A level stands for the value of a kink less its linear part, and is held fixed while differentiating.
    """

    formulas: tuple[sp.Expr, ...]
    sides: tuple[Side, ...] = ()
    levels: Values = field(default_factory=dict)
    bends: tuple[tuple[sp.Symbol, int], ...] = ()

    def settled(self, expr: sp.Expr) -> sp.Expr:
        return substitute(expr, self.levels)

    @property
    def assumed(self) -> tuple[Condition, ...]:
        return tuple(self.settled(c) for side in self.sides for c in (*side.ties, *side.conditions))


def pieces(
    formulas: tuple[sp.Expr, ...], variables: frozenset[sp.Symbol], facts: Facts, near: Near | None = None
) -> Iterator[Piece]:
    """The seams of `where` and `sign` are left out. With `near`, only the pieces that hold that point.

    Raises `NoDerivative` at a kink that has no pieces.
    """
    pending = [Piece(formulas)]
    while pending:
        piece = pending.pop()
        found = _unresolved(piece.formulas, piece, variables)
        if not found:
            yield piece
            continue
        kink = next(kink for kink in found if not _unresolved(kink.args, piece, variables))
        following = (_taken(piece, kink, side) for side in _sides(kink, len(piece.sides)))
        pending += reversed([new for new in following if (_holds_near(new, near) if near else _possible(new, facts))])


def _unresolved(formulas: tuple[sp.Expr, ...], piece: Piece, variables: frozenset[sp.Symbol]) -> list[sp.Expr]:
    found = [kink for formula in formulas for kink in kinks(formula, variables)]
    smooth = {side.value for side in piece.sides}
    roots = (p for formula in formulas for p in sp.ordered(formula.atoms(sp.Pow)) if _squares(p) and p not in smooth)
    return found + [root for root in roots if depends_on(root, variables)]


def _squares(power: sp.Expr) -> list[sp.Expr]:
    """The u of a Euclidean norm `sqrt(sum(u**2))`."""
    terms = [term.as_coeff_Mul() for term in sp.Add.make_args(power.base)] if power.exp is sp.S.Half else []
    is_norm = all(weight > 0 and square.is_Pow and square.exp == 2 for weight, square in terms)
    return [sp.sqrt(weight) * square.base for weight, square in terms] if is_norm else []


def _holds_near(piece: Piece, near: Near) -> bool:
    side = piece.sides[-1]
    relations = [piece.settled(c) for c in (*side.ties, *side.conditions) if isinstance(c, Relation) and c.op != "!="]
    gaps = Kernel([condition.gap for condition in relations])({name.name: value for name, value in near.items()})
    return all(
        (abs(gap) if c.op == "==" else gap) < (-NEARLY_ZERO if c.is_strict else NEARLY_ZERO)
        for c, gap in zip(relations, gaps, strict=True)
    )


def _possible(piece: Piece, facts: Facts) -> bool:
    assumed = piece.assumed
    return truth(AllOf(*assumed), facts) is not False and not contradictory(facts.given(*assumed), quick=True)


def _taken(piece: Piece, kink: sp.Expr, side: Side) -> Piece:
    stand_in = side.value
    if side.linear is not None:
        level = create_temporary(f"level{len(piece.sides)}")
        stand_in = level + side.linear
        levels = {**piece.levels, level: piece.settled(side.value - side.linear)}
        piece = replace(piece, levels=levels, bends=(*piece.bends, (level, side.bend)))
    formulas = tuple(formula.xreplace({kink: stand_in}) for formula in piece.formulas)
    return replace(piece, formulas=formulas, sides=(*piece.sides, side))


def _sides(kink: sp.Expr, position: int) -> Iterator[Side]:
    u = kink.args[0]
    if isinstance(kink, Abs):
        s = create_temporary(f"s{position}")
        yield Side(u, (relation(u, ">"),))
        yield Side(sp.S.Zero, (), (relation(u, "=="),), s * u, (s,), between(-1, s, 1), 1)
        yield Side(-u, (relation(u, "<"),))
    elif kink.is_Pow:
        parts = _squares(kink)
        weights = tuple(create_temporary(f"s{position}_{i}") for i in range(len(parts)))
        linear, length = (sp.Add(*map(sp.Mul, weights, other, strict=False)) for other in (parts, weights))
        yield Side(kink, (relation(u, ">"),))
        yield Side(
            sp.S.Zero, (), tuple(relation(p, "==") for p in parts), linear, weights, (relation(length, "<=", 1),), 1
        )
    elif isinstance(kink, Max | Min):
        for count in range(1, len(kink.args) + 1):
            yield from (_tied(kink, chosen, position) for chosen in itertools.combinations(kink.args, count))
    elif isinstance(kink, Huber):
        limit = kink.args[1]
        yield Side(u**2, between(-limit, u, limit))
        yield from (Side(2 * side * limit * u - limit**2, (relation(side * u, ">", limit),)) for side in (1, -1))
    elif isinstance(kink, Sign):
        yield from (Side(sp.S(side), (relation(side * u, ">"),)) for side in (1, -1))
    elif isinstance(kink, Where):
        yield Side(kink.args[1], (_off_the_seam(u),))
        yield Side(kink.args[2], (_off_the_seam(negated(u)),))
    else:
        raise NoDerivative(kink)


def _tied(kink: Max | Min, chosen: tuple[sp.Expr, ...], position: int) -> Side:
    """The `chosen` arguments attain the extreme, each with a positive weight."""
    bend = 1 if isinstance(kink, Max) else -1
    first, *tied = chosen
    beaten = tuple(relation(first, ">=" if bend == 1 else "<=", other) for other in kink.args if other not in chosen)
    weights = tuple(create_temporary(f"s{position}_{i}") for i in range(len(tied)))
    linear = first + sp.Add(*(weight * (other - first) for weight, other in zip(weights, tied, strict=True)))
    bounds = tuple(relation(weight, ">") for weight in (*weights, 1 - sp.Add(*weights)))
    return Side(first, beaten, tuple(relation(first, "==", other) for other in tied), linear, weights, bounds, bend)


def _off_the_seam(condition: Condition) -> Condition:
    if not isinstance(condition, Relation):
        return condition.func(*map(_off_the_seam, condition.args))
    if condition.op == "==" or condition.is_semidefinite:
        return relation(0, "==", 1)
    return interior(condition)
