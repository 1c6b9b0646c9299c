"""The index file: a header in JSON, and then arrays that are mapped rather than read.

The file starts with `_PREFIX`, which holds the format's version and the header's length and CRC-32.
Each array follows at the next multiple of `_ALIGNMENT`, little-endian and in C order. The header
gives their types and shapes, and a CRC-32 for each `_BLOCK` of their bytes. It holds only rows, and
perhaps a layout. Every bound is computed afresh, so no file can make a search miss one of its rows.
"""

import contextlib
import json
import math
import mmap
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearwise.errors import NearwiseError
from nearwise.formatting import printable, quoted
from nearwise.runtime.files import PathLike, replacing
from nearwise.runtime.threads import chunks, parallel_map
from nearwise.search.inputs import as_points, checked_in_place
from nearwise.search.kdtree.layout import TreeLayout, checked_layout
from nearwise.search.metrics import METRICS
from nearwise.search.metrics.distance import Distance
from nearwise.search.segments import Segment, Space
from nearwise.search.sparse_rows import SparseRows

FORMAT_VERSION = 1

_MAGIC = b"\x89nwindex"
_PREFIX = struct.Struct("<8sIII")
_ALIGNMENT, _BLOCK = 64, 2**24
_TYPES = ("<f4", "<f8", "<i4", "<i8", "|u1")
_SPARSE_PARTS: dict[str, Any] = {"starts": np.int64, "columns": np.int64, "values": np.float64}

Arrays = dict[str, NDArray[Any]]


def write_index(path: PathLike, space: Space, packed: bool, segment: Segment) -> None:
    if METRICS.get(space.distance.name) is not space.distance.kind:
        raise NearwiseError("An index with a distance of your own cannot be saved. Pickle it.")
    arrays = _arrays_of(segment)
    header = {
        "distance": str(space.distance),
        "shape": [segment.n_rows, len(space.categorical)],
        "categorical": np.flatnonzero(space.categorical).tolist(),
        "packed": packed,
        "prepared": segment.is_prepared,
        "arrays": [
            {"name": name, "type": each.dtype.str, "shape": each.shape, "crc32": _checksums(each)}
            for name, each in arrays.items()
        ],
    }
    text = json.dumps(header).encode()
    with replacing(path) as file:
        size = file.write(_PREFIX.pack(_MAGIC, FORMAT_VERSION, len(text), zlib.crc32(text)) + text)
        for array in arrays.values():
            size += file.write(bytes(-size % _ALIGNMENT))
            size += sum(file.write(block.data) for block in _blocks(array))


def _arrays_of(segment: Segment) -> Arrays:
    layout, rows = segment.searcher.known_layout(), segment.rows()
    if isinstance(rows, SparseRows):
        return {name: getattr(rows, name) for name in _SPARSE_PARTS}
    arrays = {"bits": np.packbits(rows, axis=1)} if rows.dtype == bool else {"rows": rows}
    return arrays | (layout._asdict() if layout else {})


def _blocks(array: NDArray[Any]) -> list[NDArray[np.uint8]]:
    flat = array.reshape(-1).view(np.uint8)
    return [flat[part] for part in chunks(len(flat), _BLOCK)]


def _checksums(array: NDArray[Any]) -> list[int]:
    return parallel_map(lambda block: zlib.crc32(block.data), _blocks(array))


