"""The medians that missing numbers are filled with."""

from collections.abc import Sequence

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.threads import chunks

_VALUES_AT_ONCE = 2**22


class Medians:
    """Each column's median among some rows, worked out when first needed.

    Most resamples never meet a missing value in most columns, and a median costs far more than
    all else that is learned about a number. Threads may race here: they write the same values.
    """

    def __init__(self, known: Floats, source: tuple[Floats, Ints] | None = None) -> None:
        self._known = known  # NaN where not yet worked out
        self._source = source

    def covering(self, columns: Ints) -> Floats:
        """A value per column, of which at least those of `columns` are ready."""
        source = self._source
        if source is not None and len(columns):
            wanted = columns[np.isnan(self._known[columns])]
            if len(wanted):
                self._known[wanted] = np.nan_to_num(quantiles(*source, wanted, [0.5])[0])
        return self._known

    def complete(self) -> Floats:
        """Every median. The rows are then let go."""
        known = self.covering(np.arange(len(self._known)))
        self._source = None
        return known


def quantiles(
    values: Floats, rows: Ints, columns: Ints, shares: Sequence[float], fill: Floats | None = None
) -> Floats:
    """Interpolated quantiles (shares x columns). Missing values take `fill`, or are skipped."""
    found = np.empty((len(shares), len(columns)))
    for group in chunks(len(columns), max(1, _VALUES_AT_ONCE // len(rows))):
        block = values.take(rows * values.shape[1] + columns[group, None])
        if fill is not None:
            np.copyto(block, fill[columns[group], None], where=np.isnan(block))
        found[:, group] = _row_quantiles(block, np.array(shares))
    return found


def _row_quantiles(block: Floats, shares: Floats) -> Floats:
    block.sort(axis=1)  # NaN goes last
    last = np.maximum(block.shape[1] - 1 - np.isnan(block).sum(axis=1), 0)
    position = shares[:, None] * last
    below, each = position.astype(np.int64), np.arange(len(block))
    lower, upper = block[each, below], block[each, np.minimum(below + 1, last)]
    interpolated: Floats = lower + (upper - lower) * (position - below)
    return interpolated
