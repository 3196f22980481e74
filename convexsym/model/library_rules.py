"""Library functions whose formula depends on the shapes or the values of their arguments."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple, Protocol

from convexsym.errors import ParseError
from convexsym.expr.linear import is_symmetric
from convexsym.expr.printing import to_tree
from convexsym.model.templates import NONE, Expansion, formula
from convexsym.prove import positive
from convexsym.syntax import tree as t
from convexsym.syntax import typed

if TYPE_CHECKING:
    from convexsym.model.notation import NotationReader

type Arguments = dict[str, t.Tree]
_INFINITY = float("inf")


class Context(Protocol):
    """What a rule may ask of the reader. Within a sum over an index, `rank` is that of one member."""

    @property
    def reader(self) -> NotationReader: ...

    def settled(self, tree: t.Tree) -> t.Tree:
        """The tree as read, so that using it twice costs no more."""

    def rank(self, tree: t.Tree) -> int: ...

    def constant(self, tree: t.Tree) -> Fraction | float | None: ...


class Rule(NamedTuple):
    """`expand` gets the name as typed and the arguments, read and bound to `signature`."""

    signature: str
    expand: Callable[[str, Arguments, Context], Expansion]


def _get_order(tree: t.Tree, context: Context) -> Fraction | float | str | None:
    text = tree.text.lower() if isinstance(tree, t.String) else None
    return _INFINITY if text == "inf" else text or context.constant(tree)


def _expand_pnorm(name: str, given: Arguments, context: Context) -> Expansion:
    """CVXPY's `pnorm`, of all entries. For p < 1 it is concave on x >= 0, and for p < 0 it is 0 at a zero entry."""
    p = _get_order(given["p"], context)
    if p == _INFINITY:
        given["p"] = t.Name("inf")
    if isinstance(p, Fraction) and p < 0:
        if given["axis"] == NONE and _has_zero_entry(given["x"], context):
            return formula("0*sum(x); x >= 0", **given)
        return formula("sum(x**p, axis=axis)**(1/p); x >= 0", **given)
    if isinstance(p, Fraction) and 0 < p < 1:
        return formula("sum(x**p, axis=axis)**(1/p)", **given)
    if context.rank(given["x"]) < 2 or given["axis"] != NONE:
        return formula("norm(x, axis=axis)" if p == 2 else "norm(x, p, axis=axis)", **given)
    texts = {1: "sum(abs(x))", 2: "norm(x)", "fro": "norm(x)", _INFINITY: "max(abs(x))"}
    return formula(texts.get(p, "sum(abs(x)**p)**(1/p)"), **given)


def _expand_norm(name: str, given: Arguments, context: Context) -> Expansion:
    """On a matrix, both libraries mean operator norms; with no order NumPy's is Frobenius and CVXPY's spectral."""
    is_cvxpy, rank = name == "cp.norm", context.rank(given["x"])
    order = given.pop("p" if is_cvxpy else "ord")
    if order == NONE:
        return formula("norm(x, axis=axis)", **given)
    if rank == 0:
        return formula("abs(x)", **given)
    if rank == 1 or given["axis"] != NONE:
        return formula("cp.pnorm(x, p, axis)" if is_cvxpy else "norm(x, p, axis=axis)", p=order, **given)
    texts = {1: "max(sum(abs(x), axis=0))", _INFINITY: "max(sum(abs(x), axis=1))", "fro": "norm(x)"}
    return formula(texts.get(_get_order(order, context), "norm(x, p)"), p=order, **given)


def _expand_cvxpy_power(name: str, given: Arguments, context: Context) -> Expansion:
    """CVXPY's power needs x >= 0 unless p is 0 or a power of two, and x > 0 for a negative p."""
    p = context.constant(given["p"])
    if not isinstance(p, Fraction) or p.denominator > 1 or (p >= 0 and p.numerator.bit_count() <= 1):
        return formula("x**p", **given)
    return formula("x**p; x >= 0" if p > 0 else "x**p; x > 0", **given)


