import itertools
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len

import nearwise as nw
from nearwise.model.reasons import ReasonFinder
from nearwise.model.reasons_text import reasons_in_words
from nearwise.model.shapley import shapley_values

AS_GIVEN = {"resampling": None, "test": 0, "audit": False}
FORMAT_1 = Path(__file__).parent / "format_1"


def made_up(rows, columns, seed=0):
    """Only the last three columns matter."""
    x = np.random.default_rng(seed).normal(size=(rows, columns))
    table = pl.DataFrame(x, [f"x{i}" for i in range(columns)], orient="row")
    return table.with_columns(y=20 + 3 * x[:, -1] - 2 * x[:, -2] + x[:, -1] * x[:, -3])


def by_enumeration(predict, query, background):
    """The textbook's definition: the mean step over every order of the columns."""
    names, worth = query.columns, {}
    for size in range(len(names) + 1):
        for known in itertools.combinations(names, size):
            mixed = background.with_columns(pl.lit(query[n][0]).alias(n) for n in known)
            worth[frozenset(known)] = predict(mixed).mean()
    orders, totals = list(itertools.permutations(names)), dict.fromkeys(names, 0.0)
    for order in orders:
        for at, name in enumerate(order):
            totals[name] += worth[frozenset(order[: at + 1])] - worth[frozenset(order[:at])]
    return worth[frozenset()], {name: total / len(orders) for name, total in totals.items()}


def totals(explanation):
    sums = explanation.reasons.group_by("query").agg(pl.col("effect").sum()).sort("query")
    return sums["effect"] + explanation.verdicts["base"].drop_nulls()


@pytest.mark.filterwarnings("ignore::nearwise.NearwiseWarning")
@pytest.mark.parametrize("options", [{"k": 5}, {}], ids=["plain", "blend"])
def test_a_few_columns_get_the_exact_shapley_values(customers, options):
    table = customers.drop("customer").head(90)
    model = nw.train(table, "churn", test=0, audit=False, **options)
    query = customers.select("tenure", "bill", "plan")[150]
    base, expected = by_enumeration(lambda t: model.predict(t)["p_yes"], query, table.drop("churn"))
    explanation = model.explain(query)
    assert explanation.verdicts.select("class", "base").row(0) == ("yes", pytest.approx(base))
    assert dict(explanation.reasons.select("column", "effect").rows()) == pytest.approx(expected)
    assert explanation.reasons.filter(column="plan")["value"][0] == query["plan"][0]


@pytest.mark.filterwarnings("ignore::nearwise.NearwiseWarning")
def test_sampled_values_are_near_the_exact_ones():
    table, query = made_up(300, 8), made_up(1, 8, seed=3).drop("y")
    model = nw.train(table, "y", k=7, **AS_GIVEN)
    _, expected = by_enumeration(lambda t: model.predict(t)["prediction"], query, table.drop("y"))
    for _, column, _, effect, error in model.explain(query).reasons.rows():
        assert abs(effect - expected[column]) < 3 * error < 0.2 * table["y"].std()
        assert effect == pytest.approx(expected[column], abs=0.05 * table["y"].std())


def test_sampled_orders_are_exact_for_pairs_of_columns():
    rng = np.random.default_rng(0)
    background, query, pairs = rng.normal(size=(5, 12)), rng.normal(size=12), rng.random((12, 12))

    def function(x):
        return ((x @ pairs) * x).sum(axis=-1)

    def predict(rows, swapped):
        return function(np.where(swapped, query, background[rows]))

    sampled, exact = (
        shapley_values(predict, function(background), function(query), 12, budget, 0)[0]
        for budget in (1, 10**6)
    )
    np.testing.assert_allclose(sampled, exact)


@pytest.mark.parametrize("options", [{"k": 5, "weights": "distance"}, {}], ids=["plain", "blend"])
@pytest.mark.parametrize("columns", [9, 70])
def test_effects_add_up_to_the_number_in_its_own_units(options, columns):
    model = nw.train(made_up(300, columns), "log(y)", test=0, audit=False, **options)
    queries = made_up(2, columns, seed=1).with_columns(pl.lit(2.0).alias(f"x{columns - 1}"))
    explanation = model.explain(queries)
    np.testing.assert_allclose(totals(explanation), model.predict(queries)["prediction"])
    first = explanation.reasons.filter(query=0)
    assert first["column"][0] == f"x{columns - 1}"
    assert first["column"].null_count() == (columns > 41)
    assert explanation.reasons.equals(model.explain(queries).reasons)
    assert model.explain(queries, row=1).reasons.equals(explanation.reasons.filter(query=1))


