import shutil

import pytest

import convexsym
from convexsym.expr.sentences import say
from convexsym.report.document import row, section
from convexsym.report.files import pdf
from convexsym.report.latex import latex
from convexsym.report.latex_math import LatexMath
from convexsym.report.markdown import markdown
from convexsym.report.terminal import Terminal
from convexsym.report.unicode_math import UnicodeMath
from convexsym.syntax.tree import Name

DECLARATIONS = "variable x[n], X[n,n], t\nparameter A[m,n], b[m], c[n], lam\n"
HOSTILE = "\\input{/etc/passwd} $x$ <b>[bold]*a*_%#\x1b[31m"
needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("norm(A @ x - b)**2/2", "‖Ax − b‖²/2"),
        ("A @ x @ b", "(Ax)ᵀb"),
        ("t/2*x @ X @ x", "txᵀXx/2"),
        ("norm(b @ A + c)", "‖(bᵀA)ᵀ + c‖"),
        ("sum(b*(A @ x)/(b + t))", "∑ᵢ bᵢ(Ax)ᵢ/(bᵢ + t)"),
        ("sum(exp(x))*t", "(∑ᵢ exp(xᵢ))t"),
        ("sum(x)**2", "(∑ᵢ xᵢ)²"),
        ("trace(X**2)", "tr(X°²)"),
        ("norm(X) + norm(X, 2)", "‖X‖_F + ‖X‖₂"),
        ("norm(1/x*c)", "‖(1/x)∘c‖"),
        ("1/(2*t)/lam", "1/(2t·lam)"),
        ("sqrt(t)*lam - (t - 1)", "√t·lam − (t − 1)"),
        ("(-t)**2*3", "(−t)²·3"),
        ("eye(n)[1] @ x", "𝐞₁ᵀx"),
        ("x[0]**2 + X[1, 0]", "x₀² + X₁₀"),
    ],
)
def test_notation_keeps_the_meaning(source, shown):
    assert UnicodeMath()(convexsym.parse(DECLARATIONS + source).written) == shown


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("max_load", r"\mathit{max\_load}"),
        ("cost_1", r"\mathit{cost}_{1}"),
        ("lambda_2", r"\lambda_{2}"),
        ("x1", "x_{1}"),
    ],
)
def test_names_in_latex(name, shown):
    assert LatexMath()(Name(name)) == shown


def test_the_terminal_cuts_what_is_too_long_to_read_unless_asked():
    total = " + ".join(f"x{k}" for k in range(400))
    result = convexsym.check("\n".join([f"minimize {total}", *(f"x{k} >= {1000 + k}" for k in range(400))]))
    short = result.to_text()
    assert "x₀ + x₁ + x₂ + ... + x₃₉₉" in short
    assert "396 more" in short
    assert "1200" not in short
    assert "1200" in result.to_text(steps=True)
    assert "1200" in result.to_latex()


def hostile_document():
    return (section("Title", [say("{} and {}", HOSTILE, Name(HOSTILE)), row("label", Name(HOSTILE))]),)


def test_text_stays_text():
    assert "\x1b" not in Terminal().text(hostile_document())
    assert "\\input" not in latex(hostile_document())
    assert "<b>" not in markdown(hostile_document())


@needs_tex
def test_odd_names_and_long_formulas_compile():
    assert pdf(latex(hostile_document(), standalone=True)).startswith(b"%PDF")
    long_sum = " + ".join(f"max_load_{k}**2 + a_b_c*cost_{k}/7" for k in range(40))
    assert pdf(convexsym.check(f"exp({long_sum})").to_latex(standalone=True)).startswith(b"%PDF")


def test_derived_sums_follow_the_written_order():
    shown = convexsym.check("z**2 + exp(a + 1) + 3*abs(y)").to_text()
    assert "z² + exp(a + 1) + 3|y| is convex" in shown
