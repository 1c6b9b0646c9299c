"""The pages of the results that a model gives or is chosen by. A model's page shares parts."""

from nearwise import plot
from nearwise.checks import Audit
from nearwise.comparison import Comparison
from nearwise.formatting import counted, decimal, number, quoted
from nearwise.model import Explanation
from nearwise.pages.content import Chapter, Page, Part, Picture, Tile
from nearwise.pages.pictures import BARS, HALF, WHOLE, picture
from nearwise.plot.columns import MAX_IMPORTANT
from nearwise.plot.contributions import MAX_REASONS
from nearwise.plot.outcomes import MAX_CLASSES
from nearwise.scoring import SCORES, Evaluation
from nearwise.scoring.class_evaluation import ClassEvaluation
from nearwise.scoring.confusion_text import legend as glossary
from nearwise.views import Section

WATCH = "What to watch"  # the section of findings, which a page puts at its top instead
_HEADLINES = {
    "classification": ("accuracy", "kappa", "roc_auc"),
    "regression": ("rmse", "mae", "r2"),
}
_VOTE_WORDS = {
    "distance": "How unlike the query a row is, once the recipe has been applied to both.",
    "squared": "The distance times itself.",
    "weight": "The row's share of the vote.",
}


def score_text(name: str, value: float | None, digits: int = 4) -> str:
    return number(value, digits) if SCORES[name].in_target_units else decimal(value)


def score_tile(name: str, value: float | None, guessing: float | None) -> Tile:
    beside = f"guessing: {score_text(name, guessing)}"
    return Tile(SCORES[name].label, score_text(name, value), beside, SCORES[name].meaning)


def score_tiles(evaluation: Evaluation, *also: str) -> list[Tile]:
    names = dict.fromkeys(
        [*["cost"] * ("cost" in evaluation.scores), *_HEADLINES[evaluation.task], *also]
    )
    return [score_tile(name, evaluation.scores[name], evaluation.baseline[name]) for name in names]


def evaluation_page(evaluation: Evaluation) -> Page:
    return Page(
        kind="Evaluation",
        title=f"How the model did on {counted(evaluation.n, 'row')}",
        verdict=evaluation.verdict,
        tiles=score_tiles(evaluation),
        findings=evaluation.findings,
        chapters=[_results(evaluation)],
    )


def _results(evaluation: Evaluation) -> Chapter:
    scores, *details = evaluation_sections(evaluation)
    drawn = prediction_pictures(evaluation)
    if isinstance(evaluation, ClassEvaluation):
        drawn.insert(0, confusion_picture(evaluation))
    return Chapter("Results", [scores, drawn, *details])


def evaluation_sections(evaluation: Evaluation) -> list[Section]:
    """The scores, any details, and how to read them. The findings go at the top of a page."""
    return [section for section in evaluation.sections() if section.title != WATCH]


def confusion_picture(evaluation: ClassEvaluation) -> Picture | None:
    labels = evaluation.confusion.labels
    growth = 0.13 * min(len(labels), MAX_CLASSES) + 0.05 * min(max(len(str(x)) for x in labels), 28)
    side = HALF[0] + growth
    matrix = "Rows on the diagonal were predicted right. Every other cell is one kind of mistake."
    size = HALF if growth < 1 else (side, side - 0.5)
    return picture(plot.confusion, evaluation, caption=matrix, panel=size)


def prediction_pictures(evaluation: Evaluation) -> list[Picture | None]:
    if not isinstance(evaluation, ClassEvaluation):
        caption = "Each dot is a row. Above the dashed line the prediction was too high."
        return [picture(plot.predicted, evaluation, caption=caption, panel=(5.2, 4.4))]
    captions = {
        plot.roc: "The nearer a curve comes to the top left, the better the probabilities rank "
        "the rows. The dashed line is guessing, and the area below a curve is its AUC.",
        plot.precision_recall: "Finding more of a class means flagging more rows wrongly. The "
        "nearer a curve stays to the top right, the less that costs.",
        plot.calibration: "On the dashed line, what is given 70% comes true 70% of the time. "
        "Small dots hold few rows, and may stray from it by chance.",
    }
    return [picture(draw, evaluation, caption=caption) for draw, caption in captions.items()]


def audit_page(audit: Audit) -> Page:
    opening = audit.sections()[0]
    return Page(
        kind="Audit",
        title=f"The columns that predict {quoted(audit.target)}",
        subtitle=audit.method,
        verdict=" ".join(block for block in opening.blocks if isinstance(block, str)),
        tiles=[score_tile(audit.score, audit.full, audit.guessing)] if audit.resampling else [],
        findings=audit.findings if audit.resampling or audit.findings else None,
        chapters=[Chapter("Which columns matter", audit_parts(audit))],
    )


def audit_parts(audit: Audit) -> list[Part]:
    caption = (
        "A long bar means that the model leans on that column. Columns that repeat each other "
        "are not missed one at a time, but score well alone. A shaded column is named in a "
        "finding about leaks."
    )
    height = 1.4 + 0.27 * min(len(audit.importance), MAX_IMPORTANT)
    drawn = picture(plot.importance, audit, caption=caption, panel=(BARS, height))
    return [[drawn], Section("", audit.importance_blocks())]


def explanation_page(explanation: Explanation) -> Page:
    sections, queries = explanation.sections(), len(explanation.verdicts)
    drawn = [reasons_picture(explanation), neighborhood_picture(explanation)]
    parts: list[Part] = [*sections[:1], drawn, *sections[1:]]
    parts.append(vote_glossary(explanation.predictor.is_blend))
    return Page(
        kind="Explanation",
        title=f"Why {quoted(explanation.predictor.outcome.target.column)} is predicted as it is",
        subtitle=f"The reasons and the voters for {counted(queries, 'query', 'queries')}.",
        chapters=[Chapter("The vote", parts)],
    )


def vote_glossary(is_blend: bool) -> Section:
    return glossary({k: v for k, v in _VOTE_WORDS.items() if not (is_blend and k == "squared")})


def reasons_picture(explanation: Explanation) -> Picture | None:
    caption = "Each bar is how far one of the row's values moves the prediction, and they add up."
    bars = min(len(explanation.predictor.recipe.schema), MAX_REASONS + 1)
    return picture(plot.reasons, explanation, caption=caption, panel=(BARS, 1.4 + 0.3 * bars))


def comparison_page(comparison: Comparison) -> Page:
    _, *blocks = comparison.sections()[0].blocks
    caption = (
        "Where a bar crosses the dashed line, these rows cannot tell that model from the best."
    )
    height = 1.5 + 0.36 * len(comparison.table)
    drawn = picture(plot.comparison, comparison, caption=caption, panel=(BARS, height))
    return Page(
        kind="Comparison",
        title=f"Which model predicts {quoted(comparison.target)} best",
        verdict=comparison.verdict,
        findings=comparison.findings or None,
        chapters=[Chapter("The scores", [[drawn], Section("", blocks)])],
    )


def neighborhood_picture(explanation: Explanation) -> Picture | None:
    caption = "Dots are the model's rows. The background is what it would predict at each spot."
    if len(explanation.predictor.recipe.schema) > 2:
        caption += (
            " The other columns count too, so the voters need not look nearest here, and the "
            "background may change little."
        )
    return picture(plot.neighborhood, explanation, caption=caption, panel=WHOLE)
