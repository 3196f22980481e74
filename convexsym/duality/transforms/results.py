"""What a transformation returns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import sympy as sp

from convexsym.errors import UsageError
from convexsym.expr.algebra import substitute
from convexsym.expr.conditions import Condition, conjuncts
from convexsym.expr.sentences import Sentence, Step
from convexsym.expr.shapes import depends_on, fit, fresh_name, is_undefined, shape_of, symbol
from convexsym.model.problem import Problem
from convexsym.prove import implied
from convexsym.records import record


@record
class Transformed:
    """An equivalent problem.

    `back` gives each original variable from a solution of `problem`. `value` gives the original optimal value from
    that of `problem`, which it calls `optimum`; where the language has no formula for that, it is None.
    """

    problem: Problem
    back: Mapping[sp.Symbol, sp.Expr]
    optimum: sp.Symbol
    value: sp.Expr | None
    steps: tuple[Step, ...]

    def then(self, later: Transformed) -> Transformed:
        """This transformation followed by one of its `problem`."""
        back = {v: fit(substitute(formula, later.back), shape_of(v)) for v, formula in self.back.items()}
        value = None if self.value is None or later.value is None else self.value.xreplace({self.optimum: later.value})
        return Transformed(later.problem, back, later.optimum, value, self.steps + later.steps)


def transformed(
    old: Problem,
    new: Problem,
    steps: Iterable[Step],
    back: Mapping[sp.Symbol, sp.Expr] | None = None,
    value: Callable[[sp.Expr], sp.Expr | None] = lambda optimum: optimum,
) -> Transformed:
    """By default the variables and the optimal value stay as they are."""
    optimum = symbol(fresh_name("optimum", old.names | new.names))
    return Transformed(new, {v: (back or {}).get(v, v) for v in old.variables}, optimum, value(optimum), tuple(steps))


def real(formula: sp.Expr) -> sp.Expr:
    """The formula that a change gives. SymPy writes one such as `sqrt(-x**2)` with the imaginary unit."""
    if is_undefined(formula):
        raise UsageError("this change gives a formula that is not real")
    return formula


def keeping_domain(new: Problem, domain: Iterable[Condition]) -> Problem:
    """`new` with a line for each of the conditions that its own formulas no longer show, as `x**2/x` becomes `x`."""
    shown = set(new.whole_domain)
    for condition in domain:
        if condition in shown or implied(condition, new.domain_facts, quick=True):
            continue
        if depends_on(condition, new.variable_set):
            new = replace(new, domain=conjuncts(*new.domain, condition))
        else:
            new = replace(new, assumptions=conjuncts(*new.assumptions, condition))
    return new


def step(reason: Sentence, *formulas: sp.Expr) -> list[Step]:
    return [Step(reason, formulas)]
