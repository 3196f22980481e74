"""Functions of vectors and matrices whose convexity comes down to a matrix, or to a function of scalars."""

from __future__ import annotations

from collections.abc import Mapping

import sympy as sp

from convexsym import prove
from convexsym.convexity.insights.criteria.criterion import Criterion, Method, criterion, curved_part, varying
from convexsym.convexity.insights.criteria.tidying import compared, tidied
from convexsym.convexity.proving import prove_region
from convexsym.expr.algebra import expand_linear, leaves, merge_totals, scalar_kernel, substitute
from convexsym.expr.array_functions import Norm
from convexsym.expr.calculus import degree, hessian, hessian_blocks, matrix_hessians
from convexsym.expr.conditions import AllOf, AnyOf, Condition, Relation, conjuncts, interior, is_equality, relation
from convexsym.expr.entrywise import Abs
from convexsym.expr.linear import Diag, Eye, MatMul, Outer, Total, eye, matmul, total, transpose
from convexsym.expr.matrix_functions import PseudoInverse, inverse
from convexsym.expr.names import Names
from convexsym.expr.sentences import Proof, renamed, restrict_to_entry, say
from convexsym.expr.shapes import (
    NoDerivative,
    fit,
    fresh_name,
    is_symmetric_symbol,
    ones,
    shape_of,
    split_scalar,
    symbol,
    symbols_of,
    unbroadcast,
)
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Problem
from convexsym.prove import Facts


def quadratic_matrix(f: sp.Expr, variable: sp.Symbol) -> sp.Expr | None:
    """The Hessian of a quadratic in a vector; in a matrix X, the M for which the gradient is `M @ X` or `X @ M`."""
    dims = shape_of(variable)
    try:
        if len(dims) == 1:
            return fit(expand_linear(hessian(f, [variable])), dims * 2)
        return next((matrix for matrix, _ in matrix_hessians(f, variable)), None)
    except NoDerivative:
        return None


def _psd(matrix: sp.Expr, size: sp.Expr, facts: Facts) -> Condition:
    """Equivalent to `matrix >> 0`."""
    weights: dict[sp.Expr, sp.Expr] = {}
    for scalar, rest in map(split_scalar, sp.Add.make_args(unbroadcast(matrix))):
        key = sp.S.One if isinstance(rest, Outer) and rest.args[:2] == (1, 1) else rest
        weights[key] = weights.get(key, 0) + scalar
    if all(key == 1 or isinstance(key, Eye) for key in weights):
        # The eigenvalues of a*eye(n) + b*ones(n, n) are a + n*b, and a if n > 1.
        a, b = weights.get(eye(size), 0), weights.get(sp.S.One, 0)
        others = AnyOf(compared(a, ">=", facts), compared(size - 1, "<=", facts))
        return tidied(AllOf(compared(a + size * b, ">=", facts), others), facts)
    if len(weights) == 1:
        ((rest, scalar),) = weights.items()
        if isinstance(rest, Diag):
            return compared(scalar * rest.args[0], ">=", facts)
        if prove.semidefinite(fit(rest, (size, size)), facts, strict=True, quick=True):
            return tidied(compared(scalar, ">=", facts), facts)
    bare = sp.Add(*(scalar * rest for rest, scalar in weights.items())).primitive()[1]
    is_negative = all(term.could_extract_minus_sign() for term in sp.Add.make_args(bare))
    return relation(fit(-bare, (size, size)), "<<") if is_negative else relation(fit(bare, (size, size)), ">>")


def _projector(equality: Relation, x: sp.Symbol) -> tuple[sp.Expr, bool] | None:
    """The projector on the directions that keep a linear equality, and whether that always has a solution."""
    (size,), terms = shape_of(x), [t for t in sp.Add.make_args(equality.gap) if x in symbols_of(t)]
    number, core = terms[0].as_coeff_Mul() if len(terms) == 1 else (0, None)
    if core == total(x, (size,)):
        return eye(size) - Outer.of(ones(size), ones(size)) / size, True
    if number and isinstance(core, MatMul) and core.operands[-1] == x:
        rows = matmul(*core.operands[:-1])
        return eye(size) - matmul(PseudoInverse.of(rows), rows), False
    return None


