"""`derive` and `where` against tables that were prepared by hand, and `augment`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nearwise as nw
from nearwise.model import storage

DERIVE = {"spent": "tenure * bill", "big": "spent > 1500 AND plan != 'pro'"}


def by_hand(table):
    spent = pl.col("tenure") * pl.col("bill")
    return table.with_columns(spent=spent, big=(spent > 1500) & (pl.col("plan") != "pro"))


@pytest.fixture(scope="module")
def fresh(customers):
    return customers.with_columns(pl.col("tenure") * 1.03, pl.col("bill") + 1)


@pytest.mark.parametrize("auto", [False, True])
@pytest.mark.parametrize("drop", [(), ("bill", "plan")])
def test_derived_columns_act_like_those_of_the_table(customers, fresh, tmp_path, auto, drop):
    options = {"drop": drop, "transform": {"spent": "log"}}
    theirs = nw.train(by_hand(customers), "churn", recipe=nw.Recipe(**options), auto=auto)
    trained = nw.train(customers, "churn", recipe=nw.Recipe(derive=DERIVE, **options), auto=auto)
    trained.save(tmp_path / "model.nw")
    model, expected = nw.load(tmp_path / "model.nw"), theirs.predict(by_hand(fresh))
    assert_frame_equal(model.predict(fresh), expected)
    assert_frame_equal(model.predict(fresh.row(3, named=True)), expected[3])
    assert_frame_equal(model.predict(fresh.with_columns(spent=pl.lit("stale"))), expected)
    fresh.write_csv(path := tmp_path / "new.csv")
    assert_frame_equal(model.augment(path)[expected.columns], expected)
    assert model.evaluate(path).scores == theirs.evaluate(by_hand(fresh)).scores
    assert_frame_equal(model.effect("big"), theirs.effect("big"))
    assert_frame_equal(model.explain(fresh[0]).reasons, theirs.explain(by_hand(fresh[0])).reasons)
    assert_frame_equal(model.add(fresh).predictor.rows, theirs.add(by_hand(fresh)).predictor.rows)
    assert "Derived 'spent' as tenure * bill" in str(model)


def test_a_dropped_input_stays_out_of_the_file_and_the_report_is_still_made(customers, tmp_path):
    table = customers.with_columns(pl.col("bill") + 7000.123, pl.format("hush-{}", "plan"))
    derive = {"rate": "tenure / bill", "size": "length(plan)", "unused": "length(customer)"}
    recipe = nw.Recipe(derive=derive, drop=["bill", "plan", "unused"])
    model = nw.train(table, "churn", k=5, recipe=recipe)
    model.save(tmp_path / "model.nw")
    state = storage.read_state(tmp_path / "model.nw", lambda state: state)
    assert state["predictor"]["rows"].columns == ["tenure", "churn", "rate", "size"]
    assert not any(str(bill) in str(state) for bill in table["bill"])
    assert b"hush" not in (tmp_path / "model.nw").read_bytes()
    nw.report(model, tmp_path / "page.html")
    with pytest.raises(nw.NearwiseError, match="lacks the column 'bill'"):
        model.predict(table.drop("bill", "customer"))


@pytest.mark.filterwarnings("ignore:.*read percentages")
def test_a_recipe_on_its_own_derives_and_reads_inputs_as_in_training(tmp_path):
    (table := tmp_path / "loans.csv").write_text("debt,income\n10%,1\n30%,0\n50%,2\n")
    recipe = nw.Recipe(derive="share = debt / income", drop=["debt", "income"], scale=None)
    fitted = recipe.fit(table)
    assert fitted.transform(table)["share"].to_list() == pytest.approx([0.1, 0.175, 0.25])
    assert fitted.transform({"debt": "20%", "income": 2}).equals(fitted.transform(table)[0])


def test_a_derived_column_can_govern_the_split_of_a_separate_test(customers, fresh):
    recipe = nw.Recipe(derive={"cohort": "floor(tenure / 3)"})
    model = nw.train(customers, "churn", k=5, recipe=recipe, group="cohort", test=fresh)
    assert model.holdout.n == 200
    assert not model.predictor.derivation.formulas


@pytest.mark.parametrize(
    ("derive", "message"),
    [
        ({"a": "bill / 2", "b": "a + 1"}, "makes 'a' from the target"),
        ({"a": "b + 1", "b": "bill"}, "no column 'b'"),
        ({"Tenure": "tenure + 1"}, "such a column already"),
        ({"a": "3"}, "names no column"),
        ("tenure * 2", "a name and an expression"),
        ({"a": 3}, "a name and an expression"),
    ],
)
def test_bad_formulas_are_refused(customers, derive, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.train(customers, "log(bill)", recipe=nw.Recipe(derive=derive))


@pytest.mark.parametrize("auto", [False, True])
def test_where_trains_on_the_matching_rows_under_their_own_numbers(customers, fresh, auto):
    table = customers.with_row_index("n")
    kept = table.filter(pl.col("plan") != "pro")
    model = nw.train(table, "churn", where="plan != 'pro'", auto=auto)
    theirs = nw.train(kept.drop("n"), "churn", auto=auto)
    queries = fresh.filter(pl.col("plan") != "pro")
    assert model.record.roles["n"] == "identifier"
    assert_frame_equal(model.predict(queries), theirs.predict(queries))
    for own, other in [
        (model.out_of_fold, theirs.out_of_fold),
        (model.holdout.predictions, theirs.holdout.predictions),
        (model.explain(queries[0]).neighbors, theirs.explain(queries[0]).neighbors),
    ]:
        assert own["row"].to_list() == kept["n"][other["row"]].to_list()
    assert model.scores_by("plan", table)["n"].sum() == len(kept)
    assert f"Kept {len(kept)} of 200 rows, where plan != 'pro'." in str(model)


def test_where_filters_a_test_table_and_findings_name_source_rows(customers, fresh):
    row = int(np.flatnonzero(customers["plan"] == "basic")[40])
    table = customers.with_columns(customers["bill"].clone().scatter(row, 1e6))
    model = nw.train(table, "churn", k=5, where="plan = 'basic'", test=fresh)
    expected = np.flatnonzero(fresh["plan"] == "basic").tolist()
    assert model.holdout.predictions["row"].to_list() == expected
    assert any(f"in row {row}" in finding.message for finding in model.findings)
    table = customers.with_columns(customers["bill"].clone().scatter([0, row], -1.0))
    with pytest.raises(nw.NearwiseError, match=f"undefined in row {row},"):
        nw.train(table, "log(bill)", where="customer != 'C-0000'")


def test_augment_keeps_a_filtered_pandas_index(model, fresh):
    frame = fresh.to_pandas().set_axis(np.arange(200) // 2).query("bill > 70")[::-1]
    before, added = frame.copy(), model.augment(frame, level=0.8)
    pd.testing.assert_frame_equal(added[before.columns], before)
    pd.testing.assert_frame_equal(frame, before)
    for column in model.predict(frame, level=0.8):
        assert added[column.name].tolist() == column.to_list()
    assert model.augment(frame[:0]).shape == (0, 8)
    assert model.augment(frame.iloc[0])["p_yes"] == added["p_yes"].iloc[0]


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.lazy(),
        lambda table: table.to_arrow(),
        lambda table: table.to_arrow().to_batches()[0],
        lambda table: table.to_dict(as_series=False),
        lambda table: table.to_dicts(),
    ],
)
def test_augment_gives_back_the_type_that_it_got(model, fresh, convert):
    added = model.augment(given := convert(fresh), threshold=0.2)
    assert type(added) is type(given)
    table = added.collect() if isinstance(added, pl.LazyFrame) else pl.DataFrame(added)
    assert_frame_equal(table, fresh.hstack(model.predict(fresh, threshold=0.2)))


def test_augment_overwrites_nothing_and_keeps_whole_labels_beside_a_gap():
    table = pd.DataFrame({"x": np.arange(40) ** 1.1, "y": [0] * 20 + [1] * 20})
    model = nw.train(table, "y", k=3)
    with pytest.warns(nw.NearwiseWarning):
        added = model.augment(pd.DataFrame({"x": [50.0, None], "prediction": ["a", "b"]}))
    assert added["prediction"].tolist() == ["a", "b"]
    assert added["prediction_2"].tolist() == [1, pd.NA]
