"""From text to an `Expression`, by precedence climbing.

expression = operand {operator operand}           `_PRECEDENCE` orders the operators
operand    = ("not" | "-" | "+") expression | "(" expression ")" | constant | case | term
term       = column | function "(" expression {"," expression} ")"
           | "cast" "(" expression "as" type ")"
case       = "case" [expression] {"when" expression "then" expression} ["else" expression] "end"
"""

import difflib
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.expressions.expression import (
    BARE_NAME,
    RESERVED,
    Expression,
    call,
    column,
    constant,
    is_in,
)
from nearwise.expressions.functions import CASTS, FUNCTIONS, SYNONYMS
from nearwise.formatting import printable, quoted
from nearwise.tables import find_column

MAX_LENGTH = 50_000
MAX_DEPTH = 50  # keeps the parser far from Python's limit on recursion

_TOKEN = re.compile(
    rf"""(?P<name>{BARE_NAME}) | (?P<quoted>"(?:[^"]|"")+" | `(?:[^`]|``)+`)
    | (?P<text>'(?:[^']|'')*') | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | <> | [<>!=]= | \|\| | :: | -- | \S""",
    re.VERBOSE,
)
_NOT, _COMPARISON, _SIGN = 3, 4, 8
_PRECEDENCE = {
    "or": 1,
    "and": 2,
    **dict.fromkeys(["=", "==", "!=", "<>", "<", "<=", ">", ">="], _COMPARISON),
    **dict.fromkeys(["is", "not", "in", "between", "like", "ilike"], _COMPARISON),
    "||": 5,
    **dict.fromkeys("+-", 6),
    **dict.fromkeys("*/%", 7),
    "^": 9,
    "::": 10,
}
_UNSPACED = {"/", "^", "::"}  # as R prints the names of terms
_QUOTING = (
    "Text goes in single quotes, and a name with spaces or signs in backticks or double quotes, "
    "as in `unit price`."
)


def parse(text: object, schema: Mapping[str, pl.DataType], role: str) -> Expression:
    """Read an expression about the columns of `schema`. Errors say that it was given for `role`.

    Text that is a column's name is that column, even if it is "log(x)" or "a-b".
    """
    if not isinstance(text, str):
        raise NearwiseError(f"There is no column {quoted(text)} for {role}, which must be text.")
    parser = Parser(text, schema, role)
    if not text.strip() and text not in schema:
        raise parser.refusal("it names no column. Write one, or an expression such as log(price).")
    return parser.whole()


