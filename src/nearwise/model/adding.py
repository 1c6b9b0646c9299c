"""More labelled rows for a model that is already tuned."""

from dataclasses import replace

import numpy as np
import polars as pl

from nearwise.errors import NearwiseError, warn
from nearwise.formatting import counted, listing, quoted
from nearwise.model.predictor import Predictor
from nearwise.scoring import sorted_labels
from nearwise.scoring.labels import MOST_MODEL_CLASSES
from nearwise.tables import ReadOptions, TableLike, schema_of
from nearwise.tuning import Outcome, check_numbers
from nearwise.tuning.dataset import usable_rows


def read_rows(predictor: Predictor, table: TableLike, options: ReadOptions | None) -> pl.DataFrame:
    schema, rules = schema_of(predictor.rows), predictor.reading_rules
    rows = predictor.derivation.read(table, schema, options, rules=rules)
    return rows[predictor.rows.columns]


def with_rows(predictor: Predictor, new: pl.DataFrame, first_number: int) -> Predictor:
    """The recipe, any learned distance and the setting stay as they are."""
    target = predictor.outcome.target
    check_numbers(new[target.column], target)
    coordinates = predictor.coordinates(new)
    usable = usable_rows(new, target.column, predictor.balance.rows)
    if left_out := len(new) - len(usable):
        warn(f"Left out {counted(left_out, 'row')} with no {quoted(target.column)} or no weight.")
    rows = pl.concat([predictor.rows, predictor.recipe.redact(new[usable])], how="vertical_relaxed")
    outcome = _with_labels(predictor, new[target.column].gather(usable))
    code_of = {label: code for code, label in enumerate(outcome.labels)}
    codes = np.array([code_of[label] for label in predictor.outcome.labels], np.int64)
    own = predictor.own_coordinates(np.arange(len(predictor.rows)))
    blend = predictor.blend.with_estimates_for(coordinates[usable], codes, len(outcome.labels))
    return replace(
        predictor,
        outcome=outcome,
        recipe=predictor.recipe.including(new[usable]),
        conformal=predictor.conformal and predictor.conformal.among(len(outcome.labels), codes),
        rows=rows,
        folds=np.append(predictor.folds, np.arange(len(usable)) % (predictor.folds.max() + 1)),
        row_numbers=np.append(predictor.row_numbers, first_number + usable),
        blend=blend.indexed(np.vstack([own, coordinates[usable]]), predictor.recipe.categorical),
    )


def _with_labels(predictor: Predictor, values: pl.Series) -> Outcome:
    outcome = predictor.outcome
    if not outcome.labels:
        return outcome
    known = set(outcome.labels)
    fresh = [label for label in sorted_labels(values) if label not in known]
    if not fresh:
        return outcome
    if (
        predictor.setting.threshold is not None
        or len(outcome.labels) + len(fresh) > MOST_MODEL_CLASSES
    ):
        raise NearwiseError(
            f"{listing(fresh)} would be a new class, for which this model has no room. "
            "Check the spelling, or train again on all the rows."
        )
    advice = " Train again, so that it learns what sets them apart." if predictor.is_blend else ""
    new = counted(len(fresh), "new class", "new classes")
    warn(f"The model now has {new}: {listing(fresh)}.{advice}")
    labels = pl.Series(sorted([*outcome.labels, *fresh]), strict=False).to_list()
    positive = None if outcome.positive is None else labels.index(outcome.labels[outcome.positive])
    return replace(outcome, labels=tuple(labels), positive=positive)
