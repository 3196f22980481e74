"""A model as a conic program: each convex atom is relaxed to its epigraph, and each concave one to its hypograph.

That is a relaxation however the atoms are used, so a solution at which it is tight is a global optimum.
To give an atom a conic form, add a branch to `Cones.relax`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import clarabel
import numpy as np
from scipy import sparse

from convexsym.expr.kernels import dense
from convexsym.numeric.graph import atoms
from convexsym.numeric.graph.forms import Form, Source, arranged, selection, summed
from convexsym.numeric.graph.lifting import bordered
from convexsym.numeric.graph.model import Kind, Model, Rows, Unsupported


def triangle(side: int) -> tuple[np.ndarray, np.ndarray]:
    """The places and weights with which Clarabel lists a symmetric matrix."""
    i, j = np.tril_indices(side)
    return i * side + j, np.where(i == j, 1.0, np.sqrt(2))


class Cones:
    """Each of `members` is a form and the cones that its entries lie in, one after another."""

    def __init__(self, model: Model) -> None:
        self.members: list[tuple[Form, list[Any]]] = []
        self.positions: dict[Rows, int] = {}
        self._read: set[Source] = set()
        for rows in model.rows:
            if rows.kind is Kind.POLE or model.is_barred(rows):
                continue
            self.positions[rows] = len(self.members)
            if rows.kind is Kind.EQUALITY:
                self._add(-rows.form, [clarabel.ZeroConeT(rows.form.size)])
            elif rows.kind in (Kind.INEQUALITY, Kind.DOMAIN):
                self._nonnegative(-rows.form)
            else:
                self._semidefinite(rows.form)
        # The quadratic terms that only the objective reads stay as they are.
        self.quadratics = []
        for source in reversed(model.sources):
            if source.atom is None or (source not in self._read and source not in model.objective.terms):
                continue
            if source.atom.is_quadratic and source.depth == 1 and source not in self._read:
                self.quadratics.append(source)
            elif len(source.inputs) > 2:
                raise Unsupported(source.atom)
            else:
                self.relax(source.atom, Form.of(source), *source.inputs)

    def _add(self, form: Form, cones: list[Any]) -> None:
        self.members.append((form, cones))
        self._read.update(form.terms)

    def _nonnegative(self, form: Form) -> None:
        self._add(form, [clarabel.NonnegativeConeT(form.size)])

    def _semidefinite(self, form: Form) -> None:
        side = round(form.size**0.5)
        places, weights = triangle(side)
        self._add(form.picked(places).scaled(weights), [clarabel.PSDTriangleConeT(side)])

    def _triples(self, cone: Any, *forms: Form) -> None:
        """One three-dimensional cone for each entry."""
        size = forms[0].size
        self._add(arranged(np.arange(3 * size).reshape(3, size).T.ravel(), forms), [cone] * size)

    def _exponential(self, exponent: Form, bound: Form, scale: Form | None = None) -> None:
        """`scale*exp(exponent/scale) <= bound`."""
        self._triples(clarabel.ExponentialConeT(), exponent, scale or Form(bound.size, 1.0), bound)

    def _rotated(self, roots: list[Form], first: Form, second: Form) -> None:
        """The sum of the squares of the roots is at most the product of two nonnegative scalars."""
        parts = [first + second, first - second, *(root.scaled(2.0) for root in roots)]
        size = sum(part.size for part in parts)
        self._add(arranged(np.arange(size), parts), [clarabel.SecondOrderConeT(size)])

    def relax(self, atom: Any, t: Form, u: Form, v: Any = None) -> None:
        one = Form(t.size, 1.0)
        if isinstance(atom, atoms.Power):
            self._power(atom, t, u)
        elif atom is atoms.EXP:
            self._exponential(u, t)
        elif atom is atoms.LOG:
            self._exponential(t, u)
        elif atom is atoms.SOFTPLUS:
            share = _unknown(t.size)
            self._exponential(u - t, share)
            self._exponential(-t, one - share)
        elif isinstance(atom, atoms.LogSumExp):
            shares = _unknown(u.size)
            self._exponential(u - t.picked(atom.groups), shares)
            self._nonnegative(one - shares.total(atom.shape, atom.axis))
        elif isinstance(atom, atoms.RelativeEntropy):
            self._exponential(-t, v, u)
        elif isinstance(atom, atoms.Quadratic):
            self._rotated([u.mapped(_root_of(atom))], t, one)
        elif isinstance(atom, atoms.Product):
            self._perspective(t, u, v)
        elif isinstance(atom, atoms.LogDet):
            self._logdet(t, u, round(u.size**0.5))
        elif isinstance(atom, atoms.Inverse) and atom.definite:
            side = round(u.size**0.5)
            bound = Model().symmetric_unknown(side)
            self._add(t - bound, [clarabel.ZeroConeT(t.size)])
            self._semidefinite(bordered(u, Form(u.size, np.eye(side).ravel()), bound, (side, side)))
        else:
            raise Unsupported(atom)

    def _power(self, atom: atoms.Power, t: Form, u: Form) -> None:
        p, one = atom.exponent, Form(t.size, 1.0)
        if p == 2:
            self._triples(clarabel.SecondOrderConeT(3), t + one, t - one, u.scaled(2.0))
        elif p > 1 and (p % 2 == 0 or atom.nonnegative):
            self._triples(clarabel.PowerConeT(1 / p), t, one, u)
        elif 0 < p < 1:
            self._triples(clarabel.PowerConeT(p), u, one, t)
        elif p < 0 and atom.nonnegative:
            self._triples(clarabel.PowerConeT(1 / (1 - p)), t, u, one)
        else:
            raise Unsupported(atom)

    def _perspective(self, t: Form, numerator: Form, factor: Form) -> None:
        """A nonnegative sum of p-th powers, over the (p - 1)-th power of something positive."""
        power = next(iter(factor.terms), None)
        if power is None or not isinstance(power.atom, atoms.Power) or not power.atom.nonnegative:
            raise Unsupported(factor)
        order, places = 1 - power.atom.exponent, _matrix(factor, power)
        is_plain = len(factor.terms) == 1 and not np.any(factor.constant) and (np.diff(places.indptr) == 1).all()
        if order <= 1 or not is_plain or (places.data <= 0).any():
            raise Unsupported(factor)
        t = t.scaled(1 / places.data)
        divisor = power.inputs[0].picked(places.indices)
        roots = list(_roots(numerator, order))
        if order == 2:
            for i in range(t.size):
                own = [root.picked(np.flatnonzero(rows == i)) for root, rows in roots if (rows == i).any()]
                self._rotated(own, t.picked(np.array([i])), divisor.picked(np.array([i])))
            return
        shares = [_unknown(root.size) for root, _ in roots]
        for (root, rows), share in zip(roots, shares, strict=True):
            self._triples(clarabel.PowerConeT(1 / order), share, divisor.picked(rows), root)
        totals = (share.mapped(selection(rows, t.size).T) for (_, rows), share in zip(roots, shares, strict=True))
        self._nonnegative(t - summed(list(totals)))

    def _logdet(self, t: Form, matrix: Form, side: int) -> None:
        """With a triangular Z, `[[X, Z], [Z.T, diag(Z)]] >> 0` makes the product of Z's diagonal at most det X."""
        lower = np.tril_indices(side)
        places = np.full((side, side), -1)
        places[lower] = np.arange(len(lower[0]))
        entries, logs = _unknown(len(lower[0])), _unknown(side)
        diagonal = np.where(np.eye(side) > 0, places, -1)
        self._semidefinite(bordered(matrix, entries.picked(places), entries.picked(diagonal), (side, side)))
        self._exponential(logs, entries.picked(places.diagonal()))
        self._nonnegative(logs.total() - t)


