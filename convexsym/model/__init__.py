"""A text, a SymPy or a CVXPY object as a function, a set or a problem: names, shapes, domain and facts.

A library's name for a function goes in `library_names`, and a CVXPY atom in `from_cvxpy`.
"""
