"""The grammar of operands: numbers, names, calls, brackets, LaTeX's forms and sums over an index."""

from __future__ import annotations

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from convexsym.errors import ParseError
from convexsym.syntax import tree as t
from convexsym.syntax import typed
from convexsym.syntax.cursor import starts_operand
from convexsym.syntax.expressions import COMPARISONS, OperatorParser, ungrouped
from convexsym.syntax.lexer import CLOSING, ONES, Token
from convexsym.syntax.limits import check_digits
from convexsym.syntax.words import OVER_AN_INDEX

# Greek letters that papers use for a function.
_GREEK_FUNCTIONS = {"sigma": "sigmoid", "Gamma": "gamma", "Phi": "normcdf"}


class IndexRange(NamedTuple):
    name: str
    first: t.Tree | None = None
    last: t.Tree | None = None


class ExpressionParser(OperatorParser):
    def atom(self) -> t.Tree:
        start = self.token
        if start.kind == "number":
            return _number(self.advance())
        if start.kind == "name" and starts_operand(start):
            return self.named()
        if start.kind == "string":
            return t.String(self.advance().text[1:-1], span=start.span)
        if opener := self.accept(*CLOSING):
            return self.bracketed(opener, start)
        if bar := self.accept("<|", "<‖"):
            inner = self.sum()
            self.expect(bar[1] + ">")
            span = self.since(start)
            return typed.Bars(inner, span=span) if bar == "<|" else typed.NormBars(inner, None, span=span)
        if self.accept("\\frac"):
            above, below = self.nested(self.latex_argument), self.nested(self.latex_argument)
            if above == t.Name("d") and isinstance(below, typed.Juxtaposed) and below.factors[0] == above:
                raise ParseError("a derivative is beyond the language: write out its formula", self.since(start))
            denominator = typed.NonSquare("the reciprocal", below, span=below.span)
            return t.Product((("*", above), ("/", denominator)), span=self.since(start))
        if sign := self.accept("√", "∛"):
            return self.root(sign, start)
        raise self.unexpected("a number, a name or a bracket")

    def bracketed(self, opener: str, start: Token) -> t.Tree:
        items = self.listed(self.generated)
        self.expect(CLOSING[opener])
        if opener == "⟨" and len(items) == 2:
            return typed.Angled(items[0], items[1], span=self.since(start))
        if opener == "[" and not _is_generator(items[0]):
            return t.Bracketed(items, span=self.since(start))
        return items[0] if len(items) == 1 and opener != "⟨" else typed.Tupled(items, span=self.since(start))

    def latex_argument(self) -> t.Tree:
        self.split_first_character()
        return self.name() if self.token.kind == "name" and self.token.text != ONES else self.atom()

    def root(self, sign: str, start: Token) -> t.Tree:
        degree = t.number(2 if sign == "√" else 3)
        if self.accept("["):
            degree = self.sum()
            self.expect("]")
        is_enclosed = self.token.text in CLOSING
        inner = self.nested(self.atom if is_enclosed else self.postfix)
        runs_on = starts_operand(self.token) and not self.token.spaced and self.token.text != "√"
        if not is_enclosed and (runs_on or self.token.text in ("^", "**")):
            raise ParseError("this has two readings: put a bracket around what is under the root", self.since(start))
        return t.Call("real_root", (typed.NonSquare("sqrt", inner, span=inner.span), degree), span=self.since(start))

    def named(self) -> t.Tree:
        start, known = self.advance(), self.vocabulary
        name, after = start.text, self.token.text
        if start.word in (ONES, "np.e", "math.e"):
            return typed.Ones(span=start.span) if name == ONES else t.Call("exp", (t.number(1),), span=start.span)
        if after == "." and self.peek(1).text in ("conjugate", "gradient") and self.peek(2).text == "(":
            self.advance()
            return self.call(f"{name}.{self.advance().text}", start)
        if after == "(" and not self.multiplies(start):
            return self.call(name, start)
        if known.is_function(start):
            if start.word in OVER_AN_INDEX and (after in ("_", "^") or self.has_implied_index(start)):
                return self.nested(lambda: self.over(start))
            if starts_operand(self.token) or (
                after in ("_", "^") and (start.mark or name in known.functions - {"gamma"})
            ):
                return self.nested(lambda: self.applied(start))
        return t.Name("inf" if start.word == "oo" and name not in known.declared else name, span=start.span)

    def multiplies(self, token: Token) -> bool:
        """Whether a name before a bracket is a value."""
        name, known = token.text, self.vocabulary
        if name in known.declared_functions or known.is_function(token):
            return False
        if known.is_value(name):
            return True
        if token.mark == "greek" and name in _GREEK_FUNCTIONS:
            cause = f"this has two readings: write {name}*(...) or {_GREEK_FUNCTIONS[name]}(...)"
            raise ParseError(cause, token.span)
        if token.mark == "greek" and self.peek(1).kind == "name" and self.peek(2).text == ")":
            cause = f"this has two readings: write {name}*{self.peek(1).text}, or add `function {name} convex`"
            raise ParseError(cause, token.span)
        return token.mark == "greek" or (known.splits_freely and len(name) == 1)

    def call(self, name: str, start: Token) -> t.Tree:
        def argument() -> tuple[str, t.Tree]:
            keyword = ""
            if self.peek(1).text == "=" and self.token.kind == "name" and not name.endswith("where"):
                keyword = self.name().name
                self.advance()
            return keyword, self.generated()

        closer = CLOSING[self.advance().text]
        given = () if self.token.text == closer else self.listed(argument)
        self.expect(closer)
        arguments = tuple(value for keyword, value in given if not keyword)
        keywords = tuple(pair for pair in given if pair[0])
        if len(dict(keywords)) < len(keywords):
            raise ParseError("a keyword is given twice", self.since(start))
        module, _, operation = name.rpartition(".")
        is_reduction = operation in OVER_AN_INDEX and module in ("", "np", "cp", "math")
        if len(given) == 1 and _is_generator(given[0][1]) and is_reduction:
            reduced = _with_operation(given[0][1], operation)
            # These reduce over the axes of each member too; the others combine the members entrywise.
            is_total = module in ("np", "cp") and name != "cp.sum"
            return t.Call(name, (reduced,), span=self.since(start)) if is_total else reduced
        return t.Call(
            name, _mark_operand(start, arguments) if start.mark else arguments, keywords, span=self.since(start)
        )

    def applied(self, start: Token) -> t.Tree:
        """A function with no round bracket, or with a base or a power: `log x`, `log_2(x)`, `sin^2 x`."""
        base = self.latex_script() if start.text == "log" and self.accept("_") else None
        power = self.latex_script() if self.accept("^") else None
        if power and not isinstance(power, t.Number):
            raise ParseError("this has two readings: put the power after the function's bracket", power.span)
        if self.token.text in ("(", "{"):
            call = self.call(start.text, start)
        else:
            argument = self.atom() if self.token.text == "[" else self.bare_argument(start)
            call = t.Call(start.text, _mark_operand(start, (ungrouped(argument),)), span=self.since(start))
        inner = call.arguments[0] if isinstance(call, t.Call) and len(call.arguments) == 1 else None
        is_determinant = isinstance(inner, t.Call) and inner.name == "det" and "det" not in self.vocabulary.declared
        if start.text in ("log", "ln") and is_determinant and isinstance(inner, t.Call):
            call = replace(inner, name=typed.LOG_DET, span=call.span)
            call = t.Product((("*", call), ("/", t.call("log", base))), span=call.span) if base else call
        elif base and isinstance(call, t.Call):
            call = t.Call("log", (*call.arguments, base), span=call.span)
        return t.Power(call, power, span=self.since(start)) if power else call

    def latex_script(self) -> t.Tree:
        return self.signed(self.name if self.token.kind == "name" else self.atom)

    def bare_argument(self, function: Token) -> t.Tree:
        """`log 2x` takes the factors that touch; another function ends it, as in `log x log y`."""
        start, factors = self.token, [self.power()]
        while starts_operand(self.token) and not self.token.spaced and not self.vocabulary.is_function(self.token):
            if self.token.text in CLOSING or self.token.kind != "name":
                break
            factors.append(self.power())
        runs_on = starts_operand(self.token) and not self.vocabulary.is_function(self.token)
        if runs_on or (self.token.text == "/" and not self.token.spaced):
            cause = f"this has two readings: put a bracket around the argument of {function.text}"
            raise ParseError(cause, (function.span[0], self.token.span[1]))
        return factors[0] if len(factors) == 1 else typed.Juxtaposed(tuple(factors), span=self.since(start))

    def has_implied_index(self, start: Token) -> bool:
        return bool(start.mark) and start.text in ("sum", "prod") and self.term_mentions({"i"}, self.position)

    def over(self, start: Token) -> t.Tree:
        """`\\sum_{i=1}^n` takes one term, and those after it that use its index."""
        last = self.latex_script() if self.accept("^") else None
        ranges = self.subscript_ranges() if self.accept("_") else [IndexRange("i")]
        last = self.latex_script() if last is None and self.accept("^") else last
        if last:
            ranges = [IndexRange(r.name, r.first or t.number(1), last) for r in ranges]
        first, terms = self.token, [("+", self.product())]
        while self.token.text in ("+", "-") and self.term_mentions({r.name for r in ranges}, self.position + 1):
            terms.append((self.advance().text, self.product()))
        body = terms[0][1] if len(terms) == 1 else t.Sum(tuple(terms), span=self.since(first))
        return self.within(ranges, start.text, ungrouped(body), start)

    def within(self, ranges: list[IndexRange], operation: str, body: t.Tree, start: Token) -> t.Tree:
        for name, first, last in reversed(ranges):
            if first and not last:
                raise ParseError(f"the index {name} needs its last value too", self.since(start))
            self.check_index_is_bound(name, body)
            body = typed.Over(operation, name, first, last, body, span=self.since(start))
        return body

    def check_index_is_bound(self, index: str, body: t.Tree) -> None:
        """Refuse a name such as a declared `Q_i` within a range over i: it would be one value for every i."""
        names = [node for node in t.walk(body) if isinstance(node, t.Name)]
        is_used = any(name.name == index for name in names)
        for name in names:
            stem, *subscripts = name.name.split("_")
            letters = {letter for part in subscripts if set(part) <= self.vocabulary.indices for letter in part}
            has_other_index = any(len(part) == 1 and part.isalpha() for part in subscripts)
            if index in letters or (has_other_index and not is_used and name.name not in self.vocabulary.declared):
                raise ParseError(
                    f"the range of {index} does not bind {name.name}, which is one value: declare {stem} as an array "
                    f"and write {stem}_{index}. A symbolic number of matrices is beyond the language",
                    name.span,
                )

    def term_mentions(self, indices: set[str], position: int) -> bool:
        """Whether the term from `position` on uses an index, before any sum of its own."""
        depth = 0
        for i in range(position, len(self.tokens)):
            token = self.tokens[i]
            depth += (token.text in CLOSING) - (token.text in CLOSING.values())
            ends = token.text in ("+", "-", ",", *COMPARISONS) and depth == 0 and i > position
            opens_sum = token.word in OVER_AN_INDEX and self.tokens[i + 1].text in ("_", "^") or token.word == "sum"
            if ends or depth < 0 or opens_sum or token.word == "for":
                return False
            if token.kind == "name" and set(token.text) <= self.vocabulary.indices and set(token.text) & indices:
                return True
        return False

    def subscript_ranges(self) -> list[IndexRange]:
        if not self.accept("{"):
            return [IndexRange(self.name().name)]
        ranges = self.ranges()
        self.expect("}")
        return ranges

    def ranges(self) -> list[IndexRange]:
        """`i`, `i, j`, `i = 1`, `i = 1, ..., m`, `1 <= i <= m`, `i in {1, ..., m}` or `i in range(m)`."""
        first = last = None
        if self.token.kind == "number":
            first = self.atom()
            self.expect("<=")
            name = self.name().name
            self.expect("<=")
            return [IndexRange(name, first, self.sum())]
        names = [n.name for given in self.listed(self.name) for n in self.letters(given) if isinstance(n, t.Name)]
        if self.accept("in", "="):
            first, last = self.python_range() if self.accept("range") else self.dotted_range()
        found = [IndexRange(name, first, last) for name in names]
        return found + self.ranges() if self.accept(",") else found

    def python_range(self) -> tuple[t.Tree, t.Tree | None]:
        start = self.token
        self.expect("(")
        *first, stop = self.listed(self.sum)
        self.expect(")")
        if len(first) > 1:
            raise ParseError("write a range with a step as a slice, such as x[::2]", self.since(start))
        return first[0] if first else t.number(0), t.Sum((("+", stop), ("-", t.number(1))), span=self.since(start))

    def dotted_range(self) -> tuple[t.Tree, t.Tree | None]:
        braced, first, last = self.accept("{"), self.sum(), None
        listed = [first]
        while self.token.text == "," and self.peek(1).kind == "number":
            self.advance()
            listed.append(last := self.sum())
        if self.token.text in ("…", ":") or self.peek(1).text == "…":
            self.accept(",")
            self.advance()
            self.accept(",")
            last = self.sum()
        if len(listed) > 1 and (
            not isinstance(first, t.Number) or listed != [t.number(first.value + k) for k in range(len(listed))]
        ):
            raise ParseError("an index goes up in steps of 1", listed[-1].span)
        if braced:
            self.expect("}")
        return first, last

    def generated(self) -> t.Tree:
        """An expression, with any `for` after it."""
        start, body, ranges = self.token, self.expression(), []
        while self.accept("for"):
            self.accept("all")
            ranges += self.ranges()
        return self.within(ranges, "all", body, start)


