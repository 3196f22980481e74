"""A literal of whole exponents allows a negative base, so no layer may take that base to be >= 0."""

import numpy as np
import pytest

import convexsym
from convexsym import prove
from convexsym.expr.kernels import evaluate
from convexsym.model.reading import read


@pytest.mark.parametrize("orders", [[1, 3], [-1, 2], [3, 3], [0, 2], [3]])
@pytest.mark.parametrize(("shape", "value"), [("", -2.0), ("[2]", [-2.0, 3]), ("[m,2]", [[-2.0, 3], [1, -5], [4, 6]])])
def test_the_value_is_numpys(orders, shape, value):
    problem = read(f"variable x{shape}; sum(exp(x**{orders}/100))")
    expected = np.exp(np.array(value) ** np.array(orders) / 100).sum()
    assert evaluate(problem.objective, {"x": np.array(value)}) == pytest.approx(expected)


def test_an_odd_power_is_not_proved_nonnegative():
    (constraint,) = read("variable x[2]; x**[1, 3] >= 0").constraints
    assert prove.implied(constraint.condition, prove.Facts()) is None


def test_no_weight_makes_odd_powers_convex():
    assert convexsym.check("variable x[2]; parameter a > 0; a*sum(x**[3, 5])").convex.holds == "no"


def test_the_conjugate_covers_negative_slopes():
    conjugate = convexsym.conjugate("variable x[2]; sum(x**[2, 4])").function
    assert evaluate(conjugate.objective, {"s": np.array([-2.0, -4.0])}) == pytest.approx(1 + 3)
