"""What holds for every step: learned from the fit rows alone, and the same in any batch."""

import copy
import datetime
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearwise as nw
from nearwise.features import FittedRecipe, plan_columns
from nearwise.runtime import memory

pytestmark = pytest.mark.filterwarnings("ignore::nearwise.NearwiseWarning", "error::RuntimeWarning")

N = 60
ENCODINGS = ["numeric", "mixed"]
WORDS = ["cherry", "earth", "oak", "plum", "tart", "ripe", "smoke", "herb", "rose", "mint"]
RECIPES = [
    nw.Recipe(drop="note"),
    nw.Recipe(transform="boxcox", scale="robust", lump=2, dummies="drop-most-frequent"),
    nw.Recipe(transform="rank", scale="range", also_categorical="count", ordered="size=S,M,L"),
    nw.Recipe(transform="yeojohnson", keywords="note=oak,plum", text="note", text_dimensions=4),
]


def mixed(seed=0):
    rng = np.random.default_rng(seed)

    def with_blanks(values):
        return [None if rng.random() < 0.15 else value for value in values.tolist()]

    return pl.DataFrame(
        {
            "price": with_blanks(rng.lognormal(size=N)),
            "kind": with_blanks(rng.choice(list("abcdefg"), N, p=np.arange(1, 8) / 28)),
            "count": rng.poisson(2, N),
            "gain": rng.normal(size=N),
            "size": rng.choice(["S", "M", "L"], N),
            "on": rng.random(N) < 0.3,
            "day": [datetime.date(2020, 1, day) for day in rng.integers(1, 29, N)],
            "note": [" ".join(rng.choice(WORDS, 6)) + f" rare{row // 2}" for row in range(N)],
        }
    )


def reloaded(fitted):
    text = json.dumps(fitted.to_state(), default=np.ndarray.tolist, allow_nan=False)
    return FittedRecipe.from_state(json.loads(text))


@settings(max_examples=30)
@given(
    st.integers(0, 10**6), st.sampled_from(RECIPES), st.integers(1, N), st.sampled_from(ENCODINGS)
)
def test_fitting_rows_equals_fitting_a_table_of_just_those(seed, recipe, size, encoding):
    frame, rows = mixed(seed), np.random.default_rng(seed).integers(0, N, size)
    plan = plan_columns(frame, recipe)
    data = plan.prepare(frame)
    fitted, alone = (
        data.fit(rows, encoding),
        plan.prepare(frame[rows]).fit(encoding=encoding),
    )
    assert fitted.keys == alone.keys
    assert fitted.summary().equals(alone.summary())
    expected = fitted.apply(data)
    assert encoding == "mixed" or np.isfinite(expected).all()
    for found in (alone.apply(data), alone.encode(frame), fitted.encode(frame)):
        np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(fitted.apply(data, rows), expected[rows])


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("recipe", RECIPES)
def test_batches_order_and_storage_change_nothing(recipe, encoding):
    frame = mixed()
    fitted = plan_columns(frame, recipe).prepare(frame).fit(np.arange(40), encoding)
    whole = fitted.encode(frame)
    for size in (1, 7, 17):
        batches = [fitted.encode(batch) for batch in frame.iter_slices(size)]
        np.testing.assert_array_equal(np.vstack(batches), whole)
    np.testing.assert_array_equal(fitted.encode(frame[::-1, ::-1]), whole[::-1])
    assert fitted.encode(frame.clear()).shape == (0, fitted.width)
    for twin in (pickle.loads(pickle.dumps(fitted)), reloaded(fitted)):
        np.testing.assert_array_equal(twin.transform(frame).to_numpy(), whole)
        assert (twin.keys, twin.names) == (fitted.keys, fitted.names)
        assert twin.summary().equals(fitted.summary())


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_order_of_training_rows_and_columns_changes_nothing(recipe):
    frame = mixed()
    found = recipe.fit(frame).transform(frame)
    mirrored = recipe.fit(frame[::-1, ::-1]).transform(frame).select(found.columns)
    np.testing.assert_allclose(mirrored.to_numpy(), found.to_numpy(), atol=1e-10)


@pytest.mark.parametrize("recipe", RECIPES)
def test_selected_columns_give_their_share_of_the_coordinates(recipe):
    data = plan_columns(mixed(), recipe).prepare(mixed())
    rows = np.arange(45)
    whole = data.fit(rows)
    for column in data.columns:
        for columns in ([column], [other for other in data.columns if other != column]):
            part = data.select(columns)
            expected = whole.apply(data)[:, np.isin(whole.sources, columns)]
            np.testing.assert_array_equal(part.fit(rows).apply(part), expected)
            np.testing.assert_array_equal(part.fit(rows).apply(data), expected)


def test_threads_may_share_the_prepared_rows():
    data = plan_columns(mixed(), RECIPES[1]).prepare(mixed())
    samples = np.random.default_rng(0).integers(0, N, (20, N))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda rows: data.fit(rows).apply(data), samples))
    for rows, coordinates in zip(samples, found, strict=True):
        np.testing.assert_array_equal(coordinates, data.fit(rows).apply(data))


def test_the_mixed_encoding_keeps_blanks_and_codes():
    frame = pl.DataFrame({"x": [1.0, None, 5.0], "on": [True, False, True], "c": ["a", "b", None]})
    fitted = plan_columns(frame, nw.Recipe()).prepare(frame).fit(encoding="mixed")
    new = pl.concat([frame, pl.DataFrame([(2.0, None, "z")], frame.schema, orient="row")])
    expected = [[1, 1, 0], [np.nan, 0, 1], [5, 1, np.nan], [2, np.nan, 2]]
    np.testing.assert_array_equal(fitted.encode(new), expected)
    assert fitted.categorical.tolist() == [False, True, True]


