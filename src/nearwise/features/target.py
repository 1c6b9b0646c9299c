"""The column to predict, and the scale on which it is averaged."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from nearwise import expressions
from nearwise.arrays import Flags, Floats
from nearwise.errors import NearwiseError, check_choice
from nearwise.expressions import INVERTIBLE
from nearwise.formatting import counted, joined, quoted


@dataclass(frozen=True)
class Target:
    """A column, and the name of the invertible function that is applied to it, if any."""

    column: str
    transform: str | None = None

    def __post_init__(self) -> None:
        if self.transform is not None:
            check_choice("The target's transform", self.transform, INVERTIBLE)

    @classmethod
    def parse(cls, text: str, columns: Iterable[str]) -> "Target":
        """A column's name, or a function of one, such as log(price)."""
        if not isinstance(text, str):
            raise NearwiseError(f"target must be the name of a column, not {quoted(text)}.")
        # Whether the column holds numbers is checked later, with its values.
        found = expressions.parse(text, dict.fromkeys(columns, pl.Float64()), "target")
        if found.is_column or (found.function in INVERTIBLE and found.arguments[0].is_column):
            return cls(found.columns[0], found.function)
        raise NearwiseError(
            f"The target cannot be {quoted(text)}, because predictions could not be turned back "
            f"into a column's own units. Use a column, or its {joined([*INVERTIBLE], last='or')}; "
            "or add the result to the table as a new column."
        )

    def __str__(self) -> str:
        return f"{self.transform}({self.column})" if self.transform else self.column

    @property
    def is_log(self) -> bool:
        """Whether the transform is a logarithm, under which an average is a geometric mean."""
        return self.transform is not None and INVERTIBLE[self.transform].base is not None

    def undefined(self, values: ArrayLike) -> Flags:
        """Which finite values the transform has no result for."""
        numbers = self._as_numbers(values)
        undefined: Flags = np.isfinite(numbers) & ~np.isfinite(self._transformed(numbers))
        return undefined

    def forward(self, values: ArrayLike) -> Floats:
        """From the column's own units to the model's. Missing values stay missing."""
        if self.transform and (count := int(self.undefined(values).sum())):
            raise NearwiseError(
                f"The target {quoted(str(self))} is undefined, as {quoted(self.column)} is "
                f"{INVERTIBLE[self.transform].excluded} in {counted(count, 'row')}. Leave those "
                f"rows out, or use {quoted(self.column)} itself as the target."
            )
        return self._transformed(self._as_numbers(values))

    def backward(self, values: ArrayLike) -> Floats:
        """From the model's units to the column's own."""
        numbers = self._as_numbers(values)
        return INVERTIBLE[self.transform].inverse(numbers) if self.transform else numbers

    def _transformed(self, numbers: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return INVERTIBLE[self.transform].forward(numbers) if self.transform else numbers

    def _as_numbers(self, values: ArrayLike) -> Floats:
        try:
            return np.asarray(values, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise NearwiseError(
                f"The target {quoted(str(self))} needs numbers, but {quoted(self.column)} holds "
                "other values. Use its plain name as the target, to predict it as classes."
            ) from error
