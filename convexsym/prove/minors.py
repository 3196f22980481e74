"""Whether a symmetric matrix of scalar expressions is positive semidefinite."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from convexsym.expr.conditions import Relation, relation
from convexsym.expr.linear import literal
from convexsym.expr.matrix_functions import positive_definite
from convexsym.expr.sentences import Proof, Sentence, say
from convexsym.prove.effort import Effort, all_of, attempt
from convexsym.prove.factors import Factored, factored_quotient
from convexsym.prove.facts import Facts
from convexsym.prove.goals import Goal
from convexsym.prove.gram import ldl
from convexsym.prove.polynomials import by_squares, by_squares_and_facts
from convexsym.prove.samples import shows_indefinite
from convexsym.prove.search import goal_of
from convexsym.prove.tower import Quotient, Tower, field_number, rational

Rows = Sequence[Sequence[sp.Expr]]
_MOST_SIDE, _MOST_SIDE_FOR_ALL_MINORS, _MOST_SHOWN_SIDE = 7, 5, 6


def _claim(rows: Rows, strict: bool) -> Sentence | Relation:
    if len(rows) > _MOST_SHOWN_SIDE:
        return say("a positive {} matrix of size {}", "definite" if strict else "semidefinite", len(rows))
    matrix = literal([list(row) for row in rows])
    return positive_definite(matrix) if strict else relation(matrix, ">>")


def _by(rule: str, rows: Rows, strict: bool, premises: Sequence[Proof] = ()) -> Proof:
    return Proof(rule, say("{}", _claim(rows, strict)), tuple(dict.fromkeys(premises)))


def restated(proof: Proof, name: Sentence | str, value: sp.Expr, strict: bool = False) -> Proof:
    """The proof of a sign, as one line that also says what the value is."""
    statement = say("{} is {}", name, value if value.is_Rational else relation(value, ">" if strict else ">="))
    if proof.rule == "signs" or (proof.rule == "factors" and len(proof.statement.values) == 1):
        return Proof(proof.rule, statement, proof.premises)
    return Proof("sign", statement, (proof,))


def of_numbers(rows: Rows, strict: bool) -> Proof | None:
    factors = ldl([[field_number(entry) if entry else 0 for entry in row] for row in rows])
    if factors is None or (strict and len(factors) < len(rows)):
        return None
    pivots = [rational(pivot) for pivot, _ in factors] + [sp.S.Zero] * (len(rows) - len(factors))
    shown = say("the pivots {}", pivots) if len(rows) <= _MOST_SHOWN_SIDE else "no negative pivot"
    return Proof("elimination", say("{}, as exact elimination gives {}", _claim(rows, strict), shown))


def of_entries(rows: Rows, facts: Facts, strict: bool, effort: Effort) -> Proof | None:
    """The entries and the facts are scalar."""
    if all(entry.is_Rational for row in rows for entry in row):
        return of_numbers(rows, strict)
    goal = goal_of(sp.Tuple(*dict.fromkeys(entry for row in rows for entry in row)), facts, strict, effort)
    proofs = all_of(_of_block([[rows[i][j] for j in block] for i in block], goal) for block in _blocks(rows))
    if proofs is None:
        return None
    return proofs[0] if len(proofs) == 1 else _by("diagonal blocks", rows, strict, proofs)


def _blocks(rows: Rows) -> Iterator[list[int]]:
    left = dict.fromkeys(range(len(rows)))
    while left:
        block = [next(iter(left))]
        del left[block[0]]
        for i in block:
            for j in [j for j in left if rows[i][j] != 0]:
                block.append(j)
                del left[j]
        yield sorted(block)


def _of_block(rows: Rows, goal: Goal) -> Proof | None:
    if len(rows) == 1:
        return attempt(goal.ask, rows[0][0])
    if all(entry.is_Rational for row in rows for entry in row):
        return of_numbers(rows, goal.strict)
    if shows_indefinite(rows, goal.facts):
        return None
    methods = (_by_minors, _by_squares, _by_dominance) if len(rows) < 4 else (_by_dominance, _by_squares, _by_minors)
    for method in methods:
        with goal.effort.share(0.6 if method is not methods[-1] else 1):
            if proof := attempt(method, rows, goal):
                return proof
    return None


def _by_minors(rows: Rows, goal: Goal) -> Proof | None:
    """Sylvester's criterion: the leading minors if they are positive (the last may be 0), else all principal ones."""
    side = len(rows)
    if side > _MOST_SIDE:
        return None
    tower = Tower((entry for row in rows for entry in row), goal.facts)
    values = [[tower.quotient(entry) for entry in row] for row in rows]

    @functools.cache
    def determinant(lines: tuple[int, ...], columns: tuple[int, ...]) -> Quotient:
        if len(lines) == 1:
            return values[lines[0]][columns[0]]
        terms: list[Quotient] = []
        for k, column in enumerate(columns):
            top, bottom = values[lines[0]][column]
            if not top.is_zero() or not terms:
                terms.append(
                    Quotient((-1) ** k * top, bottom).times(determinant(lines[1:], columns[:k] + columns[k + 1 :]))
                )
        result = tower.reduced(functools.reduce(Quotient.plus, terms))
        goal.effort.spend(1 + len(result.top) // 4)
        return result

    def named(name: Sentence | str, value: Quotient, strict: bool) -> Proof | None:
        number, powers = product = factored_quotient(value, tower)
        proof = goal.ask(Factored(sp.sign(number), powers).value, strict)
        return proof and restated(proof, name, product.expr, strict)

    def minor(chosen: tuple[int, ...], strict: bool) -> Proof | None:
        name = say("the minor on the rows {}" if chosen[1:] else "diagonal entry {}", [i + 1 for i in chosen])
        return named("the determinant" if len(chosen) == side else name, determinant(chosen, chosen), strict)

    everything = range(side)

    def leading() -> Iterator[Proof | None]:
        if side == 2 and not goal.strict and not goal.facts.enclosures.of(rows[0][0]).is_positive:
            yield None
        yield from (minor(tuple(range(k)), goal.strict or k < side) for k in range(1, side + 1))

    def principal() -> Iterator[Proof | None]:
        yield from (minor(c, False) for k in everything for c in itertools.combinations(everything, k + 1))

    def summed() -> Iterator[Proof | None]:
        for k in everything:
            terms = (determinant(c, c) for c in itertools.combinations(everything, k + 1))
            name = (
                "the trace"
                if not k
                else "the determinant"
                if k + 1 == side
                else f"the sum of the minors of order {k + 1}"
            )
            yield named(name, tower.reduced(functools.reduce(Quotient.plus, terms)), False)

    routes = {"leading minors": leading, "principal minors": principal, "characteristic polynomial": summed}
    for rule in list(routes)[: 1 if goal.strict or side > _MOST_SIDE_FOR_ALL_MINORS else None]:
        with goal.effort.share(1 if goal.strict or rule == "characteristic polynomial" else 0.7):
            if proofs := attempt(all_of, routes[rule]()):
                return _by(rule, rows, goal.strict, proofs)
    return None


def _by_dominance(rows: Rows, goal: Goal) -> Proof | None:
    """Gershgorin's theorem, where each entry off the diagonal keeps its sign."""
    proofs = []
    for i, row in enumerate(rows):
        others = [entry for j, entry in enumerate(row) if j != i and entry != 0]
        sides = [goal.facts.enclosures.of(entry).side for entry in others]
        if sides.count(None) > 2:
            return None
        for signs in itertools.product(*((side,) if side else (1, -1) for side in sides)):
            if not (proof := goal.ask(row[i] - sp.Add(*map(sp.Mul, signs, others, strict=False)))):
                return None
            proofs.append(proof)
    return _by("diagonal dominance", rows, goal.strict, proofs)


def _by_squares(rows: Rows, goal: Goal) -> Proof | None:
    """The quadratic form is a sum of squares in the direction and the variables together."""
    if goal.strict or len(rows) > 2 * _MOST_SIDE or not all(entry.is_polynomial() for entry in goal.expr):
        return None
    v = [goal.fresh(f"v{i + 1}") for i in range(len(rows))]
    terms = (v[i] * v[j] * entry for i, row in enumerate(rows) for j, entry in enumerate(row))
    quadratic = sp.Add(*terms)
    tower = Tower([quadratic], goal.facts)
    top, bottom = tower.quotient(quadratic)
    if not bottom.is_one():
        return None
    form = replace(goal, expr=tower.expression(top).primitive()[1])
    proof = by_squares(form) or by_squares_and_facts(form)
    return proof and _by("quadratic form", rows, False, [proof])
