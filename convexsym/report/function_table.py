"""The manual's table of functions, from their declarations: python -m convexsym.report.function_table"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import sympy as sp

from convexsym.expr.array_functions import ArrayFunction, Norm, SumLargest
from convexsym.expr.conditions import AllOf, Condition
from convexsym.expr.functions import FUNCTIONS, Range
from convexsym.expr.matrix_functions import MatrixFunction
from convexsym.expr.printing import text
from convexsym.expr.shapes import symbol

_HEADER = ("function", "domain", "range", "curvature", "monotonicity")
_ARGUMENTS = {"polygamma": "kx", "huber": "xM"}


def _range(bounds: Range) -> str:
    left = "(" if bounds.low_open or bounds.low.is_infinite else "["
    right = ")" if bounds.high_open or bounds.high.is_infinite else "]"
    return "" if bounds == Range() else f"{left}{text(bounds.low)}, {text(bounds.high)}{right}"


def _row(call: sp.Expr, domain: tuple[Condition, ...], described: Any) -> tuple[str, ...]:
    words = (getattr(word, "value", "") for word in (described.curvature, described.monotonicity))
    return f"`{text(call)}`", f"`{text(AllOf(*domain))}`" if domain else "", _range(described.range), *words


def _concrete(base: Any) -> Iterator[Any]:
    for subclass in base.__subclasses__():
        yield from [subclass] if subclass.name else []
        yield from _concrete(subclass)


def function_table() -> str:
    rows = []
    for name, function in FUNCTIONS.items():
        if name != "where":
            arguments = list(map(symbol, _ARGUMENTS.get(name, "xy"[: function.arity])))
            rows.append(_row(function.head(*arguments), function.domain(*arguments), function))
    n = symbol("n")
    for cls in _concrete(ArrayFunction):
        operand = symbol("X", (n, n), True) if issubclass(cls, MatrixFunction) else symbol("v", (n,))
        call = cls.of(operand, *map(symbol, {Norm: "p", SumLargest: "k"}.get(cls, "")))
        rows.append(_row(call, call.conditions(), call))
    return "\n".join(f"| {' | '.join(row)} |" for row in (_HEADER, ("---",) * len(_HEADER), *rows))


if __name__ == "__main__":
    print(function_table())
