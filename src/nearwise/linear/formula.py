"""The grammar of formulas, a subset of R's.

formula  = variable "~" sum
sum      = ["-"] part {("+" | "-") part}        a part may also be 1 or 0, for the intercept
part     = product {"*" product}
product  = power {":" power}
power    = atom ["^" integer]
atom     = variable | "." | "(" sum ")"
variable = "factor(" expression ")" | term      these two are read by `nearwise.expressions`

formulaic's parser is not used: importing it loads pandas, and it takes what stands inside a
function's brackets for Python, so that part would still need a parser.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.expressions import Parser, column
from nearwise.formatting import quoted
from nearwise.linear.variables import ModelVariable

MAX_TERMS = 2_000
_MAX_EXPANSION = 200_000  # terms made along the way, most of them repeats

_FACTOR = ("factor", "as.factor", "c")

Term: TypeAlias = tuple[ModelVariable, ...]
_Terms: TypeAlias = dict[frozenset[ModelVariable], None]  # a set that keeps its order


@dataclass(frozen=True)
class Formula:
    """`terms` has single variables first, then pairs and so on, as R orders them."""

    text: str
    outcome: ModelVariable
    terms: tuple[Term, ...]
    intercept: bool

    def __str__(self) -> str:
        return self.text

    @property
    def predictors(self) -> list[ModelVariable]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))


def parse_formula(
    text: object, schema: Mapping[str, pl.DataType], reserved: Collection[str] = ()
) -> Formula:
    """`reserved` are the columns that a dot does not stand for."""
    if not isinstance(text, str) or "~" not in text:
        raise NearwiseError(
            "A formula is text with the outcome, a ~, and then the predictors, such as "
            f"'log(price) ~ points + variety'. {quoted(text)} is not."
        )
    return _FormulaParser(Parser(text, schema, "the formula")).formula(reserved)


class _FormulaParser:
    """Recursive descent, with a method for each rule of the grammar."""

    def __init__(self, tokens: Parser) -> None:
        self.tokens = tokens
        self.order: dict[ModelVariable, int] = {}
        self.not_in_dot: set[str] = set()
        self.intercept = True
        self.expansion = 0

    def formula(self, reserved: Collection[str]) -> Formula:
        outcome = self._variable()
        self.tokens.expect("~")
        self.not_in_dot = {*outcome.columns, *reserved}
        found = self._sum()
        self.tokens.expect("", "+, -, * or :")
        terms = (tuple(sorted(term, key=self.order.__getitem__)) for term in sorted(found, key=len))
        return _validated(Formula(self.tokens.text.strip(), outcome, tuple(terms), self.intercept))

    def _sum(self) -> _Terms:
        terms: _Terms = {}
        sign = self.tokens.take("-", "+") or "+"
        while sign:
            if self.tokens.depth == 0 and (constant := self.tokens.take("0", "1")):
                self.intercept = (constant == "1") == (sign == "+")
            elif sign == "+":
                terms |= self._part()
            else:
                for term in self._part():
                    terms.pop(term, None)
            self._check_size(0, terms)
            sign = self.tokens.take("+", "-")
        return terms

    def _part(self) -> _Terms:
        terms = self._product()
        while self.tokens.take("*"):
            others = self._product()
            terms = terms | others | self._crossed(terms, others)
        return terms

    def _product(self) -> _Terms:
        terms = self._power()
        while self.tokens.take(":"):
            terms = self._crossed(terms, self._power())
        return terms

    def _power(self) -> _Terms:
        terms = base = self._atom()
        if self.tokens.take("^"):
            if len(base) < 2:  # R would drop the power without a word
                raise NearwiseError("In a formula, write a power inside I(), as in x + I(x^2).")
            for _ in range(self._exponent() - 1):
                terms = terms | self._crossed(terms, base)
        return terms

    def _atom(self) -> _Terms:
        if self.tokens.take("("):
            self.tokens.enter()
            terms = self._sum()
            self.tokens.depth -= 1
            self.tokens.expect(")")
            return terms
        if self.tokens.take("."):
            variables = [
                ModelVariable(column(name, dtype))
                for name, dtype in self.tokens.schema.items()
                if name not in self.not_in_dot
            ]
        else:
            variables = [self._variable()]
        self._check_size(len(variables))
        for variable in variables:
            self.order.setdefault(variable, len(self.order))
        return {frozenset([variable]): None for variable in variables}

    def _variable(self) -> ModelVariable:
        if self.tokens.peek(1) != "(" or not self.tokens.take(*_FACTOR):
            return ModelVariable(self.tokens.require_column(self.tokens.term()))
        (expression, *others) = self.tokens.arguments()
        if others:
            raise self.tokens.refusal("factor() takes one argument. Remove the others.")
        return ModelVariable(self.tokens.require_column(expression), is_factor=True)

    def _exponent(self) -> int:
        if not (digit := self.tokens.take(*"23456789")):
            raise self.tokens.unexpected("a power from 2 to 9")
        return int(digit)

    def _crossed(self, left: _Terms, right: _Terms) -> _Terms:
        self._check_size(len(left) * len(right))
        return {a | b: None for a in left for b in right}

    def _check_size(self, made: int, terms: Collection[object] = ()) -> None:
        self.expansion += made
        if self.expansion > _MAX_EXPANSION or len(terms) > MAX_TERMS:
            raise NearwiseError(
                f"The formula expands to more than {MAX_TERMS:,} terms, which is the limit. "
                "Use fewer columns or interactions."
            )


def _validated(formula: Formula) -> Formula:
    if not formula.terms and not formula.intercept:
        raise NearwiseError("The formula leaves nothing to fit. Add a predictor, or write ~ 1.")
    if any(
        set(variable.columns) >= set(formula.outcome.columns) for variable in formula.predictors
    ):
        raise NearwiseError(
            f"{quoted(formula.outcome.columns[0])} is on both sides of the formula. "
            "Remove it from the predictors."
        )
    return formula
