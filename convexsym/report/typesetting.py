"""A syntax tree in mathematical notation. This decides what to write; a subclass supplies the glyphs."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Self

from convexsym.expr.indexing import (
    Entrywise,
    at_entry,
    choose_index_letters,
    get_product_rank,
    has_entrywise_cases,
    quantify,
)
from convexsym.records import record
from convexsym.report.names import NameParts, Naming, name_parts, needs_quotes
from convexsym.syntax import tree as t
from convexsym.syntax.canonical import canonical, digits

# How tightly a piece binds. OPEN runs on to the right, as a sum over an index does.
LOGIC, RELATION, SUM, OPEN, HADAMARD, QUOTIENT, PRODUCT, SCRIPTED, ATOM = range(9)
_OVER_INDEX = ("sum", "prod", "max", "min")
# The functions that are written with a letter, unless the report has a symbol of that name.
_FUNCTION_LETTERS = {"gamma": "Gamma", "loggamma": "Gamma", "sigmoid": "sigma", "normcdf": "Phi", "lambertw": "W"}
# These are set as two words, so an exponent after the argument could belong to the inner function.
_COMPOSITE_FUNCTIONS = ("logdet", "loggamma")


@record
class Box:
    """Typeset text. `kind` is "number", "letter" or "word" for how it starts, which decides the gap before it."""

    text: str
    binding: int = ATOM
    kind: str = "letter"
    ends_in_word: bool = False
    subscripted: bool = False


class Typesetter(ABC):
    # Operators and constants by their ASCII names.
    glyphs: dict[str, str]
    # The conventional spellings of functions, by their names in the language.
    function_glyphs: dict[str, str]

    def __init__(self, naming: Naming | None = None) -> None:
        self.naming = naming or Naming()
        calls = ("tr(" if name == "trace" else f"{name}(" for name in self.naming.functions)
        # For each word, the ways in which two adjacent factors could spell it, by the letters at their boundary.
        self._word_splits: dict[str, list[tuple[str, str]]] = {}
        for word in (*self.naming.words, *calls):
            for index in range(1, len(word)):
                self._word_splits.setdefault(word[index - 1 : index + 1], []).append((word[:index], word[index:]))

    @abstractmethod
    def format_verbatim(self, name: str, quoted: bool) -> str: ...
    @abstractmethod
    def name(self, parts: NameParts) -> str: ...
    @abstractmethod
    def function_name(self, name: str) -> str: ...
    @abstractmethod
    def fenced(self, fence: str, inside: str) -> str: ...
    @abstractmethod
    def superscript(self, base: str, script: Box) -> str: ...
    @abstractmethod
    def subscript(self, base: str, script: str) -> str: ...
    @abstractmethod
    def root(self, inside: Box) -> Box: ...
    @abstractmethod
    def quotient(self, above: Sequence[Box], below: Sequence[Box], after: Sequence[Box]) -> Box: ...
    @abstractmethod
    def matrix(self, rows: list[list[str]]) -> str: ...
    @abstractmethod
    def cases(self, rows: list[tuple[str, str | None]]) -> str: ...
    @abstractmethod
    def words(self, text: str) -> str: ...

    def __call__(self, tree: t.Tree) -> str:
        return self.box(tree).text

    def runs_on(self, box: Box) -> bool:
        """Whether a letter right after it would be read as part of it."""
        return box.ends_in_word

    def spells_word(self, left: str, right: str) -> bool:
        """Whether `left` directly followed by `right` shows the name of a symbol or a function of the report."""
        splits = self._word_splits.get(left[-1:] + right[:1], ())
        return any(
            left.replace(" ", "").endswith(head) and right.replace(" ", "").startswith(tail) for head, tail in splits
        )

    def bind_indices(self, tree: t.Tree, count: int) -> tuple[tuple[t.Name, ...], Self]:
        """Unused index letters for `tree`, and the typesetter for their scope, in which they are reserved."""
        letters = choose_index_letters(tree, count, self.naming.reserved)
        inner = copy.copy(self)
        inner.naming = replace(self.naming, reserved=self.naming.reserved.union(t.names_in(*letters)))
        return letters, inner

    def tight(self, box: Box, least: int) -> Box:
        return box if box.binding >= least else Box(self.fenced("(", box.text), kind="bracket")

    def operand(self, tree: t.Tree, least: int) -> Box:
        return self.tight(self.box(tree), least)

    def listed(self, trees: Sequence[t.Tree]) -> str:
        return self.glyphs[","].join(map(self, trees))

    def box(self, tree: t.Tree) -> Box:
        match tree:
            case t.Number():
                return self.number(digits(tree))
            case t.Name(name):
                return self.format_name(name)
            case Entrywise():
                return Box("".join(self.pieces(tree)), LOGIC)
            case t.String(text):
                return Box(self.words(text), kind="word", ends_in_word=True)
            case t.Sum() | t.Comparison() | t.Logic():
                binding = {t.Sum: SUM, t.Comparison: RELATION, t.Logic: LOGIC}[type(tree)]
                return Box("".join(self.pieces(tree)), binding)
            case t.Product(factors):
                return self.product(factors)
            case t.Power(base, exponent):
                script = self.box(exponent)
                entrywise = replace(script, text=self.glyphs["entrywise"] + self.tight(script, QUOTIENT).text)
                return self.raised(self.box(base), entrywise if base.rank == 2 else script)
            case t.Call():
                return self.call(tree)
            case t.Transposed(operand):
                return self.transposed(self.box(operand)) if 2 in (tree.rank, operand.rank) else self.box(operand)
            case t.Subscript(operand, indices):
                return self.indexed(operand, indices)
            case t.Bracketed(items):
                if (rows := self.matrix_rows(tree)) is not None:
                    return Box(self.matrix(rows), kind="bracket")
                return Box(self.fenced("(", self.listed(items)), kind="bracket")
        return Box(self.words(canonical(tree)))

    def format_name(self, name: str) -> Box:
        if name in ("inf", "<reals>", "<symmetric>"):
            return Box(self.glyphs[name])
        parts, bare = name_parts(name), name.removesuffix("*")
        binding = SCRIPTED if parts.starred else ATOM
        if needs_quotes(name) or bare in self.naming.verbatim:
            text = self.format_verbatim(bare, quoted=needs_quotes(name) or not name.isascii())
            return Box(text + self.glyphs["star"] * parts.starred, binding, "word", ends_in_word=True)
        kind = "word" if parts.is_word else "letter"
        return Box(self.name(parts), binding, kind, parts.is_word, bool(parts.subscript))

    def format_function(self, name: str) -> str:
        stem = name.partition(".")[0]
        if name in self.function_glyphs and not self.is_letter_taken(name):
            return self.function_glyphs[name]
        if needs_quotes(stem) or stem in self.naming.verbatim:
            return self.format_verbatim(name, quoted=needs_quotes(name))
        return self.function_name(name)

    def is_letter_taken(self, function: str) -> bool:
        letter = _FUNCTION_LETTERS.get(function)
        return letter in self.naming.symbols or letter in self.naming.functions

    def number(self, spelled: str) -> Box:
        mantissa, _, exponent = spelled.lower().partition("e")
        if not exponent:
            return Box(spelled, kind="number")
        power = self.superscript("10", Box(str(int(exponent)).replace("-", self.glyphs["negative"])))
        return Box(power if mantissa == "1" else mantissa + self.glyphs["times"] + power, QUOTIENT, "number")

    def pieces(self, tree: t.Tree) -> list[str]:
        """The text, cut before each operator at its top level: where a long line may break."""
        match quantify(tree):
            case Entrywise(operand, index_count, quantified):
                letters, inner = self.bind_indices(operand, index_count)
                return inner.pieces(at_entry(operand, letters)) + [self.format_quantifier(letters)] * quantified
            case t.Sum(terms):
                (sign, first), *rest = ((sign, _broadcast_term(term, tree.rank)) for sign, term in terms)
                head = self.glyphs["negative"] + self.operand(first, OPEN).text if sign == "-" else self(first)
                return [head, *(self.glyphs[sign] + self.operand(term, OPEN).text for sign, term in rest)]
            case t.Comparison((t.Call("lambda_min", (matrix,)), t.Number(value)), (">",)) if value == 0:
                return [*self.pieces(matrix), self.glyphs["definite"] + "0"]
            case t.Comparison((first, *sides), operators):
                found = self.pieces(first)
                for operator, side in zip(operators, sides, strict=True):
                    head, *tail = self.pieces(side)
                    found += [self.glyphs[operator] + head, *tail]
                return found
            case t.Logic("not", (part,)):
                return [self.words("not ") + self.operand(part, ATOM).text]
            case t.Logic(word, (first, *parts)):
                rest_of = (self.words(f" {word} ") + self.operand(part, RELATION).text for part in parts)
                return [self.operand(first, RELATION).text, *rest_of]
        return [self(tree)]

    def format_quantifier(self, letters: Sequence[t.Name]) -> str:
        return self.words(" for each ") + self.listed(letters)

    def raised(self, base: Box, script: Box) -> Box:
        base = self.tight(base, ATOM)
        return replace(base, text=self.superscript(base.text, script), binding=SCRIPTED, ends_in_word=False)

    def transposed(self, box: Box) -> Box:
        return self.raised(box, Box(self.glyphs["transpose"]))

    def indexed(self, operand: t.Tree, indices: Sequence[t.Tree]) -> Box:
        is_unit_vector = isinstance(operand, t.Call) and operand.name == "eye" and len(indices) == 1
        base = Box(self.glyphs["unit"]) if is_unit_vector and not isinstance(indices[0], t.Slice) else self.box(operand)
        base = self.tight(base, ATOM + base.subscripted)
        if operand.rank > len(indices) and not is_unit_vector:
            indices = (*indices, t.Slice(None, None))
        if any(isinstance(index, t.Slice) for index in indices) or self.collides_with_name(operand, indices):
            return replace(base, text=base.text + self.words(f"[{', '.join(map(canonical, indices))}]"))
        scripts = list(map(self, indices))
        joined = ("" if all(len(script) == 1 for script in scripts) else ",").join(scripts)
        return replace(base, text=self.subscript(base.text, joined), subscripted=True)

    def collides_with_name(self, operand: t.Tree, indices: Sequence[t.Tree]) -> bool:
        """Whether an entry such as `x[0]` could be read as a name such as `x0`. A bound index is in no name."""
        if not isinstance(operand, t.Name) or (parts := name_parts(operand.name)).subscript:
            return False
        is_bound = (
            isinstance(index, t.Name) and name_parts(index.name).stem not in self.naming.symbols for index in indices
        )
        return parts.stem in self.naming.subscripted and not all(is_bound)

    def matrix_rows(self, tree: t.Tree) -> list[list[str]] | None:
        if isinstance(tree, t.Bracketed) and all(isinstance(item, t.Bracketed) for item in tree.items):
            return [list(map(self, t.children(item))) for item in tree.items]
        if isinstance(tree, t.Bracketed) and tree.rank == 2 and all(item.rank == 1 for item in tree.items):
            return [[self.transposed(self.box(item)).text] for item in tree.items]
        return None

    def case_rows(self, tree: t.Tree) -> list[tuple[str, str | None]]:
        if isinstance(tree, t.Call) and tree.name == "where" and not has_entrywise_cases(tree):
            condition, chosen, otherwise = tree.arguments
            return [(self(chosen), self(condition)), *self.case_rows(otherwise)]
        return [(self(tree), None)]

    def juxtaposed(self, boxes: Sequence[Box]) -> Box:
        if len(boxes) == 1:
            return boxes[0]
        first, *rest = (self.tight(box, PRODUCT) for box in boxes[:-1])
        last = boxes[-1] if boxes[-1].binding == OPEN else self.tight(boxes[-1], PRODUCT)
        text, previous = first.text, first
        for box in (*rest, last):
            wordy = self.runs_on(previous) or (box.kind == "word" and not previous.text.isdecimal())
            wordy = wordy or self.spells_word(text, box.text)
            spaced = box.kind in ("word", "call") or (previous.kind == "call" and box.kind != "bracket")
            gap = "dot" if box.kind == "number" or wordy else "space" if spaced else "beside"
            text, previous = text + self.glyphs[gap] + box.text, box
        return Box(text, min(PRODUCT, last.binding), first.kind, last.ends_in_word)

    def product(self, factors: Sequence[tuple[str, t.Tree]]) -> Box:
        """Scalars gather in front, and the arrays keep their order."""
        above: list[Box] = []
        below: list[Box] = []
        arrays: list[Box] = []
        rank, is_row = 0, False
        has_arrays = get_product_rank(factors) > 0
        for operator, factor in factors:
            box = self.box(factor)
            if operator == "@":
                if rank == 1 and not is_row:
                    arrays, is_row = [self.transposed(self.juxtaposed(arrays))], True
                arrays, rank = [*arrays, box], rank + factor.rank - 2
                continue
            if not factor.rank:
                is_inner_product = isinstance(factor, t.Product) and any(op == "@" for op, _ in factor.factors)
                box = self.tight(box, ATOM) if is_inner_product and has_arrays and operator == "*" else box
                (above if operator == "*" else below).append(box)
                continue
            if not rank:
                above, arrays = above + [self.tight(self.juxtaposed(arrays), ATOM)] if arrays else above, []
            column = [self.transposed(self.juxtaposed(arrays))] if is_row and rank else arrays
            if operator == "/":
                arrays = [self.quotient(column or above or [self.number("1")], [box], [])]
                above = above if column else []
            else:
                arrays = [self.entrywise_product(self.juxtaposed(column), box) if column else box]
            rank, is_row = max(rank, factor.rank), False
        if is_row and rank:
            arrays = [self.transposed(self.juxtaposed(arrays))]
        if not below:
            return self.juxtaposed(above + arrays)
        return self.quotient([box for box in above if box.text != "1"], below, arrays)

    def entrywise_product(self, left: Box, right: Box) -> Box:
        left, right = (box if box.binding == HADAMARD else self.tight(box, SCRIPTED) for box in (left, right))
        return Box(left.text + self.glyphs["hadamard"] + right.text, HADAMARD, left.kind)

    def call(self, call: t.Call) -> Box:
        axis = dict(call.keywords).get("axis")
        match call.name, call.arguments:
            case "<space>", (space, *sizes):
                return self.raised(
                    self.box(space), Box(self.glyphs["by"].join(self.operand(n, OPEN).text for n in sizes))
                )
            case "sqrt", (x,):
                return self.root(self.box(x))
            case "abs", (x,):
                return Box(self.fenced("|", self(x)))
            case "exp", (t.Number(value) as x,) if "e" not in self.naming.symbols:
                return Box("e") if value == 1 else self.raised(Box("e"), self.box(x))
            case "xlogy", (x, y):
                return self.product([("*", x), ("*", t.Call("log", (y,), rank=y.rank))])
            case "norm", (x, *order) if axis is None:
                return self.norm(x, order)
            case "inv" | "pinv", (x,):
                return self.raised(self.box(x), Box(self.glyphs[call.name]))
            case "outer", (u, v):
                return self.juxtaposed([self.box(u), self.transposed(self.box(v))])
            case "eye", _ if "I" in self.naming.symbols:
                pass
            case "eye" | "ones" | "zeros", sizes if len(sizes) == 1 or call.name == "zeros":
                return Box(self.glyphs[call.name])
            case "ones", _:
                return self.juxtaposed([Box(self.glyphs["ones"]), self.transposed(Box(self.glyphs["ones"]))])
            case "where", _ if has_entrywise_cases(call):
                return self.operand(Entrywise(call, call.rank), ATOM)
            case "where", _:
                return Box(self.cases(self.case_rows(call)), kind="bracket")
            case "sum", (x,) if x.rank == 2 and isinstance(axis, t.Number):
                rows = self.box(x) if axis.value == Fraction(1) else self.transposed(self.box(x))
                return self.juxtaposed([rows, Box(self.glyphs["ones"])])
            case "sum", (t.Product(((_, matrix), *rest), rank=1),) if matrix.rank == 2 and {op for op, _ in rest} == {
                "@"
            }:
                return self.product([("*", _make_ones(1)), ("@", matrix), *rest])
            case name, (x,) if name in _OVER_INDEX and x.rank and axis is None:
                return self.over_index(name, x)
        keywords = "".join(self.glyphs[","] + self.words(f"{key}=") + self(value) for key, value in call.keywords)
        applied = self.format_function(call.name) + self.fenced("(", self.listed(call.arguments) + keywords)
        return Box(applied, SCRIPTED if call.name in _COMPOSITE_FUNCTIONS else ATOM, "call")

    def norm(self, array: t.Tree, order: Sequence[t.Tree]) -> Box:
        bars = self.fenced("||", self(array))
        if not order or order[0] == t.String("fro"):
            return Box(self.subscript(bars, "F") if array.rank == 2 else bars, subscripted=True)
        script = self.glyphs["nuclear"] if isinstance(order[0], t.String) else self(order[0])
        return Box(self.subscript(bars, script), subscripted=True)

    def over_index(self, name: str, array: t.Tree) -> Box:
        letters, inner = self.bind_indices(array, array.rank)
        operator = self.subscript(self.glyphs[name], "".join(map(self, letters)))
        entry = inner.operand(at_entry(array, letters), OPEN)
        return Box(operator + self.glyphs["space"] + entry.text, OPEN, "call")


def _make_ones(rank: int) -> t.Tree:
    """The sizes are placeholders: the notation does not show them."""
    return t.Call("ones", (t.number(1),) * rank, rank=rank)


def _broadcast_term(term: t.Tree, rank: int) -> t.Tree:
    """A term of a sum of the given rank, with the vector or matrix of ones that broadcasting implies."""
    if term.rank >= rank or isinstance(term, t.String) or term == t.number(0):
        return term
    if term.rank == 1:
        return t.Call("outer", (_make_ones(1), term), rank=2)
    ones = _make_ones(rank)
    return ones if term == t.number(1) else t.Product((("*", term), ("*", ones)), rank=rank)
