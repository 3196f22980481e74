"""A sign to be proved of a scalar expression, under scalar facts, and the steps that all methods take with one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import sympy as sp

from convexsym.expr.algebra import size_of, substitute
from convexsym.expr.conditions import TRUE, Condition, Relation, relation, settled
from convexsym.expr.sentences import Proof, Sentence, say
from convexsym.expr.shapes import is_undefined, symbols_of
from convexsym.prove.effort import Effort, all_of, attempt
from convexsym.prove.factors import factored
from convexsym.prove.facts import Facts
from convexsym.prove.samples import seen_signs
from convexsym.prove.tower import Polynomial, Tower
from convexsym.records import record

_MOST_DEPTH = 12
# A failure is remembered only if this many steps were left over.
_PLENTY = 200


@record
class Goal:
    """`expr >= 0`, or `expr > 0` if strict, wherever it is defined and the facts hold."""

    expr: sp.Expr
    facts: Facts
    strict: bool
    effort: Effort
    methods: tuple[Callable[[Goal], Proof | None], ...]
    depth: int = 0
    open_goals: tuple[object, ...] = ()

    @property
    def claim(self) -> Relation:
        return relation(self.expr, ">" if self.strict else ">=")

    @cached_property
    def tower(self) -> Tower:
        return Tower([self.expr, *(fact.gap for fact in self.facts.relations)], self.facts)

    @cached_property
    def is_restated(self) -> bool:
        """Whether factoring gives the same goal in another form, which need not be tried twice."""
        powers = factored(self.expr, self.facts).powers
        return len(powers) == 1 and powers[0][1] == 1 and powers[0][0] not in (self.expr, -self.expr)

    @cached_property
    def polynomial(self) -> Polynomial | None:
        """The expression in the generators, if it has no denominator and is not left to its one factor."""
        if self.is_restated:
            return None
        top, bottom = self.tower.quotient(self.expr)
        return top if bottom.is_one() else None

    def prove(self) -> Proof | None:
        values = self.facts.enclosures.of(self.expr)
        if values.is_positive or (values.is_nonnegative and not self.strict) or self.facts.enclosures.contradiction:
            return self.by("signs")
        key = "goal", self.expr, self.strict
        if key in self.facts.memory or (key, self.facts) in self.open_goals:
            return self.facts.memory.get(key)
        self.effort.spend(6 + size_of(self.expr) // 4)
        proof = replace(self, open_goals=(*self.open_goals, (key, self.facts)))._searched()
        if proof or self.effort.left > _PLENTY:
            self.facts.memory[key] = proof
        return proof

    def _searched(self) -> Proof | None:
        if self.depth > _MOST_DEPTH or seen_signs(self.expr, self.facts) & ({-1, 0} if self.strict else {-1}):
            return None
        for method in self.methods:
            self.effort.spend(size_of(self.expr) // 40 + len(self.facts.conditions) // 8)
            with self.effort.share(0.8):
                if self.effort.left > 0 and (proof := attempt(method, self)):
                    return proof
        return None

    def ask(self, expr: sp.Expr, strict: bool | None = None, facts: Facts | None = None) -> Proof | None:
        """The proof of a smaller goal; by default as strict as this one, under the same facts."""
        if is_undefined(expr):
            return None
        if facts is not None:
            self.effort.spend(5 + 3 * len(facts.conditions))
        strict = self.strict if strict is None else strict
        return replace(self, expr=expr, facts=facts or self.facts, strict=strict, depth=self.depth + 1).prove()

    def side(self, expr: sp.Expr, strict: bool) -> tuple[int, Proof] | None:
        """The one sign that an expression keeps."""
        values = self.facts.enclosures.of(expr)
        for side in (-1, 1) if values.side == -1 else (1, -1):
            if proof := self.ask(side * expr, strict):
                return side, proof
        return None

    def by(self, rule: str, *premises: Proof | None, reason: Sentence | None = None) -> Proof | None:
        """The claim, if every premise is proved. Premises that intervals make plain are left out."""
        if None in premises:
            return None
        statement = say("{}", self.claim) if reason is None else say("{}, {}", self.claim, reason)
        return Proof(rule, statement, tuple(dict.fromkeys(p for p in premises if p and p.rule != "signs")))

    def by_all(self, rule: str, premises: Iterable[Proof | None], reason: Sentence | None = None) -> Proof | None:
        """Like `by`, but it stops at the first premise that fails."""
        proved = all_of(premises)
        return None if proved is None else self.by(rule, *proved, reason=reason)

    def case(self, condition: Condition, changes: Mapping[sp.Expr, sp.Expr] | None = None) -> Proof | None:
        """The proof under one more condition, by which the `changes` keep every value."""
        facts = changed(self.facts.given(condition), changes or {})
        proof = self.ask(substitute(self.expr, changes or {}), facts=facts)
        if proof is None or facts.enclosures.contradiction:
            return proof and Proof("signs", say("{} cannot hold", condition))
        return Proof("case", say("if {}, then {}", condition, proof.statement), proof.premises)

    def fresh(self, stem: str) -> sp.Symbol:
        return self.facts.find_free_names(self.expr).fresh(stem)


def changed(facts: Facts, changes: Mapping[sp.Expr, sp.Expr]) -> Facts:
    """The facts after a substitution, without those that it makes trivial or meaningless."""
    if not changes:
        return facts
    conditions = (substitute(condition, changes) for condition in facts.conditions)
    kept = (c for c in conditions if not is_undefined(c) and settled(c) != TRUE)
    return Facts((), facts.integers - changes.keys()).given(*kept)


def margins(facts: Facts) -> list[tuple[sp.Expr, Relation]]:
    """Each inequality with its side that is at least 0."""
    return [(-fact.gap, fact) for fact in facts.relations if fact.op[0] in "<>" and not fact.is_semidefinite]


def linear_in(expr: sp.Expr, term: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """The a and b, both free of the term's symbols, of `expr == a*term + b`."""
    slope, rest, names = [], [], symbols_of(term)
    for part in sp.Add.make_args(expr):
        if symbols_of(part).isdisjoint(names):
            rest.append(part)
        elif term in sp.Mul.make_args(part) and symbols_of(part / term).isdisjoint(names):
            slope.append(part / term)
        else:
            return None
    return (sp.Add(*slope), sp.Add(*rest)) if slope else None
