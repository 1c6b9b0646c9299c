"""The functions and operators of the grammar. Adding one is adding a line to a table here."""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from nearwise.errors import check_choice


class Function(NamedTuple):
    """How to build a call in polars, with the types of its arguments and its result.

    A type is "number", "text", "date" or "boolean". An argument may also be "any"; or "same", for
    those that must agree in type; or "int" or "str", for a constant that is passed as it is.
    """

    build: Callable[..., pl.Expr]
    takes: tuple[str, ...]
    gives: str
    optional: int = 0  # how many of the last arguments may be left out
    variadic: bool = False  # whether the last argument may be repeated
    copies: int = 1  # how often `build` uses an argument, which multiplies the work


def _finite(numbers: pl.Expr) -> pl.Expr:
    """An undefined result is missing. As NaN, polars would rank it above every number."""
    return numbers.cast(pl.Float64).replace([math.nan, math.inf, -math.inf], None)


def _arithmetic(build: Callable[..., pl.Expr], count: int = 1) -> Function:
    """Arithmetic is in floating point, where whole numbers would wrap around silently."""
    return Function(
        lambda *values: _finite(build(*(value.cast(pl.Float64) for value in values))),
        ("number",) * count,
        "number",
    )


def _comparison(build: Callable[..., pl.Expr], count: int = 2) -> Function:
    return Function(build, ("same",) * count, "boolean")


def _round(numbers: pl.Expr, digits: int = 0) -> pl.Expr:
    if digits < 0:
        return _round(numbers / 10.0**-digits) * 10.0**-digits
    return numbers.cast(pl.Float64).round(digits, mode="half_away_from_zero")


def _like(text: pl.Expr, pattern: str, flags: str = "s") -> pl.Expr:
    regex = pl.escape_regex(pattern).replace("%", ".*").replace("_", ".")
    return text.str.contains(f"(?{flags})^{regex}$")


def _substr(text: pl.Expr, start: int, length: int | None = None) -> pl.Expr:
    """Characters are counted from 1, as in SQL and R."""
    end = None if length is None else max(start - 1 + length, 0)
    return (text if end is None else text.str.head(end)).str.slice(max(start - 1, 0))


_DATE_PARTS = {
    **{part: part for part in ("year", "quarter", "month", "week", "day", "hour", "minute")},
    **{"second": "second", "isodow": "weekday", "doy": "ordinal_day"},
}


def _date_part(part: str, dates: pl.Expr) -> pl.Expr:
    part = check_choice("The part of a date", part.lower(), [*_DATE_PARTS, "dow"])
    numbers = dates.dt.weekday() % 7 if part == "dow" else getattr(dates.dt, _DATE_PARTS[part])()
    return numbers.cast(pl.Int64)


def _part_of_date(part: str) -> Function:
    return Function(lambda dates: _date_part(part, dates), ("date",), "number")


FUNCTIONS = {
    "abs": _arithmetic(pl.Expr.abs),
    "ceil": _arithmetic(pl.Expr.ceil),
    "floor": _arithmetic(pl.Expr.floor),
    "sqrt": _arithmetic(pl.Expr.sqrt),
    "exp": _arithmetic(pl.Expr.exp),
    "log": _arithmetic(pl.Expr.log),
    "log2": _arithmetic(lambda x: x.log(2)),
    "log10": _arithmetic(pl.Expr.log10),
    "log1p": _arithmetic(pl.Expr.log1p),
    "pow": _arithmetic(operator.pow, 2),
    "round": Function(_round, ("number", "int"), "number", optional=1),
    # The remainder has the sign of the first number, as in SQL.
    "mod": Function(
        lambda a, b: _finite(a.abs() % b.abs() * a.sign()), ("number",) * 2, "number", copies=2
    ),
    "lower": Function(lambda s: s.str.to_lowercase(), ("text",), "text"),
    "upper": Function(lambda s: s.str.to_uppercase(), ("text",), "text"),
    "trim": Function(lambda s: s.str.strip_chars(), ("text",), "text"),
    "length": Function(lambda s: s.str.len_chars().cast(pl.Int64), ("text",), "number"),
    "left": Function(lambda s, count: s.str.head(count), ("text", "int"), "text"),
    "right": Function(lambda s, count: s.str.tail(count), ("text", "int"), "text"),
    "substr": Function(_substr, ("text", "int", "int"), "text", optional=1),
    "replace": Function(
        lambda s, old, new: s.str.replace_all(old, new, literal=True),
        ("text", "str", "str"),
        "text",
    ),
    "starts_with": Function(lambda s, start: s.str.starts_with(start), ("text",) * 2, "boolean"),
    "ends_with": Function(lambda s, end: s.str.ends_with(end), ("text",) * 2, "boolean"),
    **{part: _part_of_date(part) for part in ("year", "month", "day", "hour")},
    "date_part": Function(_date_part, ("str", "date"), "number"),
    "date": Function(lambda dates: dates.cast(pl.Date), ("date",), "date"),
    "coalesce": Function(pl.coalesce, ("same",), "same", variadic=True),
    "least": Function(pl.min_horizontal, ("same",), "same", variadic=True),
    "greatest": Function(pl.max_horizontal, ("same",), "same", variadic=True),
    "nullif": Function(
        lambda a, b: pl.when(a.ne_missing(b)).then(a), ("same",) * 2, "same", copies=2
    ),
    "if_else": Function(
        lambda test, yes, no: pl.when(test).then(yes).otherwise(no),
        ("boolean", "same", "same"),
        "same",
    ),
    # R's way to keep arithmetic apart from the signs of a formula.
    "I": Function(lambda value: value, ("same",), "same"),
}
SYNONYMS = {"ln": "log", "power": "pow", "i": "I"}

OPERATORS = {
    "+": _arithmetic(operator.add, 2),
    "-": _arithmetic(operator.sub, 2),
    "*": _arithmetic(operator.mul, 2),
    "/": _arithmetic(operator.truediv, 2),
    "%": FUNCTIONS["mod"],
    "^": FUNCTIONS["pow"],
    "||": Function(lambda a, b: pl.concat_str(a, b), ("any", "any"), "text"),
    "=": _comparison(operator.eq),
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "<>": _comparison(operator.ne),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "is": _comparison(pl.Expr.eq_missing),
    "between": _comparison(pl.Expr.is_between, 3),
    "like": Function(_like, ("text", "str"), "boolean"),
    "ilike": Function(lambda s, pattern: _like(s, pattern, "si"), ("text", "str"), "boolean"),
    "and": Function(operator.and_, ("boolean",) * 2, "boolean"),
    "or": Function(operator.or_, ("boolean",) * 2, "boolean"),
    "not": Function(operator.invert, ("boolean",), "boolean"),
}


def _cast(dtype: type[pl.DataType], gives: str) -> Function:
    return Function(lambda value: value.cast(dtype), ("any",), gives)


CASTS = {
    **dict.fromkeys(["int", "integer", "bigint"], _cast(pl.Int64, "number")),
    **dict.fromkeys(["float", "double"], _cast(pl.Float64, "number")),
    **dict.fromkeys(["text", "varchar"], _cast(pl.String, "text")),
    "boolean": _cast(pl.Boolean, "boolean"),
    "date": FUNCTIONS["date"],
    "timestamp": Function(lambda dates: dates.cast(pl.Datetime), ("date",), "date"),
}
