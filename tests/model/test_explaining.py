import json

import numpy as np
import polars as pl
import pytest

import nearwise as nw

UNSCALED = {"recipe": nw.Recipe(scale=None), "resampling": None, "test": 0}


def words(explanation):
    return " ".join(str(explanation).split())


def test_the_tissues_read_like_a_textbook(tissues):
    explanation = tissues.explain({"acid": 3, "strength": 7})
    text = words(explanation)
    assert "1 2 3 4 3 9 33.3% Good 2 3 1 4 3.606 13 33.3% Bad 3 0 7 7 4 16 33.3% Good" in text
    assert "Row 2: (3 - 3)² + (7 - 4)² = 9, whose square root is 3." in text
    assert "'Good' wins, 2 to 1." in text
    assert explanation.voters.rows() == [(3, 4, "Good"), (1, 4, "Bad"), (7, 7, "Good")]
    np.testing.assert_allclose(explanation.shares, [[0, 1], [4 / 13, 9 / 13], [1, 0]])
    assert explanation.tally.select("outcome", "voters").rows() == [("Good", 2), ("Bad", 1)]
    assert not explanation.verdicts["far"][0]


@pytest.mark.parametrize(
    ("x", "y", "k", "settled_by", "told"),
    [
        ([0, 3], [1, 0], 2, "smaller total distance", "1 wins because its voters are nearer"),
        ([0, 2, 9], [0, 1, 1], 1, "more common class", "k is 1, but 2 rows vote"),
        ([0, 2], [1, 0], 2, "first label", "0 wins because it is as near and as common"),
    ],
)
def test_a_split_vote_says_how_it_was_settled(x, y, k, settled_by, told):
    explanation = nw.train({"x": x, "y": y}, "y", k=k, **UNSCALED).explain({"x": 1})
    assert explanation.verdicts["settled_by"][0] == settled_by
    assert told in words(explanation)


def test_a_remote_query_is_called_far(tissues):
    assert "far from every training row" in words(tissues.explain({"acid": 30, "strength": 7}))


@pytest.mark.parametrize(("distance", "shares"), [("euclidean", [9, 2]), ("manhattan", [3, 2])])
def test_a_category_has_one_share_for_all_its_levels(distance, shares):
    table = {"x": [0, 20, 30], "color": ["red", "blue", "red"], "y": [1.5, 2.5, 3.5]}
    model = nw.train(table, "y", k=1, distance=distance, **UNSCALED)
    explanation = model.explain({"x": 3, "color": "blue"})
    assert explanation.shares.columns == ["x", "color"]
    np.testing.assert_allclose(explanation.shares.row(0), np.divide(shares, sum(shares)))
    assert "The average of 1 voter is 1.5." in words(explanation)


def test_voters_are_shown_with_their_id(customers):
    explanation = nw.train(customers, "churn", id="customer", k=3).explain(customers, row=5)
    rows = explanation.neighbors["row"]
    assert explanation.neighbors["customer"].equals(customers["customer"].gather(rows))
    assert 5 not in rows
    assert customers["customer"][rows[0]] in str(explanation)


def test_columns_named_like_the_figures_do_not_collide():
    table = {"row": ["a", "b", "c"], "weight": [1, 2, 4], "distance": [5, 3, 1], "rank": [0, 0, 1]}
    model = nw.train(table, "rank", id="row", k=1, **UNSCALED)
    explanation = model.explain({"weight": 4, "distance": 1})
    assert explanation.neighbors.select("row", "id", "weight").row(0) == (2, "c", 1)
    assert explanation.voters.row(0) == ("c", 4, 1, 1)


def test_many_queries_print_briefly_and_convert_whole(customers, model):
    queries = pl.concat([customers.clear(1), customers])
    with pytest.warns(nw.NearwiseWarning):
        explanation = model.explain(queries)
    assert "Query 0: no prediction" in str(explanation)
    assert "And 196 more queries" in str(explanation)
    assert len(json.loads(json.dumps(explanation.to_dict()))["verdicts"]) == 201


def test_gower_shares_follow_ranges_and_equality():
    table = {"x": [0, 20, 40], "color": ["red", "blue", "green"], "y": [1.5, 2.5, 3.5]}
    model = nw.train(table, "y", k=3, distance="gower", **UNSCALED)
    shares = model.explain({"x": 10, "color": "blue"}).shares
    np.testing.assert_allclose(shares.to_numpy(), [[1, 0], [0.2, 0.8], [3 / 7, 4 / 7]])
