"""New variables that make the Lagrangian split: y = Ax inside a function, or a copy of a variable that two share.

`formulations` tries the `_POLICIES` in order, from the fewest new variables to the most, and then again
with each maximum in the objective in epigraph form.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from convexsym.duality.conjugates.blocks import terms
from convexsym.duality.lagrangian import Lagrangian, Pairing, lagrangian
from convexsym.expr.algebra import expand_linear, leaves, size_of
from convexsym.expr.array_functions import ArrayFunction, Largest, Smallest
from convexsym.expr.calculus import degree, partial, pullback
from convexsym.expr.conditions import Condition, Relation, conjuncts, relation
from convexsym.expr.entrywise import Max, Min
from convexsym.expr.functions import INCREASING
from convexsym.expr.linear import Index, is_quadratic_form, is_symmetric
from convexsym.expr.shapes import (
    Node,
    NoDerivative,
    depends_on,
    rebuilt,
    shape_of,
    split_constant,
    symbol,
    symbols_of,
)
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Constraint, Problem
from convexsym.prove import nonnegative, positive
from convexsym.records import record


@record
class Formulation:
    """The Lagrangian of a problem that is equivalent to the user's, and what its new variables stand for."""

    lagrangian: Lagrangian
    definitions: tuple[Condition, ...] = ()


@record
class _Policy:
    """A function of Ax always gets a new variable, as does one of x + y that others share. These say what else does."""

    scalar_mixtures: bool = False
    each_use: bool = False
    shared_variables: bool = False
    bounded_variables: bool = False


_POLICIES = (_Policy(), _Policy(True), _Policy(True, True), _Policy(True, True, True), _Policy(True, True, True, True))


def formulations(problem: Problem) -> Iterator[Formulation]:
    yield from _by_policy(problem)
    lifted, levels = _with_levels(problem)
    for formulation in _by_policy(lifted) if levels else ():
        yield replace(formulation, definitions=(*levels, *formulation.definitions))


def _by_policy(problem: Problem) -> Iterator[Formulation]:
    seen = set()
    for policy in _POLICIES:
        namer = _Namer(problem, policy)
        if (inners := tuple(namer.names.values())) not in seen:
            seen.add(inners)
            yield namer.formulation() if inners else Formulation(lagrangian(problem))


def _with_levels(problem: Problem) -> tuple[Problem, list[Condition]]:
    """The epigraph form of each maximum that the objective adds: a new variable, bounded below by every option."""
    names = problem.new_names()
    levels: dict[sp.Expr, sp.Symbol] = {}
    bounds, objective = [], []
    for term in sp.Add.make_args(problem.objective):
        weight, top = split_constant(term, problem.variable_set)
        side = 1 if isinstance(top, Max | Largest) else -1 if isinstance(top, Min | Smallest) else 0
        if side and positive(
            weight * side * (-1 if problem.sense == "maximize" else 1), problem.parameter_facts, quick=True
        ):
            levels[top] = names.fresh("t")
            options = top.operands if isinstance(top, Node) else top.args
            bounds += [
                Constraint.of(relation(a, "<=" if side > 0 else ">=", levels[top]), names.name("mu")) for a in options
            ]
        objective.append(weight * levels.get(top, top))
    lifted = replace(
        problem,
        variables=(*problem.variables, *levels.values()),
        objective=sp.Add(*objective),
        constraints=(*problem.constraints, *bounds),
        written=None,
    )
    return lifted, [relation(level, "==", top) for top, level in levels.items()]


def _is_linear_in_parts(expr: sp.Expr, variables: frozenset[sp.Symbol]) -> bool:
    if expr.is_Mul or (isinstance(expr, Node) and expr.multilinear):
        return sum(depends_on(arg, variables) for arg in expr.args) == 1
    return expr.is_Add or isinstance(expr, Condition) or (isinstance(expr, Node) and expr.linear)


def _nonlinear_parts(expr: sp.Expr, variables: frozenset[sp.Symbol]) -> Iterator[sp.Expr]:
    """The outermost sub-expressions that are not linear in what they hold, left to right."""
    if expr.args and depends_on(expr, variables):
        if _is_linear_in_parts(expr, variables):
            for arg in expr.args:
                yield from _nonlinear_parts(arg, variables)
        else:
            yield expr


def _affine_arguments(expr: sp.Expr, variables: frozenset[sp.Symbol]) -> list[sp.Expr]:
    """The largest affine sub-expressions, without their scalar factors."""
    order = degree(expr, variables)
    if order == 1:
        factors = [f for f in sp.Mul.make_args(expr) if shape_of(f) or depends_on(f, variables)]
        return [sp.Mul(*factors)]
    return [] if order == 0 else [inner for arg in expr.args for inner in _affine_arguments(arg, variables)]


