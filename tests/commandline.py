"""Running the commands in this process, and reading the example files."""

import re
import shlex
from pathlib import Path

from click.testing import CliRunner

from convexsym.cli.commands import commands

ROOT = Path(__file__).parent.parent
EXAMPLES = sorted((ROOT / "examples").rglob("*.opt"))


def run(*words, **options):
    return CliRunner().invoke(commands, [str(word) for word in words], catch_exceptions=False, **options)


def squeezed(text):
    return " ".join(text.split())


def example_commands(path):
    """Each command in an example's comments, as (its words, what its output shows)."""
    for command, rest in re.findall(r"#\s+\$ convexsym (.*)\n((?:#\s+shows: .*\n)*)", path.read_text("utf-8")):
        words = [str(path) if word == path.name else word for word in shlex.split(command)]
        yield words, re.findall(r"shows: (.*)", rest)
