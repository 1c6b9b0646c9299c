"""X and y as scikit-learn accepts them."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import validate_data

from nearwise.errors import NearwiseError
from nearwise.runtime.memory import check_fits

Rows = Any  # a checked two-dimensional array of numbers, dense or CSR

_FEW_CELLS = 100_000  # beyond these, scikit-learn's checks take no time beside the search
_FLOATS = (np.float64, np.float32)
_COPIES_IN_A_FIT = 3


@contextlib.contextmanager
def as_refusal() -> Iterator[None]:
    """Keep the words of scikit-learn's refusals, which its users know, under our class."""
    try:
        yield
    except NearwiseError:
        raise
    except ValueError as error:
        raise NearwiseError(str(error)) from error


def checked_training(estimator: Any, X: Any, y: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Dense X and y. It records the count and names of the columns on the estimator."""
    with as_refusal():
        X, y = validate_data(estimator, X, y, accept_sparse="csr", multi_output=True)
    if sparse.issparse(X):
        check_fits(
            _COPIES_IN_A_FIT * 8 * X.shape[0] * X.shape[1],
            f"Making the sparse X, {X.shape[0]:,} x {X.shape[1]:,}, dense",
            "Reduce its columns first, for instance with TruncatedSVD.",
        )
    return dense(X), dense(y)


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
        return X
    with as_refusal():
        return validate_data(estimator, X, accept_sparse="csr", reset=False)


def dense(rows: Rows) -> NDArray[Any]:
    return rows if isinstance(rows, np.ndarray) else np.asarray(rows.toarray())
