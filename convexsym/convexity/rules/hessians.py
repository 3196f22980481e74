"""The second-order test in vectors, for every size at once."""

from __future__ import annotations

from fractions import Fraction
from itertools import product

import sympy as sp

from convexsym.convexity.abstraction import is_plain
from convexsym.convexity.analysis import OBVIOUS, Analysis, Premises, curved, derived, first
from convexsym.expr import calculus
from convexsym.expr.algebra import expand_linear, leaves, on_kernel
from convexsym.expr.calculus import partial
from convexsym.expr.conditions import is_weak, relation
from convexsym.expr.linear import Total, literal, matmul, total, transpose
from convexsym.expr.matrix_functions import inverse
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import (
    NoDerivative,
    Shape,
    fit,
    shape_of,
    sorted_symbols,
    split_scalar,
    symbols_of,
)
from convexsym.model.domains import natural_domain
from convexsym.prove.gram import ldl

_MOST_SUMS = 3
_FEW_SCALARS, _MOST_SCALARS = 12, 3000


def is_smooth(at: Analysis, expr: sp.Expr) -> bool:
    """Whether `expr` has no kink and stays off the edges of its own domain, where derivatives blow up."""
    closed = (c for c in natural_domain(expr, at.facts) if is_weak(c))
    return not calculus.kinks(expr, at.variables) and all(at.positive(-c.gap) for c in closed if at.varies(c))


def vector_hessian(at: Analysis, expr: sp.Expr) -> sp.Expr | None:
    """The Hessian of a smooth scalar in its one vector variable, if the language has a formula for it."""
    names = list(symbols_of(expr) & at.variables)
    if shape_of(expr) or len(names) != 1 or len(shape_of(names[0])) != 1 or not is_smooth(at, expr):
        return None
    try:
        return calculus.hessian(expr, names)
    except NoDerivative:
        return None


