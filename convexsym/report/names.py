"""How a name is set: its Greek letter, its subscript and its star, and what keeps it distinct within one report."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from convexsym.records import record
from convexsym.syntax import alphabet
from convexsym.syntax import tree as t

# The letters that differ from Latin ones, and so have a command in LaTeX.
GREEK = {alphabet.GREEK[letter]: letter for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"}
_GREEK_NAMES = {letter: name for letter, name in alphabet.GREEK.items() if name in GREEK}
_LETTER = "[A-Za-z" + "".join(_GREEK_NAMES) + "]"
_SUBSCRIPTED = re.compile(rf"({_LETTER}+)(?:_?([0-9]+)|_((?:{_LETTER}|[0-9])+))")
_SUBSCRIPT_CHARACTERS = re.compile("[\u1d62-\u1d6a\u2080-\u209c\u2c7c]")


class NameParts(NamedTuple):
    stem: str
    subscript: str
    starred: bool

    @property
    def is_word(self) -> bool:
        """Whether it takes several letters, and so cannot stand right beside another name."""
        return len(self.stem) > 1 and self.stem not in GREEK


def name_parts(name: str) -> NameParts:
    """`lambda_1`, `x1` and `s_x` have subscripts; `max_load` is one word. `α` has the parts of `alpha`."""
    bare = name.removesuffix("*")
    match = _SUBSCRIPTED.fullmatch(bare)
    stem, subscript = bare, ""
    if match and (match[2] or len(match[1]) == 1 or match[1] in GREEK or len(match[3]) == 1):
        stem, subscript = match[1], match[2] or match[3]
    return NameParts(_GREEK_NAMES.get(stem, stem), _GREEK_NAMES.get(subscript, subscript), bare != name)


def needs_quotes(name: str) -> bool:
    """Whether a name from SymPy or CVXPY, such as `a+b`, `2` or `x₁`, could be read as a formula."""
    bare = name.removesuffix("*")
    return not bare.isidentifier() or _SUBSCRIPT_CHARACTERS.search(bare) is not None


@record
class Naming:
    """The names of one report. Build one with `build_naming`.

    `verbatim` are those set as typed, because another name has the same parts. `symbols` are the stems that occur
    without a subscript, and `subscripted` those that occur with one. `reserved` are the names that an index must not
    take. `words` are the letter sequences that a product must not spell.
    """

    verbatim: frozenset[str] = frozenset()
    symbols: frozenset[str] = frozenset()
    subscripted: frozenset[str] = frozenset()
    reserved: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()
    functions: frozenset[str] = frozenset()


def _get_priority(name: str) -> tuple[bool, bool, bool, str]:
    """Of the names with equal parts, the least is typeset: the constant pi, `α` before `alpha`, `x_1` before `x1`."""
    return name != "pi", name.isascii(), "_" not in name, name


def build_naming(formulas: Iterable[t.Tree]) -> Naming:
    nodes = [node for formula in formulas for node in t.walk(formula)]
    names = {node.name.removesuffix("*") for node in nodes if isinstance(node, t.Name)}
    functions = {node.name for node in nodes if isinstance(node, t.Call)}
    # A function such as `f_1` is set like a symbol, and may collide with one.
    names |= {stem for name in functions if name_parts(stem := name.partition(".")[0]).subscript}
    owners: dict[NameParts, str] = {}
    for name in sorted(names, key=_get_priority):
        owners.setdefault(name_parts(name), name)
    subscripts = {parts.subscript for parts in owners if parts.subscript not in GREEK}
    return Naming(
        verbatim=frozenset(names.difference(owners.values())),
        symbols=frozenset(parts.stem for parts in owners if not parts.subscript),
        subscripted=frozenset(parts.stem for parts in owners if parts.subscript),
        reserved=frozenset(names.union(*subscripts)),
        words=frozenset(parts.stem for parts in owners if parts.is_word),
        functions=frozenset(functions),
    )
