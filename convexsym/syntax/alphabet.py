"""The letters and signs beyond ASCII, and LaTeX's commands for them. To accept another spelling, add it to a table."""

from __future__ import annotations

import unicodedata


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _spellings(table: dict[str, str]) -> dict[str, str]:
    return {spelling: meaning for meaning, spellings in table.items() for spelling in spellings.split()}


GREEK = {c: unicodedata.name(c).split()[-1].lower().replace("lamda", "lambda") for c in "αβγδεζηθικλμνξοπρςστυφχψω"}
GREEK |= {letter.upper(): name.title() for letter, name in GREEK.items()}
GREEK |= {"ϵ": "epsilon", "ϑ": "theta", "ϕ": "phi", "ϱ": "rho", "µ": "mu", "∆": "Delta"}
GREEK_NAMES = frozenset(GREEK.values())

# Signs and commands, by the operator that they stand for.
OPERATORS = _spellings(
    {
        "<=": r"≤ ⩽ ≦ =< \le \leq \leqslant \leqq",
        ">=": r"≥ ⩾ ≧ \ge \geq \geqslant \geqq",
        "<": r"\lt",
        ">": r"\gt",
        "!=": r"≠ \ne \neq",
        "=": r":= ≔ \coloneqq \triangleq",
        "⪰": r"≽ \succeq \succcurlyeq",
        "⪯": r"≼ \preceq \preccurlyeq",
        "≻": r"\succ",
        "≺": r"\prec",
        "-": "− – ‐ ‑",
        "*": r"∗ \ast",
        "/": r"÷ ∕ ./ \div",
        "**": ".^",
        "×": r"\times",
        "·": r"⋅ ∙ \cdot",
        "⊙": r"∘ .* \odot \circ",
        "|": r"∣ \vert \lvert \rvert \mid",
        "‖": r"∥ \| \Vert \lVert \rVert \parallel",
        "'": "′ ’",
        "⊤": r"\top \intercal",
        "√": r"\sqrt",
        "\\frac": r"\dfrac \tfrac \cfrac \nicefrac",
        "{": r"\{ \lbrace",
        "}": r"\} \rbrace",
        "⟨": r"〈 \langle",
        "⟩": r"〉 \rangle",
        "…": r"... .. ⋯ \dots \ldots \cdots \dotsc",
    }
)
OPERATORS |= {operator: operator for operator in (*OPERATORS.values(), "\\underset", "∛")}
# Signs and commands, by the word that they stand for.
NAMES = _spellings(
    {
        "inf": r"∞ \infty",
        "sum": "∑",
        "prod": "∏",
        "in": r"∈ \in",
        "for": r"∀ \forall",
        "and": r"∧ \land \wedge",
        "or": r"∨ \lor \vee",
        "not": r"¬ \neg \lnot",
        "ell": "ℓ",
    }
)
FUNCTION_COMMANDS = words(
    "exp log ln sin cos tan cot sec csc sinh cosh tanh coth arcsin arccos arctan det max min sum prod argmin argmax "
    "minimize maximize tr Tr trace diag ell norm abs"
)
SPACE_COMMANDS = words("quad qquad displaystyle textstyle limits nolimits nonumber notag enspace thinspace arg")
FONTS = words(
    "mathbf mathrm mathit mathsf mathcal mathbb mathop boldsymbol bm pmb vec text textrm textbf textit textnormal "
    "textsf mbox operatorname bf rm"
)
ACCENTS = words("hat bar tilde")


def ascii_name(name: str) -> str:
    """`λ` as `lambda`."""
    return "".join(GREEK.get(letter, letter) for letter in name)
