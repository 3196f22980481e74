"""A printed sentence carries its quantifier and its hypotheses."""

import random

import pytest

import convexsym
from convexsym.errors import UsageError


def render_text(result, **options):
    return " ".join(result.to_text(steps=True, width=500, **options).split())


def test_an_entrywise_disjunction_is_quantified_in_every_view():
    result = convexsym.conjugate("variable x[n]; parameter w[n] >= 0; sum(w*x**2)")
    assert "finite where wᵢ > 0 or sᵢ = 0 for each i" in render_text(result)
    assert "Take the case wᵢ = 0" in render_text(result)
    assert "w[i] > 0 or s[i] == 0 for each i" in render_text(result, unicode=False)
    assert "w[i] > 0 or s[i] == 0 for each i" in result.to_json_text()
    assert r"\text{ for each }i" in result.to_latex()
    assert r"\text{ for each }i" in result.to_markdown()


@pytest.mark.parametrize(
    ("command", "source", "expected"),
    [
        ("check", "variable x[n]; sum(1/x)", "xᵢ ≠ 0 for each i"),
        ("check", "variable x[n] > 0; parameter p[n]; sum(x**p)", "if and only if pᵢ ≤ 0 or pᵢ ≥ 1 for each i"),
        ("check", "variable X[n,n]; X >= 0", "Xᵢⱼ ≥ 0 for each i, j"),
        ("check", "variable x[n]; domain x >= 0; sum(x*softplus(x))", "xᵢ softplus(xᵢ) is convex"),
        ("dual", "variable x[n]; parameter c[n]; minimize c @ x; x**2 <= 1", "(λᵢ > 0 or cᵢ = 0 for each i)"),
        ("kkt", "variable x[n]; parameter a[n] > 0; maximize sum(log(a + x)); x >= 0; sum(x) <= 1", "naᵢ for each i"),
    ],
)
def test_entrywise_statements_show_their_index(command, source, expected):
    assert expected in render_text(getattr(convexsym, command)(source))


@pytest.mark.parametrize(
    ("source", "expected_kind"),
    [
        ("minimize x**2; x >= 1", "rate"),
        ("variable x, y; parameter a > 0, p > 0, w > 0; maximize a*log(x) + y; p*x + y <= w; y >= 0", "rate"),
        ("variable x[n]; parameter a[n], b; minimize x @ x; a @ x == b", "rate"),
        ("maximize x + y; x <= 1; y <= 1; x + y <= 2", "bound"),
        ("minimize x**2 + y**2; x + y == 1; 2*x + 2*y == 2", "bound"),
        ("minimize abs(x); x >= 0", "bound"),
        ("variable x; domain x <= 1; maximize x; x <= 1 + 0*x; 2*x <= 2", "bound"),
        ("minimize -x**2; -1 <= x <= 1", "conditional"),
    ],
)
def test_a_multiplier_is_a_rate_only_where_it_is_unique(source, expected_kind):
    prices = convexsym.kkt(source).prices
    assert {price.kind for price in prices} == {expected_kind}
    assert expected_kind != "bound" or not any("rate" in str(price.reading) for price in prices)


@pytest.mark.parametrize("seed", range(12))
def test_prices_match_the_perturbed_optimal_value(seed):
    rng = random.Random(seed)
    # Three constraints through the origin make it a degenerate vertex.
    rows = [(rng.randint(1, 3), rng.randint(0, 2), rng.choice((0, 0, 1))) for _ in range(3)]

    def solve_perturbed(index, shift):
        constraints = (f"{a}*x + {b}*y <= {c} + {shift if k == index else 0}" for k, (a, b, c) in enumerate(rows))
        return convexsym.kkt("; ".join(["minimize (x - 3)**2 + (y - 2)**2", *constraints]))

    result = solve_perturbed(0, 0)
    index, solution = rng.randrange(3), result.solutions[0]
    multiplier = float(solution.multipliers[index])
    gain = float(solution.value - solve_perturbed(index, "1/10**6").solutions[0].value) * 1e6
    assert gain <= multiplier + 1e-9
    assert result.prices[index].kind == "bound" or gain == pytest.approx(multiplier, abs=1e-4)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("min (x-2)^2 + y^4 s.t. x + y <= 1", "it gives x == 2, y == 0, against x + y <= 1"),
        ("minimize x**4 - 2*x**2; x >= 0.5; x <= 0.7", "it gives x == -1, against x >= 1/2"),
        ("minimize exp(x) - x; x >= 1", "it gives x == 0, against x >= 1"),
        ("minimize x; x >= 1", "its equations have no solution"),
    ],
)
def test_a_rejected_case_gives_its_reason(source, expected):
    case = convexsym.kkt(source).cases[0]
    assert not case.kept
    assert expected in str(case.reason)


