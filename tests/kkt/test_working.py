"""The conditions, the cases, the verdicts, the prices and the check of a point."""

from fractions import Fraction

import numpy as np
import pytest
from kkt.oracle import solved, texts

import convexsym
from convexsym.duality.kkt import Nature, kkt
from convexsym.errors import ConvexsymError
from convexsym.expr.kernels import evaluate
from convexsym.model.reading import read

CORNER = "minimize (x - 2)**2 + (y - 2)**2; x + y <= 2; x >= 0"


def holds(conditions, values):
    return all(np.all(evaluate(condition, values)) for condition in conditions)


def test_four_groups():
    conditions = solved("minimize x**2; x >= 1").conditions
    groups = (conditions.primal, conditions.dual, conditions.slackness, conditions.stationarity)
    assert [texts(group) for group in groups] == [
        ["x >= 1"], ["lambda >= 0"], ["lambda*(1 - x) == 0"], ["2*x - lambda == 0"],
    ]  # fmt: skip


def test_a_subgradient_has_its_own_conditions():
    stationarity = solved(
        "variable x[n]; parameter v[n]; minimize norm(x - v)**2/2 + norm(x, 1)"
    ).conditions.stationarity
    assert holds(stationarity, {"v": [3, 0.5], "x": [2, 0], "s": [1, 0.5]})
    assert not holds(stationarity, {"v": [3, 0.5], "x": [2.5, 0], "s": [0.5, 0.5]})
    assert not holds(stationarity, {"v": [3, 0.5], "x": [0, 0], "s": [3, 0.5]})


def test_an_edge_of_the_domain_adds_a_normal():
    conditions = solved("variable x >= 1; minimize x**2").conditions
    assert holds(conditions.stationarity + conditions.slackness + conditions.dual, {"x": 1.0, "mu": 2.0})


def test_the_block_system_gives_the_solution():
    result = solved("variable x[n]; parameter P[n,n] pd, q[n], A[m,n], b[m]; minimize x @ P @ x/2 + q @ x; A @ x == b")
    data = {"P": [[2, 1], [1, 3]], "q": [1, -1], "A": [[1, 2]], "b": [3], "m": 1, "n": 2}
    matrix = np.block([[evaluate(block, data) for block in row] for row in result.block_system.matrix])
    right = np.concatenate([evaluate(block, data) for block in result.block_system.right])
    (solution,) = result.solutions
    found = [evaluate(formula, data) for formula in (*solution.point.values(), *solution.multipliers)]
    assert np.concatenate(found) == pytest.approx(np.linalg.solve(matrix, right))


def test_each_case_is_kept_or_rejected_with_a_reason():
    cases = solved(CORNER).cases
    assert [case.kept for case in cases] == [False, True, False, False]
    assert "against x + y <= 2" in str(cases[0].reason)


@pytest.mark.parametrize(
    ("source", "natures"),
    [
        ("(x - 1)*(x - 2)*(x - 3)", [Nature.LOCAL_MINIMUM, Nature.LOCAL_MAXIMUM]),
        ("x**3", [Nature.SADDLE]),
        ("x**2 - y**2", [Nature.SADDLE]),
        ("-x**4", [Nature.LOCAL_MAXIMUM]),
        ("maximize x + y; x**2 + y**2 == 2", [Nature.GLOBAL_MAXIMUM, Nature.LOCAL_MINIMUM]),
        ("minimize -x**2; -1 <= x <= 2", [Nature.LOCAL_MAXIMUM, Nature.LOCAL_MINIMUM, Nature.GLOBAL_MINIMUM]),
    ],
)
def test_all_points_are_classified(source, natures):
    result = solved(source)
    assert result.complete
    assert sorted(point.nature.value for point in result.points) == sorted(nature.value for nature in natures)


def test_a_list_that_may_miss_points_is_not_called_complete():
    assert not solved("minimize sin(x) + x**2/100").complete


