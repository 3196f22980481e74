import numpy as np
import pytest

from convexsym.convexity import with_atoms
from convexsym.convexity.witnesses import instances, value_at
from convexsym.expr.printing import text
from convexsym.model.reading import read


@pytest.mark.parametrize(
    ("source", "atom"),
    [
        ("variable x[n]; log(sum(2*exp(x)))", "logsumexp"),
        ("log(exp(x) + 3*exp(y) + 1)", "logsumexp"),
        ("log(1 + exp(-x))", "softplus"),
        ("log(1 - 1/(1 + exp(-x)))", "softplus"),
        ("exp(x)/(1 + exp(x))", "sigmoid(x)"),
        ("1 - normcdf(x)", "normcdf(-x)"),
        ("sqrt(x**2 + 4*y**2 + 1)", "norm"),
        ("variable x[n]; sum(abs(x)**3)**(1/3)", "norm(x, 3)"),
        ("variable x[n]; max(abs(x))", "norm(x, inf)"),
        ("variable x[n] >= 0; prod(x)**(1/n)", "geo_mean"),
        ("variable x[n] <= 0; norm(x, 1)", "-sum(x)"),
        ("variable x[n] > 0; log(prod(x))", "sum(log(x))"),
        ("x*sign(x)", "abs"),
        ("variable X[n,n] pd; log(det(X))", "logdet"),
        ("variable X[n,n] pd; logdet(inv(X))", "-logdet(X)"),
        ("variable X[n,n] pd; trace(pinv(X) + inv(X @ X))", "inv(X) @ inv(X)"),
        ("variable X[m,n]; sqrt(lambda_max(X.T @ X))", "norm(X, 2)"),
        ("variable X[m,n]; trace(X.T @ X)", "norm(X)**2"),
        ("variable X[n,n] psd; parameter C[n,n] pd; det(eye(n) + 2*C @ X)", "det(C)"),
    ],
)
def test_a_spelled_out_function_is_named_and_keeps_its_values(source, atom):
    problem = read(source)
    named = with_atoms(problem.objective, problem.domain_facts)
    assert atom in text(named)
    points = [{**instance.data, **point} for instance in instances(problem) for point in instance.points]
    assert points
    for point in points[:12]:
        assert np.isclose(float(value_at(named, point)), float(value_at(problem.objective, point)))


@pytest.mark.parametrize(
    "source", ["variable X[n,n] symmetric; log(det(X))", "(x**3 + y**3)**(1/3)", "variable x[n]; prod(x)**(1/n)"]
)
def test_a_function_with_another_domain_is_not_named(source):
    problem = read(source)
    assert with_atoms(problem.objective, problem.domain_facts) == problem.objective
