import re
import shutil
import subprocess

import pytest
from commandline import EXAMPLES, example_commands, run, squeezed

CASES = [
    pytest.param(words, shown, id=f"{path.stem}-{words[0]}")
    for path in EXAMPLES
    for words, shown in example_commands(path)
]
INTERNALS = re.compile(r"_`|Total\(|Tag\(|Piecewise|Dummy|\b(?:zoo|nan|oo)\b|<\w+>|\*\*\d")


def without_plot(words):
    return words[: words.index("--plot")] + words[words.index("--plot") + 2 :] if "--plot" in words else words


def test_every_example_says_what_it_shows():
    assert all(shown for path in EXAMPLES for _, shown in list(example_commands(path)) or [((), ())])


@pytest.mark.parametrize(("words", "shown"), CASES)
def test_example(words, shown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run(*words)
    assert result.exit_code == 0, result.output
    assert [text for text in shown if text not in squeezed(result.stdout)] == [], result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80
    assert not INTERNALS.search(result.stdout)
    if "--plot" in words:
        assert (tmp_path / words[words.index("--plot") + 1]).read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_the_latex_of_every_example_compiles_within_the_page(tmp_path):
    commands = [without_plot(words) for path in EXAMPLES for words, _ in example_commands(path)]
    fragments = [run(*words, "--format", "latex", *steps).stdout for words in commands for steps in ([], ["--steps"])]
    body = "\\clearpage\n".join(dict.fromkeys(fragments))
    source = "\\documentclass{article}\\usepackage{amsmath,amssymb}\\begin{document}\n" + body + "\\end{document}\n"
    (tmp_path / "all.tex").write_text(source, "ascii")
    tex = subprocess.run(["pdflatex", "-interaction=nonstopmode", "all.tex"], cwd=tmp_path, capture_output=True)
    log = (tmp_path / "all.log").read_text("latin-1")
    assert re.findall(r"^(?:!|Overfull \\hbox).*\n.*\n.*", log, re.MULTILINE) == []
    assert tex.returncode == 0
