"""Multiples of the functions whose conjugates are tabled, and maxima and log-sum-exps of affine functions."""

from __future__ import annotations

import sympy as sp

from convexsym.duality.conjugates.blocks import Block, Outcome, Search, Stuck, sign_of
from convexsym.duality.tidy.factors import signs
from convexsym.duality.tidy.normal import normal
from convexsym.expr.algebra import at_origin
from convexsym.expr.array_functions import (
    ArrayFunction,
    Largest,
    LogSumExp,
    Norm,
    Smallest,
    SumLargest,
    Unspecified,
    norm,
)
from convexsym.expr.calculus import gradient, is_affine
from convexsym.expr.conditions import Condition, Relation, relation
from convexsym.expr.entrywise import Abs, Max, Softplus, XLogY
from convexsym.expr.functions import CONCAVE, Restricted, function_of
from convexsym.expr.linear import Total, is_symmetric, total, transpose
from convexsym.expr.matrix_functions import LogDet, MatrixFunction, NuclearNorm, SpectralNorm, inverse
from convexsym.expr.sentences import Step, say
from convexsym.expr.shapes import depends_on, fit, shape_of, split_constant, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.prove import implied

NORMS = (Abs, Norm, SpectralNorm, NuclearNorm)
_MOST_PIECES = 60
# The inverse of the derivative, for the tabled functions that are strictly convex or concave.
_MAXIMIZERS = {
    sp.exp: sp.log,
    sp.log: lambda s: -1 / s,
    sp.cosh: sp.asinh,
    Softplus: lambda s: sp.log(s / (1 - s)),
    LogDet: lambda s: -inverse(s),
}


def dual_norm(slope: sp.Expr, p: sp.Expr, axis: int | None = None) -> sp.Expr:
    """For p = 1, p = inf, or p proved larger than 1. The language has few entrywise norms of a matrix."""
    q = sp.oo if p == 1 else sp.S.One if p == sp.oo else p / (p - 1)
    if len(shape := shape_of(slope)) == 1 or axis is not None or q == 2:
        return norm(slope, q, axis)
    return Largest.of(fit(Abs(slope), shape)) if q == sp.oo else total(Abs(slope) ** q, shape) ** (1 / q)


def _entry(atom: sp.Expr, slope: sp.Expr) -> Restricted | None:
    if isinstance(atom, ArrayFunction):
        return atom.fenchel(slope) if atom.axis is None else None
    function = function_of(atom)
    return function.conjugate(slope, *atom.args[1:]) if function and function.conjugate else None


def _magnified(condition: Condition, s: sp.Symbol, weight: sp.Expr) -> Condition:
    """The condition on `s/weight`, where each side is constant or homogeneous. It is right at weight 0 too."""
    sides = (side if depends_on(side, [s]) else weight * side for side in condition.args[:2])
    return Relation(*sides, condition.args[2])


def _unspecified(atom: Unspecified, weight: sp.Expr, block: Block) -> Outcome:
    """A closed convex function is the conjugate of its conjugate."""
    if sign_of(weight, block.facts) <= 0 or (atom.part == "conjugate" and "convex" not in atom.properties):
        raise Stuck("the conjugate of {} has no name", block.function)
    slope = fit(block.slopes[0] / weight, shape_of(block.variables[0]))
    return Outcome(weight * atom.companion("conjugate" if atom.part == "value" else "value", slope))


def tabled(block: Block, search: Search) -> Outcome | None:
    """For c > 0, the conjugate of c g is c g*(s/c)."""
    x, facts = block.variables[0], block.facts
    weight, atom = split_constant(block.function, block.variable_set)
    if isinstance(atom, Total) and atom.args[0] == Abs(x) and atom.shapes[0] == shape_of(x):
        atom = norm(x, 1)
    if len(block.variables) > 1 or not atom.args or atom.args[0] != x or any(a.has(x) for a in atom.args[1:]):
        return None
    if isinstance(atom, Unspecified):
        is_plain = not block.domain and len(atom.shapes) == 1 and atom.part != "gradient"
        return _unspecified(atom, weight, block) if is_plain else None
    s = block.fresh("s", shape_of(x), is_symmetric(x))
    entry = _entry(atom, s)
    if entry is None or not all(implied(c, facts.given(*natural_domain(atom)), quick=True) for c in block.domain):
        return None
    if isinstance(atom, Norm) and atom.order != sp.oo and sign_of(atom.order - 1, facts) < 0:
        return None
    described = atom if isinstance(atom, ArrayFunction) else function_of(atom)
    weight = -weight if described and described.curvature == CONCAVE else weight
    (value, conditions), slope = entry, block.slope(x)
    if isinstance(atom, Norm):
        conditions = (relation(dual_norm(s, atom.order), "<=", 1),)
    homogeneous = isinstance(atom, ArrayFunction | Abs)
    may_vanish = homogeneous and (value == 0 or isinstance(atom, LogSumExp)) and -1 not in signs(weight, facts)
    if not may_vanish and not isinstance(atom, NORMS) and sign_of(weight, facts) <= 0:
        return None
    unit = fit(slope / weight, shape_of(x))
    if homogeneous:
        conditions = tuple(_magnified(c, s, weight).xreplace({s: slope}) for c in conditions)
    else:
        conditions = tuple(c.xreplace({s: unit}) for c in conditions)
    if isinstance(atom, MatrixFunction) and atom.needs_square and not is_symmetric(x):
        conditions = (relation(slope, "==", transpose(slope)), *conditions)
    if isinstance(atom, LogSumExp) and 0 in signs(weight, facts):
        value = value.xreplace({s: slope}) - XLogY(weight, weight)
    else:
        value = weight * value.xreplace({s: unit})
    maximizer = _MAXIMIZERS.get(type(atom))
    point = {x: maximizer(unit)} if maximizer else {x: sp.S.Zero} if value == 0 else {}
    if isinstance(atom, LogSumExp) and 0 not in signs(weight, facts):
        point = {x: sp.log(unit)}
    unique = bool(maximizer) and (len(shape_of(x)) < 2 or is_symmetric(x))
    return Outcome(value, conditions, point, unique, (Step(say("The conjugate of {} is a standard one.", atom)),))


