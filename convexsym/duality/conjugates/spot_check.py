"""A last look at a derived conjugate, at a few points. It can only withhold a result; it proves nothing."""

from __future__ import annotations

import itertools
from collections.abc import Mapping

import numpy as np
import sympy as sp

from convexsym.convexity.witnesses import floats, instances
from convexsym.duality.conjugates.blocks import pairing
from convexsym.expr.array_functions import Unspecified
from convexsym.expr.conditions import AllOf
from convexsym.expr.entrywise import Sign, Where
from convexsym.expr.kernels import Kernel
from convexsym.model.problem import Problem

_INSTANCES, _POINTS = 2, 6
_MOST_VARIABLES = 30
_TOLERANCE = 1e-6
# Past this, rounding may swamp the comparison.
_LARGEST = 1e5


def meets_fenchel_young(function: Problem, conjugate: Problem, maximizer: Mapping[sp.Symbol, sp.Expr]) -> bool:
    """Whether f(x) + f*(s) >= s @ x at some points, with equality at the maximizer."""
    if len(function.variables) > _MOST_VARIABLES or (function.minimand + conjugate.minimand).has(Unspecified):
        return True
    product = sp.Add(*map(pairing, conjugate.variables, function.variables, strict=False))
    inside = AllOf(*function.whole_domain)
    both = Problem.of(function, (*function.variables, *conjugate.variables), None, domain=(inside, *conjugate.domain))
    # At a jump the maximizer may be only a limit, with another value.
    complete = all(x in maximizer for x in function.variables) and not function.minimand.has(Where, Sign)
    for instance in itertools.islice(instances(both, points=_POINTS), _INSTANCES):
        sizes = {size.name: instance.data[size.name] for size in both.sizes}
        terms = Kernel([function.minimand, conjugate.minimand, -product, inside], sizes)
        best = Kernel([maximizer[x] for x in function.variables] if complete else [], sizes)
        for point in instance.points:
            values = floats({**instance.data, **point})
            if _gap(terms, values) < -_TOLERANCE:
                return False
            places = zip(function.variables, best(values), strict=False)
            optimum = {x.name: np.broadcast_to(place, np.shape(values[x.name])) for x, place in places}
            if complete and _gap(terms, values | optimum) > _TOLERANCE:
                return False
    return True


def _gap(terms: Kernel, values: Mapping[str, object]) -> float:
    """The relative gap in the inequality, or 0 where floats cannot tell."""
    *parts, inside = terms(values)
    size = sum(abs(part) for part in parts)
    return float(sum(parts) / (1 + size)) if size < _LARGEST and np.all(inside) else 0.0
