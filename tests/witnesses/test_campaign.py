"""A short run of benchmarks/soundness.py."""

import collections
import random
import runpy
from pathlib import Path

import sympy as sp

from convexsym.convexity import Claim
from convexsym.model.reading import read

CAMPAIGN = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "soundness.py"))


def test_no_answer_on_random_formulas_can_be_refuted():
    tally = collections.Counter()
    assert [fault for seed in range(80) for fault in CAMPAIGN["examine"](seed, tally, 1.0)] == []
    assert min(tally[answer] for answer in ("yes", "no", "depends")) > 0


def test_the_attack_catches_a_false_claim():
    subject = CAMPAIGN["Subject"]("x**3", ["x"], False, lambda at: at["x"] ** 3)
    assert len(list(CAMPAIGN["attack"](subject, read("x**3"), 1, Claim("yes"), random.Random(0)))) == 2
    assert CAMPAIGN["fails"](subject, 1, {"x": 0}, {"x": 2}, sp.S.Half, {}) is False
