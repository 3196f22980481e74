"""New symbols: temporary ones, which no report shows, and readable ones whose names are not in use."""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp

from convexsym.expr.shapes import Shape, fresh_name, symbol, symbol_like, symbols_of

# No user's name holds a backtick: it ends a quoted name, and the name of a SymPy or CVXPY object has it replaced.
_TEMPORARY_PREFIX = "_`"


def create_temporary(stem: str, shape: Shape = (), symmetric: bool = False) -> sp.Symbol:
    """A symbol that differs from each of the user's. Equal stems give equal symbols, so each use has its own stem."""
    return symbol(_TEMPORARY_PREFIX + stem, shape, symmetric)


def is_temporary(name: sp.Symbol) -> bool:
    return name.name.startswith(_TEMPORARY_PREFIX)


class Names:
    def __init__(self, taken: Iterable[str]) -> None:
        self.taken = set(taken)

    @classmethod
    def beside(cls, *formulas: sp.Expr) -> Names:
        """Those that the formulas leave free."""
        return cls(name.name for formula in formulas for name in symbols_of(formula))

    def name(self, *stems: str) -> str:
        """The first stem that is free, or else the first one with a number."""
        name = next((stem for stem in stems if stem not in self.taken), None) or fresh_name(stems[0], self.taken)
        self.taken.add(name)
        return name

    def fresh(self, stem: str, shape: Shape = (), symmetric: bool = False) -> sp.Symbol:
        return symbol(self.name(stem), shape, symmetric)

    def create_temporary(self, stem: str) -> sp.Symbol:
        """A temporary scalar, for an algorithm whose input may hold its own temporaries from an outer call."""
        return self.fresh(_TEMPORARY_PREFIX + stem)

    def like(self, stem: str, model: sp.Symbol) -> sp.Symbol:
        return symbol_like(self.name(stem), model)
