"""Runs of letters as names: `2xy` is a product, `x_{1}` a name, `x_i` an entry and `np.linalg.norm` one function."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from convexsym.errors import ParseError
from convexsym.syntax.alphabet import GREEK_NAMES, words
from convexsym.syntax.lexer import Token

LIBRARIES = {"np": "np", "numpy": "np", "jnp": "np", "cp": "cp", "cvxpy": "cp", "cvx": "cp"}
LIBRARIES |= {"sp": "sp", "sympy": "sp", "math": "math", "scipy": "scipy"}
_LIBRARY_CONSTANTS = dict.fromkeys(words("np.inf np.Inf math.inf sp.oo"), "inf") | {"sp.E": "math.e"}
_LIBRARY_CONSTANTS |= dict.fromkeys(words("np.pi math.pi sp.pi scipy.constants.pi"), "pi")
# Values of Python and its libraries that would otherwise be read as undeclared variables.
LITERALS = words("None True False true false Ellipsis nan NaN Inf Infinity zoo newaxis")
OVER_AN_INDEX = words("sum prod max min")
CONNECTIVES = words("and or not for in if else")
_WITH_SUBSCRIPT = re.compile(r"(sum|prod|(?i:max|min|minimi[sz]e|maximi[sz]e))_([A-Za-z])|(log)_([0-9]+)")
_ATOM = re.compile(r"[A-Za-z](?:_?[0-9]+|_[A-Za-z])?")
_ELEMENTARY = ("log", "ln", "exp", "sqrt", "sin", "cos")
_APPLIED = re.compile(f"({'|'.join(_ELEMENTARY)})([0-9]+|{_ATOM.pattern})")


@dataclass
class Vocabulary:
    """What is known of a text's names before it is parsed."""

    functions: frozenset[str] = frozenset()
    declared: set[str] = field(default_factory=set)
    declared_functions: set[str] = field(default_factory=set)
    indices: set[str] = field(default_factory=set)
    # How often each name stands alone, which before a bracket it does not.
    alone: Counter[str] = field(default_factory=Counter)
    # For a guess at missing declarations: read every unknown short run of letters as a product.
    splits_freely: bool = False

    def is_value(self, name: str) -> bool:
        return name in self.declared or name in self.alone or name in self.indices or name in ("e", "pi")

    def is_function(self, token: Token) -> bool:
        """Whether the name is applied to what follows, with or without a bracket."""
        name = token.text
        if name in self.declared or name == "gamma" or token.mark in ("greek", "quoted"):
            return False
        return name in self.functions or name in self.declared_functions

    def survey(self, tokens: list[Token]) -> None:
        for i, token in enumerate(tokens):
            if token.kind == "name" and tokens[i + 1].text != "(":
                before = "".join(earlier.text for earlier in tokens[max(0, i - 3) : i]) if token.text == "T" else ""
                is_exponent = before.endswith(("^", "^{", "^-", "^{-"))
                if not (token.text == "T" and (is_exponent or tokens[i - 1].text == ".")):
                    self.alone[token.text] += 1


def joined(tokens: list[Token], vocabulary: Vocabulary) -> list[Token]:
    """The tokens with each library's prefix and each subscript that is no index made part of its name."""
    tokens = list(_with_subscripts_apart(tokens, vocabulary))
    vocabulary.indices.update(_indices(tokens))
    found: list[Token] = []
    position = 0
    while position < len(tokens):
        token, end = tokens[position], position + 1
        if token.kind == "name" and tokens[end].text == "." and token.word in LIBRARIES:
            if token.text not in vocabulary.declared:
                token, end = _dotted(tokens, position)
        elif token.kind == "name" and tokens[end].text == "_" and not _takes_subscript(token):
            token, end = _subscripted(tokens, position, vocabulary)
        found.append(token)
        position = end
    return found


def _takes_subscript(token: Token) -> bool:
    return bool(_WITH_SUBSCRIPT.fullmatch(token.text.removeprefix("arg") + "_x")) or token.text in ("log", "ℝ", "𝕊")


