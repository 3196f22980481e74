"""What the rules prove, and that no counterexample exists to anything they prove."""

import random
from pathlib import Path

import pytest
from random_texts import mutated, random_text

from convexsym.convexity import prove_claim, rules
from convexsym.convexity.witnesses import refute
from convexsym.errors import ConvexsymError
from convexsym.model.reading import read
from convexsym.report.plain import plain

LINES = (Path(__file__).parent / "provable.txt").read_text("utf-8").splitlines()
PROVABLE = [tuple(line.split(maxsplit=1)) for line in LINES if line and not line.startswith("#")]


@pytest.mark.parametrize(("word", "text"), PROVABLE)
def test_a_true_statement_is_proved_in_printable_steps(word, text):
    problem, concave = read(text), word == "concave"
    proof = prove_claim(problem, concave=concave)
    assert proof is not None
    assert plain(proof)["statement"]
    assert refute(problem, concave=concave, quick=True) is None


def attack(texts):
    """Each claim that is both proved and refuted, and the number of proofs attacked."""
    wrong, proved = [], 0
    for text in texts:
        try:
            problem = read(text)
        except ConvexsymError:
            continue
        for concave in (False, True)[: 1 + (problem.kind == "function")]:
            if prove_claim(problem, concave=concave):
                proved += 1
                wrong += [(text, concave)] * bool(refute(problem, concave=concave, quick=True))
    return wrong, proved


@pytest.fixture
def unscreened(monkeypatch):
    """The screening of sub-goals would hide a wrong rule."""
    monkeypatch.setattr(rules, "is_refuted", lambda *question: False)


@pytest.mark.usefixtures("unscreened")
def test_no_near_miss_of_a_true_statement_is_wrongly_proved():
    rng = random.Random(0)
    wrong, proved = attack(mutated(rng, rng.choice(PROVABLE)[1]) for _ in range(70))
    assert wrong == []
    assert proved > 15


@pytest.mark.usefixtures("unscreened")
def test_no_random_text_is_wrongly_proved():
    rng = random.Random(0)
    wrong, proved = attack(random_text(rng) for _ in range(60))
    assert wrong == []
    assert proved > 10


@pytest.mark.parametrize(
    "text",
    ["sum(sum(x**p)**(1/p))", "sum(max(x**p)**(1/p))", "sum((1 + sum(x**p))**(1/p))", "sum(x**p) <= sum(x)**p"],
)
def test_an_array_of_exponents_stays_outside_a_sum_over_entries(text):
    assert prove_claim(read("variable x[n]; parameter p[n] >= 1; " + text)) is None


@pytest.mark.usefixtures("unscreened")
@pytest.mark.parametrize(
    "text",
    [
        "variable s > 0; parameter w[n]; -log(1/s**n)**n",
        "variable x[n], x_1[n]; parameter dx > 0; dx*(x @ x_1)",
    ],
)
def test_a_new_symbol_hides_no_curvature(text):
    assert prove_claim(read(text)) is None
