"""What is known about the symbols."""

from __future__ import annotations

import itertools
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp

from convexsym.expr.conditions import Condition, Relation, conjuncts
from convexsym.expr.matrix_functions import LambdaMax, LambdaMin
from convexsym.expr.names import Names
from convexsym.expr.shapes import sorted_symbols, symbols_of, unbroadcast
from convexsym.records import record

if TYPE_CHECKING:
    from convexsym.prove.enclosures import Enclosures

MOST_LINKED = 40


@record
class Facts:
    """Conditions that hold, at every entry. `integers` are the named sizes: whole numbers from 1 up.

    It remembers what it has worked out, so ask one `Facts` many questions rather than building it anew.
    """

    conditions: tuple[Condition, ...] = ()
    integers: frozenset[sp.Symbol] = frozenset()

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Facts are part of many cache keys, and may hold thousands of conditions."""
        return hash((self.conditions, self.integers))

    def given(self, *conditions: Condition) -> Facts:
        return Facts(conjuncts(*self.conditions, *conditions), self.integers) if conditions else self

    def without(self, name: sp.Symbol) -> Facts:
        """The facts that do not speak of the symbol."""
        kept = (condition for condition in conjuncts(*self.conditions) if name not in symbols_of(condition))
        return Facts(tuple(kept), self.integers - {name})

    def excluding(self, fact: Condition) -> Facts:
        return Facts(tuple(condition for condition in self.conditions if condition != fact), self.integers)

    def about(self, *exprs: sp.Expr, most: int = MOST_LINKED) -> Facts:
        """The facts linked to the expressions through shared symbols, the nearest `most` of them."""
        names = dict.fromkeys(name for expr in exprs for name in sorted_symbols(expr))
        queue, chosen = list(names), dict[Condition, None]()
        for name in itertools.takewhile(lambda _: len(chosen) < most, queue):
            for condition in self._by_symbol.get(name, ()):
                if len(chosen) < most and condition not in chosen:
                    chosen[condition] = None
                    queue += [other for other in sorted_symbols(condition) if other not in names]
                    names.update(dict.fromkeys(queue[len(names) :]))
        return self if len(chosen) == len(self.conditions) else Facts(tuple(chosen), self.integers)

    def find_free_names(self, *formulas: sp.Expr) -> Names:
        """A source of symbols that occur in none of `formulas`, and about which these facts say nothing."""
        return Names.beside(*formulas, *self._by_symbol, *self.integers)

    @cached_property
    def _by_symbol(self) -> dict[sp.Symbol, list[Condition]]:
        found: dict[sp.Symbol, list[Condition]] = {}
        for condition in conjuncts(*self.conditions):
            for name in symbols_of(condition):
                found.setdefault(name, []).append(condition)
        return found

    @cached_property
    def relations(self) -> tuple[Relation, ...]:
        return tuple(c for c in conjuncts(*self.conditions) if isinstance(c, Relation))

    @cached_property
    def enclosures(self) -> Enclosures:
        from convexsym.prove.enclosures import Enclosures

        return Enclosures(self)

    @cached_property
    def semidefinite(self) -> dict[sp.Expr, bool]:
        """The matrices stated to be positive semidefinite; True for the definite ones."""
        found: dict[sp.Expr, bool] = {}
        for fact in self.relations:
            if fact.is_semidefinite:
                found.setdefault(unbroadcast(-fact.gap), False)
            elif fact.op != "!=" and {type(fact.lhs), type(fact.rhs)} & {LambdaMin, LambdaMax} and 0 in fact.args:
                side, extreme = (-fact.gap).as_coeff_Mul()
                if isinstance(extreme, LambdaMin if side > 0 else LambdaMax):
                    matrix = side * extreme.args[0]
                    found[matrix] = fact.is_strict or found.get(matrix, False)
        return found

    @cached_property
    def memory(self) -> dict[Any, Any]:
        """Answers of the deep methods."""
        return {}
