"""Check the parts of convexsym against each other, and against CVXPY, on random small problems.

    python benchmarks/cross_examination.py --count 2000 --seed 1

Every printed formula is evaluated by the scorer's own reading of the language. To add a check, write a generator of
faults that takes a `Hearing`, and put it in `CHECKS`.
"""

import argparse
import ast
import collections
import json
import time
import traceback
from functools import cached_property

import numpy as np
from random_problems import cvxpy_answer, random_instance, reference, rescale_instance

import convexsym
from convexsym.expr.kernels import evaluate

GRID = np.array([0, 0, 0, 1, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 0.25, 1.5, 5, -6])
# Solvers stop near an optimum, and near a kink or an edge the value is off by a root of that distance.
SLACK, TOLERANCE = 1e-6, 2e-3
FAR = 1e3


def exceeds(a, b):
    return bool(a - b > TOLERANCE * (1 + min(abs(a), abs(b))))


def differ(a, b):
    return not (a == b or abs(a - b) <= TOLERANCE * (1 + min(abs(a), abs(b))))


def mirrored(matrix):
    return (matrix + matrix.T) / 2


def is_near(point):
    return all(np.abs(value).max() < FAR for value in point.values())


class Hearing:
    """One problem, with what is known of it apart from convexsym. All values are those of a minimization."""

    def __init__(self, seed, tally, timeout):
        self.instance, self.rng = random_instance(seed), np.random.default_rng(seed)
        self.seed, self.tally, self.timeout, self.sign = seed, tally, timeout, self.instance.sign
        self.text, self.reading, self.data = self.instance.text, self.instance.reading, self.instance.data
        self.known = {**self.reading.sizes({**self.data, **self.draw(self.instance.shapes)}), **self.data}
        # The formulas of a symbolic answer get the data only when they are evaluated.
        self.bound = self.data_for(self.reading) if seed % 3 == 0 else None

    def data_for(self, reading):
        return {
            name: value for name, value in self.known.items() if name in {*reading.parameters, *reading.size_names()}
        }

    def ask(self, name, text, *arguments, **options):
        """The result, once it has been shown in every form."""
        result = getattr(convexsym, name)(text, *arguments, timeout=self.timeout, **{"data": self.bound, **options})
        json.dumps(result.to_dict(), allow_nan=False)
        result.to_text(steps=True), result.to_latex(steps=True), result.to_markdown()
        return result

    def draw(self, shapes, reading=None):
        positive, rough = self.rng.random(2) < 0.4
        point = {
            name: self.rng.choice(GRID, shape) + rough * self.rng.normal(size=shape) for name, shape in shapes.items()
        }
        symmetric = (reading or self.reading).symmetric & set(point)
        point |= {name: point[name] @ point[name].T / 4 if positive else mirrored(point[name]) for name in symmetric}
        return {name: np.abs(value) if positive and name not in symmetric else value for name, value in point.items()}

    def samples(self, reading, count=60):
        """(point, objective) at random feasible points of any text."""
        shapes = {name: reading.shape(name, self.known) for name in reading.variables if name not in self.known}
        points = (self.draw(shapes, reading) for _ in range(count))
        return [(x, value) for x in points if np.isfinite(value := reading.value({**self.known, **x}))]

    def value(self, point, slack=0.0):
        return self.sign * self.reading.value({**self.known, **point}, slack)

    def formulas(self, texts, values):
        """A point that is given by formulas."""
        shapes = self.instance.shapes
        return {
            x: reference.evaluate(f, {**self.known, **values}, SLACK) + np.zeros(shapes[x]) for x, f in texts.items()
        }

    def is_beaten_nearby(self, point, side=1):
        """Whether one direction lowers the objective (raises it, for side -1) at three ever smaller steps."""
        level = self.value(point, 1e-12)
        for step in (self.draw(self.instance.shapes) for _ in range(20)):
            values = (
                self.value({name: x + step[name] * size for name, x in point.items()}) for size in (1e-2, 1e-3, 1e-4)
            )
            if all(side * (level - value) > 1e-11 * (1 + abs(level)) for value in values):
                return True
        return False

    def solved(self, problem):
        """Solves a derived problem from its printed text."""
        return self.ask("solve", str(problem), data=self.data_for(reference.read(str(problem))))

    @cached_property
    def feasible(self):
        return [(point, self.sign * value) for point, value in self.samples(self.reading, 120)]

    @cached_property
    def oracle(self):
        return cvxpy_answer(self.text, self.instance.shapes, self.data)

    @cached_property
    def optimum(self):
        """The optimal value, if CVXPY finds it at a point of the problem itself and not only of its closure."""
        status, value, point = self.oracle or (None, None, None)
        if status == "optimal" and is_near(point) and (self.feasible or self.is_inside(point)):
            return self.sign * value
        return -np.inf if status == "unbounded" and self.feasible else None

    def is_inside(self, point):
        rounded = {name: np.round(value, 5) for name, value in point.items()}
        is_closed = all("=" in relation for _, relation, _ in self.instance.constraints)
        return is_closed and np.isfinite(self.value(rounded, 1e-4))

    @cached_property
    def solution(self):
        return self.ask("solve", self.text, data=self.data_for(self.reading))

    @cached_property
    def upper(self):
        """The least value that is known to be reached or approached."""
        values = [value for _, value in self.feasible] + [self.optimum]
        if self.solution.status in ("optimal", "local"):
            values.append(self.value(self.solution.point, 1e-9))
        return min((value for value in values if value is not None and value == value), default=np.inf)

    def lagrangian(self, point, multipliers):
        values = {**self.known, **point}
        if not all(reference.holds(line, values, SLACK) for line in self.reading.domain):
            return np.nan
        total = self.sign * reference.evaluate(self.instance.objective, values, SLACK)
        for (left, relation, right), multiplier in zip(self.instance.constraints, multipliers, strict=True):
            gap = reference.evaluate(f"{left} - ({right})", values, SLACK)
            total += np.sum(multiplier * (-gap if ">" in relation else gap))
        return total


