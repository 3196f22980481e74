"""Seeded random small problems, and CVXPY's answer to them. Nothing here uses convexsym.

To add a kind of term, put its text in one of the tables, and any new function in `CVXPY_FUNCTIONS`.
"""

import ast
import operator
import random
import re
import sys
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import cvxpy as cp
import numpy as np

sys.path.append(str(Path(__file__).parent / "acceptance"))
import reference

# {u} and {v} are affine scalars, {U} an affine vector, {c} a constant one, and {P} a semidefinite matrix.
AFFINE = ("{u}",)
QUADRATIC = ("{u}**2",)
KINKED = ("abs({u})", "max({u}, {v})", "max({u}, 0)", "-min({u}, {v})", "huber({u}, 1)", "max({u}, 0)**2")
SMOOTH = ("exp({u})", "-log({u})", "xlogy({u}, {u})", "-sqrt({u})", "{u}**4", "{u}**(3/2)", "softplus({u})")
NORMS = ("norm([{u}, {v}])", "norm([{u}, 1])", "logsumexp([{u}, {v}])", "{u}**(-1/2)")
NOT_CONVEX = (
    "{u}*{v}", "-{u}**2", "{u}**3", "1/{u}", "-abs({u})", "log({u})", "sqrt({u})", "min({u}, {v})", "-exp({u})",
    "{u}*exp({v})", "{u}**2/{v}", "({u}**2 - 1)**2", "{u}*log({u})", "log(1 + {u}**2)", "where({u} > 0, {v}, 1)",
    "sqrt({u}*{v})", "abs({u}*{v})", "sigmoid({u})", "{u}**(1/3)", "{u}*exp({u})",
)  # fmt: skip
ARRAY_AFFINE = ("sum({U})", "{c} @ x")
ARRAY_QUADRATIC = ("sum({U}**2)", "norm({U})**2", "x @ {P} @ x")
ARRAY_KINKED = ("norm({U}, 1)", "norm({U}, inf)", "max({U})", "-min({U})", "sum(max({U}, 0))", "sum(huber({U}, 1))")
ARRAY_SMOOTH = ("sum(exp({U}))", "-sum(log({U}))", "sum(xlogy(x, x))", "logsumexp({U})", "-sum(sqrt({U}))")
ARRAY_NORMS = ("norm({U})", "norm({U}, 3)", "sum_largest(x, 2)", "-geo_mean(x)", "sum(softplus({U}))")
ARRAY_NOT_CONVEX = ("-sum({U}**2)", "-norm({U})", "min({U})", "prod(x)", "x[0]*x[1]", "sum(x**3)")
FAMILIES = (
    (AFFINE, ARRAY_AFFINE),
    (AFFINE + QUADRATIC * 3, ARRAY_AFFINE + ARRAY_QUADRATIC * 2),
    (AFFINE + QUADRATIC * 2 + KINKED, ARRAY_AFFINE + ARRAY_QUADRATIC + ARRAY_KINKED),
    (AFFINE + QUADRATIC * 2 + SMOOTH, ARRAY_AFFINE + ARRAY_QUADRATIC + ARRAY_SMOOTH),
    (QUADRATIC + KINKED + SMOOTH + NORMS * 2, ARRAY_QUADRATIC + ARRAY_KINKED + ARRAY_SMOOTH + ARRAY_NORMS * 2),
    (AFFINE * 3 + QUADRATIC * 4 + NOT_CONVEX, ARRAY_AFFINE + ARRAY_QUADRATIC + ARRAY_NOT_CONVEX),
)
# Here x is a square matrix, {X} is affine in it, and {C} is constant. All are symmetric if x is.
MATRIX_AFFINE = ("trace({C} @ x)", "trace(x)", "sum({C}*x)", "{c} @ x @ {c}", "x[0,1]", "x[0,0]")
MATRIX_CONVEX = (
    'norm({X}, "fro")**2', 'norm({X}, "fro")', 'norm({X}, "nuc")', "norm({X}, 2)", "sum(abs({X}))", "sum({X}**2)",
    "norm(x @ {c} - {c})**2", "max({X})", "sum(exp({X}))",
)  # fmt: skip
SPECTRAL = ("-logdet({X})", "-logdet(x)", "lambda_max({X})", "-lambda_min({X})")
MATRIX_NOT_CONVEX = ("det(x)", "trace(x @ x)", "trace(inv(x))", "trace(x.T @ {C} @ x)", '-norm({X}, "fro")')


