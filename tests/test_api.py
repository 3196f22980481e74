import dataclasses
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sympy as sp

import convexsym

SQUARE = "minimize x**2; x >= 1"
KEYS = {
    "check": {"convex", "concave", "domain"},
    "conjugate": {"function", "slopes"},
    "dual": {"lagrangian", "problem", "strong_duality"},
    "kkt": {"conditions", "solutions", "reason"},
    "solve": {"status", "value", "point", "multipliers", "iterations"},
    "analyze": {"convexity", "dual", "kkt", "solution"},
}


@pytest.mark.parametrize(("name", "keys"), KEYS.items())
def test_a_result_is_immutable_and_has_its_fixed_keys(name, keys):
    result = getattr(convexsym, name)(SQUARE)
    assert keys <= set(result.to_dict()) and all(hasattr(result, key) for key in keys)
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(result, min(keys), None)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
    assert "$$" in result._repr_markdown_()


def test_sympy_goes_in_and_comes_out():
    x = sp.Symbol("x", positive=True)
    assert convexsym.check(1 / x).convex.holds == "yes"
    dual = convexsym.dual(x**2, constraints=[x >= 1]).problem
    (multiplier,) = dual.variables
    assert sp.solve(dual.objective.diff(multiplier)) == [2]


def test_a_derived_problem_can_be_fed_back():
    dual = convexsym.dual(SQUARE).problem
    assert convexsym.solve(dual).value == pytest.approx(1)
    assert convexsym.solve(str(dual)).value == pytest.approx(1)


def test_data_binds_a_parameter():
    assert [convexsym.check("a*exp(x)", data={"a": a}).convex.holds for a in (2, -2)] == ["yes", "no"]


def test_a_large_array_decides_as_a_small_one_does():
    form, identity = "variable x[n]; parameter P[n,n]; x @ P @ x", np.eye(10)
    saddle = np.diag([1.0] * 9 + [-1.0])
    results = [convexsym.check(form, data={"P": P}) for P in (identity, -identity, saddle)]
    assert [(r.convex.holds, r.concave.holds) for r in results] == [("yes", "no"), ("no", "yes"), ("no", "no")]


def test_a_huge_problem_keeps_its_closed_form_and_is_not_written_out():
    result = convexsym.analyze("variable X[1000000,1000000] symmetric; minimize trace(X) - logdet(X)")
    assert (result.kkt.solutions[0].value, result.solution.status) == (1000000, "stopped")


def test_a_set_has_only_its_convexity():
    result = convexsym.analyze("x**2 + y**2 <= 1")
    assert (result.convexity.convex.holds, result.dual, result.kkt, result.solution) == ("yes", None, None, None)


def test_running_out_of_time_in_a_thread_leaves_later_calls_right():
    hard = " + ".join(f"x*atan(x + {k})*cosh(x - {k})" for k in range(1, 200))
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(convexsym.check, hard, timeout=0.001).result().convex.holds == "unknown"
        assert pool.submit(convexsym.check, "x**3").result().convex.holds == "no"


@pytest.mark.parametrize("formula", ["sqrt(x*(-x))", "(-x**2)**(1/3) + x", "(-abs(x))**(3/2)"])
def test_a_root_of_what_is_never_positive_stays_real(formula):
    result = convexsym.analyze(formula)
    assert result.to_dict()["solution"]["value"] == pytest.approx(0, abs=1e-6)
    assert result.to_text(steps=True)


def test_an_infeasible_problem_is_offered_no_convex_form():
    result = convexsym.analyze("minimize x**3*log(-x) + y**3; x == 1")
    assert (result.solution.status, result.convex_form) == ("infeasible", None)