@pytest.mark.parametrize("rows", [[-1], [N], [0.5], [True], [[0]]])
def test_rows_outside_the_table_never_reach_a_kernel(rows):
    data = plan_columns(mixed(), RECIPES[0]).prepare(mixed())
    with pytest.raises(nw.NearwiseError, match="whole numbers from 0 to 59"):
        data.fit(rows)
    with pytest.raises(nw.NearwiseError, match="whole numbers from 0 to 59"):
        data.fit().apply(data, rows)


def places(node):
    """Every (container, key) in a state."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list):
            yield from places(value)


@pytest.mark.parametrize("recipe", RECIPES[2:])
def test_a_damaged_state_is_refused_or_still_works(recipe):
    frame = mixed().select("price", "count", "size", "note").head(12)
    state, refused = recipe.fit(frame).to_state(), 0
    for position in range(len(list(places(state)))):
        for junk in (None, -7, "junk", [], np.array([10**9, -5]), np.nan):
            damaged = copy.deepcopy(state)
            node, key = list(places(damaged))[position]
            node[key] = junk
            try:
                fitted = FittedRecipe.from_state(damaged)
            except (ValueError, KeyError, TypeError):
                refused += 1
            else:
                assert np.isfinite(fitted.encode(frame)).all(), (key, junk)
    assert refused > 100


def test_the_state_holds_nothing_of_unused_columns_or_rows():
    frame = pl.DataFrame({"c": ["a", "b", "heldout"], "hidden": ["s1", "s2", "s3"]})
    fitted = plan_columns(frame, nw.Recipe(drop="hidden")).prepare(frame).fit([0, 1])
    assert not any(word in repr(fitted.to_state()) for word in ("hidden", "s1", "heldout"))


def test_coordinates_beyond_memory_are_refused_naming_the_widest_column(monkeypatch):
    frame = pl.DataFrame({"town": [f"t{n % 2000}" for n in range(20_000)]})
    fitted = nw.Recipe(lump={"town": None}).fit(frame)
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**8)
    with pytest.raises(nw.NearwiseError, match=r"0\.3 GB.*'town' alone makes 2,000.*--lump"):
        fitted.transform(frame)


def test_a_missing_column_is_named():
    fitted = RECIPES[0].fit(mixed())
    for method in (fitted.transform, fitted.encode):
        with pytest.raises(nw.NearwiseError, match=r"lacks .*'gain'"):
            method(mixed().drop("gain"))


def test_the_printed_form_says_what_was_done():
    text = str(nw.Recipe(transform="price=boxcox:0", lump=2).fit(mixed()))
    assert "price: Box-Cox (the log), standardised; lambda 0" in text
    assert "kind: 7 levels, the 5 rarest lumped, missing as one more, as 4 0/1 columns" in text
    assert "'note' is left out, as it is free text" in text


def test_encoding_with_a_stored_recipe_needs_no_heavy_library():
    script = (
        "import pickle, sys; from nearwise import FittedRecipe\n"
        "state, table = pickle.load(sys.stdin.buffer)\n"
        "FittedRecipe.from_state(state).transform(table)\n"
        "print(sorted({'sklearn', 'scipy.stats', 'pandas', 'pyarrow'} & set(sys.modules)))"
    )
    sent = pickle.dumps((RECIPES[3].fit(mixed()).to_state(), mixed()))
    done = subprocess.run([sys.executable, "-c", script], input=sent, capture_output=True)
    assert done.stdout.strip() == b"[]", done.stderr


PIECES = st.text("abAß |;NS\t", max_size=4) | st.sampled_from(["NA", "n/a", "null", "?", "1"])


@given(
    st.lists(st.none() | st.lists(PIECES, max_size=4).map("".join), max_size=30),
    st.lists(PIECES.filter(str.strip), min_size=1, max_size=5),
    st.booleans(),
)
def test_redacting_keeps_the_coordinates_however_keywords_overlap(texts, keywords, match_case):
    frame = pl.DataFrame({"note": ["one", "two", *texts]})
    fitted = nw.Recipe(keywords={"note": keywords}, match_case=match_case).fit(frame)
    redacted = fitted.redact(frame)
    np.testing.assert_array_equal(fitted.encode(redacted), fitted.encode(frame))
    np.testing.assert_array_equal(fitted.transform(redacted), fitted.encode(frame))  # read again
    assert fitted.redact(redacted).equals(redacted)
    assert redacted["note"].is_null().equals(frame["note"].is_null())


def test_redacting_leaves_only_the_keywords_of_text_that_has_no_other_use():
    frame = pl.DataFrame({"note": ["Ann: OAK, plum", "Bob: tart", None], "x": [1, 2, 4]})
    fitted = nw.Recipe(keywords="note=plum,oak").fit(frame)
    assert fitted.redact(frame).rows() == [("|plum|oak|", 1), ("|", 2), (None, 4)]
    assert [len(fitted.redact(frame.head(n))) for n in (0, 1)] == [0, 1]
    for also in ({"text": "note"}, {"categorical": "note"}):
        assert nw.Recipe(keywords="note=oak", **also).fit(frame).redact(frame).equals(frame)
