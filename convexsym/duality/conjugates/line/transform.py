"""The rule for one real variable. A function that is not convex is taken one convex stretch at a time."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from convexsym.duality.conjugates.blocks import Block, Outcome, Search, Stuck, at_most, compare, largest, unbounded
from convexsym.duality.conjugates.line.curves import Arc, convex_conjugate
from convexsym.duality.conjugates.line.limits import limit
from convexsym.duality.conjugates.line.pieces import Span, signed_parts, smooth_parts, truth_parts
from convexsym.duality.conjugates.separable import is_local
from convexsym.duality.tidy import tidy
from convexsym.duality.tidy.factors import signs
from convexsym.duality.tidy.normal import normal
from convexsym.expr.algebra import unfold
from convexsym.expr.calculus import partial
from convexsym.expr.conditions import AllOf, Condition, relation
from convexsym.expr.entrywise import Abs, Max, Sign, Where
from convexsym.expr.functions import between
from convexsym.expr.sentences import Step, say
from convexsym.expr.shapes import is_undefined, shape_of, symbols_of

_MOST_PIECES = 60


def _pieces(block: Block) -> list[Arc]:
    """The function's smooth pieces from left to right, and the points at which it drops below them."""
    x = block.variables[0]
    found = []
    for span, inside in truth_parts(AllOf(*block.domain), Span(x, -sp.oo, sp.oo, block.facts)):
        found += [Arc(part, f) for part, f in smooth_parts(block.function, span) if f is not None] if inside else []
        if len(found) > _MOST_PIECES:
            raise Stuck("{} has too many pieces", block.function)
    if not found:
        raise Stuck("the domain is empty")
    jumps = block.function.has(Where, Sign)
    pieces: list[Arc] = []
    for position, piece in enumerate(found):
        sides = [(other, 1) for other in found[max(position - 1, 0) : position] if other.span.high == piece.span.low]
        sides += [(other, 0) for other in found[position + 1 : position + 2] if other.span.low == piece.span.low]
        if not piece.span.is_point or not any(
            not jumps or at_most(other.height(end), piece.height(0), block.facts) for other, end in sides
        ):
            pieces.append(piece)
    return pieces


def _arcs(piece: Arc) -> list[Arc]:
    if piece.span.is_point:
        return [piece]
    second = partial(normal(piece.derivative, piece.span.facts), piece.span.x)
    return [Arc(span, piece.formula, bend) for span, bend in signed_parts(second, piece.span) if not span.is_point]


def _is_even(pieces: list[Arc]) -> bool:
    for piece, mirror in zip(pieces, reversed(pieces), strict=True):
        x = piece.span.x
        if piece.span.low != -mirror.span.high or piece.span.is_point != mirror.span.is_point:
            return False
        if piece.span.is_point:
            if piece.height(0) != mirror.height(0):
                return False
        elif normal(piece.formula - mirror.formula.xreplace({x: -x}), piece.span.facts) != 0:
            return False
    return True


