"""Every allowlisted CVXPY atom, constraint class and attribute has CVXPY's values and domain."""

import warnings

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.atoms.affine import wraps
from cvxpy.constraints.power import PowCone3DApprox
from scipy import sparse

import convexsym
from convexsym.errors import UsageError
from convexsym.expr.kernels import Kernel
from convexsym.model import from_cvxpy
from convexsym.model.cvxpy_leaves import ATTRIBUTES
from convexsym.model.reading import read
from convexsym.model.sources import to_problem

RANDOM = np.random.default_rng(3)
x, y, s, t = cp.Variable(3, name="x"), cp.Variable(3, name="y"), cp.Variable(name="s"), cp.Variable(name="t")
X, Q, column = cp.Variable((2, 3), name="X"), cp.Variable((3, 3), name="Q"), cp.Variable((3, 1), name="column")
S, T = cp.Variable((3, 3), symmetric=True, name="S"), cp.Variable((5, 5), symmetric=True, name="T")
A, TALL, GRAM = RANDOM.normal(size=(2, 3)), RANDOM.normal(size=(50, 3)), np.cov(RANDOM.normal(size=(3, 9)))
SYMMETRIC_ATOMS = ("log_det", "MatrixFrac", "tr_inv", "lambda_max", "lambda_sum_largest")
NOTHING = np.zeros(3, dtype=bool)
ENTRYWISE_FUNCTIONS = [
    cp.abs, cp.exp, cp.log, cp.log1p, cp.entr, cp.xexp, cp.logistic, cp.sqrt, cp.square, cp.inv_pos, cp.huber, cp.real,
    cp.conj, cp.imag, cp.loggamma, cp.log_normcdf, cp.one_minus_pos, wraps.nonneg_wrap, wraps.nonpos_wrap,
    *(getattr(cp.nlp, name) for name in ("sin", "cos", "tan", "atan", "sinh", "tanh", "asinh", "atanh", "normcdf")),
]  # fmt: skip
REDUCTIONS = [
    cp.sum, cp.max, cp.min, cp.log_sum_exp, cp.prod, cp.norm1, cp.norm_inf, cp.pnorm, cp.sum_squares, cp.geo_mean,
    cp.mean, cp.std, lambda array, **options: cp.sum_largest(array, 1.5, **options),
    lambda array, **options: cp.quad_over_lin(array, s, **options),
]  # fmt: skip
with warnings.catch_warnings(action="ignore"):
    ATOMS = [
        *(function(array) for function in ENTRYWISE_FUNCTIONS for array in (s, x, X)),
        *(function(array) for function in REDUCTIONS for array in (x, X)),
        *(function(X, axis=0) for function in REDUCTIONS), cp.sum(X, axis=(0, 1)), cp.sum(x, axis=0),
        *(function(X, axis=-1, keepdims=True) for function in REDUCTIONS),
        *(cp.power(x, p, approx=approx) for p in (0, 1, 3, 4, 6, 1.5, -0.5, -2) for approx in (True, False)),
        *(cp.pnorm(X, p, approx=approx) for p in (3, 1.5, 0.5, -1, np.pi) for approx in (True, False)),
        *(cp.geo_mean(x, p, approx=approx) for p in ([1, 2, 0], [0, 1, 0], [1, np.e, 3]) for approx in (True, False)),
        *(cp.norm(X, p) for p in (1, 2, "fro", "nuc", "inf")), cp.harmonic_mean(x), cp.inv_prod(x),
        *(cp.lambda_sum_largest(T, k) for k in (1, 2, 3, 4, 5, 2.5, 0.5)), cp.lambda_sum_smallest(Q, 2),
        *(function(Q) for function in (cp.lambda_max, cp.lambda_min, cp.tr_inv, cp.log_det, cp.trace)),
        *(wrap(S) for wrap in (cp.psd_wrap, wraps.nsd_wrap, cp.symmetric_wrap, cp.hermitian_wrap)),
        *(cp.transpose(Q, axes) for axes in (None, (0, 1), (1, 0), (-2, -1), (-1, -2), (0, -1))), cp.swapaxes(X, 0, 1),
        cp.skew_symmetric_wrap(Q - Q.T), cp.lambda_sum_largest(Q, 3), cp.lambda_max(cp.bmat([[1, t], [s, 1]])),
        cp.sqrt(cp.sum_squares(x) + 1), x @ y, cp.multiply(x, y) / s, cp.multiply(X, x) - 2, A @ x - s, X.T @ X,
        cp.sum_largest(X, 2), cp.sum_smallest(x, 2), cp.rel_entr(x, y), cp.kl_div(x, s), cp.huber(x, 1.2),
        cp.maximum(x, y, 1), cp.minimum(X, s), cp.quad_form(x, GRAM), cp.quad_form(A[0], S), cp.matrix_frac(x, S),
        cp.matrix_frac(X.T, S), cp.trace(S @ S), cp.diag(x), cp.diag(x, -1), cp.diag(Q), cp.diag(Q, 1), cp.outer(x, y),
        cp.hstack([x, s]), cp.vstack([X, x]), cp.vstack([s, s]), cp.broadcast_to(x, (2, 3)),
        cp.broadcast_to(column, (3, 2)),
        cp.bmat([[S, column], [column.T, cp.reshape(s, (1, 1), order="F")]]),
        *(cp.concatenate([X, X], axis=axis) for axis in (0, 1, None)),
        *(cp.reshape(X, shape, order=order) for shape in (6, (3, 2)) for order in "FC"),
        x[::-1], x[-1], X[1], X[:, 1:], x[[0, 2]], X[A > 0], x[:, None], cp.cumsum(X, axis=1), cp.diff(x), cp.tv(X),
        x[1:9], x[-9:2], x[2:0:-1], cp.kron(A, X), cp.kron(X, A), cp.vec(cp.upper_tri(Q), "F"),
        cp.convolve([1, 2], x),
        cp.conv([1, 2], x), column.T @ column, s + np.zeros(4), cp.sum_squares(TALL @ x - 1), cp.abs(x - column),
        cp.norm1(sparse.csr_array(TALL) @ x), s * cp.Parameter(value=-2.0) ** 3, s * cp.CallbackParam(lambda: 2.0),
        cp.sum(x[NOTHING]) + s, cp.norm1(x[:0]) + s, cp.hstack([x[:0], y]),
    ]  # fmt: skip
    CONSTRAINTS = [
        x <= y, s >= 0.5, cp.NonNeg(x), cp.NonPos(x), cp.abs(s) == s, cp.Zero(cp.neg(x)), Q >> 0, S << 4 * np.eye(3),
        cp.SOC(3 * s, x), cp.SOC(2 * y, X), cp.SOC(2 * y[:2], X, axis=1), cp.ExpCone(s - 2, t, x[0]),
        cp.ExpCone(x - 3, y, x), cp.PowCone3D(s, t, x[0], 0.25), cp.PowCone3D(x, y, x / 2, [0.2, 0.5, 0.7]),
        PowCone3DApprox(s, t, x[0], 0.25),
    ]  # fmt: skip
