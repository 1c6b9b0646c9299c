"""Whatever the caller gives, as a checked array that the kernels can read."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearwise.arrays import Flags, Floats
from nearwise.errors import NearwiseError, check_count
from nearwise.formatting import counted, printable
from nearwise.runtime.memory import check_fits
from nearwise.search.chunking import aligned, map_row_chunks
from nearwise.search.metrics.distance import Distance
from nearwise.search.simd.control_flow import Var, loop, vector_loop
from nearwise.search.simd.kernels import dispatch_by, vector_kernel
from nearwise.search.simd.values import PREFETCH_AHEAD, Pointer, Value, constant
from nearwise.search.sparse_rows import SparseRows

_MOST_ROWS = 2**31 - 1  # the kernels number points in 32 bits
_DENSE_SHARE = 0.1  # with this many cells filled, sparse rows are quicker to search as dense ones
_FEW_CELLS = 2**13  # so few are quicker to read twice than to divide among threads
# Smaller float32 tables are widened: that takes little memory, and spares compiling more kernels.
_LEAST_FLOAT32_CELLS = 2**18
# Preparing a narrower row each time that it is measured would take longer than the search.
_LEAST_UNPREPARED_COLUMNS = 32


def as_points(given: Any, distance: Distance, packed: bool, copy: bool = True) -> Any:
    """Rows in the distance's `row_format`, or `SparseRows` where most of their cells are 0.

    Where the distance can search them as they are, they keep their type, and may be borrowed.
    """
    if packed and distance.kind.row_format != "bits":
        raise NearwiseError(
            f"packed belongs to the hamming and jaccard distances, not to {distance}. "
            "Use one of those, or unpack the rows with numpy.unpackbits."
        )
    values = given if hasattr(given, "toarray") else _numbers(given, "points")
    if values.ndim != 2 or 0 in values.shape:
        hint = " For one column, use reshape(-1, 1)." if values.ndim == 1 and values.size else ""
        raise NearwiseError(
            "The points must be a table of at least one row and one column, "
            f"not an array of shape {values.shape}.{hint}"
        )
    if max(values.shape) > _MOST_ROWS:
        raise NearwiseError(
            f"The points have the shape {values.shape}, and the limit is {_MOST_ROWS:,} rows or "
            "columns. Use fewer."
        )
    if stays_sparse(values) and distance.sparse_name:
        return _as_sparse(values, "points")
    if isinstance(values, np.ndarray) and values.dtype in distance.kind.given_types:
        if not copy and values.flags.c_contiguous and values.flags.aligned:
            return checked_in_place(values)
        is_wide = values.shape[1] >= _LEAST_UNPREPARED_COLUMNS or distance.power is not None
        if is_wide and values.size >= _LEAST_FLOAT32_CELLS:
            check_fits(values.nbytes, "A copy of the points", "Pass copy=False, or use fewer rows.")
            return _checked_copy(values, "points", False, values.dtype.type)
    return _as_dense(values, "points", distance, distance.kind.row_format, packed)


def stays_sparse(rows: Any) -> bool:
    """Whether this is a sparse matrix that is better searched as one, where the distance allows."""
    return hasattr(rows, "nnz") and rows.nnz < _DENSE_SHARE * math.prod(rows.shape)


def as_queries(given: Any, width: int, distance: Distance, row_format: str, packed: bool) -> Any:
    """One finite row of floats skips the steps that would take as long as a small search."""
    is_floats = row_format == "floats" and type(given) is np.ndarray and given.dtype.kind == "f"
    if is_floats and given.size == width and given.shape in ((width,), (1, width)):
        row = np.array(given, np.float64, order="C", ndmin=2)
        if not _copy_canonical(row, row, False):
            return row
    values = _as_table(given, "queries", width)
    if row_format == "sparse":
        return _as_sparse(values, "queries")
    is_ready = is_floats and values.dtype == np.float64 and values.flags.carray
    if is_ready and np.float64 in distance.kind.given_types:
        return checked_in_place(values, "queries")
    return _as_dense(values, "queries", distance, row_format, packed)


def as_new_points(
    given: Any, n_rows: int, width: int, distance: Distance, row_format: str, packed: bool
) -> Any:
    """Rows to add to an index of `n_rows`, whose format is a metric's or "float32"."""
    role = "new points"
    values = _as_table(given, role, width)
    if n_rows + values.shape[0] > _MOST_ROWS:
        raise NearwiseError(f"An index holds at most {_MOST_ROWS:,} rows. Add fewer.")
    if row_format == "sparse":
        return _as_sparse(values, role)
    if row_format == "float32" and isinstance(values, np.ndarray) and values.dtype == np.float32:
        check_fits(values.nbytes, f"A copy of the {role}", "Add fewer rows.")
        return _checked_copy(values, role, False, np.float32)
    return _as_dense(values, role, distance, distance.kind.row_format, packed)


