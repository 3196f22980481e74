"""Claims about random array expressions, which must hold for every size, are attacked at sizes 1 to 3."""

import random

import numpy as np
from prove.random_formulas import numbers

from convexsym import prove
from convexsym.errors import ConvexsymError
from convexsym.expr.conditions import ORDERS, relation
from convexsym.expr.kernels import Kernel
from convexsym.model.reading import read

DECLARATIONS = "variable t, x[n], y[n], A[n,n], X[n,n] symmetric, P[n,n] psd, Q[n,n] pd"
LEAVES = {"s": ("t", "1", "2", "n", "0"), "v": ("x", "x", "y", "ones(n)"), "m": ("A", "X", "P", "Q", "eye(n)")}
FORMS = {
    "s": "s+s s-s s-s s*s s**2 -s sum(v) max(v) min(v) mean(v) norm(v) norm(v,1) logsumexp(v) prod(v) geo_mean(v) v@v"
    " v[0] x@m@x trace(m) det(m) lambda_min(m) lambda_max(m) m[0,0] sum(m) sum_largest(v,2) where(t>0,s,s)",
    "v": "v+v v-v v*v v**2 s*v v+s exp(v) abs(v) sqrt(v) m@v diag(m) where(x>=0,v,s) sum(m,axis=1)",
    "m": "m+m m-m s*m m@m m.T A.T@m@A X@m@X inv(m) diag(v) outer(v,v) outer(x,x) m*m m+s m**2 m+v",
}
FACTS = (
    *("x >= 0", "x > 0", "y <= 1", "t > 0", "t >= 0", "x <= y", "x <= t", "norm(x) <= t", "sum(x) >= 1", "A >= 0"),
    *(
        "X >> 0",
        "X >> P",
        "X << eye(n)",
        "A >> 0",
        "x <= 0 or y >= 1",
        "norm(x) > 0",
        "x != 0",
        "max(x) <= 1",
        "n >= 2",
    ),
)


def formula(chance, kind, depth):
    if depth == 0 or chance.random() < 0.15:
        return chance.choice(LEAVES[kind])
    form = chance.choice(FORMS[kind].split())
    padded = f" {form} "
    is_hole = [c in FORMS and not (padded[i].isalpha() or padded[i + 2].isalpha()) for i, c in enumerate(form)]
    return "".join(f"({formula(chance, c, depth - 1)})" if hole else c for c, hole in zip(form, is_hole, strict=True))


def instances(problem, generator):
    """The values of the last constraint's left side, at points that meet the facts."""
    facts = [*problem.domain_facts.conditions, *(c.condition for c in problem.constraints[:-1])]
    for n in (1, 2, 3):
        kernel = Kernel([problem.constraints[-1].condition.lhs, *facts], {"n": n})
        for _ in range(60):
            t, x, y, a, b, c = (numbers(generator, shape) for shape in ((), n, n, *[(n, n)] * 3))
            if generator.random() < 0.5:
                t, x, a = abs(t) * 3, abs(x), abs(a)
            symmetric = b + b.T if generator.random() < 0.5 else b @ b.T + c @ c.T
            point = {"t": float(t), "x": x, "y": y, "A": a, "X": symmetric, "P": b @ b.T, "Q": c @ c.T + np.eye(n) / 8}
            value, *truths = kernel({**point, "n": n})
            if all(map(np.all, truths)) and np.all(np.abs(value) < 1e6):
                yield np.asarray(value, dtype=float)


def attack(seed):
    chance = random.Random(seed)
    kind = chance.choice("ssvmm")
    lines = [
        DECLARATIONS,
        *chance.sample(FACTS, chance.randrange(4)),
        f"{formula(chance, kind, chance.choice((2, 3)))} >= 0",
    ]
    try:
        problem = read("; ".join(lines))
    except ConvexsymError:
        return 0
    *stated, last = (constraint.condition for constraint in problem.constraints)
    expr, facts = last.lhs, problem.domain_facts.given(*stated)
    low, high, *_ = prove.bounds(expr, facts)
    signs = [op for op in (">=", "<=", ">", "<") if prove.implied(relation(expr, op), facts)]
    definite = [strict for strict in (False, True) if kind == "m" and prove.semidefinite(expr, facts, strict=strict)]
    for value in instances(problem, np.random.default_rng(seed)):
        assert float(low) - 1e-7 <= value.min() and value.max() <= float(high) + 1e-7, lines
        for op in signs:
            assert np.all(ORDERS[op](value, 0) | (np.abs(value) < 1e-7) & ((value != 0) | ("=" in op))), (lines, op)
        for strict in definite:
            least = np.linalg.eigvalsh(np.atleast_2d(value + value.T))[0]
            assert least > (0 if strict else -1e-6), (lines, strict)
    return len(signs) + len(definite)


def test_arrays():
    assert sum(map(attack, range(60))) > 15
