"""The sections of each result's document: the input as it was understood, the verdict, then the reasons."""

from __future__ import annotations

from convexsym.model.problem import Problem
from convexsym.report.document import Document, Section
from convexsym.report.ordering import in_written_order
from convexsym.report.pages.common import problem_section


def assembled(problem: Problem, sections: list[Section]) -> Document:
    written = [tree for tree in (problem.written, *(c.written for c in problem.constraints)) if tree]
    return problem_section(problem), *in_written_order(tuple(s for s in sections if s.blocks), written)
