import datetime

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import KFold

import nearwise as nw
from nearwise.tuning import TWIN_NEIGHBORS, Dataset, count_near_twins, draw_resamples, hold_out


def survey(rows=1000, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "sex": rng.choice(["f", "m"], rows),
            "region": rng.choice(list("NESW"), rows),
            "children": rng.integers(4, size=rows),
            "y": rng.choice(["yes", "no"], rows),
        }
    )


def visits(name="patient_id", patients=200, each=10, noise=0.1):
    rng = np.random.default_rng(0)
    who = rng.permutation(np.repeat(np.arange(patients), each))
    x = rng.normal(size=(patients, 5))[who] + noise * rng.normal(size=(len(who), 5))
    labels = rng.choice(["yes", "no"], patients)[who]
    return pl.from_numpy(x).with_columns(pl.Series(name, [f"P{n}" for n in who]), y=labels)


def series(name="date", rows=300):
    rng = np.random.default_rng(0)
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(day) for day in range(rows)]
    y = rng.normal(size=rows).cumsum()
    return pl.DataFrame({name: days, "x": rng.normal(size=rows), "y": y}).sample(
        rows, shuffle=True, seed=0
    )


def guessed(table, **options):
    return [(guess.code, guess.column) for guess in Dataset.of(table, "y", **options).guesses]


def trained(table, **options):
    return nw.train(table, "y", **{"k": 1, "audit": False} | options)


def blanked(table, column, every):
    return table.with_columns(pl.when(pl.int_range(pl.len()) % every > 0).then(column))


@pytest.mark.parametrize("again", [[1000], [1000, 1000], [700], [1000, 3]])
def test_a_survey_that_was_pasted_in_again_scores_as_chance(again):
    table = pl.concat([survey(), *(survey().head(rows) for rows in again)])
    assert guessed(table) == [("copied_rows", None)]
    assert abs(trained(table).holdout.scores["kappa"]) < 0.15


@pytest.mark.parametrize("rows", [100, 1000, 20_000])
def test_a_survey_has_no_copies_but_by_chance(rows):
    assert not any(guessed(survey(rows, seed)) for seed in range(10))


@pytest.mark.parametrize("note", ["free text", "dropped", "used text"])
def test_copies_may_differ_in_a_column_that_counts_for_little(note):
    once = visits(patients=300, each=1).drop("patient_id")
    notes = [f"this is the note on row {n} of {n % 7}" for n in range(600)]
    table = pl.concat([once, once]).with_columns(note=pl.Series(notes))
    recipe = {"dropped": nw.Recipe(drop="note"), "used text": nw.Recipe(text="note")}.get(note)
    data = Dataset.of(table, "y", recipe=recipe)
    assert [(guess.code, guess.count) for guess in data.guesses] == [("copied_rows", 300)]
    assert data.partition.blocks.tolist() == [*range(300)] * 2


def test_an_unused_column_tells_copies_from_chance():
    once = survey().select("sex", "y", note=pl.format("a few words on row {}", pl.int_range(1000)))
    assert Dataset.of(pl.concat([once, once[:80]]), "y").guesses[0].count == 80


@pytest.mark.parametrize("name", ["patient_id", "PatientID", "subject", "id", "who"])
def test_a_repeated_identifier_governs_the_split_and_is_no_coordinate(name):
    table = visits(name)
    data = Dataset.of(table, "y")
    assert (data.split_group, data.guesses[0].count, name in data.plan.schema) == (name, 200, False)
    assert f"200 values of '{name}'" in data.guesses[0].finding().message
    training, testing = nw.split(table, "y")
    assert not set(training[name]) & set(testing[name])


def test_random_labels_by_patient_score_as_chance_unless_overruled():
    table = visits().with_columns(pl.col("patient_id").str.slice(1).cast(int))
    assert abs(trained(table).holdout.scores["kappa"]) < 0.3
    assert trained(table, group=False).holdout.scores["kappa"] > 0.9


