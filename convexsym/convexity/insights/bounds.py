"""Strict and strong convexity and the Lipschitz constant, from quadratics that bound the curvature of each term.

A term g(u), with u affine and m <= g'' <= M, bends at least as m/2*u**2 does and at most as M/2*u**2 does.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp

from convexsym import prove
from convexsym.convexity.atoms import with_atoms
from convexsym.convexity.insights.criteria.arrays import quadratic_matrix
from convexsym.convexity.insights.criteria.minors import inside_of
from convexsym.convexity.insights.results import Moduli
from convexsym.convexity.insights.spectra import extreme_eigenvalue
from convexsym.convexity.proving import curvature
from convexsym.expr.algebra import leaves, substitute
from convexsym.expr.array_functions import LogSumExp
from convexsym.expr.calculus import degree, is_affine, partial
from convexsym.expr.conditions import relation
from convexsym.expr.entries import entries
from convexsym.expr.entrywise import Sign, Where, XLogY
from convexsym.expr.linear import Total, literal, total
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import (
    Node,
    Shape,
    fresh_name,
    is_entrywise,
    is_symmetric_symbol,
    shape_of,
    symbol,
    symbols_of,
)
from convexsym.model.problem import Problem
from convexsym.prove import Facts
from convexsym.prove.charts import Line, is_univariate
from convexsym.prove.effort import Effort, Undecided, attempt
from convexsym.prove.places import Window

_MOST_TERMS, _MOST_SCALARS = 40, 30


class Bounds(NamedTuple):
    """Quadratics that bend no more (`low`) and no less (`high`) than a term, where they are known.

    The term is convex, and strictly so in each direction in which `strict` bends, unless that is None.
    """

    low: sp.Expr | None
    high: sp.Expr | None
    strict: sp.Expr | None
    proof: Proof | None = None


class _Terms:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.variables, self.facts = problem, problem.variable_set, problem.feasible_facts
        self.u = symbol(fresh_name("u", problem.names))

    def of(self, term: sp.Expr) -> Bounds:
        named = with_atoms(term, self.facts)
        bounds = (
            attempt(self.of_a_kernel, named) or attempt(self.of_a_kernel, term) or attempt(self.of_logsumexp, named)
        )
        if bounds:
            return bounds
        proof = curvature(term, 1, self.variables, self.facts, quick=True)
        return Bounds(sp.S.Zero, None, sp.S.Zero, proof) if proof else Bounds(None, None, None)

    def affine_parts(self, expr: sp.Expr) -> Iterator[sp.Expr]:
        """The largest affine sub-expressions at the entrywise level."""
        order = degree(expr, self.variables)
        if order == 1:
            yield expr
        elif order != 0 and not is_entrywise(expr):
            raise Undecided
        elif order != 0:
            yield from (part for arg in expr.args for part in self.affine_parts(arg))

    def weighted(self, term: sp.Expr) -> tuple[sp.Expr, sp.Expr, Shape]:
        """The term as a weight that is not negative, and a function summed over a shape."""
        weight, core = term.as_independent(*self.variables, as_Add=False)
        shape: Shape = ()
        if isinstance(core, Total) and core.axis is None:
            shape = core.shapes[0]
            inner, core = core.args[0].as_independent(*self.variables, as_Add=False)
            weight *= inner
        if side := prove.known_sign(weight, self.facts, strict=False):
            return side * weight, side * core, shape
        raise Undecided

    def of_a_kernel(self, term: sp.Expr) -> Bounds:
        weight, core, shape = self.weighted(term)
        core = sp.Add(*(part for part in sp.Add.make_args(core) if not is_affine(part, self.variables)))
        parts = list(dict.fromkeys(self.affine_parts(core)))
        bare = list(dict.fromkeys(leaf for leaf in leaves(core) if symbols_of(leaf) & self.variables))
        for inner, *others in filter(None, (bare, parts)):
            g = substitute(core, {inner: self.u})
            if not others and degree(inner, self.variables) == 1 and is_univariate(g, self.u):
                low, high, is_strict = _bend_of(g, self.u, self.range_of(inner))
                square = total(weight * inner**2, shape) / 2
                words = say("the second derivative of {} lies between {} and {}", g, low, high)
                proof = None if (low, high) == (-sp.oo, sp.oo) else Proof("second derivative", words)
                strict = (square if is_strict else sp.S.Zero) if low >= 0 else None
                known = (None if end in (sp.oo, -sp.oo) else end * square for end in (low, high))
                return Bounds(next(known), next(known), strict, proof)
        raise Undecided

    def range_of(self, inner: sp.Expr) -> Facts:
        """The facts about `inner`, as facts about u."""
        stated = (substitute(c, {inner: self.u}) for c in self.facts.about(inner).conditions)
        own = [c for c in stated if symbols_of(c) == {self.u} and not c.has(Node)]
        own = [c for c in own if not any(getattr(part, "is_semidefinite", False) for part in sp.preorder_traversal(c))]
        low, high, *_ = prove.bounds(inner, self.facts)
        ends = [relation(self.u, op, end) for end, op in ((low, ">="), (high, "<=")) if end.is_Rational]
        return Facts((*own, *ends))

    def of_logsumexp(self, term: sp.Expr) -> Bounds:
        weight, core, shape = self.weighted(term)
        if shape or not isinstance(core, LogSumExp) or degree(core.args[0], self.variables) != 1:
            raise Undecided
        proof = Proof("Boehning's bound", say("the Hessian of logsumexp has no eigenvalue above {}", sp.S.Half))
        return Bounds(sp.S.Zero, weight * total(core.args[0] ** 2, core.shapes[0]) / 4, sp.S.Zero, proof)


def _is_seldom_zero(bend: sp.Expr, line: Line, window: Window) -> bool:
    chart = attempt(line.zeros.chart, bend, window)
    return chart is not None and all(chart.signs)


def _bend_of(g: sp.Expr, u: sp.Symbol, facts: Facts) -> tuple[sp.Expr, sp.Expr, bool]:
    """The infimum and supremum of g'', a kink counting as infinite, and whether g'' is nowhere 0 on an interval."""
    line = Line(u, facts, Effort())
    pieces, ends, is_strict = line.pieces(g), list[sp.Expr](), True
    for window, formula in pieces:
        bend, inside = partial(partial(formula, u), u), Facts(window.conditions(u))
        values = prove.extent(bend, u, inside) or prove.bounds(bend, inside)
        if any(end.has(sp.Float, sp.zeta, sp.EulerGamma) for end in values[:2]):
            # The language has no formula for these, so rational bounds stand in.
            values = prove.bounds(bend, inside)
        ends += values[:2]
        is_strict = is_strict and (values.low > 0 or _is_seldom_zero(bend, line, window))
    if not ends:
        raise Undecided
    # SymPy cannot order two spellings of one irrational number.
    ends.sort(key=lambda end: end.evalf(60))
    low, high = ends[0], ends[-1]
    if len(pieces) > 1 or g.has(Sign, Where, XLogY):
        # Between the pieces, each bound is checked on its own.
        low = low if low.is_finite and curvature(g - low * u**2 / 2, 1, [u], facts, quick=False) else -sp.oo
        high = high if high.is_finite and curvature(g - high * u**2 / 2, -1, [u], facts, quick=False) else sp.oo
    return low, high, bool(is_strict)


def _matrix(quadratic: sp.Expr, problem: Problem) -> sp.Expr | None:
    names = problem.variables
    is_small = all(size.is_Integer and size <= _MOST_SCALARS for node in quadratic.atoms(Node) for size in node.dims)
    if len(names) <= _MOST_SCALARS and is_small and not any(map(shape_of, (*names, *symbols_of(quadratic)))):
        quadratic = entries(quadratic).item()
        return literal([[sp.expand(partial(partial(quadratic, a), b)) for b in names] for a in names])
    return quadratic_matrix(quadratic, names[0]) if len(names) == 1 and shape_of(names[0]) else None


def _spectrum(parts: list[sp.Expr | None], problem: Problem, side: int) -> sp.Expr | None:
    matrix = None if None in parts else _matrix(sp.Add(*parts), problem)
    return None if matrix is None else extreme_eigenvalue(matrix, side, problem.parameter_facts)


def moduli(problem: Problem, side: int) -> Moduli:
    f, facts = sp.Mul(side, problem.objective), problem.parameter_facts
    orders = {term: degree(term, problem.variable_set) for term in sp.Add.make_args(f)}
    quadratic = sp.Add(*(term for term, order in orders.items() if order == 2))
    others = [term for term, order in orders.items() if order not in (0, 1, 2)]
    if len(others) > _MOST_TERMS or not problem.variables:
        return Moduli()
    is_single = len(problem.variables) == 1 and is_univariate(f, problem.variables[0])
    if is_single and others:
        quadratic, others = sp.S.Zero, [f]
    terms = _Terms(problem)
    found = [Bounds(quadratic, quadratic, quadratic), *map(terms.of, others)]
    low, high = _spectrum([b.low for b in found], problem, -1), _spectrum([b.high for b in found], problem, 1)
    if high is not None and not _bends_one_way(found, problem):
        high = None
    is_strong = low is not None and prove.positive(low, facts)
    strong = low if is_strong or (low is not None and symbols_of(low) and not prove.nonnegative(-low, facts)) else None
    strict = is_strong or _is_strict(found, problem)
    word = "convex" if side > 0 else "concave"
    proofs = tuple(b.proof for b in found if b.proof)
    return Moduli(
        Proof("curvature bounds", say("{} is strictly " + word, problem.objective), proofs) if strict else None,
        strong,
        high,
        high / strong if high is not None and strong is not None else None,
        not others and not problem.region and not any(is_symmetric_symbol(v) for v in problem.variables),
        proofs,
    )


def _bends_one_way(found: list[Bounds], problem: Problem) -> bool:
    """Whether the Hessian is semidefinite in every direction: convexity on a thin region speaks only of some."""
    if not problem.region or (not any(map(shape_of, problem.variables)) and inside_of(problem) is not None):
        return True
    is_convex = curvature(found[0].low, 1, problem.variables, problem.parameter_facts, quick=False)
    return bool(is_convex) and all(bounds.strict is not None for bounds in found)


def _is_strict(found: list[Bounds], problem: Problem) -> bool:
    """Convex terms, among which every direction meets a strictly convex one."""
    facts, quadratic = problem.parameter_facts, found[0].strict
    if len(found) == 1 or not curvature(quadratic, 1, problem.variables, facts, quick=False):
        return False
    least = _spectrum([b.strict for b in found], problem, -1)
    return least is not None and bool(prove.positive(least, facts))
