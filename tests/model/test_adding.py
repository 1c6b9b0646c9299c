import numpy as np
import plain_knn
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nearwise as nw


def test_added_rows_vote_as_if_they_had_been_there(customers, tmp_path):
    options = {"k": 5, "recipe": nw.Recipe(scale=None), "test": 0, "id": "customer"}
    first = nw.train(customers.head(120), "churn", **options)
    grown = first.add(customers[120:170]).add(customers[170:].to_dicts())
    grown.save(tmp_path / "grown.nw")
    whole, queries = nw.train(customers, "churn", **options), customers.tail(40)
    for model in (grown, nw.load(tmp_path / "grown.nw")):
        assert_frame_equal(model.predict(queries), whole.predict(queries))
        assert_frame_equal(model.explain(queries).neighbors, whole.explain(queries).neighbors)
    assert grown.tuning.equals(first.tuning)
    assert "Later added 80 rows" in str(grown)
    assert len(first.predictor.rows) == 120


def test_the_scaling_stays_as_it_was_learned(customers):
    table = customers.select("tenure", "bill", y=pl.col("tenure") * pl.col("bill"))
    model = nw.train(table.head(100), "y", k=3, test=0).add(table.tail(100))
    x = table.drop("y").to_numpy()
    _, scaled = plain_knn.standardised(x[:100], np.vstack([x, [30, 60]]))
    distances = plain_knn.distances_to(scaled[:-1], scaled[-1])
    expected = plain_knn.average(distances, table["y"].to_numpy(), 3)
    assert model.predict({"tenure": 30, "bill": 60})["prediction"][0] == pytest.approx(expected)


def test_a_new_class_joins_with_a_warning_and_unlabelled_rows_do_not(customers):
    model = nw.train(customers, "churn", k=1)
    new = {"tenure": [5, 900], "bill": [1, 1], "plan": ["pro", "pro"], "churn": [None, "maybe"]}
    with pytest.warns(nw.NearwiseWarning) as caught:
        grown = model.add(new)
    assert [str(warning.message)[:19] for warning in caught] == [
        "Some values are far",
        "Left out 1 row with",
        "The model now has 1",
    ]
    assert (grown.labels, grown.positive) == (["maybe", "no", "yes"], "yes")
    assert grown.explain(new, row=1).neighbors.select("row", "outcome").row(0) == (201, "maybe")
    assert grown.predict(customers)["prediction"].equals(customers["churn"])


def test_rows_without_the_target_are_refused(customers, model):
    with pytest.raises(nw.NearwiseError, match="'churn'"):
        model.add(customers.drop("churn"))


def test_a_model_with_an_added_class_gives_label_sets_and_can_be_saved(tmp_path):
    table = {"x": np.arange(60.0) ** 1.5, "y": ["b"] * 30 + ["c"] * 30}
    with pytest.warns(nw.NearwiseWarning, match="new class"):
        model = nw.train(table, "y", k=1).add({"x": [-100.0], "y": ["a"]})
    model.save(tmp_path / "m.nw")
    sets = nw.load(tmp_path / "m.nw").predict({"x": [-100.0, 1, 450]}, level=0.8)["labels"]
    assert sets.to_list() == [["a"], ["b"], ["c"]]
