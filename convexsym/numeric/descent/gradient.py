"""Gradient descent with momentum or Nesterov's look ahead, and L-BFGS."""

from __future__ import annotations

from typing import Any

import numpy as np

from convexsym.numeric.descent.steps import Scheduled, momentum_weight, preconditioner, step_rule
from convexsym.numeric.graph.program import Evaluation
from convexsym.numeric.linear.blocks import diagonal_of
from convexsym.numeric.runs import Ending, Outcome, Run, largest

_ITERATIONS = 10_000


def gradient_descent(run: Run, x: np.ndarray) -> Outcome:
    """`x - step*gradient + momentum*(x - previous x)`. Nesterov's method takes the gradient after the momentum."""
    program, settings = run.program, run.settings
    at, moved, streak = program.at(x), 0 * x, 0
    scales = preconditioner(diagonal_of(at.hessian())) if settings.precondition else np.ones(len(x))
    rule, first = step_rule(settings, at, scales), largest(at.gradient) or 1.0
    # What the user fixes is followed to the letter. Otherwise momentum restarts whenever the value rises.
    restarts = not isinstance(rule, Scheduled) or (settings.step is None and settings.momentum is None)
    while largest(at.gradient) > settings.tolerance * min(first, 1e3):
        if not run.record(at.x, at.value, 0.0, largest(at.gradient), _ITERATIONS):
            return Outcome(Ending.LIMIT, run, at.x, at, step=moved)
        push = momentum_weight(settings, streak) * moved
        base = program.at(at.x + push) if settings.method == "nesterov" and push.any() else at
        base, push = (base, push) if base.follows(at) else (at, 0 * push)
        length = rule.take(base, -scales * base.gradient, len(run.history) - 1)
        trial = program.at(at.x + push - (length or 0.0) * scales * base.gradient)
        if restarts and push.any() and not (trial.follows(at) and trial.value <= at.value + at.noise):
            moved, streak = 0 * moved, 0
            continue
        if not trial.follows(at) or largest(trial.x) > 1e30:
            is_falling = trial.value < at.value and trial.is_defined
            return Outcome(Ending.DIVERGED if is_falling else Ending.OVERSHOT, run, at.x, at, step=moved)
        if (trial.x == at.x).all():
            break
        at, moved, streak = trial, trial.x - at.x, streak + 1
    else:
        run.record(at.x, at.value, 0.0, largest(at.gradient), _ITERATIONS)
    return _at_rest(run, at, first, moved)


def _at_rest(run: Run, at: Evaluation, first: float, moved: np.ndarray) -> Outcome:
    if largest(at.gradient) > 1e3 * run.settings.tolerance * first:
        return Outcome(Ending.STALLED, run, at.x, at, step=moved)
    return Outcome(Ending.CONVERGED, run, at.x, at, np.zeros(run.program.height))


def lbfgs(run: Run, x: np.ndarray) -> Outcome:
    from scipy.optimize import minimize

    program = run.program
    start = latest = current = program.at(x)
    first, has_time = largest(start.gradient) or 1.0, True

    def value_and_gradient(trial: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal latest
        latest = program.at(trial.copy())
        # Outside the domain, a finite value makes the line search step back, where infinity would end it.
        return (latest.value, latest.gradient) if latest.follows(start) else (current.value + first, -current.gradient)

    def record(_: Any) -> None:
        nonlocal current, has_time
        current = latest
        if not (has_time := run.record(current.x, current.value, 0.0, largest(current.gradient), _ITERATIONS)):
            raise StopIteration

    options = {"gtol": run.settings.tolerance * first, "ftol": 0.0, "maxiter": 10**9, "maxfun": 10**9, "maxls": 50}
    if has_time := run.record(x, start.value, 0.0, first, _ITERATIONS):
        minimize(value_and_gradient, x, jac=True, method="L-BFGS-B", callback=record, options=options)
    moved = current.x - run.trail[-min(2, len(run.trail))]
    return (
        _at_rest(run, current, first, moved) if has_time else Outcome(Ending.LIMIT, run, current.x, current, step=moved)
    )
