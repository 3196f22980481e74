"""What people type, settled by the shapes of its parts: `Ax`, `x'y`, `K^-1`, `‖x‖`, `I`, and libraries' functions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

import sympy as sp

from convexsym.errors import LimitError, ParseError, ShapeError, SizeMismatchError
from convexsym.expr.conditions import FALSE, Condition, conjuncts
from convexsym.expr.linear import Literal
from convexsym.expr.printing import to_tree
from convexsym.expr.shapes import fit, is_square, shape_of, symbol
from convexsym.model import ambiguities, libraries
from convexsym.model.closures import Closures
from convexsym.model.indexed import read_over
from convexsym.model.products import joint, kind_of
from convexsym.model.subscripts import check_undeclared_name
from convexsym.model.symmetry import find_symmetry_conditions, is_affine_argument
from convexsym.model.terms import CONSTANTS, Known, Term, TermReader, without_symmetrization
from convexsym.prove import Facts
from convexsym.syntax import tree as t
from convexsym.syntax import typed
from convexsym.syntax.canonical import ATOM, canonical
from convexsym.syntax.expressions import ungrouped
from convexsym.syntax.limits import MAX_TEXT_BYTES
from convexsym.syntax.suggestions import did_you_mean
from convexsym.syntax.words import LITERALS

_ENTRYWISE_ORDERS = {"⪰": ">=", "⪯": "<=", "≻": ">", "≺": "<"}
_NEVER_VALUES = ("exp", "log", "ln", "log2", "log10", "sqrt", "sin", "cos", "tan", "abs")
_ALTERNATIVES = {
    "logdet": "log(det(M)) for the logarithm of its determinant",
    "lambda_max": "norm(M, 2) for its largest singular value",
    "lambda_min": "1/norm(inv(M), 2) for its smallest singular value",
}
_OF_SYMMETRIC_MATRICES = tuple(_ALTERNATIVES)


class NotationReader(TermReader):
    """Adds each undeclared name that it meets to `symbols` as a scalar, and notes it in `undeclared`."""

    def __init__(self, symbols: dict[str, sp.Symbol], functions: Mapping[str, tuple[str, ...]], facts: Facts):
        super().__init__(symbols, functions, facts)
        self.table = symbols
        self.undeclared: dict[str, int] = {}
        # The domains that libraries give their functions, as `inv_pos(x)` has x > 0.
        self.implied: list[Term] = []
        self.variables: set[sp.Symbol] = set()
        self.undeclared_role = "variable"
        # The names that formulas use with no index; those of indices; variables that only `min_x` or `f(x) =` declares.
        self.used_names: set[str] = set()
        self.index_names: set[str] = set()
        self.unshaped_names: set[str] = set()
        # For each array and axis, whether its subscripts count from 0 or from 1.
        self.index_origins: dict[tuple[str, int], int] = {}
        self.has_undeclared_i = self.has_identity = False
        self.called: set[str] = set()
        self.written_out = 0
        self.closures = Closures()

    @property
    def reader(self) -> NotationReader:
        """As the context of a library's rule, it is its own reader."""
        return self

    def dispatch(self, tree: t.Tree) -> Term:
        match tree:
            case t.Name(name) if name not in self.table and name not in CONSTANTS:
                return self.new_name(tree)
            case t.Name() | t.Number():
                return super().dispatch(tree)
            case t.Sum() | t.Product() | t.Comparison() | typed.Juxtaposed() if self.may_hold_identity(tree):
                tree = self.with_identity(tree)
        match tree:
            case typed.Juxtaposed(factors):
                return self.juxtaposed(factors)
            case typed.Caret():
                return self.caret(tree)
            case typed.Prime(operand):
                return self.prime(operand)
            case typed.Bars(operand):
                return self.bars(self.number(operand))
            case typed.NormBars(operand, order):
                return self.norm_bars(self.number(operand), order)
            case typed.Angled(left, right):
                return self.inner_product(self.number(left), self.number(right))
            case typed.Over():
                return read_over(self, tree)
            case typed.NonSquare(function, operand):
                term = self.number(operand)
                if is_square(term.shape):
                    raise ParseError(
                        f"{function} of a square matrix has two readings: in plain text, as in log(X) or 1/X, it acts "
                        "on each entry; of the matrix functions, the language has only inv(X)"
                    )
                return term
            case typed.Ones():
                return self.number(t.number(1))
            case typed.Entry():
                raise ParseError("an index needs a sum or a `for` over it; for one entry, write x[0], counting from 0")
            case typed.Tupled():
                raise ParseError("a comma cannot stand here; write a vector as [a, b]")
            case t.Comparison(_, operators) if not _ENTRYWISE_ORDERS.keys().isdisjoint(operators):
                return self.ordered(tree)
            case t.Comparison(sides, operators) if set(operators) <= {">>", "<<"}:
                return super().dispatch(t.Comparison(tuple(map(self.show_symmetric_part, sides)), operators))
            case t.Comparison(sides) if any(map(ambiguities.is_dot_product, sides)):
                terms = [self.extended(side) for side in sides]
                ambiguities.check_dot_products(sides, terms)
                return super().dispatch(replace(tree, sides=tuple(map(Known, terms))))
            case t.Sum():
                term = super().dispatch(tree)
                ambiguities.check_matrix_sum(term, self.undeclared)
                return term
        return super().dispatch(tree)

    def new_name(self, tree: t.Name) -> Term:
        name = tree.name
        if name in LITERALS:
            raise ParseError(f"{name} is not a real number here; to use it as a name, declare it")
        if "." in name and name not in libraries.LIBRARY_NAMES:
            raise ParseError(f"unknown constant {name}")
        if name in self.functions or name in self.called or name in _NEVER_VALUES or "." in name:
            raise ParseError(f"{name} is a function: write {name}(...)")
        if not name.isascii():
            raise ParseError("a set can only follow `in`")
        if name == "I" and self.has_identity:
            raise ParseError("I is the identity elsewhere: write eye(n) for it here")
        if name.startswith("I_") and symbol(name[2:]) in self.facts.integers:
            return self.number(t.call("eye", t.Name(name[2:])))
        if name in self.index_names:
            raise ParseError(
                f"{name} is an index elsewhere, and a condition on an index is beyond the language: "
                f"give its range as {name} = 2, ..., n, or declare {name} if it is a value"
            )
        self.check_subscript(tree)
        self.table[name], self.undeclared[name] = symbol(name), tree.span[0] if tree.span else 0
        if self.undeclared_role == "variable":
            self.variables.add(self.table[name])
        return self.read(tree)

    def check_subscript(self, name: t.Name) -> None:
        if not name.name.isalpha():
            sizes = {size.name for size in self.facts.integers}
            check_undeclared_name(name, self.table, self.variables, sizes, self.used_names)

    def is_undeclared(self, term: Term) -> bool:
        return any(name in self.undeclared or name in self.unshaped_names for name in t.names_in(term.tree))

    def may_hold_identity(self, tree: t.Tree) -> bool:
        return self.has_undeclared_i and any(map(_is_multiple_of_identity, t.children(tree)))

    def with_identity(self, tree: t.Tree) -> t.Tree:
        """An undeclared `I` beside a square matrix is the identity."""
        tree = t.mapped(tree, lambda part: part if _is_multiple_of_identity(part) else self.settled(part))
        shapes = [part.term.shape for part in t.children(tree) if isinstance(part, Known)]
        side = next((shape[0] for shape in shapes if is_square(shape)), None)
        if side is None:
            return tree
        if "I" in self.undeclared:
            raise ParseError("I is a scalar elsewhere: declare it, and write eye(n) for the identity")
        self.has_identity = True
        return t.substituted(tree, {"I": t.call("eye", to_tree(side))})

    def juxtaposed(self, factors: tuple[t.Tree, ...]) -> Term:
        """The scalars first, then the arrays multiplied as in linear algebra."""
        scalars: list[Term] = []
        chain: Term | None = None
        terms = self.with_ones(factors)
        ambiguities.check_juxtaposed(terms, self.undeclared)
        for factor in terms:
            if chain and len(chain.shape) == 1 and factor.expr in self.facts.integers:
                raise ParseError(
                    f"this has two readings: put {factor.expr} first in a product, or write an entry as x[-1]"
                )
            if chain and factor.shape:
                factor, chain = self.multiplied(chain, factor), None
            if factor.shape:
                chain = factor
            else:
                scalars.append(factor)
        parts = [*scalars, *filter(None, [chain])]
        return parts[0] if len(parts) == 1 else _flat(TermReader.product(self, [("*", part) for part in parts]))

    def with_ones(self, factors: tuple[t.Tree, ...]) -> list[Term]:
        """The factors, with `1^T` and a bold 1 as long as the array beside them needs."""
        terms = [
            None if _is_ones(factor, before) else self.number(ungrouped(factor))
            for before, factor in zip((None, *factors), factors, strict=False)
        ]
        for i, factor in enumerate(factors):
            if terms[i] is None:
                is_row = isinstance(factor, typed.Prime)
                beside = next(
                    (term for term in (terms[i + 1 :] if is_row else terms[:i][::-1]) if term and term.shape), None
                )
                if beside is None and (is_row or len(factors) > i + 1):
                    raise ShapeError("no array here tells how many ones these are; write ones(n)", factor.span)
                ones = t.call("ones", to_tree(beside.shape[0 if is_row else -1])) if beside else t.number(1)
                terms[i] = replace(self.number(ones), transposed="'" * is_row)
        return [term for term in terms if term]

    def multiplied(self, left: Term, right: Term) -> Term:
        operator = joint(kind_of(left), kind_of(right), left.tree, right.tree)
        if operator == "outer":
            return self.number(t.call("outer", Known(left), Known(right)))
        result = _flat(TermReader.product(self, [("*", left), (operator, right)]))
        return replace(result, transposed=left.transposed if len(left.shape) == len(result.shape) == 1 else "")

    def product(self, factors: list[tuple[str, Term]]) -> Term:
        settled: list[tuple[str, Term]] = []
        kind, transposed = "scalar", ""
        for operator, factor in factors:
            other = kind_of(factor)
            kinds = {kind, other}
            if "scalar" in kinds:
                operator = operator if operator in "/@" else "*"
            elif kinds == {"matrix"} and (
                operator == "⊙" or (operator == "*" and "'" not in (transposed, factor.transposed))
            ):
                operator = "*"
                if _is_one_row(factor):
                    factor = _row_of(factor)
                elif len(settled) == 1 and _is_one_row(settled[0][1]):
                    settled = [("*", _row_of(settled[0][1]))]
            elif operator not in "/@":
                operator = self.between_arrays(operator, settled[-1][1], factor, kind, transposed)
            settled.append((operator, factor))
            kind, transposed = _kind_after(kind, operator, other), transposed or factor.transposed
        return super().product(settled)

    def between_arrays(self, operator: str, left: Term, right: Term, kind: str, transposed: str) -> str:
        kinds = (kind, kind_of(right))
        is_primed = "'" in (transposed, right.transposed)
        if operator == "⊙" or (operator == "*" and "matrix" not in kinds and not is_primed):
            return "*"
        if operator == "·" and kinds == ("column", "column"):
            # `p·log(p)` is entrywise, as inside a sum it must be.
            return "*" if isinstance(left.tree, t.Call) or isinstance(right.tree, t.Call | t.Power) else "@"
        if operator != "*" or "matrix" not in kinds:
            found = joint(*kinds, left.tree, right.tree)
            if found != "outer":
                return found
        a, b = (canonical(term.tree, ATOM) if len(t.walk(term.tree)) < 9 else "(...)" for term in (left, right))
        product = f"{a} @ {b}" if "matrix" in kinds else f"outer({a}, {b})"
        raise ParseError(
            f"this has two readings: write {product} for the matrix product, or multiply({a}, {b}) entrywise"
        )

    def caret(self, tree: typed.Caret) -> Term:
        base, exponent = self.number(ungrouped(tree.base)), self.number(tree.exponent)
        if base.shape and exponent.tree == t.Name("T"):
            raise ParseError("T is also a name here: write .T for the transpose, or **T for the power")
        if base.shape and exponent.tree in (t.Name("t"), t.Name("H")) and self.is_undeclared(exponent):
            letter = canonical(exponent.tree)
            raise ParseError(f"this has two readings: write ^T for the transpose, or **{letter} for the power")
        if is_square(base.shape) and exponent.expr == -1:
            return self.number(t.call("inv", Known(base)))
        if is_square(base.shape) or is_square(exponent.shape):
            b, e = canonical(base.tree, ATOM), canonical(exponent.tree, ATOM)
            product = f"{b} @ {b}" if exponent.expr == 2 else "the matrix power with @"
            raise ParseError(f"this has two readings: write {product}, or {b}**{e} for the power of each entry")
        if base.expr is sp.E:
            return self.number(t.call("exp", Known(exponent)))
        return self.power(base, exponent, t.Power(base.tree, exponent.tree))

    def prime(self, operand: t.Tree) -> Term:
        term = self.number(ungrouped(operand))
        if not term.shape:
            raise ShapeError("only a vector or a matrix has a transpose; for a power, declare T or write **T")
        flipped = self.number(t.Transposed(Known(term))) if len(term.shape) == 2 else term
        return replace(flipped, transposed="" if len(term.shape) == 1 and term.transposed else "'")

    def bars(self, term: Term) -> Term:
        if is_square(term.shape):
            raise ParseError("bars around a square matrix have two readings: write det(...) or abs(...)")
        return self.number(t.call("abs", Known(term)))

    def norm_bars(self, term: Term, order: t.Tree | None) -> Term:
        if not term.shape and self.is_undeclared(term):
            raise ShapeError("a norm needs a vector, and a name that is not declared is a scalar, which takes |x|")
        if order is None and len(term.shape) == 2:
            raise ParseError("this norm of a matrix has two readings: write norm(X) (Frobenius) or norm(X, 2)")
        if isinstance(order, t.Name) and order.name[0].isupper() and order.name not in self.table:
            cause = f"the norm {order.name} is unknown; for a weighted norm, write sqrt(x @ {order.name} @ x)"
            raise ParseError(cause, order.span)
        is_plain = order in (None, t.String("fro")) or (order == t.number(2) and len(term.shape) < 2)
        return self.number(t.call("norm", Known(term), *([] if is_plain or order is None else [order])))

    def inner_product(self, left: Term, right: Term) -> Term:
        if left.shape != right.shape or (not left.shape and self.is_undeclared(left)):
            lengths = zip(left.shape, right.shape, strict=False)
            raise SizeMismatchError.from_lengths("an inner product needs two arrays of one shape", lengths)
        text = ("a*b", "a @ b", "sum(a*b)")[len(left.shape)]
        return self.number(libraries.formula(text, a=Known(left), b=Known(right)).value)

    def ordered(self, tree: t.Comparison) -> Term:
        """`⪰` is the semidefinite order on square matrices, and entrywise on anything else."""
        sides = [Known(self.extended(side)) for side in tree.sides]
        links: list[t.Tree] = []
        for left, operator, right in zip(sides, tree.operators, sides[1:], strict=False):
            entrywise = _ENTRYWISE_ORDERS.get(operator, operator)
            if entrywise == operator or not any(is_square(side.term.shape) for side in (left, right)):
                links.append(t.Comparison((left, right), (entrywise,)))
                continue
            for side in (left, right):
                ambiguities.check_semidefinite_side(side.term)
            if entrywise.endswith("="):
                difference = self.condition(t.Comparison((left, right), (">>",))).expr.gap
                shape = left.term.shape or right.term.shape
                self.require_symmetry(operator, fit(-difference, shape))
                links.append(t.Comparison((left, right), (entrywise[0] * 2,)))
            else:
                self.condition(t.Comparison((left, right), (">>",)))
                a, b = (left, right) if entrywise == ">" else (right, left)
                links.append(
                    libraries.formula(f"lambda_min({'a' if b.term.expr == 0 else 'a - b'}) > 0", a=a, b=b).value
                )
        return self.condition(links[0] if len(links) == 1 else t.Logic("and", tuple(links)))

    def call(self, call: t.Call) -> Term:
        stem = call.name.partition(".")[0]
        is_hidden = stem in self.functions or (stem in self.table and stem not in self.undeclared)
        if is_hidden and (stem == call.name or call.name not in libraries.LIBRARY_NAMES):
            return super().call(call)
        if call.name == "len" and len(call.arguments) == 1 and (shape := self.number(call.arguments[0]).shape):
            return self.number(to_tree(shape[0]))
        if call.name in (*_OF_SYMMETRIC_MATRICES, typed.LOG_DET) and len(call.arguments) == 1 and not call.keywords:
            return self.read_spectral_call(call.name, self.number(call.arguments[0]))
        if call.name == typed.LOG_DET:
            raise ParseError("det takes 1 argument")
        if expansion := libraries.expanded(call, self):
            self.imply(expansion.domain)
            return self.read(expansion.value)
        if call.name not in libraries.CANONICAL:
            name = call.name.rpartition(".")[2]
            other = f": to multiply, write {name}*(...); for an unspecified function, add `function {name} convex`"
            fix = did_you_mean(name, sorted(libraries.FUNCTION_NAMES)) if name == call.name and len(name) > 1 else ""
            span = call.span and (call.span[0], call.span[0] + len(call.name))
            raise ParseError(f"unknown function {call.name}{fix or other * (name == call.name)}", span)
        self.called.add(call.name)
        term = super().call(call)
        is_of_scalars = call.name in ("sum", "prod") and not any(node.rank for node in t.walk(term.tree))
        for name in t.names_in(term.tree) if is_of_scalars else ():
            if name in self.undeclared and name.endswith(("_i", "_j", "_k")):
                raise ParseError(f"{name} is one scalar here; for a sum over an index, write {call.name}_i ...")
        return term

    def read_spectral_call(self, name: str, matrix: Term) -> Term:
        is_checked = is_square(matrix.shape)
        if name == typed.LOG_DET:
            name = "logdet"
            is_affine = is_checked and is_affine_argument(matrix.shaped, frozenset(self.variables))
            if is_checked and not is_affine and self.find_symmetry_conditions(matrix.shaped):
                return self.number(t.call("log", t.call("det", Known(matrix))))
        if is_checked:
            self.require_symmetry(name, matrix.shaped)
        self.called.add(name)
        return super().call(t.call(name, Known(without_symmetrization(matrix))))

    def show_symmetric_part(self, side: t.Tree) -> t.Tree:
        """`>>` reads the symmetric part of a side, so the text as understood says so where that differs."""
        term = self.extended(side)
        if is_square(term.shape) and self.find_symmetry_conditions(term.shaped):
            shown = self.number(libraries.formula("(x + x.T)/2", x=Known(term)).value)
            term = replace(term, tree=shown.tree)
        return Known(term, span=side.span)

    def find_symmetry_conditions(self, matrix: sp.Expr) -> tuple[Condition, ...]:
        stated = conjuncts(*self.facts.conditions, *(term.expr for term in self.implied))
        return find_symmetry_conditions(matrix, frozenset(self.variables), stated)

    def require_symmetry(self, operation: str, matrix: sp.Expr) -> None:
        """Add the symmetry of an affine `matrix` to the stated domain, and refuse any other that may be asymmetric."""
        conditions = self.find_symmetry_conditions(matrix)
        if not conditions:
            return
        if FALSE in conditions:
            cause = "is never symmetric"
        elif not is_affine_argument(matrix, frozenset(self.variables)):
            cause = "is neither provably symmetric nor affine"
        elif self.in_branch:
            cause = "is not provably symmetric, and a branch cannot add that to the domain"
        else:
            self.implied += (Term(condition, shape_of(condition), to_tree(condition)) for condition in conditions)
            return
        alternatives = _ALTERNATIVES.get(operation, "M >> 0, which constrains v @ M @ v for every v")
        raise ParseError(
            f"{operation} needs a symmetric matrix M, and this one {cause}. Declare its matrices symmetric, "
            f"or write (M + M.T)/2 for its symmetric part, or {alternatives}"
        )

    def imply(self, domain: t.Tree | None) -> None:
        if domain is not None:
            if self.in_branch:
                raise ParseError("a function with a domain of its own cannot stand in a branch; write it out")
            self.implied.append(self.condition(domain))

    def count_written_out(self, nodes: int) -> None:
        """Shorthands that repeat their arguments could make a short text grow without bound."""
        self.written_out += nodes
        if self.written_out > MAX_TEXT_BYTES:
            raise LimitError("written out, the text is past the limit of 1 MB")

    def settled(self, tree: t.Tree) -> t.Tree:
        if isinstance(tree, t.String | Known):
            return tree
        term = self.read(tree)
        self.count_written_out(len(t.walk(term.tree)))
        return Known(term, span=tree.span)

    def rank(self, tree: t.Tree) -> int:
        return len(self.number(tree).shape)

    def constant(self, tree: t.Tree) -> Fraction | float | None:
        value = self.extended(tree).expr
        return Fraction(value.p, value.q) if value.is_Rational else float("inf") if value is sp.oo else None


