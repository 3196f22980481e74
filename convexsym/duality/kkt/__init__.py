"""The KKT conditions of a problem, and their solutions in closed form.

A new kind of equation goes in `equations.roots`, a technique for systems in `equations.elimination`, and a reason why
a KKT point is globally optimal in `scalar.hidden_convexity`.
"""

from convexsym.duality.kkt.analysis import kkt
from convexsym.duality.kkt.result import (
    KKT,
    BlockSystem,
    Candidate,
    Case,
    Conditions,
    KKTPoint,
    Nature,
    Price,
    Solution,
    Verdict,
)

__all__ = [
    "KKT", "BlockSystem", "Candidate", "Case", "Conditions", "KKTPoint", "Nature", "Price", "Solution", "Verdict",
    "kkt",
]  # fmt: skip