def _right_half(arcs: list[Arc]) -> list[Arc]:
    half = arcs[len(arcs) // 2 :]
    if len(arcs) % 2 and not half[0].span.is_point:
        half[0] = Arc(replace(half[0].span, low=sp.S.Zero), half[0].formula, half[0].bend)
    return half


def _continues(left: Arc, right: Arc) -> bool:
    """Whether two convex arcs make one convex function."""
    facts = left.span.given
    if left.span.high != right.span.low or (left.height(1).is_infinite or right.height(0).is_infinite):
        return False
    return compare(left.height(1), right.height(0), facts) == 0 and at_most(left.slopes[1], right.slopes[0], facts)


def _runs(arcs: list[Arc]) -> list[list[Arc]]:
    runs: list[list[Arc]] = []
    for arc in (arc for arc in arcs if arc.bend >= 0 and not arc.span.is_point):
        if runs and _continues(runs[-1][-1], arc):
            runs[-1].append(arc)
        else:
            runs.append([arc])
    return runs


def _at_ends(arc: Arc, s: sp.Symbol, convex: list[Arc]) -> tuple[list[Outcome], list[Condition]] | None:
    """A convex function is largest at an end of an interval. None if it has no bound there."""
    span, options, conditions = arc.span, [], []
    for end, place in enumerate([span.low] if span.is_point else [span.low, span.high]):
        if place.is_infinite:
            slope = arc.slopes[end]
            if slope.is_infinite or (span.low.is_infinite and span.high.is_infinite):
                return None
            conditions.append(relation(s, "<=" if end else ">=", slope))
        elif (height := arc.height(end)).is_infinite:
            return None
        elif not any(
            place == (other.span.low if end else other.span.high) and other.height(1 - end) == height
            for other in convex
        ):
            step = Step(say("One candidate is"), (relation(span.x, "==", place),))
            options.append(Outcome(s * place - height, (), {span.x: place}, steps=(step,)))
    return options, conditions


def _by_arcs(arcs: list[Arc], s: sp.Symbol, floor: sp.Expr, ceiling: sp.Expr) -> Outcome:
    convex = [arc for arc in arcs if arc.bend >= 0 and not arc.span.is_point]
    options, conditions = [], []
    for arc in (arc for arc in arcs if arc not in convex):
        if (found := _at_ends(arc, s, convex)) is None:
            return unbounded("No line lies below {}.", arc.formula)
        options += found[0]
        conditions += found[1]
    options += [convex_conjugate(run, s, floor, ceiling) for run in _runs(arcs)]
    outcome = largest(options, conditions)
    return replace(outcome, unique=outcome.unique and convex == arcs)


def _at_slope(pieces: list[Arc], slope: sp.Expr) -> Outcome:
    """For one slope, the candidates are the stationary points and the ends."""
    options = []
    for piece in pieces:
        x, gain = piece.span.x, slope * piece.span.x - piece.formula
        for span, rising in [(piece.span, 0)] if piece.span.is_point else signed_parts(partial(gain, x), piece.span):
            place = span.high if rising > 0 else span.low if rising else span.inner_point()
            height = Arc(span, gain).height(rising > 0) if rising else span.at(gain, place)
            if height == sp.oo:
                return unbounded("{} has no upper bound.", gain)
            options.append((height, place))
    value = tidy(Max(*(height for height, _ in options)), pieces[0].span.given)
    places = [place for height, place in options if height == value and not place.is_infinite]
    step = Step(say("Compare the stationary points and the ends of the domain."))
    return Outcome(value, (), {pieces[0].span.x: places[0]} if places else {}, steps=(step,))


def _pinned(pieces: list[Arc], s: sp.Symbol) -> Outcome | None:
    """A line below the function is no steeper than either tail, which may leave one slope or none."""
    first, last = pieces[0], pieces[-1]
    x, facts = first.span.x, first.span.given
    left = limit(first.formula / x, x, -sp.oo, 1, facts) if first.span.low.is_infinite else -sp.oo
    right = limit(last.formula / x, x, sp.oo, -1, facts) if last.span.high.is_infinite else sp.oo
    if left == sp.oo or right == -sp.oo or (order := compare(left, right, facts)) > 0:
        return unbounded("No line lies below the function in both directions.")
    if order < 0:
        return None
    outcome = _at_slope(pieces, left)
    step = Step(say("In both directions the function grows like {}, so no other slope will do.", left * x))
    return replace(outcome, conditions=(*outcome.conditions, relation(s, "==", left))).after(step)


def _mirrored(half: Outcome, s: sp.Symbol, x: sp.Symbol, block: Block) -> Outcome:
    """An even function has an even conjugate."""
    conditions = [c for bound in half.conditions for c in (bound.xreplace({s: -s}), bound)]
    facts = block.facts
    place = half.point[x].xreplace({s: Abs(s)})
    starts_at_zero = tidy(half.point[x].xreplace({s: sp.S.Zero}), facts) == 0
    point = {x: place * (Sign(s) if starts_at_zero else Where(relation(s, ">="), 1, -1))}
    step = Step(say("The function is even, so take {} and {}.", relation(x, ">="), relation(s, ">=")))
    value = half.value.xreplace({s: Abs(s)})
    return Outcome(value, tuple(conditions), point, half.unique and starts_at_zero, (step, *half.steps))


def _conjugate(block: Block, pieces: list[Arc], s: sp.Symbol) -> Outcome:
    x, known = block.variables[0], signs(block.slopes[0], block.facts)
    arcs = [arc for piece in pieces for arc in _arcs(piece)]
    is_line = arcs[0].span.low.is_infinite and arcs[-1].span.high.is_infinite and not any(arc.bend for arc in arcs)
    if (is_line or any(arc.bend < 0 for arc in arcs)) and (outcome := _pinned(pieces, s)):
        return outcome
    is_even = _is_even(arcs)
    if len(arcs) == 1 or not is_even:
        try:
            return _by_arcs(arcs, s, -sp.oo if -1 in known else sp.S.Zero, sp.oo if 1 in known else sp.S.Zero)
        except Stuck:
            if not is_even or arcs[0].span.is_point:
                raise
    return _mirrored(_by_arcs(_right_half(arcs), s, sp.S.Zero, sp.oo), s, x, block)


def _periodic(block: Block, search: Search) -> Outcome | None:
    """A function of sin(x) or of cos(x) repeats itself, so only the slope 0 will do."""
    x, level = block.variables[0], block.fresh("u")
    for wave in (sp.sin(x), sp.cos(x)):
        function, *domain = (part.xreplace({wave: level}) for part in (block.function, *block.domain))
        if function.has(level) and not any(part.has(x) for part in (function, *domain)):
            lowest = search(-function, [level], (*between(-1, level, 1), *domain), block.facts)
            step = Step(say("The function is periodic, so only the slope 0 will do."))
            return Outcome(lowest.value, (relation(block.slopes[0], "=="), *lowest.conditions), steps=(step,))
    return None


def _centred(block: Block, piece: Arc, search: Search) -> Outcome | None:
    """A barrier that is symmetric about the middle of its interval is simplest on the interval from -1 to 1."""
    span, u = piece.span, block.fresh("u")
    if span.is_point or len(span.bounds) < 2 or span.low == -span.high or not piece.formula.has(sp.log):
        return None
    place, inside = (span.low + span.high + (span.high - span.low) * u) / 2, between(-1, u, 1, "<")
    function = normal(piece.formula.xreplace({span.x: place}), block.facts.given(*inside))
    if normal(function - function.xreplace({u: -u}), block.facts.given(*inside)) != 0 or piece.height(0) != sp.oo:
        return None
    outcome = search(block.slopes[0] * place - function, [u], inside, block.facts)
    point = {span.x: place.xreplace(outcome.point)} if outcome.point else {}
    return replace(outcome, point=point).after(Step(say("Substitute"), (relation(span.x, "==", place),)))


def _by_pieces(block: Block, search: Search) -> Outcome:
    pieces, s, slope = _pieces(block), block.fresh("s"), block.slopes[0]
    if len(pieces) == 1 and (centred := _centred(block, pieces[0], search)):
        return centred
    try:
        outcome = _conjugate(block, pieces, s)
    except Stuck:
        found = _pinned(pieces, s) if symbols_of(slope) else _at_slope(pieces, slope)
        if found is None:
            raise
        outcome = found
    if not symbols_of(slope) and is_undefined(outcome.value.xreplace({s: slope})):
        return _at_slope(pieces, slope)
    return outcome.renamed({s: slope})


def on_the_line(block: Block, search: Search) -> Outcome | None:
    if len(block.variables) > 1 or any(map(shape_of, (*block.variables, *block.domain))):
        return None
    if not all(is_local(part, block.variable_set) for part in (block.function, *block.domain)):
        return None
    if outcome := _periodic(block, search):
        return outcome
    plain = unfold(block.function, ("sigmoid", "softplus", "tanh"))
    # Hyperbolic functions have inverses of their own, but inside another function they are best as exponentials.
    inner = any(part.args[0].has(sp.sinh, sp.cosh) for part in plain.atoms(sp.log, sp.Pow))
    several = len(plain.atoms(sp.sinh, sp.cosh, sp.exp)) > 1
    return _by_pieces(replace(block, function=unfold(plain, ("sinh", "cosh")) if inner or several else plain), search)
