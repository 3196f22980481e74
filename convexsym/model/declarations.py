"""The declared names of a text: their roles, shapes and properties."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import sympy as sp

from convexsym.errors import ParseError, ShapeError
from convexsym.expr.conditions import Condition, relation
from convexsym.expr.matrix_functions import positive_definite
from convexsym.expr.shapes import symbol
from convexsym.model.indexed import BEYOND
from convexsym.model.notation import NotationReader
from convexsym.model.terms import TAKING_SIZES
from convexsym.prove import Facts
from convexsym.syntax import tree as t
from convexsym.syntax import typed
from convexsym.syntax.suggestions import did_you_mean

_MATRIX_PROPERTIES = ("symmetric", "psd", "pd")
_FUNCTION_PROPERTIES = ("convex", "concave", "increasing", "decreasing", "differentiable")
_STATED = ("variable", "parameter", "function")


class Declarations:
    """`roles` has "size", "variable", "parameter" or "function" for each declared name; `reader` knows them all."""

    def __init__(self, statements: list[t.Statement]) -> None:
        given = [(s.role, item) for s in statements if isinstance(s, t.Declaration) for item in s.items]
        bodies = [item.bound[1] for _, item in given if item.bound]
        bodies += (s.body for s in statements if isinstance(s, t.Clause))
        nodes = [node for body in bodies for node in t.walk(body)]
        calls = (n for n in nodes if isinstance(n, t.Call) and n.name.rpartition(".")[2] in (*TAKING_SIZES, "identity"))
        sizes = t.names_in(*(size for _, item in given for size in item.sizes), *calls)
        self.has_variables = any(role in ("variable", "argument") for role, _ in given)
        used = {node.name for node in nodes if isinstance(node, t.Name)}
        entries = [node.operand for node in nodes if isinstance(node, typed.Entry)]
        bare_names = Counter(node.name for node in nodes if isinstance(node, t.Name)) - Counter(t.names_in(*entries))
        used |= {name.upper() for name in t.names_in(*entries)}
        self.items = self._merged(given, used, set(sizes))
        functions = {item.name.name: _function_properties(item) for role, item in self.items if role == "function"}
        symbols = {name: symbol(name) for name in sizes if name not in ("pi", "inf")}
        self.roles = dict.fromkeys(symbols, "size")
        self.reader = NotationReader(symbols, functions, Facts(integers=frozenset(symbols.values())))
        for role, item in self.items:
            self._declare(role, item)
        self.reader.variables = {self.reader.table[name] for name, role in self.roles.items() if role == "variable"}
        self.reader.undeclared_role = self.default_role
        self.reader.used_names = set(bare_names)
        self.reader.index_names = {node.index for node in nodes if isinstance(node, typed.Over)}
        stated = {item.name.name for role, item in given if role != "shape" and (role != "argument" or item.sizes)}
        self.reader.unshaped_names = {item.name.name for role, item in given if role == "argument"} - stated
        for role, item in given:
            if role == "shape" and not item.sizes and item.name.name not in stated:
                self.reader.check_subscript(item.name)
        self.reader.has_undeclared_i = "I" in used and "I" not in self.roles
        self.has_entries = bool(entries)

    @property
    def default_role(self) -> str:
        return "parameter" if self.has_variables else "variable"

    def _merged(self, given: list[tuple[str, t.Item]], used: set[str], sizes: set[str]) -> list[tuple[str, t.Item]]:
        """The stated items, and those that `f(x) =`, `x in R^n`, an object or data imply."""
        items = [(role, item) for role, item in given if role in _STATED]
        places = {item.name.name: i for i, (_, item) in enumerate(items)}
        arguments = {item.name.name: item.name for role, item in given if role == "argument"}
        for role, item in items if arguments else ():
            if (role == "variable") != (item.name.name in arguments) and role != "function":
                cause = (
                    "is not among the objective's arguments"
                    if role == "variable"
                    else "is an argument of the objective"
                )
                raise ParseError(f"the {role} {item.name.name} {cause}", item.name.span)
        data = {item.name.name for role, item in given if role == "data"}
        for role, item in sorted(given, key=lambda pair: pair[0] == "data"):
            name = item.name.name
            if role in _STATED or name in sizes or (role == "data" and (name not in used or name in places)):
                continue
            if name not in places:
                own = "variable" if name in arguments else "parameter" if name in data else self.default_role
                places[name] = len(items)
                items.append((own, item))
            else:
                own, old = items[places[name]]
                properties = tuple(dict.fromkeys(old.properties + item.properties))
                merged = t.Item(old.name, old.sizes or item.sizes, properties, old.bound or item.bound)
                if old.sizes and item.sizes and not _may_be_equal(old.sizes, item.sizes):
                    raise ShapeError(f"{name} is already declared with another shape", item.name.span)
                if old.bound and item.bound and old.bound != item.bound:
                    raise ParseError(f"{name} has a bound already; state this one as a constraint", item.name.span)
                items[places[name]] = (own, merged)
        return items

    def _declare(self, role: str, item: t.Item) -> None:
        name = item.name.name
        if self.roles.get(name) == "size" and role == "parameter" and not item.sizes:
            return
        if name in self.roles or name in ("pi", "inf"):
            raise ParseError(f"{name} is already a {self.roles.get(name, 'constant')}", item.name.span)
        self.roles[name] = role
        if role != "function":
            self.reader.table[name] = self._symbol(item)

    def _symbol(self, item: t.Item) -> sp.Symbol:
        shape, span = tuple(self.reader.size(size).expr for size in item.sizes), item.name.span
        if len(shape) > 2:
            raise ShapeError(f"an array has one or two sizes; {BEYOND}", span)
        if any(all(c <= 0 for c in size.as_coefficients_dict().values()) for size in shape):
            raise ShapeError("a size is a whole number from 1 up", span)
        for word in item.properties:
            if word not in _MATRIX_PROPERTIES:
                fix = did_you_mean(word, _MATRIX_PROPERTIES) or ": expected a comma, a bound, symmetric, psd or pd"
                raise ParseError(f"unknown property {word}{fix}", span)
            if len(shape) != 2 or shape[0] != shape[1]:
                raise ShapeError(f"only a square matrix can be {word}", span)
        return symbol(item.name.name, shape, bool(item.properties))

    def conditions(self) -> Iterator[Condition]:
        """What the items say of their names."""
        for item in (item for role, item in self.items if role != "function"):
            declared = self.reader.table[item.name.name]
            if "psd" in item.properties:
                yield relation(declared, ">>")
            if "pd" in item.properties:
                yield positive_definite(declared)
            if item.bound:
                operator, bound = item.bound
                yield self.reader.condition(t.Comparison((item.name, bound), (operator,), span=item.name.span)).expr

    def symbols(self, role: str) -> tuple[sp.Symbol, ...]:
        """The declared names with this role, then the undeclared ones in the order of the text."""
        undeclared = self.reader.undeclared if role == self.default_role else {}
        names = [name for name, own in self.roles.items() if own == role] + sorted(
            undeclared, key=undeclared.__getitem__
        )
        return tuple(self.reader.table[name] for name in names)


def _may_be_equal(sizes: tuple[t.Tree, ...], others: tuple[t.Tree, ...]) -> bool:
    """Two names for one size agree, as in `x in R^d` with the declaration `x[n]`."""
    pairs = zip(sizes, others, strict=False)
    return len(sizes) == len(others) and all(a == b or type(a) is type(b) is t.Name for a, b in pairs)


def _function_properties(item: t.Item) -> tuple[str, ...]:
    if item.sizes or item.bound or not set(item.properties) <= set(_FUNCTION_PROPERTIES):
        raise ParseError(f"a function's properties are {', '.join(_FUNCTION_PROPERTIES)}", item.name.span)
    return tuple(sorted(set(item.properties)))


def with_values(statement: t.Statement, values: Mapping[str, t.Tree]) -> t.Statement:
    """The statement with trees in place of some names, which it then no longer declares."""
    if isinstance(statement, t.Clause):
        return replace(statement, body=t.substituted(statement.body, values))
    items = (item for item in statement.items if item.name.name not in values)
    sized = (replace(item, sizes=tuple(t.substituted(size, values) for size in item.sizes)) for item in items)
    bounded = (
        replace(item, bound=item.bound and (item.bound[0], t.substituted(item.bound[1], values))) for item in sized
    )
    return replace(statement, items=tuple(bounded))


def usable_name(name: str) -> str:
    """An object's name as it is, unless the canonical text could not hold it."""
    name = "".join(c if c.isprintable() and c != "`" else "_" for c in name)
    return f"{name}_" if name in ("pi", "inf", "") else name
