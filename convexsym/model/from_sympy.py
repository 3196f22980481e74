"""SymPy expressions and relations as statements of the language. Names are only ever compared, never parsed.

`READERS` is the allowlist of SymPy's classes. It matches the exact class, since a subclass may mean something else. A
class needs an entry there and a case in `tests/input/test_sympy_classes.py`.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.facts import InconsistentAssumptions
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean, BooleanAtom
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from convexsym.errors import UsageError
from convexsym.expr.conditions import Condition
from convexsym.expr.entrywise import Entrywise
from convexsym.expr.functions import FUNCTIONS
from convexsym.expr.printing import to_tree
from convexsym.expr.shapes import ArraySymbol, Formula
from convexsym.model.declarations import usable_name
from convexsym.model.import_checks import ImportedExpression
from convexsym.model.libraries import CANONICAL
from convexsym.model.problem import Problem
from convexsym.model.templates import formula
from convexsym.syntax import tree as t
from convexsym.syntax.limits import check_digits

# The sets of real numbers that assumptions can describe, each with its relation to 0.
_SIGNS = {"positive": ">", "negative": "<", "nonnegative": ">=", "nonpositive": "<=", "nonzero": "!=", "zero": "=="}
_ZERO, _ONE = t.number(0), t.number(1)
_MAX_CHECKED_EXPRESSIONS = 8
_MAX_CHECKED_ENTRIES = 100


class SympyReader:
    """Records the symbols that it reads. A matrix of one column or one row becomes a vector."""

    def __init__(self) -> None:
        self.symbols: dict[str, Any] = {}
        self.sizes: set[Any] = set()
        self.function_names: set[str] = set()
        self.imported_expressions: list[ImportedExpression] = []

    def statement(self, role: str | None, part: Any) -> t.Statement:
        """With no role, a relation is a constraint and anything else the function."""
        if isinstance(part, bool | BooleanAtom):
            raise UsageError(
                f"a relation has already evaluated to {part}: write an equality as Eq(a, b), and note that SymPy "
                "settles x >= 0 at once for a symbol with assumptions"
            )
        if not isinstance(part, sp.Basic | sp.MatrixBase):
            raise UsageError(f"expected a text, or a SymPy or CVXPY expression, not {type(part).__name__}")
        if role in ("variable", "parameter"):
            return t.Declaration(role, tuple(map(self.item, _symbols_in(part))))
        is_relation = isinstance(part, Boolean | Condition) and not part.is_Symbol
        tree = self.read_conjunction(part) if is_relation else self.tree(part)
        if not is_relation:
            self.record_expression(part, tree)
        return t.Clause(role or ("constraint" if is_relation else "function"), tree)

    def read_conjunction(self, expr: Any) -> t.Tree:
        """Only here is an equality of matrices the same as that of each pair of entries."""
        if type(expr) is sp.And:
            return t.Logic("and", tuple(map(self.read_conjunction, expr.args)))
        if type(expr) not in _RELATIONS:
            return self.tree(expr)
        tree = self.read_relation(expr, allows_matrices=type(expr) is sp.Equality)
        for side, side_tree in zip(expr.args, tree.sides, strict=True):
            self.record_expression(side, side_tree)
        return tree

    def record_expression(self, expr: Any, tree: t.Tree) -> None:
        """For the comparison with SymPy's own value, if it has one that is cheap to compute."""
        expr = sp.ImmutableMatrix(expr) if isinstance(expr, sp.MatrixBase) else expr
        if len(self.imported_expressions) >= _MAX_CHECKED_EXPRESSIONS or not expr.args:
            return
        if not expr.has(Formula, Entrywise, ArraySymbol, AppliedUndef):
            self.imported_expressions.append(ImportedExpression(tree, "SymPy", functools.partial(_evaluate, expr)))

    def declarations(self) -> list[t.Statement]:
        """The shape of each symbol, and its assumptions as domain."""
        symbols = [self.symbols[name] for name in sorted(self.symbols) if self.symbols[name] not in self.sizes]
        statements: list[t.Statement] = [t.Declaration("shape", tuple(map(self.item, symbols)))]
        for symbol in symbols:
            if isinstance(symbol, sp.Symbol) and (operator := _get_sign_operator(symbol)):
                statements.append(t.Clause("domain", t.Comparison((self.name(symbol), _ZERO), (operator,))))
        any_size = sp.Symbol("n", integer=True, positive=True).assumptions0
        for size in self.sizes:
            if any(any_size.get(key) != value for key, value in size.assumptions0.items()):
                raise UsageError(f"the size {size.name} stands for every integer from 1 up, so assume no more of it")
        return statements

    def check_names(self, problem: Problem) -> None:
        """An undefined function must not take the meaning of a library function of the same name."""
        for name in sorted(self.function_names - dict(problem.functions).keys()):
            raise UsageError(f"SymPy's Function {name} is undefined: declare it, as in `function {name} convex`")

    def name(self, symbol: Any) -> t.Name:
        name = usable_name(symbol.name)
        if self.symbols.setdefault(name, symbol) != symbol:
            raise UsageError(f"two different symbols are named {symbol.name}")
        for size in _shape(symbol):
            self.sizes |= size.free_symbols
        return t.Name(name)

    def item(self, symbol: Any) -> t.Item:
        properties = ("symmetric",) if isinstance(symbol, ArraySymbol) and symbol.symmetric else ()
        return t.Item(self.name(symbol), tuple(map(self.tree, _shape(symbol))), properties)

    def tree(self, expr: Any) -> t.Tree:
        if reader := READERS.get(type(expr)):
            return reader(self, expr)
        if isinstance(expr, Formula | Entrywise):
            for symbol in sorted(expr.free_symbols, key=str):
                self.name(symbol)
            return to_tree(expr)
        if isinstance(expr, AppliedUndef):
            return self.read_undefined_function(expr)
        raise _build_refusal(expr)

    def read_undefined_function(self, expr: Any) -> t.Tree:
        if expr.name in CANONICAL or not expr.name.isidentifier() or type(expr)._kwargs.keys() - {"real"}:
            raise UsageError(
                f"SymPy's Function {expr.name} is undefined, so it needs a plain name that is not a built-in "
                "function's, and no assumptions"
            )
        self.function_names.add(expr.name)
        return t.call(expr.name, *map(self.tree, expr.args))

    def read_power(self, expr: Any) -> t.Tree:
        if expr.exp.is_Rational and expr.exp < 0:
            return self.read_product(expr)
        base = self.tree(expr.base)
        return t.call("sqrt", base) if expr.exp is sp.S.Half else t.Power(base, self.tree(expr.exp))

    def read_sum(self, expr: sp.Expr) -> t.Tree:
        terms = expr.as_ordered_terms() if expr.is_Add and len(expr.args) < 50 else sp.Add.make_args(expr)
        return t.Sum(tuple(("-", self.tree(_negated(a))) if _is_negative(a) else ("+", self.tree(a)) for a in terms))

    def read_product(self, expr: sp.Expr) -> t.Tree:
        if _is_negative(expr):
            return self.read_sum(expr)
        above, below = [], []
        for factor in sp.Mul.make_args(expr):
            if factor.is_Rational:
                above += [t.number(factor.p)] * (factor.p != 1)
                below += [t.number(factor.q)] * (factor.q != 1)
            elif factor.is_Pow and factor.exp.is_Rational and factor.exp < 0:
                power = factor.base if factor.exp == -1 else sp.Pow(factor.base, -factor.exp, evaluate=False)
                below.append(self.tree(power))
            else:
                above.append(self.tree(factor))
        numerator = t.product("*", *(above or [_ONE]))
        return t.product("/", numerator, t.product("*", *below)) if below else numerator

    def read_relation(self, expr: Relational, allows_matrices: bool = False) -> t.Comparison:
        if not allows_matrices and any(map(_shape, expr.args)):
            raise UsageError("a relation of SymPy matrices can be read only as an equality that is itself a constraint")
        return t.Comparison((self.tree(expr.lhs), self.tree(expr.rhs)), (expr.rel_op,))

    def read_real_part(self, expr: Any) -> t.Tree:
        """`re(sqrt(x))` is defined where its argument is not real, which the language cannot express."""
        real_symbols = {
            s: sp.Dummy(**s.assumptions0 | {"real": True}) for s in expr.atoms(sp.Symbol) if s.is_real is None
        }
        entries = {entry: sp.Dummy(real=True) for entry in expr.atoms(MatrixElement)}
        if not expr.args[0].xreplace(real_symbols | entries).is_extended_real:
            raise UsageError("SymPy's re can be read only of an expression that is real for all real symbols")
        return self.tree(expr.args[0])

    def read_entry(self, expr: Any) -> t.Tree:
        indices = tuple(self.tree(i) for i, size in zip((expr.i, expr.j), expr.parent.shape, strict=True) if size != 1)
        return t.Subscript(self.tree(expr.parent), indices) if indices else self.tree(expr.parent)

    def read_pieces(self, pieces: Any) -> t.Tree:
        (value, condition), *rest = pieces
        if condition is sp.true:
            return self.tree(value)
        if not rest or rest[-1][1] is not sp.true:
            raise UsageError("a Piecewise needs a last piece with the condition True; state its domain with domain=")
        return t.call("where", self.tree(condition), self.tree(value), self.read_pieces(rest))

    def read_explicit_matrix(self, expr: Any) -> t.Tree:
        if 0 in expr.shape:
            raise UsageError(f"a matrix of shape {expr.shape} has no entries")
        if len(_shape(expr)) == 2:
            return t.Bracketed(tuple(t.Bracketed(tuple(map(self.tree, row))) for row in expr.tolist()))
        return t.Bracketed(tuple(map(self.tree, expr))) if _shape(expr) else self.tree(expr[0])

    def read_transpose(self, expr: Any) -> t.Tree:
        return t.Transposed(self.tree(expr.arg)) if len(_shape(expr)) == 2 else self.tree(expr.arg)

    def read_matrix_power(self, expr: Any) -> t.Tree:
        if not _shape(expr):
            return t.Power(self.tree(expr.base), self.tree(expr.exp))
        if not (expr.exp.is_Integer and 0 < abs(expr.exp) < 100):
            raise UsageError("the exponent of a matrix power must be a nonzero integer of magnitude below 100")
        base = self.tree(expr.base) if expr.exp > 0 else t.call("inv", self.tree(expr.base))
        return t.product("@", *[base] * abs(int(expr.exp)))

    def read_entrywise_function(self, expr: Any) -> t.Tree:
        entry, reader = sp.Symbol("entry"), SympyReader()
        body = expr.function(entry)
        inner = reader.tree(body)
        if body.free_symbols != {entry} or expr.function.free_symbols or reader.function_names:
            raise _build_refusal(expr)
        return t.substituted(inner, {"entry": self.tree(expr.expr)})

    def read_constant_matrix(self, expr: Any) -> t.Tree:
        self.sizes.update(*(size.free_symbols for size in expr.shape))
        name = {sp.Identity: "eye", sp.OneMatrix: "ones", sp.ZeroMatrix: "zeros"}[type(expr)]
        sizes = _shape(expr)[: 1 if name == "eye" else 2]
        return t.call(name, *map(self.tree, sizes)) if sizes else _ZERO if name == "zeros" else _ONE

    def read_matrix_product(self, expr: Any) -> t.Tree:
        factors = expr.args
        first, *rest = (factor for factor in factors if factor.is_Matrix)
        result = self.tree(first)
        for factor in rest:
            if factor.rows == 1 and 1 not in (first.rows, factor.cols):
                result = t.call("outer", result, self.tree(factor))
            else:
                earlier = result.factors if isinstance(result, t.Product) else (("*", result),)
                result = t.Product((*earlier, ("*" if factor.rows == 1 else "@", self.tree(factor))))
        return t.product("*", *(self.tree(factor) for factor in factors if not factor.is_Matrix), result)


