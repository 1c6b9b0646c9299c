"""Whatever the caller gives, as a checked float64 array of the index's own."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearwise.arrays import Flags, Floats
from nearwise.errors import NearwiseError
from nearwise.formatting import counted, printable
from nearwise.runtime.memory import check_fits
from nearwise.search.chunking import aligned, map_row_chunks
from nearwise.search.simd.control_flow import Var, vector_loop
from nearwise.search.simd.kernels import dispatch_by, vector_kernel
from nearwise.search.simd.values import PREFETCH_AHEAD, Pointer, Value

_MOST_ROWS = 2**31 - 1  # the kernels number points in 32 bits
_FEW_CELLS = 2**13  # so few are quicker to read twice than to divide among threads


def as_points(given: ArrayLike, *, missing: bool) -> Floats:
    values = _numbers(given, "points")
    if values.ndim != 2 or values.size == 0:
        hint = " For one column, use reshape(-1, 1)." if values.ndim == 1 and values.size else ""
        raise NearwiseError(
            "The points must be a table of at least one row and one column, "
            f"not an array of shape {values.shape}.{hint}"
        )
    if len(values) > _MOST_ROWS:
        raise NearwiseError(
            f"There are {len(values):,} points, and the limit is {_MOST_ROWS:,}. Use fewer rows."
        )
    check_fits(8 * values.size, "A copy of the points", "Use fewer rows or columns.")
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


def as_categorical(given: ArrayLike | None, width: int) -> Flags:
    flags = np.zeros(width, bool) if given is None else np.asarray(given)
    if flags.shape != (width,) or flags.dtype != bool:
        raise NearwiseError(
            f"categorical must be True or False for each column: the points have "
            f"{counted(width, 'column')}, and it holds {counted(flags.size, 'value')} "
            f"of type {flags.dtype}."
        )
    return flags


def as_mask(given: ArrayLike, n_rows: int) -> Flags:
    flags = np.asarray(given)
    if flags.shape != (n_rows,) or flags.dtype != bool:
        raise NearwiseError(
            f"among must be True or False for each row: the index has {counted(n_rows, 'row')}, "
            f"and it has the shape {flags.shape} and the type {flags.dtype}."
        )
    return flags


def _numbers(given: ArrayLike, role: str) -> NDArray[np.generic]:
    if type(given) is np.ndarray and given.dtype.kind == "f":
        return given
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


def _checked_copy(values: NDArray[Any], role: str, missing: bool) -> Floats:
    if values.size <= _FEW_CELLS:
        copy: Floats = values.astype(np.float64, order="C")
        unusable = _copy_canonical(copy, copy, missing)
    else:
        copy = aligned(values.shape, np.float64) if values.size > 2**20 else np.empty(values.shape)
        unusable = sum(
            map_row_chunks(lambda own: _fill(values[own], copy[own], missing), *copy.shape)
        )
    if unusable:
        raise _refusal(copy, role, missing)
    return copy


def _fill(values: NDArray[Any], copy: Floats, missing: bool) -> int:
    if values.dtype != copy.dtype or not (values.flags.c_contiguous and values.flags.aligned):
        copy[:] = values
        values = copy
    return _copy_canonical(values, copy, missing)


@dispatch_by(lambda source, out: None)  # a read-only source is served by the same code
@vector_kernel
def _copy_canonical(source: Pointer, out: Pointer, missing: Value) -> Value:
    """Give equal numbers equal bits, so that rows can be merged by them. Count the unusable."""
    unusable = Var(0)
    with vector_loop(source.shape[0] * source.shape[1], source.lanes) as (first, inside):
        (source + first + PREFETCH_AHEAD).prefetch()
        values = source[first, inside] + 0.0  # -0.0 + 0.0 is 0.0
        absent = ~values.equals(values)
        out[first, inside] = values.where(~absent, np.nan)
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
