"""The used columns as arrays, from which any set of rows can be fitted."""

import functools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearwise.arrays import Encoding, Ints
from nearwise.errors import NearwiseError
from nearwise.features.fitted import FittedRecipe
from nearwise.features.steps import Step
from nearwise.findings import Finding
from nearwise.formatting import counted, listing
from nearwise.tables import Schema


@dataclass(frozen=True, eq=False, repr=False)
class Prepared:
    """Never changed once made, so threads may share it."""

    schema: Schema
    steps: Sequence[Step]
    data: dict[Hashable, Any]  # what each step prepared, by its key
    height: int
    findings: tuple[Finding, ...] = ()

    def __len__(self) -> int:
        return self.height

    @property
    def columns(self) -> list[str]:
        return list(self.schema)

    def select(self, columns: Iterable[str]) -> "Prepared":
        """The same rows, with only what comes from these source columns."""
        wanted = {columns} if isinstance(columns, str) else set(columns)
        if not wanted or not wanted <= self.schema.keys():
            raise NearwiseError(
                f"Select one or more of the used columns, {listing(self.schema)}, "
                f"not {listing(sorted(wanted - self.schema.keys())) or 'none'}."
            )
        schema = {column: kind for column, kind in self.schema.items() if column in wanted}
        kept = [pair for step in self.steps if (pair := step.select(self.data[step.key], wanted))]
        data = {step.key: its_data for step, its_data in kept}
        return Prepared(schema, [step for step, _ in kept], data, self.height)

    def unabridged(self) -> "Prepared":
        """The same rows, for a model that can make use of every level of a category."""
        return replace(self, steps=[step.unabridged() for step in self.steps])

    def fit(self, rows: ArrayLike | None = None, encoding: Encoding = "numeric") -> FittedRecipe:
        """Learn every step from these rows alone. They may repeat; None is all of them."""
        chosen = self.checked_rows(rows)
        if len(chosen) == 0:
            raise NearwiseError("A recipe cannot be fitted on no rows. Give it at least one.")
        steps = [step.fit(self.data[step.key], chosen, encoding) for step in self.steps]
        if rows is None:  # a final fit outlives these arrays
            for step in steps:
                step.release_rows()
        return FittedRecipe(self.schema, steps, encoding, self.findings)

    def checked_rows(self, rows: ArrayLike | None) -> Ints:
        """A private copy of row numbers, safe to hand to a kernel."""
        if rows is None:
            return self._all_rows
        given = np.asarray(rows)
        if given.ndim == 1 and (given.dtype.kind in "iu" or len(given) == 0):
            chosen = given.astype(np.int64)
            # Seen as unsigned, a negative number is too large.
            if len(chosen) == 0 or np.maximum.reduce(chosen.view(np.uint64)) < self.height:
                return chosen
        raise NearwiseError(
            f"Rows must be a list of whole numbers from 0 to {self.height - 1:,}, as the table "
            f"has {counted(self.height, 'row')}."
        )

    @functools.cached_property
    def _all_rows(self) -> Ints:
        return np.arange(self.height)
