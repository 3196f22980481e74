"""Prose with formulas in it, and the steps of proofs and derivations. Each view typesets the formulas its own way."""

from __future__ import annotations

import string
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import sympy as sp

from convexsym.expr.algebra import substitute
from convexsym.expr.conditions import AnyOf
from convexsym.expr.indexing import Entrywise, format_quantified
from convexsym.expr.printing import to_tree
from convexsym.records import record
from convexsym.syntax.tree import Logic, Number, Sum, Tree, names_in


@record
class Sentence:
    """Build one with `say`. `str()` has the formulas in canonical text.

    With an `index_count`, the sentence is about one generic entry of its arrays, which has that many indices.
    """

    template: str
    values: tuple[Any, ...] = ()
    index_count: int = 0

    def parts(self) -> Iterator[str | sp.Expr | Tree]:
        """Words and formulas, in order."""
        values = iter(self.values)
        for words, field, _, _ in string.Formatter().parse(self.template):
            yield words
            if field is not None:
                yield from map(self.index_formula, _parts(next(values)))

    def index_formula(self, part: str | sp.Expr | Tree) -> str | sp.Expr | Tree:
        """An array formula at the entry that the sentence is about. Any other part is returned unchanged."""
        if not self.index_count or isinstance(part, str):
            return part
        tree = part if isinstance(part, Tree) else to_tree(part)
        return Entrywise(tree, self.index_count, quantified=False) if 0 < tree.rank <= self.index_count else part

    def __str__(self) -> str:
        parts = [part if isinstance(part, str | Tree) else to_tree(part) for part in self.parts()]
        reserved = set(names_in(*(part for part in parts if isinstance(part, Tree))))
        return "".join(part if isinstance(part, str) else format_quantified(part, reserved) for part in parts)


def is_disjunction(value: Any) -> bool:
    return (isinstance(value, AnyOf) and bool(value.args)) or (isinstance(value, Logic) and value.operator == "or")


def _parts(value: Any) -> Iterator[str | sp.Expr | Tree]:
    if isinstance(value, Sentence):
        yield from value.parts()
    elif isinstance(value, tuple):
        for position, item in enumerate(value):
            yield ", " if position else ""
            # In a list, "a, b or c" would read as three alternatives.
            needs_brackets = len(value) > 1 and is_disjunction(item)
            yield from ("(", *_parts(item), ")") if needs_brackets else _parts(item)
    elif isinstance(value, Decimal) and value.is_finite():
        size = Number(Fraction(abs(value)), str(abs(value)))
        yield Sum((("-", size),)) if value < 0 else size
    else:
        yield value if isinstance(value, sp.Basic | Tree) else str(value)


def say(template: str, *values: Any) -> Sentence:
    """`say("{} is convex on {}", f, conditions)`. A value is a formula, a sentence, plain text, or a list of them.

    Keep the template to ASCII words: all mathematics goes in as formulas.
    """
    listed = (tuple(v) if isinstance(v, Iterable) and not isinstance(v, str | sp.Basic) else v for v in values)
    return Sentence(template, tuple(listed))


@record
class Proof:
    """`statement` follows from the `premises` by the named `rule`."""

    rule: str
    statement: Sentence
    premises: tuple[Proof, ...] = ()


@record
class Step:
    """One line of a derivation: what is done and why, and the formulas or conditions that result."""

    reason: Sentence
    formulas: tuple[sp.Expr, ...] = ()


def restrict_to_entry(value: Any, index_count: int) -> Any:
    """A sentence, a step or a proof that was derived for one generic entry of its arrays, marked as such."""
    if isinstance(value, Proof):
        premises = tuple(restrict_to_entry(premise, index_count) for premise in value.premises)
        return Proof(value.rule, restrict_to_entry(value.statement, index_count), premises)
    if isinstance(value, Step):
        return replace(value, reason=restrict_to_entry(value.reason, index_count))
    return replace(value, index_count=index_count)


def renamed(value: Any, names: Mapping[sp.Expr, sp.Expr]) -> Any:
    """A formula, a sentence, a proof, a step or a tuple of them, with symbols replaced."""
    if isinstance(value, Proof):
        return Proof(value.rule, renamed(value.statement, names), renamed(value.premises, names))
    if isinstance(value, Step):
        return Step(renamed(value.reason, names), renamed(value.formulas, names))
    if isinstance(value, Sentence):
        return replace(value, values=renamed(value.values, names))
    if isinstance(value, tuple):
        return tuple(renamed(part, names) for part in value)
    return substitute(value, names) if isinstance(value, sp.Basic) else value
