"""An entrywise formula rewritten for one entry: `sum(x*log(x))` as a sum over i, a condition as one "for each i"."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Set
from dataclasses import replace

from convexsym.expr.functions import FUNCTIONS
from convexsym.records import record
from convexsym.syntax import tree as t
from convexsym.syntax.canonical import NOT, canonical

_LETTERS = "ijklrst"


@record
class Entrywise(t.Tree):
    """`operand` at a generic entry with `index_count` indices. If `quantified`, it is followed by "for each i"."""

    operand: t.Tree
    index_count: int
    quantified: bool = True


def choose_index_letters(tree: t.Tree, count: int, reserved: Set[str]) -> tuple[t.Name, ...]:
    """The first `count` index letters that are neither in `tree` nor in `reserved`."""
    used = set(t.names_in(tree))
    candidates = itertools.chain(_LETTERS, (f"i_{number}" for number in itertools.count(1)))
    unused = (letter for letter in candidates if letter not in used and letter not in reserved)
    return tuple(map(t.Name, itertools.islice(unused, count)))


def has_entrywise_cases(tree: t.Tree) -> bool:
    """Whether `tree` is a `where` that may select a different branch at each entry."""
    return isinstance(tree, t.Call) and tree.name == "where" and tree.arguments[0].rank > 0


def _has_arrays(tree: t.Tree) -> bool:
    return any(node.rank for node in t.walk(tree))


def quantify(tree: t.Tree) -> t.Tree:
    """Marks the entrywise conditions that could be read as conditions on whole arrays."""
    match tree:
        case t.Logic("not" | "or") if tree.rank:
            return Entrywise(tree, tree.rank)
        case t.Logic(_, parts):
            return replace(tree, parts=tuple(map(quantify, parts)))
        case t.Comparison(sides, operators) if tree.rank and {">>", "<<"}.isdisjoint(operators):
            # A matrix inequality could be read as a semidefinite one, and a scalar formula as an array.
            is_misleading = tree.rank == 2 or any(not side.rank and _has_arrays(side) for side in sides)
            is_inequality = operators[0][0] in "<>"
            if "!=" in operators or any(map(has_entrywise_cases, sides)) or (is_inequality and is_misleading):
                return Entrywise(tree, tree.rank)
    return tree


def format_quantified(tree: t.Tree, reserved: Set[str]) -> str:
    """The canonical text for use in prose, with "for each i" where `quantify` requires it."""
    tree = quantify(tree)
    if isinstance(tree, Entrywise):
        letters = choose_index_letters(tree, tree.index_count, reserved)
        suffix = f" for each {', '.join(map(canonical, letters))}" if tree.quantified else ""
        return canonical(at_entry(tree.operand, letters)) + suffix
    if not isinstance(tree, t.Logic) or not any(isinstance(node, Entrywise) for node in t.walk(tree)):
        return canonical(tree)
    return f" {tree.operator} ".join(
        f"({format_quantified(part, reserved)})" if isinstance(part, t.Logic | Entrywise) else canonical(part, NOT)
        for part in tree.parts
    )


def is_entrywise_call(call: t.Call) -> bool:
    over_all_entries = call.name in ("max", "min") and len(call.arguments) == 1
    return call.name == "sqrt" or (call.name in FUNCTIONS and not over_all_entries)


def at_entry(tree: t.Tree, letters: tuple[t.Name, ...]) -> t.Tree:
    """A vector beside a matrix takes the last letter, as broadcasting has it."""

    def entry(part: t.Tree) -> t.Tree:
        return at_entry(part, letters)

    if not tree.rank:
        return tree
    match tree:
        case t.Sum(terms):
            return t.Sum(tuple((sign, entry(term)) for sign, term in terms))
        case t.Product(factors) if factors[-1][0] != "@":
            end = max((i + 1 for i, (operator, _) in enumerate(factors) if operator == "@"), default=0)
            head = (("*", t.Product(factors[:end], rank=get_product_rank(factors[:end]))),) if end else ()
            return t.Product(tuple((operator, entry(factor)) for operator, factor in head + factors[end:]))
        case t.Call("outer", (column, row)):
            entries = [factor for factor in (at_entry(column, letters[-2:-1]), entry(row)) if factor != t.number(1)]
            return t.product("*", *entries) if entries else t.number(1)
        case t.Bracketed((row,)) if row.rank == 1:
            return entry(row)
        case t.Call("ones" | "zeros" as name):
            return t.number(int(name == "ones"))
        case t.Power(base, exponent):
            return t.Power(entry(base), entry(exponent))
        case t.Call(name, arguments) if is_entrywise_call(tree):
            return t.Call(name, tuple(map(entry, arguments)))
        case t.Comparison(sides, operators):
            return t.Comparison(tuple(map(entry, sides)), operators)
        case t.Logic(operator, parts):
            return t.Logic(operator, tuple(map(entry, parts)))
    return t.Subscript(tree, letters[-tree.rank :])


def get_product_rank(factors: Iterable[tuple[str, t.Tree]]) -> int:
    rank = 0
    for operator, factor in factors:
        rank = rank + factor.rank - 2 if operator == "@" else max(rank, factor.rank)
    return rank
