"""A short pass through every dependency. CI also runs it on the oldest and newest of them."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from awkward import blobs, houses
from polars.testing import assert_frame_equal
from scipy.spatial.distance import cdist
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from typer.testing import CliRunner

import nearwise as nw
from nearwise.cli import app

TOWNS = pl.DataFrame({"town": ["Besançon", "Orléans", "Nîmes"], "area": [65.5, 27.25, 161.75]})


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def table():
    return blobs(["no", "yes"], 200, "abc", spread=1)


@pytest.fixture(scope="module")
def model(table):
    return nw.train(table, "y", k=[3, 5, 7])


def run(words):
    result = CliRunner().invoke(app, words.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("columns", [3, 40])
def test_the_search_equals_brute_force(columns):
    points, queries = np.split(np.random.default_rng(0).normal(size=(3200, columns)), [3000])
    distances, rows = nw.Index(points).query(queries, 5)
    expected = cdist(queries, points)
    np.testing.assert_array_equal(rows, expected.argsort(axis=1)[:, :5])
    np.testing.assert_allclose(distances, np.sort(expected, axis=1)[:, :5])


def test_the_estimator_agrees_with_scikit_learns(table):
    x, y = table.drop("y").to_numpy(), table["y"].to_numpy()
    ours = pickle.loads(pickle.dumps(nw.KNNClassifier(5)))
    expected = cross_val_score(KNeighborsClassifier(5), x, y)
    np.testing.assert_allclose(cross_val_score(ours, x, y), expected)


@pytest.mark.parametrize("out", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_saved_model_predicts_from_the_command(model, table, out):
    model.save("model.nw")
    table.write_parquet("new.parquet")
    run(f"predict model.nw new.parquet --out {out}")
    expected = model.predict(table)
    assert_frame_equal(nw.read(out).select(expected.columns), expected, check_dtypes=False)


def test_the_command_helps_and_trains(model, table):
    table.write_csv("table.csv")
    assert "--target" in run("train --help")
    printed = json.loads(run("train table.csv --target y --k 3:7:2 --json"))
    assert printed["holdout"]["scores"] == pytest.approx(model.holdout.scores)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_text_is_decoded(tmp_path, encoding):
    (tmp_path / "towns.csv").write_bytes(TOWNS.write_csv().encode(encoding))
    assert_frame_equal(nw.read("towns.csv"), TOWNS)


def test_an_rds_file_is_read():
    import pandas as pd
    import rdata

    rdata.write_rds("towns.rds", pd.DataFrame({"area": TOWNS["area"].to_list()}))
    assert_frame_equal(nw.read("towns.rds"), TOWNS.select("area"))


def test_auto_uses_text_and_beats_guessing():
    table = houses(300).with_columns(
        note=pl.format("a fine house of {} years in the {}, number {}", "age", "zone", "area")
    )
    model = nw.train(table, "log(price)", auto=True, recipe=nw.Recipe(text="note"), audit=False)
    assert model.holdout.scores["r2"] > 0.5


def test_a_regression_equals_least_squares_and_has_a_page():
    table = houses()
    result = nw.regress(table, "price ~ area")
    expected = np.polyfit(table["area"], table["price"], 1)[::-1]
    np.testing.assert_allclose(result.terms["estimate"], expected)
    assert 'alt="Plot: assumptions"' in nw.report(result, "page.html").read_text("utf-8")


def test_a_model_has_a_page_with_its_plots(model):
    page = nw.report(model, "page.html").read_text("utf-8")
    for plot in ("tuning", "confusion", "roc", "importance", "neighborhood"):
        assert f'alt="Plot: {plot}"' in page


def test_dask_predicts_as_one_machine_does(model, table):
    import dask.dataframe as dd

    found = nw.cluster.predict(model, dd.from_pandas(table.to_pandas(), npartitions=2)).compute()
    assert found["prediction"].tolist() == model.predict(table)["prediction"].to_list()


def test_a_cluster_trains_as_one_machine_does(model, table):
    from distributed import Client, LocalCluster

    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": quiet}
    with (
        LocalCluster(n_workers=1, processes=False, protocol="tcp", **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        trained = nw.cluster.train(client, table, "y", k=[3, 5, 7], audit=False)
    assert_frame_equal(trained.tuning, model.tuning)


def test_an_spss_file_is_read():
    import pandas as pd
    import pyreadstat

    pyreadstat.write_sav(pd.DataFrame(TOWNS.to_dict(as_series=False), dtype=object), "towns.sav")
    assert_frame_equal(nw.read("towns.sav"), TOWNS)
