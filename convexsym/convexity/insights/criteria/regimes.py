"""One scalar parameter, cut at its likely critical values: each cell is sifted, and runs of cells are proved."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from convexsym.convexity.analysis import CONCAVE
from convexsym.convexity.insights.criteria.criterion import assuming, substituted
from convexsym.convexity.insights.criteria.tidying import Cell, cells, interval, own_facts
from convexsym.convexity.proving import prove_claim
from convexsym.convexity.witnesses import holds_at, refute
from convexsym.expr.calculus import degree
from convexsym.expr.conditions import TRUE, Condition, Relation, relation
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import symbols_of
from convexsym.model.problem import Problem
from convexsym.prove import is_excluded

_USUAL_CUTS = (sp.S.NegativeOne, sp.S.Zero, sp.S.Half, sp.S.One, sp.S(2))
_MOST_PROOFS = 5


def survives(problem: Problem, side: int, quick: bool = True) -> bool:
    return refute(problem, concave=side == CONCAVE and problem.kind == "function", quick=quick) is None


def proved(problem: Problem, side: int) -> Proof | None:
    return prove_claim(problem, concave=side == CONCAVE and problem.kind == "function")


def _by_its_ends(problem: Problem, side: int, name: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Proof | None:
    """A mixture of convex functions is convex, so a parameter that enters linearly needs only its extreme values."""
    is_linear = degree(problem.minimand, frozenset([name])) == 1
    if not is_linear or sp.oo in (-low, high) or any(name in symbols_of(c) for c in problem.region):
        return None
    free = replace(problem, assumptions=tuple(c for c in problem.assumptions if name not in symbols_of(c)))
    proofs = []
    for value in (low, high):
        end = substituted(free, name, value)
        if not (proof := end and proved(end, side)):
            return None
        proofs.append(proof)
    ends = (relation(name, "==", value) for value in (low, high))
    return Proof("mixture", say("the claim holds at {} and at {}, so also between", *ends), tuple(proofs))


def _on_a_run(problem: Problem, side: int, name: sp.Symbol, run: list[Cell]) -> Proof | None:
    if len(run) == 1 and run[0].is_point:
        fixed = substituted(problem, name, run[0].sample)
        return proved(fixed, side) if fixed else None
    narrowed = assuming(problem, interval(name, run[0], run[-1]))
    return _by_its_ends(problem, side, name, run[0].low, run[-1].high) or proved(narrowed, side)


def _without_refuted_ends(problem: Problem, side: int, name: sp.Symbol, run: list[Cell]) -> list[Cell]:
    """Next to a threshold the failure is slight, and only the thorough search sees it."""
    gaps = [j for j, cell in enumerate(run) if not cell.is_point]
    for j, end, kept in (
        ((gaps[0], run[0].low, run[gaps[0] + 1 :]), (gaps[-1], run[-1].high, run[: gaps[-1]])) if gaps else ()
    ):
        if end.is_finite and not survives(assuming(problem, relation(name, "==", run[j].sample)), side, quick=False):
            return kept
    return run


def _shorter(run: list[Cell]) -> list[list[Cell]]:
    """A proof may differ on the two sides of 0 or 1, or fail at an end."""
    for value in (0, 1):
        for j in range(1, len(run)):
            if run[j].low == value == run[j - 1].high and (run[j].is_point or not run[j - 1].is_point):
                halves = [run[: j + run[j].is_point], run[j:]]
                if all(len(half) < len(run) for half in halves):
                    return halves
    inner = run[run[0].is_point : len(run) - run[-1].is_point]
    return [inner] if 0 < len(inner) < len(run) else []


def _cuts(problem: Problem, name: sp.Symbol, needed: Condition) -> list[sp.Expr]:
    formulas = (problem.minimand, *problem.region, *problem.assumptions)
    own = sorted({abs(n) for f in formulas if name in symbols_of(f) for n in f.atoms(sp.Rational)})[-3:]
    angles = [sp.pi / 2, sp.pi] * problem.minimand.has(sp.sin, sp.cos, sp.tan)
    return [*_USUAL_CUTS, *own, *angles, *(r.rhs for r in needed.atoms(Relation) if r.lhs == name)]


def regimes(
    problem: Problem, side: int, name: sp.Symbol, known: Condition, needed: Condition = TRUE
) -> Iterator[tuple[Condition, Proof]]:
    """The intervals on which the claim is proved. `known` is known to suffice, and `needed` to be necessary."""
    allowed = own_facts(name, problem.parameter_facts)
    possible = [
        cell
        for cell in cells(_cuts(problem, name, needed))
        if holds_at(allowed, {name.name: cell.sample})
        and not is_excluded(interval(name, cell, cell), problem.parameter_facts)
    ]

    def is_known(cell: Cell) -> bool:
        return symbols_of(known) == {name} and bool(holds_at(known, {name.name: cell.sample}))

    def is_hopeful(cell: Cell) -> bool:
        if is_known(cell) or not holds_at(needed, {name.name: cell.sample}):
            return is_known(cell)
        return not cell.sample.is_Rational or survives(assuming(problem, relation(name, "==", cell.sample)), side)

    pending = [list(run) for good, run in itertools.groupby(possible, is_hopeful) if good]
    if pending == [possible] and needed == TRUE:
        # The search sees no difference between the cells, so it gives no lead.
        return
    for _ in range(_MOST_PROOFS):
        # A weight of 0 only removes a term, which is no news.
        pending = [run for run in pending if not all(map(is_known, run)) and (run != [(0, 0, 0)] or needed != TRUE)]
        if not pending:
            return
        run = pending.pop(0)
        if proof := _on_a_run(problem, side, name, run):
            yield interval(name, run[0], run[-1]), proof
        else:
            kept = _without_refuted_ends(problem, side, name, run)
            pending += _shorter(run) if kept == run else [kept] * bool(kept)
