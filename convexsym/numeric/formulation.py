"""The symbolic work on a problem that does not depend on its data, and the model that follows once data is given."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from convexsym.convexity import prove_convex_problem
from convexsym.convexity.witnesses import refute
from convexsym.errors import DataError
from convexsym.expr.algebra import bottom_up
from convexsym.expr.array_functions import GeoMean, Norm
from convexsym.expr.calculus import degree
from convexsym.expr.conditions import Condition, Relation, conjuncts, relation
from convexsym.expr.entrywise import Abs, Max, XLogY
from convexsym.expr.kernels import Kernel
from convexsym.expr.linear import Total
from convexsym.expr.matrix_functions import Det, LambdaMin, positive_definite
from convexsym.expr.names import is_temporary
from convexsym.expr.printing import text
from convexsym.expr.sentences import Proof
from convexsym.expr.shapes import depends_on, shape_of, symbols_of
from convexsym.model.binding import bind, is_small
from convexsym.model.data import Data, shown_by
from convexsym.model.problem import Problem
from convexsym.numeric.graph.lifting import factor_semidefinite
from convexsym.numeric.graph.lowering import Lowering
from convexsym.numeric.graph.model import Kind, Model
from convexsym.numeric.graph.stable import logarithm, stable
from convexsym.prove import implied, semidefinite
from convexsym.timeout import run_with_timeout


class Requirement(NamedTuple):
    """`expr` is what the kind speaks of: a gap, a denominator or a matrix."""

    expr: sp.Expr
    kind: Kind
    shape: tuple[sp.Expr, ...]

    @property
    def inside(self) -> Requirement:
        """The same, to be met strictly at every iterate."""
        return self._replace(
            kind={Kind.INEQUALITY: Kind.DOMAIN, Kind.SEMIDEFINITE: Kind.DEFINITE}.get(self.kind, self.kind)
        )


class Formulation:
    """For a problem whose constraints and `domain` lines are all relations other than `!=`."""

    def __init__(self, problem: Problem, timeout: float) -> None:
        self.problem, self.timeout = problem, timeout
        self.objective = stable(problem.minimand, problem.feasible_facts)
        stated = {c: self._oriented(c) for c in self._open_domain()}
        needed = {c: self._domain_requirement(oriented) for c, oriented in stated.items() if oriented is not None}
        domain = dict.fromkeys(needed.values())
        self.constraints = []
        for constraint in problem.constraints:
            own = self._requirement(constraint.condition)._replace(shape=constraint.shape)
            # A constraint that repeats a condition of the domain takes its place, so that it gets the multiplier.
            if own.inside in domain:
                own = own.inside
                del domain[own]
            self.constraints.append(own)
        self.domain = [r for r in domain if r.kind is not Kind.SEMIDEFINITE or r.inside not in domain]
        # The strict inequalities of the constraints and the domain, by their places among the requirements.
        places = {requirement: place for place, requirement in enumerate((*self.constraints, *self.domain))}
        self.strict = [(i, c.condition) for i, c in enumerate(problem.constraints) if c.condition.is_strict]
        self.strict += [(places[r], c) for c, r in needed.items() if c.is_strict and r in places]
        self.inside: list[Any] = [stated[c] for c, r in needed.items() if r.kind in (Kind.DOMAIN, Kind.DEFINITE)]
        # The index among the requirements of each constraint, and of each condition in `inside`, by its sides.
        self.indices = {(c.lhs, c.rhs): places[r] for c, r in needed.items() if r in places}
        self.indices |= {(c.condition.lhs, c.condition.rhs): i for i, c in enumerate(problem.constraints)}
        # Whether the latest search for a proof ran out of time.
        self.has_open_proof = False
        self._proofs: dict[tuple[tuple[Condition, ...], bool], Proof | None] = {}

    def _open_domain(self) -> list[Relation]:
        problem = self.problem
        relations = (c for c in problem.whole_domain if isinstance(c, Relation) and depends_on(c, problem.variable_set))
        return [c for c in relations if c in problem.domain or not _always_holds(c, problem)]

    def _oriented(self, condition: Relation) -> Relation | None:
        """A condition of the domain, narrowed to the side that the feasible set is on. None leaves it to the atom."""
        facts = self.problem.feasible_facts
        if isinstance(condition.lhs, Det) and condition.rhs == 0 and condition.op in (">", "!="):
            if semidefinite(condition.lhs.operand, facts, quick=True):
                return positive_definite(condition.lhs.operand)
            return None if condition.op == "!=" else condition
        for op in "><" if condition.op == "!=" else "":
            if implied(relation(condition.lhs, op + "=", condition.rhs), facts, quick=True):
                return relation(condition.lhs, op, condition.rhs)
        return condition

    def _requirement(self, condition: Relation) -> Requirement:
        gap, shape = stable(condition.gap, self.problem.domain_facts), shape_of(condition.gap)
        if condition.is_semidefinite:
            return Requirement(-gap, Kind.SEMIDEFINITE, shape)
        kind = {"==": Kind.EQUALITY, "!=": Kind.POLE}.get(condition.op, Kind.INEQUALITY)
        return Requirement(sp.S.NegativeOne if gap == -sp.oo else sp.S.One if gap == sp.oo else gap, kind, shape)

    def _domain_requirement(self, condition: Relation) -> Requirement:
        margin = -condition.gap
        if isinstance(margin, LambdaMin) and condition.is_strict:
            return Requirement(margin.operand, Kind.DEFINITE, margin.shapes[0])
        plain = self._requirement(condition)
        return plain.inside if plain.kind is Kind.INEQUALITY else plain

    def model(self, data: Data, *, lifts: bool = True, factored: bool = False) -> Model:
        """With `factored`, semidefinite constraints become equalities, which the smooth methods can take."""
        lowering = Lowering(self.problem.variables, data, lambda: self.problem.feasible_facts, lifts)
        model = lowering.model
        model.objective = lowering.lower(self.objective, 1, ())
        for expr, kind, dims in (*self.constraints, *self.domain):
            shape = data.shape(dims)
            if kind in (Kind.SEMIDEFINITE, Kind.DEFINITE):
                form = lowering.symmetric(expr, shape)
            else:
                form = lowering.lower(expr, int(kind in (Kind.INEQUALITY, Kind.DOMAIN)), shape)
            model.required.append(model.require(form, kind))
        for place, _ in self.strict:
            model.required[place].is_strict = True
        for rows in model.rows if factored else ():
            if rows.kind is Kind.SEMIDEFINITE:
                factor_semidefinite(model, rows)
        return model

    @functools.cached_property
    def penalized(self) -> tuple[Formulation, list[tuple[sp.Symbol, sp.Expr]]] | None:
        """For an unconstrained objective with l1 norms of variables: the rest, and each variable's weights."""
        terms = {term: _l1_penalty(term, self.problem.variable_set) for term in sp.Add.make_args(self.objective)}
        if self.constraints or self.domain or not any(terms.values()):
            return None
        smooth = sp.Add(*(term for term, penalty in terms.items() if not penalty))
        rest = replace(self.problem, objective=smooth, sense="minimize", objective_domain=())
        return Formulation(rest, self.timeout), [penalty for penalty in terms.values() if penalty]

    @functools.cached_property
    def kernel(self) -> Any:
        """For given sizes: the objective, then each constraint's own expression.

        With a `floor`, what must not be negative counts as at least that.
        """
        exprs = [self.objective, *(requirement.expr for requirement in self.constraints)]

        @functools.cache
        def made(sizes: tuple[tuple[str, int], ...], floor: sp.Expr | None = None) -> Kernel:
            floored = (e if floor is None else bottom_up(e, lambda part: _floored(part, floor)) for e in exprs)
            return Kernel(list(floored), dict(sizes))

        return made

    def check_defined(self, data: Data) -> None:
        """That the formulas in the parameters alone are defined for this data."""
        for condition in self.problem.whole_domain:
            if symbols_of(condition) and not depends_on(condition, self.problem.variable_set):
                is_defined = Kernel([condition], data.sizes)(data.values)[0]
                if not np.all(is_defined) and not condition.has(Det):
                    raise DataError(f"the problem is defined only where {text(condition)}, which the data breaks")

    def quick_proof(self) -> Proof | None:
        return self._proof((), quick=True)

    def proof(self, data: Data, seconds: float) -> Proof | None:
        """That the problem is convex: by its declarations if they are enough, else by what the data shows too.

        `seconds` bounds the search that follows the quick rules.
        """
        self.has_open_proof = False
        if proof := self.quick_proof():
            return proof
        shown = tuple(c for c in shown_by(self.problem, data) if c not in self.problem.assumptions)
        if (proof := self._proof(shown, quick=True)) or not seconds:
            return proof
        result = run_with_timeout(seconds, lambda: (self._deep_proof(shown, data),), None)
        self.has_open_proof = result is None
        return result and result[0]

    def _deep_proof(self, shown: tuple[Condition, ...], data: Data) -> Proof | None:
        """A search that fails is slow, so a quick counterexample comes first."""
        small = {name: data.get_in_given_dtype(name) for name, value in data.values.items() if is_small(value)}
        small |= data.sizes
        # Binding reads the problem's text again, and a temporary symbol has none.
        if any(map(is_temporary, self.problem.variables)):
            return self._proof(shown, quick=False)
        instance = bind(replace(self.problem, assumptions=conjuncts(*self.problem.assumptions, *shown)), small)
        if not instance.parameters and refute(instance, quick=True):
            return None
        return self._proof(shown, quick=False) or (prove_convex_problem(instance) if small else None)

    def _proof(self, shown: tuple[Condition, ...], quick: bool) -> Proof | None:
        if (shown, quick) not in self._proofs:
            problem = replace(self.problem, assumptions=(*self.problem.assumptions, *shown)) if shown else self.problem
            self._proofs[shown, quick] = run_with_timeout(
                self.timeout, lambda: prove_convex_problem(problem, quick=quick), None
            )
        return self._proofs[shown, quick]


