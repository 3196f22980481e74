"""Whether the symmetric part of a matrix is positive semidefinite.

A rule takes a `Question` and returns a proof or None. To add one, write it and list it in `_RULES`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import sympy as sp

from convexsym.expr.algebra import expand_linear, size_of, sizes_in
from convexsym.expr.conditions import Relation, relation
from convexsym.expr.entries import entries
from convexsym.expr.linear import (
    Diag,
    Eye,
    Literal,
    MatMul,
    Outer,
    Trace,
    Transpose,
    eye,
    is_symmetric,
    matmul,
    symmetric_part,
    total,
    transpose,
)
from convexsym.expr.matrix_functions import (
    Det,
    Inverse,
    LambdaMax,
    LambdaMin,
    PseudoInverse,
    SpectralNorm,
    inverse,
    positive_definite,
)
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import Shape, shape_of, split_scalar, symbols_of, unbroadcast
from convexsym.prove import signs
from convexsym.prove.effort import Effort, all_of
from convexsym.prove.facts import Facts
from convexsym.prove.flattening import Flat
from convexsym.prove.minors import of_entries, of_numbers
from convexsym.records import record

_MOST_FACTS = 8


@record
class Question:
    matrix: sp.Expr
    facts: Facts
    strict: bool
    quick: bool
    depth: int = 0

    @property
    def shape(self) -> Shape:
        return shape_of(self.matrix)

    @property
    def claim(self) -> Relation:
        return positive_definite(self.matrix) if self.strict else relation(self.matrix, ">>")

    def ask(self, matrix: sp.Expr, strict: bool | None = None) -> Proof | None:
        return replace(self, matrix=unbroadcast(matrix), strict=self.strict if strict is None else strict).answer()

    def answer(self) -> Proof | None:
        # A scalar stands for a matrix of equal entries, which is singular from order 2 up.
        if self.shape != self.shape[:1] * 2 or (self.strict and not self.shape):
            return None
        return next((proof for rule in _RULES if (proof := rule(self))), None)

    def sign(self, expr: sp.Expr) -> Proof | None:
        return (signs.positive if self.strict else signs.nonnegative)(expr, self.facts, quick=self.quick)

    def by(self, rule: str, *premises: Proof | None) -> Proof | None:
        """The claim, if every premise is proved."""
        proved = tuple(premise for premise in premises if premise)
        return Proof(rule, say("{}", self.claim), proved) if len(proved) == len(premises) else None


def _given(q: Question) -> Proof | None:
    definite = q.facts.semidefinite.get(q.matrix)
    return q.by("given") if definite or (definite is not None and not q.strict) else None


def _basic(q: Question) -> Proof | None:
    matrix = q.matrix
    if isinstance(matrix, Eye):
        return q.by("identity")
    if isinstance(matrix, Diag):
        return q.by("diagonal matrix", q.sign(matrix.args[0]))
    if isinstance(matrix, Transpose):
        return q.by("transpose", q.ask(matrix.operand))
    if q.strict:
        return None
    if not q.shape:
        return q.by("equal entries", q.sign(matrix))
    return q.by("outer product") if isinstance(matrix, Outer) and matrix.args[0] == matrix.args[1] else None


def _multiple(q: Question) -> Proof | None:
    scalar, rest = split_scalar(q.matrix)
    if scalar == 1 or not q.shape:
        return None
    for side in (1, -1):
        if side * scalar != 1 and (sign := q.sign(side * scalar)):
            return q.by("nonnegative multiple", sign, q.ask(side * rest))
    return None


def _sum(q: Question) -> Proof | None:
    if not q.matrix.is_Add or any(shape_of(term) not in ((), q.shape) for term in q.matrix.args):
        return None
    proofs = all_of(q.ask(term, False) for term in q.matrix.args)
    if proofs is None:
        return None
    for position, term in enumerate(q.matrix.args if q.strict else ()):
        if definite := q.ask(term):
            return q.by("sum", *proofs[:position], definite, *proofs[position + 1 :])
    return None if q.strict else q.by("sum", *proofs)


def _inverse(q: Question) -> Proof | None:
    if isinstance(q.matrix, Inverse):
        return q.by("inverse", q.ask(q.matrix.operand, q.strict and not is_symmetric(q.matrix)))
    return q.by("pseudo-inverse", q.ask(q.matrix.operand)) if isinstance(q.matrix, PseudoInverse) else None


def _congruence(q: Question) -> Proof | None:
    if not isinstance(q.matrix, MatMul):
        return None
    first, *middle, last = q.matrix.operands
    if first != transpose(last):
        return None
    premises = [q.ask(matmul(*middle))] if middle else []
    if q.strict:
        is_square = shape_of(last) == q.shape
        invertible = signs.nonzero(Det.of(last), q.facts, quick=True) if is_square else None
        premises.append(invertible or (q.ask(matmul(first, last)) if middle else None))
    return q.by("congruence" if middle else "Gram matrix", *premises)


def _entrywise_product(q: Question) -> Proof | None:
    """Schur's product theorem."""
    matrix = q.matrix
    is_power = matrix.is_Pow and matrix.exp.is_Integer and matrix.exp > 0
    factors = (matrix.base,) if is_power else matrix.args if matrix.is_Mul else ()
    if not factors or not q.shape or not all(shape_of(f) == q.shape and is_symmetric(f) for f in factors):
        return None
    return q.by("entrywise product", *map(q.ask, factors))


