"""Sums and families over an index, in vector form: `sum_i log(b_i - a_i^T x)` is `sum(log(b - A @ x))`.

Each part of the body becomes an array with one axis for each index that it uses, then any axis of its own.
A range of numbers that has no vector form is written out term by term.
"""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

import sympy as sp

from convexsym.errors import LimitError, ParseError, ShapeError, SizeMismatchError, TextError
from convexsym.expr.printing import text, to_tree
from convexsym.expr.shapes import shape_of
from convexsym.model import libraries
from convexsym.model.calls import ARRAY_CALLS
from convexsym.model.products import joint, readable
from convexsym.model.terms import Known, Term
from convexsym.records import record
from convexsym.syntax import tree as t
from convexsym.syntax import typed
from convexsym.syntax.expressions import ungrouped

if TYPE_CHECKING:
    from convexsym.model.notation import NotationReader

OWN = ""
BEYOND = (
    "a symbolic number of matrices or cones is beyond the language: state a fixed number of them one by one, "
    "or stack vectors as the rows of one matrix"
)
_WHOLE = t.Slice(None, None)
_ALONG_AN_AXIS = ("sum", "mean", "max", "min", "logsumexp", "norm")


@record
class _Lifted(Known):
    """`axes` names the index along each axis of the term; `OWN` is an axis that each member has itself."""

    axes: tuple[str, ...] = ()
    is_row: bool = False

    @property
    def indices(self) -> tuple[str, ...]:
        return tuple(axis for axis in self.axes if axis != OWN)

    @property
    def kind(self) -> str:
        return ("scalar", "row" if self.is_row else "column", "matrix")[self.axes.count(OWN)]


class _Range(NamedTuple):
    first: sp.Expr
    last: sp.Expr


def read_over(reader: NotationReader, tree: typed.Over) -> Term:
    ends = [reader.constant(end) for end in (tree.first, tree.last) if end and not t.names_in(end)]
    is_numeric = len(ends) == 2 and all(isinstance(end, Fraction) and end.denominator == 1 for end in ends)
    try:
        return _Lifter(reader).over(tree).term
    except TextError as error:
        if not is_numeric or isinstance(error, LimitError):
            raise
    return reader.read(_written_out(reader, tree, *(int(end or 0) for end in ends)))


def _written_out(reader: NotationReader, over: typed.Over, first: int, last: int) -> t.Tree:
    def member(tree: t.Tree, k: int) -> t.Tree:
        if isinstance(tree, t.Name):
            return t.number(k) if tree.name == over.index else tree
        if isinstance(tree, typed.Over) and tree.index == over.index:
            return tree
        tree = t.mapped(tree, lambda part: member(part, k))
        return _numbered(reader, tree, first) if isinstance(tree, typed.Entry) else tree

    if last < first:
        raise ParseError("the range is empty")
    reader.count_written_out(5 * (last - first + 1) * len(t.walk(over.body)))
    members = tuple(member(over.body, k) for k in range(first, last + 1))
    if len(members) == 1:
        return members[0]
    if over.operation == "sum":
        return t.Sum(tuple(("+", part) for part in members))
    if over.operation == "all":
        return t.Logic("and", members)
    return t.product("*", *members) if over.operation == "prod" else t.Call(over.operation, members)


def _numbered(reader: NotationReader, entry: typed.Entry, first: int) -> t.Tree:
    """`x_2` as the second entry of an array x, or else as a name of its own."""
    if t.names_in(*entry.indices):
        return entry
    places = [int(reader.size(index).expr) for index in entry.indices]
    if isinstance(entry.operand, t.Name) and not shape_of(reader.table.get(entry.operand.name, sp.S.One)):
        return t.Name("_".join([entry.operand.name, *map(str, places)]), span=entry.span)
    if min(places) < min(first, 1):
        raise ShapeError("this index is out of range", entry.span)
    for axis in range(len(places)):
        _record_origin(reader, entry.operand, axis, min(first, 1))
    return t.Subscript(entry.operand, tuple(t.number(place - min(first, 1)) for place in places), span=entry.span)


def _record_origin(reader: NotationReader, array: t.Tree, axis: int, origin: int) -> None:
    """A range from 0 makes the subscripts of `array` count from 0, so no other range may count them from 1."""
    if isinstance(array, t.Name) and reader.index_origins.setdefault((array.name, axis), origin) != origin:
        raise ShapeError(
            f"the subscripts of {array.name} count from 0 in one range and from 1 in another: "
            f"write {array.name}[i], which always counts from 0",
            array.span,
        )