type Reader = Callable[[SympyReader, Any], t.Tree]


def _build_formula_reader(text: str, arity: int = 1) -> Reader:
    def read_formula(reader: SympyReader, expr: Any) -> t.Tree:
        if len(expr.args) != arity:
            raise UsageError(
                f"SymPy's {type(expr).__name__} can be read only with {arity} argument{'s' * (arity != 1)}"
            )
        return formula(text, **dict(zip("ab", map(reader.tree, expr.args), strict=False))).value

    return read_formula


def _build_call_reader(name: str) -> Reader:
    return lambda reader, expr: t.call(name, *map(reader.tree, expr.args))


def _build_matrix_call_reader(name: str) -> Reader:
    return lambda reader, expr: t.call(name, reader.tree(expr.arg)) if _shape(expr.arg) else reader.tree(expr.arg)


_RELATIONS = (sp.Equality, sp.Unequality, sp.LessThan, sp.StrictLessThan, sp.GreaterThan, sp.StrictGreaterThan)
_FORMULAS = {
    **{f.head: f"{name}(a)" for name, f in FUNCTIONS.items() if f.head.__module__.startswith("sympy.")},
    sp.sec: "1/cos(a)", sp.csc: "1/sin(a)", sp.cot: "cos(a)/sin(a)",
    sp.sech: "1/cosh(a)", sp.csch: "1/sinh(a)", sp.coth: "1/tanh(a)",
    sp.Abs: "abs(a)", sp.sign: "sign(a)", sp.factorial: "gamma(a + 1)", sp.conjugate: "a", sp.UnevaluatedExpr: "a",
}  # fmt: skip
_BINARY_FORMULAS = {
    sp.polygamma: "scipy.special.polygamma(a, b)",
    sp.beta: "gamma(a)*gamma(b)/gamma(a + b)",
    sp.Heaviside: "where(a < 0, 0, where(a > 0, 1, b))",
    sp.DotProduct: "np.dot(a, b)",
}
_METHODS: dict[tuple[type, ...], Reader] = {
    (sp.Symbol, sp.Dummy, sp.MatrixSymbol, ArraySymbol): SympyReader.name,
    (sp.Rational, sp.Integer, *map(type, (sp.S.Zero, sp.S.One, sp.S.NegativeOne, sp.S.Half))): (
        lambda reader, expr: t.number(Fraction(expr.p, expr.q))
    ),
    (sp.Float,): lambda reader, expr: t.number(_to_fraction(expr)),
    (type(sp.pi),): lambda reader, expr: t.Name("pi"),
    (type(sp.E),): lambda reader, expr: t.call("exp", _ONE),
    (type(sp.oo),): lambda reader, expr: t.Name("inf"),
    (sp.Add, type(-sp.oo)): SympyReader.read_sum,
    (sp.Mul,): SympyReader.read_product,
    (sp.Pow,): SympyReader.read_power,
    (sp.Max,): _build_call_reader("max"),
    (sp.Min,): _build_call_reader("min"),
    (sp.re,): SympyReader.read_real_part,
    (sp.Piecewise,): lambda reader, expr: reader.read_pieces(expr.args),
    _RELATIONS: SympyReader.read_relation,
    (sp.And, sp.Or, sp.Not): lambda reader, expr: t.Logic(
        expr.func.__name__.lower(), tuple(map(reader.tree, expr.args))
    ),
    (sp.ITE,): lambda reader, expr: reader.tree(expr.to_nnf()),
    (MatrixElement,): SympyReader.read_entry,
    (sp.Trace,): _build_matrix_call_reader("trace"),
    (sp.Determinant,): _build_matrix_call_reader("det"),
    (sp.Matrix, sp.ImmutableMatrix, sp.SparseMatrix, sp.ImmutableSparseMatrix): SympyReader.read_explicit_matrix,
    (sp.MatAdd,): lambda reader, expr: t.Sum(tuple(("+", reader.tree(term)) for term in expr.args)),
    (sp.MatMul,): SympyReader.read_matrix_product,
    (sp.HadamardProduct,): lambda reader, expr: t.product("*", *map(reader.tree, expr.args)),
    (sp.HadamardPower,): lambda reader, expr: t.Power(reader.tree(expr.base), reader.tree(expr.exp)),
    (sp.Transpose, sp.Adjoint): SympyReader.read_transpose,
    (sp.MatPow, sp.Inverse): SympyReader.read_matrix_power,
    (ElementwiseApplyFunction,): SympyReader.read_entrywise_function,
    (sp.Identity, sp.ZeroMatrix, sp.OneMatrix): SympyReader.read_constant_matrix,
}
READERS: dict[type, Reader] = {
    **{cls: _build_formula_reader(text) for cls, text in _FORMULAS.items()},
    **{cls: _build_formula_reader(text, 2) for cls, text in _BINARY_FORMULAS.items()},
    **{cls: method for classes, method in _METHODS.items() for cls in classes},
}


