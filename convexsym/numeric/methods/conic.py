"""Semidefinite and other conic programs, solved by Clarabel."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from typing import Any

import clarabel
import numpy as np
from scipy import sparse

from convexsym.memory import is_memory_available, require_memory
from convexsym.model.data import is_semidefinite
from convexsym.numeric.graph.cones import Cones, triangle
from convexsym.numeric.graph.forms import Form, Source
from convexsym.numeric.graph.model import Unsupported
from convexsym.numeric.linear.blocks import assembled
from convexsym.numeric.runs import Ending, Outcome, Relaxation, Run, largest
from convexsym.timeout import OutOfTime, check_deadline, get_remaining_seconds

_ITERATIONS = 200
# Clarabel counts iterations in 32 bits.
_MAX_ITERATIONS = 2**32 - 1
# Measured peak memory of Clarabel: per entry of a semidefinite cone's dense Hessian, and per nonzero of the data.
_BYTES_PER_HESSIAN_ENTRY, _BYTES_PER_NONZERO = 56, 112
_ENDINGS = {
    "Solved": Ending.CONVERGED,
    "PrimalInfeasible": Ending.INFEASIBLE,
    "AlmostPrimalInfeasible": Ending.INFEASIBLE,
    "DualInfeasible": Ending.DIVERGED,
    "AlmostDualInfeasible": Ending.DIVERGED,
    "MaxIterations": Ending.LIMIT,
    "MaxTime": Ending.TIME_LIMIT,
}


class _Matrices:
    """The conic program as Clarabel takes it. Its first columns are the program's unknowns."""

    def __init__(self, run: Run) -> None:
        program, objective = run.program, run.program.model.objective
        self.cones = cones = Cones(program.model)
        self.starts = {source: start for source, start in program.starts.items() if source.atom is None}
        self.width = program.size
        forms = [form for form, _ in cones.members]
        for source in (source for form in (objective, *forms) for source in form.terms):
            if source not in self.starts and source not in cones.quadratics:
                self.starts[source], self.width = self.width, self.width + source.size
        self.matrix, self.levels = self._stacked(forms)
        linear = {source: blocks for source, blocks in objective.terms.items() if source in self.starts}
        self.slope = self._stacked([Form(1, 0.0, linear)])[0].toarray()[0]
        self.offset, self.hessian = program.offset, sparse.csr_array((self.width, self.width))
        for source in cones.quadratics:
            self._add_quadratic(source, program.costs[program.starts[source] :][: source.size])
        if self.hessian.nnz and not is_semidefinite(self.hessian):
            raise Unsupported(objective)

    def _stacked(self, forms: Sequence[Form]) -> tuple[Any, np.ndarray]:
        ends = np.cumsum([0, *(form.size for form in forms)])
        pieces = (
            (top, self.starts[source], block.formed(form.size))
            for top, form in zip(ends, forms, strict=False)
            for source, blocks in form.terms.items()
            for block in blocks
        )
        constants = [np.broadcast_to(form.constant, form.size) for form in forms]
        return assembled((ends[-1], self.width), pieces), np.concatenate([np.zeros(0), *constants])

    def _add_quadratic(self, source: Source, weights: np.ndarray) -> None:
        """By its Taylor expansion at 0."""
        jacobians, inputs = zip(*(self._stacked([form]) for form in source.inputs), strict=True)
        value = np.atleast_1d(source.atom.value(*inputs))
        partials = source.atom.partials(value, *inputs)
        self.offset += float(weights @ value)
        for partial, jacobian in zip(partials, jacobians, strict=True):
            self.slope += (weights * partial if partial.ndim == 1 else weights @ partial) @ jacobian
        self.hessian += sparse.csr_array(source.atom.hessian(weights, value, inputs, partials, jacobians))

    def _estimate_bytes(self, decomposed: bool) -> int:
        """With `decomposed`, a sparse semidefinite cone counts as the cliques that Clarabel splits it into."""
        is_nonzero = (np.diff(self.matrix.tocsr().indptr) > 0) | (self.levels != 0)
        orders, start = [], 0
        for form, cones in self.cones.members:
            if cones and isinstance(cones[0], clarabel.PSDTriangleConeT):
                pattern = _matrix_of(is_nonzero[start : start + form.size], cones[0].dim) != 0
                orders += _compute_clique_sizes(pattern) if decomposed else [len(pattern)]
            start += form.size
        hessian_entries = sum((order * (order + 1) // 2) ** 2 for order in orders)
        nonzero_count = self.matrix.nnz + self.hessian.nnz + sum(self.matrix.shape)
        return _BYTES_PER_HESSIAN_ENTRY * hessian_entries + _BYTES_PER_NONZERO * nonzero_count

    def solve(self, tolerance: float, limit: int, watcher: _Watcher | None = None) -> Any:
        # Clarabel otherwise imports them in mid-solve, and panics if that raises.
        clarabel.force_load_blas_lapack()
        if not is_memory_available(self._estimate_bytes(decomposed=False)):
            require_memory(self._estimate_bytes(decomposed=True), "the conic solver")
        check_deadline()
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_iter = False, min(limit, _MAX_ITERATIONS)
        settings.time_limit = get_remaining_seconds()
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = tolerance
        cones = [cone for _, listed in self.cones.members for cone in listed]
        upper, matrix = sparse.triu(self.hessian, format="csc"), (-self.matrix).tocsc()
        solver = clarabel.DefaultSolver(upper, self.slope, matrix, self.levels, cones, settings)
        check_deadline()
        if watcher:
            solver.set_termination_callback(watcher.should_stop)
        return solver.solve()


def _compute_clique_sizes(pattern: np.ndarray) -> list[int]:
    """Of the maximal cliques in the chordal extension that minimum-degree elimination gives a symmetric pattern."""
    neighbours = {vertex: {vertex, *np.flatnonzero(row).tolist()} for vertex, row in enumerate(pattern)}
    cliques: list[set[int]] = []
    while neighbours:
        vertex = min(neighbours, key=lambda vertex: len(neighbours[vertex]))
        clique = neighbours.pop(vertex)
        for other in clique - {vertex}:
            neighbours[other] = (neighbours[other] | clique) - {vertex}
        if not any(clique <= earlier for earlier in cliques):
            cliques.append(clique)
    return [len(clique) for clique in cliques]


class _Watcher:
    """Notes Clarabel's iterates, and stops it at an exception, which it would otherwise print and drop."""

    def __init__(self, run: Run, offset: float) -> None:
        self.raised: BaseException | None = None
        # Ctrl-C is raised as soon as Python code runs. A generator resumes inside its `try`; a function would not.
        watching = self._watch(run, offset)
        next(watching)
        self.should_stop = watching.send

    def _watch(self, run: Run, offset: float) -> Generator[bool, Any]:
        # The latest iterate is held back, since the last one is recorded with its point.
        try:
            held = yield False
            while True:
                latest = yield False
                run.note(held.cost_primal + offset, held.res_primal, max(held.res_primal, held.res_dual, held.gap_rel))
                held = latest
        except (Exception, KeyboardInterrupt, OutOfTime) as error:
            self.raised = error
            yield True


def conic(run: Run) -> Outcome:
    program, tolerance, matrices = run.program, run.settings.tolerance, _Matrices(run)
    limit = _ITERATIONS if run.settings.max_iterations is None else run.settings.max_iterations
    watcher = _Watcher(run, matrices.offset)
    result = matrices.solve(tolerance / 10, limit, watcher)
    whole, duals = np.array(result.x), np.array(result.z)
    x, value = whole[: program.size], result.obj_val + matrices.offset
    ending = _ENDINGS.get(str(result.status), Ending.STALLED)
    if watcher.raised or ending is Ending.TIME_LIMIT:
        run.best = x
        raise watcher.raised or OutOfTime()
    relaxation = Relaxation(
        matrices.hessian,
        matrices.slope,
        matrices.offset,
        matrices.matrix,
        matrices.levels,
        whole,
        np.array(result.s),
        duals,
    )
    unbalanced = relaxation.compute_residual()
    gap = abs(result.obj_val - result.obj_val_dual) + abs(float(whole @ unbalanced))
    gap += abs(float(duals @ (matrices.matrix @ whole + matrices.levels - relaxation.slacks)))
    error = max(result.r_prim, result.r_dual, gap / max(1.0, abs(value)))
    if ending in (Ending.STALLED, Ending.CONVERGED):
        ending = Ending.CONVERGED if error <= 50 * tolerance else Ending.STALLED
    if ending in (Ending.DIVERGED, Ending.INFEASIBLE):
        return Outcome(ending, run, 0 * x, step=x if ending is Ending.DIVERGED else None)
    step = None
    if largest(x) > 10 * max(1.0, largest(matrices.levels)) and not program.is_quadratic:
        # An infimum that is not attained shows as a point that recedes when the tolerance tightens.
        rough = np.array(matrices.solve(1e-4, limit).x)[: program.size]
        check_deadline()
        run.trail += [0 * x, rough]
        step = x - rough if largest(x) > 2 * largest(rough) else None
    run.record(x, value, result.r_prim, error, limit)
    ends = np.cumsum([0, *(form.size for form, _ in matrices.cones.members)])
    multipliers, of_matrices = np.zeros(program.height), {}
    for rows, position in matrices.cones.positions.items():
        if rows in program.places:
            multipliers[program.places[rows]] = duals[ends[position] : ends[position + 1]]
        else:
            of_matrices[rows] = _matrix_of(duals[ends[position] : ends[position + 1]], round(rows.form.size**0.5))
    return Outcome(
        ending,
        run,
        x,
        None,
        multipliers,
        step,
        gap,
        value,
        relaxation=relaxation,
        matrix_multipliers=of_matrices,
    )


def _matrix_of(listed: np.ndarray, side: int) -> np.ndarray:
    places, weights = triangle(side)
    lower = np.zeros((side, side))
    lower.flat[places] = listed / weights
    return lower + np.tril(lower, -1).T
