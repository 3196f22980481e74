"""A guess at the declarations that pasted matrix notation lacks. It is only ever offered, never applied.

A capital letter is a matrix. A small one is a vector if it is transposed, indexed or under a norm, follows a matrix or
a row, or is added or compared to a vector. Sizes that must agree get one name.
"""

from __future__ import annotations

import itertools

from convexsym.errors import ShapeError
from convexsym.model.indexed import BEYOND
from convexsym.model.terms import CONSTANTS
from convexsym.syntax import tree as t
from convexsym.syntax import typed
from convexsym.syntax.alphabet import GREEK_NAMES
from convexsym.syntax.canonical import canonical

# An axis is a size as written, or (name, position) for one that is still open.
Axis = str | tuple[str, int]
_LIKELY_VARIABLES = ("w", "theta", "beta", "x", "X", "z", "u", "v", "p", "y")
_OF_VECTORS = ("sum", "mean", "prod", "norm", "logsumexp", "geo_mean", "norm1", "sum_squares", "log_sum_exp", "diag")
_OF_SQUARES = ("trace", "tr", "Tr", "det", "logdet", "log_det", typed.LOG_DET, "lambda_max", "lambda_min", "inv")
_PASSES = 4


def guessed_declarations(statements: list[t.Statement]) -> dict[str, str]:
    """The items to declare for each role; nothing if no undeclared name looks like an array."""
    items = [(s.role, item) for s in statements if isinstance(s, t.Declaration) for item in s.items]
    guess = _Guess({item.name.name: item for role, item in items if role != "argument" or item.sizes})
    for _ in range(_PASSES):
        guess.links = {}
        for body in (s.body for s in statements if isinstance(s, t.Clause)):
            guess.axes(body)
    arrays = [name for name in guess.seen if guess.ranks.get(name)]
    variables = [item.name.name for role, item in items if role in ("variable", "argument")]
    if arrays and not variables:
        variables = [name for name in _LIKELY_VARIABLES if name in arrays and name not in guess.rows][:1] or arrays[-1:]
        variables += [name for name in ("t", "xi") if name in guess.seen]
    names = sorted(
        dict.fromkeys([*arrays, *(v for v in variables if arrays and v in guess.seen)]),
        key=lambda n: n not in variables,
    )
    sizes = guess.size_names(names)
    listed = {
        role: [f"{n}[{sizes[n]}]" if sizes[n] else n for n in names if (n in variables) == (role == "variable")]
        for role in ("variable", "parameter")
    }
    return {role: ", ".join(found) for role, found in listed.items() if found}


