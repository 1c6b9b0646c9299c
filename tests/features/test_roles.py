import numpy as np
import polars as pl
import pytest

import nearwise as nw
from nearwise.features import plan_columns

N = 400
RNG = np.random.default_rng(0)
SOME = np.sort(RNG.permutation(N * 5 // 4)[:N])
CODES = [f"secret-{n}" for n in RNG.permutation(N)]
SENTENCES = [f"secret remark {n} about this wine" for n in range(N)]


def table(**columns):
    length = len(next(iter(columns.values())))
    return pl.DataFrame(columns | {"x": np.random.default_rng(1).normal(size=length)})


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("ref", CODES, "identifier"),
        ("ref", [*CODES, *CODES[:10], None], "identifier"),
        ("n", np.arange(N), "identifier"),
        ("n", np.arange(1, 13), "identifier"),
        ("n", np.arange(N) + 5000, "identifier"),
        ("n", RNG.permutation(N), "identifier"),
        ("n", SOME, "identifier"),
        ("CustomerID", RNG.permutation(10**5)[:N], "identifier"),
        ("CLIENTNUM", RNG.permutation(10**5)[:N], "identifier"),
        ("order no.", RNG.permutation(10**5)[:N].astype(float), "identifier"),
        ("id", [1, 2, 3, 4], "identifier"),
        ("note", SENTENCES, "free text"),
        ("same", [7.5] * N, "constant"),
        ("same", [7, None] * 10, "constant"),
        ("same", ["secret"] * N, "constant"),
        ("same", pl.Series([None] * N, dtype=pl.String), "constant"),
        ("ticked", ["yes", None] * 10, "category"),
        ("answer", SENTENCES[:12] * 20, "category"),
        ("colour", ["red", "green", "blue", "black"], "category"),
        ("dose", [1, 2, 3, 4], "number"),
        ("age", np.arange(18, 66), "number"),
        ("height", np.sort(RNG.integers(0, N, N)), "number"),
        ("year", np.arange(1700, 2020), "number"),
        ("when", np.arange(1950, 2020), "number"),
        ("price", np.sort(RNG.permutation(10**5)[:N]), "number"),
        ("price", RNG.permutation(N) + 100, "number"),
        ("paid", RNG.permutation(10**5)[:N], "number"),
        ("number_of_sales", RNG.permutation(10**5)[:N], "number"),
        ("Number", RNG.permutation(10**5)[:N], "number"),
        ("grant number", RNG.permutation(900)[:12], "number"),
        ("store_id", RNG.integers(0, 20, N), "number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_roles(name, values, role):
    plan = plan_columns(table(**{name: values}), nw.Recipe())
    assert plan.roles[name] == role
    if role in ("identifier", "free text", "constant"):
        assert list(plan.schema) == ["x"]
        (finding,) = plan.findings
        assert (finding.code, finding.columns) == (role.replace(" ", "_"), (name,))
        assert "secret" not in finding.message


def test_identifiers_survive_pasting_twice_even_under_a_new_counter():
    once = table(n=np.arange(N), ref=CODES, note=SENTENCES, user_id=RNG.permutation(10**5)[:N])
    twice = pl.concat([once, once])
    plan = plan_columns(twice, nw.Recipe())
    assert (plan.identifiers, plan.free_text) == (["n", "ref", "user_id"], ["note"])
    recounted = twice.with_columns(n=np.arange(2 * N))
    assert plan_columns(recounted, nw.Recipe()).identifiers == ["n", "ref", "user_id"]


def test_a_table_of_few_distinct_rows_keeps_its_category():
    frame = pl.DataFrame({"c": CODES[:20] * 30, "y": list(range(20)) * 30})
    assert plan_columns(frame, nw.Recipe(), ["y"]).roles == {"c": "category", "y": "reserved"}


def test_the_four_tissues_keep_their_columns():
    tissues = {"acid": [7, 7, 3, 1], "strength": [7, 4, 4, 4], "verdict": ["G", "B", "G", "B"]}
    fitted = nw.Recipe(scale=None).fit(tissues, "verdict")
    assert fitted.transform({"strength": 7, "acid": 3}).rows() == [(3, 7)]


def test_years_and_codes_as_measurements_are_findings_until_settled():
    frame = table(built=RNG.integers(1950, 2020, N), zip_code=RNG.integers(10_000, 10_020, N))
    found = [(f.code, f.columns) for f in plan_columns(frame, nw.Recipe()).findings]
    assert found == [("year_as_number", ("built",)), ("code_as_number", ("zip_code",))]
    assert not plan_columns(frame, nw.Recipe(keep="built", categorical="zip*")).findings


def test_keep_forces_a_column_in_and_drop_wins():
    frame = table(n=np.arange(N), ref=CODES, same=[1] * N, blank=pl.Series([None] * N, dtype=int))
    plan = plan_columns(frame, nw.Recipe(keep="*", drop="X", transform="yeojohnson"))
    assert (list(plan.schema), plan.dropped) == (["n", "ref", "same", "blank"], ["x"])
    data = plan.prepare(frame)
    assert np.isfinite(data.fit().apply(data)).all()


def test_no_usable_column_is_refused_with_the_reasons():
    with pytest.raises(nw.NearwiseError, match=r"No column is left.*'ref'.*--keep.*--drop.*'x'"):
        plan_columns(table(ref=CODES), nw.Recipe(drop="x"))
    with pytest.raises(nw.NearwiseError, match="no rows"):
        plan_columns(table(ref=CODES).clear(), nw.Recipe())


@pytest.mark.parametrize("option", ["id", "group", "time"])
def test_that_refusal_names_a_column_that_was_set_aside_and_its_remedy_works(option):
    sales = {"week": np.arange(60) * 1.5, "sales": np.sqrt(np.arange(60))}
    named = rf"No column is left.*{option}.* set aside: here 'week'\. .*leave that option out"
    with pytest.raises(nw.NearwiseError, match=named):
        nw.train(sales, "sales", auto=False, **{option: "week"})
    assert nw.train(sales, "sales", k=3, audit=False).predict({"week": 3.0}).height == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": "taster*"}, r"No column matches 'taster\*'"),
        ({"categorical": "knd"}, "Did you mean 'kind'"),
        ({"categorical": "y"}, "never become coordinates"),
        ({"transform": {"kind": "log"}}, "needs a column of numbers"),
        ({"keywords": {"x": "a"}}, "needs a column of text"),
        ({"lump": {"x": 3}}, "not used as a category"),
        ({"transform": {"x": "log"}, "categorical": "x"}, "use also_categorical"),
        ({"ordered": "kind=a,b", "categorical": "kind"}, "Keep one of the two"),
    ],
)
def test_a_recipe_that_does_not_suit_the_table(options, message):
    with pytest.raises(nw.NearwiseError, match=message):
        nw.Recipe(**options).fit(table(kind=["a", "b"], y=[0, 1]), "y")
