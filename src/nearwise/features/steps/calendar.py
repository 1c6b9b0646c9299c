"""The step that gives a date its weekday, season and time of day. Its trend is a plain number."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearwise.arrays import Encoding, Floats, Ints, State
from nearwise.features.planner import ColumnTypes, Planner
from nearwise.features.steps import (
    ColumnUse,
    Coordinate,
    FittedStep,
    Step,
    UnseenValues,
    require,
    stored_list,
)
from nearwise.formatting import joined
from nearwise.tables import Schema

Moments = NDArray[np.datetime64]

_DATES = ColumnTypes("dates", ("date", "datetime"))
_DAY, _YEAR = np.timedelta64(1, "D"), np.timedelta64(365, "D")
_WEEKDAYS = ("thursday", "friday", "saturday", "sunday", "monday", "tuesday", "wednesday")  # 1970
_MONTHS = tuple(f"month {month}" for month in range(1, 13))
# Each part's coordinates. A cycle is a sine and a cosine, so that its end is near its start, and
# also a position, on which a learned model can single out a stretch of days or hours.
_COORDINATES = {
    "weekday": dict.fromkeys(_WEEKDAYS, "flag"),
    "season": dict.fromkeys(["year position", "year sine", "year cosine"], "number"),
    "fixed holidays": {"day of the year": "level"},
    "month": dict.fromkeys(_MONTHS, "flag"),
    "day of the month": {"month position": "number"},
    "time of day": dict.fromkeys(["day position", "day sine", "day cosine"], "number"),
}


@dataclass(frozen=True)
class CalendarStep(Step, FittedStep):
    kind = "calendar"
    options = {"calendar": _DATES}  # noqa: RUF012
    order = 15
    replaces_default = False

    column: str
    parts: tuple[str, ...]
    keeps_blanks: bool = False

    @classmethod
    def claim(cls, planner: Planner) -> list["CalendarStep"]:
        dates = {c: _moments(planner.frame.get_column(c)) for c in planner.named["calendar"]}
        return [cls(c, parts) for c in dates if (parts := _recurring_parts(dates[c]))]

    @property
    def width(self) -> int:  # type: ignore[override]
        return sum(len(_COORDINATES[part]) for part in self.parts)

    def estimated_width(self, frame: pl.DataFrame) -> int:
        return self.width

    def prepare(self, frame: pl.DataFrame, row_numbers: Ints | range) -> Moments:
        return _moments(frame.get_column(self.column))

    def fit(self, data: Moments, rows: Ints, encoding: Encoding) -> "CalendarStep":
        # The days of the year are too many for 0/1 columns, so they serve only as codes.
        parts = tuple(p for p in self.parts if encoding == "mixed" or p != "fixed holidays")
        return CalendarStep(self.column, parts, encoding == "mixed")

    def read(self, frame: pl.DataFrame, first_row: int, unseen: UnseenValues) -> Moments:
        return _moments(frame.get_column(self.column))

    def apply(self, data: Moments, rows: Ints, out: Floats, start: int) -> None:
        moments = data[rows]
        values = np.column_stack([_values(part, moments) for part in self.parts]).astype(np.float64)
        values[np.isnat(moments)] = np.nan if self.keeps_blanks else 0
        out[:, start : start + self.width] = values

    def coordinates(self) -> list[Coordinate]:
        named: list[Any] = [item for part in self.parts for item in _COORDINATES[part].items()]
        return [
            Coordinate(self.column, kind, name, f"{self.column} {name}") for name, kind in named
        ]

    def uses(self) -> list[ColumnUse]:
        return [ColumnUse(self.column, self.kind, f"its {joined(list(self.parts))}")]

    def to_state(self) -> State:
        return {"column": self.column, "parts": list(self.parts)}

    @staticmethod
    def from_state(state: State, schema: Schema, encoding: Encoding) -> "CalendarStep":
        parts = tuple(stored_list(state, "parts", str))
        require(bool(parts) and set(parts) <= _COORDINATES.keys(), "calendar parts")
        require(schema[state["column"]] in _DATES.kinds, "columns")
        return CalendarStep(state["column"], parts, encoding == "mixed")


def _moments(series: pl.Series) -> Moments:
    """As the clock read where the dates were taken, since that is what people live by."""
    if isinstance(series.dtype, pl.Datetime) and series.dtype.time_zone:
        series = series.dt.replace_time_zone(None)
    return series.to_numpy().astype("datetime64[s]")


def _recurring_parts(moments: Moments) -> tuple[str, ...]:
    """Those that vary, in dates that run long enough for them to come round again."""
    moments = moments[~np.isnat(moments)]
    if not len(moments):
        return ()
    span, days = moments.max() - moments.min(), np.unique(moments.astype("datetime64[D]"))
    step = np.append(np.diff(days), _YEAR).min()  # monthly dates have no use for a weekday
    recurs = {
        "weekday": step < 7 * _DAY < span,
        "season": step < _YEAR < span,
        "fixed holidays": step == _DAY and span > 2 * _YEAR,
        "month": 7 * _DAY <= step < _YEAR < span,
        "day of the month": step < 7 * _DAY and span > 60 * _DAY,
        "time of day": span > _DAY and np.ptp(_values("time of day", moments)[:, 0]) > 0,
    }
    return tuple(part for part in recurs if recurs[part])


def _values(part: str, moments: Moments) -> NDArray[Any]:
    days, months = moments.astype("datetime64[D]"), moments.astype("datetime64[M]")
    if part == "weekday":
        return np.asarray(days.astype(np.int64)[:, None] % 7 == np.arange(7))
    month, month_position = months.astype(np.int64) % 12, (days - months) / (31 * _DAY)
    if part == "month":
        return np.asarray(month[:, None] == np.arange(12))
    if part == "day of the month":
        return np.asarray(month_position[:, None])
    # Counting every month as 31 days gives a date the same position in leap years.
    if part == "fixed holidays":
        return np.asarray(np.rint(31 * (month + month_position))[:, None])
    position = (month + month_position) / 12 if part == "season" else (moments - days) / _DAY
    return np.column_stack([position, np.sin(2 * np.pi * position), np.cos(2 * np.pi * position)])