class _Lifter:
    def __init__(self, reader: NotationReader) -> None:
        self.reader = reader
        self.ranges: dict[str, _Range | None] = {}
        self.lengths: dict[str, sp.Expr] = {}

    def made(self, tree: t.Tree, axes: tuple[str, ...], is_row: bool = False) -> _Lifted:
        return _Lifted(replace(self.reader.read(tree), transposed=""), axes, is_row)

    def formula(self, text: str, axes: tuple[str, ...], **values: t.Tree) -> _Lifted:
        return self.made(libraries.formula(text, **values).value, axes)

    def over(self, tree: typed.Over) -> _Lifted:
        index = tree.index
        outer = dict(self.ranges), self.lengths.pop(index, None)
        ends = [self.reader.size(end).expr for end in (tree.first, tree.last) if end]
        self.ranges[index] = _Range(*ends) if ends else None
        if ends:
            self.lengths[index] = ends[1] - ends[0] + 1
        body = self.lift(tree.body)
        if index not in body.axes and not (ends and tree.operation == "sum") and tree.operation != "all":
            raise ParseError(f"nothing here has the index {index}", tree.span)
        if tree.operation == "all":
            result = replace(body, axes=tuple(OWN if axis == index else axis for axis in body.axes))
        elif index not in body.axes:
            result = self.formula("n*x", body.axes, n=to_tree(self.lengths[index]), x=body)
        else:
            result = self.reduced(tree.operation, body, body.axes.index(index))
        self.ranges = outer[0]
        self.lengths = {k: v for k, v in (self.lengths | {index: outer[1]}).items() if v is not None}
        return result

    def reduced(self, name: str, part: _Lifted, axis: int, *constants: t.Tree) -> _Lifted:
        axes, tree = part.axes[:axis] + part.axes[axis + 1 :], part.term.tree
        if not axes and isinstance(tree, t.Call) and tree.name == name != "norm" and tree.keywords and not constants:
            return self.made(readable(t.Call(name, tree.arguments)), ())
        return self.made(t.call(name, part, *constants, axis=axis if axes else None), axes)

    def lift(self, tree: t.Tree) -> _Lifted:
        if isinstance(tree, _Lifted):
            return tree
        try:
            if not any(
                isinstance(n, _Lifted) or (isinstance(n, t.Name) and n.name in self.ranges) for n in t.walk(tree)
            ):
                term = self.reader.read(tree)
                return _Lifted(term, (OWN,) * len(term.shape), len(term.shape) == 1 and bool(term.transposed))
            return self.dispatch(tree)
        except TextError as error:
            error.span = error.span or tree.span
            raise

    def dispatch(self, tree: t.Tree) -> _Lifted:
        match tree:
            case t.Name(name):
                raise ParseError(f"{name} can only be an index here, since its range is not given in numbers")
            case t.Subscript(t.Subscript(operand, (row,)), (column,)) if not isinstance(row, t.Slice):
                return self.entry(operand, (row, column), 0)
            case t.Subscript(operand, indices) | typed.Entry(operand, indices):
                return self.entry(operand, indices, int(isinstance(tree, typed.Entry)))
            case typed.Over():
                return self.over(tree)
            case t.Transposed(operand) | typed.Prime(operand):
                part = self.lift(operand)
                return replace(part, is_row=not part.is_row) if part.kind != "scalar" else part
            case typed.Juxtaposed(factors):
                return self.product([(" ", self.lift(ungrouped(factor))) for factor in factors])
            case t.Product(factors):
                return self.product([(operator, self.lift(factor)) for operator, factor in factors])
            case typed.Angled(left, right):
                return self.product([("*", self.lift(left)), ("@", self.lift(right))])
            case typed.NonSquare(_, operand):
                return self.lift(operand)
            case typed.Bars(operand):
                return self.lift(t.call("abs", operand))
            case typed.NormBars(operand, order):
                return self.lift(
                    t.call("norm", operand, *([] if order in (None, t.number(2)) or not order else [order]))
                )
            case typed.Caret(base, exponent):
                is_e = base == t.Name("e") and "e" not in self.reader.table
                return self.lift(t.call("exp", exponent) if is_e else t.Power(ungrouped(base), exponent))
            case t.Call():
                return self.call(tree)
            case t.Comparison(sides, operators) if not {">>", "<<"} & set(operators):
                plain = tuple({"⪰": ">=", "⪯": "<=", "≻": ">", "≺": "<"}.get(op, op) for op in operators)
                return self.entrywise(t.Comparison(sides, plain))
            case t.Sum() | t.Power() | t.Logic():
                return self.entrywise(tree)
        raise ShapeError(BEYOND if isinstance(tree, t.Comparison) else "this has no vector form")

    def entry(self, operand: t.Tree, indices: tuple[t.Tree, ...], origin: int) -> _Lifted:
        array = self.array(operand)
        shape = array.term.shape
        if array.indices or len(indices) > len(shape):
            raise ShapeError(f"too many indices for this {array.kind}")
        keys, axes = [], []
        for axis, (index, size) in enumerate(zip((*indices, _WHOLE), shape, strict=False)):
            used = [name for name in t.names_in(index) if name in self.ranges]
            if used:
                keys.append(self.slice(used[0], index, size, origin))
                if origin and (given := self.ranges[used[0]]):
                    _record_origin(self.reader, operand, axis, int(given.first != 0))
            else:
                if origin and index != _WHOLE:
                    if (number := self.reader.size(index).expr).is_Integer and number < 1:
                        raise ShapeError(f"the subscript {number} is out of range: subscripts count from 1", index.span)
                    _record_origin(self.reader, operand, axis, origin)
                keys.append(index if origin == 0 or index == _WHOLE else to_tree(self.reader.size(index).expr - 1))
            axes += used[:1] or [OWN] * isinstance(index, t.Slice)
        tree: t.Tree = array if all(key == _WHOLE for key in keys) else t.Subscript(array, tuple(keys))
        if len(axes) == 2 and axes[0] == axes[1] != OWN:
            return self.made(t.call("diag", tree), (axes[0],))
        ordered = self.in_order(axes)
        is_row = isinstance(operand, t.Name) and operand.name.isupper() and axes[1:] == [OWN] and origin == 1
        if is_row and shape[0] == shape[1]:
            raise ShapeError(f"{BEYOND}; for a row, write the small letter with the index")
        return self.made(tree if list(ordered) == axes else t.Transposed(tree), ordered, is_row)

    def array(self, operand: t.Tree) -> _Lifted:
        """`a_i` is a row of the matrix `A`, unless `a` is an array itself."""
        if not isinstance(operand, t.Name):
            return self.lift(operand)
        for name, least in ((operand.name, 1), (operand.name.upper(), 2)):
            if len(shape_of(self.reader.table.get(name, sp.S.One))) >= least:
                return self.lift(t.Name(name))
        beyond = f"; {BEYOND}" if operand.name.isupper() else ""
        raise ShapeError(f"{operand.name} has an index, but is not declared as an array{beyond}")

    def slice(self, name: str, index: t.Tree, size: sp.Expr, origin: int) -> t.Tree:
        at = (
            [self.reader.size(t.substituted(index, {name: t.number(k)})).expr for k in (0, 1, 2)]
            if self.is_shift(index)
            else []
        )
        if not at or at[1] - at[0] != 1 or at[2] - at[1] != 1:
            raise ParseError(f"an index has a vector form only as {name} or {name} + 1 and the like", index.span)
        given = self.ranges[name]
        if given is None:
            if at[0] != 0 or self.lengths.setdefault(name, size) != size:
                cause = f"give the range of {name}: the arrays here do not fix it"
                raise SizeMismatchError.from_lengths(
                    cause, [(self.lengths[name], size)] if at[0] == 0 else [], index.span
                )
            return _WHOLE
        origin = 0 if given.first == 0 else origin
        start, beyond = given.first + at[0] - origin, given.last + at[0] - origin + 1 - size
        if not (start.is_Integer and beyond.is_Integer and start >= 0 >= beyond):
            runs = f"{text(given.first + at[0])} to {text(given.last + at[0])}"
            cause = f"this index runs from {runs}, but the entries from {origin} to {text(size - 1 + origin)}"
            raise SizeMismatchError.from_lengths(cause, [(beyond, sp.S.Zero)], index.span)
        return t.Slice(to_tree(start) if start else None, to_tree(beyond) if beyond else None)

    def is_shift(self, index: t.Tree) -> bool:
        plain = all(isinstance(node, t.Name | t.Number | t.Sum) for node in t.walk(index))
        return plain and sum(name in self.ranges for name in t.names_in(index)) == 1

    def in_order(self, axes: list[str]) -> tuple[str, ...]:
        return (*(index for index in self.ranges if index in axes), *[OWN] * axes.count(OWN))

    def entrywise(self, tree: t.Tree) -> _Lifted:
        lifted = t.mapped(tree, self.lift)
        parts = [part for part in t.children(lifted) if isinstance(part, _Lifted)]
        widest = max(parts, key=lambda part: part.axes.count(OWN))
        axes = self.in_order(
            [*(index for part in parts for index in part.indices), *widest.axes[len(widest.indices) :]]
        )
        if len(axes) > 2:
            raise ShapeError(BEYOND)
        lengths = self.lengths | {OWN: widest.term.shape[-1]} if OWN in axes else self.lengths

        def aligned(part: t.Tree) -> t.Tree:
            if isinstance(part, _Lifted) and len(axes) == 2 and part.axes == axes[:1] != axes[1:]:
                return libraries.formula("outer(x, ones(n))", x=part, n=to_tree(lengths[axes[1]])).value
            return part

        return self.made(t.mapped(lifted, aligned), axes, widest.is_row)

    def product(self, factors: list[tuple[str, _Lifted]]) -> _Lifted:
        """Vectors are multiplied in order, and scalars last, so that `y_i w^T x_i` needs no matrix of products."""
        scalars: list[tuple[str, t.Tree]] = []
        chain: _Lifted | None = None
        for operator, factor in factors:
            if chain and factor.kind != "scalar":
                factor, chain, operator = self.multiplied(chain, operator, factor), None, "*"
            if factor.kind == "scalar":
                scalars.append(("/" if operator == "/" else "⊙", factor))
            else:
                chain = self.entrywise(t.product("/", t.number(1), factor)) if operator == "/" else factor
        scalars += [("⊙", chain)] if chain else []
        scalars.sort(key=lambda pair: pair[0] == "/")
        only = scalars[0][1]
        return self.lift(only) if len(scalars) == 1 else self.entrywise(t.Product((("*", only), *scalars[1:])))

    def multiplied(self, left: _Lifted, operator: str, right: _Lifted) -> _Lifted:
        if not (left.indices or right.indices):
            a, b = (Known(replace(part.term, transposed=".T" * part.is_row)) for part in (left, right))
            return self.lift(typed.Juxtaposed((a, b)) if operator == " " else t.product(operator, a, b))
        if operator in " ×" or (operator == "*" and left.is_row and not right.is_row):
            operator = joint(left.kind, right.kind, left.term.tree, right.term.tree)
        if operator == "outer" or (operator == "*" and "matrix" in (left.kind, right.kind)):
            raise ShapeError(BEYOND)
        if operator not in "@·":
            return self.entrywise(t.product("/" if operator == "/" else "⊙", left, right))
        if left.indices and right.indices:
            if left.indices == right.indices:
                return self.formula("sum(a*b, axis=1)", left.indices, a=left, b=right)
            a, b = sorted((left, right), key=lambda part: list(self.ranges).index(part.axes[0]))
            return self.formula("a @ b.T", a.indices + b.indices, a=a, b=b)
        family, fixed = (left, right) if left.indices else (right, left)
        if fixed.kind != "matrix":
            return self.formula("a @ b", family.indices, a=family, b=fixed)
        result = self.formula("a @ b" if family is left else "a @ b.T", family.axes, a=family, b=fixed)
        return replace(result, is_row=family is left)

    def call(self, call: t.Call) -> _Lifted:
        if call.name.partition(".")[0] in self.reader.functions:
            raise ParseError("an unspecified function has no vector form")
        if expansion := libraries.expanded(call, self):
            self.reader.imply(expansion.domain and self.lift(expansion.domain))
            return self.lift(expansion.value)
        if call.name not in (*ARRAY_CALLS, typed.LOG_DET) or (call.name in ("max", "min") and len(call.arguments) > 1):
            return self.entrywise(call)
        part = self.lift(call.arguments[0])
        if call.name not in _ALONG_AN_AXIS or call.keywords:
            raise ShapeError(BEYOND)
        if part.kind == "scalar":
            return self.entrywise(t.call("abs", part)) if call.name == "norm" else part
        return self.reduced(call.name, part, 1, *call.arguments[1:])

    def settled(self, tree: t.Tree) -> t.Tree:
        if isinstance(tree, t.String):
            return tree
        part = self.lift(tree)
        self.reader.count_written_out(len(t.walk(part.term.tree)))
        return part

    def rank(self, tree: t.Tree) -> int:
        return self.lift(tree).axes.count(OWN)

    def constant(self, tree: t.Tree) -> Fraction | float | None:
        return self.reader.constant(self.lift(tree))
