"""Classical inequalities between the reductions of one array, as facts for a proof that meets both sides.

To add one, write a function from two leaves to the conditions that always hold of them, and list it in `_LEMMAS`.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import sympy as sp

from convexsym.expr.array_functions import GeoMean, Largest, LogSumExp, Norm, Smallest
from convexsym.expr.conditions import Relation, relation
from convexsym.expr.linear import Index, Total, Trace, total
from convexsym.expr.matrix_functions import LambdaMax, LambdaMin
from convexsym.expr.shapes import Node, count, symbols_of

_MOST_LEAVES = 12


def _is_whole(leaf: sp.Expr, *kinds: type) -> bool:
    return type(leaf) in kinds and leaf.options == (None,)


def _typical(other: sp.Expr, reduction: Node) -> sp.Expr | None:
    """What `other` gives that lies between the least and the largest entry of the reduced array."""
    array, shape = reduction.args[0], reduction.shapes[0]
    if other == array:
        return other
    if not isinstance(other, Node) or other.args[0] != array or other.shapes[:1] != (shape,):
        return None
    if _is_whole(other, Total):
        return other / count(shape)
    return other if isinstance(other, Index | Largest | Smallest | GeoMean) else None


def _extremes(leaf: sp.Expr, other: sp.Expr) -> Iterator[Relation]:
    if _is_whole(leaf, Largest, Smallest, LogSumExp, Norm) and (value := _typical(other, leaf)) is not None:
        yield relation(leaf, "<=" if isinstance(leaf, Smallest) else ">=", value)
        if isinstance(leaf, Norm):
            yield relation(leaf, ">=", -value)
        if isinstance(leaf, LogSumExp) and _is_whole(other, Largest):
            yield relation(leaf, "<=", other + sp.log(count(leaf.shapes[0])))


def _means(leaf: sp.Expr, other: sp.Expr) -> Iterator[Relation]:
    if _is_whole(leaf, GeoMean) and other == total(leaf.args[0], leaf.shapes[0]):
        yield relation(other, ">=", count(leaf.shapes[0]) * leaf)


def _norms(leaf: sp.Expr, other: sp.Expr) -> Iterator[Relation]:
    if not _is_whole(leaf, Norm):
        return
    if leaf.order == 2 and other == leaf**2:
        yield relation(leaf, "==", sp.sqrt(other))
    is_twin = isinstance(other, Norm) and (other.args[0], other.args[2]) == (leaf.args[0], leaf.args[2])
    if is_twin and leaf.order.is_Number and other.order.is_Number and leaf.order < other.order:
        yield relation(leaf, ">=", other)
        yield relation(leaf, "<=", other * count(leaf.shapes[0]) ** (1 / leaf.order - 1 / other.order))
    if leaf.order == 1 and other == total(leaf.args[0], leaf.shapes[0]):
        yield from (relation(leaf, ">=", side * other) for side in (1, -1))


def _eigenvalues(leaf: sp.Expr, other: sp.Expr) -> Iterator[Relation]:
    comparable = isinstance(leaf, LambdaMin | LambdaMax) and isinstance(other, LambdaMin | LambdaMax | Trace)
    if comparable and leaf.operand == other.operand:
        value = other / leaf.shapes[0][0] if isinstance(other, Trace) else other
        yield relation(leaf, "<=" if isinstance(leaf, LambdaMin) else ">=", value)


def _cauchy_schwarz(inner: sp.Expr, leaves: Sequence[sp.Expr]) -> Iterator[Relation]:
    if not _is_whole(inner, Total):
        return
    summand, shape = inner.args[0], inner.shapes[0]
    lengths = {sp.S.One: sp.sqrt(count(shape))}
    for leaf in leaves:
        if _is_whole(leaf, Norm) and leaf.order == 2 and leaf.shapes[0] == shape:
            lengths[leaf.args[0]] = leaf
        elif _is_whole(leaf, Total) and leaf.shapes[0] == shape and leaf.args[0].as_base_exp()[1] == 2:
            lengths.setdefault(leaf.args[0].as_base_exp()[0], sp.sqrt(leaf))
    for (u, first), (v, second) in itertools.combinations(lengths.items(), 2):
        if u * v == summand:
            yield from (relation(first * second, ">=", side * inner) for side in (1, -1))
            if not first.has(Norm) and not second.has(Norm):
                yield relation(first**2 * second**2, ">=", inner**2)


_LEMMAS = (_extremes, _means, _norms, _eigenvalues)


def lemmas(leaves: Sequence[sp.Expr]) -> list[Relation]:
    chosen = leaves[:_MOST_LEAVES]
    pairs = [(a, b) for a, b in itertools.permutations(chosen, 2) if not symbols_of(a).isdisjoint(symbols_of(b))]
    found = [condition for pair in pairs for lemma in _LEMMAS for condition in lemma(*pair)]
    return found + [condition for leaf in chosen for condition in _cauchy_schwarz(leaf, chosen)]
