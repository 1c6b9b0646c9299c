"""R's .rds files, through the optional rdata package."""

import datetime
from collections import UserDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from nearwise.errors import NearwiseError, import_extra
from nearwise.tables.cells import Cells
from nearwise.tables.formats.in_memory import memory_cells
from nearwise.tables.limits import check_loadable


def rds_cells(path: Path) -> Cells:
    """A data frame saved by R's saveRDS."""
    rdata = import_extra("rdata", "rds", "Reading an .rds file")
    check_loadable(4 * path.stat().st_size)
    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "Date": _r_dates, "POSIXct": _r_moments}
    try:
        parsed = rdata.parser.parse_file(path, extension=".rds")
        table = rdata.conversion.convert(parsed, _Constructors(classes), default_encoding="utf-8")
    except Exception as error:  # rdata has no error class, and damage raises nearly anything
        raise NearwiseError(
            f"The file is not .rds, or is cut short or damaged ({error}). Save it again."
        ) from error
    if not hasattr(table, "columns"):
        raise NearwiseError("The file holds no data frame. In R, give one to saveRDS.")
    return memory_cells(table)


class _Constructors(UserDict[str, Any]):
    """Has a constructor for every R class, since rdata warns of each class that lacks one."""

    def get(self, key: str, default: Any = None) -> Any:
        return self._construct

    def _construct(self, value: Any, attributes: Mapping[str, Any]) -> Any:
        """As in R, the first of an object's classes that is known decides."""
        for name in filter(self.data.__contains__, attributes["class"]):
            if (converted := self.data[name](value, attributes)) is not NotImplemented:
                return converted
        return value


def _r_dates(days: Any, _: object) -> Any:
    return _since_1970(days, datetime.timedelta(days=1)).astype("M8[D]").astype(object)


def _r_moments(seconds: Any, _: object) -> Any:
    return _since_1970(seconds, datetime.timedelta(seconds=1))


def _since_1970(counts: Any, unit: datetime.timedelta) -> Any:
    microseconds = pl.Series(counts.tolist(), dtype=pl.Float64) * unit.total_seconds() * 1e6
    return microseconds.round().cast(pl.Int64, strict=False).cast(pl.Datetime("us")).to_numpy()
