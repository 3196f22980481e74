import pytest

from convexsym.convexity import check, checking, prove_convex, prove_convex_set
from convexsym.errors import UsageError
from convexsym.model.reading import read
from convexsym.report.plain import plain

LASSO = "variable x[n]; parameter A[m,n], b[m], gamma > 0; norm(A @ x - b)**2/2 + gamma*norm(x, 1)"


def steps(proof):
    yield proof
    for premise in proof.premises:
        yield from steps(premise)


@pytest.mark.parametrize(
    ("text", "convex", "concave"),
    [
        ("3*x - y", "yes", "yes"),
        ("x", "yes", "yes"),
        (LASSO, "yes", "no"),
        ("sqrt(x)", "no", "yes"),
        ("1/x", "no", "no"),
        ("x**2/x", "no", "no"),
        ("-log(x*y)", "no", "no"),
        ("variable x; parameter a; a*exp(x)", "depends", "depends"),
    ],
)
def test_a_function_gets_both_claims_with_their_evidence(text, convex, concave):
    result = check(read(text))
    assert (result.convex.holds, result.concave.holds) == (convex, concave)
    for claim in (result.convex, result.concave):
        assert {"yes": claim.proof, "no": claim.witness, "depends": claim.when}[claim.holds] is not None


def test_a_proof_by_composition_is_short_and_names_its_rules():
    rules = [step.rule for step in steps(check(read(LASSO)).convex.proof)]
    assert len(rules) <= 8
    assert {"sum", "sum of squares", "norm is convex"} <= set(rules)


def test_unknown_names_the_part_in_the_way(monkeypatch):
    monkeypatch.setattr(checking, "prove_objective", lambda *question: None)
    claim = check(read("x*atan(x) + exp(y)")).convex
    assert claim.holds == "unknown"
    assert "atan(x)" in str(claim.reason)
    assert "exp(y)" not in str(claim.reason)


def test_no_time_gives_unknown():
    result = check(read("minimize x*atan(x); x >= 1"), timeout=0)
    assert result.convex.holds == "unknown"
    assert "time ran out" in str(result.convex.reason)


@pytest.mark.parametrize("test", ["definition", "line", "first-order", "second-order", "rules"])
@pytest.mark.parametrize("text", ["x**2", "variable x[n]; parameter P[n,n] psd; x @ P @ x"])
def test_the_proof_goes_by_the_test_asked_for(text, test):
    result = check(read(text), test=test)
    assert result.test == test
    assert any(test in step.rule for step in steps(result.convex.proof)) == (test != "rules")


def test_a_test_that_cannot_apply_leaves_the_usual_proof():
    result = check(read("variable x[n]; max(x)"), test="second-order")
    assert (result.convex.holds, result.test) == ("yes", None)


def test_an_unknown_test_is_refused():
    with pytest.raises(UsageError, match="second-order"):
        check(read("x**2"), test="third-order")


def test_gradient_and_hessian_are_offered_for_smooth_functions_only():
    smooth, kinked = check(read("x**2*y")), check(read("abs(x)"))
    assert plain([smooth.gradient, smooth.hessian]) == ["[2*x*y, x**2]", "[[2*y, 2*x], [2*x, 0]]"]
    assert (kinked.gradient, kinked.hessian) == (None, None)


