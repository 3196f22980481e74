import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from commandline import ROOT, run, squeezed

import convexsym
from convexsym import numeric
from convexsym.cli.commands import commands
from convexsym.convexity import TESTS
from convexsym.duality.transforms import FORMS

SQUARE = ["x**2", "--constraint", "x>=1"]
LASSO = ROOT / "examples" / "applications" / "lasso.opt"


def as_json(*words, **options):
    result = run(*words, "--format", "json", **options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def process(*words, **environment):
    command = [sys.executable, "-m", "convexsym", *map(str, words)]
    return subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_the_smallest_analysis_fits_on_a_screen():
    shown = run("analyze", *SQUARE).stdout
    for part in ("is convex", "x² + λ(1 − x)", "λ − λ²/4", "Slater", "2x − λ = 0", "x* = 1", "λ* = 2", "p* = d* = 1"):
        assert part in shown
    assert len(shown.splitlines()) <= 40


def test_json_is_what_the_function_returns():
    printed = as_json("analyze", *SQUARE)
    assert printed == convexsym.analyze("x**2", constraints=["x>=1"]).to_dict()
    assert (printed["solution"]["point"], printed["solution"]["multipliers"]) == ({"x": 1.0}, [2.0])


@pytest.mark.parametrize("formula", ["-log(x)", "-o*(-o)", "-h**0.5", "- sqrt(x)"])
def test_a_leading_minus_sign_is_no_option(formula):
    assert as_json("check", formula)["convex"]["holds"] == "yes"
    assert as_json("check", "y**2", "--constraint", "-y <= 1")["convex"]["holds"] == "yes"


def test_a_file_and_standard_input_read_alike():
    assert as_json("dual", LASSO) == as_json("dual", "-", input=LASSO.read_text())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["check", "x**"], "column"),
        (["check", "missing.opt"], "cannot read"),
        (["check", "x**2", "--data", "b=1"], "no such name"),
        (["check", "x**2", "-o", "report.doc"], ".tex"),
        (["check", "x**2", "-o", "no/such/folder.tex"], "cannot write"),
        (["check", "x**2 + y**2 + z**2", "--plot", "f.png"], "scalar variables"),
        (["solve", LASSO], "gamma"),
        (["kkt", "x >= 1"], "objective"),
    ],
)
def test_bad_input_gets_a_message_and_exit_code_2(words, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run(*words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize(("ending", "start"), [("tex", "\\"), ("md", "###"), ("json", "{"), ("txt", "Problem")])
def test_the_ending_picks_the_format(ending, start, tmp_path):
    assert run("dual", *SQUARE, "-o", tmp_path / f"report.{ending}").stdout == ""
    assert (tmp_path / f"report.{ending}").read_text("utf-8").startswith(start)


def test_a_failed_run_leaves_the_output_file_alone(tmp_path, monkeypatch):
    report = tmp_path / "report.pdf"
    report.write_text("earlier")
    assert run("dual", "x**", "-o", report).exit_code == 2
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "pdflatex" in run("dual", *SQUARE, "-o", report).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_console_without_utf8_gets_ascii():
    output, errors = process("analyze", LASSO, "--steps", PYTHONIOENCODING="ascii").communicate()
    assert errors == b""
    assert "norm(A @ x - b)**2/2" in squeezed(output.decode("ascii"))
    assert b"\\" not in output and b"\x1b" not in output


def test_results_do_not_depend_on_the_hash_seed():
    problem = ROOT / "examples" / "applications" / "svm.opt"
    runs = [process("analyze", problem, "--format", "json", "--timeout", 60, PYTHONHASHSEED=seed) for seed in "12"]
    first, second = (json.loads(run.communicate()[0]) for run in runs)
    assert first == second


def test_a_closed_pipe_ends_quietly():
    running = process("analyze", *SQUARE)
    running.stdout.close()
    assert running.stderr.read() == b""
    running.wait()


def test_an_interrupt_ends_quietly(monkeypatch):
    monkeypatch.setattr("convexsym.convexity.check", lambda *_, **__: signal.raise_signal(signal.SIGINT))
    result = run("check", "x**2")
    assert (result.exit_code, result.output) == (130, "")


@pytest.mark.parametrize("name", commands.commands)
def test_each_command_has_an_example_in_its_help(name):
    assert f"convexsym {name} " in run(name, "--help").stdout.partition("Example:")[2]


def test_version_and_completion():
    assert convexsym.__version__ in run("--version").stdout
    asked = {"_CONVEXSYM_COMPLETE": "bash_complete", "COMP_WORDS": "convexsym check --te", "COMP_CWORD": "2"}
    assert "--test" in run(env=asked).stdout


def test_the_choices_are_those_of_the_functions():
    def choices(command, option):
        return set(next(p for p in commands.commands[command].params if p.name == option).type.choices)

    assert choices("check", "test") == set(TESTS)
    assert choices("transform", "to") == set(FORMS)
    assert choices("solve", "method") == set(numeric.METHODS)


def test_logistic_regression_on_unscaled_data_agrees_with_scikit_learn(tmp_path):
    from sklearn.datasets import load_breast_cancer
    from sklearn.linear_model import LogisticRegression

    X, y = load_breast_cancer(return_X_y=True)
    np.savetxt(tmp_path / "X.csv", X, delimiter=",")
    np.savetxt(tmp_path / "y.csv", y, delimiter=",")
    data = [f"--data=X={tmp_path / 'X.csv'}", f"--data=y={tmp_path / 'y.csv'}", "--data=lambda=0.5"]
    result = as_json("analyze", ROOT / "examples" / "applications" / "logistic-regression.opt", *data)
    theta = LogisticRegression(alpha=1, fit_intercept=False, solver="newton-cholesky", tol=1e-12).fit(X, y).coef_[0]
    best = y @ X @ theta - np.logaddexp(0, X @ theta).sum() - theta @ theta / 2
    assert (result["convexity"]["convex"]["holds"], result["solution"]["status"]) == ("yes", "optimal")
    assert result["solution"]["value"] == pytest.approx(best, abs=1e-6)
