"""Mathematics in LaTeX, with nothing beyond amsmath and amssymb."""

from __future__ import annotations

import re
from collections.abc import Sequence

from convexsym.expr.array_functions import ArrayFunction
from convexsym.expr.functions import FUNCTIONS
from convexsym.expr.shapes import named_nodes
from convexsym.report.names import GREEK, NameParts, Naming, name_parts
from convexsym.report.typesetting import PRODUCT, QUOTIENT, SCRIPTED, SUM, Box, Typesetter

_ESCAPES = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}",
}  # fmt: skip
# Math mode has no text commands, and MathJax no `\textbackslash`. Both read these.
_MATH_ESCAPES = (
    {char: "\\" + char for char in "&%$#_{} "}
    | {char: "{" + char + "}" for char in "<>[]+-=*,;:"}
    | {"\\": r"\backslash{}", "~": r"{\sim}", "^": r"{\wedge}", "|": r"\vert{}", "`": r"\grave{\ }", "'": r"{\prime}"}
    | {letter: f"\\{name}{{}}" for name, letter in GREEK.items()}
)
_FUNCTIONS = (
    {"trace": r"\operatorname{tr}"}
    | {name: function.latex for name, function in FUNCTIONS.items() if function.latex}
    | {name: cls.latex for name, cls in named_nodes().items() if issubclass(cls, ArrayFunction) and cls.latex}
)
_FENCES = {"(": ("(", ")"), "|": (r"\lvert ", r"\rvert "), "||": (r"\lVert ", r"\rVert ")}
_TALL = re.compile(r"\\(?:frac|sum|prod|begin)(?![a-z])")
# The longest formula, in characters, that goes under one bar where lines must be able to break.
_SHORT = 14
_MOST_COLUMNS = 10


def escaped(text: str) -> str:
    """Plain text as LaTeX. A character that TeX's default fonts lack is spelled by its code."""
    return "".join(_ESCAPES.get(char) or (char if " " <= char <= "~" else f"U+{ord(char):04X}") for char in text)


def _escape_math(name: str) -> str:
    """A name in math mode. A character that TeX's default fonts lack is spelled by its code."""
    return "".join(
        _MATH_ESCAPES.get(char) or (char if " " < char <= "~" else f"U{{+}}{ord(char):04X}") for char in name
    )


def width(latex: str) -> int:
    """About how many characters wide a formula is set. It errs on the wide side."""
    while stack := re.search(r"\\begin\{(\w+)\}((?:(?!\\begin).)*?)\\end\{\1\}", latex, re.S):
        columns = zip(*(row.split("&") for row in stack[2].split(r"\\")), strict=False)
        latex = latex.replace(stack[0], "x" * (3 + sum(2 + max(map(width, column)) for column in columns)))
    latex = re.sub(r"\^\{-1\}", "xx", latex)
    latex = re.sub(r"\\(?:left|right|frac|tfrac|mathit|mathbf|mathbb|operatorname|text|allowbreak)(?![a-z])", "", latex)
    latex = re.sub(r"\\(?:log|exp|max|min|sin|cos|tan|det|arc|sum|prod|quad)[a-z]*", "xxx", latex)
    latex = re.sub(r"[=<>+-]|\\(?:le|ge|ne|in|succ|succeq|preceq|approx)(?![a-z])", "xxx", latex)
    return len(re.sub(r"[{}^_ ]", "", re.sub(r"\\[A-Za-z]+|\\.", "x", latex)))


