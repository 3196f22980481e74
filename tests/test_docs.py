"""Every example in the manual runs, and shows what the page says it does."""

import doctest
import json
import re
import shlex
import shutil

import pytest
from commandline import ROOT, run, squeezed

import convexsym
from convexsym.report.function_table import function_table

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w+)(?: title=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def check_console(block):
    for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.replace("\\\n", ""), re.MULTILINE):
        program, *words = shlex.split(command)
        assert program == "convexsym"
        result = run(*words)
        assert result.exit_code == (2 if expected.startswith("error:") else 0), result.output
        rest = squeezed(result.output)
        for line in (line for line in map(squeezed, expected.splitlines()) if line not in ("", "...")):
            assert line in rest, f"{command} does not show {line!r}:\n{result.output}"
            rest = rest.partition(line)[2]


def check_python(block, names, page):
    test = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
    assert test.examples, "a python block is a doctest"
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(test, clear_globs=False).failed == 0
    names.update(test.globs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    text, names = page.read_text("utf-8"), {}
    for language, title, block in FENCE.findall(text):
        if name := title or "".join(re.findall(r"\A# (\S+\.opt)\n", block)):
            (tmp_path / name).write_text(block, "utf-8")
        if language == "opt":
            convexsym.parse(block)
        elif language == "console":
            check_console(block)
        elif language == "python":
            check_python(block, names, page)
    links = re.findall(r"\]\((?!https?:)([\w./-]+\.\w+|[\w./-]+/)(?:#[\w-]+)?\)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_table_of_functions_is_current():
    assert function_table() in (ROOT / "docs" / "functions.md").read_text("utf-8")


def test_the_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells, names = json.loads((ROOT / "examples" / "svm.ipynb").read_text("utf-8"))["cells"], {}
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["primal"].value == pytest.approx(names["best"].value, rel=1e-6)
    assert names["w"] == pytest.approx(names["primal"].point["w"], abs=1e-4)
