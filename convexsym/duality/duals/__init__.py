"""The Lagrange dual of a problem, and the comparison of someone else's with it.

A new theorem of strong duality goes in `strong`, and a way to take a multiplier out in `reduction`.
"""

from convexsym.duality.duals.comparison import compare
from convexsym.duality.duals.derivation import dual
from convexsym.duality.duals.results import Comparison, Dual, Remainder, StrongDuality

__all__ = ["Comparison", "Dual", "Remainder", "StrongDuality", "compare", "dual"]
