"""The named class of a problem in standard form: LP, QP, QCQP, SOCP or SDP."""

from __future__ import annotations

import sympy as sp

from convexsym.convexity.analysis import CONCAVE, CONVEX, Analysis
from convexsym.convexity.atoms import with_atoms
from convexsym.convexity.rules import analysis
from convexsym.expr.array_functions import Largest, Norm, Smallest, SumLargest
from convexsym.expr.conditions import Condition, Relation, closure
from convexsym.expr.entrywise import Abs, Huber, Max, Min
from convexsym.expr.matrix_functions import LambdaMax, LambdaMin, NuclearNorm, SpectralNorm
from convexsym.expr.shapes import Node
from convexsym.model.problem import Problem
from convexsym.records import record

# Each class holds those before it.
_NAMES = ("LP", "QP", "QCQP", "SOCP", "SDP")
_LINEAR, _QUADRATIC, _QUADRATIC_CONSTRAINT, _CONE, _SEMIDEFINITE, _OTHER = range(6)


@record
class ProblemClass:
    """Unless it is so `as_written`, it takes epigraph variables, as minimizing `norm(x, 1)` does to be an LP."""

    name: str
    as_written: bool


def problem_class(problem: Problem) -> ProblemClass | None:
    """For a problem that is in standard form."""
    at = analysis(problem.variables, problem.domain_facts, quick=True)
    stated = (*problem.domain, *(constraint.condition for constraint in problem.constraints))
    if not all(isinstance(c, Relation) and c.op != "!=" for c in stated):
        return None
    conditions = [closure(c) for c in stated if at.varies(c)]
    # A domain may be convex although its inequalities are not.
    if not all(at.is_flat(c) or (c.op in ("<", "<=", ">", ">=") and at.prove(c.gap, CONVEX)) for c in problem.domain):
        return None
    objective, *gaps = (
        expr if at.degree(expr) is not None else with_atoms(expr, at.facts)
        for expr in (problem.minimand, *(c.gap for c in conditions))
    )
    rank = max([_rank(at, objective), *map(_constraint_rank, [at] * len(gaps), conditions, gaps, strict=False)])
    if rank == _OTHER:
        return None
    most = 2 if rank < _CONE else 1
    plain = at.degree(objective) in range(most + 1) and all(_is_plain(at, gap, most) for gap in gaps)
    return ProblemClass(_NAMES[rank], plain)


def _is_plain(at: Analysis, gap: sp.Expr, most: int) -> bool:
    """Whether it is a polynomial of at most that degree, or a second-order cone."""
    heads = [at.split(term)[1] for term in sp.Add.make_args(gap) if not at.is_affine(term)]
    cone = len(heads) == 1 and isinstance(heads[0], Norm) and heads[0].order == 2 and at.is_affine(heads[0].args[0])
    return cone or at.degree(gap) in range(most + 1)


def _constraint_rank(at: Analysis, condition: Condition, gap: sp.Expr) -> int:
    if condition.is_semidefinite:
        return _SEMIDEFINITE if at.degree(gap) in (1, 2) else _OTHER
    return _in_constraint(_rank(at, gap))


def _in_constraint(rank: int) -> int:
    return _QUADRATIC_CONSTRAINT if rank == _QUADRATIC else rank


def _rank(at: Analysis, expr: sp.Expr) -> int:
    """The least class in which `expr` can be the objective."""
    if at.degree(expr) is not None and not expr.is_Add:
        return {0: _LINEAR, 1: _LINEAR, 2: _QUADRATIC}.get(at.degree(expr) or 0, _OTHER)
    parts = [part for part in expr.args if at.varies(part)]
    inner = max((_rank(at, part) for part in parts), default=_LINEAR)
    scales = (expr.is_Mul or (isinstance(expr, Node) and expr.multilinear)) and len(parts) == 1
    if expr.is_Add or scales or (isinstance(expr, Node) and expr.linear):
        return inner
    if not at.prove(expr, CONVEX) and not at.prove(expr, CONCAVE):
        return _OTHER
    if isinstance(expr, Abs | Max | Min | Largest | Smallest | SumLargest):
        return _in_constraint(inner)
    if isinstance(expr, Norm):
        return max(_in_constraint(inner), {1: _LINEAR, sp.oo: _LINEAR, 2: _CONE}.get(expr.order, _OTHER))
    if isinstance(expr, Huber) or (expr.is_Pow and expr.exp == 2):
        return max(_in_constraint(inner), _QUADRATIC)
    if expr.is_Pow and expr.exp == sp.S.Half and at.degree(expr.base) == 2:
        return _CONE
    if isinstance(expr, LambdaMax | LambdaMin | SpectralNorm | NuclearNorm):
        return max(inner, _SEMIDEFINITE)
    return _OTHER