@pytest.mark.parametrize("name", ["neighborhood", "State", "store_id", "StoreID", "country_code"])
def test_a_category_is_no_identifier(name):
    assert not guessed(visits(name))


def test_text_with_no_telling_name_needs_rows_that_are_alike():
    assert not guessed(visits("who", noise=2))
    assert guessed(visits("patient", noise=2))


def test_an_identifier_that_shares_no_outcomes_is_left_alone():
    assert not guessed(visits().with_columns(pl.col("y").shuffle(0)))


def test_the_user_overrules_a_guess():
    table = visits().with_columns(clinic=pl.int_range(2000) % 20)
    assert not guessed(table, group=False)
    assert not guessed(table, group="clinic")
    assert not guessed(table, id="patient_id")
    assert not guessed(table, recipe=nw.Recipe(categorical="patient_id"))
    assert not guessed(series(), time=False)
    assert not guessed(series(), time="x")


def test_a_date_along_which_outcomes_cluster_governs_the_split_and_stays_a_coordinate():
    data = Dataset.of(series(), "y")
    assert (data.split_time, data.guesses[0].code, "date" in data.plan.schema) == (
        "date",
        "time_order",
        True,
    )
    training, testing = nw.split(series(), "y")
    assert training["date"].max() < testing["date"].min()


@pytest.mark.parametrize("table", [visits(patients=30), series()])
def test_a_guess_does_not_hinder_the_audit(table):
    assert trained(table, audit=True).holdout.n == 60


def test_other_dates_are_left_alone():
    assert not guessed(series().with_columns(pl.col("y").shuffle(0)))
    assert not guessed(series("date_of_birth"))
    assert not guessed(series().with_columns(pl.col("date").dt.truncate("3mo")))


def test_visits_that_are_close_in_time_are_no_trend():
    day = pl.col("patient_id").str.slice(1).cast(int) * 9 + pl.int_range(2000) % 9
    assert guessed(visits().with_columns(day=day.cast(pl.Date))) == [
        ("repeated_groups", "patient_id")
    ]


def test_a_group_and_a_time_can_both_be_guessed():
    level = pl.col("patient_id").str.slice(1).cast(int) % 17
    day = pl.int_range(2000)
    table = visits().with_columns(day=day.cast(pl.Date), y=level + day / 200)
    with pytest.warns(nw.NearwiseWarning, match="neither table"):
        training, testing = nw.split(table, "y")
    assert training["day"].max() < testing["day"].min()
    assert not set(training["patient_id"]) & set(testing["patient_id"])
    assert "forward in time" in trained(table).record.resampling


@pytest.mark.parametrize("table", [visits(), series(), pl.concat([survey(), survey()])])
def test_the_random_split_is_that_of_independent_rows(table):
    data = Dataset.of(table, "y").with_random_split()
    assert (data.split_group, data.split_time, data.guesses) == (None, None, ())
    assert data.partition.scoring_units is None


def test_rows_with_no_identifier_or_date_are_still_used():
    table = blanked(visits(), "patient_id", 10)
    assert Dataset.of(table, "y").partition.n_units == 200 + 200
    training, testing = nw.split(blanked(series(), "date", 10), "y")
    assert (training["date"].null_count(), len(testing)) == (30, 60)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("table", [visits(patients=30), series()])
@pytest.mark.parametrize(
    "scheme",
    [nw.CV(3, 2), nw.Bootstrap(3), nw.LeaveOneOut(), KFold(3), [(range(99), range(99, 200))]],
)
def test_no_way_of_resampling_is_refused_for_a_guess(table, scheme):
    data = Dataset.of(table, "y")
    drawn = draw_resamples(scheme, data.partition, data.actual, np.random.default_rng(0))
    follows = (nw.CV,) if data.split_time else (nw.CV, nw.Bootstrap, nw.LeaveOneOut)
    assert drawn.follows_guesses == isinstance(scheme, follows)
    assert trained(table, resampling=scheme).holdout.n == 60


