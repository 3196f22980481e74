"""Matrices kept as sums of blocks `left.T @ diag(weights) @ right`, so that the data is never copied.

A Jacobian `diag(d) @ A`, a Hessian `A.T @ diag(d) @ A`, a diagonal and a rank-one term are each one `Block`. Small
problems use plain arrays instead, and the functions at the end of this module take either kind.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from convexsym.expr.kernels import dense

# A half-open range of rows or columns. Two spans of one axis are equal or disjoint.
Span = tuple[int, int]
_ENTRIES_AT_ONCE = 1 << 18


class Block(NamedTuple):
    """`left` and `right` are dense or sparse arrays, or None for the identity. `weights` may be one number."""

    left: Any
    weights: Any
    right: Any

    @property
    def is_diagonal(self) -> bool:
        return self.left is None and self.right is None

    @property
    def cores(self) -> list[Any]:
        return [core for core in (self.left, self.right) if core is not None]

    def transposed(self) -> Block:
        return Block(self.right, self.weights, self.left)

    def apply(self, vector: Any) -> Any:
        inner = self.weights * (vector if self.right is None else self.right @ vector)
        return inner if self.left is None else self.left.T @ inner

    def times(self, other: Block) -> Block:
        """The product, factored through the smaller of the two inner dimensions."""
        if self.right is None and other.left is None:
            return Block(self.left, self.weights * other.weights, other.right)
        if self.is_diagonal and _is_number(self.weights):
            return Block(other.left, self.weights * other.weights, other.right)
        if other.is_diagonal and _is_number(other.weights):
            return Block(self.left, self.weights * other.weights, self.right)
        middle = _product(self.right, None if other.left is None else other.left.T)
        if middle.shape == (1, 1):
            return Block(self.left, self.weights * dense(middle)[0, 0] * other.weights, other.right)
        if middle.shape[0] <= middle.shape[1]:
            return Block(self.left, self.weights, _product(scale_rows(other.weights, middle.T).T, other.right))
        return Block(_product(scale_rows(self.weights, middle).T, self.left), other.weights, other.right)

    def formed(self, side: int, single: bool = False) -> Any:
        """As one dense or sparse array, which may be the data itself. `side` is the number of rows."""
        if self.is_diagonal:
            return sparse.diags_array(np.broadcast_to(self.weights, side), format="csr")
        if self.left is None or self.right is None:
            scaled = scale_rows(self.weights, self.cores[0])
            return scaled if self.left is None else scaled.T
        if self.left is self.right and isinstance(self.left, np.ndarray) and len(self.left) > 1:
            return _weighted_gram(self.left, self.weights, single)
        return self.left.T @ scale_rows(self.weights, self.right)

    def add_to(self, target: np.ndarray, single: bool = False) -> None:
        if self.is_diagonal:
            np.einsum("ii->i", target)[:] += self.weights
        else:
            np.add(target, dense(self.formed(len(target), single)), out=target, casting="same_kind")


def _is_number(weights: Any) -> bool:
    return isinstance(weights, float)


def _product(first: Any, second: Any) -> Any:
    return second if first is None else first if second is None else first @ second


def _weighted_gram(core: np.ndarray, weights: Any, single: bool) -> np.ndarray:
    """`core.T @ diag(weights) @ core`, a strip of rows at a time. NumPy calls syrk for `Y.T @ Y`."""
    if _is_number(weights) and not single:
        return weights * (core.T @ core)
    weights = np.broadcast_to(weights, len(core))
    least, most = weights.min(), weights.max()
    step = max(_ENTRIES_AT_ONCE // core.shape[1], 8 * core.shape[1])
    # Weights of one sign, but for rounding, have roots.
    if not least >= -1e-13 * most or most == 0:
        strips = (slice(i, i + step) for i in range(0, len(core), step))
        return functools.reduce(operator.iadd, (core[s].T @ (weights[s, None] * core[s]) for s in strips))
    # The floor keeps single precision away from subnormal numbers, which are slow.
    roots = np.sqrt(np.maximum(weights / most, 1e-24 if single else 0.0)).astype(np.float32 if single else float)
    total = None
    for i in range(0, len(core), step):
        strip = core[i : i + step].astype(roots.dtype)
        strip *= roots[i : i + step, None]
        total = strip.T @ strip if total is None else operator.iadd(total, strip.T @ strip)
    total *= most
    return total


def merged(blocks: Iterable[Block]) -> list[Block]:
    """The same sum, with the weights of blocks on the same arrays added."""
    found: dict[tuple[int, int], Block] = {}
    for block in blocks:
        key = id(block.left), id(block.right)
        twin = found.get(key)
        found[key] = block if twin is None else Block(block.left, twin.weights + block.weights, block.right)
    return list(found.values())


class Blocks:
    """A matrix given by the blocks at each pair of spans."""

    __array_ufunc__ = None

    def __init__(self, shape: tuple[int, int], placed: Iterable[tuple[Span, Span, Block]] = ()) -> None:
        self.shape = shape
        groups: dict[tuple[Span, Span], list[Block]] = {}
        for rows, columns, block in placed:
            groups.setdefault((rows, columns), []).append(block)
        self.placed = [(*spans, block) for spans, group in groups.items() for block in merged(group)]

    @classmethod
    def of(cls, array: Any) -> Blocks:
        return cls(array.shape, [((0, array.shape[0]), (0, array.shape[1]), Block(None, 1.0, array))])

    def __iter__(self) -> Iterator[tuple[Span, Span, Block]]:
        return iter(self.placed)

    @functools.cached_property
    def T(self) -> Blocks:
        return Blocks(self.shape[::-1], ((columns, rows, block.transposed()) for rows, columns, block in self))

    def __add__(self, other: Blocks) -> Blocks:
        return Blocks(self.shape, self.placed + other.placed)

    def __matmul__(self, other: Any) -> Any:
        if isinstance(other, Blocks):
            by_rows: dict[Span, list[tuple[Span, Block]]] = {}
            for rows, columns, block in other:
                by_rows.setdefault(rows, []).append((columns, block))
            products = ((r, c, a.times(b)) for r, inner, a in self for c, b in by_rows.get(inner, ()))
            return Blocks((self.shape[0], other.shape[1]), products)
        return self.add_product(other, np.zeros(self.shape[0]))

    def add_product(self, other: np.ndarray, result: np.ndarray) -> np.ndarray:
        """In place. The two vectors may be one, if no span is both read and written."""
        for down, across, outer, weights, inner in self._actions:
            part = other[across] if inner is None else inner @ other[across]
            part = part if weights is None else weights * part
            result[down] += part if outer is None else outer @ part
        return result

    def __rmatmul__(self, other: Any) -> Any:
        return Blocks.of(other) @ self if other.ndim == 2 else self.T @ other

    @functools.cached_property
    def _actions(self) -> list[tuple[slice, slice, Any, Any, Any]]:
        """Transposing a sparse matrix costs more than a small product with it, so it is done once."""
        return [
            (slice(*r), slice(*c), None if left is None else left.T, None if _is_number(w) and w == 1 else w, right)
            for r, c, (left, w, right) in self
        ]

    def moved(self, down: int, right: int = 0) -> list[tuple[Span, Span, Block]]:
        return [((r[0] + down, r[1] + down), (c[0] + right, c[1] + right), block) for r, c, block in self]

    def toarray(self) -> np.ndarray:
        result = np.zeros(self.shape)
        for rows, columns, block in self:
            block.add_to(result[slice(*rows), slice(*columns)])
        return result


def as_sparse(matrix: Any) -> Any:
    """In compressed rows."""
    if not isinstance(matrix, Blocks):
        return sparse.csr_array(matrix)
    return assembled(matrix.shape, ((r[0], c[0], block.formed(r[1] - r[0])) for r, c, block in matrix))


def _list_entries(array: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if isinstance(array, np.ndarray):
        i, j = np.nonzero(array)
        return i, j, array[i, j]
    listed = array.tocoo()
    return listed.row, listed.col, listed.data


def assembled(shape: tuple[int, int], pieces: Iterable[tuple[int, int, Any]]) -> Any:
    """The sparse sum of arrays, each with the row and column of its corner."""
    rows, columns, values = [np.zeros(0, int)], [np.zeros(0, int)], [np.zeros(0)]
    for top, first, piece in pieces:
        i, j, entries = _list_entries(piece)
        rows.append(i + top)
        columns.append(j + first)
        values.append(entries)
    return sparse.csr_array((np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))), shape=shape)


def scale_rows(weights: Any, matrix: Any) -> Any:
    """`diag(weights) @ matrix`."""
    if isinstance(matrix, Blocks):
        return Blocks(matrix.shape, ((r, c, Block(None, _part(weights, r), None).times(b)) for r, c, b in matrix))
    if _is_number(weights):
        return matrix if weights == 1 else weights * matrix
    if isinstance(matrix, np.ndarray):
        return weights[:, None] * matrix
    rows = matrix.tocsr()
    scaled = rows.data * np.repeat(weights, np.diff(rows.indptr))
    return sparse.csr_array((scaled, rows.indices, rows.indptr), shape=rows.shape)


def _part(weights: Any, span: Span) -> Any:
    return (
        weights if _is_number(weights) else float(weights[span[0]]) if span[1] - span[0] == 1 else weights[slice(*span)]
    )


def gram(first: Any, weights: Any, second: Any = None) -> Any:
    """`first.T @ diag(weights) @ first`; with `second`, `first.T @ diag(weights) @ second` plus its transpose."""
    product = first.T @ scale_rows(weights, first if second is None else second)
    return product if second is None else product + product.T


def row_squares(matrix: Any, weights: np.ndarray, term_limit: int | None = None) -> np.ndarray:
    """About `matrix**2 @ weights`, for scaling: blocks that overlap count separately.

    With `term_limit`, only about that many terms of a dense row are read, which gives a lower bound.
    """
    if isinstance(matrix, np.ndarray):
        if term_limit and (stride := matrix.shape[1] // term_limit) > 1 and len(matrix) > 1:
            matrix, weights = matrix[:, ::stride], weights[::stride]
        return np.einsum("ij,ij,j->i", matrix, matrix, weights)
    if not isinstance(matrix, Blocks):
        return matrix.power(2) @ weights
    result = np.zeros(matrix.shape[0])
    for rows, columns, block in matrix:
        part = weights[slice(*columns)]
        inner = block.weights**2 * (part if block.right is None else row_squares(block.right, part, term_limit))
        result[slice(*rows)] += inner if block.left is None else row_squares(block.left.T, inner, term_limit)
    return result


def compute_term_norms(matrix: Any, sizes: np.ndarray, term_limit: int | None = None) -> np.ndarray:
    """For each entry of `matrix @ sizes`, the 2-norm of the terms that it sums. Extra `sizes` are ignored."""
    return np.sqrt(row_squares(matrix, sizes[: matrix.shape[1]] ** 2, term_limit))


def _select_rows(block: Block, length: int, stride: int) -> Any:
    """Every `stride`-th of the block's `length` rows."""
    if block.left is not None:
        return Block(block.left[:, ::stride], block.weights, block.right).formed(length)
    weights = block.weights if _is_number(block.weights) else block.weights[::stride]
    if block.right is not None:
        return scale_rows(weights, block.right[::stride])
    indices = np.arange(0, length, stride)
    entries = np.zeros(len(indices)) + weights
    return sparse.coo_array((entries, (indices // stride, indices)), shape=(len(indices), length))


def list_sampled_entries(matrix: Any, row_count: int) -> tuple[np.ndarray, ...]:
    """The rows, columns and values of the nonzeros. Of a span with a large dense block, about `row_count` rows."""
    if not isinstance(matrix, Blocks):
        return (*np.nonzero(matrix), matrix[matrix != 0])
    dense_spans = {
        rows for rows, _, block in matrix for core in block.cores if isinstance(core, np.ndarray) and core.size > 4096
    }
    parts = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    for rows, columns, block in matrix:
        stride = (rows[1] - rows[0]) // row_count | 1 if rows in dense_spans else 1
        if block.is_diagonal:
            i = j = np.arange(0, rows[1] - rows[0], stride)
            values = np.broadcast_to(block.weights, rows[1] - rows[0])[i]
        else:
            i, j, values = _list_entries(_select_rows(block, rows[1] - rows[0], stride))
            i = i * stride
        parts.append((i[values != 0] + rows[0], j[values != 0] + columns[0], values[values != 0]))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def sample_rows(matrix: Any, row_count: int, width: int) -> np.ndarray:
    """The first `width` columns of about `row_count` evenly spaced rows of each span that has more than a diagonal."""
    if not isinstance(matrix, Blocks):
        return matrix[:, :width]
    samples: dict[Span, np.ndarray] = {}
    coupled = {rows for rows, columns, block in matrix if not block.is_diagonal and columns[1] <= width}
    coupled |= {rows for rows, columns, _ in matrix if columns[1] - columns[0] == 1}
    for rows, columns, block in matrix:
        if rows in coupled and columns[1] <= width:
            part = dense(_select_rows(block, rows[1] - rows[0], (rows[1] - rows[0]) // row_count | 1))
            samples.setdefault(rows, np.zeros((len(part), width)))[:, slice(*columns)] += part
    return np.concatenate([np.zeros((0, width)), *samples.values()])


def diagonal_of(matrix: Any) -> np.ndarray:
    if not isinstance(matrix, Blocks):
        return matrix.diagonal()
    result = np.zeros(matrix.shape[0])
    for rows, columns, (left, weights, right) in matrix:
        if rows != columns:
            continue
        if left is None or right is None:
            part = weights if left is right else weights * (right if left is None else left).diagonal()
        elif isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
            part = np.einsum("ki,k,ki->i", left, np.broadcast_to(weights, len(left)), right)
        else:
            part = np.broadcast_to(weights, left.shape[0]) @ (left * right)
        result[slice(*rows)] += part
    return result


def thinned(matrix: Any) -> Any:
    """An estimate of a sum of Gram matrices, from evenly spaced rows of those with very many. None if none has."""
    placed, is_thinner = [], False
    for rows, columns, block in matrix if isinstance(matrix, Blocks) else ():
        core = block.right
        if block.left is core and isinstance(core, np.ndarray) and core.size > 1_000_000:
            # An odd stride is less likely to keep step with a pattern in the rows.
            stride = len(core) // (50 * core.shape[1]) | 1
            kept, is_thinner = core[::stride], is_thinner or stride > 1
            block = Block(kept, stride * np.broadcast_to(block.weights, len(core))[::stride], kept)
        placed.append((rows, columns, block))
    return Blocks(matrix.shape, placed) if is_thinner else None


def principal(matrix: Any, chosen: np.ndarray) -> np.ndarray:
    """The rows and columns of a symmetric matrix at sorted places, to single precision if that is quicker."""
    if not isinstance(matrix, Blocks):
        return matrix[chosen][:, chosen]
    result = np.zeros((len(chosen),) * 2)
    for rows, columns, (left, weights, right) in matrix:
        down, across = (slice(*np.searchsorted(chosen, span)) for span in (rows, columns))
        i, j = chosen[down] - rows[0], chosen[across] - columns[0]
        if not len(i) or not len(j):
            continue
        if left is not None and right is not None:
            kept = right.take(j, axis=1) if isinstance(right, np.ndarray) else right[:, j]
            Block(kept if left is right else left[:, i], weights, kept).add_to(result[down, across], True)
        else:
            result[down, across] += dense(Block(left, weights, right).formed(rows[1] - rows[0])[i][:, j])
    return result


def spans_of(matrix: Blocks, size: int) -> Sequence[Span]:
    """The spans of a symmetric matrix's rows, and the gaps between them."""
    cuts = sorted({0, size, *(end for rows, _, _ in matrix for end in rows)})
    return list(zip(cuts, cuts[1:], strict=False))
