"""Sums put back in the order in which the user wrote their terms, which SymPy forgets."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any

import sympy as sp

from convexsym.expr.algebra import size_of
from convexsym.expr.printing import to_tree
from convexsym.report.document import Document
from convexsym.syntax import tree as t

Signature = frozenset[str]
# These come and go as a formula is normalized: `norm(x)**2` is `x @ x`.
_UNSTABLE = ("sum", "mean", "norm", "sqrt")
# Nobody compares the order of terms in a formula longer than this.
_MOST_NODES = 400


def _signature(term: t.Tree) -> Signature:
    """What tells a term from its neighbours, however it is spelled: its names, its functions and its inner sums."""
    nodes = t.walk(term)
    names = (n.name for n in nodes if isinstance(n, t.Name | t.Call) and n.name not in _UNSTABLE)
    return frozenset([*names, str(sum(isinstance(n, t.Sum) and len(n.terms) > 1 for n in nodes))])


def in_written_order(document: Document, written: Iterable[t.Tree]) -> Document:
    """Each sum whose terms all come from one written sum follows that sum's order."""
    own = {id(node): node for tree in written for node in t.walk(tree)}
    if len(own) > _MOST_NODES:
        return document
    orders: dict[Signature, list[dict[Signature, int]]] = {}
    for node in (node for node in own.values() if isinstance(node, t.Sum)):
        order = {key: place for place, key in enumerate(dict.fromkeys(_signature(term) for _, term in node.terms))}
        for key in order:
            orders.setdefault(key, []).append(order)

    def reordered(tree: t.Sum) -> t.Sum:
        keys = [_signature(term) for _, term in tree.terms]
        candidates = min((orders.get(key, []) for key in keys), key=len)
        order = next((order for order in candidates if all(key in order for key in keys)), None)
        if order is None:
            return tree
        terms = tuple(term for _, term in sorted(zip(keys, tree.terms, strict=True), key=lambda pair: order[pair[0]]))
        return tree if terms[0][0] == "-" and tree.terms[0][0] == "+" else dataclasses.replace(tree, terms=terms)

    def visit(value: Any) -> Any:
        if isinstance(value, sp.Basic):
            return visit(to_tree(value)) if size_of(value) <= _MOST_NODES else value
        if isinstance(value, tuple):
            return tuple(visit(item) for item in value)
        if (
            not dataclasses.is_dataclass(value)
            or isinstance(value, type)
            or (isinstance(value, t.Tree) and id(value) in own)
        ):
            return value
        parts = {field.name: visit(getattr(value, field.name)) for field in dataclasses.fields(value)}
        rebuilt = dataclasses.replace(value, **parts)
        return reordered(rebuilt) if isinstance(rebuilt, t.Sum) else rebuilt

    return visit(document) if orders else document
