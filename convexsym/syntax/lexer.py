"""Text to tokens. Unicode and LaTeX spellings become the tokens of their plain ones."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

from convexsym.errors import ParseError, Span
from convexsym.syntax import alphabet
from convexsym.syntax.limits import check_depth

_TOKEN = re.compile(
    r"""(?P<space>[^\S\r\n]+|\#[^\r\n]*|[$\ufeff\u200b-\u200d\u2061-\u2063])
      | (?P<end>[\r\n;])
      | (?P<number>(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
      | (?P<subject>(?i:subj(?:ect|\.)?(?:[^\S\r\n]|~|\\[ ,;])+to\b|such[^\S\r\n]+that\b|s\.[ ]?t\.(?!T\b))|s\.t\b)
      | (?P<name>[A-Za-z](?:[A-Za-z0-9]|_(?![{\\(+α-ω]))*|_[A-Za-z0-9_]+)
      | (?P<quoted>`[^`\r\n]+`)
      | (?P<string>"[^"\r\n]*"|(?<![\w)\]}'])'[^'\r\n]*')
      | (?P<operator>\*\*|<=|>=|==|!=|>>|<<|[-+*/@<>()\[\]{},^|'_]|=(?!<)|:(?!=)|\.(?![.*/^]))
      | (?P<raised>[⁰¹²³⁴-⁹⁺⁻⁽⁾ⁿⁱˣʸᵗᵖᵏ]+|ᵀ)
      | (?P<lowered>[₀-₉₊₋ᵢⱼₖₙₘₜₚ]+)
      | (?P<fraction>(?<![0-9])[¼-¾⅐-⅞])
      | (?P<environment>\\begin\{(?:array|alignat\*?|alignedat)\}\{[^{}]*\}|\\(?:begin|end)\{[A-Za-z*]*\})
      | (?P<layout>\\(?:label|tag|hspace)\*?\{[^{}]*\}|\\[ ,;:!\[\]()]|~|\\(?:left|right)\.)
      | (?P<row>\\\\(?:\[[0-9.]+[a-z]+\])?)
      | (?P<sized>\\(?:left|right|[Bb]igg?[lr]?)(?![A-Za-z])[ ]*[\[\]]?)
      | (?P<other>\\[A-Za-z]+|\\.|\.\.\.?|\.[*/^]|:=|=<|&&?|.)""",
    re.VERBOSE,
)
_FONT_ARGUMENT = re.compile(r"\*?[ ]*(?:\{(?P<braced>[\w\s.:,~\\]*)\}|(?P<bare>[1RS]))?")
_ACCENTED = re.compile(r"[ ]*(?:\{\\?([A-Za-z]+)\}|\\([A-Za-z]+)|([A-Za-z]))")
_DIGITS = re.compile(r"[0-9]*")
_ROWS = ("align", "array", "equation", "gather", "split", "eqnarray", "displaymath", "subequations")
CLOSING = {"(": ")", "[": "]", "{": "}", "⟨": "⟩"}
_CLOSERS = frozenset(CLOSING.values())
ONES = "𝟏"


class Token(NamedTuple):
    """`kind` is "name", "number", "string", "operator", "subject" (to) or "end".

    A name's `mark` is "greek" if it was typed as a Greek letter, "command" for another LaTeX command or sign, and
    "quoted" for one in backticks. Only a name with no mark may turn out to be a product.
    """

    kind: str
    text: str
    span: Span
    spaced: bool = False
    mark: str = ""

    @property
    def word(self) -> str:
        """The text of an operator or of a name that may be a keyword."""
        return "" if self.kind == "string" or self.mark == "quoted" else self.text


def tokenize(source: str, start: int = 0, stop: int | None = None) -> list[Token]:
    """The tokens of `source[start:stop]`, ending in an `end`. A line goes on while a bracket is open."""
    return _Lexer(source, start, len(source) if stop is None else stop).run()


class _Lexer:
    def __init__(self, source: str, start: int, stop: int) -> None:
        self.source, self.position, self.stop = source, start, stop
        self.tokens: list[Token] = []
        self.opened: list[Token] = []
        self.spaced = True
        self.environments = 0
        self.greek_commands: dict[str, str] = {}
        self.font_ends: set[int] = set()
        self.is_latex = source.find("\\", start, stop) >= 0
        self.has_rows = source.find("\\\\", start, stop) >= 0

    def run(self) -> list[Token]:
        while match := _TOKEN.match(self.source, self.position, self.stop):
            kind, text, span = match.lastgroup or "", match.group(), match.span()
            self.position = span[1]
            if kind in ("space", "layout"):
                self.spaced = True
            elif kind == "name" and text[0] == "_" and self.takes_subscript():
                self.position = span[0] + 1
                self.emit("operator", "_", (span[0], self.position))
            elif kind in ("name", "number", "subject"):
                self.emit(kind, text, span)
            elif kind == "operator":
                self.operator(text, span)
            else:
                getattr(self, kind)(text, span)
        if self.opened:
            raise ParseError(f"the bracket {self.opened[-1].text} is never closed", self.opened[-1].span)
        self.emit("end", "", (self.stop, self.stop))
        return self.tokens

    def takes_subscript(self) -> bool:
        if self.is_latex or self.spaced:
            return self.is_latex
        return self.tokens[-1].kind != "operator" or self.tokens[-1].text in ")]}|‖"

    def emit(self, kind: str, text: str, span: Span, mark: str = "") -> None:
        self.tokens.append(Token(kind, text, span, self.spaced, mark))
        self.spaced = False

    def operator(self, text: str, span: Span) -> None:
        if span[0] in self.font_ends:
            return
        self.emit("operator", text, span)
        if text in CLOSING:
            self.opened.append(self.tokens[-1])
            check_depth(len(self.opened), "brackets", span)
        elif text in _CLOSERS:
            if not self.opened:
                raise ParseError(f"the bracket {text} closes nothing", span)
            if (expected := CLOSING[self.opened.pop().text]) != text:
                raise ParseError(f"expected the bracket {expected}, but found {text}", span)

    def end(self, text: str, span: Span) -> None:
        if text == ";" and self.opened:
            raise ParseError("a ; cannot stand in a bracket; write a matrix as [[1, 0], [0, 1]]", span)
        if text == ";" or not (self.opened or (self.environments and self.has_rows)):
            self.emit("end", "", span)
        self.spaced = True

    def row(self, text: str, span: Span) -> None:
        if not self.opened:
            self.emit("end", "", span)
        self.spaced = True

    def quoted(self, text: str, span: Span) -> None:
        self.emit("name", text[1:-1], span, "quoted")

    def string(self, text: str, span: Span) -> None:
        self.emit("string", text, span)

    def braced(self, plain: str, span: Span) -> None:
        for token in tokenize("{" + plain + "}")[:-1]:
            self.emit(token.kind, token.text, span)

    def raised(self, text: str, span: Span) -> None:
        self.emit("operator", "^", span)
        self.braced("⊤" if text == "ᵀ" else unicodedata.normalize("NFKC", text).replace("⁽", "("), span)

    def lowered(self, text: str, span: Span) -> None:
        self.emit("operator", "_", span)
        self.braced(unicodedata.normalize("NFKC", text), span)

    def fraction(self, text: str, span: Span) -> None:
        self.braced(unicodedata.normalize("NFKC", text).replace("\N{FRACTION SLASH}", "/"), span)

    def environment(self, text: str, span: Span) -> None:
        if not text.partition("{")[2].startswith(_ROWS):
            raise ParseError("write cases as where(condition, a, b), and a matrix as [[1, 0], [0, 1]]", span)
        self.environments = max(0, self.environments + (1 if text.startswith("\\begin") else -1))
        self.spaced = True

    def sized(self, text: str, span: Span) -> None:
        """A square bracket with a size only groups."""
        if text[-1] in "[]":
            self.operator("(" if text[-1] == "[" else ")", span)

    def other(self, text: str, span: Span) -> None:
        plain = text if text in alphabet.GREEK else unicodedata.normalize("NFKC", text)
        if text in alphabet.OPERATORS:
            self.operator(alphabet.OPERATORS[text], span)
        elif text in alphabet.NAMES or text in ("ℝ", "𝕊", ONES):
            self.emit("name", alphabet.NAMES.get(text, text), span, "command")
        elif text[0] == "&" and self.is_latex:
            self.spaced = True
        elif text[0] == "&":
            self.emit("name", "and", span, "command")
        elif text[0] == "\\":
            self.command(text[1:], span)
        elif plain in alphabet.GREEK:
            digits = self.take(_DIGITS).group()
            self.emit("name", alphabet.GREEK[plain] + digits, (span[0], self.position), "greek")
        elif len(plain) == 1 and plain.isascii() and plain.isalpha():
            self.emit("name", plain, span, "command")
        elif text in "\0\ufffd":
            raise ParseError("this is not text in UTF-8: the file may be binary, or saved in another encoding", span)
        else:
            raise ParseError(f"unexpected character {text!r}", span)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        match = pattern.match(self.source, self.position, self.stop)
        if match is None:
            raise ParseError("expected a letter", (self.position, self.position + 1))
        self.position = match.end()
        return match

    def command(self, name: str, span: Span) -> None:
        if (letter := name.removeprefix("var")) in alphabet.GREEK_NAMES:
            if self.greek_commands.setdefault(letter, name) != name:
                raise ParseError(
                    f"\\{letter} and \\var{letter} are both read as {letter}: use one, or rename one", span
                )
            self.emit("name", letter, span, "greek")
        elif name in alphabet.FUNCTION_COMMANDS:
            self.emit("name", name, span, "command")
        elif name in alphabet.SPACE_COMMANDS:
            self.spaced = True
        elif name in alphabet.FONTS:
            self.font(name, span)
        elif name in alphabet.ACCENTS:
            letter = next(filter(None, self.take(_ACCENTED).groups()))
            self.emit("name", f"{letter}_{name}", (span[0], self.position), "command")
        else:
            raise ParseError(f"unknown LaTeX command \\{name}", span)

    def font(self, name: str, span: Span) -> None:
        """A font changes nothing, but for the vector of ones and the sets of numbers."""
        match = self.take(_FONT_ARGUMENT)
        content = match["braced"] or match["bare"]
        special = {"1": ONES} | ({"R": "ℝ", "S": "𝕊"} if name == "mathbb" else {})
        if content in special and not name.startswith("text"):
            self.emit("name", special[content], (span[0], self.position), "command")
        elif match["braced"] is not None:
            self.font_ends.add(match.end("braced"))
            self.position = match.start("braced")
        elif content:
            self.position = match.start("bare")
