"""From the command line to the arguments of a public function."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from convexsym.timeout import DEFAULT_TIMEOUT

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
_FILE_NAME = re.compile(r"/.*|.*\.(opt|txt|tex)", re.IGNORECASE)


class Command(click.Command):
    """Reads `-log(x)` as the problem, not as options."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {name: p for p in self.get_params(ctx) if isinstance(p, click.Option) for name in p.opts}
        kept: list[str] = []
        formulas: list[str] = []
        words = iter(args)
        for word in words:
            if word == "--":
                formulas += words
            elif word in options and not options[word].is_flag:
                kept += [word, *(value for value in [next(words, None)] if value is not None)]
            else:
                is_formula = word.startswith("-") and word not in options and not re.match(r"--[a-z]", word)
                (formulas if is_formula else kept).append(word)
        return super().parse_args(ctx, [*kept, "--", *formulas] if formulas else kept)


def source_of(word: str) -> str | Path:
    """Standard input for `-`, a file for a name that looks like one, and otherwise the text itself."""
    if word == "-":
        return sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    return Path(word) if _FILE_NAME.fullmatch(word) else word


def all_of(*decorators: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _statement(flag: str, keyword: str, example: str) -> Decorator:
    return click.option(flag, keyword, multiple=True, metavar="TEXT", help=f'Add a statement, such as "{example}".')


problem_options = all_of(
    click.argument("source", metavar="PROBLEM", type=click.Path(readable=False, allow_dash=True)),
    _statement("--constraint", "constraints", "x >= 1"),
    _statement("--var", "variables", "x[n]"),
    _statement("--param", "parameters", "A[m,n], b[m]"),
    _statement("--assume", "assumptions", "0 <= theta <= 1"),
    _statement("--domain", "domain", "x > 0"),
    click.option(
        "--data", multiple=True, metavar="NAME=VALUE", help="Bind a parameter: a=2, b=[1,2], A=a.csv, or all.npz."
    ),
)
report_options = all_of(
    click.option(
        "--timeout",
        type=click.FloatRange(0, min_open=True),
        default=DEFAULT_TIMEOUT,
        show_default=True,
        metavar="SECONDS",
        help="For each symbolic question; with reading and printing, a command has three times that.",
    ),
    click.option("--steps", is_flag=True, help="Show every step."),
    click.option("--format", type=click.Choice(["text", "latex", "markdown", "json"]), help="[default: text]"),
    click.option("--standalone", is_flag=True, help="Write LaTeX as a whole document."),
    click.option(
        "-o",
        "--output",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Write a .tex, .md, .json, .txt or .pdf.",
    ),
)
plot_option = click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), help="Draw a .png, .svg or .pdf.")
