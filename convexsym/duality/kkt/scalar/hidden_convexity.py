"""Why a KKT point of a problem that is not convex is a global optimum all the same.

To add a theorem, add a function to `_THEOREMS`. It gives its reason, or None.
"""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from convexsym.convexity import prove_convex
from convexsym.duality.kkt.certificate import closes_the_gap
from convexsym.duality.kkt.equations.algebraic import Algebraic
from convexsym.duality.kkt.equations.forms import expanded, factored, normal, sign_of
from convexsym.duality.kkt.equations.regimes import truth
from convexsym.duality.kkt.meaning import is_convex
from convexsym.duality.kkt.scalar.cases import Stationary
from convexsym.duality.kkt.scalar.program import Program, Row
from convexsym.expr.algebra import substitute
from convexsym.expr.conditions import conjuncts, relation
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import depends_on, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.prove import Facts, nonnegative


def global_reason(point: Stationary, program: Program, quick: bool = False) -> Sentence | None:
    """With `quick`, only the cheap rules of convexity are tried."""
    relaxed = _relaxed(point, replace(program, facts=program.facts.given(*point.conditions)))
    for theorem in _THEOREMS:
        if reason := theorem(point, relaxed, quick):
            return reason
    return None


def _relaxed(point: Stationary, program: Program) -> Program:
    """A larger feasible set on which the point is still a KKT point.

    A curved equality becomes the inequality that its multiplier's sign allows, and an idle curved inequality goes.
    """
    inequalities = [row for row in program.inequalities if row in point.support or program.is_affine(row)]
    equalities = []
    for row in program.equalities:
        sign = None if program.is_affine(row) else sign_of(point.values[row.multiplier], program.facts, quick=False)
        if sign:
            one_sided = relation(row.relation.lhs, "<=" if sign == 1 else ">=", row.relation.rhs)
            inequalities.append(Row(one_sided, sign * row.multiplier))
        else:
            equalities.append(row)
    return replace(program, inequalities=tuple(inequalities), equalities=tuple(equalities))


def _convex_lagrangian(point: Stationary, program: Program, quick: bool) -> Sentence | None:
    """The Lagrangian sufficiency theorem, over the polyhedron of the affine constraints."""
    curved = [row for row in program.rows if not program.is_affine(row)]
    if not curved:
        return None
    lagrangian = sp.Add(program.minimand, *(substitute(row.multiplier, point.values) * row.gap for row in curved))
    inequalities, equalities = (
        tuple(r for r in rows if r not in curved) for rows in (program.inequalities, program.equalities)
    )
    for form in dict.fromkeys([lagrangian, expanded(lagrangian)]):
        if _is_convex(replace(program, minimand=form, inequalities=inequalities, equalities=equalities), quick):
            shape = "concave" if program.problem.sense == "maximize" else "convex"
            return say("with these multipliers the Lagrangian is {}, so the point optimizes it", shape)
    return None


def _convex_relaxation(point: Stationary, program: Program, quick: bool) -> Sentence | None:
    return say("it is a KKT point of a convex relaxation") if _is_convex(program, quick) else None


def _is_convex(program: Program, quick: bool) -> bool:
    return is_convex(program.as_problem(), quick)


def _log_concave(point: Stationary, program: Program, quick: bool) -> Sentence | None:
    """A product of powers of concave factors >= 0 is 0 or has a concave logarithm, with the same KKT points."""
    constant, product = (-program.minimand).as_independent(*program.variables, as_Add=True)
    if sign_of(-point.value - constant, program.facts, quick=False) != 1:
        return None
    scale, product = (factored(product) if product.is_Add else product).as_independent(*program.variables, as_Add=False)
    facts, bases = program.feasible_facts, list[sp.Expr]()
    for factor in sp.Mul.make_args(normal(product, facts)):
        base, exponent = factor.as_base_exp()
        side = next(
            (s for s in (1, -1) if nonnegative(s * base, facts, quick=quick) and (s == 1 or exponent.is_Integer)), None
        )
        if side is None or depends_on(exponent, program.variables) or sign_of(exponent, facts, quick=False) != 1:
            return None
        bases += _nonnegative_factors(side * base, facts)
    is_concave = all(prove_convex(-base, program.variables, facts, quick=quick) for base in bases)
    if is_concave and _is_convex(replace(program, minimand=sp.S.Zero), quick):
        return say(
            "the feasible set is convex, and the logarithm of {} is concave on it", program.shown(scale * product)
        )
    return None