ATTRIBUTE_VALUES = {name: [True] for name in ("pos", "neg", "nonneg", "nonpos", "PSD", "NSD", "symmetric", "diag")}
ATTRIBUTE_VALUES["bounds"] = [[0, None], [-1, 1], [np.where(np.eye(3), 0, -np.inf), np.full((3, 3), 2.0)]]


def assign_points(variables):
    """Gives the variables values of each sign, symmetric and definite or not, and yields them by name."""
    random = np.random.default_rng(0)
    for low, high in [(0.1, 0.9), (1.7, 2.9), (-0.9, 0.9), (-0.9, -0.1), (-2.9, -1.1)]:
        for is_definite in (False, True):
            for variable in variables:
                value = random.uniform(low, high, variable.shape)
                if variable.ndim == 2 and len(set(variable.shape)) == 1 and (is_definite or variable.is_symmetric()):
                    value = (value + value.T) / 2 + is_definite * 3 * (low + high) * np.eye(len(value))
                variable.value = value if variable.shape or not is_definite else (low + high) / 2
            yield {variable.name(): variable.value for variable in variables}


def walk_expression(expr):
    yield expr
    for arg in expr.args:
        yield from walk_expression(arg)


def is_in_cvxpy_domain(expr):
    """`domain` omits the symmetry and the interval that some atoms enforce in `value` or in their reductions."""
    for node in walk_expression(expr):
        name = type(node).__name__
        value = node.args[-1].value if name in (*SYMMETRIC_ATOMS, "one_minus_pos") else None
        if name in SYMMETRIC_ATOMS and not np.array_equal(value, value.T):
            return False
        if name == "one_minus_pos" and not np.all((value > 0) & (value < 1)):
            return False
    constraints = [constraint for constraint in expr.domain if constraint.variables()]
    return all(np.max(constraint.violation()) < 1e-12 for constraint in constraints) and np.isfinite(expr.value).all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("atom", ATOMS, ids=lambda atom: type(atom).__name__)
