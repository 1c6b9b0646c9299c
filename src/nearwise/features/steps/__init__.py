"""The steps of a recipe, one to a file. Every `Step` that a file here defines is found.

    Step.claim        chooses columns, once, from the training rows
    Step.prepare      reads them into arrays, and learns nothing
    Step.fit          learns from some of those rows, once for each resample
    FittedStep.apply  writes coordinates, for prepared rows or for new ones that it has `read`

This file has the two base classes and what steps share. `text.py` is the plainest example. A step
that learns nothing can be one class with both bases, whose `fit` returns itself.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

import numpy as np
import polars as pl

from nearwise.arrays import Encoding, Floats, Ints, State
from nearwise.errors import warn
from nearwise.features.planner import ColumnTypes, Planner
from nearwise.formatting import joined, listing, quoted
from nearwise.runtime.memory import check_fits
from nearwise.tables import Schema

CoordinateKind = Literal["number", "level", "flag", "text"]
Item = TypeVar("Item")

_MOST_LEVELS_GATHERED = 100_000  # so that a file of any length takes flat memory


class Coordinate(NamedTuple):
    source: str  # the column that explanations and the audit credit it to
    kind: CoordinateKind
    detail: Hashable  # tells it from the source's other coordinates, in any fit
    label: str


class ColumnUse(NamedTuple):
    """What was done with a source column, in words."""

    source: str
    role: str
    done: str
    lam: float | None = None


@dataclass
class UnseenValues:
    """What new rows hold that the training rows did not, gathered to warn once per call."""

    levels: dict[str, list[str]] = field(default_factory=dict)
    not_positive: list[str] = field(default_factory=list)
    far_outside: dict[str, str] = field(default_factory=dict)  # an example for each column

    def add(self, more: "UnseenValues") -> None:
        for column, levels in more.levels.items():
            known = self.levels.setdefault(column, [])
            if len(known) < _MOST_LEVELS_GATHERED:
                known[:] = dict.fromkeys(known + levels)
        self.not_positive[:] = dict.fromkeys(self.not_positive + more.not_positive)
        self.far_outside = more.far_outside | self.far_outside

    def warn(self) -> None:
        if self.levels:
            places = [f"{listing(levels, 3)} in {quoted(c)}" for c, levels in self.levels.items()]
            warn(
                f"Some levels were not seen in training: {_some_of(places)}. Their rows are still "
                "used, but matched on the other columns. Check the spelling, or train on rows "
                "that have those levels."
            )
        if self.not_positive:
            warn(
                f"The transform of {listing(self.not_positive)} needs values above 0, so values "
                "of 0 or less count as the smallest one seen in training. If they are real, train "
                "with the transform 'yeojohnson'."
            )
        if self.far_outside:
            places = [f"{quoted(c)} ({example})" for c, example in self.far_outside.items()]
            warn(
                f"Some values are far outside the range seen in training: {_some_of(places)}. No "
                "training row is like those rows, so their results cannot be trusted. Check the "
                "unit, and whether such a value is a code for missing."
            )


def _some_of(places: list[str]) -> str:
    rest = f"others in {len(places) - 5:,} more columns"
    return joined([*places[:5], rest] if len(places) > 6 else places)


class _OnColumns:
    kind: ClassVar[str]  # its name in the model file, and the role of its columns
    column: str

    @property
    def columns(self) -> Sequence[str]:
        """Every column that it reads. Its coordinates are credited to the first."""
        return (self.column,)

    @property
    def key(self) -> Hashable:
        """Tells a step from a recipe's others, and is the same once it is fitted."""
        return (self.kind, *self.columns)


