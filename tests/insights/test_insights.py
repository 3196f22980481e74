import numpy as np
import pytest
import sympy as sp

from convexsym.convexity.insights import by_route, moduli, regions
from convexsym.convexity.witnesses import floats, holds_at, instances
from convexsym.expr.calculus import hessian
from convexsym.expr.conditions import AllOf
from convexsym.expr.kernels import evaluate
from convexsym.expr.shapes import symbol
from convexsym.model.reading import read


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1/x", {-1: "concave", 1: "convex"}),
        ("x*exp(-x)", {1.99: "concave", 2.01: "convex"}),
        ("x*tanh(x)", {-1.2: "concave", 1.199: "convex", 1.2: "concave"}),
        ("x**5 - 5*x**4/3", {-1: "concave", 0: "concave", 2: "convex"}),
        ("x**2 - abs(x)", {-1: "convex", 0: None, 1: "convex"}),
        ("min(x**2, 1)", {0: "convex", 1: None, 2: "affine"}),
        ("sin(x)", {1: "concave", 4: "convex", 101: "concave"}),
        ("y**2/x", {1: "convex", -1: "concave"}),
    ],
)
def test_regions(text, expected):
    parts = regions(read(text))
    for x, curvature in expected.items():
        found = [part.curvature for part in parts if holds_at(AllOf(*part.where), {"x": sp.Rational(str(x))})]
        assert found == ([curvature] if curvature else [])


@pytest.mark.parametrize(
    ("text", "strict", "strong", "lipschitz"),
    [
        ("x**2 + x*y + y**2", True, 1, 3),
        ("(x + y)**2", False, None, 4),
        ("x**4", True, None, None),
        ("x**2 + cos(x)", True, 1, 3),
        ("abs(x) + x**2", True, 2, None),
        ("huber(x, 1)", False, None, 2),
        ("domain 1 <= x <= 2; -log(x)", True, sp.Rational(1, 4), 1),
        ("exp(x + y)", False, None, None),
        ("variable x[n]; sum(exp(x))", True, None, None),
        ("minimize x**2 + 10*x*y - 100*y**2; y == 0", False, None, None),
    ],
)
def test_moduli(text, strict, strong, lipschitz):
    found = moduli(read(text))
    assert (bool(found.strict), found.strong, found.lipschitz) == (strict, strong, lipschitz)


@pytest.mark.parametrize("loss", ["norm(A @ x - b)**2", "sum(log(1 + exp(-b*(A @ x))))", "logsumexp(A @ x + b)"])
def test_the_moduli_bound_the_spectrum_of_the_hessian(loss):
    problem = read(f"variable x[n]; parameter A[m,n], b[m], lam > 0; {loss} + lam*x @ x")
    found, matrix = moduli(problem), hessian(problem.objective, problem.variables)
    for instance in instances(problem, sizes={"m": 3, "n": 2}, points=1):
        values = floats({**instance.data, **instance.points[0]})
        spectrum = np.linalg.eigvalsh(evaluate(matrix, values))
        slack = 1e-9 * spectrum[-1]
        assert evaluate(found.strong, values) - slack <= spectrum[0]
        assert spectrum[-1] <= evaluate(found.lipschitz, values) + slack


@pytest.mark.parametrize("text", ["x**2", "3*x**2 - x", "domain x > 0; 1/x"])
def test_the_gap_of_the_definition_is_the_true_one(text):
    problem, (x, y, theta) = read(text), map(symbol, ("x", "y", "theta"))
    f, gap = problem.objective, by_route(problem, "definition", 1).premises[0].premises[0].statement.values[0]
    assert sp.cancel(theta * f + (1 - theta) * f.subs(x, y) - f.subs(x, theta * x + (1 - theta) * y) - gap) == 0


@pytest.mark.parametrize(
    ("test", "text"),
    [
        ("definition", "max(abs(x), y**2)"),
        ("definition", "variable x[n]; parameter P[n,n] psd; x @ P @ x + norm(x)"),
        ("line", "domain y > 0; x**2/y"),
        ("line", "variable X[n,n] pd; -logdet(X)"),
        ("line", "variable x[n]; norm(x)"),
    ],
)
def test_a_route_proves_the_true_side_only(test, text):
    assert by_route(read(text), test, 1) and not by_route(read(text), test, -1)
