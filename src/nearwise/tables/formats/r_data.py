"""R's .rds and .RData files, from the tree of objects that the optional rdata package parses.

Only the chosen data frame is converted, so that other objects in a workspace need only be parsed.
rdata's own conversion is not used: it fails on ordinary columns, such as dates and the results of
scale(), and it cuts short a descending sequence such as 5:1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nearwise.errors import NearwiseError, import_extra, suggestion
from nearwise.formatting import listing, quoted
from nearwise.tables.cells import Cells
from nearwise.tables.formats.in_memory import memory_cells
from nearwise.tables.formats.r_parsing import parse_r
from nearwise.tables.formats.statistics import declared_notation
from nearwise.tables.limits import check_loadable, check_width
from nearwise.tables.names import unique_names
from nearwise.tables.notation import PLAIN, Notation
from nearwise.tables.options import flag
from nearwise.tables.values.dtypes import cell_text

_LATIN_1, _UTF_8 = 4, 8  # among the flags of a string
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_NA_INTEGER64 = -(2**63)

Column = tuple[str, pl.Series, Notation]


def r_cells(path: Path, member: str | None, encoding: str | None) -> Cells:
    """A data frame that R saved, alone or among other objects."""
    rdata = import_extra("rdata", "rds", "Reading an .rds or .RData file")
    check_loadable(4 * path.stat().st_size)
    try:
        parsed = parse_r(rdata, path.read_bytes())
        saved = RObject(parsed.object, encoding or parsed.extra.encoding or "utf-8")
        columns = list(_columns(_chosen_frame(saved, member)))
        names = unique_names(name for name, _, _ in columns)
        cells = memory_cells(dict(zip(names, (values for _, values, _ in columns), strict=True)))
    except NearwiseError:
        raise
    except Exception as error:  # rdata has no error class, and damage raises nearly anything
        if isinstance(error, NotImplementedError | RecursionError) or "RObjectType" in str(error):
            raise NearwiseError(
                f"The file holds an R object that nearwise cannot read ({error}). "
                "In R, give just the data frame to saveRDS."
            ) from error
        raise NearwiseError(
            f"The file is not R's, or is cut short or damaged ({error}). Save it again."
        ) from error
    declared = {name: c[2] for name, c in zip(names, columns, strict=True) if c[2] != PLAIN}
    return Cells(cells.frame, declared=declared)


@dataclass(frozen=True)
class RObject:
    """A node of rdata's tree. `encoding` is that of the strings which do not name their own."""

    node: Any
    encoding: str

    @property
    def type(self) -> str:
        return str(self.node.info.type.name)

    def child(self, node: Any) -> "RObject":
        return RObject(node.referenced_object or node, self.encoding)

    def pairs(self) -> Iterator[tuple[str, "RObject"]]:
        """The tags and values of a pairlist, which is how attributes and workspaces are stored."""
        link = self
        while link.type == "LIST":
            tag = link.node.tag and self.child(link.node.tag)
            yield (tag.symbol if tag else ""), self.child(link.node.value[0])
            link = self.child(link.node.value[1])

    @property
    def symbol(self) -> str:
        return self._text(self.node.value) or ""

    @cached_property
    def attributes(self) -> dict[str, "RObject"]:
        stored = self.node.value[2] if self.type == "ALTREP" else self.node.attributes
        return dict(self.child(stored).pairs()) if stored else {}

    def attribute(self, name: str) -> list[Any]:
        return list(self.attributes[name].values()) if name in self.attributes else []

    def values(self) -> "pl.Series | list[RObject]":
        """An atomic vector as a series, and a list as its elements."""
        value = self.node.value
        match self.type:
            case "ALTREP":
                return self._expanded()
            case "STR":
                return pl.Series([self._text(each) for each in value], dtype=pl.String)
            case "LGL" | "INT" | "REAL":
                native = np.ma.getdata(value).astype(value.dtype.newbyteorder("="))
                return pl.Series(native).scatter(np.flatnonzero(np.ma.getmaskarray(value)), None)
            case "CPLX":
                return pl.Series([None if each != each else str(each) for each in value.tolist()])
            case "VEC":
                return [self.child(each) for each in value]
        return []

    def _expanded(self) -> "pl.Series | list[RObject]":
        """The compact forms of R's altclasses.c: 1:n, as.character(x), and a wrapped vector."""
        info, state = (self.child(node) for node in self.node.value[:2])
        kind = next(info.pairs())[1].symbol
        if kind in ("compact_intseq", "compact_realseq"):
            length, start, step = state.node.value
            check_loadable(16 * length)
            values = pl.Series(start + step * np.arange(int(length)))
            return values.cast(pl.Int64) if kind == "compact_intseq" else values
        if kind != "deferred_string" and not kind.startswith("wrap_"):
            raise NotImplementedError(kind)
        inner = self.child(state.node.value[0]).values()
        if kind != "deferred_string":
            return inner
        texts = [None if x is None or x != x else f"{x:.15g}" for x in inner]
        return pl.Series(texts, dtype=pl.String)

    def _text(self, string: Any) -> str | None:
        if string.value is None:
            return None
        flags = string.info.gp
        encoding = "utf-8" if flags & _UTF_8 else "cp1252" if flags & _LATIN_1 else self.encoding
        try:
            return str(string.value.decode(encoding))
        except (UnicodeError, LookupError) as error:
            raise NearwiseError(
                f"The file's text is not {encoding}. Name its encoding with {flag('encoding')}."
            ) from error

    def elements(self) -> list[tuple[str, "RObject"]]:
        """What a workspace, a list or a data frame holds, by name."""
        if self.type == "LIST":
            return list(self.pairs())
        if not isinstance(values := self.values(), list):
            return []
        names = self.attribute("names") or [""] * len(values)
        return [(name or "", value) for name, value in zip(names, values, strict=True)]

    def inherits(self, name: str) -> bool:
        return name in self.attribute("class")