def by_hessian(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """A smooth function is convex where its Hessian is positive semidefinite."""
    hessian = vector_hessian(at, expr)
    if hessian is None:
        return None
    forms = (fit(form, shape_of(hessian)) for form in (side * hessian, expand_linear(side * hessian)))
    definite = first(at.semidefinite(form) for form in forms)
    return curved("second-order test", expr, side, (Proof("Hessian", say("the Hessian is {}", hessian)), definite))


def by_constant_hessian(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """A quadratic in arrays is convex if its second derivative along every line is >= 0."""
    if at.degree(expr) != 2 or shape_of(expr) or is_plain(expr):
        return None
    if proof := by_hessian(at, expr, side):
        return proof
    names = at.facts.find_free_names(expr)
    directions = {name: names.like("d" + name.name, name) for name in sorted_symbols(expr, at.variables)}
    form = calculus.second_differential(expr, directions)
    return curved("second-order test", expr, side, (at.nonnegative(side * form),))


def by_sparse_elimination(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """A quadratic in many scalars with rational coefficients, by exact elimination in its Hessian."""
    names = symbols_of(expr)
    if not _FEW_SCALARS < len(names) <= _MOST_SCALARS or not names <= at.variables or at.degree(expr) != 2:
        return None
    if not is_plain(expr):
        return None
    # Shorter names first, so that x2 comes before x10 and a chain stays sparse.
    place = {name: i for i, name in enumerate(sorted(names, key=lambda name: (len(name.name), name.name)))}
    matrix: list[list[Fraction | int]] = [[0] * len(place) for _ in place]
    expanded = (expand_linear(term) if term.has(sp.Add) else term for term in sp.Add.make_args(expr))
    for term in (term for part in expanded for term in sp.Add.make_args(part)):
        weight, monomial = term.as_coeff_Mul(rational=True)
        if at.degree(monomial) == 2:
            pair = (monomial.base,) * 2 if monomial.is_Pow else monomial.args
            if not all(name in place for name in pair):
                return None
            for a, b in (pair, pair[::-1]):
                matrix[place[a]][place[b]] += side * Fraction(weight.p, weight.q)
    pivots = Proof(
        "exact elimination", say("the Hessian has no " + ("negative" if side > 0 else "positive") + " pivot")
    )
    return None if ldl(matrix) is None else curved("second-order test", expr, side, (pivots,))


def by_schur_complement(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """A quadratic in two vectors, by the blocks of its Hessian."""
    names = sorted_symbols(expr, at.variables)
    if at.degree(expr) != 2 or shape_of(expr) or [len(shape_of(name)) for name in names] != [1, 1]:
        return None
    try:
        attempts = [calculus.hessian_blocks(side * expr, x, y) for x, y in (names, names[::-1])]
    except NoDerivative:
        return None
    return first(curved("Schur complement", expr, side, _block_semidefinite(at, *blocks)) for blocks in attempts)


def _block_semidefinite(at: Analysis, a: sp.Expr, b: sp.Expr, c: sp.Expr) -> Premises:
    """[[A, B], [B.T, C]] >> 0 if A is definite and C >> B.T @ inv(A) @ B, or if its blocks are multiples of
    one P >> 0 by the entries of a semidefinite 2 by 2 matrix."""
    (p, common), (q, cross), (r, last) = map(split_scalar, (a, b, c))
    if common == cross == last:
        yield from (at.semidefinite(common), at.nonnegative(p), at.nonnegative(r), at.nonnegative(p * r - q**2))
    else:
        yield at.semidefinite(a, strict=True)
        yield at.semidefinite(fit(expand_linear(c - matmul(transpose(b), inverse(a), b)), shape_of(c)))


def by_cauchy_schwarz(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """For F(S_1, ..., S_k) with S_i = sum(g_i(u)), the Hessian is diagonal plus low rank. By Cauchy-Schwarz,
    sum(g_i'' * w**2) >= sum(g_j' * w)**2 / sum(g_j'**2 / g_i''), which may outweigh the part of low rank."""
    sums = [leaf for leaf in leaves(expr) if at.varies(leaf)]
    bent = [leaf for leaf in sums if not at.is_affine(leaf)]
    if shape_of(expr) or not bent or len(sums) > _MOST_SUMS or not all(isinstance(leaf, Total) for leaf in bent):
        return None
    inner, *others = dict.fromkeys(part for leaf in bent for part in leaves(leaf.args[0]) if at.varies(part))
    if others or not at.is_affine(inner) or not is_smooth(at, expr):
        return None
    over = [leaf for leaf in sums if _is_sum_over(at, leaf, inner)]
    outer = side * expr
    low_rank = sp.Matrix([[partial(partial(outer, a), b) for a in sums] for b in sums])
    if not set(bent) <= set(over) or low_rank.is_zero_matrix:
        return None
    targets = [leaf for leaf in over if any(low_rank[sums.index(leaf), :])]
    pairings = (dict(zip(bent, choice, strict=True)) for choice in product([*targets, None], repeat=len(bent)))
    rule = "second-order test and the Cauchy-Schwarz inequality"
    attempts = (_outweighs(at, outer, inner, sums, low_rank, p, squared) for p in pairings for squared in (False, True))
    return first(curved(rule, expr, side, premises) for premises in attempts)


def _is_sum_over(at: Analysis, leaf: sp.Expr, inner: sp.Expr) -> bool:
    if not isinstance(leaf, Total) or leaf.axis is not None or leaf.shapes[0] != shape_of(inner):
        return False
    return [part for part in leaves(leaf.args[0]) if at.varies(part)] == [inner]


def _outweighs(
    at: Analysis,
    outer: sp.Expr,
    inner: sp.Expr,
    sums: list[sp.Expr],
    low_rank: sp.Matrix,
    pairing: dict[sp.Expr, sp.Expr | None],
    squared: bool,
) -> Premises:
    """The diagonal part of each sum is >= 0, and is spent on the sum that it is paired with."""
    rows = [i for i in range(len(sums)) if any(low_rank[i, :])]
    matrix, spent = low_rank.copy(), [target for target in pairing.values() if target is not None]
    for source, target in pairing.items():
        diagonal = on_kernel(sp.factor, partial(partial(source.args[0], inner), inner))
        sign = at.signed(diagonal)[0]
        weight = sign * partial(outer, source)
        statement = say("the Hessian has the diagonal part {}", relation(sign * weight * diagonal, ">="))
        yield Proof("signs", statement) if sign and at.nonnegative(weight) else None
        if target is not None:
            slope, place = partial(target.args[0], inner), sums.index(target)
            spread = _spread(at, on_kernel(sp.factor, slope**2 / (sign * diagonal)), shape_of(inner), squared)
            if len(rows) == len(spent) == 1 and spread is not None:
                # Multiplied through, so that the spread may be 0.
                matrix[place, place] = matrix[place, place] * spread + weight
            else:
                yield OBVIOUS if spread is not None and at.positive(spread) else None
                matrix[place, place] += weight / spread
            along = say("{} times the square of the change in {}", weight / spread, target)
            yield Proof("Cauchy-Schwarz inequality", say("along a line, that part is at least {}", along))
    reduced = [[on_kernel(sp.factor, matrix[i, j]) for j in rows] for i in rows]
    enough = at.nonnegative(reduced[0][0]) if len(rows) == 1 else at.semidefinite(literal(reduced))
    yield derived("signs", say("that makes up for the part of low rank"), (enough,))


def _spread(at: Analysis, ratio: sp.Expr, shape: Shape, squared: bool) -> sp.Expr | None:
    """A bound on sum(ratio) for a ratio >= 0: itself, or with `squared`, sum(r)**2 for ratio = r**2 with r >= 0."""
    if not at.nonnegative(ratio) or not all(map(at.implied, natural_domain(ratio, at.facts))):
        return None
    if not squared:
        return expand_linear(total(ratio, shape))
    weight, square = at.split(ratio)
    fits = square.is_Pow and square.exp == 2 and not shape_of(weight) and at.nonnegative(square.base)
    return weight * expand_linear(total(square.base, shape)) ** 2 if fits and at.nonnegative(weight) else None
