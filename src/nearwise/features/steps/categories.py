"""The step that turns a category into 0/1 columns or one of codes, lumping its rare levels."""

import functools
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nearwise.arrays import Encoding, Flags, Floats, Ints, State
from nearwise.errors import NearwiseError
from nearwise.features.kernels import write_ones
from nearwise.features.levels import LevelIndex, factorize
from nearwise.features.options import EVERY_COLUMN, option_name
from nearwise.features.planner import NUMBERS, FindingText, Planner
from nearwise.features.steps import (
    ColumnUse,
    Coordinate,
    FittedStep,
    Step,
    UnseenValues,
    require,
    stored_floats,
    stored_list,
)
from nearwise.formatting import counted, listing, quoted
from nearwise.tables import Schema, means_missing, na_is_a_level, spelling_key

DEFAULT_LEVELS = 50
_MANY_LEVELS = FindingText(
    "many_levels",
    f"{{}} has many levels, so all but the {DEFAULT_LEVELS} most frequent are lumped into one. "
    "lump (--lump) sets how many are kept.",
    f"{{}} have many levels, so all but the {DEFAULT_LEVELS} most frequent of each are lumped "
    "into one. lump (--lump) sets how many are kept.",
    order=10,
)

# After a column's real levels come two more entries. They are told apart by position, so a real
# level that is called "missing" or "other" is never confused with them.
_MISSING, _OTHER = -2, -1
_NO_SLOT, _LEFT_BLANK = -1, -2  # a missing value has no code, and stays blank


@dataclass(eq=False)
class LevelCodes:
    levels: list[str]
    codes: Ints

    @functools.cached_property
    def has_stray_spellings(self) -> bool:
        """Whether a level that a fit has not seen could be another spelling of one it has."""
        return len(set(map(spelling_key, self.levels))) < len(self.levels)


@dataclass(frozen=True)
class CategoryStep(Step):
    kind = "category"
    options = {"categorical": None, "also_categorical": NUMBERS, "lump": None}  # noqa: RUF012
    order = 20
    is_default = True

    column: str
    most_levels: int | None
    drop_most_frequent: bool
    is_limit_asked: bool = False
    codes_every_level: bool = False  # also those of rows that it is not fitted on

    @classmethod
    def claim(cls, planner: Planner) -> list["CategoryStep"]:
        """The columns that are named as categories, and all that no other step has taken."""
        named, steps = planner.named, []
        for other in ("ordered", "also_categorical"):
            if both := named["categorical"].keys() & named[other].keys():
                raise NearwiseError(
                    f"Both {option_name('categorical')} and {option_name(other)} name "
                    f"{listing(sorted(both))}. Keep one of the two."
                )
        for column in planner.columns:
            is_asked = column in named["categorical"] or column in named["also_categorical"]
            if is_asked or column not in planner.claimed:
                drops = planner.recipe.dummies == "drop-most-frequent"
                has_limit = column in named["lump"] or EVERY_COLUMN in planner.recipe.lump
                steps.append(cls(column, _most_levels(planner, column), drops, has_limit))
            elif column in named["lump"]:
                raise NearwiseError(
                    f"lump (--lump) names {quoted(column)}, which is not used as a category. "
                    "Name it in categorical (--categorical) too."
                )
        return steps

    def unabridged(self) -> "CategoryStep":
        """A code is only a name, so giving one to every level teaches a fit nothing."""
        return (
            self if self.is_limit_asked else replace(self, most_levels=None, codes_every_level=True)
        )

    def estimated_width(self, frame: pl.DataFrame) -> int:
        return min(frame.get_column(self.column).n_unique(), self.most_levels or frame.height)

    def prepare(self, frame: pl.DataFrame, row_numbers: Ints | range) -> LevelCodes:
        return LevelCodes(*factorize(frame.get_column(self.column)))

    def fit(self, data: LevelCodes, rows: Ints, encoding: Encoding) -> "FittedCategory":
        as_codes = encoding == "mixed"
        codes = data.codes if self.codes_every_level else data.codes.take(rows)
        counts = np.bincount(codes, minlength=len(data.levels) + 2)
        seen = counts[:_MISSING] > 0
        lumped = _beyond_most_frequent(counts[:_MISSING], self.most_levels)
        if len(lumped):
            counts[_OTHER] = counts[lumped].sum()
            counts[lumped] = 0
        if as_codes:
            counts[_MISSING] = 0
        if np.count_nonzero(counts) < 2 or (self.drop_most_frequent and not as_codes):
            counts[counts.argmax()] = 0
        slots = np.full(len(counts), _NO_SLOT)
        (encoded,) = counts.nonzero()
        slots[encoded] = np.arange(len(encoded))
        if len(lumped):
            slots[lumped] = slots[:_MISSING][~seen] = slots[_OTHER]
        return FittedCategory(self.column, as_codes, data.levels, seen, slots)

    @staticmethod
    def from_state(state: State, schema: Schema, encoding: Encoding) -> "FittedCategory":
        levels = stored_list(state, "levels", str)
        slots = stored_floats(state, "slots", (len(levels) + 2,))
        used = np.unique(slots[slots != _NO_SLOT])
        require(np.array_equal(used, np.arange(len(used))), "slots")
        seen, as_codes = np.ones(len(levels), dtype=np.bool_), encoding == "mixed"
        return FittedCategory(state["column"], as_codes, levels, seen, slots.astype(np.int64))


