"""The test split."""

from numbers import Real
from typing import Any, Literal

import numpy as np
import polars as pl

from nearwise.arrays import Flags
from nearwise.errors import NearwiseError, check_count, warn
from nearwise.formatting import counted, quoted
from nearwise.tables import TableLike, as_table
from nearwise.tuning.dataset import Dataset
from nearwise.tuning.partition import Partition, Resample


def split(
    table: TableLike,
    target: str,
    test: float = 0.2,
    group: str | Literal[False] | None = None,
    time: str | Literal[False] | None = None,
    seed: int = 0,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split a table into training rows and test rows, as `train` does with the same arguments.

    The split is stratified by the target, or by its quantiles for a number. Copies of a row stay
    on one side. So do the rows of a repeated identifier, such as a patient's visits, and where
    outcomes cluster along a date, the test rows are the latest.

    Parameters
    ----------
    table : table
        A path or URL, a polars, pandas or Arrow table, a dict of columns, or a list of row dicts.
    target : str
        The column to predict.
    test : float, default 0.2
        The share of the rows to hold out.
    group : str or False, optional
        A column whose groups each stay on one side. By default one is looked for; False is none.
    time : str or False, optional
        A column of dates or numbers. The test rows are then the latest. By default a date is looked
        for; False is none.
    seed : int, default 0
        Decides which rows are drawn.

    Returns
    -------
    tuple of two polars.DataFrame
        The training rows and the test rows.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"x": [i**1.5 for i in range(20)], "y": ["a", "b"] * 10}
    >>> training, testing = nw.split(table, "y")
    >>> len(training), len(testing)
    (16, 4)
    """
    frame = as_table(table)
    data = Dataset.of(frame, target, group=group, time=time, test=test)
    training, testing = hold_out(data.partition, test, seed)
    if left_out := len(frame) - len(training) - len(testing):
        warn(
            f"{counted(left_out, 'row')} went to neither table, having no target or belonging to "
            "a group that is on the other side."
        )
    return frame[data.rows[training]], frame[data.rows[testing]]


def hold_out(partition: Partition, share: Any, seed: int) -> Resample:
    """The training rows and the test rows."""
    if isinstance(share, bool) or not isinstance(share, Real) or not 0 <= float(share) < 1:
        raise NearwiseError(
            f"test must be a share from 0 to below 1, such as 0.2, not {quoted(share)}."
        )
    rng = np.random.default_rng(check_count("seed", seed, least=0))
    share = float(share)
    if share == 0:
        return np.arange(len(partition)), np.arange(0)
    return partition.or_fallback(lambda each: _split(each, share, rng))


def _split(partition: Partition, share: float, rng: np.random.Generator) -> Resample:
    if partition.times is not None:
        return partition.latest(share, rng)
    testing = _test_units(partition, share, rng)[partition.unit_of_row]
    return np.flatnonzero(~testing), np.flatnonzero(testing)


def _test_units(partition: Partition, share: float, rng: np.random.Generator) -> Flags:
    if partition.n_units < 2:
        raise NearwiseError(
            "Every row is in the same group, so none can be held out. "
            "Give another column as group (--group)."
        )
    order, strata = partition.stratified_order(rng), partition.unit_strata
    # A class that has a single row stays in training, where it can at least be predicted.
    shared = order[np.bincount(strata)[strata[order]] > 1]
    order = shared if len(shared) else order
    count = min(max(1, round(share * partition.n_units)), len(order) - 1)
    testing = np.zeros(partition.n_units, np.bool_)
    testing[order[((np.arange(count) + 0.5) * len(order) / count).astype(np.int64)]] = True
    return testing
