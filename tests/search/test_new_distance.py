"""A distance that declares only a name and `pairwise` works wherever the built-in ones do."""

import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from search_oracle import assert_exact, assert_same

import nearwise as nw
from nearwise.search import Distance, Index, column_shares
from nearwise.search.metrics import METRICS, DistanceMetric


class Canberra(DistanceMetric):
    name = "canberra"

    def pairwise(self, queries, points):
        return cdist(queries, points, "canberra")


class Mismatches(DistanceMetric):
    """The number of categories that differ."""

    name, encoding = "mismatches", "mixed"

    @classmethod
    def fit(cls, points, categorical, p):
        metric = cls()
        metric.categorical = categorical
        return metric

    def pairwise(self, queries, points):
        return (queries[:, None] != points)[..., self.categorical].sum(axis=2)


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    for metric in Canberra, Mismatches:
        monkeypatch.setitem(METRICS, metric.name, metric)


@pytest.mark.parametrize("digits", [0, 6])
def test_it_is_searched_exactly(digits):
    values = np.round(np.random.default_rng(0).normal(size=(3200, 4)), digits)
    points, queries = values[:3000], values[3000:]
    index, apart = Index(points, "canberra"), cdist(queries, points, "canberra")
    assert_exact(index, queries, 7, apart)
    within = index.query_radius(queries, 1.5)[1]
    assert [sorted(rows) for rows in within] == [np.flatnonzero(a <= 1.5).tolist() for a in apart]
    for copy in pickle.loads(pickle.dumps(index)), Index(points, "canberra", layout=index.layout()):
        assert_same(copy.query(queries, 3), index.query(queries, 3))


def test_it_is_divided_among_the_columns():
    shares = column_shares([1, 1, 1], [[3, 1, 0], [1, 1, 1]], "canberra")
    np.testing.assert_allclose(shares, [[1 / 3, 0, 2 / 3], [0, 0, 0]])


def test_a_mixed_distance_gets_missing_values_and_the_mask():
    assert Distance.parse("mismatches").encoding == "mixed"
    index = Index([[np.nan, 1, 2], [5, 1, 3]], "mismatches", categorical=[False, True, True])
    assert_same(index.query([np.nan, 1, 3], 2), ([[0, 1]], [[1, 0]]))


@pytest.mark.parametrize("table", [[[np.nan, 1]], [[-1, 1]], [[1]]])
def test_impossible_distances_are_refused(table, monkeypatch):
    monkeypatch.setattr(Canberra, "pairwise", lambda *_: table)
    with pytest.raises(nw.NearwiseError, match="a number of at least 0 for each pair"):
        Index([[1], [2]], "canberra").query([0], 1)


def test_a_model_can_be_trained_saved_and_explained(tmp_path):
    x, z = np.random.default_rng(0).normal(size=(2, 200))
    table = {"x": x, "z": z, "y": np.where(x > 0, "high", "low")}
    nw.train(table, "y", k=[3, 5], distance="canberra", audit=False).save(tmp_path / "model.nw")
    model, new = nw.load(tmp_path / "model.nw"), {"x": [-1.5, 1.5], "z": [0.5, 0.5]}
    assert model.predict(new)["prediction"].to_list() == ["low", "high"]
    scaled = (np.c_[np.r_[x, 1.5], np.r_[z, 0.5]] - [x.mean(), z.mean()]) / np.std(
        [x, z], 1, ddof=1
    )
    nearest = np.sort(cdist(scaled[-1:], scaled[:-1], "canberra")[0])[: model.k]
    explanation = model.explain({"x": 1.5, "z": 0.5})
    np.testing.assert_allclose(explanation.neighbors["distance"], nearest)
    assert "high" in str(explanation)
