"""A graph under construction: its sources in order of creation, and the rows that constrain them."""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from convexsym.errors import LimitError
from convexsym.numeric.graph.atoms import Atom, LogDet
from convexsym.numeric.graph.forms import Form, Source

MOST_UNKNOWNS = 5_000_000
MOST_ENTRIES = 50_000_000
# The Hessian of a matrix function, and a semidefinite cone, take memory as the fourth power of the order.
LARGEST_ORDER = 100


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise LimitError(f"{what} is {size:,}, past the limit of {limit:,} for numeric solving")


class Unsupported(Exception):
    """This way of solving has no form for part of the problem."""


class Kind(enum.Enum):
    EQUALITY = "== 0"
    INEQUALITY = "<= 0"
    # The functions are defined only inside, so every iterate stays there.
    DOMAIN = "< 0 at every iterate"
    POLE = "keeps its sign"
    SEMIDEFINITE = ">> 0"
    DEFINITE = "positive definite at every iterate"


@dataclass(eq=False)
class Rows:
    """`is_strict` says that the user excluded equality, and `is_factored` that a matrix equals `L @ L.T` in them."""

    form: Form
    kind: Kind
    is_strict: bool = False
    is_factored: bool = False
    # Whether an infinite bound excludes every point.
    is_impossible: bool = False


@dataclass(eq=False)
class Model:
    """`variables` has each variable's entries and shape. `required` has the rows of each requirement, in order."""

    sources: list[Source] = field(default_factory=list)
    rows: list[Rows] = field(default_factory=list)
    objective: Form = field(default_factory=lambda: Form(1))
    variables: dict[str, tuple[Form, tuple[int, ...]]] = field(default_factory=dict)
    required: list[Rows] = field(default_factory=list)
    # Whether a kink was replaced by its epigraph.
    lifted: bool = False

    def unknown(self, size: int, initial: Callable[..., Any] | None = None, *inputs: Form) -> Form:
        self.sources.append(Source(size, None, inputs, initial))
        self.lifted |= initial is not None
        return Form.of(self.sources[-1])

    def symmetric_unknown(self, side: int, initial: Callable[..., Any] | None = None, *inputs: Form) -> Form:
        """A symmetric matrix, whose unknowns are its upper triangle. `initial` gives a whole matrix."""
        upper = np.triu_indices(side)
        places = np.zeros((side, side), int)
        places[upper] = places.T[upper] = np.arange(len(upper[0]))
        return self.unknown(len(upper[0]), initial and (lambda *u: initial(*u)[upper]), *inputs).picked(places)

    def apply(self, atom: Atom, *inputs: Form, size: int | None = None) -> Form:
        depth = 1 + max(form.depth for form in inputs)
        self.sources.append(Source(size or inputs[0].size, atom, inputs, depth=depth))
        return Form.of(self.sources[-1])

    def require(self, form: Form, kind: Kind = Kind.INEQUALITY) -> Rows:
        is_impossible = False
        if kind is Kind.SEMIDEFINITE:
            check_size("the order of a semidefinite block", math.isqrt(form.size), LARGEST_ORDER)
        elif kind in (Kind.INEQUALITY, Kind.DOMAIN, Kind.EQUALITY) and np.isinf(form.constant).any():
            # An infinite bound holds everywhere or nowhere.
            is_impossible = kind is Kind.EQUALITY or bool(np.any(form.constant == np.inf))
            form = form.replace_entries(np.isinf(np.zeros(form.size) + form.constant), np.sign(form.constant))
        self.rows.append(Rows(form, kind, is_impossible=is_impossible))
        return self.rows[-1]

    def has(self, *kinds: Kind) -> bool:
        return any(rows.kind in kinds for rows in self.rows)

    def is_barred(self, rows: Rows) -> bool:
        """Whether the rows say only what a log-determinant needs anyway."""
        logdets = (source for source in self.sources if isinstance(source.atom, LogDet))
        return rows.kind is Kind.DEFINITE and any(source.inputs[0] is rows.form for source in logdets)

    def source_of(self, name: str) -> Source:
        return next(iter(self.variables[name][0].terms))

    def completed(self, given: Mapping[Source, np.ndarray], margin: float) -> dict[Source, np.ndarray]:
        """Values for the variables, extended to the unknowns that lifting brought in."""
        values = dict(given)
        for source in self.sources if self.lifted else ():
            if source not in values:
                compute = functools.partial(source.initial, margin) if source.initial else source.atom.value
                values[source] = np.ravel(compute(*(form.value(values) for form in source.inputs)))
        return values