def optimum_faults(hearing, point, value, multipliers):
    """What is wrong with a claimed global optimum. Multipliers need not be unique, so they are judged by L."""
    value = hearing.sign * value
    if differ(hearing.value(point, SLACK), value):
        yield f"the value at {point} is {hearing.value(point, SLACK)}, not {value}"
    elif exceeds(value, hearing.upper):
        yield f"{value} is called optimal, but {hearing.upper} is reached"
    elif hearing.optimum is not None and differ(value, hearing.optimum):
        yield f"the optimum is {value}, and {hearing.optimum} for CVXPY"
    elif multipliers and hearing.oracle and all(np.abs(m).max() < FAR for m in multipliers):
        signed = (
            np.linalg.eigvalsh(m) if relation in (">>", "<<") else m
            for m, (_, relation, _) in zip(multipliers, hearing.instance.constraints, strict=True)
            if relation != "=="
        )
        steps = (hearing.draw(hearing.instance.shapes) for _ in range(20))
        nearby = ({name: x + step[name] / 20 for name, x in point.items()} for step in steps)
        if any(np.min(m) < -SLACK for m in signed) or differ(hearing.lagrangian(point, multipliers), value):
            yield f"the multipliers {multipliers} break a sign or complementary slackness"
        elif any(exceeds(value, hearing.lagrangian(x, multipliers)) for x in nearby):
            yield f"{point} does not minimize the Lagrangian at {multipliers}"


def printing_faults(hearing, problem):
    """The printed text must parse, and mean what the formulas behind it do."""
    text = str(problem)
    again = convexsym.parse(text)
    if str(convexsym.parse(str(again))) != str(again):
        yield f"{text!r} changes each time it is read"
    for point, value in hearing.samples(reference.read(text), 8):
        for objective in (problem.objective, again.objective):
            if np.isfinite(own := evaluate(objective, {**hearing.known, **point})) and differ(own, value):
                yield f"{text!r} is {value} at {point}, but its formula gives {own}"
                return


def check_input(hearing):
    problem = convexsym.parse(hearing.text)
    yield from printing_faults(hearing, problem)
    printed = reference.read(str(problem))
    for point, value in hearing.feasible[:5]:
        if differ(hearing.sign * printed.value({**hearing.known, **point}, 1e-12), value):
            yield f"the canonical text differs at {point}"


def check_verdict(hearing):
    claim = hearing.ask("check", hearing.text).to_dict()["convex"]
    hearing.tally[f"check {claim['holds']}"] += 1
    if claim["holds"] == "no":
        witness = {**claim["witness"], "data": {k: np.asarray(v).tolist() for k, v in (hearing.bound or {}).items()}}
        witness["data"] |= claim["witness"].get("data") or {}
        if not reference.refutes(hearing.text, witness):
            yield f"the witness {witness} shows nothing"
    elif claim["holds"] == "yes" or (claim["holds"] == "depends" and reference.holds(claim["when"], hearing.known)):
        for (a, at_a), (b, at_b) in zip(hearing.feasible, hearing.feasible[1:], strict=False):
            between = hearing.value({name: (a[name] + b[name]) / 2 for name in a}, 1e-12)
            if np.isnan(between) or exceeds(between, (at_a + at_b) / 2):
                yield f"called convex, but not so between {a} and {b}"
                return
    elif claim["holds"] == "unknown" and hearing.oracle:
        hearing.tally["check unknown, though disciplined"] += 1


