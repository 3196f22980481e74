"""The structural operations: sums, products, transposes, indexing and assembling.

Their normal form: an inner product is a `Total` (`x @ y` is `sum(x*y)`, `x @ P @ x` is `sum(x*(P @ x))`), a
`MatMul` is a flat chain of matrices that may end in a vector, scalar factors stand outside, and transposes are
pushed inwards. Nothing distributes over `+` by itself: `algebra.expand_linear` does that.
"""

# mypy: disable-error-code="override"
from __future__ import annotations

import functools
import itertools
import operator
from typing import Any

import numpy as np
import sympy as sp

from convexsym.errors import ShapeError, SizeMismatchError
from convexsym.expr.conditions import Condition
from convexsym.expr.shapes import (
    ArraySymbol,
    Node,
    Shape,
    Tag,
    count,
    fit,
    is_entrywise,
    is_square,
    ones,
    shape_of,
    shape_text,
    split_scalar,
    unbroadcast,
)

Shapes = tuple[Shape, ...]
Options = tuple[Any, ...]
# An index into one axis: a size expression, or (start, stop, step) with None for what is left out.
type Key = sp.Expr | tuple[sp.Expr | None, sp.Expr | None, sp.Expr | None]
WHOLE = (None, None, None)


def reduced_shape(name: str, shape: Shape, axis: int | None) -> Shape:
    if axis is not None and axis >= len(shape):
        raise ShapeError(f"{name} has no axis {axis} on the shape {shape_text(shape)}")
    return () if axis is None else shape[:axis] + shape[axis + 1 :]


def square(name: str, shape: Shape) -> sp.Expr:
    """The side of a square matrix."""
    if not is_square(shape):
        cause = f"{name} needs a square matrix, not the shape {shape_text(shape)}"
        raise SizeMismatchError.from_lengths(cause, itertools.pairwise(shape))
    return shape[0]


def spread(weight: sp.Expr, shape: Shape, axis: int | None) -> sp.Expr:
    """The result of a reduction along `axis`, made to broadcast against its operand."""
    return Outer.of(fit(weight, shape[:1]), ones(shape[1])) if axis == 1 else weight


class _Linear(Node):
    linear = keeps_order = True

    def scalar_outside(self) -> sp.Expr | None:
        scalar, rest = split_scalar(self.args[0])
        return None if scalar == 1 else scalar * self.with_operand(0, rest)


class Total(_Linear):
    """`sum`. Its one option is the axis, or None."""

    name = "sum"

    @classmethod
    def result_shape(cls, shapes: Shapes, options: Options) -> Shape:
        return reduced_shape(cls.name, shapes[0], options[0])

    @property
    def axis(self) -> int | None:
        return self.options[0]

    def reduced(self) -> sp.Expr | None:
        summand, shape = self.args[0], self.shapes[0]
        if not shape_of(summand):
            return summand * (count(shape) if self.axis is None else shape[self.axis])
        if self.axis is not None and len(shape) == 1:
            return total(summand, shape)
        if self.axis is None and isinstance(summand, Total):
            return total(summand.args[0], summand.shapes[0])
        if self.axis is None and isinstance(summand, Literal):
            return sp.Add(*map(total, summand.args[:-1], summand.shapes, strict=False))
        return self.scalar_outside()

    compute = staticmethod(lambda array, axis: np.sum(array, axis=axis))

    def pullback(self, position: int, weight: sp.Expr) -> sp.Expr:
        return spread(weight, self.shapes[0], self.axis)


def total(summand: sp.Expr, shape: Shape, axis: int | None = None) -> sp.Expr:
    """The sum of `summand`, broadcast to `shape`. With the shape (), it is `summand`."""
    return Total(summand, Tag(((shape,), (axis,))))


def summed_to(weight: sp.Expr, shape: Shape, target: Shape) -> sp.Expr:
    """The adjoint of broadcasting from `target` to `shape`."""
    if shape == target:
        return weight
    if count(target) == 1:
        return total(weight, shape)
    if target[-1] == 1 and shape[-1] != 1:
        return Outer.of(fit(total(weight, shape, 1), shape[:1]), ones(sp.S.One))
    return total(weight, shape, 0)


