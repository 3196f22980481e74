"""Equivalent forms of a problem.

A new form goes in `forms`, and a change that makes problems convex in `convexifying`.
"""

from convexsym.duality.transforms.convexifying import convexifying_change
from convexsym.duality.transforms.forms import FORMS, transform
from convexsym.duality.transforms.results import Transformed

__all__ = ["FORMS", "Transformed", "convexifying_change", "transform"]
