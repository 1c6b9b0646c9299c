"""A model's page: the verdict and findings first, then all that led to them."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from nearwise import plot
from nearwise.checks.description import describe, description_sections
from nearwise.formatting import counted, listing, percent, printable, quoted
from nearwise.model import Model
from nearwise.pages.content import Chapter, CodeBlock, Page, Tile, paragraphs
from nearwise.pages.pictures import WHOLE, picture
from nearwise.pages.result_pages import WATCH, importance_chapter, results_chapter, score_tiles
from nearwise.pages.worked_example import worked_prediction
from nearwise.plot.columns import MAX_TRANSFORMED
from nearwise.scoring import SCORES
from nearwise.views import Block, Bullet, Section, TextTable

_SHOWN_COLUMNS = 40
_SHOWN_CLASSES = 30
_SHOWN_TREATMENTS = 20


def model_page(model: Model) -> Page:
    about, done, *rest = model.sections()
    choices = [s for s in rest if not s.title.startswith(("How good it is", WATCH))]
    chapters = [_data(model), _recipe(model, done), _tuning(model, choices)]
    if model.holdout is not None:
        chapters.append(results_chapter("Test results", model.holdout))
    if model.audit is not None:
        chapters.append(importance_chapter(model.audit))
    return Page(
        kind="Model report",
        title=f"Predicting {quoted(model.target)}",
        subtitle=str(about.blocks[0]),
        verdict=_verdict(model),
        tiles=_tiles(model),
        findings=model.findings,
        chapters=[*chapters, worked_prediction(model), _reproduction(model)],
    )


def _verdict(model: Model) -> str:
    verdict = "No rows were set aside, so there is no honest score. Evaluate it on new rows."
    if model.holdout is not None:
        rows = counted(model.holdout.n, "test row")
        verdict = f"{model.holdout.verdict} The scores are from {rows}, kept out of tuning."
    return verdict + " It was not checked for leaks." * (model.audit is None)


def _tiles(model: Model) -> list[Tile]:
    how = "tuned" if model.tuning["k"].n_unique() > 1 else "as given"
    k = Tile("k", f"{model.k:,}", how, "How many of the most similar rows vote on a prediction.")
    return [k] if model.holdout is None else [*score_tiles(model.holdout, model.record.score), k]


def _data(model: Model) -> Chapter:
    record = model.record
    size = f"{counted(record.table_rows, 'row')} and {counted(len(record.roles), 'column')}"
    source = "The table" if record.source is None else f"The table {printable(record.source)}"
    used = counted(len(model.predictor.recipe.schema), "column")
    held = counted(len(model.predictor.rows), "row")
    opening = f"{source} has {size}. The model holds {held}, and compares them on {used}."
    return Chapter(
        "The data",
        [Section("", [opening, *_unused(model)]), *_classes(model), *_columns(model)],
    )


def _unused(model: Model) -> Iterator[Block]:
    predictor, by_role = model.predictor, defaultdict(list)
    for column, role in model.record.roles.items():
        if column not in predictor.recipe.schema and column != model.target:
            by_role[role].append(column)
    for role, columns in by_role.items():
        yield Bullet(f"Not compared ({role}): {listing(columns, limit=12)}.")


def _classes(model: Model) -> Iterator[Section]:
    if not (labels := model.labels):
        return
    sizes = np.bincount(model.predictor.actual, minlength=len(labels))
    shown = np.argsort(-sizes, kind="stable")[:_SHOWN_CLASSES]
    rows = [[str(labels[i]), f"{sizes[i]:,}", percent(sizes[i] / sizes.sum())] for i in shown]
    cut = [f"The {len(shown)} largest of {len(labels):,}."] * (len(labels) > len(shown))
    yield Section("Classes", [*cut, TextTable([model.target, "rows", "share"], rows)])


def _columns(model: Model) -> Iterator[Section]:
    used = list(model.predictor.recipe.schema)
    names = [model.target] * (not model.labels) + used[:_SHOWN_COLUMNS]
    described = describe(pl.DataFrame([model.predictor.rows[name] for name in names]))
    for section in description_sections(described, len(model.predictor.rows))[1:]:
        yield Section(
            section.title, [_statistics_only(b) for b in section.blocks if isinstance(b, TextTable)]
        )
    if described["median"].count():
        yield paragraphs(
            "Half of the rows lie between q1 and q3. A skew beyond about 1, either way, is a long "
            "tail on that side."
        )
    if len(used) > _SHOWN_COLUMNS:
        yield paragraphs(f"These are the first {_SHOWN_COLUMNS} of {len(used):,} columns in use.")


def _statistics_only(grid: TextTable) -> TextTable:
    """Without the type and role, which the recipe gives and the page has no width for."""
    kept = [place for place, name in enumerate(grid.header) if name not in ("type", "role")]
    header, *rows = ([row[place] for place in kept] for row in [grid.header, *grid.rows])
    return TextTable(header, rows, sum(place < grid.text_columns for place in kept))


def _recipe(model: Model, done: Section) -> Chapter:
    transformed = model.predictor.recipe.transformed
    caption = "A transform pulls in a long tail, so that a few extreme rows do not set the scale."
    if len(transformed) > MAX_TRANSFORMED:
        caption += f" These are the first {MAX_TRANSFORMED} of {len(transformed):,} columns."
    shown = transformed[:MAX_TRANSFORMED]
    drawn = picture(plot.distributions, model, shown, caption=caption, panel=(3.3, 1.7))
    return Chapter("The recipe", [done, _treatments(model), [drawn]])


def _treatments(model: Model) -> Section:
    """Columns that were treated alike share a row."""
    alike = defaultdict(list)
    for column, _, done, lam, _ in model.predictor.recipe.summary().rows():
        alike[done if lam is None else f"{done}; lambda {lam:g}"].append(column)
    rows = [[listing(columns, limit=6), done] for done, columns in alike.items()]
    blocks: list[Block] = [TextTable(["columns", "treatment"], rows[:_SHOWN_TREATMENTS], 2)]
    if more := sum(map(len, list(alike.values())[_SHOWN_TREATMENTS:])):
        blocks.append(f"And {counted(more, 'more column')}.")
    if any("; lambda" in done for done in alike):
        blocks.append("Lambda is the power of a transform: 1 changes nothing, and 0 is a log.")
    return Section("Column by column", blocks)


def _tuning(model: Model, choices: list[Section]) -> Chapter:
    score = SCORES[model.record.score]
    caption = (
        "A small k follows noise, and a large one blurs real differences. The standard error is "
        "how far a score would typically move on other rows, so settings within it are about as "
        f"good. {score.label}: {score.meaning}"
    )
    return Chapter(
        "Tuning", [*choices, [picture(plot.tuning, model, caption=caption, panel=WHOLE)]]
    )


def _reproduction(model: Model) -> Chapter:
    record = model.record
    note = f"On the same table, this gives the same model. The seed is {record.seed}."
    if len(model.predictor.rows) > record.fitted_rows:
        note += " The rows that were added later must be added again."
    if record.source is None:
        note += " The table was passed from Python, and is called data here."
    command = [] if record.command is None else [CodeBlock("Command", printable(record.command))]
    python = CodeBlock("Python", f"import nearwise as nw\n\nmodel = {printable(record.call)}")
    return Chapter("Run it again", [paragraphs(note), *command, python])
