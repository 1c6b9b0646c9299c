"""The step that turns a category into 0/1 columns, lumping its rare levels."""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from nearwise.arrays import Flags, Floats, Ints, State
from nearwise.features.kernels import write_ones
from nearwise.features.names import Spellings, level_text
from nearwise.features.steps import (
    FEW_ROWS,
    Coordinate,
    PartKey,
    Treatment,
    UnseenValues,
    require,
    stored_floats,
    stored_list,
)
from nearwise.formatting import counted
from nearwise.tables import family_of, means_missing, na_is_a_level

DEFAULT_LEVELS = 50

# After a column's real levels come two more entries. They are told apart by position, so a real
# level that is called "missing" or "other" is never confused with them.
_MISSING, _OTHER = -2, -1
_NO_SLOT, _LEFT_BLANK = -1, -2  # gower has no slot for a missing value, and leaves it blank


def coded(series: pl.Series) -> tuple[list[str], Ints]:
    """A column's levels in sorted order, and each row's position in them. Missing comes last."""
    if series.len() <= FEW_ROWS:
        values = series.to_list()
        distinct = sorted(set(values) - {None})
        code_of = {value: code for code, value in enumerate([*distinct, None])}
        codes = np.array([code_of[value] for value in values], dtype=np.int64)
        return [level_text(value) for value in distinct], codes
    if series.dtype == pl.Enum:
        series = series.cast(pl.String)
    levels = series.drop_nulls().unique().sort()
    if series.dtype == pl.String:
        found = series.cast(pl.Enum(levels)).to_physical()
    else:
        found = series.rank("dense") - 1
    codes = found.cast(pl.Int64).fill_null(len(levels)).to_numpy(writable=True)
    return [level_text(value) for value in levels.to_list()], codes


class CategorySpec(NamedTuple):
    column: str
    most_levels: int | None = None
    drop_most_frequent: bool = False


@dataclass(eq=False)
class CategoryColumn:
    spec: CategorySpec
    levels: list[str]
    codes: Ints

    @property
    def key(self) -> PartKey:
        return ("category", self.spec.column)

    @functools.cached_property
    def has_lookalikes(self) -> bool:
        """Whether a level that a fit has not seen could be another spelling of one it has."""
        return len(set(map(family_of, self.levels))) < len(self.levels)

    def select(self, columns: Collection[str]) -> "CategoryColumn | None":
        return self if self.spec.column in columns else None

    def fit(self, rows: Ints, gower: bool) -> "CategoryStep":
        counts = np.bincount(self.codes.take(rows), minlength=len(self.levels) + 2)
        seen = counts[:_MISSING] > 0
        lumped = _beyond_most_frequent(counts[:_MISSING], self.spec.most_levels)
        if len(lumped):
            counts[_OTHER] = counts[lumped].sum()
            counts[lumped] = 0
        if gower:
            counts[_MISSING] = 0
        if np.count_nonzero(counts) < 2 or (self.spec.drop_most_frequent and not gower):
            counts[counts.argmax()] = 0
        slots = np.full(len(counts), _NO_SLOT)
        (encoded,) = counts.nonzero()
        slots[encoded] = np.arange(len(encoded))
        if len(lumped):
            slots[lumped] = slots[:_MISSING][~seen] = slots[_OTHER]
        return CategoryStep(self.spec.column, gower, self.levels, seen, slots)


def _beyond_most_frequent(counts: Ints, most: int | None) -> Ints:
    """The levels to lump. Equal counts go by sorted order, and one level alone is no lump."""
    if most is None or (present := np.count_nonzero(counts)) <= most + 1:
        return np.empty(0, dtype=np.int64)
    return np.argsort(-counts, kind="stable")[most:present]


