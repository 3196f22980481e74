"""The errors that bad input raises."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

Span = tuple[int, int]
_EXCERPT_WIDTH = 72


class ConvexsymError(Exception):
    """Bad input. The message names the cause and, where there is one, the place."""


class TextError(ConvexsymError):
    """A fault in a problem's text. Once `source` is set, the message shows the line with a caret."""

    def __init__(self, cause: str, span: Span | None = None, source: str | None = None) -> None:
        super().__init__(cause, span, source)
        self.cause, self.span, self.source = cause, span, source

    def __str__(self) -> str:
        if self.span is None or self.source is None:
            return self.cause
        start, end = self.span
        line_start = self.source.rfind("\n", 0, start) + 1
        line = self.source[line_start:].partition("\n")[0]
        column = start - line_start
        skipped = max(0, column - _EXCERPT_WIDTH // 2) if len(line) > _EXCERPT_WIDTH else 0
        excerpt = "".join(c if c.isprintable() else " " for c in line[skipped : skipped + _EXCERPT_WIDTH])
        carets = "^" * max(1, min(end - start, len(excerpt) - column + skipped))
        place = f"line {self.source.count(chr(10), 0, start) + 1}, column {column + 1}"
        return f"{place}: {self.cause}\n  {excerpt.rstrip()}\n  {' ' * (column - skipped)}{carets}"


class ParseError(TextError):
    """The text is not in the problem language, or has two readings."""


class ShapeError(TextError):
    """Shapes that do not fit together."""


class SizeMismatchError(ShapeError):
    """`lengths` holds the pairs of sizes that must be equal."""

    lengths: tuple[tuple[Any, Any], ...] = ()

    @classmethod
    def from_lengths(cls, cause: str, lengths: Iterable[tuple[Any, Any]], span: Span | None = None) -> Self:
        error = cls(cause, span)
        error.lengths = tuple(lengths)
        return error


class LimitError(TextError):
    """Input past a stated limit."""


class DataError(ConvexsymError):
    """Data that is missing, unreadable, or breaks a declaration."""


class UsageError(ConvexsymError):
    """A request that does not apply to this input."""
