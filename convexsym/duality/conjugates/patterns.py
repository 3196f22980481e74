"""Blocks that differ only in names and numbers are solved once, with a symbol of the same sign for each number."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import sympy as sp

from convexsym.duality.conjugates.blocks import Block, Outcome, Stuck
from convexsym.expr.conditions import Condition, Relation, relation
from convexsym.expr.names import create_temporary
from convexsym.expr.shapes import is_entrywise, rebuilt, shape_of
from convexsym.prove import Facts
from convexsym.records import record

# Fewer than this are quicker one by one, and each gets its own derivation.
_FEWEST_ALIKE = 12


class _NotScalar(Exception):
    """Only blocks of scalars have patterns."""


class _Holes:
    """Rewrites formulas in numbered symbols, and remembers what each one stands for."""

    def __init__(self) -> None:
        self.values: dict[sp.Expr, sp.Expr] = {}
        self.signs: list[Condition] = []
        self._names: dict[sp.Expr, sp.Expr] = {}

    def _hole(self, value: sp.Expr) -> sp.Symbol:
        self.values[hole := create_temporary(f"k{len(self.values)}")] = value
        return hole

    def _operand(self, operand: sp.Expr, numbers: bool) -> sp.Expr:
        if not (numbers and operand.is_Rational):
            return self.of(operand, numbers)
        self.signs.append(relation(hole := self._hole(abs(operand)), ">"))
        return hole if operand > 0 else -hole

    def of(self, expr: sp.Expr, numbers: bool = True) -> sp.Expr:
        """Exponents, bounds and the other arguments of functions decide the method, so they stay."""
        if shape_of(expr) or (expr.args and not is_entrywise(expr)):
            raise _NotScalar
        if expr.is_Symbol:
            return self._names.get(expr) or self._names.setdefault(expr, self._hole(expr))
        if expr.is_Add or expr.is_Mul:
            return expr.func(*(self._operand(arg, numbers) for arg in expr.args))
        numbers &= not isinstance(expr, Relation)
        return rebuilt(expr, (self.of(arg, numbers) for arg in expr.args)) if expr.args else expr


@record
class _Member:
    position: int
    values: dict[sp.Expr, sp.Expr]


def _by_pattern(blocks: Sequence[Block]) -> dict[Block, list[_Member]]:
    found: dict[Block, list[_Member]] = {}
    for position, block in enumerate(blocks):
        holes = _Holes()
        try:
            variables, slopes = (tuple(map(holes.of, parts)) for parts in (block.variables, block.slopes))
            function, domain = holes.of(block.function), tuple(map(holes.of, block.domain))
            known = [holes.of(condition, numbers=False) for condition in block.facts.conditions]
        except _NotScalar:
            continue
        pattern = Block(variables, slopes, function, domain, Facts((*known, *holes.signs)))
        found.setdefault(pattern, []).append(_Member(position, holes.values))
    return found


def solved_alike(blocks: Sequence[Block], solve: Callable[[Block], Outcome]) -> dict[int, Outcome]:
    """The outcomes, by position and without steps, of the blocks whose pattern is frequent and has a closed form."""
    outcomes: dict[int, Outcome] = {}
    for pattern, members in _by_pattern(blocks).items() if len(blocks) >= _FEWEST_ALIKE else ():
        if len(members) >= _FEWEST_ALIKE:
            try:
                general = replace(solve(pattern), steps=())
            except Stuck:
                continue
            outcomes |= {member.position: general.renamed(member.values) for member in members}
    return outcomes
