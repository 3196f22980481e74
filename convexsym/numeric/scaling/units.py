"""The sizes against which errors at a point are measured. They follow a change of units, and ignore a shift."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from convexsym.numeric.graph import atoms
from convexsym.numeric.graph.program import Affine, Evaluation, Program
from convexsym.numeric.linear.blocks import compute_term_norms, row_squares
from convexsym.numeric.scaling.homogeneity import compute_output_units, has_dimensionless_input

EPSILON = float(np.finfo(float).eps)


def drop_undefined(values: np.ndarray) -> np.ndarray:
    """With 0 for each entry that is not finite, as at the apex of a cone."""
    is_finite = np.isfinite(values)
    return values if is_finite.all() else np.where(is_finite, values, 0.0)


class Units:
    """The units of the unknowns, carried through the atoms to `of_z`, `of_inputs` and `of_rows`.

    An input's unit includes its value at the point `at`, or without one its constant. `term_limit` bounds the
    number of terms that are read in a long sum, which gives lower bounds quickly.
    """

    def __init__(
        self, program: Program, of_unknowns: np.ndarray, at: Evaluation | None = None, term_limit: int | None = None
    ) -> None:
        self.program, self.of_unknowns, self.at, self.term_limit = program, of_unknowns, at, term_limit

    @cached_property
    def _propagated(self) -> tuple[np.ndarray, list[list[np.ndarray]]]:
        of_z, of_inputs, at = np.zeros(self.program.length), [], self.at
        of_z[: self.program.size] = self.of_unknowns
        for index, stage in enumerate(self.program.stages):
            values = [form.constant for form in stage.inputs] if at is None else at.inputs[index]
            pairs = zip(stage.inputs, values, strict=True)
            of_inputs.append([compute_term_norms(f.matrix, of_z, self.term_limit) + np.abs(u) for f, u in pairs])
            span = slice(*stage.span)
            size = np.abs(at.z[span]) + np.abs(at.partials[index][0]) if at and stage.atom.entrywise else None
            of_z[span] = compute_output_units(stage.atom, of_inputs[-1], size)
            of_z[span] = drop_undefined(of_z[span])
        return of_z, of_inputs

    @property
    def of_z(self) -> np.ndarray:
        return self._propagated[0]

    @property
    def of_inputs(self) -> list[list[np.ndarray]]:
        """For each stage, those of each input."""
        return self._propagated[1]

    @cached_property
    def of_rows(self) -> np.ndarray:
        return self.compute_form_units(self.program.constraints)

    def compute_form_units(self, form: Affine) -> np.ndarray:
        is_affine = form.matrix.shape[1] == self.program.size
        return compute_term_norms(form.matrix, self.of_unknowns if is_affine else self.of_z, self.term_limit)

    @cached_property
    def of_costs(self) -> np.ndarray:
        """Those of the objective's terms."""
        terms = np.abs(self.program.costs) * self.of_z
        return terms[terms > 0]


def compute_local_units(at: Evaluation, floor: np.ndarray, default: np.ndarray) -> np.ndarray:
    """How far each unknown moves from the point before its inequalities and atoms change by their own size.

    That is its size, times the share of their terms that does not cancel, so a remote origin does not inflate it.
    `floor` serves where every such row vanishes at the point, and `default` where there is none.
    """
    program = at.program
    local = _compute_uncancelled_sizes(at, _list_row_values(at))
    if program.equalities and np.isnan(local).any():
        # An unknown that only equalities read moves as far as the others in them do.
        form, is_equality = program.constraints, np.arange(program.height) < program.equalities
        values = compute_term_norms(form.matrix, np.pad(drop_undefined(local), (0, program.length - program.size)))
        local = np.where(
            np.isnan(local), _compute_uncancelled_sizes(at, [(form, values, is_equality & (values > 0))]), local
        )
    return np.fmax(np.where(np.isnan(local), default, local), floor)


def _compute_uncancelled_sizes(at: Evaluation, rows: Iterable[tuple[Affine, np.ndarray, Any]]) -> np.ndarray:
    """Each unknown's size, times the mean ratio of value to terms in its `rows`. NaN if it is in none."""
    program, sizes = at.program, drop_undefined(np.abs(at.z))
    outputs = sizes * (np.arange(program.length) >= program.size)
    numerators, denominators = np.zeros(program.size), np.zeros(program.size)
    for form, values, is_used in rows:
        values = drop_undefined(values) + compute_term_norms(form.matrix, outputs)
        scales = np.maximum(compute_term_norms(form.matrix, sizes), values)
        weights = np.where((scales > 0) & is_used, 1 / scales**2, 0.0)
        numerators += row_squares(form.matrix.T, weights * drop_undefined(values / scales) ** 2)[: program.size]
        denominators += row_squares(form.matrix.T, weights)[: program.size]
    return np.abs(at.x) * np.sqrt(numerators / denominators)


def _list_row_values(at: Evaluation) -> Iterator[tuple[Affine, np.ndarray, Any]]:
    """Each affine map, the size of its value, and which of its rows count. An equality's value is always 0."""
    program = at.program
    yield (
        program.constraints,
        np.abs(at.constraints),
        program.curved | (np.arange(program.height) >= program.equalities),
    )
    yield from ((form, np.abs(form(at.z)), True) for form in program.matrices.values())
    for stage, inputs in zip(program.stages, at.inputs, strict=True):
        for form, values in zip(stage.inputs, inputs, strict=True):
            yield form, np.ones(len(values)) if has_dimensionless_input(stage.atom) else np.abs(values), True


class Rounding:
    """A running error analysis: about the rounding error of each value of the program at a point.

    With `term_limit` it gives lower bounds without a pass over the data, which miss only terms that cancel.
    """

    def __init__(self, at: Evaluation, term_limit: int | None = None) -> None:
        self.at, self.term_limit = at, term_limit

    @cached_property
    def _of_z(self) -> np.ndarray:
        at = self.at
        errors = EPSILON * np.abs(at.z)
        for stage, inputs, partials in zip(at.program.stages, at.inputs, at.partials, strict=True):
            for form, values, partial in zip(stage.inputs, inputs, partials, strict=True):
                is_skipped = self.term_limit and stage.depth == 1
                of_terms = (
                    EPSILON * np.abs(values) if is_skipped else compute_term_norms(form.matrix, errors, self.term_limit)
                )
                of_input = of_terms + EPSILON * np.abs(form.constant)
                change = np.abs(partial) * of_input if partial.ndim == 1 else compute_term_norms(partial, of_input)
                errors[slice(*stage.span)] += drop_undefined(change)
            if isinstance(stage.atom, atoms.Quadratic):
                sizes = np.abs(stage.inputs[0](at.z))
                errors[stage.span[0]] += EPSILON * np.abs(stage.atom.matrix.diagonal()) @ sizes**2
        return drop_undefined(errors)

    def compute_form_errors(self, form: Affine) -> np.ndarray:
        errors = EPSILON * np.abs(self.at.x) if form.matrix.shape[1] == len(self.at.x) else self._of_z
        return compute_term_norms(form.matrix, errors, self.term_limit) + EPSILON * np.abs(form.constant)

    @cached_property
    def of_rows(self) -> np.ndarray:
        return self.compute_form_errors(self.at.program.constraints)

    @cached_property
    def of_objective(self) -> float:
        """Without that of its constant term."""
        return float(np.abs(self.at.program.costs) @ self._of_z)