class MatMul(Node):
    """A chain of matrices, the last of which may be a vector. Build one with `matmul`."""

    multilinear = True

    @classmethod
    def result_shape(cls, shapes: Shapes, options: Options) -> Shape:
        return shapes[0][:1] + shapes[-1][1:]

    def reduced(self) -> sp.Expr | None:
        scalars: list[sp.Expr] = []
        chain: list[sp.Expr] = []
        for operand, shape in zip(self.args[:-1], self.shapes, strict=True):
            scalar, rest = split_scalar(operand)
            scalars.append(scalar)
            nested = isinstance(rest, MatMul) and rest.dims == shape
            for factor in rest.operands if nested else (fit(rest, shape),):
                if not isinstance(factor, Eye):
                    chain = _cancelled([*chain, factor])
        if not chain:
            return sp.Mul(*scalars, eye(self.dims[0]))
        if len(chain) > 1 and len(self.dims) == 1 and isinstance(chain[-2], Diag | Outer):
            *chain, matrix, vector = chain
            first, last = matrix.args[0], matrix.args[-2]
            applied = first * (vector if isinstance(matrix, Diag) else total(last * vector, shape_of(vector)))
            return sp.Mul(*scalars, matmul(*chain, fit(unbroadcast(applied), matrix.dims[:1])))
        if len(chain) > 1 and len(self.dims) == 1 and (rows := _selected_rows(chain[-2])):
            return sp.Mul(*scalars, matmul(*chain[:-2], index(chain[-1], rows)))
        if tuple(chain) == self.operands:
            return None
        return sp.Mul(*scalars, chain[0] if len(chain) == 1 else MatMul.of(*chain))

    @staticmethod
    def compute(*factors: Any) -> Any:
        return functools.reduce(lambda product, factor: factor @ product, reversed(factors))

    def transposed(self) -> sp.Expr:
        return matmul(*map(transpose, reversed(self.operands)))

    def pullback(self, position: int, weight: sp.Expr) -> sp.Expr:
        before, after = self.operands[:position], self.operands[position + 1 :]
        left = matmul(*map(transpose, reversed(before)), weight)
        if not after or left == 0:
            return left
        right = matmul(*after)
        return Outer.of(left, right) if len(self.dims) == 1 else matmul(left, transpose(right))


def _selected_rows(matrix: sp.Expr) -> Key | None:
    """The slice, if the matrix is some rows of the identity."""
    is_selection = isinstance(matrix, Index) and isinstance(matrix.args[0], Eye) and matrix.options[1] == WHOLE
    return matrix.options[0] if is_selection else None


def _cancelled(chain: list[sp.Expr]) -> list[sp.Expr]:
    """The chain without a matrix and its inverse, where they meet at its end."""
    for position, factor in enumerate(chain):
        if getattr(factor, "name", "") == "inv" and isinstance(factor, Node):
            inner = factor.operand
            parts = list(inner.operands) if isinstance(inner, MatMul) else [inner]
            if chain[position + 1 :] == parts:
                return chain[:position]
            if position == len(chain) - 1 and chain[-1 - len(parts) : -1] == parts:
                return chain[: -1 - len(parts)]
    return chain


def matmul(*factors: sp.Expr) -> sp.Expr:
    """`a @ b @ ...` as in NumPy. The result shows its shape, unless it is 0."""
    return functools.reduce(_matmul, factors) if all(map(unbroadcast, factors)) else sp.S.Zero


def product_shape(left: Shape, right: Shape) -> Shape:
    if not left or not right:
        raise ShapeError("@ needs vectors or matrices on both sides; multiply by a scalar with *")
    if left[-1] != right[0]:
        cause = f"@ cannot multiply the shapes {shape_text(left)} and {shape_text(right)}"
        raise SizeMismatchError.from_lengths(cause, [(left[-1], right[0])])
    return left[:-1] + right[1:]