@pytest.mark.parametrize(
    ("k", "folds", "forward"), [(1, 10, True), (100, 7, True), (280, 1, True), (301, 10, False)]
)
def test_a_large_k_skips_the_first_folds_in_time(k, folds, forward):
    data = Dataset.of(series(rows=330), "y")
    drawn = draw_resamples(nw.CV(), data.partition, data.actual, np.random.default_rng(0), k)
    assert (len(drawn), "forward" in drawn.description) == (folds, forward)
    assert drawn.fewest_fitted >= k or not forward


@pytest.mark.parametrize("balance", [None, nw.Balance(classes="balanced")])
@pytest.mark.parametrize("others", [["a"], ["a", "b"]])
def test_a_class_that_only_comes_late_is_no_obstacle(others, balance):
    labels = np.append(np.random.default_rng(0).choice(others, 260), ["late"] * 40)
    table = series().sort("date").with_columns(y=labels)
    (guess,) = Dataset.of(table, "y").guesses
    assert guess.followed == (len(others) == 2)
    assert ("the split is random" in guess.message) != guess.followed
    assert trained(table, k=[1, 5], balance=balance).predict(table[-1])["prediction"][0] == "late"


def test_periods_are_longer_where_outcomes_drift():
    counts = []
    for table in series(rows=1500), series(rows=1500).with_columns(pl.col("y").shuffle(0)):
        data = Dataset.of(table, "y", time="date")
        testing = data.take(hold_out(data.partition, 0.2, 0)[1])
        units = testing.partition.scoring_units[np.argsort(testing.partition.times)]
        assert (np.diff(units) >= 0).all()
        counts.append(units.max() + 1)
    assert counts[0] == 5
    assert counts[1] > 20


@pytest.mark.parametrize(("trend", "units"), [(0, 200), (3, 1)])
def test_a_single_test_period_is_judged_by_its_rows_unless_periods_differ(trend, units):
    year, (x, noise) = np.arange(1000) // 200, np.random.default_rng(0).normal(size=(2, 1000))
    data = Dataset.of(
        pl.DataFrame({"year": year, "x": x, "y": noise + trend * year}), "y", time="year"
    )
    testing = data.take(hold_out(data.partition, 0.2, 0)[1])
    assert len(set(testing.partition.scoring_units)) == units


def twins_of(table):
    training, testing = nw.split(table, "y")
    points, queries = (part.drop("y").to_numpy() for part in (training, testing))
    distances, rows = nw.Index(points).query(queries, TWIN_NEIGHBORS)
    agrees = training["y"].to_numpy()[rows] == testing["y"].to_numpy()[:, None]
    return count_near_twins(distances, agrees), distances


def test_visits_with_no_identifier_are_near_twins():
    twins, _ = twins_of(visits().drop("patient_id"))
    assert np.mean(twins > 0) > 0.95
    assert np.median(twins) in (6, 7, 8)


def test_rows_a_hair_apart_are_near_twins():
    twins, distances = twins_of(visits(patients=400, each=2, noise=1e-9).drop("patient_id"))
    assert twins.tolist() == (distances[:, 0] < 1e-6).tolist()


@pytest.mark.parametrize("columns", [1, 2, 10])
@pytest.mark.parametrize("step", [1e-9, 0.5])
def test_scattered_rows_have_no_near_twins(columns, step):
    x = (np.random.default_rng(0).lognormal(size=(1000, columns)) / step).round()
    assert not twins_of(pl.from_numpy(x).with_columns(y=x[:, 0] * step > 1))[0].any()


def test_nothing_is_guessed_on_the_suite(shared):
    targets = {"ames": "SalePrice", "hotel_rates": "avg_price_per_room", "orange_juice": "Purchase"}
    for name, target in targets.items():
        assert not Dataset.of(nw.read(shared / f"data/suite/{name}.parquet"), target).guesses


def test_a_monthly_series_is_tested_forward(shared):
    table = nw.read(shared / "data/projects/drinks.csv")
    assert nw.train(table, table.columns[1], k=5, audit=False).holdout.scores["r2"] < 0
