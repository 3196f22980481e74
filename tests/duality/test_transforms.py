"""A transformed problem is tested by its meaning: the map carries its feasible points and values back."""

import numpy as np
import pytest

from convexsym.convexity import standard_form
from convexsym.convexity.witnesses import floats, instances
from convexsym.duality.transforms import convexifying_change, transform
from convexsym.errors import UsageError
from convexsym.expr.kernels import evaluate
from convexsym.model.reading import read
from convexsym.numeric import solve

LP = "variable x[3]; maximize [1, 2, 4] @ x; x <= [1, 2, 1/2]; x >= 0; budget: sum(x) == 2"
QP = "variable x, y; minimize (x - 3)**2 + (y + 1)**2; x + y <= 1; x**2 <= 4"
GP = "variable x > 0, y > 0; minimize 1/(x*y); x + 2*y <= 4; x/y <= 1"
SDP = "variable X[2,2] symmetric; minimize trace(X); X >> [[1, 2], [0, -1]]"
SYMBOLIC = "variable x[n]; parameter A[m,n], b[m], P[n,n] pd, k > 0; minimize norm(A @ x - b); x >= 0"


def is_feasible(problem, values):
    """Up to rounding."""
    conditions = (*problem.whole_domain, *(c.condition for c in problem.constraints))
    for condition in conditions:
        gap = evaluate(condition.gap, values)
        gap = np.linalg.eigvalsh(gap + gap.T) if condition.is_semidefinite else gap
        if condition.op != "!=" and np.any((np.abs(gap) if condition.op == "==" else gap) > 1e-6):
            return False
    return True


def carried_back(result, values):
    return {**values, **{variable.name: evaluate(formula, values) for variable, formula in result.back.items()}}


@pytest.mark.parametrize(
    ("text", "to", "using", "constraint"),
    [
        (LP, "standard", None, None),
        (LP, "epigraph", None, None),
        (LP, "slack", None, None),
        (LP, "inequalities", None, "budget"),
        (LP, "scaled", "3  # in cents", None),
        (LP, "scaled", "-2", "budget"),
        (LP, "scaled", "[1, 2, 3]", 1),
        (LP, "substituted", "x == 2*u + 1", None),
        (QP, "standard", None, None),
        (QP, "epigraph", None, None),
        (QP, "slack", None, 1),
        (QP, "monotone", "sqrt(t)", None),
        (QP, "monotone", "exp(t)", 1),
        (QP, "substituted", "x == u + v; y == u - v", None),
        (GP, "monotone", "log", None),
        (GP, "substituted", "x == exp(u); y == exp(v)", None),
        (SDP, "slack", None, None),
        (SDP, "standard", None, None),
    ],
)
def test_a_solution_of_the_new_problem_solves_the_old_one(text, to, using, constraint):
    old = read(text)
    result = transform(old, to, using=using, constraint=constraint)
    solution, expected = solve(read(str(result.problem))), solve(old).value
    point = carried_back(result, solution.point)
    assert is_feasible(old, point)
    assert evaluate(old.objective, point) == pytest.approx(expected, abs=1e-5)
    assert evaluate(result.value, {result.optimum.name: solution.value}) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "to", "using"),
    [
        (SYMBOLIC, "monotone", "t**2"),
        (SYMBOLIC, "scaled", "k/m"),
        (SYMBOLIC, "substituted", "x == u**2; u >= 0"),
        (SYMBOLIC, "substituted", "x == inv(P) @ u"),
        (GP, "substituted", "x == u; y == u*v"),
        (GP, "substituted", "x == u/(1 - u)"),
        (GP, "monotone", "-1/t"),
        ("minimize x**2/x; x >= 0", "scaled", "2"),
    ],
)
def test_feasible_points_and_their_values_are_carried_back(text, to, using):
    old = read(text)
    result = transform(old, to, using=using)
    new, checked = read(str(result.problem)), 0
    for instance in instances(new):
        for point in instance.points[:3]:
            values = floats({**instance.data, **point})
            back, optimum = carried_back(result, values), {result.optimum.name: evaluate(new.objective, values)}
            assert is_feasible(old, back)
            assert evaluate(result.value, values | optimum) == pytest.approx(evaluate(old.objective, back))
            checked += 1
    assert checked


