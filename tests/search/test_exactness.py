"""Every way of searching gives brute force's answer, on data chosen to break rounding."""

import pickle

import numpy as np
import pytest
from search_oracle import assert_exact, assert_same, brute_distances, prefer, with_tree
from search_samples import DATA, sample

from nearwise import NearwiseError
from nearwise.search import Index, searcher
from nearwise.search.brute import screen


@pytest.mark.parametrize(("rows", "columns", "k"), [(1500, 2, 1), (1200, 9, 12), (900, 41, 5)])
@pytest.mark.parametrize("kind", DATA)
def test_euclidean_is_brute_force_by_every_route(kind, rows, columns, k, monkeypatch):
    points, queries = sample(kind, rows, columns)
    apart, tree = brute_distances(queries, points), with_tree(points)
    assert_exact(tree, queries, k, apart)
    for method in "scan", "flat":
        prefer(method, monkeypatch)
        for asked in queries[:2], queries:
            assert_same(Index(points).neighbors(asked, k), tree.neighbors(asked, k))


@pytest.mark.parametrize("k", [15, 16, 17, 300])
@pytest.mark.parametrize("kind", ["gaussian", "grid", "sorted", "far clusters"])
def test_each_way_of_selecting_and_sorting_is_brute_force(kind, k):
    points, queries = sample(kind, 2000, 7)
    assert_exact(with_tree(points), queries, k, brute_distances(queries, points))


@pytest.mark.parametrize("k", [3, 40])
@pytest.mark.parametrize("kind", DATA)
def test_a_scan_in_sections_and_runs_is_brute_force(kind, k, monkeypatch):
    prefer("scan", monkeypatch)
    monkeypatch.setattr(searcher, "may_have_duplicates", lambda rows: False)
    for name, value in [("_SECTION", 128), ("_RUN_WORK", 400_000), ("SQUARES_AT_ONCE", 4000)]:
        monkeypatch.setattr(screen, name, value)
    points, queries = sample(kind, 5003, 3)
    assert_exact(Index(points), queries[-7:], k, brute_distances(queries[-7:], points))


@pytest.mark.parametrize("distance", ["manhattan", "chebyshev", "minkowski:1.5", "minkowski:40"])
@pytest.mark.parametrize("kind", DATA)
def test_the_minkowski_family_is_brute_force(kind, distance, monkeypatch):
    monkeypatch.setattr(searcher, "_IMPRECISE_SCANS", np.inf)  # spares compiling float64 trees
    points, queries = sample(kind, 700, 17 if len(kind) % 2 else 3)
    apart = brute_distances(queries, points, distance)
    assert_exact(with_tree(points, distance), queries, 6, apart)


@pytest.mark.parametrize("seed", range(40))
def test_any_shape_and_any_k(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([1, 2, 15, 16, 17, 63, 64, 65, 79, 80, 81, 128, 129, 500, 1100]))
    columns = int(rng.choice([1, 2, 4, 7, 8, 15, 16, 17, 32, 33, 70]))
    points, queries = sample(rng.choice(["gaussian", "grid", "copies"]), rows, columns, seed)
    apart = brute_distances(queries, points)
    for k in {1, rows, int(rng.integers(rows)) + 1}:
        for index in with_tree(points), Index(points):
            assert_exact(index, queries[::4], k, apart[::4])


