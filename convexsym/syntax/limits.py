"""The limits on a problem's text."""

from __future__ import annotations

import sys

from convexsym.errors import LimitError, Span

MAX_TEXT_BYTES = 1_000_000
MAX_DEPTH = 200
MAX_DIGITS = 10_000
_SHALLOW = 8
_FRAMES_FOR_MAX_DEPTH = 15_000


def check_depth(depth: int, what: str, span: Span | None) -> None:
    """Refuses what is nested too deep, and makes room on Python's stack for what is not."""
    if depth > MAX_DEPTH:
        raise LimitError(f"{what} are past the limit of {MAX_DEPTH} deep", span)
    if depth > _SHALLOW and sys.getrecursionlimit() < _FRAMES_FOR_MAX_DEPTH:
        sys.setrecursionlimit(_FRAMES_FOR_MAX_DEPTH)


def check_digits(digits: float, span: Span | None = None) -> None:
    if digits > MAX_DIGITS:
        raise LimitError(f"the number is past the limit of {MAX_DIGITS:,} digits", span)
