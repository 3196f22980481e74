"""Flat arrays that are affine in the unknowns and in the outputs of atoms."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from convexsym.expr.kernels import dense
from convexsym.numeric.linear.blocks import Block, merged

_IDENTITY = Block(None, 1.0, None)
# Below this many entries a dense array is quicker than a sparse one, whatever it holds.
_FEW_ENTRIES = 4096


@dataclass(eq=False)
class Source:
    """Unknowns if it has no `atom`, else that atom's output on `inputs`.

    An unknown that lifting brought in has `initial`, which gives its starting value from a margin and its `inputs`.
    """

    size: int
    atom: Any = None
    inputs: Sequence[Form] = ()
    initial: Callable[..., Any] | None = None
    depth: int = 0


@dataclass(eq=False, slots=True)
class Form:
    """`constant` plus the blocks applied to their sources. `constant` may be one number for all entries."""

    size: int
    constant: Any = 0.0
    terms: Mapping[Source, list[Block]] = field(default_factory=dict)

    @classmethod
    def of(cls, source: Source) -> Form:
        return cls(source.size, 0.0, {source: [_IDENTITY]})

    @property
    def depth(self) -> int:
        """0 if it is affine in the unknowns."""
        return max((source.depth for source in self.terms), default=0)

    def value(self, values: Mapping[Source, np.ndarray]) -> np.ndarray:
        result = np.zeros(self.size) + self.constant
        for source, blocks in self.terms.items():
            for block in blocks:
                result += block.apply(values[source])
        return result

    def __add__(self, other: Form) -> Form:
        return summed([self, other])

    def __neg__(self) -> Form:
        return self.scaled(-1.0)

    def __sub__(self, other: Form) -> Form:
        return summed([self, -other])

    def scaled(self, weights: Any) -> Form:
        return self.compose(Block(None, weights, None), self.size, weights * self.constant)

    def mapped(self, matrix: Any) -> Form:
        """`matrix @ self`."""
        constant = matrix @ np.broadcast_to(self.constant, self.size) if np.any(self.constant) else 0.0
        return self.compose(Block(None, 1.0, matrix), matrix.shape[0], constant)

    def picked(self, places: np.ndarray) -> Form:
        """The entries at `places`, and 0 where a place is -1."""
        places = np.ravel(places)
        if self.size == 1 and not places.any():
            return self.repeated(len(places))
        return self.mapped(selection(places, self.size))

    def repeated(self, size: int) -> Form:
        """One entry, `size` times."""
        if size == 1:
            return self
        return self.compose(Block(np.ones((1, size)), 1.0, None), size, float(np.sum(self.constant)))

    def spread(self, shape: tuple[int, ...], target: tuple[int, ...]) -> Form:
        """Broadcast as in NumPy."""
        if self.size == math.prod(target):
            return self
        return self.picked(np.broadcast_to(np.arange(self.size).reshape(shape), target))

    def total(self, shape: tuple[int, ...] = (), axis: int | None = None) -> Form:
        if axis is None or len(shape) < 2:
            return self.mapped(np.ones((1, self.size))) if self.size > 1 else self if self.size else Form(1)
        return self.mapped(selection(group_of(shape, axis), shape[1 - axis]).T)

    def transposed(self, shape: tuple[int, ...]) -> Form:
        return self.picked(np.arange(self.size).reshape(shape).T)

    def symmetrized(self, side: int) -> Form:
        return (self + self.transposed((side, side))).scaled(0.5)

    def multiply_out(self) -> Form:
        """With each product of two arrays formed, so that its terms cancel once and not at every evaluation."""
        terms = {
            source: [Block(None, 1.0, block.formed(self.size)) if len(block.cores) == 2 else block for block in blocks]
            for source, blocks in self.terms.items()
        }
        return Form(self.size, self.constant, terms)

    def replace_entries(self, is_replaced: np.ndarray, constants: Any) -> Form:
        """With `constants` as the entries that `is_replaced` marks."""
        if not is_replaced.any():
            return self
        constant = np.where(is_replaced, constants, self.constant)
        return self.compose(Block(None, np.where(is_replaced, 0.0, 1.0), None), self.size, constant)

    def compose(self, outer: Block, size: int, constant: Any) -> Form:
        """`outer`, which has `size` rows, applied to the terms, plus `constant`."""
        terms = {source: [outer.times(block) for block in blocks] for source, blocks in self.terms.items()}
        return Form(size, constant, terms)


def summed(forms: Sequence[Form]) -> Form:
    terms: dict[Source, list[Block]] = {}
    for form in forms:
        for source, blocks in form.terms.items():
            terms.setdefault(source, []).extend(blocks)
    joined = {source: merged(blocks) if len(blocks) > 1 else blocks for source, blocks in terms.items()}
    return Form(forms[0].size, sum(form.constant for form in forms), joined)


def summed_without_noise(forms: Sequence[Form], mixes_entries: bool) -> Form:
    """Coefficients that cancel up to rounding become 0, since a row of rounding errors is no constraint.

    With `mixes_entries`, as in `P @ pinv(P) @ v - v`, each has the error of the largest.
    """

    def cleaned(parts: list[Any]) -> Any:
        total, sizes = sum(parts), functools.reduce(np.maximum, map(np.abs, parts))
        noise = 1e-11 * sizes.max(initial=0.0) if mixes_entries else 2e-15 * sizes
        return np.where((np.abs(total) <= noise) & np.isfinite(total), 0.0, total)

    size = forms[0].size
    parts: dict[Source, list[Any]] = {}
    for form in forms:
        for source, blocks in form.terms.items():
            parts.setdefault(source, []).extend(dense(block.formed(size)) for block in blocks)
    terms = {source: [Block(None, 1.0, cleaned(matrices))] for source, matrices in parts.items()}
    return Form(size, cleaned([np.zeros(size) + form.constant for form in forms]), terms)


def arranged(places: np.ndarray, forms: Iterable[Form]) -> Form:
    """The entries at `places` among those of the forms laid end to end."""
    parts, start = [], 0
    for form in forms:
        own = (start <= places) & (places < start + form.size)
        parts.append(form.picked(np.where(own, places - start, -1)))
        start += form.size
    return summed(parts)


def group_of(shape: tuple[int, ...], axis: int | None) -> np.ndarray:
    """For each entry, the entry of a reduction along `axis` that it goes into."""
    if axis is None or len(shape) < 2:
        return np.zeros(math.prod(shape), int)
    return np.indices(shape)[1 - axis].ravel()


def selection(places: np.ndarray, width: int) -> Any:
    """The matrix with a 1 in row i at `places[i]`, unless that is -1."""
    if len(places) * width <= _FEW_ENTRIES:
        return (places[:, None] == np.arange(width)).astype(float)
    taken = places >= 0
    starts = np.concatenate([[0], np.cumsum(taken)])
    return sparse.csr_array((np.ones(starts[-1]), places[taken], starts), shape=(len(places), width))


def best_stored(matrix: Any) -> Any:
    """The matrix dense or sparse, whichever suits its entries."""
    entries = matrix.shape[0] * matrix.shape[1]
    if not isinstance(matrix, np.ndarray):
        return matrix.toarray() if entries <= _FEW_ENTRIES or matrix.nnz > entries / 4 else matrix
    sample = matrix[:: max(1, len(matrix) // 16)]
    if entries > 10 * _FEW_ENTRIES and np.count_nonzero(sample) < sample.size / 50:
        return best_stored(sparse.csr_array(matrix))
    return np.asarray(matrix, dtype=float)