@dataclass(eq=False)
class CategoryStep:
    column: str
    gower: bool
    levels: list[str]  # shared with the prepared column, so it may hold more than were seen
    seen: Flags
    slots: Ints  # each level's 0/1 column or gower code; then that of missing, and of the lump

    def __post_init__(self) -> None:
        self._slot_count = int(self.slots.max()) + 1
        # A constant keeps one coordinate, always 0, so that no fit is ever without coordinates.
        self.width = 1 if self.gower else max(self._slot_count, 1)

    @property
    def key(self) -> PartKey:
        return ("category", self.column)

    @property
    def scales(self) -> Floats:
        return np.full(self.width, 1.0 if self._slot_count else np.inf)

    @functools.cached_property
    def _known(self) -> tuple[list[str], Spellings, list[int]]:
        levels = [self.levels[code] for code in np.flatnonzero(self.seen)]
        return levels, Spellings(levels), self.slots[:_MISSING][self.seen].tolist()

    def _slots_for(self, part: CategoryColumn) -> Ints:
        if part.levels is self.levels and not part.has_lookalikes:
            return self.slots
        missing, other = self.slots.item(_MISSING), self.slots.item(_OTHER)
        found = [other if slot is None else slot for slot in map(self._slot_of, part.levels)]
        return np.array([*found, missing, other])

    def _slot_of(self, level: str) -> int | None:
        """None for an unseen level. New rows may spell out as "NA" what was blank in training."""
        levels, spellings, known = self._known
        if (at := spellings.find(level)) is not None:
            return known[at]
        missing: int = _LEFT_BLANK if self.gower else self.slots.item(_MISSING)
        if missing != _NO_SLOT:
            return missing if means_missing(level) else None
        # With no blank in training, only the reader's own marker is more likely one than a level.
        is_marker = level == "NA" and not na_is_a_level(pl.Series(levels, dtype=pl.String))
        return missing if is_marker else None

    def write(self, part: CategoryColumn, rows: Ints, out: Floats, start: int) -> None:
        slots = self._slots_for(part)
        if not self.gower:
            write_ones(part.codes, rows, slots, out, start)
        elif self._slot_count:
            codes = np.where(slots == _NO_SLOT, self._slot_count, slots).astype(np.float64)
            codes[_MISSING] = codes[slots == _LEFT_BLANK] = np.nan
            out[:, start] = codes[part.codes[rows]]

    def read(self, frame: pl.DataFrame, first_row: int, surprises: UnseenValues) -> CategoryColumn:
        levels, codes = coded(frame.get_column(self.column))
        if unseen := [level for level in levels if self._slot_of(level) is None]:
            surprises.unseen[self.column] = unseen
        return CategoryColumn(CategorySpec(self.column), levels, codes)

    def coordinates(self) -> list[Coordinate]:
        if self.gower or not self._slot_count:
            return [Coordinate(self.column, "level", ("codes",), self.column)]
        levels, _, slots = self._known
        named: dict[int, tuple[str | tuple[str], str]] = {
            slot: (level, level) for level, slot in zip(levels, slots, strict=True)
        }
        named[int(self.slots[_MISSING])] = (("missing",), "missing")
        named[int(self.slots[_OTHER])] = (("other",), "other")
        return [
            Coordinate(self.column, "level", named[slot][0], f"{self.column} {named[slot][1]}")
            for slot in range(self.width)
        ]

    def treatments(self) -> list[Treatment]:
        if not self._slot_count:
            return [Treatment(self.column, "category", "constant, so it counts for nothing")]
        levels, _, slots = self._known
        done = [counted(len(levels), "level")]
        shared = slots.count(self.slots[_OTHER])
        if shared > 1:
            done.append(f"the {shared:,} rarest lumped")
        if self.slots[_MISSING] != _NO_SLOT:
            done.append("missing as one more")
        done.append("as codes" if self.gower else f"as {counted(self.width, '0/1 column')}")
        return [Treatment(self.column, "category", ", ".join(done))]

    def to_state(self) -> State:
        levels, _, slots = self._known
        return {
            "step": "category",
            "column": self.column,
            "levels": levels,
            "slots": np.array([*slots, *self.slots[_MISSING:]], dtype=np.int64),
        }

    @classmethod
    def from_state(cls, state: State, gower: bool) -> "CategoryStep":
        levels = stored_list(state, "levels", str)
        slots = stored_floats(state, "slots", (len(levels) + 2,))
        used = np.unique(slots[slots != _NO_SLOT])
        require(np.array_equal(used, np.arange(len(used))), "slots")
        seen = np.ones(len(levels), dtype=np.bool_)
        return cls(state["column"], gower, levels, seen, slots.astype(np.int64))