def _most_levels(planner: Planner, column: str) -> int | None:
    most: int | None = DEFAULT_LEVELS
    if column in planner.named["lump"] or EVERY_COLUMN in planner.recipe.lump:
        most = planner.named["lump"].get(column, planner.recipe.lump.get(EVERY_COLUMN))
    elif planner.frame.get_column(column).drop_nulls().n_unique() > DEFAULT_LEVELS + 1:
        planner.report(_MANY_LEVELS, column)
    return most


def _beyond_most_frequent(counts: Ints, most: int | None) -> Ints:
    """The levels to lump. Equal counts go by sorted order, and one level alone is no lump."""
    if most is None or (present := np.count_nonzero(counts)) <= most + 1:
        return np.empty(0, dtype=np.int64)
    return np.argsort(-counts, kind="stable")[most:present]


@dataclass(eq=False)
class FittedCategory(FittedStep):
    kind = "category"

    column: str
    as_codes: bool
    levels: list[str]  # shared with the prepared column, so it may hold more than were seen
    seen: Flags
    slots: Ints  # each level's 0/1 column or code; then that of missing, and of the lump

    def __post_init__(self) -> None:
        self._slot_count = int(self.slots.max()) + 1
        # A constant keeps one coordinate, always 0, so that no fit is ever without coordinates.
        self.width = 1 if self.as_codes else max(self._slot_count, 1)

    def scales(self) -> Floats:
        return np.full(self.width, 1.0 if self._slot_count else np.inf)

    @functools.cached_property
    def _known(self) -> tuple[list[str], LevelIndex, list[int]]:
        levels = [self.levels[code] for code in np.flatnonzero(self.seen)]
        return levels, LevelIndex(levels), self.slots[:_MISSING][self.seen].tolist()

    def _slots_for(self, data: LevelCodes) -> Ints:
        if data.levels is self.levels and not data.has_stray_spellings:
            return self.slots
        missing, other = self.slots.item(_MISSING), self.slots.item(_OTHER)
        found = [other if slot is None else slot for slot in map(self._slot_of, data.levels)]
        return np.array([*found, missing, other])

    def _slot_of(self, level: str) -> int | None:
        """None for an unseen level. New rows may spell out as "NA" what was blank in training."""
        levels, index, known = self._known
        if (at := index.find(level)) is not None:
            return known[at]
        missing: int = _LEFT_BLANK if self.as_codes else self.slots.item(_MISSING)
        if missing != _NO_SLOT:
            return missing if means_missing(level) else None
        # With no blank in training, only the reader's own marker is more likely one than a level.
        is_marker = level == "NA" and not na_is_a_level(pl.Series(levels, dtype=pl.String))
        return missing if is_marker else None

    def apply(self, data: LevelCodes, rows: Ints, out: Floats, start: int) -> None:
        slots = self._slots_for(data)
        if not self.as_codes:
            write_ones(data.codes, rows, slots, out, start)
        elif self._slot_count:
            codes = np.where(slots == _NO_SLOT, self._slot_count, slots).astype(np.float64)
            codes[_MISSING] = codes[slots == _LEFT_BLANK] = np.nan
            out[:, start] = codes[data.codes[rows]]

    def read(self, frame: pl.DataFrame, first_row: int, unseen: UnseenValues) -> LevelCodes:
        levels, codes = factorize(frame.get_column(self.column))
        if new := [level for level in levels if self._slot_of(level) is None]:
            unseen.levels[self.column] = new
        return LevelCodes(levels, codes)

    def coordinates(self) -> list[Coordinate]:
        if self.as_codes or not self._slot_count:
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

    def uses(self) -> list[ColumnUse]:
        if not self._slot_count:
            return [ColumnUse(self.column, "category", "constant, so it counts for nothing")]
        levels, _, slots = self._known
        done = [counted(len(levels), "level")]
        shared = slots.count(self.slots[_OTHER])
        if shared > 1:
            done.append(f"the {shared:,} rarest lumped")
        if self.slots[_MISSING] != _NO_SLOT:
            done.append("missing as one more")
        done.append("as codes" if self.as_codes else f"as {counted(self.width, '0/1 column')}")
        return [ColumnUse(self.column, "category", ", ".join(done))]

    def to_state(self) -> State:
        levels, _, slots = self._known
        return {
            "column": self.column,
            "levels": levels,
            "slots": np.array([*slots, *self.slots[_MISSING:]], dtype=np.int64),
        }