def _as_table(given: Any, role: str, width: int) -> Any:
    """A flat list of numbers is one row."""
    values = given if hasattr(given, "toarray") else _numbers(given, role)
    if values.ndim == 1:
        values = values.reshape((1, -1) if values.shape[0] else (0, width))
    if values.ndim != 2:
        raise NearwiseError(
            f"The {role} must be one row or a table of rows, not an array of shape {values.shape}."
        )
    if values.shape[1] != width:
        raise NearwiseError(
            f"The {role} have {counted(values.shape[1], 'column')}, but the points have "
            f"{width:,}. Give the same columns in the same order, with a row per "
            f"{'query' if role == 'queries' else 'point'}."
        )
    return values


def checked_k(k: int, n_rows: int) -> int:
    if type(k) is int and 0 < k <= n_rows:
        return k
    if check_count("k", k) > n_rows:
        raise NearwiseError(
            f"k is {k:,}, but the index has only {counted(n_rows, 'row')}. "
            f"Choose a k of at most {n_rows:,}."
        )
    return int(k)


def check_allowed(k: int, n_allowed: int) -> None:
    if k > n_allowed:
        raise NearwiseError(
            f"k is {k:,}, but among allows only {counted(n_allowed, 'row')}. "
            "Choose a smaller k, or allow more rows."
        )


def _as_sparse(values: Any, role: str) -> SparseRows:
    if isinstance(values, np.ndarray):
        return SparseRows.from_dense(_checked_copy(values, role, missing=False))
    _check_real(values, role)
    rows = SparseRows.from_scipy(values)
    if len(bad := np.flatnonzero(~np.isfinite(rows.values))):
        entry, row = bad[0], int(rows.starts.searchsorted(bad[0], "right")) - 1
        raise _refusal(rows.values[entry], role, row, rows.columns[entry])
    return rows


def _as_dense(values: Any, role: str, distance: Distance, row_format: str, packed: bool) -> Any:
    if not isinstance(values, np.ndarray):
        check_fits(
            16 * math.prod(values.shape),
            f"Making the sparse {role} dense",
            "Only the euclidean, manhattan and cosine distances keep rows sparse. Use one of "
            "those, or reduce the columns first, for instance with TruncatedSVD.",
        )
        values = _numbers(values.toarray(), role)
    if packed:
        if not _holds_only(values, 255):
            raise NearwiseError(f"Packed {role} must be bytes, as numpy.packbits gives them.")
        check_fits(9 * values.size, f"Unpacking the {role}", "Use fewer rows.")
        return np.unpackbits(values.astype(np.uint8), axis=1).view(bool)
    if row_format == "bits" and (values.dtype == bool or _holds_only(values, 1)):
        return values.astype(bool, copy=False)
    if values.size > _FEW_CELLS:
        check_fits(8 * values.size, f"A copy of the {role}", "Use fewer rows or columns.")
    return _checked_copy(values, role, distance.encoding == "mixed")


def _holds_only(values: NDArray[Any], most: int) -> bool:
    """Whether these are whole numbers from 0 to `most`."""
    return not values.size or (
        values.dtype.kind in "iu" and 0 <= values.min() <= values.max() <= most
    )


def as_categorical(given: ArrayLike | None, width: int) -> Flags:
    if given is None:
        return np.zeros(width, bool)
    flags = np.asarray(given)
    if flags.shape != (width,) or flags.dtype != bool:
        raise NearwiseError(
            f"categorical must be True or False for each column: the points have "
            f"{counted(width, 'column')}, and it holds {counted(flags.size, 'value')} "
            f"of type {flags.dtype}."
        )
    return flags


def as_mask(given: ArrayLike, n_rows: int) -> Flags:
    try:
        flags = np.asarray(given)
    except ValueError:  # lists of unequal lengths
        flags = np.asarray(given, object)
    if flags.shape != (n_rows,) or flags.dtype != bool:
        raise NearwiseError(
            f"among must be True or False for each row: the index has {counted(n_rows, 'row')}, "
            f"and it has the shape {flags.shape} and the type {flags.dtype}."
        )
    return flags


