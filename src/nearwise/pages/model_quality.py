"""The first chapters of a model's page: can I trust it, how good is it, and where do I cut."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from nearwise import plot
from nearwise.checks.leaks import FEWEST_AUDITED_ROWS
from nearwise.formatting import MISSING, counted, number, percent, quoted
from nearwise.model import Model
from nearwise.model.assessment.baselines import standing
from nearwise.model.assessment.coverage import LEVEL
from nearwise.model.assessment.rivals import GUESSING
from nearwise.pages.content import Chapter, Folded, paragraphs
from nearwise.pages.pictures import picture
from nearwise.pages.result_pages import evaluation_sections, prediction_pictures, score_text
from nearwise.plot.cutoffs import cutoff_costs, cutoff_rates, own_cutoff
from nearwise.plot.inputs import times_of
from nearwise.scoring import SCORES
from nearwise.views import Block, Bullet, Section, TextTable

_STANDINGS = {1: "model wins", 0: "too close", -1: "rival wins"}
_SHARES_FLAGGED = (0.05, 0.1, 0.2, 0.3, 0.5, 0.75)


def trust(model: Model) -> Chapter:
    steps = [Bullet(step) for step in (*_test(model), *_checks(model))]
    return Chapter("Can I trust it?", [Section("How it was tested", steps)])


def _test(model: Model) -> Iterator[str]:
    record, holdout = model.record, model.holdout
    if holdout is None:
        yield "It was trained on all the rows, and has not been tested."
        return
    source = "that were set aside first" if record.refitted else "of a separate table"
    yield (
        f"It was trained on {counted(record.training_rows, 'row')}, and scored once on "
        f"{counted(holdout.n, 'row')} {source}."
    )
    if record.time is not None:
        if (times := times_of(holdout.predictions, record.time)) is not None:
            first, last = (_moment(each) for each in (times.min(), times.max()))
            yield f"The test period runs from {first} to {last}, by {quoted(record.time)}."
        if record.refitted:
            yield f"The test rows are the latest by {quoted(record.time)}, so it had to forecast."
    if record.group is not None and record.refitted:
        yield f"No group of {quoted(record.group)} has rows on both sides."
    if record.refitted:
        yield f"After the test, it was fitted again on all {record.fitted_rows:,} rows."
    if added := len(model.predictor.rows) - record.fitted_rows:
        yield f"The scores do not reflect the {counted(added, 'row')} that were added later."


def _moment(time: Any) -> str:
    return f"{time:.10g}" if isinstance(time, float) else str(time)


def _checks(model: Model) -> Iterator[str]:
    if model.record.coverage is not None:
        kind, held = "label sets" if model.labels else "intervals", model.record.coverage
        yield f"Its {percent(LEVEL, 0)} {kind} held the truth for {percent(held, 0)} of test rows."
    if model.audit is not None and model.record.training_rows >= FEWEST_AUDITED_ROWS:
        yield "The columns were checked for any that give the answer away."
    elif model.audit is not None:
        yield "There are too few rows to check for leaks."


def rivals(model: Model) -> Chapter | None:
    if model.holdout is None:
        return None
    scores, *_, legend = evaluation_sections(model.holdout)
    table = [] if model.baselines is None else [_rivals_table(model, model.baselines)]
    every_score = Folded("Every score, and how to read it", [scores, legend])
    return Chapter("How good is it?", [*table, prediction_pictures(model.holdout), every_score])


def _rivals_table(model: Model, baselines: pl.DataFrame) -> Section:
    assert model.holdout is not None
    name, score = model.record.score, SCORES[model.record.score]
    rows = [["this model", "", score_text(name, model.holdout.scores[name]), ""]]
    ranked = baselines.sort(
        name, descending=score.higher_is_better, nulls_last=True, maintain_order=True
    )
    for rival in ranked.to_dicts():
        ends = [score_text(name, rival[end], 2) for end in ("lower", "upper")]
        interval = MISSING if rival["lower"] is None else " to ".join(ends)
        verdict = _STANDINGS[standing(rival, name)]
        if rival["model"] == GUESSING:  # the top of the page judges that, by a test of its own
            verdict = interval = ""
        rows.append([rival["model"], verdict, score_text(name, rival[name]), interval])
    opening = (
        f"Each rival learned from the same rows and was scored on the same test rows. "
        f"{'Higher' if score.higher_is_better else 'Lower'} is better. The gap is the model's "
        "score less the rival's, as a 95% interval: where it spans 0, the test cannot tell."
    )
    table = TextTable(["model", "verdict", score.label, "gap"], rows, text_columns=2)
    return Section("Against simple rivals", [opening, table])


def cutoffs(model: Model) -> Chapter | None:
    if len(model.labels) != 2 or model.out_of_fold is None:
        return None
    positive, rows = quoted(model.positive), counted(len(model.out_of_fold), "training row")
    opening = paragraphs(
        f"The model predicts {positive} once its chance reaches {percent(own_cutoff(model))}. A "
        "lower cut-off finds more of them, and raises more false alarms.",
        f"These figures are from {rows}, each predicted while it was held out. So they can differ "
        "from the test scores, and choosing by them does not spend the test.",
    )
    trade = "Choose the cut-off whose balance suits you, and give it to predict as threshold."
    cost = "Where the curve is flat, the exact cut-off matters little."
    if not model.costs:
        cost += " If one kind of mistake is dearer, train with costs, and they will choose it."
    gain = f"If you can act on only some rows, this is how much of {positive} you would reach."
    drawn = [
        picture(cutoff_rates, model, caption=trade),
        picture(cutoff_costs, model, None, caption=cost),
        picture(plot.gain, model, caption=gain),
    ]
    return Chapter("Where do I cut?", [opening, Section("", [_cutoff_table(model)]), drawn])


def _cutoff_table(model: Model) -> Block:
    """The model's own cut-off, the cheapest, and those that flag some round shares of the rows."""
    every, own = model.thresholds(), own_cutoff(model)
    cuts, flagged = every.select("threshold", "flagged").to_numpy().T
    least = cuts[every["cost"].to_numpy().argmin()]
    nearest = [np.abs(flagged - share).argmin() for share in _SHARES_FLAGGED]
    spread = [cuts[at] for at in nearest if 0 < flagged[at] < 1]
    marks = dict.fromkeys(spread, "") | {
        least: " (least cost)" if model.costs else " (fewest mistakes)"
    }
    marks = {cut: mark for cut, mark in marks.items() if not np.isclose(cut, own)}
    marks[own] = " (the model's)"
    rows = [
        [
            percent(row["threshold"]) + marks[row["threshold"]],
            *(percent(row[name], 0) for name in ("flagged", "recall", "precision")),
            number(row["lift"], 2),
            number(row["cost"], 3),
        ]
        for row in model.thresholds(list(marks)).to_dicts()
    ]
    cost = "cost per row" if model.costs else "mistakes per row"
    return TextTable(["cut-off", "rows flagged", "found", "right when flagged", "lift", cost], rows)
