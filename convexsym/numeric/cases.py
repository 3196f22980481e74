"""Problems that fall into cases: `or` and `!=` in the constraints, and kinks that cannot be lifted."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from convexsym.errors import UsageError
from convexsym.expr.algebra import substitute
from convexsym.expr.array_functions import Norm
from convexsym.expr.conditions import AllOf, AnyOf, Condition, Relation, conjuncts, negated, relation
from convexsym.expr.entrywise import Abs, Max, Min, Sign, Where
from convexsym.expr.kernels import Kernel
from convexsym.expr.linear import Total, index
from convexsym.expr.printing import text
from convexsym.expr.sentences import say
from convexsym.expr.shapes import depends_on, fit, rebuilt, shape_of, symbols_of
from convexsym.model.data import Data, where_met
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Constraint, Problem
from convexsym.numeric.solution import Accuracy, Solution
from convexsym.prove import positive

MOST_CASES = 256
Case = tuple[Relation, ...]


def is_plain(condition: Condition) -> bool:
    return isinstance(condition, Relation) and condition.op != "!="


def by_alternatives(problem: Problem, data: Data) -> list[Problem]:
    """One problem for each way to meet the conditions that offer a choice. Its first constraints are the plain ones."""
    choices = [c.condition for c in problem.constraints if not is_plain(c.condition)]
    choices += [c for c in problem.domain if not is_plain(c)]
    kept = tuple(constraint for constraint in problem.constraints if is_plain(constraint.condition))
    defined = conjuncts(*problem.objective_domain, *(d for c in problem.constraints for d in c.domain))
    plain = replace(problem, domain=tuple(filter(is_plain, problem.domain)), objective_domain=defined)
    return [replace(plain, constraints=kept + tuple(map(Constraint.of, case))) for case in _all_of(choices, data)]


def _all_of(conditions: Sequence[Condition], data: Data) -> list[Case]:
    options = [_alternatives(condition, data) for condition in conditions]
    if math.prod(map(len, options)) > MOST_CASES:
        raise UsageError(f"{text(AllOf(*conditions))} splits the problem into more than {MOST_CASES} cases")
    return [tuple(dict.fromkeys(itertools.chain(*chosen))) for chosen in itertools.product(*options)]


def _alternatives(condition: Condition, data: Data) -> list[Case]:
    if isinstance(condition, Relation) and all(
        s.name in data.values or s.name in data.sizes for s in symbols_of(condition)
    ):
        return [()] if np.all(where_met(condition, data)) else []
    if is_plain(condition):
        return [(condition,)]
    if isinstance(condition, AllOf):
        return _all_of(condition.args, data)
    # Where only one option has entries, it must hold at all of them unless another holds.
    is_mixed = isinstance(condition, Relation) or sum(bool(shape_of(option)) for option in condition.args) > 1
    if is_mixed and (shape := data.shape(shape_of(condition))):
        places = itertools.islice(np.ndindex(shape), MOST_CASES)
        return _all_of([_entry(condition, shape_of(condition), place) for place in places], data)
    if isinstance(condition, Relation):
        return [(relation(condition.lhs, op, condition.rhs),) for op in "<>"]
    return [case for option in condition.args for case in _alternatives(option, data)]


def _entry(condition: Condition, shape: tuple[sp.Expr, ...], place: tuple[int, ...]) -> Condition:
    if not shape_of(condition):
        return condition
    if isinstance(condition, Relation):
        lhs, rhs = (index(fit(side, shape), *place) for side in (condition.lhs, condition.rhs))
        return relation(lhs, condition.op, rhs)
    return rebuilt(condition, (_entry(part, shape, place) for part in condition.args))


def by_pieces(problem: Problem) -> list[Problem]:
    """One problem for each piece of a scalar kink or jump; none if there is none. It keeps its constraints in place."""
    formulas = (problem.minimand, *(constraint.condition for constraint in problem.constraints))
    parts = (part for formula in formulas for part in sp.preorder_traversal(formula))
    kinks = [p for p in parts if isinstance(p, Where | Sign | Abs | Max | Min) and not shape_of(p)]
    kinks = [kink for kink in kinks if depends_on(kink.args[0] if isinstance(kink, Where) else kink, problem.variables)]
    if not kinks or len(set(kinks)) > 5:
        return []
    kink = min(kinks, key=lambda kink: not isinstance(kink, Where | Sign))
    pieces = [_on_piece(problem, kink, *piece) for piece in _pieces(kink)]
    # A piece on which a formula is nowhere defined, as log(0) is, has no points.
    return [
        p for p in pieces if not any(f.has(sp.zoo, sp.nan) for f in (p.minimand, *(c.condition for c in p.constraints)))
    ]


def is_beside_a_jump(problem: Problem, data: Data, solution: Solution) -> bool:
    """Whether rounding could have put the point on the wrong side of a `where` or `sign` whose two values differ."""
    formulas = (problem.minimand, *(constraint.condition for constraint in problem.constraints))
    if not solution.point or not solution.accuracy or not any(formula.has(Where, Sign) for formula in formulas):
        return False
    point, units = solution.point, solution.accuracy.units or {}
    points = [point, *({**point, name: point[name] + unit} for name, unit in units.items())]
    for switch in (part for formula in formulas for part in formula.atoms(Where, Sign) if not shape_of(part)):
        is_sign, choice = isinstance(switch, Sign), switch.args[0]
        gaps = [choice] if is_sign else [condition.gap for condition in choice.atoms(Relation)]
        height = sp.S.One if is_sign else switch.args[1] - switch.args[2]
        kernel = Kernel([height, *gaps], data.sizes)
        values = np.array([[np.min(np.abs(v)) for v in kernel({**data.values, **point})] for point in points])
        # Each is measured against its change over one unit of a variable.
        step, *distances = np.nan_to_num(values[0] / np.fmax.reduce(np.abs(values[1:] - values[0])))
        if depends_on(choice, problem.variables) and step > 1e-5 and min(distances, default=1.0) < 1e-7:
            return True
    return False


def _pieces(kink: sp.Expr) -> Iterator[tuple[Condition, sp.Expr]]:
    first = kink.args[0]
    if isinstance(kink, Where):
        yield from ((first, kink.args[1]), (negated(first), kink.args[2]))
    elif isinstance(kink, Sign):
        yield from ((relation(first, op), sp.S(value)) for op, value in ((">", 1), ("==", 0), ("<", -1)))
    else:
        options = (first, -first) if isinstance(kink, Abs) else kink.args
        op = "<=" if isinstance(kink, Min) else ">="
        yield from ((AllOf(*(relation(a, op, b) for b in options if b != a)), a) for a in options)


def _on_piece(problem: Problem, kink: sp.Expr, condition: Condition, value: sp.Expr) -> Problem:
    def on_piece(expr: sp.Expr) -> sp.Expr:
        return substitute(expr, {kink: value})

    def defined(conditions: Sequence[Condition]) -> tuple[Condition, ...]:
        return conjuncts(*(on_piece(c) for c in conditions if not isinstance(c, AnyOf)))

    constraints = [
        replace(c, condition=on_piece(c.condition), domain=defined(c.domain), written=None) for c in problem.constraints
    ]
    return replace(
        problem,
        objective=None if problem.objective is None else on_piece(problem.objective),
        constraints=(*constraints, *map(Constraint.of, conjuncts(condition))),
        objective_domain=conjuncts(*defined(problem.objective_domain), *natural_domain(value)),
        written=None,
    )


def without_vanishing_squares(problem: Problem) -> Problem | None:
    """With equalities for each constraint that holds squares or norms at 0. No point meets one of those strictly."""
    constraints: list[Constraint] = []
    for constraint in problem.constraints:
        condition = constraint.condition
        is_closed = condition.op in ("<=", ">=", "==")
        roots = [_root(term, problem) for term in sp.Add.make_args(condition.gap)] if is_closed else [None]
        if any(root is None for root in roots):
            constraints.append(constraint)
        else:
            constraints += [Constraint(relation(root, "=="), shape_of(root), constraint.domain) for root in roots]
    return None if tuple(constraints) == problem.constraints else replace(problem, constraints=tuple(constraints))


def _root(term: sp.Expr, problem: Problem) -> sp.Expr | None:
    """The u of a term that is never negative, and is 0 just where u is."""
    for factor in sp.Mul.make_args(term):
        if isinstance(factor, Total):
            root = _root(factor.args[0], problem)
        else:
            root = factor.args[0] if isinstance(factor, Norm) or (factor.is_Pow and factor.exp == 2) else None
        if root is not None and positive(term / factor, problem.domain_facts, quick=True):
            return root
    return None


def is_better(problem: Problem, one: Solution, other: Solution) -> bool:
    """By more than the errors of the two values."""
    if one.value is None or other.value is None:
        return False
    sign = -1 if problem.sense == "maximize" else 1
    (offset, rest, error), (other_offset, other_rest, other_error) = (
        accuracy.parts or (0.0, sign * value, accuracy.value)
        for accuracy, value in (
            (one.accuracy or Accuracy(0.0), one.value),
            (other.accuracy or Accuracy(0.0), other.value),
        )
    )
    rounding = 0.0 if offset == other_offset else 1e-15 * abs(offset)
    return (offset - other_offset) + (rest - other_rest) < -10 * (error + other_error) - rounding


def spread_multipliers(solution: Solution, is_plain: Sequence[bool]) -> Solution:
    """Those of a case, whose first constraints are the plain ones, with None for each constraint that is not."""
    if not solution.multipliers or not solution.accuracy:
        return solution
    values, errors = iter(solution.multipliers), iter(solution.accuracy.multipliers)
    accuracy = replace(solution.accuracy, multipliers=tuple(next(errors) if plain else 0.0 for plain in is_plain))
    return replace(
        solution, multipliers=tuple(next(values) if plain else None for plain in is_plain), accuracy=accuracy
    )


def best_of(problem: Problem, solutions: Sequence[Solution]) -> Solution:
    """The answer to a problem from those to its cases."""
    if unbounded := next((s for s in solutions if s.status == "unbounded"), None):
        return unbounded
    valued = [s for s in solutions if s.value is not None and s.status != "stopped"]
    if not valued:
        if stopped := next((s for s in solutions if s.status == "stopped"), None):
            return stopped
        conflict = tuple(dict.fromkeys(c for s in solutions for c in s.conflict))
        return Solution("infeasible", say("no case is feasible"), conflict=conflict)
    ties = [s for s in valued if not any(is_better(problem, other, s) for other in valued)]
    best = replace(min(ties, key=lambda s: s.status == "unattained"), proof=None)
    if all(s.status in ("optimal", "infeasible", "unattained") for s in solutions):
        return replace(best, reason=say("the best of {} cases, each solved globally; {}", len(solutions), best.reason))
    is_settled = all(s.status != "stopped" for s in solutions)
    if best.status == "unattained" or not is_settled:
        return replace(best, status="stopped", reason=say("not every one of {} cases was solved", len(solutions)))
    return replace(best, status="local", reason=say("the best of {} cases, not all solved globally", len(solutions)))


def settled(problem: Problem, whole: Solution, by_piece: Solution) -> Solution:
    """The better founded of the answers to a problem as a whole and piece by piece."""
    is_gain = by_piece.status == "optimal" or is_better(problem, by_piece, whole)
    if by_piece.status == "stopped" or (whole.status == "local" and not is_gain):
        return whole
    multipliers = by_piece.multipliers and by_piece.multipliers[: len(problem.constraints)]
    if by_piece.status == "local" and whole.proof:
        by_piece = replace(by_piece, status="optimal", reason=say("a local optimum of a convex problem"))
    return replace(by_piece, multipliers=multipliers, proof=whole.proof)