class LatexMath(Typesetter):
    """With `flowing`, a formula has no tall or unbreakable parts, so that TeX can break it over lines of text."""

    glyphs = {
        "+": " + ", "-": " - ", "negative": "-", "dot": r" \cdot ", "times": r" \times ", "by": r" \times ",
        "space": " ", "beside": " ",
        ",": ", ", "<=": r" \le ", ">=": r" \ge ", "<": " < ", ">": " > ", "==": " = ", "=": " = ", "!=": r" \ne ",
        "~": r" \approx ", ">>": r" \succeq ", "<<": r" \preceq ", "definite": r" \succ ", "in": r" \in ",
        "inf": r"\infty", "<reals>": r"\mathbb{R}", "<symmetric>": r"\mathbb{S}", "transpose": r"\top", "inv": "-1",
        "pinv": r"\dagger", "hadamard": r" \circ ", "entrywise": r"\circ ", "nuclear": "*", "eye": "I",
        "ones": r"\mathbf{1}", "zeros": "0", "sum": r"\sum", "prod": r"\prod", "max": r"\max", "min": r"\min",
        "unit": r"\mathbf{e}", "star": r"^\star",
    }  # fmt: skip
    function_glyphs = _FUNCTIONS

    def __init__(self, naming: Naming | None = None, flowing: bool = False) -> None:
        super().__init__(naming)
        self.flowing = flowing
        if flowing:
            self.glyphs = self.glyphs | {",": r",\allowbreak "}

    def _word(self, word: str) -> str:
        if word in GREEK:
            return "\\" + word
        return word if word.isascii() and (word.isdigit() or len(word) == 1) else rf"\mathit{{{_escape_math(word)}}}"

    def format_verbatim(self, name: str, quoted: bool) -> str:
        text = rf"\mathit{{{_escape_math(name)}}}"
        return rf"{{\ulcorner {text}\urcorner}}" if quoted else text

    def runs_on(self, box: Box) -> bool:
        return box.ends_in_word or box.text.endswith(r"\rvert ")

    def name(self, parts: NameParts) -> str:
        stem = r"\_" if parts.stem == "_" else self._word(parts.stem)
        stem = self.subscript(stem, self._word(parts.subscript)) if parts.subscript else stem
        return stem + r"^\star" * parts.starred

    def function_name(self, name: str) -> str:
        stem, _, part = name.partition(".")
        parts = name_parts(stem)
        own = rf"\operatorname{{{_escape_math(stem)}}}" if parts.is_word or name in _FUNCTIONS else self.name(parts)
        forms = {"conjugate": "{}^*", "biconjugate": "{}^{{**}}", "gradient": r"\nabla {}", "hessian": r"\nabla^2 {}"}
        return forms.get(part, "{}").format(own)

    def fenced(self, fence: str, inside: str) -> str:
        left, right = _FENCES[fence]
        return (
            rf"\left{left}{inside}\right{right}" if _TALL.search(inside) and not self.flowing else left + inside + right
        )

    def superscript(self, base: str, script: Box) -> str:
        simple = re.sub(r"^(-?)\\t?frac\{(\w+)\}\{(\w+)\}$", r"\1\2/\3", script.text)
        return f"{base.rstrip()}^{{{simple}}}"

    def subscript(self, base: str, script: str) -> str:
        return f"{base.rstrip()}_{{{script}}}"

    def root(self, inside: Box) -> Box:
        if self.flowing and width(inside.text) > 2 * _SHORT:
            return self.raised(inside, Box("1/2"))
        return Box(rf"\sqrt{{{inside.text}}}", SCRIPTED)

    def quotient(self, above: Sequence[Box], below: Sequence[Box], after: Sequence[Box]) -> Box:
        denominator = self.juxtaposed(below)
        # One half of a long term reads better than the term over two.
        if above and width(denominator.text) <= 3 and width(above[-1].text) > 6 and above[-1].binding != SUM:
            above, after = above[:-1], [above[-1], *after]
        numerator = self.juxtaposed(above or [self.number("1")])
        if self.flowing and not (after and width(numerator.text + denominator.text) <= _SHORT):
            whole = self.tight(self.juxtaposed([*above, *after] or [numerator]), PRODUCT)
            return Box(rf"{whole.text}/\allowbreak {self.tight(denominator, SCRIPTED).text}", QUOTIENT, whole.kind)
        kind = "number" if numerator.kind == "number" else "letter"
        return self.juxtaposed([Box(rf"\frac{{{numerator.text}}}{{{denominator.text}}}", SCRIPTED, kind), *after])

    def matrix(self, rows: list[list[str]]) -> str:
        if self.flowing or len(rows[0]) > _MOST_COLUMNS:
            return "[" + r";\allowbreak ".join(map(r",\allowbreak ".join, rows)) + "]"
        return r"\begin{bmatrix} " + r" \\ ".join(map(" & ".join, rows)) + r" \end{bmatrix}"

    def cases(self, rows: list[tuple[str, str | None]]) -> str:
        gap, end = (r"\allowbreak\ ", r";\allowbreak\ ") if self.flowing else (" & ", r" \\ ")
        lines = (value + gap + (rf"\text{{if }} {when}" if when else r"\text{otherwise}") for value, when in rows)
        return rf"\{{{end.join(lines)}\}}" if self.flowing else rf"\begin{{cases}} {end.join(lines)} \end{{cases}}"

    def words(self, text: str) -> str:
        return rf"\text{{{escaped(text)}}}" + r"\allowbreak " * (self.flowing and text.endswith(" "))
