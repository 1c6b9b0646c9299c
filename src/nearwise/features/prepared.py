"""The used columns as arrays, from which any set of rows can be fitted."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nearwise.arrays import Encoding, Ints
from nearwise.errors import NearwiseError
from nearwise.features.fitted import FittedRecipe
from nearwise.features.numeric import NumberStep
from nearwise.features.steps import Part, PartKey
from nearwise.findings import Finding
from nearwise.formatting import counted, listing
from nearwise.tables import Schema


@dataclass(frozen=True, eq=False, repr=False)
class Prepared:
    """Never changed once made, so threads may share it."""

    schema: Schema
    parts: dict[PartKey, Part]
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
        parts = (part.select(wanted) for part in self.parts.values())
        return Prepared(schema, {p.key: p for p in parts if p is not None}, self.height)

    def fit(self, rows: ArrayLike | None = None, encoding: Encoding = "numeric") -> FittedRecipe:
        """Learn every step from these rows alone. They may repeat; None is all of them.

        For `gower`, numbers are transformed but neither filled nor scaled, and a category is one
        column of codes.
        """
        chosen, gower = self.checked_rows(rows), encoding == "mixed"
        if len(chosen) == 0:
            raise NearwiseError("A recipe cannot be fitted on no rows. Give it at least one.")
        steps = [part.fit(chosen, gower) for part in self.parts.values()]
        if rows is None and isinstance(steps[0], NumberStep):
            steps[0].medians.complete()  # a final fit outlives these arrays, so must not hold them
        return FittedRecipe(self.schema, steps, gower, self.findings)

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