def _floored(part: sp.Expr, floor: sp.Expr) -> sp.Expr:
    if isinstance(part, XLogY):
        return XLogY(part.args[0], Max(part.args[1], floor))
    if isinstance(part, sp.log | GeoMean) or (part.is_Pow and not part.exp.is_Integer):
        return part.func(Max(part.args[0], floor), *part.args[1:])
    return part


def _l1_penalty(term: sp.Expr, variables: frozenset[sp.Symbol]) -> tuple[sp.Symbol, sp.Expr] | None:
    moving = [factor for factor in sp.Mul.make_args(term) if depends_on(factor, variables)]
    if len(moving) != 1:
        return None
    (factor,) = moving
    if isinstance(factor, Total) and (inner := _l1_penalty(factor.args[0], variables)):
        return (inner[0], term / factor * inner[1]) if factor.shapes[0] == shape_of(inner[0]) else None
    is_l1 = isinstance(factor, Abs) or (isinstance(factor, Norm) and factor.order == 1 and factor.axis is None)
    is_plain = is_l1 and factor.args[0] in variables and not getattr(factor.args[0], "symmetric", False)
    return (factor.args[0], term / factor) if is_plain else None


def _always_holds(condition: Relation, problem: Problem) -> bool:
    """An affine condition is kept without a search for a proof, since it seldom has one."""
    if degree(condition.gap, problem.variable_set) == 1:
        return False
    if condition.op in (">", "!=") and condition.rhs == 0 and logarithm(condition.lhs) is not None:
        return True
    return bool(implied(condition, problem.parameter_facts, quick=True))
