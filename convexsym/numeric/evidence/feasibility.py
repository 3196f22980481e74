"""First phases: auxiliary problems that find a point of the domain or a feasible point, or show that there is none."""

from __future__ import annotations

import decimal
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from convexsym.convexity import prove_convex_problem
from convexsym.expr.conditions import Condition, Relation, conjuncts, relation
from convexsym.expr.kernels import Kernel
from convexsym.expr.linear import diag, eye
from convexsym.expr.matrix_functions import LambdaMin
from convexsym.expr.names import Names
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import Shape, depends_on, shape_of
from convexsym.model.data import Data
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Constraint, Problem
from convexsym.numeric.solution import Point, Solution, count_verified_digits
from convexsym.prove import Facts, contradictory
from convexsym.records import record
from convexsym.timeout import run_with_timeout

# Solves an auxiliary problem, and may stop at any feasible point whose value is below the given one.
Solver = Callable[[Problem, Data, float], Solution]
# A least violation below this, in the units of the rows, marks a point worth checking for feasibility.
_VIOLATION = 1e-7
_MOST_DELETIONS = 12


@record
class Finding:
    """A point, or the evidence that there is none, or neither."""

    point: Point | None = None
    refutation: Solution | None = None


class Phases:
    # The goal of the phase that keeps exponentials in range.
    MODERATE = 1.0

    def __init__(
        self, problem: Problem, data: Data, solver: Solver, get_units: Callable[[Relation], Any], timeout: float
    ) -> None:
        """`get_units` gives the flat units of a condition's entries or of its matrix's diagonal, or None for 1."""
        self.problem, self.data, self.solver, self.get_units = problem, data, solver, get_units
        self.timeout = timeout
        self.names = Names(problem.names)
        self.excess = self.names.fresh("excess")
        self._unit_symbols: dict[Relation, sp.Symbol] = {}

    def _get_weight(self, condition: Relation, shape: Shape) -> sp.Expr:
        """A parameter that holds the condition's units, so that one `excess` means the same in every row."""
        if condition not in self._unit_symbols:
            units = self.get_units(condition)
            if units is None or np.size(units) != math.prod(self.data.shape(shape)):
                return sp.S.One
            name = self.names.fresh("unit", shape)
            self._unit_symbols[condition] = name
            self.data = replace(
                self.data, values={**self.data.values, name.name: units.reshape(self.data.shape(shape))}
            )
        return self._unit_symbols[condition]

    def _get_weight_values(self, condition: Relation) -> Any:
        return self.data.values[self._unit_symbols[condition].name] if condition in self._unit_symbols else 1.0

    def _relaxed(self, condition: Relation) -> list[Condition]:
        """The condition, allowed to fail by `excess` of its units."""
        gap = condition.gap
        if condition.is_semidefinite or isinstance(-gap, LambdaMin):
            matrix = -gap if condition.is_semidefinite else (-gap).operand
            weight = self._get_weight(condition, shape_of(matrix)[:1])
            return [relation(matrix + self.excess * (eye(shape_of(matrix)[0]) if weight == 1 else diag(weight)), ">>")]
        sides = (gap, -gap) if condition.op == "==" else (gap,)
        allowed = self.excess * self._get_weight(condition, shape_of(gap))
        return [relation(side, "<" if condition.is_strict else "<=", allowed) for side in sides]

    def _solve(self, auxiliary: Problem, goal: float) -> Solution:
        return self.solver(auxiliary, self.data, goal)

    def _least_excess(self, conditions: Iterable[Relation], floor: int, **domain: Any) -> Problem:
        relaxed = [part for condition in conditions for part in self._relaxed(condition)]
        constraints = tuple(Constraint(c, shape_of(c.gap)) for c in (*relaxed, relation(self.excess, ">=", floor)))
        variables = (*self.problem.variables, self.excess)
        return replace(
            self.problem,
            variables=variables,
            parameters=(*self.problem.parameters, *self._unit_symbols.values()),
            objective=self.excess,
            sense="minimize",
            constraints=constraints,
            written=None,
            **domain,
        )

    def _point(self, solution: Solution) -> Point | None:
        return solution.point and {v.name: solution.point[v.name] for v in self.problem.variables}

    def inside(self, conditions: Sequence[Relation]) -> Finding:
        """A point well inside the domain."""
        closed = [relation(c.lhs, c.op[0] + "=", c.rhs) for c in conditions]
        defined = conjuncts(*(inner for c in conditions for inner in natural_domain(c.gap)))
        solution = self._solve(self._least_excess(closed, -1, domain=(), objective_domain=defined), -0.9)
        if solution.status == "infeasible":
            return Finding(refutation=solution)
        if solution.value is None:
            return Finding()
        if solution.value < -1e-13:
            return Finding(self._point(solution))
        is_open = any(condition.is_strict for condition in conditions)
        is_empty = _refutes(solution) and solution.value > 0
        if is_empty or (is_open and solution.status == "optimal" and _get_error(solution) < 1e-13):
            culprits = self._find_culprits(closed, solution)
            conflict = tuple(c for c, relaxed in zip(conditions, closed, strict=True) if relaxed in culprits)
            if is_empty or any(condition.is_strict for condition in conflict):
                return _refuted(say("the domain is empty"), conflict, solution)
        return Finding()

    def moderate(self, exponents: Sequence[sp.Expr]) -> Point | None:
        """A point of the domain at which the largest of the exponents is least, or at most 1."""
        limits = [relation(exponent, "<=", 1) for exponent in exponents]
        return self._point(
            self._solve(self._least_excess(limits, 0, objective_domain=self.problem.whole_domain), self.MODERATE)
        )

    def feasible(self) -> Finding:
        problem = self.problem
        conditions = [constraint.condition for constraint in problem.constraints]
        solution = self._violation(conditions)
        if solution.status == "infeasible":
            return Finding(refutation=solution)
        if not _refutes(solution):
            if (
                solution.value is not None
                and solution.value <= _VIOLATION
                and not self._is_contradictory(problem.feasible_facts, quick=True)
            ):
                return Finding(self._point(solution))
            # A convex relaxation that is infeasible proves as much of the problem.
            conditions = [part for condition in conditions for part in self._convex_parts(condition)]
            solution = self._violation(conditions) if solution.status != "optimal" else solution
        if _refutes(solution):
            return self._conflict(conditions, solution)
        return self._contradiction(solution)

    def _is_convex(self, auxiliary: Problem) -> bool:
        return run_with_timeout(self.timeout, lambda: bool(prove_convex_problem(auxiliary)), False)

    def _is_contradictory(self, facts: Facts, quick: bool = False) -> bool:
        return run_with_timeout(self.timeout, lambda: bool(contradictory(facts, quick=quick)), False)

    def _violation(self, conditions: Sequence[Relation]) -> Solution:
        auxiliary = self._least_excess(conditions, 0, objective_domain=self.problem.whole_domain)
        return self._solve(auxiliary, _VIOLATION / 100)

    def _convex_parts(self, condition: Relation) -> Iterator[Relation]:
        halves = [relation(condition.lhs, op, condition.rhs) for op in ("<=", ">=")] if condition.op == "==" else []
        for options in ([condition], halves):
            alone = (self._least_excess([c], 0, objective_domain=self.problem.whole_domain) for c in options)
            convex = [c for c, auxiliary in zip(options, alone, strict=True) if self._is_convex(auxiliary)]
            if convex:
                yield from convex
                return

    def _conflict(self, conditions: Sequence[Relation], solution: Solution) -> Finding:
        """The constraints with multipliers conflict already. Deleting one at a time leaves a minimal set."""
        culprits = self._find_culprits(conditions, solution)
        if len(culprits) == len(conditions) > 1 or 1 < len(culprits) <= _MOST_DELETIONS:
            for condition in list(culprits)[:_MOST_DELETIONS]:
                others = [other for other in culprits if other != condition]
                if others and _refutes(without := self._violation(others)):
                    conditions, solution, culprits = others, without, dict.fromkeys(others, ())
        entries = self._find_culprits(conditions, solution)
        conflict = conjuncts(*culprits, *self._touched(solution))
        if not solution.value:
            return _refuted(say("points come arbitrarily close to feasible, but none is"), conflict, solution)
        reason = say("every point violates a constraint by at least {}", self._format_violation(conditions, solution))
        for condition in (condition for condition in conflict if entries.get(condition)):
            reason = say("{}; of {} the entries {} take part", reason, condition, entries[condition])
        return _refuted(reason, conflict, solution)

    def _pair_multipliers(self, conditions: Sequence[Relation], solution: Solution) -> Iterator[tuple[Relation, Any]]:
        """Each condition with the sizes of its multipliers, or of their diagonal for a matrix inequality."""
        multipliers = iter(solution.multipliers or ())
        for condition in conditions if solution.multipliers else ():
            sizes = np.abs(next(multipliers) - (next(multipliers) if condition.op == "==" else 0))
            yield (
                condition,
                sizes.diagonal()
                if condition.is_semidefinite or isinstance(-condition.gap, LambdaMin) and np.ndim(sizes)
                else sizes,
            )

    def _find_culprits(self, conditions: Sequence[Relation], solution: Solution) -> dict[Relation, tuple[int, ...]]:
        """The conditions that have multipliers, each with the entries that do if it is a vector."""
        culprits = {}
        for condition, sizes in self._pair_multipliers(conditions, solution):
            is_used = sizes * self._get_weight_values(condition) > 1e-7
            if np.any(is_used):
                is_vector = len(shape_of(condition.gap)) == 1
                is_few = is_vector and np.count_nonzero(is_used) < min(len(is_used), 13)
                culprits[condition] = tuple(np.flatnonzero(is_used).tolist()) if is_few else ()
        return culprits or dict.fromkeys(conditions, ())

    def _format_violation(self, conditions: Sequence[Relation], solution: Solution) -> str:
        """A lower bound in the user's units: the violations, weighted by the multipliers, sum to at least the value."""
        total = sum(float(np.sum(sizes)) for _, sizes in self._pair_multipliers(conditions, solution))
        unit = 1 / total if total else min(float(np.min(self._get_weight_values(c))) for c in conditions)
        value, error = unit * (solution.value or 0.0), unit * _get_error(solution)
        with decimal.localcontext(prec=max(count_verified_digits(value, error, 6), 1), rounding=decimal.ROUND_DOWN):
            return f"{float(+decimal.Decimal(value + min(error, 1e-12 * value))):g}"

    def _touched(self, solution: Solution) -> Iterator[Condition]:
        """The conditions of the domain that the least violation presses against."""
        values = {**self.data.values, **(solution.point or {})}
        for condition in self.problem.whole_domain if solution.point else ():
            if isinstance(condition, Relation) and depends_on(condition, self.problem.variable_set):
                margin = LambdaMin.of(-condition.gap) if condition.is_semidefinite else condition.gap
                if np.abs(Kernel([margin], self.data.sizes)(values)[0]).min() < 1e-5:
                    yield condition

    def _contradiction(self, solution: Solution) -> Finding:
        """The prover's turn, for constraints that are not convex."""
        facts = self.problem.parameter_facts
        conflict = [c for c in self.problem.feasible_facts.conditions if c not in facts.conditions]
        if not self._is_contradictory(facts.given(*conflict)):
            return Finding()
        for condition in conflict[:_MOST_DELETIONS]:
            if self._is_contradictory(facts.given(*(others := [other for other in conflict if other != condition]))):
                conflict = others
        return _refuted(say("the conditions contradict each other"), tuple(conflict), solution)


def _get_error(solution: Solution) -> float:
    return math.inf if solution.accuracy is None else solution.accuracy.value


def _refutes(solution: Solution) -> bool:
    """Whether the verified least violation is positive well beyond its error, or is a 0 that is not attained."""
    if solution.value is None or solution.status not in ("optimal", "unattained"):
        return False
    return solution.status == "unattained" or solution.value > 20 * _get_error(solution) + 1e-13


def _refuted(reason: Sentence, conflict: tuple[Condition, ...], solution: Solution) -> Finding:
    found = Solution("infeasible", reason, iterations=solution.iterations, method=solution.method, conflict=conflict)
    return Finding(refutation=found)
