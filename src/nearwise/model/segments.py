"""Scores by the levels of a column, so that a weak segment shows."""

import itertools
from typing import Any

import numpy as np
import polars as pl

from nearwise.arrays import Ints
from nearwise.errors import NearwiseError, collected_warnings
from nearwise.formatting import listing, number, quoted
from nearwise.model.predicting import answer_rows, warn_if_seen
from nearwise.model.predictor import Predictor
from nearwise.model.record import Record
from nearwise.model.scored_rows import class_codes, scored_rows
from nearwise.scoring import score_classes, score_numbers, scores_for
from nearwise.scoring.shares import MOST_DENSE_CLASSES, SparseShares
from nearwise.scoring.tallies import check_rows
from nearwise.tables import (
    Batch,
    ReadOptions,
    TableLike,
    as_table,
    find_column,
    schema_of,
)
from nearwise.tuning import check_numbers

_MOST_NUMBERS_AS_LEVELS = 12  # so that months stay apart
_RANGES = 5
_MOST_LEVELS, _OTHER = 1000, "(other)"


def segment_scores(predictor: Predictor, scored: pl.DataFrame, values: pl.Series) -> pl.DataFrame:
    """A row for each `level` of `values`, which has a value for each of the scored rows."""
    codes, levels = _levels(values)
    order = np.argsort(codes, kind="stable")
    parts = np.split(order, np.cumsum(np.bincount(codes))[:-1])
    figures = _class_figures if predictor.outcome.labels else _number_figures
    table = pl.DataFrame(figures(predictor, scored, parts)).fill_nan(None)
    sizes = pl.Series("n", [len(rows) for rows in parts])
    return pl.DataFrame([pl.Series("level", levels, pl.String), sizes, *table])


def _number_figures(_: Predictor, scored: pl.DataFrame, parts: list[Ints]) -> list[dict[str, Any]]:
    actual, predicted = (scored[name].cast(float).to_numpy() for name in ("actual", "prediction"))
    return [
        {"mean_actual": actual[rows].mean(), "mean_predicted": predicted[rows].mean()}
        | _only_setting(score_numbers(actual[rows], predicted[None, rows]))
        for rows in parts
    ]


def _class_figures(
    predictor: Predictor, scored: pl.DataFrame, parts: list[Ints]
) -> list[dict[str, Any]]:
    outcome, positive = predictor.outcome, predictor.outcome.positive
    actual, predicted = (class_codes(predictor, scored[name]) for name in ("actual", "prediction"))
    names = [f"p_{label}" for label in outcome.labels]
    width = max(len(names), actual.max() + 1)
    # A class that was added to the model later has no column, and had the probability 0.
    places = [code for code, name in enumerate(names) if name in scored.columns]
    has_shares = bool(places) and not scored[names[places[0]]].has_nulls()
    shares: Any = np.zeros((len(scored), len(places) + 1 if has_shares else 1))
    if has_shares:
        shares[:, :-1] = scored[[names[code] for code in places]].to_numpy()
    shares = SparseShares.of(shares, np.array([*places, 0]), width)
    if has_shares and len(names) <= MOST_DENSE_CLASSES:
        shares = np.asarray(shares)
    extra = predictor.extra_scores
    known = scores_for("classification", extra=extra)
    wanted = [score.name for score in known if has_shares or score.needs == "labels"]

    def figures(rows: Ints) -> dict[str, Any]:
        own = actual[rows], predicted[None, rows], shares[None, rows]
        scores = _only_setting(score_classes(*own, positive, wanted, extra=extra))
        if positive is None or not has_shares:
            return scores
        means = np.mean(actual[rows] == positive), shares[rows, positive].mean()
        return dict(zip(("mean_actual", "mean_predicted"), means, strict=True)) | scores

    return list(map(figures, parts))


def _only_setting(scores: dict[str, Any]) -> dict[str, float]:
    return {name: float(values[0]) for name, values in scores.items()}


