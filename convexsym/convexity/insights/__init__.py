"""More than yes or no: conditions on the parameters, where a function is convex, how strongly, and textbook proofs.

Each part is imported by the first call that needs it.
"""

from __future__ import annotations

from convexsym.convexity.claims import Claim
from convexsym.convexity.insights.results import Moduli, Part
from convexsym.convexity.proving import side_of
from convexsym.convexity.witnesses import Witness
from convexsym.expr.sentences import Proof
from convexsym.model.problem import Problem

__all__ = ["Moduli", "Part", "by_route", "conditional", "moduli", "regions"]


def conditional(problem: Problem, *, concave: bool = False, witness: Witness | None = None) -> Claim | None:
    """The claim "depends", if a useful condition is proved; or "yes", if the condition turns out always to hold."""
    from convexsym.convexity.insights.criteria import finding

    return finding.conditional(problem, concave, witness)


def regions(problem: Problem) -> tuple[Part, ...]:
    """For a function: its intervals of convexity and concavity, or the verdict on each part of a broken domain."""
    from convexsym.convexity.insights import parts

    return parts.regions(problem)


def moduli(problem: Problem, *, concave: bool = False) -> Moduli:
    """For an objective that is proved convex (concave) on its region."""
    from convexsym.convexity.insights import bounds

    return Moduli() if problem.objective is None else bounds.moduli(problem, side_of(problem, concave))


def by_route(problem: Problem, test: str, side: int) -> Proof | None:
    """A proof for the objective by the "definition", or by restriction to a "line". The region is another matter."""
    from convexsym.convexity.insights import textbook

    return (textbook.by_definition if test == "definition" else textbook.by_line)(problem, side)
