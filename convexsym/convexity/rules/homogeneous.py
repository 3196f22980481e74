"""Homogeneous functions. One of degree 1 that is >= 0 is convex as soon as its sublevel sets are, and concave as
soon as its superlevel sets are; so the curvature of f gives that of f**(1/d) for its degree d."""

from __future__ import annotations

import sympy as sp

from convexsym import prove
from convexsym.convexity.analysis import CONCAVE, CONVEX, Analysis, derived
from convexsym.expr.array_functions import GeoMean, Largest, Norm, Prod, Smallest, SumLargest
from convexsym.expr.conditions import Relation, relation
from convexsym.expr.entrywise import Abs, Max, Min
from convexsym.expr.matrix_functions import Det, Inverse, LambdaMax, LambdaMin, NuclearNorm, SpectralNorm
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import count, operands_of, shape_of

_OF_DEGREE_ONE = (Norm, GeoMean, Largest, Smallest, SumLargest, LambdaMax, LambdaMin, NuclearNorm, SpectralNorm)


def homogeneity(at: Analysis, expr: sp.Expr) -> sp.Expr | None:
    """The d with f(t*x) = t**d * f(x) for t > 0, by the form of f."""
    if expr.is_Symbol or not at.varies(expr):
        return sp.S(int(at.varies(expr)))
    if expr.is_Pow or isinstance(expr, (*_OF_DEGREE_ONE, Inverse, Prod, Det)):
        inner = None if any(at.varies(arg) or shape_of(arg) for arg in expr.args[1:]) else homogeneity(at, expr.args[0])
        return None if inner is None else inner * _own_degree(expr)
    parts = [part for part in operands_of(expr) if part != 0]
    degrees = [homogeneity(at, part) for part in parts]
    if None in degrees:
        return None
    if expr.is_Mul or getattr(expr, "multilinear", False):
        return sp.Add(*degrees)
    alike = isinstance(expr, sp.Add | Abs | Max | Min) or getattr(expr, "linear", False)
    return degrees[0] if alike and len(set(degrees)) == 1 else None


def _own_degree(expr: sp.Expr) -> sp.Expr:
    if isinstance(expr, Prod | Det):
        return count(expr.shapes[0] if isinstance(expr, Prod) else expr.shapes[0][:1])
    return expr.exp if expr.is_Pow else sp.S(-1 if isinstance(expr, Inverse) else 1)


def _on_cone(at: Analysis) -> Analysis:
    """The analysis with only the facts that scaling the variables keeps."""

    def is_conic(condition: sp.Expr) -> bool:
        return isinstance(condition, Relation) and homogeneity(at, condition.gap) is not None

    kept = tuple(c for c in at.facts.conditions if not at.varies(c) or is_conic(c))
    if len(kept) == len(at.facts.conditions):
        return at
    return at.moved(at.variables, prove.Facts(kept, at.facts.integers))


def nonnegative_form(at: Analysis, expr: sp.Expr) -> Proof | None:
    """A convex homogeneous polynomial of degree 2 or more is >= 0, since f(x/2) <= f(x)/2."""
    degree = at.degree(expr)
    if at.quick or degree is None or degree % 2 or homogeneity(at, expr) != degree:
        return None
    return derived("a convex form", say("{}", relation(expr, ">=")), (at.unconstrained.prove(expr, CONVEX),))


def root_of_homogeneous(at: Analysis, expr: sp.Expr) -> tuple[sp.Expr, int, Proof] | None:
    """The degree d of a function >= 0, the side of its d-th root, and the proof."""
    degree = homogeneity(at, expr)
    if degree is None or not degree.is_Rational or degree in (0, 1):
        return None
    cone, side = _on_cone(at), CONCAVE if 0 < degree < 1 else CONVEX
    signed = cone.nonnegative(expr) or nonnegative_form(at, expr)
    statement = say("{} is homogeneous of degree {}", expr, degree)
    proof = signed and derived("homogeneity", statement, (signed, cone.prove(expr, side)))
    return (degree, CONVEX if degree > 1 else CONCAVE, proof) if proof else None
