"""The KKT system in matrix notation: the variables from stationarity, and then the multipliers from the constraints.

Each scalar inequality is active or not. An inequality on arrays is taken to be idle, which becomes a condition.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from convexsym.convexity import prove_convex, prove_convex_set
from convexsym.duality.conjugates import infimum
from convexsym.duality.kkt.arrays.formulas import flattened, inverse_solution, linear_solution, pulled_out, tidied
from convexsym.duality.kkt.certificate import closes_the_gap
from convexsym.duality.kkt.equations.elimination import Values, solve
from convexsym.duality.kkt.equations.forms import UNDEFINED, polished, sign_of
from convexsym.duality.kkt.equations.regimes import simplified, when
from convexsym.duality.kkt.notebook import CONVEX_REASON, Notebook
from convexsym.duality.kkt.result import Case, Solution
from convexsym.duality.lagrangian import Lagrangian, Pairing
from convexsym.expr.algebra import leaves, size_of, substitute
from convexsym.expr.array_functions import GeoMean, Norm, Prod, norm
from convexsym.expr.calculus import degree, gradient, kinks, partial
from convexsym.expr.conditions import Condition, Relation, interior, is_equality, is_weak, relation
from convexsym.expr.linear import is_symmetric, total
from convexsym.expr.names import Names
from convexsym.expr.sentences import Sentence, Step, say
from convexsym.expr.shapes import (
    Node,
    NoDerivative,
    Shape,
    depends_on,
    fit,
    is_symmetric_symbol,
    shape_of,
    symbols_of,
    unbroadcast,
)
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Problem
from convexsym.prove import Facts, nonnegative, positive
from convexsym.records import record

_MOST_INEQUALITIES = 4


@record
class _State:
    """`equations` vanish, each with its shape."""

    equations: tuple[tuple[sp.Expr, Shape], ...]
    unknowns: tuple[sp.Symbol, ...]
    conditions: tuple[Condition, ...]
    values: Values
    steps: tuple[Step, ...] = ()

    def assigned(
        self, values: Values, used: Sequence[sp.Expr], conditions: Sequence[Condition], why: Sentence
    ) -> _State:
        return _State(
            tuple((substitute(e, values), shape) for e, shape in self.equations if e not in used),
            tuple(u for u in self.unknowns if u not in values),
            tuple(substitute(c, values) for c in (*self.conditions, *conditions)),
            {**{u: substitute(value, values) for u, value in self.values.items()}, **values},
            (*self.steps, Step(why, tuple(relation(u, "==", fit(value, shape_of(u))) for u, value in values.items()))),
        )


def solve_coupled(whole: Lagrangian, convex: bool, notebook: Notebook) -> None:
    scalar = [pairing for pairing in whole.pairings if pairing.sign is not None and not pairing.constraint.shape]
    equalities = [pairing for pairing in whole.pairings if pairing.sign is None]
    for size in range(min(len(scalar), _MOST_INEQUALITIES) + 1):
        for support in itertools.combinations(scalar, size):
            assumed = tuple(_assumed(pairing, pairing in support) for pairing in scalar)
            for start, at_kink in _starts(whole, (*support, *equalities)):
                for state in _solutions(start, whole.problem.parameter_facts):
                    _record(state, (*assumed, *at_kink), whole, convex, notebook)
            if any(solution.when is None for solution in notebook.result.solutions):
                return


def solve_unconstrained(whole: Lagrangian, notebook: Notebook) -> None:
    """The table of conjugates knows optimizers that elimination cannot reach, such as those of matrix functions."""
    problem, facts = whole.problem, whole.problem.parameter_facts
    domain = problem.variable_domain
    found = infimum(problem.minimand, problem.variables, domain, facts)
    if not found.closed or not all(x in found.point for x in problem.variables):
        return
    # The optimizer is vouched for inside the conditions, not on their edge.
    inside = [interior(c) if is_weak(c) else c for c in found.conditions]
    defined = [c for value in found.point.values() for c in natural_domain(value, facts)]
    conditions = simplified((*inside, *defined, *(substitute(c, found.point) for c in domain)), facts)
    if conditions is not None and not any(getattr(c, "is_semidefinite", False) for c in inside):
        point = {x: fit(found.point[x], shape_of(x)) for x in problem.variables}
        value = polished(-found.value if problem.sense == "maximize" else found.value, facts)
        reason = say("the objective attains its bound, the value of its conjugate at 0")
        notebook.write(solutions=(Solution(when(conditions), point, (), value),), steps=found.steps, reason=reason)


def _assumed(pairing: Pairing, active: bool) -> Relation:
    return relation(pairing.relation.lhs, "==", pairing.relation.rhs) if active else relation(pairing.multiplier, "==")


def _starts(whole: Lagrangian, held: Sequence[Pairing]) -> Iterator[tuple[_State, tuple[Condition, ...]]]:
    """The equations away from every kink, and then at the kink of a Euclidean norm, if there is just one."""
    problem = whole.problem
    minimand = sp.Add(problem.minimand, *(pairing.term for pairing in held))
    rough = [kink for kink in kinks(minimand, problem.variable_set) if getattr(kink, "name", "") != "huber"]
    facts = problem.parameter_facts
    if not all(
        isinstance(k, Norm) and k.axis is None and k.order != sp.oo and positive(k.order - 1, facts) for k in rough
    ):
        return
    try:
        yield _start(whole, held, minimand, [relation(kink, ">") for kink in rough], problem.new_names()), ()
    except NoDerivative:
        return
    if len(rough) == 1 and rough[0].order == 2:
        yield from _at_zero(whole, held, minimand, rough[0])


def _at_zero(
    whole: Lagrangian, held: Sequence[Pairing], minimand: sp.Expr, kink: Norm
) -> Iterator[tuple[_State, tuple[Condition, ...]]]:
    """Where u is 0, a term `weight*norm(u)` moves like `weight * s @ u`, for any s in the unit ball."""
    weight = partial(minimand, kink)
    if weight == 0 or depends_on(weight, whole.problem.variables):
        return
    if any(leaf != kink and leaf.has(kink) for leaf in leaves(minimand)):
        return
    names, shape = whole.problem.new_names(), kink.shapes[0]
    s = names.fresh("s", shape)
    linear = minimand.xreplace({kink: sp.S.Zero}) + weight * total(s * kink.args[0], shape)
    start = _start(whole, held, linear, [relation(norm(s), "<=", 1), relation(weight, ">=")], names)
    equations = ((kink.args[0], shape), *start.equations)
    yield replace(start, equations=equations, unknowns=(*start.unknowns, s)), (relation(kink.operand, "=="),)


def _start(
    whole: Lagrangian, held: Sequence[Pairing], minimand: sp.Expr, smooth: list[Relation], names: Names
) -> _State:
    """A scalar such as `norm(x)` in a gradient gets a name, and is an unknown with its own equation."""
    problem = whole.problem
    slopes = [(gradient(minimand, x), shape_of(x)) for x in problem.variables]
    arrays = [x for x in problem.variables if shape_of(x)]
    inner = (leaf for slope, shape in slopes if shape for leaf in _scalar_nodes(slope))
    named = {node: names.fresh("t") for node in dict.fromkeys(inner) if depends_on(node, arrays)}
    idle = [c.condition for c in problem.constraints if not any(c is pairing.constraint for pairing in held)]
    conditions = (
        *(relation(pairing.multiplier, ">") for pairing in held if pairing.sign is not None),
        *(pairing.relation for pairing in held if pairing.relation.is_strict),
        *(c.xreplace(named) for c in smooth),
        *(c.xreplace(named) for slope, _ in slopes for c in natural_domain(slope, problem.parameter_facts)),
        *(relation(name, ">") for node, name in named.items() if isinstance(node, Prod | GeoMean)),
        *problem.variable_domain,
        *idle,
    )
    equations = [(e.xreplace(named), shape) for e, shape in (*slopes, *((p.gap, p.constraint.shape) for p in held))]
    equations += [(name - node, ()) for node, name in named.items()]
    unknowns = (*problem.variables, *(pairing.multiplier for pairing in held), *named.values())
    definitions = tuple(relation(name, "==", node) for node, name in named.items())
    naming = (Step(say("Write"), definitions),) * bool(named)
    zeros = {pairing.multiplier: sp.S.Zero for pairing in whole.pairings if pairing not in held}
    return _State(tuple((unbroadcast(e), shape) for e, shape in equations), unknowns, conditions, zeros, naming)


def _scalar_nodes(expr: sp.Expr) -> Iterator[sp.Expr]:
    if isinstance(expr, Node) and not shape_of(expr):
        yield expr
    else:
        yield from (node for arg in expr.args for node in _scalar_nodes(arg))


def _solutions(state: _State, base: Facts) -> Iterator[_State]:
    if any(condition.has(*UNDEFINED) for condition in state.conditions):
        return
    conditions = simplified(state.conditions, base, quick=bool(state.equations))
    if conditions is None:
        return
    state, facts = replace(state, conditions=conditions), base.given(*conditions)
    if not state.equations:
        yield from [] if state.unknowns else [state]
        return
    for following in _for_an_array(state, facts) or _for_scalars(state, facts):
        yield from _solutions(following, base)


def _for_an_array(state: _State, facts: Facts) -> list[_State]:
    """An equation that is entrywise in an array, or failing that, linear in it."""
    for unknown in (u for u in state.unknowns if shape_of(u)):
        for equation, shape in state.equations:
            if shape != shape_of(unknown) or unknown not in symbols_of(equation):
                continue
            why = say("Solve {} for {}", relation(equation, "=="), unknown)
            if all(leaf == unknown or unknown not in symbols_of(leaf) for leaf in leaves(equation)):
                branches = solve([equation], [unknown], natural_domain(equation, facts), facts).branches
                found = [(b.values, b.conditions) for b in branches if not b.free and not _has_equality(b.conditions)]
            else:
                solution = linear_solution(equation, unknown, facts) or inverse_solution(equation, unknown, facts)
                found = [({unknown: solution[0]}, solution[1])] if solution else []
            if is_symmetric_symbol(unknown):
                found = [(values, rest) for values, rest in found if is_symmetric(values[unknown])]
            if found:
                return [state.assigned(values, [equation], conditions, why) for values, conditions in found]
    return []


def _has_equality(conditions: Sequence[Condition]) -> bool:
    return any(is_equality(condition) for condition in conditions)


def _for_scalars(state: _State, facts: Facts) -> list[_State]:
    """The scalar equations from which the unknown scalars can be drawn out."""
    scalars = [u for u in state.unknowns if not shape_of(u)]
    drawn = {e: pulled_out(e, scalars, facts) for e, shape in state.equations if not shape}
    ready = {
        e: new
        for e, new in drawn.items()
        if all(leaf in scalars or not depends_on(leaf, state.unknowns) for leaf in leaves(new))
    }
    if not ready:
        return []
    defined = [c for equation in ready.values() for c in natural_domain(equation, facts)]
    why = say("Solve {}", [relation(equation, "==") for equation in ready.values()])
    branches = solve(list(ready.values()), scalars, defined, facts).branches
    generic = [branch for branch in branches if not _has_equality(branch.conditions)]
    return [state.assigned(branch.values, list(ready), branch.conditions, why) for branch in generic or branches]


def _record(state: _State, assumed: tuple[Condition, ...], whole: Lagrangian, convex: bool, notebook: Notebook) -> None:
    problem = whole.problem
    facts = problem.parameter_facts.given(*state.conditions)
    values = {u: tidied(value, facts) for u, value in state.values.items()}
    reason = CONVEX_REASON if convex else _hidden_convexity(whole, values, facts)
    if reason is None:
        return
    conditions = simplified(
        (_tidy_sides(c, problem.parameter_facts) for c in state.conditions), problem.parameter_facts
    )
    if conditions is None:
        return
    point = {x: fit(values[x], shape_of(x)) for x in problem.variables}
    multipliers = tuple(fit(values[m], shape_of(m)) for m in whole.multipliers)
    solution = Solution(when(conditions), point, multipliers, _value(whole, values, facts))
    found = say("{}{}{}", [relation(x, "==", v) for x, v in point.items()], " when " * bool(conditions), conditions)
    opening = (Step(say("Take the case"), assumed),) * bool(assumed)
    result = notebook.result
    notebook.write(
        solutions=(*result.solutions, solution),
        cases=result.cases + (Case(assumed, True, found),) * bool(assumed),
        steps=result.steps + opening + state.steps,
        reason=reason,
    )


def _tidy_sides(condition: Condition, facts: Facts) -> Condition:
    if not isinstance(condition, Relation) or condition.is_semidefinite:
        return condition
    return relation(tidied(condition.lhs, facts), condition.op, tidied(condition.rhs, facts))


def _value(whole: Lagrangian, values: Values, facts: Facts) -> sp.Expr:
    """At its stationary point x, a quadratic q has the value q(0) + q'(0)·x/2, which is often the shorter formula."""
    problem = whole.problem
    forms = [substitute(problem.objective, values)]
    if degree(whole.expr, problem.variable_set) == 2:
        origin = dict.fromkeys(problem.variables, sp.S.Zero)
        slopes = (total(substitute(gradient(whole.expr, x), origin) * x, shape_of(x)) for x in problem.variables)
        forms.append(substitute(substitute(whole.expr, origin) + sp.Add(*slopes) / 2, values))
    return min((tidied(form, facts) for form in forms), key=size_of)