def _has_zero_entry(tree: t.Tree, context: Context) -> bool:
    """Within a sum over an index the tree is a whole family, whose members may differ in this."""
    reader = context.reader
    return context is reader and reader.closures.has_zero_entry(reader.number(tree).expr)


def _expand_quad_over_lin(name: str, given: Arguments, context: Context) -> Expansion:
    """The closed function: it is 0 at x = 0, y = 0."""
    if context.rank(given["y"]):
        raise ParseError(f"the second argument of {name} must be a scalar")
    if _has_zero_entry(given["y"], context):
        return formula("0*(sum(x, axis=axis) + y); y >= 0 and x == 0", **given)
    return formula("norm(x, axis=axis)**2/y; y >= 0", **given)


def _expand_harmonic_mean(name: str, given: Arguments, context: Context) -> Expansion:
    is_zero = _has_zero_entry(given["x"], context)
    return formula("0*sum(x); x >= 0" if is_zero else "1/mean(1/x); x >= 0", **given)


def _get_inverse_template(matrix: t.Tree, context: Context) -> str:
    """The domain makes P symmetric, but the convexity rules need that to show in the formula."""
    return "inv(P)" if is_symmetric(context.reader.number(matrix).shaped) else "inv((P + P.T)/2)"


def _expand_tr_inv(name: str, given: Arguments, context: Context) -> Expansion:
    return formula(f"trace({_get_inverse_template(given['X'], context)}); lambda_min(P) > 0", P=given["X"])


def _expand_matrix_frac(name: str, given: Arguments, context: Context) -> Expansion:
    """The closed function: at a singular P it has the pseudo-inverse, for x in the range of P."""
    value = "trace(x.T @ {} @ x)" if context.rank(given["x"]) == 2 else "x @ {} @ x"
    singular = context.reader.closures.find_singular_value(context.reader.number(given["P"]).shaped)
    if singular is None:
        return formula(value.format(_get_inverse_template(given["P"], context)) + "; lambda_min(P) >= 0", **given)
    domain = "; lambda_min(P) >= 0 and P @ pinv(P) @ x == x"
    return formula(value.format("pinv(P)") + domain, x=given["x"], P=to_tree(singular))


def _expand_log_abs_gamma(name: str, given: Arguments, context: Context) -> Expansion:
    """log |Γ(x)|, which unlike `loggamma` is defined between the poles at x < 0."""
    if positive(context.reader.number(given["x"]).expr, context.reader.facts, quick=True):
        return formula("loggamma(x)", **given)
    return formula("where(x > 0, loggamma(x), log(abs(gamma(x))))", **given)


def _expand_real_root(name: str, given: Arguments, context: Context) -> Expansion:
    n = context.constant(given["n"])
    if isinstance(n, Fraction) and n % 2 == 1:
        return formula("sign(x) ⊙ abs(x)**(1/n)", **given)
    return formula("sqrt(x)" if n == 2 else "x**(1/n)", **given)


def _expand_logarithm(name: str, given: Arguments, context: Context) -> Expansion:
    return formula("log(x)" if given["base"] == NONE else "log(x)/log(base)", **given)


def _expand_polygamma(name: str, given: Arguments, context: Context) -> Expansion:
    order = context.constant(given["n"])
    if not isinstance(order, Fraction) or order.denominator > 1 or order < 0:
        raise ParseError(f"the order of {name} must be an integer >= 0")
    return formula("polygamma(n, x)", **given)


def _expand_integer(name: str, given: Arguments, context: Context) -> Expansion:
    value = context.constant(given["x"])
    if not isinstance(value, Fraction):
        raise ParseError(f"the argument of {name} must be a number")
    return Expansion(t.number(int(value)))


def _expand_sympy_matrix(name: str, given: Arguments, context: Context) -> Expansion:
    if context.rank(given["x"]) != 1:
        raise ParseError(
            f"SymPy's * and ** on a {name} are not entrywise: write a matrix as [[1, 0], [0, 1]], and its product as @"
        )
    return Expansion(given["x"])


