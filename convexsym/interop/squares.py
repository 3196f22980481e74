"""Sums of squares: quadratic forms, and the vectors whose squared norms they are."""

from __future__ import annotations

from typing import NamedTuple

import sympy as sp

from convexsym.convexity.quadratics import SignedSquares, signed_squares
from convexsym.expr import linear
from convexsym.expr.algebra import expand_linear, scalar_kernel, substitute
from convexsym.expr.calculus import degree, gradient, hessian
from convexsym.expr.matrix_functions import Inverse
from convexsym.expr.shapes import NoDerivative, shape_of, sorted_symbols, symbols_of, unbroadcast
from convexsym.interop.code import Code, attribute, binary, call, negative
from convexsym.interop.constants import NoForm
from convexsym.interop.former import AFFINE, CONVEX, Former, alike, first_form, needs
from convexsym.prove import semidefinite


class _Form(NamedTuple):
    """`trace(vector.T @ matrix @ vector)`, where the vector may be a matrix."""

    vector: sp.Expr
    matrix: sp.Expr


def as_form(f: Former, expr: sp.Expr) -> _Form | None:
    if isinstance(expr, linear.Trace) and isinstance(expr.operand, linear.MatMul):
        first, *middle, last = expr.operand.operands
        if middle and first == linear.transpose(last):
            return _Form(last, linear.matmul(*middle))
    if isinstance(expr, linear.Total) and len(expr.shapes[0]) == 1:
        for factor in sp.Mul.make_args(expr.args[0]):
            if isinstance(factor, linear.MatMul) and expr.args[0] / factor == factor.args[-2]:
                return _Form(factor.operands[-1], linear.matmul(*factor.operands[:-1]))
    return None


def completed(f: Former, expr: sp.Expr) -> SignedSquares | None:
    """A quadratic with numbers for coefficients as signed squares, entry by entry."""
    kernel, back = scalar_kernel(expr)
    squares = signed_squares(kernel, symbols_of(kernel)) if degree(kernel, symbols_of(kernel)) == 2 else None
    if squares is None:
        return None
    return SignedSquares(
        *(tuple((c, u.xreplace(back)) for c, u in part) for part in (squares.positive, squares.negative))
    )


def entry_roots(f: Former, expr: sp.Expr, order: sp.Expr) -> list[sp.Expr]:
    """The u of a sum of terms `c*u**order`, where an even order may hide the sign of u."""
    roots = []
    for term in sp.Add.make_args(expr):
        constant, rest = f.split(term)
        needs(f.nonnegative(constant) if order.is_positive else f.positive(constant))
        root = constant ** (1 / order)
        for base, exponent in (factor.as_base_exp() for factor in sp.Mul.make_args(rest) if factor != 1):
            is_whole = order.is_even and (exponent / order).is_Integer
            needs(is_whole or not exponent.is_Integer or f.nonnegative(base))
            root *= base ** (exponent / order)
        roots.append(root)
    return roots


def root(f: Former, expr: sp.Expr) -> Code:
    """Code for an array whose squared entries sum to the scalar `expr`, fit to be the argument of a norm."""
    needs(not shape_of(expr))

    def by_completing() -> Code:
        squares = completed(f, expr)
        if squares is None or squares.negative:
            raise NoForm
        return _stacked([(f.magnitude(sp.sqrt(c) * u), 0) for c, u in squares.positive])

    def by_terms() -> Code:
        return _stacked([_term_root(f, term) for term in sp.Add.make_args(expr)])

    def by_hessian() -> Code:
        form, rest = _quadratic_part(f, expr)
        needs(rest == 0)
        return _form_root(f, form)

    code = first_form([by_terms, by_completing, by_hessian])
    if code is None:
        raise NoForm
    return code


def _stacked(parts: list[tuple[Code, int]]) -> Code:
    flat = [call("cp.vec", code, order="F") if rank == 2 else code for code, rank in parts]
    return parts[0][0] if len(parts) == 1 else call("cp.hstack", alike(flat))


