"""How each atom responds to a change in the units of its inputs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from convexsym.numeric.graph import atoms
from convexsym.numeric.linear.blocks import scale_rows


class AtomScaling(NamedTuple):
    """The original atom on inputs u equals `output_scale*atom(u/input_scales) + output_shift`."""

    atom: atoms.Atom
    input_scales: Sequence[Any]
    output_scale: Any = 1.0
    output_shift: Any = 0.0


def round_to_power_of_two(units: Any) -> Any:
    """Scaling by the result is exact. An entry that is 0 or not finite gives 1."""
    return np.exp2(np.round(np.log2(np.where((units > 0) & np.isfinite(units), units, 1.0))))


def compute_congruent_units(entry_units: np.ndarray) -> np.ndarray:
    """The flat `outer(d, d)`, with `d**2` near the diagonal: dividing by it keeps a matrix symmetric and definite."""
    roots = round_to_power_of_two(np.sqrt(atoms.square_matrix(entry_units).diagonal()))
    return np.outer(roots, roots).ravel()


def get_degrees(atom: atoms.Atom) -> tuple[float, ...] | None:
    """The degree of homogeneity of an entrywise atom in each input, or None if it is not homogeneous."""
    if isinstance(atom, atoms.Power):
        return (atom.exponent,)
    if isinstance(atom, atoms.Product):
        return 1.0, 1.0
    if isinstance(atom, atoms.RelativeEntropy):
        return 1.0, 0.0
    if isinstance(atom, atoms.Formula) and not atom.is_analytic:
        return (1 / len(atom.names),) * len(atom.names)
    return None


def has_dimensionless_input(atom: atoms.Atom) -> bool:
    """Whether the atom changes shape over a distance of about 1 in its input, as the exponential does."""
    is_transcendental = isinstance(atom, atoms.Smooth | atoms.LogSumExp | atoms.Formula) and atom.is_analytic
    return is_transcendental and atom is not atoms.LOG


def compute_output_units(atom: atoms.Atom, input_units: Sequence[np.ndarray], size: np.ndarray | None) -> Any:
    """The size of the output for inputs of the given sizes. `size` is its value plus its slope at a known point."""
    if isinstance(atom, atoms.Quadratic):
        return np.abs(atom.matrix.diagonal()) @ input_units[0] ** 2 or abs(atom.value(input_units[0]))
    if isinstance(atom, atoms.SumOfLargest):
        return input_units[0].max()
    if isinstance(atom, atoms.Inverse):
        return 1 / compute_congruent_units(input_units[0])
    if isinstance(atom, atoms.Det):
        return atoms.square_matrix(compute_congruent_units(input_units[0])).diagonal().prod()
    if degrees := get_degrees(atom):
        if isinstance(atom, atoms.Formula):
            return np.maximum.reduce(input_units)
        return math.prod(units**degree for units, degree in zip(input_units, degrees, strict=True))
    return size if size is not None and atom.entrywise and has_dimensionless_input(atom) else 1.0


def rescale_atom(atom: atoms.Atom, input_units: Sequence[np.ndarray]) -> AtomScaling:
    """The atom on inputs of size about 1, where an identity allows that."""
    scales = [round_to_power_of_two(units) for units in input_units]
    if isinstance(atom, atoms.Power | atoms.Product):
        return AtomScaling(atom, scales, compute_output_units(atom, scales, None))
    if isinstance(atom, atoms.RelativeEntropy):
        return AtomScaling(atom, [scales[0], scales[0]], scales[0])
    if atom is atoms.LOG:
        return AtomScaling(atom, scales, 1.0, np.log(scales[0]))
    if isinstance(atom, atoms.Quadratic):
        unit = float(round_to_power_of_two(compute_output_units(atom, scales, None)))
        matrix = scale_rows(scales[0] / unit, scale_rows(scales[0], atom.matrix).T)
        return AtomScaling(atoms.Quadratic(matrix), scales, unit)
    if isinstance(atom, atoms.LogDet | atoms.Inverse | atoms.Det):
        congruent = compute_congruent_units(input_units[0])
        if isinstance(atom, atoms.LogDet):
            return AtomScaling(atom, [congruent], 1.0, np.log(atoms.square_matrix(congruent).diagonal()).sum())
        return AtomScaling(atom, [congruent], compute_output_units(atom, input_units, None))
    return AtomScaling(atom, [1.0] * len(scales))