def check_solution(hearing):
    found, theirs = hearing.solution, hearing.oracle and hearing.oracle[0]
    hearing.tally[f"solve {found.status}"] += 1
    if found.status == "optimal":
        yield from optimum_faults(hearing, found.point, found.value, found.multipliers)
    elif found.status == "local" and differ(hearing.value(found.point, SLACK), hearing.sign * found.value):
        yield f"the value at the local optimum {found.point} is not {found.value}"
    elif found.status == "local" and not theirs and hearing.is_beaten_nearby(found.point):
        yield f"the local optimum {found.point} is beaten nearby"
    elif found.status == "infeasible" and hearing.upper < np.inf:
        yield f"called infeasible, but {hearing.upper} is reached"
    elif found.status == "unbounded" and (theirs == "infeasible" or np.isfinite(hearing.optimum or np.inf)):
        yield f"called unbounded, but CVXPY gives {hearing.oracle}"
    elif found.status == "unattained" and exceeds(hearing.sign * found.value, hearing.upper):
        yield f"the infimum is given as {found.value}, but {hearing.upper} is reached"
    elif found.status in ("stopped", "local") and theirs and (hearing.feasible or theirs == "infeasible"):
        yield f"gap: {found.status}, where CVXPY gives {hearing.oracle}: {found.to_dict()['reason']}"


def check_units(hearing):
    """A change of units, a shift and an added constant change no verdict, status or value."""
    rescaling, plain = rescale_instance(hearing.instance, hearing.seed), hearing.solution
    text = rescaling.instance.text
    data = {**hearing.data_for(hearing.reading), **rescaling.instance.data}
    try:
        found = hearing.ask("solve", text, data=data)
    except convexsym.LimitError:  # A shift inside an exponential may pass the limit on digits.
        return
    hearing.tally[f"solve in mixed units {found.status}"] += 1
    label = f"in mixed units, {text!r} {rescaling.instance.data.get('units', '')} is {found.status}"
    value = None if found.value is None else rescaling.restore_value(found.value)
    if found.status == "optimal":
        yield from (f"{label}: {f}" for f in optimum_faults(hearing, rescaling.restore_point(found.point), value, None))
    elif found.status == "local" and hearing.is_beaten_nearby(rescaling.restore_point(found.point)):
        yield f"{label}, but {found.point} is beaten nearby"
    if {found.status, plain.status} <= {"optimal", "infeasible", "unbounded", "unattained"}:
        if found.status != plain.status or (value is not None and differ(value, plain.value)):
            yield f"{label} at {value}, but otherwise {plain.status} at {plain.value}"
    elif found.status == "infeasible" and hearing.upper < np.inf:
        yield f"{label}, but {hearing.upper} is reached"
    elif found.status == "stopped" != plain.status:
        yield f"gap: {label}, but otherwise {plain.status}"
    if not hearing.data:
        verdicts = {
            hearing.ask("check", source, data=None).to_dict()["convex"]["holds"] for source in (hearing.text, text)
        }
        if verdicts == {"yes", "no"} and "units" not in data:
            yield f"in mixed units, {text!r} gets the opposite verdict on convexity"


