"""What the search benchmark searches."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn import datasets

import nearwise as nw

SHARED = Path(os.environ.get("NEARWISE_SHARED", Path(__file__).parents[2] / "shared"))

TARGETS = {
    "adult": "class", "ames": "SalePrice", "bank": "y", "california": "median_house_value",
    "churners": "Attrition_Flag", "covertype": "Cover_Type", "diamonds": "price",
    "letter": "lettr", "magic": "class", "mpg": "mpg", "optdigits": "class", "pendigits": "class",
    "phoneme": "class", "telco": "Churn", "wine_white": "quality",
}  # fmt: skip
UNSEEN = {
    "computers": "price", "deliveries": "time_to_delivery", "email": "spam", "health": "health",
    "stackoverflow": "Remote", "wage": "wage",
}  # fmt: skip
BUNDLED = "breast_cancer", "diabetes"
FILES = {
    "air_quality": "messy/air_quality_decimal_comma.csv",
    "credit_default": "messy/credit_default_two_headers.csv",
    "credit_g": "messy/credit_g.arff",
    "presidential": "course/presidential.csv",
}


@dataclass(frozen=True)
class Case:
    group: str
    data: str
    make: Callable[[], tuple[np.ndarray, np.ndarray]]  # points and queries
    k: int = 10
    distance: str = "euclidean"
    size: str = ""

    @property
    def name(self) -> str:
        return f"{self.group}/{self.data}/{self.size}/k{self.k}/{self.distance}"


def uniform(rng, rows, columns):
    return rng.random((rows, columns))


def gaussian(rng, rows, columns):
    return rng.standard_normal((rows, columns))


def clustered(rng, rows, columns):
    """Fifty overlapping clusters whose spread decays from axis to axis, turned at random."""
    centers = 2 * rng.standard_normal((50, columns))
    values = centers[rng.integers(50, size=rows)] + rng.standard_normal((rows, columns))
    turn, _ = np.linalg.qr(rng.standard_normal((columns, columns)))
    return values / np.sqrt(1 + np.arange(columns)) @ turn


def one_hot(rng, rows, columns):
    """Categories of five unequally common levels each."""
    levels = rng.choice(5, size=(rows, columns // 5), p=[0.4, 0.25, 0.2, 0.1, 0.05])
    return np.eye(5)[levels].reshape(rows, columns)


def duplicates(rng, rows, columns):
    """Each row has about fifty copies."""
    distinct = rng.standard_normal((rows // 50, columns))
    return distinct[rng.integers(len(distinct), size=rows)]


def mixed(rng, rows, columns):
    """For Gower: numbers, then as many columns of codes, with a twentieth of the cells missing."""
    values = np.hstack(
        [clustered(rng, rows, columns // 2), rng.integers(4, size=(rows, columns // 2))]
    )
    values[rng.random(values.shape) < 0.05] = np.nan
    return values


def code_columns(points):
    """The columns of `mixed` that hold codes."""
    return np.arange(points.shape[1]) >= points.shape[1] // 2


def made(group, maker, rows, columns, queries, k=10, distance="euclidean"):
    def make():
        values = maker(np.random.default_rng(0), rows + queries, columns)
        return values[:rows], values[rows:]

    return Case(group, maker.__name__, make, k, distance, f"{rows}x{columns}x{queries}")


def table(name, target):
    return encoded(pl.read_parquet(SHARED / f"data/suite/{name}.parquet").drop(target))


def bundled(name):
    """A table that comes with scikit-learn."""
    return encoded(pl.DataFrame(getattr(datasets, f"load_{name}")().data))


def other_table(path):
    """The columns of a file that hold numbers or a few levels."""
    with warnings.catch_warnings(action="ignore"):  # notes on how the file was read
        frame = nw.read(SHARED / "data" / path)
    return encoded(frame.select(c for c in frame if c.dtype.is_numeric() or c.n_unique() <= 30))


def encoded(frame):
    """Numbers standardised, categories as 0/1 columns; a quarter of the rows are the queries."""
    blocks = []
    for column in frame:
        if not column.dtype.is_numeric():
            blocks.append(column.to_dummies().to_numpy())
        elif column.std():
            filled = column.cast(pl.Float64).fill_nan(None).fill_null(column.median())
            blocks.append(((filled - filled.mean()) / filled.std()).to_numpy())
    values = np.column_stack(blocks).astype(np.float64, order="C")
    asked = np.random.default_rng(0).random(len(values)) < 0.25
    return values[~asked], values[asked]


def all_cases() -> list[Case]:
    cases = [
        made("core", uniform, 200_000, 3, 200_000),
        made("core", gaussian, 100_000, 8, 20_000),
        made("core", clustered, 100_000, 16, 20_000),
        made("core", gaussian, 100_000, 16, 10_000),
        made("core", clustered, 100_000, 50, 10_000),
        made("core", gaussian, 100_000, 50, 10_000),
        made("core", clustered, 50_000, 384, 5_000),
        made("shapes", uniform, 1_000_000, 2, 200_000, k=1),
        made("shapes", clustered, 1_000_000, 20, 2_000),
        made("shapes", clustered, 20_000, 784, 2_000),
        made("shapes", gaussian, 10_000, 784, 1_000),
        made("shapes", gaussian, 1_000, 13, 1_000),
        made("shapes", gaussian, 1_000, 4, 200_000, k=5),
        made("shapes", gaussian, 1_000, 8, 1),
        made("shapes", clustered, 5_000, 24, 20),
        made("shapes", gaussian, 100_000, 50, 1),
        made("shapes", uniform, 1_000_000, 3, 1),
        made("shapes", clustered, 100_000, 32, 100),
        made("shapes", clustered, 100_000, 16, 5_000, k=200),
        made("shapes", uniform, 100_000, 3, 20_000, k=100),
        made("shapes", one_hot, 2_000, 200, 500),
        made("shapes", one_hot, 50_000, 40, 5_000),
        made("shapes", duplicates, 200_000, 10, 20_000),
        made("shapes", uniform, 30_000, 6, 30_000, k=3),
        made("shapes", gaussian, 20_000, 128, 2_000, k=20),
        made("shapes", clustered, 300_000, 10, 500, k=50),
        made("shapes", clustered, 8_000, 200, 8, k=5),
        made("shapes", one_hot, 15_000, 100, 3_000, k=30),
        made("shapes", duplicates, 50_000, 30, 5_000, k=100),
    ]
    for distance in ("manhattan", "chebyshev", "minkowski:3", "cosine"):
        cases.append(made("distances", uniform, 100_000, 4, 20_000, distance=distance))
        cases.append(made("distances", clustered, 20_000, 32, 1_000, distance=distance))
    cases.append(made("distances", mixed, 20_000, 12, 500, distance="gower"))
    cases += [Case("tables", name, partial(bundled, name), k=5) for name in BUNDLED]
    if SHARED.is_dir():
        cases += [Case("tables", name, partial(table, name, TARGETS[name])) for name in TARGETS]
        cases += [Case("tables", name, partial(other_table, FILES[name]), k=15) for name in FILES]
    return cases + unseen_cases()


def unseen_cases() -> list[Case]:
    """A check on the rest. Once these have guided tuning, draw others with a new seed."""
    rng, cases = np.random.default_rng(2027), []

    def between(least, most):
        return int(np.exp(rng.uniform(np.log(least), np.log(most))))

    while len(cases) < 20:
        maker, k = rng.choice([uniform, gaussian, clustered, one_hot]), between(1, 100)
        rows, columns, queries = between(2_000, 500_000), between(2, 800), between(100, 30_000)
        if maker is one_hot:
            columns = columns // 5 * 5 + 30
        if rows * columns <= 2e7 and rows * queries * max(columns, 20) <= 5e10:  # a few seconds
            cases.append(made("unseen", maker, rows, columns, queries, k))
    if SHARED.is_dir():
        cases += [Case("unseen", name, partial(table, name, UNSEEN[name])) for name in UNSEEN]
    return cases
