"""The equivalent forms by name. To add one, add an entry to `_FORMS`."""

from __future__ import annotations

from collections.abc import Callable

from convexsym.duality.transforms import structural
from convexsym.duality.transforms.monotone import monotone
from convexsym.duality.transforms.options import position_of, read_change, read_factor, read_function
from convexsym.duality.transforms.results import Transformed
from convexsym.duality.transforms.substitution import substituted
from convexsym.errors import UsageError
from convexsym.model.problem import Problem
from convexsym.records import record
from convexsym.timeout import DEFAULT_TIMEOUT, run_with_timeout


@record
class _Form:
    """`apply` takes the problem, the text of `using` and a constraint's index. `example` is None if it uses no text."""

    apply: Callable[[Problem, str, int | None], Transformed]
    example: str | None = None
    takes_constraint: bool = True


_FORMS = {
    "standard": _Form(lambda p, using, i: structural.standard(p), takes_constraint=False),
    "epigraph": _Form(lambda p, using, i: structural.epigraph(p), takes_constraint=False),
    "slack": _Form(lambda p, using, i: structural.slack(p, i)),
    "inequalities": _Form(lambda p, using, i: structural.inequalities(p, i)),
    "scaled": _Form(lambda p, using, i: structural.scaled(p, read_factor(p, using), i), "2"),
    "substituted": _Form(lambda p, using, i: substituted(p, read_change(p, using)), "x = exp(u)", False),
    "monotone": _Form(lambda p, using, i: monotone(p, *read_function(p, using), i), "log(t)"),
}
FORMS = tuple(_FORMS)


def transform(
    problem: Problem,
    to: str,
    *,
    using: str | None = None,
    constraint: int | str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Transformed:
    """The problem in one of `FORMS`. Raises `UsageError` if the form's hypothesis cannot be proved.

    `constraint` is a name or a position from 1. Without it, a form acts on the objective or on every constraint.
    """
    if to not in _FORMS:
        raise UsageError(f"unknown form {to}; the forms are {', '.join(FORMS)}")
    form = _FORMS[to]
    if form.example and not using:
        raise UsageError(f'the {to} form needs a formula to use, such as "{form.example}"')
    if using and not form.example:
        raise UsageError(f"the {to} form uses no formula")
    if constraint is not None and not form.takes_constraint:
        raise UsageError(f"the {to} form acts on the whole problem, not on one constraint")
    position = None if constraint is None else position_of(problem, constraint)
    result = run_with_timeout(timeout, lambda: form.apply(problem.as_problem(), using or "", position), None)
    if result is None:
        raise UsageError(f"the hypothesis of the {to} form could not be checked in {timeout:g} seconds")
    return result
