from concurrent.futures import ThreadPoolExecutor

import pytest
import sympy as sp

from convexsym.expr.shapes import symbol
from convexsym.model.reading import read
from convexsym.prove import ball, constant_sign, extent, limit, monotonicity, sign_chart
from convexsym.prove.balls import flint

x, oo, half = symbol("x"), sp.oo, sp.S.Half


def function(text):
    problem = read(f"variable x; {text}")
    return problem.objective, x, problem.domain_facts


@pytest.mark.parametrize(
    ("text", "at", "side", "expected"),
    [
        ("x*log(x)", 0, 1, 0),
        ("x**x", 0, 1, 1),
        ("(1 + 1/x)**x", oo, -1, sp.E),
        ("(sin(x) - x)/x**3", 0, -1, -sp.S.One / 6),
        ("x - sqrt(x**2 + x)", oo, -1, -half),
        ("exp(1/x)", 0, -1, 0),
        ("exp(1/x)", 0, 1, oo),
        ("exp(exp(x) + exp(-x)) - exp(exp(x))", oo, -1, oo),
        ("x*exp(x**2)*erfc(x)", oo, -1, 1 / sp.sqrt(sp.pi)),
        ("log(normcdf(x))/x**2", -oo, 1, -half),
        ("x*(log(x) - polygamma(0, x))", oo, -1, half),
        ("gamma(x + 1)**(1/x)/x", oo, -1, 1 / sp.E),
        ("lambertw(x)/log(x)", oo, -1, 1),
        ("acos(x)/sqrt(1 - x)", 1, -1, sp.sqrt(2)),
        ("x*(pi/2 - atan(x))", oo, -1, 1),
        ("where(x < 1, x, 5)", 1, -1, 1),
        ("sign(x)", 0, 1, 1),
        ("sin(x)/x", oo, -1, 0),
        ("sin(x)", oo, -1, None),
        ("parameter a > 1; a*x - sqrt(1 + x**2)", oo, -1, oo),
        ("parameter a >= 1; a*x - sqrt(1 + x**2)", oo, -1, None),
        ("parameter p > 1; x**p - 5*x", oo, -1, oo),
    ],
)
def test_limit(text, at, side, expected):
    expr, _, facts = function(text)
    assert limit(expr, x, at, side, facts) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x**2 - 2", [(-oo, -sp.sqrt(2), 1), (-sp.sqrt(2), sp.sqrt(2), -1), (sp.sqrt(2), oo, 1)]),
        ("2*log(x) + 3", [(0, sp.exp(-3 * half), -1), (sp.exp(-3 * half), oo, 1)]),
        ("max(x, 0)/(x - 1)", [(-oo, 0, 0), (0, 1, -1), (1, oo, 1)]),
        ("domain 7 < x < 10; cos(x)", [(7, 5 * sp.pi / 2, 1), (5 * sp.pi / 2, 10, -1)]),
        ("x*exp(x) - 1", [(-oo, sp.LambertW(1), -1), (sp.LambertW(1), oo, 1)]),
    ],
)
def test_exact_sign_chart(text, expected):
    assert list(sign_chart(*function(text))) == expected


def test_a_root_with_no_closed_form():
    before, after = sign_chart(*function("cos(x) - x"))
    assert (before.sign, after.sign) == (1, -1)
    assert float(before.high) == pytest.approx(0.739085)


def test_extent():
    assert extent(*function("x*log(x)")) == (-1 / sp.E, oo, False, True)
    assert extent(*function("domain x >= 0; x/(1 + x)")) == (0, 1, False, True)


def test_monotonicity():
    assert monotonicity(*function("x + sin(x)"))[0] == 1
    assert monotonicity(*function("parameter a > 0; domain x > 0; log(1 + a/x)"), strict=True)[0] == -1
    assert monotonicity(*function("x**2")) is None
    assert monotonicity(*function("x - sign(x)")) is None
    assert monotonicity(*function("sqrt(max(x, 0)) + x - min(x, 0)*2")) is None


def test_constant_sign():
    assert constant_sign(sp.log(sp.tanh(50)) + sp.Rational(1, 10**60)) == -1
    assert constant_sign(sp.log(6) - sp.log(2) - sp.log(3)) == 0
    assert constant_sign(sp.sqrt(-1)) is None


def test_each_thread_gets_its_own_precision():
    bits, before = [64, 2048] * 50, flint().ctx.prec
    with ThreadPoolExecutor(4) as pool:
        accuracies = list(
            pool.map(lambda wanted: ball(sp.exp(sp.pi) + sp.log(3), bits=wanted).rel_accuracy_bits(), bits)
        )
    assert all(abs(got - wanted) < 10 for got, wanted in zip(accuracies, bits, strict=True))
    assert flint().ctx.prec == before
