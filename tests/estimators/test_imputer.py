"""KNNImputer beside scikit-learn's, and against brute force where rows tie."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import KNNImputer

import nearwise as nw


def with_gaps(share, shape=(400, 6), digits=12):
    rng = np.random.default_rng(0)
    rows = np.round(rng.normal(size=shape), digits)
    rows[rng.random(shape) < share] = np.nan
    return rows


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda distances: 1 / (1 + distances)])
@pytest.mark.parametrize("share", [0.05, 0.5, 0.85, [0, 0, 0.1, 0.97, 0.995, 1]])
def test_the_values_are_scikit_learns(share, weights):
    rows = with_gaps(np.array(share))
    ours, theirs = (
        c(weights=weights, add_indicator=True).fit(rows[:300]) for c in (nw.KNNImputer, KNNImputer)
    )
    assert_allclose(ours.transform(rows[300:]), theirs.transform(rows[300:]), atol=1e-7)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


@pytest.mark.parametrize("share", [0.1, 0.6])
def test_tied_donors_share_their_places(share):
    rows, k = with_gaps(share, (300, 4), digits=0), 5
    filled = nw.KNNImputer(n_neighbors=k).fit_transform(rows)
    for row, column in np.argwhere(np.isnan(rows)):
        squares = (rows - rows[row]) ** 2
        donors = ~np.isnan(rows[:, column]) & ~np.isnan(squares).all(axis=1)
        expected = np.nanmean(rows[:, column])
        if donors.any():
            apart, values = np.nanmean(squares[donors], axis=1), rows[donors, column]
            kth = np.sort(apart)[k - 1]
            nearer, tied = apart < kth - 1e-9, abs(apart - kth) <= 1e-9
            expected = (values[nearer].sum() + (k - nearer.sum()) * values[tied].mean()) / k
        assert filled[row, column] == pytest.approx(expected, abs=1e-12)


def test_a_marker_float32_and_filling_in_place():
    rows = with_gaps(0.2).astype(np.float32)
    marked = np.nan_to_num(rows, nan=-9.9)
    imputer = nw.KNNImputer(missing_values=-9.9, copy=False)
    assert imputer.fit_transform(marked) is marked
    assert_array_equal(marked, nw.KNNImputer().fit_transform(rows), strict=True)


def test_a_data_frame_keeps_its_names():
    frame = pd.DataFrame({"a": [1, 2, 9], "b": [4, None, 8], "c": np.nan}, dtype="Float64")
    imputer = nw.KNNImputer(n_neighbors=1, missing_values=pd.NA, keep_empty_features=True)
    filled = imputer.set_output(transform="pandas").fit_transform(frame)
    assert filled.to_dict("list") == {"a": [1, 2, 9], "b": [4, 4, 8], "c": [0, 0, 0]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": "euclidean"}, "metric cannot be 'euclidean'"),
        ({"n_neighbors": 0}, "n_neighbors must be"),
        ({"weights": "gaussian"}, "weights cannot be"),
        ({"missing_values": "?"}, "cannot be the text"),
        ({"missing_values": -1}, "contains NaN"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.KNNImputer(**settings).fit(with_gaps(0.1))
