"""Numbers for a problem's parameters, checked against their declarations."""

from __future__ import annotations

import difflib
import math
from collections.abc import Iterable, Mapping
from dataclasses import field
from typing import Any

import numpy as np
import sympy as sp

from convexsym.errors import DataError
from convexsym.expr.conditions import Condition, Relation, relation
from convexsym.expr.kernels import JUNCTION_KERNELS, Kernel, dense, size_value, sizes_from
from convexsym.expr.linear import transpose
from convexsym.expr.matrix_functions import LambdaMin, positive_definite
from convexsym.expr.printing import text
from convexsym.expr.shapes import Node, map_sizes, shape_of, shape_text, symbols_of
from convexsym.model.arrays import check_finite, check_label_order, find_narrow_dtype, to_floats
from convexsym.model.definiteness import (
    FLOAT64_EPSILON,
    estimate_error,
    find_asymmetric_entry,
    get_epsilon,
    is_semidefinite,
    is_symmetric,
)
from convexsym.model.index_ranges import check_index_ranges
from convexsym.model.problem import Problem
from convexsym.records import record

# The relative error allowed in what the user declares or assumes: data is often saved with 10 digits.
ASSUMED_ROUNDING = 1e-9
# The error allowed in a computed value, in machine epsilons.
_ROUNDING_FACTOR = 64


@record
class Data:
    """`values` has a float, a float array or a sparse matrix for each parameter, by name."""

    values: Mapping[str, Any]
    sizes: Mapping[str, int]
    # The dtypes of the values that were given as float32 or float16.
    narrow_dtypes: Mapping[str, Any] = field(default_factory=dict)

    def get_in_given_dtype(self, name: str) -> Any:
        """The value in a dtype that shows how much it was rounded."""
        return self.values[name].astype(self.narrow_dtypes[name]) if name in self.narrow_dtypes else self.values[name]

    def get_epsilon(self, names: Iterable[str]) -> float:
        """The largest machine epsilon of these values as they were given."""
        return max((get_epsilon(self.narrow_dtypes.get(name, float)) for name in names), default=FLOAT64_EPSILON)

    def shape(self, shape: Iterable[sp.Expr]) -> tuple[int, ...]:
        return tuple(map(self._size, shape))

    def entries(self, symbols: Iterable[sp.Symbol]) -> int:
        """How many they have together."""
        return sum(math.prod(self.shape(shape_of(symbol))) for symbol in symbols)

    def _size(self, size: sp.Expr) -> int:
        return size.p if size.is_Integer else self.sizes[size.name] if size.is_Symbol else size_value(size, self.sizes)


def check_data(problem: Problem, given: Mapping[str, Any], *, partial: bool = False) -> Data:
    """Data for every parameter and size, or a `DataError` that names what is missing or wrong.

    With `partial`, parameters and sizes may be left out; whatever speaks only of the rest is checked.
    """
    _check_names(problem, given)
    parameters = [p for p in problem.parameters if p.name in given]
    if not partial and (missing := [p.name for p in problem.parameters if p.name not in given]):
        raise DataError(f"no data for {', '.join(missing)}")
    values = {p.name: as_numbers(p.name, given[p.name], shape_of(p)) for p in parameters}
    check_label_order(given, {p.name: shape_of(p) for p in parameters})
    sizes = sizes_from(parameters, values)
    sizes |= {n.name: _whole_number(n.name, given[n.name]) for n in problem.sizes if n.name in given}
    if not partial and (missing := [n.name for n in problem.sizes if n.name not in sizes]):
        raise DataError(f"no data fixes the size {', '.join(missing)}: give it as a whole number")
    dtypes = {name: find_narrow_dtype(given[name]) for name in values}
    data = Data(values, sizes, {name: dtype for name, dtype in dtypes.items() if dtype is not None})
    for parameter in parameters:
        _check_shape(parameter, data, parameters)
        if _requires_symmetry(problem, parameter):
            values[parameter.name] = _symmetrize(parameter.name, data)
    if empty := [name for name, size in sizes.items() if size < 1]:
        raise DataError(f"the data makes the size {empty[0]} less than 1")
    for variable in () if partial else problem.variables:
        if min(data.shape(shape_of(variable)), default=1) < 1:
            raise DataError(f"the data leaves {variable.name}{shape_text(shape_of(variable))} with no entries")
    check_index_ranges(() if partial else problem.range_sensitive_nodes, sizes)
    for assumption in problem.assumptions:
        if all(s.name in values or s.name in sizes for s in symbols_of(assumption)):
            check_condition(assumption, data)
    for count in problem.entry_counts:
        if all(s.name in values or s.name in sizes for s in symbols_of(count)):
            value = Kernel([count], sizes)(values)[0]
            if value % 1:
                raise DataError(f"the k of sum_largest must be an integer, but {text(count)} is {value:.17g}")
    return data


