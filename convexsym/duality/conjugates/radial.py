"""Functions that see their variables through a norm: the conjugate sees the slope through the dual norm."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from convexsym.duality.conjugates.blocks import Block, Outcome, Search, pairing
from convexsym.duality.conjugates.levels import forms, is_monotone, others, through, without_level
from convexsym.duality.conjugates.quadratic import as_numbers
from convexsym.duality.conjugates.table import dual_norm
from convexsym.duality.tidy import tidy
from convexsym.duality.tidy.factors import signs
from convexsym.expr.algebra import at_origin
from convexsym.expr.array_functions import Norm, norm
from convexsym.expr.calculus import degree, gradient, hessian
from convexsym.expr.conditions import Condition, relation
from convexsym.expr.entrywise import Abs, Max, Sign
from convexsym.expr.linear import MatMul, Total, is_symmetric, matmul, quadratic_form, spread, total, transpose
from convexsym.expr.matrix_functions import NuclearNorm, PseudoInverse, SpectralNorm, inverse
from convexsym.expr.sentences import Step, say
from convexsym.expr.shapes import NoDerivative, fit, shape_of, split_constant, symbols_of
from convexsym.prove import Facts, semidefinite
from convexsym.records import record

_MOST_SCALARS = 8


@record
class _Gauge:
    """`form` is the `power` of a norm of `variables`, or of each row or column. `dual` is the dual norm of the slope.

    `direction` is the point of norm 1 that attains it, where there is a formula. A seminorm brings `conditions`.
    """

    form: sp.Expr
    power: sp.Expr
    variables: tuple[sp.Symbol, ...]
    dual: sp.Expr
    direction: tuple[sp.Expr, ...] = ()
    conditions: tuple[Condition, ...] = ()

    def values(self, radius: sp.Expr) -> dict[sp.Expr, sp.Expr]:
        """The spellings of the norm and of its power, in terms of the radius."""
        found = {self.form: radius**self.power}
        if isinstance(self.form, Norm) and self.form.order != sp.oo:
            entry, order = self.form.args[:2]
            found[total(Abs(entry) ** order, self.form.shapes[0], self.form.axis)] = radius**order
        return found


def _is_order(p: sp.Expr, facts: Facts) -> bool:
    return not shape_of(p) and (p in (1, sp.oo) or signs(p - 1, facts) == {1})


def _power_of(term: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """(x, p) if the term is `abs(x)**p`; otherwise (the term, 0)."""
    base, exponent = term.args if term.is_Pow else (term, sp.S.One)
    if isinstance(base, Abs):
        return base.args[0], exponent
    return (base, exponent) if exponent.is_even else (term, sp.S.Zero)


def _entrywise_gauge(form: Norm | Total, x: sp.Symbol, slope: sp.Expr, facts: Facts) -> _Gauge | None:
    weights, entry = split_constant(form.args[0], frozenset([x]))
    base, p = (form.args[0], form.order) if isinstance(form, Norm) else _power_of(entry)
    uniform = weights == 1 or (len(x.dims) == 1 and signs(weights, facts) == {1})
    if base != x or not uniform or not _is_order(p, facts) or (form.axis is not None and is_symmetric(x)):
        return None
    dual = dual_norm(fit(slope / weights ** (1 / p), x.dims), p, form.axis)
    direction = (slope / (weights * spread(dual, x.dims, form.axis)),) if p == 2 else (Sign(slope),) * (p == sp.oo)
    return _Gauge(form, sp.S.One if isinstance(form, Norm) else p, (x,), dual, direction)


def _image_gauge(form: Norm, x: sp.Symbol, slope: sp.Expr) -> _Gauge | None:
    """The dual of `norm(A @ x)` is the least norm of a z with `A.T @ z == s`."""
    image = form.args[0]
    if form.order != 2 or len(x.dims) > 1 or not isinstance(image, MatMul) or image.operands[-1] != x:
        return None
    matrix = matmul(*image.operands[:-1])
    if len(shape_of(matrix)) != 2 or not symbols_of(matrix).isdisjoint([x]) or form.shapes[0] != image.dims:
        return None
    least = matmul(as_numbers(PseudoInverse.of(transpose(matrix))), slope)
    return _Gauge(form, sp.S.One, (x,), norm(least, 2), (), (relation(matmul(transpose(matrix), least), "==", slope),))


def _array_gauge(form: sp.Expr, x: sp.Symbol, slope: sp.Expr, facts: Facts) -> _Gauge | None:
    if isinstance(form, SpectralNorm | NuclearNorm) and form.args[0] == x:
        return _Gauge(form, sp.S.One, (x,), (NuclearNorm if isinstance(form, SpectralNorm) else SpectralNorm).of(slope))
    is_reduction = isinstance(form, Norm | Total) and form.shapes[0] == x.dims
    if is_reduction and (gauge := _entrywise_gauge(form, x, slope, facts)):
        return gauge
    if isinstance(form, Norm):
        return _image_gauge(form, x, slope)
    if len(x.dims) > 1 or shape_of(form) or not _is_quadratic_form(form, (x,)):
        return None
    try:
        matrix = fit(tidy(hessian(form, [x]) / 2, facts), x.dims * 2)
    except NoDerivative:
        return None
    definite = semidefinite(matrix, facts, strict=True)
    if not definite and not (matrix.is_Symbol and semidefinite(matrix, facts)):
        return None
    solver = inverse(matrix) if definite else PseudoInverse.of(matrix)
    dual = sp.sqrt(quadratic_form(slope, solver))
    if definite:
        return _Gauge(form, sp.S(2), (x,), dual, (matmul(solver, slope) / dual,))
    return _Gauge(form, sp.S(2), (x,), dual, (), (relation(matmul(matrix, solver, slope), "==", slope),))


def _is_quadratic_form(form: sp.Expr, variables: tuple[sp.Symbol, ...]) -> bool:
    if degree(form, frozenset(variables)) != 2:
        return False
    return all(at_origin(part, variables) == 0 for part in (form, *(gradient(form, x) for x in variables)))


def _scalar_gauge(form: sp.Expr, variables: tuple[sp.Symbol, ...], block: Block) -> _Gauge | None:
    slopes = [block.slope(x) for x in variables]
    if _is_quadratic_form(form, variables):
        matrix = sp.Matrix([[gradient(gradient(form, a), b) / 2 for a in variables] for b in variables])
        if any(signs(matrix[:k, :k].det(), block.facts) != {1} for k in range(1, len(variables) + 1)):
            return None
        solved = matrix.inv() * sp.Matrix(slopes)
        dual = sp.sqrt(tidy(solved.dot(slopes), block.facts))
        return _Gauge(form, sp.S(2), variables, dual, tuple(solved / dual))
    parts = (
        [split_constant(term, block.variable_set) for term in form.args] if form.is_Add or isinstance(form, Max) else []
    )
    found = {_power_of(rest)[0]: (weight, _power_of(rest)[1]) for weight, rest in parts}
    powers = {power for _, power in found.values()}
    if len(parts) != len(variables) or set(found) != set(variables) or len(powers) > 1:
        return None
    power = powers.pop()
    if not _is_order(power, block.facts) or any(signs(weight, block.facts) != {1} for weight, _ in found.values()):
        return None
    sizes = [Abs(slope) / found[x][0] ** (1 / power) for x, slope in zip(variables, slopes, strict=True)]
    q = sp.S.One if isinstance(form, Max) else sp.oo if power == 1 else power / (power - 1)
    return _Gauge(form, power, variables, Max(*sizes) if q == sp.oo else sp.Add(*(a**q for a in sizes)) ** (1 / q))


def _gauges(block: Block) -> Iterator[_Gauge]:
    for form in sorted(forms(block), key=lambda form: not isinstance(form, Norm)):
        inner = tuple(x for x in block.variables if x in symbols_of(form))
        if len(inner) == 1 and shape_of(inner[0]):
            gauge = _array_gauge(form, inner[0], block.slope(inner[0]), block.facts)
        else:
            are_scalars = 1 < len(inner) <= _MOST_SCALARS and not any(map(shape_of, inner))
            gauge = _scalar_gauge(form, inner, block) if are_scalars else None
        if gauge:
            yield gauge


def radial(block: Block, search: Search) -> Outcome | None:
    """On the sphere of radius r, the largest inner product with the slope is r times its dual norm."""
    for gauge in _gauges(block):
        shape = shape_of(gauge.form)
        radius, size = block.fresh("r", shape), block.fresh("sigma", shape)
        # An even function of the radius needs no bound on it, since its slope is >= 0.
        found = through(block, gauge.values(Abs(radius)), gauge.variables)
        if found is None or (
            gauge.conditions and not is_monotone(*found, radius, 1, block.facts.given(relation(radius, ">")))
        ):
            continue
        variables, facts = [radius, *others(block, gauge.variables)], block.facts.given(relation(size, ">="))
        outcome = search(pairing(size, radius) + found[0], variables, found[1], facts)
        factor = spread(radius, gauge.variables[0].dims, gauge.form.axis) if shape else radius
        places = {x: factor * unit for x, unit in zip(gauge.variables, gauge.direction, strict=False)}
        length = tidy(gauge.form ** (1 / gauge.power), block.facts)
        step = Step(
            say("Where {}, the linear term is at most", relation(length, "==", radius)), (pairing(size, radius),)
        )
        outcome = without_level(outcome, radius, places, step).renamed({size: gauge.dual})
        round_ball = gauge.power == 2 or (isinstance(gauge.form, Norm) and gauge.form.order == 2)
        conditions = (*gauge.conditions, *outcome.conditions)
        return replace(outcome, conditions=conditions, unique=outcome.unique and round_ball)
    return None
