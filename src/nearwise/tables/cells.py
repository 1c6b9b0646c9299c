"""Rows that have names but not yet their final types: what every format hands over."""

from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from nearwise.tables.notation import Notation
from nearwise.tables.values.counts import ValueCounts

Origin = Literal["text", "workbook", "typed"]


@dataclass(frozen=True, eq=False)
class Cells:
    """A table, or consecutive rows of one.

    From a text file or a workbook a column is a String as it was spelled, unless it held nothing
    but plain numbers and was parsed on the way. A typed source keeps its types, and
    `untyped` names those of its columns that came without one. `declared` has what a
    statistics package says of its columns, such as their value labels.
    """

    frame: pl.DataFrame
    origin: Origin = "typed"
    untyped: frozenset[str] = field(default_factory=frozenset)
    lines: pl.Series | None = None  # each row's line in its file
    separator: str = ""
    first_row: int = 0
    share_done: float = 1.0
    declared: dict[str, Notation] = field(default_factory=dict)
    counts: dict[str, ValueCounts] = field(default_factory=dict)  # if the reader made them anyway

    @property
    def form(self) -> str:
        """What tables from one source have in common."""
        return self.origin + self.separator

    def is_untyped(self, name: str) -> bool:
        """Whether the column's type is the reader's to work out."""
        if self.origin == "typed":
            return name in self.untyped
        return self.frame[name].dtype == pl.String

    def place(self, row: int) -> str:
        """Where a user finds a row of this block."""
        if self.lines is None:
            return f"row {self.first_row + row:,}"
        return f"{'line' if self.origin == 'text' else 'sheet row'} {self.lines[row]:,}"
