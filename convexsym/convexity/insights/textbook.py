"""The two proofs that a problem set asks for by name: from the definition, and by restriction to a line."""

from __future__ import annotations

import sympy as sp

from convexsym import prove
from convexsym.convexity.analysis import curved
from convexsym.convexity.atoms import with_atoms
from convexsym.convexity.proving import curvature
from convexsym.expr.algebra import size_of, substitute
from convexsym.expr.array_functions import Largest, LogSumExp, Norm, Smallest
from convexsym.expr.calculus import degree, is_affine, kinks, second_differential
from convexsym.expr.conditions import interior, relation
from convexsym.expr.entrywise import Abs, Max, Min, XLogY
from convexsym.expr.linear import Total, is_symmetric, total
from convexsym.expr.matrix_functions import LambdaMax, LambdaMin, LogDet, NuclearNorm, SpectralNorm
from convexsym.expr.names import Names
from convexsym.expr.sentences import Proof, Sentence, say
from convexsym.expr.shapes import Node, NoDerivative, fresh_name, shape_of, symbol, symbols_of
from convexsym.model.domains import natural_domain
from convexsym.model.problem import Problem
from convexsym.prove.factors import factored

_TRIANGLE, _MEANS = "triangle inequality", "weighted inequality of the means"
# For a function of an affine argument: the side of its inequality, and the theorem behind it.
_THEOREMS: dict[type, tuple[int, str]] = {
    **dict.fromkeys((Abs, Norm, SpectralNorm, NuclearNorm), (1, _TRIANGLE)),
    sp.exp: (1, _MEANS),
    sp.log: (-1, _MEANS),
    LogSumExp: (1, "Hoelder's inequality"),
    LambdaMax: (1, "Rayleigh quotients"),
    LambdaMin: (-1, "Rayleigh quotients"),
}
_EXTREMES: dict[type, int] = {Max: 1, Largest: 1, Min: -1, Smallest: -1}
_MOST_NODES = 60


def _copies(problem: Problem, stems: tuple[str, ...], suffix: str) -> dict[sp.Symbol, sp.Symbol]:
    """A second symbol for each variable: the first free stem if there is just one, else its name with the suffix."""
    names, found = Names(problem.names), {}
    for name in problem.variables:
        free = [stem if name.name.islower() else stem.upper() for stem in stems]
        stem = next((s for s in free if s not in names.taken and len(problem.variables) == 1), suffix.format(name.name))
        found[name] = names.like(stem, name)
    return found


