"""Minibatch and stochastic descent on a sum over the rows of data. A step reads only its own rows."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp

from convexsym.errors import UsageError
from convexsym.expr.calculus import gradient
from convexsym.expr.kernels import Kernel, size_value
from convexsym.expr.linear import MatMul, Total
from convexsym.expr.names import create_temporary
from convexsym.expr.printing import text
from convexsym.expr.shapes import (
    ArraySymbol,
    Broadcast,
    Node,
    NoDerivative,
    Tag,
    depends_on,
    fit,
    map_sizes,
    shape_of,
    symbol,
    symbols_of,
)
from convexsym.model.data import Data
from convexsym.numeric.descent.steps import Scheduled, momentum_weight, preconditioner, spectral_radius
from convexsym.numeric.graph.program import Program
from convexsym.numeric.runs import Ending, Run, largest

_EPOCHS = 100
_BATCH = 32
_ROWS_AT_ONCE = 8192
_ROWS = create_temporary("rows")


class RowSum:
    """The objective as a sum over rows, plus terms that no row owns. `layout` orders the unknowns."""

    def __init__(self, objective: sp.Expr, variables: tuple[sp.Symbol, ...], data: Data, layout: Program) -> None:
        self.variables, self.data, self.layout = variables, data, layout
        sums = [(term, total) for term in sp.Add.make_args(objective) if (total := _row_total(term, variables))]
        if not sums:
            raise UsageError("stochastic descent needs an objective with a sum over the rows of data")
        size = max((total.shapes[0][0] for _, total in sums), key=lambda size: size_value(size, data.sizes))
        summed = sp.Add(*(term for term, total in sums if total.shapes[0][0] == size))
        self.count = size_value(size, data.sizes)
        self.sliced = [s.name for s in symbols_of(summed) if shape_of(s)[:1] == (size,)]
        self._batch = self._with_gradient(_renamed(summed, size))
        self._rest = Kernel(self._with_gradient(objective - summed), data.sizes)
        self._kernel = functools.cache(lambda rows: Kernel(self._batch, {**data.sizes, _ROWS.name: rows}))

    def _with_gradient(self, expr: sp.Expr) -> list[sp.Expr]:
        try:
            return [expr, *(fit(gradient(expr, variable), shape_of(variable)) for variable in self.variables)]
        except NoDerivative as error:
            raise UsageError(f"stochastic descent has no gradient for {text(error.args[0])}") from None

    def _flat(self, results: list[Any]) -> np.ndarray:
        """The value, then the gradient in the unknowns."""
        flat = np.zeros(1 + self.layout.size)
        flat[0] = results[0]
        for (form, _), slope in zip(self.layout.model.variables.values(), results[1:], strict=True):
            ((source, (block,)),) = form.terms.items()
            flat[1 + self.layout.starts[source] :][: source.size] = block.transposed().apply(np.ravel(slope))
        return flat

    def on_rows(self, x: np.ndarray, batches: list[Any]) -> np.ndarray:
        """An unbiased estimate of the value and gradient, from batches of rows."""
        values = {**self.data.values, **self.layout.point(x)}
        total, seen = np.zeros(1 + len(x)), 0
        for rows in batches:
            own = {name: self.data.values[name][rows] for name in self.sliced}
            total += self._flat(self._kernel(len(rows))(values | own))
            seen += len(rows)
        return total * (self.count / seen) + self._flat(self._rest(values))

    def batches(self, order: np.ndarray, size: int) -> Iterator[np.ndarray]:
        return (np.sort(order[i : i + size]) for i in range(0, len(order), size))


def _row_total(term: sp.Expr, variables: tuple[sp.Symbol, ...]) -> Total | None:
    """The sum in a term that is a constant times a sum whose rows do not mix."""
    moving = [factor for factor in sp.Mul.make_args(term) if depends_on(factor, variables)]
    if len(moving) != 1 or not isinstance(moving[0], Total):
        return None
    total = moving[0]
    size = total.shapes[0][0]
    if any(size in shape_of(variable) for variable in variables) or not any(
        size in shape_of(s) for s in symbols_of(total)
    ):
        return None
    return total if all(_keeps_rows(node, size) for node in term.atoms(Node) - {total}) else None


def _keeps_rows(node: Node, size: sp.Expr) -> bool:
    places = [(i, axis) for i, shape in enumerate(node.shapes) for axis, length in enumerate(shape) if length == size]
    is_rowwise = isinstance(node, MatMul | Broadcast) or getattr(node, "axis", None) == 1
    return isinstance(node, Broadcast) or (places == [(0, 0)] and is_rowwise) or (not places and size not in node.dims)


def _renamed(expr: sp.Expr, size: sp.Expr) -> sp.Expr:
    """With the number of rows left open in the shapes. As a number in the formula, it keeps its value."""

    def rename(length: sp.Expr) -> sp.Expr:
        return _ROWS if length == size else length

    tags = {tag: Tag(map_sizes(tag.value, rename)) for tag in expr.atoms(Tag)}
    arrays = {a: symbol(a.name, map(rename, a.dims), a.symmetric) for a in expr.atoms(ArraySymbol)}
    return expr.xreplace(tags | arrays)


def stochastic_descent(run: Run, rows: RowSum, x: np.ndarray) -> Ending:
    """One iteration is one pass over the data, in a new random order."""
    settings, random = run.settings, np.random.default_rng(run.settings.seed)
    size = min(settings.batch_size or _BATCH, rows.count)
    if isinstance(settings.step, str):
        raise UsageError(f"the step {settings.step} needs the whole objective; give stochastic descent a number")
    samples = list(rows.batches(random.permutation(rows.count)[: max(8 * size, 256)], size))
    scales = preconditioner(_diagonal(rows, x, np.concatenate(samples))) if settings.precondition else np.ones(len(x))
    if settings.step is None:
        steepest = max(_curvature(rows, x, batch, np.sqrt(scales)) for batch in samples[:32])
        damping = 1 - (
            0.9 if settings.method == "nesterov" and settings.momentum is None else momentum_weight(settings, 0)
        )
        rule = Scheduled(damping / (steepest or 1.0), settings.schedule or "sqrt")
    else:
        rule = Scheduled(settings.step, settings.schedule or "constant")
    moved, first, steps = 0 * x, None, 0
    while True:
        whole = rows.on_rows(x, list(rows.batches(np.arange(rows.count), _ROWS_AT_ONCE)))
        if not np.isfinite(whole).all():
            return Ending.OVERSHOT
        first = first or largest(whole[1:]) or 1.0
        if not run.record(x, float(whole[0]), 0.0, largest(whole[1:]), _EPOCHS):
            return Ending.LIMIT
        if largest(whole[1:]) <= settings.tolerance * first:
            return Ending.CONVERGED
        length = rule.take(None, None, len(run.history) - 1)
        for batch in rows.batches(random.permutation(rows.count), size):
            push = min(momentum_weight(settings, steps), settings.momentum or 0.9) * moved
            slope = rows.on_rows(x + push if settings.method == "nesterov" else x, [batch])[1:]
            # A short last batch counts for its share only.
            moved = push - length * len(batch) / size * scales * slope
            x, steps = x + moved, steps + 1


def _change(rows: RowSum, x: np.ndarray, batch: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The Hessian on a batch times a direction, by a central difference."""
    length = 1e-5 * (1 + largest(x)) / largest(direction)
    ahead, behind = (rows.on_rows(x + side * length * direction, [batch])[1:] for side in (1, -1))
    return (ahead - behind) / (2 * length)


def _curvature(rows: RowSum, x: np.ndarray, batch: np.ndarray, roots: np.ndarray) -> float:
    return spectral_radius(lambda direction: roots * _change(rows, x, batch, roots * direction), len(x))


def _diagonal(rows: RowSum, x: np.ndarray, batch: np.ndarray) -> np.ndarray:
    return np.array([_change(rows, x, batch, np.eye(1, len(x), i)[0])[i] for i in range(len(x))])
