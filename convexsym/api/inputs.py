"""The arguments that every public function shares."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Any, TypedDict

from convexsym.errors import DataError, UsageError
from convexsym.expr.printing import text
from convexsym.expr.shapes import symbols_of
from convexsym.model.infinite_bounds import remove_infinite_bounds
from convexsym.model.problem import Problem
from convexsym.model.sources import to_problem
from convexsym.prove import Facts, contradictory

type Data = Mapping[str, Any] | None


class Statements(TypedDict, total=False):
    """Statements added to the source: texts or SymPy objects, singly or in a list."""

    constraints: Any
    variables: Any
    parameters: Any
    assumptions: Any
    domain: Any


class BundledData(dict[str, Any]):
    """Data from files that may hold more arrays than the problem uses. Only `required_names` must occur in it."""

    def __init__(self, values: Mapping[str, Any], required_names: Set[str]) -> None:
        super().__init__(values)
        self.required_names = required_names


def with_data(source: Any, data: Data, statements: Statements) -> Problem:
    """The problem, carrying its data beside it."""
    if data is not None and not isinstance(data, Mapping):
        raise UsageError("data is a mapping from names to numbers or arrays")
    given = {str(name): value for name, value in (data or {}).items()}
    problem = to_problem(source, data=given, **statements)
    if unknown := [name for name in given if name not in problem.names]:
        if isinstance(data, BundledData):
            unused = set(unknown) - data.required_names
            return with_data(source, {name: value for name, value in given.items() if name not in unused}, statements)
        raise DataError(f"data was given for {', '.join(unknown)}, but the problem has no such name")
    _check_assumptions(problem)
    return replace(problem, data={**problem.data, **given}) if given else problem


def _check_assumptions(problem: Problem) -> None:
    """Under contradictory assumptions every claim is vacuously true, so none may be printed."""
    # An infeasible derived problem has the line `0 == 1`, and must read back.
    assumptions = tuple(filter(symbols_of, problem.assumptions))
    is_coupled = any(len(symbols_of(condition)) > 1 for condition in assumptions)
    if assumptions and contradictory(Facts(assumptions, frozenset(problem.sizes)), quick=not is_coupled):
        raise UsageError(f"no value of the parameters meets the assumptions {', '.join(map(text, assumptions))}")


def exact(problem: Problem) -> Problem:
    """The problem with its data put in exactly, as far as that is small, and without its infinite bounds."""
    if not problem.data:
        return remove_infinite_bounds(problem)
    from convexsym.model.binding import bind

    bound = remove_infinite_bounds(bind(problem, problem.data))
    return replace(bound, data={name: value for name, value in problem.data.items() if name in bound.names})
