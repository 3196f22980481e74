"""The grammar of one statement."""

from __future__ import annotations

from dataclasses import replace

from convexsym.errors import ParseError
from convexsym.syntax import tree as t
from convexsym.syntax import typed
from convexsym.syntax.expressions import COMPARISONS
from convexsym.syntax.lexer import Token
from convexsym.syntax.operands import ExpressionParser, IndexRange

_SPACES = ("ℝ", "R", "𝕊", "S")
_SIGN_WORDS = {"nonneg": ">=", "nonnegative": ">=", "positive": ">", "nonpos": "<=", "nonpositive": "<="}


class StatementParser(ExpressionParser):
    def finish(self) -> None:
        if self.token.kind != "end":
            raise self.unexpected("an operator or the end of the line")

    def declaration(self, role: str) -> list[t.Statement]:
        items = self.listed(self.item)
        for bare, item in zip(items, items[1:], strict=False):
            if item.bound and not (bare.bound or bare.properties) and bare.sizes == item.sizes:
                first, second = (self.typed(each.name.span) for each in (bare, item))
                bound = f"{item.bound[0]} {self.typed(item.bound[1].span) or 0}"
                size = (
                    self.typed((item.sizes[0].span or (0, 0))[:1] + (item.sizes[-1].span or (0, 0))[1:])
                    if item.sizes
                    else ""
                )
                first, second = (f"{name}[{size}]" if size else name for name in (first, second))
                cause = (
                    f"the bound may be meant for both: write `{role} {first} {bound}, {second} {bound}`, "
                    f"or `{role} {first}; {role} {second} {bound}`"
                )
                raise ParseError(cause, item.name.span)
        self.finish()
        return [t.Declaration(role, items)]

    def item(self) -> t.Item:
        name = self.name()
        if self.accept("in"):
            return self.space(name)
        sizes: tuple[t.Tree, ...] = ()
        if opener := self.accept("[", "("):
            sizes = self.listed(self.sum)
            self.expect("]" if opener == "[" else ")")
        if word := self.accept(*_SIGN_WORDS):
            return t.Item(name, sizes, (), (_SIGN_WORDS[word], t.number(0)))
        properties = []
        while self.token.kind == "name":
            properties.append(self.advance().text.lower())
        operator = self.accept(*COMPARISONS)
        return t.Item(
            name,
            sizes,
            tuple(properties),
            (operator.replace("=", "==") if operator == "=" else operator, self.sum()) if operator else None,
        )

    def space(self, name: t.Name) -> t.Item:
        """`R^n`, `R^{m × n}`, `R^n_+`, `S^n_{++}` and the like."""
        if not (letter := self.accept(*_SPACES)):
            raise self.unexpected("a set such as R^n")
        sizes: tuple[t.Tree, ...] = ()
        pluses = 0
        while script := self.accept("^", "_"):
            braced = self.accept("{")
            while self.accept("+"):
                pluses += 1
            if script == "^" and self.peek(-1).text != "+":
                size = self.sum() if braced else self.latex_script()
                is_matrix = isinstance(size, t.Product) and size.factors[1][0] == "×"
                sizes = t.children(size) if is_matrix else (size,)
            if braced:
                self.expect("}")
        if letter == "S" and not (sizes or pluses):
            raise ParseError("S is an unknown set; for the symmetric matrices, write S^n", self.peek(-1).span)
        if letter in ("𝕊", "S"):
            return t.Item(name, sizes * 2, (("symmetric", "psd", "pd")[min(pluses, 2)],))
        return t.Item(name, sizes, (), (">=" if pluses == 1 else ">", t.number(0)) if pluses else None)

    def objective(self, sense: str) -> list[t.Statement]:
        """After the keyword: what stands below it, any name for the objective, and the objective."""
        found = self.below_keyword() if self.accept("_") else []
        self.accept(":")
        if self.is_definition():
            found += self.head()
        elif self.peek(1).text == "=" and self.token.kind == "name" and self.vocabulary.alone[self.token.text] < 2:
            self.move_to(self.position + 2)
        found.append(t.Clause(sense, self.expression()))
        return found + self.after_objective()

    def after_objective(self) -> list[t.Statement]:
        if self.accept(",", "for"):
            return self.relations("constraint")
        self.finish()
        return []

    def below_keyword(self) -> list[t.Statement]:
        """`x`, `{x, y}`, `{x in R^n}` or `{x >= 0}`, which name the variables."""
        if not self.accept("{"):
            return [t.Declaration("argument", (t.Item(self.name()),))]
        found = self.pieces("constraint", "argument")
        self.expect("}")
        items = [item for s in found if isinstance(s, t.Declaration) for item in s.items]
        for relation in (node for s in found if isinstance(s, t.Clause) for node in t.walk(s.body)):
            if isinstance(relation, t.Comparison):
                bounded = relation.sides[len(relation.sides) > 2]
                names = {bounded.name} if isinstance(bounded, t.Name) else set(t.names_in(relation))
                if len(names) > 1 and not items and not self.vocabulary.declared:
                    raise ParseError("name the variables here, and state the constraint after s.t.", relation.span)
                items += [t.Item(t.Name(*names, span=relation.span))] if len(names) == 1 else []
        return [t.Declaration("argument", tuple(items)), *(s for s in found if isinstance(s, t.Clause))]

    def is_definition(self) -> bool:
        return (
            is_definition(self.tokens, self.position)
            and not self.vocabulary.is_value(self.token.text)
            and not self.vocabulary.is_function(self.token)
        )

    def head(self) -> list[t.Statement]:
        self.move_to(self.position + 2)
        names = self.listed(self.name)
        self.move_to(self.position + 2)
        return [t.Declaration("argument", tuple(map(t.Item, names)))]

    def objective_or_call(self, sense: str) -> list[t.Statement]:
        """`max (...)` with one formula in the bracket: only its shape tells the keyword from the function."""
        self.move_to(1)
        probe = self.atom()
        if self.accept("'") or self.accept_transpose("^"):
            self.move_to(1)
            return self.objective(sense)
        self.move_to(1)
        objective = self.expression()
        self.move_to(0)
        either = typed.ObjectiveOrCall(sense, probe, objective, self.expression(), span=objective.span)
        return [t.Clause("function", either), *self.after_objective()]

    def bare(self) -> list[t.Statement]:
        """A function, or constraints."""
        if self.is_definition():
            return [*self.head(), t.Clause("function", self.expression()), *self.after_objective()]
        is_numbered = self.token.text == "(" and self.peek(1).text.isdigit() and self.peek(2).text == ")"
        if is_numbered and self.peek(3).spaced and self.peek(3).kind in ("name", "number"):
            raise ParseError("remove this equation number, or put a * after it", self.peek(1).span)
        return self.relations("function")

    def relations(self, role: str) -> list[t.Statement]:
        found = self.pieces(role, "shape")
        self.finish()
        return found

    def pieces(self, role: str, role_of_members: str) -> list[t.Statement]:
        """Relations between commas. Names in front share the next one, and a range at the end covers all."""
        found: list[t.Statement] = []
        waiting: list[t.Tree] = []
        label = None
        while True:
            if self.peek(1).text == ":" and self.token.kind == "name":
                label = self.name()
                self.advance()
            body = self.expression()
            if isinstance(body, t.Name) and self.token.word == "in" and self.peek(1).text in _SPACES:
                self.advance()
                item = self.space(body)
                names = [name for name in (*waiting, body) if isinstance(name, t.Name)]
                if len(names) <= len(waiting):
                    raise ParseError("only names can share a set, as in x, y in R^n", waiting[0].span)
                found.append(t.Declaration(role_of_members, tuple(replace(item, name=name) for name in names)))
                waiting = []
            elif (
                isinstance(body, t.Comparison | t.Logic | typed.Over) and _is_relation(body) or self.token.word == "in"
            ):
                self.refuse_shared_bounds(found, body)
                relation = self.shared(waiting, self.interval(body) if self.accept("in") else body)
                found.append(t.Clause("constraint" if role == "function" else role, relation, label))
                waiting, label = [], None
            else:
                waiting.append(body)
            more = self.accept(",")
            if self.token.word == "for" or (more and self.is_range()):
                return self.quantified(found, waiting)
            if not more:
                break
        if waiting and role_of_members == "argument" and all(isinstance(name, t.Name) for name in waiting):
            return [*found, t.Declaration("argument", tuple(t.Item(n) for n in waiting if isinstance(n, t.Name)))]
        if len(waiting) == 1 and not found:
            return [t.Clause("constraint" if label else role, waiting[0], label)]
        if waiting:
            raise ParseError(
                "expected a relation here; write numbers with a decimal point and no commas", waiting[-1].span
            )
        return found

    def interval(self, member: t.Tree) -> t.Tree:
        start = self.token
        opener = self.accept("[", "(")
        ends = self.listed(self.sum) if opener else ()
        if len(ends) != 2:
            raise ParseError("expected an interval such as [0, 1], or a set such as R^n", start.span)
        self.advance()
        operator = "<=" if opener == "[" else "<"
        return t.Comparison((ends[0], member, ends[1]), (operator, operator), span=self.since(start))

    def shared(self, waiting: list[t.Tree], relation: t.Tree) -> t.Tree:
        """`x, y >= 0` as `x >= 0 and y >= 0`."""
        if not waiting:
            return relation
        place = int(
            self.peek(-1).text in ("]", ")") and isinstance(relation, t.Comparison) and len(relation.sides) == 3
        )
        if not isinstance(relation, t.Comparison) or not all(map(_is_named, (*waiting, relation.sides[place]))):
            raise ParseError(
                "expected a relation before this comma; only names can share one, as in x, y >= 0", waiting[0].span
            )
        before, after = relation.sides[:place], relation.sides[place + 1 :]
        parts = (replace(relation, sides=(*before, name, *after)) for name in waiting)
        return t.Logic("and", (*parts, relation), span=relation.span)

    def refuse_shared_bounds(self, found: list[t.Statement], right: t.Tree) -> None:
        """`0 <= x, y <= 1` bounds each name on one side, or on both."""
        left = found[-1].body if found and isinstance(found[-1], t.Clause) else None
        if not (isinstance(left, t.Comparison) and isinstance(right, t.Comparison)):
            return
        if len(left.sides) != 2 or len(right.sides) != 2 or t.names_in(left.sides[0]):
            return
        (a,), (b,), names = left.operators, right.operators, (left.sides[1], right.sides[0])
        if a[0] == b[0] and a[0] in "<>" and all(map(_is_named, names)) and names[0] != names[1]:
            low, x, y, high = (self.typed(side.span) for side in (*left.sides, *right.sides))
            both = ", ".join(f"{low} {a} {name} {b} {high}" for name in (x, y))
            raise ParseError(f"this has two readings: write `{both}`, or `{low} {a} {x}; {y} {b} {high}`", right.span)

    def is_range(self) -> bool:
        return self.token.text in self.vocabulary.indices and self.peek(1).text in ("=", "in", ",")

    def quantified(self, found: list[t.Statement], waiting: list[t.Tree]) -> list[t.Statement]:
        if waiting:
            if found or len(waiting) > 1 or self.token.word != "for" or self.peek(2).text not in COMPARISONS:
                raise ParseError("expected a relation here, or sum(...) around this", waiting[0].span)
            return [t.Clause("function", waiting[0]), *self.after_objective()]
        start = self.token
        ranges: list[IndexRange] = []
        while self.accept("for") or not ranges:
            self.accept("all")
            ranges += self.ranges()
        unused = dict.fromkeys(r.name for r in ranges)
        for i, statement in enumerate(found):
            if isinstance(statement, t.Clause):
                used = {name.name for name in typed.find_free_names(statement.body)}
                for index_range in ranges:
                    self.check_index_is_bound(index_range.name, statement.body)
                own = [r for r in ranges if r.name in used]
                unused = {name: None for name in unused if name not in used}
                found[i] = replace(statement, body=self.within(own, "all", statement.body, start))
        if unused:
            cause = f"the range of {', '.join(unused)} binds nothing: no relation before it has that index free"
            raise ParseError(cause, self.since(start))
        return found + self.pieces("constraint", "shape") if self.accept(",") else found


def is_definition(tokens: list[Token], start: int) -> bool:
    """Whether `f(x, y) =` stands at `start`."""
    if tokens[start].kind != "name" or tokens[start + 1].text != "(":
        return False
    end = start + 2
    while tokens[end].kind == "name" and tokens[end + 1].text == ",":
        end += 2
    return tokens[end].kind == "name" and tokens[end + 1].text == ")" and tokens[end + 2].text == "="


def _is_relation(tree: t.Tree) -> bool:
    return tree.operation == "all" if isinstance(tree, typed.Over) else isinstance(tree, t.Comparison | t.Logic)


def _is_named(tree: t.Tree) -> bool:
    return isinstance(tree, t.Name | t.Subscript | typed.Entry)