def _shape(expr: Any) -> tuple[sp.Expr, ...]:
    if isinstance(expr, ArraySymbol):
        return expr.dims
    return tuple(sp.S(size) for size in expr.shape if size != 1) if expr.is_Matrix else ()


def _symbols_in(part: Any) -> list[Any]:
    symbols = list(part) if isinstance(part, sp.MatrixBase) else [part]
    if not all(isinstance(symbol, sp.Symbol | sp.MatrixSymbol) for symbol in symbols):
        raise UsageError(f"only a symbol can be a variable or a parameter, not {part}")
    return symbols


def _is_negative(term: sp.Expr) -> bool:
    coefficient = term.args[0] if term.is_Mul else term
    return bool(coefficient.is_Number and coefficient.is_extended_negative)


def _negated(term: sp.Expr) -> sp.Expr:
    """Unevaluated, so that nothing cancels."""
    if not term.is_Mul:
        return -term
    coefficient, *factors = term.args
    return sp.Mul(*([] if coefficient is sp.S.NegativeOne else [-coefficient]), *factors, evaluate=False)


def _to_fraction(number: sp.Float) -> Fraction:
    """The number that it was typed as. Outside the normal range of float64, or with more digits, that is its text."""
    _, mantissa, exponent, bit_count = number._mpf_
    magnitude = abs(exponent + bit_count) if mantissa else 0
    check_digits(magnitude * math.log10(2))
    return t.shortest_fraction(float(number)) if number._prec <= 53 and magnitude < 1000 else Fraction(str(number))


