import numpy as np
import plain_knn
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nearwise as nw
from nearwise.model import predicting


def test_tissues(tissues):
    query = {"acid": 3, "strength": 7}
    assert tissues.predict(query).row(0) == ("Good", pytest.approx(1 / 3), pytest.approx(2 / 3))
    voters = tissues.explain(query).neighbors
    assert voters["row"].to_list() == [2, 3, 0]
    assert voters["outcome"].to_list() == ["Good", "Bad", "Good"]
    np.testing.assert_allclose(voters["weight"], 1 / 3)
    everyone = tissues.explain(query, show=9).neighbors.sort("row")
    np.testing.assert_allclose(everyone["distance"] ** 2, [16, 25, 9, 13])
    assert everyone.select("rank", "weight").row(1) == (4, 0)


def test_predictions_match_brute_force(customers, model):
    queries = customers.with_columns(pl.col("bill") + 3)
    numbers = plain_knn.standardised(
        *(t["tenure", "bill"].to_numpy() for t in (customers, queries))
    )
    fitted, asked = (np.hstack([part, customers["plan"].to_dummies()]) for part in numbers)
    churned = (customers["churn"] == "yes").to_numpy()
    expected = [
        plain_knn.average(plain_knn.distances_to(fitted, q), churned, model.k) for q in asked
    ]
    np.testing.assert_allclose(model.predict(queries)["p_yes"], expected)


def test_each_training_row_is_at_distance_zero_from_itself(customers, model):
    nearest = model.explain(customers, show=1).neighbors
    assert nearest["row"].to_list() == list(range(200))
    assert (nearest["distance"] == 0).all()


def test_every_kind_of_table_predicts_alike(customers, model, tmp_path):
    rows = customers.head(5)
    rows.write_csv(tmp_path / "rows.csv")
    rows.write_parquet(tmp_path / "rows.parquet")
    reordered = rows.select("plan", "bill", "tenure", extra=1)
    forms = [rows.to_pandas(), rows.to_arrow(), rows.to_dicts(), rows.to_dict(as_series=False)]
    for table in [*forms, reordered, tmp_path / "rows.csv", str(tmp_path / "rows.parquet")]:
        assert_frame_equal(model.predict(table), model.predict(rows))
    assert_frame_equal(model.predict(rows.row(0, named=True)), model.predict(rows).head(1))
    assert_frame_equal(model.predict(rows.head(0)), model.predict(rows).head(0))


def test_predicting_in_parts_changes_nothing(customers, model, monkeypatch):
    whole = model.predict(customers)
    monkeypatch.setattr(predicting, "_NEIGHBORS_AT_ONCE", 500)
    assert_frame_equal(model.predict(customers), whole)


def test_a_blank_and_an_unseen_level_predict_with_one_warning(customers, model):
    queries = {"tenure": [1, None, 90], "bill": [70, 70, 70], "plan": ["basic", "pro", "gold"]}
    with pytest.warns(nw.NearwiseWarning, match="gold") as caught:
        predictions = model.predict(queries)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    filled = {
        "tenure": [1, customers["tenure"].median()],
        "bill": [70, 70],
        "plan": ["basic", "pro"],
    }
    assert_frame_equal(predictions.head(2), model.predict(filled))
    assert predictions["prediction"][2] == "no"


def test_a_query_with_every_value_missing_has_no_prediction(model):
    queries = {"tenure": [None, 1], "bill": [None, 70], "plan": [None, "basic"]}
    with pytest.warns(nw.NearwiseWarning) as caught:
        predictions = model.predict(queries)
    assert any("No prediction for 1 row (0)" in str(warning.message) for warning in caught)
    assert predictions.row(0) == (None, None, None)
    assert predictions["prediction"][1] == "yes"


def test_a_missing_column_is_named(model):
    with pytest.raises(nw.NearwiseError, match="'bill'"):
        model.predict({"tenure": 3, "plan": "pro"})


