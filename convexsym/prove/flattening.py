"""A question on arrays as one on scalars: each array and each node becomes a symbol for its entry.

Broadcasting picks the entries consistently, so the facts, which hold at every entry, hold of these symbols.
"""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp
from sympy.core.cache import cacheit

from convexsym.expr.algebra import leaves, size_of, substitute
from convexsym.expr.conditions import AnyOf, Condition, Relation
from convexsym.expr.entrywise import Where
from convexsym.expr.names import Names
from convexsym.expr.sentences import Proof, renamed
from convexsym.expr.shapes import depends_on, symbols_of, unbroadcast
from convexsym.prove.facts import MOST_LINKED, Facts
from convexsym.prove.lemmas import lemmas
from convexsym.prove.pieces import evaluated_parts, own_domain

_MOST_OTHER_SYMBOLS, _MOST_FACT_SIZE = 8, 150


class Flat:
    """`exprs` and `facts` in scalars, with only the facts that bear on the expressions."""

    def __init__(self, exprs: Iterable[sp.Expr], facts: Facts, extra: Iterable[Condition] = ()) -> None:
        originals = list(exprs)
        near = _nearest(originals, facts)
        conditions = [unbroadcast(c) for c in (*near, *extra) if _is_entrywise(c) and not _always_holds(c)]
        arrays = [leaf for leaf in leaves(sp.Tuple(*originals, *conditions)) if type(leaf) is not sp.Symbol]
        # What stands in a branch or an alternative may be undefined, and then obeys no inequality.
        defined = leaves(sp.Tuple(*(part for part in (*originals, *conditions) if not part.has(Where, AnyOf))))
        conditions += lemmas([leaf for leaf in arrays if leaf in defined])
        sizes = [name for name in leaves(sp.Tuple(*originals, *conditions)) if name in facts.integers]
        arrays += _whole_powers(sp.Tuple(*originals, *conditions), facts)
        names = Names.beside(*originals, *conditions)
        stand_ins = {leaf: names.create_temporary(f"e{position}") for position, leaf in enumerate(arrays)}
        self.back = {new: leaf for leaf, new in stand_ins.items()}
        self.exprs = [substitute(expr, stand_ins) for expr in originals]
        key = "flat", tuple(conditions), tuple(stand_ins.items()), tuple(sizes)
        if key not in facts.memory:
            flat = [substitute(condition, stand_ins) for condition in conditions]
            bounded = [*arrays, *sizes]
            flat += [c for leaf in bounded for c in facts.enclosures.of(leaf).conditions(stand_ins.get(leaf, leaf))]
            unchanged = tuple(flat) == facts.conditions
            facts.memory[key] = facts if unchanged else Facts((), facts.integers).given(*flat)
        self.facts: Facts = facts.memory[key]

    def restored(self, proof: Proof | None) -> Proof | None:
        """The proof in the original terms."""
        return renamed(proof, self.back) if proof and self.back else proof


def _whole_powers(expr: sp.Expr, facts: Facts) -> list[sp.Expr]:
    """A power such as `t**n` from a determinant, whose base may be negative although its exponent is symbolic."""
    powers = (p for p in expr.atoms(sp.Pow) if depends_on(p.exp, facts.integers)) if facts.integers else ()
    return sorted((p for p in powers if not facts.enclosures.of(p.base).is_nonnegative), key=sp.default_sort_key)


def _nearest(exprs: list[sp.Expr], facts: Facts) -> list[Condition]:
    """Short facts that bring in few new symbols. Of those left out, the bounds that they give remain."""
    linked = facts.about(*exprs).conditions
    names = set(symbols_of(sp.Tuple(*exprs)))
    most, kept = len(names) + _MOST_OTHER_SYMBOLS, []
    for condition in linked:
        if size_of(condition) <= _MOST_FACT_SIZE and len(wider := names | symbols_of(condition)) <= most:
            names = wider
            kept.append(condition)
    if len(kept) < len(linked) or len(linked) == MOST_LINKED:
        kept += [c for name in sorted(names, key=str) for c in facts.enclosures.of(name).conditions(name)]
    return kept


@cacheit
def _always_holds(condition: Condition) -> bool:
    """Such as `exp(x) + 1 != 0`. A fact that only holds where it is defined does say something."""
    needed = (inner for part in evaluated_parts(condition) for inner in own_domain(part))
    return all(map(Facts().enclosures.holds, (condition, *needed)))


def _is_entrywise(condition: Condition) -> bool:
    if isinstance(condition, Relation):
        return not condition.is_semidefinite and {condition.lhs, condition.rhs}.isdisjoint((sp.oo, -sp.oo))
    return all(map(_is_entrywise, condition.args))