def _is_multiple_of_identity(tree: t.Tree) -> bool:
    if isinstance(tree, t.Name):
        return tree.name == "I"
    is_negation = isinstance(tree, t.Sum) and len(tree.terms) == 1
    return (is_negation or isinstance(tree, t.Product | typed.Juxtaposed)) and any(
        isinstance(part, t.Name | typed.Juxtaposed) and _is_multiple_of_identity(part) for part in t.children(tree)
    )


def _is_ones(factor: t.Tree, before: t.Tree | None) -> bool:
    if isinstance(factor, typed.Prime):
        return isinstance(factor.operand, typed.Ones) or factor.operand == t.number(1)
    return isinstance(factor, typed.Ones) or (isinstance(before, typed.Prime) and factor == t.number(1))


def _flat(term: Term) -> Term:
    """A product whose first factor is a product of its own kind, without that bracket."""
    tree = term.tree
    if not (isinstance(tree, t.Product) and isinstance(first := tree.factors[0][1], t.Product)):
        return term
    is_alike = (first.factors[1][0] == "@") == (tree.factors[1][0] == "@")
    return replace(term, tree=replace(tree, factors=first.factors + tree.factors[1:])) if is_alike else term


def _is_one_row(term: Term) -> bool:
    return isinstance(term.expr, Literal) and isinstance(term.tree, t.Bracketed) and len(term.tree.items) == 1


def _row_of(term: Term) -> Term:
    """`A*[x]` is the canonical way to scale the columns of A by x."""
    return Term(term.expr.args[0], term.shape[1:], t.children(term.tree)[0], term.domain)


def _kind_after(left: str, operator: str, right: str) -> str:
    if operator == "@":
        return "scalar" if "matrix" not in (left, right) else right if left == "matrix" else left
    return "matrix" if "matrix" in (left, right) else right if left == "scalar" else left
