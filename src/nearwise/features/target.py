"""The column to predict, and the scale on which it is averaged."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from nearwise.arrays import Floats
from nearwise.errors import NearwiseError
from nearwise.formatting import counted, quoted
from nearwise.tables import find_column

_LOGGED = re.compile(r"\s*(?:log|ln)\s*\((.+)\)\s*", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Target:
    column: str
    transform: Literal["log"] | None = None

    @classmethod
    def parse(cls, text: str, columns: Iterable[str]) -> "Target":
        """A column's name, or log(name). A column that is itself called "log(x)" comes first."""
        if not isinstance(text, str):
            raise NearwiseError(f"target must be the name of a column, not {quoted(text)}.")
        names = list(columns)
        logged = _LOGGED.fullmatch(text)
        if logged is None or text.strip().casefold() in (n.strip().casefold() for n in names):
            return cls(find_column(names, text, "target"))
        inner = logged[1] if logged[1] in names else logged[1].strip().strip("`'\"")
        return cls(find_column(names, inner, "target"), "log")

    def __str__(self) -> str:
        return f"log({self.column})" if self.transform else self.column

    def forward(self, values: ArrayLike) -> Floats:
        """From the column's own units to the model's. Missing values stay missing."""
        numbers = self._as_numbers(values)
        if self.transform is None:
            return numbers
        if count := int((numbers <= 0).sum()):
            raise NearwiseError(
                f"The target {quoted(str(self))} needs values above 0, but {quoted(self.column)} "
                f"is 0 or less in {counted(count, 'row')}. Leave those rows out, or use "
                f"{quoted(self.column)} itself as the target."
            )
        return np.log(numbers)

    def backward(self, values: ArrayLike) -> Floats:
        """From the model's units to the column's own."""
        numbers = self._as_numbers(values)
        return np.exp(numbers) if self.transform else numbers

    def _as_numbers(self, values: ArrayLike) -> Floats:
        try:
            return np.asarray(values, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise NearwiseError(
                f"The target {quoted(str(self))} needs numbers, but {quoted(self.column)} holds "
                "other values. Use its plain name as the target, to predict it as classes."
            ) from error
