"""The graph's values against the plain kernels, and its derivatives against finite differences."""

import numpy as np
import pytest
from scipy import optimize, sparse

import convexsym
from convexsym.expr.kernels import evaluate
from convexsym.numeric.linear.blocks import Block, Blocks
from convexsym.numeric.linear.systems import NewtonSystem

DECLARATIONS = "variable x[n], t, X[3,3] symmetric, W[n,2]; parameter A[m,n], b[m], P[n,n], V[n,3]"
FORMULAS = [
    "sum(log(1 + exp(A @ x - t))) + x @ P @ x",
    "logsumexp(A @ x + b) * t + sum((x - mean(x))**2)",
    "sum(x*log(x/t)) + geo_mean(x) + sum(x**t)",
    "norm(x, 3) + norm(A @ x - b) + sum(huber(x[1:] - x[:-1], 0.01))",
    "sum(logsumexp(A @ W, axis=1)) + sum(norm(W, axis=0)) + sum(W.T @ W)",
    "logdet(X) + trace(inv(X)) + det(X) + trace(X @ X @ X)",
    "logdet(V.T @ diag(x) @ V) + sum(sin(X @ V.T))",
    "prod(x[:5]) + sum(outer(x, x[:2]) * W) + sum(concat(x, t)**3)",
    "sum(where(x > 1, log(x), x - 1)) + max(x) + sum_largest(x**2, 2) + sum(log(normcdf(x))) + sum(2**x)",
    "sum(log(cosh(x))) + sum(b*log(sigmoid(A @ x)) + (1 - b)*log(1 - sigmoid(A @ x)))",
]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize(("n", "store"), [(5, np.asarray), (90, np.asarray), (90, sparse.csr_array)])
def test_value_gradient_and_hessian(formula, n, store):
    random = np.random.default_rng(0)
    data = {
        "A": store(random.normal(size=(n + 3, n)) * (random.random((n + 3, n)) < 0.2) / 3),
        "b": random.random(n + 3),
        "P": random.normal(size=(n, n)),
        "V": random.normal(size=(n, 3)),
    }
    compiled = convexsym.compile(f"{DECLARATIONS}; minimize {formula}")
    f = compiled.functions(data)
    point = {"x": random.uniform(0.5, 1.5, n), "t": 1.3, "X": np.eye(3) + 0.2, "W": random.normal(size=(n, 2))}
    x = f.pack(point)
    step = 1e-6 * random.normal(size=len(x))
    assert f.value(x) == pytest.approx(evaluate(compiled.problem.objective, data | point))
    assert f.gradient(x) @ step == pytest.approx((f.value(x + step) - f.value(x - step)) / 2, rel=1e-5)
    change = (f.gradient(x + step) - f.gradient(x - step)) / 2
    assert f.hessian(x) @ step == pytest.approx(change, abs=1e-5 * np.abs(change).max())


def test_scipy_minimizes_the_functions():
    f = convexsym.compile("maximize log(x - 3) + log(y) - x - 2*y").functions()
    found = optimize.minimize(f.value, f.start, jac=f.gradient, hess=f.hessian, method="Newton-CG")
    assert f.unpack(found.x) == pytest.approx({"x": 4, "y": 0.5}, abs=1e-4)
    assert f.value([0, 1]) == np.inf


@pytest.mark.parametrize("rank", [0, 3, 400])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_structured_system_solves_as_its_dense_matrix_does(rank, store):
    random, n = np.random.default_rng(rank), 200
    span, rows = (0, n), store(random.normal(size=(60, n)) * (random.random((60, n)) < 0.02))
    terms = [Block(None, random.random(n) + 0.1, None)]
    if rank:
        root = random.normal(size=(rank, n))
        terms.append(Block(root, random.random(rank), root))
    hessian = Blocks((n, n), [(span, span, term) for term in terms])
    jacobian = Blocks(
        (60 + n, n), [((0, 60), span, Block(None, 1.0, rows)), ((60, 60 + n), span, Block(None, -1.0, None))]
    )
    diagonal = np.concatenate([np.zeros(n), -random.random(60 + n)])
    system, rhs = NewtonSystem(hessian, jacobian), random.normal(size=len(diagonal))
    assert system.factor(diagonal, 0 * diagonal)
    whole = np.block([[hessian.toarray(), jacobian.toarray().T], [jacobian.toarray(), np.zeros((60 + n, 60 + n))]])
    assert system.solve(rhs) == pytest.approx(np.linalg.solve(whole + np.diag(diagonal), rhs), abs=1e-7)
