"""A function, a set or an optimization problem."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import field, replace
from functools import cached_property
from typing import Any, Literal

import sympy as sp

from convexsym.expr.algebra import sizes_in
from convexsym.expr.array_functions import SumLargest
from convexsym.expr.conditions import Condition, Relation, conjuncts
from convexsym.expr.names import Names
from convexsym.expr.shapes import Node, Shape, depends_on, shape_of, symbol, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.model.index_ranges import find_range_sensitive_nodes
from convexsym.prove import Facts
from convexsym.records import record
from convexsym.syntax.tree import Tree

Sense = Literal["minimize", "maximize"]


@record
class Constraint:
    """`domain` is where its sides, as written, are defined. `shape` is that of its entries, or of its matrices."""

    condition: Condition
    shape: Shape
    domain: tuple[Condition, ...] = ()
    name: str | None = None
    written: Tree | None = field(default=None, compare=False)

    @classmethod
    def of(cls, condition: Condition, name: str | None = None) -> Constraint:
        """A derived constraint, which shows its own shape and domain."""
        shape = shape_of(condition.gap if isinstance(condition, Relation) else condition)
        return cls(condition, shape, natural_domain(condition), name)


@record
class Problem:
    """With no objective it is a set; with no sense, a function. `str()` is the whole text in canonical form.

    SymPy simplifies `objective` (`x**2/x` to `x`), so `objective_domain` keeps where it is defined as written, and
    `written` keeps the user's own form. `domain` holds the `domain` lines and the bounds on variables, and
    `assumptions` the like for parameters; `pd` is `lambda_min(P) > 0`. Derive a new problem with `Problem.of`.
    """

    variables: tuple[sp.Symbol, ...]
    parameters: tuple[sp.Symbol, ...] = ()
    objective: sp.Expr | None = None
    sense: Sense | None = None
    constraints: tuple[Constraint, ...] = ()
    domain: tuple[Condition, ...] = ()
    assumptions: tuple[Condition, ...] = ()
    objective_domain: tuple[Condition, ...] = ()
    functions: tuple[tuple[str, tuple[str, ...]], ...] = ()
    written: Tree | None = field(default=None, compare=False)
    # Values that came with the source, as those of a CVXPY problem do.
    data: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(
        cls,
        parent: Problem,
        variables: Iterable[sp.Symbol],
        objective: sp.Expr | None,
        sense: Sense | None = None,
        constraints: Iterable[Condition | Constraint] = (),
        domain: Iterable[Condition] = (),
    ) -> Problem:
        """A problem derived from `parent`, with its parameters, assumptions and unspecified functions."""
        return cls(
            tuple(variables),
            parent.parameters,
            objective,
            sense,
            tuple(c if isinstance(c, Constraint) else Constraint.of(c) for c in constraints),
            conjuncts(*domain),
            parent.assumptions,
            () if objective is None else natural_domain(objective),
            parent.functions,
            data=parent.data,
        )

    @property
    def kind(self) -> Literal["function", "set", "problem"]:
        return "set" if self.objective is None else "function" if self.sense is None else "problem"

    @property
    def minimand(self) -> sp.Expr:
        """What is minimized: the objective, its negative for `maximize`, or 0 for a set."""
        return sp.S.Zero if self.objective is None else -self.objective if self.sense == "maximize" else self.objective

    def as_problem(self) -> Problem:
        """A function as the problem of minimizing it."""
        return replace(self, sense="minimize") if self.kind == "function" else self

    @cached_property
    def variable_set(self) -> frozenset[sp.Symbol]:
        return frozenset(self.variables)

    @cached_property
    def sizes(self) -> tuple[sp.Symbol, ...]:
        formulas = (self.minimand, *self.domain, *self.assumptions, *(c.condition for c in self.constraints))
        return tuple(sizes_in(*self.variables, *self.parameters, *formulas))

    @cached_property
    def range_sensitive_nodes(self) -> tuple[Node, ...]:
        return find_range_sensitive_nodes((self.minimand, *self.region, *self.assumptions)) if self.sizes else ()

    @cached_property
    def entry_counts(self) -> tuple[sp.Expr, ...]:
        """Each k of a `sum_largest` that depends on data. It must be an integer."""
        formulas = (self.minimand, *self.domain, *(c.condition for c in self.constraints))
        counts = (node.args[1] for formula in formulas for node in formula.atoms(SumLargest))
        return tuple(count for count in counts if symbols_of(count))

    @cached_property
    def names(self) -> frozenset[str]:
        """Every name in use, those of named constraints aside."""
        symbols = (*self.variables, *self.parameters, *self.sizes)
        return frozenset(s.name for s in symbols) | {name for name, _ in self.functions}

    @cached_property
    def whole_domain(self) -> tuple[Condition, ...]:
        """Where the objective and every constraint are defined, narrowed by the `domain` lines."""
        return conjuncts(*self.domain, *self.objective_domain, *(d for c in self.constraints for d in c.domain))

    @cached_property
    def variable_domain(self) -> tuple[Condition, ...]:
        """The part of `whole_domain` that speaks of the variables."""
        return tuple(c for c in self.whole_domain if depends_on(c, self.variable_set))

    @property
    def region(self) -> tuple[Condition, ...]:
        """The domain of a function; the feasible set of a problem."""
        return (*self.whole_domain, *(constraint.condition for constraint in self.constraints))

    @cached_property
    def parameter_facts(self) -> Facts:
        """What holds of the parameters and sizes: the assumptions, and that their own formulas are defined."""
        defined = (c for c in self.whole_domain if symbols_of(c) and symbols_of(c).isdisjoint(self.variable_set))
        return Facts(conjuncts(*self.assumptions, *defined), frozenset(self.sizes))

    @cached_property
    def domain_facts(self) -> Facts:
        return self.parameter_facts.given(*self.whole_domain)

    @cached_property
    def feasible_facts(self) -> Facts:
        return self.domain_facts.given(*(c.condition for c in self.constraints))

    @cached_property
    def multipliers(self) -> tuple[sp.Symbol | None, ...]:
        """One for each constraint; None for `!=`, `or` and `not`."""
        stems = [_multiplier_stem(c.condition) for c in self.constraints]
        unnamed = [stem for stem, c in zip(stems, self.constraints, strict=True) if not c.name]
        totals = {stem: unnamed.count(stem) for stem in set(unnamed)}
        names = Names((*self.names, *(c.name for c in self.constraints if c.name)))
        counts = dict.fromkeys(totals, 0)
        found: list[sp.Symbol | None] = []
        for stem, constraint in zip(stems, self.constraints, strict=True):
            name = constraint.name
            if stem and not name:
                counts[stem] += 1
                usual = stem if totals[stem] == 1 else f"{stem}_{counts[stem]}"
                name = names.name(stem if usual in names.taken else usual)
            found.append(symbol(name, constraint.shape, stem == "Z") if stem and name else None)
        return tuple(found)

    def new_names(self) -> Names:
        """A source of names that are not those of a symbol, a function, a constraint or a multiplier."""
        labels = (c.name for c in self.constraints if c.name)
        return Names((*self.names, *labels, *(m.name for m in self.multipliers if m is not None)))

    def __str__(self) -> str:
        from convexsym.model.writing import problem_text

        return problem_text(self)


def _multiplier_stem(condition: Condition) -> str | None:
    if not isinstance(condition, Relation) or condition.op == "!=":
        return None
    return "Z" if condition.is_semidefinite else "nu" if condition.op == "==" else "lambda"
