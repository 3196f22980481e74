"""The Newton system `[[H, J.T], [J, 0]] + diag(d)`, solved in the way that its blocks suggest.

Spans of unknowns whose own block is diagonal are eliminated one after another: bounds, other inequalities, epigraph
variables, the variables themselves under a diagonal Hessian. What remains is factored densely. If too much would
remain, the whole is factored as a sparse matrix.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from convexsym.expr.kernels import dense
from convexsym.numeric.linear import factors
from convexsym.numeric.linear.blocks import Block, Blocks, Span, as_sparse, row_squares, scale_rows, spans_of
from convexsym.numeric.linear.factors import Factor, SparseFactors

# Up to this many unknowns, a pivoted dense factorization is as quick as anything and more stable.
_SMALL = 120
_LARGEST_DENSE = 14_000
# Operations in one factorization beyond which single precision repays the refinement that it needs.
_DEAR = 6e6


class TooLarge(Exception):
    """The Newton system would not fit in memory."""


class _Pivot(NamedTuple):
    span: slice
    diagonal: np.ndarray
    multipliers: Blocks


class NewtonSystem:
    """With `convex`, H is known to be semidefinite. `single` says whether single precision is still being tried."""

    def __init__(self, hessian: Any, jacobian: Any = None, *, convex: bool = False, single: bool = False) -> None:
        self.hessian, self.jacobian, self.convex, self.single = hessian, jacobian, convex, single
        self.width = hessian.shape[0]
        self.size = self.width + (0 if jacobian is None else jacobian.shape[0])
        self._sparse: SparseFactors | None = None
        self._plan: list[Span] | None = None
        # Whether a factorization costs much more than a solve.
        self.is_dear = False
        if isinstance(hessian, Blocks):
            self._augment()
            return
        self.single = False
        self._whole = hessian
        if jacobian is not None:
            self._whole = np.zeros((self.size, self.size))
            self._whole[: self.width] = np.concatenate([hessian, jacobian.T], axis=1)
            self._whole[self.width :, : self.width] = jacobian

    def _augment(self) -> None:
        """Each low-rank term `R.T @ diag(w) @ R` of H gets unknowns of its own, so that H may stay diagonal."""
        placed = [] if self.jacobian is None else self.jacobian.moved(self.width)
        placed += [(columns, rows, block.transposed()) for rows, columns, block in placed]
        signs = [np.ones(self.width), -np.ones(self.size - self.width)]
        end = self.size
        for rows, columns, block in self.hessian:
            core = block.right
            if rows == columns and core is not None and block.left is core and _is_low_rank(core):
                span, weights = (end, end + core.shape[0]), np.broadcast_to(block.weights, core.shape[0])
                root = Block(None, np.sqrt(np.abs(weights)), core)
                placed += [(span, columns, root), (columns, span, root.transposed())]
                signs.append(np.where(weights < 0, 1.0, -1.0))
                end = span[1]
            else:
                placed.append((rows, columns, block))
        self._signs = np.concatenate(signs)
        self._blocks = Blocks((end, end), placed)
        self._given: dict[int, Any] = {id(block): None for _, _, block in self._blocks}

    def factor(self, diagonal: np.ndarray, regularization: np.ndarray, pivots: bool = False) -> bool:
        """Whether the step is one of descent: there are as many negative eigenvalues as constraints.

        `regularization` is added for the factors only, and refinement takes it out again.
        """
        self._diagonal, self._regularization = diagonal, regularization
        if isinstance(self.hessian, Blocks):
            negatives = int(np.count_nonzero(self._signs < 0))
            factor = self._factor_blocks(negatives, pivots)
            if self.single and (factor is None or factor.negatives != negatives):
                self.single = False
                factor = self._factor_blocks(negatives, pivots)
        else:
            negatives, matrix = self.size - self.width, self._whole.copy()
            matrix.flat[:: self.size + 1] += diagonal + regularization
            factor = factors.pivoted(matrix)
        if factor is None:
            return False
        self._solve = factor.solve
        return factor.negatives == negatives

    @property
    def is_sparse(self) -> bool:
        """Known once it has been factored."""
        return self._sparse is not None

    def factor_shifted(
        self, diagonal: np.ndarray, regularization: np.ndarray, unit: float, last: float
    ) -> float | None:
        """Factors with the least multiple of the identity added to H that gives descent, and returns that multiple.

        `unit` is the first multiple to try, and `last` the multiple that the previous step needed.
        """
        shift = 0.0
        for _ in range(40):
            shifted = diagonal.copy()
            shifted[: self.width] += shift
            if self.factor(shifted, regularization):
                return shift
            shift = (
                shift * (8 if last else 50)
                or last / 3
                or max(unit, 1e-12 * np.sqrt(row_squares(self.hessian, np.ones(self.width)).max()))
            )
        return None

    def _factor_blocks(self, negatives: int, pivots: bool) -> Factor | None:
        extra = self._signs[self.size :]
        diagonal = np.concatenate([self._diagonal + self._regularization, extra])
        if self._plan is None:
            self._choose(np.concatenate([self._diagonal, extra]) != 0)
        if self._sparse:
            factor = self._sparse.factor(diagonal, negatives if self.convex or pivots else None, pivots)
            # Factors that have filled in are quicker to compute densely.
            if factor and 500 < len(self._kept) < min(_LARGEST_DENSE, (12 * self._sparse.stored) ** 0.5):
                self._sparse = None
        else:
            factor = self._eliminate(diagonal)
        if factor is None or not len(extra):
            return factor
        return Factor(lambda rhs: factor.solve(np.concatenate([rhs, 0 * extra]))[: self.size], factor.negatives)

    def _choose(self, has_pivot: np.ndarray) -> None:
        self._plan = _elimination_order(self._blocks, has_pivot)
        self._lay_out(self._plan)
        remaining = len(self._kept)
        cores = [core for _, _, block in self._blocks for core in block.cores]
        stored = sum(core.size for core in cores)
        dense_entries = sum(core.size for core in cores if isinstance(core, np.ndarray))
        self.is_dear = remaining * (dense_entries / 2 + remaining**2 / 3) > _DEAR
        self.single &= self.is_dear
        is_dense = remaining <= _SMALL or remaining**2 <= 5 * stored + 5 * dense_entries
        # A product of dense factors fills its block, whatever the factors' own sizes.
        filled = max((_filled(*placed) for placed in self._blocks), default=0)
        if filled > _LARGEST_DENSE**2 or (is_dense and remaining > _LARGEST_DENSE):
            raise TooLarge
        if not is_dense and remaining**2 > 10 * filled:
            self.single = False
            self._sparse = SparseFactors(as_sparse(self._blocks), (self._signs < 0) & has_pivot)

    def _eliminate(self, diagonal: np.ndarray) -> Factor | None:
        shape, placed = self._blocks.shape, _without_diagonals(self._blocks, diagonal)
        pivots = []
        for span in self._plan or ():
            coupling = Blocks(shape, ((r, c, _by_rows(block)) for r, c, block in placed if r == span))
            pivots.append(_Pivot(slice(*span), diagonal[slice(*span)].copy(), scale_rows(-1 / diagonal, coupling)))
            fill = coupling.T @ pivots[-1].multipliers
            placed = _without_diagonals(Blocks(shape, (p for p in placed if span not in p[:2])) + fill, diagonal)
        rest = self._factor_rest(placed, diagonal)
        if rest is None or not all(pivot.diagonal.all() for pivot in pivots):
            return None

        def solve(rhs: np.ndarray) -> np.ndarray:
            result = rhs.copy()
            for span, entries, multipliers in pivots:
                multipliers.T.add_product(result, result)
                result[span] /= entries
            rest.solve(result)
            for pivot in reversed(pivots):
                pivot.multipliers.add_product(result, result)
            return result

        return Factor(solve, rest.negatives + sum(int(np.count_nonzero(pivot.diagonal < 0)) for pivot in pivots))

    def _factor_rest(self, placed: list[tuple[Span, Span, Block]], diagonal: np.ndarray) -> Factor | None:
        """Its `solve` works in place, on the unknowns that were not eliminated."""
        kept = self._kept
        if not len(kept):
            return Factor(lambda rhs: rhs, 0)
        factor = None
        if len(kept) > _SMALL or self.single:
            factor = factors.quasidefinite(*self._quarters(placed, diagonal))
        if factor is None and not self.single:
            first, border, second = self._quarters(placed, diagonal)
            factor = factors.pivoted(np.block([[first, border.T], [border, second]]))
        if factor is None:
            return None

        def solve(rhs: np.ndarray) -> np.ndarray:
            rhs[kept] = factor.solve(rhs[kept])
            return rhs

        return Factor(solve, factor.negatives)

    def _lay_out(self, eliminated: list[Span]) -> None:
        """The spans that remain, those with a positive diagonal on side 0 and the others on side 1."""
        self._places: dict[Span, tuple[int, slice]] = {}
        self._sides = [0, 0]
        spans = [span for span in spans_of(self._blocks, len(self._signs)) if span not in eliminated]
        spans.sort(key=lambda span: -self._signs[span[0]])
        for span in spans:
            side = int(self._signs[span[0]] < 0)
            self._places[span] = side, slice(self._sides[side], self._sides[side] + _length(span))
            self._sides[side] += _length(span)
        self._kept = np.concatenate([np.zeros(0, int), *(np.arange(*span) for span in spans)])

    def _quarters(self, placed: list[tuple[Span, Span, Block]], diagonal: np.ndarray) -> list[np.ndarray]:
        """What remains, as `factors.quasidefinite` takes it."""
        dtype, (above, below) = np.float32 if self.single else float, self._sides
        quarters = [np.zeros(shape, dtype) for shape in ((above, above), (below, above), (below, below))]
        for rows, columns, block in placed:
            (row_side, down), (column_side, across) = self._places[rows], self._places[columns]
            if row_side >= column_side:
                target = quarters[row_side + column_side][down, across]
                if len(block.cores) == 1 and isinstance(block.weights, float) and id(block) in self._given:
                    target += self._formed(block, len(target), dtype)
                else:
                    block.add_to(target, self.single)
        entries = diagonal[self._kept]
        np.einsum("ii->i", quarters[0])[:] += entries[:above]
        np.einsum("ii->i", quarters[2])[:] += entries[above:]
        return quarters

    def _formed(self, block: Block, side: int, dtype: Any) -> np.ndarray:
        """A block of the matrix as given is the same at every factorization."""
        known = self._given[id(block)]
        if known is None or known.dtype != dtype:
            plain = dense(block._replace(weights=1.0).formed(side))
            known = self._given[id(block)] = np.multiply(plain, block.weights, dtype=dtype, casting="same_kind")
        return known

    def multiply(self, vector: np.ndarray) -> np.ndarray:
        product = self._diagonal * vector
        if not isinstance(self.hessian, Blocks):
            return product + self._whole @ vector
        if self._sparse and len(self._signs) == self.size:
            return product + self._sparse.given @ vector
        product[: self.width] += self.hessian @ vector[: self.width]
        if self.jacobian is not None:
            product[: self.width] += vector[self.width :] @ self.jacobian
            product[self.width :] += self.jacobian @ vector[: self.width]
        return product

    def solve(self, rhs: np.ndarray, allowed: np.ndarray | None = None, rough: np.ndarray | None = None) -> np.ndarray:
        """With `allowed`, refined until no entry of the residual is larger, with better factors if need be."""
        solution = self._scaled_solve(rhs) if rough is None else rough
        if allowed is None:
            return solution
        solution, error = self._refined(rhs, allowed, solution)
        if not (self.single and not error <= 10) and not (self._sparse and not error <= 1e3):
            return solution
        self.single = False
        self.factor(self._diagonal, self._regularization, pivots=True)
        better, smaller = self._refined(rhs, allowed, self._scaled_solve(rhs))
        return solution if error < smaller else better

    def _refined(self, rhs: np.ndarray, allowed: np.ndarray, solution: np.ndarray) -> tuple[np.ndarray, float]:
        residual = rhs - self.multiply(solution)
        error = np.abs(residual / allowed).max()
        for _ in range(8):
            if error <= 1:
                break
            refined = solution + self._scaled_solve(residual)
            residual = rhs - self.multiply(refined)
            previous, reached = error, np.abs(residual / allowed).max()
            if reached < 0.9 * previous:
                solution, error = refined, reached
            if not reached < previous / 3:
                break
        return solution, error

    def _scaled_solve(self, rhs: np.ndarray) -> np.ndarray:
        """Single precision has a narrow range."""
        size = np.abs(rhs).max() if self.single else 1.0
        return size * self._solve(rhs / size) if size else 0 * rhs


def _length(span: Span) -> int:
    return span[1] - span[0]


def _is_low_rank(core: Any) -> bool:
    return core.shape[1] > _SMALL and (not isinstance(core, np.ndarray) or 2 * core.shape[0] < core.shape[1])


def _filled(rows: Span, columns: Span, block: Block) -> int:
    is_product = len(block.cores) == 2 and any(isinstance(core, np.ndarray) for core in block.cores)
    return _length(rows) * _length(columns) * is_product


def _by_rows(block: Block) -> Block:
    """The block with no left factor if that costs nothing, so that its Gram matrix is one call of syrk."""
    if block.left is not None and block.right is None:
        return Block(None, 1.0, scale_rows(block.weights, block.left).T)
    return block


def _without_diagonals(matrix: Blocks, diagonal: np.ndarray) -> list[tuple[Span, Span, Block]]:
    """The blocks, less those on the diagonal, which are added to `diagonal`."""
    placed = []
    for rows, columns, block in matrix:
        if rows == columns and block.is_diagonal:
            diagonal[slice(*rows)] += block.weights
        else:
            placed.append((rows, columns, block))
    return placed


def _elimination_order(matrix: Blocks, has_pivot: np.ndarray) -> list[Span]:
    """First the spans that cause no fill, then the largest, for as long as one has a diagonal of its own."""
    spans = spans_of(matrix, len(has_pivot))
    # For each span, its neighbours and whether the block between them is diagonal.
    links: dict[Span, dict[Span, bool]] = {span: {} for span in spans}
    for span in spans:
        if has_pivot[slice(*span)].all():
            links[span][span] = True
    for rows, columns, block in matrix:
        if rows != columns or not block.is_diagonal or np.all(block.weights):
            links[rows][columns] = links[rows].get(columns, True) and block.is_diagonal
    order: list[Span] = []
    while candidates := [span for span in links if links[span].get(span) and _length(span) > _SMALL // 4]:
        span = max(candidates, key=lambda s: (all(links[s].values()) and len(links[s]) <= 2, _length(s), s))
        neighbours = links.pop(span)
        del neighbours[span]
        for one, is_diagonal in neighbours.items():
            del links[one][span]
            for other in neighbours:
                links[one][other] = links[one].get(other, True) and is_diagonal and neighbours[other]
        order.append(span)
    return order