@pytest.mark.parametrize("kind", ["grid", "copies", "sparse flags", "one value"])
@pytest.mark.parametrize("k", [1, 7, 150])
def test_equals_come_lowest_row_first(kind, k):
    points, queries = sample(kind, 3000, 5)
    squares = np.square(queries[:, None] - points).sum(axis=2)
    expected = np.argsort(squares, axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(with_tree(points).query(queries, k)[1], expected)


@pytest.mark.parametrize("method", ["flat", "tree"])
@pytest.mark.parametrize("kind", ["gaussian", "far clusters", "outliers"])
def test_a_few_copies_among_many_rows_need_no_merging(kind, method, monkeypatch):
    points, queries = sample(kind, 40_000, 5)
    points[[7, 20_001, 39_000]] = queries[0]
    index, tree = Index(points), with_tree(points)
    prefer(method, monkeypatch)
    assert_same(index.query(queries, 4), tree.query(queries, 4))
    assert_same(index.query(queries[0], 2), ([[0, 0]], [[7, 20_001]]))
    assert len(getattr(index._searcher, f"_{method}").points) == 40_000
    assert_same(index.neighbors(queries[:5], 4), tree.neighbors(queries[:5], 4))


def test_a_few_queries_do_not_scan_a_crowd_of_copies():
    points = np.random.default_rng(0).integers(2, size=(70_000, 3)).astype(float)
    index, queries = Index(points), points[:2] + 0.1
    expected = [np.flatnonzero((points == row).all(axis=1))[:4] for row in points[:2]]
    np.testing.assert_array_equal(index.query(queries, 4)[1], expected)
    assert len(index._searcher._rows.values) == 8


def test_copies_that_a_sample_misses_still_come_lowest_row_first(monkeypatch):
    monkeypatch.setattr(searcher, "may_have_duplicates", lambda rows: False)
    prefer("tree", monkeypatch)
    points, queries = sample("gaussian", 6000, 3)
    points[::3] = queries[0]
    index = Index(points)
    expected = np.argsort(np.square(queries[:, None] - points).sum(axis=2), axis=1, kind="stable")
    np.testing.assert_array_equal(index.query(queries, 5)[1], expected[:, :5])
    # The tree of all rows is of no use to a copy of the index, which holds the distinct points.
    copy = pickle.loads(pickle.dumps(index))
    np.testing.assert_array_equal(copy.query(queries, 5)[1], expected[:, :5])


@pytest.mark.parametrize("distance", ["euclidean", "manhattan", "minkowski:3", "cosine"])
def test_queries_are_left_as_they_were_given(distance):
    points, queries = sample("gaussian", 500, 6)
    queries[0, 0] = -0.0
    before = queries.tobytes()
    Index(points, distance).query(queries, 3)
    assert queries.tobytes() == before


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("row", "column"), [(0, 0), (5, 1), (10, 2)])
def test_rows_that_are_checked_in_place_are_refused_by_their_bad_cell(row, column, bad):
    rows = np.ones((11, 3))
    rows[row, column] = bad
    with pytest.raises(NearwiseError, match=f"queries .* row {row}, column {column}"):
        Index(np.eye(3)).query(rows, 1)
    with pytest.raises(NearwiseError, match=f"points .* row {row}, column {column}"):
        Index(rows.astype(np.float32), copy=False)


def test_a_thousand_distinct_points_can_tie():
    index = with_tree(np.vstack([np.eye(500), -np.eye(500)]))
    found = index.neighbors(np.zeros((20, 500)), 1)
    np.testing.assert_array_equal(found.points.reshape(20, -1), np.tile(np.arange(1000), (20, 1)))
    np.testing.assert_array_equal(index.neighbors(np.zeros(500), 1).points, np.arange(1000))


@pytest.mark.parametrize("kind", ["gaussian", "grid", "far clusters", "remote queries"])
def test_one_query_at_a_time_passes_through_every_route(kind):
    points, queries = sample(kind, 4000, 9)
    index, expected = Index(points), with_tree(points).query(queries, 7)
    for _ in range(3):
        answers = zip(*(index.query(query, 7) for query in queries), strict=True)
        assert_same(map(np.vstack, answers), expected)
    assert index._searcher.known_layout() is not None


@pytest.mark.parametrize("kind", ["gaussian", "grid", "copies", "offset", "far clusters", "tiny"])
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_radius_is_brute_force(kind, share):
    points, queries = sample(kind, 1500, 7)
    apart = brute_distances(queries, points)
    radius = np.quantile(apart, share) * (1 + 1e-7)
    distances, rows = with_tree(points).query_radius(queries, radius)
    for own, found, near in zip(apart, rows, distances, strict=True):
        assert sorted(found) == np.flatnonzero(own <= radius).tolist()
        np.testing.assert_allclose(near, np.sort(own)[: len(found)], rtol=1e-12)


def test_a_radius_includes_its_edge():
    index = with_tree(np.arange(200.0)[:, None])
    assert index.query_radius([[5], [500]], 1)[1][0].tolist() == [5, 4, 6]
    assert [len(rows) for rows in index.query_radius([[5], [500]], 1)[1]] == [3, 0]
    assert [len(rows) for rows in index.query_radius([[5]] * 9, np.inf)[1]] == [200] * 9


