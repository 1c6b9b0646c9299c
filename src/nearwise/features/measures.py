"""How numbers, dates, ordered levels, booleans and keywords are each read off as one number."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import polars as pl

from nearwise.arrays import Floats, Ints, State
from nearwise.errors import NearwiseError
from nearwise.features.categories import coded
from nearwise.features.curves import Transform
from nearwise.features.kernels import LARGEST
from nearwise.features.names import Spellings
from nearwise.features.steps import (
    FEW_ROWS,
    Coordinate,
    UnseenValues,
    check_room,
    require,
    stored_list,
)
from nearwise.formatting import quoted
from nearwise.runtime.threads import chunks, parallel_map
from nearwise.tables import Kind

Reading = Literal["number", "date", "ordered", "flag", "keyword"]
SUITED_KINDS: dict[Reading, tuple[Kind, ...]] = {
    "number": ("integer", "number"),
    "date": ("date", "datetime"),
    "ordered": get_args(Kind),
    "flag": ("boolean",),
    "keyword": ("text",),
}
_MICROSECONDS_A_DAY = 86_400e6
_ROWS_IN_CACHE = 4096


@dataclass(frozen=True)
class Measure:
    """One number per row, taken from one column."""

    column: str
    reading: Reading
    words: tuple[str, ...] = ()  # the levels in order, or the one keyword
    match_case: bool = False
    transform: Transform | None = None

    @property
    def is_flag(self) -> bool:
        return self.reading in ("flag", "keyword")

    @functools.cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.words)

    def suits(self, kind: Kind) -> bool:
        return kind in SUITED_KINDS[self.reading]

    @functools.cached_property
    def coordinate(self) -> Coordinate:
        if self.reading == "keyword":
            word = self.words[0]
            return Coordinate(self.column, "flag", ("keyword", word), f"{self.column} {word}")
        return Coordinate(self.column, "flag" if self.is_flag else "number", None, self.column)

    def to_state(self) -> State:
        return {
            "column": self.column,
            "reading": self.reading,
            "words": list(self.words),
            "match_case": self.match_case,
            "transform": self.transform and list(self.transform),
        }

    @classmethod
    def from_state(cls, state: State) -> "Measure":
        reading, words = state["reading"], tuple(stored_list(state, "words", str))
        require(reading in get_args(Reading), "reading")
        require(reading != "keyword" or len(words) == 1, "keyword")
        transform = Transform(*state["transform"]) if state["transform"] else None
        return cls(state["column"], reading, words, bool(state["match_case"]), transform)


def measure_all(
    frame: pl.DataFrame, measures: Sequence[Measure], surprises: UnseenValues
) -> Floats:
    """Rows x measures, with NaN where a value is missing."""
    texts: dict[tuple[str, bool], list[str]] = {}
    if frame.height <= FEW_ROWS:
        stored = dict(zip(frame.columns, zip(*frame.rows(), strict=True), strict=False))
        values: list[float | None] = []
        for m in measures:
            is_stored = stored and m.reading in ("number", "flag")
            values.extend(stored[m.column] if is_stored else _measure(frame, m, texts, surprises))
        return np.array(values, dtype=np.float64).reshape(len(measures), -1).T.copy()
    check_room(frame.height, len(measures))
    arrays = [_measure(frame, measure, texts, surprises) for measure in measures]
    block = np.empty((frame.height, len(measures)))

    def copy(rows: slice) -> None:
        block[rows] = np.array([array[rows] for array in arrays], np.float64).T

    parallel_map(copy, chunks(frame.height, _ROWS_IN_CACHE))
    return block


def _measure(
    frame: pl.DataFrame,
    measure: Measure,
    texts: dict[tuple[str, bool], list[str]],
    surprises: UnseenValues,
) -> Any:
    series = frame.get_column(measure.column)
    if measure.reading == "keyword":
        return _contains(series, measure, texts)
    if measure.reading == "ordered":
        return _positions(series, measure, surprises)
    if measure.reading == "date":
        return _days(series)
    return (series if series.dtype.is_numeric() else series.cast(pl.Float64)).to_numpy()


def _days(series: pl.Series) -> Any:
    """Days since the start of 1970."""
    ticks_a_day = 1.0
    if isinstance(series.dtype, pl.Datetime):
        ticks_a_day = _MICROSECONDS_A_DAY * {"ms": 1e-3, "us": 1, "ns": 1e3}[series.dtype.time_unit]
    return series.to_physical().to_numpy() / ticks_a_day


def _positions(series: pl.Series, measure: Measure, surprises: UnseenValues) -> Floats:
    levels, codes = coded(series)
    found = [measure.spellings.find(level) for level in levels]
    if unseen := [level for level, at in zip(levels, found, strict=True) if at is None]:
        surprises.unseen[measure.column] = unseen
    return np.array([*found, None], dtype=np.float64)[codes] + 1


def _contains(series: pl.Series, measure: Measure, texts: dict[tuple[str, bool], list[str]]) -> Any:
    """`texts` saves folding a column's case again for each of its keywords."""
    fold = str if measure.match_case else str.casefold
    key = (measure.column, measure.match_case)
    if key not in texts:
        texts[key] = [fold(text or "") for text in series.to_list()]
    word = fold(measure.words[0])
    return np.array([word in text for text in texts[key]], dtype=np.bool_)


def columns_with_gaps(
    block: Floats, measures: Sequence[Measure], row_numbers: Ints | range
) -> Ints:
    """The columns that have a missing value. Infinity is refused on the way."""
    gappy = np.zeros(len(measures), dtype=np.bool_)
    for rows in chunks(len(block), _ROWS_IN_CACHE):
        sizes = np.abs(block[rows])
        if sizes.item(sizes.argmax()) <= LARGEST:  # argmax finds NaN first
            continue
        gappy |= np.isnan(sizes).any(axis=0)
        for row, position in np.argwhere(sizes > LARGEST)[:1]:
            value = block[rows][row, position]
            raise NearwiseError(
                f"Column {quoted(measures[position].column)} holds "
                f"{'infinity' if np.isinf(value) else f'a number beyond {LARGEST}'} in row "
                f"{row_numbers[rows.start + row]}, and no distance can be measured to that. "
                "Correct the value, or leave the cell empty."
            )
    return gappy.nonzero()[0]