def _matmul(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    if left == 0:
        return left
    shapes = shape_of(left), shape_of(right)
    shape = product_shape(*shapes)
    if not shape:
        return total(left * right, shapes[0])
    product = MatMul.of(left, right) if len(shapes[0]) == 2 else MatMul.of(transpose(right), left)
    return product if product == 0 else fit(product, shape)


def quadratic_form(vector: sp.Expr, matrix: sp.Expr) -> sp.Expr:
    """`vector @ matrix @ vector`."""
    return matmul(vector, matmul(matrix, vector))


def chain_of(product: sp.Expr) -> tuple[sp.Expr, ...]:
    """The factors of a matrix product; any other expression is its own one factor."""
    return product.operands if isinstance(product, MatMul) else (product,)


def is_quadratic_form(product: sp.Expr, vector: sp.Expr) -> bool:
    """Whether the two factors are `P @ v` and `v`."""
    return isinstance(product, MatMul) and product.args[-2] in (vector, -vector)


class Transpose(_Linear):
    @classmethod
    def result_shape(cls, shapes: Shapes, options: Options) -> Shape:
        return shapes[0][::-1]

    def reduced(self) -> sp.Expr | None:
        matrix, shape = self.args[0], self.shapes[0]
        if not shape_of(matrix) or (isinstance(matrix, ArraySymbol) and matrix.symmetric):
            return matrix
        if shape_of(matrix) != shape:
            return None
        if isinstance(matrix, Node):
            return matrix.transposed()
        if is_entrywise(matrix) and _is_uniform(matrix, shape):
            return _entrywise_transpose(matrix)
        return None

    compute = staticmethod(operator.attrgetter("T"))

    def transposed(self) -> sp.Expr:
        return self.operand

    def pullback(self, position: int, weight: sp.Expr) -> sp.Expr:
        return transpose(weight)


def _entrywise_transpose(expr: sp.Expr) -> sp.Expr:
    return expr.func(*(_entrywise_transpose(a) if isinstance(a, Condition) else transpose(a) for a in expr.args))


def _is_uniform(expr: sp.Expr, shape: Shape) -> bool:
    """Whether no vector is broadcast in the arguments, or within a condition among them."""
    return all(
        _is_uniform(arg, shape) if isinstance(arg, Condition) else shape_of(arg) in ((), shape) for arg in expr.args
    )


def transpose(expr: sp.Expr) -> sp.Expr:
    shape = shape_of(expr)
    return fit(Transpose.of(expr), shape[::-1]) if len(shape) == 2 else expr


def is_symmetric(matrix: sp.Expr) -> bool:
    """True only if it is so by its form."""
    return transpose(matrix) == matrix


def symmetric_part(matrix: sp.Expr) -> sp.Expr:
    return matrix if is_symmetric(matrix) else (matrix + transpose(matrix)) / 2


class Eye(Node):
    name = "eye"

    @classmethod
    def result_shape(cls, shapes: Shapes, options: Options) -> Shape:
        return options[0], options[0]

    compute = staticmethod(lambda side: np.eye(side))

    def written_out(self, side: int) -> Any:
        return np.array(sp.eye(side).tolist(), dtype=object)

    def transposed(self) -> sp.Expr:
        return self


def eye(side: sp.Expr | int) -> sp.Expr:
    return Eye.of(options=(sp.S(side),))


class Diag(_Linear):
    """The diagonal matrix of a vector."""

    name = "diag"

    @classmethod
    def result_shape(cls, shapes: Shapes, options: Options) -> Shape:
        if len(shapes[0]) != 1:
            raise ShapeError("diag needs a vector or a square matrix")
        return shapes[0] * 2

    def reduced(self) -> sp.Expr | None:
        return self.scalar_outside() if shape_of(self.args[0]) else self.args[0] * eye(self.dims[0])

    compute = staticmethod(np.diag)

    def transposed(self) -> sp.Expr:
        return self

    def pullback(self, position: int, weight: sp.Expr) -> sp.Expr:
        return Diagonal.of(weight)


class Diagonal(_Linear):
    """The diagonal of a square matrix, as a vector."""

    name = "diag"

    @classmethod
    def result_shape(cls, shapes: Shapes, options: Options) -> Shape:
        return (square(cls.name, shapes[0]),)

    def reduced(self) -> sp.Expr | None:
        matrix = self.operand
        if isinstance(matrix, Eye):
            return sp.S.One
        if isinstance(matrix, Diag | Outer):
            return sp.Mul(*matrix.args[:-1])
        return self.scalar_outside() if shape_of(self.args[0]) else self.args[0]

    compute = staticmethod(np.diag)

    def pullback(self, position: int, weight: sp.Expr) -> sp.Expr:
        return Diag.of(weight)


def diag(expr: sp.Expr) -> sp.Expr:
    return expr if expr == 0 else (Diagonal if len(shape_of(expr)) == 2 else Diag).of(expr)


class Trace(_Linear):
    name = "trace"

    @classmethod
    def result_shape(cls, shapes: Shapes, options: Options) -> Shape:
        square(cls.name, shapes[0])
        return ()

    def reduced(self) -> sp.Expr | None:
        matrix = self.operand
        if isinstance(matrix, Eye | Diag | Outer) or not shape_of(self.args[0]):
            return total(Diagonal.of(matrix), self.shapes[0][:1])
        return Trace.of(matrix.operand) if isinstance(matrix, Transpose) else self.scalar_outside()

    compute = staticmethod(np.trace)

    def pullback(self, position: int, weight: sp.Expr) -> sp.Expr:
        return weight * eye(self.shapes[0][0])


class Outer(Node):
    name = "outer"
    multilinear = True

    @classmethod
    def result_shape(cls, shapes: Shapes, options: Options) -> Shape:
        if any(len(shape) != 1 for shape in shapes):
            raise ShapeError("outer needs two vectors")
        return shapes[0] + shapes[1]

    def reduced(self) -> sp.Expr | None:
        (a, left), (b, right) = map(split_scalar, self.args[:2])
        return None if a == b == 1 else a * b * Outer(left, right, self.args[-1])

    compute = staticmethod(np.outer)

    def transposed(self) -> sp.Expr:
        return Outer.of(*reversed(self.operands))

    def pullback(self, position: int, weight: sp.Expr) -> sp.Expr:
        return matmul(transpose(weight) if position else weight, self.operands[1 - position])


class Index(_Linear):
    """Its options are one `Key` for each axis of the operand. Build one with `index`."""

    @classmethod
    def result_shape(cls, shapes: Shapes, options: Options) -> Shape:
        lengths = (get_slice_length(key, size) for key, size in zip(options, shapes[0], strict=True))
        return tuple(length for length in lengths if length is not None)

    def reduced(self) -> sp.Expr | None:
        array = self.operand
        if not shape_of(self.args[0]) or all(key == WHOLE for key in self.options):
            return self.args[0]
        if isinstance(array, Literal) and isinstance(self.options[0], sp.Integer):
            return index(array.operands[int(self.options[0])], *self.options[1:])
        if isinstance(array, Eye) and not self.dims and all(key.is_Integer and key >= 0 for key in self.options):
            return sp.S(int(self.options[0] == self.options[1]))
        return self.scalar_outside()

    def transposed(self) -> sp.Expr | None:
        """A principal submatrix of a symmetric matrix is symmetric."""
        return self if self.options[0] == self.options[1] and is_symmetric(self.operand) else None

    @staticmethod
    def compute(array: Any, *keys: Any) -> Any:
        return array[tuple(slice(*key) if isinstance(key, tuple) else key for key in keys)]

    def pullback(self, position: int, weight: sp.Expr) -> sp.Expr:
        first, *rest = (index(eye(size), key) for key, size in zip(self.options, self.shapes[0], strict=True))
        sliced = [isinstance(key, tuple) for key in self.options]
        if all(sliced):
            return matmul(transpose(first), weight, *rest)
        if not rest:
            return weight * first
        if not any(sliced):
            return weight * Outer.of(first, rest[0])
        return Outer.of(matmul(weight, first), rest[0]) if sliced[0] else Outer.of(first, matmul(weight, rest[0]))


def get_slice_length(key: Key, size: sp.Expr) -> sp.Expr | None:
    """The length of a slice, or None for a single index."""
    if not isinstance(key, tuple):
        if any(excess.is_Integer and excess >= 0 for excess in (key - size, -key - size - 1)):
            raise ShapeError(f"the index {key} is out of range for {size} entries; indices start at 0")
        return None
    if all(part is None or part.is_Integer for part in (*key, size)):
        length = sp.S(len(range(size)[slice(*key)]))
    elif key[2] in (None, 1):
        start, stop = (
            default if end is None else size + end if end.could_extract_minus_sign() else end
            for end, default in zip(key[:2], (sp.S.Zero, size), strict=True)
        )
        if any(excess.is_Integer and excess > 0 for excess in (stop - size, -start)):
            raise ShapeError(f"the slice from {start} to {stop} is out of range for {size} entries")
        length = stop - start
    elif key == (None, None, -1):
        length = size
    else:
        raise ShapeError("a slice with a step needs a size that is a number")
    if length.is_Integer and length <= 0:
        raise ShapeError("the slice is empty")
    return length


def is_empty_slice(key: Key, size: sp.Expr) -> bool:
    """Whether `key` selects nothing from an axis of a numeric `size`. No node holds such a slice."""
    is_numeric = isinstance(key, tuple) and all(part is None or part.is_Integer for part in (*key, size))
    return is_numeric and not range(size)[slice(*key)]


def index(array: sp.Expr, *keys: Key | int) -> sp.Expr:
    """`array[keys]`; the axes left out are taken whole."""
    shape = shape_of(array)
    if len(keys) > len(shape):
        raise ShapeError(f"too many indices for the shape {shape_text(shape)}")
    if not keys:
        return array
    given = tuple(key if isinstance(key, tuple) else sp.S(key) for key in keys)
    # One spelling for each entry, so that x[-1] and x[2] of three are the same expression.
    unique = tuple(
        key + size if isinstance(key, sp.Integer) and size.is_Integer and -size <= key < 0 else key
        for key, size in zip(given, shape, strict=False)
    )
    options = unique + (WHOLE,) * (len(shape) - len(keys))
    return fit(Index.of(array, options=options), Index.result_shape((shape,), options))


class Literal(_Linear):
    """`[a, b, ...]`: a vector of scalars, or a matrix of rows."""

    @classmethod
    def result_shape(cls, shapes: Shapes, options: Options) -> Shape:
        if len(set(shapes)) > 1 or len(shapes[0]) > 1:
            lengths = itertools.pairwise(shape[0] for shape in shapes if len(shape) == 1)
            raise SizeMismatchError.from_lengths("a literal holds scalars, or rows of one length", lengths)
        return sp.S(len(shapes)), *shapes[0]

    compute = staticmethod(lambda *items: np.array(items))

    def transposed(self) -> sp.Expr | None:
        if not self.dims[1].is_Integer:
            return None
        return literal([[index(row, j) for row in self.operands] for j in range(self.dims[1])])

    def pullback(self, position: int, weight: sp.Expr) -> sp.Expr:
        return index(weight, position)


def literal(items: Any) -> sp.Expr:
    """Nested lists or an array of scalar expressions, as one expression that shows its shape."""
    if not isinstance(items, list | tuple | np.ndarray):
        return sp.S(items)
    parts = [literal(item) for item in items]
    return fit(Literal.of(*parts), (sp.S(len(parts)), *shape_of(parts[0])))


class Concat(_Linear):
    """Scalars and vectors end to end, or matrices side by side."""

    name = "concat"

    @classmethod
    def result_shape(cls, shapes: Shapes, options: Options) -> Shape:
        if len({shape[:-1] for shape in shapes}) > 1:
            cause = "concat needs vectors and scalars, or matrices with the same number of rows"
            raise SizeMismatchError.from_lengths(cause, itertools.pairwise(s[0] for s in shapes if len(s) == 2))
        return *shapes[0][:-1], sp.Add(*(count(shape[-1:]) for shape in shapes))

    compute = staticmethod(lambda *parts: np.hstack(parts))

    def pullback(self, position: int, weight: sp.Expr) -> sp.Expr:
        start = sp.Add(*(count(shape[-1:]) for shape in self.shapes[:position]))
        shape = self.shapes[position]
        key = (start, start + shape[-1], None) if shape else start
        return index(weight, *[WHOLE] * (len(self.dims) - 1), key)
