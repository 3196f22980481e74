"""The sign of an expression. A claim speaks of every entry, wherever it is defined."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from convexsym.expr.algebra import expand_linear, leaves, merge_totals, size_of
from convexsym.expr.conditions import ORDERS, relation
from convexsym.expr.functions import Range
from convexsym.expr.linear import Total, total
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import Node, count, shape_of, unbroadcast
from convexsym.prove.effort import Effort
from convexsym.prove.facts import Facts
from convexsym.prove.flattening import Flat
from convexsym.prove.images import allowed
from convexsym.prove.search import sign_proof

_MOST_SIZE, _MOST_EXPANDED_SIZE = 3000, 200


def bounds(expr: sp.Expr, facts: Facts) -> Range:
    """Rational or infinite bounds on every entry; they need not be the best."""
    return facts.enclosures.of(unbroadcast(expr)).as_range()


def nonnegative(expr: sp.Expr, facts: Facts, *, quick: bool = False) -> Proof | None:
    """With `quick`, only the methods that cost about as much as reading the expression."""
    return compared(expr, ">=", facts, None if quick else Effort())


def positive(expr: sp.Expr, facts: Facts, *, quick: bool = False) -> Proof | None:
    return compared(expr, ">", facts, None if quick else Effort())


def nonzero(expr: sp.Expr, facts: Facts, *, quick: bool = False) -> Proof | None:
    return compared(expr, "!=", facts, None if quick else Effort())


def is_zero(expr: sp.Expr, facts: Facts, *, quick: bool = False) -> Proof | None:
    return compared(expr, "==", facts, None if quick else Effort())


def known_sign(expr: sp.Expr, facts: Facts, *, strict: bool = True, quick: bool = True) -> int | None:
    """1 or -1, if every entry is proved to have that sign; unless `strict`, or to be 0."""
    has_sign = positive if strict else nonnegative
    return next((side for side in (1, -1) if has_sign(side * expr, facts, quick=quick)), None)


def compared(expr: sp.Expr, op: str, facts: Facts, effort: Effort | None) -> Proof | None:
    """That `expr op 0`, for ">=", ">", "!=" or "==". With no effort, by intervals alone."""
    expr = unbroadcast(sp.S(expr))
    if expr.is_Rational:
        return Proof("signs", say("{}", relation(expr, op))) if ORDERS[op](expr.p, 0) else None
    values = facts.enclosures.of(expr)
    if facts.enclosures.is_nonzero(expr) if op == "!=" else values.meet(allowed(op)) == values:
        return Proof("signs", say("{}", relation(expr, op)))
    if effort is None or effort.left <= 0 or expr.is_Number or size_of(expr) > _MOST_SIZE:
        return None
    if (op, expr) not in facts.memory:
        proof = next(filter(None, (_entrywise(form, op, facts, effort) for form in _forms(expr))), None)
        if proof is None and effort.left <= 0:
            return None
        facts.memory[op, expr] = proof
    return facts.memory[op, expr]


def _forms(expr: sp.Expr) -> Iterator[sp.Expr]:
    yield expr
    if expr.has(Node) and size_of(expr) < _MOST_EXPANDED_SIZE:
        yield from dict.fromkeys(form for form in map(_one_sum, (expr, expand_linear(expr))) if form != expr)


def _one_sum(expr: sp.Expr) -> sp.Expr:
    """Joins the sums, and spreads over their entries any term that is a multiple of the number of entries."""
    merged = merge_totals(expr)
    sums = [term for term in sp.Add.make_args(merged) if isinstance(term, Total) and term.axis is None]
    if len(sums) != 1 or shape_of(merged) or (merged - sums[0]).has(Node):
        return merged
    shape = sums[0].shapes[0]
    return total(sums[0].args[0] + sp.expand_mul((merged - sums[0]) / count(shape)), shape)


def _entrywise(expr: sp.Expr, op: str, facts: Facts, effort: Effort) -> Proof | None:
    """The signs of sums and of the like come first, from those of their terms."""
    lemmas = {}
    for leaf in leaves(expr):
        if isinstance(leaf, Total) and not facts.enclosures.of(leaf).is_nonzero:
            for side, order in ((1, ">"), (1, ">="), (-1, ">"), (-1, ">=")):
                wanted = order == ">=" or op in (">", "!=")
                if wanted and (proof := compared(side * leaf.args[0], order, facts, effort)):
                    claim = relation(side * leaf, order)
                    lemmas[claim] = Proof("term by term", say("{}", claim), (proof,))
                    break
    flat = Flat([expr], facts, lemmas)
    proof = flat.restored(sign_proof(flat.exprs[0], flat.facts, op, effort))
    return proof and Proof(proof.rule, proof.statement, (*proof.premises, *lemmas.values()))
