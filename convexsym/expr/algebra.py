"""Rewriting that respects shapes: substitution, binding sizes, scalar kernels, and the linear normal form."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import sympy as sp
from sympy.core.cache import cacheit

from convexsym.expr.functions import function_of, own_heads
from convexsym.expr.linear import MatMul, Total, Trace, matmul, total, transpose
from convexsym.expr.names import Names
from convexsym.expr.shapes import (
    ArraySymbol,
    Node,
    Shape,
    Tag,
    fit,
    is_entrywise,
    map_sizes,
    rebuilt,
    shape_of,
    split_scalar,
    symbol,
    symbols_of,
    unbroadcast,
)


def substitute(expr: sp.Expr, replacements: Mapping[sp.Expr, sp.Expr | int]) -> sp.Expr:
    """`xreplace`, which is safe on nodes. A scalar may stand in for an array; the result may lose its shape."""
    # Only what occurs, so that a large map costs nothing on a small formula.
    used = {part: sp.S(replacements[part]) for part in sp.preorder_traversal(expr) if part in replacements}
    return own_heads(expr.xreplace(used))


def bind_sizes(expr: sp.Expr, sizes: Mapping[sp.Symbol, sp.Expr | int]) -> sp.Expr:
    """`expr` with named sizes replaced, in formulas and in shapes."""
    known = {name: sp.S(size) for name, size in sizes.items()}

    def bound(size: sp.Expr) -> sp.Expr:
        return size.xreplace(known)

    replacements = dict(known)
    for atom in expr.atoms(ArraySymbol, Tag):
        is_tag = isinstance(atom, Tag)
        replacements[atom] = (
            Tag(map_sizes(atom.value, bound)) if is_tag else symbol(atom.name, map(bound, atom.dims), atom.symmetric)
        )
    return expr.xreplace(replacements)


def sizes_in(*exprs: sp.Expr) -> list[sp.Symbol]:
    """The named sizes in the shapes within `exprs`, by name."""
    found: set[sp.Symbol] = set()
    for atom in set().union(*(expr.atoms(ArraySymbol, Tag) for expr in exprs)):
        map_sizes(atom.value if isinstance(atom, Tag) else atom.dims, lambda size: found.update(symbols_of(size)))
    return sorted(found, key=lambda size: size.name)


def bottom_up(expr: sp.Expr, rewrite: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    """`expr` with `rewrite` applied to every compound sub-expression, innermost first."""
    done: dict[sp.Expr, sp.Expr] = {}

    def visit(part: sp.Expr) -> sp.Expr:
        if part.args and part not in done:
            done[part] = rewrite(rebuilt(part, map(visit, part.args)))
        return done.get(part, part)

    return visit(expr)


def unfold(expr: sp.Expr, names: Iterable[str]) -> sp.Expr:
    """`expr` with the named functions replaced by their definitions."""
    chosen = set(names)

    def define(part: sp.Expr) -> sp.Expr:
        function = function_of(part)
        return function.definition(*part.args) if function and function.definition and function.name in chosen else part

    return bottom_up(expr, define)


@cacheit
def leaves(expr: sp.Expr) -> tuple[sp.Expr, ...]:
    """The symbols and nodes that `expr` combines entry by entry, each once."""
    if is_entrywise(expr):
        return tuple(dict.fromkeys(leaf for arg in expr.args for leaf in leaves(arg)))
    return (expr,) if expr.is_Symbol or expr.args else ()


def scalar_kernel(expr: sp.Expr) -> tuple[sp.Expr, dict[sp.Symbol, sp.Expr]]:
    """`expr` with a new scalar symbol for each array symbol and node, and the map that puts them back.

    SymPy's algorithms may see only such kernels: to `solve`, `sum(x)` does not depend on `x`.
    """
    names = Names.beside(expr)
    back: dict[sp.Symbol, sp.Expr] = {}
    for leaf in leaves(expr):
        if type(leaf) is not sp.Symbol:
            back[names.create_temporary(f"u{len(back)}")] = leaf
    return expr.xreplace({leaf: stand_in for stand_in, leaf in back.items()}), back


def on_kernel(operation: Callable[[sp.Expr], sp.Expr], expr: sp.Expr) -> sp.Expr:
    """A scalar operation of SymPy, such as `factor`, applied at the entrywise level of `expr`."""
    kernel, back = scalar_kernel(expr)
    return own_heads(operation(kernel).xreplace(back))


@cacheit
def expand_linear(expr: sp.Expr) -> sp.Expr:
    """`expr` with products, squares and linear operations distributed over sums, so that equal terms cancel.

    The arguments of nonlinear functions stay as they are. The result may lose its shape.
    """
    if expr.is_Add:
        return sp.Add(*map(expand_linear, expr.args))
    if expr.is_Mul or (expr.is_Pow and expr.exp == 2):
        terms = [sp.S.One]
        for factor in expr.args if expr.is_Mul else (expr.base,) * 2:
            terms = [a * b for a in terms for b in sp.Add.make_args(expand_linear(factor))]
        return sp.Add(*terms)
    if not isinstance(expr, Node) or not (expr.linear or expr.multilinear):
        return unbroadcast(expr)
    operands = [expand_linear(operand) for operand in expr.args[:-1]]
    if expr.linear and len(operands) > 1:
        return expr.func(*operands, expr.args[-1])
    choices: list[tuple[sp.Expr, ...]] = [()]
    for operand in operands:
        choices = [(*chosen, term) for chosen in choices for term in sp.Add.make_args(operand)]
    return sp.Add(*(_oriented(unbroadcast(expr.func(*chosen, expr.args[-1]))) for chosen in choices))


def _oriented(term: sp.Expr) -> sp.Expr:
    return sp.Mul(*map(_one_spelling, sp.Mul.make_args(term)))


def _one_spelling(expr: sp.Expr) -> sp.Expr:
    """One spelling for `u @ M @ v` and `v @ M.T @ u`, and for the rotations of a trace."""
    if isinstance(expr, Trace) and isinstance(expr.operand, MatMul):
        chain = expr.operand.operands
        orders = (chain, tuple(map(transpose, reversed(chain))))
        spellings = [Trace.of(matmul(*order[i:], *order[:i])) for order in orders for i in range(len(chain))]
        return min(spellings, key=_brevity)
    if not isinstance(expr, Total) or len(expr.shapes[0]) != 1:
        return expr
    summand, shape = expr.args[0], expr.shapes[0]
    factors = (summand.base,) * 2 if summand.is_Pow and summand.exp == 2 else sp.Mul.make_args(summand)
    products = [factor for factor in factors if isinstance(factor, MatMul) and factor.dims == shape]
    if not products or (len(products) > 1 and len(factors) > 2):
        return expr
    *matrices, right = products[0].operands
    left = matmul(*map(transpose, reversed(matrices)), fit(summand / products[0], shape))
    spellings = [matmul(right, left)]
    if isinstance(left, MatMul):
        *matrices, last = left.operands
        spellings.append(matmul(last, matmul(*map(transpose, reversed(matrices)), right)))
    return min(spellings, key=_brevity)


def _brevity(expr: sp.Expr) -> tuple[int, object]:
    return size_of(expr), expr.sort_key()


def merge_totals(expr: sp.Expr) -> sp.Expr:
    """A sum with its terms of the form `c*sum(...)` joined into one `sum` for each shape."""
    summands: dict[Shape, list[sp.Expr]] = {}
    rest = []
    for term in sp.Add.make_args(expr):
        totals = [f for f in sp.Mul.make_args(term) if isinstance(f, Total) and f.axis is None]
        if len(totals) == 1 and not shape_of(term):
            summands.setdefault(totals[0].shapes[0], []).append(term / totals[0] * totals[0].args[0])
        else:
            rest.append(term)
    return sp.Add(*rest, *(total(sp.Add(*parts), shape) for shape, parts in summands.items()))


def collect_products(expr: sp.Expr) -> sp.Expr:
    """A sum of vectors with `A @ u + A @ v` joined into `A @ (u + v)`."""
    vectors: dict[tuple[sp.Expr, ...], list[sp.Expr]] = {}
    rest = []
    for term in sp.Add.make_args(expr):
        scalar, array = split_scalar(term)
        if isinstance(array, MatMul) and len(array.dims) == 1:
            vectors.setdefault(array.operands[:-1], []).append(scalar * array.args[-2])
        else:
            rest.append(term)
    joined = (matmul(*chain, fit(sp.Add(*parts), shape_of(chain[-1])[1:])) for chain, parts in vectors.items())
    return sp.Add(*rest, *joined)


@cacheit
def size_of(expr: sp.Expr) -> int:
    """The number of nodes, as a measure of how long a formula is."""
    return 0 if isinstance(expr, Tag) else 1 + sum(map(size_of, expr.args))


def at_origin(expr: sp.Expr, variables: Iterable[sp.Symbol]) -> sp.Expr:
    """The value where the variables are 0."""
    return unbroadcast(substitute(expr, dict.fromkeys(variables, 0)))


def linked(formulas: Iterable[sp.Expr], variables: frozenset[sp.Symbol]) -> Callable[[sp.Expr], sp.Symbol]:
    """Groups the variables that the formulas tie together. Gives the leader of the group of a formula's variables."""
    leaders: dict[sp.Symbol, sp.Symbol] = {}

    def leader(formula: sp.Expr) -> sp.Symbol:
        name = next(iter(symbols_of(formula) & variables))
        while leaders.setdefault(name, name) != name:
            leaders[name] = leaders[leaders[name]]
            name = leaders[name]
        return name

    for formula in formulas:
        first = leader(formula)
        for name in symbols_of(formula) & variables:
            leaders[leader(name)] = first
    return leader