@dataclass
class Instance:
    """A problem, and `data` for its parameters. A constraint is (left, relation, right)."""

    shapes: dict
    declarations: list
    sense: str = "minimize"
    objective: str = "0"
    constraints: list = field(default_factory=list)
    data: dict = field(default_factory=dict)

    @property
    def function(self):
        """What is minimized, on its domain."""
        return "\n".join([*self.declarations, self.objective if self.sign > 0 else f"-({self.objective})"])

    @property
    def text(self):
        return "\n".join([*self.declarations, f"{self.sense} {self.objective}", *map(" ".join, self.constraints)])

    @property
    def sign(self):
        return 1 if self.sense == "minimize" else -1

    @cached_property
    def reading(self):
        return reference.read(self.text)


class _Writer(dict):
    """Fills the holes of a term, and declares the parameters that it makes up."""

    def __init__(self, rng):
        self.rng, self.size = rng, rng.choice((0, 0, 0, 2, 3))
        self.scalars = ["x", "y", "z"][: rng.choice((1, 1, 2, 2, 2, 3))]
        self.symbolic = rng.random() < (0.6 if self.size else 0.3)
        self.n = "n" if self.symbolic else str(self.size)
        shapes = {"x": (self.size,)} if self.size else dict.fromkeys(self.scalars, ())
        self.anchor = {name: np.abs(self.whole(*shape)) + 0.0 for name, shape in shapes.items()}
        self.made = Instance(shapes, ["variable " + (f"x[{self.n}]" if self.size else ", ".join(self.scalars))])

    def constant(self, value, declaration=""):
        if not self.symbolic or (not np.ndim(value) and (len(self.made.data) > 1 or self.rng.random() < 0.5)):
            return str(np.asarray(value).tolist())
        name = ("A" if np.ndim(value) == 2 else "b" if np.ndim(value) else "a") + str(len(self.made.data) + 1)
        self.made.declarations.append(f"parameter {name}{declaration}")
        self.made.data[name] = np.asarray(value, float)[()]
        return name

    def whole(self, *shape):
        return np.reshape([self.rng.randint(-2, 3) for _ in range(int(np.prod(shape)))], shape)

    def number(self):
        return self.constant(self.rng.choice((0, 1, 1, 2, 3, 4, -1, -2, 0.5)))

    def weight(self):
        values, bound = self.rng.choice((((2, 3, 0.5), " > 0"), ((2, 3), " > 0"), ((0, 2), " >= 0"), ((-1, 0, 2), "")))
        return f"{self.constant(self.rng.choice(values), bound)}*" if self.rng.random() < 0.4 else ""

    def scalar(self):
        names = self.rng.sample(self.scalars, self.rng.choice((1, self.rng.randint(1, len(self.scalars)))))
        terms = [self.rng.choice(("", "", "", "-", "2*", "-3*")) + name for name in names]
        text = " + ".join(terms + ([self.number()] if self.rng.random() < 0.4 else [])).replace("+ -", "- ")
        return text if text.isalpha() else f"({text})"

    def vector(self):
        kind, rows = self.rng.random(), self.rng.randint(1, 3)
        if kind < 0.7:
            return "x" if kind < 0.45 else f"(x - {self['c']})"
        m = f"m{len(self.made.data)}"
        matrix = self.constant(self.draw_matrix(rows), f"[{m},n]")
        return f"({matrix} @ x - {self.constant(self.whole(rows), f'[{m}]')})"

    def __missing__(self, hole):
        if hole == "c":
            return self.constant(self.whole(self.size), "[n]")
        if hole == "P":
            root, ridge = self.whole(self.rng.randint(1, self.size), self.size), self.rng.randint(0, 1)
            matrix = root.T @ root + ridge * np.eye(self.size, dtype=int)
            return self.constant(matrix, "[n,n] pd" if ridge else "[n,n] psd")
        return self.scalar() if hole.islower() else self.vector()

    def at_anchor(self, text):
        return reference.evaluate(text, {**self.made.data, **self.anchor})

    def term(self, family):
        """Most are defined at the anchor, a point that most constraints admit too."""
        form = self.rng.choice(family[bool(self.size)])
        text = form.format_map({hole: self[hole] for hole in "uvUcPXC" if f"{{{hole}}}" in form})
        return text if np.isfinite(self.at_anchor(text)) or self.rng.random() < 0.2 else self.term(family)

    def bounded(self, left, relation):
        side, values = -1 if ">" in relation else 1, self.at_anchor(left)
        if self.rng.random() < 0.15 or not np.isfinite(values).all():
            return left, relation, self.number()
        room = self.rng.choice((0, 1, 2)) * (relation != "==")
        return left, relation, self.constant(side * int(np.ceil(np.max(side * values)) + room))

    def constraint(self, family):
        kind, relation = self.rng.random(), self.rng.choice(("<=", ">=") * 5 + ("==",) * 3 + ("<", ">"))
        if kind < 0.25:
            return self.bounded(self.term(family), "==" if self.rng.random() < 0.08 else "<=")
        if self.size and kind < 0.65:
            return self.bounded(self.vector(), relation)
        return self.bounded(self.term(FAMILIES[0]), relation)

    def family(self):
        return self.rng.choice(FAMILIES)

    def write_fixed_entry(self):
        """Constraints that leave one entry a single value, and so the feasible set no interior."""
        name = self.rng.choice(list(self.anchor))
        entry = name + ("", "[0]", "[0,0]")[np.ndim(self.anchor[name])]
        value = str(int(self.at_anchor(entry)))
        return [(entry, relation, value) for relation in self.rng.choice(((">=", "<="), (">=", "=="), ("==", "==")))]

    def draw_matrix(self, row_count):
        """Often of deficient rank: the last column repeats the first."""
        matrix = self.whole(row_count, self.size)
        if self.rng.random() < 0.3:
            matrix[:, -1] = matrix[:, 0]
        return matrix


