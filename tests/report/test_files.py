"""Writing a report changes only the content of its file."""

import os
import stat
import subprocess
import sys

import pytest
from commandline import ROOT, run

from convexsym.report.files import write_safely

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes, links and FIFOs")


@pytest.fixture
def path(tmp_path):
    (tmp_path / "report.txt").write_text("old")
    return tmp_path / "report.txt"


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_an_existing_file_keeps_its_mode(path, mode):
    path.chmod(mode)
    os.utime(path, (0, 0))
    assert run("check", "x**2", "-o", path).exit_code == 0
    assert "onvex" in path.read_text()
    assert stat.S_IMODE(path.stat().st_mode) == mode and path.stat().st_mtime > 0


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_is_written_through(path, link):
    link(path, alias := path.with_name("alias.txt"))
    write_safely(alias, lambda draft: draft.write_text("new"))
    assert path.read_text() == "new" and alias.samefile(path)


def test_a_fifo_receives_the_report(tmp_path):
    os.mkfifo(fifo := tmp_path / "report.txt")
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert run("check", "x**2", "-o", fifo).exit_code == 0
        assert "onvex" in reader.read()
    assert fifo.is_fifo()


def test_standard_output_is_appended_to(path):
    command = [sys.executable, "-m", "convexsym", "export", "x**2", "--to", "opt", "-o", "/dev/stdout"]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    with path.open("a") as output:
        subprocess.run(command, cwd=ROOT, stdout=output, check=True)
    assert "x**2" in report and path.read_text() == f"old{report}"


@pytest.mark.parametrize("has_hard_link", [False, True])
def test_a_failure_leaves_the_file_unchanged(path, has_hard_link):
    def write_and_fail(draft):
        draft.write_text("partial")
        raise RuntimeError("the renderer failed")

    if has_hard_link:
        os.link(path, path.with_name("alias.txt"))
    with pytest.raises(RuntimeError):
        write_safely(path, write_and_fail)
    assert run("check", "x**", "-o", path).exit_code != 0
    assert path.read_text() == "old" and len(list(path.parent.iterdir())) == 1 + has_hard_link
