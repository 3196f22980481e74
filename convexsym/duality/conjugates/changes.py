"""Changes of variables, and other ways to restate a block."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy as sp

from convexsym.duality.conjugates.blocks import Block, Outcome, Search, largest, pairing, sign_of
from convexsym.duality.tidy.factors import signs
from convexsym.expr.algebra import expand_linear, leaves, size_of, substitute
from convexsym.expr.calculus import is_affine, partial
from convexsym.expr.conditions import AllOf, AnyOf, Condition, Relation, is_equality, relation
from convexsym.expr.entries import entries
from convexsym.expr.entrywise import Max, Min
from convexsym.expr.linear import Index, Literal, MatMul, index, is_symmetric, literal, matmul, transpose
from convexsym.expr.matrix_functions import Det, inverse, positive_definite
from convexsym.expr.sentences import Step, say
from convexsym.expr.shapes import (
    Node,
    count,
    depends_on,
    fit,
    is_square,
    rebuilt,
    shape_of,
    split_constant,
    symbols_of,
    unbroadcast,
)
from convexsym.prove import Facts, nonzero, semidefinite

_MOST_ENTRIES = 6
_MOST_OPTIONS = 6


def _affine_parts(expr: sp.Expr, variables: frozenset[sp.Symbol]) -> Iterator[sp.Expr]:
    """The largest sub-expressions that are affine in the variables."""
    if depends_on(expr, variables):
        if is_affine(expr, variables):
            yield expr
        else:
            yield from (part for arg in expr.args for part in _affine_parts(arg, variables))


def _arguments(block: Block) -> list[sp.Expr]:
    """The affine expressions through which the function, or else the domain, depends on the variables."""
    found = list(_affine_parts(block.function, block.variable_set))
    for condition in block.domain if not found else ():
        if isinstance(condition, Relation) and condition.is_semidefinite:
            found += _affine_parts(-condition.gap, block.variable_set)
        elif not (isinstance(condition, Relation) and is_affine(condition.gap, block.variable_set)):
            found += _affine_parts(condition, block.variable_set)
    forms = sorted(dict.fromkeys(found), key=size_of)

    def reach(form: sp.Expr) -> frozenset[sp.Symbol]:
        return symbols_of(form) & block.variable_set

    return [a for a in forms if not any(b != a and a.has(b) and reach(a) == reach(b) for b in forms)]


def _is_invertible(matrix: sp.Expr, facts: Facts) -> bool:
    rows, columns = shape_of(matrix)
    if rows != columns:
        return False
    if not symbols_of(matrix) and rows.is_Integer and rows <= _MOST_ENTRIES:
        return 0 not in signs(entries(Det.of(matrix)).item(), facts)
    gram = positive_definite(matmul(transpose(matrix), matrix))
    known = gram in facts.conditions or nonzero(Det.of(matrix), facts, quick=True)
    return bool(known or semidefinite(matrix, facts, strict=True, quick=True))


def preimage(x: sp.Symbol, form: sp.Expr, value: sp.Expr, facts: Facts) -> sp.Expr | None:
    """The x at which an affine `form` equals `value`, if there is exactly one."""
    moving = [leaf for leaf in leaves(form) if depends_on(leaf, [x])]
    if shape_of(form) != shape_of(x) or len(moving) != 1:
        return None
    leaf = moving[0]
    rate = partial(form, leaf)
    if 0 in signs(rate, facts):
        return None
    place = (value - substitute(form, {leaf: 0})) / rate
    if leaf == x:
        keeps_symmetry = len(shape_of(x)) < 2 or not is_symmetric(x) or (not shape_of(rate) and is_symmetric(form))
        return place if keeps_symmetry else None
    if isinstance(leaf, MatMul) and leaf.args[-2] == x and len(shape_of(x)) == 1:
        matrix = matmul(*leaf.operands[:-1])
        return matmul(inverse(matrix), fit(place, shape_of(x))) if _is_invertible(matrix, facts) else None
    return None


def _changed(expr: sp.Expr, block: Block, replacements: dict[sp.Expr, sp.Expr]) -> sp.Expr:
    """`expr` in the new variable, with its affine parts multiplied out so that terms cancel."""
    if expr in replacements or not depends_on(expr, block.variable_set):
        return replacements.get(expr, expr)
    changed = rebuilt(expr, (_changed(arg, block, replacements) for arg in expr.args))
    if is_affine(expr, block.variable_set) and size_of(spread := expand_linear(changed)) < size_of(changed):
        return spread
    return changed


def _restated(block: Block, replacements: dict[sp.Expr, sp.Expr]) -> tuple[sp.Expr, list[Condition]]:
    linear = (pairing(block.slope(x), replacements.get(x, x), shape_of(x)) for x in block.variables)
    expr = sp.Add(*linear) - _changed(block.function, block, replacements)
    return expr, [_changed(condition, block, replacements) for condition in block.domain]


def _carried_back(outcome: Outcome, block: Block, x: sp.Symbol, place: sp.Expr, step: Step) -> Outcome:
    """The outcome with a maximizer for x, which is `place` in terms of the new variables."""
    point = {variable: found for variable, found in outcome.point.items() if variable in block.variable_set}
    if not depends_on(place := substitute(place, outcome.point), block.variable_set | set(step.formulas[0].args[:1])):
        point[x] = unbroadcast(place)
    return replace(outcome, point=point).after(step)


def affine_change(block: Block, search: Search) -> Outcome | None:
    """An invertible affine expression that stands inside the function becomes the variable."""
    forms = _arguments(block)
    if len(forms) > len(block.variables):
        return None
    for form in (form for form in forms if form not in block.variable_set):
        for x in (x for x in block.variables if x not in forms):
            u = block.fresh("u", shape_of(x), len(shape_of(x)) == 2 and is_symmetric(x))
            if (place := preimage(x, form, u, block.facts)) is not None:
                expr, domain = _restated(block, {form: u, x: place})
                outcome = search(expr, [u if v == x else v for v in block.variables], domain, block.facts)
                return _carried_back(outcome, block, x, place, Step(say("Substitute"), (relation(u, "==", form),)))
    return None


def restrict_to_symmetric(block: Block, search: Search) -> Outcome | None:
    """A matrix variable with `X == X.T` in the domain becomes a symmetric variable."""
    gaps = {sign * condition.gap for condition in block.domain if is_equality(condition) for sign in (1, -1)}
    for x in block.variables:
        if is_square(shape_of(x)) and not is_symmetric(x) and x - transpose(x) in gaps:
            u = block.fresh("U", shape_of(x), symmetric=True)
            expr, domain = _restated(block, {x: u})
            outcome = search(expr, [u if v == x else v for v in block.variables], domain, block.facts)
            step = Step(say("Substitute the symmetric matrix"), (relation(u, "==", x),))
            return _carried_back(outcome, block, x, u, step)
    return None


def eliminated(block: Block, search: Search) -> Outcome | None:
    """An affine equation in the domain gives one variable in terms of the others."""
    for equation in block.domain:
        if is_equality(equation):
            for x in reversed(block.variables):
                if not depends_on(equation, [x]) or not is_affine(equation.gap, frozenset([x])):
                    continue
                if (place := preimage(x, equation.gap, sp.S.Zero, block.facts)) is not None:
                    others = replace(block, domain=tuple(c for c in block.domain if c != equation))
                    expr, domain = _restated(others, {x: place})
                    outcome = search(expr, [v for v in block.variables if v != x], domain, block.facts)
                    step = Step(say("The domain fixes"), (relation(x, "==", place),))
                    return _carried_back(outcome, block, x, place, step)
    return None


def largest_of_options(block: Block, search: Search) -> Outcome | None:
    """The conjugate of a minimum, or of a function on a union of sets, is the largest of the options' conjugates."""
    options: list[tuple[sp.Expr, tuple[Condition, ...]]] = []
    for term in sp.Add.make_args(block.function):
        weight, top = split_constant(term, block.variable_set)
        if isinstance(top, Max | Min) and sign_of(weight, block.facts) == (1 if isinstance(top, Min) else -1):
            options = [(block.expr + term - weight * option, block.domain) for option in top.args]
    for union in block.domain:
        if isinstance(union, AnyOf) and not shape_of(union):
            rest = tuple(condition for condition in block.domain if condition != union)
            options = [(block.expr, (*rest, part)) for part in union.args]
    if not 0 < len(options) <= _MOST_OPTIONS:
        return None
    return largest([search(expr, block.variables, domain, block.facts) for expr, domain in options])


