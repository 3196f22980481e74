"""CVXPY expressions, constraints and problems as statements of the language, whether DCP or not.

`READERS` is the allowlist of CVXPY's classes. It matches the exact class, since a subclass may mean something else:
`lambda_sum_largest` derives from `lambda_max`. A class needs an entry there and a case in
`tests/interop/test_cvxpy_classes.py`. Domains come with the `cp.` functions of `library_names`.
"""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from convexsym.errors import UsageError
from convexsym.expr.kernels import dense
from convexsym.model.array_trees import (
    ZERO,
    Shape,
    build_additive_compound,
    build_entry,
    build_filled_array,
    interpolate_count,
    reshape_tree,
    split_matrix,
)
from convexsym.model.binding import exact_tree
from convexsym.model.cvxpy_leaves import LeafReader
from convexsym.model.data import ASSUMED_ROUNDING
from convexsym.model.definiteness import find_asymmetric_entry, is_symmetric
from convexsym.model.import_checks import ImportedExpression
from convexsym.model.templates import formula
from convexsym.syntax import tree as t

_MAX_LINEAR_MAP_SIZE = 4000
_MAX_COMPOUND_ORDER = 60
_MAX_CHECKED_SIZE = 100_000
# The atoms whose argument must be symmetric. A constant in it may have lost that to rounding.
_SYMMETRIC_ATOMS = ("lambda_max", "lambda_sum_largest", "log_det", "tr_inv", "MatrixFrac", "QuadForm")
# The atoms whose value is 0 when their argument has no entries.
_EMPTY_SUMS = ("Sum", "norm1", "Pnorm", "PnormApprox", "quad_over_lin", "MulExpression")


