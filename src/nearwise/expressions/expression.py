"""An expression, and the rules of type by which larger ones are built from smaller ones."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import reduce
from typing import Any

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.expressions.functions import CASTS, FUNCTIONS, OPERATORS
from nearwise.formatting import counted, printable, quoted

BARE_NAME = r"(?:[^\W\d]|\.(?=[^\W\d]))[\w.]*"
RESERVED = {"true": True, "false": False, "null": None}
MAX_SIZE = 500  # polars recurses once for each operation

_CALLABLE = FUNCTIONS | OPERATORS | CASTS
_MICROSECONDS_A_DAY = 86_400e6
_TYPE_NAMES = {
    "number": "a number",
    "text": "text",
    "date": "a date",
    "boolean": "true or false",
    "int": "a fixed whole number",
    "str": "fixed text in single quotes",
}


@dataclass(frozen=True)
class Expression:
    """A parsed expression. Two are equal when their `text` is.

    Attributes
    ----------
    text : str
        The expression in a standard spelling, which parses to the same expression again.
    type : str
        "number", "text", "date" or "boolean"; or "null" for that constant alone.
    polars : polars.Expr
        What computes it. A result that is undefined, such as log(0), is missing.
    columns : tuple of str
        The columns that it reads, in the order in which they first appear.
    function, arguments
        Its outermost function or operator, if it has one, and what that is applied to.
    value
        The value of a constant.
    size : int
        Its count of columns and operations.
    """

    text: str
    type: str = field(compare=False)
    polars: pl.Expr = field(compare=False, repr=False)
    columns: tuple[str, ...] = field(compare=False, default=())
    function: str | None = field(compare=False, default=None)
    arguments: tuple["Expression", ...] = field(compare=False, default=(), repr=False)
    value: Any = field(compare=False, default=None)
    size: int = field(compare=False, default=0)

    def __str__(self) -> str:
        return self.text

    @property
    def is_column(self) -> bool:
        """Whether it is a column as it stands."""
        return self.function is None and bool(self.columns)

    def evaluate(self, table: pl.DataFrame | Mapping[str, pl.Series]) -> pl.Series:
        """Its value in each row of a table whose columns have the types that it was parsed for."""
        frame = pl.DataFrame({name: table[name] for name in self.columns})
        try:
            return frame.select(self.polars.alias("value")).to_series()
        except pl.exceptions.PolarsError as error:
            reason = printable(str(error).partition("\n")[0], 160)
            raise NearwiseError(
                f"{quoted(self.text)} cannot be worked out: {reason}. Correct those values."
            ) from None


def column(name: str, dtype: pl.DataType) -> Expression:
    """A column as it stands."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    values = pl.col(f"^{pl.escape_regex(name)}$" if is_pattern else name)
    if dtype.is_numeric():
        kind = "number"
    elif dtype.is_temporal():
        kind = "date"
        values = values.dt.replace_time_zone(None) if getattr(dtype, "time_zone", 0) else values
    elif dtype == pl.Boolean:
        kind = "boolean"
    else:
        kind, values = "text", values.cast(pl.String)
    is_bare = re.fullmatch(BARE_NAME, name) and name.lower() not in (*RESERVED, "not")
    text = name if is_bare else "`{}`".format(name.replace("`", "``"))
    return Expression(text, kind, values, (name,), size=1)


def constant(value: Any, text: str = "") -> Expression:
    kinds = {bool: "boolean", int: "number", float: "number", str: "text", datetime: "date"}
    return Expression(text, kinds.get(type(value), "null"), pl.lit(value), value=value)


def call(name: str, arguments: Sequence[Expression], text: str) -> Expression:
    """A function or operator applied to arguments, whose types are checked and converted."""
    function, takes = _CALLABLE[name], _argument_types(name, len(arguments))
    same = _common_type([a for a, kind in zip(arguments, takes, strict=True) if kind == "same"])
    inputs = [
        _fixed(argument, kind, name)
        if kind in ("int", "str")
        else _converted(argument, same if kind == "same" else kind, name).polars
        for argument, kind in zip(arguments, takes, strict=True)
    ]
    size = 1 + function.copies * sum(argument.size for argument in arguments)
    if size > MAX_SIZE:
        raise NearwiseError(f"it has over {MAX_SIZE} names and signs. List values with IN (...).")
    values, kind = function.build(*inputs), same if function.gives == "same" else function.gives
    if _shifts_a_date(name, arguments):
        microseconds = (values * _MICROSECONDS_A_DAY).round().cast(pl.Int64, strict=False)
        values, kind = microseconds.cast(pl.Datetime("us")), "date"
    columns = tuple(dict.fromkeys(read for argument in arguments for read in argument.columns))
    return Expression(text, kind, values, columns, name, tuple(arguments), size=size)


