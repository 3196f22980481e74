"""The coordinates in which each program of a problem is solved and verified."""

from __future__ import annotations

import functools

import numpy as np

from convexsym.numeric.graph.program import Program
from convexsym.numeric.runs import largest
from convexsym.numeric.scaling.basis import find_basis
from convexsym.numeric.scaling.coordinates import ScaledProgram
from convexsym.numeric.scaling.equilibration import estimate_units
from convexsym.numeric.scaling.presolve import find_fixed_variables
from convexsym.numeric.scaling.units import Units, compute_local_units

# A coordinate this many units from the origin is centred.
_REMOTE_DISTANCE = 30
_MODERATE_DECADES = 5.5
# Each recentring may shrink a unit by this factor at most, since an active row has no size of its own.
_MAX_SHRINKAGE = 1e-5


class Frames:
    """Every method takes a program as lowered, and analyses it once."""

    def __init__(self) -> None:
        self._estimate_units = functools.cache(estimate_units)
        self._find_basis = functools.cache(lambda program: find_basis(program, self.get_units(program)))
        self.get_orthogonal_program = functools.cache(self._build_orthogonal_program)

    def get_units(self, program: Program) -> np.ndarray:
        """Those of the unknowns, which for a scaled program are 1."""
        units = self._estimate_units(program) if program.original is program else None
        return np.ones(program.size) if units is None else units

    def get_objective_unit(self, program: Program) -> float:
        return largest(Units(program, self.get_units(program)).of_costs)

    def is_well_scaled(self, program: Program) -> bool:
        return program.original is not program or (
            self._estimate_units(program) is None and self._find_basis(program) is None
        )

    def _build_orthogonal_program(self, program: Program) -> Program:
        basis = self._find_basis(program)
        return program if basis is None else ScaledProgram(program, self.get_units(program), basis=basis)

    def is_usable_unscaled(self, program: Program) -> bool:
        """Mehrotra's method equilibrates a large program itself, if its units are not far apart."""
        if self.is_well_scaled(program):
            return True
        is_large_quadratic = program.is_quadratic and not program.is_small and self._find_basis(program) is None
        return is_large_quadratic and np.quantile(np.abs(np.log10(self.get_units(program))), 0.99) < _MODERATE_DECADES

    def build_equilibrated_program(self, program: Program, is_forced: bool) -> Program:
        """Unless `is_forced`, it is the program itself where that needs no change."""
        if self._find_basis(program) is not None:
            return self.get_orthogonal_program(program)
        fixed = find_fixed_variables(program) if program.is_small or is_forced else None
        if not is_forced and self.is_usable_unscaled(program) and fixed is None and abs(program.offset) < 1e6:
            return program
        return ScaledProgram(program, self.get_units(program), fixed=fixed, drops_remote_rows=True)

    def build_recentred_program(self, program: Program, x: np.ndarray, depth: int) -> Program:
        """In the units that the neighbourhood of `x` has, for the `depth`-th attempt after the first."""
        at, units, basis = program.at(x), self.get_units(program), self._find_basis(program)
        floor = np.maximum(units * _MAX_SHRINKAGE**depth, np.minimum(units, 1.0) * _MAX_SHRINKAGE ** (depth - 1))
        local = compute_local_units(at, np.maximum(floor, 1e-12 * np.abs(x)), units)
        is_centred = np.isin(np.arange(program.size), program.variable_indices)
        if basis is None:
            is_centred &= np.abs(x) > _REMOTE_DISTANCE * local
        units = np.where(is_centred, local, np.maximum(local, np.abs(x)))
        fixed = find_fixed_variables(program) if basis is None else None
        return ScaledProgram(program, units, centre=x * is_centred, at=at, basis=basis, fixed=fixed)
