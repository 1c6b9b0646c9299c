"""A category's levels: their one spelling, their codes, and how a new value is matched to them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from nearwise.arrays import Ints
from nearwise.tables import spelling_key

# Up to this many rows, Python's own values are quicker than calls into polars, which would take
# most of the time of a one-row prediction.
FEW_ROWS = 16


def level_text(value: object) -> str:
    """A level's one spelling, so that 2012 and 2012.0 are the same level."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    return str(value)


def factorize(series: pl.Series) -> tuple[list[str], Ints]:
    """A column's levels in sorted order, and each row's position in them. Missing comes last."""
    if series.len() <= FEW_ROWS:
        values = series.to_list()
        levels = sorted(set(values) - {None})
        codes = np.array(list(map([*levels, None].index, values)), dtype=np.int64)
    else:
        series = series.cast(pl.String) if series.dtype == pl.Enum else series
        distinct = series.drop_nulls().unique().sort()
        is_text = series.dtype == pl.String  # for which a lookup is much quicker than ranking
        found = (
            series.cast(pl.Enum(distinct)).to_physical() if is_text else series.rank("dense") - 1
        )
        levels = distinct.to_list()
        codes = found.cast(pl.Int64).fill_null(len(levels)).to_numpy(writable=True)
    return [level_text(level) for level in levels], codes


class LevelIndex:
    """Finds a level's position: exactly, or as a stray spelling of just one level."""

    def __init__(self, levels: Sequence[str]) -> None:
        self._exact = {level: position for position, level in enumerate(levels)}
        self._loose: dict[str, int | None] = {}
        for position, key in enumerate(map(spelling_key, levels)):
            self._loose[key] = None if key in self._loose else position

    def find(self, level: str) -> int | None:
        position = self._exact.get(level)
        return self._loose.get(spelling_key(level)) if position is None else position