class CvxpyReader(LeafReader):
    def __init__(self) -> None:
        super().__init__()
        self.ancestors: list[str] = []
        # The objectives and the operands of constraints, one for each combination of atoms and shapes.
        self.roots: dict[frozenset[tuple[str, Shape]], tuple[Any, t.Tree]] = {}
        self.signature: set[tuple[str, Shape]] = set()

    def read_statements(self, role: str | None, part: Any) -> list[t.Statement]:
        cvxpy = sys.modules["cvxpy"]
        if isinstance(part, cvxpy.Problem):
            return [s for piece in (part.objective, *part.constraints) for s in self.read_statements(None, piece)]
        if role in ("variable", "parameter"):
            raise UsageError("a CVXPY variable or parameter has its role already")
        for leaf in (*part.variables(), *part.parameters()):
            self.read_expression(leaf)
        if isinstance(part, cvxpy.Constraint):
            reader = _get_reader(part)
            is_vacuous = _get_class_name(part) != "SOC" and any(arg.size == 0 for arg in part.args)
            return [t.Clause(role or "constraint", _apply_formula("0 <= 0") if is_vacuous else reader(self, part))]
        sense = None if isinstance(part, cvxpy.Expression) else part.NAME
        expr = part.args[0] if sense else part
        tree = self.read_reshaped(expr, ()) if expr.size == 1 else self.read_expression(expr)
        return [t.Clause(role or sense or "function", tree)]

    def get_imported_expressions(self) -> list[ImportedExpression]:
        return [
            ImportedExpression(tree, "CVXPY", functools.partial(_evaluate_expression, expr, self.names))
            for signature, (expr, tree) in self.roots.items()
            if all(name == "Constant" or math.prod(shape) <= _MAX_CHECKED_SIZE for name, shape in signature)
        ]

    def read_expression(self, expr: Any) -> t.Tree:
        """The tree has the shape of the expression."""
        if not self.ancestors:
            self.signature = set()
        self.signature.add((_get_class_name(expr), expr.shape))
        if id(expr) in self.names:
            return self.names[id(expr)]
        reader = _get_reader(expr)
        if len(expr.shape) > 2:
            raise UsageError("an array with more than two axes is beyond the language")
        self.ancestors.append(_get_class_name(expr))
        tree = self.read_degenerate(expr) or reader(self, expr)
        self.ancestors.pop()
        if expr.args and not self.ancestors:
            self.roots.setdefault(frozenset(self.signature), (expr, tree))
        return tree

    def read_degenerate(self, expr: Any) -> t.Tree | None:
        """The tree of an atom of an empty array or of constants, or None for any other."""
        name = _get_class_name(expr)
        if expr.size == 0:
            raise UsageError(f"an array of shape {expr.shape} has no entries, so only its sum or its norm can be read")
        if name in _EMPTY_SUMS and expr.args[0].size == 0:
            return build_filled_array(ZERO, expr.shape)
        # CVXPY evaluates an atom of constants by its formula, even outside the atom's domain.
        if expr.args and not expr.is_atom_affine() and not expr.variables() and not expr.parameters():
            return self.read_array(np.reshape(dense(expr.value), expr.shape))
        return None

    def read_constant(self, expr: Any) -> t.Tree:
        """One that must be symmetric, and is so within rounding, is made exactly so."""
        value, is_asserted = expr.value, not {"psd_wrap", "nsd_wrap"}.isdisjoint(self.ancestors)
        needs_symmetry = is_asserted or not set(_SYMMETRIC_ATOMS).isdisjoint(self.ancestors)
        if needs_symmetry and expr.ndim == 2 and expr.shape[0] == expr.shape[1] and not expr.is_complex():
            matrix = value.tocsr() if hasattr(value, "tocsr") else value
            # A quadratic form depends only on the symmetric part.
            is_form = [name for name in self.ancestors[:-1] if not name.endswith("_wrap")][-1:] == ["QuadForm"]
            # CVXPY widens float32 data, whose rounding an assertion of definiteness must allow for.
            if is_asserted and abs(matrix).max() < 1e38 and not (matrix.astype(np.float32) != matrix).sum():
                value = matrix = matrix.astype(np.float32)
            if not is_symmetric(matrix) and (is_form or not find_asymmetric_entry(matrix, ASSUMED_ROUNDING)):
                value = matrix / 2 + matrix.T / 2
        return self.read_array(value, ASSUMED_ROUNDING if is_asserted else 0.0)

    def read_operands(self, expr: Any) -> list[t.Tree]:
        """Those of an entrywise atom, without the broadcasting that the language does by itself."""
        bare = [arg.args[0] if _get_class_name(arg) in ("Promote", "broadcast_to") else arg for arg in expr.args]
        return list(map(self.read_expression, bare if any(arg.shape == expr.shape for arg in bare) else expr.args))

    def read_reshaped(self, expr: Any, shape: Shape, order: str = "F") -> t.Tree:
        return reshape_tree(self.read_expression(expr), expr.shape, shape, order)

    def read_entries(self, expr: Any) -> t.Tree:
        """For an atom that does not depend on how they are arranged."""
        return self.read_entries(expr.args[0]) if _get_class_name(expr) == "reshape" else self.read_expression(expr)

    def read_reduction(self, expr: Any, name: str, *constants: t.Tree) -> t.Tree:
        array = expr.args[0]
        if expr.size == 1:
            return reshape_tree(t.call(name, self.read_entries(array), *constants), (), expr.shape)
        axes = {int(axis) % array.ndim for axis in np.atleast_1d(expr.axis)}
        if len(axes) != 1:
            raise UsageError(f"the problem language has no {_get_class_name(expr)} over the axes {expr.axis}")
        axis, matrix = axes.pop(), self.read_expression(array)
        result: t.Tree = t.call(name, matrix, *constants, axis=axis)
        if name in ("prod", "geo_mean", "sum_largest"):
            lines = split_matrix(matrix, array.shape, by_rows=axis == 1)
            result = t.Bracketed(tuple(t.call(name, line, *constants) for line in lines))
        return reshape_tree(result, (expr.size,), expr.shape)

    def read_sum(self, expr: Any) -> t.Tree:
        terms = (term.terms if isinstance(term, t.Sum) else (("+", term),) for term in self.read_operands(expr))
        return t.Sum(tuple(pair for pairs in terms for pair in pairs))

    def read_matrix_product(self, expr: Any) -> t.Tree:
        return t.product("@" if all(arg.shape for arg in expr.args) else "*", *map(self.read_expression, expr.args))

    def read_transpose(self, expr: Any) -> t.Tree:
        matrix = self.read_expression(expr.args[0])
        is_identity = expr.ndim < 2 or (expr.axes is not None and expr.axes[0] % 2 == 0)
        return matrix if is_identity else t.Transposed(matrix)

    def read_index(self, expr: Any) -> t.Tree:
        key = expr._orig_key if isinstance(expr._orig_key, tuple) else (expr._orig_key,)
        if not all(isinstance(part, slice | int | np.integer) for part in key):
            return self.read_linear_map(expr)
        return t.Subscript(self.read_expression(expr.args[0]), tuple(map(_build_index, key)))

    def read_hstack(self, expr: Any) -> t.Tree:
        blocks = [arg for arg in expr.args if arg.size]
        parts = [self.read_reshaped(arg, () if arg.shape == (1,) else arg.shape) for arg in blocks]
        return t.Bracketed(tuple(parts)) if all(arg.shape == (1,) for arg in blocks) else t.call("concat", *parts)

    def read_vstack(self, expr: Any) -> t.Tree:
        blocks = [arg for arg in expr.args if arg.size]
        rows = (self.read_reshaped(arg, (arg.size,) if arg.size == expr.shape[1] else arg.shape) for arg in blocks)
        return t.call("cp.vstack", t.Bracketed(tuple(rows)))

    def read_concatenation(self, expr: Any) -> t.Tree:
        if expr.axis is None:
            return t.call("concat", *(self.read_reshaped(arg, (arg.size,), "C") for arg in expr.args if arg.size))
        return self.read_vstack(expr) if expr.ndim == 2 and expr.axis % 2 == 0 else self.read_hstack(expr)

    def read_diagonal(self, expr: Any) -> t.Tree:
        return self.read_linear_map(expr) if expr.k else t.call("diag", self.read_expression(expr.args[0]))

    def read_linear_map(self, expr: Any) -> t.Tree:
        """An operation that is linear in its one non-constant argument, through its matrix."""
        positions = [i for i, arg in enumerate(expr.args) if arg.variables() or arg.parameters()]
        if not positions:
            return self.read_array(expr.value)
        array = expr.args[positions[0]]
        if len(positions) > 1 or array.size > _MAX_LINEAR_MAP_SIZE:
            raise UsageError(
                f"CVXPY's {_get_class_name(expr)} can be read only with one non-constant argument, "
                f"of at most {_MAX_LINEAR_MAP_SIZE} entries"
            )
        matrix = np.column_stack(list(_generate_columns(expr, positions[0])))
        product = t.product("@", self.read_array(matrix), self.read_reshaped(array, (array.size,)))
        return reshape_tree(product, (expr.size,), expr.shape)

    def read_power(self, expr: Any) -> t.Tree:
        """CVXPY's restriction to x >= 0 does not apply to a parameter."""
        base, exponent = self.read_expression(expr.args[0]), self.read_expression(expr.p)
        return t.call("cp.power", base, exponent) if expr.args[0].variables() else t.Power(base, exponent)

    def read_sum_largest(self, expr: Any) -> t.Tree:
        count = t.shortest_fraction(float(expr.k))
        return interpolate_count(count, lambda k: self.read_reduction(expr, "sum_largest", t.number(k)))

    def read_lambda_sum_largest(self, expr: Any) -> t.Tree:
        matrix, order = self.read_expression(expr.args[0]), expr.args[0].shape[0]

        def build_sum(k: int) -> t.Tree:
            if k >= order:
                if not expr.args[0].is_symmetric():
                    self.restrict(matrix, "==", t.Transposed(matrix))
                return t.call("trace", matrix)
            if k in (1, order - 1):
                return _apply_formula("lambda_max(a)" if k == 1 else "trace(a) - lambda_min(a)", matrix)
            if math.comb(order, k) > _MAX_COMPOUND_ORDER:
                raise UsageError(
                    f"CVXPY's lambda_sum_largest with k = {k} on order {order} needs a matrix of order "
                    f"{math.comb(order, k)}, past the limit of {_MAX_COMPOUND_ORDER}"
                )
            return t.call("lambda_max", build_additive_compound(matrix, order, k))

        return interpolate_count(t.shortest_fraction(float(expr.k)), build_sum)

    def read_geometric_mean(self, expr: Any) -> t.Tree:
        if expr._p_orig is None:
            return self.read_reduction(expr, "geo_mean")
        if expr.size > 1:
            raise UsageError("the problem language has no weighted geometric mean along an axis")
        vector = self.read_reshaped(expr.args[0], (expr.args[0].size,))
        entries = [build_entry(vector, i) for i in np.flatnonzero(expr._p_orig).tolist()]
        # `GeoMeanApprox` has rounded its weights to fractions.
        is_rounded = isinstance(expr.w[0], Fraction)
        shares = list(expr.w) if is_rounded else [t.shortest_fraction(float(weight)) for weight in expr.p]
        for entry, share in zip(entries, shares, strict=True):
            if share in (0, sum(shares)):
                self.restrict(entry, ">=")
        powers = (t.Power(entry, t.number(share / sum(shares))) for entry, share in zip(entries, shares, strict=True))
        return reshape_tree(t.product("*", *powers), (), expr.shape)

    def read_quad_over_lin(self, expr: Any) -> t.Tree:
        denominator = self.read_reshaped(expr.args[1], ())
        if denominator == t.number(1):
            return self.read_reduction(expr, "cp.sum_squares")
        return self.read_reduction(expr, "cp.quad_over_lin", denominator)

    def read_quadratic_form(self, expr: Any) -> t.Tree:
        vector, matrix = expr.args
        size = vector.size
        form = t.call("cp.quad_form", self.read_reshaped(vector, (size,)), self.read_reshaped(matrix, (size, size)))
        return reshape_tree(form, (), expr.shape)

    def read_inequality(self, constraint: Any) -> t.Tree:
        is_mirrored = constraint.args[0].is_constant()
        return _apply_formula("b >= a" if is_mirrored else "a <= b", *self.read_operands(constraint))

    def read_second_order_cone(self, constraint: Any) -> t.Tree:
        bound, array = constraint.args
        if array.ndim < 2:
            return _apply_formula("norm(a) <= b", self.read_expression(array), self.read_reshaped(bound, ()))
        norms = t.call("norm", self.read_expression(array), axis=constraint.axis)
        return _apply_formula("a <= b", norms, self.read_expression(bound))

    def read_power_cone(self, constraint: Any) -> t.Tree:
        alpha = constraint.alpha
        if not alpha.parameters() and np.ptp(alpha.value) == 0:
            weight = exact_tree(np.ravel(alpha.value)[0])
        else:
            weight = self.read_reshaped(alpha, () if alpha.size == 1 else alpha.shape)
        return _apply_formula("a**d ⊙ b**(1 - d) >= abs(c)", *map(self.read_expression, constraint.args), weight)


