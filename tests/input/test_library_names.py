"""Every allowlisted name has its library's values and domain.

The cases are generated from the allowlist, so an entry that no case can compare with its library fails.
"""

import functools
import itertools
import math
import re
import warnings

import cvxpy as cp
import numpy as np
import pytest
import scipy.constants
import scipy.linalg
import scipy.special
import scipy.stats
import sympy as sp

import convexsym
from convexsym.errors import ConvexsymError, ParseError
from convexsym.expr.kernels import Kernel
from convexsym.model.declarations import Declarations
from convexsym.model.libraries import FUNCTION_NAMES, LIBRARY_NAMES
from convexsym.model.library_names import DEFINITIONS
from convexsym.model.library_rules import RULES, VARIADIC_RULES
from convexsym.model.reading import read
from convexsym.syntax.parser import parse_statements
from convexsym.syntax.words import Vocabulary

MODULES = {"np": np, "scipy": scipy, "math": math, "sp": sp, "cp": cp}
SHAPES = {"s": (), "t": (), "u": (3,), "v": (3,), "W": (2, 3), "Q": (3, 3), "R": (3, 3)}
DECLARATION = "variable s, t, u[3], v[3], W[2,3], Q[3,3], R[3,3]"
ARRAYS, PAIRS = ["s", "u", "W", "Q"], ["t", "v", "R"]
ORDERS = ["1", "2", "3", "0.5", "-1", "-2", "np.inf", "'inf'", "'fro'", "'nuc'", "None"]
# The arguments that are tried for a parameter, by its name; any other gets ARRAYS if it is first, and else PAIRS.
ARGUMENTS = {
    "axis": ["None", "0", "1", "-1"], "p": [*ORDERS, "4", "0"], "ord": ORDERS, "q": ["1", "3"], "k": ["1", "2"],
    "n": ["0", "2", "3", "-3"], "M": ["0.5"], "delta": ["0.5", "s"], "alpha": ["2"], "beta": ["3"],
    "base": ["2", "t"], "condition": ["s > 0", "u > 0"], "a_min": ["None", "-0.5", "v"], "a_max": ["None", "0.5"],
    "min": ["-0.5"], "max": ["0.5"],
}  # fmt: skip
LISTS = ["[s, t]", "[u, v]", "(u, v)", "[u, s]", "[W, u]", "[W, W]", "[W, Q]", "[u, v], 0", "[W, W], 1", "u, v", "W"]
# The whole argument lists of the functions that those do not fit.
ARGUMENT_LISTS = {
    **dict.fromkeys(("hstack", "vstack", "concatenate"), LISTS),
    **dict.fromkeys(("ones", "zeros"), ["3", "(2, 3)", "[2, 3]", "2, 3"]),
    **dict.fromkeys(("maximum", "minimum", "fmax", "fmin", "Max", "Min"), ["s, t", "u, s", "W, v", "s, t, 0", "u"]),
    "sum": [*ARRAYS, *LISTS, "W, 0", "W, axis=1", "W, -1", "u, axis=0"],
    "Piecewise": ["(s, s > t), (2*t, t > 0), (1, True)"],
    "Rational": ["1, 3", "-2, 4"],
    "Integer": ["3", "2.5", "-2.5"],
    "Matrix": ["[s, t]"],
}
SYMPY_MATRIX_FUNCTIONS = ("sp.det", "sp.trace", "sp.Trace", "sp.transpose", "sp.Abs")
# The library function that a name with no prefix means, where no prefixed name shares its definition.
MEANINGS = {"sgn": "np.sign", "Diag": "np.diag", "diff": "np.diff"}


def resolve_function(name):
    module, *path = name.split(".")
    return functools.reduce(getattr, path, MODULES[module])


def get_definition(name):
    return DEFINITIONS.get(name) or RULES.get(name) or VARIADIC_RULES[name]


def find_reference_name(name):
    """A prefixed name with the same definition, preferably one that ends in `name`."""
    if "." in name or name in MEANINGS:
        return MEANINGS.get(name, name)
    twins = [other for other in sorted(LIBRARY_NAMES) if "." in other and get_definition(other) == get_definition(name)]
    stem = {"fmax": "maximum", "fmin": "minimum"}.get(name, name)
    return min(twins, key=lambda other: not other.endswith(f".{stem}"))


