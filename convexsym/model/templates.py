"""Formulas given as text, with syntax trees substituted for their names."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from convexsym.syntax import tree as t
from convexsym.syntax.parser import parse_statements
from convexsym.syntax.words import Vocabulary

NONE = t.Name("None")


class Expansion(NamedTuple):
    value: t.Tree
    domain: t.Tree | None = None


@functools.cache
def parse_template(text: str) -> tuple[t.Tree, ...]:
    """The trees of the parts of `text` between semicolons, with no spans."""

    def remove_spans(tree: t.Tree) -> t.Tree:
        return t.mapped(tree, remove_spans, span=None)

    # Without the vocabulary, `asin(a)` would be the product `a*sin(a)`.
    vocabulary = Vocabulary(frozenset(re.findall(r"(\w+)\(", text)))
    statements = parse_statements(*(f"assume {part}" for part in text.split(";")), vocabulary=vocabulary)
    return tuple(remove_spans(s.body) for s in statements if isinstance(s, t.Clause))


def formula(text: str, **values: t.Tree) -> Expansion:
    """A formula, and any domain after its `;`, with trees in place of its names. A keyword that is None is dropped."""

    def substitute_values(tree: t.Tree) -> t.Tree:
        if isinstance(tree, t.Name):
            return values.get(tree.name, tree)
        tree = t.mapped(tree, substitute_values)
        if isinstance(tree, t.Call):
            return t.Call(tree.name, tree.arguments, tuple(pair for pair in tree.keywords if pair[1] != NONE))
        return tree

    return Expansion(*map(substitute_values, parse_template(text)))
