#!/usr/bin/env python3
"""Metamorphic test of `convexsym.solve`: a change of units must not change the answer.

Each case is a well-conditioned problem with a planted optimum (or a planted certificate of infeasibility or
unboundedness), rewritten by one transformation that preserves the solution. The answer is mapped back to the
original units and compared with the planted one there.

    python rescaling.py --seed 0 --count 300
    python rescaling.py --solver CLARABEL      # the same cases through CVXPY; HIGHS takes only LPs and QPs

Exits 1 if any answer is wrong, or if fewer than 98% are right.
"""

from __future__ import annotations

import argparse
import collections
import itertools
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special

import convexsym

type Array = NDArray[np.float64]
type Grade = Literal["right", "stopped", "wrong"]

GRADES: tuple[Grade, ...] = ("right", "stopped", "wrong")
# In the original units, where every quantity is near 1. Far looser than the solver's own tolerance of 1e-8.
VALUE_TOLERANCE = FEASIBILITY_TOLERANCE = 1e-4
MULTIPLIER_TOLERANCE = 1e-2
REQUIRED_SHARE = 0.98
CASE_SECONDS = 10.0


@dataclass(frozen=True)
class Loss:
    """A convex function of the residual `F @ x + h`, with a subgradient."""

    text: str
    value: Callable[[Array], float]
    gradient: Callable[[Array], Array]


LOSSES = {
    "squares": Loss("sum((F @ x + h)**2)", lambda r: r @ r, lambda r: 2 * r),
    "norm": Loss("norm(F @ x + h)", np.linalg.norm, lambda r: r / np.linalg.norm(r)),
    "l1": Loss("norm(F @ x + h, 1)", lambda r: np.abs(r).sum(), np.sign),
    "logsumexp": Loss("logsumexp(F @ x + h)", special.logsumexp, special.softmax),
    "softplus": Loss("sum(softplus(F @ x + h))", lambda r: np.logaddexp(0, r).sum(), special.expit),
    "exp": Loss("sum(exp(F @ x + h))", lambda r: np.exp(r).sum(), np.exp),
}
# Family: its loss, and whether it has inequalities and equalities.
FAMILIES: dict[str, tuple[str | None, bool, bool]] = {
    "lp": (None, True, False),
    "lp-equalities": (None, True, True),
    "qp": ("squares", True, True),
    "separable-qp": ("squares", True, False),
    "separable-exp": ("exp", True, False),
    "least-squares": ("squares", False, False),
    "l1-fit": ("l1", False, False),
    "socp": ("norm", True, False),
    "logsumexp": ("logsumexp", True, False),
    "logistic": ("softplus", False, False),
    "poisson": ("exp", False, False),
    "infeasible": (None, True, False),
    "unbounded": (None, True, False),
}
TRANSFORMATIONS = (
    "identity", "columns", "rows", "objective", "all-units", "shift",
    "constant", "duplicates", "big-m", "degenerate", "rank-deficient", "thin-margin", "offset-feature",
)  # fmt: skip


@dataclass(frozen=True)
class Program:
    """Minimize `weight*loss(F @ x + h) + c @ x + constant` subject to `G @ x <= g` and `A @ x == b`."""

    loss: str | None
    F: Array
    h: Array
    c: Array
    G: Array
    g: Array
    A: Array
    b: Array
    weight: float = 1.0
    constant: float = 0.0

    def objective(self, x: Array) -> float:
        curved = self.weight * LOSSES[self.loss].value(self.F @ x + self.h) if self.loss else 0.0
        return float(curved + self.c @ x + self.constant)

    def violation(self, x: Array) -> float:
        return float(np.concatenate([self.G @ x - self.g, np.abs(self.A @ x - self.b)]).max(initial=0))

    def source(self) -> tuple[str, dict[str, Any]]:
        """The text and the data for `convexsym.solve`."""
        terms, constraints, declarations = ["c @ x"], [], ["c[n]"]
        data: dict[str, Any] = {"c": self.c}
        if self.loss:
            terms.insert(0, ("w*" if self.weight != 1 else "") + LOSSES[self.loss].text)
            declarations.append("F[k,n], h[k]" + (", w > 0" if self.weight != 1 else ""))
            data |= {"F": self.F, "h": self.h} | ({"w": self.weight} if self.weight != 1 else {})
        if self.constant:
            terms.append("d")
            declarations.append("d")
            data["d"] = self.constant
        if len(self.g):
            constraints.append("G @ x <= g")
            declarations.append("G[m,n], g[m]")
            data |= {"G": self.G, "g": self.g}
        if len(self.b):
            constraints.append("A @ x == b")
            declarations.append("A[p,n], b[p]")
            data |= {"A": self.A, "b": self.b}
        lines = ["variable x[n]", f"parameter {', '.join(declarations)}", f"minimize {' + '.join(terms)}"]
        return "\n".join(lines + (["subject to", *(f"  {c}" for c in constraints)] if constraints else [])), data