type Reader = Callable[[CvxpyReader, Any], t.Tree]


def _build_entrywise_reader(text: str) -> Reader:
    return lambda reader, expr: _apply_formula(text, *reader.read_operands(expr))


def _build_formula_reader(text: str) -> Reader:
    return lambda reader, expr: _apply_formula(text, *map(reader.read_expression, expr.args))


def _build_reduction_reader(name: str) -> Reader:
    return lambda reader, expr: reader.read_reduction(expr, name)


_ENTRYWISE = {
    **{name: f"cp.{name}(a)" for name in ("abs", "exp", "log", "log1p", "entr", "xexp", "logistic", "one_minus_pos")},
    **{name: f"cp.nlp.{name}(a)" for name in ("sin", "cos", "tan", "atan", "sinh", "tanh", "asinh", "atanh")},
    "normcdf": "normcdf(a)", "NegExpression": "-a", "multiply": "a ⊙ b", "DivExpression": "a/b",
    "rel_entr": "cp.rel_entr(a, b)", "kl_div": "cp.kl_div(a, b)",
    "Equality": "a == b", "Zero": "a == 0", "NonNeg": "a >= 0", "NonPos": "a <= 0",
    "ExpCone": "cp.rel_entr(b, c) <= -a",
}  # fmt: skip
_FORMULAS = {
    **{f"{kind}_wrap": "a" for kind in ("nonneg", "nonpos", "psd", "nsd", "symmetric", "hermitian", "skew_symmetric")},
    "real": "a", "conj": "a", "imag": "0*a", "Trace": "trace(a)", "log_det": "logdet(a)", "lambda_max": "lambda_max(a)",
    "sigma_max": "cp.sigma_max(a)", "normNuc": "cp.normNuc(a)", "tr_inv": "cp.tr_inv(a)",
    "MatrixFrac": "cp.matrix_frac(a, b)", "PSD": "a >> 0",
}  # fmt: skip
_REDUCTIONS = {
    "Sum": "sum", "max": "max", "min": "min", "log_sum_exp": "logsumexp", "Prod": "prod", "norm1": "cp.norm1",
    "norm_inf": "cp.norm_inf",
}  # fmt: skip
_METHODS: dict[str, Reader] = {
    "Variable": CvxpyReader.read_variable,
    "Parameter CallbackParam": CvxpyReader.read_parameter,
    "Constant": CvxpyReader.read_constant,
    "AddExpression": CvxpyReader.read_sum,
    "MulExpression": CvxpyReader.read_matrix_product,
    "Promote broadcast_to": lambda reader, expr: build_filled_array(reader.read_expression(expr.args[0]), expr.shape),
    "transpose": CvxpyReader.read_transpose,
    "reshape": lambda reader, expr: reader.read_reshaped(expr.args[0], expr.shape, expr.order),
    "index": CvxpyReader.read_index,
    "Hstack": CvxpyReader.read_hstack,
    "Vstack": CvxpyReader.read_vstack,
    "Concatenate": CvxpyReader.read_concatenation,
    "diag_vec diag_mat": CvxpyReader.read_diagonal,
    "special_index cumsum kron conv convolve upper_tri": CvxpyReader.read_linear_map,
    "maximum minimum": lambda reader, expr: t.call(f"cp.{_get_class_name(expr)}", *reader.read_operands(expr)),
    "Power PowerApprox": CvxpyReader.read_power,
    "HuberAtom": lambda reader, expr: t.call("huber", *map(reader.read_expression, (expr.args[0], expr.M))),
    "Pnorm PnormApprox": lambda reader, expr: reader.read_reduction(expr, "cp.pnorm", exact_tree(float(expr.p))),
    "sum_largest": CvxpyReader.read_sum_largest,
    "lambda_sum_largest": CvxpyReader.read_lambda_sum_largest,
    "GeoMean GeoMeanApprox": CvxpyReader.read_geometric_mean,
    "quad_over_lin": CvxpyReader.read_quad_over_lin,
    "QuadForm": CvxpyReader.read_quadratic_form,
    "Inequality": CvxpyReader.read_inequality,
    "SOC": CvxpyReader.read_second_order_cone,
    "PowCone3D PowCone3DApprox": CvxpyReader.read_power_cone,
}
READERS: dict[str, Reader] = {
    **{name: _build_entrywise_reader(text) for name, text in _ENTRYWISE.items()},
    **{name: _build_formula_reader(text) for name, text in _FORMULAS.items()},
    **{name: _build_reduction_reader(function) for name, function in _REDUCTIONS.items()},
    **{name: method for names, method in _METHODS.items() for name in names.split()},
}


