import numpy as np
import plain_knn
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn import metrics
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nearwise as nw
from nearwise.tuning import Scorer, loop, neighbors, shared_search, trials


def tuned(table, **options):
    return nw.train(table, "y", test=0, audit=False, auto=False, **options)


def blobs(n=120, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    x = (rng.normal(size=(n, 3)) + y[:, None]) * [1, 30, 0.01]
    return x, y


def as_table(x, y):
    return pl.from_numpy(x).with_columns(y=y)


def test_scores_match_grid_search():
    x, y = blobs()
    folds, ks = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0), [1, 5, 11]
    names = {
        "accuracy": "accuracy",
        "roc_auc": "roc_auc",
        "f1": "f1",
        "pr_auc": "average_precision",
    }
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier())
    grid = {"kneighborsclassifier__n_neighbors": ks}
    theirs = (
        GridSearchCV(pipeline, grid, cv=folds, scoring=names, refit=False).fit(x, y).cv_results_
    )
    ours = tuned(as_table(x, y), k=ks, resampling=folds).tuning
    for name in names:
        np.testing.assert_allclose(ours[name], theirs[f"mean_test_{name}"])
        deviation = theirs[f"std_test_{name}"] * np.sqrt(15 / 14)
        np.testing.assert_allclose(ours[f"{name}_se"], deviation / np.sqrt(5))


def test_leave_one_out_refits_the_recipe_and_pools():
    x, _ = blobs(40)
    y = x[:, 0] + np.random.default_rng(1).normal(size=40)
    x[::7, 1] = np.nan
    predicted = []
    for row in range(40):
        fitted, query = plain_knn.standardised(np.delete(x, row, 0), x[[row]])
        distances = plain_knn.distances_to(fitted, query)
        predicted.append(plain_knn.average(distances, np.delete(y, row), 4))
    tuning = tuned(as_table(x, y), k=4, resampling=nw.LeaveOneOut()).tuning
    assert tuning["rmse"][0] == pytest.approx(metrics.root_mean_squared_error(y, predicted))
    assert tuning["r2"][0] == pytest.approx(metrics.r2_score(y, predicted))
    assert tuning["rmse_se"][0] > 0


def test_folds_that_lack_a_class_pool_their_predictions():
    x, y = blobs(100)
    y = (np.arange(100) < 4).astype(int)
    model = tuned(as_table(x, y), k=9, score="roc_auc")
    assert model.record.pooled
    assert 0 < model.tuning["roc_auc"][0] < 1


def awkward_table(seed, n=150):
    """Missing values, outliers, copies, rare levels and a column that is almost constant."""
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(
        {
            "skewed": rng.lognormal(size=n, sigma=2).round(1) + 0.1,
            "gappy": np.where(rng.random(n) < 0.2, np.nan, rng.integers(9, size=n) + 1e6),
            "rare": (np.arange(n) == 3) * 5.0 + 1,
            "level": rng.choice(list("abcde"), n, p=[0.6, 0.3, 0.08, 0.01, 0.01]),
            "y": rng.integers(3, size=n),
        }
    )
    return table.select(
        "skewed", "y", *[c for c in ("gappy", "rare", "level") if rng.random() < 0.6]
    )


@settings(max_examples=25)
@given(
    st.integers(0, 10_000),
    st.sampled_from([nw.CV(5, 3), nw.Bootstrap(8), nw.LeaveOneOut()]),
    st.sampled_from(["euclidean", "manhattan", "chebyshev", "minkowski:3"]),
    st.sampled_from(
        [{}, {"scale": "range"}, {"scale": None}, {"transform": "boxcox"}, {"transform": "rank"}]
    ),
    st.sampled_from([9, 14, 40]),
)
def test_the_shared_search_equals_a_search_per_resample(seed, scheme, distance, recipe, kept):
    options = {"resampling": scheme, "distance": distance, "recipe": nw.Recipe(**recipe)}
    tables = []
    for count in (kept, None):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(loop, "candidates_needed", lambda *_, count=count: count)
            model = tuned(
                awkward_table(seed), k=[1, 4, 7], weights=["uniform", "distance"], **options
            )
        tables.append(model.tuning)
    assert_frame_equal(*tables, rel_tol=1e-9, abs_tol=1e-12)


@pytest.mark.parametrize("scheme", [nw.CV(10, 3), nw.Bootstrap(25), nw.LeaveOneOut()])
def test_the_shared_search_proves_nearly_every_row(monkeypatch, scheme):
    asked, left, unproven = [], [], shared_search.SharedSearch.unproven

    def watched(*args):
        asked.append(len(args[-1]))
        left.extend(result := unproven(*args))
        return result

    monkeypatch.setattr(shared_search.SharedSearch, "unproven", watched)
    x, y = blobs(400)
    x[::20, 0] = np.nan
    tuned(as_table(x, y), k=[5, 15], resampling=scheme)
    assert len(left) < 0.05 * sum(asked)


def test_every_k_comes_from_one_search_per_resample(monkeypatch):
    built, index_for = [], neighbors.index_for
    monkeypatch.setattr(neighbors, "index_for", lambda *args: built.append(1) or index_for(*args))
    tuned(as_table(*blobs()), k=range(1, 30), weights=["uniform", "distance"], resampling=nw.CV(4))
    assert len(built) <= 4


