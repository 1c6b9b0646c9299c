"""Accuracy of `auto`, the default model and gradient boosting, side by side.

    python benchmarks/accuracy.py [suite | outside | TABLE ...]

Prints the Markdown tables of docs/auto.md. Tables come from NEARWISE_SHARED (default ../shared),
and from the data sets that scikit-learn and statsmodels ship.
"""

import argparse
import os
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs
import sklearn.datasets
import statsmodels.datasets
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import cohen_kappa_score, r2_score

import nearwise as nw

DATA = Path(os.environ.get("NEARWISE_SHARED", Path(__file__).parents[2] / "shared")) / "data"
TEST_SHARE, LEVEL = 0.25, 0.9
OUTSIDE_SPLITS = 3  # one split of a small table is mostly luck
CLASSES, NUMBER = "classification", "regression"
# nearwise's constants were chosen on these. The other tables had no say in them.
DEVELOPED_ON = {
    *("adult", "letter", "california", "diamonds", "magic", "telco", "wine_white", "optdigits"),
    *("ames", "churners", "mpg", "diabetes", "breast_cancer", "credit_g"),
}


class Table(NamedTuple):
    load: Callable[[], pl.DataFrame]
    target: str
    task: str = CLASSES


class Measured(NamedTuple):
    default: float
    boosting: float
    auto: float
    majority: float  # auto's score had it predicted the likeliest class, with no tuned threshold
    coverage: float
    seconds: float
    cpu_seconds: float


def shared(path: str, *dropped: str) -> Callable[[], pl.DataFrame]:
    return lambda: nw.read(DATA / path).drop(dropped)


def from_sklearn(name: str) -> Callable[[], pl.DataFrame]:
    return lambda: nw.read(getattr(sklearn.datasets, f"load_{name}")(as_frame=True).frame)


def from_statsmodels(name: str) -> Callable[[], pl.DataFrame]:
    return lambda: nw.read(getattr(statsmodels.datasets, name).load_pandas().data)


def horse_colic() -> pl.DataFrame:
    """What was known on admission, and whether the lesion was surgical."""
    values = np.genfromtxt(DATA / "messy/horse_colic.data", missing_values="?")
    known = {f"sign_{at}": values[:, at] for at in (1, *range(3, 22))}
    return pl.DataFrame(known | {"surgical": values[:, 23]}).fill_nan(None)


def affairs() -> pl.DataFrame:
    return from_statsmodels("fair")().with_columns(pl.col("affairs") > 0)


SUITE = {
    name: Table(shared(f"suite/{name}.parquet"), target, task)
    for name, target, task in [
        ("adult", "class", CLASSES),
        ("letter", "lettr", CLASSES),
        ("california", "median_house_value", NUMBER),
        ("diamonds", "price", NUMBER),
        ("magic", "class", CLASSES),
        ("telco", "Churn", CLASSES),
        ("wine_white", "quality", NUMBER),
        ("optdigits", "class", CLASSES),
        ("bank", "y", CLASSES),
        ("covertype", "Cover_Type", CLASSES),
        ("phoneme", "class", CLASSES),
        ("ames", "SalePrice", NUMBER),
        ("churners", "Attrition_Flag", CLASSES),
        ("pendigits", "class", CLASSES),
        ("mpg", "mpg", NUMBER),
    ]
}
_NOT_PREDICTORS = ("name", "ticket", "cabin", "boat", "body", "home.dest")
OUTSIDE = {
    "diabetes": Table(from_sklearn("diabetes"), "target", NUMBER),
    "breast_cancer": Table(from_sklearn("breast_cancer"), "target"),
    "credit_g": Table(shared("messy/credit_g.arff"), "class"),
    "iris": Table(from_sklearn("iris"), "target"),
    "wine": Table(from_sklearn("wine"), "target"),
    "grunfeld": Table(from_statsmodels("grunfeld"), "invest", NUMBER),
    "horse_colic": Table(horse_colic, "surgical"),
    "penguins": Table(shared("messy/penguins.csv"), "body_mass_g", NUMBER),
    "anes96": Table(from_statsmodels("anes96"), "vote"),
    "titanic": Table(shared("messy/titanic3.xls", *_NOT_PREDICTORS), "survived"),
    "presidential": Table(shared("course/presidential.csv"), "Win/Loss"),
    "fair": Table(affairs, "affairs"),
}