def check_dual(hearing):
    result = hearing.ask("dual", hearing.text)
    strong = result.strong_duality.holds
    hearing.tally["dual found" if result.problem else "dual not found"] += 1
    if not result.problem:
        return
    shown = result.to_dict()
    if slater := shown["strong_duality"]["point"]:
        point = hearing.formulas({x: slater[x] for x in hearing.instance.shapes}, {})
        if np.isnan(hearing.value(point, 1e-12)):
            yield f"Slater's point {slater} is not feasible"
    for problem in filter(None, (result.problem, result.function)):
        yield from printing_faults(hearing, problem)
        for point, value in hearing.samples(reference.read(str(problem))):
            if exceeds(hearing.sign * value, hearing.upper):
                yield f"weak duality fails at {point} in {str(problem)!r}: {value} against {hearing.upper}"
                return
    if not result.problem.variables:
        return
    best = hearing.solved(result.problem)
    hearing.tally[f"solve of a dual {best.status}"] += 1
    ends = {"infeasible": -np.inf, "unbounded": np.inf, "stopped": None}
    if (value := ends[best.status] if best.status in ends else hearing.sign * best.value) is None:
        return
    optimum = hearing.sign * hearing.solution.value if hearing.solution.status == "optimal" else hearing.optimum
    if exceeds(value, hearing.upper):
        yield f"d* = {value} exceeds {hearing.upper}: {str(result.problem)!r}"
    elif strong == "yes" and best.status != "local" and optimum is not None and differ(value, optimum):
        yield f"strong duality is claimed, but d* = {value} and p* = {optimum}: {str(result.problem)!r}"
    elif strong == "no" and not hearing.data and optimum is not None and abs(value - optimum) < SLACK:
        yield f"a gap is claimed, but d* = p* = {value}"
    elif best.status == hearing.solution.status == "optimal" and not differ(value, optimum):
        values = hearing.known | {name: np.round(x, 6) for name, x in {**best.point, **hearing.solution.point}.items()}
        # Where a multiplier vanishes, a formula may be 0/0 but for rounding.
        is_regular = is_near(values) and all(np.all(values[name]) for name in best.point)
        for line in shown["recovery"] if is_regular else ():
            names = {node.id for node in ast.walk(reference.tree(line)) if isinstance(node, ast.Name)}
            if names <= {*values, *reference.FUNCTIONS} and np.any(reference.evaluate(line, values, 0.05) == 0):
                yield f"the recovery {line} fails at {values}"


def kkt_point_faults(hearing, points):
    for listed in points:
        side = {"minimum": hearing.sign, "maximum": -hearing.sign}.get(listed["nature"].split()[-1])
        try:
            if listed["when"] and not reference.holds(listed["when"], hearing.known):
                continue
            point = hearing.formulas(listed["point"], {})
        except KeyError:  # A family of points has variables in its formulas.
            continue
        if np.isnan(hearing.value(point, SLACK)):
            yield f"{listed} is not feasible"
        elif side and listed["exact"] and hearing.is_beaten_nearby(point, side):
            yield f"{listed} is beaten nearby"


def check_closed_form(hearing):
    shown = hearing.ask("kkt", hearing.text).to_dict()
    solutions = shown["solutions"]
    yield from kkt_point_faults(hearing, shown["points"])
    if shown["reason"].startswith("the problem is infeasible") and hearing.upper < np.inf:
        yield f"{shown['reason']}, but {hearing.upper} is reached"
    if shown["reason"].startswith(("there is no", "the problem is unbounded")) and hearing.solution.status == "optimal":
        yield f"{shown['reason']}, but solve finds {hearing.solution.point}"
    hearing.tally["kkt solved" if solutions else "kkt not solved"] += 1
    for solution in solutions:
        if not solution["when"] or reference.holds(solution["when"], hearing.known):
            value, *multipliers = (
                reference.evaluate(f, hearing.known) for f in (solution["value"], *solution["multipliers"])
            )
            point = hearing.formulas(solution["point"], {})
            yield from (f"{fault}: {solution}" for fault in optimum_faults(hearing, point, value, multipliers))


TRANSFORMS = (
    *((form, None) for form in ("standard", "epigraph", "slack", "inequalities")),
    ("scaled", "3"),
    *(("substituted", change) for change in ("x = exp(u)", "x = 1 - 2*u", "x = u**2; u >= 0", "x = 1/u")),
    *(("monotone", function) for function in ("log(t)", "t**2", "sqrt(t)", "2*t + 1")),
)


def check_transform(hearing):
    form, using = TRANSFORMS[hearing.rng.integers(len(TRANSFORMS))]
    try:
        result = hearing.ask("transform", hearing.text, form, using=using)
    except convexsym.ConvexsymError:
        hearing.tally["transform refused"] += 1
        return
    hearing.tally["transform done"] += 1
    shown, label = result.to_dict(), f"{form} {using} gives {str(result.problem)!r}"
    yield from printing_faults(hearing, result.problem)
    for point, _ in hearing.samples(reference.read(shown["problem"]), 30):
        if np.isnan(hearing.value(back := hearing.formulas(shown["back"], point), 1e-9)) and is_near(back):
            yield f"{label}, whose point {point} goes back to an infeasible one"
            return
    found = hearing.solved(result.problem)
    if found.status == "optimal":
        value = reference.evaluate(shown["value"], {**hearing.known, shown["optimum"]: found.value})
        faults = optimum_faults(hearing, hearing.formulas(shown["back"], found.point), value, None)
        yield from (f"{label}: {fault}" for fault in faults)
    elif found.status == "infeasible" and hearing.feasible:
        yield f"{label}, which is called infeasible"
    elif found.status == "unbounded" and form != "monotone" and hearing.solution.status in ("optimal", "infeasible"):
        yield f"{label}, which is called unbounded"


