"""How numbers, dates, ordered levels, booleans and keywords are each read off as one number."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import polars as pl

from nearwise.arrays import Floats, Ints, State
from nearwise.errors import NearwiseError
from nearwise.features.kernels import LARGEST
from nearwise.features.levels import FEW_ROWS, LevelIndex, factorize
from nearwise.features.steps import (
    Coordinate,
    UnseenValues,
    check_room,
    require,
    stored_list,
)
from nearwise.features.transforms import Transform
from nearwise.formatting import quoted
from nearwise.runtime.threads import chunks, parallel_map
from nearwise.tables import Kind

NumericRole = Literal["number", "date", "ordered", "flag", "keyword"]
SUITED_KINDS: dict[NumericRole, tuple[Kind, ...]] = {
    "number": ("integer", "number"),
    "date": ("date", "datetime"),
    "ordered": get_args(Kind),
    "flag": ("boolean",),
    "keyword": ("text",),
}
_MICROSECONDS_A_DAY = 86_400e6
_ROWS_IN_CACHE = 4096


@dataclass(frozen=True)
class NumericFeature:
    """One number per row, taken from one column."""

    column: str
    role: NumericRole
    words: tuple[str, ...] = ()  # the levels in order, or the one keyword
    match_case: bool = False
    transform: Transform | None = None

    @property
    def is_flag(self) -> bool:
        return self.role in ("flag", "keyword")

    @functools.cached_property
    def level_index(self) -> LevelIndex:
        return LevelIndex(self.words)

    def suits(self, kind: Kind) -> bool:
        return kind in SUITED_KINDS[self.role]

    def fold(self, text: str) -> str:
        """A text or the keyword, in the form in which they are compared."""
        return text if self.match_case else text.casefold()

    @functools.cached_property
    def coordinate(self) -> Coordinate:
        if self.role == "keyword":
            word = self.words[0]
            return Coordinate(self.column, "flag", ("keyword", word), f"{self.column} {word}")
        return Coordinate(self.column, "flag" if self.is_flag else "number", None, self.column)

    def to_state(self) -> State:
        return {
            "column": self.column,
            "reading": self.role,
            "words": list(self.words),
            "match_case": self.match_case,
            "transform": self.transform and list(self.transform),
        }

    @classmethod
    def from_state(cls, state: State) -> "NumericFeature":
        role, words = state["reading"], tuple(stored_list(state, "words", str))
        require(role in get_args(NumericRole), "reading")
        require(role != "keyword" or len(words) == 1, "keyword")
        transform = Transform(*state["transform"]) if state["transform"] else None
        return cls(state["column"], role, words, bool(state["match_case"]), transform)


def read_features(
    frame: pl.DataFrame, features: Sequence[NumericFeature], unseen: UnseenValues
) -> Floats:
    """Rows x features, with NaN where a value is missing."""
    texts: dict[tuple[str, bool], list[str]] = {}
    if frame.height <= FEW_ROWS:
        # Taking the rows whole spares a call for each column that needs no converting.
        stored = dict(zip(frame.columns, zip(*frame.rows(), strict=True), strict=False))
        values: list[float | None] = []
        for each in features:
            is_stored = stored and each.role in ("number", "flag")
            values.extend(stored[each.column] if is_stored else _read(frame, each, texts, unseen))
        return np.array(values, dtype=np.float64).reshape(len(features), -1).T.copy()
    check_room(frame.height, len(features))
    arrays = [_read(frame, feature, texts, unseen) for feature in features]
    block = np.empty((frame.height, len(features)))

    def copy(rows: slice) -> None:
        block[rows] = np.array([array[rows] for array in arrays], np.float64).T

    parallel_map(copy, chunks(frame.height, _ROWS_IN_CACHE))
    return block


def _read(
    frame: pl.DataFrame,
    feature: NumericFeature,
    texts: dict[tuple[str, bool], list[str]],
    unseen: UnseenValues,
) -> Any:
    series = frame.get_column(feature.column)
    if feature.role == "keyword":
        return _contains(series, feature, texts)
    if feature.role == "ordered":
        return _positions(series, feature, unseen)
    if feature.role == "date":
        return _days(series)
    return (series if series.dtype.is_numeric() else series.cast(pl.Float64)).to_numpy()


def _days(series: pl.Series) -> Any:
    """Days since the start of 1970."""
    ticks_a_day = 1.0
    if isinstance(series.dtype, pl.Datetime):
        ticks_a_day = _MICROSECONDS_A_DAY * {"ms": 1e-3, "us": 1, "ns": 1e3}[series.dtype.time_unit]
    return series.to_physical().to_numpy() / ticks_a_day


def _positions(series: pl.Series, feature: NumericFeature, unseen: UnseenValues) -> Floats:
    levels, codes = factorize(series)
    found = [feature.level_index.find(level) for level in levels]
    if new := [level for level, at in zip(levels, found, strict=True) if at is None]:
        unseen.levels[feature.column] = new
    return np.array([*found, None], dtype=np.float64)[codes] + 1


def _contains(
    series: pl.Series, feature: NumericFeature, texts: dict[tuple[str, bool], list[str]]
) -> Any:
    """`texts` saves folding a column's case again for each of its keywords."""
    key = (feature.column, feature.match_case)
    if key not in texts:
        texts[key] = [feature.fold(text or "") for text in series.to_list()]
    word = feature.fold(feature.words[0])
    return np.array([word in text for text in texts[key]], dtype=np.bool_)


def keywords_only(series: pl.Series, keywords: Sequence[NumericFeature]) -> pl.Series:
    """Each text reduced to the keywords that it contains, as in "|oak|plum|".

    A keyword inside one of those was in the text too. The mark is in no keyword, so none can arise
    across it, and it keeps a keyword such as "NA" from being read as a blank.
    """
    taken = "".join(keyword.fold(keyword.words[0]) for keyword in keywords)
    marks = itertools.chain("|;~", map(chr, itertools.count(0x2500)))
    mark = next(each for each in marks if each not in taken)
    flags = read_features(series.to_frame(), keywords, UnseenValues())
    parts = [
        pl.when(pl.Series(flag > 0)).then(pl.lit(keyword.words[0] + mark))
        for keyword, flag in zip(keywords, flags.T, strict=True)
    ]
    reduced = pl.concat_str(pl.lit(mark), *parts, ignore_nulls=True)
    return pl.select(pl.when(series.is_not_null()).then(reduced).alias(series.name)).to_series()


def incomplete_columns(
    block: Floats, features: Sequence[NumericFeature], row_numbers: Ints | range
) -> Ints:
    """The columns that have a missing value. Infinity is refused on the way."""
    incomplete = np.zeros(len(features), dtype=np.bool_)
    for rows in chunks(len(block), _ROWS_IN_CACHE):
        sizes = np.abs(block[rows])
        if sizes.item(sizes.argmax()) <= LARGEST:  # argmax finds NaN first
            continue
        incomplete |= np.isnan(sizes).any(axis=0)
        for row, position in np.argwhere(sizes > LARGEST)[:1]:
            value = block[rows][row, position]
            raise NearwiseError(
                f"Column {quoted(features[position].column)} holds "
                f"{'infinity' if np.isinf(value) else f'a number beyond {LARGEST}'} in row "
                f"{row_numbers[rows.start + row]}, and no distance can be measured to that. "
                "Correct the value, or leave the cell empty."
            )
    return incomplete.nonzero()[0]
