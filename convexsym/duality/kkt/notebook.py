"""The result so far. Each finding is written down at once, so that it stands if time runs out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from convexsym.duality.kkt.result import KKT, Verdict
from convexsym.expr.sentences import say

CONVEX_REASON = say("the problem is convex, so a KKT point is a global optimum")


@dataclass
class Notebook:
    result: KKT
    timeout: float

    def write(self, **findings: Any) -> None:
        self.result = replace(self.result, **findings)

    def settle(self, question: str, verdict: Verdict) -> None:
        """Answers "necessary" or "sufficient", unless that has its answer."""
        if getattr(self.result, question).holds not in ("yes", "no"):
            self.write(**{question: verdict})
