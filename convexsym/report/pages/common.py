"""The pieces that every page uses: a problem set out, steps, points and named formulas."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

import sympy as sp

from convexsym.expr.algebra import size_of
from convexsym.expr.conditions import Condition
from convexsym.expr.entrywise import XLogY
from convexsym.expr.printing import chained, to_tree
from convexsym.expr.sentences import Sentence, Step, is_disjunction, say
from convexsym.expr.shapes import fit, shape_of
from convexsym.model.problem import Problem
from convexsym.model.writing import constraint_trees, objective_tree
from convexsym.report.document import Block, Display, Paragraph, Row, Section, Tone, row, section, tree_of
from convexsym.syntax import tree as t

Part = Block | Row | Sentence | None
TONES: dict[str, Tone] = {"yes": "yes", "no": "no", "depends": "maybe", "likely": "maybe", "unknown": "maybe"}
_MOST_ARGUMENTS = 6
_INLINE_SIZE = 8
# After these words a sentence runs on into its formula, with no colon.
_LEADING_ON = (" is", " then", " at", " on", " becomes", " to", " gives", " of", " by", " as", " where")


def stated(sentence: Sentence | None, end: str = ".") -> Sentence | None:
    """A clause as a sentence of its own: a capital first, a full stop last."""
    if sentence is None:
        return None
    parts = [part for part in sentence.parts() if not isinstance(part, str) or part]
    if parts and isinstance(parts[0], str):
        parts[0] = parts[0][0].upper() + parts[0][1:]
    ended = parts and isinstance(parts[-1], str) and parts[-1].endswith((".", ":", "?"))
    return Sentence("{}" * len(parts) + ("" if ended else end), tuple(parts))


def verdict(holds: str, template: str, *values: object) -> Paragraph:
    return Paragraph(say(template, *values), TONES[holds])


def equation(*sides: sp.Expr | t.Tree, operator: str = "=") -> t.Tree:
    trees = tuple(map(tree_of, sides))
    return t.Comparison(trees, (operator,) * (len(sides) - 1), rank=min(tree.rank for tree in trees))


def starred(name: sp.Symbol | str) -> t.Tree:
    return t.Name(f"{name}*", rank=0 if isinstance(name, str) else len(shape_of(name)))


def letter(problem: Problem, *choices: str) -> str:
    """The first of the usual names for a function that is not that of a symbol or a multiplier."""
    return problem.new_names().name(*choices)


def applied(name: str, arguments: Sequence[sp.Symbol]) -> t.Tree:
    """`g(x, y)`, or plain `g` if the arguments are many."""
    if 0 < len(arguments) <= _MOST_ARGUMENTS:
        return t.Call(name, tuple(map(to_tree, arguments)))
    return t.Name(name.partition(".")[0]) if "." not in name else t.Call(name, (t.String("..."),))


def assignments(point: Mapping[sp.Symbol, sp.Expr], star: bool = False) -> list[t.Tree]:
    return [equation(starred(name) if star else name, fit(value, shape_of(name))) for name, value in point.items()]


def labelled(label: str, formulas: Iterable[sp.Expr | t.Tree]) -> Iterator[Row]:
    """One formula a row, with the label on the first."""
    return (row("" if position else label, formula) for position, formula in enumerate(formulas))


def conditions_row(label: str, conditions: Iterable[Condition]) -> Row | None:
    trees = chained(conditions)
    if len(trees) > 1 and any(map(is_disjunction, trees)):
        trees = [t.Logic("and", tuple(trees))]
    return row(label, *trees) if trees else None


def convention(*problems: Problem | None) -> Sentence | None:
    """What `xlogy` means at 0, since it is set as a plain product."""
    if any(problem and problem.objective is not None and problem.objective.has(XLogY) for problem in problems):
        return say("Here {}.", equation(t.Call("xlogy", (to_tree(0),) * 2), 0))
    return None


def steps_parts(steps: Iterable[Step]) -> Iterator[Part]:
    for step in steps:
        colon = "" if not step.formulas or step.reason.template.endswith(_LEADING_ON) else ":"
        formulas = tuple(map(step.reason.index_formula, step.formulas))
        if sum(map(size_of, step.formulas)) <= _INLINE_SIZE:
            yield stated(say("{}{} {}", step.reason, colon, formulas) if formulas else step.reason)
        else:
            yield stated(step.reason, colon)
            yield Display(tuple(labelled("", formulas)))


def _membership(symbol: sp.Symbol) -> t.Tree:
    shape = shape_of(symbol)
    symmetric = getattr(symbol, "symmetric", False)
    space: t.Tree = t.Name("<symmetric>" if symmetric else "<reals>")
    if shape:
        space = t.Call("<space>", (space, *map(to_tree, shape[:1] if symmetric else shape)))
    return equation(symbol, space, operator="in")


def declaration_rows(problem: Problem, with_parameters: bool = True) -> Iterator[Row | None]:
    """Every name with its role and range."""
    for role, symbols in (("variable", problem.variables), ("parameter", problem.parameters * with_parameters)):
        if symbols:
            yield row(role + "s" * (len(symbols) > 1), *map(_membership, symbols))
    if with_parameters:
        yield conditions_row("assuming", problem.assumptions)
        for name, properties in problem.functions:
            yield row("function", t.Name(name), note=say(", ".join(properties)) if properties else None)


def problem_rows(problem: Problem, with_multipliers: bool = False) -> Iterator[Row | None]:
    if problem.sense:
        yield row(problem.sense, objective_tree(problem))
    elif problem.objective is not None:
        yield row(
            "function", equation(applied(letter(problem, "f", "h", "phi"), problem.variables), objective_tree(problem))
        )
    constraints = constraint_trees(problem)
    named = with_multipliers and len(constraints) == len(problem.constraints)
    for position, (_, tree) in enumerate(constraints):
        multiplier = problem.multipliers[position] if named else None
        label = "" if position else "subject to" if problem.sense else "all points with"
        yield row(label, tree, note=None if multiplier is None else say("({})", multiplier))
    yield conditions_row("domain", problem.domain)


def problem_section(problem: Problem) -> Section:
    """The input as it was understood."""
    return section(
        problem.kind.capitalize(), [*problem_rows(problem, problem.kind == "problem"), *declaration_rows(problem)]
    )