@dataclass(frozen=True)
class Units:
    """The rescaled variable is `columns*x + shift`; the rows and the objective are multiplied by their factors.

    `offset` times the first column is added to the second, as when a regression's feature is a date or a timestamp.
    """

    columns: Array
    shift: Array
    inequalities: Array
    equalities: Array
    objective: float = 1.0
    constant: float = 0.0
    offset: float = 0.0

    def original_point(self, x: Array) -> Array:
        x = x - self.shift
        x[0] += self.offset * x[1]
        return x / self.columns

    def apply(self, program: Program) -> Program:
        F, G, A, c = (array / self.columns for array in (program.F, program.G, program.A, program.c))
        for array in (F, G, A, c):
            array[..., 1] += self.offset * array[..., 0]
        return Program(
            program.loss,
            F,
            program.h - F @ self.shift,
            self.objective * c,
            self.inequalities[:, None] * G,
            self.inequalities * (program.g + G @ self.shift),
            self.equalities[:, None] * A,
            self.equalities * (program.b + A @ self.shift),
            self.objective,
            self.constant - self.objective * float(c @ self.shift),
        )


@dataclass(frozen=True)
class Case:
    """`status`, `value` and `multipliers` are the truth about `original`. Multipliers are given only if unique."""

    name: str
    family: str
    transformation: str
    original: Program
    units: Units
    status: str
    value: float
    multipliers: Array | None

    @property
    def program(self) -> Program:
        return self.units.apply(self.original)


@dataclass(frozen=True)
class Result:
    status: str
    value: float = np.nan
    x: Array = field(default_factory=lambda: np.zeros(0))
    multipliers: Array | None = None


def applies(family: str, transformation: str) -> bool:
    if transformation == "thin-margin":
        return family in ("infeasible", "unbounded")
    if transformation == "offset-feature":
        return not FAMILIES[family][1]
    if transformation == "degenerate" and family.startswith(("infeasible", "unbounded", "separable")):
        return False
    return FAMILIES[family][1] or transformation not in ("rows", "duplicates", "degenerate")


def plant(family: str, transformation: str, rng: np.random.Generator) -> tuple[Program, Array, Array]:
    """A program, a point and multipliers that satisfy the KKT conditions, unless the family says otherwise."""
    loss, has_inequalities, has_equalities = FAMILIES[family]
    n = int(rng.integers(2, 6))
    k, m, p = (2 * n + 2) * bool(loss), (2 * n + 1) * has_inequalities, int(has_equalities)

    def draw(*shape: int) -> Array:
        return np.round(rng.uniform(0.2, 2, shape), 2) * rng.choice([-1, 1], shape)

    x, F, residual, G, A, nu = draw(n), draw(k, n), draw(k), draw(m, n), draw(p, n), draw(p)
    active = min(m, int(rng.integers(1, n - p + 1)) if loss else n - p)
    while active and np.linalg.cond(np.vstack([G[:active], A])) > 30:
        G = draw(m, n)
    if family.startswith("separable"):
        # One term and one bound for each variable; the first bound is active.
        F, residual, G, m, active = np.diag(draw(n)), draw(n), np.diag(np.sign(draw(n))), n, min(active, n - 1)
    if transformation == "offset-feature":
        F[:, 0] = 1
    lam, slack = np.abs(draw(m)), np.abs(draw(m))
    lam[active:] = slack[: active + 2 * (transformation == "degenerate")] = 0
    if loss == "l1":
        residual[:n] = 0
    c = -(F.T @ LOSSES[loss].gradient(residual) if loss else 0) - G.T @ lam - A.T @ nu
    g = G @ x + slack
    margin = 10.0 ** -rng.integers(2, 6) if transformation == "thin-margin" else 1.0
    if family == "infeasible":
        G, g = np.vstack([G, -lam @ G]), np.append(g, -lam @ g - margin)
    if family == "unbounded":
        ray = draw(n)
        G *= np.where(G @ ray > 0, -1, 1)[:, None]
        g, c = G @ x + np.abs(draw(m)), c - (c @ ray + margin) * ray / (ray @ ray)
    return Program(loss, F, residual - F @ x, c, G, g, A, A @ x), x, np.concatenate([lam, nu])


