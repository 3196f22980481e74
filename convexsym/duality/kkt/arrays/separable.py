"""A problem that is the same scalar problem at every entry: solve that one, and join its regimes into one formula."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from convexsym.duality.kkt.arrays.formulas import tidied
from convexsym.duality.kkt.equations.forms import expanded, shortest, sign_of, split
from convexsym.duality.kkt.equations.regimes import covers, simplified
from convexsym.duality.kkt.meaning import is_convex
from convexsym.duality.kkt.notebook import Notebook
from convexsym.duality.kkt.result import Solution
from convexsym.duality.kkt.scalar.program import written_out
from convexsym.duality.kkt.scalar.search import Search
from convexsym.duality.lagrangian import Lagrangian, lagrangian
from convexsym.expr.algebra import bottom_up, leaves, size_of, substitute
from convexsym.expr.array_functions import Largest, Norm
from convexsym.expr.conditions import TRUE, AllOf, AnyOf, Condition, Relation, conjuncts, relation
from convexsym.expr.entrywise import Abs, Max, Min, Sign, Where
from convexsym.expr.linear import Total, total
from convexsym.expr.names import create_temporary
from convexsym.expr.sentences import Step, say
from convexsym.expr.shapes import Shape, depends_on, fit, shape_of, symbol, unbroadcast
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Constraint, Problem
from convexsym.prove import Facts, implied


def _summand(objective: sp.Expr, shape: Shape, variables: frozenset[sp.Symbol]) -> tuple[sp.Expr, sp.Expr] | None:
    """The f and c of `sum(f) + c`."""

    def as_sum(part: sp.Expr) -> sp.Expr:
        is_sum = isinstance(part, Norm) and part.order == 1 and part.axis is None
        return total(Abs(part.args[0]), part.shapes[0]) if is_sum else part

    summands, constants = [], []
    for term in sp.Add.make_args(expanded(bottom_up(objective, as_sum))):
        moving = sp.Mul(*(factor for factor in sp.Mul.make_args(term) if depends_on(factor, variables)))
        if moving == 1:
            constants.append(term)
        elif isinstance(moving, Total) and moving.shapes[0] == shape:
            summands.append(term / moving * moving.args[0])
        else:
            return None
    return sp.Add(*summands), sp.Add(*constants)


def _entrywise(constraint: Constraint, shape: Shape) -> Relation | None:
    """The constraint at one entry. A bound on the largest entry is one on each, and their multipliers add up."""
    stated = constraint.condition
    if not isinstance(stated, Relation) or stated.is_semidefinite or stated.op == "!=":
        return None
    if constraint.shape == shape:
        return stated
    largest, bound = (stated.lhs, stated.rhs) if stated.op == "<=" else (stated.rhs, stated.lhs)
    is_largest = isinstance(largest, Largest) or (isinstance(largest, Norm) and largest.order == sp.oo)
    if constraint.shape or stated.op not in ("<=", ">=") or not is_largest or largest.shapes[0] != shape:
        return None
    return relation(Abs(largest.args[0]) if isinstance(largest, Norm) else largest.args[0], "<=", bound)


def _one_entry(
    problem: Problem, summand: sp.Expr, stated: Sequence[Relation], facts: Facts
) -> tuple[Problem, dict[sp.Expr, sp.Expr]] | None:
    """The problem at one entry, and what each of its scalars stands for."""
    domain = problem.variable_domain
    if not all(isinstance(c, Relation) and not c.is_semidefinite for c in domain):
        return None
    formulas = list(map(unbroadcast, (summand, *stated, *domain)))
    parts = dict.fromkeys((*problem.variables, *(leaf for formula in formulas for leaf in leaves(formula))))
    if any(leaf not in problem.variable_set and depends_on(leaf, problem.variable_set) for leaf in parts):
        return None
    names = {
        leaf: symbol(leaf.name) if leaf.is_Symbol else create_temporary(f"entry{i}") for i, leaf in enumerate(parts)
    }
    known = (c for c in facts.relations if not c.is_semidefinite and all(leaf in names for leaf in leaves(c)))
    parameters = tuple(name for leaf, name in names.items() if leaf not in problem.variable_set)
    parent = Problem((), parameters, assumptions=tuple(c.xreplace(names) for c in known))
    objective, *conditions = (formula.xreplace(names) for formula in formulas)
    variables, count = map(names.get, problem.variables), len(stated)
    entry = Problem.of(parent, variables, objective, "minimize", conditions[:count], conditions[count:])
    return entry, {name: leaf for leaf, name in names.items()}


def _solved(
    problem: Problem, objective: sp.Expr, constraints: Sequence[Constraint], facts: Facts, notebook: Notebook
) -> Solution | None:
    """The minimizer of `objective`, with the multipliers of the constraints."""
    shape = shape_of(problem.variables[0])
    if any(shape_of(x) != shape or getattr(x, "symmetric", True) for x in problem.variables):
        return None
    parts = _summand(objective, shape, problem.variable_set)
    stated = [found for c in constraints if (found := _entrywise(c, shape)) is not None]
    one = _one_entry(problem, parts[0], stated, facts) if parts and len(stated) == len(constraints) else None
    if parts is None or one is None:
        return None
    entry, back = one
    scratch = Notebook(replace(notebook.result, solutions=(), cases=()), notebook.timeout)
    Search(written_out(lagrangian(entry)), is_convex(entry), scratch).run()
    solutions, known = scratch.result.solutions, entry.parameter_facts
    if not solutions or any(len(solution.multipliers) != len(constraints) for solution in solutions):
        return None
    regimes = [solution.when or TRUE for solution in solutions]

    def whole(values: Sequence[sp.Expr]) -> sp.Expr:
        return fit(substitute(_joined(values, regimes, known), back), shape)

    point = {back[x]: whole([s.point[x] for s in solutions]) for x in entry.variables}
    weights = zip(constraints, map(whole, zip(*(s.multipliers for s in solutions), strict=True)), strict=True)
    multipliers = tuple(weight if constraint.shape else total(weight, shape) for constraint, weight in weights)
    summed = tidied(total(whole([s.value for s in solutions]), shape) + parts[1], facts)
    value = min(summed, substitute(objective, point), key=lambda form: (form.has(Where), size_of(form)))
    return Solution(None if covers(regimes, known) else substitute(AnyOf(*regimes), back), point, multipliers, value)


def _joined(values: Sequence[sp.Expr], regimes: Sequence[Condition], facts: Facts) -> sp.Expr:
    """One formula that has each value in its regime."""
    distinct = list(dict.fromkeys(values))
    if len(distinct) == 1:
        return distinct[0]
    pairs = list(zip(values, regimes, strict=True))
    for formula in _lattice(distinct):
        is_defined = not _unproved_domain(formula, facts)
        if is_defined and all(_selects(formula, value, facts.given(regime)) for value, regime in pairs):
            return _shrinkage(formula, facts)
    # `where` tests every entry, so a test such as log(b) <= 2 goes last, where it is left out, or under its domain.
    needs = {regime: _unproved_domain(regime, facts) for regime in regimes}
    *tested, (formula, _) = sorted(pairs, key=lambda pair: bool(needs[pair[1]]))
    for value, regime in reversed(tested):
        rest = AllOf(*(c for c in conjuncts(regime) if c not in needs[regime]))
        for test in reversed((*needs[regime], rest)):
            value = Where(test, value, formula)
        formula = value
    return formula


def _unproved_domain(expr: sp.Expr, facts: Facts) -> list[Condition]:
    return [condition for condition in natural_domain(expr, facts) if not implied(condition, facts)]


def _lattice(values: list[sp.Expr]) -> Iterator[sp.Expr]:
    yield from (Max(*values), Min(*values))
    if len(values) == 3:
        yield from (Min(Max(*(v for v in values if v != top)), top) for top in values)


def _selects(formula: sp.Expr, value: sp.Expr, facts: Facts) -> bool:
    return _compares(formula, "<=", value, facts) and _compares(formula, ">=", value, facts)


def _compares(formula: sp.Expr, op: str, value: sp.Expr, facts: Facts) -> bool:
    if formula != value and isinstance(formula, Max | Min):
        combine = all if isinstance(formula, Max) == (op == "<=") else any
        return combine(_compares(arg, op, value, facts) for arg in formula.args)
    return formula == value or simplified([relation(formula, op, value)], facts) == ()


def _shrinkage(formula: sp.Expr, facts: Facts) -> sp.Expr:
    """Soft thresholding: min(max(m - h, 0), m + h) is sign(m)*max(abs(m) - h, 0) for h >= 0."""
    for inner, high in (
        itertools.permutations(formula.args) if isinstance(formula, Min) and len(formula.args) == 2 else ()
    ):
        if isinstance(inner, Max) and inner.args[1:] == (0,):
            middle, half = (shortest((high + side * inner.args[0]) / 2, facts) for side in (1, -1))
            if not middle.is_Add and implied(relation(half, ">="), facts):
                scale = sp.Mul(*(factor for factor in split(middle) if sign_of(factor, facts) == 1))
                return scale * Sign(middle / scale) * Max(Abs(middle / scale) - half / scale, 0)
    return formula


def solve_separable(whole: Lagrangian, notebook: Notebook) -> bool:
    problem = whole.problem
    solution = _solved(problem, problem.minimand, problem.constraints, problem.parameter_facts, notebook)
    if solution is not None:
        value = -solution.value if problem.sense == "maximize" else solution.value
        place = tuple(relation(x, "==", formula) for x, formula in solution.point.items())
        step = Step(say("The problem separates: solve the same scalar problem at each entry"), place)
        reason = say("the problem separates, and each entry is the global optimum of its scalar problem")
        notebook.write(solutions=(replace(solution, value=value),), steps=(step,), reason=reason)
    return solution is not None


def level_steps(whole: Lagrangian, notebook: Notebook) -> tuple[Step, ...]:
    """Water-filling: the variables in terms of the multipliers of the scalar constraints, which have no formula."""
    problem = whole.problem
    coupling = [pairing for pairing in whole.pairings if not pairing.constraint.shape]
    if len(coupling) != 1 or whole.unpaired:
        return ()
    pairing, entrywise = coupling[0], [c for c in problem.constraints if c.shape]
    for assumed in ((), (relation(pairing.multiplier, ">"),), (relation(pairing.multiplier, "<"),)):
        facts = problem.parameter_facts.given(*assumed, *([pairing.sign] if pairing.sign else []))
        solution = _solved(problem, problem.minimand + pairing.term, entrywise, facts, notebook)
        if solution is not None and solution.when is None and simplified(facts.conditions, Facts()) is not None:
            place = tuple(relation(x, "==", formula) for x, formula in solution.point.items())
            admissible = assumed or pairing.sign or pairing.multiplier
            level = substitute(relation(pairing.relation.lhs, "==", pairing.relation.rhs), solution.point)
            return (
                Step(say("For each {}, the Lagrangian separates, and is optimal at", admissible), place),
                Step(say("That is the optimum if some {} solves", admissible), (level,)),
            )
    return ()
