"""Attack the answers of `check` on random functions and sets.

    python benchmarks/soundness.py --count 20000 --seed 1

Each formula is built as a text and, beside it, as a function on mpmath numbers that shares no code with convexsym.
That function re-checks every witness, and attacks every "yes" and "depends" with random chords.
"""

import argparse
import collections
import operator
import random
import time
import traceback
from dataclasses import dataclass, replace
from functools import partial

import mpmath as mp
import sympy as sp

from convexsym import ConvexsymError
from convexsym.convexity import check, insights, prove_claim
from convexsym.convexity.witnesses import holds_at, refute
from convexsym.expr.linear import total
from convexsym.expr.shapes import shape_of
from convexsym.model.reading import read

NUMBERS = ("1", "2", "3", "1/2", "-1", "-2", "1/4", "3/2", "-1/2", "5")
VALUES = ("0", *NUMBERS, "-3", "1/10", "7/3", "-7/4", "3/4", "10", "1/100")
DIGITS, NOISE = 90, mp.mpf(10) ** -70


class Undefined(Exception):
    """The point is outside the domain."""


class TooClose(Exception):
    """Rounding or overflow could decide the matter."""


def need(condition, value=None):
    if not condition:
        raise Undefined
    return value


def tame(u):
    if abs(u) > 150:
        raise TooClose
    return u


def edge(u):
    """A value whose sign matters."""
    if 0 < abs(u) < NOISE:
        raise TooClose
    return u


def power(u, p):
    if p == int(p):
        return need(p >= 0 or edge(u) != 0, u) ** int(p)
    return need(edge(u) > 0 or (u == 0 and p > 0), u) ** p


UNARY = {
    "exp({})": lambda u: mp.exp(tame(u)),
    "log({})": lambda u: mp.log(need(edge(u) > 0, u)),
    "sqrt({})": lambda u: power(u, 0.5),
    "abs({})": abs,
    "cosh({})": lambda u: mp.cosh(tame(u)),
    "atan({})": mp.atan,
    "sin({})": lambda u: mp.sin(tame(u)),
    "softplus({})": lambda u: mp.log1p(mp.exp(tame(u))),
    "sigmoid({})": lambda u: 1 / (1 + mp.exp(-tame(u))),
    "huber({}, 1)": lambda u: u**2 if abs(u) <= 1 else 2 * abs(u) - 1,
    "max({}, 0)": lambda u: max(u, 0),
    "(-{})": operator.neg,
    "(1 + ({})**2)": lambda u: 1 + u**2,
    **{f"(({{}})**({p}))": partial(power, p=p) for p in (2, 3, 4, -1, -2, 1.5, 0.25, -0.5)},
}
BINARY = {
    "({0} + {1})": operator.add,
    "({1} + {0})": operator.add,
    "({0} - {1})": operator.sub,
    "({0} * {1})": operator.mul,
    "({0} / {1})": lambda u, v: u / need(edge(v) != 0, v),
    "max({0}, {1})": max,
    "min({0}, {1})": min,
}
REDUCTIONS = {
    "sum({})": mp.fsum,
    "mean({})": lambda us: mp.fsum(us) / len(us),
    "max({})": max,
    "min({})": min,
    "norm({})": lambda us: mp.norm(us, 2),
    "norm({}, 1)": lambda us: mp.norm(us, 1),
    "logsumexp({})": lambda us: mp.log(mp.fsum(mp.exp(tame(u)) for u in us)),
    "prod({})": mp.fprod,
    "geo_mean({})": lambda us: mp.root(mp.fprod(need(edge(u) >= 0, u) for u in us), len(us)),
}
BOUNDS = {
    "{} > 0": lambda u: u > 0,
    "{} >= 0": lambda u: u >= 0,
    "{} >= 1": lambda u: u >= 1,
    "{} < 0": lambda u: u < 0,
    "0 < {} <= 1": lambda u: 0 < u <= 1,
    "-1 <= {} <= 2": lambda u: -1 <= u <= 2,
    "1 <= {} <= 1": lambda u: u == 1,
}
ORDERS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt}


def number(value):
    """An exact value, or a list of them, in mpmath."""
    if isinstance(value, list):
        return list(map(number, value))
    value = sp.S(value)
    return mp.mpf(value.p) / value.q if value.is_Rational else mp.mpf(value.evalf(DIGITS + 10))


def entrywise(function, *args):
    length = max((len(arg) for arg in args if isinstance(arg, list)), default=0)
    if not length:
        return function(*args)
    return [function(*(arg[i] if isinstance(arg, list) else arg for arg in args)) for i in range(length)]


def applied(template, function, *parts):
    return template.format(*(text for text, _ in parts)), lambda at: entrywise(function, *(f(at) for _, f in parts))


