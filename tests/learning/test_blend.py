"""The default model, on tables whose truth is known."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import nearwise as nw
from nearwise.model import storage


def train(table, target="y", **options):
    return nw.train(table, target, **{"audit": False, "test": 0} | options)


def rmse(model, table, truth):
    return np.sqrt(np.mean((model.predict(table)["prediction"].to_numpy() - truth) ** 2))


def patches(n, seed=0):
    """Twelve classes in many small patches, which only near neighbors can follow."""
    centers = np.random.default_rng(9).uniform(size=(600, 2))
    x = np.random.default_rng(seed).uniform(size=(n, 2))
    code = np.linalg.norm(x[:, None] - centers, axis=2).argmin(axis=1) % 12
    return pl.from_numpy(x).with_columns(y=pl.Series(list("abcdefghijkl")).gather(code))


def houses(n, seed=0):
    rng = np.random.default_rng(seed)
    size, town = rng.uniform(50, 150, n), rng.choice(["east", "west"], n)
    price = 3 * size + 100 * (town == "west") + rng.normal(0, 10, n)
    return pl.DataFrame({"size": size, "town": town, "noise": rng.normal(size=n), "y": price})


@pytest.fixture(scope="module")
def classes():
    return train(patches(1500))


@pytest.fixture(scope="module")
def prices():
    return train(houses(300))


def test_a_second_space_votes_only_where_it_helps(classes):
    assert set(classes.members["kind"]) == {"estimate", "full"}
    assert train(houses(1200)).members["kind"].to_list() == ["estimate"]


def test_the_voters_weights_add_up_to_the_probabilities(classes):
    queries = patches(20, seed=1)
    voters, predicted = classes.explain(queries).neighbors, classes.predict(queries)
    assert voters["outcome"].to_list() == patches(1500)["y"].gather(voters["row"]).to_list()
    assert not voters.select("query", "row").is_duplicated().any()
    assert voters["weight"].min() > 0
    for label in classes.labels:
        weights = voters["weight"] * (voters["outcome"] == label)
        np.testing.assert_allclose(np.bincount(voters["query"], weights), predicted[f"p_{label}"])
        assert predicted[f"p_{label}"].min() > 0


@pytest.mark.parametrize("target", ["y", "log(y)"])
def test_the_adjusted_outcomes_average_to_the_prediction(target):
    model, scale = train(houses(300), target), np.log if "log" in target else np.asarray
    queries = houses(5, seed=1).with_columns(size=pl.Series([60.0, 100, 200, 1e9, -1e9]))
    voters = model.explain(queries).neighbors
    assert voters["outcome"].to_list() == houses(300)["y"].gather(voters["row"]).to_list()
    np.testing.assert_allclose(voters["outcome"] + voters["adjustment"], voters["adjusted"])
    means = np.bincount(voters["query"], voters["weight"] * scale(voters["adjusted"]))
    np.testing.assert_allclose(means, scale(model.predict(queries)["prediction"]), atol=1e-9)


def test_the_explanation_lists_ten_like_rows_and_sums_up_the_rest(prices):
    query = {"size": 80.0, "town": "west", "noise": 0.0}
    heaviest = prices.explain(query, show=10).voters
    assert (heaviest["town"] == "west").all()
    assert (heaviest["size"] - 80).abs().max() < 10
    text = " ".join(str(prices.explain(query)).split())
    assert "adjustment adjusted" in text
    assert "more rows with" in text


def test_a_trend_is_followed_and_a_wild_query_is_bounded(prices):
    queries = {"size": [180, 1e12, -1e12], "town": ["east"] * 3, "noise": [0] * 3}
    beyond, wild, negative = prices.predict(queries)["prediction"]
    assert beyond == pytest.approx(540, rel=0.03)
    assert 0 <= negative < wild <= 2 * houses(300)["y"].max()


@pytest.mark.parametrize("fixture", ["classes", "prices"])
def test_a_row_gets_the_same_bits_alone_in_a_batch_and_from_the_file(fixture, request, tmp_path):
    model = request.getfixturevalue(fixture)
    queries = (patches if model.labels else houses)(1100, seed=2)
    together = model.predict(queries, level=0.9)
    assert model.predict(queries[7], level=0.9).equals(together[7])
    model.save(tmp_path / "model.nw")
    assert nw.load(tmp_path / "model.nw").predict(queries, level=0.9).equals(together)


@pytest.mark.parametrize(
    ("kind", "name", "change"),
    [
        ("trees", "children", np.zeros_like),
        ("trees", "features", lambda values: values + 10**6),
        ("trees", "roots", lambda values: values - 10**6),
        ("network", "second", lambda values: values[:-1]),
        ("Gaussian process", "owners", lambda values: values - 1),
    ],
)
def test_damaged_learners_never_reach_a_kernel(kind, name, change, tmp_path):
    rng = np.random.default_rng(0)
    train({"x": rng.normal(size=80), "y": rng.normal(size=80)}).save(path := tmp_path / "model.nw")
    state = storage.read_state(path, dict)
    models = state["predictor"]["blend"]["ensemble"]["models"]
    arrays = next(model["learner"] for model in models if model["kind"] == kind)
    arrays[name] = change(arrays[name])
    storage.write_state(state, path)
    with pytest.raises(nw.NearwiseError, match="damaged"):
        nw.load(path)


@pytest.mark.parametrize("column", ["size", "y"])
def test_one_wild_cell_does_little_harm(column, prices):
    table, new = houses(300), houses(300, seed=1)
    wild = table.with_columns(table[column].clone().scatter(5, 1e9))
    errors = [
        (model.predict(new)["prediction"] - new["y"]).abs().median()
        for model in (train(wild), prices)
    ]
    assert errors[0] < 1.3 * errors[1]


def test_a_blank_is_a_signal():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    model = train(
        {"x": np.where(y, np.nan, rng.normal(size=300)), "z": rng.normal(size=300), "y": y}
    )
    assert model.predict({"x": [None, 0.0], "z": [0, 0]})["prediction"].to_list() == [1, 0]


def test_every_level_of_a_large_category_is_used():
    rng = np.random.default_rng(0)
    worth, shop = rng.normal(size=300), rng.integers(300, size=3000)
    names = np.array([f"shop {code}" for code in range(300)])
    table = {"shop": names[shop], "y": worth[shop] + rng.normal(0, 0.3, 3000)}
    assert rmse(train(table), {"shop": names}, worth) < 0.25
    lumped = train(table, recipe=nw.Recipe(lump=10))
    assert rmse(lumped, {"shop": names}, worth) > 0.8


def test_the_time_column_gives_a_trend_weekdays_and_holidays():
    days = pl.date_range(dt.date(2015, 1, 1), dt.date(2021, 12, 31), eager=True)
    holiday = (days.dt.strftime("%m-%d") == "07-04").to_numpy()
    truth = 50 + np.arange(len(days)) / 100 - 20 * (days.dt.weekday() > 5).to_numpy() - 25 * holiday
    table = pl.DataFrame(
        {"day": days, "y": truth + np.random.default_rng(0).normal(size=len(days))}
    )
    model = train(table[:-365], time="day")
    errors = model.predict(table[-365:])["prediction"].to_numpy() - truth[-365:]
    assert np.abs(errors).mean() < 1.5
    assert abs(errors[holiday[-365:]].item()) < 15


def test_balanced_classes_move_the_decision_and_not_the_probabilities():
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.05
    table = pl.DataFrame({"x": rng.normal(size=3000) + y, "y": y})
    predicted = train(table[:900], balance=nw.Balance(classes="balanced")).predict(table[900:])
    assert predicted["p_True"].mean() == pytest.approx(0.05, abs=0.02)
    assert predicted["prediction"].mean() > 0.15


def test_an_exact_match_does_not_take_a_noisy_vote():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 2))
    table = pl.from_numpy(x).with_columns(y=x[:, 0] + rng.normal(0, 2, 600) > 0)
    assert train(table).explain(table.head(30)).neighbors["weight"].max() < 0.2


def test_row_weights_reach_what_is_learned():
    rng = np.random.default_rng(0)
    x, trusted = rng.uniform(size=600), np.arange(600) % 2 == 0
    table = {"x": x, "w": np.where(trusted, 100.0, 1), "y": np.where(trusted, x, -x)}
    model = train(table, balance=nw.Balance(rows="w"))
    assert rmse(model, {"x": [0.2, 0.8]}, [0.2, 0.8]) < 0.06


def test_a_row_never_votes_for_its_own_id():
    table = patches(200).with_row_index("name")
    voters = train(table, id="name").explain(table).neighbors
    assert (voters["row"] != voters["query"]).all()
    np.testing.assert_allclose(np.bincount(voters["query"], voters["weight"]), 1)


def test_added_rows_and_a_new_class_vote(classes, tmp_path):
    new = patches(60, seed=3).with_columns(pl.col("^column.*$") / 100 + 0.5, y=pl.lit("a new one"))
    with pytest.warns(nw.NearwiseWarning, match="new class"):
        classes.add(new).save(tmp_path / "model.nw")
    larger, old = nw.load(tmp_path / "model.nw"), patches(200, seed=4)
    assert larger.predict(new)["p_a new one"].mean() > 0.5
    assert (larger.predict(old)["prediction"] == classes.predict(old)["prediction"]).mean() > 0.9


def test_a_large_table_learns_from_a_sample_and_every_row_votes(monkeypatch):
    monkeypatch.setattr("nearwise.learning.auto._MOST_ROWS", 200)
    model, new = train(houses(900), test=0.2), houses(200, seed=1)
    assert model.explain(new).neighbors["row"].n_unique() > 850
    assert rmse(model, new, new["y"].to_numpy()) < 12


@pytest.mark.parametrize("rows", [2, 3, 20])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_tiny_tables_train(rows, task):
    table = {"x": np.arange(rows) ** 1.5 / 7, "y": (np.arange(rows) >= rows / 2).astype(int)}
    predicted = train(table, task=task).predict(table)["prediction"]
    assert predicted.null_count() == 0
    assert rows < 20 or (predicted.to_numpy().round() == table["y"]).mean() >= 0.9
