"""A place in the tokens of one statement."""

from __future__ import annotations

from collections.abc import Callable

from convexsym.errors import ParseError, Span
from convexsym.syntax import tree as t
from convexsym.syntax.lexer import CLOSING, Token
from convexsym.syntax.words import CONNECTIVES

_OPERAND_ENDS = frozenset({*CLOSING.values(), "'", "⊤", "|>", "‖>"})
_OPERAND_STARTS = frozenset({*CLOSING, "\\frac", "√", "∛", "<|", "<‖"})


def ends_operand(token: Token) -> bool:
    return token.text in _OPERAND_ENDS if token.kind == "operator" else starts_operand(token)


def starts_operand(token: Token) -> bool:
    if token.kind == "operator":
        return token.text in _OPERAND_STARTS
    return token.kind in ("name", "number", "string") and token.word not in CONNECTIVES


class Cursor:
    """`tokens` ends in an `end`, which is never passed."""

    def __init__(self, source: str, tokens: list[Token]) -> None:
        self.source, self.tokens, self.position = source, tokens, 0
        self.token = tokens[0]

    def peek(self, ahead: int) -> Token:
        return self.tokens[min(self.position + ahead, len(self.tokens) - 1)]

    def advance(self) -> Token:
        token = self.token
        if token.kind != "end":
            self.position += 1
            self.token = self.tokens[self.position]
        return token

    def move_to(self, position: int) -> None:
        self.position, self.token = position, self.tokens[position]

    def accept(self, *texts: str) -> str | None:
        return self.advance().text if self.token.text in texts and self.token.mark != "quoted" else None

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.unexpected(text.strip("<>") or text)

    def unexpected(self, wanted: str) -> ParseError:
        found = "the end of the line" if self.token.kind == "end" else self.typed(self.token.span)
        return ParseError(f"expected {wanted}, but found {found}", self.token.span)

    def since(self, start: Token) -> Span:
        return start.span[0], self.tokens[self.position - 1].span[1]

    def typed(self, span: Span | None) -> str:
        """The text as it was typed, for a message."""
        text = self.source[slice(*span)] if span else ""
        return text if len(text) <= 40 else "..."

    def listed[T](self, read: Callable[[], T]) -> tuple[T, ...]:
        items = [read()]
        while self.accept(","):
            if self.token.text in (")", "]"):
                break
            items.append(read())
        return tuple(items)

    def name(self) -> t.Name:
        if self.token.kind != "name":
            raise self.unexpected("a name")
        token = self.advance()
        return t.Name(token.text, span=token.span)

    def split_first_character(self) -> None:
        """LaTeX takes one character as an argument: `\\frac12`."""
        token = self.token
        if token.kind in ("name", "number") and not token.mark and token.text.isalnum() and len(token.text) > 1:
            start, stop = token.span
            rest = Token("number" if token.text[1:].isdigit() else "name", token.text[1:], (start + 1, stop))
            if rest.text.isdigit() or rest.text.isidentifier():
                self.tokens[self.position : self.position + 1] = [token._replace(text=token.text[0]), rest]
                self.move_to(self.position)
