"""Examples that stand in for unspecified functions: a claim about all of them fails if it fails for one."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

import sympy as sp

from convexsym.convexity.witnesses.rewriting import rewritten
from convexsym.expr.algebra import bottom_up
from convexsym.expr.array_functions import Unspecified
from convexsym.expr.linear import total
from convexsym.expr.shapes import symbol
from convexsym.model.problem import Problem

_U = symbol("u")
# All are differentiable. On arrays and on several arguments, an example is summed over every entry.
_EXAMPLES = (
    (_U**2, {"convex"}),
    (-(_U**2), {"concave"}),
    (_U, {"convex", "concave", "increasing"}),
    (-_U, {"convex", "concave", "decreasing"}),
    (_U**2 - 1, {"convex"}),
    (1 - _U**2, {"concave"}),
    (sp.exp(_U) - 2, {"convex", "increasing"}),
    (sp.exp(-_U) - 2, {"convex", "decreasing"}),
    (2 - sp.exp(-_U), {"concave", "increasing"}),
    (2 - sp.exp(_U), {"concave", "decreasing"}),
    (sp.sqrt(1 + _U**2), {"convex"}),
    (-sp.sqrt(1 + _U**2), {"concave"}),
)


def with_examples(problem: Problem) -> Iterator[tuple[Problem, dict[str, sp.Expr]]]:
    names = [name for name, _ in problem.functions]
    choices = [
        [example for example, has in _EXAMPLES if set(needs) <= has | {"differentiable"}]
        for _, needs in problem.functions
    ]
    for chosen in itertools.product(*choices):
        functions = dict(zip(names, chosen, strict=True))
        yield _specified(problem, functions), functions


def _specified(problem: Problem, functions: Mapping[str, sp.Expr]) -> Problem:
    def applied(part: sp.Expr) -> sp.Expr:
        if not isinstance(part, Unspecified) or part.part != "value":
            return part
        example, arguments = functions[part.function_name], zip(part.args[:-1], part.shapes, strict=True)
        return sp.Add(*(total(example.xreplace({_U: argument}), shape) for argument, shape in arguments))

    return replace(rewritten(problem, lambda formula: bottom_up(formula, applied)), functions=())
