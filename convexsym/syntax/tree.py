"""The syntax tree. The parser builds it from text, and every printer reads it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import field
from decimal import Decimal
from fractions import Fraction
from typing import Any

from convexsym.errors import Span
from convexsym.records import record


@record
class Tree:
    span: Span | None = field(default=None, kw_only=True, compare=False)
    # 0 for a scalar, 1 for a vector, 2 for a matrix; set once names have shapes.
    rank: int = field(default=0, kw_only=True, compare=False)


@record
class Number(Tree):
    """A whole number, or a decimal with its spelling in `digits`. Never negative."""

    value: Fraction
    digits: str | None = field(default=None, compare=False)


@record
class Name(Tree):
    name: str


@record
class String(Tree):
    text: str


@record
class Sum(Tree):
    """Terms with their signs, "+" or "-". A negation is a sum of one term."""

    terms: tuple[tuple[str, Tree], ...]


@record
class Product(Tree):
    """Factors with their operators, "*", "/" or "@", applied from the left. The first operator is "*"."""

    factors: tuple[tuple[str, Tree], ...]


@record
class Power(Tree):
    base: Tree
    exponent: Tree


@record
class Call(Tree):
    """`name` has a dot in `f.conjugate` and `f.gradient`."""

    name: str
    arguments: tuple[Tree, ...]
    keywords: tuple[tuple[str, Tree], ...] = ()


@record
class Transposed(Tree):
    operand: Tree


@record
class Slice(Tree):
    start: Tree | None
    stop: Tree | None
    step: Tree | None = None


@record
class Subscript(Tree):
    operand: Tree
    indices: tuple[Tree, ...]


@record
class Bracketed(Tree):
    """A vector or matrix literal."""

    items: tuple[Tree, ...]


@record
class Comparison(Tree):
    sides: tuple[Tree, ...]
    operators: tuple[str, ...]


@record
class Logic(Tree):
    """`operator` is "and", "or", or "not" with one part."""

    operator: str
    parts: tuple[Tree, ...]


@record
class Item:
    """One name in a `variable`, `parameter` or `function` statement."""

    name: Name
    sizes: tuple[Tree, ...] = ()
    properties: tuple[str, ...] = ()
    bound: tuple[str, Tree] | None = None


@record
class Declaration:
    """`role` is "variable", "parameter" or "function". Three more yield to those: "argument" makes a variable, as
    `f(x) =` does; "shape" leaves the role open; and "data" makes a parameter if the text uses the name.
    """

    role: str
    items: tuple[Item, ...]


@record
class Clause:
    """`role` is "assume", "domain", "minimize", "maximize", "constraint", or "function" for a bare expression."""

    role: str
    body: Tree
    label: Name | None = None


Statement = Declaration | Clause


def children(tree: Tree) -> tuple[Tree, ...]:
    """The trees among a node's fields, however they are nested in tuples."""
    if isinstance(tree, Name | Number):
        return ()
    found, pending = [], list(vars(tree).values())
    while pending:
        value = pending.pop()
        if isinstance(value, Tree):
            found.append(value)
        elif type(value) is tuple:
            pending += value
    return tuple(reversed(found))


def walk(tree: Tree) -> list[Tree]:
    """Every node, in the order of the text."""
    found, pending = [], [tree]
    while pending:
        node = pending.pop()
        found.append(node)
        if type(node) not in (Name, Number):
            pending += children(node)[::-1]
    return found


def names_in(*trees: Tree) -> list[str]:
    return [node.name for tree in trees for node in walk(tree) if isinstance(node, Name)]


def mapped(tree: Tree, change: Callable[[Tree], Tree], **fields: Any) -> Tree:
    """The node with `change` applied to each of its children."""

    def changed(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(changed, value))
        return change(value) if isinstance(value, Tree) else value

    return type(tree)(**{key: changed(value) for key, value in vars(tree).items()} | fields)


def substituted(tree: Tree, values: Mapping[str, Tree]) -> Tree:
    if isinstance(tree, Name):
        return values.get(tree.name, tree)
    return mapped(tree, lambda child: substituted(child, values))


def number(value: Fraction | int) -> Tree:
    """A rational of either sign, as a decimal if it has a short one."""
    if value < 0:
        return Sum((("-", number(-value)),))
    if value.denominator == 1:
        return Number(Fraction(value))
    if 10**20 % value.denominator == 0 and value < 10**7:
        return Number(Fraction(value), format(Decimal(value.numerator) / value.denominator, "f"))
    return Product((("*", number(value.numerator)), ("/", number(value.denominator))))


def shortest_fraction(value: float) -> Fraction:
    """The number that a float was typed as: 0.1 is 1/10, and the float nearest to 1/3 is 1/3."""
    simple = Fraction(value).limit_denominator(10_000)
    return simple if float(simple) == value else Fraction(repr(float(value)))


def product(operator: str, first: Tree, *rest: Tree) -> Tree:
    return Product((("*", first), *((operator, factor) for factor in rest))) if rest else first


def call(name: str, *arguments: Tree, axis: int | None = None) -> Call:
    return Call(name, arguments, () if axis is None else (("axis", number(axis)),))
