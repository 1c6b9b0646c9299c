"""X and y as scikit-learn accepts them."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_non_negative, validate_data

from nearwise.errors import NearwiseError
from nearwise.runtime.memory import check_fits

Rows = Any  # a checked two-dimensional array of numbers, dense or CSR

_FEW_CELLS = 100_000  # beyond these, scikit-learn's checks take no time beside the search
_FLOATS = (np.float64, np.float32)
_COPIES_IN_A_FIT = 3
_GRAPH_FORMATS = ("csr", "csc", "coo", "lil")


@contextlib.contextmanager
def as_refusal() -> Iterator[None]:
    """Keep the words of scikit-learn's refusals, which its users know, under our class."""
    try:
        yield
    except NearwiseError:
        raise
    except ValueError as error:
        raise NearwiseError(str(error)) from error


def allows_nan(estimator: Any) -> bool:
    return estimator.metric in ("nan_euclidean", "gower")


def checked_training(estimator: Any, X: Any, y: Any) -> tuple[Rows, NDArray[Any]]:
    """It records the count and names of the columns on the estimator."""
    X, y = _validated(estimator, X, y, multi_output=True)
    return _checked_table(estimator, X), dense(y)


def checked_rows(estimator: Any, X: Any, reset: bool = True) -> Rows:
    return _checked_table(estimator, _validated(estimator, X, reset=reset))


def checked_queries(estimator: Any, X: Any) -> Rows:
    """scikit-learn's checks cost more than one row's search, so a plain array goes round them."""
    if (
        type(X) is np.ndarray
        and X.shape[1:] == (estimator.n_features_in_,)
        and X.dtype in _FLOATS
        and 0 < X.size <= _FEW_CELLS
        and not hasattr(estimator, "feature_names_in_")
        and np.isfinite(X).all()
    ):
        return _checked_table(estimator, X)
    return checked_rows(estimator, X, reset=False)


def dense(rows: Rows) -> NDArray[Any]:
    if isinstance(rows, np.ndarray):
        return rows
    check_fits(
        _COPIES_IN_A_FIT * 8 * rows.shape[0] * rows.shape[1],
        f"Making the sparse X, {rows.shape[0]:,} x {rows.shape[1]:,}, dense",
        "Reduce its columns first, for instance with TruncatedSVD.",
    )
    return np.asarray(rows.toarray())


def _validated(estimator: Any, X: Any, *y: Any, **options: Any) -> Any:
    finite = "allow-nan" if allows_nan(estimator) else True
    if estimator.metric == "precomputed" and sparse.issparse(X) and X.format not in _GRAPH_FORMATS:
        raise NearwiseError(
            f"A sparse matrix in the {X.format} format cannot tell a distance of 0 from a missing "
            "one. Give the graph as a CSR matrix."
        )
    with as_refusal():
        return validate_data(
            estimator, X, *y, accept_sparse="csr", ensure_all_finite=finite, **options
        )


def _checked_table(estimator: Any, X: Rows) -> Rows:
    if estimator.metric == "precomputed":
        with as_refusal():
            check_non_negative(X, "a precomputed metric")
    return X