class _Chord:
    """Two points of the region, and their mixture with the weight theta."""

    def __init__(self, problem: Problem) -> None:
        self.variables, self.known = problem.variable_set, problem.feasible_facts
        self.other = _copies(problem, ("y", "z"), "{}_b")
        self.theta = symbol(fresh_name("theta", problem.names | {name.name for name in self.other.values()}))
        self.mixture = {a: self.theta * a + (1 - self.theta) * b for a, b in self.other.items()}
        there = (substitute(c, self.other) for c in self.known.conditions)
        self.facts = self.known.given(*there, relation(self.theta, ">"), relation(self.theta, "<", 1))

    def ends(self, f: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The value at the mixture, and the chord there."""
        return substitute(f, self.mixture), self.theta * f + (1 - self.theta) * substitute(f, self.other)

    def inequality(self, f: sp.Expr, side: int) -> Sentence:
        value, chord = self.ends(f)
        return say("{}", relation(value, "<=" if side > 0 else ">=", chord))

    def prove(self, f: sp.Expr, side: int) -> Proof | None:
        if is_affine(f, self.variables):
            return Proof("affine", say("{} is affine, so it equals its chord", f))
        ways = (self.by_a_square, self.by_a_theorem, self.by_parts, self.by_factoring)
        return next(filter(None, (way(f, side) for way in ways)), None)

    def by_gap(self, f: sp.Expr, side: int, gap: sp.Expr, sign: Proof) -> Proof:
        words = say("the two sides differ by {}", gap)
        return Proof("the gap", self.inequality(f, side), (Proof("expanding", words), sign))

    def by_a_square(self, f: sp.Expr, side: int) -> Proof | None:
        """The gap of a quadratic is theta*(1 - theta) times its quadratic part at the difference of the points."""
        if degree(f, self.variables) != 2:
            return None
        bend = second_differential(f, self.other) / 2
        form = side * substitute(bend, {b: a - b for a, b in self.other.items()})
        if not form.has(Node) and not any(map(shape_of, symbols_of(form))):
            form = min(form, sp.factor(form), key=size_of)
        sign = prove.nonnegative(form, self.facts)
        return sign and self.by_gap(f, side, self.theta * (1 - self.theta) * form, sign)

    def by_a_theorem(self, f: sp.Expr, side: int) -> Proof | None:
        bend, theorem = _THEOREMS.get(type(f), (0, ""))
        is_affine = bend == side and degree(f.args[0], self.variables) == 1
        if not is_affine or any(symbols_of(arg) & self.variables for arg in f.args[1:]):
            return None
        return Proof(theorem, self.inequality(f, side))

    def by_parts(self, f: sp.Expr, side: int) -> Proof | None:
        weight, core = f.as_independent(*self.variables, as_Add=False)
        if f.is_Add or isinstance(f, Total):
            rule, parts = "adding inequalities", [(part, side) for part in (f.args if f.is_Add else f.args[:1])]
        elif _EXTREMES.get(type(f)) == side:
            rule = "each argument is bounded by the " + ("maximum" if side > 0 else "minimum")
            parts = [(part, side) for part in (f.args[:1] if isinstance(f, Node) else f.args)]
        elif weight != 1 and (sign := prove.known_sign(weight, self.known, strict=False)):
            rule, parts = "multiplying an inequality", [(core, side * sign)]
        else:
            return None
        proofs = [self.prove(part, bend) for part, bend in parts if symbols_of(part) & self.variables]
        return Proof(rule, self.inequality(f, side), tuple(filter(None, proofs))) if all(proofs) else None

    def by_factoring(self, f: sp.Expr, side: int) -> Proof | None:
        """For a quotient of polynomials. The mixture lies in the region too, which is convex."""
        if f.has(Node) or any(map(shape_of, symbols_of(f))) or size_of(f) > _MOST_NODES or not f.is_rational_function():
            return None
        facts = self.facts.given(*(substitute(c, self.mixture) for c in self.known.conditions))
        value, chord = self.ends(f)
        weights = self.theta * (1 - self.theta)
        rest = factored(side * (chord - value) / weights, facts).expr
        sign = prove.nonnegative(rest, facts)
        return sign and self.by_gap(f, side, weights * rest, sign)


def by_definition(problem: Problem, side: int) -> Proof | None:
    f = problem.objective
    forms = dict.fromkeys((f, with_atoms(f, problem.feasible_facts)))
    proof = next(filter(None, (_Chord(problem).prove(form, side) for form in forms)), None)
    return curved("definition", f, side, [proof])


def by_line(problem: Problem, side: int) -> Proof | None:
    """A function is convex exactly when its restriction to every line is."""
    f, facts = problem.objective, problem.feasible_facts
    steps = _copies(problem, ("v", "d"), "d{}")
    t = symbol(fresh_name("t", problem.names | {step.name for step in steps.values()}))
    line = {name: name + t * step for name, step in steps.items()}
    along = substitute(f, line)
    restriction = Proof("restriction", say("on the line {}, it is {}", list(line.values()), along))
    reason = _by_eigenvalues(with_atoms(f, facts), side, problem, t) or _by_second_derivative(problem, side, steps, t)
    if reason is None:
        on_line = problem.parameter_facts.given(*(substitute(c, line) for c in facts.conditions))
        reason = curvature(along, side, [t], on_line, quick=False)
    return curved("restriction to a line", f, side, [restriction, reason])


def _by_second_derivative(problem: Problem, side: int, steps: dict[sp.Symbol, sp.Symbol], t: sp.Symbol) -> Proof | None:
    f: sp.Expr = problem.objective
    facts = problem.feasible_facts
    edges = (c for c in natural_domain(f, facts) if symbols_of(c) & problem.variable_set)
    if kinks(f, problem.variable_set) or f.has(XLogY) or not all(prove.implied(interior(c), facts) for c in edges):
        return None
    try:
        bend = second_differential(f, steps)
    except NoDerivative:
        return None
    if not bend.has(Node) and not any(map(shape_of, symbols_of(bend))):
        bend = min(bend, factored(bend, facts).expr, key=size_of)
    sign = prove.nonnegative(side * bend, facts)
    words = say("at {}, which may be any point of the line, the second derivative is {}", relation(t, "=="), bend)
    return sign and Proof("second derivative", words, (sign,))


def _by_eigenvalues(f: sp.Expr, side: int, problem: Problem, t: sp.Symbol) -> Proof | None:
    weight, core = f.as_coeff_Mul()
    if not isinstance(core, LogDet) or core.args[0] not in problem.variables or weight * side > 0:
        return None
    matrix = core.args[0]
    if not is_symmetric(matrix):
        return None
    spectrum = symbol(fresh_name("mu", problem.names), matrix.dims[:1])
    rest = total(sp.log(1 + t * spectrum), spectrum.dims)
    words = "the log-determinant there is {}, where {} holds the eigenvalues of the direction relative to {}"
    expanded = Proof("eigenvalues", say(words, core + rest, spectrum, matrix))
    bend = -total(spectrum**2 / (1 + t * spectrum) ** 2, spectrum.dims)
    return Proof("second derivative", say("its second derivative in {} is {}", t, relation(bend, "<=")), (expanded,))
