"""Problems in arrays of any size, solved in matrix notation."""

from __future__ import annotations

from convexsym.duality.kkt.arrays.coupled import solve_coupled, solve_unconstrained
from convexsym.duality.kkt.arrays.separable import level_steps, solve_separable
from convexsym.duality.kkt.notebook import Notebook
from convexsym.duality.lagrangian import Lagrangian


def solve_arrays(lagrangian: Lagrangian, convex: bool, notebook: Notebook) -> None:
    if not solve_separable(lagrangian, notebook):
        solve_coupled(lagrangian, convex, notebook)
        if not notebook.result.solutions and not lagrangian.problem.constraints:
            solve_unconstrained(lagrangian, notebook)
        if convex and all(solution.when is not None for solution in notebook.result.solutions):
            notebook.write(steps=notebook.result.steps + level_steps(lagrangian, notebook))
