"""Whatever the caller gives, as a checked float64 array of the index's own."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearwise.arrays import Floats
from nearwise.errors import NearwiseError
from nearwise.formatting import counted, printable
from nearwise.runtime.threads import chunks, spread
from nearwise.search.compiling import Pointer, Value, Variable, vector_kernel, vector_loop

_PIECE_CELLS = 2**19


def as_points(given: ArrayLike, *, missing: bool) -> Floats:
    values = _numbers(given, "points")
    if values.ndim != 2 or values.size == 0:
        hint = " For one column, use reshape(-1, 1)." if values.ndim == 1 and values.size else ""
        raise NearwiseError(
            "The points must be a table of at least one row and one column, "
            f"not an array of shape {values.shape}.{hint}"
        )
    return _checked_copy(values, "points", missing)


def as_queries(given: ArrayLike, width: int, *, missing: bool) -> Floats:
    """A flat list of numbers is one query."""
    values = _numbers(given, "queries")
    if values.ndim == 1:
        values = values.reshape((1, -1) if values.size else (0, width))
    if values.ndim != 2:
        raise NearwiseError(
            f"The queries must be one row or a table of rows, not an array of shape {values.shape}."
        )
    if values.shape[1] != width:
        raise NearwiseError(
            f"The queries have {counted(values.shape[1], 'column')}, but the points have "
            f"{width:,}. Give the same columns in the same order, with a row per query."
        )
    return _checked_copy(values, "queries", missing)


def _numbers(given: ArrayLike, role: str) -> NDArray[np.generic]:
    if hasattr(given, "toarray"):
        raise NearwiseError(f"The {role} are a sparse matrix. Make them dense with toarray().")
    try:
        if isinstance(given, np.ma.MaskedArray):
            given = np.ma.filled(given.astype(np.float64), np.nan)
        values = np.asarray(given)
        if values.dtype.kind in "OUS":
            values = values.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise NearwiseError(
            f"The {role} must be rows of numbers, all of one length ({printable(error, 120)}). "
            "Turn text into numbers first, for instance with a Recipe."
        ) from error
    if values.dtype.kind not in "biuf":
        raise NearwiseError(f"The {role} must be real numbers, not {values.dtype}. Convert them.")
    return values


def _checked_copy(values: NDArray[np.generic], role: str, missing: bool) -> Floats:
    copy: Floats = np.empty(values.shape)
    plain = values.dtype == copy.dtype and values.flags.c_contiguous and values.flags.aligned

    def fill(rows: slice) -> int:
        if not plain:
            copy[rows] = values[rows]
        source = (values if plain else copy)[rows]
        source.setflags(write=False)  # on a view: one kernel then serves read-only input too
        return _copy_canonical(source, copy[rows], missing)

    if any(spread(fill, chunks(len(copy), _PIECE_CELLS // copy.shape[1] + 1))):
        raise _refusal(copy, role, missing)
    return copy


@vector_kernel
def _copy_canonical(source: Pointer, out: Pointer, missing: Value) -> Value:
    """Give equal numbers equal bits, so that rows can be merged by them. Count the unusable."""
    unusable = Variable(0)
    with vector_loop(source.shape[0] * source.shape[1], source.lanes) as (first, inside):
        values = (source + first).load_where(inside) + 0.0  # -0.0 + 0.0 is 0.0
        absent = ~values.equals(values)
        (out + first).store_where(inside, values.where(~absent, np.nan))
        unusable.add((abs(values).equals(np.inf) | (absent & ~missing)).count())
    return unusable


def _refusal(values: Floats, role: str, missing: bool) -> NearwiseError:
    unusable = np.isinf(values) if missing else ~np.isfinite(values)
    row, column = divmod(int(unusable.argmax()), values.shape[1])
    place = f"at row {row}, column {column}"
    if np.isinf(values[row, column]):
        return NearwiseError(f"The {role} hold infinity {place}. Replace it, or leave the row out.")
    return NearwiseError(
        f"The {role} have a missing value (NaN) {place}. "
        "Fill it in, or use the distance 'gower', which allows missing values."
    )