def is_in(item: Expression, choices: Sequence[Expression], text: str) -> Expression:
    """`item IN (choices)`. A list of constants is one operation, however long it is."""
    kind = _common_type([item, *choices])
    values = [_converted(choice, kind, "in").value for choice in choices]
    if None in values:
        tests = [call("=", [item, choice], text) for choice in choices]
        return reduce(lambda a, b: call("or", [a, b], text), tests)
    # Floating point would confuse long identifiers that differ only in their last digits.
    is_long = kind == "number" and any(type(v) is int and abs(v) > 2**53 for v in values)
    known = pl.Series(
        values, dtype=pl.Float64 if kind == "number" and not is_long else None, strict=False
    )
    found = _converted(item, kind, "in").polars.cast(known.dtype).is_in(known.implode())
    return Expression(text, "boolean", found, item.columns, "in", (item,), size=item.size + 1)


def _argument_types(name: str, count: int) -> tuple[str, ...]:
    function = _CALLABLE[name]
    most = len(function.takes)
    if count < most - function.optional or (count > most and not function.variadic):
        least = f"{most - function.optional} or " if function.optional else ""
        raise NearwiseError(f"{name}() takes {least}{counted(most, 'argument')}, not {count}.")
    return (function.takes + function.takes[-1:] * count)[:count]


def _shifts_a_date(name: str, arguments: Sequence[Expression]) -> bool:
    """A date plus or minus days is a date. In all other arithmetic, dates count as days."""
    dated = [argument.type == "date" for argument in arguments]
    return (name == "+" and sum(dated) == 1) or (name == "-" and dated == [True, False])


def _common_type(values: Sequence[Expression]) -> str:
    by_type = {value.type: value for value in values if value.type != "null"}
    if len(by_type) < 2:
        return next(iter(by_type), "null")
    if set(by_type) == {"number", "boolean"}:
        return "number"
    if set(by_type) == {"date", "text"}:
        return "date"
    if "date" in by_type and "number" in by_type:
        raise NearwiseError(
            f"it compares the dates in {_named(by_type['date'])} with a number. Write a date in "
            "quotes, such as '2024-01-31', or put the column in year(...)."
        )
    first, second = (
        f"{_named(v)}, which is {_TYPE_NAMES[v.type]}" for v in [*by_type.values()][:2]
    )
    raise NearwiseError(f"it cannot compare {first}, with {second}. Only text goes in quotes.")


def _converted(value: Expression, wanted: str, function: str) -> Expression:
    if wanted in (value.type, "any"):
        return value
    match value.type, wanted:
        case "null", _:
            dtypes = {"number": pl.Float64, "text": pl.String, "date": pl.Date}
            values = value.polars.cast(dtypes.get(wanted, pl.Boolean))
        case "boolean", "number":
            values = value.polars.cast(pl.Int64)
        case "date", "number":
            values = value.polars.dt.epoch("us") / _MICROSECONDS_A_DAY
        case "text", "date" if value.value is not None:
            return constant(_date(value.value), value.text)
        case "text", "date":
            values = value.polars.str.to_date("%Y-%m-%d")
        case _:
            raise _wrong_type(value, wanted, function)
    return replace(value, type=wanted, polars=values)


def _fixed(value: Expression, wanted: str, function: str) -> Any:
    if type(value.value).__name__ != wanted:
        raise _wrong_type(value, wanted, function)
    return value.value


def _date(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text).replace(tzinfo=None)
    except ValueError:
        raise NearwiseError(f"{quoted(text)} is not a date. Write it as '2024-01-31'.") from None


def _wrong_type(value: Expression, wanted: str, function: str) -> NearwiseError:
    is_category = value.type == "text" and value.columns
    found = "a category" if is_category else _TYPE_NAMES.get(value.type, "missing")
    return NearwiseError(
        f"{quoted(function)} needs {_TYPE_NAMES[wanted]}, but {_named(value)} is {found}. "
        "Use another column or value there."
    )


def _named(value: Expression) -> str:
    if value.is_column:
        return quoted(value.columns[0])
    return quoted(value.text if value.value is None else value.value)
