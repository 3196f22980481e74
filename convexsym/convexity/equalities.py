"""Using the affine equalities among the facts: substituting them, and restricting a Hessian to their directions."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import sympy as sp

from convexsym import prove
from convexsym.convexity.analysis import WORDS, Analysis, curved, derived, first
from convexsym.convexity.rules.hessians import vector_hessian
from convexsym.expr.algebra import substitute
from convexsym.expr.array_functions import Norm
from convexsym.expr.conditions import Relation, relation
from convexsym.expr.entrywise import Abs
from convexsym.expr.functions import WITH_MAGNITUDE, function_of
from convexsym.expr.linear import MatMul, Outer, Total, eye, matmul, total, transpose
from convexsym.expr.matrix_functions import PseudoInverse
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import fit, is_symmetric_symbol, is_undefined, shape_of, split_scalar, symbols_of
from convexsym.records import record

_MOST_EQUALITIES = 12
_MOST_CHOICES = 3


@record
class Elimination:
    """`old` equals `new` by the equality; `at` is the analysis without it."""

    old: sp.Expr
    new: sp.Expr
    at: Analysis

    @property
    def equality(self) -> Relation:
        return relation(self.old, "==", self.new)

    def apply(self, expr: sp.Expr) -> sp.Expr | None:
        result = substitute(expr, {self.old: self.new})
        return None if is_undefined(result) else result


def _equalities(at: Analysis) -> list[Relation]:
    found = [c for c in at.facts.relations if c.op == "==" and at.varies(c) and at.is_affine(c.gap)]
    return found if len(found) <= _MOST_EQUALITIES else []


def _with_hidden_equalities(at: Analysis) -> tuple[Analysis, list[Relation]]:
    """The analysis with the affine equalities that its other conditions force, as x**2 <= 0 does; and those."""
    stated = [c for c in at.facts.relations if at.varies(c) and c.op in ("<=", ">=", "==")]
    known = {sign * c.gap for c in _equalities(at) for sign in (1, -1)}
    found = []
    for condition in stated if len(stated) <= _MOST_EQUALITIES else ():
        if condition.op == "==" or at.cheaply.nonnegative(condition.gap):
            for zero in _zeros(at, condition.gap):
                found += [relation(zero, "==")] * (zero not in known)
                known |= {zero, -zero}
    return at.given(*found) if found else at, found


def _zeros(at: Analysis, expr: sp.Expr) -> Iterator[sp.Expr]:
    """The affine expressions that are 0 wherever `expr` is."""
    shift, rest = at.split(expr, sp.Add)
    weight, head = at.split(rest)
    function = function_of(head)
    if at.is_affine(expr):
        yield from [expr] * at.varies(expr)
    elif expr.is_Add and any(all(at.cheaply.nonnegative(sign * term) for term in expr.args) for sign in (1, -1)):
        yield from (zero for term in expr.args for zero in _zeros(at, term))
    elif not at.signed(weight, strict=True)[0]:
        return
    elif (
        shift == 0
        and (isinstance(head, Abs | Norm) or (head.is_Pow and at.positive(head.exp)))
        or shift == 0
        and isinstance(head, Total)
        and at.signed(head.args[0])[0]
    ):
        yield from _zeros(at, head.args[0])
    elif function and function.arity == 1 and function.monotonicity and function.inverse:
        level = function.inverse(-shift / weight) if function.monotonicity is not WITH_MAGNITUDE else sp.nan
        yield from () if level.has(sp.nan, sp.zoo, sp.I, sp.oo) else _zeros(at, head.args[0] - level)


def eliminations(at: Analysis, expr: sp.Expr) -> Iterator[Elimination]:
    """Ways to solve an equality for a term that occurs in `expr`."""
    for equality in _equalities(at):
        for term in sp.Add.make_args(equality.gap):
            weight, old = at.split(term)
            if (
                old == 1
                or not expr.has(old)
                or shape_of(old) != shape_of(equality.gap)
                or not at.signed(weight, True)[0]
            ):
                continue
            new = sp.Add(*(-other / weight for other in sp.Add.make_args(equality.gap - term)))
            if new.has(old) or is_symmetric_symbol(old):
                continue
            step = Elimination(old, new, at)
            rest = (step.apply(c) if old.is_Symbol else c for c in at.facts.conditions if c != equality)
            facts = prove.Facts((), at.facts.integers).given(*(c for c in rest if c is not None))
            yield Elimination(old, new, at.moved(at.variables - {old}, facts))


def curvature_of(at: Analysis, expr: sp.Expr, side: int, substituting: bool = True) -> Proof | None:
    """`at.prove`, with the help of the equalities where the cheap rules fail."""
    cheap = at.cheaply.prove(expr, side)
    if cheap or at.quick:
        return cheap
    return (_on_equalities(at, expr, side) if substituting else None) or at.prove(expr, side)


def _on_equalities(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """The curvature of `expr` on the affine set that the equalities leave."""
    inside, hidden = _with_hidden_equalities(at)
    proof = _on_stated(inside, expr, side, _MOST_CHOICES)
    forced = Proof("implied equalities", say("the conditions force {}", hidden))
    return curved("restriction to an affine set", expr, side, (forced, proof)) if hidden else proof


def _on_stated(at: Analysis, expr: sp.Expr, side: int, choices: int) -> Proof | None:
    if not _equalities(at):
        return None
    steps = islice(eliminations(at, expr), choices)
    return first(_after(step, expr, side) for step in steps) or _by_restricted_hessian(at, expr, side)


def _after(step: Elimination, expr: sp.Expr, side: int) -> Proof | None:
    reduced = step.apply(expr)
    if reduced is None:
        return None
    proof = (
        step.at.cheaply.prove(reduced, side) or _on_stated(step.at, reduced, side, 1) or step.at.prove(reduced, side)
    )
    statement = say("{} is " + WORDS[side] + " where {}: there it equals {}", expr, step.equality, reduced)
    return derived("substituting an equality", statement, (proof,))


def _by_restricted_hessian(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """On A @ x == b, only the Hessian's action on the null space of A counts."""
    hessian = vector_hessian(at, expr)
    if hessian is None:
        return None
    (name,) = symbols_of(expr) & at.variables
    matrices = (matrix for equality in _equalities(at) for matrix in _restrictions(at, side * hessian, equality, name))
    return curved("second-order test along the equalities", expr, side, (first(map(at.semidefinite, matrices)),))


def _restrictions(at: Analysis, hessian: sp.Expr, equality: Relation, name: sp.Symbol) -> Iterator[sp.Expr]:
    """Matrices with the Hessian's quadratic form (or a positive multiple) on the directions the equality allows."""
    weight, image = at.split(at.split(equality.gap, sp.Add)[1])
    shape = shape_of(name)
    if not at.signed(weight, strict=True)[0]:
        return
    if isinstance(image, MatMul) and image.operands[-1] == name:
        matrix = matmul(*image.operands[:-1])
        gram, rows = matmul(transpose(matrix), matrix), matmul(PseudoInverse.of(matrix), matrix)
    elif isinstance(image, Total) and image.shapes[0] == shape and at.split(image.args[0])[1] == name:
        normal = at.split(image.args[0])[0]
        gram, length = Outer.of(*[fit(normal, shape)] * 2), total(normal**2, shape)
        rows = gram / length if at.positive(length) else None
    else:
        return
    for stated in at.facts.semidefinite:
        if any(split_scalar(stated - scale * hessian)[1] == gram for scale in (1, sp.S.Half)):
            yield stated
    if rows is not None:
        projection = eye(shape[0]) - rows
        yield from (matmul(projection, hessian, last) for last in (projection, transpose(projection)))