def generate_argument_lists(name):
    """Each prefix of the signature by position; all but the first argument by keyword; one argument too many."""
    stem = name.rpartition(".")[2]
    if stem in ARGUMENT_LISTS:
        yield from ARGUMENT_LISTS[stem]
        return
    parameters = [part.partition("=")[0] for part in get_definition(name)[0].split(", ") if part != "*"]
    choices = [ARGUMENTS.get(parameter, PAIRS if i else ARRAYS) for i, parameter in enumerate(parameters)]
    if stem in ("Rational", "divide", "true_divide"):
        choices = [ARRAYS, PAIRS]
    for count in range(1, min(len(parameters), 3) + 1):
        yield from map(", ".join, itertools.product(*choices[:count]))
    for parameter, values in zip(parameters[1:], choices[1:], strict=True):
        yield from (f"{first}, {parameter}={value}" for first in choices[0] for value in values)
    yield ", ".join([*(values[0] for values in choices), "2"])


def generate_points():
    """Positive, of mixed sign, negative, and with entries at 0 and at ±1. Square matrices are also symmetric."""
    random = np.random.default_rng(0)
    for low, high in [(0.1, 0.9), (1.1, 2.9), (-0.9, 0.9), (-2.9, -1.1)]:
        point = {name: random.uniform(low, high, shape)[()] for name, shape in SHAPES.items()}
        yield point
        yield point | {name: np.sign(high) * point[name] @ point[name].T + np.eye(3) / 9 for name in "QR"}
    for value in (0.0, 1.0, -1.0):
        yield point | {"s": np.float64(value), "t": np.float64(0.5), "u": np.array([value, 0.5, 0.25])}


POINTS = list(generate_points())


@functools.cache
def compile_text(text):
    """A kernel for the value of an expression of any shape, followed by the conditions of its domain."""
    declaration, clause = parse_statements(DECLARATION, f"assume {text}", vocabulary=Vocabulary(FUNCTION_NAMES))
    reader = Declarations([declaration, clause]).reader
    term = reader.read(clause.body)
    return Kernel([term.shaped if term.shape else term.expr, *term.domain, *(part.expr for part in reader.implied)])


def evaluate_with_library(name, argument_list, point):
    """The library's value, NaN outside its domain, or None if it rejects the call."""
    module = name.partition(".")[0]
    values = {key: np.copy(value) if value.shape else value for key, value in point.items()}
    if module == "cp":
        values = {key: cp.Variable(value.shape, value=value) for key, value in point.items()}
        values |= {"R": cp.Constant(point["R"])} if name == "cp.quad_form" else {}
    elif module == "sp":
        if re.search(r"\b[uvWQR]\b", argument_list) and name not in SYMPY_MATRIX_FUNCTIONS:
            return None
        values = {key: sp.Matrix(value) if value.shape else sp.Float(value) for key, value in point.items()}
    try:
        with warnings.catch_warnings(action="ignore"):
            result = eval(f"function({argument_list})", {"function": resolve_function(name), "np": np, **values})
            if module == "cp":
                is_inside = all(np.max(constraint.violation()) < 1e-12 for constraint in result.domain)
                result = result.value if is_inside else np.nan
            elif module == "sp":
                result = bool(result) if result in (sp.true, sp.false) else np.squeeze(result.doit().evalf())
            result = np.asarray(result, dtype=complex)
    except ValueError:
        return np.nan if module == "math" else None
    except Exception:
        return None
    return np.where(np.abs(result.imag) < 1e-14, result.real, np.nan)


def is_documented_difference(name, argument_list, point):
    """The points at which `docs/language.md` says that the language's domain applies."""
    stem, values = name.rpartition(".")[2], [point.get(argument, 1) for argument in argument_list.split(", ")]
    if stem in ("pow", "power", "Pow", "float_power") and argument_list[-1] in "tvR":
        return np.min(values[0]) <= 0
    if stem in ("xlogy", "xlog1py"):
        return np.min(np.abs(values[0])) == 0
    # CVXPY's `domain` omits what the documentation and the reductions of these atoms require.
    if stem == "matrix_frac":
        return not np.array_equal(point["R"], point["R"].T)
    if stem == "one_minus_pos":
        return np.min(values[0]) <= 0 or np.max(values[0]) >= 1
    # At a zero entry these have their limit, which `test_closures` covers.
    return stem in ("harmonic_mean", "pnorm", "norm", "mixed_norm") and np.min(np.abs(values[0])) == 0


