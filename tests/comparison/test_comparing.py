import json

import numpy as np
import polars as pl
import pytest
from awkward import blobs, houses
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC
from typer.testing import CliRunner

import nearwise as nw
from nearwise.cli import app

UNSCALED = nw.Recipe(scale=None)
TWO = {"one": {"k": 1}, "nine": {"k": 9}}


@pytest.fixture(scope="module")
def waves():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 200))
    return pl.DataFrame({"a": a, "b": b, "y": np.sin(2 * a) + b + rng.normal(0, 0.3, 200)})


def test_scores_are_scikit_learns_nested_ones_and_intervals_are_corrected(waves):
    outer, inner, ks = KFold(5, shuffle=True, random_state=0), KFold(4), [1, 3, 5, 9]
    candidates = {"line": LinearRegression(), "kNN": {"k": ks, "resampling": inner}}
    result = nw.compare(waves, "y", candidates, resampling=outer, test=0, recipe=UNSCALED)
    x, y, rmse = waves[:, :2].to_numpy(), waves["y"].to_numpy(), "neg_root_mean_squared_error"
    tuned = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": ks}, cv=inner, scoring=rmse)
    knn, line = (
        -cross_val_score(m, x, y, cv=outer, scoring=rmse) for m in (tuned, LinearRegression())
    )
    assert result.table["model"].to_list() == ["kNN", "line"]
    np.testing.assert_allclose(result.by_resample["rmse"], [*line, *knn])
    np.testing.assert_allclose(result.table["rmse"], [knn.mean(), line.mean()])
    error = np.sqrt((line - knn).var(ddof=1) * (1 / 5 + 1 / 4))
    expected = stats.t.interval(0.95, 4, (line - knn).mean(), error)
    np.testing.assert_allclose(result.table.select("lower", "upper"), [(0, 0), expected])
    assert "It is clearly better than 'line'." in result.verdict


@pytest.mark.parametrize("score", ["accuracy", "roc_auc"])
@pytest.mark.parametrize("labels", [["no", "yes"], [True, False], [3, 1, 2]])
def test_the_same_model_two_ways_does_not_differ(labels, score):
    same = {"ours": {"k": 1}, "theirs": KNeighborsClassifier(1)}
    result = nw.compare(blobs(labels, 120, spread=0.5), "y", same, score)
    assert result.table["difference"].to_list() == [0, 0]
    assert "cannot tell it from" in result.verdict


class Recorder(RegressorMixin, BaseEstimator):
    seen = set()  # noqa: RUF012

    def fit(self, x, y):
        self.seen.update(x[:, 0])
        return self

    def predict(self, x):
        self.seen.update(x[:, 0])
        return np.full(len(x), 99.0)


@pytest.mark.parametrize("dropped", [[], ["b"]])
def test_the_winners_test_rows_take_no_part(waves, dropped):
    # Without `b`, the rows are pairs of copies, which the winner's own split keeps together.
    table = pl.concat([waves, waves.with_columns(pl.col("b") + 0.01)]) if dropped else waves
    Recorder.seen.clear()
    candidates = {"kNN": {"k": 5, "recipe": nw.Recipe(scale=None, drop=dropped)}, "spy": Recorder()}
    result = nw.compare(table, "y", candidates, recipe=UNSCALED, seed=4)
    tested = nw.train(table, "y", **result.options).holdout.sample["actual"]
    assert len(Recorder.seen) >= 120
    assert not Recorder.seen & set(table.filter(pl.col("y").is_in(tested.to_list()))["a"])


def test_tuning_over_many_settings_earns_nothing_on_noise():
    table = blobs("ab", 150, "abcdef", spread=0).with_columns(pl.col("y").shuffle(1))
    many = {"k": range(1, 40), "distance": ["euclidean", "manhattan"], "resampling": nw.CV(3)}
    result = nw.compare(table, "y", {"many": many, "one": {"k": 5}}, resampling=nw.CV(5, 2))
    assert result.table["kappa"].max() < 0.05
    assert "cannot tell" in result.verdict


def test_with_no_candidates_the_command_compares_the_usual_ones(tmp_path, waves):
    waves.write_csv(path := tmp_path / "waves.csv")
    run = CliRunner().invoke(app, ["compare", str(path), "--target", "y", "--folds", "3", "--json"])
    result = json.loads(run.stdout)
    assert [row["model"] for row in result["table"]] == [
        *("the default", "plain kNN", "linear regression", "the best single column", "guessing")
    ]
    assert (result["options"], result["rows"], result["test_rows"]) == ({}, 160, 40)
    assert result["command"] == "nearwise train waves.csv --target y"


def test_resamples_run_forward_under_time(waves):
    table = waves.with_columns(day=pl.int_range(200), y=pl.col("y") + pl.int_range(200))
    result = nw.compare(table, "y", TWO, time="day")
    assert result.resampling == "5 folds forward in time"
    assert result.table["rmse"].min() > 50


def test_a_logged_target_is_scored_in_its_own_units():
    same = {"ours": {"k": 3}, "theirs": KNeighborsRegressor(3)}
    table = nw.compare(houses(), "log(price)", same, resampling=nw.Bootstrap(4)).table
    assert table["rmse"][0] == pytest.approx(table["rmse"][1])
    assert table["rmse"][0] > 0.05 * houses()["price"].std()


def test_under_costs_an_estimator_also_takes_the_cheapest_class():
    same = {"ours": {"k": 9}, "theirs": KNeighborsClassifier(9)}
    costs = nw.Balance(costs={"b": 5})
    result = nw.compare(blobs("ab", 200, spread=0.5), "y", same, balance=costs)
    assert result.score == "cost"
    assert result.table["difference"].to_list() == [0, 0]
    assert result.options == {"k": 9, "balance": costs}


def test_a_function_is_a_score(waves):
    given, built_in = (nw.compare(waves, "y", TWO, each) for each in (mean_absolute_error, "mae"))
    np.testing.assert_allclose(given.table[:, 1:], built_in.table[:, 1:])


def test_small_folds_are_pooled_and_a_forest_is_seeded():
    table, forest = blobs("ab", 24, spread=0.5), RandomForestClassifier(3)
    first, again = (nw.compare(table, "y", {"kNN": {"k": 3}, "forest": forest}) for _ in range(2))
    assert first.by_resample is None
    assert first.table["lower"][1] < first.table["difference"][1] < first.table["upper"][1]
    assert first.table.equals(again.table)
    assert forest.random_state is None


@pytest.mark.parametrize(
    ("candidates", "options", "message"),
    [
        ({"one": {}}, {}, "two or more"),
        ([{}, {}], {}, "two or more by name"),
        (TWO | {"x": {"weight": "distance"}}, {}, "Did you mean 'weights'"),
        (TWO | {"x": {"seed": 1}}, {}, "'x' sets seed.*Give seed to compare itself"),
        (TWO | {"x": LogisticRegression}, {}, "or a scikit-learn estimator"),
        (TWO | {"x": LinearRegression()}, {}, "'x' is not a classifier"),
        (TWO | {"x": SVC()}, {"score": "log_loss"}, "no predict_proba"),
        (TWO | {"x": LogisticRegression(C=-1)}, {}, "'x' failed on these rows"),
        (TWO, {"resampling": nw.LeaveOneOut()}, "from 1 to 200"),
        (TWO | {"x": {"k": 200}}, {}, "'x' cannot be trained on a resample of 192 rows. k = 200"),
        (TWO, {"resampling": None}, "from 1 to 200"),
    ],
)
def test_a_refusal_names_the_cause(candidates, options, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.compare(blobs("ab", 300), "y", candidates, **options)
