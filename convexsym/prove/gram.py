"""Sums of squares with exact rational Gram matrices."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from convexsym.prove.effort import Effort, Undecided
from convexsym.prove.tower import Polynomial, field_number, present
from convexsym.timeout import check_deadline, get_remaining_seconds

Powers = tuple[int, ...]
Matrix = list[list[Any]]
Squares = list[tuple[Any, Polynomial]]
_MOST_MONOMIALS = 48
_DENOMINATORS = (1, 12, 720, 10**5, 10**9)


def ldl(matrix: Sequence[Sequence[Any]]) -> list[tuple[Any, dict[int, Any]]] | None:
    """Positive pivots d and sparse rows r with `matrix` the sum of d*r*r', or None if it is not semidefinite."""
    rows = [{j: entry for j, entry in enumerate(row) if j >= i and entry} for i, row in enumerate(matrix)]
    found = []
    for i, row in enumerate(rows):
        row = {j: entry for j, entry in row.items() if entry}
        if not row:
            continue
        pivot = row.get(i, 0)
        if pivot <= 0:
            return None
        found.append((pivot, {j: entry / pivot for j, entry in row.items()}))
        for j, share in found[-1][1].items():
            for k, entry in row.items() if j > i else ():
                if k >= j:
                    rows[j][k] = rows[j].get(k, 0) - share * entry
    return found


def _plus(a: Powers, b: Powers) -> Powers:
    return tuple(map(int.__add__, a, b, strict=False))


def _support(polynomial: Polynomial) -> dict[Powers, Any]:
    return {tuple(map(int, powers)): number for powers, number in polynomial.terms()}


def _monomials(most: Sequence[int], low: int, high: int) -> list[Powers]:
    found: list[Powers] = [()]
    for bound in most:
        found = [(*start, k) for start in found for k in range(min(bound, high - sum(start)) + 1)]
        if len(found) > 3000:
            raise Undecided
    return [powers for powers in found if sum(powers) >= low]