class Parser:
    """A position in a text's tokens. A formula's parser moves it too, and asks it for terms."""

    def __init__(self, text: str, schema: Mapping[str, pl.DataType], role: str) -> None:
        if len(text) > MAX_LENGTH:
            raise NearwiseError(
                f"The text of {role} has {len(text):,} characters, and the limit is "
                f"{MAX_LENGTH:,}. Shorten it."
            )
        self.text, self.schema, self.role = text, schema, role
        self.names = list(schema)
        self.tokens = list(_TOKEN.finditer(text))
        # Each token is respelled here as it is read, to give an expression its standard text.
        self.spelling = [token[0] for token in self.tokens]
        self.position = self.depth = 0

    def whole(self) -> Expression:
        """All of the text, as one expression."""
        if self._is_column(self.text):
            return self._column(self.text)
        try:
            found = self.require_column(self.expression())
            self.expect("", "an operator or the end")
        except NearwiseError:
            if self._is_mistyped_name():
                find_column(self.names, self.text, self.role)  # raises, with a suggestion
            raise
        return found

    def require_column(self, found: Expression) -> Expression:
        """Refuse an expression that is the same in every row."""
        if not found.columns:
            raise self.refusal(f"{quoted(found.text)} names no column. {_QUOTING}")
        return found

    def expression(self, above: int = 0) -> Expression:
        """An operand, and the operators after it that bind more tightly than `above`."""
        self.enter()
        start, left = self.position, self._operand()
        while _PRECEDENCE.get(self.peek(), 0) > above:
            left = self._operation(left, start)
        self.depth -= 1
        return left

    def term(self) -> Expression:
        """A column, or a call of a function."""
        kind, start = self._kind(), self.position
        if kind not in ("name", "quoted"):
            raise self.unexpected("a column's name")
        word = self.tokens[start][0]
        if kind == "name" and self.peek(1) == "(":
            return self._call(word)
        found = self._column(_unquoted(word) if kind == "quoted" else word)
        self._respell(found.text)
        return found

    def arguments(self) -> list[Expression]:
        """What stands in a function's brackets."""
        return self._unquoted_name() or self._list()

    def enter(self) -> None:
        """Go one level deeper. The caller lowers `depth` again."""
        self.depth += 1
        if self.depth > MAX_DEPTH + 1:
            raise self.refusal(f"it nests more than {MAX_DEPTH} deep. Remove some brackets.")

    def peek(self, ahead: int = 0) -> str:
        """A coming token in lower case, or "" at the end."""
        at = self.position + ahead
        return self.tokens[at][0].lower() if at < len(self.tokens) else ""

    def take(self, *words: str, form: str = "{}") -> str:
        """Pass the next token and return it, if it is one of `words`. It is spelled by `form`."""
        if (word := self.peek()) not in words or not word:
            return ""
        self._respell(form.format(word))
        return word

    def expect(self, word: str, wanted: str | None = None, form: str = "{}") -> None:
        if self.peek() != word:
            raise self.unexpected(wanted or quoted(word))
        self.take(word, form=form)

    def unexpected(self, wanted: str) -> NearwiseError:
        token = self.tokens[self.position] if self.peek() else None
        end = token.start() if token else len(self.text)
        before = printable(self.text[max(0, end - 30) : end].strip())
        place = f"after '{before}'" if before else "at the start"
        if token is None:
            return self.refusal(f"expected {wanted} {place}, but it ends there.")
        hints = dict.fromkeys("'\"`", "A quote is not closed.")
        hints |= {")": "Check the brackets.", "&": "Write AND.", "|": "Write OR."}
        hint = hints.get(token[0], _QUOTING)
        return self.refusal(f"expected {wanted} {place}, but found {quoted(token[0])}. {hint}")

    def refusal(self, fault: str) -> NearwiseError:
        return NearwiseError(f"Cannot read {self.role}: {fault}")

    def _operand(self) -> Expression:
        start, kind, word = self.position, self._kind(), self.peek()
        if self.take("("):
            inner = self.expression()
            self.expect(")")
            return replace(inner, text=self._since(start))
        if self.take("not", form="{} "):
            return self._built(call, "not", [self.expression(_NOT)], start=start)
        if self.take("-", "+"):
            return self._signed(-1 if word == "-" else 1, start)
        if kind in ("text", "number") or word in RESERVED:
            token = self.tokens[start][0]
            self._respell(token if kind == "text" else word)
            return constant(_value(token, kind), self._since(start))
        if self._kind(1) == "text" and self.take("date", "timestamp", form="{} "):
            return self._built(call, word, [self._operand()], start=start)
        if word == "case" and (self.peek(1) == "when" or not self._is_column(word)):
            return self._case()
        if kind is None:
            raise self.unexpected("a column or a value")
        return self.term()

    def _signed(self, sign: int, start: int) -> Expression:
        if self.peek() == "-":
            self.spelling[start] += " "  # or the two signs would be read back as SQL's comment
        operand = self.expression(_SIGN)
        if type(operand.value) in (int, float):
            return constant(sign * operand.value, self._since(start))
        return self._built(call, "*", [constant(sign), operand], start=start)

    def _operation(self, left: Expression, start: int) -> Expression:
        negated = self.take("not", form=" {}")
        if negated and self.peek() not in ("in", "between", "like", "ilike"):
            raise self.unexpected("IN, BETWEEN or LIKE")
        sign = self.take(self.peek(), form="{}" if self.peek() in _UNSPACED else " {} ")
        if sign == "in":
            result = self._built(is_in, left, self._list(), start=start)
        elif sign == "::":
            result = self._built(call, self._type(), [left], start=start)
        else:
            if sign == "is":
                negated = self.take("not", form="{} ")
            # A power binds to the right, and its exponent may have a sign.
            operands = [left, self.expression(_SIGN if sign == "^" else _PRECEDENCE[sign])]
            if sign == "between":
                self.expect("and", form=" {} ")
                operands.append(self.expression(_COMPARISON))
            result = self._built(call, sign, operands, start=start)
        return self._built(call, "not", [result], start=start) if negated else result

    def _call(self, word: str) -> Expression:
        start, name = self.position, SYNONYMS.get(word.lower(), word.lower())
        if name not in (*FUNCTIONS, "cast"):
            raise self.refusal(
                f"{quoted(word)} is not a function that it can use. It looks at one row at a "
                f"time, with {', '.join(sorted(FUNCTIONS, key=str.lower))}. {_QUOTING}"
            )
        self._respell(name)
        if name != "cast":
            return self._built(call, name, self.arguments(), start=start)
        self.expect("(")
        value = self.expression()
        self.expect("as", form=" {} ")
        name = self._type()
        self.expect(")")
        return self._built(call, name, [value], start=start)

    def _unquoted_name(self) -> list[Expression]:
        """A name that fills a function's brackets needs no quotes, as in log(unit price)."""
        first, depth = self.position, 0
        for last in range(first, len(self.tokens)):
            depth += {"(": 1, ")": -1}.get(self.tokens[last][0], 0)
            if depth == 0:
                break
        name = self.text[self.tokens[first].end() : self.tokens[last].start()]
        if depth or last == first + 1 or not self._is_column(name):
            return []
        found = self._column(name)
        self.spelling[first + 1 : last] = [found.text, *[""] * (last - first - 2)]
        self.position = last + 1
        return [found]

    def _list(self) -> list[Expression]:
        self.expect("(")
        items = [self.expression()]
        while self.take(",", form="{} "):
            items.append(self.expression())
        self.expect(")")
        return items

    def _case(self) -> Expression:
        start = self.position
        branches: list[list[Expression]] = []
        self.take("case", form="{}" if self.peek(1) == "when" else "{} ")
        subject = None if self.peek() == "when" else self.expression()
        while not branches or self.peek() == "when":
            self.expect("when", form=" {} ")
            test = self.expression()
            if subject is not None:
                test = self._built(call, "=", [subject, test], start=start)
            self.expect("then", form=" {} ")
            branches.append([test, self.expression()])
        result = self.expression() if self.take("else", form=" {} ") else constant(None)
        self.expect("end", form=" {}")
        for branch in reversed(branches):
            result = self._built(call, "if_else", [*branch, result], start=start)
        return result

    def _type(self) -> str:
        if not (name := self.take(*CASTS)):
            raise self.unexpected(f"a type ({', '.join(CASTS)})")
        return name

    def _is_column(self, name: str) -> bool:
        try:
            find_column(self.names, name, self.role)
        except NearwiseError:
            return False
        return True

    def _is_mistyped_name(self) -> bool:
        """Whether all of the text looks like a slip for a name such as "Price (USD)"."""
        typed = self.text.casefold()
        names = [name.casefold() for name in self.names if name.casefold() not in typed]
        return bool(difflib.get_close_matches(typed, names, cutoff=0.8))

    def _column(self, name: str) -> Expression:
        try:
            found = find_column(self.names, name, self.role)
        except NearwiseError as error:
            is_alone = len(self.tokens) == 1
            raise NearwiseError(str(error) if is_alone else f"{error} {_QUOTING}") from None
        return column(found, self.schema[found])

    def _built(self, build: Callable[..., Expression], *parts: Any, start: int) -> Expression:
        """The expression whose tokens run from `start` to here."""
        try:
            return build(*parts, self._since(start))
        except (NearwiseError, OverflowError) as error:
            raise self.refusal(str(error)) from None

    def _kind(self, ahead: int = 0) -> str | None:
        return self.tokens[self.position + ahead].lastgroup if self.peek(ahead) else None

    def _respell(self, text: str) -> None:
        self.spelling[self.position] = text
        self.position += 1

    def _since(self, start: int) -> str:
        return "".join(self.spelling[start : self.position])


def _unquoted(token: str) -> str:
    return token[1:-1].replace(token[0] * 2, token[0])


def _value(token: str, kind: str | None) -> Any:
    if kind == "text":
        return _unquoted(token)
    if kind == "number":
        return int(token) if token.isdigit() and float(token) < 2**63 else float(token)
    return RESERVED[token.lower()]
