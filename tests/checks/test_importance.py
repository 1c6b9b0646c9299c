"""The importance table, the bounds on its work, and the tables that could trip it."""

import json
import warnings

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nearwise as nw
from nearwise.checks import audit_training
from nearwise.checks.ablation import Ablation
from nearwise.runtime import progress
from nearwise.tuning import Dataset, ParameterGrid, draw_resamples


def plants(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    height, water = rng.normal(size=(2, rows))
    soil = rng.choice(["clay", "sand", "loam"], rows)
    size = 2 * height + (soil == "clay") + rng.normal(0, 1.2, rows)
    return pl.DataFrame({"height": height, "water": water, "soil": soil, "y": size})


def with_classes(table):
    return table.with_columns(y=pl.col("y") > 0)


def folds_of(data):
    return draw_resamples(nw.CV(4), data.partition, data.actual, np.random.default_rng(0))


def setting(k=5, **options):
    return ParameterGrid.of(k, **options).settings()[0]


@pytest.mark.parametrize("columns", [["height"], ["water"], ["height", "water"]])
def test_a_subset_scores_as_in_scikit_learn(columns):
    table = with_classes(plants())
    data = Dataset.of(table, "y")
    folds, x, y = folds_of(data), table[columns].to_numpy(), table["y"].to_numpy()
    model = make_pipeline(StandardScaler(), KNeighborsClassifier(5))
    kappas = [
        cohen_kappa_score(y[held], model.fit(x[fitted], y[fitted]).predict(x[held]))
        for fitted, held in map(folds.__getitem__, range(4))
    ]
    measured = Ablation(data, folds, setting()).using(columns)
    assert measured["kappa"] == pytest.approx(np.mean(kappas))


@pytest.mark.parametrize("distance", ["euclidean", "gower"])
@pytest.mark.parametrize("column", ["water", "soil"])
def test_without_a_column_is_as_if_it_were_dropped(distance, column):
    table = plants().with_columns(pl.when(pl.col("height") < 1.5).then("height"))
    data = Dataset.of(table, "y")
    dropped = Dataset.of(table, "y", recipe=nw.Recipe(drop=column))
    expected = dropped.tune(folds_of(data), ParameterGrid.of(5, distance), "rmse").means["rmse"][0]
    ablation = Ablation(data, folds_of(data), setting(distance=distance))
    assert ablation.without([column])["rmse"] == pytest.approx(expected)


@pytest.mark.parametrize("score", [None, "rmse"])
def test_the_column_missed_most_comes_first(score):
    table = plants()
    result = nw.audit(table, "y", score=score)
    assert result.importance["column"].to_list() == ["height", "soil", "water"]
    assert result.guessing == pytest.approx(table["y"].std(ddof=0) if score else 0, abs=0.01)
    assert result.findings == []


def test_groups_on_the_engineered_pinot_table(shared):
    groups = ["year*", "note*", "taster*"]
    result = nw.audit(shared / "reference/pinot_engineered.csv", "province", k=5, groups=groups)
    without = dict(result.importance.select("column", "without").rows())
    assert [without["year*"], without["note*"]] == pytest.approx([0.93, 0.93], abs=0.02)
    assert without["taster*"] == pytest.approx(0.35, abs=0.03)
    [leak] = [finding for finding in result.findings if finding.code == "leak"]
    assert len(leak.columns) == 5
    assert leak.message.endswith("--drop='taster*'")


def test_refusals():
    table = plants().with_columns(farm=pl.lit("north"))
    with pytest.raises(nw.NearwiseError, match="names 'soil', but the model uses no such column"):
        nw.audit(table, "y", nw.Recipe(drop="soil"), groups="soil")
    with pytest.raises(nw.NearwiseError, match="they are all in one group"):
        nw.audit(table, "y", group="farm")
    with pytest.raises(nw.NearwiseError, match=r"recipe must be nw\.Recipe"):
        nw.audit(table, "y", "soil")


def test_the_result_survives_json():
    result = nw.audit(plants().with_columns(leak=pl.col("y") * 2), "y", k=3, score="r2_corr")
    again = nw.Audit.from_state(json.loads(json.dumps(result.to_state(), allow_nan=False)))
    assert result.guessing is None
    assert again.findings == result.findings != []
    assert str(again) == str(result)
    assert again.importance.equals(result.importance)


def test_a_long_table_is_sampled_alike_on_any_threads():
    data = Dataset.of(plants(50_000), "y")
    states = []
    for threads in (1, 3, None):
        nw.set_threads(threads)
        states.append(audit_training(data, setting(100), "rmse", seed=1).to_state())
    assert states[0] == states[1] == states[2]
    assert (states[0]["rows"], states[0]["available_rows"], states[0]["k"]) == (3000, 50_000, 24)
    assert audit_training(data, setting(100), "rmse", seed=2).to_state() != states[0]


def test_only_the_training_rows_are_looked_at():
    table = with_classes(plants(2000))
    honest = np.arange(100)
    late = pl.when(pl.int_range(2000) >= len(honest)).then("y").otherwise(pl.col("water") > 0)
    data = Dataset.of(table.with_columns(late=late), "y")
    assert audit_training(data, setting(), "kappa", 0).findings[0].columns == ("late",)
    assert audit_training(data.take(honest), setting(), "kappa", 0).findings == []


def test_a_row_does_not_vouch_for_its_own_id():
    rng = np.random.default_rng(0)
    customer = np.repeat(np.arange(100), 8)
    table = {"customer": customer, "income": rng.normal(size=100)[customer], "y": customer % 2}
    data = Dataset.of(nw.read(table | {"spend": rng.normal(size=800)}), "y", id="customer")
    assert audit_training(data, setting(), "kappa", 0).findings == []


def test_progress_is_one_bar():
    class Titles(progress.Display):
        def task(self, title, total):
            titles.append(title)
            return super().task(title, total)

    titles = []
    with progress.shown_on(Titles()):
        audit_training(Dataset.of(plants(), "y"), setting(), "rmse", 0)
    assert titles == ["Checking for leaks"]


def test_a_learned_distance_is_audited_as_the_plain_one():
    data, plain = Dataset.of(plants(), "y"), setting()
    learned = plain._replace(metric=plain.metric._replace(learn="weights"))
    states = [audit_training(data, each, "rmse", 0).to_state() for each in (plain, learned)]
    assert states[0] == states[1]


def test_rows_that_cannot_be_split_are_not_called_clean():
    data = Dataset.of(plants().with_columns(farm=pl.lit("north")), "y", group="farm")
    result = audit_training(data, setting(), "rmse", 0)
    assert "no column was checked" in str(result)
    assert "No column looks like a leak" not in str(result)
    assert str(nw.Audit.from_state(result.to_state())) == str(result)


def awkward_problem(rng):
    rows = int(rng.choice([2, 3, 5, 12, 25, 70]))
    y = [rng.integers(2, size=rows), np.arange(rows) == 0, rng.lognormal(size=rows)]
    y = y[rng.integers(3)]
    table = pl.DataFrame(
        {
            "x": rng.normal(size=rows),
            "rare": np.arange(rows) == 1,
            "level": rng.choice(["a", "b", "c"], rows),
            "rank": pl.Series(rng.choice(["low", "high"], rows), dtype=pl.Enum(["low", "high"])),
            "day": pl.Series(rng.integers(40, size=rows), dtype=pl.Int32).cast(pl.Date),
            "leak": y * 2.0,
            "copy": y * -1.0,
        }
    )
    blanks = (
        pl.when(pl.Series(rng.random(rows) >= rng.choice([0, 0.5, 1]))).then(name)
        for name in table.columns[1:]
    )
    table = table.with_columns(*blanks, y=y, key=rng.integers(4, size=rows))
    drop = [name for name in table.columns[1:-2] if rng.random() < 0.5]
    role = {name: "key" for name in ("id", "group", "time") if rng.random() < 0.2}
    return Dataset.of(table, "y", recipe=nw.Recipe(drop=drop), **role)


@pytest.mark.parametrize("seed", range(60))
def test_awkward_tables_never_fail_or_warn(seed):
    rng = np.random.default_rng(seed)
    try:
        data = awkward_problem(rng)
    except nw.NearwiseError:  # the target has one value
        data = Dataset.of(plants(2), "y", task="regression")
    distance = str(rng.choice(["euclidean", "gower"]))
    chosen = setting(int(rng.integers(1, len(data) + 1)), distance=distance)
    with warnings.catch_warnings(action="error"):
        result = audit_training(data, chosen, "f1" if data.outcome.labels else "mae", seed)
    assert len(result.importance) + result.unmeasured == len(data.prepared.columns)
    assert result.resampling is not None or data.id or data.group or data.time
    assert "nan" not in str(result)


def test_guessing_has_no_hindsight_forward_in_time():
    rng = np.random.default_rng(0)
    y = np.arange(220.0) + rng.normal(size=220)
    table = pl.DataFrame({"day": np.arange(220), "x": rng.normal(size=220), "y": y})
    data = Dataset.of(table, "y", time="day")
    resamples = draw_resamples(nw.CV(10), data.partition, data.actual, rng)
    errors = [y[start : start + 20] - y[:start].mean() for start in range(20, 220, 20)]
    expected = np.mean([np.sqrt(np.mean(each**2)) for each in errors])
    assert Ablation(data, resamples, setting()).guessing["rmse"] == pytest.approx(expected)
