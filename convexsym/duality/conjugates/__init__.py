"""Conjugates, and the engine that takes every supremum and infimum.

A new rule goes in `engine.RULES`, and a new kind of equation for inverting a derivative in `line.inverses`.
"""

from convexsym.duality.conjugates.derivation import Biconjugate, Conjugate, conjugate
from convexsym.duality.conjugates.engine import Remainder, Supremum, infimum, supremum

__all__ = ["Biconjugate", "Conjugate", "Remainder", "Supremum", "conjugate", "infimum", "supremum"]
