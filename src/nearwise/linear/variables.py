"""A column, or a function of one, such as log(price)."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from nearwise.arrays import Flags, Floats
from nearwise.errors import NearwiseError
from nearwise.formatting import counted, number, quoted
from nearwise.linear.selection import Group

Function = Literal["log", "sqrt", "factor", "power"]

BARE_NAME = r"(?:[^\W\d]|\.(?=[^\W\d]))[\w.]*"
_MICROSECONDS_A_DAY = 86_400e6


@dataclass(frozen=True)
class Variable:
    """`function` of `column`. `power` is the exponent in I(x^2)."""

    column: str
    function: Function | None = None
    power: int = 1

    def __str__(self) -> str:
        """As it is written in a formula."""
        name = self.column
        if not re.fullmatch(BARE_NAME, name):
            name = "`{}`".format(name.replace("`", "``"))
        if self.function == "power":
            return f"I({name}^{self.power})"
        return f"{self.function}({name})" if self.function else name

    @property
    def name(self) -> str:
        """As it is written in a sentence or on an axis."""
        if self.function == "power":
            return f"{self.column}^{self.power}"
        if self.function in ("log", "sqrt"):
            return f"{self.function}({self.column})"
        return self.column

    @property
    def is_log(self) -> bool:
        return self.function == "log"

    def is_category(self, values: pl.Series) -> bool:
        if self.function is None:
            return _is_text(values) or values.dtype == pl.Boolean
        return self.function == "factor"

    def apply(self, values: pl.Series) -> Floats:
        """The variable's numbers. One that is missing or undefined is not finite."""
        numbers = _as_numbers(values)
        with np.errstate(all="ignore"):
            if self.function == "power":
                return numbers**self.power
            if self.function == "sqrt":
                return np.sqrt(numbers)
            return np.log(numbers) if self.is_log else numbers

    def slope_at(self, value: float) -> float:
        """How fast the variable changes with its column."""
        if self.is_log:
            return 1 / value
        power = 0.5 if self.function == "sqrt" else self.power
        return float(power * value ** (power - 1))

    def numbers(self, group: Group) -> Floats:
        """The variable in rows that are to be fitted, where every value must be finite."""
        values = group.columns[self.column]
        if _is_text(values) or self.function == "factor":
            raise NearwiseError(
                f"{quoted(str(self))} must be a number here, but {quoted(self.column)} is a "
                f"category, with values such as {quoted(values[0])}. Use a column of numbers; "
                "nw.train predicts a category."
            )
        numbers = self.apply(values)
        if not (finite := np.isfinite(numbers)).all():
            raise self._undefined(group, ~finite)
        return numbers

    def _undefined(self, group: Group, undefined: Flags) -> NearwiseError:
        first = int(undefined.argmax())
        value = float(_as_numbers(group.columns[self.column])[first])
        if np.isinf(value) or self.function == "power":
            fault, remedy = "infinite or too large", "correct them"
        elif self.is_log:
            fault, remedy = "zero or below", "use sqrt() or the plain column"
        else:
            fault, remedy = "below zero", "use the plain column"
        return NearwiseError(
            f"{quoted(str(self))} cannot be used: {quoted(self.column)} is {fault} in "
            f"{counted(int(undefined.sum()), 'row')}{group.suffix}, first in row "
            f"{group.rows[first]} ({number(value)}). Leave those rows out with where (--where), "
            f"or {remedy}."
        )


def _is_text(values: pl.Series) -> bool:
    return values.dtype in (pl.String, pl.Enum)


def _as_numbers(values: pl.Series) -> Floats:
    """Booleans count as 0 and 1, and dates as days since 1970."""
    if values.dtype.is_temporal():
        values = values.dt.epoch("us") / _MICROSECONDS_A_DAY
    return values.cast(pl.Float64).to_numpy()
