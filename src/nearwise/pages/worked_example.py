"""One prediction, worked through.

A model keeps no rows but its own, and each of those is its own nearest neighbor. So the example is
a row that is barred from voting on itself, by the rule that bars a query's own id. A blend has also
learned from the row, so there the row's whole fold is barred, and only the learners that did not
see that fold take part.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from nearwise.arrays import Ints
from nearwise.errors import collected_warnings
from nearwise.formatting import number, quoted
from nearwise.model import Explanation, Model
from nearwise.model.explaining import explain_rows
from nearwise.model.predictor import Predictor
from nearwise.pages.content import Folded, Part, paragraphs
from nearwise.pages.result_pages import neighborhood_picture, reasons_picture, vote_glossary
from nearwise.views import Section


def worked_prediction(model: Model) -> list[Part]:
    predictor = model.predictor
    position = int(np.random.default_rng(model.record.seed).integers(model.record.fitted_rows))
    explanation = explain_without_itself(predictor, position)
    neighborhood = neighborhood_picture(explanation)
    # It is printed with the model's own id, if any, and not with the stand-in.
    queries = explanation.queries.with_columns(
        predictor.rows[name][position : position + 1] for name in predictor.optional_columns
    )
    shown = replace(explanation, predictor=predictor, queries=queries)
    why, *vote = shown.sections()[0].blocks
    voters: list[Part] = [Section("", vote), [neighborhood], vote_glossary(predictor.is_blend)]
    return [
        _introduction(model, position, explanation),
        paragraphs(str(why)),
        [reasons_picture(shown)],
        Folded("The rows that vote on it", voters),
    ]


def explain_without_itself(predictor: Predictor, position: int) -> Explanation:
    blend = predictor.blend
    if blend.ensemble is not None:
        unaware = replace(blend, ensemble=blend.ensemble.of_fold(predictor.folds[position]))
        predictor = _with_ids(replace(predictor, blend=unaware), predictor.folds)
    elif predictor.id is None or predictor.rows[predictor.id][position] is None:
        predictor = _with_ids(predictor, np.arange(len(predictor.rows)))
    # Whatever is odd about the model's own rows was said in training.
    with collected_warnings():
        return explain_rows(predictor, predictor.read(predictor.rows[position]), None, None)


def _with_ids(predictor: Predictor, ids: Ints) -> Predictor:
    name = max(predictor.rows.columns, key=len) + " number"  # longer than any that is taken
    return replace(predictor, id=name, rows=predictor.rows.with_columns(pl.Series(name, ids)))


def _introduction(model: Model, position: int, explanation: Explanation) -> Section:
    predictor, target = model.predictor, model.target
    shown = quoted if model.labels else number
    actual, prediction = predictor.rows[target][position], explanation.verdicts["prediction"][0]
    result = "gets no prediction" if prediction is None else f"is predicted as {shown(prediction)}"
    barred = "The model holds that row, so here it is barred from voting on itself."
    if predictor.is_blend:
        barred = (
            "The model has learned from that row, so here it is predicted by only the learners "
            "that never saw it, and by the rows outside its fold."
        )
    sentences = [
        f"The query is row {predictor.row_numbers[position]:,} of the table, picked at random. "
        f"{barred} This shows how a prediction is made, and is no test of the model.",
        f"Its {quoted(target)} {result}. The true value is {shown(actual)}.",
    ]
    return Section("One prediction, worked through", sentences)
