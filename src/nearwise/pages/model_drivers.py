"""The chapter of a model's page that says what drives it: in all rows, and in one."""

import polars as pl

from nearwise import plot
from nearwise.model import Model
from nearwise.model.importance import is_quick
from nearwise.model.reasons import ranked_columns
from nearwise.pages.content import Chapter, Part, paragraphs
from nearwise.pages.pictures import BARS, picture
from nearwise.pages.worked_example import worked_prediction
from nearwise.plot.columns import MAX_IMPORTANT
from nearwise.views import Section

_EFFECTS = 4
_LEAST_WORTH = 0.02  # of the leading column's. Drawn to fill its axes, less would only mislead.
_EFFECT_INCHES = (4.4, 3.1)


def drivers(model: Model) -> Chapter:
    opening = (
        "Each plot gives every row the same value of one column, and shows the mean prediction. "
        "Mind that the scales differ. It is what the model does, and no proof of cause."
    )
    effects = [
        picture(plot.effect, model, column, caption="", panel=_EFFECT_INCHES)
        for column in _clearly_used(model)
    ]
    told: list[Part] = (
        [Section("What the leading columns do", [opening]), effects] if any(effects) else []
    )
    return Chapter("What drives it?", [_importance(model), *told, *worked_prediction(model)])


def leading_columns(model: Model, count: int) -> list[str]:
    if is_quick(model.predictor):
        return model.importance["column"].head(count).to_list()
    return ranked_columns(model.predictor, model.record.seed)[:count]


def _clearly_used(model: Model) -> list[str]:
    leading = leading_columns(model, _EFFECTS)
    if not is_quick(model.predictor):
        return leading
    worth = pl.col("importance")
    clear = model.importance.filter(
        worth > pl.col("importance_se"), worth > _LEAST_WORTH * worth.max()
    )
    return [column for column in leading if column in clear["column"]]


def _importance(model: Model) -> Part:
    if not is_quick(model.predictor):
        return paragraphs(
            "On a table this large, measuring every column's worth would hold up the report. "
            "In Python, model.importance does it."
        )
    caption = (
        "How much worse the predictions get when a column's values are shuffled. Columns that "
        "repeat each other share their worth. A shaded column is named in a finding about leaks."
    )
    height = 1.4 + 0.25 * min(len(model.importance), MAX_IMPORTANT)
    return [picture(plot.importance, model, caption=caption, panel=(BARS, height))]