def _unknown(size: int) -> Form:
    return Form.of(Source(size))


def _matrix(form: Form, source: Source) -> Any:
    matrix: Any = sum(sparse.csr_array(block.formed(form.size)) for block in form.terms[source])
    matrix.eliminate_zeros()
    return matrix


def _root_of(atom: atoms.Quadratic) -> np.ndarray:
    spectrum, vectors = np.linalg.eigh(dense(atom.matrix))
    if spectrum[0] < -1e-9 * abs(spectrum[-1]):
        raise Unsupported(atom)
    return (vectors * np.sqrt(np.maximum(spectrum, 0))).T


def _roots(form: Form, order: float) -> Iterator[tuple[Form, np.ndarray]]:
    """Forms whose entries, raised to `order` and added into the given rows, make up `form`."""
    constant = np.broadcast_to(form.constant, form.size)
    if (constant < 0).any():
        raise Unsupported(form)
    if constant.any():
        yield Form(form.size, constant ** (1 / order)), np.arange(form.size)
    for source in form.terms:
        atom, listed = source.atom, _matrix(form, source).tocoo()
        weights = listed.data ** (1 / order)
        if (listed.data < 0).any():
            raise Unsupported(form)
        if isinstance(atom, atoms.Power) and atom.exponent == order and (order % 2 == 0 or atom.nonnegative):
            yield source.inputs[0].picked(listed.col).scaled(weights), listed.row
        elif isinstance(atom, atoms.Quadratic) and order == 2:
            root = source.inputs[0].mapped(_root_of(atom))
            yield from (
                (root.scaled(float(w)), np.full(root.size, i)) for i, w in zip(listed.row, weights, strict=True)
            )
        else:
            raise Unsupported(form)
