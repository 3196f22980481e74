"""The rules of convex calculus: sums, multiples, linear maps, and composition with a function of known shape."""

from __future__ import annotations

import sympy as sp

from convexsym.convexity.analysis import CONCAVE, CONVEX, OBVIOUS, WORDS, Analysis, curved, derived
from convexsym.convexity.atoms import with_atoms
from convexsym.expr.array_functions import ArrayFunction, Unspecified
from convexsym.expr.conditions import relation
from convexsym.expr.entrywise import Abs, Max, Min, Where, XLogY
from convexsym.expr.functions import DECREASING, INCREASING, Curvature, Monotonicity, function_of
from convexsym.expr.linear import Concat, Literal, Total
from convexsym.expr.sentences import Proof, say
from convexsym.expr.shapes import Node, shape_of, symbols_of


def by_sum(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """A sum of convex functions is convex."""
    if not expr.is_Add:
        return None
    return curved("sum", expr, side, (at.prove(term, side) for term in expr.args if not at.is_affine(term)))


def by_multiple(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """A non-negative multiple keeps the curvature, and a non-positive one turns it over."""
    if not expr.is_Mul:
        return None
    constant, rest = at.split(expr)
    if constant == 1:
        return None
    sign, signed = at.signed(constant)
    rule = "non-negative multiple" if sign > 0 else "non-positive multiple"
    return signed and curved(rule, expr, side, (signed, at.prove(rest, side * sign)))


def by_linear_map(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """So does a linear map whose coefficients have one sign."""
    if not isinstance(expr, Node):
        return None
    operands = expr.args[:-1]
    if expr.keeps_order:
        rule = "sum" if isinstance(expr, Total) else "entrywise"
        return curved(rule, expr, side, (at.prove(operand, side) for operand in operands))
    varying = [operand for operand in operands if at.varies(operand)]
    if not expr.multilinear or len(varying) > 1:
        return None
    signs = [at.signed(operand) for operand in operands if not at.varies(operand)]
    if not all(sign for sign, _ in signs):
        return None
    inner = at.prove(varying[0], side * int(sp.prod(sign for sign, _ in signs)))
    return curved("weighted sum", expr, side, (*(proof for _, proof in signs), inner))


def magnitude(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """That `abs(expr)` is convex or concave."""
    if side == CONVEX and at.is_affine(expr) or not at.varies(expr):
        return at.prove(expr, side)
    if isinstance(expr, Literal | Concat):
        return curved("entrywise", Abs(expr), side, (magnitude(at, part, side) for part in expr.args[:-1]))
    constant, rest = at.split(expr)
    if constant != 1:
        return magnitude(at, rest, side)
    sign, signed = at.signed(expr)
    bent = signed and at.prove(expr, side * sign)
    if not bent:
        return None
    if bent is OBVIOUS:
        return signed
    words = "{} and is " + ("affine" if at.is_affine(expr) else WORDS[side * sign])
    return derived(bent.rule, say(words, signed.statement), (*bent.premises, *signed.premises))  # type: ignore[union-attr]


def inner_fits(at: Analysis, inner: sp.Expr, side: int, monotonicity: Monotonicity | None) -> Proof | None:
    """What the composition rule asks of the argument of a function with this curvature and monotonicity."""
    if monotonicity is None or at.is_affine(inner):
        return at.affine(inner)
    if monotonicity in (INCREASING, DECREASING):
        return at.prove(inner, side if monotonicity is INCREASING else -side)
    return magnitude(at, inner, side)


def _composed(
    at: Analysis, expr: sp.Expr, side: int, name: str, monotonicity: Monotonicity | None, inners: tuple[sp.Expr, ...]
) -> Proof | None:
    if all(inner.is_Symbol or not at.varies(inner) for inner in inners):
        return curved(f"{name} is {WORDS[side]}", expr, side)
    matters = monotonicity is not None and not all(map(at.is_affine, inners))
    rule = f"composition: {name} is {WORDS[side]}" + (f" and {monotonicity.value}" if matters and monotonicity else "")
    return curved(rule, expr, side, (inner_fits(at, inner, side, monotonicity) for inner in inners))


def by_composition(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """h(g) is convex if h is, and g is affine, or convex where h increases, or concave where h decreases."""
    described = expr if isinstance(expr, ArrayFunction) else function_of(expr)
    if described is None or described.curvature is not Curvature(WORDS[side]):
        return None
    if isinstance(expr, Max | Min):
        rule = "pointwise maximum" if side == CONVEX else "pointwise minimum"
        return curved(rule, expr, side, (at.prove(arg, side) for arg in expr.args))
    if any(map(at.varies, expr.args[1:])):
        return None
    return _composed(at, expr, side, described.name, described.monotonicity, expr.args[:1])


def by_declaration(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """The same for an unspecified function. A conjugate is convex whatever the function."""
    if not isinstance(expr, Unspecified) or expr.part == "gradient":
        return None
    known = ("convex",) if expr.part == "conjugate" else expr.properties
    if WORDS[side] not in known:
        return None
    monotonicity = next((m for m in (INCREASING, DECREASING) if m.value in known), None)
    name = expr.function_name if expr.part == "value" else "a conjugate"
    return _composed(at, expr, side, name, monotonicity, expr.args[:-1])


def by_exponent(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """b**g is convex in g, increasing for b >= 1 and decreasing for b <= 1."""
    if not expr.is_Pow or at.varies(expr.base) or side == CONCAVE:
        return None
    if at.is_affine(expr.exp):
        return curved("exponential", expr, side, (at.positive(expr.base), at.affine(expr.exp)))
    sign, signed = at.signed(expr.base - 1)
    return signed and curved("exponential", expr, side, (at.positive(expr.base), signed, at.prove(expr.exp, sign)))


def by_relative_entropy(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """u*log(u/v) is jointly convex on u, v >= 0, and decreasing in v."""
    if isinstance(expr, XLogY):
        weight, ratio = expr.args
    elif expr.is_Mul and len(expr.args) == 2 and any(isinstance(arg, sp.log) for arg in expr.args):
        weight, logarithm = sorted(expr.args, key=lambda arg: isinstance(arg, sp.log))
        ratio = logarithm.args[0]
    else:
        return None
    if not at.is_affine(weight):
        return None
    if not at.varies(weight):
        sign, signed = at.signed(weight)
        return signed and curved("multiple", expr, side, (signed, at.prove(sp.log(ratio), side * sign)))
    for sign in (1, -1):
        u = sign * weight
        v = u / ratio if side * sign == CONVEX else u * ratio
        v = v if at.is_affine(v) else _cancelled(v)
        if (signed := at.positive(u) or at.nonnegative(v)) and (bent := at.prove(v, CONCAVE)):
            return curved("relative entropy", expr, side, (at.affine(u), signed, bent))
    return None


def _cancelled(product: sp.Expr) -> sp.Expr:
    """The product with the common numeric factor of each sum drawn out, so that (2*x + 2)/(x + 1) is 2."""
    factors = []
    for factor in sp.Mul.make_args(product):
        base, exponent = factor.as_base_exp()
        if base.is_Add and exponent.is_Integer:
            content, primitive = base.primitive()
            factors += [content**exponent, primitive**exponent]
        else:
            factors.append(factor)
    return sp.Mul(*factors)


def by_fixed_choice(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """`where` with a condition on parameters alone picks one branch at each entry."""
    if not isinstance(expr, Where) or at.varies(expr.args[0]):
        return None
    return curved("either branch", expr, side, (at.prove(branch, side) for branch in expr.args[1:]))


def by_cases(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """Each sign of a parameter in turn: of one that is only known not to be 0, or of a constant factor."""
    nonzero = (c.gap for c in at.facts.about(expr).relations if c.op == "!=" and symbols_of(c) <= symbols_of(expr))
    splits = [*((gap, "") for gap in nonzero), *((factor, "=") for factor in expr.args if expr.is_Mul)]
    for value, closed in splits:
        if not at.varies(value) and not shape_of(value) and not at.signed(value)[0]:
            cases = [relation(value, op + closed) for op in "><"]
            proofs = (
                derived("case", say("for {}", case), (at.moved(at.variables, at.facts.given(case)).prove(expr, side),))
                for case in cases
            )
            return curved("cases", expr, side, proofs)
    return None


def rewritten(at: Analysis, expr: sp.Expr, equal: sp.Expr, side: int) -> Proof | None:
    """The curvature of `expr`, from that of an equal expression."""
    proof = at.prove(equal, side) if equal != expr else None
    return derived("rewriting", say("{} equals {}, so it is " + WORDS[side], expr, equal), (proof,))


def by_atoms(at: Analysis, expr: sp.Expr, side: int) -> Proof | None:
    """A known function, spelled out."""
    if expr.is_Add or (isinstance(expr, Node) and expr.keeps_order):
        return None
    return rewritten(at, expr, with_atoms(expr, at.facts), side)
