"""Shaped symbols, and the base of every operation that is not entrywise.

`+ * **` and the entrywise functions broadcast as in NumPy, so `x*log(x)` is an ordinary SymPy expression.
SymPy may cancel a shape away (`x - x` is 0), so a `Node` stores the shapes of its operands.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from typing import Any, ClassVar

import numpy as np
import sympy as sp
from sympy.core.cache import cacheit
from sympy.core.expr import AtomicExpr

from convexsym.errors import ShapeError, SizeMismatchError, UsageError

Shape = tuple[sp.Expr, ...]


def _spelled(value: Any) -> str:
    """A key that orders and hashes nested sizes."""
    if isinstance(value, tuple):
        return "(" + ",".join(map(_spelled, value)) + ")"
    if isinstance(value, sp.Symbol):
        return "$" + value.name
    if isinstance(value, sp.Integer):
        return f"${value.p}"
    return type(value).__name__ + _spelled(value.args) if isinstance(value, sp.Basic) else str(value)


class ArraySymbol(sp.Symbol):
    """A vector or matrix. Its shape is part of its identity, or SymPy's cache would mix up `x[n]` and `x[m,m]`."""

    __slots__ = ("dims", "symmetric", "_key")

    def __new__(cls, name: str, dims: Shape, symmetric: bool = False) -> ArraySymbol:
        self = sp.Symbol.__xnew__(cls, name, real=True)
        self.dims, self.symmetric, self._key = dims, symmetric, _spelled((dims, symmetric))
        return self

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.name, self._key

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.name, self.dims, self.symmetric), {}


def symbol(name: str, shape: Iterable[sp.Expr | int] = (), symmetric: bool = False) -> sp.Symbol:
    """A real symbol. It carries no other assumption: facts about it live in `prove.Facts`."""
    dims = tuple(map(sp.S, shape))
    return ArraySymbol(name, dims, symmetric) if dims else sp.Symbol(name, real=True)


def is_symmetric_symbol(expr: sp.Expr) -> bool:
    return isinstance(expr, ArraySymbol) and expr.symmetric


def symbol_like(name: str, model: sp.Symbol) -> sp.Symbol:
    """A symbol with the shape and the symmetry of another."""
    return symbol(name, shape_of(model), is_symmetric_symbol(model))


def fresh_name(stem: str, taken: Container[str]) -> str:
    """`stem`, or `stem_1`, `stem_2`, ... if it is in use."""
    name, count = stem, 0
    while name in taken:
        count += 1
        name = f"{stem}_{count}"
    return name


class Tag(AtomicExpr):
    """Plain data (nested tuples of sizes, numbers and words) that SymPy carries along and never looks into."""

    __slots__ = ("value", "_key")
    is_commutative = True

    def __new__(cls, value: Any) -> Tag:
        self = AtomicExpr.__new__(cls)
        self.value, self._key = value, _spelled(value)
        return self

    def _hashable_content(self) -> tuple[str]:
        return (self._key,)

    def __getnewargs__(self) -> tuple[Any]:
        return (self.value,)

    def _sympystr(self, printer: Any) -> str:
        return self._key


def map_sizes(value: Any, change: Callable[[sp.Expr], Any]) -> Any:
    """Nested tuples with `change` applied to each size."""
    if isinstance(value, tuple):
        return tuple(map_sizes(part, change) for part in value)
    return change(value) if isinstance(value, sp.Basic) else value


class Formula(sp.Expr):
    """An expression of our own, which SymPy prints in the problem language."""

    is_commutative = True
    is_number = False

    def _sympystr(self, printer: Any) -> str:
        from convexsym.expr.printing import text

        return text(self)

    def _eval_evalf(self, prec: int) -> None:
        return None


