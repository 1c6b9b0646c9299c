"""Places, inner products, bits, missing values and sparse rows, each against brute force."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from search_oracle import assert_same, rows_of

import nearwise as nw
from nearwise.search import Index


def haversine(queries, points):
    (lat, lon), (other_lat, other_lon) = queries.T[..., None], points.T
    across = np.cos(lat) * np.cos(other_lat) * np.sin((lon - other_lon) / 2) ** 2
    return 2 * np.arcsin(np.sqrt(np.sin((lat - other_lat) / 2) ** 2 + across))


def nan_euclidean(queries, points):
    gaps = queries[:, None] - points
    shared = (~np.isnan(gaps)).sum(axis=2)
    lengths = np.hypot.reduce(np.nan_to_num(gaps), axis=2, initial=0)
    return np.where(shared, lengths * np.sqrt(points.shape[1] / np.maximum(shared, 1)), np.inf)


def cosine(queries, points):
    a, b = (rows / np.maximum(abs(rows).max(axis=1), 1e-300)[:, None] for rows in (queries, points))
    both_zero = ~a.any(axis=1)[:, None] & ~b.any(axis=1)
    return np.where(both_zero, 0, np.nan_to_num(cdist(a, b, "cosine"), nan=1))


BRUTE_FORCE = {
    "haversine": haversine,
    "inner_product": lambda queries, points: -queries @ points.T,
    "hamming": lambda queries, points: cdist(queries, points, "hamming"),
    "jaccard": lambda queries, points: cdist(queries != 0, points != 0, "jaccard"),
    "nan_euclidean": nan_euclidean,
    "euclidean": lambda queries, points: np.hypot.reduce(queries[:, None] - points, axis=2),
    "manhattan": lambda queries, points: cdist(queries, points, "cityblock"),
    "cosine": cosine,
}
SPARSE = ("euclidean", "manhattan", "cosine")


def draw_rows(distance, rng, n, is_coarse):
    """Coarse rows are full of copies and ties."""
    width = 2 if distance == "haversine" else rng.choice([1, 3, 9, 70, 130])
    width += 12 * (distance in SPARSE)
    rows = np.round(rng.normal(size=(n, width)), 0 if is_coarse else 9)
    if distance == "haversine":
        return np.clip(rows * rng.choice([1e-3, 0.5]) + [0.7, 3], [-1.5, -6], [1.5, 6])
    if distance in ("hamming", "jaccard"):
        return rows if is_coarse else (rows > 0.5) * 1.0
    if distance == "nan_euclidean":
        rows[rng.random(rows.shape) < rng.choice([0, 0.1, 0.7])] = np.nan
        rows += rng.choice([0, 1e6])
    if distance in SPARSE:
        rows[rng.random(rows.shape) > np.where(np.arange(width) == 2, 0.4, 0.03)] = 0
    exponents = [0, -300, 300] if distance == "inner_product" else [0, -600, 600]
    return rows * 2.0 ** rng.choice(exponents)


def assert_nearest(found, apart, k, atol):
    distances, rows = found
    np.testing.assert_allclose(distances, np.sort(apart)[:, :k], rtol=1e-12, atol=atol)
    np.testing.assert_allclose(np.take_along_axis(apart, rows, 1), distances, 1e-12, atol)
    later = distances[:, 1:]
    assert ((later > distances[:, :-1]) | (np.diff(rows) > 0)).all()


@pytest.mark.parametrize("distance", BRUTE_FORCE)
@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.sampled_from([2, 70, 1500]), st.booleans(), st.booleans())
def test_every_kind_of_query_agrees_with_brute_force(distance, seed, n, is_coarse, has_tree):
    rng = np.random.default_rng(seed)
    rows = draw_rows(distance, rng, n + 25, is_coarse)
    points, queries, k = rows[:n], rows[n - 2 :], int(rng.integers(1, min(n, 30)))
    index = Index(sparse.csr_array(points) if distance in SPARSE else points, distance)
    if has_tree:
        index.layout()
    apart = BRUTE_FORCE[distance](queries, points)
    atol = {"haversine": 1e-14, "cosine": 1e-14, "inner_product": 1e-13 * abs(apart).max()}.get(
        distance, 0
    )
    assert_nearest(found := index.query(queries, k), apart, k, atol)
    assert_same(index.query(queries[3], k), [each[3:4] for each in found])
    assert_same(pickle.loads(pickle.dumps(index)).query(queries, k), found)

    # From here on the index's own distances decide, so that ties are exactly the same.
    distances, order = index.query(queries, n)
    assert_same(found, [distances[:, :k], order[:, :k]])
    starts, listed, _ = index.neighbors(queries, k)
    within = index.query_radius(queries, radius := distances[0, k])[1]
    for query, (own, numbers) in enumerate(zip(distances, order, strict=True)):
        voters = numbers[own <= own[k - 1] + abs(own[k - 1]) * 1e-9]
        assert rows_of(index, listed[starts[query] : starts[query + 1]]) == sorted(voters)
        assert within[query].tolist() == numbers[own <= radius].tolist()
    mask = rng.permutation(n) < max(k, rng.choice([0.05, 0.9]) * n)
    allowed = [each[mask[order]].reshape(len(queries), -1)[:, :k] for each in (distances, order)]
    assert_same(index.query(queries, k, among=mask), allowed)
    others = [
        each[:2][order[:2] != [[n - 2], [n - 1]]].reshape(2, -1) for each in (distances, order)
    ]
    assert_same([each[-2:] for each in index.query(None, k)], [each[:, :k] for each in others])


@pytest.mark.parametrize("distance", [name for name in BRUTE_FORCE if name != "inner_product"])
def test_a_row_is_at_0_from_its_copy(distance):
    rows = np.nan_to_num(draw_rows(distance, np.random.default_rng(1), 300, False))
    index = Index(sparse.coo_matrix(rows) if distance in SPARSE else rows, distance)
    assert not index.query(rows[::-1], 1)[0].any()


def test_sparse_near_copies_keep_their_digits():
    rows = sparse.csr_array(np.pad([[1e9, 5], [1e9, 7]], ((0, 0), (0, 50))))
    for distance in "euclidean", "manhattan":
        assert Index(rows, distance).query(None, 1)[0].tolist() == [[2], [2]]


def test_sparse_rows_take_memory_by_their_nonzeros():
    rows = sparse.random_array((3000, 10**6), density=1e-5, format="csr", rng=0)
    Index(rows[:50], "cosine").query(None, 3)
    tracemalloc.start()
    Index(rows, "cosine").query(rows[:200], 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6


def test_repeated_sparse_entries_are_added_and_the_matrix_is_left_alone():
    rows = sparse.csr_array(([1.0, 2, 0, 3], [5, 5, 2, 5], [0, 3, 4]), shape=(2, 99))
    assert Index(rows).n_points == 1
    assert rows.data.tolist() == [1, 2, 0, 3]
    assert_same(Index(rows.toarray()).query(rows, 2), Index(rows).query(rows.toarray(), 2))


@pytest.mark.parametrize("distance", ["hamming", "jaccard"])
def test_packed_bytes_are_their_bits(distance):
    codes = np.random.default_rng(0).integers(0, 256, (500, 9), np.uint8)
    bits = np.unpackbits(codes, axis=1)
    found = Index(codes, distance, packed=True).query(codes[:20], 5)
    assert_nearest(found, cdist(bits[:20], bits, distance), 5, 0)


def test_a_value_that_no_bit_has_differs_from_all():
    assert Index([[0, 1], [1, 1]], "hamming").query([2, 1], 2)[0].tolist() == [[0.5, 0.5]]


def test_antipodes_keep_their_digits():
    distances, _ = Index([[0, np.pi - 1e-9]], "haversine").query([0, 0], 1)
    assert distances[0, 0] == pytest.approx(np.pi - 1e-9, abs=1e-14)


def test_repeated_queries_get_the_same_answers():
    rng = np.random.default_rng(0)
    points, queries = rng.normal(size=(5000, 3)), rng.integers(0, 2, (1000, 3))
    assert_nearest(Index(points).query(queries, 4), cdist(queries, points), 4, 0)


@pytest.mark.parametrize("name", ["l1", "l2", "cityblock", "infinity"])
def test_scikit_learns_names(name):
    index = Index([[0, 0], [3, 4]], name)
    assert len(index) == 2
    assert index.query(None, 1)[0][0, 0] == {"l2": 5, "infinity": 4}.get(name, 7)


VECTORS = [[1.0, 2.0], [4.0, 6.0], [1.0, 3.0]]


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(VECTORS),
        pl.Series(VECTORS, dtype=pl.Array(pl.Float32, 2)),
        pl.DataFrame({"v": VECTORS}),
        pl.DataFrame({"v": [row[:1] for row in VECTORS], "x": [2, 6, 3]}),
        pa.array(VECTORS),
        pa.chunked_array([VECTORS[:1], VECTORS[1:]], pa.list_(pa.float32(), 2)),
        pa.table({"v": VECTORS}),
        pd.Series(VECTORS),
        pd.DataFrame({"v": list(np.array(VECTORS))}),
    ],
    ids=lambda column: type(column).__name__,
)
def test_a_column_of_vectors(column):
    assert_same(Index(column).query(column, 3), Index(VECTORS).query(VECTORS, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Index([[45.5, -122.7]], "haversine"), "convert degrees"),
        (lambda: Index([[0, 0]], "haversine").query([0.02, 103.8], 1), "convert degrees"),
        (lambda: Index([[0, 0, 0]], "haversine"), "needs 2 columns"),
        (lambda: Index([[1e200]], "inner_product"), "too large for inner products"),
        (lambda: Index([[1]], packed=True), "packed belongs to"),
        (lambda: Index([[256]], "hamming", packed=True), "must be bytes"),
        (lambda: Index([[np.nan]], "jaccard"), "missing value"),
        (lambda: Index([[1]], "nan_euclidean", categorical=[True]), "Use 'gower'"),
        (lambda: Index(sparse.eye(20) * np.inf), "infinity at row 0, column 0"),
        (lambda: Index(sparse.eye(20)).query(sparse.eye(3), 1), "3 columns, but the points"),
        (lambda: Index([[1], [2]]).query(None, 2), "each row has only 1 other"),
        (lambda: Index(pl.Series([[1, 2], None])), "row 1 has 0 values in its vector"),
        (lambda: Index(pa.array([[1, 2], [3]])), "row 1 has 1 value in its vector"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(nw.NearwiseError, match=message):
        call()


@pytest.mark.parametrize("distance", [name for name in BRUTE_FORCE if name not in SPARSE])
def test_train_refuses_the_distances_for_arrays(distance):
    with pytest.raises(nw.NearwiseError, match=f"The {distance} distance is for arrays"):
        nw.train({"x": list(range(40)), "y": ["a", "b"] * 20}, "y", distance=distance)