def _nonnegative_factors(base: sp.Expr, facts: Facts) -> tuple[sp.Expr, ...]:
    factors = sp.Mul.make_args(base)
    return factors if all(nonnegative(factor, facts, quick=True) for factor in factors) else (base,)


def _geometric(point: Stationary, program: Program, quick: bool) -> Sentence | None:
    """A geometric program is convex in the logarithms of its variables, and a change of variables keeps KKT points."""
    facts = program.feasible_facts
    if not all(nonnegative(x, facts, quick=True) for x in program.variables):
        return None
    if any(sign_of(value, program.facts, quick=False) != 1 for value in point.place(program)):
        return None
    # Where one of these is 0, a point is infeasible or worse.
    positive = {x for x in program.variables if sign_of(x, facts) == 1}
    objective = _signed_terms(program.minimand.as_independent(*program.variables, as_Add=True)[1], program)
    if objective is None or (objective[1] and (objective[0] or len(objective[1]) > 1)):
        return None
    positive.update(*(_growing(term, program) for term in objective[1]))
    for row in (*point.support, *(row for row in program.rows if row not in point.support)):
        terms = _signed_terms(row.gap, program) if row in program.rows else ([], [])
        is_equality = row in program.equalities
        if terms is None or len(terms[1]) > 1 or (is_equality and list(map(len, terms)) != [1, 1]):
            if is_equality or row in point.support or not program.is_affine(row):
                return None
            continue
        for small, large in (terms, terms[::-1])[: 1 + is_equality]:
            if any(not depends_on(term, program.variables) for term in small):
                positive.update(*(_growing(term, program) for term in large))
    if not positive.issuperset(program.variables):
        return None
    return say(
        "this is a geometric program, which is convex in the logarithms of {}", map(program.shown, program.variables)
    )


def _growing(monomial: sp.Expr, program: Program) -> list[sp.Symbol]:
    """The variables at whose zero the monomial is 0."""
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(monomial))
    return [x for x, k in powers if x in program.variable_set and sign_of(k, program.facts, quick=False) == 1]


def _signed_terms(expr: sp.Expr, program: Program) -> tuple[list[sp.Expr], list[sp.Expr]] | None:
    """The monomials with positive and with negative coefficients, on positive variables."""
    orthant = program.facts.given(*(relation(x, ">") for x in program.variables))
    coefficients: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(expanded(normal(expr, orthant))):
        coefficient, monomial = term.as_independent(*program.variables, as_Add=False)
        for base, k in (factor.as_base_exp() for factor in sp.Mul.make_args(monomial) if symbols_of(factor)):
            if base not in program.variable_set or depends_on(k, program.variables):
                return None
        coefficients[monomial] = coefficients.get(monomial, 0) + coefficient
    signs = {monomial: sign_of(c, program.facts, quick=False) for monomial, c in coefficients.items()}
    if None in signs.values():
        return None
    return [m for m in signs if signs[m] == 1], [m for m in signs if signs[m] == -1]


def _direct_bound(point: Stationary, program: Program, quick: bool) -> Sentence | None:
    if (
        quick
        or point.value.has(Algebraic)
        or not truth(relation(program.minimand, ">=", point.value), program.feasible_facts, False)
    ):
        return None
    return say("its value is proved to bound the objective on the feasible set")


def _no_duality_gap(point: Stationary, program: Program, quick: bool) -> Sentence | None:
    lagrangian = sp.Add(program.minimand, *(substitute(row.multiplier, point.values) * row.gap for row in program.rows))
    if quick or lagrangian.has(Algebraic) or point.value.has(Algebraic):
        return None
    domain = conjuncts(*program.others, *natural_domain(lagrangian, program.facts))
    return closes_the_gap(lagrangian, program.variables, domain, point.value, program.facts)


_THEOREMS = (_geometric, _log_concave, _convex_lagrangian, _convex_relaxation, _direct_bound, _no_duality_gap)