class Node(Formula):
    """An operation on whole arrays. Its `args` are the operands, then a `Tag` of their shapes and the options.

    To add one, subclass this (or `ArrayFunction`) and give it a `name`: the parser, printers and kernels find it.
    """

    is_real = True
    name: ClassVar[str] = ""
    # Linear in all operands together (a sum), or in each one alone (a product).
    linear: ClassVar[bool] = False
    multilinear: ClassVar[bool] = False
    # A linear node with no negative coefficient keeps convexity and signs entrywise.
    keeps_order: ClassVar[bool] = False

    def __new__(cls, *args: sp.Expr) -> sp.Expr:
        *operands, tag = args
        operands = [unbroadcast(sp.S(operand)) for operand in operands]
        shape = cls.result_shape(*tag.value)
        if (cls.linear and not any(operands)) or (cls.multilinear and not all(operands)):
            return sp.S.Zero
        self = sp.Expr.__new__(cls, *operands, tag)
        self.dims = shape
        simpler = self.reduced()
        return self if simpler is None else simpler

    @classmethod
    def of(cls, *operands: sp.Expr, options: tuple[Any, ...] = ()) -> sp.Expr:
        """The node on operands that show their shapes: `fit` any that may have lost it."""
        return cls(*operands, Tag((tuple(map(shape_of, operands)), options)))

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return self.args[-1].value[0]

    @property
    def options(self) -> tuple[Any, ...]:
        return self.args[-1].value[1]

    @property
    def operands(self) -> tuple[sp.Expr, ...]:
        """The operands at their full shapes. `args[:-1]` has them without `Broadcast`."""
        return tuple(map(fit, self.args[:-1], self.shapes, strict=False))

    @property
    def operand(self) -> sp.Expr:
        return fit(self.args[0], self.shapes[0])

    def with_operand(self, position: int, operand: sp.Expr) -> sp.Expr:
        return self.func(*self.args[:position], operand, *self.args[position + 1 :])

    @classmethod
    def result_shape(cls, shapes: tuple[Shape, ...], options: tuple[Any, ...]) -> Shape:
        """Raises `ShapeError` if the operands do not fit."""
        raise NotImplementedError

    def reduced(self) -> sp.Expr | None:
        """A simpler equal expression, if there is an obvious one."""
        return None

    @staticmethod
    def compute(*operands_and_options: Any) -> Any:
        """The NumPy kernel."""
        raise NotImplementedError

    def written_out(self, *operands_and_options: Any) -> Any:
        """The entries as scalar expressions, from object arrays of the operands' entries."""
        return self.compute(*operands_and_options)

    def conditions(self) -> tuple[sp.Expr, ...]:
        """Where the node is defined, given that its operands are."""
        return ()

    def transposed(self) -> sp.Expr | None:
        """The transpose of this matrix, if it can be written without an outer `.T`."""
        return None

    def pushforward(self, changes: tuple[sp.Expr, ...]) -> sp.Expr:
        """The differential, from those of the operands."""
        if self.linear:
            return self.func(*changes, self.args[-1])
        if self.multilinear:
            return sp.Add(*(self.with_operand(i, change) for i, change in enumerate(changes)))
        raise NoDerivative(self)

    def pullback(self, position: int, weight: sp.Expr) -> sp.Expr:
        """The adjoint rule: the gradient of `sum(weight * self)` in one operand. `weight` has the node's shape."""
        raise NoDerivative(self)

    def _eval_derivative(self, variable: sp.Symbol) -> sp.Expr:
        if variable not in symbols_of(self):
            return sp.S.Zero
        if shape_of(variable):
            raise TypeError(f"{self} is not entrywise in {variable}: use `gradient`")
        return self.pushforward(tuple(operand.diff(variable) for operand in self.args[:-1]))


def named_nodes(base: Any = Node) -> dict[str, Any]:
    """The subclasses of `Node` that the language calls by name."""
    found = {base.name: base} if base.name else {}
    for subclass in base.__subclasses__():
        found |= named_nodes(subclass)
    return found


class NoDerivative(UsageError):
    """The language has no formula for the derivative of this sub-expression."""

    def __str__(self) -> str:
        return f"the problem language has no formula for the derivative of {self.args[0]}"


class Broadcast(Node):
    """An expression spread over a larger shape, as `ones(n)` is. It only carries a shape to where one is needed."""

    keeps_order = True

    @classmethod
    def result_shape(cls, shapes: tuple[Shape, ...], options: tuple[Any, ...]) -> Shape:
        return options[0]

    @staticmethod
    def compute(operand: Any, shape: tuple[int, ...]) -> Any:
        return np.broadcast_to(operand, shape)

    def pushforward(self, changes: tuple[sp.Expr, ...]) -> sp.Expr:
        return changes[0]

    def pullback(self, position: int, weight: sp.Expr) -> sp.Expr:
        from convexsym.expr.linear import summed_to

        return summed_to(weight, self.dims, self.shapes[0])


def fit(expr: sp.Expr, shape: Shape) -> sp.Expr:
    """`expr`, showing the given shape."""
    return expr if shape_of(expr) == shape else Broadcast.of(unbroadcast(sp.S(expr)), options=(shape,))


def ones(*shape: sp.Expr) -> sp.Expr:
    return fit(sp.S.One, shape)


