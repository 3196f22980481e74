"""A result on the terminal or in a file, and the progress of a long run."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from convexsym.timeout import run_with_timeout

if TYPE_CHECKING:
    from convexsym.api.results import Result
    from convexsym.numeric import Iterate

_WIDEST = 100
_QUIET_SECONDS = 0.5


def deliver(result: Result, format: str, output: Path | None, steps: bool, standalone: bool, timeout: float) -> None:
    """Writes the full report or, if rendering it takes over `timeout` seconds, a short one. Never part of either."""
    from convexsym.api.results import write_report

    if output is None and format == "text":
        _show(result, steps, timeout)
        return
    is_pdf = format == "pdf"
    text = _render_with_timeout(
        result,
        lambda shown: shown.rendered("latex" if is_pdf else format, steps=steps, standalone=standalone or is_pdf),
        timeout,
        warns=True,
    )
    if output is None:
        sys.stdout.write(text)
    else:
        write_report(output, text, is_pdf)


def _render_with_timeout[T](result: Result, render: Callable[[Result], T], timeout: float, warns: bool = False) -> T:
    """`warns` repeats the notice of a short report on standard error, for output that no person may read."""
    rendered = run_with_timeout(timeout, lambda: render(result), None)
    if rendered is not None:
        return rendered
    from convexsym.api.short_report import NOTICE, ShortReport

    if warns:
        print(f"warning: {NOTICE}", file=sys.stderr)
    return render(ShortReport(result, input=result.input))


def _show(result: Result, steps: bool, timeout: float) -> None:
    unicode = sys.stdout.encoding.lower().startswith("utf")
    if not sys.stdout.isatty():
        print(_render_with_timeout(result, lambda shown: shown.to_text(steps=steps, unicode=unicode), timeout))
        return
    from rich.console import Console
    from rich.text import Text

    from convexsym.report.terminal import Terminal

    console = Console()
    terminal = Terminal(min(max(console.width, 40), _WIDEST), unicode, whole=steps)
    lines = _render_with_timeout(result, lambda shown: terminal.lines(shown.document(steps)), timeout)
    styled = (Text.assemble((line.text, line.style), (line.remark, "dim")) for line in lines)
    console.print(Text("\n").join(styled), soft_wrap=True)


@contextlib.contextmanager
def progress_line() -> Iterator[Callable[[Iterate], None] | None]:
    """A callback that keeps one line up to date once a run has lasted a moment; None if no terminal would show it."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console

    status, shown_from = Console(stderr=True).status(""), time.monotonic() + _QUIET_SECONDS

    def update(iterate: Iterate) -> None:
        if time.monotonic() >= shown_from:
            status.update(f"iteration {iterate.iteration}: value {iterate.value:.8g}, error {iterate.error:.1e}")
            status.start()

    try:
        yield update
    finally:
        status.stop()
