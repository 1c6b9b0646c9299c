"""The default model's error and training time against CatBoost's, side by side.

    python benchmarks/accuracy.py [--recorded] [--no-test] [suite | outside | TABLE ...]

The error is RMSE for a number, and the root of the Brier score for classes, so neither side gains
by tuning a threshold. Test rows are a random quarter. Each side is given only the task.

The suite's tables and targets are listed in accuracy.md of NEARWISE_SHARED (default ../shared).
--recorded takes CatBoost's errors from there instead of running it. The outside tables are small
ones that ship with scikit-learn and statsmodels, or lie elsewhere in that folder.
"""

import argparse
import os
import re
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import nearwise as nw

SHARED = Path(os.environ.get("NEARWISE_SHARED", Path(__file__).parents[2] / "shared"))
TEST_SHARE, HEAVIEST, EXPLAINED_ROWS = 0.25, 10, 100
CLASSES, NUMBER = "classification", "regression"
# These had no say in the method or its constants.
KEPT_OUT = {
    *("bank", "churners", "college", "diamonds", "email", "hotel_rates", "pendigits", "phoneme"),
    *("wage", "anes96", "fair", "presidential", "titanic", "wine", "star98", "randhie"),
}


class Table(NamedTuple):
    load: Callable[[], pl.DataFrame]
    target: str
    task: str = CLASSES
    recorded_error: float | None = None


class Fit(NamedTuple):
    error: float
    seconds: float = np.nan
    cpu_seconds: float = np.nan
    importance: dict[str, float] | None = None


def shared(path: str, *dropped: str) -> Callable[[], pl.DataFrame]:
    return lambda: nw.read(SHARED / "data" / path).drop(dropped)


def from_sklearn(name: str) -> Callable[[], pl.DataFrame]:
    from sklearn import datasets

    return lambda: nw.read(getattr(datasets, f"load_{name}")(as_frame=True).frame)


def from_statsmodels(name: str, *dropped: str) -> Callable[[], pl.DataFrame]:
    from statsmodels import datasets

    return lambda: nw.read(getattr(datasets, name).load_pandas().data).drop(dropped)


def suite() -> dict[str, Table]:
    row = re.compile(r"^\| (\w+) \| (\w+) \| (Brier|RMSE) \| ([\d.]+) \|", re.MULTILINE)
    return {
        name: Table(
            shared(f"suite/{name}.parquet"),
            target,
            NUMBER if kind == "RMSE" else CLASSES,
            float(error),
        )
        for name, target, kind, error in row.findall((SHARED / "accuracy.md").read_text("utf-8"))
    }


def outside() -> dict[str, Table]:
    after_the_fact = ("name", "ticket", "cabin", "boat", "body", "home.dest")
    affairs = from_statsmodels("fair")
    return {
        "diabetes": Table(from_sklearn("diabetes"), "target", NUMBER),
        "breast_cancer": Table(from_sklearn("breast_cancer"), "target"),
        "credit_g": Table(shared("messy/credit_g.arff"), "class"),
        "penguins": Table(shared("messy/penguins.csv"), "body_mass_g", NUMBER),
        "pima": Table(shared("projects/pima.csv"), "diabetes"),
        "soybean": Table(shared("projects/soybean.csv"), "Class"),
        "wine": Table(from_sklearn("wine"), "target"),
        "anes96": Table(from_statsmodels("anes96"), "vote"),
        "star98": Table(from_statsmodels("star98", "NBELOW"), "NABOVE", NUMBER),
        "randhie": Table(from_statsmodels("randhie"), "mdvis", NUMBER),
        "titanic": Table(shared("messy/titanic3.xls", *after_the_fact), "survived"),
        "presidential": Table(shared("course/presidential.csv"), "Win/Loss"),
        "fair": Table(lambda: affairs().with_columns(pl.col("affairs") > 0), "affairs"),
    }


def error_of(predicted: np.ndarray, actual: pl.Series, labels: list | None) -> float:
    if labels is None:
        return float(np.sqrt(np.mean((predicted - actual.to_numpy()) ** 2)))
    truth = (
        actual.cast(pl.String).to_numpy()[:, None] == pl.Series(labels).cast(pl.String).to_numpy()
    )
    return float(np.sqrt((((predicted - truth) ** 2).sum(axis=1) + ~truth.any(axis=1)).mean()))


def timed(work: Callable[[], object]) -> tuple:
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall, time.process_time() - cpu


def ours(
    training: pl.DataFrame, test: pl.DataFrame, table: Table, /, **options
) -> tuple[Fit, nw.Model]:
    model, *seconds = timed(lambda: nw.train(training, table.target, task=table.task, **options))
    predicted, labels = model.predict(test), model.labels or None
    values = predicted.drop("prediction") if labels else predicted["prediction"]
    return Fit(error_of(values.to_numpy(), test[table.target], labels), *seconds), model