def is_entrywise(expr: sp.Basic) -> bool:
    """Whether `expr` combines its arguments entry by entry."""
    return bool(expr.args) and not isinstance(expr, Node) and not getattr(expr, "is_semidefinite", False)


@cacheit
def unbroadcast(expr: sp.Expr) -> sp.Expr:
    """`expr` without the `Broadcast` nodes that stand at its entrywise level."""
    if isinstance(expr, Broadcast):
        return expr.args[0]
    return rebuilt(expr, map(unbroadcast, expr.args)) if is_entrywise(expr) else expr


def operands_of(expr: sp.Expr) -> tuple[sp.Expr, ...]:
    """The arguments, without a node's tag."""
    return expr.args[:-1] if isinstance(expr, Node) else expr.args


def is_undefined(expr: sp.Expr) -> bool:
    """Whether a substitution has divided by zero or left the reals."""
    return expr.has(sp.zoo, sp.nan, sp.I)


def rebuilt(expr: sp.Expr, args: Iterable[sp.Expr]) -> sp.Expr:
    """`expr` on new arguments; `expr` itself if they are the old ones."""
    new = tuple(args)
    return expr if new == expr.args else expr.func(*new)


@cacheit
def shape_of(expr: sp.Expr) -> Shape:
    if isinstance(expr, ArraySymbol | Node):
        return expr.dims
    if not isinstance(expr, sp.Basic) or not is_entrywise(expr):
        return ()
    try:
        return broadcast_shapes(*map(shape_of, expr.args))
    except ShapeError:
        # Conditions on arrays that do not broadcast are joined as wholes.
        if getattr(expr, "is_junction", False):
            return ()
        raise


@cacheit
def symbols_of(expr: sp.Expr) -> frozenset[sp.Symbol]:
    """`free_symbols`, cached. Sizes that occur only in shapes are not among them."""
    return frozenset([expr]) if expr.is_Symbol else frozenset().union(*map(symbols_of, expr.args))


def sorted_symbols(expr: sp.Expr, among: frozenset[sp.Symbol] | None = None) -> list[sp.Symbol]:
    """By name, so that no result depends on the hash seed."""
    return sorted(symbols_of(expr) if among is None else symbols_of(expr) & among, key=lambda name: name.name)


def depends_on(expr: sp.Expr, symbols: Iterable[sp.Symbol]) -> bool:
    return not symbols_of(expr).isdisjoint(symbols)


def broadcast_shapes(*shapes: Shape) -> Shape:
    result: Shape = ()
    for shape in shapes:
        if shape and shape != result:
            rank = max(len(shape), len(result))
            pairs = list(zip(*((sp.S.One,) * (rank - len(s)) + s for s in (result, shape)), strict=True))
            if any(a != b and 1 not in (a, b) for a, b in pairs):
                cause = f"the shapes {shape_text(result)} and {shape_text(shape)} do not match"
                raise SizeMismatchError.from_lengths(cause, (pair for pair in pairs if 1 not in pair))
            result = tuple(b if a == 1 else a for a, b in pairs)
    return result


def shape_text(shape: Shape) -> str:
    return f"[{','.join(map(str, shape))}]" if shape else "scalar"


def is_square(shape: Shape) -> bool:
    return len(shape) == 2 and shape[0] == shape[1]


def count(shape: Shape) -> sp.Expr:
    """The number of entries."""
    return sp.Mul(*shape)


def split_scalar(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """`expr` as (its scalar factors, the rest)."""
    factors = sp.Mul.make_args(expr)
    arrays = [factor for factor in factors if shape_of(factor)]
    if len(arrays) == len(factors):
        return sp.S.One, expr
    return sp.Mul(*(factor for factor in factors if not shape_of(factor))), sp.Mul(*arrays)


def split_constant(expr: sp.Expr, variables: frozenset[sp.Symbol], head: Any = sp.Mul) -> tuple[sp.Expr, sp.Expr]:
    """A product (or a sum, with the head `Add`) as its part without the variables, and the rest."""
    parts = head.make_args(expr)
    varying = [part for part in parts if depends_on(part, variables)]
    if len(varying) == len(parts):
        return head(), expr
    return head(*(part for part in parts if not depends_on(part, variables))), head(*varying)


def split_signs(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """A sum as the a and b of `a - b`, with no minus sign on a term of either."""
    minus = [-term for term in sp.Add.make_args(expr) if term.could_extract_minus_sign()]
    return sp.Add(expr, *minus), sp.Add(*minus)
