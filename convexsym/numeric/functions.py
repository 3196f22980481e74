"""A problem's objective as plain NumPy functions of one flat vector."""

from __future__ import annotations

from typing import Any

import numpy as np

from convexsym.errors import DataError
from convexsym.expr.kernels import dense
from convexsym.numeric.graph.program import Evaluation, Program
from convexsym.numeric.solution import Point
from convexsym.numeric.starts import Starts


class Functions:
    """What is minimized (the negative of an objective to maximize), in the form `scipy.optimize.minimize` takes.

    The vector holds the variables in order, matrices by rows, and of a symmetric one its upper triangle.
    """

    def __init__(self, program: Program, start: Point) -> None:
        self._program, self._starts = program, Starts(program, 0)
        sources = self._starts.sources.values()
        self._order = np.concatenate([program.starts[source] + np.arange(source.size) for source in sources])
        self._latest: Evaluation | None = None
        self.start = self.pack(start)

    def _at(self, x: Any) -> Evaluation:
        if np.size(x) != len(self._order):
            raise DataError(f"the point has {np.size(x)} entries, but the problem has {len(self._order)} unknowns")
        unknowns = np.empty(len(self._order))
        unknowns[self._order] = np.ravel(x)
        if self._latest is None or not np.array_equal(unknowns, self._latest.x):
            self._latest = self._program.at(unknowns)
        return self._latest

    @np.errstate(all="ignore")
    def value(self, x: Any) -> float:
        """Infinite outside the domain."""
        at = self._at(x)
        return at.value if np.isfinite(at.value) and at.infeasibility == 0 else np.inf

    @np.errstate(all="ignore")
    def gradient(self, x: Any) -> np.ndarray:
        """At a kink, one of the subgradients."""
        return self._at(x).gradient[self._order]

    @np.errstate(all="ignore")
    def hessian(self, x: Any) -> np.ndarray:
        return dense(self._at(x).hessian())[np.ix_(self._order, self._order)]

    def pack(self, point: Point) -> np.ndarray:
        """The flat vector of a value for each variable."""
        arrays = {name: np.asarray(point[name], float) for name in self._starts.sources}
        return np.concatenate(list(self._starts.values(arrays).values()))

    @np.errstate(all="ignore")
    def unpack(self, x: Any) -> Point:
        return self._program.point(self._at(x).x)