def test_a_row_never_votes_for_its_own_id(customers):
    model = nw.train(customers, "churn", id="customer", k=3)
    voters = model.explain(customers[0]).neighbors
    anonymous = model.explain(customers[0].drop("customer"), show=4).neighbors
    assert voters["row"].to_list() == anonymous["row"].to_list()[1:]
    assert model.predict(customers[0])["p_yes"][0] == (voters["outcome"] == "yes").mean()


def test_explained_weights_add_up_to_the_probabilities(customers):
    model = nw.train(customers, "churn", k=9, weights="distance", balance=nw.Balance("balanced"))
    queries = customers.head(20).with_columns(pl.col("bill") + 1)
    yes = (pl.col("weight") * (pl.col("outcome") == "yes")).sum()
    shares = model.explain(queries).neighbors.group_by("query", maintain_order=True).agg(yes)
    np.testing.assert_allclose(shares["weight"], model.predict(queries)["p_yes"])


def codes(evaluation):
    return [finding.code for finding in evaluation.findings]


def test_evaluate_says_when_its_rows_are_the_models_own(customers, model):
    fresh = customers.with_columns(pl.col("bill") + 0.001)
    assert codes(model.evaluate(fresh)) == []
    assert "all ones that the model holds" in str(model.evaluate(customers.tail(30)))
    assert "10 rows (of 210)" in str(model.evaluate(pl.concat([fresh, customers.head(10)])))


def test_evaluate_does_not_mistake_chance_copies_for_seen_rows():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({name: rng.integers(8, size=2000) for name in ("a", "b", "c", "y")})
    model = nw.train(table.head(1000), "y", k=5)
    assert codes(model.evaluate(table.tail(1000))) == []
    assert codes(model.evaluate(table.head(300))) == ["seen_rows"]


def test_evaluate_counts_an_unseen_class_as_a_mistake(customers, model):
    table = customers.with_columns(customers["churn"].clone().scatter([0, 1], ["perhaps", None]))
    evaluation = model.evaluate(table)
    right = (model.predict(table)["prediction"] == table["churn"]).sum()
    assert (evaluation.n, evaluation.scores["accuracy"]) == (199, pytest.approx(right / 199))
    assert "unseen_class" in codes(evaluation)


@pytest.mark.parametrize("labels", ["AAAAABBBBB", "BBBBBAAAAA"])
def test_identical_rows_all_vote_whatever_their_order(labels):
    model = nw.train({"x": [1.0] * 10, "y": list(labels)}, "y", k=3)
    assert model.predict({"x": 1.0}).row(0) == ("A", 0.5, 0.5)
    assert "all_constant" in [finding.code for finding in model.findings]


@pytest.mark.parametrize("distance", ["euclidean", "gower"])
def test_a_blank_spelled_out_in_new_rows_is_missing(distance):
    table = {"color": ["red", "blue", None] * 2, "x": [0, 1, 2, 3, 5, 9], "y": np.arange(6) + 0.5}
    model = nw.train(table, "y", k=2, distance=distance, resampling=None, test=0)
    found = model.explain({"color": [None, "NA", "n/a"], "x": [4, 4, 4]}, show=2).neighbors
    blank, *spelled = (part["distance"].to_list() for part in found.partition_by("query"))
    assert spelled == [blank, blank]


@pytest.mark.parametrize("labels", [("a", "b"), (0, 1), (True, False), (0.5, 2.0)])
def test_one_row_is_predicted_as_it_is_among_others(labels):
    table = pl.DataFrame({"x": np.arange(20.0) ** 2, "y": labels * 10})
    model = nw.train(table, "y", k=3, resampling=None, test=0)
    one, many = model.predict({"x": 0}), model.predict(table)
    assert one.equals(many.head(1))
    assert one.schema == many.schema


def test_numbers_read_from_text_are_echoed_as_numbers_in_parquet(tmp_path):
    table = pl.DataFrame({"x": [0.5, 1.5, 4.5], "code": ["01", "02", "03"], "y": [1.5, 2.5, 3.5]})
    table.write_csv(tmp_path / "in.csv")
    model = nw.train(table.drop("code"), "y", k=1, resampling=None, test=0)
    model.predict_to(tmp_path / "in.csv", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").drop("prediction").equals(table)
