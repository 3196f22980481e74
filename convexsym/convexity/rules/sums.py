"""Sums whose terms are not all convex one by one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import permutations

import sympy as sp

from convexsym.convexity.analysis import Analysis, curved, first
from convexsym.convexity.atoms import with_atoms
from convexsym.convexity.rules.composition import rewritten
from convexsym.expr.algebra import bottom_up, expand_linear, leaves, linked, merge_totals, size_of
from convexsym.expr.entrywise import Abs, Max, Min
from convexsym.expr.linear import MatMul, Total, Trace, eye, spread, total
from convexsym.expr.matrix_functions import Inverse
from convexsym.expr.sentences import Proof
from convexsym.expr.shapes import shape_of, symbols_of

_LONGEST_TO_EXPAND = 300
_MOST_SUMS_MULTIPLIED = 4
_MOST_PIECES = 4


def by_groups(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """A sum is convex if it falls into groups of terms that are. Terms with no variable in common never help."""
    if not expr.is_Add:
        return None
    terms = [term for term in expr.args if not at.is_affine(term)]
    clusters = _clusters(at, terms)
    if len(clusters) > 1 or len(terms) < len(expr.args):
        return curved("sum", expr, side, (at.prove(sp.Add(*cluster), side) for cluster in clusters))
    if all((at.degree(term) or 0) == 2 for term in terms):
        return None
    return first(_with_group(at, expr, side, group) for group in _groups(at, terms, side))


def _with_group(at: Analysis, expr: sp.Expr, side: int, group: Sequence[sp.Expr]) -> Proof | None:
    """The group as one, and each other term alone."""
    chosen = set(group)
    parts = [sp.Add(*group), *(term for term in expr.args if term not in chosen)]
    if len(parts) == 1:
        return None
    return curved("sum", expr, side, (at.prove(part, side) for part in parts if part != 0))


def _groups(at: Analysis, terms: list[sp.Expr], side: int) -> Iterator[Sequence[sp.Expr]]:
    """No terms; then the hard ones, with more and more of the terms that may outweigh them."""
    hard = [term for term in terms if not at.cheaply.prove(term, side)]
    if not any(at.cheaply.prove(term, -side) or at.degree(term) == 2 for term in hard):
        yield ()
    names = frozenset().union(*map(symbols_of, hard)) & at.variables
    helpers = (
        lambda term: False,
        lambda term: at.degree(term) == 2,
        lambda term: at.degree(term) is not None,
        lambda term: symbols_of(term) & at.variables <= names,
    )
    yield from dict.fromkeys(tuple(term for term in terms if term in hard or helps(term)) for helps in helpers)


def _clusters(at: Analysis, terms: list[sp.Expr]) -> list[list[sp.Expr]]:
    """The terms, grouped so that no two groups share a variable."""
    leader = linked(terms, at.variables)
    clusters: dict[sp.Symbol, list[sp.Expr]] = {}
    for term in terms:
        clusters.setdefault(leader(term), []).append(term)
    return list(clusters.values())


def pieces(extreme: Abs | Max | Min) -> tuple[sp.Expr, ...]:
    """What it is the maximum or the minimum of."""
    return (extreme.args[0], -extreme.args[0]) if isinstance(extreme, Abs) else extreme.args


def by_idle_piece(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """A piece of a maximum that never exceeds another can be left out."""
    if not isinstance(expr, Max | Min):
        return None
    direction = 1 if isinstance(expr, Max) else -1
    for idle, other in permutations(expr.args[:_MOST_PIECES], 2):
        if at.nonnegative(direction * (other - idle)):
            return rewritten(at, expr, expr.func(*(arg for arg in expr.args if arg != idle)), side)
    return None


def by_distributing(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """f + max(g, h) is max(f + g, f + h), and abs(g) is max(g, -g)."""
    for term in expr.args if expr.is_Add else ():
        weight, head = at.split(term)
        if isinstance(head, Abs | Max | Min) and not at.cheaply.prove(term, side):
            signed = at.nonnegative(side * (-weight if isinstance(head, Min) else weight))
            parts = (at.prove(expr - term + weight * part, side) for part in pieces(head))
            return signed and curved("pointwise maximum" if side > 0 else "pointwise minimum", expr, side, parts)
    return None


def by_joining_sums(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """sum(f) + sum(g) is sum(f + g), whose terms can help each other."""
    sums = [term for term in expr.args if isinstance(at.split(term)[1], Total)] if expr.is_Add else []
    return rewritten(at, expr, merge_totals(expr), side) if len(sums) > 1 else None


def by_splitting_logarithms(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """The logarithm of a product of positive factors is the sum of their logarithms."""
    if not isinstance(expr, sp.log):
        return None
    return rewritten(at, expr, _split_logarithm(at, expr), side)


def by_log_beta(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """sum(loggamma(a)) - loggamma(sum(a)) is the logarithm of Dirichlet's integral, so it is convex (Hoelder)."""
    weighted = [at.split(term) for term in expr.args] if expr.is_Add and expr.has(sp.loggamma) else []
    for weight, whole in weighted:
        if isinstance(whole, sp.loggamma) and (signed := at.nonnegative(-side * weight)):
            parts = {
                head: part for w, head in weighted if w == -weight and (part := _loggamma_of(at, head)) is not None
            }
            leftover = expand_linear(whole.args[0] - sp.Add(*parts.values()))
            if parts and not at.varies(leftover) and at.nonnegative(leftover):
                rest = expr - weight * whole + sp.Add(*(weight * head for head in parts))
                return curved("logarithm of the beta function", expr, side, (signed, at.prove(rest, side)))
    return None


