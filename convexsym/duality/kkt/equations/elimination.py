"""Systems of equations, by eliminating one unknown at a time and splitting into cases where a factor may vanish.

To add a technique, add a function to `_MOVES`. It returns systems whose solutions are together those of its
argument, or None if it does not apply.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import sympy as sp

from convexsym.duality.kkt.equations.forms import (
    UNDEFINED,
    expanded,
    is_nonzero,
    is_small,
    numerator,
    shortest,
    sign_of,
    vanishing_factors,
)
from convexsym.duality.kkt.equations.regimes import truth
from convexsym.duality.kkt.equations.roots import MOST_DEGREE, Root, coefficients, linear_root, roots, slope_and_offset
from convexsym.expr.algebra import size_of, substitute
from convexsym.expr.calculus import degree, is_affine
from convexsym.expr.conditions import Condition, Relation, relation
from convexsym.expr.entrywise import Abs, Sign
from convexsym.expr.names import create_temporary
from convexsym.expr.shapes import symbols_of
from convexsym.prove import Facts
from convexsym.records import record

_MOST_STEPS = 400
_MOST_BEZOUT = 130
Values = Mapping[sp.Symbol, sp.Expr]


@record
class Branch:
    """Solutions: `values` in terms of the parameters and the `free` unknowns, wherever the `conditions` hold."""

    values: Values
    free: tuple[sp.Symbol, ...]
    conditions: tuple[Condition, ...]


@record
class Refusal:
    """The equations force these values, which break the condition."""

    values: Values
    broken: Condition


@dataclass
class Outcome:
    """With `complete`, there is no solution outside the `branches`."""

    branches: list[Branch] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    complete: bool = True


@record
class _System:
    """Each equation is an expression that vanishes. Each condition is a pair: as it was given, and as it is now."""

    equations: tuple[sp.Expr, ...]
    unknowns: tuple[sp.Symbol, ...]
    conditions: tuple[tuple[Condition, Condition], ...]
    base: Facts
    values: Values = field(default_factory=dict)

    @cached_property
    def facts(self) -> Facts:
        return self.base.given(*(now for _, now in self.conditions))

    def given(self, *conditions: Condition) -> _System:
        return replace(self, conditions=(*self.conditions, *((c, c) for c in conditions)))

    def swapped(self, equation: sp.Expr, *others: sp.Expr) -> _System:
        return replace(self, equations=(*others, *(e for e in self.equations if e != equation)))

    def assigned(self, values: Values) -> _System:
        return _System(
            tuple(substitute(equation, values) for equation in self.equations),
            tuple(u for u in self.unknowns if u not in values),
            tuple((given, substitute(now, values)) for given, now in self.conditions),
            self.base,
            {**{u: substitute(value, values) for u, value in self.values.items()}, **values},
        )

    def at_root(self, equation: sp.Expr, unknown: sp.Symbol, root: Root) -> _System:
        rest = self.swapped(equation).given(*root.conditions)
        return rest.assigned({unknown: shortest(root.value, rest.facts)})

    def unknowns_in(self, expr: sp.Expr) -> list[sp.Symbol]:
        return sorted((name for name in symbols_of(expr) if name in self._order), key=self._order.__getitem__)

    @cached_property
    def _order(self) -> dict[sp.Symbol, int]:
        return {unknown: position for position, unknown in enumerate(self.unknowns)}


def solve(
    equations: Sequence[sp.Expr],
    unknowns: Sequence[sp.Symbol],
    conditions: Sequence[Condition],
    facts: Facts,
    known: Values | None = None,
) -> Outcome:
    """The real solutions that meet the conditions, which must ensure that the equations are defined.

    Earlier unknowns are eliminated first. `known` gives further symbols.
    """
    outcome = Outcome()
    pending = [_System(tuple(equations), tuple(unknowns), (), facts).given(*conditions).assigned(known or {})]
    for _ in range(_MOST_STEPS + 2 * len(unknowns)):
        if not pending:
            return outcome
        pending += reversed(_advanced(pending.pop(), outcome))
    outcome.complete = not pending and outcome.complete
    return outcome


def _advanced(system: _System, outcome: Outcome) -> list[_System]:
    undecided = []
    for given, now in system.conditions:
        holds = None if now == given and system.unknowns_in(now) else truth(now, system.base)
        if holds is False:
            outcome.refusals.append(Refusal(system.values, given))
            return []
        undecided += [] if holds else [(given, now)]
    system = replace(system, conditions=tuple(undecided))
    if any(equation.has(*UNDEFINED) for equation in system.equations):
        return []
    equations = dict.fromkeys(numerator(equation, system.facts) for equation in system.equations)
    system = replace(system, equations=tuple(sorted((e for e in equations if e != 0), key=size_of)))
    if not system.equations:
        outcome.branches.append(Branch(system.values, system.unknowns, tuple(now for _, now in undecided)))
        return []
    for move in _MOVES:
        if (following := move(system)) is not None:
            return following
    outcome.complete = False
    return []


_Move = Callable[[_System], list[_System] | None]


def _rational_linear(system: _System) -> list[_System] | None:
    unknowns = frozenset(system.unknowns)
    for term in (term for equation in system.equations for term in sp.Add.make_args(equation)):
        coefficient, rest = term.as_coeff_Mul()
        if not coefficient.is_Rational or (rest != 1 and rest not in unknowns):
            return None
    if any(equation.is_Rational for equation in system.equations):
        return []
    found = [dict(zip(system.unknowns, row, strict=True)) for row in sp.linsolve(system.equations, system.unknowns)]
    solved = replace(system, equations=())
    return [solved.assigned({u: value for u, value in values.items() if u != value}) for values in found]


def _no_unknown(system: _System) -> list[_System] | None:
    """An equation in the parameters alone is a condition on them."""
    for equation in system.equations:
        if not system.unknowns_in(equation):
            factors = vanishing_factors(equation, system.facts)
            if factors == (0,):
                return [system.swapped(equation)]
            possible = [factor for factor in factors if not is_nonzero(factor, system.facts, quick=False)]
            return [_on_locus(system.swapped(equation), factor) for factor in possible]
    return None


def _on_locus(system: _System, locus: sp.Expr) -> _System:
    """The system for the parameters at which `locus` vanishes, with one of them eliminated if that is easy."""
    for parameter in sorted(symbols_of(locus) - system.base.integers, key=str, reverse=True):
        if (root := linear_root(locus, parameter, system.base)) is not None:
            value = {parameter: root}
            moved = system.given(*(c for c in system.base.conditions if parameter in symbols_of(c))).assigned(value)
            values = {u: v for u, v in moved.values.items() if u != parameter}
            return replace(moved, values=values).given(relation(locus, "=="))
    return system.given(relation(locus, "=="))


def _pivots(system: _System) -> Iterator[tuple[sp.Expr, sp.Symbol, sp.Expr, sp.Expr]]:
    """Each equation that is `slope*unknown + offset`."""
    for unknown in system.unknowns:
        for equation in system.equations:
            if unknown in symbols_of(equation) and (parts := slope_and_offset(equation, unknown)):
                yield equation, unknown, *parts


def _linear(system: _System, wanted: Callable[[_System, sp.Symbol, sp.Expr], bool]) -> list[_System] | None:
    for equation, unknown, slope, offset in _pivots(system):
        value, quick = -offset / slope, bool(system.unknowns_in(slope))
        if wanted(system, unknown, value) and is_nonzero(slope, system.facts, quick):
            return [system.at_root(equation, unknown, Root(value))]
    return None


def _is_monomial(system: _System, unknown: sp.Symbol, value: sp.Expr) -> bool:
    """Whether putting the value in brings no sum of unknowns under a power or a function."""
    has_sums = any(system.unknowns_in(part) for part in value.atoms(sp.Add))
    return not has_sums or all(is_affine(e, frozenset([unknown])) for e in system.equations)


def _is_gentle(system: _System, unknown: sp.Symbol, value: sp.Expr) -> bool:
    """Whether the unknown is nowhere under a root or a function."""
    return all(degree(equation, frozenset([unknown])) is not None for equation in system.equations)


def _factors(system: _System) -> list[_System] | None:
    for equation in system.equations:
        factors = vanishing_factors(equation, system.facts)
        if len(factors) != 1 or size_of(expanded(factors[0])) < size_of(equation):
            return [
                system.swapped(equation, factor).given(*(relation(other, "!=") for other in factors[:position]))
                for position, factor in enumerate(factors)
            ]
    return None


def _by_roots(system: _System, wanted: Callable[[sp.Expr, sp.Symbol], bool]) -> list[_System] | None:
    for equation in system.equations:
        for unknown in system.unknowns_in(equation):
            found = roots(equation, unknown, system.facts) if wanted(equation, unknown) else None
            if found is not None:
                return [system.at_root(equation, unknown, root) for root in found]
    return None


def _one_unknown(system: _System) -> list[_System] | None:
    return _by_roots(system, lambda equation, _: len(system.unknowns_in(equation)) == 1)


def _binomial(system: _System) -> list[_System] | None:
    """Two terms in unknowns that are not 0 give one of them as a product of powers of the others."""

    def wanted(equation: sp.Expr, _: sp.Symbol) -> bool:
        return len(sp.Add.make_args(equation)) == 2 and all(
            sign_of(u, system.facts) for u in system.unknowns_in(equation)
        )

    return _by_roots(system, wanted)


def _not_polynomial(system: _System) -> list[_System] | None:
    def wanted(equation: sp.Expr, unknown: sp.Symbol) -> bool:
        sums = (part for part in equation.atoms(sp.Pow) if part.base.is_Add and len(system.unknowns_in(part)) > 1)
        return degree(equation, frozenset([unknown])) is None and not any(sums)

    return _by_roots(system, wanted)


def _groebner(system: _System) -> list[_System] | None:
    """A lexicographic basis has the same roots, and is triangular."""
    unknowns = [u for u in system.unknowns if any(u in symbols_of(e) for e in system.equations)]
    degrees = [degree(equation, frozenset(unknowns)) for equation in system.equations]
    if len(degrees) < 2 or None in degrees or sp.prod(sorted(filter(None, degrees))[-len(unknowns) :]) > _MOST_BEZOUT:
        return None
    polynomials = [sp.Poly(equation, *unknowns) for equation in system.equations if is_small(equation)]
    if len(polynomials) < len(degrees) or not all(p.domain.is_ZZ or p.domain.is_QQ for p in polynomials):
        return None
    basis = sp.groebner(polynomials, *unknowns, order="grevlex")
    basis = basis.fglm("lex") if basis.is_zero_dimensional else sp.groebner(basis.exprs, *unknowns, order="lex")
    if {p.monic().as_expr() for p in basis.polys} == {p.monic().as_expr() for p in polynomials}:
        return None
    return [replace(system, equations=tuple(basis.exprs))]


def _pivot_cases(system: _System) -> list[_System] | None:
    """Either the slope is not zero, or the slope and the offset both are."""
    pivots = sorted(_pivots(system), key=lambda pivot: (len(system.unknowns_in(pivot[2])), size_of(pivot[2])))
    for equation, unknown, slope, offset in pivots[:1]:
        regular = system.at_root(equation, unknown, Root(-offset / slope, (relation(slope, "!="),)))
        return [regular, system.swapped(equation, slope, offset)]
    return None


def _named_radical(system: _System, fewest_unknowns: int) -> list[_System] | None:
    """A root becomes an unknown t >= 0, with t**q equal to what is under it."""
    powers = [
        p for e in system.equations for p in sp.ordered(e.atoms(sp.Pow)) if _is_sum_of(p.base, system, fewest_unknowns)
    ]
    radicals = [power for power in powers if power.exp.is_Rational and not power.exp.is_Integer]
    if not radicals:
        return None
    base = min((radical.base for radical in radicals), key=size_of)
    order = sp.ilcm(1, *(radical.exp.q for radical in radicals if radical.base == base))
    if order > MOST_DEGREE:
        return None
    t = create_temporary(f"t{len(system.values) + len(system.unknowns)}")
    named = {radical: t ** (radical.exp * order) for radical in radicals if radical.base == base}
    sign: Relation = relation(t, ">" if is_nonzero(base, system.facts) else ">=")
    equations = (*(e.xreplace(named) for e in system.equations), t**order - base)
    return [replace(system, equations=equations, unknowns=(*system.unknowns, t)).given(sign)]


def _is_sum_of(base: sp.Expr, system: _System, fewest_unknowns: int) -> bool:
    is_polynomial_sum = base.is_Add and degree(base, frozenset(system.unknowns)) is not None
    return len(system.unknowns_in(base)) >= fewest_unknowns and (fewest_unknowns == 1 or is_polynomial_sum)


def _sign_cases(system: _System) -> list[_System] | None:
    for kink in (kink for equation in system.equations for kink in sp.ordered(equation.atoms(Abs, Sign))):
        u = kink.args[0]
        if system.unknowns_in(u):
            sides = [{Abs(u): side * u, Sign(u): sp.S(side)} for side in (1, -1, 0)]
            up, down, zero = (replace(system, equations=tuple(e.xreplace(s) for e in system.equations)) for s in sides)
            return [
                up.given(relation(u, ">")),
                down.given(relation(u, "<")),
                replace(zero, equations=(u, *zero.equations)),
            ]
    return None


def _leading_cases(system: _System) -> list[_System] | None:
    """Either the leading coefficient of a polynomial is not zero, or its term drops out."""
    for equation in system.equations:
        for unknown in system.unknowns_in(equation):
            by_degree = coefficients(equation, unknown)
            if by_degree and not is_nonzero(leading := by_degree[max(by_degree)], system.facts, quick=False):
                lower = equation - leading * unknown ** max(by_degree)
                return [system.given(relation(leading, "!=")), system.swapped(equation, leading, lower)]
    return None


_MOVES: tuple[_Move, ...] = (
    _rational_linear,
    _no_unknown,
    lambda system: _linear(system, _is_monomial),
    lambda system: _named_radical(system, 2),
    _binomial,
    lambda system: _linear(system, _is_gentle),
    _factors,
    _sign_cases,
    _one_unknown,
    _not_polynomial,
    _groebner,
    lambda system: _linear(system, lambda *_: True),
    _pivot_cases,
    lambda system: _named_radical(system, 1),
    lambda system: _by_roots(system, lambda equation, unknown: True),
    _leading_cases,
)