def _term_root(f: Former, term: sp.Expr) -> tuple[Code, int]:
    constant, rest = f.split(term)
    if not isinstance(rest, linear.Total | linear.Trace):
        return f.magnitude(*entry_roots(f, term, sp.S(2))), 0
    needs(f.nonnegative(constant))
    if form := as_form(f, rest):
        return _form_root(f, _Form(form.vector, constant * form.matrix)), len(shape_of(form.vector))
    needs(isinstance(rest, linear.Total) and shape_of(rest.args[0]) == rest.shapes[0] and not rest.args[0].is_Add)
    return f.magnitude(*entry_roots(f, constant * rest.args[0], sp.S(2))), len(rest.shapes[0])


def _form_root(f: Former, form: _Form) -> Code:
    needs(f.is_constant(form.matrix) and semidefinite(form.matrix, f.facts))
    spectrum = f.define("eig", call("np.linalg.eigh", f.constant(linear.symmetric_part(form.matrix))))
    scales = call("np.sqrt", call("np.maximum", attribute(spectrum, "eigenvalues"), 0))
    factor = f.define("R", attribute(binary(attribute(spectrum, "eigenvectors"), "*", scales), "T"))
    return binary(factor, "@", f.form(form.vector, AFFINE))


def sum_of_squares(f: Former, node: linear.Total, want: int) -> Code:
    summand = node.args[0]
    needs(want == CONVEX and summand.is_Pow and summand.exp == 2 and shape_of(summand) == node.shapes[0])
    return call("cp.sum_squares", f.magnitude(summand.base), axis=node.axis)


def quadratic_form(f: Former, expr: sp.Expr, want: int) -> Code | None:
    form = as_form(f, expr)
    return _signed_form(f, form, want) if form and want else None


def _signed_form(f: Former, form: _Form, want: int) -> Code:
    matrix = linear.symmetric_part(want * form.matrix)
    if isinstance(matrix, Inverse) and not f.is_constant(matrix):
        needs(want == CONVEX and semidefinite(matrix.operand, f.facts))
        return call("cp.matrix_frac", f.form(form.vector, AFFINE), f.form(matrix.operand, AFFINE))
    if len(shape_of(form.vector)) == 2:
        code = call("cp.sum_squares", _form_root(f, _Form(form.vector, matrix)))
    else:
        needs(f.is_constant(matrix) and semidefinite(matrix, f.facts))
        code = call("cp.quad_form", f.form(form.vector, AFFINE), call("cp.psd_wrap", f.constant(matrix)))
    return code if want == CONVEX else negative(code)


def _quadratic_part(f: Former, expr: sp.Expr) -> tuple[_Form, sp.Expr]:
    """A quadratic in one vector, or in scalars, as the form of half its Hessian, and the affine rest."""
    variables = sorted_symbols(expr, f.variables)
    ranks = [len(shape_of(variable)) for variable in variables]
    needs(
        not shape_of(expr) and degree(expr, f.variables) == 2 and (ranks == [1] or (len(ranks) > 1 and not any(ranks)))
    )
    origin = dict.fromkeys(variables, 0)
    try:
        matrix = hessian(expr, variables) / 2
    except NoDerivative:
        raise NoForm from None
    slopes = (linear.total(unbroadcast(substitute(gradient(expr, v), origin)) * v, shape_of(v)) for v in variables)
    vector = variables[0] if ranks == [1] else linear.literal(variables)
    return _Form(vector, matrix), expand_linear(sp.Add(substitute(expr, origin), *slopes))


def quadratic(f: Former, expr: sp.Expr, want: int) -> Code:
    needs(want)
    is_quadratic = [degree(term, f.variables) == 2 for term in sp.Add.make_args(expr)]
    terms = sp.Add(*(term for term, chosen in zip(sp.Add.make_args(expr), is_quadratic, strict=True) if chosen))
    form, rest = _quadratic_part(f, terms)
    code, rest = _signed_form(f, form, want), rest + expr - terms
    return code if rest == 0 else binary(code, "+", f.form(rest, want))
