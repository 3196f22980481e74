"""Any text gives a problem or a `ConvexsymError`, and printing then parsing changes nothing."""

import random

import pytest

from convexsym.errors import ConvexsymError
from convexsym.model.reading import read

DECLARATIONS = "variable x[n], X[n,n], s; parameter A[m,n], b[m], a > 0; function f convex\n"
WORDS = r"""
x y s a b A X I T e i j n f xy Ax x_1 x_i a_i A_ij x[0] x[i] x[1:] 0 1 2 0.5 1e3 pi inf λ σ Σ ( ) ( ) [ ] { } | | || ‖
+ - + - * / @ ** ^ ^ _ ' . .T ^T ^-1 ² ᵀ √ · × ⊙ , , : ; = == <= >= < != >> ⪰ ≻ and or not if else for in … " ` min
max minimize s.t. st variable parameter domain assume psd exp log sqrt abs sum norm where trace diag eye ones gamma
np.max cp.norm cp.power cp.inv_pos np.hstack np.vstack Piecewise range axis= sum_largest concat outer f.conjugate
\frac \sqrt \sum \sum_i \sum_{i=1}^n \sum_{j=0}^2 \max_i \min_x \log \| \left( \right) \mathbf{1} \mathbb{R} \in
\forall \langle \rangle \\ \text{ \hat \underset \begin{aligned} _+ _2 _F _* $ & #
""".split()  # noqa: SIM905
FORMS = r"""
({}) ; {} + {} ; {} - {} ; -{} ; {}*{} ; {}/({}) ; {} {} ; ({})({}) ; ({})^2 ; ({})^({}) ; ({})**({}) ; ({})' ; {} @ {}
|{}| ; \|{}\| ; \|{}\|_1 ; exp({}) ; log({}) ; sqrt({}) ; sum({}) ; sum({}, axis=0) ; max({}, {}) ; max({}) ; [{}, {}]
where({} > 0, {}, {}) ; \frac{{{}}}{{{}}} ; \sum_i {} ; \sum_{{j=1}}^n ({}) ; sum({} for i in range(2))
({})[0] ; f({})
multiply({}, {}) ; ({})·({}) ; trace({}) ; diag({}) ; cp.norm({}, {}) ; cp.power({}, {}) ; cbrt({}) ; ⟨{}, {}⟩ ; inv({})
np.dot({}, {}) ; cp.vstack([{}, {}]) ; logdet({}) ; ({}).T ; gamma({}) ; xlogy({}, {}) ; prod({}) ; concat({}, {})
""".replace("\n", " ; ").split(" ; ")[1:-1]
LEAVES = r"x x s s a A X b I 0 1 2 0.5 -1 e x_i x_j a_i b_i A_{ij} x[i] \mathbf{1}".split()  # noqa: SIM905


def formula(chance, depth):
    if depth == 0 or chance.random() < 0.2:
        return chance.choice(LEAVES)
    return chance.choice(FORMS).format(*(formula(chance, depth - 1) for _ in range(3)))


def soup(chance):
    return "".join(chance.choice(WORDS) + chance.choice(["", " "]) for _ in range(chance.randint(1, 8)))


def statement(chance):
    return chance.choice(["{}", "min {}", "{} <= {}", "{} ⪰ {}"]).format(formula(chance, 3), formula(chance, 1))


def mutant(chance):
    text = statement(chance)
    place = chance.randrange(len(text))
    return text[:place] + chance.choice([*WORDS, chr(chance.randrange(0x2300))]) + text[place + chance.randrange(3) :]


def is_accepted(text):
    try:
        problem = read(text)
    except ConvexsymError as error:
        assert str(error)
        return False
    again = read(str(problem))
    assert str(again) == str(problem), text
    assert again == problem, text
    return True


@pytest.mark.parametrize("make", [soup, statement, mutant])
def test_any_text_is_read_or_refused(make):
    chance = random.Random(7)
    assert sum(is_accepted(chance.choice(["", DECLARATIONS]) + make(chance)) for _ in range(1500)) > 30