def _invertible(q: Question) -> Proof | None:
    if not q.strict or not q.shape or not is_symmetric(q.matrix):
        return None
    stated = any(fact.op in ("!=", ">") and fact.args[:2] == (Det.of(q.matrix), 0) for fact in q.facts.relations)
    return q.by("semidefinite and invertible", q.ask(q.matrix, False)) if stated else None


def _written_out(q: Question) -> Proof | None:
    if not q.shape or not q.shape[0].is_Integer or not q.matrix.has(Literal) or sizes_in(q.matrix):
        return None
    if q.quick and symbols_of(q.matrix):
        return None
    array = entries(q.matrix)
    values = list(((array + array.T) / 2).flat)
    if all(value.is_Rational for value in values):
        return of_numbers(np.reshape(values, array.shape).tolist(), q.strict)
    if q.quick:
        return None
    flat = Flat(values, q.facts)
    return flat.restored(of_entries(np.reshape(flat.exprs, array.shape).tolist(), flat.facts, q.strict, Effort()))


def _above_a_fact(q: Question) -> Proof | None:
    """The semidefinite order is transitive."""
    terms = {split_scalar(term)[1]: split_scalar(term)[0] for term in sp.Add.make_args(q.matrix)}
    for known, definite in list(q.facts.semidefinite.items())[:_MOST_FACTS] if q.shape and q.depth < 3 else ():
        if known.is_Add and shape_of(known) == q.shape:
            for scalar, matrix in map(split_scalar, known.args):
                share = terms.get(matrix, 0) / scalar
                if share.is_Rational and share > 0 and symbols_of(matrix):
                    rest = replace(
                        q, matrix=q.matrix - share * known, strict=q.strict and not definite, depth=q.depth + 1
                    )
                    if proof := q.by("sum", q.ask(known, definite), rest.answer()):
                        return proof
    return None


def _shifted(q: Question) -> Proof | None:
    """Adding a multiple of the identity shifts every eigenvalue."""
    identity = eye(q.shape[0]) if q.shape else None
    terms = [split_scalar(term) for term in sp.Add.make_args(q.matrix)]
    shift = sp.Add(*(scalar for scalar, matrix in terms if matrix == identity))
    rest = [(scalar, matrix) for scalar, matrix in terms if matrix != identity]
    if shift == 0 or len(rest) != 1 or shape_of(rest[0][1]) not in ((), q.shape):
        return None
    scalar, matrix = rest[0]
    side = q.facts.enclosures.of(scalar).side
    if side is None:
        return None
    if side > 0:
        bounds = [LambdaMin.of(matrix)] if matrix != 1 else []
    elif matrix == 1 or (isinstance(matrix, Outer) and matrix.args[0] == matrix.args[1]):
        bounds = [q.shape[0] if matrix == 1 else Trace.of(matrix)]
    else:
        bounds = [LambdaMax.of(matrix), SpectralNorm.of(matrix)]
    return q.by("eigenvalues", next(filter(None, (q.sign(shift + scalar * bound) for bound in bounds)), None))