class _MatrixWriter(_Writer):
    def __init__(self, rng):
        self.rng, self.size, self.symbolic = rng, rng.choice((2, 2, 3)), rng.random() < 0.7
        self.n, self.kind = "n" if self.symbolic else str(self.size), rng.choice(("", "symmetric", "psd", "pd"))
        self.anchor = {"x": 4.0 * np.eye(self.size)}
        self.made = Instance({"x": (self.size,) * 2}, [f"variable x[{self.n},{self.n}] {self.kind}".strip()])

    def __missing__(self, hole):
        if hole == "X":
            return "x" if self.rng.random() < 0.5 else f"(x - {self['C']})"
        if hole != "C":
            return super().__missing__(hole)
        matrix = self.whole(self.size, self.size)
        if not self.kind:
            return self.constant(matrix, "[n,n]")
        return self["P"] if self.rng.random() < 0.4 else self.constant(matrix + matrix.T, "[n,n] symmetric")

    def family(self):
        convex = MATRIX_CONVEX + SPECTRAL * 2 * bool(self.kind)
        return (), MATRIX_AFFINE + self.rng.choice(((), convex, convex, convex + MATRIX_NOT_CONVEX * 4))

    def constraint(self, family):
        kind, relation = self.rng.random(), self.rng.choice(("<=", ">=", "=="))
        if kind < 0.3 and self.kind:
            return "x", self.rng.choice((">>", "<<")), self["C"]
        if kind < 0.5:
            return self.bounded(self.term(family), "<=")
        if kind < 0.7:
            return self.bounded(self.rng.choice(("diag(x)", "sum(x, axis=0)", "sum(x, axis=1)", "x")), relation)
        return self.bounded(self.term(((), MATRIX_AFFINE)), relation)