def _levels(values: pl.Series) -> tuple[Ints, list[str | None]]:
    """A code for each row, and the name of each code. Blanks come last, under None."""
    values = values.alias("value").fill_nan(None) if values.dtype.is_float() else values
    distinct = values.drop_nulls().unique().sort()
    codes = values.rank("dense").fill_null(len(distinct) + 1).cast(pl.Int64).to_numpy() - 1
    sizes = np.bincount(codes, minlength=len(distinct))[: len(distinct)]
    names: list[str | None]
    is_amount = values.dtype.is_numeric() or values.dtype.is_temporal()
    if is_amount and len(distinct) > _MOST_NUMBERS_AS_LEVELS:
        middles = np.cumsum(sizes) - sizes / 2
        merged = np.unique(_RANGES * middles // sizes.sum(), return_inverse=True)[1]
        starts = np.searchsorted(merged, np.arange(merged[-1] + 2)).tolist()
        names = [_range(distinct[a], distinct[b - 1]) for a, b in itertools.pairwise(starts)]
    else:
        kept = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_LEVELS])
        merged = np.full(len(distinct), len(kept))
        merged[kept] = np.arange(len(kept))
        names = [*map(str, distinct.gather(kept)), *[_OTHER] * (len(kept) < len(distinct))]
    return np.append(merged, len(names))[codes], names + [None] * values.has_nulls()


def _range(low: Any, high: Any) -> str:
    ends = [number(end) if isinstance(end, float) else str(end) for end in (low, high)]
    return ends[0] if low == high else " to ".join(ends)


def column_of(batch: Batch, column: str) -> pl.Series:
    """As the model reads it if it does, and otherwise as it was given."""
    names = [*dict.fromkeys(batch.typed.columns + batch.given.columns)]
    name = find_column(names, column, "by (--by)")
    return (batch.typed if name in batch.typed.columns else batch.given)[name]


def whole_column(predictor: Predictor, parts: list[pl.Series]) -> pl.Series:
    """From a text file, a column that the model does not read is still text."""
    values = pl.concat([part.to_frame() for part in parts], how="vertical_relaxed")
    if values.columns[0] in predictor.rows.columns or values.dtypes[0] != pl.String:
        return values.to_series()
    with collected_warnings():
        return as_table(values).to_series()


def read_with_column(
    predictor: Predictor, table: TableLike, column: str, options: ReadOptions | None
) -> tuple[pl.DataFrame, pl.Series]:
    """The columns that the model reads with the target, and any one column beside them."""
    schema = predictor.schema | schema_of(predictor.rows, [predictor.outcome.target.column])
    batches = predictor.batches(table, schema, options)
    rows, values = zip(*((b.typed, column_of(b, column)) for b in batches), strict=True)
    return pl.concat(rows, how="vertical_relaxed"), whole_column(predictor, list(values))


def is_training_table(predictor: Predictor, record: Record, rows: pl.DataFrame) -> bool:
    if len(rows) != record.table_rows:
        return False
    fitted = record.fitted_rows
    given = predictor.recipe.redact(rows[predictor.row_numbers[:fitted]])
    return all(column.equals(predictor.rows[column.name][:fitted]) for column in given)


def predict_and_score(predictor: Predictor, rows: pl.DataFrame) -> pl.DataFrame:
    target = predictor.outcome.target
    check_numbers(rows[target.column], target)
    warn_if_seen(predictor, rows)
    answers = answer_rows(predictor, rows, predictor.coordinates(rows))
    scored = scored_rows(predictor, rows, np.arange(len(rows)), answers, None)
    check_rows(len(scored))
    return scored


def held_column(predictor: Predictor, scored: pl.DataFrame, column: str, known: list[str]) -> Any:
    """The column's value in each scored row. `known` are all the training table's columns."""
    name = find_column(known, column, "scores_by")
    if name in predictor.rows.columns:
        return predictor.rows[name].gather(np.searchsorted(predictor.row_numbers, scored["row"]))
    if name in scored.columns:
        return scored[name]
    raise NearwiseError(
        f"The model holds no values of {quoted(name)}, only of {listing(predictor.rows.columns)}. "
        f"Give it the table that it was trained on, or a new one: scores_by({name!r}, table)."
    )
