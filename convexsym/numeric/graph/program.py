"""A finished model as matrices over one flat vector: the unknowns, then the outputs of the atoms.

A small model becomes plain arrays, with equal atoms evaluated together. A large one keeps its blocks.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from convexsym.numeric.graph.atoms import Atom, square_matrix
from convexsym.numeric.graph.forms import Form, Source, best_stored
from convexsym.numeric.graph.model import Kind, Model, Rows
from convexsym.numeric.linear.blocks import Block, Blocks, Span, assembled, scale_rows

# The most unknowns and constraints, and the most outputs of atoms, for which plain arrays are quicker than blocks.
_SMALL_SYSTEM, _SMALL_GRAPH = 160, 400
# Among many pieces, those under this size share a block.
_MANY, _SHORT = 5, 50


class Affine(NamedTuple):
    matrix: Any
    constant: Any

    def __call__(self, z: np.ndarray) -> np.ndarray:
        part = z[: self.matrix.shape[1]]
        return (
            self.matrix @ part + self.constant
            if isinstance(self.matrix, np.ndarray) or part.any()
            else self.constant.copy()
        )


class Stage(NamedTuple):
    """An atom with its inputs. `feeds` says whether anything but the objective reads its output."""

    atom: Atom
    inputs: list[Affine]
    span: Span
    depth: int
    feeds: bool


class Program:
    """Minimize `costs @ z + offset` with the first `equalities` of `constraints(z)` at 0 and the others at most 0.

    The `restore` methods map to the coordinates of `original`, which is the program as it was lowered, and the
    `convert` methods map from them. Here they are identities.
    """

    value_scale = 1.0

    def __init__(self, model: Model) -> None:
        self.model = model
        unknowns = [source for source in model.sources if source.atom is None]
        self.size = sum(source.size for source in unknowns)
        self.length = sum(source.size for source in model.sources)
        listed = [r for r in model.rows if r.kind is Kind.EQUALITY]
        self.equalities = sum(rows.form.size for rows in listed)
        groups = self._grouped(listed) if listed else []
        inequalities = [r for r in model.rows if r.kind in (Kind.INEQUALITY, Kind.DOMAIN)]
        self.height = self.equalities + sum(rows.form.size for rows in inequalities)
        self.is_small = self.size + self.height <= _SMALL_SYSTEM and self.length <= _SMALL_GRAPH
        groups += self._grouped(inequalities)
        self._latest: Evaluation | None = None
        self.starts: dict[Source, int] = {}
        self._spans: dict[Source, Span] = {}
        self._place(self._grouped(unknowns))
        self.unknown_spans = list(dict.fromkeys(self._spans.values()))
        self.stages = self._stages()
        ordered = [rows for group in groups for rows in group]
        ends = np.cumsum([0] + [rows.form.size for rows in ordered]).tolist()
        self.places = {rows: slice(*ends[i : i + 2]) for i, rows in enumerate(ordered)}
        self.constraints = self.affine([[rows.form for rows in group] for group in groups])
        self.inside = self._mask(r for r in ordered if r.kind is Kind.DOMAIN)
        self.strict = self._mask(r for r in ordered if r.is_strict)
        self.curved = self._mask(r for r in ordered if r.form.depth)
        self.poles = self.affine([[r.form] for r in model.rows if r.kind is Kind.POLE])
        self.matrices = {r: self.affine([[r.form]]) for r in model.rows if r.kind in (Kind.SEMIDEFINITE, Kind.DEFINITE)}
        self.definite = [form for rows, form in self.matrices.items() if rows.kind is Kind.DEFINITE]
        objective = self.affine([[model.objective]], self.length)
        self.costs, self.offset = np.ones(1) @ objective.matrix, float(objective.constant[0])

    @staticmethod
    def _grouped(pieces: Sequence[Any]) -> list[list[Any]]:
        """Sources or rows, in the groups that share a span."""
        short = [piece for piece in pieces if (piece.form if isinstance(piece, Rows) else piece).size < _SHORT]
        if len(short) < _MANY:
            return [[piece] for piece in pieces]
        shared = set(short)
        return [short, *([piece] for piece in pieces if piece not in shared)]

    def _place(self, groups: Iterable[list[Source]]) -> None:
        end = next(reversed(self._spans.values()), (0, 0))[1]
        for group in groups:
            span = end, end + sum(source.size for source in group)
            for source in group:
                self.starts[source], self._spans[source] = end, span
                end += source.size

    def _stages(self) -> list[Stage]:
        alike: dict[tuple[int, Any], list[Source]] = {}
        for source in self.model.sources:
            if source.atom is not None:
                alike.setdefault((source.depth, source.atom if source.atom.entrywise else source), []).append(source)
        groups = [
            group
            for key in sorted(alike, key=lambda key: key[0])
            for group in ([alike[key]] if self.is_small else self._grouped(alike[key]))
        ]
        self._place(groups)
        readers = [*(r.form for r in self.model.rows), *(f for s in self.model.sources if s.atom for f in s.inputs)]
        read = {source for form in readers for source in form.terms}
        stages = []
        for group in groups:
            span = self._spans[group[0]]
            width = self.size if group[0].depth == 1 else span[0]
            inputs = [self.affine([list(forms)], width) for forms in zip(*(s.inputs for s in group), strict=True)]
            stages.append(Stage(group[0].atom, inputs, span, group[0].depth, not read.isdisjoint(group)))
        return stages

    def _mask(self, chosen: Iterable[Rows]) -> np.ndarray:
        mask = np.zeros(self.height, bool)
        for rows in chosen:
            mask[self.places[rows]] = True
        return mask

    def affine(self, groups: Sequence[Sequence[Form]], width: int | None = None) -> Affine:
        """The forms one below another, each group in one span. With no atom in them, they read only the unknowns."""
        forms = [form for group in groups for form in group]
        width = width or (self.length if any(form.depth for form in forms) else self.size)
        constant = np.zeros(sum(form.size for form in forms))
        pieces: dict[tuple[Span, Span], list[tuple[slice, slice, Block]]] = {}
        end = 0
        for group in groups:
            span = end, end + sum(form.size for form in group)
            for form in group:
                rows, end = slice(end, end + form.size), end + form.size
                constant[rows] = form.constant
                for source, blocks in form.terms.items():
                    columns = slice(self.starts[source], self.starts[source] + source.size)
                    pieces.setdefault((span, self._spans[source]), []).extend((rows, columns, b) for b in blocks)
        if not self.is_small:
            placed = ((*spans, block) for spans, parts in pieces.items() for block in _joined(*spans, parts))
            return Affine(Blocks((end, width), placed), constant)
        matrix = np.zeros((end, width))
        for rows, columns, block in (part for parts in pieces.values() for part in parts):
            block.add_to(matrix[rows, columns])
        return Affine(matrix, constant)

    @cached_property
    def is_quadratic(self) -> bool:
        """Whether the constraints are affine and the objective is a polynomial of degree at most 2."""
        simple = all(stage.atom.is_quadratic and not stage.feeds for stage in self.stages)
        return simple and not self.model.has(Kind.POLE, Kind.SEMIDEFINITE, Kind.DEFINITE)

    @cached_property
    def variable_indices(self) -> np.ndarray:
        """Those of the unknowns that lifting did not bring in."""
        return np.sort(np.concatenate(list(self.values(np.arange(self.size)).values())))

    @cached_property
    def is_required(self) -> np.ndarray:
        """Marks the rows of the user's constraints and domain, as against those that lifting brought in."""
        return self._mask(rows for rows in self.model.required if rows in self.places)

    @property
    def original(self) -> Program:
        return self

    def restore_unknowns(self, x: np.ndarray) -> np.ndarray:
        return x

    def restore_direction(self, direction: np.ndarray) -> np.ndarray:
        return direction

    def restore_value(self, value: float) -> float:
        return value

    def restore_multipliers(
        self, x: np.ndarray, multipliers: np.ndarray, of_matrices: Mapping[Any, np.ndarray]
    ) -> tuple[np.ndarray, dict[Any, np.ndarray]]:
        return multipliers, dict(of_matrices)

    def convert_unknowns(self, x: np.ndarray) -> np.ndarray:
        return x

    def convert_multipliers(self, multipliers: np.ndarray) -> np.ndarray:
        return multipliers

    def no_curvature(self) -> Any:
        """The zero Hessian."""
        return (np.zeros if self.is_small else Blocks)((self.size, self.size))

    def at(self, x: np.ndarray) -> Evaluation:
        if self._latest is None or self._latest.x is not x:
            self._latest = Evaluation(self, x)
        return self._latest

    def pack(self, values: Mapping[Source, np.ndarray], margin: float = 1.0) -> np.ndarray:
        """The unknowns, from values for the variables."""
        x = np.zeros(self.size)
        for source, value in self.model.completed(values, margin).items():
            if source.atom is None:
                x[self.starts[source] : self.starts[source] + source.size] = value
        return x

    def values(self, x: np.ndarray) -> dict[Source, np.ndarray]:
        """Those of the variables, without the unknowns that lifting brought in."""
        sources = map(self.model.source_of, self.model.variables)
        return {source: x[self.starts[source] : self.starts[source] + source.size] for source in sources}

    def point(self, x: np.ndarray) -> dict[str, Any]:
        """The variables by name, in the user's coordinates."""
        point, x = {}, self.restore_unknowns(x)
        for (name, (form, shape)), (source, own) in zip(
            self.model.variables.items(), self.values(x).items(), strict=True
        ):
            entries = own if form.size == source.size else form.value({source: own})
            point[name] = entries.reshape(shape) if shape else float(entries[0])
        return point


