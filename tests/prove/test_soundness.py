"""Whatever is proved of a random formula is attacked at many points; a float's verdict is confirmed with balls."""

import random
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from prove.random_formulas import UNARY, fact, formula, numbers

from convexsym import prove
from convexsym.convexity.scalar import scalar_convexity
from convexsym.errors import ConvexsymError
from convexsym.expr.conditions import AllOf, Relation, relation
from convexsym.expr.kernels import Kernel
from convexsym.model.reading import read
from convexsym.prove import goals, minors
from convexsym.prove.balls import Evaluation, at_precision, ball_of

SIMPLE = UNARY[:10]


class Case:
    def __init__(self, seed):
        chance = random.Random(seed)
        names = chance.choice((["x"], ["x"], ["x", "y"], ["x", "y"], ["x", "y", "z"]))
        unary = chance.choice((UNARY, SIMPLE, SIMPLE))
        lines = [f"domain {fact(chance, names, unary)}" for _ in range(chance.randrange(len(names) + 2))]
        self.text = "; ".join(
            [f"variable {', '.join(names)}", *lines, formula(chance, names, chance.choice((2, 3, 3)), unary)]
        )
        problem = read(self.text)
        self.expr, self.names, self.facts = problem.objective, problem.variables, problem.domain_facts
        self.points = numbers(np.random.default_rng(seed), (len(names), 1500))
        self.kernel = Kernel([self.expr, AllOf(*self.facts.conditions)])

    def values(self, points):
        """NaN outside the set."""
        value, inside = self.kernel({name.name: row for name, row in zip(self.names, points, strict=True)})
        return np.where(inside & np.isfinite(value), value + 0 * points[0], np.nan)

    def at(self, point):
        return Evaluation({name: Fraction(number) for name, number in zip(self.names, point, strict=True)})

    def certainly(self, condition, point):
        return at_precision(200, lambda: self.at(point).truth(AllOf(*self.facts.conditions, condition)))

    def refute(self, denial, suspects):
        for point in self.points.T[suspects][:20]:
            assert not self.certainly(denial, point), (self.text, denial, point)

    def holds_segment(self, a, b):
        """Nothing is ruled out on any of many short parts, and each open condition certainly holds."""
        marks = [a + (b - a) * k / 32 for k in range(33)]
        for start, end in zip(marks, marks[1:], strict=False):
            box = {
                name: ball_of(Fraction(s)).union(ball_of(Fraction(e)))
                for name, s, e in zip(self.names, start, end, strict=True)
            }
            for condition in self.facts.conditions:
                is_closed = isinstance(condition, Relation) and condition.op in ("<=", ">=", "==")
                if not self.at(start).truth(condition) or not (is_closed or Evaluation(box).truth(condition)):
                    return False
        return bool(self.at(b).truth(AllOf(*self.facts.conditions)))


def cases(seeds):
    for seed in seeds:
        try:
            yield Case(seed)
        except ConvexsymError:
            continue


@pytest.fixture
def no_sampling(monkeypatch):
    """Sample points would hide a faulty method, by stopping most attempts at false claims."""
    monkeypatch.setattr(goals, "seen_signs", lambda *args: set())
    monkeypatch.setattr(minors, "shows_indefinite", lambda *args: False)


def attack_signs(case):
    expr, facts, values, proved = case.expr, case.facts, case.values(case.points), 0
    low, high, low_open, high_open = prove.bounds(expr, facts)
    if low.is_finite:
        case.refute(relation(expr, "<=" if low_open else "<", low), values <= float(low))
    if high.is_finite:
        case.refute(relation(expr, ">=" if high_open else ">", high), values >= float(high))
    # Levels that the formula just reaches, or just misses, make the hardest claims.
    inside = values[np.abs(values) < 1e6]
    levels = [sp.Rational(f(inside) * 4) / 4 for f in (np.min, np.max) if inside.size and f(inside) * 4 % 1 == 0]
    for level in dict.fromkeys([sp.S.Zero, *levels]):
        gap = values - float(level)
        attacks = {">=": ("<", gap < 0), ">": ("<=", gap <= 0), "<=": (">", gap > 0), "<": (">=", gap >= 0)}
        attacks |= {"!=": ("==", gap == 0), "==": ("!=", abs(gap) > 0)}
        for op, (denial, suspects) in attacks.items():
            if prove.implied(relation(expr, op, level), facts):
                proved += 1
                case.refute(relation(expr, denial, level), suspects)
    if prove.contradictory(facts):
        case.refute(AllOf(), np.isfinite(values))
    return proved


def attack_chart(case):
    (x,), values = case.names, case.values(case.points)
    stretches = prove.sign_chart(case.expr, x, case.facts) or ()
    for low, high, sign in stretches:
        within = (float(low) + 1e-4 < case.points[0]) & (case.points[0] < float(high) - 1e-4)
        case.refute(relation(case.expr, {1: "<=", -1: ">=", 0: "!="}[sign]), within & (np.sign(values) != sign))
    if extent := prove.extent(case.expr, x, case.facts):
        case.refute(relation(case.expr, "<", extent.low), values < float(extent.low))
        case.refute(relation(case.expr, ">", extent.high), values > float(extent.high))
    return len(stretches)


def attack_convexity(case):
    a = case.points[:, np.isfinite(case.values(case.points))]
    b = np.hstack([np.roll(a, 1, axis=1), a + np.roll(case.points, 2, axis=1)[:, : a.shape[1]] / 16])
    a, proved = np.hstack([a, a]), 0
    with np.errstate(all="ignore"):
        excess = 2 * case.values((a + b) / 2) - case.values(a) - case.values(b)
    for side in (1, -1):
        if scalar_convexity(side * case.expr, case.names, case.facts):
            proved += 1
            for start, end in list(zip(a.T[side * excess > 1e-9], b.T[side * excess > 1e-9], strict=True))[:10]:
                first, middle, last = (case.at(p).value(case.expr) for p in (start, (start + end) / 2, end))
                assert not (side * (2 * middle - first - last) > 0 and case.holds_segment(start, end)), (
                    case.text,
                    side,
                    start,
                    end,
                )
    return proved


def test_signs():
    assert sum(map(attack_signs, cases(range(80)))) > 40


@pytest.mark.usefixtures("no_sampling")
def test_signs_without_sample_points():
    assert sum(map(attack_signs, cases(range(200, 230)))) > 10


def test_charts():
    assert sum(attack_chart(case) for case in cases(range(300, 550)) if len(case.names) == 1) > 50


def test_convexity():
    assert sum(map(attack_convexity, cases(range(600, 700)))) > 30
