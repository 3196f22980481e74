"""Conjugates, the Lagrangian dual, the KKT system, and equivalent forms.

Every infimum goes through `conjugates.engine`, so a rule added there serves conjugates and duals alike.
"""
