import pytest

from convexsym.convexity.scalar import scalar_convexity
from convexsym.model.reading import read

CONVEX = [
    "variable x; domain x > 0; x/(1 - exp(-x))",
    "variable x; domain x > 0; 1/log(1 + x)",
    "variable x; domain x > 0; -log(1 - exp(-x))",
    "variable x; domain x > 0; log((exp(x) - 1)/x)",
    "variable x; x*asinh(x) - sqrt(1 + x**2)",
    "variable x; x*atanh(x) + log(1 - x**2)/2",
    "variable x; domain x > 0; x/tanh(x)",
    "variable x; domain x > 0; (1 + 1/x)**(x + 1)",
    "variable x; domain x > 0; x*loggamma(1 + 1/x)",
    "variable x; domain x > 0; loggamma(x) - x*log(x) + x",
    "variable x; domain x > 0; loggamma(x) - loggamma(x + 1/2)",
    "variable x; domain x > 0; loggamma(2*x) - 2*loggamma(x) + 3*loggamma(x)",
    "variable x; domain x >= 0; x*lambertw(x)",
    "variable x; lambertw(exp(x))",
    "variable x; x*normcdf(x) + exp(-x**2/2)/sqrt(2*pi)",
    "variable x; exp(x**2/2)*normcdf(x)",
    "variable x; exp(x**2)*erfc(x)",
    "variable x; x**2 + log(erfc(x))",
    "variable x; softplus(x)**2",
    "variable x; log(exp(exp(x)) - 1)",
    "variable x; sigmoid(x)**2*softplus(x) + x**2",
    "variable x; domain 0 <= x <= 1; asin(x)",
    "variable x; asin(x)**2",
    "variable x; domain 0 <= x < pi/2; x*tan(x)",
    "variable x; x**2/2 + cos(x)",
    "variable x; x**4 + 3*x**2 + x*sin(x)",
    "variable x; x**2 + sin(x)**2",
    "variable x; cosh(x) + cos(x)",
    "variable x; domain x > 1; 1/log(x)",
    "variable x; (x - 1)*log(x)",
    "variable x; x*log(x) - (x + 1)*log((x + 1)/2)",
    "variable x; xlogy(x, x) + xlogy(1 - x, 1 - x) - 2*x**2",
    "variable x; abs(x)**1.5",
    "variable x; abs(x) - log(1 + abs(x))",
    "variable x; (1 + abs(x))*log(1 + abs(x)) - abs(x)",
    "variable x; where(x > 0, x, exp(x) - 1)",
    "variable x; where(x == 0, 1, x/(exp(x) - 1))",
    "variable x; where(x == 0, 1, sinh(x)/x)",
    "variable x; domain x >= 0; where(x > 0, x*log(x), 0)",
    "variable x; domain x >= 0; x**x",
    "variable x; x**2*sign(x)*x",
    "variable x; sqrt(x**4 + x**2)",
    "variable x; (x**4 + 1)**(1/4)",
    "variable x; x**2/sqrt(1 + x**2) + x**2",
    "variable x; domain x > 0; x**sqrt(2) + x**pi - x**0.37",
    "variable x; domain x > 0; 2**x*x**(-1/2)",
    "variable x; exp(x**2) - x**2 - x**4/2",
    "variable x; domain 0 <= x < 1; x**3/(1 - x)/(1 + x + x**2/2)",
    "variable x; parameter M > 0; huber(x, M)",
    "variable x; parameter d > 0; where(abs(x) <= d, x**2/2, d*(abs(x) - d/2))",
    "variable x; parameter d > 0; d**2*(sqrt(1 + x**2/d**2) - 1)",
    "variable x; parameter p >= 1; x**p",
    "variable x; parameter p >= 1; domain x >= 0; (1 + x**p)**(1/p)",
    "variable x; parameter a > 0; domain x > 0; x/(exp(a*x) - 1)",
    "variable x; parameter a, b; log(exp(a*x) + exp(b*x))",
    "variable x; parameter a; where(a > 0, a*x**2, exp(x))",
    "variable x, y; domain y > 0; y*exp(x/y)",
    "variable x, y; (x - y)*(log(x) - log(y))",
    "variable x, y; domain y > 0; exp(x)/y",
    "variable x, y; domain y > 0; exp(x**2)/sqrt(y)",
    "variable x, y; domain x > 0; domain y > 0; (x - y)**2/(x + y)",
    "variable x, y; domain x > 0; domain y > 0; x*log(2*x/(x + y)) + y*log(2*y/(x + y))",
    "variable x, y; domain x > 0; domain y > 0; x*(2**(y/x) - 1)",
    "variable x, y; domain x > 1; domain y > 1; 1/(log(x)*log(y))",
    "variable x, y; domain x > 0; domain x*y > 1; 1/(x*y - 1)",
    "variable x, y; 1/(1 - x**2 - y**2) + log(1 - x**2 - y**2)",
    "variable x, y; sqrt(1 + x**2 + y**2)",
    "variable x, y; sqrt(x**2 + x*y + y**2)",
    "variable x, y; (x**4 + y**4)**(1/4)",
    "variable x, y; (x**2 + y**2)**(3/4)",
    "variable x, y; sqrt(exp(x) + exp(y))",
    "variable x, y; exp(x**2 + y**2) + x*y",
    "variable x, y; cosh(x)*cosh(y)",
    "variable x, y, z; domain x > 0; domain x*y > z**2; (x + y)/(x*y - z**2)",
    "variable x, y, z; x**4 + y**4 + z**4 + x**2*y**2 + y**2*z**2 + x**2*z**2",
    "variable x, y, z, w; x**4 + y**4 + z**4 + w**4 + (x**2 + y**2 + z**2 + w**2)**2 + x*y*z*w",
    "variable x, y; x**6 + y**6 + x**4*y**2 + x**2*y**4 + x**2 + y**2 - x*y",
    "variable x, y, z; domain 0 <= x <= 1; domain 0 <= y <= 1; domain 0 <= z <= 1; x**2 + y**2 + z**2 - x*y*z",
    "variable x, y; domain x**2 + y**2 <= 1; 3*x**2 + 3*y**2 + x**3 - 3*x*y**2",
    "variable x, y; abs(x) + abs(y) - abs(x + y)/2 + abs(x + y)",
    "variable x, y; max(x, y) + min(x, y) + max(x, 0)**2",
    "variable x, y; (abs(x) + abs(y))**2",
    "variable x, y; max(abs(x), abs(y))**2",
    "variable x, y; where(x + y <= 1, (x + y)**2, 2*(x + y) - 1)",
    "variable x, y; domain y > 0; where(abs(x) <= y, x**2/y + y, 2*abs(x))",
    "variable x, y; domain y > 0; max(x, 0)**2/y",
    "variable x, y; where(x >= 0, sqrt(x**2 + y**2), abs(y))",
]
CONCAVE = [
    "variable x; domain x > 0; x**(1/2)*atan(x**(1/2))",
    "variable x; domain x > 0; loggamma(x + 1) - x*log(x)",
    "variable x; domain x > 0; gamma(x + 1)/gamma(x + 1/2)",
    "variable x; domain x >= 0; exp(lambertw(x))",
    "variable x; log(softplus(x))",
    "variable x; log(1 - exp(-exp(x)))",
    "variable x; domain 0 < x < pi; log(sin(x)/x)",
    "variable x; domain 0 < x < pi; x/tan(x)",
    "variable x; domain 0 < x <= 2; sin(x)/x",
    "variable x; domain 0 < x < 1; log(x)*log(1 - x)",
    "variable x; domain x > 1; (x - 1)/log(x)",
    "variable x; domain x > 1; x*log(x)/(x - 1)",
    "variable x; sqrt(-x*log(x) - (1 - x)*log(1 - x))",
    "variable x; parameter a > 0, b > 0; domain x >= 0; a*x/(b + x)",
    "variable x; parameter a > 0; domain x > 0; x*log(1 + a/x)",
    "variable x; parameter g > 1; domain x > 0; (x**(1 - g) - 1)/(1 - g)",
    "variable x, y; domain x > 0; domain x*y >= 1; sqrt(x*y - 1)",
    "variable x, y; sqrt(1 - x**2 - y**2)",
    "variable x, y; log(exp(x)/(1 + exp(x) + exp(y)))",
    "variable x, y; domain 0 <= x <= pi; domain 0 <= y <= pi; sqrt(sin(x)*sin(y))",
    "variable x, y; domain -pi/4 <= x <= pi/4; domain -pi/4 <= y <= pi/4; cos(x)*cos(y)",
    "variable x, y; domain x >= 1; domain y >= 1; (1 - exp(-x))*(1 - exp(-y))",
    "variable x, y; domain x >= 0; domain y >= 0; log(1 + sqrt(x*y))",
    "variable x, y; domain x + y == 1; x*y",
    "variable x, y; parameter a; assume 0 < a < 1; x**a*y**(1 - a)",
    "variable x, y; parameter a > 0, b > 0; assume a + b <= 1; x**a*y**b",
    "variable x, y; parameter r; assume 0 < r < 1; domain x > 0; domain y > 0; (x**r + y**r)**(1/r)",
    "variable x, y, z; domain x > 0; domain y > 0; domain z > 0; 1/(1/x + 1/y + 1/z)",
    "variable x, y, z; domain x >= 0; domain y >= 0; domain z >= 0; sqrt(x*y + y*z + z*x)",
    "variable x, y, z; domain x >= 0; domain y >= 0; domain z >= 0; (x*y*z)**(1/3)",
    "variable x, u, v; domain u > 0; domain v > 0; sqrt(u*v - x**2)",
    "variable x, y; domain x >= 0; domain y >= 0; min(sqrt(x), y)",
]
NOT_CONVEX = [
    "variable x; -abs(x)",
    "variable x; (x**2)**(1/3)",
    "variable x; x**2 - abs(x - 0.3137)/10**9",
    "variable x; where(x < 1, x**2, x**2 + 1)",
    "variable x; domain x >= 0; where(x == 0, -1, x**2)",
    "variable x; x**2 - exp(x - 5000)",
    "variable x; parameter a; x**2 - abs(x - a)",
    "variable x; parameter a, b; abs(x - a) - abs(x - b)/2",
    "variable x, y; domain y >= 0; where(y > 0, x**2/y, 0)",
    "variable x, y; (x**2 + y**2)**(1/3)",
    "variable x, y; abs(x) + abs(y) - max(abs(x), abs(y))",
    "variable x, y; x**2 + y**2 - abs(x - y)",
    "variable x, y; where(x**3 >= 0, -x, x) + y**2",
    "variable x, y; domain x >= 0; domain x <= 0; x*y**4 - y**2 + sqrt(x)",
    "variable x, y; domain -1.01 <= x <= 1.01; domain -1.01 <= y <= 1.01; x**2 + y**2 + x**2*y**2",
]


