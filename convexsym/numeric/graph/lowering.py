"""Expressions and their data as forms of a `Model`.

Each expression is lowered in a `direction`: 1 if a smaller value is never worse, -1 if a larger one is never worse,
else 0. A convex kink in direction 1 is lifted to its epigraph; any other is left as a piecewise smooth atom.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from scipy import sparse
from sympy.core.cache import cacheit

from convexsym.errors import DataError
from convexsym.expr import array_functions as af
from convexsym.expr import linear
from convexsym.expr import matrix_functions as mf
from convexsym.expr.algebra import leaves
from convexsym.expr.calculus import degree, kinks
from convexsym.expr.entrywise import Abs, Huber, Max, Min, NormCdf, Softplus, Where, XLogY
from convexsym.expr.functions import DECREASING, INCREASING, WITH_MAGNITUDE, function_of
from convexsym.expr.kernels import Kernel, size_value
from convexsym.expr.printing import text
from convexsym.expr.shapes import Broadcast, Node, depends_on, map_sizes, shape_of, symbols_of
from convexsym.model.data import Data
from convexsym.numeric.graph import atoms, lifting
from convexsym.numeric.graph.forms import Form, arranged, best_stored, summed, summed_without_noise
from convexsym.numeric.graph.model import LARGEST_ORDER, MOST_ENTRIES, Model, Unsupported, check_size
from convexsym.numeric.graph.stable import as_product
from convexsym.prove import Facts, nonnegative, positive, semidefinite

Shape = tuple[int, ...]
_MAX_COMPARED_ENTRIES = 1_000_000
_REARRANGING = (linear.Index, linear.Transpose, linear.Literal, linear.Concat, linear.Diag, linear.Diagonal)
_OWN_ATOMS = {sp.exp: atoms.EXP, sp.log: atoms.LOG, Softplus: atoms.SOFTPLUS}


class Lowering:
    """`facts` gives what holds on the feasible set. Without `lifts`, every kink stays where it is."""

    def __init__(self, variables: tuple[sp.Symbol, ...], data: Data, facts: Callable[[], Facts], lifts: bool) -> None:
        self.variables, self.data, self.facts, self.lifts = frozenset(variables), data, facts, lifts
        self.model = Model()
        self._done: dict[tuple[sp.Expr, int], Form] = {}
        self._symmetric_parts: dict[sp.Expr, Form] = {}
        self._matrices: dict[sp.Expr, Any] = {}
        for variable in variables:
            shape = self.shape(variable)
            is_symmetric = getattr(variable, "symmetric", False)
            form = self.model.symmetric_unknown(shape[0]) if is_symmetric else self.model.unknown(math.prod(shape))
            self.model.variables[variable.name] = form, shape
            self._done[variable, 0] = form

    def shape(self, expr: sp.Expr) -> Shape:
        return self.data.shape(shape_of(expr))

    def varies(self, expr: sp.Expr) -> bool:
        return depends_on(expr, self.variables)

    def lower(self, expr: sp.Expr, direction: int = 0, shape: Shape | None = None) -> Form:
        """The entries of `expr`, broadcast to `shape` if one is given."""
        if shape is not None and not math.prod(shape):
            return Form(0)
        if not self.varies(expr):
            shape = self.shape(expr) if shape is None else shape
            return Form(math.prod(shape), self.constant(expr, shape))
        key = expr, direction if self.lifts and _may_lift(expr) else 0
        if key not in self._done:
            self._done[key] = self._lower(*key)
        return self._done[key] if shape is None else self._done[key].spread(self.shape(expr), shape)

    def constant(self, expr: sp.Expr, shape: Shape = ()) -> Any:
        """One float, or the flat entries at `shape`."""
        if expr.is_Number:
            return float(expr)
        value = np.asarray(_kernel(expr, tuple(self.data.sizes.items()))(self.data.values)[0], dtype=float)
        if not expr.is_Symbol and np.isnan(value).any():
            raise DataError(f"the data leaves {text(expr)} undefined")
        return (
            value.item()
            if value.size == 1
            else (value if value.shape == shape else np.broadcast_to(value, shape)).ravel()
        )

    def matrix(self, expr: sp.Expr) -> Any:
        """A constant matrix, without a copy of the data where there need be none."""
        if expr not in self._matrices:
            if isinstance(expr, linear.Transpose):
                found = self.matrix(expr.operand).T
            elif expr.is_Symbol:
                found = best_stored(self.data.values[expr.name])
            elif isinstance(expr, linear.Diag | linear.Eye):
                side = self.shape(expr)[:1]
                entries = np.broadcast_to(self.constant(linear.diag(expr), side), side)
                found = best_stored(sparse.diags_array(entries, format="csr"))
            else:
                shape = self.shape(expr)
                found = best_stored(np.broadcast_to(self.constant(expr, shape), math.prod(shape)).reshape(shape))
            self._matrices[expr] = found
        return self._matrices[expr]

    def sign(self, expr: sp.Expr) -> int:
        """1 if no entry is negative on the feasible set, -1 if none is positive, and 0 if neither is known."""
        if not self.varies(expr):
            value = self.matrix(expr) if len(shape_of(expr)) == 2 else self.constant(expr, self.shape(expr))
            return 1 if np.min(value) >= 0 else -1 if np.max(value) <= 0 else 0
        return next((sign for sign in (1, -1) if nonnegative(sign * expr, self.facts(), quick=True)), 0)

    def _through(self, direction: int, operand: sp.Expr, *slopes: sp.Expr) -> int:
        """The direction of an operand in which the derivative has the sign of the product of `slopes`."""
        if not direction or not self.varies(operand) or not _may_lift(operand):
            return 0
        return direction * math.prod(map(self.sign, slopes))

    def _monotone(self, described: Any, operand: sp.Expr, direction: int) -> int:
        if described.monotonicity is WITH_MAGNITUDE:
            return self._through(direction, operand, operand)
        return direction * {INCREASING: 1, DECREASING: -1, None: 0}[described.monotonicity]

    def _lower(self, expr: sp.Expr, direction: int) -> Form:
        shape = self.shape(expr)
        check_size("the number of entries in an expression", math.prod(shape), MOST_ENTRIES)
        if not math.prod(shape):
            return Form(0)
        if isinstance(expr, af.Norm | af.Prod) and not math.prod(self.shape(expr.operand)):
            return Form(math.prod(shape), float(isinstance(expr, af.Prod)))
        if expr.is_Add:
            terms = [self.lower(term, direction, shape) for term in expr.args]
            mixes_entries = bool(shape) and _has_inverse(expr)
            return summed_without_noise(terms, mixes_entries) if mixes_entries or _may_cancel(terms) else summed(terms)
        if expr.is_Mul:
            return self._product(expr, direction, shape)
        if expr.is_Pow:
            return self._power(expr, direction, shape)
        if isinstance(expr, mf.MatrixFunction | mf.Inverse):
            return self._matrix_function(expr, direction)
        if isinstance(expr, af.ArrayFunction):
            return self._array_function(expr, direction)
        return (
            self._linear(expr, direction, shape) if isinstance(expr, Node) else self._entrywise(expr, direction, shape)
        )

    def _product(self, expr: sp.Expr, direction: int, shape: Shape) -> Form:
        moving = [factor for factor in expr.args if self.varies(factor)]
        fixed = sp.Mul(*(factor for factor in expr.args if not self.varies(factor)))
        forms = []
        for log in [factor for factor in moving if isinstance(factor, sp.log)]:
            if base := next((f for f in sp.Mul.make_args(log.args[0]) if f in moving), None):
                moving = [factor for factor in moving if factor not in (log, base)]
                operands = self.lower(base, 0, shape), self.lower(base / log.args[0], 0, shape)
                forms.append(self.model.apply(atoms.RelativeEntropy(), *operands))
        # Divisors go last, where the conic form of a square over a linear function looks for them.
        for factor in sorted(moving, key=lambda f: bool(f.is_Pow and f.exp.is_negative)):
            others = (other for other in expr.args if other != factor)
            forms.append(self.lower(factor, self._through(direction, factor, *others), shape))
        product = functools.reduce(functools.partial(self.model.apply, atoms.Product()), forms)
        return product if fixed == 1 else product.scaled(self.constant(fixed, shape))

    def _power(self, expr: sp.Expr, direction: int, shape: Shape) -> Form:
        base, exponent = expr.args
        if not self.varies(base) and np.min(self.constant(base, shape)) > 0:
            return self.model.apply(atoms.EXP, self.lower(exponent * sp.log(base), 0, shape))
        if self.varies(exponent) or shape_of(exponent):
            return self._formula(sp.Pow, expr.args, 0, shape)
        power = self.constant(exponent)
        if power in (0, 1):
            return self.lower(base if power else sp.S.One, direction, shape)
        if power == 0.5 and direction > 0 and self._is_norm(base):
            return lifting.root(self.model, self.lower(base, direction), 2.0)
        is_nonnegative = power % 1 != 0 or (power != 2 and self.sign(base) > 0)
        slopes = [exponent] if is_nonnegative or power % 2 else [exponent, base]
        operand = self.lower(base, self._through(direction, base, *slopes))
        return self.model.apply(atoms.Power(power, is_nonnegative), operand)

    def _is_norm(self, square: sp.Expr) -> bool:
        """Whether the root of it is that of a quadratic which may touch 0, and there has a kink."""
        facts = Facts(tuple(c for c in self.facts().conditions if not self.varies(c)))
        if degree(square, self.variables) != 2 or positive(square, facts, quick=True):
            return False
        return bool(nonnegative(square, facts))

    def _entrywise(self, expr: sp.Expr, direction: int, shape: Shape) -> Form:
        if isinstance(expr, XLogY):
            return self.lower(as_product(expr), direction, shape)
        if isinstance(expr, Where):
            parts = leaves(expr)
            kernel = expr.xreplace({leaf: atoms.argument(i) for i, leaf in enumerate(parts)})
            atom = atoms.formula(kernel, tuple(map(self.varies, parts)), False)
            return self.model.apply(atom, *(self.lower(leaf, 0, shape) for leaf in parts))
        first, inner = expr.args[0], self._monotone(function_of(expr), expr.args[0], direction)
        if isinstance(expr, Max | Min) and direction == (1 if isinstance(expr, Max) else -1):
            pieces = [self.lower(arg, direction, shape).scaled(float(direction)) for arg in expr.args]
            return lifting.maximum(self.model, pieces).scaled(float(direction))
        if isinstance(expr, Abs) and direction > 0:
            return self._magnitude(first, shape)
        if isinstance(expr, Huber) and direction > 0 and not self.varies(expr.args[1]):
            return lifting.huber(self.model, self.lower(first, inner, shape), self.constant(expr.args[1], shape))
        if isinstance(expr, sp.log) and isinstance(first, NormCdf):
            return self.model.apply(atoms.LOG_NORMCDF, self.lower(first.args[0], direction))
        if type(expr) in _OWN_ATOMS:
            return self.model.apply(_OWN_ATOMS[type(expr)], self.lower(first, inner))
        return self._formula(
            expr.func, expr.args, inner if len(expr.args) == 1 or type(expr) in (Max, Min) else 0, shape
        )

    def _formula(self, head: Any, args: tuple[sp.Expr, ...], direction: int, shape: Shape) -> Form:
        return self._formula_on(head, [self.lower(arg, direction, shape) for arg in args])

    def _formula_on(self, head: Any, forms: list[Form]) -> Form:
        kernel = head(*map(atoms.argument, range(len(forms))))
        moving = tuple(bool(form.terms) for form in forms)
        return self.model.apply(atoms.formula(kernel, moving, not kinks(kernel, symbols_of(kernel))), *forms)

    def _magnitude(self, expr: sp.Expr, shape: Shape) -> Form:
        """The absolute value, in direction 1."""
        if degree(expr, self.variables) != 1 and (sign := self.sign(expr)):
            return self.lower(expr, sign, shape).scaled(float(sign))
        return lifting.magnitude(self.model, self.lower(expr, 0, shape))

    def _linear(self, node: Node, direction: int, shape: Shape) -> Form:
        shapes = [self.data.shape(dims) for dims in node.shapes]
        if isinstance(node, linear.MatMul):
            return self._chain(node, direction)
        if isinstance(node, linear.Total) and (quadratic := self._quadratic(node)):
            return quadratic
        if isinstance(node, linear.Outer):
            left, right = (self.lower(operand) for operand in node.operands)
            left, right = left.spread((shape[0], 1), shape), right.spread((shape[1],), shape)
            if left.terms and right.terms:
                return self.model.apply(atoms.Product(), left, right)
            return left.scaled(right.constant) if left.terms else right.scaled(left.constant)
        forms = [self.lower(arg, direction, dims) for arg, dims in zip(node.args[:-1], shapes, strict=True)]
        if isinstance(node, linear.Total):
            return forms[0].total(shapes[0], node.axis)
        if isinstance(node, linear.Trace):
            return forms[0].mapped(np.eye(shapes[0][0]).reshape(1, -1))
        if isinstance(node, Broadcast):
            return forms[0].spread(shapes[0], shape)
        if not isinstance(node, _REARRANGING):
            raise Unsupported(node)
        # The node's own kernel shows where each entry goes. They count from 1, since it fills with zeros.
        ends = np.cumsum([form.size for form in forms])
        labels: Any = [
            np.arange(end - math.prod(dims), end).reshape(dims) + 1 for end, dims in zip(ends, shapes, strict=True)
        ]
        options = map_sizes(node.options, lambda size: size_value(size, self.data.sizes))
        try:
            return arranged(np.ravel(node.compute(*labels, *options)) - 1, forms)
        except IndexError:
            raise DataError(f"the data leaves {text(node)} out of range") from None

    def _quadratic(self, node: linear.Total) -> Form | None:
        """`u @ P @ u` as one atom, whose Hessian is P itself."""
        summand = node.args[0]
        for product in sp.Mul.make_args(summand):
            if isinstance(product, linear.MatMul) and len(product.dims) == 1 and product.dims == node.shapes[0]:
                matrix, vector = product.operands[0], product.operands[-1]
                if len(product.operands) == 2 and summand == vector * product and not self.varies(matrix):
                    entries = self.matrix(matrix)
                    atom = atoms.Quadratic(entries if linear.is_symmetric(matrix) else (entries + entries.T) / 2)
                    return self.model.apply(atom, self.lower(vector), size=1)
        return None

    def _chain(self, node: linear.MatMul, direction: int) -> Form:
        first, *rest = node.operands
        later = linear.matmul(*rest)
        (rows, inner), columns = self.shape(first), math.prod(self.shape(rest[-1])[1:])
        if not self.varies(first) and isinstance(rest[0], linear.Diag) and len(rest) > 1 and self.varies(rest[0]):
            last = linear.matmul(*rest[1:])
            if not self.varies(last) and len(shape_of(last)) == 2:
                left, right = (sparse.csr_array(self.matrix(part)).toarray() for part in (first, last))
                return self.lower(rest[0].operand).mapped(np.einsum("ik,kj->ijk", left, right).reshape(-1, inner))
        if not self.varies(first):
            form = self.lower(later, self._through(direction, later, first), (inner, *self.shape(rest[-1])[1:]))
            return form.mapped(self.matrix(first) if columns == 1 else _kron(self.matrix(first), columns))
        if self.varies(later):
            return lifting.matrix_product(self.model, self.lower(first), self.lower(later), rows, inner)
        right = self.lower(later, 0, (inner, *self.shape(rest[-1])[1:]))
        entries = np.broadcast_to(right.constant, right.size).reshape(inner, columns)
        form = self.lower(first, self._through(direction, first, later))
        return form.mapped(best_stored(sparse.kron(sparse.eye_array(rows), entries.T, format="csr")))

    def _array_function(self, node: af.ArrayFunction, direction: int) -> Form:
        model, operand, size = self.model, node.operand, math.prod(self.shape(node))
        shape = self.shape(operand)
        if any(map(self.varies, node.operands[1:])):
            raise Unsupported(node)
        if isinstance(node, af.Norm):
            return self._norm(node, direction, shape)
        form = self.lower(operand, self._monotone(node, operand, direction))
        if isinstance(node, af.LogSumExp):
            return model.apply(atoms.LogSumExp(shape, node.axis), form, size=size)
        if isinstance(node, af.GeoMean):
            return model.apply(atoms.EXP, model.apply(atoms.LOG, form).total().scaled(1 / form.size))
        if isinstance(node, af.Prod):
            return self._product_of_entries(form)
        sign, count = -1.0 if isinstance(node, af.Smallest) else 1.0, 1
        if isinstance(node, af.SumLargest):
            count = int(self.constant(node.args[1]))
        if sign * direction <= 0:
            return model.apply(atoms.SumOfLargest(shape, node.axis, count), form.scaled(sign), size=size).scaled(sign)
        if count > 1:
            return lifting.sum_of_largest(model, form, count)
        return lifting.largest(model, [form.scaled(sign)], shape, node.axis).scaled(sign)

    def _product_of_entries(self, form: Form) -> Form:
        while form.size > 1:
            places = np.arange(form.size + form.size % 2)
            places[form.size :] = -1
            padding = Form(len(places) // 2, 1.0 * (places[1::2] < 0))
            form = self.model.apply(atoms.Product(), form.picked(places[::2]), form.picked(places[1::2]) + padding)
        return form

    def _norm(self, node: af.Norm, direction: int, shape: Shape) -> Form:
        model, operand, order = self.model, node.operand, self.constant(node.order)
        if order == np.inf and direction > 0 and degree(operand, self.variables) == 1:
            return lifting.largest(model, [self.lower(operand), -self.lower(operand)], shape, node.axis)
        if order % 2 == 0:
            entries = self.lower(operand, self._through(direction, operand, operand))
        else:
            entries = self._magnitude(operand, shape) if direction > 0 else self._formula(Abs, (operand,), 0, shape)
        if order == 1:
            return entries.total(shape, node.axis)
        if order == np.inf:
            if direction > 0:
                return lifting.largest(model, [entries], shape, node.axis)
            return model.apply(atoms.SumOfLargest(shape, node.axis, 1), entries, size=math.prod(self.shape(node)))
        radicand = model.apply(atoms.Power(order, order % 2 != 0), entries).total(shape, node.axis)
        return (
            lifting.root(model, radicand, order)
            if direction > 0
            else model.apply(atoms.Power(1 / order, True), radicand)
        )

    def _matrix_function(self, node: Node, direction: int) -> Form:
        model, operand = self.model, node.operand
        shape = self.shape(operand)
        check_size(f"the order of the matrix in {node.name}", max(shape), LARGEST_ORDER)
        form = self.lower(operand)
        if isinstance(node, mf.LogDet):
            return model.apply(atoms.LogDet(), self.symmetric(operand), size=1)
        if isinstance(node, mf.Det):
            return model.apply(atoms.Det(), form, size=1)
        if isinstance(node, mf.Inverse):
            is_definite = linear.is_symmetric(operand) and bool(semidefinite(operand, self.facts(), quick=True))
            return model.apply(atoms.Inverse(is_definite), form)
        if isinstance(node, mf.LambdaMax | mf.LambdaMin) and direction == node.side:
            return lifting.largest_eigenvalue(model, form.scaled(float(direction)), shape[0]).scaled(float(direction))
        if isinstance(node, mf.SpectralNorm | mf.NuclearNorm) and direction > 0:
            return (lifting.spectral_norm if isinstance(node, mf.SpectralNorm) else lifting.nuclear_norm)(
                model, form, shape
            )
        raise Unsupported(node)

    def symmetric(self, matrix: sp.Expr, shape: Shape | None = None) -> Form:
        """The symmetric part."""
        if matrix not in self._symmetric_parts or not self.varies(matrix):
            form = self.lower(matrix, 0, shape)
            self._symmetric_parts[matrix] = (
                form if linear.is_symmetric(matrix) else form.symmetrized(math.isqrt(form.size))
            )
        return self._symmetric_parts[matrix]


def _may_cancel(terms: list[Form]) -> bool:
    """Whether two terms read the same source through arrays that are small enough to compare."""
    sources = [source for term in terms for source in term.terms]
    is_small = terms[0].size * sum(source.size for source in sources) <= _MAX_COMPARED_ENTRIES
    return is_small and len(set(sources)) < len(sources)


def _kron(matrix: Any, columns: int) -> Any:
    """The map from the entries of X to those of `matrix @ X`."""
    return best_stored(sparse.kron(sparse.csr_array(matrix), sparse.eye_array(columns), format="csr"))


@cacheit
def _kernel(expr: sp.Expr, sizes: tuple[tuple[str, int], ...]) -> Kernel:
    return Kernel([expr], dict(sizes))


@cacheit
def _has_inverse(expr: sp.Expr) -> bool:
    return expr.has(mf.PseudoInverse, mf.Inverse)


@cacheit
def _may_lift(expr: sp.Expr) -> bool:
    described = expr if isinstance(expr, af.ArrayFunction) else function_of(expr)
    is_root = expr.is_Pow and expr.exp == sp.S.Half
    return is_root or (described is not None and not described.smooth) or any(map(_may_lift, expr.args))