def test_of_many_classes_the_predicted_one_is_explained_under_its_id(customers):
    model = nw.train(customers, "plan", id="customer", k=7, **AS_GIVEN)
    queries = customers.head(6).with_columns(bill=pl.Series([None, 1, 2, 3, 4, 5]) + 60)
    explanation, predicted = model.explain(queries), model.predict(queries).to_dicts()
    assert explanation.verdicts["class"].to_list() == [row["prediction"] for row in predicted]
    np.testing.assert_allclose(totals(explanation), [r[f"p_{r['prediction']}"] for r in predicted])


@pytest.mark.filterwarnings("ignore::nearwise.NearwiseWarning")
@pytest.mark.parametrize("name", ["classes", "gower", "numbers", "threshold"])
def test_models_of_format_1_have_reasons(name):
    model, queries = nw.load(FORMAT_1 / f"{name}.nw"), nw.read(FORMAT_1 / "queries.parquet")[:4]
    explanation = model.explain(queries)
    pairs = zip(model.predict(queries).to_dicts(), explanation.verdicts.to_dicts(), strict=True)
    expected = [
        row[f"p_{verdict['class']}" if model.labels else "prediction"]
        for row, verdict in pairs
        if row["prediction"] is not None
    ]
    np.testing.assert_allclose(totals(explanation), expected, atol=1e-12)


@pytest.mark.filterwarnings("ignore::nearwise.NearwiseWarning")
def test_the_base_is_the_mean_prediction_even_for_a_rare_class():
    table = made_up(4000, 4).with_columns(y=pl.col("y") > pl.col("y").quantile(0.98))
    model = nw.train(table, "y", k=15, **AS_GIVEN)
    mean = model.predict(table)["p_True"].mean()
    assert model.explain(table[0]).verdicts["base"][0] == pytest.approx(mean, rel=0.2)


def test_only_the_reasons_that_are_read_are_worked_out(customers, model, monkeypatch):
    asked, real = [], ReasonFinder.reasons
    monkeypatch.setattr(ReasonFinder, "reasons", lambda *given: asked.append(1) or real(*given))
    explanation = model.explain(customers)
    assert len(explanation.neighbors) > len(explanation.verdicts) > len(asked) == 0
    assert str(explanation) == str(explanation)
    assert len(asked) == 5


def test_a_small_effect_is_not_named_ahead_of_a_larger_uncertain_one():
    query = pl.DataFrame({"a": [1], "b": [2], "c": [3]})
    reasons = pl.DataFrame(
        {"column": list("abc"), "effect": [5.0, -2, 1], "effect_se": [1.0, 1.5, 0]}
    )
    assert reasons_in_words(reasons, query, 10, None) == (
        "The prediction is 14, against 10 for an average row. It is raised by a = 1 (+5). "
        "The other columns come to -1."
    )


def test_the_reasons_are_a_sentence_and_json():
    table = {"debt": [1, 2, 8, 9], "home": ["own", "rent"] * 2, "bad": [0, 0, 1, 1]}
    explanation = nw.train(table, "bad", k=1, **AS_GIVEN).explain({"debt": 9, "home": "own"})
    assert (
        "The chance of 1 is 100.0%, against 50.0% for an average row. It is raised by debt = 9 "
        "(+50.0 points)."
    ) in " ".join(str(explanation).split())
    reason = json.loads(json.dumps(explanation.to_dict()))["reasons"][0]
    assert reason == {"query": 0, "column": "debt", "value": "9", "effect": 0.5, "effect_se": 0}


@pytest.mark.parametrize("options", [{"k": 5}, {}], ids=["plain", "blend"])
@pytest.mark.parametrize(
    "stem", ["a very long name for a column, as surveys have", "長い列の名前" * 4]
)
def test_the_printed_explanation_fits_100_columns(options, stem):
    table = made_up(120, 6).with_columns(
        pl.all() * 1e7, id=pl.format("{}", pl.int_range(120)) + stem
    )
    table = table.rename(lambda name: f"{stem} {name}")
    model = nw.train(table, f"{stem} y", id=f"{stem} id", test=0, audit=False, **options)
    lines = str(model.explain(table[0])).splitlines()
    assert max(map(len, lines)) <= 100
    assert max(cell_len(line) for line in lines if line.startswith("    ")) <= 100
