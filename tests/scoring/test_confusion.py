import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from rich.cells import cell_len
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar

import nearwise as nw
from nearwise.scoring import STATISTICS
from nearwise.views import LINE_WIDTH


def of_counts(counts, labels=None):
    counts = np.array(counts)
    labels = np.array(labels or range(len(counts)))
    predicted, actual = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), len(counts))
    return nw.confusion(labels[actual], labels[predicted])


@pytest.mark.parametrize("which", [0, 1])
def test_every_statistic_equals_carets(shared, which):
    expected = json.loads((shared / "reference/confusion.json").read_text())[which]
    result = of_counts(expected["counts_predicted_by_actual"], expected["labels"])
    assert result.counts["predicted"].to_list() == expected["labels"]
    assert result.counts[:, 1:].to_numpy().tolist() == expected["counts_predicted_by_actual"]
    assert result.overall == pytest.approx(expected["overall"], rel=1e-6, abs=0)
    for row, expected_row in zip(result.by_class.to_dicts(), expected["by_class"], strict=True):
        assert row == {
            name: pytest.approx(value, rel=1e-6, abs=0) if isinstance(value, float) else value
            for name, value in expected_row.items()
        }


def test_every_statistic_has_a_meaning():
    result = nw.confusion([0, 1], [0, 1])
    assert set(STATISTICS) == {*result.overall, *result.by_class.columns} - {"class"}


def test_one_is_positive_though_it_is_the_commoner_class():
    result = nw.confusion([1, 1, 0], [1, 0, 0])
    assert (result.positive, result.scores["sensitivity"]) == (1, 0.5)
    assert nw.confusion([1, 1, 0], [1, 0, 0], positive=0).scores["sensitivity"] == 1


def test_two_class_tests_equal_scipys_and_statsmodels():
    counts = [[50, 4], [13, 33]]
    overall = of_counts(counts).overall
    interval = stats.binomtest(83, 100).proportion_ci()
    assert (overall["accuracy_lower"], overall["accuracy_upper"]) == pytest.approx(interval)
    assert overall["accuracy_p_value"] == pytest.approx(stats.binom.sf(82, 100, 0.63))
    assert overall["mcnemar_p_value"] == pytest.approx(mcnemar(counts, exact=False).pvalue)


def test_a_pair_never_confused_adds_no_degree_of_freedom():
    result = of_counts([[9, 6, 0], [2, 9, 1], [0, 3, 9]])
    assert result.overall["mcnemar_p_value"] == pytest.approx(stats.chi2.sf(16 / 8 + 4 / 4, 2))


@pytest.mark.filterwarnings("error")
def test_the_extremes():
    perfect, wrong = of_counts([[5, 0], [0, 5]]), of_counts([[0, 5], [5, 0]]).overall
    assert (perfect.overall["accuracy_upper"], perfect.overall["mcnemar_p_value"]) == (1, None)
    assert "no mistakes to compare" in str(perfect)
    assert (wrong["accuracy_lower"], wrong["accuracy_p_value"], wrong["kappa"]) == (0, 1, -1)
    assert wrong["mcnemar_p_value"] == 1
    assert "Kappa is undefined" in str(nw.confusion(["a"], ["a"]))


@pytest.mark.parametrize(
    ("hits", "word"),
    [
        (3, "poor"),
        (12, "poor"),
        (13, "fair"),
        (14, "fair"),
        (16, "good"),
        (18, "great"),
        (19, "almost perfect"),
    ],
)
def test_kappas_word_includes_its_upper_edge(hits, word):
    assert of_counts([[hits, 20 - hits], [20 - hits, hits]]).kappa_word == word