def _check_names(problem: Problem, given: Mapping[str, Any]) -> None:
    known = [s.name for s in (*problem.parameters, *problem.sizes)]
    for name in given:
        if any(name == variable.name for variable in problem.variables):
            raise DataError(f"{name} is a variable, so it takes no data; declare it with `parameter {name}`")
        if name not in known:
            close = difflib.get_close_matches(str(name), known, 1)
            hint = f"; did you mean {close[0]}?" if close else f"; it has {', '.join(known)}" if known else ""
            raise DataError(f"the problem has no parameter {name}{hint}")


def _whole_number(name: str, value: Any) -> int:
    number = as_numbers(name, value, ())
    if np.ndim(number) or number < 1 or number != int(number):
        raise DataError(f"the size {name} must be a whole number from 1 up")
    return int(number)


def as_numbers(name: str, value: Any, shape: tuple[Any, ...]) -> Any:
    """Finite float64 values of the shape's rank, if they can be read so. A float64 array is not copied."""
    rank, array = len(shape), to_floats(name, value)
    if hasattr(array, "tocsr") and rank == array.ndim == 2:
        from scipy import sparse

        matrix = sparse.csr_array(array)
        check_finite(name, matrix)
        return matrix
    array = dense(array)
    if array.ndim > rank and array.squeeze().ndim <= rank:
        array = array.squeeze()
    if array.ndim < rank and array.size == 1:
        array = array.reshape((1,) * rank)
    elif array.ndim == 1 and rank == 2 and 1 in shape:
        array = array.reshape((1, -1) if shape[0] == 1 else (-1, 1))
    check_finite(name, array)
    return array if array.ndim == 2 else np.asarray(array, dtype=float)[()]


def _check_shape(parameter: sp.Symbol, data: Data, parameters: list[sp.Symbol]) -> None:
    declared, actual = shape_of(parameter), np.shape(data.values[parameter.name])
    named = [s for size in declared for s in sorted(symbols_of(size), key=str)]
    if len(actual) == len(declared) and (
        any(s.name not in data.sizes for s in named) or actual == data.shape(declared)
    ):
        return
    found = f"has the shape {shape_text(actual)}" if actual else "is a scalar"
    message = f"{parameter.name} is declared {shape_text(declared)}, but its data {found}"
    if len(actual) == len(declared):
        for size in dict.fromkeys(named):
            source = next((p for p in parameters if size in shape_of(p)), parameter)
            origin = f" from {source.name}" if source != parameter else ""
            message += f"; {size.name} is {data.sizes[size.name]}{origin}"
    raise DataError(message)


def _requires_symmetry(problem: Problem, parameter: sp.Symbol) -> bool:
    """By its declaration, or by an assumption such as the one that `logdet` implies."""
    if getattr(parameter, "symmetric", False):
        return True
    return len(shape_of(parameter)) == 2 and relation(parameter, "==", transpose(parameter)) in problem.assumptions


def _symmetrize(name: str, data: Data) -> Any:
    matrix = data.values[name]
    if is_symmetric(matrix):
        return matrix
    tolerance = ASSUMED_ROUNDING + estimate_error(data.get_epsilon([name]), 1, _ROUNDING_FACTOR)
    if index := find_asymmetric_entry(matrix, tolerance):
        i, j = index
        raise DataError(
            f"{name} must be symmetric, but {name}[{i}, {j}] = {matrix[i, j]:.12g} "
            f"differs from {name}[{j}, {i}] = {matrix[j, i]:.12g}"
        )
    return matrix / 2 + matrix.T / 2


def where_met(condition: Condition, data: Data, equality_rounding: float = 0.0) -> Any:
    """For each entry, whether the data meets a condition on parameters and sizes.

    `==`, `<=` and `>=` allow for rounding, relative to the terms of that entry alone. `==` also allows the relative
    error `equality_rounding`.
    """
    if _get_definite_operand(condition) is not None:
        return np.bool_(_is_definite(condition, data))
    if not isinstance(condition, Relation):
        return JUNCTION_KERNELS[type(condition)](*(where_met(part, data, equality_rounding) for part in condition.args))
    holds = Kernel([condition], data.sizes)(data.values)[0]
    if np.all(holds) or condition.op not in ("==", "<=", ">="):
        return holds
    left, right = Kernel([condition.lhs, condition.rhs], data.sizes)(data.values)
    with np.errstate(all="ignore"):
        tolerance = _estimate_rounding_error(condition, data)
        if condition.op == "==":
            tolerance = tolerance + equality_rounding * np.minimum(np.abs(left), np.abs(right))
        return holds | (np.isfinite(tolerance) & (np.abs(left - right) <= tolerance))


def _estimate_rounding_error(condition: Relation, data: Data) -> Any:
    """For each entry, the error of `lhs - rhs` from float64 arithmetic and from the data's own dtype."""
    epsilon = data.get_epsilon(s.name for s in symbols_of(condition))
    magnitude = _compute_magnitude(condition.lhs, data) + _compute_magnitude(condition.rhs, data)
    return max(_ROUNDING_FACTOR * FLOAT64_EPSILON, 2 * epsilon) * magnitude


