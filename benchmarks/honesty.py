"""Can the verdict and the intervals be believed? Seeded simulations with known answers.

    python benchmarks/honesty.py [--runs 400] [--only verdicts|coverage|differences|guesses]

`verdicts` makes tables with no signal and with some, splits each as `train` does, predicts the test
rows by plain kNN, and counts how often the model "beats guessing". `coverage` counts how often a
95% interval holds the score that endless test rows would give, and `differences` does so for the
gap between two models. `guesses` counts how often a group or a time is guessed.
"""

import argparse
import datetime
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

import nearwise as nw
from nearwise.scoring import (
    ClassTally,
    Evaluation,
    NumberTally,
    class_difference,
    number_difference,
)
from nearwise.tuning import Dataset, hold_out

Rng = np.random.Generator
K = 5
ENDLESS = 400_000


def table_of(x: np.ndarray, y: np.ndarray, classes: bool, **more: Any) -> pl.DataFrame:
    columns = {f"x{i}": column for i, column in enumerate(x.T)}
    return pl.DataFrame({**columns, **more, "y": np.where(y > 0, "yes", "no") if classes else y})


def independent(rng: Rng, signal: float, classes: bool, rows: int = 300) -> pl.DataFrame:
    x = rng.normal(size=(rows, 3))
    return table_of(x, signal * x[:, 0] + rng.normal(size=rows), classes)


def skewed(rng: Rng, signal: float, classes: bool) -> pl.DataFrame:
    """A lognormal target, or a class of about one row in ten."""
    x = rng.normal(size=(300, 3))
    y = (signal * x[:, 0] + rng.normal(size=300)) / np.hypot(signal, 1)
    return table_of(x, y - 1.3 if classes else np.exp(y), classes)


def grouped(rng: Rng, signal: float, classes: bool, groups: int = 30, size: int = 20) -> Any:
    group = np.repeat(np.arange(groups), size)
    centres = rng.normal(size=(groups, 3))
    x = centres[group] + 0.1 * rng.normal(size=(len(group), 3))
    y = (signal * centres[:, 0] + rng.normal(size=groups))[group]
    return table_of(x, y + 0.1 * rng.normal(size=len(y)), classes, patient_id=group)


def copied(rng: Rng, signal: float, classes: bool) -> pl.DataFrame:
    return pl.concat([independent(rng, signal, classes, 150)] * 4)


def series(rng: Rng, signal: float, classes: bool, carry: float = 1.0) -> pl.DataFrame:
    """Columns that each keep `carry` of their last value: at 1, random walks."""
    values = rng.normal(size=(500, 4))
    for row in range(1, len(values)):
        values[row] += carry * values[row - 1]
    x, noise = values[:, :3], values[:, 3]
    if signal:  # something that can be learned from the past must come round again
        x[:, 0] = rng.normal(size=len(x)) * x[:, 0].std()
    y = signal * x[:, 0] + noise
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(day) for day in range(len(y))]
    return table_of(x, y - np.median(y), classes, day=days)


TABLES: dict[str, tuple[Callable[..., pl.DataFrame], dict[str, Any]]] = {
    "independent rows": (independent, {}),
    "skewed or rare": (skewed, {}),
    "30 groups of 20": (grouped, {"group": "patient_id"}),
    "200 groups of 10, guessed": (lambda *given: grouped(*given, 200, 10), {}),
    "each row four times": (copied, {}),
    "random walks": (series, {"time": "day"}),
    "series that keep 0.9": (lambda *given: series(*given, 0.9), {"time": "day"}),
    "series that keep 0.5": (lambda *given: series(*given, 0.5), {"time": "day"}),
}


def holdout_of(table: pl.DataFrame, seed: int, **options: Any) -> Evaluation:
    data = Dataset.of(table, "y", **options)
    training, testing = (data.take(rows) for rows in hold_out(data.partition, 0.2, seed))
    recipe = data.prepared.fit(training.rows)
    points, queries = (recipe.apply(data.prepared, part.rows) for part in (training, testing))
    votes = training.actual[nw.Index(points).query(queries, K)[1]].mean(axis=1)
    guess, units = training.actual.mean(), testing.partition.scoring_units
    return evaluate(bool(data.outcome.labels), testing.actual, votes, guess, units)


def evaluate(classes: bool, actual: Any, votes: Any, guess: float, units: Any) -> Evaluation:
    if not classes:
        numbers = NumberTally(guess)
        numbers.add(actual, votes, units)
        return numbers.evaluation()
    tally = ClassTally([0, 1], 1, [1 - guess, guess])
    tally.add(actual, *as_classes(votes), units)
    return tally.evaluation()


