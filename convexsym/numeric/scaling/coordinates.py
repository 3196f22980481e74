"""A program in other coordinates: centred, scaled, decorrelated and presolved, with the maps to and from them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from convexsym.numeric.graph.forms import Form, Source, summed
from convexsym.numeric.graph.model import Kind, Model
from convexsym.numeric.graph.program import Evaluation, Program
from convexsym.numeric.linear.blocks import Block
from convexsym.numeric.scaling.basis import Basis
from convexsym.numeric.scaling.homogeneity import compute_congruent_units, rescale_atom, round_to_power_of_two
from convexsym.numeric.scaling.presolve import FixedVariables
from convexsym.numeric.scaling.units import Units

# An inequality with this many units of slack is left out, since the verifier checks it anyway.
_REMOTE_SLACK = 1e6
# A constant this many times the objective's unit would round away the differences that a method compares.
_DOMINANT_OFFSET = 1e4


class ScaledProgram(Program):
    """`original` in the unknowns u, where `x = centre + units*u`, or `centre + basis.matrix @ u` on a basis.

    It has the layout of `original`. Rows and objective are divided by their units, as measured at the point `at`
    if one is given. The `fixed` variables have no effect, and with `drops_remote_rows` neither have big-M rows.
    """

    def __init__(
        self,
        original: Program,
        units: np.ndarray,
        *,
        centre: np.ndarray | None = None,
        at: Evaluation | None = None,
        basis: Basis | None = None,
        fixed: FixedVariables | None = None,
        drops_remote_rows: bool = False,
    ) -> None:
        self._original, self.basis, self.fixed = original, basis, fixed
        self.centre = np.zeros(original.size) if centre is None else centre.copy()
        self.scales = round_to_power_of_two(units)
        if fixed is not None:
            self.centre[fixed.indices], self.scales[fixed.indices] = fixed.values, 0.0
        self._replacements: dict[Source, Form] = {}
        self._sources: dict[Source, Source] = {}
        self._scaled_forms: dict[tuple[int, bytes], Form] = {}
        measured = Units(original, self.scales, at)
        self._replace_unknowns()
        self._replace_atoms(measured)
        self.row_scales = round_to_power_of_two(measured.of_rows)
        self.matrix_scales = {
            rows: compute_congruent_units(
                measured.compute_form_units(form) + np.abs(form(at.z) if at else form.constant)
            )
            for rows, form in original.matrices.items()
        }
        self.is_dropped = np.zeros(original.height, bool)
        if drops_remote_rows:
            slacks = -original.constraints(np.pad(self.centre, (0, original.length - original.size))) / self.row_scales
            self.is_dropped = (slacks > _REMOTE_SLACK) & ~original.inside & ~original.curved
            self.is_dropped[: original.equalities] = False
        if fixed is not None:
            self.is_dropped[fixed.rows] = True
        self.value_scale = float(round_to_power_of_two(measured.of_costs.max(initial=0.0)))
        super().__init__(self._build_model())

    def _get_slice(self, source: Source) -> slice:
        return slice(self._original.starts[source], self._original.starts[source] + source.size)

    def _replace_unknowns(self) -> None:
        unknowns = [source for source in self._original.model.sources if source.atom is None]
        self._sources |= {source: Source(source.size) for source in unknowns}
        scales, mixing = self.scales.copy(), None
        if self.basis is not None:
            scales[self.basis.indices], mixing = 0.0, self.basis
        for source in unknowns:
            own = self._get_slice(source)
            terms = {self._sources[source]: [Block(None, scales[own], None)]}
            for other in unknowns if mixing is not None and source.initial is None else ():
                block = _select_block(self.basis, own, self._get_slice(other))
                if block.any():
                    diagonal = np.diag(scales[own]) if other is source else 0.0
                    terms[self._sources[other]] = [Block(None, 1.0, block + diagonal)]
            self._replacements[source] = Form(source.size, self.centre[own], terms)

    def _replace_atoms(self, units: Units) -> None:
        original = self._original
        stage_indices = np.zeros(original.length, int)
        for index, stage in enumerate(original.stages):
            stage_indices[slice(*stage.span)] = index
        for source in original.model.sources:
            own = self._get_slice(source)
            if source.initial is not None:
                self._sources[source].inputs = [self._substitute(form) for form in source.inputs]
                self._sources[source].initial = _rescale_initial(source.initial, self.centre[own], self.scales[own])
            elif source.atom is not None:
                index = stage_indices[own.start]
                first = own.start - original.stages[index].span[0]
                inputs = [
                    part[first:][: form.size] for part, form in zip(units.of_inputs[index], source.inputs, strict=True)
                ]
                scaling = rescale_atom(source.atom, inputs)
                forms = list(map(self._rescale, source.inputs, scaling.input_scales, strict=True))
                self._sources[source] = Source(source.size, scaling.atom, forms, depth=source.depth)
                output = Form.of(self._sources[source]).scaled(_as_weights(scaling.output_scale))
                self._replacements[source] = Form(source.size, scaling.output_shift, output.terms)

    def _substitute(self, form: Form) -> Form:
        """`form` in the new sources."""
        parts = [Form(form.size, form.constant)]
        for source, blocks in form.terms.items():
            inner = self._replacements[source]
            for block in blocks:
                constant = block.apply(np.zeros(inner.size) + inner.constant) if np.any(inner.constant) else 0.0
                parts.append(inner.compose(block, form.size, constant))
                if self.basis is not None:
                    parts[-1] = parts[-1].multiply_out()
        return summed(parts)

    def _rescale(self, form: Form, scales: Any) -> Form:
        """Cached, since a log-determinant and its domain are matched by the identity of their form."""
        key = id(form), np.asarray(scales).tobytes()
        if key not in self._scaled_forms:
            self._scaled_forms[key] = self._substitute(form).scaled(_as_weights(1 / scales))
        return self._scaled_forms[key]

    def _build_model(self) -> Model:
        original, model = self._original, self._original.model
        new_rows = {}
        for rows in model.rows:
            if rows in original.places:
                own = original.places[rows]
                form = self._rescale(rows.form, self.row_scales[own])
                form = form.replace_entries(self.is_dropped[own], 0.0 if rows.kind is Kind.EQUALITY else -1.0)
            else:
                form = self._rescale(rows.form, self.matrix_scales.get(rows, 1.0))
            new_rows[rows] = replace(rows, form=form)
        self._original_rows = {new: old for old, new in new_rows.items()}
        objective = self._substitute(model.objective)
        offset = float(np.sum(objective.constant))
        self.value_shift = offset if abs(offset) > _DOMINANT_OFFSET * self.value_scale else 0.0
        variables = {
            name: (Form(form.size, 0.0, {self._sources[s]: blocks for s, blocks in form.terms.items()}), shape)
            for name, (form, shape) in model.variables.items()
        }
        return Model(
            [self._sources[source] for source in model.sources],
            list(new_rows.values()),
            Form(1, offset - self.value_shift, objective.terms).scaled(1 / self.value_scale),
            variables,
            [new_rows[rows] for rows in model.required],
            model.lifted,
        )

    @property
    def original(self) -> Program:
        return self._original

    def restore_direction(self, direction: np.ndarray) -> np.ndarray:
        restored = self.scales * direction
        if self.basis is not None:
            restored[self.basis.indices] = self.basis.matrix @ direction[self.basis.indices]
        return restored

    def restore_unknowns(self, x: np.ndarray) -> np.ndarray:
        return self.centre + self.restore_direction(x)

    def convert_unknowns(self, x: np.ndarray) -> np.ndarray:
        converted = np.where(self.scales > 0, (x - self.centre) / self.scales, 0.0)
        if self.basis is not None:
            converted[self.basis.indices] = self.basis.inverse @ (x - self.centre)[self.basis.indices]
        return converted

    def restore_value(self, value: float) -> float:
        return self.value_scale * value + self.value_shift

    def restore_multipliers(
        self, x: np.ndarray, multipliers: np.ndarray, of_matrices: Mapping[Any, np.ndarray]
    ) -> tuple[np.ndarray, dict[Any, np.ndarray]]:
        restored = np.where(self.is_dropped, 0.0, multipliers * self.value_scale / self.row_scales)
        matrices = {
            self._original_rows[rows]: matrix
            * self.value_scale
            / self.matrix_scales[self._original_rows[rows]].reshape(matrix.shape)
            for rows, matrix in of_matrices.items()
        }
        if self.fixed is not None:
            gradient = self._original.at(self.restore_unknowns(x)).compute_lagrangian_gradient(restored, matrices)
            self.fixed.assign_multipliers(restored, gradient, self.equalities)
        return restored, matrices

    def convert_multipliers(self, multipliers: np.ndarray) -> np.ndarray:
        return multipliers * self.row_scales / self.value_scale


def _as_weights(scales: Any) -> Any:
    """One float where that serves, since a block then shares its data."""
    scales = np.ravel(scales)
    return float(scales[0]) if len(scales) and (scales == scales[0]).all() else scales


def _select_block(basis: Any, rows: slice, columns: slice) -> np.ndarray:
    """The part of the basis matrix that maps the new unknowns at `columns` to the original ones at `rows`."""
    block = np.zeros((rows.stop - rows.start, columns.stop - columns.start))
    i, j = (np.flatnonzero((s.start <= basis.indices) & (basis.indices < s.stop)) for s in (rows, columns))
    block[np.ix_(basis.indices[i] - rows.start, basis.indices[j] - columns.start)] = basis.matrix[np.ix_(i, j)]
    return block


def _rescale_initial(initial: Any, centre: np.ndarray, scales: np.ndarray) -> Any:
    return lambda margin, *inputs: (np.ravel(initial(margin, *inputs)) - centre) / scales
