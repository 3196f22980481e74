"""A document as LaTeX: a fragment that needs only amsmath and amssymb, or a whole file."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from convexsym.expr.sentences import Sentence
from convexsym.report.document import Block, Display, Document, Outline, Paragraph, Row, collect_formulas, tree_of
from convexsym.report.latex_math import LatexMath, escaped, width
from convexsym.report.names import build_naming

# In characters of mathematics, on the 345 points of the article class.
LINE_WIDTH = 64
_DEEPEST = 8
_PREAMBLE = r"""\documentclass[10pt]{article}
\usepackage{amsmath,amssymb}
\begin{document}
"""


class Typesetters(NamedTuple):
    """One document's notation, for displayed formulas and for those within text."""

    displayed: LatexMath
    flowing: LatexMath


def build_typesetters(document: Document) -> Typesetters:
    naming = build_naming(collect_formulas(document))
    return Typesetters(LatexMath(naming), LatexMath(naming, flowing=True))


def latex(document: Document, standalone: bool = False) -> str:
    math, parts = build_typesetters(document), []
    for section in document:
        parts.append(rf"\subsection*{{{escaped(section.heading)}}}")
        parts += (_block(math, block) for block in section.blocks)
    body = "\\begingroup\\raggedright\\allowdisplaybreaks\n" + "\n".join(parts) + "\n\\par\\endgroup\n"
    return _PREAMBLE + body + "\\end{document}\n" if standalone else body


def _sentence(math: Typesetters, sentence: Sentence) -> str:
    return "".join(escaped(p) if isinstance(p, str) else f"${math.flowing(tree_of(p))}$" for p in sentence.parts())


def _block(math: Typesetters, block: Block) -> str:
    match block:
        case Paragraph(sentence, tone):
            text = _sentence(math, sentence)
            return rf"\par\smallskip{{\bfseries\boldmath {text}}}" if tone else rf"\par\smallskip {text}"
        case Outline(items):
            return "\\par\\smallskip\n" + "\n".join(_item(math, *item) for item in items)
    return "\n".join(_display(math, block))


def _item(math: Typesetters, depth: int, statement: Sentence, rule: str) -> str:
    indent = 1.2 * min(depth, _DEEPEST) + 1
    reason = rf" \quad{{\small\itshape ({escaped(rule)})}}" if rule else ""
    return rf"{{\leftskip={indent:g}em\noindent\llap{{\textbullet\ }}{_sentence(math, statement)}{reason}\par}}"


def broken(math: Typesetters, row: Row, room: int) -> list[str] | None:
    """The row's formulas on lines of at most `room` characters, or None if one term is wider than that."""
    lines = [""]
    for position, formula in enumerate(row.formulas):
        pieces = math.displayed.pieces(formula)
        if position:
            fits = width(lines[-1] + "".join(pieces)) + 4 <= room
            lines[-1:] = [lines[-1] + r", \quad "] if fits else [lines[-1] + ",", ""]
        for piece in pieces:
            if width(piece) + 3 > room:
                return None
            if width(lines[-1] + piece) > room:
                lines.append(r"\quad {}")
            lines[-1] += piece
    return lines


def _display(math: Typesetters, display: Display) -> Iterator[str]:
    room = LINE_WIDTH - max(len(row.label) for row in display.rows) - 2
    laid = [(row, broken(math, row, room)) for row in display.rows]
    for aligned, group in itertools.groupby(laid, key=lambda pair: pair[1] is not None):
        rows = list(group)
        if aligned:
            yield _aligned(math, [(row, lines or []) for row, lines in rows], room)
        else:
            yield from (_flowing(math, row) for row, _ in rows)


def _aligned(math: Typesetters, rows: list[tuple[Row, list[str]]], room: int) -> str:
    spare = room - max(width(line) for _, lines in rows for line in lines) - 4
    beside = all(len(str(row.note)) <= spare for row, _ in rows if row.note)
    found = []
    for row, lines in rows:
        labels = [rf"\text{{{escaped(row.label)}}}\quad" if row.label else "", *[""] * (len(lines) - 1)]
        found += [f"&{label} &&{_unary(line)}" for label, line in zip(labels, lines, strict=True)]
        if row.note and beside:
            found[-1] += rf" &\quad&\text{{{_sentence(math, row.note)}}}"
        elif row.note:
            found.append(rf"& &&\parbox[t]{{{room // 2}em}}{{\raggedright\small {_sentence(math, row.note)}}}")
    return "\\begin{alignat*}{3}\n" + " \\\\\n".join(found) + "\n\\end{alignat*}"


def _unary(line: str) -> str:
    """An alignment would space a leading minus sign as a subtraction."""
    return "{-}" + line[1:] if line.startswith("-") else line


def _flowing(math: Typesetters, row: Row) -> str:
    formulas = ", ".join(f"${math.flowing(formula)}$" for formula in row.formulas)
    note = rf" \quad{{\small {_sentence(math, row.note)}}}" if row.note else ""
    return rf"\par\smallskip{{\leftskip=2em\noindent {escaped(row.label)}\quad {formulas}{note}\par}}\smallskip"
