"""Formulas and lists that are too long to read, cut down to their ends."""

from __future__ import annotations

from dataclasses import replace

from convexsym.expr.sentences import say
from convexsym.report.document import Row
from convexsym.syntax import tree as t

MOST_ITEMS = 300
_FIRST_KEPT = 3
_GAP = t.String("...")


def _ends[T](items: tuple[T, ...], gap: T) -> tuple[T, ...]:
    return items if len(items) <= MOST_ITEMS else (*items[:_FIRST_KEPT], gap, items[-1])


def abridged(tree: t.Tree) -> t.Tree:
    match tree:
        case t.Name() | t.Number():
            return tree
        case t.Sum(terms) if len(terms) > MOST_ITEMS:
            tree = replace(tree, terms=_ends(terms, ("+", _GAP)))
        case t.Product(factors) if len(factors) > MOST_ITEMS:
            tree = replace(tree, factors=_ends(factors, ("*", _GAP)))
        case t.Bracketed(items) if len(items) > MOST_ITEMS:
            tree = replace(tree, items=_ends(items, _gap_like(items[0])))
    return t.mapped(tree, abridged)


def _gap_like(item: t.Tree) -> t.Tree:
    return replace(item, items=(_GAP,) * len(item.items)) if isinstance(item, t.Bracketed) else _GAP


def abridged_rows(rows: tuple[Row, ...]) -> tuple[Row, ...]:
    """Only a run of rows under one label is cut, so no label is lost."""
    starts = [place for place, row in enumerate(rows) if row.label or not place]
    found: list[Row] = []
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
        note = say("{} more; --steps shows all", end - start - _FIRST_KEPT - 1)
        found += _ends(rows[start:end], Row("", (_GAP,), note))
    return tuple(replace(row, formulas=_ends(row.formulas, _GAP)) for row in found)
