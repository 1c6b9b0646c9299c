"""The part of a summary that says which spaces vote, and what counts in them."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from nearwise.formatting import counted, decimal, joined, number, percent, printable
from nearwise.learning import STYLES
from nearwise.learning.blending import BLEND
from nearwise.learning.members import BY_ESTIMATE
from nearwise.model.predictor import Predictor
from nearwise.model.record import Record
from nearwise.scoring import SCORES, Score
from nearwise.views import Block, Section, TextTable

_SHOWN_COLUMNS = 8
_NAMED_COLUMNS = 5
_MEANINGS = {style: kind.styles[style] for style, kind in STYLES.items()}
_MEANINGS[BY_ESTIMATE] = "an estimate of the target, and the columns that matter most"


def format_score(score: Score, value: Any) -> str:
    return number(value) if score.in_target_units else decimal(value)


def members_table(predictor: Predictor) -> pl.DataFrame:
    rows = [
        (member.learn or "none", member.k, member.share, _MEANINGS[member.learn or "none"])
        for member in predictor.blend.members
    ]
    return pl.DataFrame(rows, ["kind", "k", "share", "compares"], orient="row")


def blend_section(predictor: Predictor, tuning: pl.DataFrame, record: Record) -> Section:
    """Who votes in a blend, and how its resampled score compares with plain kNN's."""
    members = members_table(predictor)
    rows = [[compares, str(k), percent(share, 0)] for _, k, share, compares in members.rows()]
    voters = [f"up to {k} rows that are alike in {compares}" for compares, k, _ in rows]
    if len(rows) > 1:
        voters = [f"{text} ({row[-1]} of the vote)" for text, row in zip(voters, rows, strict=True)]
    sentences = [f"A prediction is a vote of {', and of '.join(voters)}.", *_estimate(predictor)]
    blocks: list[Block] = [" ".join(sentences), *_leading_columns(predictor)]
    score, plain = SCORES[record.score], tuning.filter(pl.col("learn").is_null())
    if not record.test_rows and record.chosen is not None:
        best = plain[score.name].max() if score.higher_is_better else plain[score.name].min()
        ours = format_score(score, tuning.filter(learn=BLEND)[score.name][record.chosen])
        blocks.append(
            f"By {record.resampling}, it has {score.label} {ours}, and plain kNN has "
            f"{format_score(score, best)}. Both are a little optimistic."
        )
    return Section("How it predicts", blocks)


def _estimate(predictor: Predictor) -> Iterator[str]:
    ensemble, adjustment = predictor.blend.ensemble, predictor.blend.adjustment
    assert ensemble is not None
    assert adjustment is not None
    if learners := [f"{kind} {percent(share, 0)}" for kind, share in ensemble.shares.items()]:
        yield f"The estimate comes from {joined(learners)}."
    if not predictor.outcome.labels and adjustment.strength:
        part = "the" if adjustment.strength == 1 else f"{percent(adjustment.strength, 0)} of the"
        gap = f"{part} gap between its estimate and the query's"
        yield f"Each voter's outcome is adjusted by {gap}."


def _leading_columns(predictor: Predictor) -> Iterator[str]:
    weights = predictor.column_weights
    if weights is not None and len(weights) > 1:
        leading = weights.head(_NAMED_COLUMNS).filter(pl.col("weight") >= 0.005).rows()
        if parts := [f"'{printable(name, 40)}' {percent(weight, 0)}" for name, weight in leading]:
            yield f"The columns that count most are {joined(parts)}."


def learning_sections(predictor: Predictor, tuning: pl.DataFrame, record: Record) -> list[Section]:
    """For a model of one space."""
    style, weights = predictor.setting.metric.learn, list(_column_weights(predictor))
    if "learn" in tuning.columns:
        title = f"Which distance won: learn = {style or 'none'}"
        return [Section(title, [_comparison(tuning, record), *weights])]
    if style is None:
        return []
    meaning = f"Rows are compared on {_MEANINGS[style]}."
    return [Section(f"The learned distance: learn = {style}", [meaning, *weights])]


def _comparison(tuning: pl.DataFrame, record: Record) -> TextTable:
    score, values = SCORES[record.score], pl.col(record.score)
    best = values.max() if score.higher_is_better else values.min()
    rows = [
        [style or "none", _MEANINGS[style or "none"], format_score(score, value)]
        for style, value in tuning.group_by("learn", maintain_order=True).agg(best).rows()
    ]
    return TextTable(["learn", "rows are compared on", f"best {score.label}"], rows, text_columns=2)


def _column_weights(predictor: Predictor) -> Iterator[Block]:
    if (weights := predictor.column_weights) is None:
        return
    yield "How much each column counts, as learned from the target:"
    shown, rest = weights.head(_SHOWN_COLUMNS), weights["weight"][_SHOWN_COLUMNS:]
    rows = [[printable(column, 40), percent(weight)] for column, weight in shown.rows()]
    if len(rest):
        rows.append([f"{counted(len(rest), 'other')} (model.column_weights)", percent(sum(rest))])
    yield TextTable(["column", "share of the distance"], rows)
