"""Mathematics in Unicode, for the terminal."""

from __future__ import annotations

import re
from collections.abc import Sequence

from convexsym.expr.indexing import Entrywise, at_entry, has_entrywise_cases, quantify
from convexsym.report.names import GREEK, NameParts, name_parts
from convexsym.report.typesetting import ATOM, PRODUCT, QUOTIENT, SCRIPTED, Box, Typesetter
from convexsym.syntax import tree as t

_RAISED = dict(zip("0123456789−+kmnp×ᵀ†∘", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺ᵏᵐⁿᵖˣᵀ†°", strict=True))
_LOWERED = dict(zip("0123456789−+ijklmnprstx∞", "₀₁₂₃₄₅₆₇₈₉₋₊ᵢⱼₖₗₘₙₚᵣₛₜₓ∞", strict=True))
_FUNCTIONS = {
    "gamma": "Γ", "loggamma": "log Γ", "sigmoid": "σ", "normcdf": "Φ", "lambertw": "W", "trace": "tr",
    "logdet": "log det", "lambda_max": "λmax", "lambda_min": "λmin",
}  # fmt: skip
_OPEN_SCRIPT = re.compile(r"[_^][A-Za-z0-9α-ω]+$")
_FENCES = {"(": ("(", ")"), "|": ("|", "|"), "||": ("‖", "‖")}


class UnicodeMath(Typesetter):
    glyphs = {
        "+": " + ", "-": " − ", "negative": "−", "dot": "·", "times": "·",
        "by": "×", "space": " ", "beside": "", ",": ", ",
        "<=": " ≤ ", ">=": " ≥ ", "<": " < ", ">": " > ", "==": " = ", "=": " = ", "!=": " ≠ ", "~": " ≈ ",
        ">>": " ⪰ ", "<<": " ⪯ ", "definite": " ≻ ", "in": " ∈ ", "inf": "∞", "<reals>": "ℝ", "<symmetric>": "𝕊",
        "transpose": "ᵀ", "inv": "−1", "pinv": "†", "hadamard": "∘", "entrywise": "∘", "nuclear": "*",
        "eye": "I", "unit": "𝐞", "ones": "𝟏", "zeros": "0", "sum": "∑", "prod": "∏", "max": "max", "min": "min",
        "star": "*",
    }  # fmt: skip
    function_glyphs = _FUNCTIONS

    def format_verbatim(self, name: str, quoted: bool) -> str:
        return f"`{name}`" if quoted else name

    def name(self, parts: NameParts) -> str:
        stem = GREEK.get(parts.stem, parts.stem)
        stem = self.subscript(stem, GREEK.get(parts.subscript, parts.subscript)) if parts.subscript else stem
        return stem + "*" * parts.starred

    def function_name(self, name: str) -> str:
        stem, _, part = name.partition(".")
        is_letter = (part or len(stem) < 3 or stem in GREEK) and name not in _FUNCTIONS
        own = self.name(name_parts(stem)) if is_letter else stem
        return {"conjugate": "{}*", "biconjugate": "{}**", "gradient": "∇{}", "hessian": "∇²{}", "": "{}"}[part].format(
            own
        )

    def runs_on(self, box: Box) -> bool:
        return box.ends_in_word or box.text.endswith("|") or _OPEN_SCRIPT.search(box.text[-20:]) is not None

    def fenced(self, fence: str, inside: str) -> str:
        left, right = _FENCES[fence]
        return left + inside + right

    def superscript(self, base: str, script: Box) -> str:
        if all(char in _RAISED for char in script.text):
            return base + "".join(_RAISED[char] for char in script.text)
        return f"{base}^{script.text if len(script.text) == 1 else self.fenced('(', script.text)}"

    def subscript(self, base: str, script: str) -> str:
        script = script.replace(" ", "")
        if all(char in _LOWERED for char in script):
            return base + "".join(_LOWERED[char] for char in script)
        return f"{base}_{script if script.isalnum() or len(script) == 1 else self.fenced('(', script)}"

    def root(self, inside: Box) -> Box:
        bare = inside.binding == ATOM and inside.kind in ("letter", "number")
        # A bare root ends like a word, so that √x·y is not read as √(xy).
        return Box("√" + (inside.text if bare else self.fenced("(", inside.text)), SCRIPTED, ends_in_word=bare)

    def quotient(self, above: Sequence[Box], below: Sequence[Box], after: Sequence[Box]) -> Box:
        numerator = self.tight(self.juxtaposed([*above, *after] or [self.number("1")]), PRODUCT)
        return Box(f"{numerator.text}/{self.tight(self.juxtaposed(below), SCRIPTED).text}", QUOTIENT, numerator.kind)

    def matrix(self, rows: list[list[str]]) -> str:
        return "[" + "; ".join(map(", ".join, rows)) + "]"

    def cases(self, rows: list[tuple[str, str | None]]) -> str:
        return "{" + "; ".join(f"{value} if {when}" if when else f"{value} otherwise" for value, when in rows) + "}"

    def words(self, text: str) -> str:
        return text

    def stacked(self, tree: t.Tree) -> list[str]:
        """Lines with each matrix or list of cases at the top level over several rows; none if it has neither."""
        if isinstance(entrywise := quantify(tree), Entrywise):
            letters, inner = self.bind_indices(tree, entrywise.index_count)
            lines = inner.stacked(at_entry(entrywise.operand, letters))
            return (
                _side_by_side([lines, ["  " + self.format_quantifier(letters)]])
                if lines and entrywise.quantified
                else lines
            )
        if isinstance(tree, t.Comparison) and any(map(self._rows, tree.sides)):
            columns = [self.stacked(tree.sides[0]) or [self(tree.sides[0])]]
            for operator, side in zip(tree.operators, tree.sides[1:], strict=True):
                columns += [[self.glyphs[operator]], self.stacked(side) or [self(side)]]
            return _side_by_side(columns)
        if isinstance(tree, t.Product) and all(self.matrix_rows(factor) for _, factor in tree.factors):
            return _side_by_side([self.stacked(factor) or [self(factor)] for _, factor in tree.factors])
        return self._rows(tree)

    def _rows(self, tree: t.Tree) -> list[str]:
        if (rows := self.matrix_rows(tree)) and len(rows) > 1:
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            lines = ["  ".join(map(str.center, cells, widths, strict=False)) for cells in rows]
            return [a + line + b for a, line, b in zip(_tall("⎡⎢⎣", lines), lines, _tall("⎤⎥⎦", lines), strict=True)]
        if isinstance(tree, t.Call) and tree.name == "where" and not has_entrywise_cases(tree):
            cases = self.case_rows(tree)
            width = max(len(value) for value, _ in cases)
            lines = [f" {value:{width}}  " + (f"if {when}" if when else "otherwise") for value, when in cases]
            return [brace + line for brace, line in zip(_tall("⎧⎨⎩", lines), lines, strict=True)]
        return []


def _tall(parts: str, lines: list[str]) -> str:
    return parts[0] + parts[1] * (len(lines) - 2) + parts[2]


def _side_by_side(columns: list[list[str]]) -> list[str]:
    height = max(map(len, columns))
    lines = [""] * height
    for column in columns:
        top, width = (height - len(column)) // 2, max(map(len, column))
        padded = [""] * top + column + [""] * (height - top - len(column))
        lines = [line + part.ljust(width) for line, part in zip(lines, padded, strict=True)]
    return [line.rstrip() for line in lines]
