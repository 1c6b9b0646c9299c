import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import pdist
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import cohen_kappa_score
from sklearn.neighbors import KNeighborsClassifier

import nearwise as nw
from nearwise.features import FittedRecipe
from nearwise.features.steps import text

RNG = np.random.default_rng(0)
VOCABULARY = [f"Word{n}" for n in range(12)]
TEXTS = [", ".join(RNG.choice(VOCABULARY, RNG.integers(2, 12))) + f" only{n}" for n in range(80)]


def coordinates(texts, **options):
    return nw.Recipe(text="t", **options).fit({"t": texts}).transform({"t": texts}).to_numpy()


@pytest.mark.parametrize("dimensions", [3, 64])
def test_distances_are_those_of_tfidf_under_an_exact_svd(dimensions):
    weighted = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(TEXTS).toarray()
    reduced = weighted @ np.linalg.svd(weighted)[2][:dimensions].T
    reduced /= np.linalg.norm(reduced, axis=1, keepdims=True)
    reduced *= np.sqrt(4 / reduced.var(axis=0).sum())
    found = coordinates(TEXTS, text_dimensions=dimensions)
    assert found.shape == reduced.shape
    np.testing.assert_allclose(pdist(found), pdist(reduced), atol=1e-8)


def test_counting_in_pieces_changes_nothing(monkeypatch):
    whole = coordinates([*TEXTS, *[None] * 20])
    monkeypatch.setattr(text, "_ROWS_AT_ONCE", 7)
    np.testing.assert_array_equal(coordinates([*TEXTS, *[None] * 20]), whole)


def test_blank_and_unknown_texts_lie_together():
    fitted = nw.Recipe(text="t").fit({"t": TEXTS})
    found = fitted.encode(pl.DataFrame({"t": [None, "", "never seen", "?!"]}))
    assert np.isfinite(found).all()
    assert (found == found[0]).all()


@pytest.mark.parametrize("texts", [["one", "two"], ["?", "!"], ["same word", "word, same"]])
def test_text_that_tells_no_rows_apart_counts_for_nothing(texts):
    fitted = FittedRecipe.from_state(nw.Recipe(text="t").fit({"t": texts}).to_state())
    assert not fitted.transform({"t": [*texts, "else"]}).to_numpy().any()


def test_text_without_spaces_is_compared_by_character():
    found = coordinates(["红酒很好", "红酒不错", "天气晴朗", "天气多云"])
    assert np.linalg.norm(found[0] - found[1]) < np.linalg.norm(found[0] - found[2])


def test_wine_reviews_tell_their_province(shared):
    wines = nw.read(shared / "data/course/pinot.csv").unique("description", maintain_order=True)
    known, new = wines[:6000], wines[6000:]
    fitted = nw.Recipe(text="description", drop="taster_name").fit(known, "province")
    voters = KNeighborsClassifier(15).fit(fitted.encode(known), known["province"].to_list())
    assert cohen_kappa_score(new["province"].to_list(), voters.predict(fitted.encode(new))) > 0.85