def entry_by_entry(block: Block, search: Search) -> Outcome | None:
    """Short vectors as so many scalars."""
    sizes = [count(shape_of(x)) for x in block.variables]
    vectors = [x for x in block.variables if shape_of(x)]
    formulas = (block.expr, *block.domain)
    if (
        not any(formula.has(Node) for formula in formulas)
        or not all(size.is_Integer for size in sizes)
        or sum(sizes) > _MOST_ENTRIES
    ):
        return None
    if any(len(x.dims) > 1 for x in vectors) or not all(map(_has_known_sizes, formulas)):
        return None
    names = {x: [block.fresh(f"{x.name}_{i}") for i in range(x.dims[0])] for x in vectors}
    scalars = [name for x in block.variables for name in names.get(x, [x])]
    expr, *domain = (entries(formula, names) for formula in formulas)
    conditions = [AllOf(*np.ravel(parts)) for parts in domain]
    if (expr.item(), *conditions) == formulas:
        return None
    outcome = search(expr.item(), scalars, conditions, block.facts)
    outcome = outcome.renamed({name: index(x, i) for x in vectors for i, name in enumerate(names[x])})
    point = {x: place for x, place in outcome.point.items() if x in block.variable_set}
    for x in vectors:
        places = [outcome.point.get(index(x, i)) for i in range(x.dims[0])]
        point |= {} if None in places else {x: literal(places)}
    return replace(outcome, point=point)


def indexed(block: Block, search: Search) -> Outcome | None:
    """A short vector that is used by its entries, or made of scalars, is best taken by them."""
    singled_out = (part.args[0] for part in block.function.atoms(Index) if not part.dims)
    assembled = any(depends_on(part, block.variable_set) for part in block.function.atoms(Literal))
    return None if block.variable_set.isdisjoint(singled_out) and not assembled else entry_by_entry(block, search)


def _has_known_sizes(expr: sp.Expr) -> bool:
    sizes_known = all(size.is_Integer and size <= _MOST_ENTRIES**2 for size in shape_of(expr))
    return sizes_known and all(map(_has_known_sizes, expr.args))
