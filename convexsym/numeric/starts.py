"""Starting points: inside the bounds, inside the domain, and clear of overflow."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from convexsym.errors import DataError
from convexsym.expr.kernels import dense
from convexsym.expr.shapes import shape_of, shape_text
from convexsym.model.data import Data, as_numbers
from convexsym.model.problem import Problem
from convexsym.numeric.graph import atoms
from convexsym.numeric.graph.forms import Form, Source
from convexsym.numeric.graph.model import Kind
from convexsym.numeric.graph.program import Program
from convexsym.numeric.solution import Point

Values = dict[Source, np.ndarray]


def checked_start(problem: Problem, data: Data, start: Any) -> Point:
    """The user's start, for some or all of the variables. A number stands for every entry."""
    if start is None:
        return {}
    if not isinstance(start, Mapping):
        if len(problem.variables) == 1:
            start = {problem.variables[0].name: start}
        elif any(map(shape_of, problem.variables)) or np.size(start) != len(problem.variables):
            raise DataError('give the start by name, as in {"x": [0, 1]}')
        else:
            start = dict(zip((v.name for v in problem.variables), np.ravel(start), strict=True))
    shapes = {variable.name: data.shape(shape_of(variable)) for variable in problem.variables}
    point = {}
    for name, given in ((str(name), given) for name, given in start.items()):
        if name not in shapes:
            raise DataError(f"the start gives {name}, which is not a variable")
        value = dense(as_numbers(f"the start of {name}", given, shapes[name]))
        if value.size > 1 and value.shape != shapes[name]:
            raise DataError(
                f"{name} is {shape_text(shapes[name])}, but its start has the shape {shape_text(value.shape)}"
            )
        point[name] = np.broadcast_to(value, shapes[name])
    return point


class Starts:
    def __init__(self, program: Program, seed: int) -> None:
        self.program, self.model, self.seed = program, program.model, seed
        self.sources = {name: self.model.source_of(name) for name in self.model.variables}
        self.low = {source: np.full(source.size, -np.inf) for source in self.sources.values()}
        self.high = {source: np.full(source.size, np.inf) for source in self.sources.values()}
        for rows in self.model.rows:
            if rows.kind in (Kind.INEQUALITY, Kind.DOMAIN):
                self._read_bounds(rows.form)
        inverts = any(isinstance(source.atom, atoms.Inverse | atoms.Det) for source in self.model.sources)
        self.likes_identity = inverts or self.model.has(Kind.DEFINITE)

    def _read_bounds(self, form: Form) -> None:
        source = next(iter(form.terms), None)
        if source not in self.low or source is None or len(form.terms) > 1 or len(form.terms[source]) > 1:
            return
        left, weights, core = form.terms[source][0]
        slopes, places = np.zeros(form.size) + (weights if left is None else 0.0), np.arange(form.size)
        if left is not None or (core is not None and core.size > 4096 + form.size):
            return
        if core is not None:
            touched = np.asarray((core != 0).sum(axis=1))
            slopes, places = slopes * core.sum(axis=1) * (touched == 1), abs(core).argmax(axis=1)
        edges = -form.constant / slopes
        np.minimum.at(self.high[source], places[slopes > 0], edges[slopes > 0])
        np.maximum.at(self.low[source], places[slopes < 0], edges[slopes < 0])

    def _within_bounds(self, source: Source, value: np.ndarray, clearance: float) -> np.ndarray:
        low, high = self.low[source], self.high[source]
        room = np.where(high > low, (high - low) / 2, 0.0)
        lowest, highest = (np.minimum(room, clearance * np.maximum(1, 0.01 * np.abs(end))) for end in (low, high))
        value = np.where(value <= low, low + lowest, value)
        return np.where(value >= high, high - highest, value)

    def _filled(self, name: str, entries: np.ndarray) -> np.ndarray:
        shape, source = self.model.variables[name][1], self.sources[name]
        if not self.likes_identity or len(shape) != 2 or shape[0] != shape[1]:
            return self._within_bounds(source, entries, 1.0)
        return self._within_bounds(source, self._entries(name, np.eye(shape[0])) + 0.1 * entries / shape[0], 0.01)

    def _entries(self, name: str, value: Any) -> np.ndarray:
        is_whole = np.size(value) == self.sources[name].size
        return np.ravel(value).astype(float) if is_whole else value[np.triu_indices(len(value))]

    def values(self, point: Point) -> Values:
        """The entries of the variables that `point` gives, in the program's coordinates."""
        program, x = self.program, self.program.restore_unknowns(np.zeros(self.program.size))
        for name, value in point.items():
            x[program.starts[self.sources[name]] :][: self.sources[name].size] = self._entries(name, value)
        values = program.values(program.convert_unknowns(x))
        return {source: values[source] for name, source in self.sources.items() if name in point}

    def _guesses(self, index: int) -> Iterator[Values]:
        """The first start tries plain numbers; later ones are random, at several scales."""
        for level in (0.0, 1.0) if index == 0 else ():
            yield {s: self._filled(name, np.full(s.size, level)) for name, s in self.sources.items()}
        random = np.random.default_rng([self.seed, index])
        for attempt in range(index, index + 6):
            low, high = ((0.2, 1.2), (0.5, 1.5), (-1.5, 1.5), (0, 6), (-6, 6), (-0.3, 0.3), (-1.5, 0))[attempt % 7]
            guess = {}
            for name, source in self.sources.items():
                shares, width = random.uniform(0.02, 0.98, source.size), self.high[source] - self.low[source]
                is_boxed = (width < 1e4) & (width > 0) & (index % 2 == 0)
                entries = np.where(is_boxed, self.low[source] + shares * width, low + shares * (high - low))
                guess[source] = self._filled(name, entries)
            yield guess

    def packed(self, values: Values) -> np.ndarray | None:
        """The unknowns, if the functions and their gradients are defined there."""
        for margin in (1.0, 1e-2, 1e-5, 1e-9) if self.model.lifted else (1.0,):
            at = self.program.at(self.program.pack(values, margin))
            if at.is_defined and at.sides.all() and (not self.program.is_small or np.isfinite(at.gradient).all()):
                return at.x
        return None

    def near(self, point: Point, inside: Point) -> np.ndarray | None:
        """The unknowns for a point that may be on the domain's edge, moved a little towards one that is inside."""
        near, far = self.values(point), self.values(inside)
        share = min(0.5, 1 / (max(np.abs(far[source] - near[source]).max() for source in near) or 1.0))
        return self.packed({source: near[source] + share * (far[source] - near[source]) for source in near})

    def find(self, index: int, given: Point, clearance: float = 0.01) -> np.ndarray | None:
        """A start that keeps what is `given`, but for moving it inside the bounds."""
        fixed = {source: self._within_bounds(source, value, clearance) for source, value in self.values(given).items()}
        for guess in self._guesses(index):
            x = self.packed(guess | fixed)
            if x is not None or len(fixed) == len(guess):
                return x
        return None

    def is_extreme(self, x: np.ndarray, either_way: bool) -> bool:
        """Whether an exponential is so large there (or so small) that Newton's method would crawl."""
        stages = [i for i, stage in enumerate(self.program.stages) if stage.atom is atoms.EXP]
        inputs = self.program.at(x).inputs if stages else []
        return any((np.abs(inputs[i][0]) if either_way else inputs[i][0]).max() > 12 for i in stages)