def _chosen_frame(saved: RObject, member: str | None) -> RObject:
    if saved.inherits("data.frame"):
        return saved
    frames = {name: value for name, value in saved.elements() if value.inherits("data.frame")}
    if not frames:
        raise NearwiseError("The file holds no data frame. In R, give one to saveRDS.")
    if member is None and len(frames) > 1:
        raise NearwiseError(
            f"The file holds the data frames {listing(frames)}. Choose one with {flag('member')}."
        )
    if member is not None and member not in frames:
        hint = suggestion(member, frames)
        raise NearwiseError(f"The file has no data frame {quoted(member)}. {hint}")
    return frames[member] if member else next(iter(frames.values()))


def _columns(frame: RObject) -> Iterator[Column]:
    """A matrix or a data frame that stands in one column gives several, named as R prints them."""
    for name, column in frame.elements():
        shape = column.attribute("dim")
        if column.inherits("data.frame"):
            for inner, values, notation in _columns(column):
                yield f"{name}.{inner}", values, notation
        elif len(shape) == 2 and shape[1] != 1:
            check_width(shape[1])
            values, dimnames = _converted(column), column.attribute("dimnames")
            parts = (list(dimnames[1].values()) if dimnames else []) or range(1, shape[1] + 1)
            for place, part in enumerate(parts):
                yield f"{name}.{part}", values.slice(place * shape[0], shape[0]), PLAIN
        else:
            yield name, *_with_labels(_converted(column), column)


def _converted(column: RObject) -> pl.Series:
    values = column.values()
    if column.inherits("POSIXlt"):
        raise NotImplementedError("a POSIXlt column, which as.POSIXct converts")
    if column.type == "NILVALUE":
        raise NotImplementedError("a column of raw bytes")
    if isinstance(values, list):
        return pl.Series([cell_text(_as_python(each)) for each in values], dtype=pl.String)
    if column.inherits("factor"):
        levels = pl.Series(column.attribute("levels"), dtype=pl.String)  # addNA makes one null
        if column.inherits("ordered"):
            levels = levels.cast(pl.Enum(levels.drop_nulls().unique(maintain_order=True)))
        return levels.gather(values.cast(pl.Int64) - 1)
    if column.inherits("integer64"):  # bit64 keeps an integer's bits in a double
        return pl.Series(values.to_numpy().view(np.int64)).replace(_NA_INTEGER64, None)
    if column.inherits("Date"):
        return values.cast(pl.Float64).floor().cast(pl.Int32, strict=False).cast(pl.Date)
    if column.inherits("POSIXct"):
        return _microseconds(values, 1).cast(pl.Datetime("us"))
    if column.inherits("difftime"):
        return _microseconds(values, _SECONDS[column.attribute("units")[0]]).cast(pl.Duration("us"))
    return values


def _microseconds(values: pl.Series, seconds_each: int) -> pl.Series:
    return (values.cast(pl.Float64) * (seconds_each * 1e6)).round().cast(pl.Int64, strict=False)


def _as_python(element: RObject) -> Any:
    values = element.values()
    plain = [_as_python(each) if isinstance(each, RObject) else each for each in values]
    return plain[0] if len(plain) == 1 else plain or None


def _with_labels(values: pl.Series, column: RObject) -> tuple[pl.Series, Notation]:
    """The value labels and missing values that the haven package brings from SPSS and Stata."""
    if not column.inherits("haven_labelled"):
        return values, PLAIN
    codes, labels = column.attribute("labels"), column.attributes.get("labels")
    named = dict(zip(codes, labels.attribute("names"), strict=True)) if labels else {}
    ranges = [(code, code) for code in column.attribute("na_values")]
    if ends := column.attribute("na_range"):
        ranges.append((ends[0], ends[1]))
    return declared_notation(values, named, ranges)
