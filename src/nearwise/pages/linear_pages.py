"""The pages of a regression, a correlation and group means."""

from nearwise import plot
from nearwise.formatting import counted, decimal, number
from nearwise.linear import Correlation, GroupMeans, Regression
from nearwise.linear.diagnostics import MEASURES
from nearwise.linear.display import interval_name
from nearwise.pages.content import Chapter, Page, Picture, Tile
from nearwise.pages.pictures import WHOLE, picture
from nearwise.pages.result_pages import WATCH
from nearwise.scoring import SCORES
from nearwise.scoring.confusion_text import legend as glossary
from nearwise.views import Result, Section

_PANEL = (3.5, 3.1)
_RMSE = "The typical miss, on the scale of the formula's outcome."
_CORRELATION = "From -1 to 1: how closely the two rise together, or one falls as the other rises."
_P = "The chance of so strong a result if there were no link. Small means unlikely to be luck."
_INTERVAL = "The values that fit the data. If it holds 0, even the direction is uncertain."
_TERM_WORDS = {
    "estimate": "The change in the outcome that goes with one more of the term, all else equal.",
    "std error": "How far the estimate would typically move on another sample of rows.",
    "t": "The estimate over its standard error. Beyond about 2, either way, is rarely luck.",
}


def regression_page(result: Regression) -> Page:
    overview, *rest = _sections(result)
    checks = [section for section in rest if section.title.lower().endswith("assumptions")]
    terms = [section for section in rest if section not in checks]
    fit = "Each dot is a row. The band is the interval for the line, not for single rows."
    residuals = (
        "A residual is a row's actual value less its fitted one. Where the assumptions hold, "
        "the trends are flat and the Q-Q dots follow their line."
    )
    meanings = _TERM_WORDS | _uncertainty(result.level)
    meanings |= {"R²": SCORES["r2"].meaning, "RMSE": _RMSE}
    drawn = picture(plot.assumptions, result, caption=residuals, panel=_PANEL)
    return Page(
        kind="Linear regression",
        title=str(result.formula),
        tiles=_fit_tiles(result),
        findings=result.findings,
        chapters=[
            Chapter("The fit", [Section("", overview.blocks), [_scatter(result, fit)]]),
            Chapter("The effects", [*terms, glossary(meanings)]),
            Chapter("The checks", [*checks, [drawn], glossary(_check_words())]),
        ],
    )


def _fit_tiles(result: Regression) -> list[Tile]:
    if result.by is not None:
        return []
    figures, rows = result.fits[0].statistics(), f"on {counted(result.n, 'row')}"
    return [
        Tile("R²", decimal(figures["r_squared"]), rows, SCORES["r2"].meaning),
        Tile("RMSE", number(figures["rmse"]), rows, _RMSE),
    ]


def _check_words() -> dict[str, str]:
    sizes = {
        f"size, for {name.replace('_', ' ')}": f"The {text}." for name, text in MEASURES.items()
    }
    return {"p": "Small where the rows depart from the assumption by more than chance."} | sizes


def correlation_page(result: Correlation) -> Page:
    first, *means = _sections(result)
    drawn = _scatter(result, "Each dot is a row, and the line is the best straight fit.")
    words = glossary({"correlation": _CORRELATION} | _uncertainty(result.level))
    chapters = [Chapter("The link", [Section("", first.blocks), [drawn], words])]
    if means:
        chapters.append(Chapter("The groups", [*means, [_boxes(result)]]))
    return Page("Correlation", first.title, chapters, findings=result.findings or None)


def means_page(result: GroupMeans) -> Page:
    first = _sections(result)[0]
    words = glossary({interval_name(result.level): "The values that fit the data."})
    chapter = Chapter("The groups", [Section("", first.blocks), [_boxes(result)], words])
    return Page("Group means", first.title, [chapter], findings=result.findings or None)


def _sections(result: Result) -> list[Section]:
    return [section for section in result.sections() if section.title != WATCH]


def _uncertainty(level: float) -> dict[str, str]:
    return {"p": _P, interval_name(level): _INTERVAL}


def _scatter(result: Regression | Correlation, caption: str) -> Picture | None:
    panel = WHOLE if result.selection.by is None else _PANEL
    return picture(plot.scatter, result, caption=caption, panel=panel)


def _boxes(result: Correlation | GroupMeans) -> Picture | None:
    caption = "A box holds the middle half of a group's rows. The diamond is the group's mean."
    return picture(plot.box, result, caption=caption)