def catboost(training: pl.DataFrame, test: pl.DataFrame, table: Table) -> Fit:
    """At its defaults, with the columns that are not numbers as its categories."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    columns = training.drop(table.target)
    texts = [name for name, dtype in columns.schema.items() if not dtype.is_numeric()]
    fitted, asked = (
        part.select(columns.columns)
        .with_columns(pl.col(texts).cast(pl.String).fill_null(""))
        .to_pandas()
        for part in (training, test)
    )
    kind, actual = (
        CatBoostRegressor if table.task == NUMBER else CatBoostClassifier,
        training[table.target],
    )
    outcomes = actual if table.task == NUMBER else actual.cast(pl.String)
    model = kind(cat_features=texts, verbose=False, allow_writing_files=False)
    _, *seconds = timed(lambda: model.fit(fitted, outcomes.to_numpy()))
    labels = None if table.task == NUMBER else list(model.classes_)
    predicted = model.predict_proba(asked) if labels else model.predict(asked)
    importance = dict(zip(columns.columns, model.get_feature_importance(), strict=True))
    return Fit(error_of(predicted, test[table.target], labels), *seconds, importance)


def likeness(model: nw.Model, training: pl.DataFrame, test: pl.DataFrame, weights: dict) -> float:
    """The heaviest voters' mean distance from their query, over that of random rows.

    It is the Euclidean distance of standardised numbers and matching categories, in which each
    column counts by its importance.
    """
    voters = model.explain(test.head(EXPLAINED_ROWS), show=HEAVIEST).neighbors
    queries = test[voters["query"]]

    def mean_distance(rows: pl.DataFrame) -> float:
        squares = np.zeros(len(rows))
        for name, weight in weights.items():
            if training[name].dtype.is_numeric():
                gaps = (queries[name].cast(float) - rows[name]) / (training[name].std() or 1)
                squares += weight * gaps.fill_null(0).to_numpy() ** 2
            else:
                squares += 2 * weight * queries[name].ne_missing(rows[name]).to_numpy()
        return np.sqrt(squares).mean()

    anyone = np.random.default_rng(0).integers(len(training), size=len(voters))
    return mean_distance(training[voters["row"]]) / mean_distance(training[anyone])


def measure(table: Table, arguments: argparse.Namespace) -> list[float]:
    frame = table.load().drop_nulls(table.target)
    held_out = np.random.default_rng(0).random(len(frame)) < TEST_SHARE
    training, test = frame.filter(~held_out), frame.filter(held_out)
    is_recorded = arguments.recorded and table.recorded_error is not None
    theirs = Fit(table.recorded_error) if is_recorded else catboost(training, test, table)
    options = {"test": 0, "audit": False} if arguments.no_test else {}
    default, model = ours(training, test, table, **options)
    plain, _ = ours(training, test, table, auto=False, audit=False, test=0)
    return [
        len(frame),
        default.error / theirs.error,
        plain.error / theirs.error,
        likeness(model, training, test, theirs.importance or dict(model.column_weights.rows())),
        *(default.seconds, theirs.seconds, default.cpu_seconds, theirs.cpu_seconds),
    ]


def report(tables: dict[str, Table], arguments: argparse.Namespace) -> None:
    header = "table,rows,error,plain kNN,voters' distance,seconds,CatBoost,CPU seconds,CatBoost"
    print_row(*header.split(","))
    print_row("---", *["---:"] * header.count(","))
    results = {}
    for name, table in tables.items():
        results[name] = measure(table, arguments)
        print_result(name + " †" * (name in KEPT_OUT), results[name])
    for title, names in (("all", results.keys()), ("†", KEPT_OUT & results.keys())):
        if names:
            logs = np.log([results[name] for name in names])
            print_result(f"**geometric mean, {title}**", np.exp(logs.mean(axis=0)))
    print()


def print_result(title: str, values: list[float]) -> None:
    rows, error, plain, near, *seconds = values
    ratios = [f"{error:.3f}", f"{plain:.2f}", f"{near:.2f}"]
    print_row(title, f"{rows:,.0f}", *ratios, *(f"{each:.1f}" for each in seconds))


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", help="suite, outside or names; by default, all")
    parser.add_argument("--recorded", action="store_true", help="do not run CatBoost on the suite")
    parser.add_argument("--no-test", action="store_true", help="train with test=0 and audit=False")
    arguments = parser.parse_args()
    if not SHARED.is_dir():
        parser.exit(message=f"Skipped: no data at {SHARED}. Set NEARWISE_SHARED to its folder.\n")
    groups, asked = {"suite": suite(), "outside": outside()}, set(arguments.tables)
    if unknown := asked.difference(groups, *groups.values()):
        parser.error(f"there is no table {', '.join(unknown)}")
    warnings.simplefilter("ignore", nw.NearwiseWarning)
    nw.train(groups["outside"]["presidential"].load(), "Win/Loss")  # so that compiling is not timed
    for group, tables in groups.items():
        if chosen := {name: t for name, t in tables.items() if not asked or {group, name} & asked}:
            report(chosen, arguments)


if __name__ == "__main__":
    main()
