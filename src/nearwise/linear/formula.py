"""The grammar of formulas, a subset of R's.

formula  = variable "~" sum
sum      = ["-"] part {("+" | "-") part}        a part may also be 1 or 0, for the intercept
part     = product {"*" product}
product  = power {":" power}
power    = atom ["^" integer]
atom     = variable | "." | "(" sum ")"
variable = name | ("log" | "sqrt" | "factor") "(" name ")" | "I(" name "^" integer ")"
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from nearwise.errors import NearwiseError
from nearwise.formatting import printable, quoted
from nearwise.linear.variables import BARE_NAME, Function, Variable
from nearwise.tables import find_column

MAX_FORMULA_LENGTH = 50_000
MAX_TERMS = 2_000
_MAX_DEPTH = 50
_MAX_EXPANSION = 200_000  # terms made along the way, most of them repeats

_FUNCTIONS: dict[str, Function] = {
    "log": "log",
    "sqrt": "sqrt",
    "factor": "factor",
    "as.factor": "factor",
    "C": "factor",
    "I": "power",
}
_TOKEN = re.compile(rf"(?P<name>{BARE_NAME}|`(?:[^`]|``)+`)|(?P<sign>[0-9]+|\S)")
_BACKTICKS = "A name with spaces or signs goes in backticks, as in `unit price`."

Term: TypeAlias = tuple[Variable, ...]
_Terms: TypeAlias = dict[frozenset[Variable], None]  # a set that keeps its order


@dataclass(frozen=True)
class Formula:
    """`terms` has single variables first, then pairs and so on, as R orders them."""

    text: str
    outcome: Variable
    terms: tuple[Term, ...]
    intercept: bool

    def __str__(self) -> str:
        return self.text

    @property
    def predictors(self) -> list[Variable]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))


def parse_formula(text: object, columns: Sequence[str], reserved: Collection[str] = ()) -> Formula:
    """`reserved` are the columns that a dot does not stand for."""
    if not isinstance(text, str) or "~" not in text:
        raise NearwiseError(
            "A formula is text with the outcome, a ~, and then the predictors, such as "
            f"'log(price) ~ points + variety'. {quoted(text)} is not."
        )
    return _Parser(text, columns, "the formula").formula(reserved)


def parse_variable(text: object, columns: Sequence[str], role: str) -> Variable:
    """A column's name as it stands, or else an expression such as log(price)."""
    if not isinstance(text, str) or text in columns:
        return Variable(find_column(columns, text, role))
    try:
        return Variable(find_column(columns, text[:MAX_FORMULA_LENGTH], role))
    except NearwiseError:
        if not set("(`") & set(text):
            raise
    return _Parser(text, columns, role).lone_variable()


class _Token(NamedTuple):
    text: str
    is_name: bool
    start: int