def _with_subscripts_apart(tokens: list[Token], vocabulary: Vocabulary) -> Iterator[Token]:
    """`sum_i` and `log_2` as three tokens, and a capital sigma with an index as a sum."""
    for i, token in enumerate(tokens):
        if token.kind != "name" or token.text in vocabulary.declared:
            yield token
        elif token.mark == "greek" and token.text in ("Sigma", "Pi") and tokens[i + 1].text == "_":
            yield token._replace(text="sum" if token.text == "Sigma" else "prod", mark="command")
        elif "_" in token.text and not token.mark and (match := _WITH_SUBSCRIPT.fullmatch(token.text)):
            head, subscript = filter(None, match.groups())
            yield from _pieces(token, [head, "_", subscript])
        else:
            yield token


def _indices(tokens: list[Token]) -> Iterator[str]:
    """The names that a sum or a quantifier runs over."""
    for i, token in enumerate(tokens):
        if token.word == "…" and (equals := [j for j in range(max(1, i - 7), i) if tokens[j].text in ("=", "in")]):
            yield tokens[equals[-1] - 1].text
        if token.text == "=" and i > 1 and tokens[i - 2].text == "," and _lists_numbers(tokens[i + 1 : i + 5]):
            yield tokens[i - 1].text
        if token.kind != "name" or not (token.word == "for" or token.word in OVER_AN_INDEX):
            continue
        ahead = [later.text for later in tokens[i + 1 : i + 12] if later.text != "all"] + [""] * 5
        if token.text == "for":
            yield from (ahead[0], ahead[2]) if ahead[1] == "," else ahead[:1]
        elif "_" not in ahead[:1] and ahead[0] != "^":
            yield from "i" if token.mark and token.text in ("sum", "prod") else ""
        elif "_" in ahead:
            names = _subscript_names(ahead[ahead.index("_") + 1 :])
            start = i + 3 + (ahead[1] == "{")
            yield from (n for n in names if token.text in ("sum", "prod") or _is_used_as_index(n, tokens, start))


def _lists_numbers(tokens: list[Token]) -> bool:
    return [token.text for token in tokens] in (["1", ",", "2", ""], ["1", ",", "2", ","])


def _subscript_names(texts: list[str]) -> list[str]:
    """The letters before the `=` in `{i,j=1}`, or the middle one in `{1 <= i <= n}`."""
    inside = texts[1 : texts.index("}")] if texts[0] == "{" and "}" in texts else texts[texts[0] == "{" :][:1]
    if inside[1:2] == ["<="]:
        return inside[2:3]
    head = inside[: min((inside.index(mark) for mark in ("=", "in") if mark in inside), default=len(inside))]
    return [letter for text in head if text.isalpha() and len(text) <= 2 for letter in text]


def _is_used_as_index(name: str, tokens: list[Token], start: int) -> bool:
    """`max_i x_i` runs over an index, and `max_x f` names a variable."""
    for i in range(start, min(start + 200, len(tokens))):
        before = tokens[i - 1 - (tokens[i - 1].text == "{")].text
        if f"_{name}" in tokens[i].text or (
            before in ("_", "[") and name in tokens[i].text and len(tokens[i].text) < 3
        ):
            return True
    return False


def _dotted(tokens: list[Token], start: int) -> tuple[Token, int]:
    end = start + 1
    while tokens[end].text == "." and tokens[end + 1].kind == "name":
        end += 2
    library, path = LIBRARIES[tokens[start].text], [token.text for token in tokens[start + 2 : end : 2]]
    # `sp` is also a usual alias of SciPy, whose functions are all in subpackages.
    name = ".".join(["scipy" if tokens[start].text == "sp" and len(path) > 1 else library, *path])
    text = _LIBRARY_CONSTANTS.get(name, name)
    return tokens[start]._replace(text=text, span=(tokens[start].span[0], tokens[end - 1].span[1]), mark="command"), end


def _subscripted(tokens: list[Token], start: int, vocabulary: Vocabulary) -> tuple[Token, int]:
    """`x_{1}` and `\\lambda_{\\max}` as one name. With an index or a formula below it, the name stays as it is."""
    token, end = tokens[start], start + 3
    below = tokens[start + 2 : end]
    if below[0].text == "{":
        while tokens[end].kind in ("name", "number") or tokens[end].text == ",":
            end += 1
        if tokens[end].text != "}":
            return token, start + 1
        below, end = [part for part in tokens[start + 3 : end] if part.text != ","], end + 1
    elif (
        below[0].kind == "name" and not below[0].mark and len(below[0].text) > 1 and below[0].text not in ("max", "min")
    ):
        return token, start + 1
    name = "_".join(part.text for part in (token, *below))
    has_index = any(set(part.text) <= vocabulary.indices for part in below)
    if not below or not name.isidentifier() or (has_index and name not in vocabulary.declared):
        return token, start + 1
    mark = "" if name in vocabulary.functions else token.mark
    return token._replace(text=name, span=(token.span[0], tokens[end - 1].span[1]), mark=mark), end