def make_case(seed: int, index: int, family: str, transformation: str, decades: int) -> Case:
    rng = np.random.default_rng([seed, index])
    program, x, multipliers = plant(family, transformation, rng)
    status, value, n = family if family in ("infeasible", "unbounded") else "optimal", program.objective(x), len(x)

    def powers(count: int, *used_by: str) -> Array:
        return 10.0 ** (rng.integers(-decades, decades + 1, count) * (transformation in (*used_by, "all-units")))

    if transformation == "duplicates":
        arrays = {name: getattr(program, name) for name in ("G", "g", "A", "b")}
        program = replace(program, **{name: np.concatenate([a, a, 2 * a]) for name, a in arrays.items()})
    if transformation == "rank-deficient":
        arrays = {name: getattr(program, name) for name in ("F", "G", "A", "c")}
        program = replace(program, **{name: np.concatenate([a, a[..., :1]], -1) for name, a in arrays.items()})
    if transformation == "big-m":
        bound, box = 10.0 ** rng.integers(decades, 2 * decades + 1), np.vstack([np.eye(n), -np.eye(n)])
        # An unbounded program gets only the bounds that its ray moves away from: a slack copy of each row.
        extra = program.G if status == "unbounded" else box
        rows, multipliers = len(program.g), np.insert(multipliers, len(multipliers) - len(program.b), [0] * len(extra))
        program = replace(program, G=np.vstack([program.G, extra]), g=np.append(program.g[:rows], [bound] * len(extra)))
    size = len(program.c)
    units = Units(
        columns=powers(size, "columns"),
        shift=rng.choice([-1, 1], size) * 10.0 ** rng.integers(1, decades + 1, size) * (transformation == "shift"),
        inequalities=powers(len(program.g), "rows"),
        equalities=powers(len(program.b), "rows"),
        objective=float(powers(1, "objective")[0]),
        constant=10.0 ** rng.integers(decades, decades + 4) * (transformation == "constant"),
        offset=10.0 ** rng.integers(decades - 3, decades + 4) * (transformation == "offset-feature"),
    )
    is_unique = status == "optimal" and len(multipliers) and transformation not in ("duplicates", "degenerate")
    name = f"{seed}/{index} {family} {transformation}"
    return Case(name, family, transformation, program, units, status, value, multipliers if is_unique else None)


def cases(seed: int, count: int, decades: int) -> Iterator[Case]:
    kinds = [kind for kind in itertools.product(FAMILIES, TRANSFORMATIONS) if applies(*kind)]
    order = np.random.default_rng(seed).permutation(len(kinds))
    for index in range(count):
        yield make_case(seed, index, *kinds[order[index % len(kinds)]], decades)


def solve_with_convexsym(program: Program) -> Result:
    text, data = program.source()
    solution = convexsym.solve(text, data=data)
    if solution.status not in ("optimal", "local"):
        return Result(solution.status)
    multipliers = np.concatenate([np.ravel(m) for m in solution.multipliers]) if solution.multipliers else None
    return Result("optimal", solution.value, np.ravel(solution.point["x"]), multipliers)


