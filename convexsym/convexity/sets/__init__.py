"""The convexity of a set given by conditions.

`cutting` takes the conditions in turn, `conditions` judges one of any kind, and `levels` one inequality.
"""

from convexsym.convexity.sets.cutting import Cutting, convex_set

__all__ = ["Cutting", "convex_set"]
