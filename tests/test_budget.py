"""Reading and printing under `timeout`, and running out of memory."""

import importlib
import json
import math
import time

import numpy as np
import pytest
from commandline import run, squeezed

import convexsym
from convexsym import LimitError, UsageError
from convexsym.api import budget, inputs, results
from convexsym.expr.sentences import say
from convexsym.timeout import check_deadline

PROBLEM = "minimize x**2; x >= 1"
DUAL = "variable u; maximize u - u**2/4; u >= 0"
# The command line, the dotted path of its verdict in JSON, and that verdict for PROBLEM.
COMMANDS = [
    (["check"], "convex.holds", "yes"),
    (["analyze"], "convexity.convex.holds", "yes"),
    (["dual"], "strong_duality.holds", "yes"),
    (["dual", "--compare", DUAL], "agrees", "yes"),
    (["kkt"], "sufficient.holds", "yes"),
    (["solve"], "status", "optimal"),
]


def wait_for_deadline(*arguments, **keywords):
    while True:
        time.sleep(0.005)
        check_deadline()


def get_path(document, path):
    for key in path.split("."):
        document = document[key]
    return document


@pytest.fixture
def slow_reading(monkeypatch):
    monkeypatch.setattr(budget, "_MIN_PHASE_SECONDS", 0.01)
    monkeypatch.setattr(inputs, "to_problem", wait_for_deadline)


@pytest.fixture
def slow_printing(monkeypatch):
    monkeypatch.setattr(budget.TimeBudget, "get_printing_timeout", lambda self: 0.01)
    monkeypatch.setattr(results.Result, "document", wait_for_deadline)
    monkeypatch.setattr(results.Result, "to_dict", wait_for_deadline)


@pytest.mark.parametrize(("words", "path", "_"), COMMANDS)
def test_reading_timeout_gives_an_unknown_result_with_the_usual_keys(words, path, _, request):
    expected_keys = json.loads(run(*words, PROBLEM, "--format", "json").stdout).keys()
    request.getfixturevalue("slow_reading")
    outcome = run(*words, PROBLEM, "--timeout", 0.001, "--format", "json")
    document = json.loads(outcome.stdout)
    assert (outcome.exit_code, document.keys(), document["input"]) == (0, expected_keys, None)
    assert get_path(document, path) in ("unknown", "stopped")


@pytest.mark.parametrize("command", ["check", "analyze", "conjugate", "dual", "kkt", "solve"])
@pytest.mark.parametrize("format", ["text", "latex", "markdown"])
def test_reading_timeout_is_named_in_the_report(command, format, slow_reading):
    outcome = run(command, PROBLEM, "--timeout", 0.001, "--format", format, "--steps")
    assert outcome.exit_code == 0
    assert "Reading the input takes more than" in squeezed(outcome.stdout)


def test_reading_timeout_is_an_error_where_there_is_no_unknown_answer(slow_reading, tmp_path):
    with pytest.raises(LimitError, match="reading the input takes"):
        convexsym.compile(PROBLEM, timeout=0.001)
    with pytest.raises(LimitError, match="reading the input takes"):
        convexsym.transform(PROBLEM, "epigraph", timeout=0.001)
    with pytest.raises(LimitError, match="nothing to plot"):
        convexsym.check(PROBLEM, timeout=0.001).plot(tmp_path / "plot.png")


def test_long_text_is_interrupted_while_it_is_read(monkeypatch):
    monkeypatch.setattr(budget, "_MIN_PHASE_SECONDS", 0.05)
    result = convexsym.check("+".join(f"exp(x*{k})" for k in range(76_000)), timeout=0.001)
    assert (result.input, result.convex.holds, result.gradient, result.hessian) == (None, "unknown", None, None)
    assert "reading" in str(result.convex.reason)
    assert convexsym.check("exp(x*3) + exp(x*4)").convex.holds == "yes"


def test_tiny_timeout_still_reads_and_prints_an_ordinary_input():
    outcome = run("analyze", PROBLEM, "--timeout", 1e-9)
    assert "x ≥ 1" in outcome.stdout
    assert "short" not in outcome.stdout
    assert run("check", "x +* 2", "--timeout", 1e-9).exit_code == 2


@pytest.mark.parametrize(("words", "path", "verdict"), COMMANDS)
def test_printing_timeout_keeps_the_verdict_in_json(words, path, verdict, slow_printing):
    outcome = run(*words, PROBLEM, "--format", "json")
    assert get_path(json.loads(outcome.stdout), path) == verdict
    assert "short" in outcome.stderr