@pytest.mark.parametrize("name", sorted(LIBRARY_NAMES))
def test_name_has_its_library_values_and_domain(name):
    reference, compared_count = find_reference_name(name), 0
    for argument_list in generate_argument_lists(name):
        text = f"{name}({argument_list})"
        try:
            kernel = compile_text(text)
        except ConvexsymError:
            continue
        for point in POINTS:
            expected = evaluate_with_library(reference, argument_list, point)
            if expected is None or is_documented_difference(name, argument_list, point):
                continue
            actual, *conditions = kernel(point)
            is_inside = all(map(np.all, conditions)) and np.isfinite(actual).all()
            assert is_inside == np.isfinite(expected).all(), (text, point)
            if is_inside:
                assert np.shape(actual) == expected.shape, text
                np.testing.assert_allclose(actual, expected, rtol=1e-8, atol=1e-12, err_msg=text)
                compared_count += 1
    assert compared_count > 0


@pytest.mark.parametrize(
    "text",
    [
        "np.clip(u, 0, None)", "np.clip(u, None, 0.5)", "np.clip(u, min=0, max=0.5)", "np.inner(u, Q)", "W.sum(axis=0)",
        "W.max(1)", "W.dot(u)", "Q.trace()", "W.transpose()", "u.prod()", "np.pi*s + np.e*math.e + scipy.constants.pi",
        "np.sum([W[i] for i in range(2)])", "np.max([W[i] for i in range(2)])", "np.where(u > 0, np.log(u), u)",
    ],
)  # fmt: skip
def test_python_expression_has_its_python_value(text):
    for point in POINTS:
        actual, *conditions = compile_text(text)(point)
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(actual, eval(text, MODULES | point))
        assert all(map(np.all, conditions))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("np.subtract.outer(u, u)", "unknown function np.subtract.outer"),
        ("scipy.stats.norm(u)", "unknown function scipy.stats.norm"),
        ("scipy.stats.gamma(s)", "unknown function"),
        ("np.random.gamma(s)", "unknown function"),
        ("np.random.power(s, 2)", "unknown function"),
        ("np.emath.sqrt(s)", "unknown function"),
        ("np.ma.sum(u[i] for i in range(3))", "unknown function"),
        ("cp.sign(s)", "unknown function"),
        ("sp.ones(3)", "unknown function"),
        ("scipy.constants.e*s", "unknown constant"),
        ("np.nan*s", "unknown constant"),
        ("np.log(s, 2)", "takes the arguments"),
        ("np.maximum(s, t, 0)", "takes the arguments"),
        ("np.concatenate([u, v], 0)", "takes one list"),
        ("np.sum(W, axis=0, keepdims=True)", "takes the arguments"),
        ("np.maximum(s, None)", "None is not a real number"),
        ("True*s", "True is not a real number"),
        ("s + nan", "nan is not a real number"),
        ("sp.exp(Q)", "not entrywise"),
        ("sp.Matrix([[s, 1], [1, t]])**2", "not entrywise"),
        ("cp.loggamma(s)", "approximation"),
    ],
)
def test_refuses_what_it_would_misread(text, cause):
    with pytest.raises(ParseError, match=cause):
        compile_text(text)


def test_declared_names_do_not_change_a_library_function():
    assert read("variable None; None**2").variables[0].name == "None"
    with pytest.raises(ParseError, match="rename the function log"):
        read("variable x; function log convex; np.log1p(x)")


def test_gammaln_is_convex_only_where_its_argument_is_positive():
    assert convexsym.check("scipy.special.gammaln(x)").convex.holds == "no"
    assert convexsym.check("variable x > 0; scipy.special.gammaln(x)").convex.holds == "yes"
    assert convexsym.check("minimize math.lgamma(x); x >= 1").convex.holds == "yes"
