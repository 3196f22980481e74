"""Kinks as smooth constraints on new unknowns. Each function returns an upper bound that can be made tight."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from convexsym.expr.matrix_functions import eigenvalues
from convexsym.numeric.graph.atoms import Power, Product, square_matrix
from convexsym.numeric.graph.forms import Form, arranged, group_of
from convexsym.numeric.graph.model import Kind, Model, Rows

Shape = tuple[int, ...]


def _above(value: Any, margin: float) -> Any:
    """A starting value inside an epigraph: well inside, for a margin of 1."""
    return value + margin * (0.1 * np.abs(value) + (np.abs(value).mean() or 1.0))


def maximum(model: Model, pieces: Sequence[Form]) -> Form:
    """Entrywise. Measured from an affine piece, one of the constraints is a mere bound."""
    affine = sorted((piece for piece in pieces if piece.depth == 0), key=lambda piece: len(piece.terms))
    base = affine[0] if affine and (len(pieces) == 2 or not affine[0].terms) else None
    if base is not None:
        pieces = [Form(base.size) if piece is base else piece - base for piece in pieces]
    bound = model.unknown(pieces[0].size, lambda m, *u: _above(functools.reduce(np.maximum, u), m), *pieces)
    for piece in pieces:
        model.require(piece - bound)
    return bound if base is None else base + bound


def magnitude(model: Model, form: Form) -> Form:
    return maximum(model, [form, -form] if form.depth == 0 else [form, -form, Form(form.size)])


def largest(model: Model, pieces: Sequence[Form], shape: Shape, axis: int | None) -> Form:
    """The largest entry of all the pieces, or that of each line along an axis."""
    groups = group_of(shape, axis)

    def initial(margin: float, *values: np.ndarray) -> Any:
        return _above(functools.reduce(np.maximum, values).reshape(shape).max(axis), margin)

    bound = model.unknown(groups.max() + 1, initial, *pieces)
    for piece in pieces:
        model.require(piece - bound.picked(groups))
    return bound


def sum_of_largest(model: Model, form: Form, count: int) -> Form:
    """The least over t of `count*t + sum(max(u - t, 0))`."""
    if count >= form.size:
        return form.total()
    level = model.unknown(1, lambda m, u: np.sort(u)[-count], form)
    return level.scaled(float(count)) + maximum(model, [Form(form.size), form - level.repeated(form.size)]).total()


def root(model: Model, radicand: Form, order: float) -> Form:
    """`radicand**(1/order) <= t` as `radicand/t**(order - 1) <= t`, which is convex when the root is a norm."""
    bound = model.unknown(radicand.size, lambda m, u: _above(np.maximum(u, 0) ** (1 / order), m), radicand)
    model.require(-bound, Kind.DOMAIN)
    model.require(model.apply(Product(), radicand, model.apply(Power(1 - order, True), bound)) - bound)
    return bound


def huber(model: Model, form: Form, limit: Any) -> Form:
    """The infimal convolution of the square and `2*limit*abs`."""
    inside = model.unknown(form.size, lambda m, u: np.clip(u, -limit, limit), form)
    return model.apply(Power(2.0), inside) + magnitude(model, form - inside).scaled(2 * limit)


def _identity_times(scalar: Form, side: int) -> Form:
    return scalar.picked(np.eye(side, dtype=int) - 1)


def largest_eigenvalue(model: Model, matrix: Form, side: int) -> Form:
    bound = model.unknown(1, lambda m, u: _above(eigenvalues(square_matrix(u))[-1], m), matrix)
    model.require(_identity_times(bound, side) - matrix.symmetrized(side), Kind.SEMIDEFINITE)
    return bound


def bordered(top: Form, corner: Form, bottom: Form, shape: Shape) -> Form:
    """`[[top, corner], [corner.T, bottom]]`, where the corner has the given shape."""
    rows, columns = shape
    own = top.size + np.arange(corner.size).reshape(shape)
    last = top.size + corner.size + np.arange(bottom.size).reshape(columns, columns)
    places = np.block([[np.arange(top.size).reshape(rows, rows), own], [own.T, last]])
    return arranged(places.ravel(), [top, corner, bottom])


def spectral_norm(model: Model, matrix: Form, shape: Shape) -> Form:
    bound = model.unknown(1, lambda m, u: _above(np.linalg.norm(u), m), matrix)
    top, bottom = (_identity_times(bound, side) for side in shape)
    model.require(bordered(top, matrix, bottom, shape), Kind.SEMIDEFINITE)
    return bound


def nuclear_norm(model: Model, matrix: Form, shape: Shape) -> Form:
    """The least mean of the traces of two blocks that border the matrix into a semidefinite one."""

    def block(side: int) -> Form:
        return model.symmetric_unknown(side, lambda m, u: _above(np.linalg.norm(u), m) * np.eye(side), matrix)

    top, bottom = map(block, shape)
    model.require(bordered(top, matrix, bottom, shape), Kind.SEMIDEFINITE)
    traces = [part.mapped(np.eye(side).reshape(1, -1)) for part, side in zip((top, bottom), shape, strict=True)]
    return (traces[0] + traces[1]).scaled(0.5)


def matrix_product(model: Model, left: Form, right: Form, rows: int, inner: int) -> Form:
    """Of two matrices that both vary, through the products of their entries."""
    i, j, k = np.indices((rows, right.size // inner, inner))
    products = model.apply(Product(), left.picked(i * inner + k), right.picked(k * (right.size // inner) + j))
    return products.total((i.size // inner, inner), 1)


def factor_semidefinite(model: Model, rows: Rows) -> None:
    """Burer and Monteiro's `M == L @ L.T` in place of `M >> 0`, for problems that have no conic form."""
    side = round(rows.form.size**0.5)

    def initial(margin: float, entries: np.ndarray) -> Any:
        spectrum, vectors = np.linalg.eigh(np.nan_to_num(square_matrix(entries)))
        return vectors * np.sqrt(np.maximum(spectrum, margin * (0.1 * np.abs(spectrum).max() or 1.0)))

    factor = model.unknown(side * side, initial, rows.form)
    rows.form = matrix_product(model, factor, factor.transposed((side, side)), side, side) - rows.form
    rows.kind, rows.is_factored = Kind.EQUALITY, True
