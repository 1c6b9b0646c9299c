"""The chapter of a model's page that says where it fails: by class, by segment and in time."""

import contextlib
from collections.abc import Callable, Iterator

import polars as pl

from nearwise import plot
from nearwise.errors import NearwiseError
from nearwise.formatting import number, percent
from nearwise.model import Model
from nearwise.pages.content import Chapter, Folded, Part
from nearwise.pages.model_drivers import leading_columns
from nearwise.pages.pictures import picture
from nearwise.pages.result_pages import confusion_picture, evaluation_sections
from nearwise.scoring.class_evaluation import ClassEvaluation
from nearwise.views import Section, TextTable

_SEARCHED_COLUMNS = 8
_SHOWN_SEGMENTS = 6
_FEWEST_ROWS, _LEAST_SHARE = 30, 0.02  # of a segment. The worst of smaller ones is mostly luck.


def failures(model: Model) -> Chapter | None:
    caption = (
        "A drift or a step means that later rows differ from those that it learned from. The "
        "earliest rows were predicted from few others, so they may look worse."
    )
    parts: list[Part] = [*_weakest_segments(model)]
    if drawn := picture(plot.errors_over_time, model, caption=caption, panel=(7.2, 3.6)):
        parts.append([drawn])
    if isinstance(model.holdout, ClassEvaluation):
        _, *details, _ = evaluation_sections(model.holdout)
        heading = Section("Mistakes on the test rows", [])
        parts += [heading, [confusion_picture(model.holdout)], Folded("Class by class", details)]
    return Chapter("Where does it fail?", parts) if parts else None


def _weakest_segments(model: Model) -> Iterator[Section]:
    if not (tables := list(_segments(model))):
        return
    measure, loss, shown = _loss(model)
    everything = tables[0].select(pl.sum("n"), (loss * pl.col("n")).sum() / pl.sum("n"))
    rows, overall = everything.row(0)
    worst = (
        pl.concat(tables)
        .with_columns(loss=loss)
        .filter(pl.col("n") >= max(_FEWEST_ROWS, _LEAST_SHARE * rows), pl.col("loss") > overall)
        .sort("loss", descending=True, maintain_order=True)
        .head(_SHOWN_SEGMENTS)
    )
    if worst.is_empty():
        return
    means = [name for name in ("mean_actual", "mean_predicted") if name in worst.columns]
    average = percent if model.labels else number
    cells = [
        [f"{column}: {level or '(blank)'}", f"{n:,}", shown(value), *map(average, figures)]
        for column, level, n, value, *figures in worst[
            "column", "level", "n", "loss", *means
        ].rows()
    ]
    cells.append(["all rows", f"{rows:,}", shown(overall), *[""] * len(means)])
    headings = (
        [f"share {model.positive}", "mean chance"] if model.labels else ["actual", "predicted"]
    )
    opening = (
        "These are the parts of the table, by its leading columns, where the model does worst. "
        "They count every row that was predicted while held out, in tuning or in the test, so the "
        "figure for all rows can differ from the test score."
    )
    header = ["segment", "rows", measure, *headings[: len(means)]]
    yield Section("The weakest segments", [opening, TextTable(header, cells)])


def _segments(model: Model) -> Iterator[pl.DataFrame]:
    for column in leading_columns(model, _SEARCHED_COLUMNS):
        with contextlib.suppress(NearwiseError):  # it has no predictions of held-out rows
            yield model.scores_by(column).with_columns(column=pl.lit(column))


def _loss(model: Model) -> tuple[str, pl.Expr, Callable[[float], str]]:
    """A mean over rows, so that segments with different mixes of outcomes can be compared."""
    if not model.labels:
        return "MAE", pl.col("mae"), number
    if model.costs:
        return "cost per row", pl.col("cost"), number
    return "wrong", 1 - pl.col("accuracy"), percent
