"""Past a limit comes a refusal that names it, and just below it an answer."""

import pytest

from convexsym.errors import LimitError
from convexsym.model.reading import read


def nested(opening, depth):
    return opening * depth + "x" + ")" * depth


PAST = {
    "brackets": (nested("(", 201), "200 deep"),
    "powers": ("**".join(["x"] * 300), "200 deep"),
    "functions": ("log " * 300 + "x", "200 deep"),
    "length": ("x+" * 500_000 + "x", "1 MB"),
    "bytes": ("λ" * 600_000, "1 MB"),
    "written out": (nested("cbrt(", 40), "1 MB"),
    "range": (r"\sum_{i=1}^{1000000} x_i", "1 MB"),
    "digits": ("1" * 10_001, "10,000 digits"),
    "exponent": ("1e99999999999", "10,000 digits"),
    "tower": ("9**9**9**9", "10,000 digits"),
    "tower of constants": ("exp(exp(exp(100))) - x", "10,000 digits"),
    "gamma": ("gamma(10**9)", "10,000 digits"),
    "exp of log": ("exp(10**9*log(2))", "10,000 digits"),
    "power of a root": ("sqrt(2)**(10**9)", "10,000 digits"),
    "coefficient": ("(2*x)**(10**9)", "10,000 digits"),
    "product": ("*".join(["10**9000"] * 100), "10,000 digits"),
    "root": ("sqrt(10**9000 + 7)", "500 digits"),
    "size": ("variable x[10**100]; sum(x)", r"10\*\*18"),
}
BELOW = {
    **{opening: nested(opening, 200) for opening in ("(", "exp(", "log(1 + ", "1/(1 + ", "max(y, 2*")},
    "powers": "**".join(["x"] * 60),
    "signs": "-" * 20_001 + "x",
    "digits": "9" * 10_000 + "*x",
    "log of a long number": "log(10**9000 + 7)*x",
    "polynomial": "(x + y + z)**1000",
    "size": "variable x[10**15]; sum(x[1:]**2)",
    "terms": " + ".join(f"(x - {k})^2" for k in range(2000)),
}


@pytest.mark.parametrize("name", PAST)
def test_past_a_limit(name):
    text, limit = PAST[name]
    with pytest.raises(LimitError, match=limit):
        read(text)


@pytest.mark.parametrize("name", BELOW)
def test_below_the_limits(name):
    problem = read(BELOW[name])
    assert read(str(problem)) == problem