class _Guess:
    def __init__(self, declared: dict[str, t.Item]) -> None:
        self.declared = declared
        self.ranks: dict[str, int] = {}
        self.seen: dict[str, None] = {}
        self.rows: set[str] = set()
        self.vectors: set[int] = set()
        self.links: dict[Axis, Axis] = {}

    def root(self, axis: Axis) -> Axis:
        while axis in self.links:
            axis = self.links[axis]
        return axis

    def unite(self, left: list[Axis], right: list[Axis]) -> None:
        for pair in zip(left, right, strict=False):
            a, b = sorted(map(self.root, pair), key=lambda axis: isinstance(axis, str))
            if a != b:
                self.links[a] = b

    def size_names(self, names: list[str]) -> dict[str, str]:
        taken = {
            *self.seen,
            *self.declared,
            *self.links.values(),
            *t.names_in(*(s for i in self.declared.values() for s in i.sizes)),
        }
        fresh = (
            size for size in itertools.chain("nmpkqrl", (f"n{k}" for k in itertools.count(1))) if size not in taken
        )
        for axis in ((name, position) for name in names for position in range(self.ranks.get(name, 0))):
            if not isinstance(self.root(axis), str):
                self.links[self.root(axis)] = next(fresh)
        return {name: ",".join(str(self.root((name, k))) for k in range(self.ranks.get(name, 0))) for name in names}

    def named(self, name: str, rank: int) -> list[Axis]:
        if name in self.declared:
            return [canonical(size) for size in self.declared[name].sizes]
        if name in CONSTANTS or name == "I":
            return []
        self.seen[name] = None
        self.ranks[name] = max(rank, self.ranks.get(name, 0))
        return [(name, position) for position in range(self.ranks[name])]

    def axes(self, tree: t.Tree, is_array: bool = False) -> list[Axis]:
        """`is_array` says that the context needs a vector or a matrix."""
        match tree:
            case t.Name(name):
                return self.named(name, (2 if name[0].isupper() else 1) * is_array)
            case typed.Prime(operand) | t.Transposed(operand):
                return self.axes(operand, True)[::-1]
            case typed.NormBars(operand):
                self.axes(operand, True)
                return []
            case typed.Angled(left, right):
                self.unite(self.axes(left, True), self.axes(right, True))
                return []
            case typed.Juxtaposed() | t.Product():
                return self.product(tree, is_array)
            case typed.Entry(t.Name(name), indices) | t.Subscript(t.Name(name), indices):
                return self.entry(name, indices, is_array)
            case typed.Over(_, index, _, last, body):
                size = last.terms[0][1] if isinstance(last, t.Sum) else last
                self.unite([(index, -1)], [canonical(size)] if isinstance(size, t.Name | t.Number) else [])
                return self.axes(body, is_array)
            case t.Call(name, (first, *_)) if name.rpartition(".")[2] in (*_OF_VECTORS, *_OF_SQUARES):
                inner = self.axes(first, name.rpartition(".")[2] in _OF_SQUARES or not _has_entries(first))
                self.unite(inner[:1], inner[1:] if name.rpartition(".")[2] in _OF_SQUARES else [])
                return inner if name == "inv" else inner * 2 if name == "diag" and len(inner) == 1 else []
            case typed.Caret(base, exponent) | t.Power(base, exponent):
                return self.axes(base, is_array) or self.axes(exponent, is_array and base == t.Name("e"))
        return self.entrywise(tree, is_array)

    def entrywise(self, tree: t.Tree, is_array: bool) -> list[Axis]:
        is_order = isinstance(tree, t.Comparison) and tree.operators[0] in ("⪰", "⪯", "≻", "≺", ">>", "<<")
        is_array = is_array or id(tree) in self.vectors or is_order
        parts = [self.axes(part, is_array) for part in t.children(tree)]
        widest = max(parts, key=len, default=[])
        for part in parts:
            self.unite(part, widest)
        if len(widest) == 2 and (is_order or "I" in t.names_in(tree)):
            self.unite(widest[:1], widest[1:])
        if widest and isinstance(tree, t.Sum | t.Comparison):
            self.vectors.add(id(tree))
        return widest

    def product(self, tree: t.Tree, is_array: bool) -> list[Axis]:
        pairs = tree.factors if isinstance(tree, t.Product) else tuple((" ", part) for part in t.children(tree))
        factors = [(operator, part) for operator, part in pairs if operator != "/"]
        chain: list[Axis] = []
        is_open = False
        for i, (operator, factor) in enumerate(factors):
            after = factors[i + 1] if i + 1 < len(factors) else None
            is_capital = isinstance(factor, t.Name) and factor.name[0].isupper()
            leads = after is not None and (after[0] == "@" or (is_capital and _may_follow_a_matrix(after[1])))
            is_last = after is None and is_array and not chain and _may_follow_a_matrix(factor)
            own = self.axes(factor, is_open or leads or is_last or operator == "@")
            if own and (is_open or operator == "@"):
                self.unite(chain[-1:], own[:1])
                chain, is_open = chain[:-1] + own[1:], len(own) == 2
            elif own:
                is_row = isinstance(factor, typed.Prime | t.Transposed)
                self.unite(chain, [] if is_row else own)
                chain, is_open = chain + own if is_row else own, is_row or len(own) == 2
        return chain

    def entry(self, name: str, indices: tuple[t.Tree, ...], is_array: bool) -> list[Axis]:
        if name not in self.declared and len(indices) == 1 and (is_array or name in self.rows or name.isupper()):
            if name.isupper():
                raise ShapeError(BEYOND)
            self.rows |= {name, name.upper()}
            self.ranks.pop(name, None)
            name = name.upper()
        own = self.named(name, min(2, len(indices) + (name in self.rows)))
        for axis, index in zip(own, indices, strict=False):
            self.unite([axis], [(used, -1) for used in t.names_in(index)])
        return own[len(indices) :]


def _has_entries(tree: t.Tree) -> bool:
    return any(isinstance(node, typed.Entry) for node in t.walk(tree))


def _may_follow_a_matrix(tree: t.Tree) -> bool:
    if isinstance(tree, t.Name):
        return tree.name not in GREEK_NAMES or tree.name in ("theta", "beta", "alpha", "nu", "mu")
    return isinstance(tree, t.Sum | typed.Prime | t.Transposed | typed.Entry | typed.Ones)
