"""The index as a caller meets it: inputs, refusals, copies, layouts and pickles."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from search_oracle import assert_exact, assert_same, brute_distances, with_tree

import nearwise as nw
from nearwise.runtime import memory
from nearwise.search import Distance, Index

TISSUES = [[7, 7], [7, 4], [3, 4], [1, 4]]
CLOUD = np.random.default_rng(0).normal(size=(2000, 6))


def test_the_tissues():
    distances, rows = nw.Index(TISSUES).query([3, 7], 3)
    assert rows.tolist() == [[2, 3, 0]]
    np.testing.assert_allclose(distances**2, [[9, 13, 16]])


@pytest.mark.parametrize("columns", [[0, 1, 2], [1, 0, 2], [0, 2, 1]])
def test_rows_that_differ_only_by_rounding_both_count(columns):
    points = np.array([[0.1, 0.2, 0.3], [0.3, 0.2, 0.1], [0.3, 0.2, 0.1001]])[:, columns]
    assert sorted(Index(points).neighbors([0, 0, 0], 1).points) == [0, 1]


def test_a_query_has_the_same_answer_alone_and_among_many():
    index, query = Index(1e6 + np.array([[0.0], [1], [3]])), [[1e6 + 0.9]]
    alone, among = index.query(query, 2), index.query(query * 10_000, 2)
    assert alone[1].tolist() == [[1, 0]]
    assert_same([np.repeat(each, 10_000, axis=0) for each in alone], among)


def test_identical_rows_are_one_point():
    index = Index([[1, 0.0], [2, 2], [1, -0.0], [3, 3], [2, 2], [1, 0]])
    assert (index.n_rows, index.n_points) == (6, 3)
    assert index.point_of_row.tolist() == [0, 1, 0, 2, 1, 0]
    assert index.member_starts.tolist() == [0, 3, 5, 6]
    assert index.members.tolist() == [0, 2, 5, 1, 4, 3]
    assert index.neighbors([1, 0], 3).points.tolist() == [0]
    assert index.neighbors([1, 0], 4).points.tolist() == [0, 1]


def test_a_block_of_copies_is_one_entry():
    flags = np.arange(200_000)[:, None] % 2
    found = Index(flags).neighbors(flags, 25)
    np.testing.assert_array_equal(found.points, flags[:, 0])


def read_only(values):
    values.setflags(write=False)
    return values


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        read_only,
        pd.DataFrame,
        pl.DataFrame,
        lambda values: np.repeat(values, 2, axis=1)[:, ::2],
        *(lambda values, kind=kind: values.astype(kind) for kind in ["f4", "u1", ">f8", object]),
    ],
)
def test_any_kind_of_array(convert):
    values = np.abs(np.round(9 * CLOUD[:300]))
    found = Index(convert(values.copy())).query(convert(values[:20].copy()), 4)
    assert_same(found, Index(values).query(values[:20], 4))


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "gower"])
def test_the_callers_arrays_and_the_index_leave_each_other_alone(distance):
    points, queries = CLOUD.copy(), CLOUD[:50] + 1
    index = Index(points, distance)
    np.testing.assert_array_equal(points, CLOUD)
    points[:] = 0
    assert_same(index.query(queries, 3), Index(CLOUD, distance).query(queries, 3))
    np.testing.assert_array_equal(queries, CLOUD[:50] + 1)


def test_no_queries_give_empty_answers():
    index = with_tree(CLOUD)
    assert index.query(np.empty((0, 6)), 3)[1].shape == (0, 3)
    assert index.neighbors([], 3).starts.tolist() == [0]
    assert index.query_radius([], 1) == ([], [])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Index([[1, 2], [3, np.nan]]), r"missing value \(NaN\) at row 1, column 1.*gower"),
        (lambda: Index(np.ma.masked_equal([[1, 2]], 2)), "missing value"),
        (lambda: Index([[-np.inf]], "gower"), "points hold infinity at row 0, column 0"),
        (lambda: Index([[1e308], [-1e308]], "gower"), "Column 0 has a range of inf"),
        (lambda: Index([1, 2, 3]), r"shape \(3,\). For one column, use reshape"),
        (lambda: Index(np.empty((0, 2))), "at least one row"),
        (lambda: Index([[1, 2], [3]]), "all of one length"),
        (lambda: Index([["red"]]), "Turn text into numbers"),
        (lambda: Index([[1j]]), "real numbers, not complex128"),
        (lambda: Index(sparse.eye(10**5, 10**8), "chebyshev"), "keep rows sparse"),
        (
            lambda: Index(TISSUES).query([[0, np.inf]], 1),
            "queries hold infinity at row 0, column 1",
        ),
        (lambda: Index(TISSUES).query([1, 2, 3], 1), "3 columns, but the points have 2"),
        (lambda: Index(TISSUES).query(5, 1), "one row or a table of rows"),
        (lambda: Index(TISSUES).query([0, 0], 5), "k is 5, but the index has only 4 rows"),
        (lambda: Index(TISSUES).neighbors([0, 0], 0), "k must be a whole number of at least 1"),
        (lambda: Index(TISSUES).query([0, 0], 2.5), "k must be a whole number"),
        (lambda: Index(TISSUES).query_radius([0, 0], np.nan), "radius must be a number"),
        (lambda: Index(TISSUES, "euclidian"), "Did you mean 'euclidean'"),
        (lambda: Index(TISSUES, "minkowski"), "needs a power p of at least 1"),
        (lambda: Index(TISSUES, "minkowski:0.5"), "at least 1, not 0.5"),
        (lambda: Index(TISSUES, "minkowski:x"), "at least 1, not 'x'"),
        (lambda: Index(TISSUES, "minkowski:3", p=4), "disagree"),
        (lambda: Index(TISSUES, p=3), "p belongs to the minkowski distance"),
        (lambda: Index(TISSUES, categorical=[True, False]), "belongs to the gower distance"),
        (lambda: Index(TISSUES, "gower", categorical=[0, 1]), "True or False for each column"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(nw.NearwiseError, match=message):
        call()


@pytest.mark.parametrize("method", ["query", "neighbors", "query_radius"])
def test_an_answer_too_large_for_memory_is_refused(method, monkeypatch):
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**6)
    with pytest.raises(nw.NearwiseError, match=r"neighbors would need .* Ask for fewer"):
        getattr(Index(CLOUD), method)(CLOUD, 1000)


@pytest.mark.parametrize("points", [CLOUD, np.round(CLOUD / 3)])
def test_a_radius_far_too_large_is_refused_from_a_sample(points, monkeypatch):
    index, asked = Index(points), []
    search = index._searcher.search
    monkeypatch.setattr(index._searcher, "search", lambda *a: asked.append(len(a[1])) or search(*a))
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**8)
    with pytest.raises(nw.NearwiseError, match="About 40,000,000 neighbors would need"):
        index.query_radius(np.tile(points, (10, 1)), 99)
    assert sum(asked) < 100


def test_a_few_queries_with_many_neighbors_are_not_refused(monkeypatch):
    index, queries = Index(CLOUD), np.full((512, 6), 999.0)
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**6)
    for first in range(32):  # the sample meets some of these
        near = np.where(np.arange(512)[:, None] % 64 == first, 0, queries)
        assert sum(map(len, index.query_radius(near, 99)[1])) == 8 * len(CLOUD)


@pytest.mark.parametrize(
    ("text", "power"),
    [("euclidean", 2), ("manhattan", 1), ("chebyshev", np.inf), ("minkowski:3", 3),
     ("minkowski:1.25", 1.25), ("minkowski:inf", np.inf), ("cosine", None), ("gower", None)],
)  # fmt: skip
def test_a_distance_survives_its_text(text, power):
    assert (str(Distance.parse(text)), Distance.parse(text).power) == (text, power)


@pytest.mark.parametrize("build", [Index, with_tree])
def test_a_pickled_index_answers_alike(build):
    index = build(np.round(CLOUD))
    assert_same(pickle.loads(pickle.dumps(index)).query(CLOUD, 5), index.query(CLOUD, 5))


def test_a_layout_is_reused():
    layout = Index(CLOUD).layout()
    layout["order"] = layout["order"][::-1]
    assert_same(Index(CLOUD, layout=layout).layout().values(), layout.values())


def test_the_layout_of_other_points_changes_no_answer():
    index = Index(CLOUD, layout=Index(np.exp(CLOUD[::-1])).layout())
    assert_exact(index, CLOUD[:50] + 0.1, 5, brute_distances(CLOUD[:50] + 0.1, CLOUD))


@pytest.mark.parametrize(
    "damage",
    [
        lambda values: values[:-1],
        lambda values: values[:0],
        lambda values: np.append(values, 20),
        lambda values: values * 1.0,
        lambda values: values[None],
        lambda values: -values,
        lambda values: values.astype(np.int64) + 2**32,
        lambda values: np.r_[values[:3], values[3] + 1, values[4:]],
        lambda values: None,
    ],
)
@pytest.mark.parametrize("name", ["order", "sizes"])
def test_a_damaged_layout_is_refused(name, damage):
    layout = Index(CLOUD).layout()
    with pytest.raises(nw.NearwiseError, match="does not describe these 2,000 distinct points"):
        Index(CLOUD, layout=layout | {name: damage(layout[name])})


def test_a_shuffled_shape_is_refused_or_harmless():
    points, rng = CLOUD[:300], np.random.default_rng(0)
    layout, expected, accepted = Index(points).layout(), Index(points).query(points, 3), 0
    for _ in range(300):
        sizes, pair = layout["sizes"].copy(), rng.integers(len(layout["sizes"]), size=2)
        sizes[pair] = sizes[pair[::-1]]
        try:
            index = Index(points, layout=layout | {"sizes": sizes})
        except nw.NearwiseError:
            continue
        accepted += 1
        assert_same(index.query(points, 3), expected)
    assert 0 < accepted < 300


@pytest.mark.parametrize(("shape", "told"), [((2**31, 1), "limit is"), ((2**30, 2**20), "A copy")])
def test_too_many_points_are_refused_before_they_are_copied(shape, told):
    with pytest.raises(nw.NearwiseError, match=told):
        nw.Index(np.broadcast_to(0.0, shape))