@pytest.mark.parametrize(
    "labels",
    [
        [0, 1],
        [False, True],
        [0.5, 1.5],
        ["<=50K", "high risk"],
        ["class", "predicted"],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
    ],
)
@pytest.mark.parametrize("kind", [list, iter, np.array, pl.Series, pd.Series, pd.Categorical])
def test_labels_come_back_as_given_from_any_container(labels, kind):
    a, b = labels
    result = nw.confusion(kind([b, a, a, a]), [b, b, b, a])
    assert [(x, type(x)) for x in result.by_class["class"]] == [(x, type(x)) for x in labels]
    assert result.counts.rows() == [(a, 1, 0), (b, 2, 1)]
    assert nw.Confusion.from_state(result.to_state()).labels == labels
    json.dumps(result.to_dict(), allow_nan=False)


def test_types_that_agree_in_kind_are_matched():
    assert nw.confusion([0, 1], np.array([0.0, 1.0])).overall["accuracy"] == 1
    assert nw.confusion(np.uint8([0, 1]), [0, -1]).labels == [-1, 0, 1]
    levels = pl.Series(["low", "high", "high"], dtype=pl.Enum(["low", "high"]))
    assert nw.confusion(levels, levels).counts.rows() == [("low", 1, 0), ("high", 0, 2)]
    assert nw.confusion(levels, levels.cast(pl.Categorical)).overall["accuracy"] == 1


@pytest.mark.parametrize(
    ("actual", "predicted", "message"),
    [
        ([1, 0, 1], [1, 0], "actual has 3 values but predicted has 2"),
        ([], [], "actual is empty"),
        ([1, None], [1, 0], "actual has 1 missing value, the first in row 1"),
        ([None, None], [1, 0], "actual has 2 missing values"),
        ([1, 0], np.array([np.nan, 0]), "predicted has 1 missing value, the first in row 0"),
        (["a", float("nan")], ["a", "b"], "actual has 1 missing value"),
        (pd.Series([1, pd.NA], dtype="Int64"), [1, 0], "actual has 1 missing value"),
        (pd.Series(["a", None], dtype=object), ["a", "b"], "actual has 1 missing value"),
        (pd.Series(["a", None]), ["a", "b"], "actual has 1 missing value"),
        ([1, 0], ["1", "0"], "actual holds numbers, such as 1, but predicted holds text"),
        ([1, 0], [True, False], "predicted holds boolean values"),
        ([1, "a"], [1, 0], "actual mixes values of type int and str"),
        ([1, 0], [0.8, 0.1], "predicted classes, not probabilities"),
        ([1, 0], np.eye(2), r"predicted must be one column .* shape \(2, 2\)"),
        ([1, 0], pl.DataFrame({"prediction": [1, 0]}), "pick the column"),
        ([[1], [0]], [1, 0], "actual must be one column"),
        ("ab", "ab", "not a single str"),
        (range(3000), range(3000), "3,000 different labels, and at most 2,000"),
    ],
)
def test_bad_input_is_refused_with_its_cause(actual, predicted, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.confusion(actual, predicted)


@pytest.mark.parametrize("classes", [2, 6, 26, 300])
@pytest.mark.parametrize("stem", ["", "a label that goes on for ever " * 3, "長い名前" * 10])
def test_the_print_fits_the_line_and_tells_labels_apart(classes, stem):
    rng = np.random.default_rng(0)
    actual, predicted = (
        [f"{stem}{i}" for i in rng.permutation(np.arange(3000) % classes)] for _ in range(2)
    )
    lines = str(nw.confusion(actual, predicted)).splitlines()
    grids = [line for line in lines if "positive class" not in line and line.startswith("    ")]
    assert max(map(cell_len, grids)) <= LINE_WIDTH
    assert len(lines) < 70
    assert len({line.strip().split("  ")[0] for line in grids}) >= min(classes, 10)


def test_a_label_stays_text():
    labels = ["<script>alert(1)</script>", "\x1b[31m"]
    result = nw.confusion(labels, labels)
    assert labels[0] in str(result)
    assert "\x1b" not in str(result)
    assert "<script>" not in result._repr_html_()
