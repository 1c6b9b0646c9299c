import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from awkward import HOSTILE, blobs, houses
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from scipy import stats
from sklearn import metrics
from sklearn.neighbors import KNeighborsClassifier

import nearwise as nw
from nearwise.model.effects import effect_of

TISSUES = {"acid": [7, 7, 3, 1], "strength": [7, 4, 4, 4], "y": ["Good", "Bad", "Good", "Bad"]}
AS_GIVEN = {"resampling": None, "test": 0, "audit": False}
UNSCALED = nw.Recipe(scale=None)


@pytest.fixture(scope="module")
def binary():
    return nw.train(blobs(["no", "yes"], 300, "abc", spread=0.7), "y", k=[1, 5, 9, 15])


@pytest.fixture(scope="module")
def prices():
    return nw.train(houses(), "price", k=[3, 5], recipe=nw.Recipe(transform={"area": "log"}))


def texts(ax):
    page = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(page, format="svg")
    return [node.text for node in ElementTree.fromstring(page.getvalue()).findall(".//{*}text")]


def marked(ax, gid):
    return next(artist for artist in ax.get_children() if artist.get_gid() == gid)


def test_tuning_draws_the_table_its_band_and_the_choice(binary):
    given = Figure().add_subplot()
    ax, table = nw.plot.tuning(binary, ax=given), binary.tuning
    assert ax is given
    assert np.array_equal(ax.lines[0].get_xydata(), table.select("k", "kappa").to_numpy())
    assert marked(ax, "chosen").get_xydata().tolist() == [[binary.k, table["kappa"].max()]]
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx((table["kappa"] + table["kappa_se"]).max())
    other = nw.plot.tuning(binary, "accuracy", ax=Figure())
    assert np.array_equal(other.lines[0].get_ydata(), table["accuracy"])


@pytest.mark.parametrize("k", [[3, 5], 3])
def test_tuning_names_each_other_setting(k):
    options = {"distance": ["euclidean", "manhattan"], "weights": ["uniform", "distance"]}
    model = nw.train(blobs("ab", 100), "y", k=k, audit=False, **options)
    names = {f"{d}, {w}" for d in options["distance"] for w in options["weights"]}
    assert names <= set(texts(nw.plot.tuning(model, ax=Figure())))


def test_the_areas_under_the_curves_are_scikit_learns(binary):
    table = blobs(["no", "yes"], 300, "abc", spread=0.7).with_columns(pl.col("a") + 0.5)
    evaluation, truth = binary.evaluate(table), table["y"] == "yes"
    given = binary.predict(table)["p_yes"]
    x, y = nw.plot.roc(evaluation, ax=Figure()).lines[0].get_data()
    assert np.trapezoid(y, x) == pytest.approx(metrics.roc_auc_score(truth, given))
    curve, guide = nw.plot.precision_recall(evaluation, ax=Figure()).lines
    x, y = curve.get_data()
    assert np.diff(x) @ y[1:] == pytest.approx(metrics.average_precision_score(truth, given))
    assert list(guide.get_ydata()) == [0.5, 0.5]


def test_calibration_pools_the_classes():
    table = blobs("abc", 300, spread=0.8)
    model = nw.train(table, "y", k=4, **AS_GIVEN)
    given = model.predict(table).select("p_a", "p_b", "p_c").to_numpy()
    true = table["y"].to_numpy()[:, None] == np.array(list("abc"))
    drawn = nw.plot.calibration(model.evaluate(table), ax=Figure()).lines[0].get_xydata()
    assert np.allclose(drawn, [[p, true[given == p].mean()] for p in np.unique(given)])


def test_confusion_has_predictions_down_the_side():
    ax = nw.plot.confusion(nw.confusion(list("aaab"), list("abbb")), ax=Figure())
    cells = {text.get_position(): text.get_text() for text in ax.texts[:4]}
    assert cells == {(0, 0): "1", (1, 0): "0", (0, 1): "2", (1, 1): "1"}
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("actual", "predicted")


def test_confusion_of_many_classes_keeps_the_mistakes():
    actual = list(range(100))
    ax = nw.plot.confusion(nw.confusion(actual, [*actual[:99], 77]), ax=Figure())
    assert {"77", "99"} <= {label.get_text() for label in ax.get_yticklabels()}
    assert "30 most confused of 100 classes" in texts(ax)


def test_predicted_draws_the_test_rows(prices):
    actual, predicted = nw.plot.predicted(prices, ax=Figure()).collections[0].get_offsets().T
    assert metrics.root_mean_squared_error(actual, predicted) == pytest.approx(
        prices.holdout.scores["rmse"]
    )


def test_importance_draws_the_audit_and_marks_a_leak():
    table = blobs("ab", 200, "abc", spread=0.3).with_columns(answer=pl.col("y") == "a")
    audit = nw.audit(table, "y", k=5)
    ax = nw.plot.importance(audit, ax=Figure())
    assert np.array_equal(ax.lines[0].get_xdata(), audit.importance["without"])
    assert np.array_equal(ax.lines[1].get_xdata(), audit.importance["alone"])
    assert [t.get_text() for t in ax.get_yticklabels() if t.get_weight() == "bold"] == ["answer"]