def _compute_magnitude(expr: sp.Expr, data: Data) -> Any:
    """The value that `expr` would have if no terms of its sums and products cancelled."""
    if expr.is_Add or expr.is_Mul:
        return (sum if expr.is_Add else math.prod)(_compute_magnitude(part, data) for part in expr.args)
    if isinstance(expr, Node) and (expr.linear or expr.multilinear):
        options = map_sizes(expr.options, lambda size: size_value(size, data.sizes))
        return np.abs(expr.compute(*(_compute_magnitude(part, data) for part in expr.operands), *options))
    return np.abs(Kernel([expr], data.sizes)(data.values)[0])


def check_condition(condition: Condition, data: Data) -> None:
    """Raises a `DataError` unless the data meets a condition on parameters and sizes."""
    holds = where_met(condition, data, ASSUMED_ROUNDING)
    if np.all(holds):
        return
    if (matrix := _get_definite_operand(condition)) is not None:
        kind = "positive definite (pd)" if condition.is_strict else "positive semidefinite (psd)"
        cause = _describe_indefiniteness(_evaluate_symmetric(matrix, data))
        raise DataError(f"{text(matrix)} must be {kind}, but its data is not{cause}")
    location = f" at the entry {np.argwhere(~holds)[0].tolist()}" if np.ndim(holds) else ""
    raise DataError(f"the data breaks {text(condition)}{location}")


def _get_definite_operand(condition: Condition) -> sp.Expr | None:
    """The matrix that the condition requires to be psd or pd."""
    if not isinstance(condition, Relation) or condition.op in ("==", "!="):
        return None
    margin = -condition.gap
    return margin if condition.is_semidefinite else margin.operand if isinstance(margin, LambdaMin) else None


def _evaluate_symmetric(matrix: sp.Expr, data: Data) -> Any:
    if getattr(matrix, "symmetric", False):
        return data.get_in_given_dtype(matrix.name)
    value = np.atleast_2d(Kernel([matrix], data.sizes)(data.values)[0])
    return value / 2 + value.T / 2


def _is_definite(condition: Any, data: Data) -> bool:
    matrix = _get_definite_operand(condition)
    value = _evaluate_symmetric(matrix, data)
    if not condition.is_strict and not getattr(matrix, "symmetric", False):
        # The entries of A - B have the rounding errors of A and B, however small they are themselves.
        errors = np.atleast_2d(_estimate_rounding_error(relation(matrix, ">>"), data))
        value = value + np.diag(np.broadcast_to(errors, value.shape).diagonal()) * math.sqrt(len(value))
    return is_semidefinite(value, condition.is_strict, ASSUMED_ROUNDING)


def _describe_indefiniteness(matrix: Any) -> str:
    diagonal = matrix.diagonal()
    if not diagonal.min() > 0:
        index = int(diagonal.argmin())
        return f"; the diagonal entry [{index}, {index}] is {diagonal[index]:.3g}"
    if is_semidefinite(matrix, rounding=ASSUMED_ROUNDING):
        return "; it is singular within rounding"
    if len(diagonal) <= 1000 and np.isfinite(entries := dense(matrix).astype(float)).all():
        eigenvalues = np.linalg.eigvalsh(entries)
        # A smaller eigenvalue has no correct digits.
        if eigenvalues[0] < -1e-12 * eigenvalues[-1]:
            return f"; its least eigenvalue is {eigenvalues[0]:.3g}"
    return ""


def shown_by(problem: Problem, data: Data) -> list[Condition]:
    """The signs of the parameters, and which of them are semidefinite within the rounding of their dtypes."""
    shown: list[Condition] = []
    for parameter in (p for p in problem.parameters if p.name in data.values):
        value = data.values[parameter.name]
        least, most = value.min(), value.max()
        if least >= 0:
            shown.append(relation(parameter, ">" if least > 0 else ">="))
            if most <= 1:
                shown.append(relation(parameter, "<=", 1))
        elif most <= 0:
            shown.append(relation(parameter, "<" if most < 0 else "<="))
        if (
            value.ndim == 2
            and len(set(shape_of(parameter))) == 1
            and relation(parameter, ">>") not in problem.assumptions
        ):
            shown += _find_definiteness(parameter, data.get_in_given_dtype(parameter.name))
    return shown


def _find_definiteness(parameter: sp.Symbol, matrix: Any) -> list[Condition]:
    part = matrix if is_symmetric(matrix) else matrix / 2 + matrix.T / 2
    if is_semidefinite(part, strict=True):
        return [positive_definite(parameter)]
    if is_semidefinite(part):
        return [relation(parameter, ">>")]
    return [relation(-parameter, ">>")] if is_semidefinite(-part) else []