def as_classes(votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (votes > 0.5).astype(np.int64), np.column_stack([1 - votes, votes])


def pass_rate(name: str, signal: float, classes: bool, runs: int) -> float:
    make, options = TABLES[name]
    tables = (make(np.random.default_rng(seed), signal, classes) for seed in range(runs))
    results = (holdout_of(table, seed, **options) for seed, table in enumerate(tables))
    return sum(result.beats_guessing for result in results) / runs


# Test sets as (units, rows in each, how skewed the errors are or how rare the class is).
TEST_SETS = {
    "30 rows": (30, 1, 0.0),
    "200 rows": (200, 1, 0.0),
    "200 rows, skewed or rare": (200, 1, 1.0),
    "2,000 rows, skewed or rare": (2000, 1, 1.0),
    "8 groups of 20": (8, 20, 0.0),
    "40 groups of 10": (40, 10, 0.0),
}


def predictions(rng: Rng, classes: bool, count: int, size: int, skew: float) -> tuple[Any, ...]:
    """The actual values, a model's votes, a weaker model's, and the units."""
    units = np.repeat(np.arange(count), size)
    known, noise, blur = 0.8 * rng.normal(size=(3, count))[:, units] + 0.6 * rng.normal(
        size=(3, len(units))
    )
    views = known, 0.8 * known + 0.6 * blur
    if classes:
        actual = (known + noise > 2 * skew).astype(np.int64)
        votes = [1 / (1 + np.exp(1.7 * (2 * skew - view))) for view in views]
    elif skew:
        actual, votes = np.exp((known + noise) / 2), [np.exp(view / 2) for view in views]
    else:
        actual, votes = known + noise, list(views)
    return actual, *votes, units if size > 1 else None


def coverage(name: str, classes: bool, runs: int) -> dict[str, float]:
    """For each score, the share of its intervals that hold the true value."""
    count, size, skew = TEST_SETS[name]
    actual, votes, _, _ = predictions(np.random.default_rng(0), classes, ENDLESS, 1, skew)
    truth = evaluate(classes, actual, votes, 0.5, None).scores
    held: dict[str, list[bool]] = {score: [] for score in truth}
    for seed in range(1, runs + 1):
        rng = np.random.default_rng(seed)
        actual, votes, _, units = predictions(rng, classes, count, size, skew)
        for score, ends in evaluate(classes, actual, votes, 0.5, units).intervals.items():
            if ends is not None:
                held[score].append(ends[0] <= truth[score] <= ends[1])
    return {score: float(np.mean(hits)) for score, hits in held.items()}


def difference_coverage(name: str, score: str, classes: bool, runs: int) -> tuple[float, float]:
    """How often the interval holds the true difference, and how often it names the better model."""

    def compare(seed: int, count: int, size: int) -> Any:
        rng = np.random.default_rng(seed)
        actual, first, second, units = predictions(rng, classes, count, size, TEST_SETS[name][2])
        if classes:
            return class_difference(score, actual, as_classes(first), as_classes(second), 1, units)
        return number_difference(score, actual, first, second, units)

    truth = compare(0, ENDLESS // 4, 1).difference
    found = [compare(seed, *TEST_SETS[name][:2]) for seed in range(1, runs + 1)]
    held = [each.lower <= truth <= each.upper for each in found if each.lower is not None]
    return float(np.mean(held)), float(np.mean([each.first_is_better for each in found]))


def unrelated(rng: Rng, classes: bool, rare: bool) -> pl.DataFrame:
    """An identifier and a date that have nothing to do with the outcome."""
    table = (skewed if rare else independent)(rng, 1, classes)
    days = pl.Series(rng.integers(18_000, 19_000, len(table))).cast(pl.Date)
    return table.with_columns(patient_id=rng.integers(100, size=len(table)), day=days)


GUESSED: dict[str, Callable[[Rng, bool], pl.DataFrame]] = {
    "unrelated id and date": lambda rng, classes: unrelated(rng, classes, False),
    "the same, skewed or rare": lambda rng, classes: unrelated(rng, classes, True),
    "30 groups of 20": lambda rng, classes: grouped(rng, 0, classes),
    "100 groups of 2": lambda rng, classes: grouped(rng, 0, classes, 100, 2),
    "random walks": lambda rng, classes: series(rng, 0, classes),
    "series that keep 0.5": lambda rng, classes: series(rng, 0, classes, 0.5),
}


def report_verdicts(runs: int) -> None:
    print("Beats guessing, with a signal of 0, 1 and 2 times the noise: classes | numbers")
    for name in TABLES:
        rates = [[pass_rate(name, s, c, runs) for s in (0, 1, 2)] for c in (True, False)]
        print(f"  {name:28}", " | ".join(" ".join(f"{r:6.1%}" for r in each) for each in rates))


def report_coverage(runs: int) -> None:
    print("Coverage of the 95% intervals")
    for name in TEST_SETS:
        shares = coverage(name, True, runs) | coverage(name, False, runs)
        print(f"  {name}:", ", ".join(f"{score} {share:.0%}" for score, share in shares.items()))


def report_differences(runs: int) -> None:
    print("Coverage of a difference, and how often the better model is named")
    for name in TEST_SETS:
        scores = {"kappa": True, "roc_auc": True, "rmse": False}
        found = {s: difference_coverage(name, s, classes, runs) for s, classes in scores.items()}
        print(f"  {name:28}", ", ".join(f"{s} {a:.0%} {b:.0%}" for s, (a, b) in found.items()))


def report_guesses(runs: int) -> None:
    print("Tables on which a group or a time is guessed: classes | numbers")
    for name, make in GUESSED.items():
        tables = [[make(np.random.default_rng(s), c) for s in range(runs)] for c in (True, False)]
        rates = [np.mean([bool(Dataset.of(t, "y").guesses) for t in each]) for each in tables]
        print(f"  {name:28}", " | ".join(f"{rate:6.1%}" for rate in rates))


def main() -> None:
    reports = {
        "verdicts": report_verdicts,
        "coverage": report_coverage,
        "differences": report_differences,
        "guesses": report_guesses,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--only", choices=reports)
    options = parser.parse_args()
    for name in [options.only] if options.only else reports:
        reports[name](options.runs)


if __name__ == "__main__":
    main()
