"""A text as a `Problem`."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from convexsym.errors import LimitError, ParseError, ShapeError, TextError
from convexsym.expr.conditions import Relation, conjuncts, is_equality
from convexsym.expr.shapes import depends_on, shape_of, shape_text
from convexsym.model.closures import Closures
from convexsym.model.declarations import Declarations, with_values
from convexsym.model.domains import open_conditions
from convexsym.model.guesses import guessed_declarations
from convexsym.model.libraries import FUNCTION_NAMES
from convexsym.model.notation import NotationReader
from convexsym.model.problem import Constraint, Problem, Sense
from convexsym.model.products import readable
from convexsym.model.size_inference import infer_size
from convexsym.model.terms import Term
from convexsym.syntax import tree as t
from convexsym.syntax import typed
from convexsym.syntax.limits import MAX_DEPTH
from convexsym.syntax.parser import joined_text, parse_statements
from convexsym.syntax.words import Vocabulary

_OBJECTIVES: dict[str, Sense | None] = {"minimize": "minimize", "maximize": "maximize", "function": None}
_LONGEST_GUESSED = 3000


def read(*parts: str | t.Statement) -> Problem:
    """The problem that texts and ready statements state together."""
    try:
        with _no_collection():
            return _read(parts)
    except RecursionError:
        raise LimitError(f"operations are past the limit of {MAX_DEPTH} deep") from None
    except TextError as error:
        error.source = joined_text(parts)
        if len(error.source) <= _LONGEST_GUESSED and not isinstance(error, LimitError):
            error.cause = _missing_declarations(parts) or error.cause
        raise


@contextmanager
def _no_collection() -> Iterator[None]:
    """Reading makes many objects and no cycles. On a long text, collecting would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _read(parts: Sequence[str | t.Statement]) -> Problem:
    statements = parse_statements(*parts, vocabulary=Vocabulary(FUNCTION_NAMES))
    while True:
        try:
            return _build(statements)
        except ShapeError as error:
            if not (size := infer_size(statements, error)):
                raise
            statements = [with_values(statement, size) for statement in statements]


def _missing_declarations(parts: Sequence[str | t.Statement]) -> str | None:
    """The options that make pasted matrix notation readable, if a guess at them does."""
    try:
        guess = guessed_declarations(
            parse_statements(*parts, vocabulary=Vocabulary(FUNCTION_NAMES, splits_freely=True))
        )
        if not guess:
            return None
        _read([*parts, *(f"{role} {items}" for role, items in guess.items())])
    except TextError, RecursionError:
        return None
    options = " ".join(f'{"--var" if role == "variable" else "--param"} "{items}"' for role, items in guess.items())
    lines = "; ".join(f"{role} {items}" for role, items in guess.items())
    cause = "a name that is not declared is a scalar. For vectors and matrices, add"
    return f"{cause}\n    {options}\n  or, in the text: {lines}"


def _build(statements: list[t.Statement], closures: Closures | None = None) -> Problem:
    declarations, clauses = Declarations(statements), [s for s in statements if isinstance(s, t.Clause)]
    reader = declarations.reader
    reader.closures = closures or reader.closures
    if declarations.has_entries:
        clauses = [c if c.role in _OBJECTIVES else replace(c, body=_quantified(c.body)) for c in clauses]
    stated = list(declarations.conditions())
    for clause in clauses:
        if clause.role in ("assume", "domain"):
            term = reader.condition(clause.body)
            stated += [*open_conditions(term.domain), term.expr]
            # A later `lambda_min(X.T @ P @ X)` may rely on `P == P.T`.
            reader.implied += [term] * is_equality(term.expr)
    reader.facts = reader.facts.given(*stated)
    objective, sense = _objective([clause for clause in clauses if clause.role in _OBJECTIVES], reader)
    constraints = _constraints([clause for clause in clauses if clause.role == "constraint"], reader)
    if objective is None and not constraints:
        raise ParseError("the text has no function, objective or constraint")
    known = conjuncts(*stated, *open_conditions(term.expr for term in reader.implied))
    variables = declarations.symbols("variable")
    variable_set = frozenset(variables)
    problem = Problem(
        variables,
        declarations.symbols("parameter"),
        objective.expr if objective else None,
        sense or ("minimize" if objective and constraints else None),
        constraints,
        tuple(c for c in known if depends_on(c, variable_set)),
        tuple(c for c in known if not depends_on(c, variable_set)),
        open_conditions(objective.domain) if objective else (),
        tuple(reader.functions.items()),
        objective.tree if objective else None,
    )
    refined = reader.closures.refine(problem)
    return _build(statements, refined) if refined else problem


def _objective(clauses: list[t.Clause], reader: NotationReader) -> tuple[Term | None, Sense | None]:
    if not clauses:
        return None, None
    if len(clauses) > 1:
        cause = "a second objective; a constraint needs a relation such as <=, and a line goes on only in a bracket"
        raise ParseError(cause, clauses[1].body.span)
    role, body = clauses[0].role, clauses[0].body
    if isinstance(body, typed.ObjectiveOrCall):
        role, body = (role, body.call) if reader.number(body.probe).shape else (body.sense, body.objective)
    objective = reader.number(body)
    if objective.shape:
        cause = f"the objective must be a scalar, not of shape {shape_text(objective.shape)}; try sum(...)"
        raise ShapeError(cause, body.span)
    return objective, _OBJECTIVES[role]


def _quantified(tree: t.Tree) -> t.Tree:
    """A relation holds for every value of an index that nothing else runs over."""
    for index in sorted(typed.find_free_indices(tree), reverse=True):
        tree = typed.Over("all", index, None, None, tree, span=tree.span)
    return tree


def _links(tree: t.Tree, reader: NotationReader) -> list[t.Tree]:
    """A chain counts as its links, left first, and `and` as its parts."""
    if isinstance(tree, typed.Over):
        return _links(readable(reader.condition(tree).tree), reader)
    if isinstance(tree, t.Comparison) and len(tree.sides) > 2:
        return [t.Comparison(tree.sides[i : i + 2], (op,), span=tree.span) for i, op in enumerate(tree.operators)]
    if isinstance(tree, t.Logic) and tree.operator == "and":
        return [link for part in tree.parts for link in _links(part, reader)]
    return [tree]


def _constraints(clauses: list[t.Clause], reader: NotationReader) -> tuple[Constraint, ...]:
    found: list[Constraint] = []
    labels: dict[str, t.Name] = {}
    for clause in clauses:
        links = _links(clause.body, reader)
        for position, link in enumerate(links, 1):
            term, name = reader.condition(link), None
            if 0 in term.shape:
                continue
            if clause.label:
                name = clause.label.name + (f"_{position}" if len(links) > 1 else "")
                if name in labels:
                    raise ParseError(f"{name} already names another constraint", clause.label.span)
                labels[name] = clause.label
            is_matrix = isinstance(term.expr, Relation) and term.expr.is_semidefinite
            shape = shape_of(term.expr.lhs) or shape_of(term.expr.rhs) if is_matrix else term.shape
            found.append(Constraint(term.expr, shape, open_conditions(term.domain), name, term.tree))
    for name, label in labels.items():
        if name in reader.table or name in reader.functions or name in ("pi", "inf"):
            raise ParseError(f"{name} is in use, so it cannot name a multiplier", label.span)
    return tuple(found)
