"""The conjugate of a function of one real variable: smooth or piecewise, convex or not."""

from convexsym.duality.conjugates.line.transform import on_the_line

__all__ = ["on_the_line"]
