"""What two arrays side by side mean."""

from __future__ import annotations

from convexsym.errors import ParseError, ShapeError
from convexsym.model.terms import Term
from convexsym.syntax import tree as t

_JOINTS = {
    ("row", "column"): "@",
    ("row", "matrix"): "@",
    ("matrix", "column"): "@",
    ("matrix", "matrix"): "@",
    ("column", "row"): "outer",
    ("column", "column"): "*",
}
# In mathematical notation, these of a matrix are usually not entrywise.
_MATRIX_FUNCTIONS = ("exp", "log", "sqrt")


def kind_of(term: Term) -> str:
    return ("scalar", "row" if term.transposed else "column", "matrix")[len(term.shape)]


def joint(left_kind: str, right_kind: str, left: t.Tree, right: t.Tree) -> str:
    """The operation between them: "@", "outer", or "*" for vectors such as `x log(x)`."""
    if (left_kind, right_kind) not in _JOINTS:
        raise ShapeError(f"a {left_kind} cannot multiply a {right_kind}; a transpose may be missing")
    if left_kind == right_kind == "column" and isinstance(left, t.Name) and isinstance(right, t.Name):
        a, b = left.name, right.name
        raise ParseError(f"two vectors side by side have two readings: write {a} @ {b}, or {a}*{b} entrywise")
    functions = [tree.name for tree in (left, right) if isinstance(tree, t.Call) and tree.name in _MATRIX_FUNCTIONS]
    if left_kind == right_kind == "matrix" and functions:
        raise ParseError(f"{functions[0]} acts on each entry, so put @ or * between it and the matrix beside it")
    return _JOINTS[left_kind, right_kind]


def readable(tree: t.Tree) -> t.Tree:
    """A canonical tree that can be read again: each `*` in it is known to be entrywise."""
    if isinstance(tree, t.Product):
        (_, first), *rest = tree.factors
        return t.Product((("*", readable(first)), *(("⊙" if op == "*" else op, readable(part)) for op, part in rest)))
    return t.mapped(tree, readable)