class FittedStep(_OnColumns, ABC):
    """What a step learned, as plain numbers. It writes `width` coordinates."""

    width: int
    writes_zeros: ClassVar[bool] = False  # so that `out` need not be cleared for it

    @abstractmethod
    def read(self, frame: pl.DataFrame, first_row: int, unseen: UnseenValues) -> Any:
        """New rows in the form that `Step.prepare` gives. Errors count rows from `first_row`."""

    @abstractmethod
    def apply(self, data: Any, rows: Ints, out: Floats, start: int) -> None:
        """Write some rows' coordinates into the zeros of `out`, from column `start` on.

        They must be finite, except that the "mixed" encoding takes NaN for a blank.
        """

    @abstractmethod
    def coordinates(self) -> list[Coordinate]: ...

    @abstractmethod
    def uses(self) -> list[ColumnUse]:
        """What was done with each of its columns."""

    @abstractmethod
    def to_state(self) -> State:
        """What `Step.from_state` needs: JSON values and numpy arrays."""

    def scales(self) -> Floats:
        """The divisor last applied to each coordinate: 1 for none, infinite for a constant."""
        return np.ones(self.width)

    def redact(self, series: pl.Series) -> pl.Series:
        """One of its columns, less whatever makes no difference to the coordinates."""
        return series

    def release_rows(self) -> None:
        """Finish whatever was put off, so as to hold on to no prepared data."""


class Step(_OnColumns, ABC):
    """Something to be done with some columns, before anything is learned."""

    # The options of `Recipe` that name its columns, each with the types it takes (None for any).
    options: ClassVar[Mapping[str, ColumnTypes | None]] = {}
    order: ClassVar[int] = 100  # its coordinates' place among those of other steps
    is_default: ClassVar[bool] = False  # it claims last, to take the columns that are left
    replaces_default: ClassVar[bool] = True  # or else its columns are also used as usual

    @classmethod
    @abstractmethod
    def claim(cls, planner: Planner) -> Sequence["Step"]:
        """The steps of this kind that the table gets."""

    @abstractmethod
    def prepare(self, frame: pl.DataFrame, row_numbers: Ints | range) -> Any:
        """Its columns as arrays, for `fit` and `apply`. Errors call the rows by `row_numbers`."""

    @abstractmethod
    def fit(self, data: Any, rows: Ints, encoding: Encoding) -> FittedStep:
        """Learn from these rows alone, which may repeat. Threads share `data`."""

    @staticmethod
    @abstractmethod
    def from_state(state: State, schema: Schema, encoding: Encoding) -> FittedStep:
        """A fitted step from a model file, which may be damaged: check it with `require`."""

    def roles(self) -> list[tuple[str, str]]:
        return [(column, self.kind) for column in self.columns]

    def estimated_width(self, frame: pl.DataFrame) -> int:
        return 1

    def unabridged(self) -> "Step":
        """The step without the default limits that plain kNN needs, such as on levels."""
        return self

    def select(self, data: Any, columns: Collection[str]) -> "tuple[Step, Any] | None":
        """The step and data for just the coordinates that are credited to `columns`."""
        return (self, data) if self.columns[0] in columns else None


def check_room(rows: int, width: int, widths: Mapping[str, int] | None = None) -> None:
    """Refuse a block of coordinates that memory cannot hold, naming the widest source column."""
    remedy = "Use fewer rows, or leave columns out with drop (--drop)."
    if widths and (most := max(widths.values())) > 1:
        remedy = (
            f"{quoted(max(widths, key=widths.__getitem__))} alone makes {most:,} of them. Use "
            "fewer rows, fewer levels with lump (--lump), or fewer columns with drop (--drop)."
        )
    check_fits(8 * rows * width, f"{rows:,} rows of {width:,} coordinates", remedy)


def stored_floats(state: State, name: str, shape: tuple[int | None, ...]) -> Floats:
    """A finite array from a model file, of this shape. None allows any length."""
    array = np.array(state[name], dtype=np.float64, order="C")
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    require(fits and bool(np.isfinite(array).all()), name)
    return array


def stored_list(state: State, name: str, item_type: type[Item]) -> list[Item]:
    items = state[name]
    require(isinstance(items, list) and all(isinstance(item, item_type) for item in items), name)
    return list(items)


def require(condition: bool, what: str) -> None:
    """Kernels trust their arguments, so a stored recipe is checked before it reaches one."""
    if not condition:
        raise ValueError(f"it has invalid {what}")
