"""A syntax tree as canonical text, which parses back to the same meaning."""

from __future__ import annotations

from decimal import Decimal

from convexsym.syntax import tree as t
from convexsym.syntax.parser import RESERVED

OR, AND, NOT, COMPARISON, SUM, PRODUCT, POWER, ATOM = range(8)


def precedence(tree: t.Tree) -> int:
    match tree:
        case t.Logic(operator):
            return {"or": OR, "and": AND, "not": NOT}[operator]
        case t.Comparison():
            return COMPARISON
        case t.Sum():
            return SUM
        case t.Product():
            return PRODUCT
        case t.Power():
            return POWER
    return ATOM


def digits(number: t.Number) -> str:
    # Decimal has no cap on the length of an integer's text; `str` has.
    return number.digits or format(Decimal(number.value.numerator), "f")


def canonical(tree: t.Tree, least: int = OR) -> str:
    """The text, in brackets if it binds more loosely than `least`."""
    text = _bare(tree)
    return f"({text})" if precedence(tree) < least else text


def _listed(trees: tuple[t.Tree, ...]) -> str:
    return ", ".join(map(canonical, trees))


def quoted(name: str) -> str:
    """A name from SymPy or CVXPY may be any text, which reads back between backticks."""
    is_plain = name.isascii() and name.isidentifier() and name != "_" and name not in RESERVED
    return name if is_plain else f"`{name}`"


def _product(first: t.Tree, rest: list[tuple[str, t.Tree]]) -> str:
    """`A*x` would be refused as a likely slip for `A @ x`, so a vector that scales a matrix is written as a row."""
    pieces, rank = [canonical(first, PRODUCT if rest[0][0] == "/" else POWER)], first.rank
    for operator, factor in rest:
        text = canonical(factor, POWER)
        if operator == "*" and (rank, factor.rank) == (2, 1):
            text = f"[{canonical(factor)}]"
        elif operator == "*" and (rank, factor.rank) == (1, 2):
            pieces = ["[", *pieces, "]"]
        pieces += [" @ " if operator == "@" else operator, text]
        rank = rank + factor.rank - 2 if operator == "@" else max(rank, factor.rank)
    return "".join(pieces)


def _bare(tree: t.Tree) -> str:
    match tree:
        case t.Number():
            return digits(tree)
        case t.Name(name):
            return quoted(name)
        case t.String(text):
            return f'"{text}"'
        case t.Sum(((sign, first), *rest)):
            head = "-" + canonical(first, PRODUCT) if sign == "-" else canonical(first, SUM)
            return head + "".join(f" {sign} {canonical(term, PRODUCT)}" for sign, term in rest)
        case t.Product(((_, first), *rest)):
            return _product(first, rest)
        case t.Power(base, exponent):
            return f"{canonical(base, ATOM)}**{canonical(exponent, ATOM)}"
        case t.Call(name, arguments, keywords):
            return f"{name}({_listed(arguments)}{''.join(f', {key}={canonical(value)}' for key, value in keywords)})"
        case t.Transposed(operand):
            return f"{canonical(operand, ATOM)}.T"
        case t.Slice(start, stop, step):
            ends = (start, stop) if step is None else (start, stop, step)
            return ":".join("" if end is None else canonical(end) for end in ends)
        case t.Subscript(operand, indices):
            return f"{canonical(operand, ATOM)}[{_listed(indices)}]"
        case t.Bracketed(items):
            return f"[{_listed(items)}]"
        case t.Comparison((first, *rest), operators):
            pairs = zip(operators, rest, strict=True)
            return canonical(first, SUM) + "".join(f" {op} {canonical(side, SUM)}" for op, side in pairs)
        case t.Logic("not", (part,)):
            return f"not {canonical(part, ATOM)}"
        case t.Logic(operator, parts):
            return f" {operator} ".join(canonical(part, NOT) for part in parts)
    raise TypeError(f"cannot print {tree!r}")
