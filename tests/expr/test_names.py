"""A result does not depend on the names that the user chose."""

import pytest
import sympy as sp

import convexsym
from convexsym.errors import ParseError
from convexsym.expr.names import create_temporary, is_temporary
from convexsym.expr.shapes import symbol
from convexsym.prove import Facts


@pytest.mark.parametrize("name", ["_e0", "_u0", "_t0", "a"])
def test_a_name_with_an_underscore_is_an_ordinary_parameter(name):
    result = convexsym.check(f"variable y; parameter c[n], {name}; {name}*sum(c**2)*y**2")
    assert result.convex.holds == "depends"


@pytest.mark.parametrize("name", ["_a0", "_rows"])
def test_solve_keeps_a_parameter_apart_from_its_temporaries(name):
    solution = convexsym.solve(f"variable x; minimize exp(x) - {name}*x", data={name: 1})
    assert solution.value == pytest.approx(1)


def test_no_input_names_a_temporary():
    name = create_temporary("e0").name
    assert not any(map(is_temporary, convexsym.parse(sp.Symbol(name) ** 2).variables))
    for source in (name, f"`{name}`"):
        with pytest.raises(ParseError):
            convexsym.parse(source)


def test_a_new_symbol_is_not_a_size():
    size = symbol("k")
    assert Facts(integers=frozenset([size])).find_free_names(symbol("x", (size,))).fresh("k") != size
