"""The commands. Each calls the public function of its name."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import convexsym
from convexsym.cli.arguments import Command, plot_option, problem_options, report_options, source_of
from convexsym.cli.output import deliver, progress_line
from convexsym.cli.startup import run_lean
from convexsym.memory import OUT_OF_MEMORY

if TYPE_CHECKING:
    from convexsym.api.results import Result

_BAD_INPUT, _INTERRUPTED = 2, 130


class _Commands(click.Group):
    command_class = Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except convexsym.ConvexsymError as error:
            message = str(error)
        except MemoryError:
            message = OUT_OF_MEMORY
        except KeyboardInterrupt:
            ctx.exit(_INTERRUPTED)
        click.echo(f"error: {message}", err=True)
        raise click.exceptions.Exit(_BAD_INPUT)


@click.group("convexsym", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(convexsym.__version__, prog_name="convexsym")
def commands() -> None:
    """Prove convexity, and derive duals, conjugates and KKT conditions.

    PROBLEM is a text, a .opt file, or - for standard input.

    \b
    Example:
      convexsym analyze "x**2" --constraint "x>=1"
    """


def main() -> None:
    run_lean(lambda: commands(prog_name="convexsym", windows_expand_args=False))


def _inputs(source: str, data: tuple[str, ...], options: dict[str, Any]) -> dict[str, Any]:
    """The keywords for a public function. A bundle of arrays may hold names that the problem lacks."""
    keywords = {key: value for key, value in options.items() if value is not None} | {"source": source_of(source)}
    if not data:
        return keywords
    from convexsym.api.inputs import BundledData
    from convexsym.model.datafiles import load_data

    return keywords | {"data": BundledData(load_data(data), {spec.partition("=")[0].strip() for spec in data})}


def _report(
    call: Callable[..., Result],
    source: str,
    data: tuple[str, ...],
    format: str | None,
    output: Path | None,
    steps: bool,
    standalone: bool,
    plot: Path | None = None,
    **options: Any,
) -> None:
    from convexsym.api.budget import TimeBudget
    from convexsym.api.results import format_of

    if output is not None and (format is None or output.suffix.lower() == ".pdf"):
        output_format = format_of(output)
    else:
        output_format = format or ("latex" if standalone else "text")
    keywords = _inputs(source, data, options)
    budget = TimeBudget(options["timeout"])
    result = call(**keywords)
    printing_timeout = budget.get_printing_timeout()
    if plot is not None:
        result.plot(plot)
    deliver(result, output_format, output, steps, standalone, printing_timeout)


@commands.command()
@problem_options
@report_options
@plot_option
def analyze(**options: Any) -> None:
    """Convexity, the dual, the KKT conditions and the solution.

    \b
    Example:
      convexsym analyze "x**2" --constraint "x>=1"
    """
    _report(convexsym.analyze, **options)


@commands.command()
@problem_options
@click.option(
    "--test",
    type=click.Choice(["definition", "line", "first-order", "second-order", "rules"]),
    help="Prove it by this route, where that works.",
)
@report_options
@plot_option
def check(**options: Any) -> None:
    """Prove or refute that a function, set or problem is convex.

    \b
    Example:
      convexsym check "log(sum(exp(x)))" --var "x[n]"
    """
    _report(convexsym.check, **options)


@commands.command()
@problem_options
@report_options
@plot_option
def conjugate(**options: Any) -> None:
    """The convex conjugate of a function, with its domain.

    \b
    Example:
      convexsym conjugate "exp(x)"
    """
    _report(convexsym.conjugate, **options)


@commands.command()
@problem_options
@click.option("--compare", "candidate", metavar="PROBLEM", type=click.Path(readable=False), help="Check your own dual.")
@report_options
@plot_option
def dual(candidate: str | None, **options: Any) -> None:
    """The Lagrangian dual, and whether strong duality holds.

    \b
    Example:
      convexsym dual "min c @ x s.t. A @ x == b, x >= 0" \\
        --var "x[n]" --param "A[m,n], b[m], c[n]"
    """
    if candidate is None:
        _report(convexsym.dual, **options)
    else:
        _report(convexsym.compare, candidate=source_of(candidate), **options)


@commands.command()
@problem_options
@click.option("--at", metavar="POINT", help='Check a candidate, such as "x=1, y=2".')
@report_options
@plot_option
def kkt(**options: Any) -> None:
    """The KKT conditions, solved in closed form.

    \b
    Example:
      convexsym kkt "max log(x) + log(y) s.t. x + 2y <= 4"
    """
    _report(convexsym.kkt, **options)


def _step(context: click.Context, option: click.Parameter, word: str | None) -> float | str | None:
    try:
        return word if word is None or word.isalpha() else float(word)
    except ValueError:
        raise click.BadParameter("give a number, backtracking, or adaptive") from None


@commands.command()
@problem_options
@click.option(
    "--method",
    type=click.Choice(
        ["auto", "newton", "interior-point", "conic", "lbfgs", "gradient", "momentum", "nesterov", "sgd"]
    ),
    help="[default: auto]",
)
@click.option("--start", multiple=True, metavar="NAME=VALUE", help="Start a variable here: x=1, x=[1,2] or x=x.csv.")
@click.option("--tolerance", type=float, help="For the KKT residuals.")
@click.option("--max-iterations", type=int)
@click.option("--time-limit", type=float, metavar="SECONDS", help="Stop the run with the best point.  [default: none]")
@click.option("--step", callback=_step, metavar="LENGTH", help="Descent: a number, backtracking, or adaptive.")
@click.option("--schedule", type=click.Choice(["constant", "sqrt", "inverse"]), help="Descent: how the step decays.")
@click.option("--momentum", type=float, help="Descent: the weight of the last step.")
@click.option("--precondition", is_flag=True, default=None, help="Descent: scale by the Hessian's diagonal.")
@click.option("--batch-size", type=int, help="Stochastic descent: the rows of data in a step.")
@click.option("--seed", type=int, help="Stochastic descent: fixes the order of the rows.")
@report_options
@plot_option
def solve(start: tuple[str, ...], **options: Any) -> None:
    """Solve numerically.

    \b
    Example:
      convexsym solve "norm(A @ x - b)" --var "x[2]" \\
        --data "A=[[1,0],[0,1],[1,1]]" --data "b=[1,2,4]"
    """
    from convexsym.model.datafiles import load_data

    def run(**keywords: Any) -> Result:
        with progress_line() as progress:
            return convexsym.solve(start=load_data(start) or None, progress=progress, **keywords)

    _report(run, **options)


@commands.command()
@problem_options
@click.option(
    "--to",
    required=True,
    type=click.Choice(["standard", "epigraph", "slack", "inequalities", "scaled", "substituted", "monotone"]),
)
@click.option("--using", metavar="TEXT", help='The scale "2", the change "x = exp(u)", or the function "log(t)".')
@click.option("--only", metavar="CONSTRAINT", help="Change this constraint: its name, or its position from 1.")
@report_options
def transform(only: str | None, **options: Any) -> None:
    """An equivalent problem, and the map that carries a solution back.

    \b
    Example:
      convexsym transform "min max(x, 2y) s.t. x + y >= 1" --to epigraph
    """
    _report(convexsym.transform, constraint=int(only) if only and only.isdecimal() else only, **options)


@commands.command()
@problem_options
@click.option("--to", type=click.Choice(["cvxpy", "opt"]), default="cvxpy", show_default=True)
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write it to this file.")
def export(source: str, data: tuple[str, ...], to: str, output: Path | None, **options: Any) -> None:
    """The problem as CVXPY source that passes the DCP check, or as canonical text.

    \b
    Example:
      convexsym export "sqrt(x**2 + 1)" --to cvxpy
    """
    from convexsym.api.inputs import exact
    from convexsym.report.files import write_safely

    problem = convexsym.parse(exact(convexsym.parse(**_inputs(source, data, options))))
    text = (problem.to_cvxpy_source() if to == "cvxpy" else str(problem)).rstrip("\n") + "\n"
    if output is None:
        sys.stdout.write(text)
    else:
        write_safely(output, lambda draft: draft.write_text(text, "utf-8"))
