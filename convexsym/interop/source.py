"""A CVXPY model as Python source."""

from __future__ import annotations

import ast

from convexsym.expr.shapes import shape_of
from convexsym.interop.code import names_in
from convexsym.interop.model import Model, model_of
from convexsym.model.binding import bind
from convexsym.model.problem import Problem


def cvxpy_source(problem: Problem) -> str:
    """A script that defines `problem`; with parameters or sizes left open, a function `build` that takes them."""
    problem = bind(problem, problem.data)
    model = model_of(problem)
    arguments, lines = _signature(problem, model)
    lines += [f"{name} = {ast.unparse(value)}" for name, value in model.definitions]
    lines += ["# CVXPY has no strict inequalities, so each is relaxed."] * model.relaxes_strict
    lines.append(f"objective = {ast.unparse(model.objective)}")
    if model.constraints:
        lines += ["constraints = [", *(f"    {ast.unparse(code)}," for code in model.constraints), "]"]
    whole = f"cp.Problem(objective{', constraints' * bool(model.constraints)})"
    if arguments:
        lines = ["", f"def build({', '.join(arguments)}):", *(f"    {line}" for line in (*lines, f"return {whole}"))]
    else:
        lines.append(f"problem = {whole}")
    codes = (model.objective, *model.constraints, *(value for _, value in model.definitions))
    used = {name for code in codes for name in names_in(code)}
    imports = [line for name, line in _IMPORTS.items() if name in used]
    return "\n".join([*imports, "", *lines, ""])


_IMPORTS = {"cp": "import cvxpy as cp", "np": "import numpy as np", "scipy": "import scipy.special"}


def _signature(problem: Problem, model: Model) -> tuple[list[str], list[str]]:
    """The arguments of `build`, and the lines that read the other sizes off them."""
    identifiers = model.names.identifiers
    sources = {
        size: f"{identifiers[parameter.name]}.shape[{axis}]"
        for parameter in reversed(problem.parameters)
        for axis, size in enumerate(shape_of(parameter))
    }
    arguments = [*problem.parameters, *(size for size in problem.sizes if size not in sources)]
    lines = [f"{identifiers[size.name]} = {sources[size]}" for size in problem.sizes if size in sources]
    return [identifiers[argument.name] for argument in arguments], lines
