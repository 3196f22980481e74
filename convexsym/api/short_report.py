"""What a command prints when the full report takes too long: the verdicts, and a statement that the rest is missing."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

from convexsym.api.results import Result
from convexsym.expr.sentences import say
from convexsym.numeric.solution import Solution
from convexsym.records import record
from convexsym.report.document import section
from convexsym.report.plain import plain
from convexsym.timeout import run_with_timeout

if TYPE_CHECKING:
    from convexsym.report.document import Document

NOTICE = "the time ran out while printing the full report, so this is a short one; raise --timeout"
_SECONDS_PER_FIELD = 0.05
_OMITTED = object()


@record
class ShortReport(Result):
    result: Result

    def document(self, steps: bool = False) -> Document:
        notice = section("Short report", [say("{}.", NOTICE.capitalize())])
        return *self.result._build_short_sections(), notice

    def to_dict(self) -> dict[str, Any]:
        """The keys of `result`. A value that is slow to convert is null, and `omitted` lists its dotted path."""
        omitted: list[str] = []
        return _convert_fields(self.result, "", omitted) | {"omitted": omitted}


def _convert_fields(owner: Any, prefix: str, omitted: list[str]) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(owner) if field.metadata.get("json", True)]
    return {name: _convert_field(owner, name, prefix + name, omitted) for name in names}


def _convert_field(owner: Any, name: str, path: str, omitted: list[str]) -> Any:
    value = getattr(owner, name)
    if isinstance(value, Result) or (dataclasses.is_dataclass(value) and hasattr(value, "holds")):
        return _convert_fields(value, f"{path}.", omitted)
    # A verdict is never omitted, nor the numbers of a run, which may have taken hours.
    if isinstance(value, str | int | float | None) or (isinstance(owner, Solution) and name != "input"):
        return plain(value)
    converted = run_with_timeout(_SECONDS_PER_FIELD, lambda: plain(value), _OMITTED)
    if converted is _OMITTED:
        omitted.append(path)
        return None
    return converted