def random_instance(seed):
    rng = random.Random(seed)
    writer = _MatrixWriter(rng) if seed % 7 == 6 else _Writer(rng)
    family = writer.family()
    made = writer.made
    terms = [f"{writer.weight()}{writer.term(family)}" for _ in range(rng.choice((1, 2, 2, 3)))]
    made.objective = " + ".join(terms).replace("+ -", "- ")
    if rng.random() < 0.25:
        made.sense, made.objective = "maximize", f"-({made.objective})"
    made.constraints = [writer.constraint(family) for _ in range(rng.choice((0, 1, 1, 2, 2, 3)))]
    if made.constraints and rng.random() < 0.1:
        left, _, right = rng.choice(made.constraints)
        made.constraints.append((left, rng.choice(("<=", ">=")), right))
    for name in made.shapes:
        if rng.random() < 0.25:
            made.declarations.append("domain " + rng.choice(("{} >= 0", "{} > 0", "-1 <= {} <= 2")).format(name))
    if rng.random() < 0.15:
        made.constraints += writer.write_fixed_entry()
    return made


@dataclass
class Rescaling:
    """`instance` has the variables `unit*x + shift`, and the objective `factor*objective + constant`."""

    instance: Instance
    units: dict
    shifts: dict
    factor: float
    constant: float

    def restore_point(self, point):
        return {name: (np.asarray(point[name]) - self.shifts[name]) / unit for name, unit in self.units.items()}

    def restore_value(self, value):
        return (value - self.constant) / self.factor


def rescale_instance(instance, seed, decades=9):
    """The same problem in mixed units: each variable, each constraint and the objective get their own."""
    rng = random.Random(seed)

    def draw_power(share):
        return 10.0 ** rng.randint(-decades, decades) if rng.random() < share else 1.0

    declarations, data, units, shifts, replacements = list(instance.declarations), dict(instance.data), {}, {}, {}
    for name, shape in instance.shapes.items():
        units[name] = draw_power(0.7)
        shifts[name] = units[name] * 10 ** rng.randint(2, 6) if len(shape) < 2 and rng.random() < 0.15 else 0.0
        divisor = f"{units[name]:.0e}"
        if len(shape) == 1 and not shifts[name]:
            divisor, units[name] = "units", np.array([draw_power(0.7) for _ in range(shape[0])])
            declarations.insert(1, f"parameter units[{'n' if '[n]' in declarations[0] else shape[0]}] > 0")
            data["units"] = units[name]
        replacements[name] = f"(({name} - {shifts[name]:.0e})/{divisor})" if shifts[name] else f"({name}/{divisor})"

    def substitute(text):
        return re.sub(r"\b[xyz]\b", lambda match: replacements[match[0]], text)

    factor = draw_power(0.5)
    constant = factor * 1e6 * (rng.random() < 0.1)
    rescaled = Instance(
        instance.shapes,
        [substitute(line) if line.startswith("domain") else line for line in declarations],
        instance.sense,
        f"{factor:.0e}*({substitute(instance.objective)}) + {constant:.0e}",
        data=data,
    )
    for left, relation, right in instance.constraints:
        weight = draw_power(0.5)
        rescaled.constraints.append((f"{weight:.0e}*({substitute(left)})", relation, f"{weight:.0e}*({right})"))
    return Rescaling(rescaled, units, shifts, factor, constant)