def _expand_clip(name: str, given: Arguments, context: Context) -> Expansion:
    """A bound that is None is absent."""
    result = given["x"]
    for function, keywords in (("max", ("a_min", "min")), ("min", ("a_max", "max"))):
        bounds = [given[keyword] for keyword in keywords if given[keyword] != NONE]
        if len(bounds) > 1:
            raise ParseError(f"{name} takes {keywords[0]} or {keywords[1]}, not both")
        result = t.call(function, result, *bounds) if bounds else result
    return Expansion(result)


def _expand_sum(name: str, given: Arguments, context: Context) -> Expansion:
    return formula("sum(x, axis=axis)" if context.rank(given["x"]) or given["axis"] != NONE else "x", **given)


def _expand_dot(name: str, given: Arguments, context: Context) -> Expansion:
    return formula("a @ b" if all(map(context.rank, given.values())) else "a*b", **given)


def _expand_inner(name: str, given: Arguments, context: Context) -> Expansion:
    """The sum of products over the last axis of both arguments."""
    ranks = context.rank(given["a"]), context.rank(given["b"])
    return formula("a*b" if 0 in ranks else "a @ b" if ranks[1] == 1 else "a @ b.T", **given)


def _build_rank_rule(formulas: dict[int, str]) -> Rule:
    """A rule for a function of one argument, from its formula for each rank."""

    def expand_by_rank(name: str, given: Arguments, context: Context) -> Expansion:
        rank = context.rank(given["x"])
        if rank not in formulas:
            expected = " or ".join(("a scalar", "a vector", "a matrix")[key] for key in formulas)
            raise ParseError(f"the argument of {name} must be {expected}")
        return formula(formulas[rank], **given)

    return Rule("x", expand_by_rank)


def _index_by_name[T](entries: dict[str, T]) -> dict[str, T]:
    return {name: entry for names, entry in entries.items() for name in names.split()}


RULES = _index_by_name(
    {
        "pnorm cp.pnorm": Rule("x, p=2, axis=None", _expand_pnorm),
        "cp.norm": Rule("x, p=2, axis=None", _expand_norm),
        "np.linalg.norm scipy.linalg.norm": Rule("x, ord=None, axis=None", _expand_norm),
        "cp.power": Rule("x, p", _expand_cvxpy_power),
        "quad_over_lin cp.quad_over_lin": Rule("x, y, axis=None", _expand_quad_over_lin),
        "harmonic_mean cp.harmonic_mean": Rule("x", _expand_harmonic_mean),
        "matrix_frac cp.matrix_frac": Rule("x, P", _expand_matrix_frac),
        "tr_inv cp.tr_inv": Rule("X", _expand_tr_inv),
        "lgamma gammaln math.lgamma scipy.special.gammaln": Rule("x", _expand_log_abs_gamma),
        "real_root sp.real_root": Rule("x, n", _expand_real_root),
        "math.log sp.log": Rule("x, base=None", _expand_logarithm),
        "sp.polygamma scipy.special.polygamma": Rule("n, x", _expand_polygamma),
        "Integer sp.Integer": Rule("x", _expand_integer),
        "Matrix sp.Matrix": Rule("x", _expand_sympy_matrix),
        "clip np.clip": Rule("x, a_min=None, a_max=None, *, min=None, max=None", _expand_clip),
        "dot np.dot": Rule("a, b", _expand_dot),
        "inner np.inner": Rule("a, b", _expand_inner),
        "diagonal np.diagonal np.linalg.diagonal": _build_rank_rule({2: "diag(x)"}),
        "np.sum": Rule("x, axis=None", _expand_sum),
        "np.prod cp.prod": _build_rank_rule({0: "x", 1: "prod(x)", 2: "prod(x)"}),
        "math.prod": _build_rank_rule({1: "prod(x)"}),
        "np.diff": _build_rank_rule({1: "x[1:] - x[:-1]", 2: "x[:, 1:] - x[:, :-1]"}),
        "cp.diff": _build_rank_rule({1: "x[1:] - x[:-1]", 2: "x[1:] - x[:-1]"}),
        "diff": _build_rank_rule({1: "x[1:] - x[:-1]"}),
        "tv cp.tv": _build_rank_rule({1: "norm(x[1:] - x[:-1], 1)"}),
    }
)