def with_entries_apart(tokens: list[Token], vocabulary: Vocabulary) -> list[Token]:
    """`x_i`, `x_iy_i` and `A_ij` with their indices as tokens."""
    if not vocabulary.indices:
        return tokens
    letters = re.escape("".join(sorted(i for i in vocabulary.indices if len(i) == 1)) or "_")
    entry = re.compile(f"([A-Za-z][A-Za-z0-9]*)_([{letters}]{{1,2}})(?=$|[A-Za-z](?:$|_))")
    found: list[Token] = []
    for token in tokens:
        text, pieces = token.text, []
        if token.kind == "name" and not token.mark and text not in vocabulary.declared:
            if found and found[-1].text == "_" and re.fullmatch(f"[{letters}][A-Za-z]_.+", text):
                pieces, text = [text[0]], text[1:]
            while match := entry.match(text):
                pieces += [match[1], "_", match[2]]
                text = text[match.end() :]
        found += _pieces(token, pieces + [text] * bool(text)) if pieces else [token]
    return found


def _pieces(token: Token, texts: Iterable[str]) -> Iterator[Token]:
    start, spaced = token.span[0], token.spaced
    for text in texts:
        kind = "operator" if text == "_" else "number" if text.isdigit() else "name"
        yield Token(kind, text, (start, min(start + len(text), token.span[1])), spaced)
        start, spaced = min(start + len(text), token.span[1] - 1), False


def with_products_apart(tokens: list[Token], vocabulary: Vocabulary) -> list[Token]:
    """An undeclared name is a product if each of its letters is declared or stands alone elsewhere."""
    found: list[Token] = []
    for i, token in enumerate(tokens):
        name = token.text
        if token.kind != "name" or len(name) == 1 or token.mark or name in vocabulary.declared:
            found.append(token)
            continue
        before, after = tokens[i - 1].text if i else "", tokens[i + 1].text
        if before == "^" and name[0] == "T" and not vocabulary.is_value("T"):
            head, token = _pieces(token, ["T", name[1:]])
            found.append(head)
        is_subscript = before in ("_", "{") and set(name) <= vocabulary.indices
        is_keyword = after == ":" and i == 0 or (after == "=" and before in ",(" and name in ("axis", "ord"))
        settled = is_subscript or is_keyword or before in (".", "\\frac") or (before == "_" and name == "fro")
        found += [token] if settled else _pieces(token, _factors(token, after, vocabulary))
    return found


def _factors(token: Token, after: str, vocabulary: Vocabulary) -> list[str]:
    name = token.text
    if name in vocabulary.declared or name in vocabulary.functions or name in vocabulary.declared_functions:
        return [name]
    if name.rstrip("_0123456789") in GREEK_NAMES or name in CONNECTIVES or name in ("inf", "oo", "all", "range"):
        return [name]
    if name in LITERALS:
        return [name]
    atoms = _ATOM.findall(name)
    known = [vocabulary.is_value(atom) or atom == "I" for atom in atoms]
    if len(atoms) < 2 or "".join(atoms) != name:
        return [name]
    if (
        all(known)
        or (any(known) and all(atom[-1].isdigit() for atom in atoms))
        or (vocabulary.splits_freely and len(atoms) <= 3)
    ):
        return atoms
    if known[0] and name[len(atoms[0]) :] in _ELEMENTARY:
        return [atoms[0], name[len(atoms[0]) :]]
    applied = _APPLIED.fullmatch(name)
    if applied and (applied[2] in "xy" or applied[2].isdigit() or vocabulary.is_value(applied[2])):
        raise ParseError(f"{name} has two readings: write {applied[1]}({applied[2]}), or declare {name}", token.span)
    two_letters = len(atoms) == 2 and (name.isalpha() or any(known) or min(map(len, atoms)) > 1)
    if two_letters and after != "(":
        product = "*".join(atoms)
        raise ParseError(f"{name} has two readings: write the product as {product}, or declare {name}", token.span)
    return [name]