def test_atom_has_cvxpy_values_and_domain(atom):
    expr = cp.sum(cp.multiply(np.arange(1.0, atom.size + 1).reshape(atom.shape), atom))
    problem = to_problem(expr)
    kernel, inside_count = Kernel([problem.objective, *problem.whole_domain]), 0
    for point in assign_points(expr.variables()):
        actual, *conditions = kernel({**problem.data, **point})
        assert all(map(np.all, conditions)) == is_in_cvxpy_domain(expr), point
        if all(map(np.all, conditions)):
            assert actual == pytest.approx(expr.value, rel=1e-9)
            inside_count += 1
    assert inside_count
    assert read(str(problem)).objective == problem.objective


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("constraint", CONSTRAINTS, ids=lambda constraint: type(constraint).__name__)
def test_constraint_holds_where_it_does_in_cvxpy(constraint):
    kernel, outcomes = Kernel(to_problem(constraint).region), set()
    for point in assign_points(constraint.variables()):
        holds = all(map(np.all, kernel(point)))
        assert holds == (np.max(constraint.violation()) < 1e-4), point
        outcomes.add(holds)
    assert outcomes == {True, False}


@pytest.mark.parametrize("name", sorted(ATTRIBUTES))
def test_attribute_admits_the_values_that_cvxpy_does(name):
    for setting in ATTRIBUTE_VALUES[name]:
        variable = cp.Variable((3, 3), name="Q", **{name: setting})
        problem = to_problem(cp.sum(variable))
        values = [point["Q"] for point in assign_points([Q])]
        for value in [*values, np.diag([1.0, 2, 3]) + (name == "pos")]:
            is_admitted = all(map(np.all, Kernel(problem.domain)({"Q": value})))
            is_admitted &= not problem.variables[0].symmetric or np.array_equal(value, value.T)
            projection = variable.project(value)
            assert is_admitted == np.allclose(
                projection.toarray() if sparse.issparse(projection) else projection, value
            )


def test_every_allowlisted_class_has_a_case():
    tested = {type(node).__name__ for root in (*ATOMS, *CONSTRAINTS) for node in walk_expression(root)}
    assert from_cvxpy.READERS.keys() <= tested


def test_a_subclass_does_not_inherit_a_meaning():
    class exp(cp.exp):
        def numeric(self, values):
            return np.expm1(values[0])

    with pytest.raises(UsageError, match="not one of CVXPY's own"):
        to_problem(exp(s))


def test_a_wrong_translation_is_refused_at_import(monkeypatch):
    monkeypatch.setitem(from_cvxpy.READERS, "lambda_sum_largest", from_cvxpy.READERS["lambda_max"])
    for source in (cp.lambda_sum_largest(Q, 2), cp.lambda_sum_largest(S, 2) <= s):
        with pytest.raises(UsageError, match="value differs"):
            to_problem(source)


