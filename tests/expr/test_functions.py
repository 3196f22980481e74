"""Every entry of the table of functions must agree with its own kernel."""

import numpy as np
import pytest
import sympy as sp

from convexsym.expr.conditions import AllOf
from convexsym.expr.functions import CONVEX, DECREASING, FUNCTIONS, WITH_MAGNITUDE
from convexsym.expr.kernels import Kernel
from convexsym.expr.shapes import symbol
from convexsym.prove import Facts, ball, bounds
from convexsym.prove.intervals import Interval

x, s = symbol("x"), symbol("s")
GRID = np.linspace(-4, 4, 257) + 1 / 256
SECOND = sp.Rational(3, 4)


def arguments(function):
    special = {"polygamma": (sp.S.One, x), "where": (Interval(1).conditions(x)[0], x**2, -x)}
    return special.get(function.name, (x,) if function.arity == 1 else (x, SECOND))


def at(expr, points, name="x"):
    return Kernel([expr])({name: points})[0] + 0 * points


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_entry(function):
    args = arguments(function)
    f = function.head(*args, evaluate=False)
    inside = at(AllOf(*function.domain(*args)), GRID).astype(bool)
    points = GRID[inside]
    values = at(f, points)
    assert np.isfinite(values).all()
    assert not np.isfinite(at(f, GRID[~inside])).any()
    for check in (check_range, check_shape, check_derivative, check_formulas, check_conjugate, check_enclosures):
        check(function, f, points, values)


def check_range(function, f, points, values):
    assert float(function.range.low) <= values.min()
    assert values.max() <= float(function.range.high)


def check_shape(function, f, points, values):
    if function.monotonicity:
        order = np.argsort(np.abs(points) if function.monotonicity is WITH_MAGNITUDE else points)
        assert (np.diff(values[order]) * (-1 if function.monotonicity is DECREASING else 1) >= 0).all()
    if function.curvature:
        jensen = values[:-2] + values[2:] - 2 * values[1:-1]
        assert (jensen * (1 if function.curvature is CONVEX else -1) >= -1e-12).all()


def check_derivative(function, f, points, values):
    slope = sp.Add(*(function.partial(i, *f.args) * arg.diff(x) for i, arg in enumerate(f.args) if arg.is_real))
    step = 1e-7
    assert at(slope, points) == pytest.approx((at(f, points + step) - at(f, points - step)) / (2 * step), 1e-4, 1e-6)


def check_formulas(function, f, points, values):
    if function.definition:
        assert at(function.definition(*f.args), points) == pytest.approx(values, abs=1e-12)
    if function.inverse:
        assert at(function.inverse(x), values) == pytest.approx(points)


def check_conjugate(function, f, points, values):
    """Fenchel and Young's inequality holds for all pairs, with equality at a subgradient."""
    if function.conjugate:
        side = 1 if function.curvature is CONVEX else -1
        formula, domain = function.conjugate(s, *f.args[1:])
        slopes = side * at(function.partial(0, *f.args), points)
        assert at(AllOf(*domain), slopes, "s").all()
        gaps = side * values + at(formula, slopes, "s")[:, None] - np.outer(slopes, points)
        assert gaps.min() >= -1e-9
        assert np.diag(gaps) == pytest.approx(0, abs=1e-9)


def check_enclosures(function, f, points, values):
    for start in range(0, len(points) - 20, 13):
        first, last = map(sp.Rational, points[[start, start + 20]])
        assert float(ball(f, {x: first})) == pytest.approx(values[start])
        low, high, *_ = bounds(f, Facts(Interval(first, last, False, False).conditions(x)))
        assert all(float(low) - 1e-9 <= value <= float(high) + 1e-9 for value in values[start : start + 21])


def test_polygamma_gives_up_far_to_the_left():
    assert np.isnan(FUNCTIONS["polygamma"].kernel(1, -1e15 + 0.5))
