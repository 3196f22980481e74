"""The conjugate of a convex function from its smooth arcs: a kink becomes a line, and a line a kink."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import sympy as sp

from convexsym.duality.conjugates.blocks import Outcome, at_most
from convexsym.duality.conjugates.line.limits import is_defined, limit
from convexsym.duality.conjugates.line.pieces import Span
from convexsym.duality.tidy import tidy
from convexsym.duality.tidy.factors import expanded, shortest, signs
from convexsym.duality.tidy.normal import normal
from convexsym.expr.algebra import bottom_up
from convexsym.expr.calculus import partial
from convexsym.expr.conditions import Condition, relation
from convexsym.expr.entrywise import Max, Min, Where, XLogY
from convexsym.expr.sentences import Step, say
from convexsym.prove import Facts
from convexsym.records import record


@record
class Arc:
    """A smooth piece of a function whose second derivative has one sign, `bend`; or its value at one point."""

    span: Span
    formula: sp.Expr
    bend: int = 0

    @cached_property
    def derivative(self) -> sp.Expr:
        return partial(self.formula, self.span.x)

    @cached_property
    def slopes(self) -> tuple[sp.Expr, sp.Expr]:
        return self.span.limits(self.derivative)

    def height(self, end: int) -> sp.Expr:
        """The limit at the lower end (0) or the upper end (1)."""
        span = self.span
        if span.is_point:
            return span.at(self.formula, span.low)
        return limit(self.formula, span.x, span.high if end else span.low, 1 - 2 * end, span.given)


@record
class _Segment:
    """For slopes from `low` to `high`, the supremum is `value`, at `place`, which may sweep a `curved` span."""

    low: sp.Expr
    high: sp.Expr
    value: sp.Expr
    place: sp.Expr
    curved: Span | None = None


def _with_xlogy(formula: sp.Expr, s: sp.Symbol, end: sp.Expr, side: int, facts: Facts) -> sp.Expr:
    """`formula` with `xlogy` for each product that is 0*log(0) at the end, and tends to 0 there."""

    def vanishes(part: sp.Expr) -> bool:
        return is_defined(part, s, end, facts) and normal(part.xreplace({s: end}), facts) == 0

    def rewritten(part: sp.Expr) -> sp.Expr:
        for log in (factor for factor in part.args if part.is_Mul and isinstance(factor, sp.log)):
            flip = 1 if vanishes(log.args[0]) else -1
            argument = log.args[0] ** flip
            weight = sp.Mul(*(factor for factor in part.args if factor != log and factor.has(s)))
            if vanishes(argument) and vanishes(weight) and limit(weight * log, s, end, side, facts) == 0:
                ratio = normal(weight / argument, facts)
                weight = argument if ratio.is_Rational else weight
                return normal(part / (weight * log), facts) * flip * XLogY(weight, argument)
        return part

    return bottom_up(formula, rewritten)


def _curved(arc: Arc, s: sp.Symbol) -> tuple[_Segment, list[Condition]]:
    """The segment of a strictly convex arc, with a formula that is defined at its ends, and the ends that are poles."""
    given, x = arc.span.given, arc.span.x
    inside = Span(s, *arc.slopes, given).facts
    place = normal(arc.span.solve(arc.derivative, s), inside)
    value = normal(s * place - arc.formula.xreplace({x: place}), inside)
    value = shortest(value, normal(value, inside))
    if arc.derivative.count(x) > 1:
        # Subtracting x times the equation that fixes x may cancel the awkward terms.
        value = shortest(
            value, normal(normal(x * arc.derivative - arc.formula, arc.span.facts).xreplace({x: place}), inside)
        )
    poles = []
    for end, side in zip(arc.slopes, (1, -1), strict=True):
        if end.is_infinite or is_defined(value, s, end, given):
            continue
        bare = value.replace(XLogY, lambda a, b: a * sp.log(b))
        edge = limit(bare.replace(Where, lambda c, a, b: b), s, end, side, given)
        if edge.is_infinite:
            poles.append(end)
            continue
        forms = (_with_xlogy(form, s, end, side, given) for form in (value, expanded(value)))
        patched = Where(relation(s, "==", end), edge, value)
        value = next((form for form in forms if is_defined(form, s, end, given)), patched)
    return _Segment(*arc.slopes, value, place, curved=arc.span), poles


def _clamped(segments: list[_Segment], s: sp.Symbol, facts: Facts) -> list[tuple[sp.Expr, sp.Expr]]:
    """A curve that goes on along its tangents is the curve at the clamped slope, plus what is left over."""
    middle = next((segment for segment in segments if segment.curved), None)
    if middle is None or sum(bool(segment.curved) for segment in segments) > 1:
        return []
    before, after = segments[: segments.index(middle)], segments[segments.index(middle) + 1 :]
    if len(before) > 1 or len(after) > 1:
        return []
    below, above = Max(middle.low - s, 0), Max(s - middle.high, 0)
    rest = sp.Add(*(-line.place * below for line in before), *(line.place * above for line in after))
    clamp = Max(s, middle.low) if before else s
    clamp = Min(clamp, middle.high) if after else clamp
    found = [(middle.value.xreplace({s: clamp}) + rest, middle.place.xreplace({s: clamp}))]
    if not (before and after):
        end, side = (middle.low, 1) if before else (middle.high, -1)
        excess, known = Max(side * (s - end), 0), facts.given(relation(s, ">="))
        value, place = (tidy(part.xreplace({s: end + side * s}), known) for part in (middle.value, middle.place))
        found.insert(0, (value.xreplace({s: excess}) + rest, place.xreplace({s: excess})))
    return found


def _formulas(segments: list[_Segment], s: sp.Symbol, facts: Facts) -> tuple[sp.Expr, sp.Expr]:
    """The value and the maximizer for all slopes."""
    value, place = segments[-1].value, segments[-1].place
    for segment in reversed(segments[:-1]):
        choice = relation(s, "<=", segment.high)
        value, place = Where(choice, segment.value, value), Where(choice, segment.place, place)
    options = [*_clamped(segments, s, facts), (value, place)] if len(segments) > 1 else [(value, place)]
    values, places = zip(*options, strict=True)
    curved = [segment.curved for segment in segments if segment.curved]
    if curved and any(not part.curved and part.place not in (curved[0].low, curved[0].high) for part in segments):
        places = (place,)
    if not curved:
        values = (Max(*(segment.value for segment in segments)),)
    return shortest(*values), shortest(*places)


def convex_conjugate(arcs: list[Arc], s: sp.Symbol, floor: sp.Expr, ceiling: sp.Expr) -> Outcome:
    """Of adjacent arcs that make a convex function, for slopes known to lie from `floor` to `ceiling`."""
    x, facts = arcs[0].span.x, arcs[0].span.given
    ranges: list[tuple[sp.Expr, sp.Expr, Arc, int | None]] = [(-sp.oo, arcs[0].slopes[0], arcs[0], 0)]
    for arc, following in zip(arcs, [*arcs[1:], None], strict=True):
        ranges += [(*arc.slopes, arc, None), (arc.slopes[1], following.slopes[0] if following else sp.oo, arc, 1)]
    ranges = [
        (low, high, arc, end)
        for low, high, arc, end in ranges
        if low != high and (end is None or not (arc.span.high if end else arc.span.low).is_infinite)
        if low.is_infinite or high.is_infinite or signs(high - low, facts) != {0}
    ]
    lowest, highest = ranges[0][0], ranges[-1][1]
    while len(ranges) > 1 and not floor.is_infinite and _surely(ranges[0][1], floor, facts):
        ranges.pop(0)
    while len(ranges) > 1 and not ceiling.is_infinite and _surely(ceiling, ranges[-1][0], facts):
        ranges.pop()
    segments: list[_Segment] = []
    poles, steps = [], []
    for low, high, arc, end in ranges:
        if end is None:
            segment, open_ends = _curved(arc, s)
            poles += open_ends
            where = say(" on {}", arc.span.bounds) if arc.span.bounds else ""
            equation = relation(tidy(arc.derivative, arc.span.facts), "==", s)
            steps.append(Step(say("Solving {}{} gives", equation, where), (relation(x, "==", segment.place),)))
        else:
            place = arc.span.high if end else arc.span.low
            segment = _Segment(low, high, s * place - arc.height(end), place)
            steps.append(
                Step(say("For {}, the best point is", Span(s, low, high, facts).bounds), (relation(x, "==", place),))
            )
        if segments and segments[-1].value == segment.value:
            previous = segments.pop()
            place = Where(relation(s, "<=", previous.high), previous.place, segment.place)
            segment = replace(segment, low=previous.low, place=place)
        segments.append(segment)
    conditions = [relation(s, ">" if lowest in poles else ">=", lowest)] if not lowest.is_infinite else []
    conditions += [relation(s, "<" if highest in poles else "<=", highest)] if not highest.is_infinite else []
    value, place = _formulas(segments, s, facts)
    return Outcome(value, tuple(conditions), {x: place}, all(arc.bend for arc in arcs), tuple(steps))


def _surely(a: sp.Expr, b: sp.Expr, facts: Facts) -> bool:
    """Whether `a <= b` is known without cases."""
    return at_most(a, b, facts) if a.is_infinite or b.is_infinite else 1 not in signs(a - b, facts)