class IndexFile:
    """An open file whose header is sound. Its arrays are checked by `segment`, which reads them."""

    def __init__(self, path: PathLike) -> None:
        self._name, mapped = quoted(str(path)), _mapped(path)
        self.size = len(mapped)
        with self._refusing_damage():
            _, version, length, checksum = _PREFIX.unpack_from(mapped)
        if version != FORMAT_VERSION:
            raise NearwiseError(
                f"{self._name} has index format {version}, and this nearwise reads format "
                f"{FORMAT_VERSION}. Upgrade nearwise, or build the index again."
            )
        with self._refusing_damage():
            text = mapped[_PREFIX.size : _PREFIX.size + length]
            _require(zlib.crc32(text) == checksum, "its header has changed")
            self._header = header = json.loads(text)
            self._arrays = _mapped_arrays(mapped, _PREFIX.size + length, header["arrays"])
            self.n_rows, width = header["shape"]
            _require(all(type(n) is int and 0 < n < 2**31 for n in header["shape"]), "wrong shape")
            self.space = Space(Distance.parse_any(header["distance"]), np.zeros(width, bool))
            self.space.categorical[header["categorical"]] = True
            self.packed = bool(header["packed"])

    def segment(self) -> Segment:
        with self._refusing_damage():
            for listed in self._header["arrays"]:
                sums = _checksums(self._arrays[listed["name"]])
                _require(sums == listed["crc32"], "its contents have changed")
        rows = self._rows()
        with self._refusing_damage():
            segment = Segment(self.space, rows, bool(self._header["prepared"]))
            _require(segment.is_prepared == self._header["prepared"], "wrong kind of rows")
            width = len(self.space.categorical)
            if segment.is_prepared and not isinstance(rows, SparseRows):
                width = segment.metric.width  # type: ignore[attr-defined]
            _require(rows.shape == (self.n_rows, width), "wrong shape")
            if layout := {
                key: self._arrays[key] for key in self._arrays.keys() & TreeLayout._fields
            }:
                n_points = len(segment.searcher.points().values)
                segment.searcher.layout = checked_layout(layout, n_points)
        return segment

    def _rows(self) -> Any:
        arrays, distance, width = self._arrays, self.space.distance, len(self.space.categorical)
        with self._refusing_damage():
            if "starts" in arrays:
                _require(distance.sparse_name is not None, "wrong kind of rows")
                return _sparse_rows(arrays, width)
            if "bits" in arrays:
                _require(arrays["bits"].shape[1:] == (math.ceil(width / 8),), "wrong shape")
                rows = np.unpackbits(arrays["bits"], axis=1, count=width).view(bool)
            else:
                rows = arrays["rows"]
            if self._header["prepared"]:
                _require(rows.dtype == np.float64 and rows.ndim == 2, "wrong kind of rows")
                return checked_in_place(rows)
        # Outside the block, since a want of memory is no damage.
        return as_points(rows, distance, packed=False, copy=False)

    @contextlib.contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except (
            ArithmeticError,
            LookupError,
            RecursionError,
            TypeError,
            ValueError,
            NearwiseError,
            struct.error,
        ) as error:
            raise NearwiseError(
                f"The index file {self._name} is damaged ({printable(error, 120)}). "
                "Copy it afresh, or build the index and save it again."
            ) from error


def _mapped(path: PathLike) -> mmap.mmap:
    try:
        with Path(path).expanduser().open("rb") as file:
            if file.read(len(_MAGIC)) == _MAGIC:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise NearwiseError(
            f"Cannot read {quoted(str(path))}: {error.strerror or error}. Check the path."
        ) from error
    raise NearwiseError(
        f"{quoted(str(path))} is not an index file. Give one that Index.save wrote; "
        "a model is opened by nw.load."
    )


def _mapped_arrays(mapped: mmap.mmap, end: int, listing: list[dict[str, Any]]) -> Arrays:
    arrays = {}
    for listed in listing:
        shape, start = listed["shape"], end + -end % _ALIGNMENT
        _require(listed["type"] in _TYPES and min(shape) >= 0, "wrong kind of array")
        _require(not any(mapped[end:start]), "its contents have changed")
        end = start + math.prod(shape) * np.dtype(listed["type"]).itemsize
        _require(end <= len(mapped), "it is cut short")
        arrays[listed["name"]] = np.ndarray(shape, listed["type"], mapped, start)
    _require(end == len(mapped), "it is too long")
    return arrays


def _sparse_rows(arrays: Arrays, width: int) -> SparseRows:
    starts, columns, values = (arrays[name].astype(kind) for name, kind in _SPARSE_PARTS.items())
    _require(
        starts.ndim == 1
        and columns.shape == values.shape == (starts[-1],)
        and starts[0] == 0
        and (starts[1:] >= starts[:-1]).all()
        and ((columns >= 0) & (columns < width)).all()
        and np.isin(np.flatnonzero(np.diff(columns) <= 0) + 1, starts).all()
        and np.isfinite(values).all(),
        "its sparse rows are out of order",
    )
    return SparseRows(starts, columns, values, width)


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
