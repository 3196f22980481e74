"""The search for a proof that an expression is convex or concave.

Every statement here is local: it holds, at each entry, on every convex set where the facts hold and the expression
is defined. That the domain itself is convex is a separate question, for `sets`. This is why no composition rule
needs extended values: an outer function has only to be monotone on an interval that holds the inner one's range.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import sympy as sp

from convexsym import prove
from convexsym.expr.calculus import degree
from convexsym.expr.conditions import Condition, Relation
from convexsym.expr.sentences import Proof, Sentence, say
from convexsym.expr.shapes import split_constant, symbols_of

# A side is the sign of the curvature.
CONVEX, CONCAVE = 1, -1
WORDS = {CONVEX: "convex", CONCAVE: "concave"}
# A premise that no reader needs to see, such as 2 >= 0.
OBVIOUS = Proof("inspection", say("by inspection"))
_MOST_MOVES = 4
# Each rule that may apply, with its premises.
Reasons = Iterator[tuple[str, Iterable[Proof | None]]]
Premises = Iterator[Proof | None]
Rule = Callable[["Analysis", sp.Expr, int], Proof | None]


@dataclass
class Search:
    """What the analyses of one question share. Only failures count against it, so a long proof is never cut short."""

    quick_rules: Sequence[Rule]
    thorough_rules: Sequence[Rule]
    is_refuted: Callable[[Analysis, sp.Expr, int], bool]
    failures_left: int = 240
    # The answers of the scalar tests, which are the dear ones.
    tested: dict[tuple[Any, ...], Proof | None] = field(default_factory=dict)


def derived(rule: str, statement: Sentence, premises: Iterable[Proof | None]) -> Proof | None:
    """The proof, if every premise has one. It stops at the first that has none, so pass a generator."""
    shown: dict[int, Proof] = {}
    for premise in premises:
        if premise is None:
            return None
        if premise is not OBVIOUS:
            shown[id(premise)] = premise
    return Proof(rule, statement, tuple(shown.values()))


def curved(rule: str, expr: sp.Expr, side: int, premises: Iterable[Proof | None] = ()) -> Proof | None:
    """`derived`, for the statement that `expr` is convex or concave."""
    return derived(rule, say("{} is " + WORDS[side], expr), premises)


def first(attempts: Iterable[Proof | None]) -> Proof | None:
    return next(filter(None, attempts), None)


class Analysis:
    """Variables, facts, and what has been settled about them. A `quick` one uses only the cheap rules."""

    def __init__(
        self, variables: Iterable[sp.Symbol], facts: prove.Facts, quick: bool, search: Search, depth: int = 0
    ) -> None:
        self.variables, self.facts, self.search, self.depth = frozenset(variables), facts, search, depth
        self.quick = quick or depth > _MOST_MOVES
        self._settled: dict[tuple[Any, ...], Proof | None] = {}
        self._degrees: dict[sp.Expr, int | None] = {}

    def moved(self, variables: Iterable[sp.Symbol], facts: prove.Facts) -> Analysis:
        """The same search, after a change of variables."""
        return Analysis(variables, facts, self.quick, self.search, self.depth + 1)

    def given(self, *conditions: Condition) -> Analysis:
        return Analysis(self.variables, self.facts.given(*conditions), self.quick, self.search, self.depth)

    @cached_property
    def unconstrained(self) -> Analysis:
        """The same with only the facts about parameters."""
        kept = tuple(c for c in self.facts.conditions if not self.varies(c))
        if len(kept) == len(self.facts.conditions):
            return self
        return Analysis(self.variables, prove.Facts(kept, self.facts.integers), self.quick, self.search, self.depth)

    @cached_property
    def cheaply(self) -> Analysis:
        return self if self.quick else Analysis(self.variables, self.facts, True, self.search, self.depth)

    def remembered(self, key: tuple[Any, ...], search: Callable[[], Proof | None]) -> Proof | None:
        """`search()`, once for each key. A search that comes back to its own question gets no proof."""
        if key not in self._settled:
            self._settled[key] = None
            self._settled[key] = search()
        return self._settled[key]

    def prove(self, expr: sp.Expr, side: int) -> Proof | None:
        if expr.is_Symbol or not self.varies(expr):
            return OBVIOUS
        if self.is_affine(expr):
            return Proof("affine", say("{} is affine", expr))
        if self.quick:
            return self.remembered((expr, side), lambda: first(r(self, expr, side) for r in self.search.quick_rules))
        return self.cheaply.prove(expr, side) or self.remembered((expr, side), lambda: self._thoroughly(expr, side))

    def _thoroughly(self, expr: sp.Expr, side: int) -> Proof | None:
        search = self.search
        if search.failures_left <= 0 or search.is_refuted(self, expr, side):
            return None
        proof = first(rule(self, expr, side) for rule in search.thorough_rules if search.failures_left > 0)
        search.failures_left -= proof is None
        return proof

    def affine(self, expr: sp.Expr) -> Proof | None:
        return self.prove(expr, CONVEX) if self.is_affine(expr) else None

    def varies(self, expr: sp.Expr) -> bool:
        return not symbols_of(expr).isdisjoint(self.variables)

    def degree(self, expr: sp.Expr) -> int | None:
        if expr not in self._degrees:
            self._degrees[expr] = degree(expr, self.variables)
        return self._degrees[expr]

    def is_affine(self, expr: sp.Expr) -> bool:
        return self.degree(expr) in (0, 1)

    def is_flat(self, condition: Condition) -> bool:
        """Whether the condition is linear in the variables, and so convex whatever else holds."""
        linear = isinstance(condition, Relation) and condition.op != "!=" and self.is_affine(condition.gap)
        return linear or not self.varies(condition)

    def split(self, expr: sp.Expr, head: type = sp.Mul) -> tuple[sp.Expr, sp.Expr]:
        return split_constant(expr, self.variables, head)

    def nonnegative(self, expr: sp.Expr | int) -> Proof | None:
        expr = sp.S(expr)
        if expr.is_Number:
            return OBVIOUS if expr >= 0 else None
        return self.remembered((expr, ">="), lambda: prove.nonnegative(expr, self.facts, quick=self.quick))

    def positive(self, expr: sp.Expr) -> Proof | None:
        if expr.is_Number:
            return OBVIOUS if expr > 0 else None
        return self.remembered((expr, ">"), lambda: prove.positive(expr, self.facts, quick=self.quick))

    def signed(self, expr: sp.Expr, strict: bool = False) -> tuple[int, Proof | None]:
        """The sign of `expr` and its proof, or 0 and None."""
        for sign in (1, -1):
            if proof := (self.positive if strict else self.nonnegative)(expr if sign > 0 else -expr):
                return sign, proof
        return 0, None

    def semidefinite(self, matrix: sp.Expr, strict: bool = False) -> Proof | None:
        return self.remembered(
            (matrix, ">>", strict), lambda: prove.semidefinite(matrix, self.facts, strict=strict, quick=self.quick)
        )

    def implied(self, condition: Condition) -> Proof | None:
        return self.remembered((condition,), lambda: prove.implied(condition, self.facts, quick=self.quick))
