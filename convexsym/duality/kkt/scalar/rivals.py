"""The points that may be optimal without being KKT points.

By Fritz John's theorem, an optimum with no multipliers is one where the constraints' gradients are dependent, with a
curved constraint among them, or one on an edge where a root has no derivative.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import sympy as sp

from convexsym.duality.kkt.equations.regimes import truth
from convexsym.duality.kkt.scalar.cases import Attempt, Stationary, attempts, largest_support, supports
from convexsym.duality.kkt.scalar.program import Program, Row
from convexsym.expr.calculus import degree
from convexsym.expr.conditions import is_open, relation
from convexsym.expr.entrywise import Sign, Where
from convexsym.expr.functions import function_of
from convexsym.expr.names import create_temporary
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import Node, depends_on
from convexsym.prove import nonnegative, nonzero


@dataclass
class Rivals:
    """With `complete`, there are no others."""

    points: list[Stationary] = field(default_factory=list)
    complete: bool = True


def is_tame(program: Program) -> bool:
    """Whether every formula is continuous, and Lipschitz but for roots, and every other condition is open."""
    moving = (
        part for f in program.formulas for part in sp.preorder_traversal(f) if depends_on(part, program.variables)
    )
    for part in moving:
        function = function_of(part)
        edges = function.domain(*part.args) if function else ()
        if isinstance(part, Node | Where | Sign) or not all(map(is_open, edges)):
            return False
        if part.is_Pow and depends_on(part.exp, program.variables) and not nonzero(part.base, program.feasible_facts):
            return False
    return all(map(is_open, program.others))


def steep_bases(program: Program) -> list[sp.Expr]:
    """The bases of roots that may be 0 at a feasible point."""
    powers = (part for f in program.formulas for part in sp.preorder_traversal(f) if part.is_Pow)
    roots = [p for p in powers if not p.exp.is_Integer and depends_on(p.base, program.variables)]
    steep = dict.fromkeys(p.base for p in roots if not nonnegative(p.exp - 1, program.facts, quick=True))
    return [base for base in steep if not nonzero(base, program.feasible_facts, quick=True)]


def rivals(program: Program) -> Rivals:
    found = Rivals(complete=is_tame(program))
    for attempt in _abnormal(program):
        found.complete &= attempt.outcome.complete
        active = [program.shown(row.relation) for row in (*attempt.support, *program.equalities)]
        dependent = "the gradient of {} is 0" if len(active) == 1 else "the gradients of {} are linearly dependent"
        for point in attempt.points:
            _add(found, point, say(dependent + " there, so the LICQ and the MFCQ fail", active), program)
    for base in steep_bases(program):
        flaw = say("it lies on the edge {}, where there is no gradient", program.shown(relation(base, "==")))
        _add_candidates(found, _face(program, base), flaw, {})
    return found


def _abnormal(program: Program) -> Iterator[Attempt]:
    """The objective has the weight 0, and the first curved constraint with a multiplier has the multiplier 1."""
    curved_equalities = [row for row in program.equalities if not program.is_affine(row)]
    if all(map(program.is_affine, program.rows)):
        return
    for support in supports(program.inequalities, min(largest_support(program) + 1, len(program.inequalities))):
        curved = [row for row in support if not program.is_affine(row)]
        if curved:
            yield from attempts(program, support, {curved[0].multiplier: sp.S.One}, weight=0)
            continue
        for position, row in enumerate(curved_equalities):
            earlier = {before.multiplier: sp.S.Zero for before in curved_equalities[:position]}
            for sign in (1, -1) if support else (1,):
                yield from attempts(program, support, {**earlier, row.multiplier: sp.S(sign)}, weight=0)


def _add(found: Rivals, point: Stationary, flaw: Sentence, program: Program) -> None:
    """Along a family of such points the objective may vary: then it is a problem in fewer variables."""
    if not depends_on(point.value, point.free):
        found.points.append(replace(point, flaw=flaw))
        return
    fixed = {x: point.values[x] for x in program.variables if x in point.values}
    free = frozenset(point.free) & program.variable_set
    if fixed and all(degree(v, free) is not None and not depends_on(v, set(point.free) - free) for v in fixed.values()):
        _add_candidates(found, program.restricted(fixed), flaw, fixed)
    else:
        found.complete = False


def _face(program: Program, base: sp.Expr) -> Program:
    """The program where `base` is 0, without its roots."""
    powers = {p for f in (*program.formulas, *program.others) for p in f.atoms(sp.Pow) if p.base == base}
    vanishing = {p: sp.S.Zero for p in powers if not p.exp.is_Integer}
    face = program.rewritten(lambda formula: formula.xreplace(vanishing))
    row = Row(relation(base, "=="), create_temporary(f"boundary{len(program.equalities)}"))
    return replace(face, equalities=(*face.equalities, row))


def _add_candidates(found: Rivals, program: Program, flaw: Sentence, fixed: dict[sp.Symbol, sp.Expr]) -> None:
    """Every point that may be optimal in a part of the feasible set."""
    if any(truth(c, program.facts) is False for c in (*program.others, *(row.relation for row in program.rows))):
        return
    inner = rivals(program)
    points = inner.points
    for support in supports(program.inequalities, largest_support(program)):
        for attempt in attempts(program, support):
            points += attempt.points
            inner.complete &= attempt.outcome.complete
    found.complete &= inner.complete
    for point in points:
        values = {**{x: value.xreplace(point.values) for x, value in fixed.items()}, **point.values}
        found.points.append(replace(point, values=values, flaw=flaw))