def _numbers(given: ArrayLike, role: str) -> NDArray[np.generic]:
    if type(given) is np.ndarray and given.dtype.kind == "f":
        return given
    try:
        if isinstance(given, np.ma.MaskedArray):
            given = np.ma.filled(given.astype(np.float64), np.nan)
        values = np.asarray(given)
        if values.dtype.kind == "O" and values.ndim in (1, 2) and values.size:
            values = _spread_vectors(values)
        if values.dtype.kind in "OUS":
            values = values.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise NearwiseError(
            f"The {role} must be rows of numbers, all of one length ({printable(error, 120)}). "
            "Turn text into numbers first, for instance with a Recipe."
        ) from error
    _check_real(values, role)
    return values


def _check_real(values: Any, role: str) -> None:
    if values.dtype.kind not in "biuf":
        raise NearwiseError(f"The {role} must be real numbers, not {values.dtype}. Convert them.")


def _spread_vectors(cells: NDArray[Any]) -> NDArray[Any]:
    """A data frame's column of vectors arrives as objects. Each vector becomes several columns."""
    columns = list(cells.reshape(len(cells), -1).T)
    has_vectors = [
        any(isinstance(cell, list | tuple | np.ndarray) for cell in column) for column in columns
    ]
    if not any(has_vectors):
        return cells
    return np.hstack(
        [
            _stacked(column) if flag else column.astype(np.float64)[:, None]
            for column, flag in zip(columns, has_vectors, strict=True)
        ]
    )


def _stacked(cells: NDArray[Any]) -> NDArray[Any]:
    lengths = np.array([len(cell) if hasattr(cell, "__len__") else 0 for cell in cells])
    if len(short := np.flatnonzero(lengths < lengths.max())):
        raise ValueError(
            f"row {short[0]:,} has {counted(lengths[short[0]], 'value')} in its vector, "
            f"and row {lengths.argmax():,} has {lengths.max():,}"
        )
    return np.array(cells.tolist())


def _checked_copy(
    values: NDArray[Any], role: str, missing: bool, real: type = np.float64
) -> Floats:
    if values.size <= _FEW_CELLS:
        copy: Floats = values.astype(real, order="C")
        unusable = _copy_canonical(copy, copy, missing)
    else:
        copy = aligned(values.shape, real) if values.size > 2**20 else np.empty(values.shape, real)
        unusable = sum(
            map_row_chunks(lambda own: _fill(values[own], copy[own], missing), *copy.shape)
        )
    if unusable:
        raise _first_refusal(copy, role, missing)
    return copy


def checked_in_place(values: NDArray[Any], role: str = "points") -> Floats:
    """A view of C-contiguous rows, if they are all finite."""
    if values.size <= _FEW_CELLS:
        unusable = _has_unusable(values)
    else:
        unusable = sum(map_row_chunks(lambda own: _has_unusable(values[own]), *values.shape))
    if unusable:
        raise _first_refusal(values, role, missing=False)
    return values.view()


def _first_refusal(values: Floats, role: str, missing: bool) -> NearwiseError:
    flags = np.isinf(values) if missing else ~np.isfinite(values)
    row, column = divmod(int(flags.argmax()), values.shape[1])
    return _refusal(values[row, column], role, row, column)


@dispatch_by(lambda values: values.dtype)
@vector_kernel
def _has_unusable(values: Pointer) -> Value:
    """Times 0, a finite value is 0 and any other is NaN."""
    size, lanes = values.shape[0] * values.shape[1], 2 * values.lanes
    whole = size & -lanes
    zeros = Var(values[whole, constant(0).arange(lanes) < size - whole] * 0)
    with loop(0, whole, lanes) as first:
        for part in 0, values.lanes:
            (values + first + part + PREFETCH_AHEAD).prefetch()
        zeros.add((values + first).load(lanes) * 0)
    return (~zeros.equals(0)).count()


def _fill(values: NDArray[Any], copy: Floats, missing: bool) -> int:
    if values.dtype != copy.dtype or not (values.flags.c_contiguous and values.flags.aligned):
        copy[:] = values
        values = copy
    return _copy_canonical(values, copy, missing)


@dispatch_by(lambda source: source.dtype)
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


def _refusal(value: float, role: str, row: int, column: int) -> NearwiseError:
    place = f"at row {row}, column {column}"
    if np.isinf(value):
        return NearwiseError(f"The {role} hold infinity {place}. Replace it, or leave the row out.")
    return NearwiseError(
        f"The {role} have a missing value (NaN) {place}. "
        "Fill it in, or use 'gower' or 'nan_euclidean', which allow missing values."
    )