def _has_interior(conditions: list[Condition], x: sp.Symbol, facts: Facts) -> bool:
    """Whether a constant array meets the strict form of each condition, whose sides are continuous."""
    plain = all(isinstance(c, Relation) and c.op[0] in "<>" and not c.is_semidefinite for c in conditions)
    inner = (leaf for c in conditions for leaf in leaves(c) if x in symbols_of(leaf))
    smooth = all(degree(e, frozenset([x])) is not None or (isinstance(e, Norm) and e.args[0] == x) for e in inner)
    kernels = (scalar_kernel(c.gap)[0] for c in conditions)
    if not plain or not smooth or any(degree(kernel, symbols_of(kernel)) is None for kernel in kernels):
        return False
    points = ([substitute(interior(c), {x: value}) for c in conditions] for value in (0, 1, sp.S.Half))
    return any(all(prove.implied(c, facts, quick=True) for c in point) for point in points)


def _by_schur_complement(problem: Problem, side: int, f: sp.Expr) -> Criterion | None:
    """With C positive definite, the blocks [[A, B], [B.T, C]] are semidefinite exactly when A - B @ inv(C) @ B.T is."""
    facts, names = problem.parameter_facts, [name for name in problem.variables if name in symbols_of(f)]
    for x, y in (names, names[::-1]):
        try:
            a, b, c = hessian_blocks(side * f / 2, x, y)
        except NoDerivative:
            return None
        definite = prove.semidefinite(c, facts, strict=True, quick=True)
        if definite and (region := prove_region(problem, quick=False)):
            when = _psd(fit(expand_linear(a - matmul(b, inverse(c), transpose(b))), x.dims * 2), x.dims[0], facts)
            return criterion(problem, side, when, not problem.region, "Schur complement", [region, definite])
    return None


def by_quadratic_form(problem: Problem, side: int) -> Criterion | None:
    """A quadratic is convex on a convex set exactly when its Hessian is semidefinite along the set."""
    f, facts = sp.Add(*curved_part(problem)), problem.parameter_facts
    names = symbols_of(f) & problem.variable_set
    if len(names) == 2 and degree(f, names) == 2 and all(len(shape_of(name)) == 1 for name in names):
        return _by_schur_complement(problem, side, f)
    if len(names) != 1 or degree(f, names) != 2 or not shape_of(x := next(iter(names))):
        return None
    matrix = quadratic_matrix(f, x)
    region = None if matrix is None else prove_region(problem, quick=False)
    if matrix is None or region is None:
        return None
    steps, conditions = [region, Proof("Hessian", say("the Hessian is given by {}", matrix))], list(problem.region)
    equalities = [c for c in conditions if is_equality(c) and degree(c.gap, names) == 1]
    found = _projector(equalities[0], x) if len(equalities) == 1 and len(shape_of(x)) == 1 else None
    if found and len(problem.variables) == 1:
        bare = unbroadcast(side * matrix).primitive()[1]
        when: Condition = relation(matmul(found[0], fit(bare, shape_of(matrix)), found[0]), ">>")
        steps.append(Proof("equality", say("{} projects on the directions that keep {}", found[0], equalities[0])))
        exact = found[1] and len(conditions) == 1
    else:
        when = _psd(side * matrix, shape_of(matrix)[0], facts)
        exact = (
            not x.symmetric and len(problem.variables) == 1 and _has_interior(varying(problem, conditions), x, facts)
        )
        exact = (exact and len(varying(problem, conditions)) == len(conditions)) or not (conditions or x.symmetric)
    return criterion(problem, side, when, exact, "second-order test", steps)


def _in_scalars(
    problem: Problem, f: sp.Expr, stand_ins: Mapping[sp.Expr, sp.Expr], variables: list[sp.Symbol]
) -> tuple[Problem, bool]:
    """The function with scalars in place of some of its parts, and whether that keeps all of the region."""

    def carried(conditions: tuple[Condition, ...]) -> list[Condition]:
        entrywise = (c for c in conditions if not any(r.is_semidefinite for r in c.atoms(Relation)))
        usable = (c for c in entrywise if all(leaf in stand_ins or is_scalar_parameter(leaf) for leaf in leaves(c)))
        return [substitute(c, stand_ins) for c in usable]

    def is_scalar_parameter(leaf: sp.Expr) -> bool:
        return type(leaf) is sp.Symbol and leaf not in problem.variable_set

    kernel, region = substitute(f, stand_ins), problem.region
    known, domain = carried(problem.parameter_facts.conditions), carried(region)
    known += [relation(size, ">=", 1) for size in problem.sizes if size in symbols_of(kernel)]
    whole = conjuncts(*domain, *natural_domain(kernel, Facts((*known, *domain))))
    parameters = sorted(symbols_of(AllOf(relation(kernel, "=="), *whole, *known)) - set(variables), key=str)
    scalar = Problem(tuple(variables), tuple(parameters), kernel, domain=whole, assumptions=tuple(known))
    return scalar, len(domain) == len(region)


