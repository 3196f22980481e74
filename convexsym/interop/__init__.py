"""A problem as a CVXPY model that passes the DCP check. CVXPY itself is imported only to build its objects.

A new DCP form goes in the lists of `model`, and an equivalence between constraints in that of `conditions`.
"""

from convexsym.interop.objects import to_cvxpy
from convexsym.interop.source import cvxpy_source

__all__ = ["cvxpy_source", "to_cvxpy"]