def _mark_operand(function: Token, arguments: tuple[t.Tree, ...]) -> tuple[t.Tree, ...]:
    """The arguments of a function in mathematical notation, where that of `exp` or `log` must not be square."""
    if function.text not in ("exp", "log", "ln") or len(arguments) != 1:
        return arguments
    (operand,) = arguments
    is_determinant = isinstance(operand, t.Call) and operand.name == "det"
    return arguments if is_determinant else (typed.NonSquare(function.text, operand, span=operand.span),)


def _is_generator(tree: t.Tree) -> bool:
    return isinstance(tree, typed.Over) and tree.operation == "all"


def _with_operation(tree: t.Tree, operation: str) -> t.Tree:
    if not isinstance(tree, typed.Over) or tree.operation != "all":
        return tree
    return typed.Over(
        operation, tree.index, tree.first, tree.last, _with_operation(tree.body, operation), span=tree.span
    )


def _number(token: Token) -> t.Number:
    if len(token.text) < 20 and token.text.isdigit():
        return t.Number(Fraction(int(token.text)), span=token.span)
    digits, _, exponent = token.text.lower().partition("e")
    check_digits(len(digits.replace(".", "")) + abs(float(exponent or 0)), token.span)
    spelling = None if token.text.isdigit() else token.text
    return t.Number(Fraction(Decimal(token.text)), spelling, span=token.span)