def by_entries(problem: Problem, side: int, method: Method) -> Criterion | None:
    """A sum over entries is convex if each term is, and only then if every term has variables of its own."""
    weight, whole = merge_totals(sp.Add(*curved_part(problem))).as_coeff_Mul()
    outside, whole = whole.as_independent(*problem.variables, as_Add=False)
    if not isinstance(whole, Total) or whole.axis is not None:
        return None
    summand, shape = weight * outside * whole.args[0], whole.shapes[0]
    parts = [leaf for leaf in leaves(summand) if type(leaf) is not sp.Symbol or leaf in problem.variable_set]
    moving = varying(problem, parts)
    if any(degree(leaf, problem.variable_set) != 1 for leaf in moving) or {*map(shape_of, parts)} - {(), shape}:
        return None
    names = Names(problem.names)
    stand_ins = {leaf: symbol(leaf.name) if leaf.is_Symbol else names.fresh("u") for leaf in parts}
    scalar, is_whole = _in_scalars(problem, summand, stand_ins, [stand_ins[leaf] for leaf in moving])
    found = method(scalar, side)
    region = prove_region(problem, quick=False) if found else None
    if found is None or region is None:
        return None
    is_apart = all(leaf.is_Symbol and shape_of(leaf) == shape and not leaf.symmetric for leaf in moving)
    is_fixed = all(symbols_of(c) <= scalar.variable_set for c in varying(scalar, scalar.domain))
    when = found.when.xreplace({new: old for old, new in stand_ins.items()})
    exact = found.exact and is_whole and is_apart and is_fixed
    arrays = {new: old for old, new in stand_ins.items() if old.is_Symbol}
    definitions = [relation(new, "==", old) for old, new in stand_ins.items() if not old.is_Symbol]
    proof = renamed(found.proof, arrays)
    if definitions:
        proof = Proof(proof.rule, say("with {}, {}", definitions, proof.statement), proof.premises)
    return criterion(problem, side, when, exact, "sum over entries", [region, restrict_to_entry(proof, len(shape))])


def by_radius(problem: Problem, side: int, method: Method) -> Criterion | None:
    """A function of a norm, g(norm(x)), is convex exactly when g(abs(t)) is convex on the line."""
    f = sp.Add(*curved_part(problem))
    formulas = (f, *problem.region)
    parts = list(dict.fromkeys(leaf for formula in formulas for leaf in varying(problem, leaves(formula))))
    t = symbol(fresh_name("t", problem.names))
    norms = {part: _as_norm(part, t) for part in parts}
    kinds = {norm[:2] for norm in norms.values() if norm}
    if not all(norms.values()) or len(kinds) != 1 or degree(inner := next(iter(kinds))[0], problem.variable_set) != 1:
        return None
    scalar, is_whole = _in_scalars(problem, f, {part: norm[2] for part, norm in norms.items() if norm}, [t])
    found = method(scalar, side) if is_whole and all(type(p) is sp.Symbol for p in scalar.parameters) else None
    if found is None:
        return None
    is_onto = varying(problem, sp.Add.make_args(inner)) in (
        [v] for v in problem.variables if not is_symmetric_symbol(v)
    )
    exact = found.exact and is_onto and shape_of(varying(problem, sp.Add.make_args(inner))[0]) == shape_of(inner)
    return criterion(problem, side, found.when, exact, "function of a norm", [found.proof])


def _as_norm(part: sp.Expr, t: sp.Symbol) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
    """The operand and the order of a norm or its square, and what that is if the norm is abs(t)."""
    if isinstance(part, Norm) and part.axis is None and shape_of(part.args[0]) == part.shapes[0]:
        return part.args[0], part.order, Abs(t)
    if isinstance(part, Total) and part.axis is None and part.args[0].is_Pow and part.args[0].exp == 2:
        return (part.args[0].base, sp.S(2), t**2) if shape_of(part.args[0]) == part.shapes[0] else None
    return None
