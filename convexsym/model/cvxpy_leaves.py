"""CVXPY's variables, parameters and constants as declarations, with their attributes as conditions."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from convexsym.errors import UsageError
from convexsym.expr.kernels import dense
from convexsym.expr.names import Names
from convexsym.model.array_trees import ZERO, build_entry, build_filled_array
from convexsym.model.binding import exact_tree, is_small
from convexsym.model.declarations import usable_name
from convexsym.model.definiteness import is_semidefinite, is_symmetric
from convexsym.model.libraries import FUNCTION_NAMES
from convexsym.syntax import tree as t

_SIGN_ATTRIBUTES = {"pos": ">", "neg": "<", "nonneg": ">=", "nonpos": "<=", "NSD": "<<"}
ATTRIBUTES = frozenset({*_SIGN_ATTRIBUTES, "PSD", "symmetric", "diag", "bounds"})


def is_cvxpy(part: Any) -> bool:
    """Such an object exists only once its owner has imported CVXPY."""
    cvxpy = sys.modules.get("cvxpy")
    kinds = ("Expression", "Constraint", "Problem", "Minimize", "Maximize")
    return cvxpy is not None and isinstance(part, tuple(getattr(cvxpy, kind) for kind in kinds))


class LeafReader:
    """Declares each leaf that it reads. A large constant becomes a parameter with a value in `data`."""

    def __init__(self) -> None:
        self.declarations: list[t.Statement] = []
        self.data: dict[str, Any] = {}
        # By the id of a leaf or of a large array. `owners` keeps each alive, so that its id is not reused.
        self.names: dict[int, t.Name] = {}
        self.owners: list[Any] = []
        self.free_names = Names(FUNCTION_NAMES - {"gamma"})

    def read_expression(self, expr: Any) -> t.Tree:
        raise NotImplementedError

    def declare(self, role: str, owner: Any, stem: str, properties: tuple[str, ...], value: Any) -> t.Name:
        name = self.names[id(owner)] = t.Name(self.free_names.name(stem))
        self.owners.append(owner)
        self.declarations.append(t.Declaration(role, (t.Item(name, tuple(map(t.number, owner.shape)), properties),)))
        if value is not None:
            self.data[name.name] = value
        return name

    def restrict(self, left: t.Tree, operator: str, right: t.Tree = ZERO) -> None:
        self.declarations.append(t.Clause("domain", t.Comparison((left, right), (operator,))))

    def read_variable(self, leaf: Any) -> t.Tree:
        return self.read_leaf(leaf, "variable", None)

    def read_parameter(self, leaf: Any) -> t.Tree:
        return self.read_leaf(leaf, "parameter", leaf.value)

    def read_leaf(self, leaf: Any, role: str, value: Any) -> t.Tree:
        attributes = {key for key, given in leaf.attributes.items() if given is not None and given is not False}
        if refused := sorted(attributes - ATTRIBUTES):
            raise UsageError(f"{leaf.name()} is {refused[0]}, but only real, continuous quantities are analyzed")
        is_symmetric_leaf = bool(attributes & {"symmetric", "NSD", "diag"})
        properties = ("psd",) if "PSD" in attributes else ("symmetric",) if is_symmetric_leaf else ()
        name = self.declare(role, leaf, usable_name(leaf.name()), properties, value)
        for attribute in sorted(attributes & _SIGN_ATTRIBUTES.keys()):
            self.restrict(name, _SIGN_ATTRIBUTES[attribute])
        if "diag" in attributes:
            self.restrict(name, "==", t.call("diag", t.call("diag", name)))
        for bound, operator in zip(leaf.bounds or (), (">=", "<="), strict=False):
            self.add_bound(name, operator, bound)
        return name

    def add_bound(self, name: t.Name, operator: str, bound: Any) -> None:
        if is_cvxpy(bound):
            self.restrict(name, operator, self.read_expression(bound))
            return
        values = np.asarray(dense(bound), dtype=float)
        if np.isfinite(values).all():
            self.restrict(name, operator, self.read_array(values.flat[0] if np.ptp(values) == 0 else values))
            return
        for index in np.argwhere(np.isfinite(values)).tolist():
            self.restrict(build_entry(name, *index), operator, exact_tree(values[*index]))

    def read_array(self, value: Any, rounding: float = 0.0) -> t.Tree:
        """A large one keeps its sign and definiteness as assumptions. `rounding` is that of `is_semidefinite`."""
        if id(value) in self.names:
            return self.names[id(value)]
        value = value if hasattr(value, "tocsr") else np.asarray(value)
        entries = value.tocsr() if hasattr(value, "tocsr") else value
        if value.dtype.kind == "c" or not np.isfinite([low := entries.min(), high := entries.max()]).all():
            raise UsageError("a constant is complex or infinite, but only real numbers are analyzed")
        if is_small(value):
            return exact_tree(value, rounding)
        if low == high:
            return build_filled_array(exact_tree(low), value.shape)
        symmetric = value.ndim == 2 and value.shape[0] == value.shape[1] and is_symmetric(entries)
        if symmetric and (entries != 0).sum() == len(diagonal := entries.diagonal()) and (diagonal == high).all():
            return t.product("*", exact_tree(high), t.call("eye", t.number(len(diagonal))))
        definite = (kind for kind in ("pd", "psd") if is_semidefinite(entries, kind == "pd", rounding))
        properties = (next(definite, "symmetric"),) if symmetric else ()
        stem = f"{'C' if value.ndim == 2 else 'c'}{len(self.data) + 1}"
        name = self.declare("parameter", value, stem, properties, value)
        if properties == ("symmetric",) and is_semidefinite(-entries, False, rounding):
            self.restrict(name, "<<")
        if low >= 0 or high <= 0:
            self.restrict(name, ">" if low > 0 else "<" if high < 0 else ">=" if low == 0 else "<=")
        return name
