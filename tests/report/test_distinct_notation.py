"""Two different things never print alike."""

import random
import shutil

import numpy as np
import pytest
import sympy as sp

import convexsym
from convexsym.errors import ConvexsymError
from convexsym.expr.kernels import Kernel
from convexsym.expr.printing import to_tree
from convexsym.expr.shapes import shape_of
from convexsym.report.files import pdf
from convexsym.report.latex_math import LatexMath
from convexsym.report.names import build_naming
from convexsym.report.unicode_math import UnicodeMath
from convexsym.syntax import tree as t

SCALARS = ["a", "b", "ab", "e", "i", "t", "r", "x0", "x1", "x_1", "x_i", "X10", "sigma"]
DECLARATIONS = f"variable x[2], y[2], X[2,2], I[2,2], {', '.join(SCALARS)}\n"
# By rank: the leaves, then the templates with the ranks of their operands.
LEAVES = {
    0: [*SCALARS, "1", "2", "exp(1)", "x[0]", "x[1]", "X[1,0]", "a*b"],
    1: ["x", "y", "ones(2)", "X[1]", "X[0]", "X[:,1]"],
    2: ["X", "I", "eye(2)", "ones(2,2)", "[x, y]"],
}
ENTRYWISE = ["({}) + ({})", "({}) - ({})", "({})*({})", "({})/({})"]
TEMPLATES = {
    0: [
        *((template, (0, 0)) for template in ENTRYWISE),
        *((template, (0,)) for template in ("abs({})", "({})**2", "sigmoid({})", "sqrt({})", "exp({})", "log({})")),
        *((template, (1,)) for template in ("sum({})", "max({})", "norm({})")),
        *((template, (2,)) for template in ("trace({})", "log(det({})**2)", "sum({})", "norm({})")),
        ("abs(a)*({})*abs(b)", (0,)),
        ("abs(a*abs({})*b)", (0,)),
        ("({}) @ ({})", (1, 1)),
    ],
    1: [
        *((template, ranks) for template in ENTRYWISE for ranks in ((1, 1), (0, 1), (1, 0))),
        ("({})**2", (1,)),
        ("({}) @ ({})", (2, 1)),
        ("({}) @ ({})", (1, 2)),
    ],
    2: [
        *((template, ranks) for template in ENTRYWISE for ranks in ((2, 2), (0, 2))),
        *((template, (2,)) for template in ("({})**2", "({}).T", "({}) + x")),
        ("({}) @ ({})", (2, 2)),
        ("outer({}, {})", (1, 1)),
    ],
}


def generate_expression(rng, rank, depth):
    if depth == 0 or rng.random() < 0.25:
        return rng.choice(LEAVES[rank])
    template, ranks = rng.choice(TEMPLATES[rank])
    return template.format(*(generate_expression(rng, operand_rank, depth - 1) for operand_rank in ranks))


