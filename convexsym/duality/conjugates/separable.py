"""The conjugate of a sum over entries is the sum of the entries' conjugates."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from convexsym.duality.conjugates.blocks import Block, Outcome, Search, Stuck
from convexsym.duality.tidy.factors import plain_signs
from convexsym.expr.algebra import leaves
from convexsym.expr.array_functions import Norm
from convexsym.expr.conditions import Condition, Relation, relation
from convexsym.expr.entrywise import Abs
from convexsym.expr.linear import Total, is_symmetric, total
from convexsym.expr.sentences import Step, renamed, restrict_to_entry, say
from convexsym.expr.shapes import (
    Node,
    Shape,
    depends_on,
    is_entrywise,
    shape_of,
    split_constant,
)
from convexsym.prove import Facts

_SIGN_FACTS = {(1,): ">", (0, 1): ">=", (-1,): "<", (-1, 0): "<=", (-1, 1): "!="}


def summand(function: sp.Expr, variables: frozenset[sp.Symbol], shape: Shape) -> sp.Expr | None:
    """The entrywise expression of the variables whose sum over `shape` is `function`."""
    parts = []
    for term in sp.Add.make_args(function) if function != 0 else ():
        weight, inner = split_constant(term, variables)
        if not isinstance(inner, Total) or inner.shapes[0] != shape or not is_local(inner.args[0], variables):
            return None
        parts.append(weight * inner.args[0])
    return sp.Add(*parts)


def is_local(expr: sp.Expr, variables: frozenset[sp.Symbol]) -> bool:
    """Whether each entry of `expr` involves only the same entry of the variables."""
    inner = (leaf for leaf in leaves(expr) if leaf not in variables)
    return is_entrywise(expr) | (not expr.args) and not any(depends_on(leaf, variables) for leaf in inner)


def _entry_facts(facts: Facts, names: dict[sp.Expr, sp.Symbol]) -> Facts:
    """What is known of one entry. A case taken on it must not be mistaken for one on the whole array."""
    known: list[Condition] = []
    for condition in facts.conditions:
        if all(leaf in names or not shape_of(leaf) for leaf in leaves(condition)):
            known.append(_of_entry(condition, names))
    for leaf, name in names.items():
        if op := _SIGN_FACTS.get(tuple(sorted(plain_signs(leaf, facts)))):
            known.append(relation(name, op))
    return Facts((), facts.integers).given(*known)


def _of_entry(expr: sp.Expr, names: dict[sp.Expr, sp.Symbol]) -> sp.Expr:
    """Only at the entrywise level: inside a node an array stays an array."""
    if expr in names or not is_entrywise(expr):
        return names.get(expr, expr)
    return expr.func(*(_of_entry(arg, names) for arg in expr.args))


def _as_box(condition: Condition) -> Condition:
    """A bound on the largest magnitude bounds each entry."""
    if isinstance(condition, Relation) and condition.op in ("<", "<=") and not shape_of(condition):
        size = condition.lhs
        if isinstance(size, Norm) and size.order == sp.oo:
            return relation(Abs(size.args[0]), condition.op, condition.rhs)
    return condition


def separable(block: Block, search: Search) -> Outcome | None:
    shape = shape_of(block.variables[0])
    if not shape or any(shape_of(x) != shape for x in block.variables):
        return None
    if block.function != 0:
        block = replace(block, domain=tuple(map(_as_box, block.domain)))
    function = summand(block.function, block.variable_set, shape)
    if function is None or not all(is_local(c, block.variable_set) and shape_of(c) == shape for c in block.domain):
        return None
    expr = sp.Add(*(s * x for s, x in zip(block.slopes, block.variables, strict=True))) - function
    found = dict.fromkeys((*block.variables, *(leaf for part in (expr, *block.domain) for leaf in leaves(part))))
    arrays = [leaf for leaf in found if shape_of(leaf) or isinstance(leaf, Node)]
    if len(shape) == 2 and any(map(is_symmetric, block.variables)):
        curved = (leaf for part in (function, *block.domain, *block.variables) for leaf in leaves(part))
        if not all(len(shape_of(leaf)) != 1 and is_symmetric(leaf) for leaf in curved):
            return None
    free = block.facts.find_free_names(expr, *block.domain)
    names = {leaf: free.create_temporary(f"e{position}") for position, leaf in enumerate(arrays)}
    back = {name: leaf for leaf, name in names.items()}
    domain = [_of_entry(condition, names) for condition in block.domain]
    try:
        entry = search(
            _of_entry(expr, names), map(names.get, block.variables), domain, _entry_facts(block.facts, names)
        )
    except Stuck as obstacle:
        raise Stuck("{}", restrict_to_entry(renamed(obstacle.reason, back), len(shape))) from None
    outcome = entry.renamed(back)
    step = Step(say("The entries of {} can be chosen one by one.", block.variables))
    steps = tuple(restrict_to_entry(entry_step, len(shape)) for entry_step in outcome.steps)
    return replace(outcome, value=total(outcome.value, shape), steps=steps).after(step)
