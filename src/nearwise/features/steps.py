"""What every kind of column provides, before and after fitting."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

import numpy as np
import polars as pl

from nearwise.arrays import Floats, Ints, State
from nearwise.errors import warn
from nearwise.formatting import joined, listing, quoted
from nearwise.runtime.memory import check_fits

CoordinateKind = Literal["number", "level", "flag", "text"]
PartKey = tuple[str, ...]
Item = TypeVar("Item")

# Up to this many rows, Python's own values are quicker than a call into polars.
FEW_ROWS = 16
_MOST_LEVELS_GATHERED = 100_000  # so that a file of any length takes flat memory


class Coordinate(NamedTuple):
    source: str
    kind: CoordinateKind
    detail: Hashable  # tells it from the source's other coordinates, in any fit
    label: str


class Treatment(NamedTuple):
    """What was done with a source column, in words."""

    source: str
    role: str
    done: str
    lam: float | None = None


@dataclass
class UnseenValues:
    """What new rows hold that the training rows did not, gathered to warn once per call."""

    unseen: dict[str, list[str]] = field(default_factory=dict)
    not_positive: list[str] = field(default_factory=list)

    def add(self, more: "UnseenValues") -> None:
        for column, levels in more.unseen.items():
            known = self.unseen.setdefault(column, [])
            if len(known) < _MOST_LEVELS_GATHERED:
                known[:] = dict.fromkeys(known + levels)
        self.not_positive[:] = dict.fromkeys(self.not_positive + more.not_positive)

    def warn(self) -> None:
        if self.unseen:
            places = [f"{listing(levels, 3)} in {quoted(c)}" for c, levels in self.unseen.items()]
            if len(places) > 6:
                places[5:] = [f"others in {len(places) - 5:,} more columns"]
            warn(
                f"Some levels were not seen in training: {joined(places)}. Their rows are still "
                "used, but matched on the other columns. Check the spelling, or train on rows "
                "that have those levels."
            )
        if self.not_positive:
            warn(
                f"The transform of {listing(self.not_positive)} needs values above 0, so values "
                "of 0 or less count as the smallest one seen in training. If they are real, train "
                "with the transform 'yeojohnson'."
            )


class Step(Protocol):
    """What was learned about one part. It writes `width` coordinates, from column `start` on."""

    @property
    def key(self) -> PartKey: ...

    @property
    def width(self) -> int: ...

    @property
    def scales(self) -> Floats: ...

    def write(self, part: Any, rows: Ints, out: Floats, start: int) -> None:
        """Encode some rows of a prepared part. `out` starts as zeros."""

    def read(self, frame: pl.DataFrame, first_row: int, surprises: UnseenValues) -> "Part":
        """The part that new rows make."""

    def coordinates(self) -> list[Coordinate]: ...

    def treatments(self) -> list[Treatment]: ...

    def to_state(self) -> State: ...


class Part(Protocol):
    """Some source columns as arrays, with nothing learned from them."""

    @property
    def key(self) -> PartKey: ...

    def select(self, columns: Collection[str]) -> "Part | None":
        """What of this part comes from `columns`."""

    def fit(self, rows: Ints, gower: bool) -> Step: ...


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
        raise ValueError(f"the stored recipe has invalid {what}")