def generate_samples(seed, count):
    """(source, tree, value) of random expressions, each as written and as normalized."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    variables = convexsym.parse(DECLARATIONS + "a").variables
    values = {v.name: numbers.uniform(0.5, 2, tuple(map(int, shape_of(v)))) for v in variables}
    for source in dict.fromkeys(generate_expression(rng, rng.choice((0, 0, 1, 2)), 2) for _ in range(count)):
        try:
            (constraint,) = convexsym.parse(f"{DECLARATIONS}{source} == 0").constraints
        except ConvexsymError:
            continue
        expression = constraint.condition.lhs
        with np.errstate(all="ignore"):
            (value,) = Kernel([expression])(values)
        if np.all(np.isfinite(value)):
            yield source, constraint.written.sides[0], value
            yield source, to_tree(expression), value


@pytest.mark.parametrize("seed", range(2))
def test_expressions_with_different_values_print_differently(seed):
    samples = list(generate_samples(seed, 700))
    assert len(samples) > 500
    naming = build_naming(tree for _, tree, _ in samples)
    for typesetter in (UnicodeMath(naming), LatexMath(naming), LatexMath(naming, flowing=True)):
        first_by_text = {}
        for source, tree, value in samples:
            text = typesetter(tree).replace(" ", "").replace(r"\lvert", "|").replace(r"\rvert", "|")
            other_source, other_value = first_by_text.setdefault(text, (source, value))
            assert np.allclose(value, other_value), (text, source, other_source)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("x[0]", "x0"),
        ("x1", "x_1"),
        ("e", "exp(1)"),
        ("e**2", "exp(2)"),
        ("I", "eye(2)"),
        ("a*b", "ab"),
        ("X[1,0]", "X10"),
        ("sigma*(a + 1)", "sigmoid(a + 1)"),
        ("t*r*(a + 1)", "trace(X)"),
        ("abs(a)*t*abs(b)", "abs(a*abs(t)*b)"),
        ("sum(x)", "sum(x_i*ones(2))"),
    ],
)
def test_similar_expressions_print_differently(first, second):
    trees = convexsym.parse(f"{DECLARATIONS}{first} == {second}").constraints[0].written.sides
    for typesetter in (UnicodeMath(build_naming(trees)), LatexMath(build_naming(trees))):
        assert typesetter(trees[0]).replace(" ", "") != typesetter(trees[1]).replace(" ", "")


def test_all_spellings_of_a_name_are_distinct():
    names = ["alpha", "α", "alpha1", "alpha_1", "α1", "α_1", "x₁", "x1", "x_1", "pi", "π", "phi", "φ", "ϕ", "a+b", "2"]
    trees = [*map(t.Name, names), t.number(2), t.Sum((("+", t.Name("a")), ("+", t.Name("b"))))]
    for typesetter in (UnicodeMath(build_naming(trees)), LatexMath(build_naming(trees))):
        assert len({typesetter(tree).replace(" ", "") for tree in trees}) == len(trees)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("variable X[n,n] pd; logdet(X)**2", "(log det(X))²"),
        ("variable x[n]; parameter i; i*sum(x**2)", "∑ⱼ xⱼ²"),
        ("variable X[n,n]; parameter t; norm(X - t)", "X − t𝟏𝟏ᵀ"),
        ("variable X[m,n]; parameter v[n]; norm(X - v)", "X − 𝟏vᵀ"),
        ("variable x[n]; parameter a[n], b[n]; norm(a @ x*b)", "(aᵀx)b"),
    ],
)
def test_report_notation(source, expected):
    assert expected in convexsym.check(source, timeout=2).to_text()


def test_multipliers_and_parameters_have_distinct_names():
    report = convexsym.kkt("variable x, y; parameter lambda1; minimize x**2 + y**2; x >= lambda1; y >= 1").to_text()
    assert "λ₁(lambda1 − x)" in report


def test_a_substitution_does_not_reuse_a_multiplier_name():
    source = "variable w[n]; parameter X[m,n], y[m]; minimize sum(log(1 + exp(-y*(X @ w)))) + w @ w"
    result = convexsym.dual(source)
    (substitution,) = (step.formulas[0] for step in result.steps if str(step.reason) == "Substitute")
    assert substitution.lhs.name not in {multiplier.name for multiplier in result.lagrangian.multipliers}


def test_block_system_shows_ones_and_row_vectors():
    source = "variable x[n]; parameter Sigma[n,n] pd, mu[n], r; minimize x @ Sigma @ x/2; mu @ x == r; sum(x) == 1"
    result = convexsym.kkt(source)
    assert all(part in result.to_text() for part in ("ν₂𝟏", "⎢μᵀ", "⎣𝟏ᵀ"))
    assert r"\mu^{\top} & 0 & 0 \\ \mathbf{1}^{\top}" in result.to_latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_names_with_special_characters_compile():
    names = ["a^b", "a~b", "a\\b", "a b", "a|b", "{a}", "a$", "a%#&", "a<b>", "a'", 'a"', "α", "Δx", "é", "x^2_k"]
    result = convexsym.check(sum(sp.Symbol(name) ** 2 for name in names))
    latex = result.to_latex(standalone=True)
    assert r"\alpha" in latex
    assert "U{+}03" not in latex
    assert pdf(latex).startswith(b"%PDF")


def test_markdown_has_only_commands_that_mathjax_reads():
    wide_row = list(range(1, 13))
    markdown = convexsym.check(f"variable x[12]; norm([{wide_row}, {wide_row[::-1]}] @ x)").to_markdown(steps=True)
    assert "12" in markdown
    assert r"\allowbreak" not in markdown
    assert r"\textasciicircum" not in convexsym.check(sp.Symbol("a^b") ** 2).to_markdown()
