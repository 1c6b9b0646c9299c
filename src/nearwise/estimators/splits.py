"""`cv`, as resamples for the tuning loop."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn import model_selection

from nearwise.arrays import Ints
from nearwise.errors import NearwiseError, check_count
from nearwise.formatting import counted, quoted
from nearwise.search import Index
from nearwise.tuning import CV, Bootstrap, LeaveOneOut, Resamples, draw_resamples
from nearwise.tuning.partition import Partition, quantile_strata
from nearwise.tuning.subsets import narrowed

_DEFAULT_FOLDS = 5


def resamples_for(
    cv: Any, X: Any, y: NDArray[Any], groups: Any, kept: Ints, classes: bool
) -> Resamples:
    """Drawn over all rows, as GridSearchCV would, then narrowed to the `kept` ones."""
    if len(y) < 2:
        raise NearwiseError("Choosing k needs at least 2 rows, and X has 1 sample. Add rows.")
    scheme = _scheme(cv, classes, groups is not None)
    column = y.reshape(len(y), -1)[:, 0]
    if classes:
        strata = np.unique(column, return_inverse=True)[1]
    else:
        strata = quantile_strata(column.astype(np.float64))
    if groups is not None:
        partition = Partition(strata, _group_codes(groups, len(y)), grouped=True)
    elif isinstance(cv, CV | Bootstrap | LeaveOneOut):  # these keep copies of a row together
        rows = X if isinstance(X, np.ndarray) else Index(X).point_of_row
        table = np.column_stack([rows, strata if classes else y]).astype(np.float64)
        partition = Partition.of(pl.from_numpy(table, orient="row"), strata, None, None)
    else:
        partition = Partition(strata)
    resamples = draw_resamples(
        scheme, partition, strata if classes else y, np.random.default_rng(0)
    )
    return narrowed(resamples, kept)


def _scheme(cv: Any, classes: bool, grouped: bool) -> Any:
    if cv is None or isinstance(cv, Integral):
        folds = _DEFAULT_FOLDS if cv is None else check_count("cv", cv, least=2)
        name = "Stratified" * classes + "Group" * grouped + "KFold"
        return getattr(model_selection, name)(folds)
    if isinstance(cv, model_selection.LeaveOneOut):  # the same folds, without listing n x n rows
        return LeaveOneOut()
    is_listed = isinstance(cv, Iterable) and not isinstance(cv, str)
    if is_listed or hasattr(cv, "get_n_splits") or isinstance(cv, CV | Bootstrap | LeaveOneOut):
        return cv
    raise NearwiseError(
        "cv must be a number of folds, a scikit-learn splitter, a list of (train, test) rows, "
        f"or nearwise's CV(), Bootstrap() or LeaveOneOut(), not {quoted(cv)}."
    )


def _group_codes(groups: Any, n_rows: int) -> Ints:
    values = np.asarray(groups)
    if values.shape != (n_rows,):
        raise NearwiseError(
            f"groups has shape {values.shape}, and X has {counted(n_rows, 'row')}. "
            "Give one group for each row."
        )
    try:
        if (values == values).all():
            return np.unique(values, return_inverse=True)[1]
    except TypeError:  # None among text cannot be sorted
        pass
    raise NearwiseError("groups has missing or mixed values. Give each row a label of one type.")