def test_the_domain_as_written_survives():
    assert "domain x != 0" in str(transform(read("x**2/x"), "scaled", using="3").problem)


@pytest.mark.parametrize(
    ("text", "to", "using", "constraint", "cause"),
    [
        (LP, "scaled", "-2", None, "-2 > 0"),
        (LP, "scaled", "-2", 1, "-2 > 0"),
        (LP, "scaled", "0", "budget", "0 != 0"),
        (LP, "scaled", "1 + x @ x", None, "constant"),
        (LP, "scaled", "k", None, "no k"),
        (LP, "substituted", "x == exp(u)", None, "x > 0"),
        (LP, "substituted", "x == u**2", None, "one-to-one"),
        (LP, "substituted", "x == u; u >= 1", None, "x >= 1"),
        (LP, "substituted", "x == x + u", None, "stand alone"),
        (QP, "substituted", "x == u + v; y == 2*u + 2*v", None, "one-to-one"),
        (QP, "substituted", "x == u + v", None, "one-to-one"),
        (QP, "substituted", "x == sin(u)", None, "one-to-one"),
        (QP, "substituted", "x == u; y == v + log(u)", None, "x > 0"),
        (QP, "substituted", "x == (u**2 - 1)/(u - 1)", None, "!="),
        (QP, "scaled", "inf", None, "finite"),
        (QP, "monotone", "-t", None, "increase"),
        (QP, "monotone", "max(t, 5)", None, "increase"),
        (QP, "monotone", "t**2", 1, "x \\+ y >= 0"),
        (QP, "monotone", "log(t)", 2, "> 0"),
        ("minimize x; x >= -1", "monotone", "log(t)", None, "x > 0"),
        ("minimize x; x**2 >= 1", "monotone", "-1/t", None, "increase"),
        (SDP, "monotone", "exp(t)", 1, "semidefinite"),
        (QP, "inequalities", None, None, "no equality"),
        (QP, "slack", None, 3, "no constraint 3"),
        (QP, "monotone", None, None, "needs a formula"),
        (QP, "epigraph", None, 1, "whole problem"),
        (QP, "polar", None, None, "unknown form"),
        ("x >= 1", "epigraph", None, None, "no objective"),
        ("minimize x; x != 1", "standard", None, None, "neither"),
    ],
)
def test_a_form_refuses_with_the_reason(text, to, using, constraint, cause):
    with pytest.raises(UsageError, match=cause):
        transform(read(text), to, using=using, constraint=constraint)


@pytest.mark.parametrize(
    ("text", "data", "optimum"),
    [
        ("variable x > 0, y > 0; minimize x + y; x*y >= 4; x/y == 4", {}, 5),
        ("variable h > 0, w > 0, d > 0; maximize h*w*d; 2*(h*w + h*d + w*d) <= 24", {}, 8),
        ("variable x[n]; maximize prod(x); sum(x) <= 6; x >= 0", {"n": 3}, 8),
        ("variable x, y; parameter p > 0, m > 0; maximize x*y**2; p*x + y <= m; x >= 0; y >= 0", {"p": 1, "m": 3}, 4),
    ],
)
def test_a_known_change_makes_the_problem_convex(text, data, optimum):
    result = convexifying_change(read(text))
    assert standard_form(read(str(result.problem))).holds
    value = solve(result.problem, data).value
    assert evaluate(result.value, {result.optimum.name: value}) == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("text", ["minimize sin(x)", "minimize x*y; x + y == 1", "variable x > 0; maximize x + 1/x"])
def test_no_change_is_offered_where_none_helps(text):
    assert convexifying_change(read(text)) is None


def test_a_replaced_variable_that_cancels_leaves_the_text():
    problem = read("variable x, y; minimize (-x + y) + (x + y); x + y - x >= 0; x <= -1")
    changed = transform(problem, "substituted", using="x = 1 - 2*u").problem
    assert read(str(changed)).names == {"u", "y"}


def test_a_change_that_leaves_the_reals_is_refused():
    with pytest.raises(UsageError, match="not real"):
        transform(read("variable x; minimize (-3*x)**(3/2) - sqrt(x)"), "substituted", using="x = u**2; u >= 0")
    with pytest.raises(UsageError, match="not real"):
        transform(read("maximize -3*z**2"), "monotone", using="sqrt(t)")