@pytest.mark.parametrize(
    ("source", "necessary", "sufficient"),
    [
        ("minimize x**2; x >= 1", "yes", "yes"),
        ("minimize x; x**2 <= 1", "yes", "yes"),
        ("minimize x; x**2 <= 0", "no", "yes"),
        ("minimize x + y; x**2 + y**2 == 2", "yes", "no"),
        ("minimize -sqrt(x); x <= 0", "no", "yes"),
    ],
)
def test_necessary_and_sufficient(source, necessary, sufficient):
    result = solved(source)
    assert (result.necessary.holds, result.sufficient.holds) == (necessary, sufficient)


def test_an_optimum_at_a_cusp_has_no_multipliers():
    result = solved("maximize x; y <= (1 - x)**3; y >= 0; x >= 0")
    (solution,) = result.solutions
    assert (list(solution.point.values()), solution.multipliers) == ([1, 0], ())
    assert "LICQ" in str(result.qualification)


@pytest.mark.parametrize("objective", ["minimize x**2", "maximize -x**2"])
@pytest.mark.parametrize("constraint", ["x >= {}", "-x <= -2 + {}", "x == {}"])
def test_a_price_says_how_the_value_moves(objective, constraint):
    before, raised = (solved(f"{objective}; {constraint.format(side)}") for side in ("1", "1.0001"))
    reading = str(before.prices[0].reading)
    direction = (1 if "raised" in reading else -1) * (1 if "rises" in reading else -1)
    slope = (raised.solutions[0].value - before.solutions[0].value) * 10000
    assert float(slope) == pytest.approx(direction * float(before.solutions[0].multipliers[0]), rel=1e-3)


@pytest.mark.parametrize(
    ("source", "at", "group"),
    [
        (CORNER, "x=2, y=2", "primal"),
        (CORNER, "x=1/2, y=1/2", "stationarity"),
        (CORNER, {"x": 0, "y": 2.0}, "dual"),
        ("minimize x - log(x)", "x=-1", "domain"),
        ("minimize abs(x) + 2*x; x >= -1", "x=0", "stationarity"),
    ],
)
def test_a_candidate_that_fails_names_the_group(source, at, group):
    candidate = solved(source, at=at).candidate
    assert (candidate.holds, candidate.group) == ("no", group)


@pytest.mark.parametrize(
    ("source", "at", "multipliers"),
    [
        (CORNER, "x=1, y=1", ["2", "0"]),
        ("maximize x; x**2 <= 2", "x=sqrt(2)", ["sqrt(2)/4"]),
        ("variable x[n]; minimize x @ x; sum(x) == 1", {"x": [Fraction(1, 3)] * 3}, ["-2/3"]),
        ("variable x; parameter a > 0; minimize x**2; x >= a", "x=a", ["2*a"]),
    ],
)
def test_a_candidate_that_holds_gets_its_multipliers(source, at, multipliers):
    candidate = solved(source, at=at).candidate
    assert (candidate.holds, texts(candidate.multipliers)) == ("yes", multipliers)


def test_a_candidate_may_depend_on_the_parameters():
    candidate = solved("variable x; minimize (x - a)**2; x >= 0", at="x=0").candidate
    assert candidate.holds == "depends"
    assert [bool(evaluate(candidate.when, {"a": a})) for a in (-1.0, 0.0, 1.0)] == [True, True, False]


@pytest.mark.parametrize(
    "at",
    [
        "x=1",
        "x=1, y=2, z=3",
        "x=1, y>2",
        "x=1, y=q",
        "x=[1, 2], y=1",
        "x=",
        {"x": 1, "y": None},
        {"x": 1, "y": np.nan},
        [1, 2],
    ],
)
def test_a_bad_candidate_is_refused(at):
    with pytest.raises(ConvexsymError):
        solved(CORNER, at=at)


def test_a_set_is_refused():
    with pytest.raises(ConvexsymError, match="objective"):
        kkt(read("x >= 0"))


def test_conditions_on_arrays_of_two_lengths_can_be_joined():
    text = "variable x[n]; parameter A[m,n], b[m], c[n]; minimize sum(xlogy(x, x)); A @ x <= b; x >= c"
    assert convexsym.kkt(text).to_dict()["conditions"]["primal"]