def test_voting_on_a_few_ks_at_a_time_changes_nothing(monkeypatch):
    options = {"k": range(1, 12), "weights": ["uniform", "gaussian"]}
    whole = tuned(as_table(*blobs()), **options).tuning
    monkeypatch.setattr(trials, "_MOST_SHARES_AT_ONCE", 100)
    assert_frame_equal(tuned(as_table(*blobs()), **options).tuning, whole)


@pytest.mark.parametrize("ks", [[5], [1, 4, 9]])
@pytest.mark.parametrize("classes", [0, 2, 12])
def test_folds_scored_together_have_the_bits_of_those_scored_alone(classes, ks, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(203, 3))
    y = rng.integers(classes, size=203) if classes else x[:, 0] + rng.normal(size=203)
    task = "classification" if classes else "regression"
    options = {"k": ks, "resampling": nw.CV(10, 3), "task": task}
    if classes == 2:
        options["balance"] = nw.Balance(threshold="tune")
    together = tuned(as_table(x, y), **options).tuning
    monkeypatch.setattr(Scorer, "_can_stack", lambda *_: False)
    assert_frame_equal(tuned(as_table(x, y), **options).tuning, together, check_exact=True)


def test_threads_change_nothing():
    tables = []
    for threads in (1, 3, None):
        nw.set_threads(threads)
        tables.append(tuned(awkward_table(1, 600), resampling=nw.CV(5, 3)).tuning)
    assert tables[0].equals(tables[1])
    assert tables[0].equals(tables[2])


def test_equal_scores_resolve_to_the_larger_k():
    table = {"x": [*np.linspace(0, 1, 30), *np.linspace(9, 10, 30)], "y": [0] * 30 + [1] * 30}
    assert tuned(table, k=[1, 9, 5]).k == 9


@pytest.mark.parametrize(("score", "sign"), [("accuracy", 1), ("log_loss", -1)])
def test_one_se_takes_the_largest_k_near_the_best(score, sign):
    model = tuned(as_table(*blobs(300)), k=range(1, 260, 8), score=score, select="one-se")
    merit = sign * model.tuning[score].to_numpy()
    near = merit >= merit.max() - model.tuning[f"{score}_se"][int(merit.argmax())]
    assert (
        model.k == model.tuning["k"].to_numpy()[near].max() > model.tuning["k"][int(merit.argmax())]
    )


def test_the_default_range_widens_only_while_it_helps():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    assert tuned({"x": x, "y": x + 4 * rng.normal(size=3000)}).k > 35
    assert tuned({"x": x, "y": np.sin(9 * x)}).tuning["k"].max() == 35


def test_the_default_range_shrinks_to_fit():
    assert tuned(as_table(*blobs(12))).tuning["k"].to_list() == [1, 3, 5]


def test_k_above_the_rows_is_refused_with_both_numbers():
    with pytest.raises(nw.NearwiseError, match="k = 500 is more than the 108 rows"):
        tuned(as_table(*blobs()), k=[5, 500])


def test_a_row_never_votes_for_its_own_id_in_tuning():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(100), 4)
    x = rng.normal(size=100)[person] + rng.normal(size=400) * 1e-6
    table = pl.DataFrame({"who": person, "x": x, "y": rng.integers(2, size=100)[person]})
    assert tuned(table.drop("who"), k=1).tuning["kappa"][0] > 0.95
    for scheme in (nw.CV(5), nw.CV(5, 3)):
        assert abs(tuned(table, k=1, id="who", resampling=scheme).tuning["kappa"][0]) < 0.3


@pytest.mark.parametrize("scheme", [nw.CV(5), nw.Bootstrap(5), nw.LeaveOneOut()])
def test_tuning_on_a_sample_scores_few_rows_and_fits_on_all(monkeypatch, scheme):
    seen, fold = [], trials.Trials._fold
    monkeypatch.setattr(trials.Trials, "_fold", lambda *args: seen.append(args[1:]) or fold(*args))
    model = tuned(as_table(*blobs(1000)), k=9, resampling=scheme, tune_rows=100)
    assert len(np.unique(np.concatenate([held for _, held in seen]))) == 100
    assert all(len(fitted) >= 800 and not np.isin(held, fitted).any() for fitted, held in seen)
    assert "a sample of 100 held-out rows" in " ".join(str(model).split())


def test_searching_in_parts_changes_nothing(monkeypatch):
    whole = tuned(as_table(*blobs()), resampling=nw.CV(3)).tuning
    monkeypatch.setattr(neighbors, "_QUERIES_BETWEEN_REPORTS", 7)
    assert_frame_equal(tuned(as_table(*blobs()), resampling=nw.CV(3)).tuning, whole)


def test_a_pilot_widens_the_range_for_a_large_table(monkeypatch):
    monkeypatch.setattr(loop, "_MOST_ROWS_TO_SEARCH_AGAIN", 1000)
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    table = {"x": x, "y": x + 4 * rng.normal(size=3000)}
    tuning = tuned(table).tuning
    assert tuning["k"].max() > 35
    assert_frame_equal(tuning, tuned(table, k=tuning["k"]).tuning)