def test_an_unsolved_case_is_not_called_rejected():
    result = convexsym.kkt("minimize x**2 + exp(x) + cosh(x) + x**4; x <= 1")
    assert not result.cases[0].solved
    assert "Case 1: λ = 0 └ unresolved" in render_text(result)


def test_strong_duality_states_feasibility_unless_it_is_proved():
    result = convexsym.dual("variable x, y; parameter a; minimize x - y; x >= 1; x <= a")
    assert "Strong duality holds if the problem is feasible." in render_text(result)
    assert result.to_dict()["strong_duality"]["hypothesis"] == "the problem is feasible"
    assert convexsym.dual("variable x; parameter a; minimize x**2; x >= a").strong_duality.hypothesis is None


@pytest.mark.parametrize(
    "source",
    [
        "variable X[n,n] pd; parameter V[n,n] pd, p; assume p >= n + 1;"
        "det(X)**((p - n - 1)/2)*exp(-trace(inv(V) @ X)/2)",
        "variable x > 0; parameter c[n], p; assume p >= n + 1; x**(p - 1)*exp(-x)*sum(c**2)",
    ],
)
def test_no_condition_is_excluded_by_the_assumptions(source):
    result = convexsym.check(source)
    assert result.concave.holds == "no"
    assert "p < 2" not in render_text(result)


@pytest.mark.parametrize("assumptions", ["assume a > 1; assume a < 0", "assume a > b + 1; assume b > a"])
def test_contradictory_assumptions_are_refused(assumptions):
    with pytest.raises(UsageError, match="assumptions"):
        convexsym.check(f"variable x; parameter a, b; {assumptions}; a*x**3")


def test_a_counterexample_refutes_only_some_parameters():
    report = render_text(convexsym.check("variable x[n]; parameter A[m,n]; norm(A @ x)**2"))
    assert "not concave for some values of the parameters" in report
    assert "if the modulus is positive, the condition number" in report


def test_each_counterexample_is_shown_in_full():
    report = render_text(convexsym.check("variable x[n]; sum(x**3)"))
    assert report.count("first point") == report.count("second point") == 2


def test_formulas_come_with_their_domains():
    assert list(map(str, convexsym.conjugate("exp(x)").maximizer_domain)) == ["s > 0"]
    assert "valid where ‖s‖ > 0" in render_text(convexsym.conjugate("variable x[n]; norm(x) <= 1"))
    assert list(map(str, convexsym.dual("variable x; parameter c; minimize c*x; exp(x) <= 2").recovery_domain)) == [
        "c < 0"
    ]
    assert "valid where" in render_text(convexsym.check("variable x[n]; parameter P[n,n] psd; sqrt(x @ P @ x)"))


def test_a_maximizer_outside_the_domain_is_a_limit():
    assert not convexsym.conjugate("x > 0; x < 1").is_attained
    assert convexsym.conjugate("x >= 0; x <= 1").is_attained


def test_the_biconjugate_states_its_regime():
    biconjugate = convexsym.conjugate("variable x; parameter a; a*x**2").biconjugate
    assert str(biconjugate.when) == "a >= 0"
    assert not biconjugate.is_original