def test_short_json_lists_what_it_omits(slow_printing, monkeypatch):
    monkeypatch.setattr("convexsym.model.problem.Problem.__str__", wait_for_deadline)
    document = json.loads(run("solve", PROBLEM, "--format", "json").stdout)
    assert (document["input"], document["omitted"]) == (None, ["input"])
    assert document["point"]["x"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["check", "x**3"], "neither convex nor concave"),
        (["check", "parameter a; a*x**2"], "a ≥ 0"),
        (["analyze", PROBLEM], "The problem is convex"),
        (["conjugate", "exp(x)"], "A closed form was found"),
        (["dual", PROBLEM], "Strong duality holds"),
        (["dual", PROBLEM, "--compare", "variable u; maximize u - u**2; u >= 0"], "differs from"),
        (["kkt", PROBLEM, "--at", "x=2"], "does not meet"),
        (["solve", "minimize (x - 7)**2"], "x ≈ 7"),
        (["transform", PROBLEM, "--to", "epigraph"], "was found"),
    ],
)
def test_printing_timeout_keeps_the_verdict_in_text(words, expected, slow_printing):
    outcome = run(*words)
    assert outcome.exit_code == 0
    assert expected in squeezed(outcome.stdout)
    assert "ran out while printing" in squeezed(outcome.stdout)


def test_printing_timeout_writes_a_complete_file(slow_printing, tmp_path):
    path = tmp_path / "report.tex"
    assert run("check", "x**2", "-o", path, "--standalone").exit_code == 0
    assert "The function is convex" in path.read_text("utf-8")
    assert path.read_text("utf-8").endswith("\\end{document}\n")


def test_analyze_keeps_the_other_parts_when_one_overruns(monkeypatch):
    def build_unknown_dual(problem, _):
        return convexsym.DualResult._build_unknown(say("the time ran out"), problem)

    monkeypatch.setattr("convexsym.api.analyzing.compute_dual", build_unknown_dual)
    report = squeezed(convexsym.analyze(PROBLEM).to_text())
    assert all(part in report for part in ("The problem is convex", "The time ran out", "x* = 1"))


def test_setup_outside_the_question_timeout_is_bounded(monkeypatch):
    problem = convexsym.parse(PROBLEM)
    monkeypatch.setattr(budget, "_MIN_PHASE_SECONDS", 0.2)
    monkeypatch.setattr(importlib.import_module("convexsym.duality.duals.derivation"), "lagrangian", wait_for_deadline)
    result = convexsym.dual(problem, timeout=0.001)
    assert (result.problem, result.strong_duality.holds, str(result.input)) == (None, "unknown", str(problem))


def test_analyze_limits_a_numeric_run_on_data(monkeypatch):
    monkeypatch.setattr("convexsym.numeric.runs.Run.note", wait_for_deadline)
    data = {"A": np.random.default_rng(0).normal(size=(300, 40))}
    text = "variable x[n]; parameter A[m,n]; minimize sum(exp(A @ x))"
    solution = convexsym.analyze(text, data, timeout=0.2).solution
    assert solution.status == "stopped"
    assert "time limit" in str(solution.reason)


@pytest.mark.parametrize("timeout", [-1, math.nan, None, "5"])
@pytest.mark.parametrize("function", [convexsym.check, convexsym.analyze, convexsym.solve])
def test_invalid_timeout_is_refused(function, timeout):
    with pytest.raises(UsageError, match="timeout must be a nonnegative number"):
        function(PROBLEM, timeout=timeout)


def test_infinite_timeout_is_accepted():
    assert convexsym.analyze("minimize exp(x) + x**2", timeout=math.inf).solution.status == "optimal"


def raise_memory_error(*arguments, **keywords):
    raise MemoryError


@pytest.mark.parametrize("name", ["parse", "check", "analyze", "conjugate", "dual", "kkt", "solve", "compile"])
def test_memory_error_becomes_a_limit_error(name, monkeypatch):
    monkeypatch.setattr(inputs, "to_problem", raise_memory_error)
    with pytest.raises(LimitError, match="out of memory"):
        getattr(convexsym, name)(PROBLEM)


def test_stack_exhaustion_becomes_a_limit_error(monkeypatch):
    def recurse(*arguments, **keywords):
        return recurse()

    monkeypatch.setattr("convexsym.duality.conjugates.conjugate", recurse)
    with pytest.raises(LimitError, match="nested too deeply"):
        convexsym.conjugate("exp(x)", timeout=60)


def test_memory_error_in_printing_leaves_the_output_file_intact(monkeypatch, tmp_path):
    path = tmp_path / "report.md"
    path.write_text("before")
    monkeypatch.setattr(results.Result, "document", raise_memory_error)
    outcome = run("check", PROBLEM, "-o", path)
    assert (outcome.exit_code, path.read_text()) == (2, "before")
    assert outcome.stderr.startswith("error: out of memory")


def test_wildcards_in_arguments_are_not_expanded_on_windows(monkeypatch, tmp_path, capsys):
    from convexsym.cli import commands

    (tmp_path / "xy").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["convexsym", "check", "x*y"])
    monkeypatch.setattr(commands, "run_lean", lambda command: command())
    # Click reads `os.name` to decide; patching it for everyone would break pathlib.
    monkeypatch.setattr("click.core.os", type("WindowsOs", (), {**vars(importlib.import_module("os")), "name": "nt"}))
    with pytest.raises(SystemExit):
        commands.main()
    assert "neither convex nor concave" in capsys.readouterr().out
