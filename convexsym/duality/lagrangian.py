"""The Lagrangian: L = f + λ·g + ν·h for `minimize`, and L = f - λ·g - ν·h for `maximize`, with λ >= 0 in both."""

from __future__ import annotations

from functools import cached_property

import sympy as sp

from convexsym.expr.conditions import Relation, relation
from convexsym.expr.linear import Trace, matmul, total
from convexsym.expr.printing import to_tree
from convexsym.expr.shapes import fit
from convexsym.model.problem import Constraint, Problem
from convexsym.model.writing import constraint_tree, objective_tree
from convexsym.records import record
from convexsym.syntax import tree as t

_OPPOSITE = {"+": "-", "-": "+"}
_ZERO = to_tree(sp.S.Zero)


@record
class Pairing:
    """A constraint with its multiplier."""

    constraint: Constraint
    multiplier: sp.Symbol

    @property
    def relation(self) -> Relation:
        return self.constraint.condition

    @property
    def gap(self) -> sp.Expr:
        """The g of `g <= 0` or `g << 0`, or the h of `h == 0`. It may have lost the constraint's shape."""
        return self.relation.gap

    @property
    def term(self) -> sp.Expr:
        """The scalar λ·g."""
        if self.relation.is_semidefinite and self.gap != 0:
            return Trace.of(matmul(self.multiplier, fit(self.gap, self.constraint.shape)))
        return total(self.multiplier * self.gap, self.constraint.shape)

    @property
    def sign(self) -> Relation | None:
        """`λ >= 0` or `Z >> 0`; None for an equality."""
        if self.relation.op == "==":
            return None
        return relation(self.multiplier, ">>" if self.relation.is_semidefinite else ">=")

    def signed_tree(self) -> tuple[str, t.Tree]:
        """λ·g with g in the user's own words, and its sign in a sum."""
        sign, gap = gap_tree(self.constraint)
        rank, multiplier = len(self.constraint.shape), to_tree(self.multiplier)
        if self.relation.is_semidefinite:
            return sign, t.Call("trace", (t.Product((("*", multiplier), ("@", gap)), rank=2),))
        if rank == 2:
            return sign, t.Call("sum", (t.Product((("*", multiplier), ("*", gap)), rank=2),))
        return sign, t.Product((("*", multiplier), ("@" if rank else "*", gap)))


def gap_tree(constraint: Constraint) -> tuple[str, t.Tree]:
    """The g or h of a relation in the user's own words, as a sign and a tree."""
    written, condition = constraint_tree(constraint), constraint.condition
    # A constraint written with `not` has another relation than its text shows.
    comparison = written if isinstance(written, t.Comparison) else to_tree(condition)
    left, right = t.children(comparison)[:: -1 if condition.op[0] == ">" else 1]
    if _ZERO in (left, right):
        return ("+", left) if right == _ZERO else ("-", right)
    terms = (*_terms(left), *((_OPPOSITE[sign], term) for sign, term in _terms(right)))
    return "+", t.Sum(terms, rank=max(left.rank, right.rank))


def _terms(tree: t.Tree) -> tuple[tuple[str, t.Tree], ...]:
    return tree.terms if isinstance(tree, t.Sum) else (("+", tree),)


@record
class Lagrangian:
    """Build one with `lagrangian`. `unpaired` holds the constraints that get no multiplier (`!=`, `or`, `not`)."""

    problem: Problem
    pairings: tuple[Pairing, ...]
    unpaired: tuple[Constraint, ...]

    @property
    def multipliers(self) -> tuple[sp.Symbol, ...]:
        return tuple(pairing.multiplier for pairing in self.pairings)

    @property
    def signs(self) -> tuple[Relation, ...]:
        """The conditions on the multipliers: dual feasibility."""
        return tuple(sign for pairing in self.pairings if (sign := pairing.sign) is not None)

    @cached_property
    def minimand(self) -> sp.Expr:
        """What is minimized over the variables: L, or -L for `maximize`."""
        return sp.Add(self.problem.minimand, *(pairing.term for pairing in self.pairings))

    @property
    def expr(self) -> sp.Expr:
        return -self.minimand if self.problem.sense == "maximize" else self.minimand

    @cached_property
    def tree(self) -> t.Tree:
        """L as the user would write it: the objective, then a term for each constraint."""
        terms = [pairing.signed_tree() for pairing in self.pairings]
        if self.problem.sense == "maximize":
            terms = [(_OPPOSITE[sign], term) for sign, term in terms]
        objective = _ZERO if self.problem.objective is None else objective_tree(self.problem)
        return t.Sum((*(() if objective == _ZERO else _terms(objective)), *terms)) if terms else objective

    def to_json(self) -> t.Tree:
        return self.tree


def lagrangian(problem: Problem) -> Lagrangian:
    pairs = list(zip(problem.constraints, problem.multipliers, strict=True))
    paired = tuple(Pairing(constraint, multiplier) for constraint, multiplier in pairs if multiplier is not None)
    return Lagrangian(problem, paired, tuple(constraint for constraint, multiplier in pairs if multiplier is None))
