"""A model's page: the reader's questions in turn, and then how the model was made."""

from nearwise.formatting import counted, quoted
from nearwise.model import Model
from nearwise.pages import model_details, model_drivers, model_failures, model_quality
from nearwise.pages.content import Page, Tile
from nearwise.pages.result_pages import score_tiles


def model_page(model: Model) -> Page:
    chapters = [
        model_quality.trust(model),
        model_quality.rivals(model),
        model_quality.cutoffs(model),
        model_drivers.drivers(model),
        model_failures.failures(model),
        model_details.method(model),
        model_details.columns(model),
    ]
    return Page(
        kind="Model report",
        title=f"Predicting {quoted(model.target)}",
        subtitle=str(model.sections()[0].blocks[0]),
        verdict=_verdict(model),
        tiles=_tiles(model),
        findings=model.findings,
        findings_in_first_chapter=True,
        chapters=[chapter for chapter in chapters if chapter is not None],
    )


def _verdict(model: Model) -> str:
    verdict = "No rows were set aside, so there is no honest score. Evaluate it on new rows."
    if model.holdout is not None:
        rows = counted(model.holdout.n, "test row")
        verdict = f"{model.holdout.verdict} The scores are from {rows}, kept out of tuning."
    return verdict + " It was not checked for leaks." * (model.audit is None)


def _tiles(model: Model) -> list[Tile]:
    tiles = [] if model.holdout is None else score_tiles(model.holdout, model.record.score)
    if model.predictor.is_blend:  # it has no single k
        return tiles
    how = "tuned" if model.tuning["k"].n_unique() > 1 else "as given"
    meaning = "How many of the most similar rows vote on a prediction."
    return [*tiles, Tile("k", f"{model.k:,}", how, meaning)]
