"""Texts to statements: the tokens are cut into lines, their names are settled, and each line is parsed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from convexsym.errors import LimitError, ParseError
from convexsym.syntax import tree as t
from convexsym.syntax import words
from convexsym.syntax.bars import with_bars_paired
from convexsym.syntax.cursor import ends_operand, starts_operand
from convexsym.syntax.expressions import COMPARISONS
from convexsym.syntax.lexer import CLOSING, Token, tokenize
from convexsym.syntax.limits import MAX_TEXT_BYTES
from convexsym.syntax.statements import StatementParser
from convexsym.syntax.words import Vocabulary

_DECLARATIONS = ("variable", "parameter", "function")
_ROLES = {role + plural: role for role in _DECLARATIONS for plural in ("", "s")}
_ROLES |= {"assume": "assume", "domain": "domain", "cp.minimize": "minimize", "cp.maximize": "maximize"}
_ROLES |= {
    word: f"{stem}imize" for stem in ("min", "max") for word in (stem, f"arg{stem}", f"{stem}imize", f"{stem}imise")
}
RESERVED = frozenset({*_ROLES, *words.CONNECTIVES} - {"min", "max"})


@dataclass
class _Line:
    """`tokens` follow the keyword and end in an `end`. A bare line has no role."""

    role: str
    tokens: list[Token]


def joined_text(parts: Iterable[str | t.Statement]) -> str:
    """The text that the spans of `parse_statements` refer to."""
    return "\n".join(part for part in parts if isinstance(part, str))


def parse_statements(*parts: str | t.Statement, vocabulary: Vocabulary | None = None) -> list[t.Statement]:
    """The statements of the texts among `parts`, in order with those that are statements already."""
    source, vocabulary = joined_text(parts), vocabulary or Vocabulary()
    if len(source.encode(errors="replace")) > MAX_TEXT_BYTES:
        raise LimitError("the text is past the limit of 1 MB")
    entries: list[_Line | t.Statement] = []
    start = 0
    for part in parts:
        if isinstance(part, str):
            entries += (_Line("", tokens) for tokens in _lines(tokenize(source, start, start + len(part))))
            start += len(part) + 1
        else:
            entries.append(part)
    _note_declarations(entries, vocabulary)
    settled = [new for old in entries for new in (_classified(old, vocabulary) if isinstance(old, _Line) else [old])]
    lines = [line for line in _with_late_objectives(settled) if isinstance(line, _Line)]
    for line in lines:
        line.tokens = words.with_entries_apart(line.tokens, vocabulary)
        vocabulary.survey(line.tokens)
    return [
        s for entry in settled for s in (_parsed(entry, source, vocabulary) if isinstance(entry, _Line) else [entry])
    ]


def _lines(tokens: list[Token]) -> Iterator[list[Token]]:
    line: list[Token] = []
    for token in tokens:
        if token.kind in ("end", "subject") and line:
            if line[-1].word in (",", ".") and len(line) > 1:
                line.pop()
            yield [*_without_underset(line), Token("end", "", token.span)]
            line = []
        if token.kind != "end":
            line.append(token)


def _without_underset(line: list[Token]) -> list[Token]:
    """`\\underset{x}{min}` as `min_{x}`."""
    if line[0].word != "\\underset" or len(line) < 2 or line[1].text != "{":
        return line
    end = _closer(line, 1) + 1
    if [token.text for token in line[end : end + 3 : 2]] != ["{", "}"]:
        return line
    return [line[end + 1], line[0]._replace(text="_"), *line[1:end], *line[end + 3 :]]


def _depths(tokens: list[Token], start: int = 0) -> Iterator[tuple[int, int]]:
    """Each position with the number of brackets that are open after it."""
    depth = 0
    for i in range(start, len(tokens)):
        if tokens[i].kind == "operator":
            depth += (tokens[i].text in CLOSING) - (tokens[i].text in CLOSING.values())
        yield i, depth


def _closer(tokens: list[Token], opener: int) -> int:
    closer = next((i for i, depth in _depths(tokens, opener) if depth == 0), None)
    if closer is None:
        raise ParseError("this bracket is still open at the end of the statement", tokens[opener].span)
    return closer


def _keyword(tokens: list[Token]) -> str:
    return _ROLES.get(tokens[0].word.lower(), "") if tokens[0].kind == "name" else ""


def _note_declarations(entries: list[_Line | t.Statement], vocabulary: Vocabulary) -> None:
    """The declared names and sizes, which must be known before any formula can be parsed."""
    for entry in entries:
        if isinstance(entry, t.Declaration):
            names = vocabulary.declared_functions if entry.role == "function" else vocabulary.declared
            names.update(item.name.name for item in entry.items)
        elif isinstance(entry, _Line) and (role := _keyword(entry.tokens)) in _DECLARATIONS:
            names = vocabulary.declared_functions if role == "function" else vocabulary.declared
            tokens, in_bound = words.joined(entry.tokens, Vocabulary()), False
            for i, depth in _depths(tokens, 1):
                opens_item = depth == 0 and (i == 1 or tokens[i - 1].word in (",", ":"))
                in_bound = not opens_item and (in_bound or tokens[i].word in COMPARISONS)
                if tokens[i].kind == "name" and (opens_item or (depth > 0 and not in_bound)):
                    names.add(tokens[i].text)


def _classified(line: _Line, vocabulary: Vocabulary) -> list[_Line]:
    """The line with its role, and cut in two at an `st`."""
    tokens = words.joined(line.tokens, vocabulary)
    cut = _place_of_st(tokens, vocabulary)
    if cut:
        first, second = [*tokens[:cut], Token("end", "", tokens[cut].span)], tokens[cut:]
        return [_with_role(first, vocabulary), _with_role(second, vocabulary, is_subject=True)]
    return [_with_role(tokens, vocabulary, cut == 0 or tokens[0].kind == "subject")]


def _place_of_st(tokens: list[Token], vocabulary: Vocabulary) -> int | None:
    """`st` between two formulas, or before the first, is no product of s and t."""
    if not any(token.word.lower() == "st" for token in tokens):
        return None
    has_factors = {"s", "t"} <= {token.text for token in tokens} | vocabulary.declared
    for i, depth in _depths(tokens):
        if depth == 0 and tokens[i].word.lower() == "st" and tokens[i].text not in vocabulary.declared:
            after = tokens[i + 1]
            opens = (
                starts_operand(after)
                or after.text in (":", ".", "|", "‖")
                or (after.kind == "end" and not (i and has_factors))
            )
            closes = i == 0 or (tokens[i].spaced and (ends_operand(tokens[i - 1]) or tokens[i - 1].text in ",|‖"))
            if closes and (opens or (after.text == "-" and not has_factors)):
                return i
    return None


def _with_role(tokens: list[Token], vocabulary: Vocabulary, is_subject: bool = False) -> _Line:
    if len(tokens) > 2 and tokens[-2].word == ",":
        del tokens[-2]
    role = "constraint" if is_subject else _keyword(tokens)
    if role in ("minimize", "maximize") and len(tokens[0].text) == 3:
        role = _role_of_min_or_max(role, tokens, vocabulary)
    elif not is_subject and tokens[0].text in vocabulary.declared and tokens[0].text not in RESERVED:
        role = ""
    if not role or role.startswith("maybe"):
        return _Line(role, tokens)
    return _Line(role, tokens[2:] if tokens[1].word in (":", ".", ",")[: 1 + 2 * is_subject] else tokens[1:])


def _role_of_min_or_max(sense: str, tokens: list[Token], vocabulary: Vocabulary) -> str:
    """The sense for the keyword, nothing for the function, or "maybe" and the sense if shapes must decide."""
    name, after = tokens[0].text, tokens[1]
    outside = [tokens[i].word for i, depth in _depths(tokens) if depth == 0]
    relations = [word for word in outside[: (outside + [","]).index(",")] if word in COMPARISONS]
    if name in vocabulary.declared or (relations and (relations != ["="] or after.text in ("(", "{"))):
        return ""
    if after.text == "_":
        below = tokens[2 : _closer(tokens, 2) + 1] if tokens[2].text == "{" else tokens[2:3]
        return "" if any(token.text in vocabulary.indices for token in below) else sense
    if after.text not in ("(", "{"):
        return sense
    inside = (tokens[i].word for i, depth in _depths(tokens[: _closer(tokens, 1)], 1) if depth == 1)
    if any(word in (",", "for") for word in inside):
        return ""
    return f"maybe {sense}" if name.islower() else sense


def _with_late_objectives(entries: list[_Line | t.Statement]) -> list[_Line | t.Statement]:
    """Joins `minimize` alone on a line to the next one, and `minimize f(x)` to the line `f(x) = ...` before it."""
    for before, after in zip(entries, entries[1:], strict=False):
        if not (isinstance(before, _Line) and isinstance(after, _Line)):
            continue
        if before.role in ("minimize", "maximize") and len(before.tokens) == 1 and after.role[:5] in ("", "maybe"):
            before.role, after.role = "constraint", before.role
        elif after.role in ("minimize", "maximize") and not before.role:
            head, named = ([token.text for token in line.tokens[:-1]] for line in (before, after))
            if "=" in head and head[1] == "(" and named in (head[:1], head[: head.index("=")]):
                before.role, after.role, after.tokens = after.role, "constraint", after.tokens[-1:]
    return entries


def _parsed(line: _Line, source: str, vocabulary: Vocabulary) -> list[t.Statement]:
    role, tokens = line.role, line.tokens
    if role == "constraint" and len(tokens) == 1:
        return []
    if role not in _DECLARATIONS:
        tokens = words.with_products_apart(tokens, vocabulary)
    parser = StatementParser(source, with_bars_paired(tokens), vocabulary)
    if role in _DECLARATIONS:
        return parser.declaration(role)
    if role in ("minimize", "maximize"):
        return parser.objective(role)
    if role.startswith("maybe"):
        return parser.objective_or_call(role.split()[1])
    return parser.relations(role) if role else parser.bare()
