"""One variable of an analysis: a column, or an expression such as log(price)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from nearwise.arrays import Flags, Floats
from nearwise.errors import NearwiseError
from nearwise.expressions import INVERTIBLE, Expression
from nearwise.formatting import counted, number, quoted
from nearwise.linear.selection import Subgroup

_MICROSECONDS_A_DAY = 86_400e6


@dataclass(frozen=True)
class ModelVariable:
    """An expression, which `is_factor` makes a category whatever its type."""

    expression: Expression
    is_factor: bool = False

    def __str__(self) -> str:
        """As it is written in a formula."""
        return f"factor({self.expression})" if self.is_factor else str(self.expression)

    @property
    def name(self) -> str:
        """As it is written in a sentence or on an axis."""
        return _plain_name(self.expression)

    @property
    def argument(self) -> str:
        """The name of what its function is applied to: price, for log(price)."""
        return _plain_name(self.expression.arguments[0])

    @property
    def columns(self) -> tuple[str, ...]:
        return self.expression.columns

    @property
    def log_scale(self) -> float | None:
        """For a logarithm, what multiplies it into the natural one. Otherwise None."""
        function = INVERTIBLE.get(self.expression.function or "")
        return math.log(function.base) if function and function.base else None

    @property
    def is_log(self) -> bool:
        return self.log_scale is not None and not self.is_factor

    @property
    def is_category(self) -> bool:
        return self.is_factor or self.expression.type in ("text", "boolean")

    def values(self, columns: Mapping[str, pl.Series]) -> pl.Series:
        """A plain column keeps its own type, and so the order of its levels."""
        if self.expression.is_column:
            return columns[self.columns[0]]
        return self.expression.evaluate(columns)

    def apply(self, columns: Mapping[str, pl.Series]) -> Floats:
        """Booleans count as 0 and 1, and dates as days. What is missing or undefined is NaN."""
        values = self.values(columns)
        if values.dtype.is_temporal():
            values = values.dt.epoch("us") / _MICROSECONDS_A_DAY
        return values.cast(pl.Float64).to_numpy()

    def at(self, *points: float) -> Floats:
        """The variable at some values of its one column, which holds numbers."""
        return self.apply({self.columns[0]: pl.Series(points, dtype=pl.Float64)})

    def numbers(self, group: Subgroup) -> Floats:
        """The variable in rows that are to be fitted, where every value must be finite."""
        if self.is_factor or self.expression.type == "text":
            raise NearwiseError(
                f"{quoted(str(self))} must be a number here, but {quoted(self.name)} is a "
                f"category, with values such as {quoted(self.values(group.columns)[0])}. Use a "
                "column of numbers; nw.train predicts a category."
            )
        numbers = self.apply(group.columns)
        if not (finite := np.isfinite(numbers)).all():
            raise self.undefined_error(group, ~finite)
        return numbers

    def undefined_error(self, group: Subgroup, undefined: Flags) -> NearwiseError:
        first = int(undefined.argmax())
        culprit, fault = self, "infinite or too large" if self.expression.is_column else "undefined"
        if function := INVERTIBLE.get(self.expression.function or ""):
            argument = ModelVariable(self.expression.arguments[0])
            if np.isfinite(argument.apply(group.columns)[first]):
                culprit, fault = argument, function.excluded
        values = (group.columns[name][first] for name in self.columns)
        shown = ", ".join(number(v) if isinstance(v, float) else quoted(v) for v in values)
        return NearwiseError(
            f"{quoted(str(self))} cannot be used: {quoted(culprit.name)} is {fault} in "
            f"{counted(int(undefined.sum()), 'row')}{group.suffix}, first in row "
            f"{group.rows[first]} ({shown}). Correct those rows, leave them out with where "
            "(--where), or use another function."
        )


def _plain_name(expression: Expression) -> str:
    """Without I(), and without backticks where they do not keep a name apart from arithmetic."""
    if expression.is_column:
        return expression.columns[0]
    if expression.function == "I":
        return _plain_name(expression.arguments[0])
    if expression.function in INVERTIBLE:
        return f"{expression.function}({_plain_name(expression.arguments[0])})"
    return str(expression)
