"""CVXPY's objects mean here what they mean there."""

import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest

import convexsym
from convexsym.errors import UsageError
from convexsym.model.sources import to_problem

RANDOM = np.random.default_rng(3)
x, y, s = cp.Variable(3, name="x"), cp.Variable(3, name="y"), cp.Variable(name="s")


def test_implicit_domains_and_attributes_become_the_domain():
    z = cp.Variable(2, name="z", bounds=[0, np.array([1, np.inf])])
    problem = to_problem(cp.inv_pos(s) + cp.sum(cp.power(x, 3) + cp.power(y, 4)) + cp.sum(z))
    assert set(map(str, problem.domain)) == {"s > 0", "x >= 0", "z >= 0", "z[0] <= 1"}


def test_answers_a_dcp_error():
    problem = cp.Problem(cp.Minimize(cp.sqrt(s**2 + 1)), [s >= 2])
    assert not problem.is_dcp()
    assert convexsym.check(problem).convex.holds == "yes"
    assert convexsym.parse(problem).to_cvxpy().solve() == pytest.approx(5**0.5)


def test_large_constants_and_parameters_travel_to_the_solver():
    w, penalty = cp.Variable(40, name="w"), cp.Parameter(nonneg=True, value=0.3, name="penalty")
    gram = np.cov(RANDOM.normal(size=(40, 90)))
    objective = cp.quad_form(w, gram) - RANDOM.normal(size=40) @ w + penalty * cp.sum_squares(w)
    problem = cp.Problem(cp.Minimize(objective), [cp.sum(w) == 1])
    found = convexsym.solve(problem)
    assert found.status == "optimal"
    assert found.value == pytest.approx(problem.solve(solver="CLARABEL"), rel=1e-6)


def test_cones_keep_their_optimum():
    u = cp.Variable(3, name="u")
    cones = [cp.SOC(u[0] + 3, u[1:]), cp.ExpCone(u[0], u[1], u[2]), cp.PowCone3D(u[1], u[2], u[0] - 1, 0.25), u <= 2]
    problem = cp.Problem(cp.Maximize(u[0] - u[2] / 3), cones)
    assert convexsym.parse(problem).to_cvxpy().solve() == pytest.approx(problem.solve(), abs=1e-4)


def test_variables_of_one_name_stay_apart():
    assert len(to_problem(cp.Variable(name="a") - cp.Variable(name="a")).variables) == 2


@pytest.mark.parametrize(
    "expr", [cp.Variable(integer=True), cp.Variable(complex=True), cp.ceil(s), cp.sum(cp.Variable((2, 2, 2)))]
)
def test_refuses_what_the_language_lacks(expr):
    with pytest.raises(UsageError):
        to_problem(expr)


def test_source_export_does_not_import_cvxpy():
    probe = "import sys, convexsym; convexsym.parse('x**2').to_cvxpy_source(); assert 'cvxpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", probe], check=True)
