"""The expression layer: SymPy expressions over scalars, vectors and matrices of any size.

A new entrywise function goes in the table of `functions`. A new operation on whole arrays is a subclass of
`shapes.Node`, or of `array_functions.ArrayFunction` if it is not linear.
"""

from convexsym.expr.big_integers import guard_big_integer_operations

guard_big_integer_operations()
