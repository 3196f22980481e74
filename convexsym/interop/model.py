"""A problem as one CVXPY model, which both the source and the objects are made from.

To add a DCP form, write a rule or a rewriting (see `former`) and list it here.
"""

from __future__ import annotations

import sympy as sp

from convexsym.convexity import check, with_atoms
from convexsym.errors import UsageError
from convexsym.expr import array_functions as arrays
from convexsym.expr import linear
from convexsym.expr import matrix_functions as matrices
from convexsym.expr.algebra import bottom_up
from convexsym.expr.calculus import degree
from convexsym.expr.conditions import AnyOf, Condition, Relation, closure, conjuncts, is_open, relation
from convexsym.expr.entrywise import Abs, Huber, Max, Where, XLogY
from convexsym.expr.printing import text
from convexsym.expr.shapes import Node, is_symmetric_symbol, shape_of
from convexsym.interop import composition, logarithms, powers, rewritings, scalars, spectral, squares
from convexsym.interop.code import Code, binary, call, names_in
from convexsym.interop.conditions import constraint
from convexsym.interop.constants import NoForm, Scope
from convexsym.interop.former import CONCAVE, CONVEX, Former, Rule, needs
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Problem
from convexsym.prove import contradictory, implied, semidefinite
from convexsym.records import record
from convexsym.timeout import DEFAULT_TIMEOUT, run_with_timeout

_RULES: tuple[tuple[object, Rule], ...] = (
    (sp.Add, composition.termwise),
    (sp.Mul, composition.multiple),
    (linear.Total, composition.inner_product),
    (linear.Total, squares.sum_of_squares),
    (linear.Total | linear.Trace, squares.quadratic_form),
    (Node, composition.structural),
    (Node, composition.matrix_product),
    (sp.Function, composition.increasing),
    (arrays.ArrayFunction, composition.increasing_in_entries),
    (arrays.SumLargest, composition.sum_largest),
    (arrays.Norm, composition.norm),
    (Abs, composition.absolute),
    (Huber, composition.huber),
    (sp.log, logarithms.plain_log),
    (sp.log, logarithms.log_of_sum),
    (sp.log, logarithms.log_of_product),
    (sp.Pow, powers.power),
    (sp.Pow, powers.root_of_squares),
    (sp.Pow, powers.power_mean),
    (sp.exp, powers.weighted_mean),
    (sp.Mul | sp.Pow, powers.monomial),
    (sp.Mul, logarithms.perspective),
    (sp.Mul | sp.Pow | arrays.Prod, logarithms.log_convex),
    (matrices.MatrixFunction, spectral.increasing_in_order),
    (matrices.SpectralNorm | matrices.NuclearNorm, spectral.singular_values),
    (linear.Trace, spectral.trace),
    (sp.Add | matrices.LogDet, spectral.determinant_ratio),
    (Max, scalars.positive_part_of_power),
    (Where, scalars.extreme_of_branches),
    (Where, scalars.two_pieces),
    (sp.Add | sp.Mul | linear.Total, squares.quadratic),
    (sp.Add | sp.Mul | Where, scalars.outer_function),
)
_REWRITINGS = (
    rewritings.defined,
    rewritings.squares_completed,
    rewritings.divided,
    rewritings.entropy_split,
    rewritings.collected,
    rewritings.factored,
    rewritings.powers_of_linear_forms,
    rewritings.through_logsumexp,
)
_SECONDS = 4 * DEFAULT_TIMEOUT


@record
class Model:
    """`definitions` are in order, the problem's variables first. Parameters and sizes are left to be given."""

    names: Scope
    definitions: tuple[tuple[str, Code], ...]
    objective: Code
    constraints: tuple[Code, ...]
    relaxes_strict: bool


class _Stuck(Exception):
    def __init__(self, part: sp.Expr) -> None:
        self.part = part


def model_of(problem: Problem) -> Model:
    """A function is minimized if it has a convex form, and else maximized. Raises `UsageError` if it has none."""
    if problem.functions:
        raise UsageError(f"the function {problem.functions[0][0]} is unspecified, so CVXPY has no counterpart of it")
    try:
        model = run_with_timeout(_SECONDS, lambda: _model(problem), None)
    except _Stuck as stuck:
        raise UsageError(_refusal(problem, text(stuck.part))) from None
    if model is None:
        raise UsageError(f"no DCP form was found within {_SECONDS:g} seconds")
    return model


def _refusal(problem: Problem, part: str) -> str:
    verdict = check(problem, timeout=DEFAULT_TIMEOUT)
    claims = {"convex": verdict.convex, "concave": verdict.concave}
    for word, claim in claims.items():
        if claim and claim.holds == "yes":
            return f"this {problem.kind} is {word}, but we know no DCP form of {part}"
    for word, claim in claims.items():
        if claim and claim.holds == "depends":
            return f"this {problem.kind} is {word} when {text(claim.when)}; assume that, or give data, to export it"
    if all(claim.holds == "no" for claim in claims.values() if claim):
        finding = "neither convex nor concave" if verdict.concave else "not convex"
        return f"this {problem.kind} is {finding}, so it has no DCP form"
    return f"we know no DCP form of {part}, and could not decide whether this {problem.kind} is convex"


