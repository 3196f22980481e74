"""A syntax tree as an expression, with its shape, its domain as written, and its canonical tree."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

import sympy as sp

from convexsym.errors import ParseError, ShapeError, TextError
from convexsym.expr import linear
from convexsym.expr.array_functions import Unspecified
from convexsym.expr.conditions import FALSE, TRUE, AllOf, AnyOf, Condition, negated, relation
from convexsym.expr.entrywise import Where
from convexsym.expr.functions import FUNCTIONS, own_heads
from convexsym.expr.shapes import (
    Shape,
    broadcast_shapes,
    fit,
    is_undefined,
    shape_of,
    split_scalar,
    symbols_of,
    unbroadcast,
)
from convexsym.model import building, magnitudes
from convexsym.model.calls import ARRAY_CALLS, Argument, array_call
from convexsym.model.domains import everywhere, guarded, power_conditions
from convexsym.prove import Facts
from convexsym.records import record
from convexsym.syntax import tree as t
from convexsym.syntax.limits import check_depth

CONSTANTS = {"pi": sp.pi, "e": sp.E, "inf": sp.oo}
TAKING_SIZES = ("eye", "ones", "zeros")


@record
class Term:
    """`expr` may have lost `shape` by cancelling; `shaped` shows it.

    `transposed` is ".T" or "'" for a transpose, by its spelling. A vector is then a row.
    """

    expr: sp.Expr
    shape: Shape
    tree: t.Tree
    domain: tuple[Condition, ...] = ()
    transposed: str = ""

    @property
    def shaped(self) -> sp.Expr:
        return fit(self.expr, self.shape)


@record
class Known(t.Tree):
    """A part of a tree that has been read already."""

    term: Term


class TermReader:
    def __init__(self, symbols: Mapping[str, sp.Symbol], functions: Mapping[str, tuple[str, ...]], facts: Facts):
        self.symbols, self.functions, self.facts = symbols, functions, facts
        self.in_branch = False

    def number(self, tree: t.Tree) -> Term:
        term = self.extended(tree)
        if term.expr is sp.oo or term.expr is sp.S.NegativeInfinity:
            raise ParseError("inf can only be a bound, the p of a norm, or a branch of where", tree.span)
        if isinstance(tree, t.Bracketed | t.Sum) and term.shape and _has_infinite_entry(term.expr):
            raise ParseError("a literal that holds inf can only be a bound, alone on its side of a relation", tree.span)
        return term

    def extended(self, tree: t.Tree) -> Term:
        """A value that may be infinite."""
        term = self.read(tree)
        if isinstance(term.expr, Condition):
            raise ParseError("expected a value here, but this is a relation", tree.span)
        return term

    def condition(self, tree: t.Tree) -> Term:
        term = self.read(tree)
        if not isinstance(term.expr, Condition):
            raise ParseError("expected a relation here, such as x >= 0", tree.span)
        return term

    def read(self, tree: t.Tree) -> Term:
        if isinstance(tree, Known):
            return tree.term
        if isinstance(tree, t.Name) and tree.name in self.symbols:
            found = self.symbols[tree.name]
            return _term(found, shape_of(found), tree)
        try:
            term = self.dispatch(tree)
        except TextError as error:
            error.span = error.span or tree.span
            raise
        if term.expr.is_Rational:
            magnitudes.settle_sign(term.expr)
        elif not symbols_of(term.expr) and is_undefined(term.expr):
            return self.undefined("this is not a real number", term, tree)
        return term

    def undefined(self, cause: str, term: Term, place: t.Tree | None) -> Term:
        """In a branch that is no error, since data may have made another branch the chosen one."""
        if not self.in_branch:
            raise ParseError(cause, place.span if place else None)
        return replace(term, expr=sp.S.One, domain=(FALSE,))

    def dispatch(self, tree: t.Tree) -> Term:
        match tree:
            case t.Number(value):
                return Term(
                    sp.Rational(value.numerator, value.denominator)
                    if value.denominator > 1
                    else sp.Integer(value.numerator),
                    (),
                    tree,
                )
            case t.Name(name):
                return Term(CONSTANTS[name], (), tree)
            case t.Sum(pairs):
                read = self.number if len(pairs) > 1 else self.extended
                terms = [(sign, read(part)) for sign, part in pairs]
                magnitudes.check_sum(term.expr for _, term in terms)
                expr = building.added([p.expr if sign == "+" else building.negated(p.expr) for sign, p in terms])
                return _entrywise(expr, t.Sum(tuple((s, term.tree) for s, term in terms)), [p for _, p in terms])
            case t.Product(pairs):
                return self.product([(operator, self.number(part)) for operator, part in pairs])
            case t.Power(base, exponent):
                parts = self.number(base), self.number(exponent)
                return self.power(*parts, t.Power(parts[0].tree, parts[1].tree))
            case t.Call():
                return self.call(tree)
            case t.Transposed(operand):
                term = self.number(operand)
                if not term.shape:
                    return term
                flipped = self.whole(linear.transpose(term.shaped), term.shape[::-1], t.Transposed(term.tree), [term])
                return replace(flipped, transposed="" if term.transposed else ".T")
            case t.Subscript(operand, indices):
                term = self.number(operand)
                keys, written = zip(*map(self.key, indices), strict=True)
                expr = _select(term.shaped, keys)
                return self.whole(expr, shape_of(expr), t.Subscript(term.tree, written), [term])
            case t.Bracketed(items):
                rows = list(map(self.extended, items))
                expr = linear.literal([row.shaped for row in rows])
                return self.whole(expr, shape_of(expr), t.Bracketed(tuple(row.tree for row in rows)), rows)
            case t.Comparison(sides, operators):
                values = list(map(self.extended, sides))
                links = list(map(_compared, values, operators, values[1:], strict=False))
                written = t.Comparison(tuple(value.tree for value in values), operators)
                return _entrywise(AllOf(*(link.expr for link in links)), written, links)
            case t.Logic(operator, operands):
                return self.logic(operator, operands)
        raise ParseError("expected a value here")

    def whole(self, expr: sp.Expr, shape: Shape, tree: t.Tree, parts: Iterable[Term]) -> Term:
        """The result of an operation that is not entrywise: it needs every entry of its operands."""
        domain = [condition for part in parts for condition in part.domain]
        return _term(unbroadcast(expr), shape, tree, map(everywhere, domain) if self.in_branch else domain)

    def product(self, factors: list[tuple[str, Term]]) -> Term:
        check_depth(sum(operator == "@" for operator, _ in factors), "matrix products", None)
        magnitudes.check_product((operator, factor.expr) for operator, factor in factors)
        tree = t.Product(tuple((operator, factor.tree) for operator, factor in factors))
        pending: list[sp.Expr] = []
        shape: Shape = ()
        domain: list[Condition] = []
        for operator, factor in factors:
            domain += factor.domain
            if operator == "@":
                left, shape = fit(sp.Mul(*pending), shape), linear.product_shape(shape, factor.shape)
                is_empty = 0 in shape_of(left) or 0 in factor.shape
                pending = [sp.S.Zero if is_empty else unbroadcast(linear.matmul(left, factor.shaped))]
                domain = list(map(everywhere, domain)) if self.in_branch else domain
            else:
                if operator == "/" and factor.expr == 0:
                    factor = self.undefined("this divides by zero", factor, None)
                    domain += factor.domain
                shape = broadcast_shapes(shape, factor.shape)
                pending.append(factor.expr if operator == "*" else building.raised(factor.expr, sp.S.NegativeOne))
                domain += [relation(factor.expr, "!=")] * (operator == "/" and not factor.expr.is_Rational)
        leading = next((factor.transposed for _, factor in factors if factor.shape and factor.shape == shape), "")
        return _term(building.multiplied(pending), shape, tree, domain, leading)

    def power(self, base: Term, exponent: Term, tree: t.Tree) -> Term:
        if isinstance(exponent.expr, linear.Literal) and all(k.is_Integer for k in exponent.expr.args[:-1]):
            return _whole_powers(base, exponent, tree)
        magnitudes.check_power(base.expr, exponent.expr)
        expr = building.raised(base.expr, exponent.expr)
        if not exponent.expr.is_Integer:
            if exponent.expr.is_Rational and any(
                f.as_base_exp()[0] == -1 for f in sp.Mul.make_args(expr) if not f.is_Number
            ):
                # SymPy found the base never positive, as in sqrt(-x**2). So it is 0 wherever the power is defined.
                expr = sp.S.Zero
            if base.expr.is_Rational and base.expr < 0:
                raise ParseError("a fractional or symbolic power needs a base >= 0")
            expr = own_heads(expr)
        facts = self.facts if exponent.expr.is_Rational else self.facts.about(exponent.expr)
        return _entrywise(expr, tree, [base, exponent], power_conditions(base.expr, exponent.expr, facts))

    def key(self, tree: t.Tree) -> tuple[linear.Key, t.Tree]:
        if not isinstance(tree, t.Slice):
            size = self.size(tree)
            return size.expr, size.tree
        ends = [None if end is None else self.size(end) for end in (tree.start, tree.stop, tree.step)]
        start, stop, step = (end and end.expr for end in ends)
        if step == 0:
            raise ParseError("a slice's step cannot be 0", tree.span)
        return (start, stop, step), t.Slice(*(end.tree if end else None for end in ends))

    def size(self, tree: t.Tree) -> Term:
        """A whole number, or a sum of named sizes."""
        size = self.number(tree)
        terms = [term.as_coeff_Mul() for term in sp.Add.make_args(size.expr)]
        if size.shape or not all(c.is_Integer and (name == 1 or name in self.facts.integers) for c, name in terms):
            raise ParseError("a size or index is a whole number, a size's name, or a sum such as n - 1", tree.span)
        magnitudes.check_size(max(abs(c.p) for c, _ in terms), tree.span)
        return size

    def branches(self, trees: Iterable[t.Tree], as_conditions: bool) -> list[Term]:
        outer, self.in_branch = self.in_branch, True
        terms = list(map(self.condition if as_conditions else self.extended, trees))
        self.in_branch = outer
        return terms

    def logic(self, operator: str, operands: tuple[t.Tree, ...]) -> Term:
        parts = self.branches(operands, True) if operator == "or" else list(map(self.condition, operands))
        tree = t.Logic(operator, tuple(part.tree for part in parts))
        if operator == "or":
            # One option that is defined and holds is enough.
            options = (AllOf(*part.domain, part.expr) for part in parts)
            return _entrywise(AnyOf(*options), tree, [replace(part, domain=()) for part in parts])
        return _entrywise(negated(parts[0].expr) if operator == "not" else AllOf(*(p.expr for p in parts)), tree, parts)

    def call(self, call: t.Call) -> Term:
        name, _, part = call.name.partition(".")
        if name in self.symbols:
            raise ParseError(f"{name} is a value, not a function; to multiply, write {name}*(...)")
        if not call.arguments:
            raise ParseError(f"{name} needs an argument")
        if name in self.functions and part in ("", "conjugate", "gradient") and not call.keywords:
            terms = list(map(self.number, call.arguments))
            expr = Unspecified.of(*(a.shaped for a in terms), options=(name, self.functions[name], part or "value"))
            return self.whole(expr, shape_of(expr), _called(call, terms), terms)
        if call.name in ARRAY_CALLS and not (call.name in FUNCTIONS and len(call.arguments) > 1):
            return self.array_call(call)
        if call.name != "sqrt" and call.name not in FUNCTIONS:
            raise ParseError(f"unknown function {call.name}")
        arity = 1 if name == "sqrt" else FUNCTIONS[name].arity
        if call.keywords or arity not in (None, len(call.arguments)):
            raise ParseError(f"{name} takes {arity} argument{'s' * (arity != 1)}, and no keyword")
        if name == "where":
            choice, (a, b) = self.condition(call.arguments[0]), self.branches(call.arguments[1:], False)
            domain = guarded(choice.expr, a.domain) + guarded(negated(choice.expr), b.domain)
            terms = [choice, replace(a, domain=()), replace(b, domain=())]
            return _entrywise(Where(choice.expr, a.expr, b.expr), _called(call, terms), terms, domain)
        terms = list(map(self.number if arity else self.extended, call.arguments))
        if name == "sqrt":
            return self.power(terms[0], Term(sp.S.Half, (), call), _called(call, terms))
        args, function = [term.expr for term in terms], FUNCTIONS[name]
        if name == "polygamma" and not (args[0].is_Integer and args[0] >= 0) and args[0] not in self.facts.integers:
            raise ParseError("the order k of polygamma(k, x) is a whole number from 0 up")
        magnitudes.check_call(name, args)
        return _entrywise(building.applied(function.head, args), _called(call, terms), terms, function.domain(*args))

    def array_call(self, call: t.Call) -> Term:
        def argument(position: int, tree: t.Tree) -> Term:
            if isinstance(tree, t.String):
                return Term(sp.S.Zero, (), tree)
            is_order = call.name == "norm" and position
            return (self.size if call.name in TAKING_SIZES else self.extended if is_order else self.number)(tree)

        terms = [argument(*pair) for pair in enumerate(call.arguments)]
        arguments: list[Argument] = [a.tree.text if isinstance(a.tree, t.String) else a.shaped for a in terms]
        keywords = {keyword: self.size(value) for keyword, value in call.keywords}
        expr, domain = array_call(call.name, arguments, {keyword: size.expr for keyword, size in keywords.items()})
        call = replace(call, keywords=tuple((keyword, size.tree) for keyword, size in keywords.items()))
        if call.name in ("max", "min") and not terms[0].shape:
            # At the start of a line it would read back as the keyword.
            return terms[0]
        return self.whole(expr, shape_of(expr), _called(call, terms), [*terms, Term(expr, (), call, domain)])


def _term(expr: sp.Expr, shape: Shape, tree: t.Tree, domain: Iterable[Condition] = (), transposed: str = "") -> Term:
    ranked = replace(tree, rank=len(shape)) if shape else tree
    if 0 in shape:
        # An array with no entries keeps only its shape, and a relation on it holds.
        expr = TRUE if isinstance(expr, Condition) else sp.S.One
    return Term(expr, shape, ranked, tuple(dict.fromkeys(domain)) if domain else (), transposed)


def _entrywise(expr: sp.Expr, tree: t.Tree, parts: list[Term], own: Iterable[Condition] = ()) -> Term:
    domain = [condition for part in parts for condition in part.domain]
    if not any(part.shape for part in parts):
        return _term(expr, (), tree, [*domain, *own])
    transposed = next((part.transposed for part in parts if part.transposed), "")
    shape = broadcast_shapes(*(part.shape for part in parts))
    return _term(expr, shape, tree, domain if 0 in shape else [*domain, *own], transposed)


def _select(array: sp.Expr, keys: tuple[linear.Key, ...]) -> sp.Expr:
    """`array[keys]`, which may have no entries."""
    shape = shape_of(array)
    padded = list(zip((*keys, linear.WHOLE), shape, strict=False))
    if len(keys) > len(shape) or not any(linear.is_empty_slice(key, size) for key, size in padded):
        return linear.index(array, *keys)
    lengths = (sp.S.Zero if linear.is_empty_slice(*axis) else linear.get_slice_length(*axis) for axis in padded)
    return fit(sp.S.One, tuple(length for length in lengths if length is not None))


def _has_infinite_entry(array: sp.Expr) -> bool:
    literal = split_scalar(array)[1]
    return isinstance(literal, linear.Literal) and any(
        e.is_infinite or _has_infinite_entry(e) for e in literal.args[:-1]
    )


def _whole_powers(base: Term, exponent: Term, tree: t.Tree) -> Term:
    """`x**[2, 3]` as `[x[0]**2, x[1]**3]`. Its base may be negative, unlike that of any other power to an array."""
    shape, orders = broadcast_shapes(base.shape, exponent.shape), exponent.expr.args[:-1]
    for order in orders:
        magnitudes.check_power(base.expr, order)
    if len(set(orders)) == 1:
        expr = base.expr ** orders[0]
    else:
        rows = [linear.WHOLE] * (len(shape) - 1)
        columns = (linear.index(fit(base.expr, shape), *rows, j) for j in range(len(orders)))
        powers = [fit(unbroadcast(column) ** k, shape[:-1]) for column, k in zip(columns, orders, strict=True)]
        expr = unbroadcast(linear.transpose(linear.literal(powers)))
    poles = [AnyOf(relation(base.expr, "!="), relation(exponent.expr, ">="))] if min(orders) < 0 else []
    return _entrywise(expr, tree, [base, exponent], poles)


def _called(call: t.Call, terms: list[Term]) -> t.Call:
    return t.Call(call.name, tuple(term.tree for term in terms), call.keywords)


def _compared(left: Term, operator: str, right: Term) -> Term:
    tree = t.Comparison((left.tree, right.tree), (operator,))
    if operator not in (">>", "<<"):
        return _entrywise(relation(left.expr, operator, right.expr), tree, [left, right])
    if any(not side.shape and side.expr != 0 for side in (left, right)):
        raise ShapeError(f"the only scalar beside {operator} is 0; for a multiple of the identity, use eye(n)")
    shape = broadcast_shapes(left.shape, right.shape)
    linear.square(operator, shape)
    values = [without_symmetrization(side).expr for side in (left, right)]
    sides = [value if value == 0 else fit(value, shape) for value in values]
    return _term(relation(sides[0], operator, sides[1]), (), tree, left.domain + right.domain)


def without_symmetrization(matrix: Term) -> Term:
    """`(M + M.T)/2` with the value M, for a node that reads the symmetric part. It is how such a node is printed."""
    transposes = matrix.expr.args if matrix.expr.is_Add and len(matrix.expr.args) == 2 else ()
    for half in transposes:
        if (
            isinstance(2 * half, linear.Transpose)
            and linear.symmetric_part(operand := (2 * half).operand) == matrix.expr
        ):
            return replace(matrix, expr=operand)
    return matrix