CVXPY_FUNCTIONS = {
    **{name: getattr(cp, name) for name in ("abs", "exp", "log", "sqrt", "sum", "norm", "huber", "geo_mean", "prod")},
    "max": lambda *parts: cp.maximum(*parts) if parts[1:] else cp.max(*parts),
    "min": lambda *parts: cp.minimum(*parts) if parts[1:] else cp.min(*parts),
    "xlogy": lambda u, _: -cp.entr(u),
    "softplus": cp.logistic,
    "logsumexp": cp.log_sum_exp,
    "sum_largest": cp.sum_largest,
    "logdet": cp.log_det,
    "lambda_min": cp.lambda_min,
    **{name: getattr(cp, name) for name in ("trace", "diag", "lambda_max")},
}
CLOSURES = {ast.Gt: ast.GtE, ast.Lt: ast.LtE}
# The reference reads `>>` as `in`, and `<<` as `not in`.
ORDERS = {**reference.ORDER, ast.In: operator.rshift, ast.NotIn: operator.lshift}


class NotDisciplined(Exception):
    """CVXPY would refuse the formula, or read it on a smaller domain."""


def _to_cvxpy(node, names):
    """Only a formula without variables goes to the reference reading."""
    if isinstance(getattr(node, "value", None), str):
        return node.value
    if not any(isinstance(names.get(getattr(part, "id", "")), cp.Variable) for part in ast.walk(node)):
        return np.asarray(reference.evaluate(ast.unparse(node), names) if ast.unparse(node) != "inf" else np.inf)[()]
    match node:
        case ast.Name(name):
            return names[name]
        case ast.List(parts):
            return cp.hstack([_to_cvxpy(part, names) for part in parts])
        case ast.UnaryOp(_, operand):
            return -_to_cvxpy(operand, names)
        case ast.Subscript(array, place):
            return _to_cvxpy(array, names)[ast.literal_eval(place)]
        case ast.Call(ast.Name(name), arguments, keywords) if name in CVXPY_FUNCTIONS:
            options = {keyword.arg: keyword.value.value for keyword in keywords}
            return CVXPY_FUNCTIONS[name](*(_to_cvxpy(argument, names) for argument in arguments), **options)
        case ast.BinOp(ast.BinOp(ast.Name("x"), ast.MatMult(), matrix), ast.MatMult(), ast.Name("x")):
            return cp.quad_form(names["x"], cp.psd_wrap(_to_cvxpy(matrix, names)))
        case ast.BinOp(_, ast.Pow(), ast.Constant(3)):
            raise NotDisciplined
        case ast.BinOp(left, ast.Mult(), right):
            return cp.multiply(_to_cvxpy(left, names), _to_cvxpy(right, names))
        case ast.BinOp(left, operation, right):
            return reference.ARITHMETIC[type(operation)](_to_cvxpy(left, names), _to_cvxpy(right, names))
    raise NotDisciplined


def cvxpy_answer(text, shapes, data, slopes=None):
    """(status, value, point) for the closure of the problem, less `slopes @ x`; None where CVXPY has no sure answer."""
    reading = reference.read(text)
    variables = {name: cp.Variable(shape, symmetric=name in reading.symmetric) for name, shape in shapes.items()}
    names, constraints = {**data, **variables}, []
    try:
        objective = _to_cvxpy(reference.tree(reading.objective), names)
        objective -= sum(cp.sum(cp.multiply(slope, variables[name])) for name, slope in (slopes or {}).items())
        for relation in map(reference.tree, reading.domain + reading.constraints):
            sides = [_to_cvxpy(side, names) for side in (relation.left, *relation.comparators)]
            for left, order, right in zip(sides, relation.ops, sides[1:], strict=False):
                constraints.append(ORDERS[CLOSURES.get(type(order), type(order))](left, right))
        problem = cp.Problem((cp.Maximize if reading.sense == "maximize" else cp.Minimize)(objective), constraints)
        with warnings.catch_warnings(action="ignore"):
            problem.solve(solver=cp.CLARABEL)
    except NotDisciplined, cp.DCPError, cp.SolverError:
        return None
    point = {name: np.zeros(x.shape)[()] if x.value is None else x.value[()] for name, x in variables.items()}
    is_sure = problem.status in ("infeasible", "unbounded") or (
        problem.status == "optimal" and np.isfinite(problem.value)
    )
    return (problem.status, problem.value, point) if is_sure else None