def _loggamma_of(at: Analysis, term: sp.Expr) -> sp.Expr | None:
    """The sum of the affine arguments of loggamma(a) or sum(loggamma(a))."""
    summed = isinstance(term, Total) and term.axis is None
    inner = term.args[0] if summed else term
    if not isinstance(inner, sp.loggamma) or not at.is_affine(inner.args[0]):
        return None
    return total(inner.args[0], term.shapes[0]) if summed else inner.args[0]


def by_regrouping(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """The same function with its logarithms taken apart, or its known functions named, or multiplied out."""
    if size_of(expr) > _LONGEST_TO_EXPAND:
        return None
    return first(rewritten(at, expr, form, side) for form in _regrouped(at, expr))


def _regrouped(at: Analysis, expr: sp.Expr) -> Iterator[sp.Expr]:
    if expr.has(sp.log):
        yield bottom_up(expr, lambda part: _split_logarithm(at, part))
    yield with_atoms(expr, at.facts)
    if expr.is_Add:
        yield bottom_up(expr, _over_all_entries)
    if expr.has(Inverse):
        yield bottom_up(expr, lambda part: _resolvent(at, part))
    sums = [part for part in sp.preorder_traversal(expr) if part.is_Add]
    if len(sums) <= _MOST_SUMS_MULTIPLIED + 1 and (expr.is_Add or expr.is_Mul or isinstance(expr, Total | Trace)):
        yield expand_linear(expr)


def _over_all_entries(expr: sp.Expr) -> sp.Expr:
    """For the row or column sums r of U, sum(r*g(r)) is sum(U*g(r)), which can join other sums over the matrix."""
    if not isinstance(expr, Total) or expr.axis is not None:
        return expr
    margin, *others = (leaf for leaf in leaves(expr.args[0]) if shape_of(leaf))
    if others or not isinstance(margin, Total) or margin not in expr.args[0].args or not expr.args[0].is_Mul:
        return expr
    rest = (expr.args[0] / margin).xreplace({margin: spread(margin, margin.shapes[0], margin.axis)})
    return total(margin.args[0] * rest, margin.shapes[0]) if margin.dims == expr.shapes[0] else expr


def _resolvent(at: Analysis, expr: sp.Expr) -> sp.Expr:
    """X @ inv(X + C) is I - C @ inv(X + C), and likewise on the other side."""
    if not isinstance(expr, MatMul) or len(expr.operands) != 2:
        return expr
    for position, (matrix, inverse) in enumerate((expr.operands, expr.operands[::-1])):
        if isinstance(inverse, Inverse) and shape_of(matrix) == inverse.dims and at.varies(matrix):
            shift = inverse.args[0] - matrix
            return expr if at.varies(shift) else eye(expr.dims[0]) - expr.with_operand(position, shift)
    return expr


def _split_logarithm(at: Analysis, expr: sp.Expr) -> sp.Expr:
    if not isinstance(expr, sp.log):
        return expr
    powers = [factor.as_base_exp() for factor in sp.Mul.make_args(expr.args[0])]
    if not all(at.cheaply.positive(base) for base, _ in powers):
        return expr
    return sp.Add(*(exponent * with_atoms(sp.log(base), at.facts) for base, exponent in powers))