def test_importance_of_a_model_is_its_own_with_errors(prices):
    ax = nw.plot.importance(prices, ax=Figure())
    _, values, errors = prices.importance
    assert np.allclose([bar.get_width() for bar in ax.patches], values)
    assert np.allclose(
        [np.ptp(line[:, 0]) for line in ax.collections[0].get_segments()], 2 * errors
    )


def test_a_blend_is_a_level_line_beside_plain_knn():
    model = nw.train(houses(), "price", audit=False)
    ax, table = nw.plot.tuning(model, ax=Figure()), model.tuning
    assert marked(ax, "chosen").get_ydata()[0] == table.filter(learn="blend")["rmse"].item()
    plain = table.filter(pl.col("learn").is_null()).select("k", "rmse")
    assert np.array_equal(ax.lines[1].get_xydata(), plain)
    assert {"the blend", "plain kNN"} <= set(texts(ax))


def test_reasons_step_from_the_base_to_the_prediction(prices):
    explanation = prices.explain(houses(3))
    first, rest = nw.plot.reasons(explanation, row=2, top=1, ax=Figure()).patches
    _, prediction, base = explanation.verdicts.select("query", "prediction", "base").row(2)
    assert first.get_x() == pytest.approx(base)
    assert first.get_width() == pytest.approx(explanation.reasons.filter(query=2)["effect"][0])
    assert rest.get_x() + rest.get_width() == pytest.approx(prediction)


def test_an_effect_is_a_line_for_numbers_and_dots_for_levels(binary, prices):
    line = nw.plot.effect(binary, "a", ax=Figure()).lines[0].get_xydata()
    assert np.array_equal(line, effect_of(binary.predictor, "a", 0).select("value", "p_yes"))
    ax = nw.plot.effect(prices, "zone", ax=Figure())
    assert [text.get_text() for text in ax.get_yticklabels()] == ["north", "south"]


def test_cutoffs_and_gains_are_those_of_the_out_of_fold_rows(binary):
    truth, given = (
        (binary.out_of_fold["actual"] == "yes").to_numpy(),
        binary.out_of_fold["p_yes"].to_numpy(),
    )
    rates, cost = nw.plot.thresholds(binary, {"yes": 4}, ax=Figure())
    assert rates.lines[0].get_xydata()[35].tolist() == [
        0.35,
        metrics.recall_score(truth, given >= 0.35),
    ]
    cut, least = marked(cost, "least").get_xydata()[0]
    assert least == pytest.approx((4 * (truth & (given < cut)) + (~truth & (given >= cut))).mean())
    false, true, _ = metrics.roc_curve(truth, given, drop_intermediate=False)
    expected = np.column_stack([true * truth.mean() + false * (1 - truth.mean()), true])
    assert np.allclose(nw.plot.gain(binary, ax=Figure()).lines[0].get_xydata(), expected)


def test_errors_over_time_show_a_step_in_the_test_period():
    step = pl.int_range(200) >= 160
    table = houses().with_columns(day=pl.int_range(200), price=pl.col("age") + 500.0 * step)
    ax = nw.plot.errors_over_time(nw.train(table, "price", time="day", k=3), ax=Figure())
    before, after = (line.get_xydata() for line in ax.lines[:2])
    assert before[:, 0].max() < 160 <= after[:, 0].min()
    assert np.allclose(before[:, 1], 0, atol=15)
    assert np.allclose(after[:, 1], -500, atol=15)


def test_a_comparison_draws_its_intervals():
    result = nw.compare(houses(), "price", {"$a_b$": {"k": 3}, "far": {"k": 60}})
    ax = nw.plot.comparison(result, ax=Figure())
    ends = [line[:, 0] for line in ax.collections[0].get_segments()]
    assert np.array_equal(ends, result.table.select("lower", "upper"))
    assert "$a_b$" in texts(ax)


def test_after_box_cox_the_values_are_standardised_and_say_so():
    model = nw.train(houses(), "price", k=3, recipe=nw.Recipe(transform={"area": "boxcox"}))
    after = nw.plot.distributions(model, ax=Figure())[1]
    assert abs(stats.boxcox(houses()["area"])[1]) < 0.2  # which is rounded to the log
    expected = stats.zscore(np.log(houses()["area"].to_numpy()), ddof=1)
    assert np.allclose(
        after.patches[0].get_data().edges[[0, -1]], [min(expected), max(expected)], atol=0.01
    )
    assert after.get_xlabel() == "area, transformed and standardised"


def test_distributions_show_the_skew_before_and_after(prices):
    before, after = nw.plot.distributions(prices, ax=Figure())
    area = houses()["area"].to_numpy()
    assert before.texts[0].get_text() == f"before: skew {stats.skew(area):.2f}"
    assert after.texts[0].get_text() == f"after: skew {stats.skew(np.log(area)):.2f}"
    assert before.patches[0].get_data().values.sum() == len(area)


