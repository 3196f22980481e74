"""What SymPy's automatic evaluation makes of the language's functions is printed in the language."""

import pytest
import sympy as sp

import convexsym
from convexsym.expr.kernels import evaluate
from convexsym.expr.printing import text
from convexsym.model.reading import read


@pytest.mark.parametrize(
    "constant", [sp.EulerGamma, sp.Catalan, sp.zeta(3), sp.polygamma(2, 2), sp.polygamma(3, sp.S(1) / 3)]
)
def test_a_constant_reads_back(constant):
    assert evaluate(read(text(constant)).objective, {}) == pytest.approx(float(constant))


def test_a_multiplier_with_eulers_constant():
    result = convexsym.kkt("minimize loggamma(x); x >= 2")
    assert "polygamma(0, 1)" in str(result)


def test_a_shifted_tangent():
    assert convexsym.check("tan(x + pi/2)").convex.holds == "no"


def test_an_unprintable_formula_is_a_usage_error():
    with pytest.raises(convexsym.UsageError, match="cannot express"):
        text(sp.I)


def test_kkt_has_no_subgradient_in_the_order_of_a_norm():
    report = str(convexsym.kkt("variable t > 1; parameter b[n]; norm(b, t) + t"))
    assert "no formula" in " ".join(report.split())
    assert "1 = 0" not in report


def test_kkt_names_no_temporary():
    assert "`" not in str(convexsym.kkt("variable X[n,n]; function g; minimize g(norm(X, 2))"))


@pytest.mark.parametrize("order", ["-1", "1/2", "t"])
def test_the_order_of_polygamma_is_a_whole_number(order):
    with pytest.raises(convexsym.ParseError, match="whole number"):
        read(f"polygamma({order}, x)")
