"""A set is cut out one condition at a time. Those accepted so far describe a convex set, so they are facts for the
next; a condition waits until those that make it defined are accepted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import sympy as sp

from convexsym import prove
from convexsym.convexity.abstraction import affine_parts
from convexsym.convexity.analysis import Analysis, derived
from convexsym.convexity.equalities import eliminations
from convexsym.convexity.rules import analysis
from convexsym.convexity.rules.small import written_out
from convexsym.convexity.sets.conditions import cuts_convexly
from convexsym.expr.conditions import AllOf, Condition, conjuncts, relation
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import depends_on
from convexsym.model.domains import natural_domain

_MOST_CANDIDATES = 24
_INTERSECTION = say("the conditions together give a convex set")


@dataclass
class Cutting:
    """`accepted` conditions, each with the proof that it keeps the set convex, and those still `pending`."""

    variables: frozenset[sp.Symbol]
    facts: prove.Facts
    pending: dict[Condition, tuple[Condition, ...]]
    accepted: dict[Condition, Proof] = field(default_factory=dict)

    @classmethod
    def of(cls, conditions: Iterable[Condition], variables: Iterable[sp.Symbol], facts: prove.Facts) -> Cutting:
        stated = conjuncts(*conditions)
        known = facts.given(*stated) if any(c.has(sp.Pow) for c in stated) else facts
        whole = conjuncts(*(part for c in stated for part in (*natural_domain(c, known), c)))
        return cls(frozenset(variables), facts, {c: natural_domain(c, known) for c in whole})

    def advance(self, quick: bool) -> bool:
        """Accept what can be accepted now; say whether there was any."""
        at = analysis(self.variables, self.facts.given(*self.accepted) if self.accepted else self.facts, quick)
        ready = [c for c, needs in self.pending.items() if not any(need in self.pending for need in needs)]
        flat = [c for c in ready if at.is_flat(c)]
        found = {c: proof for c in flat or ready if (proof := cuts_convexly(at, c))}
        self.accept(found)
        return bool(found)

    def accept(self, proofs: dict[Condition, Proof]) -> None:
        self.accepted |= proofs
        self.pending = {c: needs for c, needs in self.pending.items() if c not in proofs}

    def deduce(self) -> bool:
        """Accept the signs of affine expressions that all the conditions together force."""
        at = analysis(self.variables, self.facts.given(*self.accepted, *self.pending), quick=False)
        known = analysis(self.variables, self.facts.given(*self.accepted), quick=True)
        found = {}
        for candidate in list(dict.fromkeys(_affine_parts(at, self.pending)))[:_MOST_CANDIDATES]:
            if not known.signed(candidate, strict=True)[0]:
                sign, signed = at.signed(candidate)
                strict = signed and at.positive(sign * candidate)
                bound = relation(candidate, (">" if sign > 0 else "<") + ("" if strict else "="))
                if signed and bound not in self.accepted and not known.implied(bound):
                    statement = say("the conditions imply {}", bound)
                    found[bound] = Proof("implied half-space", statement, (strict or signed).premises)
        self.accept(found)
        return bool(found)

    def run(self, quick: bool) -> None:
        while self.pending and (self.advance(True) or (not quick and (self.deduce() or self.advance(False)))):
            pass


def _affine_parts(at: Analysis, exprs: Iterable[sp.Expr]) -> Iterator[sp.Expr]:
    """The largest affine sub-expressions, inside nodes too."""
    for part in (part for expr in exprs if at.varies(expr) for part in affine_parts(at, expr)):
        yield from (part,) if at.is_affine(part) else _affine_parts(at, part.args)


def convex_set(
    conditions: Iterable[Condition], variables: Iterable[sp.Symbol], facts: prove.Facts, quick: bool
) -> Proof | None:
    """That the conditions cut a convex set out of every convex set where the facts hold."""
    stated = conjuncts(*conditions)
    if not stated:
        return Proof("whole space", say("the whole space is convex"))
    cutting = Cutting.of(stated, variables, facts)
    cutting.run(quick)
    if cutting.pending:
        return None if quick else _as_a_whole(stated, cutting)
    varying = {c: proof for c, proof in cutting.accepted.items() if depends_on(c, cutting.variables)}
    evident = [c for c, proof in varying.items() if proof.rule == "always true" and not proof.premises]
    shown = list(varying.values())
    if len(evident) > 1:
        shown = [proof for proof in shown if proof.rule != "always true" or proof.premises]
        shown.append(
            Proof(
                "always true", say("{} follow from the other conditions" if shown else "{} always hold here", evident)
            )
        )
    return shown[0] if len(shown) == 1 else Proof("intersection", _INTERSECTION, tuple(shown))


def _as_a_whole(stated: tuple[Condition, ...], cutting: Cutting) -> Proof | None:
    """The arguments that need all the conditions at once."""
    if empty := prove.contradictory(cutting.facts.given(*stated)):
        return derived("empty set", say("no point meets all the conditions"), (empty,))
    at = analysis(cutting.variables, cutting.facts.given(*cutting.accepted), quick=False)
    rest = AllOf(*cutting.pending)
    for rule, proof in _simpler_sets(at, rest):
        if proof:
            return derived(rule, _INTERSECTION, (*cutting.accepted.values(), proof))
    return None


def _simpler_sets(at: Analysis, rest: Condition) -> Iterator[tuple[str, Proof | None]]:
    step = next((step for step in eliminations(at, rest) if step.old.is_Symbol), None)
    if step and (reduced := step.apply(rest)) is not None:
        yield "substituting an equality", convex_set([reduced], step.at.variables, step.at.facts, quick=False)
    if found := written_out(at, conjuncts(rest)):
        inside, flat = found
        yield "entry by entry", convex_set(flat, inside.variables, inside.facts, quick=False)