def named(name):
    return name, operator.itemgetter(name)


class Builder:
    """Formulas as (text, function of the values by name)."""

    def __init__(self, rng, scalars, vector, parameter):
        self.rng, self.scalars, self.vector, self.parameter = rng, scalars, vector, parameter
        self.has_mixed_units, self.is_rank_deficient = rng.random() < 0.3, len(scalars) > 1 and rng.random() < 0.25

    def pick(self, table):
        return self.rng.choice(list(table.items()))

    def constant(self):
        if self.parameter and self.rng.random() < 0.5:
            return named("a")
        text = self.rng.choice(NUMBERS)
        if self.has_mixed_units and self.rng.random() < 0.6:
            text = str(sp.Rational(text) * sp.Rational(10) ** self.rng.randint(-9, 9))
        value = sp.Rational(text)
        return f"({text})", lambda at: number(value)

    def leaf(self, is_vector):
        if not is_vector and self.vector and (not self.scalars or self.rng.random() < 0.6):
            template, function = self.pick(REDUCTIONS)
            text, f = self.formula(self.rng.choice((0, 1, 1, 2)), True)
            return template.format(text), lambda at: function(f(at))
        name = named("v" if is_vector else self.rng.choice(self.scalars))
        if self.is_rank_deficient and not is_vector:
            name = applied("({} - 2*{})", lambda u, v: u - 2 * v, *map(named, self.scalars))
        if self.rng.random() < (0.3 if self.has_mixed_units else 0.7):
            return name
        return applied("({} * {} + {})", lambda k, u, c: k * u + c, self.constant(), name, self.constant())

    def formula(self, depth, is_vector=False):
        if not depth:
            return self.leaf(is_vector)
        roll, part = self.rng.random(), self.formula(depth - 1, is_vector)
        if roll < 0.45:
            return applied(*self.pick(UNARY), part)
        if roll < 0.55:
            return applied(*self.pick(BINARY), self.constant(), part)
        other = self.formula(self.rng.randrange(depth), is_vector)
        if roll < 0.95 or is_vector or not self.scalars:
            return applied(*self.pick(BINARY), part, other)
        switch = named(self.scalars[0]), self.constant()
        text = f"where({switch[0][0]} < {switch[1][0]}, {part[0]}, {other[0]})"
        return text, lambda at: (part if edge(switch[0][1](at) - switch[1][1](at)) < 0 else other)[1](at)


@dataclass
class Subject:
    text: str
    variables: list
    has_parameter: bool
    # The value at a point; it raises `Undefined` outside the domain or the set.
    value: object


def random_subject(rng):
    scalars, vector = rng.choice([(["x"], False)] * 3 + [(["x", "y"], False)] * 2 + [([], True), (["x"], True)])
    builder = Builder(rng, scalars, vector, rng.random() < 0.35)
    variables = scalars + ["v"] * vector
    bounds = [(name, *builder.pick(BOUNDS)) for name in variables if rng.random() < 0.5]
    text, f = builder.formula(rng.choice((1, 2, 2, 3)) - (vector and rng.random() < 0.5))
    order, level = builder.pick(ORDERS) if rng.random() < 0.15 else None, builder.constant()
    lines = ["variable " + ", ".join(scalars + ["v[n]"] * vector), *["parameter a"] * builder.parameter]
    lines += ["domain " + template.format(name) for name, template, _ in bounds]
    lines.append(f"{text} {order[0]} {level[0]}" if order else text)

    def value(at):
        for name, _, holds in bounds:
            entrywise(lambda u, holds=holds: need(holds(u)), at[name])
        return need(order[1](edge(f(at) - level[1](at)), 0), 0) if order else f(at)

    return Subject("\n".join(lines), variables, builder.parameter, value)


def fails(subject, side, a, b, theta, data):
    """Whether the chord refutes the claim; None if rounding leaves that open."""
    a, b, data = ({name: number(value) for name, value in point.items()} for point in (a, b, data))
    theta = number(theta)
    mixture = {
        name: entrywise(lambda p, q: mp.chop(theta * p + (1 - theta) * q, NOISE), a[name], b[name]) for name in a
    }
    try:
        try:
            ends = subject.value(a | data), subject.value(b | data)
        except Undefined:
            return False
        between = subject.value(mixture | data)
    except Undefined:
        return True
    except TooClose:
        return None
    gap = side * (between - theta * ends[0] - (1 - theta) * ends[1])
    return gap > 0 if abs(gap) > 1e-20 * (1 + sum(map(abs, ends))) or gap == 0 else None