def solve_with_cvxpy(program: Program, solver: str) -> Result:
    """An inaccurate status or a solver error counts as stopped."""
    import cvxpy as cp

    x = cp.Variable(len(program.c))
    objective = program.c @ x + program.constant
    if program.loss:
        losses = {
            "squares": cp.sum_squares, "norm": cp.norm2, "l1": cp.norm1, "logsumexp": cp.log_sum_exp,
            "softplus": lambda r: cp.sum(cp.logistic(r)), "exp": lambda r: cp.sum(cp.exp(r)),
        }  # fmt: skip
        objective += program.weight * losses[program.loss](program.F @ x + program.h)
    constraints = [program.G @ x <= program.g] if len(program.g) else []
    constraints += [program.A @ x == program.b] if len(program.b) else []
    problem = cp.Problem(cp.Minimize(objective), constraints)
    try:
        problem.solve(solver=solver, **({"time_limit": 2.0} if solver == "HIGHS" else {}))
    except cp.SolverError, ValueError:
        return Result("stopped")
    if problem.status != "optimal":
        return Result(problem.status if problem.status in ("infeasible", "unbounded") else "stopped")
    multipliers = np.concatenate([np.ravel(c.dual_value) for c in constraints]) if constraints else None
    return Result("optimal", problem.value, x.value, multipliers)


def grade(case: Case, result: Result) -> tuple[Grade, str]:
    if result.status == "stopped":
        return "stopped", "stopped"
    if result.status != case.status:
        return "wrong", f"false {result.status}: it is {case.status}"
    if case.status != "optimal":
        return "right", ""
    units, allowed = case.units, VALUE_TOLERANCE * (1 + abs(case.value))
    x = units.original_point(result.x)
    # A solution set may be unbounded, and rounding grows with the size of the point.
    rounding = 1e-14 * np.abs(x).max()
    if (violation := case.original.violation(x)) > FEASIBILITY_TOLERANCE + rounding:
        return "wrong", f"false optimal: the point violates a constraint by {violation:.3g}"
    for value in (case.original.objective(x), (result.value - units.constant) / units.objective):
        if not abs(value - case.value) <= allowed + rounding:
            return "wrong", f"false optimal: value {value:.8g}, but it is {case.value:.8g}"
    if case.multipliers is not None and result.multipliers is not None:
        multipliers = result.multipliers * np.concatenate([units.inequalities, units.equalities]) / units.objective
        if (error := np.abs(multipliers - case.multipliers).max()) > MULTIPLIER_TOLERANCE:
            return "wrong", f"false multipliers: off by {error:.3g}"
    return "right", ""


class CaseTimeout(BaseException):
    """Not an `Exception`, so that no handler in the solver swallows it."""


def run(case: Case, solver: str) -> tuple[Grade, str]:
    def expire(*_: object) -> None:
        raise CaseTimeout

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, CASE_SECONDS)
    try:
        program = case.program
        return grade(
            case, solve_with_convexsym(program) if solver == "convexsym" else solve_with_cvxpy(program, solver)
        )
    except CaseTimeout:
        return "stopped", "timed out"
    except Exception as error:
        return "wrong", f"crashed: {error!r}"
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--decades", type=int, default=6, help="factors range from 10**-DECADES to 10**DECADES")
    parser.add_argument("--solver", default="convexsym", choices=("convexsym", "CLARABEL", "HIGHS"))
    parser.add_argument("--lp-qp-only", action="store_true", help="only the families that HiGHS takes")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    table: dict[str, collections.Counter[str]] = {key: collections.Counter() for key in (*FAMILIES, *TRANSFORMATIONS)}
    totals: collections.Counter[str] = collections.Counter()
    faults: collections.Counter[str] = collections.Counter()
    for case in cases(options.seed, options.count, options.decades):
        if (options.lp_qp_only or options.solver == "HIGHS") and case.original.loss not in (None, "squares", "l1"):
            continue
        outcome, remark = run(case, options.solver)
        for counter in (totals, table[case.family], table[case.transformation]):
            counter[outcome] += 1
        if outcome == "wrong":
            faults[remark.partition(":")[0]] += 1
        if outcome != "right":
            print(f"{outcome:8} {case.name}: {remark}", flush=True)

    print(f"\n{'':16}" + "".join(f"{name:>9}" for name in GRADES))
    for key, counter in table.items():
        if counter:
            print(f"{key:16}" + "".join(f"{counter[name]:9}" for name in GRADES))
    print(", ".join(f"{count} {kind}" for kind, count in faults.most_common()))
    share = totals["right"] / max(totals.total(), 1)
    print(
        f"{totals['right']} right, {totals['stopped']} stopped, {totals['wrong']} wrong of {totals.total()} ({share:.1%} right)"
    )
    return int(totals["wrong"] > 0 or share < REQUIRED_SHARE)


if __name__ == "__main__":
    sys.exit(main())