def _basis(support: set[Powers]) -> list[Powers]:
    """The monomials that a square can hold: one is left out if nothing could cancel its own square."""
    degrees = [sum(powers) for powers in support]
    basis = _monomials(
        [max(column) // 2 for column in zip(*support, strict=True)], -(-min(degrees) // 2), max(degrees) // 2
    )
    while True:
        members = set(basis)
        doubles = {m: _plus(m, m) for m in basis}
        kept = [
            m
            for m, double in doubles.items()
            if double in support
            or any(o != m and tuple(map(int.__sub__, double, o, strict=False)) in members for o in basis)
        ]
        if len(kept) == len(basis):
            return basis
        basis = kept


class _Block(NamedTuple):
    """`factor` times a sum of squares of combinations of the `basis`."""

    factor: Polynomial
    basis: list[Powers]

    def places(self) -> dict[Powers, list[tuple[int, int]]]:
        found: dict[Powers, list[tuple[int, int]]] = {}
        for (i, a), (j, b) in itertools.product(enumerate(self.basis), repeat=2):
            found.setdefault(_plus(a, b), []).append((i, j))
        return found

    def squares(self, gram: Matrix) -> Squares | None:
        ring, rows = self.factor.context(), ldl(gram)
        return rows and [(d, ring.from_dict({self.basis[j]: c for j, c in row.items()})) for d, row in rows]

    def fitted(self, gram: Matrix, target: Polynomial) -> Squares | None:
        """The squares of the Gram matrix of the target that is nearest to `gram`."""
        wanted, places = _support(target), self.places()
        if not wanted.keys() <= places.keys():
            return None
        for powers, pairs in places.items():
            excess = (wanted.get(powers, 0) - sum(gram[i][j] for i, j in pairs)) / field_number(len(pairs))
            for i, j in pairs:
                gram[i][j] += excess
        return self.squares(gram)


def sum_of_squares(
    target: Polynomial, factors: Sequence[Polynomial], solver: bool, effort: Effort
) -> list[Squares] | None:
    """Sums of squares s with target = s[0] + s[1]*factors[0] + s[2]*factors[1] + ..., exactly.

    Without the `solver` it tries only the Gram matrix of least norm.
    """
    ring = target.context()
    used = {position for polynomial in (target, *factors) for position in present(polynomial)}
    top = max(int(polynomial.total_degree()) for polynomial in (target, *factors))
    blocks, support = [], set(_support(target))
    for factor in factors:
        half = (top + top % 2 - int(factor.total_degree())) // 2
        blocks.append(_Block(factor, _monomials([half * (i in used) for i in range(ring.nvars())], 0, half)))
        support |= {_plus(a, b) for a in blocks[-1].places() for b in _support(factor)}
    blocks.insert(0, _Block(ring.constant(1), _basis(support)))
    size = sum(len(block.basis) ** 2 for block in blocks)
    if size > _MOST_MONOMIALS**2 or not blocks[0].basis:
        return None
    effort.spend(5 + size // 20)
    if not factors:
        if not support <= blocks[0].places().keys():
            return None
        side = len(blocks[0].basis)
        exact = blocks[0].fitted([[0] * side for _ in range(side)], target)
        if exact is not None or not solver or all(len(pairs) <= 2 for pairs in blocks[0].places().values()):
            return None if exact is None else [exact]
    effort.spend(100 + size // 2)
    return next(filter(None, (_completed(target, blocks, grams) for grams in _rounded(target, blocks))), None)


def _completed(target: Polynomial, blocks: list[_Block], grams: list[Matrix]) -> list[Squares] | None:
    others = []
    for block, gram in zip(blocks[1:], grams[1:], strict=True):
        if (squares := block.squares(gram)) is None:
            return None
        others.append(squares)
        target = target - block.factor * sum(weight * root**2 for weight, root in squares)
    first = blocks[0].fitted(grams[0], target)
    return None if first is None else [first, *others]


def _is_moderate(number: Any) -> bool:
    return abs(number) < 10**12 and abs(number) * 10**12 > 1


def _rounded(target: Polynomial, blocks: list[_Block]) -> Iterator[list[Matrix]]:
    scale = max(map(abs, target.coeffs()))
    grams = _most_definite(target / scale, blocks)
    for limit in _DENOMINATORS if grams else ():
        for unit in dict.fromkeys((1, scale) if _is_moderate(scale) else (scale,)):
            size = float(scale / unit)
            yield [
                [
                    [unit * field_number(Fraction(entry * size).limit_denominator(limit)) for entry in row]
                    for row in gram
                ]
                for gram in grams
            ]


def _most_definite(target: Polynomial, blocks: list[_Block]) -> list[Any]:
    """Floating-point Gram matrices whose least eigenvalue is as large as it can be; none if it is negative."""
    import clarabel
    from scipy import sparse

    pairs = [(b, i, j) for b, block in enumerate(blocks) for j in range(len(block.basis)) for i in range(j + 1)]
    wanted = _support(target)
    rows = {powers: row for row, powers in enumerate(wanted)}
    factors = [_support(block.factor) for block in blocks]
    if any(not _is_moderate(number) for factor in factors for number in factor.values()):
        return []
    entries = [
        (rows.setdefault(_plus(_plus(blocks[b].basis[i], blocks[b].basis[j]), powers), len(rows)), column, weight)
        for column, (b, i, j) in enumerate(pairs)
        for powers, number in factors[b].items()
        for weight in [float(number) * (1 if i == j else 2)]
    ]
    least, start = len(pairs), len(rows) + 1
    entries.append((start - 1, least, 1.0))
    for column, (_, i, j) in enumerate(pairs):
        entries.append((start + column, column, -1.0 if i == j else -math.sqrt(2)))
        entries += [(start + column, least, 1.0)] * (i == j)
    where_row, where_column, values = zip(*entries, strict=True)
    matrix = sparse.csc_matrix((values, (where_row, where_column)), shape=(start + least, least + 1))
    sides = np.array([*(float(wanted.get(powers, 0)) for powers in rows), 1.0, *[0.0] * least])
    cones = [clarabel.ZeroConeT(len(rows)), clarabel.NonnegativeConeT(1)]
    cones += [clarabel.PSDTriangleConeT(len(block.basis)) for block in blocks]
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_iter, settings.max_threads = False, 40, 1
    settings.time_limit = get_remaining_seconds()
    cost = np.append(np.zeros(least), -1.0)
    found = clarabel.DefaultSolver(sparse.csc_matrix((least + 1,) * 2), cost, matrix, sides, cones, settings).solve().x
    # A solve that the deadline cut short must not be cached as a failed proof.
    check_deadline()
    if not np.isfinite(found).all() or found[least] < -1e-6:
        return []
    grams = [np.zeros((len(block.basis),) * 2) for block in blocks]
    for (b, i, j), value in zip(pairs, found, strict=False):
        grams[b][i, j] = grams[b][j, i] = value
    return grams
