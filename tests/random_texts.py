"""Seeded texts for attacking the proofs: random ones, and near misses of true ones."""

import re

NUMBERS = ["1", "2", "3", "1/2", "3/2", "1/3", "-1", "-2", "-1/2", "4"]
UNARY = ["exp", "log", "sqrt", "abs", "cosh", "softplus", "sigmoid", "normcdf", "tanh", "atan", "sinh", "loggamma"]
OVER_VECTORS = ["sum", "sum", "sum", "max", "min", "norm", "logsumexp", "geo_mean", "prod", "mean"]
OVER_MATRICES = ["trace", "trace", "logdet", "det", "lambda_max", "lambda_min", "norm", "sum"]
BOUNDS = ["", "", " > 0", " >= 0", " >= 1", " < 0", " >= -1"]


def _entrywise(rng, part):
    forms = [
        lambda: f"{rng.choice(UNARY)}({part()})",
        lambda: f"{rng.choice(UNARY[:4])}({part()})",
        lambda: f"({part()})**({rng.choice(NUMBERS)})",
        lambda: f"({part()})**2",
        lambda: f"({part()} {rng.choice('++-')} {part()})",
        lambda: f"({part()} {rng.choice('*/')} {part()})",
        lambda: f"({rng.choice(NUMBERS)}*{part()} + {rng.choice(['0', '1', '-1', 'a'])})",
        lambda: f"{rng.choice(['max', 'min'])}({part()}, {part()})",
    ]
    return rng.choice(forms)()


def _vector(rng, depth):
    if depth <= 0:
        return rng.choice(["x", "x", "x", "(A @ x)", "(x - b)", "(b*x)", "z"])
    return _entrywise(rng, lambda: _vector(rng, depth - rng.randint(1, 2)))


def _matrix(rng, depth):
    if depth <= 0:
        return rng.choice(["X", "X", "X", "A", "eye(n)", "diag(x)", "outer(x, x)"])
    first, second = (_matrix(rng, depth - rng.randint(1, 2)) for _ in range(2))
    forms = ["inv({0})", "({0} + {1})", "({0} - {1})", "({0} @ {1})", "({0}.T @ {1} @ {0})", "({0} * {1})", "(-{0})"]
    return rng.choice(forms).format(first, second)


def _scalar(rng, depth, leaf):
    return leaf() if depth <= 0 else _entrywise(rng, lambda: _scalar(rng, depth - rng.randint(1, 2), leaf))


def _of_vectors(rng):
    vector = _vector(rng, rng.randint(0, 2))
    return rng.choice([f"{rng.choice(OVER_VECTORS)}({vector})"] * 6 + ["t", "(x @ A @ x)", f"(b @ {vector})", "x[0]"])


def _of_matrices(rng):
    matrix = _matrix(rng, rng.randint(0, 2))
    return rng.choice([f"{rng.choice(OVER_MATRICES)}({matrix})"] * 4 + [f"(x @ {matrix} @ x)", f"(b @ {matrix} @ b)"])


def random_text(rng):
    """A function, a set or a problem in scalars, vectors or matrices."""
    x, y, t, a, b = (rng.choice(BOUNDS) for _ in range(5))
    square, unknown = (rng.choice(["", " symmetric", " psd", " pd", " pd"]) for _ in range(2))
    given = f"parameter a{a}; parameter b[n]{b}; parameter A[n,n]{square}"
    scalars = (
        f"variable x{x}; variable y{y}; parameter a{a}",
        lambda: rng.choice(["x", "x", "y", "(x + y)", "(1 - x)"]),
        3,
    )
    vectors = f"variable x[n]{x}; variable z[n]{y}; variable t{t}; {given}", lambda: _of_vectors(rng), 2
    matrices = f"variable X[n,n]{unknown}; variable x[n]{x}; {given}", lambda: _of_matrices(rng), 1
    declarations, leaf, depth = rng.choice([scalars, scalars, vectors, vectors, matrices])
    f, g = (_scalar(rng, rng.randint(least, depth), leaf) for least in (depth > 2, 0))
    relation = rng.choice(["<=", "<=", ">=", ">=", "<", ">", "=="])
    level = rng.choice([*NUMBERS[:4], "0", "a", leaf()])
    return f"{declarations}; " + rng.choice(
        [f, f, f, f"{f} {relation} {level}", f"minimize {f}; {g} {relation} {level}"]
    )


_SWAPS = [
    (r"(?<![\w\[.,])\d+(?![\w\].:,])", ["0", "1", "2", "3", "(1/2)", "(-1)", "4"]),
    (r" [+-] ", [" + ", " - ", " + 2*", " - 2*"]),
    (r"(?<![<>])(<=|>=|==|<|>)(?![<>])", ["<=", ">=", "<", ">", "==", "!="]),
    (r"<<|>>", ["<<", ">>"]),
    (r" (psd|pd|symmetric)\b", ["", " symmetric", " psd", " pd"]),
    (r"; (domain|assume) [^;]*| >=? 0(?=[,;])|; [^;]* [<>]=? [^;]*$", [""]),
    (r"(?<!\*)[*/](?!\*)", ["*", "/"]),
    (r"\b(exp|log|sqrt|abs|cosh|sigmoid|normcdf)\(", [f"{name}(" for name in UNARY] + ["("]),
    (r"\b(sum|max|min|mean|prod|norm|logsumexp)\(", [f"{name}(" for name in OVER_VECTORS]),
    (r"\b(trace|logdet|det|lambda_max|lambda_min)\(", [f"{name}(" for name in OVER_MATRICES]),
    (r"\.T\b|\binv(?=\()", [""]),
    (r"\b(convex|concave|increasing)\b", ["convex", "concave", "decreasing"]),
    (r"\b(minimize|maximize)\b", ["minimize", "maximize"]),
    (r"(?<=[-+*/@(] )[xy]\b|(?<=[*/(])[xy]\b", ["x", "(-x)", "(x + 1)", "(2*x)", "abs(x)", "x**2", "sqrt(x)"]),
]


def mutated(rng, text):
    """The text with a number, a sign, a bound or a function changed, once or twice."""
    for _ in range(rng.choice([1, 1, 2])):
        places = [(found, choices) for pattern, choices in _SWAPS for found in re.finditer(pattern, text)]
        if places:
            found, choices = rng.choice(places)
            text = text[: found.start()] + rng.choice(choices) + text[found.end() :]
    return text
