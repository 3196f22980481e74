"""A document as Markdown with `$` mathematics, for files and notebooks."""

from __future__ import annotations

import re

from convexsym.expr.sentences import Sentence
from convexsym.report.document import Block, Display, Document, Outline, Paragraph, tree_of
from convexsym.report.latex import LINE_WIDTH, Typesetters, broken, build_typesetters
from convexsym.report.latex_math import escaped

_MARKUP = re.compile(r"([\\`*_\[\]<>$|#&~])")


def markdown(document: Document) -> str:
    math, parts = build_typesetters(document), []
    for section in document:
        parts += [f"### {_words(section.heading)}", *(_block(math, block) for block in section.blocks)]
    return "\n\n".join(parts) + "\n"


def _words(text: str) -> str:
    return _MARKUP.sub(r"\\\1", " ".join(text.split("\n")))


def _remove_break_hints(latex: str) -> str:
    """MathJax has no `\\allowbreak`."""
    return latex.replace(r"\allowbreak", "")


def _sentence(math: Typesetters, sentence: Sentence) -> str:
    def format_inline(part: object) -> str:
        # A `$` must touch its formula.
        return "$" + _remove_break_hints(math.flowing(tree_of(part))).strip() + "$"

    return "".join(_words(part) if isinstance(part, str) else format_inline(part) for part in sentence.parts())


def _block(math: Typesetters, block: Block) -> str:
    match block:
        case Paragraph(sentence, tone):
            return f"**{_sentence(math, sentence)}**" if tone else _sentence(math, sentence)
        case Outline(items):
            return "\n".join(
                f"{'  ' * depth}- {_sentence(math, statement)}" + (f" *({_words(rule)})*" if rule else "")
                for depth, statement, rule in items
            )
    return _display(math, block)


def _display(math: Typesetters, display: Display) -> str:
    found = []
    for row in display.rows:
        lines = broken(math, row, 3 * LINE_WIDTH // 2) or [r", \quad ".join(map(math.displayed, row.formulas))]
        found += [rf"&\text{{{escaped(row.label)}}} &&{lines[0]}", *(f"& &&{line}" for line in lines[1:])]
        if row.note:
            parts = row.note.parts()
            found[-1] += " &&" + "".join(
                math.displayed.words(p) if isinstance(p, str) else math.displayed(tree_of(p)) for p in parts if p != ""
            )
    return "$$\n\\begin{aligned}\n" + _remove_break_hints(" \\\\\n".join(found)) + "\n\\end{aligned}\n$$"
