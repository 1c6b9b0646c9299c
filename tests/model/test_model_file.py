import json
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
import safetensors
import safetensors.numpy
from polars.testing import assert_frame_equal

import nearwise as nw
from nearwise.model import storage


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "model.nw")
    return tmp_path / "model.nw"


@pytest.mark.parametrize(
    "options",
    [
        {"target": "churn"},
        {"target": "log(tenure)", "weights": ["uniform", "distance"], "id": "customer"},
        {"target": "churn", "balance": nw.Balance({"yes": 2}, "bill", "tune"), "test": 0},
        {"target": "plan", "recipe": nw.Recipe(transform="boxcox"), "distance": "manhattan"},
        {"target": "churn", "k": 3, "resampling": None},
    ],
)
def test_a_loaded_model_is_the_same_model(customers, tmp_path, options):
    model = nw.train(customers, **options)
    model.save(tmp_path / "model.nw")
    loaded = nw.load(tmp_path / "model.nw")
    queries = customers.with_columns(pl.col("bill") + 1, pl.col("tenure") * 1.1)
    assert_frame_equal(loaded.predict(queries), model.predict(queries), check_exact=True)
    assert_frame_equal(loaded.explain(queries).neighbors, model.explain(queries).neighbors)
    assert (str(loaded), loaded.to_dict()) == (str(model), model.to_dict())


def test_the_file_holds_nothing_of_unused_columns(customers, tmp_path):
    table = customers.with_columns(
        secret=pl.format("hush{}", pl.col("plan")), site=pl.int_range(200) % 9
    )
    model = nw.train(table, "churn", recipe=nw.Recipe(drop="secret"), group="site")
    model.save(tmp_path / "model.nw")
    content = (tmp_path / "model.nw").read_bytes()
    assert b"hush" not in content
    assert b"C-00" not in content
    assert nw.load(tmp_path / "model.nw").predictor.rows.columns == [
        "tenure",
        "bill",
        "plan",
        "churn",
    ]


def stored_values(path):
    """Every text and number in a model file, with its tables unpacked."""

    def leaves(value):
        match value:
            case dict():
                return leaves(list(value.values()))
            case list():
                return [leaf for item in value for leaf in leaves(item)]
            case pl.DataFrame():
                return leaves([list(row) for row in value.rows()])
            case np.ndarray():
                return value.ravel().tolist()
        return [value]

    return storage.read_state(path, leaves)


def test_the_file_holds_no_target_of_a_separate_test_table(customers, tmp_path):
    testing = customers[150:].with_columns(bill=pl.int_range(50) + 1234.5678)
    model = nw.train(customers[:150], "bill", k=5, test=testing)
    model.save(tmp_path / "model.nw")
    values = stored_values(tmp_path / "model.nw")
    assert customers["bill"][0] in values
    assert not set(testing["bill"]) & set(values)
    assert nw.load(tmp_path / "model.nw").holdout.scores == model.holdout.scores


def test_neither_the_file_nor_the_report_holds_a_folder_or_unused_words(customers, tmp_path):
    notes = pl.format("hush-{} paid {}", pl.int_range(200), pl.col("plan"))
    customers.with_columns(notes=notes).write_csv(source := tmp_path / "customers.csv")
    recipe = nw.Recipe(keywords={"notes": [customers["plan"][0]]})
    model = nw.train(source, "churn", k=5, recipe=recipe, test=source)
    model.save(tmp_path / "model.nw")
    nw.report(model, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    for text in (" ".join(map(str, stored_values(tmp_path / "model.nw"))), page):
        assert "customers.csv" in text
        assert tmp_path.name not in text
        assert "hush" not in text


def test_loading_on_several_threads_leaves_the_warning_filters_alone(saved):
    before = list(warnings.filters)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(nw.load, [saved] * 40))
    assert warnings.filters == before


def test_a_file_cut_anywhere_is_refused(saved):
    content = saved.read_bytes()
    for length in [0, 4, 8, *range(9, len(content), 501), len(content) - 1]:
        saved.write_bytes(content[:length])
        with pytest.raises(nw.NearwiseError, match="cut short"):
            nw.load(saved)


def test_a_file_altered_anywhere_is_refused(saved):
    content = saved.read_bytes()
    for position in np.random.default_rng(0).integers(len(content), size=200):
        altered = bytearray(content)
        altered[position] ^= 1
        saved.write_bytes(altered)
        with pytest.raises(nw.NearwiseError, match=r"damaged|not a nearwise model"):
            nw.load(saved)


def test_a_newer_file_is_refused(model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", storage.FORMAT_VERSION + 1)
        model.save(tmp_path / "new.nw")
    with pytest.raises(nw.NearwiseError, match=r"newer nearwise.*Upgrade"):
        nw.load(tmp_path / "new.nw")


def test_other_files_are_refused(tmp_path):
    safetensors.numpy.save_file({"weights": np.ones(3)}, tmp_path / "other")
    with pytest.raises(nw.NearwiseError, match="not a nearwise model"):
        nw.load(tmp_path / "other")
    with pytest.raises(nw.NearwiseError, match="no model file at"):
        nw.load(tmp_path / "absent")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda p: p["setting"].update(k=201),
        lambda p: p["setting"].update(k=-1),
        lambda p: p["setting"].update(weights="heavy"),
        lambda p: p["outcome"].update(labels=["no"], positive=None),
        lambda p: p["outcome"].update(positive=5),
        lambda p: p.update(rows=p["rows"].head(10)),
        lambda p: p.update(rows=p["rows"].drop("bill")),
        lambda p: p.update(rows=p["rows"].with_columns(churn=pl.col("churn").shift(1))),
        lambda p: p.update(rows=p["rows"].with_columns(bill=np.inf)),
        lambda p: p.update(id="nobody"),
        lambda p: p.pop("recipe"),
    ],
)
def test_nonsense_under_a_valid_checksum_never_reaches_a_kernel(saved, spoil):
    state = storage.read_state(saved, dict)
    spoil(state["predictor"])
    storage.write_state(state, saved)
    with pytest.raises(nw.NearwiseError, match="is damaged"):
        nw.load(saved)


def test_any_array_order_and_any_name_survive(tmp_path):
    array = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    storage.write_state({"array": "0", "nested": [{"table": array}]}, tmp_path / "state")
    state = storage.read_state(tmp_path / "state", dict)
    assert state["array"] == "0"
    np.testing.assert_array_equal(state["nested"][0]["table"], array)


def test_the_metadata_is_versioned_json(saved):
    with safetensors.safe_open(saved, framework="numpy") as file:
        metadata = file.metadata()
    assert metadata["nearwise_format"] == "2"
    assert "predictor" in json.loads(metadata["state"])["dict"]
