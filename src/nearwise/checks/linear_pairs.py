"""Two columns from which the target can be calculated, such as discharge less admission.

Neither need say anything by itself, so every pair is tried by least squares. The same search on
logarithms finds a product or a ratio.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from nearwise.arrays import Floats

# A formula is exact but for rounding, and an honest relation seldom comes near that. The gap
# between two dates is often rounded to whole days or years, so it is allowed more.
_LEAST_R2 = 0.999
_LEAST_R2_OF_DATES = 0.97
_LEAST_IMPROVEMENT = 10  # the pair's squared error is this many times below either column's own
_KEPT_SHARE = 0.95  # the other rows may have been corrected by hand, or mistyped
_FEWEST_ROWS = 20
_FEWEST_TARGET_VALUES = 3
_MOST_ROWS = 300  # a formula shows on a few rows, and the work grows with the square of the columns
_MOST_COLUMNS = 100
_PAIRS_REFITTED = 3
_WORTH_REFITTING = 0.5  # the R² that a formula has even with its mistyped rows
_SAME_SIZE = 0.02  # slopes this near to each other make a plain sum or difference


class LinearPair(NamedTuple):
    first: str
    second: str
    relation: str  # such as "sum"
    r2: float


def find_linear_pair(table: pl.DataFrame, target: pl.Series) -> LinearPair | None:
    """The pair that fits best, if it fits closely enough. Rows must be in random order."""
    dates = [name for name, dtype in table.schema.items() if dtype.is_temporal()]
    numbers = [name for name, dtype in table.schema.items() if dtype.is_numeric()]
    columns = [*dates, *numbers][:_MOST_COLUMNS]
    if not target.dtype.is_numeric() or len(columns) < 2:
        return None
    rows = table[:_MOST_ROWS, columns].select(pl.all().to_physical())
    x, y = rows.cast(pl.Float64).to_numpy(), target.head(_MOST_ROWS).cast(pl.Float64).to_numpy()
    # Degenerate pairs and the logarithms of negative numbers give NaN, which no test passes.
    with np.errstate(all="ignore"):
        plain = _best_pair(x, y, columns, dates, ("sum", "difference"))
        return plain or _best_pair(np.log(x), np.log(y), columns, (), ("product", "ratio"))


def _best_pair(
    x: Floats, y: Floats, columns: list[str], dates: Sequence[str], relations: tuple[str, str]
) -> LinearPair | None:
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    if len(y) < _FEWEST_ROWS:
        return None
    r2 = np.triu(_pairwise_r2(_without_extremes(x), _without_extremes(y[:, None])[:, 0]), 1)
    for place in np.argsort(-r2, axis=None, kind="stable")[:_PAIRS_REFITTED]:
        i, j = divmod(int(place), len(columns))
        least = _LEAST_R2_OF_DATES if {columns[i], columns[j]} <= set(dates) else _LEAST_R2
        complete = np.isfinite(x[:, [i, j]]).all(axis=1)
        pair, outcome = x[complete][:, [i, j]], y[complete]
        if r2[i, j] < _WORTH_REFITTING or len(np.unique(outcome)) < _FEWEST_TARGET_VALUES:
            continue
        slopes, error = _trimmed_fit(pair, outcome)
        if 1 - error >= least:
            alone = np.min([_trimmed_fit(pair[:, [side]], outcome)[1] for side in (0, 1)])
            if alone > _LEAST_IMPROVEMENT * error + 1e-9:
                relation = relations[int(slopes[0] * slopes[1] < 0)]
                is_plain = math.isclose(abs(slopes[0]), abs(slopes[1]), rel_tol=_SAME_SIZE)
                relation = relation if is_plain else f"weighted {relation}"
                return LinearPair(columns[i], columns[j], relation, 1 - error)
    return None


def _without_extremes(x: Floats) -> Floats:
    """Centred columns, with NaN for their ends, where one wild cell would decide a correlation."""
    ordered = np.sort(np.where(np.isfinite(x), x, np.nan), axis=0)
    last = np.isfinite(x).sum(axis=0) - 1
    places = np.rint(np.outer([0.01, 0.5, 0.99], last)).astype(np.int64)
    low, median, high = np.take_along_axis(ordered, places, axis=0)
    return np.where((low <= x) & (x <= high), (x - median) / (high - low), np.nan)


def _pairwise_r2(x: Floats, y: Floats) -> Floats:
    """R² of y on each two columns, over the rows in which all three are present."""
    present = np.isfinite(x) & np.isfinite(y)[:, None]
    x, y, ones = np.where(present, x, 0), np.nan_to_num(y)[:, None], present.astype(np.float64)

    def sums(first: Floats, second: Floats = ones) -> Floats:
        """Entry (i, j) is about column i, on the rows that also have column j."""
        return np.asarray(np.einsum("ri,rj->ij", first, second))  # BLAS would start its threads

    n, sum_x, sum_y = sums(ones), sums(x), sums(ones * y)
    xx, yy = sums(x * x) - sum_x**2 / n, sums(ones * y * y) - sum_y**2 / n
    with_y = (sums(x * y) - sum_x * sum_y / n) / np.sqrt(xx * yy)
    between = (sums(x, x) - sum_x * sum_x.T / n) / np.sqrt(xx * xx.T)
    r2 = (with_y**2 + with_y.T**2 - 2 * with_y * with_y.T * between) / (1 - between**2)
    return np.where((n >= _FEWEST_ROWS) & (1 - between**2 > 1e-11) & np.isfinite(r2), r2, 0)


def _trimmed_fit(x: Floats, y: Floats) -> tuple[Floats, float]:
    """The slopes, and the share of variance left unexplained on the rows that fit best."""
    x, y = x - np.median(x, axis=0), y - np.median(y)
    scales = np.abs(x).max(axis=0)
    design = np.column_stack([x / scales, np.ones(len(y))])
    kept = np.flatnonzero(np.isfinite(_without_extremes(np.column_stack([x, y]))).all(axis=1))
    if not np.isfinite(design).all():
        return scales, np.nan
    for _ in range(3):
        coefficients = np.linalg.lstsq(design[kept], y[kept], rcond=None)[0]
        squares = (y - design @ coefficients) ** 2
        kept = np.argsort(squares, kind="stable")[: int(np.ceil(_KEPT_SHARE * len(y)))]
    return coefficients[:-1] / scales, float(squares[kept].mean() / y[kept].var())