def _hidden_convexity(whole: Lagrangian, values: Values, facts: Facts) -> Sentence | None:
    problem = whole.problem
    minimand = sp.Add(problem.minimand, *(_squared(pairing, problem, facts).term for pairing in whole.pairings))
    minimand = substitute(minimand, {m: values[m] for m in whole.multipliers})
    known = facts.given(*problem.whole_domain)
    if prove_convex_set(problem.whole_domain, problem.variables, facts) and prove_convex(
        minimand, problem.variables, known
    ):
        shape = "concave" if problem.sense == "maximize" else "convex"
        return say("with these multipliers the Lagrangian is {}, so the KKT point is a global optimum", shape)
    if reason := _log_concave(problem, values, facts):
        return reason
    domain = problem.variable_domain
    value = flattened(substitute(problem.minimand, values), facts)
    reason = closes_the_gap(minimand, problem.variables, domain, value, facts)
    return reason and say("the KKT point is a global optimum: {}", reason)


def _squared(pairing: Pairing, problem: Problem, facts: Facts) -> Pairing:
    """`norm(u) == r` as `norm(u)**2/(2*r) == r/2`, which has the same points and the same gradient at them."""
    length, radius = pairing.relation.lhs, pairing.relation.rhs
    is_sphere = pairing.sign is None and isinstance(length, Norm) and length.order == 2 and not shape_of(length)
    if not is_sphere or depends_on(radius, problem.variables) or sign_of(radius, facts) != 1:
        return pairing
    return replace(
        pairing, constraint=replace(pairing.constraint, condition=relation(length**2 / (2 * radius), "==", radius / 2))
    )


def _log_concave(problem: Problem, values: Values, facts: Facts) -> Sentence | None:
    """A product of concave entries >= 0, or of their positive powers, is 0 or has a concave logarithm."""
    product, feasible = -problem.minimand, problem.feasible_facts
    if not isinstance(product, Prod):
        return None
    base, exponent = product.args[0].as_base_exp()
    if (
        depends_on(exponent, problem.variables)
        or sign_of(exponent, facts) != 1
        or not positive(substitute(base, values), facts)
    ):
        return None
    region = problem.region
    is_concave = nonnegative(base, feasible) and prove_convex(-base, problem.variables, feasible)
    if is_concave and prove_convex_set(region, problem.variables, facts):
        return say("the feasible set is convex and the objective's logarithm is concave, so a KKT point is optimal")
    return None