def _get_class_name(part: Any) -> str:
    """The name of a class of CVXPY's own, and the qualified name of any other."""
    cls = type(part)
    return cls.__name__ if cls.__module__.startswith("cvxpy.") else f"{cls.__module__}.{cls.__name__}"


def _get_reader(part: Any) -> Reader:
    name = _get_class_name(part)
    if "." in name:
        raise UsageError(f"the class {name} is not one of CVXPY's own, so its meaning is unknown")
    if name not in READERS:
        raise UsageError(f"the problem language has no counterpart of CVXPY's {name}")
    return READERS[name]


def _apply_formula(text: str, *operands: t.Tree) -> t.Tree:
    return formula(text, **dict(zip("abcd", operands, strict=False))).value


def _build_index(key: Any) -> t.Tree:
    if not isinstance(key, slice):
        return t.number(int(key))
    return t.Slice(*(None if end is None else t.number(int(end)) for end in (key.start, key.stop, key.step)))


def _generate_columns(expr: Any, position: int) -> Iterator[Any]:
    """The images of the unit vectors in the argument at `position`."""
    values, array = [dense(arg.value) for arg in expr.args], expr.args[position]
    for unit in np.eye(array.size):
        values[position] = unit.reshape(array.shape, order="F")
        yield np.ravel(dense(expr.numeric(values)), order="F")


def _evaluate_expression(root: Any, names: Mapping[int, t.Name], values: Mapping[str, Any], is_perturbed: bool) -> Any:
    """CVXPY's own value, computed without assigning to the user's variables."""
    random = np.random.default_rng(0)

    def evaluate_node(expr: Any) -> Any:
        if id(expr) in names:
            value = values[names[id(expr)].name]
        elif expr.size == 0:
            value = np.zeros(expr.shape)
        elif expr.args:
            # `upper_tri` returns a vector where its shape is a column.
            value = np.reshape(dense(expr.numeric(list(map(evaluate_node, expr.args)))), expr.shape)
        else:
            value = expr.value
        if not is_perturbed or hasattr(value, "tocsr"):
            return value
        noise = random.normal(size=np.shape(value))
        return value * (1 + 1e-10 * (noise + noise.T if noise.shape == noise.T.shape else noise))

    return evaluate_node(root)