def measure(frame: pl.DataFrame, table: Table, split: int) -> Measured:
    held_out = np.random.default_rng(split).random(len(frame)) < TEST_SHARE
    training, test = frame.filter(~held_out), frame.filter(held_out)
    actual = test[table.target]

    def score(predicted: pl.Series | np.ndarray) -> float:
        return (r2_score if table.task == NUMBER else cohen_kappa_score)(actual, predicted)

    default = nw.train(training, table.target, task=table.task, audit=False)
    wall, cpu = time.perf_counter(), time.process_time()
    model = nw.train(training, table.target, task=table.task, auto=True)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    answers = model.predict(test, level=LEVEL)
    return Measured(
        score(default.predict(test)["prediction"]),
        score(boosted(frame, held_out, table)),
        score(answers["prediction"]),
        score(likeliest(model, answers)),
        covered(answers, actual),
        wall,
        cpu,
    )


def boosted(frame: pl.DataFrame, held_out: np.ndarray, table: Table) -> np.ndarray:
    """At its defaults, on one-hot columns. It handles blanks itself."""
    columns = frame.drop(table.target).to_dummies(~cs.numeric()).cast(pl.Float64).to_numpy()
    outcomes = frame[table.target].to_numpy()
    kind = HistGradientBoostingRegressor if table.task == NUMBER else HistGradientBoostingClassifier
    fitted = kind(random_state=0).fit(columns[~held_out], outcomes[~held_out])
    return fitted.predict(columns[held_out])


def likeliest(model: nw.Model, answers: pl.DataFrame) -> pl.Series:
    if model.threshold is None:
        return answers["prediction"]
    return pl.Series(model.labels).gather(answers.select("^p_.*$").to_numpy().argmax(axis=1))


def covered(answers: pl.DataFrame, actual: pl.Series) -> float:
    if "labels" in answers.columns:
        return answers.select(pl.col("labels").list.contains(actual).mean()).item()
    return ((answers["lower"] <= actual) & (actual <= answers["upper"])).mean()


def report(tables: dict[str, Table], splits: int) -> None:
    header = "table,rows,default,boosting,auto,lead,no threshold,covered,seconds,CPU seconds"
    print_row(*header.split(","))
    print_row("---", *["---:"] * header.count(","))
    results = {}
    for name, table in tables.items():
        frame = table.load().drop_nulls(table.target).unique(maintain_order=True)
        results[name] = np.mean([measure(frame, table, split) for split in range(splits)], axis=0)
        title = name + " (R²)" * (table.task == NUMBER) + " †" * (name not in DEVELOPED_ON)
        print_result(title, f"{len(frame):,}", results[name])
    print_result("**mean**", "", np.mean(list(results.values()), axis=0))
    if unseen := [values for name, values in results.items() if name not in DEVELOPED_ON]:
        print_result("**mean of †**", "", np.mean(unseen, axis=0))
    print()


def print_result(title: str, rows: str, values: np.ndarray) -> None:
    m = Measured(*values)
    scores = [f"{value:.3f}" for value in (m.default, m.boosting, m.auto)]
    rest = [f"{m.majority:.3f}", f"{m.coverage:.1%}", f"{m.seconds:.0f}", f"{m.cpu_seconds:.0f}"]
    print_row(title, rows, *scores, f"{m.auto - m.boosting:+.3f}", *rest)


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", help="suite, outside or names; by default, all")
    asked = parser.parse_args().tables or ["suite", "outside"]
    if unknown := set(asked) - {"suite", "outside", *SUITE, *OUTSIDE}:
        parser.error(f"no table {', '.join(unknown)}; choose from {', '.join(SUITE | OUTSIDE)}")
    if not DATA.is_dir():
        parser.exit(message=f"Skipped: no data at {DATA}. Set NEARWISE_SHARED to its parent.\n")
    warnings.simplefilter("ignore", nw.NearwiseWarning)
    nw.train(OUTSIDE["iris"].load(), "target", auto=True)  # so that compiling is not timed
    for group, tables, splits in (("suite", SUITE, 1), ("outside", OUTSIDE, OUTSIDE_SPLITS)):
        if chosen := {name: table for name, table in tables.items() if {group, name} & {*asked}}:
            report(chosen, splits)


if __name__ == "__main__":
    main()
