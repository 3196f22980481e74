"""Expressions as syntax trees, laid out as a person would write them, and as canonical text."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction

import sympy as sp
from sympy.core.cache import cacheit

from convexsym.errors import UsageError
from convexsym.expr.algebra import expand_linear, size_of
from convexsym.expr.array_functions import ArrayFunction, Norm, Unspecified
from convexsym.expr.conditions import MIRRORED, AllOf, AnyOf, Condition, Relation
from convexsym.expr.functions import function_of
from convexsym.expr.linear import WHOLE, Eye, Index, Key, Literal, MatMul, Total, Transpose, is_symmetric, transpose
from convexsym.expr.matrix_functions import LambdaMax, LambdaMin, LogDet, NuclearNorm, SpectralNorm
from convexsym.expr.shapes import Broadcast, Node, fit, shape_of, symbols_of
from convexsym.syntax import tree as t
from convexsym.syntax.canonical import canonical

_CONSTANTS = {sp.pi: "pi", sp.oo: "inf"}


def text(expr: sp.Expr) -> str:
    """The canonical text. Raises `Unprintable` on a part that the language lacks."""
    return canonical(to_tree(expr))


class Unprintable(UsageError):
    """SymPy made something that the language lacks, such as a complex number or a `Piecewise`."""

    def __str__(self) -> str:
        return f"a derived formula holds SymPy's {self.args[0]}, which the problem language cannot express"


@cacheit
def to_tree(expr: sp.Expr) -> t.Tree:
    expr = sp.S(expr)
    rank = len(shape_of(expr))
    if expr.is_Symbol:
        return t.Name(expr.name, rank=rank)
    if expr.is_Integer and expr.p >= 0:
        return t.Number(Fraction(expr.p))
    if expr.is_Float and expr >= 0:
        return t.Number(Fraction(float(expr)), f"{float(expr):.12g}")
    if expr in _CONSTANTS:
        return t.Name(_CONSTANTS[expr])
    if expr is sp.E:
        return _call("exp", [1])
    if expr.is_Add or _is_negative(expr):
        return _sum(expr, rank)
    if expr.is_Mul or expr.is_Rational or (expr.is_Pow and _is_negative(expr.exp)):
        return _product(expr, rank)
    if expr.is_Pow:
        if expr.exp is sp.S.Half:
            return _call("sqrt", [expr.base], rank)
        return t.Power(to_tree(expr.base), to_tree(expr.exp), rank=rank)
    if isinstance(expr, Condition):
        return _condition(expr, rank)
    if isinstance(expr, Node):
        return _node(expr, rank)
    if (in_polygamma := _rewrite_as_polygamma(expr)) is not None:
        return to_tree(in_polygamma)
    function = function_of(expr)
    if function is None or (isinstance(expr, sp.LambertW) and len(expr.args) > 1):
        raise Unprintable(type(expr).__name__)
    return _call(function.name, expr.args, rank)


def _rewrite_as_polygamma(constant: sp.Expr) -> sp.Expr | None:
    """The constants to which SymPy evaluates `polygamma` at a rational point, in terms of that function."""

    def build_polygamma(order: sp.Expr | int, point: sp.Expr | int) -> sp.Expr:
        return sp.polygamma(order, point, evaluate=False)

    if constant is sp.EulerGamma:
        return -build_polygamma(0, 1)
    if constant is sp.Catalan:
        return (build_polygamma(1, sp.Rational(1, 4)) - sp.pi**2) / 8
    if isinstance(constant, sp.zeta) and constant.args[0].is_Integer and constant.args[0] > 1:
        order, point = (*constant.args, 1)[:2]
        return (-1) ** order * build_polygamma(order - 1, point) / sp.factorial(order - 1)
    return None


def _call(name: str, arguments: Iterable[sp.Expr], rank: int = 0, axis: int | None = None) -> t.Call:
    keywords = () if axis is None else (("axis", to_tree(axis)),)
    return t.Call(name, tuple(map(to_tree, arguments)), keywords, rank=rank)


def _is_negative(expr: sp.Expr) -> bool:
    coefficient = expr.args[0] if expr.is_Mul else expr
    return coefficient.p < 0 if coefficient.is_Rational else bool(coefficient.is_Number and coefficient < 0)


def _unsigned(term: sp.Expr) -> sp.Expr:
    if not _is_negative(term):
        return term
    if not term.is_Mul:
        return -term
    coefficient, *factors = term.args
    return sp.Mul(*([] if coefficient == -1 else [-coefficient]), *factors, evaluate=False)


def _names(expr: sp.Expr) -> list[str]:
    return sorted(s.name for s in symbols_of(expr))


def _term_order(term: sp.Expr) -> tuple[object, ...]:
    """Longer terms first, as in a polynomial; numbers last."""
    rest = term.as_coeff_Mul()[1]
    power = float(rest.exp) if rest.is_Pow and rest.exp.is_Rational else 1.0
    plain = rest.operand if isinstance(rest, Transpose) else rest
    return not symbols_of(term), -size_of(plain), _names(rest), -power, plain is not rest


def _sum(expr: sp.Expr, rank: int) -> t.Tree:
    terms = sorted(sp.Add.make_args(expr), key=_term_order)
    leading = next((term for term in terms if not _is_negative(term)), terms[0])
    terms = [leading, *(term for term in terms if term is not leading)]
    return t.Sum(tuple(("-" if _is_negative(term) else "+", to_tree(_unsigned(term))) for term in terms), rank=rank)


def _factor_order(factor: sp.Expr) -> tuple[object, ...]:
    base = factor.base if factor.is_Pow else factor
    return bool(symbols_of(factor)), bool(shape_of(factor)), not base.is_Symbol, not base.is_Add, _names(factor)


def _chained(operator: str, factors: list[t.Tree]) -> t.Tree:
    if len(factors) == 1:
        return factors[0]
    pairs = (("*", factors[0]), *((operator, factor) for factor in factors[1:]))
    ends = factors[0].rank + factors[-1].rank - 2
    return t.Product(pairs, rank=ends if operator == "@" else max(factor.rank for factor in factors))


def _product(expr: sp.Expr, rank: int) -> t.Tree:
    above, below = [], []
    for factor in sorted(sp.Mul.make_args(expr), key=lambda f: (not f.is_Number, *_factor_order(f))):
        if factor.is_Rational:
            above += [to_tree(factor.p)] * (factor.p != 1)
            below += [to_tree(factor.q)] * (factor.q != 1)
        elif factor.is_Pow and _is_negative(factor.exp):
            below.append(to_tree(factor.base if factor.exp == -1 else sp.Pow(factor.base, -factor.exp, evaluate=False)))
        else:
            above.append(to_tree(factor))
    numerator = _chained("*", above or [to_tree(1)])
    return t.Product((("*", numerator), ("/", _chained("*", below))), rank=rank) if below else numerator


def _condition(condition: Condition, rank: int) -> t.Tree:
    if isinstance(condition, Relation):
        return t.Comparison((to_tree(condition.lhs), to_tree(condition.rhs)), (condition.op,), rank=rank)
    if not condition.args:
        return t.Comparison((to_tree(0), to_tree(int(isinstance(condition, AnyOf)))), ("==",))
    parts = chained(condition.args) if isinstance(condition, AllOf) else list(map(to_tree, condition.args))
    return parts[0] if len(parts) == 1 else t.Logic(condition.word, tuple(parts), rank=rank)


def chained(conditions: Iterable[Condition]) -> list[t.Tree]:
    """The conditions in order, a lower bound and the upper bound after it joined as `a <= x <= b`."""
    trees: list[t.Tree] = []
    lower: tuple[sp.Expr, str, sp.Expr] | None = None
    for condition in conditions:
        upper = None
        if isinstance(condition, Relation) and condition.op in ("<", "<=", ">", ">="):
            upper = (condition.lhs, condition.op, condition.rhs)
            upper = upper if condition.op[0] == "<" else (condition.rhs, MIRRORED[condition.op], condition.lhs)
        if lower and upper and lower[2] == upper[0] and symbols_of(upper[0]):
            sides = tuple(map(to_tree, (lower[0], lower[2], upper[2])))
            trees[-1], lower = t.Comparison(sides, (lower[1], upper[1]), rank=sides[1].rank), None
        else:
            trees.append(to_tree(condition))
            lower = upper
    return trees


def _key(key: Key) -> t.Tree:
    if not isinstance(key, tuple):
        return to_tree(key)
    start, stop, step = (None if end is None else to_tree(end) for end in key)
    return t.Slice(start, stop, step)


def _node(node: Node, rank: int) -> t.Tree:
    operands = node.operands
    if isinstance(node, Broadcast):
        filled = _call("zeros" if node.args[0] == 0 else "ones", node.dims, rank)
        return filled if node.args[0] in (0, 1) else _chained("*", [to_tree(node.args[0]), filled])
    if isinstance(node, Total):
        return _total(node, rank)
    if isinstance(node, MatMul):
        return _chained("@", list(map(to_tree, operands)))
    if isinstance(node, Transpose):
        return t.Transposed(to_tree(operands[0]), rank=rank)
    if isinstance(node, Index):
        keys = node.options[:1] if node.options[1:] == (WHOLE,) else node.options
        return t.Subscript(to_tree(operands[0]), tuple(map(_key, keys)), rank=rank)
    if isinstance(node, Literal):
        rows = (_zero_row(row) or to_tree(row) for row in operands)
        return t.Bracketed(tuple(rows), rank=rank)
    if isinstance(node, Eye):
        return _call("eye", node.options, rank)
    if isinstance(node, Unspecified):
        return _call(node.function_name + ("" if node.part == "value" else f".{node.part}"), operands, rank)
    if isinstance(node, NuclearNorm | SpectralNorm):
        return t.Call("norm", (to_tree(operands[0]), t.String("nuc") if isinstance(node, NuclearNorm) else to_tree(2)))
    if isinstance(node, LogDet | LambdaMax | LambdaMin) and _may_be_asymmetric(matrix := operands[0]):
        # The node reads the symmetric part, which the function of the language never does.
        doubled = t.Sum((("+", to_tree(matrix)), ("+", to_tree(transpose(matrix)))), rank=2)
        return t.call(node.name, t.Product((("*", doubled), ("/", to_tree(2))), rank=2))
    if isinstance(node, Norm) and node.order == 2:
        operands = operands[:1]
    return _call(node.name, operands, rank, node.axis if isinstance(node, ArrayFunction) else None)


def _may_be_asymmetric(matrix: sp.Expr) -> bool:
    return shape_of(matrix)[0] != 1 and not is_symmetric(matrix) and expand_linear(matrix - transpose(matrix)) != 0


def _zero_row(row: sp.Expr) -> t.Tree | None:
    if isinstance(row, Broadcast) and row.args[0] == 0 and row.dims[0].is_Integer:
        return t.Bracketed((to_tree(0),) * int(row.dims[0]), rank=1)
    return None


def _total(node: Total, rank: int) -> t.Tree:
    """A sum, or the inner product or squared norm that it is."""
    summand, shape = node.args[0], node.shapes[0]
    if node.axis is None and summand.is_Pow and summand.exp == 2:
        base = fit(summand.base, shape)
        if base.is_Symbol and len(shape) == 1:
            return _chained("@", [to_tree(base)] * 2)
        return t.Power(_call("norm", [base]), to_tree(2))
    factors = sorted(sp.Mul.make_args(summand), key=lambda f: (isinstance(f, MatMul), *_factor_order(f)))
    if len(shape) == 1 and len(factors) > 1 and all(shape_of(f) == shape for f in factors):
        *rest, right = factors
        left = sp.Mul(*rest)
        plain = all(f.is_Symbol or f.is_Add or isinstance(f, Node) for f in factors)
        weighted = left.is_Symbol and left not in symbols_of(right) and not (right.is_Pow and _is_negative(right.exp))
        if plain or weighted:
            chain = right.operands if isinstance(right, MatMul) else (right,)
            if isinstance(left, MatMul) and chain[len(chain) - len(left.operands) :] == left.operands:
                chain = (*chain[: -len(left.operands)], left)
            return _chained("@", [to_tree(left), *map(to_tree, chain)])
    return _call("sum", node.operands, rank, node.axis)
