"""The infima that Lagrangians ask for, and the tidying that follows them."""

import numpy as np
import pytest

from convexsym.duality.conjugates import infimum
from convexsym.duality.tidy import tidy, tidy_conditions
from convexsym.duality.tidy.factors import length
from convexsym.expr.conditions import AllOf
from convexsym.expr.kernels import Kernel, evaluate
from convexsym.model.reading import read


def lowest(text):
    problem = read(text)
    return infimum(problem.objective, problem.variables, problem.whole_domain, problem.parameter_facts)


def at(found, **values):
    return evaluate(found.value, values) if np.all(evaluate(AllOf(*found.conditions), values)) else -np.inf


def test_a_linear_block_needs_a_slope_of_zero():
    found = lowest("variable x[n]; parameter A[m,n], b[m], c[n], nu[m]; c @ x + nu @ (A @ x - b)")
    data = {"A": [[1, 2]], "b": [3], "c": [2, 4]}
    assert (at(found, nu=[-2], **data), at(found, nu=[1], **data)) == (6, -np.inf)
    assert not found.point


def test_a_multiplier_that_may_vanish_has_its_own_case():
    found = lowest("variable x; parameter c; parameter lam >= 0; c*x + lam*x**2")
    assert [at(found, c=c, lam=lam) for c, lam in ((2.0, 1.0), (0.0, 0.0), (2.0, 0.0))] == [-1, 0, -np.inf]


def test_an_indefinite_quadratic_needs_the_semidefinite_and_range_conditions():
    found = lowest("variable x[n]; parameter A[n,n] symmetric, b[n]; x @ A @ x + 2*b @ x")
    assert at(found, A=[[2, 0], [0, 0]], b=[2, 0]) == pytest.approx(-2)
    assert at(found, A=[[2, 0], [0, 0]], b=[2, 1]) == at(found, A=[[2, 0], [0, -1]], b=[2, 0]) == -np.inf


def test_a_scalar_comes_out_of_a_sum_of_exponentials():
    found = lowest("variable t; parameter v[n]; sum(exp(v - t - 1)) + t")
    assert at(found, v=[0, 1]) == pytest.approx(np.log(1 + np.e))


def test_a_weighted_mean_is_closest_to_the_rows():
    found = lowest("variable c[n]; parameter A[m,n], w[m] > 0; w @ sum((A - c)**2, axis=1)")
    assert at(found, A=[[0, 1], [2, 1]], w=[1, 1]) == pytest.approx(2)


def test_a_cobb_douglas_utility_is_bounded_only_at_high_prices():
    found = lowest("variable x >= 0, y >= 0; parameter p, q; p*x + q*y - x**(1/3)*y**(2/3)")
    assert [at(found, p=p, q=q) for p, q in ((0.34, 0.67), (0.33, 0.66), (-1.0, 9.0))] == [0, -np.inf, -np.inf]


def test_only_a_unique_optimizer_is_a_point():
    found = lowest("variable w[n], z[n]; parameter s[n]; w @ w/2 + norm(z, 1) - s @ (w + z)")
    assert [x.name for x in found.point] == ["w"]
    assert [x.name for x in found.optimizer] == ["w", "z"]


def test_a_block_with_no_closed_form_is_left_over():
    found = lowest("variable x[n], t; parameter A[m,n]; sum(exp(A @ x)) + t**2 - 2*t")
    (left,) = found.remainders
    assert found.value == -1 and [x.name for x in left.variables] == ["x"]
    assert "exp(A @ x)" in str(left.reason)


@pytest.mark.parametrize(
    "text",
    [
        "domain x > 0; x*log(x/(1 + x)) - log(1 + x) + (1 + x)*log(1 + x)",
        "domain -1 < x < 1; x**2/sqrt(1 - x**2) - 1/sqrt(1 - x**2)",
        "domain x < 0; sqrt(x**2*y**2) + exp(log(-x) + y)*x",
        "x**2/(1 + sqrt(1 + x**2))",
        "where(x - y >= 0, 2*x, 2*y) + max(x - y, 0) + y",
        "where(x >= 0, max(x - 1, 0)**2, max(-x - 1, 0)**2)",
    ],
)
def test_tidying_keeps_the_value(text):
    problem = read("variable x, y; " + text)
    shorter = tidy(problem.objective, problem.domain_facts)
    points = dict(zip("xy", np.random.default_rng(0).normal(size=(2, 200)), strict=True))
    before, after, inside = Kernel([problem.objective, shorter, AllOf(*problem.whole_domain)])(points)
    assert np.allclose(np.where(inside, before - after, 0), 0)
    assert length(shorter) <= length(problem.objective)


@pytest.mark.parametrize(
    "text", ["x < 0; y - 1/(4*x) <= 0", "x >= 0; x >= -1; 2*y <= x; y >= x/2", "sqrt(x) <= 2; x >= 0", "x > 1; x < 0"]
)
def test_tidying_keeps_the_set(text):
    conditions = [constraint.condition for constraint in read("variable x, y; " + text).constraints]
    shorter = tidy_conditions(conditions, read("x").parameter_facts)
    points = dict(zip("xy", np.random.default_rng(0).integers(-12, 13, (2, 2000)) / 2, strict=True))
    before, after = Kernel([AllOf(*conditions), AllOf(*shorter)])(points)
    assert np.all(before == after)


@pytest.mark.parametrize(
    "term", ["{k}*(x{k} - {k})**2 + s*x{k}", "{k}*abs(x{k} - 2) + x{k}**2 - 5*x{k}", "exp(x{k}) - (s + {k})*x{k}"]
)
def test_like_blocks_give_what_they_give_one_by_one(term):
    def of(numbers):
        names, terms = ", ".join(f"x{k}" for k in numbers), " + ".join(term.format(k=k) for k in numbers)
        return lowest(f"variable {names}; parameter s; {terms}")

    together, apart = of(range(2, 16)), [of([k]) for k in range(2, 16)]
    assert len(together.steps) == 14
    for s in (-2.5, 1.0):
        assert at(together, s=s) == pytest.approx(sum(at(found, s=s) for found in apart))
    for found in apart:
        for x, place in found.point.items():
            assert evaluate(together.point[x], {"s": 1.0}) == pytest.approx(evaluate(place, {"s": 1.0}))


@pytest.mark.parametrize("form", ["trace(X.T @ P @ X)", "trace(X @ P @ X.T)", "norm(P @ X - S)**2"])
def test_a_quadratic_in_a_matrix_is_least_at_its_point(form):
    text = f"variable X[n,n]; parameter P[n,n] pd, S[n,n]; {form} - sum(S*X)"
    found, data = lowest(text), {"P": [[2, 1], [1, 3]], "S": [[1, 4], [-2, 0]]}
    (best,) = (evaluate(place, data) for place in found.optimizer.values())
    steps = [0, *np.random.default_rng(0).normal(size=(20, 2, 2)) / 100]
    values = [evaluate(read(text).objective, {**data, "X": best + step}) for step in steps]
    assert at(found, **data) == pytest.approx(values[0]) and values[0] == min(values)
