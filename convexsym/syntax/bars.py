"""Which bars open and which close: `<|` and `|>` for an absolute value, `<‖` and `‖>` for a norm."""

from __future__ import annotations

from dataclasses import dataclass, field

from convexsym.errors import ParseError
from convexsym.syntax.cursor import ends_operand, starts_operand
from convexsym.syntax.lexer import CLOSING, Token
from convexsym.syntax.limits import check_depth


@dataclass
class _Bracket:
    opened: list[int] = field(default_factory=list)
    # In `|2|x| - 1|` the second bar closes or opens, and either way every bar finds a partner.
    may_have_opened: bool = False


def with_bars_paired(tokens: list[Token]) -> list[Token]:
    """A bar after an operand closes the last open one, if there is one. Two touching pairs are one norm."""
    if not any(token.word in ("|", "‖") for token in tokens):
        return tokens
    tokens, brackets = list(tokens), [_Bracket()]
    partners: dict[int, int] = {}
    for i, token in enumerate(tokens):
        bracket = brackets[-1]
        if token.word in CLOSING:
            brackets.append(_Bracket())
        elif token.word in CLOSING.values() or token.kind == "end":
            if brackets.pop().opened:
                raise ParseError("this bar is never closed", tokens[bracket.opened[-1]].span)
        elif token.word in ("|", "‖"):
            follows_operand = i > 0 and (ends_operand(tokens[i - 1]) or _ends_subscript(tokens, i))
            if follows_operand and bracket.opened and tokens[bracket.opened[-1]].text == "<" + token.text:
                partners[bracket.opened.pop()], tokens[i] = i, token._replace(text=token.text + ">")
                bracket.may_have_opened |= starts_operand(tokens[i + 1])
                continue
            if follows_operand and bracket.may_have_opened and tokens[i + 1].text in ("+", "-"):
                raise ParseError("these bars pair up in two ways: write the inner ones as abs(...)", token.span)
            bracket.opened.append(i)
            check_depth(len(bracket.opened), "bars", token.span)
            tokens[i] = token._replace(text="<" + token.text)
    return _with_norms(tokens, partners)


def _ends_subscript(tokens: list[Token], position: int) -> bool:
    return position > 1 and tokens[position - 2].text == "_" and tokens[position - 1].text in ("*", "+")


def _with_norms(tokens: list[Token], partners: dict[int, int]) -> list[Token]:
    dropped = set()
    for left, right in sorted(partners.items()):
        doubled = partners.get(left + 1) == right - 1 and tokens[left].text == tokens[left + 1].text == "<|"
        if doubled and left not in dropped:
            tokens[left], tokens[right] = tokens[left]._replace(text="<‖"), tokens[right]._replace(text="‖>")
            dropped |= {left + 1, right - 1}
    return [token for i, token in enumerate(tokens) if i not in dropped]
