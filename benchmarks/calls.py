"""Every function and command on a small and a large input, beside a peer where there is one."""

import subprocess
import sys
import tempfile
from pathlib import Path

from timing import seconds

# isort: split
import cvxpy as cp
import numpy as np
import sympy as sp
from sympy.parsing.sympy_parser import parse_expr

import convexsym

SQUARE = "minimize x**2\nx >= 1"
LONG = " + ".join(f"(x - {k})**2 + exp(x/{k})" for k in range(1, 101))
LASSO = "variable x[n]\nparameter A[m,n], b[m]\nminimize norm(A @ x - b)**2/2 + norm(x, 1)"
SVM = (Path(__file__).parent.parent / "examples" / "applications" / "svm.opt").read_text()
LEAST_NORM = "variable x[n]\nparameter A[m,n], b[m]\nassume lambda_min(A @ A.T) > 0\nminimize x @ x\nA @ x == b"
x, s, lam = sp.symbols("x s lam", real=True)


def lasso_data(rows, columns):
    random = np.random.default_rng(0)
    return {"A": random.standard_normal((rows, columns)), "b": random.standard_normal(rows)}


def cvxpy_lasso(A, b):
    v = cp.Variable(A.shape[1])
    return cp.Problem(cp.Minimize(cp.sum_squares(A @ v - b) / 2 + cp.norm1(v)))


def cvxpy_is_convex():
    v = cp.Variable()
    return sum(cp.square(v - k) + cp.exp(v / k) for k in range(1, 101)).is_convex()


def sympy_supremum(f):
    return sp.simplify(f.subs(x, sp.solve(f.diff(x), x)[0]))


def calls():
    """(name, input, our call, peer, its call). SymPy's lines do less: they give no domain, proof or regime."""
    c, small, large = convexsym, lasso_data(20, 5), lasso_data(1000, 200)
    compiled, vector, target = c.compile(LASSO), cp.Variable(5), cp.Parameter(20, value=small["b"])
    again = cp.Problem(cp.Minimize(cp.sum_squares(small["A"] @ vector - target) / 2 + cp.norm1(vector)))
    lagrangian = x**2 + lam * (1 - x)
    yield "parse", "x log x", lambda: c.parse("x*log(x) + x**2"), "SymPy", lambda: parse_expr("x*log(x) + x**2")
    yield "parse", "200 terms", lambda: c.parse(LONG), "SymPy", lambda: parse_expr(LONG)
    yield "check", "x log x", lambda: c.check("x*log(x)"), "SymPy", lambda: sp.is_convex(x * sp.log(x), x)
    yield "check", "200 terms", lambda: c.check(LONG), "CVXPY", cvxpy_is_convex
    yield "conjugate", "exp", lambda: c.conjugate("exp(x)"), "SymPy", lambda: sympy_supremum(s * x - sp.exp(x))
    yield "conjugate", "entropy, any n", lambda: c.conjugate("sum(x*log(x))", variables="x[n]"), None, None
    yield "dual", "x**2, x >= 1", lambda: c.dual(SQUARE), "SymPy", lambda: sympy_supremum(lagrangian)
    yield "dual", "SVM, any size", lambda: c.dual(SVM), None, None
    yield "kkt", "x**2, x >= 1", lambda: c.kkt(SQUARE), "SymPy", lambda: sp.solve([lagrangian.diff(x), lam * (1 - x)])
    yield "kkt", "least norm, any size", lambda: c.kkt(LEAST_NORM), None, None
    yield "transform", "x**2, x >= 1", lambda: c.transform(SQUARE, "epigraph"), None, None
    yield "transform", "SVM, any size", lambda: c.transform(SVM, "slack"), None, None
    yield "export", "lasso", lambda: c.parse(LASSO).to_cvxpy_source(), None, None
    yield "solve", "lasso 20 x 5", lambda: c.solve(LASSO, small), "CVXPY", lambda: cvxpy_lasso(**small).solve()
    yield "solve", "lasso 1000 x 200", lambda: c.solve(LASSO, large), "CVXPY", lambda: cvxpy_lasso(**large).solve()
    yield "compiled", "lasso 20 x 5", lambda: compiled.solve(small), "CVXPY", again.solve
    yield "analyze", "x**2, x >= 1", lambda: c.analyze(SQUARE), None, None
    yield "analyze", "SVM, any size", lambda: c.analyze(SVM), None, None


def commands(folder):
    def process(*words):
        return lambda: subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)

    np.savez(bundle := folder / "lasso.npz", **lasso_data(1000, 200))
    script = "import cvxpy as cp; x = cp.Variable(); print(cp.Problem(cp.Minimize(x**2), [x >= 1]).solve())"
    yield "--help", "", process("-m", "convexsym", "--help"), None, None
    for name in ["analyze", "check", "conjugate", "dual", "kkt", "solve", "export"]:
        peer = ("CVXPY", process("-c", script)) if name in ("analyze", "solve") else (None, None)
        yield name, "x**2, x >= 1", process("-m", "convexsym", name, SQUARE), *peer
    yield "transform", "x**2, x >= 1", process("-m", "convexsym", "transform", SQUARE, "--to", "slack"), None, None
    yield "analyze", "SVM, any size", process("-m", "convexsym", "analyze", SVM), None, None
    yield "solve", "lasso 1000 x 200", process("-m", "convexsym", "solve", LASSO, "--data", bundle), None, None


def show(heading, cases):
    print(f"\n{heading}")
    for name, given, ours, peer, theirs in cases:
        ours()
        time = seconds(ours, 5)
        ratio = f"{seconds(theirs, 5) / time:6.1f}x {peer}" if peer else ""
        print(f"{name:11}{given:22}{1000 * time:9.1f} ms {ratio}", flush=True)


if __name__ == "__main__":
    show("In Python", calls())
    with tempfile.TemporaryDirectory() as scratch:
        show("As a command, start-up included", commands(Path(scratch)))
