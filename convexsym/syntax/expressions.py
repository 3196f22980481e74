"""The grammar of operators, from `or` down to powers, by recursive descent. `operands` has the rest."""

from __future__ import annotations

from collections.abc import Callable

from convexsym.errors import ParseError
from convexsym.syntax import tree as t
from convexsym.syntax import typed
from convexsym.syntax.alphabet import GREEK_NAMES
from convexsym.syntax.cursor import Cursor, starts_operand
from convexsym.syntax.lexer import Token
from convexsym.syntax.limits import check_depth
from convexsym.syntax.suggestions import did_you_mean
from convexsym.syntax.words import Vocabulary

COMPARISONS = ("<=", ">=", "==", "<", ">", "!=", ">>", "<<", "=", "⪰", "⪯", "≻", "≺")
PRODUCTS = ("*", "/", "@", "·", "×", "⊙")
_TERM_ENDS = frozenset({"+", "-", ")", "]", ",", "", *COMPARISONS})
_KEYWORDS = ("minimize", "maximize", "variable", "parameter", "function", "assume", "domain", "subject to")
_METHODS = ("sum", "mean", "max", "min", "prod", "dot", "trace", "transpose")


class OperatorParser(Cursor):
    def __init__(self, source: str, tokens: list[Token], vocabulary: Vocabulary) -> None:
        super().__init__(source, tokens)
        self.vocabulary, self.depth = vocabulary, 0

    def atom(self) -> t.Tree:
        raise NotImplementedError

    def call(self, name: str, start: Token) -> t.Tree:
        raise NotImplementedError

    def nested(self, read: Callable[[], t.Tree]) -> t.Tree:
        """What nests with no bracket counts towards the limit too."""
        self.depth += 1
        check_depth(self.depth, "powers and other operations", self.token.span)
        tree = read()
        self.depth -= 1
        return tree

    def expression(self) -> t.Tree:
        start, value = self.token, self.disjunction()
        if not self.accept("if"):
            return value
        condition = self.disjunction()
        self.expect("else")
        return t.Call("where", (condition, value, self.nested(self.expression)), span=self.since(start))

    def disjunction(self) -> t.Tree:
        start, first = self.token, self.comparison()
        if self.token.kind != "name":
            return first
        options = [[first]]
        while word := self.accept("and", "or"):
            options += [[]] * (word == "or")
            options[-1].append(self.comparison())
        span = self.since(start)
        joined = tuple(parts[0] if len(parts) == 1 else t.Logic("and", tuple(parts), span=span) for parts in options)
        return joined[0] if len(joined) == 1 else t.Logic("or", joined, span=span)

    def comparison(self) -> t.Tree:
        start = self.token
        if self.accept("not"):
            return t.Logic("not", (self.nested(self.comparison),), span=self.since(start))
        sides, operators = [self.sum()], []
        while operator := self.accept(*COMPARISONS):
            operators.append("==" if operator == "=" else operator)
            sides.append(self.sum())
        if len(sides) > 2 and t.names_in(sides[0]):
            self.refuse_missing_comma(sides[1])
        return t.Comparison(tuple(sides), tuple(operators), span=self.since(start)) if operators else sides[0]

    def refuse_missing_comma(self, middle: t.Tree) -> None:
        """`x >= 0 y >= 0` is hardly the chain `x >= 0*y >= 0`."""
        for term in t.children(middle) if isinstance(middle, t.Sum) else (middle,):
            factors = term.factors if isinstance(term, typed.Juxtaposed) else ()
            for left, right in zip(factors, factors[1:], strict=False):
                if left.span and right.span and self.source[left.span[1] : right.span[0]].strip("()"):
                    raise ParseError("put a comma here between two constraints, or a * in a product", right.span)

    def sum(self) -> t.Tree:
        start = self.token
        terms = [(self.signs() or "+", self.product())]
        while sign := self.accept("+", "-"):
            terms.append((sign, self.product()))
        if len(terms) == 1 and terms[0][0] == "+":
            return terms[0][1]
        return t.Sum(tuple(terms), span=self.since(start))

    def signs(self) -> str | None:
        """A run of signs as the one that it comes to."""
        found = None
        while sign := self.accept("+", "-"):
            found = "+" if (found == "-") == (sign == "-") else "-"
        return found

    def signed(self, read: Callable[[], t.Tree]) -> t.Tree:
        start, sign, operand = self.token, self.signs(), read()
        return t.Sum((("-", operand),), span=self.since(start)) if sign == "-" else operand

    def product(self) -> t.Tree:
        if self.token.kind in ("name", "number") and self.peek(1).text in _TERM_ENDS:
            return self.atom()
        start, factors = self.token, [("*", self.signed(self.juxtaposed))]
        while operator := self.accept(*PRODUCTS):
            first = self.token
            factors.append((operator, self.signed(self.power if operator == "/" else self.juxtaposed)))
            if starts_operand(self.token):
                self.check_after_denominator(start, first, factors[-1][1])
                quotient = t.Product(tuple(factors), span=self.since(start))
                factors = [("*", self.juxtaposed(quotient, start))]
        return factors[0][1] if len(factors) == 1 else t.Product(tuple(factors), span=self.since(start))

    def check_after_denominator(self, start: Token, first: Token, denominator: t.Tree) -> None:
        """`1/2 x`, `1/(2a) x` and `1/n sum(x)` go on above the line; `1/2x` and `1/a x` could do either."""
        is_closed = isinstance(denominator, t.Number) or (first.text == "(" and self.peek(-1).text == ")")
        if not self.token.spaced or not (is_closed or self.token.word in ("sum", "<‖")):
            above, below = self.typed((start.span[0], first.span[0])), self.typed(self.since(first))
            following = self.token
            self.juxtaposed()
            rest = self.typed(self.since(following))
            cause = f"this has two readings: write {above}({below}*{rest}) or ({above}{below})*{rest}"
            raise ParseError(cause, self.since(first))

    def juxtaposed(self, given: t.Tree | None = None, start: Token | None = None) -> t.Tree:
        start, factors = start or self.token, [given or self.power()]
        while starts_operand(self.token):
            self.check_juxtaposition(factors[-1])
            factors.append(self.power())
        return factors[0] if len(factors) == 1 else typed.Juxtaposed(tuple(factors), span=self.since(start))

    def check_juxtaposition(self, left: t.Tree) -> None:
        token, known = self.token, self.vocabulary
        is_ones = token.text == "1" and isinstance(left, typed.Prime)
        if token.kind in ("number", "string") and not is_ones:
            raise self.unexpected("an operator")
        if token.text == "(" and token.spaced and self.peek(1).text.isdigit() and self.peek(3).kind == "end":
            raise ParseError("remove this equation number, or put a * before it", self.peek(1).span)
        following = map(self.peek, range(7)) if token.kind == "operator" else ()
        ahead = ["0" if later.text.isdigit() else later.text for later in following]
        if isinstance(left, t.Name) and ahead[:3] == ["(", "0", ")"] and not token.spaced:
            cause = f"write {left.name}*{self.peek(1).text}, or an entry as {left.name}[0], counting from 0"
            raise ParseError(f"this has two readings: {cause}", (token.span[0], self.peek(2).span[1]))
        if isinstance(left, t.Number) and ahead == ["\\frac", "{", "0", "}", "{", "0", "}"]:
            raise ParseError("this may be a mixed number: put + or * before the fraction", token.span)
        name = left.name if isinstance(left, t.Name) and self.peek(-1).mark == "" else ""
        is_word = len(name) > 2 and name.isalpha() and name not in GREEK_NAMES
        if is_word and name not in known.declared and known.alone[name] < 2:
            fix = did_you_mean(name, (*_KEYWORDS, *sorted(known.functions))) or f"; to multiply, write {name}*..."
            raise ParseError(f"unknown word {name}{fix}", left.span)

    def power(self) -> t.Tree:
        start, base = self.token, self.postfix()
        operator = self.accept("**", "^")
        if not operator:
            return base
        first = self.token
        is_enclosed = [self.peek(i).text for i in (0, 1, 3, 4)] == ["{", "(", ")", "}"]
        if is_enclosed and isinstance(base, t.Name | typed.Entry) and base != t.Name("e"):
            cause = "a superscript in round brackets may be an index: use a subscript, or drop the brackets for a power"
            raise ParseError(cause, (first.span[0], self.peek(4).span[1]))
        is_sign = first.text == "+" or (first.text == "-" and self.peek(1).spaced and not first.spaced)
        if operator == "^" and is_sign:
            cause = (
                "a sign as a superscript has two readings: write max(x, 0), max(-x, 0) or pinv(A), or a power as x^(-1)"
            )
            raise ParseError(cause, first.span)
        exponent = self.nested(lambda: self.signed(self.exponent))
        if starts_operand(self.token) and not self.token.spaced and self.peek(-1).text not in (")", "}"):
            self.check_after_exponent(start, first, base, exponent)
        if isinstance(base, typed.NormBars) and base.order is None and self.accept("_"):
            base = typed.NormBars(base.operand, self.norm_order(), span=base.span)
        return (t.Power if operator == "**" else typed.Caret)(base, exponent, span=self.since(start))

    def exponent(self) -> t.Tree:
        """In `x^2_i` and `e^x(1 - x)`, what follows the exponent is not part of it."""
        is_simple = self.token.kind == "number" or self.token.text == "{"
        if is_simple and self.peek(-1).text == "^":
            start, value = self.token, self.atom()
            if self.accept("^", "**"):
                return typed.Caret(value, self.nested(lambda: self.signed(self.exponent)), span=self.since(start))
            return value
        return self.power()

    def check_after_exponent(self, start: Token, first: Token, base: t.Tree, exponent: t.Tree) -> None:
        """`x^2(1 - x)`, `x^2y^2` and `x^2\\log x` end the exponent; `e^2x` and `x^2y` could do either."""
        token = self.token
        is_power = isinstance(exponent, t.Number) and not isinstance(base, t.Number) and base != t.Name("e")
        stands_apart = token.kind == "operator" or self.peek(1).text == "^" or self.vocabulary.is_function(token)
        if not (is_power and stands_apart) and not (token.mark == "command" and self.vocabulary.is_function(token)):
            below, above = self.typed((start.span[0], first.span[0])), self.typed(self.since(first))
            self.juxtaposed()
            rest = self.typed(self.since(token))
            cause = f"this has two readings: write {below}({above}*{rest}) or {below}{above}*{rest}"
            raise ParseError(cause, self.since(first))

    def norm_order(self) -> t.Tree:
        braced = self.accept("{")
        word = self.accept("F", "fro", "*", "oo", "Inf", "infty")
        if word is None and not braced and self.token.kind == "name" and self.token.text.startswith("inf"):
            return t.Name("inf", span=self.advance().span)
        if word is None:
            order = self.sum() if braced else self.name() if self.token.kind == "name" else self.atom()
        else:
            order = t.String("nuc") if word == "*" else t.String("fro") if word in ("F", "fro") else t.Name("inf")
        if braced:
            self.expect("}")
        return order

    def postfix(self) -> t.Tree:
        start, operand, length = self.token, self.atom(), 0
        if isinstance(operand, typed.NormBars) and self.token.word == "inf":
            operand = typed.NormBars(operand.operand, self.name(), span=self.since(start))
        while self.token.kind == "operator" and (suffixed := self.suffixed(operand, start)):
            operand, length = suffixed, length + 1
            check_depth(length, "indices and transposes", operand.span)
        return operand

    def suffixed(self, operand: t.Tree, start: Token) -> t.Tree | None:
        if self.accept("'", "⊤") or self.accept_transpose("^"):
            return typed.Prime(operand, span=self.since(start))
        if self.accept_transpose("^", "-"):
            return typed.Prime(t.Call("inv", (operand,), span=self.since(start)), span=self.since(start))
        if self.accept("."):
            return self.attribute(operand, start)
        if self.token.text == "[" and not isinstance(operand, t.Number) and not self.holds_formula():
            self.advance()
            indices = self.listed(self.index)
            self.expect("]")
            return t.Subscript(operand, indices, span=self.since(start))
        if self.accept("_"):
            return self.lowered(operand, start)
        return None

    def holds_formula(self) -> bool:
        """Whether a square bracket set off by a space only groups, as in `p [1 - x]`."""
        return self.token.spaced and self.peek(2).text not in ("]", ",", ":") and self.peek(1).text != ":"

    def accept_transpose(self, *signs: str) -> bool:
        if self.token.text != signs[0]:
            return False
        for letter in ("⊤", *(() if self.vocabulary.is_value("T") else ("T",))):
            for texts in ((*signs, letter), (signs[0], "{", *signs[1:], letter, "}")):
                if all(self.peek(i).text == text for i, text in enumerate(texts)):
                    self.move_to(self.position + len(texts))
                    return True
        return False

    def attribute(self, operand: t.Tree, start: Token) -> t.Tree:
        if self.accept("T"):
            return t.Transposed(operand, span=self.since(start))
        if self.token.text not in _METHODS or self.peek(1).text != "(":
            raise self.unexpected("T, for the transpose")
        call = self.call(f"np.{self.advance().text}", start)
        assert isinstance(call, t.Call)
        return t.Call(call.name, (operand, *call.arguments), call.keywords, span=call.span)

    def lowered(self, operand: t.Tree, start: Token) -> t.Tree:
        if isinstance(operand, typed.NormBars) and operand.order is None:
            return typed.NormBars(operand.operand, self.norm_order(), span=self.since(start))
        braced = self.accept("{")
        found: t.Tree
        if braced and (self.token.text, self.peek(2).text, self.peek(3).text) == ("(", ")", "}"):
            cause = (
                "a subscript in round brackets may be an order statistic: write sum_largest(x, k), or drop the brackets"
            )
            raise ParseError(cause, self.token.span)
        if self.accept("+"):
            found = t.Call("max", (ungrouped(operand), t.number(0)), span=self.since(start))
        else:
            given = self.listed(self.sum) if braced else (self.name() if self.token.kind == "name" else self.atom(),)
            indices = tuple(index for part in given for index in self.letters(part))
            found = typed.Entry(operand, indices, span=self.since(start))
        if braced:
            self.expect("}")
        return found

    def letters(self, index: t.Tree) -> list[t.Tree]:
        """`ij` as two indices."""
        if isinstance(index, t.Name) and set(index.name) <= self.vocabulary.indices:
            return [t.Name(letter, span=index.span) for letter in index.name]
        is_run = isinstance(index, typed.Juxtaposed) and all(isinstance(f, t.Name) for f in index.factors)
        return list(t.children(index)) if is_run else [index]

    def index(self) -> t.Tree:
        def end() -> t.Tree | None:
            return None if self.token.text in (":", ",", "]") else self.sum()

        start = self.token
        first = None if start.text == ":" else self.sum()
        if not self.accept(":") and first:
            return first
        return t.Slice(first, end(), end() if self.accept(":") else None, span=self.since(start))


def ungrouped(tree: t.Tree) -> t.Tree:
    """What a square bracket around one formula holds, where the bracket only groups."""
    return tree.items[0] if isinstance(tree, t.Bracketed) and len(tree.items) == 1 else tree