def _joined(rows: Span, columns: Span, parts: list[tuple[slice, slice, Block]]) -> list[Block]:
    """The blocks between two spans: as they are if each fills the spans, else gathered into one array."""
    if len(parts) < _MANY and all((r.start, r.stop, c.start, c.stop) == (*rows, *columns) for r, c, _ in parts):
        return [block for _, _, block in parts]
    pieces = ((r.start - rows[0], c.start - columns[0], _formed(block, r.stop - r.start)) for r, c, block in parts)
    return [Block(None, 1.0, best_stored(assembled((rows[1] - rows[0], columns[1] - columns[0]), pieces)))]


def _formed(block: Block, side: int) -> Any:
    return block.weights * np.eye(side) if block.is_diagonal and side < _SHORT else block.formed(side)


class Evaluation:
    """A program at one point. Derivatives are computed when first asked for."""

    def __init__(self, program: Program, x: np.ndarray) -> None:
        self.program, self.x = program, x
        self.z = z = np.zeros(program.length)
        z[: program.size] = x
        self.inputs = []
        for stage in program.stages:
            self.inputs.append([form(z) for form in stage.inputs])
            z[slice(*stage.span)] = stage.atom.value(*self.inputs[-1])
        self.value = float(program.costs @ z) + program.offset
        self.constraints = program.constraints(z)

    @cached_property
    def is_defined(self) -> bool:
        """Whether every value is finite and the point is strictly inside the domain."""
        program = self.program
        if not (np.isfinite(self.value + self.z.sum()) and (self.constraints[program.inside] < 0).all()):
            return False
        return all(np.linalg.eigvalsh(square_matrix(matrix(self.z)))[0] > 0 for matrix in program.definite)

    @cached_property
    def sides(self) -> np.ndarray:
        """The side of each pole that the point is on."""
        return np.sign(self.program.poles(self.z))

    def follows(self, previous: Evaluation) -> bool:
        """Whether a method may step here: the point is in the domain, with no pole in between."""
        return self.is_defined and (not len(self.program.poles.constant) or (self.sides == previous.sides).all())

    @cached_property
    def noise(self) -> float:
        """About the rounding error of `value`."""
        return 4e-16 * (float(np.abs(self.program.costs) @ np.abs(self.z)) + abs(self.program.offset))

    @cached_property
    def infeasibility(self) -> float:
        equal, unequal = self.constraints[: self.program.equalities], self.constraints[self.program.equalities :]
        return float(max(np.abs(equal).max(initial=0), unequal.max(initial=0)))

    @cached_property
    def partials(self) -> list[Sequence[Any]]:
        pairs = zip(self.program.stages, self.inputs, strict=True)
        return [stage.atom.partials(self.z[slice(*stage.span)], *inputs) for stage, inputs in pairs]

    def adjoints(
        self,
        multipliers: np.ndarray | None = None,
        with_unknowns: bool = True,
        with_objective: bool = True,
        of_matrices: Mapping[Rows, np.ndarray] | None = None,
    ) -> np.ndarray:
        """The derivative of the Lagrangian in each entry of z, by the reverse mode."""
        program, weights = self.program, self.program.costs * with_objective
        if multipliers is not None and (with_unknowns or program.constraints.matrix.shape[1] > program.size):
            weights[: program.constraints.matrix.shape[1]] += multipliers @ program.constraints.matrix
        for rows, multiplier in (of_matrices or {}).items():
            matrix = program.matrices[rows].matrix
            weights[: matrix.shape[1]] -= multiplier.ravel() @ matrix
        for stage, partials in zip(reversed(program.stages), reversed(self.partials), strict=True):
            own = weights[slice(*stage.span)]
            for (matrix, _), partial in zip(stage.inputs, partials, strict=True):
                if (with_unknowns or matrix.shape[1] > program.size) and own.any():
                    weights[: matrix.shape[1]] += (own * partial if partial.ndim == 1 else own @ partial) @ matrix
        return weights

    @cached_property
    def gradient(self) -> np.ndarray:
        return self.adjoints()[: self.program.size].copy()

    def compute_lagrangian_gradient(
        self, multipliers: np.ndarray, of_matrices: Mapping[Rows, np.ndarray] | None = None
    ) -> np.ndarray:
        if not of_matrices and not multipliers.any():
            return self.gradient
        return self.adjoints(multipliers, of_matrices=of_matrices)[: self.program.size]

    @cached_property
    def _forward(self) -> tuple[list[list[Any]], Any]:
        """The Jacobians of each stage's inputs, and that of the entries of z which are read."""
        program = self.program
        whole: Any = None
        if program.is_small:
            whole = np.eye(program.length, program.size)
        else:
            identity = ((span, span, Block(None, 1.0, None)) for span in program.unknown_spans)
            whole = Blocks((program.length, program.size), identity)
        found = []
        for stage, partials in zip(program.stages, self.partials, strict=True):
            found.append([self._in_unknowns(form.matrix, whole) for form in stage.inputs])
            for partial, jacobian in zip(partials, found[-1], strict=True) if stage.feeds else ():
                term = scale_rows(partial, jacobian) if partial.ndim == 1 else partial @ jacobian
                if program.is_small:
                    whole[slice(*stage.span)] += term
                else:
                    whole = Blocks(whole.shape, whole.placed + term.moved(stage.span[0]))
        return found, whole

    @property
    def input_jacobians(self) -> list[list[Any]]:
        """For each stage, that of each input."""
        return self._forward[0]

    def _in_unknowns(self, matrix: Any, whole: Any) -> Any:
        if matrix.shape[1] == self.program.size:
            return matrix
        return matrix @ (whole[: matrix.shape[1]] if self.program.is_small else whole)

    @cached_property
    def jacobian(self) -> Any:
        matrix = self.program.constraints.matrix
        return matrix if matrix.shape[1] == self.program.size else self._in_unknowns(matrix, self._forward[1])

    def hessian(self, multipliers: np.ndarray | None = None, with_objective: bool = True) -> Any:
        """That of the Lagrangian."""
        program, weights = self.program, self.adjoints(multipliers, False, with_objective)
        total = program.no_curvature()
        for stage, *known in zip(program.stages, self.inputs, self.partials, self._forward[0], strict=True):
            span = slice(*stage.span)
            term = stage.atom.hessian(weights[span], self.z[span], *known) if weights[span].any() else None
            total = total if term is None else total + term
        return total
