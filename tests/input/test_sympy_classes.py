"""Every allowlisted SymPy class has SymPy's values and domain, and every assumption its meaning."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from sympy.core.assumptions import _assume_defined
from sympy.core.facts import InconsistentAssumptions

import convexsym
from convexsym.errors import ConvexsymError, LimitError, UsageError
from convexsym.expr.kernels import Kernel
from convexsym.expr.shapes import ArraySymbol
from convexsym.model import from_sympy
from convexsym.model.reading import read
from convexsym.model.sources import to_problem

x, y = sp.symbols("x y")
A, B, v, w = (sp.MatrixSymbol(*item) for item in [("A", 2, 2), ("B", 2, 3), ("v", 2, 1), ("w", 1, 3)])
UNARY_FUNCTIONS = """exp log sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc gamma loggamma
LambertW sec csc cot sech csch coth Abs sign factorial conjugate re Heaviside sqrt cbrt digamma"""
EXPRESSIONS = [
    *(getattr(sp, name)(x) for name in UNARY_FUNCTIONS.split()),
    sp.Heaviside(x, 0), sp.polygamma(2, x), sp.beta(x, y), sp.Max(x, y, 0), sp.Min(x, 1), sp.UnevaluatedExpr(x) * y,
    sp.Rational(2, 3) * x - 3 * y / x**2 + 0.1, sp.pi * x + sp.E, 2**x, sp.Dummy("z") * x, x ** sp.Rational(-1, 2),
    *(sp.Piecewise((x, condition), (y, True)) for condition in [
        x > y, x >= 1, x < 0, x <= 0, sp.Eq(x, 1), sp.Ne(x, 0), (x > 0) & (y > 0), (x > 0) | (y > 0),
        sp.Not((x > 0) & (y > 0)),
    ]),
    A.T * v, v * w + B, x * A * B, w * B.T * v, v.T * v * w, v * (v.T * v), A.I, A**3, A**-2, (v.T * v) ** -1, B.T,
    sp.Adjoint(B), sp.Trace(A), sp.Determinant(A), B[1, 2] * v[1, 0] * w[0, 2], sp.DotProduct(v, v),
    sp.HadamardProduct(A, A.T), sp.HadamardPower(B, 2), B.applyfunc(sp.log), A + sp.Identity(2) + sp.OneMatrix(2, 2),
    sp.MatAdd(A, sp.ZeroMatrix(2, 2)),
    *(kind([[x, 1], [0, y], [y, 2]]) for kind in (sp.Matrix, sp.ImmutableMatrix, sp.SparseMatrix)),
    sp.ImmutableSparseMatrix([x, y]),
]  # fmt: skip
RELATIONS = [sp.ITE(x > 0, y > 0, y < 0), sp.Lt(x, sp.oo, evaluate=False), sp.Gt(x, -sp.oo, evaluate=False)]
COORDINATES = [sp.Rational(value) for value in ("-7/3", "-1", "-1/4", "0", "2/5", "1", "7/4")]


def evaluate_with_sympy(expr, point):
    try:
        value = expr.xreplace(point).doit()
        value = value.as_explicit() if isinstance(value, sp.MatrixExpr) else value
        entries = np.squeeze(np.array(value.evalf(), dtype=complex))
    except TypeError, ValueError:
        return np.nan
    return np.where(entries.imag == 0, entries.real, np.nan)


@pytest.mark.parametrize("expr", EXPRESSIONS, ids=str)
def test_class_has_sympy_values_and_domain(expr):
    # As an equality, an expression of any shape is a statement.
    relation = sp.Eq(expr, sp.ZeroMatrix(*expr.shape) if expr.is_Matrix else 0, evaluate=False)
    (constraint,) = to_problem(relation).constraints
    kernel, random, inside_count = Kernel([constraint.condition.lhs, *constraint.domain]), np.random.default_rng(0), 0
    for index, coordinate in enumerate(COORDINATES):
        point = {symbol: sp.Rational(5 - 3 * index, 7) for symbol in expr.free_symbols} | {x: coordinate}
        for matrix in (A, B, v, w):
            point[matrix] = sp.ImmutableMatrix(random.permutation(99)[: np.prod(matrix.shape)].reshape(matrix.shape))
            point[matrix] += (1 - 20 * (index % 2)) * sp.ones(*matrix.shape)
        expected = evaluate_with_sympy(expr, point)
        actual, *conditions = kernel({s.name: np.squeeze(np.array(point[s], dtype=float))[()] for s in point})
        is_inside = all(map(np.all, conditions)) and np.isfinite(actual).all()
        assert is_inside == np.isfinite(expected).all(), point
        if is_inside:
            np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-12, strict=True)
            inside_count += 1
    assert inside_count


@pytest.mark.parametrize("relation", RELATIONS, ids=str)
def test_relation_holds_where_it_does_in_sympy(relation):
    kernel = Kernel([constraint.condition for constraint in to_problem(relation).constraints])
    for a, b in itertools.product(COORDINATES, repeat=2):
        assert all(kernel({"x": float(a), "y": float(b)})) == bool(relation.xreplace({x: a, y: b}))


def test_every_allowlisted_class_has_a_case():
    roots = [sp.ImmutableMatrix(e) if isinstance(e, sp.MatrixBase) else e for e in (*EXPRESSIONS, *RELATIONS)]
    tested = {type(node) for root in roots for node in sp.preorder_traversal(root)} | set(map(type, EXPRESSIONS))
    assert from_sympy.READERS.keys() - tested == {ArraySymbol}
    problem = read("variable z[n]; sum(exp(z))")
    assert to_problem(problem.objective) == problem


@pytest.mark.parametrize("key", sorted(_assume_defined))
@pytest.mark.parametrize("value", [True, False])
def test_assumption_becomes_its_domain_or_is_refused(key, value):
    try:
        problem = to_problem(sp.Symbol("z", **{key: value}))
    except UsageError, InconsistentAssumptions:
        assert not key.endswith(("positive", "negative"))
        return
    for number in (-sp.pi, sp.S(-2), -sp.S.Half, sp.S.Zero, sp.S.One, sp.sqrt(2), sp.S(3), sp.S(4)):
        if (holds := getattr(number, f"is_{key}")) is not None:
            assert all(Kernel(problem.domain)({"z": float(number)})) == (holds == value)


def test_a_size_may_appear_only_in_a_constant_matrix():
    size = sp.Symbol("n", integer=True)
    assert to_problem(x * sp.Trace(sp.Identity(size))) == read("x*trace(eye(n))")


def test_a_size_takes_no_further_assumption():
    size = sp.Symbol("n", even=True)
    with pytest.raises(UsageError, match="size n"):
        to_problem(sp.Trace(sp.MatrixSymbol("M", size, size)))


@pytest.mark.parametrize("text", ["1e-400", "-2.5e-320", "1e400", "0.1", "0.12345678901234567890123"])
def test_a_float_keeps_its_value(text):
    assert to_problem(sp.Float(text) * x).objective.as_coeff_Mul()[0] == sp.Rational(Fraction(text))


def test_a_float_past_the_digit_limit_is_refused():
    with pytest.raises(LimitError):
        to_problem(sp.Float(10) ** -(10**8) * x)


@pytest.mark.parametrize("name", ["S", "exp", "square", "Log", "len", "np.exp", "f"])
def test_an_undefined_function_takes_no_built_in_meaning(name):
    with pytest.raises(ConvexsymError):
        to_problem(sp.Function(name)(x))


def test_a_declared_function_may_have_a_library_name():
    assert to_problem(["function S convex", sp.Function("S")(x)]) == read("function S convex; S(x)")


class ShiftedExp(sp.exp):
    pass


@pytest.mark.parametrize(
    "expr",
    [
        ShiftedExp(x), sp.re(sp.asin(x)), sp.polygamma(sp.S.Half, x), sp.LambertW(x, -1), sp.Ne(A, A.T),
        sp.Or(sp.Eq(A, A.T), x > 0), sp.Symbol("z", commutative=False) * x, sp.Function("f", positive=True)(x),
    ],
    ids=str,
)  # fmt: skip
def test_refuses_what_it_would_misread(expr):
    with pytest.raises(ConvexsymError):
        to_problem(["function f convex", expr])


def test_a_wrong_translation_is_refused_at_import(monkeypatch):
    monkeypatch.setitem(from_sympy.READERS, sp.sinh, from_sympy.READERS[sp.cosh])
    for source in (sp.sinh(x) + y, sp.sinh(v[0, 0]) <= 1):
        with pytest.raises(UsageError, match="value differs"):
            to_problem(source)


@pytest.mark.parametrize(
    "expr",
    [
        sp.expand((x - 1) ** 60), sp.sin(10**20 * x), sp.sin(x) ** 2 + sp.cos(x) ** 2 - 1, 1 / sp.exp(sp.exp(900 * x)),
        (sp.exp(-9000 * x) + sp.exp(-9001 * x)) ** sp.Rational(1, 9000), sp.log(1 + sp.exp(-90 * x)) * 10**40,
        sp.log(1 + sp.exp(-90 * x)) * sp.exp(90 * x), sp.log(1 + x / 10**17) ** sp.Rational(1, 20),
    ],
)  # fmt: skip
def test_rounding_does_not_refuse_an_import(expr):
    assert to_problem(expr).variables[0].name == "x"


def test_a_greek_name_is_one_symbol():
    alpha = sp.Symbol("α")
    assert convexsym.solve(alpha**2, constraints="`α` >= 1").point["α"] == pytest.approx(1)
    with pytest.raises(UsageError, match="backticks"):
        to_problem(alpha**2, constraints="α >= 1")
