"""Names with a subscript, such as `x_N`, that would be read as a new scalar although an entry of x is meant."""

from __future__ import annotations

import re
from collections.abc import Container, Mapping

import sympy as sp

from convexsym.errors import ParseError
from convexsym.expr.shapes import shape_of
from convexsym.syntax import tree as t
from convexsym.syntax.alphabet import GREEK_NAMES

_INDEX = re.compile(r"[0-9]+|[A-Za-z]{1,2}[0-9]*")
_INDEX_WORDS = GREEK_NAMES | {"ell", "end", "first", "last", "final"}


def check_undeclared_name(
    name: t.Name,
    symbols: Mapping[str, sp.Symbol],
    variables: Container[sp.Symbol],
    sizes: Container[str],
    used_names: Container[str],
) -> None:
    """Raise a `ParseError` if the undeclared `name` looks like an entry of one of the declared `symbols`.

    A subscript that is a label, as in `x_max`, makes a name of its own. `used_names` are those that formulas mention.
    """
    for stem, subscript in _split_subscript(name.name):
        indices = subscript.split("_")
        is_index = all(_INDEX.fullmatch(i) or i in _INDEX_WORDS or i in sizes for i in indices)
        declared, matrix = symbols.get(stem), symbols.get(stem.upper(), sp.S.Zero)
        # Beside a parameter matrix C, `c_0` is usually a constant of its own.
        is_of_matrix = len(shape_of(matrix)) == 2 and (matrix in variables or any(i in sizes for i in indices))
        if declared is not None and shape_of(declared):
            if is_index:
                raise ParseError(_describe_entry(name.name, stem, indices, shape_of(declared)), name.span)
            if subscript == "bar" and declared in variables:
                cause = f"{name.name} has two readings: write mean({stem}), or declare {name.name}"
                raise ParseError(cause, name.span)
        elif is_index and declared in variables and stem not in used_names:
            cause = f"{stem} is a scalar variable that is never used, and {name.name} would be a parameter"
            raise ParseError(f"{cause}: name each variable, or declare {stem}[n] and write {stem}[0]", name.span)
        elif is_index and declared is None and is_of_matrix:
            cause = f"{name.name} may be a part of the matrix {matrix}: write {matrix}[0] for a row"
            raise ParseError(f"{cause} or {matrix}[0, 0] for an entry, or declare {name.name}", name.span)


def _split_subscript(name: str) -> list[tuple[str, str]]:
    """Each way to read `name` as a stem and a subscript: `x_ref_1` is `x_ref` at 1, or x at `ref_1`."""
    splits = [(name[:i], name[i + 1 :]) for i in range(1, len(name) - 1) if name[i] == "_"]
    stem = name.rstrip("0123456789")
    return splits + [(stem, name[len(stem) :])] * (stem != name)


def _describe_entry(name: str, stem: str, indices: list[str], shape: tuple[sp.Expr, ...]) -> str:
    if len(indices) < len(shape) == len(indices[0]):
        indices = list(indices[0])
    if all(index.isdigit() for index in indices):
        numbers = [int(index[:9]) for index in indices]
        spellings = (", ".join(str(k - origin) for k in numbers) for origin in (1, 0) if min(numbers) >= origin)
        options = " or ".join(f"{stem}[{spelling}]" for spelling in spellings)
        return f"{name} has two readings, since indices start at 0: write {options}, or declare {name}"
    if len(indices) == 1 and any(size.name == indices[0] for size in shape[0].free_symbols):
        return f"{name} looks like an entry of the array {stem}: write {stem}[-1] for the last one, or declare {name}"
    return f"{name} needs a sum or a `for` over its index, since {stem} is an array; or declare {name} itself"
