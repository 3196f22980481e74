"""Calls of library functions, bound as Python binds them and expanded into the language's own functions."""

from __future__ import annotations

from convexsym.errors import ParseError
from convexsym.expr.functions import FUNCTIONS
from convexsym.model.calls import ARRAY_CALLS
from convexsym.model.library_names import DEFINITIONS, REFUSED
from convexsym.model.library_rules import RULES, VARIADIC_RULES, Arguments, Context
from convexsym.model.templates import NONE, Expansion, formula, parse_template
from convexsym.syntax import tree as t
from convexsym.syntax import typed

CANONICAL = frozenset({*FUNCTIONS, *ARRAY_CALLS, "sqrt"})
LIBRARY_NAMES = frozenset({*DEFINITIONS, *RULES, *VARIADIC_RULES})
FUNCTION_NAMES = frozenset(name for name in (*CANONICAL, *LIBRARY_NAMES, *REFUSED) if "." not in name) - {"S"}
# On a matrix, SymPy's other functions are not entrywise: `exp` is the matrix exponential.
_SYMPY_MATRIX_FUNCTIONS = ("sp.det", "sp.trace", "sp.Trace", "sp.transpose", "sp.Matrix", "sp.Abs", "sp.Eq")


def expanded(call: t.Call, context: Context) -> Expansion | None:
    """One step towards the language's own functions. None for one of those, or for an unknown name."""
    expansion = _expand_call(call, context)
    if expansion and (declared := context.reader.functions):
        # A call with no span comes from the formula, not from the user's arguments.
        for node in (node for tree in expansion if tree for node in t.walk(tree)):
            if isinstance(node, t.Call) and node.span is None and node.name in declared:
                raise ParseError(f"{call.name} needs the built-in {node.name}: rename the function {node.name}")
    return expansion


def _expand_call(call: t.Call, context: Context) -> Expansion | None:
    name = call.name
    if name in REFUSED:
        raise ParseError(f"{name} {REFUSED[name]}")
    if name in VARIADIC_RULES:
        return VARIADIC_RULES[name](call, context)
    if name in RULES:
        return RULES[name].expand(name, _bind_arguments(call, RULES[name].signature, context), context)
    if name in DEFINITIONS:
        signature, text = DEFINITIONS[name]
        # The branches of `where` must be read as branches, which only `where` itself does.
        return formula(text, **_bind_arguments(call, signature, context, is_lazy=name == "np.where"))
    return _expand_alternative_form(call, context)


def _expand_alternative_form(call: t.Call, context: Context) -> Expansion | None:
    """The language's own functions with another library's arguments, or in capitals."""
    name, arguments = call.name, call.arguments
    if name == "log" and len(arguments) == 2:
        return Expansion(t.Call("math.log", arguments, call.keywords))
    if name == "huber" and len(arguments) == 1:
        return formula("huber(x, M)", **_bind_arguments(call, "x, M=1", context))
    if name == "norm" and any(key in ("p", "ord") for key, _ in call.keywords):
        renamed = t.Call(name, arguments, tuple(("p" if key == "ord" else key, v) for key, v in call.keywords))
        given = _bind_arguments(renamed, "x, p, axis=None", context)
        return formula("norm(x, axis=axis)" if given["p"] == NONE else "norm(x, p, axis=axis)", **given)
    if name == "norm" and arguments[1:2] in ((t.String("inf"),), (t.String("Inf"),)):
        return Expansion(t.Call(name, (arguments[0], t.Name("inf"), *arguments[2:]), call.keywords))
    if name in ("ones", "zeros") and len(arguments) == 1 and isinstance(arguments[0], typed.Tupled | t.Bracketed):
        return Expansion(t.Call(f"np.{name}", arguments, call.keywords))
    if name not in CANONICAL and name.lower() in CANONICAL:
        return Expansion(t.Call(name.lower(), arguments, call.keywords))
    return None


def _bind_arguments(call: t.Call, signature: str, context: Context, is_lazy: bool = False) -> Arguments:
    """The arguments by parameter name, with an axis counted from 0. Unless `is_lazy`, they are read already."""
    parameters = [part.partition("=") for part in signature.split(", ")]
    defaults = {name: default for name, _, default in parameters if name != "*"}
    positional_count = len(signature.partition(", *")[0].split(", "))
    given = dict(zip(defaults, call.arguments, strict=False))
    is_valid = len(call.arguments) <= positional_count and all(
        key in defaults and key not in given for key, _ in call.keywords
    )
    given = {name: parse_template(text)[0] for name, text in defaults.items() if text} | given | dict(call.keywords)
    if not is_valid or len(given) < len(defaults):
        raise ParseError(f"{call.name} takes the arguments ({signature})")
    for name, tree in given.items():
        if not is_lazy and (tree != NONE or defaults[name] != "None"):
            given[name] = context.settled(tree)
    is_sympy = call.name.startswith("sp.") and call.name not in _SYMPY_MATRIX_FUNCTIONS
    if is_sympy and any(tree != NONE and context.rank(tree) for tree in given.values()):
        raise ParseError(f"{call.name} is not entrywise on an array: for each entry, write it without a prefix")
    if given.get("axis", NONE) != NONE and (axis := context.constant(given["axis"])) in (-1, -2):
        given["axis"] = t.number(int(axis) + context.rank(given["x"]))
    return given
