"""Slater's condition, with its refinement for affine constraints."""

from convexsym.duality.slater.condition import Slater, slater

__all__ = ["Slater", "slater"]