def largest_magnitudes(block: Block, search: Search) -> Outcome | None:
    """The sum of the k largest magnitudes is the norm dual to the larger of norm(s, inf) and norm(s, 1)/k."""
    x = block.variables[0]
    weight, atom = split_constant(block.function, block.variable_set)
    if len(block.variables) > 1 or block.domain or not isinstance(atom, SumLargest) or atom.args[0] != Abs(x):
        return None
    bounds = ((sp.S.One, weight), (sp.oo, atom.args[1] * weight))
    conditions = tuple(relation(dual_norm(block.slope(x), p), "<=", bound) for p, bound in bounds)
    return Outcome(sp.S.Zero, conditions, {x: sp.S.Zero}, steps=(Step(say("{} is a norm.", atom)),))


def spread_of_entries(block: Block, search: Search) -> Outcome | None:
    """`max(x) - min(x)` is the support function of the differences of two points of the simplex."""
    x = block.variables[0]
    if len(block.variables) > 1 or block.domain or len(shape_of(x)) != 1 or not block.function.is_Add:
        return None
    weight, _ = split_constant(next((t for t in block.function.args if t.has(Largest)), sp.S.Zero), block.variable_set)
    if block.function != weight * Largest.of(x) - weight * Smallest.of(x) or -1 in signs(weight, block.facts):
        return None
    slope = block.slope(x)
    conditions = relation(total(slope, x.dims), "=="), relation(norm(slope, 1), "<=", 2 * weight)
    return Outcome(sp.S.Zero, conditions, {x: sp.S.Zero})


def weighted_mean(block: Block, search: Search) -> Outcome | None:
    """By the inequality of the means, for a multiple of a product of powers whose exponents add up to 1."""
    weight, mean = split_constant(-block.function, block.variable_set)
    if len(block.variables) < 2 or any(map(shape_of, block.variables)) or not (mean.is_Mul or mean.is_Pow):
        return None
    inside, known = block.facts.given(*(relation(x, ">") for x in block.variables)), block.facts.given(*block.domain)
    shares = [normal(x * gradient(mean, x) / mean, inside) for x in block.variables]
    if any(depends_on(a, block.variable_set) or signs(a, block.facts) != {1} for a in shares):
        return None
    on_orthant = all(implied(c, inside, quick=True) for c in block.domain) and all(
        implied(relation(x, ">="), known, quick=True) for x in block.variables
    )
    weight *= mean.xreplace(dict.fromkeys(block.variables, sp.S.One))
    if not on_orthant or normal(sp.Add(*shares), block.facts) != 1 or -1 in signs(weight, block.facts):
        return None
    cost = sp.Mul(*((-slope / share) ** share for slope, share in zip(block.slopes, shares, strict=True)))
    conditions = (*(relation(slope, "<=") for slope in block.slopes), relation(cost, ">=", weight))
    step = Step(say("Apply the inequality of the arithmetic and geometric means, with the weights {}.", shares))
    return Outcome(sp.S.Zero, conditions, dict.fromkeys(block.variables, sp.S.Zero), steps=(step,))


def _pieces(atom: sp.Expr) -> list[sp.Expr] | None:
    """The options of a maximum, or the exponents of a log-sum-exp."""
    if isinstance(atom, Max):
        return list(atom.args)
    if not isinstance(atom, sp.log):
        return None
    exponents = []
    for term in sp.Add.make_args(atom.args[0]):
        weight, rest = term.as_coeff_Mul()
        if weight <= 0 or not (rest == 1 or isinstance(rest, sp.exp)):
            return None
        exponents.append(sp.log(weight) + (rest.args[0] if rest != 1 else 0))
    return exponents


def affine_pieces(block: Block, search: Search) -> Outcome | None:
    """The slope of a maximum or log-sum-exp of affine functions is a mixture of theirs.

    If their slopes are affinely independent, the slope fixes the weights.
    """
    weight, atom = split_constant(block.function, block.variable_set)
    pieces = _pieces(atom)
    if not pieces or block.domain or any(map(shape_of, block.variables)) or len(pieces) > _MOST_PIECES:
        return None
    if not all(is_affine(piece, block.variable_set) for piece in pieces):
        return None
    matrix = sp.Matrix([[gradient(piece, x) for piece in pieces] for x in block.variables] + [[1] * len(pieces)])
    rows = matrix.T.rref()[1] if not any(map(symbols_of, matrix)) else ()
    if len(rows) < len(pieces) or sign_of(weight, block.facts) <= 0:
        return None
    target = sp.Matrix([*block.slopes, weight])
    shares = matrix.extract(rows, range(len(pieces))).inv() * target.extract(rows, [0])
    conditions = [relation(share, ">=") for share in shares]
    conditions += [relation(gap, "==") for gap in matrix * shares - target]
    value = -sum(share * at_origin(piece, block.variables) for share, piece in zip(shares, pieces, strict=True))
    if not isinstance(atom, Max):
        value += total(sp.Add(*(XLogY(share, share / weight) for share in shares)), ())
    step = Step(
        say("The slope must be a mixture of the slopes of {}, with the weights", pieces), tuple(shares / weight)
    )
    return Outcome(value, tuple(conditions), steps=(step,))
