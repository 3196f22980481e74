"""The claim that a scalar expression is convex, with the facts that bear on it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import sympy as sp

from convexsym.expr.algebra import substitute
from convexsym.expr.calculus import degree
from convexsym.expr.conditions import Relation
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import depends_on, is_undefined, symbols_of
from convexsym.prove import Facts, solved_for
from convexsym.prove.effort import Effort
from convexsym.prove.flattening import Flat
from convexsym.prove.goals import changed
from convexsym.prove.search import where_defined
from convexsym.prove.signs import compared
from convexsym.records import record


@record
class Claim:
    """`expr` is what is left of `original` once the `equalities` have eliminated variables."""

    expr: sp.Expr
    variables: tuple[sp.Symbol, ...]
    facts: Facts
    effort: Effort
    original: sp.Expr
    equalities: tuple[Relation, ...]
    flat: Flat

    @classmethod
    def of(cls, original: sp.Expr, variables: Sequence[sp.Symbol], facts: Facts) -> Claim | None:
        """None if a stand-in hides how a part of the expression itself moves, as that for `(x - y)**n` may.

        None too if an equality leaves no point of the domain.
        """
        flat = Flat([original], facts)
        expr, known, equalities, moving = flat.exprs[0], flat.facts, [], _moving(flat, variables)
        if depends_on(expr, moving):
            return None
        variables = [*variables, *moving]
        while found := _solved_equality(expr, variables, known):
            equalities.append(found[0])
            expr, known = substitute(expr, found[1]), changed(known, found[1])
            if is_undefined(expr):
                return None
        present = tuple(name for name in variables if name in symbols_of(expr))
        known = _without_others(known, present, set(variables).difference(present))
        return cls(expr, present, where_defined(expr, known), Effort(8000), original, tuple(equalities), flat)

    def shows(self, expr: sp.Expr, op: str, facts: Facts) -> Proof | None:
        return compared(expr, op, facts, self.effort)

    def by(self, rule: str, premises: Iterable[Proof]) -> Proof:
        return Proof(rule, say("{} is convex", self.expr), tuple(dict.fromkeys(premises)))

    def restored(self, proof: Proof) -> Proof | None:
        if self.equalities:
            statement = say("{} is convex where {}", self.original, self.equalities)
            proof = Proof("restriction to an affine set", statement, (proof,))
        return self.flat.restored(proof)


def _moving(flat: Flat, variables: Sequence[sp.Symbol]) -> list[sp.Symbol]:
    """A node in a fact may move with the variables, in a way that its stand-in hides."""
    return [new for new, leaf in flat.back.items() if depends_on(leaf, variables)]


def _without_others(facts: Facts, variables: Sequence[sp.Symbol], others: set[sp.Symbol]) -> Facts:
    """What moves along a segment must not pass for a parameter. Of the facts on it, only bounds remain."""
    kept = tuple(condition for condition in facts.conditions if not depends_on(condition, others))
    if len(kept) == len(facts.conditions):
        return facts
    return Facts(kept, facts.integers).given(*(c for x in variables for c in facts.enclosures.of(x).conditions(x)))


def _solved_equality(
    expr: sp.Expr, variables: Sequence[sp.Symbol], facts: Facts
) -> tuple[Relation, dict[sp.Expr, sp.Expr]] | None:
    """An affine equality among the variables of the expression, and the substitution that solves it."""
    present = symbols_of(expr).intersection(variables)
    for fact in facts.relations:
        if fact.op == "==" and degree(fact.gap, present) == 1 and symbols_of(fact).intersection(variables) <= present:
            for name in reversed(variables):
                value = solved_for(fact, name, facts)
                if value is not None and not substitute(expr, {name: value}).has(sp.zoo, sp.nan):
                    return fact, {name: value}
    return None