def test_the_tissue_query_is_drawn_with_its_three_voters():
    model = nw.train(TISSUES, "y", k=3, recipe=UNSCALED, **AS_GIVEN)
    query = {"acid": 3, "strength": 7}
    for ax in (
        nw.plot.neighborhood(model, query=query, ax=Figure()),
        nw.plot.neighborhood(model.explain(query, show=4), ax=Figure()),
    ):
        assert marked(ax, "query").get_xydata().tolist() == [[3, 7]]
        assert marked(ax, "voters").get_offsets().tolist() == [[3, 4], [1, 4], [7, 7]]


@pytest.mark.parametrize("query", [None, {"a": 0.0, "b": 0.0, "c": 1.5}])
def test_regions_are_predictions_with_the_other_columns_held(query):
    table = blobs("pq", 101, "abc")
    model = nw.train(table, "y", k=5, recipe=UNSCALED, **AS_GIVEN)
    ax = nw.plot.neighborhood(model, "b", "a", query=query, ax=Figure())
    image = np.asarray(ax.images[0].get_array())
    b, a = np.meshgrid(*(np.linspace(*ends, len(image)) for ends in (ax.get_xlim(), ax.get_ylim())))
    held = table["c"].median() if query is None else query["c"]
    cells = np.column_stack([a.ravel(), b.ravel(), np.full(a.size, held)])
    expected = KNeighborsClassifier(5).fit(table[:, :3].to_numpy(), table["y"]).predict(cells)
    is_first = np.isclose(image[..., :3], to_rgb(nw.plot.canvas.MAIN)).all(axis=-1)
    assert 0 < is_first.mean() < 1
    assert np.array_equal(is_first.ravel(), expected == "p")
    assert f"1 other column held {'as in the query' if query else 'at median or mode'}" in texts(ax)


def test_regions_of_a_logged_column_stay_above_zero(prices):
    ax = nw.plot.neighborhood(prices, "area", "age", ax=Figure())
    assert 0 < ax.get_xlim()[0] < houses()["area"].min()


def test_hostile_text_is_drawn_as_it_is():
    model = nw.train(blobs(HOSTILE, 180, HOSTILE), "y", k=[3, 5])
    for plot in (nw.plot.confusion, nw.plot.importance, nw.plot.neighborhood):
        assert set(HOSTILE) <= set(texts(plot(model, ax=Figure())))
    legend = [text.rpartition(" (")[0] for text in texts(nw.plot.roc(model, ax=Figure())) if text]
    assert set(HOSTILE[1:]) <= set(legend)


def test_a_plot_that_does_not_apply_says_what_would(binary, prices):
    bare = nw.train(houses().drop("age"), "price", k=3, **AS_GIVEN)
    one_class = binary.evaluate(blobs(["yes"], 9, "abc"))
    plot, query = nw.plot, {"area": None, "age": 3, "zone": "north"}
    for draw, message in [
        (lambda: plot.roc(prices), "predicts a number. Use nw.plot.predicted"),
        (lambda: plot.predicted(binary), "predicts classes. Use nw.plot.confusion"),
        (lambda: plot.predicted(bare), "trained with none. Pass model.evaluate"),
        (lambda: plot.roc(one_class), "all of one class"),
        (lambda: plot.roc("model.nw"), "a model or an evaluation, not str"),
        (lambda: plot.tuning(bare), "no tuning to draw"),
        (lambda: plot.tuning(binary, "kapa"), "Did you mean 'kappa'"),
        (lambda: plot.importance(bare.holdout), "a model or an audit, not NoneType"),
        (lambda: plot.roc(binary.holdout.without_rows()), "only totals.*Pass model.evaluate"),
        (lambda: plot.precision_recall(binary.holdout.without_rows()), "only totals"),
        (lambda: plot.calibration(binary.holdout.without_rows()), "only totals"),
        (lambda: plot.predicted(prices.holdout.without_rows()), "only totals"),
        (lambda: plot.reasons(binary), "the result of model.explain, not Model"),
        (lambda: plot.effect(prices, "zome"), "Did you mean 'zone'"),
        (lambda: plot.thresholds(prices), "two classes"),
        (lambda: plot.gain(prices), "two classes"),
        (lambda: plot.errors_over_time(prices), "Train it with time"),
        (lambda: plot.comparison(binary), "the result of nw.compare"),
        (lambda: plot.distributions(binary), "No column has a transform"),
        (lambda: plot.distributions(prices.predictor.recipe), "keeps no rows"),
        (lambda: plot.neighborhood(bare), "two number columns, and this model has 'area'"),
        (lambda: plot.neighborhood(prices, "zone"), "'zone' is not used as a number"),
        (lambda: plot.neighborhood(prices, "age", "age"), "both 'age'"),
        (lambda: plot.neighborhood(prices, query=query), "no value for 'area'"),
        (lambda: plot.neighborhood(prices.explain(houses(2)), row=5), "no query 5"),
    ]:
        with pytest.raises(nw.NearwiseError, match=message):
            draw()
