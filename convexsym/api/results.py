"""What every result can do: print, typeset, save and plot itself."""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from convexsym.errors import LimitError, UsageError
from convexsym.expr.sentences import Sentence
from convexsym.model.problem import Problem
from convexsym.records import record
from convexsym.report.plain import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from convexsym.report.document import Document, Section

FORMATS = {".txt": "text", ".tex": "latex", ".md": "markdown", ".json": "json", ".pdf": "pdf"}


def format_of(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"cannot tell the format of {path}: end its name in {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


def write_report(path: Path, text: str, is_pdf: bool) -> None:
    """With `is_pdf`, `text` is a LaTeX document."""
    from convexsym.report.files import pdf, write_safely

    content = pdf(text) if is_pdf else text.encode()
    write_safely(path, lambda draft: draft.write_bytes(content))


def fields_of(finding: Any) -> dict[str, Any]:
    return {field.name: getattr(finding, field.name) for field in dataclasses.fields(finding) if field.init}


@record
class Result:
    """`input` is the function, set or problem as it was understood. With `steps`, a report shows every step.

    `timeout_reason` is set if the time ran out before any part of the answer was computed. Every verdict is then
    "unknown" and every formula None, and so is `input` if it was not read.
    """

    input: Problem = dataclasses.field(kw_only=True, repr=False)
    timeout_reason: Sentence | None = dataclasses.field(
        default=None, kw_only=True, repr=False, metadata={"json": False}
    )
    _heading: ClassVar[str]

    @classmethod
    def of(cls, finding: Any, problem: Problem, **more: Any) -> Self:
        return cls(**fields_of(finding), input=problem, **more)

    def _sections(self, steps: bool) -> list[Section]:
        raise NotImplementedError

    @classmethod
    def _get_unknown_fields(cls, reason: Sentence, problem: Problem | None) -> dict[str, Any]:
        """The required fields of a result that claims nothing."""
        raise NotImplementedError

    @classmethod
    def _build_unknown(cls, reason: Sentence, problem: Problem | None) -> Self:
        fields: dict[str, Any] = {"input": problem, "timeout_reason": reason}
        return cls(**cls._get_unknown_fields(reason, problem), **fields)

    def _build_verdict_sections(self) -> list[Section]:
        """The verdicts without their formulas."""
        raise NotImplementedError

    def _build_short_sections(self) -> list[Section]:
        from convexsym.report.pages.verdicts import build_unknown_section

        if self.timeout_reason is None:
            return self._build_verdict_sections()
        return [build_unknown_section(self._heading, self.timeout_reason)]

    def _draw(self) -> Figure:
        raise UsageError("this result has no plot")

    def document(self, steps: bool = False) -> Document:
        from convexsym.report.pages import assembled

        if self.timeout_reason is not None:
            return tuple(self._build_short_sections())
        return assembled(self.input, self._sections(steps))

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return plain(self)

    def to_json_text(self) -> str:
        import json

        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def to_text(self, *, steps: bool = False, width: int = 80, unicode: bool = True) -> str:
        from convexsym.report.terminal import Terminal

        return Terminal(width, unicode, whole=steps).text(self.document(steps))

    def to_latex(self, *, steps: bool = False, standalone: bool = False) -> str:
        """A fragment that needs amsmath and amssymb, or a whole document."""
        from convexsym.report.latex import latex

        return latex(self.document(steps), standalone)

    def to_markdown(self, *, steps: bool = False) -> str:
        from convexsym.report.markdown import markdown

        return markdown(self.document(steps))

    def rendered(self, format: str, *, steps: bool = False, standalone: bool = False) -> str:
        """The report as "text", "latex", "markdown" or "json"."""
        views = {
            "text": lambda: self.to_text(steps=steps),
            "latex": lambda: self.to_latex(steps=steps, standalone=standalone),
            "markdown": lambda: self.to_markdown(steps=steps),
            "json": self.to_json_text,
        }
        if format not in views:
            raise UsageError(f"the format is one of {', '.join(views)}")
        return views[format]().rstrip("\n") + "\n"

    def save(
        self, path: str | os.PathLike[str], format: str | None = None, *, steps: bool = False, standalone: bool = False
    ) -> None:
        """Writes the report, in the format that the name's ending gives: .txt, .tex, .md, .json or .pdf."""
        format = format or format_of(Path(path))
        is_pdf = format == "pdf"
        text = self.rendered("latex" if is_pdf else format, steps=steps, standalone=standalone or is_pdf)
        write_report(Path(path), text, is_pdf)

    def plot(self, path: str | os.PathLike[str] | None = None) -> Figure:
        """A Matplotlib figure of the result, saved to `path` if one is given."""
        from convexsym.report.plots.canvas import save

        if self.timeout_reason is not None:
            raise LimitError(f"there is nothing to plot: {self.timeout_reason}")
        figure = self._draw()
        if path is not None:
            save(figure, Path(path))
        return figure

    def __str__(self) -> str:
        return self.to_text()

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.to_text())