def _variance(q: Question) -> Proof | None:
    """By Cauchy and Schwarz, diag(d) - c*outer(u, u) is semidefinite if d > 0 and c*sum(u**2/d) <= 1."""
    terms = [split_scalar(term) for term in sp.Add.make_args(q.matrix)]
    outers = [(c, m.args[0]) for c, m in terms if isinstance(m, Outer) and m.args[0] == m.args[1]]
    diagonal = [c * (m.args[0] if isinstance(m, Diag) else 1) for c, m in terms if isinstance(m, Diag | Eye)]
    if q.quick or len(outers) != 1 or not diagonal or len(diagonal) + 1 < len(terms):
        return None
    (weight, u), d = outers[0], sp.Add(*diagonal)
    weak = not q.strict and (u / d).is_Rational
    first = (signs.nonnegative if weak else signs.positive)(d, q.facts)
    return first and q.by("Cauchy-Schwarz inequality", first, q.sign(1 + weight * total(u**2 / d, q.shape[:1])))


def _common_factors(q: Question) -> Proof | None:
    """A sum of products that all begin with B.T and end in B."""
    terms = [split_scalar(term) for term in sp.Add.make_args(q.matrix)]
    if q.strict or len(terms) < 2 or not all(isinstance(matrix, MatMul) for _, matrix in terms):
        return None
    last = terms[0][1].operands[-1]
    if any((m.operands[0], m.operands[-1]) != (transpose(last), last) for _, m in terms):
        return None
    middle = sp.Add(*(c * matmul(eye(shape_of(last)[0]), *m.operands[1:-1]) for c, m in terms))
    return q.by("congruence", q.ask(middle))


def _projection(q: Question) -> Proof | None:
    """A symmetric M with M == M @ W @ M for a semidefinite W, such as a projection or a Schur complement."""
    if q.quick or q.strict or not q.shape or size_of(q.matrix) > 80 or not q.matrix.has(Inverse, PseudoInverse):
        return None
    identity = eye(q.shape[0])
    matrix = q.matrix.primitive()[1] if q.matrix.is_Add else q.matrix
    if any(map(_is_range_projection, (matrix, identity - matrix))):
        return q.by("projection")
    if expand_linear(transpose(matrix) - matrix) != 0:
        return None
    terms = [term for term in sp.Add.make_args(matrix) if shape_of(term) == q.shape and term != matrix]
    for weight in (identity, *(inverse(term) for term in terms if by_form(term, q.facts, True, True))):
        if expand_linear(matmul(matrix, weight, matrix) - matrix) == 0:
            return q.by("projection")
    return None


def _is_range_projection(matrix: sp.Expr) -> bool:
    pair = matrix.operands if isinstance(matrix, MatMul) else ()
    return len(pair) == 2 and any(isinstance(a, PseudoInverse) and a.operand == b for a, b in (pair, pair[::-1]))


def _expanded(q: Question) -> Proof | None:
    """Only the symmetric part counts."""
    if q.quick or q.depth or not q.shape or size_of(q.matrix) > 200 or not q.matrix.is_Add:
        return None
    matrix = expand_linear(symmetric_part(q.matrix))
    return q.by("symmetric part", replace(q, matrix=matrix, depth=1).answer()) if matrix != q.matrix else None


_RULES: tuple[Callable[[Question], Proof | None], ...] = (
    *(_given, _basic, _multiple, _sum, _inverse, _congruence, _entrywise_product, _invertible, _written_out),
    *(_above_a_fact, _shifted, _variance, _common_factors, _projection, _expanded),
)


def by_form(matrix: sp.Expr, facts: Facts, strict: bool, quick: bool) -> Proof | None:
    return Question(unbroadcast(matrix), facts, strict, quick).answer()


def semidefinite(matrix: sp.Expr, facts: Facts, *, strict: bool = False, quick: bool = False) -> Proof | None:
    """Whether the symmetric part is positive semidefinite, or definite if `strict`."""
    return by_form(matrix, facts, strict, True) or (None if quick else by_form(matrix, facts, strict, False))