def _model(problem: Problem) -> Model:
    names = Scope(s.name for s in (*problem.variables, *problem.parameters, *problem.sizes))
    former = Former(names, problem.variable_set, problem.parameter_facts, _RULES, _REWRITINGS)
    stated = list(conjuncts(*(c.condition for c in problem.constraints)))
    former, constraints = _constraints(former, problem.whole_domain, stated)
    objective = _objective(former, problem)
    used = _used(former, [objective, *constraints])
    variables = [(names.identifiers[v.name], _variable(names, v)) for v in problem.variables]
    return Model(
        names,
        (*variables, *((name, former.auxiliaries[name].value) for name in used)),
        objective,
        (*constraints, *(c for name in used for c in former.auxiliaries[name].constraints)),
        any(isinstance(c, Relation) and c.is_strict for c in (*problem.domain, *stated)),
    )


def _variable(names: Scope, variable: sp.Symbol) -> Code:
    sizes = [names.shape(shape_of(variable))] if shape_of(variable) else []
    return call("cp.Variable", *sizes, symmetric=is_symmetric_symbol(variable) or None, name=variable.name)


def _spellings(f: Former, expr: sp.Expr) -> list[sp.Expr]:
    """With known functions recognized, then as written. CVXPY's entropies have `xlogy`'s value at 0."""
    plain = bottom_up(
        expr,
        lambda part: (
            part.args[0] * sp.log(part.args[1]) if isinstance(part, XLogY) and not f.is_constant(part) else part
        ),
    )
    return list(dict.fromkeys([with_atoms(plain, f.facts), plain]))


def _objective(f: Former, problem: Problem) -> Code:
    senses = {"minimize": (CONVEX,), "maximize": (CONCAVE,), None: (CONVEX, CONCAVE)}[problem.sense]
    objective = sp.S.Zero if problem.objective is None else problem.objective
    for want in senses:
        for spelling in _spellings(f, objective):
            if code := f.attempt(spelling, want):
                return call("cp.Minimize" if want == CONVEX else "cp.Maximize", code)
    terms = sp.Add.make_args(objective)
    raise _Stuck(next((term for term in terms if not any(f.attempt(term, want) for want in senses)), objective))


def _constraints(f: Former, domain: tuple[Condition, ...], stated: list[Condition]) -> tuple[Former, list[Code]]:
    """The user's constraints in order, then the domain. Each may rely only on those that were settled before it."""
    codes: dict[Condition, Code | None] = {}
    waiting = list(dict.fromkeys([*(c for c in domain if not f.is_constant(c)), *stated]))
    written, unsettled = set(stated), set(waiting)
    while waiting:
        settled: list[Condition] = []
        for condition in waiting:
            if settled and condition not in written and not _is_linear(f, condition):
                f, settled = f.given(settled), []
            try:
                # Its form holds only where it is defined, so it must not be what shows that.
                needs(all(c in codes or c not in unsettled for c in natural_domain(condition)))
                codes[condition] = _constraint(f, condition, condition in written)
                settled.append(condition)
            except NoForm:
                if settled:
                    f, settled = f.given(settled), []
        f = f.given(settled)
        if not any(condition in codes for condition in waiting):
            raise _Stuck(waiting[0])
        waiting = [condition for condition in waiting if condition not in codes]
    found = [code for condition in dict.fromkeys([*stated, *domain]) if (code := codes.get(condition))]
    if any(map(is_open, codes)) and contradictory(f.facts, quick=True):
        found.append(binary(call("cp.Constant", 1), "<=", 0))
    return f, found


def _constraint(f: Former, condition: Condition, is_written: bool) -> Code | None:
    """None for a condition that the others imply, or that only takes away part of the edge."""
    if f.is_constant(condition) and isinstance(condition, Relation) and condition.op in ("<", "<=", "==", ">=", ">"):
        return binary(call("cp.Constant", f.constant(condition.gap)), "==" if condition.op == "==" else "<=", 0)
    if not is_written and implied(closure(condition), f.facts, quick=_is_linear(f, condition)):
        return None
    if isinstance(condition, Relation):
        for left, right in zip(_spellings(f, condition.lhs) * 2, _spellings(f, condition.rhs) * 2, strict=False):
            if code := constraint(f, relation(left, condition.op, right)):
                return code
    if implied(closure(condition), f.facts) or _is_edge(f, condition):
        return None
    raise NoForm


def _is_linear(f: Former, condition: Condition) -> bool:
    return isinstance(condition, Relation) and degree(condition.gap, f.variables) == 1


def _is_edge(f: Former, condition: Condition) -> bool:
    """`u != 0` where u keeps one sign."""
    if isinstance(condition, AnyOf):
        return any(_is_edge(f, option) for option in condition.args)
    if not isinstance(condition, Relation) or condition.op != "!=":
        return False
    gap = condition.gap
    if isinstance(gap, matrices.Det):
        return linear.is_symmetric(gap.operand) and bool(semidefinite(gap.operand, f.facts))
    return bool(f.attempt(gap, 0)) and (f.nonnegative(gap) or f.nonnegative(-gap))


def _used(f: Former, codes: list[Code]) -> list[str]:
    """The auxiliary names that the code needs, in the order of their making. Failed attempts leave others."""
    used: set[str] = set()
    pending = list(codes)
    while pending:
        for name in names_in(pending.pop()):
            if name in f.auxiliaries and name not in used:
                used.add(name)
                pending += [f.auxiliaries[name].value, *f.auxiliaries[name].constraints]
    return [name for name in f.auxiliaries if name in used]