def _get_sign_operator(symbol: sp.Symbol) -> str | None:
    """The relation to 0 that the assumptions amount to for a real symbol, if any. All other assumptions are refused."""
    given = symbol.assumptions0
    if given.get("real") is not False and given.get("commutative"):
        try:
            deduced = sp.Symbol("x", **given | {"real": True}).assumptions0
        except InconsistentAssumptions:
            deduced = None
        for assumption, operator in {"real": None, **_SIGNS}.items():
            if deduced == sp.Symbol("x", **{assumption: True}).assumptions0:
                return operator
    raise UsageError(
        f"{symbol.name} must range over the real numbers, or those of one sign; only a size may be an integer"
    )


def _evaluate(expr: sp.Basic, values: Mapping[str, Any], is_perturbed: bool) -> Any:
    """SymPy's own value, in 30 digits or, if `is_perturbed`, in 8. It is NaN for large matrices."""
    digit_count = 8 if is_perturbed else 30
    matrices = expr.atoms(sp.MatrixSymbol)
    scalars = set().union(expr.free_symbols - matrices, *(size.free_symbols for m in matrices for size in m.shape))
    given = {s: values[usable_name(s.name)] for s in (*scalars, *matrices) if usable_name(s.name) in values}
    if sum(np.size(given[matrix]) for matrix in matrices) > _MAX_CHECKED_ENTRIES:
        return math.nan
    numbers = {
        s: sp.Integer(value) if isinstance(value, int) else sp.Float(value, digit_count)
        for s, value in given.items()
        if s in scalars
    }
    for matrix in matrices:
        rows, columns = (size.xreplace(numbers) for size in matrix.shape)
        entries = [sp.Float(entry, digit_count) for entry in np.ravel(given[matrix])]
        numbers[matrix] = sp.ImmutableMatrix(rows, columns, entries)
    value = expr.xreplace(numbers).doit()
    return (value.as_explicit() if isinstance(value, sp.MatrixExpr) else value).evalf(digit_count)


def _build_refusal(expr: Any) -> UsageError:
    return UsageError(f"the problem language has no counterpart of SymPy's {type(expr).__name__}")