class _Parser:
    """Recursive descent, with a method for each rule of the grammar."""

    def __init__(self, text: str, columns: Sequence[str], role: str) -> None:
        if len(text) > MAX_FORMULA_LENGTH:
            raise NearwiseError(
                f"The text of {role} has {len(text):,} characters, and the limit is "
                f"{MAX_FORMULA_LENGTH:,}. In a formula, a dot stands for all other columns."
            )
        self.text, self.columns, self.role = text, columns, role
        tokens = [_Token(m[0], m.lastgroup == "name", m.start()) for m in _TOKEN.finditer(text)]
        self.ahead = [_Token("", False, len(text)), *reversed(tokens)]
        self.order: dict[Variable, int] = {}
        self.not_in_dot: set[str] = set()
        self.intercept = True
        self.expansion = 0

    def formula(self, reserved: Collection[str]) -> Formula:
        outcome = self._variable()
        self._expect("~")
        self.not_in_dot = {outcome.column, *reserved}
        found = self._sum(depth=0)
        self._expect("", "+, -, * or :")
        terms = (tuple(sorted(term, key=self.order.__getitem__)) for term in sorted(found, key=len))
        return _checked(Formula(self.text.strip(), outcome, tuple(terms), self.intercept))

    def lone_variable(self) -> Variable:
        variable = self._variable()
        self._expect("", "the end")
        return variable

    def _sum(self, depth: int) -> _Terms:
        terms: _Terms = {}
        sign = self._take("-", "+") or "+"
        while sign:
            if depth == 0 and (constant := self._take("0", "1")):
                self.intercept = (constant == "1") == (sign == "+")
            elif sign == "+":
                terms |= self._part(depth)
            else:
                for term in self._part(depth):
                    terms.pop(term, None)
            self._spend(0, terms)
            sign = self._take("+", "-")
        return terms

    def _part(self, depth: int) -> _Terms:
        terms = self._product(depth)
        while self._take("*"):
            others = self._product(depth)
            terms = terms | others | self._crossed(terms, others)
        return terms

    def _product(self, depth: int) -> _Terms:
        terms = self._power(depth)
        while self._take(":"):
            terms = self._crossed(terms, self._power(depth))
        return terms

    def _power(self, depth: int) -> _Terms:
        terms = base = self._atom(depth)
        if self._take("^"):
            if len(base) < 2:  # R would drop the power without a word
                raise NearwiseError("In a formula, write a power inside I(), as in x + I(x^2).")
            for _ in range(self._exponent() - 1):
                terms = terms | self._crossed(terms, base)
        return terms

    def _atom(self, depth: int) -> _Terms:
        if self._take("("):
            if depth == _MAX_DEPTH:
                raise NearwiseError(
                    f"The formula nests brackets more than {_MAX_DEPTH} deep. Remove some."
                )
            terms = self._sum(depth + 1)
            self._expect(")")
            return terms
        if self._take("."):
            variables = [Variable(name) for name in self.columns if name not in self.not_in_dot]
        else:
            variables = [self._variable()]
        self._spend(len(variables))
        for variable in variables:
            self.order.setdefault(variable, len(self.order))
        return {frozenset([variable]): None for variable in variables}

    def _variable(self) -> Variable:
        name = self._name()
        if not self._take("("):
            return Variable(self._column(name))
        if name not in _FUNCTIONS:
            raise NearwiseError(
                f"{quoted(name)} is not a function that {self.role} can use. Choose from log(x), "
                f"sqrt(x), factor(x) or I(x^2), or add the column to the table first. {_BACKTICKS}"
            )
        column, power = self._column(self._name()), 1
        if name == "I":
            self._expect("^")
            power = self._exponent()
        self._expect(")", f"')', since {name}() takes one column,")
        return Variable(column, _FUNCTIONS[name], power)

    def _name(self) -> str:
        if not self.ahead[-1].is_name:
            raise self._unexpected("a column's name")
        return self.ahead.pop().text

    def _column(self, name: str) -> str:
        bare = name[1:-1].replace("``", "`") if name.startswith("`") else name
        try:
            return find_column(self.columns, bare, self.role)
        except NearwiseError as error:
            start_of_name = any(re.match(rf"{re.escape(name)}\W", c) for c in self.columns)
            raise NearwiseError(f"{error} {_BACKTICKS}" if start_of_name else str(error)) from None

    def _exponent(self) -> int:
        if not (digit := self._take(*"23456789")):
            raise self._unexpected("a power from 2 to 9")
        return int(digit)

    def _crossed(self, left: _Terms, right: _Terms) -> _Terms:
        self._spend(len(left) * len(right))
        return {a | b: None for a in left for b in right}

    def _spend(self, made: int, terms: Collection[object] = ()) -> None:
        self.expansion += made
        if self.expansion > _MAX_EXPANSION or len(terms) > MAX_TERMS:
            raise NearwiseError(
                f"The formula expands to more than {MAX_TERMS:,} terms, which is the limit. "
                "Use fewer columns or interactions."
            )

    def _take(self, *signs: str) -> str:
        return self.ahead.pop().text if self.ahead[-1].text in signs else ""

    def _expect(self, sign: str, wanted: str | None = None) -> None:
        if self.ahead[-1].text != sign:
            raise self._unexpected(wanted or quoted(sign))
        self.ahead.pop()

    def _unexpected(self, wanted: str) -> NearwiseError:
        token = self.ahead[-1]
        before = printable(self.text[max(0, token.start - 30) : token.start].strip())
        place = f"after '{before}'" if before else "at the start"
        found = f"found {quoted(token.text)}. {_BACKTICKS}" if token.text else "it ends there."
        return NearwiseError(f"Cannot read {self.role}: expected {wanted} {place}, but {found}")


def _checked(formula: Formula) -> Formula:
    if not formula.terms and not formula.intercept:
        raise NearwiseError("The formula leaves nothing to fit. Add a predictor, or write ~ 1.")
    if any(variable.column == formula.outcome.column for variable in formula.predictors):
        raise NearwiseError(
            f"{quoted(formula.outcome.column)} is on both sides of the formula. "
            "Remove it from the predictors."
        )
    return formula