@pytest.mark.parametrize(
    "expr", [(s + 1e17) - 1e17, cp.nlp.sin(1e20 * s + 1e20 * t), cp.sum(x - cp.mean(x)), 1e30 * cp.log1p(1e-30 * s)]
)
def test_rounding_does_not_refuse_an_import(expr):
    assert len(to_problem(expr).variables) == len(expr.variables())


def test_import_leaves_the_values_of_variables():
    variable = cp.Variable(2)
    to_problem(cp.norm(variable))
    assert variable.value is None


@pytest.mark.parametrize("size", [2, 3, 6, 7, 40])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_rounded_semidefinite_matrix_is_semidefinite(size, sign):
    random, variable = np.random.default_rng(size), cp.Variable(size)
    factor = random.normal(size=(size, size // 2))
    for matrix in (np.outer(factor[:, 0], factor[:, 0]), factor @ np.diag(random.uniform(1, 2, size // 2)) @ factor.T):
        assert convexsym.check(sign * cp.quad_form(variable, sign * matrix)).convex.holds == "yes"


def test_asserted_float32_data_is_semidefinite_within_its_rounding():
    factor = np.random.default_rng(0).normal(size=(8, 3)).astype(np.float32)
    assert convexsym.check(cp.quad_form(cp.Variable(8), cp.psd_wrap(factor @ factor.T))).convex.holds == "yes"


@pytest.mark.parametrize("expr", [cp.matrix_frac(x, Q), cp.tr_inv(Q)], ids=str)
def test_an_inverse_is_convex_on_its_symmetric_domain(expr):
    assert convexsym.check(expr).convex.holds == "yes"


def test_a_slightly_indefinite_matrix_is_not_semidefinite():
    assert convexsym.check(cp.quad_form(x, np.diag([1e9, 1, -1e-9]))).convex.holds == "no"


p = cp.Variable(pos=True, name="p")
SINGULAR = np.diag([1.0, 2, 0])


@pytest.mark.parametrize(
    ("objective", "constraints", "value"),
    [
        (cp.lambda_sum_largest(S[:2, :2], 2), [np.diag([1, 2, 0]) == S], 3),
        (cp.lambda_sum_largest(T, 2), [np.diag([1, 5, 2, 4, 3]) == T], 9),
        (-p, [1 / cp.one_minus_pos(p) <= 2, p <= 5], -0.5),
        (cp.lambda_max(cp.bmat([[1, t], [s, 1]])), [t >= 1], 2),
        (cp.quad_over_lin(t, s), [s == 0], 0),
        (cp.quad_over_lin(t, s) + (t - 1) ** 2, [s <= 0], 1),
        (cp.quad_over_lin(t, s), [s == 0, t == 1], np.inf),
        (cp.quad_over_lin(t, x[0]) + t, [x == np.array([0, 1, 2])], 0),
        (cp.quad_over_lin(t, s) + (t - 1) ** 2, [cp.square(s) <= 0], 1),
        (cp.quad_over_lin(t, 0) + (t - 1) ** 2, [], 1),
        (-cp.harmonic_mean(x) + cp.sum(x), [x[0] == 0, x[1:] >= 1], 2),
        (-cp.pnorm(x, -2), [x == np.array([0, 1, 2])], 0),
        (cp.matrix_frac(x, S), [S == SINGULAR, cp.sum(x) == 3], 3),
        (cp.matrix_frac(x, cp.Constant(SINGULAR)), [cp.sum(x) == 3], 3),
        (cp.rel_entr(s, t) + t, [s == 0, t <= 0], 0),
        (cp.sum(x[NOTHING]) + s, [s >= 1, x[NOTHING] >= 5], 1),
        (s, [s >= cp.power(cp.Constant(-2), 3)], -8),
    ],
)
def test_problem_has_its_optimum(objective, constraints, value):
    solution = convexsym.solve(cp.Problem(cp.Minimize(objective), constraints))
    if np.isinf(value):
        assert solution.status == "infeasible"
    else:
        assert (solution.status, solution.value) == ("optimal", pytest.approx(value, abs=1e-6))
