"""The likely fix for a misspelt word."""

from __future__ import annotations

from collections.abc import Iterable


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The end of a message, or nothing if no choice is close."""
    import difflib

    close = difflib.get_close_matches(word.lower()[:40], list(choices), n=3, cutoff=0.7)
    swapped = [choice for choice in close if sorted(choice) == sorted(word.lower())]
    return f": did you mean {(swapped or close)[0]}?" if close else ""
