"""An expression as a scalar function of a few inner expressions, applied entry by entry."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import sympy as sp

from convexsym import prove
from convexsym.convexity.analysis import Analysis
from convexsym.expr.algebra import leaves
from convexsym.expr.array_functions import Norm
from convexsym.expr.conditions import Condition, relation
from convexsym.expr.functions import own_heads
from convexsym.expr.linear import Total
from convexsym.expr.sentences import Sentence, say
from convexsym.expr.shapes import is_entrywise, rebuilt, symbol, symbols_of
from convexsym.records import record

_MOST_INNERS = 6
_MOST_FACTS = 200


@record
class Abstraction:
    """`kernel` has scalar symbols only; `inners` says what each of its variables stands for.

    The `facts` hold on the convex hull of the values that the inner expressions take.
    """

    kernel: sp.Expr
    inners: dict[sp.Symbol, sp.Expr]
    facts: prove.Facts

    @property
    def legend(self) -> Sentence:
        named = [relation(name, "==", inner) for name, inner in self.inners.items() if not inner.is_Symbol]
        return say("{} with {}", self.kernel, named) if named else say("{} at each entry", self.kernel)


def is_plain(expr: sp.Expr) -> bool:
    """Whether `expr` has scalar symbols only."""
    return all(type(leaf) is sp.Symbol for leaf in leaves(expr))


def _core(at: Analysis, expr: sp.Expr) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """The constants a and b and the u of `expr` = a*u + b, so that 1 - x - y and 2*x + 2*y have the same u."""
    shift, rest = at.split(expr, sp.Add)
    if not rest.is_Add:
        return *at.split(rest), shift
    scale, core = rest.primitive()
    return (-scale, -core, shift) if core.could_extract_minus_sign() else (scale, core, shift)


def funnels(at: Analysis, expr: sp.Expr) -> list[sp.Expr]:
    """The sub-expressions through which all dependence on the variables passes, outermost first."""
    if not is_entrywise(expr):
        return [expr]
    first, *others = (funnels(at, arg) for arg in expr.args if at.varies(arg))
    common = [part for part in first if all(part in other for other in others)]
    own = [] if isinstance(expr, Condition) else [expr, _core(at, expr)[1]]
    return list(dict.fromkeys([*own, *common]))


def affine_parts(at: Analysis, expr: sp.Expr) -> Iterator[sp.Expr]:
    """The largest affine sub-expressions, and the leaves that are in none."""
    if not is_entrywise(expr):
        yield expr
    elif not isinstance(expr, Condition) and at.is_affine(expr):
        yield _core(at, expr)[1]
    else:
        yield from (part for arg in expr.args if at.varies(arg) for part in affine_parts(at, arg))


def abstractions(at: Analysis, expr: sp.Expr) -> Iterator[Abstraction]:
    """The ways to see an entrywise expression as a kernel, those with fewer variables first."""
    expr = _with_one_norm(expr)
    varying = tuple(leaf for leaf in leaves(expr) if at.varies(leaf))
    affine = tuple(dict.fromkeys(affine_parts(at, expr)))
    single = [(part,) for part in funnels(at, expr) if part not in (expr, _core(at, expr)[1])]
    for inners in dict.fromkeys([*single, *[affine] * (len(affine) < len(varying)), varying]):
        if len(inners) <= _MOST_INNERS and not (is_plain(expr) and all(inner.is_Symbol for inner in inners)):
            view = _abstracted(at, expr, inners)
            if is_plain(view.kernel) and symbols_of(view.kernel).isdisjoint(at.variables - view.inners.keys()):
                yield view


def _with_one_norm(expr: sp.Expr) -> sp.Expr:
    """`norm(u)` as `sqrt(u @ u)` where `u @ u` occurs too, so that both are functions of one thing."""
    found = leaves(expr)
    norms = [leaf for leaf in found if isinstance(leaf, Norm) and leaf.order == 2 and leaf**2 in found]
    return expr.xreplace({norm: sp.sqrt(norm**2) for norm in norms}) if norms else expr


def _abstracted(at: Analysis, expr: sp.Expr, inners: Iterable[sp.Expr]) -> Abstraction:
    nearby = at.facts.about(expr)
    free = at.facts.find_free_names(expr)
    names: dict[sp.Expr, sp.Symbol] = {}
    constants = [leaf for leaf in leaves(expr) if not at.varies(leaf) and type(leaf) is not sp.Symbol]
    for part in (*inners, *constants):
        stems = "uvw" if at.varies(part) else "cdk"
        names[part] = symbol(part.name if part.is_Symbol else free.name(*stems))
    variables = {name: part for part, name in names.items() if at.varies(part)}
    kernel = _renamed(at, expr, names)
    inside = at.moved(variables, prove.Facts())
    flat = all(map(at.is_affine, variables.values()))
    conditions = [
        renamed
        for renamed in (_renamed(at, condition, names) for condition in nearby.conditions)
        if is_plain(renamed) and symbols_of(renamed).isdisjoint(at.variables - inside.variables)
        if flat or inside.is_flat(renamed)
    ]
    ranges = (bound for part, name in names.items() if part != name for bound in _range(at, part, name))
    return Abstraction(kernel, variables, prove.Facts((), at.facts.integers).given(*conditions, *ranges))


def _renamed(at: Analysis, expr: sp.Expr, names: Mapping[sp.Expr, sp.Symbol]) -> sp.Expr:
    if expr in names or not is_entrywise(expr):
        return names.get(expr, expr)
    if (expr.is_Add or expr.is_Mul) and at.varies(expr):
        scale, core, shift = _core(at, expr)
        if core in names:
            return _renamed(at, scale, names) * names[core] + _renamed(at, shift, names)
    return own_heads(rebuilt(expr, (_renamed(at, arg, names) for arg in expr.args)))


def projected(at: Analysis, expr: sp.Expr) -> prove.Facts:
    """The scalar facts about a plain expression. One with another variable would make that pass for a parameter."""
    names = symbols_of(expr)
    known = at.facts.about(expr, most=_MOST_FACTS)
    kept = [c for c in known.conditions if is_plain(c) and symbols_of(c) & at.variables <= names]
    if len(kept) == len(known.conditions):
        return known
    ranges = (bound for name in sorted(names, key=str) for bound in _range(at, name, name))
    return prove.Facts((), known.integers).given(*kept, *ranges)


def _floor(at: Analysis, expr: sp.Expr) -> sp.Expr:
    """A lower bound that keeps a constant such as exp(-1) exact, where `prove.bounds` would round it."""
    if isinstance(expr, Total) and at.cheaply.nonnegative(expr.args[0]):
        return _floor(at, expr.args[0])
    if expr.is_Add and expr.has(sp.exp):
        floors = [_floor(at, term) for term in expr.args]
        return sp.Add(*floors) if all(floor.is_finite for floor in floors) else -sp.oo
    return sp.exp(_floor(at, expr.args[0])) if isinstance(expr, sp.exp) else prove.bounds(expr, at.facts).low


def _range(at: Analysis, expr: sp.Expr, name: sp.Symbol) -> Iterator[Condition]:
    """Bounds on the entries of `expr`, as conditions on the symbol that stands for them."""
    values = prove.bounds(expr, at.facts)
    yield from values.conditions(name)
    if not (floor := _floor(at, expr)).is_Number:
        yield relation(name, ">=", floor)
    if values.low < 0 < values.high and not expr.is_Symbol and (sign := at.signed(expr)[0]):
        yield relation(name, (">" if sign > 0 else "<") + ("" if at.positive(sign * expr) else "="))
