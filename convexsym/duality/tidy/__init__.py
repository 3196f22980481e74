"""Derived formulas and conditions, rewritten as a textbook would have them. Each rewriting holds under given facts."""

from convexsym.duality.tidy.conditions import find_unproved_domain, tidy_choices, tidy_conditions
from convexsym.duality.tidy.formulas import tidy

__all__ = ["find_unproved_domain", "tidy", "tidy_choices", "tidy_conditions"]
