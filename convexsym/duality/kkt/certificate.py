"""Weak duality as a proof: a feasible point whose value is the infimum of a Lagrangian is a global optimum."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from convexsym.duality.kkt.equations.forms import shortest, sign_of
from convexsym.duality.kkt.equations.regimes import simplified
from convexsym.expr.conditions import Condition
from convexsym.expr.sentences import Sentence, say
from convexsym.prove import Facts


def closes_the_gap(
    lagrangian: sp.Expr, variables: Sequence[sp.Symbol], domain: Sequence[Condition], value: sp.Expr, facts: Facts
) -> Sentence | None:
    """`lagrangian` is the one to minimize, with the multipliers put in, and `value` is that of the minimand."""
    from convexsym.duality.conjugates import infimum

    # The engine splits on signs by itself, and `!=` settles none.
    signs = Facts(tuple(fact for fact in facts.conditions if getattr(fact, "op", "") != "!="), facts.integers)
    bound = infimum(lagrangian, variables, domain, signs)
    if not bound.closed or simplified(bound.conditions, facts) != ():
        return None
    is_attained = sign_of(shortest(bound.value - value, facts), facts) == 0
    return say("its value equals that of the dual function at its multipliers") if is_attained else None
