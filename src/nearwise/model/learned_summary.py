"""The part of a summary that says what `auto` compared, and what the distance learned."""

from collections.abc import Iterator

import polars as pl

from nearwise.formatting import counted, decimal, number, percent, printable
from nearwise.learning import STYLES
from nearwise.model.predictor import Predictor
from nearwise.model.record import Record
from nearwise.scoring import SCORES
from nearwise.views import Block, Grid, Section

_SHOWN_COLUMNS = 8


def learning_sections(predictor: Predictor, tuning: pl.DataFrame, record: Record) -> list[Section]:
    style, weights = predictor.setting.metric.learn, list(_column_weights(predictor))
    if "learn" in tuning.columns:
        title = f"Which distance won: learn = {style or 'none'}"
        return [Section(title, [_comparison(tuning, record), *weights])]
    if style is None:
        return []
    meaning = f"Rows are compared on {_meaning(style)}."
    return [Section(f"The learned distance: learn = {style}", [meaning, *weights])]


def _comparison(tuning: pl.DataFrame, record: Record) -> Grid:
    score, values = SCORES[record.score], pl.col(record.score)
    best = values.max() if score.higher_is_better else values.min()
    shown = number if score.in_target_units else decimal
    rows = [
        [style or "none", _meaning(style), shown(value)]
        for style, value in tuning.group_by("learn", maintain_order=True).agg(best).rows()
    ]
    return Grid(["learn", "rows are compared on", f"best {score.label}"], rows, text_columns=2)


def _column_weights(predictor: Predictor) -> Iterator[Block]:
    if (weights := predictor.column_weights) is None:
        return
    yield "How much each column counts, as learned from the target:"
    shown, rest = weights.head(_SHOWN_COLUMNS), weights["weight"][_SHOWN_COLUMNS:]
    rows = [[printable(column, 40), percent(weight)] for column, weight in shown.rows()]
    if len(rest):
        rows.append([f"{counted(len(rest), 'other')} (model.column_weights)", percent(sum(rest))])
    yield Grid(["column", "share of the distance"], rows)


def _meaning(style: str | None) -> str:
    return STYLES[style or "none"].styles[style or "none"]
