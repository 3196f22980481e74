"""Text to a syntax tree with positions, and back. No SymPy.

A new letter or sign goes in `alphabet`. A spelling whose meaning depends on shapes gets a node in `typed`, which
`model.notation` then resolves.
"""
