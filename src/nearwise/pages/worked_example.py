"""One prediction, worked through.

A model keeps no rows but its own, and each of those is its own nearest neighbor. So the example is
a row that is barred from voting on itself, by the rule that bars a query's own id.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from nearwise.errors import collected_warnings
from nearwise.formatting import number, quoted
from nearwise.model import Explanation, Model
from nearwise.model.explaining import explain_rows
from nearwise.model.predictor import Predictor
from nearwise.pages.content import Chapter, paragraphs
from nearwise.pages.result_pages import neighborhood_picture, vote_glossary
from nearwise.views import Section

_LISTED_VOTERS = 15


def worked_prediction(model: Model) -> Chapter:
    predictor = model.predictor
    position = int(np.random.default_rng(model.record.seed).integers(len(predictor.rows)))
    explanation = explain_without_itself(predictor, position)
    vote = _shortened(predictor, explanation).sections()[0]
    parts = [_introduction(model, position, explanation), Section("", vote.blocks)]
    return Chapter(
        "A worked prediction", [*parts, [neighborhood_picture(explanation)], vote_glossary()]
    )


def explain_without_itself(predictor: Predictor, position: int) -> Explanation:
    if predictor.id is None or predictor.rows[predictor.id][position] is None:
        name = max(predictor.rows.columns, key=len) + " number"  # longer than any that is taken
        predictor = replace(predictor, id=name, rows=predictor.rows.with_row_index(name))
    # Whatever is odd about the model's own rows was said in training.
    with collected_warnings():
        return explain_rows(predictor, predictor.read(predictor.rows[position]), None, None)


def _shortened(predictor: Predictor, explanation: Explanation) -> Explanation:
    """The nearest few voters, without the row numbers that stood in for an id."""
    return replace(
        explanation,
        predictor=predictor,
        queries=pl.DataFrame([c for c in explanation.queries if c.name in predictor.schema]),
        neighbors=explanation.neighbors[:_LISTED_VOTERS],
        positions=explanation.positions[:_LISTED_VOTERS],
    )


def _introduction(model: Model, position: int, explanation: Explanation) -> Section:
    predictor, target = model.predictor, model.target
    shown = quoted if model.labels else number
    actual, prediction = predictor.rows[target][position], explanation.verdicts["prediction"][0]
    result = "gets no prediction" if prediction is None else f"is predicted as {shown(prediction)}"
    voters = len(explanation.neighbors)
    cut = f" The table lists the nearest {_LISTED_VOTERS} of its {voters:,} voters."
    return paragraphs(
        f"The query is row {predictor.row_numbers[position]:,} of the table, picked at random. The "
        "model holds that row, so here it is barred from voting on itself. This shows how a "
        "prediction is made, and is no test of the model.",
        f"Its {quoted(target)} {result}. The true value is {shown(actual)}."
        + cut * (voters > _LISTED_VOTERS),
    )
