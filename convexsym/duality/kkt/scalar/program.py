"""A problem written out in scalars."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import field, replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from convexsym.duality.kkt.equations.elimination import Values
from convexsym.duality.kkt.system import domain_pairings
from convexsym.duality.lagrangian import Lagrangian
from convexsym.expr.algebra import bottom_up, substitute, unfold
from convexsym.expr.array_functions import SumLargest
from convexsym.expr.calculus import is_affine
from convexsym.expr.conditions import Condition, Relation, conjuncts, relation
from convexsym.expr.entries import entries, indexed
from convexsym.expr.entrywise import Max
from convexsym.expr.linear import Literal, literal
from convexsym.expr.names import create_temporary
from convexsym.expr.printing import text
from convexsym.expr.shapes import Node, depends_on, fit, shape_of, symbols_of
from convexsym.model.problem import Problem
from convexsym.prove import Facts
from convexsym.records import record

MOST_ENTRIES = 400
_MOST_SUMS = 10
# The equations see these through their definitions.
_UNFOLDED = ("sigmoid", "softplus")


@record
class Row:
    """A scalar constraint. A strict inequality is here as its closure."""

    relation: Relation
    multiplier: sp.Symbol

    @cached_property
    def gap(self) -> sp.Expr:
        return self.relation.gap


@record
class Program:
    """Minimize `minimand` under the rows and `others`, the conditions that get no multiplier.

    `needed` are those of `others` without which a formula is undefined. `arrays` has the entries of each symbol.
    """

    problem: Problem
    variables: tuple[sp.Symbol, ...]
    minimand: sp.Expr
    inequalities: tuple[Row, ...]
    equalities: tuple[Row, ...]
    others: tuple[Condition, ...]
    needed: tuple[Condition, ...]
    facts: Facts
    arrays: Mapping[sp.Symbol, Any] = field(compare=False)

    @property
    def rows(self) -> tuple[Row, ...]:
        return self.inequalities + self.equalities

    @cached_property
    def variable_set(self) -> frozenset[sp.Symbol]:
        return frozenset(self.variables)

    @cached_property
    def formulas(self) -> tuple[sp.Expr, ...]:
        return (self.minimand, *(row.gap for row in self.rows))

    @cached_property
    def feasible_facts(self) -> Facts:
        return self.facts.given(*self.others, *(row.relation for row in self.rows))

    @cached_property
    def is_numeric(self) -> bool:
        return all(symbols_of(formula) <= self.variable_set for formula in (*self.formulas, *self.others))

    def is_affine(self, row: Row) -> bool:
        return is_affine(row.gap, self.variable_set)

    def rewritten(self, change: Callable[[sp.Expr], sp.Expr]) -> Program:
        """With `change` applied to the objective and every condition."""
        inequalities, equalities = (
            tuple(Row(change(row.relation), row.multiplier) for row in rows)
            for rows in (self.inequalities, self.equalities)
        )
        others, needed = (tuple(map(change, conditions)) for conditions in (self.others, self.needed))
        rows = replace(self, inequalities=inequalities, equalities=equalities)
        return replace(rows, minimand=change(self.minimand), others=others, needed=needed)

    def restricted(self, values: Values) -> Program:
        """In the other variables, with these ones given by formulas."""
        changed = self.rewritten(lambda formula: substitute(formula, values))
        return replace(changed, variables=tuple(x for x in self.variables if x not in values))

    def as_problem(self) -> Problem:
        """For the rules of convexity."""
        symbols = frozenset().union(*map(symbols_of, (*self.formulas, *self.others, *self.facts.conditions)))
        parameters = tuple(sorted(symbols - self.variable_set, key=str))
        parent = Problem((), parameters, assumptions=self.facts.conditions)
        return Problem.of(
            parent, self.variables, self.minimand, "minimize", [r.relation for r in self.rows], self.others
        )

    @cached_property
    def _entries_shown(self) -> dict[sp.Symbol, sp.Expr]:
        arrays = ((names, indexed(array)) for array, names in self.arrays.items() if shape_of(array))
        pairs = (pair for names, shown in arrays for pair in zip(names.flat, shown.flat, strict=True))
        # The entries of a semidefinite multiplier are zeros, not names.
        return {name: entry for name, entry in pairs if name.is_Symbol}

    def shown(self, expr: sp.Expr) -> sp.Expr:
        """In the user's names."""
        return substitute(expr, self._entries_shown)

    def gathered(self, array: sp.Symbol, values: Values) -> sp.Expr:
        """The value of a variable or multiplier, from those of its entries."""
        names = self.arrays[array]
        found = np.array([self.shown(values.get(name, name)) for name in names.flat], dtype=object)
        return literal(found.reshape(names.shape).tolist())