@pytest.mark.parametrize(
    ("text", "name", "as_written"),
    [
        ("minimize c @ x; A @ x <= b; sum(x) == 1", "LP", True),
        ("minimize norm(A @ x - b, 1)", "LP", False),
        ("minimize x @ x; A @ x == b", "QP", True),
        ("minimize norm(A @ x - b)**2 + norm(x, 1)", "QP", False),
        ("minimize c @ x; x @ x <= 1", "QCQP", True),
        ("minimize c @ x; norm(A @ x - b) <= c @ x", "SOCP", True),
        ("minimize sqrt(sum(x**2)); x >= 1", "SOCP", False),
        ("minimize c @ x; diag(x) >> outer(c, c)", "SDP", True),
        ("minimize lambda_max(diag(x) + outer(c, c))", "SDP", False),
        ("minimize logsumexp(x)", None, None),
        ("minimize c @ x; domain sum(exp(x)) <= 1", None, None),
    ],
)
def test_a_problem_in_standard_form_gets_its_class(text, name, as_written):
    result = check(read("variable x[n]; parameter A[m,n], b[m], c[n]; " + text))
    assert result.standard_form.holds
    assert plain(result.problem_class) == (name and {"name": name, "as_written": as_written})


@pytest.mark.parametrize(
    ("text", "term", "constraint", "domain"),
    [
        ("minimize 1/x; x >= 1", "x != 0", None, ["x > 0"]),
        ("minimize x**3 + y**2; x >= 1; y <= 2", "x**3", None, ["x >= 0"]),
        ("minimize x**2 + y**2; x >= 0; x*y >= 1", "-x*y", 1, []),
        ("minimize x**2; exp(x) == 2", "exp(x)", 0, []),
    ],
)
def test_a_convex_problem_need_not_be_in_standard_form(text, term, constraint, domain):
    result = check(read(text))
    fault = result.standard_form.fault
    assert (result.convex.holds, result.standard_form.holds) == ("yes", False)
    assert plain([fault.term, fault.constraint, result.keep_as_domain]) == [term, constraint, domain]


@pytest.mark.parametrize(
    ("text", "term", "constraint"),
    [
        ("minimize x**2 + sin(y); x >= 0", "sin(y)", None),
        ("minimize x; x >= -2; x**2 + y**2 == 1", "x**2 + y**2 == 1", 1),
    ],
)
def test_a_problem_that_is_not_convex_names_its_fault(text, term, constraint):
    fault = check(read(text)).fault
    assert (plain(fault.term), fault.constraint) == (term, constraint)


def test_a_proof_for_an_expression_covers_its_domain():
    problem = read("-log(x**2)")
    narrowed = read("domain x > 0; -log(x**2)")
    assert prove_convex(problem.objective, problem.variables, problem.parameter_facts) is None
    assert prove_convex(problem.objective, problem.variables, narrowed.domain_facts) is not None


def test_a_condition_counts_only_where_it_is_defined():
    problem = read("sqrt(x**2 - 1) >= 0")
    assert prove_convex_set([problem.constraints[0].condition], problem.variables, problem.parameter_facts) is None


def test_one_hard_term_in_a_long_sum_is_taken_alone():
    problem = read(" + ".join(f"(x{i} - x{i + 1})**2" for i in range(200)) + " + x0*atan(x0)")
    assert check(problem).convex.holds == "yes"


@pytest.mark.parametrize(("last", "proved"), [("1/2", True), ("0", False)])
def test_a_quadratic_in_many_scalars_is_decided_exactly(last, proved):
    problem = read(" + ".join(f"x{i}**2 - x{i}*x{i + 1}" for i in range(100)) + f" + {last}*x100**2")
    assert (prove_convex(problem.objective, problem.variables, problem.domain_facts) is not None) == proved


def test_the_json_has_regions_or_moduli_as_they_apply():
    cubic, parabola = (plain(check(read(text))) for text in ("x**3", "3*x**2"))
    assert [part["curvature"] for part in cubic["regions"]] == ["concave", "convex"]
    assert (cubic["moduli"], parabola["regions"], parabola["moduli"]["strong"]) == (None, [], "6")


@pytest.mark.parametrize("objective", ["2*x*log(-x) - x*exp(2*x)", "y**3/(x - 1)", "x**3*log(-x) + y**3"])
def test_an_equality_outside_the_domain_leaves_nothing_to_refute(objective):
    assert plain(check(read(f"minimize {objective}; x == 1")))["convex"]["holds"] != "no"
