"""Piecewise linear convex functions of a few scalars, on polyhedra, with numbers as coefficients."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import sympy as sp
from sympy.polys.matrices import DomainMatrix

from convexsym.duality.conjugates.blocks import Block, Outcome, Search, Stuck, largest
from convexsym.expr.algebra import at_origin
from convexsym.expr.calculus import gradient, is_affine
from convexsym.expr.conditions import is_weak, relation
from convexsym.expr.entrywise import Abs, Max, Min
from convexsym.expr.sentences import Step, say
from convexsym.expr.shapes import shape_of, split_constant

_MOST_BASES = 1500
_MOST_PIECES = 32
_FEW_PIECES = 6


def _pieces(expr: sp.Expr, variables: frozenset[sp.Symbol]) -> list[sp.Expr] | None:
    """Affine functions whose maximum is `expr`."""
    if is_affine(expr, variables):
        return [expr]
    weight, top = (sp.S.One, expr) if expr.is_Add else split_constant(expr, variables)
    if not weight.is_Rational or not (top.is_Add or isinstance(top, Max | Abs if weight > 0 else Min)):
        return None
    options = (top.args[0], -top.args[0]) if isinstance(top, Abs) else top.args
    parts = [found for option in options if (found := _pieces(weight * option, variables)) is not None]
    if len(parts) < len(options) or (top.is_Add and math.prod(map(len, parts)) > _MOST_PIECES):
        return None
    return [sp.Add(*choice) for choice in itertools.product(*parts)] if top.is_Add else sum(parts, [])


def _inequalities(block: Block) -> list[list[sp.Expr]] | None:
    """Rows (a, b, c) that describe the epigraph as a @ x + b*t + c <= 0."""
    rows = []
    for condition in (None, *block.domain):
        if condition is not None and not (is_weak(condition)):
            return None
        pieces = _pieces(block.function if condition is None else condition.gap, block.variable_set)
        if pieces is None or any(map(shape_of, pieces)):
            return None
        height = sp.S(-1 if condition is None else 0)
        rows += [[*(gradient(p, x) for x in block.variables), height, at_origin(p, block.variables)] for p in pieces]
    return rows if all(entry.is_Rational for row in rows for entry in row) else None


def _extreme_rays(rows: list[list[sp.Expr]]) -> Iterator[tuple[sp.Expr, ...]]:
    """Of the pointed cone on which every row is <= 0, each scaled to end in 1 if it can be."""
    matrix = DomainMatrix.from_Matrix(sp.Matrix(rows)).to_field()
    width = len(rows[0])
    for basis in itertools.combinations(range(len(rows)), width - 1):
        null = matrix.extract(list(basis), list(range(width))).nullspace()
        if null.shape[0] == 1:
            sides = {(entry > 0) - (entry < 0) for entry in (matrix * null.transpose()).to_list_flat()}
            if not {-1, 1} <= sides:
                ray = null.to_Matrix() * (-1 if 1 in sides else 1)
                yield tuple(ray / (ray[-1] or max(map(abs, ray))))


def polyhedral(block: Block, search: Search) -> Outcome | None:
    """A linear function on the epigraph is largest at a vertex, if it does not grow along an edge."""
    if any(map(shape_of, block.variables)) or (rows := _inequalities(block)) is None:
        return None
    width = len(block.variables) + 2
    rows.append([sp.S.Zero] * (width - 1) + [sp.S.NegativeOne])
    if math.comb(len(rows), width - 1) > _MOST_BASES or sp.Matrix(rows).rank() < width:
        return None
    vertices, conditions = [], []
    for *place, height, is_vertex in dict.fromkeys(_extreme_rays(rows)):
        gain = sp.Matrix(block.slopes).dot(place) - height
        if is_vertex:
            vertices.append(Outcome(gain, (), dict(zip(block.variables, place, strict=True))))
        else:
            conditions.append(relation(gain, "<="))
    if not vertices:
        raise Stuck("the domain is empty")
    return largest(vertices, conditions).after(Step(say("The candidates are the vertices of the graph.")))


def many_pieces(block: Block, search: Search) -> Outcome | None:
    """The vertices of a long maximum are found sooner than its pieces, which are compared pair by pair."""
    is_long = any(len(part.args) > _FEW_PIECES for part in block.function.atoms(Max))
    return polyhedral(block, search) if is_long and len(block.variables) == 1 else None