def check_conjugate(hearing):
    text = hearing.instance.function
    if hearing.rng.random() < 0.3:
        text += "".join(f"\ndomain {' '.join(constraint)}" for constraint in hearing.instance.constraints)
    result = hearing.ask("conjugate", text)
    hearing.tally["conjugate found" if result.function else "conjugate not found"] += 1
    if not result.function:
        return
    yield from printing_faults(hearing, result.function)
    names, label = result.to_dict()["slopes"], f"the conjugate {str(result.function)!r} of {text!r}"
    conjugate, points = reference.read(str(result.function)), hearing.samples(reference.read(text))
    inside = hearing.samples(conjugate, 30)
    for slope, value in inside:
        for x, height in points:
            if exceeds(sum(np.sum(slope[names[name]] * x[name]) for name in x) - height, value):
                yield f"{label} breaks Fenchel's inequality at {x} and {slope}"
                return
    # An irrational slope is on no edge of the domain, where a solver could not tell finite from infinite.
    anywhere = {names[x]: hearing.rng.normal(size=shape) for x, shape in hearing.instance.shapes.items()}
    anywhere |= {names[x]: mirrored(anywhere[names[x]]) for x in hearing.reading.symmetric & set(names)}
    for slope in [anywhere, *(slope for slope, _ in inside[:1])] if points else ():
        slopes = {x: slope[name] for x, name in names.items()}
        status, least, x = cvxpy_answer(text, hearing.instance.shapes, hearing.data, slopes) or (None, None, None)
        value = conjugate.value({**hearing.known, **slope})
        if (status == "optimal" and is_near(x) and differ(-least, value)) or (status == "unbounded" and value < FAR):
            yield f"{label} is {value} at {slope}, and {-least} for CVXPY"
        if slope is anywhere and np.isfinite(value) and len(result.maximizer) == len(names):
            x = hearing.formulas(result.to_dict()["maximizer"], slope)
            gain = sum(np.sum(slopes[name] * x[name]) for name in x) - reference.read(text).value(
                {**hearing.known, **x}
            )
            if np.isfinite(gain) and "where" not in text and differ(gain, value):
                yield f"{label} is {value} at {slope}, but its maximizer {x} gains {gain}"
    if result.biconjugate and result.biconjugate.function:
        envelope = reference.read(str(result.biconjugate.function))
        for x, height in points if envelope.admits(hearing.known) else ():
            value = envelope.value({**hearing.known, **x}, 1e-12)
            if np.isnan(value) or exceeds(value, height) or (result.biconjugate.is_original and differ(value, height)):
                yield f"the envelope {str(result.biconjugate.function)!r} of {text!r} is {value} at {x}, not {height}"
                return


CHECKS = (
    check_input,
    check_verdict,
    check_solution,
    check_units,
    check_dual,
    check_closed_form,
    check_transform,
    check_conjugate,
)


def examine(seed, tally, timeout=5.0, checks=CHECKS):
    """The faults in the answers to one random problem. Every problem is valid, so even a refusal is one."""
    hearing, faults = Hearing(seed, tally, timeout), []
    for check in checks:
        hearing.rng = np.random.default_rng(seed)
        try:
            with np.errstate(all="ignore"):
                found = list(check(hearing))
        except Exception:  # A crash is a finding, and the examination goes on.
            found = [traceback.format_exc(-3)]
        faults += (
            f"seed {seed} {check.__name__}: {hearing.text!r} {hearing.data or ''}\n    {fault}" for fault in found
        )
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first seed; each problem has its own")
    parser.add_argument("--only", type=int, nargs="+", help="these seeds and no others")
    parser.add_argument("--timeout", type=float, default=1.0, help="seconds for each symbolic question")
    names = {check.__name__.removeprefix("check_"): check for check in CHECKS}
    parser.add_argument("--checks", nargs="+", choices=names, default=names, help="these checks and no others")
    options, tally, start = parser.parse_args(), collections.Counter(), time.process_time()
    seeds = options.only or range(options.seed, options.seed + options.count)
    for done, seed in enumerate(seeds, 1):
        for fault in examine(seed, tally, options.timeout, [names[name] for name in options.checks]):
            tally["gaps" if "\n    gap: " in fault else "faults"] += 1
            print(fault, flush=True)
        if done % 50 == 0 or done == len(seeds):
            print(
                f"{done} problems, {time.process_time() - start:.0f} s of CPU: {dict(sorted(tally.items()))}",
                flush=True,
            )
    return bool(tally["faults"])


if __name__ == "__main__":
    raise SystemExit(main())
