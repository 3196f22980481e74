"""`parse`, and the export of a problem to CVXPY."""

from __future__ import annotations

from typing import Any, Unpack

from convexsym.api.budget import guard_resources
from convexsym.api.inputs import Data, Statements, with_data
from convexsym.api.results import fields_of
from convexsym.model.problem import Problem


class ParsedProblem(Problem):
    """A function, set or problem. Every public function takes one, and `str()` of it is its canonical text."""

    def to_cvxpy(self, data: Data = None) -> Any:
        """An equivalent `cvxpy.Problem` that passes the DCP check."""
        from convexsym.interop import to_cvxpy

        return to_cvxpy(self, {**self.data, **(data or {})})

    def to_cvxpy_source(self) -> str:
        """Python source that builds the same model."""
        from convexsym.interop import cvxpy_source

        return cvxpy_source(self)

    def _repr_markdown_(self) -> str:
        from convexsym.report.markdown import markdown
        from convexsym.report.pages import assembled

        return markdown(assembled(self, []))


@guard_resources()
def parse(source: Any, *, data: Data = None, **statements: Unpack[Statements]) -> ParsedProblem:
    """Reads a text, the `Path` of a file, or a SymPy or CVXPY object."""
    return ParsedProblem(**fields_of(with_data(source, data, statements)))
