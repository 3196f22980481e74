"""A document as styled lines for a terminal or a pipe. Nothing in it is read as markup."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from convexsym.expr.indexing import format_quantified
from convexsym.expr.sentences import Sentence
from convexsym.report.abridging import abridged, abridged_rows
from convexsym.report.document import Block, Display, Document, Outline, Paragraph, Row, collect_formulas, tree_of
from convexsym.report.names import Naming, build_naming
from convexsym.report.unicode_math import UnicodeMath
from convexsym.syntax.tree import Tree

_TONES = {"yes": "bold green", "no": "bold red", "maybe": "bold yellow", None: ""}
_INDENT = "  "
_UNBREAKABLE = "\N{NO-BREAK SPACE}"
_KEPT_WHOLE = 40
_SPACE = re.compile(r"(?:<space>\()?<(reals|symmetric)>(?:, (.*)\))?")


class Line(NamedTuple):
    """Text in one style, then a dim remark."""

    text: str
    style: str = ""
    remark: str = ""


def _ascii(tree: Tree, naming: Naming) -> str:
    """Canonical text, with `R[m, n]` and `S[n]` for the spaces that the names live in."""
    text = format_quantified(tree, naming.reserved)
    return _SPACE.sub(lambda space: space[1][0].upper() + (f"[{space[2]}]" if space[2] else ""), text)


class Terminal:
    """Without `unicode`, formulas are in the canonical language, which is ASCII. Without `whole`, long ones are cut."""

    def __init__(self, width: int = 80, unicode: bool = True, whole: bool = True) -> None:
        self.width, self.math, self.whole = width, UnicodeMath() if unicode else None, whole
        self.naming = Naming()

    def lines(self, document: Document) -> list[Line]:
        self.naming = build_naming(collect_formulas(document))
        self.math = UnicodeMath(self.naming) if self.math else None
        found: list[Line] = []
        for section in document:
            found += [Line("")] * bool(found) + [Line(section.heading, "bold cyan")]
            among_prose = any(isinstance(block, Paragraph) for block in section.blocks)
            found += (line for block in section.blocks for line in self.block(block, among_prose))
        return [Line(self.clean(line.text), line.style, self.clean(line.remark)) for line in found]

    def text(self, document: Document) -> str:
        return "\n".join(line.text + line.remark for line in self.lines(document))

    def clean(self, text: str) -> str:
        printable = text.replace(_UNBREAKABLE, " ")
        if not printable.isprintable():
            printable = "".join(char if char.isprintable() else " " for char in printable)
        return printable if self.math else printable.encode("ascii", "backslashreplace").decode()

    def formula(self, tree: Tree) -> str:
        """A short formula stays on one line, and a long one breaks before an operator if it can."""
        tree = tree if self.whole else abridged(tree)
        pieces = self.math.pieces(tree) if self.math else [_ascii(tree, self.naming)]
        pieces = ["".join(pieces)] if sum(map(len, pieces)) <= _KEPT_WHOLE else pieces
        return "".join(p[:1] + p[1:].replace(" ", _UNBREAKABLE) if len(p) <= _KEPT_WHOLE else p for p in pieces)

    def sentence(self, sentence: Sentence) -> str:
        return "".join(part if isinstance(part, str) else self.formula(tree_of(part)) for part in sentence.parts())

    def wrapped(self, text: str, first: str, rest: str, style: str = "", remark: str = "") -> Iterator[Line]:
        """The remark follows on the last line if it fits there, and under it otherwise."""
        *lines, last = textwrap.wrap(
            text, self.width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
        ) or [first]
        yield from (Line(line, style) for line in lines)
        fits = len(last) + len(remark) + 2 <= self.width
        yield Line(last, style, "  " + remark if remark and fits else "")
        if not fits and remark:
            below = textwrap.wrap(remark, self.width, initial_indent=rest, subsequent_indent=rest)
            yield from (Line("", remark=line) for line in below)

    def block(self, block: Block, among_prose: bool) -> Iterator[Line]:
        match block:
            case Paragraph(sentence, tone):
                yield from self.wrapped(self.sentence(sentence), _INDENT, _INDENT, _TONES[tone])
            case Display(rows):
                label_width = max(len(row.label) for row in rows)
                for row in rows if self.whole else abridged_rows(rows):
                    yield from self.row(
                        row, _INDENT * (1 + among_prose) + row.label.ljust(label_width + 2 * bool(label_width))
                    )
            case Outline():
                yield from self.outline(block)

    def row(self, row: Row, label: str) -> Iterator[Line]:
        margin, note = " " * len(label), self.sentence(row.note) if row.note else ""
        stacked = self.math.stacked(row.formulas[0]) if self.math and len(row.formulas) == 1 else []
        if len(stacked) > 1 and len(label) + max(map(len, stacked)) <= self.width:
            for position, line in enumerate(stacked):
                yield Line((label if position == (len(stacked) - 1) // 2 else margin) + line)
            if note:
                yield from (Line("", remark=line.text) for line in self.wrapped(note, margin, margin))
        else:
            yield from self.wrapped(",  ".join(map(self.formula, row.formulas)), label, margin + _INDENT, remark=note)

    def outline(self, outline: Outline) -> Iterator[Line]:
        middle, last, through = ("├ ", "└ ", "│ ") if self.math else ("+ ", "+ ", "| ")
        # Whether a later sibling follows each item decides its branch, and the bars beside its descendants.
        followed, seen = [], set[int]()
        for depth, _, _ in reversed(outline.items):
            followed.append(depth in seen)
            seen = {level for level in seen if level < depth} | {depth}
        bars: list[str] = []
        for (depth, statement, rule), has_next in zip(outline.items, reversed(followed), strict=True):
            bars[depth:] = [through if has_next and depth else "  "]
            stem = "".join(bars[:-1][-self.width // 8 :])
            first = stem + (middle if has_next else last) if depth else _INDENT
            yield from self.wrapped(
                self.sentence(statement), first, stem + bars[-1] + _INDENT, remark=rule and f"[{rule}]"
            )