def proof_of(text, side=1, test=None):
    problem = read(text)
    return scalar_convexity(side * problem.objective, problem.variables, problem.domain_facts, test=test)


@pytest.mark.parametrize(("text", "side"), [*((text, 1) for text in CONVEX), *((text, -1) for text in CONCAVE)])
def test_proved_on_one_side_only(text, side):
    assert proof_of(text, side)
    assert not proof_of(text, -side)


@pytest.mark.parametrize("text", NOT_CONVEX)
def test_not_proved(text):
    assert not proof_of(text)


def test_a_form_that_is_convex_but_not_sos_convex():
    """The example of Ahmadi and Parrilo."""
    terms = (
        "32*x**8 + 118*x**6*y**2 + 40*x**6*z**2 + 25*x**4*y**4 - 43*x**4*y**2*z**2 - 35*x**4*z**4 + 3*x**2*y**4*z**2"
    )
    assert proof_of(
        f"{terms} - 16*x**2*y**2*z**4 + 24*x**2*z**6 + 16*y**8 + 44*y**6*z**2 + 70*y**4*z**4 + 60*y**2*z**6 + 30*z**8"
    )


@pytest.mark.parametrize("test", ["first-order", "second-order"])
@pytest.mark.parametrize("text", ["x**2", "exp(x)", "x*atan(x)", "x**2 + x*y + y**2", "domain y > 0; x**2/y"])
def test_forced_route(text, test):
    assert proof_of(text, test=test).rule == f"{test} test"


def test_a_kink_has_no_second_order_proof():
    assert not proof_of("abs(x)", test="second-order")
    assert proof_of("abs(x)", test="first-order")
