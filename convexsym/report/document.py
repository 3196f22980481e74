"""The document tree. Each result becomes one, and the terminal, LaTeX and Markdown are views of it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import sympy as sp

from convexsym.expr.printing import to_tree
from convexsym.expr.sentences import Proof, Sentence
from convexsym.records import record
from convexsym.syntax.tree import Tree

Tone = Literal["yes", "no", "maybe"]


@record
class Paragraph:
    """With a `tone` it is a verdict, and stands out."""

    sentence: Sentence
    tone: Tone | None = None


@record
class Row:
    """Formulas on one line, between a short label and a note."""

    label: str
    formulas: tuple[Tree, ...]
    note: Sentence | None = None


@record
class Display:
    """Rows that are aligned with each other."""

    rows: tuple[Row, ...]


@record
class Outline:
    """A nested list, such as a proof: (depth, statement, the name of its rule)."""

    items: tuple[tuple[int, Sentence, str], ...]


Block = Paragraph | Display | Outline


@record
class Section:
    heading: str
    blocks: tuple[Block, ...]


Document = tuple[Section, ...]


def tree_of(formula: sp.Expr | Tree) -> Tree:
    return formula if isinstance(formula, Tree) else to_tree(formula)


def collect_formulas(document: Document) -> Iterator[Tree]:
    """Every formula of the document, those within sentences included."""
    for block in (block for section in document for block in section.blocks):
        match block:
            case Paragraph(sentence):
                sentences = [sentence]
            case Outline(items):
                sentences = [statement for _, statement, _ in items]
            case Display(rows):
                sentences = [row.note for row in rows if row.note]
                yield from (formula for row in rows for formula in row.formulas)
        yield from (tree_of(part) for sentence in sentences for part in sentence.parts() if not isinstance(part, str))


def row(label: str, *formulas: sp.Expr | Tree, note: Sentence | None = None) -> Row:
    return Row(label, tuple(map(tree_of, formulas)), note)


def section(heading: str, parts: Iterable[Block | Row | Sentence | None]) -> Section:
    """Rows that follow each other become one display, and a sentence a paragraph."""
    blocks: list[Block] = []
    given: list[Any] = [part for part in parts if part is not None]
    for are_rows, group in itertools.groupby(given, lambda part: isinstance(part, Row)):
        if are_rows:
            blocks.append(Display(tuple(group)))
        else:
            blocks += (Paragraph(part) if isinstance(part, Sentence) else part for part in group)
    return Section(heading, tuple(blocks))


def outline(proof: Proof, most: int | None = None) -> Outline:
    """The proof as a list. With `most`, only as many of its top levels as fit in that many lines."""

    def walk(node: Proof, depth: int) -> Iterator[tuple[int, Sentence, str]]:
        if node.statement not in said:
            said.add(node.statement)
            yield depth, node.statement, node.rule
            depth += 1
        for premise in node.premises:
            yield from walk(premise, depth)

    said: set[Sentence] = set()
    items = list(walk(proof, 0))
    if most is not None and len(items) > most:
        first_hidden = max(1, sorted(depth for depth, _, _ in items)[most])
        items = [item for item in items if item[0] < first_hidden]
    return Outline(tuple(items))