@pytest.mark.parametrize("kind", ["gaussian", "correlated", "copies", "sorted"])
def test_cosine_is_scipys(kind):
    points, queries = sample(kind, 900, 20)
    apart, index = brute_distances(queries[:80], points, "cosine"), with_tree(points, "cosine")
    distances, rows = index.query(queries[:80], 5)
    np.testing.assert_allclose(distances, np.sort(apart)[:, :5], atol=1e-14)
    np.testing.assert_allclose(distances, np.take_along_axis(apart, rows, 1), atol=1e-14)
    within = index.query_radius(queries[:80], 0.4)[1]
    assert list(map(len, within)) == (apart <= 0.4).sum(axis=1).tolist()
    assert (index.query(points, 1)[0] == 0).all()


def test_cosine_of_zero_and_of_extreme_vectors():
    index = Index([[1e300, 1e300], [0, 0], [-1e-300, 0], [0, 3]], "cosine")
    distances, rows = index.query([[0, 0], [2, 0]], 4)
    assert rows.tolist() == [[1, 0, 2, 3], [0, 1, 3, 2]]
    np.testing.assert_allclose(distances, [[0, 1, 1, 1], [1 - 0.5**0.5, 1, 1, 2]])


@pytest.mark.parametrize("missing", [0, 0.05, 0.6])
@pytest.mark.parametrize("kind", ["gaussian", "grid", "offset", "mixed scales", "far queries"])
def test_gower_is_brute_force(kind, missing, monkeypatch):
    monkeypatch.setattr(searcher, "_IMPRECISE_SCANS", np.inf)
    rng, categorical = np.random.default_rng(1), np.arange(6) % 3 == 1
    points, queries = sample(kind, 1200, 6)
    for values, levels in (points, 4), (queries, 5):
        values[:, categorical] = rng.integers(levels, size=(len(values), 2)) * 0.01 - 1e9
        values[rng.random(values.shape) < missing] = np.nan
    apart = brute_distances(queries, points, "gower", categorical)
    assert_exact(with_tree(points, "gower", categorical=categorical), queries, 8, apart)
    assert_exact(Index(points, "gower", categorical=categorical), queries[:20], 8, apart[:20])


def test_gower_with_constant_and_empty_columns():
    index = Index([[0, 5, np.nan], [4, 5, np.nan]], "gower")
    distances, _ = index.query([[1, 5, 2], [1, 6, 2], [np.nan, np.nan, 2]], 2)
    assert distances.tolist() == [[0.125, 0.375], [0.625, 0.875], [1, 1]]


def test_queries_that_tie_with_most_of_a_large_index():
    rng = np.random.default_rng(0)
    points = rng.choice([-1.0, 1.0], size=(12_000, 24))
    points[::3000] /= 2
    points = np.pad(points, ((0, 0), (0, 1)))
    queries = np.zeros((6, 25))
    queries[:, -1] = np.arange(6)
    assert_exact(with_tree(points), queries, 9, brute_distances(queries, points))


@pytest.mark.parametrize("distance", ["euclidean", "inner_product"])
def test_many_distinct_queries_that_tie_with_every_row(distance):
    rng = np.random.default_rng(0)
    points = np.pad(rng.choice([-1.0, 1.0], size=(9000, 16)), ((0, 0), (0, 1)))
    points[[8000, 8990], -1] = 0.5
    points[:40] = points[1]
    queries = np.zeros((70, 17))
    queries[:, -1] = np.arange(1, 71)
    is_product = distance == "inner_product"
    apart = -queries @ points.T if is_product else brute_distances(queries, points)
    index, allowed = with_tree(points, distance), np.arange(9000) > 30
    expected = np.argsort(apart, axis=1, kind="stable")
    for k in 3, 60:
        np.testing.assert_array_equal(index.query(queries, k)[1], expected[:, :k])
    np.testing.assert_array_equal(
        index.query(queries, 20, allowed)[1], expected[:, np.r_[:2, 33:51]]
    )
    assert (np.diff(index.neighbors(queries, 3).starts) == index.n_points).all()


@pytest.mark.parametrize("kind", ["gaussian", "tenths", "sorted", "one value"])
def test_one_query_among_many_narrow_rows(kind):
    points, queries = sample(kind, 80_000, 3)
    for query, k in zip(queries[-12:], [1, 5, 3000] * 4, strict=True):
        own = brute_distances(query[None], points)[0]
        index = Index(points)
        found, kth = index.neighbors(query, k).points, np.sort(own)[k - 1]
        np.testing.assert_array_equal(np.isin(index.point_of_row, found), own <= kth * (1 + 1e-9))
        np.testing.assert_allclose(Index(points).query(query, k)[0][0], np.sort(own)[:k])
