"""Whatever the caller gives, as a checked float64 array of the index's own."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearwise.arrays import Floats
from nearwise.errors import NearwiseError
from nearwise.formatting import counted, printable
from nearwise.runtime.threads import chunks, spread

_CELLS_IN_CACHE = 2**16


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
            given = given.astype(np.float64).filled(np.nan)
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
    """Equal numbers get equal bits, so that rows can be merged by them."""
    copy = np.empty(values.shape)

    def fill(rows: slice) -> bool:
        part = np.add(values[rows], 0.0, out=copy[rows], dtype=np.float64)  # -0.0 + 0.0 is 0.0
        if missing:
            part[np.isnan(part)] = np.nan
            return not np.isinf(part).any()
        return bool(np.isfinite(part).all())

    if not all(spread(fill, chunks(len(copy), _CELLS_IN_CACHE // copy.shape[1] + 1))):
        raise _refusal(copy, role, missing)
    return copy


def _refusal(values: Floats, role: str, missing: bool) -> NearwiseError:
    unusable = np.isinf(values) if missing else ~np.isfinite(values)
    row, column = np.unravel_index(unusable.argmax(), values.shape)
    place = f"at row {row}, column {column}"
    if np.isinf(values[row, column]):
        return NearwiseError(f"The {role} hold infinity {place}. Replace it, or leave the row out.")
    return NearwiseError(
        f"The {role} have a missing value (NaN) {place}. "
        "Fill it in, or use the distance 'gower', which allows missing values."
    )