class _Namer:
    """On creation it rewrites the objective and the constraints, and lists in `names` what it has named."""

    def __init__(self, problem: Problem, policy: _Policy) -> None:
        self.problem, self.policy, self.variables = problem, policy, problem.variable_set
        self.names: dict[sp.Symbol, sp.Expr] = {}
        self.free = problem.new_names()
        pairs = zip(problem.constraints, problem.multipliers, strict=True)
        formulas = [problem.objective, *(c.condition for c, multiplier in pairs if multiplier is not None)]
        parts = dict.fromkeys(part for formula in formulas for part in _nonlinear_parts(formula, self.variables))
        self.uses = Counter(name for part in parts for name in symbols_of(part))
        self.keepers = self._keepers(list(parts))
        self.rewritten = {part: self._with_names(part) for part in parts}

    def _keepers(self, parts: list[sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
        """For each variable, the one function that goes on using it when the others get copies, or its domain."""
        found = {}
        # The last one wins. A function with a domain of its own may make the variable's redundant.
        for part in sorted(parts, key=lambda part: bool(natural_domain(part))):
            for inner in filter(self._is_plain, _affine_arguments(part, self.variables)):
                (variable,) = symbols_of(inner) & self.variables
                if variable not in found or inner == variable:
                    found[variable] = part
        lines = self.problem.domain if self.policy.bounded_variables else ()
        return found | {variable: line for line in lines for variable in symbols_of(line) & self.variables}

    def _is_plain(self, inner: sp.Expr) -> bool:
        """One variable, scaled and shifted entry by entry."""
        moving = [leaf for leaf in leaves(inner) if depends_on(leaf, self.variables)]
        return len(moving) == 1 and moving[0].is_Symbol and shape_of(moving[0]) == shape_of(inner)

    def _wants_name(self, inner: sp.Expr, part: sp.Expr) -> bool:
        if self._is_plain(inner):
            (variable,) = symbols_of(inner) & self.variables
            return self.policy.shared_variables and self.keepers[variable] != part
        moving = [leaf for leaf in leaves(inner) if depends_on(leaf, self.variables)]
        if any(
            is_quadratic_form(inner, factor)
            for product in part.atoms(sp.Mul)
            if inner in product.args
            for factor in product.args
        ):
            return False
        of_scalars = not shape_of(inner) and all(leaf.is_Symbol or isinstance(leaf, Index) for leaf in moving)
        # The sum of squared distances from one point to many is a quadratic in that point.
        of_distances = len(moving) == 1 and moving[0].is_Symbol and degree(part, self.variables) == 2
        shares = any(self.uses[variable] > 1 for variable in symbols_of(inner) & self.variables)
        is_tangled = shares and degree(part, self.variables) != 2 and sum(leaf.is_Symbol for leaf in moving) > 1
        return self.policy.scalar_mixtures or is_tangled or not (of_scalars or of_distances)

    def _with_names(self, part: sp.Expr) -> sp.Expr:
        inners = sorted(dict.fromkeys(_affine_arguments(part, self.variables)), key=size_of)
        if degree(part, self.variables) == 2 and not all(inner.has(inners[0]) for inner in inners):
            # A product of different things has a conjugate only as a quadratic form in the variables themselves.
            return part
        own: dict[sp.Symbol, sp.Expr] = {}
        replacements: dict[sp.Expr, sp.Expr] = {}
        for inner in inners:
            known = self._in_terms_of(inner, own)
            if known is None and self._wants_name(inner, part):
                known = self._name(inner)
                own[known] = inner
            if known is not None:
                replacements[inner] = known
            elif degree(part, self.variables) == 2:
                return part
        return self._replaced(part, replacements)

    def _replaced(self, expr: sp.Expr, replacements: dict[sp.Expr, sp.Expr]) -> sp.Expr:
        if degree(expr, self.variables) != 1:
            return rebuilt(expr, (self._replaced(arg, replacements) for arg in expr.args))
        (inner,) = _affine_arguments(expr, self.variables)
        return expr / inner * replacements[inner] if inner in replacements else expr

    def _in_terms_of(self, inner: sp.Expr, names: dict[sp.Symbol, sp.Expr]) -> sp.Expr | None:
        """`inner` from a name that it holds, or of which it is a multiple plus a constant."""
        for name, meaning in names.items():
            leaf = next(leaf for leaf in leaves(meaning) if depends_on(leaf, self.variables))
            ratio = partial(inner, leaf) / partial(meaning, leaf)
            if not depends_on(held := inner.xreplace({meaning: name}), self.variables):
                return held
            if ratio.is_Rational and not depends_on(rest := expand_linear(inner - ratio * meaning), self.variables):
                return ratio * name + rest
        return None

    def _name(self, inner: sp.Expr) -> sp.Symbol:
        if not self.policy.each_use and (known := [name for name, meaning in self.names.items() if meaning == inner]):
            return known[0]
        name = self._fresh("yzrv", inner)
        self.names[name] = inner
        return name

    def _fresh(self, letters: str, like: sp.Expr) -> sp.Symbol:
        shape = shape_of(like)
        name = self.free.name(*(letters.upper() if len(shape) == 2 else letters))
        return symbol(name, shape, len(shape) == 2 and is_symmetric(like))

    def _applied(self, expr: sp.Expr) -> sp.Expr:
        if expr in self.rewritten:
            return self.rewritten[expr]
        return rebuilt(expr, map(self._applied, expr.args)) if _is_linear_in_parts(expr, self.variables) else expr

    def _moved(self, domain: tuple[Condition, ...], old: sp.Expr, new: sp.Expr) -> tuple[Condition, ...]:
        """The domain as written, on the new formula. It may hold more than the formula shows."""
        facts = self.problem.parameter_facts
        shown = set(natural_domain(old, facts))
        return conjuncts(*natural_domain(new, facts), *(self._on_names(c) for c in domain if c not in shown))

    def _on_names(self, condition: Condition) -> Condition:
        """A condition of the domain, on the new variable that it bounds if there is one."""
        names = {name: inner for name, inner in self.names.items() if not self._is_plain(inner)}
        if isinstance(condition, Relation) and degree(condition.gap, self.variables) == 1:
            same = {name: inner for name, inner in names.items() if shape_of(inner) == shape_of(condition.gap)}
            if (side := self._in_terms_of(condition.lhs - condition.rhs, same)) is not None:
                return relation(side, condition.op)
        return condition.xreplace({inner: name for name, inner in names.items()})

    def _renamed(self, constraint: Constraint) -> Constraint:
        old, new = constraint.condition, self._applied(constraint.condition)
        if new == old:
            return constraint
        return replace(constraint, condition=new, domain=self._moved(constraint.domain, old, new), written=None)

    def formulation(self) -> Formulation:
        old, objective = self.problem, self._applied(self.problem.objective)
        kept = zip(old.constraints, old.multipliers, strict=True)
        constraints = tuple(c if multiplier is None else self._renamed(c) for c, multiplier in kept)
        lines = tuple(map(self._on_names, old.domain))
        new = replace(old, variables=(*old.variables, *self.names), constraints=constraints, domain=lines)
        if objective != old.objective:
            domain = self._moved(old.objective_domain, old.objective, objective)
            new = replace(new, objective=objective, objective_domain=domain, written=None)
        base = lagrangian(new)
        added = tuple(self._defining(name, base) for name in self.names)
        new = replace(new, constraints=(*constraints, *(pairing.constraint for pairing in added)))
        definitions = tuple(relation(name, "==", inner) for name, inner in self.names.items())
        return Formulation(Lagrangian(new, base.pairings + added, base.unpaired), definitions)

    def _defining(self, name: sp.Symbol, base: Lagrangian) -> Pairing:
        """The equality, written so that its multiplier is not negative where the function of it is monotone."""
        inner, multiplier = self.names[name], self._fresh("uvw", name)
        sides = (name, inner) if _decreases_in(base, name) else (inner, name)
        return Pairing(Constraint(relation(sides[0], "==", sides[1]), shape_of(name), name=multiplier.name), multiplier)


def _decreases_in(base: Lagrangian, name: sp.Symbol) -> bool:
    facts = base.problem.domain_facts.given(*base.signs)
    for term in terms(base.minimand, frozenset([name])):
        weight, top = split_constant(term, frozenset([name]))
        rises = isinstance(top, ArrayFunction) and (
            top.monotonicity == INCREASING or getattr(top, "loewner_increasing", False)
        )
        if rises and top.args[0] == name:
            return bool(nonnegative(-weight, facts, quick=True))
    try:
        slope = pullback(base.minimand, (), sp.S.One, name)
    except NoDerivative:
        return False
    return bool(nonnegative(-slope, facts, quick=True))
