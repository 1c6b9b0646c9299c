"""New rows are read as the training rows were."""

import warnings

import numpy as np
import polars as pl
import pytest

import nearwise as nw
from nearwise.tables import ReadOptions
from nearwise.tables.formats import parquet

pytestmark = pytest.mark.filterwarnings("ignore::nearwise.tables.notes.ReadingNote")


def saved_model(folder, text, **reading):
    (folder / "train.csv").write_text(text)
    options = {"k": 1, "resampling": None, "test": 0, "reading": ReadOptions(**reading)}
    nw.train(folder / "train.csv", "y", **options).save(folder / "m.nw")
    return nw.load(folder / "m.nw")


def nearest(model, table):
    return model.explain(table, show=1).neighbors.select("row", "distance").rows()


def test_missing_values_are_remembered(tmp_path):
    text = "a,b,y\n1,5,1.5\n-999,7,2.5\n9,9,3.5\n4,1,-999\n"
    model = saved_model(tmp_path, text, missing=["-999"])
    assert model.evaluate(tmp_path / "train.csv").scores["rmse"] == 0
    assert nearest(model, {"a": -999, "b": 7}) == [(1, 0)]
    as_a_value = model.explain({"a": -999, "b": 7}, reading=ReadOptions(not_missing=["-999"]))
    assert as_a_value.neighbors["row"].to_list() == [0]


@pytest.mark.parametrize(
    ("cells", "reading"),
    [
        (["7.804", "1.250", "9.100"], {"decimal": "comma"}),
        (["7.804", "1.250,5", "9.100,25"], {}),
        (["01/02/2024", "02/01/2024", "03/04/2024"], {"day_first": True}),
        (["01/02/2024", "02/01/2024", "23/04/2024"], {}),
    ],
)
def test_what_a_new_file_leaves_open_is_read_as_in_training(tmp_path, cells, reading):
    lines = ["x\ty", *(f"{cell}\t{label}" for cell, label in zip(cells, "abc", strict=True))]
    model = saved_model(tmp_path, "\n".join(lines), **reading)
    (tmp_path / "new.csv").write_text("\n".join(lines[:2]))
    assert nearest(model, tmp_path / "new.csv") == [(0, 0)]


def test_a_file_of_another_form_keeps_its_own_decimal_mark(tmp_path):
    model = saved_model(tmp_path, "x;y\n7,804;a\n7804,0;b\n")
    (tmp_path / "new.csv").write_text("x,y\n7.804,a\n")
    assert nearest(model, tmp_path / "new.csv") == [(0, 0)]


def test_na_is_blank_even_where_training_had_no_blank():
    table = {
        "kind": ["red"] * 3 + ["blue", "tan", "grey"],
        "x": np.arange(6) ** 2,
        "y": [*"abcdef"],
    }
    recipe = nw.Recipe(lump={"kind": 1})
    model = nw.train(table, "y", k=1, resampling=None, test=0, recipe=recipe)
    assert nearest(model, {"kind": "NA", "x": 9}) == nearest(model, {"kind": None, "x": 9})


def test_a_long_file_gets_one_warning_for_its_unseen_levels(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_CELLS", 1)
    model = saved_model(tmp_path, "kind,x,y\nred,1,1.5\nblue,5,2.5\n")
    new = pl.DataFrame({"kind": ["tan"] * 3000 + ["grey"] * 3000, "x": 1, "y": 1.5})
    new.write_parquet(tmp_path / "new.parquet")
    with warnings.catch_warnings(record=True, action="always") as said:
        model.evaluate(tmp_path / "new.parquet")
    [warning] = said
    assert "'tan' and 'grey' in 'kind'" in str(warning.message)


@pytest.mark.parametrize("stray", ["men's", "Men's.", "Men\u2019s", "\uff2d\uff45\uff4e's"])
def test_a_stray_spelling_joins_its_level_as_it_did_in_training(tmp_path, stray):
    model = saved_model(tmp_path, "kind,y\nMen's,1.5\nWomen's,2.5\n")
    assert nearest(model, {"kind": stray}) == [(0, 0)]


def test_the_models_own_rows_are_not_read_a_second_time(tmp_path):
    model = saved_model(tmp_path, "a,y\n$1,1.5\n$5,2.5\n$999,3.5\n", missing=["999"])
    assert model.add({"a": 2, "y": 4.5}).predict({"a": 998})["prediction"].item() == 3.5


def test_a_saved_model_keeps_units_centuries_and_ranges(tmp_path):
    rows = (f"{n} kg,25/02/{n},0{n}00,{n / 2}\n" for n in range(45, 95))
    model = saved_model(tmp_path, "weight,born,zip,y\n" + "".join(rows) * 2)
    row = {"weight": "50 kg", "born": "25/02/50", "zip": 5000}
    assert nearest(model, row) == [(5, 0)]
    with pytest.raises(nw.NearwiseError, match=r"in 'lb'.* in 'kg'"):
        model.predict(row | {"weight": "110 lb"})
    with pytest.warns(nw.NearwiseWarning, match=r"'weight' \(50,000, against 45 to 94\)"):
        model.predict(row | {"weight": 50_000})