def _as_maximum(expr: sp.Expr) -> sp.Expr:
    """A sum of the k largest entries is the largest of the sums of k entries."""
    if isinstance(expr, SumLargest) and isinstance(expr.args[0], Literal) and expr.args[1].is_Integer:
        items = list(entries(expr.operand).flat)
        taken = min(int(expr.args[1]), len(items))
        if math.comb(len(items), taken) <= _MOST_SUMS:
            return Max(*(sp.Add(*chosen) for chosen in itertools.combinations(items, taken)))
    return expr


def _names(array: sp.Symbol) -> Any:
    if not shape_of(array):
        return np.array(array, dtype=object)
    shown = indexed(array)
    return np.array([create_temporary(text(entry)) for entry in shown.flat], dtype=object).reshape(shown.shape)


def entry_count(lagrangian: Lagrangian) -> float:
    """The number of scalars in the problem; infinite if a size is a name."""
    problem = lagrangian.problem
    if problem.sizes:
        return math.inf
    return sum(
        math.prod(map(int, shape_of(s))) for s in (*problem.variables, *problem.parameters, *lagrangian.multipliers)
    )


def written_out(lagrangian: Lagrangian) -> Program:
    """For a problem whose sizes are numbers. A semidefinite constraint goes among `others`, with the multiplier 0."""
    problem = lagrangian.problem
    pairings = (*lagrangian.pairings, *domain_pairings(problem, problem.new_names()))
    arrays = {s: _names(s) for s in (*problem.variables, *problem.parameters, *(p.multiplier for p in pairings))}
    given = {array: names for array, names in arrays.items() if shape_of(array)}

    def scalars(expr: sp.Expr) -> list[sp.Expr]:
        found = entries(expr, given).flat if given or expr.has(Node) else [expr]
        return [unfold(bottom_up(entry, _as_maximum), _UNFOLDED) for entry in found]

    def each(*conditions: Condition) -> tuple[Condition, ...]:
        return conjuncts(*(entry for condition in conditions for entry in scalars(condition)))

    rows, others = [], [c.condition for c in lagrangian.unpaired]
    for pairing in pairings:
        stated, shape = pairing.relation, pairing.constraint.shape
        if stated.is_semidefinite:
            others.append(stated)
            arrays[pairing.multiplier] = np.full(arrays[pairing.multiplier].shape, sp.S.Zero)
            continue
        others += [stated] * stated.is_strict
        sides = zip(scalars(fit(stated.lhs, shape)), scalars(fit(stated.rhs, shape)), strict=True)
        for (left, right), name in zip(sides, arrays[pairing.multiplier].flat, strict=True):
            rows.append(Row(relation(left, stated.op[0] + "=", right), name))

    def without_row(conditions: tuple[Condition, ...]) -> tuple[Condition, ...]:
        moving = (c for c in conditions if depends_on(c, problem.variable_set))
        return each(*(c for c in moving if not isinstance(c, Relation) or c.is_strict or c.op == "!="))

    needed = without_row((*problem.objective_domain, *(d for c in problem.constraints for d in c.domain)))
    return Program(
        problem,
        tuple(dict.fromkeys(name for x in problem.variables for name in arrays[x].flat)),
        scalars(problem.minimand)[0],
        tuple(row for row in rows if row.relation.op != "=="),
        tuple(row for row in rows if row.relation.op == "=="),
        conjuncts(*without_row(problem.domain), *needed, *each(*others)),
        needed,
        Facts(each(*problem.parameter_facts.conditions)) if given else problem.parameter_facts,
        arrays,
    )