def random_chord(subject, rng):
    """Binary fractions, so that the mixture is exact."""
    size, scale = rng.choice((1, 2, 3)), rng.choice((1, 2, 4, 16))

    def entry():
        return sp.Rational(rng.randint(-6 if rng.random() < 0.5 else 0, 8), scale)

    def point():
        return {name: [entry() for _ in range(size)] if name == "v" else entry() for name in subject.variables}

    return point(), point(), sp.Rational(rng.randint(1, 3), 4)


def attack(subject, problem, side, claim, rng):
    """What is wrong with the claim."""
    witness = claim.witness
    if witness and fails(subject, side, witness.a, witness.b, witness.theta, witness.data) is False:
        yield f"the witness does not hold up: {witness}"
    if claim.holds not in ("yes", "depends"):
        return
    narrowed = replace(problem, assumptions=(*problem.assumptions, claim.when)) if claim.when is not None else problem
    if found := refute(narrowed, concave=side < 0, quick=rng.random() < 0.9):
        yield f"{claim.holds} {claim.when}, but {found}"
    for _ in range(30):
        a, b, theta = random_chord(subject, rng)
        data = {"a": sp.Rational(rng.choice(VALUES))} if subject.has_parameter else {}
        is_claimed = claim.when is None or holds_at(claim.when, {**data, "n": len(a.get("v", [0]))})
        if is_claimed and fails(subject, side, a, b, theta, data):
            yield f"{claim.holds} {claim.when}, but it fails from {a} to {b} at {theta} with {data}"
            return
    if claim.exact and subject.has_parameter and not problem.sizes:
        yield from attack_necessity(problem, side, claim.when, rng)


def attack_necessity(problem, side, when, rng):
    (name,) = problem.parameters
    for value in map(sp.Rational, rng.sample(VALUES, 4)):
        admitted = all(holds_at(c, {"a": value}) for c in problem.parameter_facts.conditions)
        if admitted and holds_at(when, {"a": value}) is False:
            pinned = read(f"{problem}\nassume {name} == {value}")
            if prove_claim(pinned, concave=side < 0, quick=True):
                yield f"exactly when {when}, but it is proved at {value}"


def attack_insights(problem, result):
    """Each modulus and each region is a claim of convexity about another function."""
    claims = []
    for side, claim in ((1, result.convex), (-1, result.concave)):
        if claim.holds == "yes":
            moduli = insights.moduli(problem, concave=side < 0)
            square = sp.Add(*(total(v**2, shape_of(v)) for v in problem.variables)) / 2
            for bound, sign in ((moduli.strong, 1), (moduli.lipschitz, -1)):
                if bound is not None:
                    claims.append((replace(problem, objective=side * problem.objective - bound * square), sign))
    if result.convex.holds == result.concave.holds == "no":
        for part in insights.regions(problem):
            sides = {"convex": [1], "concave": [-1], "affine": [1, -1]}.get(part.curvature, [])
            if not any(c.has(sp.Function) for c in part.where) and not problem.parameters:
                claims += [(replace(problem, domain=(*problem.domain, *part.where)), side) for side in sides]
    for claimed, side in claims:
        if (found := refute(claimed, concave=side < 0, quick=True)) and found.broken is None:
            yield f"a modulus or a region fails for {claimed.objective} on {claimed.domain}: {found}"


def examine(seed, tally, timeout=20):
    """The faults in the answer to one random question."""
    rng = random.Random(seed)
    subject = random_subject(rng)
    try:
        problem = read(subject.text)
    except ConvexsymError:
        tally["refused"] += 1
        return []
    result, faults = check(problem, timeout=timeout), []
    with mp.workdps(DIGITS):
        for side, claim in ((1, result.convex), (-1, result.concave)):
            if claim:
                tally[claim.holds] += 1
                faults += (f"side {side}: {fault}" for fault in attack(subject, problem, side, claim, rng))
    if result.concave and seed % 4 == 0:
        faults += attack_insights(problem, result)
    return [f"seed {seed}: {subject.text!r}: {fault}" for fault in faults]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first seed; each formula has its own")
    parser.add_argument("--timeout", type=float, default=1.0, help="seconds for each question")
    options, tally, start = parser.parse_args(), collections.Counter(), time.process_time()
    for done, seed in enumerate(range(options.seed, options.seed + options.count), 1):
        try:
            faults = examine(seed, tally, options.timeout)
        except Exception:  # A crash is a finding, and the campaign goes on.
            faults = [f"seed {seed}: {random_subject(random.Random(seed)).text!r}: {traceback.format_exc(-4)}"]
        tally["faults"] += len(faults)
        for fault in faults:
            print(fault, flush=True)
        if done % 250 == 0 or done == options.count:
            print(f"{done} formulas, {time.process_time() - start:.0f} s of CPU: {dict(tally)}", flush=True)
    return bool(tally["faults"])


if __name__ == "__main__":
    raise SystemExit(main())
