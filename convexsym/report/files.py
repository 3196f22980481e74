"""A report in a file. A failure leaves an existing file as it was."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from convexsym.errors import UsageError


def write_safely(path: Path, write: Callable[[Path], object]) -> None:
    """Calls `write` on a temporary file of the same name, and only then changes `path`.

    A regular file is replaced atomically and keeps its mode. Whatever a rename would damage is written in place.
    """
    try:
        target = path.resolve()
        is_replaceable = _is_replaceable(path, target)
        with tempfile.TemporaryDirectory(dir=target.parent if is_replaceable else None) as directory:
            draft = Path(directory, path.name)
            write(draft)
            if is_replaceable and _copy_permissions(target, draft):
                os.replace(draft, target)
            else:
                _write_in_place(path, draft.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _is_replaceable(path: Path, target: Path) -> bool:
    """False for a FIFO, a device, a standard stream, a file with hard links, and where permissions forbid it."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return True
    is_writable = os.access(target, os.W_OK) and os.access(target.parent, os.W_OK)
    return stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and is_writable and _find_stream(path) is None


def _copy_permissions(target: Path, draft: Path) -> bool:
    """Gives `draft` the mode and ACL of `target`. False if their owners or groups differ."""
    if not target.exists():
        return True
    shutil.copystat(target, draft)
    os.utime(draft)
    old_status, new_status = target.stat(), draft.stat()
    return (old_status.st_uid, old_status.st_gid) == (new_status.st_uid, new_status.st_gid)


def _find_stream(path: Path) -> int | None:
    """The descriptor of standard output or standard error, if `path` is the file that it is open on."""
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def _write_in_place(path: Path, content: bytes) -> None:
    # Opening /dev/stdout again would truncate a file that the shell opened with >>.
    descriptor = _find_stream(path)
    with open(path if descriptor is None else os.dup(descriptor), "wb") as file:
        file.write(content)


def pdf(latex: str) -> bytes:
    program = shutil.which("pdflatex")
    if program is None:
        raise UsageError(
            "a PDF needs pdflatex, which is not installed: install TeX Live or MiKTeX, or write a .tex file"
        )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "report.tex").write_text(latex, "utf-8")
        command = [program, "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", "report.tex"]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
        if run.returncode:
            cause = next((line for line in run.stdout.splitlines() if line.startswith("!")), "")
            raise UsageError(f"pdflatex failed: {cause.removeprefix('! ')}")
        return Path(folder, "report.pdf").read_bytes()
