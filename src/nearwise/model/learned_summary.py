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
    blocks = [*_comparison(tuning, record), *_column_weights(predictor)]
    style = predictor.setting.metric.learn or "none"
    title = "Which distance won" if "learn" in tuning.columns else "The learned distance"
    return [Section(f"{title}: learn = {style}", blocks)] if blocks else []


def _comparison(tuning: pl.DataFrame, record: Record) -> Iterator[Block]:
    if "learn" not in tuning.columns:
        return
    score, values = SCORES[record.score], pl.col(record.score)
    best = values.max() if score.higher_is_better else values.min()
    shown = number if record.score in ("rmse", "mae") else decimal
    rows = [
        [style or "none", _meaning(style), shown(value)]
        for style, value in tuning.group_by("learn", maintain_order=True).agg(best).rows()
    ]
    yield Grid(["learn", "rows are compared on", f"best {score.label}"], rows, text_columns=2)


def _column_weights(predictor: Predictor) -> Iterator[Block]:
    if (weights := predictor.column_weights) is None:
        return
    yield f"Learned from the target: {_meaning(predictor.setting.metric.learn)}."
    shown, rest = weights.head(_SHOWN_COLUMNS), weights["weight"][_SHOWN_COLUMNS:]
    rows = [[printable(column, 40), percent(weight)] for column, weight in shown.rows()]
    if len(rest):
        rows.append([f"{counted(len(rest), 'other')} (model.column_weights)", percent(rest.sum())])
    yield Grid(["column", "share of the distance"], rows)


def _meaning(style: str | None) -> str:
    return "the plain coordinates" if style is None else STYLES[style].meaning