def _get_list_items(call: t.Call) -> tuple[t.Tree, ...]:
    """The items of the one list or tuple that the call takes. A name with no prefix also takes them unpacked."""
    if not call.keywords and len(call.arguments) == 1 and isinstance(call.arguments[0], typed.Tupled | t.Bracketed):
        return t.children(call.arguments[0])
    if call.keywords or "." in call.name or len(call.arguments) < 2:
        raise ParseError(f"{call.name} takes one list, written out as [a, b], and no other argument")
    return call.arguments


def _expand_hstack(call: t.Call, context: Context) -> Expansion:
    return Expansion(t.call("concat", *_get_list_items(call)))


def _expand_vstack(call: t.Call, context: Context) -> Expansion:
    rows = list(map(context.settled, _get_list_items(call)))
    if 2 in map(context.rank, rows):
        blocks = (t.Transposed(row if context.rank(row) == 2 else t.Bracketed((row,))) for row in rows)
        return Expansion(t.Transposed(t.call("concat", *blocks)))
    if call.name.endswith("concatenate"):
        return Expansion(t.call("concat", *rows))
    return Expansion(t.Bracketed(tuple(row if context.rank(row) else t.Bracketed((row,)) for row in rows)))


def _expand_filled_array(call: t.Call, context: Context) -> Expansion:
    if call.keywords or len(call.arguments) != 1:
        raise ParseError(f"{call.name} takes one shape, such as n or (m, n)")
    is_packed = isinstance(call.arguments[0], typed.Tupled | t.Bracketed)
    return Expansion(t.call(call.name.removeprefix("np."), *(_get_list_items(call) if is_packed else call.arguments)))


def _expand_extremum(call: t.Call, context: Context) -> Expansion:
    if call.keywords or len(call.arguments) < 2:
        raise ParseError(f"{call.name} takes two or more arguments, and no keyword")
    return Expansion(t.call("max" if "max" in call.name.lower() else "min", *call.arguments))


def _expand_cvxpy_sum(call: t.Call, context: Context) -> Expansion:
    """CVXPY adds the items of a list to each other, whatever the axis."""
    if not (call.arguments and isinstance(call.arguments[0], t.Bracketed)):
        return Expansion(t.Call("np.sum", call.arguments, call.keywords))
    return Expansion(t.Sum(tuple(("+", item) for item in _get_list_items(call))))


def _expand_piecewise(call: t.Call, context: Context) -> Expansion:
    pieces = [piece.items for piece in call.arguments if isinstance(piece, typed.Tupled) and len(piece.items) == 2]
    if not pieces or len(pieces) < len(call.arguments) or call.keywords or pieces[-1][1] != t.Name("True"):
        raise ParseError("Piecewise takes pairs (value, condition), and the last condition is True")
    result = pieces[-1][0]
    for value, condition in reversed(pieces[:-1]):
        result = t.call("where", condition, value, result)
    return Expansion(result)


# The functions that take a list or any number of arguments. Each gets the call as it was typed.
VARIADIC_RULES: dict[str, Callable[[t.Call, Context], Expansion]] = _index_by_name(
    {
        "hstack np.hstack cp.hstack": _expand_hstack,
        "vstack concatenate np.vstack cp.vstack np.concatenate cp.concatenate": _expand_vstack,
        "np.ones np.zeros": _expand_filled_array,
        "maximum minimum fmax fmin Max Min cp.maximum cp.minimum sp.Max sp.Min": _expand_extremum,
        "cp.sum": _expand_cvxpy_sum,
        "Piecewise sp.Piecewise": _expand_piecewise,
    }
)
