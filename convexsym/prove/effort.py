"""Step budgets, which give the same verdict on every machine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager


class Undecided(Exception):
    """A method does not apply, or has used up its steps. It never leaves the package's public functions."""


class Effort:
    """A step is roughly a tenth of a millisecond."""

    def __init__(self, steps: int = 4000) -> None:
        self.left = steps

    def spend(self, steps: int = 1) -> None:
        self.left -= steps
        if self.left < 0:
            raise Undecided

    @contextmanager
    def share(self, part: float) -> Iterator[None]:
        """Holds back the rest of the steps for what comes later."""
        held = int(max(self.left, 0) * (1 - part))
        self.left -= held
        try:
            yield
        finally:
            self.left += held


def all_of[T](results: Iterable[T | None]) -> list[T] | None:
    """The results, or None as soon as one is missing."""
    found = []
    for result in results:
        if result is None:
            return None
        found.append(result)
    return found


def attempt[**P, T](method: Callable[P, T], *args: P.args, **options: P.kwargs) -> T | None:
    try:
        return method(*args, **options)
    except Undecided:
        return None
